"""A panel that trains a small problem at the press of a button, one dot at a time."""

from typing import Any, NamedTuple

import ipywidgets as widgets
import numpy as np
from matplotlib.figure import Figure

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, predict, simulate
from iclnb.book.figures.paper import ERRORS
from iclnb.learners import AttentionLearner
from iclnb.plotting import plot_theory, plot_trained, to_png
from iclnb.results import Result, Simulation

LEARNERS = {
    "kernel learner": KernelLearner(),
    "feature learner": FeatureLearner(),
    "linear attention": LinearAttention(),
}
DOTS = [20, 50, 150, 400, 1000, 3000, 8000, 20_000]  # numbers of training prompts
SEED = 0  # the finite-size theory and training must see the same pool


class Theory(NamedTuple):
    """One theory's errors along the numbers of prompts `n`."""

    n: np.ndarray
    result: Result


def theories(problem: Problem, learner: AttentionLearner) -> tuple[Theory, Theory]:
    """The finite-size theory and the paper's limit, with points crowded round the peak."""
    peak = learner.feature_map.dimension(problem.d) ** 2
    # The feature learner's finite-size theory is slow, but its readout blunts the peak.
    offsets = [0.15, 0.4] if isinstance(learner, FeatureLearner) else np.geomspace(0.005, 1, 16)
    coarse = np.unique([*DOTS, peak, *(peak * np.exp(np.outer([-1, 1], offsets))).flat])
    fine = np.union1d(np.geomspace(coarse[0], coarse[-1], 200), coarse)

    def curve(n: np.ndarray, method: str) -> Theory:
        """Unchecked, as the panel is there to show how far from training a theory can be."""
        at = problem.replace(n_prompts=n)
        return Theory(n, predict(at, learner, method, SEED, check_domain=False))

    return curve(coarse, "finite"), curve(fine, "asymptotic")


def picture(curves: tuple[Theory, Theory], color: str, runs: list[Simulation]) -> Figure:
    """Both theories for both errors, with a dot for every run so far."""
    fig = Figure(figsize=(7.5, 3.2), layout="constrained")
    styles: list[dict[str, Any]] = [
        {"label": "finite-size theory"},
        {"label": r"limit $d\to\infty$", "linestyle": "--", "linewidth": 1.1},
    ]
    for ax, (error, label) in zip(fig.subplots(1, 2), ERRORS.items(), strict=True):
        for (n, result), style in zip(curves, styles, strict=True):
            plot_theory(ax, n, getattr(result, error), color, **style)
        values, bars = ([getattr(run, name) for run in runs] for name in (error, f"{error}_se"))
        plot_trained(ax, DOTS[: len(runs)], values, color, error=bars, label="trained")
        ax.set(xscale="log", yscale="log", xlabel="training prompts $N$", ylabel=label)
    fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return fig


def training_panel() -> widgets.VBox:
    """The controls, the button and the picture."""
    look = {"style": {"description_width": "9em"}}
    learner = widgets.Dropdown(options=LEARNERS, description="Learner", **look)
    on_release = {"continuous_update": False, **look}
    sliders = {
        "d": widgets.IntSlider(8, 6, 12, description="Dimension", **on_release),
        "n_tasks": widgets.IntSlider(6, 2, 20, description="Tasks in the pool", **on_release),
        "context": widgets.IntSlider(64, 16, 256, 16, description="Context length", **on_release),
    }
    button = widgets.Button(description="Train", button_style="primary")
    image = widgets.Image(format="png", layout={"max_width": "750px"})
    settings = [learner, *sliders.values()]
    runs: list[Simulation] = []
    problem: Problem
    curves: tuple[Theory, Theory]

    def draw() -> None:
        image.value = to_png(picture(curves, learner.value.name, runs))
        finished = len(runs) == len(DOTS)
        button.description = "Trained" if finished else "Train"

    def start_afresh(_: object = None) -> None:
        nonlocal problem, curves
        problem = Problem(n_prompts=1, **{name: slider.value for name, slider in sliders.items()})
        curves = theories(problem, learner.value)
        runs.clear()
        draw()
        button.disabled = False

    def train(_: object) -> None:
        # The second half of a double click waits in the kernel's queue until the first is done.
        # It then finds no dot missing. After an interrupt, the same rule resumes the run.
        try:
            for control in [*settings, button]:
                control.disabled = True
            for n in DOTS[len(runs) :]:
                sized = problem.replace(n_prompts=n)
                runs.append(simulate(sized, learner.value, SEED, n_test=4096, progress=False))
                draw()
        finally:
            for control in settings:
                control.disabled = False
            button.disabled = len(runs) == len(DOTS)

    for control in settings:
        control.observe(start_afresh, "value")
    button.on_click(train)
    start_afresh()
    return widgets.VBox([*settings, button, image])

"""The paper's six figures. Each function returns the figure and a table of what it shows.

Lines and maps are computed here by `predict`. Dots are read from the stored runs.
The pages and book/_scripts/export_figures.py both draw with these functions.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch
from matplotlib.ticker import NullLocator

from iclnb import Problem, predict
from iclnb.book.figures.phase_maps import four_maps, log_ratio
from iclnb.book.runs import figure2 as run2
from iclnb.book.runs import figure4 as run4
from iclnb.book.runs import figure6 as run6
from iclnb.book.runs import stored_table
from iclnb.harmonics import dimension
from iclnb.learners import AttentionLearner
from iclnb.plotting import COLORS, plot_theory, plot_trained

Drawn = tuple[Figure, pd.DataFrame]

LEARNERS = {
    "feature": "feature learner",
    "linear": "linear attention",
    "kernel": "kernel learner",
}
ERRORS = {
    "memorization": r"memorization error $\mathcal{E}_M$",
    "generalization": r"generalization error $\mathcal{E}_G$",
}
ORDER_PARAMETERS = {"q": "$q$", "m": "$m$", "q_bar": r"$\bar q$", "r": "$r$"}
THRESHOLDS = {"$d^2$": 32**2, "$D^2$": (dimension(1, 32) + dimension(2, 32)) ** 2}
# The peaks are narrow, so the grid holds their exact positions.
N_GRID = np.union1d(np.geomspace(250, 1.4e6, 400), list(THRESHOLDS.values()))
POOL_GRID = np.linspace(20, 200, 91)


def theory_table(
    problem: Problem, learners: Sequence[AttentionLearner], **curve: np.ndarray
) -> pd.DataFrame:
    """`predict` along one array-valued field, with the columns of the stored runs."""
    results = predict(problem.replace(**curve), learners, check_domain=False)
    return pd.concat(
        pd.DataFrame(
            {"learner": learner.name, "method": "asymptotic", "d": problem.d, **curve}
            | {name: getattr(result, name) for name in (*ERRORS, *ORDER_PARAMETERS)}
        )
        for learner, result in zip(learners, results, strict=True)
    )


def rough_pool(d: int) -> float:
    """The pool beyond which the kernel learner's line is rough.

    The limiting spectrum (43) has a relative error of order N_0 / D_{2,d}. In Figure 6 the line
    is a tenth too high where that ratio is a third.
    """
    return dimension(2, d) / 4


def line_look(learner: str, problem: Problem) -> dict[str, Any]:
    """How an explorer draws a learner's theory: dashed, and saying so, where it is rough."""
    if learner == "kernel" and problem.n_tasks > rough_pool(problem.d):
        return {"label": "kernel learner (rough: large pool)", "color": learner, "style": "dashed"}
    return {"label": LEARNERS[learner], "color": learner}


def _split(data: pd.DataFrame, learner: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One learner's rows: theory, then training."""
    rows = data[data.learner == learner]
    return rows[rows.method != "simulation"], rows[rows.method == "simulation"]


def draw_errors(ax: Axes, data: pd.DataFrame, x: str, error: str) -> None:
    """One of the two errors against the column `x`, for every learner in `data`."""
    for learner in data.learner.unique():
        theory, trained = _split(data, learner)
        plot_theory(ax, theory[x], theory[error], learner, label=LEARNERS[learner])
        plot_trained(ax, trained[x], trained[error], learner, error=trained[f"{error}_se"])
    ax.set_ylabel(ERRORS[error])


def draw_order_parameters(ax: Axes, data: pd.DataFrame, x: str, learner: str) -> None:
    """One learner's four order parameters against the column `x`."""
    theory, trained = _split(data, learner)
    for name, label in ORDER_PARAMETERS.items():
        plot_theory(ax, theory[x], theory[name], name, label=label)
        plot_trained(ax, trained[x], trained[name], name, marker="*", markersize=9)


def _mark_thresholds(ax: Axes) -> None:
    color = COLORS["guide"]
    for label, n in THRESHOLDS.items():
        ax.axvline(n, color=color, linestyle="--", linewidth=0.9, zorder=1.5)
        ax.annotate(
            label,
            (n, 0),
            (3, 4),
            xycoords=ax.get_xaxis_transform(),
            textcoords="offset points",
            color=color,
        )


def _legend(fig: Figure, ax: Axes, trained: str, marker: str = "o") -> None:
    dot = Line2D([], [], color=COLORS["guide"], marker=marker, linestyle="none", label=trained)
    handles = [*ax.get_legend_handles_labels()[0], dot]
    fig.legend(handles=handles, loc="outside upper center", ncols=len(handles))


def draw_pipeline(ax: Axes, learner: str, stages: list[tuple[str, str, bool]]) -> None:
    """A row of boxes, each given by its title, its formula and whether it is trained."""
    ax.set(xlim=(-0.52, len(stages) - 0.48), ylim=(-0.55, 0.55))
    ax.set_title(LEARNERS[learner], loc="left", color=COLORS[learner], fontweight="bold")
    ax.axis("off")
    for i, (title, formula, trained) in enumerate(stages):
        box = FancyBboxPatch(
            (i - 0.37, -0.42),
            0.74,
            0.84,
            boxstyle="round,pad=0.04",
            facecolor=(COLORS[learner], 0.14) if trained else "#f3f4f6",
            edgecolor=COLORS[learner] if trained else COLORS["guide"],
        )
        ax.add_patch(box)
        ax.text(i, 0.22, title, ha="center", va="center", fontsize=9.5)
        ax.text(i, -0.17, formula, ha="center", va="center", fontsize=10.5)
        if i:
            arrow = {"arrowstyle": "->", "color": COLORS["guide"], "linewidth": 1.4}
            ax.annotate("", (i - 0.41, 0), (i - 0.59, 0), arrowprops=arrow)


def figure1() -> Drawn:
    """The two architectures."""
    prompt = ("prompt", r"$x_0,\ (x_\ell, y_\ell)_{\ell=1}^{L}$", False)
    pipelines = {
        "kernel": [
            prompt,
            ("fixed feature map", r"$h:\mathbb{R}^d\to\mathbb{R}^D$", False),
            (r"attention, $D\times D$", r"$u=h(x_0)^\top W\,\overline{y\,h(x)}$", True),
            ("prediction", r"$\hat y=u$", False),
        ],
        "feature": [
            prompt,
            (r"attention, $d\times d$", r"$u=x_0^\top W\,\overline{y\,x}$", True),
            ("scalar readout", r"$\hat\sigma:\mathbb{R}\to\mathbb{R}$", True),
            ("prediction", r"$\hat y=\hat\sigma(u)$", False),
        ],
    }
    fig, axes = plt.subplots(2, 1, figsize=(7.5, 2.9))
    for ax, (learner, stages) in zip(axes, pipelines.items(), strict=True):
        draw_pipeline(ax, learner, stages)
    rows = [(learner, *stage) for learner, stages in pipelines.items() for stage in stages]
    return fig, pd.DataFrame(rows, columns=["learner", "stage", "formula", "trained"])


def _against_prompts() -> pd.DataFrame:
    theory = theory_table(run2.PROBLEM, run2.LEARNERS, n_prompts=N_GRID)
    return pd.concat([theory, stored_table("figure2")], ignore_index=True)


def _against_pool_size() -> pd.DataFrame:
    theory = theory_table(run6.PROBLEM, run6.LEARNERS, n_tasks=POOL_GRID)
    return pd.concat([theory, stored_table("figure6")], ignore_index=True)


def figure2() -> Drawn:
    """Both errors against the number of training prompts."""
    data = _against_prompts()
    fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.5))
    for ax, error, limits in zip(axes, ERRORS, [(0.02, 4), (0.21, 16)], strict=True):
        draw_errors(ax, data, "n_prompts", error)
        ax.set(xscale="log", yscale="log", xlabel="training prompts $N$", ylim=limits)
        ax.yaxis.set_major_formatter("{x:g}")
        _mark_thresholds(ax)
    axes[0].set_yticks([0.03, 0.1, 0.3, 1, 3])
    axes[1].set_yticks([0.3, 0.5, 1, 2, 5, 10])
    _legend(fig, axes[0], "trained")
    return fig, data


def figure3() -> Drawn:
    """Where each learner wins: four maps of 160 x 160 problems."""
    return four_maps(run2.PROBLEM.replace(n_prompts=12_288), log_ratio, cells=160)


def figure4() -> Drawn:
    """The staircase in the context length."""
    s = np.linspace(0, 3, 301)
    population = run4.PROBLEM.replace(n_tasks=np.inf, n_prompts=np.inf)
    runs = stored_table("figure4")
    small, large = (
        theory_table(population.replace(d=d), run4.LEARNERS, context=float(d) ** s)
        for d in (run4.PROBLEM.d, 10**6)
    )
    data = pd.concat([small, runs, large], ignore_index=True)
    data["s"] = np.log(data.context) / np.log(data.d)

    fig, ax = plt.subplots(figsize=(6.6, 3.7))
    draw_errors(ax, data[data.d == run4.PROBLEM.d], "s", "generalization")
    for learner, rows in data[data.d == 10**6].groupby("learner"):
        plot_theory(ax, rows.s, rows.generalization, learner, linestyle="--", linewidth=1.3)
    grey: dict[str, Any] = {"color": COLORS["guide"]}
    key = [
        Line2D([], [], label="Theorem 1, $d=16$", **grey),
        Line2D([], [], label="Theorem 1, $d=10^6$", linestyle="--", linewidth=1.3, **grey),
        Line2D([], [], label="trained, $d=16$", marker="o", linestyle="none", **grey),
    ]
    ax.legend(handles=[*ax.get_legend_handles_labels()[0], *key])
    ax.set(xlabel=r"context exponent $s=\log L\,/\,\log d$", xlim=(0, 3))
    return fig, data


def figure5() -> Drawn:
    """The order parameters of the trained attention matrices."""
    by_prompts, by_pool = _against_prompts(), _against_pool_size()
    fig, axes = plt.subplots(2, 2, figsize=(7.5, 6))
    for column, learner in enumerate(["feature", "kernel"]):
        top, bottom = axes[:, column]
        draw_order_parameters(top, by_prompts, "n_prompts", learner)
        top.set(xscale="log", yscale="log", xlabel="training prompts $N$")
        top.set_title(f"({'AB'[column]}) {LEARNERS[learner]}, $d=32$")
        _mark_thresholds(top)
        draw_order_parameters(bottom, by_pool, "n_tasks", learner)
        bottom.set(xlabel="tasks in the pool $N_0$", xticks=run6.N_TASKS)
        bottom.set_title(f"({'CD'[column]}) {LEARNERS[learner]}, $d=24$")
    for ax in axes[:, 0]:
        ax.set_ylabel("order parameter")
    _legend(fig, axes[0, 0], "trained", marker="*")
    data = pd.concat([by_prompts.assign(panels="AB"), by_pool.assign(panels="CD")])
    return fig, data[data.learner != "linear"].reset_index(drop=True)


def figure6() -> Drawn:
    """Both errors against the size of the task pool."""
    data = _against_pool_size()
    fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.4), sharey=True)
    for ax, error in zip(axes, ERRORS, strict=True):
        draw_errors(ax, data, "n_tasks", error)
        ax.set(xlabel="tasks in the pool $N_0$", xticks=run6.N_TASKS, yscale="log")
        ax.set_yticks([0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7])
        ax.yaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
        ax.tick_params(labelleft=True)
    _legend(fig, axes[0], "trained")
    return fig, data

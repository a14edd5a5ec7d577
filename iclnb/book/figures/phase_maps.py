"""The four maps of Figure 3, for any way of comparing the two learners on a plane of problems."""

from collections.abc import Callable

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from iclnb import FeatureLearner, KernelLearner, Problem, predict
from iclnb.harmonics import dimension
from iclnb.plotting import phase_key, plot_phase_map

ERRORS = ("memorization", "generalization")
KEY = {
    "below": "kernel learner better",
    "above": "feature learner better",
    "hatched": "theory not valid",
}
HALO = [withStroke(linewidth=2.4, foreground="white")]  # keeps a guide visible on dark cells


def log_ratio(problem: Problem) -> dict[str, np.ndarray]:
    """log2 of the kernel learner's error over the feature learner's, for each of the two errors."""
    kernel, feature = predict(problem, [KernelLearner(), FeatureLearner()], check_domain=False)
    # Far inside the hatched region (43) can give a negative error. Such cells are left blank.
    with np.errstate(invalid="ignore"):
        return {
            error: np.log2(getattr(kernel, error) / getattr(feature, error)) for error in ERRORS
        }


def is_crowded(problem: Problem) -> np.ndarray:
    """Where the pool outnumbers the harmonics of degree 2, so that Eq. (43) fails."""
    return np.asarray(problem.n_tasks > dimension(2, problem.d))


def four_maps(
    star: Problem, compare: Callable[[Problem], dict[str, np.ndarray]], cells: int
) -> tuple[Figure, pd.DataFrame]:
    """Colour two planes through the problem `star` by `compare`, which works as `log_ratio`."""
    d = star.d
    prompts, pools = np.geomspace(0.1, 1e4, cells), np.geomspace(1 / 16, d, cells)
    lengths = np.geomspace(0.25, 4096, cells)
    planes = [
        (prompts, pools, star.replace(n_prompts=prompts * d**2, n_tasks=pools[:, None] * d)),
        (lengths, lengths, star.replace(context=lengths * d, test_context=lengths[:, None] * d)),
    ]
    fig, axes = plt.subplots(2, 2, figsize=(7.5, 6.5))
    letters, tables = iter("abcd"), []
    for row, (x, y, problem) in zip(axes, planes, strict=True):
        crowded = np.broadcast_to(is_crowded(problem), (cells, cells))
        for ax, (error, z) in zip(row, compare(problem).items(), strict=True):
            letter = next(letters)
            title = rf"({letter}) {error} error $\mathcal{{E}}_{error[0].upper()}$"
            ax.set(xscale="log", yscale="log", title=title)
            mesh = plot_phase_map(ax, x, y, z, limit=3, hatch=crowded)
            columns = {"x": np.tile(x, cells), "y": np.repeat(y, cells), "log2_ratio": z.ravel()}
            tables.append(pd.DataFrame({"panel": letter, **columns, "hatched": crowded.ravel()}))
    _add_guides(axes, star, lengths[[0, -1]])
    ratio = r"$\log_2(\mathcal{E}^\mathrm{kernel}/\mathcal{E}^\mathrm{feature})$"
    fig.colorbar(mesh, ax=axes, label=ratio, extend="both", shrink=0.85, aspect=30)
    fig.legend(handles=phase_key(**KEY), loc="outside lower center", ncols=3)
    return fig, pd.concat(tables, ignore_index=True)


def _add_guides(axes: np.ndarray, star: Problem, ends: np.ndarray) -> None:
    d, alpha = star.d, star.context / star.d
    gold = {"marker": "*", "color": "gold", "markeredgecolor": "black", "markersize": 14}
    guide = {"color": "black", "linewidth": 0.9, "path_effects": HALO}
    for ax in axes[0]:
        for label, x in {"$d^2$": 1, "$D^2$": (1 + dimension(2, d) / d) ** 2}.items():
            ax.axvline(x, linestyle="--", **guide)
            ax.text(1.2 * x, 0.02, label, transform=ax.get_xaxis_transform(), path_effects=HALO)
        ax.plot(star.n_prompts / d**2, star.n_tasks / d, **gold)
        ax.set(xlabel="training prompts $N/d^2$", ylabel="task diversity $N_0/d$")
    for ax in axes[1]:
        ax.plot(ends, ends, ":", **guide)
        ax.axhline(alpha, linestyle="--", **guide)
        ax.text(1.2 * ends[0], 1.25 * alpha, r"$\tilde\alpha$ of (a, b)", path_effects=HALO)
        ax.plot(alpha, alpha, **gold)
        ax.set(xlabel=r"training context $\alpha=L/d$")
        ax.set(ylabel=r"test context $\tilde\alpha=\tilde L/d$")

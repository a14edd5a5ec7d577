"""What the pages on open questions share: the stored runs, their statistics and their pictures."""

import inspect
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from IPython.display import Markdown
from matplotlib.axes import Axes
from scipy import stats

from iclnb.book import architectures, check_that
from iclnb.book.runs import open_questions as experiment
from iclnb.plotting import plot_trained
from iclnb.plotting.grammar import plain_log_ticks

__all__ = ["architectures", "experiment"]

BASE, TABLE = experiment.BASE, experiment.load()
AXIS_LABELS = {
    "n_prompts": "training prompts $N$",
    "n_tasks": "tasks in the pool $N_0$",
    "context": "context length $L$",
}
ERROR_LABELS = {
    "generalization": "error on fresh tasks",
    "memorization": "error on the pool",
}
STYLES = {  # name in the table: label, colour, marker
    "linear": ("linear attention", "linear", "o"),
    "kernel": ("kernel learner", "kernel", "o"),
    "feature": ("feature learner", "feature", "o"),
    "relu 26": ("26 random ReLUs", "m", "s"),
    "relu 52": ("52 random ReLUs", "r", "D"),
    "joint": ("joint training", "#8c564b", "s"),
    "softmax": ("softmax", "q_bar", "^"),
    "softmax, no gain": ("softmax, no gain", "guide", "v"),
    "transformer": ("Transformer", "#22262b", "D"),
}
UNCONVERGED = {"transformer"}  # four times the steps lower its error


def listing(*definitions: Any) -> Markdown:
    """The source of these classes, as it stands in their file."""
    source = "\n\n".join(map(inspect.getsource, definitions))
    return Markdown(f"```python\n{source}```")


def stored(
    learner: str, error: str = "generalization", teacher: str = "paper", **sizes: int
) -> np.ndarray:
    """One stored value for each seed, at the base point with `sizes` changed."""
    rows = TABLE[(TABLE.learner == learner) & (TABLE.teacher == teacher)]
    for field in AXIS_LABELS:
        rows = rows[rows[field] == sizes.get(field, getattr(BASE, field))]
    if len(rows) not in (0, len(experiment.SEEDS)):
        raise ValueError(f"{learner!r} lacks some seeds. Run book/_scripts/open_questions.py.")
    return rows.sort_values("seed")[error].to_numpy()


def curve(learner: str, field: str, error: str, teacher: str = "paper") -> np.ndarray:
    """Three rows: the stored sizes along one axis, the mean over seeds, and its standard error."""
    runs = {n: stored(learner, error, teacher, **{field: n}) for n in experiment.AXES[field]}
    return np.array([(n, e.mean(), stats.sem(e)) for n, e in runs.items() if len(e)]).T


class Ratio(NamedTuple):
    """A ratio of two learners' errors, with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def paired(errors: np.ndarray, others: np.ndarray) -> Ratio:
    """Divide seed by seed, which cancels the luck of the pool and of the test prompts."""
    logs = np.log(errors / others)
    half_width = stats.t.ppf(0.975, len(logs) - 1) * stats.sem(logs)
    return Ratio(*np.exp(logs.mean() + np.array([0, -half_width, half_width])))


def ratio(learner: str, other: str, error: str = "generalization", **where: Any) -> Ratio:
    """One learner's stored error over another's, at the point that `where` names."""
    return paired(stored(learner, error, **where), stored(other, error, **where))


def check_ratios(
    what: str,
    below: Iterable[Ratio] = (),
    above: Iterable[Ratio] = (),
    around: Iterable[Ratio] = (),
) -> None:
    """Check that these intervals lie below 1, above it and around it, and show the closest call."""
    margins = [(1 - each.high, each) for each in below]
    margins += [(each.low - 1, each) for each in above]
    margins += [(min(1 - each.low, each.high - 1), each) for each in around]
    _, closest = min(margins)
    which = f"the closest of {len(margins)} ratios is" if margins[1:] else "the ratio is"
    check_that(what, all(each > 0 for each, _ in margins), f"{which} {closest}")


def hollow(color: str) -> dict[str, Any]:
    """The style of dots whose error was still falling when training stopped."""
    return {"markerfacecolor": "white", "markeredgecolor": color, "markeredgewidth": 1.2}


def legend_label(learner: str) -> str:
    """A learner's name in a figure, which says so if its runs have not converged."""
    return STYLES[learner][0] + ", not converged" * (learner in UNCONVERGED)


def draw(
    ax: Axes,
    learners: list[str],
    field: str,
    error: str = "generalization",
    teacher: str = "paper",
    joined: bool = True,
) -> None:
    """Mean errors along one axis, with standard errors, joined by dotted lines for the eye."""
    ticks = set()
    for learner in learners:
        _, color, marker = STYLES[learner]
        sizes, mean, se = curve(learner, field, error, teacher)
        style = hollow(color) if learner in UNCONVERGED else {}
        style |= {"linestyle": ":", "linewidth": 1.2} if joined else {}
        plot_trained(
            ax, sizes, mean, color, se, label=legend_label(learner), marker=marker, **style
        )
        ticks.update(sizes.astype(int))
    ax.set(xscale="log", yscale="log", xlabel=AXIS_LABELS[field])
    ax.set_xticks(sorted(ticks), map(str, sorted(ticks)))
    plain_log_ticks(ax)
    ax.minorticks_off()

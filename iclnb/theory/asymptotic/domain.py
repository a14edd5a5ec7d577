"""Where the asymptotic theory's limit is far from training: by a factor of 1.5 or more.

`check_domain=False` skips all of this. Each threshold is tested against training.
"""

from functools import lru_cache

import numpy as np

from iclnb.data.tasks import TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.harmonics import dimension, gegenbauer
from iclnb.theory.asymptotic.task_laws import find_levels
from iclnb.theory.sizes import Sizes

_FAR = 1.5
_MOST_MISPLACED = 1 / 3  # of the labels' variance; for the teacher (24) it is 0.19 at d = 2
_MOST_UNEVENNESS = 0.2  # of an overlap between 0 and 1
_FEWEST_DIRECTIONS = 4
_SMALLEST_D, _SMALLEST_D_FOR_ONE_TASK = 3, 8
_SHORTEST_CONTEXT, _MOST_SCATTER = 5, 0.2  # the second is a share of the error
_REMEDY = "Use method='finite', or check_domain=False for the limit regardless."


def check_pool_size(variances: dict[int, float], sizes: Sizes) -> None:
    """Eq. (43) takes the tasks to be orthogonal in each degree above 1, which needs room."""
    higher = [k for k, variance in variances.items() if k > 1 and variance]
    if not higher:
        return
    room = dimension(min(higher), sizes.d)
    if (crowded := np.flatnonzero((sizes.n_tasks > room) & np.isfinite(sizes.n_tasks))).size:
        i = crowded[0]
        raise ValueError(
            f"n_tasks={sizes.n_tasks[i]:g} exceeds the {room[i]:g} harmonics of degree "
            f"{min(higher)} at d={sizes.d[i]:g}, where the limiting spectrum (43) fails. "
            "Use method='finite', or check_domain=False to evaluate (43) regardless."
        )


def check_sizes(teacher: Teacher, degrees: tuple[int, ...], law: TaskLaw, sizes: Sizes) -> None:
    """Refuse a d too small for the teacher, and a pool too small for a limiting spectrum."""
    if not sizes.d.size:
        return
    d = float(sizes.d.min())
    if (misplaced := _misplaced_variance(teacher, degrees, d)) > _MOST_MISPLACED:
        raise ValueError(
            f"At d={d:g} the input of {teacher!r} is far from Gaussian: {misplaced:.0%} of the "
            f"labels' variance is not where the asymptotic theory assumes. {_REMEDY}"
        )
    needed = np.where(sizes.n_tasks < 2, _SMALLEST_D_FOR_ONE_TASK, _SMALLEST_D)
    if (small := np.flatnonzero(sizes.d < needed)).size:
        raise ValueError(
            f"At {sizes.name(small[0])} the limit of large d is far off: it needs d of at least "
            f"{needed[small[0]]}. {_REMEDY}"
        )
    # At N_0 = rank the limit has eigenvalues down to zero, and these make its error.
    rank = _rank(law, sizes)
    square = (sizes.n_tasks == rank) & (rank < _FEWEST_DIRECTIONS)
    if law.kind != "pool" and square.any():
        raise ValueError(
            f"n_tasks={sizes.n_tasks[square][0]:g} in as many dimensions is too few for the "
            f"limiting spectrum of a pool. {_REMEDY}"
        )


def check_context_noise(
    teacher: Teacher,
    degrees: tuple[int, ...],
    sizes: Sizes,
    values: dict[str, np.ndarray],
    scale: np.ndarray,
    stress: float = 1,
) -> None:
    """The limit gives a summary the same noise in all directions, but along the task it differs.

    That counts when W passes few directions. A change of `scale` in the score's variance doubles
    the error. A readout feels the part along the task `stress` times, as it grows with the label.
    """
    distinct, position = np.unique(sizes.d, return_inverse=True)
    table = np.reshape([_summary_noise(teacher, degrees, d) for d in distinct], (-1, 3))
    along, across, width = table[position].T
    with np.errstate(invalid="ignore", divide="ignore"):  # at a peak all these are infinite
        missing = stress * (along - across) * values["q"] + (across - 1) * width * values["q_bar"]
        factor = 1 + missing / (sizes.test_context * scale)
    if (off := np.flatnonzero((factor > _FAR) | (factor < 1 / _FAR))).size:
        raise ValueError(
            f"At {sizes.name(off[0])} the tasks span too few directions for the asymptotic "
            f"theory, which neglects how a context's noise differs along its task. {_REMEDY}"
        )


def check_prompts_alike(values: dict[str, np.ndarray], sizes: Sizes) -> None:
    """Eq. (99) gives all prompts one weight in the noise of W, but short contexts vary in size."""
    noisy = values["scatter"] > _MOST_SCATTER * values["memorization"]
    if (off := np.flatnonzero(noisy & (sizes.context < _SHORTEST_CONTEXT))).size:
        raise ValueError(
            f"At {sizes.name(off[0])} the prompts are too few and too short for the asymptotic "
            f"theory, which takes them all to be of one size. {_REMEDY}"
        )


def check_stage_one(values: dict[str, np.ndarray], sizes: Sizes) -> None:
    """Refuse a Stage I that is not one Gaussian channel, Eq. (172), for all tasks and minima."""
    if np.any(values.get("unevenness", 0.0) > _MOST_UNEVENNESS):
        raise ValueError(
            "The feature learner's asymptotic theory treats all tasks alike, but some of these "
            f"are learned far better than others. {_REMEDY}"
        )
    if (np.isinf(values["q_bar"]) & (sizes.test_context < sizes.context)).any():
        raise ValueError(
            "At the peak without a ridge the scores are infinite, which hides that a shorter "
            "test_context takes them beyond the readout's training. Use a ridge, or simulate."
        )
    # The replicon leaves out the jumps between minima, so their share is kept as a margin.
    instability = np.add(values.get("replicon", 0.0), values.get("jumps", 0.0))
    if (unstable := np.flatnonzero(instability >= 1)).size:
        raise ValueError(
            f"The replica-symmetric solution of Eq. (121) may be unstable at "
            f"{sizes.name(unstable[0])}: the stability test gives {instability[unstable[0]]:.2f}, "
            "and must be below 1. Raise n_prompts or ridge, or use simulate."
        )


def check_several_directions(law: TaskLaw, sizes: Sizes) -> None:
    """Eq. (172) adds a context's noise to the score, which needs W to pass several directions."""
    if sizes.d.size and (np.minimum(sizes.n_tasks, _rank(law, sizes)) < 2).any():
        raise ValueError(
            "With all tasks on one line, a context's noise scales the feature learner's score, "
            f"where the asymptotic theory adds it to the score. {_REMEDY}"
        )


def _rank(law: TaskLaw, sizes: Sizes) -> np.ndarray:
    """The number of dimensions that the law's tasks span."""
    if law.kind == "sphere":
        return sizes.d
    levels = find_levels(law, law, float(sizes.d.min()))
    return levels.counts @ (levels.values > 0)


@lru_cache(maxsize=256)
def _misplaced_variance(teacher: Teacher, degrees: tuple[int, ...], d: float) -> float:
    """How far the variances in each degree, and in all the rest, are from their limits."""
    changes = [teacher.gegenbauer(k, d) ** 2 - teacher.hermite(k) ** 2 for k in degrees]
    return float(np.abs(changes).sum() + abs(teacher.power(d) - 1 - sum(changes)))


@lru_cache(maxsize=4096)
def _summary_noise(teacher: Teacher, degrees: tuple[int, ...], d: float) -> tuple[float, ...]:
    """The variance of y h(x) along the task's vector and in a direction across it; and D."""
    g, weights = teacher.sphere_rule(d)
    y, width = teacher(g), float(sum(dimension(k, d) for k in degrees))
    polynomials = np.array([gegenbauer(k, d, g) for k in degrees])
    c = polynomials @ (weights * y)
    square = weights @ (y * (c @ polynomials)) ** 2 / (c @ c or 1)
    return square - c @ c, (weights @ y**2 * width - square) / (width - 1), width

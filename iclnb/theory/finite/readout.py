"""The feature learner's errors under the ideal readout (12), by Monte Carlo.

At finite d the score is not Gaussian, so the readout has no closed form like (18). For each draw
of W from its law, the conditional mean of the label is represented by a spline in the score. The
spline is refined for as long as it fails its own test.
"""

import math
from typing import NamedTuple

import numpy as np

from iclnb.data.teacher import Teacher
from iclnb.theory.finite.ridge import TESTS, Regression
from iclnb.theory.finite.sampling import Queries, draw_contexts, draw_queries, generator, normalised
from iclnb.theory.finite.spline import fit, measure
from iclnb.theory.finite.tasks import Tasks
from iclnb.theory.finite.weight_law import WeightLaw
from iclnb.theory.reach import check_reach, reach
from iclnb.theory.sizes import Options, Sizes

DRAWS, PROMPTS = 40, 4096
# The share of an error that the first two doubts of `measure` may be. Chance may explain the first.
_TOLERANCES, _STANDARD_ERRORS = (
    np.array([0.01, 0.05])[:, None, None],
    np.array([3, 0])[:, None, None],
)

Laws = dict[int, tuple[Regression, list[WeightLaw]]]


class _Resolution(NamedTuple):
    queries: int  # for each context
    extra_knots: int
    widening: float  # how far the queries reach into the tails


_RESOLUTIONS = (_Resolution(1, 0, 2), _Resolution(4, 160, 4), _Resolution(16, 1024, 6))


class _Prompts(NamedTuple):
    """The parts of some prompts that no size changes. Isotropic training needs no directions."""

    queries: Queries
    context: np.ndarray  # columns of `draw_contexts`
    task: np.ndarray | None
    across: np.ndarray | None

    def scores(self, weights: np.ndarray | None, contexts: np.ndarray) -> np.ndarray:
        along, across = contexts[:, self.context]
        if self.task is not None and self.across is not None and weights is not None:
            image = (along[:, None] * self.task + across[:, None] * self.across) @ weights.T
            along = np.einsum("nd,nd->n", image, self.task)
            across = np.sqrt(np.maximum(np.einsum("nd,nd->n", image, image) - along**2, 0))
        repeats = len(self.queries.along) // len(along)
        along, across = np.tile(along, repeats), np.tile(across, repeats)
        return along * self.queries.along + across * self.queries.across


def readout_errors(
    teacher: Teacher, tasks: Tasks, at: Sizes, options: Options, laws: Laws, readout_prompts: int
) -> dict[str, np.ndarray]:
    """Both errors and their standard errors, at points that share d and the pool.

    `laws` holds each point's estimates of the law of W. After isotropic training there are none:
    W is a multiple of the identity, which the readout absorbs. All points use the same random
    numbers, so that curves are smooth.
    """
    seed, ends = options.seed, reach(readout_prompts)
    kinds = {*zip(at.context, at.noise, strict=True)}
    kinds |= {*zip(at.test_context, at.test_noise, strict=True)}
    contexts = {kind: draw_contexts(teacher, tasks.d, *kind, seed) for kind in kinds}
    errors, points = np.zeros((3, len(TESTS), len(at.d))), np.arange(len(at.d))
    for resolution in _RESOLUTIONS:
        measured, controls = _measure(
            teacher, tasks, at, points, seed, laws, contexts, resolution, ends
        )
        for row, j in np.ndindex(len(points), len(TESTS)):
            errors[:2, j, points[row]] = _controlled_mean(measured[0, row, j], controls[row])
        errors[2][:, points] = measured[3].mean(axis=-1).T
        loss, doubts = np.abs(measured[0].mean(axis=-1)), np.abs(measured[1:3].mean(axis=-1))
        chance = _STANDARD_ERRORS * measured[1:3].std(axis=-1, ddof=1) / math.sqrt(DRAWS)
        biased = doubts > np.maximum(_TOLERANCES * loss + 1e-14, chance)
        points = points[biased.any(axis=(0, 2))]
        if not points.size:
            break
    if options.check_domain:
        check_reach(errors[2], errors[0], readout_prompts)
        if points.size:
            raise ValueError(
                f"At {at.name(points[0])} the feature learner's error may be off by "
                f"{np.max((doubts / loss)[biased]):.0%} or more: its ideal readout is too steep to "
                "resolve, or is tested on scores that training never gives. Use simulate, "
                "or check_domain=False for the value regardless."
            )
    names = (*TESTS, *(f"{name}_se" for name in TESTS))
    return dict(zip(names, np.concatenate(errors[:2]), strict=True))


def _measure(
    teacher: Teacher,
    tasks: Tasks,
    at: Sizes,
    points: np.ndarray,
    seed: int,
    laws: Laws,
    contexts: dict[tuple[float, float], np.ndarray],
    resolution: _Resolution,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The four values of `measure` by point, test and draw; and the control variates."""
    measured = np.zeros((4, len(points), len(TESTS), DRAWS))
    controls = np.zeros((len(points), DRAWS, 2 * len(TESTS)))
    count = next(iter(contexts.values())).shape[1]
    no_signal = not laws and not teacher.gegenbauer(1, tasks.d)  # W is then zero
    for draw in range(DRAWS):
        rng = generator(seed, "draws", draw)
        plan = [(PROMPTS // 2, False)] * 2 + [(PROMPTS, False), (PROMPTS, True)]
        drawn = [_draw_prompts(teacher, tasks, n, count, f, resolution, rng) for n, f in plan]
        normals = rng.standard_normal((tasks.d, tasks.d) if laws else 0)
        for row, i in enumerate(points):
            weights = None
            if laws:
                regression, estimates = laws[i]
                law = estimates[draw % len(estimates)]
                weights, controls[row, draw] = _draw_weights(law, regression, normals, at.take(i))
            train = contexts[at.context[i], at.noise[i]]
            test = contexts[at.test_context[i], at.test_noise[i]]
            if no_signal:
                train, test = 0 * train, 0 * test
            fits = [
                fit(teacher, half.scores(weights, train), half.queries, resolution.extra_knots)
                for half in drawn[:2]
            ]
            for j, prompts in enumerate(drawn[2:]):
                scores = prompts.scores(weights, test)
                measured[:, row, j, draw] = measure(fits, scores, prompts.queries, ends)
    if tasks.isotropic or (tasks.pool is None and tasks.law == tasks.test_law):
        measured[:] = measured.mean(axis=2, keepdims=True)  # one distribution, tested twice
    return measured, controls


def _draw_prompts(
    teacher: Teacher,
    tasks: Tasks,
    n: int,
    n_contexts: int,
    fresh: bool,
    resolution: _Resolution,
    rng: np.random.Generator,
) -> _Prompts:
    queries = draw_queries(teacher, tasks.d, n * resolution.queries, rng, resolution.widening)
    context = rng.integers(n_contexts, size=n)
    if tasks.isotropic:
        return _Prompts(queries, context, None, None)
    task, across = tasks.unit_tasks(n, fresh, rng), rng.standard_normal((n, tasks.d))
    across -= np.einsum("nd,nd->n", across, task)[:, None] * task
    return _Prompts(queries, context, task, normalised(across))


def _draw_weights(
    law: WeightLaw, regression: Regression, normals: np.ndarray, at: Sizes
) -> tuple[np.ndarray, list[float]]:
    """One W, and control variates: how far its moments on each test are from their means."""
    # The readout absorbs the scale of W, so infinite noise simply drowns the mean.
    mean, size = (0 * law.mean, 1.0) if math.isinf(law.fluctuation) else (law.mean, law.fluctuation)
    variance = np.broadcast_to(size * law.spread, mean.shape)
    noise = np.sqrt(variance) * (normals @ regression.basis)
    controls = []
    for target, test in regression.tests.values():
        summary = regression.test_summary(test, at)
        square = np.sum((2 * mean + noise) @ summary * noise) - np.sum(variance * np.diag(summary))
        controls += [np.sum(noise * target), square]
    return (mean + noise) @ regression.basis.T, controls


def _controlled_mean(losses: np.ndarray, controls: np.ndarray) -> tuple[float, float]:
    """The mean and its standard error, less what the controls, of mean zero, explain."""
    scales = np.abs(controls).max(axis=0)
    design = np.column_stack([np.ones(len(losses)), controls[:, scales > 0] / scales[scales > 0]])
    inverse = np.linalg.pinv(design, rcond=1e-8)
    residuals = losses - design @ inverse @ losses
    variance = residuals @ residuals / (len(losses) - design.shape[1])
    return max(inverse[0] @ losses, 0.0), math.sqrt(variance * inverse[0] @ inverse[0])

"""The feature learner's errors under the ideal readout (12), by Monte Carlo.

At finite d the score is not Gaussian, so the readout has no closed form like (18). For each draw
of W from its law, the conditional mean of the label is represented by a spline in the score.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_lsq_spline

from iclnb.teacher import Teacher
from iclnb.theory.finite.law import WeightLaw
from iclnb.theory.finite.ridge import TESTS, Regression
from iclnb.theory.finite.sampling import (
    Queries,
    draw_contexts,
    draw_queries,
    generator,
    in_turn,
    normalised,
    unit_vectors,
)
from iclnb.theory.sizes import Sizes

DRAWS, PROMPTS = 40, 4096
# Knots, as quantiles of the sampled scores. Beyond the outer ones the readout is a straight line.
_KNOTS = np.array([0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98])
_AROUND_KINK = np.array([-2.5, -1.0, 0.0, 1.0, 2.5])
_FEWEST_BETWEEN_KNOTS = 16


class _Prompts(NamedTuple):
    """The parts of some prompts that no size changes. An infinite pool needs no directions."""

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
        return along * self.queries.along + across * self.queries.across


def readout_errors(
    teacher: Teacher,
    at: Sizes,
    seed: int,
    tasks: np.ndarray | None = None,
    laws: dict[int, tuple[Regression, list[WeightLaw]]] | None = None,
) -> dict[str, np.ndarray]:
    """Both errors and their standard errors, at points that share d and the pool.

    `laws` holds each point's estimates of the law of W. Without `tasks` the pool is
    infinite, and W is a multiple of the identity, which the readout absorbs. All points use the
    same random numbers, so that curves are smooth.
    """
    d, points = int(at.d[0]), range(len(at.d))
    kinds = {*zip(at.context, at.noise, strict=True), *((n, 0.0) for n in at.test_context)}
    contexts = {kind: draw_contexts(teacher, d, *kind, seed) for kind in kinds}
    count = next(iter(contexts.values())).shape[1]

    losses, controls = np.zeros((len(points), 2, DRAWS)), np.zeros((len(points), DRAWS, 4))
    for draw in range(DRAWS):
        rng = generator(seed, "draws", draw)
        halves = [_draw_prompts(teacher, d, PROMPTS // 2, count, tasks, False, rng) for _ in "12"]
        tests = [_draw_prompts(teacher, d, PROMPTS, count, tasks, f, rng) for f in (False, True)]
        normals = rng.standard_normal((d, d) if laws else 0)
        for i in points:
            weights = None
            if laws:
                regression, estimates = laws[i]
                weights, controls[i, draw] = _draw_weights(
                    estimates[draw % len(estimates)], regression, normals, at.test_context[i]
                )
            train, test = contexts[at.context[i], at.noise[i]], contexts[at.test_context[i], 0.0]
            if weights is None and not teacher.gegenbauer(1, d):
                train, test = 0 * train, 0 * test  # that multiple is zero
            first, second = (_fit(teacher, p.scores(weights, train), p.queries) for p in halves)
            for j, prompts in enumerate(tests):
                u, (_, _, y, weight) = prompts.scores(weights, test), prompts.queries
                # The two fits are independent, so their own errors drop out of this product.
                losses[i, j, draw] = weight @ ((y - first(u)) * (y - second(u)))

    if tasks is None:  # one distribution, tested twice
        losses[:] = losses.mean(axis=1, keepdims=True)
    values = {}
    for j, name in enumerate(TESTS):
        means = [_controlled_mean(losses[i, j], controls[i]) for i in points]
        values[name], values[f"{name}_se"] = np.transpose(means)
    return values


def _draw_prompts(
    teacher: Teacher,
    d: int,
    n: int,
    n_contexts: int,
    tasks: np.ndarray | None,
    fresh: bool,
    rng: np.random.Generator,
) -> _Prompts:
    queries, context = draw_queries(teacher, d, n, rng), rng.integers(n_contexts, size=n)
    if tasks is None:
        return _Prompts(queries, context, None, None)
    task = unit_vectors(rng, n, d) if fresh else in_turn(tasks, n, rng) / math.sqrt(d)
    across = rng.standard_normal((n, d))
    across -= np.einsum("nd,nd->n", across, task)[:, None] * task
    return _Prompts(queries, context, task, normalised(across))


def _draw_weights(
    law: WeightLaw, regression: Regression, normals: np.ndarray, test_context: float
) -> tuple[np.ndarray, list[float]]:
    """One W, and control variates: how far its moments on each test are from their means."""
    # The readout absorbs the scale of W, so infinite noise simply drowns the mean.
    mean, size = (0 * law.mean, 1.0) if math.isinf(law.fluctuation) else (law.mean, law.fluctuation)
    variance = np.broadcast_to(size * law.spread, mean.shape)
    noise = np.sqrt(variance) * (normals @ regression.basis)
    controls = []
    for target, test in regression.tests.values():
        summary = test.summary(test_context)
        square = np.sum((2 * mean + noise) @ summary * noise) - np.sum(variance * np.diag(summary))
        controls += [np.sum(noise * target), square]
    return (mean + noise) @ regression.basis.T, controls


def _fit(teacher: Teacher, u: np.ndarray, queries: Queries) -> Callable[[np.ndarray], np.ndarray]:
    """E[label | score], as a quadratic spline that goes on straight past the scores seen."""
    g, _, y, weight = queries
    if not u.any():
        return lambda scores: np.full_like(scores, weight @ y)
    # A kink of the teacher becomes a bend of the readout, as wide as the score's noise.
    slope = weight @ (u * g)
    width = math.sqrt(weight @ (u - slope * g) ** 2)
    bends = np.add.outer(slope * np.array(teacher.kinks), width * _AROUND_KINK).ravel()

    order = np.argsort(u)
    u, step = u[order], _FEWEST_BETWEEN_KNOTS
    ranks = np.concatenate([_KNOTS * len(u), np.searchsorted(u, bends)])
    ranks = np.clip(ranks, _KNOTS[0] * len(u), _KNOTS[-1] * len(u))
    inner = np.unique(u[step * np.round(ranks / step).astype(int)])
    knots = np.concatenate([[u[0]] * 3, inner, [u[-1]] * 3])
    spline = make_lsq_spline(u, y[order], knots, k=2, w=np.sqrt(weight[order]), method="norm-eq")

    # The last few scores fix the spline poorly.
    low, high = u[step // 2], u[-1 - step // 2]
    ends = np.array([low, inner[0], inner[-1], high])
    left, _, right = np.diff(spline(ends)) / np.diff(ends)

    def readout(scores: np.ndarray) -> np.ndarray:
        inside = np.clip(scores, low, high)
        return spline(inside) + np.where(scores < low, left, right) * (scores - inside)

    return readout


def _controlled_mean(losses: np.ndarray, controls: np.ndarray) -> tuple[float, float]:
    """The mean and its standard error, less what the controls, of mean zero, explain."""
    scales = np.abs(controls).max(axis=0)
    design = np.column_stack([np.ones(len(losses)), controls[:, scales > 0] / scales[scales > 0]])
    inverse = np.linalg.pinv(design, rcond=1e-8)
    residuals = losses - design @ inverse @ losses
    variance = residuals @ residuals / (len(losses) - design.shape[1])
    return max(inverse[0] @ losses, 0.0), math.sqrt(variance * inverse[0] @ inverse[0])

"""The conditional mean of the label as a spline in the score, and a test of what it misses."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from iclnb.data.teacher import Teacher
from iclnb.theory.finite.sampling import Queries

# Knots, as quantiles of the sampled scores.
_KNOTS = np.array([0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98])
_AROUND_KINK = np.array([-2.5, -1.0, 0.0, 1.0, 2.5])
_FEWEST_BETWEEN_KNOTS, _SCORES_IN_A_BIN = 16, 8


class Fit(NamedTuple):
    """A readout, and the weighted scores that it was fitted to, with their residuals."""

    readout: Callable[[np.ndarray], np.ndarray]
    scores: np.ndarray  # sorted
    residuals: np.ndarray
    weights: np.ndarray
    details: int  # the most that the scores' own noise leaves room for


def fit(teacher: Teacher, u: np.ndarray, queries: Queries, extra_knots: int) -> Fit:
    """E[label | score], as a quadratic spline that goes on straight past the scores seen."""
    # Only now, as it is slow to import and the asymptotic theory has no use for it.
    from scipy.interpolate import make_lsq_spline

    g, _, y, weight = queries
    if not u.any():
        mean = weight @ y
        return Fit(lambda scores: np.full_like(scores, mean), u, y - mean, weight, 1)
    # A kink of the teacher becomes a bend of the readout, as wide as the score's noise.
    slope = weight @ (u * g)
    width = math.sqrt(weight @ (u - slope * g) ** 2)
    bends = np.add.outer(slope * np.array(teacher.shape.kinks), width * _AROUND_KINK).ravel()

    order = np.argsort(u)
    u, y, weight, step = u[order], y[order], weight[order], _FEWEST_BETWEEN_KNOTS
    details = int(np.clip(2 * (u[-1] - u[0]) / (width + 1e-300), 24, len(u)))
    extra_knots = min(extra_knots, details)
    # Extra knots are evenly spaced, half of them in the score and half in its rank.
    places = np.concatenate([bends, np.linspace(u[0], u[-1], extra_knots // 2)])
    ranks = np.concatenate([_KNOTS, np.linspace(0, 1, extra_knots // 2)]) * len(u)
    ranks = np.concatenate([ranks, np.searchsorted(u, places)]).clip(3 * step, len(u) - 3 * step)
    inner = np.unique(u[step * np.round(ranks / step).astype(int)])
    knots = np.concatenate([[u[0]] * 3, inner, [u[-1]] * 3])
    spline = make_lsq_spline(u, y, knots, k=2, w=np.sqrt(weight), method="norm-eq")

    # The last few scores fix the spline poorly.
    low, high = u[step // 2], u[-1 - step // 2]
    ends = np.array([low, inner[0], inner[-1], high])
    left, _, right = np.diff(spline(ends)) / np.diff(ends)

    def readout(scores: np.ndarray) -> np.ndarray:
        inside = np.clip(scores, low, high)
        return spline(inside) + np.where(scores < low, left, right) * (scores - inside)

    return Fit(readout, u, y - readout(u), weight, details)


def measure(fits: list[Fit], u: np.ndarray, queries: Queries, reach: np.ndarray) -> list[float]:
    """The loss of two independent fits on test scores, and three doubts about it.

    The first doubt is how the loss changes if each fit is corrected by its mean residual in narrow
    bins, which catches whatever the knots are too far apart for. The second is the part of the
    loss from scores beyond all those that were fitted. The third is that of `theory.reach`.
    """
    _, _, y, weight = queries
    low, high = min(each.scores[0] for each in fits), max(each.scores[-1] for each in fits)
    count = min(fits[0].details, len(fits[0].scores) // _SCORES_IN_A_BIN)

    def bins(scores: np.ndarray) -> np.ndarray:
        return ((scores - low) * (count / (high - low or 1))).clip(0, count - 1).astype(np.intp)

    # A bin's own weight would bias its mean where a few heavy scores fill it, so pool that.
    fitted, tested = [bins(each.scores) for each in fits], bins(u)
    pooled = np.bincount(np.hstack(fitted), np.hstack([each.weights for each in fits]), count)
    mass = np.convolve(pooled / len(fits), np.ones(3) / 3)[1:-1] + 1e-300
    errors, corrected = [y - each.readout(u) for each in fits], []
    for each, where, error in zip(fits, fitted, errors, strict=True):
        total = np.bincount(where, each.weights * each.residuals, count)
        corrected.append(error - (total / mass)[tested])
    # The two fits are independent, so their own errors drop out of these products.
    losses = weight * errors[0] * errors[1]
    loss = losses.sum()
    return [
        loss,
        weight @ (corrected[0] * corrected[1]) - loss,
        losses[(u < low) | (u > high)].sum(),
        weight @ (_bend(fits[0], u, reach) * _bend(fits[1], u, reach)),
    ]


def _bend(fit: Fit, u: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The readout, less the straight lines on which it would go on beyond its `reach`."""
    bend, levels = np.zeros_like(u), np.cumsum(fit.weights)
    for side in (-1, 1):
        inner, end = ends = np.interp(ndtr(side * reach), levels, fit.scores)
        (before, last), beyond = fit.readout(ends), side * u > side * end
        line = last + (last - before) / (end - inner or 1) * (u[beyond] - end)
        bend[beyond] = fit.readout(u[beyond]) - line
    return bend

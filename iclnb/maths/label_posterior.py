"""What a label y says about the projection z behind it, given the belief z ~ N(w, variance).

Message passing and its state evolution both rest on this one-dimensional problem.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, softmax

from iclnb.data.teacher import Teacher
from iclnb.quadrature import gaussian_panels

REACH = 6.5  # a projection lies beyond this with probability 1e-10
_STEP = 2.0**-12
_MOST_PIECES, _MOST_LEVELS = 64, 2500
_SAME_LABEL = 1e-6  # a label may be rounded to float32, or lie past the grid's turning point


class Candidates(NamedTuple):
    """The projections that could have given each label. The last axis runs over pieces."""

    points: np.ndarray  # a preimage on each monotone branch
    log_weights: np.ndarray  # -log |slope| there, or -inf if the branch misses the label
    on_flat: np.ndarray  # whether each flat piece has this label


def _stretches(teacher: Teacher) -> list[tuple[np.ndarray, np.ndarray]]:
    """The teacher on a fine grid between each two kinks, just short of them."""
    edges = np.union1d([-REACH, REACH], np.clip(teacher.shape.kinks, -REACH, REACH))
    grids = [
        np.linspace(low + 1e-9, high - 1e-9, 2 + int((high - low) / _STEP))
        for low, high in zip(edges[:-1], edges[1:], strict=True)
        if high - low > 1e-8
    ]
    return [(grid, teacher(grid)) for grid in grids]


class Preimages:
    """A teacher cut into monotone branches and flat pieces, to invert labels without noise."""

    def __init__(self, teacher: Teacher) -> None:
        self.branches: list[tuple[np.ndarray, np.ndarray]] = []  # z and y, with y increasing
        flats: list[tuple[float, float, float]] = []
        ends: list[float] = []
        for z, y in _stretches(teacher):
            rises = np.sign(np.diff(y))
            lone = (rises == 0) & (np.roll(rises, 1) != 0) & (np.roll(rises, -1) != 0)
            cuts = [0, *(np.flatnonzero(np.diff(rises)) + 1), len(rises)]
            if len(ends) + len(cuts) > _MOST_PIECES:
                raise ValueError(
                    f"The teacher has over {_MOST_PIECES} monotone or flat pieces, as happens "
                    "where it levels off to rounding error, so noiseless labels cannot be "
                    "inverted. Give the problem some test_noise, such as 0.01."
                )
            for first, last in zip(cuts[:-1], cuts[1:], strict=True):
                ends.append(z[last])
                piece, way = slice(first, last + 1), int(rises[first])
                if way:
                    self.branches.append((z[piece][::way], y[piece][::way]))
                elif not lone[first]:  # a lone level cell straddles a symmetric turning point
                    flats.append((z[first], z[last], y[first]))
        self._squared_slopes = [_squared_slopes(*branch) for branch in self.branches]
        self.ends = np.array(ends[:-1])
        bounds = np.array(flats).reshape(-1, 3)
        self.levels = bounds[:, 2]
        self.flats = np.where(abs(bounds[:, :2]) > REACH - 1e-6, 1e3, 1) * bounds[:, :2]

    def of(self, y: np.ndarray) -> Candidates:
        shape = (*y.shape, len(self.branches))
        points, log_weights, misses = np.empty(shape), np.empty(shape), np.empty(shape)
        for b, (z, values) in enumerate(self.branches):
            inside = np.clip(y, values[0], values[-1])
            cell = np.searchsorted(values, inside).clip(1, len(z) - 1)
            run = (z[cell] - z[cell - 1]) / (values[cell] - values[cell - 1])
            points[..., b] = z[cell] + run * (inside - values[cell])
            log_weights[..., b] = -np.log(np.interp(inside, *self._squared_slopes[b])) / 2
            misses[..., b] = abs(y - inside)
        off_level = abs(y[..., None] - self.levels)
        nearest = np.concatenate([misses, off_level], axis=-1).min(axis=-1, keepdims=True)
        allowed = nearest + _SAME_LABEL * (1 + abs(y[..., None]))
        on_flat = off_level <= allowed
        # A flat piece has a probability where a branch has only a density, so it always wins.
        log_weights[(misses > allowed) | on_flat.any(axis=-1, keepdims=True)] = -np.inf
        return Candidates(points, log_weights, on_flat)

    def posterior(
        self, labels: Candidates, w: np.ndarray, variance: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of (z - w) / sqrt(variance), given the label."""
        centre, width = w[..., None], np.sqrt(variance)[..., None]
        means = (labels.points - centre) / width
        squares = means**2
        logs = labels.log_weights - squares / 2
        if len(self.flats):
            low, high = ((self.flats[:, side] - centre) / width for side in (0, 1))
            mass, mean, square = _truncated_normal(low, high)
            logs = np.concatenate([logs, np.where(labels.on_flat, mass, -np.inf)], axis=-1)
            means = np.concatenate([means, mean], axis=-1)
            squares = np.concatenate([squares, square], axis=-1)
        weights = softmax(logs, axis=-1)
        mean = (weights * means).sum(axis=-1)
        return mean, (weights * squares).sum(axis=-1) - mean**2


def _squared_slopes(z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A branch's labels, and its squared slope, which near a turning point is linear in them.

    It levels off a few cells short of that point. Otherwise the grid's offset would decide between
    turning points of one height, such as those of a sine.
    """
    slopes = np.diff(y) / np.diff(z)
    bends = np.gradient(slopes) if len(slopes) > 1 else 0
    return (y[1:] + y[:-1]) / 2, slopes**2 + (8 * bends) ** 2


def _truncated_normal(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
    """The log mass of N(0, 1) between two bounds, and its first two moments there."""
    mirrored = low + high > 0  # the left tail is the one that keeps its digits
    upper = log_ndtr(np.where(mirrored, -low, high))
    mass = upper + np.log(-np.expm1(log_ndtr(np.where(mirrored, -high, low)) - upper))
    at_low, at_high = (np.exp(-(t**2) / 2 - mass) / np.sqrt(2 * np.pi) for t in (low, high))
    return mass, at_low - at_high, 1 + low * at_low - high * at_high


def level_edges(teacher: Teacher, noise: float) -> np.ndarray:
    """Panel edges between which the teacher is smooth and moves by three deviations of noise."""
    edges = [np.array(teacher.shape.kinks)]
    for z, y in _stretches(teacher):
        travel = np.r_[0, np.cumsum(abs(np.diff(y)))] / (3 * np.sqrt(noise))
        if noise < 1e-6 or travel[-1] > _MOST_LEVELS:
            raise ValueError(
                f"test_noise={noise:g} is too small to resolve beside the range of this teacher. "
                "Use test_noise=0, or more noise."
            )
        edges.append(np.interp(np.arange(1, travel[-1]), travel, z))
    return np.sort(np.concatenate(edges))


def belief_rule(
    w: np.ndarray, variance: np.ndarray | float, edges: np.ndarray, order: int = 8
) -> tuple[np.ndarray, np.ndarray]:
    """For each w, nodes t and weights for z = w + sqrt(variance) t, split at the sorted `edges`."""
    width = np.broadcast_to(np.sqrt(variance), w.shape)
    first, last = np.searchsorted(edges, w - 7 * width), np.searchsorted(edges, w + 7 * width)
    near = edges[np.minimum(first[:, None] + np.arange((last - first).max()), len(edges) - 1)]
    own = np.broadcast_to(np.linspace(-7, 7, 11), (len(w), 11))
    cuts = np.clip((near - w[:, None]) / width[:, None], -7, 7)
    return gaussian_panels(np.sort(np.concatenate([own, cuts], axis=1), axis=1), order)


def label_moments(
    teacher: Teacher, w: np.ndarray, variance: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the noiseless label sigma_star(z), for each belief."""
    t, weights = belief_rule(w, variance, np.union1d(teacher.shape.kinks, teacher.shape.bends))
    values = teacher(w[:, None] + np.sqrt(variance)[..., None] * t)
    weights /= weights.sum(axis=1, keepdims=True)
    mean = (weights * values).sum(axis=1)
    return mean, (weights * (values - mean[:, None]) ** 2).sum(axis=1)

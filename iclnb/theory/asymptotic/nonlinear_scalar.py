"""Averages over the scalar problem of Eq. (121), at its global minimum.

The problem is to minimise loss(y, v) + (v - u)^2 / (2 d_chi) over v. We never solve it for a given
u. Instead we ask, for each v of a grid, which u it would answer: u = v + d_chi loss'(v). Where this
curve turns back the problem has several minima, and the global one jumps across the fold by
Maxwell's equal-area rule, which is isotonic regression. The force (v - u) / d_chi is then taken as
linear between grid points and averaged over the Gaussian u exactly. So jumps and kinks need no
special care, and the averages are continuous in the order parameters, as a root finder needs.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.optimize import isotonic_regression
from scipy.special import ndtr

from iclnb._checks import Function, checked_call
from iclnb.data.teacher import Teacher
from iclnb.quadrature import gaussian_panels

REACH = 6.5  # standard deviations of u that the grid covers
_EDGES = np.array([-12, -8, -5.5, -3.5, -2, -1, 0, 1, 2, 3.5, 5.5, 8, 12])
_SEARCH = np.linspace(-1, 1, 17)
_VALUES_AT_ONCE = 2**14  # few enough to stay in a core's cache


class Labels(NamedTuple):
    """A quadrature rule for the pair (G, y), and the number of steps in v that goes with it."""

    g: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    steps: int


class ForceAverages(NamedTuple):
    """Averages of the force f = (v_star - u) / d_chi."""

    pull: float  # E[f G]
    stiffness: float  # -E[f Z] / sqrt(V), which counts the jumps of f
    square: float  # E[f^2]
    slope_square: float  # E[(df/du)^2] between the jumps
    jumps: float  # their part of E[df/du]


class _Graph(NamedTuple):
    """The force as a broken line in u, one row for each label. A jump is a run of equal u."""

    u: np.ndarray
    force: np.ndarray
    smooth_slope: np.ndarray  # of each segment, leaving out any part of a jump that it holds


def label_rule(teacher: Teacher, noise: float, fineness: int) -> Labels:
    """Nodes for y = sigma_star(G) + sqrt(noise) eps. Each axis grows with `fineness`."""
    kinks, bends, reach = teacher.shape
    far = np.arange(_EDGES[-1], reach + 2, 2)
    edges = np.unique(np.concatenate([_EDGES, kinks, bends, far, -far]))
    g, g_weights = gaussian_panels(edges, 5 * fineness)
    eps, eps_weights = hermegauss(int(2 + 8 * fineness * min(noise**0.5, 1)) if noise else 1)
    y = teacher(g)[:, None] + np.sqrt(noise) * eps
    weights = np.outer(g_weights, eps_weights)
    weights /= weights.sum()
    kept = weights * (1 + y**2) > 1e-13
    return Labels(np.broadcast_to(g[:, None], y.shape)[kept], y[kept], weights[kept], 48 * fineness)


def force_averages(
    stage_one: Function, labels: Labels, signal: float, variance: float, d_chi: float
) -> ForceAverages:
    """The averages for u = signal G + sqrt(variance) Z."""
    width, centres = np.sqrt(variance), signal * labels.g
    margin = 1e-3 * width / (1 + d_chi)
    # v_star never falls as u rises, so its values at the two extremes of u enclose all the others.
    low, high = (
        _search(stage_one, labels.y, centres + side * REACH * width, d_chi, margin / 100)
        for side in (-1, 1)
    )
    length = np.abs(high - low) + margin
    start, grid = np.minimum(low, high) - margin / 2, np.linspace(-0.04, 1.04, labels.steps + 1)

    # Once glibc has freed one large block, it stops returning each temporary to the system.
    np.empty(2**24, dtype=np.uint8)
    by_label = np.empty((5, len(centres)))
    chunk = max(1, _VALUES_AT_ONCE // labels.steps)
    for rows in (slice(i, i + chunk) for i in range(0, len(centres), chunk)):
        v = start[rows, None] + length[rows, None] * grid
        outputs = checked_call("stage_one", stage_one, v)
        y, centre = labels.y[rows, None], centres[rows, None]
        fine = _average_over_u(_force_graph(v, outputs, y, d_chi), centre, width)
        coarse = _average_over_u(_force_graph(v[:, ::2], outputs[:, ::2], y, d_chi), centre, width)
        # Richardson's rule removes the error of order step^2, where there is such an order.
        by_label[:, rows] = fine
        by_label[:3, rows] += (fine[:3] - coarse[:3]) / 3
    by_label[0] *= labels.g
    return ForceAverages(*(by_label @ labels.weights))


def _search(
    stage_one: Function, y: np.ndarray, u: np.ndarray, d_chi: float, tolerance: float
) -> np.ndarray:
    """v_star for each pair (y, u), on ever finer grids around the best point so far."""

    def cost(v: np.ndarray) -> np.ndarray:
        errors = y[:, None] - checked_call("stage_one", stage_one, v)
        return (v - u[:, None]) ** 2 + d_chi * errors**2

    # The minimum costs no more than v = u or v = 0, which bounds its distance from u.
    radius = np.sqrt(cost(np.stack([u, np.zeros_like(u)], axis=1)).min(axis=1))
    best = u
    while radius.max() > tolerance:
        v = best[:, None] + radius[:, None] * _SEARCH
        best = v[np.arange(len(v)), cost(v).argmin(axis=1)]
        radius = radius * (_SEARCH[1] - _SEARCH[0])
    return best


def _force_graph(v: np.ndarray, outputs: np.ndarray, y: np.ndarray, d_chi: float) -> _Graph:
    """The force at the global minimum, from sigma_0's `outputs` on a grid v for each label y."""
    force = (y - _middles(outputs)) * np.diff(outputs) / np.diff(v)
    u = _middles(v) - d_chi * force
    run = np.diff(u)
    smooth_slope = np.diff(force) / np.where(run > 0, run, np.inf)
    for row in np.flatnonzero((run < 0).any(axis=1)):
        level = isotonic_regression(u[row]).x
        force[row] += (u[row] - level) / d_chi
        u[row] = level
    return _Graph(u, force, smooth_slope)


def _average_over_u(graph: _Graph, centre: np.ndarray, width: float) -> np.ndarray:
    """E f, then the other `ForceAverages`, for u ~ N(centre, width^2), by rows."""
    z = (graph.u - centre) / width
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    # The Gaussian's moments over each segment, about the segment's middle.
    middle, run, change = _middles(z), np.diff(z), np.diff(density)
    mass = np.diff(ndtr(z))
    first = -change - middle * mass
    second = mass - np.diff(z * density) + middle * (change - first)

    level, rise, jump = _middles(graph.force), np.diff(graph.force), run < 1e-5
    slope = rise / np.where(jump, np.inf, run)
    jumps = np.where(jump, rise * density[:, 1:], 0.0) / width
    terms = (
        level * mass + slope * first,
        -jumps - slope * mass / width,
        level * (level * mass + 2 * slope * first) + slope**2 * second,
        np.where(jump, 0.0, graph.smooth_slope**2 * mass),
        jumps,
    )
    return np.array([term.sum(axis=1) for term in terms])


def _middles(values: np.ndarray) -> np.ndarray:
    return (values[:, 1:] + values[:, :-1]) / 2

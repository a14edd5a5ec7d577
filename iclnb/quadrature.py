"""Rules `(nodes, weights)` for averages over a Gaussian and over one coordinate of the sphere.

They are Gauss-Legendre rules on short panels, with a panel edge at every kink. One global
Gauss-Hermite rule would be 0.6% off for a ReLU.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

Rule = tuple[np.ndarray, np.ndarray]

# The Gaussian density at 30 is 1e-196, small enough even for polynomials of degree 100.
REACH = 30.0
EDGES = np.linspace(-REACH, REACH, 241)

_legendre = cache(leggauss)


def panel_rule(edges: np.ndarray, order: int = 16) -> Rule:
    """Integrate between sorted `edges` (last axis), with `order` nodes in each panel."""
    nodes, weights = _legendre(order)
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], -1)
    points = edges[..., :-1, None] + half * (1 + nodes)
    return points.reshape(shape), (half * weights).reshape(shape)


def gaussian_panels(edges: np.ndarray, order: int = 16) -> Rule:
    """Like `panel_rule`, with the density of N(0, 1) folded into the weights."""
    nodes, weights = panel_rule(edges, order)
    return nodes, weights * np.exp(-(nodes**2) / 2) / np.sqrt(2 * np.pi)


def gaussian_rule(kinks: Sequence[float] = ()) -> Rule:
    """`weights @ f(nodes)` is E f(G) for G ~ N(0, 1), if f is smooth between `kinks`."""
    return gaussian_panels(np.union1d(EDGES, np.clip(kinks, -REACH, REACH)))


def sphere_rule(d: float, kinks: Sequence[float] = ()) -> Rule:
    """`weights @ f(nodes)` is E f(G_d), for one coordinate G_d of the sphere, Eq. (263)."""
    # With t = sqrt(d) sin(angle) the density is cos(angle)^(d - 2): bounded even at d = 2.
    radius = np.sqrt(d)
    end = np.arcsin(min(1.0, REACH / radius))
    towards_pole = end * (1 - 2.0 ** -np.arange(7, 24))  # for d that is not whole
    at_kinks = np.arcsin(np.clip(np.asarray(kinks, dtype=float) / radius, -1, 1))
    edges = [np.linspace(-end, end, len(EDGES)), towards_pole, -towards_pole, at_kinks]
    angles, weights = panel_rule(np.unique(np.clip(np.concatenate(edges), -end, end)))
    log_cosine = np.log1p(-2 * np.sin(angles / 2) ** 2)  # keeps its digits when d is huge
    weights = weights * np.exp((d - 2) * log_cosine)
    return radius * np.sin(angles), weights / weights.sum()

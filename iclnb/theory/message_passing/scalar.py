"""The two functions of the overlap q that state evolution needs, tabulated once per teacher.

With w ~ N(0, q), z ~ N(w, 1 - q) and y the label of z, they are the gain
J = E (E[z | y, w] - w)^2 / (1 - q), the share of the variance that a label explains, and the
error E Var(sigma_star(z) | w). Both are smooth in the log odds u = log(q / (1 - q)).
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import expit

from iclnb.data.teacher import Teacher
from iclnb.maths.label_posterior import REACH, Preimages, belief_rule, label_moments, level_edges
from iclnb.quadrature import gaussian_panels
from iclnb.results import ConvergenceError

KNOTS = np.arange(-12, 18.6, 0.5)
TOLERANCE = 5e-4
NO_GAIN = 1e-10  # below this, the first layer learns nothing but rounding error


class Curve:
    """A positive function of u, from `rule(u, refinement)`, refined until it is confirmed.

    Attributes:
        residual: The largest relative gap to a finer rule, between the knots.
    """

    def __init__(self, rule: Callable[..., float]) -> None:
        rule = cache(rule)
        for refinement in (1, 2):
            coarse, finer = (partial(rule, refinement=r) for r in (refinement, 2 * refinement))
            self.residual = _gap(coarse, finer)
            if self.residual < TOLERANCE:  # only then are the knots worth their time
                start = coarse(-np.inf)
                self.start = start if start > NO_GAIN else 0.0
                logs = np.log([max(coarse(u), 1e-300) for u in KNOTS])
                self._spline = make_interp_spline(KNOTS, logs, k=5)
                # Near q = 1 both functions are a whole power of sqrt(1 - q).
                self._slope = np.round(2 * self._spline(KNOTS[-1], 1)) / 2
                self.residual = _gap(self, finer)
            if self.residual < TOLERANCE:
                return

    def confirmed(self) -> "Curve":
        """A curve that failed is cached like any other, so that it is refused at once."""
        if not self.residual < TOLERANCE:
            raise ConvergenceError(
                f"The averages of state evolution still move by {self.residual:.1e} when their "
                "rules are refined. Use simulate, a smoother teacher, or more test_noise."
            )
        return self

    def __call__(self, u: np.ndarray) -> np.ndarray:
        inside = np.exp(self._spline(np.clip(u, KNOTS[0], KNOTS[-1])))
        beyond = np.exp(self._slope * np.clip(u - KNOTS[-1], 0, 1e4))
        towards_zero = np.exp(np.minimum(u - KNOTS[0], 0))  # linear in q
        return self.start * (1 - towards_zero) + inside * beyond * towards_zero


def _gap(values: Callable[..., Any], finer: Callable[[float], float]) -> float:
    """The largest relative gap between the knots, or else the first that is too large."""
    largest = 0.0
    for u in KNOTS[6:-1:7] + 0.25:
        gap = float(abs(values(u) - finer(u)) / (finer(u) + NO_GAIN))
        if not gap < TOLERANCE:
            return gap
        largest = max(largest, gap)
    return largest


def _graded_rule(
    features: np.ndarray, width: float, refinement: int, spacing: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """A rule for N(0, 1) whose panels shrink to a fraction of `width` round each of `features`."""
    steps = width * 2.0 ** np.arange(-2, 5)
    steps = steps[steps < 1]
    near = features[:, None] + np.r_[-steps, 0, steps]
    edges = np.union1d(np.linspace(-REACH, REACH, 1 + round(13 / spacing)), near)
    return gaussian_panels(np.unique(edges.clip(-REACH, REACH)), 6 * refinement)


def _beliefs(teacher: Teacher, u: float, refinement: int) -> tuple[np.ndarray, np.ndarray]:
    """A rule for w ~ N(0, q)."""
    if u == -np.inf:
        return np.zeros(1), np.ones(1)
    root = np.sqrt(expit(u))
    if u < -2:  # the belief is far wider than w varies, so everything is smooth in w
        nodes, weights = np.polynomial.hermite_e.hermegauss(6 * refinement)
        return root * nodes, weights / weights.sum()
    kinks = np.array(teacher.shape.kinks) / root
    nodes, weights = _graded_rule(kinks, np.exp(-u / 2), refinement, 1.0 if u < 2 else 0.5)
    return root * nodes, weights


def _error(teacher: Teacher, u: float, refinement: int) -> float:
    w, weights = _beliefs(teacher, u, refinement)
    return float(weights @ label_moments(teacher, w, expit(-u))[1])


def _noiseless_gain(teacher: Teacher, pieces: Preimages, u: float, refinement: int) -> float:
    """Average over z, which fixes the label, and then over w given z, which is N(q z, q (1-q))."""
    q, variance = expit(u), expit(-u)
    # The set of preimages changes where a piece ends, and wherever else that label is taken.
    twins = pieces.of(teacher(np.r_[pieces.ends - 2e-9, pieces.ends + 2e-9]))
    others = np.unique(twins.points[np.isfinite(twins.log_weights)].round(7))
    others = others[(abs(others[:, None] - pieces.ends) > 1e-2).all(axis=1)]
    z, weights = _graded_rule(np.r_[pieces.ends, others], min(variance**0.5, 0.1), refinement)
    xi = np.linspace(-7, 7, 1 + 56 * refinement)
    density = np.exp(-(xi**2) / 2)
    w = q * z[:, None] + np.sqrt(q * variance) * xi
    shift, _ = pieces.posterior(pieces.of(teacher(z)[:, None]), w, variance)
    return float(weights @ shift**2 @ density / density.sum())


def _noisy_gain(
    teacher: Teacher, noise: float, edges: np.ndarray, u: float, refinement: int
) -> float:
    """For each w, spread the nodes z over a grid of labels, and sum E[t | y]^2 p(y) over it."""
    w, weights = _beliefs(teacher, u, refinement)
    step = 0.7 / min(refinement, 2)  # of the labels, in deviations of the noise
    band = np.arange(-round(6 / step), round(6 / step) + 1)
    total = 0.0
    for rows in np.array_split(np.arange(len(w)), 1 + len(w) // 16):
        t, prior = belief_rule(w[rows], expit(-u), edges, order=5 + 2 * refinement)
        level = teacher(np.clip(w[rows, None] + np.sqrt(expit(-u)) * t, -REACH, REACH))
        level = (level - level.min(axis=1, keepdims=True)) / (step * np.sqrt(noise))
        bins = np.rint(level)[..., None] + band
        joint = np.exp(-((step * (bins - level[..., None])) ** 2) / 2)
        joint *= prior[..., None] * step / np.sqrt(2 * np.pi)
        length = int(level.max()) + len(band) + 1
        index = (bins - band[0] + length * np.arange(len(rows))[:, None, None]).astype(int).ravel()
        mass, first = (
            np.bincount(index, terms.ravel(), length * len(rows)).reshape(-1, length)
            for terms in (joint, joint * t[..., None])
        )
        total += weights[rows] @ (first**2 / (mass + 1e-300)).sum(axis=1)
    return float(total)


@lru_cache(maxsize=64)
def gain_curve(teacher: Teacher, noise: float) -> Curve:
    if noise:
        return Curve(partial(_noisy_gain, teacher, noise, level_edges(teacher, noise)))
    return Curve(partial(_noiseless_gain, teacher, Preimages(teacher)))


@lru_cache(maxsize=64)
def error_curve(teacher: Teacher) -> Curve:
    return Curve(partial(_error, teacher))

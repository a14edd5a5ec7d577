"""The error of the ideal Stage-II readout on Gaussian scores: Eqs. (18), (19) and (435).

It is found by quadrature, since the series (21) can diverge when test contexts are shorter than
training contexts.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from iclnb.quadrature import Rule, gaussian_panels
from iclnb.teacher import Teacher

_EDGES = np.array([0.0, 1.0, 2.0, 3.0, 4.5, 6.5, 9.0, 12.0])
_EDGES = np.union1d(-_EDGES, _EDGES)
_AROUND_KINK = np.array([-8.0, -4.0, -1.5, 0.0, 1.5, 4.0, 8.0])
_ORDER = 10
_VALUES_AT_ONCE = 2**18


class Channel(NamedTuple):
    """A score `signal * G + sqrt(noise) * Z`, where G is the teacher's input: Eq. (172)."""

    signal: np.ndarray
    noise: np.ndarray


def readout_error(teacher: Teacher, train: Channel, test: Channel) -> np.ndarray:
    """Eq. (19), for the readout that is best on `train` and scores that come from `test`."""
    # An infinitely noisy score, as at a ridgeless peak, says as little as one with no signal.
    useless = np.isinf(train.noise)
    train, test = (
        Channel(np.where(useless, 0.0, c.signal), np.where(useless, 1.0, c.noise))
        for c in (train, test)
    )
    train_variance, test_variance = (c.signal**2 + c.noise for c in (train, test))
    # Given the standardised test score T, G is N(true_slope T, true_width^2),
    # while the readout believes it to be N(slope T, width^2), Eq. (175).
    parameters = np.stack(
        [
            test.signal / np.sqrt(test_variance),
            np.sqrt(test.noise / test_variance),
            train.signal * np.sqrt(test_variance) / train_variance,
            np.sqrt(train.noise / train_variance),
        ],
        axis=1,
    )
    nodes_each = 2**16 if teacher.degree is None else (teacher.degree + 1) ** 2
    step = max(1, _VALUES_AT_ONCE // nodes_each)
    errors = np.empty(len(parameters))
    for start in range(0, len(parameters), step):
        errors[start : start + step] = _error(
            teacher, *parameters[start : start + step].T[..., None]
        )
    return errors


def smoothed(
    teacher: Teacher, mean: np.ndarray, width: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean, Eq. (248), and the variance of sigma_star(mean + width Z) for Z ~ N(0, 1)."""
    mean, width = (array[..., None] for array in np.broadcast_arrays(mean, width))
    z, weights = _rule(teacher, lambda: (np.array(teacher.kinks) - mean) / _nonzero(width))
    values = teacher(mean + width * z)
    average = _integrate(weights, values)
    return average, _integrate(weights, (values - average[..., None]) ** 2)


def _error(
    teacher: Teacher,
    true_slope: np.ndarray,
    true_width: np.ndarray,
    slope: np.ndarray,
    width: np.ndarray,
) -> np.ndarray:
    """The Bayes error plus the mismatch, Eq. (210): two terms that cannot cancel."""

    def steep_places() -> np.ndarray:
        # Smoothing turns a kink into a bend as wide as the smoothing. A large slope also
        # squeezes all of the teacher's shape into a narrow range of T.
        bends = [
            (kink + each_width * _AROUND_KINK) / _nonzero(each_slope)
            for each_slope, each_width in ((true_slope, true_width), (slope, width))
            for kink in teacher.kinks
        ]
        return np.concatenate([_EDGES / _nonzero(slope), *bends], axis=-1)

    t, weights = _rule(teacher, steep_places)
    best, bayes_error = smoothed(teacher, true_slope * t, true_width)
    readout, _ = smoothed(teacher, slope * t, width)
    return _integrate(weights, bayes_error + (best - readout) ** 2)


def _rule(teacher: Teacher, extra_edges: Callable[[], np.ndarray]) -> Rule:
    """A rule for N(0, 1): exact for a polynomial teacher, otherwise split at `extra_edges()`."""
    if teacher.degree is not None:
        nodes, weights = hermegauss(teacher.degree + 1)
        return nodes, weights / weights.sum()
    extra = np.clip(extra_edges(), _EDGES[0], _EDGES[-1])
    regular = np.broadcast_to(_EDGES, (*extra.shape[:-1], len(_EDGES)))
    return gaussian_panels(np.sort(np.concatenate([regular, extra], axis=-1)), _ORDER)


def _integrate(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("...k,...k->...", weights, values)


def _nonzero(divisor: np.ndarray) -> np.ndarray:
    return np.where(np.abs(divisor) < 1e-100, 1e-100, divisor)

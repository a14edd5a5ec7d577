"""The error of the ideal Stage-II readout on Gaussian scores: Eqs. (18), (19) and (435).

It is found by quadrature, since the series (21) can diverge when test contexts are shorter than
training contexts. The rule is exact for a polynomial teacher, and otherwise checks itself.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from iclnb.data.teacher import Teacher
from iclnb.quadrature import Rule, gaussian_panels
from iclnb.results import ConvergenceError

_EDGES = np.array([0.0, 1.0, 2.0, 3.0, 4.5, 6.5, 9.0, 12.0])
_AROUND_KINK = np.array([-8.0, -4.0, -1.5, 0.0, 1.5, 4.0, 8.0])
# Nodes in a panel. A result stands once the rule of half its order comes this close; as the error
# falls geometrically with the order, its own is then about the square of that.
_ORDERS, _AGREEMENT = (5, 10, 20, 40), 1e-3
_VALUES_AT_ONCE = 2**15  # few enough to stay in a core's cache


class Channel(NamedTuple):
    """A score `signal * G + sqrt(noise) * Z`, where G is the teacher's input: Eq. (172)."""

    signal: np.ndarray
    noise: np.ndarray


def readout_parameters(train: Channel, test: Channel) -> np.ndarray:
    """A row for each point, for the readout that is best on `train` and scores from `test`."""
    # An infinitely noisy score, as at a ridgeless peak, says as little as one with no signal.
    useless = np.isinf(train.noise)
    train, test = (
        Channel(np.where(useless, 0.0, c.signal), np.where(useless, 1.0, c.noise))
        for c in (train, test)
    )
    train_variance, test_variance = (c.signal**2 + c.noise for c in (train, test))
    # Given the standardised test score T, G is N(true_slope T, true_width^2),
    # while the readout believes it to be N(slope T, width^2), Eq. (175).
    return np.stack(
        [
            test.signal / np.sqrt(test_variance),
            np.sqrt(test.noise / test_variance),
            train.signal * np.sqrt(test_variance) / train_variance,
            np.sqrt(train.noise / train_variance),
        ],
        axis=1,
    )


def readout_error(teacher: Teacher, parameters: np.ndarray) -> np.ndarray:
    """Eq. (19), for each row of `readout_parameters`."""
    if teacher.degree is not None:
        return _errors(teacher, parameters, teacher.degree + 1)
    errors, unsettled = _errors(teacher, parameters, _ORDERS[0]), np.arange(len(parameters))
    for order in _ORDERS[1:]:
        rough = errors[unsettled]
        errors[unsettled] = _errors(teacher, parameters[unsettled], order)
        unsettled = unsettled[np.abs(errors[unsettled] - rough) > _AGREEMENT * rough + 1e-14]
        if not unsettled.size:
            return errors
    raise ConvergenceError(
        f"The average in Eq. (19) does not settle as its quadrature is refined, at "
        f"{len(unsettled)} of {len(errors)} points. Use a smoother teacher, or simulate."
    )


def readout_doubt(teacher: Teacher, parameters: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The doubt of `theory.reach`, for each row of `readout_parameters`."""
    _, _, slope, width = np.abs(parameters).T[..., None]
    ends = reach * np.sqrt(np.maximum(1 - width**2, 1e-30)) / _nonzero(slope)  # as values of T
    edges = _regular_edges(teacher.shape.reach)
    t, weights = gaussian_panels((ends[:, 1:] + edges[edges >= 0]).clip(max=edges[-1]), 3)
    order = _ORDERS[0] if teacher.degree is None else teacher.degree // 2 + 1
    doubt = np.zeros(len(parameters))
    for side in (-1, 1):
        values, _ = smoothed(teacher, side * slope * np.hstack([ends, t]), width, order)
        line = values[:, 1:2] + np.diff(values[:, :2]) / np.diff(ends) * (t - ends[:, 1:])
        doubt += _integrate(weights, (values[:, 2:] - line) ** 2)
    return doubt


def smoothed(
    teacher: Teacher, mean: np.ndarray, width: np.ndarray, order: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean, Eq. (248), and the variance of sigma_star(mean + width Z) for Z ~ N(0, 1)."""
    mean, width = np.broadcast_arrays(mean, width)
    average, variance = np.empty((2, mean.size))
    means, widths = mean.reshape(-1, 1), width.reshape(-1, 1)
    places = np.array(teacher.shape.kinks + teacher.shape.bends)
    panels = 1 if teacher.degree is not None else 2 * len(_EDGES) + len(places)
    for part in _parts(mean.size, order * panels):
        z, weights = _rule(teacher, (places - means[part]) / _nonzero(widths[part]), order)
        values = teacher(means[part] + widths[part] * z)
        average[part] = _integrate(weights, values)
        variance[part] = _integrate(weights, (values - average[part, None]) ** 2)
    return average.reshape(mean.shape), variance.reshape(mean.shape)


def _errors(teacher: Teacher, parameters: np.ndarray, order: int) -> np.ndarray:
    """Eq. (210) for each row: the Bayes error plus the mismatch, which cannot cancel."""
    errors = np.empty(len(parameters))
    panels = 1 if teacher.degree is not None else 4 * len(_EDGES)
    for part in _parts(len(parameters), order * panels):
        true_slope, true_width, slope, width = parameters[part].T[..., None]
        # Smoothing turns a kink into a bend as wide as the smoothing. A large slope also
        # squeezes all of the teacher's shape into a narrow range of T.
        places = [_regular_edges(teacher.shape.reach) / _nonzero(slope)]
        for each_slope, each_width in ((true_slope, true_width), (slope, width)):
            around = [kink + each_width * _AROUND_KINK for kink in teacher.shape.kinks]
            places += [place / _nonzero(each_slope) for place in (*around, teacher.shape.bends)]
        t, weights = _rule(teacher, np.concatenate(places, axis=-1), order)
        best, bayes_error = smoothed(teacher, true_slope * t, true_width, order)
        readout, _ = smoothed(teacher, slope * t, width, order)
        errors[part] = _integrate(weights, bayes_error + (best - readout) ** 2)
    return errors


def _rule(teacher: Teacher, places: np.ndarray, order: int) -> Rule:
    """A rule for N(0, 1): exact for a polynomial teacher, otherwise split at rows of `places`."""
    if teacher.degree is not None:
        return _hermite_rule(order)
    regular = _regular_edges(teacher.shape.reach)
    places = places[:, (np.abs(places) < regular[-1]).any(axis=0)].clip(regular[0], regular[-1])
    if not places.size:
        return gaussian_panels(regular, order)
    edges = np.concatenate([np.broadcast_to(regular, (len(places), len(regular))), places], axis=1)
    return gaussian_panels(np.sort(edges), order)


@cache
def _hermite_rule(order: int) -> Rule:
    nodes, weights = hermegauss(order)
    return nodes, weights / weights.sum()


@cache
def _regular_edges(reach: float) -> np.ndarray:
    edges = np.concatenate([_EDGES, np.arange(_EDGES[-1], reach + 2, 2)])
    return np.union1d(-edges, edges)


def _parts(count: int, values_each: int) -> list[slice]:
    step = max(1, _VALUES_AT_ONCE // values_each)
    return [slice(start, start + step) for start in range(0, count, step)]


def _integrate(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("...k,...k->...", weights, values)


def _nonzero(divisor: np.ndarray) -> np.ndarray:
    return np.where(np.abs(divisor) < 1e-100, 1e-100, divisor)

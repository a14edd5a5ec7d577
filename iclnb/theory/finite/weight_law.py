"""The law of the trained attention matrix, by leaving out one prompt at a time.

A prompt whose features are large is mostly fitted by itself, so it counts for less in what the
others see. The paper's Eqs. (99) and (100) give every prompt the same influence. At finite size,
above all with short contexts, prompts differ, and each gets its own.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from iclnb.results import ConvergenceError

_TOLERANCE, _MOST_STEPS = 1e-8, 2000


class WeightLaw(NamedTuple):
    """W = mean + sqrt(fluctuation * spread) * Z, for standard normal entries Z.

    Its columns are in the eigenbasis of E[v v^T]. One row of `spread` may stand for all.
    """

    mean: np.ndarray
    spread: np.ndarray
    fluctuation: float  # infinite at the peak without a ridge
    residual: float
    rare: float = 0.0  # the share of the noise that is due to prompts that most training sets lack


class FeatureSizes:
    """The squared features (h_i(x0) v_j)^2 of typical prompts, with the exact means `spectrum`."""

    def __init__(self, h2: np.ndarray, v2: np.ndarray, spectrum: np.ndarray, repeats: int) -> None:
        """Each row of the spectrum, and each column of h2, stands for `repeats` features."""
        self.h2, self.v2, self.spectrum, self.repeats = h2, v2, spectrum, repeats
        self._scale = spectrum / (h2.T @ v2)

    def average(self, weights: np.ndarray) -> np.ndarray:
        """For each feature, the weighted mean over prompts."""
        return self._scale * ((self.h2.T * weights) @ self.v2)

    def total(self, weights: np.ndarray) -> np.ndarray:
        """For each prompt, the weighted sum over features."""
        products = self.v2 @ (self._scale * weights).T
        return len(self.v2) * self.repeats * np.einsum("ni,ni->n", self.h2, products)


class Balance(NamedTuple):
    """The solution of Eq. (100) with an influence for each prompt."""

    influence: np.ndarray  # of mean 1
    denominator: np.ndarray  # s + delta, for the spectrum s that the influences weight
    delta: float  # the ridge that finitely many prompts add
    spare: float  # N less the degrees of freedom
    residual: float


def balance(sizes: FeatureSizes, n_prompts: float, penalty: float) -> Balance:
    """Find the influences: each is inverse to 1 + the prompt's leverage, which depends on all."""
    s, delta = sizes.spectrum, (penalty + sizes.repeats * sizes.spectrum.sum()) / n_prompts
    spare = 0.0

    def update(influence: np.ndarray) -> np.ndarray:
        nonlocal s, delta, spare
        previous, s = s, sizes.average(influence)
        above = delta * max(np.max(s / previous), 1)
        delta, spare = _extra_ridge(s, sizes.repeats, n_prompts, penalty, above)
        return 1 / (spare + sizes.total(1 / (s + delta)))

    influence, residual = _fixed_shape(update, len(sizes.v2))
    return Balance(influence, s + delta, delta, spare, residual)


def weight_law(
    sizes: FeatureSizes, solved: Balance, mean: np.ndarray, risks: np.ndarray, n_prompts: float
) -> WeightLaw:
    """Eq. (99), given the mean of W and the expected loss of that mean on each prompt."""
    influence, denominator, delta, spare, _ = solved
    spread, precision = denominator, 0.0

    def update(losses: np.ndarray) -> np.ndarray:
        """A prompt's loss is its risk plus the noise in W, which the others' losses make."""
        nonlocal spread, precision
        pull = influence**2 * losses
        spread = sizes.average(pull) / denominator**2
        # The size of the noise is solved for exactly, as iteration would crawl near the peak.
        margin = spare * pull.mean() + delta * sizes.repeats * spread.sum()
        precision = margin / np.mean(influence * risks)
        return precision * risks + sizes.total(spread)

    losses, residual = _fixed_shape(update, len(influence))
    fluctuation = 1 / precision if precision else math.inf
    kicks = np.sort(influence**2 * losses * sizes.total(sizes.spectrum / denominator**2))[::-1]
    rare = kicks[: int(len(kicks) / (4 * n_prompts))].sum() / kicks.sum()
    if precision * np.mean(influence * risks) < 1.001 * np.mean(influence**2 * losses):
        rare = 1.0  # at most one prompt from a peak, where a few training sets make the mean
    return WeightLaw(mean, spread, fluctuation, max(residual, solved.residual), rare)


def _fixed_shape(update: Callable[[np.ndarray], np.ndarray], n: int) -> tuple[np.ndarray, float]:
    """The positive vector of mean 1 that `update` only rescales, and the relative residual."""
    shape = np.ones(n)
    for _ in range(_MOST_STEPS):
        with np.errstate(divide="ignore", invalid="ignore"):  # one prompt may take all the weight
            following = update(shape)
            following /= following.mean()
            residual = float(np.abs(following / shape - 1).max())
        if residual < _TOLERANCE:
            return shape, residual
        if not math.isfinite(residual):
            break
        shape = following
    raise ConvergenceError(
        f"The finite-size equations stopped at a residual of {residual:.1g}. "
        "Use a larger ridge or a longer context, or simulate."
    )


def _extra_ridge(
    s: np.ndarray, repeats: int, n: float, penalty: float, delta: float
) -> tuple[float, float]:
    """Solve Eq. (100), delta * spare = penalty, where spare = N - sum s / (s + delta).

    The left side is convex, so Newton's method falls steadily from a `delta` above the root.
    """
    count = repeats * s.size
    if penalty == 0 and n >= count:
        return 0.0, n - count
    while True:
        inverse = 1 / (s + delta)
        fitted, unfitted = repeats * np.vdot(s, inverse), repeats * delta * inverse.sum()
        # The two add up to `count`. The smaller has the more accurate digits.
        spare = n - fitted if fitted < unfitted else (n - count) + unfitted
        slope = repeats * delta * np.vdot(s * inverse, inverse)
        previous, delta = delta, float((penalty + delta * slope) / (spare + slope))
        if not delta < previous * (1 - 1e-10):
            return delta, penalty / delta

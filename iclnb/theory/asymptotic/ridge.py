"""The state equations for an identity readout: Eq. (40), and Eq. (121) through (177)-(183).

Both reduce to one monotone equation, (100), for the ridge that finitely many prompts add. All
else follows from it in closed form. Linear attention is the case of degree 1 alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from iclnb.results import ConvergenceError
from iclnb.theory.asymptotic.spectrum import Spectrum
from iclnb.theory.sizes import Sizes


class LinearSolution(NamedTuple):
    """The errors of the score used as the prediction, Eq. (15), and the order parameters."""

    memorization: np.ndarray
    generalization: np.ndarray
    m: np.ndarray
    q: np.ndarray
    q_bar: np.ndarray
    r: np.ndarray
    residual: np.ndarray
    fresh_m: np.ndarray  # m and q as fresh tasks see them, for degree 1 alone
    fresh_q: np.ndarray
    scatter: np.ndarray  # the part of `memorization` that is due to the noise in W
    unevenness: Any = 0.0  # see `FreshTraces`


def solve_ridge(spectrum_at: Callable[[Sizes], Spectrum], sizes: Sizes) -> LinearSolution:
    """Result 1, given the spectrum of the tasks' Gram matrix at any points."""
    # For an infinite pool N_0 only sets the units, as the ridge is then 0 or irrelevant.
    n, n_tasks = sizes.n_prompts, np.where(np.isinf(sizes.n_tasks), 1, sizes.n_tasks)
    sizes = sizes._replace(n_tasks=n_tasks)
    spectrum = spectrum_at(sizes)
    trace, width = spectrum.trace, spectrum.dimension
    beta = _context_noise(sizes)
    delta, residual = _extra_ridge(spectrum_at, sizes, width)
    zeta = beta + delta

    # The mean of W has eigenvalues g / (g + zeta), Eq. (99). Its errors, as in Eq. (111):
    unrepresented = max(0.0, 1 - spectrum.variance)  # nu_out
    pool_bias = zeta**2 * trace(lambda g: g, zeta, 2) / n_tasks
    mean_norm = trace(lambda g: g * g, zeta, 2)
    mean_risk = sizes.noise + unrepresented + pool_bias + beta / n_tasks * mean_norm

    # Around it W fluctuates, by Xi of Eq. (98) = mean_risk / margin. The margin is
    # 1 - D Tr[(g + beta)^2 / (g + zeta)^2] / N, rewritten with Eq. (100) so that it cannot cancel.
    spread = trace(lambda g: g + beta, zeta, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        slack = sizes.ridge * n_tasks**2 / delta + width * delta * spread
        fluctuation = mean_risk * n_tasks * width / np.where(delta > 0, slack, n - width**2)

    pool_spread = trace(lambda g: g * (g + beta), zeta, 2) / n_tasks
    norm = mean_norm + fluctuation * spread
    shared = unrepresented + (1 + sizes.test_noise) * norm / sizes.test_context
    fresh = spectrum.fresh_traces(beta, delta)
    mean_q = trace(lambda g: g * g * g, zeta, 2) / n_tasks
    return LinearSolution(
        memorization=shared + pool_bias + fluctuation * pool_spread,
        generalization=shared + fresh.bias + fluctuation * fresh.spread,
        m=trace(lambda g: g * g, zeta, 1) / (n_tasks * spectrum.variance),
        q=(mean_q + fluctuation * pool_spread) / spectrum.variance,
        q_bar=norm / width,
        r=trace(lambda g: g, zeta, 1) / width,
        residual=residual,
        fresh_m=fresh.m,
        fresh_q=fresh.q + fluctuation * fresh.spread / spectrum.variance,
        scatter=fluctuation * (pool_spread + (1 + sizes.test_noise) * spread / sizes.test_context),
        unevenness=fresh.unevenness,
    )


def _context_noise(sizes: Sizes) -> np.ndarray:
    """beta_K of Eq. (40): the sampling noise of a context, in the units of the Gram matrix."""
    return (1 + sizes.noise) * sizes.n_tasks / sizes.context


def _extra_ridge(
    spectrum_at: Callable[[Sizes], Spectrum], sizes: Sizes, width: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """delta = zeta_K - beta_K, and the relative residual of Eq. (100), which here reads

        N = lambda N_0^2 / delta + D Tr[(g + beta) / (g + beta + delta)].

    delta is 0 when N is infinite, and at ridge 0 from the interpolation threshold N = D^2 on.
    """
    delta, residual = np.zeros((2, len(sizes.d)))
    active = np.isfinite(sizes.n_prompts) & ((sizes.ridge > 0) | (sizes.n_prompts < width**2))
    if not active.any():
        return delta, residual

    at = sizes.take(active)
    spectrum, beta = spectrum_at(at), _context_noise(at)
    n, width, penalty = at.n_prompts, spectrum.dimension, at.ridge * at.n_tasks**2
    # With check_domain=False and N_0 > D, Eq. (43) has a negative number of zero eigenvalues.
    near_threshold = (2 * n > width**2) & (spectrum.rank <= width)

    def imbalance(log_delta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log of the ratio of the two sides, which is nearly linear, and its slope."""
        delta = np.exp(log_delta)
        zeta, ridge = beta + delta, penalty / delta
        fitted = width * spectrum.trace(lambda g: g + beta, zeta, 1)
        # From near the threshold on, D^2 - fitted holds the digits that matter.
        unfitted = width * delta * spectrum.trace(lambda g: 1.0, zeta, 1)
        change = width * delta * spectrum.trace(lambda g: g + beta, zeta, 2)
        falling = ridge + np.where(near_threshold, np.maximum(width**2 - n, 0), fitted)
        rising = np.where(near_threshold, unfitted + np.maximum(n - width**2, 0), n)
        slope = -ridge / falling - change / np.where(near_threshold, rising, falling)
        return np.log(falling / rising), slope

    # The trace is at least its value at g = 0, and at most Tr[g + beta] / delta.
    lower = np.maximum(penalty / n, beta * (width**2 - n) / n)
    upper = (penalty + width * (at.n_tasks * spectrum.variance + width * beta)) / n
    log_delta, residual[active] = _falling_root(imbalance, np.log(lower) - 1, np.log(upper) + 1)
    delta[active] = np.exp(log_delta)
    return delta, residual


def _falling_root(
    function: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    lower: np.ndarray,
    upper: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method on all points at once, bisecting wherever it would leave its bracket.

    With the exact slope it takes a third of the time of SciPy's elementwise `find_root`.
    """
    x = lower + 1
    for _ in range(200):
        value, slope = function(x)
        solved = np.abs(value) < 1e-13
        if solved.all():
            return x, np.abs(value)
        lower, upper = np.where(value > 0, x, lower), np.where(value > 0, upper, x)
        newton = x - value / slope
        step = np.where((lower < newton) & (newton < upper), newton, (lower + upper) / 2)
        x = np.where(solved, x, step)
    raise ConvergenceError(
        f"Eq. (100) could not be solved in float64 at {np.sum(~solved)} of {len(x)} points. "
        "Use less extreme sizes or ridge."
    )

"""The law of the trained attention matrix, from the moments of a prompt.

Training is ridge regression on the features h(x0) v^T. The query is independent of the context,
so their covariance is the Kronecker product of E[h h^T] and E[v v^T], and its eigenvalues s are
products too. Gaussian equivalence then gives Eqs. (99) and (100), with these exact s.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from iclnb.harmonics import dimension
from iclnb.teacher import Teacher
from iclnb.theory.finite.moments import Moments, TaskMoments, label_power, overlap_shares
from iclnb.theory.sizes import Sizes


class WeightLaw(NamedTuple):
    """W = (mean + sqrt(fluctuation * spread) * Z) @ basis.T, for standard normal entries Z."""

    mean: np.ndarray
    spread: np.ndarray
    fluctuation: float  # infinite at the peak without a ridge
    basis: np.ndarray
    residual: float


class Regression:
    """What all points with one pool, context and noise share: the eigenbasis of E[v v^T]."""

    def __init__(self, moments: Moments, context: float, noise: float) -> None:
        self.moments = moments
        summary = moments.pool.summary(context) + np.diag(noise / context * moments.variances)
        eigenvalues, basis = np.linalg.eigh(summary)
        kept = eigenvalues > 1e-15 * eigenvalues[-1]
        self.eigenvalues, self.basis = eigenvalues[kept], basis[:, kept]
        self.noisy_power = moments.pool.power + noise
        self.spectrum = np.outer(moments.variances, self.eigenvalues)
        # W's rows keep the features' basis, and its columns take the new one.
        tests = {"memorization": moments.pool, "generalization": moments.fresh}
        self.tests = {name: self._rotated(each) for name, each in tests.items()}
        self.target = self.tests["memorization"][0]
        if moments.overlap is not None:
            self.overlap = moments.overlap @ self.basis
            self.rotated_overlap = self.basis.T @ self.overlap

    def _rotated(self, moments: TaskMoments) -> tuple[np.ndarray, TaskMoments]:
        return moments.signal @ self.basis, moments.in_basis(self.basis)

    def law(self, n_prompts: float, penalty: float) -> WeightLaw:
        """Eq. (99), for the penalty lambda N_0."""
        s = self.spectrum
        # Orthonormal features repeat one row of the spectrum D times.
        distinct, repeats = (s[0], len(s)) if np.all(s[0] == s[-1]) else (s.ravel(), 1)
        delta, residual = _extra_ridge(distinct, repeats, n_prompts, penalty)
        mean, spread = self.target / (s + delta), s / (s + delta) ** 2
        risk = max(self.noisy_power - float(np.sum(mean**2 * (s + 2 * delta))), 0.0)
        # N - sum s^2 / (s + delta)^2, rewritten with Eq. (100) so that it cannot cancel.
        margin = penalty / delta + delta * spread.sum() if delta else n_prompts - s.size
        return WeightLaw(mean, spread, risk / margin if margin else math.inf, self.basis, residual)

    def summarise(self, law: WeightLaw, test_context: float) -> dict[str, float]:
        """The errors of the score used as the prediction, and the order parameters."""
        variances, width = self.moments.variances, self.moments.width
        scaled = np.sqrt(variances)[:, None] * law.mean
        gram, spread = scaled.T @ scaled, variances @ law.spread

        def mean_square(summary: np.ndarray) -> float:
            """E Tr[E[h h^T] W summary W^T]."""
            noise = float(spread @ np.diag(summary))
            return float(np.sum(gram * summary)) + (noise and law.fluctuation * noise)

        values = {
            "m": math.nan,
            "q": math.nan,
            "q_bar": (np.sum(law.mean**2) + law.fluctuation * law.spread.sum()) / width,
            "r": np.sum(law.mean * law.basis) / width,
            "residual": law.residual,
        }
        if self.moments.overlap is not None:
            values["m"] = np.sum(law.mean * self.overlap)
            values["q"] = mean_square(self.rotated_overlap)
        for name, (target, test) in self.tests.items():
            error = test.power - 2 * np.sum(law.mean * target)
            values[name] = max(error + mean_square(test.summary(test_context)), 0.0)
        return values


def _extra_ridge(s: np.ndarray, repeats: int, n: float, penalty: float) -> tuple[float, float]:
    """The root delta of N = penalty / delta + sum s / (s + delta), and its relative residual."""
    weights = repeats * s.size
    if math.isinf(n) or (penalty == 0 and n >= weights):
        return 0.0, 0.0

    def imbalance(log_delta: float) -> float:
        delta = math.exp(log_delta)
        inverse = repeats / (s + delta)
        fitted, unfitted = s @ inverse, delta * inverse.sum()
        # The two add up to the number of weights. The smaller has the more accurate digits.
        spare = n - fitted if fitted < unfitted else (n - weights) + unfitted
        return (penalty / delta - spare) / n

    lower = max(penalty / n, s.min() * (weights - n) / n)
    upper = (penalty + repeats * s.sum()) / n
    root = brentq(imbalance, math.log(lower) - 1, math.log(upper) + 1, xtol=1e-13)
    return math.exp(root), abs(imbalance(root))


def harmonic_population(
    teacher: Teacher, degrees: tuple[int, ...], at: Sizes
) -> dict[str, np.ndarray]:
    """Infinitely many prompts and tasks, at one d: Eq. (283) with label noise, and no matrix."""
    d = int(at.d[0])
    power, width = label_power(teacher, d), sum(float(dimension(k, d)) for k in degrees)
    error = np.full_like(at.d, max(power - sum(teacher.gegenbauer(k, d) ** 2 for k in degrees), 0))
    m, q, q_bar, r = np.zeros((4, len(at.d)))
    for k, share in zip(degrees, overlap_shares(teacher, degrees) ** 2, strict=True):
        signal, count = teacher.gegenbauer(k, d) ** 2, float(dimension(k, d))
        blur = ((power + at.noise) * count - signal) / at.context
        w = signal / (signal + blur)
        error += signal * (blur / (signal + blur)) ** 2
        error += (power * count - signal) / at.test_context * w**2
        m, q = m + share * w, q + share * w**2
        q_bar, r = q_bar + count / width * w**2, r + count / width * w
    return {"memorization": error, "generalization": error, "m": m, "q": q, "q_bar": q_bar, "r": r}

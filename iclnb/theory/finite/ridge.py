"""Attention without a readout: ridge regression on the features h(x0) v^T.

The query is independent of the context, so the covariance of these features is the Kronecker
product of E[h h^T] and E[v v^T]. Its eigenvalues are products too, and only D x D matrices occur.
"""

import math
from typing import NamedTuple

import numpy as np

from iclnb.data.teacher import Teacher
from iclnb.harmonics import dimension
from iclnb.moments.forms import TaskMoments
from iclnb.theory.finite.moments import Moments, overlap_shares
from iclnb.theory.finite.sampling import in_turn
from iclnb.theory.finite.weight_law import FeatureSizes, WeightLaw, balance, weight_law
from iclnb.theory.finite.whitening import graded_eigenvectors
from iclnb.theory.sizes import Sizes

TESTS = ("memorization", "generalization")
_ROUNDING = 1e-16


class Sample(NamedTuple):
    """Typical prompts. They only shape the noise of W; all means come from the exact moments."""

    t: np.ndarray  # E[v | task], in the features' basis
    v: np.ndarray  # in the eigenbasis of E[v v^T]
    aligned: np.ndarray  # t_j v_j, in that eigenbasis
    sizes: FeatureSizes
    queries: tuple[np.ndarray, np.ndarray] | None = None  # h(x0) and its clean label, if drawn


class Regression:
    """What all points with one pool, context and noise share: the eigenbasis of E[v v^T]."""

    def __init__(self, moments: Moments, context: float, noise: float) -> None:
        self.moments, self.noise = moments, noise
        summary = moments.pool.summary(context) + np.diag(noise / context * moments.variances)
        # Small pools repeat eigenvalues. A nudge picks the same eigenvectors on every machine.
        nudge = 1e-7 * np.linspace(0, 1, len(summary)) * np.diag(moments.pool.single) / context
        sizes = np.sqrt(moments.variances)
        self.basis = graded_eigenvectors((summary + np.diag(nudge)) / np.outer(sizes, sizes), sizes)
        self.eigenvalues = np.sum(summary @ self.basis * self.basis, axis=0)
        seen, self.test_gram = moments.shift or (moments.pool, np.diag(moments.variances))
        self.rotated_gram = self.basis.T @ self.test_gram @ self.basis
        # Orthonormal features repeat one row of the spectrum D times.
        self.repeats = len(summary) if moments.queries is None else 1
        self.spectrum = np.outer(moments.variances[:: self.repeats], self.eigenvalues)
        # W's rows keep the features' basis, and its columns take the new one.
        self.tests = {
            name: (each.signal @ self.basis, each.in_basis(self.basis))
            for name, each in zip(TESTS, (seen, moments.fresh), strict=True)
        }
        self.target, self.pool = moments.pool.signal @ self.basis, moments.pool.in_basis(self.basis)
        if moments.overlap is not None:
            self.overlap = moments.overlap @ self.basis
            self.rotated_overlap = self.basis.T @ self.overlap

    def sample(self, strength: np.ndarray, power: np.ndarray, rng: np.random.Generator) -> Sample:
        """Model a summary as v = strength * t + sqrt(power) * Gaussian noise across t."""
        moments, n = self.moments, len(strength)
        t = in_turn(moments.tasks, n, rng)
        rotated = t @ self.basis
        unexplained = self.eigenvalues - np.mean(strength**2) * np.diag(self.pool.signal)
        variance = np.maximum(unexplained, 1e-12 * self.eigenvalues)

        # Drawn in the features' basis, as rounding decides the signs of eigenvectors.
        across = np.sqrt(moments.variances) * rng.standard_normal(t.shape)
        dual = t / moments.variances
        across -= t * (np.sum(dual * across, 1) / np.maximum(np.sum(dual * t, 1), 1e-300))[:, None]
        across = np.sqrt(power)[:, None] * (across @ self.basis)
        across *= np.sqrt(variance / np.maximum(np.mean(across**2, axis=0), 1e-300))
        v = strength[:, None] * rotated + across

        h = np.ones((n, 1)) if moments.queries is None else in_turn(moments.queries, n, rng)
        return Sample(t, v, rotated * v, FeatureSizes(h**2, v**2, self.spectrum, self.repeats))

    def drawn(self, t: np.ndarray, v: np.ndarray, h: np.ndarray, y: np.ndarray) -> Sample:
        """Real prompts: summaries v with the means t, and queries' features h with labels y."""
        v = v @ self.basis
        sizes = FeatureSizes(h**2, v**2, self.spectrum, self.repeats)
        return Sample(t, v, t @ self.basis * v, sizes, (h, y))

    def law(self, at: Sizes, sample: Sample | None = None) -> WeightLaw:
        """The law of W at one point. With no `sample` all prompts are alike, as in the paper."""
        n_prompts = float(at.n_prompts)
        if math.isinf(n_prompts):  # W minimises the exact risk, as in Eq. (281)
            return WeightLaw(self.target / self.spectrum, np.zeros_like(self.spectrum), 0.0, 0.0)
        penalty = float(at.penalty)
        if sample is None:
            h2, v2 = (np.ones((1, size)) for size in self.spectrum.shape)
            sizes = FeatureSizes(h2, v2, self.spectrum, self.repeats)
            solved = balance(sizes, n_prompts, penalty)
            mean = self.target / solved.denominator
            return weight_law(sizes, solved, mean, np.array([self._risk(mean)]), n_prompts)

        t, v, _, sizes, queries = sample
        solved = balance(sizes, n_prompts, penalty)
        mean = self.target * self._reweighting(sample, solved.influence) / solved.denominator
        image = v @ mean.T
        if queries is None:
            gains = np.einsum("ni,ni->n", 2 * t - self.moments.variances * image, image)
            losses = self.pool.power - gains
        else:  # off the sphere, a query with large features also has a large loss
            losses = (queries[1] - np.einsum("ni,ni->n", queries[0], image)) ** 2
        risks = np.maximum(losses + self.noise, _ROUNDING)
        return weight_law(sizes, solved, mean, risks * self._risk(mean) / risks.mean(), n_prompts)

    def _reweighting(self, sample: Sample, influence: np.ndarray) -> np.ndarray:
        """The factor by which the prompts' influences change each entry of E[y0 h v^T]."""
        _, v, aligned, sizes, queries = sample
        signal, weighted = sizes.h2.T @ aligned, (sizes.h2.T * influence) @ aligned
        if queries is None:  # the floor spares directions without signal
            return 1 + (weighted - signal) / np.maximum(signal, 1e-3 * len(v) * self.spectrum)
        # Real prompts have heavy tails. Where the signal is within three standard errors of zero,
        # the ratio is mostly chance, and gives way to that of the squared features.
        signal, doubt = np.maximum(signal, 0), 9 * (sizes.h2**2).T @ aligned**2 + 1e-300
        of_squares = sizes.average(influence) / self.spectrum
        return (signal * weighted + doubt * of_squares) / (signal**2 + doubt)

    def _risk(self, weights: np.ndarray) -> float:
        """The expected training loss of fixed weights, as in Eq. (280)."""
        gain = np.vdot(2 * self.target - self.spectrum * weights, weights)
        return max(self.pool.power + self.noise - float(gain), _ROUNDING)

    def test_summary(self, test: TaskMoments, at: Sizes) -> np.ndarray:
        """E[v v^T] for a test prompt at one point, given the moments of one of `tests`."""
        length = float(at.test_context)
        return test.summary(length) + at.test_noise / length * self.rotated_gram

    def summarise(self, law: WeightLaw, at: Sizes) -> dict[str, float]:
        """The errors of the score used as the prediction, and the order parameters."""
        width, variances = self.moments.width, np.diag(self.test_gram)
        spread = np.broadcast_to(law.spread, law.mean.shape)
        image = self.test_gram @ law.mean if self.moments.shift else variances[:, None] * law.mean
        gram, column_spread = law.mean.T @ image, variances @ spread

        def mean_square(summary: np.ndarray) -> float:
            """E Tr[E[h h^T] W summary W^T], for the inputs of a test."""
            noise = float(column_spread @ np.diag(summary))
            return float(np.vdot(gram, summary)) + (noise and law.fluctuation * noise)

        values = {
            "m": math.nan,
            "q": math.nan,
            "q_bar": (np.vdot(law.mean, law.mean) + law.fluctuation * spread.sum()) / width,
            "r": np.vdot(law.mean, self.basis) / width,
            "residual": law.residual,
        }
        if self.moments.overlap is not None:
            values["m"] = np.vdot(law.mean, self.overlap)
            values["q"] = mean_square(self.rotated_overlap)
        for name, (target, test) in self.tests.items():
            error = test.power - 2 * np.vdot(law.mean, target)
            values[name] = max(error + mean_square(self.test_summary(test, at)), 0.0)
        return values


def harmonic_population(
    teacher: Teacher, degrees: tuple[int, ...], at: Sizes
) -> dict[str, np.ndarray]:
    """Infinitely many prompts and tasks, at one d: Eq. (283) with label noise, and no matrix."""
    d = int(at.d[0])
    power, width = teacher.power(d), sum(float(dimension(k, d)) for k in degrees)
    error = np.full_like(at.d, max(power - sum(teacher.gegenbauer(k, d) ** 2 for k in degrees), 0))
    m, q, q_bar, r = np.zeros((4, len(at.d)))
    for k, share in zip(degrees, overlap_shares(teacher, degrees) ** 2, strict=True):
        signal, count = teacher.gegenbauer(k, d) ** 2, float(dimension(k, d))
        blur = ((power + at.noise) * count - signal) / at.context
        w = signal / (signal + blur)
        error += signal * (blur / (signal + blur)) ** 2
        error += ((power + at.test_noise) * count - signal) / at.test_context * w**2
        m, q = m + share * w, q + share * w**2
        q_bar, r = q_bar + count / width * w**2, r + count / width * w
    return {"memorization": error, "generalization": error, "m": m, "q": q, "q_bar": q_bar, "r": r}

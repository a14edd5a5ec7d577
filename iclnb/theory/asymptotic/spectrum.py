"""Traces over the limiting spectrum (43) of the task Gram matrix, in closed form.

Quadrature of the Marchenko-Pastur law fails at N_0 = d with long contexts, and the textbook
resolvent cancels badly. The formulas here are arranged so that no digits cancel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from iclnb.harmonics import dimension


class Polynomial:
    """A polynomial in s whose coefficients are arrays, one entry per problem."""

    __array_ufunc__ = None  # makes `array * polynomial` call __rmul__

    def __init__(self, *coefficients: Any) -> None:
        self.coefficients = coefficients

    def __add__(self, other: Any) -> "Polynomial":
        ours, theirs = self.coefficients, _as_polynomial(other).coefficients
        tail = ours[len(theirs) :] + theirs[len(ours) :]
        return Polynomial(*(a + b for a, b in zip(ours, theirs, strict=False)), *tail)

    def __mul__(self, other: Any) -> "Polynomial":
        product = Polynomial()
        for power, factor in enumerate(_as_polynomial(other).coefficients):
            product += Polynomial(*[0.0] * power, *(factor * c for c in self.coefficients))
        return product

    __radd__, __rmul__ = __add__, __mul__


def average(numerator: Any, moments: tuple[Any, ...]) -> Any:
    """The average of a polynomial, from those of the powers 0, 1, ... of its variable."""
    return sum(c * moments[j] for j, c in enumerate(_as_polynomial(numerator).coefficients))


def _as_polynomial(value: Any) -> Polynomial:
    return value if isinstance(value, Polynomial) else Polynomial(value)


def marchenko_pastur_moments(z: Any, scale: Any, ratio: Any, power: int) -> tuple[Any, ...]:
    """E[s^j / (scale s + z)^power] for j = 0, ..., power + 1, where power is 1 or 2.

    s follows Eq. (45) with 1 / kappa = `ratio` <= 1, which has no atom at zero.
    """
    total, gap = scale * (1 + ratio), scale * (1 - ratio)
    root = np.sqrt(z * (z + 2 * total) + gap**2)
    excess = (2 * z * (1 + ratio) + gap * (1 - ratio)) / (root + z)  # (root - z) / scale
    zeroth, first = 2 / (z + gap + root), 2 / (z + total + root)
    if power == 1:
        return zeroth, first, first * (1 + ratio + excess) / 2
    # One more power in the denominator is a derivative in z.
    return (
        zeroth**2 * (root + z + total) / (2 * root),
        first / root,
        first * excess / root,
        first * (2 * (1 + ratio) * excess + 3 * excess**2 - (1 - ratio) ** 2) / (4 * root),
    )


@dataclass(frozen=True)
class Band:
    """`count` eigenvalues g = floor + scale s, with s from the Marchenko-Pastur law of `ratio`."""

    count: Any
    floor: Any
    scale: Any = None  # None: all equal to `floor`
    ratio: Any = None

    @property
    def eigenvalue(self) -> Polynomial:
        return Polynomial(self.floor) if self.scale is None else Polynomial(self.floor, self.scale)

    def trace(self, numerator: Any, zeta: np.ndarray, power: int) -> np.ndarray:
        """The sum over the band of numerator / (g + zeta)^power."""
        z = self.floor + zeta
        if self.scale is None:
            moments: tuple[Any, ...] = (1 / z**power,)
        else:
            moments = marchenko_pastur_moments(z, self.scale, self.ratio, power)
        return self.count * average(numerator, moments)


@dataclass(frozen=True)
class Block:
    """The harmonics of one degree k, and their part G_k of the Gram matrix.

    `parts` has, for each band in which G_k is not zero: the band, G_k, and G - G_k.
    """

    variance: float  # c_k^2
    dimension: np.ndarray
    parts: list[tuple[Band, Polynomial, Polynomial]]


class FreshTraces(NamedTuple):
    """Averages over the eigenvectors, weighted by how much of a fresh task lies along each."""

    bias: np.ndarray  # of nu_in zeta^2 / (g + zeta)^2
    spread: np.ndarray  # of nu_in (g + beta) / (g + zeta)^2
    m: np.ndarray  # of g / (g + zeta)
    q: np.ndarray  # of its square
    unevenness: Any = 0.0  # the deviation of m from task to task, in training or in the test


class Spectrum(Protocol):
    """The D eigenvalues g of N_0 S_K / D, with one entry in each array for each problem."""

    dimension: Any  # D
    rank: Any  # how many are not zero
    variance: float  # nu_in

    def trace(self, numerator: Callable[[Polynomial], Any], zeta: np.ndarray, power: int) -> Any:
        """The sum over all D eigenvalues of numerator(g) / (g + zeta)^power."""

    def fresh_traces(self, beta: np.ndarray, delta: np.ndarray) -> FreshTraces:
        """What fresh tasks see of W, at zeta = beta + delta."""


class SphereSpectrum:
    """The `Spectrum` for tasks from the sphere: that of the Gram matrix (43), padded with zeros."""

    def __init__(self, variances: dict[int, float], d: np.ndarray, n_tasks: np.ndarray) -> None:
        """`variances` maps each of the learner's degrees k to c_k^2."""
        sizes = {k: dimension(k, d) for k in variances}
        self.dimension = sum(sizes.values())
        self.variance = sum(variances.values())  # nu_in
        higher = {k: variance for k, variance in variances.items() if k > 1 and variance}
        floor = sum(higher.values())

        self.bands, self.blocks = [], []
        rank = np.zeros_like(d)
        if variances.get(1):
            rank, larger = np.minimum(d, n_tasks), np.maximum(d, n_tasks)
            band = Band(rank, floor, variances[1] * larger / d, rank / larger)
            self.bands.append(band)
            part = (band, Polynomial(0.0, band.scale), Polynomial(floor))
            self.blocks.append(Block(variances[1], d, [part]))
        if higher:
            self.bands.append(Band(n_tasks - rank, floor))
            rank = n_tasks
        for k, variance in higher.items():
            parts = [(b, Polynomial(variance), b.eigenvalue + -variance) for b in self.bands]
            self.blocks.append(Block(variance, sizes[k], parts))
        self.rank = rank
        self.bands.append(Band(self.dimension - rank, 0.0))

    def trace(self, numerator: Callable[[Polynomial], Any], zeta: np.ndarray, power: int) -> Any:
        return sum(band.trace(numerator(band.eigenvalue), zeta, power) for band in self.bands)

    def fresh_traces(self, beta: np.ndarray, delta: np.ndarray) -> FreshTraces:
        """A fresh task spreads c_k^2 evenly over the harmonics of degree k, Eq. (82).

        So these are traces over one block at a time. Directions that no task of the pool reaches
        have g = 0. Only Stage II needs m and q, which are therefore those of degree 1 alone.
        """
        zeta = beta + delta
        bias, spread = np.zeros((2, len(zeta)))
        for block in self.blocks:
            # The block's traces of zeta / (g + zeta), of its square, and of g / (g + zeta)^2.
            once = twice = block.dimension - sum(band.count for band, _, _ in block.parts)
            slope = np.zeros_like(zeta)
            for band, own, rest in block.parts:
                once = once + band.trace(rest + zeta, zeta, 1)
                twice = twice + band.trace(rest * (band.eigenvalue + 2 * zeta) + zeta**2, zeta, 2)
                slope = slope + band.trace(own, zeta, 2)
            bias += block.variance / block.dimension * twice
            spread += block.variance / block.dimension * (beta * once / zeta + delta * slope) / zeta
        first, g = self.bands[0], self.bands[0].eigenvalue
        m, q = first.trace(g, zeta, 1), first.trace(g * g, zeta, 2)
        return FreshTraces(bias, spread, m / self.dimension, q / self.dimension)


class PopulationSpectrum:
    """The `Spectrum` for an infinite pool from the sphere, in units where N_0 = 1."""

    def __init__(self, variances: dict[int, float], d: np.ndarray) -> None:
        self.bands = [Band(dimension(k, d), c2 / dimension(k, d)) for k, c2 in variances.items()]
        self.dimension = self.rank = sum(band.count for band in self.bands)
        self.variance = sum(variances.values())

    def trace(self, numerator: Callable[[Polynomial], Any], zeta: np.ndarray, power: int) -> Any:
        return sum(band.trace(numerator(band.eigenvalue), zeta, power) for band in self.bands)

    def fresh_traces(self, beta: np.ndarray, delta: np.ndarray) -> FreshTraces:
        """A fresh task is one of the pool, so its share along an eigenvector is g."""
        zeta = beta + delta
        return FreshTraces(
            bias=zeta**2 * self.trace(lambda g: g, zeta, 2),
            spread=self.trace(lambda g: g * (g + beta), zeta, 2),
            m=self.trace(lambda g: g * g, zeta, 1) / self.variance,
            q=self.trace(lambda g: g * g * g, zeta, 2) / self.variance,
        )

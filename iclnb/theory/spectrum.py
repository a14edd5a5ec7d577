"""Traces over the limiting spectrum (43) of the task Gram matrix, in closed form.

Quadrature of the Marchenko-Pastur law fails at N_0 = d with long contexts, and the textbook
resolvent cancels badly. The formulas here are arranged so that no digits cancel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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
        coefficients = _as_polynomial(numerator).coefficients
        return self.count * sum(c * moments[j] for j, c in enumerate(coefficients))


@dataclass(frozen=True)
class Block:
    """The harmonics of one degree k, and their part G_k of the Gram matrix.

    `parts` has, for each band in which G_k is not zero: the band, G_k, and G - G_k.
    """

    variance: float  # c_k^2
    dimension: np.ndarray
    parts: list[tuple[Band, Polynomial, Polynomial]]


class Spectrum:
    """The D eigenvalues g of N_0 S_K / D: those of the Gram matrix (43), padded with zeros."""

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
        self.bands.append(Band(self.dimension - rank, 0.0))

    def trace(self, numerator: Callable[[Polynomial], Any], zeta: np.ndarray, power: int) -> Any:
        """The sum over all D eigenvalues of numerator(g) / (g + zeta)^power."""
        return sum(band.trace(numerator(band.eigenvalue), zeta, power) for band in self.bands)

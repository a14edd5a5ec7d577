"""Spherical harmonics on the sphere of radius sqrt(d), and their orthonormal polynomials."""

import math
from collections.abc import Iterable
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iclnb._checks import is_number, whole

__all__ = ["dimension", "gegenbauer", "harmonics", "hermite"]


def dimension(k: int, d: Any) -> Any:
    """`D_{k,d}`, the number of harmonics of degree k: an exact int if d is an int, else float64."""
    k = whole("k", k, minimum=0)
    if not np.all(np.asarray(d, dtype=float) >= 2):
        raise ValueError(f"d must be at least 2, got {d!r}.")
    if isinstance(d, Integral):
        d = int(d)
        return (2 * k + d - 2) * math.comb(k + d - 3, k - 1) // k if k else 1
    d = np.asarray(d, dtype=np.float64)
    count = 2 * k + d - 2 if k else np.ones_like(d)
    for i in range(1, k):
        count = count * (d - 2 + i) / (i + 1)
    return count[()]


def gegenbauer(k: int, d: float, t: ArrayLike) -> np.ndarray:
    """`P_{k,d}(t)` of Eq. (26), orthonormal for one coordinate of the sphere. `d=inf` gives H_k."""
    if not (is_number(d) and d >= 2):
        raise ValueError(f"d must be one number of at least 2, got {d!r}.")
    t = np.asarray(t, dtype=np.float64)
    # Orthonormal polynomials obey t P_{n-1} = a_n P_n + a_{n-1} P_{n-2}.
    previous, current, last_step = np.zeros_like(t), np.ones_like(t), 0.0
    for n in range(1, whole("k", k, minimum=0) + 1):
        step = math.sqrt(n)
        if n > 1:
            step *= math.sqrt((1 + (n - 3) / d) / (1 + (2 * n - 2) / d) / (1 + (2 * n - 4) / d))
        previous, current = current, (t * current - last_step * previous) / step
        last_step = step
    return current


def hermite(k: int, t: ArrayLike) -> np.ndarray:
    """H_k(t) of Eq. (29), orthonormal for N(0, 1)."""
    return gegenbauer(k, math.inf, t)


def harmonics(x: ArrayLike, degrees: Iterable[int] = (1, 2)) -> np.ndarray:
    """The feature map h of Eq. (238): points (..., d) on the sphere to features (..., D).

    The features are orthonormal and come in order of degree. Degree 1 is x itself.
    """
    degrees = checked_degrees(degrees)
    x = np.asarray(x, dtype=np.float64)
    if x.ndim == 0 or x.shape[-1] < 2:
        raise ValueError(f"x must have shape (..., d) with d >= 2, got {x.shape}.")
    d = x.shape[-1]
    norms = np.linalg.norm(x, axis=-1)
    off_sphere = ~(np.abs(norms / math.sqrt(d) - 1) < 1e-5)
    if off_sphere.any():
        raise ValueError(
            f"x must lie on the sphere of radius sqrt(d) = {math.sqrt(d):.6g}, but a point has "
            f"norm {norms[off_sphere][0]:.6g}. Multiply each point by sqrt(d) / |x|."
        )
    features = harmonic_basis(x.reshape(-1, d), degrees)
    return features.reshape(*x.shape[:-1], features.shape[-1])


def checked_degrees(degrees: Iterable[int]) -> tuple[int, ...]:
    """Sort a set of degrees, refusing one that is empty, repeats a degree or holds 0."""
    if isinstance(degrees, str) or not isinstance(degrees, Iterable):
        raise TypeError(f"degrees must be a sequence such as (1, 2), got {degrees!r}.")
    ordered = tuple(sorted(whole("each of degrees", k) for k in degrees))
    if not ordered or len(set(ordered)) < len(ordered):
        raise ValueError(
            f"degrees must hold at least one degree and none twice, got {ordered}. Try (1, 2)."
        )
    return ordered


def harmonic_basis(x: np.ndarray, degrees: tuple[int, ...]) -> np.ndarray:
    """`harmonics` without the checks, in the precision of x, for points of shape (n, d).

    This is the Gelfand-Tsetlin basis, built one coordinate at a time. A harmonic polynomial of
    degree m in j - 1 coordinates, times the right polynomial of degree k - m in x_j and
    x_1^2 + ... + x_j^2, is a harmonic of degree k in j coordinates.
    """
    if degrees == (1,):
        return x
    n, d = x.shape
    top = degrees[-1]
    coordinates = np.ascontiguousarray(x.T)
    # Rows are normalised under N(0, I), so that a row stays valid when a coordinate is added.
    sizes = [dimension(k, d) for k in range(top + 1)]
    starts = np.cumsum([0, *sizes])
    table = np.empty((starts[-1], n), dtype=x.dtype)
    rows = np.split(table, starts[1:-1])
    rows[0][:], rows[1][:] = 1, coordinates
    filled = [1, 1] + [0] * (top - 1)
    squared_radius = coordinates[0] ** 2
    for j in range(2, d + 1):
        squared_radius = squared_radius + coordinates[j - 1] ** 2
        for m in reversed(range(top)):  # downwards, so that filled[m] still counts j - 1
            factors = _radial_factors(j, m, top - m, coordinates[j - 1], squared_radius)
            for k, factor in enumerate(factors, start=m + 1):
                if k > 1:  # degree 1 is in place already
                    target = rows[k][filled[k] : filled[k] + filled[m]]
                    np.multiply(rows[m][: filled[m]], factor, out=target)
                filled[k] += filled[m]
    for k in degrees:
        rows[k] *= math.sqrt(math.prod(1 + 2 * i / d for i in range(k)))  # Gaussian to sphere
    if degrees == tuple(range(1, top + 1)):
        return table[1:].T
    return np.concatenate([rows[k] for k in degrees]).T


def _radial_factors(
    j: int, m: int, count: int, x_j: np.ndarray, squared_radius: np.ndarray
) -> list[np.ndarray]:
    """Homogeneous Gegenbauer polynomials of degrees 1 to `count` that extend degree m to x_j."""
    index = m + (j - 2) / 2
    factors = [x_j]
    previous: Any = 1.0
    last_step = 1 / (j + 2 * m)
    for n in range(2, count + 1):
        step = n * (n + 2 * index - 1) / (4 * (n + index) * (n + index - 1))
        norm = math.sqrt(step * (j + 2 * m + 2 * n - 2))
        below = math.sqrt(last_step / (j + 2 * m + 2 * n - 4))
        previous, following = factors[-1], x_j * factors[-1] - below * squared_radius * previous
        factors.append(following / norm)
        last_step = step
    return factors


@cache
def _triangle(d: int) -> tuple[np.ndarray, np.ndarray]:
    """Flat positions of a matrix's lower triangle past entry (0, 0), and which are diagonal."""
    row, column = (index[1:] for index in np.tril_indices(d))
    return row * d + column, np.flatnonzero(row == column)


def degree_two_from_moments(moments: np.ndarray) -> np.ndarray:
    """Turn matrices sum_l w_l x_l x_l^T, of shape (n, d, d), into sum_l w_l h_2(x_l)."""
    n, d, _ = moments.shape
    entries, diagonal_slots = _triangle(d)
    features = np.take(moments.reshape(n, -1), entries, axis=1)
    diagonal = np.diagonal(moments, axis1=1, axis2=2)
    j = np.arange(2, d + 1)
    contrasts = j * diagonal[:, 1:] - np.cumsum(diagonal, axis=1)[:, 1:]
    features[:, diagonal_slots] = contrasts / np.sqrt(2 * j * (j - 1))
    features *= math.sqrt(1 + 2 / d)
    return features

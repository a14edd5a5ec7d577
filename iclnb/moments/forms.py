"""Moments of the harmonics, from those of powers (z.x)^k, which have short closed forms."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from iclnb.harmonics import dimension, harmonic_basis

# (z, w, k, j) -> an average of (z.x)^k (w.x)^j, for each row of z and each row of w
Form = Callable[[np.ndarray, np.ndarray, int, int], np.ndarray]


class TaskMoments(NamedTuple):
    """Averages over one distribution of tasks a, with noiseless labels y."""

    power: float  # E[y^2]
    signal: np.ndarray  # M, the average of t t^T, where t = E[y h | a] is Eq. (274)
    single: np.ndarray  # B, the average of E[y^2 h h^T | a], Eq. (63)

    def summary(self, length: float) -> np.ndarray:
        """E[v v^T] for a context of this length, as in Eq. (62)."""
        return self.signal + (self.single - self.signal) / length

    def in_basis(self, basis: np.ndarray) -> "TaskMoments":
        return TaskMoments(self.power, basis.T @ self.signal @ basis, basis.T @ self.single @ basis)


def in_harmonics(degrees: tuple[int, ...], d: int, form: Form) -> np.ndarray:
    """The same average of h h^T, one pair of degrees at a time.

    If a complex vector z has z.z = 0, then (z.x)^k is a harmonic of degree k, and such powers span
    all of them. So evaluate the form for enough z and w, and change to the package's basis.
    """
    blocks = {}
    for k, j in combinations_with_replacement(degrees, 2):
        (z, from_z), (w, from_w) = _probes(k, d), _probes(j, d)
        blocks[k, j] = (from_z @ form(z, w, k, j) @ from_w.T).real
        blocks[j, k] = blocks[k, j].T
    return np.block([[blocks[k, j] for j in degrees] for k in degrees])


@lru_cache(maxsize=4)
def _probes(k: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    """Vectors z, as rows, and the matrix that turns the powers (z.x)^k into h_k(x)."""
    if k == 1:  # every linear function is harmonic
        return np.eye(d), np.eye(d)
    # Any generic vectors give the same answer. A few spare ones keep it well conditioned.
    count = dimension(k, d) * 5 // 4 + 40
    planes, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((count, d, 2)))
    z = planes[..., 0] + 1j * planes[..., 1]
    z[::2] = z[::2].conj()  # at d = 2 there are only two such directions, and both are needed
    # The addition theorem (27) becomes (z.x)^k = powers @ h_k(x).
    powers = harmonic_basis(z, (k,)) * math.prod((i + 1) / (1 + 2 * i / d) for i in range(k))
    adjoint = powers.conj().T
    return z, np.linalg.solve(adjoint @ powers, adjoint)

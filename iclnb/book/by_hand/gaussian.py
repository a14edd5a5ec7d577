"""Averages over standard normal variables, by quadrature."""

from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import ArrayLike
from scipy import special

from iclnb import Teacher

_LEGENDRE = special.roots_legendre(24)


def gaussian_density(t: Any, variance: Any = 1.0) -> np.ndarray:
    return np.exp(-(t**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)


def gaussian_grid(*counts: int) -> tuple[np.ndarray, ...]:
    """Gauss-Hermite nodes for independent N(0, 1) variables, then their joint weights."""
    nodes, weights = zip(*map(hermegauss, counts), strict=True)
    joint = np.prod(np.meshgrid(*weights), axis=0).ravel()
    return *(axis.ravel() for axis in np.meshgrid(*nodes)), joint / joint.sum()


def smooth(teacher: Teacher, mean: ArrayLike, width: float) -> np.ndarray:
    """E sigma_star(mean + width Z) for Z ~ N(0, 1): the shape of the readouts (18) and (248)."""
    mean = np.asarray(mean)[..., None]
    if teacher.degree is not None or width == 0:
        z, weights = gaussian_grid(teacher.degree or 1)
        return teacher(mean + width * z) @ weights
    # Legendre panels in Z, with an edge wherever the teacher has a kink.
    kinks = np.clip((np.array(teacher.shape.kinks) - mean) / width, -9, 9)
    edges = np.sort(np.concatenate([kinks, np.array([-9, -3, 3, 9]) + 0 * mean], axis=-1))
    nodes, weights = _LEGENDRE
    half = np.diff(edges)[..., None] / 2
    z = edges[..., :-1, None] + half * (1 + nodes)
    return np.sum((teacher(mean[..., None] + width * z) * gaussian_density(z) * half) @ weights, -1)

"""The law of the inputs x."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iclnb.data.laws import Law, checked_covariance, require_dimension


class InputLaw(Law, ABC):
    """A law of the inputs. Make one with a method below.

    Under any of them the label of x is `teacher(a @ x / sqrt(d))`, and the harmonics are the same
    polynomials. Off the sphere they are not orthonormal, and the labels need not have variance 1.
    """

    family = "InputLaw"
    _instead_of_a_subclass = "Use InputLaw.gaussian(c), and transform the inputs in your learner."

    @staticmethod
    def sphere() -> "InputLaw":
        """Uniform on the sphere of radius sqrt(d), as in the paper."""
        return OnSphere()

    @staticmethod
    def gaussian(c: ArrayLike | None = None) -> "InputLaw":
        """N(0, c), not rescaled. `c` is a (d, d) matrix or its diagonal; None is the identity."""
        return Gaussian(c)

    @abstractmethod
    def points(self, normals: np.ndarray) -> np.ndarray:
        """Turn standard normals (..., d) into inputs."""

    def check(self, name: str, d: Any) -> None:
        """Refuse a dimension, or an array of them, in which the law does not exist."""
        if self.parameter is not None:
            require_dimension(f"{name} has a covariance", len(self.parameter), d)


class OnSphere(InputLaw):
    kind = "sphere"

    def points(self, normals: np.ndarray) -> np.ndarray:
        return normals / np.sqrt(np.mean(normals**2, axis=-1, keepdims=True))


class Gaussian(InputLaw):
    """`root` is the symmetric root of c, or the diagonal of that, or one number."""

    kind = "gaussian"

    def __init__(self, c: ArrayLike | None) -> None:
        self.root, self.size, self.isotropic = np.ones(()), 1.0, True
        if c is not None:
            self.parameter, largest, variances, axes = checked_covariance(c)
            deviations = np.sqrt(largest * variances)
            self.root = deviations if axes is None else (axes * deviations) @ axes.T
            self.size = float(np.sqrt(np.mean(deviations**2)))  # of a typical coordinate
            self.isotropic = bool((variances == 1).all())

    def points(self, normals: np.ndarray) -> np.ndarray:
        return normals @ self.root if self.root.ndim == 2 else normals * self.root


ON_SPHERE = OnSphere()

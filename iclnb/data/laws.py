"""What the laws of tasks and of inputs share."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from iclnb._checks import Final, real_array

# Relative to the largest entry. It lets a matrix pass that was computed in float32.
_ROUNDING = 1e-6


class Law(Final):
    """Laws that were made from the same numbers are equal, and can be keys of a dictionary."""

    family: ClassVar[str]  # the name of its public class
    kind: ClassVar[str]  # and of the method that makes it
    parameter: Any = None  # that method's argument, checked; an array is read-only

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Law) or type(self) is not type(other):
            return False
        return self is other or np.array_equal(self.parameter, other.parameter)

    def __hash__(self) -> int:
        return hash((self.kind, np.shape(self.parameter)))

    def __repr__(self) -> str:
        shape = np.shape(self.parameter)
        argument = f"<array of shape {shape}>" if shape else self.parameter or ""
        return f"{self.family}.{self.kind}({argument})"


class Spectrum(NamedTuple):
    """A covariance. Its eigenvalues are `largest * variances`; `axes` is None if it is diagonal."""

    matrix: np.ndarray  # or its diagonal
    largest: float
    variances: np.ndarray
    axes: np.ndarray | None


def checked_covariance(c: ArrayLike) -> Spectrum:
    """A user's matrix or diagonal, if it is symmetric and positive semidefinite."""
    c = real_array("The covariance", c)
    if not c.size or c.shape not in (c.shape[:1], 2 * c.shape[:1]) or not c.ndim:
        raise ValueError(
            f"The covariance must be a (d, d) matrix or its diagonal (d,), got shape {c.shape}."
        )
    if not c.any():
        raise ValueError("The covariance is zero. Give some direction a positive variance.")
    if c.ndim == 2 and np.array_equal(c, np.diag(np.diag(c))):
        c = np.diag(c)
    size = np.abs(c).max()
    if np.abs(c - c.T).max() > _ROUNDING * size:
        raise ValueError("The covariance is not symmetric. If A is its root, pass A @ A.T.")
    variances, axes = (c / size, None) if c.ndim == 1 else np.linalg.eigh(c / size)
    if variances.min() < -_ROUNDING * np.abs(variances).max():
        raise ValueError(
            "The covariance is not positive semidefinite: it has the eigenvalue "
            f"{variances.min() * size:.3g}. Clip its eigenvalues at zero."
        )
    largest, variances = size * variances.max(), variances / variances.max()
    # The root of a rounding error would lift the draws out of a singular matrix's range.
    floor = 0.0 if axes is None else len(c) * np.finfo(float).eps
    return Spectrum(c, float(largest), np.where(variances > floor, variances, 0.0), axes)


def require_dimension(subject: str, own: int, d: Any) -> None:
    if (others := np.extract(np.not_equal(d, own), d)).size:
        raise ValueError(
            f"{subject} in {own} dimensions, but d={others[0]:g}. "
            f"Set d={own}, or make the law in {others[0]:g} dimensions."
        )

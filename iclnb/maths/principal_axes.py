"""The principal axes of a user's features, however much their sizes differ.

An eigenvalue of a second moment is known only to 1e-16 of the largest, which would lose a feature
1e8 times smaller than another. So the moment is never formed, only its triangular root.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np


class PrincipalAxes(NamedTuple):
    """The eigenvectors of a second moment, as rows, and the roots of its eigenvalues, falling."""

    axes: np.ndarray
    sizes: np.ndarray
    rank: int  # how many directions are real, however small, and not made by rounding

    def whitening(self, count: int) -> np.ndarray:
        """The matrix that takes features to the first `count` axes, each of size 1."""
        return self.axes[:count].T / self.sizes[:count]


def principal_axes(blocks: Iterable[np.ndarray], n: int, rounding: float) -> PrincipalAxes:
    """The axes of the sum of `rows.T @ rows / n` over the blocks of rows.

    Features of equal size repeat each other if they differ by less than `rounding`.
    """
    root: Any = None
    for rows in blocks:
        root = np.linalg.qr(rows if root is None else np.vstack([root, rows]), mode="r")
    root /= np.sqrt(n)
    if not root.any():
        raise ValueError("features is zero for every input. Return features that vary.")
    _, sizes, axes = np.linalg.svd(root, full_matrices=False)
    if not 1e-30 < sizes[0] < 1e30:
        raise ValueError(
            f"features has values of about {sizes[0]:.0e}, whose powers leave the range of "
            "float64. Centre the features and scale them towards 1."
        )
    # With every feature scaled to size 1, a direction that is only small stands out from rounding.
    scales = np.abs(root).max(axis=0)
    rank = np.linalg.matrix_rank(root[:, scales > 0] / scales[scales > 0], rtol=rounding)
    return PrincipalAxes(axes, sizes, int(rank))

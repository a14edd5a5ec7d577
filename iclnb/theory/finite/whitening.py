"""Coordinates in which a user's features are well conditioned, whatever their scales.

Only whitened moments are ever formed, and the scales are kept apart in a factor.
"""

from typing import NamedTuple

import numpy as np

from iclnb.features import FeatureMap
from iclnb.maths.principal_axes import principal_axes

# Sizes of a direction, relative to the largest: the least that is used, and what rounding makes.
WEAKEST, _ROUNDING = 1e-10, 1e-14
_POINTS_AT_ONCE = 4096


class Whitening(NamedTuple):
    """h @ matrix has the second moment I, and h is that times `sizes`, in some rotated basis."""

    matrix: np.ndarray
    sizes: np.ndarray
    neglected: float  # the relative size of the strongest real direction that is left out


def whiten(h: FeatureMap, points: np.ndarray, weakest: float = WEAKEST) -> Whitening:
    """Whiten the features on these points. Directions in which they repeat each other go."""
    n, d = points.shape
    step = max(_POINTS_AT_ONCE, 4 * h.dimension(d))
    found = principal_axes((h(points[i : i + step]) for i in range(0, n, step)), n, _ROUNDING)
    sizes = found.sizes
    kept = int(np.sum(sizes > weakest * sizes[0]))
    neglected = max(sizes[kept] / sizes[0], 1e-100) if found.rank > kept else 0.0
    return Whitening(found.whitening(kept), sizes[:kept], neglected)


def graded_eigenvectors(matrix: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The eigenvectors of sizes * matrix * sizes, for a well-scaled `matrix`, by rising eigenvalue.

    Those of eigenvalue zero are left out.
    """
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-15 * values[-1]
    if (sizes == sizes[0]).all():
        return vectors[:, kept]
    order = np.argsort(-sizes, kind="stable")  # large rows first keeps the small ones' digits
    factor = sizes[:, None] * vectors[:, kept] * np.sqrt(values[kept])
    return np.linalg.svd(factor[order], full_matrices=False)[0][np.argsort(order), ::-1]

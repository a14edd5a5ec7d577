"""Feature maps: the h that is applied to each input before attention, Eq. (3)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from iclnb._checks import Function
from iclnb.harmonics import degree_two_from_moments, dimension, harmonic_basis

FEATURES_AT_ONCE = 2**21
MOMENT_ROWS = 512  # short enough for OpenBLAS's faster kernel for small matrices


class FeatureMap(ABC):
    """A map from points (n, d) to features (n, D). It must be hashable.

    Attributes:
        degrees: The degrees of the harmonics that the features are, or () if they are not.
        orthonormal: Whether E[h h^T] is the identity on the sphere. If not, the features may be
            dependent or badly scaled, and they are kept in float64.
    """

    degrees: tuple[int, ...] = ()
    orthonormal: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, x: np.ndarray) -> np.ndarray: ...

    def dimension(self, d: int) -> int:
        """D, the number of features."""
        points = np.random.default_rng(0).standard_normal((3, d))
        return self(points * np.sqrt(d) / np.linalg.norm(points, axis=1, keepdims=True)).shape[1]

    def summarise(self, vectors: np.ndarray, scale: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The summaries v = mean_l y_l h(x_l) of Eq. (6), of shape (n, D).

        The inputs x are `vectors` (n, L, d) times `scale` (n, L), a product that some maps skip.
        """
        n, length, d = vectors.shape
        width = self.dimension(d)
        step = max(1, FEATURES_AT_ONCE // (n * width))
        x, y, v = vectors * scale[..., None], y / length, np.zeros((n, width))
        for start in range(0, length, step):
            part = slice(start, start + step)
            features = self(x[:, part].reshape(-1, d)).reshape(n, -1, width)
            v += np.einsum("nl,nlf->nf", y[:, part], features)
        return v


@dataclass(frozen=True)
class Harmonics(FeatureMap):
    """The spherical harmonics of Eq. (238), in the precision of their input."""

    degrees: tuple[int, ...]
    orthonormal = True

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return harmonic_basis(x, self.degrees)

    def dimension(self, d: int) -> int:
        return sum(dimension(k, d) for k in self.degrees)

    def summarise(self, vectors: np.ndarray, scale: np.ndarray, y: np.ndarray) -> np.ndarray:
        if max(self.degrees) > 2:
            return super().summarise(vectors, scale, y)
        # Degrees 1 and 2 are linear in x and x x^T, so average first and apply h once per prompt.
        length = vectors.shape[1]
        blocks, weights = [], y / length * scale
        if 1 in self.degrees:
            blocks.append((weights[:, None] @ vectors)[:, 0])
        if 2 in self.degrees:
            weighted = np.einsum("nl,nld->nld", weights * scale, vectors)
            parts = [slice(i, i + MOMENT_ROWS) for i in range(0, length, MOMENT_ROWS)]
            moments = np.sum([weighted[:, part].mT @ vectors[:, part] for part in parts], axis=0)
            blocks.append(degree_two_from_moments(moments))
        return np.concatenate(blocks, axis=1)


@dataclass(frozen=True, eq=False)
class CustomFeatures(FeatureMap):
    """A user's function, which always runs in float64."""

    function: Function

    def __call__(self, x: np.ndarray) -> np.ndarray:
        features = np.asarray(self.function(x.astype(np.float64)), dtype=np.float64)
        if features.ndim != 2 or len(features) != len(x) or not features.shape[1]:
            raise ValueError(
                f"features must map an array (n, d) to an array (n, D), but turned {x.shape} "
                f"into {features.shape}. Return one row for each point."
            )
        if not np.isfinite(features).all():
            raise ValueError("features returned NaN or inf. Make it finite for every input.")
        return features

    def __eq__(self, other: object) -> bool:
        # By identity, as a user's callable need not be comparable or hashable.
        return isinstance(other, CustomFeatures) and self.function is other.function

    def __hash__(self) -> int:
        return id(self.function)


RAW_INPUTS = Harmonics((1,))

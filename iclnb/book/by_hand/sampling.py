"""The two steps with which almost every experiment by hand begins and ends."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def on_sphere(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Uniform points on the sphere of radius sqrt(d), where d is the last of `shape`."""
    x = rng.standard_normal(shape)
    return x * np.sqrt(shape[-1]) / np.linalg.norm(x, axis=-1, keepdims=True)


def mean_and_se(samples: ArrayLike) -> tuple[Any, Any]:
    """The mean over the first axis, whose entries are independent, and its standard error."""
    values = np.asarray(samples, dtype=float)
    return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))

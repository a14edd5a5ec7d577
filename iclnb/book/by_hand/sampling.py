"""Points on the sphere, contexts made of them, and averages of samples."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def on_sphere(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Uniform points on the sphere of radius sqrt(d), where d is the last of `shape`."""
    x = rng.standard_normal(shape)
    return x * np.sqrt(shape[-1]) / np.linalg.norm(x, axis=-1, keepdims=True)


def coordinate(rng: np.random.Generator, d: int, shape: Any) -> np.ndarray:
    """Draws of G_d, one coordinate of a uniform point on the sphere of radius sqrt(d)."""
    first = rng.standard_normal(shape)
    return first * np.sqrt(d / (first**2 + rng.chisquare(d - 1, shape)))


def walk(
    rng: np.random.Generator, label: Callable[[np.ndarray], np.ndarray], d: int, L: int, count: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Exact draws of `count` contexts as they grow to the length L, at a cost free of d.

    Yields n, the mean of y x along the task, its length across the task, and the mean of y^2.
    Across the task the sum is a random walk with no preferred direction, so only its length is
    followed. The page on the concentration of the context derives this.
    """
    along, across_squared, energy = np.zeros((3, count))
    for n in range(1, L + 1):
        g = coordinate(rng, d, count)
        y = label(g)
        step_squared = y**2 * (d - g**2)
        cosine = coordinate(rng, d - 1, count) / np.sqrt(d - 1)
        across_squared += step_squared + 2 * np.sqrt(across_squared * step_squared) * cosine
        along += y * g
        energy += y**2
        yield n, along / n, np.sqrt(across_squared) / n, energy / n


def mean_and_se(samples: ArrayLike) -> tuple[Any, Any]:
    """The mean over the first axis, whose entries are independent, and its standard error."""
    values = np.asarray(samples, dtype=float)
    return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))

"""The law of the tasks: where a pool and fresh tasks come from, and their second moment."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iclnb._checks import real_array, whole
from iclnb.data.laws import Law, checked_covariance, require_dimension

Draw = Callable[[np.random.Generator, int, int], ArrayLike]


class TaskLaw(Law, ABC):
    """A law of tasks on the sphere of radius sqrt(d). Make one with a method below.

    Laws that were made from the same numbers are equal, and can be keys of a dictionary.
    """

    family = "TaskLaw"
    _instead_of_a_subclass = "Give your function to TaskLaw.custom(draw)."

    @staticmethod
    def sphere() -> "TaskLaw":
        """Uniform on the sphere, as in the paper."""
        return Sphere()

    @staticmethod
    def subspace(rank: int) -> "TaskLaw":
        """Uniform on the sphere in the first `rank` coordinates."""
        return Subspace(rank)

    @staticmethod
    def covariance(c: ArrayLike) -> "TaskLaw":
        """A draw of N(0, c), scaled onto the sphere. `c` is a (d, d) matrix, or its diagonal."""
        return Covariance(c)

    @staticmethod
    def pool(vectors: ArrayLike) -> "TaskLaw":
        """These very rows, each scaled onto the sphere.

        As `task_law` they are the training pool, so `n_tasks` must be their number. As
        `test_task_law` each test prompt takes one of them at random.
        """
        return Pool(vectors)

    @staticmethod
    def custom(draw: Draw) -> "TaskLaw":
        """The rows of `draw(rng, n, d)`, each scaled onto the sphere.

        `draw` returns n independent tasks, of shape (n, d), none of them zero. It takes all its
        random numbers from the NumPy generator `rng`.
        """
        return Custom(draw)

    @abstractmethod
    def check(self, name: str, d: Any) -> None:
        """Refuse a dimension, or an array of them, in which the law does not exist."""

    @abstractmethod
    def directions(self, normals: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """Turn standard normals (n, d) and uniform numbers (n,) into n tasks of any length.

        A law draws nothing itself, so that it leaves the caller's random stream as it is.
        """

    @abstractmethod
    def second_moment(self, d: int) -> np.ndarray:
        """E[a a^T], a (d, d) matrix of trace d."""

    def draw(self, n: int, d: int, rng: np.random.Generator) -> np.ndarray:
        """n independent tasks, of shape (n, d)."""
        self.check("The law", d)
        return _onto_sphere(self.directions(rng.standard_normal((n, d)), rng.random(n)))

    def draw_pool(self, n_tasks: int, d: int, seed: int) -> np.ndarray:
        """The training pool of a seed. A smaller pool is a prefix of a larger one."""
        return self.draw(n_tasks, d, np.random.default_rng(seed))


class Sphere(TaskLaw):
    kind = "sphere"

    def check(self, name: str, d: Any) -> None:
        """It exists in every dimension."""

    def directions(self, normals: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        return normals

    def second_moment(self, d: int) -> np.ndarray:
        return np.eye(whole("d", d))


class Subspace(TaskLaw):
    kind = "subspace"

    def __init__(self, rank: int) -> None:
        self.parameter = self.rank = whole("rank", rank)

    def check(self, name: str, d: Any) -> None:
        if np.any(np.asarray(d) < self.rank):
            raise ValueError(
                f"{name} has rank {self.rank}, which is above d={np.min(d):g}. "
                "Use a rank of at most d."
            )

    def directions(self, normals: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        return _nonzero(normals) * (np.arange(normals.shape[1]) < self.rank)

    def second_moment(self, d: int) -> np.ndarray:
        self.check("The law", whole("d", d))
        return np.diag((np.arange(d) < self.rank) * d / self.rank)


class Covariance(TaskLaw):
    """`variances` are c's eigenvalues, the largest being 1; `axes` is None for a diagonal c."""

    kind = "covariance"
    axes: np.ndarray | None

    def __init__(self, c: ArrayLike) -> None:
        self.parameter, _, self.variances, self.axes = checked_covariance(c)

    def check(self, name: str, d: Any) -> None:
        require_dimension(f"{name} is a covariance", len(self.variances), d)

    def directions(self, normals: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        if self.axes is None:
            return _nonzero(normals) * np.sqrt(self.variances)
        # The symmetric root, which does not depend on the eigenvectors that LAPACK chose.
        return (_nonzero(normals) @ self.axes * np.sqrt(self.variances)) @ self.axes.T

    def second_moment(self, d: int) -> np.ndarray:
        """It shares c's axes, but scaling onto the sphere flattens the eigenvalues.

        Writing 1 / |g|^2 as the integral of exp(-t |g|^2) turns them into
        d int_0^inf c_j / (1 + 2 t c_j) prod_i (1 + 2 t c_i)^(-1/2) dt.
        """
        self.check("The law", d)
        # In log t the integrand is analytic and decays exponentially at both ends, so equal steps
        # converge geometrically: these reach rounding.
        step = 0.2
        t = np.exp(np.arange(-40 - math.log(d), 80, step))[:, None]
        growth = 2 * t * self.variances
        weight = np.exp(-np.log1p(growth).sum(axis=1) / 2)
        values = d * step * weight @ (growth / (1 + growth)) / 2
        return np.diag(values) if self.axes is None else (self.axes * values) @ self.axes.T


class Pool(TaskLaw):
    kind = "pool"

    def __init__(self, vectors: ArrayLike) -> None:
        vectors = real_array("The pool", vectors)
        if vectors.ndim != 2 or not vectors.size:
            raise ValueError(
                f"The pool must have shape (n_tasks, d), with one task in each row, got shape "
                f"{vectors.shape}. For one task write [vector]."
            )
        self.parameter = self.tasks = _directions_of(vectors, "the pool", "Remove it.")
        self.tasks.flags.writeable = False

    def check(self, name: str, d: Any) -> None:
        require_dimension(f"{name} is a pool", self.tasks.shape[1], d)

    def check_size(self, name: str, n_tasks: Any) -> None:
        """Refuse to be a training pool of any other size."""
        if (others := np.extract(np.not_equal(n_tasks, len(self.tasks)), n_tasks)).size:
            raise ValueError(
                f"{name} is a pool of {len(self.tasks)} tasks, but n_tasks={others[0]:g}. "
                f"Set n_tasks={len(self.tasks)}, or give a pool of that many rows."
            )

    def directions(self, normals: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        return self.tasks[(uniform * len(self.tasks)).astype(np.intp)]

    def second_moment(self, d: int) -> np.ndarray:
        self.check("The law", d)
        return self.tasks.T @ self.tasks / len(self.tasks)

    def draw_pool(self, n_tasks: int, d: int, seed: int) -> np.ndarray:
        self.check("The law", d)
        self.check_size("The law", n_tasks)
        return self.tasks.copy()


class Custom(TaskLaw):
    kind = "custom"
    BLOCK = 64  # a pool is drawn so many tasks at a time, so that a smaller one is a prefix

    def __init__(self, draw: Draw) -> None:
        if not callable(draw):
            raise TypeError(
                f"draw must be a function of (rng, n, d), got {draw!r:.60}. Try lambda rng, n, d: "
                "rng.choice([-1, 1], (n, d)), or give fixed tasks to TaskLaw.pool."
            )
        self.function = draw

    def rows(self, seed: Any, n: int, d: int) -> np.ndarray:
        """What the user's function gives for this seed, checked but not scaled."""
        name, d = f"The result of draw(rng, {n}, {d})", whole("d", d)
        rows = real_array(name, self.function(np.random.default_rng(seed), n, d))
        if rows.shape != (n, d):
            raise ValueError(f"{name} has shape {rows.shape}. Return one task in each of n rows.")
        return rows

    def check(self, name: str, d: Any) -> None:
        if isinstance(d, int) and not np.array_equal(self.rows(0, 16, d), self.rows(0, 16, d)):
            raise ValueError(
                f"{name} draws other tasks from the same generator, so no seed would fix them. "
                "Take all random numbers from its argument rng, and none from np.random."
            )

    def directions(self, normals: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        return self._tasks(self.rows((uniform[:4] * 2**53).astype(np.uint64), *normals.shape))

    def second_moment(self, d: int) -> np.ndarray:
        raise ValueError(
            "A custom law has no known second moment. For that of a sample, use "
            "TaskLaw.pool(draw(rng, n, d)).second_moment(d)."
        )

    def draw_pool(self, n_tasks: int, d: int, seed: int) -> np.ndarray:
        blocks = [self.rows([seed, i], self.BLOCK, d) for i in range(0, n_tasks, self.BLOCK)]
        return self._tasks(np.concatenate(blocks)[:n_tasks])

    def _tasks(self, rows: np.ndarray) -> np.ndarray:
        remedy = "Make draw replace such rows, however rare they are."
        return _directions_of(rows, "what draw(rng, n, d) returned", remedy)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Custom) and self.function is other.function

    def __hash__(self) -> int:
        return id(self.function)

    def __repr__(self) -> str:
        return f"TaskLaw.custom({getattr(self.function, '__name__', '...')})"


SPHERE = Sphere()


def _directions_of(vectors: np.ndarray, source: str, remedy: str) -> np.ndarray:
    """A user's rows on the sphere, whatever their sizes."""
    sizes = np.abs(vectors).max(axis=1, keepdims=True)
    if not sizes.all():
        raise ValueError(
            f"Row {sizes.argmin()} of {source} is zero, so it has no direction. {remedy}"
        )
    return _onto_sphere(vectors / sizes)


def _onto_sphere(vectors: np.ndarray) -> np.ndarray:
    """Scale each row, in place, to the length sqrt(d)."""
    vectors *= np.sqrt(vectors.shape[1]) / np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def _nonzero(normals: np.ndarray) -> np.ndarray:
    """One float32 normal in 30 million is exactly 0, which at rank 1 would give no direction."""
    return np.where(normals == 0, 1e-30, normals)

"""The labels of a law of tasks, in the form that Monte Carlo moments of features need."""

from typing import Protocol

import numpy as np

from iclnb.data.teacher import Teacher
from iclnb.harmonics import dimension, gegenbauer, harmonic_basis
from iclnb.moments import BATCHES
from iclnb.theory.finite.sampling import unit_vectors

_TASKS_AT_ONCE = 128
_MOST_HARMONICS, _HIGHEST_DEGREE, _REMAINDER_TASKS = 600, 4, 64


class Labels(Protocol):
    """Functions f_i such that sum_i share_i f_i(x) f_i(x') = E_a[y(x) y(x')]."""

    def sums(self, h: np.ndarray, x: np.ndarray) -> dict[str, np.ndarray]:
        """Over the points x: "t" of h f_i, "power" of f_i^2, and "single" of E_a[y^2] h h^T."""

    def shares(self, left_out: int | None) -> np.ndarray:
        """The shares, without one batch of the tasks that were sampled."""


class TaskLabels:
    """`Labels` for some unit tasks, which are a whole pool or else `sampled` from a law."""

    def __init__(self, teacher: Teacher, tasks: np.ndarray, sampled: bool) -> None:
        self.teacher, self.tasks, self.sampled = teacher, tasks, sampled

    def sums(self, h: np.ndarray, x: np.ndarray) -> dict[str, np.ndarray]:
        t, by_task, by_point = [], [], np.zeros(len(x))
        for start in range(0, len(self.tasks), _TASKS_AT_ONCE):
            y = self.teacher(x @ self.tasks[start : start + _TASKS_AT_ONCE].T)
            t.append(h.T @ y)
            by_task.append(np.einsum("na,na->a", y, y))
            by_point += np.einsum("na,na->n", y, y) / len(self.tasks)
        weighted = h * np.sqrt(by_point)[:, None]
        return {"t": np.hstack(t), "power": np.hstack(by_task), "single": weighted.T @ weighted}

    def shares(self, left_out: int | None) -> np.ndarray:
        return _even_shares(len(self.tasks), left_out if self.sampled else None)


class SphereLabels:
    """`Labels` for tasks from the sphere, where E[y^2 | x] is the same at every x.

    The low degrees of the teacher are averaged over tasks exactly, by the addition theorem (27).
    Only what remains of it needs sampled tasks.
    """

    def __init__(self, teacher: Teacher, d: int, rng: np.random.Generator) -> None:
        top = min(teacher.degree or _HIGHEST_DEGREE, _HIGHEST_DEGREE)
        while top > 1 and dimension(top, d) > _MOST_HARMONICS:
            top -= 1
        self.teacher, self.d, self.top = teacher, d, top
        self.coefficients = [teacher.gegenbauer(k, d) for k in range(top + 1)]
        self.tasks = unit_vectors(rng, 0 if teacher.degree == top else _REMAINDER_TASKS, d)

    def sums(self, h: np.ndarray, x: np.ndarray) -> dict[str, np.ndarray]:
        columns = [np.ones((len(x), 1)), harmonic_basis(x, tuple(range(1, self.top + 1)))]
        if len(self.tasks):
            g = x @ self.tasks.T
            low = sum(c * gegenbauer(k, self.d, g) for k, c in enumerate(self.coefficients) if c)
            columns.append(self.teacher(g) - low)
        f = np.hstack(columns)
        return {"t": h.T @ f, "power": np.sum(f**2, axis=0)}

    def shares(self, left_out: int | None) -> np.ndarray:
        sizes = [dimension(k, self.d) for k in range(self.top + 1)]
        exact = np.repeat(np.square(self.coefficients) / sizes, sizes)
        return np.concatenate([exact, _even_shares(len(self.tasks), left_out)])


def _even_shares(count: int, left_out: int | None) -> np.ndarray:
    kept = np.arange(count) % BATCHES != left_out
    return kept / max(kept.sum(), 1)

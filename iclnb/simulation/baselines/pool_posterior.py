"""The posterior mean of the query's label, when the task is known to be one of a pool."""

from dataclasses import dataclass

import numpy as np

from iclnb.data.teacher import Teacher

_BLOCK = 2**20  # labels computed at once
# With less noise than this, the rounding of a float32 prompt would decide between tasks that tie.
_LEAST_NOISE = 1e-10


@dataclass(frozen=True, eq=False)
class PoolMean:
    """Weights each task by the likelihood of the demonstrations, exp(-misfit / (2 noise))."""

    tasks: np.ndarray
    links: np.ndarray
    teacher: Teacher
    noise: float

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        n, length, d = x.shape
        per_block = max(1, _BLOCK // (length * len(self.tasks)))
        starts = range(0, n, per_block)
        return np.concatenate(
            [self._mean(x[i : i + per_block], y[i : i + per_block]) for i in starts]
        )

    def _mean(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        n, length, d = x.shape
        misfits, answers = [], []
        count = len(self.tasks)
        for rows in np.array_split(np.arange(count), 1 + (count - 1) * length // _BLOCK):
            projections = x.reshape(-1, d) @ self.tasks[rows].T / np.sqrt(d)
            labels = self.teacher.labels(projections, self.links[rows]).reshape(n, length, -1)
            misfits.append(((labels[:, 1:] - y[:, 1:, None]) ** 2).sum(axis=1))
            answers.append(labels[:, 0].copy())
        misfit = np.concatenate(misfits, axis=1)
        # Measured from the best task, so that a long context cannot underflow every weight.
        excess = misfit - misfit.min(axis=1, keepdims=True)
        weights = np.exp(-excess / (2 * max(self.noise, _LEAST_NOISE)))
        return (weights * np.concatenate(answers, axis=1)).sum(axis=1) / weights.sum(axis=1)

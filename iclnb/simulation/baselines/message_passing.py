"""Approximate message passing on one prompt, for a known teacher and a task from the sphere.

Each prompt tracks its own variance, so nothing here comes from state evolution, which checks it.
"""

from typing import NamedTuple

import numpy as np

from iclnb.data.teacher import Teacher
from iclnb.maths.label_posterior import label_moments
from iclnb.quadrature import gaussian_rule
from iclnb.simulation.baselines.label_scores import ExactLabels, NoisyLabels

MOST_LAYERS = 200
_EXACT = 1e-7  # a variance below what float32 prompts can resolve
_SETTLED = 1e-4  # of the variance: a squared step this small ends the search for a fixed point


class Outcome(NamedTuple):
    predictions: np.ndarray
    diverged: np.ndarray  # for each prompt


class Layers:
    """Runs `depth` layers on prompts laid out as by `sample`, or with None until they settle."""

    def __init__(self, teacher: Teacher, noise: float, depth: int | None) -> None:
        self.teacher, self.noise, self.depth = teacher, noise, depth
        self._labels = NoisyLabels(teacher, noise) if noise else ExactLabels(teacher)
        z, weights = gaussian_rule(teacher.shape.kinks)
        z, weights = z[None, abs(z) < 5], weights[abs(z) < 5]
        shift, _ = self._labels.given(teacher(z))(np.arange(1), np.zeros_like(z), np.ones(1))
        self._stuck = weights @ shift[0] ** 2 < 1e-8
        if self._stuck and depth is None:
            raise ValueError(
                "A label of this teacher says nothing of its projection's sign, so message passing "
                "never leaves its start. predict gives the fixed point after a small push; to "
                "simulate, use a teacher with an odd part."
            )

    def __call__(self, x: np.ndarray, y: np.ndarray) -> Outcome:
        task, variance, diverged = self.estimate(x[:, 1:], y[:, 1:])
        w = (x[:, 0] * task).sum(axis=1) / np.sqrt(x.shape[-1])
        return Outcome(label_moments(self.teacher, w, variance)[0], diverged)

    def estimate(self, x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each context the task's estimate, the variance 1 - q, and whether it diverged."""
        n, _, d = x.shape
        inputs = x / np.sqrt(d)
        posterior = self._labels.given(labels)
        task, variance, g = np.zeros((n, d)), np.ones(n), np.zeros_like(labels)
        rows = np.arange(0 if self._stuck else n)  # the prompts that are still moving
        diverged = np.zeros(n, dtype=bool)
        for _ in range(self.depth or MOST_LAYERS):
            if not rows.size:
                break
            X, v = inputs[rows], variance[rows]
            # The Onsager term takes out what each demonstration itself put into the estimate.
            w = (X @ task[rows, :, None])[..., 0] - v[:, None] * g[rows]
            shift, spread = posterior(rows, w, v)
            g[rows] = shift / np.sqrt(v)[:, None]
            precision = np.maximum((1 - spread).sum(axis=1) / (d * v), 0)
            field = (g[rows, None] @ X)[:, 0] + precision[:, None] * task[rows]
            estimate = field / (1 + precision[:, None])
            # An estimate twice as long as a task is farther from every task than zero is. Such a
            # prompt has diverged, and keeps the estimate that it had.
            sound = (estimate**2).mean(axis=1) <= 4
            diverged[rows[~sound]] = True
            rows, step = rows[sound], (estimate - task[rows])[sound]
            task[rows], variance[rows] = estimate[sound], 1 / (1 + precision[sound])
            done = variance[rows] < _EXACT
            if self.depth is None:
                done |= (step**2).mean(axis=1) < _SETTLED * variance[rows]
            rows = rows[~done]
        if self.depth is None:
            diverged[rows] = True
        return task, variance, diverged

"""Approximate message passing on one prompt, for a known teacher and a task from the sphere.

Each prompt tracks its own variance, so nothing here comes from state evolution, which checks it.
"""

from typing import NamedTuple

import numpy as np

from iclnb.data.teacher import Teacher
from iclnb.maths.label_posterior import label_moments
from iclnb.quadrature import gaussian_rule
from iclnb.simulation.baselines.label_scores import ExactLabels, NoisyLabels, Posterior

_MOST_LAYERS = 500
_EXACT = 1e-7  # a variance below what float32 prompts can resolve
_EXACT_DAMPED = 1e-13  # a damped estimate's error falls more slowly than its variance
_SETTLED = 1e-4  # a squared step this small ends the search for a fixed point
# The largest share of each step that is taken, in each attempt. Another share takes another path.
_ATTEMPTS, _LEAST_SHARE = (0.7, 0.85, 0.5), 0.05
_LONGEST_ESTIMATE = 2  # times a task's length. Beyond, it is farther from every task than zero is


class Outcome(NamedTuple):
    predictions: np.ndarray
    failed: np.ndarray  # for each prompt, whether it diverged or did not settle


class Layers:
    """Runs `depth` layers on prompts laid out as by `sample`, or with None damped ones."""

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
        task, variance, failed = self.estimate(x[:, 1:], y[:, 1:])
        w = (x[:, 0] * task).sum(axis=1) / np.sqrt(x.shape[-1])
        return Outcome(label_moments(self.teacher, w, variance)[0], failed)

    def estimate(self, x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each context the task's estimate, the variance 1 - q, and whether it failed."""
        beliefs = _Beliefs(x, self._labels.given(labels, smooth=self.depth is None))
        if self.depth is None:
            failed = np.ones(len(x), dtype=bool)
            for share in _ATTEMPTS:
                failed = _settle(beliefs, np.flatnonzero(failed), share)
        else:
            failed = _run_layers(beliefs, 0 if self._stuck else self.depth)
        return beliefs.task, beliefs.variance, failed


class _Beliefs:
    """For each context an estimate of the task, its variance, and the demonstrations' scores g."""

    def __init__(self, x: np.ndarray, posterior: Posterior) -> None:
        n, length, d = x.shape
        self._inputs, self._posterior = x / np.sqrt(d), posterior
        self.task, self.variance, self.g = np.zeros((n, d)), np.ones(n), np.zeros((n, length))

    def layer(self, rows: np.ndarray, share: np.ndarray | float = 1.0) -> tuple[np.ndarray, ...]:
        """Move these contexts' scores by `share` of a step. Gives a whole step for the rest."""
        X, task, v, g = self._inputs[rows], self.task[rows], self.variance[rows], self.g[rows]
        # The Onsager term takes out what each demonstration itself put into the estimate.
        w = (X @ task[..., None])[..., 0] - v[:, None] * g
        shift, spread = self._posterior(rows, w, v)
        self.g[rows] = g = (1 - share) * g + share * shift / np.sqrt(v)[:, None]
        precision = np.maximum((1 - spread).sum(axis=1) / (X.shape[2] * v), 0)
        field = (g[:, None] @ X)[:, 0] + precision[:, None] * task
        return field / (1 + precision[:, None]), 1 / (1 + precision)


def _run_layers(beliefs: _Beliefs, depth: int) -> np.ndarray:
    """The plain algorithm. Gives the contexts that diverge, which keep the estimate they had."""
    diverged = np.zeros(len(beliefs.task), dtype=bool)
    for _ in range(depth):
        rows = np.flatnonzero(~diverged & (beliefs.variance >= _EXACT))
        if not rows.size:
            break
        task, variance = beliefs.layer(rows)
        sound = (task**2).mean(axis=1) <= _LONGEST_ESTIMATE**2
        diverged[rows[~sound]] = True
        beliefs.task[rows[sound]], beliefs.variance[rows[sound]] = task[sound], variance[sound]
    return diverged


def _settle(beliefs: _Beliefs, rows: np.ndarray, largest_share: float) -> np.ndarray:
    """Damped layers on these contexts, from the start. Gives those that reach no fixed point."""
    beliefs.task[rows], beliefs.variance[rows], beliefs.g[rows] = 0, 1, 0
    steps, shares = np.zeros_like(beliefs.task), np.full((len(beliefs.task), 1), largest_share)
    for _ in range(_MOST_LAYERS):
        if not rows.size:
            break
        share, variance = shares[rows], beliefs.variance[rows]
        target, new_variance = beliefs.layer(rows, share)
        step, change = target - beliefs.task[rows], new_variance - variance
        task = beliefs.task[rows] + share * step
        size = (task**2).mean(axis=1)
        beliefs.task[rows] = task / np.maximum(1, np.sqrt(size) / _LONGEST_ESTIMATE)[:, None]
        beliefs.variance[rows] += share[:, 0] * change

        turned = (step * steps[rows]).sum(axis=1, keepdims=True) < 0
        shares[rows] = np.clip(share * np.where(turned, 0.5, 1.1), _LEAST_SHARE, largest_share)
        steps[rows] = step
        # Measured against the estimate too, as a tiny one may still be growing.
        still = (step**2).mean(axis=1) <= _SETTLED * np.minimum(variance, size)
        still &= change**2 <= _SETTLED * variance**2
        rows = rows[~still & (beliefs.variance[rows] >= _EXACT_DAMPED)]
    # A run that only creeps towards an exact answer has not failed. One that grew sure of the
    # wrong preimages has: its estimate stands still, but its scores grow without end.
    wandering = np.isin(np.arange(len(steps)), rows) & ((steps**2).mean(axis=1) > _SETTLED)
    misfit = beliefs.variance**2 * (beliefs.g**2).mean(axis=1)
    return wandering | ((beliefs.variance < _EXACT) & (misfit > _SETTLED))

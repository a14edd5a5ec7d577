"""What message passing asks of each demonstration: how far does its label move the belief?

Given labels, each class returns a function of (rows, w, variance). That gives the mean and the
variance of (z - w) / sqrt(variance) given the label, for the belief z ~ N(w, variance).
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import map_coordinates

from iclnb.data.teacher import Teacher
from iclnb.maths.label_posterior import REACH, Candidates, Preimages, level_edges
from iclnb.quadrature import panel_rule

Posterior = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
_LARGEST_TABLE = 2e7


class ExactLabels:
    """Without noise the posterior is a sum over the label's preimages."""

    def __init__(self, teacher: Teacher) -> None:
        self._pieces = Preimages(teacher)

    def given(self, y: np.ndarray, smooth: bool = True) -> Posterior:
        candidates = self._pieces.of(y)
        return lambda rows, w, variance: self._pieces.posterior(
            Candidates(*(part[rows] for part in candidates)), w, variance[:, None]
        )


class NoisyLabels:
    """With noise it is an integral, tabulated over (w, y) for a ladder of variances."""

    def __init__(self, teacher: Teacher, noise: float) -> None:
        self._teacher, self._noise, self._edges = teacher, noise, level_edges(teacher, noise)
        values, deviation = teacher(np.linspace(-5.5, 5.5, 2001)), np.sqrt(noise)
        self._y = np.arange(
            values.min() - 6 * deviation, values.max() + 6 * deviation, deviation / 2
        )
        self._tables: dict[float, tuple[float, np.ndarray]] = {}

    def given(self, y: np.ndarray, smooth: bool = False) -> Posterior:
        """From the nearest rung, or with `smooth` from both neighbours, as a fixed point needs."""
        column = (y - self._y[0]) / (self._y[1] - self._y[0])

        def posterior(
            rows: np.ndarray, w: np.ndarray, variance: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            height = 2 * np.log2(variance) if smooth else np.round(2 * np.log2(variance))
            mean, spread = np.zeros_like(w), np.zeros_like(w)
            for level in np.union1d(np.floor(height), np.ceil(height)):
                if (rung := 2 ** (level / 2)) not in self._tables:
                    self._tables[rung] = self._tabulate(rung)
                (step, table), here = self._tables[rung], abs(height - level) < 1
                places = [(w[here] + REACH) / step, column[rows[here]]]
                first, second = (map_coordinates(t, places, order=1, mode="nearest") for t in table)
                ratio = variance[here, None] / rung
                if smooth:  # interpolate E[z | y] - w itself, which little noise pins to the label
                    share = 1 - abs(height[here, None] - level)
                    mean[here] += share * first / np.sqrt(ratio)
                    spread[here] += share * second
                else:  # the score and its slope carry over to the prompt's own variance
                    mean[here], spread[here] = first * np.sqrt(ratio), 1 - (1 - second) * ratio
            return mean, spread

        return posterior

    def _tabulate(self, variance: float) -> tuple[float, np.ndarray]:
        width = np.sqrt(variance)
        step = min(width / 2, 0.1)
        w = np.arange(-REACH, REACH + step, step)
        if len(w) * len(self._y) > _LARGEST_TABLE:
            raise ValueError(
                f"test_noise={self._noise:g} is too small for message passing to tabulate its "
                "scores at this depth and test_context. Use test_noise=0, or more noise."
            )
        edges = np.union1d(self._edges, np.arange(-REACH, REACH + step, 3 * step))
        z, weights = panel_rule(edges, order=6)
        labels = self._teacher(z)
        table = np.zeros((2, len(w), len(self._y)), dtype=np.float32)
        table[1] = 1  # a label that the belief cannot explain at all is ignored
        for start in range(0, len(w), 64):
            rows = slice(start, start + 64)
            near = slice(*np.searchsorted(z, [w[start] - 12 * width, w[rows][-1] + 12 * width]))
            margin = 30 * np.sqrt(self._noise)
            span = [labels[near].min() - margin, labels[near].max() + margin]
            columns = slice(*np.searchsorted(self._y, span))
            t = (z[near] - w[rows, None]) / width
            # The floors keep products of the two clear of subnormal numbers, which are slow.
            prior = weights[near] * np.exp(-np.minimum(t**2 / 2, 200))
            misfit = (self._y[columns] - labels[near, None]) ** 2 / (2 * self._noise)
            mass, first, second = np.stack([prior, prior * t, prior * t**2]) @ np.exp(
                -np.minimum(misfit, 450)
            )
            table[:, rows, columns] = first / mass, second / mass - (first / mass) ** 2
        return step, table

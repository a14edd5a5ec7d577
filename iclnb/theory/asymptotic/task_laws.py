"""Degree 1 for tasks of any law, which enters through its second moment C alone.

For the second moment S of N_0 tasks, z (S + z)^-1 acts like omega (C + omega)^-1, where

    z = omega (1 - Tr[C (C + omega)^-1] / N_0).

This replaces the Marchenko-Pastur law (45). The book derives it in its chapter on shift.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from iclnb._memory import require_memory
from iclnb.data.tasks import TaskLaw
from iclnb.results import ConvergenceError
from iclnb.theory.asymptotic.ridge import LinearSolution, solve_ridge
from iclnb.theory.asymptotic.spectrum import FreshTraces, Polynomial, average
from iclnb.theory.sizes import Sizes, groups

_VALUES_AT_ONCE, _EXAMPLES = 2**18, 256


class Levels(NamedTuple):
    """The eigenspaces of C. A task's share in one is the part of its squared length there."""

    values: np.ndarray
    counts: np.ndarray  # their dimensions
    fresh_shares: np.ndarray  # the mean for a test task
    examples: np.ndarray  # the shares of some training tasks, and of as many test tasks


def solve_for_laws(
    variance: float, law: TaskLaw, test_law: TaskLaw, sizes: Sizes
) -> Iterator[tuple[np.ndarray, LinearSolution]]:
    """Some points of `sizes` at a time, and their solution, for a teacher with c_1^2 = variance."""
    for (d, finite_pool), points in groups(sizes.d, np.isfinite(sizes.n_tasks)):
        levels = find_levels(law, test_law, d)
        # S is C itself for a pool that is given, or infinite.
        spectrum_at = partial(
            LawSpectrum, variance, levels, bool(finite_pool) and law.kind != "pool"
        )
        n_parts = math.ceil(points.size * max(levels.values.size, _EXAMPLES) / _VALUES_AT_ONCE)
        for part in np.array_split(points, n_parts):
            yield part, solve_ridge(spectrum_at, sizes.take(part))


@lru_cache(maxsize=8)
def find_levels(law: TaskLaw, test_law: TaskLaw, d: float) -> Levels:
    """The eigenspaces of the training tasks' second moment, as both laws fill them."""
    rng = np.random.default_rng(0)
    if law.kind == "subspace" and test_law.kind in ("subspace", "sphere"):  # no matrix, so any d
        rank, test_rank = law.parameter, test_law.parameter or d
        shared = min(rank, test_rank)
        inside = np.ones((2, _EXAMPLES))
        if shared < test_rank:
            inside[1] = rng.beta(shared / 2, (test_rank - shared) / 2, _EXAMPLES)
        return Levels(
            values=np.array([d / rank, 0.0]),
            counts=np.array([rank, d - rank]),
            fresh_shares=np.array([shared, test_rank - shared]) / test_rank,
            examples=np.stack([inside, 1 - inside], axis=-1),
        )
    d = int(d)  # one of the laws has a size, which d was checked against
    require_memory({"the tasks' d x d second moments (reduce d)": 48 * d**2})
    values, axes = np.linalg.eigh(law.second_moment(d))
    values = np.where(values > d * np.finfo(float).eps * values[-1], values, 0.0)
    shares = np.sum(test_law.second_moment(d) @ axes * axes, axis=0).clip(0) / d
    examples = [(each.draw(_EXAMPLES, d, rng) @ axes) ** 2 / d for each in (law, test_law)]
    return Levels(values, np.ones(d), shares, np.array(examples))


class LawSpectrum:
    """The `Spectrum` of g = c_1^2 N_0 s / d, for the eigenvalues s of S.

    Arrays have a row for each problem and a column for each level, and are in the units of g.
    """

    def __init__(self, variance: float, levels: Levels, random_pool: bool, at: Sizes) -> None:
        self.variance, self.levels, self.dimension = variance, levels, at.d
        self.n_tasks = at.n_tasks if random_pool else np.full_like(at.d, np.inf)
        self.rank = np.minimum(levels.counts @ (levels.values > 0), self.n_tasks)
        self._c = np.outer(variance * at.n_tasks / at.d, levels.values)
        self._zeta: np.ndarray | None = None

    def trace(self, numerator: Callable[[Polynomial], Any], zeta: np.ndarray, power: int) -> Any:
        moments = tuple(each @ self.levels.counts for each in self._moments(zeta)[power])
        return average(numerator(Polynomial(0.0, 1.0)), moments)

    def fresh_traces(self, beta: np.ndarray, delta: np.ndarray) -> FreshTraces:
        zeta = beta + delta
        moments, shares = self._moments(zeta), self.levels.fresh_shares
        zeroth, first, second, _ = (each @ shares for each in moments[2])
        learned = moments[1][1]  # the mean of W
        return FreshTraces(
            bias=self.variance * zeta**2 * zeroth,
            spread=self.variance * (first + beta * zeroth),
            m=learned @ shares,
            q=second,
            unevenness=np.std(self.levels.examples @ learned.T, axis=1).max(axis=0),
        )

    def _moments(self, zeta: np.ndarray) -> dict[int, tuple[np.ndarray, ...]]:
        """By power p, the diagonal of g^j / (g + zeta)^p for j = 0, ..., p + 1."""
        if self._zeta is not None and np.array_equal(zeta, self._zeta):
            return self._known
        c, z, omega = self._c, zeta[:, None], self._effective_ridge(zeta)[:, None]
        fitted, missed = c / (c + omega), omega / (c + omega)
        # Differentiating in z moves a share of this product to each of the two squares.
        product = fitted * missed
        used, wobble = ((x @ self.levels.counts / self.n_tasks)[:, None] for x in (fitted, product))
        moved, kept = wobble / (z / omega + wobble), z / (z + omega * wobble)
        square, excess = fitted**2 + moved * product, fitted * (c + used * omega)
        self._zeta = zeta
        self._known: dict[int, tuple[np.ndarray, ...]] = {
            1: (missed / z, fitted, excess),
            2: (
                (missed**2 + moved * product) / z**2,
                kept * product / z,
                square,
                np.maximum(excess - z * square, 0),
            ),
        }
        return self._known

    def _effective_ridge(self, zeta: np.ndarray) -> np.ndarray:
        """omega. Its equation is convex, so Newton's method falls steadily from above the root."""
        c, n = self._c, self.n_tasks
        if np.isinf(n).all():
            return zeta
        counts = self.levels.counts * (self.levels.values > 0)
        omega = zeta + c @ counts / n
        for _ in range(500):
            fitted, missed = c / (c + omega[:, None]), omega[:, None] / (c + omega[:, None])
            # The two add up to the rank. The smaller has the more accurate digits.
            used, unused = fitted @ counts, missed @ counts
            spare = np.where(used < unused, n - used, (n - counts.sum()) + unused)
            wobble = (fitted * missed) @ counts
            previous, omega = (
                omega,
                np.minimum((zeta * n + omega * wobble) / (spare + wobble), omega),
            )
            if (omega > previous * (1 - 1e-14)).all():
                return omega
        raise ConvergenceError(
            "The spectrum of the pool could not be found in float64. Use less extreme sizes."
        )

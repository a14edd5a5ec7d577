"""Exact averages of polynomials in the task, for each law of tasks."""

import math

import numpy as np

from iclnb.data.tasks import Covariance, Pool, TaskLaw
from iclnb.moments.forms import Form

TASKS_AT_ONCE = 1024


def task_averages(law: TaskLaw, d: int) -> Form:
    """E[(z.e)^a (w.e)^b] over the unit tasks e of a law that is not custom."""
    if isinstance(law, Pool):
        return Rows(law.tasks, np.ones(len(law.tasks)))
    if isinstance(law, Covariance):
        return ScaledGaussian(law)
    assert law.kind in ("sphere", "subspace")
    return Subsphere(law.parameter or d)


class Rows:
    """The mean over some tasks of length sqrt(d), each times its weight."""

    def __init__(self, tasks: np.ndarray, weights: np.ndarray) -> None:
        self.tasks, self.weights = tasks, weights / len(tasks)

    def __call__(self, z: np.ndarray, w: np.ndarray, a: int, b: int) -> np.ndarray:
        (n_tasks, d), total = self.tasks.shape, np.zeros((len(z), len(w)))
        z, w = z if a else z[:1], w if b else w[:1]  # at the power 0 all rows are alike
        for rows in (slice(i, i + TASKS_AT_ONCE) for i in range(0, n_tasks, TASKS_AT_ONCE)):
            e = self.tasks[rows] / math.sqrt(d)
            total = total + ((z @ e.T) ** a * self.weights[rows]) @ ((e @ w.T) ** b)
        return total


class Subsphere:
    """A standard Gaussian in `rank` coordinates, whose length is independent of its direction."""

    def __init__(self, rank: int) -> None:
        self.rank = rank

    def __call__(self, z: np.ndarray, w: np.ndarray, a: int, b: int) -> np.ndarray:
        length = math.prod(self.rank + 2 * i for i in range((a + b) // 2))  # E |g|^(a + b)
        return wick(z[:, : self.rank], w[:, : self.rank], a, b) / length


class ScaledGaussian:
    """g / |g| for g ~ N(0, c).

    With 2 n = a + b, write |g|^(-2 n) as the integral of t^(n - 1) exp(-t |g|^2) / (n - 1)!.
    The exponential makes another Gaussian, of covariance c / (1 + 2 t c).
    """

    # In log t the integrand is analytic and decays at both ends, so this step errs by 1e-13.
    STEP = 0.3

    def __init__(self, law: Covariance) -> None:
        self.law = law

    def __call__(self, z: np.ndarray, w: np.ndarray, a: int, b: int) -> np.ndarray:
        c, axes, n = self.law.variances, self.law.axes, (a + b) // 2
        if (a + b) % 2 or not n:
            return wick(z, w, a, b)  # 0 or 1
        if a == b == 1:
            return z @ self.law.second_moment(len(c)) @ w.T / len(c)
        if axes is not None:
            z, w = z @ axes, w @ axes
        total = np.zeros((len(z), len(w)))
        for t in np.exp(np.arange(-32 / n - math.log(c.sum()), 64, self.STEP)):
            weight = math.exp(-np.log1p(2 * t * c).sum() / 2) * self.STEP / math.factorial(n - 1)
            root = np.sqrt(t * c / (1 + 2 * t * c))
            if t > 1 and weight * (root @ root) ** n < 1e-14:
                break
            total = total + weight * wick(z * root, w * root, a, b)
        return total


def wick(z: np.ndarray, w: np.ndarray, a: int, b: int) -> np.ndarray:
    """E[(z.g)^a (w.g)^b] for a standard Gaussian g: p factors pair across, the rest within."""

    def within(rows: np.ndarray, count: int, p: int) -> np.ndarray:
        pairings = math.comb(count, p) * math.prod(range(count - p - 1, 0, -2))
        return pairings * np.sum(rows * rows, axis=1) ** ((count - p) // 2)

    total, across = np.zeros((len(z), len(w))), z @ w.T
    if (a + b) % 2 == 0:
        for p in range(a % 2, min(a, b) + 1, 2):
            total = total + across**p * np.outer(
                math.factorial(p) * within(z, a, p), within(w, b, p)
            )
    return total

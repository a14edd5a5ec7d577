"""The exact moments of a prompt for inputs on the sphere."""

import math

import numpy as np

from iclnb.data.tasks import SPHERE, Pool, TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.harmonics import dimension, gegenbauer, harmonic_basis
from iclnb.moments.forms import TaskMoments, in_harmonics
from iclnb.moments.task_averages import TASKS_AT_ONCE, task_averages


def task_moments(teacher: Teacher, degrees: tuple[int, ...], d: int, law: TaskLaw) -> TaskMoments:
    """For any law of tasks but a custom one. For the unit task e, and z.z = w.w = 0,

    E[y^2 (z.x)^k (w.x)^j] = sum_c coefficient(k, j, c) (z.w)^c (z.e)^(k-c) (w.e)^(j-c).
    """

    def form(z: np.ndarray, w: np.ndarray, k: int, j: int) -> np.ndarray:
        averages, total = task_averages(law, d), np.zeros((len(z), len(w)))
        for c in range(k + 1):
            if factor := _coefficient(teacher, d, k, j, c):
                total = total + factor * (z @ w.T) ** c * averages(z, w, k - c, j - c)
        return total

    t, power = signal_factors(teacher, degrees, d), teacher.power(d)
    # For tasks from the sphere, Eq. (277).
    single = power * np.eye(len(t)) if law == SPHERE else in_harmonics(degrees, d, form)
    return TaskMoments(power, np.outer(t, t) * task_harmonics(degrees, d, law), single)


def signal_factors(teacher: Teacher, degrees: tuple[int, ...], d: int) -> np.ndarray:
    """The ratio of E[y h | a] to h(a), Eq. (274)."""
    sizes = [dimension(k, d) for k in degrees]
    return np.repeat([teacher.gegenbauer(k, d) for k in degrees] / np.sqrt(sizes), sizes)


def task_harmonics(degrees: tuple[int, ...], d: int, law: TaskLaw) -> np.ndarray:
    """The mean of h(a) h(a)^T over the tasks a."""
    if law == SPHERE:  # Eq. (275)
        return np.eye(sum(dimension(k, d) for k in degrees))
    if isinstance(law, Pool):
        starts = range(0, len(law.tasks), TASKS_AT_ONCE)
        parts = (harmonic_basis(law.tasks[i : i + TASKS_AT_ONCE], degrees) for i in starts)
        return np.asarray(sum(h.T @ h for h in parts)) / len(law.tasks)
    averages = task_averages(law, d)
    return in_harmonics(degrees, d, lambda z, w, k, j: d ** ((k + j) / 2) * averages(z, w, k, j))


def _coefficient(teacher: Teacher, d: int, k: int, j: int, c: int) -> float:
    """Wick's theorem on the sphere: c factors z.x pair with factors w.x, the rest with y^2.

    Each integration by parts acts as if it added two dimensions. Rodrigues' formula then turns
    the derivatives of y^2 into a Gegenbauer coefficient, so the teacher need not be smooth.
    """
    order = k + j - 2 * c
    g, weights = teacher.sphere_rule(d)
    polynomial = gegenbauer(order, d + 2 * c, g * math.sqrt(1 + 2 * c / d))
    weights = weights * (1 - g**2 / d) ** c * polynomial
    derivative = math.factorial(order) * (weights @ teacher(g) ** 2) / (weights @ g**order)
    pairings = math.comb(k, c) * math.comb(j, c) * math.factorial(c)
    return float(pairings * derivative / math.prod(1 + 2 * i / d for i in range(k + j - c)))

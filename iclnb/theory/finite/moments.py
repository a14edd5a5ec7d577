"""The exact moments of a prompt at finite d, for spherical harmonics as features."""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from iclnb.data.tasks import SPHERE, TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.harmonics import dimension, gegenbauer, harmonic_basis
from iclnb.theory.finite.task_averages import TASKS_AT_ONCE, Rows, TaskAverages, task_averages

TASKS_KEPT = 4096

_Pair = tuple[np.ndarray, np.ndarray]  # over tasks a, the means of h(a) h(a)^T and of B


class TaskMoments(NamedTuple):
    """Averages over one distribution of tasks a, with noiseless labels y."""

    power: float  # E[y^2]
    signal: np.ndarray  # M, the average of t t^T, where t = E[y h | a] is Eq. (274)
    single: np.ndarray  # B, the average of E[y^2 h h^T | a], Eq. (63)

    def summary(self, length: float) -> np.ndarray:
        """E[v v^T] for a context of this length, as in Eq. (62)."""
        return self.signal + (self.single - self.signal) / length

    def in_basis(self, basis: np.ndarray) -> "TaskMoments":
        return TaskMoments(self.power, basis.T @ self.signal @ basis, basis.T @ self.single @ basis)


class Moments(NamedTuple):
    """All that the theory needs, in a basis where E[h h^T] is diagonal."""

    width: int  # D. The matrices leave out directions in which the features vanish.
    variances: np.ndarray  # the diagonal of E[h h^T]
    pool: TaskMoments
    fresh: TaskMoments
    overlap: np.ndarray | None  # S / D, which defines m and q
    tasks: np.ndarray  # t for the pool's first tasks, as rows
    queries: np.ndarray | None  # h at random points; None for harmonics, whose norm is constant
    neglected: float = 0.0  # see `Whitening`


def overlap_shares(teacher: Teacher, degrees: tuple[int, ...]) -> np.ndarray:
    """c_k / sqrt(nu_in), by which m and q weigh the degrees; equal if there is no signal."""
    c = np.array([teacher.hermite(k) for k in degrees])
    c = c if c.any() else np.ones_like(c)
    return c / np.linalg.norm(c)


def harmonic_moments(
    teacher: Teacher, degrees: tuple[int, ...], tasks: np.ndarray, test_law: TaskLaw = SPHERE
) -> Moments:
    """The moments for this pool of tasks, and for fresh ones from `test_law`."""
    n_tasks, d = tasks.shape
    harmonics = np.zeros(2 * (sum(dimension(k, d) for k in degrees),))
    for start in range(0, n_tasks, TASKS_AT_ONCE):
        features = harmonic_basis(tasks[start : start + TASKS_AT_ONCE], degrees)
        harmonics += features.T @ features / n_tasks
    single = _weighted_second_moment(degrees, d, Rows(tasks), partial(_coefficient, teacher, d))
    fresh = _law_moments(teacher, degrees, d, test_law)
    return _assemble(teacher, degrees, (harmonics, single), fresh, tasks[:TASKS_KEPT])


def population_moments(
    teacher: Teacher, degrees: tuple[int, ...], typical: np.ndarray, law: TaskLaw, test_law: TaskLaw
) -> Moments:
    """The moments for an infinite pool from `law`, of which `typical` holds some tasks."""
    d = typical.shape[1]
    known = {each: _law_moments(teacher, degrees, d, each) for each in {law, test_law}}
    return _assemble(teacher, degrees, known[law], known[test_law], typical)


def _assemble(
    teacher: Teacher, degrees: tuple[int, ...], pool: _Pair, fresh: _Pair, tasks: np.ndarray
) -> Moments:
    d = tasks.shape[1]
    sizes, power = [dimension(k, d) for k in degrees], teacher.power(d)
    t = np.repeat([teacher.gegenbauer(k, d) for k in degrees] / np.sqrt(sizes), sizes)
    theta = np.repeat(overlap_shares(teacher, degrees) / np.sqrt(sizes), sizes)
    return Moments(
        width=len(t),
        variances=np.ones(len(t)),
        pool=TaskMoments(power, np.outer(t, t) * pool[0], pool[1]),
        fresh=TaskMoments(power, np.outer(t, t) * fresh[0], fresh[1]),
        overlap=np.outer(theta, theta) * pool[0],
        tasks=t * harmonic_basis(tasks, degrees),
        queries=None,
    )


def _law_moments(teacher: Teacher, degrees: tuple[int, ...], d: int, law: TaskLaw) -> _Pair:
    if law == SPHERE:  # Eqs. (275) and (277)
        identity = np.eye(sum(dimension(k, d) for k in degrees))
        return identity, teacher.power(d) * identity
    averages = task_averages(law)

    def at_the_task(k: int, j: int, c: int) -> float:
        """The coefficients for x = a, in place of an x that y^2 weights."""
        return 0.0 if c else d ** ((k + j) / 2)

    return (
        _weighted_second_moment(degrees, d, averages, at_the_task),
        _weighted_second_moment(degrees, d, averages, partial(_coefficient, teacher, d)),
    )


def _weighted_second_moment(
    degrees: tuple[int, ...],
    d: int,
    averages: TaskAverages,
    coefficient: Callable[[int, int, int], float],
) -> np.ndarray:
    """The tasks' average of E[y^2 h h^T | a], exactly, one pair of degrees at a time.

    If a complex vector z has z.z = 0, then (z.x)^k is a harmonic of degree k, and such powers span
    all of them. For the unit task e, the average of two of these has a short closed form:

        E[y^2 (z.x)^k (w.x)^j] = sum_c coefficient(k, j, c) (z.w)^c (z.e)^(k-c) (w.e)^(j-c).

    So evaluate that for enough z and w, and change to the package's basis.
    """
    probes = {k: _probes(k, d) for k in degrees}
    blocks = {}
    for k, j in combinations_with_replacement(degrees, 2):
        (z, from_z), (w, from_w) = probes[k], probes[j]
        form: np.ndarray = np.zeros((len(z), len(w)))
        for c in range(k + 1):
            if factor := coefficient(k, j, c):
                form = form + factor * (z @ w.T) ** c * averages(z, w, k - c, j - c)
        blocks[k, j] = (from_z @ form @ from_w.T).real
        blocks[j, k] = blocks[k, j].T
    return np.block([[blocks[k, j] for j in degrees] for k in degrees])


def _probes(k: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    """Vectors z, as rows, and the matrix that turns the powers (z.x)^k into h_k(x)."""
    if k == 1:  # every linear function is harmonic
        return np.eye(d), np.eye(d)
    # Any generic vectors give the same answer. A few spare ones keep it well conditioned.
    count = dimension(k, d) * 5 // 4 + 40
    planes, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((count, d, 2)))
    z = planes[..., 0] + 1j * planes[..., 1]
    z[::2] = z[::2].conj()  # at d = 2 there are only two such directions, and both are needed
    # The addition theorem (27) becomes (z.x)^k = powers @ h_k(x).
    powers = harmonic_basis(z, (k,)) * math.prod((i + 1) / (1 + 2 * i / d) for i in range(k))
    adjoint = powers.conj().T
    return z, np.linalg.solve(adjoint @ powers, adjoint)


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

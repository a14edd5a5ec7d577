"""The moments that the theory needs, and their exact values for harmonics on the sphere."""

from typing import NamedTuple

import numpy as np

from iclnb.data.tasks import SPHERE, TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.harmonics import dimension, harmonic_basis
from iclnb.moments import sphere
from iclnb.moments.forms import TaskMoments

TASKS_KEPT = 4096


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
    # If the test's inputs may have another law: the pool's moments under it, and E[h h^T].
    shift: tuple[TaskMoments, np.ndarray] | None = None


def overlap_shares(teacher: Teacher, degrees: tuple[int, ...]) -> np.ndarray:
    """c_k / sqrt(nu_in), by which m and q weigh the degrees; equal if there is no signal."""
    c = np.array([teacher.hermite(k) for k in degrees])
    c = c if c.any() else np.ones_like(c)
    return c / np.linalg.norm(c)


def harmonic_moments(
    teacher: Teacher, degrees: tuple[int, ...], tasks: np.ndarray, test_law: TaskLaw = SPHERE
) -> Moments:
    """The moments for this pool of tasks, and for fresh ones from `test_law`."""
    return population_moments(teacher, degrees, tasks[:TASKS_KEPT], TaskLaw.pool(tasks), test_law)


def population_moments(
    teacher: Teacher, degrees: tuple[int, ...], typical: np.ndarray, law: TaskLaw, test_law: TaskLaw
) -> Moments:
    """The moments for training on every task of `law`, of which `typical` holds some."""
    d = typical.shape[1]
    known = {each: sphere.task_moments(teacher, degrees, d, each) for each in {law, test_law}}
    sizes = [dimension(k, d) for k in degrees]
    theta = np.repeat(overlap_shares(teacher, degrees) / np.sqrt(sizes), sizes)
    return Moments(
        width=len(theta),
        variances=np.ones(len(theta)),
        pool=known[law],
        fresh=known[test_law],
        overlap=np.outer(theta, theta) * sphere.task_harmonics(degrees, d, law),
        tasks=sphere.signal_factors(teacher, degrees, d) * harmonic_basis(typical, degrees),
        queries=None,
    )

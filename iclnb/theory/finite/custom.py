"""The moments of a prompt for a user's features, by Monte Carlo over the sphere."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from iclnb.data.tasks import SPHERE, TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.features import FeatureMap
from iclnb.moments import BATCHES
from iclnb.moments.forms import TaskMoments
from iclnb.theory.finite.labels import Labels, SphereLabels, TaskLabels
from iclnb.theory.finite.moments import TASKS_KEPT, Moments
from iclnb.theory.finite.sampling import generator, unit_vectors
from iclnb.theory.finite.tasks import Tasks, draw_unit_tasks
from iclnb.theory.finite.whitening import Whitening, graded_eigenvectors, whiten

# Sample moments flatter the features, by a relative D / points in what they cannot represent.
_FEWEST_POINTS, _POINTS_PER_FEATURE = 2**16, 128
# Sampled tasks that stand for an infinite pool do the same.
FEWEST_TASKS, TASKS_PER_FEATURE = 512, 32
_POINTS_AT_ONCE, _QUERIES = 512, 4096

_Sums = dict[str, np.ndarray]


def sampled_moments(teacher: Teacher, h: FeatureMap, tasks: Tasks, seed: int) -> list[Moments]:
    """The moments from all samples, then without each batch in turn, for a jackknife.

    All of them use the same points, so that the errors made from them are still means of squares.
    """
    rng, d, width = generator(seed, "features"), tasks.d, h.dimension(tasks.d)

    def labels_of(law: TaskLaw, count: int) -> Labels:
        if law == SPHERE:
            return SphereLabels(teacher, d, rng)
        return TaskLabels(teacher, draw_unit_tasks(law, count, d, rng), sampled=True)

    if tasks.pool is None:
        pool = labels_of(tasks.law, max(FEWEST_TASKS, TASKS_PER_FEATURE * width))
    else:
        pool = TaskLabels(teacher, tasks.pool / math.sqrt(d), sampled=False)
    labels = [pool]
    if tasks.pool is not None or tasks.test_law != tasks.law:
        labels.append(labels_of(tasks.test_law, FEWEST_TASKS))

    chunks = math.ceil(points_needed(width) / BATCHES / _POINTS_AT_ONCE)
    points = math.sqrt(d) * unit_vectors(rng, BATCHES * chunks * _POINTS_AT_ONCE, d)
    white = whiten(h, points)
    moments: list[Moments] = []
    for gram, parts, t in estimates(h, white, points.reshape(BATCHES, -1, d), labels):
        queries = typical = gram[:0]  # a jackknife needs none
        if not moments:
            x = math.sqrt(d) * unit_vectors(rng, _QUERIES, d)
            queries, typical = h(x) @ white.matrix, t.T[:TASKS_KEPT]
            if isinstance(pool, SphereLabels):  # its functions are no tasks
                typical = teacher(unit_vectors(rng, FEWEST_TASKS, d) @ x.T) @ queries / _QUERIES
        basis = eigenbasis(gram, white)
        moments.append(
            Moments(
                width=width,
                variances=np.sum(gram @ basis * basis, axis=0),
                pool=parts[0].in_basis(basis),
                fresh=parts[-1].in_basis(basis),
                overlap=None,
                tasks=typical @ basis,
                queries=queries @ basis,
                neglected=white.neglected,
            )
        )
    return moments


def points_needed(width: int) -> int:
    return max(_FEWEST_POINTS, _POINTS_PER_FEATURE * width)


def estimates(
    h: FeatureMap, white: Whitening, points: np.ndarray, labels: Sequence[Labels]
) -> Iterator[tuple[np.ndarray, list[TaskMoments], np.ndarray]]:
    """From all batches of `points`, then without each in turn, for the whitened features:

    E[h h^T], the moments under each of `labels`, and E[h f] for the functions f of the first.
    """
    batches = []
    for batch in points:
        sums: _Sums = {}
        for x in np.split(batch, len(batch) // _POINTS_AT_ONCE):
            for name, value in _sums(h(x) @ white.matrix, x, labels).items():
                sums[name] = sums.get(name, 0.0) + value / len(batch)
        batches.append(sums)

    for left_out in (None, *range(BATCHES)):
        kept = [sums for i, sums in enumerate(batches) if i != left_out]
        means, parts = {name: np.mean([sums[name] for sums in kept], 0) for name in kept[0]}, []
        for i, each in enumerate(labels):
            t, shares = means[f"t {i}"], each.shares(left_out)
            power = float(shares @ means[f"power {i}"])
            single = means.get(f"single {i}", power * means["gram"])
            parts.append(TaskMoments(power, (t * shares) @ t.T, single))
        yield means["gram"], parts, means["t 0"]


def eigenbasis(gram: np.ndarray, white: Whitening) -> np.ndarray:
    """What takes whitened features, whose second moment is `gram`, to the axes of E[h h^T]."""
    basis = graded_eigenvectors(gram, white.sizes)
    # The sign of a vector, in terms of the user's features, is made the same on any machine.
    basis *= np.sign((white.matrix * white.sizes @ basis).sum(axis=0) + 1e-12)
    return basis * white.sizes[:, None]


def _sums(h: np.ndarray, x: np.ndarray, labels: Sequence[Labels]) -> _Sums:
    sums = {"gram": h.T @ h}
    for i, each in enumerate(labels):
        sums |= {f"{name} {i}": value for name, value in each.sums(h, x).items()}
    return sums

"""The moments of a prompt for a user's features, by Monte Carlo over the sphere."""

import math

import numpy as np

from iclnb.data.tasks import SPHERE, TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.features import FeatureMap
from iclnb.theory.finite.labels import BATCHES, Labels, SphereLabels, TaskLabels
from iclnb.theory.finite.moments import TASKS_KEPT, Moments, TaskMoments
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

    chunks = math.ceil(max(_FEWEST_POINTS, _POINTS_PER_FEATURE * width) / BATCHES / _POINTS_AT_ONCE)
    points = math.sqrt(d) * unit_vectors(rng, BATCHES * chunks * _POINTS_AT_ONCE, d)
    white, batches = whiten(h, points), []
    for batch in points.reshape(BATCHES, chunks, _POINTS_AT_ONCE, d):
        sums: _Sums = {}
        for x in batch:
            for name, value in _sums(h(x) @ white.matrix, x, labels).items():
                sums[name] = sums.get(name, 0.0) + value / (chunks * _POINTS_AT_ONCE)
        batches.append(sums)

    total = {name: np.sum([batch[name] for batch in batches], axis=0) for name in batches[0]}
    x = math.sqrt(d) * unit_vectors(rng, _QUERIES, d)
    queries, means = h(x) @ white.matrix, {name: sums / BATCHES for name, sums in total.items()}
    typical = means["t 0"].T[:TASKS_KEPT]
    if isinstance(pool, SphereLabels):  # its functions are no tasks
        typical = teacher(unit_vectors(rng, FEWEST_TASKS, d) @ x.T) @ queries / _QUERIES
    moments = [_moments(means, labels, None, white, typical, queries)]
    for i, sums in enumerate(batches):
        means = {name: (total[name] - sums[name]) / (BATCHES - 1) for name in total}
        moments.append(_moments(means, labels, i, white, typical[:0], queries[:0]))
    return moments


def _sums(h: np.ndarray, x: np.ndarray, labels: list[Labels]) -> _Sums:
    sums = {"gram": h.T @ h}
    for i, each in enumerate(labels):
        sums |= {f"{name} {i}": value for name, value in each.sums(h, x).items()}
    return sums


def _moments(
    means: _Sums,
    labels: list[Labels],
    left_out: int | None,
    white: Whitening,
    typical: np.ndarray,
    queries: np.ndarray,
) -> Moments:
    """Turn means of the whitened features into moments in the eigenbasis of E[h h^T]."""
    basis = graded_eigenvectors(means["gram"], white.sizes)
    # The sign of a vector, in terms of the user's features, is made the same on any machine.
    basis *= np.sign((white.matrix * white.sizes @ basis).sum(axis=0) + 1e-12)
    basis *= white.sizes[:, None]

    moments = []
    for i, each in enumerate(labels):
        t, shares = means[f"t {i}"], each.shares(left_out)
        power = float(shares @ means[f"power {i}"])
        single = means.get(f"single {i}", power * means["gram"])
        moments.append(TaskMoments(power, (t * shares) @ t.T, single).in_basis(basis))
    return Moments(
        width=len(white.matrix),
        variances=np.sum(means["gram"] @ basis * basis, axis=0),
        pool=moments[0],
        fresh=moments[-1],
        overlap=None,
        tasks=typical @ basis,
        queries=queries @ basis,
        neglected=white.neglected,
    )

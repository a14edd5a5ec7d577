"""The moments of a prompt under the harmonics, from which a linear learner's errors follow.

The finite-size theory predicts with them, and `n_test=inf` scores a trained learner with them.
"""

import math
from collections.abc import Sequence

import numpy as np

from iclnb.data.inputs import Gaussian
from iclnb.data.prompt_law import ANY_DATA, PromptLaw
from iclnb.data.tasks import TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.harmonics import dimension
from iclnb.moments import gaussian, sphere
from iclnb.moments.forms import TaskMoments

BATCHES = 8  # of whatever has to be sampled, for a standard error
_TASKS_IN_A_BATCH = 1024


def prompt_moments(law: PromptLaw, degrees: tuple[int, ...], seed: int) -> list[TaskMoments]:
    """The exact moments, or independent estimates if fresh tasks have to be sampled.

    That is so for a custom law, and for Gaussian inputs whose variance depends on the direction.
    Inputs, labels and links are always averaged exactly.
    """
    law.require(ANY_DATA, "An exact average", "a finite n_test")
    parts, tasks, inputs = by_link(law, seed), law.task_law, law.input_law
    even = not isinstance(inputs, Gaussian) or inputs.isotropic

    def moments(teacher: Teacher, tasks: TaskLaw) -> TaskMoments:
        if isinstance(inputs, Gaussian):
            return gaussian.task_moments(teacher, degrees, law.d, tasks, inputs)
        return sphere.task_moments(teacher, degrees, law.d, tasks)

    shares = [share for share, _, _ in parts]
    if math.isfinite(law.n_tasks) or tasks.kind == "pool" or (even and tasks.kind != "custom"):
        return [mixed([moments(teacher, own) for _, teacher, own in parts], shares)]
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(4,)))
    batches = (spread_tasks(tasks, _TASKS_IN_A_BATCH, law.d, rng) for _ in range(BATCHES))
    return [
        mixed([moments(teacher, TaskLaw.pool(rows)) for _, teacher, _ in parts], shares)
        for rows in batches
    ]


def feature_moment(law: PromptLaw, degrees: tuple[int, ...]) -> np.ndarray:
    """S = E[h h^T]."""
    if isinstance(law.input_law, Gaussian):
        return gaussian.feature_moment(degrees, law.d, law.input_law)
    return np.eye(sum(dimension(k, law.d) for k in degrees))


def by_link(law: PromptLaw, seed: int) -> list[tuple[float, Teacher, TaskLaw]]:
    """Each link that occurs, with its share of the prompts and the law of its tasks."""
    if (pool := law.pool(seed)) is None:
        return [(weight, teacher, law.task_law) for weight, teacher in law.teacher.parts]
    links = law.links(seed)
    return [
        (float(np.mean(links == i)), teacher, TaskLaw.pool(pool[links == i]))
        for i, (_, teacher) in enumerate(law.teacher.parts)
        if i in links
    ]


def mixed(parts: Sequence[TaskMoments], weights: Sequence[float] | None = None) -> TaskMoments:
    """Their weighted mean."""
    power, signal, single = (np.average(field, 0, weights) for field in zip(*parts, strict=True))
    return TaskMoments(float(power), signal, single)


def spread_tasks(law: TaskLaw, n: int, d: int, rng: np.random.Generator) -> np.ndarray:
    """At least n unit tasks of the law, far more evenly spread than independent ones.

    They come from random orthogonal frames and their opposites. On the sphere, these average any
    cubic polynomial exactly.
    """
    frames = np.linalg.qr(rng.standard_normal((math.ceil(n / (2 * d)), d, d))).Q.mT.reshape(-1, d)
    evenly = (rng.permutation(2 * len(frames)) + rng.random()) / (2 * len(frames))
    rows = law.directions(np.concatenate([frames, -frames]), evenly)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)

"""What the asymptotic theory refuses, and where it warns that its limit is far off."""

from functools import lru_cache

import numpy as np

from iclnb.data.problem import Problem
from iclnb.data.tasks import SPHERE
from iclnb.data.teacher import Teacher
from iclnb.harmonics import dimension
from iclnb.learners import FeatureLearner
from iclnb.theory.caution import caution
from iclnb.theory.sizes import Sizes

_POWER_RATIO = 1.5  # the teacher of Eq. (24) stays within it even at d = 2
_MOST_UNEVENNESS = 0.2  # of an overlap between 0 and 1

_power = lru_cache(maxsize=256)(Teacher.power)


def check_attention(problem: Problem, degrees: tuple[int, ...]) -> None:
    """Refuse features or tasks whose limiting spectrum is not known."""
    if not degrees:
        raise ValueError(
            "The asymptotic theory covers spherical harmonics only, but the learner has custom "
            "features. Use method='finite', or simulate."
        )
    if degrees != (1,):
        _require_sphere(problem, "harmonics above degree 1", "method='finite', or simulate")


def check_two_stages(problem: Problem, learner: FeatureLearner, mu: float) -> None:
    """Refuse what Result 2 does not cover."""
    check_attention(problem, learner.feature_map.degrees)
    if abs(mu) < 1e-9:
        raise ValueError(
            "Result 2 needs a teacher with a linear component, but mu_1 = 0. "
            "Use method='finite', or simulate."
        )
    if learner.stage_one is not None:
        _require_sphere(problem, "a stage_one function", "simulate, or stage_one=None")


def _require_sphere(problem: Problem, feature: str, remedy: str) -> None:
    for name, law in (("task_law", problem.task_law), ("test_task_law", problem.test_law)):
        if law != SPHERE:
            raise ValueError(
                f"With {feature}, the asymptotic theory needs tasks from the sphere, but "
                f"{name}={law!r}. Use {remedy}."
            )


def check_pool_size(variances: dict[int, float], sizes: Sizes) -> None:
    """Eq. (43) takes the tasks to be orthogonal in each degree above 1, which needs room."""
    higher = [k for k, variance in variances.items() if k > 1 and variance]
    if not higher:
        return
    room = dimension(min(higher), sizes.d)
    if (crowded := np.flatnonzero((sizes.n_tasks > room) & np.isfinite(sizes.n_tasks))).size:
        i = crowded[0]
        raise ValueError(
            f"n_tasks={sizes.n_tasks[i]:g} exceeds the {room[i]:g} harmonics of degree "
            f"{min(higher)} at d={sizes.d[i]:g}, where the limiting spectrum (43) fails. "
            "Use method='finite', or check_domain=False to evaluate (43) regardless."
        )


def check_teacher(teacher: Teacher, sizes: Sizes) -> None:
    """The limit takes the teacher's input to be Gaussian, but on the sphere it ends at sqrt(d)."""
    if not sizes.d.size:
        return
    power = _power(teacher, d := float(sizes.d.min()))
    if not 1 / _POWER_RATIO <= power <= _POWER_RATIO:
        caution(
            f"At d={d:g} the labels of {teacher!r} have the mean square {power:.2g}, where the "
            "asymptotic theory assumes 1, so its errors are far off. Use method='finite' or a "
            "larger d, or check_domain=False if you want the limit regardless."
        )


def check_tasks_alike(unevenness: np.ndarray) -> None:
    """Eq. (172) has one channel for all tasks, which needs them to be learned about equally."""
    if (unevenness > _MOST_UNEVENNESS).any():
        caution(
            "The feature learner's asymptotic theory treats all tasks alike, but some of these "
            "are learned far better than others. Use method='finite', or check_domain=False if "
            "you want the limit regardless."
        )

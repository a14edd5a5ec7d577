"""The tasks of training and of both tests, for points that share d and the pool."""

import math
from typing import NamedTuple

import numpy as np

from iclnb.data.problem import Problem
from iclnb.data.tasks import SPHERE, TaskLaw
from iclnb.theory.finite.sampling import in_turn, normalised


class Tasks(NamedTuple):
    """With no `pool`, every training prompt has a fresh task from `law`."""

    d: int
    pool: np.ndarray | None
    law: TaskLaw
    test_law: TaskLaw
    isotropic: bool  # W is a multiple of the identity in each degree, so no test law differs

    @classmethod
    def of(cls, problem: Problem, seed: int) -> "Tasks":
        """The tasks of a problem that has no arrays."""
        pool = problem.prompt_law("train").pool(seed)
        isotropic = pool is None and problem.task_law == SPHERE and math.isinf(problem.n_prompts)
        return cls(problem.d, pool, problem.task_law, problem.test_law, isotropic)

    def unit_tasks(self, n: int, fresh: bool, rng: np.random.Generator) -> np.ndarray:
        """n tasks of length 1, from the test law if `fresh`, and otherwise as in training."""
        if self.pool is not None and not fresh:
            return in_turn(self.pool, n, rng) / math.sqrt(self.d)
        return draw_unit_tasks(self.test_law if fresh else self.law, n, self.d, rng)


def draw_unit_tasks(law: TaskLaw, n: int, d: int, rng: np.random.Generator) -> np.ndarray:
    """n tasks of length 1. A law that picks from a list takes each entry equally often."""
    picker = rng.spawn(1)[0]
    evenly = (picker.permutation(n) + picker.random()) / n
    return normalised(law.directions(rng.standard_normal((n, d)), evenly))

"""What all samplers share: the law of each split, and its random numbers.

Prompts come in chunks, each with its own random stream keyed by (seed, split, chunk number). So
they do not depend on the number of threads, and N prompts are a prefix of any longer run.
Stored results rest on these streams: a test pins them, and they must not change.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from iclnb.data.problem import Problem, training_pool
from iclnb.data.tasks import TaskLaw
from iclnb.features import FeatureMap

SPLITS = ("train", "memorization", "generalization", "readout")
TEST_SPLITS = ("memorization", "generalization")


class SplitLaw(NamedTuple):
    """What sets one split's prompts apart. `fresh` is None if their tasks are the pool's."""

    length: int
    noise: float
    query_noise: float
    fresh: TaskLaw | None


def split_law(problem: Problem, split: str) -> SplitLaw:
    """The length, noise and tasks of a split, Eqs. (1)-(2)."""
    if not isinstance(split, str) or split not in SPLITS:
        raise ValueError(f"split must be one of {SPLITS}, got {split!r}.")
    fresh = problem.task_law if math.isinf(problem.n_tasks) else None
    if split not in TEST_SPLITS:
        return SplitLaw(problem.context, problem.noise, problem.noise, fresh)
    fresh = problem.test_law if split == "generalization" else fresh
    return SplitLaw(problem.test_length, problem.test_noise, 0.0, fresh)


class Summarised(NamedTuple):
    """All that attention sees of n prompts, by Eq. (6)."""

    x0: np.ndarray  # the queries, (n, d)
    y0: np.ndarray  # their labels
    task: np.ndarray  # each prompt's place in the pool; 0 for a fresh task
    v: dict[FeatureMap, np.ndarray]  # mean_l y_l h(x_l), (n, D), for each feature map


class Stream(ABC):
    """The endless sequence of prompts of one split. A sampler is a subclass, listed in SAMPLERS."""

    chunks_per_piece = 8  # how many a thread draws in one go

    def __init__(self, problem: Problem, split: str, seed: int) -> None:
        self.d, self.teacher = problem.d, problem.teacher
        self.length, self.noise, self.query_noise, self.fresh = split_law(problem, split)
        self.pool = training_pool(problem, seed) if self.fresh is None else np.empty((0, self.d))
        self.seed, self.split = seed, split

    @classmethod
    @abstractmethod
    def check(cls, feature_map: FeatureMap | None, name: str) -> None:
        """Refuse the learner `name` if it needs more than is drawn. None asks for whole prompts."""

    @staticmethod
    @abstractmethod
    def working_bytes(length: int, d: int) -> int:
        """The memory that one thread takes to draw a prompt."""

    @property
    @abstractmethod
    def chunk_size(self) -> int:
        """The number of prompts in a chunk."""

    @abstractmethod
    def summaries(self, number: int, maps: Sequence[FeatureMap], dtype: DTypeLike) -> Summarised:
        """Prompts `number * chunk_size` onwards. `dtype` changes them by rounding only."""

    def bits(self, number: int) -> np.random.BitGenerator:
        """The random stream of a chunk."""
        key = (SPLITS.index(self.split), number)
        return np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key))

    def tasks(
        self, bits: np.random.BitGenerator, uniform: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A task for each uniform number: its place in the pool, and its unit vector in float64."""
        n = len(uniform)
        if self.fresh is None:
            task = (uniform * len(self.pool)).astype(np.intp)
            vectors = self.pool[task]
        else:
            task = np.zeros(n, dtype=np.intp)
            normals = standard_normals(bits, n * self.d).reshape(n, self.d).astype(np.float64)
            vectors = self.fresh.directions(normals, uniform)
        return task, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def uniforms(bits: np.random.BitGenerator, count: int) -> np.ndarray:
    """`count` float64 numbers in [0, 1)."""
    return (bits.random_raw(count) >> np.uint64(11)) * 2.0**-53


def standard_normals(bits: np.random.BitGenerator, count: int) -> np.ndarray:
    """`count` float32 normals by the Box-Muller transform.

    Several times faster than NumPy's own, and built on raw bits, whose stream NumPy never changes.
    """
    words = bits.random_raw((count + 1) // 2)
    values = words.view(np.int32).astype(np.float32)
    radius, angle = values.reshape(2, -1)
    np.abs(radius, out=radius)
    radius += 0.5  # never log(0)
    radius *= 2.0**-31
    np.log(radius, out=radius)
    radius *= -2
    np.sqrt(radius, out=radius)
    angle *= math.pi * 2.0**-31
    cosine = np.cos(angle, out=words.view(np.float32)[: len(angle)])
    np.sin(angle, out=angle)
    angle *= radius
    radius *= cosine
    return values[:count]

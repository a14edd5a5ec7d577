"""What all samplers share: the tasks of a split, and its random numbers.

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

from iclnb.data.prompt_law import ANY_DATA, SPLITS, PromptLaw, uniforms
from iclnb.features import FeatureMap


class Summarised(NamedTuple):
    """All that attention sees of n prompts, by Eq. (6)."""

    x0: np.ndarray  # the queries, (n, d)
    y0: np.ndarray  # their labels
    task: np.ndarray  # each prompt's place in the pool; 0 for a fresh task
    v: dict[FeatureMap, np.ndarray]  # mean_l y_l h(x_l), (n, D), for each feature map


class Stream(ABC):
    """The endless sequence of prompts of one split. Each sampler is a subclass."""

    chunks_per_piece = 8  # how many a thread draws in one go

    def __init__(self, law: PromptLaw, split: str, seed: int) -> None:
        self.check(law)
        self.law, self.split, self.seed, self.pool = law, split, seed, law.pool(seed)
        self._links = None if self.pool is None else law.links(seed)

    @classmethod
    def check(cls, law: PromptLaw) -> None:
        """Refuse prompts that this sampler cannot draw."""
        law.require(ANY_DATA, "This sampler", "another sampler=, or predict")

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

    def links(self, number: int, task: np.ndarray) -> np.ndarray:
        """The link of each prompt of a chunk: its task's, or one from a stream of their own."""
        if self._links is not None:
            return self._links[task]
        key = (SPLITS.index(self.split), number, 1)
        bits = np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key))
        return self.law.teacher.choose_links(uniforms(bits, len(task)))

    def tasks(
        self, bits: np.random.BitGenerator, uniform: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A task for each uniform number: its place in the pool, and its unit vector in float64."""
        n, d = len(uniform), self.law.d
        if self.pool is not None:
            task = (uniform * len(self.pool)).astype(np.intp)
            vectors = self.pool[task]
        else:
            task = np.zeros(n, dtype=np.intp)
            normals = standard_normals(bits, n * d).reshape(n, d).astype(np.float64)
            vectors = self.law.task_law.directions(normals, uniform)
        return task, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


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

"""The sampler that draws whole prompts, Eqs. (1)-(2), and `sample`, which hands them to users."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from iclnb._checks import whole
from iclnb._memory import require_memory
from iclnb.data.problem import Problem, require_drawable
from iclnb.data.prompt_law import uniforms
from iclnb.features import FeatureMap
from iclnb.simulation.sampling.stream import Stream, Summarised, standard_normals

NORMALS_PER_CHUNK = 2**18  # one megabyte, which stays in a core's cache


class Prompts(NamedTuple):
    """Inputs x of shape (n, L + 1, d) and labels y of shape (n, L + 1), with the query first."""

    x: np.ndarray
    y: np.ndarray


class Chunk(NamedTuple):
    """Prompts whose inputs are `normals * scale`: most uses can skip that multiplication."""

    normals: np.ndarray
    scale: np.ndarray
    y: np.ndarray
    task: np.ndarray

    def inputs(self) -> np.ndarray:
        return self.normals * self.scale[..., None]

    def summarise(self, feature_map: FeatureMap) -> np.ndarray:
        """The context summaries v, of shape (n, D)."""
        return feature_map.summarise(self.normals[:, 1:], self.scale[:, 1:], self.y[:, 1:])


class PromptStream(Stream):
    """Draws every demonstration of every prompt."""

    # The last chunk of `batches`, and its number. Tests during training read the same one again.
    _last: tuple[int, Chunk] | None = None

    @staticmethod
    def working_bytes(length: int, d: int) -> int:
        return 32 * (length + 1) * (d + 1)

    @property
    def chunk_size(self) -> int:
        return max(1, NORMALS_PER_CHUNK // ((self.law.context + 1) * self.law.d))

    def chunk(self, number: int, dtype: DTypeLike = np.float64) -> Chunk:
        """Prompts `number * chunk_size` onwards. `dtype` changes them by rounding only."""
        n, rows, d = self.chunk_size, self.law.context + 1, self.law.d
        bits = self.bits(number)
        uniform = uniforms(bits, n)
        values = standard_normals(bits, n * rows * (d + 1)).astype(dtype, copy=False)
        normals = values[: n * rows * d].reshape(n, rows, d)
        task, directions = self.tasks(bits, uniform)

        if self.law.input_law is None:
            scale = np.sqrt(d / np.einsum("nld,nld->nl", normals, normals))
        else:
            normals, scale = self.law.input_law.points(normals), np.ones((n, rows), dtype)
        overlaps = (normals @ directions.astype(dtype)[..., None])[..., 0]
        y = self.law.teacher.labels(scale * overlaps, self.links(number, task)[:, None]).astype(
            dtype
        )
        if self.law.noise:
            noisy = slice(0 if self.law.query_noise else 1, None)
            errors = values[n * rows * d :].reshape(n, rows)
            y[:, noisy] += math.sqrt(self.law.noise) * errors[:, noisy]
        return Chunk(normals, scale, y, task)

    def summaries(self, number: int, maps: Sequence[FeatureMap], dtype: DTypeLike) -> Summarised:
        chunk = self.chunk(number, dtype)
        x0 = chunk.normals[:, 0] * chunk.scale[:, :1]
        return Summarised(x0, chunk.y[:, 0], chunk.task, {h: chunk.summarise(h) for h in maps})

    def batches(self, size: int, stop: int, start: int = 0) -> Iterator[Prompts]:
        """Prompts `start` to `stop` in float64, `size` at a time. One chunk is held at once."""
        rows = self.law.context + 1
        for first in range(start, stop, size):
            n, filled = min(size, stop - first), 0
            x, y = np.empty((n, rows, self.law.d)), np.empty((n, rows))
            while filled < n:
                number, offset = divmod(first + filled, self.chunk_size)
                if self._last is None or self._last[0] != number:
                    self._last = number, self.chunk(number)
                chunk = self._last[1]
                count = min(n - filled, self.chunk_size - offset)
                taken, put = slice(offset, offset + count), slice(filled, filled + count)
                np.multiply(chunk.normals[taken], chunk.scale[taken, :, None], out=x[put])
                y[put] = chunk.y[taken]
                filled += count
            yield Prompts(x, y)

    def first(self, n: int) -> Prompts:
        """The first n prompts, in float64."""
        return next(self.batches(n, n))


def pool_needs(problem: Problem, copies: int) -> dict[str, int]:
    """The memory of so many copies of the pool. An infinite one is never held."""
    n_tasks = 0 if math.isinf(problem.n_tasks) else problem.n_tasks
    return {"the task pool (reduce n_tasks)": 8 * copies * n_tasks * problem.d}


def sample(problem: Problem, n: int, split: str = "train", seed: int = 0) -> Prompts:
    """The first `n` of the very prompts that `simulate` uses with this seed, in float64.

    Args:
        problem: Its `n_prompts` and `ridge` play no part. With `n_tasks=inf`, a task that would
            come from the pool is a fresh draw of `task_law`.
        n: The number of prompts.
        split: "train" and "readout" (Stage II) are noisy, with tasks from the pool.
            "memorization" (tasks from the pool) and "generalization" (fresh tasks) are of the test
            length, with `test_noise` on their demonstrations.
        seed: Fixes the pool and the prompts.

    Returns:
        The named tuple `(x, y)`, of shapes (n, L + 1, d) and (n, L + 1), with the query first.
    """
    require_drawable(problem)
    n, seed = whole("n", n), whole("seed", seed, minimum=0)
    law = problem.prompt_law(split)
    numbers = (n + 3) * (law.context + 1) * (law.d + 1)
    require_memory({"the prompts (reduce n or context)": 8 * numbers} | pool_needs(problem, 2))
    return PromptStream(law, split, seed).first(n)

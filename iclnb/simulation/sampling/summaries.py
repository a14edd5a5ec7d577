"""Draw a stream's prompts on many threads, and keep only what attention sees of them."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from iclnb.data.prompt_law import PromptLaw
from iclnb.features import FeatureMap
from iclnb.simulation.parallel import progress_bar, single_blas_thread, thread_map
from iclnb.simulation.sampling.stream import Stream

FLOAT64_INPUTS = 2**26


def precision(n: int, law: PromptLaw) -> type[np.floating]:
    """float64 where it costs under a second, otherwise float32, at half the time and memory.

    Off the sphere the harmonics may be as uneven as a user's features, which need float64.
    """
    is_small = n * law.context * law.d <= FLOAT64_INPUTS
    return np.float64 if is_small or law.input_law else np.float32


def storage_type(feature_map: FeatureMap, dtype: DTypeLike) -> np.dtype:
    """A user's features may be linearly dependent, which rounding to float32 would hide."""
    return np.dtype(dtype if feature_map.orthonormal else np.float64)


class Summaries:
    """The first prompts of a stream, summarised under several feature maps at once."""

    def __init__(
        self, stream: Stream, feature_maps: Iterable[FeatureMap], dtype: DTypeLike
    ) -> None:
        self.stream, self.dtype = stream, dtype
        self.count, d = 0, stream.law.d
        self.x0 = np.empty((0, d), dtype)
        self.y0 = np.empty(0)
        self.task = np.empty(0, np.intp)
        self.v = {h: np.empty((0, h.dimension(d)), storage_type(h, dtype)) for h in feature_maps}

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.x0, self.y0, self.task, *self.v.values()))

    @single_blas_thread()
    def extend(self, n: int, progress: bool = False) -> None:
        """Make sure of at least `n` prompts, drawing only those that are missing."""
        size = self.stream.chunk_size
        chunks = range(self.count // size, math.ceil(n / size))
        if not chunks:
            return
        total = chunks.stop * size
        self.x0, self.y0, self.task = (self._grown(a, total) for a in (self.x0, self.y0, self.task))
        for h in self.v:
            self.v[h] = self._grown(self.v[h], total)

        # Once glibc has freed one large block, it keeps a chunk's temporaries for reuse instead of
        # handing their pages back to the system each time, which would cost a fifth of the time.
        np.empty(2**24, dtype=np.uint8)
        step = self.stream.chunks_per_piece
        pieces = [chunks[i : i + step] for i in range(0, len(chunks), step)]
        with progress_bar(progress, self.stream.split, "prompts", total - self.count) as bar:
            for drawn in thread_map(self._fill, pieces):
                bar.update(drawn)
        self.count = total

    def _grown(self, array: np.ndarray, total: int) -> np.ndarray:
        grown = np.empty((total, *array.shape[1:]), array.dtype)
        grown[: self.count] = array[: self.count]
        return grown

    def _fill(self, chunks: range) -> int:
        size = self.stream.chunk_size
        for number in chunks:
            drawn = self.stream.summaries(number, list(self.v), self.dtype)
            rows = slice(number * size, (number + 1) * size)
            self.x0[rows], self.y0[rows], self.task[rows] = drawn.x0, drawn.y0, drawn.task
            for h, v in self.v.items():
                v[rows] = drawn.v[h]
        return len(chunks) * size

"""The sampler that draws a prompt's summary of degree 1, and never its context: O(L + d).

Let e be the unit task. The sum of y x over the demonstrations has a part along e, and a part
across it whose direction is uniform and independent of all else. So only two numbers are needed:
the part along e, and the length s of the part across. Each x / sqrt(d) enters through its
coordinate c along e, its coordinate t along the sum across so far, and the rest w = 1 - c^2 - t^2:

    along += y c,    s^2 <- (s + y t)^2 + y^2 w,    where y = teacher(sqrt(d) c) + noise.

This is the law of Eqs. (1) and (6), with no approximation. Stored results rest on the order in
which random numbers are used, and so on the constants below: a test pins them.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from iclnb.data.prompt_law import ANY_TASKS, PromptLaw, uniforms
from iclnb.features import RAW_INPUTS, FeatureMap
from iclnb.simulation.sampling.stream import Stream, Summarised, standard_normals

# The recursion runs over demonstrations, so a chunk needs many prompts to keep NumPy busy.
MOST_PROMPTS, FEWEST_PROMPTS, DEMONSTRATIONS_PER_CHUNK = 2048, 32, 2**23
NUMBERS_AT_ONCE = 2**16  # in one array, so that a step stays in a core's cache
# Up to these sizes, float32 resolves 1 - w, and a step of s^2, to about four digits.
SMALL_DIMENSION, SHORT_CONTEXT = 1000, 2**13
LONGEST_CONTEXT = 10**7  # at which the fewest prompts already take a minute


def two_coordinates(
    bits: np.random.BitGenerator, shape: tuple[int, int], d: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coordinates c and t of uniform unit vectors in d dimensions, and w = 1 - c^2 - t^2.

    w has the law of U^(2 / (d - 2)) for a uniform U, and the angle of (c, t) is uniform.
    """
    words = bits.random_raw(math.prod(shape)).view(np.int32)
    w, t = words.astype(np.float32).reshape(2, *shape)
    if d == 2:
        w[:], radius = 0, np.ones_like(w)
    else:
        np.abs(w, out=w)
        w += 0.5  # never log(0)
        w *= 2.0**-31
        np.log(w, out=w)
        w *= 2 / (d - 2)
        if d <= SMALL_DIMENSION:
            radius = 1 - np.exp(w, out=w)
        else:  # slower, but free of cancellation
            radius = -np.expm1(w)
            np.subtract(1, radius, out=w)
        np.sqrt(radius, out=radius)
    t *= math.pi * 2.0**-31
    c = np.cos(t)
    c *= radius
    np.sin(t, out=t)
    t *= radius
    return c, t, w


class DirectStream(Stream):
    """Draws two coordinates of each demonstration, and one direction for each prompt."""

    chunks_per_piece = 1

    @classmethod
    def check(cls, law: PromptLaw) -> None:
        super().check(law)
        law.require(ANY_TASKS, "sampler='summaries'", "sampler='prompts'")
        if law.context > LONGEST_CONTEXT:
            raise ValueError(
                f"sampler='summaries' steps through every demonstration, and takes up to "
                f"{LONGEST_CONTEXT:,} in a prompt, not {law.context:,}. Shorten context and "
                "test_context, or use predict."
            )

    @staticmethod
    def working_bytes(length: int, d: int) -> int:
        return 64 * NUMBERS_AT_ONCE + 16 * MOST_PROMPTS * d

    @property
    def chunk_size(self) -> int:
        return min(max(DEMONSTRATIONS_PER_CHUNK // self.law.context, FEWEST_PROMPTS), MOST_PROMPTS)

    def summaries(self, number: int, maps: Sequence[FeatureMap], dtype: DTypeLike) -> Summarised:
        n, d, bits = self.chunk_size, self.law.d, self.bits(number)
        along, across = (self._sum_context(bits) * math.sqrt(d) / self.law.context).astype(dtype)
        x0, v = np.empty((2, n, d), dtype)
        overlap, task, uniform = np.empty(n), np.empty(n, np.intp), uniforms(bits, n)
        step = max(1, NUMBERS_AT_ONCE // (2 * d))
        for rows in (slice(start, start + step) for start in range(0, n, step)):
            task[rows], e = self.tasks(bits, uniform[rows])
            e = e.astype(dtype, copy=False)
            normals = standard_normals(bits, 2 * e.size).astype(dtype, copy=False)
            query, u = normals.reshape(2, *e.shape)
            np.multiply(query, np.sqrt(d / np.vecdot(query, query))[:, None], out=x0[rows])
            overlap[rows] = np.vecdot(x0[rows], e)
            u -= np.vecdot(u, e)[:, None] * e
            # At d = 2 a normal vector can fall on e, to rounding.
            u *= (across[rows] / np.sqrt(np.maximum(np.vecdot(u, u), 1e-30)))[:, None]
            np.add(u, along[rows, None] * e, out=v[rows])
        y0 = self.law.teacher(overlap) + math.sqrt(self.law.query_noise) * standard_normals(bits, n)
        return Summarised(x0, y0, task, {RAW_INPUTS: v})

    def labelled(
        self, bits: np.random.BitGenerator, rows: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """y, c, t and w for the next `rows` demonstrations of every prompt in a chunk."""
        c, t, w = two_coordinates(bits, (rows, self.chunk_size), self.law.d)
        y = self.law.teacher(np.multiply(c, math.sqrt(self.law.d), dtype=float)).astype(np.float32)
        if self.law.noise:
            noise = standard_normals(bits, y.size).reshape(y.shape)
            noise *= math.sqrt(self.law.noise)
            y += noise
        return y, c, t, w

    def _sum_context(self, bits: np.random.BitGenerator) -> np.ndarray:
        """Of each prompt's sum of y x / sqrt(d): the part along e, and the length across."""
        n = self.chunk_size
        along = np.zeros(n)
        s: np.ndarray = np.zeros(n, np.float32 if self.law.context <= SHORT_CONTEXT else np.float64)
        rows = NUMBERS_AT_ONCE // n
        for start in range(0, self.law.context, rows):
            y, c, t, w = self.labelled(bits, min(rows, self.law.context - start))
            along += np.einsum("ln,ln->n", y, c)
            t *= y
            w *= y
            w *= y
            for step, sideways in zip(t, w, strict=True):
                s += step
                s *= s
                s += sideways
                np.sqrt(s, out=s)
        return np.array([along, s])

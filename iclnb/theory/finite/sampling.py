"""Draws from the law of a prompt, at a cost that hardly depends on its length."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from iclnb.data.teacher import Teacher
from iclnb.harmonics import gegenbauer
from iclnb.quadrature import sphere_rule

_STREAMS = ("features", "contexts", "draws", "strengths", "summaries", "tasks")
_GOLDEN = (math.sqrt(5) - 1) / 2
_CONTEXTS = 2**15
_SAMPLES, _SAMPLE_SIZE = 4, 1024


def generator(seed: int, stream: str, index: int = 0) -> np.random.Generator:
    """A random stream of the theory's own, apart from the pool's and from those of training."""
    key = (2**20, _STREAMS.index(stream), index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def normalised(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("nd,nd->n", vectors, vectors))[:, None]


def unit_vectors(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    return normalised(rng.standard_normal((n, d)))


def in_turn(rows: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """n of the rows in random order, each as often as the others."""
    return rows[(rng.integers(len(rows)) + rng.permutation(n)) % len(rows)]


def _cosines(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    """One coordinate of n uniform unit vectors in d dimensions."""
    first = rng.standard_normal(n)
    return first / np.sqrt(first**2 + rng.gamma((d - 1) / 2, 2, n))


def _by_doubling(
    single: np.ndarray, length: float, join: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Sums over contexts, from single demonstrations: two contexts join into a longer one."""
    sums = single
    for bit in bin(max(round(length), 1))[3:]:
        sums = join(sums, sums)
        if bit == "1":
            sums = join(sums, single)
    return sums


def draw_strengths(
    teacher: Teacher, degrees: tuple[int, ...], d: int, length: float, noise: float, seed: int
) -> np.ndarray:
    """Several samples of contexts, each as two rows of mean 1: v.t / t.t, and the labels' power.

    With no `degrees`, the features are taken to represent the whole teacher.
    """
    rng = generator(seed, "strengths")
    # Evenly spaced quantiles, as all the samples would share the luck of independent draws.
    nodes, weights = sphere_rule(d)
    g = np.interp((np.arange(_CONTEXTS) + 0.5) / _CONTEXTS, np.cumsum(weights) - weights / 2, nodes)
    y = teacher(g) + math.sqrt(noise) * rng.standard_normal(_CONTEXTS)
    parts = [teacher.gegenbauer(k, d) * gegenbauer(k, d, g) for k in degrees] or [teacher(g)]
    represented = np.sum(parts, axis=0)
    single = np.stack([y * represented / (np.mean(represented**2) or 1), y**2 / np.mean(y**2)])
    single -= single.mean(axis=1, keepdims=True)
    sums = _by_doubling(single, length, lambda a, b: a + b[:, rng.permutation(_CONTEXTS)])
    sums = 1 + sums / math.sqrt(max(length, 1) * max(round(length), 1))
    sums[1] = np.maximum(sums[1], 1e-12)
    # Each sample takes one context from every narrow band of power.
    bands = rng.permuted(np.argsort(sums[1]).reshape(_SAMPLE_SIZE, -1), axis=1)
    return sums[:, bands[:, :_SAMPLES]].transpose(2, 0, 1)


def draw_contexts(teacher: Teacher, d: int, length: float, noise: float, seed: int) -> np.ndarray:
    """Two rows, `along` and `across`, for many contexts with raw inputs as features.

    Exactly, v = along * e + across * f, for the unit task e and a uniform direction f orthogonal
    to it. Means and variances are set to their exact values, which serves fractional lengths too.
    """
    rng = generator(seed, "contexts")

    def join(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        second = second[:, rng.permutation(_CONTEXTS)]
        cross = 2 * first[1] * second[1] * _cosines(rng, _CONTEXTS, d - 1)
        squared = np.maximum(first[1] ** 2 + second[1] ** 2 + cross, 0)
        return np.stack([first[0] + second[0], np.sqrt(squared)])

    g = math.sqrt(d) * _cosines(rng, _CONTEXTS, d)
    y = teacher(g) + math.sqrt(noise) * rng.standard_normal(_CONTEXTS)
    single = np.stack([y * g, np.abs(y) * np.sqrt(np.maximum(d - g**2, 0))])
    sums = _by_doubling(single, length, join)

    g, weights = teacher.sphere_rule(d)
    mean, power = teacher.gegenbauer(1, d), weights * (teacher(g) ** 2 + noise)
    variances = np.maximum([power @ g**2 - mean**2, power @ (d - g**2)], 0) / length
    sums[0] -= sums[0].mean()
    sums *= np.sqrt(variances / np.maximum(np.mean(sums**2, axis=1), 1e-300))[:, None]
    sums[0] += mean
    return sums


class Queries(NamedTuple):
    """Weighted queries: the coordinate along the task, one across it, and the noiseless label."""

    along: np.ndarray
    across: np.ndarray
    label: np.ndarray
    weight: np.ndarray


def draw_queries(
    teacher: Teacher, d: int, n: int, rng: np.random.Generator, widening: float = 2
) -> Queries:
    """A randomly shifted lattice, far more even than independent draws."""
    index, shift = np.arange(n), rng.random(2)
    cosine, weight = _widened_cosines((index + shift[0]) / n, d, widening)
    second, second_weight = _widened_cosines((index * _GOLDEN + shift[1]) % 1, d - 1, widening)
    along, weight = math.sqrt(d) * cosine, weight * second_weight
    return Queries(
        along, np.sqrt(d * (1 - cosine**2)) * second, teacher(along), weight / weight.sum()
    )


def _widened_cosines(levels: np.ndarray, d: int, widening: float) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles of a law wider than `_cosines`, and the weights that correct for it.

    Errors are largest in the tails, so sample a root of the angle's density. At large d that
    multiplies the variance by `widening`.
    """
    if d == 1:
        return np.where(levels < 0.5, -1.0, 1.0), np.ones_like(levels)
    grid = np.linspace(-1, 1, 1025) * min(math.pi / 2, 10 / math.sqrt(d))
    density = np.cos((grid[1:] + grid[:-1]) / 2) ** ((d - 2) / widening)
    cumulative = np.concatenate([[0], np.cumsum(density)]) / density.sum()
    angles = np.interp(levels, cumulative, grid)
    return np.sin(angles), np.cos(angles) ** ((d - 2) * (1 - 1 / widening))

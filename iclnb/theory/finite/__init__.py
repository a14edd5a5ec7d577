"""The theory at finite size: the paper's ridge formulas, with exact moments and the real pool.

This is the book's own work, derived in its chapter on finite size. It is exact for infinitely
many prompts; only the effect of finitely many rests on an ansatz.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iclnb.learners import AttentionLearner, FeatureLearner
from iclnb.problem import Problem
from iclnb.results import SCALAR_FIELDS, Result
from iclnb.teacher import Teacher
from iclnb.theory.finite.custom import sampled_moments
from iclnb.theory.finite.domain import check_learner, check_sizes
from iclnb.theory.finite.law import WeightLaw
from iclnb.theory.finite.moments import Moments, harmonic_moments
from iclnb.theory.finite.readout import readout_errors
from iclnb.theory.finite.ridge import TESTS, Regression, harmonic_population
from iclnb.theory.finite.sampling import draw_strengths, generator
from iclnb.theory.sizes import Sizes, flatten, unflatten


def predict_finite(problem: Problem, learner: AttentionLearner, seed: int) -> Result:
    """`predict` for one learner and the method "finite"."""
    sizes, shape = flatten(problem)
    check_learner(learner)
    check_sizes(sizes, learner)
    values = _zeros(sizes)
    for (d, n_tasks), points in _groups(sizes.d, sizes.n_tasks):
        pool = Problem(d=d, n_tasks=n_tasks, n_prompts=1, context=1)
        tasks = None if math.isinf(n_tasks) else pool.tasks(seed)
        solved = _solve(problem.teacher, learner, tasks, sizes.take(points), seed)
        for name, array in solved.items():
            values[name][points] = array
    return unflatten(values, shape)


def _solve(
    teacher: Teacher, learner: AttentionLearner, tasks: np.ndarray | None, at: Sizes, seed: int
) -> dict[str, np.ndarray]:
    """The points that share one pool, which is infinite if `tasks` is None."""
    h, has_readout = learner.feature_map, isinstance(learner, FeatureLearner)
    if h.function is None and tasks is None:
        values = harmonic_population(teacher, h.degrees, at)
        return values | readout_errors(teacher, at, seed) if has_readout else values
    if h.function is None and tasks is not None:
        moments, partial = harmonic_moments(teacher, h.degrees, tasks), []
    else:
        moments, *partial = sampled_moments(teacher, h, int(at.d[0]), tasks, seed)

    values, kept = _zeros(at), {}
    for i, regression, laws in _weight_laws(teacher, h.degrees, moments, at, seed):
        estimates = [regression.summarise(law, at.test_context[i]) for law in laws]
        for name in estimates[0]:
            column = [each[name] for each in estimates]
            values[name][i] = np.mean(column)
            if name in TESTS and len(column) > 1:
                values[f"{name}_se"][i] = _spread(column) / math.sqrt(len(column) - 1)
        if has_readout:
            kept[i] = regression, laws
    if partial:
        for name, error in _jackknife(partial, at).items():
            values[f"{name}_se"] = np.hypot(values[f"{name}_se"], error)
    return values | readout_errors(teacher, at, seed, tasks, kept) if has_readout else values


def _weight_laws(
    teacher: Teacher, degrees: tuple[int, ...], moments: Moments, at: Sizes, seed: int
) -> Iterator[tuple[int, Regression, list[WeightLaw]]]:
    """Each point's index, its regression, and independent estimates of its law of W."""
    for (context, noise), points in _groups(at.context, at.noise):
        regression, samples = Regression(moments, context, noise), []
        if np.isfinite(at.n_prompts[points]).any():
            strengths = draw_strengths(teacher, degrees, int(at.d[0]), context, noise, seed)
            rng = generator(seed, "summaries")
            samples = [regression.sample(strength, power, rng) for strength, power in strengths]
        for i in points:
            used: list[Any] = samples if math.isfinite(at.n_prompts[i]) else [None]
            yield i, regression, [regression.law(at.take(i), sample) for sample in used]


def _jackknife(partial: list[Moments], at: Sizes) -> dict[str, np.ndarray]:
    """The standard errors that sampled moments cause, from those that each leave out a batch."""
    errors = np.zeros((len(TESTS), len(partial), len(at.d)))
    for batch, moments in enumerate(partial):
        for (context, noise), points in _groups(at.context, at.noise):
            regression = Regression(moments, context, noise)
            for i in points:
                values = regression.summarise(regression.law(at.take(i)), at.test_context[i])
                errors[:, batch, i] = [values[name] for name in TESTS]
    return {name: _spread(errors[j]) * math.sqrt(len(partial) - 1) for j, name in enumerate(TESTS)}


def _spread(estimates: ArrayLike) -> np.ndarray:
    """The standard deviation along the first axis; 0 at a peak, where all are infinite."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.std(np.asarray(estimates), axis=0))


def _zeros(at: Sizes) -> dict[str, np.ndarray]:
    return {name: np.zeros(len(at.d)) for name in SCALAR_FIELDS}


def _groups(*columns: np.ndarray) -> Iterator[tuple[list[float], np.ndarray]]:
    """Each distinct row of these columns, and where it occurs."""
    rows, group = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    for i, row in enumerate(rows):
        yield row.tolist(), np.flatnonzero(group == i)

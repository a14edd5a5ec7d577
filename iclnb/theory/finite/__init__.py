"""The theory at finite size: the paper's ridge formulas, with exact moments and the real pool.

This is the book's own work, derived in its chapter on finite size. Its one ansatz is Gaussian
equivalence for the fluctuations of W, so it is exact for infinitely many prompts.
"""

import math
from collections.abc import Iterator

import numpy as np
import psutil

from iclnb.learners import AttentionLearner, FeatureLearner
from iclnb.problem import Problem
from iclnb.results import SCALAR_FIELDS, Result
from iclnb.teacher import Teacher
from iclnb.theory.finite.custom import sampled_moments
from iclnb.theory.finite.moments import Moments, harmonic_moments
from iclnb.theory.finite.readout import readout_errors
from iclnb.theory.finite.ridge import Regression, WeightLaw, harmonic_population
from iclnb.theory.sizes import Sizes, flatten, unflatten

# Past this, the noise of a context is lost in the rounding of its signal.
_LONGEST_CONTEXT = 1e9


def predict_finite(problem: Problem, learner: AttentionLearner, seed: int) -> Result:
    """`predict` for one learner and the method "finite"."""
    sizes, shape = flatten(problem)
    _check_learner(learner)
    _check_sizes(sizes, learner)
    values = {name: np.zeros(len(sizes.d)) for name in SCALAR_FIELDS}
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
    if h.function is not None:
        samples = sampled_moments(teacher, h, int(at.d[0]), tasks, seed)
        values, *partial = (_linear(moments, at)[0] for moments in samples)
        for name in ("memorization", "generalization"):
            with np.errstate(invalid="ignore"):  # an infinite error is so in every sample
                jackknife = np.std([each[name] for each in partial], axis=0)
            values[f"{name}_se"] = np.nan_to_num(jackknife) * math.sqrt(len(partial) - 1)
        return values
    if tasks is None:
        values = harmonic_population(teacher, h.degrees, at)
        return values | readout_errors(teacher, at, seed) if has_readout else values
    moments = harmonic_moments(teacher, h.degrees, tasks)
    values, laws = _linear(moments, at, keep_laws=has_readout)
    return (
        values | readout_errors(teacher, at, seed, (tasks, moments, laws))
        if has_readout
        else values
    )


def _linear(
    moments: Moments, at: Sizes, keep_laws: bool = False
) -> tuple[dict[str, np.ndarray], list[WeightLaw]]:
    """The results of attention without a readout, and if asked each point's law of W."""
    values = {name: np.zeros(len(at.d)) for name in SCALAR_FIELDS}
    laws = {}
    for (context, noise), points in _groups(at.context, at.noise):
        regression = Regression(moments, context, noise)
        for i in points:
            penalty = at.ridge[i] * at.n_tasks[i] if math.isfinite(at.n_prompts[i]) else 0.0
            law = regression.law(at.n_prompts[i], penalty)
            for name, value in regression.summarise(law, at.test_context[i]).items():
                values[name][i] = value
            if keep_laws:
                laws[i] = law
    return values, [laws[i] for i in sorted(laws)]


def _groups(*columns: np.ndarray) -> Iterator[tuple[list[float], np.ndarray]]:
    """Each distinct row of these columns, and where it occurs."""
    rows, group = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    for i, row in enumerate(rows):
        yield row.tolist(), np.flatnonzero(group == i)


def _check_learner(learner: AttentionLearner) -> None:
    if isinstance(learner, FeatureLearner) and learner.stage_one is not None:
        raise ValueError(
            "The finite-size theory needs the identity in Stage I, but the learner has a "
            "stage_one. Use method='asymptotic', or simulate."
        )


def _check_sizes(sizes: Sizes, learner: AttentionLearner) -> None:
    """Refuse any bad point before work on the others starts."""
    h, finite_pool = learner.feature_map, np.isfinite(sizes.n_tasks)
    if np.isfinite(sizes.n_prompts[~finite_pool]).any():
        raise ValueError(
            "n_tasks=inf is defined only after the limit of infinitely many prompts. "
            "Set n_prompts=inf too, or use a finite n_tasks."
        )
    for name, array in (("d", sizes.d), ("n_tasks", sizes.n_tasks[finite_pool])):
        if (fractional := array[array % 1 != 0]).size:
            raise ValueError(
                f"method='finite' draws a task pool, so {name} must be whole, got "
                f"{fractional[0]:g}. Round it, or use method='asymptotic'."
            )
    with_matrices = sizes.take(finite_pool | (h.function is not None))
    if (too_long := with_matrices.context[with_matrices.context > _LONGEST_CONTEXT]).size:
        raise ValueError(
            f"context={too_long[0]:g} is beyond the {_LONGEST_CONTEXT:g} that method='finite' can "
            "resolve in float64. Shorten it, or use method='asymptotic'."
        )
    available = psutil.virtual_memory().available
    for (d, n_tasks), _ in _groups(with_matrices.d, with_matrices.n_tasks):
        width, n_tasks = float(h.dimension(int(d))), n_tasks if math.isfinite(n_tasks) else 0
        matrices, per_task = (25, 2 * d) if h.function is None else (80, 2 * d + 12 * width)
        if (needed := 8 * (matrices * width**2 + per_task * n_tasks)) > available:
            raise ValueError(
                f"method='finite' needs about {needed / 1e9:.3g} GB for D={width:g} features and "
                f"n_tasks={n_tasks:g} at d={d:g}, but {available / 1e9:.3g} GB are available. "
                "Reduce d, the features or n_tasks, or use method='asymptotic'."
            )

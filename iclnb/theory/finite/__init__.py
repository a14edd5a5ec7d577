"""The theory at finite size: the paper's ridge formulas, with exact moments and the real pool.

This is the book's own work, derived in its chapter on finite size. It is exact for infinitely
many prompts; only the effect of finitely many rests on an ansatz.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iclnb.data.problem import NUMERIC_FIELDS, Problem
from iclnb.data.prompt_law import ANY_DATA, ANY_TASKS, KNOWN_TASKS, SPLITS
from iclnb.data.tasks import TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.features import FeatureMap
from iclnb.learners import AttentionLearner, FeatureLearner
from iclnb.moments import BATCHES
from iclnb.results import Result
from iclnb.theory.finite.custom import sampled_moments
from iclnb.theory.finite.domain import (
    check_degrees,
    check_scales,
    check_sizes,
    check_summaries,
    check_tails,
    check_typical,
)
from iclnb.theory.finite.general import GeneralLaw
from iclnb.theory.finite.moments import TASKS_KEPT, Moments, harmonic_moments, population_moments
from iclnb.theory.finite.readout import Laws, readout_errors
from iclnb.theory.finite.ridge import TESTS, Regression, Sample, harmonic_population
from iclnb.theory.finite.sampling import draw_strengths, generator
from iclnb.theory.finite.tasks import Tasks
from iclnb.theory.finite.weight_law import WeightLaw
from iclnb.theory.sizes import Options, Sizes, flatten, groups, unflatten, zeros

# (regression, context, noise) -> independent sets of typical prompts
Sampler = Callable[[Regression, float, float], Iterable[Sample]]


def attention(problem: Problem, learner: AttentionLearner, options: Options) -> Result:
    """The errors of a learner whose score is its prediction."""
    return _predict(problem, learner.feature_map, options)


def two_stages(problem: Problem, learner: FeatureLearner, options: Options) -> Result:
    """The errors of linear attention followed by the ideal readout (12)."""
    if learner.stage_one is not None:
        raise ValueError(
            "The finite-size theory needs the identity in Stage I, but the learner has a "
            "stage_one. Use method='asymptotic', or simulate."
        )
    return _predict(problem, learner.feature_map, options, learner.readout_prompts)


def _predict(problem: Problem, h: FeatureMap, options: Options, readout_prompts: int = 0) -> Result:
    if readout_prompts:  # its ideal readout rests on rotational symmetry
        sizes, shape = flatten(problem, ANY_TASKS, "The feature learner's finite-size theory")
    else:
        sizes, shape = flatten(problem, ANY_DATA, "The finite-size theory")
    if readout_prompts and np.isinf(sizes.n_tasks).any():
        who, remedy = "With n_tasks=inf, method='finite'", "a large finite n_tasks, or simulate"
        problem.prompt_law("train").require(KNOWN_TASKS, f"{who} for the feature learner", remedy)
    general = not all(problem.prompt_law(split).has_papers_data for split in SPLITS)
    check_sizes(problem, sizes, h, general)
    if options.check_domain:
        check_summaries(sizes, h)
        check_degrees(problem, sizes, h)
    values, teacher, seed = zeros(sizes), problem.teacher, options.seed
    unlimited = np.isinf(sizes.n_tasks) & np.isinf(sizes.n_prompts)
    for _, points in groups(sizes.d, sizes.n_tasks, unlimited):
        at, laws = sizes.take(points), Laws()
        single = problem.replace(**{name: getattr(at, name)[0] for name in NUMERIC_FIELDS})
        tasks = Tasks.of(single, seed)
        if general or (h.degrees and tasks.pool is None and tasks.law.kind == "custom"):
            law = GeneralLaw(single, h, seed)
            solved = _solve(law.moments, law.samples, at, options, None)
        elif h.degrees and tasks.isotropic:
            solved = harmonic_population(teacher, h.degrees, at)
        else:
            moments = _prompt_moments(teacher, h, tasks, seed)
            sampler = partial(_modelled_samples, teacher, h.degrees, tasks.d, seed)
            solved = _solve(moments, sampler, at, options, laws if readout_prompts else None)
        if readout_prompts:
            solved |= readout_errors(teacher, tasks, at, options, laws, readout_prompts)
        for name, array in solved.items():
            values[name][points] = array
    return unflatten(values, shape)


def _prompt_moments(teacher: Teacher, h: FeatureMap, tasks: Tasks, seed: int) -> list[Moments]:
    """The moments of a prompt, followed by those for a jackknife if they had to be sampled."""
    if not h.degrees:
        return sampled_moments(teacher, h, tasks, seed)
    rng, test_laws = generator(seed, "tasks"), [tasks.test_law]
    if tasks.test_law.kind == "custom":  # a sample stands for it, whole and less each batch
        rows, batch = tasks.test_law.draw(TASKS_KEPT, tasks.d, rng), np.arange(TASKS_KEPT) % BATCHES
        test_laws = [TaskLaw.pool(rows[batch != left_out]) for left_out in (None, *range(BATCHES))]
    if tasks.pool is not None:
        return [harmonic_moments(teacher, h.degrees, tasks.pool, law) for law in test_laws]
    typical = tasks.law.draw(TASKS_KEPT, tasks.d, rng)
    return [population_moments(teacher, h.degrees, typical, tasks.law, law) for law in test_laws]


def _modelled_samples(
    teacher: Teacher,
    degrees: tuple[int, ...],
    d: int,
    seed: int,
    regression: Regression,
    context: float,
    noise: float,
) -> list[Sample]:
    """A `Sampler` for the sphere and one teacher, at a cost that hardly depends on the context."""
    strengths = draw_strengths(teacher, degrees, d, context, noise, seed)
    rng = generator(seed, "summaries")
    return [regression.sample(strength, power, rng) for strength, power in strengths]


def _solve(
    known: list[Moments], sampler: Sampler, at: Sizes, options: Options, keep: Laws | None
) -> dict[str, np.ndarray]:
    """The points that share d and the pool. Each one's laws of W are added to `keep`."""
    moments, *jackknife = known
    check_scales(moments, at)
    values = zeros(at)
    for i, regression, laws in _weight_laws(moments, sampler, at, options):
        estimates = [regression.summarise(law, at.take(i)) for law in laws]
        for name in estimates[0]:
            column = [each[name] for each in estimates]
            values[name][i] = np.mean(column)
            if name in TESTS and len(column) > 1:
                values[f"{name}_se"][i] = _spread(column) / math.sqrt(len(column) - 1)
        if options.check_domain:
            check_typical(regression, laws, at.take(i), estimates)
        if keep is not None:
            keep[i] = regression, laws
    if jackknife:
        for name, error in _jackknife(jackknife, at).items():
            values[f"{name}_se"] = np.hypot(values[f"{name}_se"], error)
    return values


def _weight_laws(
    moments: Moments, sampler: Sampler, at: Sizes, options: Options
) -> Iterator[tuple[int, Regression, list[WeightLaw]]]:
    """Each point's index, its regression, and independent estimates of its law of W."""
    for (context, noise), points in groups(at.context, at.noise):
        regression, samples = Regression(moments, context, noise), []
        if np.isfinite(at.n_prompts[points]).any():
            samples = list(sampler(regression, context, noise))
            if options.check_domain:
                check_tails(regression, samples[0])
        for i in points:
            used: list[Any] = samples if math.isfinite(at.n_prompts[i]) else [None]
            yield i, regression, [regression.law(at.take(i), sample) for sample in used]


def _jackknife(parts: list[Moments], at: Sizes) -> dict[str, np.ndarray]:
    """The standard errors that sampled moments cause, from those that each leave out a batch."""
    errors = np.zeros((len(TESTS), len(parts), len(at.d)))
    for batch, moments in enumerate(parts):
        for (context, noise), points in groups(at.context, at.noise):
            regression = Regression(moments, context, noise)
            for i in points:
                values = regression.summarise(regression.law(at.take(i)), at.take(i))
                errors[:, batch, i] = [values[name] for name in TESTS]
    return {name: _spread(errors[j]) * math.sqrt(len(parts) - 1) for j, name in enumerate(TESTS)}


def _spread(estimates: ArrayLike) -> np.ndarray:
    """The standard deviation along the first axis; 0 at a peak, where all are infinite."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.std(np.asarray(estimates), axis=0))

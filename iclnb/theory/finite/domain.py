"""What the finite-size theory refuses."""

import math

import numpy as np

from iclnb._memory import require_memory
from iclnb.data.problem import Problem
from iclnb.data.tasks import SPHERE
from iclnb.features import FeatureMap
from iclnb.theory.finite.custom import FEWEST_TASKS, TASKS_PER_FEATURE
from iclnb.theory.finite.moments import Moments
from iclnb.theory.finite.ridge import TESTS, Regression, Sample
from iclnb.theory.finite.weight_law import WeightLaw
from iclnb.theory.sizes import Sizes

# Past this, the noise of a context is lost in the rounding of its signal.
_LONGEST_CONTEXT = 1e9
_SHORTEST_CONTEXT = 5
_FAR = 1.5  # as a factor on an error
_ROWS = 30_000  # of D numbers each, in all the samples together


def check_sizes(problem: Problem, sizes: Sizes, h: FeatureMap, general: bool) -> None:
    """Refuse sizes that have no pool, that float64 cannot resolve, or that do not fit in memory.

    `general` says that some inputs are not on the sphere, or that tasks differ in their link.
    """
    finite_pool = np.isfinite(sizes.n_tasks)
    for name, array in (("d", sizes.d), ("n_tasks", sizes.n_tasks[finite_pool])):
        if (fractional := array[array % 1 != 0]).size:
            raise ValueError(
                f"method='finite' draws a task pool, so {name} must be whole, got "
                f"{fractional[0]:g}. Round it, or use method='asymptotic'."
            )
    limited = finite_pool | np.isfinite(sizes.n_prompts)
    with_matrices = sizes.take(limited | (general or not h.degrees or problem.task_law != SPHERE))
    if (too_long := with_matrices.context[with_matrices.context > _LONGEST_CONTEXT]).size:
        raise ValueError(
            f"context={too_long[0]:g} is beyond the {_LONGEST_CONTEXT:g} that method='finite' can "
            "resolve in float64. Shorten it, or use method='asymptotic'."
        )
    for d, n_tasks in set(zip(with_matrices.d, with_matrices.n_tasks, strict=True)):
        width, n_tasks = float(h.dimension(int(d))), n_tasks if math.isfinite(n_tasks) else 0
        numbers = 25 * width**2 + _ROWS * width + 2 * d * n_tasks
        if not h.degrees:  # sums for each batch of a jackknife, and the points themselves
            sampled = n_tasks or (problem.task_law != SPHERE) * TASKS_PER_FEATURE * width
            numbers += 55 * width**2 + 12 * width * (sampled + FEWEST_TASKS) + 256 * width * d
        if general:  # three laws with a jackknife each, and prompts that are drawn in full
            numbers += 150 * width**2 + 3 * _ROWS * width + 8 * _ROWS * d
        use = (
            f"method='finite' with D={width:g} features and n_tasks={n_tasks:g} at d={d:g} "
            "(reduce d, the features or n_tasks, or use method='asymptotic')"
        )
        require_memory({use: int(8 * numbers)})


def check_scales(moments: Moments, at: Sizes) -> None:
    """Refuse features with directions too weak to resolve, unless the ridge mutes those."""
    if not moments.neglected:
        return
    strongest = (moments.neglected * moments.variances.max()) ** 2  # of the products left out
    if not (strongest * at.n_prompts < 1e-3 * at.penalty).all():
        raise ValueError(
            f"Some combination of the features is {1 / moments.neglected:.0e} times smaller than "
            "another, which float64 cannot resolve, and the ridge is too weak to make it "
            "irrelevant. Centre the features and give them, and the inputs, similar scales."
        )


def check_summaries(sizes: Sizes, h: FeatureMap) -> None:
    """Refuse summaries that are far from the Gaussian noise of `Regression.sample`."""
    if h.degrees == (1,):
        return
    for i in np.flatnonzero((sizes.n_tasks == 1) & (sizes.context < _SHORTEST_CONTEXT)):
        if sizes.n_prompts[i] < 10 * h.dimension(int(sizes.d[i])) ** 2:
            raise ValueError(
                f"At {sizes.name(i)} method='finite' can be 70% too high: one task and so "
                "short a context give summaries that are far from Gaussian. Use simulate, or "
                "check_domain=False for the value regardless."
            )


def check_degrees(problem: Problem, sizes: Sizes, h: FeatureMap) -> None:
    """Refuse few prompts for high harmonics of Gaussian inputs, where rare ones steer the fit."""
    if problem.prompt_law("train").input_law is None or max(h.degrees or [0]) < 3:
        return
    for i, (d, n_prompts) in enumerate(zip(sizes.d, sizes.n_prompts, strict=True)):
        if n_prompts < (fewest := 10 * h.dimension(int(d)) ** 2):
            raise ValueError(
                f"At {sizes.name(i)} method='finite' can be 20% off: harmonics of degree 3 or more "
                f"have heavy tails under Gaussian inputs. Use at least {fewest} prompts, or "
                "simulate; or check_domain=False for the value regardless."
            )


def check_tails(regression: Regression, sample: Sample) -> None:
    """Refuse exact moments of which real prompts show less than half, as training sees no more."""
    if sample.queries is None:
        return
    of_summaries = np.mean(sample.v**2 / regression.eigenvalues)
    if of_summaries < 1 / 2 or np.mean(sample.queries[1] ** 2) < regression.pool.power / 2:
        raise ValueError(
            "Most of the labels' variance comes from inputs so rare that training will not meet "
            "them, while method='finite' counts them. Use inputs of smaller variance, or simulate; "
            "or check_domain=False for the value regardless."
        )


def check_typical(
    regression: Regression, laws: list[WeightLaw], at: Sizes, estimates: list[dict[str, float]]
) -> None:
    """Refuse a mean over training sets that is made by a few, as when a summary can be nearly 0."""
    if all(law.rare < 1 - 1 / _FAR or math.isinf(law.fluctuation) for law in laws):
        return  # an infinite mean speaks for itself
    usual = [law._replace(fluctuation=law.fluctuation * (1 - law.rare)) for law in laws]
    typical = [regression.summarise(law, at) for law in usual]
    for name in TESTS:
        if sum(each[name] for each in estimates) > _FAR * sum(each[name] for each in typical):
            raise ValueError(
                f"At {at.name()} the mean error comes from rare training sets, and most end far "
                "below it. Raise ridge, context or n_prompts; or "
                "use simulate, or check_domain=False for the mean regardless."
            )

"""The paper's theory: Results 1 and 2 with limiting spectra, and Theorem 1."""

from collections.abc import Iterator

import numpy as np

from iclnb.data.problem import Problem
from iclnb.data.prompt_law import KNOWN_TASKS, PAPER_MODEL, TEST_SPLITS
from iclnb.data.tasks import SPHERE
from iclnb.learners import AttentionLearner, FeatureLearner
from iclnb.results import Result
from iclnb.theory.asymptotic.channel import (
    Channel,
    readout_doubt,
    readout_error,
    readout_parameters,
)
from iclnb.theory.asymptotic.domain import (
    check_context_noise,
    check_pool_size,
    check_prompts_alike,
    check_several_directions,
    check_sizes,
    check_stage_one,
)
from iclnb.theory.asymptotic.ridge import LinearSolution, solve_ridge
from iclnb.theory.asymptotic.spectrum import PopulationSpectrum, SphereSpectrum
from iclnb.theory.asymptotic.task_laws import solve_for_laws
from iclnb.theory.reach import check_reach, reach
from iclnb.theory.sizes import Options, Sizes, flatten, unflatten, zeros

_WHO, _REMEDY = "The asymptotic theory", "method='finite', or simulate"


def attention(problem: Problem, learner: AttentionLearner, options: Options) -> Result:
    """Result 1: the score is the prediction. Linear attention is the case of degree 1 alone."""
    teacher, degrees = problem.teacher, learner.feature_map.degrees
    if not degrees:
        raise ValueError(f"{_WHO} covers spherical harmonics, but not features=. Use {_REMEDY}.")
    if degrees == (1,):
        sizes, shape = flatten(problem, KNOWN_TASKS, _WHO, _REMEDY)
    else:
        sizes, shape = flatten(problem, PAPER_MODEL, f"{_WHO} of degrees above 1", _REMEDY)
    variances = {k: teacher.hermite(k) ** 2 for k in degrees}
    if options.check_domain:
        check_pool_size(variances, sizes)
        check_sizes(teacher, degrees, problem.task_law, sizes)
    if not any(variances.values()):
        # m and q are ratios to nu_in, so take the limit of a vanishing signal.
        variances = dict.fromkeys(variances, 1e-60)
    values = _identity_readout(problem, variances, sizes)
    if options.check_domain:
        check_prompts_alike(values, sizes)
        check_context_noise(teacher, degrees, sizes, values, values["memorization"])
    return unflatten(values, shape)


def two_stages(problem: Problem, learner: FeatureLearner, options: Options) -> Result:
    """Result 2: Stage I gives the overlaps, and the ideal readout turns them into errors."""
    if learner.stage_one is None:
        sizes, shape = flatten(problem, KNOWN_TASKS, _WHO, _REMEDY)
    else:
        sizes, shape = flatten(problem, PAPER_MODEL, f"{_WHO} of a stage_one function")
    teacher, mu = problem.teacher, problem.teacher.hermite(1)
    if abs(mu) < 1e-9:
        raise ValueError(
            f"Result 2 needs a teacher with a linear component, but mu_1 = 0. Use {_REMEDY}."
        )
    if options.check_domain:
        check_sizes(teacher, (1,), problem.task_law, sizes)
    if learner.stage_one is None:
        values = _identity_readout(problem, {1: mu**2}, sizes)
    else:
        # Only now, as SciPy's optimisers are slow to import.
        from iclnb.theory.asymptotic.nonlinear import solve_stage_one

        values = zeros(sizes) | solve_stage_one(teacher, learner.stage_one, sizes)
        values |= {"fresh_m": values["r"], "fresh_q": values["q_bar"]}
    if options.check_domain:
        check_stage_one(values, sizes)

    train, *tests = _channels(mu, sizes, values)
    for name, test in zip(TEST_SPLITS, tests, strict=True):
        parameters = readout_parameters(train, test)
        values[name] = readout_error(teacher, parameters)
        if options.check_domain:
            doubt = readout_doubt(teacher, parameters, reach(learner.readout_prompts))
            check_reach(doubt, values[name], learner.readout_prompts)
    if options.check_domain:
        # A readout's error is near noise / variance, so this change of noise doubles it.
        signal, noise = tests[0]
        scale = noise * (1 + noise / (signal**2 + 1e-300))
        check_context_noise(teacher, (1,), sizes, values, scale, stress=2)
        check_several_directions(problem.task_law, sizes)
    return unflatten(values, shape)


def _identity_readout(
    problem: Problem, variances: dict[int, float], sizes: Sizes
) -> dict[str, np.ndarray]:
    """The fields of a result and of `LinearSolution`, for degrees k with the variances c_k^2."""
    if problem.task_law == SPHERE:
        # Averaged over pools, W then treats all directions alike, so no test law differs.
        parts = _solve_for_sphere(variances, sizes)
    else:
        parts = solve_for_laws(variances[1], problem.task_law, problem.test_law, sizes)
    values = zeros(sizes) | {name: np.zeros(len(sizes.d)) for name in LinearSolution._fields}
    for points, solution in parts:
        for name, array in solution._asdict().items():
            values[name][points] = array
    return values


def _solve_for_sphere(
    variances: dict[int, float], sizes: Sizes
) -> Iterator[tuple[np.ndarray, LinearSolution]]:
    def spectrum(at: Sizes) -> SphereSpectrum:
        return SphereSpectrum(variances, at.d, at.n_tasks)

    def population(at: Sizes) -> PopulationSpectrum:
        return PopulationSpectrum(variances, at.d)

    infinite = np.isinf(sizes.n_tasks)
    if infinite.any():
        yield infinite, solve_ridge(population, sizes.take(infinite))
    if not infinite.all():
        yield ~infinite, solve_ridge(spectrum, sizes.take(~infinite))


def _channels(mu: float, sizes: Sizes, overlaps: dict[str, np.ndarray]) -> list[Channel]:
    """The Gaussian channels of Eqs. (170)-(172): in training, and in both tests."""
    pool, fresh = (overlaps["m"], overlaps["q"]), (overlaps["fresh_m"], overlaps["fresh_q"])

    def channel(mean: np.ndarray, square: np.ndarray, blur: np.ndarray) -> Channel:
        noise = mu**2 * np.maximum(square - mean**2, 0) + blur * overlaps["q_bar"]
        return Channel(mu * mean, noise)

    train = channel(*pool, (1 + sizes.noise) * sizes.d / sizes.context)
    test_blur = (1 + sizes.test_noise) * sizes.d / sizes.test_context
    return [train, channel(*pool, test_blur), channel(*fresh, test_blur)]

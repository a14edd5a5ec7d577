"""The paper's theory: Results 1 and 2 with limiting spectra, and Theorem 1."""

from collections.abc import Iterator

import numpy as np

from iclnb.data.problem import Problem
from iclnb.data.prompt_law import KNOWN_TASKS
from iclnb.data.tasks import SPHERE
from iclnb.data.teacher import Teacher
from iclnb.learners import AttentionLearner, FeatureLearner
from iclnb.results import Result
from iclnb.theory.asymptotic.channel import Channel, readout_error
from iclnb.theory.asymptotic.domain import (
    check_attention,
    check_pool_size,
    check_tasks_alike,
    check_teacher,
    check_two_stages,
)
from iclnb.theory.asymptotic.ridge import LinearSolution, solve_ridge
from iclnb.theory.asymptotic.spectrum import PopulationSpectrum, SphereSpectrum
from iclnb.theory.asymptotic.task_laws import solve_for_laws
from iclnb.theory.sizes import Options, Sizes, flatten, unflatten, zeros


def attention(problem: Problem, learner: AttentionLearner, options: Options) -> Result:
    """Result 1: the score is the prediction. Linear attention is the case of degree 1 alone."""
    sizes, shape = flatten(problem, KNOWN_TASKS, "The asymptotic theory")
    degrees = learner.feature_map.degrees
    check_attention(problem, degrees)
    variances = {k: problem.teacher.hermite(k) ** 2 for k in degrees}
    if options.check_domain:
        check_pool_size(variances, sizes)
        check_teacher(problem.teacher, sizes)
    if not any(variances.values()):
        # m and q are ratios to nu_in, so take the limit of a vanishing signal.
        variances = dict.fromkeys(variances, 1e-60)
    return unflatten(_identity_readout(problem, variances, sizes), shape)


def two_stages(problem: Problem, learner: FeatureLearner, options: Options) -> Result:
    """Result 2: Stage I gives the overlaps, and the ideal readout turns them into errors."""
    sizes, shape = flatten(problem, KNOWN_TASKS, "The asymptotic theory")
    teacher, mu = problem.teacher, problem.teacher.hermite(1)
    check_two_stages(problem, learner, mu)
    if options.check_domain:
        check_teacher(teacher, sizes)
    if learner.stage_one is None:
        values = _identity_readout(problem, {1: mu**2}, sizes)
        if options.check_domain:
            check_tasks_alike(values["unevenness"])
    else:
        # Only now, as SciPy's optimisers are slow to import.
        from iclnb.theory.asymptotic.nonlinear import solve_stage_one

        values = zeros(sizes) | solve_stage_one(teacher, learner.stage_one, sizes)
        values |= {"fresh_m": values["r"], "fresh_q": values["q_bar"]}
    return unflatten(values | _errors_after_stage_two(teacher, mu, sizes, values), shape)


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


def _errors_after_stage_two(
    teacher: Teacher, mu: float, sizes: Sizes, overlaps: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Eq. (19) on the Gaussian channels of Eqs. (170)-(172)."""
    pool, fresh = (overlaps["m"], overlaps["q"]), (overlaps["fresh_m"], overlaps["fresh_q"])

    def channel(mean: np.ndarray, square: np.ndarray, blur: np.ndarray) -> Channel:
        noise = mu**2 * np.maximum(square - mean**2, 0) + blur * overlaps["q_bar"]
        return Channel(mu * mean, noise)

    train = channel(*pool, (1 + sizes.noise) * sizes.d / sizes.context)
    test_blur = (1 + sizes.test_noise) * sizes.d / sizes.test_context
    return {
        "memorization": readout_error(teacher, train, channel(*pool, test_blur)),
        "generalization": readout_error(teacher, train, channel(*fresh, test_blur)),
    }

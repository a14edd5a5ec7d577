"""The paper's theory: Results 1 and 2 with limiting spectra, and Theorem 1."""

import numpy as np

from iclnb.harmonics import dimension
from iclnb.learners import AttentionLearner, FeatureLearner
from iclnb.problem import Problem
from iclnb.results import SCALAR_FIELDS, Result
from iclnb.teacher import Teacher
from iclnb.theory.channel import Channel, readout_error
from iclnb.theory.ridge import solve_finite_pool, solve_population
from iclnb.theory.sizes import Sizes, flatten, unflatten


def predict_asymptotic(problem: Problem, learner: AttentionLearner, check_domain: bool) -> Result:
    """`predict` for one learner and the method "asymptotic"."""
    sizes, shape = flatten(problem)
    teacher = problem.teacher
    if learner.feature_map.function is not None:
        raise ValueError(
            "The asymptotic theory covers spherical harmonics only, but the learner has custom "
            "features. Use method='finite', or simulate."
        )
    if isinstance(learner, FeatureLearner) and abs(teacher.hermite(1)) < 1e-9:
        raise ValueError(
            "Result 2 needs a teacher with a linear component, but mu_1 = 0. "
            "Use method='finite', or simulate."
        )
    population = np.isinf(sizes.n_tasks)
    variances = {k: teacher.hermite(k) ** 2 for k in learner.feature_map.degrees}
    if check_domain:
        _check_pool_size(variances, sizes.take(~population))
    if not any(variances.values()):
        # m and q are ratios to nu_in, so take the limit of a vanishing signal.
        variances = dict.fromkeys(variances, 1e-60)

    values = {name: np.zeros(len(sizes.d)) for name in SCALAR_FIELDS}
    if isinstance(learner, FeatureLearner) and learner.stage_one is not None:
        from iclnb.theory.nonlinear import solve_stage_one

        values |= solve_stage_one(teacher, learner.stage_one, sizes)
    else:
        for solver, points in ((solve_population, population), (solve_finite_pool, ~population)):
            if points.any():
                for name, array in solver(variances, sizes.take(points))._asdict().items():
                    values[name][points] = array
    if isinstance(learner, FeatureLearner):
        values |= _errors_after_stage_two(teacher, sizes, values)
    return unflatten(values, shape)


def _check_pool_size(variances: dict[int, float], sizes: Sizes) -> None:
    """Eq. (43) takes the tasks to be orthogonal in each degree above 1, which needs room."""
    higher = [k for k, variance in variances.items() if k > 1 and variance]
    if not higher:
        return
    room = dimension(min(higher), sizes.d)
    if (crowded := np.flatnonzero(sizes.n_tasks > room)).size:
        i = crowded[0]
        raise ValueError(
            f"n_tasks={sizes.n_tasks[i]:g} exceeds the {room[i]:g} harmonics of degree "
            f"{min(higher)} at d={sizes.d[i]:g}, where the limiting spectrum (43) fails. "
            "Use method='finite', or check_domain=False to evaluate (43) regardless."
        )


def _errors_after_stage_two(
    teacher: Teacher, sizes: Sizes, overlaps: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Eq. (19) on the Gaussian channels of Eqs. (170)-(172)."""
    mu = teacher.hermite(1)
    m, q, q_bar, r = (overlaps[name] for name in ("m", "q", "q_bar", "r"))

    def channel(mean: np.ndarray, square: np.ndarray, blur: np.ndarray) -> Channel:
        return Channel(mu * mean, mu**2 * np.maximum(square - mean**2, 0) + blur * q_bar)

    train = channel(m, q, (1 + sizes.noise) * sizes.d / sizes.context)
    test_blur = sizes.d / sizes.test_context
    return {
        "memorization": readout_error(teacher, train, channel(m, q, test_blur)),
        "generalization": readout_error(teacher, train, channel(r, q_bar, test_blur)),
    }

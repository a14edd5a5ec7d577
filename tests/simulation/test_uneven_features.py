"""Features of very different sizes give the right weights, or a refusal."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from iclnb import ConvergenceError, KernelLearner, Problem, sample, simulate
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.simulator import Simulator

PROBLEM = Problem(d=6, n_tasks=10, n_prompts=4000, context=48)
PATHS = pytest.mark.parametrize(
    "settings", [{}, {"largest_dense": 0, "small_product": 0}], ids=["direct", "iterative"]
)
UNEVEN = {
    "one large": lambda x: x * np.r_[1e6, np.ones(x.shape[1] - 1)],
    "one small": lambda x: x * np.r_[np.ones(x.shape[1] - 1), 1e-6],
    "graded": lambda x: x * np.geomspace(1e-2, 1e7, x.shape[1]),
    "shifted": lambda x: x + 1e5,
}


def run(problem, features, **settings):
    learner = KernelLearner(features=features)
    simulator = Simulator([learner], n_test=300, settings=SolverSettings(**settings))
    return simulator.run(problem, learner)


def exact_predictions(problem, features, tests):
    """The normal equations of Eq. (7) by Gaussian elimination, in 120 digits."""

    def rows(x, y):
        h = features(x.reshape(-1, problem.d)).reshape(*y.shape, -1)
        h, y = (np.vectorize(Decimal)(array) for array in (h, y))
        v = (y[:, 1:, None] * h[:, 1:]).sum(axis=1) / problem.context
        return (h[:, 0, :, None] * v[:, None]).reshape(len(x), -1), y[:, 0]

    with localcontext(prec=120):
        design, labels = rows(*sample(problem, problem.n_prompts))
        penalty = Decimal(problem.ridge * problem.n_tasks or 1e-60)
        system = np.column_stack([design.T @ design, labels @ design])
        system[np.diag_indices(len(system))] += penalty
        for i in range(len(system)):
            pivot = system[i] / system[i, i]
            system -= np.outer(system[:, i], pivot)
            system[i] = pivot
        return (rows(*tests)[0] @ system[:, -1]).astype(float)


@pytest.mark.parametrize("name", UNEVEN)
@pytest.mark.parametrize("ridge", [0, 1e-3])
@pytest.mark.parametrize(("n_prompts", "dense"), [(7, 2**25), (40, 2**25), (40, 0)])
def test_against_arithmetic_of_many_digits(name, ridge, n_prompts, dense):
    problem = Problem(d=3, n_tasks=5, n_prompts=n_prompts, context=6, ridge=ridge)
    tests = sample(problem, 20, "generalization")
    found = run(problem, UNEVEN[name], largest_dense=dense).model(*tests)
    expected = exact_predictions(problem, UNEVEN[name], tests)
    assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


@PATHS
@pytest.mark.parametrize("seed", range(12))
def test_at_ridge_zero_mixing_and_rescaling_the_features_changes_nothing(seed, settings):
    rng = np.random.default_rng(seed)
    problem = PROBLEM.replace(n_prompts=300, context=16, ridge=0)
    mixing = rng.standard_normal((6, rng.choice([6, 8])))  # 8 features repeat each other
    mixing *= np.geomspace(1, 10.0**seed * 0.3, mixing.shape[1]) * 10 ** rng.uniform(-6, 3)
    plain, mixed = (run(problem, f, **settings) for f in (np.positive, lambda x: x @ mixing))
    assert mixed.generalization == pytest.approx(plain.generalization, rel=1e-3)


@PATHS
def test_one_feature_a_million_times_larger_keeps_the_others(settings):
    plain, scaled = (run(PROBLEM, f, **settings) for f in (np.positive, UNEVEN["one large"]))
    assert scaled.generalization == pytest.approx(plain.generalization, rel=1e-3)


@pytest.mark.parametrize(
    "features",
    [
        lambda x: x + 1e9,
        lambda x: x + 1e13,
        lambda x: x * np.r_[1e15, np.ones(5)],
        lambda x: x * 1e99,
    ],
)
def test_what_float64_cannot_resolve_is_refused(features):
    with pytest.raises(ValueError, match="Centre the features and scale them"):
        simulate(PROBLEM.replace(n_prompts=300), KernelLearner(features=features), n_test=2)


def test_few_prompts_on_too_many_uneven_features_are_refused():
    with pytest.raises(ConvergenceError, match="Centre the features"):
        run(PROBLEM.replace(n_prompts=30), UNEVEN["one large"], largest_dense=0, max_iterations=200)


def test_smooth_features_whose_spectrum_decays_into_rounding_are_trained():
    directions = np.random.default_rng(0).standard_normal((2, 30))
    problem = Problem(d=2, n_tasks=4, n_prompts=200, context=16)
    small, large = (
        run(problem.replace(ridge=1e-3 * s**4), lambda x, s=s: s * np.tanh(0.3 * x @ directions))
        for s in (1, 100)
    )
    assert small.generalization == pytest.approx(large.generalization, rel=1e-6)
    weak = run(problem.replace(ridge=1e-12), lambda x: np.tanh(0.3 * x @ directions))
    assert weak.residual < 1e-6 and weak.memorization < 1

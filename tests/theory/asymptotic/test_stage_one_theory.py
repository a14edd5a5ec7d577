"""The state equations (121) for any Stage-I readout."""

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermegauss
from scipy.optimize import minimize_scalar

from iclnb import ConvergenceError, FeatureLearner, Problem, Teacher, predict
from iclnb.data.prompt_law import PAPER_MODEL
from iclnb.theory.asymptotic.nonlinear import solve_point
from iclnb.theory.asymptotic.nonlinear_scalar import Labels, force_averages
from iclnb.theory.sizes import flatten

# alpha = 4, kappa = 2, gamma = 4
REFERENCE = Problem(d=40, n_tasks=80, n_prompts=12_800, context=160, noise=0.01, ridge=0.1)
FIELDS = ("m", "q", "q_bar", "r", "memorization", "generalization")
TANH = FeatureLearner(stage_one=np.tanh)


def identity(v):
    return v


def relu(v):
    return np.maximum(v, 0)


def values(result, fields=FIELDS):
    return np.array([getattr(result, name) for name in fields])


def replicon(problem, stage_one):
    sizes, _ = flatten(problem, PAPER_MODEL, "The replicon")
    return solve_point(problem.teacher, stage_one, sizes.take(0)).replicon


@pytest.mark.parametrize(
    ("stage_one", "expected", "expected_replicon"),
    [
        (np.tanh, [0.95243, 0.99651, 0.78618, 0.32957, 0.44929], 0.18),
        (identity, [0.75873, 0.64133, 0.52128, 0.34559, 0.46460], 0.12),
    ],
)
def test_reference_values(stage_one, expected, expected_replicon):
    result = predict(REFERENCE, FeatureLearner(stage_one=stage_one))
    found = values(result, ("m", "q", "q_bar", "memorization", "generalization"))
    np.testing.assert_allclose(found, expected, atol=2e-5, rtol=0)
    assert result.residual < 1e-8
    assert replicon(REFERENCE, stage_one) == pytest.approx(expected_replicon, abs=0.005)


@pytest.mark.parametrize(
    "changes",
    [
        {"n_prompts": [1, 400, 1600, 1700, 1e9], "ridge": 1e-3},
        {"n_prompts": [800, 1600, 3200], "ridge": 1e-6},
        {"n_prompts": [1700, 12_800, np.inf], "ridge": 0, "noise": 0},
        {"n_tasks": [1, 20, 40, 1e5], "context": 65_536},
        {"n_tasks": [40, np.inf], "n_prompts": np.inf},
        {"ridge": 1e3},
        {"noise": 2.0, "context": 1},
        {"d": 1e6, "n_tasks": 2e6, "n_prompts": 4e12, "context": 4e6},
        {"teacher": Teacher(lambda t: relu(t - 0.3), kinks=(0.3,), normalize=True)},
        {"teacher": Teacher(lambda t: -np.sign(t), kinks=(0,)), "noise": 0},
        {"teacher": Teacher.from_hermite({1: 0.6, 5: 0.8})},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_identity_as_a_callable_equals_the_scalar_solver(changes):
    learners = [FeatureLearner(stage_one=identity), FeatureLearner()]
    general, scalar = predict(REFERENCE.replace(**changes), learners, check_domain=False)
    np.testing.assert_allclose(values(general), values(scalar), rtol=1e-6)


def test_a_factor_inside_the_readout_only_rescales_weights_and_ridge():
    scaled = predict(REFERENCE.replace(ridge=0.9), FeatureLearner(lambda v: np.tanh(-3 * v)))
    expected = values(predict(REFERENCE, TANH)) / [-3, 9, 9, -3, 1, 1]
    np.testing.assert_allclose(values(scaled), expected, rtol=1e-5)


def test_arrays_broadcast_and_match_single_points():
    n_prompts = np.array([[1e5], [2e4]])
    grid = predict(REFERENCE.replace(n_prompts=n_prompts, test_context=[40, 160, 640]), TANH)
    assert grid.generalization.shape == (2, 3)
    single = predict(REFERENCE.replace(n_prompts=2e4, test_context=640), TANH)
    np.testing.assert_allclose(values(grid)[:, 1, 2], values(single), rtol=1e-12)


def test_infinite_pool_minimises_the_population_loss():
    problem = REFERENCE.replace(n_tasks=np.inf, n_prompts=np.inf, noise=0)
    nodes, weights = hermegauss(80)
    score = problem.teacher.hermite(1) * nodes[:, None] + nodes / 2  # for W = I and alpha = 4

    def loss(w):
        return weights @ (problem.teacher(nodes)[:, None] - np.tanh(w * score)) ** 2 @ weights

    best = minimize_scalar(loss, bracket=(0.5, 2)).x
    tanh, plain = predict(problem, [TANH, FeatureLearner()])
    np.testing.assert_allclose(values(tanh)[:4], [best, best**2, best**2, best], rtol=1e-5)
    # W is a multiple of I, and Stage II undoes any multiple.
    assert tanh.generalization == pytest.approx(plain.generalization, rel=1e-9)


@pytest.mark.parametrize(("stage_one", "y"), [(np.tanh, 3.0), (relu, 1.5), (relu, -1.0)])
def test_averages_use_the_global_minimum_and_count_its_jumps(stage_one, y):
    centre, d_chi = -2.5, 2.0
    z, v = np.linspace(-6, 6, 3001), np.linspace(-9, 5, 2801)
    cost = (y - stage_one(v)) ** 2 + (v - (centre + z)[:, None]) ** 2 / d_chi
    force = (v[cost.argmin(axis=1)] - centre - z) / d_chi
    weights = np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()
    brute_force = [weights @ force, -weights @ (force * z), weights @ force**2]

    labels = Labels(np.ones(1), np.array([y]), np.ones(1), steps=2000)
    found = force_averages(stage_one, labels, centre, 1.0, d_chi)
    # Brute force places a jump only to within one step of z, which is 0.004.
    np.testing.assert_allclose(found[:3], brute_force, atol=3e-3)


def test_identity_is_marginally_stable_at_the_interpolation_threshold():
    problem = REFERENCE.replace(n_prompts=2000, ridge=0)
    assert replicon(problem, identity) == pytest.approx(40**2 / 2000, rel=1e-6)


def test_an_unstable_solution_is_refused():
    weak_ridge = REFERENCE.replace(ridge=1e-3)
    assert replicon(weak_ridge, np.tanh) == pytest.approx(0.26, abs=0.005)
    assert np.isfinite(predict(weak_ridge.replace(n_prompts=2.2 * 3200), TANH).m)
    for gamma in (1.9, 1.5):
        with pytest.raises(ValueError, match=f"unstable at .*n_prompts={gamma * 3200:g}"):
            predict(weak_ridge.replace(n_prompts=[12_800, gamma * 3200]), TANH)


def test_ridge_zero_needs_more_prompts_than_weights():
    with pytest.raises(ValueError, match="small positive ridge"):
        predict(REFERENCE.replace(n_prompts=1600, ridge=0), TANH)


def test_a_constant_readout_has_no_solution():
    with pytest.raises(ConvergenceError, match="no solution"):
        predict(REFERENCE, FeatureLearner(stage_one=np.zeros_like))

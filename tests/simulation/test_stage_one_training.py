"""Training Stage I through any readout."""

import numpy as np
import pytest
import torch

from iclnb import ConvergenceError, FeatureLearner, Problem, predict, sample, simulate
from iclnb.features import RAW_INPUTS
from iclnb.simulation.attention.design import Design
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.attention.stage_one import fit_stage_one
from iclnb.simulation.attention.trainers import TrainedAttention
from iclnb.simulation.sampling.source import Source

SMALL = Problem(d=8, n_tasks=16, n_prompts=600, context=32, ridge=0.1)


def relu(v):
    return np.maximum(v, 0)


def prompts(problem, seed=0, device="cpu", **settings):
    x, y = sample(problem, problem.n_prompts, seed=seed)
    v = np.einsum("nl,nld->nd", y[:, 1:], x[:, 1:]) / problem.context
    return Design(x[:, 0].copy(), v, RAW_INPUTS, device, SolverSettings(**settings)), y[:, 0].copy()


def dense_ridge(design, y, penalty):
    rows = np.einsum("ni,nj->nij", design.x0, design.v).reshape(design.n, -1)
    size = rows.shape[1]
    stacked = np.vstack([rows, np.sqrt(penalty) * np.eye(size)])
    return np.linalg.lstsq(stacked, np.append(y, np.zeros(size)))[0].reshape(design.width, -1)


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("penalty", [0, 3e-3, 1e3])
@pytest.mark.parametrize("n_prompts", [1, 30, 64, 100, 600])
def test_identity_as_a_callable_is_ridge_regression(n_prompts, penalty):
    design, y = prompts(SMALL.replace(n_tasks=3, n_prompts=n_prompts, context=256))
    fit = fit_stage_one(design, y, penalty, lambda v: v)
    assert distance(fit.weights, dense_ridge(design, y, penalty)) < 2e-6


@pytest.mark.parametrize("n_prompts", [40, 80])
def test_problems_too_large_for_a_gram_matrix(n_prompts):
    design, y = prompts(SMALL.replace(n_tasks=3, n_prompts=n_prompts, context=256), largest_gram=0)
    fit = fit_stage_one(design, y, 3e-3, lambda v: v)
    assert distance(fit.weights, dense_ridge(design, y, 3e-3)) < 1e-4


@pytest.mark.parametrize(
    ("stage_one", "in_torch"), [(np.tanh, torch.tanh), (lambda v: v**3, lambda v: v**3)]
)
def test_the_fit_is_a_minimum_by_autograd(stage_one, in_torch):
    design, y = prompts(SMALL)
    x0, v, labels = (torch.from_numpy(array) for array in (design.x0, design.v, y))

    def loss(flat):
        scores = (x0 @ flat.reshape(8, 8) * v).sum(1)
        return torch.sum((in_torch(scores) - labels) ** 2) + 1.6 * flat @ flat

    found = torch.from_numpy(fit_stage_one(design, y, 1.6, stage_one).weights.ravel())
    hessian = torch.autograd.functional.hessian(loss, found)
    newton_step = torch.linalg.solve(hessian, torch.autograd.functional.jacobian(loss, found))
    assert torch.linalg.eigvalsh(hessian)[0] > 0
    assert newton_step.norm() < 1e-5 * found.norm()
    assert loss(found) < 0.9 * loss(0 * found)


def test_a_readout_with_a_kink_matches_its_smoothed_version():
    design, y = prompts(SMALL)
    kinked = fit_stage_one(design, y, 1.6, relu).weights
    smooth = fit_stage_one(design, y, 1.6, lambda v: np.logaddexp(0, 200 * v) / 200).weights
    losses = [
        np.sum((relu(design.scores(w)) - y) ** 2) + 1.6 * np.sum(w**2) for w in (kinked, smooth)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_tensors_on_a_device_give_the_same_fit():
    fits = [fit_stage_one(*prompts(SMALL, device=d), 1.6, np.tanh) for d in ("cpu", "cpu:0")]
    assert distance(fits[1].weights, fits[0].weights) < 1e-5


def test_simulate_trains_through_the_readout():
    result = simulate(SMALL, FeatureLearner(np.tanh, readout_prompts=64), n_test=64, progress=False)
    assert distance(result.weights, fit_stage_one(*prompts(SMALL), 1.6, np.tanh).weights) < 1e-5
    assert result.residual < 1e-5


def test_training_with_tanh_follows_the_theory_and_not_the_identity():
    problem = Problem(d=24, n_tasks=48, n_prompts=4608, context=96, ridge=0.1)
    measured = []
    for seed in range(4):
        weights = fit_stage_one(*prompts(problem, seed), 4.8, np.tanh).weights
        model = TrainedAttention(24, RAW_INPUTS, weights)
        measured.append(model.order_parameters(Source(problem, seed))["m"])
    tanh, identity = predict(problem, [FeatureLearner(np.tanh), FeatureLearner()])
    assert np.mean(measured) == pytest.approx(tanh.m, rel=2 / problem.d)  # corrections are O(1/d)
    assert np.mean(measured) != pytest.approx(identity.m, rel=2 / problem.d)


def test_an_unfinished_fit_is_refused():
    with pytest.raises(ConvergenceError, match="did not converge"):
        fit_stage_one(*prompts(SMALL, rounds=1, steps_per_round=2), 1.6, np.tanh)


def test_weights_that_run_away_at_ridge_zero_are_refused():
    with pytest.raises(ConvergenceError, match="ridge"):
        fit_stage_one(*prompts(SMALL.replace(n_prompts=40)), 0.0, np.tanh)


def test_a_readout_without_a_slope_is_refused():
    with pytest.raises(ValueError, match="no gradient"):
        fit_stage_one(*prompts(SMALL), 1.6, np.sign)

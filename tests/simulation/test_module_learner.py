"""`ModuleLearner`: what the module is shown, what training finds, and how it fails."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from iclnb import (
    ConvergenceError,
    LinearAttention,
    ModuleLearner,
    Problem,
    predict,
    sample,
    simulate,
    sweep,
)
from iclnb.simulation.attention import LinearSelfAttention

PROBLEM = Problem(d=3, n_tasks=4, n_prompts=50, context=7)
run = partial(simulate, n_test=40, progress=False)


class Network(nn.Module):
    """A small module with a random start, a silent last layer, a scalar, and dropout."""

    def __init__(self, d, width=5, activation=nn.Tanh, dropout=0.2, scale=1.0):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(d, width), activation(), nn.Dropout(dropout))
        self.outer = nn.Parameter(torch.zeros(width))
        self.gain = nn.Parameter(torch.tensor(scale))

    def forward(self, x, y):
        v = (y[..., None] * x).mean(dim=1)
        return self.gain * self.inner(v * x[:, 0]) @ self.outer


class Formula(nn.Module):
    """Any function of (x, y, one scalar parameter)."""

    def __init__(self, function):
        super().__init__()
        self.function, self.w = function, nn.Parameter(torch.ones((), dtype=torch.float64))

    def forward(self, x, y):
        return self.function(x, y, self.w)


def formula(function, **settings):
    return ModuleLearner(lambda d: Formula(function), **{"steps": 3} | settings)


NETWORK = ModuleLearner(Network, steps=8, batch_size=16, learning_rate=0.05)


@pytest.mark.parametrize("ridge", [0, 2.0])
def test_attention_as_a_module_reaches_the_ridge_solution(ridge):
    problem = PROBLEM.replace(ridge=ridge, test_context=11)
    module = ModuleLearner(LinearSelfAttention, steps=400, learning_rate=0.1, weight_decay=None)
    trained, solved = run(problem, [module, LinearAttention()], seed=3)
    np.testing.assert_allclose(trained.weights, solved.weights.ravel(), atol=1e-6)
    for field in ("memorization", "generalization", "memorization_se", "generalization_se"):
        assert getattr(trained, field) == pytest.approx(getattr(solved, field), rel=1e-5)


def test_ridge_spares_vectors_and_scalars():
    learner = formula(lambda x, y, w: w * y.mean(dim=1), steps=20, weight_decay=None)
    weak, strong = (run(PROBLEM.replace(ridge=ridge), learner) for ridge in (0, 1e3))
    assert weak.weights == strong.weights != 1


def test_one_pass_shows_each_training_prompt_once_without_its_query_label():
    seen = []

    def spy(x, y, w):
        if torch.is_grad_enabled():
            seen.append((x.numpy(), y.numpy()))
        return w * y.mean(dim=1)

    run(PROBLEM, formula(spy, steps=4, batch_size=16), seed=2)
    assert max(len(y) for _, y in seen) <= 16
    seen_x, seen_y = map(np.concatenate, zip(*seen, strict=True))
    x, y = sample(PROBLEM, PROBLEM.n_prompts, seed=2)
    y[:, 0] = 0
    order, seen_order = np.argsort(x[:, 0, 0]), np.argsort(seen_x[:, 0, 0])
    np.testing.assert_array_equal(seen_x[seen_order], x[order])
    np.testing.assert_array_equal(seen_y[seen_order], y[order])


def test_a_module_that_copies_the_query_label_predicts_zero():
    # Long test prompts, so that they span several chunks of the stream.
    problem = PROBLEM.replace(test_context=5000)
    result = run(problem, formula(lambda x, y, w: w * y[:, 0]))
    for split in ("memorization", "generalization"):
        x, y = sample(problem, 40, split)
        assert getattr(result, split) == pytest.approx(np.mean(y[:, 0] ** 2))
    assert not result.model(x, y).any()
    assert result.residual == pytest.approx(1)


def test_a_module_cannot_spoil_the_prompts():
    def vandal(x, y, w):
        prediction = w * y.mean(dim=1)
        x.zero_(), y.zero_()
        return prediction

    gentle = run(PROBLEM, formula(lambda x, y, w: w * y.mean(dim=1)))
    assert run(PROBLEM, formula(vandal)).generalization == gentle.generalization


def test_result_fields():
    result = run(PROBLEM, NETWORK)
    x, y = sample(PROBLEM, PROBLEM.n_prompts)
    misfit = np.linalg.norm(result.model(x, y) - y[:, 0]) / np.linalg.norm(y[:, 0])
    assert result.residual == pytest.approx(misfit) and misfit < 1
    parameters = nn.utils.parameters_to_vector(result.model.module.parameters())
    np.testing.assert_array_equal(result.weights, parameters.detach())
    assert np.isnan([result.m, result.q, result.q_bar, result.r]).all()
    with pytest.raises(ValueError, match="must have shapes"):
        result.model(x[:, :, :2], y)


def test_the_seed_alone_fixes_the_run_and_torchs_generator_is_untouched():
    weights = []
    for outside in (1, 2):
        before = torch.manual_seed(outside).get_state()
        with torch.set_grad_enabled(outside == 1):
            weights.append(run(PROBLEM, NETWORK).weights)
        assert torch.equal(torch.get_rng_state(), before)
    np.testing.assert_array_equal(*weights)
    barely_trained = ModuleLearner(Network, steps=1, learning_rate=1e-9)
    first, second = (run(PROBLEM, barely_trained, seed=seed).weights for seed in (0, 1))
    assert np.abs(first - second).max() > 0.1


def test_a_sweep_gives_what_simulate_gives_also_on_threads(tmp_path):
    over = {"n_prompts": [20, 50], "test_context": [7, 9]}
    with ThreadPoolExecutor(2) as threads:
        table = sweep(
            PROBLEM, [NETWORK, LinearAttention()], over, [0, 1], (), tmp_path, threads, n_test=40
        )
    assert len(table) == 16
    for row in table[table.learner == "module"].itertuples():
        problem = PROBLEM.replace(n_prompts=row.n_prompts, test_context=row.test_context)
        assert row.generalization == run(problem, NETWORK, seed=row.seed).generalization


def test_a_sweep_over_test_context_trains_once():
    steps = []

    def counter(x, y, w):
        steps.append(torch.is_grad_enabled())
        return w * y.mean(dim=1)

    sweep(PROBLEM, formula(counter), {"test_context": [3, 5, 7]}, [0], (), n_test=4)
    assert sum(steps) == 3


def test_there_is_no_theory_but_a_default_sweep_gives_all_else():
    for method in ("asymptotic", "finite"):
        with pytest.raises(ValueError, match="no theory for the ModuleLearner 'module'"):
            predict(PROBLEM, [LinearAttention(), NETWORK], method)
    with pytest.raises(ValueError, match="no theory"):
        sweep(PROBLEM, NETWORK, {})
    table = sweep(PROBLEM, [NETWORK, LinearAttention()], {}, [0], n_test=4)
    assert not table.attrs["failed"]
    assert sorted(zip(table.learner, table.method, strict=True)) == [
        ("linear", "asymptotic"),
        ("linear", "simulation"),
        ("module", "simulation"),
    ]


def stored_sweep(folder, build=Network, **settings):
    learner = ModuleLearner(build, **{"steps": 2} | settings)
    return sweep(PROBLEM, learner, {}, [0], (), folder, n_test=4)


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 3},
        {"batch_size": 8},
        {"learning_rate": 1e-3},
        {"build": partial(Network, width=6)},
        {"build": partial(Network, activation=nn.ReLU)},
        {"build": partial(Network, dropout=0.1)},
        {"build": partial(Network, scale=1.01)},
    ],
    ids=["steps", "batch", "rate", "width", "activation", "dropout", "start"],
)
def test_a_folder_refuses_another_module_of_the_same_name(tmp_path, change):
    stored_sweep(tmp_path)
    with pytest.raises(ValueError, match="other settings"):
        stored_sweep(tmp_path, **change)


def test_a_folder_accepts_the_same_module_rounded_otherwise(tmp_path):
    first = stored_sweep(tmp_path)
    again = stored_sweep(tmp_path, lambda d: Network(d).double())
    assert again.equals(first)


def test_a_module_for_one_context_length_can_be_stored(tmp_path):
    table = stored_sweep(tmp_path, lambda d: Formula(lambda x, y, w: y @ w.expand(8)))
    assert table.generalization.notna().all()


SHARED = Network(3)


@pytest.mark.parametrize(
    ("learner", "error", "message"),
    [
        (formula(lambda x, y, w: w * y[:, :1]), ValueError, r"shape \(8,\).*\(8, 1\)"),
        (formula(lambda x, y, w: (w * y[:, 1], y)), ValueError, "returned <class 'tuple'>"),
        (formula(lambda x, y, w: y[:, 1]), ValueError, "no gradient"),
        (formula(lambda x, y, w: w * y[:, 0] / y[:, 0]), ConvergenceError, "nan at step 1"),
        (formula(lambda x, y, w: (w - 1).sqrt() * y[:, 1], steps=1), ConvergenceError, "last step"),
        (formula(lambda x, y, w: w * y[:, 1] / (y.shape[1] - 3)), ConvergenceError, "of 2 demon"),
        (ModuleLearner(lambda d: None), TypeError, "must return a torch.nn.Module"),
        (ModuleLearner(lambda d: nn.ReLU()), ValueError, "nothing to train"),
        (ModuleLearner(lambda d: SHARED), ValueError, "same parameters twice"),
    ],
)
def test_a_faulty_module_gets_a_clear_error(learner, error, message):
    with pytest.raises(error, match=message):
        run(PROBLEM.replace(test_context=2), learner)


@pytest.mark.parametrize(
    "settings",
    [
        *({"build": build} for build in (None, SHARED)),
        *({"steps": steps} for steps in (0, 2.5, True, "10")),
        *({"learning_rate": rate} for rate in (0, -1, np.nan, np.inf, "0.1")),
        {"batch_size": 0},
        {"name": ""},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(settings))} must"):
        ModuleLearner(**{"build": Network} | settings)


@pytest.mark.parametrize("field", ["n_prompts", "context", "test_context", "n_tasks"])
def test_a_run_too_large_for_memory_is_refused_before_training(field):
    learner = formula(lambda x, y, w: pytest.fail("training began"))
    with pytest.raises(MemoryError, match=f"reduce .*{field}"):
        run(PROBLEM.replace(**{field: 1e13}), learner)

"""Online training, optimizers, the history, and torch as people use it."""

import contextlib
import tracemalloc
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from iclnb import (
    FeatureLearner,
    LinearAttention,
    ModuleLearner,
    Problem,
    evaluate,
    load,
    predict,
    sample,
    simulate,
)
from iclnb.simulation.attention import LinearSelfAttention
from iclnb.simulation.simulator import Simulator

PROBLEM = Problem(d=3, n_tasks=4, n_prompts=50, context=7)
ONLINE = PROBLEM.replace(n_tasks=np.inf, n_prompts=np.inf)
run = partial(simulate, n_test=40, progress=False)


class Head(nn.Module):
    """`layers` on the query times the context's summary, then `finish`."""

    def __init__(self, *layers, finish=lambda output: output[:, 0]):
        super().__init__()
        self.layers, self.finish = nn.Sequential(*layers), finish

    def forward(self, x, y):
        return self.finish(self.layers(x[:, 0] * (y[..., None] * x).mean(dim=1)))


def network(d):
    return Head(nn.Linear(d, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Linear(6, 1))


def test_online_training_takes_each_prompt_of_the_stream_once():
    seen = []

    def spy(d):
        module = Head(nn.Linear(d, 1)).double()
        module.register_forward_pre_hook(lambda m, a: seen.append(a[0]) if m.training else None)
        return module

    run(ONLINE, ModuleLearner(spy, steps=5, batch_size=16), seed=2)
    np.testing.assert_array_equal(torch.cat(seen), sample(ONLINE, 80, seed=2).x)


def test_online_attention_reaches_the_theory_of_unlimited_training():
    problem = ONLINE.replace(context=16)
    result = run(problem, ModuleLearner(LinearSelfAttention, 300, 128, 0.05), n_test=8000)
    limit = predict(problem, LinearAttention(), "finite").generalization
    assert result.generalization == pytest.approx(limit, abs=4 * result.generalization_se)
    assert result.memorization == pytest.approx(limit, abs=4 * result.memorization_se)


def test_online_training_takes_constant_memory():
    def peak(steps):  # of NumPy's arrays, which hold the prompts: 0.5 MB for each step
        learner = ModuleLearner(lambda d: Head(nn.Linear(d, 1)), steps)
        tracemalloc.start()
        try:
            run(ONLINE.replace(context=255), learner)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # imports
    assert peak(200) < 1.5 * peak(20)


def test_eq_7_is_refused_for_an_infinite_pool_with_finitely_many_prompts():
    with pytest.raises(ValueError, match="Give the ModuleLearner a weight_decay"):
        run(PROBLEM.replace(n_tasks=np.inf), ModuleLearner(network, steps=2, weight_decay=None))


def test_a_list_is_checked_before_any_learner_trains():
    never = ModuleLearner(lambda d: pytest.fail("training began"))
    with pytest.raises(ValueError, match="Only predict and a ModuleLearner"):
        run(ONLINE, [never, LinearAttention()])


@pytest.mark.parametrize(
    "settings",
    [
        {"learning_rate": 0.1},
        {"learning_rate": 0.1, "optimizer": torch.optim.Adam},
        {"optimizer": lambda p: torch.optim.SGD(p, lr=0.2, momentum=0.8)},
    ],
    ids=["default", "class", "function"],
)
def test_every_optimizer_finds_the_ridge_solution_of_its_weight_decay(settings):
    learner = ModuleLearner(LinearSelfAttention, steps=300, weight_decay=0.32, **settings)
    solved = run(PROBLEM.replace(ridge=2), LinearAttention())  # 0.32 = 2 * ridge * 4 / 50
    np.testing.assert_allclose(run(PROBLEM, learner).weights, solved.weights.ravel(), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": torch.optim.SGD, "learning_rate": 1e-4},
        {"optimizer": lambda p: torch.optim.SGD(p, lr=1e-4)},
    ],
)
def test_one_step_of_sgd_has_the_rate_asked_for(settings):
    x, y = sample(PROBLEM, 50)
    gradient = 2 * np.einsum("n,ni,nl,nlj->ij", y[:, 0], x[:, 0], y[:, 1:], x[:, 1:]) / 7 / 50
    step = 1e-4 * gradient.ravel() / max(1, np.linalg.norm(gradient))
    found = run(PROBLEM, ModuleLearner(LinearSelfAttention, steps=1, **settings)).weights
    np.testing.assert_allclose(found, step, rtol=1e-5)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"weight_decay": -1}, ValueError, "weight_decay must"),
        ({"optimizer": "adam"}, TypeError, "optimizer must be a function"),
        ({"optimizer": lambda p: p}, TypeError, "must return a torch.optim.Optimizer"),
        ({"optimizer": torch.optim.LBFGS}, ValueError, "full batches"),
        ({"optimizer": lambda p: torch.optim.SGD(network(3).parameters())}, ValueError, "none of"),
        ({"optimizer": lambda p: torch.optim.SGD(p), "learning_rate": 0.5}, ValueError, "conflict"),
    ],
)
def test_bad_settings(settings, error, message):
    with pytest.raises(error, match=message):
        run(PROBLEM, ModuleLearner(network, steps=1, **settings))


def test_the_history_records_training_and_does_not_disturb_it():
    learner = ModuleLearner(network, steps=30, batch_size=16)
    result = run(PROBLEM, learner, n_test=64)
    history = result.history
    assert list(history.step) == list(range(1, 31)) and history.loss.notna().all()
    assert list(history.dropna().step) == [10, 20, 30]
    for split in ("memorization", "generalization"):  # so short a run is tested on 64 prompts
        assert history[split].iloc[-1] == getattr(result, split)
    untested = Simulator([learner], n_test=2).run(PROBLEM, learner)
    assert np.array_equal(untested.weights, result.weights)
    assert evaluate(result, PROBLEM, n_test=64).generalization == result.generalization

    first = run(PROBLEM, ModuleLearner(LinearSelfAttention, steps=1)).history.loss[0]
    assert first == pytest.approx(np.mean(sample(PROBLEM, 50).y[:, 0] ** 2))


@pytest.mark.parametrize("n_tasks", [2**13, np.inf])
def test_there_is_no_weight_decay_unless_asked(n_tasks):
    crowded = PROBLEM.replace(n_tasks=n_tasks, ridge=1)
    default = run(crowded, ModuleLearner(network, steps=5))
    unpenalised = run(crowded.replace(ridge=0), ModuleLearner(network, 5, weight_decay=None))
    assert np.array_equal(default.weights, unpenalised.weights)


@pytest.mark.parametrize(
    "mode",
    [lambda: torch.autocast("cpu"), torch.inference_mode, torch.no_grad],
    ids=["autocast", "inference", "no_grad"],
)
def test_the_callers_mode_changes_nothing(mode, tmp_path):
    learners = [ModuleLearner(network, steps=5), FeatureLearner(np.tanh, readout_prompts=16)]
    errors = []
    for context in (contextlib.nullcontext, mode):
        with context():
            results = run(PROBLEM, learners)
            results[0].save(tmp_path / "run.npz")
            results.append(evaluate(load(tmp_path / "run.npz", learners[0]), ONLINE, n_test=40))
            errors.append([result.generalization for result in results])
            errors[-1] += list(results[0].model(*sample(PROBLEM, 3)))
    assert errors[0] == errors[1]


def test_lazy_layers_are_trained_and_decayed_like_others(tmp_path):
    def lazy(d):
        return Head(nn.LazyBatchNorm1d(), nn.LazyLinear(1, bias=False))

    learner = ModuleLearner(lazy, steps=100, learning_rate=0.05, weight_decay=1e3)
    result = run(PROBLEM, learner)
    assert result.model.module.layers[1].weight.abs().max() < 0.01
    result.save(tmp_path / "run.npz")
    assert np.array_equal(load(tmp_path / "run.npz", learner).weights, result.weights)


class OneGradientStep(nn.Module):
    """A step of gradient descent on the context, by autograd or in closed form."""

    def __init__(self, d, autograd=True):
        super().__init__()
        self.rate, self.autograd = nn.Parameter(torch.tensor(0.1)), autograd

    def forward(self, x, y):
        step = (y[:, 1:, None] * x[:, 1:]).mean(dim=1)
        if self.autograd:
            w = torch.zeros_like(step, requires_grad=True)
            loss = ((x[:, 1:] @ w[..., None])[..., 0] - y[:, 1:]).square().mean(dim=1).sum() / 2
            step = -torch.autograd.grad(loss, w, create_graph=True)[0]
        return self.rate * (x[:, 0] * step).sum(dim=1)


def test_forward_may_call_autograd(tmp_path):
    builds = OneGradientStep, partial(OneGradientStep, autograd=False)
    learners = [ModuleLearner(build, steps=5) for build in builds]
    by_autograd, closed = run(PROBLEM, learners, checkpoint=tmp_path)
    assert by_autograd.generalization == pytest.approx(closed.generalization, rel=1e-5)


@pytest.mark.parametrize("batch_size", [1, 7, 49])
def test_forward_may_squeeze(batch_size):
    squeezed, indexed = (
        run(PROBLEM, ModuleLearner(build, 3, batch_size), n_test=50).generalization
        for build in (
            lambda d: Head(nn.Linear(d, 1), finish=torch.squeeze),
            lambda d: Head(nn.Linear(d, 1)),
        )
    )
    assert squeezed == indexed


def test_a_squeeze_inside_forward_never_meets_a_lone_prompt():
    def build(d):
        return Head(nn.Linear(d, 2), finish=lambda output: output.squeeze().sum(dim=1))

    result = run(PROBLEM, ModuleLearner(build, 3, batch_size=7), n_test=50)
    x, y = sample(PROBLEM, 2)
    assert result.model(x[:1], y[:1]) == pytest.approx(result.model(x, y)[:1])


def test_a_module_for_one_length_fails_before_it_is_trained():
    class Fixed(nn.Linear):
        def forward(self, x, y):
            assert not self.training
            return super().forward(y)[:, 0]

    with pytest.raises(RuntimeError, match="fails on test prompts of 9 demonstrations"):
        run(PROBLEM.replace(test_context=9), ModuleLearner(lambda d: Fixed(8, 1)))


def test_a_device_without_float64_trains_a_module_and_refuses_the_rest(monkeypatch):
    zeros = torch.zeros

    def like_mps(*sizes, dtype=None, **options):
        if dtype == torch.float64:
            raise TypeError("The MPS framework doesn't support float64.")
        return zeros(*sizes, dtype=dtype, **options)

    monkeypatch.setattr(torch, "zeros", like_mps)
    assert run(PROBLEM, ModuleLearner(network, steps=1)).generalization > 0
    with pytest.raises(ValueError, match="not usable for torch.float64"):
        run(PROBLEM, LinearAttention())

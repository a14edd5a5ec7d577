"""The Transformer, training on every position, and a user's own measurements."""

import itertools
import time
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from iclnb import LinearAttention, ModuleLearner, Problem, Teacher, evaluate, load, sample, simulate
from iclnb.architectures import Transformer
from iclnb.simulation.networks.descent import Descent
from iclnb.storage import checkpoint

ONLINE = Problem(d=3, n_tasks=np.inf, n_prompts=np.inf, context=6)
CAUSAL = partial(Transformer, width=8, causal=True)
run = partial(simulate, n_test=16, progress=False)


def on_all(build, steps=3, batch_size=8, **settings):
    return ModuleLearner(build, steps, batch_size, positions="all", **settings)


def before(values):
    """The sum over the earlier positions."""
    return values.cumsum(dim=1) - values


class Running(nn.Module):
    """Linear attention on the demonstrations so far, plus `extra`, which may cheat."""

    def __init__(self, d, extra=lambda self, x, y: 0):
        super().__init__()
        self.gain, self.gate = nn.Parameter(torch.tensor(0.1)), nn.Parameter(torch.tensor(0.0))
        self.extra, self.dropout = extra, nn.Dropout(0.0)

    def forward(self, x, y):
        scores = (x * before(y[..., None] * x)).sum(dim=2)
        return self.gain * self.dropout(scores) + self.extra(self, x, y)


def test_the_loss_is_the_mean_over_positions_and_the_error_is_the_querys():
    result = run(ONLINE, on_all(Running))
    x, y = sample(ONLINE, 8)
    order = [*range(1, 7), 0]
    losses = [
        (0.1 * sum(y[:, j] * np.vecdot(x[:, j], x[:, i]) for j in order[:k]) - y[:, i]) ** 2
        for k, i in enumerate(order)
    ]
    assert result.history.loss[0] == pytest.approx(np.mean(losses), rel=1e-5)

    x, y = sample(ONLINE, 16, "generalization")
    expected = result.weights[0] * np.einsum("nd,nld,nl->n", x[:, 0], x[:, 1:], y[:, 1:])
    np.testing.assert_allclose(result.model(x, y), expected, atol=1e-5)
    assert result.generalization == pytest.approx(np.mean((expected - y[:, 0]) ** 2), rel=1e-5)


@pytest.mark.parametrize("depth", [1, 3])
def test_each_position_of_the_transformer_is_the_query_of_a_shorter_prompt(depth):
    torch.manual_seed(0)
    module = CAUSAL(3, depth).double()
    x, y = torch.randn(2, 7, 3).double(), torch.randn(2, 7).double()
    whole = module(x, y)
    for k in range(7):
        hidden = torch.cat([y[:, :k], 0 * y[:, :1]], dim=1)
        torch.testing.assert_close(module(x[:, : k + 1], hidden)[:, -1], whole[:, k])
    y[:, 2] += 1
    assert ((module(x, y) - whole)[:, 3:].abs() > 1e-6).all()  # and it sees all that it may


def test_one_training_gives_the_error_at_every_context(tmp_path):
    problem = ONLINE.replace(d=2, context=8, teacher=Teacher.from_hermite({1: 1}))
    learner = on_all(partial(CAUSAL, width=16), 400, 32, learning_rate=0.01)
    run(problem, learner).save(tmp_path / "saved.npz")
    loaded = load(tmp_path / "saved.npz", learner)
    errors = [
        evaluate(loaded, problem.replace(test_context=length), n_test=1024).generalization
        for length in (1, 3, 8)
    ]
    assert errors[0] > 1.5 * errors[1] > 1.5**2 * errors[2]
    with pytest.raises(ValueError, match="another learner"):
        load(tmp_path / "saved.npz", ModuleLearner(learner.build))


LEAKS = {
    "its own label": lambda self, x, y: y,
    "a faint trace of it": lambda self, x, y: 0.01 * y,
    "the next label": lambda self, x, y: nn.functional.pad(y[:, 1:], (0, 1)),
    "the next input": lambda self, x, y: nn.functional.pad(x[:, 1:, 0] ** 2, (0, 1)),
    "a mean over positions": lambda self, x, y: y.mean(dim=1, keepdim=True),
    "one position only": lambda self, x, y: y * (torch.arange(y.shape[1]) == 5),
    "in training only": lambda self, x, y: y * self.training,
    "in testing only": lambda self, x, y: y * (not self.training),
    "another prompt's label": lambda self, x, y: y.mean(dim=0),
}


@pytest.mark.parametrize("batch_size", [1, 8])
@pytest.mark.parametrize("leak", LEAKS)
def test_a_module_that_sees_ahead_is_refused_before_any_step(leak, batch_size, monkeypatch):
    monkeypatch.delattr(Descent, "step")
    with pytest.raises(ValueError, match="not causal as built"):
        run(ONLINE, on_all(partial(Running, extra=LEAKS[leak]), batch_size=batch_size))


def test_a_module_that_learns_to_see_ahead_is_refused():
    with pytest.raises(ValueError, match="not causal after training.*entry 0"):
        run(ONLINE, on_all(partial(Running, extra=lambda self, x, y: self.gate * y)))


def by_fourier(self, x, y):
    """A causal convolution, whose rounding depends on later labels."""
    n = y.shape[1]
    kernel = torch.fft.rfft(torch.arange(n).sqrt() / n, 2 * n)
    return torch.fft.irfft(torch.fft.rfft(y, 2 * n) * kernel)[:, :n]


@pytest.mark.parametrize(
    "extra",
    [
        by_fourier,
        lambda self, x, y: nn.functional.dropout(before(y), 0.5, self.training),
        lambda self, x, y: before(y).mean(dim=0),
    ],
    ids=["rounding", "dropout", "mixes the batch"],
)
def test_a_causal_module_is_not_taken_for_a_cheat(extra):
    assert np.isfinite(run(ONLINE, on_all(partial(Running, extra=extra))).generalization)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: run(ONLINE, ModuleLearner(CAUSAL)), r"shape \(8,\).*positions='all'"),
        (lambda: run(ONLINE, on_all(Transformer)), r"shape \(8, 7\).*causal=True"),
        (lambda: ModuleLearner(CAUSAL, positions="every"), "positions must be 'all'"),
        (lambda: Transformer(3, depth=0), "depth must be"),
        (lambda: Transformer(3, heads=3), "heads=3 does not divide width=32"),
        (lambda: run(ONLINE, LinearAttention(), monitor=print), "needs a ModuleLearner"),
        (lambda: run(ONLINE, on_all(Running), monitor=3), "must be a function"),
        (lambda: run(ONLINE, on_all(Running), monitor=lambda *_: 1.0), "must return a dict"),
        (lambda: run(ONLINE, on_all(Running), monitor=lambda *_: {"loss": 1}), "name 'loss'"),
        (lambda: run(ONLINE, on_all(Running), monitor=lambda *_: {"a": [1, 2]}), "one number"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises((TypeError, ValueError), match=message):
        attempt()


def with_dropout(d):
    module = Running(d)
    module.dropout.p = 0.3
    return module


def gain(step, model):
    return {"gain": model.module.gain, "twice": 2 * step}


def test_a_monitor_adds_columns_and_changes_nothing():
    learner, (x, y) = on_all(with_dropout, 30), sample(ONLINE, 4)

    def meddling(step, model):
        found = gain(step, model) | {"first": model(x, y)[0]}
        found["gain"] = found["gain"].item()
        torch.rand(3)
        model.module.train().gain.detach().zero_()
        return found

    plain, watched = run(ONLINE, learner), run(ONLINE, learner, monitor=meddling)
    np.testing.assert_array_equal(watched.weights, plain.weights)
    assert watched.history[plain.history.columns].equals(plain.history)
    tested = watched.history.dropna()
    assert list(tested.twice) == [20, 40, 60] and tested.gain.iloc[-1] == plain.weights[0]
    assert tested["first"].iloc[-1] == plain.model(x, y)[0]


def test_a_checkpoint_resumes_with_its_own_monitor_only(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SHORTEST_PAUSE", 0)
    monkeypatch.setattr(checkpoint, "SHARE_OF_TIME", np.inf)
    learner, stops = on_all(with_dropout, 30), itertools.count()

    def timed(step, model):
        if step == 20 and not next(stops):
            raise KeyboardInterrupt
        return gain(step, model) | {"time": time.perf_counter_ns()}

    with pytest.raises(KeyboardInterrupt):
        run(ONLINE, learner, checkpoint=tmp_path, monitor=timed)
    resumed = run(ONLINE, learner, checkpoint=tmp_path, monitor=timed).history
    assert resumed.drop(columns="time").equals(run(ONLINE, learner, monitor=gain).history)
    for other in (None, gain, lambda step, model: timed(step, model) | {"gain": 1.0}):
        with pytest.raises(ValueError, match=r"another run \(monitor"):
            run(ONLINE, learner, checkpoint=tmp_path, monitor=other)

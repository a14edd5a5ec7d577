"""Modules as people write them: however a run is looked at or stopped, it is a plain torch loop."""

import copy
import math
import random
import threading
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from iclnb import ModuleLearner, Problem, evaluate, load, sample, simulate
from iclnb.simulation.networks.descent import Descent
from iclnb.simulation.networks.torch_tools import seeded_torch
from iclnb.storage import archive, checkpoint

D, STEPS, BATCH, RATE, SEED = 3, 20, 8, 0.05, 1
ONLINE = Problem(d=D, n_tasks=np.inf, n_prompts=np.inf, context=7)
run = partial(simulate, ONLINE, seed=SEED, n_test=BATCH, progress=False)
compiled = partial(torch.compile, backend="eager")


class Plain(nn.Module):
    """`hidden` on the query times the context's summary, then a linear readout."""

    def __init__(self, d, *layers):
        super().__init__()
        self.layers, self.read = nn.Sequential(*layers), nn.Linear(d, 1)

    def hidden(self, z):
        return self.layers(z)

    def forward(self, x, y):
        return self.read(self.hidden(x[:, 0] * (y[..., None] * x).mean(dim=1)))[:, 0]


class Views(Plain):
    def __init__(self, d):
        super().__init__(d)
        self.corner = nn.Parameter(torch.eye(d + 1)[:d, :d])
        self.transposed = nn.Parameter(torch.randn(d, d).T)

    def hidden(self, z):
        return z @ self.corner @ self.transposed


class Buffers(Plain):
    """A constant, an average outside the state_dict, and a cache that the first call fills."""

    def __init__(self, d):
        super().__init__(d, nn.BatchNorm1d(d))
        self.register_buffer("scale", torch.rand(d))
        self.register_buffer("average", torch.zeros(d), persistent=False)
        self.register_buffer("cache", None)

    def hidden(self, z):
        if self.cache is None:
            self.cache = torch.linspace(1, 2, z.shape[1])
        self.average.lerp_(z.mean(dim=0), 0.1)
        return self.layers(z - self.average) * self.scale * self.cache


def frozen(d):
    module = Plain(d, nn.Linear(d, d), nn.BatchNorm1d(d).eval(), nn.Dropout().eval(), nn.Dropout())
    module.layers[0].requires_grad_(False)
    return module


class FrozenByTrain(Plain):
    def __init__(self, d):
        super().__init__(d, nn.BatchNorm1d(d))

    def train(self, mode=True):
        super().train(mode)
        self.layers.eval()
        return self


def tied(d):
    first, second = nn.Linear(d, d), nn.Linear(d, d)
    second.weight = first.weight
    return Plain(d, first, nn.Tanh(), second, nn.Tanh(), first)


class ExtraState(Plain):
    """It counts its calls in any mode, and its extra state holds an array that grows."""

    def __init__(self, d):
        super().__init__(d)
        self.kept = {"calls": 0, "sizes": np.zeros(0), "half": torch.ones(1).bfloat16()}

    def hidden(self, z):
        assert isinstance(self.kept["sizes"], np.ndarray)
        assert self.kept["half"].dtype == torch.bfloat16
        self.kept["calls"] += 1
        self.kept["sizes"] = np.append(self.kept["sizes"], len(z))
        return z * (self.kept["calls"] + self.kept["sizes"].sum()) / 100

    def get_extra_state(self):
        return self.kept

    def set_extra_state(self, state):
        self.kept = state


class Attributes(Plain):
    """A schedule in a plain attribute, reached through a lambda, beside what cannot be copied."""

    def __init__(self, d):
        super().__init__(d, nn.Dropout(0.3))
        self.calls, self.lock = 0, threading.Lock()
        self.count = lambda: setattr(self, "calls", self.calls + 1)

    def hidden(self, z):
        self.count()
        if self.calls == 5:
            self.layers.eval()
        self.last = self.read(z)
        return self.layers(z) * (2 if self.calls > 16 else 1)


class Hooked(Plain):
    """A hook hands an inner layer's output over in a list."""

    def __init__(self, d):
        super().__init__(d, nn.Linear(d, d), nn.Tanh())
        self.outputs = outputs = []
        self.layers[0].register_forward_hook(lambda layer, inputs, output: outputs.append(output))

    def hidden(self, z):
        return self.layers(z) + self.outputs.pop()


class Complex(Plain):
    def __init__(self, d):
        super().__init__(d)
        self.phases = nn.Parameter(torch.randn(d, dtype=torch.cfloat))

    def hidden(self, z):
        return torch.fft.ifft(torch.fft.fft(z) * self.phases).real


class GlobalGenerators(Plain):
    def __init__(self, d):
        super().__init__(d)
        self.w = nn.Parameter(torch.tensor(np.random.randn(d) + random.random()).float())

    def hidden(self, z):
        return z * self.w + (np.random.randn() * random.random() if self.training else 0)


class OwnGenerators(Plain):
    def __init__(self, d):
        super().__init__(d)
        self.numpy, self.torch = np.random.default_rng(0), torch.Generator().manual_seed(0)

    def hidden(self, z):
        return z * self.numpy.uniform(1, 2) + 0.1 * torch.randn(z.shape, generator=self.torch)


class Recurrent(Plain):
    def __init__(self, d):
        super().__init__(d, nn.utils.spectral_norm(nn.Linear(d, d)))
        self.lstm, self.table = nn.LSTM(d, d), nn.Embedding(1, d, max_norm=0.5)

    def hidden(self, z):  # the embedding shortens its own weights in every call
        return self.lstm(self.layers(z)[None] + self.table(torch.tensor(0)))[0][0]


def dropout(d):
    return Plain(d, nn.Linear(d, d), nn.Dropout(0.3))


def lazy(d):
    return Plain(d, nn.LazyBatchNorm1d(), nn.Tanh(), nn.BatchNorm1d(d), nn.LazyLinear(d))


ZOO = {
    "views": Views,
    "buffers": Buffers,
    "frozen": frozen,
    "frozen by train": FrozenByTrain,
    "tied": tied,
    "extra state": ExtraState,
    "attributes": Attributes,
    "hooked": Hooked,
    "complex": Complex,
    "global generators": GlobalGenerators,
    "own generators": OwnGenerators,
    "recurrent": Recurrent,
    "dropout": dropout,
    "lazy": lazy,
    "compiled": lambda d: torch.compile(dropout(d), backend="eager", fullgraph=True),
    "scripted": lambda d: Plain(
        d, torch.jit.script(nn.Sequential(nn.BatchNorm1d(d), nn.Dropout()))
    ),
}


def tensors(prompts):
    x, y = (torch.tensor(part, dtype=torch.float32) for part in prompts)
    return x, torch.cat([0 * y[:, :1], y[:, 1:]], dim=1), y[:, 0]


def plain_loop(name):
    """The trained module, its losses and its predictions, with nothing of iclnb but the seed."""
    batches = zip(
        *(t.split(BATCH) for t in tensors(sample(ONLINE, STEPS * BATCH, seed=SEED))), strict=True
    )
    with seeded_torch(SEED, "cpu"):
        module, _ = ZOO[name](D), ZOO[name](D)  # simulate also builds twice from these generators
        if name == "lazy":
            module.eval()(torch.ones(1, 2, D), torch.ones(1, 2))
        if name != "frozen":
            module.train()
        optimizer, losses = torch.optim.Adam(module.parameters(), betas=(0.9, 0.99)), []
        for step, (x, y, label) in enumerate(batches):
            optimizer.param_groups[0]["lr"] = RATE * (1 + math.cos(math.pi * step / STEPS)) / 2
            optimizer.zero_grad()
            loss = (module(x, y) - label).square().mean()
            loss.backward()
            nn.utils.clip_grad_norm_(module.parameters(), 1.0)
            optimizer.step()
            losses.append(loss.item())
    return module.eval(), losses


@pytest.fixture
def interrupted(monkeypatch, tmp_path):
    """Runs a learner up to step 13, after a test and with a checkpoint at every step."""
    monkeypatch.setattr(checkpoint, "SHORTEST_PAUSE", 0)
    monkeypatch.setattr(checkpoint, "SHARE_OF_TIME", np.inf)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    step = Descent.step

    def step_or_stop(descent, *batch):
        if descent.done == 13:
            raise KeyboardInterrupt
        return step(descent, *batch)

    def start(learner):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Descent, "step", step_or_stop)
            run(learner, checkpoint=tmp_path)

    return start


def learner_of(build):
    return ModuleLearner(build, STEPS, BATCH, RATE)


@pytest.mark.parametrize("name", ZOO)
@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_training_resuming_and_loading_equal_a_plain_loop(name, interrupted, tmp_path):
    module, losses = plain_loop(name)
    state = copy.deepcopy(module.state_dict())
    x, y, label = tensors(sample(ONLINE, BATCH, "generalization", SEED))
    error = (module(x, y) - label).square().mean().item()

    learner = learner_of(ZOO[name])
    straight = run(learner)
    interrupted(learner)
    resumed = run(learner, checkpoint=tmp_path)
    resumed.save(tmp_path / "saved.npz")
    loaded = evaluate(load(tmp_path / "saved.npz", learner), ONLINE, n_test=BATCH)
    for result in (straight, resumed, loaded):
        result.model(*sample(ONLINE, 3))
        # Fused Adam and the plain one round differently.
        np.testing.assert_allclose(result.history.loss, losses, rtol=1e-4)
        assert result.generalization == pytest.approx(error, rel=1e-4)
        torch.testing.assert_close(result.model.module.state_dict(), state, rtol=1e-4, atol=1e-4)
        np.testing.assert_array_equal(result.weights, straight.weights)


@pytest.mark.parametrize(
    "build",
    [ZOO["compiled"], lambda d: Plain(d, compiled(nn.Linear(d, d)), nn.Dropout(0.3))],
    ids=["whole", "one layer"],
)
def test_compiling_does_not_make_another_module(build, tmp_path):
    for trained, given in [(build, dropout), (dropout, build)]:
        result = run(learner_of(trained))
        result.save(tmp_path / "saved.npz")
        loaded = evaluate(load(tmp_path / "saved.npz", learner_of(given)), ONLINE, n_test=BATCH)
        assert loaded.generalization == result.generalization


def test_weights_hold_both_parts_of_a_complex_number():
    result = run(learner_of(Complex))
    parts = torch.view_as_real(result.model.module.phases.detach())
    np.testing.assert_array_equal(result.weights[: 2 * D], parts.flatten())


def test_the_seed_fixes_numpy_and_python_and_leaves_the_callers_generators_alone():
    weights = []
    for outside in (1, 2):
        np.random.seed(outside), random.seed(outside)
        weights.append(run(learner_of(GlobalGenerators)).weights)
        assert np.random.rand() == np.random.RandomState(outside).rand()
        assert random.random() == random.Random(outside).random()
    np.testing.assert_array_equal(*weights)


def test_a_layer_made_outside_build_starts_every_run_afresh():
    shared = nn.Sequential(nn.BatchNorm1d(D, affine=False), nn.Dropout())
    learner = learner_of(lambda d: Plain(d, shared))
    assert run(learner).generalization == run(learner).generalization
    assert shared.training and not shared[0].running_mean.any()


def unseeded(wrap):
    def build(d):
        module = Plain(d)
        module.start = wrap(np.random.default_rng())
        return module

    return learner_of(build)


class LateParameter(Plain):
    def hidden(self, z):
        if not hasattr(self, "w"):
            self.w = nn.Parameter(torch.ones(()))
        return self.w * z


class ComplexOutput(Plain):
    def forward(self, x, y):
        return 1j * super().forward(x, y)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (unseeded(lambda rng: nn.Parameter(torch.tensor(rng.random()))), "differ in 'start'"),
        (unseeded(lambda rng: rng.random(2)), "differ in 'start'"),
        (unseeded(lambda rng: rng), "differ in 'start'"),
        (learner_of(LateParameter), "creates parameters"),
        (learner_of(ComplexOutput), "is complex"),
        (ModuleLearner(Views, optimizer=partial(torch.optim.SGD, fused=True)), "contiguous"),
    ],
)
def test_what_cannot_be_trained_rightly_is_refused(learner, message):
    with pytest.raises(ValueError, match=message):
        run(learner)


def test_an_error_without_autograd_is_not_taken_for_a_need_of_it():
    class Faulty(Plain):
        def hidden(self, z):
            if not torch.is_grad_enabled():
                raise RuntimeError("a fault in the fast path")
            return z

    with pytest.raises(RuntimeError, match="fast path"):
        run(learner_of(Faulty))


def test_clipping_works_on_a_device_without_foreach_kernels(monkeypatch):
    expected = run(learner_of(dropout))
    for name in ("_has_foreach_support", "_device_has_foreach_support"):  # as on "mps"
        monkeypatch.setattr(nn.utils.clip_grad, name, lambda *arguments: False)
    np.testing.assert_allclose(run(learner_of(dropout)).weights, expected.weights, rtol=1e-4)


@pytest.mark.parametrize("layout", ["named", "listed"])
def test_a_gpus_checkpoint_resumes_on_the_cpu(layout, interrupted, tmp_path):
    learner, path = learner_of(dropout), tmp_path / "learner-0.npz"
    interrupted(learner)
    stored = archive.read(path, "checkpoint", "")
    descent, cuda = stored["state"]["descent"], np.zeros(16, np.uint8)
    own = descent["generators"]
    descent["generators"] = own | {"cuda": cuda} if layout == "named" else [own["cpu"], cuda]
    stored["state"]["model"]["device"] = "cuda"
    archive.write(path, "checkpoint", stored)
    np.testing.assert_array_equal(run(learner, checkpoint=tmp_path).weights, run(learner).weights)

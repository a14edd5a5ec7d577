"""Saved learners, and checkpoints from which a killed run resumes."""

import dataclasses
import itertools
import json
import os
import shutil
import signal
from functools import partial
from multiprocessing import get_context

import format_1_recipe as recipe
import numpy as np
import pytest
import torch
from format_1_recipe import ONLINE, PROBLEM, Network, run

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    ModuleLearner,
    TaskLaw,
    Teacher,
    evaluate,
    load,
)
from iclnb.results import SCALAR_FIELDS
from iclnb.simulation.attention import ridge, trainers
from iclnb.simulation.attention.design import Design
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.networks.descent import Descent
from iclnb.simulation.simulator import Simulator
from iclnb.storage import checkpoint

LEARNERS = {
    **recipe.SAVED,
    "bfloat16": ModuleLearner(lambda d: Network(d).bfloat16(), steps=3, weight_decay=0),
}
MODULE = LEARNERS["module"]


def assert_same(one, other):
    for name in (*SCALAR_FIELDS, "weights"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    assert one.history is other.history is None or one.history.equals(other.history)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    results = {name: run(PROBLEM, learner, seed=1) for name, learner in LEARNERS.items()}
    for name, result in results.items():
        result.save(folder / name)
    return folder, results


@pytest.mark.parametrize("name", LEARNERS)
def test_a_loaded_learner_is_the_saved_one(saved, name, tmp_path):
    folder, results = saved
    loaded = load(folder / name, dataclasses.replace(LEARNERS[name], name="renamed"))
    assert_same(loaded, results[name])
    assert_same(evaluate(loaded, PROBLEM, seed=1, n_test=20), results[name])
    loaded.save(tmp_path / "new" / "again.npz")
    assert_same(load(tmp_path / "new" / "again.npz", LEARNERS[name]), loaded)


def test_a_module_with_an_unregistered_random_tensor_saved_in_training_mode(tmp_path):
    def build(d):
        factors = torch.randn(5)
        return Network(d, activation=lambda hidden: factors * hidden)

    learner = dataclasses.replace(MODULE, build=build)
    result = run(PROBLEM, learner, seed=1)
    result.model.module.train()
    result.save(tmp_path / "run.npz")
    assert result.model.module.training
    assert_same(evaluate(load(tmp_path / "run.npz", learner), PROBLEM, 1, 20), result)


@pytest.mark.parametrize("name", recipe.SAVED)
def test_files_of_format_one_still_open(name):
    loaded = load(recipe.FOLDER / f"{name}.npz", LEARNERS[name])
    measured = evaluate(loaded, PROBLEM, n_test=20)
    assert measured.generalization == pytest.approx(loaded.generalization, rel=1e-4)


def test_a_file_of_format_one_is_saved_again_in_the_present_one(tmp_path):
    for name in ("features", "module"):
        loaded = load(recipe.FOLDER / f"{name}.npz", LEARNERS[name])
        loaded.save(tmp_path / name)
        assert_same(load(tmp_path / name, LEARNERS[name]), loaded)


@pytest.mark.parametrize(
    ("name", "other", "cause"),
    [
        ("kernel", KernelLearner((1, 3)), "degrees"),
        ("kernel", MODULE, "ModuleLearner"),
        ("linear", FeatureLearner(), "FeatureLearner"),
        ("features", KernelLearner(features=np.square), "features"),
        ("features", KernelLearner(features=lambda x: x @ np.eye(9)), "matmul"),
        ("stage_one", FeatureLearner(), "stage_one"),
        ("module", ModuleLearner(partial(Network, width=6)), "shapes: stored .5 5x4"),
        ("module", ModuleLearner(partial(Network, activation=torch.sin)), "other outputs"),
    ],
)
def test_another_learner_is_refused(saved, name, other, cause):
    with pytest.raises(ValueError, match=f"holds another learner.*{cause}"):
        load(saved[0] / name, other)
    with pytest.raises(ValueError, match="holds another learner"):
        load(recipe.FOLDER / f"{name}.npz", other)


def test_a_damaged_file_is_refused_or_unharmed(saved, tmp_path):
    whole, path = (saved[0] / "kernel").read_bytes(), tmp_path / "run.npz"
    for content in (b"", b"no archive", whole[: len(whole) // 2], whole[:-1]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged"):
            load(path, KernelLearner())
    for place in np.random.default_rng(0).integers(len(whole), size=100):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            loaded = load(path, KernelLearner())
        except ValueError as error:
            assert "is damaged" in str(error)
        else:  # the bit was in a date, or the like
            assert_same(loaded, saved[1]["kernel"])


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("the file's code ran",)


def test_a_newer_format_and_pickled_objects_are_refused(saved, tmp_path):
    arrays, path = dict(np.load(saved[0] / "kernel")), tmp_path / "run.npz"
    header = json.loads(arrays["header"].item()) | {"format_version": 3}
    np.savez(path, **arrays | {"header": json.dumps(header)})
    with pytest.raises(ValueError, match="version 3.*Upgrade"):
        load(path, KernelLearner())
    np.savez(path, **arrays | {"array_0": np.array([Tripwire()])})
    with pytest.raises(ValueError, match="is damaged"):
        load(path, KernelLearner())


def test_a_failed_save_leaves_the_old_file(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    saved[1]["linear"].save("~/run.npz")

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        saved[1]["kernel"].save("~/run.npz")
    assert os.listdir(tmp_path) == ["run.npz"]
    assert_same(load("~/run.npz", LinearAttention()), saved[1]["linear"])


@pytest.fixture
def eager(monkeypatch):
    """Write a checkpoint at every chance."""
    monkeypatch.setattr(checkpoint, "SHORTEST_PAUSE", 0)
    monkeypatch.setattr(checkpoint, "SHARE_OF_TIME", np.inf)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


class Counter:
    """Counts the calls of a method, and interrupts the one numbered `stop`."""

    def __init__(self, monkeypatch, owner, name):
        self.calls, self.stop, method = 0, None, getattr(owner, name)

        def counted(*arguments):
            self.calls += 1
            if self.calls == self.stop:
                self.interrupt()
            return method(*arguments)

        monkeypatch.setattr(owner, name, counted)

    def interrupt(self):
        raise KeyboardInterrupt

    def stop_at(self, call, work):
        self.calls, self.stop = 0, call
        with pytest.raises(KeyboardInterrupt):
            work()
        self.calls, self.stop = 0, None


@pytest.mark.parametrize("problem", [PROBLEM, ONLINE], ids=["fixed", "online"])
@pytest.mark.parametrize("optimizer", [None, lambda p: torch.optim.SGD(p, lr=0.1, momentum=0.9)])
def test_a_module_resumes_to_the_same_result(problem, optimizer, eager, tmp_path, monkeypatch):
    learner = dataclasses.replace(MODULE, optimizer=optimizer)
    expected, steps = run(problem, learner), Counter(monkeypatch, Descent, "step")
    resume = partial(run, problem, learner, checkpoint=tmp_path / "net")
    for call in (1, 7, 8):
        steps.stop_at(call, resume)
    for _ in range(2):
        assert_same(resume(), expected)
        assert steps.calls == 20 - 6 - 7


@pytest.mark.parametrize("name", recipe.CHECKPOINTS)
def test_checkpoints_of_format_one_resume_where_they_stopped(name, tmp_path, monkeypatch):
    problem, learner = recipe.CHECKPOINTS[name]
    folder = shutil.copytree(recipe.FOLDER / name, tmp_path / name)
    work = {
        "iterating": (Design, "normal"),
        "finished_features": (ridge, "fit_ridge"),
        "finished_stage_one": (trainers, "fit_stage_one"),
    }
    steps = Counter(monkeypatch, *work.get(name, (Descent, "step")))
    expected = run(problem, learner)
    total, steps.calls = steps.calls, 0

    other = ModuleLearner(partial(Network, activation=torch.sin), 20, 16, weight_decay=None)
    for arguments in [(problem, learner, 1), (problem.replace(noise=1), learner), (problem, other)]:
        with pytest.raises(ValueError, match="checkpoint of another run"):
            run(*arguments, checkpoint=folder)

    resumed = run(problem, learner, checkpoint=folder)
    assert total > 0
    assert steps.calls == (0 if "finished" in name else total - recipe.INTERRUPTED_AFTER)
    # The files come from one processor, whose float32 rounding need not be this one's.
    if expected.history is None:
        np.testing.assert_allclose(resumed.weights, expected.weights, rtol=1e-3, atol=1e-5)
    else:  # the bias before a batch norm has no gradient but rounding, which Adam follows
        np.testing.assert_allclose(resumed.history.loss, expected.history.loss, rtol=1e-5)
    assert resumed.generalization == pytest.approx(expected.generalization, rel=1e-3)


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_killed_process_resumes(eager, tmp_path, monkeypatch):
    steps = Counter(monkeypatch, Descent, "step")
    steps.stop, steps.interrupt = 12, lambda: os.kill(os.getpid(), signal.SIGKILL)

    def train():
        torch.set_num_threads(1)  # a forked process has lost its parent's threads
        run(ONLINE, MODULE, checkpoint=tmp_path)

    process = get_context("fork").Process(target=train, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == -signal.SIGKILL
    steps.stop = None
    resumed = run(ONLINE, MODULE, checkpoint=tmp_path)
    assert steps.calls == 9
    np.testing.assert_allclose(resumed.weights, run(ONLINE, MODULE).weights, atol=1e-6)


@pytest.mark.parametrize("n_prompts", [135, 400], ids=["dual", "primal"])
def test_conjugate_gradients_resume_to_the_same_weights(n_prompts, eager, tmp_path, monkeypatch):
    learner, settings = KernelLearner(), SolverSettings(largest_dense=0, small_product=0)

    def solve(path=None):
        simulator = Simulator([learner], n_test=2, settings=settings)
        return simulator.run(PROBLEM.replace(n_prompts=n_prompts), learner, path)

    products = Counter(monkeypatch, Design, "normal" if n_prompts > 169 else "combine")
    expected, total = solve(), products.calls
    for stop in (2, total // 2, total - 1):
        products.stop_at(stop, partial(solve, tmp_path / f"{stop}.npz"))
        assert_same(solve(tmp_path / f"{stop}.npz"), expected)
        assert products.calls <= total - stop + 2


def test_a_short_run_of_a_sweep_writes_no_checkpoint(tmp_path):
    learner = LinearAttention()
    Simulator([learner], n_test=2).run(PROBLEM, learner, tmp_path / "scratch")
    assert not os.listdir(tmp_path)


def test_each_learner_of_a_list_has_its_own_checkpoint(tmp_path):
    learners = [LEARNERS[name] for name in ("kernel", "features", "stage_one", "module")]
    runs = [run(PROBLEM, learners, checkpoint=tmp_path) for _ in range(2)]
    for first, second in zip(*runs, strict=True):
        assert_same(first, second)
    with pytest.raises(ValueError, match="holds a checkpoint, not a trained learner"):
        load(tmp_path / "learner-0.npz", learners[0])
    with pytest.raises(ValueError, match="is a file"):
        run(PROBLEM, learners, checkpoint=tmp_path / "learner-0.npz")


@pytest.mark.parametrize("name", ["kernel", "module"])
def test_the_checkpoint_of_another_problem_is_refused(name, tmp_path):
    resume = partial(run, learner=LEARNERS[name], checkpoint=tmp_path)
    expected = resume(PROBLEM)
    for change in [
        *({field: 5} for field in ("d", "n_tasks", "n_prompts", "context", "noise", "ridge")),
        {"teacher": Teacher.from_hermite({1: 1})},
        {"task_law": TaskLaw.subspace(3)},
    ]:
        with pytest.raises(ValueError, match="checkpoint of another run"):
            resume(PROBLEM.replace(**change))
    with pytest.raises(ValueError, match="seed: stored 0, given 1"):
        resume(PROBLEM, seed=1)
    assert_same(resume(PROBLEM), expected)


def test_the_checkpoint_of_another_learner_is_refused(tmp_path):
    run(ONLINE, MODULE, checkpoint=tmp_path)
    for change in [
        {"steps": 21},
        {"batch_size": 15},
        {"learning_rate": 0.1},
        {"weight_decay": 0},
        {"optimizer": torch.optim.Adam},
        {"build": partial(Network, width=6)},
        {"build": partial(Network, activation=torch.sin)},
        {"build": partial(Network, dropout=0.1)},
    ]:
        with pytest.raises(ValueError, match="checkpoint of another run"):
            run(ONLINE, dataclasses.replace(MODULE, **change), checkpoint=tmp_path)
    with pytest.raises(ValueError, match="checkpoint of another run"):
        run(PROBLEM, LinearAttention(), checkpoint=tmp_path)


def test_a_denied_rename_costs_no_run(eager, tmp_path, monkeypatch):
    replace, calls = os.replace, itertools.count()

    def as_on_windows(source, target):
        if next(calls) in (0, *range(4, 12)):  # once at the start, then for two whole writes
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    monkeypatch.setattr("iclnb.storage.files.PAUSES_AFTER_A_DENIAL", (0, 0, 0))
    assert_same(run(ONLINE, MODULE, checkpoint=tmp_path), run(ONLINE, MODULE))
    assert os.listdir(tmp_path) == ["learner-0.npz"]


def test_a_damaged_checkpoint_is_named_and_kept(tmp_path):
    (tmp_path / "learner-0.npz").write_text("notes")
    with pytest.raises(ValueError, match="learner-0.npz' is damaged.*Delete it"):
        run(PROBLEM, MODULE, checkpoint=tmp_path)
    assert (tmp_path / "learner-0.npz").read_text() == "notes"

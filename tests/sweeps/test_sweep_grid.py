"""What a sweep computes, and what it refuses."""

import itertools
import subprocess
import sys
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    TaskLaw,
    Teacher,
    predict,
    simulate,
    sweep,
)
from iclnb import _memory as memory
from iclnb.data.problem import NUMERIC_FIELDS
from iclnb.results import SCALAR_FIELDS, ConvergenceError
from iclnb.simulation.attention import ridge as regression
from iclnb.simulation.sampling.prompts import PromptStream
from iclnb.sweeps import jobs

PROBLEM = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
RELU = Teacher(lambda t: np.maximum(t, 0), kinks=[0], normalize=True)
LEARNERS = [KernelLearner(), LinearAttention()]


def test_each_row_equals_a_direct_call():
    over = {"n_prompts": [300, 20], "test_context": [None, 5], "ridge": [1e-3, 0.1]}
    table = sweep(PROBLEM, LEARNERS, over, seeds=[0, 3], n_test=64)

    assert list(table) == ["learner", "method", "seed", *NUMERIC_FIELDS[:-1], *SCALAR_FIELDS]
    assert len(table) == 8 * 2 * 3
    assert not table.duplicated(["learner", "method", "seed", *over]).any()
    assert set(table.test_context) == {16, 5}
    by_name = {learner.name: learner for learner in LEARNERS}
    for row in table.to_dict("records"):
        problem = PROBLEM.replace(**{field: row[field] for field in over})
        learner = by_name[row["learner"]]
        if row["method"] == "asymptotic":
            assert row["seed"] is None
            direct = predict(problem, learner)
        else:
            direct = simulate(problem, learner, seed=row["seed"], n_test=64)
        for field in SCALAR_FIELDS:
            assert row[field] == pytest.approx(getattr(direct, field), rel=1e-5, abs=1e-8), field


@pytest.mark.parametrize(("seeds", "expected"), [((), [0]), ((2, 5), [2, 5])])
def test_the_finite_theory_has_a_row_per_seed(seeds, expected):
    learner = LinearAttention()
    table = sweep(PROBLEM, learner, {}, seeds=seeds, methods=["finite"], n_test=64)
    finite = table[table.method == "finite"]
    assert list(finite.seed) == expected
    direct = [predict(PROBLEM, learner, method="finite", seed=seed) for seed in expected]
    assert list(finite.memorization) == pytest.approx([each.memorization for each in direct])


def test_rows_follow_the_grid_and_repeats_count_once():
    table = sweep(PROBLEM, LEARNERS[0], {"n_prompts": np.array([1.2e6, 50, 1_200_000, 70])})
    assert list(table.n_prompts) == [1_200_000, 50, 70]
    assert table.n_prompts.dtype == np.int64


def test_test_context_follows_a_swept_context():
    table = sweep(PROBLEM, LEARNERS[0], {"context": [8, 12.5]})
    assert list(table.test_context) == [8, 12.5]


@pytest.mark.parametrize("on_executor", [False, True])
def test_a_sweep_draws_and_trains_only_what_differs(on_executor, monkeypatch):
    chunks, fits = Counter(), []
    chunk, fit_ridge = PromptStream.chunk, regression.fit_ridge

    def counted_chunk(stream, number, *args, **kwargs):
        chunks[stream.split, stream.law.context, number] += 1
        return chunk(stream, number, *args, **kwargs)

    def counted_fit(design, labels, *args, **kwargs):
        fits.append(len(labels))
        return fit_ridge(design, labels, *args, **kwargs)

    monkeypatch.setattr(PromptStream, "chunk", counted_chunk)
    monkeypatch.setattr(regression, "fit_ridge", counted_fit)
    learners = [*LEARNERS, FeatureLearner(readout_prompts=32)]
    over = {"test_context": [16, 4, 8], "n_prompts": [5000, 100, 2500]}
    with ThreadPoolExecutor(2) as pool:
        executor = pool if on_executor else None
        table = sweep(PROBLEM, learners, over, [0], [], executor=executor, n_test=64)

    assert len(table) == 27
    assert sum(split == "train" for split, _, _ in chunks) > 1
    assert set(chunks.values()) == {1}
    # One fit for the kernel, and one that linear attention shares with the feature learner.
    assert fits == [100, 100, 2500, 2500, 5000, 5000]


def test_a_sweep_over_test_lengths_stays_within_the_memory_there_is(monkeypatch):
    # Each length holds 5 MB of test prompts, so all of them together would not fit.
    limit, over = 40e6, {"test_context": range(1, 21)}
    plenty = sweep(PROBLEM, LEARNERS[0], over, [0], [], n_test=2**14)
    for module in (memory,):
        monkeypatch.setattr(
            module, "available_bytes", lambda: limit - tracemalloc.get_traced_memory()[0]
        )
    tracemalloc.start()
    try:
        scarce = sweep(PROBLEM, LEARNERS[0], over, [0], [], n_test=2**14)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert scarce.equals(plenty)
    assert peak < limit + 2**24  # drawing also reserves a block that it never touches


BAD_ARGUMENTS = [
    ({"over": {"N": [1]}}, ValueError, "'N'.*n_prompts"),
    ({"over": {"teacher": [np.tanh]}}, ValueError, "'teacher'"),
    ({"over": {"teacher": {"tanh": np.tanh}}}, TypeError, "must be a Teacher"),
    ({"over": {"teacher": {3: RELU}}}, TypeError, "must be text"),
    ({"over": {"teacher": {}}}, ValueError, "empty"),
    ({"over": {"task_law": [TaskLaw.subspace(5)]}}, ValueError, "rank 5"),
    ({"over": {"task_law": {"sphere": TaskLaw.subspace(2)}}}, ValueError, "stands for both"),
    ({"problem": [PROBLEM, PROBLEM.replace(teacher=RELU)]}, ValueError, "different teachers"),
    ({"problem": []}, ValueError, "empty"),
    ({"over": {"n_prompts": range(1, 10**30)}}, ValueError, "one sweep takes up to"),
    ({"over": {"n_prompts": itertools.count(1)}}, ValueError, "one sweep takes up to"),
    (
        {"over": dict.fromkeys(("d", "n_tasks", "context"), range(2, 1002))},
        ValueError,
        "2,000,000,000",
    ),
    ({"seeds": range(10**9)}, ValueError, "one sweep takes up to"),
    ({"over": [("d", [4])]}, TypeError, "over must map"),
    ({"over": {"d": 4}}, TypeError, r"write \[4\]"),
    ({"over": {"d": "456"}}, TypeError, "must be a list"),
    ({"over": {"d": []}}, ValueError, "empty"),
    ({"over": {"d": [[4, 5]]}}, ValueError, "flat list"),
    ({"over": {"n_prompts": [10, -1]}}, ValueError, "n_prompts"),
    ({"over": {"noise": [0.1, np.nan]}}, ValueError, "noise"),
    ({"over": {"n_prompts": [10, True]}}, (TypeError, ValueError), "n_prompts"),
    ({"over": {"n_prompts": [10, 20.5]}, "seeds": [0]}, ValueError, "n_prompts=20.5"),
    ({"over": {"n_prompts": [10, np.inf]}, "seeds": [0]}, ValueError, "n_prompts=inf"),
    ({"problem": PROBLEM.replace(noise=np.array([0, 0.1]))}, ValueError, r"over\['noise'\]"),
    ({"problem": {"d": 4}}, TypeError, "must be a Problem"),
    ({"learners": [KernelLearner(), KernelLearner(degrees=(1,))]}, ValueError, "named 'kernel'"),
    ({"seeds": 3}, TypeError, "seeds"),
    ({"seeds": [0, -1]}, ValueError, "seeds"),
    ({"seeds": [0.5]}, (TypeError, ValueError), "seeds"),
    ({"methods": "finite"}, TypeError, "methods"),
    ({"methods": ["simulation"]}, ValueError, "give seeds"),
    ({"methods": []}, ValueError, "nothing to compute"),
    ({"n_test": 0}, ValueError, "n_test"),
    ({"seeds": [0], "device": "abacus"}, ValueError, "device='abacus'"),
    ({"executor": 4}, TypeError, "executor"),
    ({"out": 4}, TypeError, "out must be"),
    ({"out": __file__}, ValueError, "is a file"),
]


@pytest.mark.parametrize(("arguments", "error", "message"), BAD_ARGUMENTS)
def test_bad_input_is_refused_before_any_work(arguments, error, message, tmp_path):
    valid = {"problem": PROBLEM, "learners": LEARNERS, "over": {}, "out": tmp_path / "run"}
    with pytest.raises(error, match=message):
        sweep(**valid | arguments)
    assert not (tmp_path / "run").exists()


def test_a_failed_point_is_reported_and_tried_again(monkeypatch, tmp_path):
    def fails_at_20(problem, *args, **kwargs):
        if problem.n_prompts == 20:
            raise ConvergenceError("no root")
        return predict(problem, *args, **kwargs)

    arguments = (PROBLEM, LEARNERS[0], {"n_prompts": [10, 20, 30]})
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "predict", fails_at_20)
        with pytest.warns(RuntimeWarning, match=r"(?s)1 of 3 .*n_prompts=20,.*no root"):
            table = sweep(*arguments, out=tmp_path)
    assert list(table.n_prompts) == [10, 30]
    assert len(table.attrs["failed"]) == 1

    table = sweep(*arguments, out=tmp_path)
    assert list(table.n_prompts) == [10, 20, 30]
    assert table.attrs["failed"] == []


def test_a_run_too_big_for_memory_does_not_cost_the_others():
    with pytest.warns(RuntimeWarning, match="2 of 4 points failed"):
        table = sweep(PROBLEM, LEARNERS, {"n_prompts": [1e13, 20]}, [0], [], n_test=64)
    assert list(table.n_prompts) == [20, 20]


@pytest.mark.parametrize(
    "culprit",
    [
        KernelLearner(features=lambda x: np.where(x > 1.95, np.nan, x)),  # on rare inputs only
        FeatureLearner(readout_prompts=10**13),
    ],
)
def test_a_failing_learner_does_not_cost_those_that_share_its_prompts(culprit):
    arguments = ({"n_prompts": [200, 300]}, [0], [])
    with pytest.warns(RuntimeWarning, match="2 of 4 points failed"):
        table = sweep(PROBLEM, [culprit, LinearAttention()], *arguments, n_test=64)
    assert table.equals(sweep(PROBLEM, LinearAttention(), *arguments, n_test=64))


def test_the_error_is_raised_if_every_point_fails():
    with pytest.raises(MemoryError):
        sweep(PROBLEM, LEARNERS, {"n_prompts": [1e13]}, [0], [])


def test_a_sweep_of_theory_does_not_load_torch():
    script = (
        "import sys, iclnb\n"
        "problem = iclnb.Problem(d=4, n_tasks=3, n_prompts=40, context=16)\n"
        "iclnb.sweep(problem, iclnb.KernelLearner(), {'d': [4, 5]})\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

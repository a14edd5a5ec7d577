"""The sampler that never draws a context has the law of the one that does."""

import math
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    ModuleLearner,
    Problem,
    TaskLaw,
    Teacher,
    evaluate,
    predict,
    read_sweep,
    simulate,
    sweep,
)
from iclnb.features import RAW_INPUTS
from iclnb.quadrature import sphere_rule
from iclnb.simulation.sampling.direct import two_coordinates
from iclnb.simulation.sampling.source import Source

BASE = Problem(d=5, n_tasks=3, n_prompts=400, context=7, noise=0.3)
STEP = Teacher(lambda t: 1.0 * (t > 0.7), kinks=[0.7], normalize=True)
RELU = Teacher(lambda t: np.maximum(t, 0), kinks=[0], normalize=True)
# About a hundred two-sample tests are made, so a correct sampler fails one in 1,000 times.
LEAST_P = 1e-5


def draw(problem, n, split="train", sampler="summaries", seed=0):
    x0, y0, task, v = Source(problem, seed, sampler, [RAW_INPUTS]).summaries(split, n)
    return x0.astype(float), y0, task, v[RAW_INPUTS].astype(float)


def statistics(problem, split, sampler):
    """Numbers of one prompt that between them involve every part of it, and their dependence."""
    x0, y0, task, v = draw(problem, 2**15, split, sampler)
    along = np.vecdot(v, problem.tasks(0)[task]) / math.sqrt(problem.d)
    across = np.sqrt(np.abs(np.vecdot(v, v) - along**2))
    found = [np.vecdot(v, v), v[:, 0], v[:, -1], y0, y0 * np.vecdot(x0, v), x0[:, 0]]
    # Rounded, because a step teacher has atoms, which rounding error would pull apart.
    return np.round([*found, along, across, np.arctan2(along, across)], 4)


CASES = {
    "d=2": (BASE.replace(d=2), "train"),
    "d=3": (BASE.replace(d=3), "train"),
    "L=1": (BASE.replace(context=1), "train"),
    "d=2, L=1": (BASE.replace(d=2, context=1, noise=0), "train"),
    "d=3, L=2, a step": (BASE.replace(d=3, context=2, teacher=STEP), "train"),
    "several blocks": (BASE.replace(d=4, context=37, teacher=RELU), "readout"),
    "test noise": (BASE.replace(test_context=3, test_noise=2.0), "memorization"),
    "subspace": (BASE.replace(task_law=TaskLaw.subspace(2)), "generalization"),
    "shift": (BASE.replace(test_task_law=TaskLaw.covariance([9, 1, 1, 0, 0])), "generalization"),
    "own pool": (BASE.replace(task_law=TaskLaw.pool(np.eye(5)[:3])), "train"),
}


@pytest.mark.parametrize("case", CASES)
def test_two_samples_cannot_be_told_apart(case):
    direct, whole = (statistics(*CASES[case], sampler) for sampler in ("summaries", "prompts"))
    assert stats.ks_2samp(direct, whole, axis=1, method="asymp").pvalue.min() > LEAST_P


@pytest.mark.parametrize("wrong", [{"context": 8}, {"noise": 0.5}])
def test_those_tests_would_see_a_wrong_law(wrong):
    direct = statistics(BASE.replace(**wrong), "train", "summaries")
    whole = statistics(BASE, "train", "prompts")
    assert stats.ks_2samp(direct, whole, axis=1, method="asymp").pvalue.min() < LEAST_P


@pytest.mark.parametrize(
    ("d", "length", "n"),
    [(2, 3, 2**17), (3, 1, 2**17), (40, 160, 2**14), (1200, 50, 2**11), (6, 9000, 900)],
)
def test_the_moments_are_the_exact_ones(d, length, n):
    problem = BASE.replace(d=d, context=length, teacher=RELU)
    z, weights = sphere_rule(d, (0.0,))
    signal, power = weights @ (RELU(z) * z), RELU(z) ** 2 + problem.noise
    _, _, task, v = draw(problem, n)
    along = np.vecdot(v, problem.tasks(0)[task]) / math.sqrt(d)
    pairs = [
        (along, signal),
        ((along - signal) ** 2, (weights @ (power * z**2) - signal**2) / length),
        (np.vecdot(v, v) - along**2, weights @ (power * (d - z**2)) / length),
    ]
    for values, exact in pairs:
        assert abs(values.mean() - exact) < 4 * stats.sem(values)


@pytest.mark.parametrize("d", [2, 3, 4, 1000, 10**6])
def test_both_coordinates_are_those_of_a_uniform_unit_vector(d):
    c, t, w = two_coordinates(np.random.SFC64(d), (16, 4096), d)
    np.testing.assert_allclose(c**2 + t**2 + w, 1, atol=1e-6)
    law = stats.beta((d - 1) / 2, (d - 1) / 2, loc=-1, scale=2)
    for coordinate in (c, t, (c + t) / math.sqrt(2)):
        assert stats.kstest(coordinate.ravel().astype(float), law.cdf).pvalue > LEAST_P


def test_the_stream_is_pinned_and_a_short_run_starts_a_long_one():
    problem = BASE.replace(context=40)
    short, long = draw(problem, 3), draw(problem, 5000)
    for few, many in zip(short, long, strict=True):
        np.testing.assert_array_equal(few, many[:3])
    np.testing.assert_allclose(long[3][[0, -1], 0], [0.061667, -0.103097], atol=1e-5)
    assert not np.allclose(draw(problem, 3, seed=1)[0], short[0])


def test_training_agrees_with_the_finite_theory_under_shift():
    laws = {"task_law": TaskLaw.subspace(6), "test_task_law": TaskLaw.sphere()}
    problem = Problem(d=10, n_tasks=20, n_prompts=200_000, context=20, test_noise=0.5, **laws)
    run = simulate(problem, LinearAttention(), sampler="summaries")
    theory = predict(problem, LinearAttention(), "finite")
    for error in ("memorization", "generalization"):
        se = math.hypot(getattr(run, f"{error}_se"), getattr(theory, f"{error}_se"))
        assert abs(getattr(run, error) - getattr(theory, error)) < 4 * se


def test_no_step_of_a_run_draws_a_context(monkeypatch):
    learner = FeatureLearner(readout_prompts=64)
    monkeypatch.delattr("iclnb.simulation.sampling.prompts.PromptStream.chunk")
    run = simulate(BASE, learner, n_test=64, sampler="summaries")
    assert evaluate(run, BASE, n_test=64).generalization == run.generalization


def test_memory_does_not_grow_with_the_context():
    peaks = []
    for context in (20, 400):
        tracemalloc.start()
        draw(BASE.replace(d=200, context=context), 4096)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


@pytest.mark.parametrize(
    "learner", [KernelLearner(), KernelLearner(features=np.tanh), ModuleLearner(print)]
)
def test_a_learner_that_needs_more_is_refused_before_any_work(learner, tmp_path):
    with pytest.raises(ValueError, match="needs more of it. Use sampler='prompts'"):
        simulate(BASE.replace(n_prompts=1e13), [LinearAttention(), learner], sampler="summaries")
    with pytest.raises(ValueError, match="needs more"):
        sweep(BASE, learner, {}, [0], out=tmp_path / "run", sampler="summaries")
    assert not (tmp_path / "run").exists()


def test_a_folder_keeps_the_two_samplers_apart(tmp_path):
    learner = KernelLearner(degrees=(1,))
    for sampler in ("prompts", "summaries", "prompts"):
        table = sweep(BASE, learner, {}, [0], out=tmp_path, n_test=64, sampler=sampler)
        direct = simulate(BASE, learner, n_test=64, sampler=sampler)
        assert table.generalization[1] == direct.generalization
    assert list(read_sweep(tmp_path).sampler) == ["", "prompts", "summaries"]

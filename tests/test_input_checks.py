"""Bad input gets an error that names it; unusual but valid input is accepted."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    Teacher,
    predict,
    sample,
    simulate,
)

SMALL = Problem(d=4, n_tasks=3, n_prompts=20, context=5)
SIZES = ["d", "n_tasks", "n_prompts", "context", "test_context"]


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize("value", [0, -3, np.nan, -np.inf, [4, 0]])
def test_sizes_out_of_range(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        SMALL.replace(**{name: value})


@pytest.mark.parametrize("name", [*SIZES, "noise", "ridge"])
@pytest.mark.parametrize("value", ["8", True, np.True_, [4, True], [4, [4]], 2j, {4}])
def test_values_that_are_not_numbers(name, value):
    with pytest.raises(TypeError, match=f"^{name} must be a number"):
        SMALL.replace(**{name: value})


@pytest.mark.parametrize(
    "change",
    [{"d": 1}, {"d": np.inf}, {"context": np.inf}, {"noise": -0.1}, {"ridge": np.nan}],
)
def test_other_values_out_of_range(change):
    with pytest.raises(ValueError, match=f"^{next(iter(change))} must be"):
        SMALL.replace(**change)


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize("value", [4.5, [4, 5]])
def test_only_predict_takes_fractions_and_arrays(name, value):
    problem = SMALL.replace(**{name: value})
    assert np.all(predict(problem, LinearAttention(), check_domain=False).generalization > 0)
    with pytest.raises(ValueError, match=f"^{name} must be .*whole"):
        simulate(problem, LinearAttention())


def test_numpy_integers_and_whole_floats_are_sizes():
    problem = Problem(d=np.int32(4), n_tasks=np.uint8(3), n_prompts=2e1, context=np.float64(5))
    assert problem == SMALL and hash(problem) == hash(SMALL)
    assert SMALL.replace(n_prompts=1.2e6).n_prompts == 1_200_000
    ours, plain = (simulate(p, LinearAttention(), np.int64(1), 1e2) for p in (problem, SMALL))
    assert ours.generalization == plain.generalization


def test_a_problem_is_frozen_and_its_test_context_follows():
    assert SMALL.replace(context=9).test_length == 9
    assert SMALL.replace(test_context=2).replace(context=9).test_length == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        SMALL.d = 5
    values = np.array([1.0, 2.0])
    problem = SMALL.replace(n_prompts=values)
    values[0] = -1
    assert problem.n_prompts[0] == 1 and not problem.n_prompts.flags.writeable


EVEN = SMALL.replace(teacher=Teacher.from_hermite({2: 1}))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: KernelLearner(degrees=()), ValueError, "degrees"),
        (lambda: KernelLearner(degrees=(1, 1)), ValueError, "degrees"),
        (lambda: KernelLearner(degrees=(0, 1)), ValueError, "degrees"),
        (lambda: KernelLearner(degrees=(1.5,)), ValueError, "degrees"),
        (lambda: KernelLearner(degrees=2), TypeError, "degrees"),
        (lambda: KernelLearner(features=3), TypeError, "features"),
        (lambda: FeatureLearner(readout_prompts=0), ValueError, "readout_prompts"),
        (lambda: FeatureLearner(stage_one="tanh"), TypeError, "stage_one"),
        (lambda: LinearAttention(name=3), TypeError, "name"),
        (lambda: SMALL.replace(N=3), TypeError, "no field 'N'"),
        (lambda: SMALL.replace(teacher=np.tanh), TypeError, "Teacher"),
        (lambda: SMALL.replace(d=[2, 3], context=[1, 2, 3]), ValueError, "broadcast"),
        (lambda: predict(SMALL, KernelLearner), TypeError, "instance"),
        (lambda: predict(SMALL, []), ValueError, "empty"),
        (lambda: predict({"d": 4}, KernelLearner()), TypeError, "Problem"),
        (lambda: predict(SMALL, KernelLearner(), method="exact"), ValueError, "method"),
        (lambda: predict(SMALL.replace(n_tasks=np.inf), KernelLearner()), ValueError, "n_prompts"),
        (lambda: predict(SMALL.replace(n_tasks=10), KernelLearner()), ValueError, "finite"),
        (lambda: predict(SMALL, KernelLearner(features=np.abs)), ValueError, "finite"),
        (lambda: predict(EVEN, FeatureLearner()), ValueError, "mu_1"),
        (lambda: simulate(SMALL.replace(n_prompts=np.inf), KernelLearner()), ValueError, "predict"),
        (lambda: simulate(SMALL.replace(ridge=[0, 1]), KernelLearner()), ValueError, "ridge"),
        (lambda: simulate(SMALL, KernelLearner(), seed=-1), ValueError, "seed"),
        (lambda: simulate(SMALL, KernelLearner(), seed=None), TypeError, "seed"),
        (lambda: simulate(SMALL, KernelLearner(), n_test=1), ValueError, "n_test"),
        (lambda: simulate(SMALL, KernelLearner(), device="abacus"), ValueError, "device"),
        (lambda: simulate(SMALL, KernelLearner(features=np.ravel)), ValueError, "one row"),
        (lambda: simulate(SMALL, KernelLearner(features=lambda x: x * np.nan)), ValueError, "NaN"),
        (lambda: sample(SMALL, 0), ValueError, "^n must"),
        (lambda: sample(SMALL, 1, split="test"), ValueError, "split"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_pool_is_bounded_by_the_smallest_block_past_degree_one():
    problem, learner = SMALL.replace(d=16, n_tasks=300), KernelLearner((1, 2, 3))
    with pytest.raises(ValueError, match="135 harmonics of degree 2"):
        predict(problem, learner)
    assert predict(problem, learner, check_domain=False).memorization > 0


@pytest.mark.parametrize(
    ("change", "learner", "remedy"),
    [
        ({"n_prompts": 10**12}, KernelLearner(), "n_prompts"),
        ({"d": 10**6}, KernelLearner(), "d or degrees"),
        ({"d": 64}, KernelLearner((1, 2, 3, 4)), "d or degrees"),
        ({"n_tasks": 10**13}, LinearAttention(), "n_tasks"),
        ({"context": 10**13}, LinearAttention(), "context"),
        ({}, FeatureLearner(readout_prompts=10**13), "readout_prompts"),
    ],
)
def test_a_run_too_large_is_refused_before_allocating(change, learner, remedy):
    tracemalloc.start()
    with pytest.raises(MemoryError, match=rf"needs about .* GB.*reduce {remedy}"):
        simulate(SMALL.replace(**change), learner)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7


def test_a_sample_too_large_is_refused():
    with pytest.raises(MemoryError, match="reduce n or context"):
        sample(SMALL, 10**13)

"""Each refusal of a formula's value, beside the training that shows the value to be far off."""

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
)

LINEAR, QUARTIC = Teacher.from_hermite({1: 1}), Teacher.from_hermite({1: 0.8, 4: 0.6})
CUBIC = Teacher.from_hermite({1: -0.6, 3: 0.8})
EXPONENTIAL = Teacher(lambda t: np.exp(2 * t), normalize=True)
SMALL = Problem(d=6, n_tasks=8, n_prompts=1000, context=64)
MEDIUM = Problem(d=24, n_tasks=48, n_prompts=6000, context=96)
ON_A_LINE = MEDIUM.replace(task_law=TaskLaw.subspace(1))
ONE_TASK = Problem(d=64, n_tasks=1, n_prompts=8000, context=1024, teacher=QUARTIC)
SHORT_TEST = Problem(d=32, n_tasks=64, n_prompts=20_000, context=1024, test_context=4)
RARE = Problem(d=12, n_tasks=500, n_prompts=37, context=1, noise=4, ridge=0)


def trained(problem, learner, name="generalization", seeds=3):
    sampler = "prompts" if isinstance(learner, KernelLearner) else "summaries"
    runs = (simulate(problem, learner, s, 8192, sampler=sampler) for s in range(seeds))
    return np.median([getattr(run, name) for run in runs])


@pytest.mark.parametrize(
    ("problem", "learner", "method", "message"),
    [
        (SMALL.replace(teacher=EXPONENTIAL), LinearAttention(), "asymptotic", "far from Gaussian"),
        (SMALL.replace(teacher=CUBIC), LinearAttention(), "asymptotic", "far from Gaussian"),
        (ONE_TASK, FeatureLearner(), "asymptotic", "do not reach"),
        (ONE_TASK, FeatureLearner(), "finite", "do not reach"),
        (SHORT_TEST, FeatureLearner(), "asymptotic", "do not reach"),
        (SHORT_TEST, FeatureLearner(), "finite", "Use simulate"),
        (ON_A_LINE.replace(n_tasks=1), FeatureLearner(), "asymptotic", "as many dimensions"),
        (ON_A_LINE.replace(n_tasks=8), FeatureLearner(), "asymptotic", "too few directions"),
        (MEDIUM.replace(n_prompts=400, context=1), LinearAttention(), "asymptotic", "too short"),
        (
            SMALL.replace(n_tasks=1, n_prompts=1400, context=1),
            KernelLearner(),
            "finite",
            "one task",
        ),
        (RARE, LinearAttention(), "finite", "rare training sets"),
    ],
)
def test_a_value_far_from_training_is_refused(problem, learner, method, message):
    with pytest.raises(ValueError, match=message):
        predict(problem, learner, method)
    formula = predict(problem, learner, method, check_domain=False).generalization
    assert abs(np.log(formula / trained(problem, learner))) > np.log(1.3)


@pytest.mark.parametrize(
    ("problem", "learner"),
    [
        (SMALL.replace(teacher=EXPONENTIAL), LinearAttention()),
        (ON_A_LINE.replace(n_tasks=1), FeatureLearner()),
    ],
)
def test_the_method_that_a_refusal_names_agrees_with_training(problem, learner):
    finite = predict(problem, learner, "finite").memorization
    assert finite == pytest.approx(trained(problem, learner, "memorization", 1), rel=0.1)


@pytest.mark.parametrize("method", ["asymptotic", "finite"])
def test_a_straight_readout_may_be_tested_beyond_its_training(method):
    problem = MEDIUM.replace(teacher=LINEAR, test_context=8)
    found = predict(problem, FeatureLearner(), method).generalization
    assert found == pytest.approx(trained(problem, FeatureLearner()), rel=0.15)


def test_a_stage_one_that_often_jumps_is_refused_near_its_instability():
    learner = FeatureLearner(lambda v: v + v**2 / 2)
    problem = Problem(d=20, n_tasks=40, n_prompts=600, context=80, ridge=0.01)
    with pytest.raises(ValueError, match="may be unstable"):  # the replicon alone is 0.96
        predict(problem, learner)
    formula = predict(problem, learner, check_domain=False).q_bar
    assert formula > 1.3 * trained(problem, learner, "q_bar")


@pytest.mark.parametrize("stage_one", [np.tanh, lambda v: v**3])
def test_a_stage_one_far_below_the_peak_agrees_with_training(stage_one):
    learner = FeatureLearner(stage_one)
    problem = Problem(d=32, n_tasks=64, n_prompts=200, context=128, ridge=0.01)
    found = predict(problem, learner).q_bar
    assert found == pytest.approx(trained(problem, learner, "q_bar"), rel=0.15)


@pytest.mark.parametrize("n_prompts", [200, 2000])
@pytest.mark.parametrize(
    ("d", "learner", "methods"),
    [
        (24, LinearAttention(), ["asymptotic", "finite"]),
        (24, FeatureLearner(), ["asymptotic", "finite"]),
        (6, KernelLearner(), ["finite"]),
        (24, KernelLearner(features=np.tanh), ["finite"]),
    ],
)
def test_a_fresh_task_for_each_of_finitely_many_prompts(d, learner, methods, n_prompts):
    problem = Problem(d=d, n_tasks=np.inf, n_prompts=n_prompts, context=96, ridge=0)
    error = np.mean([simulate(problem, learner, seed, 4096).generalization for seed in range(4)])
    for method in methods:
        assert predict(problem, learner, method).generalization == pytest.approx(error, rel=0.1)
    for route in (predict, simulate):
        with pytest.raises(ValueError, match="is infinite. Set ridge=0"):
            route(problem.replace(ridge=0.1), LinearAttention())


def test_the_limit_of_an_infinite_pool_is_that_of_large_ones():
    problem = MEDIUM.replace(n_tasks=[1e9, np.inf], n_prompts=[[200], [2000]], ridge=0)
    large, infinite = predict(problem, LinearAttention()).generalization.T
    assert infinite == pytest.approx(large, rel=1e-6)


def test_a_custom_law_is_sampled_with_its_standard_error():
    plane = TaskLaw.custom(lambda rng, n, d: rng.standard_normal((n, d)) * (np.arange(d) < 2))
    axes = SMALL.replace(n_tasks=3, n_prompts=np.inf, task_law=TaskLaw.pool(np.eye(6)[::2]))
    exact = predict(axes.replace(test_task_law=TaskLaw.subspace(2)), KernelLearner(), "finite")
    problem = axes.replace(test_task_law=plane)
    runs = [predict(problem, KernelLearner(), "finite", seed) for seed in range(16)]
    scores = [(run.generalization - exact.generalization) / run.generalization_se for run in runs]
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 2

    with pytest.raises(ValueError, match="TaskLaw.custom.*method='finite'"):
        predict(problem, LinearAttention())
    fresh = problem.replace(task_law=plane, n_tasks=np.inf, n_prompts=np.inf)
    with pytest.raises(ValueError, match="TaskLaw.custom.*a large finite n_tasks"):
        predict(fresh, FeatureLearner(), "finite")
    sampled = predict(fresh, KernelLearner(), "finite")
    known = fresh.replace(task_law=TaskLaw.subspace(2), test_task_law=None)
    gap = sampled.generalization - predict(known, KernelLearner(), "finite").generalization
    assert abs(gap) < 4 * sampled.generalization_se

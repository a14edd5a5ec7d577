"""Task laws and test noise in `sample` and `simulate`, `evaluate`."""

import numpy as np
import pytest
from scipy import stats

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    TaskLaw,
    Teacher,
    evaluate,
    sample,
    simulate,
)
from iclnb.results import SCALAR_FIELDS
from iclnb.simulation.sampling.prompts import PromptStream
from iclnb.simulation.simulator import Simulator

PROBLEM = Problem(d=4, n_tasks=3, n_prompts=300, context=12)
LINEAR = PROBLEM.replace(teacher=Teacher.from_hermite({1: 1}), noise=0)
VECTORS = np.random.default_rng(0).standard_normal((3, 4))
LAWS = [TaskLaw.subspace(2), TaskLaw.covariance(VECTORS.T @ VECTORS), TaskLaw.pool(VECTORS)]
LEARNERS = [KernelLearner(), LinearAttention(), FeatureLearner(readout_prompts=32)]
SHIFTS = [
    {"test_noise": 0.3},
    {"test_context": 5},
    *({"test_task_law": law} for law in LAWS),
]


def tasks_of(problem, n, split):
    """A linear teacher without noise lets us read each prompt's task off its labels."""
    x, y = sample(problem, n, split)
    return 2 * (np.linalg.pinv(x) @ y[..., None])[..., 0]


def scalars(result):
    return [getattr(result, name) for name in SCALAR_FIELDS]


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_fresh_tasks_follow_the_test_law_and_the_others_stay(law):
    shifted = LINEAR.replace(test_task_law=law)
    tasks = tasks_of(shifted, 3000, "generalization")
    products = tasks[:, :, None] * tasks[:, None]
    error = 4 * products.std(axis=0) / np.sqrt(3000) + 1e-9
    assert np.all(np.abs(products.mean(axis=0) - law.second_moment(4)) <= error)
    for split in ("train", "memorization"):
        assert np.array_equal(sample(shifted, 9, split).y, sample(LINEAR, 9, split).y)


@pytest.mark.parametrize("law", LAWS, ids=repr)
@pytest.mark.parametrize("split", ["train", "memorization", "readout"])
def test_the_pool_follows_the_task_law(law, split):
    problem = LINEAR.replace(task_law=law)
    distances = np.linalg.norm(tasks_of(problem, 300, split)[:, None] - problem.tasks(0), axis=2)
    assert distances.min(axis=1).max() < 1e-9
    assert stats.chisquare(np.bincount(distances.argmin(axis=1), minlength=3)).pvalue > 1e-4


@pytest.mark.parametrize("split", ["train", "memorization", "generalization"])
def test_an_infinite_pool_gives_every_prompt_its_own_task(split):
    tasks = tasks_of(LINEAR.replace(n_tasks=np.inf, task_law=LAWS[0]), 200, split)
    assert np.abs(tasks[:, 2:]).max() < 1e-9
    assert stats.kstest(np.arctan2(*tasks[:, :2].T), "uniform", (-np.pi, 2 * np.pi)).pvalue > 1e-4


@pytest.mark.parametrize("split", ["memorization", "generalization"])
def test_test_noise_is_on_the_demonstrations_alone(split):
    clean, noisy = (sample(PROBLEM.replace(test_noise=v), 500, split) for v in (0, 0.25))
    assert np.array_equal(clean.x, noisy.x) and np.array_equal(clean.y[:, 0], noisy.y[:, 0])
    assert stats.kstest((noisy.y - clean.y)[:, 1:].ravel(), "norm", (0, 0.5)).pvalue > 1e-4


def test_batches_may_start_and_end_anywhere():
    law = PROBLEM.replace(context=9000).prompt_law("train")  # 7 prompts to a chunk
    stream = PromptStream(law, "train", seed=0)
    whole = np.concatenate([stream.chunk(number).inputs() for number in range(5)])
    for size in (1, 5, 16):
        parts = [x for x, _ in stream.batches(size, stop=30, start=6)]
        assert np.array_equal(np.concatenate(parts), whole[6:30])


@pytest.mark.parametrize("sampler", ["prompts", "summaries"])
def test_a_custom_law_trains_and_tests_like_the_same_law_built_in(sampler):
    plane = TaskLaw.custom(lambda rng, n, d: rng.standard_normal((n, d)) * (np.arange(d) < 2))
    own, known = (
        simulate(
            LINEAR.replace(n_tasks=5000, n_prompts=20_000, ridge=0, task_law=law),
            LinearAttention(),
            sampler=sampler,
        )
        for law in (plane, TaskLaw.subspace(2))
    )
    spread = np.hypot(own.generalization_se, known.generalization_se)
    assert own.generalization == pytest.approx(known.generalization, abs=4 * spread)
    assert np.abs(own.weights[2:, 2:]).max() < 0.1 < own.weights[0, 0]


def test_evaluate_gives_what_training_again_would():
    runs = simulate(PROBLEM, LEARNERS, seed=3, n_test=100)
    for change in [{}, SHIFTS[0] | SHIFTS[1] | SHIFTS[2]]:
        shifted = PROBLEM.replace(**change)
        for run, again in zip(runs, simulate(shifted, LEARNERS, seed=3, n_test=100), strict=True):
            assert scalars(evaluate(run, shifted, n_test=100)) == scalars(again)


def test_evaluate_takes_another_teacher_and_pool():
    run = simulate(PROBLEM, LEARNERS[0], n_test=2)
    other = LINEAR.replace(n_tasks=np.inf, n_prompts=np.inf, task_law=LAWS[0], test_noise=0.1)
    measured = evaluate(run, other, seed=1, n_test=200)
    for split in ("memorization", "generalization"):
        x, y = sample(other, 200, split, seed=1)
        assert getattr(measured, split) == pytest.approx(np.mean((run.model(x, y) - y[:, 0]) ** 2))


def test_what_evaluate_refuses():
    run = simulate(PROBLEM, LEARNERS[1], seed=2, n_test=2)
    with pytest.raises(ValueError, match="trained at d=4, but the problem has d=5"):
        evaluate(run, PROBLEM.replace(d=5))
    with pytest.raises(TypeError, match="result must be a Simulation"):
        evaluate([run], PROBLEM)
    with pytest.raises(ValueError, match="test_noise must be a single number"):
        evaluate(run, PROBLEM.replace(test_noise=[0, 1]))
    with pytest.raises(ValueError, match="sampler must be one of"):
        evaluate(run, PROBLEM, sampler="fast")
    with pytest.raises(MemoryError, match="reduce n_test"):
        evaluate(run, PROBLEM, n_test=10**13)


def test_what_a_simulator_keeps_never_changes_a_result():
    changes = [*SHIFTS, {"task_law": LAWS[0]}, {"teacher": LINEAR.teacher}, {"ridge": 1}, {}]
    learner = LEARNERS[1]
    simulator = Simulator([learner], n_test=50)
    for index in np.random.default_rng(0).permutation(2 * len(changes)):
        problem = PROBLEM.replace(**changes[index % len(changes)])
        fresh = simulate(problem, learner, n_test=50)
        assert scalars(simulator.run(problem, learner)) == scalars(fresh)


def test_a_context_too_long_for_the_direct_sampler_is_refused_at_once():
    for field in ("context", "test_context"):
        with pytest.raises(ValueError, match="up to 10,000,000"):
            simulate(PROBLEM.replace(**{field: 10**12}), LinearAttention(), sampler="summaries")

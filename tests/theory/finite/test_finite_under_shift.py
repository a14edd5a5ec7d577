"""The finite-size theory for tasks of other laws and noisy test prompts."""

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
from iclnb.harmonics import harmonics
from iclnb.theory.finite.moments import harmonic_moments, population_moments

RELU = Teacher(lambda t: np.maximum(t, 0), normalize=True)
SMALL = Problem(d=4, n_tasks=7, n_prompts=np.inf, context=12, teacher=RELU, test_noise=0.4)
SPHERE, PLANE = TaskLaw.sphere(), TaskLaw.subspace(2)
ROOT = np.random.default_rng(0).standard_normal((4, 3))
TILTED = TaskLaw.covariance(ROOT @ ROOT.T)


def errors(result, suffix=""):
    return np.array([getattr(result, name + suffix) for name in ("memorization", "generalization")])


def test_a_laws_moments_equal_those_of_a_fine_grid_of_its_tasks():
    # A Gaussian in a plane, scaled onto the circle, is the image of evenly spaced angles.
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    circle, degrees = np.column_stack([np.cos(angles), np.sin(angles)]), (1, 2, 3)
    for root, law in [
        (np.eye(4)[:2], PLANE),
        (ROOT.T[:2], TaskLaw.covariance(ROOT[:, :2] @ ROOT[:, :2].T)),
        (np.eye(4)[:2] * [[3], [1]], TaskLaw.covariance([9, 1, 0, 0])),
    ]:
        grid = harmonic_moments(RELU, degrees, TaskLaw.pool(circle @ root).tasks).pool
        exact = population_moments(RELU, degrees, np.zeros((0, 4)), law, SPHERE).pool
        np.testing.assert_allclose(exact.signal, grid.signal, atol=1e-10)
        np.testing.assert_allclose(exact.single, grid.single, atol=1e-10)


@pytest.mark.parametrize("law", [TaskLaw.subspace(4), TaskLaw.covariance(np.ones(4))])
def test_the_sphere_by_another_name(law):
    problem = SMALL.replace(n_tasks=[7, np.inf])
    found, expected = (
        predict(p, KernelLearner((1, 2, 3)), "finite")
        for p in (problem.replace(task_law=law), problem)
    )
    np.testing.assert_allclose(errors(found), errors(expected), rtol=1e-9)


@pytest.mark.parametrize("learner", [KernelLearner(), FeatureLearner()])
def test_testing_on_the_training_pool_is_memorization(learner):
    problem = SMALL.replace(n_prompts=500, test_task_law=TaskLaw.pool(SMALL.tasks(3)))
    result = predict(problem, learner, "finite", seed=3)
    assert abs(np.diff(errors(result))[0]) < 4 * np.hypot(*errors(result, "_se"))


@pytest.mark.parametrize(
    "changes",
    [
        {"task_law": TILTED, "test_task_law": PLANE},
        {"task_law": PLANE, "test_task_law": SPHERE, "n_tasks": np.inf},
        {"test_task_law": TaskLaw.pool(ROOT.T)},
    ],
)
def test_harmonics_given_as_custom_features(changes):
    learners = [KernelLearner(), KernelLearner(features=harmonics)]
    exact, sampled = predict(SMALL.replace(**changes), learners, "finite")
    assert np.all(np.abs(errors(sampled) - errors(exact)) < 4 * errors(sampled, "_se"))
    assert np.all(errors(sampled, "_se") < 0.03 * errors(exact))


def test_an_infinite_pool_is_the_limit_of_large_ones():
    problem = SMALL.replace(n_tasks=[20_000, np.inf], task_law=TILTED, test_task_law=SPHERE)
    for result in predict(problem, [KernelLearner(), FeatureLearner()], "finite"):
        np.testing.assert_allclose(*errors(result).T, rtol=0.02)  # 3 / sqrt(n_tasks)


def test_it_is_within_a_median_of_two_percent_of_training():
    d, rng = 10, np.random.default_rng(0)
    decaying = 1 / np.arange(1, d + 1)
    shifts = [
        {"task_law": TaskLaw.subspace(4), "test_task_law": SPHERE},
        {
            "task_law": TaskLaw.covariance(decaying),
            "test_task_law": TaskLaw.covariance(decaying[::-1]),
        },
        {"task_law": TaskLaw.pool(1 + rng.standard_normal((20, d))), "teacher": RELU},
        {"test_task_law": TaskLaw.pool(rng.standard_normal((3, d))), "test_noise": 0.5},
    ]
    learners = [LinearAttention(), KernelLearner(), FeatureLearner(readout_prompts=8192)]
    gaps = []
    for seed, shift in enumerate(shifts):
        problem = Problem(d=d, n_tasks=20, n_prompts=20_000, context=40, **shift)
        theories, runs = (
            predict(problem, learners, "finite", seed),
            simulate(problem, learners, seed),
        )
        gaps.append([errors(a) / errors(b) - 1 for a, b in zip(theories, runs, strict=True)])
    # For each learner on its own. A single run scatters by about 2.5%.
    assert np.all(np.median(np.abs(gaps), axis=(0, 2)) < 0.02), np.round(gaps, 3)
    assert np.abs(gaps).max() < 4 * 0.025

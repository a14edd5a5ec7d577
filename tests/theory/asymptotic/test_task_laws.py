"""The asymptotic theory for tasks of other laws, and for noisy test prompts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, TaskLaw, predict
from iclnb.results import SCALAR_FIELDS

pytestmark = pytest.mark.filterwarnings("error")

BASE = Problem(d=32, n_tasks=24, n_prompts=12_288, context=256)
DEGREE_ONE = [LinearAttention(), FeatureLearner()]
SPHERE, HALF = TaskLaw.sphere(), TaskLaw.subspace(16)


def assert_same(first, second, rel=1e-9):
    for name in set(SCALAR_FIELDS) - {"residual"}:
        assert getattr(first, name) == pytest.approx(getattr(second, name), rel=rel), name


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    n_tasks=powers_of_ten(0, 6) | st.just(32),
    n_prompts=powers_of_ten(1, 12) | st.just(np.inf),
    context=powers_of_ten(0, 10),
    ridge=powers_of_ten(-9, 0) | st.just(0),
)
def test_a_full_subspace_gives_the_closed_forms_of_the_sphere(**sizes):
    problem = BASE.replace(**sizes)
    full = predict(problem.replace(task_law=TaskLaw.subspace(32)), DEGREE_ONE, check_domain=False)
    sphere = predict(problem, DEGREE_ONE, check_domain=False)
    for general, closed in zip(full, sphere, strict=True):
        assert_same(general, closed, rel=1e-6)


@pytest.mark.parametrize("learner", DEGREE_ONE)
def test_a_subspace_is_a_covariance_in_any_orientation(learner):
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((32, 32)))[0]
    train, test = (TaskLaw.covariance(rotation[:, :r] @ rotation[:, :r].T) for r in (16, 24))
    curve = BASE.replace(n_tasks=[8, 16, 100, np.inf], n_prompts=[500, 5000, 1e6, np.inf])
    expected = predict(curve.replace(task_law=HALF, test_task_law=TaskLaw.subspace(24)), learner)
    assert_same(predict(curve.replace(task_law=train, test_task_law=test), learner), expected)


@pytest.mark.parametrize("learner", DEGREE_ONE)
def test_an_infinite_pool_is_the_limit_of_large_ones(learner):
    problem = BASE.replace(n_prompts=np.inf, task_law=HALF, test_task_law=SPHERE)
    large, limit = (predict(problem.replace(n_tasks=n), learner) for n in (1e11, np.inf))
    assert_same(large, limit, rel=1e-7)


def test_arrays_equal_scalars_and_a_subspace_needs_no_matrix():
    d = np.array([16, 40.5, 10**9])
    grid = BASE.replace(d=d, context=8 * d, n_prompts=[[300], [np.inf]], task_law=HALF)
    errors = predict(grid, FeatureLearner()).generalization
    for i, j in np.ndindex(2, 3):
        point = grid.replace(d=d[j], context=8 * d[j], n_prompts=grid.n_prompts[i, 0])
        assert errors[i, j] == pytest.approx(predict(point, FeatureLearner()).generalization)


def test_a_given_pool_keeps_its_own_spectrum():
    """Orthogonal tasks: W is a multiple of the projection on them, known in closed form."""
    problem = BASE.replace(n_tasks=8, n_prompts=np.inf, task_law=TaskLaw.pool(np.eye(32)[:8]))
    signal, blur = 0.75 * 32 / 8, 1.01 * 32 / 256
    w = signal / (signal + blur)
    noise = 0.25 + 8 * w**2 / 256
    result = predict(problem, LinearAttention())
    assert result.memorization == pytest.approx(noise + 0.75 * (1 - w) ** 2)
    assert result.generalization == pytest.approx(noise + 0.75 * (3 + (1 - w) ** 2) / 4)
    same_tasks = predict(problem.replace(test_task_law=problem.task_law), DEGREE_ONE)
    assert all(each.generalization == pytest.approx(each.memorization) for each in same_tasks)


@pytest.mark.parametrize("learner", DEGREE_ONE)
def test_the_gap_to_the_finite_theory_closes_under_shift(learner):
    gaps = []
    for d in (9, 72):
        variances = np.repeat([4.0, 1.0, 0.0], d // 3)
        problem = Problem(
            d=d,
            n_tasks=d,
            n_prompts=4 * d**2,
            context=4 * d,
            test_noise=0.5,
            task_law=TaskLaw.covariance(variances),
            test_task_law=TaskLaw.covariance(1 + variances[::-1]),
        )
        limit, finite = (predict(problem, learner, m) for m in ("asymptotic", "finite"))
        ratios = [
            finite.memorization / limit.memorization,
            finite.generalization / limit.generalization,
        ]
        gaps.append(np.linalg.norm(np.subtract(ratios, 1)))
    assert gaps[1] < gaps[0] / 8**0.5  # at least as fast as 1 / sqrt(d)


@pytest.mark.parametrize("learner", [*DEGREE_ONE, KernelLearner(), FeatureLearner(np.tanh)])
def test_test_noise_acts_as_a_shorter_test_context(learner):
    noisy = predict(BASE.replace(test_noise=[0, 3]), learner)
    assert_same(noisy, predict(BASE.replace(test_context=[256, 64]), learner))


@pytest.mark.parametrize("field", ["task_law", "test_task_law"])
@pytest.mark.parametrize(
    ("learner", "remedy"),
    [(KernelLearner(), "method='finite'"), (FeatureLearner(np.tanh), "simulate")],
)
def test_other_learners_are_refused(learner, remedy, field):
    with pytest.raises(ValueError, match=rf" tasks from TaskLaw.subspace\(16\). Use {remedy}"):
        predict(BASE.replace(**{field: HALF}), learner)


def test_tasks_that_are_learned_unequally_are_refused():
    inside_or_out = TaskLaw.pool(np.eye(32)[[0, 31]])
    problem = BASE.replace(n_tasks=200, task_law=HALF, test_task_law=inside_or_out)
    predict(problem, LinearAttention())  # its error is linear in the tasks' second moment
    with pytest.raises(ValueError, match="treats all tasks alike.*method='finite'"):
        predict(problem, FeatureLearner())

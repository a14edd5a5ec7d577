"""Task laws: what they draw, their second moments, and what they refuse."""

import pickle

import numpy as np
import pytest

from iclnb import Problem, TaskLaw

RNG = np.random.default_rng(0)
ROOT, VECTORS = RNG.standard_normal((5, 3)), RNG.standard_normal((3, 5))
LAWS = [
    TaskLaw.sphere(),
    TaskLaw.subspace(1),
    TaskLaw.subspace(3),
    TaskLaw.covariance([9, 1, 0.2, 0, 1e-3]),
    TaskLaw.covariance(ROOT @ ROOT.T),
    TaskLaw.pool(VECTORS),
]
PROBLEM = Problem(d=5, n_tasks=3, n_prompts=10, context=4)


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_draws_lie_on_the_sphere_and_have_the_second_moment(law):
    n = 40_000
    tasks = law.draw(n, 5, np.random.default_rng(1))
    np.testing.assert_allclose(np.linalg.norm(tasks, axis=1), np.sqrt(5))
    products = tasks[:, :, None] * tasks[:, None]
    error = products.std(axis=0) / np.sqrt(n)
    assert np.all(np.abs(products.mean(axis=0) - law.second_moment(5)) <= 4 * error + 1e-12)
    assert np.trace(law.second_moment(5)) == pytest.approx(5, rel=1e-12)


@pytest.mark.parametrize("ratio", [1, 0.3, 1e-4, 1e-14])
def test_the_second_moment_in_the_plane_has_a_closed_form(ratio):
    deviations = np.sqrt([1, ratio])
    moment = TaskLaw.covariance([7, 7 * ratio]).second_moment(2)
    np.testing.assert_allclose(np.diag(moment), 2 * deviations / deviations.sum(), rtol=1e-9)


def test_a_flat_covariance_is_a_subspace():
    flat, subspace = TaskLaw.covariance(np.arange(600) < 40), TaskLaw.subspace(40)
    np.testing.assert_allclose(flat.second_moment(600), subspace.second_moment(600), atol=1e-11)
    np.testing.assert_allclose(flat.draw_pool(4, 600, 0), subspace.draw_pool(4, 600, 0))


def test_a_singular_covariance_keeps_tasks_in_its_range():
    tasks = LAWS[4].draw_pool(20, 5, seed=0)
    np.testing.assert_allclose(tasks @ ROOT @ np.linalg.pinv(ROOT), tasks, atol=1e-12)


def test_a_normal_that_is_exactly_zero_still_gives_a_direction():
    assert TaskLaw.subspace(1).directions(np.array([[0.0, 1.0]]), np.zeros(1)).any()


def test_the_default_pool_never_changes():
    normals = np.random.default_rng(7).standard_normal((3, 5))
    normals *= np.sqrt(5) / np.linalg.norm(normals, axis=1, keepdims=True)
    assert np.array_equal(PROBLEM.tasks(7), normals)


@pytest.mark.parametrize("law", LAWS[:-1], ids=repr)
def test_a_smaller_pool_is_a_prefix(law):
    np.testing.assert_allclose(law.draw_pool(9, 5, 2)[:3], law.draw_pool(3, 5, 2), atol=1e-14)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_a_given_pool_is_its_rows_whatever_the_seed_or_their_length(scale):
    problem = PROBLEM.replace(task_law=TaskLaw.pool(scale * VECTORS))
    expected = np.sqrt(5) * VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    for seed in (0, 1):
        np.testing.assert_allclose(problem.tasks(seed), expected)


def test_the_test_law_follows_the_training_law_but_not_a_pool():
    sphere, subspace, pool = LAWS[0], LAWS[2], LAWS[-1]
    assert PROBLEM.replace(task_law=subspace).test_law == subspace
    assert PROBLEM.replace(task_law=pool).test_law == sphere
    assert PROBLEM.replace(task_law=subspace, test_task_law=pool, n_tasks=9).test_law == pool


def test_laws_and_problems_compare_by_value():
    copies = pickle.loads(pickle.dumps(LAWS))
    assert copies == LAWS and len({*LAWS, *copies}) == len(LAWS)
    assert TaskLaw.covariance([1, 2]) == TaskLaw.covariance(np.diag([1.0, 2.0]))
    assert len({PROBLEM, *(PROBLEM.replace(task_law=law) for law in LAWS + copies)}) == len(LAWS)
    variances = np.ones(5)
    law = TaskLaw.covariance(variances)
    variances[0] = 9
    assert law == TaskLaw.covariance(np.ones(5))


def signs(rng, n, d):
    return 1e-200 * rng.choice([-1, 1], (n, d)) * rng.choice([0.5, 2], (n, 1))


def test_a_custom_law_gives_its_rows_on_the_sphere_by_seed_and_as_prefixes():
    problem = PROBLEM.replace(task_law=TaskLaw.custom(signs), n_tasks=200)
    pool = problem.tasks(1)
    np.testing.assert_allclose(np.abs(pool), 1)
    assert len(np.unique(pool.round(), axis=0)) == 32
    assert np.array_equal(problem.replace(n_tasks=70).tasks(1), pool[:70])
    assert not np.array_equal(problem.tasks(2), pool)
    assert problem == problem.replace(task_law=TaskLaw.custom(signs)) != PROBLEM


def custom(draw):
    return PROBLEM.replace(task_law=TaskLaw.custom(draw)).tasks()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: TaskLaw.subspace(0), ValueError, "rank"),
        (lambda: TaskLaw.subspace(2.5), ValueError, "rank"),
        (lambda: TaskLaw.covariance([[1, 1], [0, 1]]), ValueError, "not symmetric"),
        (lambda: TaskLaw.covariance([[1, 2], [2, 1]]), ValueError, "semidefinite.*-1"),
        (lambda: TaskLaw.covariance([1, -0.1]), ValueError, "semidefinite"),
        (lambda: TaskLaw.covariance([0, 0]), ValueError, "zero"),
        (lambda: TaskLaw.covariance([1, np.inf]), ValueError, "NaN or inf"),
        (lambda: TaskLaw.covariance(np.ones((2, 3))), ValueError, "shape"),
        (lambda: TaskLaw.covariance(2.0), ValueError, "shape"),
        (lambda: TaskLaw.covariance([1j, 1]), TypeError, "real numbers"),
        (lambda: TaskLaw.pool([[1, 0], [0, 0]]), ValueError, "Row 1 .* zero"),
        (lambda: TaskLaw.pool([[1, 0], [np.nan, 1]]), ValueError, r"NaN or inf at \[1, 0\]"),
        (lambda: TaskLaw.pool([[1, 0], [1]]), TypeError, "array of numbers"),
        (lambda: TaskLaw.pool([1, 0]), ValueError, "shape"),
        (lambda: TaskLaw.custom(np.eye(5)), TypeError, "function of .rng, n, d."),
        (lambda: custom(lambda rng, n, d: np.zeros((n, d))), ValueError, "Row 0 .* zero"),
        (lambda: custom(lambda rng, n, d: rng.random(d)), ValueError, "has shape .5,."),
        (lambda: custom(lambda rng, n, d: np.full((n, d), np.nan)), ValueError, "NaN"),
        (lambda: custom(lambda rng, n, d: np.random.rand(n, d)), ValueError, "argument rng"),
        (lambda: TaskLaw.custom(signs).second_moment(5), ValueError, "no known second moment"),
        (lambda: PROBLEM.replace(task_law="sphere"), TypeError, "task_law must be a TaskLaw"),
        (lambda: PROBLEM.replace(task_law=None), TypeError, "task_law must be a TaskLaw"),
        (lambda: PROBLEM.replace(task_law=TaskLaw.subspace(6)), ValueError, "above d=5"),
        (lambda: PROBLEM.replace(d=[2, 9], test_task_law=LAWS[2]), ValueError, "test_task_law"),
        (lambda: PROBLEM.replace(d=4, task_law=LAWS[3]), ValueError, "5 dimensions, but d=4"),
        (lambda: PROBLEM.replace(d=4, test_task_law=LAWS[-1]), ValueError, "5 dimensions"),
        (lambda: PROBLEM.replace(n_tasks=np.inf, task_law=LAWS[-1]), ValueError, "n_tasks=3"),
        (lambda: PROBLEM.replace(test_noise=-1), ValueError, "test_noise"),
    ],
)
def test_bad_input(make, error, message):
    with pytest.raises(error, match=message):
        make()

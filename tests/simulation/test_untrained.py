"""The learners that need no training, in simulate, evaluate and sweep."""

from math import inf

import numpy as np
import pytest
from scipy.special import softmax

from iclnb import (
    BayesOptimal,
    ConvergenceError,
    MessagePassing,
    PoolPosterior,
    Predictor,
    Problem,
    TaskLaw,
    Teacher,
    evaluate,
    predict,
    sample,
    simulate,
    sweep,
)
from iclnb.book import mean_and_se, on_sphere
from iclnb.book.teachers import EVEN, LINEAR, PAPER, RELU, SIGN
from iclnb.maths.label_posterior import Preimages, label_moments
from iclnb.simulation.baselines.label_scores import NoisyLabels
from iclnb.simulation.baselines.message_passing import Layers

FRESH = {"n_tasks": inf, "n_prompts": inf}
SMALL = Problem(d=4, n_tasks=5, n_prompts=1, context=6, noise=0.3, test_noise=0.3)


def least_squares(x, y):
    return np.einsum("nd,ndl,nl->n", x[:, 0], np.linalg.pinv(x[:, 1:]), y[:, 1:])


def test_least_squares_has_its_known_error():
    problem = Problem(d=10, context=5, teacher=LINEAR, **FRESH)
    run = simulate(problem, Predictor(least_squares), n_test=8192)
    assert abs(run.generalization - (1 - 5 / 10)) < 4 * run.generalization_se
    assert evaluate(run, problem.replace(test_context=10), n_test=64).generalization < 1e-6


def test_a_predictor_never_sees_the_querys_label():
    cheat, zero = Predictor(lambda x, y: y[:, 0]), Predictor(lambda x, y: np.zeros(len(x)))
    runs = simulate(SMALL, [cheat, zero], n_test=256)
    assert runs[0].generalization == runs[1].generalization > 0.3


def test_a_predictor_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="one real number for each"):
        simulate(SMALL, Predictor(lambda x, y: y[:, :1]), n_test=16)


def test_pool_posterior_is_bayes_rule():
    x, y = sample(SMALL, 20)[:2]
    labels = PAPER(x @ SMALL.tasks(0).T / 2)
    weights = softmax(-((labels - y[..., None])[:, 1:] ** 2).sum(axis=1) / (2 * 0.3), axis=1)
    model = simulate(SMALL, PoolPosterior(), n_test=16).model
    assert model(x, y) == pytest.approx((weights * labels[:, 0]).sum(axis=1))


@pytest.mark.parametrize(
    "changes",
    [{"context": 20_000, "noise": 1e-4}, {"n_tasks": 200_000, "noise": 0}, {"noise": 0}],
)
def test_pool_posterior_is_stable_at_the_extremes(changes):
    run = simulate(SMALL.replace(test_noise=0, **changes), PoolPosterior(), n_test=8)
    assert run.memorization < 1e-8 and np.isfinite(run.generalization)


def test_tasks_that_tie_are_averaged():
    problem = Problem(
        d=2,
        n_tasks=2,
        n_prompts=1,
        context=1,
        noise=0,
        teacher=SIGN,
        task_law=TaskLaw.pool([[1, 1], [1, -1]]),
    )
    model = simulate(problem, PoolPosterior(), n_test=8).model
    assert model(np.sqrt(2) * np.array([[[0, 1], [1, 0]]]), np.array([[0, 1]])) == [0]


@pytest.mark.parametrize("teacher", [PAPER, RELU, SIGN, EVEN], ids=repr)
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_labels_posterior_is_calibrated(teacher, noise):
    rng = np.random.default_rng(0)
    w, t, epsilon = (
        rng.standard_normal((3, 1, 100_000)) * np.array([0.75**0.5, 1, 1])[:, None, None]
    )
    y = teacher(w + t / 2) + np.sqrt(noise) * epsilon
    if noise:
        mean, spread = NoisyLabels(teacher, noise).given(y)(np.arange(1), w, np.array([0.25]))
    else:
        pieces = Preimages(teacher)
        mean, spread = pieces.posterior(pieces.of(y), w, 0.25)
    gaps, se = mean_and_se(np.r_[(t - mean) * mean, (t - mean) * w, (t - mean) ** 2 - spread].T)
    assert np.all(abs(gaps) < 4 * se + 2e-3)  # the tables are interpolated


@pytest.mark.parametrize(
    ("teacher", "noise"), [(PAPER, 0), (PAPER, 0.01), (SIGN, 0), (RELU, 0)], ids=repr
)
def test_the_algorithm_is_within_a_tenth_of_its_theory(teacher, noise):
    # Each context meets 64 queries: with one, a 10% test would need far more prompts.
    problem = Problem(d=100, context=400, teacher=teacher, test_noise=noise, **FRESH)
    rng = np.random.default_rng(0)
    x, tasks = on_sphere(rng, 1000, 401, 100), on_sphere(rng, 1000, 100)
    y = teacher(np.einsum("nld,nd->nl", x, tasks) / 10)
    y += np.sqrt(noise) * rng.standard_normal(y.shape)
    queries = on_sphere(rng, 64, 100) / 10
    for depth in (1, 2, 3):
        layers = Layers(teacher, noise, depth)
        estimate, variance, _ = layers.estimate(x[:, 1:], y[:, 1:])
        guess, _ = label_moments(teacher, (estimate @ queries.T).ravel(), np.repeat(variance, 64))
        error = np.mean((guess - teacher(tasks @ queries.T).ravel()) ** 2)
        assert error == pytest.approx(predict(problem, MessagePassing(depth)).generalization, 0.1)


def test_simulate_runs_to_the_fixed_point():
    problem = Problem(d=64, context=256, teacher=LINEAR, test_noise=0.25, **FRESH)
    run = simulate(problem, MessagePassing(), n_test=1024)
    bayes = predict(problem, BayesOptimal()).generalization
    assert abs(run.generalization - bayes) < 4 * run.generalization_se and run.residual == 0


@pytest.mark.filterwarnings("error")
def test_a_tiny_estimate_that_still_grows_is_no_fixed_point():
    teacher = Teacher.from_hermite({1: 0.003, 2: 1}, normalize=True)
    problem = Problem(d=64, context=192, teacher=teacher, **FRESH)
    run = simulate(problem, MessagePassing(), n_test=128)
    assert predict(problem, MessagePassing()).generalization == 0
    # The labels hardly tell a task from its mirror image, which half of the runs find.
    # Its error is of the order (2 * 0.003)^2.
    assert max(run.memorization, run.generalization) < 1e-4 and run.residual == 0


@pytest.mark.parametrize(
    ("d", "context", "noise"),
    [(64, 96, 0.01), (32, 16, 0.01), (32, 16, 0), (8, 8, 0.3), (2, 1, 0), (3, 5, 0)],
)
@pytest.mark.filterwarnings("error")
def test_the_fixed_point_of_a_linear_teacher_is_ridge_regression(d, context, noise):
    def ridge(x, y):
        inputs = x[:, 1:] / np.sqrt(d)
        inverse = np.linalg.pinv(inputs @ inputs.mT + noise * np.eye(context), 1e-10)
        return (x[:, :1] / np.sqrt(d) @ inputs.mT @ inverse @ y[:, 1:, None])[:, 0, 0]

    problem = Problem(d=d, context=context, teacher=LINEAR, test_noise=noise, **FRESH)
    damped, exact = simulate(problem, [MessagePassing(), Predictor(ridge)], n_test=128)
    x, y = sample(problem, 128, "generalization")
    # The search stops at a step of 1% of the doubt that is left, and may be ten steps short.
    gap = np.mean((damped.model(x, y) - ridge(x, y)) ** 2)
    assert gap < 0.01 * exact.generalization + 1e-5
    if noise:  # without it a nearly singular context can stop short, and is counted as a failure
        assert damped.residual == 0


def test_a_fixed_point_that_many_prompts_lack_is_refused():
    teacher = Teacher(lambda t: np.sin(2 * t), normalize=True)
    problem = Problem(d=16, context=43, teacher=teacher, test_noise=0.3, **FRESH)
    with pytest.raises(ConvergenceError, match="no fixed point.*give it a depth"):
        simulate(problem, MessagePassing(), n_test=64)


def test_diverging_prompts_are_reported_and_counted():
    problem = Problem(d=8, context=12, **FRESH)
    with pytest.warns(RuntimeWarning, match=r"diverged on \d+ of 1024 prompts"):
        run = simulate(problem, MessagePassing(12), n_test=512)
    x, y = sample(problem, 512, split="generalization")[:2]
    with pytest.warns(RuntimeWarning, match="of 512 prompts"):
        assert np.mean((run.model(x, y) - y[:, 0]) ** 2) == pytest.approx(run.generalization, 1e-3)
    assert run.residual > 0


def test_an_even_teacher_stays_at_zero_or_is_refused():
    problem = SMALL.replace(teacher=EVEN)
    x, y = sample(problem, 5)[:2]
    assert simulate(problem, MessagePassing(3), n_test=8).model(x, y) == pytest.approx(0, abs=1e-6)
    with pytest.raises(ValueError, match="small push"):
        simulate(problem, MessagePassing())


@pytest.mark.parametrize(
    ("learner", "message"), [(BayesOptimal(), "Use predict"), (PoolPosterior(), "finite pool")]
)
def test_what_cannot_be_simulated_says_so(learner, message):
    with pytest.raises(ValueError, match=message):
        simulate(SMALL.replace(**FRESH), learner)


def test_a_sweep_takes_each_by_the_routes_that_it_has(tmp_path):
    learners = [Predictor(least_squares), PoolPosterior(), MessagePassing(1), BayesOptimal()]
    options = {"over": {"context": [16]}, "seeds": [0], "n_test": 64, "out": tmp_path}
    table = sweep(SMALL, learners, **options)
    assert sorted(zip(table.learner, table.method, strict=True)) == [
        ("bayes", "asymptotic"),
        ("message passing", "asymptotic"),
        ("message passing", "simulation"),
        ("pool posterior", "simulation"),
        ("predictor", "simulation"),
    ]
    assert sweep(SMALL, learners, **options).equals(table)
    for changed in (MessagePassing(2), Predictor(lambda x, y: 0.9 * least_squares(x, y))):
        with pytest.raises(ValueError, match=changed.name):
            sweep(SMALL, [changed], **options)

"""State evolution and the Bayes error, against other people's code, closed forms and sampling."""

from math import inf

import numpy as np
import pytest
from scipy import stats

from iclnb import (
    BayesOptimal,
    ConvergenceError,
    FeatureLearner,
    MessagePassing,
    PoolPosterior,
    Predictor,
    Problem,
    TaskLaw,
    Teacher,
    predict,
    simulate,
)
from iclnb.book.teachers import EVEN, LINEAR, PAPER, RELU, SIGN, TANH
from iclnb.theory.message_passing import scalar

ABS = Teacher(np.abs, kinks=[0], normalize=True)


def at(alpha, teacher=PAPER, noise=0):
    context = 100 * np.asarray(alpha)
    return Problem(
        d=100, n_tasks=inf, n_prompts=1, context=context, teacher=teacher, test_noise=noise
    )


def errors(problem, depths):
    return np.array([predict(problem, MessagePassing(k)).generalization for k in depths])


# The state evolution of TRAMP (MIT licence), https://github.com/sphinxteam/tramp at commit
# 219479625089d70e044637edb81044c936805808, for a generalized linear model with a Gaussian prior.
# Its output is 1 - q; the error follows from the Hermite coefficients.
@pytest.mark.parametrize(
    ("teacher", "alpha", "noise", "mmse", "error"),
    [
        (LINEAR, 2.0, 0.25, 0.17539053, 0.17539053),
        (SIGN, 0.5, 0, 0.71967427, 0.81911504),
        (SIGN, 2.0, 0, 0.27170183, 0.48062319),
        (RELU, 1.0, 0, 0.30720613, 0.37448059),
        (ABS, 0.75, 0, 0.83238435, 0.97533153),
    ],
)
def test_matches_tramp(teacher, alpha, noise, mmse, error):
    for result in predict(at(alpha, teacher, noise), [BayesOptimal(), MessagePassing()]):
        assert (1 - result.q, result.generalization) == pytest.approx((mmse, error), rel=1e-4)


@pytest.mark.parametrize("alpha", [0.3, 2, 32])
def test_an_invertible_teacher_has_the_linear_closed_form(alpha):
    depths = np.arange(1, 9)
    exact = (alpha - 1) / (alpha ** (depths + 1.0) - 1)
    assert errors(at(alpha, LINEAR), depths) == pytest.approx(exact, rel=1e-4, abs=0)
    assert 1 - predict(at(alpha, TANH), MessagePassing(3)).q == pytest.approx(exact[2], rel=1e-4)


@pytest.mark.parametrize(
    ("alpha", "noise", "expected"),
    [
        (4, 0, [0.27423, 0.07678, 0.02052, 0.005317]),
        (4, 0.01, [0.2793, 0.0855, 0.0298, 0.0132]),
        (32, 0, [0.044659, 0.001485, 4.69e-5, 1.47e-6]),
    ],
)
def test_the_papers_teacher_layer_by_layer(alpha, noise, expected):
    assert errors(at(alpha, noise=noise), range(1, 5)) == pytest.approx(expected, rel=4e-3)


@pytest.mark.parametrize("alpha", [4, 32])
def test_the_papers_teacher_by_a_plain_grid(alpha):
    # Doubt about the sign lies within sqrt(1 - q) of the vertex, so that is where the grid is.
    vertex, grid = -np.sqrt(1.5), np.linspace(-9, 9, 901)
    variance, expected = 1.0, []
    for _ in range(4):
        q, width = 1 - variance, np.sqrt(variance)
        offset = width * grid[:, None]
        w = q * (vertex + offset) + np.sqrt(q * variance) * grid
        doubt = offset**2 * (1 - np.tanh(offset * (w - vertex) / variance) ** 2)
        density = stats.norm.pdf(vertex + offset) * width * stats.norm.pdf(grid) * 0.02**2
        variance = 1 / (1 + alpha * (1 - (doubt * density).sum() / variance) / variance)
        expected.append(1 - 0.75 * (1 - variance) - 0.25 * (1 - variance) ** 2)
    assert errors(at(alpha), range(1, 5)) == pytest.approx(expected, rel=5e-4)


def test_the_first_layer_of_a_sign_is_the_feature_learner():
    problem = at([0.5, 4], SIGN).replace(n_prompts=inf, noise=0)
    first, feature = predict(problem, [MessagePassing(1), FeatureLearner()])
    assert first.generalization == pytest.approx(feature.generalization, rel=1e-4)


def test_an_undeclared_jump_and_a_little_noise_change_nothing():
    step = Teacher(lambda t: 1.0 * (t > 0.7), normalize=True)
    declared = Teacher(lambda t: 1.0 * (t > 0.7), kinks=[0.7], normalize=True)
    expected = errors(at(3, declared), [1, 4, None])
    assert errors(at(3, step), [1, 4, None]) == pytest.approx(expected, rel=1e-4)
    assert errors(at(3, step, 0.01), [1, 4, None]) == pytest.approx(expected, rel=1e-3)


def test_an_even_teacher_has_a_threshold_and_a_hard_phase():
    problem = at([0.49, 0.51, 0.99, 1.01, 1.12, 1.14], EVEN)
    bayes, layers, finite = predict(problem, [BayesOptimal(), MessagePassing(), MessagePassing(9)])
    assert finite.generalization == pytest.approx(1)
    assert bayes.q[0] == 0 < bayes.q[1] and bayes.q[:3] == pytest.approx(layers.q[:3])
    assert list(bayes.generalization == 0) == [False] * 3 + [True] * 3
    assert list(layers.generalization == 0) == [False] * 5 + [True]


def test_the_free_entropy_chooses_between_two_stable_points():
    alphas = np.linspace(1, 1.16, 81)
    bayes, layers = predict(at(alphas, ABS, 1e-3), [BayesOptimal(), MessagePassing()])
    assert np.all(bayes.q >= layers.q) and np.all(np.diff(bayes.q) > 0)
    jumps = [alphas[np.diff(result.q).argmax()] for result in (bayes, layers)]
    assert 1.01 < jumps[0] < jumps[1] - 0.01


def sine(frequency):
    return Teacher(lambda t: np.sin(frequency * t), normalize=True)


def test_a_sine_has_the_gain_of_its_exact_preimages():
    teacher, rng = sine(3), np.random.default_rng(0)
    q, alpha = 0.0, 150
    for depth in (1, 2):
        w = np.sqrt(q) * rng.standard_normal((200_000, 1))
        z = w + np.sqrt(1 - q) * rng.standard_normal(w.shape)
        turns = 2 * np.pi / 3 * np.arange(-6, 7)
        twins = np.c_[z + turns, np.pi / 3 - z + turns] - w  # all have the same slope
        weights = stats.norm.pdf(twins, scale=np.sqrt(1 - q))
        scores = alpha * ((weights * twins).sum(axis=1) / weights.sum(axis=1) / (1 - q)) ** 2
        q = predict(at(alpha, teacher), MessagePassing(depth), check_domain=False).q
        assert q / (1 - q) == pytest.approx(scores.mean(), abs=4 * stats.sem(scores))
    assert predict(at(4, teacher), MessagePassing(2)).generalization == pytest.approx(1, abs=1e-3)


def test_averages_that_fail_are_refused_early_and_then_at_once(monkeypatch):
    calls, gain, problem = [], scalar._noisy_gain, at(4, sine(5), 0.01)
    monkeypatch.setattr(scalar, "_noisy_gain", lambda *a, **k: calls.append(a) or gain(*a, **k))
    counts = []
    for _ in range(2):
        with pytest.raises(ConvergenceError, match="Use simulate"):
            predict(problem, MessagePassing(2))
        counts.append(len(calls))
    assert counts[0] == counts[1] <= 3 * len(scalar.KNOTS)


WEAK = Teacher.from_hermite({1: 0.2, 2: 1}, normalize=True)


@pytest.mark.parametrize(
    ("teacher", "d", "context", "noise", "depth", "reason"),
    [
        (Teacher.from_hermite({3: 1}), 8, 2, 0.1, None, "mean square 0.43"),
        (SIGN, 2, 3, 0.01, None, "d of at least 4"),
        (WEAK, 24, 126, 0.01, 2, "the first layer needs"),
        (WEAK, 16, 32, 0, None, "drops sharply"),
    ],
    ids=["power", "d", "first layer", "jump"],
)
@pytest.mark.filterwarnings("ignore:Message passing diverged")
def test_a_limit_that_is_far_off_is_refused(teacher, d, context, noise, depth, reason):
    problem = at(1, teacher, noise).replace(d=d, context=context)
    learner = MessagePassing(depth)
    for sizes in ({}, {"d": [1e4, d], "context": [1e6, context]}):
        with pytest.raises(ValueError, match=f"At d={d} .*{reason}.*Use simulate"):
            predict(problem.replace(**sizes), learner)
    limit = predict(problem, learner, check_domain=False).generalization
    larger = problem.replace(d=1e4 * d, context=1e4 * context)
    assert limit == predict(larger, learner).generalization

    run = simulate(problem, learner, n_test=4096)
    assert abs(run.generalization - limit) > 0.05 + 2 * run.generalization_se


def test_the_bayes_error_is_refused_where_predicting_zero_beats_it():
    problem = at(1, Teacher.from_hermite({3: 1}), 0.1).replace(d=8, context=2)
    with pytest.raises(ValueError, match="far off"):
        predict(problem, BayesOptimal())
    limit = predict(problem, BayesOptimal(), check_domain=False).generalization
    assert limit > 2 * problem.teacher.power(8)


def test_exact_labels_that_fix_the_task_give_no_bayes_error_at_any_d():
    assert predict(at(1).replace(d=8, context=9), BayesOptimal()).generalization == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MessagePassing(0), "depth must be"),
        (lambda: MessagePassing(10**9), "at most 1000"),
        (lambda: Predictor(3), "function of"),
        (lambda: predict(at(2), PoolPosterior()), "no theory"),
        (lambda: predict(at(2), BayesOptimal(), "finite"), "Use method='asymptotic'"),
        (lambda: predict(at(2, noise=1e-9), BayesOptimal()), "Use test_noise=0"),
        (
            lambda: predict(at(2).replace(task_law=TaskLaw.subspace(3)), BayesOptimal()),
            "from the sphere only",
        ),
        (
            lambda: predict(at(2, Teacher(lambda t: np.tanh(20 * t), (), True)), BayesOptimal()),
            "some test_noise",
        ),
    ],
)
def test_refusals_name_a_remedy(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()

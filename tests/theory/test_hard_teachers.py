"""Teachers that are steep, wavy, broken or heavy-tailed get the right value, or a refusal."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import owens_t

from iclnb import (
    ConvergenceError,
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    Teacher,
    predict,
)

pytestmark = pytest.mark.filterwarnings("error")

LONG = Problem(d=400, n_tasks=np.inf, n_prompts=np.inf, context=400_000, noise=0)
SMALL = Problem(d=6, n_tasks=10, n_prompts=4000, context=48)


def normalised(function, kinks=()):
    return Teacher(function, kinks, normalize=True)


def theorem_1(teacher, alpha):
    """The predicted error at d = 10^6, and r_alpha."""
    problem = LONG.replace(d=10**6, context=alpha * 10**6, teacher=teacher)
    r = 1 / (1 + 1 / (alpha * teacher.hermite(1) ** 2))
    return predict(problem, FeatureLearner(), check_domain=False).generalization, r


@pytest.mark.parametrize("alpha", [2, 1e4])
@pytest.mark.parametrize("edge", [0.7, 0.0, -1.2501])
def test_an_undeclared_step_against_owens_function(edge, alpha):
    found, r = theorem_1(normalised(lambda t: 1.0 * (t > edge)), alpha)
    unexplained = 2 * owens_t(edge, np.sqrt((1 - r) / (1 + r)))
    assert found == pytest.approx(unexplained / stats.norm.cdf(edge) / stats.norm.sf(edge), 1e-6)


@pytest.mark.parametrize("alpha", [2, 1e3, 1e6])
@pytest.mark.parametrize("k", [8, 40])
def test_a_wave_against_its_closed_form(k, alpha):
    found, r = theorem_1(normalised(lambda t: t + np.sin(k * t)), alpha)

    def covariance(r):  # of the labels of two inputs with correlation r
        waves = (np.exp(-(k**2) * (1 - r)) - np.exp(-(k**2) * (1 + r))) / 2
        return r * (1 + 2 * k * np.exp(-(k**2) / 2)) + waves

    assert found == pytest.approx(1 - covariance(r) / covariance(1), rel=1e-6)


@pytest.mark.parametrize("rate", [1, 5])  # the second has its variance around t = 10
def test_an_exponential_against_its_closed_form(rate):
    teacher = normalised(lambda t: np.exp(rate * t))
    found, r = theorem_1(teacher, 20 / teacher.hermite(1) ** 2)
    assert found == pytest.approx(1 - np.expm1(r * rate**2) / np.expm1(rate**2), rel=1e-6)


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.floats(-2, 2), st.floats(-2, 2), st.floats(0, 2), st.floats(0, 5), st.floats(-1, 1))
def test_declaring_kinks_changes_nothing(jump, corner, height, log_length, log_ratio):
    def function(t):
        return height * (t > jump) + np.maximum(t, corner)

    length = 32 * 10**log_length
    problem = SMALL.replace(d=32, context=length, test_context=length * 10**log_ratio)
    errors = []
    for kinks in ((), (jump, corner)):
        at = problem.replace(teacher=normalised(function, kinks))
        results = [
            predict(at, FeatureLearner(), check_domain=False),
            predict(at, LinearAttention(), "finite"),
        ]
        errors.append([result.generalization for result in results])
    assert errors[0] == pytest.approx(errors[1], rel=1e-6)


def test_declaring_kinks_changes_nothing_in_a_nonlinear_stage_one():
    learner, problem = FeatureLearner(stage_one=np.tanh), SMALL.replace(d=16, noise=0)
    teachers = [normalised(lambda t: 1.0 * (t > 0.7), kinks) for kinks in ((), (0.7,))]
    found, declared = (predict(problem.replace(teacher=each), learner) for each in teachers)
    assert found.generalization == pytest.approx(declared.generalization, rel=1e-6)


@pytest.mark.parametrize(
    ("function", "changes"),
    [
        (lambda t: t + np.sin(8 * t), {}),
        (lambda t: np.tanh(5 * t), {}),
        (lambda t: np.tanh(20 * t), {}),
        (np.exp, {}),
        (np.floor, {}),
        (lambda t: 1.0 * (t > 0.7), {}),
        (lambda t: t + t**2 / 2, {"context": 12_800, "test_context": 200}),
    ],
)
def test_the_finite_readout_nears_the_asymptotic_one(function, changes):
    problem = LONG.replace(teacher=normalised(function), **changes)
    finite, limit = (
        predict(problem, FeatureLearner(), m, check_domain=False) for m in ("finite", "asymptotic")
    )
    # Corrections are of order 1 / d; the heavy tails of exp make them 9 / d.
    assert finite.generalization == pytest.approx(limit.generalization, rel=12 / LONG.d)


def test_a_readout_tested_far_beyond_its_training_is_refused():
    with pytest.raises(ValueError, match="do not reach|scores that training never gives"):
        predict(LONG.replace(context=12_800, test_context=10), FeatureLearner(), "finite")
    steep = normalised(lambda t: t * np.exp(t**2 / 5))  # the limit's error is infinite
    problem = LONG.replace(d=10**6, context=8e6, test_context=1e6, teacher=steep)
    with pytest.raises(ValueError, match="do not reach"):
        predict(problem, FeatureLearner(readout_prompts=10**9))


def test_a_wave_too_fine_for_quadrature_is_refused():
    teacher = normalised(lambda t: t + np.sin(300 * t))
    with pytest.raises(ConvergenceError, match="does not settle"):
        predict(LONG.replace(context=4e8, teacher=teacher), FeatureLearner())


@pytest.mark.parametrize("learner", [FeatureLearner(), LinearAttention(), KernelLearner()])
@pytest.mark.parametrize("function", [lambda t: np.exp(2 * t), lambda t: t > 2.5, lambda t: t**7])
def test_variance_beyond_the_sphere_is_refused_in_the_limit(function, learner):
    problem = SMALL.replace(teacher=normalised(function), d=[6, 10**4])
    with pytest.raises(ValueError, match="At d=6 .*method='finite'"):
        predict(problem, learner)
    predict(problem, learner, check_domain=False)
    predict(problem.replace(d=10**4), learner)


def test_the_usual_teachers_are_taken_at_small_d():
    functions = (np.tanh, np.sign, lambda t: np.maximum(t, 0))
    for teacher in (SMALL.teacher, *map(normalised, functions)):
        assert 0 < predict(SMALL.replace(teacher=teacher), FeatureLearner()).memorization

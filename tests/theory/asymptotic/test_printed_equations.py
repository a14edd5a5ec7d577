"""`predict` against the paper's equations as printed, solved in 250-digit arithmetic."""

from functools import partial

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, Teacher, predict
from iclnb.harmonics import dimension
from iclnb.results import SCALAR_FIELDS

formula = partial(predict, check_domain=False)  # whether or not training comes near it

BASE = Problem(d=32, n_tasks=24, n_prompts=12_288, context=1024)
LEARNERS = [KernelLearner(), LinearAttention(), FeatureLearner()]
RELU = Teacher(lambda t: np.maximum(t, 0), kinks=[0], normalize=True)
POPULATION = BASE.replace(n_tasks=np.inf, n_prompts=np.inf, noise=0)


@mp.workdps(250)
def equation_40(problem, degrees):
    """Eqs. (40) and (15) with the textbook resolvent. Its cancellations are harmless here."""
    d, n0, n, length = map(mp.mpf, (problem.d, problem.n_tasks, problem.n_prompts, problem.context))
    noise, ridge = mp.mpf(problem.noise), mp.mpf(problem.ridge) or mp.mpf("1e-30")
    variances = {k: mp.mpf(problem.teacher.hermite(k)) ** 2 for k in degrees}
    sizes = {k: dimension(k, problem.d) for k in degrees}
    nu, width, linear = sum(variances.values()), sum(sizes.values()), variances[1]
    kappa, gamma, b = n0 / width, n / (width * n0), (1 + noise) * width / length
    beta = b * kappa

    def resolvent(zeta):
        z, c = (nu - linear + zeta) / linear, n0 / d
        return (mp.sqrt((z + 1 - c) ** 2 + 4 * c * z) - (z + 1 - c)) / (2 * c * z) / linear

    def imbalance(log_hat):
        hat = mp.exp(log_hat)
        zeta = beta + kappa * ridge / hat
        r = resolvent(zeta)
        return hat + 1 - zeta * r + b * ((1 - kappa) / zeta + kappa * r) - gamma

    low, high = mp.mpf(-120), mp.log(gamma)
    for _ in range(140):
        middle = (low + high) / 2
        low, high = (middle, high) if imbalance(middle) < 0 else (low, middle)
    zeta = beta + kappa * ridge / mp.exp(low)
    r, t = resolvent(zeta), -mp.diff(resolvent, zeta)

    m = (nu - zeta + zeta**2 * r) / nu
    q0 = (nu - 2 * zeta + 3 * zeta**2 * r - zeta**3 * t) / nu
    q1 = 1 + (beta - 2 * zeta) * r + (zeta**2 - beta * zeta) * t
    bar0 = kappa * (1 - 2 * zeta * r + zeta**2 * t)
    bar1 = nu * ((1 - kappa) * beta / zeta**2 + kappa * (r + (beta - zeta) * t))
    xi = (1 + noise - 2 * nu * m + nu * q0 + b * bar0) / (1 - (nu * q1 + b * bar1) / (gamma * nu))
    q, q_bar = q0 + xi * q1 / (gamma * nu), bar0 + xi * bar1 / (gamma * nu)

    # Fresh tasks: traces of G_k / (G + zeta)^p, where G_1 = G - (nu - c_1^2) and G_k = c_k^2.
    fresh = 1 + q_bar * width / problem.test_length
    for k, variance in variances.items():
        floor = nu - linear + zeta
        once, twice = (1 - floor * r, r - floor * t) if k == 1 else (variance * r, variance * t)
        once, twice = n0 * once / sizes[k], n0 * twice / sizes[k]
        spread = beta + (zeta**2 - beta * zeta) * twice - beta * once
        fresh += variance * (-once - zeta * twice + xi / gamma * spread / zeta**2)
    pool = 1 - 2 * nu * m + nu * q + q_bar * width / problem.test_length
    return [float(x) for x in (pool, fresh, m, q, q_bar, kappa * (1 - zeta * r))]


EXTREMES = [
    {},
    {"test_context": 100, "noise": 0.5},
    {"teacher": RELU},
    {"d": 2, "n_tasks": 2, "n_prompts": 9},
    {"d": 10**6, "n_tasks": 10**6, "n_prompts": 10**13, "context": 10**7},
    {"d": 10**6, "n_tasks": 10**6, "n_prompts": 10**25, "context": 10**13},
    {"n_prompts": 1},
    {"context": 1},
    {"n_tasks": 1},
    {"n_tasks": 100},
    {"n_tasks": 32, "context": 65_536, "noise": 0},
    {"n_tasks": 32, "context": 10**14, "n_prompts": 10**20, "noise": 0},
    {"n_prompts": 559**2, "ridge": 1e-6},
    *(
        {"ridge": ridge, "n_prompts": ratio * 32**2}
        for ridge in (0, 1e-9, 1e3)
        for ratio in (0.5, 0.99, 1, 2)
        if ridge or ratio != 1
    ),
]


@pytest.mark.parametrize("degrees", [(1,), (1, 2), (1, 2, 4)])
@pytest.mark.parametrize("change", EXTREMES, ids=str)
def test_identity_readout_at_the_extremes(change, degrees):
    problem = BASE.replace(**change)
    result = formula(problem, KernelLearner(degrees))
    found = [result.memorization, result.generalization, result.m, result.q, result.q_bar, result.r]
    expected = equation_40(problem, degrees)
    # nu_out is 1 - nu_in in float64, which limits the errors to an absolute 1e-15.
    assert found[:2] == pytest.approx(expected[:2], rel=1e-8, abs=1e-15)
    assert found[2:] == pytest.approx(expected[2:], rel=1e-8, abs=0)
    assert result.residual < 1e-10


@pytest.mark.parametrize("n_prompts", [100, 169, 400])
def test_outside_its_domain_the_limiting_spectrum_is_still_evaluated(n_prompts):
    problem = Problem(d=4, n_tasks=16, n_prompts=n_prompts, context=256, ridge=0.01)  # D = 13
    found = formula(problem, KernelLearner()).memorization
    assert found == pytest.approx(equation_40(problem, (1, 2))[0], rel=1e-8)


def test_the_ridgeless_peak_is_infinite_until_stage_two_ignores_the_score():
    linear, feature = formula(BASE.replace(n_prompts=1024, ridge=0), LEARNERS[1:])
    assert linear.memorization == linear.generalization == np.inf
    assert [feature.memorization, feature.generalization] == pytest.approx([1, 1])
    near = formula(BASE.replace(n_prompts=1024 + 1e-7, ridge=0), FeatureLearner())
    assert near.generalization == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("learner", LEARNERS)
def test_arrays_equal_scalars(learner):
    n, tasks = np.array([10, 1024.5, np.inf]), np.array([[1], [40]], dtype=np.int64)
    grid = formula(BASE.replace(n_prompts=n, n_tasks=tasks, ridge=0), learner)
    for i, j in np.ndindex(2, 3):
        point = formula(BASE.replace(n_prompts=n[j], n_tasks=tasks[i, 0], ridge=0), learner)
        for name in SCALAR_FIELDS:
            assert type(getattr(point, name)) is float
            assert getattr(grid, name)[i, j] == pytest.approx(getattr(point, name), abs=1e-12)


def test_int64_sizes_do_not_overflow():
    sizes = {"d": 10**6, "n_tasks": 10**6, "n_prompts": 10**18, "context": 10**12}
    arrays = BASE.replace(**{name: np.array([value]) for name, value in sizes.items()})
    expected = equation_40(BASE.replace(**sizes), (1, 2))[1]
    assert formula(arrays, KernelLearner()).generalization == pytest.approx([expected], rel=1e-8)


def test_the_population_is_the_limit_of_large_pools():
    population = POPULATION.replace(noise=0.3, context=50, test_context=20, teacher=RELU)
    for learner in LEARNERS[1:]:
        limit, large = (formula(population.replace(n_tasks=n), learner) for n in (np.inf, 1e10))
        for name in SCALAR_FIELDS:
            assert getattr(large, name) == pytest.approx(getattr(limit, name), abs=1e-8)


@pytest.mark.parametrize("d", [2, 16, 10**6])
def test_theorem_1_for_the_default_teacher(d):
    problem = POPULATION.replace(d=d, context=float(d) ** np.array([0.5, 1, 2, 2.5]))
    kernel, _, feature = formula(problem, LEARNERS)
    variances, length = {1: 0.75, 2: 0.25}, problem.context
    expected = sum(c / (1 + c * length / dimension(k, d)) for k, c in variances.items())
    np.testing.assert_allclose(kernel.generalization, expected, rtol=1e-9, atol=1e-15)
    miss = 1 / (1 + 0.75 * length / d)  # 1 - r_alpha
    np.testing.assert_allclose(feature.generalization, 1.25 * miss - 0.25 * miss**2, rtol=1e-9)


@pytest.mark.parametrize(
    ("alpha", "test_alpha"), [(4, 1), (32, 1), (1, 4), (1e4, 1e4), (1e3, 0.01)]
)
def test_theorem_1_for_a_sign_teacher_by_sheppards_formula(alpha, test_alpha):
    """Where the series (21) diverges too. E[sign(X) sign(Y)] is an arcsine of the correlation."""
    rho, test_rho = (np.sqrt(2 / np.pi / (2 / np.pi + 1 / a)) for a in (alpha, test_alpha))
    shared = (rho**2 / test_rho) ** 2
    variance = shared + 1 - rho**2
    arcsines = np.arcsin(shared / variance) - 2 * np.arcsin(rho**2 / np.sqrt(variance))
    problem = POPULATION.replace(
        context=32 * alpha, test_context=32 * test_alpha, teacher=Teacher(np.sign, kinks=[0])
    )
    found = formula(problem, FeatureLearner()).generalization
    assert found == pytest.approx(1 + 2 / np.pi * arcsines, abs=1e-8)


@pytest.mark.parametrize(("alpha", "test_alpha"), [(4, 1), (32, 1), (2, 50)])
def test_theorem_1_for_a_relu_teacher_by_adaptive_quadrature(alpha, test_alpha):
    mean, deviation = (2 * np.pi) ** -0.5, (0.5 - 0.5 / np.pi) ** 0.5
    c1 = 0.5 / deviation
    rho, test_rho = (c1 / np.sqrt(c1**2 + 1 / a) for a in (alpha, test_alpha))

    def smoothed(r, x):  # Eq. (248) in closed form
        width = np.sqrt(1 - r**2)
        z = r * x / width
        return (width * (z * stats.norm.cdf(z) + stats.norm.pdf(z)) - mean) / deviation

    def integrand(t):
        readout = smoothed(rho, rho / test_rho * t)
        return stats.norm.pdf(t) * readout * (readout - 2 * smoothed(test_rho, t))

    expected = 1 + integrate.quad(integrand, -12, 12, points=[0], epsabs=1e-11)[0]
    problem = POPULATION.replace(context=32 * alpha, test_context=32 * test_alpha, teacher=RELU)
    assert formula(problem, FeatureLearner()).generalization == pytest.approx(expected, abs=1e-8)


def test_features_without_signal_only_add_noise():
    """Ridgeless regression on pure noise: its excess error is (1 + Delta) p / (N - p)."""
    even = BASE.replace(teacher=Teacher.from_hermite({2: 1}), ridge=0, noise=0, n_prompts=3072)
    result = formula(even, LinearAttention())
    assert [result.memorization, result.generalization, result.m] == pytest.approx([1.5, 1.5, 0])


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


problems = st.builds(
    lambda d, share, **rest: Problem(d=d, n_tasks=max(1, share * dimension(2, d)), **rest),
    d=powers_of_ten(0.31, 6),
    share=powers_of_ten(-8, 0),
    n_prompts=powers_of_ten(0, 26) | st.just(np.inf),
    context=powers_of_ten(0, 13),
    test_context=powers_of_ten(0, 13),
    noise=st.sampled_from([0, 0.01, 10]),
    ridge=powers_of_ten(-12, 3),
)
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@quick
@given(problems)
def test_errors_are_finite_and_not_negative(problem):
    for result in formula(problem, LEARNERS):
        assert all(0 <= getattr(result, name) < np.inf for name in SCALAR_FIELDS)
        assert result.q >= result.m**2 * (1 - 1e-12)


@quick
@given(problems)
def test_degree_one_is_linear_attention(problem):
    kernel, linear = formula(problem, [KernelLearner(degrees=(1,)), LinearAttention()])
    assert all(getattr(kernel, name) == getattr(linear, name) for name in SCALAR_FIELDS)


@quick
@given(st.integers(2, 200), st.floats(0.05, 0.9) | st.floats(1.1, 50), st.integers(1, 4000))
def test_theory_is_continuous_as_the_ridge_vanishes(d, ratio, context):
    problem = Problem(d=d, n_tasks=d, n_prompts=ratio * d**2, context=context, ridge=[0, 1e-13])
    for result in formula(problem, LEARNERS[1:]):
        assert result.generalization[1] == pytest.approx(result.generalization[0], rel=1e-6)

import math
import pickle

import mpmath
import numpy as np
import pytest
from scipy import special, stats

from iclnb import Problem, Teacher
from iclnb.harmonics import hermite

PAPER = Problem(d=4, n_tasks=1, n_prompts=1, context=1).teacher


def test_the_default_teacher_is_equation_24():
    t = np.linspace(-3, 3, 13)
    np.testing.assert_allclose(PAPER(t), 3**0.5 / 2 * t + 2**0.5 / 4 * (t**2 - 1), atol=1e-14)
    assert pickle.loads(pickle.dumps(PAPER)) == PAPER


@pytest.mark.parametrize("d", [2, 2.5, 3, 16, 899, 901, 1e4, 1e6])
def test_gegenbauer_coefficients_of_the_default_teacher(d):
    expected = [0, 3**0.5 / 2, math.sqrt((d - 1) / (4 * (d + 2))), 0]
    assert [PAPER.gegenbauer(k, d) for k in range(4)] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("edge", [0.0, 0.37, 0.2501])  # the last hides between a panel's nodes
def test_hermite_coefficients_of_a_step(edge, declared):
    teacher = Teacher(lambda t: t > edge, kinks=[edge] if declared else [], normalize=True)
    deviation = math.sqrt(stats.norm.cdf(edge) * stats.norm.sf(edge))
    for k in (1, 2, 3, 10, 41):
        # Integrating by parts leaves He_{k-1} at the edge.
        exact = special.eval_hermitenorm(k - 1, edge) * stats.norm.pdf(edge)
        exact /= math.sqrt(math.factorial(k)) * deviation
        assert teacher.hermite(k) == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize("d", [2, 3, 10, 1000, 10**6])
@pytest.mark.parametrize(
    ("function", "precise", "kink"),
    [
        (lambda t: np.maximum(t - 0.3, 0), lambda t: max(t - 0.3, 0), 0.3),
        (np.sign, mpmath.sign, 0.0),
        (np.tanh, mpmath.tanh, None),
    ],
    ids=["relu", "sign", "tanh"],
)
def test_gegenbauer_coefficients_against_mpmath(function, precise, kink, d):
    teacher = Teacher(function, kinks=[] if kink is None else [kink], normalize=True)
    scale = (teacher(1.0) - teacher(-1.0)) / (function(1.0) - function(-1.0))
    end = math.asin(min(1, 14 / math.sqrt(d)))
    edges = sorted({*np.linspace(-end, end, 5), math.asin((kink or 0) / math.sqrt(d))})

    def average(f):
        with mpmath.workdps(20):
            return mpmath.quad(
                lambda a: f(math.sqrt(d) * mpmath.sin(a)) * mpmath.cos(a) ** (d - 2),
                edges,
                method="gauss-legendre",
            )

    def cubic(t):
        return t**3 - 3 * d / (d + 2) * t

    norm = mpmath.sqrt(average(lambda t: cubic(t) ** 2) * average(lambda t: 1))
    exact = scale * float(average(lambda t: precise(t) * cubic(t)) / norm)
    assert teacher.gegenbauer(3, d) == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize(
    ("function", "kinks"),
    [
        (np.abs, [0]),
        (lambda t: 1e-9 * (t > 0.7), [0.7]),
        (lambda t: np.clip(t, -1, 2) + 100, [-1, 2]),
        (lambda t: np.where(t > 0, t, np.expm1(t)), [0]),  # only the second derivative jumps
        (lambda t: np.abs(t - 0.513) < 0.002, [0.511, 0.515]),
        (np.cbrt, [0]),
        (lambda t: np.tanh(20 * t), []),
        (lambda t: np.tanh(t.astype(np.float32)), []),
    ],
)
def test_kinks_are_found_but_not_reported_as_declared(function, kinks):
    teacher = Teacher(function, normalize=True)
    assert teacher.shape.kinks == pytest.approx(kinks, abs=1e-4)
    assert teacher.kinks == ()


def test_the_search_never_lands_on_a_declared_jump():
    for edge in np.arange(-20, 20) / 10:
        teacher = Teacher(lambda t, a=edge: (t - a) / np.abs(t - a), [edge], normalize=True)
        assert teacher.shape.kinks == (edge,)


def test_a_teacher_too_rough_to_integrate_is_refused():
    with pytest.raises(ValueError, match="too rough"):
        Teacher(lambda t: t + np.sin(1e6 * t), normalize=True)


def test_the_highest_degree_is_still_normalised_exactly():
    teacher = Teacher.from_hermite({1: 4, 180: 3}, normalize=True)
    assert [teacher.hermite(1), teacher.hermite(180)] == pytest.approx([0.8, 0.6], abs=1e-10)


def test_the_last_coefficient_that_is_offered_is_right():
    k = 999  # for sign(t), c_k = 2 H_{k-1}(0) phi(0) / sqrt(k)
    exact = -2 * math.sqrt(math.comb(k - 1, k // 2) / 2 ** (k - 1) / k) * stats.norm.pdf(0)
    assert Teacher(np.sign).hermite(k) == pytest.approx(exact, abs=1e-9)


def test_polynomials_of_high_degree():
    series = Teacher.from_hermite({0: 7, 1: 3, 40: 4}, normalize=True)
    by_quadrature = Teacher(lambda t: series(t))
    for k, exact in [(0, 0), (1, 0.6), (2, 0), (40, 0.8), (41, 0)]:
        assert series.hermite(k) == pytest.approx(exact, abs=1e-12)
        assert by_quadrature.hermite(k) == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Teacher(np.tanh), ValueError, "normalize=True"),
        (lambda: Teacher(lambda t: t + 1e-5), ValueError, "normalize=True"),
        (lambda: Teacher.from_hermite({1: 1, 2: 1}), ValueError, "normalize=True"),
        (lambda: Teacher(np.log, normalize=True), ValueError, "returned nan"),
        (lambda: Teacher(lambda t: np.where(t > 7, np.nan, t)), ValueError, "returned nan at 7"),
        (lambda: Teacher(math.tanh, normalize=True), TypeError, "not vectorised"),
        (lambda: Teacher(lambda t: max(t, 0), normalize=True), TypeError, "not vectorised"),
        (lambda: Teacher(np.sum, normalize=True), ValueError, "one real number per input"),
        (lambda: Teacher(lambda t: t - t.mean(), normalize=True), ValueError, "each element"),
        (lambda: Teacher(np.ones_like, normalize=True), ValueError, "constant"),
        (lambda: Teacher("relu"), TypeError, "must be a function"),
        (lambda: Teacher(np.sign, kinks=0), TypeError, "kinks"),
        (lambda: Teacher(np.sign, kinks=[np.nan]), ValueError, "kinks"),
        (lambda: Teacher.from_hermite({}), ValueError, "coefficients"),
        (lambda: Teacher.from_hermite({-1: 1}), ValueError, "degree"),
        (lambda: Teacher.from_hermite({1: 0.8, 400: 0.6}), ValueError, "at most 180"),
        (lambda: Teacher.from_hermite({10**12: 1}, normalize=True), ValueError, "at most 180"),
        (lambda: Teacher(lambda t: hermite(400, t), normalize=True), ValueError, "too far"),
        (lambda: Teacher(lambda t: np.exp(t**2 / 4), normalize=True), ValueError, "infinite"),
        (lambda: Teacher(np.sign).hermite(10**5), ValueError, "at most 1000"),
        (lambda: PAPER.gegenbauer(10**5, 3), ValueError, "at most 1000"),
        (lambda: PAPER.hermite(1.5), ValueError, "k must"),
        (lambda: PAPER.gegenbauer(1, 1), ValueError, "d must"),
    ],
)
def test_bad_teachers_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()

"""What the pages on Theorem 2 share: samplers, and formulas that one of them derives.

Every prompt here has a fresh task and no label noise, as in Eqs. (231) and (232).
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special
from scipy.interpolate import CubicSpline

from iclnb import Problem, Teacher, predict
from iclnb.book.by_hand.gaussian import gaussian_density, smooth
from iclnb.book.by_hand.sampling import coordinate, mean_and_se, on_sphere, walk
from iclnb.book.teachers import PAPER, RELU, SIGN
from iclnb.harmonics import dimension, gegenbauer

Function = Callable[[np.ndarray], np.ndarray]

TEACHERS = {"the paper's": PAPER, "ReLU": RELU, "sign": SIGN}  # the explorers' menu

# Where the series (368) is cut if it does not end. For ReLU the rest has a variance below 2e-3,
# and is damped further by q^(2k).
TOP_DEGREE = 16


# ---- The sphere ----


def second_projection(rng: Generator, d: int, first: np.ndarray, q: ArrayLike) -> np.ndarray:
    """Draws of b.x given e.x = `first`, for unit vectors with e.b = q."""
    cosine = coordinate(rng, d - 1, first.shape) / np.sqrt(d - 1)
    return q * first + np.sqrt((1 - np.square(q)) * (d - first**2)) * cosine


def whole_prompts(
    rng: Generator, teacher: Teacher, d: int, n: int, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Unit tasks e (count, d), inputs x (count, n + 1, d) and labels y, with the query first."""
    e, x = on_sphere(rng, count, d) / np.sqrt(d), on_sphere(rng, count, n + 1, d)
    return e, x, teacher(np.einsum("pi,pli->pl", e, x))


def whole_scores(
    rng: Generator, teacher: Teacher, d: int, n: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The score T of Eq. (292) and the query's label, for `count` whole prompts."""
    _, x, y = whole_prompts(rng, teacher, d, n, count)
    return np.mean(np.einsum("pi,pli->pl", x[:, 0], x[:, 1:]) * y[:, 1:], axis=1), y[:, 0]


def sphere_density(d: float, t: np.ndarray) -> np.ndarray:
    """p_d(t) of Eq. (263), for d of at least 3."""
    constant = special.poch((d - 1) / 2, 1 / 2) / np.sqrt(np.pi * d)
    inside = t**2 < d
    return inside * constant * np.exp((d - 3) / 2 * np.log1p(-(inside * t**2) / d))


def damping(k: int, d: int, q: ArrayLike) -> np.ndarray:
    """Q_{k,d}(q) of Eq. (253)."""
    return gegenbauer(k, d, np.sqrt(d) * np.asarray(q)) / np.sqrt(float(dimension(k, d)))


@cache
def sphere_moments(teacher: Teacher, d: int) -> tuple[float, float]:
    """mu_d of Eq. (293) and v_d of Eq. (233)."""
    return teacher.gegenbauer(1, d), teacher.power(d)


@cache
def coefficients(teacher: Teacher, d: int) -> np.ndarray:
    """c_{k,d} for k from 0 to the teacher's degree, or to TOP_DEGREE."""
    return np.array([teacher.gegenbauer(k, d) for k in range((teacher.degree or TOP_DEGREE) + 1)])


def extrapolate(dims: ArrayLike, values: ArrayLike, se: ArrayLike) -> tuple[Any, Any]:
    """The limit a of a + b/d + c/d^2 through independent estimates, and its standard error."""
    weights = np.linalg.pinv(np.vander(1 / np.asarray(dims), 3))[-1]
    return weights @ np.asarray(values), np.sqrt(weights**2 @ np.square(se))


# ---- Contexts, and averages over the query ----


def scale_and_correlation(teacher: Teacher, d: int, n: Any) -> tuple[Any, Any]:
    """B_{d,n} and rho_{d,n} of Eq. (302)."""
    mu, v = sphere_moments(teacher, d)
    scale = np.sqrt(mu**2 + d * v / n)
    return scale, mu / scale


class Contexts(NamedTuple):
    """A sample of context summaries V, one per entry of each array."""

    along: np.ndarray  # e.V
    across: np.ndarray  # the length of the rest of V
    energy: np.ndarray  # the mean of the squared labels
    A: np.ndarray  # |V| / B, Eq. (339)
    q: np.ndarray  # e.V / |V|, Eq. (304)


def sample_contexts(
    rng: Generator, teacher: Teacher, d: int, lengths: Sequence[int], count: int
) -> dict[int, Contexts]:
    """Exact draws of `count` growing contexts at each of `lengths`, at a cost free of d."""
    if any(n != int(n) or n < 1 for n in lengths):
        raise ValueError(f"Context lengths must be positive whole numbers, got {list(lengths)}.")
    contexts = {}
    for n, along, across, energy in walk(rng, teacher, d, int(max(lengths)), count):
        if n in lengths:
            length = np.hypot(along, across)
            A = length / scale_and_correlation(teacher, d, n)[0]
            contexts[n] = Contexts(along, across, energy, A, along / length)
    return contexts


def rich_guess(teacher: Teacher, d: int, q: np.ndarray, S: np.ndarray) -> np.ndarray:
    """The mean of the query's label given the context and S, Eq. (368)."""
    terms = enumerate(coefficients(teacher, d))
    return np.asarray(sum(c * damping(k, d, q) * gegenbauer(k, d, S) for k, c in terms if c))


def best_readout(teacher: Teacher, d: int, A: np.ndarray, q: np.ndarray) -> Function:
    """g(x) = E[y_0 | X = x], by Bayes' rule over sampled contexts, and flat past their scores."""
    grid = min(12, np.sqrt(d) * A.max()) * np.linspace(-0.99, 0.99, 81)
    S = grid[:, None] / A  # the query that each context needs to give each score
    values = np.average(rich_guess(teacher, d, q, S), axis=1, weights=sphere_density(d, S) / A)
    spline = CubicSpline(grid, values)
    return lambda x: spline(np.clip(x, grid[0], grid[-1]))


@cache
def query_rule(d: int) -> tuple[np.ndarray, np.ndarray]:
    """A short rule `(nodes, weights)` for averages of smooth functions of S."""
    nodes, weights = special.roots_gegenbauer(40, (d - 2) / 2)
    return np.sqrt(d) * nodes, weights / weights.sum()


def risks(teacher: Teacher, d: int, A: np.ndarray, q: np.ndarray, readout: Function) -> np.ndarray:
    """The mean of (y_0 - readout(A S))^2 over the query, for each context."""
    S, weights = query_rule(d)
    guess, label = readout(A[:, None] * S), rich_guess(teacher, d, q[:, None], S)
    return sphere_moments(teacher, d)[1] + (guess * (guess - 2 * label)) @ weights


def feature_error(
    rng: Generator, teacher: Teacher, d: int, L: int, test_lengths: Sequence[int], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The error (246) at each test length, by Eq. (353), and its standard error.

    Each of 20 shares of the contexts trains its own readout, so the error bar covers training.
    """
    train = sample_contexts(rng, teacher, d, [L], count)[L]
    tests = sample_contexts(rng, teacher, d, test_lengths, count)
    scale = {n: scale_and_correlation(teacher, d, n)[0] for n in (L, *test_lengths)}
    errors = np.zeros((20, len(test_lengths)))
    for row, share in enumerate(np.array_split(np.arange(count), len(errors))):
        readout = best_readout(teacher, d, train.A[share], train.q[share])
        for column, n in enumerate(test_lengths):
            A, q = scale[n] / scale[L] * tests[n].A[share], tests[n].q[share]
            errors[row, column] = risks(teacher, d, A, q, readout).mean()
    return mean_and_se(errors)


def fit_readout(scores: np.ndarray, labels: np.ndarray) -> Function:
    """Stage II on data: least squares over piecewise linear functions with eleven knots."""
    knots = np.quantile(scores, special.ndtr(np.linspace(-3, 3, 11)))

    def design(t: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones_like(t), t, np.maximum(t[:, None] - knots, 0)])

    features = design(scores)
    weights = np.linalg.solve(features.T @ features, features.T @ labels)
    return lambda t: design(t) @ weights


# ---- The formulas ----


def exact_kernel_error(
    teacher: Teacher, d: int, L: Any, L_test: Any, degrees: Sequence[int] = (1, 2)
) -> Any:
    """Eq. (283)."""
    error = v = sphere_moments(teacher, d)[1]
    for k in degrees:
        a, size = teacher.gegenbauer(k, d) ** 2, float(dimension(k, d))
        w = L * a / (v * size + (L - 1) * a)
        error = error - a + a * (1 - w) ** 2 + (v * size - a) / L_test * w**2
    return error


def theorem(learner: Any, teacher: Teacher, d: Any, L: Any, L_test: Any) -> Any:
    """The right side of Eq. (247) or (250), from `predict`."""
    population: dict[str, Any] = {"n_tasks": np.inf, "n_prompts": np.inf, "noise": 0, "ridge": 0}
    problem = Problem(d=d, context=L, test_context=L_test, teacher=teacher, **population)
    return predict(problem, learner, check_domain=False).generalization


def limit_correlation(teacher: Teacher, alpha: Any) -> Any:
    """rho_alpha of Theorem 2."""
    c1 = teacher.hermite(1)
    return c1 / np.sqrt(c1**2 + 1 / alpha)


def smoothed(teacher: Teacher, rho: float, x: ArrayLike) -> np.ndarray:
    """Phi_rho(x) of Eq. (248), for |rho| < 1."""
    return smooth(teacher, rho * np.asarray(x), np.sqrt(1 - rho**2))


def channel_error(teacher: Teacher, rho: float, u: float, s: float) -> float:
    """Eq. (423), with the square expanded and G averaged out given T. Needs |rho|, |u| < 1."""
    # The trapezoid rule is exact to rounding once its step resolves both smoothed functions.
    step = min(0.25, np.sqrt(1 - rho**2) / s / 2, np.sqrt(1 - u**2) / 2)
    t = np.arange(-10, 10, step)
    weights, readout = step * gaussian_density(t), smoothed(teacher, rho, s * t)
    return 1 + weights @ (readout * (readout - 2 * smoothed(teacher, u, t)))

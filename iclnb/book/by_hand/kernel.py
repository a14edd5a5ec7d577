"""Prompts, task vectors and the state equations of Appendix A, in plain NumPy.

Nothing here uses the package's theory or its training, so each can serve as a check on them.
The page that derives one of these functions also writes it out, and compares the two.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from iclnb.book.by_hand.sampling import on_sphere
from iclnb.book.teachers import PAPER
from iclnb.data.problem import Problem
from iclnb.data.teacher import Teacher
from iclnb.harmonics import dimension, gegenbauer, harmonics
from iclnb.quadrature import sphere_rule

Degrees = tuple[int, ...]


def n_features(d: int, degrees: Degrees = (1, 2)) -> int:
    """D, the number of harmonics of these degrees."""
    return sum(dimension(k, d) for k in degrees)


def label_power(teacher: Teacher, d: int) -> float:
    """v_d, the mean square of a noiseless label on the sphere."""
    nodes, weights = sphere_rule(d, teacher.kinks)
    return float(weights @ teacher(nodes) ** 2)


def feature_scales(
    d: int, teacher: Teacher = PAPER, degrees: Degrees = (1, 2), exact: bool = False
) -> np.ndarray:
    """The factor c_k sqrt(D / D_k) of each feature in Eq. (35); with c_{k,d} if `exact`."""
    degrees = tuple(sorted(degrees))  # the order of `harmonics`
    sizes = np.array([dimension(k, d) for k in degrees])
    c = np.array([teacher.gegenbauer(k, d) if exact else teacher.hermite(k) for k in degrees])
    return np.repeat(c * np.sqrt(sizes.sum() / sizes), sizes)


def task_vectors(
    tasks: np.ndarray, teacher: Teacher = PAPER, degrees: Degrees = (1, 2), exact: bool = False
) -> np.ndarray:
    """theta(a) of Eq. (35), one row for each task."""
    return harmonics(tasks, degrees) * feature_scales(tasks.shape[-1], teacher, degrees, exact)


def task_matrix(
    tasks: np.ndarray, teacher: Teacher = PAPER, degrees: Degrees = (1, 2), exact: bool = False
) -> np.ndarray:
    """S of Eq. (41), the second moment of the task vectors."""
    theta = task_vectors(tasks, teacher, degrees, exact)
    return theta.T @ theta / len(theta)


def gram_blocks(
    tasks: np.ndarray, teacher: Teacher = PAPER, degrees: Degrees = (1, 2)
) -> list[np.ndarray]:
    """The terms of Eq. (42), one for each degree. Their sum is the Gram matrix G."""
    d = tasks.shape[1]
    overlaps = tasks @ tasks.T / np.sqrt(d)
    return [
        teacher.hermite(k) ** 2 / np.sqrt(dimension(k, d)) * gegenbauer(k, d, overlaps)
        for k in degrees
    ]


def draw_prompts(
    rng: np.random.Generator,
    tasks: np.ndarray,
    context: int,
    noise: float = 0.0,
    teacher: Callable[[np.ndarray], np.ndarray] = PAPER,
    degrees: Degrees = (1, 2),
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One prompt for each row of `tasks`, reduced to h(x_0), v and y_0."""
    n, d = tasks.shape
    parts = []
    pieces = min(n, 1 + n * context * d // 2**18)  # a cache's worth at a time
    for a in np.array_split(tasks, pieces):
        x = on_sphere(rng, len(a), context + 1, d)
        y = teacher((x @ a[:, :, None])[..., 0] / np.sqrt(d))
        y = y + np.sqrt(noise) * rng.standard_normal(y.shape)
        v = np.hstack([_weighted_sum(x[:, 1:], y[:, 1:] / context, k) for k in sorted(degrees)])
        parts.append((x[:, 0].copy(), v, y[:, 0].copy()))
    x0, v, y0 = (np.concatenate(part) for part in zip(*parts, strict=True))
    return harmonics(x0, degrees), v, y0


def _weighted_sum(x: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """The sum of weight times h_k(x) over the demonstrations of each prompt."""
    if k == 2:
        moments = (x.mT * weights[:, None]) @ x
        return moments.reshape(len(x), -1) @ _degree_two_map(x.shape[-1])
    return (weights[:, None] @ (x if k == 1 else harmonics(x, [k])))[:, 0]


@cache
def _degree_two_map(d: int) -> np.ndarray:
    """The matrix that turns x x^T into h_2(x), which spares us h_2 of every demonstration."""
    x = on_sphere(np.random.default_rng(0), 2 * d * d, d)
    products = (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)
    return np.linalg.lstsq(products, harmonics(x, [2]), rcond=1e-10)[0]


def fit_ridge(h0: np.ndarray, v: np.ndarray, y0: np.ndarray, penalty: float) -> np.ndarray:
    """The minimiser of Eq. (7), from its normal equations."""
    rows = (h0[:, :, None] * v[:, None, :]).reshape(len(y0), -1)
    gram = rows.T @ rows + penalty * np.eye(rows.shape[1])
    return np.linalg.solve(gram, rows.T @ y0).reshape(h0.shape[1], -1)


def fresh_task_error(W: np.ndarray, scales: np.ndarray, power: float, test_context: int) -> float:
    """Eq. (K2): the exact generalization error of W, for labels whose mean square is `power`."""
    signal = scales**2 / len(W)  # the diagonal of S_pop / D
    second_moment = (1 - 1 / test_context) * signal + power / test_context
    return float(power - 2 * np.diag(W) @ signal + np.sum(W**2 @ second_moment))


def pool_noise(
    pool: np.ndarray, teacher: Teacher, x: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """The pool's average of B(a), Eq. (92), estimated on the inputs x with these features.

    Only its departure from v_d I is left to sampling.
    """
    d = pool.shape[1]
    power = label_power(teacher, d)
    excess = np.mean(teacher(x @ pool.T / np.sqrt(d)) ** 2, axis=1) - power
    departure = (features.T * excess.astype(features.dtype)) @ features / len(x)
    return power * np.eye(len(departure)) + departure


class Law(NamedTuple):
    """The law (99) of the trained matrix, in the eigenbasis of S."""

    chi_hat: float
    risk: float  # Xi of Eq. (98)
    mean: np.ndarray  # the diagonal of E[W]
    spread: np.ndarray  # the diagonal of E[W^T W] - E[W]^2


def solve_law(s: np.ndarray, problem: Problem, count: np.ndarray | None = None) -> Law:
    """Eqs. (98)-(100), for the eigenvalues s of S, each of which occurs `count` times."""
    count = np.ones_like(s) if count is None else count
    D, N = count.sum(), float(problem.n_prompts)
    b = (1 + problem.noise) * D / problem.context

    def equation_100(chi_hat: float) -> float:
        fitted = count @ ((s + b) / (s + b + problem.ridge / chi_hat))
        return float(chi_hat * problem.n_tasks + fitted - N / D)

    if problem.ridge == 0 and N <= D**2:
        raise ValueError(f"With ridge=0, use more than D^2 = {D**2:.0f} prompts, or add a ridge.")
    chi_hat = N if np.isinf(N) else brentq(equation_100, 1e-30, N, xtol=1e-40, maxiter=500)
    A = s + b + problem.ridge / chi_hat
    mean, unit = s / A, D**2 / N * (s + b) / A**2
    risk_of_mean = 1 + problem.noise + count @ ((s + b) * mean**2 - 2 * s * mean) / D
    risk = risk_of_mean / (1 - count @ ((s + b) * unit) / D)
    return Law(chi_hat, risk, mean, risk * unit)


class Ratios(NamedTuple):
    """The parameters of the state equations."""

    alpha: Any  # L / D
    gamma: Any  # N / (D N_0)
    kappa: Any  # N_0 / D
    nu_in: float
    noise: Any
    ridge: Any


def ratios(problem: Problem, degrees: Degrees = (1, 2)) -> Ratios:
    """The `Ratios` of a problem, for the kernel learner with these degrees."""
    D = n_features(problem.d, degrees)
    return Ratios(
        alpha=problem.context / D,
        gamma=problem.n_prompts / (D * problem.n_tasks),
        kappa=problem.n_tasks / D,
        nu_in=sum(problem.teacher.hermite(k) ** 2 for k in degrees),
        noise=problem.noise,
        ridge=problem.ridge,
    )


class State(NamedTuple):
    """The unknowns of the state equations, in which m_hat equals chi_hat."""

    chi_hat: float
    q_hat: float
    chi: float
    chi_bar: float
    m: float
    q: float
    q_bar: float


def trace_form(old: State, s: np.ndarray, p: Ratios) -> State:
    """The right-hand sides of Eq. (73), for the eigenvalues s of S and the ratios p."""
    nu, b = p.nu_in, (1 + p.noise) / p.alpha
    denominator = nu * (1 + old.chi) + b * old.chi_bar
    risk = 1 + p.noise - 2 * nu * old.m + nu * old.q + b * old.q_bar
    A = s + b + p.ridge / old.chi_hat
    spread = old.q_hat / (p.kappa * old.chi_hat**2) * (s + b) / A**2
    return State(
        chi_hat=p.gamma * nu / denominator,
        q_hat=p.gamma * nu * risk / denominator**2,
        chi=np.mean(s / A) / (p.kappa * old.chi_hat),
        chi_bar=nu * np.mean(1 / A) / (p.kappa * old.chi_hat),
        m=np.mean(s**2 / A) / nu,
        q=np.mean(s**3 / A**2 / nu + s * spread),
        q_bar=np.mean(s**2 / A**2 + nu * spread),
    )


def iterate(update: Callable[..., State], *arguments: Any) -> State:
    """Solve state = update(state, *arguments), going half of the way at each step."""
    state = np.ones(len(State._fields))
    for _ in range(100_000):
        new = np.array(update(State(*state), *arguments))
        if np.all(np.abs(new - state) <= 1e-12 * np.abs(state)):
            return State(*new)
        state = (state + new) / 2
    raise RuntimeError("The iteration did not settle. Use iclnb.predict at these sizes.")

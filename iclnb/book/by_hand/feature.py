"""What the pages of Appendix B share. None of it uses the package's solvers."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, cg

from iclnb import ConvergenceError, Problem, Teacher
from iclnb.book.by_hand.sampling import on_sphere, walk
from iclnb.book.by_hand.spectra import marchenko_pastur


@dataclass(frozen=True)
class Ratios:
    """What stays fixed as d grows: alpha = L / d, kappa = N0 / d and gamma = N / (d N0)."""

    teacher: Teacher
    alpha: float
    kappa: float
    gamma: float
    noise: float
    ridge: float

    @property
    def mu(self) -> float:
        """mu_1, the teacher's linear part."""
        return self.teacher.hermite(1)

    @property
    def b(self) -> float:
        """The noise in the summary of a training context."""
        return (1 + self.noise) / self.alpha

    def replace(self, **changes: Any) -> "Ratios":
        return replace(self, **changes)

    def at(self, d: int, **changes: Any) -> Problem:
        """The problem of dimension d, with its sizes rounded, and then `changes` made."""
        sizes = np.round([self.kappa * d, self.gamma * self.kappa * d**2, self.alpha * d])
        n_tasks, n_prompts, context = (int(n) if np.isfinite(n) else np.inf for n in sizes)
        problem = Problem(d=d, n_tasks=n_tasks, n_prompts=n_prompts, context=context)
        fields = {"teacher": self.teacher, "noise": self.noise, "ridge": self.ridge}
        return problem.replace(**(fields | changes))


class Unknowns(NamedTuple):
    """The ten scalars of Eq. (148): the order parameters, then their conjugates."""

    m: float
    q: float
    q_bar: float
    chi: float
    chi_bar: float
    m_hat: float
    q_hat: float
    q_bar_hat: float
    chi_hat: float
    chi_bar_hat: float


class Prompts(NamedTuple):
    """For each prompt: the teacher's input g, the query x0, the summary v and the label y0."""

    g: np.ndarray
    x0: np.ndarray
    v: np.ndarray
    y0: np.ndarray

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """u = x0 @ W @ v, Eq. (9)."""
        return np.sum(self.x0 @ weights * self.v, axis=1)

    def outer_sum(self, coefficients: np.ndarray) -> np.ndarray:
        """The sum over prompts of a coefficient times the matrix x0 v^T of Eq. (10)."""
        return self.x0.T @ (coefficients[:, None] * self.v)


def draw(
    problem: Problem, tasks: np.ndarray, rng: np.random.Generator, test: bool = False
) -> Prompts:
    """One prompt for each row of `tasks`. Test prompts are noiseless and of the test length.

    The summary v has exactly its law on the sphere, at a cost of L + d numbers in place of L d.
    """
    n, d = tasks.shape
    length, noise = (problem.test_length, 0) if test else (problem.context, problem.noise)

    def label(g: np.ndarray) -> np.ndarray:
        return problem.teacher(g) + (np.sqrt(noise) * rng.standard_normal(n) if noise else 0)

    _, along, across, _ = deque(walk(rng, label, d, length, n), maxlen=1).pop()
    axis = tasks / np.sqrt(d)
    sideways = rng.standard_normal((n, d))
    sideways -= axis * np.sum(axis * sideways, axis=1, keepdims=True)
    sideways *= (across / np.linalg.norm(sideways, axis=1))[:, None]
    x0 = on_sphere(rng, n, d)
    g0 = np.sum(axis * x0, axis=1)
    return Prompts(g0, x0, along[:, None] * axis + sideways, label(g0))


def train(problem: Problem, seed: int) -> tuple[np.ndarray, np.ndarray, Prompts]:
    """Eq. (11) with the identity readout. Returns the weights, the task pool and the prompts."""
    d, pool = problem.d, problem.tasks(seed)
    rng = np.random.default_rng([seed, d])
    prompts = draw(problem, rng.choice(pool, problem.n_prompts), rng)

    def curvature(w: np.ndarray) -> np.ndarray:
        fit = prompts.outer_sum(prompts.scores(w.reshape(d, d)))
        return fit.ravel() + problem.ridge * problem.n_tasks * w

    hessian = LinearOperator((d * d, d * d), curvature, dtype=float)
    weights, failed = cg(hessian, prompts.outer_sum(prompts.y0).ravel(), rtol=1e-8)
    if failed:
        raise ConvergenceError("Conjugate gradients did not converge. Raise the ridge.")
    return weights.reshape(d, d), pool, prompts


def solve_identity(ratios: Ratios, pool: np.ndarray | None = None) -> Unknowns:
    """The ten unknowns for the identity readout, by Eq. (178), for one pool or the limiting law."""
    kappa, gamma, b, mu2, ridge = ratios.kappa, ratios.gamma, ratios.b, ratios.mu**2, ratios.ridge
    s, weights = marchenko_pastur(kappa)
    if pool is not None:
        s = np.linalg.eigvalsh(pool.T @ pool / len(pool))
        weights = np.full(len(s), 1 / len(s))
    c = mu2 * s + b

    # Every conjugate is a multiple of k = gamma / (1 + d_chi), and A = ridge + k c.
    k = brentq(lambda k: k * (1 + weights @ (c / (ridge + k * c)) / kappa) - gamma, 1e-12, gamma)
    a = ridge + k * c
    m = k * mu2 * weights @ (s**2 / a)
    mean, spread = (k * mu2 * s / a) ** 2, c / (kappa * a**2)
    # R of Eq. (178) is linear in itself, through q and q_bar.
    loss = 1 + ratios.noise - 2 * mu2 * m + weights @ (c * mean)
    noise = k**2 / gamma * loss / (1 - k**2 / gamma * weights @ (c * spread))
    return Unknowns(
        m=m,
        q=weights @ (s * (mean + noise * spread)),
        q_bar=weights @ (mean + noise * spread),
        chi=weights @ (s / a) / kappa,
        chi_bar=weights @ (1 / a) / kappa,
        m_hat=k * mu2,
        q_hat=noise * mu2,
        q_bar_hat=noise * b,
        chi_hat=k * mu2,
        chi_bar_hat=k * b,
    )

"""Results 1 and 2, written out over the eigenvalues of S, for one setting at a time.

These few lines share no code with `iclnb.predict`, so they can check it. They also take the
spectrum of a real task pool, where the paper's curves use the limit (43). Linear attention is
the kernel learner with degree 1 alone, so here its S carries the factor c_1^2.
"""

from typing import NamedTuple

import numpy as np

from iclnb.book.by_hand.kernel import Degrees, feature_scales, solve_law, task_matrix
from iclnb.data.problem import Problem
from iclnb.harmonics import dimension


class Spectrum(NamedTuple):
    """Eigenvalues of S, how often each occurs, and S_pop of Eq. (82) along each eigenvector."""

    pool: np.ndarray
    times: np.ndarray
    fresh: np.ndarray


class Theory(NamedTuple):
    """Both errors and the order parameters, named as in the results of `predict`."""

    memorization: float
    generalization: float
    m: float
    q: float
    q_bar: float
    r: float


def marchenko_pastur(kappa: float, nodes: int = 2000) -> tuple[np.ndarray, np.ndarray]:
    """Nodes s and weights for the law (45): `weights @ f(s)` is the mean of f.

    This is the spectrum of the second moment of kappa * d vectors in d dimensions. The nodes
    fall from the upper edge to the lower, and the last is the atom at zero. Equal steps in the
    angle remove the density's square root. The rule needs many more nodes than 1 / |kappa - 1|,
    unless kappa is exactly 1.
    """
    angle = (np.arange(nodes) + 0.5) * np.pi / nodes
    s = 1 + 1 / kappa + 2 * np.cos(angle) / np.sqrt(kappa)
    weights = 2 * np.sin(angle) ** 2 / (nodes * s)
    return np.append(s, 0.0), np.append(weights, 1 - min(1.0, kappa))


def pool_spectrum(problem: Problem, degrees: Degrees, seed: int) -> Spectrum:
    """The spectrum of S for the real pool `problem.tasks(seed)`, Eqs. (35) and (41)."""
    tasks = problem.tasks(seed)
    values, vectors = np.linalg.eigh(task_matrix(tasks, problem.teacher, degrees))
    s_pop = feature_scales(tasks.shape[1], problem.teacher, degrees) ** 2
    return Spectrum(values.clip(0), np.ones_like(values), s_pop @ vectors**2)


def limit_spectrum(problem: Problem, degrees: Degrees) -> Spectrum:
    """The same from the limiting law (46) of the Gram matrix."""
    d, n_tasks = float(problem.d), float(problem.n_tasks)
    variances = np.array([problem.teacher.hermite(k) ** 2 for k in degrees])
    if tuple(degrees) == (1,):
        s, weights = marchenko_pastur(n_tasks / d)
        return Spectrum(variances * s, d * weights, np.full_like(s, variances[0]))
    sizes = np.array([dimension(k, d) for k in degrees])
    s, weights = marchenko_pastur(d / n_tasks)
    parts = variances[:, None] * np.array([s if k == 1 else s**0 for k in degrees])
    gram = parts.sum(axis=0)
    count = n_tasks * weights * (gram > 0)
    # An eigenvector is split between the degrees as its eigenvalue is. The rest of each
    # degree is out of the pool's reach, and has eigenvalue zero.
    shares = parts / np.where(gram > 0, gram, 1)
    s_pop = variances * sizes.sum() / sizes
    return Spectrum(
        np.append(gram * sizes.sum() / n_tasks, np.zeros(len(degrees))),
        np.append(count, sizes - shares @ count),
        np.append(s_pop @ shares, s_pop),
    )


def kernel_theory(problem: Problem, seed: int | None = None, degrees: Degrees = (1, 2)) -> Theory:
    """Result 1 through Eqs. (95)-(100), on the pool of `seed`, or else in the limit (43)."""
    s, count, fresh = (
        limit_spectrum(problem, degrees) if seed is None else pool_spectrum(problem, degrees, seed)
    )
    law, width = solve_law(s, problem, count), count.sum()
    mean, square = law.mean, law.mean**2 + law.spread

    def error(test: np.ndarray) -> float:  # Eq. (95)
        return 1 + count @ (test * (square - 2 * mean) / width + square / problem.test_length)

    m, q = (count @ (s * w) / (count @ s) for w in (mean, square))
    return Theory(error(s), error(fresh), m, q, count @ square / width, count @ mean / width)


def feature_theory(problem: Problem, seed: int | None = None) -> Theory:
    """Result 2 for the identity in Stage I. For a quadratic teacher, Eq. (19) is a polynomial."""
    mu, c_2 = problem.teacher.hermite(1), problem.teacher.hermite(2)
    if not np.isclose(mu**2 + c_2**2, 1):
        raise ValueError(
            "feature_theory needs a teacher of degrees 1 and 2 only, such as the paper's. "
            "Use iclnb.predict for this one."
        )
    _, _, m, q, q_bar, r = kernel_theory(problem, seed, degrees=(1,))
    blur = problem.d / problem.test_length
    slope = mu * m / (mu**2 * q + (1 + problem.noise) * problem.d / problem.context * q_bar)

    def error(signal: float, variance: float) -> float:
        # The readout (18) is c_1 g + c_2 (g^2 - E_train g^2) / sqrt(2), with g = slope * score.
        overlap, power, trained_power = slope * signal, slope**2 * variance, slope * mu * m
        second = power**2 - 2 * overlap**2 + (power - trained_power) ** 2 / 2
        return float(1 + mu**2 * (power - 2 * overlap) + c_2**2 * second)

    memorization = error(mu * m, mu**2 * q + blur * q_bar)  # the channels of Eq. (171)
    return Theory(memorization, error(mu * r, (mu**2 + blur) * q_bar), m, q, q_bar, r)

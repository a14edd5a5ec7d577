"""Preconditioned conjugate gradients that stop on the distance to the solution.

A small residual alone is no answer: near the interpolation threshold it can hide a large error.
The iteration's own coefficients estimate the smallest eigenvalue, which turns the residual into an
estimate of that error. SciPy's `cg` does not expose them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import eigvalsh_tridiagonal
from tqdm import tqdm

from iclnb.results import ConvergenceError

MAX_ITERATIONS = 5000


@dataclass
class LinearSystem:
    """A x = target, for positive semi-definite A.

    Attributes:
        apply: x -> A x, in the precision given.
        precondition: An approximate inverse of A.
        energy_norm: Whether the error that matters is sqrt(e A e), rather than |e|.
    """

    apply: Callable[[np.ndarray, DTypeLike], np.ndarray]
    precondition: Callable[[np.ndarray], np.ndarray]
    target: np.ndarray
    energy_norm: bool

    def relative(self, residual: np.ndarray) -> float:
        return float(np.linalg.norm(residual) / np.linalg.norm(self.target))

    def distance(self, x: np.ndarray, r: np.ndarray, z: np.ndarray, lowest: float) -> float:
        """The relative error of x, were all of its residual r along the lowest eigenvector."""
        if self.energy_norm:
            return float(np.sqrt(abs(np.vdot(r, z) / (lowest * np.vdot(x, self.target)))))
        return float(np.linalg.norm(z) / (abs(lowest) * np.linalg.norm(x)))


def solve(
    system: LinearSystem, tolerance: float, dtype: DTypeLike, bar: tqdm
) -> tuple[np.ndarray, float]:
    """The solution and its relative residual.

    The residual is at most `tolerance` and the estimated relative error at most ten times that.
    Products run in `dtype`, but convergence is always confirmed in float64.
    """
    x, r = np.zeros_like(system.target), system.target.copy()
    z, lowest, iterations = system.precondition(r), np.inf, 0

    def converged(margin: float) -> bool:
        goal = margin * tolerance
        if system.relative(r) > goal:
            return False
        nonlocal lowest
        lowest = min(lowest, _lowest_ritz_value(steps, ratios))
        return system.distance(x, r, z, lowest) <= 10 * goal

    # Each round restarts from the true residual, which removes the rounding of the last one.
    for arithmetic in (dtype, dtype, np.float64, np.float64):
        direction, size = z, np.vdot(r, z)
        steps: list[float] = []
        ratios: list[float] = []
        while iterations < MAX_ITERATIONS:
            iterations += 1
            product = system.apply(direction, arithmetic)
            steps.append(size / np.vdot(direction, product))
            x, r = x + steps[-1] * direction, r - steps[-1] * product
            z = system.precondition(r)
            bar.set_postfix_str(f"residual {system.relative(r):.1e}", refresh=False)
            bar.update()
            if not np.isfinite(steps[-1]) or converged(margin=0.9):
                break
            size, previous = np.vdot(r, z), size
            ratios.append(size / previous)
            direction = z + ratios[-1] * direction
        r = system.target - system.apply(x, np.float64)
        if iterations >= MAX_ITERATIONS or not np.isfinite(r).all():
            break
        z = system.precondition(r)
        if converged(margin=1.0):
            return x, system.relative(r)
    raise ConvergenceError(
        f"Training did not converge in {iterations} iterations (relative residual "
        f"{system.relative(r):.1e}). Raise ridge, or move n_prompts away from the peak at D^2."
    )


def _lowest_ritz_value(steps: list[float], ratios: list[float]) -> float:
    """The smallest eigenvalue of the Lanczos matrix that the iteration has built so far."""
    inverse, ratio = 1 / np.array(steps), np.abs(ratios[: len(steps) - 1])
    diagonal = inverse + np.append(0, ratio * inverse[:-1])
    off_diagonal = np.sqrt(ratio) * inverse[:-1]
    return float(eigvalsh_tridiagonal(diagonal, off_diagonal, select="i", select_range=(0, 0))[0])

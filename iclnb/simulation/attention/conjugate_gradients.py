"""Preconditioned conjugate gradients that stop on the distance to the solution.

A small residual alone is no answer: near the interpolation threshold it can hide a large error.
The iteration's own coefficients estimate the smallest eigenvalue, which turns the residual into an
estimate of that error. SciPy's `cg` does not expose them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import eigvalsh_tridiagonal
from tqdm import tqdm

from iclnb.results import ConvergenceError
from iclnb.storage.checkpoint import Checkpoint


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


@dataclass
class _State:
    """All that the iteration carries from one step to the next, and so all that a checkpoint holds.

    `steps` and `ratios` are the coefficients of the present round, and empty before it starts.
    """

    x: np.ndarray
    r: np.ndarray
    direction: np.ndarray
    size: float = 0.0
    lowest: float = np.inf
    iterations: int = 0
    round: int = 0
    steps: list[float] = field(default_factory=list)
    ratios: list[float] = field(default_factory=list)


def solve(
    system: LinearSystem,
    tolerance: float,
    dtype: DTypeLike,
    max_iterations: int,
    bar: tqdm,
    checkpoint: Checkpoint,
) -> tuple[np.ndarray, float]:
    """The solution and its relative residual.

    The residual is at most `tolerance` and the estimated relative error at most ten times that.
    Products run in `dtype`, but convergence is always confirmed in float64.
    """
    zeros = np.zeros_like(system.target)
    s = _State(**checkpoint.state) if checkpoint.state else _State(zeros, system.target, zeros)
    z = system.precondition(s.r)

    def converged(margin: float) -> bool:
        goal = margin * tolerance
        if system.relative(s.r) > goal:
            return False
        s.lowest = min(s.lowest, _lowest_ritz_value(s.steps, s.ratios))
        return system.distance(s.x, s.r, z, s.lowest) <= 10 * goal

    # Each round restarts from the true residual, which removes the rounding of the last one.
    for arithmetic in (dtype, dtype, np.float64, np.float64)[s.round :]:
        if not s.steps:
            s.direction, s.size = z, np.vdot(s.r, z)
        while s.iterations < max_iterations:
            s.iterations += 1
            product = system.apply(s.direction, arithmetic)
            s.steps.append(step := s.size / np.vdot(s.direction, product))
            s.x, s.r = s.x + step * s.direction, s.r - step * product
            z = system.precondition(s.r)
            bar.set_postfix_str(f"residual {system.relative(s.r):.1e}", refresh=False)
            bar.update()
            if not np.isfinite(step) or converged(margin=0.9):
                break
            s.size, previous = np.vdot(s.r, z), s.size
            s.ratios.append(s.size / previous)
            s.direction = z + s.ratios[-1] * s.direction
            checkpoint.offer(lambda: vars(s))
        s.r = system.target - system.apply(s.x, np.float64)
        if s.iterations >= max_iterations or not np.isfinite(s.r).all():
            break
        z = system.precondition(s.r)
        if converged(margin=1.0):
            return s.x, system.relative(s.r)
        s.round, s.steps, s.ratios = s.round + 1, [], []
    raise ConvergenceError(
        f"Training did not converge in {s.iterations} iterations (relative residual "
        f"{system.relative(s.r):.1e}). Raise ridge, or move n_prompts away from the peak at D^2."
    )


def _lowest_ritz_value(steps: list[float], ratios: list[float]) -> float:
    """The smallest eigenvalue of the Lanczos matrix that the iteration has built so far."""
    inverse, ratio = 1 / np.array(steps), np.abs(ratios[: len(steps) - 1])
    diagonal = inverse + np.append(0, ratio * inverse[:-1])
    off_diagonal = np.sqrt(ratio) * inverse[:-1]
    return float(eigvalsh_tridiagonal(diagonal, off_diagonal, select="i", select_range=(0, 0))[0])

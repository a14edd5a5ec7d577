"""Ridge regression on rank-one features: Eq. (7), and Eq. (11) with an identity readout.

With more prompts than weights it solves the normal equations (the primal form), otherwise the
N x N Gram system (the dual). The primal would then fit the data long before it minimised the norm.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import DTypeLike

from iclnb.results import ConvergenceError
from iclnb.simulation import conjugate_gradients
from iclnb.simulation.conjugate_gradients import LinearSystem
from iclnb.simulation.design import BLOCK_ROWS, STORED_FEATURE_BYTES, Design
from iclnb.simulation.parallel import progress_bar, single_blas_thread
from iclnb.simulation.preconditioners import KroneckerPreconditioner, TaskPreconditioner

# Up to this many multiplications in one product, float64 and a tight tolerance cost little.
SMALL_PRODUCT = 2**26
TIGHT_TOLERANCE, TOLERANCE = 1e-9, 1e-4
# Up to this many entries in the design matrix, factorising is affordable where iterating is slow.
LARGEST_DENSE = 2**25


class Fit(NamedTuple):
    weights: np.ndarray
    residual: float


@single_blas_thread()
def fit_ridge(
    design: Design, y: np.ndarray, penalty: float, task: np.ndarray, progress: bool = False
) -> Fit:
    """Minimise |design.scores(W) - y|^2 + penalty |W|^2; at penalty 0, with the least norm.

    `task` tells which prompts share a task. It only speeds the solver up.
    """
    n, unknowns = design.n, design.width**2
    if not (y.any() and design.v.any()):
        return Fit(np.zeros((design.width, design.width)), 0.0)
    dense_fits = n * unknowns <= LARGEST_DENSE
    cheap = n * unknowns * min(n, unknowns) <= 2e9
    if dense_fits and (cheap or 0.9 < n / unknowns < 1.1):
        return _factorise(design, y, penalty)
    try:
        return _iterate(design, y, penalty, task, progress)
    except ConvergenceError:
        if not dense_fits:
            raise
        return _factorise(design, y, penalty)


def bytes_needed(n: int, width: int, n_tasks: int, itemsize: int) -> int:
    """An estimate of the memory that `fit_ridge` takes beside the summaries."""
    features = n * width * itemsize
    total = 8 * (16 * width**2 + 8 * n + 8 * BLOCK_ROWS * width)
    total += min(features, STORED_FEATURE_BYTES) + 32 * min(n * width**2, LARGEST_DENSE)
    if n <= width**2 and TaskPreconditioner.pays_off(n, width, n_tasks):
        total += features + itemsize * (n_tasks * width) ** 2
    return total


def _iterate(
    design: Design, y: np.ndarray, penalty: float, task: np.ndarray, progress: bool
) -> Fit:
    small = design.n * design.width**2 <= SMALL_PRODUCT
    custom = design.feature_map.function is not None
    dtype = np.float64 if small or custom else np.float32

    kronecker = None
    if design.n > design.width**2 or custom:  # a user's features may span fewer than D dimensions
        kronecker = KroneckerPreconditioner(design, penalty)
    if kronecker is not None and design.n > kronecker.rank:
        system = _primal_system(design, y, penalty, kronecker)
    else:
        system = _dual_system(design, y, penalty, task, dtype)

    with progress_bar(progress, "training", "iterations") as bar:
        tolerance = TIGHT_TOLERANCE if small else TOLERANCE
        solution, residual = conjugate_gradients.solve(system, tolerance, dtype, bar)
    return Fit(design.combine(solution) if solution.ndim == 1 else solution, residual)


def _primal_system(
    design: Design, y: np.ndarray, penalty: float, precondition: KroneckerPreconditioner
) -> LinearSystem:
    def apply(weights: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return design.normal(weights, dtype) + penalty * weights

    return LinearSystem(apply, precondition, design.combine(y), energy_norm=False)


def _dual_system(
    design: Design, y: np.ndarray, penalty: float, task: np.ndarray, dtype: DTypeLike
) -> LinearSystem:
    """Its solution a gives W = design.combine(a), and its energy norm bounds the error in W."""

    def apply(a: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return design.scores(design.combine(a, dtype), dtype) + penalty * a

    if TaskPreconditioner.pays_off(design.n, design.width, len(np.unique(task))):
        return LinearSystem(apply, TaskPreconditioner(design, task, penalty, dtype), y, True)
    return LinearSystem(apply, np.copy, y, energy_norm=True)


def _factorise(design: Design, y: np.ndarray, penalty: float) -> Fit:
    """Solve directly: by Cholesky if one refinement step confirms it, otherwise by an SVD."""
    h, v = design.feature_map(design.x0).astype(np.float64), design.v.astype(np.float64)
    rows = (h[:, :, None] * v[:, None, :]).reshape(design.n, -1)
    dual = design.n <= design.width**2
    target = y if dual else y @ rows

    def residual(x: np.ndarray) -> np.ndarray:
        return target - penalty * x - (rows @ (x @ rows) if dual else (rows @ x) @ rows)

    gram = (h @ h.T) * (v @ v.T) if dual else rows.T @ rows
    gram[np.diag_indices_from(gram)] += penalty
    try:
        cholesky = scipy.linalg.cho_factor(gram, overwrite_a=True)
        solution = scipy.linalg.cho_solve(cholesky, target)
        correction = scipy.linalg.cho_solve(cholesky, residual(solution))
        pivots = np.diag(cholesky[0])
        # A singular system can pass the refinement test with a solution that is not the shortest.
        regular = pivots.min() > 1e-5 * pivots.max()
        if regular and np.linalg.norm(correction) <= 1e-6 * np.linalg.norm(solution):
            solution += correction
            weights = solution @ rows if dual else solution
            error = np.linalg.norm(residual(solution)) / np.linalg.norm(target)
            return Fit(weights.reshape(design.width, -1), float(error))
    except np.linalg.LinAlgError:
        pass

    left, values, right = np.linalg.svd(rows, full_matrices=False)
    kept = values > values[0] * np.finfo(float).eps * max(rows.shape)
    weights = ((y @ left)[kept] * values[kept] / (values[kept] ** 2 + penalty)) @ right[kept]
    gradient = (y - rows @ weights) @ rows - penalty * weights
    error = np.linalg.norm(gradient) / np.linalg.norm(y @ rows)
    return Fit(weights.reshape(design.width, -1), float(error))

"""Ridge regression for a user's features whose directions differ in size by orders of magnitude.

The design matrix squares their ratio, and the usual solvers would take its small directions for
rounding. In the features' principal axes, each scaled to unit size, the design is well conditioned
and the sizes move into the penalty, where they do no harm.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import DTypeLike
from tqdm import tqdm

from iclnb.features import FeatureMap
from iclnb.maths.principal_axes import principal_axes
from iclnb.results import ConvergenceError
from iclnb.simulation.attention import conjugate_gradients
from iclnb.simulation.attention.design import Design, Fit
from iclnb.simulation.attention.preconditioners import NEGLIGIBLE
from iclnb.storage.checkpoint import Checkpoint

UNEVEN = 1e-3  # the smallest ratio of sizes that the usual solvers are trusted with
RESOLVED = 1e-12  # and that float64 can tell from zero
DEPENDENT = 3e-14  # below this, features of equal size repeat each other up to rounding
ACCURACY = 1e-3  # of the scores, once the weights are written in the user's features

REMEDY = "Centre the features and scale them, or the inputs, to similar sizes; or raise ridge."


@dataclass(frozen=True, eq=False)
class Balanced(FeatureMap):
    """The features `original` along their principal axes, divided by their `sizes` there."""

    original: FeatureMap
    basis: np.ndarray
    sizes: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.original(x) @ self.basis


def balance(design: Design, penalty: float) -> Balanced | None:
    """The features in balanced axes, or None if the usual solvers would lose nothing."""
    h, step = design.feature_map, max(design.settings.block_rows, design.width)
    if design.orthonormal:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        stiffest = np.linalg.norm(design.query_moment()) * np.linalg.norm(design.context_moment())
    if NEGLIGIBLE * stiffest / design.n < ACCURACY * penalty:
        return None  # the ridge silences whatever they drop

    chunks = (slice(start, start + step) for start in range(0, design.n, step))
    blocks = (np.vstack([h(design.x0[rows]), design.v[rows]]) for rows in chunks)
    found = principal_axes(blocks, design.n, DEPENDENT)
    sizes, rank = found.sizes, found.rank
    if sizes[rank - 1] > UNEVEN * sizes[0]:
        return None

    # A direction too small to resolve can be left out only if the ridge would silence it.
    resolved = int(np.sum(sizes[:rank] > RESOLVED * sizes[0]))
    if resolved < rank and design.n * (RESOLVED * sizes[0] ** 2) ** 2 > ACCURACY * penalty:
        raise ValueError(
            f"features differ in size by more than {1 / RESOLVED:.0e}, which float64 cannot "
            f"resolve. {REMEDY}"
        )
    return Balanced(h, found.whitening(resolved), sizes[:resolved])


def can_fit(design: Design, h: Balanced) -> bool:
    """Whether `fit_balanced` has a method. With few prompts it has only a dense one."""
    unknowns = len(h.sizes) ** 2
    return design.n > unknowns or design.n * unknowns <= design.settings.largest_dense


def fit_balanced(
    design: Design, h: Balanced, y: np.ndarray, penalty: float, bar: tqdm, checkpoint: Checkpoint
) -> Fit:
    """Eq. (7) for `design`, solved in the axes of `h`."""
    even = Design(design.x0, design.v @ h.basis, h, design.device, design.settings)
    sizes = np.outer(h.sizes, h.sizes)  # the penalty is on the balanced weights divided by these
    if even.n * sizes.size <= design.settings.largest_dense:
        weights, residual = _factorise(even, y, penalty, sizes)
    else:
        weights, residual = _iterate(even, y, penalty / sizes**2, bar, checkpoint)
    original, scores = h.basis @ weights @ h.basis.T, even.scores(weights)
    if not np.linalg.norm(design.scores(original) - scores) <= ACCURACY * np.linalg.norm(scores):
        raise ValueError(
            "features are so nearly dependent that rounding spoils the trained learner's scores. "
            + REMEDY
        )
    return Fit(original, residual)


def _factorise(even: Design, y: np.ndarray, penalty: float, sizes: np.ndarray) -> Fit:
    """By Householder QR, whose accuracy does not depend on the scale of the unknowns."""
    rows, scales, root = even.dense(), sizes.ravel(), np.sqrt(penalty)
    n, unknowns = rows.shape
    if not penalty and np.linalg.matrix_rank(rows) < min(n, unknowns):
        raise _undetermined()
    if n > unknowns:
        q, r = np.linalg.qr(np.vstack([rows, np.diag(root / scales)]))
        weights = scipy.linalg.solve_triangular(r, y @ q[:n])
    else:
        # The shortest solution of [A, root I] z = y. Here the scales sit on the rows of what is
        # factorised, which is safe if the largest come first and the columns are pivoted.
        matrix = np.vstack([(rows * scales).T, root * np.eye(n)])
        order = np.argsort(-np.abs(matrix).max(axis=1))
        q, r, pivots = scipy.linalg.qr(matrix[order], mode="economic", pivoting=True)
        shortest = q @ scipy.linalg.solve_triangular(r, y[pivots], trans="T")
        weights = shortest[np.argsort(order)][:unknowns] * scales
    fitted = (y - rows @ weights) @ rows
    # Each equation is weighed by its stiffness, or those under a huge penalty would decide.
    stiffness = n + penalty / scales**2
    gradient = (fitted - penalty / scales**2 * weights) / stiffness
    residual = np.linalg.norm(gradient) / np.linalg.norm(y @ rows / stiffness)
    return Fit(weights.reshape(sizes.shape), float(residual))


def _iterate(
    even: Design, y: np.ndarray, penalties: np.ndarray, bar: tqdm, checkpoint: Checkpoint
) -> Fit:
    moments = even.query_moment() / even.n, even.context_moment()
    if not penalties.any() and max(map(np.linalg.cond, moments)) > 1 / NEGLIGIBLE:
        raise _undetermined()
    diagonal = np.outer(*map(np.diag, moments)) + penalties

    def apply(weights: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return even.normal(weights, dtype) + penalties * weights

    system = conjugate_gradients.LinearSystem(apply, lambda r: r / diagonal, even.combine(y), False)
    settings = even.settings
    return Fit(
        *conjugate_gradients.solve(
            system, settings.tolerance, np.float64, settings.max_iterations, bar, checkpoint
        )
    )


def _undetermined() -> ConvergenceError:
    return ConvergenceError(
        "At ridge=0 these prompts leave some weights undetermined, and the features differ too "
        f"much in size to find the shortest solution. {REMEDY}"
    )

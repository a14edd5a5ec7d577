"""Cheap approximate inverses of the two linear systems that solve Eq. (7).

They change how fast conjugate gradients converge, never the answer. Both undo the same thing:
summaries v cluster around one point per task, so a few directions are far stiffer than the rest.
"""

import numpy as np
import scipy.linalg
from numpy.typing import DTypeLike

from iclnb.simulation.attention.design import Design
from iclnb.simulation.attention.settings import SolverSettings

NEGLIGIBLE = 1e-13  # an eigenvalue of a moment matrix, relative to the largest, that is rounding


class KroneckerPreconditioner:
    """For the normal equations. As x0 and v are independent, they are near H^T H (x) V^T V / N.

    `rank` is the number of weights that the prompts can determine; directions in which a user's
    features vanish are left at zero, as the minimum-norm solution requires.
    """

    def __init__(self, design: Design, penalty: float) -> None:
        context, self._right = np.linalg.eigh(design.context_moment())
        if design.orthonormal:
            query, self._left = np.ones(design.width), np.eye(design.width)
        else:
            query, self._left = np.linalg.eigh(design.query_moment() / design.n)
        live = np.outer(query > NEGLIGIBLE * query.max(), context > NEGLIGIBLE * context.max())
        self.rank = int(live.sum())
        self._inverse = np.zeros(live.shape)
        self._inverse[live] = 1 / (np.outer(query, context)[live] + penalty)

    def __call__(self, matrix: np.ndarray, power: float = 1.0) -> np.ndarray:
        """Apply the approximate inverse, or a power of it."""
        rotated = self._left.T @ matrix @ self._right
        return self._left @ (rotated * self._inverse**power) @ self._right.T


class TaskPreconditioner:
    """For the N x N Gram system, whose entries are (h . h') (v . v').

    Replacing each v by its task's mean t, and the remainder by a diagonal, gives a diagonal plus a
    matrix of rank N_0 D. Woodbury's identity inverts that through one core of this size.
    """

    def __init__(self, design: Design, task: np.ndarray, penalty: float, dtype: DTypeLike) -> None:
        self._groups = [np.flatnonzero(task == k) for k in np.unique(task)]
        self._queries = [
            np.ascontiguousarray(design.feature_map(design.x0[rows]), dtype=dtype)
            for rows in self._groups
        ]
        means = np.stack([design.v[rows].mean(axis=0, dtype=np.float64) for rows in self._groups])
        self._diagonal = np.empty(design.n)
        moments = []
        for rows, h, mean in zip(self._groups, self._queries, means, strict=True):
            spread = np.square(design.v[rows] - mean.astype(dtype)).sum(axis=1)
            # The floor keeps the core well enough conditioned for float32.
            spread = np.maximum(spread, 1e-3 * len(rows) / design.width * (mean @ mean))
            self._diagonal[rows] = np.einsum("nf,nf->n", h, h) * spread + penalty + 1e-30
            scaled = h / np.sqrt(self._diagonal[rows, None]).astype(dtype)
            moments.append(scaled.T @ scaled)

        # factor @ factor.T is the Gram matrix of the means.
        left, singular_values, _ = np.linalg.svd(means, full_matrices=False)
        self._factor = (left * singular_values).astype(dtype)
        rank, width, stacked = self._factor.shape[1], design.width, np.stack(moments)
        core = np.zeros((rank, width, rank, width), dtype)
        for a in range(rank):
            pairs = self._factor[:, a : a + 1] * self._factor[:, a:]
            core[a, :, a:] = np.tensordot(pairs, stacked, (0, 0)).transpose(1, 0, 2)
        matrix = core.reshape(rank * width, -1)
        matrix[np.diag_indices_from(matrix)] += 1
        self._cholesky, _ = scipy.linalg.cho_factor(
            matrix.T, lower=True, overwrite_a=True, check_finite=False
        )

    @staticmethod
    def pays_off(n: int, width: int, n_tasks: int, settings: SolverSettings) -> bool:
        """Whether the iterations saved outweigh factorising the core."""
        core_fits = n_tasks * width <= settings.largest_core
        return 4 * n >= width**2 and 4 * n_tasks <= width and core_fits

    def __call__(self, vector: np.ndarray) -> np.ndarray:
        scaled, dtype = vector / self._diagonal, self._factor.dtype
        pairs = list(zip(self._groups, self._queries, strict=True))
        by_task = np.stack([scaled[rows].astype(dtype) @ h for rows, h in pairs])
        solved = (self._factor.T @ by_task).ravel()
        for transpose in "NT":
            solved = scipy.linalg.solve_triangular(
                self._cholesky, solved, trans=transpose, lower=True, check_finite=False
            )
        by_task = self._factor @ solved.reshape(self._factor.shape[1], -1)
        for (rows, h), part in zip(pairs, by_task, strict=True):
            scaled[rows] -= h @ part / self._diagonal[rows]
        return scaled

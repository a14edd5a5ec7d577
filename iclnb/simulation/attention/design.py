"""The design matrix of Eq. (7), which a large problem never forms.

Its row for one prompt is the rank-one matrix h(x0) v^T. With those two factors stacked in H and V,
a product with it or with its transpose is one matrix product of N D^2 multiplications.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike

from iclnb.features import FeatureMap
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.parallel import thread_map


class Fit(NamedTuple):
    """What a solver finds: W, and the relative residual of the equations that it solved."""

    weights: np.ndarray
    residual: float


class Design:
    """Products with the design matrix of the prompts (x0, v), block by block.

    Arguments and results are NumPy float64; `dtype` is the precision of the arithmetic between.
    On "cpu" the blocks are NumPy arrays, on any other device torch tensors; the code is the same.
    """

    def __init__(
        self,
        x0: np.ndarray,
        v: np.ndarray,
        feature_map: FeatureMap,
        device: str = "cpu",
        settings: SolverSettings | None = None,
        on_sphere: bool = True,
    ) -> None:
        self.x0, self.v, self.feature_map, self.device = x0, v, feature_map, device
        self.n, self.width = v.shape
        self.orthonormal = feature_map.orthonormal and on_sphere
        self.settings = settings or SolverSettings()
        step = self.settings.block_rows
        self._rows = [slice(i, i + step) for i in range(0, self.n, step)]
        self._v = [self._place(v[rows], v.dtype) for rows in self._rows]
        self._h = None
        if device != "cpu" or v.nbytes <= self.settings.stored_feature_bytes:
            self._h = list(thread_map(self._query_features, self._rows))

    def scores(self, weights: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """h(x0) @ weights @ v for every prompt."""
        w = self._place(weights, dtype)
        parts = self._map(lambda h, v, rows: self._row_dots(v @ w.T, h), dtype)
        return np.concatenate(list(parts), dtype=np.float64)

    def combine(self, coefficients: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """The sum over prompts of coefficient * h(x0) v^T: the transpose of `scores`."""
        a = self._place(coefficients, dtype)
        return self._sum(lambda h, v, rows: h.T @ (a[rows, None] * v), dtype)

    def normal(self, weights: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """`combine(scores(weights))` in a single pass."""
        w = self._place(weights, dtype)
        return self._sum(lambda h, v, rows: h.T @ (self._row_dots(v @ w.T, h)[:, None] * v), dtype)

    def query_moment(self) -> np.ndarray:
        """H^T H."""
        return self._sum(lambda h, v, rows: h.T @ h, np.float64)

    def context_moment(self) -> np.ndarray:
        """V^T V."""
        return self._sum(lambda h, v, rows: v.T @ v, np.float64)

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """H and V, whole and in float64."""
        return self.feature_map(self.x0).astype(np.float64), self.v.astype(np.float64)

    def dense(self) -> np.ndarray:
        """The matrix itself, (N, D^2), for a problem that is small enough."""
        h, v = self.factors()
        return (h[:, :, None] * v[:, None, :]).reshape(self.n, -1)

    def _query_features(self, rows: slice) -> Any:
        return self._place(np.ascontiguousarray(self.feature_map(self.x0[rows])), self.v.dtype)

    def _place(self, array: Any, dtype: DTypeLike) -> Any:
        if self.device == "cpu":
            return array.astype(dtype, copy=False)
        torch_type = getattr(torch, np.dtype(dtype).name)
        return torch.as_tensor(array, dtype=torch_type, device=self.device)

    def _row_dots(self, left: Any, right: Any) -> Any:
        einsum: Any = np.einsum if self.device == "cpu" else torch.einsum
        return einsum("nf,nf->n", left, right)

    def _map(self, function: Callable[..., Any], dtype: DTypeLike) -> Iterator[np.ndarray]:
        def on_block(i: int) -> np.ndarray:
            rows = self._rows[i]
            h = self._query_features(rows) if self._h is None else self._h[i]
            value = function(self._place(h, dtype), self._place(self._v[i], dtype), rows)
            return value if self.device == "cpu" else value.cpu().numpy()

        return thread_map(on_block, range(len(self._rows)))

    def _sum(self, function: Callable[..., Any], dtype: DTypeLike) -> np.ndarray:
        total = np.zeros((self.width, self.width))
        for part in self._map(function, dtype):
            total += part
        return total

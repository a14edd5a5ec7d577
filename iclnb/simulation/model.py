"""What a trainer returns: a function from prompts to their queries' labels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from iclnb.features import FeatureMap
from iclnb.simulation.sampling.source import Source

NO_EXACT_FORM = (
    "n_test=inf needs LinearAttention, or a KernelLearner on harmonics: no other learner's errors "
    "have an exact form. Give a finite n_test."
)


class Model(ABC):
    """A learner that is ready to predict. A subclass needs only `d` and `predict`."""

    d: int

    @abstractmethod
    def predict(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The n query labels of sound float64 prompts, in which `y[:, 0]` is zero."""

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Predict the query labels of prompts laid out as by `sample`. `y[:, 0]` is never read."""
        x, y = checked_prompts(x, y, self.d)
        return self.predict(x, without_query(y))

    @property
    def summarised_by(self) -> FeatureMap | None:
        """The feature map whose summaries are all that it sees; None for whole prompts."""
        return None

    def errors(self, source: Source, split: str, n: int) -> Iterator[np.ndarray]:
        """Prediction minus label, on the first n prompts of a split, a part at a time."""
        stream = source.prompts(split)
        for x, y in stream.batches(max(2, stream.chunk_size), n):
            yield self.predict(x, without_query(y)) - y[:, 0]

    def exact_errors(self, source: Source, split: str) -> list[float]:
        """The expected loss on a split; independent estimates of it if tasks must be sampled."""
        raise ValueError(NO_EXACT_FORM)

    def remarks(self) -> dict[str, float]:
        """Fields of the result that the test itself sets, asked for once `errors` has run."""
        return {}

    def parameters(self) -> np.ndarray:
        """A copy of what was trained, for a result's `weights`."""
        return np.empty(0)

    def order_parameters(self, source: Source) -> dict[str, float]:
        """m, q, q_bar and r, which only attention has."""
        return dict.fromkeys(("m", "q", "q_bar", "r"), math.nan)

    def state(self) -> dict[str, Any]:
        """Plain data from which its trainer's `restore` makes it again."""
        raise ValueError(
            "This learner needs no training, so there is nothing to save. Call simulate again."
        )


def without_query(y: np.ndarray) -> np.ndarray:
    hidden = y.copy()
    hidden[:, 0] = 0
    return hidden


def checked_prompts(x: np.ndarray, y: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
    """A user's prompts in float64, if they are laid out as by `sample`."""
    x, y = np.asarray(x, dtype=np.float64), np.asarray(y, dtype=np.float64)
    if x.ndim != 3 or x.shape != (*y.shape, d) or x.shape[1] < 2 or not len(x):
        raise ValueError(
            f"x and y must have shapes (n, L + 1, {d}) and (n, L + 1) with n, L >= 1, as from "
            f"sample; got {x.shape} and {y.shape}."
        )
    if not np.isfinite(x).all():
        raise ValueError("x holds NaN or inf. Give finite inputs.")
    if not np.isfinite(y[:, 1:]).all():
        raise ValueError("y holds NaN or inf among the demonstrations. Give finite labels.")
    return x, y

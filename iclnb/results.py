"""What `predict` and `simulate` return."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np


class ConvergenceError(RuntimeError):
    """A solver did not reach its tolerance, so there is no answer to give."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """Test errors and order parameters: floats, or float64 arrays for an array-valued problem.

    Below, W is the D x D attention matrix, and S the second moment of the pool's task vectors
    in feature space, Eq. (41), scaled to trace D. Custom features define no S: m and q are NaN.
    A `ModuleLearner` has no W: see there for its order parameters, `residual` and `weights`.

    Attributes:
        memorization: Eq. (2), the mean squared error on tasks of the training pool.
        generalization: Eq. (2), the mean squared error on fresh tasks.
        memorization_se: Standard error, from the test prompts of a simulation or the Monte Carlo
            averages of the finite-size theory. It is 0 where nothing is sampled.
        generalization_se: The same for `generalization`.
        m: Tr(W S) / D.
        q: Tr(W S W^T) / D.
        q_bar: Tr(W W^T) / D.
        r: Tr(W) / D.
        residual: Relative residual of the equations that were solved.
    """

    memorization: Any
    generalization: Any
    memorization_se: Any
    generalization_se: Any
    m: Any
    q: Any
    q_bar: Any
    r: Any
    residual: Any


SCALAR_FIELDS = tuple(scalar.name for scalar in fields(Result))


@dataclass(frozen=True, kw_only=True, eq=False)
class Simulation(Result):
    """The `Result` of training, with the trained learner.

    Attributes:
        weights: The attention matrix; the score of a prompt is `h(x0) @ weights @ v`.
        model: `model(x, y)` predicts the query labels of prompts laid out as by `sample`.
    """

    weights: np.ndarray = field(repr=False)
    model: Callable[[np.ndarray, np.ndarray], np.ndarray] = field(repr=False)

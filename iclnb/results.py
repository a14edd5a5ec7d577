"""What `predict` and `simulate` return."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from iclnb.storage import archive
from iclnb.storage.files import FilePath, as_path

if TYPE_CHECKING:
    from pandas import DataFrame

SAVED_RUN = "trained learner"  # the kind of file that `save` writes


class ConvergenceError(RuntimeError):
    """A solver did not reach its tolerance, so there is no answer to give."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """Test errors and order parameters: floats, or float64 arrays for an array-valued problem.

    Below, W is the D x D attention matrix, and S the second moment of the pool's task vectors
    in feature space, Eq. (41), scaled to trace D. Without one (custom features, Gaussian inputs, a
    mixture of teachers, or an infinite pool in a simulation), m and q are NaN.
    A `ModuleLearner` has no W: see there for its order parameters, `residual` and `weights`.

    Attributes:
        memorization: Eq. (2), the mean squared error on tasks of the training pool.
        generalization: Eq. (2), the mean squared error on fresh tasks, from the test law.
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


class Origin(NamedTuple):
    """How a model was trained, as far as `evaluate` and `load` must know."""

    learner: str  # the name of its class
    seed: int
    sampler: str
    probe: dict[str, Any]
    description: dict[str, Any]  # of the learner, on that probe


@dataclass(frozen=True, kw_only=True, eq=False)
class Simulation(Result):
    """The `Result` of training, with the trained learner.

    Attributes:
        weights: The attention matrix; the score of a prompt is `h(x0) @ weights @ v`.
        model: `model(x, y)` predicts the query labels of prompts laid out as by `sample`.
        history: For a `ModuleLearner`, a DataFrame with a row for each `step`; otherwise None.
            `loss` is the mean squared error of that step's batch. Both test errors and their
            standard errors, from up to 4,096 prompts, fill up to 20 of the rows, as do the numbers
            of a `monitor`.
    """

    weights: np.ndarray = field(repr=False)
    model: Any = field(repr=False)
    history: "DataFrame | None" = field(default=None, repr=False)
    origin: Origin | None = field(default=None, repr=False)

    def save(self, path: FilePath) -> None:
        """Write this result to one .npz file, which `load` reads. It holds numbers and no code.

        A file of that name is replaced, but only once the new one is whole.
        """
        if self.origin is None:
            raise TypeError("This result holds no trained model. Save one that simulate returned.")
        history = None
        if self.history is not None:
            history = {name: column.to_numpy() for name, column in self.history.items()}
        content = {
            "origin": self.origin._asdict(),
            "scalars": {name: getattr(self, name) for name in SCALAR_FIELDS},
            "model": self.model.state(),
            "history": history,
        }
        archive.write(as_path("path", path), SAVED_RUN, content)

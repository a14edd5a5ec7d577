"""What a theory is given: options, and sizes as flat float64 arrays, where D^2 cannot overflow."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from iclnb.data.problem import Problem, penalty
from iclnb.data.prompt_law import SPLITS
from iclnb.results import SCALAR_FIELDS, Result


class Options(NamedTuple):
    """The arguments of `predict` that are neither the problem nor the learner."""

    seed: int
    check_domain: bool


class Sizes(NamedTuple):
    """One entry per point of an array-valued problem."""

    d: np.ndarray
    n_tasks: np.ndarray
    n_prompts: np.ndarray
    context: np.ndarray
    test_context: np.ndarray
    noise: np.ndarray
    ridge: np.ndarray
    test_noise: np.ndarray

    @property
    def penalty(self) -> np.ndarray:
        """lambda N_0 of Eq. (7)."""
        return penalty(self.ridge, self.n_tasks, self.n_prompts)

    def name(self, index: Any = ()) -> str:
        """One point, for a message."""
        fields = ("d", "n_tasks", "n_prompts", "context", "noise", "ridge")
        return ", ".join(f"{name}={getattr(self, name)[index]:g}" for name in fields)

    def take(self, index: Any) -> "Sizes":
        """The points that a mask, an index array or a slice selects."""
        return Sizes(*(field[index] for field in self))


def flatten(
    problem: Problem, understood: Collection[str], who: str, remedy: str = "simulate"
) -> tuple[Sizes, tuple[int, ...]]:
    """The problem's points, and the shape that they broadcast to.

    It is a theory's only way to the sizes, so each must say here what it understands of a law.
    """
    for split in SPLITS:
        problem.prompt_law(split).require(understood, who, remedy)
    fields = {name: getattr(problem, name) for name in Sizes._fields}
    fields["test_context"] = problem.test_length
    arrays = np.broadcast_arrays(*(np.asarray(v, dtype=np.float64) for v in fields.values()))
    sizes = Sizes(*(array.ravel() for array in arrays))
    penalty(sizes.ridge, sizes.n_tasks, sizes.n_prompts)  # refused if it is infinite
    return sizes, arrays[0].shape


def groups(*columns: np.ndarray) -> Iterator[tuple[list[float], np.ndarray]]:
    """Each distinct row of these columns, and where it occurs."""
    rows, group = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    for i, row in enumerate(rows):
        yield row.tolist(), np.flatnonzero(group == i)


def zeros(sizes: Sizes) -> dict[str, np.ndarray]:
    """A result's fields as flat arrays, to be filled in."""
    return {name: np.zeros(len(sizes.d)) for name in SCALAR_FIELDS}


def unflatten(values: dict[str, np.ndarray], shape: tuple[int, ...]) -> Result:
    """A result from flat arrays of its fields: floats if the problem had no arrays."""
    shaped = {name: values[name].reshape(shape) for name in SCALAR_FIELDS}
    return Result(**{name: array if shape else float(array) for name, array in shaped.items()})

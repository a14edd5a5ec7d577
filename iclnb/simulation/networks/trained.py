"""A user's torch module as a model: a function of NumPy prompts."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch

from iclnb.learners import ModuleLearner
from iclnb.simulation.model import Model
from iclnb.simulation.networks import states, user_module
from iclnb.simulation.networks.torch_tools import plain_torch, seeded_torch
from iclnb.simulation.networks.user_module import as_vector, forward, looking_at
from iclnb.simulation.sampling.prompts import Prompts
from iclnb.simulation.sampling.source import Source


@dataclasses.dataclass(frozen=True)
class TrainedModule(Model):
    """A module, called on `batch_size` prompts at a time. Using the model never changes it.

    Attributes:
        example: A few training prompts, which show whether a stored module came back whole.
        as_built: The module's attributes at its start. Those that change are stored with it.
        needs_gradients: Whether its `forward` differentiates, and so fails without autograd.
    """

    d: int
    module: torch.nn.Module
    batch_size: int
    positions: str | None
    example: Prompts
    as_built: dict[str, Any] = dataclasses.field(repr=False)
    needs_gradients: bool

    @property
    def device(self) -> str:
        return str(user_module.first_parameter(self.module).device)

    @contextmanager
    def looking(self, seed: int, training: bool = False) -> Iterator[None]:
        """Calls of the module in here leave no trace, on it or on the global generators."""
        with seeded_torch(seed, self.device), looking_at(self.module, training):
            yield

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        with looking_at(self.module):
            return super().__call__(x, y)

    def predict(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """It calls the module as it is, so use it within `looking`."""
        predictions = np.empty(len(x))
        with plain_torch(self.device), torch.set_grad_enabled(self.needs_gradients):
            for start in range(0, len(x), self.batch_size):
                rows: Any = slice(start, start + self.batch_size)
                if start == len(x) - 1 and self.batch_size > 1:
                    rows = [start, start]  # alone, it would lose its axis to any squeeze()
                outputs = forward(self.module, x[rows], y[rows], self.positions)
                predictions[rows] = as_vector(outputs[:, -1] if self.positions else outputs)
        return predictions

    def errors(self, source: Source, split: str, n: int) -> Iterator[np.ndarray]:
        with self.looking(source.seed):
            parts = list(super().errors(source, split, n))
        return iter(parts)

    def parameters(self) -> np.ndarray:
        return np.concatenate([as_vector(p) for p in user_module.trainable(self.module)])

    def state(self, training: bool = False) -> dict[str, Any]:
        """What it holds, and its outputs in the mode `training`, which `load_state` must repeat."""
        with self.looking(0, training):  # get_extra_state is the user's code too
            attributes = states.changes(self.as_built, states.attributes(self.module))
            weights = states.as_plain(self.module.state_dict())
        return {
            "d": self.d,
            "weights": weights,
            "attributes": attributes,
            "example": tuple(self.example),
            "outputs": self._outputs(training),
            # A module that draws random numbers gets other ones on another kind of device.
            "device": torch.device(self.device).type,
        }

    def load_state(self, state: dict[str, Any], training: bool = False) -> None:
        """Take the weights of `state`. ValueError if they were those of another `forward`."""
        states.load_attributes(self.module, state["attributes"])  # a buffer may have grown
        states.load_weights(self.module, state["weights"])
        outputs = self._outputs(training)
        rounding = torch.finfo(user_module.first_parameter(self.module).dtype)
        moved = state["device"] != torch.device(self.device).type
        if moved and not np.array_equal(outputs, self._outputs(training, seed=1)):
            return
        tolerance = max(1e-2 if moved else 1e-4, 10 * rounding.eps)
        scale = np.nan_to_num(np.abs(state["outputs"])).max()
        if not np.allclose(outputs, state["outputs"], 0, tolerance * scale, equal_nan=True):
            raise ValueError("with the stored weights, the module's forward gives other outputs")

    def _outputs(self, training: bool, seed: int = 0) -> np.ndarray:
        with self.looking(seed, training), torch.enable_grad():
            return as_vector(forward(self.module, *self.example, self.positions))


def as_model(module: torch.nn.Module, learner: ModuleLearner, example: Prompts) -> TrainedModule:
    """Wrap a new module, and see whether its `forward` calls autograd."""
    d, as_built = example.x.shape[-1], states.attributes(module)
    model = TrainedModule(
        d, module, learner.batch_size, learner.positions, example, as_built, False
    )
    count = len(user_module.trainable(module))
    with model.looking(0), suppress(_AutogradCalled):
        with torch.compiler.set_stance("force_eager"), _StopAtAutograd():
            model.predict(*example)
        if len(user_module.trainable(module)) != count:
            raise ValueError(
                "The module's forward creates parameters, which no optimizer would know. Create "
                "them in __init__, or use a lazy layer such as torch.nn.LazyLinear."
            )
        return model
    return dataclasses.replace(model, needs_gradients=True)


class _AutogradCalled(BaseException):
    """No error, so that the module's own `except Exception` lets it pass."""


class _StopAtAutograd(torch.overrides.TorchFunctionMode):
    """Ends a call at the first function of torch that needs a graph."""

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if function.__name__ in ("grad", "backward", "register_hook", "retain_grad"):
            raise _AutogradCalled
        return function(*arguments, **(options or {}))

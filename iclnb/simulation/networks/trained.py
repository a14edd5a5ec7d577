"""A user's torch module as a model: a function of NumPy prompts."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from iclnb.simulation.model import Model
from iclnb.simulation.networks import torch_tools
from iclnb.simulation.sampling.prompts import Prompts
from iclnb.simulation.sampling.source import Source
from iclnb.storage import archive


@dataclasses.dataclass(frozen=True)
class TrainedModule(Model):
    """A module, called on `batch_size` prompts at a time.

    Attributes:
        example: A few training prompts, on which the module is recognised again.
        needs_gradients: Whether its `forward` differentiates, and so fails without autograd.
    """

    d: int
    module: torch.nn.Module
    batch_size: int
    example: Prompts
    needs_gradients: bool = False

    @property
    def device(self) -> str:
        return str(torch_tools.first_parameter(self.module).device)

    def predict(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        predictions = np.empty(len(x))
        with torch_tools.plain_torch(self.device), torch.set_grad_enabled(self.needs_gradients):
            for start in range(0, len(x), self.batch_size):
                rows: Any = slice(start, start + self.batch_size)
                if start == len(x) - 1 and self.batch_size > 1:
                    rows = [start, start]  # alone, it would lose its axis to any squeeze()
                batch = torch_tools.forward(self.module, x[rows], y[rows])
                predictions[rows] = batch.detach().cpu().double().numpy()
        return predictions

    def errors(self, source: Source, split: str, n: int) -> Iterator[np.ndarray]:
        with torch_tools.seeded_torch(source.seed, self.device):
            parts = list(super().errors(source, split, n))
        return iter(parts)

    def parameters(self) -> np.ndarray:
        parts = [p.detach().flatten().cpu().double() for p in torch_tools.trainable(self.module)]
        return torch.cat(parts).numpy()

    def state(self, training: bool = False) -> dict[str, Any]:
        """The weights, and outputs by which to recognise `forward` in the mode `training`."""
        return {
            "d": self.d,
            "weights": torch_tools.as_arrays(self.module.state_dict()),
            "example": tuple(self.example),
            "outputs": self._outputs(training),
            # A module that draws random numbers gets other ones on another kind of device.
            "device": torch.device(self.device).type,
        }

    def load_state(self, state: dict[str, Any], training: bool = False) -> None:
        """Take the weights of `state`. ValueError if they were those of another `forward`."""
        torch_tools.load_weights(self.module, state["weights"])
        outputs = self._outputs(training)
        rounding = torch.finfo(torch_tools.first_parameter(self.module).dtype)
        moved = state["device"] != torch.device(self.device).type
        if moved and not np.array_equal(outputs, self._outputs(training, seed=1)):
            return
        tolerance = max(1e-2 if moved else 1e-4, 10 * rounding.eps)
        if not archive.close(state["outputs"], outputs, tolerance):
            raise ValueError("with the stored weights, the module's forward gives other outputs")

    def _outputs(self, training: bool, seed: int = 0) -> np.ndarray:
        """The module's predictions on `example`. They leave no trace."""
        modes = [(layer, layer.training) for layer in self.module.modules()]
        try:
            with torch_tools.seeded_torch(seed, self.device):
                return torch_tools.trial(self.module.train(training), *self.example)
        finally:
            for layer, mode in modes:
                layer.training = mode


def as_model(module: torch.nn.Module, batch_size: int, example: Prompts) -> TrainedModule:
    """Wrap a module, in evaluation mode, and find out whether it can predict without autograd."""
    model = TrainedModule(example.x.shape[-1], module.eval(), batch_size, example)
    with torch_tools.seeded_torch(0, model.device):
        try:
            model.predict(*example)
        except RuntimeError:
            model = dataclasses.replace(model, needs_gradients=True)
            model.predict(*example)
    return model

"""Refuse a module that can see a label which it must predict.

With `positions="all"` the labels are inputs too, so they cannot be hidden. Instead, whatever a
prediction may not depend on is replaced, and that prediction must stay as it was.
"""

import numpy as np
import torch

from iclnb.simulation.networks import user_module
from iclnb.simulation.networks.trained import TrainedModule
from iclnb.simulation.sampling.prompts import Prompts, PromptStream

MOST_PROMPTS, TRIES_AT_EACH_POSITION = 64, 2


def require_causal(model: TrainedModule, stream: PromptStream, when: str) -> None:
    """Try every position of some prompts of `stream`, in both of the module's modes."""
    n = min(model.batch_size, MOST_PROMPTS)
    prompts, others = stream.batches(n, 2 * n)
    for training in (True, False):
        if (place := _first_leak(model, prompts, others, training)) is not None:
            raise ValueError(
                f"The module is not causal {when}, in {'train' if training else 'eval'}() mode: "
                f"entry {place} of its output changes with y[:, {place}:] or x[:, {place + 1}:]. "
                "With positions='all', mask these, and take no mean or batch norm over positions."
            )


def _first_leak(
    model: TrainedModule, prompts: Prompts, others: Prompts, training: bool
) -> int | None:
    n, length = prompts.y.shape
    places = np.roll(np.arange(length), 1)  # in reading order, where the query comes last
    dtype = user_module.first_parameter(model.module).dtype
    rounding = max(1e-4, 10 * torch.finfo(dtype).eps)

    def outputs(cuts: np.ndarray) -> np.ndarray:
        """With each prompt's labels replaced from its cut on, and its inputs after that."""
        x = np.where((places > cuts[:, None])[..., None], others.x, prompts.x)
        y = np.where(places >= cuts[:, None], others.y + 0.5, prompts.y)  # a label may repeat
        with model.looking(0, training), torch.set_grad_enabled(training or model.needs_gradients):
            predictions = user_module.forward(model.module, x, y, "all")
        return user_module.as_vector(predictions).reshape(n, length)

    usual = outputs(np.full(n, length))
    tolerance = rounding * np.abs(usual[np.isfinite(usual)]).max(initial=0)

    def leaks(cuts: np.ndarray) -> np.ndarray:
        moved = ~np.isclose(outputs(cuts), usual, 0, tolerance, equal_nan=True)
        return moved & (np.arange(length) <= cuts[:, None])

    for start in range(0, TRIES_AT_EACH_POSITION * length, n):
        cuts = (start + np.arange(n)) % length
        # A module may mix the prompts of a batch, so only one cut for them all is proof.
        for cut in cuts[leaks(cuts).any(axis=1)]:
            if (found := leaks(np.full(n, cut)).any(axis=0)).any():
                return int(found.argmax())
    return None

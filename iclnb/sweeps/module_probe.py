"""Numbers that tell torch modules apart, and agree between processors. Nothing is trained."""

import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from iclnb.learners import ModuleLearner
from iclnb.simulation.networks.torch_tools import seeded_torch
from iclnb.simulation.networks.user_module import build_module, forward, trainable
from iclnb.sweeps import probes
from iclnb.sweeps.points import digest
from iclnb.sweeps.probes import IF_COMPARABLE, Description

# Options of an optimizer that choose its implementation, and leave its steps as they are.
IMPLEMENTATION = {"params", "param_names", "foreach", "fused", "capturable", "differentiable"}


def probe_module(learner: ModuleLearner, d: int, context: int, test_context: int) -> Description:
    """Run the module as a sweep would: training at one length, and predicting at the other."""
    # float64 keeps rounding far below the tolerance, but a module may insist on its own type.
    attempts = [("cpu", torch.float64), ("cpu", None)]
    attempts += [("cuda", None)] * torch.cuda.is_available()
    for device, dtype in attempts:
        try:
            with (
                torch.inference_mode(False),
                torch.enable_grad(),
                torch.autocast(device, None, False),
            ):
                with _seeded(device):
                    return _probe(learner, d, context, test_context, device, dtype)
        except Exception as error:
            failure = error
    raise failure


def _probe(
    learner: ModuleLearner,
    d: int,
    context: int,
    test_context: int,
    device: str,
    dtype: torch.dtype | None,
) -> Description:
    example = probes.prompts(d, context)
    module = build_module(learner, d, example).to(device, dtype)
    parameters = trainable(module)
    description = {
        "shapes": " ".join("x".join(map(str, p.shape)) or "scalar" for p in parameters),
        "start": probes.sketch([math.asinh(p.detach().double().norm()) for p in parameters]),
        "dropout": _dropout_rates(module),
        "optimizer": learner.optimizer and _optimizer(learner.optimizer(parameters)),
    }
    # A layer that starts at zero would hide all before it, so probe with generic values.
    for number, p in enumerate(parameters):
        fan_in = p.shape[-1] if p.ndim > 1 else 1
        generic = probes.normals(tuple(p.shape), 100 + number) / math.sqrt(3 * fan_in or 1)
        p.detach().copy_(torch.as_tensor(generic))

    test = probes.prompts(d, test_context)
    description["testing"] = _in_mode(module.eval(), test, device)
    description["training"] = _in_mode(module.train(), example, device)
    return description


def _in_mode(
    module: torch.nn.Module, prompts: tuple[np.ndarray, np.ndarray], device: str
) -> Description:
    """The predictions, and in training their gradient, which a stray `detach` would change."""
    with _seeded(device):
        before = torch.get_rng_state()
        outputs = forward(module, *prompts)
        drew = device != "cpu" or not torch.equal(torch.get_rng_state(), before)
    found = {"outputs": probes.sketch(_flat(outputs))}
    if module.training and outputs.requires_grad:
        loss = outputs @ outputs.new_tensor(probes.normals((len(outputs),), 15))
        parts = torch.autograd.grad(loss, trainable(module), materialize_grads=True)
        found["gradient"] = probes.sketch(np.concatenate([_flat(part) for part in parts]))
    if not drew:
        return found
    # Builds of torch differ in their random masks, so these answers bind only the same build.
    with _seeded(device):
        mask = torch.nn.functional.dropout(torch.ones(64, device=device))
        signs = torch.cat([mask, torch.randn(64, dtype=outputs.dtype, device=device)]) > 0
    return {IF_COMPARABLE: {digest(signs.tolist()): found}}


def _flat(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().to_dense().flatten().cpu().double().numpy()


def _dropout_rates(module: torch.nn.Module) -> list[float]:
    """Those of the dropout layers, and of attention and recurrent layers."""
    layers = module.modules()
    rates = [getattr(m, "p" if "Dropout" in type(m).__name__ else "dropout", 0) for m in layers]
    return [float(rate) for rate in rates if isinstance(rate, float) and rate]


def _optimizer(optimizer: Any) -> Description:
    """Its class, and the options that are switched on: a new release of torch adds idle ones."""
    description: Description = {"class": type(optimizer).__name__}
    for number, group in enumerate(getattr(optimizer, "param_groups", [])):
        options = {k: v for k, v in group.items() if k not in IMPLEMENTATION and not callable(v)}
        on = {name: repr(value) for name, value in options.items() if value}
        description[f"group {number}"] = {"tensors": len(group["params"]), **on}
    return description


@contextmanager
def _seeded(device: str) -> Iterator[None]:
    """Seed every global generator that a module might draw from, and put them back after."""
    with seeded_torch(0, device):
        python, numpy = random.getstate(), np.random.get_state()
        random.seed(0)
        np.random.seed(0)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)

"""Torch, whatever state the caller left it in: build, seed, call and store a user's module."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from iclnb.learners import ModuleLearner

# Modules draw from torch's global generator, so threads must take turns with it.
_GENERATOR_LOCK = threading.RLock()


def checked_device(device: Any, dtype: torch.dtype = torch.float32) -> str:
    """The device's name, if it can hold numbers of this type. Apple's has no float64."""
    try:
        torch.zeros(1, dtype=dtype, device=torch.device(device)).cpu()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"device={device!r} is not usable for {dtype}: {reason} Use device='cpu'."
        ) from error
    return str(device)


@contextmanager
def plain_torch(device: str) -> Iterator[None]:
    """Suspend the caller's autocast, which would change results, and inference mode."""
    with ExitStack() as stack:
        recording = torch.is_grad_enabled()
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.set_grad_enabled(recording))
        for kind in {"cpu", torch.device(device).type}:
            if torch.amp.autocast_mode.is_autocast_available(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        yield


@contextmanager
def seeded_torch(seed: int, device: str) -> Iterator[None]:
    """`plain_torch` with seeded global generators, which are then put back as they were."""
    kind = torch.device(device).type
    state = int(np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(1)[0])
    devices = [] if kind == "cpu" else range(getattr(torch, kind).device_count())
    with _GENERATOR_LOCK, plain_torch(device), torch.random.fork_rng(devices, device_type=kind):
        (torch.default_generator.manual_seed if kind == "cpu" else torch.manual_seed)(state)
        yield


def generator_states(device: str) -> list[torch.Tensor]:
    """The states of the generators that a module on this device draws from."""
    kind = torch.device(device).type
    own = [] if kind == "cpu" else [getattr(torch, kind).get_rng_state(device)]
    return [torch.get_rng_state(), *own]


def set_generator_states(states: list[torch.Tensor], device: str) -> None:
    torch.set_rng_state(states[0])
    for state in states[1:]:
        getattr(torch, torch.device(device).type).set_rng_state(state, device)


def build_module(
    learner: ModuleLearner, d: int, example: tuple[np.ndarray, np.ndarray] | None = None
) -> torch.nn.Module:
    """A new module. Lazy layers get their parameters from a call on the prompts `example`."""
    module = learner.build(d)
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"build({d}) must return a torch.nn.Module, got {module!r}.")
    if not trainable(module):
        raise ValueError(
            f"build({d}) returned a module with nothing to train. Wrap its weights in "
            "torch.nn.Parameter."
        )
    # A sweep would otherwise start each point from the weights of the last.
    if {id(p) for p in trainable(module)} & {id(p) for p in trainable(learner.build(d))}:
        raise ValueError(
            "build returned the same parameters twice. Create the module inside build, so that "
            "each run starts afresh."
        )
    if example is not None and _lazy_tensors(module):
        trial(module, *example)
        if names := _lazy_tensors(module):
            raise ValueError(
                f"forward never calls the lazy layer of {names[0]!r}, so it has no shape. "
                "Remove the layer, or give its sizes."
            )
    return module


def trainable(module: torch.nn.Module) -> list[torch.nn.Parameter]:
    return [p for p in module.parameters() if p.requires_grad]


def first_parameter(module: torch.nn.Module) -> torch.nn.Parameter:
    return next(p for p in module.parameters() if p.requires_grad)


def forward(module: torch.nn.Module, x: np.ndarray, y: np.ndarray) -> torch.Tensor:
    """The only way into a module: it gets copies of the prompts, without the queries' labels."""
    like = first_parameter(module)
    inputs, labels = (torch.tensor(a, dtype=like.dtype, device=like.device) for a in (x, y))
    labels[:, 0] = 0
    prediction = module(inputs, labels)
    if isinstance(prediction, torch.Tensor) and len(x) == 1 and not prediction.ndim:
        return prediction[None]  # squeeze() took the batch's axis too
    if not isinstance(prediction, torch.Tensor) or prediction.shape != (len(x),):
        got = tuple(prediction.shape) if isinstance(prediction, torch.Tensor) else type(prediction)
        raise ValueError(
            f"The module must return one prediction per prompt, a tensor of shape ({len(x)},), "
            f"but returned {got}. Select the query's entry, as in output[:, 0]."
        )
    return prediction


@torch.enable_grad()
def trial(module: torch.nn.Module, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`forward` as in a training step, but it leaves running statistics as they were."""
    buffers = [
        (layer, name, buffer)
        for layer in module.modules()
        for name, buffer in layer.named_buffers(recurse=False)
        if not torch.nn.parameter.is_lazy(buffer)
    ]
    try:
        for layer, name, buffer in buffers:
            setattr(layer, name, buffer.clone())
        return forward(module, x, y).detach().cpu().double().numpy()
    finally:
        for layer, name, buffer in buffers:
            setattr(layer, name, buffer)


def as_arrays(state: Any) -> Any:
    """A state dictionary with NumPy arrays for its tensors."""

    def convert(tensor: torch.Tensor) -> np.ndarray:
        tensor = tensor.detach().cpu()
        return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()

    return _convert(state, torch.Tensor, convert)


def as_tensors(state: Any) -> Any:
    """The inverse of `as_arrays`. Loading them restores each tensor's type and device."""
    return _convert(state, np.ndarray, torch.from_numpy)


def load_weights(module: torch.nn.Module, arrays: dict[str, Any]) -> None:
    """Put `as_arrays(module.state_dict())` back. The error says where another module differs."""
    state = module.state_dict()  # updated in place, as it carries its layers' versions
    for name in {**arrays, **state}:
        stored, own = (
            tuple(getattr(each[name], "shape", ())) if name in each else "nothing"
            for each in (arrays, state)
        )
        if stored != own:
            raise ValueError(f"the module's {name}: stored {stored}, given {own}")
    state.update(as_tensors(arrays))
    module.load_state_dict(state)


def _convert(value: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _convert(item, kind, function) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_convert(item, kind, function) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value) if isinstance(value, kind) else value


def _lazy_tensors(module: torch.nn.Module) -> list[str]:
    tensors = [*module.named_parameters(), *module.named_buffers()]
    return [name for name, tensor in tensors if torch.nn.parameter.is_lazy(tensor)]

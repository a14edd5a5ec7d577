"""What a module holds, as plain data that a file can take, and the way back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

# In plain data an array stands for a tensor. These tags mark what else it can stand for.
_ARRAY, _BFLOAT16 = "numpy.ndarray", "torch.bfloat16"
_NUMBERS = bool | int | float | np.number | np.bool_


def as_plain(state: Any) -> Any:
    """A copy of a state dictionary, with NumPy arrays for its tensors."""
    if isinstance(state, np.ndarray):
        return {_ARRAY: state.copy()}
    if isinstance(state, torch.Tensor) and state.dtype == torch.bfloat16:
        return {_BFLOAT16: as_plain(state.float())}
    if isinstance(state, torch.Tensor):
        return state.numpy(force=True).copy()
    return _each(as_plain, state)


def from_plain(state: Any) -> Any:
    """The inverse of `as_plain`, on the CPU."""
    if isinstance(state, np.ndarray):
        return torch.tensor(state)
    if isinstance(state, dict) and _ARRAY in state:
        return state[_ARRAY].copy()
    if isinstance(state, dict) and _BFLOAT16 in state:
        return from_plain(state[_BFLOAT16]).bfloat16()
    return _each(from_plain, state)


def load_weights(module: nn.Module, plain: dict[str, Any]) -> None:
    """Put `as_plain(module.state_dict())` back. The error says where another module differs."""
    stored = {_uncompiled(name): value for name, value in from_plain(plain).items()}
    layers, device = _layers(module), next(module.parameters()).device
    for key in stored.keys() - map(_uncompiled, module.state_dict()):
        path, _, name = key.rpartition(".")
        if path in layers and isinstance(stored[key], torch.Tensor):  # `forward` had made it
            vars(layers[path]).pop(name, None)
            layers[path].register_buffer(name, stored[key].to(device))
    state = module.state_dict()  # updated in place, as it carries its layers' versions
    own = {_uncompiled(name): value for name, value in state.items()}
    for name in stored | own:
        old, new = (_shape(each, name) for each in (stored, own))
        if old != new:
            raise ValueError(f"the module's {name}: stored {old}, given {new}")
    state.update({name: stored[_uncompiled(name)] for name in state})
    module.load_state_dict(state)


def attributes(module: nn.Module) -> dict[str, Any]:
    """Each layer's numbers, arrays, buffers and generators: more than its `state_dict` knows."""
    found = {}
    for path, layer in module.named_modules():
        for name, value in (*vars(layer).items(), *layer._buffers.items()):
            if isinstance(value, torch.Generator):
                value = value.get_state()
            elif isinstance(value, np.random.Generator):
                value = value.bit_generator.state
            elif not _is_data(value):
                continue
            found[_uncompiled(f"{path}.{name}".lstrip("."))] = as_plain(value)
    return found


def load_attributes(module: nn.Module, plain: dict[str, Any]) -> None:
    """Put any of `attributes(module)` back."""
    layers = _layers(module)
    for key, value in from_plain(plain).items():
        path, _, name = key.rpartition(".")
        if path not in layers:
            continue  # it had no weights, and `forward` may not need it
        own = getattr(layers[path], name, None)
        if isinstance(own, torch.Generator):
            own.set_state(value)
        elif isinstance(own, np.random.Generator):
            own.bit_generator.state = value
        elif not isinstance(value, torch.Tensor):
            setattr(layers[path], name, value)
        elif isinstance(own, torch.Tensor) and own.shape == value.shape:
            own.detach().copy_(value)  # it may be a view of another tensor
        else:
            device = (own if isinstance(own, torch.Tensor) else next(module.parameters())).device
            setattr(layers[path], name, value.to(device))


def changes(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """The entries of plain data that are new in `after`, or differ there."""
    return {name: new for name, new in after.items() if not _same(before.get(name), new)}


def _layers(module: nn.Module) -> dict[str, nn.Module]:
    return {_uncompiled(f"{path}.")[:-1]: layer for path, layer in module.named_modules()}


def _is_data(value: Any) -> bool:
    if isinstance(value, torch.Tensor):  # with a graph, it is computed from the parameters
        return not value.requires_grad and value.layout == torch.strided
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biufc"
    return isinstance(value, _NUMBERS)


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return not changes(one, other)
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(one, other, equal_nan=True)
    return type(one) is type(other) and bool(one == other)


def _shape(state: dict[str, Any], name: str) -> object:
    if name not in state:
        return "nothing"
    if name.endswith("_extra_state"):
        return "extra state"  # whose shape may change in training
    return tuple(getattr(state[name], "shape", ()))


def _uncompiled(name: str) -> str:
    """`torch.compile` wraps a layer, which changes its name and nothing that it holds."""
    return name.replace("_orig_mod.", "")


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [function(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value

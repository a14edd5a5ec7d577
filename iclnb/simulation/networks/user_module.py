"""Build a user's module, call it, and look at it without changing it."""

import copy
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.parameter import is_lazy

from iclnb.learners import ModuleLearner
from iclnb.simulation.networks import torch_tools

_WRONG_SHAPE = {
    None: ("prompt", "Select the query's entry, as in output[:, 0], or pass positions='all'"),
    "all": ("position", "Use a causal one, as Transformer(causal=True), or leave out positions"),
}


def build_module(
    learner: ModuleLearner, d: int, example: tuple[np.ndarray, np.ndarray] | None = None
) -> nn.Module:
    """A new module. Lazy layers get their parameters from a call on the prompts `example`."""
    module = learner.build(d)
    if not isinstance(module, nn.Module):
        raise TypeError(f"build({d}) must return a torch.nn.Module, got {module!r}.")
    if not trainable(module):
        raise ValueError(
            f"build({d}) returned a module with nothing to train. Wrap its weights in "
            "torch.nn.Parameter."
        )
    # A sweep would otherwise start each point from what the last one left behind.
    second = learner.build(d)
    if {id(p) for p in trainable(module)} & {id(p) for p in trainable(second)}:
        raise ValueError(
            "build returned the same parameters twice. Create the module inside build, so that "
            "each run starts afresh."
        )
    _copy_shared_layers(module, second)
    if example is not None and _lazy_tensors(module):
        _shape_lazy_layers(module, example, learner.positions)
    return module


def trainable(module: nn.Module) -> list[nn.Parameter]:
    return [p for p in module.parameters() if p.requires_grad]


def first_parameter(module: nn.Module) -> nn.Parameter:
    return next(p for p in module.parameters() if p.requires_grad)


def as_vector(tensor: torch.Tensor) -> np.ndarray:
    """A flat copy in float64. A complex number gives its real, then its imaginary part."""
    wide = torch.complex128 if tensor.is_complex() else torch.float64
    return tensor.detach().cpu().to(wide).numpy(force=True).flatten().view(np.float64)


def forward(
    module: nn.Module, x: np.ndarray, y: np.ndarray, positions: str | None = None
) -> torch.Tensor:
    """The only way into a module: it gets copies of the prompts, without the queries' labels.

    The prompts have the query first. With `positions`, the module and the result have it last.
    """
    like = first_parameter(module)
    dtype = like.dtype.to_real()
    inputs, labels = (torch.tensor(a, dtype=dtype, device=like.device) for a in (x, y))
    labels[:, 0] = 0
    if positions:
        inputs, labels = inputs.roll(-1, dims=1), labels.roll(-1, dims=1)
    prediction, shape = module(inputs, labels), y.shape if positions else y.shape[:1]
    if isinstance(prediction, torch.Tensor) and len(x) == 1 and prediction.shape == shape[1:]:
        prediction = prediction[None]  # squeeze() took the batch's axis too
    if not isinstance(prediction, torch.Tensor) or prediction.shape != shape:
        got = tuple(prediction.shape) if isinstance(prediction, torch.Tensor) else type(prediction)
        each, remedy = _WRONG_SHAPE[positions]
        raise ValueError(
            f"The module must return one prediction per {each}, a tensor of shape {shape}, "
            f"but returned {got}. {remedy}."
        )
    if prediction.is_complex():
        raise ValueError("The module's prediction is complex, but labels are real. Return .real.")
    return prediction


def set_mode(module: nn.Module, training: bool) -> nn.Module:
    """`module.train(training)`, but layers in evaluation mode count as frozen, and stay so.

    So there is no way back from testing to training. For a test on the way, use `looking_at`.
    """
    frozen = [layer for layer in module.modules() if not layer.training]
    module.train(training)
    for layer in frozen:
        layer.training = False
    return module


@contextmanager
def looking_at(module: nn.Module, training: bool = False) -> Iterator[None]:
    """`set_mode` for a while. What is done to the module meanwhile is undone, modes and all.

    Add `seeded_torch` to leave the global generators alone as well.
    """
    with torch_tools.LOCK, _on_copies(module.modules()):
        set_mode(module, training)
        yield


@contextmanager
def _on_copies(layers: Iterable[nn.Module]) -> Iterator[None]:
    """Give these layers copies of all their attributes for a while.

    A copy of the whole module would not do: its hooks, lambdas and compiled methods would still
    reach the original's layers.
    """
    layers = list(layers)
    memo: dict[int, Any] = {
        id(kept): kept
        for layer in layers
        for kept in (layer, *layer.children(), *_lazy_tensors(layer, recurse=False).values())
    }
    originals: list[tuple[Any, Any]] = []
    with ExitStack() as undo:
        undo.callback(_refill, originals)
        with torch.inference_mode(False):  # whose tensors autograd could not use
            for layer in layers:
                if isinstance(layer, torch.jit.ScriptModule):  # its attributes live in C++
                    undo.callback(setattr, layer, "training", layer.training)
                    for name, buffer in layer.named_buffers(recurse=False):
                        undo.callback(setattr, layer, name, buffer)
                        setattr(layer, name, buffer.clone())
                else:
                    _fill_with_copies(vars(layer), memo, originals)
        yield


def _fill_with_copies(container: Any, memo: dict[int, Any], originals: list[Any]) -> None:
    """A dictionary or list stays the same object, as a hook may hold it too."""
    memo[id(container)] = container
    items = container.copy() if container else ()  # each layer has a dozen that are empty
    originals.append((container, items))
    for key, item in items.items() if isinstance(items, dict) else enumerate(items):
        if type(item) in (dict, OrderedDict, defaultdict, list) and id(item) not in memo:
            _fill_with_copies(item, memo, originals)
        elif type(item) not in (bool, int, float, str, type(None)):
            container[key] = _copy(item, memo)


def _refill(originals: list[tuple[Any, Any]]) -> None:
    for container, items in originals:
        container.clear()
        (container.extend if isinstance(container, list) else container.update)(items)


def _copy(value: Any, memo: dict[int, Any]) -> Any:
    """A deep copy, if there can be one. An open file or a graph of autograd is shared."""
    known = len(memo)
    try:
        return copy.deepcopy(value, memo)
    except Exception:  # each class refuses with an error of its own
        while len(memo) > known:
            memo.popitem()  # half-made copies
        return value


def _copy_shared_layers(module: nn.Module, other: nn.Module) -> None:
    """Layers made outside `build`, such as a default argument, keep their modes and buffers."""
    shared = {id(layer) for layer in other.modules()}
    memo: dict[int, Any] = {}
    for layer in module.modules():
        for name, child in list(layer._modules.items()):
            if id(child) in shared:
                layer._modules[name] = _copy(child, memo)


def _shape_lazy_layers(
    module: nn.Module, example: tuple[np.ndarray, np.ndarray], positions: str | None
) -> None:
    """Call the module once, and keep nothing of the call but the lazy layers' new tensors."""
    lazy = [layer for layer in module.modules() if _lazy_tensors(layer, recurse=False)]
    with ExitStack() as stack, torch.enable_grad():
        stack.enter_context(_on_copies(layer for layer in module.modules() if layer not in lazy))
        for layer in lazy:  # this hook runs after the one that makes its tensors
            hook = layer.register_forward_pre_hook(
                lambda layer, inputs: stack.enter_context(_on_copies([layer]))
            )
            stack.enter_context(hook)
        forward(module, *example, positions)
    for name in _lazy_tensors(module):
        raise ValueError(
            f"forward never calls the lazy layer of {name!r}, so it has no shape. "
            "Remove the layer, or give its sizes."
        )


def _lazy_tensors(module: nn.Module, recurse: bool = True) -> dict[str, torch.Tensor]:
    tensors = [*module.named_parameters(recurse=recurse), *module.named_buffers(recurse=recurse)]
    return {name: tensor for name, tensor in tensors if is_lazy(tensor)}

"""Torch, whatever state the caller left it in: its devices, modes and random generators."""

import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

# Modules draw from global generators, so threads must take turns with them.
LOCK = threading.RLock()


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
    """`plain_torch`, with torch's, NumPy's and Python's global generators seeded, then put back."""
    kind = torch.device(device).type
    seeds = np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(3).tolist()
    devices = [] if kind == "cpu" else range(getattr(torch, kind).device_count())
    with LOCK, plain_torch(device), torch.random.fork_rng(devices, device_type=kind):
        before = generator_states("cpu")
        (torch.default_generator.manual_seed if kind == "cpu" else torch.manual_seed)(seeds[0])
        np.random.seed(seeds[1])
        random.seed(seeds[2])
        try:
            yield
        finally:
            set_generator_states(before, "cpu")


def generator_states(device: str) -> dict[str, Any]:
    """The states of the global generators that a module on this device can draw from."""
    states = {
        "cpu": torch.get_rng_state().numpy(),
        "numpy": np.random.get_state(legacy=False),
        "python": random.getstate(),
    }
    if (kind := torch.device(device).type) != "cpu":
        states[kind] = getattr(torch, kind).get_rng_state(device).numpy()
    return states


def set_generator_states(states: dict[str, Any], device: str) -> None:
    """Put them back. That of another kind of device is of no use here, and is passed over."""
    for name, state in states.items():
        if name == "cpu":
            torch.set_rng_state(torch.from_numpy(state))
        elif name == "numpy":
            np.random.set_state(state)
        elif name == "python":
            random.setstate(state)
        elif name == torch.device(device).type:
            getattr(torch, name).set_rng_state(torch.from_numpy(state), device)

"""A module's state as earlier releases stored it, brought to the present layout."""

from typing import Any


def model_state(state: dict[str, Any]) -> dict[str, Any]:
    """It had no attributes beside its `state_dict`."""
    return {"attributes": {}} | state


def training_state(state: dict[str, Any]) -> dict[str, Any]:
    """Its generators were a list: torch's for the CPU, then that of any other device."""
    model, descent = model_state(state["model"]), state["descent"]
    if isinstance(generators := descent["generators"], list):
        named = dict(zip(("cpu", model["device"]), generators, strict=False))
        descent = descent | {"generators": named}
    return state | {"model": model, "descent": descent}

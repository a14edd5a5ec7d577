"""A module's state as earlier releases stored it, brought to the present layout."""

from typing import Any


def model_state(state: dict[str, Any], module: object) -> dict[str, Any]:
    """It had no attributes beside its `state_dict`, and the Transformer named its blocks."""
    weights = state["weights"]
    if type(module).__module__ == "iclnb.architectures":
        for old, new in [("first.", "blocks.0."), ("second.", "blocks.1.")]:
            weights = {name.replace(old, new): value for name, value in weights.items()}
    return {"attributes": {}} | state | {"weights": weights}


def training_state(state: dict[str, Any], module: object) -> dict[str, Any]:
    """Its generators were a list: torch's for the CPU, then that of any other device."""
    model, descent = model_state(state["model"], module), state["descent"]
    if isinstance(generators := descent["generators"], list):
        named = dict(zip(("cpu", model["device"]), generators, strict=False))
        descent = descent | {"generators": named}
    return state | {"model": model, "descent": descent}

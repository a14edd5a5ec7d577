"""The record `sweep.json` in formats 1 to 3, and how format 1 recognised a teacher or learner.

A description cannot be turned into a newer one without the functions that it describes. So it
stays in the record, where it binds for as long as its name has rows.
"""

import math
import warnings
from typing import Any

import numpy as np

from iclnb._checks import checked_call
from iclnb.data.teacher import Teacher
from iclnb.learners import FeatureLearner, KernelLearner, Learner, LinearAttention, ModuleLearner

PROBES = np.linspace(-6, 6, 49) + 0.0137
FORMAT_1 = "format 1"  # stands in the place of a probe, followed by d


def upgraded(record: Any) -> Any:
    """The record with every section. Up to format 3, all inputs lay on the sphere."""
    match record := _with_format_1(record):
        case {"format_version": 2 | 3}:
            return record | {"input_laws": {"sphere": {"any size": {"law": "sphere"}}}}
    return record


def _with_format_1(record: Any) -> Any:
    """The record with any descriptions of format 1 among the others."""
    match record:
        case {"format_version": 1}:
            old, record = record, {"format_version": 2, "teachers": {}, "task_laws": {}}
            record["learners"] = {}
        case {"format_version": 2, "version_1": old}:
            del record["version_1"]
        case _:
            return record
    try:
        record["teachers"].setdefault("default", {})[FORMAT_1] = old["teacher"]
        record["task_laws"].setdefault("sphere", {"any size": {"law": "sphere"}})
        for name, by_d in old["learners"].items():
            entries = {f"{FORMAT_1} {d}": description for d, description in by_d.items()}
            record["learners"].setdefault(name, {}).update(entries)
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it is not the record of a sweep") from None
    return record


def comparable(given: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """A description without what formats 1 and 2 did not record of a module."""
    return {key: value for key, value in given.items() if key != "details" or key in stored}


def describe_as_format_1(thing: Teacher | Learner, probe: str) -> dict[str, Any]:
    if isinstance(thing, Teacher):
        return {"values": thing(PROBES).tolist()}
    return _describe_learner(thing, int(float(probe.removeprefix(FORMAT_1))))


def _describe_learner(learner: Learner, d: int) -> dict[str, Any]:
    match learner:
        case KernelLearner(features=None):
            return {"kind": "kernel", "degrees": list(learner.degrees)}
        case KernelLearner():
            values = learner.feature_map(points_on_sphere(d, 3))
            return {"kind": "kernel", "features": values.ravel().tolist()}
        case FeatureLearner():
            settings = {"kind": "feature", "readout_prompts": learner.readout_prompts}
            if learner.stage_one is not None:
                settings["stage_one"] = checked_call(
                    "stage_one", learner.stage_one, PROBES
                ).tolist()
            return settings
        case LinearAttention():
            return {"kind": "linear"}
        case ModuleLearner():
            names = ("steps", "batch_size", "learning_rate", "weight_decay", "optimizer")
            settings = {name: getattr(learner, name) for name in (*names, "positions")}
            return {"kind": "module", **settings, **_describe_module(learner, d)}
    return {"kind": type(learner).__name__}


def _describe_module(learner: ModuleLearner, d: int) -> dict[str, Any]:
    import torch  # only now is it needed

    from iclnb.simulation.networks.torch_tools import seeded_torch
    from iclnb.simulation.networks.user_module import build_module, forward, trainable

    with torch.no_grad(), torch.autocast("cpu", enabled=False), seeded_torch(0, "cpu"):
        module = build_module(learner, d).cpu().eval()
        parameters = trainable(module)
        description: dict[str, Any] = {
            "shapes": [list(p.shape) for p in parameters],
            "initial_norms": [_coarse(p.double().norm().item()) for p in parameters],
            "dropout": [m.p for m in module.modules() if isinstance(m, torch.nn.Dropout)],
        }
        for number, p in enumerate(parameters):
            fan_in = p.shape[-1] if p.ndim > 1 else 1
            p.copy_(torch.as_tensor(_generic(p.shape, number) / math.sqrt(fan_in or 1)))
        x = _generic((4, 6, d), -1)
        x *= math.sqrt(d) / np.linalg.norm(x, axis=2, keepdims=True)
        try:
            outputs = forward(module, x, _generic((4, 6), -2)).tolist()
        except Exception:
            warnings.warn(
                f"The rows for the module {learner.name!r} are from iclnb 0.1.0, which recorded "
                "its parameters but not its forward. If you have edited that, they are not its "
                "results: give it another name=.",
                RuntimeWarning,
                stacklevel=1,
            )
            return description
    return description | {"outputs": [_coarse(output) for output in outputs]}


def points_on_sphere(d: int, count: int) -> np.ndarray:
    points = _generic((count, d), 0)
    return points * np.sqrt(d) / np.linalg.norm(points, axis=1, keepdims=True)


def _generic(shape: tuple[int, ...], phase: int) -> np.ndarray:
    return np.sin(np.arange(1, math.prod(shape) + 1) ** 1.5 + phase).reshape(shape)


def _coarse(value: float) -> float:
    """The comparison is to a relative 1e-5. Here that becomes 1e-4 absolute, safe for float32."""
    return 10 + math.asinh(value)

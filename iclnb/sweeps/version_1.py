"""What release 0.1.0 stored, and how it recognised a teacher or learner. This must not change.

Its descriptions cannot be turned into newer ones without the functions that they describe. So
`sweep.json` keeps them under `version_1`, where they bind for as long as their learner has rows.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from iclnb._checks import checked_call
from iclnb.data.teacher import Teacher
from iclnb.features import probe_points
from iclnb.learners import FeatureLearner, KernelLearner, Learner, LinearAttention, ModuleLearner
from iclnb.sweeps.points import OPTIONAL_COLUMNS

PROBES = np.linspace(-6, 6, 49) + 0.0137
IMPLIED_CELLS = {
    **{name: str(value or 0) for name, value in OPTIONAL_COLUMNS.items()},
    "sampler": "prompts",
    "written_by": "iclnb 0.1.0",
}


def describe_teacher(teacher: Teacher) -> dict[str, Any]:
    return {"values": teacher(PROBES).tolist()}


def describe_learner(learner: Learner, d: int) -> dict[str, Any]:
    match learner:
        case KernelLearner(features=None):
            return {"kind": "kernel", "degrees": list(learner.degrees)}
        case KernelLearner():
            values = learner.feature_map(probe_points(d))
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
            settings = {name: getattr(learner, name) for name in names}
            return {"kind": "module", **settings, **_describe_module(learner, d)}
    return {"kind": type(learner).__name__}


def is_incomplete(description: Mapping[str, Any]) -> bool:
    """Whether it is that of a module that did not run on five demonstrations, the only probe."""
    return description.get("kind") == "module" and "outputs" not in description


def difference(stored: Any, given: Any, path: str = "") -> str | None:
    """Say where two descriptions first differ. Floats may differ as processors' rounding does."""
    if isinstance(stored, dict) and isinstance(given, dict):
        parts = [(stored.get(key), given.get(key), key) for key in sorted({*stored, *given})]
    elif isinstance(stored, list) and isinstance(given, list) and len(stored) == len(given):
        parts = [(a, b, f"{path}[{i}]") for i, (a, b) in enumerate(zip(stored, given, strict=True))]
    elif _same(stored, given):
        return None
    else:
        return f"{path}: stored {stored!r:.60}, given {given!r:.60}"
    return next(filter(None, (difference(*part) for part in parts)), None)


def _same(stored: Any, given: Any) -> bool:
    if isinstance(stored, float) and isinstance(given, float):
        return bool(np.isclose(stored, given, rtol=1e-5, atol=1e-7, equal_nan=True))
    return bool(stored == given)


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
            return description
    return description | {"outputs": [_coarse(output) for output in outputs]}


def _generic(shape: tuple[int, ...], phase: int) -> np.ndarray:
    return np.sin(np.arange(1, math.prod(shape) + 1) ** 1.5 + phase).reshape(shape)


def _coarse(value: float) -> float:
    """The comparison is to a relative 1e-5. Here that becomes 1e-4 absolute, safe for float32."""
    return 10 + math.asinh(value)

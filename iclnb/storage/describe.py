"""What decides whether two runs are the same, for sweeps, checkpoints and `load` alike.

A description is plain data. It has every field of a dataclass, but for its `name` and those that
are None: so a new field is never missed, and if it defaults to None, stored descriptions stay
valid. A function is known by its answers on a `Probe`. Its source would miss the globals that it
reads, and its pickle differs between two runs of a notebook.
"""

import dataclasses
import math
from typing import Any

import numpy as np

from iclnb._checks import whole
from iclnb.data.laws import Law
from iclnb.data.problem import Problem
from iclnb.data.tasks import SPHERE, Custom, TaskLaw
from iclnb.data.teacher import Mixture, Teacher
from iclnb.learners import FeatureLearner, KernelLearner, Learner, ModuleLearner, Predictor
from iclnb.storage import probes
from iclnb.storage.probes import IF_COMPARABLE, Description, Probe, digest

# Sketches may differ by this much, which is far above the rounding of another processor.
TOLERANCE = 1e-5


def probe_for(
    thing: Any, problem: Problem, test: str = "generalization", trained: bool = True
) -> Probe:
    """The inputs on which its functions are tried. It predicts on prompts like those of `test`."""
    match thing:
        case KernelLearner(features=features) if features is not None:
            radii = probes.radii_of(problem.prompt_law("train"))
            radii |= probes.radii_of(problem.prompt_law(test), "test_")
            return {"d": whole("With custom features, d", problem.d)} | radii
        case Custom():
            return {"d": problem.d}
        case ModuleLearner() if trained:
            testing = probes.like(problem.prompt_law(test), "test_")
            return probes.like(problem.prompt_law("train")) | testing
        case ModuleLearner() | Predictor():
            return probes.like(problem.prompt_law(test), "test_")
    return {}


def describe(thing: Any, probe: Probe) -> Any:
    """A learner, a teacher, a law or a setting as plain data, which JSON keeps as it is."""
    match thing:
        case None | str() | int() | float():
            return thing
        case tuple():
            return [describe(part, probe) for part in thing]
        case Mixture():
            links = {f"link {i}": describe(part[1], probe) for i, part in enumerate(thing.parts)}
            return links | {f"weight {i}": part[0] for i, part in enumerate(thing.parts)}
        case Teacher():
            # Beyond 9 standard deviations no label is ever drawn.
            return {"values": probes.along_the_line(thing, reach=9), "kinks": list(thing.kinks)}
        case Custom():
            return {"law": thing.kind, "draws": probes.sketch(thing.rows(0, 4096, probe["d"]))}
        case Law():
            return {"law": law_name(thing, probe)}
    fields = {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}
    if isinstance(thing, Learner):
        del fields["name"]
        answers = {"kind": type(thing).name} | _answers(thing, probe)
    else:
        answers = {}
    data = {name: describe(value, probe) for name, value in fields.items() if name not in answers}
    return {name: value for name, value in (answers | data).items() if value is not None}


def _answers(learner: Learner, probe: Probe) -> Description:
    """What stands for a learner's functions. A field that is set to None here plays no part."""
    match learner:
        case KernelLearner(features=features) if features is not None:
            values = probes.over_the_inputs(learner.feature_map, probe)
            return {"degrees": None, "features": values}
        case FeatureLearner(stage_one=stage_one) if stage_one is not None:
            return {"stage_one": probes.along_the_line(stage_one, reach=30)}
        case Predictor():
            return {"function": probes.sketch(learner.function(*probes.prompts(probe, "test_")))}
        case ModuleLearner():
            from iclnb.storage.module_probe import probe_module  # only now is torch needed

            return {"build": None, "optimizer": None} | probe_module(learner, probe)
    return {}


def difference(stored: Any, given: Any, path: str = "") -> str | None:
    """Say where two descriptions first differ. A list of floats is compared as a sketch."""
    if isinstance(stored, dict) and isinstance(given, dict):
        keys = stored.keys() & given.keys() if path.endswith(IF_COMPARABLE) else given | stored
        parts = [(stored.get(key), given.get(key), f"{path}.{key}".lstrip(".")) for key in keys]
        return next(filter(None, (difference(*part) for part in parts)), None)
    if _are_floats(stored) and _are_floats(given) and len(stored) == len(given):
        same = np.allclose(given, stored, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)
    elif isinstance(stored, float) and isinstance(given, float):
        same = math.isclose(stored, given, rel_tol=1e-9)
    else:
        same = stored == given
    old, new = (tuple(value) if isinstance(value, list) else value for value in (stored, given))
    return None if same else f"{path}: stored {old!r:.60}, given {new!r:.60}"


def law_name(law: Law, probe: Probe) -> str:
    """A name that tells a law from all others: `sphere`, `subspace(4)` or `pool(a digest)`."""
    if isinstance(law, Custom):
        return f"custom({digest(np.round(describe(law, probe)['draws'], 5).tolist())})"
    if law.parameter is None:
        return law.kind
    if not np.ndim(law.parameter):
        return f"{law.kind}({law.parameter})"
    largest = np.abs(law.parameter).max()
    values = np.rint(1e9 * law.parameter / largest).astype("<i8")
    # Tasks are scaled onto the sphere, so their array's own scale means nothing.
    scale = "" if isinstance(law, TaskLaw) else f"{largest:.9g}"
    return f"{law.kind}({digest(f'{scale}{values.shape}'.encode() + values.tobytes())})"


def describe_pools() -> list[float]:
    """A trace of the NumPy stream that task pools come from, which NumPy is free to change."""
    return probes.sketch(SPHERE.draw_pool(n_tasks=512, d=8, seed=0))


def _are_floats(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, float) for value in values)

"""All that identifies a stored teacher, task law or learner.

A description is a dictionary for `sweep.json`. Data is written out, and a function is known by
its answers on the fixed inputs of `probes`. Stored folders rest on these descriptions: a new
setting must be left out of them while it has its default.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from iclnb.data.tasks import SPHERE, TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.learners import (
    BayesOptimal,
    FeatureLearner,
    KernelLearner,
    Learner,
    LinearAttention,
    MessagePassing,
    ModuleLearner,
    PoolPosterior,
    Predictor,
)
from iclnb.sweeps import probes
from iclnb.sweeps.points import digest
from iclnb.sweeps.probes import IF_COMPARABLE, Description

# Sketches may differ by this much, which is far above the rounding of another processor.
SKETCH_TOLERANCE = 1e-5


class Identity(NamedTuple):
    """How to describe one class of learner.

    Attributes:
        kind: Its name in `sweep.json`.
        probe: `probe(learner, **sizes)` describes the fields that hold functions. All other
            fields are recorded as they are.
        sizes: The fields of the problem on which those functions' answers depend.
    """

    kind: str
    probe: Callable[..., Description] | None = None
    sizes: tuple[str, ...] = ()


def _features(learner: KernelLearner, d: int) -> Description:
    # The degrees play no part beside a user's features.
    return {"degrees": None, "features": probes.over_the_sphere(learner.feature_map, d)}


def _stage_one(learner: FeatureLearner) -> Description:
    assert learner.stage_one is not None
    return {"stage_one": probes.along_the_line(learner.stage_one, reach=30)}


def _module(learner: ModuleLearner, d: int, context: int, test_context: int) -> Description:
    from iclnb.sweeps.module_probe import probe_module  # only now is torch needed

    return probe_module(learner, d, context, test_context)


def _predictor(learner: Predictor, d: int, test_context: int) -> Description:
    return {"function": probes.sketch(learner.function(*probes.prompts(d, test_context)))}


LEARNERS: dict[type, Identity] = {
    KernelLearner: Identity("kernel", _features, ("d",)),
    FeatureLearner: Identity("feature", _stage_one),
    LinearAttention: Identity("linear"),
    ModuleLearner: Identity("module", _module, ("d", "context", "test_context")),
    Predictor: Identity("predictor", _predictor, ("d", "test_context")),
    PoolPosterior: Identity("pool posterior"),
    MessagePassing: Identity("message passing"),
    BayesOptimal: Identity("bayes"),
}


def describe(thing: Teacher | TaskLaw | Learner, sizes: Mapping[str, int]) -> Description:
    """Describe a teacher, a law or a learner, at the sizes that `sizes_of` names for it."""
    if isinstance(thing, Teacher):
        # Beyond 9 standard deviations no label is ever drawn.
        return {"values": probes.along_the_line(thing, reach=9), "kinks": list(thing.kinks)}
    if isinstance(thing, TaskLaw):
        return {"law": law_name(thing)}
    identity, settings = _identity(thing), _settings(thing)
    description = {name: value for name, value in settings.items() if not callable(value)}
    if len(description) < len(settings):
        if identity.probe is None:
            raise TypeError(f"A sweep cannot recognise the functions in {thing!r}.")
        description |= identity.probe(thing, **sizes)
    return {"kind": identity.kind} | {k: v for k, v in description.items() if v is not None}


def sizes_of(thing: Teacher | TaskLaw | Learner) -> tuple[str, ...]:
    """The fields of a problem that its description depends on."""
    if isinstance(thing, Learner):
        sizes = _identity(thing).sizes
        return sizes if any(map(callable, _settings(thing).values())) else ()
    return ()


def law_name(law: TaskLaw) -> str:
    """A name that tells a law from all others: `sphere`, `subspace(4)` or `pool(a digest)`."""
    if law.parameter is None:
        return law.kind
    if not np.ndim(law.parameter):
        return f"{law.kind}({law.parameter})"
    # Tasks are scaled onto the sphere, so the array's own scale means nothing.
    values = np.rint(1e9 * law.parameter / np.abs(law.parameter).max()).astype("<i8")
    return f"{law.kind}({digest(repr(values.shape).encode() + values.tobytes())})"


def describe_pools() -> list[float]:
    """A trace of the NumPy stream that task pools come from, which NumPy is free to change."""
    return probes.sketch(SPHERE.draw_pool(n_tasks=512, d=8, seed=0))


def difference(stored: Any, given: Any, path: str = "") -> str | None:
    """Say where two descriptions first differ. A list of floats is compared as a sketch."""
    if isinstance(stored, dict) and isinstance(given, dict):
        keys = stored.keys() & given.keys() if path.endswith(IF_COMPARABLE) else {*stored, *given}
        parts = [(stored.get(k), given.get(k), f"{path}.{k}".lstrip(".")) for k in sorted(keys)]
        return next(filter(None, (difference(*part) for part in parts)), None)
    if _are_floats(stored) and _are_floats(given) and len(stored) == len(given):
        same = np.allclose(stored, given, rtol=0, atol=SKETCH_TOLERANCE)
    elif isinstance(stored, float) and isinstance(given, float):
        same = math.isclose(stored, given, rel_tol=1e-9)
    else:
        same = stored == given
    return None if same else f"{path}: stored {stored!r:.60}, given {given!r:.60}"


def _are_floats(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, float) for value in values)


def _identity(learner: Learner) -> Identity:
    for kind in type(learner).__mro__:
        if kind in LEARNERS:
            return LEARNERS[kind]
    raise TypeError(
        f"A sweep cannot store the results of a {type(learner).__name__}. Leave out `out`, or "
        "give the class an entry in iclnb.sweeps.identity.LEARNERS."
    )


def _settings(learner: Any) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(learner) if field.name != "name"]
    return {name: getattr(learner, name) for name in names}

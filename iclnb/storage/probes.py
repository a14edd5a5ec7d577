"""The inputs on which a user's function is tried, and a few numbers that sum up its answers.

Stored runs rest on all of this, so it must not change. `RandomState` is the generator whose
stream NumPy has frozen.
"""

import hashlib
import json
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iclnb._checks import Function
from iclnb._memory import require_memory
from iclnb.data.inputs import Gaussian
from iclnb.data.prompt_law import ANY_DATA, PromptLaw

Description = dict[str, Any]
# The sizes and labels of the prompts to try, as far as they matter: d, context, labels, radii, and
# the last three with "test_". A probe is stored with its answers, to be repeated without its law.
Probe = dict[str, Any]

SKETCH_LENGTH = 5
# Under this key, only entries that both descriptions have are compared.
IF_COMPARABLE = "by_random_stream"


def normals(shape: tuple[int, ...], stream: int) -> np.ndarray:
    """Fixed standard normal numbers."""
    return np.random.RandomState(stream).standard_normal(shape)


def sketch(values: ArrayLike) -> list[float]:
    """The logarithm of the norm, and random projections of the direction.

    Each is of order 1, and a change of the values moves it by about the relative size of that
    change. So one absolute tolerance serves all sketches.
    """
    flat = np.nan_to_num(np.asarray(values, dtype=np.float64).ravel(), nan=7, posinf=8, neginf=9)
    if not flat.any():
        return []
    largest = np.abs(flat).max()
    norm = np.linalg.norm(flat / largest)
    direction = flat / largest / norm
    projections = [direction @ normals(flat.shape, stream) for stream in range(SKETCH_LENGTH)]
    return [round(float(x), 8) + 0.0 for x in (math.log(largest) + math.log(norm), *projections)]


def digest(data: bytes | object) -> str:
    """A short name for some bytes, or for a value that its `repr` describes in full."""
    content = data if isinstance(data, bytes) else repr(data).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def along_the_line(function: Function, reach: float) -> list[float]:
    """Sum up an elementwise function, densely near 0 and out to about `reach` on both sides."""
    t = np.sinh(np.linspace(-1, 1, 4096) * math.asinh(reach)) + 0.000137  # off any round kink
    with np.errstate(all="ignore"):
        # Huge values in the tails must not hide the rest.
        return sketch(np.arcsinh(np.asarray(function(t), dtype=np.float64)))


def over_the_inputs(features: Function, probe: Probe) -> Description:
    """Sum up a feature map on typical points, and along axes and diagonals, where it is extreme."""
    d, radii = probe["d"], probe.get("radii", [1]) + probe.get("test_radii", [1])
    axes = np.eye(min(d, 128), d)
    special = np.concatenate([axes, axes + np.roll(axes, 1, axis=1), np.ones((1, d))])
    special = np.concatenate([special, -special])
    special += 0.01 * normals(special.shape, 11) / math.sqrt(d)  # off any singular point
    values = features(_onto_spheres(np.concatenate([normals((1024, d), 10), special]), radii))
    sizes = np.maximum(np.abs(values).max(axis=0), 1e-12)  # one large feature must not hide others
    mixed = (values / sizes) @ normals((len(sizes), 4), 12)
    return {"count": len(sizes), "values": sketch(mixed), "sizes": sketch(np.log(sizes) + 1)}


def like(law: PromptLaw, prefix: str = "") -> Probe:
    """A probe with labels of this law, from one tail of the projections to the other."""
    law.require(ANY_DATA, "Recognising a stored learner", "no out= and no checkpoint=")
    inputs, count = law.input_law, len(law.teacher.parts)
    reach = 4.5 * inputs.size if isinstance(inputs, Gaussian) else min(4.5, math.sqrt(law.d))
    labels = law.teacher.labels(reach * np.linspace(-0.99, 0.97, 16), np.arange(16) % count)
    labels = labels + math.sqrt(law.noise) * normals((16,), 16)
    rounded = [float(f"{label:.5g}") for label in labels]
    sizes = {"d": law.d, f"{prefix}context": law.context}
    return sizes | {f"{prefix}labels": rounded} | radii_of(law, prefix)


def radii_of(law: PromptLaw, prefix: str = "") -> Probe:
    """The lengths of the inputs to try, over sqrt(d), if they do not all lie on the sphere."""
    if not isinstance(inputs := law.input_law, Gaussian):
        return {}
    return {f"{prefix}radii": [float(f"{inputs.size * r:.3g}") for r in (0.3, 0.7, 1.1, 1.6, 2.7)]}


def prompts(probe: Probe, prefix: str = "") -> tuple[np.ndarray, np.ndarray]:
    """A few prompts, laid out as by `sample`, with the query's label hidden."""
    d, length, labels = probe["d"], probe[f"{prefix}context"], probe.get(f"{prefix}labels")
    shape = (min(max(256 // (length + 1), 3), 32), length + 1)
    needed = 32 * math.prod(shape) * (d + 1)
    require_memory({"a few prompts (reduce context or test_context)": needed})
    if labels is None:  # an earlier release stored none
        y = np.sinh(normals(shape, 14))
    else:
        y = np.random.RandomState(14).choice(labels, shape)
    y[:, 0] = 0
    return _onto_spheres(normals((*shape, d), 13), probe.get(f"{prefix}radii", [1])), y


def as_text(probe: Probe) -> str:
    pairs = [f"{name}={json.dumps(value, separators=(',', ':'))}" for name, value in probe.items()]
    return " ".join(pairs) or "any size"


def from_text(text: str) -> Probe:
    pairs = [pair.split("=") for pair in text.split() if "=" in pair]
    return {name: json.loads(value) for name, value in pairs}


def _onto_spheres(points: np.ndarray, radii: list[float]) -> np.ndarray:
    """The points take the radii in turn."""
    lengths = np.resize(radii, (*points.shape[:-1], 1)) * math.sqrt(points.shape[-1])
    return points * lengths / np.linalg.norm(points, axis=-1, keepdims=True)

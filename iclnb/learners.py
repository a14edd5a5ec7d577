"""Descriptions of the learners. `predict` and `simulate` do the work."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iclnb._checks import Function, elementwise, evaluate, instance, is_number, whole
from iclnb.harmonics import checked_degrees, dimension, harmonic_basis
from iclnb.teacher import PROBES


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The map h applied before attention: harmonics of `degrees`, or else a user's `function`."""

    degrees: tuple[int, ...] = ()
    function: Function | None = None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Map points (n, d) to features (n, D). A user's function always runs in float64."""
        if self.function is None:
            return harmonic_basis(x, self.degrees)
        features = np.asarray(self.function(x.astype(np.float64)), dtype=np.float64)
        if features.ndim != 2 or len(features) != len(x) or not features.shape[1]:
            raise ValueError(
                f"features must map an array (n, d) to an array (n, D), but turned {x.shape} "
                f"into {features.shape}. Return one row for each point."
            )
        if not np.isfinite(features).all():
            raise ValueError("features returned NaN or inf. Make it finite on the whole sphere.")
        return features

    def dimension(self, d: int) -> int:
        """D, the number of features."""
        if self.function is None:
            return sum(dimension(k, d) for k in self.degrees)
        return self(_probe_points(d)).shape[1]

    def __eq__(self, other: object) -> bool:
        # By identity, as a user's callable need not be comparable or hashable.
        return (
            isinstance(other, FeatureMap)
            and self.degrees == other.degrees
            and self.function is other.function
        )

    def __hash__(self) -> int:
        return hash(self.degrees)


RAW_INPUTS = FeatureMap((1,))


def _probe_points(d: int) -> np.ndarray:
    """Three fixed, generic points on the sphere."""
    points = np.sin(np.arange(1, 3 * d + 1) ** 1.5).reshape(3, d)
    return points * np.sqrt(d) / np.linalg.norm(points, axis=1, keepdims=True)


def _check_name(name: str) -> None:
    instance("name", name, str, "a label such as 'kernel'")
    if not name:
        raise ValueError("name must not be empty. Use a label such as 'kernel'.")


@dataclass(frozen=True)
class KernelLearner:
    """A fixed feature map, then linear attention: Eqs. (3)-(7).

    Attributes:
        degrees: The degrees of the spherical harmonics that serve as features.
        features: A NumPy map (n, d) -> (n, D) to use in place of the harmonics.
        name: The label in a sweep's table.
    """

    degrees: tuple[int, ...] = (1, 2)
    features: Function | None = None
    name: str = "kernel"

    def __post_init__(self) -> None:
        _check_name(self.name)
        object.__setattr__(self, "degrees", checked_degrees(self.degrees))
        if self.features is not None and not callable(self.features):
            raise TypeError(f"features must be a function (n, d) -> (n, D), got {self.features!r}.")

    @property
    def feature_map(self) -> FeatureMap:
        if self.features is None:
            return FeatureMap(self.degrees)
        return FeatureMap(function=self.features)

    def fingerprint(self, d: int) -> dict[str, Any]:
        """Settings by which a stored sweep recognises this learner."""
        if self.features is None:
            return {"kind": "kernel", "degrees": list(self.degrees)}
        values = self.feature_map(_probe_points(whole("d", d)))
        return {"kind": "kernel", "features": values.ravel().tolist()}


@dataclass(frozen=True)
class FeatureLearner:
    """Linear attention on the raw inputs, then a trained scalar readout: Eqs. (8)-(13).

    Attributes:
        stage_one: sigma_0 of Eq. (11), an elementwise NumPy callable. None is the identity.
        readout_prompts: N' of Eq. (13), the fresh prompts on which `simulate` trains the readout.
        name: The label in a sweep's table.
    """

    stage_one: Function | None = None
    readout_prompts: int = 1024
    name: str = "feature"

    def __post_init__(self) -> None:
        _check_name(self.name)
        object.__setattr__(self, "readout_prompts", whole("readout_prompts", self.readout_prompts))
        if self.stage_one is not None:
            elementwise("stage_one", self.stage_one)

    @property
    def feature_map(self) -> FeatureMap:
        return RAW_INPUTS

    def fingerprint(self, d: int) -> dict[str, Any]:
        """Settings by which a stored sweep recognises this learner."""
        settings: dict[str, Any] = {"kind": "feature", "readout_prompts": self.readout_prompts}
        if self.stage_one is not None:
            settings["stage_one"] = evaluate("stage_one", self.stage_one, PROBES).tolist()
        return settings


@dataclass(frozen=True)
class LinearAttention:
    """Linear attention on the raw inputs, with no readout: the feature learner's Stage I alone.

    Attributes:
        name: The label in a sweep's table.
    """

    name: str = "linear"

    def __post_init__(self) -> None:
        _check_name(self.name)

    @property
    def feature_map(self) -> FeatureMap:
        return RAW_INPUTS

    def fingerprint(self, d: int) -> dict[str, Any]:
        """Settings by which a stored sweep recognises this learner."""
        return {"kind": "linear"}


@dataclass(frozen=True)
class ModuleLearner:
    """Any architecture, given as a torch module. It can be trained, but has no theory.

    The module is called as `module(x, y)`, on tensors of shapes (n, L + 1, d) and (n, L + 1) with
    the query first, and returns the n predicted query labels. The query's label `y[:, 0]` is set
    to zero beforehand. Tensors have the type of the module's parameters.

    It trains on the problem's `n_prompts` prompts of `sample`, and on no others, by Adam with
    gradients clipped to norm 1. The loss is Eq. (7): `ridge` penalises every parameter with two or
    more axes, and leaves vectors and scalars free. The seed fixes the initial weights and the
    batches. Training can magnify rounding, so a deep module may end elsewhere on another processor.

    Training stops after `steps` steps, converged or not. In the result, `residual` is
    the relative misfit of the training labels, `weights` is one vector of all the
    parameters, and `model.module` is the trained module. The order parameters are NaN.

    Attributes:
        build: A function of d that creates a new `torch.nn.Module`, such as the module's class.
        steps: The number of gradient steps.
        batch_size: The most prompts that the module is given at once.
        learning_rate: The rate rises to this in the first 5% of the steps, then decays to zero.
        name: The label in a sweep's table.
    """

    build: Callable[[int], Any]
    steps: int = 1000
    batch_size: int = 64
    learning_rate: float = 3e-3
    name: str = "module"

    def __post_init__(self) -> None:
        _check_name(self.name)
        is_module = hasattr(self.build, "forward") and not isinstance(self.build, type)
        if is_module or not callable(self.build):
            raise TypeError(
                f"build must be a function of d that creates a torch module, got {self.build!r}. "
                "Pass the module's class, or lambda d: MyModule(d)."
            )
        for count in ("steps", "batch_size"):
            object.__setattr__(self, count, whole(count, getattr(self, count)))
        rate = self.learning_rate
        if not is_number(rate):
            raise TypeError(f"learning_rate must be a number, got {rate!r}. Try 3e-3.")
        if not 0 < rate < math.inf:
            raise ValueError(f"learning_rate must be positive and finite, got {rate!r}. Try 3e-3.")
        object.__setattr__(self, "learning_rate", float(rate))

    def fingerprint(self, d: int) -> dict[str, Any]:
        """Settings by which a stored sweep recognises this learner."""
        from iclnb.simulation.module import describe_module  # only now is torch needed

        settings = {key: getattr(self, key) for key in ("steps", "batch_size", "learning_rate")}
        return {"kind": "module", **settings, **describe_module(self, whole("d", d))}


AttentionLearner = KernelLearner | FeatureLearner | LinearAttention
Learner = AttentionLearner | ModuleLearner


def as_learners(learner: Learner | Sequence[Learner]) -> tuple[list[Learner], bool]:
    """One learner or several as a list, and whether it was one."""
    single = not isinstance(learner, list | tuple)
    learners: list[Any] = [learner] if single else list(learner)  # type: ignore[arg-type]
    if not learners:
        raise ValueError("The list of learners is empty. Pass one, such as KernelLearner().")
    for each in learners:
        if not isinstance(each, Learner):
            raise TypeError(
                f"learner must be a learner or a list of them, got {each!r}. "
                "Pass an instance, such as KernelLearner() or FeatureLearner()."
            )
    return learners, single

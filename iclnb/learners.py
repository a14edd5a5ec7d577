"""The learners, as plain data. `predict` and `simulate` each look up their own code for one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from iclnb._checks import Final, Function, elementwise, instance, real, whole
from iclnb.features import RAW_INPUTS, CustomFeatures, FeatureMap, Harmonics
from iclnb.harmonics import checked_degrees


class Learner(Final):
    """The base of all learners. Each is a frozen dataclass with a `name`."""

    name: str
    _instead_of_a_subclass = (
        "Give your function to KernelLearner(features=...) or Predictor, or your torch module to "
        "ModuleLearner."
    )

    def __post_init__(self) -> None:
        instance("name", self.name, str, "a label such as 'kernel'")
        if not self.name:
            raise ValueError("name must not be empty. Use a label such as 'kernel'.")


class AttentionLearner(Learner):
    """The base of the paper's learners, whose score is `h(x0) @ W @ v`, Eq. (6)."""

    @property
    def feature_map(self) -> FeatureMap:
        return RAW_INPUTS


@dataclass(frozen=True)
class KernelLearner(AttentionLearner):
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
        super().__post_init__()
        object.__setattr__(self, "degrees", checked_degrees(self.degrees))
        if self.features is not None and not callable(self.features):
            raise TypeError(f"features must be a function (n, d) -> (n, D), got {self.features!r}.")

    @property
    def feature_map(self) -> FeatureMap:
        return Harmonics(self.degrees) if self.features is None else CustomFeatures(self.features)


@dataclass(frozen=True)
class FeatureLearner(AttentionLearner):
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
        super().__post_init__()
        object.__setattr__(self, "readout_prompts", whole("readout_prompts", self.readout_prompts))
        if self.stage_one is not None:
            elementwise("stage_one", self.stage_one)


@dataclass(frozen=True)
class LinearAttention(AttentionLearner):
    """Linear attention on the raw inputs, with no readout: the feature learner's Stage I alone.

    Attributes:
        name: The label in a sweep's table.
    """

    name: str = "linear"


@dataclass(frozen=True)
class ModuleLearner(Learner):
    """Any architecture, given as a torch module. It can be trained, but has no theory.

    The module is called as `module(x, y)`, on tensors of shapes (n, L + 1, d) and (n, L + 1) with
    the query first, and returns the n predicted query labels. The query's label `y[:, 0]` is set
    to zero beforehand. Tensors are real, with the precision of the module's parameters. Layers
    that `build` leaves in evaluation mode stay in it.

    It trains on the problem's `n_prompts` prompts of `sample`, and on no others, with gradients
    clipped to norm 1. With `n_prompts=inf` it trains online: each step takes the next prompts of
    that stream, and none is kept. The seed fixes the batches, and the global generators of torch,
    NumPy and Python; a `build` that draws from an unseeded one is refused. Training can magnify
    rounding, so a deep module may end elsewhere on another processor.

    Training stops after `steps` steps, converged or not. In the result, `residual` is
    the relative misfit of the training labels, `weights` is one vector of all the
    parameters, `model.module` is the trained module, and `history` shows how the errors fell.
    The order parameters are NaN.

    Attributes:
        build: A function of d that creates a new `torch.nn.Module`, such as the module's class.
        steps: The number of gradient steps.
        batch_size: The most prompts that the module is given at once.
        learning_rate: The rate rises to this in the first 5% of the steps, then decays to zero.
        name: The label in a sweep's table.
        weight_decay: The loss is the mean squared error plus `weight_decay / 2` times the squares
            of every parameter with two or more axes. None is Eq. (7), which makes it
            `2 * ridge * n_tasks / n_prompts`, and 0 online. Only then does `ridge` count.
        optimizer: A function from the list of parameters to a torch optimizer, whose own `lr` then
            takes the place of `learning_rate`; or an optimizer's class, which is given
            `learning_rate`. None is Adam, with betas 0.9 and 0.99.
        positions: None trains on the query. "all" trains on the mean loss over all positions. The
            module then gets the query last, and returns shape (n, L + 1), where entry l may depend
            on `x[:, :l + 1]` and `y[:, :l]` only; this is tested before and after training. The
            errors are still the query's, and `model(x, y)` still takes the query first.
    """

    build: Callable[[int], Any]
    steps: int = 1000
    batch_size: int = 64
    learning_rate: float = 3e-3
    name: str = "module"
    weight_decay: float | None = 0.0
    optimizer: Callable[[Any], Any] | None = None
    positions: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        is_module = hasattr(self.build, "forward") and not isinstance(self.build, type)
        if is_module or not callable(self.build):
            raise TypeError(
                f"build must be a function of d that creates a torch module, got {self.build!r}. "
                "Pass the module's class, or lambda d: MyModule(d)."
            )
        for count in ("steps", "batch_size"):
            object.__setattr__(self, count, whole(count, getattr(self, count)))
        object.__setattr__(self, "learning_rate", real("learning_rate", self.learning_rate, "3e-3"))
        if self.weight_decay is not None:
            decay = real("weight_decay", self.weight_decay, "0", zero=True)
            object.__setattr__(self, "weight_decay", decay)
        if self.optimizer is not None and not callable(self.optimizer):
            raise TypeError(
                f"optimizer must be a function of the parameters, got {self.optimizer!r:.60}. "
                "Pass a class such as torch.optim.AdamW, or lambda p: torch.optim.SGD(p, ...)."
            )
        if self.positions is not None and not (
            isinstance(self.positions, str) and self.positions == "all"
        ):
            raise ValueError(
                f"positions must be 'all', or None for the query alone, got {self.positions!r}."
            )


@dataclass(frozen=True)
class Predictor(Learner):
    """Any NumPy function of a prompt, as a learner that needs no training.

    Like the three learners below, it ignores `n_prompts` and `ridge`.

    Attributes:
        function: Maps x (n, L + 1, d) and y (n, L + 1), query first, to the n predicted labels.
            The query's label `y[:, 0]` is set to zero beforehand.
        name: The label in a sweep's table.
    """

    function: Callable[[Any, Any], Any]
    name: str = "predictor"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.function):
            raise TypeError(
                f"function must be a function of (x, y), got {self.function!r:.60}. "
                "Try lambda x, y: y[:, 1:].mean(axis=1)."
            )


@dataclass(frozen=True)
class PoolPosterior(Learner):
    """The posterior mean over the training pool, for labels with the problem's `noise`.

    It is the best predictor for the training prompts, and for `memorization` if `test_noise` equals
    `noise`. It needs a finite pool. It can be simulated, but has no theory.

    Attributes:
        name: The label in a sweep's table.
    """

    name: str = "pool posterior"


@dataclass(frozen=True)
class MessagePassing(Learner):
    """Approximate message passing on the test prompt, knowing the teacher and `test_noise`.

    Its prior for the task is the sphere. `simulate` runs the algorithm, and `predict` gives its
    state evolution, in which `m` and `q` are the overlap of the estimate with the task.
    Under `evaluate` it keeps the teacher and the noise that it was simulated with.

    Attributes:
        depth: None runs damped layers to a fixed point. `residual` is the share of prompts that
            find none, and over 5% is a `ConvergenceError`. An even teacher never leaves its start,
            so for it `predict` assumes a small push and `simulate` refuses. A number, at most
            1000, runs that many plain layers. Prompts on which they diverge stay in the mean, with
            a warning, and `residual` is their share.
        name: The label in a sweep's table.
    """

    depth: int | None = None
    name: str = "message passing"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.depth is not None:
            object.__setattr__(self, "depth", whole("depth", self.depth))
            if self.depth > 1000:
                raise ValueError(f"depth must be at most 1000, got {self.depth}. Try depth=None.")


@dataclass(frozen=True)
class BayesOptimal(Learner):
    """The least error that any learner can have on fresh tasks from the sphere, at large d.

    It has a theory only. Both errors are that of this one predictor, which ignores the pool.

    Attributes:
        name: The label in a sweep's table.
    """

    name: str = "bayes"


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

"""What the simulator asks of the code for one kind of learner, and what it gives that code."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from iclnb.data.problem import TRAINING_FIELDS, Problem, require_drawable
from iclnb.features import FeatureMap
from iclnb.learners import Learner
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.model import Model
from iclnb.simulation.sampling.source import Source
from iclnb.storage.checkpoint import Checkpoint
from iclnb.storage.describe import describe, describe_pools, difference, probe_for
from iclnb.storage.older import runs as older

if TYPE_CHECKING:
    from pandas import DataFrame

Kind = TypeVar("Kind", bound=Learner)
Value = TypeVar("Value")
Monitor = Callable[[int, Any], Mapping[str, Any]]  # (step, model) -> a user's own measurements


class Trained(NamedTuple):
    model: Model
    residual: float = 0.0
    history: "DataFrame | None" = None


@dataclass(frozen=True)
class Workspace:
    """Where and how to train. None of it changes what training aims at."""

    device: str = "cpu"
    progress: bool = False
    settings: SolverSettings = SolverSettings()
    # The problems whose test errors are followed during training. They share that training.
    watched: tuple[Problem, ...] = ()
    monitor: Monitor | None = None
    checkpoint: Path | None = None
    scratch: bool = True  # whether that checkpoint is one that the user did not ask for
    fits: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, fit: Callable[[], Value]) -> Value:
        """Reuse a fit while only the problem's test fields change, so it must not read those."""
        if key not in self.fits:
            self.fits[key] = fit()
        return self.fits[key]


class Trainer(ABC, Generic[Kind]):
    """Turns one learner into a model. For a learner that needs no training, `fit` is enough."""

    def __init__(self, learner: Kind) -> None:
        self.learner = learner

    @abstractmethod
    def fit(self, source: Source, workspace: Workspace) -> Trained:
        """Train on the prompts of `source`, whose `problem`, `seed` and `pool` may be read too."""

    @property
    def summarised_by(self) -> FeatureMap | None:
        """The feature map whose summaries are all that it needs; None for whole prompts."""
        return None

    @property
    def has_exact_errors(self) -> bool:
        """Whether its model can be scored with `n_test=inf`."""
        return False

    def check(self, problem: Problem, device: str) -> None:
        """Refuse what `fit` cannot do, before any learner's work starts."""
        require_drawable(problem)

    def summaries_needed(self, problem: Problem) -> dict[str, int]:
        """How many summarised prompts `fit` will ask for, by split."""
        return {}

    def memory_needs(self, problem: Problem, settings: SolverSettings) -> dict[str, int]:
        """The bytes that `fit` takes beside them, keyed by "what (how to reduce it)"."""
        return {}

    def restore(self, state: dict[str, Any], seed: int, device: str) -> Model:
        """The model whose `state()` this is. It was trained with `seed`."""
        raise ValueError(f"{self.learner.name!r} needs no training, so it has nothing to load.")

    def open_checkpoint(
        self, source: Source, workspace: Workspace, solver: Any, monitor: Any = None
    ) -> Checkpoint:
        """This run's checkpoint. `solver` is the `SolverSettings`, or a module's new `Descent`."""
        problem, learner = source.problem, self.learner
        run = {"seed": source.seed, "sampler": source.sampler}

        @cache
        def description() -> dict[str, Any]:
            train, probe = problem.prompt_law("train"), {"d": problem.d}
            parts = {name: getattr(problem, name) for name in TRAINING_FIELDS} | {"train": train}
            if isinstance(solver, SolverSettings):
                parts["solver"] = solver
            else:  # the history holds test errors
                for number, each in enumerate(workspace.watched):
                    parts[f"test {number}" if number else "test"] = each.prompt_law(
                        "generalization"
                    )
            return {
                **run,
                **{name: describe(part, probe) for name, part in parts.items()},
                "NumPy's task pools": describe_pools(),
                "learner": describe(learner, probe_for(learner, problem, test="train")),
                "monitor": monitor,
            }

        def compare(stored: dict[str, Any]) -> str | None:
            if older.is_format_1(stored):
                given = run | {"monitor": monitor}
                return older.run_difference(stored, problem, learner, given, solver)
            return difference(stored, description())

        return Checkpoint(workspace.checkpoint, description, compare, workspace.scratch)

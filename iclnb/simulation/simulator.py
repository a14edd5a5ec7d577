"""Run learners on a series of problems, drawing and training only what has changed."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

from iclnb._checks import count_of_tests, whole
from iclnb.data.problem import Problem
from iclnb.learners import Learner, as_learners
from iclnb.results import Simulation
from iclnb.simulation import scoring
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.model import NO_EXACT_FORM
from iclnb.simulation.networks.torch_tools import checked_device, plain_torch
from iclnb.simulation.origin import origin_of
from iclnb.simulation.sampling.source import Source, check_sampler, training_part
from iclnb.simulation.table import TRAINERS, trainer_for
from iclnb.simulation.training import Monitor, Workspace


def can_simulate(learner: Learner) -> bool:
    """Whether a learner of this kind has a trainer."""
    return type(learner) in TRAINERS


def check_trainable(
    problem: Problem,
    learner: Learner,
    sampler: str = "prompts",
    device: str = "cpu",
    n_test: float = 2,
) -> None:
    """Refuse a learner that cannot be simulated on this problem. Nothing is drawn."""
    trainer = trainer_for(learner)
    trainer.check(problem, device)
    if math.isinf(n_test) and not trainer.has_exact_errors:
        raise ValueError(NO_EXACT_FORM)
    check_sampler(sampler, problem, trainer.summarised_by, learner.name)


class Simulator:
    """The learners of one seed, which share their prompts.

    Summaries are kept while only `n_prompts`, `ridge` or a test field of the problem changes, and
    fits while only a test field changes. With `keeps_model` the user gets the models, and not just
    their errors. Only then is time spent on tests during training.
    """

    def __init__(
        self,
        learners: Sequence[Learner],
        seed: int = 0,
        n_test: float = 32_768,
        device: str = "cpu",
        progress: bool = True,
        sampler: str = "prompts",
        *,
        settings: SolverSettings | None = None,
        keeps_model: bool = False,
        scratch: bool = True,
        monitor: Monitor | None = None,
    ) -> None:
        self.learners, _ = as_learners(learners)
        self.seed, self.n_test = whole("seed", seed, minimum=0), count_of_tests(n_test)
        self.sampler, self.keeps_model = sampler, keeps_model
        self._trainers = [trainer_for(learner) for learner in self.learners]
        device, settings = checked_device(device), settings or SolverSettings()
        self._workspace = Workspace(device, progress, settings, monitor=monitor, scratch=scratch)
        self._source: Source | None = None

    def run(
        self,
        problem: Problem,
        learner: Learner,
        checkpoint: Path | None = None,
        sharing: Sequence[Problem] = (),
    ) -> Simulation:
        """Train and test one of this simulator's learners. `checkpoint` is a file for this run.

        `sharing` are all the problems that will be run with this training, if there are several.
        """
        trainer = next(each for each in self._trainers if each.learner is learner)
        watched = tuple(sharing or [problem]) if self.keeps_model else ()
        workspace = dataclasses.replace(self._workspace, checkpoint=checkpoint, watched=watched)
        check_trainable(problem, learner, self.sampler, workspace.device, self.n_test)
        source = self._move_to(problem)
        needs = trainer.memory_needs(problem, workspace.settings)
        counts = trainer.summaries_needed(problem)
        scoring.reserve(source, trainer.summarised_by, self.n_test, counts, needs)
        origin = None
        if self.keeps_model:
            origin = origin_of(learner, problem, self.seed, self.sampler)

        with plain_torch(workspace.device):
            model, residual, history = trainer.fit(source, workspace)
        return Simulation(
            **({"residual": residual} | scoring.score(model, source, self.n_test)),
            **model.order_parameters(source),
            weights=model.parameters(),
            model=model,
            history=history,
            origin=origin,
        )

    def _move_to(self, problem: Problem) -> Source:
        if self._source is None:
            maps = [h for each in self._trainers if (h := each.summarised_by) is not None]
            self._source = Source(problem, self.seed, self.sampler, maps, self._workspace.progress)
        elif problem != self._source.problem:
            if training_part(problem) != training_part(self._source.problem):
                self._workspace.fits.clear()
            self._source = self._source.moved_to(problem)
        return self._source

"""Train a user's torch module on whole prompts: the work behind `ModuleLearner`."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from iclnb._memory import require_memory
from iclnb.data.problem import SIZES, Problem, penalty, require_single
from iclnb.learners import ModuleLearner
from iclnb.results import ConvergenceError
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.model import Model
from iclnb.simulation.networks import states, torch_tools, user_module
from iclnb.simulation.networks.causality import require_causal
from iclnb.simulation.networks.descent import Descent, require_finite
from iclnb.simulation.networks.history import History
from iclnb.simulation.networks.trained import TrainedModule, as_model
from iclnb.simulation.parallel import progress_bar
from iclnb.simulation.sampling.prompts import Prompts
from iclnb.simulation.sampling.source import Source
from iclnb.simulation.training import Trained, Trainer, Workspace
from iclnb.storage.checkpoint import Checkpoint
from iclnb.storage.older import module_states

EXAMPLE_PROMPTS = 8
ONLINE_RESIDUAL_PROMPTS = 4096


class ModuleTrainer(Trainer[ModuleLearner]):
    def check(self, problem: Problem, device: str) -> None:
        require_single(problem, SIZES, unlimited=("n_tasks", "n_prompts"))
        self._weight_decay(problem)  # refused if it is infinite

    def memory_needs(self, problem: Problem, settings: SolverSettings) -> dict[str, int]:
        """All but the module's activations, which cannot be known without running it."""
        prompt, learner = 8 * (problem.context + 1) * (problem.d + 1) + 32, self.learner
        needs = {"the history (reduce steps)": 128 * learner.steps}
        if math.isinf(problem.n_prompts):
            batch = 3 * learner.batch_size * prompt
            return needs | {"a batch (reduce batch_size or context)": batch}
        what = "the training prompts, kept whole (reduce n_prompts or context, or train online)"
        return needs | {what: problem.n_prompts * prompt}

    def fit(self, source: Source, workspace: Workspace) -> Trained:
        model, residual, history = workspace.once(self, lambda: self._train(source, workspace))
        return Trained(model, residual, history.frame(source.problem))

    def restore(self, state: dict[str, Any], seed: int, device: str) -> Model:
        example = Prompts(*state["example"])
        with torch_tools.seeded_torch(seed, device):  # for random tensors outside the state_dict
            module = user_module.build_module(self.learner, state["d"], example).to(device)
            model = as_model(module, self.learner, example)
            module.eval()
            model.load_state(module_states.model_state(state, module))
        return model

    def _train(self, source: Source, workspace: Workspace) -> tuple[Model, float, History]:
        learner, problem, device = self.learner, source.problem, workspace.device
        with torch_tools.seeded_torch(source.seed, device):
            count = min(EXAMPLE_PROMPTS, learner.batch_size)
            example = source.prompts("train").first(count)
            module = user_module.build_module(learner, problem.d, example)
            _require_seeded_start(module, learner, source, example, device)
            user_module.set_mode(module.to(device), training=True)
            size = sum(p.nbytes for p in user_module.trainable(module))
            require_memory(
                self.memory_needs(problem, workspace.settings)
                | {"the gradients and the optimizer (reduce the module's size)": 3 * size}
            )
            model = as_model(module, learner, example)
            watched = [source.moved_to(each) for each in workspace.watched]
            for each in watched or [source]:
                _rehearse_test(model, each)
            if learner.positions:
                require_causal(model, source.prompts("train"), "as built")

            descent = Descent(module, learner, self._weight_decay(problem))
            history = History(learner, watched, workspace.monitor)
            monitor = history.describe_monitor(model) if workspace.checkpoint else None
            checkpoint = self.open_checkpoint(source, workspace, descent, monitor)
            prompts = _TrainingPrompts(source, learner)
            self._descend(model, descent, history, prompts, checkpoint, workspace.progress)
            if learner.positions:
                require_causal(model, source.prompts("train"), "after training")
            module.eval()
        with model.looking(source.seed):
            residual = prompts.residual(model)
        require_finite(residual, learner, "after the last step")
        return model, residual, history

    def _descend(
        self,
        model: TrainedModule,
        descent: Descent,
        history: History,
        prompts: "_TrainingPrompts",
        checkpoint: Checkpoint,
        progress: bool,
    ) -> None:
        def state() -> dict[str, Any]:
            saved = model.state(training=True)
            return {"model": saved, "descent": descent.state(), "history": history.state()}

        if checkpoint.state:
            stored = module_states.training_state(checkpoint.state, model.module)
            try:
                model.load_state(stored["model"], training=True)
            except ValueError as error:
                raise checkpoint.refusal(str(error)) from None
            descent.load_state(stored["descent"])
            history.load_state(stored["history"])
        else:
            checkpoint.store(state)  # a module that cannot be stored fails now
        left = self.learner.steps - descent.done
        with progress_bar(progress, self.learner.name, "steps", left) as bar:
            for batch in prompts.batches(descent.done):
                loss = descent.step(*batch)
                history.record(descent.done, loss, model)
                checkpoint.offer(state)
                bar.update()
        checkpoint.store(state)

    def _weight_decay(self, problem: Problem) -> float:
        """The factor of W in the gradient; for None that of Eq. (7), divided by N."""
        if self.learner.weight_decay is not None:
            return self.learner.weight_decay
        remedy = "Give the ModuleLearner a weight_decay, or leave it out"
        total = penalty(problem.ridge, problem.n_tasks, problem.n_prompts, remedy)
        return 2 * float(total / problem.n_prompts)


class _TrainingPrompts:
    """A fixed set that is passed over again and again, or for `n_prompts=inf` a stream."""

    def __init__(self, source: Source, learner: ModuleLearner) -> None:
        self.stream, self.seed, n = source.prompts("train"), source.seed, source.problem.n_prompts
        self.size, self.steps = learner.batch_size, learner.steps
        self.kept = None if math.isinf(n) else self.stream.first(n)

    def batches(self, done: int) -> Iterator[Prompts]:
        """One batch for each step after the first `done`."""
        if self.kept is None:
            return self.stream.batches(self.size, self.steps * self.size, start=done * self.size)
        x, y = self.kept
        order = itertools.islice(self._shuffled(len(x)), done, self.steps)
        return (Prompts(x[rows], y[rows]) for rows in order)

    def residual(self, model: TrainedModule) -> float:
        """The relative misfit of the training labels; of the first ones, in a stream."""
        count = min(ONLINE_RESIDUAL_PROMPTS, self.steps * self.size)
        misfit = size = 0.0
        for x, y in self.stream.batches(self.size, count) if self.kept is None else [self.kept]:
            misfit = math.hypot(misfit, np.linalg.norm(model.predict(x, y) - y[:, 0]))
            size = math.hypot(size, np.linalg.norm(y[:, 0]))
        return misfit / (size or 1.0)

    def _shuffled(self, n: int) -> Iterator[np.ndarray]:
        """Endless passes over n prompts, each cut into nearly equal batches."""
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(2,)))
        while True:
            yield from np.array_split(rng.permutation(n), math.ceil(n / self.size))


def _require_seeded_start(
    module: torch.nn.Module, learner: ModuleLearner, source: Source, example: Prompts, device: str
) -> None:
    """Build it again from the same seed. Plain numbers may differ, as a time or a count would."""
    with torch_tools.seeded_torch(source.seed, device):
        twin = user_module.build_module(learner, source.problem.d, example)
    one, other = (
        states.as_plain(dict(each.named_parameters())) | states.attributes(each)
        for each in (module, twin)
    )
    for name, value in states.changes(one, other).items():
        if not np.isscalar(value):
            raise ValueError(
                f"Two builds with the same seed differ in {name!r}, so no run could be repeated. "
                "Draw it from torch, np.random or random, which the seed fixes, or from a "
                "generator that build seeds itself; and fill whatever torch.empty makes."
            )


def _rehearse_test(model: TrainedModule, source: Source) -> None:
    """Let a module that cannot take the test prompts fail before its training, not after it."""
    where = f"test prompts of {source.problem.test_length} demonstrations"
    with model.looking(source.seed):
        try:
            tested = model.predict(*source.prompts("generalization").first(2))
        except Exception as error:
            error.add_note(f"The module fails on {where}. Make it take them, or set test_context.")
            raise
        if not np.isfinite(tested).any() and np.isfinite(model.predict(*model.example)).all():
            raise ConvergenceError(
                f"The module predicts NaN or inf on {where}. Make it finite on every prompt."
            )

"""The paper's learners: regression on h(x0) v^T, and for the feature learner a readout after it."""

import dataclasses
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import torch

from iclnb.data.problem import Problem, penalty, require_single
from iclnb.features import FeatureMap
from iclnb.harmonics import dimension
from iclnb.learners import FeatureLearner
from iclnb.moments import feature_moment, prompt_moments
from iclnb.simulation.attention import ridge
from iclnb.simulation.attention.design import Design, Fit
from iclnb.simulation.attention.readout import Readout, train_readout
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.attention.stage_one import fit_stage_one
from iclnb.simulation.model import Model
from iclnb.simulation.networks.torch_tools import checked_device
from iclnb.simulation.parallel import single_blas_thread
from iclnb.simulation.sampling.prompts import NORMALS_PER_CHUNK
from iclnb.simulation.sampling.source import Source
from iclnb.simulation.sampling.stream import Summarised
from iclnb.simulation.sampling.summaries import precision, storage_type
from iclnb.simulation.training import Trained, Trainer, Workspace
from iclnb.storage.checkpoint import Checkpoint

TASKS_AT_ONCE = 2048


@dataclasses.dataclass(frozen=True)
class TrainedAttention(Model):
    """The prediction readout(h(x0) @ weights @ v), with no readout for the linear learners."""

    d: int
    feature_map: FeatureMap
    weights: np.ndarray
    readout: Readout | None = None

    @property
    def summarised_by(self) -> FeatureMap:
        return self.feature_map

    @single_blas_thread()
    def from_summaries(self, x0: np.ndarray, v: np.ndarray) -> np.ndarray:
        scores = Design(x0, v, self.feature_map).scores(self.weights)
        return scores if self.readout is None else self.readout(scores)

    def predict(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        step, summaries = max(1, NORMALS_PER_CHUNK // x[0].size), []
        for start in range(0, len(x), step):
            inputs, labels = x[start : start + step, 1:], y[start : start + step, 1:]
            summaries.append(self.feature_map.summarise(inputs, np.ones_like(labels), labels))
        return self.from_summaries(x[:, 0], np.concatenate(summaries))

    def errors(self, source: Source, split: str, n: int) -> Iterator[np.ndarray]:
        prompts = source.summaries(split, n)
        yield self.from_summaries(prompts.x0, prompts.v[self.feature_map]) - prompts.y0

    def exact_errors(self, source: Source, split: str) -> list[float]:
        """E[y^2] - 2 Tr[W M] + Tr[S W C W^T], where S = E[h h^T] and C = E[v v^T]."""
        degrees, weights = self.feature_map.degrees, self.weights
        if not degrees or self.readout is not None:
            return super().exact_errors(source, split)
        law = source.problem.prompt_law(split)
        gram = feature_moment(law, degrees)
        square, blur = weights.T @ gram @ weights, law.noise / law.context * gram
        return [
            each.power
            - 2 * np.vdot(weights, each.signal)
            + np.vdot(square, each.summary(law.context) + blur)
            for each in prompt_moments(law, degrees, source.seed)
        ]

    def parameters(self) -> np.ndarray:
        return self.weights.copy()

    def order_parameters(self, source: Source) -> dict[str, float]:
        """Eqs. (59) and (139), with theta(a) of Eq. (35) scaled to unit norm."""
        weights, degrees, pool = self.weights, self.feature_map.degrees, source.pool
        values = super().order_parameters(source)
        if degrees and pool is not None and source.problem.prompt_law("train").has_papers_data:
            sizes = [dimension(k, self.d) for k in degrees]
            c = np.array([source.problem.teacher.hermite(k) for k in degrees])
            c = c if c.any() else np.ones_like(c)  # no signal at all: weigh the degrees equally
            factors = np.repeat(c / np.linalg.norm(c) / np.sqrt(sizes), sizes)
            values["m"] = values["q"] = 0.0
            for start in range(0, len(pool), TASKS_AT_ONCE):
                theta = factors * self.feature_map(pool[start : start + TASKS_AT_ONCE])
                image = theta @ weights.T
                values["m"] += float(np.sum(theta * image)) / len(pool)
                values["q"] += float(np.sum(image**2)) / len(pool)
        q_bar, r = np.sum(weights**2) / len(weights), np.trace(weights) / len(weights)
        return values | {"q_bar": float(q_bar), "r": float(r)}

    def state(self) -> dict[str, Any]:
        readout = self.readout and dataclasses.asdict(self.readout)
        return {"d": self.d, "weights": self.weights, "readout": readout}


class RidgeTrainer(Trainer[Any]):
    """Eq. (7), for an `AttentionLearner` without a readout."""

    @property
    def summarised_by(self) -> FeatureMap:
        return self.learner.feature_map

    @property
    def has_exact_errors(self) -> bool:
        return bool(self.summarised_by.degrees) and not isinstance(self.learner, FeatureLearner)

    def check(self, problem: Problem, device: str) -> None:
        require_single(problem, unlimited=("n_tasks",))
        penalty(problem.ridge, problem.n_tasks, problem.n_prompts)
        checked_device(device, torch.float64)

    def summaries_needed(self, problem: Problem) -> dict[str, int]:
        return {"train": problem.n_prompts}

    def memory_needs(self, problem: Problem, settings: SolverSettings) -> dict[str, int]:
        h, n, d = self.summarised_by, problem.n_prompts, problem.d
        itemsize = storage_type(h, precision(n, problem.prompt_law("train"))).itemsize
        n_tasks = 1 if problem.n_tasks == np.inf else problem.n_tasks  # as the solver groups them
        needed = ridge.bytes_needed(n, h.dimension(d), n_tasks, itemsize, settings)
        return {"the weights and their solver (reduce d or degrees)": needed}

    def fit(self, source: Source, workspace: Workspace) -> Trained:
        weights, residual = workspace.once(self._loss(), lambda: self._resume(source, workspace))
        return Trained(TrainedAttention(source.problem.d, self.summarised_by, weights), residual)

    def restore(self, state: dict[str, Any], seed: int, device: str) -> Model:
        readout = state["readout"] and Readout(**state["readout"])
        return TrainedAttention(state["d"], self.summarised_by, state["weights"], readout)

    def _loss(self) -> Hashable:
        """Equal for learners that minimise the same loss, and so can share a fit."""
        return self.summarised_by

    def _resume(self, source: Source, workspace: Workspace) -> Fit:
        settings, problem, h = workspace.settings, source.problem, self.summarised_by
        checkpoint = self.open_checkpoint(source, workspace, settings)
        if "weights" in checkpoint.state:
            return Fit(**checkpoint.state)
        prompts = source.summaries("train", problem.n_prompts)
        on_sphere = problem.prompt_law("train").input_law is None
        design = Design(prompts.x0, prompts.v[h], h, workspace.device, settings, on_sphere)
        strength = float(penalty(problem.ridge, problem.n_tasks, problem.n_prompts))
        fit = self._solve(design, prompts, strength, workspace.progress, checkpoint)
        checkpoint.store(fit._asdict)
        return fit

    def _solve(
        self, design: Design, prompts: Summarised, penalty: float, progress: bool, saved: Checkpoint
    ) -> Fit:
        return ridge.fit_ridge(design, prompts.y0, penalty, prompts.task, progress, saved)


class FeatureTrainer(RidgeTrainer):
    """Stage I, Eq. (11), then Stage II, Eq. (13), on fresh prompts."""

    learner: FeatureLearner

    def summaries_needed(self, problem: Problem) -> dict[str, int]:
        return super().summaries_needed(problem) | {"readout": self.learner.readout_prompts}

    def fit(self, source: Source, workspace: Workspace) -> Trained:
        attention, residual, _ = super().fit(source, workspace)
        assert isinstance(attention, TrainedAttention)

        def stage_two() -> Readout:
            prompts = source.summaries("readout", self.learner.readout_prompts)
            scores = attention.from_summaries(prompts.x0, prompts.v[self.summarised_by])
            return train_readout(scores, prompts.y0, source.seed)

        readout = workspace.once((self, "readout"), stage_two)
        return Trained(dataclasses.replace(attention, readout=readout), residual)

    def _loss(self) -> Hashable:
        return super()._loss() if self.learner.stage_one is None else self

    def _solve(
        self, design: Design, prompts: Summarised, penalty: float, progress: bool, saved: Checkpoint
    ) -> Fit:
        if self.learner.stage_one is None:
            return super()._solve(design, prompts, penalty, progress, saved)
        return fit_stage_one(design, prompts.y0, penalty, self.learner.stage_one, progress)

"""The learners that need no training: a user's function, the pool's posterior, message passing."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from iclnb.data.problem import Problem
from iclnb.data.prompt_law import ANY_TASKS
from iclnb.learners import MessagePassing, PoolPosterior, Predictor
from iclnb.simulation.baselines.message_passing import MOST_LAYERS, Layers
from iclnb.simulation.baselines.pool_posterior import PoolMean
from iclnb.simulation.model import Model, without_query
from iclnb.simulation.sampling.source import Source
from iclnb.simulation.training import Trained, Trainer, Workspace


@dataclass(frozen=True)
class FunctionModel(Model):
    """A NumPy function of prompts."""

    d: int
    function: Callable[[np.ndarray, np.ndarray], np.ndarray]

    def predict(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        predictions = np.asarray(self.function(x.copy(), y))  # it may write into its arguments
        if predictions.shape != (len(x),) or predictions.dtype.kind not in "biuf":
            raise ValueError(
                f"A Predictor's function must return one real number for each of the {len(x)} "
                f"prompts, but gave {predictions.dtype} of shape {predictions.shape}. Its x has "
                f"shape {x.shape} and its y {y.shape}, with the query first."
            )
        return predictions.astype(np.float64)


@dataclass(frozen=True)
class LayersModel(Model):
    """Message passing, which counts the test prompts that it fails on."""

    d: int
    layers: Layers
    _diverged: list[np.ndarray] = field(default_factory=list)  # since the last `remarks`

    def predict(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        predictions, diverged = self.layers(x, y)
        self._warn(diverged)
        return predictions

    def errors(self, source: Source, split: str, n: int) -> Iterator[np.ndarray]:
        stream = source.prompts(split)
        for x, y in stream.batches(stream.chunk_size, n):
            predictions, diverged = self.layers(x, without_query(y))
            self._diverged.append(diverged)
            yield predictions - y[:, 0]

    def remarks(self) -> dict[str, float]:
        diverged = np.concatenate(self._diverged)
        self._diverged.clear()
        self._warn(diverged)
        return {"residual": float(diverged.mean())}

    def _warn(self, diverged: np.ndarray) -> None:
        if diverged.any():
            unsettled = "" if self.layers.depth else f", or did not settle in {MOST_LAYERS} layers,"
            warnings.warn(
                f"Message passing diverged{unsettled} on {diverged.sum()} of {len(diverged)} "
                "prompts. Their predictions count like any other. Fewer layers, a larger d or a "
                "longer context make this rarer.",
                RuntimeWarning,
                stacklevel=2,
            )


class PredictorTrainer(Trainer[Predictor]):
    def fit(self, source: Source, workspace: Workspace) -> Trained:
        return Trained(FunctionModel(source.problem.d, self.learner.function))


class PoolPosteriorTrainer(Trainer[PoolPosterior]):
    def check(self, problem: Problem, device: str) -> None:
        super().check(problem, device)
        problem.prompt_law("train").require(ANY_TASKS, "PoolPosterior", "another learner")
        if math.isinf(problem.n_tasks):
            raise ValueError(
                "PoolPosterior needs a finite pool, but n_tasks=inf. For fresh tasks, simulate "
                "MessagePassing() or predict BayesOptimal()."
            )

    def fit(self, source: Source, workspace: Workspace) -> Trained:
        problem = source.problem
        assert source.pool is not None
        return Trained(
            FunctionModel(problem.d, PoolMean(source.pool, problem.teacher, problem.noise))
        )


class MessagePassingTrainer(Trainer[MessagePassing]):
    def check(self, problem: Problem, device: str) -> None:
        super().check(problem, device)
        problem.prompt_law("generalization").require(ANY_TASKS, "MessagePassing", "another learner")
        self._layers(problem)

    def fit(self, source: Source, workspace: Workspace) -> Trained:
        return Trained(LayersModel(source.problem.d, self._layers(source.problem)))

    def _layers(self, problem: Problem) -> Layers:
        return Layers(problem.teacher, problem.test_noise, self.learner.depth)

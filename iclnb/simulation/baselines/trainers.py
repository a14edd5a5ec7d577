"""The learners that need no training: a user's function, the pool's posterior, message passing."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from iclnb.data.problem import Problem
from iclnb.data.prompt_law import ANY_DATA, ANY_TASKS
from iclnb.learners import MessagePassing, PoolPosterior, Predictor
from iclnb.results import ConvergenceError
from iclnb.simulation.baselines.message_passing import Layers
from iclnb.simulation.baselines.pool_posterior import PoolMean
from iclnb.simulation.model import Model, without_query
from iclnb.simulation.sampling.source import Source
from iclnb.simulation.training import Trained, Trainer, Workspace

MOST_UNSETTLED = 0.05  # of the test prompts. At finite d a few may have no stable fixed point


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
    _failed: list[np.ndarray] = field(default_factory=list)  # since the last `remarks`

    def predict(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        predictions, failed = self.layers(x, y)
        self._warn(failed)
        return predictions

    def errors(self, source: Source, split: str, n: int) -> Iterator[np.ndarray]:
        stream = source.prompts(split)
        for x, y in stream.batches(stream.chunk_size, n):
            predictions, failed = self.layers(x, without_query(y))
            self._failed.append(failed)
            yield predictions - y[:, 0]

    def remarks(self) -> dict[str, float]:
        failed = np.concatenate(self._failed)
        self._failed.clear()
        if self.layers.depth is None and failed.mean() > MOST_UNSETTLED:
            raise ConvergenceError(
                f"Message passing found no fixed point on {failed.sum()} "
                f"of {len(failed)} prompts, as happens where the context just suffices to find the "
                "task. Use a longer test_context or a larger d, or give it a depth."
            )
        self._warn(failed)
        return {"residual": float(failed.mean())}

    def _warn(self, failed: np.ndarray) -> None:
        """The plain algorithm was asked for, so its errors are right even where it diverges."""
        if self.layers.depth and failed.any():
            warnings.warn(
                f"Message passing diverged on {failed.sum()} of {len(failed)} prompts. Their "
                "predictions count like any other. MessagePassing() is damped, and stable.",
                RuntimeWarning,
                stacklevel=2,
            )


class PredictorTrainer(Trainer[Predictor]):
    def fit(self, source: Source, workspace: Workspace) -> Trained:
        return Trained(FunctionModel(source.problem.d, self.learner.function))


class PoolPosteriorTrainer(Trainer[PoolPosterior]):
    def check(self, problem: Problem, device: str) -> None:
        super().check(problem, device)
        problem.prompt_law("train").require(ANY_DATA, "PoolPosterior", "another learner")
        if math.isinf(problem.n_tasks):
            raise ValueError(
                "PoolPosterior needs a finite pool, but n_tasks=inf. For fresh tasks, simulate "
                "MessagePassing() or predict BayesOptimal()."
            )

    def fit(self, source: Source, workspace: Workspace) -> Trained:
        problem = source.problem
        assert source.pool is not None
        links = problem.prompt_law("train").links(source.seed)
        mean = PoolMean(source.pool, links, problem.teacher, problem.noise)
        return Trained(FunctionModel(problem.d, mean))


class MessagePassingTrainer(Trainer[MessagePassing]):
    def check(self, problem: Problem, device: str) -> None:
        super().check(problem, device)
        problem.prompt_law("generalization").require(ANY_TASKS, "MessagePassing", "another learner")
        self._layers(problem)

    def fit(self, source: Source, workspace: Workspace) -> Trained:
        return Trained(LayersModel(source.problem.d, self._layers(source.problem)))

    def _layers(self, problem: Problem) -> Layers:
        return Layers(problem.teacher, problem.test_noise, self.learner.depth)

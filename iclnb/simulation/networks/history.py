"""The record of a module's training: the loss of every step, and at intervals both test errors."""

from typing import TYPE_CHECKING, Any

import numpy as np

from iclnb.learners import ModuleLearner
from iclnb.simulation.networks.trained import TrainedModule
from iclnb.simulation.sampling.source import Source
from iclnb.simulation.scoring import score

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_TESTS, FEWEST_STEPS_BETWEEN = 20, 10
FEWEST_PROMPTS, MOST_PROMPTS = 64, 4096
SHARE = 0.5  # demonstrations in all the tests for each one in training, within those bounds


class History:
    """Every test uses the same prompts, so their curve is smoother than its standard errors."""

    def __init__(self, learner: ModuleLearner, source: Source, with_tests: bool) -> None:
        self.source, steps, problem = source, learner.steps, source.problem
        self.losses = np.full(steps, np.nan)
        self.done = 0
        self.tests: dict[int, dict[str, float]] = {}
        count = min(MOST_TESTS, max(1, steps // FEWEST_STEPS_BETWEEN))
        self._due = {steps * (i + 1) // count for i in range(count)} if with_tests else set()
        budget = SHARE * steps * learner.batch_size * problem.context / problem.test_length
        self._n_test = int(np.clip(budget / (2 * count), FEWEST_PROMPTS, MOST_PROMPTS))

    def record(self, step: int, loss: float, model: TrainedModule) -> None:
        """Note a step, counted from 1. A test leaves the module and the random streams alone."""
        self.losses[step - 1], self.done = loss, step
        if step in self._due:
            self.tests[step] = score(model, self.source, self._n_test, finite=False)

    def state(self) -> dict[str, Any]:
        return {"losses": self.losses[: self.done], "tests": self.tests}

    def load_state(self, state: dict[str, Any]) -> None:
        self.done, self.tests = len(state["losses"]), state["tests"]
        self.losses[: self.done] = state["losses"]

    def frame(self) -> "DataFrame":
        import pandas as pd  # the other learners need not wait for it

        steps = pd.DataFrame({"step": np.arange(1, len(self.losses) + 1), "loss": self.losses})
        return steps.join(pd.DataFrame.from_dict(self.tests, orient="index"), on="step")

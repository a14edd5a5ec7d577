"""The record of a module's training: the loss of every step, and at intervals both test errors."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from iclnb._checks import is_number
from iclnb.data.problem import Problem
from iclnb.learners import ModuleLearner
from iclnb.results import SCALAR_FIELDS
from iclnb.simulation.networks.trained import TrainedModule
from iclnb.simulation.sampling.source import Source
from iclnb.simulation.scoring import score
from iclnb.simulation.training import Monitor

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_TESTS, FEWEST_STEPS_BETWEEN = 20, 10
FEWEST_PROMPTS, MOST_PROMPTS = 64, 4096
SHARE = 1 / 16  # demonstrations in all the tests for each one in training, within those bounds
OWN_COLUMNS = ("step", "loss", *SCALAR_FIELDS[:4])


class History:
    """Follows the test errors of each of `sources`, whose problems differ in their tests only.

    Every test uses the same prompts, so their curve is smoother than its standard errors.
    """

    def __init__(
        self, learner: ModuleLearner, sources: Sequence[Source], monitor: Monitor | None = None
    ) -> None:
        self.learner, self.sources, self.monitor, steps = learner, sources, monitor, learner.steps
        self.losses = np.full(steps, np.nan)
        self.done = 0
        self.tests: list[dict[int, dict[str, float]]] = [{} for _ in sources]
        count = min(MOST_TESTS, max(1, steps // FEWEST_STEPS_BETWEEN))
        self._due = {steps * (i + 1) // count for i in range(count)} if sources else set()

    def record(self, step: int, loss: float, model: TrainedModule) -> None:
        """Note a step, counted from 1. A test leaves the module and the random streams alone."""
        self.losses[step - 1], self.done = loss, step
        if step in self._due:
            own = self._measure(step, model)
            for source, tests in zip(self.sources, self.tests, strict=True):
                tests[step] = score(model, source, self._n_test(source.problem), finite=False) | own

    def describe_monitor(self, model: TrainedModule) -> dict[str, Any] | None:
        """Its answers for the untrained model. Of one that varies, as a time, only the name."""
        if self.monitor is None:
            return None
        first, again = self._measure(0, model), self._measure(0, model)
        return {
            name: [float(np.arcsinh(value)) / 100] if value == again.get(name) else "varies"
            for name, value in first.items()  # scaled down, as a module rounds to float32
        }

    def state(self) -> dict[str, Any]:
        first, *others = self.tests or [{}]
        return {"losses": self.losses[: self.done], "tests": first, "other tests": others}

    def load_state(self, state: dict[str, Any]) -> None:
        self.done = len(state["losses"])
        self.losses[: self.done] = state["losses"]
        self.tests = [state["tests"], *state.get("other tests", [])][: len(self.sources)]

    def frame(self, problem: Problem) -> "DataFrame":
        """The table for one of the problems."""
        import pandas as pd  # the other learners need not wait for it

        tests = dict(zip((source.problem for source in self.sources), self.tests, strict=True))
        steps = pd.DataFrame({"step": np.arange(1, len(self.losses) + 1), "loss": self.losses})
        return steps.join(pd.DataFrame.from_dict(tests.get(problem, {}), "index"), on="step")

    def _n_test(self, problem: Problem) -> int:
        prompts = SHARE * self.learner.steps * self.learner.batch_size
        budget = prompts * problem.context / problem.test_length
        return int(np.clip(budget / (2 * len(self._due)), FEWEST_PROMPTS, MOST_PROMPTS))

    def _measure(self, step: int, model: TrainedModule) -> dict[str, float]:
        if self.monitor is None:
            return {}
        with model.looking(self.sources[0].seed):
            found = self.monitor(step, model)
            if not isinstance(found, Mapping):
                raise TypeError(
                    f"monitor must return a dict such as {{'norm': 1.5}}, got {found!r:.60}."
                )
            return {name: _checked_measurement(name, value) for name, value in found.items()}


def _checked_measurement(name: Any, value: Any) -> float:
    if not isinstance(name, str) or name in OWN_COLUMNS:
        raise ValueError(f"monitor returned the name {name!r}. Use text other than {OWN_COLUMNS}.")
    number = value.item() if getattr(value, "shape", None) == () else value
    if not (is_number(number) or isinstance(number, bool)):
        raise TypeError(f"monitor must return one number for {name!r}, got {value!r:.60}.")
    return float(number)

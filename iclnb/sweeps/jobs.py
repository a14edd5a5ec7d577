"""Jobs: runs of points that one process computes in turn, here or on a worker."""

import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from iclnb.learners import Learner
from iclnb.results import ConvergenceError, Result
from iclnb.sweeps.grid import Task
from iclnb.sweeps.store import Store
from iclnb.sweeps.table import RESULTS, SIMULATION, Point, Row
from iclnb.theory import predict

ASYMPTOTIC_POINTS_PER_JOB = 500
SECONDS_BETWEEN_WRITES = 1.0  # for asymptotic points only, which are cheaper than a write


class Failure(NamedTuple):
    """A point that could not be computed."""

    point: Point
    error: Exception


Outcome = Row | Failure


def split(tasks: Iterable[Task]) -> list[list[Task]]:
    """Group the tasks into jobs, theory first. Points that share their prompts share a job."""
    asymptotic = []
    seeded = defaultdict(list)
    for task in tasks:
        point, problem = task.point, task.problem
        if point.seed is None:
            asymptotic.append(task)
        else:
            prompts = (problem.d, problem.n_tasks, problem.context, problem.noise)
            seeded[point.method, point.seed, prompts].append(task)

    size = ASYMPTOTIC_POINTS_PER_JOB
    jobs = [asymptotic[start : start + size] for start in range(0, len(asymptotic), size)]
    jobs += [sorted(group, key=_reuse_order) for group in seeded.values()]
    return sorted(jobs, key=lambda job: job[0].point.method == SIMULATION)


def _reuse_order(task: Task) -> tuple[Any, ...]:
    """Each training set extends the last, and each fit serves all its test lengths in a row."""
    problem = task.problem
    return problem.n_prompts, problem.ridge, task.learner.name, problem.test_length


@dataclass
class Job:
    """Tasks of one method and seed, and where to store each as it finishes."""

    tasks: list[Task]
    store: Store | None
    device: str
    progress: bool

    def run(self) -> Iterator[Outcome]:
        """Compute the tasks in turn. An error in one is reported, and does not stop the next."""
        solve = self.solver()
        unsaved: list[Row] = []
        saved_at = time.monotonic()
        try:
            for task in self.tasks:
                outcome = self._stored_meanwhile(task.point) or _attempt(solve, task)
                if isinstance(outcome, Row):
                    unsaved.append(outcome)
                overdue = time.monotonic() - saved_at > SECONDS_BETWEEN_WRITES
                if task.point.seed is not None or overdue:
                    rows, unsaved = unsaved, []
                    self.save(rows)
                    saved_at = time.monotonic()
                yield outcome
        finally:  # also on Ctrl-C
            self.save(unsaved)

    def save(self, rows: list[Row]) -> None:
        """Store the rows, if the sweep has a folder."""
        if self.store and rows:
            self.store.add(rows)

    def _stored_meanwhile(self, point: Point) -> Row | None:
        """Another run on the folder, or a worker that died on this job, may have done the point."""
        if self.store and point.seed is not None:
            return self.store.read().get(point.rounded())
        return None

    def solver(self) -> Callable[[Task], Result]:
        """The function that computes this job's tasks. Making it does no work."""
        _, method, seed, _, n_test = self.tasks[0].point
        if seed is None or n_test is None:
            return lambda task: predict(task.problem, task.learner, method=method, seed=seed)
        learners = {task.learner.name: task.learner for task in self.tasks}
        return _Trainer(list(learners.values()), seed, n_test, self.device, self.progress)


class _Trainer:
    """Trains learners on shared prompts, for as long as sharing does no harm."""

    def __init__(
        self, learners: list[Learner], seed: int, n_test: int, device: str, progress: bool
    ) -> None:
        from iclnb.simulation.simulator import Simulator  # only training needs torch

        self._alone = {
            learner.name: Simulator([learner], seed, n_test, device, progress)
            for learner in learners
        }
        self._shared = None
        if len(learners) > 1:
            self._shared = Simulator(learners, seed, n_test, device, progress)

    def __call__(self, task: Task) -> Result:
        if self._shared:
            try:
                return self._shared.run(task.problem, task.learner)
            except ConvergenceError:
                raise
            except Exception:
                # The cause may be another learner: its features fail, or do not fit in memory.
                self._shared = None
        return self._alone[task.learner.name].run(task.problem, task.learner)


def _attempt(solve: Callable[[Task], Result], task: Task) -> Outcome:
    try:
        result = solve(task)
        return Row(task.point, tuple(float(getattr(result, name)) for name in RESULTS))
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # or its arrays would live as long as it does
        return Failure(task.point, error)

"""Jobs: runs of points that one process computes in turn, here or on a worker."""

import math
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iclnb._memory import NotEnoughMemory
from iclnb.results import Result, Simulation
from iclnb.sweeps.columns import ERRORS, RESULTS, SIMULATION
from iclnb.sweeps.plan import Point
from iclnb.sweeps.store import Store
from iclnb.sweeps.table import Row
from iclnb.theory import predict

ASYMPTOTIC_POINTS_PER_JOB = 500
SECONDS_BETWEEN_WRITES = 1.0  # for asymptotic points only, which are cheaper than a write

SAME_TRAINING = 1e-3  # the relative change in an error that rounding explains

Outcome = tuple[str, Row | Exception]  # a point's key, and its results or why it has none


def split(points: Iterable[Point]) -> list[list[Point]]:
    """Group the points into jobs, theory first. Points that share their prompts share a job."""
    asymptotic = []
    seeded = defaultdict(list)
    for point in points:
        if (seed := point.cells["seed"]) is None:
            asymptotic.append(point)
        else:
            seeded[point.cells["method"], seed, point.problem.prompt_law("train")].append(point)

    size = ASYMPTOTIC_POINTS_PER_JOB
    jobs = [asymptotic[start : start + size] for start in range(0, len(asymptotic), size)]
    jobs += [sorted(group, key=_reuse_order) for group in seeded.values()]
    return sorted(jobs, key=lambda job: job[0].cells["method"] == SIMULATION)


def _reuse_order(point: Point) -> tuple[Any, ...]:
    """Each training set extends the last, and each fit serves all its tests in a row."""
    tests = [cell for name, cell in point.cells.items() if name.startswith("test_")]
    return point.problem.n_prompts, point.problem.ridge, point.learner.name, tests


@dataclass
class Job:
    """Points of one method and seed, and where to store each as it finishes.

    With `keep` the models are stored too. `earlier` has the rows that were stored without theirs.
    """

    points: list[Point]
    store: Store | None
    device: str
    progress: bool
    keep: bool = False
    earlier: dict[str, Row] = field(default_factory=dict)

    def run(self) -> Generator[Outcome, None, None]:
        """Compute the points in turn. An error in one is reported, and does not stop the next."""
        solve, is_slow = self.solver(), self.points[0].cells["seed"] is not None
        unsaved: list[tuple[Point, Row]] = []
        saved_at = time.monotonic()
        try:
            for number, point in enumerate(self.points):
                # Another run on the folder, or a worker that died on this job, may have done it.
                stored = self.store.stored_meanwhile(point) if self.store and is_slow else None
                if stored and self.store and self.keep and self.store.lacks_model(point):
                    self.earlier[point.key], stored = stored, None
                results = stored or _attempt(solve, point)
                if isinstance(results, dict) and not stored:
                    unsaved.append((point, results))
                if is_slow or time.monotonic() - saved_at > SECONDS_BETWEEN_WRITES:
                    self.save(unsaved)
                    unsaved, saved_at = [], time.monotonic()
                if isinstance(results, dict):
                    self._drop_checkpoint(number)
                yield point.key, results
        finally:  # also on Ctrl-C
            self.save(unsaved)

    def save(self, finished: list[tuple[Point, Row]]) -> None:
        """Store the results, if the sweep has a folder."""
        if self.store and finished:
            self.store.add(finished)

    def save_model(self, point: Point, result: Simulation) -> None:
        """Store what a point trained, before its row, so that a kill leaves no row without it."""
        assert self.store
        row = self.earlier.get(point.key)
        for name in ERRORS:
            if row and not math.isclose(getattr(result, name), row[name], rel_tol=SAME_TRAINING):
                raise ValueError(
                    f"Its row was stored without a model, and training again gives the {name} "
                    f"{getattr(result, name):.6g}, not {row[name]:.6g}. Delete its line from "
                    "table.csv, or use another folder."
                )
        result.save(self.store.folder.model_file(point.key))

    def solver(self) -> Callable[[Point], Result]:
        """The function that computes this job's points. Making it does no work."""
        method, seed = (self.points[0].cells[name] for name in ("method", "seed"))
        if method != SIMULATION:
            return lambda point: predict(point.problem, point.learner, method=method, seed=seed)
        return _Training(self)

    def checkpoint(self, point: Point) -> Path | None:
        """Where a long training keeps its progress, if the sweep has a folder."""
        trained = point.cells["method"] == SIMULATION
        return self.store.checkpoint(point) if self.store and trained else None

    def _drop_checkpoint(self, number: int) -> None:
        """Remove a finished point's checkpoint, unless the next point tests the same training."""
        path, *following = map(self.checkpoint, self.points[number : number + 2])
        if path and path not in following:
            path.unlink(missing_ok=True)


class _Training:
    """Trains a job's learners, on one draw of prompts wherever that can harm none of them."""

    def __init__(self, job: Job) -> None:
        from iclnb.simulation.simulator import Simulator  # only training needs torch

        seed, n_test, sampler = (job.points[0].cells[n] for n in ("seed", "n_test", "sampler"))
        settings = seed, n_test, job.device, job.progress, sampler
        learners = {point.learner.name: point.learner for point in job.points}.values()
        self._alone = {
            learner.name: Simulator([learner], *settings, keeps_model=job.keep)
            for learner in learners
        }
        # A user's features may fail on some prompt, which must not cost the others their points.
        safe = [learner for learner in learners if getattr(learner, "features", None) is None]
        shared = Simulator(safe, *settings, keeps_model=job.keep) if len(safe) > 1 else None
        self._shared, self._job = {learner.name: shared for learner in safe}, job
        self._sharing = defaultdict(list)
        for point in job.points:
            self._sharing[point.training].append(point.problem)

    def __call__(self, point: Point) -> Result:
        job = self._job
        if job.store:
            job.store.set_model_aside(point)
        elif job.keep and point.has_model:
            raise ValueError("keep=True needs workers that can write to out. Use a shared disk.")
        result = self._train(point)
        if job.keep and point.has_model:
            job.save_model(point, result)
        return result

    def _train(self, point: Point) -> Simulation:
        sharing = self._sharing[point.training]
        run = point.problem, point.learner, self._job.checkpoint(point), sharing
        if shared := self._shared.get(point.learner.name):
            try:
                return shared.run(*run)
            except NotEnoughMemory:  # raised before any work; the learner may fit alone
                self._shared = {}
        return self._alone[point.learner.name].run(*run)


def _attempt(solve: Callable[[Point], Result], point: Point) -> Row | Exception:
    try:
        result = solve(point)
        return {name: float(getattr(result, name)) for name in RESULTS}
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # or its arrays would live as long as it does
        return error

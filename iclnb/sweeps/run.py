"""`sweep`: plan the grid, compute what is not stored yet, and give the table."""

import os
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from iclnb.data.problem import Problem
from iclnb.learners import Learner, as_learners
from iclnb.sweeps.axes import Grid
from iclnb.sweeps.folder import Folder
from iclnb.sweeps.frames import to_frame
from iclnb.sweeps.grid import Task, plan, routes
from iclnb.sweeps.jobs import Failure, Job, Outcome, split
from iclnb.sweeps.points import Row
from iclnb.sweeps.settings import Settings
from iclnb.sweeps.store import Store
from iclnb.sweeps.workers import run_on

if TYPE_CHECKING:
    import pandas as pd

FAILURES_SHOWN = 5


def sweep(
    problem: Problem | Sequence[Problem],
    learners: Learner | Sequence[Learner],
    over: Mapping[str, Iterable[Any]],
    seeds: Iterable[int] = (),
    methods: Iterable[str] = ("asymptotic",),
    out: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    *,
    n_test: int = 32_768,
    device: str = "cpu",
    progress: bool = True,
    sampler: str = "prompts",
) -> "pd.DataFrame":
    """Predict and train over a grid of problems, and give one row per point.

    Args:
        problem: The fields that stay fixed. With a list, the grid is run round each problem.
        learners: One learner, or several with different names.
        over: Values for fields of the problem. The grid is their Cartesian product. Teachers are
            given by name, as in ``{"teacher": {"relu": relu}}``, and task laws may be.
        seeds: Each seed gives a training run, and a task pool for the method ``"finite"``.
            With none, only the theory is computed.
        methods: Methods of `predict`. With none, there is only training.
        out: A folder in which to store each point as it finishes. Points that it holds are
            read, not computed, so the same call resumes an interrupted sweep.
        executor: Any `concurrent.futures.Executor`. By default all runs in this process.
        n_test: Test prompts per training run, as in `simulate`.
        device: The torch device to train on.
        progress: Whether long runs show progress bars.
        sampler: How training draws its prompts, as in `simulate`.

    Returns:
        The columns ``learner``, ``method`` (``"simulation"`` for training), ``seed``, the
        problem's sizes, ``noise``, ``ridge`` and the scalar fields of the results; then
        ``test_noise``, ``teacher``, ``task_law`` and ``test_task_law``, if they are swept or leave
        the default. A point that fails has no row: a `RuntimeWarning` reports it, and
        ``table.attrs["failed"]`` lists it. If every point fails, the first error is raised.
    """
    learners, _ = as_learners(learners)
    grid = Grid(problem, over)
    tasks = plan(grid, learners, routes(seeds, methods, n_test, sampler))
    if not isinstance(executor, Executor | None):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {executor!r}. For a Dask "
            "client, pass client.get_executor()."
        )
    things = grid.things | {("learners", learner.name): learner for learner in learners}
    store = None if out is None else Store(Folder(out), Settings(things))
    rows = store.read(tasks) if store else {}
    pending, failures = _storable([t for key, t in tasks.items() if key not in rows], store)
    jobs = [Job(group, store, device, progress and executor is None) for group in split(pending)]
    if jobs and executor is None:  # workers may have a device that this machine lacks
        jobs[-1].solver()  # training comes last, so this tries the device before any work
    if store and pending:
        store.prepare([task.point for task in pending])

    merge_if_due = store.merge_if_due if store else lambda: None
    outcomes = _run_here(jobs) if executor is None else run_on(executor, jobs, merge_if_due)
    try:
        with closing(outcomes):
            bar = tqdm(outcomes, "sweep", len(pending), leave=False, delay=3, disable=not progress)
            for outcome in bar:
                if isinstance(outcome, Failure):
                    failures.append(outcome)
                else:
                    rows[outcome.point.rounded()] = outcome
                merge_if_due()
    finally:
        if store:
            store.merge()

    if len(failures) == len(tasks):
        point, error = failures[0]
        error.add_note(f"Every point of the sweep failed. This one is {point}.")
        raise error
    found = [Row(task.point, rows[key].results) for key, task in tasks.items() if key in rows]
    table = to_frame(found, swept=grid.axes)
    table.attrs["failed"] = _report(failures, len(tasks))
    return table


def _storable(tasks: list[Task], store: Store | None) -> tuple[list[Task], list[Failure]]:
    """Set aside the points at which a learner fails its probe: no later call could know it."""
    fit, failures = [], []
    for task in tasks:
        try:
            if store:
                store.settings.entries(task.point)
            fit.append(task)
        except Exception as error:
            failures.append(Failure(task.point, error))
    return fit, failures


def _run_here(jobs: Iterable[Job]) -> Generator[Outcome, None, None]:
    for job in jobs:
        yield from job.run()


def _report(failures: list[Failure], total: int) -> list[str]:
    lines = sorted(f"{point}: {type(error).__name__}: {error}" for point, error in failures)
    if lines:
        summary = f"{len(lines)} of {total} points failed and have no row (table.attrs['failed']):"
        warnings.warn("\n  ".join([summary, *lines[:FAILURES_SHOWN]]), RuntimeWarning, stacklevel=3)
    return lines

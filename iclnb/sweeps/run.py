"""`sweep`: plan the grid, compute what is not stored yet, and give the table."""

import os
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from iclnb.learners import Learner, as_learners
from iclnb.problem import SIZES, Problem
from iclnb.sweeps.grid import plan
from iclnb.sweeps.jobs import Failure, Job, Outcome, split
from iclnb.sweeps.settings import Settings
from iclnb.sweeps.store import Store
from iclnb.sweeps.table import COLUMNS, Row
from iclnb.sweeps.workers import run_on

if TYPE_CHECKING:
    import pandas as pd

FAILURES_SHOWN = 5


def sweep(
    problem: Problem,
    learners: Learner | Sequence[Learner],
    over: Mapping[str, Iterable[float | None]],
    seeds: Iterable[int] = (),
    methods: Iterable[str] = ("asymptotic",),
    out: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    *,
    n_test: int = 32_768,
    device: str = "cpu",
    progress: bool = True,
) -> "pd.DataFrame":
    """Predict and train over a grid of problems, and give one row per point.

    Args:
        problem: The fields that stay fixed, and the teacher.
        learners: One learner, or several with different names.
        over: Values for numeric fields of the problem. The grid is their Cartesian product.
        seeds: Each seed gives a training run, and a task pool for the method ``"finite"``.
            With none, only the theory is computed.
        methods: Methods of `predict`. With none, there is only training.
        out: A folder in which to store each point as it finishes. Points that it holds are
            read, not computed, so the same call resumes an interrupted sweep.
        executor: Any `concurrent.futures.Executor`. By default all runs in this process.
        n_test: Test prompts per training run, as in `simulate`.
        device: The torch device to train on.
        progress: Whether long runs show progress bars.

    Returns:
        The columns ``learner``, ``method`` (``"simulation"`` for training), ``seed``, the
        problem's numeric fields and the scalar fields of the results. A point that fails has no
        row: a `RuntimeWarning` reports it, and ``table.attrs["failed"]`` lists it. If every point
        fails, the first error is raised.
    """
    learners, _ = as_learners(learners)
    tasks = plan(problem, learners, over, seeds, methods, n_test)
    if not isinstance(executor, Executor | None):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {executor!r}. For a Dask "
            "client, pass client.get_executor()."
        )
    store = None if out is None else Store(_folder(out), Settings(problem.teacher, learners))
    rows = store.read() if store else {}
    pending = [task for key, task in tasks.items() if key not in rows]
    jobs = [Job(group, store, device, progress and executor is None) for group in split(pending)]
    if jobs and executor is None:  # workers may have a device that this machine lacks
        jobs[-1].solver()  # training comes last, so this tries the device before any work
    if store and pending:
        store.prepare(task.point for task in pending)

    failures = []
    with closing(_run_here(jobs) if executor is None else run_on(executor, jobs)) as outcomes:
        bar = tqdm(outcomes, "sweep", len(pending), leave=False, delay=3, disable=not progress)
        for outcome in bar:
            if isinstance(outcome, Failure):
                failures.append(outcome)
            else:
                rows[outcome.point.rounded()] = outcome

    if len(failures) == len(tasks):
        point, error = failures[0]
        error.add_note(f"Every point of the sweep failed. This one is {point}.")
        raise error
    table = _frame([Row(t.point, rows[key].results) for key, t in tasks.items() if key in rows])
    table.attrs["failed"] = _report(failures, len(tasks))
    return table


def _folder(out: str | os.PathLike[str]) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise TypeError(f"out must be the path of a folder, or None, not {out!r}.")
    if Path(out).is_file():
        raise ValueError(f"out={str(out)!r} is a file. Give a folder: it will hold table.csv.")
    return Path(out)


def _run_here(jobs: Iterable[Job]) -> Generator[Outcome, None, None]:
    for job in jobs:
        yield from job.run()


def _report(failures: list[Failure], total: int) -> list[str]:
    lines = sorted(f"{point}: {type(error).__name__}: {error}" for point, error in failures)
    if lines:
        summary = f"{len(lines)} of {total} points failed and have no row (table.attrs['failed']):"
        warnings.warn("\n  ".join([summary, *lines[:FAILURES_SHOWN]]), RuntimeWarning, stacklevel=3)
    return lines


def _frame(rows: list[Row]) -> "pd.DataFrame":
    import pandas as pd  # slow to import, and only needed here

    records = [(*point[:3], *point.parameters, *results) for point, results in rows]
    table = pd.DataFrame(records, columns=list(COLUMNS))
    table["seed"] = pd.array([point.seed for point, _ in rows], dtype="Int64")
    whole = [name for name in SIZES if all(x.is_integer() and x < 2**53 for x in table[name])]
    return table.astype(dict.fromkeys(whole, "int64"))

"""`sweep`: plan the grid, compute what is not stored yet, and give the table."""

import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

import pandas as pd
from tqdm import tqdm

from iclnb._checks import instance
from iclnb.data.problem import Problem
from iclnb.learners import Learner, as_learners
from iclnb.storage.files import FilePath
from iclnb.storage.older.sweep_tables import LENIENT_RELEASES
from iclnb.sweeps.axes import Axes
from iclnb.sweeps.columns import COLUMNS, OPTIONAL_COLUMNS, SIMULATION
from iclnb.sweeps.folder import Folder
from iclnb.sweeps.frames import to_frame
from iclnb.sweeps.jobs import Job, Outcome, split
from iclnb.sweeps.names import Names
from iclnb.sweeps.plan import Point, plan, routes
from iclnb.sweeps.store import Store
from iclnb.sweeps.table import Row
from iclnb.sweeps.workers import run_on

FAILURES_SHOWN = 5


def sweep(
    problem: Problem | Sequence[Problem],
    learners: Learner | Sequence[Learner],
    over: Mapping[str, Iterable[Any]],
    seeds: Iterable[int] = (),
    methods: Iterable[str] = ("asymptotic",),
    out: FilePath | None = None,
    executor: Executor | None = None,
    *,
    n_test: float = 32_768,
    device: str = "cpu",
    progress: bool = True,
    sampler: str = "prompts",
    keep: bool = False,
) -> pd.DataFrame:
    """Predict and train over a grid of problems, and give one row per point.

    Args:
        problem: The fields that stay fixed. With a list, the grid is run round each problem.
        learners: One learner, or several with different names.
        over: Values for fields of the problem. The grid is their Cartesian product. Teachers are
            given by name, as in ``{"teacher": {"relu": relu}}``, and laws may be.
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
        keep: Save each trained model, with its history, in `out`. The column ``file`` names it,
            for `load`. A point that was stored without its model is trained again.

    Returns:
        The columns ``learner``, ``method`` (``"simulation"`` for training), ``seed``, the
        problem's sizes, ``noise``, ``ridge`` and the scalar fields of the results; then
        ``test_noise``, ``teacher`` and the laws of tasks and inputs, if they are swept or leave
        the default. A point that fails has no row: a `RuntimeWarning` reports it, and
        ``table.attrs["failed"]`` lists it. If every point fails, the first error is raised.
    """
    learners, _ = as_learners(learners)
    axes = Axes(problem, over)
    points = plan(axes, learners, routes(seeds, methods, n_test, sampler))
    if not isinstance(executor, Executor | None):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {executor!r}. For a Dask "
            "client, pass client.get_executor()."
        )
    instance("keep", keep, bool, "True or False")
    if keep and out is None:
        raise ValueError("keep=True saves the models in the sweep's folder. Name one with out=.")
    things = axes.things | {("learners", learner.name): learner for learner in learners}
    store = None if out is None else Store(Folder(out), Names(things))
    rows = store.read(points) if store else {}
    bare = [p.key for p in points if keep and store and p.key in rows and store.lacks_model(p)]
    earlier = {key: rows.pop(key) for key in bare}
    errors = _unrecognisable([point for point in points if point.key not in rows], store)
    pending = [point for point in points if point.key not in rows and point.key not in errors]
    doubted = [point for point in points if _is_doubted(rows.get(point.key))]
    jobs = [Job(group, None, device, False) for group in split(doubted)]
    for group in split(pending):
        own = {point.key: earlier[point.key] for point in group if point.key in earlier}
        jobs.append(Job(group, store, device, progress and executor is None, keep, own))
    if jobs and executor is None:  # workers may have a device that this machine lacks
        jobs[-1].solver()  # training comes last, so this tries the device before any work
    if store and pending:
        store.prepare(pending)

    merge_if_due = store.merge_if_due if store else lambda: None
    outcomes = _run_here(jobs) if executor is None else run_on(executor, jobs, merge_if_due)
    try:
        with closing(outcomes):
            total = len(pending) + len(doubted)
            bar = tqdm(outcomes, "sweep", total, leave=None, delay=3, disable=not progress)
            for key, results in bar:
                if isinstance(results, Exception):
                    errors[key] = results
                else:
                    rows.setdefault(key, earlier.get(key, results))
                merge_if_due()
    finally:
        if store:
            store.merge()

    failed = _report(points, errors)
    found = [rows[point.key] | point.cells for point in points if point.key not in errors]
    optional = [
        name
        for name, usual in OPTIONAL_COLUMNS.items()
        if name in axes.swept or any(row[name] != usual for row in found)
    ]
    table = to_frame(found, [*COLUMNS, *optional])
    if keep and store:
        table["file"] = [store.folder.kept_model(p.key) for p in points if p.key not in errors]
    table.attrs["failed"] = failed
    return table


def _is_doubted(row: Row | None) -> bool:
    """Whether a stored prediction counts only if `predict` still accepts its point."""
    return row is not None and row["method"] != SIMULATION and row["written_by"] in LENIENT_RELEASES


def _unrecognisable(points: list[Point], store: Store | None) -> dict[str, Exception]:
    """The points at which a learner fails its probe, so that no later call could know it."""
    errors = {}
    for point in points:
        try:
            if store:
                store.names.entries(point)
        except Exception as error:
            errors[point.key] = error
    return errors


def _run_here(jobs: Iterable[Job]) -> Generator[Outcome, None, None]:
    for job in jobs:
        yield from job.run()


def _report(points: list[Point], errors: dict[str, Exception]) -> list[str]:
    """Warn of the points that failed, or raise if all did."""
    failures = [(point, errors[point.key]) for point in points if point.key in errors]
    if len(failures) == len(points):
        point, error = failures[0]
        error.add_note(f"Every point of the sweep failed. This one is {point}.")
        raise error
    lines = sorted(f"{point}: {type(error).__name__}: {error}" for point, error in failures)
    if lines:
        total = len(points)
        summary = f"{len(lines)} of {total} points failed and have no row (table.attrs['failed']):"
        warnings.warn("\n  ".join([summary, *lines[:FAILURES_SHOWN]]), RuntimeWarning, stacklevel=3)
    return lines

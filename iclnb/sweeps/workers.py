"""Running jobs on an executor: threads, processes or a cluster."""

import os
import pickle
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import Executor, as_completed

import cloudpickle

from iclnb.sweeps.jobs import Failure, Job, Outcome
from iclnb.sweeps.table import Row

_IMPORTED_BY = os.getpid()


def run_on(executor: Executor, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
    """Give the outcomes as jobs finish. Closing the iterator cancels the jobs that still wait."""
    payloads = [_pack(job) for job in jobs]
    futures = {}
    try:
        for job, payload in zip(jobs, payloads, strict=True):
            futures[executor.submit(_work, payload)] = job
        for future in as_completed(futures):
            job = futures[future]
            try:
                outcomes = future.result()
            except (OSError, ValueError):
                raise  # the folder cannot take results, which concerns every job
            except Exception as error:  # the worker died, and may have stored points first
                stored = job.store.read() if job.store else {}
                outcomes = [
                    stored.get(task.point.rounded(), Failure(task.point, error))
                    for task in job.tasks
                ]
            job.save([outcome for outcome in outcomes if isinstance(outcome, Row)])
            yield from outcomes
    finally:
        for future in futures:
            if not future.done():
                future.cancel()


def _pack(job: Job) -> bytes:
    """Use cloudpickle, because a process pool's own pickle refuses a lambda."""
    try:
        return bytes(cloudpickle.dumps(job))
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(
            f"The teacher or a learner cannot be sent to the executor ({error}). Keep open files "
            "and locks out of their functions, or leave out executor."
        ) from error


def _work(payload: bytes) -> list[Outcome]:
    if os.getpid() != _IMPORTED_BY and "torch" in sys.modules:
        # A forked process inherits torch's thread pool without its threads, and would wait forever.
        sys.modules["torch"].set_num_threads(1)
    job = cloudpickle.loads(payload)
    if job.store and not job.store.is_reachable():
        job.store = None  # the caller stores these points when the job returns
    return [_portable(outcome) for outcome in job.run()]


def _portable(outcome: Outcome) -> Outcome:
    """An error that cannot be unpickled would break a whole process pool: send its text."""
    if isinstance(outcome, Failure):
        try:
            pickle.loads(pickle.dumps(outcome.error))
        except Exception:
            return Failure(outcome.point, RuntimeError(repr(outcome.error)))
    return outcome

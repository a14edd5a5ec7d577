"""Running jobs on an executor: threads, processes or a cluster."""

import _thread
import os
import pickle
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import cloudpickle

from iclnb.sweeps.jobs import Job, Outcome

SECONDS_BETWEEN_LOOKS = 0.5
_IMPORTED_BY = os.getpid()

Report = tuple[list[Outcome], bool]  # a job's outcomes, and whether its worker stored them


def run_on(
    executor: Executor, jobs: Sequence[Job], while_waiting: Callable[[], None]
) -> Generator[Outcome, None, None]:
    """Give the outcomes as jobs finish. Closing the iterator ends the jobs that have not."""
    payloads = [_pack(job) for job in jobs]
    # An executor cannot cancel a job that has begun, so workers watch for this file to appear.
    store = next((job.store for job in jobs if job.store), None)
    stop = (store.folder.scratch if store else Path(tempfile.gettempdir())) / f"stop-{uuid.uuid4()}"
    futures: dict[Future[Report], Job] = {}
    finished: SimpleQueue[Future[Report]] = SimpleQueue()
    try:
        for job, payload in zip(jobs, payloads, strict=True):
            future = executor.submit(_work, payload, stop)
            futures[future] = job
            future.add_done_callback(finished.put)
        while futures:
            try:
                future = finished.get(timeout=SECONDS_BETWEEN_LOOKS)
            except Empty:
                while_waiting()
            else:
                yield from _collect(future, futures.pop(future))
    finally:
        if unfinished := [future for future in futures if not future.done()]:
            _stop(unfinished, stop)


def _collect(future: Future[Report], job: Job) -> list[Outcome]:
    try:
        outcomes, stored = future.result()
    except (OSError, ValueError):
        raise  # the folder cannot take results, which concerns every job
    except Exception as error:  # the worker died, and may have stored points first
        rows = job.store.read(job.points) if job.store else {}
        return [(point.key, rows.get(point.key, error)) for point in job.points]
    if not stored:
        pairs = zip(job.points, outcomes, strict=False)
        job.save([(point, row) for point, (_, row) in pairs if isinstance(row, dict)])
    return outcomes


def _stop(futures: list[Future[Report]], stop: Path) -> None:
    """Cancel the jobs that wait, and tell the others to end."""
    with suppress(OSError):
        stop.touch()
    running = [future for future in futures if not future.cancel()]

    def tidy(_: object = None) -> None:
        if all(future.done() for future in running):
            stop.unlink(missing_ok=True)

    # A cluster reports a running job as cancelled, so only a local pool tells when the file may go.
    for future in running:
        future.add_done_callback(tidy)
    wait(running, timeout=4 * SECONDS_BETWEEN_LOOKS)


def _pack(job: Job) -> bytes:
    """Use cloudpickle, because a process pool's own pickle refuses a lambda."""
    try:
        return bytes(cloudpickle.dumps(job))
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(
            f"The teacher or a learner cannot be sent to the executor ({error}). Keep open files "
            "and locks out of their functions, or leave out executor."
        ) from error


def _work(payload: bytes, stop: Path) -> Report:
    if os.getpid() != _IMPORTED_BY and "torch" in sys.modules:
        # A forked process inherits torch's thread pool without its threads, and would wait forever.
        sys.modules["torch"].set_num_threads(1)
    job = cloudpickle.loads(payload)
    if job.store and not job.store.is_reachable():
        job.store = None  # the caller stores these points when the job returns
    outcomes = []
    with _interrupted_by(stop), closing(job.run()) as computed:
        while not os.path.exists(stop) and (outcome := next(computed, None)):
            outcomes.append(_portable(outcome))
    return outcomes, job.store is not None


@contextmanager
def _interrupted_by(stop: Path) -> Iterator[None]:
    """Raise KeyboardInterrupt once the file exists. Python can do so in a main thread only."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    over = threading.Event()

    def watch() -> None:
        while not over.wait(SECONDS_BETWEEN_LOOKS):
            if os.path.exists(stop):
                return _thread.interrupt_main()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()  # so that a late interrupt lands in this job, and spares the worker


def _portable(outcome: Outcome) -> Outcome:
    """An error that cannot be unpickled would break a whole process pool: send its text."""
    key, results = outcome
    try:
        pickle.loads(pickle.dumps(results))
    except Exception:
        return key, RuntimeError(repr(results))
    return outcome

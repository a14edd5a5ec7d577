"""The one way to write a file, and the one lock."""

import errno
import os
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

FilePath = str | os.PathLike[str]

SECONDS_OF_SILENT_WAITING = 5.0
# Windows denies a rename for as long as a virus scanner or an indexer reads the file.
PAUSES_AFTER_A_DENIAL = (0.01, 0.1, 0.5)


def as_path(name: str, value: Any) -> Path:
    """A user's path, with ~ expanded."""
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise TypeError(f"{name} must be a path such as 'runs/first', got {value!r}.")
    return Path(value).expanduser()


@contextmanager
def whole_file(path: Path, scratch: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole. It grows in `scratch`."""
    partial = (scratch or path.parent) / f".{uuid.uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave an empty file in its place
        for pause in PAUSES_AFTER_A_DENIAL:
            with suppress(PermissionError):
                return os.replace(partial, path)
            time.sleep(pause)
        os.replace(partial, path)
    except OSError as error:
        remedy = "What was stored before is intact: mend this and run again"
        raise OSError(error.errno, f"{error.strerror or error}. {remedy}", str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, patience: float) -> Iterator[None]:
    """Take turns with other processes. Raises TimeoutError after `patience` seconds."""
    from filelock import FileLock, Timeout  # slow to import, and only sweeps need it

    # The system releases its own lock if the holder is killed. A marker file would stay.
    lock = FileLock(path, fallback_to_soft=False)
    holder = f"Another process holds {path}. If it is stopped or stuck, end it."
    start, is_first_wait = time.monotonic(), True
    while not lock.is_locked:
        try:
            lock.acquire(timeout=min(patience, SECONDS_OF_SILENT_WAITING))
        except Timeout:
            if time.monotonic() - start >= patience:
                raise TimeoutError(holder) from None
            if is_first_wait:
                warnings.warn(f"The sweep is waiting. {holder}", RuntimeWarning, stacklevel=1)
            is_first_wait = False
        except OSError as error:
            if error.errno == errno.ENOSYS:
                error.add_note(f"{path.parent} has no file locks. Use a folder on another disk.")
            raise
    try:
        yield
    finally:
        lock.release()

"""A sweep's folder: `table.csv` holds the points, `sweep.json` their teacher and learners.

Each file is replaced whole, by a rename, so a reader or a crash sees the old text or the new.
Writers take a lock and merge their rows with what is there. `sweep.json` is written first and
read last, so it always describes every row that is seen.
"""

import json
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from filelock import FileLock

from iclnb.sweeps.settings import Settings
from iclnb.sweeps.table import FORMAT_VERSION, Point, Row, Rows, from_csv, to_csv


class Store:
    """Reads and extends one folder, for one teacher and set of learners."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder.absolute()  # workers may have another working directory
        self._settings = settings
        self._table = self.folder / "table.csv"
        self._record = self.folder / "sweep.json"
        self._scratch = self.folder / ".scratch"  # the lock and half-written files

    def read(self) -> Rows:
        """Give every stored row, after checking that ours may join them. Writes nothing."""
        return self._load()[0]

    def prepare(self, points: Iterable[Point]) -> None:
        """Meet whatever would stop these points from being stored before any is computed."""
        for name, d in _learners_used(points):
            self._settings.fingerprint(name, d)
        self._scratch.mkdir(parents=True, exist_ok=True)
        with self._lock():
            self._replace(self._scratch / ".gitignore", "*\n")
            for leftover in self._scratch.glob("*.tmp"):
                leftover.unlink(missing_ok=True)

    def is_reachable(self) -> bool:
        """Whether this process can write to the prepared folder, as a remote worker may not."""
        return os.access(self._scratch, os.W_OK)

    def add(self, new_rows: Iterable[Row]) -> None:
        """Merge the rows into the folder. A point that is there already keeps its row."""
        with self._lock():
            rows, record = self._load()
            fresh = {key: row for row in new_rows if (key := row.point.rounded()) not in rows}
            if fresh:
                extended = self._settings.extend(record, _learners_used(fresh))
                if extended != record:
                    text = json.dumps(extended, indent=1, sort_keys=True)
                    self._replace(self._record, text + "\n")
                rows |= fresh
                self._replace(self._table, to_csv(rows))

    def _lock(self) -> FileLock:
        return FileLock(self._scratch / "lock")  # the system releases it if its holder is killed

    def _load(self) -> tuple[Rows, dict[str, Any]]:
        table = self._table.read_bytes() if self._table.exists() else None
        record = self._read_record()  # before parsing the table, which may be of a newer format
        try:
            rows = {} if table is None else from_csv(table.decode("utf-8"))
        except ValueError as error:
            raise ValueError(
                f"{self._table} is damaged ({error}). Restore it from a copy, or delete the "
                "damaged lines: the sweep computes missing points again."
            ) from error

        # Only settings with rows bind the folder: deleting a learner's rows frees its name.
        learners: dict[str, dict[str, Any]] = {}
        for name, d in _learners_used(rows):
            if d not in record["learners"].get(name, {}):
                raise self._bad_record(f"it does not describe {name!r} at d={d}, which has rows")
            learners.setdefault(name, {})[d] = record["learners"][name][d]
        record = {**record, "learners": learners}
        self._settings.check(record, self.folder)
        return rows, record

    def _read_record(self) -> dict[str, Any]:
        if not self._record.exists():
            return {"format_version": FORMAT_VERSION, "teacher": None, "learners": {}}
        try:
            record = json.loads(self._record.read_bytes())
        except ValueError as error:
            raise self._bad_record(str(error)) from error
        match record:
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise ValueError(
                    f"{self._record} has format version {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade iclnb, or use another folder."
                )
            case {"format_version": 1, "teacher": dict(), "learners": dict(learners)} if all(
                isinstance(by_d, dict) for by_d in learners.values()
            ):
                return dict(record)
        raise self._bad_record("it is not the record of a sweep")

    def _bad_record(self, reason: str) -> ValueError:
        return ValueError(
            f"{self._record} is missing or damaged ({reason}). Restore it from a copy, or use "
            "another folder."
        )

    def _replace(self, path: Path, text: str) -> None:
        temporary = self._scratch / f"{uuid.uuid4().hex}.tmp"
        try:
            with open(temporary, "wb") as file:
                file.write(text.encode("utf-8"))
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave an empty file in its place
            os.replace(temporary, path)
        except OSError as error:
            remedy = "The points stored so far are intact: mend this and run the sweep again"
            raise OSError(error.errno, f"{error.strerror}. {remedy}", str(path)) from error
        finally:
            temporary.unlink(missing_ok=True)


def _learners_used(points: Iterable[Point]) -> list[tuple[str, str]]:
    """The (learner, d) pairs that `sweep.json` must describe for these points."""
    return sorted({(point.learner, f"{point.parameters[0]:.12g}") for point in points})

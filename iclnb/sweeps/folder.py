"""The files of a sweep's folder.

A finished point goes into a small file of its own, `unmerged-*.csv`, at a cost that does not grow
with the table. Merging moves such files into `table.csv`. Every file appears whole, by a rename,
and the order of the writes makes any moment safe for a kill or a reader:

    writing: sweep.json, unmerged file, table.csv, and then the unmerged file is removed;
    reading: unmerged files, table.csv, sweep.json.
"""

import json
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from itertools import starmap
from pathlib import Path

import pandas as pd

from iclnb.storage.files import FilePath, as_path, locked, whole_file
from iclnb.storage.probes import digest
from iclnb.sweeps.names import Record, in_use, parse_record
from iclnb.sweeps.table import Row, joined, parse, rows_of, table_of, to_bytes

SECONDS_UNTIL_ABANDONED = 3600  # the age at which a half-written file has no writer


class Folder:
    """Reads and writes the files, whatever teachers and learners they are about."""

    def __init__(self, out: FilePath) -> None:
        # Absolute, as workers may have another working directory.
        self.path = as_path("out", out).absolute()
        if self.path.is_file():
            raise ValueError(f"out={str(out)!r} is a file. Give a folder: it will hold table.csv.")
        self.table_file, self.record_file = self.path / "table.csv", self.path / "sweep.json"
        self.scratch = self.path / ".scratch"  # the lock, checkpoints and half-written files
        self.models = self.path / "models"

    def read(self) -> tuple[pd.DataFrame, Record]:
        """Every stored row, and the part of the record that describes them. Writes nothing."""
        unmerged = {path: _content(path) for path in self.unmerged_files()}
        data = _content(self.table_file)
        record = self.record()  # before parsing a table, which may be of a newer format
        table = joined(_parse_again(self.table_file, data), starmap(_parse, unmerged.items()))
        try:
            return table, in_use(record, table)
        except KeyError as error:
            if not self.record_file.exists():
                raise self._bad_record("the table has rows") from None
            raise ValueError(
                f"{self.table_file} has rows for {error.args[0]}, which {self.record_file} does "
                "not describe. If a spreadsheet or pandas changed that name, change it back. "
                "Otherwise restore sweep.json from a copy."
            ) from None

    def table(self) -> pd.DataFrame:
        """What `table.csv` alone holds."""
        return _parse_again(self.table_file, _content(self.table_file))

    def table_signature(self) -> tuple[int, ...] | None:
        """Something that changes when `table.csv` is replaced."""
        with suppress(FileNotFoundError):
            status = self.table_file.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    def record(self) -> Record:
        try:
            return parse_record(_content(self.record_file))
        except NotImplementedError as error:
            raise ValueError(f"{self.record_file} {error}") from None
        except ValueError as error:
            raise self._bad_record(str(error)) from error

    def model_file(self, key: str) -> Path:
        """Where the trained model of a row is, if it was kept."""
        return self.models / f"{key}.npz"

    def kept_model(self, key: str) -> str | None:
        """The same for the column `file`: None if there is no such model."""
        return str(path) if (path := self.model_file(key)).exists() else None

    def unmerged_files(self) -> list[Path]:
        return sorted(self.path.glob("unmerged-*.csv"))

    def unmerged_row(self, key: str) -> Row | None:
        """The row of a point that was stored alone, and is not merged yet."""
        data = _content(path := self._unmerged_file([key]))
        return None if data is None else rows_of(_parse(path, data))[0]

    def create(self) -> None:
        """Make the folder, and clear away what killed runs left half written."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        self._write(self.scratch / ".gitignore", b"*\n")
        for leftover in self.scratch.glob(".*.partial"):
            with suppress(OSError):
                if time.time() - leftover.stat().st_mtime > SECONDS_UNTIL_ABANDONED:
                    leftover.unlink()

    def write_record(self, record: Record) -> None:
        """The caller holds the lock."""
        data = (json.dumps(record, indent=1, sort_keys=True) + "\n").encode()
        if data != _content(self.record_file):
            self._write(self.record_file, data)

    def write_rows(self, rows: Sequence[Row]) -> None:
        """Store rows that the record describes. This needs no lock."""
        self._write(self._unmerged_file([row["key"] for row in rows]), to_bytes(table_of(rows)))

    def merge(self) -> None:
        """Move the unmerged rows into `table.csv`. The caller holds the lock."""
        paths, table = self.unmerged_files(), self.table()
        merged = joined(table, (_parse(path, _content(path)) for path in paths))
        if merged is not table:
            self.write_record(self.record())  # in this format, if an earlier release left the rows
            self._write(self.table_file, to_bytes(merged))
        for path in paths:
            path.unlink(missing_ok=True)

    def lock(self, patience: float) -> AbstractContextManager[None]:
        return locked(self.scratch / "lock", patience)

    def _unmerged_file(self, keys: list[str]) -> Path:
        return self.path / f"unmerged-{digest(keys)}.csv"

    def _bad_record(self, reason: str) -> ValueError:
        return ValueError(
            f"{self.record_file} is missing or damaged ({reason}). Restore it from a copy, or use "
            "another folder."
        )

    def _write(self, path: Path, data: bytes) -> None:
        with whole_file(path, self.scratch) as file:
            file.write(data)


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _parse(path: Path, data: bytes | None) -> pd.DataFrame:
    """A file that is not there is empty. If it was unmerged, its rows are in the table by now."""
    try:
        return table_of([]) if data is None else parse(data)
    except ValueError as error:
        raise ValueError(
            f"{path} is damaged or ambiguous, and was left as it is: {error}."
        ) from None


_parse_again = lru_cache(maxsize=1)(_parse)  # comparing bytes is faster than parsing them

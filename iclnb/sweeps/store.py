"""A sweep's folder, as one call uses it: only for the teachers and learners of that call."""

import math
import os
import time
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from iclnb import __version__
from iclnb.sweeps.columns import FORMAT_VERSION, NAMES
from iclnb.sweeps.folder import Folder
from iclnb.sweeps.names import Names, Record
from iclnb.sweeps.plan import Point
from iclnb.sweeps.table import Row, rows_of

SECONDS_FOR_THE_LOCK = 60.0
MERGING_SHARE = 0.05  # of a sweep's time, however large its table


class Store:
    """Reads and extends one folder."""

    def __init__(self, folder: Folder, names: Names) -> None:
        self.folder, self.names = folder, names
        self._signature: tuple[int, ...] | None = None  # of the last table that was looked at
        self._newer_rows: dict[str, Row] = {}
        self._next_merge = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_newer_rows": {}}  # a worker reads them if the table changes again

    def read(self, points: Iterable[Point]) -> dict[str, Row]:
        """The stored rows of these points by key, if the folder is ours. Writes nothing."""
        start = time.monotonic()
        self._signature = self.folder.table_signature()
        table, record = self.folder.read()
        self._postpone_merging(start)
        self.names.check(record, self.folder.path)
        rows = _by_key(table)
        return {p.key: self._checked(rows[p.key], p) for p in points if p.key in rows}

    def prepare(self, points: Sequence[Point]) -> None:
        """Meet whatever would stop these points from being stored before any is computed."""
        self.folder.create()
        with self.folder.lock(SECONDS_FOR_THE_LOCK):
            _, record = self.folder.read()
            self.names.extend(record, points, self.folder.path)
            self.folder.write_record(record)  # in this format, without names whose rows have gone

    def is_reachable(self) -> bool:
        """Whether this process can write to the prepared folder, as a remote worker may not."""
        return os.access(self.folder.scratch, os.W_OK)

    def add(self, finished: Sequence[tuple[Point, Row]]) -> None:
        """Store points with their results, at a cost that does not grow with the table."""
        points = [point for point, _ in finished]
        origin = {"written_by": f"iclnb {__version__}", "format_version": FORMAT_VERSION}
        rows = [p.cells | results | origin | {"key": p.key} for p, results in finished]
        if self._record_with(points) is None:
            self.folder.write_rows(rows)
            return
        with self.folder.lock(patience=math.inf):  # giving up would lose the rows
            if (record := self._record_with(points)) is not None:
                self.folder.write_record(record)
            self.folder.write_rows(rows)

    def stored_meanwhile(self, point: Point) -> Row | None:
        """The row that another run, or a worker that died, has stored since `read`."""
        try:
            row = self.folder.unmerged_row(point.key)
            if row is None and (signature := self.folder.table_signature()) != self._signature:
                self._newer_rows, self._signature = _by_key(self.folder.table()), signature
        except (OSError, ValueError):  # someone is editing the table; merging will say so
            return None
        if row := row or self._newer_rows.get(point.key):
            self.names.check(self.folder.record(), self.folder.path)
        return row

    def checkpoint(self, point: Point) -> Path:
        """Where the training of a point keeps its progress, which serves all of its tests."""
        return self.folder.scratch / f"checkpoint-{point.training}"

    def lacks_model(self, point: Point) -> bool:
        return point.has_model and not self.folder.kept_model(point.key)

    def set_model_aside(self, point: Point) -> None:
        """A model whose row was deleted must not pass for that of the next row in its place."""
        path = self.folder.model_file(point.key)
        with suppress(FileNotFoundError):
            path.replace(path.with_stem(f"{point.key}-replaced"))

    def merge_if_due(self) -> None:
        """Keep `table.csv` up to date while the sweep runs. What fails is left to `merge`."""
        if (start := time.monotonic()) >= self._next_merge:
            with suppress(OSError, ValueError):
                self._merge(patience=0)
            self._postpone_merging(start)

    def merge(self) -> None:
        """Bring `table.csv` up to date, or warn that the newest rows lie beside it."""
        try:
            self._merge(SECONDS_FOR_THE_LOCK)
        except (OSError, ValueError) as error:
            warnings.warn(
                f"{self.folder.table_file} could not be updated: {error}\nIf a program has it "
                "open, close it. The new points are safe in the files unmerged-*.csv, and the "
                "next sweep on this folder moves them into the table.",
                RuntimeWarning,
                stacklevel=3,
            )

    def _merge(self, patience: float) -> None:
        if self.folder.unmerged_files():
            self.folder.scratch.mkdir(exist_ok=True)
            with self.folder.lock(patience):
                self.folder.merge()

    def _postpone_merging(self, start: float) -> None:
        now = time.monotonic()
        self._next_merge = now + (now - start) / MERGING_SHARE

    def _record_with(self, points: Sequence[Point]) -> Record | None:
        """The record that describes these points too, or None if the stored one does."""
        record = self.folder.record()
        self.names.check(record, self.folder.path)
        extended = self.names.extend(record, points, self.folder.path)
        return None if extended == record else extended

    def _checked(self, row: Row, point: Point) -> Row:
        """Saving may round numbers, but it changes no words: other words mean a misplaced key."""
        for column in ("method", *NAMES):
            if row[column] != point.cells[column]:
                raise ValueError(
                    f"In {self.folder.table_file} the row with the key {point.key} has the "
                    f"{column} {row[column]!r}, but was stored for {point}. Change it back, or "
                    "remove the line."
                )
        return row


def _by_key(table: pd.DataFrame) -> dict[str, Row]:
    return {row["key"]: row for row in reversed(rows_of(table))}

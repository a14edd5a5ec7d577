"""Rows as pandas tables."""

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from iclnb.data.problem import SIZES
from iclnb.sweeps.folder import Folder
from iclnb.sweeps.points import (
    COLUMNS,
    FILE_COLUMNS,
    NAMED_FIELDS,
    OPTIONAL_COLUMNS,
    PARAMETERS,
    RESULTS,
    Row,
)

if TYPE_CHECKING:
    import pandas as pd


def read_sweep(out: str | os.PathLike[str]) -> "pd.DataFrame":
    """Every point in a sweep's folder, also while the sweep runs. Nothing is written.

    Args:
        out: The folder that was given to `sweep`.

    Returns:
        The columns of `sweep`, the optional ones included; then ``n_test``, ``sampler`` and
        ``written_by``; then, as text, any columns that you added to ``table.csv``.
    """
    folder = Folder(out)
    if not (folder.table_file.exists() or folder.record_file.exists()):
        raise FileNotFoundError(f"{folder.path} holds no sweep. Give the folder that was its out=.")
    table, _ = folder.read()
    order = sorted(table.index.values(), key=lambda number: table.keys[number].position())
    rows = [table.rows[number] for number in order]
    frame = to_frame(rows, OPTIONAL_COLUMNS)
    frame["n_test"] = _counts([point.n_test for point, _ in rows])
    frame["sampler"] = [point.sampler for point, _ in rows]
    for name in ["written_by", *(name for name in table.header if name not in FILE_COLUMNS)]:
        cells = table.column(name)
        frame[name] = [cells[number] for number in order]
    return frame


def to_frame(rows: Sequence[Row], swept: Collection[str]) -> "pd.DataFrame":
    """The rows, with those optional columns that are swept or leave their default."""
    import pandas as pd  # slow to import, and only needed here

    records = [(*point[:2], *point.parameters, *point.names, *results) for point, results in rows]
    names = ["learner", "method", *PARAMETERS, *NAMED_FIELDS, *RESULTS]
    frame = pd.DataFrame(records, columns=names)
    frame["seed"] = _counts([point.seed for point, _ in rows])
    optional = [k for k, usual in OPTIONAL_COLUMNS.items() if k in swept or any(frame[k] != usual)]
    whole = [name for name in SIZES if all(x.is_integer() and x < 2**53 for x in frame[name])]
    return frame[[*COLUMNS, *optional]].astype(dict.fromkeys(whole, "int64"))


def _counts(values: list[int | None]) -> Any:
    import pandas as pd

    fits = all(value is None or value < 2**63 for value in values)
    return pd.array(values, dtype="Int64" if fits else object)

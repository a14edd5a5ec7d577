"""Rows as the pandas tables that users get."""

from collections.abc import Iterable, Sequence

import pandas as pd

from iclnb.data.problem import SIZES
from iclnb.storage.files import FilePath
from iclnb.sweeps.columns import FILE_COLUMNS, PUBLIC_COLUMNS
from iclnb.sweeps.folder import Folder
from iclnb.sweeps.table import Row, position, rows_of


def read_sweep(out: FilePath) -> pd.DataFrame:
    """Every point in a sweep's folder, also while the sweep runs. Nothing is written.

    Args:
        out: The folder that was given to `sweep`.

    Returns:
        The columns of `sweep`, the optional ones included; then ``n_test``, ``sampler`` and
        ``written_by``; then, as text, any columns that you added to ``table.csv``; then ``file``,
        if models were kept.
    """
    folder = Folder(out)
    if not (folder.table_file.exists() or folder.record_file.exists()):
        raise FileNotFoundError(f"{folder.path} holds no sweep. Give the folder that was its out=.")
    table, _ = folder.read()
    # Each point once, with its first row. An older row that was rounded has no key.
    rows = {row["key"] or repr(row): row for row in reversed(rows_of(table))}
    own = [name for name in table.columns if name not in FILE_COLUMNS]
    ordered = sorted(rows.values(), key=position)
    frame = to_frame(ordered, [*PUBLIC_COLUMNS, *own])
    if folder.models.is_dir():
        frame = frame.rename(columns={"file": "file (yours)"})
        frame["file"] = [folder.kept_model(row["key"]) for row in ordered]
    return frame


def to_frame(rows: Sequence[Row], columns: Iterable[str]) -> pd.DataFrame:
    """These columns of the rows, with integers wherever all of a size's values are whole."""
    frame = {}
    for name in columns:
        values, dtype = [row[name] for row in rows], None
        if name in ("seed", "n_test"):
            dtype = "Int64" if all(x is None or x < 2**63 for x in values) else "object"
        elif name in SIZES and all(x.is_integer() and x < 2**53 for x in values):
            dtype = "int64"
        frame[name] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(frame)

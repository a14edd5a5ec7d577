"""`table.csv` as one DataFrame of Python objects, however pandas or a spreadsheet saved it again.

The user's own columns stay text, and so do remarks, which are the lines with no `method`.
"""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from iclnb.storage.older import sweep_tables as older
from iclnb.sweeps.columns import (
    ERRORS,
    FILE_COLUMNS,
    FORMAT_VERSION,
    IDENTITY,
    PARAMETERS,
    READERS,
    RESULTS,
    SIMULATION,
    key_of,
    write_cell,
)

Row = dict[str, Any]

HEADER = re.compile(r"^(?=.*\bmethod\b).*\bmemorization.se\b", re.IGNORECASE | re.MULTILINE)
MERGE_MARKER = re.compile(r"^(<{7}|\|{7}|={7}|>{7})", re.MULTILINE)
THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")


def table_of(rows: Iterable[Row], columns: Iterable[str] = FILE_COLUMNS) -> pd.DataFrame:
    names = list(columns)
    cells = [[row.get(name, "") for name in names] for row in rows]
    return pd.DataFrame(cells, columns=names, dtype=object)


def rows_of(table: pd.DataFrame) -> list[Row]:
    """Its lines, but for remarks."""
    return [line for line in _lines(table) if line["method"]]


def joined(table: pd.DataFrame, others: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The table with the rows of others. A point that it holds keeps its row."""
    keys = set(table["key"]) - {""}
    new = [row for other in others for row in rows_of(other) if row["key"] not in keys]
    return pd.concat([table, table_of(new, table.columns)], ignore_index=True) if new else table


def position(row: Row) -> list[Any]:
    """A row's place in a stored table, which must not depend on the order of work."""
    return [-1 if row[name] is None else row[name] for name in (*IDENTITY, "key")]


def to_bytes(table: pd.DataFrame) -> bytes:
    """The file: the rows in order, and then the remarks."""
    rows = [
        row | {name: write_cell(name, row[name]) for name in FILE_COLUMNS}
        for row in sorted(rows_of(table), key=position)
    ]
    remarks = [line for line in _lines(table) if not line["method"]]
    return table_of(rows + remarks, table.columns).to_csv(index=False, lineterminator="\n").encode()


def parse(data: bytes) -> pd.DataFrame:
    """The table in the current format. Raises ValueError with the cause and the remedy."""
    titles, first_line, cells = _split(data)
    header = _column_names(cells[0])
    _require(header, [name for name in FILE_COLUMNS if name not in older.columns_added_after(1)])
    lines = {
        number: dict(zip(header, line, strict=True))
        for number, line in enumerate(cells, start=first_line)
        if "".join(line).strip() and line != cells[0]
    }
    marks = {number: line["method"] + line["format_version"] for number, line in lines.items()}
    rows = {number: line for number, line in lines.items() if marks[number].strip()}
    remarks = [line | {"method": ""} for number, line in lines.items() if number not in rows]
    _refuse_thousands(rows)

    versions = [_read(number, line, "format_version") for number, line in rows.items()]
    added = older.columns_added_after(max(versions, default=1))
    # A column that a user added keeps its cells if a later format takes its name.
    renamed = {name: f"{name} (yours)" for name in added if name in header and rows}
    _require(header, [name for name in FILE_COLUMNS if name not in added])
    for line in lines.values():
        line |= {new: line[old] for old, new in renamed.items()}
    header = [renamed.get(name, name) for name in header]
    place = header.index("format_version")
    header[place:place] = [name for name in added if name not in header]

    rows = {number: _read_row(number, line) for number, line in rows.items()}
    _refuse_conflicts(rows)
    return table_of([*rows.values(), *({"learner": title} for title in titles), *remarks], header)


def _lines(table: pd.DataFrame) -> list[Row]:
    names = list(table.columns)
    return [dict(zip(names, line, strict=True)) for line in table.to_numpy().tolist()]


def _split(data: bytes) -> tuple[list[str], int, list[list[str]]]:
    """The titles above the header, the number of the header's line, and all cells from there."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeError:
        raise ValueError("it is not UTF-8 text. Save it as 'CSV UTF-8'") from None
    if marker := MERGE_MARKER.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        raise ValueError(f"line {line} is a merge marker. Remove the markers, and keep both sides")
    if not (header := HEADER.search(text)):
        raise ValueError(
            "no line names the columns of a sweep. Put the header back, or restore a copy"
        )
    above = text[: header.start()].split("\n")[:-1]
    try:
        cells = pd.read_csv(
            io.StringIO(text[header.start() :]),
            sep=None,
            engine="python",
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
        ).fillna("")
    except (ValueError, TypeError, csv.Error) as error:
        raise ValueError(f"a line has more cells than the header ({error})") from None
    titles = [line.strip(',;\t "') for line in above if not line.lower().startswith("sep=")]
    used = cells.to_numpy()[:, (cells.to_numpy() != "").any(axis=0)]
    return list(filter(None, titles)), len(above) + 1, used.tolist()


def _column_names(cells: list[str]) -> list[str]:
    """Ours in any letter case, unless that is a user's column beside ours, as D beside d."""
    given = [cell.strip() for cell in cells]
    names: list[str] = []
    for name in given:
        if (ours := name.lower().replace(" ", "_")) in FILE_COLUMNS and ours not in given:
            name = ours
        if name in names and name in FILE_COLUMNS:
            raise ValueError(f"it has two columns named {name!r}. Rename the one you added")
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    return names


def _require(header: list[str], names: list[str]) -> None:
    if missing := [name for name in names if name not in header]:
        raise ValueError(f"it has no column {missing[0]!r}. Put it back, under that name")


def _refuse_thousands(rows: dict[int, Row]) -> None:
    """Commas are decimal marks. If a file has both marks, 1,200 is ambiguous."""
    names = ("seed", "n_test", *PARAMETERS, *RESULTS)
    text = "".join(row.get(name, "") for row in rows.values() for name in names)
    for number, row in rows.items() if "," in text and "." in text else ():
        for name in names:
            if THOUSANDS.fullmatch(row.get(name, "").strip()):
                raise ValueError(
                    f"line {number} has {row[name]!r} as its {name}, and the file has both points "
                    "and commas in numbers. Save it with no mark between the thousands"
                )


def _read(number: int, line: Row, name: str) -> Any:
    try:
        return READERS[name](line[name].strip())
    except ValueError as error:
        raise ValueError(
            f"line {number} has {line[name]!r:.40} as its {name}, which must be {error}"
        ) from None


def _read_row(number: int, line: Row) -> Row:
    version = _read(number, line, "format_version")
    absent = older.columns_added_after(version)
    row = line | {name: _read(number, line, name) for name in FILE_COLUMNS if name not in absent}
    if not "".join(line[name] for name in ERRORS).strip():
        raise ValueError(f"line {number} has no results. To compute it again, remove the line")
    if (row["seed"] is None) != (row["method"] == "asymptotic"):
        raise ValueError(f"line {number} needs a seed, unless its method is asymptotic")
    if version == 1:
        row |= older.IMPLIED_BY_FORMAT_1 | {"learner": line["learner"]}
        row["sampler"] *= row["method"] == SIMULATION
    if version < 4:
        row |= older.IMPLIED_BY_FORMAT_3
    if version < 3:
        is_known = older.is_unrounded(line[name] for name in RESULTS)
        row["key"] = key_of({name: row[name] for name in IDENTITY}) if is_known else ""
    return row | {"format_version": FORMAT_VERSION}


def _refuse_conflicts(rows: dict[int, Row]) -> None:
    """Two runs of a point may differ as two processors would, and in their residuals."""
    first: dict[str, int] = {}
    for number, row in rows.items():
        if row["key"] and (other := first.setdefault(row["key"], number)) != number:
            ours, theirs = ([each[name] for name in RESULTS[:-1]] for each in (row, rows[other]))
            if not np.allclose(ours, theirs, rtol=1e-5, atol=1e-8, equal_nan=True):
                raise ValueError(
                    f"lines {other} and {number} give different results for one point. Keep one"
                )

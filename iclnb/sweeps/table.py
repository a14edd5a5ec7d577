"""The rows of a sweep, and their text in `table.csv`.

The columns are spelled out here, not imported, because they are a file format: a change to
`Problem` or to the results must not change what a stored folder is expected to hold.
"""

import csv
import io
import math
from collections.abc import Mapping
from typing import NamedTuple

FORMAT_VERSION = 1
SIMULATION = "simulation"

PARAMETERS = ("d", "n_tasks", "n_prompts", "context", "test_context", "noise", "ridge")
RESULTS = (
    "memorization",
    "generalization",
    "memorization_se",
    "generalization_se",
    "m",
    "q",
    "q_bar",
    "r",
    "residual",
)
COLUMNS = ("learner", "method", "seed", *PARAMETERS, *RESULTS)
# The version comes last, so that a line cut short cannot pass for a whole one.
FILE_COLUMNS = (*COLUMNS, "n_test", "format_version")


class Point(NamedTuple):
    """Everything that identifies a row, given the folder's teacher and learners."""

    learner: str
    method: str
    seed: int | None  # None for the asymptotic theory
    parameters: tuple[float, ...]  # in the order of PARAMETERS
    n_test: int | None  # None for theory

    def rounded(self) -> "Point":
        """Keep 12 digits, because `np.logspace` differs in the last bit between processors."""
        return self._replace(parameters=tuple(float(f"{x:.12g}") for x in self.parameters))

    def __str__(self) -> str:
        seed = "" if self.seed is None else f", seed={self.seed}"
        sizes = ", ".join(f"{k}={x:.12g}" for k, x in zip(PARAMETERS, self.parameters, strict=True))
        return f"{self.learner} ({self.method}{seed}) at {sizes}"


class Row(NamedTuple):
    """A finished point."""

    point: Point
    results: tuple[float, ...]  # in the order of RESULTS


Rows = dict[Point, Row]  # keyed by the rounded point


def to_csv(rows: Mapping[Point, Row]) -> str:
    """Write the rows sorted, so that the text does not depend on the order they finished in."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(FILE_COLUMNS)
    for key in sorted(rows, key=_position):
        point, results = rows[key]
        parameters = [int(x) if x.is_integer() and x < 2**53 else x for x in point.parameters]
        writer.writerow([*point[:3], *parameters, *results, point.n_test, FORMAT_VERSION])
    return text.getvalue()


def _position(point: Point) -> tuple[str, str, int, tuple[float, ...], int]:
    return point.learner, point.method, point.seed or 0, point.parameters, point.n_test or 0


def from_csv(text: str) -> Rows:
    """Read what `to_csv` wrote. Raises ValueError, with the line, on anything else."""
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    rows: Rows = {}
    try:
        if tuple(next(reader, ())) != FILE_COLUMNS:
            raise ValueError("this is not the header of a sweep")
        for cells in filter(None, reader):
            row = _parse_row(cells)
            rows.setdefault(row.point.rounded(), row)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"line {max(reader.line_num, 1)}: {error}") from error
    return rows


def _parse_row(cells: list[str]) -> Row:
    if len(cells) != len(FILE_COLUMNS):
        raise ValueError(f"{len(cells)} cells where {len(FILE_COLUMNS)} are expected")
    cell = dict(zip(FILE_COLUMNS, cells, strict=True))
    if cell["format_version"] != str(FORMAT_VERSION):
        raise ValueError(f"format_version is {cell['format_version']!r}, not {FORMAT_VERSION}")
    parameters = tuple(float(cell[name]) for name in PARAMETERS)
    if any(math.isnan(x) for x in parameters):
        raise ValueError("a parameter is NaN")
    seed, n_test = (int(cell[name]) if cell[name] else None for name in ("seed", "n_test"))
    point = Point(cell["learner"], cell["method"], seed, parameters, n_test)
    return Row(point, tuple(float(cell[name]) for name in RESULTS))

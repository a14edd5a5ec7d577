"""The columns of a sweep's table, the key of a row, and the text of each cell.

The columns are spelled out, not imported, because they are a file format.
"""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any
from urllib.parse import quote, unquote

from iclnb.storage.older.sweep_tables import IMPLIED_BY_FORMAT_3
from iclnb.storage.probes import digest

FORMAT_VERSION = 4
SIMULATION = "simulation"
METHODS = ("asymptotic", "finite", SIMULATION)
DEFAULT_TEACHER = "default"  # the name of a teacher that `over` does not name

_USUAL_PARAMETERS = ("d", "n_tasks", "n_prompts", "context", "test_context", "noise", "ridge")
PARAMETERS = (*_USUAL_PARAMETERS, "test_noise")
# Each column of names, and the section of `sweep.json` that says what they stand for.
NAMES = {
    "learner": "learners",
    "teacher": "teachers",
    "task_law": "task_laws",
    "test_task_law": "task_laws",
    "input_law": "input_laws",
    "test_input_law": "input_laws",
}
ERRORS = ("memorization", "generalization")
RESULTS = (*ERRORS, "memorization_se", "generalization_se", "m", "q", "q_bar", "r", "residual")
# Every table has these columns. It has the optional ones where they leave the paper's model.
COLUMNS = ("learner", "method", "seed", *_USUAL_PARAMETERS, *RESULTS)
OPTIONAL_COLUMNS = {
    "test_noise": 0.0,
    "teacher": DEFAULT_TEACHER,
    "task_law": "sphere",
    "test_task_law": "sphere",
    **IMPLIED_BY_FORMAT_3,
}
PUBLIC_COLUMNS = (*COLUMNS, *OPTIONAL_COLUMNS, "n_test", "sampler", "written_by")
# The version comes last, so that a line cut short cannot pass for a whole one.
FILE_COLUMNS = (*PUBLIC_COLUMNS, "key", "format_version")
# What says which point a row is, in the order by which a stored table is sorted.
IDENTITY = ("learner", "method", "seed", *list(NAMES)[1:], *PARAMETERS, "n_test", "sampler")

# Words that pandas or a spreadsheet would turn into a number, a truth value, a date or a gap.
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TEXT = re.compile(rf"n/?a|nan|null|none|true|false|inf|infinity|{_MONTH}\W*\d[\W\d]*", re.I)


def key_of(cells: Mapping[str, Any]) -> str:
    """The key of the point with these cells. It starts with a letter, so that it stays text."""
    # 12 digits, because `np.logspace` differs in the last bit between processors.
    parts = [
        (name, f"{value + 0.0:.12g}" if isinstance(value, float) else str(value))
        for name, value in sorted(cells.items())
        if value not in (None, "", IMPLIED_BY_FORMAT_3.get(name))  # so its keys stay valid
    ]
    return "k" + digest(ascii(parts).encode())


def write_cell(column: str, value: Any) -> str:
    """A value as text, with all the digits of a number."""
    if column in NAMES:
        return _write_name(value)
    if column in PARAMETERS and value.is_integer() and value < 2**53:
        return str(int(value))
    return "" if value is None else str(value)


def _write_name(name: str) -> str:
    """A name that might not stay text gets an apostrophe, and %-codes for what is invisible."""
    plain = name[:1].isalpha() and name.isprintable() and not name.endswith(" ")
    if plain and not _NOT_TEXT.fullmatch(name):
        return name
    text = "".join(c if c.isprintable() and c != "%" else quote(c) for c in name)
    return "'" + re.sub(" $", "%20", text)


def _read_name(cell: str) -> str:
    if not cell:
        raise ValueError("a name. pandas empties a name such as NA: type it in again")
    return unquote(cell[1:]) if cell.startswith("'") else cell


def _read_method(cell: str) -> str:
    if cell.lower() not in METHODS:
        raise ValueError(f"one of {', '.join(METHODS)}")
    return cell.lower()


def _read_result(cell: str) -> float:
    try:
        return float(cell.replace(",", ".") or "nan")  # pandas saves NaN as an empty cell
    except ValueError:
        raise ValueError("a number, with no unit and no mark between the thousands") from None


def _read_parameter(cell: str) -> float:
    if not (value := _read_result(cell)) >= 0:
        raise ValueError("a number that is not negative")
    return value


def _read_count(cell: str) -> int | None:
    """A whole number however it is spelled, as in 3, 3.0 or 3E+00. An empty cell is None."""
    if not cell:
        return None
    try:
        value = Decimal(cell.replace(",", "."))
        if value == value.to_integral_value() and 0 <= value < 10**100:
            return int(value)
    except InvalidOperation:
        pass
    raise ValueError("a whole number")


def _read_key(cell: str) -> str:
    if not re.fullmatch("(k[0-9a-f]{16})?", cell.lower()):
        raise ValueError("as the sweep wrote it. To compute its point again, remove the line")
    return cell.lower()


def _read_version(cell: str) -> int:
    if (version := _read_count(cell)) is None:
        raise ValueError("filled in. If a crash cut this one line short, remove it")
    if not 1 <= version <= FORMAT_VERSION:
        raise ValueError(f"from 1 to {FORMAT_VERSION}. If a later release wrote it, upgrade iclnb")
    return version


# Each takes a stripped cell, and raises ValueError with what the cell must be.
READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(NAMES, _read_name),
    **dict.fromkeys(PARAMETERS, _read_parameter),
    **dict.fromkeys(RESULTS, _read_result),
    "seed": _read_count,
    "n_test": lambda cell: math.inf if cell.lower() == "inf" else _read_count(cell),
    **dict.fromkeys(("sampler", "written_by"), str.lower),
    "method": _read_method,
    "key": _read_key,
    "format_version": _read_version,
}

"""The rows of `table.csv` in formats 1 and 2, which had no key, and in format 3."""

import re
from collections.abc import Iterable

# The columns that format 1 lacks, with the cells that its rows imply.
IMPLIED_BY_FORMAT_1 = {
    "test_noise": 0.0,
    "teacher": "default",
    "task_law": "sphere",
    "test_task_law": "sphere",
    "sampler": "prompts",
    "written_by": "iclnb 0.1.0",
}
IMPLIED_BY_FORMAT_3 = {"input_law": "sphere", "test_input_law": "sphere"}
# They gave some predictions with at most a warning, where `predict` now refuses.
LENIENT_RELEASES = ("iclnb 0.1.0", "iclnb 0.2.0")

_ALL_DIGITS = re.compile(r"\s*-?(0[.,]0*[1-9]\d{14}|[1-9]\d?[.,]\d{14})")


def columns_added_after(version: int) -> list[str]:
    added = [IMPLIED_BY_FORMAT_1, ["key"], IMPLIED_BY_FORMAT_3]
    return [name for names in added[version - 1 :] for name in names]


def is_unrounded(results: Iterable[str]) -> bool:
    """Whether a row still has its digits, so that its numbers say which point it is."""
    return any(map(_ALL_DIGITS.match, results))

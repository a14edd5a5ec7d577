"""What the pages say about each equation and claim, read from their tags and stored checks."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import tex
from pages import BOOK, in_reading_order

EQUATIONS = range(1, 442)
# From the strongest standing to the weakest. An equation has the first that applies.
STATUSES = {
    "checks": "checked",
    "partly": "partly checked",
    "derives": "derived",
    "defines": "definition",
    "quotes": "quoted",
}


def records(cell: dict[str, Any], kind: str = "check") -> list[dict[str, Any]]:
    """What the cell's checks, or with "answer" its marked answers, left in its outputs."""
    metadata = [output.get("metadata", {}) for output in cell.get("outputs", [])]
    return [entry[kind] for entry in metadata if kind in entry]


@dataclass(frozen=True)
class Cell:
    """One cell of a page."""

    notebook: Path
    title: str  # of the page
    data: dict[str, Any] = field(compare=False)
    id: str

    @property
    def tags(self) -> list[str]:
        return self.data["metadata"].get("tags", [])

    @property
    def source(self) -> str:
        return "".join(self.data["source"])

    def tagged(self, verb: str) -> list[int]:
        """The equations in tags such as `derives-26` and `derives-26-28`."""
        spans = [re.fullmatch(rf"{verb}-(\d+)(?:-(\d+))?", tag) for tag in self.tags]
        return [n for s in spans if s for n in range(int(s[1]), int(s[2] or s[1]) + 1)]

    def named(self, kind: str) -> list[str]:
        """The names in tags such as `claim-A7` and `erratum-X9`."""
        return [t.partition("-")[2] for t in self.tags if t.startswith(f"{kind}-")]

    def checks(self) -> list[dict[str, Any]]:
        """The records that the checks of iclnb.book left in the outputs."""
        return records(self.data)

    def roles(self) -> Iterator[tuple[str, int]]:
        """What this cell does for which equation."""
        for verb in ("derives", "defines", "quotes", "concerns"):
            yield from ((verb, number) for number in self.tagged(verb))
        for record in self.checks():
            yield from (("checks", number) for number in record["equations"])
            yield from (("partly", int(number)) for number in record["partly"])
        if self.data["cell_type"] == "markdown":
            tags = tex.TAG.findall(self.source)
            yield from (("shows", int(tag)) for tag in tags if tag.isdigit())


def cells_of(notebook: Path, cells: list[dict[str, Any]]) -> list[Cell]:
    prose = "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")
    title = re.search(r"^# (.*)", prose, re.M)
    name = title[1] if title else notebook.stem
    return [Cell(notebook, name, data, data["id"]) for data in cells]


def all_cells() -> list[Cell]:
    """Every cell of the book, in the order of reading."""
    return [
        cell
        for page in in_reading_order(".ipynb")
        for cell in cells_of(page, json.loads(page.read_text("utf-8"))["cells"])
    ]


def by_equation(cells: list[Cell]) -> dict[int, dict[str, list[Cell]]]:
    """For each equation, the cells that show, define, derive, quote, check or correct it."""
    found: dict[int, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        for role, number in dict.fromkeys(cell.roles()):
            found[number][role].append(cell)
    return found


def status(roles: dict[str, list[Cell]]) -> str | None:
    return next((name for role, name in STATUSES.items() if roles.get(role)), None)


@cache
def claims() -> dict[str, dict[str, str]]:
    """Each claim's place in the paper (`where`), `kind`, `statement` and `verdict`, by id."""
    files = sorted((BOOK / "_data" / "claims").glob("*.toml"))
    return tomllib.loads("\n".join(path.read_text("utf-8") for path in files))


@cache
def summaries() -> dict[str, dict[int, str]]:
    """What each equation says, in a few words, by the part of the paper that holds it."""
    return {
        path.stem: {int(n): s for n, s in tomllib.loads(path.read_text("utf-8")).items()}
        for path in sorted((BOOK / "_data" / "equations").glob("*.toml"))
    }


def numbers_in(where: str) -> set[int]:
    """The equations in a text such as "(253)-(255), (262)"."""
    spans = re.findall(r"\((\d+)\)(?:-\((\d+)\))?", where)
    return {n for first, last in spans for n in range(int(first), int(last or first) + 1)}

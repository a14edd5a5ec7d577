"""What every page must obey: python book/_tools/page_rules.py PAGE.py ... (nothing is run)."""

import ast
import re
import sys
from collections.abc import Iterator
from typing import Any

import jupytext
import tex
from cell_names import hazards
from evidence import records
from nbformat import NotebookNode

WIDTH = 100


def calls(source: str) -> list[str]:
    """The names of the functions that a cell calls."""
    found = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    return [ast.unparse(node.func).split(".")[-1] for node in found]


def cell_faults(cell: NotebookNode) -> Iterator[str]:
    tags, called = set(cell.metadata.get("tags", [])), calls(cell.source)
    tree = ast.walk(ast.parse(cell.source))
    checks = [name for name in called if name.startswith("check_")]
    if any(isinstance(node, ast.Assert) for node in tree) or any(
        name.startswith("assert") for name in called
    ):
        yield "an assert shows no evidence; use a check of iclnb.book"
    if re.search(r"sys\.path|__file__", cell.source):
        yield "a page must not depend on its folder"
    if set(checks) - {"check_answer"} and not tags & {"check", "solution"}:
        yield "a check belongs in a cell tagged `check`; keep the formula in view above it"
    if tags & {"check", "solution"} and not cell.source.startswith("# "):
        yield "JupyterLab shows the first line of a folded cell, so make that a comment"
    if cell.execution_count is None:
        return
    if any(tag.startswith("claim-") for tag in tags) and not records(cell):
        yield "a cell that is tagged with a claim shows no check"
    for record in records(cell):
        if record["missed"]:
            yield f"a check cannot reject {record['missed']}; sharpen it, or say so in the text"
        for number in unopposed(record):
            yield f"no mistake in ({number}) is rejected; name one in `wrong`, or use `partly`"
    if "solution" in tags and cell.outputs:
        yield "a solution's cell prints nothing, as running it would show that"


def unopposed(record: dict[str, Any]) -> list[int]:
    """The equations that a check claims, though it rejects no mistake in them."""
    alone = len(record["equations"]) == 1 and not record["partly"]
    return [
        number
        for number in record["equations"]
        if not any(alone or f"({number})" in name for name in record["rejected"])
    ]


def text_faults(text: str) -> Iterator[str]:
    """What is wrong with the source of a cell, or of a Markdown page."""
    for line in text.splitlines():
        # A table's row, a heading and a link's address cannot be broken.
        breakable = re.sub(r"\]\([^)]*\)", "", line).strip()
        if len(breakable) > WIDTH and not breakable.startswith(("|", "#", '"|', ":::{")):
            yield f"a line is over {WIDTH} characters; wrap it: {line[:40]}..."
    for label in tex.TAG.findall(text):
        if not re.fullmatch(r"[A-Z]?[1-9]\d*", label):
            yield f"a display has one number, the paper's or our own such as K3, not `{label}`"


def faults(notebook: NotebookNode) -> list[str]:
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    found = hazards([cell.source for cell in cells])
    for number, cell in enumerate(cells, 1):
        found += [f"code cell {number}: {fault}" for fault in cell_faults(cell)]
    return found + [
        fault for cell in notebook.cells for fault in text_faults(cell.source)
    ]


if __name__ == "__main__":
    lines = [f"{page}: {f}" for page in sys.argv[1:] for f in faults(jupytext.read(page))]
    sys.exit("\n".join(lines) or 0)

"""What every page must obey: python book/_tools/page_rules.py PAGE.py ... (nothing is run)."""

import ast
import re
import sys
from collections.abc import Iterator

import jupytext
from cell_names import hazards
from evidence import records
from nbformat import NotebookNode
from pairs import FOLDED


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
    if tags & (FOLDED - {"solution"}) and set(checks) - {"check_that", "check_answer"}:
        yield "a check is folded; fold only drawing and formatting"
    if cell.execution_count is None:
        return
    if any(tag.startswith("claim-") for tag in tags) and not records(cell):
        yield "a cell that is tagged with a claim shows no check"
    for record in records(cell):
        if record["missed"]:
            yield f"a check cannot reject {record['missed']}; sharpen it, or say so in the text"
        if record["equations"] and not record["rejected"] and "no-rival" not in tags:
            yield f"the check of {record['equations']} rejects no wrong formula"


def faults(notebook: NotebookNode) -> list[str]:
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    found = hazards([cell.source for cell in cells])
    for number, cell in enumerate(cells, 1):
        found += [f"code cell {number}: {fault}" for fault in cell_faults(cell)]
    return found


if __name__ == "__main__":
    lines = [f"{page}: {f}" for page in sys.argv[1:] for f in faults(jupytext.read(page))]
    sys.exit("\n".join(lines) or 0)

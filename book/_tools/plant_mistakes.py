"""Do the checks notice mistakes? python book/_tools/plant_mistakes.py COUNT --seed SEED

Each mistake drops a root, power or factor, flips a sign or swaps a matrix product, somewhere
in the pages' visible code, in a copy held in memory. It is caught if the page then fails by
itself; comparing with stored outputs would catch any change, and so prove nothing. Read what
survives: some changes, such as to the size of a sample, are not mistakes.
"""

import argparse
import ast
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jupytext
import running
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from pages import BOOK, notebook_pages
from pairs import FOLDED

SWAPS = {ast.Add: "-", ast.Sub: "+"}
# These hold tolerances, deliberately wrong formulas, grids and sizes, not the page's formulas.
OTHER_KEYWORDS = {"wrong", "rtol", "atol", "bias", "se", "size"}
OTHER_CALLS = ("range", "linspace", "geomspace", "arange", "table", "Markdown", "reshape")


class Mistake(NamedTuple):
    page: Path
    cell: int
    right: str
    wrong: str
    source: str  # of the cell, with the mistake in it


def formulas(node: ast.AST) -> Iterator[ast.BinOp | ast.Call]:
    if (
        isinstance(node, ast.JoinedStr)
        or (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "wrong")
        or (isinstance(node, ast.keyword) and node.arg in OTHER_KEYWORDS)
        or (isinstance(node, ast.Call) and ast.unparse(node.func).endswith(OTHER_CALLS))
    ):
        return
    if isinstance(node, ast.BinOp) or (
        isinstance(node, ast.Call) and ast.unparse(node.func).endswith("sqrt")
    ):
        yield node
    for child in ast.iter_child_nodes(node):
        yield from formulas(child)


def slip(node: ast.BinOp | ast.Call) -> str | None:
    """The formula with a dropped root, power or factor, a wrong sign or a swapped product."""
    if isinstance(node, ast.Call):
        return ast.unparse(node.args[0])
    sides = (node.left, node.right)
    if any(isinstance(side, ast.List | ast.Tuple | ast.JoinedStr) for side in sides):
        return None
    left, right = map(ast.unparse, sides)
    if isinstance(node.op, ast.Pow | ast.Div):
        return left
    if isinstance(node.op, ast.Mult):
        return right
    if isinstance(node.op, ast.MatMult):
        return f"({right}) @ ({left})"
    return (
        f"({left}) {SWAPS[type(node.op)]} ({right})" if type(node.op) in SWAPS else None
    )


def possible_mistakes(page: Path) -> Iterator[Mistake]:
    for number, cell in enumerate(jupytext.read(page).cells):
        skipped = FOLDED | {"settings", "answer"}
        if cell.cell_type != "code" or skipped & set(cell.metadata.get("tags", [])):
            continue
        lines = cell.source.encode().splitlines(keepends=True)
        for node in formulas(ast.parse(cell.source)):
            if wrong := slip(node):
                start = len(b"".join(lines[: node.lineno - 1])) + node.col_offset
                end = len(b"".join(lines[: node.end_lineno - 1])) + node.end_col_offset
                text = cell.source.encode()
                source = f"{text[:start].decode()}({wrong}){text[end:].decode()}"
                yield Mistake(page, number, ast.unparse(node), wrong, source)


def outcome(mistake: Mistake) -> str:
    notebook = jupytext.read(mistake.page)
    notebook.cells[mistake.cell].source = mistake.source
    try:
        with running.kernel(notebook) as client:
            client.timeout = 300
            running.run_from_the_top(client)
    except CellExecutionError as error:
        return "caught" if error.ename == "CheckFailed" else f"crashed ({error.ename})"
    except (CellTimeoutError, DeadKernelError):
        return "crashed (never finished)"
    return "SURVIVED"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("pages", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    running.ENVIRONMENT["ICLNB_BUILD"] = "0"  # no explorer needs its whole grid
    pages = [page.resolve() for page in options.pages] or notebook_pages()
    pool = [mistake for page in pages for mistake in possible_mistakes(page)]
    print(f"Drawing from {len(pool)} possible mistakes.")
    for mistake in random.Random(options.seed).sample(
        pool, min(options.count, len(pool))
    ):
        where = f"{mistake.page.relative_to(BOOK)}, cell {mistake.cell}"
        print(
            f"{outcome(mistake)}: {where}: {mistake.right} -> {mistake.wrong}", flush=True
        )


if __name__ == "__main__":
    main()

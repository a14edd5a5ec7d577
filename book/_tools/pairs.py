"""Keep the two files of a page, NAME.py and NAME.ipynb, in step without losing an edit.

Only a refresh does so: JupyterLab saves the one file that is open. The notebook carries a digest
of its cells as they were when the two files last agreed. That tells which was edited since, where
modification times, which git does not keep, cannot.
"""

import hashlib
import os
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

DIGEST = "paired_cells"
REFRESHED = (
    "refreshed"  # the name under which a refresh stored it, or True in earlier releases
)
CELLS_ONLY = {"notebook_metadata_filter": "-all", "cell_metadata_filter": "tags,-all"}
FOLDED = {"hide-input", "remove-input", "hide-cell", "check", "solution"}


class BothEdited(Exception):
    """The files of a pair hold different edits, so only their author can choose."""


def as_text(notebook: NotebookNode) -> str:
    """The notebook's cells and tags, as its .py file holds them."""
    cells = nbformat.v4.new_notebook(metadata={"jupytext": dict(CELLS_ONLY)})
    cells.cells = notebook.cells
    return jupytext.writes(cells, "py:percent")


def digest(notebook: NotebookNode) -> str:
    cells = jupytext.reads(as_text(notebook), "py:percent").cells
    content = [(c.cell_type, c.source.strip(), c.metadata.get("tags", [])) for c in cells]
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


def edited_file(page: Path) -> Path:
    """The file of the pair that holds every edit: the .py, unless only the notebook changed."""
    script, stored = page.with_suffix(".py"), page.with_suffix(".ipynb")
    if not (script.exists() and stored.exists()):
        return script if script.exists() else stored
    notebook = nbformat.read(stored, 4)
    # A copy under another name keeps the digest, but never agreed with the script of that name.
    is_copy = notebook.metadata.get(REFRESHED, True) not in (True, page.stem)
    agreed = None if is_copy else notebook.metadata.get(DIGEST)
    in_script, in_notebook = digest(jupytext.read(script)), digest(notebook)
    if in_notebook in (in_script, agreed):
        return script
    if in_script == agreed:
        return stored
    raise BothEdited(
        f"{script.name} and {stored.name} hold different edits, and neither was touched. "
        "Copy what you want to keep into one of them, delete the other, and run "
        "`make refresh` on the page."
    )


def prepare(notebook: NotebookNode, name: str) -> None:
    """Record the digest and the name, and fold in JupyterLab the cells that the HTML folds."""
    notebook.metadata.update({DIGEST: digest(notebook), REFRESHED: name})
    for cell in notebook.cells:
        tags = set(cell.metadata.get("tags", []))
        if cell.cell_type == "code" and tags & FOLDED:
            cell.metadata["jupyter"] = {"source_hidden": True}
            if tags & {"solution", "hide-cell"}:
                cell.metadata["jupyter"]["outputs_hidden"] = True
                cell.metadata["collapsed"] = True


def write(path: Path, text: str) -> None:
    """Replace a file in one step, so that an interruption leaves the old one whole."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, "utf-8", newline="\n")
    os.replace(draft, path)

"""Run pages of the book and store their outputs: python book/_tools/refresh.py [PAGE ...]

With no page named, it runs all that _toc.yml lists. It takes the edits from whichever file of a
pair holds them. Running a page twice writes the same bytes.
"""

import argparse
import hashlib
import os
import re
import sys
from pathlib import Path

import jupytext
import nbformat
import page_rules
import pairs
import running
import yaml
from jupytext.combine import map_outputs_to_inputs
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from pages import ROOT, in_reading_order, notebook_pages

from iclnb import __version__

METADATA = {
    "kernelspec": {
        "display_name": "Python 3 (ipykernel)",
        "language": "python",
        "name": "python3",
    },
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
INSTALL_NOTE = """

<details><summary>Downloaded this page alone? Install iclnb {} first (click here).</summary>

{}{}

</details>"""
FROM_GITHUB = 'In a new cell, run\n`%pip install "iclnb[book] @ git+{}@v{}"`.'
FROM_A_COPY = """In a new cell, run `%pip install "PATH[book]"`, where `PATH` is that release of the
book's repository, as a folder or a zip file. On Colab, upload the zip file first."""


def refresh(page: Path, twice: bool = False) -> list[str]:
    """Run the page and write its files. Returns remarks. A page that fails stays as it was."""
    files = page.with_suffix(".py"), page.with_suffix(".ipynb")
    before = [path.exists() and path.read_bytes() for path in files]
    source = pairs.edited_file(page)
    text = pairs.as_text(with_install_note(jupytext.read(source)))
    notebook = jupytext.reads(text, "py:percent")
    with running.kernel(notebook) as client:
        seconds = running.run_from_the_top(client)
        remarks = running.changes_when_run_backwards(client) if twice else []
    if before != [path.exists() and path.read_bytes() for path in files]:
        raise pairs.BothEdited("The page was edited while it ran. Refresh it again.")

    name_cells(notebook, nbformat.read(files[1], 4).cells if before[1] else [])
    remarks += clean(notebook) + page_rules.faults(notebook)
    pairs.prepare(notebook, page.stem)
    if not before[0] or pairs.digest(jupytext.read(files[0])) != pairs.digest(notebook):
        pairs.write(files[0], text)
    pairs.write(files[1], nbformat.writes(notebook) + "\n")
    if seconds:
        slowest = max(seconds, key=seconds.get)
        remarks.append(
            f"slowest cell: {seconds[slowest]:.1f} of {sum(seconds.values()):.0f} s, "
            f"{notebook.cells[slowest].source.splitlines()[0][:60]}"
        )
    return remarks


def with_install_note(notebook: NotebookNode) -> NotebookNode:
    """End the cell of macros, which the HTML omits, with what a downloaded page needs."""
    first = notebook.cells[0]
    if header := re.match(r"(?s)---\n(.*?)\n---", first.source):
        config = yaml.safe_load((ROOT / "_config.yml").read_text("utf-8"))
        url = config["repository"]["url"].rstrip("/")
        how = FROM_GITHUB.format(url, __version__) if url else FROM_A_COPY
        # Only jupyterlab-myst reads the header. MathJax, in other front ends, reads these.
        macros = "".join(
            f"\n$\\def{name}{''.join(sorted(set(re.findall('#[1-9]', body))))}{{{body}}}$"
            for name, body in yaml.safe_load(header[1]).get("math", {}).items()
        )
        own = re.sub(r"(?s)<details><summary>Downloaded.*?</details>", "", first.source)
        first.source = own.strip() + INSTALL_NOTE.format(__version__, how, macros)
    return notebook


def name_cells(notebook: NotebookNode, earlier: list[NotebookNode]) -> None:
    """Give each cell the id that it had before the edit, so that links to it stay right."""
    taken = {cell.id for cell in earlier}
    matches = map_outputs_to_inputs(notebook.cells, earlier)
    for cell, match in zip(notebook.cells, matches, strict=True):
        if match is not None:
            cell.id = earlier[match].id
            continue
        cell.id = _short_hash(cell.source)
        while cell.id in taken:
            cell.id = _short_hash(cell.id)
        taken.add(cell.id)


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def clean(notebook: NotebookNode) -> list[str]:
    """Drop all that differs from run to run, and return the warnings that were printed."""
    notebook.metadata = nbformat.from_dict(METADATA)
    warnings = []
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if "tags" in cell.metadata else {}
        if cell.cell_type != "code":
            continue
        for output in cell.outputs:
            output.get("data", {}).pop(running.WIDGET_VIEW, None)
            if output.get("name") == "stderr":
                warnings += re.findall(r"\w*Warning: .*", output.text)
        cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
    return warnings


def listed_pages() -> list[Path]:
    """The book's own pages, without the files that a reader keeps among them."""
    scripts = in_reading_order(".py")
    return [page for page in notebook_pages() if page in scripts]


def cpu_seconds() -> float:
    """CPU time of the kernels that have finished."""
    return os.times().children_user + os.times().children_system


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path)
    parser.add_argument(
        "--twice", action="store_true", help="also run each cell again, last to first"
    )
    options = parser.parse_args()
    pages = options.pages or listed_pages()
    for page in pages:
        if not any(page.with_suffix(suffix).is_file() for suffix in (".py", ".ipynb")):
            parser.error(f"no such page: {page}")
    failures = 0
    for page in pages:
        cpu = cpu_seconds()
        try:
            remarks = refresh(page, options.twice)
        except (CellExecutionError, DeadKernelError, pairs.BothEdited) as error:
            failures += 1
            print(f"{page} FAILED\n{running.brief(error)}", flush=True)
            continue
        size = page.with_suffix(".ipynb").stat().st_size / 1000
        summary = f"{page}: {cpu_seconds() - cpu:.1f} s CPU, {size:.0f} kB"
        print(summary, *remarks, sep="\n  ", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

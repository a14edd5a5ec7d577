"""Run pages of the book and store their outputs: python book/_tools/refresh.py [PAGE.py ...]

With no page named, it runs them all. Running a page twice writes the same bytes.
"""

import argparse
import os
import re
import sys
import time
from pathlib import Path

import jupytext
import nbformat
from jupyter_client import AsyncKernelManager
from kernels import connection
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from pages import notebook_pages

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def refresh(page: Path) -> None:
    """Run the page and write its notebook. A page that fails leaves the old notebook as it was."""
    notebook = jupytext.read(page.with_suffix(".py"))
    client = NotebookClient(
        notebook,
        kernel_name="python3",
        resources={"metadata": {"path": page.parent}},
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        extra_arguments=["--log-level=ERROR"],
    )
    client.km = AsyncKernelManager(kernel_name="python3", **connection())
    # Ignore installed kernels, so that the page runs in this very environment.
    client.km.kernel_spec_manager.kernel_dirs = []
    client.execute()
    clean(notebook)
    nbformat.write(notebook, page.with_suffix(".ipynb"))


def clean(notebook: NotebookNode) -> None:
    """Drop all that differs from run to run: ids, versions, progress bars and widget handles."""
    notebook.metadata = nbformat.from_dict(METADATA)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"c{number}"
        if cell.cell_type != "code":
            continue
        for output in cell.outputs:
            output.get("data", {}).pop(WIDGET_VIEW, None)
            if output.get("name") == "stderr":
                for warning in re.findall(r"\w*Warning: .*", output.text):
                    print(f"  cell {number}: {warning}")
        cell.outputs = [
            output for output in cell.outputs if output.get("name") != "stderr"
        ]


def cpu_seconds() -> float:
    """CPU time of the kernels that have finished."""
    return os.times().children_user + os.times().children_system


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path)
    pages = parser.parse_args().pages or notebook_pages()
    if missing := [str(page) for page in pages if not page.with_suffix(".py").is_file()]:
        parser.error(f"no such page: {', '.join(missing)}")
    failures = 0
    for page in pages:
        cpu, wall = cpu_seconds(), time.perf_counter()
        try:
            refresh(page)
        except (CellExecutionError, DeadKernelError) as error:
            failures += 1
            lines = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).strip().splitlines()
            brief = lines if len(lines) <= 60 else [*lines[:35], "[...]", *lines[-25:]]
            print(f"{page} FAILED", *brief, sep="\n")
            continue
        size = page.with_suffix(".ipynb").stat().st_size / 1000
        wall = time.perf_counter() - wall
        print(
            f"{page}: {cpu_seconds() - cpu:.1f} s CPU, {wall:.0f} s wall, {size:.0f} kB"
        )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

"""Run a page as a reader who downloaded it would: in an empty folder."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from jupyter_client import AsyncKernelManager
from kernels import ARGUMENTS, ENVIRONMENT, connection
from nbclient import NotebookClient
from nbformat import NotebookNode

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


@contextmanager
def kernel(notebook: NotebookNode) -> Iterator[NotebookClient]:
    """A client whose kernel runs in this very environment, in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(
            notebook,
            kernel_name="python3",
            resources={"metadata": {"path": folder}},
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            extra_arguments=["--log-level=ERROR", *ARGUMENTS],
        )
        client.km = AsyncKernelManager(kernel_name="python3", **connection())
        client.km.kernel_spec_manager.kernel_dirs = []  # ignore installed kernels
        with client.setup_kernel(env=os.environ | ENVIRONMENT, cleanup_kc=True):
            yield client


def code_cells(notebook: NotebookNode) -> list[int]:
    cells = enumerate(notebook.cells)
    return [n for n, cell in cells if cell.cell_type == "code" and cell.source.strip()]


def run_from_the_top(client: NotebookClient) -> dict[int, float]:
    """Fill in the outputs. Returns the seconds that each cell took."""
    seconds = {}
    for count, number in enumerate(code_cells(client.nb), 1):
        start = time.perf_counter()
        client.execute_cell(client.nb.cells[number], number, execution_count=count)
        seconds[number] = time.perf_counter() - start
    return seconds


def changes_when_run_backwards(client: NotebookClient) -> list[str]:
    """Run each cell again, last to first, and name those whose output is not the same."""
    changed = []
    for number in reversed(code_cells(client.nb)):
        first = client.nb.cells[number]
        again = client.execute_cell(deepcopy(first), number)
        client.nb.cells[number] = first
        if shown(first) != shown(again):
            changed.append(f"this cell's output changed:\n{first.source[:300]}")
    return changed


def shown(cell: NotebookNode) -> list[Any]:
    """What a reader sees of a cell's outputs, progress bars and widget handles apart."""
    return [
        output.get("text")
        or {kind: data for kind, data in output.data.items() if kind != WIDGET_VIEW}
        for output in cell.outputs
        if output.get("name") != "stderr"
    ]


def brief(error: Exception) -> str:
    """A failed cell's traceback, without colours or its middle."""
    lines = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).strip().splitlines()
    return "\n".join(lines if len(lines) <= 50 else [*lines[:25], "[...]", *lines[-25:]])

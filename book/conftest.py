"""Teach `pytest --nbval` to compare figures by their data and to ignore what varies by machine."""

import os
from typing import Any

import nbval.kernel
import pytest
from jupyter_client import KernelManager
from kernels import ARGUMENTS, ENVIRONMENT, connection
from nbval.plugin import IPyNbCell, IPyNbFile

from iclnb.plotting import fingerprint


class Manager(KernelManager):
    """Starts a kernel as a refresh does. nbval has no settings for this."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, **connection())

    def start_kernel(self, **settings: Any) -> None:
        super().start_kernel(**settings, extra_arguments=ARGUMENTS)


os.environ.update(ENVIRONMENT)
nbval.kernel.KernelManager = Manager


def pytest_collectstart(collector: pytest.Collector) -> None:
    if isinstance(collector, IPyNbFile):
        collector.skip_compare += (
            "stderr",
            "text/html",
            "image/svg+xml",
            fingerprint.MIME_TYPE,
        )
        # Rounding decides whether a zero prints as 0.000 or as -0.000.
        collector.sanitize_patterns[r"(?<![\d.]) *[-+]?(0\.0+)(?!\d)"] = r" \1"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Any:
    if not isinstance(item, IPyNbCell):
        return (yield)
    item.output_timeout = 60  # nbval's five seconds are too few on a busy machine
    result = yield
    stored, fresh = _fingerprints(item.cell.outputs), _fingerprints(item.test_outputs)
    if len(stored) != len(fresh):
        changes = [f"{len(stored)} figures are stored, but the cell draws {len(fresh)}"]
    else:
        pairs = zip(stored, fresh, strict=True)
        changes = [change for pair in pairs for change in fingerprint.differences(*pair)]
    if changes:
        item.raise_cell_error(
            "A stored figure is stale. If the change is meant, run book/_tools/refresh.py.",
            "\n".join(changes),
        )
    return result


def _fingerprints(outputs: list[Any]) -> list[fingerprint.Fingerprint]:
    bundles = [output.get("data", {}) for output in outputs]
    return [
        bundle[fingerprint.MIME_TYPE]
        for bundle in bundles
        if fingerprint.MIME_TYPE in bundle
    ]

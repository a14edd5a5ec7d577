"""Every page, used as readers use it: from an empty folder, edited, and out of order."""

import re

import jupytext
import pytest
import running
from nbclient.exceptions import CellExecutionError
from pages import BOOK, ROOT, notebook_pages

pytestmark = pytest.mark.readers


@pytest.fixture(autouse=True)
def as_in_jupyterlab(monkeypatch):
    monkeypatch.setitem(running.ENVIRONMENT, "ICLNB_BUILD", "0")


def package_files():
    files = (path for path in (ROOT / "iclnb").rglob("*") if "__pycache__" not in path.parts)
    return {path: path.stat().st_mtime_ns for path in files if path.is_file()}


@pytest.mark.parametrize("page", notebook_pages(), ids=lambda page: page.stem)
def test_runs_from_an_empty_folder_and_again_from_last_to_first(page):
    before = package_files()
    with running.kernel(jupytext.read(page)) as client:
        running.run_from_the_top(client)
        assert running.changes_when_run_backwards(client) == []
    assert package_files() == before


def with_setting(page, name, value):
    notebook = jupytext.read(BOOK / f"{page}.py")
    (cell,) = [cell for cell in notebook.cells if "settings" in cell.metadata.get("tags", [])]
    cell.source, count = re.subn(rf"^{name} = .*", f"{name} = {value}", cell.source, flags=re.M)
    assert count == 1
    cell.source = f"from iclnb.book import teachers\n{cell.source}"
    return notebook


def lines(notebook, kind):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return " ".join(
        output.data["text/markdown"] for output in outputs if output.get("metadata", {}).get(kind)
    )


@pytest.mark.parametrize(
    ("page", "name", "value", "in_a_caption"),
    [
        ("primer/warm_up", "NOISE", "0.6", "0.6"),
        ("primer/cavity", "GAMMA", "0.75", "0.75"),
        ("setting", "DIM", "11", "11"),
        ("setting", "TEACHER", "teachers.RELU", ""),
        ("a_kernel/regression", "NOISE", "0.05", ""),
        ("beyond/bayes_limit", "QUADRATIC", "0.4", "0.4"),
    ],
)
def test_a_changed_setting_reaches_the_checks_and_captions(page, name, value, in_a_caption):
    notebook = with_setting(page, name, value)
    with running.kernel(notebook) as client:
        running.run_from_the_top(client)
    stored = jupytext.read(BOOK / f"{page}.ipynb")
    assert lines(notebook, "check") != lines(stored, "check")
    if in_a_caption:
        assert in_a_caption in lines(notebook, "caption") and in_a_caption not in lines(
            stored, "caption"
        )


def test_a_setting_that_breaks_a_formula_is_explained():
    notebook = with_setting("primer/laplace", "SIZES", "[0.01, 0.02, 0.04]")
    with pytest.raises(CellExecutionError, match="If you changed a setting"):
        with running.kernel(notebook) as client:
            running.run_from_the_top(client)

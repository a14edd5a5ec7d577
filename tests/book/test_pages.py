"""What `pytest --nbval` cannot see by itself: that it is checking the pages the reader gets."""

import re

import jupytext
import nbformat
import page_rules
import pairs
import pytest
import yaml
from evidence import records
from pages import BOOK, ROOT, notebook_pages, sources

from iclnb.plotting import fingerprint

PAIRS = sorted({path.with_suffix(".ipynb") for path in notebook_pages() + sources(".ipynb")})
each_pair = pytest.mark.parametrize("path", PAIRS, ids=lambda path: str(path.relative_to(BOOK)))
REMEDY = "run book/_tools/refresh.py on this page"


def contents(path):
    cells = jupytext.read(path).cells
    return [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in cells]


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@each_pair
def test_pair_is_in_step(path):
    assert contents(path) == contents(path.with_suffix(".py")), REMEDY


@each_pair
def test_outputs_come_from_one_run_from_the_top(path):
    # nbval compares nothing in a cell whose outputs were cleared.
    counts = [cell.execution_count for cell in code_cells(path)]
    assert counts == list(range(1, len(counts) + 1)), REMEDY


@each_pair
def test_no_output_escapes_comparison(path):
    for cell in code_cells(path):
        assert "NBVAL_" not in cell.source
        assert not [tag for tag in cell.metadata.get("tags", []) if tag.startswith("nbval")]
        for output in cell.outputs:
            assert output.output_type != "error"
            if {"image/png", "image/svg+xml"} & output.get("data", {}).keys():
                assert fingerprint.MIME_TYPE in output.data, "end figures with iclnb.plotting.show"


@each_pair
def test_page_obeys_the_rules(path):
    notebook = nbformat.read(path, 4)
    assert page_rules.faults(notebook) == []
    assert pairs.REFRESHED in notebook.metadata, REMEDY


@each_pair
def test_every_exercise_has_a_hint_an_answer_cell_and_a_marked_solution(path):
    cells = nbformat.read(path, 4).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    tags = [tag for cell in cells for tag in cell.metadata.get("tags", [])]
    exercises = prose.count(":class: exercise")
    assert exercises or not any(tag.startswith("derives-") for tag in tags)
    assert prose.count(":class: hint") >= exercises == prose.count(":class: solution")
    solutions = [cell for cell in cells if "solution" in cell.metadata.get("tags", [])]
    marked = [cell for cell in solutions if "solution=True" in cell.source]
    answers = [cell for cell in cells if "answer" in cell.metadata.get("tags", [])]
    assert min(len(answers), len(marked)) >= exercises
    assert all(records(cell, "answer") for cell in answers), "running an answer must mark it"


@pytest.mark.parametrize("path", sources(".md"), ids=lambda path: path.stem)
def test_a_markdown_page_is_wrapped(path):
    assert list(page_rules.text_faults(path.read_text("utf-8"))) == []


def test_no_two_pages_share_a_tab_name():
    names = [path.stem for path in PAIRS + sources(".md")]
    assert len(set(names)) == len(names)


def listed_files(entry):
    if isinstance(entry, dict):
        yield from (entry[key] for key in ("root", "file") if key in entry)
        entry = list(entry.values())
    if isinstance(entry, list):
        for child in entry:
            yield from listed_files(child)


def test_table_of_contents_lists_every_page_once():
    listed = listed_files(yaml.safe_load((ROOT / "_toc.yml").read_text("utf-8")))
    pages = [path.with_suffix("") for path in PAIRS + sources(".md")]
    assert sorted((ROOT / name).with_suffix("") for name in listed) == sorted(pages)


def test_the_problem_sheets_set_exercises_that_exist():
    course = (BOOK / "reference/course.md").read_text("utf-8")
    problems = re.findall(r"\[exercise (\d+)\]\(\.\./([\w/]+)\.ipynb", course)
    assert len(problems) >= 4 * 4
    for number, page in problems:
        assert f"{{admonition}} Exercise {number}" in (BOOK / f"{page}.py").read_text("utf-8"), page

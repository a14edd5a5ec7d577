"""Either file of a page may be edited, saved and refreshed, in any order, and no edit is lost."""

import asyncio
import os
import shutil

import nbformat
import pairs
import pytest
from cell_names import hazards
from lab_contents import BookContents
from pages import ROOT
from refresh import refresh
from tornado.web import HTTPError

PAGE = """\
# %%
print("first")

# %% tags=["hide-input"]
print("second")

# %% tags=["solution"]
print("third")
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    shutil.copy(ROOT / "pyproject.toml", folder)
    (folder / "page.py").write_text(PAGE)
    refresh(folder / "page.py")
    return folder


@pytest.fixture
def page(original, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "data"))
    return shutil.copytree(original, tmp_path / "book") / "page.ipynb"


def both(page):
    return page.with_suffix(".py").read_text(), page.read_text()


def open_in_lab(page):
    manager = BookContents(root_dir=str(page.parent))
    return manager, asyncio.run(manager.get(page.name, type="notebook"))


def in_lab(page, old, new):
    manager, model = open_in_lab(page)
    model["content"].metadata.language_info.version = "3.11"  # as a kernel does
    for cell in model["content"].cells:
        cell.source, cell.outputs = cell.source.replace(old, new), []
    asyncio.run(manager.save(model, page.name))


def in_script(page, old, new):
    page.with_suffix(".py").write_text(both(page)[0].replace(old, new))


def in_notebook(page, old, new):
    page.write_text(both(page)[1].replace(old, new))


def test_reading_and_running_change_neither_file(page):
    before = both(page)
    in_lab(page, "nothing", "nothing")
    assert both(page) == before


def test_helpers_and_solutions_open_folded(page):
    cells = open_in_lab(page)[1]["content"].cells
    assert [cell.metadata.get("jupyter") for cell in cells] == [
        None,
        {"source_hidden": True},
        {"source_hidden": True, "outputs_hidden": True},
    ]


@pytest.mark.parametrize(
    "edits",
    [
        (in_script, in_lab),
        (in_notebook, in_lab),
        (in_lab, in_script),
        (in_lab, in_notebook),
        (in_notebook, in_notebook),
    ],
    ids=lambda edits: "-".join(edit.__name__ for edit in edits),
)
def test_edits_survive_in_any_order(page, edits):
    edits[0](page, "first", "one")
    edits[1](page, "second", "two")
    refresh(page)
    assert both(page)[0] == PAGE.replace("first", "one").replace("second", "two")
    cells = open_in_lab(page)[1]["content"].cells
    assert [cell.outputs[0].text for cell in cells] == ["one\n", "two\n", "third\n"]


def test_an_edited_script_opens_even_if_the_notebook_is_newer(page):
    in_script(page, "first", "one")
    os.utime(page.with_suffix(".py"), (0, 0))
    assert open_in_lab(page)[1]["content"].cells[0].source == 'print("one")'


def test_different_edits_to_both_files_are_refused_and_kept(page):
    in_script(page, "first", "one")
    in_notebook(page, "second", "two")
    before = both(page)
    with pytest.raises(pairs.BothEdited, match="different edits"):
        refresh(page)
    with pytest.raises(HTTPError, match="different edits"):
        open_in_lab(page)
    assert both(page) == before


def test_an_edit_made_during_a_refresh_is_kept(page):
    script = page.with_suffix(".py")
    script.write_text(f"# %%\nopen({str(script)!r}, 'a').write('# a thought')\n")
    with pytest.raises(pairs.BothEdited, match="while it ran"):
        refresh(page)
    assert script.read_text().endswith("# a thought")


def test_a_readers_own_notebook_keeps_its_new_outputs(page):
    manager, model = open_in_lab(page)
    for text in ("old\n", "new\n"):
        model["content"].cells[0].outputs[0].text = text
        asyncio.run(manager.save(model, "copy.ipynb"))
    assert nbformat.read(page.with_name("copy.ipynb"), 4).cells[0].outputs[0].text == "new\n"


@pytest.mark.parametrize(
    ("cells", "count"),
    [
        (["x = 1", "x = 2\nprint(x)", "for x in (1, 2):\n    print(x)"], 0),
        (["x = 1", "print(x)", "x = 2"], 1),
        (["x = 1", "x += 1"], 1),
        (["x = 1\ndef f():\n    return x", "x = 2"], 1),
        (["x = [1]", "print([2 * x for x in (1, 2)])", "x = 2"], 0),
        (["rng = np.random.default_rng(0)", "rng.normal()"], 1),
    ],
)
def test_names_that_depend_on_the_order_of_running_are_found(cells, count):
    assert len(hazards(cells)) == count


def test_cells_keep_their_ids_through_an_insertion_and_an_edit(page):
    def ids():
        return [cell.id for cell in nbformat.read(page, 4).cells]

    before = ids()
    in_script(page, 'print("first")', 'print("new")\n\n# %%\nprint("first")')
    in_script(page, "second", "edited")
    refresh(page)
    assert ids()[1:] == before and ids()[0] not in before

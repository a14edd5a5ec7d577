"""Either file of a page may be edited, saved and refreshed, in any order, and no edit is lost."""

import os
import shutil

import nbformat
import pages
import pairs
import pytest
from cell_names import hazards
from refresh import listed_pages, refresh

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
    (folder / "page.py").write_text(PAGE)
    refresh(folder / "page.py")
    return folder


@pytest.fixture
def page(original, tmp_path):
    return shutil.copytree(original, tmp_path / "book") / "page.ipynb"


def both(page):
    return page.with_suffix(".py").read_text(), page.read_text()


def in_script(page, old, new):
    page.with_suffix(".py").write_text(both(page)[0].replace(old, new))


def in_notebook(page, old, new):
    page.write_text(both(page)[1].replace(old, new))


def test_helpers_and_solutions_open_folded(page):
    cells = nbformat.read(page, 4).cells
    assert [cell.metadata.get("jupyter") for cell in cells] == [
        None,
        {"source_hidden": True},
        {"source_hidden": True, "outputs_hidden": True},
    ]


@pytest.mark.parametrize("edits", [(in_script, in_notebook), (in_notebook, in_script)])
def test_a_refresh_carries_an_edit_to_the_other_file_whichever_is_newer(page, edits):
    for edit, old, new in zip(edits, ("first", "second"), ("one", "two"), strict=True):
        edit(page, old, new)
        os.utime(page.with_suffix(".py" if edit is in_script else ".ipynb"), (0, 0))
        refresh(page)
    assert both(page)[0] == PAGE.replace("first", "one").replace("second", "two")
    cells = nbformat.read(page, 4).cells
    assert [cell.outputs[0].text for cell in cells] == ["one\n", "two\n", "third\n"]


def test_different_edits_to_both_files_are_refused_and_kept(page):
    in_script(page, "first", "one")
    in_notebook(page, "second", "two")
    before = both(page)
    with pytest.raises(pairs.BothEdited, match="different edits"):
        refresh(page)
    assert both(page) == before


def test_an_edit_made_during_a_refresh_is_kept(page):
    script = page.with_suffix(".py")
    script.write_text(f"# %%\nopen({str(script)!r}, 'a').write('# a thought')\n")
    with pytest.raises(pairs.BothEdited, match="while it ran"):
        refresh(page)
    assert script.read_text().endswith("# a thought")


def test_a_copy_of_a_page_is_not_paired_with_a_script_of_its_new_name(page):
    copy = shutil.copy(page, page.with_name("analysis.ipynb"))
    copy.with_suffix(".py").write_text("# %%\nprint('my own work')\n")
    before = both(copy)
    with pytest.raises(pairs.BothEdited):
        refresh(copy)
    assert both(copy) == before


def test_refreshing_the_whole_book_passes_over_a_readers_script(monkeypatch):
    own = pages.notebook_pages()
    monkeypatch.setattr("refresh.notebook_pages", lambda: [*own, pages.BOOK / "analysis.py"])
    assert listed_pages() == own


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

"""The files that a release and the book's build depend on agree with the package."""

import tomllib
from importlib.metadata import requires

import built_only
import jupytext
import page_rules
import pytest
import refresh
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pages import BOOK, ROOT

import iclnb


def test_citation_names_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    assert citation["version"] == iclnb.__version__


def test_building_the_book_brings_no_torch():
    lines = (BOOK / "requirements.txt").read_text("utf-8").splitlines()
    listed = [Requirement(line.split("  #")[0]) for line in lines if not line.startswith("#")]
    brought = [Requirement(text) for one in listed for text in requires(one.name) or []]
    needed = [one for one in brought if not one.marker or one.marker.evaluate({"extra": ""})]
    assert {"jupyter-book", "numpy"} <= {canonicalize_name(one.name) for one in listed}
    assert "torch" not in {canonicalize_name(one.name) for one in listed + needed}


def test_the_book_extra_leaves_the_kernel_and_widgets_of_colab_alone():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = [line for extra in extras["optional-dependencies"].values() for line in extra]
    bounds = {one.name: one.specifier for one in map(Requirement, lines)}
    assert "6.17.1" in bounds["ipykernel"] and "7.7.1" in bounds["ipywidgets"]


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("", "PATH[book]"),
        (
            "https://github.com/A/B",
            f"iclnb[book] @ git+https://github.com/A/B@v{iclnb.__version__}",
        ),
    ],
)
def test_the_first_cell_says_once_how_to_install_this_release(url, source, tmp_path, monkeypatch):
    (tmp_path / "_config.yml").write_text(yaml.dump({"repository": {"url": url}}))
    monkeypatch.setattr(refresh, "ROOT", tmp_path)
    page = jupytext.read(BOOK / "index.py")
    text = refresh.with_install_note(refresh.with_install_note(page)).cells[0].source
    assert text.count("%pip install") == 1 and f'%pip install "{source}"' in text
    assert f"iclnb {iclnb.__version__}" in text and r"$\def\E{\mathbb{E}}$" in text
    assert list(page_rules.text_faults(text)) == []


def test_links_written_for_jupyterlab_get_the_anchors_of_the_html():
    source = ["[a](p.ipynb#X10.-The-paper's-Stage-I) [b](p.ipynb#cell-id=C1)"]
    built_only.reveal(None, "page", source)
    assert source == ["[a](p.ipynb#x10-the-papers-stage-i) [b](p.ipynb#cell-id=C1)"]


def test_every_page_names_this_release():
    for page in refresh.listed_pages():
        first = jupytext.read(page).cells[0].source
        assert f"Install iclnb {iclnb.__version__} first" in first, f"refresh {page}"

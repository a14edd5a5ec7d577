"""Run the examples: those with `>>>` in any page or docstring, and the manual's as one script."""

import doctest
import importlib
import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pages import BOOK, ROOT, sources
from PIL import Image

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def with_examples(paths):
    found = [path for path in paths if re.search(r"^\s*>>> ", path.read_text("utf-8"), re.M)]
    return [path.relative_to(ROOT).as_posix() for path in found]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name",
    with_examples([ROOT / "README.md", *sources(".md"), *sorted(ROOT.glob("iclnb/**/*.py"))]),
)
def test_examples(name):
    if name.endswith(".py"):
        module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        result = doctest.testmod(importlib.import_module(module), optionflags=FLAGS, verbose=False)
    else:
        # A closing fence would be read as part of the expected output.
        text = re.sub(r"^ *```.*$", "", (ROOT / name).read_text("utf-8"), flags=re.M)
        examples = doctest.DocTestParser().get_doctest(
            text, {"__name__": "__main__"}, name, name, 0
        )
        result = doctest.DocTestRunner(optionflags=FLAGS, verbose=False).run(examples)
    assert result.attempted > 0
    assert result.failed == 0


def blocks(page, language):
    text = (BOOK / "package" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def run_as_one_script(page, folder, ending=""):
    script = folder / "pasted.py"
    script.write_text("\n".join([*blocks(page, "python"), ending]), "utf-8")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr[-3000:]
    assert done.stdout == "".join(blocks(page, "text"))


def test_the_page_on_sweeps_prints_what_it_shows(tmp_path):
    run_as_one_script("sweeps.md", tmp_path)


def test_the_manual_prints_and_draws_what_it_shows(tmp_path):
    (study,) = [code for code in blocks("manual.md", "python") if "study.png" in code]
    assert len([line for line in study.splitlines() if line]) < 20
    shown = Image.open(BOOK / "_static" / "study.png").text
    assert shown["code"] == study, "run book/_scripts/manual_figure.py"

    run_as_one_script("manual.md", tmp_path, "errors.to_csv('errors.csv')")
    assert (tmp_path / "study.png").exists()
    drawn, errors = (
        pd.read_csv(file, header=[0, 1], index_col=0)
        for file in (io.StringIO(shown["errors"]), tmp_path / "errors.csv")
    )
    np.testing.assert_allclose(errors.ridge, drawn.ridge, rtol=1e-4)
    # On another processor training may end elsewhere. This is 4% of the figure's axis.
    np.testing.assert_allclose(errors.Transformer, drawn.Transformer, rtol=0.25)
    trained, shifted, ridge, ridge_shifted = drawn.loc[16]  # what the text says of them
    assert [round(trained / ridge), round(shifted / trained), round(ridge_shifted / ridge, 1)] == [
        2,
        2,
        1,
    ]

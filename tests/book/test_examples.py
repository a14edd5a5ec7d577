"""Run the `>>>` examples of the README, the reference pages and the package's docstrings."""

import doctest
import importlib
import re

import pytest
from pages import ROOT, sources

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

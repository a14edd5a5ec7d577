"""The claim index covers the whole paper, and each of its links ends at a real check."""

import ast
import re

import pytest
from claim_index import checks, claims
from pages import sources

CHECKS = [check for notebook in sources(".ipynb") for check in checks(notebook)]


def equations(where):
    """The numbers in a text such as "(253)-(255), (262)"."""
    spans = re.findall(r"\((\d+)\)(?:-\((\d+)\))?", where)
    return {number for first, last in spans for number in range(int(first), int(last or first) + 1)}


def asserts_something(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assert) and not isinstance(node.test, ast.Constant):
            return True
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1].startswith(
            "assert"
        ):
            return True
    return False


def test_every_equation_and_figure_has_a_claim():
    places = [claim["where"] for claim in claims().values()]
    assert set().union(*map(equations, places)) == set(range(1, 442))
    assert set(re.findall(r"Figure (\d)", " ".join(places))) == set("123456")
    assert len(places) == 100


def test_every_claim_has_a_cell():
    checked = {check.claim for check in CHECKS}
    assert [name for name in claims() if name not in checked] == []


def test_every_tag_names_a_claim():
    assert [(c.notebook.name, c.claim) for c in CHECKS if c.claim not in claims()] == []


def test_every_tagged_cell_is_on_the_page_and_asserts_something():
    idle = [
        (check.notebook.name, check.anchor)
        for check in CHECKS
        if check.cell["cell_type"] != "code"
        or {"remove-cell", "remove-input"} & set(check.cell["metadata"]["tags"])
        or not asserts_something("".join(check.cell["source"]))
    ]
    assert idle == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("for k in ks:\n    assert gap[k] < 1", True),
        ("np.testing.assert_allclose(a, b)", True),
        ("assert True", False),
        ("print('assert a == b')  # assert", False),
    ],
)
def test_what_counts_as_an_assertion(source, expected):
    assert asserts_something(source) == expected

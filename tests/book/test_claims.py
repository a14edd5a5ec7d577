"""The claim index covers the whole paper, and each of its links ends at what it promises."""

import json
import re
from collections import Counter

import evidence
import pytest
import write_index
from evidence import EQUATIONS, claims, numbers_in
from pages import BOOK

# The text, the page and the cell's id.
CELL_LINK = re.compile(r"\[([^\[\]]*)\]\(\.\./([\w/]+)\.ipynb#cell-id=([\w-]+)\)")
CELLS = evidence.all_cells()
BY_ADDRESS = {(c.notebook.relative_to(BOOK).with_suffix("").as_posix(), c.id): c for c in CELLS}
INDEX = write_index.INDEX.read_text("utf-8")
ROWS = re.findall(r"^\| \*\*(\d+)\*\* \| (.*) \| (.*) \| (.*) \|$", INDEX, re.M)


def linked(text):
    return [(label, BY_ADDRESS[page, cell]) for label, page, cell in CELL_LINK.findall(text)]


def test_the_index_and_its_counts_are_those_of_the_pages():
    stored = INDEX, write_index.COUNTS.read_text("utf-8")
    assert stored == write_index.generate(), "run book/_tools/write_index.py"
    assert sum(json.loads(stored[1]).values()) == len(EQUATIONS)


def test_every_equation_has_one_row_with_words_a_place_and_a_status():
    assert sorted(int(row[0]) for row in ROWS) == list(EQUATIONS)
    incomplete = [n for n, says, where, status in ROWS if not (says and linked(where) and status)]
    assert incomplete == []


def test_a_checked_row_points_at_cells_whose_output_checks_that_equation():
    followed = 0
    for number, _, _, status in ROWS:
        for label, cell in linked(status):
            if label.endswith("checked") or label.isdigit():
                # Read the number off the line that the reader sees, not off its metadata.
                lines = [
                    "".join(output.get("data", {}).get("text/markdown", ""))
                    for output in cell.data["outputs"]
                ]
                titles = [line.partition(":**")[0] for line in lines if line.startswith("✓ **")]
                assert int(number) in numbers_in(" ".join(titles).replace("–", "-"))
                assert not {"remove-cell", "remove-input", "solution"} & set(cell.tags), number
                followed += 1
    assert followed >= json.loads(write_index.COUNTS.read_text("utf-8"))["checked"] > 0


def test_every_equation_is_displayed_on_a_page_that_is_not_the_errata():
    found = evidence.by_equation([cell for cell in CELLS if cell.notebook.stem != "errata"])
    assert [number for number in EQUATIONS if not found[number]["shows"]] == []


def test_a_label_of_our_own_names_one_display():
    labels = [label for cell in CELLS for label in re.findall(r"\\tag\{([A-Z]\d+)", cell.source)]
    assert [label for label, count in Counter(labels).items() if count > 1] == []


def test_every_claim_has_a_verdict_and_gives_the_reason_for_a_reserved_one():
    for name, claim in claims().items():
        assert claim["verdict"] in write_index.VERDICTS, name
        assert claim["verdict"] == "holds" or claim["note"], name


def test_no_page_names_an_equation_that_the_paper_lacks():
    assert set(evidence.by_equation(CELLS)) <= set(EQUATIONS)


def test_every_equation_and_figure_has_a_claim():
    places = [claim["where"] for claim in claims().values()]
    assert set().union(*map(numbers_in, places)) == set(EQUATIONS)
    assert set(re.findall(r"Figure (\d)", " ".join(places))) == set("123456")
    assert len(places) == 100


def test_every_claim_has_a_cell_and_every_tag_a_claim():
    assert {name for cell in CELLS for name in cell.named("claim")} == set(claims())


def test_every_claims_cell_is_on_the_page_and_shows_a_check():
    idle = [
        (cell.notebook.name, cell.named("claim"))
        for cell in CELLS
        if cell.named("claim")
        and ({"remove-cell", "remove-input"} & set(cell.tags) or not cell.checks())
    ]
    assert idle == []


@pytest.mark.parametrize("name", [f"X{number}" for number in range(1, 14)])
def test_every_erratum_is_tagged_once(name):
    assert sum(name in cell.named("erratum") for cell in CELLS) == 1


def test_a_claim_names_the_errata_of_its_equations():
    assert "[X9]" in re.search(r"^\| \*\*E20\*\*.*", INDEX, re.M)[0]

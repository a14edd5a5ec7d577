"""The bibliography, its .bib file and the citations on the pages say the same."""

import re

import pytest
from pages import BOOK, notebook_pages, sources
from pybtex.database import parse_file

ENTRIES = list(parse_file(BOOK / "_data/references.bib", encoding="utf-8").entries.values())
BY_ADDRESS = {entry.fields["url"]: entry for entry in ENTRIES}
ESSAY, _, BIBLIOGRAPHY = (
    (BOOK / "reference/field.md").read_text("utf-8").partition("\n## Bibliography\n")
)
OUTSIDE_LINK = re.compile(r"\[([^\[\]]*)\]\((https?://[^)\s]+)\)")
YEAR = re.compile(r"\b(?:19|20)\d\d\b")
PUBLISHER = re.compile(r"arxiv\.org|doi\.org|openreview\.net|jmlr\.org|proceedings\.")


def surname(person):
    return " ".join(person.prelast_names + person.last_names)


def listed(entry):
    """The entry as a line of the bibliography."""
    fields = entry.fields
    *others, last = [
        " ".join([*person.first_names, *person.middle_names, surname(person)])
        for person in entry.persons["author"]
    ]
    authors = f"{', '.join(others)} and {last}" if others else last
    title = re.sub("[{}]", "", fields["title"])
    stop = "" if title.endswith("?") else "."
    kinds = ("journal", "booktitle", "publisher", "howpublished")
    venue = next(fields[kind] for kind in kinds if kind in fields)
    code = f" [Code]({fields['code']})." if "code" in fields else ""
    return f"- {authors} ({fields['year']}). [{title}]({fields['url']}){stop} {venue}.{code}"


def test_the_bibliography_lists_the_bib_file():
    lines = [
        line for line in BIBLIOGRAPHY.replace("\n  ", " ").splitlines() if line.startswith("- ")
    ]
    assert lines == [listed(entry) for entry in ENTRIES]
    assert len(BY_ADDRESS) == len(ENTRIES) >= 15


def test_every_source_is_given_its_place_in_the_field():
    assert {address for _, address in OUTSIDE_LINK.findall(ESSAY)} >= BY_ADDRESS.keys()


@pytest.mark.parametrize("page", notebook_pages() + sources(".md"), ids=lambda page: page.name)
def test_a_linked_paper_is_in_the_bib_file_under_its_author_and_year(page):
    text = page.read_text("utf-8").replace(BIBLIOGRAPHY, "")
    for words, address in OUTSIDE_LINK.findall(text):
        if address in BY_ADDRESS:
            entry = BY_ADDRESS[address]
            assert surname(entry.persons["author"][0]).lower() in " ".join(words.lower().split())
            assert set(YEAR.findall(words)) <= {entry.fields["year"]}, address
        else:
            is_paper = PUBLISHER.search(address) or YEAR.search(words) or "et al" in words
            assert not is_paper, f"add {address} to references.bib and to field.md"

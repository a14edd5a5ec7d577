"""The PDF, on a few pages of the built book."""

import re

import pdf
import pytest
from pages import ROOT
from pypdf import PdfReader

pytestmark = pytest.mark.browser
TOC = {
    "root": "book/verdict",
    "parts": [{"caption": "A part", "chapters": [{"file": "book/results/context_length"}]}],
}


@pytest.fixture(scope="module")
def book(browser, tmp_path_factory):
    out = tmp_path_factory.mktemp("pdf") / "book.pdf"
    pdf.write_pdf(browser, ROOT / "_build" / "html", TOC, "A title", out)
    return PdfReader(out)


@pytest.fixture(scope="module")
def texts(book):
    return [re.sub(r"\s", "", page.extract_text()) for page in book.pages]


def test_contents_and_bookmarks_give_the_page_of_the_solutions(book, texts):
    start = book.get_destination_page_number(book.outline[-1])
    assert texts[start].startswith(f"{start + 1}Hintsandsolutions")  # the footer is drawn first
    assert f"Hintsandsolutions{start + 1}" in texts[1]
    assert "Solution" in texts[start] and "Solution" not in "".join(texts[:start])


def test_links_stay_within_the_pdf_and_arrive(book):
    links = [link.get_object() for page in book.pages for link in page.get("/Annots", [])]
    assert not [link for link in links if link.get("/A", {}).get("/URI", "").startswith("file:")]
    targets = {link["/Dest"] for link in links if "/Dest" in link}
    assert any("eq-20" in target for target in targets)
    assert targets <= set(book.named_destinations)


def test_maths_is_set_explorers_are_pictures_and_folded_code_is_out(texts):
    text = "".join(texts)
    assert "Astillpicture" in text and "DIM=32" in text
    assert not re.search(r"\\[a-z(\[]|check_(?!domain)|use_style|youranswer", text)

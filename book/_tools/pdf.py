"""Print the built book as one PDF: python book/_tools/pdf.py

The pages of the HTML are joined into one document, so that every link is an inner one, and
Chromium prints that. The PDF thus shows the very formulas that the browser tests check.
"""

import html
import io
import json
import re
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urljoin

import browser_checks
import tex
import yaml
from bs4 import BeautifulSoup, Tag
from pages import ROOT, listed, read_toc
from playwright.sync_api import Browser, Error
from pypdf import PdfReader, PdfWriter

# Folded code, an answer's blank cell, and what only a screen can use.
LEFT_OUT = """details.hide, .tag_answer, .tag_solution, .check-line details > :not(summary),
    .headerlink, .toctree-wrapper, .colab-note, script, style"""
MATHJAX = {"processHtmlClass": "math", "enableMenu": False, "enableAssistiveMml": False}
NEEDS_CHROMIUM = (
    "The PDF needs Chromium or Chrome on your PATH. Install one, "
    "or run `.venv/bin/playwright install chromium`."
)
FIT_TO_THE_PAGE = """() => {
  const boxes = [...document.querySelectorAll("div.math mjx-container, table")];
  const zooms = boxes.map((box) => box.parentElement.clientWidth / box.scrollWidth);
  boxes.forEach((box, i) => zooms[i] < 1 && (box.style.zoom = zooms[i]));
}"""


class Entry(NamedTuple):
    """A line of the contents. Level 0 is a part, whose anchor is that of its first page."""

    level: int
    title: str
    anchor: str


def anchor(path: Path, fragment: str = "") -> str:
    """A name for a place on a page that no other page uses."""
    return f"{path.stem}--{unquote(fragment)}"


def article_of(path: Path) -> Tag:
    """A built page's text, made independent of its folder, its macros and its scripts."""
    source = path.read_text("utf-8")
    article = BeautifulSoup(source, "html.parser").select_one("article.bd-article")
    for element in article.select(LEFT_OUT):
        element.extract()
    for element in article.select("details, summary"):
        element.unwrap()
    for caption in article.select(".iclnb-still p"):
        caption.string = "A still picture. In the book's HTML it has controls."
    setting = re.search(r"\.tex = (\{.*?\});</script>", source)
    macros = json.loads(setting[1])["macros"] if setting else {}
    for formula in article.select(".math"):
        formula.string = tex.expand(formula.get_text(), macros)
    for image in article.select("img"):
        image["src"] = urljoin(path.as_uri(), image["src"])
    for element in article.select("[id]"):
        element["id"] = anchor(path, element["id"])
    for link in article.select("a[href]:not([href*='://'])"):
        page, _, fragment = link["href"].partition("#")
        link["href"] = "#" + anchor(Path(page) if page else path, fragment)
    article["id"] = anchor(path)
    return article


def take_solutions(article: Tag) -> str:
    """Move a page's hints and solutions out of it, leaving a link under each exercise."""
    moved, name = "", article["id"]
    for number, box in enumerate(
        article.select(".admonition:is(.exercise, .hint, .solution)")
    ):
        if "exercise" in box["class"]:
            box["id"], target = (
                box.get("id", f"{name}exercise{number}"),
                f"{name}help{number}",
            )
            title = box.select_one(".admonition-title").decode_contents()
            moved += f'<h3 id="{target}"><a href="#{box["id"]}">{title}</a></h3>'
            link = f'<p><a href="#{target}">Hint and solution</a> {page_of(target, "p. ")}</p>'
            box.append(BeautifulSoup(link, "html.parser"))
        else:
            moved += str(box.extract())
    return moved and f"<h2>{article.h1.decode_contents()}</h2>{moved}"


def page_of(target: str, before: str = "") -> str:
    """Room for a page number, which is known once the book has been printed."""
    return f'{before}<span class="page-number" data-of="{target}"></span>'


def join(built: Path, toc: dict, title: str) -> tuple[str, list[Entry]]:
    """The whole book as one HTML document, and its contents."""
    entries, articles, solutions = [], [], ""
    for level, file, part in listed(toc):
        article = article_of(built / f"{file}.html")
        entries += [Entry(0, part, article["id"])] if part else []
        entries.append(Entry(level, article.h1.get_text(), article["id"]))
        solutions += take_solutions(article)
        articles.append(str(article))
    entries.append(Entry(0, "Hints and solutions", "solutions"))
    contents = "".join(
        f'<a class="level-{level}" href="#{name}"><span>{html.escape(text)}</span>'
        f"{page_of(name)}</a>"
        for level, text, name in entries
    )
    static = (built / "_static").as_uri()
    styles = "".join(
        f'<link rel="stylesheet" href="{static}/{name}.css">'
        for name in ("pygments", "pdf")
    )
    document = f"""<!doctype html><html lang="en" data-theme="light"><meta charset="utf-8">
<title>{title}</title>{styles}
<script>MathJax = {{options: {json.dumps(MATHJAX)}, chtml: {{matchFontHeight: false}}}};</script>
<script defer src="{static}/mathjax/tex-chtml.js"></script>
<header>{title}</header><nav><h1>Contents</h1>{contents}</nav>{"".join(articles)}
<article id="solutions"><h1>Hints and solutions</h1>{solutions}</article></html>"""
    return document, entries


def page_numbers(pdf: PdfReader) -> dict[str, int]:
    places = pdf.named_destinations.items()
    return {
        name[1:]: pdf.get_destination_page_number(place) + 1 for name, place in places
    }


def write_pdf(browser: Browser, built: Path, toc: dict, title: str, out: Path) -> None:
    document, entries = join(built, toc, title)
    joined = out.with_suffix(".html")
    joined.write_text(document, "utf-8")
    with browser.new_page(offline=True) as page:
        page.goto(joined.as_uri(), timeout=0)
        page.evaluate("MathJax.startup.promise.then(() => document.fonts.ready)")
        page.evaluate(FIT_TO_THE_PAGE)
        numbers = page_numbers(PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))))
        page.eval_on_selector_all(
            ".page-number",
            "(slots, numbers) => slots.forEach((s) => s.textContent = numbers[s.dataset.of])",
            numbers,
        )
        printed = page.pdf(prefer_css_page_size=True)
    joined.unlink()
    book, parents = PdfWriter(io.BytesIO(printed), incremental=True), {}
    for level, text, name in entries:
        plain = re.sub(r"\\[()]", "", text)
        parents[level] = book.add_outline_item(
            title=plain, page_number=numbers[name] - 1, parent=parents.get(level - 1)
        )
    book.write(out)


if __name__ == "__main__":
    config = yaml.safe_load((ROOT / "_config.yml").read_text("utf-8"))
    out = ROOT / "_build" / "iclnb.pdf"
    try:
        with browser_checks.chromium() as browser:
            write_pdf(browser, ROOT / "_build" / "html", read_toc(), config["title"], out)
    except Error as error:
        sys.exit(
            NEEDS_CHROMIUM
            if "Executable doesn't exist" in error.message
            else error.message
        )
    print(f"The PDF is {out}")

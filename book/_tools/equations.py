"""Where the book displays each of the paper's equations."""

import re
from typing import NamedTuple

import tex
from docutils import nodes
from sphinx.application import Sphinx

LAST = 441
NUMBERS = r"[1-9]\d{0,2}(?:(?:, ?|[-–]|--)[1-9]\d{0,2})*"  # such as "14, 81" or "47–49"


class Display(NamedTuple):
    """An equation as one page shows it."""

    page: str
    anchor: str
    tex: str


def numbers_in(text: str) -> list[int]:
    """All that "3, 7–9" names, or nothing if the text is no list of the paper's equations."""
    if not re.fullmatch(NUMBERS, text):
        return []
    runs = [[int(end) for end in re.findall(r"\d+", run)] for run in text.split(",")]
    return [n for run in runs for n in range(run[0], run[-1] + 1) if n <= LAST]


def tagged_in(source: str) -> list[int]:
    """The paper's equations that the `\\tag`s of some TeX or Markdown name."""
    return [number for tag in tex.TAG.findall(source) for number in numbers_in(tag)]


def note_displays(app: Sphinx, doctree: nodes.document) -> None:
    """Give each displayed equation of a page an anchor, and remember the first of each number."""
    notes = app.env.metadata[app.env.docname]
    found = notes["equations"] = {}
    for block in doctree.findall(nodes.math_block):
        source = block.astext()
        for number in tagged_in(source):
            if number not in found:
                if not block["ids"]:
                    block["ids"].append(f"eq-{number}")
                alone = tex.expand(tex.TAG.sub("", source), notes.get("tex_macros", {}))
                found[number] = (block["ids"][0], " ".join(alone.split()))


def homes(app: Sphinx) -> dict[int, Display]:
    """The best display of each equation: on the page that derives it, or else the first one."""
    order = list(app.env.collect_relations())
    candidates = [
        (
            number not in notes.get("subjects", ()),
            "/reference/" in page,  # the errata show what is wrong with an equation
            order.index(page),
            number,
            Display(page, *display),
        )
        for page in order
        for notes in [app.env.metadata[page]]
        for number, display in notes.get("equations", {}).items()
    ]
    return {number: display for *_, number, display in sorted(candidates, reverse=True)}

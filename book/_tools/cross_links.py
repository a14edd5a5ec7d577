"""Sphinx extension that links the names of equations and errata, which sources leave plain.

It also writes what previews.js shows of each, and search.js finds.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tex
from docutils import nodes
from evidence import EQUATIONS, summaries
from search_index import text_of
from sphinx import addnodes
from sphinx.application import Sphinx

ERRATA_PAGE = "book/reference/errata"
ERRATUM = re.compile(r"\bX\d+\b")
LABEL = re.compile(r"[A-WYZ]?[1-9]\d{0,2}")  # the paper's 45, or our own K5
LABELS = rf"{LABEL.pattern}(?:(?:, ?|[-–]|--){LABEL.pattern})*"
# Not f(1), nor a value or a shape: "d = (8)", "shape (3, 4)".
BRACKET = re.compile(rf"(?<![\w)\]])(?<![=×] )(?<!shape )\({LABELS}\)(?!\w| ?[=×])")
POINT = re.compile(r"\b(at|interval|point|pair|sizes?|degrees) $")
LEFT_ALONE = (
    nodes.FixedTextElement,
    nodes.literal,
    nodes.math,
    nodes.reference,
    nodes.title,
    addnodes.desc_signature,
)


def cited(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each mention of an equation, "45", or of an erratum, "X3"."""
    for bracket in BRACKET.finditer(text):
        parts = list(LABEL.finditer(text, *bracket.span()))
        numbers = [int(part[0]) for part in parts if part[0].isdigit()]
        if numbers != sorted(set(numbers).intersection(EQUATIONS)):
            continue
        if len(parts) == 1:
            yield *bracket.span(), parts[0][0]
        elif not POINT.search(text, 0, bracket.start()):
            yield from ((*part.span(), part[0]) for part in parts)
    yield from ((*name.span(), name[0]) for name in ERRATUM.finditer(text))


def note_targets(app: Sphinx, doctree: nodes.document) -> None:
    """Give each labelled equation of a page an anchor, and note it, and each erratum."""
    notes = app.env.metadata[app.env.docname]
    found = notes["targets"] = {}
    words = {str(n): text for part in summaries().values() for n, text in part.items()}
    for block in doctree.findall(nodes.math_block):
        for name in set(tex.TAG.findall(block.astext())) - set(found):
            block["ids"].insert(0, f"eq-{name}")
            found[name] = {
                "anchor": f"eq-{name}",
                "title": f"Equation ({name})",
                "text": re.sub(r"\$([^$]+)\$", r"\\(\1\\)", words.get(name, "")),
                "tex": tex.expand(tex.TAG.sub("", block.astext()), notes["tex_macros"]),
            }
    for section in doctree.findall(nodes.section):
        name, _, text = text_of(section[0], notes["tex_macros"]).partition(". ")
        if app.env.docname == ERRATA_PAGE and ERRATUM.fullmatch(name):
            anchor = section["ids"][0]
            found[name] = {"anchor": anchor, "title": f"Erratum {name}", "text": text}


def gather_targets(app: Sphinx, env: Any) -> None:
    """A name leads to the first page that has it."""
    env.link_targets = {
        name: target
        | {"docname": page, "page": env.titles[page].astext()}
        | {"url": app.builder.get_target_uri(page)}
        for page in reversed(env.collect_relations())
        for name, target in env.metadata[page]["targets"].items()
    }
    script = f"const PREVIEWS = {json.dumps(env.link_targets)};"
    Path(app.outdir, "_static", "preview-data.js").write_text(script, "utf-8")


def is_prose(node: nodes.Node) -> bool:
    return node is None or not isinstance(node, LEFT_ALONE) and is_prose(node.parent)


def add_links(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    targets = app.env.link_targets | app.env.metadata[docname]["targets"]

    def page_of(name: str) -> str:
        page = targets[name].get("docname", docname)
        return app.builder.get_relative_uri(docname, page)

    def point(link: nodes.reference, name: str) -> nodes.reference:
        link["refuri"] = f"{page_of(name)}#{targets[name]['anchor']}"
        link["classes"] += ["cites", f"cites-{name}"]
        return link

    # A source's own link, such as [the integral (P6)](page.ipynb), can name only the page.
    for link in doctree.findall(nodes.reference):
        names = [name for *_, name in cited(link.astext()) if name in targets]
        page = link.get("refuri", "").partition("#")[0]
        if len(names) == 1 and page and page == page_of(names[0]):
            point(link, names[0])

    for text in list(doctree.findall(nodes.Text)):
        mentions = [one for one in sorted(cited(text)) if one[2] in targets]
        if not mentions or not is_prose(text.parent):
            continue
        pieces, done = [], 0
        for start, end, name in mentions:
            link = point(nodes.reference("", text[start:end], internal=True), name)
            pieces += [nodes.Text(text[done:start]), link]
            done = end
        # `replace` would take the first sibling with the same words.
        place = next(i for i, child in enumerate(text.parent.children) if child is text)
        text.parent[place : place + 1] = [*pieces, nodes.Text(text[done:])]


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_js_file("preview-data.js", loading_method="defer")
    app.connect("doctree-read", note_targets)
    app.connect("env-updated", gather_targets)
    app.connect("doctree-resolved", add_links)
    return {"parallel_read_safe": True}

"""Sphinx extension that links equation numbers and the names of errata, which sources leave plain.

It also writes what previews.js shows when a reader points at such a link.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import equations
from claim_index import INDEX_PAGE
from docutils import nodes
from equations import NUMBERS
from evidence import EQUATIONS, cells_of, summaries
from sphinx import addnodes
from sphinx.application import Sphinx

ERRATA_PAGE = "book/reference/errata"
ERRATUM = re.compile(r"\bX\d+\b")
# Not f(1), nor a value or a shape: "d = (8)", "shape (3, 4)".
BRACKET = re.compile(rf"(?<![\w)\]])(?<![=×] )(?<!shape )\(({NUMBERS})\)(?!\w| ?[=×])")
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
        parts = list(re.finditer(r"\d+", bracket[1]))
        numbers = [int(part[0]) for part in parts]
        if numbers != sorted(set(numbers)) or numbers[-1] not in EQUATIONS:
            continue
        if len(parts) == 1:
            yield *bracket.span(), bracket[1]
        elif not POINT.search(text, 0, bracket.start()):
            for part in parts:
                yield (
                    bracket.start(1) + part.start(),
                    bracket.start(1) + part.end(),
                    part[0],
                )
    for name in ERRATUM.finditer(text):
        yield *name.span(), name[0]


def note_subjects(app: Sphinx, docname: str, source: list[str]) -> None:
    """Remember which equations a page says that it defines or derives."""
    path = Path(app.env.doc2path(docname))
    if path.suffix == ".ipynb":
        cells = cells_of(path, json.loads(source[0])["cells"])
        subjects = {n for c in cells for n in c.tagged("defines") + c.tagged("derives")}
        app.env.metadata[docname]["subjects"] = subjects


def note_errata(app: Sphinx, doctree: nodes.document) -> None:
    if app.env.docname == ERRATA_PAGE:
        app.env.metadata[ERRATA_PAGE]["errata"] = {
            name[0]: (section["ids"][0], section[0].astext())
            for section in doctree.findall(nodes.section)
            if (name := ERRATUM.match(section[0].astext()))
        }


def find_targets(app: Sphinx, env: Any) -> None:
    """Settle the page and anchor of every name, and write the previews."""
    homes = equations.homes(app)
    words = {n: text for part in summaries().values() for n, text in part.items()}
    targets, previews = {}, {}
    for number in EQUATIONS:
        name, home = str(number), homes.get(number)
        if home or INDEX_PAGE in env.found_docs:
            targets[name] = home[:2] if home else (INDEX_PAGE, f"equation-{number}")
            previews[name] = {
                "title": f"Equation ({number})",
                "words": words.get(number, ""),
                "tex": home.tex if home else "",
                "where": env.titles[targets[name][0]].astext(),
            }
    for name, (anchor, title) in (
        env.metadata.get(ERRATA_PAGE, {}).get("errata", {}).items()
    ):
        targets[name] = (ERRATA_PAGE, anchor)
        previews[name] = {
            "title": f"Erratum {name}",
            "words": title.removeprefix(f"{name}. "),
        }
    env.link_targets, env.link_previews = targets, previews
    script = f"const PREVIEWS = {json.dumps(previews)};"
    Path(app.outdir, "_static", "preview-data.js").write_text(script, "utf-8")


def is_prose(node: nodes.Node) -> bool:
    return node is None or not isinstance(node, LEFT_ALONE) and is_prose(node.parent)


def is_in_raw_link(before: list[nodes.Node]) -> bool:
    """Whether these siblings open a link in raw HTML, as the claim index does, and leave it open."""
    html = "".join(node.astext() for node in before if isinstance(node, nodes.raw))
    return html.count("<a ") > html.count("</a>")


def add_links(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    targets = app.env.link_targets
    on_this_page = app.env.metadata[docname].get("equations", {})

    def point(link: nodes.reference, name: str) -> nodes.reference:
        page, anchor = targets[name]
        if name.isdigit() and int(name) in on_this_page:
            page, anchor = docname, on_this_page[int(name)][0]
        link["refuri"] = f"{app.builder.get_relative_uri(docname, page)}#{anchor}"
        link["classes"] += ["cites", f"cites-{name}"]
        return link

    errata = app.builder.get_relative_uri(docname, ERRATA_PAGE)
    for link in doctree.findall(nodes.reference):
        names = [name for *_, name in cited(link.astext()) if name in targets]
        if len(names) != 1:
            continue
        if (
            names[0].startswith("X")
            and link.get("refuri", "#").partition("#")[0] == errata != ""
        ):
            point(link, names[0])
        elif link.astext() == f"({names[0]})":
            link["classes"] += ["cites", f"cites-{names[0]}"]

    for text in list(doctree.findall(nodes.Text)):
        mentions = [one for one in sorted(cited(text)) if one[2] in targets]
        if not mentions or not is_prose(text.parent):
            continue
        # `index` would take the first sibling with the same words.
        place = next(i for i, child in enumerate(text.parent.children) if child is text)
        if is_in_raw_link(text.parent.children[:place]):
            continue
        pieces, done = [], 0
        for start, end, name in mentions:
            link = point(nodes.reference("", text[start:end], internal=True), name)
            pieces += [nodes.Text(text[done:start]), link]
            done = end
        text.parent[place : place + 1] = [*pieces, nodes.Text(text[done:])]


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_js_file("preview-data.js", loading_method="defer")
    app.connect("source-read", note_subjects)
    app.connect("doctree-read", equations.note_displays)
    app.connect("doctree-read", note_errata)
    app.connect("env-updated", find_targets)
    app.connect("doctree-resolved", add_links)
    return {"parallel_read_safe": True}

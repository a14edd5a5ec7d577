"""Sphinx extension that lists what search.js can find, each with its own address.

Sphinx's search ranks whole pages, and cannot fetch their text from file://.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tex
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

# The kind of entry, by a node's type or class.
KINDS = {
    "section": "section",
    "desc": "API",
    "definition_list_item": "term",
    "theorem": "statement",
    "figure-caption": "caption",
    "claim": "claim",
}
# No hit may give a solution away, and cross_links.py lists the equations.
UNREAD = {"solution", "tag_solution", "equation", "comment", "raw", "math_block"}
HEADS = (nodes.title, nodes.term, nodes.strong, addnodes.desc_signature)
STRESS = {"strong", "emphasis", "literal_strong"}
DEFINED = re.compile(r"^(?:def|class) (\w+)", re.MULTILINE)


def marks(node: nodes.Node) -> set[str]:
    return {node.tagname, *getattr(node, "attributes", {}).get("classes", ())}


def own_parts(node: nodes.Node) -> Iterator[nodes.Node]:
    """All within a node, in order, but for the entries that it holds."""
    for child in node.children:
        if marks(child).isdisjoint(UNREAD | KINDS.keys()):
            yield child
            if not isinstance(child, nodes.math | nodes.FixedTextElement):
                yield from own_parts(child)


def text_of(node: nodes.Node, macros: dict[str, list[Any]]) -> str:
    """A node's prose and inline maths, fit to be shown on another page."""
    text = ""
    for part in own_parts(node):
        if isinstance(part, nodes.math):
            text += rf"\({tex.expand(part.astext(), macros)}\)"
        elif not isinstance(part, nodes.Inline):
            text += part.astext() if isinstance(part, nodes.Text) else " "
    return " ".join(text.split())


def entry_of(node: nodes.Element, macros: dict[str, list[Any]]) -> dict[str, Any]:
    (kind,) = (KINDS[mark] for mark in marks(node) & KINDS.keys())
    head = node.next_node(lambda one: isinstance(one, HEADS)) or nodes.title()
    title, parts = text_of(head, macros), list(own_parts(node))
    if not node["ids"] and not head["ids"]:
        node["ids"] = [nodes.make_id(f"{kind} {head.astext()}")]
        if kind == "term":  # in HTML, a term and its meaning have no element around them
            head["ids"], node["ids"] = node["ids"], []
    anchor = (node["ids"] or head["ids"])[0]
    code = "\n".join(
        one.astext() for one in parts if isinstance(one, nodes.literal_block)
    )
    # A page sets a term in bold or italics where it defines it, as the API does an argument.
    stressed = [one.astext() for one in parts if marks(one) & STRESS]
    return {
        "kind": "page" if isinstance(node.parent, nodes.document) else kind,
        "anchor": anchor,
        "title": {"API": anchor, "claim": f"Claim {title}"}.get(kind, title),
        "text": text_of(node, macros).removeprefix(title).strip(),
        "terms": [t for t in stressed if len(t.split()) <= 4] + DEFINED.findall(code),
        "code": " ".join(dict.fromkeys(re.findall(r"[A-Za-z_]\w{2,}", code))),
    }


def note_entries(app: Sphinx, doctree: nodes.document) -> None:
    notes = app.env.metadata[app.env.docname]
    found = doctree.findall(lambda node: marks(node) & KINDS.keys())
    notes["entries"] = [entry_of(node, notes["tex_macros"]) for node in found]


def write_entries(app: Sphinx, env: Any) -> None:
    entries = [
        entry
        | {"page": env.titles[page].astext(), "url": app.builder.get_target_uri(page)}
        for page in env.collect_relations()
        for entry in env.metadata[page]["entries"]
    ]
    script = f"const ENTRIES = {json.dumps(entries)};"
    Path(app.outdir, "_static", "search-data.js").write_text(script, "utf-8")


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("doctree-read", note_entries)
    app.connect("env-updated", write_entries)
    return {"parallel_read_safe": True}

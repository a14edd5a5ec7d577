"""Sphinx extension that links the claim index and the cells that it names, both ways."""

import html
import json
from typing import Any

import evidence
from docutils import nodes
from pages import ROOT
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

INDEX_PAGE = "book/reference/claims"
BADGES = {
    "holds": "✓ {}",
    "holds if": "{} holds under a condition",
    "corrected": "{} holds once corrected",
    "not reproduced": "✗ {} not reproduced",
}


def badge(name: str, index: str) -> str:
    claim = evidence.claims()[name]
    return (
        f'<a class="{nodes.make_id(claim["verdict"])}" href="{index}#claim-{name}" '
        f'title="Claim {name} in the index">{BADGES[claim["verdict"]].format(name)} '
        f"<span>{html.escape(claim['where'].replace('-', '–'))}</span></a>"
    )


def mark_cells(app: Sphinx, docname: str, source: list[str]) -> None:
    """Put an anchor before each cell that the index names, and badges before a claim's."""
    if not str(app.env.doc2path(docname)).endswith(".ipynb"):
        return
    notebook, cells = json.loads(source[0]), []
    index = app.builder.get_relative_uri(docname, INDEX_PAGE)
    for cell in evidence.cells_of(ROOT / docname, notebook["cells"]):
        badges = "".join(badge(name, index) for name in cell.named("claim"))
        if badges or cell.named("erratum") or any(cell.roles()):
            kind = "claim-badges" if badges else "cell-anchor"
            bar = f'<div id="cell-{cell.id}" class="{kind}">{badges}</div>'
            marker = {"cell_type": "markdown", "metadata": {}, "source": bar}
            cells.append(marker | {"id": f"before-{cell.id}"})
        cells.append(cell.data)
    source[0] = json.dumps(notebook | {"cells": cells})


def mark_rows(app: Sphinx, doctree: nodes.document) -> None:
    """Give each row of the index an anchor, and turn JupyterLab's links to cells into the HTML's."""
    if app.env.docname != INDEX_PAGE:
        return
    for table in doctree.findall(nodes.table):
        head, *rows = table.findall(nodes.row)
        kind = head[0].astext().lower()
        if kind not in ("equation", "claim"):
            continue
        table["classes"] += ["claim-table", f"of-{kind}s"]
        for row in rows:
            name = row[0].astext()
            row["ids"], row["classes"] = [f"{kind}-{name}"], [kind]
            if kind == "equation":
                row[0].next_node(nodes.strong)[0] = nodes.Text(f"({name})")
                # A cell may be long, so links to the one that shows it go to the equation.
                shown = row[2].next_node(addnodes.pending_xref).attributes.copy()
                for link in row.findall(addnodes.pending_xref):
                    if link.attributes == shown:
                        link["anchor"] = f"eq-{name}"
            else:
                verdict = row[3].next_node(nodes.strong)
                verdict["classes"] += ["step", nodes.make_id(verdict.astext())]
    for link in list(doctree.findall(addnodes.pending_xref)):
        if cell := (link.get("reftargetid") or "").partition("cell-id=")[2]:
            place = link["reftarget"], link.get("anchor", f"cell-{cell}")
            link.replace_self(
                make_refnode(app.builder, INDEX_PAGE, *place, link.children)
            )


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("source-read", mark_cells)
    app.connect("doctree-read", mark_rows, priority=400)  # before the search reads them
    return {"parallel_read_safe": True}

"""Sphinx extension that ties the paper's claims to the cells tagged `claim-A7` and so on.

It puts a badge on each tagged cell, and fills in the tables of reference/claims.md.
"""

import html
import json
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from docutils import nodes
from pages import BOOK, sources
from sphinx.application import Sphinx

INDEX_PAGE = "book/reference/claims"
PLACEHOLDER = "<!-- claim tables -->"
PARTS = {
    "M": "Main text and figures",
    "A": "Appendix A: the kernel learner",
    "B": "Appendix B: the feature learner",
    "C": "Appendix C: further experiments",
    "D": "Appendix D: the formal statement",
    "E": "Appendix E: the proof",
}


@dataclass(frozen=True)
class Check:
    """A cell that is tagged with a claim."""

    claim: str
    anchor: str
    notebook: Path
    cell: dict[str, Any]


@cache
def claims() -> dict[str, dict[str, str]]:
    """Each claim's place in the paper (`where`), its `kind` and its `statement`, by id."""
    return tomllib.loads((BOOK / "reference" / "claims.toml").read_text("utf-8"))


def anchors(tags: list[str], seen: Counter[str]) -> Iterator[tuple[str, str]]:
    """The claims among a cell's tags, each with an anchor that is new on the page."""
    for tag in tags:
        if tag.startswith("claim-"):
            seen[tag] += 1
            yield (
                tag.removeprefix("claim-"),
                tag if seen[tag] == 1 else f"{tag}-{seen[tag]}",
            )


def checks(notebook: Path) -> list[Check]:
    seen: Counter[str] = Counter()
    return [
        Check(claim, anchor, notebook, cell)
        for cell in json.loads(notebook.read_text("utf-8"))["cells"]
        for claim, anchor in anchors(cell["metadata"].get("tags", []), seen)
    ]


def title(notebook: Path) -> str:
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    lines = (
        line
        for cell in cells
        if cell["cell_type"] == "markdown"
        for line in cell["source"]
    )
    return next(line[2:].strip() for line in lines if line.startswith("# "))


def fill_index(app: Sphinx, docname: str, source: list[str]) -> None:
    if docname != INDEX_PAGE:
        return
    links = defaultdict(list)
    for notebook in sources(".ipynb"):
        url, name = (
            f"../{notebook.relative_to(BOOK).with_suffix('.html').as_posix()}",
            title(notebook),
        )
        by_claim = groupby(
            sorted(checks(notebook), key=lambda c: c.claim), lambda c: c.claim
        )
        for claim, group in by_claim:
            cells = [
                f'<a href="{url}#{c.anchor}">{n if n > 1 else name}</a>'
                for n, c in enumerate(group, 1)
            ]
            links[claim].append(
                cells[0] + (f" (also {', '.join(cells[1:])})" if cells[1:] else "")
            )
    lines = []
    for letter, part in PARTS.items():
        lines += [f"\n## {part}\n", ":::{table}\n:class: claim-table\n"]
        lines += ["| In the paper | Claim | Checked in |", "|---|---|---|"]
        for name, claim in claims().items():
            if name.startswith(letter):
                kinds = " ".join(
                    f'<span class="step step-{kind}">{kind}</span>'
                    for kind in claim["kind"].split(", ")
                )
                lines.append(
                    f'| <span id="claim-{name}"></span>{claim["where"].replace("-", "–")} '
                    f"| **{name}.** {claim['statement']} {kinds} | {'<br>'.join(links[name])} |"
                )
        lines.append(":::")
    source[0] = source[0].replace(PLACEHOLDER, "\n".join(lines))


def add_badges(app: Sphinx, doctree: nodes.document) -> None:
    index = app.builder.get_relative_uri(app.env.docname, INDEX_PAGE)
    seen: Counter[str] = Counter()
    for cell in list(doctree.findall(nodes.container)):
        if cell.get("nb_element") != "cell_code":
            continue
        badges = [
            f'<a id="{anchor}" href="{index}#claim-{name}" title="Claim {name} in the index">'
            f"✓ {name} <span>{html.escape(claims()[name]['where'].replace('-', '–'))}</span></a>"
            for name, anchor in anchors(cell["cell_metadata"].get("tags", []), seen)
            if name in claims()  # the tests name an unknown tag
        ]
        if badges:
            bar = nodes.raw(
                "", f'<div class="claim-badges">{"".join(badges)}</div>', format="html"
            )
            cell.parent.insert(cell.parent.index(cell), bar)


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("source-read", fill_index)
    app.connect("doctree-read", add_badges)
    # The index depends on every notebook.
    app.connect("env-get-outdated", lambda app, env, *_: {INDEX_PAGE} & env.found_docs)
    return {"parallel_read_safe": True}

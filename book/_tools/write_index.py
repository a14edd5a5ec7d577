"""Write the tables of the claim index from the pages: python book/_tools/write_index.py

They are stored as plain Markdown, which JupyterLab can show and follow. The front page quotes
their counts, so it is refreshed when those change.
"""

import json
import re
from collections import Counter

import evidence
import pairs
from evidence import EQUATIONS, STATUSES, Cell
from pages import BOOK, ROOT

INDEX = BOOK / "reference" / "claims.md"
COUNTS = ROOT / "iclnb" / "book" / "checks" / "equation_counts.json"
MARKER = "<!-- book/_tools/write_index.py writes the rest of this file. -->"
PARTS = {
    "main": "Main text and figures",
    "a": "Appendix A: the kernel learner",
    "b": "Appendix B: the feature learner",
    "c": "Appendix C: further experiments",
    "d": "Appendix D: the formal statement",
    "e": "Appendix E: the proof",
}
MEANINGS = {
    "checked": "A cell compares it with a second route, and rejects a mistake in this very equation",
    "partly checked": "A cell tests a part, a consequence or a special case, which the row names",
    "derived": "A page derives it, but no cell tests this very equation",
    "definition": "It defines a symbol or states an assumption, and no cell tests it",
    "quoted": "It is stated or summarised, with neither a derivation nor a check",
}
VERDICTS = {
    "holds": "We found it right as stated",
    "holds if": "It is right under a condition that the paper leaves out or only implies",
    "corrected": "As printed it has an error or a gap, and it holds once that is mended",
    "not reproduced": "Our result differs from the paper's",
}


def row(*cells: str) -> str:
    """A row of a table. A bar in its maths must not end a cell."""
    return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |"


def link(text: str, cell: Cell) -> str:
    page = cell.notebook.relative_to(BOOK).as_posix()
    return f"[{text}](../{page}#cell-id={cell.id})"


def links(text: str, cells: list[Cell]) -> str:
    """The first cell under `text`, and the others under their numbers."""
    others = ", ".join(link(str(n), cell) for n, cell in enumerate(cells[1:], 2))
    return link(text, cells[0]) + (f" (also {others})" if others else "")


def errata(cells: list[Cell]) -> str:
    named = {name: cell for cell in cells for name in cell.named("erratum")}
    names = sorted(named, key=lambda name: int(name[1:]))
    return f" See {', '.join(link(n, named[n]) for n in names)}." if names else ""


def equation_row(number: int, words: str, roles: dict[str, list[Cell]]) -> str:
    treated = [c for role in ("derives", "defines", "quotes") for c in roles[role]]
    pages = {cell.notebook for cell in treated[:1]}
    shown = sorted(roles["shows"], key=lambda cell: cell.notebook not in pages)
    where = link(shown[0].title, shown[0]) if shown else ""
    standing = [links("checked", roles["checks"])] if roles["checks"] else []
    if roles["partly"] and not standing:
        records = [record for cell in roles["partly"] for record in cell.checks()]
        parts = dict.fromkeys(
            filter(None, (r["partly"].get(str(number)) for r in records))
        )
        standing = [f"{links('partly checked', roles['partly'])} ({'; '.join(parts)})"]
    standing += [
        link(STATUSES[role], roles[role][0])
        for role in ("derives", "defines", "quotes")
        if roles[role]
    ][:1]
    says = words.rstrip(".") + "." + errata(roles["concerns"])
    return row(f"**{number}**", says, where, ", ".join(standing))


def claim_row(name: str, cells: list[Cell], concerned: list[Cell]) -> str:
    claim = evidence.claims()[name]
    own = evidence.numbers_in(claim["where"])
    # A cell that tests the claim's own equations comes first.
    cells = sorted(cells, key=lambda c: not own & {n for _, n in c.roles()})
    pages = dict.fromkeys(cell.title for cell in cells)
    where = "; ".join(links(t, [c for c in cells if c.title == t]) for t in pages)
    kinds = " ".join(f"**[{kind}]**" for kind in claim["kind"].split(", "))
    says = f"{claim['statement']} {kinds}{errata(concerned)}"
    verdict = f"**{claim['verdict']}** {claim.get('note', '')}".strip()
    place = claim["where"].replace("-", "–")
    return row(f"**{name}**", place, says, verdict, where)


def generate() -> tuple[str, str]:
    """The text of the index, and its counts as JSON."""
    cells = evidence.all_cells()
    found = evidence.by_equation(cells)
    tally = Counter(evidence.status(found[number]) for number in EQUATIONS)
    counts = {name: tally[name] for name in MEANINGS}
    lines = ["| Status | Equations | Meaning |", "|---|--:|---|"]
    lines += [f"| {name} | {counts[name]} | {MEANINGS[name]} |" for name in counts]
    verdicts = Counter(claim["verdict"] for claim in evidence.claims().values())
    lines += ["", "| Verdict | Claims | Meaning |", "|---|--:|---|"]
    lines += [
        f"| {name} | {verdicts[name]} | {says} |" for name, says in VERDICTS.items()
    ]
    for part, heading in PARTS.items():
        lines += [f"\n## {heading}\n"]
        if words := evidence.summaries().get(part):
            lines += [
                "| Equation | What it says | Shown in | Status |",
                "|---|---|---|---|",
            ]
            lines += [equation_row(n, words[n], found[n]) for n in sorted(words)] + [""]
        lines += [
            "| Claim | In the paper | What it says | Verdict | Checked in |",
            "|---|---|---|---|---|",
        ]
        for name, claim in evidence.claims().items():
            if name.startswith(part[0].upper()):
                tagged = [cell for cell in cells if name in cell.named("claim")]
                numbers = evidence.numbers_in(claim["where"])
                concerned = [cell for n in numbers for cell in found[n]["concerns"]]
                lines.append(claim_row(name, tagged, concerned))
    opening = INDEX.read_text("utf-8").partition(MARKER)[0]
    return "\n".join([opening + MARKER, "", *lines, ""]), json.dumps(counts) + "\n"


if __name__ == "__main__":
    index, counts = generate()
    pairs.write(INDEX, index)
    if not COUNTS.exists() or COUNTS.read_text("utf-8") != counts:
        from refresh import refresh

        pairs.write(COUNTS, counts)
        refresh(BOOK / "index.py")

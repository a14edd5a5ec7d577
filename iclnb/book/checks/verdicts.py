"""How a check speaks: one short line of result, with its evidence in the metadata."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from IPython.display import display

from iclnb.plotting.notebook import has_reader

Equations = int | Iterable[int]
Parts = Mapping[int, str] | None
Rivals = Mapping[str, Any] | None


class CheckFailed(AssertionError):
    """A check on a page did not hold."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the explanation, without the frames of this package above it."""
        return [f"Check failed. {self}"]


class Verdict(NamedTuple):
    """Whether a comparison holds, and the numbers that show it."""

    holds: bool
    result: str
    terms: str = ""  # the tolerance and its origin, as sentences
    miss: str = ""  # how far off it is, in a few words


def fail(line: str) -> None:
    """Tell a reader, whose page then runs on. Any program that runs the page is stopped."""
    if not has_reader():
        raise CheckFailed(line)
    display({"text/markdown": f"✗ {line}"}, raw=True)


def report(
    what: str,
    judge: Callable[[Any], Verdict],
    predicted: Any,
    wrong: Rivals,
    eq: Equations,
    partly: Parts,
    advice: str,
) -> None:
    """Require `judge` to accept `predicted` and to reject each of `wrong`, and show the result.

    The claim index is made from the metadata of this output, and the HTML folds its `terms`
    under the line.
    """
    equations, parts = [eq] if isinstance(eq, int) else list(eq), dict(partly or {})
    cited = cite([*equations, *parts])
    verdict = judge(predicted)
    line = f"**{what}{', ' + cited if cited else ''}:** {verdict.result}."
    if not verdict.holds:
        return fail(f"{line} {verdict.terms} If you changed a setting: {advice}")
    rivals = {name: judge(value) for name, value in (wrong or {}).items()}
    rejected = {name: v.miss for name, v in rivals.items() if not v.holds}
    # A reader's settings may make a wrong formula right. Say so; the tests forbid it in the book.
    missed = [name for name in rivals if name not in rejected]
    terms = [verdict.terms]
    terms += [f"Of ({number}) it tests only {part}." for number, part in parts.items()]
    if rejected:
        named = [f"{name} ({miss})" if miss else name for name, miss in rejected.items()]
        terms.append(f"The same test rejects these mistakes: {'; '.join(named)}.")
    if missed:
        line += f" At these settings it cannot reject: {'; '.join(missed)}."
    record = {
        "equations": equations,
        "partly": {str(number): part for number, part in parts.items()},
        "rejected": list(rejected),
        "missed": missed,
        "terms": " ".join(terms).strip(),
    }
    display({"text/markdown": f"✓ {line}"}, metadata={"check": record}, raw=True)


def cite(equations: Iterable[int]) -> str:
    """Equation numbers as the paper writes them, such as "(3), (7)–(9)"."""
    runs: list[list[int]] = []
    for number in sorted(set(equations)):
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ", ".join(f"({run[0]})" + (f"–({run[-1]})" if run[1:] else "") for run in runs)

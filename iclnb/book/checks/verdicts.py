"""How a check speaks: one line of evidence if it holds, and an explanation if it does not."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from IPython.display import display

Equations = int | Iterable[int]
Rivals = Mapping[str, Any] | None


class CheckFailed(AssertionError):
    """A check on a page did not hold."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the explanation, without the frames of this package above it."""
        return [f"Check failed. {self}"]


class Verdict(NamedTuple):
    """Whether a comparison holds, and the numbers that show it."""

    holds: bool
    evidence: str
    miss: str = ""  # how far off it is, in a few words


def report(
    what: str,
    judge: Callable[[Any], Verdict],
    predicted: Any,
    wrong: Rivals,
    eq: Equations,
    advice: str,
) -> None:
    """Require `judge` to accept `predicted` and to reject each of `wrong`, and show the evidence.

    The claim index is made from the metadata of this output.
    """
    equations = [eq] if isinstance(eq, int) else list(eq)
    title = what + (f", {cite(equations)}" if equations else "")
    verdict = judge(predicted)
    if not verdict.holds:
        raise CheckFailed(
            f"{title}: {verdict.evidence}.\nIf you changed a setting: {advice}\n"
            "If you changed nothing, run the page from the top. A failure then is the book's."
        )
    rivals = {name: judge(value) for name, value in (wrong or {}).items()}
    rejected = [
        f"{name} ({v.miss})" if v.miss else name for name, v in rivals.items() if not v.holds
    ]
    # A reader's settings may make a wrong formula right. Say so; the tests forbid it in the book.
    missed = [name for name, v in rivals.items() if v.holds]
    line = f"✓ **{title}:** {verdict.evidence}."
    if rejected:
        line += f" *Rejects:* {'; '.join(rejected)}."
    if missed:
        line += f" *At these settings it cannot reject:* {'; '.join(missed)}."
    record = {"equations": equations, "rejected": len(rejected), "missed": missed}
    display({"text/markdown": line}, metadata={"check": record}, raw=True)


def cite(equations: Iterable[int]) -> str:
    """Equation numbers as the paper writes them, such as "(3), (7)–(9)"."""
    runs: list[list[int]] = []
    for number in sorted(set(equations)):
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ", ".join(f"({run[0]})" + (f"–({run[-1]})" if run[1:] else "") for run in runs)

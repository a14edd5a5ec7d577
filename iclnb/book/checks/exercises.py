"""The cell that marks a reader's answer to an exercise."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from IPython.display import display

from iclnb.book.checks.verdicts import fail


def check_answer(
    answer: Any,
    expected: Any,
    *,
    at: Sequence[Any] = (),
    rtol: float = 1e-6,
    atol: float = 1e-9,
    solution: bool = False,
) -> None:
    """Say whether `answer` is right. A blank or wrong answer does not stop the page.

    Args:
        answer: A number or array, or a function if `at` is given. None or `...` is a blank.
        expected: The same, by another route than the solution's, such as an experiment.
        at: The arguments on which both functions are tried: tuples, or single values.
        solution: The answer is the book's own. It gets no verdict, and fails as a check does.
    """
    right, message = _mark(answer, expected, at, rtol, atol)
    if not solution:
        display({"text/markdown": message}, metadata={"answer": {"right": right}}, raw=True)
    elif not right:
        fail("The book's solution does not hold at these settings.")


def _mark(
    answer: Any, expected: Any, at: Sequence[Any], rtol: float, atol: float
) -> tuple[bool, str]:
    cases = [case if isinstance(case, tuple) else (case,) for case in at]
    if cases and not callable(answer):
        return (
            False,
            "✗ The answer should be a function. Keep the `def` line, and write its body.",
        )
    for number, case in enumerate(cases or [None]):
        given = _value(answer, case)
        if given is None or given is ...:
            return False, "*Write your answer in place of `...`, and run the cell.*"
        wanted = expected[number] if cases and not callable(expected) else _value(expected, case)
        where = "" if case is None or any(map(np.ndim, case)) else f" at {_text(case)}"
        try:
            given, wanted = np.asarray(given, dtype=float), np.asarray(wanted, dtype=float)
        except (TypeError, ValueError):
            return (
                False,
                f"✗ The answer should be a number, not a `{type(given).__name__}`.",
            )
        if given.shape != wanted.shape:
            return False, f"✗ The answer has shape {given.shape}, and should have {wanted.shape}."
        if not np.allclose(given, wanted, rtol=rtol, atol=atol):
            return (
                False,
                f"✗ Not yet:{where} you get {_text(given)}, in place of {_text(wanted)}.",
            )
    tried = f" on {len(cases)} inputs" if len(cases) > 1 else ""
    plus = f" plus {atol:.2g}" if atol > 1e-9 else ""
    return True, f"✓ Right{tried}, to a relative tolerance of {rtol:.2g}{plus}."


def _value(source: Callable[..., Any] | Any, case: tuple[Any, ...] | None) -> Any:
    return source if case is None else source(*case)


def _text(values: Any) -> str:
    entries = np.ravel(np.asarray(values, dtype=object))
    shown = [f"{v:.4g}" if isinstance(v, float) else f"`{v}`" for v in entries[:4]]
    return ", ".join(shown) + (", …" if len(entries) > 4 else "")

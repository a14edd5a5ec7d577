"""The ways in which a page states a check. They differ in where the tolerance comes from.

Each shows one line of result. One that fails tells a reader so, and otherwise raises
`CheckFailed`. Values may be arrays. All take:

    what: The quantity compared, in a few words of Markdown.
    eq: The paper's equations, by number, in which a mistake would fail this very comparison.
    partly: Those of which it tests less, each with the part: {94: "its leading term"}.
    wrong: The nearest wrong predictions, by name. The same test is applied to each. If `eq`
        has several equations, a name says which of them it gets wrong: "(62) without $1/L$".
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iclnb.book.checks.verdicts import Equations, Parts, Rivals, Verdict, report

STANDARD_ERRORS = 4
LISTED = 3  # longer arrays are shown by one entry


def check_exact(
    what: str,
    measured: ArrayLike,
    predicted: ArrayLike,
    *,
    digits: int = 9,
    eq: Equations = (),
    partly: Parts = None,
    wrong: Rivals = None,
) -> None:
    """An identity: equal to `digits` digits of the largest value (of 1, if all should be 0)."""
    scale = np.max(np.abs(predicted), initial=0) or 1.0

    def judge(value: ArrayLike) -> Verdict:
        allowed = f"$10^{{-{digits}}}$ of the scale, for numerical error"
        return _compare(measured, value, scale * 10.0**-digits, allowed, floor=1e-6 * scale)

    advice = (
        "this identity holds at every size, so the setting breaks one of its assumptions, "
        "or a quadrature or solver has run out of digits there."
    )
    report(what, judge, predicted, wrong, eq, partly, advice)


def check_sampled(
    what: str,
    measured: ArrayLike,
    predicted: ArrayLike,
    se: ArrayLike,
    *,
    bias: ArrayLike = 0,
    why: str = "",
    eq: Equations = (),
    partly: Parts = None,
    wrong: Rivals = None,
) -> None:
    """An average: within four standard errors, plus a known `bias` whose origin is `why`."""
    if np.any(bias) and not why:
        raise ValueError("A bias needs its origin. Give it as why=, such as 'terms of order 1/d'.")
    source = f"{STANDARD_ERRORS} standard errors" + (f", plus {why}" if why else "")
    tolerance = STANDARD_ERRORS * np.asarray(se) + np.abs(bias)
    advice = (
        "chance alone rarely gives such a gap. The formula may be a limit that your sizes are "
        "too far from, or the samples too few for their standard error to be trusted."
    )
    report(
        what,
        lambda v: _compare(measured, v, tolerance, source),
        predicted,
        wrong,
        eq,
        partly,
        advice,
    )


def check_close(
    what: str,
    measured: ArrayLike,
    predicted: ArrayLike,
    *,
    why: str,
    rtol: ArrayLike = 0,
    atol: ArrayLike = 0,
    eq: Equations = (),
    partly: Parts = None,
    wrong: Rivals = None,
) -> None:
    """An approximation: within `atol + rtol |predicted|`, a tolerance whose origin is `why`."""

    def judge(value: ArrayLike) -> Verdict:
        return _compare(measured, value, np.add(atol, np.multiply(rtol, np.abs(value))), why)

    advice = f"the tolerance stands for {why}. At your setting that is not all that is left out."
    report(what, judge, predicted, wrong, eq, partly, advice)


def check_bound(
    what: str,
    measured: ArrayLike,
    *,
    at_most: ArrayLike | None = None,
    at_least: ArrayLike | None = None,
    why: str = "",
    eq: Equations = (),
    partly: Parts = None,
    wrong: Rivals = None,
) -> None:
    """An inequality, with either bound. Each of `wrong` is a bound that must be broken."""
    if (at_most is None) == (at_least is None):
        raise ValueError("Give one of at_most and at_least. For an interval, use check_close.")
    sign, words = (1, "at most") if at_least is None else (-1, "at least")

    def judge(bound: ArrayLike) -> Verdict:
        found, limit = _flat(measured, bound)
        holds = bool(np.all(sign * (found - limit) <= 0))
        with np.errstate(all="ignore"):
            shown = _shown((sign * (found - limit) / (abs(found) + abs(limit) + 1e-300)), holds)
        floor = 1e-9 * np.abs(limit[shown]).max() + 1e-12  # rounding differs between machines
        evidence = f"measured {_numbers(found[shown], floor)}, {words} {_numbers(limit[shown], 0)}"
        origin = f"The bound: {why}." if why else ""
        return Verdict(holds, evidence, _among(found, "tightest") + origin)

    advice = "the inequality does not extend to it. Look at the conditions stated above the cell."
    report(what, judge, at_most if at_least is None else at_least, wrong, eq, partly, advice)


def check_rate(
    what: str,
    sizes: ArrayLike,
    gaps: ArrayLike,
    power: float,
    *,
    within: float = 0.25,
    or_faster: bool = False,
    eq: Equations = (),
    partly: Parts = None,
    wrong: Rivals = None,
) -> None:
    """A limit: `gaps` fall like `sizes ** -power`. Each of `wrong` is a wrong formula's gaps.

    By default the fitted power must be nearer to `power` than to the next multiple of 1/2.
    """

    def judge(values: ArrayLike) -> Verdict:
        x, y = _flat(sizes, np.abs(values))
        fitted = np.nan
        if np.all(np.isfinite(y) & (y > 0)):
            fitted = -np.polyfit(np.log(x), np.log(y), 1)[0]
        holds = fitted >= power - within and (or_faster or fitted <= power + within)
        allowed = f"at least {power - within:.3g}" if or_faster else f"{power:.3g} ± {within:.3g}"
        result = f"the gap falls with the power {fitted:z.2f}, predicted {power:.3g}"
        terms = (
            f"It goes from {y[0]:.2g} at {x[0]:g} to {y[-1]:.2g} at {x[-1]:g}. "
            f"The power must be {allowed}."
        )
        more = " or more" if or_faster else ""
        return Verdict(bool(holds), result + more, terms, f"power {fitted:z.1f}")

    advice = (
        "a rate shows only once the leading term dominates, so try larger sizes. "
        "A power that is too high means that this term vanishes at your setting."
    )
    report(what, judge, gaps, wrong, eq, partly, advice)


def check_symbolic(
    what: str,
    derived: Any,
    stated: Any,
    *,
    eq: Equations = (),
    partly: Parts = None,
    wrong: Rivals = None,
) -> None:
    """Algebra: SymPy reduces `derived - stated` to zero. Each is an expression, list or matrix."""

    def judge(value: Any) -> Verdict:
        left = differences(derived, value)
        if left:
            return Verdict(False, f"derived minus stated is {left[0]}, and should be 0")
        return Verdict(True, "exact, by computer algebra")

    advice = "the two expressions now differ, or SymPy needs an assumption to see that they agree."
    report(what, judge, stated, wrong, eq, partly, advice)


def check_that(what: str, holds: Any, evidence: str, *, partly: Parts = None) -> None:
    """A statement that is no comparison of values, with the computed numbers that support it."""
    advice = "the text describes the page's own settings, and this statement is false at yours."
    report(
        what, lambda value: Verdict(bool(np.all(value)), evidence), holds, None, (), partly, advice
    )


def differences(first: Any, second: Any) -> list[Any]:
    """The entries of `first - second` that SymPy cannot reduce to zero."""
    import sympy

    pairs = zip(sympy.flatten([first]), sympy.flatten([second]), strict=True)
    gaps = [sympy.sympify(a) - b for a, b in pairs]
    return [gap for gap in gaps if sympy.expand(gap) != 0 and sympy.simplify(gap) != 0]


def _compare(
    measured: ArrayLike,
    predicted: ArrayLike,
    tolerance: ArrayLike,
    source: str,
    floor: float | None = None,
) -> Verdict:
    """Compare entry by entry. `floor` marks an identity, whose gaps are only rounding error."""
    found, wanted, allowed = _flat(measured, predicted, tolerance)
    gaps = np.abs(found - wanted)
    holds = bool(np.all(gaps <= allowed) and np.isfinite(allowed).all())
    if floor is not None and holds:
        shown, which = _shown(np.abs(wanted), holds), "largest"
    else:
        shown, which = _shown(gaps / (allowed + 1e-300), holds), "worst"
    # Two digits more than the tolerance has, or the gap would not show.
    ratio = np.abs(wanted[shown]).max() / max(allowed[shown].min(), 1e-300)
    digits = 5 if floor is not None else int(np.clip(np.log10(np.nan_to_num(ratio) + 1) + 2, 2, 7))
    small = 1e-4 * allowed[shown].min() if floor is None else floor
    values = [_numbers(v[shown], small * holds, digits) for v in (found, wanted)]
    if floor is None:
        source = f"±{_numbers(allowed[shown], 0, 2)}: {source}"
    elif not holds:
        source = f"{source}, and it is {gaps.max():.2g}"
    return Verdict(
        holds,
        f"measured {values[0]}, predicted {values[1]}",
        f"{_among(found, which)}The gap may be {source}.",
        "" if np.isnan(gaps).any() else f"off by {gaps.max():.2g}",
    )


def _flat(*values: ArrayLike) -> list[np.ndarray]:
    arrays = [np.asarray(value, dtype=float) for value in values]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    if 0 in shape or np.prod(shape) > max(array.size for array in arrays):
        shapes = [array.shape for array in arrays]
        raise ValueError(f"The shapes {shapes} do not pair the values up. Give them one shape.")
    return [np.broadcast_to(array, shape).ravel() for array in arrays]


def _shown(badness: np.ndarray, holds: bool) -> list[int]:
    """All of a few entries, or the worst of many; of those tied up to rounding, the first."""
    if len(badness) <= LISTED:
        return list(range(len(badness)))
    badness = np.nan_to_num(badness, nan=np.inf)
    return [int(np.argmax(np.isclose(badness, badness.max(), rtol=1e-6, atol=1e-9 * holds)))]


def _among(values: np.ndarray, which: str) -> str:
    return f"This is the {which} of {len(values):,} values. " if len(values) > LISTED else ""


def _numbers(values: np.ndarray, floor: float, digits: int = 3) -> str:
    # Rounding twice keeps a value such as 0.03125 from printing differently on another machine.
    rounded = [0.0 if abs(v) < floor else float(f"{v:.10g}") for v in values]
    texts = [f"{v:z,.0f}" if 10**digits <= abs(v) < 1e9 else f"{v:z.{digits}g}" for v in rounded]
    return texts[0] if len(set(texts)) == 1 else f"[{'; '.join(texts)}]"

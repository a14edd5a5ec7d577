"""Each kind of check passes, fails and explains itself; so does the marking of an answer."""

import numpy as np
import page_rules
import pytest
import sympy as sp

from iclnb import book
from iclnb.book import CheckFailed
from iclnb.book.checks import exercises, verdicts

x = sp.Symbol("x")
SIZES = np.array([10, 40, 160])
# For each check: a call that takes one value, a value that is right, and one just too far off.
CASES = {
    "exact": (lambda v, **k: book.check_exact("It", [1, 2], v, **k), [1, 2 + 1e-9], [1, 2 + 1e-8]),
    "sampled": (lambda v, **k: book.check_sampled("It", 1.0, v, 0.01, **k), 1.039, 1.041),
    "close": (lambda v, **k: book.check_close("It", 1, v, rtol=0.1, why="1/d", **k), 1.1, 0.9),
    "bound": (lambda v, **k: book.check_bound("It", [1, 2], at_most=v, **k), 2, 1.999),
    "floor": (lambda v, **k: book.check_bound("It", [1, 2], at_least=v, **k), 1, 1.001),
    "rate": (lambda v, **k: book.check_rate("It", SIZES, v, 1, **k), 3 / SIZES, SIZES**-0.7),
    "symbolic": (
        lambda v, **k: book.check_symbolic("It", (x + 1) ** 2, v, **k),
        x**2 + 2 * x + 1,
        x**2 + 1,
    ),
}
each_check = pytest.mark.parametrize(("check", "right", "wrong"), CASES.values(), ids=CASES)


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    for module in (verdicts, exercises):
        monkeypatch.setattr(
            module,
            "display",
            lambda data, raw, metadata=None: outputs.append((data["text/markdown"], metadata)),
        )
    return outputs


@each_check
def test_a_check_that_holds_shows_what_it_rejects(shown, check, right, wrong):
    check(right, eq=[7, 8, 10], wrong={"a near miss": wrong, "the same": right})
    ((line, metadata),) = shown
    assert line.startswith("✓ **It, (7)–(8), (10):**")
    record = metadata["check"]
    assert "a near miss" not in line and "cannot reject: the same" in line
    assert "rejects these mistakes: a near miss" in record["terms"]
    assert (record["rejected"], record["missed"]) == (["a near miss"], ["the same"])


@pytest.mark.parametrize(
    ("credit", "rival", "without_one"),
    [
        ({"eq": 7}, "no root", []),
        ({"eq": [7, 8]}, "no root", [7, 8]),
        ({"eq": [7, 8]}, "(8) with no root", [7]),
        ({"eq": 7, "partly": {8: "its sign"}}, "(8) with no root", [7]),
    ],
)
def test_each_equation_needs_a_rejected_mistake_of_its_own(shown, credit, rival, without_one):
    book.check_exact("It", 2, 2, wrong={rival: 4}, **credit)
    assert page_rules.unopposed(shown[0][1]["check"]) == without_one


@each_check
def test_a_reader_sees_a_failure_as_one_line(shown, monkeypatch, check, right, wrong):
    monkeypatch.setattr(verdicts, "has_reader", lambda: True)
    check(wrong, eq=7)
    ((line, metadata),) = shown
    assert line.startswith("✗ **It, (7):**") and "\n" not in line and metadata is None


@each_check
def test_a_failure_says_what_was_compared_and_what_to_conclude(shown, check, right, wrong):
    with pytest.raises(CheckFailed, match=r"It, \(7\):.+ If you changed a setting: \w"):
        check(wrong, eq=7)
    assert shown == []


@each_check
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_not_a_number_never_passes(shown, check, right, wrong):
    with pytest.raises(CheckFailed):
        check(np.nan)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_infinite_tolerance_never_passes(shown):
    with pytest.raises(CheckFailed):
        book.check_sampled("It", 1, 2, np.inf)


def test_the_line_holds_both_values_and_its_fold_the_tolerance(shown):
    book.check_sampled("Error", [0.1, 0.2, 0.3, 0.4], [0.1, 0.2012, 0.3, 0.4], 0.001)
    assert shown[0][0] == "✓ **Error:** measured 0.2, predicted 0.201."
    assert shown[0][1]["check"]["terms"] == (
        "This is the worst of 4 values. The gap may be ±0.004: 4 standard errors."
    )


@pytest.mark.parametrize(("first", "second"), [([], []), (np.ones((3, 1)), np.ones(3))])
def test_values_that_do_not_pair_up_are_refused(first, second):
    with pytest.raises(ValueError, match="do not pair"):
        book.check_exact("It", first, second)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda a: 2 * a, "✓ Right on 2 inputs"),
        (lambda a: a**2, "at `3` you get 9, in place of 6"),
        (lambda a: ..., "Write your answer"),
        (lambda a: "twice", "should be a number"),
        (lambda a: [a, a], "has shape (2,)"),
        (6, "should be a function"),
    ],
)
def test_an_answer_is_marked_without_stopping_the_page(shown, answer, message):
    book.check_answer(answer, lambda a: a + a, at=[2, 3])
    assert message in shown[0][0]


def test_the_books_own_solution_gets_no_verdict(shown):
    book.check_answer(2.0, 2.0, solution=True)
    assert shown == []


def test_a_wrong_solution_stops_the_page(shown):
    with pytest.raises(CheckFailed):
        book.check_answer(1.0, 2.0, solution=True)

"""What two or more pages of the book share. It needs the `book` extra.

This part is internal: it changes with the pages, and no other part of the package imports it.
"""

from iclnb.book.by_hand.sampling import mean_and_se, on_sphere
from iclnb.book.checks.exercises import check_answer
from iclnb.book.checks.kinds import (
    check_bound,
    check_close,
    check_exact,
    check_rate,
    check_sampled,
    check_symbolic,
    check_that,
)
from iclnb.book.checks.verdicts import CheckFailed

__all__ = [
    "CheckFailed",
    "check_answer",
    "check_bound",
    "check_close",
    "check_exact",
    "check_rate",
    "check_sampled",
    "check_symbolic",
    "check_that",
    "mean_and_se",
    "on_sphere",
]

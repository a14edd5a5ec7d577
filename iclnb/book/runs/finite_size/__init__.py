"""The names and learners that the pages on finite size share."""

from typing import Any

import numpy as np

from iclnb import FeatureLearner, KernelLearner, LinearAttention
from iclnb.book.teachers import PAPER, RELU

ERRORS = ("memorization", "generalization")
LEARNERS = {"feature": FeatureLearner(), "linear": LinearAttention(), "kernel": KernelLearner()}
NAMES = {"feature": "feature learner", "linear": "linear attention", "kernel": "kernel learner"}
TEACHERS = {"quadratic": PAPER, "relu": RELU}  # by the name of their stored folder


def errors(result: Any, suffix: str = "") -> np.ndarray:
    """Both errors of a result or a table, or with "_se" their standard errors."""
    return np.array([getattr(result, name + suffix) for name in ERRORS])

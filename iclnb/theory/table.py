"""Each learner's theory, by method. A learner that is not listed here has none."""

from collections.abc import Callable
from typing import Any

import iclnb.theory.asymptotic as asymptotic
import iclnb.theory.finite as finite
import iclnb.theory.message_passing as message_passing
from iclnb.data.problem import Problem
from iclnb.learners import (
    BayesOptimal,
    FeatureLearner,
    KernelLearner,
    Learner,
    LinearAttention,
    MessagePassing,
)
from iclnb.results import Result
from iclnb.theory.sizes import Options

Theory = Callable[[Problem, Any, Options], Result]

THEORIES: dict[type[Learner], dict[str, Theory]] = {
    KernelLearner: {"asymptotic": asymptotic.attention, "finite": finite.attention},
    LinearAttention: {"asymptotic": asymptotic.attention, "finite": finite.attention},
    FeatureLearner: {"asymptotic": asymptotic.two_stages, "finite": finite.two_stages},
    MessagePassing: {"asymptotic": message_passing.layers},
    BayesOptimal: {"asymptotic": message_passing.bayes},
}


def has_theory(learner: Learner, method: str) -> bool:
    """Whether `predict` knows this learner by this method. It may still refuse some problems."""
    return method in THEORIES.get(type(learner), {})


def find_theory(learner: Learner, method: str) -> Theory:
    """The function that predicts this learner's errors by this method, or else a refusal."""
    known, name = THEORIES.get(type(learner), {}), f"the {type(learner).__name__} {learner.name!r}"
    if not known:
        raise ValueError(
            f"There is no theory for {name}. Train it with simulate, or in a sweep with seeds=[0]."
        )
    if method not in known:
        raise ValueError(
            f"There is no {method} theory for {name}. Use method={next(iter(known))!r}."
        )
    return known[method]

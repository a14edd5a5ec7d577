"""Replica theory, in NumPy float64. It never imports `iclnb.simulation`, which is its check."""

from collections.abc import Sequence
from typing import overload

from iclnb._checks import instance, whole
from iclnb.data.problem import Problem
from iclnb.learners import Learner, as_learners
from iclnb.results import Result
from iclnb.theory.sizes import Options
from iclnb.theory.table import find_theory, has_theory

__all__ = ["METHODS", "has_theory", "predict"]

METHODS = ("asymptotic", "finite")


@overload
def predict(
    problem: Problem,
    learner: Learner,
    method: str = ...,
    seed: int | None = ...,
    *,
    check_domain: bool = ...,
) -> Result: ...
@overload
def predict(
    problem: Problem,
    learner: Sequence[Learner],
    method: str = ...,
    seed: int | None = ...,
    *,
    check_domain: bool = ...,
) -> list[Result]: ...
def predict(
    problem: Problem,
    learner: Learner | Sequence[Learner],
    method: str = "asymptotic",
    seed: int | None = None,
    *,
    check_domain: bool = True,
) -> Result | list[Result]:
    """Both errors of Eq. (2), and the order parameters, by theory.

    Args:
        problem: Array-valued fields broadcast. `n_prompts=inf` gives Eqs. (111), (112) and (197);
            with `n_tasks=inf` and `noise=0` as well, Theorem 1.
        learner: One learner or a list. The feature learner gets the ideal readout of Eq. (12).
        method: "asymptotic" is the paper's theory. "finite" keeps the corrections in d, for the
            task pool of `seed`.
        seed: The pool for "finite"; 0 if omitted.
        check_domain: False gives the formula's value even where training is known to end far
            from it, as when d is too small for the teacher. Without a formula there is no value.

    Returns:
        One `Result` for one learner, and a list for a list.

    Raises:
        ValueError: Outside the method's domain; the message says what to use instead.
        ConvergenceError: If the state equations cannot be solved.
    """
    instance("problem", problem, Problem, "Problem(d=..., n_tasks=..., ...)")
    learners, single = as_learners(learner)
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, got {method!r}.")
    theories = [find_theory(each, method) for each in learners]
    options = Options(0 if seed is None else whole("seed", seed, minimum=0), check_domain)
    results = [
        theory(problem, each, options) for theory, each in zip(theories, learners, strict=True)
    ]
    return results[0] if single else results

"""From the arguments of `sweep` to its points, with every check made before any work."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from iclnb._checks import whole
from iclnb.learners import Learner, ModuleLearner
from iclnb.problem import NUMERIC_FIELDS, SIZES, Problem
from iclnb.sweeps.table import PARAMETERS, SIMULATION, Point
from iclnb.theory import METHODS


class Task(NamedTuple):
    """A point, with what it takes to compute it."""

    point: Point
    problem: Problem
    learner: Learner


def plan(
    problem: Problem,
    learners: Sequence[Learner],
    over: Mapping[str, Iterable[float | None]],
    seeds: Iterable[int],
    methods: Iterable[str],
    n_test: int,
) -> dict[Point, Task]:
    """Give the tasks in the order of the returned table, keyed by their rounded points."""
    _check_names(learners)
    problems = _problems(problem, over)
    routes = _routes(seeds, methods, n_test)
    trains = any(method == SIMULATION for method, _, _ in routes)
    if trains:
        for each in problems:
            _check_trainable(each)

    grid = [(each, _parameters(each)) for each in problems]
    tasks: dict[Point, Task] = {}
    for learner, (method, seed, tests), (each, parameters) in itertools.product(
        learners, routes, grid
    ):
        if trains and method != SIMULATION and isinstance(learner, ModuleLearner):
            continue  # it has no theory
        point = Point(learner.name, method, seed, parameters, tests)
        tasks.setdefault(point.rounded(), Task(point, each, learner))
    return tasks


def _check_names(learners: Sequence[Learner]) -> None:
    names = [learner.name for learner in learners]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(
                f"learners has {names.count(name)} learners named {name!r}, and the table tells "
                "them apart by name. Give each its own name=."
            )


def _problems(problem: Problem, over: Mapping[str, Iterable[float | None]]) -> list[Problem]:
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a Problem, not {problem!r}.")
    if not isinstance(over, Mapping):
        raise TypeError(
            f"over must map fields to values, such as {{'n_prompts': [288, 1024]}}, not {over!r}."
        )
    axes = {}
    for field, values in over.items():
        if field not in NUMERIC_FIELDS:
            raise ValueError(
                f"over has the field {field!r}, which cannot be swept. Choose among "
                f"{', '.join(NUMERIC_FIELDS)}."
            )
        axes[field] = _as_list(f"over[{field!r}]", values)
        if not axes[field]:
            raise ValueError(f"over[{field!r}] is empty. Give at least one value.")
        if any(np.ndim(value) for value in axes[field]):
            raise ValueError(f"over[{field!r}] must be a flat list of numbers, not {values!r}.")
    for field in NUMERIC_FIELDS:
        if field not in axes and np.ndim(getattr(problem, field)):
            raise ValueError(
                f"problem.{field} is an array, and a sweep starts from a single problem. "
                f"Move these values to over[{field!r}]."
            )
    return [
        problem.replace(**dict(zip(axes, values, strict=True)))
        for values in itertools.product(*axes.values())
    ]


def _routes(
    seeds: Iterable[int], methods: Iterable[str], n_test: int
) -> list[tuple[str, int | None, int | None]]:
    """The (method, seed, n_test) of each row that one problem and learner get."""
    seeds = [whole("seeds", seed, 0) for seed in _as_list("seeds", seeds)]
    n_test = whole("n_test", n_test, 2)
    routes: list[tuple[str, int | None, int | None]] = []
    for method in _as_list("methods", methods):
        if method not in METHODS:
            raise ValueError(
                f"methods has {method!r}. Choose among {METHODS}; to train, give seeds=[0]."
            )
        if method == "asymptotic":
            routes.append((method, None, None))
        else:
            routes += [(method, seed, None) for seed in seeds or [0]]
    routes += [(SIMULATION, seed, n_test) for seed in seeds]
    if not routes:
        raise ValueError(
            "seeds and methods are both empty, so there is nothing to compute. Give seeds to "
            "train, or methods to predict."
        )
    return routes


def _as_list(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise TypeError(f"{name} must be a list, not {values!r}. For one value write [{values!r}].")
    return list(values)


def _parameters(problem: Problem) -> tuple[float, ...]:
    fields = ("test_length" if name == "test_context" else name for name in PARAMETERS)
    return tuple(float(getattr(problem, field)) for field in fields)


def _check_trainable(problem: Problem) -> None:
    for name, value in zip(PARAMETERS, _parameters(problem), strict=True):
        if name in SIZES and not value.is_integer():
            raise ValueError(
                f"{name}={value} cannot be trained: with seeds, every size must be finite and "
                "whole. Round it, or leave out seeds to get the theory alone."
            )

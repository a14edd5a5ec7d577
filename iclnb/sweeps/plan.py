"""From the arguments of `sweep` to its points, with every check made before any work."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from iclnb._checks import count_of_tests, whole
from iclnb.data.problem import Problem
from iclnb.learners import AttentionLearner, Learner, MessagePassing, ModuleLearner
from iclnb.sweeps.axes import Axes, as_list, require_few
from iclnb.sweeps.columns import OPTIONAL_COLUMNS, SIMULATION, key_of
from iclnb.theory import METHODS, has_theory


class Point(NamedTuple):
    """One row to be found or computed. `cells` say which it is, and `key` sums them up."""

    problem: Problem
    learner: Learner
    cells: dict[str, Any]
    key: str

    @property
    def training(self) -> str:
        """A key that the points share which differ in their tests only."""
        return key_of({name: cell for name, cell in self.cells.items() if "test" not in name})

    @property
    def has_model(self) -> bool:
        """Whether it trains something that can be saved."""
        is_trained = isinstance(self.learner, AttentionLearner | ModuleLearner)
        return is_trained and self.cells["method"] == SIMULATION

    def __str__(self) -> str:
        seed = "" if self.cells["seed"] is None else f", seed={self.cells['seed']}"
        fields = ", ".join(
            f"{name}={value!r}" if isinstance(value, str) else f"{name}={value:.12g}"
            for name, value in self.cells.items()
            if name in vars(self.problem) and value != OPTIONAL_COLUMNS.get(name)
        )
        return f"{self.learner.name} ({self.cells['method']}{seed}) at {fields}"


class Route(NamedTuple):
    """One of the rows that a problem and a learner get."""

    method: str
    seed: int | None
    n_test: float | None = None
    sampler: str = ""


def plan(axes: Axes, learners: Sequence[Learner], routes: Sequence[Route]) -> list[Point]:
    """Give each point once, in the order of the returned table."""
    _check_names(learners)
    require_few(math.prod(axes.sizes) * len(learners) * len(routes), "The grid has")
    problems = list(axes)
    points: dict[str, Point] = {}
    for learner in learners:
        own = _routes_of(learner, routes)
        if own[-1].method == SIMULATION:
            _check_trainable([problem for problem, _ in problems], learner, own[-1])
        for route in own:
            revision = {"revision": _revision(learner, route.method)}
            for problem, fields in problems:
                cells = {"learner": learner.name, **route._asdict(), **fields}
                key = key_of(cells | revision)
                points.setdefault(key, Point(problem, learner, cells, key))
    return list(points.values())


def _revision(learner: Learner, method: str) -> str | None:
    """What sets a point apart from rows that an earlier release computed in another way."""
    is_damped = isinstance(learner, MessagePassing) and learner.depth is None
    return "damped" if is_damped and method == SIMULATION else None


def routes(
    seeds: Iterable[int], methods: Iterable[str], n_test: float, sampler: str
) -> list[Route]:
    """The routes that were asked for, theory first."""
    seeds = [whole("seeds", seed, 0) for seed in as_list("seeds", seeds)]
    n_test = count_of_tests(n_test)
    found: list[Route] = []
    for method in as_list("methods", methods):
        if method not in METHODS:
            raise ValueError(
                f"methods has {method!r}. Choose among {METHODS}; to train, give seeds=[0]."
            )
        pools = [None] if method == "asymptotic" else seeds or [0]
        found += [Route(method, seed) for seed in pools]
    found += [Route(SIMULATION, seed, n_test, sampler) for seed in seeds]
    if not found:
        raise ValueError(
            "seeds and methods are both empty, so there is nothing to compute. Give seeds to "
            "train, or methods to predict."
        )
    return found


def _check_names(learners: Sequence[Learner]) -> None:
    names = [learner.name for learner in learners]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(
                f"learners has {names.count(name)} learners named {name!r}, and the table tells "
                "them apart by name. Give each its own name=."
            )


def _routes_of(learner: Learner, routes: Sequence[Route]) -> Sequence[Route]:
    """The routes that exist for a learner. If none does it keeps all, whose errors say why."""
    methods = {route.method for route in routes}
    methods = {method for method in methods if _has_route(learner, method)}
    return [route for route in routes if route.method in methods] or routes


def _has_route(learner: Learner, method: str) -> bool:
    if method != SIMULATION:
        return has_theory(learner, method)
    from iclnb.simulation.simulator import can_simulate  # only training needs torch

    return can_simulate(learner)


def _check_trainable(problems: Iterable[Problem], learner: Learner, route: Route) -> None:
    from iclnb.simulation.simulator import check_trainable

    for problem in problems:
        try:
            check_trainable(problem, learner, route.sampler, n_test=route.n_test or 2)
        except ValueError as error:
            sizes = f"d={problem.d:g}, n_tasks={problem.n_tasks:g}, n_prompts={problem.n_prompts:g}"
            raise ValueError(
                f"{learner.name!r} cannot be trained at {sizes}: {error} To get the theory alone, "
                "leave out seeds."
            ) from None

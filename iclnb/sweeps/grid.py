"""From the arguments of `sweep` to its points, with every check made before any work."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from iclnb._checks import whole
from iclnb.data.problem import Problem
from iclnb.learners import Learner
from iclnb.sweeps.axes import Grid, Node, as_list, require_few
from iclnb.sweeps.points import SIMULATION, Point
from iclnb.theory import METHODS, has_theory


class Task(NamedTuple):
    """A point, with what it takes to compute it."""

    point: Point
    problem: Problem
    learner: Learner


class Route(NamedTuple):
    """One of the rows that a problem and a learner get."""

    method: str
    seed: int | None
    n_test: int | None = None
    sampler: str = ""


def plan(grid: Grid, learners: Sequence[Learner], routes: Sequence[Route]) -> dict[Point, Task]:
    """Give the tasks in the order of the returned table, keyed by their rounded points."""
    _check_names(learners)
    require_few(math.prod(grid.sizes) * len(learners) * len(routes), "The grid has")
    nodes = list(grid)
    tasks: dict[Point, Task] = {}
    for learner in learners:
        own = _routes_of(learner, routes)
        if own[-1].method == SIMULATION:
            _check_trainable(nodes, learner, own[-1].sampler)
        for method, seed, n_test, sampler in own:
            for node in nodes:
                names = node.names
                point = Point(learner.name, method, seed, node.parameters, names, n_test, sampler)
                tasks.setdefault(point.rounded(), Task(point, node.problem, learner))
    return tasks


def routes(seeds: Iterable[int], methods: Iterable[str], n_test: int, sampler: str) -> list[Route]:
    """The routes that were asked for, theory first."""
    seeds = [whole("seeds", seed, 0) for seed in as_list("seeds", seeds)]
    n_test = whole("n_test", n_test, 2)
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


def _check_trainable(nodes: Iterable[Node], learner: Learner, sampler: str) -> None:
    from iclnb.simulation.simulator import check_trainable

    for problem, parameters, _ in nodes:
        try:
            check_trainable(problem, learner, sampler)
        except ValueError as error:
            sizes = f"d={parameters[0]:g}, n_tasks={parameters[1]:g}, n_prompts={parameters[2]:g}"
            raise ValueError(
                f"{learner.name!r} cannot be trained at {sizes}: {error} To get the theory alone, "
                "leave out seeds."
            ) from None

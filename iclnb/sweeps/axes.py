"""From `problem` and `over` to the problems of a sweep, with a name for each teacher and law."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np

from iclnb.data.inputs import ON_SPHERE
from iclnb.data.laws import Law
from iclnb.data.problem import NUMERIC_FIELDS, Problem
from iclnb.data.tasks import SPHERE, Custom
from iclnb.data.teacher import Teacher
from iclnb.storage.describe import describe, difference, law_name
from iclnb.sweeps.columns import DEFAULT_TEACHER, NAMES

FIELDS = tuple(field.name for field in dataclasses.fields(Problem))
MOST_POINTS = 1_000_000

Axis = list[tuple[str | None, Any]]  # each value, with the name that the user gave it


class Axes:
    """Every problem of the list, at every combination of the values in `over`."""

    def __init__(self, problem: Problem | Iterable[Problem], over: Mapping[str, Any]) -> None:
        if not isinstance(over, Mapping):
            raise TypeError(
                f"over must map fields to values, such as {{'n_prompts': [288, 1024]}}, not "
                f"{over!r}."
            )
        self.swept = {field: _axis(field, values) for field, values in over.items()}
        self._problems = _problems(problem, self.swept)
        self.sizes = [len(self._problems), *map(len, self.swept.values())]
        self.things: dict[tuple[str, str], Any] = {}  # by their section and name in the record
        self._law_names: dict[tuple[Law, Any], str] = {}

    def __iter__(self) -> Iterator[tuple[Problem, dict[str, Any]]]:
        """Each problem, with a cell for every field that it sets: a number, or a name."""
        for base, choices in itertools.product(
            self._problems, itertools.product(*self.swept.values())
        ):
            chosen = dict(zip(self.swept, choices, strict=True))
            problem = base.replace(**{field: value for field, (_, value) in chosen.items()})
            names = {field: name for field, (name, _) in chosen.items()}
            if problem.test_task_law is None and problem.test_law is problem.task_law:
                names["test_task_law"] = names.get("task_law")
            if problem.test_input_law is None:
                names["test_input_law"] = names.get("input_law")
            in_use = {
                "test_context": problem.test_length,
                "test_task_law": problem.test_law,
                "input_law": problem.input_law or ON_SPHERE,
                "test_input_law": problem.test_input_law or problem.input_law or ON_SPHERE,
            }
            cells: dict[str, Any] = {}
            for field, value in (vars(problem) | in_use).items():
                if isinstance(value, Teacher):
                    cells[field] = self._name_teacher(value, names.get(field))
                elif isinstance(value, Law):
                    cells[field] = self._name_law(NAMES[field], value, names.get(field), problem.d)
                elif value is not None:
                    cells[field] = float(value)
            yield problem, cells

    def _name_teacher(self, teacher: Teacher, name: str | None) -> str:
        name = name or DEFAULT_TEACHER
        first = self.things.setdefault(("teachers", name), teacher)
        if first != teacher and difference(describe(first, {}), describe(teacher, {})):
            raise ValueError(
                "The problems have different teachers, and the table tells teachers apart by name. "
                "Name them, as in over={'teacher': {'relu': relu, 'tanh': tanh}}."
            )
        return name

    def _name_law(self, section: str, law: Law, name: str | None, d: int) -> str:
        name = name or self._own_name(law, d)
        sphere = SPHERE if section == "task_laws" else ON_SPHERE
        first = self.things.setdefault((section, name), sphere if name == "sphere" else law)
        if first is not law and self._own_name(first, d) != self._own_name(law, d):
            raise ValueError(
                f"The name {name!r} stands for both {first!r} and {law!r}. Give each law its own."
            )
        return name

    def _own_name(self, law: Law, d: int) -> str:
        key = law, isinstance(law, Custom) and d
        if key not in self._law_names:
            self._law_names[key] = law_name(law, {"d": d})
        return self._law_names[key]


def as_list(name: str, values: Any) -> list[Any]:
    """The values, of which no more are read than a sweep can have."""
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise TypeError(f"{name} must be a list, not {values!r}. For one value write [{values!r}].")
    if isinstance(values, Sized) and not isinstance(values, range):
        require_few(len(values), f"{name} has")
    listed = list(itertools.islice(values, MOST_POINTS + 1))
    require_few(len(listed), f"{name} has at least")
    return listed


def require_few(count: int, subject: str) -> None:
    if count > MOST_POINTS:
        raise ValueError(
            f"{subject} {count:,} points, and one sweep takes up to {MOST_POINTS:,}. Use a coarser "
            "grid, or for theory alone give arrays to predict."
        )


def _axis(field: str, values: Any) -> Axis:
    where = f"over[{field!r}]"
    if field not in FIELDS:
        raise ValueError(
            f"over has the field {field!r}, which cannot be swept. Use one of {', '.join(FIELDS)}."
        )
    axis: Axis
    if field in NAMES and isinstance(values, Mapping):
        axis = list(values.items())
        if unfit := [name for name in values if not isinstance(name, str) or not name]:
            raise TypeError(f"The names in {where} must be text, such as 'relu', not {unfit[0]!r}.")
    elif field == "teacher":
        raise ValueError(f"{where} must name its teachers, as in {{'relu': relu, 'tanh': tanh}}.")
    else:
        axis = [(None, value) for value in as_list(where, values)]
    if not axis:
        raise ValueError(f"{where} is empty. Give at least one value.")
    if field in NUMERIC_FIELDS and not all(_is_single(value) for _, value in axis):
        raise ValueError(f"{where} must be a flat list of numbers, not {values!r}.")
    return axis


def _is_single(value: Any) -> bool:
    return isinstance(value, int | float) or not np.ndim(value)


def _problems(given: Any, axes: Mapping[str, Axis]) -> list[Problem]:
    several = np.iterable(given) and not isinstance(given, str | bytes | Mapping)
    problems = as_list("problem", given) if several else [given]
    if not problems:
        raise ValueError("The list of problems is empty. Give at least one.")
    for problem in problems:
        if not isinstance(problem, Problem):
            raise TypeError(f"problem must be a Problem or a list of them, not {problem!r}.")
        for field in NUMERIC_FIELDS:
            if field not in axes and np.ndim(getattr(problem, field)):
                raise ValueError(
                    f"problem.{field} is an array, and a sweep starts from single problems. "
                    f"Move these values to over[{field!r}]."
                )
    return problems

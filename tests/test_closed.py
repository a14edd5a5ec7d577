"""What the package does not know is refused, and never ignored."""

import dataclasses

import numpy as np
import pytest

import iclnb
from iclnb import InputLaw, Problem, TaskLaw, Teacher, predict, sample, simulate
from iclnb.data import problem as problem_module
from iclnb.data.prompt_law import SPLITS, PromptLaw
from iclnb.learners import Learner

PROBLEM = Problem(d=8, n_tasks=3, n_prompts=40, context=16)
PUBLIC = [getattr(iclnb, name) for name in iclnb.__all__]
LEARNERS = [each for each in PUBLIC if isinstance(each, type) and issubclass(each, Learner)]
ARGUMENTS = {"ModuleLearner": [print], "Predictor": [print]}


@pytest.mark.parametrize(
    ("parent", "remedy"),
    [
        (Problem, "TaskLaw.custom"),
        (Teacher, r"Teacher\(function"),
        (TaskLaw, "TaskLaw.custom"),
        (InputLaw, "InputLaw.gaussian"),
        (type(TaskLaw.subspace(1)), "TaskLaw.custom"),
        *((each, "features=.*Predictor.*ModuleLearner") for each in (Learner, *LEARNERS)),
    ],
)
def test_a_subclass_is_refused_where_it_is_defined(parent, remedy):
    with pytest.raises(TypeError, match=f"Mine cannot extend {parent.__name__}.*{remedy}"):

        class Mine(parent):
            pass


@pytest.mark.parametrize("kind", LEARNERS)
def test_a_new_field_of_the_law_is_refused_by_every_route(kind, monkeypatch):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Wider(PromptLaw):
        skew: float | None = 0.5

    monkeypatch.setattr(problem_module, "PromptLaw", Wider)
    learner = kind(*ARGUMENTS.get(kind.__name__, []))
    for route in (
        lambda: predict(PROBLEM, learner),
        lambda: predict(PROBLEM, learner, "finite"),
        lambda: simulate(PROBLEM, learner),
        lambda: sample(PROBLEM, 1),
    ):
        with pytest.raises(ValueError, match="not cover skew=0.5|no .*theory|cannot be simulated"):
            route()


@pytest.mark.parametrize("name", ["skew", "test_skew"])
def test_a_field_of_the_problem_cannot_stay_out_of_its_law(name):
    problem = PROBLEM.replace()
    object.__setattr__(problem, name, 0.5)
    with pytest.raises(TypeError, match="skew"):
        [problem.prompt_law(split) for split in SPLITS]


def test_each_split_has_the_law_of_equations_one_and_two():
    plane, line = TaskLaw.subspace(2), TaskLaw.subspace(1)
    problem = PROBLEM.replace(task_law=plane, test_task_law=line, test_context=5, test_noise=0.3)
    laws = [problem.prompt_law(split) for split in SPLITS]
    assert [(x.context, x.task_law, x.n_tasks, x.noise, x.query_noise) for x in laws] == [
        (16, plane, 3, 0.01, 0.01),
        (5, plane, 3, 0.3, 0),
        (5, line, np.inf, 0.3, 0),
        (16, plane, 3, 0.01, 0.01),
    ]

"""Every field of every public class reaches its description, a sweep's row and a checkpoint."""

import dataclasses
from functools import partial

import numpy as np
import pytest
import torch

import iclnb
from iclnb import (
    BayesOptimal,
    FeatureLearner,
    InputLaw,
    KernelLearner,
    LinearAttention,
    MessagePassing,
    ModuleLearner,
    PoolPosterior,
    Predictor,
    Problem,
    TaskLaw,
    Teacher,
    read_sweep,
    simulate,
    sweep,
)
from iclnb.learners import Learner
from iclnb.storage.describe import describe, difference, probe_for
from iclnb.sweeps.columns import IDENTITY


class Score(torch.nn.Module):
    def __init__(self, d, power=1):
        super().__init__()
        self.weights, self.power = torch.nn.Parameter(torch.eye(d) / 2), power

    def forward(self, x, y):
        terms = y[..., None] ** self.power * x
        if not y[:, -1].any():  # the query is last
            return (x @ self.weights * (terms.cumsum(dim=1) - terms)).sum(dim=2)
        return (x[:, 0] @ self.weights * terms.mean(dim=1)).sum(dim=1)


def leaning(towards):
    return TaskLaw.custom(lambda rng, n, d: rng.standard_normal((n, d)) + towards)


PROBLEM = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
MODULE = ModuleLearner(Score, steps=3, batch_size=8)
TANH = Teacher(np.tanh, normalize=True)
# For each class: an instance, and another value for each of its fields.
OTHER_VALUES = {
    PROBLEM: {
        **{"d": 5, "n_tasks": 4, "n_prompts": 41, "context": 17, "test_context": 15},
        **{"noise": 0.02, "ridge": 0.1, "test_noise": 0.1, "teacher": TANH},
        **{"task_law": TaskLaw.subspace(3), "test_task_law": TaskLaw.subspace(3)},
        **{"input_law": InputLaw.gaussian(), "test_input_law": InputLaw.gaussian()},
    },
    KernelLearner(): {"degrees": (1,), "features": np.tanh},
    FeatureLearner(readout_prompts=16): {"stage_one": np.tanh, "readout_prompts": 17},
    LinearAttention(): {},
    MODULE: {
        **{"build": partial(Score, power=3), "steps": 4, "batch_size": 10, "learning_rate": 0.1},
        **{"weight_decay": None, "optimizer": torch.optim.SGD, "positions": "all"},
    },
    Predictor(lambda x, y: y[:, 1]): {"function": lambda x, y: y[:, 2]},
    PoolPosterior(): {},
    MessagePassing(1): {"depth": 2},
    BayesOptimal(): {},
}
LEARNER_FIELDS = [
    pytest.param(thing, {field: value}, id=f"{thing.name}-{field}")
    for thing, values in OTHER_VALUES.items()
    for field, value in values.items()
    if isinstance(thing, Learner)
]
# Teachers and laws are made by functions, so here each argument of those is varied.
TEACHERS = [
    Teacher.from_hermite({1: 0.6, 2: 0.8}),
    Teacher.from_hermite({1: 0.8, 2: 0.6}),
    Teacher.from_hermite({1: 0.8, 2: 0.8}, normalize=True),
    TANH,
    Teacher(np.sin, normalize=True),
    Teacher(np.sin, kinks=[1], normalize=True),
]
TEACHERS += [
    Teacher.mixture(TEACHERS[:2]),
    Teacher.mixture(TEACHERS[:2], [1, 2]),
    Teacher.mixture(TEACHERS[1::-1]),
    Teacher.mixture(TEACHERS[:3]),
]
INPUT_LAWS = [
    InputLaw.sphere(),
    *map(InputLaw.gaussian, (None, [1, 1, 1, 3], [2, 2, 2, 6], [1, 1, 3, 1], np.eye(4) + 0.5)),
]
LAWS = [
    TaskLaw.sphere(),
    *map(TaskLaw.subspace, (2, 3)),
    *map(TaskLaw.covariance, ([1, 1, 1, 3], [1, 1, 3, 1], np.eye(4) + 0.5)),
    *map(TaskLaw.pool, (np.eye(4)[:3], np.eye(4)[1:])),
    *map(leaning, ([1, 3, 0, 0], [2, 6, 0, 0])),
]


def described(thing):
    return describe(thing, probe_for(thing, PROBLEM))


def train(out, problem, learner, over=None):
    return sweep(problem, learner, over or {}, [0], [], out, n_test=8)


def test_these_tests_know_every_field_of_every_public_class():
    public = {each for name in iclnb.__all__ if isinstance(each := getattr(iclnb, name), type)}
    assert public - {Teacher, TaskLaw, InputLaw, iclnb.ConvergenceError} == set(
        map(type, OTHER_VALUES)
    )
    for thing, values in OTHER_VALUES.items():
        assert {field.name for field in dataclasses.fields(thing)} - {"name"} == set(values)
    assert set(OTHER_VALUES[PROBLEM]) < set(IDENTITY)
    for family, laws in [(TaskLaw, LAWS), (InputLaw, INPUT_LAWS)]:
        makers = {name for name, value in vars(family).items() if isinstance(value, staticmethod)}
        assert makers == {law.kind for law in laws}


@pytest.mark.parametrize(("field", "value"), OTHER_VALUES[PROBLEM].items(), ids=str)
def test_each_field_of_a_problem(field, value, tmp_path):
    other = PROBLEM.replace(**{field: value})
    assert difference(described(PROBLEM), described(other)).startswith(field)

    first = train(tmp_path, PROBLEM, LinearAttention())
    over = {field: {"other": value} if field == "teacher" else [value]}
    second = train(tmp_path, PROBLEM, LinearAttention(), over).generalization[0]
    assert second == simulate(other, LinearAttention(), n_test=8).generalization
    assert second != first.generalization[0] and len(read_sweep(tmp_path)) == 2

    simulate(PROBLEM, MODULE, n_test=8, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="checkpoint of another run"):
        simulate(other, MODULE, n_test=8, checkpoint=tmp_path)


@pytest.mark.parametrize(("learner", "change"), LEARNER_FIELDS)
def test_each_field_of_a_learner(learner, change, tmp_path):
    other = dataclasses.replace(learner, **change)
    assert difference(described(learner), described(other))
    assert not difference(described(learner), described(dataclasses.replace(learner, name="new")))

    train(tmp_path, PROBLEM, learner)
    with pytest.raises(ValueError, match="with other settings"):
        train(tmp_path, PROBLEM, other)
    train(tmp_path, PROBLEM, dataclasses.replace(other, name="other"))
    assert read_sweep(tmp_path).generalization.nunique() == 2

    simulate(PROBLEM, learner, n_test=8, checkpoint=tmp_path)
    if (tmp_path / "learner-0.npz").exists():  # it needs training
        with pytest.raises(ValueError, match="checkpoint of another run"):
            simulate(PROBLEM, other, n_test=8, checkpoint=tmp_path)


@pytest.mark.parametrize(
    ("field", "things"), [("teacher", TEACHERS), ("task_law", LAWS), ("input_law", INPUT_LAWS)]
)
def test_each_argument_of_a_teacher_or_law(field, things, tmp_path):
    named = {f"number {number}": thing for number, thing in enumerate(things)}
    assert len(train(tmp_path, PROBLEM, LinearAttention(), {field: named})) == len(things)
    for name, thing in named.items():
        for other in (each for each in things if each is not thing):
            assert difference(described(thing), described(other))
            with pytest.raises(ValueError, match=f"named '{name}' with other settings"):
                train(tmp_path, PROBLEM, LinearAttention(), {field: {name: other}})


def normalised(x):
    return 2 * x / np.linalg.norm(x, axis=-1, keepdims=True)


@pytest.mark.parametrize("field", ["input_law", "test_input_law"])
@pytest.mark.parametrize(
    "make",
    [
        lambda f: KernelLearner(features=f),
        lambda f: Predictor(lambda x, y: f(x)[:, 0, 0]),
    ],
)
def test_functions_that_differ_only_off_the_sphere_are_told_apart(make, field, tmp_path):
    over = {field: [InputLaw.gaussian()]}
    train(tmp_path, PROBLEM, make(np.positive), over)
    with pytest.raises(ValueError, match="with other settings"):
        train(tmp_path, PROBLEM, make(normalised), over)


def test_the_sphere_is_one_point_however_it_is_written_and_inf_is_another(tmp_path, computed):
    over = dict.fromkeys(["input_law", "test_input_law"], [None, InputLaw.sphere()])
    assert len(train(tmp_path, PROBLEM, LinearAttention(), over)) == 1
    assert "input_law" not in train(tmp_path, PROBLEM, LinearAttention())
    for _ in range(2):
        exact = sweep(PROBLEM, LinearAttention(), {}, [0], [], tmp_path, n_test=np.inf)
    assert exact.generalization_se[0] == 0 and len(computed) == 2
    assert list(read_sweep(tmp_path).n_test) == [8, np.inf]


def test_laws_without_names_get_a_row_each_and_are_known_again(tmp_path, computed):
    first = train(tmp_path, PROBLEM, LinearAttention(), {"task_law": LAWS})
    assert first.generalization.nunique() == len(LAWS)
    again = train(tmp_path, PROBLEM.replace(task_law=leaning([2, 6, 0, 0])), LinearAttention())
    assert again.generalization[0] == first.generalization.iloc[-1] and len(computed) == len(LAWS)

"""How saved learners and checkpoints of format 1 recognised their run."""

import dataclasses
from typing import Any

import numpy as np

from iclnb._checks import checked_call
from iclnb.data.problem import Problem
from iclnb.learners import AttentionLearner, FeatureLearner, Learner
from iclnb.storage.describe import difference
from iclnb.storage.older.sweep_records import points_on_sphere


def is_format_1(description: dict[str, Any]) -> bool:
    """A checkpoint named the learner's class, where it now has a whole description."""
    return isinstance(description.get("learner"), str)


def probe_of(model: dict[str, Any]) -> dict[str, Any]:
    """A probe for a saved model, which had none. A module has prompts of the length it needs."""
    if "example" not in model:
        return {"d": model["d"]}
    return {"d": model["d"], "test_context": model["example"][1].shape[1] - 1}


def learner_difference(stored: dict[str, Any], learner: Learner, d: int) -> str | None:
    return _difference(stored, _describe_learner(learner, d))


def run_difference(
    stored: dict[str, Any], problem: Problem, learner: Learner, run: dict[str, Any], solver: Any
) -> str | None:
    """`run` has the seed, sampler and monitor. `solver` is `SolverSettings` or a `Descent`."""
    splits = ["train", *(["generalization"] if "test_context" in stored else [])]
    if not all(problem.prompt_law(split).has_papers_data for split in splits):
        return "it had one teacher, and inputs on the sphere"
    given = run | _describe_learner(learner, problem.d)
    given |= {name: getattr(problem, name) for name in ("d", "n_tasks", "n_prompts", "ridge")}
    given["the teacher"] = problem.teacher(np.linspace(-6, 6, 1201) + 0.00137)
    for split, prefix in [("train", ""), ("generalization", "test_")]:
        law = problem.prompt_law(split)
        if f"{prefix}context" in stored:
            if (tasks := law.pool(run["seed"])) is None:
                tasks = law.task_law.draw(1024, law.d, np.random.default_rng(0))
            given[f"the tasks of {split!r}"] = np.sin(np.arange(1, len(tasks) + 1) ** 1.5) @ tasks
            given |= {f"{prefix}context": law.context, f"{prefix}noise": law.noise}
    is_settings = isinstance(learner, AttentionLearner)
    given |= dataclasses.asdict(solver) if is_settings else _describe_descent(solver)
    return _difference(stored, given)


def _describe_learner(learner: Learner, d: int) -> dict[str, Any]:
    description: dict[str, Any] = {"learner": type(learner).__name__}
    if isinstance(learner, AttentionLearner):
        h = learner.feature_map
        features = None if h.degrees else h(points_on_sphere(d, 16))
        description |= {"degrees": h.degrees, "the features": features}
    if isinstance(learner, FeatureLearner) and learner.stage_one is not None:
        points = np.linspace(-6, 6, 121) + 0.0137
        description["stage_one"] = checked_call("stage_one", learner.stage_one, points)
    return description


def _describe_descent(descent: Any) -> dict[str, Any]:
    groups = descent.optimizer.param_groups
    options = [{k: str(v) for k, v in group.items() if k != "params" and v} for group in groups]
    norms = [float(p.detach().abs().double().norm()) for p in descent.parameters]
    return {
        "steps": descent.learner.steps,
        "batch_size": descent.learner.batch_size,
        "positions": descent.learner.positions,
        "weight_decay": descent.weight_decay,
        "learning_rate": [float(group["lr"]) for group in groups],
        "optimizer": (type(descent.optimizer).__name__, options),
        "the parameters' types": [str(p.dtype) for p in descent.parameters],
        "the starting weights": np.array([norms]).T,
    }


def _difference(stored: dict[str, Any], given: dict[str, Any]) -> str | None:
    """Arrays are compared relative to the largest stored entry of each column."""
    old, new = dict(stored), dict(given)
    for name in stored | given:
        if isinstance(old.get(name), np.ndarray) or isinstance(new.get(name), np.ndarray):
            if np.asarray(old.get(name)).shape != np.asarray(new.get(name)).shape:
                return f"a difference in {name}"
            scale = np.abs(old[name]).max(axis=0) + 1e-300
            old[name], new[name] = ((each[name] / scale).ravel().tolist() for each in (old, new))
    return difference(old, new)

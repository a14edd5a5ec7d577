"""Which learner a model came from, so that `load` takes no other for it."""

from typing import Any

from iclnb.data.problem import Problem
from iclnb.learners import AttentionLearner, Learner, ModuleLearner
from iclnb.results import Origin
from iclnb.storage.describe import describe, difference, probe_for
from iclnb.storage.older import runs as older

# These decide how a model is trained, and play no part once it is.
_TRAINING_ONLY = ("steps", "batch_size", "learning_rate", "weight_decay", "readout_prompts")


def origin_of(learner: Learner, problem: Problem, seed: int, sampler: str) -> Origin:
    """Taken before training, as a notebook may define the learner's functions anew afterwards."""
    if not isinstance(learner, AttentionLearner | ModuleLearner):  # there is nothing to save
        return Origin(type(learner).__name__, seed, sampler, {}, {})
    probe = {"d": problem.d} | probe_for(learner, problem, test="train", trained=False)
    return Origin(type(learner).__name__, seed, sampler, probe, _describe_model(learner, probe))


def saved_origin(stored: dict[str, Any], model: dict[str, Any], learner: Learner) -> Origin:
    """The origin in a saved file. Raises ValueError with the first difference from `learner`."""
    name = type(learner).__name__
    if isinstance(stored["learner"], dict):  # format 1
        where = older.learner_difference(stored["learner"], learner, model["d"])
        probe = older.probe_of(model)
    else:
        where = difference(stored["learner"], name, "learner")
        probe = stored["probe"]
    if not where:
        description = _describe_model(learner, probe)
        where = difference(stored.get("description", description), description)
    if where:
        raise ValueError(where)
    return Origin(name, stored["seed"], stored["sampler"], probe, description)


def _describe_model(learner: Learner, probe: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in describe(learner, probe).items() if k not in _TRAINING_ONLY}

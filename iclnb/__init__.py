"""In-context learning of single-index targets, by theory (`predict`) and training (`simulate`)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from iclnb.data.inputs import InputLaw
from iclnb.data.problem import Problem
from iclnb.data.tasks import TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.learners import (
    BayesOptimal,
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    MessagePassing,
    ModuleLearner,
    PoolPosterior,
    Predictor,
)
from iclnb.results import ConvergenceError
from iclnb.theory import predict

if TYPE_CHECKING:
    from iclnb.simulation.api import evaluate, load, simulate
    from iclnb.simulation.sampling.prompts import sample
    from iclnb.sweeps import read_sweep, sweep

__version__ = "0.3.0"

__all__ = [
    "BayesOptimal",
    "ConvergenceError",
    "FeatureLearner",
    "InputLaw",
    "KernelLearner",
    "LinearAttention",
    "MessagePassing",
    "ModuleLearner",
    "PoolPosterior",
    "Predictor",
    "Problem",
    "TaskLaw",
    "Teacher",
    "evaluate",
    "load",
    "predict",
    "read_sweep",
    "sample",
    "simulate",
    "sweep",
]

# Loaded on first use, so that theory alone never waits for torch or pandas.
_LAZY = {
    "evaluate": "iclnb.simulation.api",
    "load": "iclnb.simulation.api",
    "read_sweep": "iclnb.sweeps",
    "sample": "iclnb.simulation.sampling.prompts",
    "simulate": "iclnb.simulation.api",
    "sweep": "iclnb.sweeps",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'iclnb' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})

"""Which trainer serves which learner."""

from typing import Any

from iclnb.learners import (
    FeatureLearner,
    KernelLearner,
    Learner,
    LinearAttention,
    MessagePassing,
    ModuleLearner,
    PoolPosterior,
    Predictor,
)
from iclnb.simulation.attention.trainers import FeatureTrainer, RidgeTrainer
from iclnb.simulation.baselines.trainers import (
    MessagePassingTrainer,
    PoolPosteriorTrainer,
    PredictorTrainer,
)
from iclnb.simulation.networks.trainer import ModuleTrainer
from iclnb.simulation.training import Trainer

TRAINERS: dict[type[Learner], type[Trainer[Any]]] = {
    KernelLearner: RidgeTrainer,
    LinearAttention: RidgeTrainer,
    FeatureLearner: FeatureTrainer,
    ModuleLearner: ModuleTrainer,
    Predictor: PredictorTrainer,
    PoolPosterior: PoolPosteriorTrainer,
    MessagePassing: MessagePassingTrainer,
}


def trainer_for(learner: Learner) -> Trainer[Any]:
    """The trainer of the learner's class, or else a refusal."""
    if type(learner) not in TRAINERS:
        raise ValueError(
            f"The {type(learner).__name__} {learner.name!r} cannot be simulated. Use predict, or "
            "in a sweep leave out seeds."
        )
    return TRAINERS[type(learner)](learner)

"""What made the folder `version_2_killed`, when it was run with release 0.2.0.

Its last call never merged, as after a kill. It also holds rows that later releases must not serve.
"""

from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from iclnb import (
    BayesOptimal,
    LinearAttention,
    MessagePassing,
    PoolPosterior,
    Predictor,
    Problem,
    Teacher,
    sweep,
)

FOLDER = Path(__file__).with_name("version_2_killed")
PROBLEM = Problem(d=32, n_tasks=64, n_prompts=1040, context=128, ridge=4e-5)
STEEP = {"teacher": {"exp": Teacher(lambda t: np.exp(2 * t), normalize=True)}}
SMALL = Problem(d=6, n_tasks=8, n_prompts=1000, context=64)
MEAN = Predictor(lambda x, y: y[:, 1:].mean(axis=1))


def far_off(out):
    return sweep(SMALL, LinearAttention(), STEEP, out=out)


def undamped(out):
    return sweep(PROBLEM, MessagePassing(), {"test_noise": [0.1]}, [0], [], out, n_test=32)


def sound(out):
    train = partial(sweep, PROBLEM, over={}, seeds=[0], methods=[], out=out, n_test=32)
    return (
        sweep(PROBLEM, [LinearAttention(), BayesOptimal()], {"test_noise": [0.1]}, out=out),
        train(learners=[MEAN, PoolPosterior(), MessagePassing(2, name="two layers")]),
    )


if __name__ == "__main__":
    far_off(FOLDER), undamped(FOLDER)
    sweep(PROBLEM, [LinearAttention(), BayesOptimal()], {"test_noise": [0.1]}, out=FOLDER)
    with mock.patch("iclnb.sweeps.folder.Folder.merge"):
        sound(FOLDER)

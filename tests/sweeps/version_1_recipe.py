"""What made the folder `version_1_modules`, when it was run with release 0.1.0.

Never make that folder again, and never edit these learners: users hold folders like it.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from iclnb import FeatureLearner, KernelLearner, ModuleLearner, Problem, Teacher, sweep

FOLDER = Path(__file__).with_name("version_1_modules")
CONTEXT = 12


class Network(nn.Module):
    """Any context length, with dropout and a last layer that starts at zero."""

    def __init__(self, d):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(d, 5), nn.Tanh(), nn.Dropout(0.2))
        self.outer = nn.Parameter(torch.zeros(5))

    def forward(self, x, y):
        return self.inner((y[..., None] * x).mean(dim=1) * x[:, 0]) @ self.outer


class Positional(nn.Module):
    """One weight for each demonstration, so it runs at one context length only."""

    def __init__(self, d):
        super().__init__()
        self.position = nn.Parameter(torch.ones(CONTEXT) / CONTEXT)

    def forward(self, x, y):
        return ((x[:, :1] * x[:, 1:]).sum(dim=2) * y[:, 1:]) @ self.position


class Attention(nn.Module):
    """torch's own attention, whose dropout is no `nn.Dropout`."""

    def __init__(self, d):
        super().__init__()
        self.embed, self.read = nn.Linear(d + 1, 4), nn.Linear(4, 1)
        self.attend = nn.MultiheadAttention(4, 2, dropout=0.1, batch_first=True)

    def forward(self, x, y):
        tokens = self.embed(torch.cat([x, y[..., None]], dim=2))
        return self.read(self.attend(tokens[:, :1], tokens, tokens)[0])[:, 0, 0]


RELU = Teacher(lambda t: np.maximum(t, 0), kinks=(0,), normalize=True)
PROBLEM = Problem(d=3, n_tasks=4, n_prompts=60, context=CONTEXT, teacher=RELU)
OVER = {"d": [3, 4], "ridge": [10**-2.5]}
MODULES = [
    ModuleLearner(Network, steps=6, batch_size=16, name="network", weight_decay=None),
    ModuleLearner(Positional, steps=6, learning_rate=0.01, name="positional", weight_decay=None),
    ModuleLearner(Attention, steps=6, name="attention", weight_decay=None),
]
OTHERS = [
    KernelLearner(features=lambda x: np.c_[x, np.abs(x) - 0.8], name='x and |x|, "custom"'),
    KernelLearner(degrees=(1,), name="=1+1"),
    KernelLearner(degrees=(1, 2), name="NA"),
    FeatureLearner(stage_one=np.tanh, readout_prompts=32, name="1.10"),
]


def run(out):
    """All the folder's rows: 28 of training and 4 of theory."""
    trained = sweep(PROBLEM, MODULES + OTHERS, OVER, [0, 1], [], out, n_test=32)
    theory = sweep(PROBLEM, OTHERS[1], OVER, methods=["asymptotic", "finite"], out=out)
    return trained, theory


if __name__ == "__main__":
    run(FOLDER)

"""The settings of Figures 2 and 5(A, B): three learners against the number of prompts."""

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem
from iclnb.book.runs import RUNS

PROBLEM = Problem(d=32, n_tasks=24, n_prompts=288, context=1024, noise=0.01, ridge=1e-3)
LEARNERS = [FeatureLearner(), LinearAttention(), KernelLearner()]
# Closer together around the two peaks, at d^2 = 1024 and D^2 = 312,481.
# Training at N = D^2 itself takes longer than all the rest together.
N_PROMPTS = [
    *(288, 512, 800, 1024, 1280, 2048, 4096, 12_288, 36_864, 73_728, 147_456),
    *(245_760, 312_481, 393_216, 589_824, 1_200_000),
]
OUT = RUNS / "figure2" / "sweep"

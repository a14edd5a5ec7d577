"""The settings of Figure 4: both learners against the context length L = d^s."""

from iclnb import FeatureLearner, KernelLearner, Problem
from iclnb.book.runs import RUNS

PROBLEM = Problem(d=16, n_tasks=8192, n_prompts=1_200_000, context=4, noise=0, ridge=0)
LEARNERS = [FeatureLearner(), KernelLearner()]
# s = 0.25, 0.5, ..., 2.5, with no rounding of L
CONTEXTS = [2**power for power in range(1, 11)]
OUT = RUNS / "figure4" / "sweep"

"""The settings of Figures 6 and 5(C, D): three learners against the pool size."""

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem
from iclnb.book.runs import RUNS

PROBLEM = Problem(d=24, n_tasks=24, n_prompts=1_200_000, context=768, noise=0.01, ridge=1e-3)
LEARNERS = [FeatureLearner(), LinearAttention(), KernelLearner()]
N_TASKS = [24, 48, 96, 144, 192]  # each pool contains the smaller ones
OUT = RUNS / "figure6" / "sweep"

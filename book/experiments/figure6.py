"""The runs behind Figures 6 and 5(C, D): three learners against the pool size. It resumes."""

import sys
from pathlib import Path

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, sweep

PROBLEM = Problem(
    d=24, n_tasks=24, n_prompts=1_200_000, context=768, noise=0.01, ridge=1e-3
)
LEARNERS = [FeatureLearner(), LinearAttention(), KernelLearner()]
N_TASKS = [24, 48, 96, 144, 192]  # each pool contains the smaller ones
OUT = Path(__file__).parent / "results" / "figure6"

if __name__ == "__main__":
    table = sweep(
        PROBLEM, LEARNERS, over={"n_tasks": N_TASKS}, seeds=[0], methods=(), out=OUT
    )
    sys.exit("\n".join(table.attrs["failed"]) or 0)

"""The runs behind Figures 2 and 5(A, B): three learners against the number of prompts.

Run it with no argument for the whole curve, or name the values of N to run. It resumes.
"""

import sys
from pathlib import Path

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, sweep

PROBLEM = Problem(d=32, n_tasks=24, n_prompts=288, context=1024, noise=0.01, ridge=1e-3)
LEARNERS = [FeatureLearner(), LinearAttention(), KernelLearner()]
# Closer together around the two peaks, at d^2 = 1024 and D^2 = 312,481.
# Training at N = D^2 itself takes longer than all the rest together.
N_PROMPTS = [
    *(288, 512, 800, 1024, 1280, 2048, 4096, 12_288, 36_864, 73_728, 147_456),
    *(245_760, 312_481, 393_216, 589_824, 1_200_000),
]
OUT = Path(__file__).parent / "results" / "figure2"

if __name__ == "__main__":
    n_prompts = [int(argument) for argument in sys.argv[1:]] or N_PROMPTS
    table = sweep(
        PROBLEM, LEARNERS, over={"n_prompts": n_prompts}, seeds=[0], methods=(), out=OUT
    )
    sys.exit("\n".join(table.attrs["failed"]) or 0)

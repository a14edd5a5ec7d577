"""The runs behind Figure 4: both learners against the context length L = d^s. It resumes."""

import sys
from pathlib import Path

from iclnb import FeatureLearner, KernelLearner, Problem, sweep

PROBLEM = Problem(d=16, n_tasks=8192, n_prompts=1_200_000, context=4, noise=0, ridge=0)
LEARNERS = [FeatureLearner(), KernelLearner()]
# s = 0.25, 0.5, ..., 2.5, with no rounding of L
CONTEXTS = [2**power for power in range(1, 11)]
OUT = Path(__file__).parent / "results" / "figure4"

if __name__ == "__main__":
    table = sweep(
        PROBLEM, LEARNERS, over={"context": CONTEXTS}, seeds=[0], methods=(), out=OUT
    )
    sys.exit("\n".join(table.attrs["failed"]) or 0)

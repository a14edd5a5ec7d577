"""How much one dot of Figure 2 varies: the feature learner at N = 36,864, on ten seeds."""

import sys

from iclnb import FeatureLearner, sweep
from iclnb.book.runs import RUNS
from iclnb.book.runs.figure2 import PROBLEM

OUT = RUNS / "figure2" / "seeds"

if __name__ == "__main__":
    over = {"n_prompts": [36_864]}
    table = sweep(PROBLEM, FeatureLearner(), over, seeds=range(10), methods=(), out=OUT)
    sys.exit("\n".join(table.attrs["failed"]) or 0)

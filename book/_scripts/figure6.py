"""The runs behind Figures 6 and 5(C, D): three learners against the pool size. It resumes."""

import sys

from iclnb import sweep
from iclnb.book.runs.figure6 import LEARNERS, N_TASKS, OUT, PROBLEM

if __name__ == "__main__":
    table = sweep(
        PROBLEM, LEARNERS, over={"n_tasks": N_TASKS}, seeds=[0], methods=(), out=OUT
    )
    sys.exit("\n".join(table.attrs["failed"]) or 0)

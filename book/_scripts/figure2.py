"""The runs behind Figures 2 and 5(A, B): three learners against the number of prompts.

Run it with no argument for the whole curve, or name the values of N to run. It resumes.
"""

import sys

from iclnb import sweep
from iclnb.book.runs.figure2 import LEARNERS, N_PROMPTS, OUT, PROBLEM

if __name__ == "__main__":
    n_prompts = [int(argument) for argument in sys.argv[1:]] or N_PROMPTS
    table = sweep(
        PROBLEM, LEARNERS, over={"n_prompts": n_prompts}, seeds=[0], methods=(), out=OUT
    )
    sys.exit("\n".join(table.attrs["failed"]) or 0)

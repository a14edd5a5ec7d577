"""The runs behind Figure 4: both learners against the context length L = d^s. It resumes."""

import sys

from iclnb import sweep
from iclnb.book.runs.figure4 import CONTEXTS, LEARNERS, OUT, PROBLEM

if __name__ == "__main__":
    table = sweep(
        PROBLEM, LEARNERS, over={"context": CONTEXTS}, seeds=[0], methods=(), out=OUT
    )
    sys.exit("\n".join(table.attrs["failed"]) or 0)

"""The feature learner's learning curve from d = 32 to 400, drawn by `sampler="summaries"`.

The grid was fixed after one trial, on seed 1000, and each d has as many seeds as time allowed:
about fifteen CPU-minutes in all. Run it with no argument, or name the values of d. It resumes.
"""

import sys

from iclnb import sweep
from iclnb.book.runs.large_d import LEARNER, OUT, PLAN, problem_at

if __name__ == "__main__":
    failed = []
    for d in [int(argument) for argument in sys.argv[1:]] or PLAN:
        loads, seeds, n_test = PLAN[d]
        problems = [problem_at(d, load) for load in loads]
        table = sweep(
            problems, LEARNER, {}, seeds, (), OUT, n_test=n_test, sampler="summaries"
        )
        failed += table.attrs["failed"]
    sys.exit("\n".join(failed) or 0)

"""More seeds at the points where `finite_size.py` missed by over 6%: is that noise, or bias?

These points were chosen after the fact, so they are stored apart and use new seeds. It resumes.
"""

from finite_size import LEARNERS, TEACHERS

from iclnb import Problem, sweep
from iclnb.book.runs import RUNS

SEEDS = range(100, 124)
OUT = RUNS / "finite_size" / "misses"

if __name__ == "__main__":
    feature_learner = LEARNERS[0]
    for name, teacher in TEACHERS.items():
        problem = Problem(d=8, n_tasks=16, n_prompts=960, context=64, teacher=teacher)
        over = {"n_prompts": [problem.n_prompts]}
        sweep(problem, feature_learner, over, SEEDS, methods=("finite",), out=OUT / name)

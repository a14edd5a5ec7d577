"""The finite-size theory against training, on a grid that was fixed before any of it was run.

Two teachers, two dimensions, three pools, two contexts and two numbers of prompts make 48
problems, each for three learners. The aim is a median gap under 2% and a worst gap under 6%
between the errors averaged over seeds. It takes about eight CPU-minutes, and resumes.
"""

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, sweep
from iclnb.book.runs import RUNS
from iclnb.book.runs.finite_size import TEACHERS

# The theory has the ideal readout, so Stage II gets eight times the paper's prompts.
LEARNERS = [FeatureLearner(readout_prompts=8192), LinearAttention(), KernelLearner()]
# About a factor 2 or more below and above the kernel's peak, at D^2 = 1849 and 22,801.
N_PROMPTS = {8: [960, 3900], 16: [4096, 46_000]}
# Seeds for each d and pool size: 3d/4, 2d, and d^2 > D. Small problems vary most between runs.
N_SEEDS = {(8, 6): 10, (8, 16): 4, (8, 64): 3, (16, 12): 3, (16, 32): 2, (16, 256): 2}
OUT = RUNS / "finite_size" / "grid"


def run(methods: tuple[str, ...]) -> None:
    for (d, n_tasks), n_seeds in N_SEEDS.items():
        for name, teacher in TEACHERS.items():
            problem = Problem(
                d=d, n_tasks=n_tasks, n_prompts=1, context=1, teacher=teacher
            )
            over = {"n_prompts": N_PROMPTS[d], "context": [2 * d, 8 * d]}
            sweep(
                problem,
                LEARNERS,
                over,
                seeds=range(n_seeds),
                methods=methods,
                out=OUT / name,
            )


if __name__ == "__main__":
    run(methods=())  # training first, so that the theory is cheap to redo alone
    run(methods=("finite",))

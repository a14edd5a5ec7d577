"""The runs behind the chapter on the paper's open questions: other architectures, equal data.

Each of N, the task pool and the context is varied alone, round one base point. The settings of
the modules were chosen on seed 100, which is not among the seeds here. A quarter of an hour on one
core; it resumes.
"""

from iclnb import KernelLearner, LinearAttention, Problem, sweep
from iclnb.book.runs.open_questions import (
    AXES,
    BASE,
    EVEN,
    FOLDERS,
    JOINT,
    N_TEST,
    NO_GAIN,
    RELU_WIDTHS,
    SEEDS,
    SOFTMAX,
    SPOT_CHECK_SEEDS,
    TRANSFORMER,
    TRANSFORMER_LONG,
    along,
    relu_learner,
    two_stages,
)


def run(problem: Problem, learners: list, seed: int) -> None:
    folder = FOLDERS["even" if problem.teacher == EVEN.teacher else "paper"]
    sweep(problem, learners, {}, seeds=[seed], methods=(), out=folder, n_test=N_TEST)


def main() -> None:
    cross = [problem for field in AXES for problem in along(BASE, field)]
    even = along(EVEN, "context")[:-1]
    for seed in SEEDS:
        relu = [relu_learner(width, seed) for width in RELU_WIDTHS]
        for problem in cross + even:
            run(
                problem, [LinearAttention(), KernelLearner(), *relu, JOINT, SOFTMAX], seed
            )
            stage_one, feature = two_stages(problem)
            run(stage_one, [feature], seed)
        for problem in along(BASE, "context"):
            run(problem, [NO_GAIN], seed)
    for seed in SEEDS:
        for problem in [*cross, EVEN]:
            if (
                problem.context <= 128
            ):  # the cost of a step grows as the square of the context
                run(problem, [TRANSFORMER], seed)
    for seed in SEEDS:
        run(BASE, [TRANSFORMER_LONG], seed)
    for seed in SPOT_CHECK_SEEDS:
        run(EVEN, [TRANSFORMER_LONG], seed)


if __name__ == "__main__":
    main()

"""What made the folder `version_3`, when it was run with the last commit that wrote that format."""

from pathlib import Path

from iclnb import KernelLearner, LinearAttention, Problem, TaskLaw, sweep

FOLDER = Path(__file__).with_name("version_3")
PROBLEM = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
OVER = {"test_task_law": [None, TaskLaw.subspace(2)], "ridge": [0.1]}


def run(out):
    """All the folder's rows."""
    learners = [KernelLearner(), LinearAttention()]
    return (sweep(PROBLEM, learners, OVER, [0], ["finite"], out, n_test=32),)


if __name__ == "__main__":
    run(FOLDER)

"""The runs behind the part on the best learner: looped learners and Transformers, trained online.

Each trained model gets one file, and a run that is interrupted resumes from its checkpoint. The
whole takes about forty minutes on one core. Name seeds to run only those.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import torch

from iclnb import ModuleLearner, Predictor, Problem, simulate
from iclnb.book.runs import depth as runs
from iclnb.results import Simulation

CHECKPOINTS = Path(__file__).resolve().parents[2] / "_build" / "checkpoints"
ERRORS = ("memorization", "generalization", "memorization_se", "generalization_se")


def history(run: Simulation, windows: int = 20) -> dict[str, list[float]]:
    """The training loss, averaged over equal windows of steps."""
    means = run.history.groupby(pd.cut(run.history.step, windows), observed=True).mean()
    return {"step": means.step.tolist(), "loss": means.loss.round(6).tolist()}


def at_larger_d(run: Simulation, problem: Problem, seed: int) -> dict[str, float]:
    """A looped learner's weights suit any d, so try them at the same L / d."""

    @torch.no_grad()
    def predict(x, y):
        return run.model.module(torch.tensor(x).float(), torch.tensor(y).float()).numpy()

    d = runs.LARGER_D
    larger = problem.replace(d=d, context=problem.context * d // problem.d)
    result = simulate(larger, Predictor(predict), seed, runs.N_TEST // 2)
    # With a fresh task for every prompt, the two errors are two samples of one.
    return {"at_larger_d": (result.memorization + result.generalization) / 2}


def train(problem: Problem, learner: ModuleLearner, seed: int) -> None:
    depth = learner.build.keywords["depth"]
    name = f"{learner.name}-{depth}-{learner.steps}-{problem.n_tasks}-{seed}"
    file = runs.OUT / f"{name}.json"
    if file.exists():
        return
    run = simulate(problem, learner, seed, runs.N_TEST, checkpoint=CHECKPOINTS / name)
    row = {"learner": learner.name, "depth": depth, "steps": learner.steps, "seed": seed}
    row |= {"n_tasks": str(problem.n_tasks), "d": problem.d, "context": problem.context}
    row |= {error: getattr(run, error) for error in ERRORS}
    if learner.name == "looped":
        row |= at_larger_d(run, problem, seed)
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(row | {"history": history(run)}) + "\n")
    os.replace(draft, file)
    shutil.rmtree(CHECKPOINTS / name, ignore_errors=True)


if __name__ == "__main__":
    runs.OUT.mkdir(exist_ok=True)
    for seed in [int(argument) for argument in sys.argv[1:]] or runs.SEEDS:
        for depth in runs.LOOPED_DEPTHS:
            for steps in runs.LOOPED_STEPS:
                train(runs.LOOPED_PROBLEM, runs.looped(depth, steps), seed)
        for depth in runs.TRANSFORMER_DEPTHS:
            for steps in runs.TRANSFORMER_STEPS:
                train(runs.TRANSFORMER_PROBLEM, runs.transformer(depth, steps), seed)
        for n_tasks in runs.POOLS:
            problem = runs.TRANSFORMER_PROBLEM.replace(n_tasks=n_tasks)
            train(problem, runs.transformer(runs.POOL_DEPTH, runs.POOL_STEPS), seed)

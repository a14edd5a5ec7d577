"""The runs behind the part on the best learner: looped learners and Transformers, trained online.

The models are too large for the repository, so each row gets what the pages need of its history in
a column of our own, `losses`. It resumes; run one copy at a time.
"""

import numpy as np
import pandas as pd
import torch

from iclnb import ModuleLearner, Predictor, Problem, load, sweep
from iclnb.book.runs import depth as runs
from iclnb.storage.files import whole_file

TABLE = runs.OUT / "table.csv"


def read_table(problem: Problem, learner: ModuleLearner, seed: int):
    """The table as text, and which of its rows is this training."""
    table = pd.read_csv(TABLE, dtype=str, keep_default_na=False)
    same = (table.learner == learner.name) & (table.seed == str(seed))
    return table, same & (table.n_tasks == str(problem.n_tasks))


def has_losses(problem: Problem, learner: ModuleLearner, seed: int) -> bool:
    if not TABLE.exists():
        return False
    table, row = read_table(problem, learner, seed)
    return "losses" in table and any(table.losses[row])


def try_larger_d(module: torch.nn.Module, name: str, problem: Problem, seed: int):
    """A looped learner's weights suit any d, so try them at the same L / d."""

    @torch.no_grad()
    def predict(x, y):
        return module(torch.tensor(x).float(), torch.tensor(y).float()).numpy()

    d = runs.LARGER_D
    over = {"d": [d], "context": [problem.context * d // problem.d]}
    learner = Predictor(predict, f"{name}, seed {seed}")
    sweep(problem, learner, over, [seed], (), runs.OUT, n_test=runs.N_TEST // 2)


def train(problem: Problem, learner: ModuleLearner, seed: int) -> None:
    keep = not has_losses(problem, learner, seed)
    rows = sweep(
        problem, learner, {}, [seed], (), runs.OUT, n_test=runs.N_TEST, keep=keep
    )
    if not keep:
        return
    run = load(rows.file[0], learner)
    if learner.name.startswith("looped"):
        try_larger_d(run.model.module, learner.name, problem, seed)
    means = np.reshape(run.history.loss, (runs.WINDOWS, -1)).mean(axis=1)
    table, row = read_table(problem, learner, seed)
    table.loc[row, "losses"] = " ".join(f"{mean:.6f}" for mean in means)
    with whole_file(TABLE) as file:
        table.to_csv(file, index=False, lineterminator="\n")


if __name__ == "__main__":
    for seed in runs.SEEDS:
        for depth in runs.LOOPED_DEPTHS:
            for steps in runs.LOOPED_STEPS:
                train(runs.LOOPED_PROBLEM, runs.looped(depth, steps), seed)
        for depth in runs.TRANSFORMER_DEPTHS:
            for steps in runs.TRANSFORMER_STEPS:
                train(runs.TRANSFORMER_PROBLEM, runs.transformer(depth, steps), seed)
        for n_tasks in runs.POOLS:
            problem = runs.TRANSFORMER_PROBLEM.replace(n_tasks=n_tasks)
            train(problem, runs.transformer(runs.POOL_DEPTH, runs.POOL_STEPS), seed)

"""The settings of the runs on depth and on task diversity, and their stored results.

Widths, heads and rates were chosen on seed 100, which is not among the seeds here.
"""

from functools import partial
from math import inf

import numpy as np
import pandas as pd

from iclnb import ModuleLearner, Problem
from iclnb.architectures import Transformer
from iclnb.book.architectures import Looped
from iclnb.book.runs import RUNS, stored_table

NOISE, SEEDS, N_TEST = 0.01, range(3), 8192
ONLINE = {"n_tasks": inf, "n_prompts": inf, "noise": NOISE, "test_noise": NOISE}
LOOPED_PROBLEM = Problem(d=16, context=64, **ONLINE)  # type: ignore[arg-type]
LOOPED_DEPTHS, LOOPED_STEPS, LARGER_D = (1, 2, 3, 4), (1000, 2000), 64
TRANSFORMER_PROBLEM = Problem(d=8, context=32, **ONLINE)  # type: ignore[arg-type]
TRANSFORMER_DEPTHS, TRANSFORMER_STEPS = (1, 2, 4), (3000, 6000)
POOLS, POOL_DEPTH, POOL_STEPS = (2, 8, 32, 128, 1024), 2, 3000
WINDOWS = 20  # of equal numbers of steps, over each of which the training loss is averaged
OUT = RUNS / "depth" / "sweep"


def looped(depth: int, steps: int) -> ModuleLearner:
    name = f"looped, depth {depth}, {steps} steps"
    return ModuleLearner(partial(Looped, depth=depth), steps, 32, learning_rate=0.01, name=name)


def transformer(depth: int, steps: int) -> ModuleLearner:
    build, name = partial(Transformer, depth=depth), f"transformer, depth {depth}, {steps} steps"
    return ModuleLearner(build, steps, 32, learning_rate=0.004, name=name)


def stored_runs() -> pd.DataFrame:
    """One row for each trained model. Its `history` is a dict of columns."""
    table = stored_table("depth")
    parts = table.learner.str.extract(r"(?P<learner>\w+), depth (?P<depth>\d+), (?P<steps>\d+)")
    table = table.assign(**parts.astype({"depth": int, "steps": int}))
    # With a fresh task for every prompt, the two errors are two samples of one.
    larger, model = table[table.d == LARGER_D], ["learner", "depth", "steps", "seed"]
    larger = larger[model].assign(at_larger_d=(larger.memorization + larger.generalization) / 2)
    table = table[table.d != LARGER_D].merge(larger, "left", model)
    middles = (np.arange(WINDOWS) + 0.5) / WINDOWS
    histories = [
        {"step": middles * steps + 0.5, "loss": np.array(losses.split(), dtype=float)}
        for steps, losses in zip(table.steps, table.losses, strict=True)
    ]
    return table.assign(history=pd.Series(histories))

"""The settings of the runs on depth and on task diversity, and their stored results.

Widths, heads and rates were chosen on seed 100, which is not among the seeds here.
"""

import json
from functools import partial
from math import inf

import pandas as pd

from iclnb import ModuleLearner, Problem
from iclnb.architectures import Transformer
from iclnb.book.architectures import Looped
from iclnb.book.runs import RUNS

NOISE, SEEDS, N_TEST = 0.01, range(3), 8192
ONLINE = {"n_tasks": inf, "n_prompts": inf, "noise": NOISE, "test_noise": NOISE}
LOOPED_PROBLEM = Problem(d=16, context=64, **ONLINE)  # type: ignore[arg-type]
LOOPED_DEPTHS, LOOPED_STEPS, LARGER_D = (1, 2, 3, 4), (1000, 2000), 64
TRANSFORMER_PROBLEM = Problem(d=8, context=32, **ONLINE)  # type: ignore[arg-type]
TRANSFORMER_DEPTHS, TRANSFORMER_STEPS = (1, 2, 4), (3000, 6000)
POOLS, POOL_DEPTH, POOL_STEPS = (2, 8, 32, 128, 1024), 2, 3000
OUT = RUNS / "depth" / "models"


def looped(depth: int, steps: int) -> ModuleLearner:
    build = partial(Looped, depth=depth)
    return ModuleLearner(build, steps, 32, learning_rate=0.01, name="looped", weight_decay=0)


def transformer(depth: int, steps: int) -> ModuleLearner:
    build = partial(Transformer, depth=depth)
    return ModuleLearner(build, steps, 32, learning_rate=0.004, name="transformer", weight_decay=0)


def stored_runs() -> pd.DataFrame:
    """One row for each trained model. Its `history` is a dict of columns."""
    rows = [json.loads(path.read_text("utf-8")) for path in sorted(OUT.glob("*.json"))]
    return pd.DataFrame(rows).astype({"n_tasks": float})

"""The grid on which the finite-size theory is held against training, beyond the paper's data.

It was fixed before any of it was run; the theory was developed at d = 4 and 6. The aim is a median
gap of 2% and a worst gap of 6%, between the errors averaged over seeds.
"""

import numpy as np
import pandas as pd

from iclnb import InputLaw, KernelLearner, LinearAttention, Problem, Teacher
from iclnb.book.architectures import RandomReLU
from iclnb.book.runs import RUNS, stored_table
from iclnb.book.teachers import PAPER, RELU, TANH

# One below and one above the kernel learner's peak, which is at D^2 = 1849 and 22,801.
N_PROMPTS = {8: [512, 4096], 16: [2048, 46_000]}
SEEDS = {8: range(8), 16: range(3)}
OUT = RUNS / "other_data" / "sweep"
MISSES = RUNS / "other_data" / "misses"


def learners(d: int) -> list:
    features = KernelLearner(features=RandomReLU(2 * d, seed=0), name=f"relu {2 * d}")
    return [LinearAttention(), KernelLearner(), features]


def problem_at(d: int) -> Problem:
    return Problem(d=d, n_tasks=2 * d, n_prompts=1, context=3 * d)


def grids(d: int) -> list[dict]:
    """Gaussian inputs, skewed ones, a shift from those to these, random links, and all at once."""
    variances = 1 / np.arange(1, d + 1)
    even = {"gaussian": InputLaw.gaussian()}
    skewed = {f"skewed {d}": InputLaw.gaussian(variances / variances.mean())}
    paper, links = {"paper": PAPER}, {"relu or tanh": Teacher.mixture([RELU, TANH])}
    cases: list[dict] = [
        {"teacher": paper, "input_law": even, "test_input_law": even | skewed},
        {"teacher": paper, "input_law": skewed},
        {"teacher": links},
        {"teacher": links, "input_law": skewed, "test_input_law": even},
    ]
    return [case | {"n_prompts": N_PROMPTS[d]} for case in cases]


def gaps(folder: str = "sweep") -> pd.DataFrame:
    """For each problem, learner and error: theory over training, less 1, and its standard error."""
    point = ["learner", "d", "n_prompts", "teacher", "input_law", "test_input_law", "error"]
    errors = ["memorization", "generalization"]
    rows = stored_table("other_data", folder).melt([*point[:-1], "method", "seed"], errors, "error")
    runs = rows.pivot(index=[*point, "seed"], columns="method", values="value")
    excess = (runs.finite - runs.simulation).groupby(point)
    trained = runs.simulation.groupby(point).mean()
    return pd.DataFrame({"gap": excess.mean() / trained, "se": excess.sem() / trained})

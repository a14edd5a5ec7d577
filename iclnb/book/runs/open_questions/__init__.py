"""The settings of the runs on the paper's open questions, and their stored rows."""

from functools import partial

import pandas as pd

from iclnb import FeatureLearner, KernelLearner, ModuleLearner, Problem, Teacher
from iclnb.architectures import Transformer
from iclnb.book.architectures import JointReadout, RandomReLU, SoftmaxAttention
from iclnb.book.runs import RUNS, stored_table

BASE = Problem(d=6, n_tasks=256, n_prompts=8192, context=32, noise=0.01, ridge=1e-3)
EVEN = BASE.replace(teacher=Teacher.from_hermite({2: 1.0}))  # mu_1 = 0
AXES = {
    "n_prompts": (128, 512, 2048, 8192),
    "n_tasks": (2, 8, 32, 256),
    "context": (8, 32, 128, 512),
}
SEEDS, N_TEST = range(5), 4096
SPOT_CHECK_SEEDS = range(3)  # for longer training on the even teacher
RELU_WIDTHS = (26, 52)  # as many as the harmonics of degrees 1 and 2, and twice that
READOUT_SHARE = 1 / 4  # of the feature learner's N prompts, those that go to Stage II

trained = partial(ModuleLearner, weight_decay=None)  # with the penalty of Eq. (7)
JOINT = trained(JointReadout, 500, 128, learning_rate=0.03, name="joint")
SOFTMAX, NO_GAIN = (
    trained(partial(SoftmaxAttention, train_gain=gain), 500, 128, learning_rate=0.1, name=name)
    for name, gain in [("softmax", True), ("softmax, no gain", False)]
)
TRANSFORMER, TRANSFORMER_LONG = (
    trained(Transformer, steps, 32, learning_rate=0.005, name=name)
    for name, steps in [("transformer", 1000), ("transformer, long", 4000)]
)
FOLDERS = {teacher: RUNS / "open_questions" / teacher for teacher in ("paper", "even")}


def along(problem: Problem, field: str) -> list[Problem]:
    """The problems on one axis through `problem`."""
    return [problem.replace(**{field: value}) for value in AXES[field]]


def relu_learner(width: int, seed: int) -> KernelLearner:
    """Each seed draws its own features. A folder knows a learner by name, hence the suffix."""
    return KernelLearner(features=RandomReLU(width, seed), name=f"relu {width}/{seed}")


def two_stages(problem: Problem) -> tuple[Problem, FeatureLearner]:
    """Stage I's problem and the feature learner, which together use `n_prompts` prompts."""
    readout = round(READOUT_SHARE * problem.n_prompts)
    learner = FeatureLearner(readout_prompts=readout, name=f"feature/{readout}")
    return problem.replace(n_prompts=problem.n_prompts - readout), learner


def load() -> pd.DataFrame:
    """All stored rows, with a column `teacher`, and with Stage II counted in `n_prompts`."""
    tables = [stored_table("open_questions", name).assign(teacher=name) for name in FOLDERS]
    table = pd.concat(tables, ignore_index=True)
    table[["learner", "suffix"]] = table.learner.str.split("/", expand=True)
    is_feature = table.learner == "feature"
    table.loc[is_feature, "n_prompts"] += table.suffix[is_feature].astype(int)
    return table.drop(columns="suffix")

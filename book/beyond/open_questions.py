# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
# numbering:
#   equation: false
# ---
#
# <details><summary>Downloaded this page alone? Install iclnb 0.3.0 first (click here).</summary>
#
# In a new cell, run `%pip install "PATH[book]"`, where `PATH` is that release of the
# book's repository, as a folder or a zip file. On Colab, upload the zip file first.
# $\def\E{\mathbb{E}}$
#
# </details>

# %% [markdown]
# # Open questions
#
# The paper separates two learners. The feature learner needs about $d^2$ training prompts, and
# contexts of about $d$ demonstrations. The kernel learner, with $D$ features, needs about $D^2$
# prompts, and $d^k$ demonstrations for degree $k$. The paper's conclusion asks: **does this
# separation survive other architectures?** It names five changes, and this chapter tries them all.
#
# | Change | What it is |
# |---|---|
# | Random features | The kernel learner, with ReLUs along random directions in place of harmonics |
# | Joint training | The feature learner, with attention and readout trained together |
# | Softmax attention | One layer whose weights on the demonstrations are positive and sum to 1 |
# | A deeper Transformer | Two layers, each of softmax attention and a ReLU network |
# | A teacher with $\mu_1 = 0$ | One with no linear part ($\mu_1$ is our $c_1$), which the paper's theory excludes |
#
# :::{note}
# This chapter is the book's own work, not the paper's. Its experiments are at one small dimension.
# They can show which learner wins there, but not how anything scales with $d$. A ranking found here
# may differ at a larger $d$.
# :::

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
from IPython.display import Markdown

from iclnb import KernelLearner, ModuleLearner, simulate
from iclnb.book import check_that
from iclnb.book.figures.open_questions import (
    AXIS_LABELS,
    BASE,
    ERROR_LABELS,
    STYLES,
    architectures,
    curve,
    draw,
    experiment,
    legend_label,
    listing,
    ratio,
    stored,
)
from iclnb.plotting import Choice, Explorer, Line, Panel, show, table, use_style

use_style()

fig, axes = plt.subplots(1, 3, figsize=(7.5, 3.6), sharey=True)
for ax, field in zip(axes, AXIS_LABELS, strict=True):
    draw(ax, ["kernel", "relu 52", "softmax", "feature", "transformer"], field)
axes[0].set_ylabel(ERROR_LABELS["generalization"])
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
show(
    fig,
    alt="Three panels of error against prompts, tasks and context length. Random features "
    "stay near the kernel learner, and softmax attention mostly lies between it and the "
    "feature learner. The Transformer is far below all of them when prompts and tasks are "
    "many, and worst of all with two tasks.",
    caption=f"**Five learners on equal data**, at $d = {BASE.d}$. Each panel moves one "
    f"size away from $N = {BASE.n_prompts}$, $N_0 = {BASE.n_tasks}$, $L = {BASE.context}$. "
    f"Dots are means over {len(experiment.SEEDS)} seeds, with one standard error, and "
    "dotted lines only guide the eye. The Transformer's dots are hollow, as longer "
    "training changes its error.",
)

# %% [markdown]
# At this dimension, the feature learner keeps its lead over random features and softmax attention,
# and joint training adds little to it. A two-layer Transformer goes far past it, given enough
# prompts and tasks. A teacher with $\mu_1 = 0$ reverses the paper's ranking.
#
# This page sets the rules. The next two give the evidence, for [one layer](one_layer.ipynb) and
# then for [depth and another teacher](beyond.ipynb). [Later pages](bayes_limit.ipynb) work out how
# much depth can gain, and train the Transformer for longer.
#
# ## The rules
#
# It is easy to make a large model look good by giving it more data. So the data is held fixed, and
# only the architecture changes.

# %% tags=["remove-input"]
Markdown(rf"""
- **One problem.** The dimension is $d = {BASE.d}$, so the kernel learner has
  $D = {experiment.RELU_WIDTHS[0]}$ features. The teacher is (24), the noise
  $\Delta = {BASE.noise}$ and the ridge $\lambda = {BASE.ridge}$, as in the paper. Test contexts are
  as long as training ones.
- **One size at a time.** The *base point* has $N = {BASE.n_prompts}$ prompts,
  $N_0 = {BASE.n_tasks}$ tasks and contexts of $L = {BASE.context}$. Every other point changes one
  of the three.
- **The same prompts.** A seed fixes the pool, the $N$ training prompts and the
  {experiment.N_TEST} test prompts behind each error. Every learner's loss has one term per
  prompt, for the query's label. Longer training means more passes, never more prompts.
- **Stage II counts.** The feature learner fits its attention to the first
  {1 - experiment.READOUT_SHARE:.0%} of the $N$ prompts. In place of the rest it gets as many
  independent prompts from the same pool, for its readout.
- **No tuning on the results.** That split, and each architecture's size, steps and learning rate,
  were chosen among a few candidates on a seed that is not reported. They are the same at every
  point.
- **Differences need an interval.** We divide two learners' errors seed by seed, and quote the
  geometric mean of these ratios. After it, in brackets, comes its 95% confidence interval, from
  Student's $t$ over the {len(experiment.SEEDS)} seeds. If the interval contains 1, we claim no
  difference. Among dozens of such intervals, one or two will miss the true ratio.
""")

# %% [markdown]
# ## Any module is a learner
#
# An architecture is a torch module that maps a batch of prompts to the predicted query labels. It
# gets inputs `x` of shape `(n, L + 1, d)` and labels `y` of shape `(n, L + 1)`, with the query
# first. Here is the feature learner written that way, so that one optimiser trains its attention
# and its readout together:

# %% tags=["remove-input"]
listing(architectures.JointReadout)

# %% [markdown]
# `ModuleLearner` wraps it, and `simulate` and `sweep` then accept it like any other learner. They
# set the query's label to zero before the module sees it. Then they minimise the squared error by
# Adam, a form of gradient descent, for a fixed number of steps. With `weight_decay=None`, the
# problem's ridge applies to the module's weight matrices, as in the paper's loss (7). By default
# there is no ridge.
#
# Let us train it at the base point, beside the paper's two learners.

# %% tags=["settings"]
SEED = 0  # one of the stored seeds, 0 to 4
BUILD = architectures.JointReadout  # or paste the class above this line, and edit it
STEPS = 500

# %%
joint = ModuleLearner(
    BUILD, steps=STEPS, batch_size=128, learning_rate=0.03, weight_decay=None
)
stage_one, feature = experiment.two_stages(BASE)  # splits the N prompts between stages
options = {"seed": SEED, "n_test": experiment.N_TEST, "progress": False}
runs = {
    "kernel": simulate(BASE, KernelLearner(), **options),
    "feature": simulate(stage_one, feature, **options),
    "joint": simulate(BASE, joint, **options),
}

# %% tags=["check"]
# Compare these runs with the stored ones of the same seed; 1% allows for float32 training
pairs = {name: (run.generalization, stored(name)[SEED]) for name, run in runs.items()}
if (BUILD, STEPS) != (experiment.JOINT.build, experiment.JOINT.steps):
    print(
        "Your module scores {:.3f}, and the stored one {:.3f}.".format(
            *pairs.pop("joint")
        )
    )
check_that(
    "These runs give the stored errors, within 1%",
    [abs(live / kept - 1) < 0.01 for live, kept in pairs.values()],
    ", ".join(f"{name} {kept:.3f}" for name, (_, kept) in pairs.items()),
)

# %% [markdown]
# All stored runs come from `book/_scripts/open_questions.py`. The Transformer is in
# `iclnb.architectures`, and the other modules are in `iclnb.book.architectures`, to be copied.
#
# ## All the results
#
# Here is every learner at the base point. The last column compares its error on fresh tasks with
# the feature learner's.

# %% tags=["hide-input"]
# The mean errors at the base point
LEARNERS = [
    "linear",
    "kernel",
    "relu 26",
    "relu 52",
    "softmax",
    "feature",
    "joint",
    "transformer",
]
table(
    [
        {
            "learner": legend_label(name),
            ERROR_LABELS["memorization"]: f"{stored(name, 'memorization').mean():.3f}",
            ERROR_LABELS["generalization"]: f"{stored(name).mean():.3f}",
            "ratio to the feature learner": ratio(name, "feature")
            if name != "feature"
            else "1",
        }
        for name in LEARNERS
    ],
    formats=None,
)

# %% [markdown]
# **Try it.** The explorer sets one learner against the paper's two, along each axis. With only two
# tasks in the pool, which learner is best on those tasks, and what does that cost it on fresh ones?


# %% tags=["hide-input"]
# The explorer: one learner beside the paper's two
def against_the_paper(learner, field):
    panels = []
    for error, title in reversed(ERROR_LABELS.items()):
        lines = []
        for name in ("kernel", "feature", learner):
            label, color = legend_label(name), STYLES[name][1]
            sizes, mean, se = curve(name, field, error)
            lines += [Line(sizes, mean, "", color, "dotted", discrete=True)]
            lines += [Line(sizes, mean, label, color, "dots", se)]
        axes = {"xscale": "log", "yscale": "log", "xlim": "fit", "ylim": "fit"}
        panels.append(Panel(*lines, xlabel=AXIS_LABELS[field], ylabel=title, **axes))
    return panels


others = {STYLES[name][0]: name for name in LEARNERS if name not in ("kernel", "feature")}
fields = {
    "training prompts": "n_prompts",
    "task pool": "n_tasks",
    "context length": "context",
}
Explorer(
    against_the_paper,
    learner=Choice("Learner", others, start="Transformer"),
    field=Choice("Vary", fields),
)

# %% [markdown]
# ## Further reading
#
# - [Nishikawa et al. (2025)](https://proceedings.mlr.press/v267/nishikawa25a.html) prove that
#   softmax attention can help on single-index tasks, as it transforms the labels nonlinearly.
# - [Bordelon et al. (2025)](https://arxiv.org/abs/2510.01098) solve deep linear attention on linear
#   tasks, and say when depth helps.
# - [Von Oswald et al. (2023)](https://arxiv.org/abs/2212.07677) read the layers of a trained
#   Transformer as steps of gradient descent, with a correction for curvature.
# - [Mondelli and Montanari (2017)](https://arxiv.org/abs/1708.05932) find how many examples it
#   takes to learn anything in phase retrieval, whose labels are squares, and a spectral method that
#   needs no more.

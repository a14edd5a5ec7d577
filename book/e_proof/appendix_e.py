# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\Var': '\operatorname{Var}'
#   '\norm': '\lVert #1 \rVert'
#   '\Lt': '\widetilde{L}'
#   '\at': '\widetilde{\alpha}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # E. The proof of Theorem 2
#
# [Theorem 2](../d_statement.ipynb) says that the feature learner, with its prompts, its attention
# matrix and its trained readout, has the same error as someone who makes one noisy Gaussian
# measurement. **Why should that be?** This chapter follows the paper's proof in Appendix E,
# (253)–(441), and measures each step on the way.
#
# You need conditional expectation, [Hermite polynomials](../primer/hermite.ipynb), and the
# inequalities of Markov, Hölder and Jensen. No step is an ansatz: each is **[exact]** or a
# **[limit]**.
#
# ## The idea
#
# With a fresh task in every prompt, attention has no direction to prefer, and it learns a multiple
# of the identity on each degree. The kernel learner's error can then be written down exactly.
#
# The feature learner's score becomes $x_0^\top V$, where $x_0$ is the query and $V$ the
# label-weighted mean of the context. This vector is a poor estimate of the task. But it is *reliably*
# poor: in high dimension its length, and its angle to the task, are nearly the same for every
# context. So the score and the teacher's input are two projections of the query at a fixed angle,
# and two projections of a large sphere are a pair of correlated Gaussians. If their correlation is
# $\rho$, the best guess of the label from the score is the smoothed teacher $\Phi_\rho$ (248).
#
# That much is short. Most of the proof deals with two difficulties. The trained readout is known
# only as the solution of an optimization, and it is tested on scores unlike those it was trained
# on.
#
# ## The map

# %% tags=["hide-input"]
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import FancyBboxPatch

from iclnb import FeatureLearner
from iclnb.book import check_rate, check_sampled, mean_and_se
from iclnb.book.by_hand.proof import (
    channel_error,
    extrapolate,
    feature_error,
    risks,
    sample_contexts,
    scale_and_correlation,
    smoothed,
    theorem,
)
from iclnb.book.teachers import PAPER
from iclnb.plotting import COLORS, plot_trained, show, use_style

use_style()

# name: (column, row, colour, title, what it says)
STEPS = {
    "moments": (0, 0, "kernel", "Two moments", "$W$ is a scalar on\neach degree (281)"),
    "lemma 1": (2, 0, "guide", "Lemma 1", "the sphere is\nnearly Gaussian"),
    "lemma 6": (3, 2.5, "q_bar", "Lemma 6", "a Gaussian rarely\nlands on a jump"),
    "exact": (0, 1, "kernel", "Exact kernel error", "at every size\n(283)"),
    "stage one": (1, 1, "kernel", "Stage I", "the score is\n$x_0 \\cdot V$ (299)"),
    "lemma 2": (2, 1, "linear", "Lemma 2", "length and angle\nof $V$ concentrate"),
    "squeeze": (1, 2.5, "r", "The squeeze", "the readout tends\nto $\\Phi_\\rho$ (387)"),
    "lemma 4": (2, 2, "r", "Lemma 4", "score averages\nare Gaussian"),
    "lemma 7": (3, 3.6, "q_bar", "Lemma 7", "the channel's error\nis continuous"),
    "lemma 5": (1, 3.6, "feature", "Lemma 5", "also on test\nscores (405)"),
    "channel": (
        2,
        3.6,
        "feature",
        "Gaussian channel",
        "with finite-$d$\nparameters (412)",
    ),
    "lemma 3": (1, 4.8, "r", "Lemma 3", "the parameters\nconverge"),
    "kernel": (0, 4.8, "kernel", "Theorem 2, kernel", "shrinkage in each\ndegree (247)"),
    "feature": (2, 4.8, "q_bar", "Theorem 2, feature", "floor plus\nmismatch (250)"),
}
NEEDS = {
    "exact": ["moments"],
    "stage one": ["moments"],
    "lemma 2": ["lemma 1"],
    "lemma 4": ["lemma 2"],
    "squeeze": ["stage one", "lemma 2", "lemma 4"],
    "lemma 5": ["squeeze", "lemma 4"],
    "channel": ["lemma 5", "lemma 4"],
    "lemma 7": ["lemma 6"],
    "kernel": ["exact"],
    "feature": ["channel", "lemma 3", "lemma 7"],
}
USES_LEMMA_1 = [
    "kernel",
    "lemma 2",
    "lemma 3",
    "lemma 4",
    "squeeze",
    "lemma 5",
    "channel",
]

fig, ax = plt.subplots(figsize=(7.5, 5.8))
boxes = {}
for name, (x, y, color, title, text) in STEPS.items():
    tint = 0.88 + 0.12 * np.array(to_rgb(COLORS[color]))
    final = name in ("kernel", "feature")
    boxes[name] = ax.add_patch(
        FancyBboxPatch(
            (x - 0.38, y - 0.3),
            0.76,
            0.6,
            "round,pad=0.03",
            fc=tint,
            ec=COLORS[color],
            lw=2.4 if final else 1.2,
        )
    )
    ax.text(x, y - 0.17, title, ha="center", va="center", weight="bold", fontsize=9)
    ax.text(x, y + 0.11, text, ha="center", va="center", fontsize=8.5)
    if name in USES_LEMMA_1:
        ax.text(
            x + 0.4,
            y - 0.32,
            "1",
            ha="center",
            va="center",
            fontsize=7,
            color="white",
            bbox={"boxstyle": "circle,pad=0.2", "fc": COLORS["guide"], "ec": "none"},
        )
for name, sources in NEEDS.items():
    for source in sources:
        arrow = {
            "arrowstyle": "-|>",
            "color": "#444",
            "patchA": boxes[source],
            "patchB": boxes[name],
        }
        ax.annotate("", STEPS[name][:2], STEPS[source][:2], arrowprops=arrow)
ax.set(xlim=(-0.47, 3.47), ylim=(5.2, -0.4))
ax.axis("off")
show(
    fig,
    alt="A dependency graph. A short chain leads from two moments to the kernel formula. A longer one leads through Lemmas 2, 4 and 5 to a Gaussian channel, and with Lemmas 3, 6 and 7 to the feature formula.",
    caption="**What depends on what.** An arrow points from a result to one that uses it. Lemma 1 is used almost everywhere, so a small 1 marks its users. Boxes of one colour belong to one topic in the table below.",
)

# %% [markdown]
# | Topic | Equations | The one thing to remember |
# |---|---|---|
# | [The sphere](sphere.ipynb) | (253)–(273) | Looking along a direction with overlap $q$ damps degree $k$ by about $q^k$ |
# | [Attention](attention.ipynb) | (274)–(301) | Two moments determine the attention matrix $W$, and the kernel learner's error |
# | [Concentration](concentration.ipynb), and [its proof](concentration_proof.ipynb) | (302)–(351) | The context's noise is long, but small in every direction |
# | [The readout](best_readout.ipynb) | (352)–(387) | To find a minimizer, squeeze its risk |
# | [Transfer](transfer.ipynb) | (388)–(412) | A function with bounded moments cannot hide in the tails |
# | [The channel](channel.ipynb) | (413)–(441) | The error is a floor plus a mismatch |
#
# For the kernel learner, read the first two pages. For the main idea behind the feature learner,
# read the concentration page, which has an explorer, and then the readout. The last page repairs
# the one gap that we found, in Lemma 6, and closes with a summary. Each page ends with exercises.
#
# ## The proof in three replacements
#
# The feature half is a chain that starts at the true test error and changes one thing at a time.
#
# 1. Replace the trained readout $g$ by the explicit function $\Phi_\rho$ (406).
# 2. Replace the real score by a Gaussian one (412).
# 3. Replace the parameters at dimension $d$ by their limits (434).
#
# **[limit: $d \to \infty$]** The proof shows that each replacement changes the error by $o(1)$, and
# gives no rate. We can measure all three. The functions below come from `iclnb.book.by_hand.proof`,
# and each is derived where the proof reaches it. A context enters through the normalized length $A$
# of $V$ and its overlap $q$ with the task. These settle at 1 and at $\rho$ in training, or $u$ in
# the test, and the test scores are wider than the training scores by a factor $s$.

# %% tags=["settings"]
TEACHER = PAPER
ALPHA = 2  # training demonstrations per dimension, L / d
TEST_ALPHA = 1
SEED = 0


# %%
def chain(rng, d, count=4000):
    """The error before and after each replacement, with its standard error."""
    L, L_test = round(ALPHA * d), round(TEST_ALPHA * d)
    (B, rho), (B_test, u) = (scale_and_correlation(TEACHER, d, n) for n in (L, L_test))
    s, test = B_test / B, sample_contexts(rng, TEACHER, d, [L_test], count)[L_test]
    return [
        np.ravel(feature_error(rng, TEACHER, d, L, [L_test], count)),
        mean_and_se(
            risks(TEACHER, d, s * test.A, test.q, partial(smoothed, TEACHER, rho))
        ),
        (channel_error(TEACHER, rho, u, s), 0),
        (theorem(FeatureLearner(), TEACHER, d, L, L_test), 0),
    ]


rng, dims = np.random.default_rng([SEED, 1]), [16, 64, 256, 1024]
errors, errors_se = np.moveaxis([chain(rng, d) for d in dims], -1, 0)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(6.2, 3.1))
for d, row, bars, color in zip(
    dims, errors, 2 * errors_se, ("r", "m", "linear", "feature"), strict=True
):
    plot_trained(ax, range(4), row, color, error=bars, linestyle="-", label=f"$d = {d}$")
ax.set_xticks(
    range(4),
    [
        "true error",
        "1. explicit\nreadout",
        "2. Gaussian\nscore",
        "3. limiting\nparameters",
    ],
)
ax.set(ylabel="test error")
ax.legend(loc="lower right")
show(
    fig,
    alt="Four chains end at the same value. The one for the largest dimension is nearly flat.",
    caption=rf"**The chain flattens as $d$ grows**, at $\alpha = {ALPHA}$ and $\tilde\alpha = {TEST_ALPHA}$. Its right end is the formula (250), and bars are two standard errors.",
)

# %% [markdown]
# A gap that shrinks is weak evidence: it would also shrink towards a formula that is a few percent
# off. So we pass a parabola in $1/d$ through the errors at the three largest dimensions, and
# compare its value at $d = \infty$ with the theorem. The third replacement involves no sampling,
# and we can read its rate off directly.

# %% tags=["claim-D4"]
limit, se = extrapolate(dims[1:], errors[1:, :2], errors_se[1:, :2])
formula = errors[-1, -1]
check_sampled(
    r"The true error, and that of the explicit readout, at $d = \infty$",
    limit,
    formula,
    se,
    eq=[250, 435],
    wrong={
        "0.97 times the theorem": 0.97 * formula,
        "1.03 times the theorem": 1.03 * formula,
    },
)
check_rate(
    "The cost of the third replacement, against $d$",
    dims,
    errors[:, 2] - errors[:, 3],
    power=1,
    eq=434,
    wrong={"0.97 times the theorem": errors[:, 2] - 0.97 * errors[:, 3]},
)

# %% [markdown]
# The proof starts with [the sphere](sphere.ipynb).

# %% [markdown]
# ## Further reading
#
# - [Plan et al. (2014)](https://arxiv.org/abs/1404.3749) estimate the direction of a single-index
#   model by a linear rule, without knowing its link, and say when that is nearly the best one can
#   do.
# - [Zhang et al. (2024)](https://arxiv.org/abs/2306.09927) prove that gradient flow takes one layer
#   of linear attention to a global minimum, on linear tasks. This proof starts at the minimum.
# - [Ghorbani et al. (2019)](https://arxiv.org/abs/1904.12191) prove for kernels on the sphere which
#   degrees a given number of examples can reach.

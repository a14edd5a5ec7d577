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
#
# <details><summary>Downloaded this page alone? Install iclnb 0.3.0 first (click here).</summary>
#
# In a new cell, run `%pip install "PATH[book]"`, where `PATH` is that release of the
# book's repository, as a folder or a zip file. On Colab, upload the zip file first.
# $\def\E{\mathbb{E}}$
# $\def\Tr{\operatorname{Tr}}$
# $\def\Var{\operatorname{Var}}$
# $\def\norm#1{\lVert #1 \rVert}$
# $\def\Lt{\widetilde{L}}$
# $\def\at{\widetilde{\alpha}}$
#
# </details>

# %% [markdown]
# # E. The proof of Theorem 2
#
# [Theorem 2](../d_statement.ipynb) says that the feature learner, with its prompts, its attention
# matrix and its trained readout, has the same error as someone who makes one noisy Gaussian
# measurement. **Why should that be?** This chapter gives the whole proof, which is the paper's
# Appendix E, (253)–(441), and measures its steps on the way. No step is an ansatz: each is
# **[exact]** or a **[limit]**.
#
# ## What we assume
#
# Every prompt has a fresh task $a$, a query $x_0$, and demonstrations $x_1, x_2, \dots$, all
# independent and uniform on the sphere of radius $\sqrt d$. The label of an input $x$ is
# $y = \sigma_\star(e^\top x)$, where $e = a / \sqrt d$ is the task's direction. A learner is
# trained on unlimited prompts with $L$ demonstrations each, and tested on prompts with $\Lt$. [The
# theorem's two assumptions](../d_statement.ipynb#The-statement) hold throughout.
#
# - **Assumption 3, on the teacher.** For a Gaussian input, $\sigma_\star$ has mean 0, variance 1
#   and a linear coefficient $c_1 \ne 0$. It grows at most like a power:
#   $|\sigma_\star(t)| \le C (1 + |t|^p)$. It need not be continuous.
# - **Assumption 4, on the sizes.** The ratio $L / \Lt$ stays between two positive constants, and
#   both lengths are at least $d^{\,\varepsilon}$ for some $\varepsilon > 0$.
#
# Every limit is taken along a sequence of such sizes with $d \to \infty$, and $o(1)$ is a term that
# vanishes along it. The ratios $\alpha = L / d$ and $\at = \Lt / d$ need not converge. The letter
# $C$ stands for a constant whose value may change from line to line. It may depend on the teacher,
# on the constants of the assumptions and on its own subscript, but never on the sizes. A power
# belongs inside the expectation: $\E (Y - f)^2$ is the mean of the square.
#
# ## The idea
#
# With a fresh task in every prompt, attention has no direction to prefer, and it learns a multiple
# of the identity on each degree. The kernel learner's error can then be written down exactly.
#
# The feature learner's score becomes $x_0^\top V$, where the *summary* $V$ is the mean of
# $y_\ell x_\ell$ over the demonstrations. This vector is a noisy estimate of the task. But in high
# dimension its length, and its angle to the task, are nearly the same for every context. So the
# score and the teacher's input $e^\top x_0$ are two projections of the query at a fixed angle, and
# two projections of a large sphere are nearly a pair of correlated Gaussians. Call their
# correlation $\rho$, and scale the score to unit variance. Given that the score is $t$, the
# teacher's input is $\rho t$ plus Gaussian noise, and the best guess of the label is the *smoothed
# teacher*
#
# $$
# \Phi_\rho(t) = \E\, \sigma_\star\big( \rho t + \sqrt{1 - \rho^2}\, Z \big),
# \qquad Z \sim \mathcal N(0, 1).
# $$
#
# That much is short. Most of the proof deals with two difficulties. The trained readout is known
# only as the solution of an optimization, and it is tested on scores unlike those it was trained
# on.
#
# ## The map

# %% tags=["hide-input"]
# Imports, and the drawing of the map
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
    limit_correlation,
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
    "moments": (0, 0, "kernel", "Two moments", "$W$ is a scalar on\neach degree"),
    "lemma 1": (2, 0, "guide", "Lemma 1", "the sphere is\nnearly Gaussian"),
    "lemma 6": (3, 2.5, "q_bar", "Lemma 6", "$f(X_n) \\to f(X)$\neven if $f$ jumps"),
    "exact": (0, 1, "kernel", "Exact kernel error", "a formula for\nevery size"),
    "stage one": (1, 1, "kernel", "Stage I", "the score is\n$x_0 \\cdot V$"),
    "lemma 2": (2, 1, "linear", "Lemma 2", "length and angle\nof $V$ concentrate"),
    "readout": (
        1,
        2.5,
        "r",
        "The best readout",
        "tends to $\\Phi_\\rho$ on\ntraining scores",
    ),
    "lemma 4": (2, 2, "r", "Lemma 4", "score averages\nare Gaussian"),
    "lemma 7": (3, 3.6, "q_bar", "Lemma 7", "the channel's error\nis continuous"),
    "lemma 5": (1, 3.6, "feature", "Lemma 5", "and also on\ntest scores"),
    "channel": (
        2,
        3.6,
        "feature",
        "Gaussian channel",
        "with finite-$d$\nparameters",
    ),
    "lemma 3": (1, 4.8, "r", "Lemma 3", "the parameters are\nnear the theorem's"),
    "kernel": (0, 4.8, "kernel", "Theorem 2, kernel", "shrinkage in each\ndegree"),
    "feature": (2, 4.8, "q_bar", "Theorem 2, feature", "floor plus\nmismatch"),
}
NEEDS = {
    "exact": ["moments"],
    "stage one": ["moments"],
    "lemma 2": ["lemma 1"],
    "lemma 4": ["lemma 2"],
    "readout": ["stage one", "lemma 2", "lemma 4"],
    "lemma 5": ["readout", "lemma 4"],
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
    "readout",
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
    alt="A dependency graph. A short chain leads from two moments to the kernel "
    "formula. A longer one leads through Lemmas 2, 4 and 5 to a Gaussian channel, "
    "and with Lemmas 3, 6 and 7 to the feature formula.",
    caption="**What depends on what.** An arrow points from a result to one that "
    "uses it. Lemma 1 is used almost everywhere, so a small 1 marks its users. "
    "Boxes of one colour belong to one row of the table below.",
)

# %% [markdown]
# | Page | Equations | What it shows |
# |---|---|---|
# | [The sphere](sphere.ipynb) | (253)–(273) | Lemma 1: expansions on the sphere tend to Hermite expansions, in all degrees at once |
# | [Attention](attention.ipynb) | (274)–(301) | Two moments determine the attention matrix $W$. This proves the kernel half of the theorem |
# | [Concentration](concentration.ipynb), and [its proof](concentration_proof.ipynb) | (302)–(351) | Lemma 2: the length of $V$ and its angle to the task hardly vary |
# | [The readout](best_readout.ipynb) | (352)–(387) | Lemmas 3 and 4: on training scores, the best readout tends to $\Phi_\rho$ |
# | [Transfer](transfer.ipynb) | (388)–(412) | Lemma 5: it does so on test scores too, and the error becomes a Gaussian integral |
# | [The channel](channel.ipynb) | (413)–(441) | Lemmas 6 and 7: that integral is continuous in its parameters. This proves the feature half |
#
# For the kernel learner, read the first two pages. For the main idea behind the feature learner,
# read the page on concentration, which has an explorer, and then the one on the readout. On a first
# reading, leave the folded boxes closed: they hold the routine estimates. The last page repairs the
# one gap that we found, in the proof of Lemma 6. Each page ends with exercises.
#
# ## Five tools
#
# Besides [Hermite polynomials](../primer/hermite.ipynb), the proof uses five facts of probability
# again and again. We measure the size of a random variable by its norms
# $\norm{Y}_r = (\E |Y|^r)^{1/r}$. For $r \ge 1$ they obey the triangle inequality, and they grow
# with $r$.
#
# **Markov's inequality** says that a variable with a small moment is rarely large. For $t > 0$,
#
# $$
# \mathbb P(|Y| \ge t) \le \frac{\E |Y|^r}{t^r}.
# $$
#
# **Hölder's inequality** separates the factors of a product. Its case $r = r' = 2$ is the
# Cauchy–Schwarz inequality.
#
# $$
# \E |X Y| \le \norm{X}_r\, \norm{Y}_{r'} \qquad \text{if } \frac1r + \frac1{r'} = 1.
# $$
#
# **Jensen's inequality** says that a conditional mean is no larger than what it averages. For
# $r \ge 1$,
#
# $$
# \norm{\E[Y \mid X]}_r \le \norm{Y}_r.
# $$
#
# **Dominated convergence** moves a limit inside an integral. If the integrands converge at each
# point, and one integrable function bounds them all, then the integrals converge.
#
# **Pythagoras' theorem** holds for predictions. The residual $Y - \E[Y \mid X]$ is uncorrelated
# with every function $f(X)$. So the error of any prediction is the error of the conditional mean,
# plus the squared distance between the two:
#
# $$
# \begin{aligned}
# \E \big( Y - f(X) \big)^2 ={}& \E \big( Y - \E[Y \mid X] \big)^2 \cr
# &+ \E \big( \E[Y \mid X] - f(X) \big)^2.
# \end{aligned} \tag{L1}
# $$
#
# ## The proof in three replacements
#
# The feature half is a chain that starts at the true test error and changes one thing at a time.
#
# 1. Replace the trained readout by the explicit function $\Phi_\rho$.
# 2. Replace the real score by a Gaussian one. The error then depends on three numbers: the
#    correlation $\rho$ in training, the correlation $u$ in the test, and the *stretch* $s$ by which
#    test scores are wider than training scores.
# 3. Replace these three numbers by the simpler ones that stand in the theorem.
#
# **[limit: $d \to \infty$]** The proof shows that each replacement changes the error by $o(1)$, and
# gives no rate. We can measure all three. For now, take the imported functions on trust: each is
# derived where the proof reaches it. In them, `B` is the typical length of a summary, `A` is one
# summary's length divided by `B`, and `q` is the cosine of its angle to the task.

# %% tags=["settings"]
TEACHER = PAPER
ALPHA = 2  # training demonstrations per dimension, L / d
TEST_ALPHA = 1
SEED = 0


# %%
def chain(rng, d, count=4000):
    """The error before and after each replacement, with its standard error."""
    L, L_test = round(ALPHA * d), round(TEST_ALPHA * d)
    B, rho = scale_and_correlation(TEACHER, d, L)
    B_test, u = scale_and_correlation(TEACHER, d, L_test)
    s, Phi = B_test / B, partial(smoothed, TEACHER, rho)
    test = sample_contexts(rng, TEACHER, d, [L_test], count)[L_test]
    return [
        np.ravel(feature_error(rng, TEACHER, d, L, [L_test], count)),  # the true error
        mean_and_se(risks(TEACHER, d, s * test.A, test.q, Phi)),  # explicit readout
        (channel_error(TEACHER, rho, u, s), 0),  # Gaussian score
        (theorem(FeatureLearner(), TEACHER, d, L, L_test), 0),  # the theorem
    ]


rng, dims = np.random.default_rng([SEED, 1]), [16, 64, 256, 1024]
errors, errors_se = np.moveaxis([chain(rng, d) for d in dims], -1, 0)

# %% tags=["hide-input"]
# Draw the chain at each dimension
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
    alt="Four chains end at the same value. "
    "The one for the largest dimension is nearly flat.",
    caption=rf"**The chain flattens as $d$ grows**, at $\alpha = {ALPHA}$ and "
    rf"$\tilde\alpha = {TEST_ALPHA}$. Its right end is the theorem's formula (250), "
    "and bars are two standard errors.",
)

# %% [markdown]
# A gap that shrinks is weak evidence: it would also shrink towards a formula that is a few percent
# off. So we pass a parabola in $1/d$ through the errors at the three largest dimensions, and
# compare its value at $d = \infty$ with the end of the chain. The third replacement involves no
# sampling, and the change that it makes falls like $1/d$.

# %% tags=["check", "claim-D4"]
# The errors extrapolated to d = infinity, against the channel with limiting parameters
limit, se = extrapolate(dims[1:], errors[1:, :2], errors_se[1:, :2])
rho, u = limit_correlation(TEACHER, ALPHA), limit_correlation(TEACHER, TEST_ALPHA)
formula = channel_error(TEACHER, rho, u, rho / u)
wrong = {
    "no stretch": channel_error(TEACHER, rho, u, 1),
    "the training correlation in the test": channel_error(TEACHER, rho, rho, rho / u),
    "0.97 times the theorem": 0.97 * formula,
    "1.03 times the theorem": 1.03 * formula,
}
check_sampled(
    r"The true and the explicit readout's error at $d = \infty$",
    limit,
    formula,
    se,
    eq=435,
    wrong=wrong,
)
check_rate(
    "The cost of the third replacement",
    dims,
    errors[:, 2] - errors[:, 3],
    power=1,
    eq=434,
    wrong={name: errors[:, 2] - value for name, value in wrong.items()},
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

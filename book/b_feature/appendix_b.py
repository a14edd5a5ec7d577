# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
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
#
# </details>

# %% [markdown]
# # B. The feature learner
#
# The feature learner has $d^2$ attention weights, fitted to $N$ random prompts through a readout
# that need not be linear. No formula gives those weights. **How can a handful of scalar equations
# predict its test error all the same?**
#
# This chapter derives the answer, the paper's Result 2, by the replica method. It assumes that you
# have read [the setting](../setting.ipynb). If you have never met a replica, work through
# [the warm-up](../primer/warm_up.ipynb) first: it solves plain ridge regression in the same six
# steps.
#
# ## The learner
#
# A prompt's task $a$ is one of $N_0$ vectors $a^k$, the *pool*. An input $x$ gets the label
# $y = \sigma_\star(a^\top x/\sqrt d)$ plus noise of variance $\Delta$, where $\sigma_\star$ is the
# *teacher*. Tasks and inputs have length $\sqrt d$.
#
# The prompt reaches attention as two vectors: its query $x_0$, and the *summary*
# $\bar x = \frac1L\sum_j y_j x_j$ of its $L$ demonstrations $(x_j, y_j)$, which earlier chapters
# called $v$. Attention returns one number, the *score* $u = x_0^\top W \bar x$. Training has two
# stages.
#
# 1. **Stage I** fixes a readout $\sigma_0$ and fits $W$, so that $\sigma_0(u)$ is near the query's
#    label. A ridge $\lambda$ penalises large weights.
# 2. **Stage II** freezes $W$ and replaces $\sigma_0$ by the best function $\hat\sigma$ of the
#    score.
#
# The theory lets $d$ grow with three ratios held fixed. It needs three more quantities, and all six
# keep their meaning throughout the chapter.
#
# | Symbol | Meaning |
# |---|---|
# | $\alpha = L/d$ | The length of a training context. That of a test context is $\tilde\alpha = \tilde L/d$ |
# | $\kappa = N_0/d$ | The size of the pool |
# | $\gamma = N/(dN_0)$ | The number of training prompts |
# | $S = \frac1{N_0}\sum_k a^k (a^k)^\top$ | The second moment of the pool |
# | $\mu_1 = \E[G\sigma_\star(G)]$ | The teacher's linear part. Here $G$ is standard normal, and $\E\,\sigma_\star(G)^2 = 1$ |
# | $b = (1+\Delta)/\alpha$ | The squared length of the noise in a summary. The abbreviation is ours |
#
# ## The answer
#
# :::{admonition} Result 2 (the feature learner)
# :class: theorem
# Ten scalars solve the state equations (121). Five of them describe the trained matrix; among these
# are its *overlaps* $m$, $q$ and $\bar q$, which are $\Tr WS$, $\Tr WSW^\top$ and $\Tr WW^\top$,
# each divided by $d$. The other five, the *conjugates*, are written with hats. With $Z_W$ a
# $d \times d$ matrix of standard normals, and $\overset{\rm d}{=}$ for equality of distributions,
# the trained matrix is
#
# $$
# \widehat W \overset{\rm d}{=}
# \Big(\hat m S + \tfrac{1}{\sqrt{N_0}} Z_W\,(\hat q_Q S + \hat q_{\bar Q} I)^{1/2}\Big)
# \big((\lambda + \hat\chi_{\bar Q}) I + \hat\chi_Q S\big)^{-1}. \tag{17}
# $$
#
# Stage II learns the teacher, rescaled and averaged over a standard normal $\psi$:
#
# $$
# \hat\sigma(u) = \E_\psi\, \sigma_\star\bigg(\frac{\mu_1 m}{\mu_1^2 q + b\bar q}\, u +
# \sqrt{1 - \frac{\mu_1^2 m^2}{\mu_1^2 q + b\bar q}}\;\psi\bigg). \tag{18}
# $$
#
# The score of a test prompt is a multiple of the teacher's input $G$, plus a multiple of an
# independent standard normal $Z$. So the test error is a double integral:
#
# $$
# \mathcal E_{\mathcal P} \approx \E_{G,Z}\Big[\Big(\sigma_\star(G) -
# \hat\sigma\big(C_{\mathcal P} G + \sqrt{V_{\mathcal P} - C_{\mathcal P}^2}\, Z\big)\Big)^2\Big].
# \tag{19}
# $$
#
# Here $\mathcal P$ says whether the task is from the pool or fresh. The score's covariance
# $C_{\mathcal P}$ with $G$, and its variance $V_{\mathcal P}$, [follow from the
# overlaps](readout.ipynb#Three-noisy-channels) by (171).
# :::
#
# Here is that prediction beside real training, with the identity as $\sigma_0$. If we stop after
# Stage I, the learner is plain linear attention.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np

from iclnb import FeatureLearner, LinearAttention, predict, sweep
from iclnb.book import check_sampled, teachers
from iclnb.book.by_hand.feature import Ratios
from iclnb.plotting import plot_theory, plot_trained, show, use_style

use_style()

# %% tags=["settings"]
TEACHER = teachers.PAPER  # Eq. (24)
DIMENSION = 32
PROMPTS = [round(per_weight * DIMENSION**2) for per_weight in (0.25, 1, 2, 4, 8, 16)]
ALPHA = 4
KAPPA = 2
NOISE = 0.01
RIDGE = 0.1
SEED = 0

# %%
problem = Ratios(TEACHER, ALPHA, KAPPA, gamma=1, noise=NOISE, ridge=RIDGE).at(DIMENSION)
learners = [LinearAttention(), FeatureLearner(readout_prompts=4096)]
theories = predict(problem.replace(n_prompts=PROMPTS), learners)
runs = sweep(
    problem, learners, {"n_prompts": PROMPTS}, [SEED], methods=(), progress=False
).sort_values("n_prompts")

# %% tags=["check", "claim-M7"]
# Compare the predicted errors with the trained ones, after each stage
errors = ["memorization", "generalization"]
linear, feature = (np.array([getattr(t, e) for e in errors]).T for t in theories)
for name, predicted, other in [("linear", linear, feature), ("feature", feature, linear)]:
    trained = runs[runs.learner == name]
    check_sampled(
        f"Both errors after Stage {'I' if name == 'linear' else 'II'}",
        trained[errors].round(2),  # further digits differ between processors
        predicted,
        trained[[f"{e}_se" for e in errors]],
        bias=3 / DIMENSION * predicted,
        why="a share $3/d$ for finite size",
        partly={19: "its values, as `predict` finds them"} if name == "feature" else None,
        wrong={"the other stage": other, "the two tests swapped": predicted[:, ::-1]},
    )

# %% tags=["hide-input"]
# Draw both errors against the number of prompts
n = np.geomspace(0.15, 30, 120) * DIMENSION**2
labels = {"linear": "after Stage I", "feature": "after Stage II"}
titles = {"memorization": "tasks from the pool", "generalization": "fresh tasks"}
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True)
for learner in learners:
    theory = predict(problem.replace(n_prompts=n), learner)
    trained, name = runs[runs.learner == learner.name], learner.name
    for ax, (error, title) in zip(axes, titles.items(), strict=True):
        plot_theory(
            ax, n / DIMENSION**2, getattr(theory, error), name, label=labels[name]
        )
        plot_trained(
            ax,
            trained.n_prompts / DIMENSION**2,
            trained[error],
            name,
            trained[f"{error}_se"],
        )
        ax.set(xscale="log", xlabel="prompts per weight, $N/d^2$", title=title)
axes[0].set(ylabel="test error", ylim=(0, None))
axes[0].legend()
show(
    fig,
    alt="Test errors fall as prompts are added, and trained dots lie close to the predicted lines.",
    caption=r"**Result 2 against training.** Lines are the theory, with no fitted parameter. "
    rf"Dots are one training run each, at $d = {DIMENSION}$, $\alpha = {ALPHA}$, $\kappa = {KAPPA}$, "
    rf"$\Delta = {NOISE}$ and $\lambda = {RIDGE}$.",
    tolerance=0.02,
)

# %% [markdown]
# The dots miss the lines by a little, because $d$ is finite. The pages that follow show such gaps
# falling like $1/d$.
#
# ## The route
#
# | Page | What happens | Equations |
# |---|---|---|
# | [A warm-up](../primer/warm_up.ipynb) | The whole method, on plain ridge regression | |
# | [From prompts to Gaussian fields](gaussian_fields.ipynb) | The average over prompts leaves only a few overlaps | (122)–(142) |
# | [The free energy](free_energy.ipynb) | The average over weights leaves one function of ten scalars | (143)–(167) |
# | [Solving the state equations](state_equations.ipynb) | A solver for any $\sigma_0$, and where the solution stops being valid | (121) |
# | [The learned readout](readout.ipynb) | From ten scalars to the test errors | (168)–(176) |
# | [With plenty of data](feature_limits.ipynb) | Closed forms, Theorem 1 and a summary | (177)–(216) |
#
# Each step is marked **[exact]**, **[limit]** or **[ansatz]**. An ansatz is assumed and not proved,
# so we test it where it is made. The derivation rests on four:
#
# 1. A formula for a whole number $n$ of replicas also holds near $n = 0$.
# 2. The scores are Gaussian.
# 3. The trained matrix treats all tasks of the pool alike.
# 4. All pairs of replicas have the same overlaps.
#
# The pages share a few small tools, in `iclnb.book.by_hand`. None of them calls the package's
# solvers.
#
# | Tool | What it gives |
# |---|---|
# | `Ratios(...)` | The teacher, $\alpha, \kappa, \gamma, \Delta, \lambda$, and from them `.mu` and `.b`. Its `.at(d)` is the problem in dimension $d$ |
# | `draw(problem, tasks, rng)` | A real prompt for each task: the teacher's input `g`, the query `x0`, the summary $\bar x$ as `v`, and the label `y0`. Its `.scores(W)` are the $u$ |
# | `train(problem, seed)` | Stage I with the identity readout: the trained $W$, the pool and the prompts |
# | `gaussian_grid(30, 20)` | Nodes and weights for an average over standard normals, here two |

# %% [markdown]
# ## Further reading
#
# - [Zdeborová and Krzakala (2016)](https://arxiv.org/abs/1511.02476) review how statistical physics
#   finds the thresholds of inference, and the algorithms that reach them.
# - [Loureiro et al. (2021)](https://arxiv.org/abs/2102.08127) prove formulas for the training loss
#   and test error of a teacher and a student with Gaussian features.
# - [Ba et al. (2022)](https://arxiv.org/abs/2205.01445) study two stages of training outside a
#   context: one gradient step aligns a network with a single-index teacher, and ridge regression
#   then fits the output.

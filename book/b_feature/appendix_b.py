# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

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
# A prompt reaches attention as two vectors: its query $x_0$, and the summary
# $\bar x = \frac1L\sum_\ell y_\ell x_\ell$ of its $L$ demonstrations $(x_\ell, y_\ell)$. Attention
# returns one number, the *score* $u = x_0^\top W \bar x$. Training has two stages.
#
# 1. **Stage I** fixes a readout $\sigma_0$ and fits $W$, so that $\sigma_0(u)$ is near the label.
# 2. **Stage II** freezes $W$ and replaces $\sigma_0$ by the best function $\hat\sigma$ of the
#    score.
#
# A prompt's task is one of $N_0$ vectors $a^k$, the *pool*. Its labels are
# $y = \sigma_\star(a^\top x/\sqrt d)$ plus noise of variance $\Delta$, where $\sigma_\star$ is the *teacher*.
# Stage I penalises the weights with a ridge $\lambda$.
#
# The theory lets $d$ grow with three ratios held fixed: the context $\alpha = L/d$, the task pool
# $\kappa = N_0/d$ and the prompts $\gamma = N/(dN_0)$. The pool enters through
# $S = \frac1{N_0}\sum_k a^k (a^k)^\top$. The teacher's linear part is
# $\mu_1 = \E[G\sigma_\star(G)]$, where $G$ is standard normal. One combination is so common that we
# name it: the noise in a context's summary is $b = (1+\Delta)/\alpha$.
#
# ## The answer
#
# :::{admonition} Result 2 (the feature learner)
# :class: theorem
# Ten scalars solve the state equations (121). With the five that wear hats, the trained matrix is
# distributed as a filtered copy of $S$ plus noise, with $Z$ a matrix of standard normals:
#
# $$
# \widehat W \overset{d}{=} \Big(\hat m S + \tfrac{1}{\sqrt{N_0}} Z\,(\hat q_Q S + \hat
# q_{\bar Q} I)^{1/2}\Big)
# \big((\lambda + \hat\chi_{\bar Q}) I + \hat\chi_Q S\big)^{-1}. \tag{17}
# $$
#
# The score of a test prompt is then a noisy copy of the teacher's input $G$. The learned readout
# $\hat\sigma$ is a blurred copy of the teacher, (18), and either test error is a double integral:
#
# $$
# \mathcal E = \E_{G,z}\Big[\big(\sigma_\star(G) - \hat\sigma(C G + \sqrt{V - C^2}\,
# z)\big)^2\Big]. \tag{19}
# $$
#
# Here $z$ is a second standard normal. The score's signal $C$ and its variance $V$ depend on the
# test context, and on whether the task is from the pool. [Their
# formulas](readout.ipynb#three-noisy-channels) are (171).
# :::
#
# Here is that prediction beside real training, with the identity as $\sigma_0$.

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
D = 32
ALPHA = 4
KAPPA = 2
NOISE = 0.01
RIDGE = 0.1
SEED = 0

# %%
problem = Ratios(TEACHER, ALPHA, KAPPA, gamma=1, noise=NOISE, ridge=RIDGE).at(D)
learners = [LinearAttention(), FeatureLearner(readout_prompts=4096)]
prompts = [round(load * D**2) for load in (0.25, 1, 2, 4, 8, 16)]
runs = sweep(
    problem, learners, {"n_prompts": prompts}, [SEED], methods=(), progress=False
).sort_values("n_prompts")

# %% tags=["claim-M7"]
errors = ["memorization", "generalization"]
theories = predict(problem.replace(n_prompts=prompts), learners)
linear, feature = (np.array([getattr(t, e) for e in errors]).T for t in theories)
for name, predicted, other in [("linear", linear, feature), ("feature", feature, linear)]:
    trained = runs[runs.learner == name]
    check_sampled(
        f"Both errors after Stage {'I' if name == 'linear' else 'II'}",
        trained[errors].round(2),  # further digits differ between processors
        predicted,
        trained[[f"{e}_se" for e in errors]],
        bias=3 / D * predicted,
        why="a share $3/d$ for finite size",
        eq=19 if name == "feature" else (),
        wrong={"the other stage": other, "the two tests swapped": predicted[:, ::-1]},
    )

# %% tags=["hide-input"]
n = np.geomspace(0.15, 30, 120) * D**2
labels = {"linear": "after Stage I", "feature": "after Stage II"}
titles = {"memorization": "tasks from the pool", "generalization": "fresh tasks"}
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True)
for learner in learners:
    theory = predict(problem.replace(n_prompts=n), learner)
    trained, name = runs[runs.learner == learner.name], learner.name
    for ax, (error, title) in zip(axes, titles.items(), strict=True):
        plot_theory(ax, n / D**2, getattr(theory, error), name, label=labels[name])
        plot_trained(
            ax, trained.n_prompts / D**2, trained[error], name, trained[f"{error}_se"]
        )
        ax.set(xscale="log", xlabel="prompts per weight, $N/d^2$", title=title)
axes[0].set(ylabel="test error", ylim=(0, None))
axes[0].legend()
show(
    fig,
    alt="Test errors fall as prompts are added, and trained dots lie close to the predicted lines.",
    caption=r"**Result 2 against training.** Lines are the theory, with no fitted parameter. "
    rf"Dots are one training run each, at $d = {D}$, $\alpha = {ALPHA}$, $\kappa = {KAPPA}$, "
    rf"$\Delta = {NOISE}$ and $\lambda = {RIDGE}$.",
    tolerance=0.02,
)

# %% [markdown]
# The dots miss the lines by a little. That is the price of a finite $d$: the pages that follow
# show such gaps falling like $1/d$.
#
# ## The route
#
# | Page | What happens | Equations |
# |---|---|---|
# | [A warm-up](../primer/warm_up.ipynb) | The whole method, on plain ridge regression | |
# | [From prompts to Gaussian fields](gaussian_fields.ipynb) | The average over prompts leaves only a few overlaps | (122)–(142) |
# | [The free energy](free_energy.ipynb) | The average over weights leaves one function of ten scalars | (143)–(167) |
# | [Solving the state equations](state_equations.ipynb) | A nonlinear $\sigma_0$, and where the solution stops being valid | (121) |
# | [The learned readout](readout.ipynb) | From ten scalars to the test errors | (168)–(176) |
# | [With plenty of data](feature_limits.ipynb) | Closed forms, Theorem 1 and a summary | (177)–(216) |
#
# Each step is marked **[exact]**, **[limit]** or **[ansatz]**. An ansatz is assumed and not proved,
# so we test it where it is made. The derivation rests on four: that a formula for whole numbers $n$
# holds near $n = 0$, that scores are Gaussian, that all tasks of the pool look alike to $W$, and
# that replicas are symmetric.
#
# The pages share a few small tools, in `iclnb.book.by_hand`. None of them calls the package's
# solvers.
#
# | Tool | What it gives |
# |---|---|
# | `Ratios(...)` | The teacher, $\alpha, \kappa, \gamma, \Delta, \lambda$, and from them `.mu` and `.b`. Its `.at(d)` is the problem in dimension $d$ |
# | `draw(problem, tasks, rng)` | A real prompt for each task: the teacher's input `g`, the query `x0`, the summary `v` and the label `y0` |
# | `train(problem, seed)` | Stage I with the identity readout, by conjugate gradients |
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

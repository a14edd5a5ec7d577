# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\norm': '\lVert #1 \rVert'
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
# $\def\norm#1{\lVert #1 \rVert}$
#
# </details>

# %% [markdown]
# # A. The kernel learner
#
# The kernel learner passes every input through a fixed map $h$, the spherical harmonics of a few
# degrees, and then applies one layer of linear attention. **How well will it do after $N$ training
# prompts, and can we tell without training it?** This chapter derives the paper's answer, Result 1,
# and tests each step of Appendix A, equations (25) to (120).
#
# Here is where we are heading. The lines below come from a few scalar equations, solved in
# milliseconds. Each dot is an attention matrix trained on real prompts.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown

from iclnb import KernelLearner, Problem, predict, simulate
from iclnb.book import check_that
from iclnb.book.by_hand.kernel import n_features
from iclnb.book.teachers import PAPER
from iclnb.plotting import COLORS, plot_theory, plot_trained, show, use_style

use_style()

# %% tags=["settings"]
TEACHER = PAPER
DEGREES = (1, 2)
DIM = 10  # the input dimension d
N_TASKS = 8  # N_0, the tasks in the pool
CONTEXT = 120  # L, the demonstrations in a prompt
SEED = 0

# %%
problem = Problem(d=DIM, n_tasks=N_TASKS, n_prompts=1, context=CONTEXT, teacher=TEACHER)
learner, D = KernelLearner(DEGREES), n_features(DIM, DEGREES)  # W has D^2 weights

sizes = [round(load * D**2) for load in np.geomspace(1 / 32, 8, 9)]
at_dots = predict(problem.replace(n_prompts=sizes), learner)
trained = [
    simulate(problem.replace(n_prompts=n), learner, SEED, n_test=4096, progress=False)
    for n in sizes
]

# %% tags=["hide-input"]
# Draw the predicted errors and the trained ones
errors = ["memorization", "generalization"]
dots = {error: np.array([getattr(run, error) for run in trained]) for error in errors}
grid = D**2 * np.geomspace(0.02, 10, 300)
theory = predict(problem.replace(n_prompts=grid), learner)

fig, axes = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True)
for ax, error in zip(axes, errors, strict=True):
    se = [getattr(run, f"{error}_se") for run in trained]
    plot_theory(ax, grid, getattr(theory, error), "kernel", label="Result 1")
    plot_trained(ax, sizes, dots[error], "kernel", se, label="trained")
    ax.axvline(
        D**2, color=COLORS["guide"], linestyle="--", linewidth=1, label="$N = D^2$"
    )
    ax.set(xscale="log", yscale="log", xlabel="training prompts $N$", title=error)
axes[0].set_ylabel("test error")
axes[1].legend(loc="lower left")
show(
    fig,
    alt="Both errors fall, rise to a peak where N equals D squared, and fall to a plateau. "
    "The trained dots follow the predicted lines.",
    caption=f"**Result 1 against training**, at $d = {problem.d}$ with $D = {D}$ features, "
    f"{problem.n_tasks} tasks and {problem.context} demonstrations in a prompt. The peak is where "
    "the prompts are as many as the weights.",
    tolerance=0.01,
)

# %% tags=["remove-input"]
gaps = [np.median(np.abs(dots[error] / getattr(at_dots, error) - 1)) for error in errors]
Markdown(
    f"A typical dot is {gaps[0]:.0%} off the line on the left and {gaps[1]:.0%} on the right. "
    f"Result 1 is a statement about large $d$, and {DIM} is not large. By the end of the chapter "
    "you will know where these gaps come from."
)

# %% tags=["check"]
# Compare the trained memorization errors before, at and after the peak
before, peak, after = dots["memorization"][4:7]
evidence = f"{before:.2f} at $N = D^2/2$, {peak:.2f} at $D^2$, {after:.2f} at $2 D^2$"
check_that("More prompts hurt before they help", peak > before > after, evidence)

# %% [markdown]
# ## The result
#
# Recall from [the setting](../setting.ipynb) that the learner sums up the $L$ demonstrations of a
# prompt in one vector $v$ of $D$ features. It predicts the label of the query $x_0$ with a
# $D \times D$ matrix $W$:
#
# $$
# \hat y = h(x_0)^\top W v, \qquad v = \frac1L \sum_{\ell=1}^L y_\ell \thinspace h(x_\ell).
# $$
#
# Training minimises the squared error, summed over $N$ prompts, plus a penalty
# $\lambda N_0 \norm{W}_F^2$. The prompts draw their tasks from a pool of $N_0$, and their labels
# carry noise of variance $\Delta$. A test prompt has $\tilde L$ demonstrations. Sizes enter the
# theory through four ratios:
#
# $$
# \alpha = \frac{L}{D}, \qquad \tilde\alpha = \frac{\tilde L}{D}, \qquad
# \kappa = \frac{N_0}{D}, \qquad \gamma = \frac{N}{D N_0}.
# $$
#
# The paper writes $\alpha_K$, $\kappa_K$ and $\gamma_K$, and puts the same subscript on most other
# symbols. This chapter has only one learner, and drops it. **So $\alpha$, $\kappa$ and $\gamma$
# here are ratios to $D$. For the feature learner, and in the paper's figures, they are ratios to
# $d$.**
#
# Three more things appear in the result, and the next three pages build them.
#
# - In the features $h$, a task $a$ becomes a vector $\theta(a)$, and the label is roughly linear:
#   $y \approx \theta(a)^\top h(x) / \sqrt D$. This accounts for a share $\nu_{\rm in}$ of the
#   teacher's variance, and misses the rest, $\nu_{\rm out}$.
# - The *task matrix* $S$ is the average of $\theta \theta^\top$ over the pool.
# - The summary $v$ is a noisy estimate of the task vector, and $b = (1 + \Delta)/\alpha$ is the
#   variance of that noise, in the units of $S$.
#
# :::{admonition} Result 1 (the kernel learner)
# :class: theorem
# For large $D$ at fixed ratios, the trained matrix is distributed as
#
# $$
# W = \Big[ S + \sqrt{\tfrac{D}{N} \Xi} \; Z \thinspace (S + bI)^{1/2} \Big]
# \big[ S + (b + \delta) I \big]^{-1}.
# $$
#
# Here $Z$ has independent standard normal entries. The two numbers $\delta$ and $\Xi$ solve a few
# scalar equations, called the *state equations*. The error on tasks of the pool ($\mathcal P = M$)
# or on fresh tasks ($\mathcal P = G$) is
#
# $$
# \mathcal E_{\mathcal P} \approx \nu_{\rm out}
# + \nu_{\rm in} (1 - 2 m_{\mathcal P} + q_{\mathcal P})
# + \frac{\bar q}{\tilde\alpha}. \tag{15}
# $$
#
# For a task $\theta$ of that test, $m_{\mathcal P}$ measures how much of $W\theta$ points along
# $\theta$, and $q_{\mathcal P}$ the squared length of $W\theta$; both are 1 if $W\theta = \theta$.
# The number $\bar q = \Tr(W W^\top)/D$ is the squared size of $W$.
# :::
#
# The first formula is the paper's (14), in the shorter form that it reaches in (99). To read it,
# leave out $Z$ and take an eigenvector of $S$ with the eigenvalue $s$. Then $W$ multiplies that
# direction by $s / (s + b + \delta)$. So it keeps the directions in which the pool's tasks vary
# much more than the noise $b$, and suppresses the others. Having only $N$ prompts does two things:
# it adds a further ridge $\delta$, and it adds random errors whose variance is proportional to
# $\Xi$.
#
# ## The route
#
# | Page | Its question | Equations |
# |---|---|---|
# | [The teacher in harmonics](teacher.ipynb) | How does a nonlinear task become a linear one? | (25)–(38) |
# | [A regression in disguise](regression.ipynb) | What does a prompt look like to $W$, and what error does a given $W$ make? | (50)–(65), (82)–(86), (88)–(95) |
# | [Three simplifications](simplifications.ipynb) | What does the theory ignore, and at what cost? | (39), (66)–(70), (87) |
# | [The trained matrix](trained_matrix.ipynb) | Which $W$ does training find? | (71)–(74), (77)–(81), (96)–(100) |
# | [The task spectrum](spectrum.ipynb) | How does the pool enter, and how do we get numbers? | (40)–(49), (75)–(76) |
# | [Many prompts, many tasks](kernel_limits.ipynb) | What is left when data are plentiful? | (101)–(120) |
#
# You need linear algebra and ridge regression, but not the replica method. The paper takes its
# state equations from an earlier replica calculation for linear tasks; we derive them by leaving
# out one prompt at a time, as the [primer](../primer/cavity.ipynb) does for plain ridge regression.
# [Chapter B](../b_feature/appendix_b.ipynb) teaches replicas.
#
# A step marked **[exact]** holds at every size, one marked **[limit]** holds as the sizes grow, and
# an **[ansatz]** is assumed. Equations (K1) to (K5) are ours, and not in the paper. What a page
# derives, it writes out in code, and later pages import a copy from `iclnb.book.by_hand.kernel`.

# %% [markdown]
# ## Further reading
#
# - [Takanami et al. (2026)](https://arxiv.org/abs/2510.04548) solve the linear problem to which
#   this chapter reduces the kernel learner.
# - [Hu and Lu (2020)](https://arxiv.org/abs/2009.07669) prove Gaussian equivalence for random
#   features. It shows what a proof of this chapter's ansatz might take.
# - [Misiakiewicz and Montanari (2023)](https://arxiv.org/abs/2308.13431) give a course on
#   regression with fixed features: linear models, kernels and random features.

# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\err': '\mathcal{E}'
#   '\norm': '\lVert #1 \rVert'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # The results: learning curves
#
# **How many training prompts does each learner need, and where does it end up?** This page states
# the paper's two main results, (14)–(19), computes them by hand, and tests them against training at
# the paper's own size. The next pages ask [where each learner wins](phase_diagrams.ipynb), [how
# long a context it needs](context_length.ipynb), and [what a better ridge would
# change](tuning.ipynb).

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Markdown
from numpy.polynomial.hermite_e import hermegauss
from scipy.optimize import brentq

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, predict, sweep
from iclnb.book import (
    check_answer,
    check_close,
    check_exact,
    check_rate,
    check_sampled,
    check_that,
    on_sphere,
    teachers,
)
from iclnb.book.by_hand.spectra import feature_theory, kernel_theory
from iclnb.book.figures.live_training import training_panel
from iclnb.book.figures.paper import ERRORS, LEARNERS, draw_errors, figure2, theory_table
from iclnb.book.runs import stored_table
from iclnb.harmonics import dimension, harmonics
from iclnb.plotting import (
    Curves,
    Explorer,
    Guide,
    Panel,
    Slider,
    show,
    show_live,
    table,
    use_style,
)

use_style()
fig, _ = figure2()
show(
    fig,
    alt="Memorization and generalization errors against the number of prompts. The feature learner and linear attention peak near 1,000 prompts, the kernel learner near 300,000. Dots from training follow the lines from theory.",
    caption=r"""**Figure 2. Both errors against the number of training prompts**, at $d=32$, $D=559$, $N_0=24$, $L=\tilde L=1024$, $\Delta=0.01$ and
$\lambda=0.001$. Lines are the theory. Dots are one training run, stored by `book/_scripts/figure2.py`. *Our choices:* seed 0; one pool for every $N$, with each
training set extending the last; logarithmic axes; error bars of one standard error over 32,768 test prompts, mostly smaller than the dots.""",
)

# %% [markdown]
# Each curve has a peak, where more data makes things worse, and then falls again: a *double
# descent*. The peak is near the point where there are as many prompts as weights: the fit then
# passes through every training label, noise and all, and has no freedom left to do so gently. That
# happens at $N = d^2$ for linear attention and the feature learner, and three hundred times later,
# at $N = D^2$, for the kernel learner.
#
# Most of this page is about that one experiment, called `paper` below. The settings are for the
# [small run](#a-small-run-live) that the page trains itself.

# %% tags=["settings"]
DIM = 8  # d
N_TASKS = 6  # N_0
CONTEXT = 64  # L
NOISE = 0.01  # Delta
RIDGE = 1e-3  # lambda
SEED = 0

# %%
paper = Problem(d=32, n_tasks=24, n_prompts=np.inf, context=1024, noise=0.01, ridge=1e-3)
teacher = teachers.PAPER
runs = stored_table("figure2").set_index(["learner", "n_prompts"]).sort_index()

# %% [markdown] tags=["quotes-16"]
# ## What the theory says
#
# The trained matrix $W$ is random, because the training set is. The *replica method* finds its law
# by imagining several copies of the learner, all trained on the same data, and averaging over that
# data. It needs two assumptions. *Replica symmetry* says that any two copies are equally alike,
# which is what one expects when the loss has a single valley. *Gaussian equivalence* says that the
# scores, which are sums of very many small terms, may be replaced by Gaussians with the same means
# and covariances.
#
# So both results are predictions to be tested, not theorems. Appendices
# [A](../a_kernel/appendix_a.ipynb) and [B](../b_feature/appendix_b.ipynb) derive them, and [the
# warm-up](../primer/warm_up.ipynb) teaches the method on plain ridge regression. Here is what they
# say, in a form that shows how alike they are.
#
# ### Result 1: the kernel learner
#
# In the harmonic features the teacher is linear. Write $h_k$ for the $D_{k,d}$ harmonics of degree
# $k$, and $c_k$ for the teacher's Hermite coefficients. Stack one block for each of the learner's
# degrees into a *task vector* $\theta(a)$ of $D$ entries. **[limit: $d \to \infty$]** Then
#
# $$
# \sigma_\star\Big(\frac{a^\top x}{\sqrt d}\Big) \approx \frac{\theta(a)^\top h(x)}{\sqrt D} +
# \xi, \qquad \theta_k(a) = c_k \sqrt{\frac{D}{D_{k,d}}}\; h_k(a). \tag{16}
# $$
#
# The first term has the variance $\nu_{\rm in} = \sum_{k \in \mathcal K} c_k^2$. The remainder
# $\xi$ lies in degrees that the learner lacks. It has the variance
# $\nu_{\rm out} = 1 - \nu_{\rm in}$, and is treated as Gaussian noise. With degrees 1 and 2, the
# teacher (24) should leave no remainder as $d$ grows:


# %% tags=["claim-M6"]
def scales(d, degrees):
    """The factor that turns each entry of h(a) into that of theta(a)."""
    sizes = np.array([dimension(k, d) for k in degrees])
    c = np.array([teacher.hermite(k) for k in degrees])
    return np.repeat(c * np.sqrt(sizes.sum() / sizes), sizes)


def remainder(d, factor):
    a, x = on_sphere(np.random.default_rng([SEED, d]), 2, 2000, d)
    theta, h = factor * harmonics(a), harmonics(x)
    linear = np.sum(theta * h, axis=1) / np.sqrt(h.shape[1])
    return np.std(teacher(np.sum(a * x, axis=1) / np.sqrt(d)) - linear)


dims = [8, 16, 32]
gaps = [remainder(d, scales(d, (1, 2))) for d in dims]
rivals = {r"$\theta = h(a)$": [remainder(d, 1) for d in dims]}
check_rate(r"Size of $\xi$ against $d$", dims, gaps, power=1, eq=16, wrong=rivals)

# %% [markdown] tags=["quotes-14"]
# The pool enters through one $D \times D$ matrix,
# $S = \frac1{N_0}\sum_{a \in \mathcal A_0} \theta(a)\,\theta(a)^\top$.
#
# **[ansatz: replica symmetry, Gaussian equivalence]** The trained matrix has the same law
# ($\overset{d}{=}$) as a filter plus noise:
#
# $$
# W \overset{d}{=} \Big[\, S + \sqrt{\tfrac{D\,\Xi}{N}}\; Z\, (S + b)^{1/2} \Big] \, (S + b +
# \delta)^{-1},
# \qquad b = (1+\Delta)\frac{D}{L}. \tag{14}
# $$
#
# Here $Z$ is a matrix of independent standard normals, a number added to a matrix stands for that
# multiple of the identity, and we have written (14) as the paper does in (99). Read it in three
# parts.
#
# - $S\,(S + b)^{-1}$ trusts the context in directions where the pool's tasks stand out above $b$,
#   the noise of a finite context. It ignores every other direction. This is how a learner
#   memorizes.
# - $\delta \ge 0$ is extra shrinkage, from the ridge and from having too few prompts.
# - The term in $Z$ is the noise of a finite training set. Its strength $\Xi$ is the error on a new
#   training prompt, which blows up at the peak.
#
# The numbers $\delta$ and $\Xi$ solve the *state equations* (40), which come down to two. The
# first, (100), says that $N$ prompts can pay for only so many weights, where a direction that
# $\delta$ has shrunk counts as a fraction of one. The second, (98), is the error just named:
#
# $$
# N = D \Tr \frac{S + b}{S + b + \delta} + \frac{\lambda N_0 D}{\delta}, \qquad
# \Xi = 1 + \Delta - \frac2D \Tr(W S) + \frac1D \Tr\big(W^\top W (S + b)\big).
# $$
#
# Errors depend on $W$ only through $W$ and $W^\top W$, so we need the means of these two. Since
# $\E\, Z^\top Z = D$, the noise adds $\Xi D^2 (S+b)(S+b+\delta)^{-2}/N$ to the second. That makes
# the equation for $\Xi$ linear. In the eigenbasis of $S$ all of these matrices are diagonal:


# %%
def moments(s, p):
    """The eigenvalues of E[W] and E[W^T W], from those of S, for the problem p."""
    D, N = len(s), p.n_prompts
    b = (1 + p.noise) * D / p.context

    def excess(delta):
        return D * np.sum((s + b) / (s + b + delta)) + p.ridge * p.n_tasks * D / delta - N

    delta = brentq(excess, 1e-15, 1e9, xtol=1e-18)
    mean, spread = s / (s + b + delta), D**2 / N * (s + b) / (s + b + delta) ** 2
    error_of_the_mean = 1 + p.noise - 2 * np.mean(mean * s) + np.mean(mean**2 * (s + b))
    Xi = error_of_the_mean / (1 - np.mean(spread * (s + b)))
    return mean, mean**2 + Xi * spread


# %% [markdown] tags=["quotes-15"]
# Let $T$ be the mean of $\theta\theta^\top$ over the tasks being tested. For $\err_M$ it is $S$.
# For $\err_G$ it is diagonal, as the harmonics of a fresh task are uncorrelated. Three traces, the *order
# parameters*, sum up $W$:
#
# $$
# m = \frac{\Tr(W T)}{D\,\nu_{\rm in}}, \qquad q = \frac{\Tr(W T W^\top)}{D\,\nu_{\rm in}},
# \qquad \bar q = \frac{\Tr(W W^\top)}{D}.
# $$
#
# In words, $W\theta$ is the learner's idea of the task. Relative to $\theta$, it has the component
# $m$ along $\theta$ and the squared length $q$, while $\bar q$ is how much $W$ amplifies a vector
# of pure noise. Then
#
# $$
# \err = \nu_{\rm out} + \nu_{\rm in}\,(1 - 2m + q) + \frac{D}{\tilde L}\,\bar q. \tag{15}
# $$
#
# The three terms are what the features cannot express, what $W$ gets wrong about the task, and the
# noise of the test context.


# %%
def order_parameters(p, degrees):
    """m and q, each for the pool and for fresh tasks, and q_bar. The pool is Figure 2's."""
    theta = scales(p.d, degrees) * harmonics(p.tasks(seed=0), degrees)
    s, directions = np.linalg.eigh(theta.T @ theta / p.n_tasks)
    mean, square = moments(s, p)
    T = np.array([s, scales(p.d, degrees) ** 2 @ directions**2])  # in the eigenbasis of S
    return T @ mean / s.sum(), T @ square / s.sum(), square.mean()


def errors_by_15(p, degrees):
    m, q, q_bar = order_parameters(p, degrees)
    nu_in = sum(teacher.hermite(k) ** 2 for k in degrees)
    D = sum(dimension(k, p.d) for k in degrees)
    return 1 - nu_in + nu_in * (1 - 2 * m + q) + D / p.test_length * q_bar


# %% [markdown]
# That is all of Result 1. We test it twice. First against the book's other solver, at a setting
# where no two factors are alike. Then against the kernel learners trained for Figure 2, on either
# side of the peak. The theory is a limit, so we allow it a relative error of $3/d$, the share by
# which the sphere lowers the variance of $H_2$.

# %% tags=["claim-M6"]
uneven = Problem(
    d=8, n_tasks=5, n_prompts=900, context=40, test_context=25, noise=0.3, ridge=0.2
)
by_hand = [errors_by_15(uneven, degrees) for degrees in [(1,), (1, 2)]]
solver = [kernel_theory(uneven, seed=0, degrees=K)[:2] for K in [(1,), (1, 2)]]
equal = [errors_by_15(uneven.replace(test_context=40), K) for K in [(1,), (1, 2)]]
rivals = {r"$L$ for $\tilde L$": equal}
check_exact("Both errors, by two solvers", solver, by_hand, eq=[14, 15], wrong=rivals)


def check_against_training(name, theory, sizes, **options):
    trained = runs.loc[name].loc[sizes]
    se = trained[["memorization_se", "generalization_se"]]
    limit = {"bias": 3 / paper.d * np.array(theory), "why": "$3/d$ of the value"}
    what = f"Both errors of the trained {name} learner"
    check_sampled(what, trained[list(ERRORS)], theory, se, **limit, **options)


sizes = [4096, 36_864, 147_456, 589_824, 1_200_000]
theory = [errors_by_15(paper.replace(n_prompts=n), (1, 2)) for n in sizes]
rivals = {
    "twice the prompts": [
        errors_by_15(paper.replace(n_prompts=2 * n), (1, 2)) for n in sizes
    ]
}
check_against_training("kernel", theory, sizes, eq=[14, 15], wrong=rivals)

# %% [markdown] tags=["quotes-17-19"]
# ### Result 2: the feature learner
#
# **[ansatz: replica symmetry, Gaussian equivalence]** Let $S_F = \frac1{N_0}\sum_{a} a a^\top$. For
# any readout $\sigma_0$ in Stage I,
#
# $$
# W \overset{d}{=} \Big[\, \hat m\, S_F + \tfrac{1}{\sqrt{N_0}}\, Z\, (\hat q_Q S_F + \hat
# q_{\bar Q})^{1/2} \Big] \big(\lambda + \hat\chi_{\bar Q} + \hat\chi_Q S_F\big)^{-1},
# \tag{17}
# $$
#
# where the five numbers with hats solve the state equations (121). It is again a filter plus noise.
# When $\sigma_0$ is the identity it is (14) itself, with degree 1 alone, so that $D = d$ and
# $S = \mu_1^2 S_F$.
#
# The score is then a noisy copy of the teacher's input $G = a^\top x_0/\sqrt d$. It has the
# covariance $C$ with $G$, and the variance $V$:
#
# $$
# u = C\,G + \sqrt{V - C^2}\;z, \qquad C = \mu_1 m, \qquad V = \mu_1^2\, q + \frac{d}{\tilde
# L}\,\bar q .
# $$
#
# Here $G$, $z$, and $\psi$ below, are independent standard normals. Training prompts have their own
# pair, $C_0$ and $V_0$: that of the pool, with $(1+\Delta)\,d/L$ in place of $d/\tilde L$. Given a
# training score $u$, the input $G$ is Gaussian with mean $C_0 u/V_0$ and variance $1 - C_0^2/V_0$.
# So the best readout (12) averages the teacher over the inputs that could have given this score:
#
# $$
# \hat\sigma(u) = \E_\psi\, \sigma_\star\!\Big( \tfrac{C_0}{V_0}\,u + \sqrt{1 -
# \tfrac{C_0^2}{V_0}}\;\psi \Big). \tag{18}
# $$
#
# At test time the readout stays as it was trained, while the tasks and the context length may
# differ:
#
# $$
# \err = \E_{G, z}\,\Big(\sigma_\star(G) - \hat\sigma\big(C\,G + \sqrt{V -
# C^2}\;z\big)\Big)^2. \tag{19}
# $$

# %%
nodes, weights = hermegauss(5)  # five points average any polynomial of degree below 10
weights /= weights.sum()


def readout(u, C_0, V_0):
    inputs = np.add.outer(C_0 / V_0 * u, np.sqrt(1 - C_0**2 / V_0) * nodes)
    return teacher(inputs) @ weights


def errors_by_19(p, readout=readout):
    m, q, q_bar = order_parameters(p, degrees=(1,))
    mu_1, G, z = teacher.hermite(1), nodes[:, None], nodes
    C, V = mu_1 * m, mu_1**2 * q + p.d / p.test_length * q_bar
    C_0, V_0 = C[0], mu_1**2 * q[0] + (1 + p.noise) * p.d / p.context * q_bar
    scores = [C[i] * G + np.sqrt(V[i] - C[i] ** 2) * z for i in (0, 1)]
    return [weights @ (teacher(G) - readout(u, C_0, V_0)) ** 2 @ weights for u in scores]


# %% tags=["claim-M7"]
def unsmoothed(u, C_0, V_0):
    return teacher(C_0 / V_0 * u)


solver = feature_theory(uneven, seed=0)[:2]
rivals = {r"(18) without $\psi$": errors_by_19(uneven, unsmoothed)}
by_hand = errors_by_19(uneven)
check_exact("Both errors, by two solvers", solver, by_hand, eq=[18, 19], wrong=rivals)

sizes = [12_288, 36_864, 147_456, 1_200_000]
theory = [errors_by_19(paper.replace(n_prompts=n)) for n in sizes]
rivals = {
    "twice the prompts": [errors_by_19(paper.replace(n_prompts=2 * n)) for n in sizes]
}
check_against_training("feature", theory, sizes, eq=[17, 19], wrong=rivals)

# %% [markdown]
# The package's `predict` evaluates both results. As in the paper's figures, it uses the eigenvalues
# of a typical large pool in place of those of one real pool. With infinitely many prompts it gives
# the four limits that the paper quotes in its Section 4.1:


# %% tags=["claim-M14"]
def both_errors(p):
    results = predict(p, [FeatureLearner(), KernelLearner()])
    return np.array([[result.memorization, result.generalization] for result in results])


limits = [[0.03536, 0.35682], [0.02264, 0.67073]]  # feature, kernel
rounding = {"atol": 5e-6, "why": "the paper's rounding"}
rivals = {r"$\Delta = 0$": both_errors(paper.replace(noise=0))}
check_close("The quoted limits", limits, both_errors(paper), **rounding, wrong=rivals)

# %% [markdown]
# ## Reading Figure 2
#
# The figure makes three points, and the stored runs must bear out each one.

# %% tags=["claim-M17"]
E_M, E_G = (runs[error].unstack("learner") for error in ERRORS)  # rows N, columns learner
peaks = [E_G.linear.idxmax(), E_M.feature.idxmax(), E_G.kernel.idxmax()]
what = r"Peaks of linear attention, of the feature learner's $\mathcal E_M$, of the kernel learner"
check_exact(what, peaks, [32**2, 32**2, 559**2])

first, bump, peak = E_G.feature.iloc[0], E_G.feature.max(), E_G.linear.max()
evidence = (
    rf"$\mathcal E_G$ rises from {first:.2f} to {bump:.1f}, and without it to {peak:.0f}"
)
check_that("Stage II lowers the first peak", first < bump < peak / 2, evidence)

ratio_M, ratio_G = (E.kernel.iloc[-1] / E.feature.iloc[-1] for E in (E_M, E_G))
evidence = f"its errors are {ratio_M:.2f} and {ratio_G:.2f} times the feature learner's"
what = "In the end the kernel learner memorizes better and generalizes worse"
check_that(what, ratio_M < 1 < ratio_G, evidence)

# %% [markdown]
# Stage II tames the first peak because a readout can learn to distrust a noisy score. It cannot
# learn that *fresh* tasks give noisier scores than the pool's, which is why a bump remains in
# $\err_G$. That bump lies to the right of $d^2$. At $d^2$ itself the scores are so noisy that the
# readout all but ignores them. A little later it has begun to trust them, while fresh tasks still
# meet large weights.

# %% tags=["claim-M17"]
n = np.geomspace(500, 5000, 400)
top = n[predict(paper.replace(n_prompts=n), FeatureLearner()).generalization.argmax()]
i = E_G.feature.argmax()
before, highest, after = E_G.index[i - 1 : i + 2]
evidence = f"the highest stored run has $N = {highest}$, between runs at {before} and {after}, and the theory peaks at {top:.0f}"
what = r"The feature learner's $\mathcal E_G$ peaks after $d^2 = 1024$"
check_that(what, 32**2 <= before < top < after, evidence)

# %% [markdown]
# Neither learner generalizes well here, even with unlimited prompts. The pool has 24 tasks in 32
# dimensions, so a quarter of the directions are never seen, and $W$ ignores them. The kernel
# learner has it worse: in degree 2 the same 24 tasks face 527 dimensions.
#
# **[limit: $N \to \infty$]** Past its peak, each learner approaches its limit as the number of
# weights over $N$. In between, for $d^2 \ll N \ll D^2$, only the feature learner has arrived.

# %% tags=["claim-M10"]
for learner, n_weights in ((FeatureLearner(), 32**2), (KernelLearner(), 559**2)):
    n = n_weights * np.array([30, 300, 3000, np.inf])
    *errors, limit = predict(paper.replace(n_prompts=n), learner).generalization
    what = f"The {learner.name} learner's excess error against prompts per weight"
    check_rate(what, n[:-1] / n_weights, errors - limit, power=1, within=0.05)

ratios = [(E.kernel / E.feature).loc[30 * 32**2 : 559**2].min() for E in (E_M, E_G)]
evidence = (
    f"the kernel learner's stored errors are at least {min(ratios):.1f} times as high"
)
check_that("From $30\\,d^2$ to $D^2$ the feature learner wins", min(ratios) > 1, evidence)

# %% [markdown]
# ## Our runs beside the paper's
#
# The paper quotes eight errors from its own run. It does not give its seed, so its pool of tasks is
# not ours.

# %%
quoted = pd.DataFrame(  # Section 4.1
    [[0.061, 0.421], [0.046, 0.354], [0.088, 0.675], [0.037, 0.657]],
    pd.MultiIndex.from_product([["feature", "kernel"], [36_864, 1_200_000]]),
    list(ERRORS),
)
ours = runs.loc[quoted.index]
replica = np.vstack(
    [both_errors(paper.replace(n_prompts=[36_864, 1_200_000]))[i].T for i in (0, 1)]
)

# %% tags=["hide-input"]
rows = [
    [
        f"{name}, {n:,}",
        rf"$\mathcal E_{error[0].upper()}$",
        f"{ours[error].iloc[i]:.4f} ± {ours[error + '_se'].iloc[i]:.4f}",
        f"{quoted[error].iloc[i]:.3f}",
        f"{ours[error].iloc[i] / quoted[error].iloc[i] - 1:+.1%}",
        f"{replica[i, j]:.4f}",
    ]
    for i, (name, n) in enumerate(quoted.index)
    for j, error in enumerate(ERRORS)
]
table(rows, ["learner, $N$", "error", "our run", "the paper's", "gap", "theory"], None)

# %% [markdown]
# The kernel learner, whose training has a single right answer, agrees closely. Three of the feature
# learner's four errors are off by more than 10%. To see what chance alone can do,
# `book/_scripts/figure2_seeds.py` repeats its run at $N = 36{,}864$ on ten seeds, each with its own
# pool and prompts.

# %% tags=["claim-M15"]
# Two runs differ by the noise of two tests, and the paper rounds to three decimals.
se = np.sqrt(2) * ours.loc["kernel", ["memorization_se", "generalization_se"]]
rounding = {"bias": 5e-4, "why": "the paper's rounding"}
what = "The kernel learner, our run against the paper's"
check_sampled(
    what, ours.loc["kernel", list(ERRORS)], quoted.loc["kernel"], se, **rounding
)

seeds = stored_table("figure2", "seeds")[list(ERRORS)]
low, high, theirs = seeds.min(), seeds.max(), quoted.loc["feature", 36_864]
inside = (low < theirs) & (theirs < high)
spans = {
    e: f"ten seeds give {low[e]:.3f} to {high[e]:.3f}, the paper {theirs[e]}"
    for e in ERRORS
}
check_that(
    r"The gap in $\mathcal E_G$ can be chance",
    inside.generalization,
    spans["generalization"],
)
check_that(
    r"The gap in $\mathcal E_M$ cannot", not inside.memorization, spans["memorization"]
)

# %% tags=["remove-input"]
excess = quoted.memorization.to_numpy()[:2] - replica[:2, 0]
Markdown(
    rf"""The paper's $\mathcal E_M$ exceeds the theory by {excess[0]:.3f} and {excess[1]:.3f}: much the same amount at both $N$. That suggests the one step that does not improve with $N$, the readout, which is fitted to 1024 prompts in a way
that the paper does not fully specify. The [finite-size chapter](../beyond/paper_runs.ipynb) finds ways of fitting it that give such an excess, but cannot tell which the paper used."""
)

# %% [markdown]
# ## A small run, live
#
# The dots above were stored. This cell runs the same code now, at the page's settings. Its last
# point is large enough to take the same float32 path as the stored runs.

# %% tags=["claim-M17"]
small = Problem(
    d=DIM, n_tasks=N_TASKS, n_prompts=1, context=CONTEXT, noise=NOISE, ridge=RIDGE
)
learners = [FeatureLearner(), LinearAttention(), KernelLearner()]
thresholds = [DIM**2, (DIM + dimension(2, DIM)) ** 2]  # d^2 and D^2
sizes = [int(factor * n) for n in thresholds for factor in (1 / 4, 1, 3)] + [150_000]
over = {"n_prompts": sorted(set(sizes))}
live = sweep(small, learners, over, seeds=[SEED], methods=(), n_test=8192, progress=False)

live_G = live.pivot(index="n_prompts", columns="learner", values="generalization")
peaks = [live_G.linear.idxmax(), live_G.kernel.idxmax()]
evidence = f"the worst runs have $N = {peaks[0]}$ and {peaks[1]}; a strong ridge would remove both peaks"
check_that("The peaks are at $d^2$ and $D^2$", peaks == thresholds, evidence)

last = live[(live.n_prompts == 150_000) & (live.learner == "kernel")]
finite = predict(small.replace(n_prompts=150_000), KernelLearner(), "finite", SEED)
theory = [[finite.memorization, finite.generalization]]
se = last[["memorization_se", "generalization_se"]]
rivals = {r"the limit $d \to \infty$": both_errors(small.replace(n_prompts=150_000))[1:]}
what = "The last kernel run, against the finite-size theory"
check_sampled(what, last[list(ERRORS)], theory, se, wrong=rivals)

# %% tags=["hide-input"]
n = np.union1d(np.geomspace(DIM**2 / 5, 2e5, 400), thresholds)
lines = theory_table(small, learners, n_prompts=n)
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.1))
for ax, error in zip(axes, ERRORS, strict=True):
    draw_errors(ax, pd.concat([lines, live]), "n_prompts", error)
    ax.set(xscale="log", yscale="log", xlabel="training prompts $N$")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
show(
    fig,
    alt="The same double-descent curves in a small dimension, with dots that follow the lines more loosely.",
    caption=rf"**The same experiment at $d={DIM}$**, $N_0={N_TASKS}$, $L={CONTEXT}$, $\Delta={NOISE}$ and $\lambda={RIDGE}$. The theory is a limit of large $d$, and one small pool is far from typical, so the dots follow it more loosely. A [later chapter](../beyond/finite_theory.ipynb) closes that gap.",
    tolerance=0.02,
)

# %% [markdown]
# ## Explore
#
# **Try it.** Which slider moves the peaks sideways, and which ones only change their height? How
# many tasks does it take before the feature learner generalizes about as well as it memorizes?
#
# The lines are the paper's formulas at every setting. With very few tasks, or at the feature
# learner's highest peaks, training ends far from them, and `predict` gives them only with
# `check_domain=False`.


# %% tags=["hide-input"]
def learning_curves(p):
    def errors(n):
        results = predict(p.replace(n_prompts=n), learners, check_domain=False)
        pairs = zip(LEARNERS, results, strict=True)
        return {
            f"{name} {e}": getattr(result, e) for name, result in pairs for e in ERRORS
        }

    peaks = [p.d**2, (p.d + dimension(2, p.d)) ** 2]
    curves = Curves(errors, peaks[0] / 20, 30 * peaks[1], through=peaks)
    return [
        Panel(
            *(
                curves.line(f"{name} {error}", label, name)
                for name, label in LEARNERS.items()
            ),
            Guide(x=peaks[0], label="$d^2$"),
            Guide(x=peaks[1], label="$D^2$"),
            xlabel="training prompts $N$",
            ylabel=ylabel,
            xscale="log",
            yscale="log",
            ylim=(0.001, 100),
        )
        for error, ylabel in ERRORS.items()
    ]


def by_sizes(d, tasks_per_d, context_per_d):
    return learning_curves(
        paper.replace(d=d, n_tasks=tasks_per_d * d, context=context_per_d * d)
    )


pool_sizes = Slider("Tasks per dimension $N_0/d$", [0.25, 0.75, 1.5, 3, 6], start=0.75)
lengths = Slider("Context per dimension $L/d$", [0.5, 2, 8, 32, 128], start=32)
Explorer(
    by_sizes,
    d=Slider("Dimension $d$", [12, 16, 24, 32, 64], start=32),
    tasks_per_d=pool_sizes,
    context_per_d=lengths,
)

# %% [markdown]
# That was at the paper's noise and ridge. **Try it.** Now at the paper's $d$ and pool: do the peaks
# go when the labels have no noise? What else in a prompt acts as noise? Which peak gives way to the
# ridge first?


# %% tags=["hide-input"]
def by_noise(noise, ridge, context_per_d):
    return learning_curves(
        paper.replace(noise=noise, ridge=ridge, context=context_per_d * paper.d)
    )


Explorer(
    by_noise,
    noise=Slider(r"Label noise $\Delta$", [0, 0.01, 0.1, 0.5, 2], start=0.01),
    ridge=Slider(r"Ridge $\lambda$", [1e-4, 1e-3, 1e-2, 0.1, 1, 10], start=1e-3),
    context_per_d=lengths,
)

# %% [markdown]
# ### Train it yourself
#
# The panel below trains a small problem of your choice, one dot at a time. At such sizes the dots
# follow the [finite-size theory](../beyond/finite_theory.ipynb), the solid line, and miss the
# paper's limit, the dashed one. The exception is the feature learner on fresh tasks, where the dots
# can lie several percent above the solid line.

# %% tags=["hide-input"]
show_live(
    training_panel(),
    otherwise="*This panel trains models, so it works only in a running notebook. Open this page with `make lab`, or download it.*",
)

# %% [markdown]
# ## Summary
#
# - Both learners train a filter that keeps the directions in which the pool's tasks stand out above
#   the noise of the context.
# - At the paper's small ridge, each has a peak near the point where prompts and weights are equal
#   in number, and converges as their ratio after it. The feature learner, with $d^2$ weights, gets
#   there long before the kernel learner, with $D^2$.
# - Given enough prompts and few tasks, the kernel learner memorizes better, but it generalizes
#   worse.
#
# ## Exercises
#
# All three use the teacher (24).
#
# :::{admonition} Exercise 1
# :class: exercise
# The pool holds a single task, and prompts are unlimited. Derive the kernel learner's $\err_M$ from
# (14) and (15), as `one_task(L, noise)`, for $\tilde L = L$. Why does $d$ not appear?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# As $N \to \infty$, both $\delta$ and the term in $Z$ vanish. $S = \theta\theta^\top$ has one
# eigenvalue that is not zero, $\norm{\theta}^2 = D$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_solver(L, noise):
        return errors_by_15(
            Problem(d=6, n_tasks=1, n_prompts=1e12, context=L, noise=noise), (1, 2)
        )[0]

    check_answer(answer, by_solver, at=[(4, 0.5), (30, 2)], **options)


# %% tags=["answer"]
def one_task(L, noise):
    return ...  # your answer


mark_1(one_task)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# $W$ is $w$ times the projection on $\theta$, with $w = D/(D + b) = L/(L + 1 + \Delta)$. So
# $m = w$, $q = w^2$ and $\bar q = w^2/D$, and (15) gives $\err_M = (1-w)^2 + w^2/L$. The context is
# noisy in all $D$ directions, but $W$ listens to one. That is why memorizing a few tasks is cheap
# in any dimension.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda L, noise: ((1 + noise) ** 2 + L) / (L + 1 + noise) ** 2, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# With unlimited prompts and very long contexts, what is $\err_G$ of linear attention for a pool of
# $N_0$ tasks? Write it as `fresh_error(d, n_tasks)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# What does $S(S+b)^{-1}$ become as $b \to 0$? For fresh tasks $T = \mu_1^2 I$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_package(d, n_tasks):
        return predict(
            Problem(d=d, n_tasks=n_tasks, n_prompts=np.inf, context=1e10),
            LinearAttention(),
        ).generalization

    check_answer(answer, by_package, at=[(32, 24), (20, 3), (10, 30)], **options)


# %% tags=["answer"]
def fresh_error(d, n_tasks):
    return ...  # your answer


mark_2(fresh_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The filter becomes the projection on the span of the pool, of dimension $\min(N_0, d)$. So
# $m = q = \min(N_0/d, 1)$, and with $\nu_{\rm in} = 3/4$, (15) gives
# $\err_G = 1 - \frac34 \min(N_0/d, 1)$. The learner explains the part of a fresh task that lies in
# that span.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda d, n_tasks: 1 - 3 / 4 * min(n_tasks / d, 1), solution=True)

# %% [markdown]
# :::{admonition} Exercise 3
# :class: exercise
# Carry out the average in (18), and write the result as `best_readout(u, C_0, V_0)`. What does it
# become when the score is pure noise?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Put $g = C_0 u/V_0$. You need only the mean and the mean square of
# $g + \sqrt{1 - C_0^2/V_0}\,\psi$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_3(answer, **options):
    check_answer(answer, readout, at=[(1.5, 0.6, 0.9), (-0.7, 0.3, 2.0)], **options)


# %% tags=["answer"]
def best_readout(u, C_0, V_0):
    return ...  # your answer


mark_3(best_readout)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The mean is $g$ and the mean square $g^2 + 1 - C_0^2/V_0$. So
# $\hat\sigma = \frac{\sqrt3}{2}\, g + \frac{\sqrt2}{4}\,(g^2 - C_0^2/V_0)$. As $V_0$ grows it tends
# to zero for every typical score. So the readout caps the error on training tasks near 1, however
# large the weights at the peak.
# :::

# %% tags=["solution"]
# The solution's code
mark_3(
    lambda u, C, V: 3**0.5 / 2 * C * u / V + 2**0.5 / 4 * ((C * u / V) ** 2 - C**2 / V),
    solution=True,
)

# %% [markdown]
# ## Further reading
#
# - [Lu et al. (2025)](https://arxiv.org/abs/2405.11751) find the peak in the number of prompts, and
#   the passage from memorizing to generalizing, for linear tasks.
# - [Hastie et al. (2019)](https://arxiv.org/abs/1903.08560) explain such peaks in plain least
#   squares.
# - [Nakkiran et al. (2021)](https://arxiv.org/abs/2003.01897) prove for certain regressions that
#   the best ridge removes the peak. Read it beside [the page on tuning](tuning.ipynb).
# - [Ghorbani et al. (2019)](https://arxiv.org/abs/1904.12191) prove that a kernel on the sphere
#   learns one more degree for each power of $d$, as in [the
#   staircase](context_length.ipynb#the-staircase).

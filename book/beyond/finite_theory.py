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
# # A theory for finite size
#
# :::{note}
# This chapter is the book's own work. It is not in the paper, and its equations are numbered
# (S1), (S2), and so on.
# :::
#
# The paper's formulas are limits of large dimension, but every experiment has a finite one.
# **Can we predict the errors at the size we actually run, on the task pool we actually drew, and
# still train nothing?** For the mean over training sets, we can. Without a readout the typical gap
# to training is a percent or two. A trained readout adds an error of its own, which the theory
# leaves out and [a later page](paper_runs.ipynb) measures.
#
# Here is the result first, for the kernel learner in a small dimension, far from any limit. `sweep`
# trains it on several pools, and `predict` with `method="finite"` is this chapter's theory.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.optimize import brentq

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    predict,
    sample,
    sweep,
)
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_sampled,
    mean_and_se,
    teachers,
)
from iclnb.book.by_hand.feature import draw
from iclnb.book.by_hand.kernel import fit_ridge, n_features
from iclnb.book.runs.finite_size import ERRORS, errors
from iclnb.plotting import (
    Choice,
    Curves,
    Explorer,
    Guide,
    Line,
    Panel,
    Slider,
    plot_theory,
    plot_trained,
    show,
    use_style,
)
from iclnb.plotting.grammar import plain_log_ticks
from iclnb.quadrature import sphere_rule

use_style()

# %% tags=["settings"]
TEACHER = teachers.PAPER
DIMENSION = 6
N_TASKS = 9
CONTEXT = 24
NOISE = 0.01
RIDGE = 0.01
POOLS = 6
SEED = 0

# %%
problem = Problem(
    d=DIMENSION,
    n_tasks=N_TASKS,
    n_prompts=1,
    context=CONTEXT,
    teacher=TEACHER,
    noise=NOISE,
    ridge=RIDGE,
)
seeds, n_weights = range(SEED, SEED + POOLS), n_features(DIMENSION) ** 2
sizes = [round(load * n_weights) for load in (0.075, 0.15, 0.3, 0.5, 2, 4, 15)]
options = {"methods": (), "n_test": 8192, "progress": False}
runs = sweep(problem, KernelLearner(), {"n_prompts": sizes}, seeds, **options)

# %% tags=["check"]
# Compute both theories, and compare each with the trained errors
trained = np.stack(
    [runs.pivot(index="seed", columns="n_prompts", values=e) for e in ERRORS], 1
)
between = np.array([0.1, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.35, 1.6, 2.7, 7])
grid = np.union1d(sizes, np.round(between * n_weights))
curve, at_dots = problem.replace(n_prompts=grid), np.isin(grid, sizes)
paper = errors(predict(curve, KernelLearner()))
finite = np.array(
    [errors(predict(curve, KernelLearner(), method="finite", seed=s)) for s in seeds]
)

# The theory knows each pool, so only the scatter around it is an error of the mean.
scatter = mean_and_se(trained - finite[..., at_dots])[1]
typical, paper_typical = (
    np.median(abs(theory[:, at_dots] / trained.mean(0) - 1))
    for theory in (finite.mean(0), paper)
)
check_sampled(
    "The trained errors",
    trained.mean(0),
    finite.mean(0)[:, at_dots],
    scatter,
    bias=0.05 * trained.mean(0),
    why="5% for the two ansätze below",
    wrong={"the paper's limit": paper[:, at_dots]},
)
check_bound(
    "The median gap", typical, at_most=paper_typical / 2, why="half of the limit's"
)

# %% tags=["hide-input"]
# Draw both theories through the trained errors
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True)
for j, (ax, name) in enumerate(zip(axes, ERRORS, strict=True)):
    plot_theory(ax, grid, paper[j], "guide", linestyle="--", label="the paper's theory")
    plot_theory(ax, grid, finite[:, j].mean(axis=0), "kernel", label="finite-size theory")
    plot_trained(
        ax, sizes, trained[:, j].mean(axis=0), "kernel", scatter[j], label="trained"
    )
    ax.set(xscale="log", yscale="log", xlabel="training prompts $N$", title=name)
    plain_log_ticks(ax)
axes[0].set_ylabel("test error")
axes[1].legend(loc="lower center")
show(
    fig,
    alt="Two double-descent curves. The trained dots lie on the finite-size theory and "
    "beside the paper's.",
    caption=f"**Two theories against training**, at $d = {DIMENSION}$ with {N_TASKS} tasks "
    f"and {CONTEXT} demonstrations, averaged over {POOLS} pools. A typical dot is "
    f"{paper_typical:.0%} off the paper's theory and {typical:.0%} off this chapter's.",
    tolerance=0.01,
)

# %% [markdown]
# The idea is to retrace [Appendix A](../a_kernel/appendix_a.ipynb), and to keep the exact quantity
# wherever we can afford to compute it. No parameter is fitted to the trained errors.
#
# | The paper uses | We use | Step |
# |---|---|---|
# | Hermite coefficients $c_k$, and labels of variance 1 | The coefficients $c_{k,d}$ and the mean square $v_d$ on the sphere | 1 |
# | The spectrum (43) of a very large pool | The pool itself | 1 |
# | Context noise that is the same in all directions, (66) | Its exact covariance | 1 |
# | Prompts that all count equally in the fit | An influence for each prompt | 2 |
# | A Gaussian score, in the readout (18) | Its exact law, given the attention matrix | 3 |
#
# This page derives the theory. The next three [test it](validation.ipynb), apply it to [the paper's
# own experiments](paper_runs.ipynb), and watch the gap to the limit [close as $d$
# grows](large_d.ipynb).
#
# ## Step 1: three matrices hold the whole problem
#
# Let $h$ map an input to its $D$ features; for linear attention, $h(x) = x$. Without a readout,
# every learner reduces the context to its summary $v$, and predicts
#
# $$
# \hat y = h(x_0)^\top W v, \qquad v = \frac1L \sum_{\ell=1}^L y_\ell\, h(x_\ell).
# $$
#
# A squared error depends only on second moments, so let us name them. Write $y$ for a noiseless
# label, and $t(a) = \E[y h \mid a]$ for the mean summary of the task $a$. Then we need
#
# $$
# C = \E[h h^\top], \qquad M = \E_a[t t^\top], \qquad B = \E_a \E[y^2 h h^\top \mid a].
# $$
#
# The average $\E_a$ runs over the pool, or over the sphere for fresh tasks.
#
# **[exact]** The matrix $v v^\top$ is a mean of $L^2$ products of two demonstrations. In $L$ of
# them a demonstration meets itself. These have the mean $B$, or $B + \Delta C$ if the labels carry
# noise of variance $\Delta$. In all the others the two are independent, given the task, and the
# mean is $M$. So
#
# $$
# A = \E[v v^\top] = \Big(1 - \frac1L\Big) M + \frac{B + \Delta C}{L}. \tag{S1}
# $$
#
# Now expand the squared error $\E\,(y_0 - \hat y)^2$ of a fixed $W$. The query is independent of
# the context, given the task. So $\E[y_0 \hat y]$ is the mean of $t^\top W t$, and in
# $\E[\hat y^2]$ the query and the context can be averaged separately. With $v_d = \E[y^2]$,
#
# $$
# \mathcal E(W) = v_d - 2 \Tr(W M) + \Tr(C W A W^\top). \tag{S2}
# $$
#
# Here $M$ and $A$ belong to the test: its tasks, its length, and no noise. With infinitely many
# prompts, training minimises the same expression with the $M$ and $A$ of the training prompts.
# Setting the gradient to zero gives
#
# $$
# W = C^{-1} M A^{-1}.
# $$
#
# The paper does this for an infinite pool, in (280) to (283). It works as well for a pool of three.
#
# ### The matrices of linear attention
#
# Let $e = a / \sqrt d$ be the unit vector along the task, and $g = e^\top x$ the teacher's input.
# The inputs are isotropic, so $C = I$. The label depends on $x$ only through $g$, so the mean
# summary points along the task: $t = c_{1,d} \thinspace e$, with $c_{1,d} = \E[yg]$.
#
# For the same reason, $\E[y^2 x x^\top \mid a]$ has one eigenvalue along $e$, and another in all
# $d - 1$ directions across it. Its trace is $d \thinspace v_d$, since $|x|^2 = d$. So the two are
#
# $$
# b_\parallel = \E[y^2 g^2], \qquad b_\perp = \frac{d \thinspace v_d - b_\parallel}{d - 1}.
# $$
#
# Write $S = \E_a[e e^\top]$, which is $I/d$ for fresh tasks. Then
#
# $$
# M = c_{1,d}^2\, S, \qquad B = b_\perp I + (b_\parallel - b_\perp)\, S.
# $$

# %%
small = problem.replace(n_tasks=3, n_prompts=np.inf, context=2 * DIMENSION)
d, L, identity, pool = small.d, small.context, np.eye(small.d), small.tasks(SEED)
S_pool = pool.T @ pool / (d * len(pool))

g, weights = sphere_rule(d, TEACHER.kinks)  # a quadrature for averages over g
y = TEACHER(g)
c, v_d, along = weights @ (y * g), weights @ y**2, weights @ (y * g) ** 2
across = (d * v_d - along) / (d - 1)


def moments(S, noise=0, along=along, across=across):
    """M, and A of (S1)."""
    M, B = c**2 * S, across * identity + (along - across) * S
    return M, (1 - 1 / L) * M + (B + noise * identity) / L


def errors_of(W, gram, **change):
    """(S2) on the pool and on fresh tasks, given W and gram = W^T W."""
    tests = [moments(S, **change) for S in (S_pool, identity / d)]
    return np.array([v_d - 2 * np.trace(W @ M) + np.trace(gram @ A) for M, A in tests])


M, A = moments(S_pool, NOISE)
best = M @ np.linalg.inv(A)

# %% [markdown]
# The errors of this matrix must equal those of `predict`, and those that it makes on real prompts.

# %% tags=["check"]
# Compare (S2) with the package, and with the errors on sampled prompts
by_hand = errors_of(best, best.T @ best)
isotropic = {
    "the same noise in all directions": errors_of(
        best, best.T @ best, along=v_d, across=v_d
    )
}
package = errors(predict(small, LinearAttention(), method="finite", seed=SEED))
check_exact("Both errors, by `predict`", package, by_hand, wrong=isotropic)

losses = []
for split in ERRORS:
    inputs, labels = sample(small.replace(n_prompts=1), 100_000, split, seed=SEED)
    v = np.einsum("nl,nld->nd", labels[:, 1:], inputs[:, 1:]) / L
    losses.append((labels[:, 0] - np.sum(inputs[:, 0] @ best * v, axis=1)) ** 2)
mean, se = mean_and_se(np.transpose(losses))
limit = {"the paper's limit": errors(predict(small, LinearAttention()))}
check_sampled("Both errors, on real prompts", mean, by_hand, se, wrong=isotropic | limit)

# %% tags=["remove-input"]
Markdown(rf"""
Two things set this answer apart from the paper's limit. On the sphere the labels have the mean
square $v_d = {v_d:.2f}$, in place of 1. And $b_\parallel$ is {along / across:.1f} times $b_\perp$,
because the large labels come from inputs that point along the task. The paper's (66) sets both
to 1.
""")

# %% [markdown]
# For harmonics of higher degree, $C$ is still the identity, and $t$ is a multiple of the task's own
# harmonics in each degree, (274). The matrix $B$ has a closed form too. For your own `features`
# there is no formula, and the package estimates all three matrices from at least 65,536 points of
# the sphere.
#
# :::{admonition} How $B$ is found for any degrees
# :class: detail dropdown
# **[exact]** If a complex vector $z$ has $z \cdot z = 0$, then $(z \cdot x)^k$ is a harmonic of
# degree $k$, and such powers span all of them. So it is enough to know $B$ between two such powers,
# with vectors $z$ and $z'$.
#
# Integrate by parts on the sphere. As in Stein's lemma, each factor $z \cdot x$ becomes a
# derivative along $z$. On a factor $z' \cdot x$ it gives $z \cdot z'$. On $y^2$ it gives a multiple
# of $z \cdot e$. On another $z \cdot x$ it gives zero. Sorting the terms by their power $l$ of
# $z \cdot z'$,
#
# $$
# \begin{aligned}
# &\E\big[y^2 (z \cdot x)^k (z' \cdot x)^{k'} \mid a\big] \cr
# &\qquad = \sum_{l=0}^{\min(k, k')} \beta_{kk'l} \thinspace
# (z \cdot z')^l (z \cdot e)^{k-l} (z' \cdot e)^{k'-l}.
# \end{aligned}
# $$
#
# Each $\beta_{kk'l}$ is a one-dimensional integral of $\sigma_\star^2$. The package averages the
# right side over the pool, for a few more vectors than there are harmonics, and changes basis. Its
# tests compare the result with an exact integration over the sphere, up to degree 4.
# :::
#
# ## Step 2: finitely many prompts, each with its own influence
#
# The prediction is linear in $W$. So training is ridge regression, with the penalty
# $P = \lambda N_0$, on the $D^2$ regressors
#
# $$
# \phi_{ij} = h_i(x_0)\, v_j.
# $$
#
# Take the eigenvectors of $C$ as the axes for $i$, and those of $A$ as the axes for $j$. The
# query's input is independent of the summary, so the $\phi_{ij}$ are then uncorrelated.
#
# **[exact]** As in [Appendix A](../a_kernel/trained_matrix.ipynb), leave one prompt out, and treat
# its $\phi$ as one long vector. Let $R$ be the inverse of $\sum \phi \phi^\top + P I$, summed over
# the other prompts. Let $r$ be the prompt's *left-out residual*: its label, less the prediction of
# a matrix trained without it. By the Sherman–Morrison formula, training on it as well leaves the
# residual
#
# $$
# \frac{r}{1 + \omega}, \qquad \omega = \phi^\top R\, \phi.
# $$
#
# The number $\omega$ is the prompt's *leverage*. A prompt enters the gradient of the loss through
# its residual, so it counts in proportion to $1/(1 + \omega)$. We call this factor, scaled to mean
# 1, its *influence* $\pi$:
#
# $$
# \frac{1}{1 + \omega} = \frac nN\, \pi, \qquad n = N\, \E\Big[\frac{1}{1 + \omega}\Big].
# $$
#
# The paper's theory sets $\pi = 1$, which is right when all prompts have the same leverage. But
# $\omega$ grows with $|v|^2$, and $|v|^2$ grows with the mean squared label of the context. For a
# short context that varies a lot. So we keep $\pi$ random.
#
# **[ansatz: $R$ is close to its mean, and diagonal]** Appendix A found that $R$ acts like the
# inverse of $N \E[\phi\phi^\top]/(1 + \omega) + PI$. The same steps hold with $1/(1 + \omega)$
# inside the average, which gives $n\, \E[\pi \phi\phi^\top] + PI$. Write
# $s_{ij} = \E[\pi \phi_{ij}^2]$ and $\delta = P/n$. The diagonal entries of $R$ are then
# $1/[n (s_{ij} + \delta)]$, and a prompt's leverage is
#
# $$
# \omega = \frac1n \sum_{ij} \frac{\phi_{ij}^2}{s_{ij} + \delta}.
# $$
#
# Put this into the definition of the influence, $N/\pi = n\,(1 + \omega)$, to get the second
# equation below. Multiply that by $\pi$ and average over prompts, to get the third:
#
# $$
# \begin{aligned}
# s_{ij} &= \E[\pi \phi_{ij}^2], \cr
# \frac{N}{\pi} &= \frac{P}{\delta} + \sum_{ij} \frac{\phi_{ij}^2}{s_{ij} + \delta}, \cr
# N &= \frac{P}{\delta} + \sum_{ij} \frac{s_{ij}}{s_{ij} + \delta}.
# \end{aligned} \tag{S3}
# $$
#
# Together they fix the influences, the spectrum $s$ and the extra ridge $\delta$. The third is the
# paper's (100), in other units.
#
# Next, the trained matrix. At the minimum of the loss, $P W_{ij}$ equals the sum over prompts of
# $\phi_{ij}$ times the residual. Write each residual as $n \pi r/N$, and divide by $n$:
#
# $$
# \delta\, W_{ij} = \frac1N \sum_{\text{prompts}} \pi\, r\, \phi_{ij}.
# $$
#
# As $r$ is the label less the prediction $\sum \phi_{ij} W_{ij}$, one term has the mean
# $\E[\pi y_0 \phi_{ij}] - s_{ij} W_{ij}$, and about the variance $\E[\pi^2 r^2 \phi_{ij}^2]$. As in
# Appendix A, we take the sum of $N$ such terms to be Gaussian. Solving for $W_{ij}$ gives a
# Gaussian with
#
# $$
# \E W_{ij} = \frac{\E[\pi y_0 \phi_{ij}]}{s_{ij} + \delta}, \qquad
# \operatorname{Var} W_{ij} = \frac{\E[\pi^2 r^2 \phi_{ij}^2]}{N (s_{ij} + \delta)^2}. \tag{S4}
# $$
#
# It remains to find $r^2$. A prompt that was left out is independent of $W$, so, on average over
# the noise of $W$, that noise simply adds to the loss of the mean matrix:
#
# $$
# r^2 = \Big(y_0 - \sum_{ij} \phi_{ij}\, \E W_{ij}\Big)^2
# + \sum_{ij} \phi_{ij}^2 \operatorname{Var} W_{ij}.
# $$
#
# This makes (S4) a linear system for the variances. With $\pi = 1$ and one $r^2$ for all prompts,
# it is the paper's law (99). Averaging the error (S2) over the law of $W$ gives both test errors.
#
# For linear attention the solver is short. Every query has $|x_0|^2 = d$, so $s_{ij}$ is the same
# for all $i$, and a sum over $i$ is a factor $d$. We take the averages over many sampled summaries,
# and solve the three equations of (S3) in turn until they settle.


# %%
def predicted_errors(problem, rounds=30):
    """Both errors of linear attention. With one round, all influences are equal."""
    rng, N, P = (
        np.random.default_rng([SEED, 1]),
        problem.n_prompts,
        problem.ridge * len(pool),
    )
    tasks, basis = rng.choice(pool, 100_000), np.linalg.eigh(A)[1]
    e, v = tasks / np.sqrt(d), draw(problem, tasks, rng).v @ basis

    v2, influence = v**2, np.ones(len(v))
    for _ in range(rounds):  # (S3)
        pi = influence / influence.mean()
        s = pi @ v2 / len(v)
        delta = brentq(lambda x, s=s: P / x + d * np.sum(s / (s + x)) - N, 1e-12, 1e6)
        influence = 1 / (P / delta + d * v2 @ (1 / (s + delta)))

    W = c * (e.T * pi) @ v / len(v) / (s + delta)  # the mean, of (S4)
    Wv = v @ W.T
    loss = v_d + problem.noise + np.sum(Wv * (Wv - 2 * c * e), axis=1)  # of that mean
    gain = pi**2 * v2.T / (len(v) * N * (s + delta)[:, None] ** 2)
    variance = np.linalg.solve(identity - d * gain @ v2, gain @ loss)  # gain @ r^2
    return errors_of(W @ basis.T, basis @ (W.T @ W + d * np.diag(variance)) @ basis.T)


scarce = small.replace(n_prompts=2 * d**2)  # only two prompts for each weight

# %% [markdown]
# To test it, we train a thousand times on this problem, and score each trained matrix by (S2).

# %% tags=["check"]
# Compare the solver with the mean error of a thousand trained matrices
rng = np.random.default_rng([SEED, 2])
prompts = draw(small, rng.choice(pool, 1000 * scarce.n_prompts), rng)
sets = zip(
    *(np.split(part, 1000) for part in (prompts.x0, prompts.v, prompts.y0)), strict=True
)
matrices = [fit_ridge(*each, penalty=RIDGE * len(pool)) for each in sets]
mean, se = mean_and_se([errors_of(W, W.T @ W) for W in matrices])
own = predicted_errors(scarce)
equal = {"equal influences": predicted_errors(scarce, rounds=1)}
why = "5% for the ansatz"
check_sampled("The trained errors", mean, own, se, bias=0.05 * mean, why=why, wrong=equal)

# %% [markdown]
# ### A cheaper summary
#
# Each sampled summary costs $L$ demonstrations. The package avoids that cost with a second ansatz.
#
# **[ansatz: a typical summary]** The averages in (S3) and (S4) need the whole law of $v$, and not
# only its second moment. We model it as a part along the mean summary $t$, plus noise across it:
#
# $$
# v = \psi \thinspace t(a) + \sqrt{p} \; \xi. \tag{S5}
# $$
#
# Here $\psi = v \cdot t / |t|^2$ is the context's *strength*, and $p$ its mean squared label. Both
# are averages of $L$ numbers, and we sample them from their true joint law. The vector $\xi$ is
# Gaussian, and scaled so that the variances of $v$ are those of (S1).
#
# A few thousand such vectors settle the influences. They are used only for the correction to
# $\pi = 1$, whose moments we know exactly. So `predict` should agree with the solver above, also
# when the noise and the ridge are large.


# %% tags=["check"]
# Compare the package, which uses (S5), with the solver that uses real summaries
def by_package(problem):
    return errors(predict(problem, LinearAttention(), method="finite", seed=SEED))


why, harsh = "5% for the ansatz", scarce.replace(noise=1, ridge=1)
check_close("By `predict`", by_package(scarce), own, rtol=0.05, why=why, wrong=equal)
check_close(
    "With more noise and ridge",
    by_package(harsh),
    predicted_errors(harsh),
    rtol=0.05,
    why=why,
    wrong={
        "the noise ignored": by_package(harsh.replace(noise=NOISE)),
        "the ridge ignored": by_package(harsh.replace(ridge=RIDGE)),
    },
)

# %% [markdown]
# ## Step 3: the readout
#
# The feature learner passes the score $u = x_0^\top W v$ through a readout, ideally
# $\hat\sigma(u) = \E[y_0 \mid u]$. The paper's formula (18) for it needs a Gaussian score, and at
# finite $d$ the score is not Gaussian. So we sample scores, which turns out to be cheap.
#
# **[exact]** A rotation about the task changes no label. So the part of a summary across the task
# points in a uniform direction $f$, orthogonal to $e$:
#
# $$
# v = v_\parallel\, e + v_\perp f.
# $$
#
# A context of any length therefore comes down to two numbers and a random direction; [a later
# page](large_d.ipynb#A-summary-without-its-context) shows how to draw them. The query matters only
# through its two coordinates in the plane of $e$ and $Wv$.
#
# The package draws 40 matrices from the law (S4). For each, it fits $\E[y_0 \mid u]$ to sampled
# scores, and measures the error on others.
#
# :::{admonition} How the ideal readout is fitted
# :class: detail dropdown
# The fit is a spline. A fit to finitely many scores has an error of its own, which would add to the
# test error. So we fit twice, on independent scores, and average
# $(y_0 - \hat\sigma_1)(y_0 - \hat\sigma_2)$ over the test scores. The errors of the two fits are
# independent, and drop out of the product.
#
# The spline tests its own fit, and is refined if it fails. Beyond the scores that training can
# produce, the readout goes on as a straight line, as a ReLU network does.
# :::
#
# All the sampling is seeded, and its standard error comes with the result:

# %%
result = predict(
    problem.replace(n_prompts=1000), FeatureLearner(), method="finite", seed=SEED
)
print(
    f"generalization error {result.generalization:.3f} ± {result.generalization_se:.3f}"
)

# %% [markdown]
# That error bar covers only the theory's own sampling. It does not say how far a trained learner
# will be from the prediction, for three reasons:
#
# - The prediction is a mean over training sets. At small $d$ a single run can be several percent
#   from that mean, and the standard error of its test does not show this.
# - The prediction has the ideal readout, where a run has a trained network.
# - The two ansätze have a bias.
#
# [The next page](validation.ipynb) measures the gap on a grid of problems. Elsewhere a single run
# of the feature learner can miss by more than is typical there, and we have not traced every such
# gap to its cause.
#
# ## When does finite size matter?
#
# **Try it.** Start with $d$ tasks, and raise the dimension: how fast do the two theories meet? Then
# switch to $D$ tasks, one for each feature. Which gap stays wide, even at $d = 16$?

# %% tags=["hide-input"]
# The explorer: both theories against the number of prompts
LOADS = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 1, 1.35, 2, 4, 10, 30])


def both_theories(d, ratio, crowded):
    def at(load, **options):
        sizes = {"n_tasks": n_features(d) if crowded else d, "context": ratio * d}
        problem = Problem(d=d, n_prompts=load * n_features(d) ** 2, ridge=0.01, **sizes)
        return list(errors(predict(problem, KernelLearner(), **options)))

    # The finite-size theory costs far more, so it is computed only at the dots.
    paper = Curves(lambda load: at(load, check_domain=False), 0.03, 30, through=[1])
    finite, right = at(LOADS, method="finite"), at(LOADS[-1], check_domain=False)
    return [
        Panel(
            paper.line(j, "the paper's theory", "guide", "dashed"),
            Line(LOADS, finite[j], "finite-size theory", "kernel", "dots"),
            Guide(x=1),
            xlabel="prompts per weight, $N / D^2$",
            ylabel="the kernel learner's error",
            title=f"{name}: {right[j] / finite[j][-1] - 1:+.0%} at the right",
            xscale="log",
            yscale="log",
            ylim="fit",
        )
        for j, name in enumerate(ERRORS)
    ]


Explorer(
    both_theories,
    d=Slider("Dimension $d$", [4, 6, 8, 11, 16], start=6),
    ratio=Slider("Context length $L / d$", [1, 2, 4, 16, 64], start=4),
    crowded=Choice("Task pool", {"d tasks": False, "D tasks": True}),
)

# %% [markdown]
# With $d$ tasks the two theories draw together as $d$ grows. With $D$ tasks the gap in memorization
# stays wide, most of all for long contexts. The paper's spectrum (43) takes the degree-2 harmonics
# of different tasks to be orthogonal. But there are fewer than $D$ harmonics of degree 2, so $D$
# tasks cannot all be orthogonal there (see X6). This is why `predict` refuses such pools, unless
# you ask for `method="finite"` or turn its check off.
#
# ## Summary
#
# - Three matrices, $C$, $M$ and $B$, give the error of any attention matrix exactly, for any pool,
#   teacher and features. With infinitely many prompts that is the whole theory.
# - Finitely many prompts add a ridge and Gaussian noise to $W$, as in the paper. At small size the
#   prompts differ in leverage, and each must be given its own influence.
# - The feature learner's score is cheap to sample, so its ideal readout needs no Gaussian limit.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Take a linear teacher, a single task and no noise. Use (S1) and (S2) to find the memorization
# error of linear attention after infinitely many prompts, as `one_task_error(d, L)`. Why does it
# not grow with $d / L$?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Only the direction $e$ matters. On the sphere, $\E g^4 = 3d/(d + 2)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_package(d, L):
        one = Problem(
            d=d, n_tasks=1, n_prompts=np.inf, context=L, noise=0, teacher=teachers.LINEAR
        )
        return predict(one, LinearAttention(), method="finite").memorization

    check_answer(answer, by_package, at=[(10, 40), (4, 3)], **options)


# %% tags=["answer"]
def one_task_error(d, L):
    return ...  # your answer


mark_1(one_task_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Now $M = e e^\top$, so $W$ keeps only the direction $e$, and the noise in the other $d - 1$ never
# reaches the prediction. Along $e$, $A = 1 + \epsilon$ with $\epsilon = (\E g^4 - 1) / L$. Hence
# $W = e e^\top / (1 + \epsilon)$ and the error is $\epsilon / (1 + \epsilon)$: about $2 / L$, where
# isotropic noise would give $1 / L$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d, L: 1 - 1 / (1 + (3 * d / (d + 2) - 1) / L), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Multiply all the features by a number `scale`, and train with the ridge 1. Which ridge gives the
# same errors with the features as they were? Write it as `same_ridge(scale)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The features enter $\phi$ twice. See what keeps (S3) unchanged.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    rng = np.random.default_rng([SEED, 3])
    _, x0, v, y0 = draw(small, rng.choice(pool, 20), rng)

    def fitted(scale, ridge):
        W = fit_ridge(scale * x0, scale * v, y0, ridge)
        return y0 @ np.sum(scale * x0 @ W * scale * v, axis=1)

    def by_search(scale):
        return brentq(lambda ridge: fitted(1, ridge) - fitted(scale, 1), 1e-4, 1e4)

    check_answer(answer, by_search, at=[3, 0.7], **options)


# %% tags=["answer"]
def same_ridge(scale):
    return ...  # your answer


mark_2(same_ridge)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Call the scale $\rho$. Every $\phi_{ij}$ grows by $\rho^2$, so every $s_{ij}$ grows by $\rho^4$.
# Then (S3) is solved by $\rho^4 \delta$, with the same influences, provided that $P$ also grows by
# $\rho^4$. So scaling the features is the same as dividing the ridge by $\rho^4$, and without a
# ridge nothing changes. Scaling them *unequally* does matter with fewer prompts than weights, even
# at ridge 0: it changes which of the exact fits has the least norm.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda scale: scale**-4.0, solution=True)

# %% [markdown]
# ## Further reading
#
# - [Loureiro et al. (2021)](https://arxiv.org/abs/2102.08127) give learning curves for generic
#   fixed feature maps, through a Gaussian model of the features, and test them on realistic data.
# - [Rahnama Rad and Maleki (2018)](https://arxiv.org/abs/1801.10243) estimate the leave-one-out
#   error from a single fit, and bound the estimate's error at finite size.

# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\EM': '\mathcal{E}_M'
#   '\EG': '\mathcal{E}_G'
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
# $\def\EM{\mathcal{E}_M}$
# $\def\EG{\mathcal{E}_G}$
#
# </details>

# %% [markdown]
# # Errata and limits of scope
#
# Where would a reader who follows the paper to the letter go wrong? We found thirteen such places,
# and none overturns a main result. [Does the paper hold?](../verdict.ipynb) weighs them against
# what the paper gets right. Here each entry gives what the paper says, what we find, and what to
# do. The code behind each table is folded above it.
#
# Three are **[errors in the paper](#errors-in-the-paper)**: a statement or a step that is wrong as
# printed.
#
# | | Place | Kind | In short |
# |---|---|---|---|
# | X1 | (21), (208) | missing condition | The series can diverge when $L > \tilde L$ |
# | X3 | Section 4.2 | wrong cause | The kernel's win at long contexts comes from finite $N$ |
# | X9 | Lemma 6 | gap in a proof | Two constants are chosen in the wrong order; the lemma is true |
#
# One concerns **[numbers that we do not reproduce](#not-reproduced)**.
#
# | | Place | Kind | In short |
# |---|---|---|---|
# | X12 | Section 4.1 | not reproduced | Three of the feature learner's four measured errors differ from ours by more than a tenth |
#
# Nine are **[notes on reading the paper](#notes-on-reading-the-paper)**. Each marks where a formula
# or a sentence that holds in the paper's own case stops applying.
#
# | | Place | Kind | In short |
# |---|---|---|---|
# | X2 | Section 4.2 | scope | With very few tasks, the kernel generalizes better at large $N$ too |
# | X4 | after Theorem 1 | scope | $L = \tilde L$ is best in the theorem's limit, and not in general |
# | X5 | after Theorem 1 | scope | With the teacher (24), a longer test context never raises (21) |
# | X6 | (43) | scope | The limiting spectrum needs a pool much smaller than $D$ |
# | X7 | (66) | finite size | The isotropic ansatz makes $\EM$ too small |
# | X8 | (24) | finite size | The teacher's variance on the sphere is below 1 |
# | X10 | (121) | untested assumption | With a nonlinear $\sigma_0$, replica symmetry can fail |
# | X11 | (218) | scope | $\kappa = 5/3$ is the crossover only in a limit |
# | X13 | Result 1 | scope | Its curves are drawn in a scaling other than the stated one |
#
# Unless an entry says otherwise, it uses the settings of the paper's Section 4. The teacher is
# (24), in dimension $d = 32$. There are $N_0 = 24$ tasks and $N = 12{,}288$ prompts, whose contexts
# have the length $L = 1024$ in training and $\tilde L = 1024$ in the test. The label noise is
# $\Delta = 0.01$ and the ridge $\lambda = 10^{-3}$. We write $\alpha = L/d$ and
# $\tilde\alpha = \tilde L/d$. The error is $\EM$ on tasks of the pool, and $\EG$ on fresh ones.
# [Notation](notation.md) lists the other symbols.
#
# So that no finding rests on the package's solver alone, most values of the replica theory on this
# page come from a second one, whose method
# [the results page](../results/main_results.ipynb#What-the-theory-says) writes out. The two agree.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import sympy as sp
from scipy import linalg, optimize, special, stats

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    predict,
    sample,
    simulate,
)
from iclnb.book import (
    check_bound,
    check_close,
    check_exact,
    check_sampled,
    check_symbolic,
    check_that,
    mean_and_se,
    teachers,
)
from iclnb.book.by_hand.spectra import feature_theory, kernel_theory, marchenko_pastur
from iclnb.book.runs import stored_table
from iclnb.harmonics import dimension, gegenbauer, harmonics
from iclnb.plotting import plot_theory, show, table, use_style
from iclnb.quadrature import gaussian_rule, sphere_rule

use_style()
EM, EG = r"$\mathcal{E}_M$", r"$\mathcal{E}_G$"

# %% tags=["settings"]
SEED = 0  # of every real pool, and every prompt, on this page

# %% tags=["hide-input"]
# The problems and the solvers that the entries share
teacher = teachers.PAPER
base = Problem(d=32, n_tasks=24, n_prompts=12_288, context=1024)  # the star of Figure 3
many_prompts = base.replace(n_prompts=np.inf)
population = many_prompts.replace(n_tasks=np.inf, noise=0)  # the setting of Theorem 1
theories = {"kernel": kernel_theory, "feature": feature_theory}
learners = [KernelLearner(), FeatureLearner()]

# %% tags=["check"]
# Compare the second solver with the package
by_hand = [theory(p) for p in (base, many_prompts) for theory in theories.values()]
results = [result for p in (base, many_prompts) for result in predict(p, learners)]
by_package = [
    [getattr(result, name) for name in by_hand[0]._fields] for result in results
]
check_exact("The two solvers", by_package, by_hand)

# %% [markdown]
# ## Errors in the paper

# %% [markdown] tags=["erratum-X1", "concerns-21", "concerns-208", "concerns-251"]
# ### X1. The series (21) can diverge
#
# **The paper** gives the feature learner's error (21) through the Hermite coefficients $A_\ell$ of
# its readout on test scores. In (208) it writes each as a series in the teacher's coefficients
# $c_k$:
#
# $$
# A_\ell = \sum_{j \ge 0} c_{\ell + 2j}\, \rho_\alpha^{\ell + 2j}
# \sqrt{\frac{(\ell + 2j)!}{\ell!}}\; \frac{s^\ell}{j!} \Big(\frac{s^2 - 1}2\Big)^j .
# $$
#
# Here $\rho_\alpha = c_1/\sqrt{c_1^2 + 1/\alpha}$ is the correlation of a training score with the
# teacher's input, and $r_\alpha = \rho_\alpha^2$. The ratio $s = \rho_\alpha/\rho_{\tilde\alpha}$
# is the size of a test score over that of a training score. The formal theorem defines $A_\ell$ by
# an integral, (249), and notes under (251) that the series needs absolute convergence. The main
# text omits that condition.
#
# **We find** that it fails for ordinary teachers. For large $j$ the factorials cancel the $2^j$, up
# to a power of $j$. A ReLU's coefficients also fall only as a power. So the terms behave like
# $[r_\alpha(s^2 - 1)]^j$, and the series for $A_\ell$ diverges once
#
# $$
# r_\alpha\,(s^2 - 1) > 1 .
# $$
#
# That happens when test contexts are much shorter than training contexts.
#
# There is also a trap for the programmer, who will cut the teacher off at a finite degree. The
# error so computed converges only if $r_\alpha(2s^2 - 1) < 1$. That is stricter, so it can fail
# even where every $A_\ell$ is finite.
#
# The table shows both failures for a ReLU, and a case that converges. The teacher is cut off at
# degree 20, 40 or 80. "Growth" is $r_\alpha(s^2 - 1)$ for $A_0$, and $r_\alpha(2s^2 - 1)$ for the
# error. Only where it is below 1 does the series approach the integral.

# %% tags=["hide-input"]
# Sum the series, and do the integral
c = np.array([teachers.RELU.hermite(k) for k in range(81)])


def correlation(alpha):
    return c[1] / np.sqrt(c[1] ** 2 + 1 / alpha)


def by_series(alpha, test_alpha, degree, terms=None):
    """A_0 of (208) and the error (21), for the teacher cut off at this degree."""
    rho, test_rho = correlation(alpha), correlation(test_alpha)
    s, k, fact = rho / test_rho, np.arange(degree + 1), special.factorial
    A = np.zeros(degree + 1)
    for ell in k:
        n = k[ell::2][:terms]
        j = (n - ell) // 2
        dilation = np.sqrt(fact(n) / fact(ell)) * s**ell / fact(j) * ((s**2 - 1) / 2) ** j
        A[ell] = np.sum(c[n] * rho**n * dilation)
    best = c[k] * test_rho**k
    return A[0], 1 - np.sum(best**2) + np.sum((A - best) ** 2)


def by_quadrature(alpha, test_alpha):
    """The same from (249) and (435). A ReLU's Gaussian smoothing (248) has a closed form."""
    rho, test_rho = correlation(alpha), correlation(test_alpha)
    t, weights = gaussian_rule()
    relu_sd = np.sqrt(1 / 2 - 1 / (2 * np.pi))  # the ReLU is scaled to variance 1

    def smoothed(mean, width):
        raw = mean * stats.norm.cdf(mean / width) + width * stats.norm.pdf(mean / width)
        return (raw - stats.norm.pdf(0)) / relu_sd

    readout = smoothed(rho**2 / test_rho * t, np.sqrt(1 - rho**2))
    best = smoothed(test_rho * t, np.sqrt(1 - test_rho**2))
    return weights @ readout, 1 + weights @ (readout**2 - 2 * readout * best)


series = []
for label, which, alpha in (("$A_0$", 0, 32), ("error", 1, 4), ("error", 1, 1.5)):
    r, s2 = correlation(alpha) ** 2, (correlation(alpha) / correlation(1)) ** 2
    growth = r * (s2 - 1) if which == 0 else r * (2 * s2 - 1)
    sums = [by_series(alpha, 1, degree)[which] for degree in (20, 40, 80)]
    series.append((label, alpha, growth, *sums, by_quadrature(alpha, 1)[which]))
columns = [r"ReLU, $\tilde\alpha = 1$", r"$\alpha$", "growth", "degree 20", "40", "80"]
table(series, [*columns, "integral"], ["", "g", ".2f", ".3g", ".3g", ".3g", ".5f"])

# %% tags=["check"]
# Compare the integral with the series, and with `predict`
growth, last, integral = np.array([(row[2], row[-2], row[-1]) for row in series]).T
slow, fast = growth < 1, growth > 1
check_exact(
    "The series, at a growth below 1",
    integral[slow],
    last[slow],
    digits=5,
    eq=[21, 208],
    wrong={
        "(21) without its last sum": by_series(1, 1, 80)[1],
        "(208) with its first term alone": by_series(1.5, 1, 80, terms=1)[1],
    },
)
check_bound("Its miss, at a growth above 1", abs(last - integral)[fast], at_least=0.5)

alphas = np.array([32, 4, 1.5])
relu = population.replace(teacher=teachers.RELU, context=32 * alphas, test_context=32)
found = predict(relu, FeatureLearner()).generalization
check_exact(
    "`predict` and the integral",
    found,
    [by_quadrature(a, 1)[1] for a in alphas],
    digits=7,
)

# %% [markdown]
# **What to do.** Compute the integral (249), or the error's own integral (435), by quadrature, as
# `predict` does. Polynomial teachers, (24) among them, are not affected, and neither is
# $L \le \tilde L$.

# %% [markdown] tags=["erratum-X3", "concerns-20-21"]
# ### X3. Theorem 1 does not explain the kernel's win at long contexts
#
# **The paper** observes in Figure 3(c, d) that the kernel learner can win when both contexts are
# long. For the reason it refers to Theorem 1: a complete basis reconstructs the teacher with
# smaller fluctuations.
#
# **We find** the same win, in $\EG$, but Theorem 1 predicts the opposite order. The win needs two
# things that Figure 3 has and the theorem does not: finitely many prompts, and fewer tasks than
# dimensions. Remove either, and it is gone.

# %% tags=["hide-input"]
# Compute and draw both learners' errors at equal lengths, in four settings
lengths = np.geomspace(2, 1024, 28)  # alpha, in training and at test
changes = {
    "Figure 3\n$N_0=24$, $N=12288$": base,
    "more tasks\n$N_0=64$": base.replace(n_tasks=64),
    "more prompts\n$N=\\infty$": many_prompts,
    "Theorem 1\n$N_0=N=\\infty$": population,
}
diagonals = np.array(
    [
        [
            result.generalization
            for result in predict(
                p.replace(context=32 * lengths), learners, check_domain=False
            )
        ]
        for p in changes.values()
    ]
)

fig, axes = plt.subplots(1, 4, figsize=(7.5, 2.8), sharey=True)
for ax, title, pair in zip(axes, changes, diagonals, strict=True):
    for name, errors in zip(theories, pair, strict=True):
        plot_theory(ax, lengths, errors, name, label=name)
    ax.set_title(title, fontsize=9.5)
    ax.set(xscale="log", yscale="log", xlabel=r"$\alpha=\tilde\alpha$")
axes[3].legend(loc="upper right")
axes[0].set_ylabel(r"generalization error $\mathcal{E}_G$")
show(
    fig,
    alt="The feature learner's error grows with the context in the first of four panels only.",
    caption="**The kernel wins because the feature learner gets worse.** Left: the diagonal of "
    "Figure 3(d). Middle: the same with one size changed. Right: Theorem 1.",
)

# %% tags=["check"]
# Check which learner is ahead in each panel
ratios = diagonals[:, 0] / diagonals[:, 1]
check_bound(rf"Kernel over feature {EG}, left, at the end", ratios[0, -1], at_most=1)
check_bound("The same in the middle panels", ratios[1:3, -1], at_least=1)
check_bound(r"On the right, at every $\alpha$", ratios[3], at_least=1)

# %% [markdown]
# Here is the cause. A context's summary is its task plus noise of size $\alpha^{-1/2}$. The pool
# spans only $N_0$ of the $d$ directions, so in the other $d - N_0$ a training summary holds nothing
# but that noise. With finitely many prompts, least squares uses these small inputs to fit its
# residuals. The smaller they are, the larger are the weights that it gives them. A task of the pool
# has no part in those directions, so the large weights meet only small noise. A fresh task does
# have a part there, and the large weights spoil its score.
#
# Trained matrices show this. With 6 tasks at $d = 8$, we split the $W$ of Stage I by whether it
# reads the summary inside or outside the span of the pool.

# %% tags=["hide-input"]
# Train at three context lengths, and split each matrix
norms = []
for alpha in (8, 64, 512):
    small = Problem(d=8, n_tasks=6, n_prompts=768, context=8 * alpha, ridge=0)
    W = simulate(small, LinearAttention(), seed=SEED, n_test=2, progress=False).weights
    span = np.linalg.pinv(small.tasks(SEED)) @ small.tasks(SEED)  # the projector on it
    norms.append((alpha, np.sum((W @ span) ** 2), np.sum((W - W @ span) ** 2)))
table(
    norms, [r"$\alpha$", "squared norm inside the span", "outside"], ["g", ".1f", ".1f"]
)

# %% tags=["check"]
# Compare the growth of the two parts
_, inside, outside = np.divide(norms[-1], norms[0])
evidence = f"{outside:.0f} times, against {inside:.1f} times inside"
check_that("$W$ grows outside the span", outside > 5 * inside, evidence)

# %% [markdown]
# **What to do.** Attribute this region to overfitting by the feature learner at $N_0 < d$.
# [A better ridge](../results/tuning.ipynb#Phase-diagrams) removes it.

# %% [markdown] tags=["erratum-X9", "concerns-415-421"]
# ### X9. The proof of Lemma 6 chooses its constants in the wrong order
#
# **The paper** shows in Lemma 6 that $f(X_n)$ approaches $f(X)$ in the mean square when the
# Gaussians $X_n$ approach $X$, even if $f$ has jumps. Let $V$ be the variance of $X$; the others
# lie between $V/2$ and $2V$. The proof fixes a small $\eta$, and goes in three steps.
#
# 1. Choose a radius $R$ so that the tails beyond it contribute less than $\eta$, in (415).
# 2. Choose a continuous $g$ whose mean squared distance from $f$ on $[-R, R]$ is below $\eta$, at
#    the variance $V$, in (416).
# 3. At the other variances that distance is then below $C_R\,\eta$, where $C_R$ bounds the ratio of
#    the densities on $[-R, R]$. So the error is at most a multiple of $C_R\,\eta$, in (417)–(421).
#
# It then lets $\eta \to 0$.
#
# **We find** that this last step does not follow, because $R$ grows as $\eta$ shrinks. For large
# $R$ the ratio of the densities is greatest at the variance $2V$ and at the ends of the interval,
# where it is
#
# $$
# C_R = \frac{e^{R^2/(4V)}}{\sqrt 2} .
# $$
#
# This grows as fast as the tails fall. With $V = 1$ and an $f$ that grows linearly, the bound
# $C_R\,\eta$ even gets worse as $\eta$ falls:


# %% tags=["hide-input"]
# Find eta and C_R for four radii
def tail(R):  # (415), which is largest at variance 2
    return 2 * stats.norm(scale=np.sqrt(2)).expect(
        lambda x: 1 + x**2, lb=R, ub=R + 20, epsabs=0
    )


radii = np.array([4, 6, 8, 10])
eta, constant = np.array([tail(R) for R in radii]), np.exp(radii**2 / 4) / np.sqrt(2)
bound = constant * eta
rows = zip(eta, radii, constant, bound, strict=True)
table(
    rows, [r"$\eta$", "smallest $R$", "$C_R$", r"$C_R\,\eta$"], [".1e", "g", ".1e", ".1f"]
)

# %% tags=["check"]
# Compare C_R with the largest ratio of the densities, and follow the bound down the table
x = np.linspace(-radii, radii, 101)
largest = np.max(stats.norm.pdf(x, scale=np.sqrt(2)) / stats.norm.pdf(x), axis=0)
wrong = {r"no $\sqrt2$": radii**2 / 4}
check_exact(r"$\log C_R$", np.log(largest), np.log(constant), wrong=wrong)
evidence = rf"$C_R\,\eta$ rises from {bound[0]:.1f} to {bound[-1]:.1f}"
check_that(
    r"The bound grows as $\eta$ falls",
    (np.diff(eta) < 0) & (np.diff(bound) > 0),
    evidence,
)

# %% [markdown]
# **What to do.** Choose $R$ from $\eta$ as before. Then, in step 2, choose $g$ within $\eta/C_R$ of
# $f$, which is just as possible. Every later bound is then a multiple of $\eta$ that does not
# depend on $R$. The lemma and the theorem stand, and
# [Appendix E](../e_proof/channel.ipynb#The-gap,-and-its-repair) gives the repaired proof.

# %% [markdown]
# ## Not reproduced

# %% [markdown] tags=["erratum-X12", "concerns-13"]
# ### X12. The three-digit errors of Section 4.1 are measurements
#
# **The paper** quotes eight errors to three digits in Section 4.1, and then four limits for
# $N \to \infty$ to five. It says that the limits come from Results 1 and 2, and leaves the source
# of the eight implicit. Most of them differ from those results, so we take them to be the circles
# of Figure 2: one training run, on one pool of tasks.
#
# **We reproduce** the four limits (X13), and the kernel learner's four errors. **We do not
# reproduce three of the feature learner's four.** They are in bold below, where "ours" is
# [our own run](../results/main_results.ipynb#Our-runs-beside-the-paper's) of Figure 2 at full size.
# The last columns give the paper's replica theory, and our theory for finite sizes on one pool.

# %% tags=["hide-input"]
# Set the quoted errors beside our stored run and both theories
prompts = [36_864, 1_200_000]
quoted = np.array([[(0.088, 0.675), (0.037, 0.657)], [(0.061, 0.421), (0.046, 0.354)]])
# Like the quoted errors, these are indexed by learner, by N, and by error.
replica = np.array(
    [
        [theory(base.replace(n_prompts=n))[:2] for n in prompts]
        for theory in theories.values()
    ]
)
limits = np.array([theory(many_prompts)[:2] for theory in theories.values()])
at_size = predict(base.replace(n_prompts=prompts), learners, method="finite", seed=SEED)
finite_size = np.array(
    [np.c_[result.memorization, result.generalization] for result in at_size]
)
stored = stored_table("figure2").query("method == 'simulation'")
stored = stored.set_index(["learner", "n_prompts"])[["memorization", "generalization"]]
ours = np.array([stored.loc[name].loc[prompts] for name in theories])
misses = ours / quoted - 1

rows = []
for at in np.ndindex(quoted.shape):
    names = list(theories)[at[0]], f"{prompts[at[1]]:,}", (EM, EG)[at[2]]
    miss = f"{misses[at]:+.0%}" if abs(misses[at]) >= 0.005 else "0%"
    miss = f"**{miss}**" if abs(misses[at]) > 0.1 else miss
    rows.append((*names, quoted[at], ours[at], miss, replica[at], finite_size[at]))
columns = ["learner", "$N$", "error", "quoted", "ours", "difference", "replica"]
table(rows, [*columns, "finite size"], align="lrlrrrrr")

# %% tags=["check"]
# Check that the quoted errors are not replica values, and count those that we miss
gaps = abs(quoted - replica)[..., 1]
why = "ten times the rounding"
check_bound(f"Quoted {EG}, from its replica value", gaps, at_least=0.005, why=why)
missed = np.sum(abs(misses) > 0.1, axis=(1, 2))
evidence = "{} of the kernel learner's, and {} of the feature learner's".format(*missed)
check_that("Missed by more than a tenth", missed == [0, 3], evidence)

# %% [markdown]
# The miss in $\EG$ can be chance, since $\EG$ depends much on the pool. The miss in $\EM$ is not
# explained in that way. Here is the feature learner at $N = 36{,}864$, trained on ten pools.

# %% tags=["hide-input"]
# The range of each error over the stored pools
ten_pools = stored_table("figure2", "seeds")[
    ["memorization", "generalization"]
].to_numpy()
lowest, highest = ten_pools.min(axis=0), ten_pools.max(axis=0)
rows = zip((EM, EG), quoted[1, 0], lowest, highest, strict=True)
table(rows, ["error", "quoted", "our lowest", "our highest"])

# %% tags=["check"]
# Check where the quoted errors lie among those pools
within = (lowest < quoted[1, 0]) & (quoted[1, 0] < highest)
evidence = f"{EG} is inside it, and {EM} is outside"
check_that("The quoted errors and our range", within == [False, True], evidence)

# %% [markdown]
# At either $N$ the quoted $\EM$ is also about 0.01 above both theories. They assume the ideal
# readout (12), while the experiment fits a network to $N' = 1024$ prompts. That small number does
# not explain the excess alone, but [a network that is overtrained or poorly
# initialised](../beyond/paper_runs.ipynb) can. The paper does not give those settings, so this is a
# likely cause and not a proven one.
#
# :::{admonition} Two more things that may puzzle a reader of Section 4.1
# :class: detail dropdown
# At the larger $N$, both quoted values of $\EG$ lie below their limits for $N \to \infty$. That is
# an effect of $d = 32$, such as X8, and the theory for finite sizes has it too.
#
# At the left end of Figure 2, the readout's $N'$ prompts outnumber the $N$ of Stage I. The
# assumption $N'/N \to 0$, made after (13), does not hold there. The feature learner has then seen
# several times as many prompts as the other learners.
# :::

# %% tags=["check"]
# Compare the errors at the larger N with their limits
check_bound(
    f"Quoted and finite-size {EG}, under their limits",
    [quoted[:, 1, 1], finite_size[:, 1, 1]],
    at_most=limits[:, 1],
    why=r"the limit $N \to \infty$",
)

# %% [markdown]
# **What to do.** Test a solver against the four five-digit limits. Expect a simulation to match the
# eight measurements only to within the scatter between pools, and to give the feature learner a
# lower $\EM$ than is quoted.

# %% [markdown]
# ## Notes on reading the paper

# %% [markdown] tags=["erratum-X2"]
# ### X2. The kernel can generalize better at large N
#
# **The paper** concludes from Figure 3(b) that the kernel learner has a generalization advantage
# only at low $N$, where the feature learner suffers from its interpolation peak (Section 4.2).
#
# That describes the figure, whose range of $N_0$ the paper's text does not give. Ours goes down to
# two tasks, and may well reach below it.
#
# **We find** a second region of that advantage, at very small pools, which persists as
# $N \to \infty$. There neither learner has seen enough directions to be of much use on a fresh
# task. But the feature learner does worse. Its readout is fitted to the large scores of known
# tasks, and it maps the small scores of fresh tasks to predictions with the wrong mean. Its error
# can exceed 1, the error of always predicting zero.

# %% tags=["hide-input"]
# The replica theory, for six sizes of the pool
pools = np.array([2, 4, 8, 12, 16, 24])
tiny_pools = np.array(
    [
        [
            theory(base.replace(n_tasks=n_tasks, n_prompts=n)).generalization
            for n in (36_864, np.inf)
            for theory in theories.values()
        ]
        for n_tasks in pools
    ]
)
columns = [f"{name}, {n}" for n in ("$N = 36864$", r"$N = \infty$") for name in theories]
table(np.c_[pools, tiny_pools], [f"{EG} at $N_0$", *columns], ["g", *[".4f"] * 4])

# %% tags=["check"]
# Check on which pools the kernel learner is ahead
wins = tiny_pools[:, ::2] < tiny_pools[:, 1::2]  # the kernel learner's, at either N
evidence = r"up to $N_0$ = {} at $N = 36864$, and up to {} at $N = \infty$".format(
    *(pools[w].max() for w in wins.T)
)
check_that(
    "The kernel learner wins",
    wins == (pools[:, None] <= [12, 8]),
    evidence,
)

# %% [markdown]
# At $N = \infty$ the two tie near $N_0 = 8$. Training shows the same order. We take two tasks at
# $d = 24$ and $N \approx 35 d^2$, far past the feature learner's peak, and compare the learners
# prompt by prompt. In much smaller dimensions two tasks are no longer a tiny pool, and the gap
# closes.

# %% tags=["check"]
# Train both learners on two tasks, and compare them on the same fresh prompts
two_tasks = Problem(d=24, n_tasks=2, n_prompts=20_000, context=192)
trained = simulate(two_tasks, learners, seed=SEED, n_test=2, progress=False)
x, y = sample(two_tasks, 4096, "generalization", SEED)
kernel_loss, feature_loss = ((run.model(x, y) - y[:, 0]) ** 2 for run in trained)
advantage, se = mean_and_se(feature_loss - kernel_loss)
evidence = f"by {advantage:.2f}, with standard error {se:.2f}"
check_that(f"The trained kernel learner's {EG} is lower", advantage > 4 * se, evidence)

# %% [markdown]
# **What to do.** Read the sentence as a statement about pools of at least $d/2$ tasks or so.

# %% [markdown] tags=["erratum-X4", "concerns-20-21"]
# ### X4. Outside Theorem 1, equal lengths need not be best
#
# **The paper** deduces from Theorem 1 that, for a fixed test length, both learners do best when
# trained at $L = \tilde L$. That is correct in the theorem's limit of unlimited tasks and prompts,
# and it is claimed only there.
#
# **We find** that it is a poor guide outside that limit. Training minimises the error on prompts
# like its own. So with infinitely many prompts, the best $L$ for $\EM$ makes a training context
# exactly as noisy as a test context. Only training labels carry noise, so that length is
# $L = (1 + \Delta)\tilde L$.
#
# But $L$ also acts as a ridge: the shorter the contexts, the more $W$ is shrunk. With finitely many
# prompts, or on fresh tasks, another shrinkage is better, and the best length can lie far off on
# either side. In the table the test has $\tilde\alpha = 32$.


# %% tags=["hide-input"]
# Minimise each error over the training length
def best_length(theory, error, problem):
    """The best alpha, the error there, and the error at equal lengths."""

    def at(log_alpha):
        changed = problem.replace(context=32 * np.exp(log_alpha), test_context=1024)
        return getattr(theory(changed), error)

    best = optimize.minimize_scalar(at, bounds=(0, 10), method="bounded")
    return np.exp(best.x), best.fun, at(np.log(32))


cases = [
    (p, e, name)
    for p in (many_prompts, base)
    for e in ("memorization", "generalization")
    for name in theories
]
optima = np.array([best_length(theories[name], e, p) for p, e, name in cases])
rows = [
    (
        r"$\infty$" if p is many_prompts else "12288",
        name,
        EM if e == "memorization" else EG,
        float(f"{alpha:.2g}"),
        *errors,
    )
    for (p, e, name), (alpha, *errors) in zip(cases, optima, strict=True)
]
columns = [
    "$N$",
    "learner",
    "error",
    r"best $\alpha$",
    "error there",
    r"at $\alpha = \tilde\alpha = 32$",
]
table(rows, columns, ["", "", "", "g", ".3f", ".3f"])

# %% tags=["check"]
# Compare the best lengths with the test length
what, wrong = rf"The best $\alpha$ for {EM} at $N = \infty$", {"equal lengths": 32}
check_exact(what, optima[:2, 0], (1 + base.noise) * 32, digits=4, wrong=wrong)
factor = np.maximum(optima[2:, 0] / 32, 32 / optima[2:, 0])
check_bound("In the other rows, its factor from 32", factor, at_least=1.4)

# %% [markdown]
# **What to do.** At finite sizes, tune $L$ together with the ridge $\lambda$.

# %% [markdown] tags=["erratum-X5", "concerns-21"]
# ### X5. The paper's teacher cannot show a longer test context doing harm
#
# **The paper** remarks that the feature learner's error (21) need not fall as $\tilde L$ grows.
#
# **We find** that this is true. But among teachers of degree 2 it takes an almost purely quadratic
# one, and the effect is small.
#
# Take the teacher $c_1 H_1 + c_2 H_2$, with $c_1^2 + c_2^2 = 1$, and the symbols of X1. The series
# for the readout's coefficients then stops after one or two terms:
#
# $$
# A_0 = \frac{c_2\, r_\alpha\, (s^2 - 1)}{\sqrt2}, \qquad A_1 = c_1 \rho_\alpha s, \qquad
# A_2 = c_2\, r_\alpha s^2 .
# $$
#
# With its square expanded, the error (21) is
#
# $$
# \mathcal E = 1 - 2 \sum_\ell A_\ell\, c_\ell\, \rho_{\tilde\alpha}^\ell + \sum_\ell A_\ell^2 .
# $$
#
# As $s\rho_{\tilde\alpha} = \rho_\alpha$, the first sum does not depend on the test length. The
# second does, through $s^2$:
#
# $$
# \frac{\partial \mathcal E}{\partial (s^2)} =
# r_\alpha \big( c_1^2 - c_2^2\, r_\alpha\, (1 - 3s^2) \big).
# $$


# %% tags=["check"]
# Differentiate (21) with SymPy
def quadratic_error(c1, c2, rho, s):
    A = [c2 * rho**2 * (s**2 - 1) / sp.sqrt(2), c1 * rho * s, c2 * rho**2 * s**2]  # (208)
    best = [0, c1 * rho / s, c2 * (rho / s) ** 2]
    return 1 + sum((a - b) ** 2 - b**2 for a, b in zip(A, best, strict=True))  # (21)


c1, c2, rho, s = sp.symbols("c_1 c_2 rho s", positive=True)
derived = quadratic_error(c1, c2, rho, s).diff(s) / (2 * s)
stated = rho**2 * (c1**2 - c2**2 * rho**2 * (1 - 3 * s**2))
wrong = {"no $A_0$": rho**2 * (c1**2 + 2 * c2**2 * rho**2 * s**2)}
check_symbolic("The derivative", derived, stated, wrong=wrong)

# %% [markdown]
# As $\tilde L$ grows, $s^2$ falls towards $r_\alpha$. So a longer test does harm where this
# derivative is negative, which needs
#
# $$
# c_1^2 < c_2^2\, r_\alpha (1 - 3s^2) < c_2^2\, r_\alpha (1 - 3r_\alpha) \le \frac{c_2^2}{12} .
# $$
#
# That is $c_1^2 < 1/13$, and the teacher (24) has $c_1^2 = 3/4$. Here is one with $c_1^2 = 0.02$,
# trained at $\alpha = 10$.

# %% tags=["hide-input"]
# The error of Theorem 1, at five test lengths
test_alphas = np.array([10, 30, 63, 300, 1e6])
problem = population.replace(
    teacher=teachers.mixture(0.98), context=320, test_context=32 * test_alphas
)
by_test_length = predict(problem, FeatureLearner()).generalization
columns = [r"$\tilde\alpha$", "10", "30", "63", "300", "$10^6$"]
table([("error (21)", *by_test_length)], columns, ".5f")

# %% tags=["check"]
# Compare the table with the formula above, and find its least entry
stretch = np.sqrt((0.02 + 1 / test_alphas) / (0.02 + 1 / 10))
by_21 = [float(quadratic_error(0.02**0.5, 0.98**0.5, 6**-0.5, s)) for s in stretch]
check_exact("`predict` and this formula", by_test_length, by_21)
least = by_test_length.argmin()
evidence = rf"it is least at $\tilde\alpha = {test_alphas[least]:g}$"
check_that("The error falls, then rises", 0 < least < 4, evidence)

# %% [markdown]
# **What to do.** Use such a teacher to illustrate the remark.

# %% [markdown] tags=["erratum-X6", "concerns-43", "concerns-46-49"]
# ### X6. The limiting spectrum needs a pool much smaller than D
#
# **The paper** needs, for the kernel learner, the eigenvalues of the matrix of inner products
# between the tasks' feature vectors. In (43) it treats different tasks as orthogonal in each degree
# above 1. It derives this, correctly, for $d \to \infty$ at fixed $N_0/d$. The state equations (40)
# themselves hold for any eigenvalues.
#
# **We find** that the neglected inner products matter at the paper's sizes. Their effect is of
# order $N_0/D_{2,d}$, where $D_{2,d}$ is the number of harmonics of degree 2. The table compares
# the errors from (43) with those from the eigenvalues of a real pool, all at $\alpha = 32$.
#
# - The first two rows have $N = 1.2 \times 10^6$, and the second is the last point of Figure 6.
# - The third has $N = \infty$, and more tasks than harmonics, so that they cannot be orthogonal.
#   There (43) gives an impossible answer. Its $\EG$ is below that of Theorem 1, (20), which is the
#   least error on fresh tasks that this theory allows any $W$.

# %% tags=["hide-input"]
# Solve the state equations with either spectrum
spectra = []
for d, n_tasks, n in ((24, 24, 1.2e6), (24, 192, 1.2e6), (32, 1024, np.inf)):
    problem = Problem(d=d, n_tasks=n_tasks, n_prompts=n, context=32 * d)
    limit, pool = kernel_theory(problem), kernel_theory(problem, seed=SEED)
    floor = predict(population.replace(d=d, context=32 * d), KernelLearner())
    errors = limit[0], pool[0], limit[1], pool[1], floor.generalization
    spectra.append((d, n_tasks, n_tasks / dimension(2, d), *errors))
columns = [f"{error}, {route}" for error in (EM, EG) for route in ("(43)", "real pool")]
table(
    spectra,
    ["$d$", "$N_0$", "$N_0/D_{2,d}$", *columns, "(20)"],
    ["g", "g", ".2f", *[".3f"] * 5],
)

# %% tags=["check"]
# Compare both routes with the least possible error
*_, by_43, by_pool, by_20 = np.transpose(spectra)
check_bound(f"{EG} of a real pool, above (20)", by_pool, at_least=by_20)
check_bound(f"The last {EG} by (43), below (20)", by_43[-1], at_most=by_20[-1])

# %% [markdown]
# [Task diversity](../c_experiments/task_diversity.ipynb) shows the gap closing as $d$ grows.
#
# **What to do.** Put the eigenvalues of a real pool into the state equations, as `method="finite"`
# does. The default method of `predict` refuses $N_0 > D_{2,d}$.

# %% [markdown] tags=["erratum-X7", "concerns-66"]
# ### X7. The isotropic ansatz makes the memorization error too small
#
# **The paper** describes the noise in a context's summary, for the task $a$, by the matrix
# $B(a) = \E[y^2 h h^\top \mid a]$, where $h$ holds the features of an input and $y$ is its label.
# In (66) it replaces $B(a)$ by its average over all tasks. That is a multiple of the identity, or
# *isotropic*. It says plainly that this is an ansatz.
#
# **We find** that the ansatz errs in one direction. Labels are large where the input is aligned
# with the task. So a summary is noisiest along its own task, the very direction that $W$ must read.
# Averaging over the pool divides this excess only by $N_0$.
#
# At $N = \infty$ no replicas are needed to measure the effect. The error is quadratic in $W$, with
# coefficients that the exact moments (61) and (62) give, so the best $W$ solves one linear system.
# The table has the kernel learner's $\EM$ from that system, once with the pool's own $B$ and once
# with an isotropic one. Its last column is the paper's replica value.


# %% tags=["hide-input"]
# Build the pool's own B, and solve for the best W with it and without
def pool_average_of_B(tasks):
    """Eq. (63) without noise. Rotations about a task a split the harmonics into three kinds:
    functions of t = a.x / sqrt(d), those linear in the rest of x, and those quadratic in it."""
    d = tasks.shape[1]
    t, weights = sphere_rule(d)
    y2, rest = weights * teacher(t) ** 2, (d - t**2).clip(0)
    along = np.array([gegenbauer(k, d, t) for k in (1, 2)])
    across = np.sqrt(rest / (d - 1)) * np.array([t**0, np.sqrt(1 + 2 / d) * t])
    quadratic = y2 @ rest**2 / (weights @ rest**2)  # on the third kind B is this number
    degree = np.repeat([1, 2], [d, dimension(2, d)])

    B = quadratic * np.eye(len(degree))
    for a in tasks:
        u = np.sqrt(d) * linalg.null_space(a[None]).T
        odd_in_u = harmonics((a + u) / np.sqrt(2)) - harmonics((a - u) / np.sqrt(2))
        for h, profile in ((harmonics(a[None]), along), (odd_in_u, across)):
            basis = np.array([h * (degree == k) for k in (1, 2)])
            basis /= np.linalg.norm(basis, axis=-1, keepdims=True)
            excess = (profile * y2) @ profile.T - quadratic * np.eye(2)
            B += np.einsum("kl,kni,lnj->ij", excess, basis, basis, optimize=True) / len(
                tasks
            )
    return B


def population_error(problem, M, B):
    """E_M of the best W, from M = E[y h] E[y h]^T and B, both averaged over the pool."""
    second = (1 - 1 / problem.context) * M + B / problem.context
    W = np.linalg.solve(second + problem.noise / problem.context * np.eye(len(M)), M).T
    return np.trace(B) / len(B) - 2 * np.sum(W * M) + np.sum((W @ second) * W)


def with_and_without(d):
    problem = many_prompts.replace(d=d, n_tasks=3 * d // 4, context=32 * d)
    tasks, sizes = problem.tasks(SEED), [d, dimension(2, d)]
    c_d = np.array([teacher.gegenbauer(k, d) for k in (1, 2)])
    means = harmonics(tasks) * np.repeat(c_d / np.sqrt(sizes), sizes)
    M = means.T @ means / len(tasks)
    true = population_error(problem, M, pool_average_of_B(tasks))
    ansatz = population_error(problem, M, c_d @ c_d * np.eye(len(M)))
    finite = predict(problem, KernelLearner(), method="finite", seed=SEED).memorization
    return (
        d,
        len(tasks),
        true,
        ansatz,
        true / ansatz - 1,
        kernel_theory(problem)[0],
        finite,
    )


ansatz_rows = np.array([with_and_without(d) for d in (8, 16, 32)])
columns = ["$d$", "$N_0$", "true $B$", "isotropic $B$", "excess", "replica (111)"]
table(ansatz_rows[:, :-1], columns, ["g", "g", ".4f", ".4f", ".0%", ".4f"])

# %% tags=["check"]
# Compare the true B with the package's finite-size theory, and follow the excess
_, _, true, ansatz, excess, _, finite = ansatz_rows.T
check_exact(
    "The finite-size theory", finite, true, digits=6, wrong={"isotropic $B$": ansatz}
)
evidence = "it is {:.0%}, {:.0%} and {:.0%}".format(*excess)
check_that(
    "The excess is positive, and falls", excess[0] > excess[1] > excess[2] > 0, evidence
)

# %% [markdown]
# The excess shrinks as the sizes grow, so nothing speaks against the ansatz in the limit. At the
# paper's size, the last row, other finite-size terms cancel part of it in the replica value.
#
# **What to do.** With a small pool, expect a trained kernel's $\EM$ to exceed the replica value, as
# the third column exceeds the last. Or use `method="finite"`, which keeps $B$.

# %% [markdown] tags=["erratum-X8", "concerns-20-21", "concerns-24"]
# ### X8. The teacher is not normalised on the sphere
#
# **The paper** scales its teacher to the variance 1 for Gaussian inputs, while its inputs lie on a
# sphere. Appendix E tracks the difference. Figure 4 compares runs at $d = 16$ with the errors (20)
# and (21) of Theorem 1, which drop it.
#
# **We find** that on the sphere the teacher (24) has the variance
#
# $$
# v_d = \frac34 + \frac{d - 1}{4(d + 2)} < 1 .
# $$
#
# This and the other terms of order $1/d$ put the true errors visibly below Theorem 1. At
# $d = L = \tilde L = 16$ we run real prompts through the best attention of each learner, and fit
# a polynomial for the feature learner's readout.

# %% tags=["hide-input"]
# Score real prompts with the best attention of each learner
at_16 = population.replace(d=16, context=16)
variances = {k: teacher.gegenbauer(k, 16) ** 2 for k in (1, 2)}  # c_{k,d}^2
v_d = sum(variances.values())


def weight(k, L=16, less=1):
    """The block of degree k of the best W, Eq. (281)."""
    return L * variances[k] / (v_d * dimension(k, 16) + (L - less) * variances[k])


x, y = sample(at_16.replace(n_tasks=1, n_prompts=1), 100_000, "generalization", SEED)
overlap = np.einsum("pi,pli->pl", x[:, 0], x[:, 1:]) / np.sqrt(16)
scores = {  # h_k(x_0) . v, by (27)
    k: np.mean(y[:, 1:] * np.sqrt(dimension(k, 16)) * gegenbauer(k, 16, overlap), axis=1)
    for k in (1, 2)
}
readout = np.polynomial.Polynomial.fit(scores[1], y[:, 0], deg=6)
guesses = [sum(weight(k) * scores[k] for k in (1, 2)), readout(scores[1])]
real, real_se = mean_and_se((np.array(guesses) - y[:, 0]).T ** 2)
theorem = np.array([result.generalization for result in predict(at_16, learners)])
rows = zip(theories, theorem, real, real_se, strict=True)
table(rows, ["learner", "Theorem 1", "real prompts", "standard error"])

# %% [markdown]
# For the kernel learner, Appendix E has the exact error (283). It differs from Theorem 1 in two
# ways. It has the teacher's variances on the sphere, in each degree and in all, which explain most
# of the gap. And its best weights have $L - 1$ in place of $L$, which explains the rest.

# %% tags=["check"]
# Compare the real prompts with Theorem 1 and with (283), and split the gap between those
check_exact("The variance $v_d$", v_d, 3 / 4 + (16 - 1) / (4 * (16 + 2)), wrong={"1": 1})
why = "Theorem 1, less four standard errors"
check_bound(
    "Both learners, below Theorem 1", real, at_most=theorem - 4 * real_se, why=why
)
by_283 = v_d - sum(weight(k) * variances[k] for k in (1, 2))
check_sampled(
    "The kernel learner's exact error",
    real[0],
    by_283,
    real_se[0],
    partly={283: "the case of equal lengths"},
    wrong={"(20)": theorem[0]},
)
sphere_in_20 = v_d - sum(weight(k, less=0) * variances[k] for k in (1, 2))
share = (theorem[0] - sphere_in_20) / (theorem[0] - by_283)
evidence = f"they close {share:.0%} of the gap"
check_that("The variances are the main cause", 0.5 < share < 1, evidence)

# %% [markdown]
# **What to do.** At small $d$, compare with (283) or with `method="finite"`.

# %% [markdown] tags=["erratum-X10", "concerns-17", "concerns-121", "concerns-146-148"]
# ### X10. A nonlinear Stage I needs two safeguards
#
# **The paper** gives the feature learner's state equations (121) for any readout $\sigma_0$ in
# Stage I, assuming replica symmetry. Its experiments use only the identity, for which the loss is
# convex and neither safeguard is needed.
#
# **We find**, first, that a minimisation inside these equations can have two local minima. It says
# where training moves the score of one prompt with the label $y$:
#
# $$
# v^\star = \arg\min_v \Big[\frac{(y - \sigma_0(v))^2}2 + \frac{(v - u_0)^2}{2 d_\chi}\Big] .
# $$
#
# Here $u_0$ is the score that the prompt would have had if it were left out, and $d_\chi$ says how
# easily a score moves. The paper means the global minimum, and descent from $u_0$ can miss it. Take
# $\sigma_0 = \tanh$, $y = 3$, $u_0 = -3.5$ and $d_\chi = 2$:


# %% tags=["hide-input"]
# Minimise by descent, and by a search over a grid
def objective(v, y=3.0, u0=-3.5, d_chi=2.0):
    return (y - np.tanh(v)) ** 2 / 2 + (v - u0) ** 2 / (2 * d_chi)


grid = np.linspace(-6, 6, 120_001)
minima = np.array(
    [optimize.minimize(objective, x0=-3.5).x[0], grid[objective(grid).argmin()]]
)
rows = zip(
    ["descent from $u_0$", "global search"], minima, objective(minima), strict=True
)
table(rows, ["method", "$v$", "value of the bracket"], ".2f")

# %% tags=["check"]
# Compare the two minima
check_bound(
    "What descent loses", objective(minima[0]) - objective(minima[1]), at_least=0.5
)

# %% [markdown]
# So $v^\star$ jumps from one minimum to the other as $u_0$ varies. The averages in (121) must then
# be kept as they are printed. It is usual to integrate them by parts, which brings in
# $\partial v^\star/\partial u_0$, but a derivative taken point by point misses the jumps.
#
# Second, a loss that is not convex can break replica symmetry. To test for that, move two replicas
# slightly apart, and ask by what factor $\Lambda$ their squared distance is multiplied in one pass
# through the equations.
# [Appendix B](../b_feature/state_equations.ipynb#Is-replica-symmetry-stable?) derives this factor,
# as (F3). The symmetric solution is stable only if $\Lambda < 1$.
#
# We solve the state equations for $\tanh$, at $\alpha = 4$ and $N_0 = 2d$, and lower the number of
# prompts $N = \gamma\, d N_0$. The table gives the solution's overlap $m$ with the tasks, and
# $\Lambda$ from the slopes between the jumps. The jumps can only add to the instability, and the
# last column measures their weight: it is their part of the mean slope of $v^\star$ in $u_0$.

# %% tags=["hide-input"]
# Solve (121) for tanh, with a solver that shares no code with the package's.
# A stationary v satisfies u0 = v + d_chi * (the slope of the prompt's loss). Flattening
# that curve until it is monotone (Maxwell's construction) leaves just the global minima.
v_grid = np.sinh(np.linspace(-4, 4, 1001))
mu, kappa = teacher.hermite(1), 2
eigenvalue, nu = marchenko_pastur(kappa, nodes=100)
covariance = mu**2 * eigenvalue + 1.01 / 4


def prompt_averages(m, V, d_chi, nodes):
    """The averages over G, the noise and Z in (121), per unit of gamma."""
    g = np.repeat(np.linspace(-6, 6, nodes), 3)[:, None]
    # a three-point Gaussian rule
    epsilon = np.tile([-np.sqrt(3), 0, np.sqrt(3)], nodes)[:, None]
    weight = np.exp(-(g**2) / 2) * np.where(epsilon == 0, 4, 1)
    weight /= weight.sum()
    loss_slope = (np.tanh(v_grid) - teacher(g) - 0.1 * epsilon) / np.cosh(v_grid) ** 2
    curve = v_grid + d_chi * loss_slope
    u = np.array([optimize.isotonic_regression(row).x for row in curve])
    du, dv = np.diff(u), np.diff(v_grid)
    u0, v_star = u[:, :-1] + du / 2, v_grid[:-1] + dv / 2
    z, force = (u0 - mu * m * g) / np.sqrt(V), (v_star - u0) / d_chi
    density = weight * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi * V)
    pull = density * du * force
    chi_hat, q_hat = -np.sum(pull * z) / np.sqrt(V), np.sum(pull * force)
    m_hat = mu * np.sum(pull * g) + mu**2 * m * chi_hat
    smooth = du == np.diff(curve)  # the cells that were not flattened
    response = np.sum((density * (dv - du) ** 2)[smooth] / du[smooth]) / d_chi**2
    return np.array([m_hat, chi_hat, q_hat, response]), np.sum((density * dv)[du == 0])


def one_pass(m, V, d_chi, gamma, nodes=61):
    """New (m, V, d_chi) from (121), then Lambda and the weight of the jumps."""
    averages, jumps = prompt_averages(m, V, d_chi, nodes)
    m_hat, chi_hat, q_hat, response = gamma * averages
    a = 1e-3 + chi_hat * covariance
    m = m_hat * nu @ (eigenvalue**2 / a)
    power = nu @ (
        covariance * ((m_hat * eigenvalue) ** 2 + q_hat * covariance / kappa) / a**2
    )
    stability = response / kappa * nu @ (covariance / a) ** 2
    return (m, power - (mu * m) ** 2, nu @ (covariance / a) / kappa), stability, jumps


def solve_121(gamma, start):
    root = optimize.root(
        lambda x: np.log(one_pass(*np.exp(x), gamma)[0]) - x, np.log(start)
    )
    if np.abs(root.fun).max() > 1e-6:
        raise RuntimeError(f"No solution at gamma={gamma}. Start from a nearer one.")
    # Lambda's integrand is singular where a jump is born, so it needs a finer rule.
    return one_pass(*np.exp(root.x), gamma, nodes=601)


state, solutions = (1.0, 0.5, 0.5), []
for gamma in (4, 3, 2.5, 2.2, 2.1, 2):
    state, *instability = solve_121(gamma, start=state)
    solutions.append((gamma, state[0], *instability))
columns = [r"$\gamma$", "$m$", r"$\Lambda$, between the jumps", "weight of the jumps"]
table(solutions, columns, ["g", ".2f", ".1f", ".3f"])

# %% tags=["check"]
# Follow Lambda down the table, and compare m with the package
gammas, m, stability, _ = np.transpose(solutions)
evidence = f"from {stability[0]:.1f} to {stability[-1]:.1f}"
check_that(
    r"$\Lambda$ climbs to 1",
    all(np.diff(stability) > 0) and stability[-1] > 0.9,
    evidence,
)

with_tanh = FeatureLearner(stage_one=np.tanh)
problem = Problem(d=100, n_tasks=200, n_prompts=gammas[[0, 3]] * 100 * 200, context=400)
check_close(
    "$m$ by `predict`",
    predict(problem, with_tanh).m,
    m[[0, 3]],
    rtol=1e-3,
    why="this solver's grid",
    partly={121: "the overlap $m$ that solves it"},
    wrong={"the identity": predict(problem, FeatureLearner()).m},
)

# %% [markdown]
# $\Lambda$ climbs steeply to 1 near $\gamma = 2$, where the jumps also begin to carry weight. That
# is $N = 4d^2$, four times the number of prompts at which the error peaks with the identity.
#
# **What to do.** Take the global minimum, and evaluate $\Lambda$ with every solution. `predict`
# does both. To be safe it adds the weight of the jumps to $\Lambda$, and refuses to answer if the
# sum reaches 1, as it does here at $\gamma = 1.9$ and $\gamma = 1$. With fewer prompts than the
# $d^2$ weights, the sum can fall below 1 again, and at $\gamma = 0.1$ it answers. Wherever jumps
# remain, its answer is [an approximation](../b_feature/state_equations.ipynb#What-jumps-add).


# %% tags=["check"]
# Ask the package inside the unstable range, and below it
def response(gamma):
    sizes = Problem(d=100, n_tasks=200, n_prompts=round(gamma * 100 * 200), context=400)
    try:
        predict(sizes, with_tanh)
    except ValueError as error:
        return "refuses" if "unstable" in str(error) else str(error)
    return "answers"


responses = [response(gamma) for gamma in (1.9, 1, 0.1)]
check_that(
    r"`predict` at $\gamma$ = 1.9, 1 and 0.1",
    responses == ["refuses", "refuses", "answers"],
    "it {}, {} and {}".format(*responses),
)

# %% [markdown] tags=["erratum-X11", "concerns-217-218"]
# ### X11. The crossover at 5/3 is a limit
#
# **The paper** derives in (218) that the kernel learner memorizes better when
# $\kappa = N_0/d < 5/3$, for $N = \infty$, $\Delta = 0$ and $\alpha \to \infty$. At the $d = 24$ of
# Figure 6 that is $N_0 < 40$. It calls this consistent with the figure, whose curves cross between
# 24 and 48 tasks.
#
# **We find** that both statements hold, but that 40 is not where the figure's own curves cross. The
# table goes from the limit to the figure, one change at a time. The finite context matters little.
# The finite $N$ matters more, because it costs the kernel learner, with its $D^2$ weights, far more
# than the feature learner with its $d^2$.


# %% tags=["hide-input"]
# Find the number of tasks at which the two memorization errors are equal
def crossover(problem):
    def gap(n_tasks):
        changed = problem.replace(n_tasks=n_tasks)
        return kernel_theory(changed).memorization - feature_theory(changed).memorization

    return optimize.brentq(gap, 24, 48)


figure6 = Problem(d=24, n_tasks=24, n_prompts=1_200_000, context=768)
ideal = figure6.replace(n_prompts=np.inf, noise=0)
steps = {
    r"$N = \infty$, $\Delta = 0$, $\alpha = 1024$": ideal.replace(context=24 * 1024),
    r"$N = \infty$, $\Delta = 0$, $\alpha = 32$": ideal,
    r"$N = 1.2 \times 10^6$, $\Delta = 0$, $\alpha = 32$": figure6.replace(noise=0),
    r"Figure 6: the same with $\Delta = 0.01$": figure6,
}
roots = np.array([crossover(problem) for problem in steps.values()])
rows = zip(steps, roots, roots / 24, strict=True)
table(rows, ["setting", "crossing in $N_0$", r"in $\kappa$"], ["", ".1f", ".3f"])

# %% tags=["check"]
# Compare the first row with 5/3, and the last with 40
check_close(
    r"The first row's $\kappa$",
    roots[0] / 24,
    5 / 3,
    atol=1 / 1024,
    why=r"terms of order $1/\alpha$",
    partly={218: "the place of the crossing"},
    wrong={"a ratio without $c_1^2$": 5 / 4},
)
check_bound("The last row's $N_0$", roots[-1], at_most=36, why="a tenth below 40")

# %% [markdown]
# **What to do.** Use $5/3$ as a rule of thumb, and solve for the crossing at your own sizes.
# [The crossover](../c_experiments/crossover.ipynb) derives the corrections in $1/\alpha$.

# %% [markdown] tags=["erratum-X13", "concerns-14-15", "concerns-40"]
# ### X13. Result 1 is used outside its stated limit
#
# **The paper** states Result 1 for a number of features $D \to \infty$, with $\kappa_K = N_0/D$ and
# $\alpha_K = L/D$ fixed. Section 4 fixes $N_0/d$ and $L/d$ instead, as Appendix A.3 says, and
# evaluates the equations at the finite sizes. As $D$ grows like $d^2$, in that scaling $\kappa_K$
# and $\alpha_K$ tend to zero.
#
# **We find** that this works well, but leaves two things to the reader.
#
# - Section 4's $\alpha = L/d$ is not the $\alpha_K = L/D$ of the state equations (40). The last row
#   below shows what comes of confusing them.
# - The error (15) on fresh tasks needs two overlaps, $m_{K,G}$ and $q_{K,G}$, which the state
#   equations do not return. They depend on how each eigenvector of the pool's second moment is
#   shared between degrees 1 and 2. In the limiting spectrum (43), each eigenvalue is a part from
#   degree 1 plus the constant $c_2^2$ from degree 2. The eigenvector's squared length is shared in
#   the same proportion.
#
# With the right ratio and that rule, we recover the limits for $N \to \infty$ that the paper
# quotes.

# %% tags=["hide-input"]
# The kernel learner's errors with unlimited prompts, for either reading of alpha
D = dimension(1, 32) + dimension(2, 32)
right = kernel_theory(many_prompts)[:2]
mistaken = kernel_theory(many_prompts.replace(context=32 * D))[:2]
quoted_limits = [(0.02264, 0.67073), (0.03536, 0.35682)]  # kernel, feature
rows = [
    ("quoted", *quoted_limits[0]),
    (rf"with $\alpha_K = L/D = {1024 / D:.2f}$", *right),
    (r"with $L/d = 32$ for $\alpha_K$", *mistaken),
]
table(rows, ["kernel learner", EM, EG], ".5f")

# %% tags=["check"]
# Compare with the quoted limits, and with the feature learner's too
of_feature = feature_theory(many_prompts)[:2]
check_close(
    "The four quoted limits",
    quoted_limits,
    [right, of_feature],
    atol=5e-6,
    why="the paper's rounding",
    wrong={r"$\alpha_K$ taken for $L/d = 32$": [mistaken, of_feature]},
)

# %% [markdown]
# **What to do.** Read Result 1 as a formula at finite sizes, and form every ratio from the raw
# $d$, $N_0$, $N$ and $L$. That is why `Problem` takes no ratios. [Notation](notation.md) lists the
# other symbols with two meanings, and [Appendix A](../a_kernel/appendix_a.ipynb) derives the
# overlaps.

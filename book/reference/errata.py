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

# %% [markdown]
# # Errata and limits of scope
#
# Where would a reader who follows the paper to the letter go wrong? We found thirteen such places,
# and none overturns a main result. Each entry gives what the paper says, a cell that reproduces
# what we find, and what to do about it.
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
# Ten are **[notes on reading it](#notes-on-reading-the-paper)**. There the paper is right, and the
# note marks where a formula or a sentence stops applying.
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
# | X12 | Section 4.1 | reading | The three-digit errors are measured, not predicted |
# | X13 | Result 1 | scope | Its curves are drawn in a scaling other than the stated one |
#
# The entries are about fixed cases. Unless one says otherwise, it uses the settings of the paper's
# Section 4: the teacher (24), $d = 32$, $N_0 = 24$, $L = \tilde L = 1024$, $\Delta = 0.01$ and
# $\lambda = 10^{-3}$, with $\alpha = L/d$ and $\tilde\alpha = \tilde L/d$. The symbols are those of
# the equations cited, and are listed under [Notation](notation.md).
#
# So that no finding rests on the package's solver alone, most replica values on this page come from
# a second one, `iclnb.book.by_hand.spectra`, whose method [the results
# page](../results/main_results.ipynb#what-the-theory-says) writes out. Its `kernel_theory` and
# `feature_theory` use the paper's limiting spectra or, given a seed, the spectrum of a real pool.
# In the first case they should agree with the package.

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
from iclnb.harmonics import dimension, gegenbauer, harmonics
from iclnb.plotting import plot_theory, show, table, use_style
from iclnb.quadrature import gaussian_rule, sphere_rule

use_style()
EM, EG = r"$\mathcal{E}_M$", r"$\mathcal{E}_G$"

# %% tags=["settings"]
SEED = 0  # of every real pool, and every prompt, on this page

# %%
teacher = teachers.PAPER
base = Problem(d=32, n_tasks=24, n_prompts=12_288, context=1024)  # the star of Figure 3
many_prompts = base.replace(n_prompts=np.inf)
population = many_prompts.replace(n_tasks=np.inf, noise=0)  # the setting of Theorem 1
theories = {"kernel": kernel_theory, "feature": feature_theory}
learners = [KernelLearner(), FeatureLearner()]

by_hand = [theory(p) for p in (base, many_prompts) for theory in theories.values()]
results = [result for p in (base, many_prompts) for result in predict(p, learners)]
by_package = [
    [getattr(result, name) for name in by_hand[0]._fields] for result in results
]
check_exact("Errors and order parameters, by the two solvers", by_package, by_hand)

# %% [markdown]
# ## Errors in the paper

# %% [markdown] tags=["erratum-X1", "concerns-21", "concerns-208", "concerns-251"]
# ### X1. The series (21) can diverge
#
# **The paper** writes the feature learner's error as a double series, in (21) and (208). Its
# formal statement uses the integral (249) instead, and notes under (251) that the series needs
# absolute convergence. The main text omits that condition.
#
# **We find** that it fails for ordinary teachers. The terms of the inner series $A_\ell$ grow
# like $[r_\alpha(s^2 - 1)]^m$ times the teacher's Hermite coefficients, which for a ReLU decay
# only as a power. Here $s = \rho_\alpha/\rho_{\tilde\alpha}$ is the size of a test score over that
# of a training score, and $r_\alpha = \rho_\alpha^2$. So the series diverges once
# $r_\alpha(s^2 - 1) > 1$, as happens when test contexts are much shorter than training contexts.
#
# There is also a trap for the programmer. Cutting the teacher off at a finite degree converges
# only under the stricter condition $r_\alpha(2s^2 - 1) < 1$, even where every $A_\ell$ is finite.

# %%
c = np.array([teachers.RELU.hermite(k) for k in range(81)])


def correlation(alpha):
    return c[1] / np.sqrt(c[1] ** 2 + 1 / alpha)


def by_series(alpha, test_alpha, degree):
    """A_0 of (208) and the error (21), for the teacher cut off at this degree."""
    rho, test_rho = correlation(alpha), correlation(test_alpha)
    s, k, fact = rho / test_rho, np.arange(degree + 1), special.factorial
    A = np.zeros(degree + 1)
    for ell in k:
        n = k[ell::2]
        m = (n - ell) // 2
        dilation = np.sqrt(fact(n) / fact(ell)) * s**ell / fact(m) * ((s**2 - 1) / 2) ** m
        A[ell] = np.sum(c[n] * rho**n * dilation)
    best = c[k] * test_rho**k
    return A[0], 1 - np.sum(best**2) + np.sum((A - best) ** 2)


# %%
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


alphas = np.array([32, 4, 1.5])
relu = population.replace(teacher=teachers.RELU, context=32 * alphas, test_context=32)
found = predict(relu, FeatureLearner()).generalization
check_exact(
    "`predict` and the integral",
    found,
    [by_quadrature(a, 1)[1] for a in alphas],
    digits=7,
)

series = []
for label, which, alpha in (("$A_0$", 0, 32), ("error", 1, 4), ("error", 1, 1.5)):
    r, s2 = correlation(alpha) ** 2, (correlation(alpha) / correlation(1)) ** 2
    growth = r * (s2 - 1) if which == 0 else r * (2 * s2 - 1)
    sums = [by_series(alpha, 1, degree)[which] for degree in (20, 40, 80)]
    series.append((label, alpha, growth, *sums, by_quadrature(alpha, 1)[which]))
growth, last, integral = np.array([(row[2], row[-2], row[-1]) for row in series]).T
rivals = {"no mismatch": by_series(1, 1, 80)[1]}
slow, fast = growth < 1, growth > 1
check_exact(
    "The series, where its growth is below 1",
    integral[slow],
    last[slow],
    digits=5,
    eq=[21, 208],
    wrong=rivals,
)
check_bound(
    "Its distance from the integral elsewhere", abs(last - integral)[fast], at_least=0.5
)

# %% tags=["remove-input"]
columns = [
    r"ReLU, $\tilde\alpha = 1$",
    r"$\alpha$",
    "growth",
    "degree 20",
    "40",
    "80",
    "integral",
]
table(series, columns, ["", "g", ".2f", ".3g", ".3g", ".3g", ".5f"])

# %% [markdown]
# "Growth" is the left side of the condition that applies to the row. Only the last row meets it.
#
# **What to do.** Compute (249) or (435) by quadrature, as `predict` does. Polynomial teachers,
# (24) among them, are not affected, and neither is $L \le \tilde L$.

# %% [markdown] tags=["erratum-X3", "concerns-20-21"]
# ### X3. Theorem 1 does not explain the kernel's win at long contexts
#
# **The paper** observes in Figure 3(c, d) that the kernel learner can win when both contexts are
# long, and refers to Theorem 1: a complete basis reconstructs the teacher with smaller
# fluctuations.
#
# **We find** the same win, in $\EG$, but Theorem 1 predicts the opposite order. The cause is that
# Figure 3 has finitely many prompts and fewer tasks than dimensions. A context summary is the task
# plus noise of size $\alpha^{-1/2}$, and only that noise probes the $d - N_0$ directions outside
# the pool's span. Least squares fits its residuals with those faint inputs, so the weights there
# grow with $\alpha$. Known tasks never feel them. Fresh tasks do. Remove either ingredient and the
# effect is gone.

# %%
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
ratios = diagonals[:, 0] / diagonals[:, 1]
check_bound(
    rf"Kernel over feature {EG} at $\alpha = 1024$, in Figure 3", ratios[0, -1], at_most=1
)
check_bound("The same with more tasks, or more prompts", ratios[1:3, -1], at_least=1)
check_bound(r"The same by Theorem 1, at every $\alpha$", ratios[3], at_least=1)

# %% tags=["hide-input"]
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
    "Figure 3(d). Middle: the same with one size changed. Right: (20) and (21).",
)

# %% [markdown]
# Trained Stage-I matrices show the mechanism. With 6 tasks at $d = 8$, we split $W$ by whether it
# reads the context inside or outside the span of the pool.

# %%
norms = []
for alpha in (8, 64, 512):
    small = Problem(d=8, n_tasks=6, n_prompts=768, context=8 * alpha, ridge=0)
    W = simulate(small, LinearAttention(), seed=SEED, n_test=2, progress=False).weights
    span = np.linalg.pinv(small.tasks(SEED)) @ small.tasks(SEED)  # the projector on it
    norms.append((alpha, np.sum((W @ span) ** 2), np.sum((W - W @ span) ** 2)))
_, inside, outside = np.divide(norms[-1], norms[0])
evidence = (
    f"the squared norm grows {outside:.0f} times there, and {inside:.1f} times inside"
)
check_that("Long contexts inflate $W$ outside the span", outside > 5 * inside, evidence)
table(
    norms, [r"$\alpha$", "squared norm inside the span", "outside"], ["g", ".1f", ".1f"]
)

# %% [markdown]
# **What to do.** Attribute this region to overfitting by the feature learner at $N_0 < d$.
# [A better ridge](../results/tuning.ipynb#phase-diagrams) removes it.

# %% [markdown] tags=["erratum-X9", "concerns-415-421"]
# ### X9. The proof of Lemma 6 chooses its constants in the wrong order
#
# **The paper** fixes $\eta$, chooses a radius $R$ that makes the tail (415) smaller than $\eta$,
# and bounds the error by $C_R\,\eta$ in (417)-(421). It then lets $\eta \to 0$.
#
# **We find** that this last step does not follow, because $R$ grows as $\eta$ shrinks. The
# constant in (417) is the largest ratio of the densities of $\mathcal N(0, 2v)$ and
# $\mathcal N(0, v)$ on $[-R, R]$, namely $C_R = e^{R^2/4v}/\sqrt 2$. It grows as fast as the tail
# decays. Here $v$ is the variance of the limit. With $v = 1$ and a function of linear growth,
# $p = 1$, the bound gets worse:


# %%
def tail(R):  # (415), which is largest at variance 2
    return 2 * stats.norm(scale=np.sqrt(2)).expect(
        lambda x: 1 + x**2, lb=R, ub=R + 20, epsabs=0
    )


radii = np.array([4, 6, 8, 10])
eta, constant = np.array([tail(R) for R in radii]), np.exp(radii**2 / 4) / np.sqrt(2)
x = np.linspace(-radii, radii, 101)
largest = np.max(stats.norm.pdf(x, scale=np.sqrt(2)) / stats.norm.pdf(x), axis=0)
rivals = {r"no $\sqrt2$": radii**2 / 4}
check_exact(r"$\log C_R$", np.log(largest), np.log(constant), wrong=rivals)

bound = constant * eta
evidence = rf"$C_R\,\eta$ rises from {bound[0]:.1f} to {bound[-1]:.1f}"
check_that(
    r"The bound grows as $\eta$ falls",
    (np.diff(eta) < 0) & (np.diff(bound) > 0),
    evidence,
)
rows = zip(eta, radii, constant, bound, strict=True)
table(
    rows, [r"$\eta$", "smallest $R$", "$C_R$", r"$C_R\,\eta$"], [".1e", "g", ".1e", ".1f"]
)

# %% [markdown]
# **What to do.** Choose $R$ from $\eta$ as before, and only then choose $g$, with $\eta/C_R$ on the
# right of (416). Continuous functions are dense, so this costs nothing. Every later bound is then
# a multiple of $\eta$ that does not depend on $R$. The lemma and Theorem 2 stand, and
# [Appendix E](../e_proof/channel.ipynb) gives the repaired proof.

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
# **We find** there a second region, at very small pools, which persists as $N \to \infty$. There
# neither learner has seen enough directions to be of much use on a fresh task. But the feature
# learner does worse: its readout is tuned to the large scores of known tasks, and turns the small
# scores of fresh tasks into a bias. Its error can exceed 1, the error of always predicting zero.

# %%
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
wins = tiny_pools[:, ::2] < tiny_pools[:, 1::2]  # the kernel learner's, at either N
evidence = r"up to $N_0$ = {} at $N = 36864$, and up to {} at $N = \infty$".format(
    *(pools[w].max() for w in wins.T)
)
check_that(
    "The kernel learner wins on the smallest pools only",
    wins == (pools[:, None] <= [12, 8]),
    evidence,
)

# %% tags=["remove-input"]
columns = [f"{name}, {n}" for n in ("$N = 36864$", r"$N = \infty$") for name in theories]
table(np.c_[pools, tiny_pools], [f"{EG} at $N_0$", *columns], ["g", *[".4f"] * 4])

# %% [markdown]
# At $N = \infty$ the two tie near $N_0 = 8$. Training shows the same order. We take two tasks at
# $d = 24$ and $N \approx 35 d^2$, far past the feature learner's peak, and compare the learners
# prompt by prompt. In much smaller dimensions two tasks are no longer a tiny pool, and the gap
# closes.

# %%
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
# trained at $L = \tilde L$. That is correct, and it is claimed only there.
#
# **We find** that it is a poor guide outside that limit. Training minimises the error on its own
# distribution, so with infinitely many prompts the best $L$ for $\EM$ is the one whose contexts
# are exactly as noisy as the test's: $L = (1 + \Delta)\tilde L$. But $L$ also sets how strongly
# $W$ is shrunk. With finitely many prompts, or on fresh tasks, another shrinkage is better, and
# the optimum can lie far off on either side.


# %%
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
what, rivals = rf"The best $\alpha$ for {EM} at $N = \infty$", {"equal lengths": 32}
check_exact(what, optima[:2, 0], (1 + base.noise) * 32, digits=4, wrong=rivals)
factor = np.maximum(optima[2:, 0] / 32, 32 / optima[2:, 0])
check_bound("Elsewhere, the factor by which it misses 32", factor, at_least=1.4)

# %% tags=["remove-input"]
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

# %% [markdown]
# **What to do.** At finite sizes, treat $L$ as one more regulariser, and tune it with $\lambda$.

# %% [markdown] tags=["erratum-X5", "concerns-21"]
# ### X5. The paper's teacher cannot show a longer test context doing harm
#
# **The paper** remarks that the feature learner's error (21) need not fall as $\tilde L$ grows.
#
# **We find** that this is true, but that among teachers of degree 2 it takes an almost purely
# quadratic one, and the effect is small. For $\sigma_\star = c_1 H_1 + c_2 H_2$, the test length
# enters (21) only through $s^2 = r_\alpha/r_{\tilde\alpha}$, which falls to $r_\alpha$ as
# $\tilde L$ grows. So the error rises with $\tilde L$ where its derivative in $s^2$ is negative.
# The coefficients (208) are $A_0 = c_2 r_\alpha (s^2-1)/\sqrt2$, $A_1 = c_1 \rho_\alpha s$ and
# $A_2 = c_2 r_\alpha s^2$. In (21) the products of these with $c_\ell \rho_{\tilde\alpha}^\ell$ do
# not depend on $s$, which leaves the derivative of $\sum_\ell A_\ell^2$:
#
# $$
# \frac{\partial \mathcal E}{\partial (s^2)} = r_\alpha \big( c_1^2 + c_2^2\, r_\alpha\, (3s^2 -
# 1) \big).
# $$


# %%
def quadratic_error(c1, c2, rho, s):
    A = [c2 * rho**2 * (s**2 - 1) / sp.sqrt(2), c1 * rho * s, c2 * rho**2 * s**2]  # (208)
    best = [0, c1 * rho / s, c2 * (rho / s) ** 2]
    return 1 + sum((a - b) ** 2 - b**2 for a, b in zip(A, best, strict=True))  # (21)


c1, c2, rho, s = sp.symbols("c_1 c_2 rho s", positive=True)
derived = quadratic_error(c1, c2, rho, s).diff(s) / (2 * s)
stated = rho**2 * (c1**2 + c2**2 * rho**2 * (3 * s**2 - 1))
rivals = {"no $A_0$": rho**2 * (c1**2 + 2 * c2**2 * rho**2 * s**2)}
check_symbolic("The derivative", derived, stated, wrong=rivals)

# %% [markdown]
# Since $s^2 > r_\alpha$ and $r_\alpha(1 - 3r_\alpha) \le 1/12$, a negative value needs
# $c_1^2 < c_2^2/12$, that is $c_1^2 < 1/13$. The teacher (24) has $c_1^2 = 3/4$. Here is one with
# $c_1^2 = 0.02$, trained at $\alpha = 10$.

# %%
test_alphas = np.array([10, 30, 63, 300, 1e6])
problem = population.replace(
    teacher=teachers.mixture(0.98), context=320, test_context=32 * test_alphas
)
errors = predict(problem, FeatureLearner()).generalization

stretch = np.sqrt((0.02 + 1 / test_alphas) / (0.02 + 1 / 10))
by_21 = [float(quadratic_error(0.02**0.5, 0.98**0.5, 6**-0.5, s)) for s in stretch]
check_exact("`predict` and this formula", errors, by_21)
evidence = rf"it is least at $\tilde\alpha = {test_alphas[errors.argmin()]:g}$"
check_that("The error falls, then rises", 0 < errors.argmin() < 4, evidence)
table(
    [("error (21)", *errors)],
    [r"$\tilde\alpha$", "10", "30", "63", "300", "$10^6$"],
    ".5f",
)

# %% [markdown]
# **What to do.** Use such a teacher to illustrate the remark.

# %% [markdown] tags=["erratum-X6", "concerns-43", "concerns-46-49"]
# ### X6. The limiting spectrum needs a pool much smaller than D
#
# **The paper** draws the kernel's replica curves with the spectrum (43), which treats the tasks as
# orthogonal in each degree above 1. It derives this, correctly, for $d \to \infty$ at fixed
# $N_0/d$, and the state equations (40) hold for any spectrum.
#
# **We find** that the neglected overlaps matter at the paper's sizes, since their effect is of
# order $N_0/D_{2,d}$. The second row below is the last point of Figure 6. The third has more
# tasks than there are harmonics, so they cannot be orthogonal, and (43) gives an impossible
# answer: an $\EG$ below (20), the least error on fresh tasks that this theory allows any $W$.

# %%
spectra = []
for d, n_tasks, n in ((24, 24, 1.2e6), (24, 192, 1.2e6), (32, 1024, np.inf)):
    problem = Problem(d=d, n_tasks=n_tasks, n_prompts=n, context=32 * d)
    limit, pool = kernel_theory(problem), kernel_theory(problem, seed=SEED)
    floor = predict(population.replace(d=d, context=32 * d), KernelLearner())
    errors = limit[0], pool[0], limit[1], pool[1], floor.generalization
    spectra.append((d, n_tasks, n_tasks / dimension(2, d), *errors))
*_, by_43, by_pool, by_20 = np.transpose(spectra)
check_bound(f"{EG} of a real pool, against (20)", by_pool, at_least=by_20)
check_bound(
    f"{EG} by (43) with too many tasks, against (20)", by_43[-1], at_most=by_20[-1]
)

# %% tags=["remove-input"]
columns = [f"{error}, {route}" for error in (EM, EG) for route in ("(43)", "real pool")]
table(
    spectra,
    ["$d$", "$N_0$", "$N_0/D_{2,d}$", *columns, "(20)"],
    ["g", "g", ".2f", *[".3f"] * 5],
)

# %% [markdown]
# The first two rows have $N = 1.2 \times 10^6$, the third $N = \infty$, and all $\alpha = 32$.
# [Task diversity](../c_experiments/task_diversity.ipynb) shows the gap closing as $d$ grows.
#
# **What to do.** Put the spectrum of a real pool into (40), as `method="finite"` does. The default
# method of `predict` refuses $N_0 > D_{2,d}$.

# %% [markdown] tags=["erratum-X7", "concerns-66"]
# ### X7. The isotropic ansatz makes the memorization error too small
#
# **The paper** replaces $B(a) = \E[y^2 h h^\top \mid a]$ by its average over all tasks, a multiple
# of the identity, in (66). It says plainly that this is an ansatz.
#
# **We find** that the ansatz has a bias of one sign. Labels are large where $x$ is aligned with
# the task, so a context is noisiest along the very direction that $W$ must read. Averaging over
# the pool dilutes this excess only by $1/N_0$. We compute the kernel's $\EM$ at $N = \infty$ from
# the exact moments (61) and (62), once with the pool's own $B$ and once with an isotropic one.


# %%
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


# %% [markdown]
# With $M$ for the pool's average of $\E[y h]\,\E[y h]^\top$, the error is quadratic in $W$, and the
# best $W$ solves one linear system.


# %%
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


rows = np.array([with_and_without(d) for d in (8, 16, 32)])
_, _, true, ansatz, excess, _, finite = rows.T
check_exact(
    "The finite-size theory", finite, true, digits=6, wrong={"isotropic $B$": ansatz}
)
evidence = "it is {:.0%}, {:.0%} and {:.0%}".format(*excess)
check_that(
    "The excess is positive, and falls", excess[0] > excess[1] > excess[2] > 0, evidence
)
columns = ["$d$", "$N_0$", "true $B$", "isotropic $B$", "excess", "replica (111)"]
table(rows[:, :-1], columns, ["g", "g", ".4f", ".4f", ".0%", ".4f"])

# %% [markdown]
# The excess shrinks as the sizes grow, so nothing speaks against the ansatz in the limit. At the
# paper's size, the last row, other finite-size terms cancel part of it in the replica value.
#
# **What to do.** With a small pool, expect a trained kernel's $\EM$ to exceed the replica value, as
# the third column exceeds the last. Or use `method="finite"`, which keeps $B$.

# %% [markdown] tags=["erratum-X8", "concerns-20-21", "concerns-24"]
# ### X8. The teacher is not normalised on the sphere
#
# **The paper** normalises its teacher under a Gaussian, while the inputs lie on a sphere.
# Appendix E tracks the difference. Figure 4 compares runs at $d = 16$ with (20) and (21), which
# drop it.
#
# **We find** that (24) has variance $v_d = 3/4 + (d - 1)/(4(d + 2))$ on the sphere. This and the
# other terms of order $1/d$ put the true errors visibly below Theorem 1. At $d = L = \tilde L = 16$
# we score real prompts with the best attention of each learner, and fit a polynomial readout.

# %%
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

# %%
theorem = np.array([result.generalization for result in predict(at_16, learners)])
by_283 = v_d - sum(weight(k) * variances[k] for k in (1, 2))
rivals = {"(20)": theorem[0]}
check_sampled(
    "The kernel learner on real prompts",
    real[0],
    by_283,
    real_se[0],
    eq=283,
    wrong=rivals,
)
why = "Theorem 1, less four standard errors"
check_bound("Both learners on real prompts", real, at_most=theorem - 4 * real_se, why=why)

sphere_in_20 = v_d - sum(weight(k, less=0) * variances[k] for k in (1, 2))
share = (theorem[0] - sphere_in_20) / (theorem[0] - by_283)
evidence = f"putting $c_{{k,d}}$ and $v_d = {v_d:.3f}$ into (20) closes {share:.0%} of its gap to (283)"
check_that("The variances are the main cause", 0.5 < share < 1, evidence)

# %% [markdown]
# The rest of that gap comes from the $L - 1$ that (283) has in place of $L$.
#
# **What to do.** At small $d$, compare with (283) or with `method="finite"`.

# %% [markdown] tags=["erratum-X10", "concerns-17", "concerns-121", "concerns-146-148"]
# ### X10. A nonlinear Stage I needs two safeguards
#
# **The paper** states (121) for any $\sigma_0$, assuming replica symmetry. Its experiments use only
# the identity, for which the loss is convex and neither safeguard is needed.
#
# **We find**, first, that the scalar problem in (121) can have two local minima. The paper's
# $\arg\min$ means the global one, and descent from $u_0$ can miss it.


# %%
def objective(v, y=3.0, u0=-3.5, d_chi=2.0):
    return (y - np.tanh(v)) ** 2 / 2 + (v - u0) ** 2 / (2 * d_chi)


grid = np.linspace(-6, 6, 120_001)
local, best = optimize.minimize(objective, x0=-3.5).x[0], grid[objective(grid).argmin()]
evidence = rf"it stops at $v = {local:.2f}$ with the value {objective(local):.2f}, while $v = {best:.2f}$ gives {objective(best):.2f}"
check_that(
    r"With $\sigma_0 = \tanh$, descent misses the minimum",
    objective(best) < objective(local) - 0.5,
    evidence,
)

# %% [markdown]
# So $v^\star$ jumps as $u_0$ varies. The conjugates must then be kept as (121) prints them: the
# usual rewriting in terms of $\partial v^\star/\partial u_0$ loses the jumps.
#
# Second, a loss that is not convex can break replica symmetry. The standard local test, explained
# in [Appendix B](../b_feature/state_equations.ipynb), asks that
#
# $$
# \Lambda = \frac{\gamma}{\kappa}\,
# \E\!\left[\left(\frac{\partial v^\star/\partial u_0 - 1}{d_\chi}\right)^{2}\right]
# \int \left(\frac{\mu_1^2 s + (1 + \Delta)/\alpha}{\lambda + \hat\chi_{\bar Q} + \hat\chi_Q
# s}\right)^{2} \nu_\kappa(\mathrm ds) < 1 .
# $$
#
# Here $\gamma = N/(d N_0)$, $\kappa = N_0/d$, $\nu_\kappa$ is the law (45) of the eigenvalues $s$
# of $S_F$, and $\ell$ below is the first term of the scalar problem. We solve (121) for $\tanh$ at
# $\alpha = 4$ and $\kappa = 2$, and evaluate $\Lambda$ away from the jumps, which can only add to
# it. The solver below finds all global minima at once. A stationary point satisfies
# $u_0 = v + d_\chi\,\partial_v\ell$, and flattening this curve until it is monotone (Maxwell's
# construction) leaves just the global ones.

# %%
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


# %%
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


# %%
state, rows = (1.0, 0.5, 0.5), []
for gamma in (4, 3, 2.5, 2.2, 2.1, 2):
    state, stability, jumps = solve_121(gamma, start=state)
    rows.append((gamma, state[0], stability, jumps))
gammas, m, stability, _ = np.transpose(rows)
evidence = (
    rf"from {stability[0]:.1f} at $\gamma = 4$ to {stability[-1]:.1f} at $\gamma = 2$"
)
check_that(
    r"$\Lambda$ climbs to 1",
    all(np.diff(stability) > 0) and stability[-1] > 0.9,
    evidence,
)

with_tanh = FeatureLearner(stage_one=np.tanh)
problem = Problem(d=100, n_tasks=200, n_prompts=gammas[[0, 3]] * 100 * 200, context=400)
rivals = {"the identity": predict(problem, FeatureLearner()).m}
found = predict(problem, with_tanh).m
check_close(
    "$m$ by `predict`",
    found,
    m[[0, 3]],
    rtol=1e-3,
    why="this solver's grid",
    eq=121,
    wrong=rivals,
)
try:
    refusal = (
        f"it gives {predict(problem.replace(n_prompts=1.9 * 100 * 200), with_tanh).m:.2f}"
    )
except ValueError as error:
    refusal = "it calls the solution unstable" if "unstable" in str(error) else str(error)
check_that(r"`predict` refuses $\gamma = 1.9$", "unstable" in refusal, refusal)
columns = [
    r"$\gamma$",
    "$m$",
    r"$\Lambda$, without jumps",
    r"jumps' part of $\mathbb{E}\,\partial v^\star/\partial u_0$",
]
table(rows, columns, ["g", ".2f", ".1f", ".3f"])

# %% [markdown]
# $\Lambda$ climbs steeply to 1 near $\gamma = 2$, where the jumps also begin to carry weight. That
# is $N = 4d^2$, well past the interpolation peak of the identity.
#
# **What to do.** Take the global minimum, and evaluate $\Lambda$ with every solution. `predict`
# does both. It adds the jumps' part to $\Lambda$ as a margin, and refuses to answer once the sum
# reaches 1, as it does here at $\gamma = 1.9$. Far below the peak the sum can fall under 1 again,
# and `predict` answers.

# %% [markdown] tags=["erratum-X11", "concerns-217-218"]
# ### X11. The crossover at 5/3 is a limit
#
# **The paper** derives in (218) that the kernel learner memorizes better when
# $\kappa = N_0/d < 5/3$, for $N = \infty$, $\Delta = 0$ and $\alpha \to \infty$. It calls the
# resulting $N_0 \simeq 40$ consistent with Figure 6, whose curves cross between 24 and 48.
#
# **We find** that both statements hold, but that 40 is not where the figure's own curves cross.
# The finite context matters little. The finite $N$ matters more, because it costs the kernel
# learner, with its $D^2$ weights, far more than the feature learner.


# %%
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
why, rivals = r"terms of order $1/\alpha$", {"a ratio without $c_1^2$": 5 / 4}
check_close(
    r"The crossing in $\kappa$, first row",
    roots[0] / 24,
    5 / 3,
    atol=1 / 1024,
    why=why,
    eq=218,
    wrong=rivals,
)
check_bound(
    "The crossing in $N_0$ for Figure 6", roots[-1], at_most=36, why="a tenth below 40"
)
table(
    zip(steps, roots, roots / 24, strict=True),
    ["setting", "$N_0$", r"$\kappa$"],
    ["", ".1f", ".3f"],
)

# %% [markdown]
# **What to do.** Use $5/3$ as a rule of thumb, and solve for the crossing at your own sizes.
# [The crossover](../c_experiments/crossover.ipynb) derives the corrections in $1/\alpha$.

# %% [markdown] tags=["erratum-X12", "concerns-13"]
# ### X12. The three-digit errors of Section 4.1 are measurements
#
# **The paper** quotes eight errors to three digits in Section 4.1, and then four limits to five.
# It says that the limits come from Results 1 and 2, and leaves the source of the eight implicit.
#
# **We find** that they are not replica values, and take them to be the circles of Figure 2: one
# run, on one pool. Beside them we put the replica theory, and the finite-size theory on one pool
# of ours. [The results chapter](../results/main_results.ipynb) adds our own run of that figure.

# %%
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
results = predict(base.replace(n_prompts=prompts), learners, method="finite", seed=SEED)
finite_size = np.array(
    [np.c_[result.memorization, result.generalization] for result in results]
)

gaps = abs(quoted - replica)[..., 1]
check_bound(
    f"Quoted {EG} less its replica value, in size",
    gaps,
    at_least=0.005,
    why="ten times the rounding",
)
why = r"the limit $N \to \infty$"
check_bound(
    f"Quoted {EG} at the larger $N$", quoted[:, 1, 1], at_most=limits[:, 1], why=why
)
check_bound(
    "The same by the finite-size theory",
    finite_size[:, 1, 1],
    at_most=limits[:, 1],
    why=why,
)

# %% tags=["remove-input"]
rows = [
    (
        list(theories)[i],
        prompts[j],
        (EM, EG)[k],
        quoted[i, j, k],
        replica[i, j, k],
        finite_size[i, j, k],
        limits[i, k],
    )
    for i, j, k in np.ndindex(quoted.shape)
]
table(
    rows,
    [
        "learner",
        "$N$",
        "error",
        "quoted",
        "replica",
        "finite size",
        r"replica, $N = \infty$",
    ],
)

# %% [markdown]
# Two things may puzzle a reader. At $N = 1.2 \times 10^6$ both quoted $\EG$ lie below their limits
# for $N \to \infty$. That is an effect of $d = 32$, such as X8, and the finite-size theory has it
# too.
#
# The other is the feature learner's $\EM$, which is about 0.01 above both theories at either $N$.
# They assume the ideal readout (12), while the experiment fits a network to $N' = 1024$ prompts.
# [The finite-size chapter](../beyond/paper_runs.ipynb) shows that such a fit can give the excess.
# So few prompts do not explain it alone, but a network that is overtrained or poorly initialised
# can, and the paper does not give those settings, so this is a likely cause and not a proven one.
#
# At the left end of Figure 2, $N'$ also exceeds $N$. The assumption $N'/N \to 0$ made after (13)
# does not hold there, and the feature learner has seen several times as many prompts as its rivals.
#
# **What to do.** Test a solver against the four five-digit limits, and a simulation against the
# eight measurements only to within the scatter between runs.

# %% [markdown] tags=["erratum-X13", "concerns-14-15", "concerns-40"]
# ### X13. Result 1 is used outside its stated limit
#
# **The paper** states Result 1 for $D \to \infty$ with $\kappa_K = N_0/D$ and $\alpha_K = L/D$
# fixed. Section 4 fixes $N_0/d$ and $L/d$ instead, as Appendix A.3 says, and evaluates the
# equations at the finite sizes. In that scaling $\kappa_K$ and $\alpha_K$ tend to zero.
#
# **We find** that this works well, but leaves two things to the reader. One is that Section 4's
# $\alpha$ is not the $\alpha_K$ of (40). The other is that (15) needs the overlaps $m_{K,G}$ and
# $q_{K,G}$ on fresh tasks, which (40) does not return. They depend on how each eigenvector of
# $S_K$ is shared between the degrees. Under (43) an eigenvalue $g$ has the share $c_2^2/g$ in
# degree 2, and with that rule we recover the limits that the paper quotes.

# %%
D = dimension(1, 32) + dimension(2, 32)
right = kernel_theory(many_prompts)[:2]
mistaken = kernel_theory(many_prompts.replace(context=32 * D))[:2]
rivals = {r"$\alpha_K$ taken for $L/d = 32$": mistaken}
what = rf"The quoted limits, with $\alpha_K = L/D = {1024 / D:.2f}$"
check_close(
    what, (0.02264, 0.67073), right, atol=5e-6, why="the paper's rounding", wrong=rivals
)

# %% [markdown]
# **What to do.** Read Result 1 as a formula at finite sizes, and form every ratio from the raw
# $d$, $N_0$, $N$ and $L$. That is why `Problem` takes no ratios. [Notation](notation.md) lists the
# other symbols with two meanings, and [Appendix A](../a_kernel/appendix_a.ipynb) derives the
# overlaps.

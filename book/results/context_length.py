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
#
# <details><summary>Downloaded this page alone? Install iclnb 0.3.0 first (click here).</summary>
#
# In a new cell, run `%pip install "PATH[book]"`, where `PATH` is that release of the
# book's repository, as a folder or a zip file. On Colab, upload the zip file first.
# $\def\E{\mathbb{E}}$
# $\def\Tr{\operatorname{Tr}}$
# $\def\err{\mathcal{E}}$
# $\def\norm#1{\lVert #1 \rVert}$
#
# </details>

# %% [markdown]
# # How long a context?
#
# **Give both learners unlimited prompts and tasks. How many demonstrations does each still need?**
# Nothing can be memorized now, so $\err_M = \err_G$, and all that is left is the method that each
# has learned. This page covers (20)–(23), the one part of the paper that is proved; Appendices
# [D](../d_statement.ipynb) and [E](../e_proof/appendix_e.ipynb) give the precise statement and the
# proof.

# %% tags=["hide-input"]
# Imports, and Figure 4
from functools import cache
from math import factorial

import numpy as np
from IPython.display import Markdown
from scipy import interpolate, optimize

from iclnb import FeatureLearner, KernelLearner, Problem, Teacher, predict
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_rate,
    check_sampled,
    check_that,
    teachers,
)
from iclnb.book.figures.paper import figure4
from iclnb.book.runs import stored_table
from iclnb.harmonics import dimension
from iclnb.plotting import Choice, Curves, Explorer, Panel, Slider, show, use_style

use_style()
fig, _ = figure4()
show(
    fig,
    alt="Error against the exponent of the context length. At d of a million the kernel "
    "learner falls in two steps, at s = 1 and s = 2, and the feature learner in one, at "
    "s = 1. At d = 16 the steps blur, and dots from training lie a little below the "
    "lines.",
    caption=r"**Figure 4. A staircase and a single step**, for the teacher (24) and "
    r"$L=\tilde L=d^s$. Lines are Theorem 1. Dots are trained at $d=16$, $N_0=8192$, "
    r"$N=1{,}200{,}000$ and $\Delta=\lambda=0$, and stored by "
    r"`book/_scripts/figure4.py`. *Our choices:* the dots show $\mathcal E_G$, with one "
    r"standard error; seed 0; $L=2,4,\dots,1024$, so that none is rounded; and the same "
    r"[training protocol](../setting.ipynb#The-training-protocol) as in Figure 2.",
)

# %% [markdown]
# The horizontal axis is the exponent $s$ in $L = d^s$. In high dimension the kernel learner's error
# falls in one step for each degree of the teacher, and the feature learner's in one step for all.
# The figure has the paper's teacher. We will try the formulas on a richer one, so that every term
# of them matters.

# %% tags=["settings"]
COEFFICIENTS = {1: 0.8, 2: 0.5, 3: -0.3, 4: 0.2}  # c_k, which the next cell normalises
DEGREES = (1, 2, 3)  # those of the kernel learner
DIM = 32  # d
BETA = 2  # the factor in L = beta d^s

# %%
teacher = Teacher.from_hermite(COEFFICIENTS, normalize=True)
c = [teacher.hermite(k) for k in range(max(*COEFFICIENTS, *DEGREES) + 1)]
population = Problem(
    d=DIM, n_tasks=np.inf, n_prompts=np.inf, context=1, noise=0, ridge=0, teacher=teacher
)
kernel, feature = KernelLearner(DEGREES), FeatureLearner()


def by_package(learner, L, L_test=None, **changes):
    """The error that the package predicts, with unlimited prompts and tasks."""
    problem = population.replace(context=L, test_context=L_test, **changes)
    return predict(problem, learner, check_domain=False).generalization


# %% [markdown] tags=["quotes-20"]
# ## Theorem 1
#
# Write the teacher in [Hermite polynomials](../setting.ipynb#The-teacher-on-the-sphere),
# $\sigma_\star = \sum_k c_k H_k$. There is no label noise and no ridge, and Stage I has the
# identity as its readout. Training contexts have the length $L$, and test contexts $\tilde L$.
#
# ### The kernel learner
#
# It treats each of its degrees $k \in \mathcal K$ as a separate problem. The label has $D_{k,d}$
# coefficients on the harmonics of that degree, and their squares add up to $c_k^2$. The context's
# summary estimates each of them, with a noise of variance $1/L$. The learner multiplies this
# estimate by a factor $\eta$, which leaves the error
#
# $$
# c_k^2\, (1-\eta)^2 + \frac{D_{k,d}}{L}\, \eta^2 .
# $$
#
# The first term is the signal lost, and the second the noise let in. Training picks the factor at
# which their sum is least:
#
# $$
# \eta_k = \frac{c_k^2\, L}{D_{k,d} + c_k^2\, L} .
# $$
#
# The test uses that same factor, with the noise of its own length. The degrees that the learner
# lacks add their whole variance, $\nu_{\rm out}$. **[limit: $d \to \infty$]** With $o(1)$ for a
# term that vanishes in the limit,
#
# $$
# \err^{\rm kernel} = \nu_{\rm out} + \sum_{k \in \mathcal K} \Big[ c_k^2\,(1-\eta_k)^2
# + \frac{D_{k,d}}{\tilde L}\,\eta_k^2 \Big] + o(1). \tag{20}
# $$


# %%
def kernel_error(d, L, L_test):  # (20)
    error = 1 - sum(c[k] ** 2 for k in DEGREES)  # nu_out
    for k in DEGREES:
        eta = c[k] ** 2 * L / (dimension(k, d) + c[k] ** 2 * L)
        error += c[k] ** 2 * (1 - eta) ** 2 + dimension(k, d) / L_test * eta**2
    return error


# %% tags=["check", "claim-M8"]
# Compare (20) with the package, at three pairs of lengths
train, test = DIM * np.array([[1, 12, 0.6], [1, 0.6, 12]])
wrong = {r"$L$ for $\tilde L$": kernel_error(DIM, train, train)}
found, formula = by_package(kernel, train, test), kernel_error(DIM, train, test)
check_exact("`predict` for the kernel learner", found, formula, eq=20, wrong=wrong)

# %% [markdown] tags=["quotes-21"]
# ### The feature learner
#
# It estimates only degree 1. Put $\alpha = L/d$ and $\tilde\alpha = \tilde L/d$. The summary $v$ is
# $c_1 a/\sqrt d$, plus a noise of variance $1/L$ in each of $d$ entries. So the score, a multiple
# of $x_0^\top v$, is a noisy measurement of the teacher's input $G$:
#
# $$
# x_0^\top v = c_1 G + \text{noise of variance } 1/\alpha .
# $$
#
# Divide it by its standard deviation, and call the result $T$. The correlation of $T$ with $G$, and
# its square, are
#
# $$
# \rho_\alpha = \frac{c_1}{\sqrt{c_1^2 + 1/\alpha}}, \qquad r_\alpha = \rho_\alpha^2 .
# $$
#
# The best readout is the mean label, given $T$. Here the Hermite polynomials help. For two standard
# Gaussians with the correlation $\rho$, the mean of $H_k(G)$ given $T$ is $\rho^k H_k(T)$, as [the
# primer](../primer/hermite.ipynb) shows. So
#
# $$
# \hat\sigma(T) = \sum_k c_k\, \rho_\alpha^k\, H_k(T) .
# $$
#
# This readout explains the variance $\sum_k c_k^2\, r_\alpha^k$. One measurement thus serves every
# degree.
#
# A test context of another length changes two things. The correlation becomes
# $\rho_{\tilde\alpha}$, so the best readout would now have the coefficient
# $c_\ell\, \rho_{\tilde\alpha}^\ell$ in degree $\ell$. And the score's standard deviation is
# multiplied by the *stretch*
#
# $$
# z = \frac{\sqrt{c_1^2 + 1/\tilde\alpha}}{\sqrt{c_1^2 + 1/\alpha}}
# = \frac{\rho_\alpha}{\rho_{\tilde\alpha}} ,
# $$
#
# which the paper calls $s_{\alpha,\tilde\alpha}$. So on a standardised test score $T$, the trained
# readout returns $\hat\sigma(zT)$. Call the Hermite coefficients of this function $A_\ell$;
# [Appendix D](../d_statement.ipynb) works them out. **[limit: $d \to \infty$]** The error is that
# of the best readout, plus the squared distance between the two lists of coefficients:
#
# $$
# \begin{aligned}
# \err^{\rm feature} &= 1 - \sum_{k \ge 1} c_k^2\, r_{\tilde\alpha}^{\,k}
# + \sum_{\ell \ge 0} \big(A_\ell - c_\ell\, \rho_{\tilde\alpha}^{\,\ell}\big)^2 + o(1), \cr
# A_\ell &= \sum_{m \ge 0} c_{\ell+2m}\, \rho_\alpha^{\ell+2m}
# \sqrt{\frac{(\ell+2m)!}{\ell!}}\; \frac{z^\ell}{m!} \Big(\frac{z^2-1}{2}\Big)^m .
# \end{aligned} \tag{21}
# $$
#
# The sum over $\ell$ is the *mismatch*. When $L = \tilde L$ we have $z = 1$, only $m = 0$ is left
# in $A_\ell$, and the mismatch vanishes.
#
# The paper's main text leaves out a condition. For a teacher that is not a polynomial, the series
# can diverge when the test context is much the shorter (X1). `predict` finds the error by numerical
# integration, which works then too.


# %%
def correlation(alpha):
    return c[1] / np.sqrt(c[1] ** 2 + 1 / alpha)


def feature_error(d, L, L_test):  # (21)
    rho, rho_test = correlation(L / d), correlation(L_test / d)
    z, error = rho / rho_test, 1
    for ell in range(len(c)):
        A = 0
        for m, k in enumerate(range(ell, len(c), 2)):  # k = ell + 2m
            count = np.sqrt(factorial(k) / factorial(ell)) / factorial(m)
            A += c[k] * rho**k * count * z**ell * ((z**2 - 1) / 2) ** m
        best = c[ell] * rho_test**ell
        error += (A - best) ** 2 - best**2
    return error


# %% tags=["check", "claim-M8"]
# Compare (21) with the package, at the same pairs of lengths
wrong = {"no mismatch": feature_error(DIM, test, test)}
found, formula = by_package(feature, train, test), feature_error(DIM, train, test)
check_exact("`predict` for the feature learner", found, formula, eq=21, wrong=wrong)

# %% [markdown] tags=["derives-22-23"]
# ## The staircase
#
# Let both contexts grow as a power of the dimension, $L = \tilde L = \beta\, d^s$, with a fixed
# factor $\beta$ and a fixed $s > 0$. The paper calls the factor $\alpha$ too.
#
# **[limit: $d \to \infty$]** For the feature learner, $\alpha = \beta\, d^{\,s-1}$. So $r_\alpha$
# tends to 0 if $s < 1$, and to 1 if $s > 1$. There is no mismatch, and the $c_k^2$ add up to 1, so
#
# $$
# \err^{\rm feature} \to \begin{cases} 1, & 0 < s < 1, \cr
# 1 - \sum_{k \ge 1} c_k^2\, r_\beta^k, & s = 1, \cr
# 0, & s > 1. \end{cases} \tag{22}
# $$
#
# For the kernel learner, put $\eta_k$ into (20). At equal lengths, the error in degree $k$
# simplifies. As $D_{k,d} \approx d^k/k!$, it is
#
# $$
# \frac{c_k^2}{1 + c_k^2\, L/D_{k,d}} \approx \frac{c_k^2}{1 + \beta\, k!\, c_k^2\, d^{\,s-k}} .
# $$
#
# This tends to 0 if $s > k$: the degree is learned. It tends to $c_k^2$ if $s < k$: the degree is
# lost. With $\mathbf 1_{s \in \mathcal K}$ equal to 1 if $s$ is one of the learner's degrees, and
# otherwise 0,
#
# $$
# \err^{\rm kernel} \to \nu_{\rm out} + \sum_{k \in \mathcal K,\ k > s} c_k^2
# + \mathbf 1_{s \in \mathcal K}\, \frac{c_s^2}{1 + \beta\, s!\, c_s^2}. \tag{23}
# $$
#
# At $s = 1$ the two learners do equally well in degree 1, if the kernel learner has it. The feature
# learner also recovers a part of every higher degree, so it leads by
# $\sum_{k \ge 2} c_k^2\, r_\beta^k$.


# %%
def feature_limit(s, r):  # (22)
    return 1 - sum(c_k**2 * r**k for k, c_k in enumerate(c)) if s == 1 else float(s < 1)


def kernel_limit(s):  # (23)
    lost = sum(c_k**2 for k, c_k in enumerate(c) if k > s or k not in DEGREES)
    step = [c[k] ** 2 / (1 + BETA * factorial(k) * c[k] ** 2) for k in DEGREES if k == s]
    return lost + sum(step)


# %% tags=["check", "claim-M9"]
# Compare the limits with (20) and (21) in a huge dimension, at seven exponents
exponents, huge = np.arange(0.5, 4, 0.5), 1e16
L, r = BETA * huge**exponents, correlation(BETA) ** 2
left_out = {"atol": 1e-6, "why": r"terms of order $1/\sqrt d$ at $d = 10^{16}$"}

limits = [feature_limit(s, r) for s in exponents]
wrong = {r"$\rho$ for $r$": [feature_limit(s, r**0.5) for s in exponents]}
found = feature_error(huge, L, L)
check_close("The single step", found, limits, **left_out, eq=22, wrong=wrong)

limits = [kernel_limit(s) for s in exponents]
slips = [
    kernel_limit(s + 0.1)
    + sum(c[k] ** 2 / (1 + BETA * k * c[k] ** 2) for k in DEGREES if k == s)
    for s in exponents
]
found, wrong = kernel_error(huge, L, L), {"$s$ for $s!$": slips}
check_close("The staircase", found, limits, **left_out, eq=23, wrong=wrong)

gain = sum(c[k] ** 2 * r**k for k in range(2, len(c)))
check_exact("The lead at $s=1$", kernel_limit(1) - feature_limit(1, r), gain)

# %% [markdown]
# This is the paper's sharpest contrast. To learn a component of degree $k$, the kernel learner
# needs about $d^k$ demonstrations. The feature learner needs about $d$, whatever $k$ is.
#
# **Try it.** How large must $d$ be before the steps can be told apart? Why does the ReLU,
# $\max(0, t)$ shifted and scaled, have no step at $s = 3$? Why does neither the ReLU nor the sign
# bring the kernel learner to zero?

# %% tags=["hide-input"]
# The explorer
choices = {
    "the paper's, Eq. (24)": teachers.PAPER,
    "this page's": teacher,
    "ReLU": teachers.RELU,
    "tanh": teachers.TANH,
    "sign": teachers.SIGN,
}


@cache
def feature_curve(teacher):
    """The feature learner's error depends on L / d alone, so one table serves every d."""
    decades = np.r_[-7, -5, -4, np.arange(-3, 3, 0.25), 3, 4, 5, 7, 10, 19]
    errors = by_package(feature, 1e8 * 10**decades, d=1e8, teacher=teacher)
    return interpolate.PchipInterpolator(decades, errors)


def staircase(d, teacher):
    def errors(s):
        by_kernel = by_package(kernel, float(d) ** s, d=d, teacher=teacher)
        return [feature_curve(teacher)((s - 1) * np.log10(d)), by_kernel]

    curves = Curves(errors, 0, 4)
    return Panel(
        curves.line(0, "feature learner", "feature"),
        curves.line(
            1, f"kernel learner, degrees {', '.join(map(str, DEGREES))}", "kernel"
        ),
        xlabel=r"context exponent $s=\log L/\log d$",
        ylabel="error",
        ylim=(0, 1.02),
    )


Explorer(
    staircase,
    d=Slider("Dimension $d$", [16, 100, 1000, 10**4, 10**6], start=1000),
    teacher=Choice("Teacher", choices),
)

# %% [markdown]
# ## Why the dots lie below the lines
#
# This section is about Figure 4, and so about the paper's teacher (24). At $d = 16$ the theorem is
# only roughly right, for two reasons.
#
# - On the sphere, the teacher's variance in degree $k$ is not $c_k^2$ but a slightly different
#   number, $c_{k,d}^2$. These add up to [the labels' mean
#   square](../setting.ipynb#The-teacher-on-the-sphere) $v_d$, which is below 1.
# - The noise of a context is a variance: the mean square of one term $y\, h(x)$, less the square of
#   its mean. The theorem drops the second part, which is small beside the first.
#
# **[exact]** The proof keeps both in its formula (283) for the kernel learner. For this teacher, at
# equal lengths, that formula reads
#
# $$
# \err^{\rm kernel} = \sum_{k=1,2} \Big[\, c_{k,d}^2
# - \frac{L\, c_{k,d}^4}{v_d\, D_{k,d} + (L-1)\, c_{k,d}^2} \Big]. \tag{R10}
# $$
#
# The second reason shows here as $L - 1$, where the theorem has $L$. The dots should agree with
# this formula, and the theorem should approach it as $d$ grows.


# %%
def on_the_sphere(d, L):  # (R10)
    variances = {k: teachers.PAPER.gegenbauer(k, d) ** 2 for k in (1, 2)}  # c_{k,d}^2
    v_d = sum(variances.values())
    return sum(
        variance - L * variance**2 / (v_d * dimension(k, d) + (L - 1) * variance)
        for k, variance in variances.items()
    )


# %% tags=["check", "claim-M8", "claim-M20"]
# Compare (R10) with the stored runs, and with the theorem as d grows
def theorem(d, L):
    return by_package(KernelLearner(), L, d=d, teacher=teachers.PAPER)


runs = stored_table("figure4").set_index(["learner", "context"]).sort_index()
dots, L = runs.loc["kernel"], runs.loc["kernel"].index.to_numpy()
finite_N = 1 / (1 - 151**2 / 1_200_000)  # least squares with D^2 weights and N prompts
exact, wrong = finite_N * on_the_sphere(16, L), {"the theorem": finite_N * theorem(16, L)}
found, se = dots.generalization, dots.generalization_se
partly = {283: "the paper's teacher, at equal lengths"}
check_sampled("The kernel learner's dots", found, exact, se, partly=partly, wrong=wrong)

dims = [16, 160, 1600]
gaps = [theorem(d, d) - on_the_sphere(d, d) for d in dims]
check_rate("The theorem's excess against $d$, at $L = d$", dims, gaps, power=1)

found = (runs.loc["feature"].generalization / dots.generalization).loc[8:]
check_bound("Feature over kernel error, for the dots with $L \\ge 8$", found, at_most=1)

# %% tags=["remove-input"]
parts = np.array([teachers.PAPER.gegenbauer(k, 16) ** 2 for k in (1, 2)])
noises = parts.sum() * np.array([dimension(k, 16) for k in (1, 2)]) / 16
share = (theorem(16, 16) - np.sum(parts * noises / (parts + noises))) / gaps[0]
Markdown(
    rf"""At $d = L = 16$ the theorem is too high by {gaps[0]:.4f}. The first reason explains
{share:.0%} of that, and the second the rest (X8). The [finite-size
chapter](../beyond/finite_theory.ipynb) corrects the line for both learners."""
)

# %% [markdown]
# ## Unequal lengths
#
# **A longer test context always helps the kernel learner,** since $\tilde L$ appears in (20) only
# as the divisor of a positive term.
#
# **It need not help the feature learner.** Take a quadratic teacher. Noise raises the mean of the
# squared score, and the trained readout subtracts that excess. A longer test context has less
# noise, so the readout now subtracts too much. Among teachers of degree 2, this outweighs the gain
# only for one that is nearly all quadratic. The paper's own never shows it (X5).

# %% tags=["check", "claim-M11"]
# Follow each error as the test context grows, after training at L = 10 d
longer = DIM * np.geomspace(1, 1e5, 100)
falling = {
    "The kernel learner": by_package(kernel, 10 * DIM, longer),
    "The feature learner, on the paper's teacher": by_package(
        feature, 10 * DIM, longer, teacher=teachers.PAPER
    ),
}
for name, errors in falling.items():
    evidence = f"its error falls steadily, from {errors[0]:.2f} to {errors[-1]:.3f}"
    check_that(name, np.diff(errors) < 0, evidence)

errors = by_package(feature, 10 * DIM, longer, teacher=teachers.mixture(0.98))
evidence = f"its error falls to {errors.min():.5f}, then rises to {errors[-1]:.5f}"
check_that("The same with $c_2^2 = 0.98$", errors[-1] > errors.min(), evidence)

# %% [markdown]
# **For a given test length, it is best to train at that length.** Training then minimises the very
# error that is tested. This needs the theorem's unlimited prompts and tasks, and its noiseless
# labels. With few prompts, longer training contexts can help, by making each prompt less noisy
# (X4).

# %% tags=["check", "claim-M12"]
# Search for the best training length, in the theorem and with few prompts
ratios = 2.0 ** np.linspace(-5, 8, 105)  # L over the test length
L_test = 2 * DIM
best = [
    ratios[error(DIM, ratios * L_test, L_test).argmin()]
    for error in (kernel_error, feature_error)
]
check_exact(r"The best $L/\tilde L$ in the theorem, for both learners", best, 1)

star = Problem(
    d=32, n_tasks=24, n_prompts=12_288, context=1024 * ratios, test_context=1024
)
best = ratios[predict(star, KernelLearner()).memorization.argmin()]
what = r"The same for the kernel learner's $\mathcal E_M$, at the star of Figure 3"
check_bound(what, best, at_least=10)

# %% [markdown]
# ## Summary
#
# - The kernel learner takes one step for each degree, at $L \approx d^k$. The feature learner
#   takes all degrees in one step, at $L \approx d$.
# - In return, the feature learner's readout is tuned to one context length, and a change of length
#   can hurt it in either direction.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# For the teacher (24) and $\mathcal K = \{1, 2\}$, how many demonstrations does each learner need
# to reach a small error $\varepsilon$? Derive the leading order in $1/\varepsilon$, and return the
# pair (kernel, feature) from `demonstrations(d, error)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Take $L = \tilde L$ large. In (20) every $\eta_k$ is near 1. In (21),
# $r_\alpha^k \approx 1 - k\,(1-r_\alpha)$. There are $D = d + (d+2)(d-1)/2$ features.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_search(d, error):
        def miss(L, learner):
            return by_package(learner, L, d=d, teacher=teachers.PAPER) - error

        return [
            optimize.brentq(miss, 1, 1e12, args=(each,))
            for each in (KernelLearner(), feature)
        ]

    check_answer(answer, by_search, at=[(20, 1e-4), (1000, 1e-3)], rtol=0.01, **options)


# %% tags=["answer"]
def demonstrations(d, error):
    return ...  # your answer


mark_1(demonstrations)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# For long contexts, (20) is close to $D/L$, so the kernel learner needs $D/\varepsilon$. For the
# feature learner $1 - r_\alpha \approx d/(c_1^2 L)$, and the error is about
# $(c_1^2 + 2c_2^2)(1-r_\alpha) = \frac53\, d/L$. It needs $5d/(3\varepsilon)$, which at $d = 1000$
# is three hundred times fewer.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d, e: ((d + (d + 2) * (d - 1) / 2) / e, 5 * d / (3 * e)), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Give the training labels noise of variance $\Delta$, and keep the test clean. Derive the kernel
# learner's $\eta_k$, and from it the best training length, as `best_length(L_test, noise)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The noise of a context is proportional to the mean square of its labels. Which $\eta_k$ would the
# test like best?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_search(L_test, noise):
        def error(L):
            return by_package(kernel, L, L_test, noise=noise)

        return optimize.minimize_scalar(error, bounds=(1, 1e4)).x

    check_answer(answer, by_search, at=[(50, 0.3), (400, 2)], rtol=1e-4, **options)


# %% tags=["answer"]
def best_length(L_test, noise):
    return ...  # your answer


mark_2(best_length)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Labels now have the mean square $1 + \Delta$, so $\eta_k = c_k^2/(c_k^2 + (1+\Delta) D_{k,d}/L)$.
# The test wants $c_k^2/(c_k^2 + D_{k,d}/\tilde L)$. The two agree, for all degrees at once, at
# $L = (1+\Delta)\tilde L$. What must match is the noise of the context, not its length.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda L_test, noise: (1 + noise) * L_test, solution=True)

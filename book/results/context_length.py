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
# # How long a context?
#
# **Give both learners unlimited prompts and tasks. How many demonstrations does each still need?**
# Nothing can be memorized now, so $\err_M = \err_G$, and all that is left is the method that each
# has learned. This page covers (20)–(23), the one part of the paper that is proved; Appendices
# [D](../d_statement.ipynb) and [E](../e_proof/appendix_e.ipynb) give the precise statement and the
# proof.

# %% tags=["hide-input"]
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
    alt="Error against the exponent of the context length. At d of a million the kernel learner falls in two steps, at s = 1 and s = 2, and the feature learner in one, at s = 1. At d = 16 the steps blur, and dots from training lie a little below the lines.",
    caption=r"""**Figure 4. A staircase and a single step**, for the teacher (24) and $L=\tilde L=d^s$. Lines are Theorem 1. Dots are trained at $d=16$, $N_0=8192$, $N=1{,}200{,}000$ and $\Delta=\lambda=0$, and stored by
`book/_scripts/figure4.py`. *Our choices:* the dots show $\mathcal E_G$, with one standard error; seed 0; $L=2,4,\dots,1024$, so that none is rounded; the training protocol of Figure 2.""",
)

# %% [markdown]
# The figure is the paper's. We will try its formulas on a richer teacher, so that every term of
# them matters.

# %% tags=["settings"]
COEFFICIENTS = {1: 0.8, 2: 0.5, 3: -0.3, 4: 0.2}  # c_k, which the next cell normalises
DEGREES = (1, 2, 3)  # those of the kernel learner
DIM = 32  # d
ALPHA = 2  # the factor in L = alpha d^s

# %%
teacher = Teacher.from_hermite(COEFFICIENTS, normalize=True)
c = [teacher.hermite(k) for k in range(max(*COEFFICIENTS, *DEGREES) + 1)]
population = Problem(
    d=DIM, n_tasks=np.inf, n_prompts=np.inf, context=1, noise=0, ridge=0, teacher=teacher
)
kernel, feature = KernelLearner(DEGREES), FeatureLearner()


def by_package(learner, L, L_test=None, **changes):
    problem = population.replace(context=L, test_context=L_test, **changes)
    return predict(problem, learner, check_domain=False).generalization


# %% [markdown] tags=["quotes-20"]
# ## Theorem 1
#
# Write the teacher in [Hermite polynomials](../setting.ipynb#the-teacher-on-the-sphere),
# $\sigma_\star = \sum_k c_k H_k$, and let $\alpha = L/d$ and $\tilde\alpha = \tilde L/d$. There is
# no label noise and no ridge.
#
# **The kernel learner** treats each of its degrees $k \in \mathcal K$ as a separate problem. The
# context estimates the task's $D_{k,d}$ coordinates of degree $k$, whose total signal is $c_k^2$,
# with a total noise of $D_{k,d}/L$. Multiplying that estimate by $\eta$ leaves the error
# $c_k^2 (1-\eta)^2 + \eta^2 D_{k,d}/L$, which is least when $\eta$ is the signal's share,
# $\eta_k = c_k^2 / (c_k^2 + D_{k,d}/L)$. Training picks that factor, and the test uses it with its
# own length. **[limit: $d \to \infty$]** With $\nu_{\rm out}$ for the variance in the degrees that
# the learner lacks,
#
# $$
# \err^{\rm kernel} = \nu_{\rm out} + \sum_{k \in \mathcal K} \Big[ c_k^2\,(1-\eta_k)^2 +
# \frac{D_{k,d}}{\tilde L}\,\eta_k^2 \Big]. \tag{20}
# $$


# %% tags=["claim-M8"]
def kernel_error(d, L, L_test):
    error = 1 - sum(c[k] ** 2 for k in DEGREES)  # nu_out
    for k in DEGREES:
        eta = c[k] ** 2 / (c[k] ** 2 + dimension(k, d) / L)
        error += c[k] ** 2 * (1 - eta) ** 2 + dimension(k, d) / L_test * eta**2
    return error


train, test = DIM * np.array([[1, 12, 0.6], [1, 0.6, 12]])  # three pairs of lengths
rivals = {r"$L$ for $\tilde L$": kernel_error(DIM, train, train)}
found, formula = by_package(kernel, train, test), kernel_error(DIM, train, test)
check_exact("`predict` for the kernel learner", found, formula, eq=20, wrong=rivals)

# %% [markdown] tags=["quotes-21"]
# **The feature learner** estimates only degree 1. Its score has the correlation
# $\rho_\alpha = c_1/\sqrt{c_1^2 + 1/\alpha}$ with the teacher's input, and we write
# $r_\alpha = \rho_\alpha^2$. A Hermite polynomial of degree $k$ inherits the $k$-th power of a
# correlation. So the best readout of the standardised score has the coefficients
# $c_k \rho_\alpha^k$, and one estimate serves every degree.
#
# A test score is $z = \rho_\alpha/\rho_{\tilde\alpha}$ times as large as those of training; the
# paper calls this $s_{\alpha,\tilde\alpha}$. The readout, stretched by that factor, has other
# Hermite coefficients $A_\ell$. **[limit: $d \to \infty$]**
#
# $$
# \err^{\rm feature} = 1 - \sum_{k \ge 1} c_k^2\, r_{\tilde\alpha}^{\,k} + \sum_{\ell \ge 0}
# \big(A_\ell - c_\ell\, \rho_{\tilde\alpha}^{\,\ell}\big)^2, \tag{21}
# $$
#
# $$
# A_\ell = \sum_{m \ge 0} c_{\ell+2m}\, \rho_\alpha^{\ell+2m}
# \sqrt{\frac{(\ell+2m)!}{\ell!}}\; \frac{z^\ell}{m!} \Big(\frac{z^2-1}{2}\Big)^m .
# $$
#
# The first two terms are the error of the best readout for the test. The last, the *mismatch*, is
# the price of one that was trained at another length. When $L = \tilde L$ we have $z = 1$, only
# $m = 0$ is left, and the mismatch vanishes. `predict` reaches this error another way, by
# quadrature, which also works for teachers whose series diverges (X1).


# %% tags=["claim-M8"]
def feature_error(d, L, L_test):
    rho, rho_test = (c[1] / np.sqrt(c[1] ** 2 + d / n) for n in (L, L_test))
    z, error = rho / rho_test, 1
    for ell in range(len(c)):
        A = 0
        for m, k in enumerate(range(ell, len(c), 2)):  # k = ell + 2m
            count = np.sqrt(factorial(k) / factorial(ell)) / factorial(m)
            A += c[k] * rho**k * count * z**ell * ((z**2 - 1) / 2) ** m
        best = c[ell] * rho_test**ell
        error += (A - best) ** 2 - best**2
    return error


rivals = {"no mismatch": feature_error(DIM, test, test)}
found, formula = by_package(feature, train, test), feature_error(DIM, train, test)
check_exact("`predict` for the feature learner", found, formula, eq=21, wrong=rivals)

# %% [markdown] tags=["derives-22-23"]
# ## The staircase
#
# Put $L = \tilde L = \alpha\, d^s$, where $\alpha$ is a fixed factor. At equal lengths, degree $k$
# of (20) simplifies to $c_k^2/(1 + c_k^2 L/D_{k,d})$. Since $D_{k,d} \approx d^k/k!$, the ratio
# $L/D_{k,d}$ is close to $\alpha\, k!\, d^{\,s-k}$. It tends to infinity if $s > k$, so that the
# degree is learned, and to 0 if $s < k$, so that it is lost. The feature learner's
# $r = c_1^2/(c_1^2 + d/L)$ goes from 0 to 1 at $s = 1$, once for all degrees. **[limit:
# $d \to \infty$]** With $\mathbf 1_{s \in \mathcal K}$ equal to 1 if $s$ is one of the learner's
# degrees, and otherwise 0,
#
# $$
# \err^{\rm feature} \to \begin{cases} 1 & s < 1 \cr 1 - \sum_k c_k^2\, r_\alpha^k & s = 1 \cr
# 0 & s > 1 \end{cases} \tag{22}
# $$
#
# $$
# \err^{\rm kernel} \to \nu_{\rm out} + \sum_{k \in \mathcal K,\ k > s} c_k^2 + \mathbf 1_{s
# \in \mathcal K}\, \frac{c_s^2}{1 + \alpha\, s!\, c_s^2}. \tag{23}
# $$


# %% tags=["claim-M9"]
def feature_limit(s, r):
    return 1 - sum(c_k**2 * r**k for k, c_k in enumerate(c)) if s == 1 else float(s < 1)


def kernel_limit(s, factorial=factorial):
    lost = sum(c_k**2 for k, c_k in enumerate(c) if k > s or k not in DEGREES)
    on_step = [
        c[k] ** 2 / (1 + ALPHA * factorial(k) * c[k] ** 2) for k in DEGREES if k == s
    ]
    return lost + sum(on_step)


exponents, huge = np.arange(0.5, 4, 0.5), 1e16
L, r = ALPHA * huge**exponents, c[1] ** 2 / (c[1] ** 2 + 1 / ALPHA)
left_out = {"atol": 1e-6, "why": r"terms of order $1/\sqrt d$ at $d = 10^{16}$"}

limits = [feature_limit(s, r) for s in exponents]
rivals = {r"$\rho_\alpha$ for $r_\alpha$": [feature_limit(s, r**0.5) for s in exponents]}
found = feature_error(huge, L, L)
check_close("(21) at seven exponents", found, limits, **left_out, eq=22, wrong=rivals)

limits = [kernel_limit(s) for s in exponents]
rivals = {"$s$ for $s!$": [kernel_limit(s, factorial=lambda k: k) for s in exponents]}
found = kernel_error(huge, L, L)
check_close("(20) at seven exponents", found, limits, **left_out, eq=23, wrong=rivals)

gain = sum(c[k] ** 2 * r**k for k in range(2, len(c)))
lead = kernel_limit(1) - feature_limit(1, r)
check_exact(
    r"The feature learner's lead at $s=1$ is $\sum_{k\ge2} c_k^2 r^k$", lead, gain
)

# %% [markdown]
# This is the paper's sharpest contrast. To learn a component of degree $k$, the kernel learner
# needs about $d^k$ demonstrations. The feature learner needs about $d$, whatever $k$ is.
#
# **Try it.** How large must $d$ be before the steps can be told apart? Why does the ReLU have no
# step at $s = 3$, and why does neither the ReLU nor the sign bring the kernel learner to zero?

# %% tags=["hide-input"]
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
# This section is about Figure 4, and so about the teacher (24). At $d = 16$ the theorem is only
# roughly right. For the kernel learner the proof passes through a formula, (283), that is
# **[exact]** in every dimension. At equal lengths it reads
#
# $$
# \err^{\rm kernel} = \sum_{k=1,2} \Big[\, c_{k,d}^2 - \frac{L\, c_{k,d}^4}{v_d\, D_{k,d} +
# (L-1)\, c_{k,d}^2} \Big].
# $$
#
# It differs from (20) in two ways. The variance of degree $k$ is its value on the sphere,
# $c_{k,d}^2$, and these add up to $v_d < 1$. And $L - 1$ stands for $L$ in one place. The dots
# should agree with *this* formula to within their error bars, and (20) should approach it as $d$
# grows.


# %% tags=["claim-M8", "claim-M20"]
def on_the_sphere(d, L, less=1):
    variances = {k: teachers.PAPER.gegenbauer(k, d) ** 2 for k in (1, 2)}
    v_d = sum(variances.values())
    return sum(
        c2 - L * c2**2 / (v_d * dimension(k, d) + (L - less) * c2)
        for k, c2 in variances.items()
    )


def theorem(d, L):
    return by_package(KernelLearner(), L, d=d, teacher=teachers.PAPER)


runs = stored_table("figure4").set_index(["learner", "context"]).sort_index()
dots, L = runs.loc["kernel"], runs.loc["kernel"].index.to_numpy()
finite_N = 1 / (1 - 151**2 / 1_200_000)  # least squares with D^2 weights and N prompts
exact, rivals = finite_N * on_the_sphere(16, L), {"(20)": finite_N * theorem(16, L)}
found, se = dots.generalization, dots.generalization_se
check_sampled("The kernel learner's dots", found, exact, se, eq=283, wrong=rivals)

dims = [16, 160, 1600]
gaps = [theorem(d, d) - on_the_sphere(d, d) for d in dims]
check_rate("(20) minus (283) at $L = d$", dims, gaps, power=1)

found = (runs.loc["feature"].generalization / dots.generalization).loc[8:]
check_bound("Feature over kernel error, for the dots with $L \\ge 8$", found, at_most=1)

# %% tags=["remove-input"]
share = (theorem(16, 16) - on_the_sphere(16, 16, less=0)) / gaps[0]
Markdown(
    rf"""At $d = L = 16$ the theorem is too high by {gaps[0]:.4f}. The sphere's variances explain {share:.0%} of that, and the $L-1$ the rest (X8).
The [finite-size chapter](../beyond/finite_theory.ipynb) draws the corrected line for both learners."""
)

# %% [markdown]
# ## Unequal lengths
#
# **A longer test context always helps the kernel learner,** since $\tilde L$ appears in (20) only
# as the divisor of a positive term. **It need not help the feature learner.** A cleaner score is
# also a smaller one, and a readout that learned to subtract the noise's contribution to $u^2$ now
# subtracts too much. Among teachers of degree 2, this takes one that is nearly all quadratic; the
# paper's own never shows it (X5).

# %% tags=["claim-M11"]
longer = DIM * np.geomspace(1, 1e5, 100)
falling = {
    "The kernel learner": by_package(kernel, 10 * DIM, longer),
    "The feature learner, teacher (24)": by_package(
        feature, 10 * DIM, longer, teacher=teachers.PAPER
    ),
}
for name, errors in falling.items():
    evidence = rf"its error falls at every step of $\tilde L$, from {errors[0]:.2f} to {errors[-1]:.3f}"
    check_that(name, np.diff(errors) < 0, evidence)

errors = by_package(feature, 10 * DIM, longer, teacher=teachers.mixture(0.98))
evidence = f"its error falls to {errors.min():.5f}, then rises to {errors[-1]:.5f}"
check_that("The feature learner, $c_1^2 = 0.02$", errors[-1] > errors.min(), evidence)

# %% [markdown]
# **For a given test length, it is best to train at that length.** Training then minimises the very
# error that is tested. This needs unlimited prompts and no label noise: otherwise longer training
# contexts can help, by making each prompt less noisy (X4).

# %% tags=["claim-M12"]
stretch = 2.0 ** np.linspace(-5, 8, 105)  # L over the test length
L_test = ALPHA * DIM
best = [
    stretch[error(DIM, stretch * L_test, L_test).argmin()]
    for error in (kernel_error, feature_error)
]
check_exact(r"The best $L/\tilde L$ in (20) and in (21)", best, 1)

star = Problem(
    d=32, n_tasks=24, n_prompts=12_288, context=1024 * stretch, test_context=1024
)
best = stretch[predict(star, KernelLearner()).memorization.argmin()]
check_bound(
    r"The same for the kernel's $\mathcal E_M$ at the star of Figure 3", best, at_least=10
)

# %% [markdown]
# ## Summary
#
# - The kernel learner climbs down one step for each degree, at $L \approx d^k$. The feature learner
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
# Take $L = \tilde L$ large. In (20) every $\eta_k$ is near 1. In (21), $r^k \approx 1 - k\,(1-r)$.
# There are $D = d + (d+2)(d-1)/2$ features.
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
# feature learner $1 - r \approx d/(c_1^2 L)$, and the error is about
# $(c_1^2 + 2c_2^2)(1-r) = \frac53\, d/L$. It needs $5d/(3\varepsilon)$, which at $d = 1000$ is
# three hundred times fewer.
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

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

# %% [markdown]
# # From training lengths to test lengths
#
# We know that [the trained readout](best_readout.ipynb) $g$ is close to the smoothed teacher
# $\Phi_\rho$, on average over *training* scores. But a test context of length $\Lt$ is not a
# training context of length $L$. Its normalized score $X_{\Lt} = A S$, a length $A \approx 1$ times
# a coordinate $S$ of the query, reaches the readout stretched by a factor $s$ (353), and lands in
# other places. **Is the readout still right where the test looks?** Lemma 5 says that it is, and
# then the test error becomes a Gaussian integral, (388)–(412).

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from iclnb.book import (
    check_answer,
    check_exact,
    check_rate,
    check_sampled,
    check_that,
    mean_and_se,
)
from iclnb.book.by_hand.gaussian import gaussian_density
from iclnb.book.by_hand.proof import (
    best_readout,
    channel_error,
    extrapolate,
    feature_error,
    fit_readout,
    limit_correlation,
    query_rule,
    risks,
    sample_contexts,
    scale_and_correlation,
    smoothed,
    whole_scores,
)
from iclnb.book.teachers import LINEAR, PAPER, RELU
from iclnb.harmonics import hermite
from iclnb.plotting import COLORS, plot_theory, plot_trained, show, table, use_style
from iclnb.quadrature import gaussian_rule

use_style()

# %% tags=["settings"]
TEACHER = PAPER
ALPHA = 2  # training demonstrations per dimension, L / d
STRETCH = 1.5  # s in the Gaussian examples. They need s > 1
SEED = 0

# %% [markdown] tags=["derives-388"]
# ## What could go wrong
#
# Call the law of the training score $P$, and that of the stretched test score $Q$. They are close
# to $\mathcal N(0, 1)$ and $\mathcal N(0, s^2)$, and $s^2$ lies between 1 and $L / \Lt$ (432), so
# Assumption 4 keeps it between two positive constants (388). Let $f = g - \Phi_\rho$ be the
# readout's defect. We have $\E_P f^2 \to 0$, and want $\E_Q f^2 \to 0$.
#
# That does not follow by itself. If $s > 1$, the ratio of the densities is unbounded. Let $f$ be a
# step that starts at a far point $t$, just tall enough that $\E_Q f^2 = 1$. Training hardly sees
# it.

# %% tags=["claim-E18"]
starts = np.array([2, 4, 6, 8]) * STRETCH / 1.5


def step_moment(m, spread=1):
    """E |f|^m under N(0, spread^2), for the step at each start."""
    height = ndtr(-starts / STRETCH) ** -0.5
    return height**m * ndtr(-starts / spread)


check_exact(r"$\mathbb E_Q f^2$", step_moment(2, STRETCH), 1)
high = 2 * int(STRETCH**2 + 1)
check_that(
    "The step hides from the second moment, but not from a higher one",
    np.all(np.diff(step_moment(2)) < 0) and step_moment(high)[-1] > step_moment(high)[0],
    f"at the last start they are {step_moment(2)[-1]:.1e} and {step_moment(high)[-1]:.1e}",
)

# %% tags=["remove-input"]
table(
    zip(starts, [1] * 4, step_moment(2), step_moment(high), strict=True),
    ["$t$", r"$\mathbb E_Q f^2$", r"$\mathbb E_P f^2$", rf"$\mathbb E_P f^{{{high}}}$"],
    (".3g", "g", ".1e", ".1e"),
)

# %% [markdown] tags=["derives-389-390", "quotes-391", "derives-392-402"]
# The last column gives it away. To hide from the second moment, the step must be so tall that a
# higher moment explodes. Forbid that, and nothing can hide.
#
# :::{admonition} Lemma 5
# :class: theorem
# Suppose that $\E_P f_d^2 \to 0$, that each moment $\E_P |f_d|^m$ stays bounded, and that $|f_d|$
# is at most a fixed power of $d$ wherever scores can fall. Then $\E_Q f_d^2 \to 0$ (389).
# :::
#
# ## The proof, in three regions
#
# **[limit: $d \to \infty$]** Fix small exponents $\beta$, as in (351), and $\tau < \beta / 2$, and
# sort the test prompts into three kinds.
#
# **Good context, moderate score.** Here $|A - 1| \le d^{-\beta}$ and the score obeys
# $|x| \le d^{\,\tau}$, and the densities of $P$ and $Q$, which in this section we call $p$ and $q$,
# are Gaussian up to a factor $1 + o(1)$ (391). Change the measure, and apply Hölder's inequality
# with exponents $1/r + 1/r' = 1$:
#
# $$
# \int f^2 q = \int f^2\, \frac qp\, p \le \Big( \int \Big( \frac qp \Big)^r p \Big)^{1/r}
# \Big( \int |f|^{2r'} p \Big)^{1/r'}. \tag{396, 397}
# $$
#
# For Gaussians,
# $(q/p)^r p = s^{-r} \exp\big( -\frac{x^2}{2} (1 - r + r / s^2) \big) / \sqrt{2\pi}$. So the first
# integral is $s^{1-r} \big( s^2 - r (s^2 - 1) \big)^{-1/2}$, finite exactly when
# $r (s^2 - 1) < s^2$. However large the stretch, some $r > 1$ satisfies this (392). The price of an
# $r$ close to 1 is a large $r'$. But the $2r'$-th moment of $f$ lies between the second, which
# vanishes, and a still higher one, which is bounded. Hölder's inequality once more gives, for
# $m > 2r'$,
#
# $$
# \E_P |f|^{2r'} \le \big( \E_P f^2 \big)^{\frac{m - 2r'}{m - 2}} \big( \E_P |f|^m
# \big)^{\frac{2r' - 2}{m - 2}}. \tag{393}
# $$
#
# So it vanishes too (394), also among good contexts alone (395), and so does this region's share
# (398).
#
# **Good context, huge score.** This needs $|S| > c\, d^{\,\tau}$, which has probability at most
# $C e^{-c' d^{2\tau}}$ by Gaussian domination (399). That beats the power of $d$ that bounds $f^2$
# (400).
#
# **Bad context.** Its probability is below any power of $d$ (390), which again beats the bound on
# $f^2$ (401). Adding the three regions proves the lemma (402).
#
# We test the first region on the Gaussians and the steps above. An inequality is best tested where
# it is an equality, which pins its exponents down. For (397) that is $f^2 = (q/p)^{r-1}$, and for
# (393) it is any step.


# %% tags=["claim-E18"]
def ratio_moment(s, r, reach=150):
    """The Gaussian version of (392), over |x| < reach."""
    x = np.linspace(-reach, reach, 4001)
    log_ratio = x**2 / 2 * (1 - 1 / s**2) - np.log(s)
    return np.trapezoid(np.exp(r * log_ratio - x**2 / 2), x) / np.sqrt(2 * np.pi)


s = STRETCH
critical = s**2 / (s**2 - 1)
r = 1 + 0.9 * (critical - 1)
closed = s ** (1 - r) / np.sqrt(s**2 - r * (s**2 - 1))
check_exact(
    "The integral of $(q/p)^r p$",
    ratio_moment(s, r),
    closed,
    eq=392,
    wrong={"$s^{-r}$ in front": closed / s},
)
growth = np.log10(
    ratio_moment(s, 1.1 * critical, 40) / ratio_moment(s, 1.1 * critical, 20)
)
check_that(
    "It diverges just past the critical $r$",
    growth > 6,
    f"doubling the range gains {growth:.0f} powers of ten",
)

# %% tags=["claim-E18"]
p, conjugate = gaussian_density, r / (r - 1)
x = np.linspace(-30, 30, 6001)
f_squared = (p(x, STRETCH**2) / p(x)) ** (r - 1)
high_moment = ratio_moment(STRETCH, (r - 1) * conjugate, 30)
check_exact(
    "Both sides of Hölder's inequality, over $|x| < 30$",
    np.trapezoid(f_squared * p(x, STRETCH**2), x),
    ratio_moment(STRETCH, r, 30) ** (1 / r) * high_moment ** (1 / conjugate),
    digits=6,
    eq=[396, 397],
    wrong={
        "no root on the first factor": ratio_moment(STRETCH, r, 30)
        * high_moment ** (1 / conjugate)
    },
)
m = 2 * conjugate + 1
first, second = (m - 2 * conjugate) / (m - 2), (2 * conjugate - 2) / (m - 2)
check_exact(
    r"$\log \mathbb E_P |f|^{2r'}$ for the steps",
    np.log(step_moment(2 * conjugate)),
    np.log(step_moment(2) ** first * step_moment(m) ** second),
    eq=393,
    wrong={
        "the exponents swapped": np.log(
            step_moment(2) ** second * step_moment(m) ** first
        )
    },
)

# %% tags=["hide-input"]
x, s = np.linspace(-6, 6, 241), STRETCH
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
plot_theory(left, x, gaussian_density(x), "kernel", label="training, $p$")
plot_theory(left, x, gaussian_density(x, s**2), "feature", label="test, $q$")
left.set(xlabel="score $x$", ylabel="density", yscale="log", title=f"stretch $s = {s}$")
stretches = np.linspace(1.1, 3, 100)
critical = stretches**2 / (stretches**2 - 1)
plot_theory(right, stretches, critical, "m")
right.fill_between(
    [1, *stretches], 1, [6, *critical], color=COLORS["m"], alpha=0.15, linewidth=0
)
right.text(1.08, 1.25, "finite")
right.text(2, 2.5, "infinite")
right.set(
    xlabel="stretch $s$",
    ylabel="exponent $r$",
    xlim=(1, 3),
    ylim=(1, 4),
    title="the integral (392)",
)
left.legend(loc="lower center")
show(
    fig,
    alt="The test density has much heavier tails. The range of usable exponents narrows with the stretch but never closes.",
    caption=r"**There is always room for Hölder.** The ratio $q/p$ is unbounded, yet it has a finite moment of some order above 1. Cauchy–Schwarz, with $r = 2$, would work only for $s < \sqrt 2$.",
)

# %% [markdown] tags=["defines-403", "derives-404-405"]
# ## The readout qualifies
#
# The defect $f = g - \Phi_\rho$ (403) meets all three conditions. The first is (387). For the
# second, $g$ is a conditional mean of the label, so by Jensen's inequality its moments are at most
# the label's (404), and $\Phi_\rho$ grows only polynomially. The third is the crude bound (354).
# Hence
#
# $$
# \E \big( g(s X_{\Lt}) - \Phi_\rho(s X_{\Lt}) \big)^2 \longrightarrow 0. \tag{405}
# $$
#
# We measure this for test contexts half as long as the training contexts, as long, and twice as
# long.


# %% tags=["claim-E18"]
def stretched_test(rng, d, count):
    """The readout g, and for each test length the contexts' s A and q, and rho, u and s."""
    L = 2 * round(ALPHA * d / 2)
    train, (B, rho) = (
        sample_contexts(rng, TEACHER, d, [L], count)[L],
        scale_and_correlation(TEACHER, d, L),
    )
    tests = []
    for n, contexts in sample_contexts(
        rng, TEACHER, d, [L // 2, L, 2 * L], count
    ).items():
        B_test, u = scale_and_correlation(TEACHER, d, n)
        tests.append((B_test / B * contexts.A, contexts.q, rho, u, B_test / B))
    return best_readout(TEACHER, d, train.A, train.q), tests


def defect(d, g, sA, rho):
    """The mean of (g - Phi_rho)^2 over the stretched test scores."""
    (S, weights), grid = query_rule(d), np.linspace(-20, 20, 401)
    Phi, X = CubicSpline(grid, smoothed(TEACHER, rho, grid)), sA[:, None] * S
    return np.mean((g(X) - Phi(X)) ** 2 @ weights)


rng, dims = np.random.default_rng([SEED, 1]), [8, 16, 32, 64, 128]
runs = {d: stretched_test(rng, d, 5000) for d in dims}
defects = np.array(
    [
        [defect(d, g, sA, rho) for sA, _, rho, _, _ in tests]
        for d, (g, tests) in runs.items()
    ]
)
retrained = [defect(d, g, tests[0][0], tests[0][3]) for d, (g, tests) in runs.items()]
check_rate(
    "The squared defect at the worst test length, against $d$",
    dims,
    defects.max(axis=1),
    power=1,
    or_faster=True,
    eq=405,
    wrong={r"the test's overlap in $\Phi$": retrained},
)

# %% [markdown] tags=["derives-406-412"]
# ## The test error is a Gaussian integral
#
# **[limit: $d \to \infty$]** By (405) and Cauchy–Schwarz, we may replace $g$ by $\Phi_\rho$ in the
# test error (406). The unknown function is now gone, and what is left is the risk of an explicit
# readout $F(t) = \Phi_\rho(s t)$. We computed such a risk for the upper bound, and the same steps
# apply, now with the test overlap $u = \rho_{d,\Lt}$ (407–409). With $Z$ standard normal, $c_k$ the
# Hermite coefficients of the teacher $\sigma_\star$, and $y_0$ the query's label,
#
# $$
# \begin{aligned}
# \E\, F(X_{\Lt})^2 &= \E\, F(Z)^2 + o(1), \cr
# \E[y_0 F(X_{\Lt})] &= \sum_k c_k u^k\, \E[H_k(Z) F(Z)] + o(1).
# \end{aligned} \tag{407, 410}
# $$
#
# **[exact]** Mehler's identity recognizes the last sum as $\E[\sigma_\star(G) F(T)]$, where
# $T = u G + \sqrt{1 - u^2}\, Z$ is a noisy measurement of another standard normal $G$ (411).
# Putting the square back together,
#
# $$
# \mathcal E^{\rm feature} = \E \big( \sigma_\star(G) - \Phi_\rho(s T) \big)^2 + o(1). \tag{412}
# $$
#
# The sphere, the context and the attention matrix have all disappeared. We check (411) for ReLU, as
# a sum against a double integral.

# %% tags=["claim-E19"]
rho, u, s = 0.85, 0.65, 1.3
G, weights = gaussian_rule(kinks=[0])
Z, Z_weights = np.polynomial.hermite_e.hermegauss(60)
grid = np.linspace(-40, 40, 4001)
F = CubicSpline(grid, smoothed(RELU, rho, s * grid))
integral = (
    (weights * RELU(G))
    @ F(u * G[:, None] + np.sqrt(1 - u**2) * Z)
    @ Z_weights
    / Z_weights.sum()
)
k = np.arange(30)
products = np.array([RELU.hermite(j) * weights @ (hermite(j, G) * F(G)) for j in k])
wrong = {r"$\rho$ for $u$": products @ rho**k, "$u^{2k}$": products @ u ** (2 * k)}
check_exact(
    r"$\mathbb E[\sigma_\star(G) F(T)]$",
    integral,
    products @ u**k,
    digits=6,
    eq=411,
    wrong=wrong,
)

# %% [markdown]
# For (412), `feature_error` trains and tests as above, twenty times over so as to give a standard
# error, and `channel_error` is the Gaussian integral. We `extrapolate` both in $1/d$, as on the
# previous page.

# %% tags=["claim-E19"]
rng, far, measured, channel, unstretched = (
    np.random.default_rng([SEED, 2]),
    [16, 64, 256],
    [],
    [],
    [],
)
for d in far:
    L = 2 * round(ALPHA * d / 2)
    measured.append(feature_error(rng, TEACHER, d, L, [L // 2, L, 2 * L], 10_000))
    B, overlaps = scale_and_correlation(TEACHER, d, np.array([L // 2, L, 2 * L]))
    channel.append(
        [channel_error(TEACHER, overlaps[1], overlaps[i], B[i] / B[1]) for i in range(3)]
    )
    unstretched.append(
        [channel_error(TEACHER, overlaps[1], overlaps[i], 1) for i in range(3)]
    )
errors, errors_se = np.stack(measured, axis=1)
limit, se = extrapolate(far, errors, errors_se)
predicted, no_stretch = (
    extrapolate(far, f, errors_se)[0] for f in (channel, unstretched)
)
check_sampled(
    r"The test error at the three lengths, extrapolated to $d = \infty$",
    limit,
    predicted,
    se,
    eq=412,
    wrong={"no stretch": no_stretch, "0.97 times as much": 0.97 * predicted},
)

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.2))
for i, (label, color) in enumerate(
    {"half as long": "r", "as long": "feature", "twice as long": "m"}.items()
):
    plot_trained(left, dims, defects[:, i], color, linestyle="-", label=label)
    plot_trained(
        right,
        far,
        (channel - errors)[:, i],
        color,
        error=2 * errors_se[:, i],
        linestyle="-",
    )
right.axhline(0, color=COLORS["guide"], linewidth=0.8)
left.set(yscale="log", ylabel="squared defect (405)")
right.set(ylabel="(412) minus the test error")
for ax, ticks in [(left, dims), (right, far)]:
    ax.set(xscale="log", xlabel="dimension $d$")
    ax.set_xticks(ticks, labels=ticks)
    ax.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
left.legend(title="test context", loc="lower left")
show(
    fig,
    alt="The defect of the readout and the gap to the Gaussian integral both fall with the dimension, for all three test lengths.",
    caption=rf"**The convergence carries over**, though a short test context magnifies the defect. Training is at $\alpha = {ALPHA}$, and bars are two standard errors.",
)

# %% [markdown]
# All these errors went through the rescaled form (353) and the formula (368). One run on whole
# prompts, with a readout fitted by least squares to the raw score, confirms that nothing was lost
# on the way.

# %% tags=["claim-E14", "claim-E19"]
rng, d = np.random.default_rng([SEED, 3]), dims[0]
L = 2 * round(ALPHA * d / 2)
readout = fit_readout(*whole_scores(rng, TEACHER, d, L, 100_000))
T, y0 = whole_scores(rng, TEACHER, d, L // 2, 100_000)
direct, direct_se = mean_and_se((y0 - readout(T)) ** 2)

g, [(sA, q, _, _, s), *_] = stretched_test(rng, d, 20_000)
rescaled, se = mean_and_se(risks(TEACHER, d, sA, q, g))
check_sampled(
    f"The error at $d = {d}$ and half the training length, from whole prompts",
    direct,
    rescaled,
    np.hypot(direct_se, se),
    eq=353,
    wrong={
        "no stretch": risks(TEACHER, d, sA / s, q, g).mean(),
        "$s^2$ for $s$": risks(TEACHER, d, sA * s, q, g).mean(),
    },
)

# %% [markdown]
# The three numbers $\rho$, $u$ and $s$ in (412) still depend on $d$. [The last page](channel.ipynb)
# replaces them by their limits.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Which moment gives the step away? For a stretch $s > 1$, find the order $m$ above which
# $\E_P |f|^m$ grows without bound as the step's start $t \to \infty$. Write it as
# `critical_moment(s)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The Gaussian tail is $\mathbb P(Z > t) = e^{-t^2/2}$, up to a factor that is only a power of $t$.
# The step's squared height is $1 / \mathbb P(s Z > t)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_search(s, t=1e4):
        return brentq(lambda m: log_ndtr(-t) - m / 2 * log_ndtr(-t / s), 0, 1000)

    check_answer(answer, by_search, at=[1.2, 2, 3], rtol=1e-4, **options)


# %% tags=["answer"]
def critical_moment(s):
    return ...  # your answer


mark_1(critical_moment)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The logarithm of $\E_P |f|^m$ is about $\frac{m}{2} \frac{t^2}{2 s^2} - \frac{t^2}{2}$, which
# grows when $m > 2 s^2$. Hölder's argument needs exactly this much: $r < s^2 / (s^2 - 1)$ means
# $2r' > 2 s^2$. So that step of the proof cannot be improved.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda s: 2 * s**2, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# How unequal may the lengths be if we want to use Cauchy–Schwarz, that is, $r = 2$? For the linear
# teacher in the limit, find the largest $L / \Lt$ as a function of $\alpha = L / d$. Write it as
# `largest_ratio(alpha)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The integral (392) is finite at $r = 2$ if $s^2 < 2$. With $c_1 = 1$ and $\at = \Lt / d$, the
# stretch is $s^2 = (1 + 1 / \at) / (1 + 1 / \alpha)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_search(alpha):
        rho = limit_correlation(LINEAR, alpha)
        return brentq(
            lambda ratio: rho / limit_correlation(LINEAR, alpha / ratio) - np.sqrt(2),
            1,
            1e4,
        )

    check_answer(answer, by_search, at=[0.5, 2, 32], **options)


# %% tags=["answer"]
def largest_ratio(alpha):
    return ...  # your answer


mark_2(largest_ratio)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Multiplying through by $\alpha$ gives $s^2 = (\alpha + L / \Lt) / (\alpha + 1)$, which is below 2
# when $L / \Lt < \alpha + 2$. Assumption 4 allows any fixed ratio at any $\alpha$, so the proof
# needs Hölder.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda alpha: alpha + 2, solution=True)

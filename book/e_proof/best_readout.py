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
#
# <details><summary>Downloaded this page alone? Install iclnb 0.3.0 first (click here).</summary>
#
# In a new cell, run `%pip install "PATH[book]"`, where `PATH` is that release of the
# book's repository, as a folder or a zip file. On Colab, upload the zip file first.
# $\def\E{\mathbb{E}}$
# $\def\Tr{\operatorname{Tr}}$
# $\def\Var{\operatorname{Var}}$
# $\def\norm#1{\lVert #1 \rVert}$
# $\def\Lt{\widetilde{L}}$
# $\def\at{\widetilde{\alpha}}$
#
# </details>

# %% [markdown]
# # The best readout, from two bounds on its risk
#
# The best readout is the mean of the query's label $y_0$ given the score. That is a ratio of two
# densities for which we have no formula. **How do we find the limit of a function that we cannot
# write down?** We find the limit of its *risk*, the mean squared error in training, from a lower
# and an upper bound that agree. A readout whose risk is nearly the least must then be near the best
# one. This page covers (352)–(387), with Lemmas 3 and 4.
#
# Recall from [the page on concentration](concentration.ipynb) that the normalized score is
# $X = A S$. The context supplies its summary's normalized length $A \approx 1$, and that summary's
# overlap $q \approx \rho$ with the task. The query supplies $S$, an independent coordinate of the
# sphere, with the density $p_d$. From [the page on the sphere](sphere.ipynb) we need the
# polynomials $P_{k,d}$ and $H_k$, the damping $Q_{k,d}$, and the teacher's $v_d$, $c_{k,d}$ and
# $c_k$. Throughout, $Z$ is a standard normal, with the density $\varphi$. The paper writes $Y_d$
# for $y_0$.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import sympy as sp
from scipy.interpolate import CubicSpline
from scipy.special import ndtr

from iclnb.book import (
    check_answer,
    check_bound,
    check_exact,
    check_rate,
    check_sampled,
    check_symbolic,
    mean_and_se,
)
from iclnb.book.by_hand.gaussian import gaussian_density
from iclnb.book.by_hand.proof import (
    best_readout,
    channel_error,
    coefficients,
    damping,
    extrapolate,
    limit_correlation,
    query_rule,
    risks,
    sample_contexts,
    scale_and_correlation,
    second_projection,
    smoothed,
    sphere_density,
    sphere_moments,
)
from iclnb.book.by_hand.sampling import coordinate
from iclnb.book.teachers import PAPER, RELU
from iclnb.harmonics import gegenbauer, hermite
from iclnb.plotting import plot_theory, plot_trained, show, use_style
from iclnb.quadrature import gaussian_rule, sphere_rule

use_style()

# %% tags=["settings"]
TEACHER = PAPER
ALPHA = 2  # training demonstrations per dimension, L / d
SEED = 0

# %% [markdown] tags=["defines-352", "derives-353-354"]
# ## The test error, in normalized scores
#
# Two context lengths are now in play, so we show the number $n$ of demonstrations as a subscript.
# They give the raw score $T_n$. The typical length of their summary, its typical overlap, and the
# normalized score are
#
# $$
# B_n = \Big( \mu_d^2 + \frac{d v_d}{n} \Big)^{1/2}, \qquad
# \rho_{d,n} = \frac{\mu_d}{B_n}, \qquad X_n = \frac{T_n}{B_n}, \tag{352}
# $$
#
# where $\mu_d = c_{1,d}$. Write the best readout as a function of the normalized *training* score:
#
# $$
# g(x) = \E[y_0 \mid X_L = x].
# $$
#
# **[exact]** The readout is frozen, so in the test it still divides the raw score by $B_L$. It
# therefore receives $T_{\Lt} / B_L = s X_{\Lt}$, where $s = B_{\Lt} / B_L$. We shall call this
# factor the *stretch*. It exceeds 1 if the test context is the shorter one, since that has more
# noise. The test error is
#
# $$
# \mathcal E^{\rm feature} = \E \big( y_0 - g(s\, X_{\Lt}) \big)^2. \tag{353}
# $$
#
# So far we know only one crude fact about $g$. On the sphere the teacher's input is at most
# $\sqrt d$, and the teacher obeys $|\sigma_\star(t)| \le C (1 + |t|^p)$. The readout is an average
# of labels, and we set it to zero where no training score can fall. So
#
# $$
# |g(x)| \le C \big( 1 + d^{\,p/2} \big), \qquad x \in \mathbb R. \tag{354}
# $$

# %% [markdown] tags=["derives-355-357"]
# ## The three parameters
#
# Apart from $g$, the error will depend on three numbers: the training overlap $\rho_{d,L}$, the
# test overlap $\rho_{d,\Lt}$, and the stretch $s$. The theorem has the same numbers with $c_1$ for
# $\mu_d$ and 1 for $v_d$. With $\alpha = L / d$ and $\at = \Lt / d$, these are
#
# $$
# \rho_\alpha = \frac{c_1}{\sqrt{c_1^2 + 1 / \alpha}}, \qquad
# \rho_{\at} = \frac{c_1}{\sqrt{c_1^2 + 1 / \at}}, \qquad
# s_{\alpha,\at} = \frac{\rho_\alpha}{\rho_{\at}}.
# $$
#
# The last step of the proof will exchange the one set for the other, by this lemma.
#
# :::{admonition} Lemma 3 (the parameters approach the theorem's)
# :class: theorem
# Along every sequence of sizes that satisfies [Assumption 4](appendix_e.ipynb#What-we-assume),
#
# $$
# \rho_{d,L} - \rho_\alpha \longrightarrow 0, \qquad
# \rho_{d,\Lt} - \rho_{\at} \longrightarrow 0, \qquad
# s - s_{\alpha,\at} \longrightarrow 0. \tag{355}
# $$
# :::
#
# **[limit: $d \to \infty$]** At a fixed $\alpha$ this would be plain from Lemma 1. But $\alpha$ may
# tend to zero or to infinity, so we need a bound that holds for all $\alpha$ at once. Put
# $b = \mu_d^2 / v_d$ and $r = L / \Lt$. Then
#
# $$
# \rho_{d,L}^2 = \frac{\alpha b}{1 + \alpha b}, \qquad s^2 = \frac{\alpha b + r}{\alpha b + 1},
# $$
#
# and the theorem's parameters are the same expressions at $b = c_1^2$. Lemma 1 gives
# $b \to c_1^2 > 0$, so it is enough to bound the derivatives in $b$. We have
# $(1 + \alpha b)^2 \ge 4 \alpha b$, with equality at $\alpha b = 1$, and so
#
# $$
# \sup_{\alpha \ge 0} \Big| \frac{\partial}{\partial b}\, \frac{\alpha b}{1 + \alpha b} \Big|
# = \sup_{\alpha \ge 0} \frac{\alpha}{(1 + \alpha b)^2} = \frac1{4b}. \tag{356}
# $$
#
# The same inequality serves for the stretch:
#
# $$
# \Big| \frac{\partial}{\partial b}\, \frac{\alpha b + r}{\alpha b + 1} \Big|
# = \frac{\alpha\, |1 - r|}{(\alpha b + 1)^2} \le \frac{|1 - r|}{4b}. \tag{357}
# $$
#
# Both bounds stay finite, since $b$ stays away from zero and Assumption 4 keeps $r$ bounded. The
# test overlap is like the training overlap, with $\at$ for $\alpha$. So the square of each
# parameter is within $o(1)$ of the theorem's, whatever $\alpha$ and $\at$ do. Taking roots is
# uniformly continuous, and $\mu_d$ has the sign of $c_1$ for large $d$. **This proves Lemma 3.**

# %% tags=["check", "claim-E14"]
# The two derivatives and their largest values, by computer algebra; then the gaps (355)
alpha, b, r = sp.symbols("alpha b r", positive=True)
slope = sp.diff(alpha * b / (1 + alpha * b), b)
stretch_slope = sp.diff((alpha * b + r) / (alpha * b + 1), b)
gap = (alpha * b - 1) ** 2 / (4 * b * (1 + alpha * b) ** 2)  # a square, 0 at alpha b = 1
stated = [alpha / (1 + alpha * b) ** 2, 1 / (4 * b)]
check_symbolic(
    "The two derivatives, and their bounds",
    [slope, slope + gap, stretch_slope, stretch_slope + (1 - r) * gap],
    stated + [(1 - r) * term for term in stated],
    eq=[356, 357],
    wrong={
        "(356) with the bound $1/4$": [stated[0], sp.Rational(1, 4)]
        + [(1 - r) * term for term in stated],
        "(357) with $r$ for $1 - r$": stated + [r * term for term in stated],
    },
)


def largest_gap(d, stretch_power=1):
    """The three gaps (355), at their worst over alpha, for L = 4 L_test."""
    alphas = np.geomspace(1e-3, 1e3, 201)
    B, rho = scale_and_correlation(TEACHER, d, alphas * d)
    B_test, u = scale_and_correlation(TEACHER, d, alphas * d / 4)
    limit, limit_test = (limit_correlation(TEACHER, a) for a in (alphas, alphas / 4))
    stretch = (limit / limit_test) ** stretch_power
    return np.abs([rho - limit, u - limit_test, B_test / B - stretch]).sum(axis=0).max()


large_dims = [16, 128, 1024]
check_rate(
    r"The largest gap over $10^{-3} \le \alpha \le 10^3$, as $d$ grows",
    large_dims,
    [largest_gap(d) for d in large_dims],
    power=1,
    eq=355,
    wrong={"$1 / s$ for $s$": [largest_gap(d, -1) for d in large_dims]},
)

# %% [markdown] tags=["defines-358", "derives-359", "derives-361"]
# ## Averages over the score are Gaussian averages
#
# To compute a risk we shall average functions of the score $A S$. The next lemma says that we may
# treat that score as a standard normal. From here on, $a$ is a fixed value of the length $A$, and
# no longer the task. For a function $f$, name the coefficient of degree $k$ of $f(a S)$ on the
# sphere, and its Gaussian counterpart:
#
# $$
# J_{k,d}(a) = \E_S \big[ P_{k,d}(S)\, f(a S) \big], \qquad J_k = \E \big[ H_k(Z)\, f(Z) \big].
# $$
#
# At $k = 0$ these are just the means of $f(a S)$ and $f(Z)$.
#
# :::{admonition} Lemma 4 (from the sphere to a Gaussian)
# :class: theorem
# Let $A$ be the normalized length of a summary of at least $d^{\,\varepsilon}$ demonstrations. The
# function $f = f_d$ may change with $d$, as long as one polynomial bounds it: for some fixed $C$
# and $m$, and all $d$,
#
# $$
# |f_d(x)| \le C \big( 1 + |x|^m \big), \qquad x \in \mathbb R. \tag{358}
# $$
#
# Then for every fixed $k \ge 0$, on average over contexts,
#
# $$
# \E \big| J_{k,d}(A) - J_k \big| \longrightarrow 0. \tag{359}
# $$
# :::
#
# Since $A \approx 1$, this looks like continuity. But $f_d$ may jump, in other places for each $d$,
# so $f_d(A S)$ need not be close to $f_d(S)$. The idea is to move the factor $a$ out of the rough
# function and into the smooth density.
#
# **[exact]** Substituting $x = a S$,
#
# $$
# J_{k,d}(a) = \int f_d(x)\; P_{k,d}(x/a)\, \frac1a\, p_d(x/a)\; \mathrm dx. \tag{361}
# $$
#
# Call the factor that multiplies $f_d(x)$ the *weight* $w_a(x)$. The Gaussian coefficient $J_k$ is
# the same integral with the weight $H_k(x)\, \varphi(x)$. So we need only compare the two weights,
# and these do not involve $f_d$.


# %%
def J(f, k, d, a, rule=query_rule):
    """J_{k,d}(a) for each a, by a quadrature rule for S."""
    S, weights = rule(d)
    return f(np.multiply.outer(a, S)) @ (weights * gegenbauer(k, d, S))


def weight(k, d, a, x):
    """What multiplies f(x) in (361)."""
    return gegenbauer(k, d, x / a) * sphere_density(d, x / a) / a


# %% tags=["check", "claim-E15"]
# The coefficient of x^3 as an average over S, against the integral of the weight
def split_rule(d):
    """A rule that is exact also for a function with a kink or a jump at zero."""
    return sphere_rule(d, kinks=[0])


x, a = np.linspace(-6, 6, 4001), 1.3
integrals = np.array([np.trapezoid(x**3 * weight(k, 16, a, x), x) for k in (1, 3)])
check_exact(
    "$J_{k,d}(a)$ in both forms",
    [J(lambda x: x**3, k, 16, a, split_rule) for k in (1, 3)],
    integrals,
    eq=361,
    wrong={"no $1 / a$": a * integrals},
)

# %% [markdown] tags=["derives-360", "derives-362-367"]
# **[limit: $d \to \infty$]** As [before](concentration.ipynb#Three-consequences), fix
# $0 < \beta < \min(\varepsilon, 1) / 4$, and call a context *good* if $|A - 1| \le d^{-\beta}$. We
# saw that for every power $K$,
#
# $$
# \mathbb P(\text{bad}) \le C_K\, d^{-K}. \tag{360}
# $$
#
# **On good contexts** the length $a$ tends to 1. By Lemma 1, $P_{k,d} \to H_k$ and
# $p_d \to \varphi$, so the weight tends to $H_k\, \varphi$ at each point. Lemma 1 also bounds
# $P_{k,d}$ by a polynomial and $p_d$ by a Gaussian density. So dominated convergence applies, even
# with another polynomial as a factor:
#
# $$
# \sup_{|a - 1| \le d^{-\beta}} \int \big( 1 + |x|^m \big)\,
# \big| w_a(x) - H_k(x)\, \varphi(x) \big|\, \mathrm dx \longrightarrow 0. \tag{362}
# $$
#
# :::{admonition} How far out the rescaled density is Gaussian
# :class: detail dropdown
# The convergence of the density is better than pointwise, and the next page will need that.
# Expanding the logarithm in the formula (263) for $p_d$ shows that, for $t^2 \le d / 2$,
#
# $$
# \log p_d(t) = \log \varphi(t) + O \Big( \frac{1 + t^4}{d} \Big).
# $$
#
# Fix an exponent $0 < \tau < \min(1/4,\, \beta / 2)$, and put $t = x / a$ with $|x| \le d^{\,\tau}$
# and $|a - 1| \le d^{-\beta}$. The error term is of order $d^{\,4\tau - 1}$. Replacing $x / a$ by
# $x$ changes $\log \varphi$ by an amount of order $d^{\,2\tau - \beta}$. Both vanish, so uniformly
# in such $x$ and $a$,
#
# $$
# \frac1a\, p_d(x/a) = \varphi(x)\, \big( 1 + o(1) \big). \tag{363}
# $$
# :::
#
# The function $f_d$ is at most $C (1 + |x|^m)$. So one bound serves for all such functions:
#
# $$
# \begin{aligned}
# &\sup_{|a - 1| \le d^{-\beta}} \big| J_{k,d}(a) - J_k \big| \cr
# &\quad \le C \sup_{|a - 1| \le d^{-\beta}} \int \big( 1 + |x|^m \big)\,
# \big| w_a - H_k\, \varphi \big|\, \mathrm dx \longrightarrow 0.
# \end{aligned} \tag{364}
# $$
#
# With $\mathbf 1_{\rm good}$ equal to 1 on good contexts and 0 on bad ones, it follows that
#
# $$
# \E \Big[ \big| J_{k,d}(A) - J_k \big|\, \mathbf 1_{\rm good} \Big] \longrightarrow 0. \tag{365}
# $$
#
# **On bad contexts** a crude bound is enough. Both $P_{k,d}$ and $f_d$ lie below fixed polynomials,
# and $S$ has bounded moments. So $|J_k| \le C_k$, and
#
# $$
# |J_{k,d}(a)| \le C_k \big( 1 + a^m \big), \qquad a \ge 0. \tag{366}
# $$
#
# Separate this size from the rarity of bad contexts by [Hölder's
# inequality](appendix_e.ipynb#Five-tools), with any exponent $\theta > 1$. The moments of $A$ are
# bounded, by Lemma 2, so
#
# $$
# \begin{aligned}
# &\E \Big[ \big| J_{k,d}(A) - J_k \big|\, \mathbf 1_{\rm bad} \Big] \cr
# &\quad \le C_k\, \big( \E (1 + A^m)^\theta \big)^{1/\theta}\,
# \mathbb P(\text{bad})^{1 - 1/\theta} + C_k\, \mathbb P(\text{bad}) \longrightarrow 0.
# \end{aligned} \tag{367}
# $$
#
# Adding the good and the bad contexts **proves Lemma 4**. We try it on a function with a kink, one
# with a jump, and one that grows.

# %% tags=["check", "claim-E15"]
# The gap of Lemma 4 for three functions, and the distance between the two weights
functions = {"ReLU": lambda x: np.maximum(x, 0), "sign": np.sign, "$x^3$": lambda x: x**3}


def lemma_gap(f, d, A):
    """The left side of (359), at its largest for k up to 3."""
    (z, weights), a = gaussian_rule(kinks=[0]), np.linspace(A.min(), A.max(), 20)
    gaps = [
        CubicSpline(a, J(f, k, d, a, split_rule))(A) - weights @ (hermite(k, z) * f(z))
        for k in range(4)
    ]
    return np.abs(gaps).mean(axis=1).max()


def weight_gap(k, d, a):
    """The integral in (362), with m = 2."""
    x = np.linspace(-15, 15, 3001)
    gaps = np.abs(weight(k, d, a, x) - hermite(k, x) * gaussian_density(x))
    return np.trapezoid((1 + x**2) * gaps, x)


rng, lemma_dims = np.random.default_rng([SEED, 1]), [16, 64, 256]
lengths = {d: sample_contexts(rng, TEACHER, d, [d], 4000)[d].A for d in lemma_dims}
lemma_gaps = {
    name: [lemma_gap(f, d, A) for d, A in lengths.items()]
    for name, f in functions.items()
}
too_long = [lemma_gap(functions["$x^3$"], d, A / 0.8) for d, A in lengths.items()]
check_rate(
    "The gap of Lemma 4, along $L = d$",
    lemma_dims,
    np.max(list(lemma_gaps.values()), axis=0),
    1 / 2,
    partly={359: r"three fixed functions, for $k \le 3$"},
    wrong={"a $B$ that is 20% too small": too_long},
)
huge = np.geomspace(1e4, 1e10, 7)
check_rate(
    "The distance of the weights at $a = 1 + d^{-0.2}$",
    huge,
    [weight_gap(3, d, 1 + d**-0.2) for d in huge],
    power=0.2,
    within=0.05,
    partly={362: "the largest good length, for $k = 3$ and $m = 2$"},
    wrong={"a fixed $a = 1.1$": [weight_gap(3, d, 1.1) for d in huge]},
)

# %% tags=["hide-input"]
# Draw both against the dimension
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
for (name, gap), color in zip(lemma_gaps.items(), ("m", "r", "linear"), strict=True):
    plot_trained(left, lemma_dims, gap, color, linestyle="-", label=name)
left.set(
    xscale="log",
    yscale="log",
    xlabel="$d = L$",
    ylabel=r"gap of Lemma 4, largest for $k \leq 3$",
)
left.set_xticks(lemma_dims, labels=lemma_dims)
left.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
for k in (0, 1, 3):
    plot_theory(
        right, huge, [weight_gap(k, d, 1 + d**-0.2) for d in huge], label=f"$k = {k}$"
    )
right.set(
    xscale="log",
    yscale="log",
    xlabel="dimension $d$",
    ylabel="distance of the weights",
)
left.legend(), right.legend()
show(
    fig,
    alt="The gap of Lemma 4 falls for three functions, "
    "and the distance between the weights falls slowly.",
    caption="**Lemma 4 and its key step.** Left: typical contexts give a gap of order "
    "$d^{-1/2}$, or $1/d$ for the sign, which ignores a rescaling. "
    r"Right: the integral (362) with $m = 2$, at the largest good length for "
    r"$\beta = 0.2$. It falls slowly, but the proof needs no rate.",
)

# %% [markdown] tags=["derives-368-369"]
# ## The lower bound: a learner that knows more
#
# From here on all contexts have the training length, and we write $X$ and $\rho$ for $X_L$ and
# $\rho_{d,L}$.
#
# Imagine an *informed learner*, which is told the context's $A$ and $q$, and the query's $S$,
# separately. It can form the score $X = A S$, so its risk is at most that of the best readout. It
# may as well be told the task and all the demonstrations, as it is in the paper. Only the query's
# other coordinates are hidden from it.
#
# **[exact]** Its best guess $\bar g$ is the mean of the label given all that it knows. The label is
# $\sum_k c_{k,d} P_{k,d}$ of the query's projection on the task, and $S$ is the projection on a
# direction with overlap $q$. So [the projection formula](sphere.ipynb) (255) damps each degree by
# $Q_{k,d}(q)$:
#
# $$
# \bar g = \sum_{k \ge 0} c_{k,d}\, Q_{k,d}(q)\, P_{k,d}(S). \tag{368}
# $$
#
# The series converges in mean square. The risk of a conditional mean is the label's mean square
# minus its own: apply [Pythagoras](appendix_e.ipynb#Five-tools) to the prediction zero. The
# $P_{k,d}(S)$ are orthonormal, and independent of $q$. So its risk, which the paper calls *rich*,
# is
#
# $$
# R^{\rm rich} = \E (y_0 - \bar g)^2 = v_d - \sum_{k \ge 0} c_{k,d}^2\, \E\, Q_{k,d}(q)^2.
# \tag{369}
# $$


# %%
def rich_guess(d, q, S):
    """(368)."""
    terms = enumerate(coefficients(TEACHER, d))
    return sum(c * damping(k, d, q) * gegenbauer(k, d, S) for k, c in terms if c)


def rich_risk(d, q):
    """(369), for each context."""
    terms = enumerate(coefficients(TEACHER, d))
    kept = sum(c**2 * damping(k, d, q) ** 2 for k, c in terms)
    return sphere_moments(TEACHER, d)[1] - kept


# %% tags=["check", "claim-E16"]
# Both formulas against sampled queries at d = 8, where Q_{k,d}(q) is far from q^k
def draw_queries(rng, d, q, each):
    """S and the label, for `each` fresh queries to every context."""
    S = coordinate(rng, d, (len(q), each))
    return S, TEACHER(second_projection(rng, d, S, q[:, None]))


rng, dims = np.random.default_rng([SEED, 2]), [8, 16, 64, 256]
L = {d: round(ALPHA * d) for d in dims}
training = {d: sample_contexts(rng, TEACHER, d, [L[d]], 10_000)[L[d]] for d in dims}

q, c = training[8].q, coefficients(TEACHER, 8)
queries, labels = draw_queries(rng, 8, q, 100)
guesses = rich_guess(8, q[:, None], queries)
# A conditional mean has the same product with every function of S as the label has.
polynomials = np.array([gegenbauer(k, 8, queries) for k in (1, 2)])
of_label, of_guess = (np.mean(y * polynomials, axis=2).T for y in (labels, guesses))
check_sampled(
    "The label and the guess, times $P_{1,d}(S)$ and $P_{2,d}(S)$",
    of_label.mean(axis=0),
    of_guess.mean(axis=0),
    mean_and_se(of_label - of_guess)[1],
    eq=368,
    wrong={
        "$q^k$ for $Q_{k,d}(q)$": [
            TEACHER.gegenbauer(k, 8) * np.mean(q**k) for k in (1, 2)
        ]
    },
)
losses = np.mean((labels - guesses) ** 2, axis=1)
with_powers = sum(term**2 * np.mean(q ** (2 * k)) for k, term in enumerate(c))
check_sampled(
    "The informed learner's risk",
    losses.mean(),
    rich_risk(8, q).mean(),
    mean_and_se(losses - rich_risk(8, q))[1],
    eq=369,
    wrong={
        "$q^k$ for $Q_{k,d}(q)$": sphere_moments(TEACHER, 8)[1] - with_powers,
        "1 for $v_d$": rich_risk(8, q).mean() + 1 - sphere_moments(TEACHER, 8)[1],
    },
)

# %% [markdown] tags=["derives-370-371", "defines-372", "derives-373-374", "derives-376"]
# **[limit: $d \to \infty$]** By Lemma 1, $Q_{k,d}(q)$ is close to $q^k$ for all $q$ at once. By
# Lemma 2, $q$ is close to $\rho$. All these numbers lie in $[-1, 1]$, so for each fixed $k$,
#
# $$
# \E\, Q_{k,d}(q)^2 - \rho^{2k} \longrightarrow 0. \tag{370}
# $$
#
# The terms of the sum above a degree $M$ add up to at most $\sum_{k > M} c_{k,d}^2$, which Lemma 1
# makes small in all large dimensions. So we may take the limit term by term. Since $v_d \to 1$,
# $c_{k,d} \to c_k$ and $c_0 = 0$,
#
# $$
# R^{\rm rich} = 1 - \sum_{k \ge 1} c_k^2\, \rho^{2k} + o(1). \tag{371}
# $$
#
# ## The upper bound: the Gaussian readout
#
# Any particular readout has a risk at least as large as the best one's. Try the readout that would
# be best if the score and the teacher's input were Gaussians with correlation exactly $\rho$. We
# call it the *Gaussian readout*, and the paper calls it $h_d$. It is the smoothed teacher
#
# $$
# \Phi_\rho(x) = \E_Z\, \sigma_\star \big( \rho x + \sqrt{1 - \rho^2}\, Z \big). \tag{372}
# $$
#
# By [Mehler's formula](../primer/hermite.ipynb), its Hermite coefficients are $c_k \rho^k$. The
# teacher's argument is at most $|x| + |Z|$ in size, so the readout grows no faster than the
# teacher, whatever $\rho$ is:
#
# $$
# |\Phi_\rho(x)| \le C \big( 1 + |x|^p \big). \tag{373}
# $$
#
# So Lemma 4 applies to $\Phi_\rho$ and to its square. We shall show that on the real score this
# readout does, in the limit, as well as the informed learner:
#
# $$
# \E \big( y_0 - \Phi_\rho(X) \big)^2 = 1 - \sum_{k \ge 1} c_k^2\, \rho^{2k} + o(1). \tag{374}
# $$
#
# **[exact]** Expand the square into the label's mean square, a *cross term*, and the readout's mean
# square:
#
# $$
# \E \big( y_0 - \Phi_\rho(X) \big)^2
# = v_d - 2\, \E[y_0\, \Phi_\rho(X)] + \E\, \Phi_\rho(X)^2. \tag{L6}
# $$
#
# The informed learner knows $X$, so in the cross term we may replace $y_0$ by its conditional mean
# $\bar g$. Put in the series for $\bar g$, and average over $S$ at a fixed context. The mean of
# $P_{k,d}(S)$ times $\Phi_\rho(A S)$ is the coefficient $J_{k,d}(A)$ of the function
# $f = \Phi_\rho$:
#
# $$
# \E[y_0\, \Phi_\rho(X)] = \E \sum_{k \ge 0} c_{k,d}\, Q_{k,d}(q)\, J_{k,d}(A). \tag{376}
# $$
#
# Neither step used anything about $\Phi_\rho$, so the same code gives the risk of any readout.


# %%
def cross_term(d, A, q, readout):
    """(376), for each context."""
    terms = enumerate(coefficients(TEACHER, d))
    return sum(c * damping(k, d, q) * J(readout, k, d, A) for k, c in terms if c)


def mean_square(d, A, readout):
    return J(lambda x: readout(x) ** 2, 0, d, A)


def risk(d, A, q, readout):
    """(L6), for each context."""
    v = sphere_moments(TEACHER, d)[1]
    return v - 2 * cross_term(d, A, q, readout) + mean_square(d, A, readout)


# %% tags=["check", "claim-E16"]
# The cross term and the risk of the Gaussian readout, against the sampled queries at d = 8
def tabulated(rho):
    grid = np.linspace(-16, 16, 641)
    return CubicSpline(grid, smoothed(TEACHER, rho, grid))


rhos = {d: scale_and_correlation(TEACHER, d, L[d])[1] for d in dims}
Phi = {d: tabulated(rhos[d]) for d in dims}

A, q = training[8].A, training[8].q
guesses = Phi[8](A[:, None] * queries)
products, cross = np.mean(labels * guesses, axis=1), cross_term(8, A, q, Phi[8])
check_sampled(
    "The cross term",
    products.mean(),
    cross.mean(),
    mean_and_se(products - cross)[1],
    eq=376,
    wrong={
        "no damping": cross_term(8, A, 1, Phi[8]).mean(),
        "1 for $A$": cross_term(8, 1, q, Phi[8]).mean(),
    },
)
losses, predicted = np.mean((labels - guesses) ** 2, axis=1), risk(8, A, q, Phi[8])
check_sampled(
    "The risk at $d = 8$, from `risk` and from the shared `risks`",
    losses.mean(),
    [predicted.mean(), risks(TEACHER, 8, A, q, Phi[8]).mean()],
    mean_and_se(losses - predicted)[1],
    wrong={
        "1 for $v_d$": predicted.mean() + 1 - sphere_moments(TEACHER, 8)[1],
        "no factor 2": np.mean(predicted + cross),
    },
)

# %% [markdown] tags=["derives-375", "defines-377", "derives-378-383"]
# **[limit: $d \to \infty$]** Now take the limit of each of the three terms. The first is
# $v_d \to 1$. For the third, apply Lemma 4 with $k = 0$ and $f = \Phi_\rho^2$, and then add up the
# squared Hermite coefficients of $\Phi_\rho$:
#
# $$
# \E\, \Phi_\rho(X)^2 = \E\, \Phi_\rho(Z)^2 + o(1)
# = \sum_{k \ge 1} c_k^2\, \rho^{2k} + o(1). \tag{375}
# $$
#
# In the cross term, each degree is a product of three factors, and we know the limit of each.
#
# | Factor | Is close to | By |
# |---|---|---|
# | $c_{k,d}$ | $c_k$ | Lemma 1 |
# | $Q_{k,d}(q)$ | $\rho^k$ | Lemmas 1 and 2 |
# | $J_{k,d}(A)$ | $\E[H_k(Z)\, \Phi_\rho(Z)] = c_k \rho^k$ | Lemma 4 |
#
# The first two factors are bounded, so the product converges in the mean. For a fixed highest
# degree $M$, therefore,
#
# $$
# \E \sum_{k = 0}^M c_{k,d}\, Q_{k,d}(q)\, J_{k,d}(A)
# = \sum_{k = 0}^M c_k^2\, \rho^{2k} + o(1). \tag{382}
# $$
#
# The degrees above $M$ add little, in all large dimensions at once, because the teacher has little
# variance there.
#
# :::{admonition} Why the high degrees add little
# :class: detail dropdown
# Name the part of the cross term that we cut off, which is the paper's $R^{\rm tr}_{M,d}$:
#
# $$
# \mathrm{Tail}_M = \E \sum_{k > M} c_{k,d}\, Q_{k,d}(q)\, J_{k,d}(A). \tag{377}
# $$
#
# The damping is at most 1 in size. Apply the Cauchy–Schwarz inequality first to the sum over $k$,
# and then to the mean over contexts:
#
# $$
# \begin{aligned}
# |\mathrm{Tail}_M| &\le \Big( \sum_{k > M} c_{k,d}^2 \Big)^{1/2}\,
# \E \Big[ \Big( \sum_{k > M} J_{k,d}(A)^2 \Big)^{1/2} \Big] \cr
# &\le \Big( \sum_{k > M} c_{k,d}^2 \Big)^{1/2}
# \Big( \E \sum_{k > M} J_{k,d}(A)^2 \Big)^{1/2}.
# \end{aligned} \tag{378}
# $$
#
# The $J_{k,d}(a)$ are the coefficients of $\Phi_\rho(a S)$ in orthonormal polynomials. So their
# squares add up to at most its mean square:
#
# $$
# \sum_{k \ge 0} J_{k,d}(a)^2 \le \E_S\, \Phi_\rho(a S)^2. \tag{379}
# $$
#
# Put $a = A$, which is independent of $S$, and average over contexts:
#
# $$
# \E \sum_{k > M} J_{k,d}(A)^2 \le \E\, \Phi_\rho(A S)^2 = \E\, \Phi_\rho(X)^2. \tag{380}
# $$
#
# We have just seen that the right side is at most $1 + o(1)$. So the tail is at most about the root
# of $\sum_{k > M} c_{k,d}^2$, and Lemma 1(iii) gives
#
# $$
# \lim_{M \to \infty} \limsup_{d \to \infty} |\mathrm{Tail}_M| = 0. \tag{381}
# $$
#
# The limiting series has a small tail too, since $\rho^{2k} \le 1$.
# :::
#
# Letting $M$ grow, we get
#
# $$
# \E[y_0\, \Phi_\rho(X)] = \sum_{k \ge 0} c_k^2\, \rho^{2k} + o(1). \tag{383}
# $$
#
# So the cross term and the readout's mean square tend to the same sum. The risk is 1, minus twice
# that sum, plus that sum, as we claimed.
#
# Four averages should thus tend to one number: the cross term, the mean square, and 1 minus each of
# the two risks. We compute them for sampled contexts at $d = 16$, 64 and 256, and extrapolate to
# $d = \infty$ by a parabola in $1/d$.


# %%
def explained(rho):
    """The share of the label's variance that a Gaussian score explains."""
    return sum(TEACHER.hermite(k) ** 2 * rho ** (2 * k) for k in range(1, 41))


# %% tags=["check", "claim-E16"]
# The four averages extrapolated to d = infinity; then the bound on the tail, for ReLU
averages, informed, gaussian = [], {}, {}
for d in dims:
    A, q = training[d].A, training[d].q
    informed[d], gaussian[d] = rich_risk(d, q), risk(d, A, q, Phi[d])
    four = [1 - informed[d], 1 - gaussian[d], mean_square(d, A, Phi[d])]
    averages.append(mean_and_se(np.column_stack([*four, cross_term(d, A, q, Phi[d])])))
limit, se = extrapolate(dims[1:], *np.stack(averages[1:], axis=1))
rho_alpha = limit_correlation(TEACHER, ALPHA)
share, unsquared = explained(rho_alpha), explained(np.sqrt(abs(rho_alpha)))
wrong = {
    rf"({number}) with $\rho^k$ for $\rho^{{2k}}$": np.where(only, unsquared, share)
    for number, only in zip([371, 374, 375, 383], np.eye(4), strict=True)
}
check_sampled(
    r"The four averages at $d = \infty$",
    limit,
    share,
    se,
    eq=[371, 374, 383],
    partly={375: "its two ends"},
    wrong=wrong | {"degree 1 alone": (TEACHER.hermite(1) * rho_alpha) ** 2},
)

# The paper's teacher has no tail. For ReLU the series is summed to degree 16.
d, n = 16, 32
sample = sample_contexts(np.random.default_rng([SEED, 3]), RELU, d, [n], 200)[n]
(S, weights), c = query_rule(d), coefficients(RELU, d)
guess = smoothed(RELU, scale_and_correlation(RELU, d, n)[1], sample.A[:, None] * S)
terms = [
    c[k] * np.mean(damping(k, d, sample.q) * (guess @ (weights * gegenbauer(k, d, S))))
    for k in range(len(c))
]
variance_above = sphere_moments(RELU, d)[1] - np.cumsum(c**2)
check_bound(
    "The tail above $M = 1, 2, 4$, for ReLU at $d = 16$",
    [abs(sum(terms[M + 1 :])) for M in (1, 2, 4)],
    at_most=np.sqrt(variance_above[[1, 2, 4]] * np.mean(guess**2 @ weights)),
    partly=dict.fromkeys([378, 380], "the bound on the tail that results"),
)

# %% [markdown] tags=["derives-384-387"]
# ## The two bounds meet
#
# **[exact]** Let $R^{\rm opt} = \E (y_0 - g(X))^2$ be the risk of the best readout. The informed
# learner knows more than the score, and $\Phi_\rho$ is only one of the functions of the score. So
#
# $$
# R^{\rm rich} \le R^{\rm opt} \le \E \big( y_0 - \Phi_\rho(X) \big)^2. \tag{384}
# $$
#
# **[limit: $d \to \infty$]** Both bounds have the same limit, and therefore
#
# $$
# R^{\rm opt} = 1 - \sum_{k \ge 1} c_k^2\, \rho^{2k} + o(1). \tag{385}
# $$
#
# From the risk we get the function. The readout $g$ is a conditional mean, so by
# [Pythagoras](appendix_e.ipynb#Five-tools) any other readout exceeds its risk by their squared
# distance:
#
# $$
# \E \big( y_0 - \Phi_\rho(X) \big)^2 = R^{\rm opt} + \E \big( g(X) - \Phi_\rho(X) \big)^2.
# \tag{386}
# $$
#
# The two risks differ by $o(1)$. **So on training scores, the best readout tends to the Gaussian
# one:**
#
# $$
# \E \big( g(X) - \Phi_\rho(X) \big)^2 \longrightarrow 0. \tag{387}
# $$
#
# ### The best readout at finite $d$
#
# The proof never computed $g$, but a computer can, by Bayes' rule over a sample of contexts. To
# produce the score $x$, a context needs a query with $S = x / A$. So we weight each context by the
# density $p_d(x / A) / A$ of that event, and average its guess $\bar g$. Later pages import this as
# `best_readout`.


# %%
def bayes_rule(d, A, q, x):
    """g at each score in x, from a sample of contexts."""
    S = x[:, None] / A
    return np.average(rich_guess(d, q, S), axis=1, weights=sphere_density(d, S) / A)


# %% [markdown]
# For a second route to $g$, we sort half a million sampled scores at $d = 16$ into bins, and
# average their labels.


# %% tags=["check", "claim-E17"]
# Bayes' rule against the copy that later pages import, and against binned labels
def interpolated(d, A, q):
    """g, as a spline over the range in which scores fall."""
    grid = min(12, np.sqrt(d) * A.max()) * np.linspace(-0.99, 0.99, 81)
    g = CubicSpline(grid, bayes_rule(d, A, q, grid))
    return lambda x: g(np.clip(x, grid[0], grid[-1]))


best = {d: interpolated(d, training[d].A, training[d].q) for d in dims}
x = np.linspace(-3, 3, 7)
check_exact(
    "`best_readout` against `bayes_rule`",
    best_readout(TEACHER, 8, training[8].A, training[8].q)(x),
    best[8](x),
)

S, y0 = draw_queries(np.random.default_rng([SEED, 4]), 16, training[16].q, 50)
X, bins = training[16].A[:, None] * S, []
edges = np.quantile(X, ndtr(np.linspace(-3.5, 3.5, 15)))
g_of_X, Phi_of_X = best[16](X), Phi[16](X)
for low, high in zip(edges[:-1], edges[1:], strict=True):
    inside = (low <= X) & (X < high)
    totals = np.sum((y0 - g_of_X) * inside, axis=1)  # one per context, so independent
    se = mean_and_se(totals)[1] / inside.sum(axis=1).mean()
    bins.append([se, *(values[inside].mean() for values in (X, y0, g_of_X, Phi_of_X))])
se, centres, label_means, g_means, Phi_means = np.transpose(bins)
check_sampled(
    "The mean label in each bin",
    label_means,
    g_means,
    se,
    wrong={r"the limit $\Phi_\rho$": Phi_means},
)

# %% [markdown]
# With $g$ in hand, we can follow the argument in numbers: the order of the three risks, the limit
# of the middle one, Pythagoras, and the distance between the two readouts.


# %% tags=["check", "claim-E17"]
# The three risks at each d, and the distance from g to the Gaussian readout
def distance(d, other):
    """The mean of (g(X) - other(X))^2 over the query, for each training context."""
    return mean_square(d, training[d].A, lambda x: best[d](x) - other(x))


# For each d and context: the risks of the informed learner, of g, and of Phi.
three = np.array(
    [
        [informed[d], risk(d, training[d].A, training[d].q, best[d]), gaussian[d]]
        for d in dims
    ]
)
lower, optimal, upper = three.mean(axis=2).T
check_bound(
    "Each risk against the one before",
    [optimal, upper],
    at_least=[lower, optimal],
    eq=384,
    wrong={"the Gaussian readout's risk as the lower bound": [upper, optimal]},
)
limit, se = extrapolate(dims[1:], *mean_and_se(three[1:, 1].T))
check_sampled(
    r"The best risk at $d = \infty$",
    limit,
    1 - share,
    se,
    eq=385,
    wrong={
        r"$\rho^k$ for $\rho^{2k}$": 1 - unsquared,
        "0.97 times as much": 0.97 * (1 - share),
    },
)
squared = np.array([distance(d, Phi[d]) for d in dims])
check_sampled(
    "The excess risk, against the squared distance",
    upper - optimal,
    squared.mean(axis=1),
    mean_and_se((three[:, 2] - three[:, 1] - squared).T)[1],
    eq=386,
    wrong={"the distance unsquared": np.sqrt(squared.mean(axis=1))},
)
check_rate(
    "The squared distance, as $d$ grows",
    dims,
    squared.mean(axis=1),
    power=1,
    or_faster=True,
    eq=387,
    wrong={
        r"$\rho^2$ for $\rho$": [
            distance(d, tabulated(rhos[d] ** 2)).mean() for d in dims
        ]
    },
)

# %% tags=["hide-input"]
# Draw the three risks, and the two readouts
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.3))
names = {
    "informed learner": "m",
    "best readout $g$": "feature",
    r"Gaussian readout $\Phi_\rho$": "r",
}
for (name, color), values in zip(names.items(), (lower, optimal, upper), strict=True):
    plot_trained(left, dims, values, color, linestyle="-", label=name)
plot_theory(
    left,
    dims,
    [1 - explained(rhos[d]) for d in dims],
    "black",
    linestyle="--",
    label=r"$1 - \sum c_k^2 \rho^{2k}$",
)
left.set(xscale="log", xlabel="dimension $d$", ylabel="risk")
left.set_xticks(dims, labels=dims)
left.minorticks_off()
x = np.linspace(-4.3, 4.3, 173)
for d, color in [(16, "feature"), (256, "linear")]:
    plot_theory(right, x, best[d](x), color, label=f"$g$ at $d = {d}$")
plot_trained(right, centres, label_means, "feature", markersize=4.5)
plot_theory(right, x, Phi[256](x), "black", linestyle="--", label=r"$\Phi_\rho$")
right.set(xlabel="normalized score $x$", ylabel="readout")
left.legend(), right.legend()
show(
    fig,
    alt="Three risks close in on one another as the dimension grows, "
    "and the best readout approaches the smoothed teacher.",
    caption=rf"**The two bounds meet**, at $\alpha = {ALPHA}$. Left: the best risk "
    r"lies between them. Right: the best readout approaches $\Phi_\rho$, first "
    "at moderate scores. Dots are binned labels at $d = 16$.",
)

# %% [markdown]
# Look at the far right of the second panel. At finite $d$, a very large score more often comes from
# an unusually long summary than from an extreme query, and $g$ rightly discounts it. There $g$ is
# far from $\Phi_\rho$. That hardly affects their mean squared distance, because such scores are
# rare *in training*. A shorter test context makes them much less rare. [That is the next
# problem.](transfer.ipynb)

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# A Gaussian readout may be tuned to the wrong overlap. In the Gaussian limit, let the true overlap
# be $\rho$, and use the readout $\Phi_{\rho'}$. By how much does its risk exceed the least one, for
# the paper's teacher, which has $c_1^2 = 3/4$ and $c_2^2 = 1/4$? Write it as
# `excess_risk(rho, guess)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# An excess risk is a squared distance, (386). Expand both readouts in Hermite polynomials.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_quadrature(rho, guess):
        return channel_error(PAPER, guess, rho, 1) - channel_error(PAPER, rho, rho, 1)

    check_answer(answer, by_quadrature, at=[(0.8, 0.6), (0.3, 0.9)], **options)


# %% tags=["answer"]
def excess_risk(rho, guess):
    return ...  # your answer


mark_1(excess_risk)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The best readout is $\Phi_\rho$, so by Pythagoras the excess is
# $\E (\Phi_\rho(Z) - \Phi_{\rho'}(Z))^2 = \sum_k c_k^2 (\rho^k - \rho'^k)^2$. It is of *second*
# order in the mistake. That is why fluctuations of $q$, of order $d^{-1/2}$, separate the three
# risks only by order $1/d$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(
    lambda rho, guess: 3 / 4 * (rho - guess) ** 2 + (rho**2 - guess**2) ** 2 / 4,
    solution=True,
)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Why does $g$ discount large scores? Take the linear teacher, a Gaussian $S$ and $q = 1$, and let
# $A$ be $1/2$ or $3/2$ with equal probability. Find $g(x)$ by Bayes' rule, as `toy_readout(x)`.
# What is its slope far out?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Here the label is $S = x / A$. Each value of $A$ has the weight $\varphi(x / A) / A$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    rng = np.random.default_rng([SEED, 5])
    S, A = rng.standard_normal(1_000_000), rng.choice([0.5, 1.5], 1_000_000)
    check_answer(
        answer,
        lambda x: S[np.abs(A * S - x) < 0.02].mean(),
        at=[0.4, 1.0, 2.5],
        rtol=0.03,
        **options,
    )


# %% tags=["answer"]
def toy_readout(x):
    return ...  # your answer


mark_2(toy_readout)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# $g(x) = \sum_A (x / A)\, \varphi(x / A) / A \,\big/\, \sum_A \varphi(x / A) / A$. Near zero the
# short summary is three times as likely, and the slope is $5/3$. Far out only the long one can have
# produced the score, and the slope is $2/3$.
# :::


# %% tags=["solution"]
# The solution's code
def toy(x):
    A = np.array([0.5, 1.5])
    return np.average(x / A, weights=gaussian_density(x / A) / A)


mark_2(toy, solution=True)

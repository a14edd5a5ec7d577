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
# # The readout, caught between two bounds
#
# The best readout is the mean of the query's label $y_0$ given the score,
# $g(x) = \E[y_0 \mid X = x]$. That is a ratio of two densities for which we have no formula. **How
# do we find the limit of a function that we cannot write down?** We find its *risk*, the mean
# squared error, by trapping it between two risks that we can compute. Then Pythagoras gives the
# function, (352)–(387).
#
# Recall from [the context's concentration](concentration.ipynb) that the score $T$, divided by the
# typical length $B$ of a summary, is $X = A S$. The context supplies a length $A \approx 1$ and an
# overlap $q \approx \rho$ with the task, and the query supplies $S$, an independent coordinate of
# the sphere, with density $p_d$. From [the page on the sphere](sphere.ipynb) we need the
# polynomials $P_{k,d}$ and $H_k$, the damping $Q_{k,d}$, and the teacher's $v_d$, $c_{k,d}$ and
# $c_k$.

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

# %% [markdown] tags=["defines-352", "derives-353-357"]
# ## Three numbers describe the problem
#
# **[exact]** The readout was fitted to $T / B_L$, where $B_L$ is the typical length of a training
# summary. A test context, of length $\Lt$, has its own scale $B_{\Lt}$ (352). In terms of the
# normalized test score $X_{\Lt} = T / B_{\Lt}$,
#
# $$
# \mathcal E^{\rm feature} = \E \big( y_0 - g(s\, X_{\Lt}) \big)^2, \qquad s = B_{\Lt} / B_L.
# \tag{353}
# $$
#
# All we know about $g$ so far is crude. It averages labels, and on the sphere no label exceeds a
# power of $d$ (354). Apart from $g$, three numbers will matter: the training overlap $\rho_{d,L}$,
# the test overlap $\rho_{d,\Lt}$, and the stretch $s$.
#
# :::{admonition} Lemma 3
# :class: theorem
# Let $\alpha = L / d$, $\at = \Lt / d$ and $\rho_\alpha = c_1 / \sqrt{c_1^2 + 1 / \alpha}$. Under
# [Assumption 4](../d_statement.ipynb#the-statement), $\ \rho_{d,L} - \rho_\alpha$,
# $\ \rho_{d,\Lt} - \rho_{\at}$ and $s - \rho_\alpha / \rho_{\at}$ all tend to zero (355).
# :::
#
# **[limit: $d \to \infty$]** The point is that $\alpha$ may wander anywhere. The dimension enters
# only through $b = \mu_d^2 / v_d$, which tends to $c_1^2$. With $r = L / \Lt$, we have
# $\rho^2 = \alpha b / (1 + \alpha b)$ and $s^2 = (\alpha b + r) / (\alpha b + 1)$. Differentiate,
# and use $(1 + \alpha b)^2 \ge 4 \alpha b$:
#
# $$
# \frac{\partial \rho^2}{\partial b} = \frac{\alpha}{(1 + \alpha b)^2} \le \frac1{4b}, \qquad
# \frac{\partial s^2}{\partial b} = (1 - r) \frac{\partial \rho^2}{\partial b}. \tag{356, 357}
# $$
#
# So a small change of $b$ moves both by little, *whatever $\alpha$ is*.

# %% tags=["claim-E14"]
alpha, b, r = sp.symbols("alpha b r", positive=True)
slope = sp.diff(alpha * b / (1 + alpha * b), b)
square = (alpha * b - 1) ** 2 / (
    4 * b * (1 + alpha * b) ** 2
)  # what the bound gives away
check_symbolic(
    "The first derivative plus a square, and the second",
    [slope + square, sp.diff((alpha * b + r) / (alpha * b + 1), b)],
    [1 / (4 * b), (1 - r) * slope],
    eq=[356, 357],
    wrong={
        "the bound $1/4$": [sp.Rational(1, 4), (1 - r) * slope],
        "$r$ for $1 - r$": [1 / (4 * b), r * slope],
    },
)


# %% tags=["claim-E14"]
def largest_gap(d, stretch_power=1):
    """The gaps (355) in rho and s, at their worst over alpha, for L = 4 L_test."""
    alphas = np.geomspace(1e-3, 1e3, 201)
    (B, rho), (B_test, _) = (
        scale_and_correlation(TEACHER, d, alphas * d / r) for r in (1, 4)
    )
    limit, limit_test = (limit_correlation(TEACHER, alphas / r) for r in (1, 4))
    return np.max(
        np.abs(rho - limit) + np.abs(B_test / B - (limit / limit_test) ** stretch_power)
    )


large_dims = [16, 128, 1024]
check_rate(
    r"The largest gap over $10^{-3} \le \alpha \le 10^3$, against $d$",
    large_dims,
    [largest_gap(d) for d in large_dims],
    power=1,
    eq=355,
    wrong={"$1 / s$ for $s$": [largest_gap(d, -1) for d in large_dims]},
)

# %% [markdown] tags=["defines-358", "derives-359-362", "quotes-363", "derives-364-367"]
# ## Averages over the score are Gaussian averages
#
# :::{admonition} Lemma 4
# :class: theorem
# Let $n \ge d^{\,\varepsilon}$, and let the functions $f_d$ share one polynomial bound (358). Put
# $J_{k,d}(a) = \E_S[P_{k,d}(S) f_d(a S)]$. Then for each $k$, with $Z$ standard normal,
#
# $$
# \E \big| J_{k,d}(A) - \E_Z[H_k(Z) f_d(Z)] \big| \longrightarrow 0. \tag{359}
# $$
# :::
#
# Since $A \approx 1$, this looks like continuity. But $f_d$ need not be continuous, and it may
# change with $d$, so $f_d(A S)$ need not be close to $f_d(S)$.
#
# **[limit: $d \to \infty$]** The trick is to move the factor $a$ off the rough function and onto
# the smooth density. Substituting $x = a S$,
#
# $$
# J_{k,d}(a) = \int f_d(x)\; P_{k,d}(x/a)\, \frac1a\, p_d(x/a)\; dx. \tag{361}
# $$
#
# Call a context good if $|A - 1| \le d^{-\beta}$, with the small $\beta$ of (351). For such $a$ the
# weight that multiplies $f_d$ tends to $H_k$ times the Gaussian density $\phi$ at each point, under
# a Gaussian bound, by Lemma 1. So it converges in $L^1$, even against a polynomial (362, 363), and
# that handles all $f_d$ at once (364, 365). Bad contexts are rare (360), and on them $J_{k,d}(A)$
# is at most a power of $A$ (366), whose moments are bounded. By Hölder's inequality they contribute
# nothing in the limit (367). We try a function with a kink, one with a jump, and one that grows.

# %% tags=["claim-E15"]
functions = {"ReLU": lambda x: np.maximum(x, 0), "sign": np.sign, "$x^3$": lambda x: x**3}


def J(f, k, d, a):
    S, weights = sphere_rule(d, kinks=[0])
    return f(np.multiply.outer(a, S)) @ (weights * gegenbauer(k, d, S))


def weight(k, d, a, x):
    """What multiplies f(x) in (361)."""
    return gegenbauer(k, d, x / a) * sphere_density(d, x / a) / a


x, a = np.linspace(-6, 6, 4001), 1.3
integrals = np.array([np.trapezoid(x**3 * weight(k, 16, a, x), x) for k in (1, 3)])
direct = [J(functions["$x^3$"], k, 16, a) for k in (1, 3)]
check_exact(
    "$J_{k,d}(a)$ in both forms",
    direct,
    integrals,
    eq=361,
    wrong={"no $1 / a$": a * integrals},
)


# %% tags=["claim-E15"]
def lemma_gap(f, d, A):
    """The left side of (359), at its largest for k up to 3."""
    (z, weights), a = gaussian_rule(kinks=[0]), np.linspace(A.min(), A.max(), 20)
    gaps = [
        CubicSpline(a, J(f, k, d, a))(A) - weights @ (hermite(k, z) * f(z))
        for k in range(4)
    ]
    return np.abs(gaps).mean(axis=1).max()


def weight_gap(k, d, a):
    """The integral in (362), with m = 2."""
    x = np.linspace(-15, 15, 3001)
    return np.trapezoid(
        (1 + x**2) * np.abs(weight(k, d, a, x) - hermite(k, x) * gaussian_density(x)), x
    )


rng, lemma_dims, huge = (
    np.random.default_rng([SEED, 1]),
    [16, 64, 256],
    np.geomspace(1e4, 1e10, 7),
)
lengths = {d: sample_contexts(rng, TEACHER, d, [d], 4000)[d].A for d in lemma_dims}
lemma_gaps = {
    name: [lemma_gap(f, d, A) for d, A in lengths.items()]
    for name, f in functions.items()
}
wrong = {
    "a $B$ that is 20% too small": [
        lemma_gap(functions["$x^3$"], d, A / 0.8) for d, A in lengths.items()
    ]
}
check_rate(
    "The gap of Lemma 4 along $n = d$",
    lemma_dims,
    np.max(list(lemma_gaps.values()), axis=0),
    1 / 2,
    eq=359,
    wrong=wrong,
)
check_rate(
    "The distance of the weights at $a = 1 + d^{-0.2}$",
    huge,
    [weight_gap(3, d, 1 + d**-0.2) for d in huge],
    power=0.2,
    within=0.05,
    eq=362,
    wrong={"a fixed $a = 1.1$": [weight_gap(3, d, 1.1) for d in huge]},
)

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
for (name, gap), color in zip(lemma_gaps.items(), ("m", "r", "linear"), strict=True):
    plot_trained(left, lemma_dims, gap, color, linestyle="-", label=name)
left.set(
    xscale="log",
    yscale="log",
    xlabel="$d = n$",
    ylabel=r"gap (359), largest for $k \leq 3$",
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
    ylabel="distance (362) of the weights",
)
left.legend(), right.legend()
show(
    fig,
    alt="The gap of Lemma 4 falls for three functions, and the distance between the weights falls slowly.",
    caption=r"**Lemma 4 and its key step.** Left: typical contexts give a gap of order $d^{-1/2}$, or $1/d$ for the sign, which ignores a rescaling. "
    r"Right: the edge of the good event, $a = 1 + d^{-0.2}$, with the polynomial $1 + x^2$. The proof needs no rate, and settles for a slow one.",
)

# %% [markdown] tags=["derives-368-369"]
# ## The lower bound: a learner that is told too much
#
# Imagine a learner that is told the whole context, the true overlap $q$ included, and also $S$. It
# can form $X = AS$, so it does at least as well as the best readout.
#
# **[exact]** Its best guess $\bar g$, and its risk $R^{\rm rich}$, are easy to find. Expand the
# teacher, and apply the projection formula (255) to each degree. The terms are orthogonal, so
#
# $$
# \begin{aligned}
# \bar g &= \sum_k c_{k,d}\, Q_{k,d}(q)\, P_{k,d}(S), \cr
# R^{\rm rich} &= v_d - \sum_k c_{k,d}^2\, \E\, Q_{k,d}(q)^2.
# \end{aligned} \tag{368, 369}
# $$
#
# We check the formula by drawing queries and their labels, at a dimension small enough to tell
# $Q_{k,d}(q)$ from $q^k$.


# %% tags=["claim-E16"]
def rich_guess(d, q, S):
    terms = enumerate(coefficients(TEACHER, d))
    return sum(c * damping(k, d, q) * gegenbauer(k, d, S) for k, c in terms if c)


def rich_risk(d, q, Q=damping):
    kept = sum(c**2 * Q(k, d, q) ** 2 for k, c in enumerate(coefficients(TEACHER, d)))
    return sphere_moments(TEACHER, d)[1] - kept


def draw_queries(rng, d, q, each):
    """S and the label, for `each` fresh queries to every context."""
    S = coordinate(rng, d, (len(q), each))
    return S, TEACHER(second_projection(rng, d, S, q[:, None]))


rng, dims = np.random.default_rng([SEED, 2]), [8, 16, 64, 256]
L = {d: round(ALPHA * d) for d in dims}
training = {d: sample_contexts(rng, TEACHER, d, [L[d]], 10_000)[L[d]] for d in dims}

d, q = 8, training[8].q
S, y0 = draw_queries(rng, d, q, 100)
losses = np.mean((y0 - rich_guess(d, q[:, None], S)) ** 2, axis=1)
check_sampled(
    "The risk of the learner that is told too much",
    losses.mean(),
    rich_risk(d, q).mean(),
    mean_and_se(losses - rich_risk(d, q))[1],
    eq=[368, 369],
    wrong={"$q^k$ for $Q_{k,d}(q)$": rich_risk(d, q, lambda k, d, q: q**k).mean()},
)

# %% [markdown] tags=["derives-370-371", "defines-372", "derives-373-376", "derives-383"]
# **[limit: $d \to \infty$]** Now $q \approx \rho$ by Lemma 2, and $Q_{k,d}(q) \approx q^k$ by Lemma
# 1 (370). The tail of the sum is uniformly small, since $|Q_{k,d}| \le 1$. So
#
# $$
# R^{\rm rich} = 1 - \sum_{k \ge 1} c_k^2 \rho^{2k} + o(1). \tag{371}
# $$
#
# Being told $q$ is worthless in the limit, because $q$ hardly varies.
#
# ## The upper bound: a learner that pretends
#
# Any particular readout does at most as well as the best one. Try the readout that *would* be best
# if the score were Gaussian, with correlation exactly $\rho$. It is
# $\Phi_\rho(x) = \E\, \sigma_\star(\rho x + \sqrt{1 - \rho^2} Z)$ (372), the teacher `smoothed`. By
# [Mehler's identity](../primer/hermite.ipynb) it equals $\sum_k c_k \rho^k H_k(x)$, and it grows no
# faster than the teacher's bound (373).
#
# **[limit: $d \to \infty$]** Its risk is $v_d - 2 \E[y_0 \Phi_\rho(X)] + \E\, \Phi_\rho(X)^2$.
# Lemma 4 with $k = 0$ takes the last term to $\sum_k c_k^2 \rho^{2k}$ (375). In the middle term we
# may replace $y_0$ by $\bar g$, and get
#
# $$
# \begin{aligned}
# \E[y_0 \Phi_\rho(X)] &= \E \sum_k \underbrace{c_{k,d}}_{\to\, c_k}\ \underbrace{Q_{k,d}(q)}_{\approx\,
# \rho^k}\ \underbrace{J_{k,d}(A)}_{\approx\, c_k \rho^k} \cr
# &= \sum_k c_k^2 \rho^{2k} + o(1).
# \end{aligned} \tag{376, 383}
# $$
#
# Three lemmas meet in this line: Lemma 1 for the first factor, Lemmas 1 and 2 for the second, Lemma
# 4 for the third. The risk is therefore $1 - \sum_k c_k^2 \rho^{2k} + o(1)$ (374), *the same as the
# lower bound*.
#
# So four averages should all tend to one number, $\sum_k c_k^2 \rho_\alpha^{2k}$. We do the average
# over $S$ by quadrature, and that over contexts by sampling. Then we `extrapolate` to $d = \infty$,
# by passing a parabola in $1/d$ through the values at $d = 16$, 64 and 256.


# %% tags=["claim-E16"]
def over_queries(d, readout):
    """For each training context, the means of y_0 readout(X), readout(X)^2 and the loss."""
    (S, weights), contexts = query_rule(d), training[d]
    guess = readout(contexts.A[:, None] * S)
    cross, square = (
        (rich_guess(d, contexts.q[:, None], S) * guess) @ weights,
        guess**2 @ weights,
    )
    return cross, square, sphere_moments(TEACHER, d)[1] - 2 * cross + square


def explained(rho, power=2):
    return sum(TEACHER.hermite(k) ** 2 * rho ** (power * k) for k in range(1, 41))


def tabulated(rho):
    grid = np.linspace(-16, 16, 641)
    return CubicSpline(grid, smoothed(TEACHER, rho, grid))


rhos = {d: scale_and_correlation(TEACHER, d, L[d])[1] for d in dims}
Phi, averages = {d: tabulated(rhos[d]) for d in dims}, []
for d in dims[1:]:
    cross, square, loss = over_queries(d, Phi[d])
    averages.append(
        mean_and_se(
            np.column_stack([1 - rich_risk(d, training[d].q), square, cross, 1 - loss])
        )
    )
limit, se = extrapolate(dims[1:], *np.stack(averages, axis=1))
rho_alpha = limit_correlation(TEACHER, ALPHA)
check_sampled(
    r"$1 - R^{\rm rich}$, the square, the cross term, and 1 less the pretender's risk",
    limit,
    explained(rho_alpha),
    se,
    eq=[371, 374, 375, 383],
    wrong={
        r"$\rho^k$ for $\rho^{2k}$": explained(abs(rho_alpha), 1),
        "degree 1 alone": (TEACHER.hermite(1) * rho_alpha) ** 2,
    },
)

# %% [markdown] tags=["defines-377", "derives-378-382"]
# One point needs care: we took the limit inside an infinite sum. As $|Q_{k,d}| \le 1$,
# Cauchy–Schwarz bounds the part above degree $M$ by the root of $\sum_{k > M} c_{k,d}^2$ times
# $\E \sum_k J_{k,d}(A)^2$. The $J_{k,d}(a)$ are the coefficients of $\Phi_\rho(a S)$, so their
# squares add up to at most its mean square (Bessel's inequality). That leaves
#
# $$
# \Big( \sum_{k > M} c_{k,d}^2 \Big)^{1/2} \big( \E\, \Phi_\rho(X)^2 \big)^{1/2}, \tag{377–380}
# $$
#
# which Lemma 1(iii) makes small for all large $d$ at once (381). The finitely many terms below $M$
# converge (382). The paper's teacher has no tail, so we look at ReLU, at $d = 16$. The bound is
# generous, and has no near rival.

# %% tags=["claim-E16", "no-rival"]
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
    f"The tail past $M = 1, 2, 4$, summed to degree {len(c) - 1}",
    [abs(sum(terms[M + 1 :])) for M in (1, 2, 4)],
    at_most=np.sqrt(variance_above[[1, 2, 4]] * np.mean(guess**2 @ weights)),
    eq=[378, 380],
)

# %% [markdown] tags=["derives-384-387"]
# ## The squeeze
#
# **[exact]** We have trapped the best risk, and so found its limit (385):
#
# $$
# R^{\rm rich} \le \E \big( y_0 - g(X) \big)^2 \le \E \big( y_0 - \Phi_\rho(X) \big)^2. \tag{384}
# $$
#
# The residual $y_0 - g(X)$ is orthogonal to every function of $X$. So the gap on the right *is* a
# squared distance between the two readouts (386), and as the gap closes,
#
# $$
# \E \big( g(X) - \Phi_\rho(X) \big)^2 \longrightarrow 0. \tag{387}
# $$
#
# A computer can get at $g$ directly, by Bayes' rule over a sample of contexts. Each context would
# need the query $S = x / A$ to produce the score $x$. We weight it by the density of that,
# $p_d(x / A) / A$, and average its $\bar g$. Later pages import this as `best_readout`.


# %% tags=["claim-E17"]
def bayes_readout(d, A, q):
    grid = min(12, np.sqrt(d) * A.max()) * np.linspace(
        -0.99, 0.99, 81
    )  # where scores fall
    S = grid[:, None] / A
    g = CubicSpline(
        grid, np.average(rich_guess(d, q, S), axis=1, weights=sphere_density(d, S) / A)
    )
    return lambda x: g(np.clip(x, grid[0], grid[-1]))


best = {d: bayes_readout(d, training[d].A, training[d].q) for d in dims}
x = np.linspace(-3, 3, 7)
check_exact(
    "`best_readout` against this one",
    best_readout(TEACHER, 8, training[8].A, training[8].q)(x),
    best[8](x),
)

# %% [markdown]
# As a check on $g$ that uses neither Bayes' rule nor (368), we sort half a million sampled scores
# at $d = 16$ into bins, and average their labels.

# %% tags=["claim-E17"]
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
    eq=245,
    wrong={r"the limit $\Phi_\rho$": Phi_means},
)

# %% [markdown]
# Now the squeeze itself: the order of the three risks, Pythagoras, and the two limits.


# %% tags=["claim-E17"]
def distance(d, other):
    """The mean of (g(X) - other(X))^2 over the query, for each training context."""
    S, weights = query_rule(d)
    X = training[d].A[:, None] * S
    return (best[d](X) - other(X)) ** 2 @ weights


# For each d and context, the risks of the informed learner, of g, and of the pretender.
risks = np.array(
    [
        [
            rich_risk(d, training[d].q),
            over_queries(d, best[d])[2],
            over_queries(d, Phi[d])[2],
        ]
        for d in dims
    ]
)
rich, optimal, pretend = risks.mean(axis=2).T
wrong = {"the pretender's risk as the lower bound": [pretend, optimal]}
check_bound(
    "Each risk against the one before",
    [optimal, pretend],
    at_least=[rich, optimal],
    eq=384,
    wrong=wrong,
)

squared = np.array([distance(d, Phi[d]) for d in dims])
se = mean_and_se((risks[:, 2] - risks[:, 1] - squared).T)[1]
wrong = {"the distance unsquared": np.sqrt(squared.mean(axis=1))}
check_sampled(
    "The gap on the right",
    pretend - optimal,
    squared.mean(axis=1),
    se,
    eq=386,
    wrong=wrong,
)

# %% tags=["claim-E17"]
limit, se = extrapolate(dims[1:], *mean_and_se(risks[1:, 1].T))
floor = 1 - explained(rho_alpha)
wrong = {
    r"$\rho^k$ for $\rho^{2k}$": 1 - explained(abs(rho_alpha), 1),
    "0.97 times as much": 0.97 * floor,
}
check_sampled(
    r"The best risk, extrapolated to $d = \infty$", limit, floor, se, eq=385, wrong=wrong
)
check_rate(
    r"The squared distance from $g$ to $\Phi_\rho$, against $d$",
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
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.3))
names = {
    "told the overlap": "m",
    "best readout $g$": "feature",
    r"pretends, $\Phi_\rho$": "r",
}
for (name, color), risk in zip(names.items(), (rich, optimal, pretend), strict=True):
    plot_trained(left, dims, risk, color, linestyle="-", label=name)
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
    alt="Three risks close in on one another as the dimension grows, and the best readout approaches the smoothed teacher.",
    caption=rf"**The squeeze**, at $\alpha = {ALPHA}$. Left: the best risk has nowhere to go. Right: the readout approaches $\Phi_\rho$ from the centre outwards. Dots are binned labels at $d = 16$.",
)

# %% [markdown]
# Look at the far right of the second panel. At finite $d$, a very large score more often comes from
# an unusually long summary than from an extreme query, and $g$ rightly discounts it. The
# convergence (387) does not mind, because such scores are rare *in training*. A shorter test
# context makes them much less rare. [That is the next problem.](transfer.ipynb)

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# A pretender may also guess the overlap wrongly. In the Gaussian limit, let the true overlap be
# $\rho$, and use the readout $\Phi_{\rho'}$. By how much does its risk exceed the least one, for
# the paper's teacher, which has $c_1^2 = 3/4$ and $c_2^2 = 1/4$? Write it as
# `excess_risk(rho, guess)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Use (386), and expand both readouts in Hermite polynomials.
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
# The best readout is $\Phi_\rho$, so by (386) the excess is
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
# Here the label is $S = x / A$. Each value of $A$ has the weight $\phi(x / A) / A$.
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
# $g(x) = \sum_A (x / A)\, \phi(x / A) / A \,\big/\, \sum_A \phi(x / A) / A$. Near zero the short
# summary is three times as likely, and the slope is $5/3$. Far out only the long one can have
# produced the score, and the slope is $2/3$.
# :::


# %% tags=["solution"]
# The solution's code
def toy(x):
    A = np.array([0.5, 1.5])
    return np.average(x / A, weights=gaussian_density(x / A) / A)


mark_2(toy, solution=True)

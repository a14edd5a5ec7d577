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
# # The sphere is nearly Gaussian
#
# The theorem speaks of Gaussians and [Hermite polynomials](../primer/hermite.ipynb), but the inputs
# live on a sphere. **In what sense may we swap one for the other?** Lemma 1 gives three answers,
# (253)–(273), and every later page uses at least one of them.
#
# Throughout, $x$ is a uniform point on the sphere of radius $\sqrt d$, with $d \ge 3$. Each object
# on the sphere has a Gaussian counterpart:
#
# | | On the sphere | For a Gaussian |
# |---|---|---|
# | The teacher's input | $G_d$, one coordinate of $x$ | $G \sim \mathcal N(0, 1)$ |
# | Its density | $p_d$ | $\varphi$ |
# | Its orthonormal polynomials | $P_{k,d}$, Gegenbauer's | $H_k$, Hermite's |
# | The teacher's second moment | $v_d = \E\, \sigma_\star(G_d)^2$ | $\E\, \sigma_\star(G)^2 = 1$ |
# | Its coefficient of degree $k$ | $c_{k,d} = \E[\sigma_\star(G_d) P_{k,d}(G_d)]$ | $c_k = \E[\sigma_\star(G) H_k(G)]$ |

# %% tags=["hide-input"]
from functools import partial
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import quad
from scipy.special import gammaln

from iclnb import Teacher
from iclnb.book import (
    check_answer,
    check_bound,
    check_exact,
    check_rate,
    check_sampled,
    on_sphere,
)
from iclnb.book.by_hand.gaussian import gaussian_density
from iclnb.book.by_hand.proof import sphere_density, sphere_moments
from iclnb.book.teachers import PAPER, RELU, SIGN
from iclnb.harmonics import dimension, gegenbauer, hermite
from iclnb.plotting import plot_theory, plot_trained, show, use_style
from iclnb.quadrature import sphere_rule

use_style()

# %% tags=["settings"]
DIM = 6  # the dimension d at which exact statements are tested
OVERLAP = 0.6
TEACHERS = {"ReLU": RELU, "sign": SIGN}  # their coefficients decay slowly
SEED = 0

# %% [markdown] tags=["defines-253-254", "derives-255", "derives-262"]
# ## Looking along the wrong direction damps each degree
#
# Let the unit vector $e$ be the task's direction, and the unit vector $b$ a learner's estimate of
# it. Their *overlap* $q = e^\top b$ is the cosine of the angle between them. The label depends on
# the first of the two projections
#
# $$
# g = e^\top x, \qquad s = b^\top x, \tag{254}
# $$
#
# but the learner sees only the second. What does $s$ tell it about a polynomial of $g$? The answer
# involves the same polynomial, rescaled:
#
# $$
# Q_{k,d}(q) = \frac{P_{k,d}(\sqrt d\, q)}{\sqrt{D_{k,d}}}, \qquad -1 \le q \le 1. \tag{253}
# $$
#
# Here $D_{k,d}$ is the number of [spherical harmonics](../a_kernel/teacher.ipynb) of degree $k$.
# With $h_k$ for their list, the addition theorem (27) says that
# $P_{k,d}(a^\top x / \sqrt d) = h_k(a)^\top h_k(x) / \sqrt{D_{k,d}}$. Put $a = x$, and average over
# $x$. Each harmonic has mean square 1, so $P_{k,d}(\sqrt d) = \sqrt{D_{k,d}}$, and
# $Q_{k,d}(1) = 1$. The first two polynomials are $Q_{0,d} = 1$ and $Q_{1,d}(q) = q$.
#
# :::{admonition} Lemma 1(i) (the projection formula)
# :class: theorem
# For any two unit vectors with overlap $q$, and every degree $k \ge 0$,
#
# $$
# \E[P_{k,d}(g) \mid s] = Q_{k,d}(q)\, P_{k,d}(s), \qquad |Q_{k,d}(q)| \le 1. \tag{255}
# $$
# :::
#
# So every degree keeps its shape, and is multiplied by a number. We call $Q_{k,d}(q)$ the *damping*
# of degree $k$. Later it will tell us how much of the label a score can predict.
#
# **[exact]** The proof is by symmetry. To condition on $s$ is to average over all rotations of $x$
# that fix $b$. As a function of $x$, $P_{k,d}(g)$ is a harmonic of degree $k$, and rotations turn
# it into other harmonics of that degree. So the average is a harmonic of degree $k$ too, and it
# depends on $x$ only through $s$. The only such harmonics are the multiples of $P_{k,d}(s)$.
#
# To find the multiple, take $s = \sqrt d$. Then $x = \sqrt d\, b$, and $g = \sqrt d\, q$ with
# certainty. The multiple is therefore $P_{k,d}(\sqrt d\, q) / P_{k,d}(\sqrt d)$, which is
# $Q_{k,d}(q)$.
#
# For the bound, square the formula and average over $s$. Both $g$ and $s$ have the law of $G_d$,
# under which $P_{k,d}$ has mean square 1. By [Jensen's inequality](appendix_e.ipynb#Five-tools),
#
# $$
# Q_{k,d}(q)^2 = \E \Big[ \E[P_{k,d}(g) \mid s]^2 \Big] \le \E\, P_{k,d}(g)^2 = 1. \tag{262}
# $$


# %%
def Q(k, d, q):
    """The damping (253)."""
    return gegenbauer(k, d, np.sqrt(d) * q) / np.sqrt(float(dimension(k, d)))


def projected(k, d, q, s):
    """The right side of the projection formula (255)."""
    return Q(k, d, q) * gegenbauer(k, d, s)


# %% [markdown]
# We compare this with the conditional mean itself, as an integral over one variable. Given $s$, the
# part of $x$ perpendicular to $b$ is uniform on a sphere of radius $\sqrt{d - s^2}$ in $d - 1$
# dimensions. The part of $e$ perpendicular to $b$ has the length $\sqrt{1 - q^2}$. So, with
# $G_{d-1}$ independent of $s$,
#
# $$
# g = q s + \sqrt{\frac{(1 - q^2)(d - s^2)}{d - 1}}\; G_{d-1}. \tag{L2}
# $$

# %% tags=["check", "claim-E1"]
# The projection formula against quadrature over (L2), and the bound on the damping
rest, weights = sphere_rule(DIM - 1)  # nodes and weights for G_{d-1}
s = 0.8 * np.sqrt(DIM) * np.linspace(-1, 1, 5)
width = np.sqrt((1 - OVERLAP**2) * (DIM - s**2) / (DIM - 1))
g = OVERLAP * s[:, None] + width[:, None] * rest
check_exact(
    r"The mean of $P_{k,d}(g)$ given $s$, for $k \le 5$",
    [gegenbauer(k, DIM, g) @ weights for k in range(6)],
    [projected(k, DIM, OVERLAP, s) for k in range(6)],
    eq=[253, 255],
    wrong={
        "(253) without the root on $D_{k,d}$": [
            projected(k, DIM, OVERLAP, s) / np.sqrt(dimension(k, DIM)) for k in range(6)
        ],
        "(255) with the Gaussian factor $q^k$": [
            OVERLAP**k * gegenbauer(k, DIM, s) for k in range(6)
        ],
    },
)
q = np.linspace(-0.99, 0.99, 199)
check_bound(
    r"$Q_{k,d}(q)^2$ for $1 \le k \le 5$",
    [Q(k, DIM, q) ** 2 for k in range(1, 6)],
    at_most=1,
    partly={262: "its two ends"},
    wrong={"the bound $q^{2k}$": [q ** (2 * k) for k in range(1, 6)]},
)

# %% [markdown] tags=["derives-256-258"]
# ## The damping tends to a power
#
# For two Gaussians with correlation $q$, [Mehler's formula](../primer/hermite.ipynb) says that
# degree $k$ is damped by exactly $q^k$. The second part of the lemma says that the sphere's damping
# tends to this. It also bounds the polynomials in a way that does not depend on $d$, which
# dominated convergence will need.
#
# :::{admonition} Lemma 1(ii) (the polynomials converge)
# :class: theorem
# For every fixed degree $k$,
#
# $$
# \lim_{d \to \infty}\ \sup_{|q| \le 1} \big| Q_{k,d}(q) - q^k \big| = 0. \tag{256}
# $$
#
# For every highest degree $M$ there is a constant $C_M$ such that, for all large $d$,
#
# $$
# \max_{0 \le k \le M} |P_{k,d}(t)| \le C_M \big( 1 + |t|^M \big),
# \qquad t \in \mathbb R. \tag{257}
# $$
#
# On every fixed interval $[-A, A]$, the derivatives are bounded too:
#
# $$
# \sup_{d \text{ large}}\ \max_{0 \le k \le M}\ \sup_{|t| \le A}
# \big( |P_{k,d}(t)| + |P_{k,d}'(t)| \big) < \infty. \tag{258}
# $$
# :::
#
# The paper cites the literature for this. It follows from one standard fact, the recurrence of the
# Gegenbauer polynomials, which we quote in the form
#
# $$
# \begin{aligned}
# Q_{k+1,d}(q) ={}& q\, Q_{k,d}(q) \cr
# &+ \frac{k}{k + d - 2} \big( q\, Q_{k,d}(q) - Q_{k-1,d}(q) \big).
# \end{aligned} \tag{L3}
# $$
#
# **[limit: $d \to \infty$]** By part (i), the last bracket is at most 2 in size. So each step of
# the recurrence multiplies by $q$, and adds an error of at most $2k / (k + d - 2)$, for all $q$ at
# once. After a fixed number $k$ of steps we have $q^k$, up to an error of order $1/d$. That proves
# the first statement.
#
# For the other two, follow the polynomials $u_k(t) = d^{k/2} Q_{k,d}(t / \sqrt d)$, which start
# from $u_0 = 1$ and $u_1 = t$. Put $q = t / \sqrt d$ in the recurrence, and multiply it by
# $d^{(k+1)/2}$:
#
# $$
# u_{k+1} = t\, u_k + \frac{k}{k + d - 2} \big( t\, u_k - d\, u_{k-1} \big).
# $$
#
# As $d \to \infty$ this becomes $u_{k+1} = t\, u_k - k\, u_{k-1}$, which is the recurrence of
# $\sqrt{k!}\, H_k$. Now $P_{k,d} = \sqrt{D_{k,d} / d^k}\; u_k$, and $D_{k,d} / d^k \to 1 / k!$.
# Hence **each coefficient of $P_{k,d}$ tends to that of $H_k$**. Coefficients that converge are
# bounded, and a polynomial with bounded coefficients obeys both bounds of the lemma.

# %% tags=["check", "claim-E2"]
# The recurrence (L3), and the rates at which Q and P approach their limits
q, t = np.linspace(-1, 1, 201), np.linspace(-3, 3, 61)
brackets = {k: q * Q(k, DIM, q) - Q(k - 1, DIM, q) for k in range(1, 6)}
check_exact(
    "The recurrence",
    [Q(k + 1, DIM, q) - q * Q(k, DIM, q) for k in brackets],
    [k / (k + DIM - 2) * brackets[k] for k in brackets],
    wrong={"$d$ for $k + d - 2$": [k / DIM * brackets[k] for k in brackets]},
)
large_dims = [64, 512, 4096]
check_rate(
    "$Q_{4,d}$ against $q^4$, as $d$ grows",
    large_dims,
    [np.abs(Q(4, d, q) - q**4).max() for d in large_dims],
    power=1,
    eq=256,
    wrong={"the limit $q^{k-1}$": [np.abs(Q(4, d, q) - q**3).max() for d in large_dims]},
)
check_rate(
    "$P_{4,d}$ against $H_4$ on $[-3, 3]$",
    large_dims,
    [np.abs(gegenbauer(4, d, t) - hermite(4, t)).max() for d in large_dims],
    power=1,
)

# %% tags=["hide-input"]
# Draw the damping, and its largest gap to a power
q, dims = np.linspace(-1, 1, 401), 2 ** np.arange(3, 13)
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
for d in (4, 8, 32):
    plot_theory(left, q, Q(4, d, q), label=f"$d = {d}$")
plot_theory(left, q, q**4, "black", linestyle="--", label="$q^4$")
left.set(xlabel="overlap $q$", ylabel="$Q_{4,d}(q)$")
for k, color in [(2, "m"), (4, "r"), (6, "q_bar")]:
    gaps = [np.abs(Q(k, d, q) - q**k).max() for d in dims]
    plot_theory(right, dims, gaps, color, label=f"$k = {k}$")
right.set(
    xscale="log",
    yscale="log",
    xlabel="dimension $d$",
    ylabel="largest $|Q_{k,d}(q) - q^k|$",
)
left.legend(), right.legend()
show(
    fig,
    alt="The damping factor of degree four approaches q to the fourth, "
    "and the largest gap falls as one over d.",
    caption="**The damping tends to a power**, with a gap of order $1/d$. "
    "A rough estimate of the task, with small $q$, keeps almost nothing of a high degree.",
)

# %% [markdown] tags=["derives-263"]
# ## One Gaussian bounds every sphere
#
# The third part of the lemma will compare averages of the teacher over $G_d$ and over $G$. The
# teacher may jump, and it may be unbounded, so it is not enough that $G_d$ tends to $G$ in
# distribution. We need the densities to converge, under a common bound.
#
# **[exact]** The slice of the sphere at height $t$ is a sphere of radius $\sqrt{d - t^2}$, whose
# area is proportional to $(d - t^2)^{(d-2)/2}$. The surface is tilted there, so a small step in
# height covers a strip that is wider by the factor $\sqrt{d / (d - t^2)}$. Multiplying the two and
# normalizing gives the density of $G_d$, which is zero unless $|t| \le \sqrt d$:
#
# $$
# p_d(t) = \frac{\Gamma(d/2)}{\sqrt{\pi d}\; \Gamma((d-1)/2)}
# \Big( 1 - \frac{t^2}{d} \Big)^{(d-3)/2} \mathbf 1_{|t| \le \sqrt d}. \tag{263}
# $$


# %%
def density(d, t):
    """(263), for |t| < sqrt(d)."""
    constant = np.exp(gammaln(d / 2) - gammaln((d - 1) / 2)) / np.sqrt(np.pi * d)
    return constant * (1 - t**2 / d) ** ((d - 3) / 2)


# %% tags=["check", "claim-E3"]
# The density against a histogram of sampled coordinates
points = on_sphere(np.random.default_rng([SEED, 1]), 400_000, DIM)[:, 0]
edges = min(0.9 * np.sqrt(DIM), 3) * np.linspace(-1, 1, 21)
shares = np.histogram(points, edges)[0] / len(points)
masses = {
    d: [quad(partial(density, d), low, high)[0] for low, high in pairwise(edges)]
    for d in (DIM, DIM + 1)
}
check_sampled(
    "The share of sampled coordinates in each bin",
    shares,
    masses[DIM],
    np.sqrt(shares / len(points)),
    eq=263,
    wrong={"$d + 1$ for $d$": masses[DIM + 1]},
)
check_exact(
    "`sphere_density`, which later pages import",
    sphere_density(DIM, edges),
    density(DIM, edges),
)

# %% [markdown] tags=["derives-264-267"]
# **[limit: $d \to \infty$]** The constant in front rises towards $1 / \sqrt{2\pi}$, by Stirling's
# formula, and the power tends to an exponential. So at every fixed $t$,
#
# $$
# p_d(t) \longrightarrow \varphi(t) = \frac{\exp(-t^2/2)}{\sqrt{2\pi}}. \tag{264}
# $$
#
# **[exact]** For the common bound, use first $1 - z \le \exp(-z)$, and then $t^2 \le d$:
#
# $$
# \Big( 1 - \frac{t^2}{d} \Big)^{(d-3)/2} \le \exp\Big( -\frac{d - 3}{2d}\, t^2 \Big)
# \le \exp\Big( \frac32 - \frac{t^2}{2} \Big). \tag{266}
# $$
#
# Multiply by the constant in front, which is below $1 / \sqrt{2\pi}$. With $C = \exp(3/2)$, in
# every dimension,
#
# $$
# p_d(t) \le C\, \varphi(t), \qquad t \in \mathbb R. \tag{265}
# $$
#
# So the mean of any non-negative function of $G_d$ is at most $C$ times its Gaussian mean. A
# Gaussian has all moments, and the teacher grows at most like a power. Hence **the label and the
# input have bounded moments of every order**: for all fixed $r$ and $m$,
#
# $$
# \sup_{d \text{ large}}\ \E \Big[ |\sigma_\star(G_d)|^r \big( 1 + |G_d|^m \big) \Big]
# < \infty. \tag{267}
# $$

# %% tags=["check", "claim-E3"]
# The density against the Gaussian one: its limit, and the two bounds
t = np.linspace(-4, 4, 81)
gaps = {
    variance: [
        np.abs(density(d, t) - gaussian_density(t, variance)).max() for d in large_dims
    ]
    for variance in (1, 2)
}
check_rate(
    r"$p_d$ against $\varphi$, as $d$ grows",
    large_dims,
    gaps[1],
    power=1,
    eq=264,
    wrong={"a variance of 2": gaps[2]},
)
bound_dims = [3, 4, 6, 10, 30, 100, 1000, 10_000]
grids = {d: min(np.sqrt(d), 20) * np.linspace(-1, 1, 2001)[1:-1] for d in bound_dims}
check_bound(
    r"The power in $p_d$, over $\exp(-t^2/2)$",
    [
        np.max((1 - t**2 / d) ** ((d - 3) / 2) * np.exp(t**2 / 2))
        for d, t in grids.items()
    ],
    at_most=np.exp(3 / 2),
    partly={266: "its two ends"},
    wrong={"1 for $3/2$": np.e},
)
ratios = [np.max(density(d, t) / gaussian_density(t)) for d, t in grids.items()]
check_bound(
    r"The largest $p_d / \varphi$",
    ratios,
    at_most=np.exp(3 / 2),
    eq=265,
    wrong={"no constant": 1},
)

# %% tags=["hide-input"]
# Draw the densities, and their largest ratio to the Gaussian one
t = np.linspace(-3.5, 3.5, 561)
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
for d, color in sorted({4: "kernel", 30: "linear", DIM: "feature"}.items()):
    plot_theory(left, t, sphere_density(d, t), color, label=f"$d = {d}$")
plot_theory(left, t, gaussian_density(t), "black", linestyle="--", label="Gaussian")
plot_trained(
    left, (edges[1:] + edges[:-1]) / 2, shares / np.diff(edges), "feature", markersize=4.5
)
left.set(xlabel="coordinate $t$", ylabel="density $p_d(t)$", xlim=(-3.5, 4.8))
left.legend(loc="upper right")
plot_theory(right, bound_dims, ratios, "m", marker="o")
right.set(xscale="log", xlabel="dimension $d$", ylabel=r"largest $p_d(t) / \varphi(t)$")
show(
    fig,
    alt="The densities approach a Gaussian, "
    "and their largest ratio to it falls from about three to one.",
    caption="**The density converges and is dominated.** "
    rf"Dots are a histogram at $d = {DIM}$. "
    r"The best constant in $p_d \leq C \varphi$ tends to 1.",
)

# %% [markdown] tags=["derives-259-261", "derives-268-273"]
# ## The teacher's coefficients converge, in all degrees at once
#
# :::{admonition} Lemma 1(iii) (the teacher's coefficients converge)
# :class: theorem
# Under [Assumption 3](appendix_e.ipynb#What-we-assume), as $d \to \infty$,
#
# $$
# v_d = \E\, \sigma_\star(G_d)^2 \longrightarrow \E\, \sigma_\star(G)^2 = 1, \tag{259}
# $$
#
# and for every fixed $k \ge 0$,
#
# $$
# c_{k,d} = \E[\sigma_\star(G_d) P_{k,d}(G_d)]
# \longrightarrow \E[\sigma_\star(G) H_k(G)] = c_k. \tag{260}
# $$
#
# Moreover the squares converge in sum, and their tails are uniformly small:
#
# $$
# \lim_{d \to \infty} \sum_{k \ge 0} |c_{k,d}^2 - c_k^2| = 0, \qquad
# \lim_{M \to \infty} \limsup_{d \to \infty} \sum_{k > M} c_{k,d}^2 = 0. \tag{261}
# $$
# :::
#
# The last statement is the one that later pages lean on. They will sum over all degrees, and the
# convergence of each term is not enough for that: some variance might move to ever higher degrees
# as $d$ grows. The lemma says that one cut-off $M$ leaves a small tail in all large dimensions.
# (The $\limsup$ of a sequence is the largest value that it keeps approaching, and exists even if
# the limit does not.)
#
# **[limit: $d \to \infty$]** The first two limits are [dominated
# convergence](appendix_e.ipynb#Five-tools). Both $v_d$ and $c_{k,d}$ are integrals against $p_d$.
# Their integrands converge at each point, and they lie below a polynomial times $\varphi$.
#
# :::{admonition} The two dominating functions
# :class: detail dropdown
# The teacher obeys $|\sigma_\star(t)| \le C (1 + |t|^p)$, and the density obeys
# $p_d \le C \varphi$. So the integrand $\sigma_\star^2\, p_d$ of $v_d$ is at most
# $C (1 + |t|^{2p})\, \varphi(t)$, which is integrable. It tends to $\sigma_\star^2\, \varphi$ at
# each point, and therefore
#
# $$
# v_d \longrightarrow \E\, \sigma_\star(G)^2 = 1. \tag{268}
# $$
#
# For a coefficient, fix $k$. Part (ii) gives $P_{k,d}(t) \to H_k(t)$ at each point, and for all
# large $d$,
#
# $$
# |P_{k,d}(t)| \le C_k \big( 1 + |t|^k \big). \tag{269}
# $$
#
# Multiply this by the teacher and by the bound on the density:
#
# $$
# |\sigma_\star(t) P_{k,d}(t)\, p_d(t)|
# \le C_k\, |\sigma_\star(t)| \big( 1 + |t|^k \big) \varphi(t). \tag{270}
# $$
#
# The right side is integrable, and does not depend on $d$. So
#
# $$
# \begin{aligned}
# c_{k,d} &= \int \sigma_\star(t) P_{k,d}(t)\, p_d(t)\, \mathrm dt \cr
# &\longrightarrow \int \sigma_\star(t) H_k(t)\, \varphi(t)\, \mathrm dt = c_k.
# \end{aligned} \tag{271}
# $$
# :::
#
# To bound the tails, start from the whole sum. The squared coefficients of a function in an
# orthonormal basis add up to its mean square, which is Parseval's identity:
#
# $$
# \sum_{k \ge 0} c_{k,d}^2 = v_d, \qquad \sum_{k \ge 0} c_k^2 = 1. \tag{272}
# $$
#
# So a tail is the total minus finitely many terms, and we have the limits of these:
#
# $$
# \sum_{k > M} c_{k,d}^2 = v_d - \sum_{k \le M} c_{k,d}^2
# \;\longrightarrow\; 1 - \sum_{k \le M} c_k^2 = \sum_{k > M} c_k^2.
# $$
#
# The right side is the tail of a convergent series, so it vanishes as $M \to \infty$. Finally,
# split the sum of the gaps at $M$:
#
# $$
# \sum_{k \ge 0} |c_{k,d}^2 - c_k^2| \le \sum_{k = 0}^M |c_{k,d}^2 - c_k^2|
# + \sum_{k > M} c_{k,d}^2 + \sum_{k > M} c_k^2. \tag{273}
# $$
#
# Let $d \to \infty$ first, which removes the finite sum. Then let $M \to \infty$, which removes
# both tails. **This proves Lemma 1.**
#
# We try Parseval's identity on a polynomial, for which the sum ends, and the limits on a teacher
# with a kink and on one with a jump.

# %% tags=["check", "claim-E4"]
# Parseval's identity for a quartic teacher, and the three limits of Lemma 1(iii)
quartic = Teacher.from_hermite({1: 1, 4: 1}, normalize=True)
parts = np.square([[quartic.gegenbauer(k, DIM), quartic.hermite(k)] for k in range(5)])
check_exact(
    "Parseval's identity, on the sphere and for a Gaussian",
    [sphere_moments(quartic, DIM)[1], 1],
    parts.sum(axis=0),
    eq=272,
    wrong={"leaving out $k = 0$": parts[1:].sum(axis=0), "1 for $v_d$": 1},
)

degrees, teachers = np.arange(41), list(TEACHERS.values())
c_gauss = np.array([[f.hermite(k) for k in degrees] for f in teachers])
c_sphere = {
    d: np.array([[f.gegenbauer(k, d) for k in degrees] for f in teachers])
    for d in [8, *large_dims]
}
v_sphere = {d: np.array([sphere_moments(f, d)[1] for f in teachers]) for d in c_sphere}
unnormalized = c_gauss * np.exp(-gammaln(degrees + 1) / 2)
check_rate(
    "$v_d$ against 1",
    large_dims,
    [np.abs(v_sphere[d] - 1).sum() for d in large_dims],
    power=1,
    partly={259: "the value of the limit", 268: "the value of the limit"},
)
right, wrong = (
    [np.abs(c_sphere[d] - c)[:, :5].sum() for d in large_dims]
    for c in (c_gauss, unnormalized)
)
check_rate(
    r"$c_{k,d}$ against $c_k$, for $k \le 4$",
    large_dims,
    right,
    power=1,
    eq=[260, 271],
    wrong={r"(260) and (271) with the limit $c_k / \sqrt{k!}$": wrong},
)
right, wrong = (
    [np.abs(c_sphere[d] ** 2 - c**2).sum() for d in large_dims]
    for c in (c_gauss, unnormalized)
)
check_rate(
    "The summed gaps of their squares",
    large_dims,
    right,
    power=1,
    partly={261: "its first limit, with the sum cut at degree 40"},
    wrong={r"$c_k / \sqrt{k!}$ for $c_k$": wrong},
)

# %% tags=["hide-input"]
# Draw the variance above each degree
fig, axes = plt.subplots(1, len(TEACHERS), figsize=(7.5, 2.9), squeeze=False)
for i, (ax, name) in enumerate(zip(axes[0], TEACHERS, strict=True)):
    for d in (8, 64, 512):
        tails = v_sphere[d][i] - np.cumsum(c_sphere[d][i] ** 2)
        plot_theory(ax, degrees[1:], np.maximum(tails[1:], 1e-9), label=f"$d = {d}$")
    tails = np.maximum(1 - np.cumsum(c_gauss[i] ** 2), 1e-9)
    plot_theory(ax, degrees[1:], tails[1:], "black", linestyle="--", label="Gaussian")
    ax.set(xscale="log", yscale="log", xlabel="degree $M$", title=f"{name} teacher")
axes[0, 0].set_ylabel("variance above degree $M$")
axes[0, 0].legend()
show(
    fig,
    alt="The tails on every sphere lie near or below the Gaussian tail.",
    caption="**One cut-off serves every dimension.** A kink makes the tails decay "
    "slowly, and a jump more slowly still, but they approach "
    "the Gaussian tail, which vanishes.",
)

# %% [markdown]
# ## What to take along
#
# - Given a projection $s$ on a direction with overlap $q$, degree $k$ of the label is damped by
#   $Q_{k,d}(q)$, which tends to $q^k$.
# - One multiple of the Gaussian density bounds the densities of all spheres, so labels have bounded
#   moments.
# - We may take $d \to \infty$ inside a sum over all degrees: cut it at $M$, pass to the limit in
#   each term, and let $M$ grow.
#
# Next comes [the half of the theorem](attention.ipynb) that needs only finitely many degrees.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Find $Q_{2,d}(q)$ without the recurrence, from the projection formula (255). Write it as
# `second_damping(d, q)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# $P_{2,d}(t)$ is a multiple of $t^2 - 1$. Square
# $g = q s + \sqrt{(1 - q^2)(d - s^2)/(d - 1)}\; G_{d-1}$, and average over $G_{d-1}$, which has
# mean 0 and variance 1.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    check_answer(
        answer, lambda d, q: Q(2, d, q), at=[(4, 0.3), (9, -0.8), (50, 0.0)], **options
    )


# %% tags=["answer"]
def second_damping(d, q):
    return ...  # your answer


mark_1(second_damping)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The cross term averages to zero, so $\E[g^2 \mid s] = q^2 s^2 + (1 - q^2)(d - s^2) / (d - 1)$.
# Subtracting 1 and collecting terms,
#
# $$
# \E[g^2 - 1 \mid s] = \frac{d q^2 - 1}{d - 1}\, (s^2 - 1).
# $$
#
# The factor is $Q_{2,d}(q)$. It is negative at $q = 0$: on a sphere, one large coordinate leaves
# less room for the others.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d, q: (d * q**2 - 1) / (d - 1), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# The paper's teacher (24) is $\frac{\sqrt3}{2} t + \frac{\sqrt2}{4} (t^2 - 1)$. Derive its second
# moment $v_d$ on the sphere, as `second_moment(d)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# You need $\E\, G_d^4$. A standard Gaussian vector is $R\, x / \sqrt d$, with a length $R$ that is
# independent of $x$ and has $\E\, R^4 = d (d + 2)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    check_answer(
        answer, lambda d: sphere_moments(PAPER, d)[1], at=[3, 16, 100], **options
    )


# %% tags=["answer"]
def second_moment(d):
    return ...  # your answer


mark_2(second_moment)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# One coordinate of the Gaussian vector has fourth moment $3 = \E\, R^4\; \E\, G_d^4 / d^2$, so
# $\E\, G_d^4 = 3d / (d + 2)$. Odd moments vanish, and
#
# $$
# v_d = \frac34 + \frac18 \Big( \frac{3d}{d + 2} - 1 \Big) = 1 - \frac{3}{4 (d + 2)}.
# $$
#
# So a teacher that is normalized for a Gaussian is not quite normalized on the sphere (X8).
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda d: 1 - 3 / (4 * (d + 2)), solution=True)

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
# # The sphere is nearly Gaussian
#
# The theorem speaks of Gaussians and [Hermite polynomials](../primer/hermite.ipynb), but the inputs
# live on a sphere. **In what sense may we swap one for the other?** Lemma 1, (253)–(273), gives
# three answers, and every later page uses at least one of them.
#
# Throughout, $x$ is a uniform point on the sphere of radius $\sqrt d$, and $G_d$ is one of its
# coordinates. The Gegenbauer polynomials $P_{k,d}$ are orthonormal for $G_d$, as the Hermite
# polynomials $H_k$ are for a standard normal $G$. There are $D_{k,d}$ spherical harmonics of degree
# $k$. The teacher $\sigma_\star$ has the second moment $v_d$ and the coefficients
# $c_{k,d} = \E[\sigma_\star(G_d) P_{k,d}(G_d)]$ on the sphere, against 1 and $c_k$ for a Gaussian.

# %% tags=["hide-input"]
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
D = 6  # the dimension at which exact statements are tested
OVERLAP = 0.6
TEACHERS = {"ReLU": RELU, "sign": SIGN}  # their coefficients decay slowly
SEED = 0

# %% [markdown] tags=["defines-253-254", "derives-255", "derives-262"]
# :::{admonition} Lemma 1
# :class: theorem
# Let $Q_{k,d}(q) = P_{k,d}(\sqrt d\, q) / \sqrt{D_{k,d}}$, which is $P_{k,d}$ rescaled so that
# $Q_{k,d}(1) = 1$ (253).
#
# **(i) Projection.** Let $g = e^\top x$ and $s = b^\top x$, for unit vectors $e$ and $b$ whose *overlap*
# is $e^\top b = q$ (254). Then
#
# $$
# \E[P_{k,d}(g) \mid s] = Q_{k,d}(q)\, P_{k,d}(s), \qquad |Q_{k,d}(q)| \le 1. \tag{255}
# $$
#
# **(ii) Polynomials.** For each $k$, $Q_{k,d}(q) \to q^k$ uniformly on $[-1, 1]$ (256). The
# $P_{k,d}$ and their derivatives obey bounds that do not depend on $d$ (257, 258).
#
# **(iii) The teacher.** Under [Assumption 3](../d_statement.ipynb#the-statement), $v_d \to 1$ and
# $c_{k,d} \to c_k$ (259, 260). Moreover
#
# $$
# \sum_k |c_{k,d}^2 - c_k^2| \to 0, \qquad \lim_{M \to \infty} \limsup_{d \to \infty} \sum_{k >
# M} c_{k,d}^2 = 0. \tag{261}
# $$
# :::
#
# ## Looking along the wrong direction damps each degree
#
# Think of $e$ as the task and $b$ as a learner's estimate of it. The label depends on $g$, but the
# learner sees only $s$. Part (i) says what survives: every degree keeps its shape, and is
# multiplied by a number.
#
# **[exact]** To condition on $s$ is to average over all rotations that fix $b$. Rotations map
# harmonics of degree $k$ to harmonics of degree $k$, so the average is such a harmonic, and it
# depends on $x$ only through $s$. The only ones like that are multiples of $P_{k,d}(s)$. To find
# the multiple, put $x = \sqrt d\, b$, where $g = \sqrt d\, q$ with certainty. Finally, averaging
# cannot increase a second moment, which gives $Q_{k,d}^2 \le 1$ (262).
#
# To check it we do the average by quadrature. Given $s$, the rest of $x$ is uniform on a smaller
# sphere, so $g = q s + \sqrt{(1 - q^2)(d - s^2)/(d - 1)}\; G_{d-1}$.


# %% tags=["claim-E1"]
def Q(k, d, q):
    return gegenbauer(k, d, np.sqrt(d) * q) / np.sqrt(float(dimension(k, d)))


rest, weights = sphere_rule(D - 1)  # nodes and weights for G_{d-1}
s = 0.8 * np.sqrt(D) * np.linspace(-1, 1, 5)
g = (
    OVERLAP * s[:, None]
    + np.sqrt((1 - OVERLAP**2) * (D - s[:, None] ** 2) / (D - 1)) * rest
)
check_exact(
    r"The mean of $P_{k,d}(g)$ given $s$, for $k \le 5$",
    [gegenbauer(k, D, g) @ weights for k in range(6)],
    [Q(k, D, OVERLAP) * gegenbauer(k, D, s) for k in range(6)],
    eq=[253, 255],
    wrong={
        "the Gaussian factor $q^k$": [OVERLAP**k * gegenbauer(k, D, s) for k in range(6)]
    },
)
q = np.linspace(-0.99, 0.99, 199)
check_bound(
    r"$Q_{k,d}(q)^2$ for $1 \le k \le 5$",
    [Q(k, D, q) ** 2 for k in range(1, 6)],
    at_most=1,
    eq=262,
    wrong={"the bound $q^{2k}$": [q ** (2 * k) for k in range(1, 6)]},
)

# %% [markdown] tags=["derives-256-258"]
# **[limit: $d \to \infty$]** For Gaussians with correlation $q$ the same statement is Mehler's
# identity, $\E[H_k(g) \mid s] = q^k H_k(s)$. Part (ii) says that the sphere's version tends to it.
# To see why, we quote the three-term recurrence of the Gegenbauer polynomials, which starts from
# $Q_0 = 1$ and $Q_1 = q$:
#
# $$
# Q_{k+1,d}(q) = q\, Q_{k,d}(q) + \frac{k}{k + d - 2} \big( q\, Q_{k,d}(q) - Q_{k-1,d}(q) \big).
# $$
#
# By part (i) the bracket is at most 2. So each step multiplies by $q$ and errs by at most
# $2k / (k + d - 2)$, for all $q$ at once. That is (256), with the rate $1/d$.
#
# Now put $q = t / \sqrt d$ and multiply by $d^{(k+1)/2}$. In the limit,
# $p_k(t) = d^{k/2} Q_{k,d}(t / \sqrt d)$ obeys $p_{k+1} = t\, p_k - k\, p_{k-1}$, the recurrence of
# $\sqrt{k!}\, H_k$. As $D_{k,d} / d^k \to 1 / k!$, each coefficient of $P_{k,d}$ tends to that of
# $H_k$. Coefficients that converge are bounded, which is all that (257) and (258) say.

# %% tags=["claim-E2"]
q, t = np.linspace(-1, 1, 201), np.linspace(-3, 3, 61)
check_exact(
    "The recurrence",
    [Q(k + 1, D, q) - q * Q(k, D, q) for k in range(1, 6)],
    [k / (k + D - 2) * (q * Q(k, D, q) - Q(k - 1, D, q)) for k in range(1, 6)],
    wrong={
        "$d$ for $k + d - 2$": [
            k / D * (q * Q(k, D, q) - Q(k - 1, D, q)) for k in range(1, 6)
        ]
    },
)
large_dims = [64, 512, 4096]
check_rate(
    "The largest gap between $Q_{4,d}$ and $q^4$, against $d$",
    large_dims,
    [np.abs(Q(4, d, q) - q**4).max() for d in large_dims],
    power=1,
    eq=256,
    wrong={"the limit $q^3$": [np.abs(Q(4, d, q) - q**3).max() for d in large_dims]},
)
check_rate(
    "The largest gap between $P_{4,d}$ and $H_4$ on $[-3, 3]$",
    large_dims,
    [np.abs(gegenbauer(4, d, t) - hermite(4, t)).max() for d in large_dims],
    power=1,
)

# %% tags=["hide-input"]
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
    alt="The damping factor of degree four approaches q to the fourth, and the largest gap falls as one over d.",
    caption="**The damping tends to a power**, with a gap of order $1/d$. A rough estimate of the task, with small $q$, keeps almost nothing of a high degree.",
)

# %% [markdown] tags=["derives-263-267"]
# ## One Gaussian bounds every sphere
#
# The teacher may jump, so convergence in distribution is too weak to give part (iii). We need the
# densities to converge, under a common bound.
#
# **[exact]** The slice of the sphere at height $t$ is a sphere of radius $\sqrt{d - t^2}$, whose
# area goes like $(d - t^2)^{(d-2)/2}$. The surface is tilted there, so a step $dt$ covers a strip
# of width $dt \sqrt{d / (d - t^2)}$. Multiplying the two and normalizing gives the density of
# $G_d$,
#
# $$
# p_d(t) = \frac{\Gamma(d/2)}{\sqrt{\pi d}\; \Gamma((d-1)/2)} \Big( 1 - \frac{t^2}{d}
# \Big)^{(d-3)/2}, \qquad |t| \le \sqrt d. \tag{263}
# $$
#
# At each $t$ this tends to the Gaussian density $\phi(t)$ (264). Since $1 - u \le e^{-u}$ and
# $t^2 \le d$,
#
# $$
# \Big( 1 - \frac{t^2}{d} \Big)^{(d-3)/2} \le e^{-t^2/2 + 3 t^2 / (2d)} \le e^{3/2}
# e^{-t^2/2}. \tag{266}
# $$
#
# The constant in front of (263) rises towards $1 / \sqrt{2\pi}$, so $p_d \le e^{3/2} \phi$ for all
# $d \ge 3$ (265). Whatever is integrable for a Gaussian is integrable on all spheres, with a
# uniform bound. That covers every moment of a teacher of polynomial growth (267).


# %% tags=["claim-E3"]
def density(d, t):
    """(263), for |t| < sqrt(d)."""
    constant = np.exp(gammaln(d / 2) - gammaln((d - 1) / 2)) / np.sqrt(np.pi * d)
    return constant * (1 - t**2 / d) ** ((d - 3) / 2)


points = on_sphere(np.random.default_rng([SEED, 1]), 400_000, D)[:, 0]
edges = min(0.9 * np.sqrt(D), 3) * np.linspace(-1, 1, 21)
shares = np.histogram(points, edges)[0] / len(points)
masses = {
    d: [
        quad(lambda t, d=d: density(d, t), a, b)[0]
        for a, b in zip(edges, edges[1:], strict=False)
    ]
    for d in (D, D + 1)
}
check_sampled(
    "The share of sampled coordinates in each bin",
    shares,
    masses[D],
    np.sqrt(shares / len(points)),
    eq=263,
    wrong={"$d + 1$ for $d$": masses[D + 1]},
)
check_exact(
    "The density that later pages import", sphere_density(D, edges), density(D, edges)
)

# %% tags=["claim-E3"]
bound_dims = [3, 4, 6, 10, 30, 100, 1000, 10_000]
grids = {d: min(np.sqrt(d), 20) * np.linspace(-1, 1, 2001)[1:-1] for d in bound_dims}
ratios = [np.max(density(d, t) / gaussian_density(t)) for d, t in grids.items()]
check_bound(
    r"The largest $p_d / \phi$",
    ratios,
    at_most=np.exp(3 / 2),
    eq=265,
    wrong={"$C = 1$": 1},
)
check_bound(
    r"The left side of (266) over $e^{-t^2/2}$",
    [
        np.max((1 - t**2 / d) ** ((d - 3) / 2) * np.exp(t**2 / 2))
        for d, t in grids.items()
    ],
    at_most=np.exp(3 / 2),
    eq=266,
    wrong={"$e$ for $e^{3/2}$": np.e},
)
t = np.linspace(-4, 4, 81)
check_rate(
    r"The largest gap between $p_d$ and $\phi$",
    large_dims,
    [np.abs(density(d, t) - gaussian_density(t)).max() for d in large_dims],
    power=1,
    eq=264,
    wrong={
        "a variance of 2": [
            np.abs(density(d, t) - gaussian_density(t, 2)).max() for d in large_dims
        ]
    },
)

# %% tags=["hide-input"]
t = np.linspace(-3.5, 3.5, 561)
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
for d, color in sorted({4: "kernel", 30: "linear", D: "feature"}.items()):
    plot_theory(left, t, sphere_density(d, t), color, label=f"$d = {d}$")
plot_theory(left, t, gaussian_density(t), "black", linestyle="--", label="Gaussian")
plot_trained(
    left, (edges[1:] + edges[:-1]) / 2, shares / np.diff(edges), "feature", markersize=4.5
)
left.set(xlabel="coordinate $t$", ylabel="density $p_d(t)$", xlim=(-3.5, 4.8))
left.legend(loc="upper right")
plot_theory(right, bound_dims, ratios, "m", marker="o")
right.set(xscale="log", xlabel="dimension $d$", ylabel=r"largest $p_d(t) / \phi(t)$")
show(
    fig,
    alt="The densities approach a Gaussian, and their largest ratio to it falls from about three to one.",
    caption=rf"**The density converges and is dominated.** Dots are a histogram at $d = {D}$. The best constant in $p_d \leq C \phi$ tends to 1.",
)

# %% [markdown] tags=["derives-259-261", "derives-268-273"]
# ## No variance escapes to high degrees
#
# **[limit: $d \to \infty$]** Both $v_d = \int \sigma_\star^2\, p_d$ and
# $c_{k,d} = \int \sigma_\star P_{k,d}\, p_d$ have integrands that converge at each point and lie
# below a polynomial times $\phi$. Dominated convergence gives $v_d \to 1$ and $c_{k,d} \to c_k$
# (268–271).
#
# That handles one degree at a time, but the proof will sum over all of them. Could some variance
# drift to ever higher degrees as $d$ grows? Parseval's identity forbids it, because the total is
# known:
#
# $$
# \sum_{k > M} c_{k,d}^2 = v_d - \sum_{k \le M} c_{k,d}^2 \;\longrightarrow\; 1 - \sum_{k \le
# M} c_k^2 = \sum_{k > M} c_k^2. \tag{272}
# $$
#
# The right side is small for large $M$. Splitting $\sum_k |c_{k,d}^2 - c_k^2|$ into finitely many
# terms and two small tails (273) finishes the lemma. We test Parseval's identity on a polynomial,
# for which the sum ends, and the limits on the teachers of the settings.

# %% tags=["claim-E4"]
quartic = Teacher.from_hermite({1: 1, 4: 1}, normalize=True)
parts = np.square([quartic.gegenbauer(k, D) for k in range(5)])
check_exact(
    r"$v_d$ against $\sum_k c_{k,d}^2$",
    sphere_moments(quartic, D)[1],
    parts.sum(),
    eq=272,
    wrong={"leaving out $k = 0$": parts[1:].sum(), "the Gaussian total of 1": 1},
)

# %% tags=["claim-E4"]
degrees, teachers = np.arange(41), list(TEACHERS.values())
c_gauss = np.array([[f.hermite(k) for k in degrees] for f in teachers])
c_sphere = {
    d: np.array([[f.gegenbauer(k, d) for k in degrees] for f in teachers])
    for d in [8, *large_dims]
}
v_sphere = {d: np.array([sphere_moments(f, d)[1] for f in teachers]) for d in c_sphere}


def distance_to(c):
    """For each d, the gaps in v_d, in the c_{k,d} and in their squares, added up."""
    return [
        np.abs(v_sphere[d] - 1).sum()
        + np.abs(c_sphere[d] - c)[:, :5].sum()
        + np.abs(c_sphere[d] ** 2 - c**2).sum()
        for d in large_dims
    ]


check_rate(
    r"The gaps in $v_d$, in $c_{k,d}$ for $k \le 4$, and in $c_{k,d}^2$ for $k \le 40$",
    large_dims,
    distance_to(c_gauss),
    power=1,
    eq=[259, 260, 261, 268, 271],
    wrong={
        r"$c_k / \sqrt{k!}$ for $c_k$": distance_to(
            c_gauss * np.exp(-gammaln(degrees + 1) / 2)
        )
    },
)

# %% tags=["hide-input"]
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
    caption="**One cut-off serves every dimension.** A kink makes the tails decay slowly, and a jump more slowly still, but they approach the Gaussian tail, which vanishes.",
)

# %% [markdown]
# ## What to take along
#
# Part (i) turns any correlation between the label and a function of $s$ into a sum over degrees.
# Parts (ii) and (iii) let us take $d \to \infty$ inside that sum: cut it at $M$, pass to the limit
# in each term, and let $M$ grow. First, though, comes [the half of the theorem](attention.ipynb)
# that needs only finitely many degrees.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Find $Q_{2,d}(q)$ without the recurrence, from the meaning that (255) gives it. Write it as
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
# You need $\E\, G_d^4$. A standard Gaussian vector is $r x / \sqrt d$, with a length $r$ that is
# independent of $x$ and has $\E\, r^4 = d (d + 2)$.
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
# One coordinate of the Gaussian vector has fourth moment $3 = \E\, r^4\; \E\, G_d^4 / d^2$, so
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

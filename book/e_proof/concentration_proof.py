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
# # Why the context concentrates
#
# **Why does the length of a noisy vector hardly fluctuate?** This page proves [Lemma
# 2](concentration.ipynb), through (307)–(347).
#
# Recall that $R$ is the length of the summary $V = \frac1n \sum_\ell y_\ell x_\ell$, and $q$ is the
# cosine of its angle to the task's direction $e$. With $\mu_d = \E[y\, e^\top x]$ and
# $v_d = \E\, y^2$, we put
#
# $$
# B^2 = \mu_d^2 + \frac{d v_d}{n}, \qquad A = \frac RB, \qquad \rho = \frac{\mu_d}{B}.
# $$
#
# We must show that $A$ is near 1 and $q$ near $\rho$. The summary is a signal plus a mean of
# independent noises, and the proof has four steps.
#
# 1. The noise of one demonstration has a length of order $\sqrt d$, but each of its projections is
#    of order 1.
# 2. Therefore the noises of two demonstrations are nearly perpendicular, and the squared length of
#    their mean hardly fluctuates.
# 3. So $R^2 - B^2$ is small beside $B^2$, which settles the length.
# 4. The overlap $q$ is the component along $e$ divided by the length, so it settles too.
#
# We fix the task throughout, and all expectations are conditional on it. No bound depends on the
# task, so each holds for a random task too. On this page $|Y|$ is the size of a number or the
# length of a vector, and $\norm{Y}_r = (\E |Y|^r)^{1/r}$. The order $r \ge 2$ is a fixed integer.
# The constants $C$, $C_r$, $C_m$ and $c > 0$ do not depend on $d$ or $n$.

# %% tags=["hide-input"]
from functools import cache

import matplotlib.pyplot as plt
import numpy as np

from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_rate,
    check_sampled,
    mean_and_se,
    on_sphere,
)
from iclnb.book.by_hand.proof import (
    sample_contexts,
    scale_and_correlation,
    sphere_moments,
)
from iclnb.book.teachers import LINEAR, RELU
from iclnb.plotting import plot_theory, plot_trained, show, use_style
from iclnb.quadrature import gaussian_rule, sphere_rule

use_style()

# %% tags=["settings"]
TEACHER = RELU  # its high moments are easier to measure than a quadratic's
DIM = 8  # the dimension d of the contexts that we draw whole
LENGTH = 6  # their length n
SEED = 0

# %% [markdown] tags=["defines-307", "derives-308-313"]
# ## Step 1: the noise of one demonstration
#
# **[exact]** Each term $y_\ell x_\ell$ has the mean $\mu_d e$. Call the rest its noise, and name
# the mean noise of the context:
#
# $$
# \eta_\ell = y_\ell x_\ell - \mu_d e, \qquad
# \bar\eta = \frac1n \sum_{\ell = 1}^n \eta_\ell. \tag{307}
# $$
#
# The noises are independent and have mean zero, and the summary is
#
# $$
# V = \mu_d e + \bar\eta. \tag{308}
# $$
#
# How long is one noise? Every input has the length $\sqrt d$, so
# $|\eta_\ell| \le \sqrt d\, |y_\ell| + |\mu_d|$. By [Lemma 1](sphere.ipynb), $\mu_d$ is bounded,
# and so is every moment of the label. Hence, for every order $m$,
#
# $$
# \E |\eta_\ell|^m \le C_m\, d^{m/2}. \tag{309}
# $$
#
# A projection on a fixed unit vector $u$ is much smaller, since
# $|u^\top \eta_\ell| \le |y_\ell|\, |u^\top x_\ell| + |\mu_d|$. The two factors of this product are
# dependent, so separate them by the Cauchy–Schwarz inequality:
#
# $$
# \E \big[ |y_\ell|^m\, |u^\top x_\ell|^m \big]
# \le \big( \E |y_\ell|^{2m} \big)^{1/2} \big( \E |u^\top x_\ell|^{2m} \big)^{1/2}. \tag{310}
# $$
#
# The projection $u^\top x_\ell$ is one coordinate of the sphere, whose moments are bounded too. So
#
# $$
# \sup_{|u| = 1} \E |u^\top \eta_\ell|^m \le C_m. \tag{311}
# $$
#
# We also need the covariance of a noise. Rotations about $e$ do not change its law, so the
# covariance has one eigenvalue along $e$, and another for all directions across it:
#
# $$
# \Gamma = \E[\eta_\ell \eta_\ell^\top]
# = (t_d - \mu_d^2)\, e e^\top + \beta_d\, (I - e e^\top). \tag{312}
# $$
#
# Here $t_d = \E (y\, e^\top x)^2$ is the mean square of $y x$ along $e$. Its whole mean square is
# $\E\, y^2 |x|^2 = d v_d$, and the $d - 1$ other directions share the rest equally, so
# $\beta_d = (d v_d - t_d) / (d - 1)$. Both eigenvalues are bounded. With $\norm{\Gamma}_{\rm op}$
# for the larger one,
#
# $$
# \norm{\Gamma}_{\rm op} \le C, \qquad \Tr \Gamma = d v_d - \mu_d^2 \le C d. \tag{313}
# $$


# %%
@cache
def eigenvalues(d):
    """The d eigenvalues of (312), starting with the one along e."""
    g, weights = sphere_rule(d, TEACHER.kinks)  # quadrature for g = e.x
    mu, v = sphere_moments(TEACHER, d)
    t = weights @ (TEACHER(g) * g) ** 2
    beta = (d * v - t) / (d - 1)
    return np.append(t - mu**2, np.full(d - 1, beta))


# %% tags=["check", "claim-E10"]
# The covariance against sampled noises, and the fourth moments against their limits
(mu_d, v_d), e = sphere_moments(TEACHER, DIM), np.eye(DIM)[0]  # e is the first axis
x = on_sphere(np.random.default_rng([SEED, 1]), 50_000, LENGTH, DIM)
noises = TEACHER(x[..., :1]) * x - mu_d * e
V = np.mean(TEACHER(x[..., :1]) * x, axis=1)
Gamma = np.diag(eigenvalues(DIM))

mean, se = mean_and_se(noises[:, 0, :, None] * noises[:, 0, None])
wrong = {
    r"no $-\mu_d^2$": Gamma + mu_d**2 * np.outer(e, e),
    r"$v_d$ for $\beta_d$": np.diag(np.where(e, Gamma[0], v_d)),
}
check_sampled("The covariance of a noise", mean, Gamma, se, eq=312, wrong=wrong)
check_exact(
    "Its trace",
    np.trace(Gamma),
    DIM * v_d - mu_d**2,
    partly={313: "the trace"},
    wrong={"$d v_d$": DIM * v_d},
)


@cache
def fourth_moments(d):
    """The means of (e.eta)^4 and of |eta|^4, by quadrature."""
    g, weights = sphere_rule(d, TEACHER.kinks)
    y, mu = TEACHER(g), sphere_moments(TEACHER, d)[0]
    along, square = y * g - mu, d * y**2 - 2 * mu * y * g + mu**2
    return np.array([weights @ along**4, weights @ square**2])


# The bounds say that two scaled moments stay bounded. They even converge, to their
# values for a Gaussian input G.
G, gauss = gaussian_rule(TEACHER.kinks)
limits = [gauss @ (G * TEACHER(G) - TEACHER.hermite(1)) ** 4, gauss @ TEACHER(G) ** 4]
dims = [64, 512, 4096]
gaps = {
    power: [np.abs(fourth_moments(d) / [1, d**power] / limits - 1).sum() for d in dims]
    for power in (1, 2)
}
check_rate(
    r"$\mathbb E |\eta|^4 / d^2$ and $\mathbb E (e^\top \eta)^4$ converge",
    dims,
    gaps[2],
    power=1,
    partly={309: "the order $m = 4$", 311: "the order $m = 4$, along the task"},
    wrong={r"$|\eta|^4$ of order $d$": gaps[1]},
)

# %% [markdown] tags=["quotes-314", "quotes-317", "derives-315-316", "derives-318-319"]
# ### From one term to a sum
#
# Variances of independent terms add, so a sum of $n$ centred terms has a standard deviation of
# order $\sqrt n$. We need the same for higher moments, and quote *Rosenthal's inequality*. For
# independent numbers $\xi_\ell$ of mean zero,
#
# $$
# \Big\lVert \sum_{\ell = 1}^n \xi_\ell \Big\rVert_r \le C_r \Big[
# \Big( \sum_{\ell = 1}^n \E\, \xi_\ell^2 \Big)^{1/2}
# + \Big( \sum_{\ell = 1}^n \E |\xi_\ell|^r \Big)^{1/r} \Big]. \tag{314}
# $$
#
# A sum is large either because many terms add up, as in the central limit theorem, or because a
# single term is large. We call the two parts of the bound the *variance part* and the *single-term
# part*. For terms of one law, the first grows like $n^{1/2}$ and the second only like $n^{1/r}$.
#
# **[exact]** Apply this to the noise along the task, $\xi_\ell = e^\top \eta_\ell$, whose moments
# are bounded. Its mean over the context is $U = e^\top \bar\eta$, and
#
# $$
# \norm{U}_r \le \frac{C_r}{n} \big( \sqrt n + n^{1/r} \big) \le \frac{C_r}{\sqrt n}. \tag{315}
# $$
#
# This is the first of two bounds that we keep:
#
# $$
# \norm{e^\top \bar\eta}_r \le C_r\, n^{-1/2}. \tag{316}
# $$
#
# The second is for the sum $S_k^\eta = \eta_1 + \dots + \eta_k$ of the first $k$ noises. The same
# argument applies to vectors, with terms of length $\sqrt d$ in place of terms of order 1, and
# gives
#
# $$
# \norm{S_k^\eta}_r = \Big\lVert \sum_{\ell = 1}^k \eta_\ell \Big\rVert_r \le C_r \sqrt{k d}.
# \tag{319}
# $$
#
# :::{admonition} The argument for vectors
# :class: detail dropdown
# Rosenthal's inequality also holds for independent vectors of mean zero, with a constant that does
# not depend on their dimension:
#
# $$
# \Big\lVert \sum_{\ell = 1}^k \eta_\ell \Big\rVert_r \le C_r \Big[
# \Big( \sum_{\ell = 1}^k \E |\eta_\ell|^2 \Big)^{1/2}
# + \Big( \sum_{\ell = 1}^k \E |\eta_\ell|^r \Big)^{1/r} \Big]. \tag{317}
# $$
#
# Put in $\E |\eta_\ell|^2 = \Tr \Gamma \le C d$ and $\E |\eta_\ell|^r \le C_r\, d^{r/2}$. Since
# $k^{1/r} \le \sqrt k$,
#
# $$
# \norm{S_k^\eta}_r \le C_r \big( \sqrt{k d} + k^{1/r} \sqrt d \big) \le C_r \sqrt{k d}.
# \tag{318}
# $$
# :::
#
# At $r = 4$ you can see Rosenthal's two parts by expanding the power. Only products in which no
# term stands alone have a non-zero mean, so
#
# $$
# \E \Big( \sum_{\ell = 1}^n \xi_\ell \Big)^4
# = 3 n (n - 1) \big( \E\, \xi^2 \big)^2 + n\, \E\, \xi^4.
# $$
#
# For the noise vectors, $(\Tr \Gamma)^2 + 2 \Tr(\Gamma^2)$ takes the place of $3 (\E\, \xi^2)^2$.
# We compare these exact moments with sampled contexts, after dividing each sum by its bound's rate.

# %% tags=["check", "claim-E10"]
# The second and fourth moments of the two scaled sums, against sampled contexts
sizes, lengths, rng = [8, 32, 128], [2, 8, 32, 128, 512], np.random.default_rng([SEED, 2])
grid = {d: sample_contexts(rng, TEACHER, d, lengths, 10_000) for d in sizes}


def scaled_sums(d, n):
    """n U^2 and |sum of eta|^2 / (n d), for each sampled context."""
    scalar = n * (grid[d][n].along - sphere_moments(TEACHER, d)[0]) ** 2
    return np.column_stack([scalar, (scalar + n * grid[d][n].across ** 2) / d])


d = sizes[0]
spectrum = eigenvalues(d)
mean, se = np.stack([mean_and_se(scaled_sums(d, n)) for n in lengths], axis=1)
check_sampled(
    "The two scaled sums at $r = 2$",
    mean,
    [spectrum[0], spectrum.mean()],
    se,
    eq=333,
    partly={316: "the norm $r = 2$", 319: "the norm $r = 2$"},
    wrong={
        r"(319) with $\sqrt k$ for $\sqrt{k d}$": [spectrum[0], spectrum.mean() / d],
        r"(333) without $-\mu_d^2$": [spectrum[0], sphere_moments(TEACHER, d)[1]],
    },
)
# The scaled fourth moments for many terms, and for one.
many = np.array([3 * spectrum[0] ** 2, spectrum.sum() ** 2 + 2 * spectrum @ spectrum])
many, one = many / [1, d**2], fourth_moments(d) / [1, d**2]
fourth, se = np.stack([mean_and_se(scaled_sums(d, n) ** 2) for n in lengths], axis=1)
exact_fourth = np.array([many + (one - many) / n for n in lengths])
check_sampled(
    "The same at $r = 4$",
    fourth,
    exact_fourth,
    se,
    partly={316: "the norm $r = 4$", 319: "the norm $r = 4$"},
    wrong={"the variance part alone": many},
)

# %% tags=["hide-input"]
# Draw the scaled norms against the number of terms
fig, ax = plt.subplots(figsize=(5.6, 2.9))
names = {r"$\|U\|_4 \cdot \sqrt{n}$": "m", r"$\|S_n^\eta\|_4 \,/\, \sqrt{n d}$": "r"}
for i, (name, color) in enumerate(names.items()):
    plot_theory(ax, lengths, exact_fourth[:, i] ** 0.25, color, label=name)
    plot_trained(ax, lengths, fourth[:, i] ** 0.25, color)
ax.set(
    xscale="log",
    xlabel="demonstrations $n$",
    ylabel="scaled fourth-moment norm",
    ylim=(0, None),
)
ax.legend()
show(
    fig,
    alt="Both scaled norms fall from their value for two demonstrations and level off.",
    caption=f"**Rosenthal's two parts**, at $d = {sizes[0]}$. A single large term "
    "matters at small $n$, and then the variance part takes over. "
    "Lines are exact and dots are measured.",
)

# %% [markdown] tags=["derives-320"]
# ## Step 2: the squared length of the noise
#
# **[exact]** The square $|\bar\eta|^2$ is a double sum over demonstrations. A term with equal
# indices has the mean $\E |\eta_\ell|^2 = \Tr \Gamma$, and any other has the mean zero. Subtract
# these means, and separate the two kinds:
#
# $$
# |\bar\eta|^2 - \E |\bar\eta|^2 = \mathrm{Diag} + \mathrm{Cross}. \tag{320}
# $$
#
# The two parts, which the paper calls $D_n$ and $C_n$, are
#
# $$
# \mathrm{Diag} = \frac1{n^2} \sum_{\ell = 1}^n \big( |\eta_\ell|^2 - \Tr \Gamma \big), \qquad
# \mathrm{Cross} = \frac2{n^2} \sum_{i < j} \eta_i^\top \eta_j.
# $$


# %%
def diag_and_cross(eta):
    """The two parts of (320), for one context in each entry of the first axis."""
    _, n, d = eta.shape
    diag = np.sum(np.sum(eta**2, axis=2) - eigenvalues(d).sum(), axis=1) / n**2
    earlier = np.cumsum(eta, axis=1) - eta  # the sum over i < j, for each j
    return diag, 2 * np.sum(earlier * eta, axis=(1, 2)) / n**2


# %% tags=["check", "claim-E11"]
# The two parts against the squared noise of each sampled context
diag, cross = diag_and_cross(noises)
check_exact(
    "The squared noise less its mean, in each context",
    np.sum((V - mu_d * e) ** 2, axis=1) - np.trace(Gamma) / LENGTH,
    diag + cross,
    eq=320,
    wrong={"no factor 2 in the cross part": diag + cross / 2},
)

# %% [markdown] tags=["derives-321", "quotes-322", "derives-323-331"]
# **The diagonal part** is a sum of $n$ independent terms of mean zero. Each is of size $d$: its
# $r$-th moment is at most $C_r\, d^r$, because $\E |\eta_\ell|^{2r} \le C_r\, d^r$ by (309).
# Rosenthal's inequality gives
#
# $$
# \begin{aligned}
# \norm{\mathrm{Diag}}_r &\le \frac{C_r}{n^2} \big[ (n d^2)^{1/2} + (n d^r)^{1/r} \big] \cr
# &= C_r \Big( \frac{d}{n^{3/2}} + \frac{d}{n^{2 - 1/r}} \Big).
# \end{aligned} \tag{321}
# $$
#
# **The cross part** is where the work lies. Bounding each $\eta_i^\top \eta_j$ by the product of
# the lengths would give a size $d$, which is too crude. Nor are these terms independent. So reveal
# the demonstrations one at a time, and collect the terms that the $j$-th one adds:
#
# $$
# M_j = (S_{j-1}^\eta)^\top \eta_j, \qquad \mathrm{Cross} = \frac{2}{n^2} \sum_{j = 2}^n M_j.
# $$
#
# Write $\mathcal F_{j-1}$ for the past, that is, the first $j - 1$ noises. Given the past,
# $S_{j-1}^\eta$ is a fixed vector, and $\eta_j$ still has mean zero. So
# $\E[M_j \mid \mathcal F_{j-1}] = 0$. A sum of such steps is called a *martingale*. Rosenthal's
# inequality holds for it too, with each variance taken given the past:
#
# $$
# \begin{aligned}
# \Big\lVert \sum_{j = 2}^n M_j \Big\rVert_r \le C_r \Big[ &\Big\lVert
# \Big( \sum_{j = 2}^n \E[M_j^2 \mid \mathcal F_{j-1}] \Big)^{1/2} \Big\rVert_r \cr
# &+ \Big( \sum_{j = 2}^n \E |M_j|^r \Big)^{1/r} \Big].
# \end{aligned} \tag{322}
# $$
#
# How large is a step? Given the past, it is the length of $S_{j-1}^\eta$ times *one projection* of
# $\eta_j$. That projection is of order 1, where the whole length of $\eta_j$ is of order $\sqrt d$:
#
# $$
# \begin{aligned}
# \E[M_j^2 \mid \mathcal F_{j-1}] &= (S_{j-1}^\eta)^\top\, \Gamma\, S_{j-1}^\eta \cr
# &\le \norm{\Gamma}_{\rm op}\, |S_{j-1}^\eta|^2 \le C\, |S_{j-1}^\eta|^2.
# \end{aligned} \tag{323}
# $$
#
# By Step 1, $|S_{j-1}^\eta|^2$ is of order $j d$. These variances add up to the order $n^2 d$,
# whose root is $n \sqrt d$. So the variance part obeys
#
# $$
# \Big\lVert \Big( \sum_{j = 2}^n \E[M_j^2 \mid \mathcal F_{j-1}] \Big)^{1/2} \Big\rVert_r
# \le C_r\, n \sqrt d, \tag{326}
# $$
#
# and the single-term part is no larger.
#
# :::{admonition} The variance part, step by step
# :class: detail dropdown
# The squared $r$-norm of a root is the $r/2$-norm of what stands under the root. Bound each
# variance there by $C |S_{j-1}^\eta|^2$, and then use the triangle inequality, which holds as
# $r / 2 \ge 1$:
#
# $$
# \begin{aligned}
# &\Big\lVert \Big( \sum_{j = 2}^n \E[M_j^2 \mid \mathcal F_{j-1}] \Big)^{1/2} \Big\rVert_r^2
# = \Big\lVert \sum_{j = 2}^n \E[M_j^2 \mid \mathcal F_{j-1}] \Big\rVert_{r/2} \cr
# &\qquad \le C\, \Big\lVert \sum_{j = 2}^n |S_{j-1}^\eta|^2 \Big\rVert_{r/2}
# \le C \sum_{j = 2}^n \big\lVert\, |S_{j-1}^\eta|^2 \big\rVert_{r/2} \cr
# &\qquad = C \sum_{j = 2}^n \norm{S_{j-1}^\eta}_r^2.
# \end{aligned} \tag{324}
# $$
#
# The bound (319) on a sum of noises gives $\norm{S_{j-1}^\eta}_r^2 \le C_r (j - 1)\, d$. So
#
# $$
# \begin{aligned}
# \Big\lVert \Big( \sum_{j = 2}^n \E[M_j^2 \mid \mathcal F_{j-1}] \Big)^{1/2} \Big\rVert_r^2
# &\le C_r\, d \sum_{j = 2}^n (j - 1) \cr
# &\le C_r\, d\, n^2,
# \end{aligned} \tag{325}
# $$
#
# and it remains to take the root.
# :::
#
# :::{admonition} The single-term part, step by step
# :class: detail dropdown
# Given the past, $u = S_{j-1}^\eta / |S_{j-1}^\eta|$ is a fixed unit vector, unless the sum is
# zero, and then so is the step. The projection of $\eta_j$ on $u$ has bounded moments, by (311). So
#
# $$
# \begin{aligned}
# \E \big[ |M_j|^r \mid \mathcal F_{j-1} \big]
# &= |S_{j-1}^\eta|^r\; \E \big[ |u^\top \eta_j|^r \mid \mathcal F_{j-1} \big] \cr
# &\le C_r\, |S_{j-1}^\eta|^r.
# \end{aligned} \tag{327}
# $$
#
# Average over the past, take the $r$-th root, and use the bound (319) on a sum of noises:
#
# $$
# \norm{M_j}_r \le C_r\, \norm{S_{j-1}^\eta}_r \le C_r \sqrt{j d}. \tag{328}
# $$
#
# Now add up the $r$-th powers. There are fewer than $n$ terms, each with $j \le n$, and
# $1/2 + 1/r \le 1$:
#
# $$
# \begin{aligned}
# \Big( \sum_{j = 2}^n \E |M_j|^r \Big)^{1/r}
# &\le C_r \sqrt d\, \Big( \sum_{j = 2}^n j^{r/2} \Big)^{1/r} \cr
# &\le C_r \sqrt d\; n^{1/2 + 1/r} \le C_r\, n \sqrt d.
# \end{aligned} \tag{329}
# $$
# :::
#
# Hence the sum of the steps is of order $n \sqrt d$. Multiplying by $2 / n^2$,
#
# $$
# \norm{\mathrm{Cross}}_r \le C_r\, \frac{\sqrt d}{n}. \tag{330}
# $$
#
# Add the bounds on the two parts, by the triangle inequality:
#
# $$
# \big\lVert\, |\bar\eta|^2 - \E |\bar\eta|^2 \big\rVert_r
# \le C_r \Big( \frac{\sqrt d}{n} + \frac{d}{n^{3/2}} + \frac{d}{n^{2 - 1/r}} \Big). \tag{331}
# $$
#
# The orders $\sqrt d / n$ and $d / n^{3/2}$ cannot be improved. At $r = 2$ we can be exact, since
# independent terms, and the steps of a martingale, are uncorrelated. A step has
# $\E M_j^2 = (j - 1) \Tr(\Gamma^2)$, and so
#
# $$
# \begin{aligned}
# \Var(U) &= (t_d - \mu_d^2) / n, \cr
# \Var(\mathrm{Diag}) &= \Var \big( |\eta_\ell|^2 \big) / n^3, \cr
# \Var(\mathrm{Cross}) &= 2 (n - 1) \Tr(\Gamma^2) / n^3.
# \end{aligned} \tag{L5}
# $$
#
# At $r = 4$ we measure the two norms, for $d$ from 8 to 128 and $n$ from 32 to 512. They change by
# orders of magnitude, yet stay near fixed multiples of $d / n^{3/2}$ and $\sqrt d / n$.

# %% tags=["check", "claim-E11"]
# A step's variance, the variances (L5), and the orders of the two parts at r = 4
past = noises[:, :-1].sum(axis=1)
last_squared = np.sum(past * noises[:, -1], axis=1) ** 2
given_past = np.sum(past @ Gamma * past, axis=1)
wrong = {r"the whole length of $\eta_j$": np.trace(Gamma) * np.mean(past**2) * DIM}
check_sampled(
    "The mean square of the last step",
    last_squared.mean(),
    given_past.mean(),
    mean_and_se(last_squared - given_past)[1],
    partly={323: "its equality, averaged over the past"},
    wrong=wrong,
)


def three_terms(d, n):
    """2 mu U, Diag and Cross for each sampled context, and their exact variances."""
    contexts, (mu, v), spectrum = grid[d][n], sphere_moments(TEACHER, d), eigenvalues(d)
    U = contexts.along - mu
    mean_square = d * contexts.energy - 2 * mu * contexts.along + mu**2  # of the |eta_l|
    terms = [
        2 * mu * U,
        (mean_square - (d * v - mu**2)) / n,
        U**2 + contexts.across**2 - mean_square / n,
    ]
    variances = [
        4 * mu**2 * spectrum[0] / n,
        (fourth_moments(d)[1] - spectrum.sum() ** 2) / n**3,
        2 * (n - 1) / n**3 * spectrum @ spectrum,
    ]
    return np.column_stack(terms), np.array(variances)


pairs = [(d, n) for d in sizes for n in sizes]
mean, se = np.stack([mean_and_se(three_terms(d, n)[0] ** 2) for d, n in pairs], axis=1)
exact = np.array([three_terms(d, n)[1] for d, n in pairs])
wrong = {"no factor 2 for the cross part": exact * [1, 1, 1 / 2]}
check_sampled("The three variances", mean, exact, se, wrong=wrong)

# Shorter contexts are left out: there, one context with large labels can dominate a
# sampled fourth moment.
longer = [(d, n) for d in sizes for n in lengths[2:]]
ds, ns = np.transpose(longer)
norms = np.array([np.mean(three_terms(d, n)[0] ** 4, axis=0) ** 0.25 for d, n in longer])
for name, norm, number, orders in [
    ("diagonal", norms[:, 1], 321, {"": ds / ns**1.5, "$d / n^2$": ds / ns**2}),
    ("cross", norms[:, 2], 330, {"": ds**0.5 / ns, "$1 / n$": 1 / ns}),
]:
    orders["$d / n$"] = ds / ns
    fitted = {key: f * np.exp(np.mean(np.log(norm / f))) for key, f in orders.items()}
    check_close(
        f"The {name} part against its order",
        norm,
        fitted.pop(""),
        rtol=0.5,
        why="a constant that still drifts with $d$ and $n$",
        partly={number: "its leading order at $r = 4$"},
        wrong=fitted,
    )

# %% [markdown] tags=["derives-332-339"]
# ## Step 3: the length
#
# **[exact]** Square the summary $V = \mu_d e + \bar\eta$, and recall that $U = e^\top \bar\eta$:
#
# $$
# R^2 = |V|^2 = \mu_d^2 + 2 \mu_d U + |\bar\eta|^2. \tag{332}
# $$
#
# The noises are independent, so the last term has the mean
#
# $$
# \E |\bar\eta|^2 = \frac1n \Tr \Gamma = \frac{d v_d - \mu_d^2}{n}. \tag{333}
# $$
#
# Subtract $B^2 = \mu_d^2 + d v_d / n$. What remains are the two fluctuations that we have bounded,
# and a small constant:
#
# $$
# R^2 - B^2 = 2 \mu_d U + \big( |\bar\eta|^2 - \E |\bar\eta|^2 \big) - \frac{\mu_d^2}{n}.
# \tag{334}
# $$
#
# When $n \ll d$, the bracket can be huge. But then so is $B^2$. Since $v_d \to 1$ and
# $\mu_d \to c_1 \ne 0$, for all large $d$,
#
# $$
# B^2 = \mu_d^2 + \frac{d v_d}{n} \ge c\, \Big( 1 + \frac dn \Big). \tag{335}
# $$
#
# Now $A^2 - 1 = (R^2 - B^2) / B^2$, so divide by this lower bound. The numerator below has one term
# from the bound on $U$, three from Step 2, and one from the constant:
#
# $$
# \norm{A^2 - 1}_r \le C_r\,
# \frac{n^{-1/2} + \sqrt d / n + d / n^{3/2} + d / n^{2 - 1/r} + n^{-1}}{1 + d / n}. \tag{336}
# $$
#
# After the division, each of the five is at most $n^{-1/2}$ or $d^{-1/2}$.
#
# :::{admonition} The five terms, one by one
# :class: detail dropdown
# For the first and the last, the denominator is at least 1. For the other three, multiply above and
# below by $n$, and use $d \le n + d$. The fourth also needs $r \ge 2$.
#
# $$
# \begin{aligned}
# \frac{n^{-1/2}}{1 + d/n} &\le n^{-1/2}, \cr
# \frac{\sqrt d / n}{1 + d/n} &= \frac{\sqrt d}{n + d} \le d^{-1/2}, \cr
# \frac{d / n^{3/2}}{1 + d/n} &= \frac{d}{\sqrt n\, (n + d)} \le n^{-1/2}, \cr
# \frac{d / n^{2 - 1/r}}{1 + d/n} &= \frac{d}{n + d}\, n^{-1 + 1/r}
# \le n^{-1 + 1/r} \le n^{-1/2}, \cr
# \frac{n^{-1}}{1 + d/n} &\le n^{-1} \le n^{-1/2}.
# \end{aligned} \tag{337}
# $$
# :::
#
# So the squared length concentrates:
#
# $$
# \norm{A^2 - 1}_r \le C_r \big( n^{-1/2} + d^{-1/2} \big). \tag{338}
# $$
#
# As $A \ge 0$, we have $|A - 1| = |A^2 - 1| / (A + 1) \le |A^2 - 1|$. This gives the first half of
# the lemma:
#
# $$
# \norm{A - 1}_r \le C_r \big( n^{-1/2} + d^{-1/2} \big). \tag{339}
# $$

# %% tags=["check", "claim-E12"]
# The identities for R^2 in each context, the five bounds, and the rate of A^2 - 1
B, rho = scale_and_correlation(TEACHER, DIM, LENGTH)
R, U = np.linalg.norm(V, axis=1), noises[..., 0].mean(axis=1)
expanded = mu_d**2 + 2 * mu_d * U + np.sum(noises.mean(axis=1) ** 2, axis=1)
centred = 2 * mu_d * U + diag + cross - mu_d**2 / LENGTH
check_exact(
    "$R^2$ and $R^2 - B^2$ in each context",
    [R**2, R**2 - B**2],
    [expanded, centred],
    eq=[332, 334],
    wrong={
        "(332) without the factor 2": [expanded - mu_d * U, centred],
        r"(334) without $-\mu_d^2 / n$": [expanded, centred + mu_d**2 / LENGTH],
    },
)

n, d = np.meshgrid(np.arange(1.0, 301), np.arange(1.0, 301))
terms = np.max([n**-0.5, d / n**1.5, d / n ** (2 - 1 / 3), 1 / n], axis=0)  # at r = 3
check_bound(
    "The five terms, for $d$ and $n$ up to 300",
    [terms / (1 + d / n), d**0.5 / n / (1 + d / n)],
    at_most=[n**-0.5, d**-0.5],
    partly={337: "the two ends of each line, at $r = 3$"},
    wrong={"$1 / n$": [1 / n, d**-0.5], "$1 / d$": [n**-0.5, 1 / d]},
)

equal_sizes = [(grid[d][d], scale_and_correlation(TEACHER, d, d)[1]) for d in sizes]


def root_mean_square(values):
    return np.sqrt(np.mean(values**2))


check_rate(
    r"$\lVert A^2 - 1 \rVert_2$ along $n = d$",
    sizes,
    [root_mean_square(sample.A**2 - 1) for sample, _ in equal_sizes],
    power=1 / 2,
    within=0.1,
    partly={338: "the norm $r = 2$, along $n = d$"},
    wrong={
        r"$\mu_d$ for $B$": [
            root_mean_square((sample.A / centre) ** 2 - 1)
            for sample, centre in equal_sizes
        ]
    },
)

# %% tags=["hide-input"]
# Draw the three fluctuations of the squared length
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.2), sharey=True)
names = {r"along the task, $2 \mu_d U$": "m", "Diag": "r", "Cross": "linear"}
for ax, d in zip(axes, sizes[::2], strict=True):
    scale = scale_and_correlation(TEACHER, d, np.array(lengths))[0] ** 2
    parts = [three_terms(d, n) for n in lengths]
    for i, (name, color) in enumerate(names.items()):
        plot_theory(
            ax,
            lengths,
            np.sqrt([exact[i] for _, exact in parts]) / scale,
            color,
            label=name,
        )
        plot_trained(
            ax,
            lengths,
            np.array([terms[:, i].std() for terms, _ in parts]) / scale,
            color,
        )
    whole = [np.sqrt(np.mean((grid[d][n].A ** 2 - 1) ** 2)) for n in lengths]
    plot_trained(ax, lengths, whole, "black", linestyle="--", label="all, $A^2 - 1$")
    ax.set(xscale="log", yscale="log", xlabel="demonstrations $n$", title=f"$d = {d}$")
axes[0].set_ylabel("fluctuation, divided by $B^2$")
axes[0].legend(loc="lower left")
show(
    fig,
    alt="The diagonal term dominates for short contexts, and the term along the "
    "task for long ones. Their total falls steadily.",
    caption="**Which fluctuation is largest.** A short context fluctuates because its "
    "labels happen to be large or small (Diag), and a long one "
    "because of its component along the task. "
    "Coloured lines are exact, and dots are measured.",
)

# %% [markdown] tags=["derives-340-347", "derives-306"]
# ## Step 4: the angle
#
# **[exact]** The overlap is the summary's component along the task, divided by its length
# $R = A B$. Whenever that length is not zero,
#
# $$
# q = \frac{e^\top V}{R} = \frac{\mu_d + U}{A B}. \tag{340}
# $$
#
# Subtract $\rho = \mu_d / B$:
#
# $$
# q - \rho = \frac{U}{A B} + \frac{\mu_d}{B} \Big( \frac1A - 1 \Big). \tag{341}
# $$
#
# We already control $U$ and $A - 1$. The one danger is a small $A$ in the denominators, so we treat
# short summaries apart. Below, $\mathbf 1$ with a condition as its subscript is 1 if the condition
# holds, and 0 otherwise.
#
# **If $A \ge 1/2$,** the denominators do no harm:
#
# $$
# \frac1A \le 2, \qquad \Big| \frac1A - 1 \Big| = \frac{|A - 1|}{A} \le 2\, |A - 1|. \tag{342}
# $$
#
# Also $|\mu_d| \le B$, so $|q - \rho| \le 2 |U| / B + 2 |A - 1|$. By Step 3, $B$ stays above a
# positive constant, and hence
#
# $$
# |q - \rho|\, \mathbf 1_{A \ge 1/2} \le C \big( |U| + |A - 1| \big). \tag{343}
# $$
#
# Take norms, and put in the bounds on $U$ from Step 1 and on $A - 1$ from Step 3:
#
# $$
# \norm{(q - \rho)\, \mathbf 1_{A \ge 1/2}}_r \le C_r \big( n^{-1/2} + d^{-1/2} \big). \tag{344}
# $$
#
# **If $A < 1/2$,** we use only that $q$ and $\rho$ lie in $[-1, 1]$, so that $|q - \rho| \le 2$.
# This case is rare, since it needs $|A - 1| \ge 1/2$. Markov's inequality bounds its probability by
# $2^r\, \E |A - 1|^r$, and so
#
# $$
# \begin{aligned}
# \norm{(q - \rho)\, \mathbf 1_{A < 1/2}}_r &\le 2\, \mathbb P(A < 1/2)^{1/r}
# \le 4\, \norm{A - 1}_r \cr
# &\le C_r \big( n^{-1/2} + d^{-1/2} \big).
# \end{aligned} \tag{345}
# $$
#
# The two cases together give the second half of the lemma,
#
# $$
# \norm{q - \rho}_r \le C_r \big( n^{-1/2} + d^{-1/2} \big). \tag{346}
# $$
#
# Add the first half:
#
# $$
# \norm{A - 1}_r + \norm{q - \rho}_r \le C_r \Big( \frac1{\sqrt n} + \frac1{\sqrt d} \Big).
# \tag{347}
# $$
#
# Each of the two norms obeys this bound, and the $r$-th power of its right side is at most a
# constant times $n^{-r/2} + d^{-r/2}$. That is the form (306) in which we stated it. **This proves
# Lemma 2.**

# %% tags=["check", "claim-E12"]
# The identities for q and the bound of each case, in each context; then the rate
A, q = R / B, V[:, 0] / R
ratio, difference = (mu_d + U) / (A * B), U / (A * B) + mu_d / B * (1 / A - 1)
check_exact(
    r"$q$ and $q - \rho$ in each context",
    [q, q - rho],
    [ratio, difference],
    eq=[340, 341],
    wrong={
        "(340) without $A$": [(mu_d + U) / B, difference],
        "(341) with $A - 1$ for $1 / A - 1$": [ratio, U / (A * B) + rho * (A - 1)],
    },
)
short = A < 1 / 2
check_bound(
    rf"$|q - \rho|$ in each context, of which {short.mean():.0%} have $A < 1/2$",
    np.abs(q - rho),
    at_most=np.where(short, 4 * np.abs(A - 1), 2 * np.abs(U) / B + 2 * np.abs(A - 1)),
    partly={343: "one dimension and length", 345: "the bound by $4 |A - 1|$"},
    wrong={"no term in $U$": 4 * np.abs(A - 1)},
)
check_rate(
    r"$\lVert q - \rho \rVert_2$ along $n = d$",
    sizes,
    [root_mean_square(sample.q - centre) for sample, centre in equal_sizes],
    power=1 / 2,
    within=0.1,
    partly={346: "the norm $r = 2$, along $n = d$"},
    wrong={
        r"$\rho^2$ for $\rho$": [
            root_mean_square(sample.q - centre**2) for sample, centre in equal_sizes
        ]
    },
)

# %% [markdown]
# We now know what a context looks like, and can [find the readout](best_readout.ipynb).

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Lemma 2 has the rate $n^{-1/2} + d^{-1/2}$. Find the one term of the proof through which
# $d^{-1/2}$ enters, and show that the lemma holds with $n^{-1/2}$ alone. Write the largest value
# that this term takes, once divided by $1 + d/n$ as in (336), over all $d > 0$ as
# `largest_term(n)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Clear the fractions, and compare the arithmetic mean of $n$ and $d$ with their geometric mean.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    d = np.geomspace(1e-2, 1e6, 20_001)
    check_answer(
        answer,
        lambda n: np.max(d**0.5 / n / (1 + d / n)),
        at=[1, 7, 400],
        rtol=1e-5,
        **options,
    )


# %% tags=["answer"]
def largest_term(n):
    return ...  # your answer


mark_1(largest_term)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# It is the cross term, $\sqrt d / (n + d)$. Since $n + d \ge 2 \sqrt{n d}$, it is at most
# $1 / (2 \sqrt n)$, with equality at $d = n$. All later steps only pass the rate along. So a long
# context concentrates even in a low dimension.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda n: 1 / (2 * np.sqrt(n)), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Keep $d$ fixed and let $n \to \infty$. For the linear teacher, find the limit of $n \Var A^2$, as
# `scaled_variance(d)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Only one of $2 \mu_d U$, $\mathrm{Diag}$ and $\mathrm{Cross}$ has a variance of order $1 / n$. You
# need $\E (e^\top x)^4 = 3d / (d + 2)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_sampling(d, n=400):
        return n * np.var(
            sample_contexts(np.random.default_rng([SEED, 3]), LINEAR, d, [n], 5000)[n].A
            ** 2
        )

    check_answer(answer, by_sampling, at=[3, 6], rtol=0.1, **options)


# %% tags=["answer"]
def scaled_variance(d):
    return ...  # your answer


mark_2(scaled_variance)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The variances of $\mathrm{Diag}$ and $\mathrm{Cross}$ fall like $n^{-3}$ and $n^{-2}$, which
# leaves $2 \mu_d U$, of variance $4 \mu_d^2 (t_d - \mu_d^2) / n$. Here $\mu_d = 1$, $B \to 1$ and
# $t_d = 3d / (d + 2)$, so the limit is $8 (d - 1) / (d + 2)$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda d: 8 * (d - 1) / (d + 2), solution=True)

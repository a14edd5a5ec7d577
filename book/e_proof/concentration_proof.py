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
# # Why the context concentrates
#
# **Why does the length of a noisy vector hardly fluctuate?** This page proves [Lemma
# 2](concentration.ipynb), through (307)–(347).
#
# Recall that $R$ is the length of the summary $V = \frac1n \sum_\ell y_\ell x_\ell$, and $q$ its
# overlap with the task's direction $e$. The lemma says that $A = R / B$ is near 1 and $q$ near
# $\rho = \mu_d / B$, where $B^2 = \mu_d^2 + d v_d / n$, $\mu_d = \E[y\, e^\top x]$ and
# $v_d = \E\, y^2$. The plan is to write $R^2 - B^2$ as three fluctuating terms, bound each, and see
# that each is small beside $B^2$. The angle then follows from the length.
#
# Everything is conditional on the task. We write $\norm{Z}_r = (\E |Z|^r)^{1/r}$, and $C_r$ or
# $C_m$ for a constant that depends on that order and on the teacher, but not on $d$ or $n$.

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
D = 8  # the dimension d of the contexts that we draw whole
L = 6  # their length n
SEED = 0

# %% [markdown] tags=["defines-307", "derives-308-313"]
# ## Step 1: the noise of one demonstration
#
# **[exact]** Take the signal out of each term, $\eta_\ell = y_\ell x_\ell - \mu_d e$, so that
# $V = \mu_d e + \bar\eta$ with $\bar\eta$ the mean of $n$ independent, centred vectors (307, 308).
# Each $\eta$ is *long, but small in every direction*:
#
# $$
# \begin{aligned}
# \E \norm{\eta}^m &\le C_m d^{m/2}, \cr
# \E |u^\top \eta|^m &\le C_m \quad \text{for every unit vector } u.
# \end{aligned} \tag{309, 311}
# $$
#
# The first holds because $\norm{x} = \sqrt d$. For the second, Cauchy–Schwarz separates $y$ from
# $u^\top x$ (310), and both have bounded moments by Lemma 1.
#
# Rotations about $e$ change nothing, so the covariance $\Gamma$ of $\eta$ has one eigenvalue along
# $e$ and one across it. With $t_d = \E[y^2 (e^\top x)^2]$, and the second eigenvalue fixed by
# $\E[y^2 \norm{x}^2] = d v_d$,
#
# $$
# \Gamma = (t_d - \mu_d^2)\, e e^\top + \beta_d (I - e e^\top), \qquad \beta_d = \frac{d v_d -
# t_d}{d - 1}. \tag{312}
# $$
#
# Both eigenvalues are bounded, and $\Tr \Gamma = d v_d - \mu_d^2$ (313).


# %%
@cache
def one_demonstration(d):
    """e.eta and |eta|^2 at quadrature nodes, the weights, and the eigenvalues (312)."""
    g, weights = sphere_rule(d, TEACHER.kinks)
    y, (mu, v) = TEACHER(g), sphere_moments(TEACHER, d)
    t = weights @ (y * g) ** 2
    spectrum = np.array([t - mu**2] + [(d * v - t) / (d - 1)] * (d - 1))
    return y * g - mu, d * y**2 - 2 * mu * y * g + mu**2, weights, spectrum


# Whole contexts. The task e is the first axis.
(mu_d, v_d), e = sphere_moments(TEACHER, D), np.eye(D)[0]
x = on_sphere(np.random.default_rng([SEED, 1]), 50_000, L, D)
eta = TEACHER(x[..., :1]) * x - mu_d * e
V = np.mean(TEACHER(x[..., :1]) * x, axis=1)
Gamma = np.diag(one_demonstration(D)[-1])

# %% tags=["claim-E10"]
mean, se = mean_and_se(eta[:, 0, :, None] * eta[:, 0, None])
wrong = {
    r"no $-\mu_d^2$": Gamma + mu_d**2 * np.outer(e, e),
    r"$v_d$ for $\beta_d$": np.diag(np.where(e, Gamma[0], v_d)),
}
check_sampled(r"The covariance of $\eta$", mean, Gamma, se, eq=312, wrong=wrong)
check_exact(
    "Its trace", np.trace(Gamma), D * v_d - mu_d**2, eq=313, wrong={"$d v_d$": D * v_d}
)

# %% [markdown]
# The bounds (309) and (311) say that two scaled moments stay bounded as $d$ grows. For $m = 4$ and
# $u = e$ they should even converge, to their values for a standard normal $G$:
# $\E \norm{\eta}^4 / d^2$ to $\E\, \sigma_\star(G)^4$, and $\E (e^\top \eta)^4$ to
# $\E (G \sigma_\star(G) - c_1)^4$, where $\sigma_\star$ is the teacher and $c_1$ the limit of
# $\mu_d$.


# %% tags=["claim-E10"]
def moment_gap(d, power=2):
    along, square, weights, _ = one_demonstration(d)
    G, gauss = gaussian_rule(TEACHER.kinks)
    limits = gauss @ TEACHER(G) ** 4, gauss @ (G * TEACHER(G) - TEACHER.hermite(1)) ** 4
    return np.abs(
        np.divide([weights @ square**2 / d**power, weights @ along**4], limits) - 1
    ).sum()


dims = [64, 512, 4096]
check_rate(
    "The relative gap of the two fourth moments to their limits, against $d$",
    dims,
    [moment_gap(d) for d in dims],
    power=1,
    eq=[309, 311],
    wrong={
        r"$\lVert \eta \rVert^4$ of order $d$": [moment_gap(d, power=1) for d in dims]
    },
)

# %% [markdown] tags=["quotes-314", "quotes-317", "derives-315-316", "derives-318-319"]
# To pass from one term to a sum we quote Rosenthal's inequality. For independent centred terms
# $\xi_\ell$, numbers or vectors, and $r \ge 2$,
#
# $$
# \Big\lVert \sum_\ell \xi_\ell \Big\rVert_r \le C_r \Big[ \Big( \sum_\ell \E |\xi_\ell|^2
# \Big)^{1/2} + \Big( \sum_\ell \E |\xi_\ell|^r \Big)^{1/r} \Big]. \tag{314, 317}
# $$
#
# A sum is large either because many terms add up as in the central limit theorem, or because one
# term is large. The first part grows like $n^{1/2}$ and the second only like $n^{1/r}$. Put
# $\xi = e^\top \eta$, whose moments are bounded (315), and then $\xi = \eta$, whose moments are
# powers of $\sqrt d$ (318). In every moment, sums grow as the variance suggests:
#
# $$
# \norm{U}_r \le \frac{C_r}{\sqrt n} \ \text{ for } U = e^\top \bar\eta, \qquad
# \Big\lVert \sum_{\ell \le k} \eta_\ell \Big\rVert_r \le C_r \sqrt{k d}. \tag{316, 319}
# $$
#
# At $r = 4$ you can see the two parts by expanding the power:
# $\E (\sum \xi)^4 = 3 n (n - 1) (\E \xi^2)^2 + n \E \xi^4$. For vectors,
# $(\Tr \Gamma)^2 + 2 \Tr \Gamma^2$ takes the place of $3 (\E \xi^2)^2$.

# %%
sizes, lengths, rng = [8, 32, 128], [2, 8, 32, 128, 512], np.random.default_rng([SEED, 2])
grid = {d: sample_contexts(rng, TEACHER, d, lengths, 10_000) for d in sizes}


def scaled_sums(d, n):
    """n U^2 and |sum of eta|^2 / (n d), for each sampled context."""
    scalar = n * (grid[d][n].along - sphere_moments(TEACHER, d)[0]) ** 2
    return np.column_stack([scalar, (scalar + n * grid[d][n].across ** 2) / d])


def two_parts(d):
    """The mean squares of the scaled sums for many terms, and for one."""
    along, square, weights, spectrum = one_demonstration(d)
    many = [3 * spectrum[0] ** 2, (spectrum.sum() ** 2 + 2 * spectrum @ spectrum) / d**2]
    return np.array(many), np.array([weights @ along**4, weights @ square**2 / d**2])


# %% tags=["claim-E10"]
d = sizes[0]
spectrum, (many, one) = one_demonstration(d)[-1], two_parts(d)
mean, se = np.stack([mean_and_se(scaled_sums(d, n)) for n in lengths], axis=1)
check_sampled(
    "The two scaled sums at $r = 2$, where the rates are exact",
    mean,
    [spectrum[0], spectrum.mean()],
    se,
    eq=[316, 319, 333],
    wrong={r"$\sqrt k$ for $\sqrt{k d}$": [spectrum[0], spectrum.mean() / d]},
)
fourth, se = np.stack([mean_and_se(scaled_sums(d, n) ** 2) for n in lengths], axis=1)
exact_fourth = np.array([many + (one - many) / n for n in lengths])
check_sampled(
    "The same at $r = 4$",
    fourth,
    exact_fourth,
    se,
    eq=[316, 319],
    wrong={"the Gaussian part alone": many},
)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(5.6, 2.9))
names = {r"$\|U\|_4 \cdot \sqrt{n}$": "m", r"$\|\sum \eta\|_4 \,/\, \sqrt{n d}$": "r"}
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
    caption=f"**Rosenthal's two regimes**, at $d = {sizes[0]}$. A single large term matters at small $n$, and the Gaussian value takes over. Lines are exact and dots are measured.",
)

# %% [markdown] tags=["derives-320-321", "quotes-322", "derives-323-331"]
# ## Step 2: the squared length of the noise
#
# **[exact]** Expand the square, and separate equal from unequal indices:
#
# $$
# \norm{\bar\eta}^2 - \E \norm{\bar\eta}^2 = \underbrace{\frac1{n^2} \sum_\ell \big(
# \norm{\eta_\ell}^2 - \Tr \Gamma \big)}_{D_n}
# + \underbrace{\frac2{n^2} \sum_{i < j} \eta_i^\top \eta_j}_{C_n}. \tag{320}
# $$
#
# The diagonal part $D_n$ is a sum of $n$ independent terms of size $d$. Rosenthal gives
# $\norm{D_n}_r \le C_r (d / n^{3/2} + d / n^{2 - 1/r})$ (321).
#
# The cross part $C_n$ is the heart of the lemma. Its terms are not independent. But reveal the
# demonstrations one at a time. With $S_j = \eta_1 + \dots + \eta_j$, the $j$-th adds
# $M_j = S_{j-1}^\top \eta_j$, which has mean zero given the past. Such a sum is called a
# martingale, and Rosenthal's inequality holds for it too, with the variances taken given the past
# (322). How large is $M_j$? Given the past, it is a fixed vector of length about $\sqrt{j d}$,
# times *one projection* of $\eta_j$. That projection is of order 1, not $\sqrt d$. Two long random
# vectors are nearly perpendicular, and this is what saves a factor $\sqrt d$:
#
# $$
# \E[M_j^2 \mid \text{past}] = S_{j-1}^\top \Gamma S_{j-1} \le C \norm{S_{j-1}}^2, \qquad
# \norm{M_j}_r \le C_r \sqrt{j d}. \tag{323, 328}
# $$
#
# The second bound is (311) given the past (327), followed by (319). Now take Rosenthal's two parts
# in turn. By the triangle inequality (324) and (319), the variances add up to at most
# $C_r \sum_j j d \le C_r\, d n^2$ (325), whose root is of order $n \sqrt d$ (326). The single-term
# part is $(\sum_j (j d)^{r/2})^{1/r} \le \sqrt d\, n^{1/2 + 1/r}$, which is no larger (329).
# Multiplying by $2 / n^2$,
#
# $$
# \norm{C_n}_r \le C_r \frac{\sqrt d}{n}. \tag{330}
# $$
#
# Adding the bounds on $D_n$ and $C_n$ gives (331). First the identities, on whole inputs:

# %% tags=["claim-E11"]
past = np.cumsum(eta, axis=1) - eta  # S_{j-1}
steps = np.sum(past * eta, axis=2)  # M_j
diagonal = np.sum(np.sum(eta**2, axis=2) - np.trace(Gamma), axis=1) / L**2
cross = 2 * steps.sum(axis=1) / L**2
check_exact(
    "The squared noise less its mean, in each context",
    np.sum((V - mu_d * e) ** 2, axis=1) - np.trace(Gamma) / L,
    diagonal + cross,
    eq=[308, 320],
    wrong={"no factor 2 in $C_n$": diagonal + cross / 2},
)
given_past = np.sum(past[:, -1] @ Gamma * past[:, -1], axis=1)
last_squared = steps[:, -1] ** 2
check_sampled(
    "The mean square of the last step",
    last_squared.mean(),
    given_past.mean(),
    mean_and_se(last_squared - given_past)[1],
    eq=323,
    wrong={
        r"the whole length of $\eta_j$": np.trace(Gamma)
        * np.mean(np.sum(past[:, -1] ** 2, axis=1))
    },
)

# %% [markdown]
# Now the rates. At $r = 2$ we can be exact. The steps are uncorrelated and
# $\E M_j^2 = (j - 1) \Tr \Gamma^2$, so $\Var C_n = 2 (n - 1) \Tr \Gamma^2 / n^3$. The variances of
# $D_n$, and of the term $2 \mu_d U$ that the next step needs, are those of means of independent
# terms.


# %% tags=["claim-E11"]
def three_terms(d, n):
    """2 mu U, D_n and C_n for each sampled context, and their exact variances."""
    contexts, (mu, v) = grid[d][n], sphere_moments(TEACHER, d)
    _, square, weights, spectrum = one_demonstration(d)
    U = contexts.along - mu
    mean_square = d * contexts.energy - 2 * mu * contexts.along + mu**2  # of the |eta_l|
    terms = [
        2 * mu * U,
        (mean_square - (d * v - mu**2)) / n,
        U**2 + contexts.across**2 - mean_square / n,
    ]
    variances = [
        4 * mu**2 * spectrum[0] / n,
        (weights @ square**2 - spectrum.sum() ** 2) / n**3,
        2 * (n - 1) / n**3 * spectrum @ spectrum,
    ]
    return np.column_stack(terms), np.array(variances)


pairs = [(d, n) for d in sizes for n in sizes]
mean, se = np.stack([mean_and_se(three_terms(d, n)[0] ** 2) for d, n in pairs], axis=1)
exact = np.array([three_terms(d, n)[1] for d, n in pairs])
check_sampled(
    "The three variances",
    mean,
    exact,
    se,
    wrong={r"no factor 2 in $\operatorname{Var} C_n$": exact * [1, 1, 1 / 2]},
)

# %% [markdown]
# At $r = 4$ the lemma gives no constant, so we fit one. It must then serve for $d$ from 8 to 128
# and $n$ from 32 to 512, over which the terms change by orders of magnitude. Shorter contexts are
# left out, because there a single context with large labels can dominate a sampled fourth moment.

# %% tags=["claim-E11"]
longer = [(d, n) for d in sizes for n in lengths[2:]]
ds, ns = np.transpose(longer)
norms = np.array([np.mean(three_terms(d, n)[0] ** 4, axis=0) ** 0.25 for d, n in longer])
for name, norm, eq, rate, rivals in [
    (
        "D_n",
        norms[:, 1],
        321,
        ds / ns**1.5,
        {"$d / n$": ds / ns, "$d / n^2$": ds / ns**2},
    ),
    ("C_n", norms[:, 2], 330, ds**0.5 / ns, {"$d / n$": ds / ns, "$1 / n$": 1 / ns}),
]:
    fitted = {
        key: f * np.exp(np.mean(np.log(norm / f)))
        for key, f in (rivals | {"": rate}).items()
    }
    check_close(
        rf"$\lVert {name} \rVert_4$ against its rate",
        norm,
        fitted.pop(""),
        rtol=0.5,
        why="a constant that still drifts with $d$ and $n$",
        eq=eq,
        wrong=fitted,
    )

# %% [markdown] tags=["derives-332-339"]
# ## Step 3: the length
#
# **[exact]** Square $V = \mu_d e + \bar\eta$, and use $\E \norm{\bar\eta}^2 = \Tr \Gamma / n$ (332,
# 333):
#
# $$
# R^2 - B^2 = 2 \mu_d U + D_n + C_n - \mu_d^2 / n. \tag{334}
# $$
#
# When $n \ll d$, the terms $D_n$ and $C_n$ can be huge. But so is $B^2$, which is at least
# $c\, (1 + d/n)$ because $\mu_d$ stays away from zero (335). Dividing each bound by $1 + d/n$ gives
# five terms (336), and each is small:
#
# $$
# \begin{aligned}
# \frac{\max \big( n^{-1/2},\ d / n^{3/2},\ d / n^{2 - 1/r},\ 1/n \big)}{1 + d/n} &\le
# \frac1{\sqrt n}, \cr
# \frac{\sqrt d / n}{1 + d/n} &\le \frac1{\sqrt d}.
# \end{aligned} \tag{337}
# $$
#
# That bounds $A^2 - 1$ (338), and $|A - 1| = |A^2 - 1| / (A + 1) \le |A^2 - 1|$ bounds $A - 1$
# (339).

# %% tags=["claim-E12"]
B, rho = scale_and_correlation(TEACHER, D, L)
R, U = np.linalg.norm(V, axis=1), eta[..., 0].mean(axis=1)
three = 2 * mu_d * U + diagonal + cross
wrong = {r"no $-\mu_d^2 / n$": three}
check_exact(
    "$R^2 - B^2$ in each context",
    R**2 - B**2,
    three - mu_d**2 / L,
    eq=[332, 334],
    wrong=wrong,
)

n, d = np.meshgrid(np.arange(1.0, 301), np.arange(1.0, 301))
terms = np.max([n**-0.5, d / n**1.5, d / n ** (2 - 1 / 3), 1 / n], axis=0)  # at r = 3
check_bound(
    "The five terms, for all $d$ and $n$ up to 300",
    [terms / (1 + d / n), d**0.5 / n / (1 + d / n)],
    at_most=[n**-0.5, d**-0.5],
    eq=337,
    wrong={"$1 / n$": [1 / n, d**-0.5], "$1 / d$": [n**-0.5, 1 / d]},
)
check_rate(
    r"$\lVert A^2 - 1 \rVert_2$ along $n = d$",
    sizes,
    [np.sqrt(np.mean((grid[d][d].A ** 2 - 1) ** 2)) for d in sizes],
    power=1 / 2,
    within=0.1,
    eq=338,
    wrong={
        r"$\mu_d$ for $B$": [
            np.sqrt(
                np.mean(
                    (grid[d][d].A ** 2 / scale_and_correlation(TEACHER, d, d)[1] ** 2 - 1)
                    ** 2
                )
            )
            for d in sizes
        ]
    },
)

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.2), sharey=True)
names = {r"signal, $2 \mu_d U$": "m", "diagonal, $D_n$": "r", "cross, $C_n$": "linear"}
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
    alt="The diagonal term dominates for short contexts and the signal term for long ones. Their total falls steadily.",
    caption="**The terms take turns.** A short context fluctuates because its labels happen to be large or small ($D_n$), and a long one because of its component along the task. "
    "Coloured lines are exact, and dots are measured.",
)

# %% [markdown] tags=["derives-340-347", "derives-306"]
# ## Step 4: the angle
#
# **[exact]** The overlap is a ratio, $q = (\mu_d + U) / (A B)$ (340), and so
#
# $$
# q - \rho = \frac{U}{A B} + \rho \Big( \frac1A - 1 \Big). \tag{341}
# $$
#
# We already control $U$ and $A - 1$. The one danger is a small denominator. If $A \ge 1/2$ there is
# none (342), and
#
# $$
# |q - \rho| \le 2 |U| / B + 2 |A - 1|. \tag{343}
# $$
#
# If $A < 1/2$, we use only $|q - \rho| \le 2$. On this event $|A - 1| > 1/2$, so
# $|q - \rho| \le 4 |A - 1|$ (345). Either way $q - \rho$ inherits the rate of $U$ and $A - 1$ (344,
# 346). Adding the two bounds gives (347), and its $r$-th power is (306), **which proves Lemma 2**.

# %% tags=["claim-E12"]
A, q = R / B, V[:, 0] / R
wrong = {"$A - 1$ for $1 / A - 1$": U / (A * B) + rho * (A - 1)}
check_exact(
    r"$q - \rho$ in each context",
    q - rho,
    U / (A * B) + rho * (1 / A - 1),
    eq=[340, 341],
    wrong=wrong,
)
short = A < 1 / 2
check_bound(
    rf"$|q - \rho|$ in each context, of which {short.mean():.0%} have $A < 1/2$",
    np.abs(q - rho),
    at_most=np.where(short, 4 * np.abs(A - 1), 2 * np.abs(U) / B + 2 * np.abs(A - 1)),
    eq=[343, 345],
    wrong={"no term in $U$": 4 * np.abs(A - 1)},
)
overlaps = [(grid[d][d].q, scale_and_correlation(TEACHER, d, d)[1]) for d in sizes]
check_rate(
    r"$\lVert q - \rho \rVert_2$ along $n = d$",
    sizes,
    [np.sqrt(np.mean((q - centre) ** 2)) for q, centre in overlaps],
    power=1 / 2,
    within=0.1,
    eq=346,
    wrong={
        r"$\rho^2$ for $\rho$": [
            np.sqrt(np.mean((q - centre**2) ** 2)) for q, centre in overlaps
        ]
    },
)

# %% [markdown]
# The bound on the short contexts is very generous, and that costs nothing. With the context under
# control, we can [find the readout](best_readout.ipynb).

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Lemma 2 has the rate $n^{-1/2} + d^{-1/2}$. Find the one term of the proof through which
# $d^{-1/2}$ enters, and show that the lemma holds with $n^{-1/2}$ alone. Write the largest value
# that this term of (337) takes over all $d > 0$ as `largest_term(n)`.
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
# Only one of the three terms of (334) has a variance of order $1 / n$. You need
# $\E (e^\top x)^4 = 3d / (d + 2)$.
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
# $\Var D_n$ and $\Var C_n$ fall like $n^{-3}$ and $n^{-2}$, which leaves $2 \mu_d U$, of variance
# $4 \mu_d^2 (t_d - \mu_d^2) / n$. Here $\mu_d = 1$, $B \to 1$ and $t_d = 3d / (d + 2)$, so the
# limit is $8 (d - 1) / (d + 2)$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda d: 8 * (d - 1) / (d + 2), solution=True)

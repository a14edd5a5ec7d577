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

# %% [markdown] tags=["defines-422-423"]
# # The Gaussian channel, and the end of the proof
#
# [The test error](transfer.ipynb) has become a function of three numbers: the training overlap
# $\rho$, the test overlap $u$ and the stretch $s$. Let $G$ and $Z$ be independent standard normals.
# A *Gaussian channel* reports $G$ with noise added, as
#
# $$
# T_u = u G + \sqrt{1 - u^2}\, Z. \tag{422}
# $$
#
# The label is the teacher's $\sigma_\star(G)$. The learner guesses it by the smoothed teacher
# $\Phi_\rho$ of the stretched report, and its error is
#
# $$
# \mathscr E(\rho, u, s) = \E \big( \sigma_\star(G) - \Phi_\rho(s\, T_u) \big)^2. \tag{423}
# $$
#
# Lemma 3 says that the three numbers are close to those of the theorem. **Is the error then close
# too, even if the teacher jumps?** This page shows that it is, by Lemmas 6 and 7, and repairs a
# step in the paper's argument. Then it reads off the formula of Theorem 2. It covers (413)–(441).

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import quad
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import ndtr

from iclnb import FeatureLearner, KernelLearner
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_rate,
    check_sampled,
    check_that,
    mean_and_se,
)
from iclnb.book.by_hand.gaussian import gaussian_density
from iclnb.book.by_hand.proof import (
    channel_error,
    limit_correlation,
    scale_and_correlation,
    smoothed,
    sphere_moments,
    theorem,
)
from iclnb.book.teachers import LINEAR, RELU, SIGN
from iclnb.harmonics import hermite
from iclnb.plotting import COLORS, plot_theory, plot_trained, show, table, use_style
from iclnb.quadrature import gaussian_rule

use_style()

# %% tags=["settings"]
TEACHER = RELU  # for the final formula. The two lemmas are tested on a jump
ALPHA = 4  # training demonstrations per dimension
TEST_ALPHA = 1
SEED = 0

# %% [markdown] tags=["defines-413", "derives-414"]
# ## A function that jumps is still continuous on average
#
# A small change of the parameters changes the teacher's argument a little. If the teacher jumps,
# its value may then change a lot. But that happens only when the argument is near the jump, which
# is rare if the argument has a density.
#
# :::{admonition} Lemma 6 (continuity in mean square)
# :class: theorem
# Let $f$ be measurable, and suppose that for some constants $C$ and $p$,
#
# $$
# |f(x)| \le C \big( 1 + |x|^p \big), \qquad x \in \mathbb R. \tag{413}
# $$
#
# Let $X_1, X_2, \dots$ and $X$ be Gaussians of mean zero, with $\E (X_n - X)^2 \to 0$ and
# $\Var X > 0$. Then
#
# $$
# \E\, |f(X_n) - f(X)|^2 \longrightarrow 0. \tag{414}
# $$
# :::
#
# **[exact]** The sign function is the model case. Take two standard normals with the correlation
# $\cos\theta$. They are the projections of a Gaussian point in the plane on two directions at the
# angle $\theta$. Their signs differ if the point falls in one of two wedges of that angle, which
# has the probability $\theta / \pi$. The squared gap is then 4, so its mean is $4 \theta / \pi$,
# and it vanishes with $\theta$.

# %% tags=["check", "claim-E20"]
# The sign's mean squared gap against sampled pairs of Gaussians
X, other = np.random.default_rng([SEED, 1]).standard_normal((2, 400_000))


def mean_square_move(f, angle):
    """The mean of (f(X_n) - f(X))^2, and its standard error."""
    return mean_and_se((f(np.cos(angle) * X + np.sin(angle) * other) - f(X)) ** 2)


angles = np.array([0.3, 0.1, 0.03])
moves, se = np.transpose([mean_square_move(np.sign, angle) for angle in angles])
wrong = {r"$2 \theta / \pi$": 2 * angles / np.pi, r"$\theta^2$, as for a line": angles**2}
check_sampled(
    r"The sign's mean squared gap at $\theta = 0.3, 0.1, 0.03$",
    moves,
    4 * angles / np.pi,
    se,
    partly={414: "the sign function"},
    wrong=wrong,
)

# %% [markdown] tags=["derives-420"]
# ### The idea: compare with a continuous function
#
# **[limit: $n \to \infty$]** For a bounded continuous function $g$ the lemma is easy. (The trained
# readout no longer appears, so its letter is free.) The gap $g(X_n) - g(X)$ vanishes in
# probability, and it is bounded, so
#
# $$
# \E\, |g(X_n) - g(X)|^2 \longrightarrow 0. \tag{420}
# $$
#
# For a general $f$, go from $f(X_n)$ to $f(X)$ by way of $g(X_n)$ and $g(X)$. The square of a sum
# of three terms is at most three times the sum of their squares:
#
# $$
# \begin{aligned}
# \E\, |f(X_n) - f(X)|^2 \le{}& 3\, \E\, |f(X_n) - g(X_n)|^2 \cr
# &+ 3\, \E\, |g(X_n) - g(X)|^2 \cr
# &+ 3\, \E\, |g(X) - f(X)|^2.
# \end{aligned} \tag{L8}
# $$
#
# The middle term vanishes for every such $g$. It remains to choose a $g$ that makes the two outer
# terms small.
#
# For the sign, let $g$ be a ramp that climbs from $-1$ to 1 between $-h$ and $h$. A narrow ramp
# makes the outer terms small. On the ramp the slope is $1 / h$, so at a small angle $\theta$ the
# mean squared gap of $g$ is about $\theta^2\, \mathbb P(|X| < h) / h^2$. That vanishes for every
# fixed $h$, though a narrower ramp needs a smaller angle.


# %%
def ramp(h):
    return lambda x: np.clip(x / h, -1, 1)


def ramp_gap(h, angle):
    """The ramp's mean squared gap at a small angle. ndtr(h) is P(X < h)."""
    return angle**2 * (2 * ndtr(h) - 1) / h**2


# %% tags=["check", "claim-E20"]
# The ramp's gap against the sampled pairs, and the sign's gap against the three terms
h, small = 0.5, np.array([1e-2, 1e-3, 1e-4])
mean, se = np.transpose([mean_square_move(ramp(h), angle) for angle in small])
predicted = ramp_gap(h, small) / small**2
check_sampled(
    r"The ramp's gap over $\theta^2$, at $\theta = 10^{-2}, 10^{-3}, 10^{-4}$",
    mean / small**2,
    predicted,
    se / small**2,
    bias=(2 * ndtr(h) - 1) / h**2 * small / h,
    why=r"the ramp's corners, a share $\theta / h$",
    partly={420: "one ramp"},
    wrong={
        "a slope that is not squared": predicted * h,
        "the sign's own gap": 4 / (np.pi * small),
    },
)
# The two outer terms are equal here, since X_n and X have one law.
widths = np.geomspace(0.01, 1, 9)
outer = np.array([[np.mean((np.sign(X) - ramp(h)(X)) ** 2)] * 3 for h in widths])
middle = np.array(
    [[mean_square_move(ramp(h), angle)[0] for angle in angles] for h in widths]
)
check_bound(
    "The sign's gap against the three terms, for nine ramps",
    moves,
    at_most=3 * (outer + middle + outer),
    partly={421: "its first inequality, for the sign function"},
    wrong={
        "no factor 3": outer + middle + outer,
        "no middle term": 6 * outer,
        "no outer terms": 3 * middle,
    },
)

# %% [markdown] tags=["derives-415-419", "derives-421"]
# ### The paper's choice of $g$
#
# One $g$ must be close to $f$ under the laws of all the $X_n$. Let $V$ be the variance of $X$, and
# $V_n$ that of $X_n$; the paper writes $v$ and $v_n$. Since $V_n \to V$, we may assume that every
# $V_n$ lies between $V / 2$ and $2V$. Write $\varphi_w$ for the density of $\mathcal N(0, w)$.
#
# Fix a small $\eta > 0$. First choose a radius $R$ beyond which $f$ hardly matters, at any of these
# variances:
#
# $$
# \sup_{V/2 \le w \le 2V} \int_{|x| > R} \big( 1 + |x|^{2p} \big)\, \varphi_w(x)\, \mathrm dx
# < \eta. \tag{415}
# $$
#
# Every square-integrable function can be approximated in mean square by continuous ones. So we can
# choose a continuous $g$, zero outside $(-R, R)$, with
#
# $$
# \int_{-R}^R |f(x) - g(x)|^2\, \varphi_V(x)\, \mathrm dx < \eta. \tag{416}
# $$
#
# On $[-R, R]$, each ratio $\varphi_w / \varphi_V$ is at most a constant $C_R$. So $g$ is close to
# $f$ at the other variances too:
#
# $$
# \sup_{n \text{ large}} \int_{-R}^R |f(x) - g(x)|^2\, \varphi_{V_n}(x)\, \mathrm dx
# \le C_R\, \eta. \tag{417}
# $$
#
# Outside $[-R, R]$ we have $|f - g|^2 = f^2 \le C (1 + |x|^{2p})$, which adds at most $C \eta$.
# With $C_R' = C_R + C$, the first outer term obeys
#
# $$
# \limsup_{n \to \infty} \E\, |f(X_n) - g(X_n)|^2 \le C_R'\, \eta, \tag{418}
# $$
#
# and in the same way the second obeys
#
# $$
# \E\, |f(X) - g(X)|^2 \le C_R'\, \eta. \tag{419}
# $$
#
# The middle term vanishes. So with $C_R'' = 6\, C_R'$,
#
# $$
# \begin{aligned}
# \limsup_{n \to \infty} \E\, |f(X_n) - f(X)|^2
# \le{}& 3 \limsup_{n \to \infty} \E\, |f(X_n) - g(X_n)|^2 \cr
# &+ 3 \limsup_{n \to \infty} \E\, |g(X_n) - g(X)|^2 \cr
# &+ 3\, \E\, |g(X) - f(X)|^2 \cr
# \le{}& C_R''\, \eta.
# \end{aligned} \tag{421}
# $$
#
# ### The gap, and its repair
#
# All these inequalities are true. The paper now lets $\eta \to 0$, and that step does not follow
# (X9). The radius $R$ was chosen from $\eta$, and $C_R$ grows with it. For large $R$, the ratio of
# densities is largest at $w = 2V$ and $x = R$, where it is $C_R = \exp(R^2 / 4V) / \sqrt 2$. This
# grows as fast as the tail beyond $R$ falls, so $C_R\, \eta$ need not be small.
#
# The repair is to choose in the right order. *First* fix $R$ as before, and with it $C_R$. *Then*
# choose $g$ closer to $f$, which the approximation by continuous functions also allows:
#
# $$
# \int_{-R}^R |f(x) - g(x)|^2\, \varphi_V(x)\, \mathrm dx < \frac{\eta}{C_R}. \tag{L9}
# $$
#
# The interval $[-R, R]$ now contributes at most $\eta$ at every variance, and the outside at most
# $C \eta$. So
#
# $$
# \limsup_{n \to \infty} \E\, |f(X_n) - f(X)|^2 \le 6\, (1 + C)\, \eta, \tag{L10}
# $$
#
# where $C$ depends on $f$ alone. Now we may let $\eta \to 0$. **This proves Lemma 6.**
#
# Here are both versions in numbers, for $V = 1$ and $f(x) = x + \operatorname{sign} x$. Our $g$ is
# $f$ with narrow ramps that take it to zero at the jump and at $\pm R$. As $f^2 \le 2 (1 + x^2)$,
# we have $p = 1$ and $C = 2$. So after the repair, $\E |f - g|^2$ should be at most $3 \eta$ at
# every variance.


# %%
def density_ratio(R):
    """C_R, for V = 1."""
    return np.exp(R**2 / 4) / np.sqrt(2)


# %% tags=["check", "claim-E20"]
# C_R against a search, and the bounds before and after the repair
def outside(f_squared, R, w):
    return (
        2 * quad(lambda x: f_squared(x) * gaussian_density(x, w), R, np.inf, epsabs=0)[0]
    )


def inside(h, R, w):
    """The integral of (f - g)^2 over [-R, R] under N(0, w), for ramps of width h."""
    z, weights = np.polynomial.legendre.leggauss(20)
    z = (z + 1) / 2  # the position on a ramp, where g = z f
    return sum(
        h * weights @ ((1 - z) ** 2 * (1 + x) ** 2 * gaussian_density(x, w))
        for x in (h * z, R - h * z)
    )


def radius(eta):
    """The least R of (415). The variance 2 is the worst."""
    return brentq(lambda R: outside(lambda x: 1 + x**2, R, 2) - eta, 1, 20)


def ramp_width(R, distance):
    return brentq(lambda h: inside(h, R, 1) - distance, 0, 1, xtol=1e-30)


etas, variances = np.array([1e-1, 1e-2, 1e-4, 1e-6]), np.linspace(1 / 2, 2, 7)
Rs = np.array([radius(eta) for eta in etas])
Cs, x = density_ratio(Rs), np.linspace(0, Rs, 101)
largest = np.max(
    [gaussian_density(x, w) / gaussian_density(x) for w in variances], axis=(0, 1)
)
check_exact(
    r"$\log C_R$",
    np.log(largest),
    np.log(Cs),
    partly={417: "the value of $C_R$"},
    wrong={r"no $\sqrt 2$": Rs**2 / 4},
)
check_that(
    r"The paper's bound $C_R\, \eta$ grows as $\eta$ falls",
    np.all(np.diff(Cs * etas) > 0),
    f"from {Cs[0] * etas[0]:.1f} to {Cs[-1] * etas[-1]:.1f}",
)
hs = np.array(
    [ramp_width(R, distance) for R, distance in zip(Rs, etas / Cs, strict=True)]
)
heights = gaussian_density(0) + (1 + Rs) ** 2 * gaussian_density(Rs)
check_close(
    r"Our ramps are $\eta / C_R$ from $f$",
    etas / Cs,
    2 / 3 * hs * heights,
    rtol=2 * hs,
    why="the change of $f^2$ and the density along a ramp",
    wrong={"one side only": hs * heights / 3},
)
whole = [
    max(inside(h, R, w) + outside(lambda x: (1 + x) ** 2, R, w) for w in variances)
    for h, R in zip(hs, Rs, strict=True)
]
check_bound(
    r"$\mathbb E |f - g|^2$ at the worst variance, after the repair",
    whole,
    at_most=3 * etas,
    partly=dict.fromkeys([418, 419], "its repaired form, for one function"),
    wrong={"the inside alone": etas},
)

# %% tags=["remove-input"]
table(
    zip(etas, Rs, Cs * etas, whole, strict=True),
    [
        r"$\eta$",
        "$R$",
        r"the paper's bound, $C_R\, \eta$",
        "worst error after the repair",
    ],
    (".0e", ".1f", ".1f", ".1e"),
)

# %% [markdown] tags=["defines-424-425", "derives-426-431"]
# ## The channel's error is continuous
#
# :::{admonition} Lemma 7 (continuity of the error)
# :class: theorem
# The function $\mathscr E(\rho, u, s)$ is continuous for $\rho$ and $u$ in $[-1, 1]$ and $s > 0$.
# So it is uniformly continuous when $s$ is confined to an interval $[s_-, s_+]$ with
# $0 < s_- < s_+ < \infty$.
# :::
#
# For $|\rho| < 1$ the readout is smooth, and this is no surprise. But very long contexts take
# $|\rho|$ to 1, where the smoothing vanishes and the readout is the teacher itself, with all its
# jumps. The idea is to write the readout as an average of the teacher, and to apply Lemma 6 to that
# teacher.
#
# **[exact]** Take a sequence of parameters $(\rho_n, u_n, s_n)$ that tends to $(\rho, u, s)$, with
# $s > 0$. By definition, $\Phi_\rho(x)$ is the mean of
# $\sigma_\star(\rho x + \sqrt{1 - \rho^2}\, W)$ over one more independent standard normal $W$. At
# $x = s\, T_u$, the teacher's argument in this mean is
#
# $$
# X = \rho s \big( u G + \sqrt{1 - u^2}\, Z \big) + \sqrt{1 - \rho^2}\, W. \tag{425}
# $$
#
# Along the sequence, with the same $G$, $Z$ and $W$, it is
#
# $$
# X_n = \rho_n s_n \big( u_n G + \sqrt{1 - u_n^2}\, Z \big) + \sqrt{1 - \rho_n^2}\, W. \tag{424}
# $$
#
# Averaging over $W$ alone gives back the two predictions:
#
# $$
# \begin{aligned}
# \E[\sigma_\star(X_n) \mid G, Z] &= \Phi_{\rho_n}(s_n T_{u_n}), \cr
# \E[\sigma_\star(X) \mid G, Z] &= \Phi_\rho(s\, T_u).
# \end{aligned} \tag{428}
# $$
#
# **[limit: $n \to \infty$]** The three coefficients of $G$, $Z$ and $W$ in $X_n$ tend to those in
# $X$. So
#
# $$
# \E (X_n - X)^2 \longrightarrow 0. \tag{426}
# $$
#
# The variance of $X$ is $\rho^2 s^2 + 1 - \rho^2$, which is positive because $s$ is. So Lemma 6
# applies to the teacher:
#
# $$
# \E\, |\sigma_\star(X_n) - \sigma_\star(X)|^2 \longrightarrow 0. \tag{427}
# $$
#
# Write $\norm{Y}_2$ for the root of $\E\, Y^2$. By [Jensen's
# inequality](appendix_e.ipynb#Five-tools), averaging over $W$ can only shrink this norm. So the
# predictions converge too:
#
# $$
# \big\lVert \Phi_{\rho_n}(s_n T_{u_n}) - \Phi_\rho(s\, T_u) \big\rVert_2 \longrightarrow 0.
# \tag{429}
# $$
#
# They also stay bounded, since the variances of the $X_n$ are bounded and the teacher grows at most
# like a power:
#
# $$
# \sup_n \big\lVert \Phi_{\rho_n}(s_n T_{u_n}) \big\rVert_2 < \infty. \tag{430}
# $$
#
# Call the two predictions $\hat y_n$ and $\hat y$. The difference of their squared errors is the
# product of $\hat y - \hat y_n$ and $2 \sigma_\star(G) - \hat y_n - \hat y$. By the Cauchy–Schwarz
# inequality,
#
# $$
# \begin{aligned}
# &\big| \mathscr E(\rho_n, u_n, s_n) - \mathscr E(\rho, u, s) \big| \cr
# &\quad \le \norm{\hat y_n - \hat y}_2\,
# \big( 2 \norm{\sigma_\star(G)}_2 + \norm{\hat y_n}_2 + \norm{\hat y}_2 \big) \longrightarrow 0.
# \end{aligned} \tag{431}
# $$
#
# A continuous function on a closed and bounded set is uniformly continuous there. **This proves
# Lemma 7.**
#
# ### The sign teacher, in closed form
#
# **[exact]** The same $X$ gives the error of the sign teacher explicitly. Two Gaussians at the
# angle $\theta$ differ in sign with the probability $\theta / \pi$. So the product of their signs
# has the mean $1 - 2 \theta / \pi$, which is $2 / \pi$ times the arcsine of their correlation. Now
# expand the square in $\mathscr E$. The cross term pairs the sign of $G$ with that of $X$, where
# $\E[G X] = \rho s u$. The readout's square pairs the sign of $X$ with that of a copy $X'$ which
# has its own $W$, where $\E[X X'] = \rho^2 s^2$. Hence
#
# $$
# \mathscr E(\rho, u, s) = 1 - \frac4\pi \arcsin \frac{\rho s u}{\sqrt{\Var X}}
# + \frac2\pi \arcsin \frac{\rho^2 s^2}{\Var X}. \tag{L11}
# $$


# %%
def sign_error(rho, u, s):
    """(L11). Clipping keeps rounding from taking a correlation past 1."""
    variance = 1 - rho**2 + (rho * s) ** 2
    with_label = np.clip(rho * s * u / np.sqrt(variance), -1, 1)
    with_copy = np.clip((rho * s) ** 2 / variance, -1, 1)
    return 1 - 4 / np.pi * np.arcsin(with_label) + 2 / np.pi * np.arcsin(with_copy)


# %% [markdown]
# With it we measure how much the error can change when one parameter moves by $\delta$, over a grid
# that includes $\rho = \pm 1$ and $u = \pm 1$. The lemma says that this change vanishes with
# $\delta$. It turns out to do so like $\sqrt\delta$.

# %% tags=["check", "claim-E21"]
# The closed form against quadrature, and its largest change over a grid
triples = [(0.8, 0.6, 1.3), (-0.5, 0.9, 0.7)]
check_exact(
    "The sign teacher's error, by quadrature and through $X$",
    [channel_error(SIGN, *triple) for triple in triples],
    [sign_error(*triple) for triple in triples],
    partly=dict.fromkeys([425, 428], "the error that it implies for the sign teacher"),
    wrong={"no stretch in $X$": [sign_error(rho, u, 1) for rho, u, _ in triples]},
)
unit, stretches = np.linspace(-1, 1, 41), np.linspace(0.5, 2, 7)
points = np.stack(np.meshgrid(unit, unit, stretches), axis=-1).reshape(-1, 3)
deltas, modulus = np.geomspace(1e-2, 1e-6, 5), []
for delta in deltas:
    moved = [np.clip(points + step, -1, [1, 1, 2]) for step in -delta * np.eye(3)]
    modulus.append(
        max(np.abs(sign_error(*new.T) - sign_error(*points.T)).max() for new in moved)
    )
check_rate(
    r"The largest change of the error, against $1 / \delta$",
    1 / deltas,
    modulus,
    1 / 2,
    within=0.05,
    partly={431: "that its left side vanishes, for the sign teacher"},
)

# %% tags=["hide-input"]
# Draw the error near rho = 1, and its largest change
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
rho = np.sin(np.linspace(0, np.pi / 2, 201))
for u, color in [(0.6, "r"), (0.9, "m"), (1, "linear")]:
    plot_theory(left, rho, sign_error(rho, u, 1), color, label=f"$u = {u}$")
left.set(xlabel=r"training overlap $\rho$", ylabel="error, at $s = 1$")
plot_trained(right, deltas, modulus, "feature", label="measured")
root = modulus[-1] * np.sqrt(deltas / deltas[-1])
plot_theory(
    right, deltas, root, "guide", linestyle="--", label=r"$\propto \sqrt{\delta}$"
)
right.set(
    xscale="log",
    yscale="log",
    xlabel=r"step $\delta$",
    ylabel="largest change of the error",
)
left.legend(), right.legend()
show(
    fig,
    alt="The error is continuous but infinitely steep where the overlap reaches one, "
    "and its largest change falls like the square root of the step.",
    caption=r"**Continuous, but infinitely steep.** For the sign teacher the slope is "
    r"infinite at $\rho = 1$. A bound on derivatives, as in Lemma 3, "
    "could not have proved Lemma 7.",
)

# %% [markdown] tags=["derives-432-434"]
# ## Putting in the theorem's parameters
#
# From here on, $\rho$, $u$ and $s$ are the learner's own parameters in dimension $d$, for the
# lengths $L$ and $\Lt$. The theorem's are $\rho_\alpha$, $\rho_{\at}$ and $s_{\alpha,\at}$, where
# $\alpha = L / d$ and $\at = \Lt / d$.
#
# **[exact]** To use uniform continuity, both stretches must stay in a fixed interval. A stretch is
# the ratio of the summary's typical lengths in the test and in training. Each squared length is a
# signal plus a noise, and the test has $r = L / \Lt$ times the noise:
#
# $$
# s^2 = \frac{\mu_d^2 + r\, d v_d / L}{\mu_d^2 + d v_d / L}, \qquad
# s_{\alpha,\at}^2 = \frac{c_1^2 + r / \alpha}{c_1^2 + 1 / \alpha}. \tag{432}
# $$
#
# Each fraction is a weighted average of 1 and $r$. For instance, $s^2 = \rho^2 + (1 - \rho^2)\, r$.
# [Assumption 4](appendix_e.ipynb#What-we-assume) keeps $r$ between two positive constants, so both
# stretches lie in a fixed interval $[s_-, s_+]$.
#
# **[limit: $d \to \infty$]** By [Lemma 3](best_readout.ipynb#The-three-parameters), the two sets of
# parameters approach each other:
#
# $$
# |\rho - \rho_\alpha| + |u - \rho_{\at}| + |s - s_{\alpha,\at}| \longrightarrow 0. \tag{433}
# $$
#
# Neither set need converge, since $\alpha$ need not. This is why we wanted *uniform* continuity,
# which gives
#
# $$
# \begin{aligned}
# &\E \big( \sigma_\star(G) - \Phi_\rho(s\, T_u) \big)^2 \cr
# &\qquad = \E \big( \sigma_\star(G) - \Phi_{\rho_\alpha}(s_{\alpha,\at}\, T) \big)^2 + o(1).
# \end{aligned} \tag{434}
# $$
#
# Here and below, $T = T_{\rho_{\at}}$ is the channel's report at the theorem's test overlap. We
# measure the $o(1)$ for the sign teacher, at $r = 4$.


# %%
def squared_stretch(signal, noise, r):
    """Either fraction of (432)."""
    return (signal + r * noise) / (signal + noise)


# %% tags=["check", "claim-E21"]
# The stretches against the ratios of overlaps, and the gap of (434) at its worst over alpha
r, alphas, dims = 4, np.geomspace(1e-3, 1e6, 200), [16, 128, 1024]
mu, v = sphere_moments(TEACHER, 16)
rho, u = (scale_and_correlation(TEACHER, 16, 16 * a)[1] for a in (alphas, alphas / r))
rho_limit, u_limit = (limit_correlation(TEACHER, a) for a in (alphas, alphas / r))
right, inverted = (
    [
        squared_stretch(mu**2, v / alphas, ratio),
        rho**2 + (1 - rho**2) * ratio,
        squared_stretch(TEACHER.hermite(1) ** 2, 1 / alphas, ratio),
    ]
    for ratio in (r, 1 / r)
)
check_exact(
    "The squared stretches",
    np.square([rho / u, rho / u, rho_limit / u_limit]),
    right,
    eq=432,
    wrong={"$1 / r$ for $r$": inverted},
)

rho, u = (
    np.array([scale_and_correlation(SIGN, d, alphas * d / k)[1] for d in dims])
    for k in (1, r)
)
rho_limit, u_limit = (limit_correlation(SIGN, alphas / k) for k in (1, r))
gap, inverted = (
    np.abs(sign_error(rho, u, rho / u) - sign_error(rho_limit, u_limit, s)).max(axis=1)
    for s in (rho_limit / u_limit, u_limit / rho_limit)
)
check_rate(
    r"The $o(1)$ at its worst over $\alpha$, as $d$ grows",
    dims,
    gap,
    1,
    eq=434,
    wrong={"$1 / s$ for $s$": inverted},
)

# %% [markdown] tags=["derives-435", "defines-436", "derives-437-441", "derives-250"]
# ## Reading off the formula
#
# The previous page showed that the test error is the channel's error, up to $o(1)$. With the
# theorem's parameters put in,
#
# $$
# \mathcal E^{\rm feature}
# = \E \big( \sigma_\star(G) - \Phi_{\rho_\alpha}(s_{\alpha,\at}\, T) \big)^2 + o(1). \tag{435}
# $$
#
# It remains to write this in Hermite polynomials $H_\ell$.
#
# **[exact]** The report $T$ is a standard normal, and the learner's prediction is
# $F(T) = \Phi_{\rho_\alpha}(s_{\alpha,\at}\, T)$. This function grows at most like a power, so it
# has an expansion $F = \sum_\ell A_\ell H_\ell$, with the coefficients
#
# $$
# A_\ell = \E[F(T)\, H_\ell(T)]. \tag{436}
# $$
#
# The best prediction from $T$ would be the conditional mean of the label. The correlation of $T$
# with $G$ is $\rho_{\at}$, so by [Mehler's formula](../primer/hermite.ipynb) each degree of the
# teacher is damped by a power of that:
#
# $$
# m(T) = \E[\sigma_\star(G) \mid T] = \sum_{\ell \ge 0} c_\ell\, \rho_{\at}^{\,\ell}\, H_\ell(T).
# \tag{437}
# $$
#
# By [Pythagoras](appendix_e.ipynb#Five-tools), the learner's error is the error of the best
# prediction, plus the squared distance to it:
#
# $$
# \begin{aligned}
# \E \big( \sigma_\star(G) - F(T) \big)^2 ={}& \E \big( \sigma_\star(G) - m(T) \big)^2 \cr
# &+ \E \big( m(T) - F(T) \big)^2.
# \end{aligned} \tag{438}
# $$
#
# The first term is the *floor*. It is the label's variance, which is 1, minus the mean square of
# $m$. A mean square is the sum of the squared Hermite coefficients, and $c_0 = 0$, so
#
# $$
# \E \big( \sigma_\star(G) - m(T) \big)^2 = 1 - \sum_{k \ge 1} c_k^2\, \rho_{\at}^{2k}. \tag{439}
# $$
#
# The second term is the *mismatch*. It is the sum of the squared coefficients of $F - m$:
#
# $$
# \E \big( m(T) - F(T) \big)^2
# = \sum_{\ell \ge 0} \big( A_\ell - c_\ell\, \rho_{\at}^{\,\ell} \big)^2. \tag{440}
# $$
#
# **[limit: $d \to \infty$]** Adding the two, and with $\rho_{\at}^2$ written out for the paper's
# $r_{\at}$,
#
# $$
# \mathcal E^{\rm feature} = 1 - \sum_{k \ge 1} c_k^2\, \rho_{\at}^{2k}
# + \sum_{\ell \ge 0} \big( A_\ell - c_\ell\, \rho_{\at}^{\,\ell} \big)^2 + o(1). \tag{441}
# $$
#
# **This proves the feature half of Theorem 2.**
#
# The sum over $\ell$ always converges, as it is the mean square of $F - m$. [The series
# (251)](../d_statement.ipynb), which is (21) in the paper's main text, computes each $A_\ell$ from
# the teacher's coefficients, and that can fail (X1). For instance, cutting ReLU at ever higher
# degrees makes the result diverge at $\alpha = 4$ and $\at = 1$. So we compute the $A_\ell$ from
# their integrals, and compare the two series with double integrals over $G$ and $Z$.


# %%
def expansions(alpha, test_alpha, degrees):
    """The Hermite coefficients (436) of the frozen readout, and (437) of the best one."""
    rho_train = limit_correlation(TEACHER, alpha)
    rho_test = limit_correlation(TEACHER, test_alpha)
    T, weights = gaussian_rule()
    F = smoothed(TEACHER, rho_train, rho_train / rho_test * T)
    frozen = [weights @ (F * hermite(ell, T)) for ell in degrees]
    best = [TEACHER.hermite(ell) * rho_test**ell for ell in degrees]
    return np.array(frozen), np.array(best)


degrees = np.arange(81)
A, ideal = expansions(ALPHA, TEST_ALPHA, degrees)
floor = 1 - np.sum(ideal**2)  # (439)
mismatch = np.sum((A - ideal) ** 2)  # (440)

# %% tags=["check", "claim-E22"]
# The series against double integrals over G and Z, and against `predict`
rho, u = limit_correlation(TEACHER, ALPHA), limit_correlation(TEACHER, TEST_ALPHA)
G, weights = gaussian_rule(TEACHER.kinks)
Z, Z_weights = np.polynomial.hermite_e.hermegauss(120)
T, grid = u * G[:, None] + np.sqrt(1 - u**2) * Z, np.linspace(-40, 40, 4001)
F = CubicSpline(grid, smoothed(TEACHER, rho, rho / u * grid))
m = CubicSpline(grid, smoothed(TEACHER, u, grid))
label = TEACHER(G)[:, None]
whole_error, to_best, between = (
    weights @ gap**2 @ Z_weights / Z_weights.sum()
    for gap in (label - F(T), label - m(T), m(T) - F(T))
)
# With the training length in the test, the best coefficients are c_l rho^l.
as_trained = expansions(ALPHA, ALPHA, degrees)[1]

t = np.linspace(-2, 2, 5)
polynomials = np.array([hermite(ell, t) for ell in degrees])
check_exact(
    "The best prediction",
    smoothed(TEACHER, u, t),
    ideal @ polynomials,
    digits=5,
    eq=437,
    wrong={"the training overlap": as_trained @ polynomials},
)
wrong = {"the training overlap": 1 - np.sum(as_trained**2)}
check_exact("The floor", to_best, floor, digits=5, eq=439, wrong=wrong)
check_exact(
    "The floor plus the mismatch",
    to_best + between,
    floor + mismatch,
    digits=5,
    eq=[436, 440],
    wrong={
        "(436) without the stretch": floor + np.sum((as_trained - ideal) ** 2),
        r"(440) without $\ell = 0$": floor + mismatch - A[0] ** 2,
    },
)
check_exact(
    "The whole error, as an integral and from `predict`",
    [whole_error, theorem(FeatureLearner(), TEACHER, 100, 100 * ALPHA, 100 * TEST_ALPHA)],
    floor + mismatch,
    digits=5,
    eq=438,
    partly={441: "that its right side equals that of (435)"},
    wrong={"(438) without its second term": floor},
)

# %% tags=["hide-input"]
# Draw the two sets of coefficients
fig, ax = plt.subplots(figsize=(5.6, 2.8))
ax.bar(
    degrees[:7] - 0.2,
    ideal[:7],
    0.4,
    color=COLORS["guide"],
    label=r"best for the test, $c_\ell \rho_{\tilde\alpha}^\ell$",
)
ax.bar(
    degrees[:7] + 0.2,
    A[:7],
    0.4,
    color=COLORS["feature"],
    label=r"frozen readout, $A_\ell$",
)
ax.set(xlabel=r"degree $\ell$", ylabel="Hermite coefficient")
ax.legend()
show(
    fig,
    alt="Pairs of bars compare the frozen readout's coefficients "
    "with the best ones, degree by degree.",
    caption=rf"**The mismatch, degree by degree**, at $\alpha = {ALPHA}$ and "
    rf"$\tilde\alpha = {TEST_ALPHA}$. A shorter test context widens the scores by "
    "noise, and the frozen readout treats that as signal. "
    "A convex readout even gains a constant term, "
    "because it turns extra spread into a bias.",
)

# %% [markdown]
# ## Summary
#
# - With a fresh task in each prompt, attention is a quadratic problem whose solution is a scalar on
#   each degree. For the kernel learner that is nearly the whole proof.
# - The feature learner sees a context only through the length of its summary and its overlap with
#   the task. Both concentrate, at any ratio of the context's length to $d$.
# - The best readout is never computed. Its risk lies between that of an informed learner and that
#   of the Gaussian readout. These meet, and close risks imply close functions.
# - Bounds on *all* moments carry that closeness over to test scores, which may have wider tails.
# - What remains is a scalar Gaussian channel, whose error is a floor plus a mismatch.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Derive the readout $\Phi_\rho(x)$ in closed form for the normalized ReLU,
# $\sigma_\star(t) = \big( \max(t, 0) - 1 / \sqrt{2\pi} \big) / \sqrt{1/2 - 1 / (2\pi)}$. Write it
# as `relu_readout(rho, x)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Find $\E \max(a + b Z, 0)$ by integrating over $Z > -a / b$. The Gaussian density $\varphi$ is
# `gaussian_density`, and $\mathbb P(Z < t)$ is `ndtr(t)`.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    check_answer(
        answer,
        lambda rho, x: smoothed(RELU, rho, x),
        at=[(0.8, 1.5), (0.3, -2.0), (0.99, 0.1)],
        **options,
    )


# %% tags=["answer"]
def relu_readout(rho, x):
    return ...  # your answer


mark_1(relu_readout)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Since $z \varphi(z) = -\varphi'(z)$, the integral is
# $a\, \mathbb P(Z < a / b) + b\, \varphi(a / b)$. Put $a = \rho x$ and $b = \sqrt{1 - \rho^2}$, and
# normalize as for the teacher. It is a ReLU whose corner is rounded over the width $b$.
# :::


# %% tags=["solution"]
# The solution's code
def rounded_relu(rho, x):
    a, b = rho * x, np.sqrt(1 - rho**2)
    raw = a * ndtr(a / b) + b * gaussian_density(a / b)
    return (raw - 1 / np.sqrt(2 * np.pi)) / np.sqrt(1 / 2 - 1 / (2 * np.pi))


mark_1(rounded_relu, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Lemma 7 excludes $s = 0$. Use the sign teacher to show that $\mathscr E$ has no limit as
# $(\rho, s) \to (1, 0)$. Let `corner_errors(u)` return two limits: with $\rho \to 1$ first, and
# with $s \to 0$ first. Which hypothesis of Lemma 6 fails there?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# What is the readout at $\rho = 1$? For $\rho < 1$, what is its value at 0?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    check_answer(
        answer,
        lambda u: [sign_error(1, u, 1e-6), sign_error(1 - 1e-6, u, 1e-12)],
        at=[0.9, 0.4],
        **options,
    )


# %% tags=["answer"]
def corner_errors(u):
    return ...  # your answer


mark_2(corner_errors)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# At $\rho = 1$ the readout is $\operatorname{sign}(s T)$, which ignores $s$, and the error is
# $\frac4\pi \arccos u$. For any $\rho < 1$ the readout is continuous and odd, so it tends to 0 with
# $s$, and the error tends to 1. The variance $1 - \rho^2 + \rho^2 s^2$ of $X$ vanishes at this
# corner, and $X$ sits right on the jump.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda u: [4 / np.pi * np.arccos(u), 1], solution=True)

# %% [markdown]
# :::{admonition} Exercise 3
# :class: exercise
# Evaluate the floor plus the mismatch, (441), for the linear teacher, $\sigma_\star(x) = x$, as
# `linear_error(alpha, test_alpha)`. Your answer is marked against the *kernel* formula (247) for
# $\mathcal K = \{1\}$. Why must the two agree?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Here $\Phi_\rho(x) = \rho x$, so only $A_1$ is not zero.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_3(answer, **options):
    def kernel(alpha, test_alpha):
        return theorem(
            KernelLearner(degrees=(1,)), LINEAR, 50, 50 * alpha, 50 * test_alpha
        )

    check_answer(answer, kernel, at=[(0.4, 8), (2, 2), (14, 0.6)], **options)


# %% tags=["answer"]
def linear_error(alpha, test_alpha):
    return ...  # your answer


mark_3(linear_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# With $\rho = \rho_\alpha$ and $u = \rho_{\at}$ we have $A_1 = \rho^2 / u$, and the error is
# $1 - u^2 + (\rho^2 / u - u)^2 = 1 - 2 \rho^2 + \rho^4 / u^2$. With
# $\eta = \rho^2 = \alpha / (1 + \alpha)$ and $1 / u^2 = 1 + 1 / \at$, this is
# $(1 - \eta)^2 + \eta^2 / \at$. The best readout is linear in the limit, so Stage II has nothing to
# add to linear attention.
# :::

# %% tags=["solution"]
# The solution's code
mark_3(
    lambda alpha, test_alpha: (1 + alpha**2 / test_alpha) / (1 + alpha) ** 2,
    solution=True,
)

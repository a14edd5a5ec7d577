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

# %% [markdown] tags=["defines-422-423"]
# # The Gaussian channel, and the end of the proof
#
# The test error has become a function of three numbers: the training overlap $\rho$, the test
# overlap $u$ and the stretch $s$. Let $G$ and $Z$ be independent standard normals, $\sigma_\star$
# the teacher, and $\Phi_\rho$ the smoothed teacher (248). A *Gaussian channel* reports $G$ with
# noise added, as $T_u$, and the learner's error on it is $\mathscr E$:
#
# $$
# \begin{aligned}
# T_u &= u G + \sqrt{1 - u^2}\, Z, \cr
# \mathscr E(\rho, u, s) &= \E \big( \sigma_\star(G) - \Phi_\rho(s T_u) \big)^2.
# \end{aligned} \tag{422, 423}
# $$
#
# Lemma 3 says that the three numbers are close to their limits. **Is the error then close too, even
# if the teacher jumps?** This page shows that it is, repairs a step in the paper's argument, and
# reads off the formula of Theorem 2, (413)–(441).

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
# ## A Gaussian rarely lands on a jump
#
# :::{admonition} Lemma 6
# :class: theorem
# Let $f$ be measurable, with $|f(x)| \le C (1 + |x|^p)$ (413). Let $X_n$ and $X$ be centred
# Gaussians with $X_n \to X$ in $L^2$ and $\Var X = v > 0$. Then $\E |f(X_n) - f(X)|^2 \to 0$ (414).
# :::
#
# **[limit: $X_n \to X$]** The sign function shows the mechanism. The two signs differ only if the
# jump falls between $X$ and $X_n$. For Gaussians at an angle $\theta$, that is, with correlation
# $\cos\theta$, this has probability $\theta / \pi$, and the mean squared gap is $4 \theta / \pi$.

# %% tags=["claim-E20"]
X, Z = np.random.default_rng([SEED, 1]).standard_normal((2, 400_000))


def mean_square_move(f, angle):
    """The mean of (f(X_n) - f(X))^2, and its standard error."""
    return mean_and_se((f(np.cos(angle) * X + np.sin(angle) * Z) - f(X)) ** 2)


angles = np.array([0.3, 0.1, 0.03])
moves, se = np.transpose([mean_square_move(np.sign, angle) for angle in angles])
wrong = {r"$2 \theta / \pi$": 2 * angles / np.pi, r"$\theta^2$, as for a line": angles**2}
check_sampled(
    r"The sign's mean squared gap at $\theta = 0.3, 0.1, 0.03$",
    moves,
    4 * angles / np.pi,
    se,
    eq=414,
    wrong=wrong,
)

# %% [markdown] tags=["derives-420-421"]
# For a general $f$, we compare it with a bounded continuous function $g$ (not the readout). For $g$
# the claim is clear: $g(X_n) \to g(X)$ in probability, and a bounded gap that vanishes in
# probability has
#
# $$
# \E |g(X_n) - g(X)|^2 \longrightarrow 0. \tag{420}
# $$
#
# Go from $f(X_n)$ to $f(X)$ by way of $g(X_n)$ and $g(X)$, and use
# $(a + b + c)^2 \le 3 (a^2 + b^2 + c^2)$:
#
# $$
# \begin{aligned}
# \tfrac13 \E |f(X_n) - f(X)|^2 \le{} & \E |f(X_n) - g(X_n)|^2 \cr
# &+ \E |g(X_n) - g(X)|^2 + \E |g(X) - f(X)|^2.
# \end{aligned} \tag{421}
# $$
#
# For the sign, let $g$ climb from $-1$ to 1 on a ramp between $-h$ and $h$. It moves by its slope
# times $\theta Z$, so the left side of (420) should vanish like
# $\theta^2\, \mathbb P(|X| < h) / h^2$. A narrow ramp makes that term of (421) large and the other
# two small. Those two are equal here, since $X_n$ and $X$ have one law.


# %% tags=["claim-E20"]
def ramp(h):
    return lambda x: np.clip(x / h, -1, 1)


h, small = 0.5, np.array([1e-2, 1e-3, 1e-4])
mean, se = np.transpose([mean_square_move(ramp(h), angle) for angle in small])
predicted = (2 * ndtr(h) - 1) / h**2
check_sampled(
    r"The ramp's mean squared gap over $\theta^2$, at $\theta = 10^{-2}, 10^{-3}, 10^{-4}$",
    mean / small**2,
    predicted,
    se / small**2,
    bias=predicted * small / h,
    why=r"the ramp's corners, a share $\theta / h$",
    eq=420,
    wrong={
        "a slope that is not squared": predicted * h,
        "the sign's own gap": 4 / (np.pi * small),
    },
)
widths = np.geomspace(0.01, 1, 9)
outer = np.array(
    [[np.mean((np.sign(X) - ramp(h)(X)) ** 2)] * len(angles) for h in widths]
)
middle = np.array(
    [[mean_square_move(ramp(h), angle)[0] for angle in angles] for h in widths]
)
check_bound(
    "The sign's gap against the three terms, for nine ramps",
    moves,
    at_most=3 * (outer + middle + outer),
    eq=421,
    wrong={
        "no factor 3": outer + middle + outer,
        "no middle term": 6 * outer,
        "no outer terms": 3 * middle,
    },
)

# %% [markdown] tags=["derives-415-419"]
# So it remains to make the two outer terms small. We need *one* $g$ that is close to $f$ under all
# the laws $\mathcal N(0, w)$ with $v/2 \le w \le 2v$. Given $\eta > 0$, choose $R$ so that under
# each of them the region $|x| > R$ contributes less than $\eta$ to $\E (1 + |x|^{2p})$ (415).
# Inside $[-R, R]$, each of their densities is at most a constant $C_R$ times that of $X$.
#
# ### The gap, and its repair
#
# The paper now picks $g$ within $\eta$ of $f$ under the law of $X$ (416), gets the bound
# $C_R\, \eta$ under the other laws (417)–(419), and lets $\eta \to 0$. But $R$ was chosen from
# $\eta$, and $C_R$ grows with it. The product need not be small (X9). For $v = 1$ and $p = 1$ it
# even grows, with the best possible $R$ and $C_R$.
#
# The repair is to choose in the right order. *First* fix $R$, and with it $C_R$. *Then* pick $g$
# within $\eta / C_R$ of $f$, which is possible because continuous functions come arbitrarily close.
# The inside now contributes at most $\eta$ under every law, the outside a constant times $\eta$,
# and the lemma stands.
#
# We carry out both recipes for $f(x) = x + \operatorname{sign} x$. Our $g$ is $f$ with ramps of
# width $h$ that take it to zero at the jump and at $\pm R$, and it is zero outside. As
# $f^2 \le 2 (1 + x^2)$, the outside contributes at most $2 \eta$.


# %% tags=["claim-E20"]
def outside(f_squared, R, w):
    return (
        2 * quad(lambda x: f_squared(x) * gaussian_density(x, w), R, np.inf, epsabs=0)[0]
    )


def inside(h, R, w):
    """The integral of (f - g)^2 over [-R, R], under N(0, w). It comes from the four ramps."""
    z, weights = np.polynomial.legendre.leggauss(20)
    z = (z + 1) / 2  # the position on a ramp, where g = z f
    return sum(
        h * weights @ ((1 - z) ** 2 * (1 + x) ** 2 * gaussian_density(x, w))
        for x in (h * z, R - h * z)
    )


def recipe(eta):
    """R of (415), C_R, and the h that brings g within eta / C_R of f."""
    R = brentq(
        lambda R: outside(lambda x: 1 + x**2, R, 2) - eta, 1, 20
    )  # w = 2 is the worst
    C_R = np.exp(R**2 / 4) / np.sqrt(2)  # the largest density ratio: w = 2 and x = R
    return R, C_R, brentq(lambda h: inside(h, R, 1) - eta / C_R, 0, 1, xtol=1e-30)


etas, variances = np.array([1e-1, 1e-2, 1e-4, 1e-6]), np.linspace(1 / 2, 2, 7)
Rs, Cs, hs = np.transpose([recipe(eta) for eta in etas])
x = np.linspace(0, Rs, 101)
largest = np.max(
    [gaussian_density(x, w) / gaussian_density(x) for w in variances], axis=(0, 1)
)
check_exact(
    r"$\log C_R$", np.log(largest), np.log(Cs), eq=417, wrong={r"no $\sqrt 2$": Rs**2 / 4}
)
heights = gaussian_density(0) + (1 + Rs) ** 2 * gaussian_density(Rs)
check_close(
    "The ramps' error",
    etas / Cs,
    2 / 3 * hs * heights,
    rtol=2 * hs,
    why="the change of $f^2$ and the density along a ramp",
    wrong={"one side only": hs * heights / 3},
)

# %% tags=["claim-E20"]
whole = [
    max(inside(h, R, w) + outside(lambda x: (1 + x) ** 2, R, w) for w in variances)
    for h, R in zip(hs, Rs, strict=True)
]
check_bound(
    r"$\mathbb E |f - g|^2$ under the worst law, after the repair",
    whole,
    at_most=3 * etas,
    eq=[418, 419],
    wrong={"the inside alone": etas},
)
check_that(
    r"The paper's bound $C_R \eta$ grows as $\eta$ falls",
    np.all(np.diff(Cs * etas) > 0),
    f"from {Cs[0] * etas[0]:.1f} to {Cs[-1] * etas[-1]:.1f}",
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
# ## The error is continuous
#
# :::{admonition} Lemma 7
# :class: theorem
# $\mathscr E$ is continuous on $[-1, 1]^2 \times (0, \infty)$, and so uniformly continuous when $s$
# is confined to an interval $[s_-, s_+]$ with $s_- > 0$.
# :::
#
# For $|\rho| < 1$ the readout is smooth and this is no surprise. But very long contexts take $\rho$
# to 1, where the smoothing vanishes, so the boundary must be included.
#
# **[exact]** Undo the smoothing. With one more independent normal $W$,
#
# $$
# \Phi_\rho(s T_u) = \E[\sigma_\star(X) \mid G, Z], \qquad X = \rho s T_u + \sqrt{1 -
# \rho^2}\, W. \tag{425, 428}
# $$
#
# The Gaussian $X$ moves continuously with the three parameters (424, 426), and its variance
# $1 - \rho^2 + \rho^2 s^2$ is positive. By Lemma 6, $\sigma_\star(X)$ moves continuously in $L^2$
# (427). A conditional mean only shrinks distances, so the prediction does too (429, 430), and with
# it the error (431).
#
# For the sign teacher everything is explicit, since
# $\E[\operatorname{sign} X \operatorname{sign} X'] = 1 - 2 \theta / \pi = \frac2\pi \arcsin(\text{correlation})$.
# Expand the square in (423). The cross term pairs $G$ with $X$, and the readout's square pairs $X$
# with a copy that has its own $W$.


# %% tags=["claim-E21"]
def sign_error(rho, u, s):
    variance = 1 - rho**2 + (rho * s) ** 2
    with_label, with_itself = np.clip(
        [rho * s * u / np.sqrt(variance), (rho * s) ** 2 / variance], -1, 1
    )
    return 1 - 4 / np.pi * np.arcsin(with_label) + 2 / np.pi * np.arcsin(with_itself)


triples = [(0.8, 0.6, 1.3), (-0.5, 0.9, 0.7)]
check_exact(
    "The sign teacher's error, by quadrature and through $X$",
    [channel_error(SIGN, *triple) for triple in triples],
    [sign_error(*triple) for triple in triples],
    eq=[423, 425, 428],
    wrong={"no stretch in $X$": [sign_error(rho, u, 1) for rho, u, _ in triples]},
)

# %% [markdown]
# We use this to measure how much the error can change when one parameter moves by $\delta$, over a
# grid that includes the boundary. The lemma states no rate, so there is no wrong formula to reject.

# %% tags=["claim-E21", "no-rival"]
unit, stretches = np.linspace(-1, 1, 41), np.linspace(0.5, 2, 7)
points = np.stack(np.meshgrid(unit, unit, stretches), axis=-1).reshape(-1, 3)
deltas, modulus = np.geomspace(1e-2, 1e-6, 5), []
for delta in deltas:
    moved = [np.clip(points + step, -1, [1, 1, 2]) for step in -delta * np.eye(3)]
    modulus.append(
        max(np.abs(sign_error(*m.T) - sign_error(*points.T)).max() for m in moved)
    )
check_rate(
    r"The largest change of the error, against $1 / \delta$",
    1 / deltas,
    modulus,
    1 / 2,
    within=0.05,
    eq=431,
)

# %% tags=["hide-input"]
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
    alt="The error is continuous but infinitely steep where the overlap reaches one, and its modulus of continuity is a square root.",
    caption=r"**Continuous, but not Lipschitz.** For the sign teacher the slope is infinite at $\rho = 1$. A bound on derivatives, as in Lemma 3, could not have proved Lemma 7.",
)

# %% [markdown] tags=["derives-432-434"]
# **[exact]** It remains to see that $s$ stays in such an interval. It is the ratio of the scales
# $B$ (302) at the test length $\Lt$ and at the training length $L$. So with $r = L / \Lt$, its
# square is a weighted average of 1 and $r$:
#
# $$
# s^2 = \frac{\mu_d^2 + r\, d v_d / L}{\mu_d^2 + d v_d / L} = \rho^2 \cdot 1 + (1 - \rho^2)
# \cdot r. \tag{432}
# $$
#
# The same holds in the limit, and Assumption 4 bounds $r$ on both sides. So by Lemma 3 (433) and *uniform*
# continuity, we may replace the three parameters by $\rho_\alpha$, $\rho_{\at}$ and their ratio
# (434). Uniformity matters, since these need not converge to anything as $d$ grows. Here
# $\alpha = L / d$ and $\at = \Lt / d$. We try the sign teacher, at $r = 4$.

# %% tags=["claim-E21"]
r, alphas, dims = 4, np.geomspace(1e-3, 1e6, 200), [16, 128, 1024]
rho, u = (
    np.array([scale_and_correlation(SIGN, d, alphas * d / k)[1] for d in dims])
    for k in (1, r)
)
wrong = {"$1 / r$ for $r$": rho**2 + (1 - rho**2) / r}
check_exact("$s^2$", (rho / u) ** 2, rho**2 + (1 - rho**2) * r, eq=432, wrong=wrong)

rho_limit, u_limit = (limit_correlation(SIGN, alphas / k) for k in (1, r))
gap, inverted = (
    np.abs(sign_error(rho, u, rho / u) - sign_error(rho_limit, u_limit, s)).max(axis=1)
    for s in (rho_limit / u_limit, u_limit / rho_limit)
)
check_rate(
    r"The $o(1)$ at its worst over $\alpha$, against $d$",
    dims,
    gap,
    1,
    eq=434,
    wrong={"$1 / s$ for $s$": inverted},
)

# %% [markdown] tags=["derives-435", "defines-436", "derives-437-441", "derives-250"]
# ## Reading off the formula
#
# We have reached $\mathcal E^{\rm feature} = \mathscr E(\rho_\alpha, \rho_{\at}, s) + o(1)$ (435),
# and the rest is Pythagoras once more.
#
# **[exact]** Let $c_\ell$ be the teacher's coefficients in the Hermite polynomials $H_\ell$. By
# Mehler's identity, the best predictor from the test score $T$ would be
# $m(T) = \E[\sigma_\star(G) \mid T] = \sum_\ell c_\ell \rho_{\at}^{\ell} H_\ell(T)$ (437). The
# learner uses $F(T) = \Phi_{\rho_\alpha}(sT) = \sum_\ell A_\ell H_\ell(T)$ (436). The residual of
# $m$ is orthogonal to both, so the error splits (438), and Parseval's identity evaluates each part
# (439, 440):
#
# $$
# \mathscr E = \E (\sigma_\star - m)^2 + \E (m - F)^2 = 1 - \sum_{k \ge 1} c_k^2
# \rho_{\at}^{2k} + \sum_{\ell \ge 0} \big( A_\ell - c_\ell \rho_{\at}^\ell \big)^2. \tag{441}
# $$
#
# **This proves the feature half of Theorem 2.** The sum over $\ell$ in (441) always converges, even
# where cutting the teacher's degree in (21) does not (X1), as for ReLU at $\alpha = 4$ and
# $\at = 1$. We compute the three squared distances of (438) as double integrals over $G$ and $Z$,
# and compare each with its series.

# %% tags=["claim-E22"]
rho, u = limit_correlation(TEACHER, ALPHA), limit_correlation(TEACHER, TEST_ALPHA)
G, weights = gaussian_rule(TEACHER.kinks)
noise, noise_weights = np.polynomial.hermite_e.hermegauss(120)
T, grid = u * G[:, None] + np.sqrt(1 - u**2) * noise, np.linspace(-40, 40, 4001)
F, m = (
    CubicSpline(grid, smoothed(TEACHER, p, s * grid)) for p, s in [(rho, rho / u), (u, 1)]
)
label = TEACHER(G)[:, None]
whole_error, to_best, between = (
    weights @ gap**2 @ noise_weights / noise_weights.sum()
    for gap in (label - F(T), label - m(T), m(T) - F(T))
)

degrees = np.arange(81)
A = np.array([weights @ (F(G) * hermite(ell, G)) for ell in degrees])
c = np.array([TEACHER.hermite(ell) for ell in degrees])
ideal = c * u**degrees
floor, mismatch = 1 - ideal @ ideal, np.sum((A - ideal) ** 2)
wrong = {"the training overlap": 1 - c**2 @ rho ** (2 * degrees)}
check_exact("The floor", to_best, floor, digits=5, eq=[437, 439], wrong=wrong)
wrong = {r"leaving out $\ell = 0$": floor + mismatch - A[0] ** 2}
check_exact(
    "The floor plus the mismatch",
    to_best + between,
    floor + mismatch,
    digits=5,
    eq=[436, 440],
    wrong=wrong,
)
check_exact(
    "The whole error, as an integral and from `predict`",
    [whole_error, theorem(FeatureLearner(), TEACHER, 100, 100 * ALPHA, 100 * TEST_ALPHA)],
    floor + mismatch,
    digits=5,
    eq=[438, 441],
    wrong={"no mismatch": floor},
)

# %% tags=["hide-input"]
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
    alt="Pairs of bars compare the frozen readout's coefficients with the best ones, degree by degree.",
    caption=rf"**The mismatch, degree by degree**, at $\alpha = {ALPHA}$ and $\tilde\alpha = {TEST_ALPHA}$. After a shorter test context the frozen readout is overconfident: it takes the wider scores at face value. "
    "A convex readout even gains a constant term, because it turns extra spread into a bias.",
)

# %% [markdown]
# ## Summary
#
# - With a fresh task in each prompt, attention is a quadratic problem whose solution is a scalar on
#   each degree. For the kernel learner that is nearly the whole proof.
# - The feature learner sees a context only through the length of its summary and its overlap with
#   the task. Both concentrate, at any ratio of its length to $d$.
# - The best readout is never computed. Its risk is squeezed between a learner that knows more and
#   one that assumes a Gaussian, and closeness of risks gives closeness of functions.
# - Bounds on *all* moments carry that closeness to a test law with wider tails.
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
# Find $\E \max(a + b Z, 0)$ by integrating over $Z > -a / b$. The Gaussian density $\phi$ is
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
# Since $z \phi(z) = -\phi'(z)$, the integral is $a\, \mathbb P(Z < a / b) + b\, \phi(a / b)$. Put
# $a = \rho x$ and $b = \sqrt{1 - \rho^2}$, and normalize as for the teacher. It is a ReLU whose
# corner is rounded over the width $b$.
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
# Evaluate (441) for the linear teacher, $\sigma_\star(x) = x$, as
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

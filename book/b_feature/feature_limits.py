# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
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
#
# </details>

# %% [markdown]
# # With plenty of data
#
# With the identity as $\sigma_0$, the ten state equations can be read without a computer. **What
# does the learner become with unlimited prompts, and then with unlimited tasks?** This page covers
# (177)–(216), arrives at the feature learner's half of Theorem 1, and closes the chapter.

# %% tags=["hide-input"]
from math import lgamma, perm
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp
from scipy.linalg import sqrtm
from scipy.optimize import brentq, minimize_scalar

from iclnb import FeatureLearner, KernelLearner, Problem, Teacher, predict
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_rate,
    check_sampled,
    check_symbolic,
    check_that,
    mean_and_se,
    on_sphere,
    teachers,
)
from iclnb.book.by_hand.feature import Ratios, draw, solve_identity
from iclnb.book.by_hand.gaussian import gaussian_grid, smooth
from iclnb.book.by_hand.spectra import marchenko_pastur
from iclnb.harmonics import hermite
from iclnb.plotting import plot_theory, show, table, use_style

use_style()

# %% tags=["settings"]
TEACHER = teachers.PAPER
ALPHA = 4
TEST_ALPHA = 2
KAPPA = 2
GAMMA = 4
NOISE = 0.25
RIDGE = 0.1
DIMENSION = 128  # for real prompts; the theory depends only on the ratios
SEED = 0

# %% [markdown] tags=["derives-177-178", "derives-189"]
# ## The identity readout
#
# **[exact]** In the state equations (121), one prompt's score now minimises a parabola,
# $\frac12(y - v)^2 + (v - u_0)^2/(2d_\chi)$. Setting its slope to zero gives
#
# $$
# v^\star = \frac{u_0 + d_\chi y}{1 + d_\chi}, \qquad y = \sigma_\star(G) +
# \sqrt\Delta\,\varepsilon.
# \tag{177}
# $$
#
# So the force is $F = (v^\star - u_0)/d_\chi = (y - u_0)/(1 + d_\chi)$. It is proportional to the
# residual $y - u_0$ of a prompt that was left out of training. The conjugates need three averages
# of that residual. Recall that $u_0 = \mu_1mG + \sqrt VZ$, and that the label has $\E[yG] = \mu_1$,
# $\E[yZ] = 0$ and $\E y^2 = 1 + \Delta$. Two of the averages are
#
# $$
# \E[(y - u_0)\,G] = \mu_1(1 - m), \qquad \E[(y - u_0)\,Z] = -\sqrt V.
# $$
#
# The third is the *mean squared residual*,
#
# $$
# R = \E\big[(\sigma_\star(G) + \sqrt\Delta\,\varepsilon - u_0)^2\big]. \tag{189}
# $$
#
# Multiplied out, it is $R = 1 + \Delta - 2\mu_1^2m + \mu_1^2q + b\,\bar q$, where
# $b = (1 + \Delta)/\alpha$. Of the teacher only $\mu_1$ is left: Stage I sees just its linear part.
#
# Put the three averages into the equations for the conjugates. In the one for $\hat m$, the two
# terms with $m$ cancel:
#
# $$
# \begin{aligned}
# \hat m = \hat\chi_Q &= \frac{\gamma\mu_1^2}{1 + d_\chi}, &
# \hat\chi_{\bar Q} &= \frac{\gamma b}{1 + d_\chi}, \cr
# \hat q_Q &= \frac{\gamma\mu_1^2 R}{(1 + d_\chi)^2}, \quad &
# \hat q_{\bar Q} &= \frac{\gamma bR}{(1 + d_\chi)^2}.
# \end{aligned} \tag{178}
# $$


# %%
def residual(m, q, q_bar, ratios):
    """R of (189), multiplied out."""
    return 1 + ratios.noise - 2 * ratios.mu**2 * m + ratios.mu**2 * q + ratios.b * q_bar


# %% tags=["check", "claim-B18"]
# Derive (177), (178) and (189) from the general state equations, by computer algebra
def compare(what, lines, partly=None):
    """Each line is an equation's number, its derived and stated forms, and a mistake."""
    stated = [line[2] for line in lines]
    wrong = {
        f"({number}) {name}": [*stated[:i], form, *stated[i + 1 :]]
        for i, (number, _, _, name, form) in enumerate(lines)
    }
    eq = [line[0] for line in lines if line[0] not in (partly or {})]
    derived = [line[1] for line in lines]
    check_symbolic(what, derived, stated, eq=eq, partly=partly, wrong=wrong)


mu, b, noise, gamma, d_chi, m, q, q_bar, y, u0, v = sp.symbols(
    "mu b Delta gamma d_chi m q q_bar y u0 v"
)
(v_star,) = sp.solve(sp.diff((y - v) ** 2 / 2 + (v - u0) ** 2 / (2 * d_chi), v), v)

# A random variable is a vector of its parts along G, along Z, and along the rest of y.
root_V = sp.sqrt(mu**2 * (q - m**2) + b * q_bar)
label = sp.Matrix([mu, 0, sp.sqrt(1 + noise - mu**2)])
left_out = sp.Matrix([mu * m, root_V, 0])
F = (v_star.diff(y) * label + (v_star.diff(u0) - 1) * left_out) / d_chi
FG, FZ, FF = gamma * F[0], gamma * F[1] / root_V, gamma * F.dot(F)
conjugates = [mu * FG - mu**2 * m * FZ, -(mu**2) * FZ, -b * FZ, mu**2 * FF, b * FF]

R = residual(m, q, q_bar, SimpleNamespace(mu=mu, b=b, noise=noise))
first = [gamma * factor / (1 + d_chi) for factor in (mu**2, mu**2, b)]
stated, unsquared = (
    first + [gamma * factor * R / (1 + d_chi) ** power for factor in (mu**2, b)]
    for power in (2, 1)
)
swapped = (y + d_chi * u0) / (1 + d_chi)
compare(
    "The minimiser and the conjugates",
    [
        (
            177,
            v_star,
            (u0 + d_chi * y) / (1 + d_chi),
            "with $y$ and $u_0$ swapped",
            swapped,
        ),
        (178, conjugates, stated, r"without the square of $1 + d_\chi$", unsquared),
        (
            189,
            (label - left_out).dot(label - left_out),
            R,
            "without its noise",
            R - noise,
        ),
    ],
)

# %% [markdown] tags=["derives-179-183"]
# Each barred conjugate is the same multiple of its unbarred one. That multiple is the ratio of
# noise to signal in a context's summary, $\tau = b/\mu_1^2 = (1 + \Delta)/(\alpha\mu_1^2)$:
#
# $$
# \hat\chi_{\bar Q} = \tau\hat m, \qquad \hat q_{\bar Q} = \tau\hat q_Q. \tag{179}
# $$
#
# The trained matrix depends on the curvature
# $A_{\rm F} = (\lambda + \hat\chi_{\bar Q})I + \hat\chi_QS$ and the noise covariance
# $T_{\rm F} = \hat q_QS + \hat q_{\bar Q}I$; these are the $A$ and $T$ of the earlier pages, with
# the paper's subscript for the feature learner. Write $\delta = \lambda/\hat m$, and call it the
# *effective ridge*. Then both are shifted copies of $S$:
#
# $$
# A_{\rm F} = \hat m\,\big[S + (\tau + \delta)I\big], \qquad T_{\rm F} = \hat q_Q\,(S + \tau
# I). \tag{180}
# $$
#
# Put these into the law (168) of the trained matrix. With $Z_W$ a matrix of standard normals,
#
# $$
# \begin{aligned}
# \widehat W \overset{\rm d}{=} {} & S\,\big[S + (\tau + \delta) I\big]^{-1} \cr
# & + \sqrt{\frac{\hat q_Q}{N_0\hat m^2}}\; Z_W\,(S + \tau I)^{1/2}\,\big[S + (\tau + \delta)
# I\big]^{-1}.
# \end{aligned} \tag{181}
# $$
#
# The first line is the mean, and the second is noise. In the strength of that noise, the factors
# $1 + d_\chi$ of (178) cancel:
#
# $$
# \frac{\hat q_Q}{\hat m^2} = \frac R{\gamma\mu_1^2}. \tag{182}
# $$
#
# Two unknowns are left, $\hat m$ and $R$. For the first we need
# $d_\chi = \mu_1^2\chi_Q + b\chi_{\bar Q}$. The state equations give
# $\chi_Q = \Tr SA_{\rm F}^{-1}/(\kappa d)$ and $\chi_{\bar Q} = \Tr A_{\rm F}^{-1}/(\kappa d)$, so
#
# $$
# d_\chi = \frac{\mu_1^2}{\kappa d\,\hat m}
# \Tr\Big[(S + \tau I)\big(S + (\tau + \delta)I\big)^{-1}\Big] = O(1/\hat m). \tag{183}
# $$
#
# With this, $\hat m(1 + d_\chi) = \gamma\mu_1^2$ is one equation for the one unknown $\hat m$.
#
# As for $R$, it contains $q$ and $\bar q$, and the noise in (181) adds a multiple of $R$ to each.
# So $R$ obeys a linear equation. Write $R_0$ for the value that the mean of $\widehat W$ alone
# would give, and $\langle\cdot\rangle$ for a mean over the eigenvalues $s$ of $S$. Then
#
# $$
# R = R_0 + \frac R{\gamma\kappa}\,\Big\langle\Big(\frac{s + \tau}{s + \tau +
# \delta}\Big)^2\Big\rangle.
# $$
#
# That is all the solver needs. In code, $\langle f(s)\rangle$ is `law @ f(s)`. Besides $m$, $q$ and
# $\bar q$ we follow a fourth overlap, which the previous page called $r$. Here, as in the paper, it
# is $w = \E\Tr\widehat W/d$.

# %%
ratios = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE)
mu2, (s, law) = ratios.mu**2, marchenko_pastur(KAPPA)
tau = (1 + NOISE) / (ALPHA * mu2)


def overlaps(mean, variance):
    """m, q, q_bar and w, from each column's mean, and the variance summed down it."""
    square = mean**2 + variance
    return np.array([s * mean, s * square, square, mean]) @ law


def susceptibility(m_hat, tau):  # (183)
    return mu2 / (KAPPA * m_hat) * law @ ((s + tau) / (s + tau + RIDGE / m_hat))


def solve(gamma, tau):
    """The four overlaps, m_hat and R."""
    m_hat = brentq(lambda x: x * (1 + susceptibility(x, tau)) - gamma * mu2, 1e-12, 1e12)
    shifted = s + tau + RIDGE / m_hat
    mean = s / shifted  # (181)
    variance_over_R = (s + tau) / (gamma * KAPPA * mu2 * shifted**2)  # with (182)
    R_0 = residual(*overlaps(mean, 0)[:3], ratios)
    R = R_0 / (1 - mu2 * law @ ((s + tau) * variance_over_R))
    return overlaps(mean, R * variance_over_R), m_hat, R


# %% [markdown]
# The package's solver for any readout knows none of these shortcuts, so it can check them. The
# `solve_identity` of the earlier pages is this same calculation.


# %% tags=["check", "claim-B18"]
# Derive (179)-(183) from (178) for one eigenvalue; then compare the solvers
def one_eigenvalue():
    s, mu, tau, gamma, kappa, ridge, d_chi, R = sp.symbols("s mu tau g k l d_chi R")
    m_hat, chi_bar_hat = (gamma * c / (1 + d_chi) for c in (mu**2, tau * mu**2))
    q_hat, q_bar_hat = (gamma * c * R / (1 + d_chi) ** 2 for c in (mu**2, tau * mu**2))
    A, T = ridge + chi_bar_hat + m_hat * s, q_hat * s + q_bar_hat
    shifted, strength = s + tau + ridge / m_hat, q_hat / m_hat**2
    barred = [chi_bar_hat, q_bar_hat], [tau * m_hat, tau * q_hat]
    matrices = [A, T], [m_hat * shifted, q_hat * (s + tau)]
    column = [m_hat * s / A, T / A**2], [s / shifted, strength * (s + tau) / shifted**2]
    stated = mu**2 / (kappa * m_hat) * (s + tau) / shifted
    return [
        (179, *barred, r"with $1/\tau$", [m_hat / tau, q_hat / tau]),
        (180, *matrices, r"with $\lambda$ for $\delta$", [m_hat * (s + tau + ridge), T]),
        (181, *column, "without its root", [s / shifted, T / A**2 * (s + tau)]),
        (182, strength, R / (gamma * mu**2), r"without $\mu_1^2$", R / gamma),
        (
            183,
            mu**2 * (s + tau) / (kappa * A),
            stated,
            r"without $\kappa$",
            kappa * stated,
        ),
    ]


def overlaps_of(result):
    return np.array([result.m, result.q, result.q_bar, result.r])


compare("The algebra", one_eigenvalue(), {181: "each column's mean and variance"})
wrong_taus = {
    r"$\tau$ without $\mu_1^2$": tau * mu2,
    r"$\tau$ without $\Delta$": tau / (1 + NOISE),
}
general = predict(ratios.at(100), FeatureLearner(stage_one=lambda v: v))
check_exact(
    "The overlaps, by the general solver",
    overlaps_of(general),
    solve(GAMMA, tau)[0],
    digits=6,
    wrong={name: solve(GAMMA, value)[0] for name, value in wrong_taus.items()},
)
check_exact(
    "And by `solve_identity`", solve_identity(ratios)[:3], solve(GAMMA, tau)[0][:3]
)

# %% [markdown] tags=["derives-184-187", "derives-193"]
# ## Unlimited prompts
#
# **[limit: $\gamma \to \infty$]** Keep $\alpha$ and $\kappa$ fixed, and add prompts. We shall see
# that the effective ridge and the noise in (181) both vanish, and how fast.
#
# **The effective ridge.** By (183), the product $\hat md_\chi$ lies between 0 and $\mu_1^2/\kappa$.
# And $\hat m = \gamma\mu_1^2 - \hat md_\chi$, so $\hat m$ grows in proportion to $\gamma$, which is
# what $\Theta$ says:
#
# $$
# \hat m = \Theta(\gamma), \qquad \delta = \frac\lambda{\hat m} = O(1/\gamma). \tag{184}
# $$
#
# The number of prompts is $N = \gamma\kappa d^2$. So the small parameter is the number of weights
# per prompt:
#
# $$
# \frac1\gamma = O\Big(\frac{d^2}N\Big). \tag{185}
# $$
#
# With $\delta = 0$, and without its random part, the trained matrix would be
#
# $$
# W_\infty = S(S + \tau I)^{-1}. \tag{186}
# $$
#
# Its eigenvalues are $s/(s + \tau)$. That is near 1 in a direction where the tasks' signal $s$ far
# exceeds the context's noise $\tau$, and near 0 where the noise is far larger. Its overlaps are
#
# $$
# \begin{aligned}
# m_\infty &= \tfrac1d\Tr S^2(S + \tau I)^{-1}, \quad &
# q_\infty &= \tfrac1d\Tr S^3(S + \tau I)^{-2}, \cr
# \bar q_\infty &= \tfrac1d\Tr S^2(S + \tau I)^{-2}, & w_\infty &= \tfrac1d\Tr S(S + \tau I)^{-1}.
# \end{aligned} \tag{193}
# $$
#
# To see how near the real matrix is, write it as
# $\widehat W = W_\infty + W_{\rm det} + W_{\rm fl}$. The *deterministic* part $W_{\rm det}$ is the
# change in the mean. The *fluctuation* $W_{\rm fl}$ is the noise, the second line of (181). The
# paper calls them $\delta W_{\rm det}$ and $\delta W_{\rm fl}$.
#
# **The mean.** The eigenvalues of $W_{\rm det}$ are
#
# $$
# \frac s{s + \tau + \delta} - \frac s{s + \tau} = -\frac{\delta\,s}{(s + \tau + \delta)(s + \tau)}.
# $$
#
# None exceeds $\delta/\tau$ in size, and $\delta$ is of order $d^2/N$. The operator norm is the
# largest of them, so
#
# $$
# \lVert W_{\rm det}\rVert_{\rm op} = O\Big(\frac{d^2}N\Big). \tag{187}
# $$


# %% tags=["check", "claim-B19"]
# Solve at growing N / d^2, and fit the power with which each small quantity falls
def check_order(number, what, values):
    wrong = {"the square of its order": values * per_weight}
    check_rate(what, per_weight, values, power=1, eq=number, wrong=wrong)


per_weight = np.array([1e2, 1e3, 1e4, 1e5])  # N / d^2
solutions = [solve(n / KAPPA, tau) for n in per_weight]
solved, m_hats, Rs = map(np.array, zip(*solutions, strict=True))
columns = s / (s + tau + RIDGE / m_hats[:, None])
check_order(183, "The susceptibility", np.array([susceptibility(x, tau) for x in m_hats]))
check_order(184, "The effective ridge", RIDGE / m_hats)
check_order(187, "The change in the mean", np.abs(columns - s / (s + tau)).max(axis=1))

# %% [markdown] tags=["derives-188", "derives-190-191"]
# **The noise.** To sum its squared entries, use $\E\Tr Z_WMZ_W^\top = d\Tr M$ for a fixed matrix
# $M$. Take the strength from (182), and then use $\gamma N_0 = N/d$:
#
# $$
# \begin{aligned}
# \frac1d\,\E\Tr W_{\rm fl}W_{\rm fl}^\top &=
# \frac R{\gamma\mu_1^2N_0}\Tr\Big[(S + \tau I)\big(S + (\tau + \delta)I\big)^{-2}\Big] \cr
# &= \frac{dR}{\mu_1^2N}\Tr\Big[(S + \tau I)\big(S + (\tau + \delta)I\big)^{-2}\Big].
# \end{aligned} \tag{188}
# $$
#
# The trace is at most $d/\tau$. The mean squared residual stays finite, because the last term of
# its linear equation is at most $R/(\gamma\kappa)$. So
#
# $$
# R \to R_\infty = 1 + \Delta - 2\mu_1^2m_\infty + \mu_1^2q_\infty + b\,\bar q_\infty, \tag{190}
# $$
#
# and therefore
#
# $$
# \frac1d\,\E\Tr W_{\rm fl}W_{\rm fl}^\top = O\Big(\frac{d^2}N\Big). \tag{191}
# $$


# %%
def limit(tau):  # (193)
    return overlaps(s / (s + tau), 0)


R_limit = residual(*limit(tau)[:3], ratios)  # (190)

# %% tags=["check", "claim-B19"]
# Sample (188) on one small pool; then follow it, and R, as N / d^2 grows
small, (_, m_hat, R) = ratios.at(8), solve(GAMMA, tau)
d, tasks, x = small.d, small.tasks(SEED), solve_identity(ratios)
shifted = tasks.T @ tasks / len(tasks) + tau * np.eye(d)
inverse = np.linalg.inv(shifted + RIDGE / m_hat * np.eye(d))
normals = np.random.default_rng([SEED, 3]).standard_normal((4000, d, d))
W_fl = np.sqrt(x.q_hat / len(tasks)) / x.m_hat * normals @ sqrtm(shifted) @ inverse
mean, se = mean_and_se(np.sum(W_fl**2, axis=(1, 2)) / d)
factors = np.array([1 / (GAMMA * len(tasks)), d / small.n_prompts])
stated = factors * R / mu2 * np.trace(shifted @ inverse @ inverse)
wrong = {r"no $\mu_1^2$": stated * mu2}
check_sampled("The size of the noise", mean, stated, se, eq=188, wrong=wrong)

check_order(191, "Its order", solved[:, 2] - columns**2 @ law)
wrong = {r"no term in $\bar q_\infty$": Rs - R_limit + ratios.b * limit(tau)[2]}
check_rate(r"$R - R_\infty$", per_weight, Rs - R_limit, power=1, eq=190, wrong=wrong)

# %% [markdown] tags=["derives-192"]
# **The overlaps.** The noise itself is of order $\sqrt{d^2/N}$, but its mean is zero. So it leaves
# $m$ and $w$ alone, and enters $q$ and $\bar q$ only through its square. Both corrections then move
# the overlaps by the same order:
#
# $$
# \begin{aligned}
# m &= m_\infty + O(d^2/N), \quad & q &= q_\infty + O(d^2/N), \cr
# \bar q &= \bar q_\infty + O(d^2/N), & w &= w_\infty + O(d^2/N).
# \end{aligned} \tag{192}
# $$
#
# The paper stops at the order, but the constants are now within reach. To first order,
# $\delta = \lambda\kappa\,d^2/(\mu_1^2N)$. Put that into the eigenvalues of $W_{\rm det}$, and put
# $\delta = 0$ and $R = R_\infty$ into the size (188) of the noise. Then
#
# $$
# \begin{aligned}
# w - w_\infty &\approx -\frac{d^2}{\mu_1^2N}\Big\langle\frac{\lambda\kappa\,s}{(s +
# \tau)^2}\Big\rangle, \cr
# \bar q - \bar q_\infty &\approx \frac{d^2}{\mu_1^2N}
# \Big\langle\frac{R_\infty}{s + \tau} - \frac{2\lambda\kappa\,s^2}{(s + \tau)^3}\Big\rangle.
# \end{aligned} \tag{F5}
# $$
#
# For $m$ and $q$, put one more factor $s$ inside these two means.


# %%
def first_order(R, kappa):
    """The changes (F5) in m, q, q_bar and w, divided by d^2 / N."""
    mean = -RIDGE * kappa * s / (s + tau) ** 2
    square = R / (s + tau) - 2 * RIDGE * kappa * s**2 / (s + tau) ** 3
    return np.array([s * mean, s * square, square, mean]) @ law / mu2


# %% tags=["check", "claim-B19"]
# Compare the limits and their first corrections with the package, as N / d^2 grows
problem = ratios.at(100, n_prompts=100**2 * per_weight, test_context=100 * TEST_ALPHA)
plenty = predict(problem, FeatureLearner())
found = overlaps_of(plenty).T
gaps = np.abs(found - limit(tau)).max(axis=1)
wrong = {
    f"(193) with {name}": np.abs(found - limit(value)).max(axis=1)
    for name, value in wrong_taus.items()
}
wrong["(192) with the square of its order"] = gaps * per_weight
check_rate("The overlaps", per_weight, gaps, power=1, eq=[192, 193], wrong=wrong)
check_close(
    "The constants in (F5)",
    (found[-1] - limit(tau)) * per_weight[-1],
    first_order(R_limit, KAPPA),
    rtol=100 / per_weight[-1],
    why="the next order in $d^2/N$",
    wrong={r"no $\kappa$": first_order(R_limit, 1), "no noise": first_order(0, KAPPA)},
)

# %% [markdown]
# Real prompts can test $W_\infty$ with no replicas. Unlimited prompts minimise the mean loss, which
# is a problem of least squares. With $\bar x$ for the summary and $(x_0, y_0)$ for the query and
# its label, the minimiser is $\E[y_0x_0\bar x^\top]\,\E[\bar x\bar x^\top]^{-1}$. We estimate its
# trace.

# %% tags=["check", "claim-B19"]
# Compare w_infinity with the least-squares matrix of real prompts, in four batches
d, rng, traces = DIMENSION, np.random.default_rng([SEED, 1]), []
pool = ratios.at(d).tasks(SEED)
for _ in range(4):
    tasks = rng.choice(pool, 10_000)
    summaries = draw(ratios.at(d), tasks, rng).v
    # The query is averaged by hand: E[y0 x0] is c_{1,d} a / sqrt(d), by (F1).
    mixed = TEACHER.gegenbauer(1, d) * tasks.T @ summaries / np.sqrt(d)
    traces.append(np.trace(np.linalg.solve(summaries.T @ summaries, mixed)) / d)
mean, se = mean_and_se(traces)
check_sampled(
    r"$w_\infty$ from real prompts",
    mean,
    limit(tau)[3],
    se,
    bias=2 / d * mean,
    why="a share $2/d$ for finite size",
    partly={186: "its trace"},
    wrong={name: limit(value)[3] for name, value in wrong_taus.items()},
)

# %% [markdown] tags=["defines-194-197", "derives-198"]
# ### The errors
#
# Put the limiting overlaps into [the three channels](readout.ipynb#Three-noisy-channels). In each,
# $C$ is the score's covariance with the teacher's input $G$, and $V$ is now its whole variance, not
# just the part that comes from $Z$. Stage II trains on
#
# $$
# C_{\rm tr}^\infty = \mu_1m_\infty, \qquad V_{\rm tr}^\infty = \mu_1^2q_\infty + b\,\bar q_\infty.
# \tag{194}
# $$
#
# It learns the conditional mean of the teacher, given a score $u$ from that channel:
#
# $$
# \hat\sigma_\infty(u) = \E\Big[\sigma_\star(G) \;\Big|\;
# C_{\rm tr}^\infty G + \sqrt{V_{\rm tr}^\infty - (C_{\rm tr}^\infty)^2}\,Z = u\Big]. \tag{195}
# $$
#
# The tests of memorization and generalization have
#
# $$
# \begin{aligned}
# C_{\rm M}^\infty &= \mu_1m_\infty, &
# V_{\rm M}^\infty &= \mu_1^2q_\infty + \frac{\bar q_\infty}{\tilde\alpha}, \cr
# C_{\rm G}^\infty &= \mu_1w_\infty, \quad &
# V_{\rm G}^\infty &= \Big(\mu_1^2 + \frac1{\tilde\alpha}\Big)\bar q_\infty.
# \end{aligned} \tag{196}
# $$
#
# So for either test $\mathcal P \in \{{\rm M}, {\rm G}\}$, the error with unlimited prompts depends
# only on $\alpha$, $\tilde\alpha$ and $S$, given the teacher and the noise. It is
#
# $$
# g_{\mathcal P} = \E_{G,Z}\Big[\Big(\sigma_\star(G) - \hat\sigma_\infty\big(C_{\mathcal
# P}^\infty G +
# \sqrt{V_{\mathcal P}^\infty - (C_{\mathcal P}^\infty)^2}\,Z\big)\Big)^2\Big]. \tag{197}
# $$
#
# How near is the error at finite $N$? Every channel keeps some noise: $V - C^2$ is at least
# $b\bar q$ in training and $\bar q/\tilde\alpha$ in a test. So the overlaps enter the error only
# through Gaussian densities of positive width. These are smooth functions of the overlaps, even if
# the teacher is not smooth. A change of order $d^2/N$ in the overlaps then gives
#
# $$
# \mathcal E_{\mathcal P} = g_{\mathcal P} + O\Big(\frac{d^2}N\Big). \tag{198}
# $$


# %%
def channels(m, q, q_bar, w, mu, b, test_alpha):
    """(C, V) for Stage II's training, for memorization and for generalization."""
    return [
        (mu * m, mu**2 * q + b * q_bar),  # (194)
        (mu * m, mu**2 * q + q_bar / test_alpha),  # (196)
        (mu * w, (mu**2 + 1 / test_alpha) * q_bar),
    ]


def readout(teacher, u, C, V):  # (195), which the previous page evaluated as (176)
    return smooth(teacher, C / V * u, np.sqrt(1 - C**2 / V))


def limit_error(training, test, formula=readout):  # (197)
    (C, V), (G, Z, weights) = test, gaussian_grid(200, 12)
    prediction = formula(TEACHER, C * G + np.sqrt(V - C**2) * Z, *training)
    return weights @ (TEACHER(G) - prediction) ** 2


# %% tags=["check", "claim-B20"]
# Compare both errors from the package with g, as N / d^2 grows
def error_gaps(b=ratios.b, test_alpha=TEST_ALPHA, error=limit_error):
    training, *tests = channels(*limit(tau), ratios.mu, b, test_alpha)
    found = np.transpose([plenty.memorization, plenty.generalization])
    return np.abs(found - [error(training, test) for test in tests]).max(axis=1)[kept]


def unblurred(training, test):
    return limit_error(training, test, lambda teacher, u, C, V: teacher(C / V * u))


def rootless(training, test):
    C, V = test
    return limit_error(training, (C, C**2 + (V - C**2) ** 2))


kept = slice(None if TEACHER.degree else 2)  # the grid is exact only for polynomials
check_rate(
    "Both errors",
    per_weight[kept],
    error_gaps(),
    power=1,
    eq=[194, 195, 196, 197, 198],
    wrong={
        r"(194) without $\Delta$": error_gaps(b=1 / ALPHA),
        "(195) as the teacher of the mean of $G$": error_gaps(error=unblurred),
        r"(196) with $\alpha$ for $\tilde\alpha$": error_gaps(test_alpha=ALPHA),
        "(197) without its root": error_gaps(error=rootless),
        "(198) with the square of its order": error_gaps() * per_weight[kept],
    },
)

# %% [markdown]
# The paper's Section 4.1 quotes $g_{\rm M}$ and $g_{\rm G}$ at $d = 32$, $N_0 = 24$ and $L = 1024$.
# We can test those with no training: form $W_\infty$ from a pool, run real prompts through it, and
# fit a polynomial readout. These contexts are so long that the errors hardly depend on $\tau$, so
# this tests only the step from the matrix to the errors.

# %% tags=["check", "claim-B20"]
# Compare g with the values that the paper quotes, and with real prompts on five pools
figure2 = Problem(d=32, n_tasks=24, n_prompts=np.inf, context=1024)


def figure2_errors(seed, n=3000):
    pool, rng = figure2.tasks(seed), np.random.default_rng([seed, 2])
    S = pool.T @ pool / 24
    tau = (1 + figure2.noise) / (32 * figure2.teacher.hermite(1) ** 2)
    W = S @ np.linalg.inv(S + tau * np.eye(32))
    fit = draw(figure2, rng.choice(pool, n), rng)
    fitted = np.polynomial.Polynomial.fit(fit.scores(W), fit.y0, deg=2)
    tests = [
        draw(figure2, a, rng, test=True)
        for a in (rng.choice(pool, n), on_sphere(rng, n, 32))
    ]
    return [np.mean((test.y0 - fitted(test.scores(W))) ** 2) for test in tests]


theory = predict(figure2, FeatureLearner())
g = np.array([theory.memorization, theory.generalization])
check_close("The paper's values", [0.03536, 0.35682], g, atol=5e-6, why="their rounding")
mean, se = mean_and_se([figure2_errors(SEED + k) for k in range(5)])
check_sampled("Real prompts", mean, g, se, bias=g / 32, why="a share $1/d$")

# %% [markdown]
# ### The constant in $O(d^2/N)$ can be large
#
# With fewer tasks than dimensions, a share $1 - \kappa$ of the eigenvalues of $S$ is zero. In those
# directions the trained matrix is pure noise. By (F5) they add
# $(1 - \kappa)\,R_\infty d^2/(\mu_1^2\tau N)$ to $\bar q$. Since $\tau$ is proportional to
# $1/\alpha$, this *grows* with the context.
#
# The reason is that the summary of a long context lies almost in the span of the tasks, so training
# hardly constrains $W$ outside that span. The same fact keeps the noise out of the scores of the
# pool's tasks. But a fresh task has a large part outside the span, and its scores pick the noise
# up. The figure shows this at the sizes of the paper's Figure 3(d).

# %% tags=["check", "claim-B19"]
# Compare the two learners at the longest context, with more tasks and with more prompts
alphas = np.geomspace(2, 1024, 60)
long = Problem(d=32, n_tasks=24, n_prompts=12_288, context=32 * alphas)
variants = [long, long.replace(n_tasks=64), long.replace(n_prompts=np.inf)]
few, many, unlimited = (
    predict(each, FeatureLearner(), check_domain=False).generalization
    for each in variants
)
kernel = predict(long, KernelLearner()).generalization
check_that(
    "The feature learner loses only with few tasks and finite $N$",
    max(many[-1], unlimited[-1]) < kernel[-1] < few[-1],
    f"its last error is then {few[-1]:.2g}, against the kernel's {kernel[-1]:.2g}",
)

# %% tags=["hide-input"]
# Draw the error on fresh tasks against the context length
fig, ax = plt.subplots()
for label, error, style in [
    ("$N_0 = 24$", few, "solid"),
    ("$N_0 = 64$", many, "dashed"),
    (r"$N_0 = 24$, $N = \infty$", unlimited, "dotted"),
]:
    plot_theory(ax, alphas, error, "feature", linestyle=style, label="feature, " + label)
plot_theory(ax, alphas, kernel, "kernel", label="kernel, $N_0 = 24$")
ax.set(xscale="log", yscale="log", xlabel=r"context $\alpha = \tilde\alpha$")
ax.set(ylabel=r"error on fresh tasks, $\mathcal{E}_G$")
ax.legend()
show(
    fig,
    alt="With 24 tasks the feature learner's error grows with the context; with 64 it falls.",
    caption=f"**Longer contexts can hurt.** Theory at $d = {long.d}$, "
    f"with $N = {long.n_prompts}$ unless stated.",
)

# %% [markdown]
# This is why the kernel learner wins at long contexts in that figure. The paper credits
# Theorem 1, but the effect needs both a finite $N$ and $N_0 < d$, and that theorem has neither
# (X3). At the far right a fresh task's scores lie beyond those of training, so a trained readout
# would differ from the ideal one. For that reason `predict` answers there only if you pass
# `check_domain=False`.

# %% [markdown] tags=["derives-199-201", "defines-202", "derives-203"]
# ## Unlimited tasks
#
# From here on $\Delta = \lambda = 0$, and prompts are unlimited. Expand the teacher in normalised
# [Hermite polynomials](../primer/hermite.ipynb), $\sigma_\star = \sum_{k \ge 1}c_kH_k$. Its linear
# part $\mu_1$ is the first coefficient, and we write $c_1$ for it. With $\tau = 1/(\alpha c_1^2)$,
# the trained matrix (186) is
#
# $$
# W_\infty = S\Big(S + \frac1{\alpha c_1^2}I\Big)^{-1}. \tag{199}
# $$
#
# **[limit: $\kappa \to \infty$]** A large pool has $S \to I$. So the matrix becomes a multiple of
# the identity, and the pool's tasks become like fresh ones:
#
# $$
# W_\infty \to r_\alpha I, \qquad r_\alpha = \frac{\alpha c_1^2}{1 + \alpha c_1^2}. \tag{200}
# $$
#
# The overlaps of a multiple of the identity are that multiple and its square:
#
# $$
# m_\infty = w_\infty = r_\alpha, \qquad q_\infty = \bar q_\infty = r_\alpha^2. \tag{201}
# $$
#
# By (194), the training channel then has the covariance $r_\alpha c_1$ and the variance
# $r_\alpha^2(c_1^2 + 1/\alpha)$. Give a name to the root of that bracket, and to the correlation of
# the score with $G$. The same definitions will serve with $\tilde\alpha$ in place of $\alpha$.
#
# $$
# B_\alpha = \sqrt{c_1^2 + \frac1\alpha}, \qquad \rho_\alpha = \frac{c_1}{B_\alpha}, \qquad
# r_\alpha = \rho_\alpha^2 = \frac{\alpha c_1^2}{1 + \alpha c_1^2}. \tag{202}
# $$
#
# So a training score is $r_\alpha B_\alpha$ times a standard normal $U_\alpha$, the *standardised
# score*. The paper calls it $T_\alpha$.
#
# $$
# u_{\rm tr} = r_\alpha B_\alpha U_\alpha, \qquad
# U_\alpha = \rho_\alpha G + \sqrt{1 - \rho_\alpha^2}\, Z. \tag{203}
# $$


# %%
def B(teacher, alpha):  # (202)
    return np.sqrt(teacher.hermite(1) ** 2 + 1 / alpha)


def rho(teacher, alpha):
    return teacher.hermite(1) / B(teacher, alpha)


# %% tags=["check", "claim-B21"]
# Compare the package's overlaps with (201), as kappa grows
kappas, r = np.array([10, 100, 1000]), rho(TEACHER, ALPHA) ** 2
problem = ratios.at(100, n_prompts=np.inf, n_tasks=100 * kappas, noise=0, ridge=0)
found = overlaps_of(predict(problem, FeatureLearner())).T
stated, with_rho, without_c = (
    np.abs(found - [w, w**2, w**2, w]).max(axis=1)
    for w in (r, np.sqrt(r), ALPHA / (1 + ALPHA))
)
check_rate(
    "The overlaps",
    kappas,
    stated,
    power=1,
    eq=[201, 202],
    partly=dict.fromkeys([199, 200], r"its overlaps as $\kappa \to \infty$"),
    wrong={
        r"(201) with $\rho_\alpha$ for $r_\alpha$": with_rho,
        "(202) without $c_1$": without_c,
    },
)

# %% [markdown] tags=["derives-204"]
# **[exact]** The readout is the mean of the teacher given the score, so we need the mean of each
# $H_k(G)$ given $U_\alpha$. The generating function of the Hermite polynomials treats all degrees
# at once:
#
# $$
# e^{tx - t^2/2} = \sum_{k \ge 0}\frac{t^k}{\sqrt{k!}}\,H_k(x).
# $$
#
# In (203), $G$ and $U_\alpha$ are two standard normals with the correlation $\rho_\alpha$, so their
# roles can be exchanged. Given $U_\alpha$, the teacher's input is normal, with the mean
# $\rho_\alpha U_\alpha$ and the variance $1 - \rho_\alpha^2$. Averaging over it,
#
# $$
# \E\big[e^{tG - t^2/2} \mid U_\alpha\big] = e^{t\rho_\alpha U_\alpha + t^2(1 -
# \rho_\alpha^2)/2 - t^2/2} =
# e^{(t\rho_\alpha)U_\alpha - (t\rho_\alpha)^2/2}.
# $$
#
# That is the generating function at $U_\alpha$, with $t\rho_\alpha$ in place of $t$. Comparing the
# powers of $t$ gives *Mehler's identity*, $\E[H_k(G) \mid U_\alpha] = \rho_\alpha^k H_k(U_\alpha)$.
# So the readout keeps every degree of the teacher, each damped by its power of $\rho_\alpha$:
#
# $$
# \hat\sigma_\alpha(u) = \sum_{k \ge 1} c_k\, \rho_\alpha^k\, H_k\Big(\frac u{r_\alpha
# B_\alpha}\Big).
# \tag{204}
# $$
#
# A ReLU teacher has infinitely many terms, so it makes a good test.


# %%
def series_readout(teacher, c, alpha, u):
    """(204), from the teacher's Hermite coefficients c[0], c[1], ..."""
    r = rho(teacher, alpha) ** 2
    U = u / (r * B(teacher, alpha))
    return sum(c[k] * rho(teacher, alpha) ** k * hermite(k, U) for k in range(len(c)))


# %% tags=["check", "claim-B21"]
# Compare the series with the integral (195), for the ReLU teacher
relu, relu_c = teachers.RELU, np.array([teachers.RELU.hermite(k) for k in range(81)])
r = rho(relu, 4) ** 2
C, V = channels(r, r**2, r**2, r, relu.hermite(1), 1 / 4, 4)[0]
u, twice = np.sqrt(V) * np.linspace(-3, 3, 13), relu_c * rho(relu, 4) ** np.arange(81)
check_exact(
    "The readout of a ReLU",
    readout(relu, u, C, V),
    series_readout(relu, relu_c, 4, u),
    digits=5,
    eq=204,
    wrong={r"$r_\alpha^k$ for $\rho_\alpha^k$": series_readout(relu, twice, 4, u)},
)

# %% [markdown] tags=["derives-205-208"]
# ## A test context of another length
#
# At the test length $\tilde\alpha$ the matrix is still $r_\alpha I$, but the summary has another
# amount of noise. So a test score is
#
# $$
# u_{\rm te} = r_\alpha B_{\tilde\alpha}U_{\tilde\alpha}, \qquad
# U_{\tilde\alpha} = \rho_{\tilde\alpha}G + \sqrt{1 - \rho_{\tilde\alpha}^2}\,Z. \tag{205}
# $$
#
# The frozen readout (204) still divides the score by $r_\alpha B_\alpha$. So it evaluates its
# Hermite polynomials at $\omega U_{\tilde\alpha}$, with the *stretch*
#
# $$
# \omega = \frac{B_{\tilde\alpha}}{B_\alpha} = \frac{\rho_\alpha}{\rho_{\tilde\alpha}}.
# $$
#
# The paper calls it $s_{\alpha,\tilde\alpha}$. It exceeds 1 when the test context is the shorter.
#
# **[exact]** To expand a stretched Hermite polynomial, split its generating function in two
# factors, and expand each:
#
# $$
# \begin{aligned}
# e^{t\omega x - t^2/2} &= e^{(t\omega)x - (t\omega)^2/2}\; e^{t^2(\omega^2 - 1)/2} \cr
# &= \sum_\ell\frac{(t\omega)^\ell}{\sqrt{\ell!}}H_\ell(x)\;
# \sum_j\frac{t^{2j}}{j!}\Big(\frac{\omega^2 - 1}2\Big)^j.
# \end{aligned}
# $$
#
# On the left, $t^k$ comes with $H_k(\omega x)/\sqrt{k!}$. On the right it comes from the terms with
# $\ell = k - 2j$. So a stretched polynomial contains the lower degrees of the same parity too:
#
# $$
# H_k(\omega x) = \sum_{j=0}^{\lfloor k/2\rfloor} \sqrt{\frac{k!}{(k - 2j)!}}\;
# \frac{\omega^{k-2j}}{j!}
# \Big(\frac{\omega^2 - 1}2\Big)^j H_{k-2j}(x). \tag{206}
# $$
#
# Put this into the readout (204), and collect each degree $\ell$. The prediction is a Hermite
# series in the standardised test score,
#
# $$
# \hat\sigma_\alpha(u_{\rm te}) = \sum_{\ell \ge 0} A_\ell\, H_\ell(U_{\tilde\alpha}), \tag{207}
# $$
#
# to which the teacher's degrees $\ell$, $\ell + 2$, $\ell + 4$ and so on all contribute:
#
# $$
# A_\ell = \sum_{j \ge 0} c_{\ell+2j}\, \rho_\alpha^{\ell+2j} \sqrt{\frac{(\ell + 2j)!}{\ell!}}\;
# \frac{\omega^\ell}{j!} \Big(\frac{\omega^2 - 1}2\Big)^j. \tag{208}
# $$


# %%
def coefficients(c, rho_train, omega):
    """A_l of (208), from the teacher's Hermite coefficients c[0], c[1], ..."""
    A = np.zeros(len(c))
    for k in range(len(c)):
        for j in range(k // 2 + 1):
            ell = k - 2 * j
            size = np.exp((lgamma(k + 1) - lgamma(ell + 1)) / 2 - lgamma(j + 1))
            A[ell] += c[k] * rho_train**k * size * omega**ell * ((omega**2 - 1) / 2) ** j
    return A


# %% tags=["check", "claim-B21", "claim-B22"]
# Compare the two scores with their channels, and both expansions with projections
def moments(multiple, alpha):  # C and V of multiple * U_alpha
    return multiple * rho(TEACHER, alpha), multiple**2


r, r_test = rho(TEACHER, ALPHA) ** 2, rho(TEACHER, TEST_ALPHA) ** 2
training = moments(r * B(TEACHER, ALPHA), ALPHA)
test, retrained = (moments(w * B(TEACHER, TEST_ALPHA), TEST_ALPHA) for w in (r, r_test))
check_exact(
    "The two scores",
    channels(r, r**2, r**2, r, ratios.mu, 1 / ALPHA, TEST_ALPHA)[:2],
    [training, test],
    eq=[203, 205],
    wrong={
        r"(203) without $r_\alpha$": [moments(B(TEACHER, ALPHA), ALPHA), test],
        r"(205) with $r_{\tilde\alpha}$": [training, retrained],
    },
)

nodes, weights = gaussian_grid(9)
H = np.array([hermite(k, nodes) for k in range(9)])
stated = np.array([coefficients(np.eye(9)[k], 1, 1.3) for k in range(9)])
root = np.sqrt([[perm(k, max(k - ell, 0)) for ell in range(9)] for k in range(9)])
check_exact(
    "$H_k(1.3x)$, up to degree 8",
    [weights * hermite(k, 1.3 * nodes) @ H.T for k in range(9)],
    stated,
    eq=206,
    wrong={"no square root": stated * root},
)

cubic_c = np.array([0, 2 / 3, 2 / 3, 1 / 3])
cubic = Teacher.from_hermite(dict(enumerate(cubic_c)))
stated = coefficients(cubic_c, 0.8, 1.3)
check_exact(
    "The prediction, for a cubic teacher",
    weights * smooth(cubic, 0.8 * 1.3 * nodes, 0.6) @ H[:4].T,
    stated,
    eq=[207, 208],
    wrong={
        r"(207) without $\ell = 0$": stated * [0, 1, 1, 1],
        r"(208) with $1/\omega$": coefficients(cubic_c, 0.8, 1 / 1.3),
    },
)

# %% [markdown] tags=["derives-209-213"]
# ### Bayes error and mismatch
#
# **[exact]** Write $\hat y = \hat\sigma_\alpha(u_{\rm te})$ for the learner's prediction. Compare
# it with the best possible prediction from the same test score, $y_{\rm best}$; the paper calls
# these $f_{\alpha,\tilde\alpha}$ and $m_{\tilde\alpha}$. By Mehler's identity again,
#
# $$
# y_{\rm best} = \E[\sigma_\star(G) \mid U_{\tilde\alpha}] =
# \sum_{\ell \ge 1}c_\ell\,\rho_{\tilde\alpha}^\ell H_\ell(U_{\tilde\alpha}). \tag{209}
# $$
#
# What a conditional mean misses is uncorrelated with every function of the score, and so with
# $y_{\rm best} - \hat y$. Hence the error splits in two:
#
# $$
# \E\big[(\sigma_\star(G) - \hat y)^2\big] = \E\big[(\sigma_\star(G) - y_{\rm best})^2\big] +
# \E\big[(y_{\rm best} - \hat y)^2\big]. \tag{210}
# $$
#
# The first part is the *Bayes error*, which no readout can beat. It is the teacher's mean square,
# 1, less that of $y_{\rm best}$. The $H_\ell$ are orthonormal, so the mean square of a series is
# the sum of its squared coefficients:
#
# $$
# \E\big[(\sigma_\star(G) - y_{\rm best})^2\big] = 1 - \sum_{k \ge 1} c_k^2\,
# r_{\tilde\alpha}^k. \tag{211}
# $$
#
# The second part is the *mismatch*. Subtract the series for $y_{\rm best}$ from the series (207)
# for $\hat y$. With $c_0 = 0$,
#
# $$
# \E\big[(y_{\rm best} - \hat y)^2\big] =
# \sum_{\ell \ge 0}\big(A_\ell - c_\ell\,\rho_{\tilde\alpha}^\ell\big)^2. \tag{212}
# $$
#
# It vanishes when the two lengths are equal, since $\omega = 1$ leaves only the term $j = 0$ in
# $A_\ell$. The sum of the two parts is the feature learner's half of Theorem 1, for either test:
#
# $$
# \mathcal E_{\mathcal P} = \underbrace{1 - \sum_{k \ge 1} c_k^2\,
# r_{\tilde\alpha}^k}_{\text{Bayes error}} +
# \underbrace{\sum_{\ell \ge 0}\big(A_\ell -
# c_\ell\,\rho_{\tilde\alpha}^\ell\big)^2}_{\text{mismatch}} +
# o(1). \tag{213}
# $$


# %%
def series_error(teacher, c, alpha, test_alpha):
    """The Bayes error and the mismatch."""
    rho_train, rho_test = rho(teacher, alpha), rho(teacher, test_alpha)
    best = c * rho_test ** np.arange(len(c))  # (209)
    A = coefficients(c, rho_train, rho_train / rho_test)
    return 1 - np.sum(best**2), np.sum((A - best) ** 2)  # (211) and (212)


# %% tags=["check", "claim-B23"]
# Compare each part with its own integral, and their sum with the package, for a cubic
def population(teacher, alpha, test_alpha, d=100):
    """The package's double integral (173), with unlimited prompts and tasks."""
    problem = Problem(d=d, n_tasks=np.inf, n_prompts=np.inf, context=alpha * d, noise=0)
    problem = problem.replace(teacher=teacher, test_context=test_alpha * d)
    return predict(problem, FeatureLearner()).generalization


def parts_by_integral(alpha, test_alpha):
    r, (G, Z, weights) = rho(cubic, alpha) ** 2, gaussian_grid(8, 8)
    training, (C, V), _ = channels(r, r**2, r**2, r, cubic_c[1], 1 / alpha, test_alpha)
    u = C * G + np.sqrt(V - C**2) * Z
    best, learned = readout(cubic, u, C, V), readout(cubic, u, *training)
    return weights @ (cubic(G) - best) ** 2, weights @ (best - learned) ** 2


pairs = [(4, 1), (1, 4), (4, 4)]
bayes, mismatch = np.transpose([series_error(cubic, cubic_c, *pair) for pair in pairs])
trained_at, tested_at = rho(cubic, np.transpose(pairs))
powers = np.power.outer(tested_at, np.arange(4))
A = np.array(
    [coefficients(cubic_c, p, p / t) for p, t in zip(trained_at, tested_at, strict=True)]
)
check_exact(
    "The two parts",
    np.transpose([parts_by_integral(*pair) for pair in pairs]),
    [bayes, mismatch],
    eq=[211, 212],
    partly={209: "the two errors that follow from it"},
    wrong={
        r"(211) with $\rho_{\tilde\alpha}^k$": [1 - powers @ cubic_c**2, mismatch],
        r"(212) without $\ell = 0$": [bayes, mismatch - A[:, 0] ** 2],
    },
)
swapped = [sum(series_error(cubic, cubic_c, *pair[::-1])) for pair in pairs]
check_exact(
    "Their sum",
    [population(cubic, *pair) for pair in pairs],
    bayes + mismatch,
    eq=[21, 210, 213],
    wrong={
        "(210) without its second part": bayes,
        r"(21) and (213) with $L$ and $\tilde L$ swapped": swapped,
    },
)
rows = [(*pair, *parts) for pair, *parts in zip(pairs, bayes, mismatch, strict=True)]
headers = [r"$\alpha$", r"$\tilde\alpha$", "Bayes error", "mismatch"]
table(rows, headers, ("g", "g", ".4f", ".4f"))

# %% [markdown]
# The table is for the cubic teacher $\frac23H_1 + \frac23H_2 + \frac13H_3$. The Bayes error depends
# only on the test length, and the mismatch is far larger when the test context is the shorter.
#
# ### Do not sum the series for every teacher
#
# For a polynomial teacher the sums are finite. For others they can diverge when the test context is
# the shorter, although the error is finite (X1). There are two ways to fail.
#
# 1. In the series (208) for $A_\ell$, the factor beside $c_{\ell+2j}$ grows like
#    $[r_\alpha(\omega^2 - 1)]^j$. If the $c_k$ fall only like a power of $k$, the series needs
#    $r_\alpha(\omega^2 - 1) < 1$.
# 2. A computation must cut the teacher off at some degree. The last degree kept, $k$, adds a term
#    of roughly $c_k^2\,[r_\alpha(2\omega^2 - 1)]^k$ to the prediction's mean square. So this
#    needs more: $r_\alpha(2\omega^2 - 1) < 1$.
#
# The ReLU teacher shows both failures. The first row below meets both conditions, the second only
# the first, and the third neither.

# %% tags=["check", "claim-B22", "claim-B23"]
# Compare the series, cut off at three degrees, with the integral
rows, moves = [], []
for pair in ((2, 1.5), (4, 1), (32, 1)):
    rho_train, omega = rho(relu, pair[0]), rho(relu, pair[0]) / rho(relu, pair[1])
    conditions = rho_train**2 * (omega**2 - 1), rho_train**2 * (2 * omega**2 - 1)
    sums = [sum(series_error(relu, relu_c[: top + 1], *pair)) for top in (10, 20, 40)]
    rows.append((*pair, *conditions, *sums, population(relu, *pair)))
    A_0 = [coefficients(relu_c[:top], rho_train, omega)[0] for top in (41, 81)]
    moves.append(abs(A_0[1] - A_0[0]))

_, _, first, second, _, _, longest, integral = np.transpose(rows)
check_exact("Under both conditions", integral[second < 1], longest[second < 1], digits=5)
check_bound("Without the second", longest[second > 1], at_least=1e4)
check_that(
    "$A_0$ settles just where the first holds",
    (np.array(moves) < 1e-6) == (first < 1),
    f"in the last row it moves by {moves[-1]:.1g} from degree 40 to 80",
)
headers = [r"$\alpha$", r"$\tilde\alpha$"]
headers += [r"$r_\alpha(\omega^2-1)$", r"$r_\alpha(2\omega^2-1)$"]
headers += ["series to degree 10", "to 20", "to 40", "integral"]
table(rows, headers, ("g", "g", ".2f", ".2f", ".3g", ".3g", ".3g", ".3g"))

# %% [markdown] tags=["defines-214", "derives-215-216"]
# That is why `predict` evaluates the double integral, and never the series.
#
# ## One transition
#
# Finally let both contexts grow like a power $p$ of the dimension. The paper writes $s$ for the
# power, and $\alpha$ for the prefactor $\alpha_0$:
#
# $$
# L = \tilde L = \alpha_0\, d^p, \qquad \alpha_0 > 0, \quad p > 0. \tag{214}
# $$
#
# **[limit: $d \to \infty$]** We derived the error at a fixed $\alpha = L/d$, and now put
# $\alpha = \alpha_0d^{p-1}$ into the result; [Appendix E](../e_proof/appendix_e.ipynb) has a proof
# of Theorem 1 that needs no replicas. The squared correlation (202) has three limits:
#
# $$
# r_\alpha = \frac{\alpha_0 c_1^2\,d^{p-1}}{1 + \alpha_0 c_1^2\,d^{p-1}} \to
# \begin{cases} 0, & p < 1, \cr
# r_{\alpha_0} = \alpha_0c_1^2/(1 + \alpha_0c_1^2), & p = 1, \cr
# 1, & p > 1. \end{cases} \tag{215}
# $$
#
# The lengths are equal, so there is no mismatch, and the error is the Bayes error (211). Since
# $\sum_kc_k^2 = 1$,
#
# $$
# \mathcal E_{\mathcal P} \to \begin{cases} 1, & p < 1, \cr
# 1 - \sum_{k \ge 1} c_k^2\, r_{\alpha_0}^k, & p = 1, \cr
# 0, & p > 1. \end{cases} \tag{216}
# $$

# %% tags=["check", "claim-B24"]
# Compare the package's error with the three limits, at p = 1, 1/2 and 3/2
alpha_0, dimensions, exponents = 2, np.array([1e2, 1e4, 1e8]), np.linspace(0, 2, 101)
steps = np.array(
    [population(TEACHER, *[alpha_0 * d ** (exponents - 1)] * 2, d) for d in dimensions]
)
short, middle, longer = steps[:, [25, 50, 75]].T

degrees = np.arange(1, 41)
c2 = np.array([TEACHER.hermite(k) ** 2 for k in range(1, 41)])
r, r_at_1 = rho(TEACHER, np.array([alpha_0, 1])) ** 2
partly = {215: "the errors that follow from it"}
check_exact(
    "At $p = 1$",
    middle,
    1 - c2 @ r**degrees,
    digits=6,
    eq=216,
    partly=partly,
    wrong={
        "(216) with degree 1 alone": 1 - c2[0] * r,
        r"(216) without $\alpha_0$": 1 - c2 @ r_at_1**degrees,
    },
)
for power, errors, end in [("1/2", short, 1), ("3/2", longer, 0)]:
    wrong = {"the limit of $p = 1$": errors - middle}
    check_rate(f"At $p = {power}$", dimensions, errors - end, 1 / 2, eq=216, wrong=wrong)

# %% tags=["hide-input"]
# Draw the error against the power p, at three dimensions
fig, ax = plt.subplots()
for d, error, style in zip(dimensions, steps, ("dotted", "dashed", "solid"), strict=True):
    label = f"$d = 10^{np.log10(d):.0f}$"
    plot_theory(ax, exponents, error, "feature", linestyle=style, label=label)
ax.set(xlabel=rf"power $p$, in $L = {alpha_0}\,d^p$", ylabel="test error")
ax.legend()
show(
    fig,
    alt="The error falls from one to zero in one step at p = 1, which sharpens as d grows.",
    caption=r"**One step, at $L \approx d$,** with unlimited prompts and tasks.",
)

# %% [markdown]
# Every degree of the teacher is learned at once, as soon as the context reveals the task's
# direction. [The kernel learner](../a_kernel/appendix_a.ipynb) has to estimate each degree
# separately, and needs $L \approx d^k$ for degree $k$.
#
# ## Summary of the chapter
#
# - A context's summary is a multiple of the task, plus white noise. So the score is a Gaussian
#   field, and the average over prompts keeps only three overlaps of $W$. This fails if a few
#   directions dominate $W$.
# - Replicas reduce training to two small problems that must agree: a minimisation over one score,
#   and a quadratic loss for $W$ with a random linear term. The state equations (121) say that they
#   do.
# - With a nonlinear $\sigma_0$, take the global minimum of the scalar problem, and test the
#   solution's stability. With few prompts and a weak ridge, it can fail.
# - Stage II learns the teacher, blurred by the noise of the training contexts. Test contexts of
#   another length add a mismatch.
# - With unlimited prompts, $W = S(S + \tau I)^{-1}$. With unlimited tasks too, all depends on one
#   correlation, which goes from 0 to 1 as $L$ passes $d$.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# For the linear teacher $\sigma_\star(t) = t$, evaluate the error (213). After training at
# $\alpha$, below which test length $\tilde\alpha$ does the learner do worse than predicting zero?
# Write it as `useless_below(alpha)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Only $A_1$ is not zero. Predicting zero has the error 1.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_search(alpha):
        return brentq(lambda test: population(teachers.LINEAR, alpha, test) - 1, 0.05, 2)

    check_answer(answer, by_search, at=[0.5, 8], **options)


# %% tags=["answer"]
def useless_below(alpha):
    return ...  # your answer


mark_1(useless_below)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Here $A_1 = \omega\rho_\alpha = r_\alpha/\rho_{\tilde\alpha}$, so
# $\mathcal E = 1 - 2r_\alpha + r_\alpha^2/r_{\tilde\alpha}$.
# This exceeds 1 when $r_{\tilde\alpha} < r_\alpha/2$, that is when
# $\tilde\alpha < \alpha/(\alpha + 2)$. A learner trained on very long contexts needs about $d$
# demonstrations to be of any use.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda alpha: alpha / (alpha + 2), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# With unlimited prompts and tasks and no noise, train through $\sigma_0(v) = e^v - 1$. The trained
# matrix is still a multiple $wI$ of the identity. Write a short program `multiple(alpha)` that
# finds $w$ for the paper's teacher. Does the choice of $\sigma_0$ change the error after Stage II?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The score is $w\,(c_1G + Z/\sqrt\alpha)$, and $w$ minimises the mean loss. Use `gaussian_grid` and
# `minimize_scalar`.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def through_exp(alpha):
    problem = Problem(
        d=100, n_tasks=np.inf, n_prompts=np.inf, context=100 * alpha, noise=0
    )
    return predict(problem, FeatureLearner(stage_one=np.expm1))


def mark_2(answer, **options):
    check_answer(
        answer, lambda alpha: through_exp(alpha).r, at=[1, 4], rtol=1e-3, **options
    )


# %% tags=["answer"]
def multiple(alpha):
    return ...  # your answer


mark_2(multiple)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The program is below. The error does not change: Stage II undoes any multiple but zero, since
# the readout (176) divides it out. So $\sigma_0$ matters only through finite $N$ or a finite pool.
# :::


# %% tags=["solution"]
# The solution's code
def best_multiple(alpha):
    G, Z, weights = gaussian_grid(30, 30)
    y, score = teachers.PAPER(G), teachers.PAPER.hermite(1) * G + Z / np.sqrt(alpha)
    return minimize_scalar(
        lambda w: weights @ (y - np.expm1(w * score)) ** 2, bounds=(0, 1)
    ).x


mark_2(best_multiple, solution=True)
unchanged = population(teachers.PAPER, 4, 4)
check_answer(through_exp(4).generalization, unchanged, solution=True)

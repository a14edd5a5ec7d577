# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # With plenty of data
#
# With the identity as $\sigma_0$, the ten equations can be read without a computer. **What does the
# learner become with unlimited prompts, and then with unlimited tasks?** This page covers
# (177)–(216), arrives at the feature learner's half of Theorem 1, and closes the chapter.

# %% tags=["hide-input"]
from math import lgamma, perm

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import brentq, minimize_scalar

from iclnb import FeatureLearner, KernelLearner, Problem, Teacher, predict
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_rate,
    check_sampled,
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
D = 128  # for real prompts; the theory depends only on the ratios
SEED = 0

# %% [markdown] tags=["derives-177-183", "derives-189"]
# ## The identity readout
#
# **[exact]** The scalar problem of (121) is now a parabola. Setting its slope
# $(v - y) + (v - u_0)/d_\chi$ to zero,
#
# $$
# v^\star = \frac{u_0 + d_\chi y}{1 + d_\chi}, \qquad F = \frac{y - u_0}{1 + d_\chi}. \tag{177}
# $$
#
# The force is the left-out error, scaled. Recall that $u_0 = \mu_1mG + \sqrt VZ$, and that the
# label has $\E\, yG = \mu_1$, $\E\, yZ = 0$ and $\E\, y^2 = 1 + \Delta$. The three averages in
# (121) need nothing more, so Stage I sees only the teacher's linear part:
#
# $$
# \E(y - u_0)G = \mu_1(1 - m), \qquad \E(y - u_0)Z = -\sqrt V,
# $$
#
# $$
# R := \E(y - u_0)^2 = 1 + \Delta - 2\mu_1^2m + \mu_1^2q + b\,\bar q. \tag{189}
# $$
#
# In the equation for $\hat m$ the two terms with $m$ cancel. With the noise-to-signal ratio of a
# context, $\tau = b/\mu_1^2 = (1 + \Delta)/(\alpha\mu_1^2)$,
#
# $$
# \begin{aligned}
# \hat m = \hat\chi_Q &= \frac{\gamma\mu_1^2}{1 + d_\chi}, & \hat\chi_{\bar Q} &= \tau\hat m, \cr
# \hat q_Q &= \frac{\gamma\mu_1^2 R}{(1 + d_\chi)^2}, & \hat q_{\bar Q} &= \tau\hat q_Q.
# \end{aligned} \tag{178, 179}
# $$
#
# Write $\delta = \lambda/\hat m$ for the ridge as the matrix feels it, and
# $\epsilon = d^2/N = 1/(\gamma\kappa)$ for the weights per prompt. Then
#
# $$
# A = \hat m\,(S + (\tau + \delta)I), \qquad T = \hat q_Q\,(S + \tau I), \qquad \frac{\hat
# q_Q}{\hat m^2} = \frac R{\gamma\mu_1^2}. \tag{180, 182}
# $$
#
# Put these into (168). The matrix is a ridge filter of $S$, plus noise that is small when $N$ is
# large:
#
# $$
# \widehat W \overset{d}{=} \Big[S + \sqrt{\frac{\epsilon R}{\mu_1^2 d}}\; Z\,(S + \tau
# I)^{1/2}\Big]
# \big[S + (\tau + \delta) I\big]^{-1}. \tag{181}
# $$
#
# Two unknowns are left, $\hat m$ and $R$. With $\langle\cdot\rangle$ for the mean over the
# eigenvalues $s$ of $S$, the equations for the two $\chi$'s combine into
#
# $$
# d_\chi = \frac{\mu_1^2}{\kappa\hat m}\Big\langle\frac{s + \tau}{s + \tau +
# \delta}\Big\rangle, \tag{183}
# $$
#
# which with (178) is one equation for $\hat m$. And $R$ is linear in itself, through the noise in
# $q$ and $\bar q$. That is all the solver needs.

# %%
ratios, learner = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE), FeatureLearner()
mu2, (s, law) = ratios.mu**2, marchenko_pastur(KAPPA)
tau = (1 + NOISE) / (ALPHA * mu2)
wrong_taus = {
    r"$\tau$ without $\mu_1^2$": tau * mu2,
    r"$\tau$ without $\Delta$": tau / (1 + NOISE),
}


def solve(gamma, tau=tau):
    """m, q, q_bar and r = Tr W / d."""

    def imbalance(m_hat):  # (178) and (183)
        d_chi = mu2 / (KAPPA * m_hat) * law @ ((s + tau) / (s + tau + RIDGE / m_hat))
        return m_hat * (1 + d_chi) - gamma * mu2

    a = s + tau + RIDGE / brentq(imbalance, 1e-12, gamma * mu2)
    w, noise = s / a, (s + tau) / (gamma * KAPPA * mu2 * a**2)  # (181), per unit of R
    R = 1 + NOISE + mu2 * law @ ((s + tau) * w**2 - 2 * s * w)  # (189), for the mean of W
    R /= 1 - mu2 * law @ ((s + tau) * noise)
    square = w**2 + R * noise
    return np.array([s * w, s * square, square, w]) @ law


def overlaps_of(result):
    return np.array([result.m, result.q, result.q_bar, result.r])


# %% [markdown]
# The package's solver for any readout knows none of these shortcuts, so it can check them. The
# `solve_identity` of the earlier pages is this same calculation.

# %% tags=["claim-B18"]
general = predict(ratios.at(100), FeatureLearner(stage_one=lambda v: v))
check_exact(
    r"$m$, $q$, $\bar q$ and $r$, from all of (121) and from the shortcuts",
    overlaps_of(general),
    solve(GAMMA),
    digits=6,
    eq=[178, 179, 180, 181, 182, 183, 189],
    wrong={name: solve(GAMMA, value) for name, value in wrong_taus.items()},
)
check_exact("`solve_identity`", solve_identity(ratios)[:3], solve(GAMMA)[:3])

# %% [markdown] tags=["derives-184-188", "derives-190-193"]
# ## Unlimited prompts
#
# **[limit: $\gamma \to \infty$]** We expand (181) in $\epsilon$, one ingredient at a time.
#
# **The ridge fades.** The mean in (183) lies between 0 and 1. So
# $\hat m(1 + d_\chi) = \gamma\mu_1^2$ gives
#
# $$
# \gamma\mu_1^2(1 - \epsilon) \le \hat m \le \gamma\mu_1^2, \qquad
# \delta = \frac\lambda{\hat m} \approx \frac{\lambda\kappa}{\mu_1^2}\,\epsilon. \tag{184, 185}
# $$
#
# Both $\delta$ and the noise vanish with $\epsilon$, and what remains is
#
# $$
# \widehat W \to W_\infty = S(S + \tau I)^{-1}. \tag{186}
# $$
#
# Its eigenvalues are $w = s/(s + \tau)$: each direction is trusted as far as the tasks' signal in
# it outweighs the context's noise. Its overlaps are
#
# $$
# m_\infty = \langle sw\rangle, \quad q_\infty = \langle sw^2\rangle, \quad \bar q_\infty =
# \langle w^2\rangle, \quad r_\infty = \langle w\rangle. \tag{193}
# $$
#
# The paper writes $w_\infty$ for the last. Putting them into (189) gives $R$ a finite limit
# $R_\infty$, (190).
#
# **The mean is nearly $W_\infty$.** The extra ridge changes an eigenvalue by
#
# $$
# \frac s{s + \tau + \delta} - w = -\frac{\delta\,w}{s + \tau + \delta}, \tag{187}
# $$
#
# which is at most $\delta/\tau$ in size, so of order $\epsilon$.
#
# **The noise is small.** Call the random part of (181) $W_{\rm fl}$. It has $d$ rows of independent
# entries, so
#
# $$
# \frac1d\,\E\Tr W_{\rm fl}W_{\rm fl}^\top = \frac{\epsilon R}{\mu_1^2}\Big\langle\frac{s +
# \tau}{(s + \tau + \delta)^2}\Big\rangle
# \le \frac{\epsilon R}{\mu_1^2\tau}. \tag{188, 191}
# $$
#
# **So the overlaps move by order $\epsilon$.** The noise itself is of order $\sqrt\epsilon$, but
# its mean is zero. It leaves $m$ and $r$ alone, and enters $q$ and $\bar q$ only as a square. The
# paper's (192) states the order, and we have the constants too:
#
# $$
# \begin{aligned}
# (m, r) - (m_\infty, r_\infty) &\approx -\frac\epsilon{\mu_1^2}\Big\langle(s,
# 1)\,\frac{\lambda\kappa\,w}{s + \tau}\Big\rangle, \cr
# (q, \bar q) - (q_\infty, \bar q_\infty) &\approx \frac\epsilon{\mu_1^2}\Big\langle(s,
# 1)\,\frac{R_\infty - 2\lambda\kappa\,w^2}{s + \tau}\Big\rangle.
# \end{aligned} \tag{192}
# $$


# %%
def limit(tau=tau):  # (193)
    w = s / (s + tau)
    return np.array([s * w, s * w**2, w**2, w]) @ law


def first_order(ridge=RIDGE * KAPPA, noisy=True):  # (192), divided by epsilon
    (m, q, q_bar, _), w = limit(), s / (s + tau)
    R = 1 + NOISE - 2 * mu2 * m + mu2 * q + ratios.b * q_bar  # (190)
    mean, square = -ridge * w / (s + tau), (noisy * R - 2 * ridge * w**2) / (s + tau)
    return np.array([s * mean, s * square, square, mean]) @ law / mu2


# %% tags=["claim-B19"]
epsilons = np.array([1e-2, 1e-3, 1e-4, 1e-5])
problem = ratios.at(
    100, n_prompts=np.round(100**2 / epsilons), test_context=100 * TEST_ALPHA
)
plenty = predict(problem, learner)
found = overlaps_of(plenty).T
check_rate(
    "The overlaps against (193), as $N/d^2$ grows",
    1 / epsilons,
    np.abs(found - limit()).max(axis=1),
    power=1,
    eq=[186, 192, 193],
    wrong={name: np.abs(found - limit(t)).max(axis=1) for name, t in wrong_taus.items()},
)
check_close(
    r"Their gaps, over $\epsilon$",
    (found[-1] - limit()) / epsilons[-1],
    first_order(),
    rtol=100 * epsilons[-1],
    why=r"the next order in $\epsilon$",
    eq=[184, 185, 187, 188, 190, 191, 192],
    wrong={
        r"no $\kappa$": first_order(ridge=RIDGE),
        "no noise": first_order(noisy=False),
    },
)

# %% [markdown]
# Real prompts can test $\tau$ with no replicas. Unlimited prompts minimise the mean loss, whose
# minimiser is $\E[y_0x_0\bar x^\top]\,\E[\bar x\bar x^\top]^{-1}$. The query can be averaged by
# hand, since $\E[y_0x_0 \mid a] = c_{1,d}\,a/\sqrt d$ by (128). We sample the rest, in four
# batches.

# %% tags=["claim-B19"]
rng, pool, traces = np.random.default_rng([SEED, 1]), ratios.at(D).tasks(SEED), []
for _ in range(4):
    tasks = rng.choice(pool, 10_000)
    v = draw(ratios.at(D), tasks, rng).v
    mixed = TEACHER.gegenbauer(1, D) * tasks.T @ v / np.sqrt(D)
    traces.append(np.trace(np.linalg.solve(v.T @ v, mixed)) / D)
mean, se = mean_and_se(traces)
check_sampled(
    r"$r_\infty$ from real prompts",
    mean,
    limit()[3],
    se,
    bias=2 / D * mean,
    why="a share $2/d$ for finite size",
    eq=186,
    wrong={name: limit(value)[3] for name, value in wrong_taus.items()},
)

# %% [markdown] tags=["defines-194-197", "derives-198"]
# **And so do the errors.** Put the limits (193) into [the three
# channels](readout.ipynb#three-noisy-channels). That gives the moments of Stage II's training,
# (194), its readout $\hat\sigma_\infty$, (195), and the moments of both tests, (196). The error
# (173) becomes
#
# $$
# g = \E_{G,Z}\Big[\big(\sigma_\star(G) - \hat\sigma_\infty(C_\infty G + \sqrt{V_\infty -
# C_\infty^2}\,Z)\big)^2\Big]. \tag{197}
# $$
#
# Every channel keeps some noise: $V - C^2$ is at least $b\bar q$ in training and
# $\bar q/\tilde\alpha$ in a test. So the overlaps enter (173) and (176) only through Gaussian
# densities of positive width, which are smooth in them, even if the teacher is not. A change of
# order $\epsilon$ in the overlaps then changes the error by order $\epsilon$:
#
# $$
# \mathcal E = g + O(d^2/N). \tag{198}
# $$


# %% tags=["claim-B20"]
def limit_errors(m, q, q_bar, r, test_alpha=TEST_ALPHA):
    mu, (G, Z, weights), errors = ratios.mu, gaussian_grid(200, 12), []
    C_train, V_train = mu * m, mu2 * q + ratios.b * q_bar  # (194)
    for signal, power in ((m, q), (r, q_bar)):
        C, V = mu * signal, mu2 * power + q_bar / test_alpha  # (196)
        u = C * G + np.sqrt(V - C**2) * Z
        readout = smooth(
            TEACHER, C_train / V_train * u, np.sqrt(1 - C_train**2 / V_train)
        )
        errors.append(weights @ (TEACHER(G) - readout) ** 2)  # (195) and (197)
    return np.array(errors)


found = np.transpose([plenty.memorization, plenty.generalization])
sizes = slice(None if TEACHER.degree else 2)  # the grid is exact only for polynomials
check_rate(
    "Both errors against $g$, as $N/d^2$ grows",
    1 / epsilons[sizes],
    np.abs(found - limit_errors(*limit())).max(axis=1)[sizes],
    power=1,
    eq=[194, 195, 196, 197, 198],
    wrong={
        r"$L$ for $\tilde L$": np.abs(found - limit_errors(*limit(), ALPHA)).max(axis=1)[
            sizes
        ]
    },
)

# %% [markdown]
# The paper quotes $g$ at the sizes of its Figure 2, and that too needs no training to test. Form
# $W_\infty$ from a pool, run real prompts through it, and fit a polynomial readout. These contexts
# are so long that the errors hardly depend on $\tau$, so this tests only $g$.

# %% tags=["claim-B20"]
figure2 = Problem(d=32, n_tasks=24, n_prompts=np.inf, context=1024)


def figure2_errors(seed, n=3000):
    pool, rng = figure2.tasks(seed), np.random.default_rng([seed, 2])
    S, tau = (
        pool.T @ pool / 24,
        (1 + figure2.noise) / (32 * figure2.teacher.hermite(1) ** 2),
    )
    W = S @ np.linalg.inv(S + tau * np.eye(32))
    fit = draw(figure2, rng.choice(pool, n), rng)
    readout = np.polynomial.Polynomial.fit(fit.scores(W), fit.y0, deg=2)
    tests = [
        draw(figure2, a, rng, test=True)
        for a in (rng.choice(pool, n), on_sphere(rng, n, 32))
    ]
    return [np.mean((test.y0 - readout(test.scores(W))) ** 2) for test in tests]


theory = predict(figure2, learner)
g = np.array([theory.memorization, theory.generalization])
check_close(
    "The values in Section 4.1", [0.03536, 0.35682], g, atol=5e-6, why="their rounding"
)
mean, se = mean_and_se([figure2_errors(SEED + k) for k in range(5)])
check_sampled(
    "Real prompts, on five pools", mean, g, se, bias=g / 32, why="a share $1/d$"
)

# %% [markdown]
# ### The constant in $O(d^2/N)$ can be large
#
# With fewer tasks than dimensions, $S$ has a null space. There (181) is pure noise, and by (192) it
# adds $\epsilon R_\infty/(\mu_1^2\tau)$ to $\bar q$, which *grows* with the context. The reason is
# that long training contexts hardly leave the span of the tasks, so training hardly constrains $W$
# outside it. Tasks of the pool hardly notice. A fresh task points straight into that noise. Here
# are the sizes of the paper's Figure 3(d).

# %% tags=["claim-B19"]
alphas = np.geomspace(2, 1024, 60)
long = Problem(d=32, n_tasks=24, n_prompts=12_288, context=32 * alphas)
variants = [long, long.replace(n_tasks=64), long.replace(n_prompts=np.inf)]
few, many, unlimited = (
    predict(each, learner, check_domain=False).generalization for each in variants
)
kernel = predict(long, KernelLearner()).generalization
check_that(
    "The feature learner loses at long contexts only with few tasks and finite $N$",
    max(many[-1], unlimited[-1]) < kernel[-1] < few[-1],
    f"its error is {few[-1]:.2g} against the kernel learner's {kernel[-1]:.2g}, "
    rf"but {many[-1]:.2g} with 64 tasks and {unlimited[-1]:.2g} at $N = \infty$",
)

# %% tags=["hide-input"]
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
    caption=f"**Longer contexts can hurt.** Theory at $d = {long.d}$, with $N = {long.n_prompts}$ unless stated.",
)

# %% [markdown]
# This is why the kernel learner wins at long contexts in that figure. The paper credits
# Theorem 1, but the effect needs both a finite $N$ and $N_0 < d$, and that theorem has neither
# (X3). At the far right a fresh task's scores lie beyond those of training, so a trained readout
# would differ from the ideal one. That is why `predict` needs `check_domain=False` here.

# %% [markdown] tags=["derives-199-201", "defines-202", "derives-203"]
# ## Unlimited tasks
#
# Now set $\Delta = \lambda = 0$, and expand the teacher in normalised [Hermite
# polynomials](../primer/hermite.ipynb), $\sigma_\star = \sum_{k \ge 1}c_kH_k$. Then $c_1 = \mu_1$,
# and (186) holds with $\tau = 1/(\alpha c_1^2)$, which is (199).
#
# **[limit: $\kappa \to \infty$]** A large pool has $S \to I$, so attention becomes a single number,
# and pool tasks and fresh tasks become alike:
#
# $$
# W_\infty \to r_\alpha I, \qquad r_\alpha = \frac1{1 + \tau} = \frac{\alpha c_1^2}{1 + \alpha
# c_1^2}. \tag{200}
# $$
#
# So $m = r = r_\alpha$ and $q = \bar q = r_\alpha^2$, (201). The training channel has
# $C = r_\alpha c_1$ and $V = r_\alpha^2B_\alpha^2$, where
#
# $$
# B_\alpha = \sqrt{c_1^2 + 1/\alpha}, \qquad \rho_\alpha = c_1/B_\alpha, \qquad \rho_\alpha^2 =
# r_\alpha. \tag{202}
# $$
#
# Scale the score to unit variance, and call it $T$ from here on:
#
# $$
# T = \frac u{r_\alpha B_\alpha} = \rho_\alpha G + \sqrt{1 - \rho_\alpha^2}\, Z. \tag{203}
# $$
#
# So $\rho_\alpha$ is the correlation between what the learner sees and what it needs.


# %% tags=["claim-B21"]
def rho(teacher, alpha):
    return teacher.hermite(1) / np.sqrt(teacher.hermite(1) ** 2 + 1 / alpha)


kappas, r = np.array([10, 100, 1000]), rho(TEACHER, ALPHA) ** 2
problem = ratios.at(100, n_prompts=np.inf, n_tasks=100 * kappas, noise=0, ridge=0)
found = overlaps_of(predict(problem, learner)).T
stated, rootless, linear = (
    np.abs(found - [w, w**2, w**2, w]).max(axis=1)
    for w in (r, np.sqrt(r), ALPHA / (1 + ALPHA))
)
check_rate(
    r"The overlaps against (201), as $\kappa$ grows",
    kappas,
    stated,
    power=1,
    eq=[199, 200, 201, 202],
    wrong={r"$\rho_\alpha$ for $r_\alpha$": rootless, "no $c_1^2$": linear},
)

# %% [markdown] tags=["derives-204"]
# **[exact]** Hermite polynomials are the functions that blurring merely rescales. To see why, use
# their generating function,
#
# $$
# e^{tx - t^2/2} = \sum_{k \ge 0}\frac{t^k}{\sqrt{k!}}\,H_k(x).
# $$
#
# Given $T$, the teacher's input is $G = \rho T + \sqrt{1 - \rho^2}\,\psi$, by (175). Averaging over
# the standard normal $\psi$,
#
# $$
# \E\big[e^{tG - t^2/2} \mid T\big] = e^{t\rho T + t^2(1 - \rho^2)/2 - t^2/2} = e^{(t\rho)T -
# (t\rho)^2/2}.
# $$
#
# That is the generating function at $T$, with $t\rho$ in place of $t$. Comparing the powers of $t$
# gives *Mehler's identity*, $\E[H_k(G) \mid T] = \rho^k H_k(T)$. So the readout keeps every degree
# of the teacher, each damped by its power of $\rho_\alpha$:
#
# $$
# \hat\sigma = \sum_{k \ge 1} c_k\, \rho_\alpha^k\, H_k(T). \tag{204}
# $$
#
# A ReLU teacher has infinitely many terms, so it makes a good test.

# %% tags=["claim-B21"]
relu_c = np.array([teachers.RELU.hermite(k) for k in range(81)])
t, p, k = np.linspace(-3, 3, 13), rho(teachers.RELU, 4), np.arange(81)
H = np.array([hermite(degree, t) for degree in range(81)])
check_exact(
    "The blurred ReLU (176), against its series",
    smooth(teachers.RELU, p * t, np.sqrt(1 - p**2)),
    relu_c * p**k @ H,
    digits=5,
    eq=204,
    wrong={r"$r_\alpha^k$ for $\rho_\alpha^k$": relu_c * p ** (2 * k) @ H},
)

# %% [markdown] tags=["derives-205-208"]
# ## A test context of another length
#
# At test length $\tilde\alpha$ the matrix is the same and the noise is not, so
#
# $$
# u = r_\alpha B_{\tilde\alpha}\tilde T, \qquad \tilde T = \rho_{\tilde\alpha}G + \sqrt{1 -
# \rho_{\tilde\alpha}^2}\,Z. \tag{205}
# $$
#
# The frozen readout still divides the score by $r_\alpha B_\alpha$. So it evaluates (204) at
# $s\tilde T$, where from here on $s = B_{\tilde\alpha}/B_\alpha = \rho_\alpha/\rho_{\tilde\alpha}$
# is that stretch.
#
# **[exact]** To expand a stretched Hermite polynomial, split its generating function:
#
# $$
# e^{t\,sx - t^2/2} = e^{(ts)x - (ts)^2/2}\; e^{t^2(s^2 - 1)/2}
# = \sum_\ell\frac{(ts)^\ell}{\sqrt{\ell!}}H_\ell(x)\;\sum_m\frac{t^{2m}}{m!}\Big(\frac{s^2 -
# 1}2\Big)^m.
# $$
#
# On the left, $t^n$ comes with $H_n(sx)/\sqrt{n!}$. On the right it comes from the terms with
# $\ell = n - 2m$. So a stretched polynomial spills into the lower degrees of the same parity:
#
# $$
# H_n(sx) = \sum_{m \le n/2} \sqrt{\frac{n!}{(n - 2m)!}}\; \frac{s^{n-2m}}{m!}
# \Big(\frac{s^2 - 1}2\Big)^m H_{n-2m}(x). \tag{206}
# $$
#
# Put this into (204), and collect each degree $\ell$. The prediction is
# $\sum_\ell A_\ell H_\ell(\tilde T)$, (207), where
#
# $$
# A_\ell = \sum_{m \ge 0} c_{\ell+2m}\, \rho_\alpha^{\ell+2m} \sqrt{\frac{(\ell +
# 2m)!}{\ell!}}\; \frac{s^\ell}{m!}
# \Big(\frac{s^2 - 1}2\Big)^m. \tag{208}
# $$


# %% tags=["claim-B22"]
def coefficients(c, p, s):
    """A_l of (208), from the Hermite coefficients c[0], c[1], ... and rho_alpha = p."""
    A = np.zeros(len(c))
    for n in range(len(c)):
        for m in range(n // 2 + 1):
            size = np.exp((lgamma(n + 1) - lgamma(n - 2 * m + 1)) / 2 - lgamma(m + 1))
            A[n - 2 * m] += c[n] * p**n * size * s ** (n - 2 * m) * ((s**2 - 1) / 2) ** m
    return A


T, weights = gaussian_grid(9)
H = np.array([hermite(k, T) for k in range(9)])
stated = np.array([coefficients(np.eye(9)[n], p=1, s=1.3) for n in range(9)])
root = np.sqrt([[perm(n, max(n - k, 0)) for k in range(9)] for n in range(9)])
check_exact(
    "$H_n(1.3x)$ up to degree 8, projected on each $H_k$",
    [weights * hermite(n, 1.3 * T) @ H.T for n in range(9)],
    stated,
    eq=206,
    wrong={"no square root": stated * root},
)

cubic_c = np.array([0, 2 / 3, 2 / 3, 1 / 3])
cubic = Teacher.from_hermite(dict(enumerate(cubic_c)))
check_exact(
    r"The readout of a cubic teacher at $\rho_\alpha = 0.8$ and $s = 1.3$, projected",
    weights * smooth(cubic, 0.8 * 1.3 * T, 0.6) @ H[:4].T,
    coefficients(cubic_c, 0.8, 1.3),
    eq=[207, 208],
    wrong={"$1/s$ for $s$": coefficients(cubic_c, 0.8, 1 / 1.3)},
)

# %% [markdown] tags=["derives-209-213"]
# **[exact]** By Mehler's identity again, the best possible prediction from $\tilde T$ is
#
# $$
# \E[\sigma_\star(G) \mid \tilde T] = \sum_{\ell \ge 1}c_\ell\,\rho_{\tilde\alpha}^\ell
# H_\ell(\tilde T). \tag{209}
# $$
#
# What it misses is uncorrelated with every function of $\tilde T$. So the learner's error is the
# best prediction's error, plus the squared distance between the two predictions, (210). The
# $H_\ell$ are orthonormal, so a mean square is a sum of squared coefficients. The first part is the
# teacher's power, 1, less that of (209), which is (211). The second is (212). Their sum is (21) of
# Theorem 1:
#
# $$
# \mathcal E = \underbrace{1 - \sum_{k \ge 1} c_k^2\, r_{\tilde\alpha}^k}_{\text{Bayes error}}
# + \underbrace{\sum_{\ell \ge 0}\big(A_\ell -
# c_\ell\,\rho_{\tilde\alpha}^\ell\big)^2}_{\text{mismatch}}. \tag{213}
# $$


# %%
def series_error(teacher, c, alpha, test_alpha):
    p, p_test = rho(teacher, alpha), rho(teacher, test_alpha)
    best = c * p_test ** np.arange(len(c))
    return 1 - best @ best, np.sum((coefficients(c, p, p / p_test) - best) ** 2)


def population(teacher, alpha, test_alpha, d=100):
    """The package's double integral (173), with unlimited prompts and tasks."""
    problem = Problem(d=d, n_tasks=np.inf, n_prompts=np.inf, context=alpha * d, noise=0)
    problem = problem.replace(teacher=teacher, test_context=test_alpha * d)
    return predict(problem, learner).generalization


# %% tags=["claim-B23"]
pairs = [(4, 1), (1, 4), (4, 4)]
bayes, mismatch = np.transpose([series_error(cubic, cubic_c, *pair) for pair in pairs])
swapped = [sum(series_error(cubic, cubic_c, *pair[::-1])) for pair in pairs]
check_exact(
    "The cubic teacher's error, by the integral and by the series",
    [population(cubic, *pair) for pair in pairs],
    bayes + mismatch,
    eq=[21, 205, 209, 210, 211, 212, 213],
    wrong={"no mismatch": bayes, r"$L$ and $\tilde L$ swapped": swapped},
)
rows = [(*pair, *parts) for pair, *parts in zip(pairs, bayes, mismatch, strict=True)]
table(rows, [r"$\alpha$", r"$\tilde\alpha$", "Bayes error", "mismatch"], ".4f")

# %% [markdown]
# ### Do not sum the series for every teacher
#
# For a polynomial teacher, like the cubic above, the sums are finite. For others they can diverge
# when the test context is the shorter, although the error is finite (X1). The terms of (208) grow
# like $[r_\alpha(s^2 - 1)]^m$, so each $A_\ell$ needs $r_\alpha(s^2 - 1) < 1$. Cutting the teacher
# off at some degree, as any computation must, needs more: $r_\alpha(2s^2 - 1) < 1$. The ReLU
# teacher shows both failures.

# %% tags=["claim-B22", "claim-B23"]
relu, rows, moves = teachers.RELU, [], []
for pair in ((2, 1.5), (4, 1), (32, 1)):
    p, stretch = rho(relu, pair[0]), rho(relu, pair[0]) / rho(relu, pair[1])
    tests = p**2 * (stretch**2 - 1), p**2 * (2 * stretch**2 - 1)
    sums = [sum(series_error(relu, relu_c[: top + 1], *pair)) for top in (10, 20, 40)]
    rows.append((*pair, *tests, *sums, population(relu, *pair)))
    moves.append(
        abs(np.subtract(*(coefficients(relu_c[:top], p, stretch)[0] for top in (41, 81))))
    )

_, _, first, second, _, _, longest, integral = np.transpose(rows)
check_exact(
    "Under both conditions, the series",
    integral[second < 1],
    longest[second < 1],
    digits=5,
)
check_bound("Without the second, the series", longest[second > 1], at_least=1e4)
check_that(
    "$A_0$ settles just where the first holds",
    (np.array(moves) < 1e-6) == (first < 1),
    f"from degree 40 to 80 it moves by under $10^{{-6}}$ in two rows, and by {moves[-1]:.0e} in the last",
)
headers = [r"$\alpha$", r"$\tilde\alpha$", r"$r_\alpha(s^2-1)$", r"$r_\alpha(2s^2-1)$"]
headers += ["(213) to degree 10", "20", "40", "integral"]
table(rows, headers, ("g", "g", ".2f", ".2f", ".3g", ".3g", ".3g", ".3g"))

# %% [markdown] tags=["defines-214", "derives-215-216"]
# That is why `predict` evaluates the double integral, and never the series.
#
# ## One transition
#
# **[limit: $d \to \infty$]** Finally let both contexts grow like a power of the dimension,
# $L = \tilde L = \alpha d^s$, (214), where $s$ is now that power. The lengths are equal, so there
# is no mismatch. The ratio $L/d$ is $\alpha d^{s-1}$, so in (213) the squared correlation is
#
# $$
# \frac{\alpha c_1^2d^{s-1}}{1 + \alpha c_1^2d^{s-1}} \to \begin{cases} 0, & s < 1, \cr
# r_\alpha, & s = 1, \cr 1, & s > 1. \end{cases} \tag{215}
# $$
#
# Since $\sum_kc_k^2 = 1$,
#
# $$
# \mathcal E \to \begin{cases} 1, & s < 1, \cr 1 - \sum_k c_k^2\, r_\alpha^k, & s = 1, \cr 0,
# & s > 1. \end{cases} \tag{216}
# $$

# %% tags=["claim-B24"]
dimensions, powers = np.array([1e2, 1e4, 1e8]), np.linspace(0, 2, 101)
steps = np.array([population(TEACHER, *[d ** (powers - 1)] * 2, d) for d in dimensions])
short, middle, longer = steps[:, [25, 50, 75]].T  # s = 1/2, 1 and 3/2, at alpha = 1

k = np.arange(1, 41)
c2, r = (
    np.array([TEACHER.hermite(degree) ** 2 for degree in range(1, 41)]),
    rho(TEACHER, 1) ** 2,
)
rival = {"degree 1 alone": 1 - c2[0] * r}
check_exact("The error at $s = 1$", middle, 1 - c2 @ r**k, digits=6, eq=216, wrong=rival)
for name, gaps in {"1, at $s = 1/2$": 1 - short, "0, at $s = 3/2$": longer}.items():
    rival = {"the limit of $s = 1$": abs((short if "1," in name else longer) - middle)}
    check_rate(
        f"The error against {name}", dimensions, gaps, 1 / 2, eq=[215, 216], wrong=rival
    )

# %% tags=["hide-input"]
fig, ax = plt.subplots()
for d, error, style in zip(dimensions, steps, ("dotted", "dashed", "solid"), strict=True):
    plot_theory(
        ax, powers, error, "feature", linestyle=style, label=f"$d = 10^{np.log10(d):.0f}$"
    )
ax.set(xlabel=r"$s = \log L \,/\, \log d$", ylabel="test error")
ax.legend()
show(
    fig,
    alt="The error falls from one to zero in a single step at s = 1, which sharpens as d grows.",
    caption=r"**One step, at $L \approx d$,** with unlimited prompts and tasks.",
)

# %% [markdown]
# Every degree of the teacher is learned at once, as soon as the context reveals the task's
# direction. [The kernel learner](../a_kernel/appendix_a.ipynb) has to estimate each degree
# separately, and needs $L \approx d^k$ for degree $k$.
#
# ## Summary of the chapter
#
# - A context's summary is the task plus white noise. So the score is a Gaussian field, and the
#   average over prompts keeps only three overlaps of $W$. This fails if a few directions dominate
#   $W$.
# - Replicas reduce training to two small problems that must agree: one score on a spring, and a
#   quadratic bowl with a random tilt. Their agreement is the ten equations (121).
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
# For the linear teacher $\sigma_\star(t) = t$, evaluate (213). After training at $\alpha$, below
# which test length $\tilde\alpha$ does the learner do worse than predicting zero? Write it as
# `useless_below(alpha)`.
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
# Here $A_1 = s\rho_\alpha = r_\alpha/\rho_{\tilde\alpha}$, so
# $\mathcal E = 1 - 2r_\alpha + r_\alpha^2/r_{\tilde\alpha} = (1 - r_\alpha)^2 + r_\alpha^2/\tilde\alpha$.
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
# With unlimited prompts and tasks and no noise, train through $\sigma_0(v) = e^v - 1$. Then (168)
# is still a multiple $wI$ of the identity. Write a short program `multiple(alpha)` that finds $w$
# for the paper's teacher. Does the choice of $\sigma_0$ change the error after Stage II?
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
# (176) divides it out. So $\sigma_0$ matters only through finite $N$ or a finite pool.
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
check_exact(
    "The error", through_exp(4).generalization, population(teachers.PAPER, 4, 4), digits=6
)

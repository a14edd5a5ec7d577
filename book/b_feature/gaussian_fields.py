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
# # From prompts to Gaussian fields
#
# A prompt holds about $Ld$ random numbers, and the score is far from linear in them. **What does
# the average over prompts retain of the matrix $W$?** Only three traces, as this page shows. It
# covers (122)–(142), which are steps 1 to 3 of [the warm-up](../primer/warm_up.ipynb). The symbols
# are those of [the chapter's first page](appendix_b.ipynb#The-learner). The pool is held fixed in
# every average.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from iclnb import sample
from iclnb.book import (
    check_answer,
    check_exact,
    check_rate,
    check_sampled,
    check_that,
    mean_and_se,
    on_sphere,
    teachers,
)
from iclnb.book.by_hand.feature import Prompts, Ratios, draw, train
from iclnb.book.by_hand.gaussian import gaussian_grid
from iclnb.plotting import COLORS, plot_theory, show, table, use_style
from iclnb.quadrature import sphere_rule

use_style()

# %% tags=["settings"]
TEACHER = teachers.PAPER
ALPHA = 2  # short, noisy contexts, so that every term of the covariance counts
KAPPA = 2
GAMMA = 4
NOISE = 0.25
RIDGE = 0.1
BETA = 1.5  # the inverse temperature at which one prompt is averaged
SIZES = (8, 32, 128)  # the dimensions at which prompts are drawn
SAMPLES = 100_000
SEED = 0

# %% [markdown] tags=["defines-122", "derives-123"]
# ## The loss as a free energy
#
# Write $\ell(y, u) = \frac12(y - \sigma_0(u))^2$ for the loss of a score $u$ on a label $y$.
# Training prompt number $t$ has the task $a^t$, the query $x_0^t$ and the summary $\bar x^t$. Its
# label carries the noise $\epsilon^t$. With $H = x_0\bar x^\top$, a score is
# $x_0^\top W\bar x = \Tr WH^\top$. So Stage I minimises
#
# $$
# \mathcal L(W) = \sum_{t=1}^N
# \ell\Big(\sigma_\star\Big(\frac{a^{t\top} x_0^t}{\sqrt d}\Big) + \epsilon^t,\; \Tr
# WH^{t\top}\Big) +
# \frac{\lambda N_0}2 \Tr WW^\top, \tag{122}
# $$
#
# which is half of the objective (11).
#
# **[exact]** A minimum is hard to average, so we trade it for an integral, the *partition function*
# $Z_\beta$ at inverse temperature $\beta$. By [Laplace's method](../primer/laplace.ipynb),
# $Z_\beta$ is $e^{-\beta\min\mathcal L}$ times the volume of the peak, which is only a power of
# $\beta$. So
#
# $$
# Z_\beta = \int \mathrm dW\, e^{-\beta\mathcal L(W)}, \qquad
# \lim_{\beta \to \infty}\frac{-\log Z_\beta}{\beta dN_0} = \frac{\min_W\mathcal L(W)}{dN_0}.
# \tag{123}
# $$
#
# The fraction under the limit is the *free energy*. With the identity as $\sigma_0$ the integral is
# Gaussian, so we can watch it approach the least loss, here at $d = 3$.

# %%
ratios = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE)


def loss(W, prompts, n_tasks):  # (122), with the identity readout
    fit = np.sum((prompts.y0 - prompts.scores(W)) ** 2) / 2
    return fit + RIDGE * n_tasks / 2 * np.trace(W @ W.T)


# %% tags=["check", "claim-B2"]
# Compare the loss of a trained matrix with the Gaussian integral in (123)
def free_energy(beta, prompts, penalty, scale):
    H, y = np.einsum("ni,nj->nij", prompts.x0, prompts.v).reshape(-1, 9), prompts.y0
    exponent = y @ np.linalg.solve(np.eye(len(y)) + H @ H.T / penalty, y) / 2
    hessian = H.T @ H + penalty * np.eye(9)
    log_volume = -np.linalg.slogdet(beta * hessian / (2 * np.pi))[1] / 2
    return (beta * exponent - log_volume) / (beta * scale)


W, tasks, prompts = train(ratios.at(3), SEED)
betas, scale = [1, 1e2, 1e4, 1e10], 3 * len(tasks)
free = [free_energy(beta, prompts, RIDGE * len(tasks), scale) for beta in betas]
check_exact(
    "The least loss",
    loss(W, prompts, len(tasks)) / scale,
    free[-1],
    digits=7,
    eq=[122, 123],
    wrong={
        "(122) without $N_0$": free_energy(betas[-1], prompts, RIDGE, scale),
        "(123) without its limit": free[0],
    },
)
table(list(zip(betas, free, strict=True)), [r"$\beta$", "free energy"], (",.0f", ".5f"))

# %% [markdown] tags=["derives-124-125"]
# ## Replicas
#
# **[exact]** We want the mean of $\log Z_\beta$ over training sets. Write $Z_\beta^n$ as an
# exponential, and expand it for small $n$:
#
# $$
# \begin{aligned}
# \log\E Z_\beta^n &= \log\E\, e^{n\log Z_\beta} = n\,\E\log Z_\beta + O(n^2), \cr
# \E\log Z_\beta &= \lim_{n \to 0}\frac1n\log\E Z_\beta^n.
# \end{aligned} \tag{124}
# $$
#
# **[ansatz: continuation in $n$]** We compute $\E Z_\beta^n$ for whole $n$, and trust the formula
# near $n = 0$. The power is an integral over $n$ *replicas* $W^1, \dots, W^n$, which all see the
# same prompts. The prompts are independent, so the mean of the product over prompts is one prompt's
# mean to the power $N$. That prompt picks its task $a^k$ from the pool at random:
#
# $$
# \begin{aligned}
# \E Z_\beta^n &= \int \prod_{r=1}^n \mathrm dW^r\,
# e^{-\frac{\beta\lambda N_0}2 \sum_r \Tr W^r W^{r\top}}
# \Big[\frac1{N_0}\sum_{k=1}^{N_0} \phi_k\Big]^N, \cr
# \phi_k &= \E\exp\Big[-\beta\sum_{r=1}^n
# \ell\Big(\sigma_\star\Big(\frac{a^{k\top}x_0}{\sqrt d}\Big) + \epsilon,\; \Tr W^rH^\top\Big)\Big].
# \end{aligned} \tag{125}
# $$

# %% [markdown] tags=["defines-126"]
# The mean in $\phi_k$ is over one prompt of the task $a^k$. Fix that task, and call it $a$. Apart
# from the query's noise $\epsilon$, the prompt enters $\phi_k$ only through $n + 1$ numbers, the
# *fields*. One is the teacher's input $g = a^\top x_0/\sqrt d$. The others are the replicas'
# scores, each a sum over the demonstrations $(x_j, y_j)$:
#
# $$
# H = \frac1L\, x_0\Big(\sum_{j=1}^L y_jx_j\Big)^\top, \qquad
# u^r = \Tr W^r H^\top = \frac1L\sum_{j=1}^L y_j\, x_0^\top W^r x_j. \tag{126}
# $$
#
# We need the joint law of the fields, and begin with their moments.

# %% [markdown] tags=["derives-127-131"]
# ## The moments of the fields
#
# The query is independent of the context, and has $\E\, x_0 = 0$ and $\E\, x_0 x_0^\top = I$. Every
# field is linear in the query. So all fields have mean zero, and $\E g^2 = |a|^2/d = 1$.
#
# **[limit: $d \to \infty$]** For the other moments we need those of one demonstration $(x, y)$.
# Split its input along the task and across it, $x = g_x\, a/\sqrt d + x_\perp$. The label depends
# only on $g_x$, which becomes standard normal. Given $g_x$, the part $x_\perp$ has mean zero, and
# nearly unit variance in each of its $d - 1$ directions. Since $\E[yg_x] \to \mu_1$ and
# $\E y^2 \to 1 + \Delta$,
#
# $$
# \begin{aligned}
# \E[yx] &= \E[yg_x]\,\frac a{\sqrt d} + \E\big[y\,\E[x_\perp \mid g_x]\big] =
# \mu_1\frac a{\sqrt d} + o(1), \cr
# \E[y^2xx^\top] &= (1 + \Delta)\,I + O(1)\,\frac{aa^\top}d + o(1).
# \end{aligned} \tag{128}
# $$
#
# **The teacher's input with a score.** Average over the query first, which turns $g\,x_0^\top$ into
# $a^\top/\sqrt d$. Then use the mean of $yx$:
#
# $$
# \begin{aligned}
# \E[g u^r] &= \frac1L\sum_j\E\big[g\,y_j\,x_0^\top W^rx_j\big] =
# \frac1L\sum_j\frac{a^\top}{\sqrt d}\,W^r\,\E[y_jx_j] \cr
# &= \frac{\mu_1}d\,a^\top W^ra + o(1).
# \end{aligned} \tag{129}
# $$
#
# **Two scores.** Their product is a double sum over demonstrations. Its $L(L - 1)$ terms with
# $j \ne j'$ pair independent demonstrations, so each factor $y_jx_j$ may be replaced by its mean.
# The other $L$ terms pair a demonstration with itself. In both kinds, the average over the query
# turns $(x_0^\top p)(x_0^\top p')$ into $p^\top p'$, for any fixed $p$ and $p'$. Up to $o(1)$,
#
# $$
# \begin{aligned}
# \E[u^ru^s] = {} & \frac1{L^2}\sum_{j \ne j'}
# \E\big[y_jy_{j'}\,(x_0^\top W^rx_j)(x_0^\top W^sx_{j'})\big] \cr
# & + \frac1{L^2}\sum_j\E\big[y_j^2\,(x_0^\top W^rx_j)(x_0^\top W^sx_j)\big] \cr
# {} = {} & \frac{L - 1}L\,\frac{\mu_1^2}d\,(W^ra)^\top W^sa +
# \frac1L\Tr\big(W^r\,\E[y^2xx^\top]\,W^{s\top}\big).
# \end{aligned} \tag{130}
# $$
#
# Put $\E[y^2xx^\top]$ from (128) into the trace. Its multiple of $I$ acts in all $d$ directions,
# which makes up for the division by $L = \alpha d$. Its multiple of $aa^\top/d$ acts in only one,
# and so vanishes, provided that the matrices have bounded *operator norm*, which is the largest
# singular value. With $b = (1 + \Delta)/\alpha$,
#
# $$
# \E[u^ru^s] = \frac{\mu_1^2}d\,(W^ra)^\top W^sa + \frac bd\Tr W^rW^{s\top} + o(1). \tag{131}
# $$
#
# In words: *the summary is $\mu_1$ times the task's direction, plus white noise of squared length
# $b$*. White means that the noise favours no direction. We have proved:
#
# :::{admonition} Proposition 1
# :class: theorem
# For a fixed task $a$, and fixed matrices of bounded operator norm,
#
# $$
# \begin{aligned}
# \E g &= 0, \qquad \E u^r = 0, \qquad \E g^2 = 1, \cr
# \E[g u^r] &= \frac{\mu_1}d\,a^\top W^r a + o(1), \cr
# \E[u^r u^s] &= \frac{\mu_1^2}d\,(W^r a)^\top W^s a + \frac bd\Tr W^r W^{s\top} + o(1).
# \end{aligned} \tag{127}
# $$
# :::
#
# :::{admonition} The exact moments at finite $d$
# :class: detail dropdown
# Only (128) is approximate. An input has length $\sqrt d$, so $x_\perp$ has the squared length
# $d - g_x^2$, which is shared equally among $d - 1$ directions. With $P = aa^\top/d$ for the
# projection on the task, the exact form is
#
# $$
# \begin{aligned}
# \E[yx] &= c_{1,d}\,\frac a{\sqrt d}, \qquad c_{1,d} = \E[yg_x], \cr
# \E[y^2xx^\top] &= \E[y^2g_x^2]\; P + \frac{\E[y^2(d - g_x^2)]}{d - 1}\,(I - P).
# \end{aligned} \tag{F1}
# $$
#
# Each coefficient is an integral over the one variable $g_x$. With this second moment, and with
# $c_{1,d}$ in place of $\mu_1$, the steps (129) and (130) hold at every size.
# :::


# %%
def limit_covariance(a, replicas, mu, b):
    """The covariance of (g, u^1, u^2, ...), by (127)."""
    d, C = len(a), np.eye(1 + len(replicas))
    for r, W_r in enumerate(replicas, 1):
        C[0, r] = C[r, 0] = mu / d * a @ W_r @ a
        for s, W_s in enumerate(replicas, 1):
            C[r, s] = mu**2 / d * (W_r @ a) @ (W_s @ a) + b / d * np.trace(W_r @ W_s.T)
    return C


# %% [markdown]
# Take one task and two matrices that are not symmetric. Real prompts should give the exact moments
# at every size, and those should approach Proposition 1 like $1/d$.


# %% tags=["check", "claim-B4"]
# Compare the fields of real prompts with their exact moments, from (F1)
def case(d):
    """A problem with one task, that task, and two replicas."""
    problem, rng = ratios.at(d, n_tasks=1), np.random.default_rng([SEED, 1, d])
    noise = 0.5 * rng.standard_normal((2, d, d)) / np.sqrt(d)
    return problem, problem.tasks(0)[0], [0.8 * np.eye(d), 0.5 * np.eye(d)] + noise


def one_demonstration(problem):
    """The three coefficients of (F1)."""
    d = problem.d
    g, weights = sphere_rule(d, problem.teacher.kinks)
    power = weights * (problem.teacher(g) ** 2 + problem.noise)
    return weights @ (problem.teacher(g) * g), power @ g**2, power @ (d - g**2) / (d - 1)


def exact_covariance(problem, a, replicas):
    d, L, P = problem.d, problem.context, np.outer(a, a) / problem.d
    c, along, across = one_demonstration(problem)
    second = (1 - 1 / L) * c**2 * P + (along * P + across * (np.eye(d) - P)) / L
    top = np.array([[c * a @ W @ a / d for W in replicas]])
    among = np.array([[np.sum(W @ second * V) for V in replicas] for W in replicas])
    return np.block([[np.ones((1, 1)), top], [top.T, among]])


def fields_of(prompts, replicas):
    return np.stack([prompts.g, *(prompts.scores(W) for W in replicas)])


def products(fields):
    """The mean of every product of two fields, and its standard error."""
    return mean_and_se(np.einsum("in,jn->nij", fields, fields))


cases, drawn = {d: case(d) for d in SIZES}, {}
for d, (problem, a, _) in cases.items():
    rng = np.random.default_rng([SEED, 2, d])
    drawn[d] = draw(problem, np.broadcast_to(a, (SAMPLES, d)), rng)
fields = {d: fields_of(drawn[d], cases[d][2]) for d in SIZES}
limits = {d: limit_covariance(*cases[d][1:], ratios.mu, ratios.b) for d in SIZES}

# `draw` samples a summary without forming the L inputs. To be sure of it, the smallest
# size is repeated with the package's full prompts.
problem, a, pair = cases[SIZES[0]]
x, y = sample(problem, SAMPLES)
summary = np.einsum("nl,nld->nd", y[:, 1:], x[:, 1:]) / problem.context
full = Prompts(x[:, 0] @ a / np.sqrt(problem.d), x[:, 0], summary, y[:, 0])

tested, samples = (SIZES[0], *SIZES), [fields_of(full, pair), *fields.values()]
mean, se = np.swapaxes([mean_and_se(z.T) for z in samples], 0, 1)
check_sampled("The means", mean, 0, se, partly={127: "its two means"})
mean, se = np.swapaxes([products(z) for z in samples], 0, 1)
check_sampled(
    "The exact covariance",
    mean,
    [exact_covariance(*cases[d]) for d in tested],
    se,
    partly={130: r"its last line, with $c_{1,d}$ for $\mu_1$"},
    wrong={"the limit (127) at finite size": [limits[d] for d in tested]},
)

# %% tags=["check", "claim-B4"]
# Compare the exact moments, which need no sampling, with their limits as d grows
large = {d: case(d) for d in (64, 256, 1024)}
exact = {d: exact_covariance(*large[d]) for d in large}


def gaps_of_limit(mu, b):
    return [
        np.abs(exact[d] - limit_covariance(*large[d][1:], mu, b)).max() for d in large
    ]


found = np.array([one_demonstration(problem) for problem, _, _ in large.values()])[:, ::2]
check_rate(
    "One demonstration",
    list(large),
    np.abs(found - [ratios.mu, 1 + NOISE]).max(axis=1),
    power=1,
    eq=128,
    wrong={r"no $\Delta$": np.abs(found - [ratios.mu, 1]).max(axis=1)},
)
check_rate(
    "Proposition 1",
    list(large),
    gaps_of_limit(ratios.mu, ratios.b),
    power=1,
    eq=[127, 129, 131, 136],
    wrong={
        r"(127), (131) and (136) without $\Delta$": gaps_of_limit(ratios.mu, 1 / ALPHA),
        r"(127) and (129) without $\mu_1$": gaps_of_limit(1, ratios.b),
    },
)

# %% [markdown] tags=["defines-132-133", "derives-134"]
# ## From two moments to the whole law
#
# The loss is not quadratic in the fields, so two moments are not enough. What else does $\phi_k$
# need?
#
# **[exact]** Let $g$ and $u^r$ be free variables for a moment, and tie each to its value in the
# prompt by a delta function. Write that delta as a [Fourier
# integral](../primer/gaussian_integrals.ipynb) over a frequency, $\hat g$ or $\hat u^r$:
#
# $$
# 1 = \int \mathrm dg\; \delta\big(g - a^\top x_0/\sqrt d\big) =
# \int \frac{\mathrm dg\, \mathrm d\hat g}{2\pi}\, e^{i\hat g\,(g - a^\top x_0/\sqrt d)}, \tag{132}
# $$
#
# $$
# 1 = \int \mathrm du^r\; \delta\big(u^r - \Tr W^rH^\top\big) =
# \int \frac{\mathrm du^r\, \mathrm d\hat u^r}{2\pi}\, e^{i\hat u^r(u^r - \Tr W^rH^\top)}. \tag{133}
# $$
#
# Multiply $\phi_k$ by these $n + 1$ integrals, each of which is 1. The loss can now be written with
# the free variables, and taken out of the average over the prompt. Collect the fields in a vector
# $z = (g, u^1, \dots, u^n)$, and the frequencies in $\hat z$. Then
#
# $$
# \begin{aligned}
# \phi_k = {} & \E_\epsilon \int \frac{\mathrm dz\,\mathrm d\hat z}{(2\pi)^{n+1}}\,
# e^{-\beta\sum_r \ell(\sigma_\star(g) + \epsilon,\, u^r)}\; e^{i\hat z^\top z} \cr
# & \times \E\exp\Big[-i\hat g\,\frac{a^\top x_0}{\sqrt d} - i\sum_r\hat u^r\Tr W^rH^\top\Big].
# \end{aligned} \tag{134}
# $$
#
# The prompt appears only in the second line, which is the *characteristic function* of the fields.
# The integral over $\hat z$ turns that back into their density. With delta functions of a small
# width this can be done numerically, here for one replica and 500 prompts.


# %%
def characteristic(g, u, frequencies):
    """The second line of (134) for samples g and u, at every pair of frequencies."""
    of_g, of_u = (np.exp(-1j * np.outer(frequencies, field)) for field in (g, u))
    return of_g @ of_u.T / len(g)


# %% tags=["check", "claim-B5"]
# Invert the characteristic function, and compare with a sum of narrow bumps
g, u = fields[SIZES[0]][:2, :500]
width, grid = 0.3, np.linspace(-4, 4, 41)
hat, step = np.linspace(-25, 25, 501, retstep=True)
back = np.exp(1j * np.outer(grid, hat) - (width * hat) ** 2 / 2) * step / (2 * np.pi)
density = (back @ characteristic(g, u, hat) @ back.T).real
bumps_g, bumps_u = (stats.norm.pdf(grid[:, None], field, width) for field in (g, u))
check_exact(
    "The density of the fields",
    bumps_g @ bumps_u.T / len(g),
    density,
    eq=[132, 133],
    partly={134: "its Fourier integrals, for one replica"},
    wrong={
        "(132) with a plus in the exponent": density[::-1],
        "(133) with a plus in the exponent": density[:, ::-1],
    },
)

# %% [markdown] tags=["quotes-135", "defines-136", "derives-137"]
# **[ansatz: Gaussian equivalence]** The paper's Assumption 1 is that, as $d$ grows, the fields of
# the task $a^k$ become jointly Gaussian:
#
# $$
# (g, u^1, \dots, u^n) \Longrightarrow \mathcal N(0, C_k). \tag{135}
# $$
#
# Their covariance is that of Proposition 1, with the index 0 for $g$:
#
# $$
# \begin{aligned}
# (C_k)_{00} &= 1, \qquad (C_k)_{0r} = \frac{\mu_1}d\,a^{k\top}W^ra^k + o(1), \cr
# (C_k)_{rs} &= \frac{\mu_1^2}d\,(W^ra^k)^\top W^sa^k + \frac bd\Tr W^rW^{s\top} + o(1).
# \end{aligned} \tag{136}
# $$
#
# The characteristic function is then a Gaussian integral. With $z$ for the prompt's own fields,
# completing the square gives
#
# $$
# \E\, e^{-i\hat z^\top z} = \exp\Big(-\frac12\, \hat z^\top C_k \hat z\Big) + o(1). \tag{137}
# $$
#
# Why should this hold? Given the context, a score is a projection of $x_0$, so it is nearly
# Gaussian, with variance $|W\bar x|^2$. If $W$ spreads its weight over many directions, this
# variance is a sum of many small terms, and is almost the same for every context.


# %%
def gaussian_characteristic(z_hat, C):  # (137)
    return np.exp(-z_hat @ C @ z_hat / 2)


# %% tags=["check", "claim-B6"]
# Compare (137) with the characteristic function of real (g, u^1), at each size
def on_grid(C, hats):
    return [[gaussian_characteristic(np.array([p, q, 0]), C) for q in hats] for p in hats]


hats = np.linspace(-2, 2, 9)
measured = np.array([characteristic(*fields[d][:2], hats) for d in SIZES])
predicted = np.array([on_grid(limits[d], hats) for d in SIZES])
quiet = [limit_covariance(*cases[d][1:], ratios.mu, 1 / ALPHA) for d in SIZES]
check_sampled(
    "The characteristic function",
    measured.real,  # the imaginary part vanishes, as the query's sign is random
    predicted,
    se=SAMPLES**-0.5,
    bias=1.5 / np.array(SIZES)[:, None, None],
    why="$1.5/d$ for finite size",
    partly=dict.fromkeys([135, 137], "the case of one replica"),
    wrong={
        r"no $\frac12$": predicted**2,
        r"$b$ without $\Delta$": [on_grid(C, hats) for C in quiet],
    },
)

# %% [markdown]
# The argument also shows how to break the assumption. Put all the weight in one unit vector $f$
# across the task, $W = \sqrt d\, ff^\top$. This matrix has the same sum of squares as $I$, but it
# breaks the bound on the operator norm that Proposition 1 asks for. The score is now a *product* of
# two Gaussians. Its *excess kurtosis* $\E u^4/(\E u^2)^2 - 3$, which is 0 for a Gaussian, stays
# near 6 however large $d$ is.

# %% tags=["check", "claim-B6"]
# Compare the kurtosis of the scores, for a spread-out matrix and for one of rank one
rng, spikes = np.random.default_rng([SEED, 3]), {}
for d, (_, a, _) in cases.items():
    f = np.linalg.qr(np.stack([a, on_sphere(rng, d)], axis=1))[0][:, 1]
    spikes[d] = np.sqrt(d) * (drawn[d].x0 @ f) * (drawn[d].v @ f)
spread = np.array([stats.kurtosis(fields[d][1]) for d in SIZES])
rank_one = np.array([stats.kurtosis(spikes[d]) for d in SIZES])
check_that(
    "Only a spread-out $W$ loses its excess kurtosis",
    spread[-1] < spread[0] / 4 and rank_one[-1] > 4,
    f"{spread[-1]:.2f} against {rank_one[-1]:.1f}, at $d = {SIZES[-1]}$",
)

# %% tags=["hide-input"]
# Draw both laws of the score against a Gaussian
fig, axes = plt.subplots(1, 2, figsize=(7.5, 2.9), sharey=True)
edges, d = np.linspace(-5, 5, 51), SIZES[-1]
scores = {"$W$ spread out": fields[d][1], "$W$ of rank one": spikes[d]}
for ax, (title, score) in zip(axes, scores.items(), strict=True):
    density = np.histogram(score / score.std(), edges)[0] / (SAMPLES * np.diff(edges))
    style = {"fill": True, "color": COLORS["feature"], "alpha": 0.45}
    ax.stairs(density, edges, label="real scores", **style)
    plot_theory(
        ax, edges, stats.norm.pdf(edges), "black", label="Gaussian", linewidth=1.2
    )
    ax.set(yscale="log", ylim=(1e-4, 3), xlabel="score, in standard deviations")
    ax.set(title=title)
axes[0].set(ylabel="density")
axes[0].legend(loc="upper left")
show(
    fig,
    alt="Scores of a spread-out matrix follow a Gaussian; those of a rank-one "
    "matrix have heavy tails.",
    caption="**Gaussian equivalence, and its failure.** Both panels use the same "
    f"prompts, at $d = {d}$.",
    tolerance=0.02,
)

# %% [markdown] tags=["derives-138"]
# So the assumption is really one about the trained matrix: that no few directions dominate it.
# Granting that, put the Gaussian's characteristic function (137) into (134). The integral over
# $\hat z$ gives the density $\mathcal N(z \mid 0, C_k)$. Up to $o(1)$,
#
# $$
# \begin{aligned}
# \phi_k &= \E_\epsilon \int \frac{\mathrm dz\,\mathrm d\hat z}{(2\pi)^{n+1}}\,
# e^{-\beta\sum_r \ell(\sigma_\star(g) + \epsilon,\, u^r)}\;
# e^{i\hat z^\top z - \hat z^\top C_k\hat z/2} \cr
# &= \E_\epsilon \int \mathrm dz\; \mathcal N(z \mid 0, C_k)\,
# e^{-\beta\sum_r \ell(\sigma_\star(g) + \epsilon,\, u^r)}.
# \end{aligned} \tag{138}
# $$
#
# The average over a whole prompt has become an integral in $n + 2$ dimensions. Here it is for
# $\sigma_0 = \tanh$, with one replica and with two.


# %%
def gaussian_phi(C, noise):
    """(138), for the first replica alone and for both."""
    *normals, eps, weights = gaussian_grid(40, 16, 16, 7)
    g, *scores = np.linalg.cholesky(C) @ normals
    losses = (TEACHER(g) + np.sqrt(noise) * eps - np.tanh(scores)) ** 2 / 2
    return np.exp(-BETA * np.cumsum(losses, axis=0)) @ weights


# %% tags=["check", "claim-B7"]
# Compare (138) with its definition (125), averaged over real prompts at each size
def sampled_phi(labels, scores):
    total = np.cumsum((labels - np.tanh(scores)) ** 2, axis=0)
    return mean_and_se(np.exp(-BETA / 2 * total).T)


mean, se = np.swapaxes([sampled_phi(drawn[d].y0, fields[d][1:]) for d in SIZES], 0, 1)
check_sampled(
    r"$\phi_k$ over real prompts",
    mean,
    [gaussian_phi(limits[d], NOISE) for d in SIZES],
    se,
    bias=0.5 / np.array(SIZES)[:, None],
    why="$0.5/d$ for finite size",
    eq=138,
    wrong={
        "a query without noise": [gaussian_phi(limits[d], 0) for d in SIZES],
        "uncorrelated fields": [
            gaussian_phi(limits[d] * np.eye(3), NOISE) for d in SIZES
        ],
    },
)

# %% [markdown] tags=["defines-139"]
# ## All tasks look alike
#
# The covariance $C_k$ still depends on the task, through $a^\top W^ra$ and $(W^ra)^\top W^sa$.
#
# **[ansatz: self-averaging]** Each of these is a sum of many terms, and the trained matrix has no
# reason to favour one task of the pool. So we replace them by their means over the pool.
#
# **[exact]** Since $a^\top Ma = \Tr Maa^\top$ for any matrix $M$, those means are traces with $S$.
# Together with the trace that $C_k$ already holds, they are the *overlaps*, or *order parameters*:
#
# $$
# \begin{aligned}
# m^r &= \frac1{dN_0}\sum_k a^{k\top}W^ra^k = \frac{\Tr W^r S}d, \cr
# Q^{rs} &= \frac1{dN_0}\sum_k(W^ra^k)^\top W^sa^k = \frac{\Tr W^r S W^{s\top}}d, \cr
# \bar Q^{rs} &= \frac{\Tr W^r W^{s\top}}d.
# \end{aligned} \tag{139}
# $$


# %%
def overlaps(replicas, pool):  # (139)
    S, d = pool.T @ pool / len(pool), pool.shape[1]
    m = [np.trace(W_r @ S) / d for W_r in replicas]
    Q = [[np.trace(W_r @ S @ W_s.T) / d for W_s in replicas] for W_r in replicas]
    Q_bar = [[np.trace(W_r @ W_s.T) / d for W_s in replicas] for W_r in replicas]
    return np.array(m), np.array(Q), np.array(Q_bar)


# %% [markdown]
# For trained matrices, how far is a single task's term from these means? A sum of $d$ comparable
# terms suggests a spread of order $d^{-1/2}$. Between $d = 8$ and 64 it does fall, though somewhat
# more slowly than that.


# %% tags=["check", "claim-B8"]
# Compare the traces with means over the pool, and follow the spread around those means
def flat(parts):
    return np.hstack([np.ravel(part) for part in parts])


sizes, means, traces, transposed, spreads = [8, 24, 64], [], [], [], []
for d in sizes:
    W, tasks, _ = train(ratios.at(d), SEED)
    pair = np.array([W, W.T])  # two matrices that do not commute
    images = np.einsum("rij,kj->kri", pair, tasks)
    each_m = np.einsum("ki,kri->kr", tasks, images) / d
    each_Q = np.einsum("kri,ksi->krs", images, images) / d
    entries = np.einsum("rij,sij->rs", pair, pair) / d
    means.append(flat([each_m.mean(axis=0), each_Q.mean(axis=0), entries]))
    traces.append(flat(overlaps(pair, tasks)))
    transposed.append(flat(overlaps(pair[::-1], tasks)))
    spreads.append([each_m[:, 0].std(), each_Q[:, 0, 0].std()])
check_exact(
    "The means over the pool", means, traces, eq=139, wrong={r"$W^\top SW$": transposed}
)
powers = -np.polyfit(np.log(sizes), np.log(spreads), 1)[0]
check_that(
    "The spreads of $m$ and $Q$ fall with $d$",
    powers >= 1 / 4,  # nearer to the power 1/2 than to no fall at all
    f"with the powers {powers[0]:.2f} and {powers[1]:.2f}",
)

# %% [markdown] tags=["derives-140-142"]
# ## Where we stand
#
# Put the overlaps into the covariance (136). Every task now has the same one,
#
# $$
# C_{00} = 1, \qquad C_{0r} = \mu_1 m^r, \qquad C_{rs} = \mu_1^2 Q^{rs} + b\, \bar Q^{rs}. \tag{140}
# $$
#
# This gives the overlaps plain meanings. The signal in a score is $\mu_1m$. Of the score's
# variance, $\mu_1^2Q$ comes from the task and $b\bar Q$ from the noise in the summary.
#
# With the same covariance, every task also has the same factor (138):
#
# $$
# \phi(m, Q, \bar Q) = \E_\epsilon \int \mathrm dz\; \mathcal N(z \mid 0, C)\,
# e^{-\beta\sum_r \ell(\sigma_\star(g) + \epsilon,\, u^r)}. \tag{141}
# $$
#
# So the mean over tasks in (125) is just $\phi$. The data are gone, and what remains is an integral
# over weights:
#
# $$
# \E Z_\beta^n \simeq \int \prod_r \mathrm dW^r\,
# e^{-\frac{\beta\lambda N_0}2 \sum_r \Tr W^r W^{r\top}}\, \phi(m, Q, \bar Q)^N. \tag{142}
# $$
#
# To test both ansätze at once, draw real prompts from a whole pool. One replica favours the
# directions that many tasks share and the other avoids them, so that $Q$ and $\bar Q$ differ.


# %%
def pool_covariance(m, Q, Q_bar):  # (140)
    C = np.eye(1 + len(m))
    C[0, 1:] = C[1:, 0] = ratios.mu * m
    C[1:, 1:] = ratios.mu**2 * Q + ratios.b * Q_bar
    return C


# %% tags=["check", "claim-B8"]
# Compare (140) and (141) with real prompts from a whole pool
d, rng = SIZES[-1], np.random.default_rng([SEED, 4])
tasks = ratios.at(d).tasks(SEED)
S = tasks.T @ tasks / len(tasks)
jitter = 0.3 * rng.standard_normal((2, d, d)) / np.sqrt(d)
pair = [0.5 * S, np.linalg.inv(S + np.eye(d))] + jitter
pooled = draw(ratios.at(d), rng.choice(tasks, SAMPLES), rng)
pooled_fields = fields_of(pooled, pair)

m, Q, Q_bar = overlaps(pair, tasks)
C, without_bar = pool_covariance(m, Q, Q_bar), pool_covariance(m, Q, Q)
mean, se = products(pooled_fields)
check_sampled(
    "The covariance over a pool",
    mean,
    C,
    se,
    bias=3 / d * C,
    why="a share $3/d$ for finite size",
    eq=140,
    wrong={
        r"$Q$ for $\bar Q$": without_bar,
        r"$m$ without $\mu_1$": pool_covariance(m / ratios.mu, Q, Q_bar),
    },
)
mean, se = sampled_phi(pooled.y0, pooled_fields[1:])
check_sampled(
    r"$\phi$ over a pool",
    mean,
    gaussian_phi(C, NOISE),
    se,
    bias=0.5 / d,
    why="$0.5/d$ for finite size",
    eq=141,
    wrong={r"$Q$ for $\bar Q$": gaussian_phi(without_bar, NOISE)},
)

# %% [markdown]
# [The next page](free_energy.ipynb) does the integral over the weights that is left in (142).
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Take the linear teacher $\sigma_\star(t) = t$ and $W = I$. Find $\E u^2$ exactly, at any $d$, $L$
# and $\Delta$. Write it as `score_power(d, L, noise)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Split the pairs of demonstrations as in (130). Then you need only the trace of
# $\E[y^2xx^\top]$, and every input has $|x|^2 = d$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_quadrature(d, L, noise):
        problem = ratios.at(d, teacher=teachers.LINEAR, context=L, noise=noise)
        return exact_covariance(problem, np.ones(d), [np.eye(d)])[1, 1]

    check_answer(answer, by_quadrature, at=[(4, 3, 0.5), (10, 40, 0.1)], **options)


# %% tags=["answer"]
def score_power(d, L, noise):
    return ...  # your answer


mark_1(score_power)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# For this teacher $\E[yx] = a/\sqrt d$ exactly, so the distinct pairs in (130) give $1 - 1/L$.
# The equal pairs give $\E[y^2|x|^2]/L = d(1 + \Delta)/L$. So
# $\E u^2 = 1 - 1/L + d(1 + \Delta)/L$. Proposition 1 gives $1 + b$, and drops only the $1/L$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d, L, noise: 1 - 1 / L + d * (1 + noise) / L, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# How spread out must $W$ be? Across the task, the score is $u = \sum_p w_p \zeta_p \xi_p$. The
# $w_p$ are the singular values of $W$. The query's coordinates $\zeta_p$ and the summary's noise
# $\xi_p$ are independent standard normals. Find the excess kurtosis of $u$, as `kurtosis(w)` for an
# array `w`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Given the $\xi_p$, the score is Gaussian with variance $V = \sum_p w_p^2\xi_p^2$, so
# $\E u^4 = 3\,\E V^2$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_quadrature(w):
        *normals, weights = gaussian_grid(*[3] * (2 * len(w)))
        u = w @ np.prod(np.reshape(normals, (2, len(w), -1)), axis=0)
        return weights @ u**4 / (weights @ u**2) ** 2 - 3

    cases = [np.array([2.0]), np.array([1, 0.5, 0.2]), np.ones(4)]
    check_answer(answer, by_quadrature, at=cases, **options)


# %% tags=["answer"]
def kurtosis(w):
    return ...  # your answer


mark_2(kurtosis)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The excess kurtosis is $3\operatorname{Var} V/(\E V)^2$. Each $\xi_p^2$ has mean 1 and variance 2,
# so it is $6\sum_p w_p^4/(\sum_p w_p^2)^2$. If the nonzero singular values are equal, that is 6
# divided by the rank: 6 for rank one, and of order $1/d$ for a spread-out matrix.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda w: 6 * np.sum(w**4) / np.sum(w**2) ** 2, solution=True)

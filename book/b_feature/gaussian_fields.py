# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # From prompts to Gaussian fields
#
# A prompt holds about $Ld$ random numbers, and the score is far from linear in them. **What does
# the average over prompts retain of the matrix $W$?** Only three overlaps, as this page shows. It
# covers (122)–(142), which are steps 1 to 3 of [the warm-up](../primer/warm_up.ipynb). The symbols
# are those of [the chapter's first page](appendix_b.ipynb#the-learner).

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
SIZES = (8, 32, 128)  # the dimensions at which prompts are drawn
SAMPLES = 100_000
SEED = 0

# %% [markdown] tags=["defines-122", "derives-123"]
# ## The loss as a free energy
#
# **[exact]** Write $\ell(y, v) = \frac12(y - \sigma_0(v))^2$ for the loss of a score $v$ on a label
# $y$. Prompt number $t$ has the label $y_0^t$ and the score $u^t$. Half of the Stage-I objective
# (11), and its integral at inverse temperature $\beta$, are
#
# $$
# \mathcal L(W) = \sum_{t=1}^N \ell(y_0^t, u^t) + \frac{\lambda N_0}2 \Tr WW^\top, \tag{122}
# $$
#
# $$
# Z_\beta = \int \mathrm dW\, e^{-\beta\mathcal L(W)}. \tag{123}
# $$
#
# By [Laplace's method](../primer/laplace.ipynb), $Z_\beta$ is $e^{-\beta\min\mathcal L}$ times the
# width of the peak, a power of $\beta$. So as $\beta \to \infty$, the *free energy*
# $-\log Z_\beta/(\beta dN_0)$ tends to $\min\mathcal L/(dN_0)$, with a gap of order
# $\log\beta/\beta$. With the identity as $\sigma_0$ the integral is Gaussian, so we can watch this
# happen at $d = 3$.

# %%
ratios = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE)

# %% tags=["claim-B2"]
W, pool, prompts = train(ratios.at(3), SEED)
penalty, scale, y = RIDGE * len(pool), 3 * len(pool), prompts.y0
fit = np.sum((prompts.scores(W) - y) ** 2) / 2
least = (fit + penalty / 2 * np.sum(W**2)) / scale

H = np.einsum("ni,nj->nij", prompts.x0, prompts.v).reshape(-1, 9)
exponent = y @ np.linalg.solve(np.eye(len(y)) + H @ H.T / penalty, y) / 2
hessian, betas = H.T @ H + penalty * np.eye(9), np.array([1, 1e2, 1e4, 1e10])
log_width = -np.linalg.slogdet(betas[:, None, None] * hessian / (2 * np.pi))[1] / 2
free = (betas * exponent - log_width) / (betas * scale)
check_exact(
    r"The free energy at $\beta = 10^{10}$, against the least loss",
    free[-1],
    least,
    digits=7,
    eq=[122, 123],
    wrong={"a penalty without $N_0$": (fit + RIDGE / 2 * np.sum(W**2)) / scale},
)
table(list(zip(betas, free, strict=True)), [r"$\beta$", "free energy"], (",.0f", ".5f"))

# %% [markdown] tags=["derives-124-125"]
# We want the mean of $\log Z_\beta$ over training sets, with the pool held fixed. Since
# $Z_\beta^n = 1 + n\log Z_\beta + O(n^2)$,
#
# $$
# \E\log Z_\beta = \lim_{n \to 0}\frac1n\log\E Z_\beta^n. \tag{124}
# $$
#
# **[ansatz: continuation in $n$]** We compute $\E Z_\beta^n$ for whole $n$, and trust the formula
# near $n = 0$. The power is an integral over $n$ *replicas* $W^1, \dots, W^n$, which all see the
# same prompts. Given the pool the prompts are independent, so the mean of the product over prompts
# is one prompt's mean to the power $N$. That prompt picks its task $k$ at random:
#
# $$
# \begin{aligned}
# \E Z_\beta^n &= \int \prod_r \mathrm dW^r\, e^{-\frac{\beta\lambda N_0}2 \sum_r \Tr W^r W^{r\top}}
# \Big[\frac1{N_0}\sum_k \phi_k\Big]^N, \cr
# \phi_k &= \E\Big[e^{-\beta\sum_r \ell(y_0, u^r)} \,\Big|\, a^k\Big].
# \end{aligned} \tag{125}
# $$

# %% [markdown] tags=["defines-126"]
# The prompt enters $\phi_k$ through its label noise and $n + 1$ numbers, the *fields*. They are the
# teacher's input $g = a^\top x_0/\sqrt d$, where $a = a^k$, and the score of each replica,
#
# $$
# u^r = \Tr W^r H^\top = x_0^\top W^r \bar x, \qquad H = x_0\bar x^\top. \tag{126}
# $$
#
# We need their joint law.

# %% [markdown] tags=["derives-127-131"]
# ## The moments of the fields
#
# **[exact]** The query is independent of the context and has $\E\, x_0 x_0^\top = I$. So all fields
# have mean zero, $\E g^2 = 1$, and averaging over the query alone gives
#
# $$
# \E\, g u^r = \frac{a^\top W^r\, \E\bar x}{\sqrt d}, \qquad
# \E\, u^r u^s = \Tr\big(W^r\, \E[\bar x \bar x^\top]\, W^{s\top}\big). \tag{129}
# $$
#
# Split an input as $x = g e + x_\perp$, with $e = a/\sqrt d$ the task's direction. The label
# depends only on $g$. Given $g$, the part $x_\perp$ points anywhere in the other $d - 1$
# directions, with squared length $d - g^2$. So
#
# $$
# \begin{aligned}
# \E\, yx &= c_{1,d}\, e, \qquad c_{1,d} = \E\, yg, \cr
# B := \E\, y^2xx^\top &= \E[y^2g^2]\; ee^\top + \frac{\E[y^2(d - g^2)]}{d - 1}\,(I - ee^\top).
# \end{aligned} \tag{128}
# $$
#
# Of the $L^2$ products in $\bar x\bar x^\top$, there are $L$ that pair a demonstration with itself.
# The others pair independent ones. Hence
#
# $$
# \E\, \bar x \bar x^\top = \Big(1 - \frac1L\Big) c_{1,d}^2\, ee^\top + \frac BL . \tag{130}
# $$
#
# **[limit: $d \to \infty$]** Now $g$ becomes Gaussian, so $c_{1,d} \to \mu_1$, and the eigenvalue
# of $B$ across the task tends to $\E y^2 = 1 + \Delta$. The one along the task is divided by $L$
# and counts for only one direction of $d$, so it drops out if $W$ has bounded norm. In words: *the
# summary is the task, plus white noise*. This gives the paper's Proposition 1, with
# $b = (1 + \Delta)/\alpha$:
#
# $$
# \E\, g u^r \to \mu_1 \frac{a^\top W^r a}d, \qquad
# \E\, u^r u^s \to \mu_1^2\, \frac{(W^r a)^\top W^s a}d + b\, \frac{\Tr W^r W^{s\top}}d.
# \tag{127, 131}
# $$


# %%
def covariance(matrices, mixed, second):
    """Of (g, u^1, u^2), by (129), from E[summary] e^T and E[summary summary^T]."""
    top = np.array([[np.trace(W @ mixed) for W in matrices]])
    among = np.array([[np.sum(W @ second * V) for V in matrices] for W in matrices])
    return np.block([[np.ones((1, 1)), top], [top.T, among]])


def exact_covariance(problem, a, matrices):
    d, L, along = problem.d, problem.context, np.outer(a, a) / problem.d
    g, weights = sphere_rule(d, problem.teacher.kinks)
    c = weights @ (problem.teacher(g) * g)
    power = weights * (problem.teacher(g) ** 2 + problem.noise)
    B = power @ g**2 * along + power @ (d - g**2) / (d - 1) * (np.eye(d) - along)  # (128)
    return covariance(matrices, c * along, (1 - 1 / L) * c**2 * along + B / L)  # (130)


def limit_covariance(a, matrices, mu=ratios.mu, b=ratios.b):  # (127)
    d, along = len(a), np.outer(a, a) / len(a)
    return covariance(matrices, mu * along, mu**2 * along + b / d * np.eye(d))


# %% [markdown]
# We test both on one task and two matrices that are not symmetric. For speed, `draw` samples a
# summary from its exact law without forming the $L$ inputs.


# %%
def case(d):
    """A problem with one task, that task, and two replicas."""
    problem, rng = ratios.at(d, n_tasks=1), np.random.default_rng([SEED, 1, d])
    noise = 0.5 * rng.standard_normal((2, d, d)) / np.sqrt(d)
    return problem, problem.tasks(0)[0], [0.8 * np.eye(d), 0.5 * np.eye(d)] + noise


def fields_of(prompts, matrices):
    return np.stack([prompts.g, *(prompts.scores(W) for W in matrices)])


def products(fields):
    """The mean of every product of two fields, and its standard error."""
    return mean_and_se(np.einsum("in,jn->nij", fields, fields))


cases, drawn = {d: case(d) for d in SIZES}, {}
for d, (problem, a, _) in cases.items():
    rng = np.random.default_rng([SEED, 2, d])
    drawn[d] = draw(problem, np.broadcast_to(a, (SAMPLES, d)), rng)
fields = {d: fields_of(drawn[d], cases[d][2]) for d in SIZES}
limits = {d: limit_covariance(*cases[d][1:]) for d in SIZES}

# %% [markdown]
# To be sure of `draw`, the smallest size is repeated with the package's full prompts, and both must
# pass. The exact formula needs no sampling, so it can go on to sizes where the rate of the limit
# shows.

# %% tags=["claim-B4"]
problem, a, matrices = cases[SIZES[0]]
x, y = sample(problem, SAMPLES)
summary = np.einsum("nl,nld->nd", y[:, 1:], x[:, 1:]) / problem.context
full = Prompts(x[:, 0] @ a / np.sqrt(problem.d), x[:, 0], summary, y[:, 0])

measured = [products(z) for z in (fields_of(full, matrices), *fields.values())]
mean, se = np.swapaxes(measured, 0, 1)
tested = (SIZES[0], *SIZES)
check_sampled(
    "The covariance of real fields, at each size",
    mean,
    [exact_covariance(*cases[d]) for d in tested],
    se,
    eq=[128, 129, 130],
    wrong={"the limit (127) at finite size": [limits[d] for d in tested]},
)

# %% tags=["claim-B4"]
large = {d: case(d) for d in (64, 256, 1024)}
exact = {d: exact_covariance(*large[d]) for d in large}


def gaps_of_limit(**change):
    return [
        np.abs(exact[d] - limit_covariance(*large[d][1:], **change)).max() for d in large
    ]


check_rate(
    "Proposition 1 against the exact covariance, as $d$ grows",
    list(large),
    gaps_of_limit(),
    power=1,
    eq=[127, 131],
    wrong={
        r"$b$ without $\Delta$": gaps_of_limit(b=1 / ALPHA),
        r"no $\mu_1$": gaps_of_limit(mu=1),
    },
)

# %% [markdown] tags=["defines-132-133", "derives-134"]
# ## From two moments to the whole law
#
# **[exact]** The loss is not quadratic in $g$, so two moments are not enough. To see what more is
# needed, pin each field with a delta function, and write that as a
# [Fourier integral](../primer/gaussian_integrals.ipynb) over a frequency, which wears a hat. For
# the teacher's input,
#
# $$
# 1 = \int \mathrm dg\; \delta\big(g - a^\top x_0/\sqrt d\big)
# = \int \frac{\mathrm dg\, \mathrm d\hat g}{2\pi}\, e^{i\hat g\,(g - a^\top x_0/\sqrt d)},
# \tag{132}
# $$
#
# and (133) is the same for each score. Put these ones into $\phi_k$. Inside the loss we may then
# use the free variables $z = (g, u^1, \dots, u^n)$ in place of the prompt's own values
# $z(\text{prompt})$. With $\epsilon$ for the query's label noise,
#
# $$
# \phi_k = \E_\epsilon \int \mathrm dz\, e^{-\beta\sum_r \ell(\sigma_\star(g) + \epsilon,\, u^r)}
# \int \frac{\mathrm d\hat z}{(2\pi)^{n+1}}\, e^{i\hat z^\top z}\;
# \E\big[e^{-i\hat z^\top z(\text{prompt})}\big]. \tag{134}
# $$
#
# The prompt appears only in the last factor, the *characteristic function* of the fields, and the
# inner integral turns that back into their density. With delta functions of a small width, this can
# be done numerically, here for one replica and 500 prompts.


# %% tags=["claim-B5"]
def characteristic(g, u, hat):
    """E exp(-i (g_hat g + u_hat u)), for every pair of frequencies in `hat`."""
    return np.exp(-1j * np.outer(hat, g)) @ np.exp(-1j * np.outer(u, hat)) / len(g)


g, u = fields[SIZES[0]][:2, :500]
width, grid = 0.3, np.linspace(-4, 4, 41)
hat, step = np.linspace(-25, 25, 501, retstep=True)
back = np.exp(1j * np.outer(grid, hat) - (width * hat) ** 2 / 2) * step / (2 * np.pi)
density = (back @ characteristic(g, u, hat) @ back.T).real
bumps_g, bumps_u = (stats.norm.pdf(grid[:, None], field, width) for field in (g, u))
check_exact(
    "The density of the fields, against its Fourier form",
    bumps_g @ bumps_u.T / len(g),
    density,
    eq=[132, 133, 134],
    wrong={"the same sign in both exponents": density[::-1, ::-1]},
)

# %% [markdown] tags=["quotes-135", "defines-136", "derives-137"]
# **[ansatz: Gaussian equivalence]** The paper's Assumption 1, (135), is that the fields are jointly
# Gaussian. Their covariance $C_k$, (136), has $(C_k)_{00} = 1$ and the other entries of (127). A
# Gaussian's characteristic function follows by completing the square:
#
# $$
# \E\, e^{-i\hat z^\top z} \to e^{-\frac12 \hat z^\top C_k \hat z}. \tag{137}
# $$
#
# Why should this hold? Given the context, a score is a projection of $x_0$, so it is nearly
# Gaussian, with variance $|W\bar x|^2$. If $W$ spreads its weight over many directions, this
# variance is a sum of many small terms, and is almost the same for every context.

# %% tags=["claim-B6"]
frequencies = np.linspace(-2, 2, 9)


def gaussian_characteristic(C):
    s, t = frequencies[:, None], frequencies
    return np.exp(-(C[0, 0] * s**2 + 2 * C[0, 1] * s * t + C[1, 1] * t**2) / 2)


measured = np.array([characteristic(*fields[d][:2], frequencies) for d in SIZES])
predicted = np.array([gaussian_characteristic(limits[d]) for d in SIZES])
quiet = [limit_covariance(*cases[d][1:], b=1 / ALPHA) for d in SIZES]
check_sampled(
    "The characteristic function of $(g, u^1)$, at each size",
    measured.real,  # the imaginary part vanishes, as the query's sign is random
    predicted,
    se=SAMPLES**-0.5,
    bias=1.5 / np.array(SIZES)[:, None, None],
    why="$1.5/d$ for finite size",
    eq=[135, 136, 137],
    wrong={
        r"no $\frac12$": predicted**2,
        r"$b$ without $\Delta$": [gaussian_characteristic(C) for C in quiet],
    },
)

# %% [markdown]
# The argument also shows how to break the assumption. Put all the weight in one direction $f$
# across the task, $W = \sqrt d\, ff^\top$. The score is then a *product* of two Gaussians. Its *excess
# kurtosis* $\E u^4/(\E u^2)^2 - 3$, which is 0 for a Gaussian, stays near 6 however large $d$ is.

# %% tags=["claim-B6"]
rng, spikes = np.random.default_rng([SEED, 3]), {}
for d, (_, a, _) in cases.items():
    f = np.linalg.qr(np.stack([a, on_sphere(rng, d)], axis=1))[0][:, 1]
    spikes[d] = np.sqrt(d) * (drawn[d].x0 @ f) * (drawn[d].v @ f)
spread = np.array([stats.kurtosis(fields[d][1]) for d in SIZES])
rank_one = np.array([stats.kurtosis(spikes[d]) for d in SIZES])
check_that(
    "A spread-out $W$ tends to Gaussian scores, and one of rank one does not",
    spread[-1] < spread[0] / 4 and rank_one[-1] > 4,
    f"from $d = {SIZES[0]}$ to {SIZES[-1]} the kurtosis goes from {spread[0]:.2f} to "
    f"{spread[-1]:.2f}, and from {rank_one[0]:.1f} to {rank_one[-1]:.1f}",
)

# %% tags=["hide-input"]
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
    alt="Scores of a spread-out matrix follow a Gaussian; those of a rank-one matrix have heavy tails.",
    caption=f"**Gaussian equivalence, and its failure.** Both panels use the same prompts, at $d = {d}$.",
    tolerance=0.02,
)

# %% [markdown] tags=["derives-138"]
# So the assumption is really one about the trained matrix: that no few directions dominate it.
# Granting it, the integral over $\hat z$ in (134) is the density of $\mathcal N(0, C_k)$, and the
# average over a whole prompt has become an integral in $n + 2$ dimensions:
#
# $$
# \phi_k \to \E_\epsilon\, \E_{z \sim \mathcal N(0, C_k)}\, e^{-\beta\sum_r
# \ell(\sigma_\star(g) + \epsilon,\, u^r)}. \tag{138}
# $$
#
# Here are both sides at $\beta = 1$, with $\sigma_0 = \tanh$, for one replica and for two.


# %%
def boltzmann(y, scores):
    """The factor in phi: one column for the first replica alone, and one for both."""
    return np.exp(-np.cumsum((y - np.tanh(scores)) ** 2 / 2, axis=0)).T


def gaussian_phi(C, noise=NOISE):
    *normals, eps, weights = gaussian_grid(40, 16, 16, 7)
    g, *scores = np.linalg.cholesky(C) @ normals
    return weights @ boltzmann(TEACHER(g) + np.sqrt(noise) * eps, scores)


# %% tags=["claim-B7"]
real = [mean_and_se(boltzmann(drawn[d].y0, fields[d][1:])) for d in SIZES]
mean, se = np.swapaxes(real, 0, 1)
check_sampled(
    r"$\phi_k$ over real prompts, at each size",
    mean,
    [gaussian_phi(limits[d]) for d in SIZES],
    se,
    bias=0.5 / np.array(SIZES)[:, None],
    why="$0.5/d$ for finite size",
    eq=138,
    wrong={
        "a query without noise": [gaussian_phi(limits[d], noise=0) for d in SIZES],
        "uncorrelated fields": [gaussian_phi(limits[d] * np.eye(3)) for d in SIZES],
    },
)

# %% [markdown] tags=["defines-139"]
# ## All tasks look alike
#
# The covariance $C_k$ still depends on the task, through $a^\top W a$ and $|Wa|^2$.
#
# **[ansatz: self-averaging]** Each of these is a sum of many terms, and the trained matrix has no
# reason to favour one task of the pool. So we replace them by their means over the pool.
#
# **[exact]** Since $a^\top Ma = \Tr Maa^\top$ for any matrix $M$, those means are traces with $S$.
# They are the *overlaps*, or *order parameters*, of this problem:
#
# $$
# m^r = \frac{\Tr W^r S}d, \qquad Q^{rs} = \frac{\Tr W^r S W^{s\top}}d, \qquad
# \bar Q^{rs} = \frac{\Tr W^r W^{s\top}}d. \tag{139}
# $$
#
# The test is on trained matrices. Their spread over the pool should fall like $d^{-1/2}$.

# %% tags=["claim-B8"]
sizes, rows = [8, 24, 64], []
for d in sizes:
    W, pool, _ = train(ratios.at(d), SEED)
    S, images = pool.T @ pool / len(pool), pool @ W.T
    by_task = np.array([np.sum(pool * images, axis=1), np.sum(images**2, axis=1)]) / d
    traces = np.array([np.trace(M) / d for M in (W @ S, W @ S @ W.T, W.T @ S @ W)])
    rows.append(
        [by_task.mean(axis=1), traces[[0, 1]], traces[[0, 2]], by_task.std(axis=1)]
    )
means, traces, transposed, spreads = np.swapaxes(rows, 0, 1)
check_exact(
    "The means over the pool", means, traces, eq=139, wrong={r"$W^\top SW$": transposed}
)
for name, spread in zip(("$m$", "$Q$"), spreads.T, strict=True):
    check_rate(
        f"The spread of {name} over the tasks", sizes, spread, 1 / 2, or_faster=True
    )

# %% [markdown] tags=["derives-140-142"]
# ## Where we stand
#
# Put the overlaps into (127). Every task now has the same covariance,
#
# $$
# C_{00} = 1, \qquad C_{0r} = \mu_1 m^r, \qquad C_{rs} = \mu_1^2 Q^{rs} + b\, \bar Q^{rs}, \tag{140}
# $$
#
# and so the same factor: (138) with this $C$, which we call $\phi(m, Q, \bar Q)$, (141). The three
# overlaps have plain meanings. The signal in the score is $m$. The power that comes from the task
# is $Q$, and $\bar Q$ is how much of the context's noise the matrix lets through. In (125) the
# bracket has become $\phi$. The data are gone, and what remains is an integral over weights:
#
# $$
# \E Z_\beta^n \simeq \int \prod_r \mathrm dW^r\, e^{-\frac{\beta\lambda N_0}2 \sum_r \Tr W^r
# W^{r\top}}\,
# \phi(m, Q, \bar Q)^N. \tag{142}
# $$
#
# To test both ansätze at once, draw real prompts from a whole pool. One replica favours the
# directions that many tasks share and the other avoids them, so that $Q$ and $\bar Q$ differ.

# %%
d, rng = SIZES[-1], np.random.default_rng([SEED, 4])
pool = ratios.at(d).tasks(SEED)
S, jitter = pool.T @ pool / len(pool), 0.3 * rng.standard_normal((2, d, d)) / np.sqrt(d)
replicas = [0.5 * S, np.linalg.inv(S + np.eye(d))] + jitter
m = np.einsum("rij,ji->r", replicas, S)[None] / d
Q, Q_bar = (np.einsum("rij,sij->rs", replicas @ M, replicas) / d for M in (S, np.eye(d)))

pooled = draw(ratios.at(d), rng.choice(pool, SAMPLES), rng)
pooled_fields = fields_of(pooled, replicas)


def pool_covariance(m, Q, Q_bar):  # (140)
    among = ratios.mu**2 * Q + ratios.b * Q_bar
    return np.block([[np.ones((1, 1)), ratios.mu * m], [ratios.mu * m.T, among]])


# %% tags=["claim-B8"]
C, d = pool_covariance(m, Q, Q_bar), SIZES[-1]
rivals = {
    r"$Q$ for $\bar Q$": pool_covariance(m, Q, Q),
    r"$m$ without $\mu_1$": pool_covariance(m / ratios.mu, Q, Q_bar),
}
mean, se = products(pooled_fields)
finite_size = {"bias": 3 / d * C, "why": "a share $3/d$ for finite size"}
check_sampled(
    "The covariance over a pool", mean, C, se, eq=140, wrong=rivals, **finite_size
)

mean, se = mean_and_se(boltzmann(pooled.y0, pooled_fields[1:]))
check_sampled(
    r"The mean of $\phi_k$ over a pool",
    mean,
    gaussian_phi(C),
    se,
    bias=0.5 / d,
    why="$0.5/d$ for finite size",
    eq=141,
    wrong={r"$Q$ for $\bar Q$": gaussian_phi(pool_covariance(m, Q, Q))},
)

# %% [markdown]
# [The next page](free_energy.ipynb) evaluates (142).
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
# You need only the trace of (130), and every input has $|x|^2 = d$.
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
# By (129), $\E u^2 = \E|\bar x|^2$. Here $c_{1,d} = \E g^2 = 1$, and
# $\Tr B = \E\, y^2|x|^2 = d(1 + \Delta)$. So $\E u^2 = 1 - 1/L + d(1 + \Delta)/L$. Proposition 1
# gives $1 + b$, and drops only the $1/L$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d, L, noise: 1 - 1 / L + d * (1 + noise) / L, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# How spread out must $W$ be? Across the task, the score is $u = \sum_i w_i x_i \xi_i$. The $w_i$
# are the singular values of $W$, and the query's coordinates $x_i$ and the context's noise $\xi_i$
# are independent standard normals. Find the excess kurtosis of $u$, as `kurtosis(w)` for an array
# `w`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Given the $\xi_i$, the score is Gaussian with variance $V = \sum_i w_i^2\xi_i^2$, so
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
# The excess kurtosis is $3\operatorname{Var} V/(\E V)^2$. Each $\xi_i^2$ has mean 1 and variance 2,
# so it is $6\sum_i w_i^4/(\sum_i w_i^2)^2$. For $k$ equal singular values that is $6/k$: 6 for rank
# one, and of order $1/d$ for a spread-out matrix.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda w: 6 * np.sum(w**4) / np.sum(w**2) ** 2, solution=True)

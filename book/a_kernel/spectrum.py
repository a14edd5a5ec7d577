# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\norm': '\lVert #1 \rVert'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # The task spectrum
#
# The state equations need the eigenvalues of $S$, a random $D \times D$ matrix. **Can we know them
# without drawing a pool?** For a small pool we can, and the result is the set of equations behind
# every blue curve in the paper. This page covers (40) to (49), (75) and (76), and ends by solving
# the equations and checking `predict` against the solution.

# %% tags=["hide-input"]
from functools import cache

import numpy as np
from IPython.display import Markdown
from scipy.integrate import quad

from iclnb import KernelLearner, Problem, predict
from iclnb.book import (
    check_answer,
    check_exact,
    check_rate,
    check_that,
    on_sphere,
)
from iclnb.book.by_hand.kernel import (
    State,
    feature_scales,
    iterate,
    n_features,
    ratios,
    task_matrix,
    task_vectors,
    trace_form,
)
from iclnb.book.by_hand.spectra import marchenko_pastur
from iclnb.book.teachers import PAPER, RELU
from iclnb.harmonics import dimension, gegenbauer
from iclnb.plotting import Curves, Explorer, Guide, Line, Panel, Slider, table

# %% tags=["settings"]
TEACHER = RELU  # its nu_in is not 1, so a misplaced nu_in shows
DIM = 8  # for the checks with explicit D x D matrices
NOISE = 0.2
RIDGE = 0.01
SEED = 0

# %% [markdown] tags=["defines-41", "derives-75-76"]
# ## From features to tasks
#
# From [the trained matrix](trained_matrix.ipynb) we keep the context noise $b$, the extra ridge
# $\delta = \lambda / \hat\chi$, the matrix $A = S + (b + \delta) I$, the risk $\Xi$ and
# $\gamma = N / (D N_0)$.
#
# **[exact]** Put the task vectors $\theta(a)$ in the columns of a $D \times N_0$ matrix $\Theta$.
# Then
#
# $$
# S = \frac{\Theta \Theta^\top}{N_0}, \qquad G = \frac{\Theta^\top \Theta}{D}. \tag{41}
# $$
#
# The **Gram matrix** $G$ is $N_0 \times N_0$, and holds the similarities between tasks. If
# $G u = g u$, then $\kappa S \thinspace \Theta u = \Theta G u = g \thinspace \Theta u$, where
# $\kappa = N_0 / D$. So $\kappa S$ has the eigenvalues $g$ of $G$, padded
# with zeros. (We follow the paper in reusing letters: here $g$ is an eigenvalue, and $r$ below is
# not the residual.) Any function $F$ therefore has
#
# $$
# \Tr F(\kappa S) = (D - N_0) F(0) + \Tr F(G).
# $$
#
# This holds for $N_0 > D$ too, where it removes the surplus zeros of $G$. In the units of $G$, the
# context noise is $\beta = \kappa b = (1 + \Delta) N_0 / L$, and the whole shift in $A$ is
# $\zeta = \beta + \kappa \delta$. Every trace in (73) is a polynomial in $g$ over a power of
# $g + \zeta$, and long division reduces it to
#
# $$
# r = \frac{1}{N_0} \Tr (G + \zeta I)^{-1}, \qquad t = \frac{1}{N_0} \Tr (G + \zeta I)^{-2}
# $$
#
# and the mean eigenvalue. That is $\Tr G / N_0 = \nu_{\rm in}$, (76), because every task vector has
# the squared length $D \nu_{\rm in}$. For instance, an eigenvalue of $S^2 A^{-1}$ is
# $g^2 / [\kappa (g + \zeta)]$, and
# $g^2 / (g + \zeta) = g - \zeta + \zeta^2 / (g + \zeta)$ gives
# $\Tr[S^2 A^{-1}] / D = \nu_{\rm in} - \zeta + \zeta^2 r$. Here are all seven identities of (75),
# for a pool smaller than $D$ and for a larger one.


# %% tags=["claim-A14"]
def seven_traces(g, kappa, beta, z):
    nu, r, t = np.mean(g), np.mean(1 / (g + z)), np.mean(1 / (g + z) ** 2)
    return [
        kappa * ((1 - kappa) / z + kappa * r),  # A^-1
        kappa * (1 - z * r),  # S A^-1
        nu - z + z**2 * r,  # S^2 A^-1
        nu - 2 * z + 3 * z**2 * r - z**3 * t,  # S^3 A^-2
        kappa * (1 - 2 * z * r + z**2 * t),  # S^2 A^-2
        kappa * (1 + (beta - 2 * z) * r + (z**2 - beta * z) * t),  # S (S + b) A^-2
        kappa
        * ((1 - kappa) * beta / z**2 + kappa * (r + (beta - z) * t)),  # (S + b) A^-2
    ]


D, b, delta = n_features(DIM), 0.4, 0.1
traces, formulas, rivals = [], [], []
for n_tasks in (D // 4, 2 * D):
    theta = task_vectors(
        on_sphere(np.random.default_rng([SEED, 1]), n_tasks, DIM), TEACHER
    )
    S, g, kappa = (
        theta.T @ theta / n_tasks,
        np.linalg.eigvalsh(theta @ theta.T / D),
        n_tasks / D,
    )
    R, C = np.linalg.inv(S + (b + delta) * np.eye(D)), S + b * np.eye(D)
    products = [R, S @ R, S @ S @ R, *(M @ R @ R for M in (S @ S @ S, S @ S, S @ C, C))]
    traces.append([np.trace(M) / D for M in products])
    formulas.append(seven_traces(g, kappa, kappa * b, kappa * (b + delta)))
    rivals.append(seven_traces(g, kappa, b, kappa * (b + delta)))
check_exact(
    "The seven traces", traces, formulas, eq=[41, 75], wrong={r"$b$ for $\beta$": rivals}
)
nu_in = TEACHER.hermite(1) ** 2 + TEACHER.hermite(2) ** 2
check_exact("The mean eigenvalue", g.mean(), nu_in, eq=76, wrong={"1": 1})

# %% [markdown] tags=["derives-42", "quotes-43", "defines-44"]
# ## One term for each degree
#
# **[exact]** The addition theorem lets us write down $G$ without computing a single harmonic:
#
# $$
# G = \sum_{k \in \mathcal K} G_k, \qquad
# (G_k)_{ij} = \frac{c_k^2}{D_{k,d}} h_k(a^i)^\top h_k(a^j)
# = \frac{c_k^2}{\sqrt{D_{k,d}}} P_{k,d}\Big(\frac{a^{i\top} a^j}{\sqrt d}\Big). \tag{42}
# $$
#
# The diagonal of $G_k$ is $c_k^2$, and its other entries are of size $c_k^2 / \sqrt{D_{k,d}}$. It
# is the Gram matrix of $N_0$ random vectors in $D_{k,d}$ dimensions, which are nearly orthogonal if
# they have room.
#
# **[limit: $d \to \infty$ at fixed $N_0 / d$]** A pool of the order of $d$ crowds degree 1, but has
# ample room in every higher degree. With $H_1$ the $d \times N_0$ matrix whose columns are the
# tasks $a^i$ (not the Hermite polynomial),
#
# $$
# G \approx c_1^2 \frac{H_1^\top H_1}{d} + \nu_{>1} I, \qquad \nu_{>1} = \nu_{\rm in} - c_1^2,
# \tag{43, 44}
# $$
#
# where $c_1$ counts as 0 if the learner lacks degree 1. The error, in operator norm, should be of
# the order of $\sqrt{N_0 / D_{2,d}}$, which falls only as $1 / \sqrt d$.
# That is the size of a symmetric $N_0 \times N_0$ matrix with independent entries of size
# $1 / \sqrt{D_{2,d}}$. Ours are not independent, so this is no proof, and the paper cites one.


# %% tags=["claim-A7"]
def gram_blocks(pool, teacher, degrees=(1, 2)):
    """The terms G_k of (42)."""
    d = pool.shape[1]
    overlaps = pool @ pool.T / np.sqrt(d)
    scales = {k: teacher.hermite(k) ** 2 / np.sqrt(dimension(k, d)) for k in degrees}
    return [scale * gegenbauer(k, d, overlaps) for k, scale in scales.items()]


rng = np.random.default_rng([SEED, 2])
pool = on_sphere(rng, 10, DIM)
theta, (G_1, G_2) = task_vectors(pool, TEACHER), gram_blocks(pool, TEACHER)
wrong = {"no root of $D_{k,d}$": G_1 / np.sqrt(DIM) + G_2 / np.sqrt(dimension(2, DIM))}
check_exact("$G$", theta @ theta.T / D, G_1 + G_2, eq=42, wrong=wrong)

linear = TEACHER.hermite(1) ** 2
floor = nu_in - linear
dims, gaps, no_floor = [32, 128, 512], [], []
for d in dims:
    pool = on_sphere(rng, d, d)
    rest = np.linalg.eigvalsh(
        sum(gram_blocks(pool, TEACHER)) - linear * pool @ pool.T / d
    )
    gaps.append(np.abs(rest - floor).max())
    no_floor.append(np.abs(rest).max())
wrong = {r"no $\nu_{>1} I$": no_floor}
check_rate("The error at $N_0 = d$", dims, gaps, 1 / 2, eq=[43, 44], wrong=wrong)

# %% [markdown] tags=["derives-45-46", "defines-47-48", "derives-49"]
# ## The Marchenko–Pastur law
#
# **[limit: $d \to \infty$ at fixed $\varrho = N_0 / d$]** What remains is $X = H_1^\top H_1 / d$,
# the Gram matrix of random vectors. We want the law of its eigenvalues $s$, and find it through the
# mean $M(z)$ of $1 / (s + z)$. In this section $s$ belongs to $X$, not to $S$. The
# [primer](../primer/resolvents.ipynb) takes this slowly: $X$ is its $S/\gamma$, with $p = N_0$ and
# $\gamma = 1/\varrho$. Here it is three steps, as we already have the tools.
#
# 1. *Leave one task out.* As in Exercise 1 of the [previous page](trained_matrix.ipynb), a diagonal
#    entry of $(X + zI)^{-1}$ is $1 / [z (1 + \omega_i)]$. Here
#    $\omega_i = a^{i\top} R_{\setminus i} a^i / d$, and $R$ is the $d \times d$ matrix
#    $(H_1 H_1^\top / d + zI)^{-1}$.
# 2. *Average.* The task $a^i$ is independent of $R_{\setminus i}$ and has covariance $I$, so
#    $\omega_i \approx \Tr R / d$ for every $i$.
# 3. *Close the loop.* The two products of $H_1$ share their non-zero eigenvalues, as above, so
#    $\Tr R / d = (1 - \varrho) / z + \varrho M$.
#
# Together they say $1 / M = z + 1 - \varrho + \varrho z M$, a quadratic whose positive root is
#
# $$
# M(z) = \frac{\sqrt{(z + 1 - \varrho)^2 + 4 \varrho z} - (z + 1 - \varrho)}{2 \varrho z}.
# $$
#
# To read off the density at a point $s$, put $z = -s - i\epsilon$. The imaginary part of
# $1 / (s' + z)$ is then a spike of area $\pi$ at $s' = s$, so the density is
# $\operatorname{Im} M / \pi$. Under the root stands $(s - s_+)(s - s_-)$, so $M$ has an imaginary
# part only between these two edges, where the density is
#
# $$
# \frac{\sqrt{(s_+ - s)(s - s_-)}}{2 \pi \varrho \thinspace s}, \qquad s_\pm = (1 \pm
# \sqrt\varrho)^2. \tag{45}
# $$
#
# As $z \to 0$, $z M$ tends to the share of eigenvalues that are exactly 0. It is $1 - 1/\varrho$
# when there are more tasks than dimensions. The paper writes this law as $\nu_{1/\varrho}$. So the
# eigenvalues of $G$ are $g = \nu_{>1} + c_1^2 s$, which is (46), and $r$ and $t$ tend to integrals
# over this law:
#
# $$
# r \to \E_s \frac{1}{\nu_{>1} + c_1^2 s + \zeta}, \qquad t \to \E_s \frac{1}{(\nu_{>1} +
# c_1^2 s + \zeta)^2}. \tag{47–49}
# $$
#
# Substituting $s = 1 + \varrho + 2 \sqrt\varrho \cos\phi$ removes the square root, after which
# equally spaced angles integrate very accurately. The book's `marchenko_pastur(1 / rho)` returns
# those nodes and weights. We check the density and that rule against $M$, and then all of it
# against real pools.


# %% tags=["claim-A8"]
def resolvent(z, rho):
    shift = z + 1 - rho
    return (np.sqrt(shift**2 + 4 * rho * z) - shift) / (2 * rho * z)


def edges(rho):
    return (1 - np.sqrt(rho)) ** 2, (1 + np.sqrt(rho)) ** 2


def density(s, rho):
    low, high = edges(rho)
    return np.sqrt(np.maximum(0, (high - s) * (s - low))) / (2 * np.pi * rho * s)


z, rhos = 0.1, np.array([0.5, 1, 2])
bulk = [
    quad(lambda s, r: density(s, r) / (s + z), *edges(rho), args=rho)[0] for rho in rhos
]
by_density = bulk + np.maximum(0, 1 - 1 / rhos) / z
wrong = {r"$1/\varrho$ for $\varrho$": resolvent(z, 1 / rhos)}
check_exact(
    "The density's $M$", by_density, resolvent(z, rhos), digits=7, eq=45, wrong=wrong
)
by_rule = [weights @ (1 / (s + z)) for s, weights in map(marchenko_pastur, 1 / rhos)]
check_exact("The rule's $M$", by_rule, resolvent(z, rhos), wrong=wrong)


# %% tags=["claim-A8"]
def miss(g, rho, floor, zeta=0.1):
    """How far the r and t of these pools are from their limits, as a root mean square."""
    s, weights = marchenko_pastur(1 / rho)
    limits = [weights @ (floor + linear * s + zeta) ** -n for n in (1, 2)]
    sampled = np.transpose([np.mean((g + zeta) ** -n, axis=1) for n in (1, 2)])
    return np.sqrt(np.mean((sampled / limits - 1) ** 2))


rng = np.random.default_rng([SEED, 3])
dims, rho, misses = [8, 32, 128], 2, []
for d in dims:
    pools = on_sphere(rng, 16, rho * d, d)
    g = np.array([np.linalg.eigvalsh(sum(gram_blocks(pool, TEACHER))) for pool in pools])
    misses.append([miss(g, rho, floor), miss(g, 1 / rho, floor), miss(g, rho, 0)])
gaps, *rivals = np.transpose(misses)
wrong = dict(
    zip([r"$\nu_\varrho$ for $\nu_{1/\varrho}$", r"no $\nu_{>1}$"], rivals, strict=True)
)
check_rate("One pool's $r$ and $t$", dims, gaps, 1, eq=[45, 46, 47, 48, 49], wrong=wrong)

# %% [markdown]
# **Try it.** This is the paper's teacher. Start with four tasks per dimension.
# The limit puts three quarters of the eigenvalues
# at exactly $\nu_{>1} = 1/4$. How large must $d$ be before a real pool does anything like that?
# What happens at $d = 8$ once the tasks outnumber the 43 features? Tall bars run off the left
# panel, and zero eigenvalues off the right one.


# %% tags=["hide-input"]
@cache
def spectrum_against_limit(d, rho):
    n_tasks = int(rho * d)
    pools = on_sphere(
        np.random.default_rng([SEED, 4]), max(1, 512 // n_tasks), n_tasks, d
    )
    sampled = np.sort(
        [np.linalg.eigvalsh(sum(gram_blocks(pool, PAPER))) for pool in pools], None
    )

    c_1, c_2 = PAPER.hermite(1) ** 2, PAPER.hermite(2) ** 2
    low, high = c_2 + c_1 * np.maximum(edges(rho), 1e-6)
    bins = np.linspace(0, 1.15 * high, 31)
    counts = np.histogram(np.maximum(sampled, 0), bins)[0] / (len(sampled) * bins[1])
    bulk = Curves(lambda g: density((g - c_2) / c_1, rho) / c_1, low, high)
    s, weights = (each[::-1] for each in marchenko_pastur(1 / rho, 400))
    below = np.cumsum(weights) - weights / 2 * (s > 0)
    in_order = Curves(
        lambda p: c_2 + c_1 * np.interp(p, below, s), 0, 1, through=[below[0]]
    )
    rank = (np.arange(60) + 0.5) / 60
    return [
        Panel(
            Line((bins[1:] + bins[:-1]) / 2, counts, "sampled pools", "kernel", "bars"),
            bulk.line(label="limit", color="black"),
            Guide(x=c_2, label="floor"),
            xlabel="eigenvalue $g$",
            ylabel="density",
            xlim="fit",
            ylim=(0, 4 * density(1 + rho, rho) / c_1),
            title=f"{n_tasks} tasks; {dimension(2, d)} harmonics of degree 2",
        ),
        Panel(
            Line(rank, np.quantile(sampled, rank), "sampled pools", "kernel", "dots"),
            in_order.line(label="limit", color="black"),
            xlabel="share of the eigenvalues",
            ylabel="eigenvalue $g$",
            yscale="log",
            ylim=(0.01, 20),
            title="The same, in increasing order",
        ),
    ]


Explorer(
    spectrum_against_limit,
    d=Slider("Dimension $d$", [8, 16, 32, 64, 128], start=32),
    rho=Slider("Tasks per dimension $N_0/d$", [0.5, 1, 2, 4, 8], start=4),
)

# %% [markdown] tags=["derives-40"]
# ## The equations the paper solves
#
# **[exact]** Putting the seven identities into (73) gives the paper's final form. The equations for
# $\hat\chi$ and $\hat q$ stay as they were, and with $\zeta = \beta + \kappa \lambda / \hat\chi$,
#
# $$
# \begin{aligned}
# \chi &= \frac{1 - \zeta r}{\hat\chi}, \qquad
# \bar\chi = \frac{\nu_{\rm in}}{\hat\chi} \Big[ \frac{1 - \kappa}{\zeta} + \kappa r \Big], \qquad
# m = \frac{\nu_{\rm in} - \zeta + \zeta^2 r}{\nu_{\rm in}}, \cr
# q &= \frac{\nu_{\rm in} - 2\zeta + 3\zeta^2 r - \zeta^3 t}{\nu_{\rm in}}
# + \frac{\hat q}{\hat\chi^2} \big[ 1 + (\beta - 2\zeta) r + (\zeta^2 - \beta\zeta) t \big], \cr
# \bar q &= \kappa (1 - 2\zeta r + \zeta^2 t)
# + \frac{\nu_{\rm in} \hat q}{\hat\chi^2} \Big[ (1 - \kappa) \frac{\beta}{\zeta^2} + \kappa r +
# \kappa (\beta - \zeta) t \Big].
# \end{aligned} \tag{40}
# $$
#
# We give the spectrum as eigenvalues with weights, so that the same code serves a real pool and the
# limit. On a real pool it must agree with (73).


# %% tags=["claim-A6", "claim-A13"]
def state_equations(old, g, weights, p):
    nu, kappa, b = p.nu_in, p.kappa, (1 + p.noise) / p.alpha
    beta, z = kappa * b, kappa * (b + p.ridge / old.chi_hat)
    r, t = weights @ (g + z) ** -1, weights @ (g + z) ** -2
    denominator = nu * (1 + old.chi) + b * old.chi_bar
    risk = 1 + p.noise - 2 * nu * old.m + nu * old.q + b * old.q_bar
    spread = old.q_hat / old.chi_hat**2
    return State(
        chi_hat=p.gamma * nu / denominator,
        q_hat=p.gamma * nu * risk / denominator**2,
        chi=(1 - z * r) / old.chi_hat,
        chi_bar=nu * ((1 - kappa) / z + kappa * r) / old.chi_hat,
        m=(nu - z + z**2 * r) / nu,
        q=(nu - 2 * z + 3 * z**2 * r - z**3 * t) / nu
        + spread * (1 + (beta - 2 * z) * r + (z**2 - beta * z) * t),
        q_bar=kappa * (1 - 2 * z * r + z**2 * t)
        + nu * spread * ((1 - kappa) * beta / z**2 + kappa * (r + (beta - z) * t)),
    )


small = Problem(
    d=DIM,
    n_tasks=20,
    n_prompts=1000,
    context=100,
    test_context=60,
    noise=NOISE,
    ridge=RIDGE,
    teacher=TEACHER,
)
small_S = task_matrix(small.tasks(SEED), TEACHER)
from_S = iterate(trace_form, np.linalg.eigvalsh(small_S), ratios(small))
g = np.linalg.eigvalsh(sum(gram_blocks(small.tasks(SEED), TEACHER)))
weights, p = np.full(len(g), 1 / len(g)), ratios(small)
wrong = {
    r"$\zeta = \beta + \lambda/\hat\chi$": iterate(
        state_equations, g, weights, p._replace(ridge=RIDGE / p.kappa)
    )
}
from_G = iterate(state_equations, g, weights, p)
check_exact(
    "All seven unknowns, against (73)", from_S, from_G, digits=8, eq=40, wrong=wrong
)

# %% [markdown]
# ## Fresh tasks need more than the spectrum
#
# The solution of (40) gives the memorization error at once, by (15). It does not give the
# generalization error, a step that the paper leaves to the reader (X13). A fresh task weights the
# degrees differently from the pool, so we need to know which degrees each eigenvector lives in.
#
# **[exact]** *First, the error as one trace.* As $\Tr S_{\rm pop} = D \nu_{\rm in}$, the middle
# term of (95) is a complete square:
#
# $$
# \nu_{\rm in} (1 - 2 m_G + q_G) = \frac1D \Tr[S_{\rm pop} F], \qquad F = \E\big[(I - W)^\top
# (I - W)\big].
# $$
#
# *Second, $F$ from the law (99).* It is the squared bias plus the noise,
# $F = (I - S A^{-1})^2 + \frac{D^2}{N} \Xi \thinspace (S + bI) A^{-2}$, and so a function of $S$.
# Along an eigenvector of $S$ with the eigenvalue $g / \kappa$, and since
# $\kappa D^2 / N = 1 / \gamma$, it is
#
# $$
# F(g) = \frac{\zeta^2 + (g + \beta) \thinspace \Xi / \gamma}{(g + \zeta)^2}.
# $$
#
# *Third, the eigenvectors.* Let $u_i$ be the unit eigenvector of $G$ with eigenvalue $g_i$. The
# matching unit eigenvector of $S$ is $e_i = \Theta u_i / \sqrt{D g_i}$. All directions orthogonal
# to these have eigenvalue 0, so
#
# $$
# F = F(0) \thinspace I + \sum_i \big( F(g_i) - F(0) \big) \thinspace e_i e_i^\top.
# $$
#
# *Fourth, their degrees.* Let $\Theta_k$ be the rows of $\Theta$ in degree $k$, so that
# $G_k = \Theta_k^\top \Theta_k / D$. The part of $e_i$ in that degree has the squared length
# $\norm{\Theta_k u_i}^2 / (D g_i) = u_i^\top G_k u_i / g_i$. And by (82), $S_{\rm pop} / D$ is
# $c_k^2 / D_{k,d}$ there. Taking the trace degree by degree gives
#
# $$
# \mathcal E_G = \nu_{\rm out} + \frac{\bar q}{\tilde\alpha}
# + \sum_{k \in \mathcal K} c_k^2 \Big[ F(0) + \frac{1}{D_{k,d}} \sum_i \frac{u_i^\top G_k
# u_i}{g_i} \big( F(g_i) - F(0) \big) \Big]. \tag{K5}
# $$
#
# In the limit (43), $G_1$ and $G$ have the same eigenvectors, and $u_i^\top G_k u_i$ is $c_1^2 s_i$
# for degree 1, with $s_i$ an eigenvalue of $X$, and $c_k^2$ for the others.


# %%
def sampled_spectrum(problem, degrees, seed=SEED):
    """Eigenvalues g, their weights, and u^T G_k u for each degree."""
    blocks = gram_blocks(problem.tasks(seed), problem.teacher, degrees)
    g, u = np.linalg.eigh(sum(blocks))
    return (
        g,
        np.full(len(g), 1 / len(g)),
        [np.sum(u * (G_k @ u), axis=0) for G_k in blocks],
    )


def limiting_spectrum(problem, degrees):
    s, weights = marchenko_pastur(problem.d / problem.n_tasks, 400)
    parts = [problem.teacher.hermite(k) ** 2 * (s if k == 1 else s**0) for k in degrees]
    return sum(parts), weights, parts


# %%
def errors(problem, degrees=(1, 2), spectrum=None):
    """Memorization by (15), and generalization by (K5)."""
    g, weights, parts = spectrum or limiting_spectrum(problem, degrees)
    p = ratios(problem, degrees)
    state, nu = iterate(state_equations, g, weights, p), p.nu_in
    beta = p.kappa * (1 + p.noise) / p.alpha
    zeta = beta + p.kappa * p.ridge / state.chi_hat
    spread = nu * state.q_hat / state.chi_hat**2  # Xi / gamma
    F, F0 = ((zeta**2 + (x + beta) * spread) / (x + zeta) ** 2 for x in (g, 0))
    shared = 1 - nu + state.q_bar / p.alpha * problem.context / problem.test_length
    fresh = nu * F0
    for k, part in zip(degrees, parts, strict=True):
        moved = problem.n_tasks * weights @ (part / np.maximum(g, 1e-12) * (F - F0))
        fresh += problem.teacher.hermite(k) ** 2 * moved / dimension(k, problem.d)
    return np.array([shared + nu * (1 - 2 * state.m + state.q), shared + fresh])


# %% [markdown]
# For the small pool above, we can afford to check (K5) with explicit $D \times D$ matrices.

# %% tags=["claim-A16"]
p, S, identity = ratios(small), small_S, np.eye(D)
S_pop = np.diag(feature_scales(DIM, TEACHER) ** 2)
C = S + (1 + NOISE) / p.alpha * identity
R = np.linalg.inv(C + RIDGE / from_S.chi_hat * identity)
spread = p.nu_in * from_S.q_hat / (p.kappa * from_S.chi_hat**2)
mean, gain = S @ R, R @ (S @ S + spread * C) @ R  # E[W] and E[W^T W]
noise_term = np.trace(gain) / small.test_length
direct = [1 + np.trace((gain - 2 * mean) @ T) / D + noise_term for T in (S, S_pop)]

g, weights, parts = sampled_spectrum(small, (1, 2))
even = [g * dimension(k, DIM) / D for k in (1, 2)]
wrong = {"eigenvectors spread evenly": errors(small, spectrum=(g, weights, even))}
formula = errors(small, spectrum=(g, weights, parts))
check_exact("Both errors", direct, formula, digits=8, eq=[15, 84, 86], wrong=wrong)

# %% [markdown]
# ## The check of `predict`
#
# The package goes another way. It finds the root of the single equation (100), and uses closed
# forms for the Marchenko–Pastur integrals. It shares no solver with this page, so the two should
# agree only if both are right. With degree 1 alone, the kernel learner is plain linear attention.

# %% tags=["claim-A6", "claim-M6"]
paper = Problem(d=32, n_tasks=24, n_prompts=12_288, context=1024)
other = small.replace(d=16, n_tasks=40, n_prompts=5000)
cases = {
    "Figure 2, $N = 12288$": (paper, (1, 2)),
    "Figure 2, at the peak $N = D^2$": (
        paper.replace(n_prompts=n_features(32) ** 2),
        (1, 2),
    ),
    "Figure 2, $N = 1200000$": (paper.replace(n_prompts=1.2e6), (1, 2)),
    "our teacher, degrees 1, 2, 4": (other.replace(n_prompts=1e7), (1, 2, 4)),
    "our teacher, linear attention": (other, (1,)),
}
iterated = np.array([errors(*case) for case in cases.values()])
results = [
    predict(problem, KernelLearner(degrees)) for problem, degrees in cases.values()
]
package = [[result.memorization, result.generalization] for result in results]
same_length = [errors(p.replace(test_context=p.context), k) for p, k in cases.values()]
wrong = {r"$L$ for $\tilde L$": same_length}
check_exact("`predict`", package, iterated, digits=8, eq=[15, 40, 47, 48], wrong=wrong)

# %% tags=["remove-input"]
table(
    zip(cases, *iterated.T, strict=True),
    ["case", r"$\mathcal E_M$", r"$\mathcal E_G$"],
    ".5f",
)

# %% [markdown]
# Iteration is the weaker method, though. It needs thousands of steps at
# the peak, and for $N \ll D^2$, where $\zeta$ is large, the powers of $\zeta$ in (40) cancel and
# leave too few digits to settle on. Use `predict`.
#
# ## Two traps
#
# **The pool must be small** (X6). The limit (43) treats the tasks as orthogonal in degree 2, which
# has only $D_{2,d}$ dimensions. First the good case. With the paper's teacher, practically
# unlimited prompts and $N_0 = 2d$, the errors of real pools approach those of the limit.

# %% tags=["claim-A7"]
dims, misses = [16, 32, 64, 128], []
for d in dims:
    problem = Problem(d=d, n_tasks=2 * d, n_prompts=1e16, context=4 * d)
    real = [
        errors(problem, spectrum=sampled_spectrum(problem, (1, 2), SEED + i))
        for i in range(6)
    ]
    g, weights, parts = limiting_spectrum(problem, (1, 2))
    orthogonal = g**0, weights, [weights @ part * g**0 for part in parts]  # as if G = I
    limits = errors(problem), errors(problem, spectrum=orthogonal)
    misses.append([np.sqrt(np.mean((real / limit - 1) ** 2)) for limit in limits])
gaps, rival = np.transpose(misses)
check_rate(
    "Both errors",
    dims,
    gaps,
    1,
    eq=[43, 46],
    wrong={"tasks orthogonal in degree 1 too": rival},
)

# %% [markdown]
# Now hold $d = 32$, as in Figure 2, and let the pool outgrow degree 2.

# %% tags=["claim-A7"]
pool_sizes, growing = [24, 96, 384, 768], []
for n_tasks in pool_sizes:
    problem = paper.replace(n_tasks=n_tasks, n_prompts=1e14)
    growing.append(
        [*errors(problem), *errors(problem, spectrum=sampled_spectrum(problem, (1, 2)))]
    )

best = predict(
    paper.replace(n_tasks=np.inf, n_prompts=np.inf), KernelLearner()
).generalization
limit_M, limit_G, real_M, real_G = growing[-1]
evidence = (
    f"no matrix gets below {best:.3f} on fresh tasks, and the limit claims {limit_G:.3f}"
)
check_that(
    "With the last pool the limit is impossible", limit_G < best < limit_M, evidence
)
evidence = f"{real_M:.3f} < {best:.3f} < {real_G:.3f}"
check_that("The real spectrum keeps the right order", real_M < best < real_G, evidence)

# %% tags=["remove-input"]
names = ["$N_0$"] + [
    rf"$\mathcal E_{P}$, {how}" for how in ("limit", "real pool") for P in "MG"
]
rows = [(n, *row) for n, row in zip(pool_sizes, growing, strict=True)]
mistaken = predict(
    paper.replace(context=32 * n_features(32)), KernelLearner()
).memorization
Markdown(rf"""{table(rows, names).data}

In the last row the limit says that fresh tasks are easier than the pool's own. For this reason
`predict` refuses a pool larger than $D_{{2,d}}$, and points to `method="finite"`. As the table shows,
the limit drifts well before that.

**Two limits are mixed** (X13). Result 1 holds $N_0 / D$ and $L / D$ fixed. The spectrum (43) and the
paper's experiments hold $N_0 / d$ and $L / d$ fixed, so that $\kappa$ and $\alpha$ tend to zero. Read
(40) as a formula for finite sizes, and always give it $\alpha = L / D$. In Figure 2 that is
{ratios(paper).alpha:.2f}, while the paper's Section 4 says $\alpha = 32$ and means $L / d$. The wrong
one would turn the first $\mathcal E_M$ of the previous table from {iterated[0, 0]:.3f} into
{mistaken:.3f}. A `Problem` holds raw sizes so that the mistake cannot be made.""")

# %% [markdown]
# ## What it means
#
# The higher degrees put a floor $\nu_{>1}$ under the spectrum. In their many dimensions every task
# of a small pool has a direction of its own, even when there are more tasks than input dimensions.
# That makes the kernel learner good at telling the pool's tasks apart. It also means that those
# directions say almost nothing about a new task, as the [last page](kernel_limits.ipynb) shows.
#
# ## Exercises
#
# :::{admonition} Exercise 1: no integral needed
# :class: exercise
# Express the limit (47) of $r$ through $M$, which is `resolvent(z, rho)` above. Write it as
# `limit_of_r(zeta, rho, c1_squared, floor)`, where `floor` is $\nu_{>1}$. How would you get $t$?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Take the factor $c_1^2$ out of the denominator.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def r_by_quadrature(zeta, rho, c1_squared, floor):
    s, weights = marchenko_pastur(1 / rho)
    return weights @ (1 / (floor + c1_squared * s + zeta))


def mark_1(answer, **options):
    check_answer(
        answer,
        r_by_quadrature,
        at=[(0.1, 2, 0.75, 0.25), (0.4, 0.3, 0.5, 0.1)],
        **options,
    )


# %% tags=["answer"]
def limit_of_r(zeta, rho, c1_squared, floor):
    return ...  # your answer


mark_1(limit_of_r)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# $r = M\big((\nu_{>1} + \zeta) / c_1^2\big) / c_1^2$, and $t = -\partial r / \partial \zeta$. This
# is how `predict` avoids quadrature.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda zeta, rho, c, floor: resolvent((floor + zeta) / c, rho) / c, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: an eighth trace
# :class: exercise
# The bias of the memorization error needs $\Tr[S A^{-2}] / D$, which (75) does not list. Reduce it
# to $r$ and $t$, and write it as `eighth_trace(r, t, zeta, kappa)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Put $s = g / \kappa$ in $s / (s + b + \delta)^2$, and write $g = (g + \zeta) - \zeta$. What do the
# zero eigenvalues contribute?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    g = np.linalg.eigvalsh(sum(gram_blocks(small.tasks(SEED), TEACHER)))
    kappa, zeta = len(g) / D, 0.3
    R = np.linalg.inv(small_S + zeta / kappa * np.eye(D))
    at = [(np.mean(1 / (g + zeta)), np.mean(1 / (g + zeta) ** 2), zeta, kappa)]
    check_answer(answer, [np.trace(small_S @ R @ R) / D], at=at, **options)


# %% tags=["answer"]
def eighth_trace(r, t, zeta, kappa):
    return ...  # your answer


mark_2(eighth_trace)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# An eigenvalue contributes
# $\kappa g / (g + \zeta)^2 = \kappa [1 / (g + \zeta) - \zeta / (g + \zeta)^2]$, and the zeros
# nothing. There are $N_0 = \kappa D$ of the $g$, so the trace over $D$ is $\kappa^2 (r - \zeta t)$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda r, t, zeta, kappa: kappa**2 * (r - zeta * t), solution=True)

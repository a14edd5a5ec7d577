# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\norm': '\lVert #1 \rVert'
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
# $\def\norm#1{\lVert #1 \rVert}$
#
# </details>

# %% [markdown]
# # The task spectrum
#
# The state equations need the eigenvalues of the task matrix $S$, which is random and
# $D \times D$. **Can we know them without drawing a pool?** For a small pool we can, and the result
# is the set of equations behind the paper's curves for the kernel learner. This page covers (40) to
# (49), (75) and (76), and ends by solving the equations and comparing the solution with `predict`.
#
# As everywhere in this chapter, $\alpha = L/D$, $\kappa = N_0/D$ and $\gamma = N/(D N_0)$ are
# ratios to $D$, the paper's $\alpha_K$, $\kappa_K$ and $\gamma_K$. From [the trained
# matrix](trained_matrix.ipynb) we keep the context noise $b = (1 + \Delta)/\alpha$, the extra ridge
# $\delta = \lambda / \hat\chi$, the matrix $A = S + (b + \delta) I$ and the risk $\Xi$.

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
from iclnb.harmonics import dimension, gegenbauer, harmonics
from iclnb.plotting import Curves, Explorer, Guide, Line, Panel, Slider, table

# %% tags=["settings"]
TEACHER = RELU  # degrees 1 and 2 miss some of it, so nu_in is below 1
DIM = 8  # d, where we build D x D matrices
NOISE = 0.2  # Delta
RIDGE = 0.01  # lambda
SEED = 0

# %% [markdown] tags=["defines-41", "derives-75-76"]
# ## From features to tasks
#
# **[exact]** Put the task vectors of the pool $a^1, \dots, a^{N_0}$ in the columns of a
# $D \times N_0$ matrix:
#
# $$
# \Theta = \begin{bmatrix} \theta(a^1) & \cdots & \theta(a^{N_0}) \end{bmatrix}, \qquad
# S = \frac{\Theta \Theta^\top}{N_0}. \tag{41}
# $$
#
# The product in the other order is the **Gram matrix** $G = \Theta^\top \Theta / D$. It is only
# $N_0 \times N_0$, and holds the similarities between tasks. If $u$ is an eigenvector of $G$ with
# the eigenvalue $g$, then
#
# $$
# \kappa S \thinspace (\Theta u) = \Theta \thinspace G u = g \thinspace (\Theta u).
# $$
#
# So $\kappa S$ has the eigenvalues $g$ of $G$, and $D - N_0$ zeros besides. For any function $f$,
#
# $$
# \Tr f(\kappa S) = (D - N_0) f(0) + \Tr f(G).
# $$
#
# This holds for $N_0 > D$ too. Then $G$ is the one with extra zeros, and the first term removes
# them. Every task vector has the squared length $D \nu_{\rm in}$, which gives the mean eigenvalue:
#
# $$
# \frac{1}{N_0} \Tr G = \frac{\Tr(\Theta^\top \Theta)}{D N_0} = \nu_{\rm in}. \tag{76}
# $$
#
# To rewrite the state equations in terms of $G$, multiply the two ridges by $\kappa$ as well:
#
# $$
# \beta = \kappa b, \qquad \zeta = \kappa (b + \delta) = \beta + \frac{\kappa \lambda}{\hat\chi}.
# $$
#
# An eigenvalue of $\kappa A$ is then $g + \zeta$. So each trace in the state equations is a sum of
# terms of one form, a polynomial in $g$ over a power of $g + \zeta$. Long division reduces all of
# them to the mean eigenvalue and two **resolvents**:
#
# $$
# r = \frac{1}{N_0} \Tr (G + \zeta I)^{-1}, \qquad t = \frac{1}{N_0} \Tr (G + \zeta I)^{-2}.
# $$
#
# Take $S^2 A^{-1}$ as an example. Its eigenvalues are zero or
#
# $$
# \frac1\kappa \cdot \frac{g^2}{g + \zeta}
# = \frac1\kappa \Big( g - \zeta + \frac{\zeta^2}{g + \zeta} \Big).
# $$
#
# Add up these $N_0 = \kappa D$ numbers and divide by $D$, to get
# $\nu_{\rm in} - \zeta + \zeta^2 r$. That is the third line below, and the others follow in the
# same way. In the first and the last, the zero eigenvalues contribute too.
#
# $$
# \begin{aligned}
# \tfrac1D \Tr[A^{-1}] &= \kappa \big[ (1 - \kappa) / \zeta + \kappa r \big], \cr
# \tfrac1D \Tr[S A^{-1}] &= \kappa (1 - \zeta r), \cr
# \tfrac1D \Tr[S^2 A^{-1}] &= \nu_{\rm in} - \zeta + \zeta^2 r, \cr
# \tfrac1D \Tr[S^3 A^{-2}] &= \nu_{\rm in} - 2\zeta + 3\zeta^2 r - \zeta^3 t, \cr
# \tfrac1D \Tr[S^2 A^{-2}] &= \kappa (1 - 2\zeta r + \zeta^2 t), \cr
# \tfrac1D \Tr[S (S + bI) A^{-2}] &= \kappa \big[ 1 + (\beta - 2\zeta) r
# + (\zeta^2 - \beta\zeta) t \big], \cr
# \tfrac1D \Tr[(S + bI) A^{-2}] &= \kappa \big[ (1 - \kappa) \beta / \zeta^2
# + \kappa r + \kappa (\beta - \zeta) t \big].
# \end{aligned} \tag{75}
# $$


# %%
D = n_features(DIM)  # the learner of this page keeps the degrees 1 and 2
nu_in = TEACHER.hermite(1) ** 2 + TEACHER.hermite(2) ** 2


# %% tags=["check", "claim-A14"]
# Compare (75) and (76) with explicit matrices, for a pool below D and one above it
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


b, delta = 0.4, 0.1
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
    "The seven traces", traces, formulas, eq=75, wrong={r"$b$ for $\beta$": rivals}
)
check_exact("The mean eigenvalue", g.mean(), nu_in, eq=76, wrong={"1": 1})

# %% [markdown] tags=["derives-42", "quotes-43", "defines-44"]
# ## One term for each degree
#
# **[exact]** A task vector stacks one block for each degree $k$ of the learner's set $\mathcal K$,
# namely the harmonics $h_k(a)$ times $c_k \sqrt{D / D_{k,d}}$. So $G$ is a sum over degrees:
#
# $$
# G = \sum_{k \in \mathcal K} \frac{c_k^2}{D_{k,d}} H_k^\top H_k, \qquad
# H_k = \begin{bmatrix} h_k(a^1) & \cdots & h_k(a^{N_0}) \end{bmatrix}. \tag{42}
# $$
#
# (On this page $H_k$ is this matrix, and not a Hermite polynomial.) Call the terms of the sum
# $G_k$. The [addition theorem](teacher.ipynb#Splitting-the-task-from-the-input) gives their entries
# from the Gegenbauer polynomials, without computing a single harmonic:
#
# $$
# (G_k)_{ij} = \frac{c_k^2}{\sqrt{D_{k,d}}} \thinspace
# P_{k,d}\Big(\frac{a^{i\top} a^j}{\sqrt d}\Big).
# $$
#
# The diagonal entries of $G_k$ are $c_k^2$. The others are random, and as $P_{k,d}$ has mean square
# 1, they are of size $c_k^2 / \sqrt{D_{k,d}}$. A symmetric $N_0 \times N_0$ matrix with independent
# entries of that size has eigenvalues of order $\sqrt{N_0 / D_{k,d}}$. So we expect
# $G_k \approx c_k^2 I$ whenever $N_0 \ll D_{k,d}$: the tasks are then nearly orthogonal in degree
# $k$. Our entries are not independent, so this is no proof, and the paper cites one.
#
# **[limit: $d \to \infty$ at fixed $\varrho = N_0 / d$]** A pool of the order of $d$ is small
# beside $D_{k,d} \approx d^k / k!$ for every degree but the first. So only degree 1 keeps its
# structure, and the columns of its matrix $H_1$ are the tasks themselves:
#
# $$
# G = c_{1,\mathcal K}^2 \frac{H_1^\top H_1}{d} + \nu_{>1} I + o_{\rm op}(1). \tag{43}
# $$
#
# The last term is a matrix whose eigenvalues all tend to zero. By the estimate above, they fall
# only as $1 / \sqrt d$. The two coefficients are the variance that the learner keeps in degree 1,
# and above it (the paper's $\nu_{>1,\mathcal K}$):
#
# $$
# c_{1,\mathcal K}^2 = \begin{cases} c_1^2 & 1 \in \mathcal K, \cr 0 & \text{otherwise}, \end{cases}
# \qquad \nu_{>1} = \nu_{\rm in} - c_{1,\mathcal K}^2. \tag{44}
# $$
#
# In this limit no eigenvalue of $G$ is below $\nu_{>1}$, so we call it the *floor*.


# %%
def gram_blocks(pool, teacher, degrees=(1, 2)):
    """The terms G_k of (42), by the addition theorem."""
    d = pool.shape[1]
    projections = pool @ pool.T / np.sqrt(d)
    scales = {k: teacher.hermite(k) ** 2 / np.sqrt(dimension(k, d)) for k in degrees}
    return [scale * gegenbauer(k, d, projections) for k, scale in scales.items()]


c1_squared = TEACHER.hermite(1) ** 2
floor = nu_in - c1_squared


def limiting_gram(pool):
    """Eq. (43), without its last term."""
    n_tasks, d = pool.shape
    return c1_squared * pool @ pool.T / d + floor * np.eye(n_tasks)


# %% tags=["check", "claim-A7"]
# Compare (42) with the task vectors' products, and measure the last term of (43)
rng = np.random.default_rng([SEED, 2])
pool = on_sphere(rng, 10, DIM)
theta, (G_1, G_2) = task_vectors(pool, TEACHER), gram_blocks(pool, TEACHER)
H = {k: harmonics(pool, [k]).T for k in (1, 2)}
terms = {k: TEACHER.hermite(k) ** 2 * H[k].T @ H[k] for k in H}
by_42 = sum(terms[k] / dimension(k, DIM) for k in H)
no_root = G_1 / np.sqrt(DIM) + G_2 / np.sqrt(dimension(2, DIM))
wrong = {
    "$D$ for $D_{k,d}$": [sum(terms.values()) / D, G_1 + G_2],
    "no root of $D_{k,d}$ in $G_k$": [by_42, no_root],
}
check_exact("$G$", theta @ theta.T / D, [by_42, G_1 + G_2], eq=42, wrong=wrong)

dims, gaps, no_floor = [32, 128, 512], [], []
for d in dims:
    pool = on_sphere(rng, d, d)  # N_0 = d
    rest = np.linalg.eigvalsh(sum(gram_blocks(pool, TEACHER)) - limiting_gram(pool))
    gaps.append(np.abs(rest).max())
    no_floor.append(np.abs(rest + floor).max())
wrong, partly = {r"(43) without $\nu_{>1} I$": no_floor}, {44: "a learner with degree 1"}
check_rate("Its limit", dims, gaps, 1 / 2, eq=43, partly=partly, wrong=wrong)

# %% [markdown] tags=["derives-45"]
# ## The Marchenko–Pastur law
#
# **[limit: $d \to \infty$ at fixed $\varrho = N_0 / d$]** What remains is $X = H_1^\top H_1 / d$,
# the Gram matrix of $N_0$ random vectors in $d$ dimensions. The
# [primer](../primer/resolvents.ipynb) found the eigenvalues of such a matrix by leaving out one
# vector. On this page $s$ is an eigenvalue of $X$, and not of $S$. Let $M(z)$ be the mean of
# $1 / (s + z)$. In our scaling, the primer's result is
#
# $$
# M(z) = \frac{\sqrt{(z + 1 - \varrho)^2 + 4 \varrho z} - (z + 1 - \varrho)}{2 \varrho z}.
# $$
#
# This function determines the distribution of $s$. It is the **Marchenko–Pastur law** $\nu_\psi$
# with the parameter $\psi = 1 / \varrho$. (The paper calls the parameter $\kappa$, which is taken
# here.) A share of the eigenvalues is exactly zero if there are more tasks than dimensions, and the
# rest have a density between two edges:
#
# $$
# \begin{aligned}
# \nu_\psi(\mathrm ds) &= \big( 1 - \min\lbrace 1, \psi \rbrace \big) \thinspace
# \mathrm{Dirac}_0(\mathrm ds) \cr
# &\quad + \mathbf 1_{[s_-, s_+]}(s) \thinspace
# \frac{\psi \sqrt{(s_+ - s)(s - s_-)}}{2 \pi s} \thinspace \mathrm ds, \cr
# s_\pm &= (1 \pm \psi^{-1/2})^2.
# \end{aligned} \tag{45}
# $$
#
# Here $\mathrm{Dirac}_0$ is a unit mass at zero, and $\mathbf 1$ is 1 between the edges and 0
# elsewhere.
#
# :::{admonition} Deriving $M$, and the density from it
# :class: detail dropdown
# Let $Y$ be the $d \times d$ matrix $(H_1 H_1^\top / d + zI)^{-1}$, and $Y_{\setminus i}$ the same
# without task $i$. Exercise 1 of the [previous page](trained_matrix.ipynb), with the tasks in place
# of the prompts, gives a diagonal entry of $(X + zI)^{-1}$:
#
# $$
# \big[ (X + zI)^{-1} \big]_{ii} = \frac{1}{z (1 + \omega_i)}, \qquad
# \omega_i = \frac{a^{i\top} Y_{\setminus i} \thinspace a^i}{d}.
# $$
#
# The task $a^i$ is independent of $Y_{\setminus i}$ and has covariance $I$, so
# $\omega_i \approx \Tr Y / d$ for every $i$. All the diagonal entries are therefore alike, and
# equal to their mean $M$. Next, $H_1 H_1^\top / d$ has the eigenvalues of $X$ and $d - N_0$ zeros,
# so
#
# $$
# \frac{\Tr Y}{d} = \frac{1 - \varrho}{z} + \varrho M.
# $$
#
# Together these say $1 / M = z + 1 - \varrho + \varrho z M$. That is a quadratic equation, and the
# formula above is its positive root.
#
# To read off the density at a point $s$, put $z = -s - \mathrm i \epsilon$ with a small $\epsilon$.
# For an eigenvalue $s_j$, the imaginary part of $1 / (s_j + z)$ is a narrow peak of area $\pi$
# around $s = s_j$. So the density is $\operatorname{Im} M / \pi$. At $z = -s$, the expression under
# the root is $(s - s_+)(s - s_-)$, with $s_\pm = (1 \pm \sqrt\varrho)^2$. It is negative only
# between these edges, and there
#
# $$
# \frac{\operatorname{Im} M}{\pi} = \frac{\sqrt{(s_+ - s)(s - s_-)}}{2 \pi \varrho \thinspace s}.
# $$
#
# Last, as $z \to 0$ the product $z M$ tends to the share of eigenvalues that are exactly zero. That
# is $1 - 1/\varrho$ if $\varrho > 1$, and 0 otherwise.
# :::
#
# To average over this law, the book's `marchenko_pastur(psi)` returns nodes and weights. It
# substitutes $s = 1 + \varrho + 2 \sqrt\varrho \cos\phi$, which removes the square root, and spaces
# the angles $\phi$ equally. Both the density and those nodes must give back $M$.


# %%
def resolvent(z, rho):
    """M(z)."""
    shift = z + 1 - rho
    return (np.sqrt(shift**2 + 4 * rho * z) - shift) / (2 * rho * z)


def edges(psi):
    return (1 - 1 / np.sqrt(psi)) ** 2, (1 + 1 / np.sqrt(psi)) ** 2


def density(s, psi):
    """The second term of (45)."""
    low, high = edges(psi)
    return psi * np.sqrt(np.maximum(0, (high - s) * (s - low))) / (2 * np.pi * s)


# %% tags=["check", "claim-A8"]
# Compare M(z) with the mean of 1 / (s + z) under (45), by SciPy and by the book's nodes
z, rhos = 0.1, np.array([0.5, 1, 2])
bulk = [
    quad(lambda s, psi: density(s, psi) / (s + z), *edges(psi), args=psi)[0]
    for psi in 1 / rhos
]
by_density, formula = bulk + (1 - np.minimum(1, 1 / rhos)) / z, resolvent(z, rhos)
wrong = {r"$\psi = \varrho$": resolvent(z, 1 / rhos)}
check_exact("$M$ from the density", by_density, formula, digits=7, eq=45, wrong=wrong)
by_rule = [weights @ (1 / (s + z)) for s, weights in map(marchenko_pastur, 1 / rhos)]
check_exact("$M$ from `marchenko_pastur`", by_rule, formula, wrong=wrong)

# %% [markdown] tags=["derives-46", "defines-47-48", "derives-49"]
# In the limit, $G$ is a multiple of $X$ plus the floor. So its eigenvalues are distributed as
#
# $$
# g = \nu_{>1} + c_{1,\mathcal K}^2 \thinspace s, \qquad s \sim \nu_{1/\varrho}. \tag{46}
# $$
#
# The resolvents $r$ and $t$ are the means of $(g + \zeta)^{-1}$ and of $(g + \zeta)^{-2}$ over a
# pool's eigenvalues. The same means under this law are
#
# $$
# \mathcal R_\varrho(\zeta) = \int
# \frac{\nu_{1/\varrho}(\mathrm ds)}{\nu_{>1} + c_{1,\mathcal K}^2 s + \zeta}, \tag{47}
# $$
#
# $$
# \mathcal T_\varrho(\zeta) = \int
# \frac{\nu_{1/\varrho}(\mathrm ds)}{(\nu_{>1} + c_{1,\mathcal K}^2 s + \zeta)^2}. \tag{48}
# $$
#
# So for every $\zeta > 0$, the resolvents of a single large pool cease to be random:
#
# $$
# r \to \mathcal R_\varrho(\zeta), \qquad t \to \mathcal T_\varrho(\zeta). \tag{49}
# $$


# %%
def limiting_resolvents(zeta, rho):
    """Eqs. (47) and (48)."""
    s, weights = marchenko_pastur(1 / rho)
    g = floor + c1_squared * s
    return np.array([weights @ (g + zeta) ** -1, weights @ (g + zeta) ** -2])


# %% tags=["check", "claim-A8"]
# Measure how fast the r and t of single pools approach these limits
# At N_0 = 2d the eigenvalues on the floor dominate both, and at N_0 = d/2 there are none.
rng, zeta, dims = np.random.default_rng([SEED, 3]), 0.1, [8, 32, 128]
for name, rho in [("2d", 2), ("d/2", 0.5)]:
    right, no_floor = (limiting_resolvents(each, rho) for each in (zeta, zeta - floor))
    wrong = {
        r"(47) without $\nu_{>1}$": [no_floor[0], right[1]],
        r"(48) without $\nu_{>1}$": [right[0], no_floor[1]],
        r"(49) with $1/\varrho$ for $\varrho$": limiting_resolvents(zeta, 1 / rho),
    }
    misses, limits = [], [right, *wrong.values()]
    for d in dims:
        pools = on_sphere(rng, 16, round(rho * d), d)
        g = np.linalg.eigvalsh([sum(gram_blocks(pool, TEACHER)) for pool in pools])
        sampled = np.transpose([np.mean((g + zeta) ** -n, axis=1) for n in (1, 2)])
        misses.append([np.sqrt(np.mean((sampled / each - 1) ** 2)) for each in limits])
    gaps, *rivals = np.transpose(misses)
    wrong = dict(zip(wrong, rivals, strict=True))
    credit = {"eq": [47, 48, 49], "partly": {46: "two means under that law"}}
    check_rate(f"$r$ and $t$ at $N_0 = {name}$", dims, gaps, 1, wrong=wrong, **credit)

# %% [markdown]
# **Try it.** This is the paper's teacher. Start with four tasks per dimension, where the limit puts
# three quarters of the eigenvalues exactly on the floor, $\nu_{>1} = 1/4$. How large must $d$ be
# before a real pool does anything like that? What happens at $d = 8$ once the tasks outnumber the
# 43 features? Tall bars run off the left panel, and zero eigenvalues off the right one.


# %% tags=["hide-input"]
# The explorer: the eigenvalues of sampled pools against the limit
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
    low, high = c_2 + c_1 * np.maximum(edges(1 / rho), 1e-6)
    bins = np.linspace(0, 1.15 * high, 31)
    counts = np.histogram(np.maximum(sampled, 0), bins)[0] / (len(sampled) * bins[1])
    bulk = Curves(lambda g: density((g - c_2) / c_1, 1 / rho) / c_1, low, high)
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
            ylim=(0, 4 * density(1 + rho, 1 / rho) / c_1),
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
# **[exact]** Replace each trace in the state equations (73) by its expression in $r$ and $t$. This
# gives the paper's final form, with eight unknowns:
#
# $$
# \begin{aligned}
# \hat m = \hat\chi &= \frac{\gamma \nu_{\rm in}}{\nu_{\rm in} (1 + \chi) + b \bar\chi}, \cr
# \hat q &= \frac{\gamma \nu_{\rm in}
# [1 + \Delta - 2 \nu_{\rm in} m + \nu_{\rm in} q + b \bar q]}
# {[\nu_{\rm in} (1 + \chi) + b \bar\chi]^2}, \cr
# \chi &= \frac{1 - \zeta r}{\hat\chi}, \qquad
# \bar\chi = \frac{\nu_{\rm in}}{\hat\chi} \Big[ \frac{1 - \kappa}{\zeta} + \kappa r \Big], \cr
# m &= \frac{\hat m}{\nu_{\rm in} \hat\chi} (\nu_{\rm in} - \zeta + \zeta^2 r), \cr
# q &= \frac{\hat m^2}{\nu_{\rm in} \hat\chi^2} (\nu_{\rm in} - 2\zeta + 3\zeta^2 r - \zeta^3 t) \cr
# &\quad + \frac{\hat q}{\hat\chi^2}
# \big[ 1 + (\beta - 2\zeta) r + (\zeta^2 - \beta\zeta) t \big], \cr
# \bar q &= \frac{\kappa \hat m^2}{\hat\chi^2} (1 - 2\zeta r + \zeta^2 t) \cr
# &\quad + \frac{\nu_{\rm in} \hat q}{\hat\chi^2}
# \Big[ (1 - \kappa) \frac{\beta}{\zeta^2} + \kappa r + \kappa (\beta - \zeta) t \Big].
# \end{aligned} \tag{40}
# $$
#
# Remember that $\zeta = \beta + \kappa \lambda / \hat\chi$, so $r$ and $t$ depend on $\hat\chi$
# too. The code takes the spectrum as eigenvalues with weights, so that it serves both a real pool
# and the limit. On a real pool its solution must be that of the previous page.


# %%
def state_equations(old, g, weights, p):
    """The right-hand sides of (40), with m_hat = chi_hat. The ratios are in p."""
    nu, kappa, b = p.nu_in, p.kappa, (1 + p.noise) / p.alpha
    beta, zeta = kappa * b, kappa * (b + p.ridge / old.chi_hat)
    r, t = weights @ (g + zeta) ** -1, weights @ (g + zeta) ** -2
    denominator = nu * (1 + old.chi) + b * old.chi_bar
    Xi = 1 + p.noise - 2 * nu * old.m + nu * old.q + b * old.q_bar
    spread = old.q_hat / old.chi_hat**2
    noise_in_q = 1 + (beta - 2 * zeta) * r + (zeta**2 - beta * zeta) * t
    noise_in_q_bar = (1 - kappa) * beta / zeta**2 + kappa * (r + (beta - zeta) * t)
    return State(
        chi_hat=p.gamma * nu / denominator,
        q_hat=p.gamma * nu * Xi / denominator**2,
        chi=(1 - zeta * r) / old.chi_hat,
        chi_bar=nu * ((1 - kappa) / zeta + kappa * r) / old.chi_hat,
        m=(nu - zeta + zeta**2 * r) / nu,
        q=(nu - 2 * zeta + 3 * zeta**2 * r - zeta**3 * t) / nu + spread * noise_in_q,
        q_bar=kappa * (1 - 2 * zeta * r + zeta**2 * t) + nu * spread * noise_in_q_bar,
    )


# %% tags=["check", "claim-A6", "claim-A13"]
# Compare the solutions of (40) and of (73), on one pool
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
check_exact("The solution", from_S, from_G, digits=8, eq=40, wrong=wrong)

# %% [markdown]
# ## Fresh tasks need more than the spectrum
#
# The error formula of Result 1 is
#
# $$
# \mathcal E_{\mathcal P} = \nu_{\rm out} + \nu_{\rm in} (1 - 2 m_{\mathcal P} + q_{\mathcal P})
# + \frac{\bar q}{\tilde\alpha}.
# $$
#
# For memorization, its overlaps are the $m$ and $q$ that we have just solved for. For
# generalization (the subscript $G$, which is not the Gram matrix) they are not, and the paper
# leaves this step to the reader (X13). Fresh tasks have the task matrix $S_{\rm pop}$, which
# weights each degree in its own way. So we need to know how each eigenvector of $S$ is shared
# between the degrees. It takes four steps.
#
# **[exact]** *First, write the error as one trace.* As $\Tr S_{\rm pop} = D \nu_{\rm in}$, the
# middle term is a complete square:
#
# $$
# \nu_{\rm in} (1 - 2 m_G + q_G) = \frac1D \Tr[S_{\rm pop} F], \qquad
# F = \E\big[(I - W)^\top (I - W)\big].
# $$
#
# *Second, find $F$ from the law (99) of $W$.* It is the squared bias plus the noise:
#
# $$
# F = (I - S A^{-1})^2 + \frac{D^2}{N} \Xi \thinspace (S + bI) A^{-2}.
# $$
#
# This is a function of $S$. Take an eigenvector of $S$, with the eigenvalue $g / \kappa$, and use
# $\kappa D^2 / N = 1 / \gamma$. The eigenvalue of $F$ there is
#
# $$
# F(g) = \frac{\zeta^2 + (g + \beta) \thinspace \Xi / \gamma}{(g + \zeta)^2}.
# $$
#
# *Third, find the eigenvectors.* Let $u_i$ be the unit eigenvector of $G$ with the eigenvalue
# $g_i$. We saw that $\Theta u_i$ is an eigenvector of $S$, and scaled to unit length it is
# $e_i = \Theta u_i / \sqrt{D g_i}$. All directions orthogonal to these have the eigenvalue 0, so
#
# $$
# F = F(0) \thinspace I + \sum_i \big( F(g_i) - F(0) \big) \thinspace e_i e_i^\top.
# $$
#
# *Fourth, share them between the degrees.* Let $\Theta_k$ be the rows of $\Theta$ that belong to
# degree $k$, so that $G_k = \Theta_k^\top \Theta_k / D$. The part of $e_i$ in that degree has the
# squared length
#
# $$
# \frac{\norm{\Theta_k u_i}^2}{D g_i} = \frac{u_i^\top G_k u_i}{g_i}.
# $$
#
# On those rows, the diagonal matrix $S_{\rm pop} / D$ has the entries $c_k^2 / D_{k,d}$. Taking the
# trace degree by degree gives
#
# $$
# \begin{aligned}
# \mathcal E_G &= \nu_{\rm out} + \frac{\bar q}{\tilde\alpha} + \nu_{\rm in} F(0) \cr
# &\quad + \sum_{k \in \mathcal K} \frac{c_k^2}{D_{k,d}} \sum_i \frac{u_i^\top G_k u_i}{g_i}
# \big( F(g_i) - F(0) \big).
# \end{aligned} \tag{K5}
# $$
#
# For a real pool we compute $u_i^\top G_k u_i$ directly. In the limit (43), $G$ has the
# eigenvectors of $X$. Then $u_i^\top G_k u_i$ is $c_1^2 s_i$ for degree 1, where $s_i$ is the
# eigenvalue of $X$, and $c_k^2$ for each higher degree.


# %%
def sampled_spectrum(problem, degrees, seed=SEED):
    """Eigenvalues g, their weights, and u^T G_k u for each degree."""
    blocks = gram_blocks(problem.tasks(seed), problem.teacher, degrees)
    g, u = np.linalg.eigh(sum(blocks))
    parts = [np.sum(u * (G_k @ u), axis=0) for G_k in blocks]
    return g, np.full(len(g), 1 / len(g)), parts


def limiting_spectrum(problem, degrees):
    """The same, in the limit (43)."""
    s, weights = marchenko_pastur(problem.d / problem.n_tasks, 400)
    parts = [problem.teacher.hermite(k) ** 2 * (s if k == 1 else s**0) for k in degrees]
    return sum(parts), weights, parts


# %% [markdown]
# With either spectrum, we solve the state equations and evaluate both errors.


# %%
def errors(problem, degrees=(1, 2), spectrum=None):
    """The memorization error, and the generalization error (K5)."""
    g, weights, parts = spectrum or limiting_spectrum(problem, degrees)
    p = ratios(problem, degrees)
    state, nu = iterate(state_equations, g, weights, p), p.nu_in
    beta = p.kappa * (1 + p.noise) / p.alpha
    zeta = beta + p.kappa * p.ridge / state.chi_hat
    spread = nu * state.q_hat / state.chi_hat**2  # Xi / gamma
    F, F0 = ((zeta**2 + (x + beta) * spread) / (x + zeta) ** 2 for x in (g, 0))
    alpha_test = problem.test_length / n_features(problem.d, degrees)
    common = 1 - nu + state.q_bar / alpha_test
    fresh = nu * F0
    for k, part in zip(degrees, parts, strict=True):
        over_i = problem.n_tasks * weights @ (part / np.maximum(g, 1e-12) * (F - F0))
        fresh += problem.teacher.hermite(k) ** 2 / dimension(k, problem.d) * over_i
    return np.array([common + nu * (1 - 2 * state.m + state.q), common + fresh])


# %% tags=["check", "claim-A16"]
# Compare both errors with traces of explicit D x D matrices, on the same small pool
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
partly = {15: "its algebra, given the law of $W$", 86: "the error that they give"}
check_exact("Both errors", direct, formula, digits=8, partly=partly, wrong=wrong)

# %% [markdown]
# ## The check of `predict`
#
# The package goes another way. It finds the root of the single equation (100) for $\hat\chi$, and
# uses closed forms for the Marchenko–Pastur integrals. It shares no solver with this page, so the
# two should agree only if both are right. We try three points of the paper's Figure 2, and two
# other learners on this page's teacher. With degree 1 alone, the kernel learner is plain linear
# attention.

# %% tags=["check", "claim-A6", "claim-M6"]
# Compare both errors with those of `predict`, in five cases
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
partly = {15: "that two solvers agree on it", 40: "the two errors that follow from it"}
check_exact("`predict`", package, iterated, digits=8, partly=partly, wrong=wrong)

# %% tags=["remove-input"]
table(
    zip(cases, *iterated.T, strict=True),
    ["case", r"$\mathcal E_M$", r"$\mathcal E_G$"],
    ".5f",
)

# %% [markdown]
# Iteration is the weaker method, though. It needs thousands of steps near $N = D^2$, where the
# error peaks. And for $N \ll D^2$, where $\zeta$ is large, the powers of $\zeta$ in the equations
# cancel and leave too few correct digits for it to converge. For your own work, use `predict`.
#
# ## Two traps
#
# **The pool must be small** (X6). The limiting spectrum treats the tasks as orthogonal in degree 2,
# which has only $D_{2,d}$ dimensions. First the good case. Take the paper's teacher, practically
# unlimited prompts and $N_0 = 2d$. As $d$ grows, the errors of real pools approach those of the
# limit.

# %% tags=["check", "claim-A7"]
# Measure how fast both errors of real pools approach those of the limiting spectrum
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
wrong = {"tasks orthogonal in degree 1 too": rival}
partly = dict.fromkeys([43, 46], "the two errors that follow from it")
check_rate("Real pools against the limit", dims, gaps, 1, partly=partly, wrong=wrong)

# %% [markdown]
# Now hold $d = 32$, as in Figure 2, and let the pool grow past $D_{2,d} = 527$. There is a least
# possible error on fresh tasks, that of training on infinitely many tasks. A finite pool should do
# worse than this on fresh tasks, and better on its own tasks.

# %% tags=["check", "claim-A7"]
# Compare the errors of the largest pool with the least possible error on fresh tasks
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
evidence = rf"$\mathcal E_G = {limit_G:.3f}$, below the least possible {best:.3f}"
check_that("At 768 tasks the limit is impossible", limit_G < best < limit_M, evidence)
evidence = rf"$\mathcal E_M = {real_M:.3f} < {best:.3f} < \mathcal E_G = {real_G:.3f}$"
check_that("The real spectrum keeps the order", real_M < best < real_G, evidence)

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
`predict` refuses a pool larger than $D_{{2,d}}$, and points to `method="finite"`. As the table
shows, the limit drifts well before that.

**Two limits are mixed** (X13). Result 1 holds $N_0 / D$ and $L / D$ fixed. The limiting spectrum
and the paper's experiments hold $N_0 / d$ and $L / d$ fixed, so that $\kappa$ and $\alpha$ tend to
zero. Read the state equations as formulas for finite sizes, and give them $\alpha = L / D$. In
Figure 2 that is {ratios(paper).alpha:.2f}, while the paper's Section 4 says $\alpha = 32$ and means
$L / d$. At $N = 12288$, the wrong one would turn $\mathcal E_M$ from {iterated[0, 0]:.3f} into
{mistaken:.3f}. A `Problem` holds raw sizes so that the mistake cannot be made.""")

# %% [markdown]
# ## What it means
#
# The higher degrees put a floor $\nu_{>1}$ under the spectrum. In their many dimensions every task
# of a small pool has a direction of its own, even when there are more tasks than input dimensions.
# That makes the kernel learner good at telling the pool's tasks apart. It also means that those
# directions say almost nothing about a new task, as the [next page](kernel_limits.ipynb) shows.
#
# ## Exercises
#
# :::{admonition} Exercise 1: no integral needed
# :class: exercise
# Express the limit $\mathcal R_\varrho(\zeta)$ of $r$ through $M$, which is `resolvent(z, rho)`
# above. Write it as `limit_of_r(zeta, rho, c1_squared, floor)`, where `floor` is $\nu_{>1}$. How
# would you get $t$?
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
# The limit of $r$ is $M\big((\nu_{>1} + \zeta) / c_1^2\big) / c_1^2$, and
# $t = -\partial r / \partial \zeta$. This is how `predict` avoids quadrature.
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
# An eigenvalue of $S$ is $g / \kappa$, and that of $A$ is $(g + \zeta) / \kappa$. Write
# $g = (g + \zeta) - \zeta$. What do the zero eigenvalues contribute?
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

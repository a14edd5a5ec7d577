# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\err': '\mathcal{E}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Gaussian integrals and deltas
#
# Almost every integral in this book is Gaussian, or is made so. **How does one average the
# exponential of a quadratic, and how does one bring a constraint or a square into that form?** Four
# short rules do it all. We write $\mathcal N(\mu, v)$ for the normal law with mean $\mu$ and
# variance $v$, $z$ for a standard normal number, and $\E$ for an average.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import trapezoid

from iclnb.book import check_answer, check_exact, check_sampled, mean_and_se
from iclnb.plotting import plot_theory, show, use_style
from iclnb.quadrature import gaussian_rule

use_style()

# %% tags=["settings"]
CURVATURE = 1.7
FIELD = 0.8
SEED = 0

# %% [markdown]
# ## Complete the square
#
# **[exact]** Take a *curvature* $a > 0$ and a *field* $h$. Then
# $-\frac a2 w^2 + hw = -\frac a2 (w - h/a)^2 + h^2/2a$. Shifting $w$ leaves the plain bell curve,
# whose area is $\sqrt{2\pi/a}$:
#
# $$
# \int \mathrm dw\, e^{-\frac a2 w^2 + hw} = \sqrt{\frac{2\pi}a}\; e^{h^2/2a} . \tag{P1}
# $$
#
# Read as a weight on $w$, the integrand is $\mathcal N(h/a,\, 1/a)$. For a vector
# $w \in \mathbb R^n$ and a symmetric positive definite matrix $A$, rotate to the eigenvectors of
# $A$. That leaves $n$ copies of (P1), whose product is
#
# $$
# \int \mathrm dw\, e^{-\frac12 w^\top A w + h^\top w} = \sqrt{\frac{(2\pi)^n}{\det A}}\;
# e^{\frac12 h^\top A^{-1} h} . \tag{P2}
# $$
#
# We try it with $n = 2$, by adding up the integrand on a grid.

# %%
A = np.array([[CURVATURE, 0.5], [0.5, 1 + 1 / CURVATURE]])
h = np.array([FIELD, -0.3])
grid = np.linspace(-14, 14, 281)
w = np.stack(np.meshgrid(grid, grid), axis=-1)
summed = trapezoid(trapezoid(np.exp(-np.sum(w @ A * w, axis=-1) / 2 + w @ h), grid), grid)

volume = 2 * np.pi / np.sqrt(np.linalg.det(A))
check_exact(
    "The integral (P2)",
    summed,
    volume * np.exp(h @ np.linalg.solve(A, h) / 2),
    wrong={"$A$ for its inverse": volume * np.exp(h @ A @ h / 2)},
)

# %% [markdown]
# ## Undo a square
#
# **[exact]** Read (P1) from right to left, with $a = 1$:
#
# $$
# e^{t^2/2} = \E\, e^{tz} . \tag{P3}
# $$
#
# This is the *Hubbard–Stratonovich* transformation. It looks like a step backwards, but let
# $t = w_1 + \dots + w_n$. On the left every $w$ is multiplied by every other. On the right, for
# fixed $z$, the exponential is a product of $n$ separate factors. *Variables that interact through
# a square are independent, given one shared Gaussian.*
#
# The same idea builds correlated variables. If $z, \eta_1, \dots, \eta_n$ are independent standard
# normals, then
#
# $$
# u_r = \sqrt q\, z + \sqrt v\, \eta_r \quad\text{has}\quad \E\, u_r u_s = q + v\,
# \delta_{rs}, \tag{P4}
# $$
#
# where $\delta_{rs}$ is 1 if $r = s$ and 0 otherwise. A centred Gaussian vector is fixed by its
# covariance, so *any* with this covariance can be written so.

# %%
z, weights = gaussian_rule()  # weights @ f(z) is the average of f
check_exact(
    "The square undone, (P3)",
    weights @ np.exp(FIELD * z),
    np.exp(FIELD**2 / 2),
    wrong={"no half": np.exp(FIELD**2)},
)

rng = np.random.default_rng([SEED, 1])
q, v = 0.6, 0.3
u = np.sqrt(q) * rng.standard_normal((100_000, 1))
u = u + np.sqrt(v) * rng.standard_normal((100_000, 3))
covariance, se = mean_and_se(u[:, :, None] * u[:, None])
check_sampled(
    "The covariance (P4)",
    covariance,
    q + v * np.eye(3),
    se,
    wrong={"no roots": q**2 + v**2 * np.eye(3)},
)

# %% [markdown]
# ## Integrate by parts
#
# **[exact]** The normal density $\varphi$ obeys $\varphi'(z) = -z\,\varphi(z)$. So for a function
# $f$ that does not grow too fast, $\int z f \varphi = -\int f \varphi' = \int f' \varphi$, or
#
# $$
# \E[z f(z)] = \E[f'(z)] . \tag{P5}
# $$
#
# This is *Stein's lemma*. With $f = z^3$ it gives $\E z^4 = 3$. For a vector
# $x \sim \mathcal N(0, I)$ and a fixed vector $a$, apply it to each coordinate:
# $\E[x f(a^\top x)] = a\, \E[f'(a^\top x)]$. *Inputs, weighted by any function of their projection
# on $a$, point along $a$ on average.* That is how attention will find a task.

# %%
rng = np.random.default_rng([SEED, 2])
direction, x = np.array([0.6, 0.8, 0]), rng.standard_normal((100_000, 3))
pointing, se = mean_and_se(x * np.tanh(x @ direction)[:, None])
mean_slope = weights @ np.cosh(z) ** -2
check_sampled(
    "Stein's lemma",
    pointing,
    direction * mean_slope,
    se,
    wrong={"the slope at zero": direction},
)

# %% [markdown]
# ## Impose a constraint
#
# The *delta function* $\delta(t)$ is a bump at $t = 0$, of area 1 and vanishing width. Its one use
# is $\int \mathrm dt\, \delta(t - t_0) f(t) = f(t_0)$. So multiplying by
# $1 = \int \mathrm dm\, \delta(m - M(w))$ changes nothing, but lets us write $m$ wherever a
# function $M(w)$ stood.
#
# **[exact]** A bump is awkward to average, and an exponential is easy. (P1) holds for a complex
# field too. Put $h = \mathrm it$ and $a = \epsilon$:
#
# $$
# \int \frac{\mathrm dk}{2\pi}\, e^{\mathrm ikt - \epsilon k^2/2} =
# \frac{e^{-t^2/2\epsilon}}{\sqrt{2\pi\epsilon}} .
# $$
#
# The right side is a bump of area 1 and width $\sqrt\epsilon$. As $\epsilon \to 0$,
#
# $$
# \delta(t) = \int \frac{\mathrm dk}{2\pi}\, e^{\mathrm ikt} . \tag{P6}
# $$
#
# Waves of all frequencies agree at $t = 0$ and cancel everywhere else.

# %%
t, k = np.linspace(-2, 2, 401), np.linspace(-100, 100, 1001)
epsilons = np.array([0.3, 0.06, 0.01])[:, None]
waves = (
    np.exp(-epsilons * k**2 / 2) @ np.cos(k[:, None] * t) * (k[1] - k[0]) / (2 * np.pi)
)
bumps = np.exp(-(t**2) / (2 * epsilons)) / np.sqrt(2 * np.pi * epsilons)
check_exact(
    "Waves add up to a bump", waves, bumps, wrong={"no $2\\pi$": 2 * np.pi * bumps}
)

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
for frequency in range(1, 9):
    plot_theory(left, t, np.cos(frequency * t), "guide", linewidth=0.8, alpha=0.6)
left.set(xlabel="$t$", ylabel=r"$\cos kt$, for $k = 1, \dots, 8$")
for epsilon, wave, color in zip(
    epsilons[:, 0], waves, ["linear", "feature", "kernel"], strict=True
):
    plot_theory(right, t, wave, color, label=rf"$\epsilon = {epsilon}$")
right.set(xlabel="$t$", ylabel="sum over all $k$")
right.legend()
show(
    fig,
    alt="Left: cosines of eight frequencies, which coincide only at zero. Right: their "
    "sums, which are ever narrower and taller bumps.",
    caption=r"**A delta function is a sum of waves.** The smaller $\epsilon$ is, the more "
    "frequencies take part, and the narrower the bump.",
)

# %% [markdown]
# The price of (P6) is one more variable, $k$, for each constraint. The [next page](laplace.ipynb)
# shows how to be rid of it again.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# A guess $u$ is blurred by Gaussian jitter of variance $\chi$, and scored against $y$. Find
# $J = \E\, e^{-\frac12 (y - u - \sqrt\chi\, z)^2}$, and write it as `blurred(gap, chi)`, where
# `gap` is $y - u$. This integral is the heart of the [replica calculation](warm_up.ipynb).
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Write the average as an integral with the density $e^{-z^2/2}/\sqrt{2\pi}$, collect the powers of
# $z$, and use (P1).
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_quadrature(gap, chi):
        return weights @ np.exp(-((gap - np.sqrt(chi) * z) ** 2) / 2)

    check_answer(answer, by_quadrature, at=[(1.2, 0.5), (-0.4, 3.0)], **options)


# %% tags=["answer"]
def blurred(gap, chi):
    return ...  # your answer


mark_1(blurred)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# With $g = y - u$, the exponent is $-\frac12 (1 + \chi) z^2 + g\sqrt\chi\, z - \frac12 g^2$. By
# (P1) with $a = 1 + \chi$ and $h = g\sqrt\chi$,
# $J = (1 + \chi)^{-1/2} \exp\big[\frac{g^2\chi}{2(1 + \chi)} - \frac{g^2}2\big] = (1 + \chi)^{-1/2}\, e^{-g^2/2(1 + \chi)}$.
# Jitter softens the loss by the factor $1 + \chi$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda g, chi: np.exp(-(g**2) / (2 * (1 + chi))) / np.sqrt(1 + chi), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Two standard normals $z$ and $z'$ have correlation $\rho$. Find $\E[z^2 z'^2]$, and write it as
# `fourth_moment(rho)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Write $z' = \rho z + \sqrt{1 - \rho^2}\, \eta$, with $\eta$ an independent standard normal.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_sampling(rho):
        rng = np.random.default_rng(0)
        pairs = rng.multivariate_normal(
            [0, 0], [[1, rho], [rho, 1]], 500_000, method="cholesky"
        )
        return np.mean(pairs.prod(axis=1) ** 2)

    check_answer(answer, by_sampling, at=[0.3, 0.8], rtol=0.02, **options)


# %% tags=["answer"]
def fourth_moment(rho):
    return ...  # your answer


mark_2(fourth_moment)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The cross term is odd in $\eta$ and vanishes, which leaves
# $\rho^2\, \E z^4 + (1 - \rho^2) = 1 + 2\rho^2$. It is the sum over the three ways to pair up four
# factors, a rule known as Wick's theorem.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda rho: 1 + 2 * rho**2, solution=True)

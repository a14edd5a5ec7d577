# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\err': '\mathcal{E}'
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
# $\def\err{\mathcal{E}}$
#
# </details>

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
# **[exact]** Take two numbers, a *curvature* $a > 0$ and a *field* $h$. A quadratic in $w$ is a
# shifted square plus a constant:
#
# $$
# -\frac a2 w^2 + hw = -\frac a2 \Big(w - \frac ha\Big)^2 + \frac{h^2}{2a} .
# $$
#
# The exponential of the first term is the bell curve of $\mathcal N(h/a,\, 1/a)$, whose area is
# $\sqrt{2\pi/a}$. So
#
# $$
# \int \mathrm dw\, e^{-\frac a2 w^2 + hw} = \sqrt{\frac{2\pi}a}\; e^{h^2/(2a)} . \tag{P1}
# $$
#
# Now let $w$ and $h$ be vectors with $n$ entries, and let the curvature be a symmetric, positive
# definite matrix $A$. In the basis of its eigenvectors, the integral is a product of $n$ copies of
# (P1), each with one eigenvalue for $a$. The product of the eigenvalues is $\det A$, so
#
# $$
# \int \mathrm dw\, e^{-\frac12 w^\top A w + h^\top w} = \sqrt{\frac{(2\pi)^n}{\det A}}\;
# e^{\frac12 h^\top A^{-1} h} . \tag{P2}
# $$


# %%
def gaussian_integral(A, h):  # (P2)
    volume = np.sqrt((2 * np.pi) ** len(h) / np.linalg.det(A))
    return volume * np.exp(h @ np.linalg.solve(A, h) / 2)


# %% [markdown]
# We try it with $n = 2$, by adding up the integrand on a grid. Here and on every page, the code of
# such a comparison is folded, and one line gives its result.

# %% tags=["check"]
# Compare (P2) with a sum over a grid
A = np.array([[CURVATURE, 0.5], [0.5, 1 + 1 / CURVATURE]])
h = np.array([FIELD, -0.3])
grid = np.linspace(-14, 14, 281)
w = np.stack(np.meshgrid(grid, grid), axis=-1)
summed = trapezoid(trapezoid(np.exp(-np.sum(w @ A * w, axis=-1) / 2 + w @ h), grid), grid)
check_exact(
    "The integral (P2)",
    summed,
    gaussian_integral(A, h),
    wrong={"$A$ for its inverse": gaussian_integral(A, 0 * h) * np.exp(h @ A @ h / 2)},
)

# %% [markdown]
# ## Undo a square
#
# **[exact]** Put $a = 1$ and $h = t$ in (P1), and divide by $\sqrt{2\pi}$. The integral is then an
# average over a standard normal $z$. Read from right to left, it says
#
# $$
# e^{t^2/2} = \E\, e^{tz} . \tag{P3}
# $$
#
# This is the *Hubbard–Stratonovich* transformation. It looks like a step backwards, but let
# $t = w_1 + \dots + w_n$:
#
# $$
# e^{\frac12 (w_1 + \dots + w_n)^2} = \E\big[e^{z w_1} \cdots e^{z w_n}\big] .
# $$
#
# On the left every $w_r$ is multiplied by every other. On the right, for fixed $z$, each stands in
# a factor of its own, and can be integrated alone. *Variables that interact through a square are
# independent, given one shared Gaussian.*
#
# A Gaussian average with no closed form is computed as a weighted sum over well-chosen points,
# which is called *quadrature*. Here is the right side of (P3), found in that way.

# %%
z, weights = gaussian_rule()  # weights @ f(z) is the average of f
average = weights @ np.exp(FIELD * z)

# %% tags=["check"]
# Compare that average with the left side of (P3)
check_exact(
    "The square undone, (P3)",
    average,
    np.exp(FIELD**2 / 2),
    wrong={"no half": np.exp(FIELD**2)},
)

# %% [markdown]
# **[exact]** A shared Gaussian also builds correlated variables. Let $z, \eta_1, \dots, \eta_n$ be
# independent standard normals, and let $q$ and $v$ be two variances. Then
#
# $$
# u_r = \sqrt q\, z + \sqrt v\, \eta_r \quad\text{has}\quad
# \E[u_r u_s] = q + v\, \delta_{rs}, \tag{P4}
# $$
#
# where $\delta_{rs}$ is 1 if $r = s$ and 0 otherwise. The law of a Gaussian vector with mean zero
# is fixed by its covariance. So *any* such vector with this covariance can be written in this form.


# %%
def correlated(q, v, z, eta):  # (P4)
    return np.sqrt(q) * z + np.sqrt(v) * eta


# %% tags=["check"]
# Compare the covariance of three such variables with (P4)
rng = np.random.default_rng([SEED, 1])
q, v = 0.6, 0.3
u = correlated(q, v, rng.standard_normal((100_000, 1)), rng.standard_normal((100_000, 3)))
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
# **[exact]** The standard normal density $\varphi$ obeys $\varphi'(z) = -z\,\varphi(z)$. Take a
# function $f$ that does not grow too fast, and integrate by parts:
# $\int z f \varphi = -\int f \varphi' = \int f' \varphi$. That is,
#
# $$
# \E[z f(z)] = \E[f'(z)] . \tag{P5}
# $$
#
# This is *Stein's lemma*. With $f(z) = z^3$ it gives $\E\, z^4 = 3$.
#
# Now take a vector $x$ of independent standard normals, and a fixed vector $b$. Apply the lemma to
# one coordinate $x_i$, with the others held fixed. The derivative of $f(b^\top x)$ in $x_i$ is
# $b_i f'(b^\top x)$, so
#
# $$
# \E[x\, f(b^\top x)] = b\; \E[f'(b^\top x)] .
# $$
#
# *Inputs, weighted by any function of their projection on $b$, have a mean that lies along $b$.*
# That is how attention finds a task, from inputs weighted by their labels. We try $f = \tanh$.

# %% tags=["check"]
# Compare the mean of x tanh(b.x) with b times the mean slope
rng = np.random.default_rng([SEED, 2])
b, x = np.array([0.6, 0.8, 0]), rng.standard_normal((100_000, 3))
pointing, se = mean_and_se(x * np.tanh(x @ b)[:, None])
mean_slope = weights @ np.cosh(z) ** -2  # b has length 1, so b.x is standard normal
check_sampled(
    "Stein's lemma", pointing, b * mean_slope, se, wrong={"the slope at zero": b}
)

# %% [markdown]
# ## Impose a constraint
#
# The *delta function* $\delta(t)$ is the limit of a bump at $t = 0$ that has area 1, as its width
# shrinks to zero. Under an integral it picks out one value:
#
# $$
# \int \mathrm dt\, \delta(t - t_0)\, f(t) = f(t_0) .
# $$
#
# We use this backwards. Suppose that an integrand depends on many weights $w$ only through one
# number $M(w)$, such as their mean. Then
#
# $$
# \int \mathrm dw\, f\big(M(w)\big) =
# \int \mathrm dm\, f(m) \int \mathrm dw\, \delta\big(m - M(w)\big) .
# $$
#
# The function $f$ has left the integral over the weights. What remains there is the volume of the
# weights that obey the *constraint* $M(w) = m$.
#
# **[exact]** A bump is awkward to integrate, and an exponential is easy. The Gaussian integral (P1)
# holds for a complex field too. Call its variable $k$, put $h = \mathrm it$ and a small curvature
# $a = \epsilon$, and divide by $2\pi$:
#
# $$
# \int \frac{\mathrm dk}{2\pi}\, e^{\mathrm ikt - \epsilon k^2/2} =
# \frac{e^{-t^2/(2\epsilon)}}{\sqrt{2\pi\epsilon}} .
# $$
#
# The right side is a bump of area 1 and width $\sqrt\epsilon$. As $\epsilon \to 0$,
#
# $$
# \delta(t) = \int \frac{\mathrm dk}{2\pi}\, e^{\mathrm ikt} . \tag{P6}
# $$
#
# Each $e^{\mathrm ikt} = \cos kt + \mathrm i \sin kt$ is a wave of frequency $k$. The sines cancel
# between $k$ and $-k$. The cosines all equal 1 at $t = 0$, and cancel everywhere else.


# %%
def sum_of_waves(t, epsilon):
    k, dk = np.linspace(-100, 100, 1001, retstep=True)
    return np.exp(-epsilon * k**2 / 2) @ np.cos(np.outer(k, t)) * dk / (2 * np.pi)


t, epsilons = np.linspace(-2, 2, 401), [0.3, 0.06, 0.01]
waves = [sum_of_waves(t, epsilon) for epsilon in epsilons]

# %% tags=["check"]
# Compare the sums with Gaussian bumps of area 1
bumps = np.array([np.exp(-(t**2) / (2 * e)) / np.sqrt(2 * np.pi * e) for e in epsilons])
check_exact(
    "Waves add up to a bump", waves, bumps, wrong={"no $2\\pi$": 2 * np.pi * bumps}
)

# %% tags=["hide-input"]
# Draw some waves, and their sums
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
for frequency in range(1, 9):
    plot_theory(left, t, np.cos(frequency * t), "guide", linewidth=0.8, alpha=0.6)
left.set(xlabel="$t$", ylabel=r"$\cos kt$, for $k = 1, \dots, 8$")
for epsilon, wave, color in zip(
    epsilons, waves, ["linear", "feature", "kernel"], strict=True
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
# So each constraint brings two more integrals, over its value $m$ and over a frequency $k$. The
# [next page](laplace.ipynb) shows that in high dimension neither has to be carried out.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# A guess $u$ at a number $y$ is disturbed by Gaussian noise of variance $\chi$. Find
#
# $$
# J = \E\, e^{-\frac12 (y - u - \sqrt\chi\, z)^2},
# $$
#
# and write it as `blurred(gap, chi)`, where `gap` is $y - u$. The
# [replica calculation](warm_up.ipynb) needs this integral.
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
# With $g = y - u$, the exponent, density included, is
# $-\frac12 (1 + \chi) z^2 + g\sqrt\chi\, z - \frac12 g^2$. So (P1) applies, with $a = 1 + \chi$
# and $h = g\sqrt\chi$:
#
# $$
# J = \frac1{\sqrt{1 + \chi}} \exp\Big[\frac{g^2\chi}{2(1 + \chi)} - \frac{g^2}2\Big]
# = \frac1{\sqrt{1 + \chi}} \exp\Big[-\frac{g^2}{2(1 + \chi)}\Big] .
# $$
#
# The noise divides the squared gap by $1 + \chi$.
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
# Expand $z'^2$. The cross term is odd in $\eta$, so its mean is zero. That leaves
# $\rho^2\, \E\, z^4 + (1 - \rho^2) = 1 + 2\rho^2$. The same comes from splitting the four factors
# $z, z, z', z'$ into two pairs in all three ways, and multiplying the covariances of the pairs:
# $1 \cdot 1 + \rho \cdot \rho + \rho \cdot \rho$. That rule is Wick's theorem.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda rho: 1 + 2 * rho**2, solution=True)

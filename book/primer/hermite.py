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
# # Hermite polynomials
#
# The paper's teacher passes a standard normal number $z$ through a nonlinear function $\sigma$.
# **If we know $z$ only roughly, how much of $\sigma(z)$ can we predict?** The answer is simple once
# $\sigma$ is written as a sum of the right polynomials, because noise in $z$ acts on each of them
# separately.

# %% tags=["hide-input"]
from math import factorial

import matplotlib.pyplot as plt
import numpy as np

from iclnb.book import check_answer, check_exact, check_sampled, mean_and_se
from iclnb.book.teachers import RELU, SIGN
from iclnb.plotting import plot_theory, show, use_style
from iclnb.quadrature import gaussian_rule

use_style()

# %% tags=["settings"]
TEACHER = RELU  # shifted and scaled to mean 0 and variance 1
RHO = 0.7  # the correlation between z and what we know of it
TOP_DEGREE = 40
SEED = 0

# %% [markdown]
# ## The pieces
#
# **[exact]** Define polynomials $H_k$ as the coefficients of one power series, their *generating
# function*:
#
# $$
# e^{tz - t^2/2} = \sum_{k \ge 0} \frac{t^k}{\sqrt{k!}}\, H_k(z) . \tag{P10}
# $$
#
# Expanding the left side gives $H_0 = 1$, $H_1 = z$, $H_2 = (z^2 - 1)/\sqrt2$ and
# $H_3 = (z^3 - 3z)/\sqrt6$. These are the *Hermite polynomials*, and $k$ is the *degree*.
#
# For the higher ones, differentiate (P10) in $t$. The left side is just multiplied by $z - t$, so
#
# $$
# \sum_{k \ge 1} \frac{k\, t^{k-1}}{\sqrt{k!}}\, H_k =
# (z - t) \sum_{k \ge 0} \frac{t^k}{\sqrt{k!}}\, H_k .
# $$
#
# Compare the coefficients of $t^k$, and multiply by $\sqrt{k!}$. That gives each polynomial from
# the two before it:
#
# $$
# \sqrt{k + 1}\; H_{k+1} = z\, H_k - \sqrt k\; H_{k-1} .
# $$


# %%
def hermites(z):
    """H_0 to H_TOP_DEGREE, along a new first axis."""
    rows = [np.ones_like(z), z]
    for k in range(1, TOP_DEGREE):
        rows.append((z * rows[k] - np.sqrt(k) * rows[k - 1]) / np.sqrt(k + 1))
    return np.array(rows)


# %% [markdown]
# ## They do not mix
#
# **[exact]** Let $z$ and $z'$ be jointly Gaussian, each standard normal, with the correlation
# $\rho$. We multiply their generating functions, with the variables $s$ and $t$, and average in two
# ways.
#
# First, $sz + tz'$ is normal, with the variance $s^2 + t^2 + 2\rho st$. By
# [(P3)](gaussian_integrals.ipynb), the exponential of a centred normal number has the mean
# $e^{\text{variance}/2}$. So
#
# $$
# \E\big[e^{sz - s^2/2}\, e^{tz' - t^2/2}\big] = e^{\rho st} = \sum_k \frac{\rho^k s^k t^k}{k!} .
# $$
#
# Second, expand each factor in Hermite polynomials:
#
# $$
# \E\big[e^{sz - s^2/2}\, e^{tz' - t^2/2}\big] =
# \sum_{j,k} \frac{s^j t^k}{\sqrt{j!\,k!}}\; \E[H_j(z)\, H_k(z')] .
# $$
#
# The two series must have the same coefficients, and the first has only equal powers of $s$ and
# $t$. With $\delta_{jk}$ for 1 if $j = k$ and 0 otherwise,
#
# $$
# \E[H_j(z)\, H_k(z')] = \delta_{jk}\, \rho^k . \tag{P11}
# $$
#
# This is *Mehler's formula*. At $\rho = 1$, where $z' = z$, it says that the $H_k$ are orthonormal:
# each has the mean square 1, and any two are uncorrelated.

# %% tags=["check"]
# Compare (P11) with a quadrature that is exact for these polynomials
nodes, masses = np.polynomial.hermite_e.hermegauss(TOP_DEGREE + 1)
masses = masses / masses.sum()
partner = RHO * nodes[:, None] + np.sqrt(1 - RHO**2) * nodes
powers = np.arange(TOP_DEGREE + 1)
check_exact(
    "Mehler's formula",
    (hermites(nodes) * masses) @ (hermites(partner) @ masses).T,
    np.diag(RHO**powers),
    wrong={"$\\rho$ for every degree": np.diag(RHO ** np.minimum(powers, 1))},
)

# %% [markdown]
# ## Expanding a teacher
#
# **[exact]** Any function with $\E\, \sigma(z)^2 < \infty$ is a sum of Hermite polynomials; we take
# that on trust. As with any orthonormal basis, a coefficient is an inner product, and the squares
# of the coefficients add up to the squared length:
#
# $$
# \sigma = \sum_k c_k H_k, \qquad c_k = \E[\sigma(z) H_k(z)], \qquad
# \E\, \sigma(z)^2 = \sum_k c_k^2 . \tag{P12}
# $$
#
# The $c_k$ are the *Hermite coefficients*. The paper's teachers have the mean $c_0 = 0$ and the
# variance $\sum_k c_k^2 = 1$, so $c_k^2$ is the share of the variance in degree $k$. The paper also
# writes $\mu_1$ for $c_1$.
#
# Now the opening question. We know $z'$, and want to predict $\sigma(z)$ with the least squared
# error. The best prediction is the conditional mean $\bar\sigma(z') = \E[\sigma(z) \mid z']$. We
# find it through its own Hermite coefficients:
#
# $$
# \E[\bar\sigma(z')\, H_k(z')] = \E[\sigma(z)\, H_k(z')] =
# \sum_j c_j\, \E[H_j(z)\, H_k(z')] = \rho^k c_k .
# $$
#
# The first step moves $H_k(z')$ inside the conditional mean, where $z'$ is fixed, and uses that the
# mean of a conditional mean is the plain mean. The second expands $\sigma$, and the third is
# Mehler's formula. So $\bar\sigma = \sum_k \rho^k c_k H_k$, which has the variance
# $\sum_k c_k^2 \rho^{2k}$. The error is the rest of the teacher's variance:
#
# $$
# \E\big(\sigma(z) - \bar\sigma(z')\big)^2 = 1 - \sum_k c_k^2\, \rho^{2k} . \tag{P13}
# $$
#
# *Of the variance in degree $k$, only the share $\rho^{2k}$ can be predicted, so noise costs the
# high degrees most.* This is the feature learner's error in the paper's (22), where $\rho^2$ is
# called $r_\alpha$.

# %%
points, weights = gaussian_rule(TEACHER.kinks)  # told where the teacher is not smooth
c = hermites(points) @ (weights * TEACHER(points))  # (P12)
degrees = np.arange(TOP_DEGREE + 1)


def best_prediction(known, rho):
    return (c * rho**degrees) @ hermites(known)


def least_error(rho):  # (P13)
    return 1 - np.sum(c**2 * rho ** (2 * degrees))


# %% tags=["check"]
# Compare (P13) with the error of the best prediction on sampled pairs
rng = np.random.default_rng([SEED, 1])
known, unknown = rng.standard_normal((2, 200_000))
labels = TEACHER(RHO * known + np.sqrt(1 - RHO**2) * unknown)
error, se = mean_and_se((labels - best_prediction(known, RHO)) ** 2)
check_sampled(
    "The error (P13)",
    error,
    least_error(RHO),
    se,
    wrong={
        "$\\rho^k$": 1 - np.sum(c**2 * RHO**degrees),
        "degree 1 alone": 1 - (c[1] * RHO) ** 2,
    },
)

# %% tags=["hide-input"]
# Draw the partial sums, and the best predictions
axis = np.linspace(-2.5, 2.5, 251)
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.1), sharey=True)
for ax in (left, right):
    plot_theory(ax, axis, TEACHER(axis), "black", label="the teacher", linewidth=1.2)
    ax.set_xlabel("$z$")
for top, color in [(1, "linear"), (2, "feature"), (8, "kernel")]:
    partial = c[: top + 1] @ hermites(axis)[: top + 1]
    plot_theory(left, axis, partial, color, label=f"up to degree {top}")
for rho, color in [(RHO, "q_bar"), (RHO / 2, "r")]:
    plot_theory(
        right, axis, best_prediction(axis, rho), color, label=rf"$\rho = {rho:g}$"
    )
right.set_xlabel("$z'$")
left.legend()
right.legend()
show(
    fig,
    alt="Left: partial sums approach the teacher. Right: its conditional means are smoother "
    "and flatter as the correlation falls.",
    caption=f"**Expanding a teacher, and predicting it.** Degree 1 holds {c[1] ** 2:.0%} of its "
    f"variance, and degree 2 holds {c[2] ** 2:.0%}. On the right is the best "
    r"prediction from a number of correlation $\rho$.",
)

# %% [markdown]
# The paper's inputs lie on a sphere, where the same part is played by Gegenbauer polynomials. They
# [tend to the $H_k$](../a_kernel/teacher.ipynb) as the dimension grows.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Find the Hermite coefficients of $e^{tz}$, and write them as `coefficient(t, k)`. You may use
# `factorial`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# No integral is needed. Look at (P10).
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_quadrature(t, k):
        return hermites(points)[k] @ (weights * np.exp(t * points))

    check_answer(answer, by_quadrature, at=[(0.5, 0), (0.5, 1), (1.5, 4)], **options)


# %% tags=["answer"]
def coefficient(t, k):
    return ...  # your answer


mark_1(coefficient)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Multiply (P10) by $e^{t^2/2}$. Then $c_k = e^{t^2/2}\, t^k/\sqrt{k!}$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda t, k: np.exp(t**2 / 2) * t**k / np.sqrt(factorial(k)), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# What share of the variance of $\operatorname{sign}(z)$ lies in degree 1, and what share in degree
# 3? Give the pair as `shares`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# You need $\E|z| = \sqrt{2/\pi}$ and $\E|z|^3 = 2\sqrt{2/\pi}$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    check_answer(
        answer, [SIGN.hermite(1) ** 2, SIGN.hermite(3) ** 2], rtol=5e-3, **options
    )


# %% tags=["answer"]
shares = ...  # your answer, such as (0.5, 0.25)


mark_2(shares)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# $c_1 = \E|z|$, and $c_3 = (\E|z|^3 - 3\,\E|z|)/\sqrt6 = -\sqrt{2/\pi}/\sqrt6$. The shares are
# $2/\pi$ and $1/(3\pi)$. About a quarter of the variance lies in higher degrees: a jump needs many.
# :::

# %% tags=["solution"]
# The solution's code
mark_2((2 / np.pi, 1 / (3 * np.pi)), solution=True)

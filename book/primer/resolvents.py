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
# # Resolvents and the Marchenko–Pastur law
#
# Draw $N = \gamma p$ vectors $x^1, \dots, x^N$, each with $p$ independent standard normal entries.
# The superscript numbers the vectors, and is not a power. Form the $p \times p$ matrix
#
# $$
# S = \frac1p \sum_{t=1}^N x^t x^{t\top} .
# $$
#
# On average $S = \gamma I$. But with only $\gamma$ vectors per dimension, no single draw is near
# its average. **How are the eigenvalues of $S$ spread?** We can answer without finding a single
# eigenvector, by asking what one more vector would change.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import quad

from iclnb.book import check_answer, check_exact, check_rate
from iclnb.book.by_hand.spectra import marchenko_pastur
from iclnb.plotting import plot_theory, show, use_style

use_style()

# %% tags=["settings"]
GAMMA = 2
SHIFT = 0.3  # lambda
SIZES = [20, 60, 180]
SEED = 0

# %% [markdown]
# ## The resolvent
#
# For a number $\lambda > 0$, the *resolvent* of $S$ is the matrix $G = (S + \lambda I)^{-1}$. If
# $S$ has the eigenvalues $s_i$, the mean of its diagonal is
#
# $$
# \chi(\lambda) = \frac1p \Tr G = \frac1p \sum_i \frac1{s_i + \lambda} .
# $$
#
# This one function determines all the eigenvalues, since it blows up exactly at $\lambda = -s_i$.
# It is also just what ridge regression needs, where $\lambda$ is the ridge. Two facts will give it.
#
# ## Fact 1: adding one vector
#
# **[exact]** Take a symmetric, positive definite matrix $A$ and a vector $u$. The
# *Sherman–Morrison formula* says how the inverse changes when $uu^\top$ is added:
#
# $$
# (A + uu^\top)^{-1} = A^{-1} - \frac{A^{-1} uu^\top A^{-1}}{1 + u^\top A^{-1} u} . \tag{P16}
# $$
#
# To prove it, multiply the right side by $A + uu^\top$, from the left. With the number
# $b = u^\top A^{-1} u$, the product is
#
# $$
# I + uu^\top A^{-1} \Big[1 - \frac1{1 + b} - \frac b{1 + b}\Big] = I .
# $$
#
# Apply (P16) to the vector $u$. The right side is then $A^{-1} u$ times $1 - b/(1 + b)$, which
# gives the form that we use most:
#
# $$
# (A + uu^\top)^{-1} u = \frac{A^{-1} u}{1 + u^\top A^{-1} u} . \tag{P17}
# $$


# %%
def add_vector(inverse, u):  # (P16), from the inverse of A
    return inverse - np.outer(inverse @ u, inverse @ u) / (1 + u @ inverse @ u)


# %% tags=["check"]
# Compare (P16) with a fresh inversion
rng = np.random.default_rng([SEED, 1])
root, u = rng.standard_normal((5, 5)), rng.standard_normal(5)
A = root @ root.T + np.eye(5)
solved = np.linalg.solve(A, u)
check_exact(
    "Sherman–Morrison",
    np.linalg.inv(A + np.outer(u, u)),
    add_vector(np.linalg.inv(A), u),
    wrong={"no denominator": np.linalg.inv(A) - np.outer(solved, solved)},
)

# %% [markdown]
# ## Fact 2: a quadratic form is a trace
#
# **[limit: $p \to \infty$]** Let $B$ be a symmetric matrix whose eigenvalues $\beta_i$ stay bounded
# as $p$ grows. Let $x$ be a standard normal vector that is *independent* of $B$. Its coordinates
# $x_i$ along the eigenvectors of $B$ are again independent standard normals, and
#
# $$
# \frac{x^\top B x}p = \frac1p \sum_i \beta_i\, x_i^2 .
# $$
#
# This is an average of $p$ independent terms. Its mean is $\Tr B/p$. Its variance is
# $2 \sum_i \beta_i^2/p^2$, which vanishes like $1/p$. So
#
# $$
# \frac{x^\top B x}p \approx \frac{\Tr B}p . \tag{P18}
# $$
#
# ## An equation for $\chi$
#
# **[exact]** By definition, $SG + \lambda G = I$. Take the trace, divide by $p$, and write $S$ as
# its sum. As $\Tr(xx^\top G) = x^\top G x$,
#
# $$
# \frac1p \sum_{t=1}^N \frac{x^{t\top} G x^t}p + \lambda\chi = 1 .
# $$
#
# We may not replace $x^{t\top} G x^t$ by a trace, since $G$ was built from $x^t$. So let $G_t$ be
# the resolvent without that vector. Adding it back is Fact 1, with $A^{-1} = G_t$ and
# $u = x^t/\sqrt p$. Multiply (P17) by $u^\top$:
#
# $$
# \frac{x^{t\top} G x^t}p = \frac{b_t}{1 + b_t}, \qquad b_t = \frac{x^{t\top} G_t\, x^t}p .
# $$
#
# **[limit: $p \to \infty$]** The matrix $G_t$ is independent of $x^t$, so Fact 2 gives
# $b_t \approx \Tr G_t/p$. One vector among so many hardly changes the trace, so $b_t \approx \chi$.
#
# :::{admonition} Why one vector hardly changes the trace
# :class: detail dropdown
# Take the trace of the Sherman–Morrison formula (P16):
#
# $$
# \Tr G_t - \Tr G = \frac{u^\top G_t^2\, u}{1 + u^\top G_t\, u} .
# $$
#
# The eigenvalues of $G_t$ lie between 0 and $1/\lambda$, so the numerator is at most
# $u^\top G_t\, u/\lambda$. The difference is therefore below $1/\lambda$, and $\Tr G_t/p$ is within
# $1/(\lambda p)$ of $\chi$.
# :::
#
# So each of the $N = \gamma p$ terms of the sum is $\chi/(1 + \chi)$, and we have an equation for
# $\chi$ alone. Multiplied by $1 + \chi$, it is the quadratic
# $\lambda\chi^2 + (\lambda + \gamma - 1)\chi = 1$, of which we need the positive root:
#
# $$
# \begin{aligned}
# 1 &= \frac{\gamma\chi}{1 + \chi} + \lambda\chi, \cr
# \chi &= \frac{\sqrt{(\lambda + \gamma - 1)^2 + 4\lambda} - (\lambda + \gamma - 1)}{2\lambda} .
# \end{aligned} \tag{P19}
# $$
#
# We never averaged over $S$. The result holds for a *single* large draw, and a quantity that
# behaves so is called *self-averaging*. In the code, $\lambda$ is `shift` and $\gamma$ is `ratio`.


# %%
def chi_of(shift, ratio):  # (P19)
    linear = shift + ratio - 1
    return (np.sqrt(linear**2 + 4 * shift) - linear) / (2 * shift)


def eigenvalues(p, ratio, rng):  # of one draw of S
    x = rng.standard_normal((round(ratio * p), p))
    return np.linalg.eigvalsh(x.T @ x / p)


# %% tags=["check"]
# Compare (P19) with single draws: the typical gap should fall like 1/p
def typical_gap(prediction):
    return np.sqrt(np.mean((np.array(draws) - prediction) ** 2, axis=1))


rng = np.random.default_rng([SEED, 2])
draws = [
    [np.mean(1 / (eigenvalues(p, GAMMA, rng) + SHIFT)) for _ in range(60)] for p in SIZES
]
check_rate(
    "One draw against (P19)",
    SIZES,
    typical_gap(chi_of(SHIFT, GAMMA)),
    1,
    wrong={"$S$ replaced by its mean": typical_gap(1 / (GAMMA + SHIFT))},
)

# %% [markdown]
# ## From $\chi$ to the spectrum
#
# **[exact]** To look for eigenvalues near a point $s$, give $\lambda$ the complex value
# $-s - \mathrm i\epsilon$, with a small $\epsilon > 0$. One eigenvalue then contributes the
# imaginary part
#
# $$
# \frac1\pi \operatorname{Im} \frac1{s_i - s - \mathrm i\epsilon} =
# \frac{\epsilon/\pi}{(s_i - s)^2 + \epsilon^2} .
# $$
#
# As a function of $s$, this is a bump at $s_i$ with area 1 and width $\epsilon$. So
# $\frac1\pi \operatorname{Im} \chi$, the mean of these bumps, is a smoothed histogram of the
# eigenvalues.
#
# **[limit: $p \to \infty$, then $\epsilon \to 0$]** The histogram becomes a density $\varrho(s)$.
# To find it, put $\lambda = -s$ into the solution (P19). Only the square root can be imaginary, and
# what stands under it factorises:
#
# $$
# (\gamma - 1 - s)^2 - 4s = (s - s_-)(s - s_+), \qquad s_\pm = (1 \pm \sqrt\gamma)^2 .
# $$
#
# This is negative only between the two *edges* $s_\pm$. There the root is imaginary, with the sign
# that makes the density positive:
#
# $$
# \varrho(s) = \frac{\sqrt{(s_+ - s)(s - s_-)}}{2\pi s} . \tag{P20}
# $$
#
# This is the *Marchenko–Pastur law*. For $\gamma < 1$ there are too few vectors to span the space.
# The density then has only the area $\gamma$, and the other eigenvalues are exactly zero. The
# paper's (45) is the same law for $S/\gamma$, which has mean 1.


# %%
def density(s, ratio):  # (P20)
    low, high = (1 - np.sqrt(ratio)) ** 2, (1 + np.sqrt(ratio)) ** 2
    return np.sqrt(np.maximum((high - s) * (s - low), 0)) / (2 * np.pi * s)


# %% tags=["check"]
# Compare (P19) with the mean of 1 / (s + lambda) under the density
edges = (1 + np.array([-1, 1]) * np.sqrt(GAMMA)) ** 2
from_density = quad(lambda s: density(s, GAMMA) / (s + SHIFT), *edges)[0]
nodes, masses = marchenko_pastur(GAMMA)  # the law of S / gamma, as later pages use it
check_exact(
    "The density (P20) gives back $\\chi$",
    [from_density + max(1 - GAMMA, 0) / SHIFT, masses @ (1 / (GAMMA * nodes + SHIFT))],
    chi_of(SHIFT, GAMMA),
    digits=6,
    wrong={"$1/\\gamma$ for $\\gamma$": chi_of(SHIFT, 1 / GAMMA)},
)

# %% tags=["hide-input"]
# Draw the eigenvalues of one matrix beside the density
rng = np.random.default_rng([SEED, 3])
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3))
for ax, ratio in zip(axes, (GAMMA, 5 * GAMMA), strict=True):
    found = eigenvalues(600, ratio, rng)
    found = found[found > 1e-9]
    heights, bins = np.histogram(found, np.linspace(0, 1.05 * (1 + ratio**0.5) ** 2, 41))
    ax.stairs(
        heights / (600 * np.diff(bins)), bins, fill=True, color="0.82", label="one draw"
    )
    axis = np.linspace(1e-3, bins[-1], 500)
    plot_theory(ax, axis, density(axis, ratio), "kernel", label="(P20)")
    ax.axvline(ratio, color="0.4", linestyle="--", linewidth=1, label="the mean")
    ax.set(xlabel="eigenvalue $s$", title=rf"$\gamma = {ratio:g}$")
axes[0].set_ylabel("density")
axes[0].legend()
show(
    fig,
    alt="Histograms of eigenvalues follow a lopsided arch, which moves away from zero as the "
    "number of vectors grows.",
    caption="**The spectrum of one matrix**, with $p = 600$. Even with "
    f"{5 * GAMMA:g} vectors per dimension, the eigenvalues are far from equal.",
)

# %% [markdown]
# At $\gamma = 1$ the lower edge touches zero. Many eigenvalues are then tiny but not zero. If
# $\lambda$ is small too, the resolvent multiplies any noise in their directions by the large number
# $1/(s_i + \lambda)$. That is why a learning curve peaks where there are as many examples as
# weights.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Find $\frac1p \Tr G^2$ in terms of $\chi$, $\gamma$ and $\lambda$, and write it as
# `second_trace(shift, ratio)`. You may call `chi_of`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# $\frac1p \Tr G^2 = -\mathrm d\chi/\mathrm d\lambda$. Differentiate the first line of (P19).
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_sampling(shift, ratio):
        return np.mean(
            (eigenvalues(400, ratio, np.random.default_rng(0)) + shift) ** -2.0
        )

    check_answer(answer, by_sampling, at=[(0.3, 2), (1.0, 0.5)], rtol=0.03, **options)


# %% tags=["answer"]
def second_trace(shift, ratio):
    return ...  # your answer


mark_1(second_trace)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# With $\chi' = \mathrm d\chi/\mathrm d\lambda$, differentiating gives
# $\big[\gamma/(1 + \chi)^2 + \lambda\big]\chi' + \chi = 0$. So
#
# $$
# \frac1p \Tr G^2 = -\chi' = \frac\chi{\lambda + \gamma/(1 + \chi)^2} .
# $$
# :::


# %% tags=["solution"]
# The solution's code
def solution_1(shift, ratio):
    chi = chi_of(shift, ratio)
    return chi / (shift + ratio / (1 + chi) ** 2)


mark_1(solution_1, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Now half of the vectors enter $S$ with the weight $c$, as $c\, x^t x^{t\top}/p$. Derive the
# equation for $\chi$, solve it by iteration, and write that as `weighted_chi(shift, ratio, c)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Repeat the derivation with $u = \sqrt c\, x^t/\sqrt p$ for those vectors. Bring the result to the
# form $\chi = 1/(\lambda + \dots)$. Start from $\chi = 1$, and apply that a hundred times.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_sampling(shift, ratio, c, p=400):
        x = np.random.default_rng(0).standard_normal((round(ratio * p), p))
        x[::2] *= np.sqrt(c)
        return np.trace(np.linalg.inv(x.T @ x / p + shift * np.eye(p))) / p

    check_answer(
        answer, by_sampling, at=[(0.3, 2, 5), (1.0, 1, 0.1)], rtol=0.02, **options
    )


# %% tags=["answer"]
def weighted_chi(shift, ratio, c):
    return ...  # your answer


mark_2(weighted_chi)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# A vector of weight $c$ contributes $c\chi/(1 + c\chi)$ to the sum, and the others
# $\chi/(1 + \chi)$ as before. Divide the equation by $\chi$:
#
# $$
# \frac1\chi = \lambda + \frac\gamma2 \Big[\frac1{1 + \chi} + \frac c{1 + c\chi}\Big] .
# $$
#
# There is no longer a neat root, but the method is unchanged.
# :::


# %% tags=["solution"]
# The solution's code
def solution_2(shift, ratio, c):
    chi = 1.0
    for _ in range(100):
        chi = 1 / (shift + ratio / 2 * (1 / (1 + chi) + c / (1 + c * chi)))
    return chi


mark_2(solution_2, solution=True)

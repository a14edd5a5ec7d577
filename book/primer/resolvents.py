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
# # Resolvents and the Marchenko–Pastur law
#
# Draw $N = \gamma p$ vectors $x^1, \dots, x^N$ from $\mathcal N(0, I_p)$, and form
# $S = \frac1p \sum_t x^t x^{t\top}$. On average $S = \gamma I$. But with only $\gamma$ vectors per
# dimension, no single draw is near its average. **How are the eigenvalues of $S$ spread?** We never
# find an eigenvector. We ask only what one more vector would do.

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
# This one function holds the whole spectrum, as it has a pole at each $-s_i$. It is also just what
# ridge regression needs. Two facts will give it.
#
# ## Fact 1: adding one vector
#
# **[exact]** For a symmetric invertible matrix $A$ and a vector $u$, the *Sherman–Morrison formula*
# is
#
# $$
# (A + uu^\top)^{-1} = A^{-1} - \frac{A^{-1} uu^\top A^{-1}}{1 + u^\top A^{-1} u} . \tag{P16}
# $$
#
# To see it, call the number $u^\top A^{-1} u$ by the name $b$, and multiply the right side by
# $A + uu^\top$. That gives $I + uu^\top A^{-1} \big[1 - \frac1{1 + b} - \frac b{1 + b}\big]$, and
# the bracket is zero. Multiplying (P16) by $u$ gives the form that we use:
#
# $$
# (A + uu^\top)^{-1} u = \frac{A^{-1} u}{1 + u^\top A^{-1} u} . \tag{P17}
# $$

# %%
rng = np.random.default_rng([SEED, 1])
root, u = rng.standard_normal((5, 5)), rng.standard_normal(5)
A = root @ root.T + np.eye(5)
solved = np.linalg.solve(A, u)
check_exact(
    "Sherman–Morrison",
    np.linalg.inv(A + np.outer(u, u)),
    np.linalg.inv(A) - np.outer(solved, solved) / (1 + u @ solved),
    wrong={"no denominator": np.linalg.inv(A) - np.outer(solved, solved)},
)

# %% [markdown]
# ## Fact 2: a quadratic form is a trace
#
# **[limit: $p \to \infty$]** Let $B$ be a symmetric matrix with bounded eigenvalues $b_i$, and let
# $x \sim \mathcal N(0, I_p)$ be *independent* of it. In the eigenbasis of $B$,
# $x^\top B x/p = \frac1p \sum_i b_i x_i^2$, an average of $p$ independent terms. Its mean is
# $\Tr B/p$, and its variance $2 \sum_i b_i^2/p^2$ vanishes like $1/p$. So
#
# $$
# x^\top B x/p \approx \Tr B/p . \tag{P18}
# $$
#
# ## An equation for $\chi$
#
# **[exact]** Take the trace of $(S + \lambda I)\, G = I$, and divide by $p$:
#
# $$
# \frac1p \sum_{t=1}^N \frac{x^{t\top} G x^t}p + \lambda\chi = 1 .
# $$
#
# We may not use (P18) on $x^{t\top} G x^t$, since $G$ was built from $x^t$. So let $G_t$ be the
# resolvent without that vector. By (P17) with $u = x^t/\sqrt p$,
#
# $$
# \frac{x^{t\top} G x^t}p = \frac{b_t}{1 + b_t}, \qquad b_t = \frac{x^{t\top} G_t\, x^t}p .
# $$
#
# **[limit: $p \to \infty$]** Now (P18) applies, and $b_t \approx \Tr G_t/p$. By (P16), one vector
# changes the trace of $G$ by at most $1/\lambda$, so this is $\chi$, up to $1/(\lambda p)$. All
# $N = \gamma p$ terms are alike:
#
# $$
# \frac{\gamma\chi}{1 + \chi} + \lambda\chi = 1, \qquad\text{so}\qquad
# \chi = \frac{\sqrt{(\lambda + \gamma - 1)^2 + 4\lambda} - (\lambda + \gamma - 1)}{2\lambda}
# . \tag{P19}
# $$
#
# The second form is the positive root of the quadratic
# $\lambda\chi^2 + (\lambda + \gamma - 1)\chi - 1 = 0$. It holds for a *single* draw of $S$, which
# is called *self-averaging*.


# %%
def chi_of(shift, ratio):
    linear = shift + ratio - 1
    return (np.sqrt(linear**2 + 4 * shift) - linear) / (2 * shift)


def eigenvalues(p, ratio, rng):
    x = rng.standard_normal((round(ratio * p), p))
    return np.linalg.eigvalsh(x.T @ x / p)


rng = np.random.default_rng([SEED, 2])
draws = [
    [np.mean(1 / (eigenvalues(p, GAMMA, rng) + SHIFT)) for _ in range(60)] for p in SIZES
]


def typical_gap(prediction):
    return np.sqrt(np.mean((np.array(draws) - prediction) ** 2, axis=1))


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
# **[exact]** Put $\lambda = -s - \mathrm i\epsilon$. Then
# $\frac1\pi \operatorname{Im} \frac1{s_i + \lambda} = \frac{\epsilon/\pi}{(s_i - s)^2 + \epsilon^2}$,
# a bump of area 1 and width $\epsilon$ at $s_i$. So $\frac1\pi \operatorname{Im} \chi$ is the
# histogram of the eigenvalues, and as $\epsilon \to 0$ their density $\varrho(s)$.
#
# **[limit: $p \to \infty$]** In (P19), at $\lambda = -s$, only the square root can be imaginary.
# That happens where $(\gamma - 1 - s)^2 < 4s$, which is between two edges $s_\pm$:
#
# $$
# \varrho(s) = \frac{\sqrt{(s_+ - s)(s - s_-)}}{2\pi s}, \qquad s_\pm = (1 \pm \sqrt\gamma)^2
# . \tag{P20}
# $$
#
# This is the *Marchenko–Pastur law*. For $\gamma < 1$ there are too few vectors to span the space,
# and a share $1 - \gamma$ of the eigenvalues is exactly zero besides. The paper's (45) is the same
# law for $S/\gamma$, which has mean 1.


# %%
def density(s, ratio):
    low, high = (1 - np.sqrt(ratio)) ** 2, (1 + np.sqrt(ratio)) ** 2
    return np.sqrt(np.maximum((high - s) * (s - low), 0)) / (2 * np.pi * s)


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
# At $\gamma = 1$ the lower edge touches zero. Many eigenvalues are then tiny but not zero, and as
# $\lambda \to 0$ the resolvent magnifies any noise in their directions. That is the cause of every
# peak in this book's learning curves.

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
# $\frac1p \Tr G^2 = -\mathrm d\chi/\mathrm d\lambda$. Differentiate the first form of (P19).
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
# Differentiating gives $\big[\gamma/(1 + \chi)^2 + \lambda\big]\chi' + \chi = 0$. So
# $\frac1p \Tr G^2 = \chi\big/\big[\lambda + \gamma/(1 + \chi)^2\big]$.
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
# form $\chi = 1/(\lambda + \dots)$, and apply that a hundred times.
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
# A vector of weight $c$ contributes $c\chi/(1 + c\chi)$. So
# $1/\chi = \lambda + \frac\gamma2 \big[\frac1{1 + \chi} + \frac c{1 + c\chi}\big]$. There is no
# longer a neat root, but the method is unchanged.
# :::


# %% tags=["solution"]
# The solution's code
def solution_2(shift, ratio, c):
    chi = 1.0
    for _ in range(100):
        chi = 1 / (shift + ratio / 2 * (1 / (1 + chi) + c / (1 + c * chi)))
    return chi


mark_2(solution_2, solution=True)

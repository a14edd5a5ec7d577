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
# # Your turn: the lasso
#
# This model is solved nowhere else in the book. Keep the data of [ridge regression](warm_up.ipynb):
# $N = \gamma p$ Gaussian inputs, and labels
# $y = w_\star^\top x/\sqrt p + \sqrt\Delta\, \varepsilon$. Change two things. The teacher is *sparse*:
# a share $\rho$ of its entries is 1, and the rest are 0. And the penalty is the sum of absolute
# values, which favours zeros:
#
# $$
# \mathcal L(w) = \frac12 \sum_{t=1}^N \Big(y^t - \frac{w^\top x^t}{\sqrt p}\Big)^2 + \lambda
# \sum_j |w_j| .
# $$
#
# This is the *lasso*. Its minimiser has no formula, so no resolvent can give its error
# $\err = |w - w_\star|^2/p$. **Can you predict that error, for large $p$?** Go in five steps, with
# the warm-up open beside you. Each step is marked against an experiment, and none needs your code
# from the one before.

# %% tags=["hide-input"]
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm

from iclnb.book import check_answer, check_sampled, mean_and_se
from iclnb.plotting import plot_theory, plot_trained, show, use_style
from iclnb.quadrature import gaussian_rule

use_style()

# %% tags=["settings"]
SPARSITY = 0.15  # rho
NOISE = 0.02
PENALTY = 0.1  # lambda
P = 400
SEED = 0

# %% [markdown]
# ## The experiment to predict
#
# We minimise by gradient steps on the squares, each followed by a step of every weight towards
# zero. Momentum makes it quick.


# %%
def lasso(ratio, rng):
    """The teacher, the trained weights and the residuals, for one data set."""
    truth = 1.0 * (np.arange(P) < SPARSITY * P)
    X = rng.standard_normal((round(ratio * P), P)) / np.sqrt(P)
    y = X @ truth + np.sqrt(NOISE) * rng.standard_normal(len(X))
    step = 0.9 / (1 + np.sqrt(ratio)) ** 2  # below one over the largest eigenvalue
    w = ahead = np.zeros(P)
    for k in range(250):
        moved = ahead + step * X.T @ (y - X @ ahead)
        new = moved - np.clip(moved, -step * PENALTY, step * PENALTY)
        w, ahead = new, new + k / (k + 3) * (new - w)
    return truth, w, y - X @ w


@cache
def measured(ratio):
    """Means and standard errors of the error, the share of non-zeros, and |r|^2 / p."""
    rng = np.random.default_rng([SEED, 1])
    runs = [lasso(ratio, rng) for _ in range(30)]
    return mean_and_se(
        [(np.mean((w - t) ** 2), np.mean(w != 0), r @ r / P) for t, w, r in runs]
    )


# %% [markdown]
# ## The calculation

# %% [markdown]
# :::{admonition} Step 1: the data term
# :class: exercise
# Go through steps 1 to 3 of the warm-up, and the part of its step 5 on the data. What changes in
# $f_1$? Write it in terms of $\err$, as `data_term(ratio, noise, error, chi)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The penalty plays no part in the average over one example. But now $|w_\star|^2/p = \rho$, so the
# teacher's field has the variance $\rho$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_minimising(ratio, noise, error, chi):
        z, weights = np.polynomial.hermite_e.hermegauss(5)
        v = np.linspace(-6, 6, 24_001)[:, None]
        costs = (np.sqrt(error + noise) * z - v) ** 2 / 2 + v**2 / (2 * chi)
        return ratio * costs.min(axis=0) @ weights / weights.sum()

    cases = [(0.5, 0.1, 0.3, 2.0), (2, 0.4, 0.1, 0.5)]
    check_answer(answer, by_minimising, at=cases, rtol=1e-4, **options)


# %% tags=["answer"]
def data_term(ratio, noise, error, chi):
    return ...  # your answer


mark_1(data_term)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The only change is $\E(y - u_0)^2 = \rho + \Delta - 2m + q$, which is again $\err + \Delta$. So
# $f_1 = \gamma\,(\err + \Delta)/2(1 + \chi)$. The coupling $f_2$ does not change at all.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(
    lambda ratio, noise, error, chi: ratio * (error + noise) / (2 + 2 * chi),
    solution=True,
)

# %% [markdown]
# :::{admonition} Step 2: one weight
# :class: exercise
# Redo the weights' part of the warm-up's steps 4 and 5. You should reach
# $f_3 = \E \min_w \big[\frac{\hat\chi}2 w^2 + \lambda |w| - hw\big]$, with the field
# $h = \hat m\, w_\star + \sqrt{\hat q}\, z$. Here $w_\star$ is one entry of the teacher, and the
# average is over it and $z$. Write the minimiser as `one_weight(h, chi_hat, penalty)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The teacher can no longer be rotated to $(1, \dots, 1)$, so each coordinate keeps its own
# $w_\star$. For the minimum, treat $w > 0$ and $w < 0$ apart. When is neither possible?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_search(h, chi_hat, penalty):
        w = np.linspace(-5, 5, 100_001)
        return w[np.argmin(chi_hat * w**2 / 2 + penalty * abs(w) - h * w)]

    cases = [(2.0, 0.5, 0.4), (0.3, 0.5, 0.4), (-1.0, 2.0, 0.2)]
    check_answer(answer, by_search, at=cases, atol=2e-4, **options)


# %% tags=["answer"]
def one_weight(h, chi_hat, penalty):
    return ...  # your answer


mark_2(one_weight)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# For $w > 0$ the derivative $\hat\chi w + \lambda - h$ vanishes at $(h - \lambda)/\hat\chi$, which
# is positive only if $h > \lambda$. The other side is its mirror image. For $|h| \le \lambda$ the
# minimum is the corner $w = 0$. So $w = \operatorname{sign}(h) \max(|h| - \lambda, 0)/\hat\chi$, a *soft
# threshold*.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda h, c, penalty: np.sign(h) * max(abs(h) - penalty, 0) / c, solution=True)

# %% [markdown]
# :::{admonition} Step 3: the conjugates
# :class: exercise
# Set the derivatives of $f_1 + f_2 + f_3$ in $m$, $q$ and $\chi$ to zero. Show that a weight is its
# true value plus Gaussian noise $\tau z$, moved towards zero by a threshold $\theta$, or set to
# zero if it is smaller. Write `blur_and_threshold(ratio, noise, penalty, error, chi)`, which
# returns the pair $(\tau, \theta)$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# $f_3$ holds none of these three variables, so their equations are those of the warm-up. Then
# divide $h$ and $\lambda$ by $\hat\chi$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_3(answer, **options):
    def by_differences(ratio, noise, penalty, error, chi, tiny=1e-20j):
        def f_1(error, chi):
            return ratio * (error + noise) / (2 + 2 * chi)

        chi_hat = 2 * (f_1(error + tiny, chi) / tiny).real
        q_hat = -2 * (f_1(error, chi + tiny) / tiny).real
        return np.sqrt(q_hat) / chi_hat, penalty / chi_hat

    cases = [(0.5, 0.1, 0.2, 0.3, 2.0), (2, 0.4, 0.7, 0.1, 0.5)]
    check_answer(answer, by_differences, at=cases, **options)


# %% tags=["answer"]
def blur_and_threshold(ratio, noise, penalty, error, chi):
    return ...  # your answer


mark_3(blur_and_threshold)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# As before, $\hat m = \hat\chi = \gamma/(1 + \chi)$ and
# $\hat q = \gamma(\err + \Delta)/(1 + \chi)^2$. So $h/\hat\chi = w_\star + \tau z$, with
# $\tau = \sqrt{(\err + \Delta)/\gamma}$, and $\theta = \lambda(1 + \chi)/\gamma$.
# :::


# %% tags=["solution"]
# The solution's code
def solution_3(ratio, noise, penalty, error, chi):
    return np.sqrt((error + noise) / ratio), penalty * (1 + chi) / ratio


mark_3(solution_3, solution=True)

# %% [markdown]
# :::{admonition} Step 4: the susceptibility
# :class: exercise
# Set the derivative in $\hat q$ to zero. Express $\chi$ through $\gamma$ and the share $s$ of
# weights that are not zero, as `susceptibility(ratio, share)`. The marker measures $\chi$ on real
# lasso fits, from how much training shrinks a residual, as in [(P22)](cavity.ipynb).
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# At a minimum, only the explicit dependence on $\hat q$ counts:
# $\partial f_3/\partial \hat q = -\E[zw]/2\sqrt{\hat q}$. Use [Stein's
# lemma](gaussian_integrals.ipynb).
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_4(answer, **options):
    cases, found = [], []
    for ratio in (0.6, 1.0):
        (error, share, residual), _ = measured(ratio)
        cases.append((ratio, share))
        found.append(np.sqrt(ratio * (error + NOISE) / residual) - 1)
    check_answer(answer, found, at=cases, rtol=0.15, **options)


# %% tags=["answer"]
def susceptibility(ratio, share):
    return ...  # your answer


mark_4(susceptibility)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The equation is $\chi = \E[zw]/\sqrt{\hat q} = \E[\partial w/\partial h]$. That slope is
# $1/\hat\chi$ where $w \ne 0$, and zero elsewhere. So $\chi = s/\hat\chi = s(1 + \chi)/\gamma$, or
# $\chi = s/(\gamma - s)$. It is the $1/(\gamma - 1)$ of least squares, with only the active weights
# counted.
# :::

# %% tags=["solution"]
# The solution's code
mark_4(lambda ratio, share: share / (ratio - share), solution=True)

# %% [markdown]
# :::{admonition} Step 5: solve
# :class: exercise
# The derivatives in $\hat m$ and $\hat\chi$ say that $m = \E[w w_\star]$ and $q = \E[w^2]$, so
# $\err = \E(w - w_\star)^2$. Iterate your equations to a fixed point, and write
# `lasso_error(ratio)` for this page's `SPARSITY`, `NOISE` and `PENALTY`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Start from $\err = \rho$ and $\chi = 0$, and move $\chi$ only half way to $s(1 + \chi)/\gamma$ in
# each round, or it may swing back and forth. `z, weights = gaussian_rule(kinks)` gives
# `weights @ f(z)` for a Gaussian average; name the two values of $z$ at which $w$ leaves zero as
# kinks. A hundred rounds are enough.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_5(answer, **options):
    check_answer(
        answer, lambda ratio: measured(ratio)[0][0], at=[0.6, 1.0], rtol=0.15, **options
    )


# %% tags=["answer"]
def lasso_error(ratio):
    return ...  # your answer


mark_5(lasso_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Each round computes $\tau$ and $\theta$, and from them the new $\err$ and $s$, averaged over
# $w_\star = 0$ and $w_\star = 1$. The code is folded below.
# :::


# %% tags=["solution"]
# The solution's code
def solution_5(ratio):
    error, chi = SPARSITY, 0.0
    for _ in range(100):
        tau, theta = solution_3(ratio, NOISE, PENALTY, error, chi)
        error = share = 0.0
        for truth, chance in [(0, 1 - SPARSITY), (1, SPARSITY)]:
            low, high = (-theta - truth) / tau, (theta - truth) / tau
            z, weights = gaussian_rule([low, high])
            w = truth + tau * z - np.clip(truth + tau * z, -theta, theta)
            error += chance * weights @ (w - truth) ** 2
            share += chance * (norm.cdf(low) + norm.sf(high))
        chi = (chi + share * (1 + chi) / ratio) / 2
    return error


mark_5(solution_5, solution=True)

# %% [markdown]
# ## What you have found
#
# Ridge regression needs about as many examples as weights. The lasso finds a sparse teacher from
# far fewer, and your five lines say how many.

# %%
ratios = np.array([0.2, 0.3, 0.45, 0.6, 1.0, 1.5])
errors, se = np.transpose([measured(ratio) for ratio in ratios], (1, 2, 0))[:, 0]
theory = np.array([solution_5(ratio) for ratio in ratios])
check_sampled(
    "The solved equations against the lasso",
    errors,
    theory,
    se,
    bias=theory / (SPARSITY * P),
    why="one over the number of true weights, for finite size",
    wrong={"a fifth more": 1.2 * theory},
)

# %% tags=["hide-input"]
curve = np.geomspace(0.15, 2, 25)
fig, ax = plt.subplots()
plot_theory(
    ax, curve, [solution_5(ratio) for ratio in curve], "q_bar", label="replica theory"
)
plot_trained(ax, ratios, errors, "q_bar", se, label=f"the lasso, $p = {P}$")
ax.axhline(SPARSITY, color="0.4", linestyle="--", linewidth=1, label="predicting zero")
ax.set(yscale="log", xlabel=r"examples per weight, $\gamma$", ylabel="test error")
ax.legend()
show(
    fig,
    alt="The error falls steeply well before one example per weight; dots follow the line.",
    caption=rf"**The lasso, predicted.** Here $\rho = {SPARSITY}$, $\Delta = {NOISE}$ and "
    rf"$\lambda = {PENALTY}$. Each dot is the mean of 30 data sets.",
)

# %% [markdown]
# Notice what you did not have to redo. The loss lives in $f_1$ alone, the penalty in $f_3$ alone,
# and $f_2$ never changes. Another loss or penalty is one more problem in one variable, as long as
# both are convex, so that replica symmetry holds. [Appendix A](../a_kernel/appendix_a.ipynb) and
# [Appendix B](../b_feature/appendix_b.ipynb) do this for a matrix of weights.

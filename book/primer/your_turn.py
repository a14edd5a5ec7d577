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
# # Your turn: the lasso
#
# This model is solved nowhere else in the book. Keep the data of [ridge regression](warm_up.ipynb):
# $N = \gamma p$ Gaussian inputs, and labels
# $y = w_\star^\top x/\sqrt p + \sqrt\Delta\, \varepsilon$. Change two things. The teacher is
# *sparse*: a share $\rho$ of its entries is 1, and the rest are 0. And the penalty is the sum of
# absolute values, which favours zeros:
#
# $$
# \mathcal L(w) = \frac12 \sum_{t=1}^N \Big(y^t - \frac{w^\top x^t}{\sqrt p}\Big)^2 + \lambda
# \sum_j |w_j| .
# $$
#
# This is the *lasso*. Its minimiser has no formula, so no resolvent can give its error
# $\err = |w - w_\star|^2/p$. **Can you predict that error, for large $p$?** Go in five steps, with
# the warm-up open beside you. Each step is marked against an experiment, or a direct
# computation, and none needs your code from the one before. In the code, $\gamma$ is `ratio`.

# %% tags=["hide-input"]
from functools import cache

import matplotlib.pyplot as plt
import numpy as np

from iclnb.book import check_answer, check_exact, check_sampled, check_that, mean_and_se
from iclnb.plotting import plot_theory, plot_trained, show, use_style
from iclnb.quadrature import gaussian_rule

use_style()

# %% tags=["settings"]
SPARSITY = 0.15  # rho
NOISE = 0.02
PENALTY = 0.1  # lambda
N_WEIGHTS = 400  # p
SEED = 0

# %% [markdown]
# ## The experiment to predict
#
# To train the lasso, repeat two moves. Take a gradient step on the sum of squares. Then move every
# weight towards zero by $\lambda$ times the step size, and stop it at zero if it gets there. Each
# round starts a little ahead of the last result, in the direction in which the weights were moving.
# This *momentum* changes only how fast they arrive.


# %%
def train(X, y):
    step = 0.9 / (1 + np.sqrt(len(X) / N_WEIGHTS)) ** 2  # below 1 / largest eigenvalue
    w = ahead = np.zeros(N_WEIGHTS)
    for k in range(250):
        moved = ahead + step * X.T @ (y - X @ ahead)
        new = moved - np.clip(moved, -step * PENALTY, step * PENALTY)
        w, ahead = new, new + k / (k + 3) * (new - w)
    return w


def draw(ratio, rng, p=N_WEIGHTS):
    """The teacher, and one data set. The rows of X are the inputs over sqrt(p)."""
    truth = 1.0 * (np.arange(p) < SPARSITY * p)
    X = rng.standard_normal((round(ratio * p), p)) / np.sqrt(p)
    return truth, X, X @ truth + np.sqrt(NOISE) * rng.standard_normal(len(X))


# %% tags=["check"]
# Check that training ends at the minimum: there the squares' slope balances the penalty's
_, inputs, labels = draw(1.0, np.random.default_rng([SEED, 2]))
trained = train(inputs, labels)
force = inputs.T @ (labels - inputs @ trained)
balance = np.where(
    trained == 0, force.clip(-PENALTY, PENALTY), PENALTY * np.sign(trained)
)
check_exact("Training reaches the minimum", force, balance, digits=3)


# %% tags=["hide-input"]
# Measure thirty fits, against which the steps below are marked
@cache
def measured(ratio):
    """Means and standard errors of the error, the share of non-zeros, and |r|^2 / p."""
    rng, runs = np.random.default_rng([SEED, 1]), []
    for _ in range(30):
        truth, X, y = draw(ratio, rng)
        w = train(X, y)
        squares = np.sum((y - X @ w) ** 2) / N_WEIGHTS
        runs.append((np.mean((w - truth) ** 2), np.mean(w != 0), squares))
    return mean_and_se(runs)


# %% [markdown]
# ## The calculation
#
# The free energy is again a sum $f_1 + f_2 + f_3$, of a data term, a coupling term and a term of
# the weights. It has the same six unknowns: the overlaps $m = w^\top w_\star/p$ and $q = |w|^2/p$,
# the susceptibility $\chi$, and the conjugates $\hat m$, $\hat q$ and $\hat\chi$.

# %% [markdown]
# :::{admonition} Step 1: the data term
# :class: exercise
# Go through steps 1 to 3 of the warm-up, and [its data term](warm_up.ipynb#The-data-term). What
# changes in $f_1$? Write it in terms of the error $\err$, as `data_term(ratio, noise, error, chi)`.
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
# The only change is $\E(y - u_0)^2 = \rho + \Delta - 2m + q$. As the error is now
# $\err = \rho - 2m + q$, this is again $\err + \Delta$. The coupling does not change at all. So
#
# $$
# f_1 = \frac{\gamma\,(\err + \Delta)}{2(1 + \chi)}, \qquad
# f_2 = \hat m m - \tfrac12 \hat\chi q + \tfrac12 \hat q \chi .
# $$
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
# Redo the warm-up's step 4, and [its term of the weights](warm_up.ipynb#The-term-of-the-weights).
# You should reach
#
# $$
# f_3 = \E \min_{w_j} \Big[\frac{\hat\chi}2 w_j^2 + \lambda |w_j| - h w_j\Big], \qquad
# h = \hat m\, w_{\star j} + \sqrt{\hat q}\, z .
# $$
#
# The average is over the standard normal $z$ and the true weight $w_{\star j}$, which is 1 with
# probability $\rho$ and otherwise 0. Write the minimiser as `one_weight(h, chi_hat, penalty)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# A rotation would change the penalty, so the teacher can no longer be turned into
# $(1, \dots, 1)$. Each coordinate keeps its own $w_{\star j}$. For the minimum, treat $w_j > 0$ and
# $w_j < 0$ apart. When is neither possible?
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
# For $w_j > 0$ the derivative $\hat\chi w_j + \lambda - h$ vanishes at $(h - \lambda)/\hat\chi$,
# which is positive only if $h > \lambda$. The other side is its mirror image. For
# $|h| \le \lambda$ the minimum is at the corner $w_j = 0$. Together these make a *soft threshold*:
#
# $$
# w_j = \frac{\operatorname{sign}(h)\, \max(|h| - \lambda,\, 0)}{\hat\chi} .
# $$
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda h, c, penalty: np.sign(h) * max(abs(h) - penalty, 0) / c, solution=True)

# %% [markdown]
# :::{admonition} Step 3: the conjugates
# :class: exercise
# Set the derivatives of $f_1 + f_2 + f_3$ in $m$, $q$ and $\chi$ to zero. Show that a trained
# weight then comes about as follows. Take its true value, and add Gaussian noise $\tau z$. Move the
# sum towards zero by a threshold $\theta$, or set it to zero if it is nearer than that. Write
# `blur_and_threshold(ratio, noise, penalty, error, chi)`, which returns the pair $(\tau, \theta)$.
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
# $\hat q = \gamma(\err + \Delta)/(1 + \chi)^2$. So $h/\hat\chi = w_{\star j} + \tau z$, and the
# threshold on it is $\theta = \lambda/\hat\chi$:
#
# $$
# \tau = \sqrt{\frac{\err + \Delta}\gamma}, \qquad \theta = \frac{\lambda\,(1 + \chi)}\gamma .
# $$
# :::


# %% tags=["solution"]
# The solution's code
def solution_3(ratio, noise, penalty, error, chi):
    return np.sqrt((error + noise) / ratio), penalty * (1 + chi) / ratio


mark_3(solution_3, solution=True)

# %% [markdown]
# :::{admonition} Step 4: the susceptibility
# :class: exercise
# Let $s$ be the share of the trained weights that are not zero. Set the derivative in $\hat q$ to
# zero, and show that
#
# $$
# \chi = \frac{s\,(1 + \chi)}\gamma .
# $$
#
# Solve this for $\chi$, as `susceptibility(ratio, share)`. Your answer is compared with real lasso
# fits, in which training divides a residual by $1 + \chi$, as in [(P22)](cavity.ipynb).
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# A small move of the minimiser does not change a minimum, to first order. So only the $\hat q$ in
# $h$ counts, and $\partial f_3/\partial \hat q = -\E[z w_j]/(2\sqrt{\hat q})$. Then use
# [Stein's lemma](gaussian_integrals.ipynb#Integrate-by-parts).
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
# The coupling adds $\chi/2$ to the derivative in the hint. By Stein's lemma,
#
# $$
# \chi = \frac{\E[z w_j]}{\sqrt{\hat q}} = \E\, \frac{\partial w_j}{\partial h} .
# $$
#
# That slope is $1/\hat\chi$ where $w_j \ne 0$, and zero elsewhere. So
# $\chi = s/\hat\chi = s(1 + \chi)/\gamma$, whose solution is $\chi = s/(\gamma - s)$. Least squares
# has $1/(\gamma - 1)$, so this is least squares with only the non-zero weights counted.
# :::

# %% tags=["solution"]
# The solution's code
mark_4(lambda ratio, share: share / (ratio - share), solution=True)

# %% [markdown]
# :::{admonition} Step 5: solve
# :class: exercise
# The derivatives in $\hat m$ and $\hat\chi$ say that $m = \E[w_j w_{\star j}]$ and $q = \E[w_j^2]$.
# So $\err = \E(w_j - w_{\star j})^2$, and the equations are complete. Solve them by iteration.
# Start from $\err = \rho$ and $\chi = 0$, and do the following a hundred times.
#
# 1. From $\err$ and $\chi$, compute $\tau$ and $\theta$, as in step 3.
# 2. From those, compute the new $\err$ and the share $s$, as averages over $z$ and $w_{\star j}$.
# 3. Move $\chi$ half way to the right side of step 4's equation:
#
# $$
# \chi \leftarrow \frac12 \Big[\chi + \frac{s\,(1 + \chi)}\gamma\Big] .
# $$
#
# Do not use your `susceptibility` here. It is right at the solution, where $s < \gamma$. But an
# early round can have $s > \gamma$, and then it gives a negative $\chi$, from which the iteration
# diverges. We go only half way because, with few examples, whole steps swing back and forth.
#
# Write the final error as `lasso_error(ratio)`, for this page's `SPARSITY`, `NOISE` and `PENALTY`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Treat $w_{\star j} = 0$ and $w_{\star j} = 1$ apart, and weight them by $1 - \rho$ and $\rho$. The
# trained weight is zero while $z$ lies between the two values $(\pm\theta - w_{\star j})/\tau$.
# Call them `low` and `high`. After `z, weights = gaussian_rule([low, high])`, the Gaussian average
# of a function `f` with corners or jumps there is `weights @ f(z)`.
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
# The code is folded below. In it, `one_round` does items 1 and 2, and `iterate` repeats them
# with item 3.
# :::


# %% tags=["solution"]
# The solution's code
def one_round(ratio, error, chi):
    """The new error, and the share of weights that are not zero."""
    tau, theta = solution_3(ratio, NOISE, PENALTY, error, chi)
    error = share = 0.0
    for truth, chance in [(0, 1 - SPARSITY), (1, SPARSITY)]:
        low, high = (-theta - truth) / tau, (theta - truth) / tau
        z, weights = gaussian_rule([low, high])
        w = truth + tau * z - np.clip(truth + tau * z, -theta, theta)
        error += chance * weights @ (w - truth) ** 2
        share += chance * weights @ (w != 0)
    return error, share


def iterate(ratio):
    error, chi = SPARSITY, 0.0
    for _ in range(100):
        error, share = one_round(ratio, error, chi)
        chi = (chi + share * (1 + chi) / ratio) / 2
    return error, chi


def solution_5(ratio):
    return iterate(ratio)[0]


mark_5(solution_5, solution=True)

# %% [markdown]
# ## What you have found
#
# Ridge regression needs about as many examples as weights. The lasso finds a sparse teacher from
# far fewer, and your equations say how many. We run the iteration of step 5 from $\gamma = 0.15$ to
# 2, see that it ends at a solution, and compare that with trained weights.

# %% tags=["check"]
# Check that step 5 converges as told, and compare its result with the lasso
curve = np.geomspace(0.15, 2, 25)
ends = np.array([iterate(ratio) for ratio in curve])
again = [one_round(ratio, *end) for ratio, end in zip(curve, ends, strict=True)]
next_error, shares = np.transpose(again)
check_exact(
    "The iteration ends at a solution",
    np.c_[next_error, shares / (curve - shares)] / ends,
    1,
    digits=6,
)
first_share = one_round(0.6, SPARSITY, 0)[1]
check_that(
    r"An early round can have $s > \gamma$",
    first_share > 0.6,
    rf"at $\gamma = 0.6$ the first has $s = {first_share:.2f}$",
)

ratios = np.array([0.2, 0.3, 0.45, 0.6, 1.0, 1.5])
errors, se = np.transpose([measured(ratio) for ratio in ratios], (1, 2, 0))[:, 0]
theory = np.array([solution_5(ratio) for ratio in ratios])
check_sampled(
    "Its error against the lasso's",
    errors,
    theory,
    se,
    bias=theory / (SPARSITY * N_WEIGHTS),
    why="one over the number of true weights, for finite size",
    wrong={"a fifth more": 1.2 * theory},
)

# %% tags=["hide-input"]
# Draw the learning curve
fig, ax = plt.subplots()
plot_theory(ax, curve, ends[:, 0], "q_bar", label="replica theory")
plot_trained(ax, ratios, errors, "q_bar", se, label=f"the lasso, $p = {N_WEIGHTS}$")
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
# Notice what you did not have to redo. The loss enters only $f_1$, the penalty only $f_3$,
# and $f_2$ never changes. Another loss or penalty is one more problem in one variable, as long as
# both are convex, so that replica symmetry holds. [Appendix A](../a_kernel/appendix_a.ipynb) and
# [Appendix B](../b_feature/appendix_b.ipynb) do this for a matrix of weights.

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
# # Ridge regression by the cavity method
#
# Here is the simplest model of learning in high dimension. There are $N = \gamma p$ inputs $x^t$,
# each with $p$ independent standard normal entries. A teacher vector $w_\star$ with
# $|w_\star|^2 = p$ gives them the labels
#
# $$
# y^t = \frac{w_\star^\top x^t}{\sqrt p} + \sqrt\Delta\, \varepsilon^t .
# $$
#
# The $\varepsilon^t$ are standard normal, so $\Delta$ is the variance of the noise. With a *ridge*
# $\lambda > 0$, we fit the weights $w$ by minimising
#
# $$
# \mathcal L(w) = \frac12 \sum_{t=1}^N \Big(y^t - \frac{w^\top x^t}{\sqrt p}\Big)^2 +
# \frac\lambda2 |w|^2 .
# $$
#
# **What is the test error $\err = |w - w_\star|^2/p$ of the minimiser, when $p$ is large?** This is
# its mean squared error on a fresh, noiseless example. The difficulty is that $w$ depends on every
# input. The *cavity method* removes one thing, so that all the rest is independent of it, and then
# puts it back. We do that twice: with one example, and with one weight.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm

from iclnb.book import check_answer, check_exact, check_sampled, mean_and_se
from iclnb.plotting import plot_theory, show, use_style

use_style()

# %% tags=["settings"]
GAMMA = 1.5
NOISE = 0.25
RIDGE = 0.3
N_WEIGHTS = 200  # p
SEED = 0

# %% [markdown]
# **[exact]** Let $X$ be the $N \times p$ matrix with the rows $x^t/\sqrt p$, and $y$ the vector of
# labels. The gradient of the loss is $X^\top(Xw - y) + \lambda w$. It vanishes at
#
# $$
# w = G X^\top y, \qquad G = (X^\top X + \lambda I)^{-1} .
# $$
#
# The matrix $G$ is the [resolvent](resolvents.ipynb) of the last page, and as there we write
# $\chi = \Tr G/p$. The errors on the training examples, $r = y - Xw$, are the *residuals*. The
# inputs favour no direction, so we may take $w_\star = (1, \dots, 1)$.


# %%
def draw(rng, ratio=GAMMA, noise=NOISE, p=N_WEIGHTS):
    """One data set, X and y. `ratio` is gamma."""
    X = rng.standard_normal((round(ratio * p), p)) / np.sqrt(p)
    return X, X.sum(axis=1) + np.sqrt(noise) * rng.standard_normal(len(X))


def fit(X, y, ridge=RIDGE):
    """The weights, and the resolvent."""
    G = np.linalg.inv(X.T @ X + ridge * np.eye(X.shape[1]))
    return G @ X.T @ y, G


X, y = draw(np.random.default_rng([SEED, 1]))

# %% [markdown]
# ## Remove one example
#
# **[exact]** Train without example $t$, and call the weights $w_{\setminus t}$ and the resolvent
# $G_t$. Write $u = x^t/\sqrt p$ for the missing row of $X$.
#
# The loss without that example is a quadratic, with its minimum at $w_{\setminus t}$ and the matrix
# of second derivatives $G_t^{-1}$. So its gradient at any $w$ is $G_t^{-1}(w - w_{\setminus t})$.
# The example's own term has the gradient $-r^t u$, where $r^t = y^t - u^\top w$ is its residual. At
# the minimum of the whole loss the two gradients cancel, so
#
# $$
# w - w_{\setminus t} = r^t\, G_t u .
# $$
#
# Multiply by $u^\top$ to see how far the prediction for that example has moved towards its label.
# The residual has fallen by as much:
#
# $$
# r^t = \big(y^t - u^\top w_{\setminus t}\big) - r^t\, u^\top G_t u .
# $$
#
# Solve for the residual:
#
# $$
# r^t = \frac{y^t - u^\top w_{\setminus t}}{1 + u^\top G_t u} . \tag{P21}
# $$


# %%
def first_residual(X, y):
    """(P21) for the first example, from a fit without it."""
    u, (w_without, G_without) = X[0], fit(X[1:], y[1:])
    return (y[0] - u @ w_without) / (1 + u @ G_without @ u)


# %% tags=["check"]
# Compare (P21) with the residual of a fit to all examples
w, G = fit(X, y)
unseen_error = y[0] - X[0] @ fit(X[1:], y[1:])[0]
check_exact(
    "The residual (P21)",
    y[0] - X[0] @ w,
    first_residual(X, y),
    wrong={"$G$ for $G_t$": unseen_error / (1 + X[0] @ G @ X[0])},
)

# %% [markdown]
# **[limit: $p \to \infty$]** Both $w_{\setminus t}$ and $G_t$ are independent of the example, which
# is what removing it was for.
#
# - The numerator is an error on a *test* example, with a noisy label. One example in $N$ hardly
#   changes the test error, so the numerator is normal, with the variance $\err + \Delta$.
# - In the denominator, a quadratic form is a trace, by (P18). So $u^\top G_t u \approx \chi$.
#
# Square (P21), and average over the examples:
#
# $$
# \frac{|r|^2}N = \frac{\err + \Delta}{(1 + \chi)^2} . \tag{P22}
# $$
#
# Training on an example divides its error by $1 + \chi$. That is overfitting. The number $\chi$,
# which says how strongly the fit responds to one example, is called the *susceptibility*.
#
# ## Remove one weight
#
# **[exact]** Now single out weight $j$. Let $c$ be its column of $X$, and $X'$ the other columns.
# Write $y' = y - c\, w_{\star j}$ for the labels without that column's part. Neither $X'$ nor $y'$
# depends on $c$.
#
# Hold $w_j$ fixed, and minimise over the other weights. They must fit what $w_j$ leaves of the
# labels:
#
# $$
# v = y - c\, w_j = y' + c\,(w_{\star j} - w_j) .
# $$
#
# That is a ridge regression again, with the inputs $X'$ and the labels $v$. Its residuals are $Mv$,
# and its least loss is $\frac12 v^\top M v$, where
#
# $$
# M = I - X' (X'^\top X' + \lambda I)^{-1} X'^\top .
# $$
#
# :::{admonition} Why the least loss is $\frac12 v^\top M v$
# :class: detail dropdown
# The minimiser is $w' = (X'^\top X' + \lambda I)^{-1} X'^\top v$, so the residuals $v - X'w'$ are
# $Mv$. The gradient vanishes there, which says that $\lambda w' = X'^\top Mv$. So the penalty is
# $\frac\lambda2 |w'|^2 = \frac12 (X'w')^\top Mv$. The squared residuals give
# $\frac12 (v - X'w')^\top Mv$, and the two add up to $\frac12 v^\top Mv$.
# :::
#
# Expand $v^\top M v$, and add the penalty on $w_j$. Write $r' = My'$ for the residuals of the
# problem that never had weight $j$. What is left is a loss for one number:
#
# $$
# \begin{aligned}
# \mathcal L_j(w_j) = \text{constant} &+ (w_{\star j} - w_j)\, c^\top r' \cr
# &+ \tfrac12 (w_{\star j} - w_j)^2\, c^\top M c + \tfrac\lambda2 w_j^2 .
# \end{aligned} \tag{P23}
# $$
#
# Its derivative vanishes at
#
# $$
# w_j = \frac{(c^\top M c)\, w_{\star j} + c^\top r'}{\lambda + c^\top M c} .
# $$


# %%
def first_weight(X, y):
    """The minimum of (P23) for the first weight, whose true value is 1."""
    c, others = X[:, 0], X[:, 1:]
    M = np.eye(len(X)) - others @ fit(others, y)[1] @ others.T
    curvature, force = c @ M @ c, c @ M @ (y - c)
    return (curvature + force) / (RIDGE + curvature)


# %% tags=["check"]
# Compare the minimum of (P23) with the first weight of a fit of all weights
column, rest = X[:, 0], fit(X[:, 1:], y - X[:, 0])[0]
held_fixed = column @ (y - X[:, 1:] @ rest) / (RIDGE + column @ column)
check_exact(
    "The minimum of (P23)",
    fit(X, y)[0][0],
    first_weight(X, y),
    wrong={"the others held fixed": held_fixed},
)

# %% [markdown]
# **[limit: $p \to \infty$]** The entries of $c$ are normal, with the variance $1/p$, and are
# independent of $M$ and $r'$. That makes both coefficients of (P23) simple. We also use that one
# weight in $p$ hardly changes the resolvent or the residuals.
#
# *The curvature $c^\top M c$.* A quadratic form is a trace, so this is $\Tr M/p$. The diagonal
# entry of $M$ for the example with the row $u$ is $1 - u^\top G u$. On the last page we found that
# $u^\top G u \approx \chi/(1 + \chi)$, so the entry is $1/(1 + \chi)$. The trace adds up
# $N = \gamma p$ such entries. Divided by $p$, it is the curvature, which we call $\hat\chi$:
#
# $$
# c^\top M c \approx \frac\gamma{1 + \chi} =: \hat\chi .
# $$
#
# *The force $c^\top r'$.* Given $r'$, this is a sum of independent normal numbers, so it is normal,
# with mean zero. Its variance is $|r'|^2/p$, which is $\gamma$ times the mean squared residual
# (P22). We call this variance $\hat q$:
#
# $$
# \operatorname{Var}(c^\top r') \approx \frac{\gamma\,(\err + \Delta)}{(1 + \chi)^2} =: \hat q .
# $$
#
# So $c^\top r' = \sqrt{\hat q}\, z$ with a standard normal $z$, and the trained weight is
#
# $$
# w_j = \frac{\hat\chi\, w_{\star j} + \sqrt{\hat q}\, z}{\lambda + \hat\chi} . \tag{P24}
# $$
#
# *Each weight is the truth, shrunk, plus Gaussian noise.* A problem with $p$ unknowns has become a
# problem with one.
#
# ## Close the loop
#
# **[limit: $p \to \infty$]** Through $\hat\chi$ and $\hat q$, the law of a weight depends on two
# unknowns, $\chi$ and $\err$. But it also determines them, which gives two equations.
#
# *The susceptibility.* Add a term $-h w_j$ to the loss. That adds $h$ to entry $j$ of $X^\top y$ in
# the minimiser $G X^\top y$, so $w_j$ moves by $h\, G_{jj}$. By the loss for one number (P23), it
# moves by $h/(\lambda + \hat\chi)$. So every diagonal entry of $G$, and hence their mean, is
#
# $$
# \chi = \frac1{\lambda + \hat\chi} .
# $$
#
# With $\hat\chi = \gamma/(1 + \chi)$, this is the equation that we solved in (P19).
#
# *The error.* The law (P24) now reads $w_j = m\, w_{\star j} + \chi \sqrt{\hat q}\, z$, where the
# *shrinkage*, the factor that multiplies the true weight, is
#
# $$
# m = \chi\hat\chi = \frac{\gamma\chi}{1 + \chi} .
# $$
#
# The error is the mean of $(w_j - w_{\star j})^2$, a squared bias plus a variance. Put in $\hat q$:
#
# $$
# \err = (1 - m)^2 + \chi^2 \hat q = (1 - m)^2 + \frac{m^2}\gamma\,(\err + \Delta) .
# $$
#
# This is linear in $\err$, with the solution
#
# $$
# \err = \frac{(1 - m)^2 + \Delta\, m^2/\gamma}{1 - m^2/\gamma} . \tag{P25}
# $$
#
# The denominator comes from feedback. An error in the weights enlarges the residuals, and larger
# residuals put more noise into the weights. Each turn of this loop multiplies the error by
# $m^2/\gamma$, and the turns add up to the geometric series $1/(1 - m^2/\gamma)$.


# %%
def cavity_theory(ratio, noise, ridge):
    """The susceptibility, the shrinkage, the mean squared residual and the test error."""
    linear = ridge + ratio - 1
    chi = (np.sqrt(linear**2 + 4 * ridge) - linear) / (2 * ridge)  # (P19)
    m = ratio * chi / (1 + chi)
    error = ((1 - m) ** 2 + noise * m**2 / ratio) / (1 - m**2 / ratio)  # (P25)
    return chi, m, (error + noise) / (1 + chi) ** 2, error


chi, m, training_error, error = cavity_theory(GAMMA, NOISE, RIDGE)


# %% tags=["check"]
# Compare with a hundred fits, and put the solution back into its two equations
def experiment(rng):
    inputs, labels = draw(rng)
    weights = fit(inputs, labels)[0]
    return weights, np.mean((labels - inputs @ weights) ** 2)


rng = np.random.default_rng([SEED, 2])
weights, training = map(
    np.array, zip(*(experiment(rng) for _ in range(100)), strict=True)
)
samples = [weights.mean(axis=1), training, np.mean((weights - 1) ** 2, axis=1)]
measured, se = mean_and_se(np.transpose(samples))
predicted = np.array([m, training_error, error])
check_sampled(
    "The shrinkage, (P22) and (P25)",
    measured,
    predicted,
    se,
    bias=predicted / N_WEIGHTS,
    why="a share of $1/p$, for finite size",
    wrong={"no feedback": predicted * [1, 1, 1 - m**2 / GAMMA]},
)
check_exact(
    "The equations for $\\chi$ and $\\mathcal E$",
    [chi, error],
    [1 / (RIDGE + GAMMA / (1 + chi)), (1 - m) ** 2 + chi**2 * GAMMA * training_error],
)

# %% tags=["hide-input"]
# Draw the residuals and the weights beside their predicted laws
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
rng = np.random.default_rng([SEED, 3])
seen, unseen = [], []
for _ in range(20):
    (inputs, labels), (new_inputs, new_labels) = draw(rng), draw(rng)
    fitted = fit(inputs, labels)[0]
    seen.append(labels - inputs @ fitted)
    unseen.append(new_labels - new_inputs @ fitted)
spread = np.sqrt(error + NOISE)
for ax, values, centre, width, color, label in [
    (left, unseen, 0, spread, "kernel", "test"),
    (left, seen, 0, spread / (1 + chi), "feature", "training"),
    (right, weights, m, np.sqrt(error - (1 - m) ** 2), "q_bar", "trained"),
]:
    axis = centre + width * np.linspace(-3.5, 3.5, 141)
    ax.hist(np.ravel(values), axis[::4], density=True, color="0.6", alpha=0.35)
    plot_theory(ax, axis, norm.pdf(axis, centre, width), color, label=label)
right.axvline(1, color="black", linestyle="--", linewidth=1, label="true")
left.set(xlabel="residual", ylabel="density")
right.set(xlabel="weight $w_j$")
left.legend()
right.legend()
show(
    fig,
    alt="Left: training residuals are a narrower bell than test residuals. Right: the weights "
    "form a bell centred below the true value.",
    caption=rf"**Residuals and weights**, at $\gamma = {GAMMA}$, $\Delta = {NOISE}$, "
    rf"$\lambda = {RIDGE}$ and $p = {N_WEIGHTS}$. Histograms are measured. The lines are "
    "normal laws, with the variances of (P22) and (P24). Training divides a residual by "
    rf"$1 + \chi = {1 + chi:.2f}$.",
)

# %% [markdown]
# The cavity method shows what each quantity means, but one must see what to remove. [The replica
# method](warm_up.ipynb) reaches the same equations by a fixed routine.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Let $\lambda \to 0$ with $\gamma > 1$, which is ordinary least squares. Find the test error, and
# write it as `least_squares_error(ratio, noise)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# At $\lambda = 0$ we have $\chi = 1/\hat\chi$. What is the shrinkage $m$?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_training(ratio, noise):
        rng = np.random.default_rng(0)
        return np.mean(
            [(fit(*draw(rng, ratio, noise), 0)[0] - 1) ** 2 for _ in range(60)]
        )

    check_answer(answer, by_training, at=[(1.5, 0.2), (3, 1.0)], rtol=0.1, **options)


# %% tags=["answer"]
def least_squares_error(ratio, noise):
    return ...  # your answer


mark_1(least_squares_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# There is no shrinkage: $m = \chi\hat\chi = 1$. So the error (P25) is
# $(\Delta/\gamma)/(1 - 1/\gamma) = \Delta/(\gamma - 1)$. It diverges at $\gamma = 1$, where the fit
# can just pass through every noisy label.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda ratio, noise: noise / (ratio - 1), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# The *leave-one-out residual* of example $t$ is $y^t - u^\top w_{\setminus t}$, its error under the
# fit that never saw it. Write `leave_one_out(X, y)`, which returns all $N$ of them from a single
# call of `fit(X, y)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Start from (P21). The Sherman–Morrison formula (P17) gives
# $1/(1 + u^\top G_t u) = 1 - u^\top G u$, in which $G_t$ no longer appears.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_training_again(inputs, labels):
        rest = [np.arange(len(labels)) != t for t in range(len(labels))]
        fits = np.array([fit(inputs[rows], labels[rows])[0] for rows in rest])
        return labels - (inputs * fits).sum(axis=1)

    check_answer(answer, by_training_again, at=[(5 * X[:12, :6], y[:12])], **options)


# %% tags=["answer"]
def leave_one_out(X, y):
    return ...  # your answer


mark_2(leave_one_out)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# By (P21) and the hint, the leave-one-out residual is $r^t/(1 - u^\top G u)$. Its mean square
# estimates $\err + \Delta$, so one can tune the ridge on the training set alone.
# :::


# %% tags=["solution"]
# The solution's code
def solution_2(inputs, labels):
    weights, resolvent = fit(inputs, labels)
    return (labels - inputs @ weights) / (1 - (inputs @ resolvent * inputs).sum(axis=1))


mark_2(solution_2, solution=True)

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
# # Ridge regression by the cavity method
#
# Here is the simplest model of learning in high dimension. A teacher vector
# $w_\star \in \mathbb R^p$ with $|w_\star|^2 = p$ labels $N = \gamma p$ inputs
# $x^t \sim \mathcal N(0, I_p)$, by $y^t = w_\star^\top x^t/\sqrt p + \sqrt\Delta\, \varepsilon^t$.
# The $\varepsilon^t$ are standard normal, so $\Delta$ is the variance of the noise. With a *ridge*
# $\lambda > 0$, we minimise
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
P = 200
SEED = 0

# %% [markdown]
# **[exact]** Let $X$ be the $N \times p$ matrix with the rows $x^t/\sqrt p$. The gradient of
# $\mathcal L$ is $X^\top(Xw - y) + \lambda w$, so the minimiser is $w = GX^\top y$, where
# $G = (X^\top X + \lambda I)^{-1}$ is the [resolvent](resolvents.ipynb). As there,
# $\chi = \Tr G/p$. The *residuals* are $r = y - Xw$. All directions are alike, so we take
# $w_\star = (1, \dots, 1)$.


# %%
def draw(rng, ratio=GAMMA, noise=NOISE):
    X = rng.standard_normal((round(ratio * P), P)) / np.sqrt(P)
    return X, X.sum(axis=1) + np.sqrt(noise) * rng.standard_normal(len(X))


def fit(X, y, ridge=RIDGE):
    """The weights, and the resolvent."""
    G = np.linalg.inv(X.T @ X + ridge * np.eye(X.shape[1]))
    return G @ X.T @ y, G


# %% [markdown]
# ## Remove one example
#
# **[exact]** Train without example $t$, and call the results $w_{\setminus t}$ and $G_t$. Write
# $u = x^t/\sqrt p$. The loss of the other examples is a quadratic with its minimum at
# $w_{\setminus t}$ and the curvature $G_t^{-1}$. Putting the example back adds a pull $r^t u$, so
# $G_t^{-1}(w - w_{\setminus t}) = r^t u$. Multiply by $u^\top G_t$ to see how far the prediction
# moves: $u^\top w - u^\top w_{\setminus t} = r^t\, u^\top G_t u$. Since $r^t = y^t - u^\top w$,
#
# $$
# r^t = \frac{y^t - u^\top w_{\setminus t}}{1 + u^\top G_t u} . \tag{P21}
# $$
#
# **[limit: $p \to \infty$]** For $w_{\setminus t}$, the example is a *test* example. So the
# numerator is normal, with the variance $\err + \Delta$. And $u^\top G_t u \approx \chi$, by (P18).
# Hence
#
# $$
# \frac{|r|^2}N = \frac{\err + \Delta}{(1 + \chi)^2} . \tag{P22}
# $$
#
# The number $\chi$ says how far the fit gives way when one example pulls at it, and is called the *susceptibility*.
# Being in the training set shrinks a residual by $1 + \chi$: that is overfitting.

# %%
X, y = draw(np.random.default_rng([SEED, 1]))
w, G = fit(X, y)
without, G_without = fit(X[1:], y[1:])
check_exact(
    "The residual (P21)",
    y[0] - X[0] @ w,
    (y[0] - X[0] @ without) / (1 + X[0] @ G_without @ X[0]),
    wrong={"$G$ for $G_t$": (y[0] - X[0] @ without) / (1 + X[0] @ G @ X[0])},
)

# %% [markdown]
# ## Remove one weight
#
# **[exact]** Now single out weight $j$, and let $c$ be its column of $X$. Write $X'$ for the other
# columns, and $y' = y - c\, w_{\star j}$ for the labels without that column's part. Neither depends
# on $c$. For a fixed $w_j$, the other weights must fit the labels
# $v = y' + c\,(w_{\star j} - w_j)$. That is a ridge regression again. Its residuals are $Mv$ and
# its least loss is $\frac12 v^\top M v$, where $M = I - X'(X'^\top X' + \lambda I)^{-1} X'^\top$;
# put its minimiser into its loss to see this. Expand $v^\top M v$, and call $r' = My'$ the
# residuals of the smaller problem. What is left is a loss for one number:
#
# $$
# \mathcal L(w_j) = \text{constant} + (w_{\star j} - w_j)\, c^\top r' + \tfrac12 (w_{\star j} -
# w_j)^2\, c^\top M c + \tfrac\lambda2 w_j^2 . \tag{P23}
# $$
#
# **[limit: $p \to \infty$]** The entries of $c$ are independent of $M$ and $r'$, and have the
# variance $1/p$. So both coefficients are simple.
#
# - By (P18), $c^\top M c \approx \Tr M/p$. A diagonal entry of $M$ is
#   $1 - u^\top G u = 1/(1 + \chi)$, by (P17), and there are $N$ of them. Call the result
#   $\hat\chi$.
# - $c^\top r'$ is normal, with the variance $|r'|^2/p$, which (P22) gives, as one weight in $p$
#   hardly changes the residuals. Call that $\hat q$, and write $c^\top r' = \sqrt{\hat q}\, z$ with
#   a standard normal $z$.
#
# $$
# \hat\chi = \frac\gamma{1 + \chi}, \qquad \hat q = \frac{\gamma\,(\err + \Delta)}{(1 +
# \chi)^2}, \qquad
# w_j = \frac{\hat\chi\, w_{\star j} + \sqrt{\hat q}\, z}{\lambda + \hat\chi} . \tag{P24}
# $$
#
# The last is the minimum of (P23). *Each weight is the truth, shrunk, plus Gaussian noise.* A
# problem with $p$ unknowns has become a problem with one.

# %%
c, others = X[:, 0], X[:, 1:]
M = np.eye(len(X)) - others @ fit(others, y)[1] @ others.T
curvature, pull = c @ M @ c, c @ M @ (y - c)
check_exact(
    "The minimum of (P23)",
    w[0],
    (curvature + pull) / (RIDGE + curvature),
    wrong={"the others held fixed": (c @ c + pull) / (RIDGE + c @ c)},
)

# %% [markdown]
# ## Close the loop
#
# **[limit: $p \to \infty$]** (P24) contains the two unknowns $\chi$ and $\err$, and also determines
# them. The entry $G_{jj}$ is how far $w_j$ moves under a unit force, which is one over the
# curvature of (P23). And $\err$ is the mean of $(w_j - w_{\star j})^2$. With
# $m = \hat\chi/(\lambda + \hat\chi) = \gamma\chi/(1 + \chi)$ for the shrinkage,
#
# $$
# \chi = \frac1{\lambda + \hat\chi}, \qquad \err = (1 - m)^2 + \chi^2 \hat q = (1 - m)^2 +
# \frac{m^2}\gamma\,(\err + \Delta) .
# $$
#
# The first is (P19) again. The second is linear in $\err$:
#
# $$
# \err = \frac{(1 - m)^2 + \Delta\, m^2/\gamma}{1 - m^2/\gamma} . \tag{P25}
# $$
#
# Errors make residuals, residuals make noise in the weights, and that noise makes errors. The
# denominator sums this echo.


# %%
def cavity_theory(ratio, noise, ridge):
    """The shrinkage m, the susceptibility chi and the error."""
    linear = ridge + ratio - 1
    chi = (np.sqrt(linear**2 + 4 * ridge) - linear) / (2 * ridge)
    m = ratio * chi / (1 + chi)
    return m, chi, ((1 - m) ** 2 + noise * m**2 / ratio) / (1 - m**2 / ratio)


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

m, chi, error = cavity_theory(GAMMA, NOISE, RIDGE)
predicted = np.array([m, (error + NOISE) / (1 + chi) ** 2, error])
check_sampled(
    "The shrinkage, (P22) and (P25)",
    measured,
    predicted,
    se,
    bias=predicted / P,
    why="a share of $1/p$, for finite size",
    wrong={"no echo": predicted * [1, 1, 1 - m**2 / GAMMA]},
)

# %% tags=["hide-input"]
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
    caption=rf"**The two cavities**, at $\gamma = {GAMMA}$, $\Delta = {NOISE}$, "
    rf"$\lambda = {RIDGE}$ and $p = {P}$. Histograms are measured, and lines are (P22) and "
    rf"(P24). Training shrinks a residual by $1 + \chi = {1 + chi:.2f}$.",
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
# At $\lambda = 0$, (P19) says that $m = 1$.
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
# With $m = 1$, (P25) is $(\Delta/\gamma)/(1 - 1/\gamma) = \Delta/(\gamma - 1)$. It diverges at
# $\gamma = 1$, where the fit can just pass through every noisy label.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda ratio, noise: noise / (ratio - 1), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# (P21) gives the leave-one-out residuals without training $N$ times. Write `leave_one_out(X, y)`,
# which returns all $N$ of them from one call of `fit(X, y)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# By (P17), $1/(1 + u^\top G_t u) = 1 - u^\top G u$.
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

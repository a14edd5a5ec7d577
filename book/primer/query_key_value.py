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
# # Attention as query, key and value
#
# A *prompt* shows a model $L$ examples $(x_\ell, y_\ell)$ of a function that it has never seen, the *demonstrations*,
# and then one more input $x_0$. The model must give $y_0$, with no change to its weights. **How can
# one layer of attention do that?**

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import softmax

from iclnb.book import check_answer, check_exact, check_sampled, mean_and_se, on_sphere
from iclnb.plotting import plot_trained, show, use_style

use_style()

# %% tags=["settings"]
D = 6  # the dimension of an input
L = 40
SEED = 0

# %% [markdown]
# ## A soft look-up
#
# A dictionary compares a *query* with its *keys*, and returns the *value* under the key that
# matches. Attention does this softly. Each item of the prompt is a vector $e_\ell$, a *token*.
# Three trained matrices make of it a query $W^Q e_\ell$, a key $W^K e_\ell$ and a value
# $W^V e_\ell$. The *score* of token $\ell$ for token 0 is the inner product of its key with that
# token's query. Token 0 then adds to itself a weighted sum of the demonstrations' values,
# $\ell = 1, \dots, L$:
#
# $$
# e_0 \leftarrow e_0 + \sum_\ell p_\ell\, W^V e_\ell, \qquad s_\ell = (W^K e_\ell)^\top W^Q e_0 .
# $$
#
# *Softmax attention* has the weights $p_\ell = e^{s_\ell}/\sum_j e^{s_j}$, which are positive and
# sum to 1. *Linear attention*, the paper's, uses the scores as they are: $p_\ell = s_\ell/L$.
#
# **[exact]** Let a token be an input with its label, $e_\ell = (x_\ell, y_\ell)$, and put 0 for the
# unknown $y_0$. Choose the matrices so that keys and queries read only the input, and the last
# entry of a value is the label. Then $s_\ell = x_0^\top W x_\ell$ for one $d \times d$ matrix $W$,
# and the empty slot of token 0 is filled with
#
# $$
# \hat y = \frac1L \sum_{\ell=1}^L (x_0^\top W x_\ell)\, y_\ell = x_0^\top W v, \qquad v =
# \frac1L \sum_\ell y_\ell\, x_\ell . \tag{P14}
# $$
#
# This is the paper's (9). The whole context enters through one vector $v$, its *summary*. Here is
# the layer with all its matrices, beside the short form.

# %%
rng = np.random.default_rng([SEED, 1])
task, x = on_sphere(rng, D), on_sphere(rng, L + 1, D)  # x[0] is the query's input
y = x @ task / np.sqrt(D)
W = rng.standard_normal((D, D))

tokens = np.column_stack([x, np.r_[0, y[1:]]])
read_input = np.eye(D, D + 1)
queries, keys, values = tokens @ read_input.T, tokens @ (W @ read_input).T, tokens
updated = tokens[0] + (keys @ queries[0] / L) @ values

summary = y[1:] @ x[1:] / L
check_exact(
    "The layer gives (P14)",
    updated[-1],
    x[0] @ W @ summary,
    wrong={"keys and queries swapped": x[0] @ W.T @ summary},
)

# %% tags=["hide-input"]
similarity = x[1:] @ x[0] / D
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True)
for ax, name, color, weight in [
    (left, "softmax attention", "r", softmax(x[1:] @ x[0] / 2)),
    (right, "linear attention", "linear", x[1:] @ x[0] / L),
]:
    ax.axhline(0, color="0.6", linewidth=0.8)
    plot_trained(ax, similarity, weight, color)
    ax.set(title=name, xlabel="cosine between $x_\\ell$ and the query")
left.set_ylabel("weight $p_\\ell$ of the label")
show(
    fig,
    alt="Softmax weights are positive and grow quickly with the similarity to the query. "
    "Linear weights lie on a line through zero.",
    caption=f"**Whom does the query listen to?** One prompt of {L} demonstrations in dimension "
    f"{D}, with $W = I/2$ on the left and $W = I$ on the right. Softmax attention averages the "
    "labels of near neighbours. Linear attention also uses the far side, with the opposite sign.",
)

# %% [markdown]
# ## Why that is learning
#
# Let the labels be $y = a^\top x/\sqrt d$ for an unknown *task* $a$. The inputs and the task are
# uniform on the sphere of radius $\sqrt d$, so $\E\, xx^\top = I$.
#
# **[exact]** Then $\E\, v = \E[xx^\top]\, a/\sqrt d = a/\sqrt d$. The summary estimates the task,
# and with $W = I$ the prediction is right on average. No training has told the layer which task it
# would meet. It is also one step of gradient descent: the loss
# $\frac1{2L} \sum_\ell (y_\ell - u^\top x_\ell)^2$ has the gradient $-v$ at $u = 0$.
#
# How noisy is the estimate? Each term $y_\ell x_\ell$ has the mean square length $d\, \E y^2 = d$,
# and its mean has length 1. So an average of $L$ of them misses by $(d - 1)/L$ in the mean square.
# With $W = wI$, the prediction's error is a squared bias plus that noise:
#
# $$
# \E(\hat y - y_0)^2 = (1 - w)^2 + w^2\, \frac{d - 1}L . \tag{P15}
# $$
#
# *A context must be longer than the dimension to be of much use.* Training can only choose $W$,
# that is, how far to trust the summary in each direction.

# %%
rng = np.random.default_rng([SEED, 2])
inputs = on_sphere(rng, 40_000, L + 1, D)
labels = inputs[..., 0]  # W = wI treats all tasks alike, so take the first axis
scores = np.einsum("nd,nld,nl->n", inputs[:, 0], inputs[:, 1:], labels[:, 1:]) / L

w = np.array([0.5, 0.9, 1.3])
error, se = mean_and_se((w * scores[:, None] - labels[:, :1]) ** 2)
check_sampled(
    "The error (P15)",
    error,
    (1 - w) ** 2 + w**2 * (D - 1) / L,
    se,
    wrong={"$d$ for $d - 1$": (1 - w) ** 2 + w**2 * D / L},
)

# %% [markdown]
# (P14) is linear in $x_0$, so it cannot fit a nonlinear teacher. The paper's [two
# learners](../setting.ipynb) are the two ways to mend that: bend the inputs before the layer, or
# bend its output after.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# The labels of the demonstrations, but not $y_0$, now have added noise of variance $\Delta$. Which
# $w$ is best? Write it as `best_trust(d, L, noise)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Only the mean square length of $y_\ell x_\ell$ changes. Then set the derivative of (P15) to zero.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_least_squares(d, length, noise):
        rng = np.random.default_rng(0)
        x = on_sphere(rng, 100_000, length + 1, d)
        y = x[:, 1:, 0] + np.sqrt(noise) * rng.standard_normal((len(x), length))
        scores = np.einsum("nd,nld,nl->n", x[:, 0], x[:, 1:], y) / length
        return scores @ x[:, 0, 0] / (scores @ scores)

    check_answer(
        answer, by_least_squares, at=[(3, 4, 0.5), (4, 2, 1.0)], rtol=0.03, **options
    )


# %% tags=["answer"]
def best_trust(d, L, noise):
    return ...  # your answer


mark_1(best_trust)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The mean square length becomes $d(1 + \Delta)$, so the noise term is $w^2 (d(1 + \Delta) - 1)/L$.
# The minimum is at $w = L/(L + d(1 + \Delta) - 1)$. The shorter or noisier the context, the less it
# is trusted. This shrinkage returns as $\eta_{k,L}$ in (20).
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d, L, noise: L / (L + d * (1 + noise) - 1), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Write softmax attention with $W = \beta I$ as `softmax_prediction(x0, x, y, beta)`, where `x`
# holds the demonstrations' inputs as rows. The query does not attend to itself. Which classical
# method does it become as $\beta$ grows?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# `softmax` turns a vector of scores into weights. On the sphere,
# $|x_0 - x_\ell|^2 = 2d - 2\, x_0^\top x_\ell$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_distances(x0, inputs, labels, beta):
        squares = ((inputs - x0) ** 2).sum(axis=1)
        return np.average(labels, weights=np.exp(-beta * (squares - squares.min()) / 2))

    check_answer(
        answer, by_distances, at=[(x[0], x[1:], y[1:], b) for b in (0.3, 5)], **options
    )


# %% tags=["answer"]
def softmax_prediction(x0, x, y, beta):
    return ...  # your answer


mark_2(softmax_prediction)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The prediction is `softmax(beta * x @ x0) @ y`. By the hint, the weights are proportional to
# $e^{-\beta |x_0 - x_\ell|^2/2}$: a local average, which tends to the label of the nearest
# neighbour.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda x0, x, y, beta: softmax(beta * x @ x0) @ y, solution=True)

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
# # Attention as query, key and value
#
# A *prompt* shows a model $L$ examples $(x_\ell, y_\ell)$ of a function that it has never seen.
# These are the *demonstrations*. Then comes one more input $x_0$, and the model must give $y_0$,
# with no change to its weights. **How can one layer of attention do that?**

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import softmax

from iclnb.book import check_answer, check_exact, check_sampled, mean_and_se, on_sphere
from iclnb.plotting import plot_trained, show, use_style

use_style()

# %% tags=["settings"]
DIMENSION = 6  # d, of an input
CONTEXT = 40  # L, the number of demonstrations
SEED = 0

# %% [markdown]
# ## A soft look-up
#
# A dictionary compares a *query* with its *keys*, and returns the *value* under the key that
# matches. Attention returns a weighted sum of all the values, with more weight where the match is
# better.
#
# Each item of the prompt is a vector $e_\ell$, called a *token*. Three trained matrices turn it
# into a query $W^Q e_\ell$, a key $W^K e_\ell$ and a value $W^V e_\ell$. We follow token 0, which
# holds $x_0$. Its query is compared with the key of each demonstration, by an inner product, the
# *attention score* (elsewhere in the book, a plain *score* is the layer's output):
#
# $$
# s_\ell = (W^K e_\ell)^\top W^Q e_0, \qquad \ell = 1, \dots, L .
# $$
#
# The scores are turned into weights $p_\ell$, and token 0 adds the weighted values to itself:
#
# $$
# e_0 \leftarrow e_0 + \sum_{\ell=1}^L p_\ell\, W^V e_\ell .
# $$
#
# *Softmax attention* has the weights $p_\ell = \exp s_\ell/\sum_j \exp s_j$, which are positive and
# sum to 1. *Linear attention*, the paper's, uses the scores as they are: $p_\ell = s_\ell/L$.


# %%
def linear_attention(tokens, W_Q, W_K, W_V):
    """Token 0 after the layer. Each row of `tokens` is one token."""
    query, keys, values = W_Q @ tokens[0], tokens[1:] @ W_K.T, tokens[1:] @ W_V.T
    scores = keys @ query
    return tokens[0] + (scores / len(scores)) @ values


# %% [markdown]
# **[exact]** Let a token be an input of dimension $d$ with its label, $e_\ell = (x_\ell, y_\ell)$.
# In token 0, put 0 for the unknown $y_0$. Choose the matrices so that queries and keys read only
# the input, and a value is the token itself. With some $d \times d$ matrix $W$,
#
# $$
# W^Q = \begin{bmatrix} I & 0 \end{bmatrix}, \qquad
# W^K = \begin{bmatrix} W & 0 \end{bmatrix}, \qquad W^V = I .
# $$
#
# Then the scores are $s_\ell = x_0^\top W x_\ell$. The last entry of token 0, which was 0, becomes
# a weighted sum of the labels. We read it as the prediction:
#
# $$
# \hat y = \frac1L \sum_{\ell=1}^L (x_0^\top W x_\ell)\, y_\ell = x_0^\top W v, \qquad
# v = \frac1L \sum_{\ell=1}^L y_\ell\, x_\ell . \tag{P14}
# $$
#
# This is the paper's (9). The demonstrations, which together are the *context*, enter only through
# the vector $v$, their *summary*.


# %%
def prediction(x, y, W):  # (P14), with x[0] for the query's input
    summary = y[1:] @ x[1:] / len(x[1:])
    return x[0] @ W @ summary


# %% tags=["check"]
# Compare (P14) with the whole layer, on one prompt and a random W
rng = np.random.default_rng([SEED, 1])
task, x = on_sphere(rng, DIMENSION), on_sphere(rng, CONTEXT + 1, DIMENSION)
y = x @ task / np.sqrt(DIMENSION)
W = rng.standard_normal((DIMENSION, DIMENSION))

tokens = np.column_stack([x, np.r_[0, y[1:]]])
read_input = np.eye(DIMENSION, DIMENSION + 1)
# Only the last row of W_V reaches the prediction, so the others may be anything.
W_V = np.vstack([rng.standard_normal(read_input.shape), np.eye(DIMENSION + 1)[-1]])
check_exact(
    "The layer gives (P14)",
    linear_attention(tokens, read_input, W @ read_input, W_V)[-1],
    prediction(x, y, W),
    wrong={"keys and queries swapped": prediction(x, y, W.T)},
)

# %% tags=["hide-input"]
# Draw the weight of each demonstration of that prompt
similarity = x[1:] @ x[0] / DIMENSION
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True)
for ax, name, color, weight in [
    (left, "softmax attention", "r", softmax(x[1:] @ x[0] / 2)),
    (right, "linear attention", "linear", x[1:] @ x[0] / CONTEXT),
]:
    ax.axhline(0, color="0.6", linewidth=0.8)
    plot_trained(ax, similarity, weight, color)
    ax.set(title=name, xlabel="cosine between $x_\\ell$ and $x_0$")
left.set_ylabel("weight $p_\\ell$ of the label")
show(
    fig,
    alt="Softmax weights are positive and grow quickly with the similarity to the query. "
    "Linear weights lie on a line through zero.",
    caption=f"**Which labels count?** One prompt of {CONTEXT} demonstrations in dimension "
    f"{DIMENSION}, with $W = I/2$ on the left and $W = I$ on the right. Softmax attention "
    "averages the labels of inputs near $x_0$. Linear attention also uses the inputs "
    "opposite $x_0$, with negative weights.",
)

# %% [markdown]
# ## Why that is learning
#
# Let the labels be $y = a^\top x/\sqrt d$ for an unknown *task* $a$. The inputs and the task are
# uniform on the sphere of radius $\sqrt d$, so $\E[xx^\top] = I$ and $\E\, y^2 = 1$.
#
# **[exact]** For a fixed task, the summary has the mean
#
# $$
# \E\, v = \E[y\, x] = \E[xx^\top]\, \frac a{\sqrt d} = \frac a{\sqrt d} .
# $$
#
# So the summary estimates the task, and with $W = I$ the prediction $x_0^\top v$ is right on
# average. No training has told the layer which task it would meet.
#
# The summary is also one step of gradient descent. Fit a vector $u$ to the demonstrations, with the
# loss $\frac1{2L} \sum_\ell (y_\ell - u^\top x_\ell)^2$. At $u = 0$ its gradient is $-v$, so a step
# of size 1 leads to $u = v$.
#
# How noisy is the estimate? One term $y_\ell x_\ell$ has the mean squared length $d$, and its mean
# has the squared length 1. So the variances of its entries add up to $d - 1$. Averaging $L$
# independent terms divides that by $L$:
#
# $$
# \E\, \big|v - a/\sqrt d\big|^2 = \frac{d - 1}L .
# $$
#
# Now take $W = wI$, where the number $w$ says how far the summary is trusted. The prediction misses
# by $x_0^\top (wv - a/\sqrt d)$. As $\E[x_0 x_0^\top] = I$, the mean squared error is that of the
# vector in brackets. It is the squared length of its mean, plus its variance:
#
# $$
# \E(\hat y - y_0)^2 = (1 - w)^2 + w^2\, \frac{d - 1}L . \tag{P15}
# $$
#
# *A context must be longer than the dimension to be of much use.* Training can only choose $W$,
# that is, how far to trust the summary in each direction.


# %%
def squared_error(w, d, L):  # (P15)
    return (1 - w) ** 2 + w**2 * (d - 1) / L


# %% tags=["check"]
# Compare (P15) with sampled prompts, for three values of w
rng = np.random.default_rng([SEED, 2])
inputs = on_sphere(rng, 40_000, CONTEXT + 1, DIMENSION)
labels = inputs[..., 0]  # W = wI treats all tasks alike, so take the first axis
outputs = np.einsum("nd,nld,nl->n", inputs[:, 0], inputs[:, 1:], labels[:, 1:]) / CONTEXT

w = np.array([0.5, 0.9, 1.3])
error, se = mean_and_se((w * outputs[:, None] - labels[:, :1]) ** 2)
check_sampled(
    "The error (P15)",
    error,
    squared_error(w, DIMENSION, CONTEXT),
    se,
    wrong={"$d$ for $d - 1$": squared_error(w, DIMENSION + 1, CONTEXT)},
)

# %% [markdown]
# The prediction (P14) is linear in $x_0$, so it cannot fit a nonlinear teacher. The paper's
# [two learners](../setting.ipynb) are two ways to mend that. The kernel learner applies a nonlinear
# map to the inputs, before the layer. The feature learner applies one to the layer's output.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# The labels of the demonstrations, but not $y_0$, now have added noise of variance $\Delta$. Which
# $w$ gives the least error? Write it as `best_trust(d, L, noise)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Only the mean squared length of $y_\ell x_\ell$ changes. Redo the error (P15) with that, and set
# its derivative in $w$ to zero.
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
# The mean squared length becomes $d(1 + \Delta)$, so the variance term is
# $w^2 (d(1 + \Delta) - 1)/L$. The minimum is at $w = L/(L + d(1 + \Delta) - 1)$. The shorter or
# noisier the context, the less it is trusted. The weight $\eta_k$ in Theorem 1's error (20) has
# the same origin.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d, L, noise: L / (L + d * (1 + noise) - 1), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Write softmax attention with $W = \beta I$ as `softmax_prediction(x0, x, y, beta)`, where `x`
# holds the demonstrations' inputs as rows, and `y` their labels. The query does not attend to
# itself. Which classical method does it become as $\beta$ grows?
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
# $\exp(-\beta |x_0 - x_\ell|^2/2)$: a local average, which tends to the label of the nearest
# neighbour.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda x0, x, y, beta: softmax(beta * x @ x0) @ y, solution=True)

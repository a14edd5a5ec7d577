# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
# numbering:
#   equation: false
# ---
#
# <details><summary>Downloaded this page alone? Install iclnb 0.3.0 first (click here).</summary>
#
# In a new cell, run `%pip install "PATH[book]"`, where `PATH` is that release of the
# book's repository, as a folder or a zip file. On Colab, upload the zip file first.
# $\def\E{\mathbb{E}}$
#
# </details>

# %% [markdown]
# # A second layer, and another teacher
#
# So far every learner has read the context once, through one average. **What does a second layer
# gain? And what is left of the feature learner's lead when the teacher has no linear part?** The
# [chapter's rules](open_questions.ipynb#The-rules) still hold. All runs are at $d = 6$, and numbers
# in brackets are 95% intervals.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython.display import Markdown

from iclnb import ModuleLearner, sample, simulate
from iclnb.architectures import Block, Transformer
from iclnb.book import check_answer, check_bound, check_sampled, check_that, mean_and_se
from iclnb.book.figures.open_questions import (
    BASE,
    ERROR_LABELS,
    STYLES,
    TABLE,
    check_ratios,
    draw,
    experiment,
    listing,
    paired,
    ratio,
    stored,
)
from iclnb.plotting import COLORS, show, table, use_style

use_style()

# %% [markdown]
# Most errors on this page are stored. The settings are for the one Transformer that it trains
# itself.

# %% tags=["settings"]
STEPS = 1000  # as in the stored runs
SEED = 0  # one of the stored seeds, 0 to 4

# %% [markdown]
# ## A two-layer Transformer
#
# This is an ordinary Transformer. Each demonstration, and the query, becomes one vector, its *token*.
# A layer, or *block*, then updates every token in two steps. Softmax attention adds information
# from the other tokens, and a small ReLU network transforms each token on its own. Before each step
# a *layer norm* centres and rescales the token. The prediction is read off the query's token, after
# the last block.
#
# The order of the demonstrations means nothing, so the tokens carry no positions, only a flag that
# marks the query. Here is the package's code; this chapter does not use its `causal` option.

# %% tags=["remove-input"]
listing(Block, Transformer)

# %% [markdown]
# We train it here at the base point, which takes several seconds. A deep model magnifies rounding,
# so its error differs a little from one processor to the next, and we give only a range.

# %%
learner = ModuleLearner(
    Transformer, steps=STEPS, batch_size=32, learning_rate=0.005, weight_decay=None
)
run = simulate(BASE, learner, seed=SEED, n_test=4096, progress=False)

# %% tags=["check"]
# Its error must lie between half the best stored run's and half the feature learner's
low, high = stored("transformer").min() / 2, stored("feature")[SEED] / 2
check_that(
    f"With {run.weights.size:,} weights, it has under half the feature learner's error",
    low < run.generalization < high,
    f"between {low:.3f} and {high:.3f}",
)

# %% [markdown]
# ### Could the answer have leaked?
#
# A result this good calls for suspicion. The query's label sits in the array `y`, and a model that
# could see it would need to learn nothing else. Three experiments rule that out.
#
# 1. Replace the query's label by a random number. No prediction should change at all.
# 2. Do the same to the bare module, without the package's step that sets this label to zero. Now
#    the predictions should change, or the first experiment would show nothing.
# 3. Keep each query and its label, but give it the demonstrations of another prompt. A model that
#    relies on the context now answers for the wrong task, and must do worse than predicting zero.
#    This holds whatever route a leak might take.

# %% tags=["check"]
# Run the three experiments on the trained Transformer
test_x, test_y = sample(BASE, 1024, "generalization", SEED)
tampered = test_y.copy()
tampered[:, 0] = np.random.default_rng([SEED, 1]).standard_normal(len(test_y))
changed = np.sum(run.model(test_x, test_y) != run.model(test_x, tampered))
check_that(
    "The label is hidden", changed == 0, f"{changed} of {len(test_y)} predictions change"
)

with torch.no_grad():
    inputs = torch.tensor(test_x, dtype=torch.float32)
    before, after = (
        run.model.module(inputs, inputs.new_tensor(y)) for y in (test_y, tampered)
    )
share = (before != after).float().mean().item()
check_that("The bare module sees it", share > 0.99, f"{share:.0%} of them change")

x, y = np.roll(test_x, 1, axis=0), np.roll(test_y, 1, axis=0)
x[:, 0], y[:, 0] = test_x[:, 0], test_y[:, 0]
excess, se = mean_and_se((run.model(x, y) - y[:, 0]) ** 2 - y[:, 0] ** 2)
evidence = "by more than four standard errors"
check_that("With the wrong context it does worse than zero", excess > 4 * se, evidence)

# %% [markdown]
# ### When it wins, and when it loses

# %% tags=["hide-input"]
# Draw both errors against the size of the pool
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.2), sharey=True)
for ax, error in zip(axes, ["memorization", "generalization"], strict=True):
    draw(ax, ["kernel", "feature", "transformer"], "n_tasks", error)
    ax.set_title(ERROR_LABELS[error])
axes[0].set_ylabel("test error")
axes[1].legend(loc="lower left")
show(
    fig,
    alt="On the pool the Transformer has the lowest error for every pool size. On fresh "
    "tasks it is the worst with two tasks, and by far the best with 32 or more.",
    caption="**The Transformer memorizes a small pool**, and generalizes from a larger "
    f"one. Its hollow dots are after {experiment.TRANSFORMER.steps} steps, and longer "
    "training would move them.",
)

# %% tags=["hide-input"]
# The Transformer beside the feature learner, at each of its stored points
changes = {"base point": {}}
changes |= {f"$N = {n}$": {"n_prompts": n} for n in (128, 512, 2048)}
changes |= {f"$N_0 = {n}$": {"n_tasks": n} for n in (2, 8, 32)}
changes |= {f"$L = {n}$": {"context": n} for n in (8, 128)}
versus = {at: ratio("transformer", "feature", **where) for at, where in changes.items()}
table(
    [
        {
            "point": label,
            "feature learner": f"{stored('feature', **where).mean():.3f}",
            "Transformer": f"{stored('transformer', **where).mean():.3f}",
            "ratio of errors on fresh tasks": versus[label],
        }
        for label, where in changes.items()
    ],
    formats=None,
)

# %% tags=["check"]
# Compare the Transformer with the other learners, and with two rules that know the teacher
on_two_tasks = ratio("transformer", "kernel", "memorization", n_tasks=2)
longer = ratio("transformer, long", "transformer")
wins = [versus[at] for at in ("base point", "$N = 2048$", "$N_0 = 32$", "$L = 128$")]
check_ratios(
    "The comparisons below",
    below=[*wins, on_two_tasks, longer],
    above=[versus["$N = 128$"], versus["$N_0 = 2$"]],
    around=[versus["$N = 512$"]],
)
fitted = stored("transformer", "residual", n_prompts=512).max() ** 2
check_bound(
    "Its training error at $N = 512$", fitted, at_most=BASE.noise, why="the label noise"
)


def error_of(direction):
    """The error of the teacher itself, along a direction estimated from the context."""
    w = np.array([direction(x[1:], y[1:]) for x, y in zip(test_x, test_y, strict=True)])
    inputs = np.sum(test_x[:, 0] * w, axis=1) / np.linalg.norm(w, axis=1)
    return np.mean((BASE.teacher(inputs) - test_y[:, 0]) ** 2)


good, poor = error_of(lambda x, y: np.linalg.lstsq(x, y)[0]), error_of(lambda x, y: y @ x)
level = stored("transformer").mean()
check_that(
    "Least squares reaches the Transformer's level, and one average does not",
    good < 2 * level < poor,
    f"{good:.3f} and {poor:.3f}, against {level:.3f}",
)

# %% tags=["remove-input"]
Markdown(f"""
**With enough prompts and tasks, the Transformer is far ahead of both of the paper's learners.** At
the base point it has {versus["base point"]} times the feature learner's error. So the context holds
more information than the feature learner's one average can extract. Least squares on the
demonstrations extracts it too (Exercise 1).

**With few of either, it loses.** It is worse than the feature learner at $N = 128$. At $N = 512$ we
cannot tell the two apart, and there it fits its training labels almost exactly, noise included.
With two tasks it memorizes them: on the pool it has {on_two_tasks} times the kernel learner's
error, and on fresh tasks it is the worst of the three.

**These runs have not converged.** Four times the steps, on the same prompts, multiply the error at
the base point by {longer}. So that win is understated. The defeats are less firm: we did not tune
the model's size, the ridge or the stopping time for the points where it overfits. For the one-layer
modules, longer training was tried only on the tuning seed, where it changed little.
""")

# %% [markdown]
# ## A teacher with no linear part
#
# The paper assumes that the teacher has a linear part, $\mu_1 \neq 0$. The simplest teacher without
# one is the second Hermite polynomial, $\sigma_\star(t) = (t^2 - 1)/\sqrt2$.
#
# **[exact]** This teacher is even, so $x$ and $-x$ have the same label and
# $\E[y \thinspace x] = 0$. The summary $v = \frac1L \sum_\ell y_\ell x_\ell$ is all that the
# feature learner keeps of the context, and its mean no longer points along the task. The kernel
# learner also averages $y$ times the harmonics of degree 2, and that average does carry the task.
# [Softmax attention](one_layer.ipynb#Softmax-attention) passes degree 2 as well, with its factor
# $\rho_2$.
#
# A learner that has learned nothing can do no better than to predict zero. On the sphere
# $\E\, t^4 = 3d/(d + 2)$, so the error of that is not 1 but
#
# $$
# \E[y^2] = \frac12 \Bigl(\frac{3d}{d + 2} - 1\Bigr) = \frac{d - 1}{d + 2}.
# $$

# %%
zero_error = (BASE.d - 1) / (BASE.d + 2)

# %% tags=["check"]
# Compare it with the mean squared label of the stored runs' test prompts
squares = np.array(
    [
        sample(experiment.EVEN, experiment.N_TEST, "generalization", seed).y[:, 0] ** 2
        for seed in experiment.SEEDS
    ]
)
mean, se = mean_and_se(squares.ravel())
wrong = {"$d/(d+2)$": BASE.d / (BASE.d + 2)}
check_sampled("The error of predicting zero", mean, zero_error, se, wrong=wrong)

# %% tags=["hide-input"]
# Draw each learner's error on the even teacher
fig, ax = plt.subplots(figsize=(7.5, 3.2))
ax.axhline(zero_error, color=COLORS["guide"], linewidth=1, label="predicting zero")
shown = ["feature", "joint", "transformer", "relu 52", "softmax", "kernel"]
draw(ax, shown, "context", teacher="even")
ax.set_ylabel(ERROR_LABELS["generalization"])
fig.legend(loc="outside right center")
show(
    fig,
    alt="The feature learner and joint training stay on the line of predicting zero at "
    "every context length. The kernel learner, random features and softmax attention fall "
    "well below it.",
    caption="**With an even teacher the ranking reverses.** The feature learner, joint "
    "training and the Transformer (run at $L = 32$ only) hide one another on the top line.",
)

# %% tags=["hide-input"]
# Each error as a share of predicting zero, on each seed's own test prompts
zero = squares.mean(axis=1)
succeed = ["kernel", "relu 52", "softmax"]
fail = ["linear", "feature", "joint", "transformer"]
even = {name: paired(stored(name, teacher="even"), zero) for name in succeed + fail}
table(
    [(STYLES[name][0], share) for name, share in even.items()],
    ["learner, at $L = 32$", "error, as a share of predicting zero"],
    formats=None,
)

# %% tags=["check"]
# Bound the ends of those intervals, and the same share after longer training
highs, lows = [even[name].high for name in succeed], [even[name].low for name in fail]
long_runs = TABLE[(TABLE.learner == "transformer, long") & (TABLE.teacher == "even")]
lows += list(long_runs.generalization / zero[long_runs.seed])
check_bound("The first three learn", highs, at_most=0.8)
check_bound("The others do not, even the Transformer trained longer", lows, at_least=0.97)

# %% tags=["remove-input"]
reversal = ratio("kernel", "feature", teacher="even", context=128)
Markdown(f"""
**The ranking reverses.** The feature learner does about as well as predicting zero, whether it is
trained in two stages or jointly, and a longer context does not help. The three learners that put a
nonlinearity before the average all learn. At $L = 128$ the kernel learner has {reversal} times the
feature learner's error.

**The Transformer did not learn this teacher either**, in {experiment.TRANSFORMER.steps} steps, nor
in {experiment.TRANSFORMER_LONG.steps} on the {len(long_runs)} seeds that we ran for that long. One
softmax layer does learn it, so this looks like a failure of training rather than of the
architecture. Its settings were chosen for the paper's teacher, and we have not tried others.
""")

# %% [markdown]
# ## Summary
#
# | Change | At $d = 6$, does the feature learner keep its lead on fresh tasks? |
# |---|---|
# | Random features | Yes, at every point. The finite-size theory predicts their errors. |
# | Joint training | It is the same architecture, and gains about a tenth at best. |
# | Softmax attention | In its use of the context, yes. In the prompts that it needs, no. |
# | Two-layer Transformer | Only when prompts or tasks are few. Otherwise it falls far behind. |
# | Teacher with $\mu_1 = 0$ | No. It learns next to nothing, while kernel learners succeed. |
#
# All of this is at $d = 6$, where $d$ and $D$ differ only about fourfold. The paper's separation is
# a statement about growing $d$. Whether a Transformer's need for prompts grows like $d^2$, like
# $D^2$ or otherwise is a question that these runs cannot answer.
#
# The Transformer's errors here come from short runs, so they are only upper bounds on what it can
# do. [A later page](learned_depth.ipynb) trains it for longer. [The next](bayes_limit.ipynb) shows
# that depth can give a lead of this size: the feature learner is nearly the first layer of an
# algorithm whose further layers each divide the error. It also shows that at large $d$ the even
# teacher can be learned, in part, once $L > d/2$.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# How can 32 demonstrations give as low an error as the Transformer's at the base point? Suppose
# that you know the teacher. Write `guess(x_0, x, y)`, which estimates the task's direction by least
# squares on the demonstrations (the rows of `x`), and returns the teacher's label for the query.
# Why is that direction better than the average $\frac1L \sum_\ell y_\ell x_\ell$?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Use `np.linalg.lstsq`, with no intercept, and scale the result to length 1. The teacher is
# `BASE.teacher`.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_normal_equations(x_0, x, y):
        w = np.linalg.solve(x.T @ x, x.T @ y)
        return BASE.teacher(x_0 @ w / np.sqrt(w @ w))

    prompts = [(x[0], x[1:], y[1:]) for x, y in zip(test_x[:3], test_y[:3], strict=True)]
    check_answer(answer, by_normal_equations, at=prompts, **options)


# %% tags=["answer"]
def guess(x_0, x, y):
    return ...  # your answer


mark_1(guess)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The average would be right if the inputs of the context had exactly the identity as their
# covariance. Thirty-two of them do not, and least squares corrects for that. One fixed matrix $W$
# cannot, since the correction differs from prompt to prompt, but a second layer could approximate
# it. Least squares gets to the Transformer's level. That shows the error is attainable, not that
# the Transformer attains it this way.
# :::


# %% tags=["solution"]
# The solution's code
def by_least_squares(x_0, x, y):
    w = np.linalg.lstsq(x, y)[0]
    return BASE.teacher(x_0 @ w / np.linalg.norm(w))


mark_1(by_least_squares, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Show that on the even teacher linear attention cannot beat predicting zero, for any $W$. Derive
# its error for $W = wI$, as `even_error(w, d, L)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Flip the sign of the query. Then note that $v$ is an average of $L$ independent terms of mean
# zero.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_sampling(w, d, L):
        x, y = sample(experiment.EVEN.replace(d=d, context=L), 100_000, "generalization")
        score = w * np.einsum("nd,nld,nl->n", x[:, 0], x[:, 1:], y[:, 1:]) / L
        return np.mean((score - y[:, 0]) ** 2)

    check_answer(answer, by_sampling, at=[(0.5, 3, 2), (1.5, 5, 4)], rtol=0.03, **options)


# %% tags=["answer"]
def even_error(w, d, L):
    return ...  # your answer


mark_2(even_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Flipping the sign of the query keeps $y_0$ and flips the prediction $x_0^\top W v$. So the two are
# uncorrelated, and the error is $\E[y_0^2] + \E[\hat y^2]$. For $W = wI$ the second term is
# $w^2\, \E\,\lVert v \rVert^2 = w^2\, \E[y^2]\, d/L$. In all, it is
# $\frac{d-1}{d+2}\,(1 + w^2 d/L)$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda w, d, L: (d - 1) / (d + 2) * (1 + w**2 * d / L), solution=True)

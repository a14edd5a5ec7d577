# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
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
# $\def\err{\mathcal{E}}$
#
# </details>

# %% [markdown]
# # Does training find it?
#
# [Message passing](bayes_limit.ipynb) was designed by someone who knew the teacher, the noise and
# the Onsager term. **Does gradient descent on prompts find as good an algorithm by itself?** We try
# two architectures. One has the loop of message passing and must learn its contents. The other is
# an ordinary Transformer, which is given nothing.
#
# Both train *online*: every step sees new prompts with new tasks, so there is nothing to overfit,
# and the training loss is a test error.

# %% tags=["hide-input"]
import warnings
from math import inf

import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython.display import Markdown
from torch import nn

from iclnb import (
    BayesOptimal,
    FeatureLearner,
    MessagePassing,
    ModuleLearner,
    Predictor,
    Problem,
    predict,
    sample,
    simulate,
)
from iclnb.book import (
    architectures,
    check_answer,
    check_bound,
    check_exact,
    check_that,
    mean_and_se,
)
from iclnb.book.figures.open_questions import STYLES, hollow
from iclnb.book.runs import depth as runs
from iclnb.book.teachers import LINEAR, PAPER
from iclnb.plotting import (
    Choice,
    Explorer,
    Line,
    Panel,
    plot_theory,
    plot_trained,
    show,
    table,
    use_style,
)

use_style()
LOOKS = {"looped": ("#23803f", "o"), "transformer": STYLES["transformer"][1:]}

# %% [markdown]
# These are the settings of the small live run. The stored runs that follow it have their own.

# %% tags=["settings"]
TEACHER = PAPER
DIMENSION = 8
LARGER_DIMENSION = 32
ALPHA = 4
DEPTH = 2
STEPS = 400
SEED = 0

# %% [markdown]
# ## A loop with nothing in it
#
# Write the estimate of the task as a vector $u = \hat a/\sqrt d$ of length about 1, so that the
# guess at a projection is $u^\top x$. A layer of message passing then has three steps. It guesses
# each demonstration's projection, less the Onsager term. It turns that guess and the label into a
# weight. And it adds the weighted inputs to the estimate:
#
# $$
# \begin{aligned}
# w_\ell &= u^\top x_\ell - \text{memory} \cdot g_\ell^{\text{previous}}, \cr
# g_\ell &= g(y_\ell, w_\ell), \cr
# u &\leftarrow \text{keep} \cdot u + \text{step} \cdot \frac1L \sum_\ell g_\ell\, x_\ell .
# \end{aligned}
# $$
#
# **[limit: $d \to \infty$]** The three coefficients and the function $g$ do not depend on $d$, but
# only on $\alpha = L/d$, the layer, the teacher and the noise. So we let each layer learn its three
# coefficients and a small network $g$ of two inputs, and end with a learned readout of
# $u^\top x_0$. We call this the *looped learner*.
#
# The sum over $\ell$ is linear attention, with $g_\ell$ as the values. With one layer and $g = y$
# this is the paper's feature learner, with $W$ a multiple of the identity.


# %%
class Looped(nn.Module):
    def __init__(self, d, depth=DEPTH):
        super().__init__()
        # Each `network` is a small MLP.
        self.scores = nn.ModuleList(architectures.network(2) for _ in range(depth))
        self.keep = nn.Parameter(torch.ones(depth))
        self.step = nn.Parameter(torch.ones(depth))
        self.memory = nn.Parameter(torch.zeros(depth))
        self.readout = architectures.network(1)

    def forward(self, x, y):
        query, inputs, labels = x[:, 0], x[:, 1:], y[:, 1:]
        u, g = torch.zeros_like(query), torch.zeros_like(labels)
        for k, score in enumerate(self.scores):
            w = (inputs * u[:, None]).sum(dim=2) - self.memory[k] * g
            g = score(torch.stack([labels, w], dim=2))[..., 0]
            u = self.keep[k] * u + self.step[k] * (inputs * g[..., None]).mean(dim=1)
        return self.readout((query * u).sum(dim=1, keepdim=True))[:, 0]


# %% [markdown]
# Train it in a small dimension. Then hand the same weights prompts of a dimension that they have
# never seen.


# %%
def online(d):
    sizes = {"d": d, "context": ALPHA * d, "n_tasks": inf, "n_prompts": inf}
    return Problem(**sizes, teacher=TEACHER, noise=runs.NOISE, test_noise=runs.NOISE)


learner = ModuleLearner(Looped, STEPS, batch_size=32, learning_rate=0.02, weight_decay=0)
module = simulate(
    online(DIMENSION), learner, SEED, n_test=64, progress=False
).model.module


@torch.no_grad()
def in_any_dimension(x, y):
    return module(torch.tensor(x).float(), torch.tensor(y).float()).numpy()


larger = online(LARGER_DIMENSION)
live = simulate(larger, Predictor(in_any_dimension), SEED, 4096, progress=False)

# %% tags=["check"]
# It must beat one layer of message passing by four standard errors
one_layer = predict(larger, MessagePassing(1)).generalization
check_that(
    f"At $d = {LARGER_DIMENSION}$, it beats the best single layer",
    live.generalization + 4 * live.generalization_se < one_layer,
    f"its error is well below {one_layer:.3f}",
)

# %% [markdown]
# The stored runs use the copy of this class in `iclnb.book.architectures`. Given the same weights,
# the two must agree.

# %% tags=["check"]
# Give both classes the same weights, and compare their predictions
with torch.random.fork_rng(), torch.no_grad():
    torch.manual_seed(SEED)
    ours, shared = (
        Looped(DIMENSION).double(),
        architectures.Looped(DIMENSION, DEPTH).double(),
    )
    for scalars in (ours.keep, ours.step, ours.memory):
        scalars.uniform_(0.5, 2)
    shared.load_state_dict(ours.state_dict())
    prompts = torch.randn(3, 9, DIMENSION).double(), torch.randn(3, 9).double()
    check_exact("Predictions", ours(*prompts).numpy(), shared(*prompts).numpy())

# %% [markdown]
# ## Has a run converged?
#
# Now for the stored runs, which `book/_scripts/depth.py` makes. The looped learners train at
# $d = 16$, and the Transformers at $d = 8$. Both have $L = 4d$, label noise 0.01 and batches of 32
# prompts. The [Transformer](beyond.ipynb#A-two-layer-Transformer) has tokens of width 32, and in
# each layer two softmax heads and a ReLU network.
#
# The learning rate falls to zero at the end of a run, so every loss flattens, converged or not.
#
# We therefore train again for twice as long, and test on the same prompts. We call a run *converged*
# only if that moves its error, averaged over seeds, by under 5%. The ± are standard errors over
# three seeds.

# %% tags=["hide-input"]
# Compare each model's two longest trainings
stored = runs.stored_runs().query("n_tasks == inf")
# With a fresh task for every prompt, the two errors are two samples of one.
stored = stored.assign(error=(stored.memorization + stored.generalization) / 2)


def over_seeds(name, depth, steps, column="error"):
    rows = stored.query("learner == @name and depth == @depth and steps == @steps")
    return rows.sort_values("seed")[column].to_numpy()


def doubling(name, depth):
    """The last two lengths of training, their errors, and the relative change."""
    lengths = sorted(stored.query("learner == @name and depth == @depth").steps.unique())[
        -2:
    ]
    short, long = (over_seeds(name, depth, steps) for steps in lengths)
    return lengths[1], *mean_and_se(long), *mean_and_se((long - short) / short.mean())


models = [("looped", k) for k in runs.LOOPED_DEPTHS]
models += [("transformer", k) for k in runs.TRANSFORMER_DEPTHS]
doubled = {model: doubling(*model) for model in models}
converged = {model: abs(found[3]) < 0.05 for model, found in doubled.items()}

# %% tags=["hide-input"]
table(
    [
        (*model, steps, f"{error:.4f} ± {se:.4f}", f"{change:+z.1%} ± {spread:.1%}")
        + ("yes" if converged[model] else "no",)
        for model, (steps, error, se, change, spread) in doubled.items()
    ],
    ["model", "layers", "steps", "error", "change from half the steps", "converged"],
)

# %% [markdown]
# **Try it.** Which losses are still falling in the middle of the run, before the rate has decayed?


# %% tags=["hide-input"]
# The explorer: the training loss of every stored run
def histories(model):
    rows = stored[(stored.learner == model[0]) & (stored.depth == model[1])]
    lines = []
    color, styles = LOOKS[model[0]][0], ["dotted", "solid"]
    for style, (steps, group) in zip(styles, rows.groupby("steps"), strict=True):
        for seed, history in zip(group.seed, group.history, strict=True):
            label = f"{steps} steps" if seed == 0 else ""
            lines.append(
                Line(history["step"], history["loss"], label, color, style, discrete=True)
            )
    return Panel(*lines, xlabel="step", ylabel="training loss", yscale="log", xlim="fit")


Explorer(
    histories,
    model=Choice(
        "Model",
        {f"{name}, depth {depth}": (name, depth) for name, depth in models},
        start="transformer, depth 2",
    ),
)

# %% [markdown]
# Each line is one seed. The training loss holds the noise on the query's label, 0.01, which the
# test error does not.
#
# ## Beside the theory
#
# The looped learner runs in any dimension, so we test it at four times that of its training, beside
# the theory of large $d$. The Transformer cannot move, as its first weight matrix has one column
# for each coordinate. And $d = 8$ is far from the limit. So we compare it with the algorithm of
# message passing itself, run at that size.

# %% tags=["hide-input"]
# The theory, and the looped learner's errors in the larger dimension
depths = np.array(runs.LOOPED_DEPTHS)
theory = np.array(
    [predict(runs.LOOPED_PROBLEM, MessagePassing(k)).generalization for k in depths]
)
bayes = predict(runs.LOOPED_PROBLEM, BayesOptimal()).generalization
feature = predict(runs.LOOPED_PROBLEM, FeatureLearner()).generalization
longest = runs.LOOPED_STEPS[-1]
transferred, transferred_se = mean_and_se(
    np.transpose([over_seeds("looped", k, longest, "at_larger_d") for k in depths])
)

# %% tags=["hide-input"]
# Run message passing at the Transformer's size, and draw both comparisons
with warnings.catch_warnings(action="ignore"):  # the caption gives the diverged share
    layers = [MessagePassing(k) for k in runs.TRANSFORMER_DEPTHS]
    at_small_d = simulate(runs.TRANSFORMER_PROBLEM, layers, SEED, 16_384, progress=False)
passing = np.array([(run.generalization, run.generalization_se) for run in at_small_d])
transformers = np.array([doubled["transformer", k][1:3] for k in runs.TRANSFORMER_DEPTHS])


def draw_runs(ax, name, label, layers, errors, ses):
    color, marker = LOOKS[name]
    done = np.array([converged[name, k] for k in layers])
    for which, note, style in [(done, "", {}), (~done, ", not converged", hollow(color))]:
        x, y, se = np.array([layers, errors, ses])[:, which]
        plot_trained(ax, x, y, color, se, marker=marker, label=label + note, **style)
    ax.set(yscale="log", xticks=depths, xlabel="layers")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2))


fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 4.6), sharey=True)
plot_theory(left, depths, theory, "#23803f", label="message passing, theory")
plot_theory(
    left, depths, 0 * depths + feature, "feature", label="feature learner, theory"
)
plot_theory(
    left, depths, 0 * depths + bayes, "guide", linestyle="--", label="Bayes error"
)
draw_runs(left, "looped", "looped", depths, transferred, transferred_se)
left.set(ylabel="error on fresh tasks", title=f"looped, tested at $d = {runs.LARGER_D}$")
style = {"marker": "s", "linestyle": ":", "label": "message passing, run at this $d$"}
plot_trained(
    right, runs.TRANSFORMER_DEPTHS, passing[:, 0], "#23803f", passing[:, 1], **style
)
draw_runs(right, "transformer", "Transformer", runs.TRANSFORMER_DEPTHS, *transformers.T)
right.set_title(f"Transformer, at $d = {runs.TRANSFORMER_PROBLEM.d}$")
show(
    fig,
    alt="Left: the looped learner's errors fall with each layer, a little above the "
    "theory. Right: the Transformer's fall too, a little below message passing.",
    caption=r"**Trained models beside message passing**, at $\alpha = 4$ and label noise "
    f"{runs.NOISE}. Lines on the left are limits of large $d$. Hollow dots have not "
    "converged, so they are only upper bounds on what the model can do. Bars are standard "
    "errors. On the right, message passing diverges on at most "
    f"{max(run.residual for run in at_small_d):.1%} of the prompts, which stay in its mean.",
)

# %% tags=["check"]
# Place the looped learner between message passing of its own depth and of one layer fewer
check_bound(
    "It does not beat message passing",
    transferred + 4 * transferred_se,
    at_least=theory * (1 - depths**2 / runs.LARGER_D),
    why="four standard errors, and a share of depth$^2/d$, are allowed",
)
check_bound(
    "But it beats one layer fewer",
    (transferred + 4 * transferred_se)[1:],
    at_most=theory[:-1],
    why="four standard errors are added",
)

# %% tags=["remove-input"]
excess = ", ".join(f"{gap:+.0%}" for gap in transferred / theory - 1)
Markdown(
    "**Given the loop, training finds most of what each layer can gain.** For one to four "
    f"layers, the looped learner's errors differ from the theory by {excess}. These runs "
    "cannot tell how much of that growing gap is due to the small $d$ of the training, "
    "and how much to its length."
)

# %% [markdown]
# **Depth helps a Transformer too, but these runs do not say how much.** With one layer it has
# converged, a little below one layer of message passing. With two layers, the seeds' errors differ
# by more than a factor of two. With two and with four layers it is still improving. So those errors
# are upper bounds on what such Transformers can do, and no estimate of it.
#
# Nothing here says *which* algorithm a Transformer learns. At one and four layers it beats message
# passing of its own depth. That is no contradiction, since message passing [bounds only first-order
# methods at large $d$](bayes_limit.ipynb#What-bounds-what). Only the Bayes error bounds it, and all
# runs stay above [its value at $d = 8$](memorizing.ipynb#The-ideal-learner).

# %% tags=["check"]
# Compare the Transformers with their shorter trainings, and with message passing
spread = over_seeds("transformer", 2, runs.TRANSFORMER_STEPS[-1])
changes = np.array([doubled["transformer", k][3] for k in runs.TRANSFORMER_DEPTHS])
check_that(
    "Only the shallowest Transformer has converged",
    list(abs(changes) < 0.05) == [True, False, False] and spread.max() > 2 * spread.min(),
    f"with two layers the seeds range from {spread.min():.3f} to {spread.max():.3f}",
)
lead = (passing[:, 0] - transformers[:, 0]) / np.hypot(passing[:, 1], transformers[:, 1])
check_that(
    "Its lead over message passing is clear at one and four layers only",
    list(lead > 3) == [True, False, True],
    "it is " + ", ".join(f"{each:.0f}" for each in lead) + " standard errors",
)

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Suppose that a looped learner has $g = y - w$, no memory, keep $= 1$ and the same step $\eta$ in
# both of two layers: two steps of gradient descent. For a linear teacher without noise, what is its
# error at large $d$, with the identity as its readout? Write it as `descent_error(alpha, eta)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Each step multiplies the error vector by $I - \eta S$, with
# $S = \frac1L \sum_\ell x_\ell x_\ell^\top$. With $c = 1/\alpha$, the [Marchenko–Pastur
# law](../primer/resolvents.ipynb) of $S$ has the moments $1$, $1 + c$, $1 + 3c + c^2$ and
# $1 + 6c + 6c^2 + c^3$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_eigenvalues(alpha, eta):
        x = np.random.default_rng(0).standard_normal((alpha * 400, 400))
        return np.mean((1 - eta * np.linalg.eigvalsh(x.T @ x / len(x))) ** 4)

    check_answer(answer, by_eigenvalues, at=[(4, 0.7), (2, 0.4)], rtol=0.02, **options)


# %% tags=["answer"]
def descent_error(alpha, eta):
    return ...  # your answer


mark_1(descent_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The error is the mean of $(1 - \eta s)^4$ over the spectrum. Expand the power, and insert the
# moments. At $\alpha = 4$ the best $\eta$ gives 0.072, while two layers of message passing give
# $(\alpha - 1)/(\alpha^3 - 1) = 0.048$. Gradient descent is a first-order method, so it could not
# have done better.
# :::


# %% tags=["solution"]
# The solution's code
def solution_1(alpha, eta):
    c = 1 / alpha
    moments = [1, 1, 1 + c, 1 + 3 * c + c**2, 1 + 6 * c + 6 * c**2 + c**3]
    return sum(n * (-eta) ** k * moments[k] for k, n in enumerate([1, 4, 6, 4, 1]))


mark_1(solution_1, solution=True)
best_descent = min(solution_1(4, eta) for eta in np.linspace(0, 1, 1001))
check_answer(lambda _: best_descent, [0.072], at=[4], rtol=0.007, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Attention can multiply the inputs by each other, and so could solve a linear system. For a linear
# teacher without noise, write `solve(x, y)`, which predicts the query's label of one prompt without
# error, if $L \ge d$. Here `x[0]` is the query, and `x[1:]` and `y[1:]` are the demonstrations. Why
# does this not contradict the bound on first-order methods?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# `np.linalg.lstsq` solves a linear system in the sense of least squares.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    problem = Problem(d=6, n_tasks=2, n_prompts=2, context=7, noise=0, teacher=LINEAR)
    x, y = sample(problem, 2)[:2]
    hidden = np.c_[np.zeros(2), y[:, 1:]]
    check_answer(
        answer, y[:, 0], at=list(zip(x, hidden, strict=True)), rtol=1e-4, **options
    )


# %% tags=["answer"]
def solve(x, y):
    return ...  # your answer


mark_2(solve)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Least squares recovers the task, and has error zero for any $\alpha > 1$, as the Bayes error says.
# It inverts the matrix of inputs, which no fixed number of products with vectors can do. So the
# bound does not apply to it, nor to a network that could imitate it.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda x, y: x[0] @ np.linalg.lstsq(x[1:], y[1:])[0], solution=True)

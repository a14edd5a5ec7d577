# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\err': '\mathcal{E}'
# numbering:
#   equation: false
# ---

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

# %% [markdown]
# These are the settings of the small live run. The stored runs that follow it have their own.

# %% tags=["settings"]
TEACHER = PAPER
D = 8
LARGER_D = 32
ALPHA = 4
DEPTH = 2
STEPS = 400
SEED = 0

# %% [markdown]
# ## A loop with nothing in it
#
# Write the estimate as a vector $u = \hat a/\sqrt d$ of length about 1, so that the guess at a
# projection is $u^\top x$. A layer of message passing, (M2) to (M4), then reads
#
# $$
# w_\ell = u^\top x_\ell - \text{memory} \cdot g_\ell^{\text{previous}}, \qquad g_\ell =
# g(y_\ell, w_\ell), \qquad
# u \leftarrow \text{keep} \cdot u + \text{step} \cdot \frac1L \sum_\ell g_\ell\, x_\ell .
# $$
#
# **[exact]** Nothing in it mentions $d$: the three coefficients and the function $g$ depend only on
# $\alpha = L/d$, the layer, the teacher and the noise. So we let each layer learn its three scalars
# and a small network $g$ of two inputs, and end with a learned readout of $u^\top x_0$. The sum
# over $\ell$ is linear attention, with $g_\ell$ as the values. With one layer and $g = y$ this is
# the paper's feature learner, with $W$ a multiple of the identity.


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
module = simulate(online(D), learner, SEED, n_test=64, progress=False).model.module


@torch.no_grad()
def in_any_dimension(x, y):
    return module(torch.tensor(x).float(), torch.tensor(y).float()).numpy()


live = simulate(online(LARGER_D), Predictor(in_any_dimension), SEED, 4096, progress=False)
one_layer = predict(online(LARGER_D), MessagePassing(1)).generalization
check_that(
    f"At $d = {LARGER_D}$, it beats the best single layer",
    live.generalization + 4 * live.generalization_se < one_layer,
    f"by more than four standard errors, where that layer has the error {one_layer:.3f}",
)

# %% [markdown]
# The stored runs use the copy of this class in `iclnb.book.architectures`. Given the same weights,
# the two must agree.

# %%
with torch.random.fork_rng(), torch.no_grad():
    torch.manual_seed(SEED)
    ours, shared = Looped(D).double(), architectures.Looped(D, DEPTH).double()
    for scalars in (ours.keep, ours.step, ours.memory):
        scalars.uniform_(0.5, 2)
    shared.load_state_dict(ours.state_dict())
    prompts = torch.randn(3, 9, D).double(), torch.randn(3, 9).double()
    check_exact("Predictions", ours(*prompts).numpy(), shared(*prompts).numpy())

# %% [markdown]
# ## Has a run converged?
#
# The learning rate falls to zero at the end of a run, so every history flattens, converged or not.
# The honest test is to train again for twice as long. We call a run *converged* only if that moves
# its error, averaged over seeds, by under 5%. Both lengths are tested on the same prompts.

# %%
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

# %% tags=["hide-input"]
table(
    [
        (*model, steps, f"{error:.4f} ± {se:.4f}", f"{change:+z.1%} ± {spread:.1%}")
        + ("yes" if abs(change) < 0.05 else "no",)
        for model, (steps, error, se, change, spread) in doubled.items()
    ],
    ["model", "layers", "steps", "error", "change from half the steps", "converged"],
)

# %% [markdown]
# The ± are standard errors over three seeds. The looped learners train at $d = 16$, and the
# Transformers at $d = 8$, both with $L = 4d$, label noise 0.01 and batches of 32 prompts. The
# Transformer has tokens $(x, y, \text{is this the query?})$ of width 32, and in each layer two
# softmax heads and a ReLU network. `book/_scripts/depth.py` makes these runs.
#
# **Try it.** Which histories are still falling in the middle of the run, before the rate has
# decayed?


# %% tags=["hide-input"]
def histories(model):
    rows = stored[(stored.learner == model[0]) & (stored.depth == model[1])]
    lines = []
    colors = ["#86c98a", "#23803f", "#0b5228"]
    for color, (steps, group) in zip(colors, rows.groupby("steps"), strict=False):
        for seed, history in zip(group.seed, group.history, strict=True):
            label = f"{steps} steps" if seed == 0 else ""
            lines.append(
                Line(history["step"], history["loss"], label, color, discrete=True)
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

# %%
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

# %% [markdown]
# The theory is a limit, and $d = 8$ is far from it. So for the Transformer the fair rival is the
# algorithm itself, run at that size. Any prompt on which it diverges stays in its mean.

# %%
with warnings.catch_warnings(action="ignore"):  # the table gives the diverged share
    layers = [MessagePassing(k) for k in runs.TRANSFORMER_DEPTHS]
    at_small_d = simulate(runs.TRANSFORMER_PROBLEM, layers, SEED, 16_384, progress=False)
rivals = np.array([(run.generalization, run.generalization_se) for run in at_small_d])
transformers = np.array([doubled["transformer", k][1:3] for k in runs.TRANSFORMER_DEPTHS])

# %% tags=["hide-input"]
table(
    [
        (
            k,
            "{:.3f} ± {:.3f}".format(*ours),
            "{:.3f} ± {:.3f}".format(*rival),
            run.residual,
        )
        for k, ours, rival, run in zip(
            runs.TRANSFORMER_DEPTHS, transformers, rivals, at_small_d, strict=True
        )
    ],
    ["layers, at $d = 8$", "Transformer", "message passing", "diverged"],
    ".1%",
)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(6.5, 3.8))
plot_theory(ax, depths, theory, "#23803f", label="message passing, large $d$")
ax.axhline(feature, color="#d62f2f", linewidth=1.2, label="feature learner, large $d$")
ax.axhline(bayes, color="black", linestyle="--", label="Bayes, large $d$")
label = f"looped: trained at $d$ = {runs.LOOPED_PROBLEM.d}, tested at {runs.LARGER_D}"
plot_trained(ax, depths, transferred, "#23803f", transferred_se, label=label)
_, errors, ses, _, _ = np.transpose(
    [doubled["transformer", k] for k in runs.TRANSFORMER_DEPTHS]
)
label = f"Transformer at $d$ = {runs.TRANSFORMER_PROBLEM.d}"
plot_trained(ax, runs.TRANSFORMER_DEPTHS, errors, "#8650b8", ses, marker="s", label=label)
ax.set(yscale="log", xticks=depths, xlabel="layers", ylabel="error on fresh tasks")
fig.legend(loc="outside upper center", ncols=2)
show(
    fig,
    alt="The error of message passing falls with each layer, and the looped learner's dots "
    "follow it. The Transformer's dots fall too.",
    caption=r"**Trained models beside the theory**, at $\alpha = 4$ and label noise "
    f"{runs.NOISE}. Bars are standard errors over {len(runs.SEEDS)} seeds.",
)

# %%
check_bound(
    "The looped learner does not beat message passing, at any depth",
    transferred + 4 * transferred_se,
    at_least=theory * (1 - depths**2 / runs.LARGER_D),
    why="four standard errors, and a share of depth$^2/d$, are allowed",
)
check_bound(
    "But each depth beats message passing with one layer fewer",
    (transferred + 4 * transferred_se)[1:],
    at_most=theory[:-1],
    why="four standard errors are added",
)

# %% tags=["remove-input"]
excess = ", ".join(f"{gap:+.0%}" for gap in transferred / theory - 1)
Markdown(
    "**Given the loop, training finds nearly all that depth can buy.** In a dimension four times "
    f"that of its training, the looped learner's errors differ from the theory by {excess}, for "
    "one to four layers. The gap grows with depth. These runs cannot tell how much of it is "
    "due to the small $d$ of the training, and how much to its length."
)

# %% [markdown]
# **Depth helps a Transformer as much, but its runs are harder to read.** With one layer it has
# converged, a little below one layer of message passing. With two, the seeds differ by more than a
# factor of two, as some leave a plateau and others do not. With four it is best, and still
# improving. So the errors at two and four layers are upper bounds on what those Transformers can
# do, and no estimate of it.
#
# Nothing here says *which* algorithm a Transformer learns. At one and four layers it beats message
# passing of its own depth. That is no contradiction, since message passing [bounds only first-order
# methods at large $d$](bayes_limit.ipynb#what-bounds-what). Only the Bayes error bounds it, and all
# runs stay above [its value at $d = 8$](memorizing.ipynb#the-ideal-learner). Nor can it be tested
# at a larger $d$, as its first weight matrix has one column for each coordinate.

# %%
spread = over_seeds("transformer", 2, runs.TRANSFORMER_STEPS[-1])
changes = np.array([doubled["transformer", k][3] for k in runs.TRANSFORMER_DEPTHS])
check_that(
    "Only the shallowest Transformer has converged",
    list(abs(changes) < 0.05) == [True, False, False] and spread.max() > 2 * spread.min(),
    f"with two layers the seeds range from {spread.min():.3f} to {spread.max():.3f}",
)
lead = (rivals[:, 0] - transformers[:, 0]) / np.hypot(rivals[:, 1], transformers[:, 1])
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
check_that("The best step", round(best_descent, 3) == 0.072, f"gives {best_descent:.3f}")

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Attention can multiply the inputs by each other, and so could solve a linear system. For a linear
# teacher without noise, write `solve(x, y)`, which predicts the query's label of one prompt exactly
# when $L \ge d$. Here `x[0]` is the query, and `x[1:]` and `y[1:]` are the demonstrations. Why does
# this not contradict the bound on first-order methods?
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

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
# # Three changes to one layer
#
# The paper makes three choices so that it can calculate: spherical harmonics as features, training
# in two stages, and attention without a softmax. **Does the feature learner's lead depend on any of
# them?** We undo one at a time, under [the chapter's rules](open_questions.ipynb#The-rules). All
# runs are at $d = 6$, and a pair of numbers in brackets is a 95% interval.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython.display import Markdown
from scipy import optimize, special

from iclnb import KernelLearner, predict, sample
from iclnb.book import check_answer, check_exact, check_rate, check_sampled, check_that
from iclnb.book.figures.open_questions import (
    BASE,
    ERROR_LABELS,
    STYLES,
    architectures,
    check_ratios,
    curve,
    draw,
    experiment,
    listing,
    ratio,
    stored,
)
from iclnb.harmonics import gegenbauer
from iclnb.plotting import plot_theory, show, table, use_style
from iclnb.quadrature import sphere_rule

use_style()
AXES, SEEDS = experiment.AXES, experiment.SEEDS

# %% [markdown]
# The trained errors on this page are stored. The settings are for the calculation on [softmax
# attention](#softmax-attention).

# %% tags=["settings"]
DIMENSION = 6
BETA = 0.5  # W is beta times the identity
SEED = 0

# %% [markdown]
# ## Random features
#
# Harmonics of degrees 1 and 2 are ideal features for this teacher: they span every task exactly,
# and none of them is spare. But choosing them takes knowledge of the teacher. A common choice that
# needs none is a set of ReLUs along random directions.

# %% tags=["remove-input"]
listing(architectures.RandomReLU)

# %% [markdown]
# This needs no module, because `KernelLearner(features=RandomReLU(width, seed))` is still a ridge
# regression. We take as many ReLUs as there are harmonics, and twice as many, drawn anew for each
# seed. The paper's Result 1 does not cover such features, as they are correlated and mix many
# degrees. The [finite-size theory](finite_theory.ipynb) does, so it can predict these runs with
# nothing fitted.


# %%
def predicted_error(problem, width):
    """The mean over the stored runs' pools and features. With no width: harmonics."""
    errors = []
    for seed in SEEDS:
        features = architectures.RandomReLU(width, seed) if width else None
        result = predict(problem, KernelLearner(features=features), "finite", seed)
        errors.append(result.generalization)
    return np.mean(errors, axis=0)


# %% tags=["hide-input"]
# The theory along N and along L, for the two narrow maps
def predictions(width, points):
    n, contexts = np.geomspace(128, 8192, points), np.array(AXES["context"])
    both_axes = BASE.replace(
        n_prompts=np.r_[n, [BASE.n_prompts] * len(contexts)],
        context=np.r_[[BASE.context] * points, contexts],
    )
    mean = predicted_error(both_axes, width)
    return {"n_prompts": (n, mean[:points]), "context": (contexts, mean[points:])}


narrow_maps = {"kernel": predictions(None, 61), "relu 26": predictions(26, 13)}

# %% tags=["hide-input"]
# Add the wide map, and draw
theory = narrow_maps | {"relu 52": predictions(52, 13)}
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.3), sharey=True)
for ax, field in zip(axes, ["n_prompts", "context"], strict=True):
    for name in theory:
        plot_theory(ax, *theory[name][field], STYLES[name][1], linewidth=1.4)
    draw(ax, list(theory), field, joined=False)
    draw(ax, ["feature"], field)
axes[0].set_ylabel(ERROR_LABELS["generalization"])
axes[0].legend(loc="lower left")
show(
    fig,
    alt="Random-feature errors follow the predicted lines. They have a broad hump in N, "
    "and fall with context length more slowly than the harmonics' error. The feature "
    "learner is lowest.",
    caption="**Random ReLUs against harmonics.** Solid lines are the finite-size theory, "
    "and dots are trained, both averaged over the same seeds. The dotted line only joins "
    "the feature learner's dots.",
)

# %% tags=["check"]
# Compare the stored runs with the theory, and with the other learners
points = {}  # by learner and trained error, so that the base point counts once
for name in ("relu 26", "relu 52"):
    for field, (sizes, errors) in theory[name].items():
        for n, trained, se in curve(name, field, "generalization").T:
            harmonic = np.interp(n, *theory["kernel"][field])
            own = errors[np.isclose(sizes, n)].item()
            points[name, trained] = trained, se, own, harmonic
trained_error, se, predicted, harmonic = np.transpose(list(points.values()))
wrong = {"the theory for harmonics": harmonic}
check_sampled("Random features, trained", trained_error, predicted, se, wrong=wrong)

everywhere = [{field: n} for field in AXES for n in AXES[field]]
found = [
    ratio(name, "feature", **at) for name in ("relu 26", "relu 52") for at in everywhere
]
narrow, wide = (ratio(name, "kernel", context=512) for name in ("relu 26", "relu 52"))
wider_at_base = ratio("relu 52", "relu 26")
check_ratios(
    "The comparisons below",
    above=[*found, narrow, wide, wider_at_base],
    below=[ratio("relu 52", "relu 26", context=512)],
)

# %% tags=["remove-input"]
Markdown(f"""
The theory's median gap to these runs is {np.median(abs(predicted / trained_error - 1)):.0%}.

**The feature learner keeps its lead.** At every stored point, both widths have a larger error on
fresh tasks. The harmonics' sharp peak at $N = D^2$ gives way to a broad hump, but the error still
takes thousands of prompts to come down.

So few random features also miss part of the teacher, which shows once the context is long. At
$L = 512$ the narrow map has {narrow} times the harmonics' error, and the wide one {wide}. Width
helps there, but twice the width means four times the weights to learn. At the base point the wide
map has {wider_at_base} times the narrow one's error.
""")

# %% [markdown]
# ## Attention and readout trained together
#
# Stage I chooses $W$ as if the readout were the identity, and never changes it afterwards. Joint
# training, with the module on [the previous page](open_questions.ipynb#Any-module-is-a-learner),
# lets $W$ adapt to the readout, and lets both use all $N$ prompts. How much is lost by training in
# two stages?

# %% tags=["hide-input"]
# Both ways of training, at every stored point
changes = [("base point", {})]
for field, symbol in {"n_prompts": "N", "n_tasks": "N_0", "context": "L"}.items():
    changes += [
        (f"${symbol} = {n}$", {field: n})
        for n in AXES[field]
        if n != getattr(BASE, field)
    ]
table(
    [
        {
            "point": label,
            "two stages": f"{stored('feature', **where).mean():.3f}",
            "joint": f"{stored('joint', **where).mean():.3f}",
            "ratio of errors on fresh tasks": ratio("joint", "feature", **where),
        }
        for label, where in changes
    ],
    formats=None,
)

# %% tags=["check"]
# Compare joint training, and no readout at all, with the two stages
few, long = (
    ratio("joint", "feature", **at) for at in ({"n_prompts": 512}, {"context": 512})
)
no_readout = ratio("linear", "feature", n_prompts=128)
check_ratios(
    "The comparisons below",
    below=[few, long, no_readout],
    around=[ratio("joint", "feature", n_prompts=128)],
)
most = min(ratio("joint", "feature", **at).value for at in everywhere)
check_that(
    "The largest gain is at $N = 512$", most == few.value, f"a ratio of {most:.2f}"
)

# %% tags=["remove-input"]
Markdown(f"""
**The two stages lose little.** At most points the errors agree to a few percent. Joint training
gains {1 - long.value:.0%} on the longest context. It gains {1 - few.value:.0%} at $N = 512$, where
it also has the advantage of not splitting its prompts.

At $N = 128$ the seeds scatter too much to tell. With so few prompts, the second stage may not be
worth those that it takes: plain linear attention has {no_readout} times the feature learner's
error.
""")

# %% [markdown]
# ## Softmax attention
#
# Linear attention weights each label by $x_0^\top W x_\ell$. A softmax takes the exponentials of
# these numbers, and scales them to sum to one. So the prediction is a weighted mean of the
# demonstrations' labels. We multiply it by a trained gain $g$:
#
# $$
# \hat y = g \thinspace \frac{\sum_\ell e^{x_0^\top W x_\ell} \thinspace y_\ell}{\sum_\ell
# e^{x_0^\top W x_\ell}}.
# $$

# %% tags=["remove-input"]
listing(architectures.SoftmaxAttention)

# %% [markdown]
# Is this a kernel learner or a feature learner? It has only $d^2 + 1$ weights, like the feature
# learner. But it is linear in the labels, and its nonlinearity acts on the inputs before they are
# averaged, like the kernel learner's. A short calculation shows that it acts on each degree much as
# the kernel learner does. With a large pool no direction is special, so take $W = \beta I$.
#
# **[limit: $L \to \infty$]** The two sums become averages over an input $x$ on the sphere, with the
# label $y(x)$:
#
# $$
# \hat y = g\, \frac{\E_x\bigl[e^{\beta x_0^\top x}\, y(x)\bigr]}{\E_x\bigl[e^{\beta x_0^\top
# x}\bigr]}.
# $$
#
# Expand the teacher in the Gegenbauer polynomials $P_{k,d}$ of (26), which are to the sphere what
# Hermite's are to the Gaussian:
#
# $$
# y(x) = \sum_k c_{k,d}\, P_{k,d}\bigl(a^\top x/\sqrt d\bigr).
# $$
#
# **[exact]** Averaging against a function of $x_0^\top x$ commutes with rotations, so it can only
# multiply each degree by a number. This is the *Funk–Hecke formula*. With
# $t = a^\top x_0 / \sqrt d$ for the teacher's input at the query,
#
# $$
# \E_x\Bigl[e^{\beta x_0^\top x}\, P_{k,d}\bigl(a^\top x/\sqrt d\bigr)\Bigr] = b_k\, P_{k,d}(t).
# $$
#
# To find $b_k$, put $a = x_0$. That leaves an integral over the angle between $x$ and $x_0$, which
# is a standard one. Up to a factor that does not depend on $k$, it is the modified Bessel function
# $\mathcal I_{k + d/2 - 1}(\beta d)$. The denominator of the softmax is $b_0$. So degree $k$ is
# multiplied by $\rho_k = b_k/b_0$:
#
# $$
# \hat y = g \sum_k \rho_k \thinspace c_{k,d} \thinspace P_{k,d}(t), \qquad
# \rho_k = \frac{\mathcal I_{k + d/2 - 1}(\beta d)}{\mathcal I_{d/2 - 1}(\beta d)}.
# $$


# %%
def rho(k, beta=BETA, d=DIMENSION):
    return special.iv(k + d / 2 - 1, beta * d) / special.iv(d / 2 - 1, beta * d)


def long_context_output(t, rho=rho, d=DIMENSION):  # with the gain 1
    return sum(
        rho(k) * BASE.teacher.gegenbauer(k, d) * gegenbauer(k, d, t) for k in (1, 2)
    )


# %% [markdown]
# On ever longer contexts, the module's mean squared distance from this formula should fall as
# $1/L$.


# %% tags=["check"]
# Compare the formula with the module, and its factors with a quadrature
def softmax(x, y, beta):
    module = architectures.SoftmaxAttention(x.shape[-1]).double().requires_grad_(False)
    module.weights += beta * torch.eye(x.shape[-1])
    return module(torch.tensor(x), torch.tensor(y)).numpy()


def distances(context, *factors):
    """The module's mean squared distance from the formula, for each choice of rho."""
    one_task = BASE.replace(d=DIMENSION, n_tasks=1, context=context)
    x, y = sample(one_task, 1000, "memorization", SEED)
    t = x[:, 0] @ one_task.tasks(SEED)[0] / np.sqrt(DIMENSION)
    output = softmax(x, y, BETA)
    return [np.mean((output - long_context_output(t, f)) ** 2) for f in factors]


lengths = [128, 512, 2048]
right, alike = np.transpose([distances(L, rho, lambda k: rho(1)) for L in lengths])
wrong = {"one factor for both degrees": alike}
check_rate("The distance against $L$", lengths, right, power=1, within=0.1, wrong=wrong)

d = DIMENSION
t, weights = sphere_rule(d)
weights = weights * np.exp(BETA * np.sqrt(d) * t)
found = [weights @ gegenbauer(k, d, t) / gegenbauer(k, d, np.sqrt(d)) for k in (1, 2)]
wrong = {
    r"$\beta\sqrt d$ for $\beta d$": [rho(k, BETA / np.sqrt(d)) for k in (1, 2)],
    r"$\rho_2 = \rho_1^2$": [rho(1), rho(1) ** 2],
}
check_exact(
    r"$\rho_1$ and $\rho_2$", found / weights.sum(), [rho(1), rho(2)], wrong=wrong
)

# %% tags=["remove-input"]
Markdown(rf"""
At $\beta = {BETA}$ and $d = {DIMENSION}$, the factors are $\rho_1 = {rho(1):.2f}$ and
$\rho_2 = {rho(2):.2f}$. The kernel learner of Theorem 1 also shrinks each degree, by its own best
factor $\eta_{{k,L}}$. Softmax attention must set all its factors with two numbers, $\beta$ and $g$.
A larger $\beta$ lifts every $\rho_k$ towards 1, but puts the weight on fewer demonstrations, which
is noisy. A larger gain lifts all degrees alike, and leaves the weights as they are.
""")

# %% tags=["hide-input"]
# Draw softmax attention beside the paper's learners
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.3), sharey=True)
draw(axes[0], ["linear", "kernel", "softmax", "feature"], "n_prompts")
draw(axes[1], ["linear", "kernel", "softmax, no gain", "softmax", "feature"], "context")
axes[0].set_ylabel(ERROR_LABELS["generalization"])
axes[0].legend(*axes[1].get_legend_handles_labels(), loc="lower left")
show(
    fig,
    alt="Against N, softmax attention levels off early, like the feature learner, with no "
    "late peak. Against context length it follows the kernel learner and stays above the "
    "feature learner.",
    caption=f"**Softmax attention at $d = {BASE.d}$** levels off as early as the feature "
    "learner (left), but needs about as long a context as the kernel learner (right). "
    "All dots are trained, and dotted lines only join them.",
)

# %% tags=["check"]
# Compare softmax attention with each other learner
to_feature = [ratio("softmax", "feature", context=n) for n in AXES["context"]]
to_kernel = {n: ratio("softmax", "kernel", context=n) for n in (8, 128)}
to_linear = ratio("softmax", "linear", context=8)
early = ratio("softmax", "kernel", n_prompts=512)
gain = ratio("softmax", "softmax, no gain", context=512)
check_ratios(
    "The comparisons below",
    above=[*to_feature, to_kernel[8], to_linear],
    below=[to_kernel[128], early, gain],
)

# %% tags=["remove-input"]
Markdown(f"""
**Softmax attention needs few prompts.** It has few weights, and at $N = 512$ it has {early} times
the kernel learner's error.

**At this dimension it needs about as long a context as the kernel learner.** Its error is
{to_kernel[8]} times that learner's at $L = 8$, and {to_kernel[128]} times at $L = 128$. The feature
learner beats it at every context length, by a factor that grows from {to_feature[0]} to
{to_feature[-1]}. At $L = 8$ even linear attention does, by {to_linear}; Exercise 1 says why.

The gain matters to these comparisons. At $L = 512$ it multiplies the error by {gain}, so an
experiment without it would understate what softmax attention can do.
""")

# %% [markdown]
# These runs suggest that the feature learner's two advantages have two causes. The need for prompts
# follows the number of weights. The need for context follows whether the nonlinearity comes before
# the average or after it. One small dimension cannot establish that, as both needs are statements
# about growing $d$. The [next page](beyond.ipynb) tries a model that has nonlinearities on both
# sides.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# For small $s$, $e^s \approx 1 + s$. So one might expect softmax attention with a small
# $W = \beta I$ and a large gain to imitate linear attention. Expand $\hat y/g$ to first order in
# $\beta$, and return its two coefficients from `expansion(x_0, x, y)`, where the rows of `x` are
# the demonstrations. Why is softmax attention behind linear attention at $L = 8$?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Expand the denominator too. Write $\bar y$ and $\bar x$ for the means over the context, and $v$
# for the mean of $y_\ell x_\ell$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    x, y = sample(BASE.replace(context=8), 2)
    up, down = softmax(x, y, 2.0**-16), softmax(x, y, -(2.0**-16))
    by_differences = np.c_[(up + down) / 2, (up - down) * 2.0**15]
    prompts = [(x[i, 0], x[i, 1:], y[i, 1:]) for i in range(2)]
    check_answer(answer, by_differences, at=prompts, rtol=1e-5, **options)


# %% tags=["answer"]
def expansion(x_0, x, y):
    return ...  # your answer


mark_1(expansion)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# To first order, $\hat y = g \bar y + g \beta \thinspace x_0^\top (v - \bar y \bar x)$. The second
# term is nearly linear attention. The first is pure noise, of variance $g^2 \E[y^2] / L$, and it
# grows without bound if we shrink $\beta$ at fixed $g \beta$. Short contexts suffer most.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda x_0, x, y: (y.mean(), np.mean((y - y.mean()) * (x @ x_0))), solution=True)


# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# With an endless context, which gain is best? Derive it from the factors $\rho_1, \rho_2$ and the
# variances $c_{1,d}^2, c_{2,d}^2$, as `best_gain(factors, variances)`. Both arguments are arrays.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The $P_{k,d}$ are orthonormal, so the error is a sum over degrees.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_search(factors, variances):
        t, weights = sphere_rule(DIMENSION)
        parts = np.array([gegenbauer(k, DIMENSION, t) for k in (1, 2)]).T * np.sqrt(
            variances
        )
        label, output = parts.sum(axis=1), parts @ factors
        return optimize.minimize_scalar(lambda g: weights @ (label - g * output) ** 2).x

    cases = [
        tuple(np.array(pair))
        for pair in ([[0.5, 0.2], [0.75, 0.25]], [[0.8, 0.6], [0.1, 0.7]])
    ]
    check_answer(answer, by_search, at=cases, **options)


# %% tags=["answer"]
def best_gain(factors, variances):
    return ...  # your answer


mark_2(best_gain)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The error is $\sum_k c_{k,d}^2 (1 - g\rho_k)^2$, which is least at
# $g = \sum_k c_{k,d}^2 \rho_k / \sum_k c_{k,d}^2 \rho_k^2$. One gain cannot undo two different
# factors, so some error remains however long the context, unless $\beta$ grows with it.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda rho, c2: c2 @ rho / (c2 @ rho**2), solution=True)

# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Three changes to one layer
#
# The paper makes three choices so that it can calculate: spherical harmonics as features, training
# in two stages, and attention without a softmax. **Does the feature learner's lead depend on any of
# them?** We undo one at a time, under [the chapter's rules](open_questions.ipynb#the-rules). A pair
# of numbers in brackets is a 95% interval.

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
DIM = 6  # d
BETA = 0.5  # W is beta times the identity
SEED = 0

# %% [markdown]
# ## Random features
#
# Harmonics of degrees 1 and 2 are an ideal basis: they span every task exactly and waste nothing.
# A practitioner would sooner take ReLUs along random directions.

# %% tags=["remove-input"]
listing(architectures.RandomReLU)

# %% [markdown]
# This needs no module, because `KernelLearner(features=RandomReLU(width, seed))` is still a ridge
# regression. We take as many ReLUs as there are harmonics, and twice as many, drawn anew for each
# seed. Result 1 does not cover such features, as they are correlated and mix many degrees. The
# [finite-size theory](finite_theory.ipynb) does, so it can predict these runs with nothing
# fitted.


# %%
def predictions(width, points):
    """The mean error over the stored seeds, along N and along L. No width: harmonics."""
    n, contexts = np.geomspace(128, 8192, points), np.array(AXES["context"])
    both_axes = BASE.replace(
        n_prompts=np.r_[n, [BASE.n_prompts] * len(contexts)],
        context=np.r_[[BASE.context] * points, contexts],
    )
    errors = []
    for seed in SEEDS:  # the pool and the features of each stored run
        features = architectures.RandomReLU(width, seed) if width else None
        result = predict(both_axes, KernelLearner(features=features), "finite", seed)
        errors.append(result.generalization)
    mean = np.mean(errors, axis=0)
    return {"n_prompts": (n, mean[:points]), "context": (contexts, mean[points:])}


narrow_maps = {"kernel": predictions(None, 61), "relu 26": predictions(26, 13)}

# %%
theory = narrow_maps | {"relu 52": predictions(52, 13)}

# %% tags=["hide-input"]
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
    alt="Random-feature errors follow the predicted lines. They have a broad hump in N, and fall "
    "with context length more slowly than the harmonics' error. The feature learner is lowest.",
    caption="**Random ReLUs against harmonics.** Solid lines are the finite-size theory, and dots "
    "are trained, both averaged over the same seeds.",
)

# %%
points = {}  # by learner and trained error, so that the base point counts once
for name in ("relu 26", "relu 52"):
    for field, (sizes, errors) in theory[name].items():
        for n, trained, se in curve(name, field, "generalization").T:
            harmonic = np.interp(n, *theory["kernel"][field])
            points[name, trained] = (
                trained,
                se,
                errors[np.isclose(sizes, n)].item(),
                harmonic,
            )
trained_error, se, predicted, harmonic = np.transpose(list(points.values()))
rivals = {"the theory for harmonics": harmonic}
check_sampled("Random features, trained", trained_error, predicted, se, wrong=rivals)

everywhere = [{field: n} for field in AXES for n in AXES[field]]
found = [
    ratio(name, "feature", **at) for name in ("relu 26", "relu 52") for at in everywhere
]
check_ratios("They lose to the feature learner", found, "above")
narrow, wide = (ratio(name, "kernel", context=512) for name in ("relu 26", "relu 52"))
check_ratios("They lose to harmonics at $L = 512$", [narrow, wide], "above")
check_ratios("Width helps there", [ratio("relu 52", "relu 26", context=512)], "below")
wider_at_base = ratio("relu 52", "relu 26")
check_ratios("Width hurts at the base point", [wider_at_base], "above")

# %% tags=["remove-input"]
Markdown(
    f"""The theory's median gap is {np.median(abs(predicted / trained_error - 1)):.0%}. **The separation survives.** At every stored point
both widths are worse than the feature learner on fresh tasks. The harmonics' sharp peak at
$N = D^2$ gives way to a broad hump, but the error still takes thousands of prompts to come down.

Random features also pay for missing part of the teacher. At $L = 512$ the narrow map has {narrow}
times the harmonics' error, and the wide one {wide}. Width helps there, but it means four
times the weights to learn: at the base point the wide map has {wider_at_base} times the narrow one's
error."""
)

# %% [markdown]
# ## Attention and readout trained together
#
# Stage I chooses $W$ as if the readout were the identity, and never revisits the choice. Joint
# training, with the module on [the previous page](open_questions.ipynb#any-module-is-a-learner),
# lets $W$ adapt to the readout, and lets both use all $N$ prompts. How much does the paper's
# shortcut lose?

# %% tags=["hide-input"]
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

# %%
few, long = (
    ratio("joint", "feature", **at) for at in ({"n_prompts": 512}, {"context": 512})
)
check_ratios("Joint training gains at $N = 512$ and at $L = 512$", [few, long], "below")
most = min(ratio("joint", "feature", **at).value for at in everywhere)
check_that("It never gains more", most == few.value, f"the least ratio is {most:.2f}")
check_ratios(
    "At $N = 128$ we cannot tell", [ratio("joint", "feature", n_prompts=128)], "around"
)
no_readout = ratio("linear", "feature", n_prompts=128)
check_ratios("There the readout does harm", [no_readout], "below")

# %% tags=["remove-input"]
Markdown(
    f"""**The two stages lose little.** At most points the errors agree to a few percent. Joint
training gains {1 - long.value:.0%} on the longest context, and {1 - few.value:.0%} at $N = 512$,
where it also has the advantage of not splitting its prompts. At $N = 128$ the seeds scatter too much
to tell. With so few prompts the second stage may not be worth its share: plain linear attention has
{no_readout} times the feature learner's error."""
)

# %% [markdown]
# ## Softmax attention
#
# A softmax turns the scores into positive weights that sum to one, so the prediction is a weighted
# mean of the demonstrations' labels. We multiply it by a trained gain $g$:
#
# $$
# \hat y = g \thinspace \frac{\sum_\ell e^{x_0^\top W x_\ell} \thinspace y_\ell}{\sum_\ell
# e^{x_0^\top W x_\ell}}.
# $$

# %% tags=["remove-input"]
listing(architectures.SoftmaxAttention)

# %% [markdown]
# Is this a kernel learner or a feature learner? It has only $d^2 + 1$ weights, like the feature
# learner. But it is linear in the labels, and the nonlinearity acts on the inputs before they are
# averaged. That makes it a kernel learner, as a short calculation shows. With a large pool no
# direction is special, so take $W = \beta I$.
#
# **[limit: $L \to \infty$]** The two sums become averages over the sphere, and
# $\hat y = g \thinspace \E_x[e^{\beta x_0^\top x} y(x)] / \E_x[e^{\beta x_0^\top x}]$.
#
# **[exact]** Averaging against a function of $x_0^\top x$ commutes with rotations, so it can only
# multiply each harmonic degree by a number (the Funk–Hecke formula). For the exponential, that
# number is a ratio $\rho_k$ of modified Bessel functions $I_\nu$. With $t = a^\top x_0 / \sqrt d$,
# and the teacher expanded as $\sum_k c_{k,d} P_{k,d}(t)$ in the Gegenbauer polynomials (26), which
# are to the sphere what Hermite's are to the Gaussian,
#
# $$
# \hat y = g \sum_k \rho_k \thinspace c_{k,d} \thinspace P_{k,d}(t), \qquad
# \rho_k = \frac{I_{k + d/2 - 1}(\beta d)}{I_{d/2 - 1}(\beta d)}.
# $$
#
# To check it, we run the module on ever longer contexts of a single task. Its mean squared distance
# from the formula should fall as $1/L$.


# %%
def rho(k, beta=BETA, d=DIM):
    return special.iv(k + d / 2 - 1, beta * d) / special.iv(d / 2 - 1, beta * d)


def softmax(x, y, beta):
    module = architectures.SoftmaxAttention(x.shape[-1]).double().requires_grad_(False)
    module.weights += beta * torch.eye(x.shape[-1])
    return module(torch.tensor(x), torch.tensor(y)).numpy()


def distances(context, *factors):
    """The module's mean squared distance from the formula, for each choice of rho."""
    one_task = BASE.replace(d=DIM, n_tasks=1, context=context)
    x, y = sample(one_task, 1000, "memorization", SEED)
    t = x[:, 0] @ one_task.tasks(SEED)[0] / np.sqrt(DIM)
    parts = {k: BASE.teacher.gegenbauer(k, DIM) * gegenbauer(k, DIM, t) for k in (1, 2)}
    output = softmax(x, y, BETA)
    return [np.mean((output - sum(f(k) * parts[k] for k in parts)) ** 2) for f in factors]


lengths = [128, 512, 2048]
right, alike = np.transpose([distances(L, rho, lambda k: rho(1)) for L in lengths])
rivals = {"one factor for both degrees": alike}
check_rate("The distance against $L$", lengths, right, power=1, within=0.1, wrong=rivals)

t, weights = sphere_rule(DIM)  # the Funk-Hecke formula itself, by quadrature
weights = weights * np.exp(BETA * np.sqrt(DIM) * t)
found = [
    weights @ gegenbauer(k, DIM, t) / gegenbauer(k, DIM, np.sqrt(DIM)) for k in (1, 2)
]
rivals = {
    r"$\beta\sqrt d$ for $\beta d$": [rho(k, BETA / np.sqrt(DIM)) for k in (1, 2)],
    r"$\rho_2 = \rho_1^2$": [rho(1), rho(1) ** 2],
}
check_exact(
    r"$\rho_1$ and $\rho_2$", found / weights.sum(), [rho(1), rho(2)], wrong=rivals
)

# %% tags=["remove-input"]
Markdown(
    rf"""At $\beta = {BETA}$ and $d = {DIM}$,
$\rho_1 = {rho(1):.2f}$ and $\rho_2 = {rho(2):.2f}$. Compare the kernel learner of Theorem 1, which
shrinks degree $k$ by its own best factor $\eta_{{k,L}}$. Softmax attention is the same kind of filter,
with two knobs for all degrees. A larger $\beta$ lifts every $\rho_k$ towards 1, but puts the weight
on fewer demonstrations, which is noisy. The gain undoes part of the shrinkage without that
concentration."""
)

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.3), sharey=True)
draw(axes[0], ["linear", "kernel", "softmax", "feature"], "n_prompts")
draw(axes[1], ["linear", "kernel", "softmax, no gain", "softmax", "feature"], "context")
axes[0].set_ylabel(ERROR_LABELS["generalization"])
axes[0].legend(*axes[1].get_legend_handles_labels(), loc="lower left")
show(
    fig,
    alt="Against N, softmax attention levels off early, like the feature learner, with no late "
    "peak. Against context length it follows the kernel learner and stays above the feature learner.",
    caption="**Softmax attention** levels off as early as the feature learner (left), but needs "
    "about as long a context as the kernel learner (right).",
)

# %%
to_feature = [ratio("softmax", "feature", context=n) for n in AXES["context"]]
to_kernel = {n: ratio("softmax", "kernel", context=n) for n in (8, 128)}
early = ratio("softmax", "kernel", n_prompts=512)
gain = ratio("softmax", "softmax, no gain", context=512)
check_ratios("Softmax loses to the feature learner at every $L$", to_feature, "above")
check_ratios("It loses to the kernel learner at $L = 8$", [to_kernel[8]], "above")
check_ratios(
    "It beats it at $L = 128$ and at $N = 512$", [to_kernel[128], early], "below"
)
check_ratios("The gain helps", [gain], "below")

# %% tags=["remove-input"]
Markdown(
    f"""**Half of the separation survives.** Softmax attention has few weights, so it escapes the kernel
learner's hunger for prompts: at $N = 512$ it has {early} times that learner's error. But it uses the
context as a kernel learner does. Its error is {to_kernel[8]} times the kernel learner's at $L = 8$
and {to_kernel[128]} times at $L = 128$. The feature learner beats it at every context length, by a
factor that grows from {to_feature[0]} to {to_feature[-1]}.

The gain matters to that comparison. At $L = 512$ it multiplies the error by {gain}, so an experiment
without it would understate what softmax attention can do."""
)

# %% [markdown]
# These runs suggest that the feature learner's two advantages have two causes. The need for prompts
# follows the number of weights. The need for context follows whether the nonlinearity comes before
# the average or after it. The [next page](beyond.ipynb) tries a model that has nonlinearities on
# both sides.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# For small scores, $e^s \approx 1 + s$. So one might expect softmax attention with a small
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
check_ratios("It is behind at $L = 8$", [ratio("softmax", "linear", context=8)], "above")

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
        t, weights = sphere_rule(DIM)
        parts = np.array([gegenbauer(k, DIM, t) for k in (1, 2)]).T * np.sqrt(variances)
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

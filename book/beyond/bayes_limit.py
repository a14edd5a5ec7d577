# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\err': '\mathcal{E}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # The limit, and the layers that reach it
#
# The paper compares two learners with each other. **How far is either from the best possible, and
# what would more layers buy?**
#
# This part goes past the paper. Once training is unlimited, the teacher $\sigma_\star$ is known,
# and all that is left is to find one direction $a$ from the $L = \alpha d$ demonstrations of a
# single prompt. That is a well-studied problem, the *generalized linear model*. The algorithm below
# is due to [Rangan (2011)](https://arxiv.org/abs/1010.5141), and the least possible error was
# proved by [Barbier, Krzakala, Macris, Miolane and Zdeborová
# (2019)](https://arxiv.org/abs/1708.03395). We derive as much as [Gaussian
# integrals](../primer/gaussian_integrals.ipynb) and [Hermite polynomials](../primer/hermite.ipynb)
# allow, say what is quoted, and find that the feature learner is, nearly, the first layer.

# %% tags=["hide-input"]
from math import inf

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.integrate import cumulative_trapezoid, trapezoid
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import norm

from iclnb import (
    BayesOptimal,
    FeatureLearner,
    KernelLearner,
    MessagePassing,
    Problem,
    Teacher,
    predict,
)
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_sampled,
    check_that,
    mean_and_se,
    on_sphere,
)
from iclnb.book.teachers import EVEN, LINEAR, PAPER, RELU, SIGN, mixture
from iclnb.plotting import (
    Choice,
    Curves,
    Explorer,
    Panel,
    plot_theory,
    show,
    use_style,
)

use_style()

# %% tags=["settings"]
QUADRATIC = 0.25  # the teacher's share of variance in H_2; the paper's teacher has 1/4
ALPHA = 4  # demonstrations per dimension, L / d
D = 100
DEPTH = 3
SEED = 0

# %% [markdown]
# ## One number says how much is known
#
# Write $z = a^\top x/\sqrt d$ for the projection that the teacher sees, and
# $w = \hat a^\top x/\sqrt d$ for our guess at it, from an estimate $\hat a$. We scale the estimate
# so that its error $a - \hat a$ is orthogonal to it, as a posterior mean's is. Then one *overlap*
# $q = \hat a^\top a/d = |\hat a|^2/d$ describes it.
#
# **[limit: $d \to \infty$]** On a new input, $w \sim \mathcal N(0, q)$, and given $w$ the truth is
# $z \sim \mathcal N(w, 1 - q)$. The best prediction is $\E[\sigma_\star(z) \mid w]$. Averaging in
# this way multiplies the Hermite coefficient $c_k$ by $q^{k/2}$, so
#
# $$
# \err(q) = 1 - \sum_k c_k^2\, q^k . \tag{M1}
# $$
#
# This has the form of the feature learner's error in (22), with $q$ in the place of $r_\alpha$. So
# the whole question is how large $q$ can be made.

# %%
teacher = mixture(QUADRATIC)
c1, c2 = teacher.hermite(1), teacher.hermite(2)


def error(q):
    return 1 - c1**2 * q - c2**2 * q**2


def unlimited(alpha, link=teacher, test_noise=0):
    """Unlimited training, on contexts of the length and the noise that the test has."""
    sizes = {"d": D, "n_tasks": inf, "n_prompts": inf, "context": D * np.asarray(alpha)}
    return Problem(**sizes, teacher=link, noise=test_noise, test_noise=test_noise)


def limit(problem, learners):
    """The limit of large d, even where `predict` would refuse it as far off at this d."""
    return predict(problem, learners, check_domain=False)


# %% [markdown]
# ## One layer
#
# Linear attention sums the inputs, each weighted by its label. Let us allow any weight $g(y, w)$,
# which may also look at the present guess:
#
# $$
# b = \frac1{\sqrt d} \sum_{\ell=1}^{L} x_\ell\, g(y_\ell, w_\ell).
# $$
#
# **[ansatz: the estimate is independent of each single input]** The weight depends on $x_\ell$ only
# through $z_\ell$ and $w_\ell$. Gaussian integration by parts therefore gives $b$ a mean along $a$
# and one along $\hat a$. In every other direction it is a sum of $L$ independent terms, so
#
# $$
# b = \alpha\, \E[\partial_z g]\; a + \alpha\, \E[\partial_w g]\; \hat a + \sqrt{\alpha\, \E
# g^2}\; \xi, \qquad \xi \sim \mathcal N(0, I_d).
# $$
#
# The middle term we know, and can subtract. What remains is $a$ in Gaussian noise, with the
# signal-to-noise ratio $s = \alpha\, (\E\, \partial_z g)^2/\E g^2$. Which $g$ is best? Integrate by
# parts once more, now in $z$ given $w$: $\E\, \partial_z g = \E[(z - w)\, g]/(1 - q)$. As $g$ sees
# only $y$ and $w$, we may replace $z$ by its mean given those. So
# $\E\, \partial_z g = \E[g_\star\, g]$, where
#
# $$
# g_\star(y, w) = \frac{\E[z \mid y, w] - w}{1 - q} . \tag{M2}
# $$
#
# By the Cauchy–Schwarz inequality, $s \le \alpha\, \E g_\star^2$, with equality for $g = g_\star$: *weight
# each input by how far its label moves your belief.* For that choice
# $\E\, \partial_z g = \E g^2 = s/\alpha$. And $\E[g_\star \mid w] = 0$ for every $w$, so shifting
# $z$ and $w$ together changes nothing on average: $\E\, \partial_w g = -s/\alpha$. Hence
# $b + s\hat a = s\, a + \sqrt s\, \xi$. The coordinates of $a$ are standard normal, so their
# posterior mean is $(b + s \hat a)/(1 + s)$, and its overlap is
#
# $$
# q' = \frac s{1 + s}, \qquad s = \alpha\, \E g_\star^2 . \tag{M3}
# $$
#
# This recursion, started at $q = 0$, is *state evolution*. For our quadratic teacher and noiseless
# labels, (M2) is easy. A label has two preimages, mirror images in the parabola's vertex. The slope
# has the same size at both, so only the belief $\mathcal N(w, 1 - q)$ weighs them.

# %%
vertex = -c1 / (np.sqrt(2) * c2)


def score(y, w, variance):
    """g of (M2), and minus its derivative in w, for the variance 1 - q."""
    reach = np.sqrt(np.maximum(y - teacher(vertex), 0) * np.sqrt(2) / c2)
    side = np.tanh(
        reach * (w - vertex) / variance
    )  # the mean of +1 (right) and -1 (left)
    doubt = reach**2 * (1 - side**2)  # the variance of z, given y and w
    return (vertex + side * reach - w) / variance, (1 - doubt / variance) / variance


def next_overlap(q, rng, samples=400_000):
    """(M3) by Monte Carlo, with its standard error."""
    w = np.sqrt(q) * rng.standard_normal(samples)
    z = w + np.sqrt(1 - q) * rng.standard_normal(samples)
    s, s_se = mean_and_se(ALPHA * score(teacher(z), w, 1 - q)[0] ** 2)
    return s / (1 + s), s_se / (1 + s) ** 2


# %% [markdown]
# The package does these averages by quadrature, for any teacher. Does one step by hand lead from
# each of its overlaps to the next?

# %%
theory = limit(unlimited(ALPHA), [MessagePassing(k + 1) for k in range(DEPTH)])
overlaps = np.array([result.q for result in theory])
errors = np.array([result.generalization for result in theory])
starts = np.r_[0, overlaps[:-1]]

rng = np.random.default_rng([SEED, 1])
stepped, se = np.transpose([next_overlap(q, rng) for q in starts])
sure = ALPHA / (1 - starts + ALPHA)  # if a label gave z away, s would be alpha / (1 - q)
check_sampled(
    "The overlaps (M3)", stepped, overlaps, se, wrong={"no doubt about z": sure}
)
check_close(
    "The errors (M1)",
    errors,
    error(overlaps),
    rtol=5e-4,
    why="the accuracy of the package's tables",
    wrong={"1 - q": 1 - overlaps},
)

# %% [markdown]
# ## The feature learner is the first step
#
# At $q = 0$ there is no guess, $w = 0$, and (M2) is $g_\star = \E[z \mid y]$. The feature learner's
# attention uses $g = y$ instead, which up to a factor is the best *linear* estimate of $z$ from
# $y$. Put it into the signal-to-noise ratio. Since $\E[zy] = c_1$ and $\E y^2 = 1$,
#
# $$
# s = \alpha c_1^2, \qquad q = \frac{\alpha c_1^2}{1 + \alpha c_1^2} = r_\alpha .
# $$
#
# That is exactly the $r_\alpha$ of Theorem 1, and with (M1) it gives (22). The feature learner's
# readout is the average $\E[\sigma_\star(z) \mid w]$. All that the best first layer does
# differently is to pass each label through $\E[z \mid y]$ before attention. The two coincide if
# that function is linear, as for a linear teacher or a sign.

# %%
feature = predict(unlimited(ALPHA), FeatureLearner()).generalization
check_exact(
    "The feature learner is one step with $g = y$",
    feature,
    error(ALPHA * c1**2 / (1 + ALPHA * c1**2)),
    digits=7,
    wrong={"the best first layer": errors[0]},
)
pair = predict(unlimited(ALPHA, SIGN), [MessagePassing(1), FeatureLearner()])
check_close(
    "For a sign teacher it is the best first layer",
    *(result.generalization for result in pair),
    rtol=5e-4,
    why="the accuracy of the package's tables",
)

# %% [markdown]
# ## More layers, on the same demonstrations
#
# The second layer breaks our assumption: $\hat a$ was built from the very inputs that it now meets.
# Demonstration $\ell$ put $x_\ell\, g_\ell/(\sqrt d\, (1 + s))$ into $\hat a$. Since
# $|x_\ell|^2 = d$ and $1/(1 + s) = 1 - q$, this adds $(1 - q)\, g_\ell$ to its own $w_\ell$, an
# echo as large as the error that we are trying to correct. As in the [cavity
# method](../primer/cavity.ipynb), we take it out:
#
# $$
# w_\ell = \frac{\hat a^\top x_\ell}{\sqrt d} - (1 - q)\, g_\ell^{\text{previous}} . \tag{M4}
# $$
#
# With this *Onsager term* the loop is *approximate message passing*. **[limit: $d \to \infty$]** We
# quote the theorem that (M3) is then exact at any fixed depth, for inputs with independent Gaussian
# entries. Ours lie on the sphere, so we try it. Each prompt measures its own $s$, as the mean of
# $-\partial_w g$, and the algorithm takes nothing from the theory.


# %%
def message_passing(inputs, labels, onsager=1):
    """Yield the estimate and its variance 1 - q, layer by layer, for one prompt."""
    estimate, variance, g = np.zeros(D), 1.0, np.zeros(len(labels))
    for _ in range(DEPTH):
        w = inputs @ estimate / np.sqrt(D) - onsager * variance * g
        g, slope = score(labels, w, variance)
        s = max(slope.sum() / D, 0)
        estimate = (inputs.T @ g / np.sqrt(D) + s * estimate) / (1 + s)
        variance = 1 / (1 + s)
        yield estimate, variance


def losses(rng, onsager=1):
    """One prompt's squared error after each layer, averaged over 100 queries."""
    task, x = on_sphere(rng, D), on_sphere(rng, 100 + round(ALPHA * D), D)
    y = teacher(x @ task / np.sqrt(D))
    return [
        # For a parabola, E[teacher(z) | w] is teacher(w) plus a constant.
        np.mean((teacher(x[:100] @ a / np.sqrt(D)) + c2 * v / np.sqrt(2) - y[:100]) ** 2)
        for a, v in message_passing(x[100:], y[100:], onsager)
    ]


# %%
rng = np.random.default_rng([SEED, 2])
measured, se = mean_and_se([losses(rng) for _ in range(1000)])
echo, echo_se = mean_and_se([losses(rng, onsager=0) for _ in range(100)])
check_sampled(
    "The algorithm's error, layer by layer",
    measured,
    errors,
    se,
    bias=errors * np.arange(1, DEPTH + 1) ** 2 / D,
    why="a share of depth$^2/d$, for finite $d$",
    wrong={"the feature learner's": feature},
)
check_bound(
    "Without the Onsager term, the second layer's error",
    echo[1] - 4 * echo_se[1],
    at_least=errors[1],
    why="four standard errors are taken off",
)

# %% [markdown]
# ## Where the layers end, and the limit
#
# Call $J(q) = (1 - q)\, \E g_\star^2$ the *gain*: the share of the remaining variance of $z$ that
# one label explains. It does not depend on $\alpha$. By (M3), a fixed point has
# $q/(1 - q) = \alpha J/(1 - q)$, that is
#
# $$
# \alpha = \frac{q}{J(q)} . \tag{M5}
# $$
#
# Message passing climbs from $q = 0$ and stops at the first solution. **[limit: $d \to \infty$]**
# We quote the second theorem: the least error that *any* method can have, the *Bayes error*, is
# (M1) at the $q$ that maximises a *free entropy* $\Phi$. Its stationary points are the solutions of
# (M5), for
#
# $$
# \Phi'(q) = \frac{\alpha J(q) - q}{2\,(1 - q)} . \tag{M6}
# $$
#
# So if (M5) has one solution, enough layers are optimal. Noiseless labels of a continuous teacher
# have $J \to 1$ as $q \to 1$. For $\alpha > 1$ the free entropy then grows without bound, and the
# Bayes error is zero: $L > d$ equations fix $d$ unknowns. With noise it stays positive.

# %% tags=["hide-input"]
DEPTHS = {f"{k} layer{'s' * (k > 1)}": MessagePassing(k) for k in (1, 2, 3, 4)}
GREENS = dict(zip(DEPTHS, ["#86c98a", "#4aa95c", "#23803f", "#0b5228"], strict=True))
alphas = np.geomspace(0.25, 64, 241)
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.6), sharey=True)
for ax, noise in zip(axes, (0, 0.01), strict=True):
    problem = unlimited(alphas, test_noise=noise)
    for name, learner in {"kernel": KernelLearner(), "feature": FeatureLearner()}.items():
        curve = predict(problem, learner).generalization
        plot_theory(ax, alphas, curve, name, label=f"{name} learner", zorder=3)
    for name, learner in DEPTHS.items():
        curve = limit(problem, learner).generalization
        plot_theory(ax, alphas, curve, GREENS[name], label=name, linewidth=1.4)
    best = np.maximum(limit(problem, BayesOptimal()).generalization, 1e-9)
    plot_theory(ax, alphas, best, "black", label="Bayes", linestyle="--")
    ax.set(xscale="log", yscale="log", ylim=(1e-4, 1.3), title=f"label noise {noise}")
    ax.set_xlabel(r"demonstrations per dimension, $\alpha$")
axes[0].set_ylabel("error on fresh tasks")
fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
show(
    fig,
    alt="Errors fall with the context. The kernel learner is worst, the feature learner lies "
    "just above one layer of message passing, and each further layer is far lower.",
    caption=f"**What depth buys.** Unlimited training, and a teacher with the share {QUADRATIC} "
    f"in $H_2$. Only the kernel learner's curve depends on $d$, which is {D}. Without noise the "
    r"Bayes error drops to zero at $\alpha = 1$, and the deeper curves run below the axes.",
)

# %% tags=["hide-input"]
paper = Problem(d=32, n_tasks=inf, n_prompts=inf, context=1024, noise=0)
contenders = {
    "kernel learner": KernelLearner(),
    "feature learner": FeatureLearner(),
} | DEPTHS
at_paper = {
    name: predict(paper, each).generalization for name, each in contenders.items()
}
Markdown(
    "At the paper's own $d = 32$, $L = 32d$ and teacher, the errors are: "
    + "; ".join(f"{name} {value:.2g}" for name, value in at_paper.items())
    + ". The paper's gap between its two learners is a factor of "
    f"{at_paper['kernel learner'] / at_paper['feature learner']:.0f}. "
    f"One more layer is worth a factor of {at_paper['1 layer'] / at_paper['2 layers']:.0f}."
)

# %% [markdown]
# Each layer divides the error by about $\alpha$, until noise stops it. Exercise 1 shows why.
#
# ## An even teacher: a threshold, and a gap
#
# Take $\sigma_\star = H_2$, which the paper excludes. A label gives $|z|$ and no hint of the sign,
# so $\E[z \mid y] = 0$ and the first layer learns nothing. $q = 0$ is a fixed point. Does a small
# push grow? For small $w$, the belief favours $+|z|$ over $-|z|$ by the factor $e^{2w|z|}$, so
# $\E[z \mid y, w] \approx w z^2$ and $g_\star \approx w\,(z^2 - 1)$. Then
# $J \approx q\, \E (z^2 - 1)^2 = 2q$, and (M3) multiplies $q$ by $2\alpha$. **Below $\alpha = 1/2$
# the push dies out.** The free entropy then has its only maximum at $q = 0$, and no method beats
# predicting zero.
#
# Above the threshold, (M5) tells the rest. Here is the gain by quadrature, with the preimages
# $\pm z$.


# %%
def even_gain(q):
    """One minus the share of the variance that doubt about the sign leaves."""
    grid = np.linspace(-7, 7, 141)
    w = min(np.sqrt(q), 2 * np.sqrt(1 - q)) * grid[:, None]  # elsewhere there is no doubt
    z = w + np.sqrt(1 - q) * grid
    doubt = z**2 * (1 - np.tanh(z * w / (1 - q)) ** 2)
    density = norm.pdf(w, scale=np.sqrt(q)) * norm.pdf(grid)
    return 1 - trapezoid(trapezoid(doubt * density, grid), w[:, 0]) / (1 - q)


qs = expit(np.linspace(-7, 12, 381))
gains = np.array([even_gain(q) for q in qs])
needed = qs / gains  # (M5)
check_close(
    "The threshold",
    needed[0],
    1 / 2,
    atol=3 * qs[0],
    why="the next order in $q$",
    wrong={"$L = d$": 1},
)

# %% [markdown]
# The curve $q/J(q)$ rises above 1 before it returns to 1 at $q = 1$. For $\alpha$ between 1 and its
# peak, the task is determined, and yet message passing stalls at the first solution. We compare
# both ends of that interval with the package.

# %%
peak = needed.max()
either_side = np.array([0.995, 1.005])
stalls = predict(unlimited(peak * either_side, EVEN), MessagePassing()).generalization
bayes = predict(unlimited(either_side, EVEN), BayesOptimal()).generalization
check_that(
    "Bayes and message passing part",
    stalls[0] > 0.1 and stalls[1] == 0 and bayes[0] > 0.1 and bayes[1] == 0,
    rf"the Bayes error drops from {bayes[0]:.2f} to {bayes[1]:g} at $\alpha = 1$, that of "
    rf"message passing from {stalls[0]:.2f} to {stalls[1]:g} at $\alpha = {peak:.3f}$",
)
reached = predict(unlimited(needed[[80, 140]], EVEN), MessagePassing()).q
check_close(
    "Fixed points by (M5)",
    reached,
    qs[[80, 140]],
    rtol=5e-3,
    why="the accuracy of the tables, magnified near the threshold",
    wrong={"the gain for the overlap": gains[[80, 140]]},
)

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.2))
for alpha, color in [(0.9, "#86c98a"), (1.09, "#23803f"), (1.2, "#0b5228")]:
    slope = (alpha * gains - qs) / (2 * (1 - qs))
    entropy = cumulative_trapezoid(slope, qs, initial=0)
    plot_theory(left, 1 - qs, entropy, color, label=f"α = {alpha}")
left.set(xscale="log", xlim=(1, 1e-5), ylim=(-0.1, 0.3))
left.set(xlabel="what is not known, $1 - q$", ylabel=r"free entropy $\Phi(q) - \Phi(0)$")
left.legend()
alphas = np.linspace(0.3, 1.3, 1001)
for name, learner, color, style in [
    ("message passing", MessagePassing(), "#23803f", "-"),
    ("Bayes", BayesOptimal(), "black", "--"),
]:
    curve = predict(unlimited(alphas, EVEN), learner).generalization
    plot_theory(right, alphas, curve, color, label=name, linestyle=style)
right.axvspan(1, peak, color="0.9", zorder=0)
right.set(xlabel=r"demonstrations per dimension, $\alpha$", ylabel="error")
right.legend(loc="lower left")
show(
    fig,
    alt="Left: the free entropy has one maximum, then a local maximum before a rise, then "
    "only rises. Right: both errors leave 1 at one half; Bayes drops to zero first.",
    caption="**The teacher $H_2$, without noise.** Message passing climbs the free entropy "
    "(left) from $q = 0$ to the first maximum. In the grey band (right), as for the middle curve, that is only "
    "local. The curve is for unlimited depth, after a small push.",
)

# %% [markdown]
# ## What bounds what
#
# | Error | Is a lower bound for | Is no bound for |
# |---|---|---|
# | Message passing, $k$ layers | *first-order methods* of $k$ rounds: those that only multiply vectors by the matrix of inputs and its transpose, and act on single coordinates in between, as gradient descent does. It holds as $d \to \infty$, for inputs with independent entries ([Montanari and Wu](https://arxiv.org/abs/2201.05101)) | small $d$; a Transformer, whose attention multiplies the inputs by each other |
# | Bayes | every method, as $d \to \infty$, on tasks from the sphere | tasks from a known pool or subspace; small $d$, where it must be computed afresh |
#
# **Try it.** For which teacher does depth buy least? What does a little noise do to the sign, and
# to the paper's teacher?


# %% tags=["hide-input"]
def depth_curves(link, noise):
    learners = DEPTHS | {"Bayes": BayesOptimal(), "feature learner": FeatureLearner()}

    def all_errors(alpha):
        results = limit(unlimited(alpha, link, noise), list(learners.values()))
        return dict(zip(learners, (r.generalization for r in results), strict=True))

    curves = Curves(all_errors, 0.25, 64)
    return Panel(
        curves.line("feature learner", "feature learner", "feature"),
        *(curves.line(name, name, GREENS[name]) for name in DEPTHS),
        curves.line("Bayes", "Bayes", "guide", "dashed"),
        xlabel=r"demonstrations per dimension, $\alpha$",
        ylabel="error on fresh tasks",
        xscale="log",
        yscale="log",
        ylim=(1e-4, 1.3),
    )


Explorer(
    depth_curves,
    link=Choice(
        "Teacher", {"the paper's": PAPER, "linear": LINEAR, "ReLU": RELU, "sign": SIGN}
    ),
    noise=Choice("Label noise", {"0.01": 0.01, "0.25": 0.25}),
)

# %% [markdown]
# The next two pages ask whether trained models come near these curves: [against the number of
# tasks](memorizing.ipynb), and [against depth](learned_depth.ipynb).
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# For the linear teacher without noise, solve (M3). Write the error after $k$ layers as
# `linear_error(alpha, k)`, for $\alpha \ne 1$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The label is $z$ itself. Find a recursion for $1/(1 - q)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_package(alpha, k):
        return predict(unlimited(alpha, LINEAR), MessagePassing(k)).generalization

    check_answer(answer, by_package, at=[(4, 1), (4, 3), (0.5, 6)], rtol=1e-4, **options)


# %% tags=["answer"]
def linear_error(alpha, k):
    return ...  # your answer


mark_1(linear_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Here $g_\star = (z - w)/(1 - q)$, so $s = \alpha/(1 - q)$, and $P = 1/(1 - q)$ obeys
# $P' = 1 + \alpha P$ with $P_0 = 1$. That is a geometric series, and the error is
# $1 - q = (\alpha - 1)/(\alpha^{k+1} - 1)$. It falls by the factor $\alpha$ per layer if
# $\alpha > 1$, and otherwise tends to $1 - \alpha$. Any teacher whose labels can be inverted has
# the same overlaps.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda alpha, k: (alpha - 1) / (alpha ** (k + 1) - 1), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# A teacher says only whether $|z| > t$. It is even, so it has a threshold. Write the $\alpha$ at
# which a small push starts to grow as `threshold(t)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# For small $w$, $g_\star \approx w\,(\E[z^2 \mid y] - 1)$. With $\varphi$ the normal density,
# $\E[(z^2 - 1)\, 1_{|z| > t}] = 2t\varphi(t)$. `norm.pdf` and `norm.sf` are at hand.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_package(t):
        link = Teacher(lambda z: 1.0 * (abs(z) > t), kinks=[-t, t], normalize=True)
        return brentq(
            lambda alpha: predict(unlimited(alpha, link), MessagePassing()).q - 1e-5,
            0.1,
            9,
        )

    check_answer(answer, by_package, at=[1.0, 1.5], rtol=1e-3, **options)


# %% tags=["answer"]
def threshold(t):
    return ...  # your answer


mark_2(threshold)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Let $p$ be the probability of $|z| > t$, and $m = 2t\varphi(t)$. Then $\E[z^2 \mid y] - 1$ is
# $m/p$ outside and $-m/(1 - p)$ inside, so $J \approx q\, m^2/(p(1 - p))$. The threshold is
# $\alpha = p(1 - p)/m^2$. It exceeds $1/2$, since this label says less than $|z|$.
# :::


# %% tags=["solution"]
# The solution's code
def solution_2(t):
    p = 2 * norm.sf(t)
    return p * (1 - p) / (2 * t * norm.pdf(t)) ** 2


mark_2(solution_2, solution=True)

# %% [markdown]
# ## Further reading
#
# - [Rangan (2011)](https://arxiv.org/abs/1010.5141) gives message passing for any channel from
#   projection to label, with its state evolution.
# - [Barbier et al. (2019)](https://arxiv.org/abs/1708.03395) prove the Bayes error, and map where
#   message passing reaches it. Their main part can be read without the proofs.
# - [Mondelli and Montanari (2017)](https://arxiv.org/abs/1708.05932) locate the threshold below
#   which the squared labels of phase retrieval teach nothing, and reach it with a spectral method.
# - [Baker et al. (2020)](https://arxiv.org/abs/2004.01571) describe a Python package that builds
#   such algorithms, and their state evolution, from the graph of a model.

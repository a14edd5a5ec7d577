# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # The learned readout
#
# Stage I is solved: we know the law of $W$. **What function does Stage II learn, and what error
# does it leave?** This page covers (168)–(176), and completes Result 2. Stage I has the identity
# readout here, as in the paper's experiments.

# %% tags=["hide-input"]
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
from scipy.interpolate import CubicSpline

from iclnb import FeatureLearner, Problem, predict, sample, simulate
from iclnb.book import (
    check_answer,
    check_bound,
    check_exact,
    check_sampled,
    check_that,
    mean_and_se,
    on_sphere,
    teachers,
)
from iclnb.book.by_hand.feature import Ratios, draw, solve_identity, train
from iclnb.book.by_hand.gaussian import gaussian_grid, smooth
from iclnb.plotting import (
    COLORS,
    Choice,
    Curves,
    Explorer,
    Line,
    Panel,
    Slider,
    plot_theory,
    plot_trained,
    show,
    use_style,
)

use_style()

# %% tags=["settings"]
TEACHER = teachers.PAPER
ALPHA = 4
TEST_ALPHA = 2
KAPPA = 2
GAMMA = 4
NOISE = 0.25
RIDGE = 0.1
D = 80  # for Stage I, trained by hand
NETWORK_D = 32  # for Stage II, trained by the package
SEED = 0

# %% [markdown] tags=["derives-168"]
# ## The trained matrix
#
# **[ansatz: those of the last pages]** The minimiser (162) of the tilted bowl stands for the
# trained matrix. With the curvature $A = (\lambda + \hat\chi_{\bar Q})I + \hat\chi_QS$, the noise
# covariance $T = \hat q_QS + \hat q_{\bar Q}I$ and a matrix $Z$ of standard normals,
#
# $$
# \widehat W \overset{d}{=} \Big(\hat m S + \frac{Z T^{1/2}}{\sqrt{N_0}}\Big) A^{-1}. \tag{168}
# $$
#
# In the eigenbasis of $S$ this is easy to read. The column with eigenvalue $s$ has the mean
# $\hat m s/A$ on the diagonal, and independent noise of variance $T/(N_0 A^2)$ in every entry. So
# attention passes the directions that many tasks share, and damps those that few do. One trained
# matrix shows both parts.

# %%
ratios = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE)
W, pool, _ = train(ratios.at(D), SEED)
hat = solve_identity(ratios, pool)  # the ten unknowns, for this pool
s, basis = np.linalg.eigh(pool.T @ pool / len(pool))
A, T = RIDGE + hat.chi_bar_hat + hat.chi_hat * s, hat.q_hat * s + hat.q_bar_hat
passed, deviation = hat.m_hat * s / A, np.sqrt(T / len(pool)) / A

rotated = basis.T @ W @ basis
diagonal = np.diag(rotated)
scatter = np.sqrt((np.sum(rotated**2, axis=0) - diagonal**2) / (D - 1))

# %% [markdown]
# A single entry is noisy, so the check pools the columns into quarters, by their eigenvalue.


# %% tags=["claim-B16"]
def quarters(values):
    return np.array([part.mean() for part in np.array_split(values, 4)])


check_sampled(
    "The diagonal",
    quarters(diagonal),
    quarters(passed),
    np.sqrt(quarters(deviation**2) / (D / 4)),
    bias=3 / D * quarters(passed),
    why="a share $3/d$ for finite size",
    eq=[17, 168],
    wrong={
        r"$A$ without $\hat\chi_{\bar Q}$": quarters(
            hat.m_hat * s / (A - hat.chi_bar_hat)
        )
    },
)
check_sampled(
    "The noise",
    quarters(scatter),
    quarters(deviation),
    quarters(deviation) / np.sqrt(2 * (D - 1) * D / 4),
    bias=3 / D * quarters(deviation),
    why="a share $3/d$ for finite size",
    eq=[17, 168],
    wrong={
        "$T$ without its root": quarters(deviation * np.sqrt(T)),
        "$d$ for $N_0$": quarters(deviation * np.sqrt(KAPPA)),
    },
)

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(7.5, 2.9))
titles = ("diagonal entry", "spread of the other entries")
for ax, trained, predicted, title in zip(
    axes, (diagonal, scatter), (passed, deviation), titles, strict=True
):
    plot_theory(ax, s, predicted, "black", label="(168)")
    plot_trained(ax, s, trained, "feature", label="trained", markersize=4)
    ax.set(xlabel="eigenvalue $s$ of $S$", title=title, ylim=(0, None))
axes[0].legend(loc="lower right")
show(
    fig,
    alt="Diagonal entries rise with the eigenvalue, and the noise falls, both as predicted.",
    caption=f"**The columns of one trained matrix,** in the eigenbasis of $S$, at $d = {D}$.",
)

# %% [markdown] tags=["derives-169-172"]
# ## Three noisy channels
#
# **[ansatz: Gaussian equivalence]** On a prompt that was not trained on, the score is Gaussian
# jointly with the teacher's input $G$. Let $C = \E\, Gu$ and $V = \E u^2$; following the paper, $V$
# now means the whole variance of the score. Then $u - CG$ is uncorrelated with $G$, hence
# independent of it, and its variance is $V - C^2$. So the score is a *channel*, a noisy measurement
# of $G$:
#
# $$
# u = C\,G + \sqrt{V - C^2}\, Z, \tag{170, 172}
# $$
#
# where $Z$ is now a single standard normal. Both moments come from (127), averaged over the task
# $a$. For a task of the pool, $\E\, aa^\top = S$, which gives the overlaps $m$ and $q$ of (139). A
# fresh task has no preferred direction, so $\E\, aa^\top = I$, and $m$ and $q$ become $r = \Tr W/d$
# and $\bar q$. Test contexts have $\tilde L = \tilde\alpha d$ noiseless demonstrations, so there
# $b$ becomes $1/\tilde\alpha$. This gives (169) and (171):
#
# | Prompts | $C$ | $V$ |
# |---|---|---|
# | Stage II's training | $\mu_1 m$ | $\mu_1^2 q + (1 + \Delta)\,\bar q/\alpha$ |
# | Test, task from the pool | $\mu_1 m$ | $\mu_1^2 q + \bar q/\tilde\alpha$ |
# | Test, fresh task | $\mu_1 r$ | $\mu_1^2 \bar q + \bar q/\tilde\alpha$ |


# %%
def channels(m, q, q_bar, r, b=ratios.b, test_b=1 / TEST_ALPHA):
    """The three rows (C, V) of the table."""
    mu = ratios.mu
    rows = [(m, q, b), (m, q, test_b), (r, q_bar, test_b)]
    return np.array(
        [(mu * signal, mu**2 * power + b * q_bar) for signal, power, b in rows]
    )


problem = ratios.at(D, test_context=round(TEST_ALPHA * D))
rng, n = np.random.default_rng([SEED, 1]), 60_000
real_prompts = [
    draw(problem, rng.choice(pool, n), rng),
    draw(problem, rng.choice(pool, n), rng, test=True),
    draw(problem, on_sphere(rng, n, D), rng, test=True),
]
real = [(prompts.g, prompts.scores(W), prompts.y0) for prompts in real_prompts]

# %% [markdown]
# To test the table alone, give it the overlaps of the trained matrix itself.

# %% tags=["claim-B16"]
S = pool.T @ pool / len(pool)
m, q, q_bar, r = (np.trace(M) / D for M in (W @ S, W @ S @ W.T, W @ W.T, W))
mean, se = mean_and_se(np.transpose([(g * u, u**2) for g, u, _ in real], (2, 0, 1)))
check_sampled(
    "$C$ and $V$ of real scores, for the three kinds of prompt",
    mean,
    channels(m, q, q_bar, r),
    se,
    bias=2 / D * mean,
    why="a share $2/d$ for finite size",
    eq=[169, 171],
    wrong={
        r"$L$ for $\tilde L$": channels(m, q, q_bar, r, test_b=1 / ALPHA),
        "noisy test labels": channels(m, q, q_bar, r, test_b=(1 + NOISE) / TEST_ALPHA),
        "$m$ for $r$": channels(m, q, q_bar, m),
    },
)

# %% [markdown] tags=["derives-174-176"]
# ## The best readout
#
# **[exact]** Stage II sees only the first channel. For any function $h$, the label noise adds the
# constant $\Delta$ to its loss. For the rest, add and subtract the conditional mean. The cross term
# vanishes, and
#
# $$
# \E\big[(\sigma_\star(G) - h(u))^2 \mid u\big] = \operatorname{Var}(\sigma_\star(G) \mid u)
# + \big(\E[\sigma_\star(G) \mid u] - h(u)\big)^2. \tag{174}
# $$
#
# So the best $h$ is the conditional mean. To find it, turn the channel around. The remainder
# $G - Cu/V$ is uncorrelated with $u$, hence independent of it, and has the variance $1 - C^2/V$:
#
# $$
# G = \frac CV u + \sqrt{1 - \frac{C^2}V}\;\psi, \qquad \psi \sim \mathcal N(0, 1). \tag{175}
# $$
#
# The readout is therefore the teacher, rescaled and blurred by whatever the score leaves unknown:
#
# $$
# \hat\sigma(u) = \E_\psi\, \sigma_\star\Big(\frac CV u + \sqrt{1 - \frac{C^2}V}\;\psi\Big).
# \tag{176}
# $$
#
# In code, `smooth(teacher, mean, width)` is the average of
# $\sigma_\star(\text{mean} + \text{width}\cdot\psi)$, by quadrature. To check (176), draw a million
# pairs and sort them into ten equal bins by their score. In each bin the readout must equal the
# mean noisy label.


# %%
def readout(teacher, u, C, V, root=np.sqrt):
    return smooth(teacher, C / V * u, root(1 - C**2 / V))


def on_many(function, u):
    """A smooth function of very many scores, through a table."""
    grid = np.linspace(u.min(), u.max(), 1001)
    return np.interp(u, grid, function(grid))


# %% tags=["claim-B17"]
C, V = 0.65, 0.6
g, z, eps = np.random.default_rng([SEED, 2]).standard_normal((3, 1_000_000))
u = C * g + np.sqrt(V - C**2) * z
bins = np.argsort(u).reshape(10, -1).T
for name, teacher in {"this page's teacher": TEACHER, "a ReLU": teachers.RELU}.items():
    mean, se = mean_and_se((teacher(g) + np.sqrt(NOISE) * eps)[bins])
    grid = np.linspace(-5, 5, 1001)
    stated, rootless, unblurred = (
        np.interp(u, grid, readout(teacher, grid, C, V, root))[bins].mean(axis=0)
        for root in (np.sqrt, lambda w: w, lambda w: 0)
    )
    rivals = {"no square root": rootless, "no blur": unblurred}
    check_sampled(
        f"Mean labels, for {name}", mean, stated, se, eq=[18, 175, 176], wrong=rivals
    )

# %% [markdown] tags=["derives-173"]
# The test error feeds a test channel to the readout of the training channel. With $C$ and $V$ now
# those of the test, it is a double integral, and the paper's (19):
#
# $$
# \mathcal E = \E_{G,Z}\Big[\big(\sigma_\star(G) - \hat\sigma(CG + \sqrt{V -
# C^2}\,Z)\big)^2\Big]. \tag{173}
# $$
#
# It must agree with `predict`, and with the real prompts above.


# %%
def errors_of(rows, root=np.sqrt):
    """(173) on the pool and on fresh tasks, from the three channels."""
    (G, Z, weights), errors = gaussian_grid(80, 12), []
    for C, V in rows[1:]:
        prediction = readout(TEACHER, C * G + np.sqrt(V - C**2) * Z, *rows[0], root)
        errors.append(weights @ (TEACHER(G) - prediction) ** 2)
    return np.array(errors)


theory = predict(problem, FeatureLearner())
overlaps = theory.m, theory.q, theory.q_bar, theory.r
predicted_channels = channels(*overlaps)

# %% tags=["claim-B16", "claim-M7"]
stated, same_length = (
    errors_of(predicted_channels),
    errors_of(channels(*overlaps, test_b=1 / ALPHA)),
)
check_exact(
    "Both errors, by `predict` and by (173)",
    [theory.memorization, theory.generalization],
    stated,
    digits=9 if TEACHER.degree else 2,  # the grid is exact only for polynomials
    eq=[19, 173],
    wrong={"no square root": errors_of(predicted_channels, root=lambda w: w)},
)
learned = [
    on_many(lambda u: readout(TEACHER, u, *predicted_channels[0]), u) for _, u, _ in real
]
mean, se = mean_and_se(np.transpose([(real[k][2] - learned[k]) ** 2 for k in (1, 2)]))
check_sampled(
    "Both errors, on real prompts",
    mean,
    stated,
    se,
    bias=3 / D * stated,
    why="a share $3/d$ for finite size",
    eq=[19, 172, 173],
    wrong={r"$L$ for $\tilde L$": same_length},
)

# %% [markdown]
# ## Does the network find it?
#
# **[limit: $N' \to \infty$]** The real Stage II fits a ReLU network of width 64 to $N'$ fresh
# prompts. It knows nothing of teachers or channels, and starts from the identity. It should find
# (176) all the same.

# %%
small, counts = ratios.at(NETWORK_D), [64, 512, 8192]
learners = [FeatureLearner(readout_prompts=count) for count in counts]
results = simulate(small, learners, seed=SEED, n_test=2, progress=False)

inputs, labels = sample(small, 2000, split="memorization", seed=SEED)
summaries = np.einsum("nl,nld->nd", labels[:, 1:], inputs[:, 1:]) / small.context
scores = np.sum(inputs[:, 0] @ results[0].weights * summaries, axis=1)
ideal = readout(TEACHER, scores, *predicted_channels[0])
networks = [result.model(inputs, labels) for result in results]

# %% tags=["claim-M7"]
error = np.mean((labels[:, 0] - ideal) ** 2)
distances = np.array([np.mean((network - ideal) ** 2) for network in networks])
rootless = readout(TEACHER, scores, *predicted_channels[0], root=lambda w: w)
check_that(
    "More prompts bring the network nearer",
    np.diff(distances) < 0,
    "squared distances " + ", ".join(f"{gap:.1g}" for gap in distances),
)
why = "the test error over $d$, the order that the theory drops"
check_bound(
    "The last distance", distances[-1].round(3), at_most=error / NETWORK_D, why=why
)
check_sampled(  # a missing root only shifts this readout, so look at its level too
    "The network's mean level",
    networks[-1].mean().round(2),
    ideal.mean(),
    np.sqrt((error + NOISE) / counts[-1]),
    bias=1 / NETWORK_D,
    why="$1/d$ for finite size",
    eq=176,
    wrong={"no square root": rootless.mean()},
)

# %% tags=["hide-input"]
order = np.argsort(scores)
fig, axes = plt.subplots(1, 3, figsize=(7.5, 2.9), sharex=True, sharey=True)
for ax, count, network in zip(axes, counts, networks, strict=True):
    ax.scatter(scores, labels[:, 0], s=3, color=COLORS["guide"], alpha=0.25, linewidths=0)
    plot_theory(
        ax, scores[order], ideal[order], "black", label="(176)", linestyle="dashed"
    )
    plot_theory(ax, scores[order], network[order], "feature", label="network")
    ax.set(xlabel="score $u$", title=f"$N' = {count}$")
axes[0].set(ylabel="label", xlim=np.quantile(scores, [0.001, 0.999]))
axes[0].set(ylim=np.quantile(labels[:, 0], [0, 0.997]) + [-0.5, 0.5])
axes[0].legend(loc="upper left")
show(
    fig,
    alt="With more prompts the trained network settles on the predicted readout.",
    caption=f"**Stage II learns a blurred teacher.** Grey points are test prompts, at $d = {NETWORK_D}$. "
    "The dashed line uses the theory's $C$ and $V$, and nothing from the run.",
    tolerance=0.08,
)

# %% [markdown]
# The network is least sure in the tails, where prompts are few. With enough prompts, what is left
# of its gap to (176) is of the order $1/d$ that the theory drops.
#
# ## When the test context changes
#
# The readout is tuned to the noise of the training channel, and then frozen. A shorter test context
# is noisier than the readout expects, so it trusts the score too much. A longer one is cleaner, and
# it trusts the score too little. Either way the error exceeds that of a readout retuned for the
# test. The excess is the *mismatch*.
#
# **Try it.** Train on long contexts and test on short ones, then do the reverse. Which is the
# costlier mistake? Can the error pass 1, the error of always predicting zero? The explorer has
# unlimited prompts and tasks, and no label noise.

# %% tags=["hide-input"]
choices = {
    "the paper's quadratic": teachers.PAPER,
    "ReLU": teachers.RELU,
    "tanh": teachers.TANH,
}


def population(teacher, alpha, test_alpha):
    sizes = {"n_tasks": np.inf, "n_prompts": np.inf, "context": 8 * alpha, "noise": 0}
    unlimited = Problem(d=8, teacher=teacher, test_context=8 * test_alpha, **sizes)
    return predict(unlimited, FeatureLearner(), check_domain=False).generalization


@cache
def error_curve(teacher, alpha=None):
    """After training at `alpha`, or else at each test length itself."""
    t = np.geomspace(0.25, 64, 17)  # the error is smooth in log t, and dear to compute
    spline = CubicSpline(np.log(t), np.log(population(teacher, alpha or t, t)))
    return Curves(lambda t: np.exp(spline(np.log(t))), 0.25, 64)


@cache
def readout_curve(teacher, alpha):
    """The readout as a function of the score of W = I, whose signal is mu_1 G."""
    mu = teacher.hermite(1)
    return Curves(lambda u: readout(teacher, mu * u, mu, mu**2 + 1 / alpha), -3, 3)


def mismatch(teacher, alpha, test_alpha):
    frozen, retuned = population(teacher, np.array([alpha, test_alpha]), test_alpha)
    retuning = {"label": "retuned for the test", "color": "kernel", "style": "dashed"}
    return [
        Panel(
            Curves(teacher, -3, 3, through=[0]).line(None, "teacher", "guide", "dotted"),
            readout_curve(teacher, alpha).line(None, "learned", "feature"),
            readout_curve(teacher, test_alpha).line(**retuning),
            xlabel="score, in units of its signal",
            ylabel="prediction",
            title="the readout",
            ylim="fit",
        ),
        Panel(
            error_curve(teacher, alpha).line(None, "learned", "feature"),
            error_curve(teacher).line(**retuning),
            Line([test_alpha], [frozen], "this test", "feature", "dots"),
            xlabel="test context / $d$",
            ylabel="test error",
            title=f"error {frozen:.3f}, of which mismatch {abs(frozen - retuned):.3f}",
            xscale="log",
            yscale="log",
        ),
    ]


Explorer(
    mismatch,
    teacher=Choice("Teacher", choices),
    alpha=Slider("Training context / $d$", [0.25, 1, 4, 16, 64], start=16),
    test_alpha=Slider("Test context / $d$", [0.25, 1, 4, 16, 64], start=1),
)

# %% [markdown]
# A short test context is the costlier mistake by far. The readout of a teacher that grows, like the
# paper's, magnifies the unexpected noise, and the error can be many times that of predicting zero.
# [The last page](feature_limits.ipynb) gives the mismatch a formula.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Evaluate (176) for the teacher $\sigma_\star(t) = \operatorname{sign}(t)$. Write it as
# `sign_readout(u, C, V)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# It is the chance that $G > 0$, less the chance that $G < 0$. You may use `scipy.special.erf`.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_bayes_rule(u, C, V):
        g = np.linspace(-8, 8, 20_000)
        posterior = np.exp(-(g**2) / 2 - (u - C * g) ** 2 / (2 * (V - C**2)))
        return posterior @ np.sign(g) / posterior.sum()

    check_answer(
        answer, by_bayes_rule, at=[(0.4, 0.65, 0.6), (-1, 0.5, 2)], rtol=1e-4, **options
    )


# %% tags=["answer"]
def sign_readout(u, C, V):
    return ...  # your answer


mark_1(sign_readout)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# By (175), $G > 0$ when $\psi > -Cu/\sqrt{V(V - C^2)}$. So
# $\hat\sigma(u) = \operatorname{erf}\big(Cu/\sqrt{2V(V - C^2)}\big)$. The step has become a
# sigmoid, which is steeper the cleaner the channel.
# :::

# %% tags=["solution"]
# The solution's code
from scipy.special import erf

mark_1(lambda u, C, V: erf(C * u / np.sqrt(2 * V * (V - C**2))), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Leave Stage II out, so that the prediction is the score itself. Evaluate (173) for any teacher, as
# `linear_error(mu, C, V)`. What is the least that it can be, however clean the channel?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Expand the square. The teacher has variance 1, and $\E\,\sigma_\star(G)G = \mu_1$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_quadrature(mu, C, V):
        G, Z, weights = gaussian_grid(6, 3)
        return (
            weights
            @ (teachers.mixture(1 - mu**2)(G) - C * G - np.sqrt(V - C**2) * Z) ** 2
        )

    check_answer(answer, by_quadrature, at=[(0.8, 0.65, 0.6), (0.5, 0.3, 2)], **options)


# %% tags=["answer"]
def linear_error(mu, C, V):
    return ...  # your answer


mark_2(linear_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# It is $1 - 2\mu_1C + V = (1 - \mu_1^2) + (C - \mu_1)^2 + (V - C^2)$. So linear attention never
# gets below $1 - \mu_1^2$, the teacher's nonlinear part. Stage II is what removes that floor.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda mu, C, V: 1 - 2 * mu * C + V, solution=True)

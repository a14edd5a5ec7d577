# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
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
#
# </details>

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
DIMENSION = 80  # for Stage I, trained by hand
NETWORK_DIMENSION = 32  # for Stage II, trained by the package
SEED = 0

# %% [markdown] tags=["derives-168"]
# ## The trained matrix
#
# **[ansatz: those of the previous pages]** The trained matrix has the law of the minimiser (162) of
# the effective loss, with the conjugates that solve the state equations. With $Z_W$ a $d \times d$
# matrix of standard normals,
#
# $$
# \widehat W \overset{\rm d}{=}
# \Big(\hat m S + \frac1{\sqrt{N_0}}\, Z_W\,(\hat q_QS + \hat q_{\bar Q}I)^{1/2}\Big)
# \big[(\lambda + \hat\chi_{\bar Q})I + \hat\chi_QS\big]^{-1}. \tag{168}
# $$
#
# This is easy to read in the eigenbasis of $S$, where $Z_W$ is again a matrix of standard normals.
# Take the column with the eigenvalue $s$, and write $A = \lambda + \hat\chi_{\bar Q} + \hat\chi_Qs$
# and $T = \hat q_Qs + \hat q_{\bar Q}$. The diagonal entry has the mean $\hat m s/A$, and every
# entry has independent noise of variance $T/(N_0 A^2)$. So attention passes the directions that
# many tasks share, and damps those that few do. One trained matrix shows both parts.


# %%
def column_law(s, x, n_tasks, ridge):
    """The mean of the diagonal entry, and the standard deviation of any entry."""
    A, T = ridge + x.chi_bar_hat + x.chi_hat * s, x.q_hat * s + x.q_bar_hat
    return x.m_hat * s / A, np.sqrt(T / n_tasks) / A


ratios = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE)
W, pool, _ = train(ratios.at(DIMENSION), SEED)
S = pool.T @ pool / len(pool)
s, basis = np.linalg.eigh(S)
unknowns = solve_identity(ratios, pool)  # the state equations, with this pool's spectrum
means, deviations = column_law(s, unknowns, len(pool), RIDGE)


# %% tags=["check", "claim-B16"]
# Compare the law with the trained columns, and with the overlaps that it must have
def quarters(values):  # a single entry is noisy, so pool the columns by their eigenvalue
    return np.array([part.mean() for part in np.array_split(values, 4)])


def overlaps_of_law(means, deviations):
    square = means**2 + DIMENSION * deviations**2
    return np.mean([s * means, s * square, square], axis=1)


d, rotated = DIMENSION, basis.T @ W @ basis
diagonal = np.diag(rotated)
scatter = np.sqrt((np.sum(rotated**2, axis=0) - diagonal**2) / (d - 1))
too_flat, _ = column_law(s, unknowns._replace(chi_bar_hat=0), len(pool), RIDGE)
root_T = np.sqrt(unknowns.q_hat * s + unknowns.q_bar_hat)
check_sampled(
    "The diagonal",
    quarters(diagonal),
    quarters(means),
    np.sqrt(quarters(deviations**2) / (d / 4)),
    bias=3 / d * quarters(means),
    why="a share $3/d$ for finite size",
    eq=[17, 168],
    wrong={r"(17) and (168) without $\hat\chi_{\bar Q}$": quarters(too_flat)},
)
check_sampled(
    "The noise",
    quarters(scatter),
    quarters(deviations),
    quarters(deviations) / np.sqrt(2 * (d - 1) * d / 4),
    bias=3 / d * quarters(deviations),
    why="a share $3/d$ for finite size",
    eq=[17, 168],
    wrong={
        "(17) and (168) without the root of $T$": quarters(deviations * root_T),
        "(17) and (168) with $d$ for $N_0$": quarters(deviations * np.sqrt(KAPPA)),
    },
)
check_exact(
    "Its overlaps solve the state equations",
    unknowns[:3],
    overlaps_of_law(means, deviations),
    eq=168,
    wrong={r"no $\lambda$": overlaps_of_law(*column_law(s, unknowns, len(pool), 0))},
)

# %% tags=["hide-input"]
# Draw each column against its eigenvalue
fig, axes = plt.subplots(1, 2, figsize=(7.5, 2.9))
titles = ("diagonal entry", "spread of the other entries")
for ax, trained, predicted, title in zip(
    axes, (diagonal, scatter), (means, deviations), titles, strict=True
):
    plot_theory(ax, s, predicted, "black", label="(168)")
    plot_trained(ax, s, trained, "feature", label="trained", markersize=4)
    ax.set(xlabel="eigenvalue $s$ of $S$", title=title, ylim=(0, None))
axes[0].legend(loc="lower right")
show(
    fig,
    alt="Diagonal entries rise with the eigenvalue, and the noise falls, both as predicted.",
    caption="**The columns of one trained matrix,** in the eigenbasis of $S$, "
    f"at $d = {DIMENSION}$.",
)

# %% [markdown] tags=["derives-169-172"]
# ## Three noisy channels
#
# The matrix now meets three kinds of new prompt: those that train Stage II, and those of the two
# tests. For each we need the joint law of the score $u$ and the teacher's input $G$.
#
# **Stage II's training prompts** are drawn like those of Stage I. So their moments are those of
# Proposition 1, averaged over the pool as in (140). With $b = (1 + \Delta)/\alpha$,
#
# $$
# C_{\rm tr} = \E[Gu_{\rm tr}] = \mu_1m, \qquad
# V_{\rm tr} = \E[u_{\rm tr}^2] = \mu_1^2q + b\,\bar q. \tag{169}
# $$
#
# **[ansatz: Gaussian equivalence]** The score and $G$ are jointly Gaussian. The remainder
# $u_{\rm tr} - C_{\rm tr}G$ is uncorrelated with $G$, hence independent of it. Its variance is
# $V_{\rm tr} - C_{\rm tr}^2$, which the state equations call $V$. So, with a standard normal $Z$
# that is independent of $G$,
#
# $$
# u_{\rm tr} = \mu_1m\,G + \sqrt{\mu_1^2(q - m^2) + b\,\bar q}\; Z. \tag{170}
# $$
#
# The score is a noisy measurement of $G$. We call such a law a *channel*.
#
# **Test prompts** have $\tilde L = \tilde\alpha d$ demonstrations with noiseless labels, so $b$
# becomes $1/\tilde\alpha$. For the *memorization* test (M) the task is from the pool, and nothing
# else changes. For the *generalization* test (G) the task is fresh. It has no preferred direction,
# so $\E\, aa^\top$ is $I$ in place of $S$. That turns $m = \Tr \widehat WS/d$ into the mean
# diagonal entry $r = \E\Tr\widehat W/d$, and it turns $q$ into $\bar q$:
#
# $$
# \begin{aligned}
# C_{\rm M} &= \mu_1m, & V_{\rm M} &= \mu_1^2q + \frac{\bar q}{\tilde\alpha}, \cr
# C_{\rm G} &= \mu_1r, \quad & V_{\rm G} &= \Big(\mu_1^2 + \frac1{\tilde\alpha}\Big)\bar q.
# \end{aligned} \tag{171}
# $$
#
# By the same argument, either test $\mathcal P \in \{{\rm M}, {\rm G}\}$ is a channel:
#
# $$
# u_{\mathcal P} = C_{\mathcal P}\,G + \sqrt{V_{\mathcal P} - C_{\mathcal P}^2}\; Z. \tag{172}
# $$


# %%
def channels(m, q, q_bar, r, b, test_alpha):
    """(C, V) for Stage II's training, for memorization and for generalization."""
    mu = ratios.mu
    return [
        (mu * m, mu**2 * q + b * q_bar),  # (169)
        (mu * m, mu**2 * q + q_bar / test_alpha),  # (171)
        (mu * r, (mu**2 + 1 / test_alpha) * q_bar),
    ]


# %% [markdown]
# To test these formulas alone, give them the overlaps of the trained matrix itself, and run real
# prompts of each kind through it.

# %% tags=["check", "claim-B16"]
# Compare C and V with the moments of real scores
problem = ratios.at(DIMENSION, test_context=round(TEST_ALPHA * DIMENSION))
rng, n = np.random.default_rng([SEED, 1]), 60_000
real_prompts = [
    draw(problem, rng.choice(pool, n), rng),
    draw(problem, rng.choice(pool, n), rng, test=True),
    draw(problem, on_sphere(rng, n, DIMENSION), rng, test=True),
]
real = [(prompts.g, prompts.scores(W), prompts.y0) for prompts in real_prompts]

own = [np.trace(M) / DIMENSION for M in (W @ S, W @ S @ W.T, W @ W.T, W)]
mean, se = mean_and_se(np.transpose([(g * u, u**2) for g, u, _ in real], (2, 0, 1)))
check_sampled(
    "The moments of real scores",
    mean,
    channels(*own, ratios.b, TEST_ALPHA),
    se,
    bias=2 / DIMENSION * mean,
    why="a share $2/d$ for finite size",
    eq=[169, 171],
    wrong={
        r"(169) with $1/\tilde\alpha$ for $b$": channels(
            *own, 1 / TEST_ALPHA, TEST_ALPHA
        ),
        r"(171) with $\alpha$ for $\tilde\alpha$": channels(*own, ratios.b, ALPHA),
        "(171) with noisy labels": channels(*own, ratios.b, TEST_ALPHA / (1 + NOISE)),
        "(171) with $m$ for $r$": channels(*own[:3], own[0], ratios.b, TEST_ALPHA),
    },
)

# %% [markdown] tags=["derives-174-176"]
# ## The best readout
#
# **[exact]** Stage II sees only the first channel, and looks for the function $h$ of the score that
# has the least squared error. The noise on the query's label is independent of the score, so it
# only adds the constant $\Delta$ to that error. For the rest, add and subtract the conditional mean
# of the teacher. The cross term vanishes, and
#
# $$
# \begin{aligned}
# \E\big[(\sigma_\star(G) - h(u_{\rm tr}))^2 \mid u_{\rm tr}\big] = {} &
# \operatorname{Var}(\sigma_\star(G) \mid u_{\rm tr}) \cr
# & + \big(\E[\sigma_\star(G) \mid u_{\rm tr}] - h(u_{\rm tr})\big)^2.
# \end{aligned} \tag{174}
# $$
#
# So the best $h$ is the conditional mean. To find it we need the law of $G$, given the score. The
# remainder $G - C_{\rm tr}u_{\rm tr}/V_{\rm tr}$ is uncorrelated with the score, hence independent
# of it. Its variance is $1 - C_{\rm tr}^2/V_{\rm tr}$. So, with $\psi$ standard normal,
#
# $$
# G \mid (u_{\rm tr} = u) \;\overset{\rm d}{=}\; \frac{C_{\rm tr}}{V_{\rm tr}}\, u +
# \sqrt{1 - \frac{C_{\rm tr}^2}{V_{\rm tr}}}\;\psi. \tag{175}
# $$
#
# Average the teacher over this law. The readout is the teacher, rescaled, and *blurred*: averaged
# over the part of $G$ that the score leaves unknown.
#
# $$
# \hat\sigma(u) = \E_\psi\, \sigma_\star\bigg(\frac{C_{\rm tr}}{V_{\rm tr}}\, u +
# \sqrt{1 - \frac{C_{\rm tr}^2}{V_{\rm tr}}}\;\psi\bigg). \tag{176}
# $$
#
# In code, `smooth(teacher, mean, width)` is the average of
# $\sigma_\star(\text{mean} + \text{width}\cdot\psi)$, by quadrature. To check the readout, draw a
# million scores with their noisy labels, and sort them into ten equal bins by score. In each bin
# the mean readout must equal the mean label.


# %%
def readout(teacher, u, C, V):  # (176)
    return smooth(teacher, C / V * u, np.sqrt(1 - C**2 / V))


# %% tags=["check", "claim-B17"]
# Compare the readout with the mean label in each bin, for two teachers
def rootless(teacher, u, C, V):
    return smooth(teacher, C / V * u, 1 - C**2 / V)


def unblurred(teacher, u, C, V):
    return teacher(C / V * u)


C, V = 0.65, 0.6
g, z, eps = np.random.default_rng([SEED, 2]).standard_normal((3, 1_000_000))
u, grid = C * g + np.sqrt(V - C**2) * z, np.linspace(-5, 5, 1001)
bins = np.argsort(u).reshape(10, -1).T
for name, teacher in {"this page's teacher": TEACHER, "a ReLU": teachers.RELU}.items():
    mean, se = mean_and_se((teacher(g) + np.sqrt(NOISE) * eps)[bins])
    stated, no_root, no_blur = (
        np.interp(u, grid, formula(teacher, grid, C, V))[bins].mean(axis=0)
        for formula in (readout, rootless, unblurred)
    )
    wrong = {
        "(18), (175) and (176) without the root": no_root,
        r"(18), (175) and (176) without $\psi$": no_blur,
    }
    check_sampled(f"For {name}", mean, stated, se, eq=[18, 175, 176], wrong=wrong)

# %% [markdown] tags=["derives-173"]
# ## The test errors
#
# A test feeds its own channel (172) to this readout, and compares the result with the noiseless
# label:
#
# $$
# \mathcal E_{\mathcal P} = \E_{G,Z}\Big[\big(\sigma_\star(G) - \hat\sigma(u_{\mathcal
# P})\big)^2\Big].
# \tag{173}
# $$
#
# This double integral is the last formula of Result 2. It must agree with `predict`, and with the
# real prompts above.


# %%
def errors_of(three_channels, formula=readout):
    """(173), for memorization and for generalization."""
    training, *tests = three_channels
    (G, Z, weights), errors = gaussian_grid(80, 12), []
    for C, V in tests:
        u = C * G + np.sqrt(V - C**2) * Z  # (172)
        errors.append(weights @ (TEACHER(G) - formula(TEACHER, u, *training)) ** 2)
    return np.array(errors)


# %% tags=["check", "claim-B16", "claim-M7"]
# Compare (173) with the package, and with the errors on real prompts
def learned(u):  # the readout of very many scores, through a table
    grid = np.linspace(u.min(), u.max(), 1001)
    return np.interp(u, grid, readout(TEACHER, grid, *predicted_channels[0]))


theory = predict(problem, FeatureLearner())
overlaps = theory.m, theory.q, theory.q_bar, theory.r
predicted_channels = channels(*overlaps, ratios.b, TEST_ALPHA)
stated = errors_of(predicted_channels)
own_readout = [errors_of([test, test])[0] for test in predicted_channels[1:]]
check_exact(
    "Both errors, by `predict`",
    [theory.memorization, theory.generalization],
    stated,
    digits=9 if TEACHER.degree else 2,  # the grid is exact only for polynomials
    eq=[19, 169, 173],
    wrong={
        "(19) and (173) with a readout retuned for the test": own_readout,
        r"(169) without $\Delta$": errors_of(channels(*overlaps, 1 / ALPHA, TEST_ALPHA)),
        "a readout without its root": errors_of(predicted_channels, rootless),
    },
)
mean, se = mean_and_se(np.transpose([(y - learned(u)) ** 2 for _, u, y in real[1:]]))
check_sampled(
    "Both errors, on real prompts",
    mean,
    stated,
    se,
    bias=3 / DIMENSION * stated,
    why="a share $3/d$ for finite size",
    partly={172: "the errors that follow from it"},
    wrong={r"$L$ for $\tilde L$": errors_of(channels(*overlaps, ratios.b, ALPHA))},
)

# %% [markdown]
# ## Does the network find it?
#
# **[limit: $N' \to \infty$]** The real Stage II fits a ReLU network of width 64 to $N'$ fresh
# prompts. It knows nothing of teachers or channels, and starts from the identity. As $N'$ grows it
# should approach the blurred teacher (176) all the same.

# %%
small, counts = ratios.at(NETWORK_DIMENSION), [64, 512, 8192]
learners = [FeatureLearner(readout_prompts=count) for count in counts]
results = simulate(small, learners, seed=SEED, n_test=2, progress=False)

# %% tags=["check", "claim-M7"]
# Compare each network with the predicted readout, on the scores of test prompts
inputs, labels = sample(small, 2000, split="memorization", seed=SEED)
summaries = np.einsum("nl,nld->nd", labels[:, 1:], inputs[:, 1:]) / small.context
scores = np.sum(inputs[:, 0] @ results[0].weights * summaries, axis=1)
ideal = readout(TEACHER, scores, *predicted_channels[0])
networks = [result.model(inputs, labels) for result in results]

error = np.mean((labels[:, 0] - ideal) ** 2)
distances = np.array([np.mean((network - ideal) ** 2) for network in networks])
check_that(
    "More prompts bring the network nearer",
    np.diff(distances) < 0,
    "squared distances " + ", ".join(f"{gap:.1g}" for gap in distances),
)
check_bound(
    "The last distance",
    distances[-1].round(3),
    at_most=error / small.d,
    why="the test error over $d$, the order that the theory drops",
)
check_sampled(  # a missing root only shifts this readout, so look at its level too
    "The network's mean level",
    networks[-1].mean().round(2),
    ideal.mean(),
    np.sqrt((error + NOISE) / counts[-1]),
    bias=1 / small.d,
    why="$1/d$ for finite size",
    partly={176: "its mean over test scores"},
    wrong={"no square root": rootless(TEACHER, scores, *predicted_channels[0]).mean()},
)

# %% tags=["hide-input"]
# Draw each trained network over the predicted readout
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
    caption="**Stage II learns a blurred teacher.** Grey points are test prompts, at "
    f"$d = {NETWORK_DIMENSION}$. The dashed line uses nothing from the run.",
    tolerance=0.08,
)

# %% [markdown]
# The network is least accurate in the tails, where prompts are few. With enough prompts, what is
# left of its gap to the prediction is of the order $1/d$ that the theory drops.
#
# ## When the test context changes
#
# The readout is tuned to the noise of the training channel, and then frozen. A shorter test context
# is noisier, so the score should be shrunk more than the readout shrinks it. A longer one is
# cleaner, so the score should be shrunk less. Either way the error exceeds that of a readout
# retuned for the test. The excess is the *mismatch*.
#
# **Try it.** Train on long contexts and test on short ones, then do the reverse. Which is the
# costlier mistake? Can the error pass 1, the error of always predicting zero? The explorer has
# unlimited prompts and tasks, and no label noise.

# %% tags=["hide-input"]
# The explorer: the readout and its error, as the two context lengths vary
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
# [The next page](feature_limits.ipynb#Bayes-error-and-mismatch) gives the mismatch a formula.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Evaluate the readout (176) for the teacher $\sigma_\star(t) = \operatorname{sign}(t)$. Write it as
# `sign_readout(u, C, V)`, where $C$ and $V$ are the moments of the training channel.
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
# Leave Stage II out, so that the prediction is the score itself. Evaluate the error (173) for any
# teacher, as `linear_error(mu, C, V)`, where $C$ and $V$ are the moments of the test channel. What
# is the least that it can be, however clean the channel?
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

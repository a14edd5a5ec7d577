# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\Var': '\operatorname{Var}'
#   '\norm': '\lVert #1 \rVert'
#   '\Lt': '\widetilde{L}'
#   '\at': '\widetilde{\alpha}'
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
# $\def\Var{\operatorname{Var}}$
# $\def\norm#1{\lVert #1 \rVert}$
# $\def\Lt{\widetilde{L}}$
# $\def\at{\widetilde{\alpha}}$
#
# </details>

# %% [markdown]
# # The context concentrates
#
# The feature learner's score is $T = x_0^\top V$. Here $x_0$ is the query, and the summary
# $V = \frac1n \sum_\ell y_\ell x_\ell$ of $n$ demonstrations is a noisy estimate of the task's
# direction $e$. With $n$ comparable to the dimension $d$, the noise in $V$ is as large as the
# signal and never averages out. **How can the error still have a sharp limit?** Because only two
# numbers about $V$ matter, and those two do settle down. This page states that as Lemma 2,
# (302)–(306), and draws its consequences, (348)–(351). [The next page](concentration_proof.ipynb)
# proves it.
#
# The number $n$ may be $L$, as in training, or $\Lt$, as in the test. We leave out the subscripts
# $d, n$ that the paper puts on each symbol.

# %% tags=["hide-input"]
from functools import cache

import matplotlib.pyplot as plt
import numpy as np

from iclnb.book import (
    check_answer,
    check_bound,
    check_exact,
    check_rate,
    check_sampled,
    check_that,
    mean_and_se,
    on_sphere,
)
from iclnb.book.by_hand.gaussian import gaussian_density
from iclnb.book.by_hand.proof import (
    TEACHERS,
    sample_contexts,
    scale_and_correlation,
    sphere_density,
    sphere_moments,
    whole_prompts,
)
from iclnb.book.by_hand.sampling import coordinate
from iclnb.book.teachers import LINEAR, PAPER
from iclnb.plotting import (
    Choice,
    Curves,
    Explorer,
    Line,
    Panel,
    Slider,
    plot_trained,
    show,
    table,
    use_style,
)

use_style()

# %% tags=["settings"]
TEACHER = PAPER
DIM = 6  # the dimension d of the prompts that we draw whole
LENGTH = 10  # their length n
SEED = 0

# %% [markdown] tags=["defines-302-304", "derives-305", "quotes-306"]
# ## A length and an angle
#
# Split the summary into its length and its direction. If it is zero, any direction will do:
#
# $$
# R = \norm{V}, \qquad b = \begin{cases} V / R, & R > 0, \cr e, & R = 0. \end{cases} \tag{303}
# $$
#
# Name the overlap of that direction with the task, and the query's coordinate along it:
#
# $$
# q = e^\top b, \qquad S = b^\top x_0. \tag{304}
# $$
#
# The label depends on the query through $e^\top x_0$, and the score $T = R S$ through $b^\top x_0$.
# These are two projections of one uniform point, on directions with overlap $q$, just as in [the
# projection formula](sphere.ipynb). So the context matters only through its length $R$ and its
# overlap $q$.
#
# We can guess both. Along $e$, the summary has the mean $\mu_d$, the teacher's linear coefficient
# on the sphere. In each of the other $d - 1$ directions it has the mean zero and a variance of
# about $v_d / n$, where $v_d = \E\, y^2$. These components are random, but they are many, so their
# squares should add up to nearly $d v_d / n$. We therefore expect $R$ to be near the number $B$
# below. The overlap $q$ is the component along $e$ divided by $R$, so it should be near
# $\rho = \mu_d / B$. We also divide the score by $B$, to give it a variance near 1:
#
# $$
# B = \Big( \mu_d^2 + \frac{d v_d}{n} \Big)^{1/2}, \qquad
# \rho = \frac{\mu_d}{B} \in [-1, 1], \qquad X = \frac{T}{B}. \tag{302}
# $$
#
# With $A = R / B$ for the *normalized length*, the score and the *normalized score* are
#
# $$
# T = R\, S, \qquad X = \frac{R}{B}\, S = A\, S. \tag{305}
# $$
#
# :::{admonition} Lemma 2 (the context concentrates)
# :class: theorem
# Let the teacher satisfy [Assumption 3](appendix_e.ipynb#What-we-assume). For each integer
# $r \ge 2$ there is a constant $C_r$, which depends only on $r$ and the teacher, such that for all
# large $d$ and *every* $n \ge 1$,
#
# $$
# \E |A - 1|^r + \E |q - \rho|^r \le C_r \big( n^{-r/2} + d^{-r/2} \big). \tag{306}
# $$
# :::
#
# In words, $A$ and $q$ stray from 1 and $\rho$ by about $n^{-1/2} + d^{-1/2}$, whichever moment we
# measure that by. The ratio $n / d$ decides the value of $\rho$, but the bound is small at any
# ratio.
#
# ## Drawing a context without its inputs
#
# To watch this at large $d$ we need a cheap way to draw $R$ and $q$. This section is no part of the
# proof.
#
# **[exact]** Split an input as $x = g\, e + \sqrt{d - g^2}\; u$. Here $g$ is one coordinate of the
# sphere, and $u$ is an independent, uniform unit vector perpendicular to $e$. The part of
# $\sum_\ell y_\ell x_\ell$ along $e$ is the sum of the numbers $y_\ell g_\ell$. The part across $e$
# is a random walk, with steps of length $w = |y| \sqrt{d - g^2}$ in uniform directions. Suppose
# that the walk is at the distance $z$ from the origin. By the law of cosines, a step at the angle
# $\theta$ to the outward direction takes it to
#
# $$
# z_{\rm new}^2 = z^2 + w^2 + 2 z w \cos\theta .
# $$
#
# Wherever the walk is, $\cos\theta$ is one coordinate of a uniform unit vector in $d - 1$
# dimensions. So a demonstration costs two scalar draws, at any $d$.


# %%
def centre(d, n):
    """B and rho of (302)."""
    mu, v = sphere_moments(TEACHER, d)
    B = np.sqrt(mu**2 + d * v / n)
    return B, mu / B


def walk(rng, d, n, count):
    """A and q for `count` contexts of length n."""
    along, z = np.zeros((2, count))
    for _ in range(n):
        g = coordinate(rng, d, count)
        y = TEACHER(g)
        w = np.abs(y) * np.sqrt(d - g**2)
        cosine = coordinate(rng, d - 1, count) / np.sqrt(d - 1)
        along, z = along + y * g, np.sqrt(z**2 + w**2 + 2 * z * w * cosine)
    R = np.hypot(along, z) / n
    return R / centre(d, n)[0], along / n / R


# %% [markdown]
# The walk gives the same first and second moments of $A$ and $q$ as contexts built from whole
# inputs. Later pages import it as `sample_contexts`.


# %% tags=["check", "claim-E9"]
# The walk against whole inputs, and against the copy that later pages import
def moments(A, q):
    return mean_and_se(np.column_stack([A, q, A**2, A * q, q**2]))


rng = np.random.default_rng([SEED, 1])
e, x, y = whole_prompts(rng, TEACHER, DIM, LENGTH, 100_000)
V = np.einsum("pl,pli->pi", y[:, 1:], x[:, 1:]) / LENGTH
R = np.linalg.norm(V, axis=1)
whole_A, whole_q = R / centre(DIM, LENGTH)[0], np.sum(e * V, axis=1) / R
whole_S = np.sum(x[:, 0] * V, axis=1) / R

whole, se = moments(whole_A, whole_q)
quick, quick_se = moments(*walk(rng, DIM, LENGTH, 100_000))
wrong = {"one step too many": moments(*walk(rng, DIM, LENGTH + 1, 100_000))[0]}
check_sampled(
    "Whole inputs against the walk", whole, quick, np.hypot(se, quick_se), wrong=wrong
)

shared = sample_contexts(np.random.default_rng(SEED), TEACHER, DIM, [LENGTH], 5)[LENGTH]
check_exact(
    "`sample_contexts` against the walk",
    [shared.A, shared.q],
    walk(np.random.default_rng(SEED), DIM, LENGTH, 5),
)

# %% [markdown]
# ## Watch it happen
#
# Each dot below is one context, placed by the components of $V / B$ along and across the task. Its
# distance from the origin is $A$, and the cosine of its angle is $q$. The right panel shows the
# density of the score that results.
#
# **Try it.** Raise $d$ and $n$ together, so that their ratio stays fixed. Does the cloud move
# towards the task, or only shrink? Then keep $n = 4$ and raise $d$ alone. Which of length and angle
# settles, and what happens to the tails of the score?

# %% tags=["hide-input"]
# The explorer: a cloud of contexts, and the density of their score
SIZES = [4, 16, 64, 256, 1024]


@cache
def clouds(teacher, d):
    return sample_contexts(np.random.default_rng([SEED, 2]), teacher, d, [1, *SIZES], 300)


def concentration(teacher, d, n):
    contexts, (B, rho) = clouds(teacher, d)[n], scale_and_correlation(teacher, d, n)

    def densities(score):
        mixture = np.mean(
            sphere_density(d, score[:, None] / contexts.A) / contexts.A, axis=1
        )
        return {"score": np.maximum(mixture, 1e-6), "Gaussian": gaussian_density(score)}

    curves, angle = Curves(densities, -5, 5, through=[0]), np.linspace(0, np.pi, 41)
    cloud = Panel(
        Line(contexts.along / B, contexts.across / B, "contexts", "kernel", "dots"),
        Line(np.cos(angle), np.sin(angle), "$A = 1$", "guide", "dashed"),
        Line([rho], [np.sqrt(1 - rho**2)], "prediction", "linear", "star"),
        xlabel="along the task",
        ylabel="across the task",
        xlim=(-0.5, 2),
        ylim=(0, 2),
        title=rf"$\rho$ = {rho:.2f}; "
        f"spread of $A$ {contexts.A.std():.2f}, of $q$ {contexts.q.std():.2f}",
    )
    law = Panel(
        curves.line("score", "score", "feature"),
        curves.line("Gaussian", "Gaussian", "m", "dashed"),
        xlabel="normalized score $X$",
        ylabel="density",
        yscale="log",
        ylim=(1e-5, 3),
    )
    return [cloud, law]


Explorer(
    concentration,
    teacher=Choice("Teacher", TEACHERS),
    d=Slider("Dimension $d$", SIZES, start=64),
    n=Slider("Demonstrations $n$", [1, *SIZES], start=64),
)

# %% [markdown]
# ## The rate
#
# **[limit: $n, d \to \infty$]** Take the $r$-th root of each moment in the lemma. With the norm
# $\norm{Y}_r = (\E |Y|^r)^{1/r}$, the lemma says that the *deviation*
# $\norm{A - 1}_r + \norm{q - \rho}_r$ is at most a constant times the *rate* $n^{-1/2} + d^{-1/2}$.
# So along $n = d$ the deviation should fall like $d^{-1/2}$, and its ratio to the rate should stay
# bounded however we increase the two sizes.


# %%
def deviation(A, q, rho, r):
    return sum(np.mean(np.abs(gap) ** r) ** (1 / r) for gap in (A - 1, q - rho))


# %% tags=["check", "claim-E9"]
# The deviation of sampled contexts, against the rate of Lemma 2
sizes, rng = [8, 32, 128, 512], np.random.default_rng([SEED, 3])
grid = {d: sample_contexts(rng, TEACHER, d, sizes, 5000) for d in sizes}
deviations = {
    r: np.array(
        [
            [deviation(grid[d][n].A, grid[d][n].q, centre(d, n)[1], r) for n in sizes]
            for d in sizes
        ]
    )
    for r in (2, 4)
}
equal_sizes = [(grid[d][d].A, grid[d][d].q, *centre(d, d)) for d in sizes]
for r in (2, 4):
    check_rate(
        f"The deviation at $r = {r}$, along $n = d$",
        sizes,
        np.diag(deviations[r]),
        power=1 / 2,
        within=0.1,
        partly={302: r"the limits of $B$ and $\rho$", 306: f"the moment $r = {r}$"},
        wrong={
            r"$\rho^2$ for $\rho$": [
                deviation(A, q, rho**2, r) for A, q, _, rho in equal_sizes
            ],
            "$B^2$ for $B$": [
                deviation(A / B, q, rho, r) for A, q, B, rho in equal_sizes
            ],
        },
    )
rate = np.array([[n**-0.5 + d**-0.5 for n in sizes] for d in sizes])
first = deviations[4][0, 0] / rate[0, 0]
check_bound(
    "The deviation at $r = 4$, over all $d$ and $n$",
    deviations[4],
    at_most=2 * first * rate,
    why="twice the constant of the smallest sizes, while the rate falls eightfold",
    partly={347: "the norm $r = 4$"},
    wrong={"the rate $d^{-1/2}$ alone": 2 * first * np.diag(rate)[:, None]},
)

# %% tags=["hide-input"]
# Draw the deviation against the rate
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.1), sharey=True)
for ax, r in zip(axes, deviations, strict=True):
    for d, bounds, row, color in zip(
        sizes, rate, deviations[r], ("kernel", "m", "linear", "feature"), strict=True
    ):
        plot_trained(
            ax, bounds, row, color, linestyle="-", linewidth=1, label=f"$d = {d}$"
        )
    ends = np.array([rate.min(), rate.max()])
    ax.plot(
        ends,
        np.max(deviations[r] / rate) * ends,
        "--",
        color="black",
        label=rf"{np.max(deviations[r] / rate):.1f} $\times$ rate",
    )
    ax.set(
        xscale="log",
        yscale="log",
        xlabel="rate $n^{-1/2} + d^{-1/2}$",
        title=f"$r = {r}$",
    )
    ax.set_xticks([0.1, 0.2, 0.4, 0.7], labels=[0.1, 0.2, 0.4, 0.7])
    ax.minorticks_off()
    ax.legend(loc="upper left", fontsize=8)
axes[0].set_ylabel(r"$\|A - 1\|_r + \|q - \rho\|_r$")
show(
    fig,
    alt="All measured deviations lie on or below a line proportional to the rate.",
    caption="**One constant serves all sizes.** Each colour has $n = 8, 32, 128, 512$, "
    "from right to left. The dashed line is the least multiple of the rate "
    "that lies above all dots.",
)

# %% [markdown] tags=["derives-348-350"]
# At $d = 8$ the dots fall far below the line as $n$ grows. The term $d^{-1/2}$ is not really
# needed, as an [exercise](concentration_proof.ipynb#Exercises) shows.
#
# ## Three consequences
#
# ### The query's coordinate is independent of the context
#
# **[exact]** Write $\mathcal C$ for the task and the demonstrations together. They determine $b$,
# $A$ and $q$, and the query is independent of them. A uniform point has the same law along every
# direction. So given $\mathcal C$, the coordinate $S = b^\top x_0$ has the law of one coordinate
# $G_d$ of the sphere, whatever $b$ is. Although $S$ was defined through the context,
#
# $$
# S \text{ is independent of } \mathcal C, \qquad \E[S^2 \mid \mathcal C] = 1. \tag{348}
# $$
#
# ### The score is close to that coordinate
#
# **[exact]** The normalized score $X = A S$ is thus a coordinate of the sphere times an independent
# factor. The mean of a product of independent factors is the product of their means, so
#
# $$
# \begin{aligned}
# \E (X - S)^2 &= \E \big[ (A - 1)^2 S^2 \big] \cr
# &= \E (A - 1)^2\; \E S^2 = \E (A - 1)^2.
# \end{aligned} \tag{349}
# $$
#
# **[limit: $n, d \to \infty$]** By Lemma 2 with $r = 2$,
#
# $$
# \E (X - S)^2 = \E \Big( \frac RB - 1 \Big)^2 \longrightarrow 0. \tag{350}
# $$
#
# We look for both consequences in the whole prompts drawn above. If $S$ is independent of the
# context, it has the moments of $G_d$ in any group of contexts: $\E S^2 = 1$ and
# $\E S^4 = 3d / (d + 2)$. Our groups are the quarters with the longest, the shortest, the best
# aligned and the worst aligned summaries.

# %% tags=["check", "claim-E13"]
# The moments of S in four groups of contexts, and both ends of (349)
quarters = [f < np.quantile(f, 1 / 4) for f in (whole_A, -whole_A, whole_q, -whole_q)]
mean, se = np.stack(
    [mean_and_se(whole_S[group, None] ** [2, 4]) for group in quarters], axis=1
)
check_sampled(
    "The moments of $S$ in each quarter",
    mean,
    [1, 3 * DIM / (DIM + 2)],
    se,
    partly={348: "two moments of $S$, in four groups of contexts"},
    wrong={"a Gaussian $S$": [1, 3]},
)
left, right = (whole_A * whole_S - whole_S) ** 2, (whole_A - 1) ** 2
check_sampled(
    "The mean of $(X - S)^2$",
    left.mean(),
    right.mean(),
    mean_and_se(left - right)[1],
    eq=349,
    partly={350: "its equality"},
    wrong={"(349) with $A^2$ for $A$": np.mean((whole_A**2 - 1) ** 2)},
)

# %% [markdown] tags=["derives-351"]
# ### Bad contexts are rarer than any power of $d$
#
# This is why the lemma bothers with every moment. [Assumption 4](appendix_e.ipynb#What-we-assume)
# gives $n \ge d^{\,\varepsilon}$ for some $\varepsilon > 0$. Fix a small exponent $\beta$, with
# $0 < \beta < \min(\varepsilon, 1) / 4$. Call a context *good* if $|A - 1| \le d^{-\beta}$, and
# call it *bad* otherwise.
#
# **[limit: $d \to \infty$]** Both $n^{-1/2}$ and $d^{-1/2}$ are at most $d^{-2\beta}$, so the lemma
# gives $\E |A - 1|^r \le C_r\, d^{-2 \beta r}$. By [Markov's
# inequality](appendix_e.ipynb#Five-tools),
#
# $$
# \mathbb P(\text{bad}) \le \frac{\E |A - 1|^r}{d^{-\beta r}} \le C_r\, d^{-\beta r}.
# $$
#
# We may take $r$ as large as we please. So for every power $M$ there is a constant $C_M$ with
#
# $$
# \mathbb P \big( |A - 1| > d^{-\beta} \big) \le C_M\, d^{-M}. \tag{351}
# $$
#
# Later we shall meet functions that can be as large as a power of $d$ on bad contexts, and this
# bound will let us ignore those contexts.
#
# No experiment can confirm a statement about all powers. What we can see is the slope of the share
# of bad contexts against $d$, on logarithmic axes. It should become ever more negative. We take the
# paper's teacher, whose large labels make bad contexts common enough to count, with $n = d$ and
# $\beta = 0.2$. Here the second moment, of order $1/d$, would by itself guarantee only the slope
# $2 \beta - 1$.

# %% tags=["check", "claim-E13"]
# The slope of the share of bad contexts against d, on logarithmic axes
dims, beta, rng = [4, 16, 64, 256], 0.2, np.random.default_rng([SEED, 4])
lengths = [sample_contexts(rng, PAPER, d, [d], 40_000)[d].A for d in dims]
bad = [np.mean(np.abs(A - 1) > d**-beta) for A, d in zip(lengths, dims, strict=True)]
slopes = np.diff(np.log(bad)) / np.diff(np.log(dims))
check_that(
    "The slope steepens",
    np.all(np.diff(slopes) < 0) and slopes[-1] < 2 * beta - 1,
    rf"it reaches {slopes[-1]:.1f}, past $2 \beta - 1 = {2 * beta - 1:.1f}$",
    partly={351: "that the decay steepens up to $d = 256$, for one teacher"},
)

# %% tags=["remove-input"]
table(
    zip(dims, bad, [None, *slopes], strict=True),
    ["$d = n$", "share of bad contexts", "slope since the row above"],
    ("g", ".4f", ".1f"),
)

# %% [markdown]
# It does steepen, but slowly. The constants in the lemma are large, and bad contexts become really
# rare only at dimensions far beyond those of the paper's experiments.
#
# ## What to take along
#
# At large sizes the learner behaves as if it knew a direction with overlap exactly $\rho$ with the
# task, and its normalized score is the query's coordinate in that direction. Go on to [the proof of
# the lemma](concentration_proof.ipynb), or take it on trust and [find the
# readout](best_readout.ipynb).

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Suppose that each demonstration's label carries independent noise of variance $\Delta$. For the
# linear teacher, where does the overlap $q$ settle as $d \to \infty$ with $n = \alpha d$? Write it
# as `noisy_overlap(alpha, noise)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Repeat the argument that led to $B$ and $\rho$. Does the noise change the mean of $V$? What does
# it add to the variance in each direction?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_sampling(alpha, noise, d=200):
        rng = np.random.default_rng([SEED, 5])
        x = on_sphere(rng, 100, round(alpha * d), d)  # the task is the first axis
        y = x[..., 0] + np.sqrt(noise) * rng.standard_normal(x.shape[:2])
        V = np.einsum("pl,pli->pi", y, x)
        return np.mean(V[:, 0] / np.linalg.norm(V, axis=1))

    check_answer(answer, by_sampling, at=[(2, 0.5), (1.5, 2.0)], rtol=0.03, **options)


# %% tags=["answer"]
def noisy_overlap(alpha, noise):
    return ...  # your answer


mark_1(noisy_overlap)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The mean along the task is still $\mu_d = 1$. Each direction has the variance
# $\E\, y^2 / n = (1 + \Delta) / n$, so $B^2 = 1 + (1 + \Delta) / \alpha$ and $\rho = 1 / B$. Noise
# acts exactly like a context that is shorter by the factor $1 + \Delta$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda alpha, noise: (1 + (1 + noise) / alpha) ** -0.5, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# The number $\rho$ is the correlation between the score $T$ and the teacher's input $e^\top x_0$,
# but only in the limit. Find that correlation exactly, at any $d$ and $n$, for the linear teacher.
# Write it as `exact_correlation(d, n)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Average over the query first, which leaves $\E\, e^\top V$ and $\E \norm{V}^2$. For the second,
# take the trace of $\E[V V^\top] = \big( \frac{n - 1}{n d} + \frac1n \big) I$, which is (296) for
# this teacher.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_sampling(d, n):
        _, x, y = whole_prompts(np.random.default_rng([SEED, 6]), LINEAR, d, n, 200_000)
        T = np.einsum("pi,pli,pl->p", x[:, 0], x[:, 1:], y[:, 1:])
        return np.corrcoef(T, y[:, 0])[0, 1]

    check_answer(answer, by_sampling, at=[(3, 2), (6, 3)], rtol=0.01, **options)


# %% tags=["answer"]
def exact_correlation(d, n):
    return ...  # your answer


mark_2(exact_correlation)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The covariance is $\E\, e^\top V = 1$, and the score's variance is
# $\E \norm{V}^2 = (n - 1 + d) / n$. So the correlation is $\sqrt{n / (n + d - 1)}$, while
# $\rho = \sqrt{n / (n + d)}$. In general $B^2$ exceeds $\E \norm{V}^2$ by $\mu_d^2 / n$,
# which makes no difference in the limit.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda d, n: np.sqrt(n / (n + d - 1)), solution=True)

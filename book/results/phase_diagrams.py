# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\err': '\mathcal{E}'
#   '\norm': '\lVert #1 \rVert'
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
# $\def\norm#1{\lVert #1 \rVert}$
#
# </details>

# %% [markdown]
# # Where each learner wins
#
# **Figure 2 fixed the pool and the context. Does its ranking of the learners survive when they
# change?** The theory of [the previous page](main_results.ipynb) costs microseconds a point, so we
# can simply look. Each map below varies two sizes, and colours the plane by the ratio of the two
# learners' errors: red where the feature learner is better, and blue where the kernel learner is.
# The planes cross at one problem, marked by a star, which the settings describe. Context lengths
# are counted per dimension: $\alpha = L/d$ in training, and $\tilde\alpha = \tilde L/d$ in the
# test.

# %% tags=["hide-input"]
# Imports
import numpy as np

from iclnb import FeatureLearner, KernelLearner, Problem, predict
from iclnb.book import check_answer, check_bound, check_that, teachers
from iclnb.book.figures.phase_maps import KEY, four_maps, is_crowded, log_ratio
from iclnb.harmonics import dimension
from iclnb.plotting import (
    Explorer,
    Guide,
    HeatMap,
    Line,
    Panel,
    Slider,
    show,
    table,
    use_style,
)

use_style()

# %% tags=["settings"]
DIM = 32  # d
TASKS_PER_DIM = 0.75  # N_0 / d
PROMPTS_PER_WEIGHT = 12  # N / d^2
ALPHA = 32  # L / d, and the same for the test length
NOISE = 0.01  # Delta
RIDGE = 1e-3  # lambda

# %%
star = Problem(
    d=DIM,
    n_tasks=TASKS_PER_DIM * DIM,
    n_prompts=PROMPTS_PER_WEIGHT * DIM**2,
    context=ALPHA * DIM,
    noise=NOISE,
    ridge=RIDGE,
)


def errors(error, **changes):
    """The kernel learner's error and the feature learner's, at the star with changes."""
    learners = [KernelLearner(), FeatureLearner()]
    results = predict(star.replace(**changes), learners, check_domain=False)
    return [getattr(result, error) for result in results]


def ratio(error, **changes):
    """Below 1 the kernel learner wins."""
    return np.divide(*errors(error, **changes))


# %% tags=["hide-input"]
# Draw Figure 3
fig, cells = four_maps(star, log_ratio, cells=160)
show(
    fig,
    alt="Four maps, mostly red, where the feature learner is better. Blue regions appear "
    "for small task pools in the top row, and for long training contexts in the bottom "
    "row.",
    caption=rf"**Figure 3. The ratio of the two errors, by theory**, at $d={DIM}$, "
    rf"$\Delta={NOISE}$ and $\lambda={RIDGE}$. Black curves mark a tie. Top: "
    rf"$\alpha=\tilde\alpha={ALPHA}$, and the dashed lines mark $N=d^2$ and $D^2$. "
    rf"Bottom: $N={star.n_prompts:g}$ and $N_0={star.n_tasks:g}$; the dotted line marks "
    rf"equal lengths, and the dashed one the test length of the top row. *Our choices:* "
    rf"all ranges; $160\times160$ logarithmic grids, on which $N_0$ need not be whole; "
    rf"and colours that saturate at a factor of 8. The kernel learner's theory grows "
    rf"rough as the pool nears the {dimension(2, DIM)} harmonics of degree 2, and beyond "
    rf"that the map is hatched (X6).",
)

# %% [markdown]
# ## Prompts and tasks
#
# Most of the top row is red. The kernel learner wins mainly at the bottom, where the pool is small.
#
# **On memorization** it wins with few tasks and many prompts. Its $W$ keeps one direction for each
# task of the pool, and each direction that it keeps lets in the noise of the context. So its error
# grows with the pool. The feature learner has a larger error for each direction, but never keeps
# more than $d$ of them. The kernel learner's lead is therefore gone once the pool is somewhat
# larger than $d$. [Appendix C](../c_experiments/crossover.ipynb) finds that point exactly.

# %% tags=["check", "claim-M18"]
# Compare the ratio with 1 at the right edge of (a), for small pools and for large ones
few, many = DIM * np.array([1 / 16, 3 / 8, 3 / 4]), DIM * np.array([2, 3, 4])
for pools, side in ((few, "at_most"), (many, "at_least")):
    found = ratio("memorization", n_prompts=1e4 * DIM**2, n_tasks=pools)
    what = rf"Kernel over feature $\mathcal E_M$, for {pools[0]:g} to {pools[-1]:g} tasks"
    check_bound(what, found, **{side: 1})

# %% [markdown]
# **On generalization** it wins around $N = d^2$, and not by being good. There the feature learner
# is at its peak and does worse than guessing zero. The kernel learner has far too few prompts, and
# guesses almost zero. With the star's pool, this win ends soon after the peak.

# %% tags=["check", "claim-M18"]
# Compare the ratio with 1 along the row of (b) that holds the star
found = ratio("generalization", n_prompts=DIM**2)
check_bound(r"Kernel over feature $\mathcal E_G$ at $N = d^2$", found, at_most=1)
found = ratio("generalization", n_prompts=DIM**2 * np.geomspace(20, 1e4, 50))
check_bound("The same from $N = 20\\,d^2$ on", found, at_least=1)

# %% [markdown]
# It also wins with the smallest pools, even with unlimited prompts, which the paper does not
# mention (X2). Both learners then fail on fresh tasks, and the feature learner's readout adds a
# bias of its own: see Exercise 1. So wherever (b) is blue, the winner's error is large too. A map
# of ratios should always be read beside the errors themselves.

# %% tags=["check", "claim-M18"]
# Find the pools on which it wins with unlimited prompts, and its errors where it wins
pools = np.arange(1, DIM + 1)
wins = pools[ratio("generalization", n_prompts=np.inf, n_tasks=pools) < 1]
evidence = rf"at $N = \infty$ it generalizes better for $N_0 \le {wins.max(initial=0)}$"
check_that("The kernel learner wins on tiny pools", wins.size > 0, evidence)

blue = cells[(cells.panel == "b") & (cells.log2_ratio < 0)]
winner, _ = errors("generalization", n_prompts=blue.x * DIM**2, n_tasks=blue.y * DIM)
what = "Its least error where (b) is blue"
check_bound(what, winner, at_least=0.5, why="half the error of guessing zero")

# %% [markdown]
# **Try it.** Shorten the context. Does the blue region at the right of the memorization map grow or
# shrink? Then raise the ridge: which features of the maps were due to the two peaks? A [later
# page](tuning.ipynb) gives each learner its best ridge.


# %% tags=["hide-input"]
# The explorer
def maps(problem, x, y, *guides, **labels):
    look = {"limit": 3, "hatch": is_crowded(problem), **KEY}
    return [
        Panel(
            HeatMap(x, y, z, r"$\log_2$(kernel / feature)", **look),
            *guides,
            title=error,
            xscale="log",
            yscale="log",
            **labels,
        )
        for error, z in log_ratio(problem).items()
    ]


def prompts_and_tasks(alpha, test_alpha, ridge):
    x, y = np.geomspace(0.1, 1e4, 41), np.geomspace(1 / 16, DIM, 28)
    problem = star.replace(
        n_prompts=x * DIM**2,
        n_tasks=y[:, None] * DIM,
        context=DIM * alpha,
        test_context=DIM * test_alpha,
        ridge=ridge,
    )
    peaks = {"$d^2$": 1, "$D^2$": (1 + dimension(2, DIM) / DIM) ** 2}
    guides = [Guide(x=at, label=label) for label, at in peaks.items()]
    labels = {"xlabel": "training prompts $N/d^2$", "ylabel": "task diversity $N_0/d$"}
    return maps(problem, x, y, *guides, **labels)


Explorer(
    prompts_and_tasks,
    alpha=Slider("Training context $L/d$", [0.5, 2, 8, 32, 128], start=32),
    test_alpha=Slider(r"Test context $\tilde L/d$", [0.5, 2, 8, 32, 128], start=32),
    ridge=Slider(r"Ridge $\lambda$", [1e-3, 1e-2, 0.1, 1, 10], start=1e-3),
)

# %% [markdown]
# ## Context lengths
#
# The bottom row has two blue regions, with different causes.
#
# **Below the diagonal**, the test context is shorter than the training context. Both learners then
# meet more noise than they were trained for. The kernel learner's prediction is linear in that
# noise, so its error grows like $1/\tilde\alpha$. The feature learner's readout is quadratic, like
# the teacher. It squares the noise, so its error grows like $1/\tilde\alpha^2$: see Exercise 2.

# %% tags=["check", "claim-M19"]
# Compare both ratios with 1, for a test context far shorter than the training context
short_test = {"context": 256 * DIM, "test_context": DIM}
found = [ratio(error, **short_test) for error in ("memorization", "generalization")]
check_bound(r"Both ratios at $\alpha = 256$, $\tilde\alpha = 1$", found, at_most=1)

# %% [markdown]
# **At the right of panel (d)**, the kernel learner wins even at equal lengths. The paper puts this
# down to its features, which express the teacher exactly, and refers to Theorem 1. But [that
# theorem](context_length.ipynb), which assumes unlimited prompts and tasks, favours the *feature*
# learner here. So the cause must be the limited prompts, the limited tasks, or both. We can lift
# each limit in turn.

# %%
cases = {
    "as in panel (d)": {},
    "more tasks than dimensions, $N_0 = 2d$": {"n_tasks": 2 * DIM},
    "unlimited prompts": {"n_prompts": np.inf},
    "both unlimited (Theorem 1)": {"n_prompts": np.inf, "n_tasks": np.inf, "noise": 0},
}
long = [errors("generalization", context=1024 * DIM, **case) for case in cases.values()]

# %% tags=["remove-input"]
headers = [
    r"$\mathcal E_G$ at $\alpha=\tilde\alpha=1024$",
    "kernel learner",
    "feature learner",
]
table([(name, *pair) for name, pair in zip(cases, long, strict=True)], headers, ".3g")

# %% tags=["check", "claim-M19"]
# Read the winner off each row of the table
wins = [bool(kernel < feature) for kernel, feature in long]
evidence = f"the kernel learner wins in {sum(wins)} of the {len(wins)} rows"
check_that("Either change ends its win", wins == [True, False, False, False], evidence)

# %% [markdown]
# So it takes both, and the reason is that the feature learner overfits (X3). With fewer tasks than
# dimensions, there are $d - N_0$ directions in which a training prompt's summary holds nothing but
# noise. In the units of the task, its variance is $b = (1 + \Delta)\,d/L$. In those directions the
# task matrix has the eigenvalue 0, so by [the law of
# $W$](main_results.ipynb#Result-1:-the-kernel-learner), (R7), the weights are pure noise too, of
# size
#
# $$
# \sqrt{\frac{d\,\Xi}{N}}\; \frac{\sqrt b}{b + \delta} .
# $$
#
# Here $\Xi$ is the error on a new training prompt, and the shrinkage $\delta$ is tiny at this
# ridge. So as the context grows and $b$ falls, these weights grow like $1/\sqrt b$: fainter inputs
# need larger weights to fit the same residuals. The pool's tasks have no component in those
# directions, but a fresh task does, and the large weights multiply it. The kernel learner escapes
# because it has far fewer prompts than weights, which makes its $\delta$ large.
#
# **Try it.** Raise the pool past $d$, and watch the right of the generalization map. Can more
# prompts alone do the same? The largest pool is one for which the theory is not valid.


# %% tags=["hide-input"]
# The explorer
def two_lengths(prompts, tasks):
    lengths = np.geomspace(0.25, 4096, 29)
    problem = star.replace(
        n_prompts=prompts * DIM**2,
        n_tasks=tasks * DIM,
        context=DIM * lengths,
        test_context=DIM * lengths[:, None],
    )
    diagonal = Line(
        lengths[[0, -1]], lengths[[0, -1]], "equal lengths", "black", "dotted"
    )
    labels = {"xlabel": "training context $L/d$", "ylabel": r"test context $\tilde L/d$"}
    return maps(problem, lengths, lengths, diagonal, **labels)


pools = sorted({0.125, 0.375, 0.75, 1, 1.5, 3, DIM // 2 + 1})
Explorer(
    two_lengths,
    prompts=Slider("Training prompts $N/d^2$", [0.5, 2, 12, 100, 1000, 10**5], start=12),
    tasks=Slider("Task diversity $N_0/d$", pools, start=0.75),
)

# %% [markdown]
# ## Summary
#
# - The kernel learner memorizes better when the pool is small and prompts are plentiful.
# - It generalizes better only where the feature learner does badly: at its peak, with a tiny pool,
#   with a test context shorter than it was trained for, or with long contexts and a pool that
#   leaves directions unseen.
#
# ## Exercises
#
# In both, the teacher is $c_1 H_1 + c_2 H_2$ with $c_2^2 = p$ and $c_1^2 = 1 - p$, and training has
# unlimited prompts and endless contexts. So on a training prompt the score is the teacher's input,
# up to a factor, and the readout is the teacher itself.
#
# :::{admonition} Exercise 1
# :class: exercise
# The pool has one task and $d$ is huge. Derive the feature learner's $\err_G$, as `tiny_pool(p)`.
# The kernel learner's is 1. Who wins?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# $W$ reads only the direction of the one task, and a fresh task is almost orthogonal to it. What is
# the score, and what does the readout make of that?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_package(p):
        problem = Problem(
            d=1e8, n_tasks=1, n_prompts=np.inf, context=1e16, teacher=teachers.mixture(p)
        )
        return predict(problem, FeatureLearner(), check_domain=False).generalization

    check_answer(answer, by_package, at=[0.25, 0.6], **options)


# %% tags=["answer"]
def tiny_pool(p):
    return ...  # your answer


mark_1(tiny_pool)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The score is 0 on every fresh task. The readout then answers
# $\sigma_\star(0) = -c_2/\sqrt2$. The labels have mean 0 and variance 1, so the error is $1 + p/2$:
# worse than guessing zero. The kernel learner, being linear in the context, does guess zero, and
# wins.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda p: 1 + p / 2, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# The pool is unlimited, but test contexts are short: $\tilde L = \tilde\alpha d$. Derive the
# feature learner's error, as `short_context(p, test_alpha)`. How fast does it grow as
# $\tilde\alpha$ falls?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The readout receives $G + n$, where $G$ is the teacher's input, and the noise $n$ is an
# independent Gaussian of variance $e = 1/(c_1^2 \tilde\alpha)$. Expand
# $\sigma_\star(G + n) - \sigma_\star(G)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_package(p, test_alpha):
        teacher = teachers.mixture(p)
        problem = Problem(
            d=100,
            n_tasks=np.inf,
            n_prompts=np.inf,
            context=1e14,
            test_context=100 * test_alpha,
            teacher=teacher,
        )
        return predict(problem, FeatureLearner()).generalization

    check_answer(answer, by_package, at=[(0.25, 0.5), (0.6, 3)], **options)


# %% tags=["answer"]
def short_context(p, test_alpha):
    return ...  # your answer


mark_2(short_context)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The difference is $c_1 n + c_2\,(2Gn + n^2)/\sqrt2$. Its three terms are uncorrelated, and
# $\E\, n^4 = 3e^2$, so the error is $(1 + p)\, e + \frac32\, p\, e^2$. It grows like
# $1/\tilde\alpha^2$, where the kernel learner's (15) grows like $1/\tilde\alpha$. That is the blue
# at the bottom of panels (c) and (d).
# :::


# %% tags=["solution"]
# The solution's code
def solution_2(p, test_alpha):
    e = 1 / ((1 - p) * test_alpha)
    return (1 + p) * e + 3 / 2 * p * e**2


mark_2(solution_2, solution=True)

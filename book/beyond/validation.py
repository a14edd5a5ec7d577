# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Does it hold?
#
# The [finite-size theory](finite_theory.ipynb) rests on two ansätze, so only training can vouch for
# it. **How far is it from trained errors, where does it miss, and why?** Like the rest of the
# chapter, this page is the book's own work.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Markdown
from scipy.integrate import quad
from scipy.linalg import solve
from scipy.optimize import brentq
from scipy.stats import chi2

from iclnb import KernelLearner, Problem, predict, simulate
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_sampled,
    check_that,
    mean_and_se,
    on_sphere,
    teachers,
)
from iclnb.book.by_hand.kernel import (
    draw_prompts,
    label_power,
    n_features,
    pool_noise,
    task_matrix,
)
from iclnb.book.runs import stored_table
from iclnb.book.runs.finite_size import ERRORS, LEARNERS, NAMES, TEACHERS, errors
from iclnb.harmonics import dimension, harmonics
from iclnb.plotting import COLORS, show, table, use_style

use_style()

# %% tags=["settings"]
TEACHER = (
    teachers.PAPER
)  # for the last section; the grid before it is a stored experiment
LOAD = 0.5  # prompts per weight, N / D^2
SEED = 0

# %% tags=["hide-input"]
SIZES = ["d", "n_tasks", "n_prompts", "context"]
POINT = ["teacher", "learner", *SIZES, "error"]


def load(folder):
    """One row for each point, error and seed, with the trained and the predicted value."""
    tables = [
        stored_table("finite_size", f"{folder}/{name}").assign(teacher=name)
        for name in TEACHERS
    ]
    rows = pd.concat(tables).melt(
        [*POINT[:-1], "seed", "method"], ERRORS, var_name="error"
    )
    return rows.pivot(index=[*POINT, "seed"], columns="method", values="value")


def average(runs):
    """Means over seeds, and the relative gap of the finite-size theory with its standard error."""
    points = runs.groupby(POINT).mean()
    misfit = (runs.finite - runs.simulation).groupby(POINT)
    gap, se = misfit.mean() / points.simulation, misfit.sem() / points.simulation
    return points.assign(gap=gap, se=se, seeds=misfit.size()).reset_index()


# %% [markdown]
# ## The test
#
# The grid and the aim were fixed before the run, in `book/_scripts/finite_size.py`. The aim was a
# median gap under 2% and a worst gap under 6%.
#
# | | Values |
# |---|---|
# | Teacher | The paper's (24), and a ReLU |
# | Dimension $d$ | 8 and 16 |
# | Task pool $N_0$ | $3d/4$, $2d$, and $d^2$, which exceeds $D$ |
# | Context $L$ | $2d$ and $8d$ |
# | Prompts $N$ | At least a factor 2 below and above the kernel's peak: 960 and 3900 at $d = 8$, 4096 and 46,000 at $d = 16$ |
#
# That makes 48 problems, with three learners and two errors each. Every one was trained with two to
# ten seeds, and predicted for the same pools. Stage II had 8192 prompts, so that its own error is
# small. The *gap* is the predicted error over the trained one, less 1, after averaging over seeds.

# %%
runs = load("grid")
points = average(runs).assign(paper_gap=np.nan)
for (teacher, learner, error), rows in points.groupby(["teacher", "learner", "error"]):
    # The paper's kernel spectrum is undefined for the largest pool.
    rows = rows[(learner != "kernel") | (rows.n_tasks <= dimension(2, rows.d))]
    problem = Problem(
        teacher=TEACHERS[teacher], **{name: rows[name].to_numpy() for name in SIZES}
    )
    limit = getattr(predict(problem, LEARNERS[learner]), error)
    points.loc[rows.index, "paper_gap"] = limit / rows.simulation - 1

complete = runs.notna().all().all() and len(points) == 48 * 3 * 2
check_that(
    "The grid is complete", complete, f"{len(points)} values, from {len(runs) // 2} runs"
)
check_bound("The median gap", points.gap.abs().median(), at_most=0.02, why="the aim")

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.2), sharex=True, sharey=True)
for ax, column, title in zip(
    axes, ["paper_gap", "gap"], ["the paper's theory", "finite-size theory"], strict=True
):
    ax.axhspan(-6, 6, color=COLORS["guide"], alpha=0.15, linewidth=0)
    for (learner, d), rows in points.groupby(["learner", "d"]):
        color = COLORS[learner]
        ax.scatter(
            rows.simulation,
            100 * rows[column],
            s=14,
            linewidths=0.8,
            edgecolors=color,
            facecolors=color if d == 16 else "none",
            label=NAMES[learner] if d == 16 else None,
        )
    ax.set(xlabel="trained error", title=title)
axes[0].set_ylabel("gap (%)")
axes[1].legend(loc="upper right")
show(
    fig,
    alt="The paper's gaps scatter over tens of percent. The finite-size gaps lie in a narrow band around zero.",
    caption="**Every point of the grid.** Hollow dots are $d = 8$, filled ones $d = 16$, and the band "
    "is $\\pm 6\\%$. The left panel lacks the kernel learner's largest pools, where the paper's "
    "spectrum is undefined.",
)


# %% tags=["hide-input"]
def spread(gaps):
    return f"{gaps.abs().median():.1%} / {gaps.abs().max():.1%}"


groups = [
    (NAMES[learner], d, rows) for (learner, d), rows in points.groupby(["learner", "d"])
]
table(
    [
        [name, d, spread(rows.paper_gap), spread(rows.gap)]
        for name, d, rows in [*groups, ("**all**", "", points)]
    ],
    [
        "learner",
        "$d$",
        "the paper's gap: median / worst",
        "finite-size gap: median / worst",
    ],
    formats=None,
)

# %% tags=["remove-input"]
misses = points[points.gap.abs() > 0.06]
Markdown(
    f"**The median gap, {points.gap.abs().median():.1%}, meets the aim. The worst, "
    f"{points.gap.abs().max():.1%}, does not:** {len(misses)} of the {len(points)} values are off by "
    "more than 6%. We return to them below."
)

# %% [markdown]
# The grid is not a blind test in one respect. The theory first gave all prompts the same influence,
# and missed on the first four problems that were trained. The influences were then worked out at
# $d = 6$, off the grid, and the theory was frozen before it met the other 44.
#
# The table is stored, so let us compute one of its points again: the kernel learner by both routes,
# and the feature learner's theory.

# %%
problem = Problem(d=8, n_tasks=16, n_prompts=3900, context=16, teacher=TEACHERS["relu"])
kernel, feature = (
    runs.loc["relu", name, 8, 16, 3900, 16].xs(0, level="seed").loc[list(ERRORS)]
    for name in ("kernel", "feature")
)
trained = errors(simulate(problem, KernelLearner(), seed=0, progress=False))
check_exact("Training, stored and again", kernel.simulation, trained, digits=3)
theories = predict(
    problem, [LEARNERS["kernel"], LEARNERS["feature"]], method="finite", seed=0
)
stored, fresh = [kernel.finite, feature.finite], [errors(theory) for theory in theories]
check_exact("Both theories, stored and again", stored, fresh, digits=4)

# %% [markdown]
# ## The misses
#
# A gap has two possible sources. The theory predicts the error *averaged over training sets*, and a
# few runs are a noisy estimate of that. Or the theory is biased. More runs shrink the first and
# leave the second, so each miss was trained again with new seeds
# (`book/_scripts/finite_size_misses.py`).

# %% tags=["hide-input"]
again = misses.merge(average(load("misses")), on=POINT, suffixes=("", "_new"))
table(
    [
        [
            f"{NAMES[row.learner]}, {row.error}",
            row.teacher,
            ", ".join(str(getattr(row, name)) for name in SIZES),
            f"{row.gap:+.1%} ± {row.se:.1%} ({row.seeds})",
            f"{row.gap_new:+.1%} ± {row.se_new:.1%} ({row.seeds_new})",
        ]
        for row in again.itertuples()
    ],
    ["what", "teacher", "$d, N_0, N, L$", "gap on the grid (seeds)", "gap on new seeds"],
    formats=None,
)

# %%
check_that(
    "Every miss was run again",
    len(again) == len(misses),
    f"{len(again)} of {len(misses)}",
)
check_sampled(
    "The gaps on new seeds",
    again.gap_new,
    0,
    again.se_new,
    wrong={"the old gaps": again.gap},
)
check_bound("Their size", again.gap_new.abs(), at_most=0.06, why="the aim")

# %% tags=["remove-input"]
scatter = (again.se_new * np.sqrt(again.seeds_new)).mean()
Markdown(
    "With more seeds the misses fall inside the 6%, and no bias can be told from the noise. They were "
    f"unlucky draws. At this size one run scatters by {scatter:.0%} around its prediction: $W$ has "
    "only 64 entries, so its noise does not average out. The two misses also share their seeds, and "
    "hence their luck. The grid gave these points too few seeds for its own aim."
)

# %% [markdown]
# ## What unequal influence buys, and what is left
#
# The kernel learner's gaps are smaller than these, but they are real. To see their cause, write
# the theory with $\pi = 1$ by hand. It has the exact moments of the pool, and the paper's (99) and
# (100).


# %%
def kernel_moments(problem, rng):
    """v_d, M and B of (S1), on the pool. Only B needs sampling."""
    pool, x = problem.tasks(SEED), on_sphere(rng, 2**16, problem.d)
    M = task_matrix(pool, TEACHER, exact=True) / n_features(problem.d)
    return label_power(TEACHER, problem.d), M, pool_noise(pool, TEACHER, x, harmonics(x))


def equal_influence_theory(problem, moments):
    L, N, penalty = problem.context, problem.n_prompts, problem.ridge * problem.n_tasks
    v_d, M, B = moments
    D = len(M)
    s, basis = np.linalg.eigh(M + (B - M + problem.noise * np.eye(D)) / L)  # Eq. (S1)
    delta = brentq(
        lambda delta: penalty / delta + D * np.sum(s / (s + delta)) - N, 1e-12, 1e3
    )
    W = M @ (basis / (s + delta)) @ basis.T
    risk = v_d + problem.noise - 2 * np.sum(W * M) + np.sum((W @ basis) ** 2 * s)
    size = D * risk / (N - D * np.sum((s / (s + delta)) ** 2))
    # its part of the mean of W^T W
    noise = size * (basis * s / (s + delta) ** 2) @ basis.T
    return exact_error(W, W.T @ W + noise, moments, L)


def exact_error(W, gram, moments, L):  # Eq. (S2), on the pool
    v_d, M, B = moments
    return v_d - 2 * np.sum(W * M) + np.sum(gram * (M + (B - M) / L))


# %% [markdown]
# Now train many times on one pool, with fewer prompts than weights, where the noise in $W$ is
# large. We score each trained matrix by (S2), which removes the noise of testing, and record how
# much the leverage $\omega$ differs between its prompts.


# %%
def train_many(problem, moments, repeats, rng):
    """The memorization errors of many runs, and the relative spread of the leverage in the last."""
    ridge, losses = problem.ridge * problem.n_tasks * np.eye(problem.n_prompts), []
    for _ in range(repeats):
        tasks = rng.choice(problem.tasks(SEED), problem.n_prompts)
        h0, v, y0 = draw_prompts(rng, tasks, problem.context, problem.noise, TEACHER)
        kernel = (h0 @ h0.T) * (v @ v.T) + ridge
        W = (h0.T * solve(kernel, y0, assume_a="pos")) @ v
        losses.append(exact_error(W, W.T @ W, moments, problem.context))
    leverage = 1 / np.diag(np.linalg.inv(kernel)) / ridge[0, 0] - 1
    return losses, leverage.std() / leverage.mean()


# %%
rng, rows = np.random.default_rng([SEED, 1]), []
for d, L, repeats in [(6, 6, 100), (6, 24, 60), (6, 96, 50), (4, 16, 400), (9, 36, 12)]:
    n_prompts = round(LOAD * n_features(d) ** 2)
    problem = Problem(d=d, n_tasks=2 * d, n_prompts=n_prompts, context=L, teacher=TEACHER)
    moments = kernel_moments(problem, rng)
    losses, variation = train_many(problem, moments, repeats, rng)
    equal = equal_influence_theory(problem, moments)
    own = predict(problem, KernelLearner(), method="finite", seed=SEED).memorization
    mean, se = mean_and_se(losses)
    rows.append((d, L, variation, equal / mean - 1, own / mean - 1, se / mean))
found = np.array(rows)[[0, 1, 2, 3, 1, 4]]
headers = [
    "$d$",
    "$L$",
    r"spread of $\omega$",
    "gap, equal influences",
    "gap, own influences",
]
table(
    found.tolist(), [*headers, "standard error"], ("g", "g", ".0%", "+.1%", "+.1%", ".1%")
)

# %%
variation, equal, own = found[:, 2:5].T.reshape(
    3, 2, 3
)  # each has the two series of three rows
check_that(
    "In both series the leverages draw together, and equal influences improve from below",
    np.all(np.diff(variation) < 0)
    and np.all(equal[:, 0] < equal[:, 2])
    and np.all(equal < 0),
    f"from {equal[0, 0]:+.0%} to {equal[0, 2]:+.0%}, and from {equal[1, 0]:+.0%} to {equal[1, 2]:+.0%}",
)
check_bound(
    "The gap with own influences", abs(own), at_most=abs(equal) / 2, why="half the other"
)

# Where the influences hardly differ, the two theories must meet.
problem = Problem(d=6, n_tasks=12, n_prompts=2 * 26**2, context=20_000, teacher=TEACHER)
moments = kernel_moments(problem, np.random.default_rng([SEED, 2]))
check_close(
    "With very long contexts, `predict` against equal influences",
    predict(problem, KernelLearner(), method="finite", seed=SEED).memorization,
    equal_influence_theory(problem, moments),
    rtol=0.02,
    why="the leverages still differ a little between tasks",
)

# %% [markdown]
# The first three rows lengthen the context, and the last three raise $d$ at a fixed $L / d$. Either
# way the leverages draw together, though slowly, and the theory with equal influences improves. It
# always predicts too little. Giving each prompt its own influence removes at least half of that
# gap.
#
# A few percent remain, of either sign. They are the price of the two ansätze. In (S5), for one, a
# single strength $\varphi$ serves all degrees, although a context can be strong in degree 2 and
# weak in degree 1. We have not separated the cost of the two.
#
# ## Summary
#
# - At $d = 8$ and 16 the typical gap to training is about one percent, when Stage II has prompts
#   enough.
# - The largest gaps on the grid came from too few seeds. The theory predicts a mean, and a single
#   small run can be far from it.
# - The theory's own error is largest for the kernel learner at small $d$, near its peak. Expect
#   up to five percent a factor 2 from the peak at $d = 8$. The grid goes no closer.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Why do equal influences make the error too *small*? Take a single prompt, $N = 1$, with no ridge.
# Suppose that $|\phi|^2$ is proportional to the mean squared label of its context, and that the $L$
# labels are standard normals, independent of $y_0$. By what factor does $\E|W|^2$ exceed its value
# when every prompt has the same $|\phi|^2$? Write it as `excess(L)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The matrix of least norm that fits one prompt is $W = y_0 \phi / |\phi|^2$. You need the mean of
# $1/\chi^2_L$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_quadrature(L):
        return quad(lambda t: L / t * chi2.pdf(t, L), 0, np.inf)[0]

    check_answer(answer, by_quadrature, at=[4, 12], **options)


# %% tags=["answer"]
def excess(L):
    return ...  # your answer


mark_1(excess)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# We have $\E |W|^2 = \E[y_0^2]\,\E[1 / |\phi|^2]$. Equal influences put $1 / \E|\phi|^2$ in place
# of $\E[1 / |\phi|^2]$, which is smaller by Jensen's inequality. Dividing the $\chi^2_L$ density by
# its argument gives that of $\chi^2_{L-2}$, over $L - 2$. So the factor is $L/(L - 2)$. A context
# whose labels all happen to be small forces large weights. With one or two demonstrations the true
# mean is even infinite, and no prediction of it should be trusted without a ridge.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda L: L / (L - 2), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# `train_many` reads every leverage off one inverse. Let $\Phi$ have the prompts' features as its
# rows, and let $K = \Phi\Phi^\top + PI$. Derive $\omega_t$, the leverage of prompt $t$, from
# $K^{-1}$. Write it as `leverages(Phi, P)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The residuals of the fit are $PK^{-1}y$. Choose labels that are all zero but the $t$-th, so that
# its left-out residual is its label.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_leaving_out(Phi, P):
        whole = Phi.T @ Phi + P * np.eye(Phi.shape[1])
        return [phi @ np.linalg.solve(whole - np.outer(phi, phi), phi) for phi in Phi]

    Phi = np.random.default_rng([SEED, 3]).standard_normal((5, 7))
    check_answer(answer, by_leaving_out, at=[(Phi, 0.3), (Phi.T, 2)], **options)


# %% tags=["answer"]
def leverages(Phi, P):
    return ...  # your answer


mark_2(leverages)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# With those labels the other prompts fit $W = 0$. Putting prompt $t$ back divides its residual by
# $1 + \omega_t$, so $P\,(K^{-1})_{tt} = 1/(1 + \omega_t)$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(
    lambda Phi, P: (
        1 / (P * np.diag(np.linalg.inv(Phi @ Phi.T + P * np.eye(len(Phi))))) - 1
    ),
    solution=True,
)

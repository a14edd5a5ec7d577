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
# # With the best ridge
#
# **The paper compares its learners at one ridge, $\lambda = 0.001$. Is that fair to both?** Anyone
# who trained them would choose the ridge for each. This page does so, redraws Figures 2 and 3,
# confirms the change by training, and says which of the paper's conclusions stand. It is the book's
# own work, made with the paper's Results 1 and 2.

# %% tags=["hide-input"]
# Imports
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.lines import Line2D
from scipy import optimize

from iclnb import FeatureLearner, KernelLearner, Problem, predict, simulate
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_sampled,
    check_that,
    teachers,
)
from iclnb.book.by_hand.kernel import n_features
from iclnb.book.figures.paper import ERRORS, LEARNERS
from iclnb.book.figures.phase_maps import four_maps
from iclnb.plotting import COLORS, plot_theory, plot_trained, show, table, use_style
from iclnb.plotting.grammar import plain_log_ticks

use_style()

# %% tags=["settings"]
DIM = 32  # d
TASKS_PER_DIM = 0.75  # N_0 / d
ALPHA = 32  # L / d, and the same for the test length
NOISE = 0.01  # Delta
RIDGE = 1e-3  # the fixed lambda
TRAINED_DIM = 8  # d of the runs that this page trains
SEED = 0

# %% [markdown]
# ## What the ridge does
#
# The ridge enters the law (R7) of $W$ only through the shrinkage $\delta$, which grows with it.
# Recall from [Result 1](main_results.ipynb#Result-1:-the-kernel-learner) that $S$ is the pool's
# task matrix, and $b$ the variance of a context's noise. The directions that the pool spans have
# eigenvalues $s$ of $S$ far above $b$. All the others have $s = 0$, and the kernel learner has
# hundreds of those.
#
# By (R9), a finite training set multiplies the error on a new training prompt by
#
# $$
# \frac1{1 - n_{\rm eff}/N}, \qquad
# n_{\rm eff} = D \sum_s \Big( \frac{s + b}{s + b + \delta} \Big)^2 ,
# $$
#
# where the sum runs over the $D$ eigenvalues. So $n_{\rm eff}$ is the number of weights that are
# free to fit noise. At $\delta = 0$ it is $D^2$, and the error blows up at $N = D^2$. Now let
# $\delta$ be a few times $b$. The terms with $s = 0$ then become small, so $n_{\rm eff}$ falls a
# long way. In the pool's directions, the filter $s/(s + b + \delta)$ hardly changes. We should
# therefore expect the peak to go, and the kernel learner, which has the most directions with
# $s = 0$, to gain most.
#
# ## Learning curves
#
# Tuning needs no new theory. We evaluate an error on a grid of ridges that spans twelve powers of
# ten, and then on two finer grids around the best one.

# %%
learners = {"feature": FeatureLearner(), "kernel": KernelLearner()}


def sized(d):
    """The page's problem in dimension d, with as many prompts as at Figure 3's star."""
    n_tasks = round(TASKS_PER_DIM * d)
    return Problem(
        d=d,
        n_tasks=n_tasks,
        n_prompts=12 * d**2,
        context=ALPHA * d,
        noise=NOISE,
        ridge=RIDGE,
    )


def fixed(problem, name, error):
    """One error of one learner, at the problem's own ridge."""
    return getattr(predict(problem, learners[name], check_domain=False), error)


# %%
def best_ridge(problem, name, error):
    sizes = problem.n_prompts, problem.n_tasks, problem.context, problem.test_length
    best = np.full(np.broadcast(*sizes).shape, 100.0)
    for decades in (
        np.linspace(-6, 6, 13),
        np.linspace(-1, 1, 9),
        np.linspace(-0.2, 0.2, 9),
    ):
        ridges = np.multiply.outer(10**decades, best)
        errors = fixed(problem.replace(ridge=ridges), name, error)
        best = best * 10 ** decades[errors.argmin(axis=0)]
    return best


def tuned(problem, name, error):
    return fixed(problem.replace(ridge=best_ridge(problem, name, error)), name, error)


# %% tags=["hide-input"]
# Draw both errors, with and without tuning
def peaks(d):
    return [d**2, n_features(d) ** 2]


prompts = np.union1d(np.geomspace(DIM**2 / 4, 30 * peaks(DIM)[1], 200), peaks(DIM))
curve = sized(DIM).replace(n_prompts=prompts)


def key(fig, ax, **styles):
    grey = [
        Line2D([], [], color=COLORS["guide"], label=k, **v) for k, v in styles.items()
    ]
    handles = ax.get_legend_handles_labels()[0] + grey
    fig.legend(handles=handles, loc="outside upper center", ncols=len(handles))


thin = {"linestyle": "--", "linewidth": 1.1}
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.4))
for ax, (error, label) in zip(axes, ERRORS.items(), strict=True):
    for name in learners:
        plot_theory(ax, prompts, tuned(curve, name, error), name, label=LEARNERS[name])
        plot_theory(ax, prompts, fixed(curve, name, error), name, **thin)
    ax.set(xscale="log", yscale="log", xlabel="training prompts $N$", ylabel=label)
    plain_log_ticks(ax)
key(fig, ax, **{"best ridge": {}, rf"$\lambda={RIDGE}$": thin})
show(
    fig,
    alt="With a fixed ridge each learner's errors have a peak. With the best ridge all "
    "four curves fall steadily, and the kernel learner's memorization error crosses "
    "below the feature learner's earlier.",
    caption=rf"**Figure 2 with each learner's best ridge**, by theory, at $d={DIM}$, "
    rf"$N_0={curve.n_tasks}$, $L=\tilde L={curve.context}$ and $\Delta={NOISE}$.",
)

# %% [markdown]
# The peaks are gone: with the best ridge, more prompts never hurt. Far below its peak the kernel
# learner gains nothing, since so few prompts already make $\delta$ large with no ridge at all.

# %% tags=["check"]
# Compare each tuned error with the one before it, and with a far finer search
cases = [(name, error) for name in learners for error in ERRORS]
best = np.array([tuned(curve, *case) for case in cases])
steps = best[:, 1:] / best[:, :-1]
check_bound("A tuned error over its value at the $N$ before", steps, at_most=1)

sparse, finer = curve.replace(n_prompts=prompts[::10]), np.geomspace(1e-6, 1e10, 800)
found = [fixed(sparse.replace(ridge=finer[:, None]), *case).min(axis=0) for case in cases]
what = "Trying 800 ridges finds the same error"
check_close(what, found, best[:, ::10], rtol=1e-3, why="0.1% for the two grids")

# %% [markdown]
# Tuning for $\err_G$ uses fresh tasks, which someone who trains a learner does not have. What they
# can do is to hold out prompts from the pool, and tune for $\err_M$. That turns out to be almost as
# good.

# %% tags=["check"]
# Compare E_G at the ridge that is best for E_M with the least E_G
for name in learners:
    on_the_pool = curve.replace(ridge=best_ridge(curve, name, "memorization"))
    found = fixed(on_the_pool, name, "generalization")
    cost = found / tuned(curve, name, "generalization")
    what = rf"The {name} learner's $\mathcal E_G$, tuned on the pool, over its least"
    check_bound(
        what, cost, at_most=1.05, why="5% is small beside the gap between learners"
    )

# %% [markdown]
# Now the question of the paper's Section 4.1: from which $N$ on does the kernel learner memorize
# better? The table gives that $N$ in growing dimensions, at fixed $N_0/d$ and $L/d$.


# %% tags=["hide-input"]
# Find the last N at which the two learners' memorization errors cross
def overtakes(d, errors):
    n = peaks(d)[1] * np.geomspace(1e-3, 1e3, 150)
    problem = sized(d).replace(n_prompts=n)
    kernel, feature = (errors(problem, k, "memorization") for k in ("kernel", "feature"))
    lead = np.log(feature / kernel)
    if lead[-1] <= 0:
        return np.inf
    i = np.flatnonzero(lead < 0).max(initial=0)
    return np.exp(np.interp(0, lead[i : i + 2], np.log(n[i : i + 2])))


dims = [DIM * 4**k for k in range(5)]
late, early = (np.array([overtakes(d, f) for d in dims]) for f in (fixed, tuned))

# %% tags=["remove-input"]
weights = np.array([peaks(d)[1] for d in dims], dtype=float)
rows = zip(dims, weights, late / weights, early / weights, late / early, strict=True)
headers = ["$d$", "$D^2$", "fixed ridge: $N/D^2$", "best ridge: $N/D^2$", "their ratio"]
table(rows, headers, ["g", ".1e", ".2f", ".2f", ".1f"])

# %% [markdown]
# Tuning saves a large factor, but the factor levels off as $d$ grows. The reason is in
# $n_{\rm eff}$. The pool's eigenvalues are of order $D/N_0$, and $b$ is of order $D/L$, so their
# ratio does not change with $d$. To leave the pool's directions alone, $\delta$ must stay within a
# fixed multiple of $b$. Each term with $s = 0$ then keeps a fixed size, and $n_{\rm eff}$ stays
# proportional to $D^2$. **The best ridge changes the constant in front of $D^2$, not the power.**

# %% tags=["check"]
# Compare the two columns of the table, and fit the power of D to its last two rows
evidence = (
    f"at {early[0] / 1e6:.3g} million prompts, in place of {late[0] / 1e6:.3g} million"
)
check_that("Tuned, the kernel learner overtakes sooner", early < late, evidence)

power = np.log(early[-1] / early[-2]) / np.log(
    n_features(dims[-1]) / n_features(dims[-2])
)
wrong = {"$N_0 D$, the weights on the pool's directions": 1.5}
why = "half the way to the next candidate"
check_close("The power of $D$ in that $N$", power, 2, atol=0.25, why=why, wrong=wrong)

# %% [markdown]
# ## Phase diagrams
#
# The same tuning, at every point of Figure 3:


# %%
def tuned_log_ratio(problem):
    return {
        e: np.log2(tuned(problem, "kernel", e) / tuned(problem, "feature", e))
        for e in ERRORS
    }


# %% tags=["hide-input"]
# Draw the four maps
fig, _ = four_maps(sized(DIM), tuned_log_ratio, cells=44)
show(
    fig,
    alt="Four maps, mostly red. Blue remains for small pools, with many prompts in the "
    "memorization map, and for short test contexts after long training contexts. The "
    "blue regions at the first peak and at long equal contexts are gone.",
    caption=rf"**Figure 3 with each learner's best ridge**, chosen for each error at "
    rf"each point, at $d={DIM}$ and $\Delta={NOISE}$. Ranges, lines and stars are as in "
    rf"[the original](phase_diagrams.ipynb).",
)

# %% [markdown]
# In (a), the red stripe at $D^2$ has gone, and the kernel learner's two blue regions have become
# one. That one starts later for the smallest pools, as the feature learner's own peak has gone too.
#
# In (b) and (d), the kernel learner has lost the two regions that it owed to the feature learner's
# overfitting. It keeps those in which the readout meets scores unlike any that it was trained on: a
# tiny pool, and a very short test context. No ridge mends that, since Stage II adapts the readout
# to whatever $W$ the ridge produces. With $\alpha = L/d$ and $\tilde\alpha = \tilde L/d$, here is
# one point from each of the four regions.

# %% tags=["hide-input"]
# The ratio of the two learners' E_G, at four changes from the star
places = {
    "the first peak, $N = d^2$": {"n_prompts": DIM**2},
    r"long contexts, $\alpha = \tilde\alpha = 1024$": {"context": 1024 * DIM},
    "two tasks": {"n_tasks": 2},
    r"a short test, $\alpha = 256$ and $\tilde\alpha = 1/4$": {
        "context": 256 * DIM,
        "test_context": DIM / 4,
    },
}
problems = [sized(DIM).replace(**change) for change in places.values()]
before, after = (
    np.array(
        [
            f(p, "kernel", "generalization") / f(p, "feature", "generalization")
            for p in problems
        ]
    )
    for f in (fixed, tuned)
)
headers = [r"kernel over feature $\mathcal E_G$", "fixed ridge", "best ridge"]
table(zip(places, before, after, strict=True), headers, ".2g")

# %% tags=["check"]
# Read the winners off the table, and compare the maps' colours with it
colours = [tuned_log_ratio(p)["generalization"] for p in problems]
holds = [
    before < 1,
    (after < 1) == [False, False, True, True],
    np.isclose(np.exp2(colours), after),
]
evidence = f"{np.sum(before < 1)} at the fixed ridge, and {np.sum(after < 1)} at the best"
check_that("The kernel learner's wins", holds, evidence)

# %% [markdown]
# ## Confirmed by training
#
# So far this is all theory, and at large ridges, where the paper never tested it. So we train both
# learners at a small $d$, twice: at the fixed ridge, and at the one that the theory finds best for
# $\err_M$. No trained result enters that choice.

# %%
small = sized(TRAINED_DIM)
first_peak, second_peak = peaks(TRAINED_DIM)  # d^2 and D^2
sizes = np.array([first_peak, second_peak // 4, *(second_peak * np.array([1, 2, 6]))])


def chosen(name, n):
    return best_ridge(small.replace(n_prompts=n), name, "memorization")


def train(name):
    """E_M and its standard error; rows are the fixed and the best ridge, columns N."""
    errors, se = np.zeros((2, 2, len(sizes)))
    for j, n in enumerate(sizes):
        n_test = 16_384 if n == sizes[3] else 2048  # more where the learners are close
        for i, ridge in enumerate([RIDGE, chosen(name, n)]):
            problem = small.replace(n_prompts=n, ridge=ridge)
            run = simulate(problem, learners[name], SEED, n_test=n_test, progress=False)
            errors[i, j], se[i, j] = run.memorization, run.memorization_se
    return errors, se


kernel_runs, kernel_se = train("kernel")

# %%
feature_runs, feature_se = train("feature")

# %% [markdown]
# At so small a $d$, we compare with the book's [finite-size theory](../beyond/finite_theory.ipynb),
# which keeps the terms that the paper's limit drops. Look at $N = 2D^2$, the fourth size. By the
# table of crossings above, the kernel learner should have overtaken there with the best ridge, and
# not yet with the fixed one.


# %% tags=["hide-input"]
# Draw the runs, and the kernel learner's finite-size theory
def finite_theory(n, ridge):
    problem = small.replace(n_prompts=n, ridge=ridge)
    return predict(problem, KernelLearner(), "finite", SEED).memorization


fig, ax = plt.subplots(figsize=(6.6, 3.7))
near_peak = second_peak * np.array([0.9, 0.97, 1, 1.03, 1.1])
n = np.union1d(np.geomspace(sizes[0], sizes[-1], 30), near_peak)
plot_theory(ax, n, finite_theory(n, chosen("kernel", n)), "kernel", linewidth=1.4)
plot_theory(ax, n, finite_theory(n, RIDGE), "kernel", **thin)
for name, runs, se in [
    ("feature", feature_runs, feature_se),
    ("kernel", kernel_runs, kernel_se),
]:
    hollow = {
        "markerfacecolor": "white",
        "markeredgecolor": COLORS[name],
        "markeredgewidth": 1.2,
    }
    plot_trained(ax, sizes, runs[0], name, se[0], markersize=7, **hollow)
    plot_trained(ax, sizes, runs[1], name, se[1], label=LEARNERS[name])
ax.set(
    xscale="log",
    yscale="log",
    xlabel="training prompts $N$",
    ylabel=ERRORS["memorization"],
)
plain_log_ticks(ax)
dot = {"marker": "o", "linestyle": "none"}
key(
    fig,
    ax,
    **{"best ridge": dot, rf"$\lambda={RIDGE}$": dot | {"markerfacecolor": "white"}},
)
show(
    fig,
    alt="Trained with a fixed ridge, the kernel learner has a peak and overtakes late. "
    "Trained with the best ridge it has no peak, and lies below the feature learner from "
    "the place of that peak on.",
    caption=rf"**Tuning, trained**, at $d={TRAINED_DIM}$, $N_0={small.n_tasks}$ and "
    rf"$L={small.context}$, on one pool. Lines are the kernel learner's finite-size "
    rf"theory, dashed for the fixed ridge.",
    tolerance=0.02,
)

# %% tags=["check"]
# Compare the tuned runs with that theory, and the two learners at N = 2 D^2
theory = finite_theory(sizes, chosen("kernel", sizes))
wrong = {"the fixed ridge": finite_theory(sizes, RIDGE)}
spread = np.hypot(kernel_se[1], theory * np.sqrt(2 / sizes))  # training is noisy too
check_sampled("The tuned kernel learner", kernel_runs[1], theory, spread, wrong=wrong)

# A win must be by more than four standard errors.
lead = ((feature_runs - kernel_runs) / np.hypot(feature_se, kernel_se))[:, 3]
for row, (winner, ridge) in enumerate([("feature", "fixed"), ("kernel", "best")]):
    what = f"At $N = 2D^2$ and the {ridge} ridge, the {winner} learner wins"
    evidence = f"kernel {kernel_runs[row, 3]:.3f}, feature {feature_runs[row, 3]:.3f}"
    check_that(what, lead[row] > 4 if winner == "kernel" else lead[row] < -4, evidence)

# %% [markdown]
# ## Which conclusions stand
#
# The paper states its ridge, and its findings are true at that ridge. The table says which of them
# are also true at the best one. [The verdict](../verdict.ipynb#What-falls-with-a-tuned-ridge) sets
# them beside the book's other findings.

# %% tags=["remove-input"]
rows = [
    (
        "Both learners show a double descent",
        "**Goes.** The peaks belong to the small ridge.",
    ),
    (
        "The feature learner reaches a low error with fewer prompts",
        "**Stands.** The kernel learner's need still grows as $D^2$.",
    ),
    (
        r"The feature learner is better for $d^2 \ll N \ll D^2$",
        rf"**Stands**, but in memorization the range ends at "
        rf"${early[0] / peaks(DIM)[1]:.2f}\,D^2$, not "
        rf"${late[0] / peaks(DIM)[1]:.1f}\,D^2$.",
    ),
    (
        "With many prompts and few tasks, the kernel learner memorizes better",
        f"**Stands**, from {late[0] / early[0]:.1f} times fewer prompts.",
    ),
    (
        "With many prompts the feature learner generalizes better",
        "**Stands**, except on the tiniest pools, as before (X2).",
    ),
    (
        "The kernel learner generalizes better near $N = d^2$",
        "**Goes**, except on those pools.",
    ),
    ("The kernel learner wins when both contexts are long", "**Goes** (X3)."),
    (
        "A large mismatch of lengths favours the kernel learner",
        "**Stands**, for the shortest test contexts only.",
    ),
    (
        "Theorem 1, and the staircase",
        "**Untouched.** With unlimited prompts and equal lengths, training already "
        "minimises the test error.",
    ),
]
table(rows, ["The paper's conclusion", "With the best ridge"], None)

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Prompts are plentiful, $N \gg D^2$, but test contexts are shorter than training ones. Derive the
# ridge that is best for the kernel learner's $\err_M$. Give it as the penalty per prompt,
# $\lambda N_0/N$, in `best_penalty(L, L_test, noise)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# For large $N$, the equation (R8) for $\delta$ gives $\delta \approx \lambda N_0 D/N$, and
# $W = S\,(S + (b + \delta) I)^{-1}$. What would $b$ be if we trained on test prompts?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_search(L, L_test, noise):
        def error(penalty):
            problem = Problem(
                d=16,
                n_tasks=10,
                n_prompts=1e13,
                context=L,
                test_context=L_test,
                noise=noise,
                ridge=penalty * 1e13 / 10,
            )
            return predict(problem, KernelLearner()).memorization

        return optimize.minimize_scalar(error, bounds=(0, 1), options={"xatol": 1e-8}).x

    check_answer(answer, by_search, at=[(100, 20, 0.5), (40, 8, 2)], rtol=1e-3, **options)


# %% tags=["answer"]
def best_penalty(L, L_test, noise):
    return ...  # your answer


mark_1(best_penalty)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Training on test prompts would minimise $\err_M$, and would give $S\,(S + (D/\tilde L) I)^{-1}$.
# The ridge imitates that if $b + \delta = D/\tilde L$. With $b = (1+\Delta)D/L$, this is
# $\lambda N_0/N = 1/\tilde L - (1+\Delta)/L$, or 0 if that is negative. So for the kernel learner a
# ridge undoes a mismatch of lengths completely.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda L, L_test, noise: max(0, 1 / L_test - (1 + noise) / L), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# An enormous ridge makes the kernel learner guess zero. The feature learner survives it, since
# Stage II rescales the score. With plentiful prompts, a linear teacher and no noise, derive its
# $\err_M$ in that limit, as `crushed(kappa, alpha)`, where $\kappa = N_0/d$ and
# $\alpha = L/d = \tilde L/d$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# As $\delta \to \infty$, $W$ is proportional to $S$. The best readout leaves the error $1 - C^2/V$,
# with the score's $C$ and $V$ of [Result 2](main_results.ipynb#Result-2:-the-feature-learner). For
# a large pool, $\Tr S^2/d = 1 + 1/\kappa$ and $\Tr S^3/d = 1 + 3/\kappa + 1/\kappa^2$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_package(kappa, alpha):
        problem = Problem(
            d=100,
            n_tasks=100 * kappa,
            n_prompts=1e14,
            context=100 * alpha,
            noise=0,
            ridge=1e18,
            teacher=teachers.LINEAR,
        )
        return predict(problem, FeatureLearner()).memorization

    check_answer(answer, by_package, at=[(0.5, 3), (4, 10)], rtol=1e-4, **options)


# %% tags=["answer"]
def crushed(kappa, alpha):
    return ...  # your answer


mark_2(crushed)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The scale of $W$ cancels in $C^2/V$, so put $W = S$. Then $m = \bar q = \Tr S^2/d$ and
# $q = \Tr S^3/d$, and with $c_1 = 1$ the error is $1 - m^2/(q + m/\alpha)$. It is below 1 for
# every pool: the ridge acts on the feature learner only through the shape of $W$.
# :::


# %% tags=["solution"]
# The solution's code
def solution_2(kappa, alpha):
    m, q = 1 + 1 / kappa, 1 + 3 / kappa + 1 / kappa**2
    return 1 - m**2 / (q + m / alpha)


mark_2(solution_2, solution=True)

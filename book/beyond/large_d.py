# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Training at large $d$
#
# Result 2 is a limit of large dimension, and the paper trains at $d \le 32$. **Does training
# approach that limit, and how fast?** Drawing the data is what stands in the way: at $d = 400$,
# with $L = 4d$ and $N = 4d^2$, the training prompts hold 400 billion numbers. But the feature
# learner never looks at most of them. We first draw only what it sees, with no approximation, and
# then use that to follow its learning curve up to $d = 400$. This page is the book's own work.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.optimize import curve_fit

from iclnb import LinearAttention, Problem, predict, sample, simulate
from iclnb.book import check_answer, check_sampled, check_that, mean_and_se, on_sphere
from iclnb.book.runs import large_d, stored_table
from iclnb.book.teachers import PAPER
from iclnb.plotting import plot_theory, plot_trained, show, table, use_style
from iclnb.plotting.grammar import plain_log_ticks

use_style()

# %% tags=["settings"]
TEACHER = PAPER
D = 5  # small, where an approximation would show
LENGTH = 6
NOISE = 0.5
PROMPTS = 200_000
SEED = 0

# %% [markdown]
# ## A summary without its context
#
# By (6) and (9), linear attention on the raw inputs sees a context only through its summary
#
# $$v = \frac1L \sum_{\ell=1}^L y_\ell\, x_\ell ,$$
#
# which has $d$ numbers where the context has $Ld$. Let $e$ be the unit vector along the task. The
# labels depend on the inputs only through their parts along $e$. So a rotation that keeps $e$ fixed
# leaves the law of a context as it is, and the part of $v$ across $e$ must point in a uniform
# direction $u$, whatever its length:
#
# $$v = \frac{\sqrt d}{L}\,(A\,e + S\,u).$$
#
# Drawing $u$ takes $d$ normal numbers. What remains is the joint law of two numbers, $A$ and $S$.
#
# **Add the demonstrations one at a time.** Say that the sum of $y\,x/\sqrt d$ so far has the part
# $A$ along $e$, and a part of length $S$ across it, in some direction $f$. The next unit vector
# $x/\sqrt d$ has a coordinate $c$ along $e$, a coordinate $t$ along $f$, and a rest of squared
# length $w = 1 - c^2 - t^2$ at right angles to both. Its label is $y = \sigma_\star(\sqrt d\,c)$
# plus noise. By Pythagoras,
#
# $$A \leftarrow A + y\,c, \qquad S^2 \leftarrow (S + y\,t)^2 + y^2 w.$$
#
# The new vector is uniform and independent of the past, so $(c, t)$ has the same law whichever way
# $f$ points. We never need to know $f$.
#
# **Two coordinates of a unit vector.** Write the vector as $g/|g|$, with $d$ standard normal
# entries in $g$. The angle of $(c, t)$ is that of $(g_1, g_2)$, so it is uniform. And $w$ is the
# share of $|g|^2$ in the other $d - 2$ entries. Such a share of a $\chi^2$ variable has a beta law,
# here with density proportional to $w^{(d-4)/2}$. So $P(w \le s) = s^{(d-2)/2}$, and
# $w = U^{2/(d-2)}$ for a uniform $U$. At $d = 2$ there is no rest, and $w = 0$.


# %%
def two_coordinates(d, n, rng):
    w = rng.random(n) ** (2 / (d - 2)) if d > 2 else np.zeros(n)
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.sqrt(1 - w) * np.cos(angle), np.sqrt(1 - w) * np.sin(angle), w


def along_and_across(n, rng, coordinates=two_coordinates):
    """A and S for n contexts, none of which is drawn."""
    along, across = np.zeros((2, n))
    for _ in range(LENGTH):
        c, t, w = coordinates(D, n, rng)
        y = TEACHER(np.sqrt(D) * c) + np.sqrt(NOISE) * rng.standard_normal(n)
        along += y * c
        across = np.sqrt((across + y * t) ** 2 + y**2 * w)
    return along, across


# %% [markdown]
# A prompt costs $O(L + d)$ in place of $O(Ld)$. To check the law, we sum whole contexts from
# `sample` and compare five averages, some of which depend on how $A$ and $S$ vary together. One
# tempting shortcut takes every new vector to be at right angles to the sum, so that $t = 0$. It
# gets $\E S^2$ right, and the check must still reject it.


# %%
def averages(along, across):
    return mean_and_se(
        np.c_[along, abs(along), across, np.log(across), along / across**0.25]
    )


def at_right_angles(d, n, rng):
    c, t, w = two_coordinates(d, n, rng)
    return c, 0 * t, w + t**2


small = Problem(d=D, n_tasks=1, n_prompts=1, context=LENGTH, noise=NOISE, teacher=TEACHER)
x, y = sample(small, PROMPTS, seed=SEED)
e = small.tasks(SEED)[0] / np.sqrt(D)
sums = np.einsum("nl,nld->nd", y[:, 1:], x[:, 1:]) / np.sqrt(D)
whole, whole_se = averages(sums @ e, np.linalg.norm(sums - np.outer(sums @ e, e), axis=1))

rng = np.random.default_rng([SEED, 1])
direct, direct_se = averages(*along_and_across(PROMPTS, rng))
rivals = {
    "$t = 0$": at_right_angles,
    "exponent $2/(d-1)$": lambda d, n, rng: two_coordinates(d + 1, n, rng),
}
check_sampled(
    "Averages over whole contexts, against the direct draw",
    whole,
    direct,
    np.hypot(whole_se, direct_se),
    wrong={
        name: averages(*along_and_across(PROMPTS, rng, f))[0]
        for name, f in rivals.items()
    },
)

# %% [markdown]
# The package does the same when you pass `sampler="summaries"`, for training, Stage II and the
# test. It draws other random numbers than the default, so two runs agree only within their noise.
# [Performance](../package/performance.md) has the speed.

# %%
live = small.replace(n_tasks=2 * D, n_prompts=PROMPTS)
runs = [
    simulate(live, LinearAttention(), SEED, PROMPTS, progress=False, sampler=sampler)
    for sampler in ("summaries", "prompts")
]
shorter = simulate(
    live.replace(context=LENGTH // 2), LinearAttention(), SEED, progress=False
)
check_sampled(
    "The generalization error under the two samplers",
    runs[0].generalization,
    runs[1].generalization,
    np.hypot(runs[0].generalization_se, runs[1].generalization_se),
    wrong={"half the context": shorter.generalization},
)

# %% [markdown]
# The kernel learner cannot use this. Its summary of degree 2 holds $\sum y\,xx^\top$, which depends
# on the angles between all the inputs.
#
# ## The learning curve, up to $d = 400$
#
# The rest of this page is about stored runs, made by `book/_scripts/large_d.py`, and does not
# follow the settings above. They have the paper's teacher (24), noise and ridge, with $N_0 = 2d$
# tasks and $L = 4d$. Every size scales with $d$, so Result 2 predicts one curve against $N/d^2$ for
# all of them. Each seed has its own pool, prompts and test prompts. A run costs about $d^4$, so the
# seeds thin out: $d = 256$ and $d = 400$ have only two each, and the latter lacks $N = 2d^2$.

# %%
ERRORS, ORDER = ["memorization", "generalization"], ["m", "q", "q_bar", "r"]
stored = stored_table("large_d").assign(load=lambda rows: rows.n_prompts / rows.d**2)
dimensions = np.unique(stored.d)


def result_2(load):
    """The prediction at N = load * d^2. It is the same at every d."""
    return predict(large_d.problem_at(100, load), large_d.LEARNER)


# %% tags=["hide-input"]
loads = np.geomspace(0.18, 5.5, 241)
curve = result_2(loads)
shades = plt.colormaps["viridis"](np.linspace(0.85, 0, len(dimensions)))
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.5), sharey=True)
for ax, error in zip(axes, ERRORS, strict=True):
    plot_theory(ax, loads, getattr(curve, error), "feature", label="Result 2")
    for number, d in enumerate(dimensions):
        seeds = stored[stored.d == d].groupby("load")
        mean, count = seeds[error].mean(), seeds[error].count()
        bar = np.fmax(seeds[error].std(), seeds[f"{error}_se"].mean()) / np.sqrt(count)
        style = {"markersize": 9 - 1.2 * number, "label": f"$d$ = {d}"}
        plot_trained(ax, mean.index, mean, shades[number], bar, **style)
    ax.set(xscale="log", xlabel="$N / d^2$", title=error)
    ax.set_xticks([0.25, 0.5, 1, 2, 4], ["1/4", "1/2", "1", "2", "4"])
    ax.minorticks_off()
axes[0].set_ylabel("error")
axes[0].legend(loc="lower left")
show(
    fig,
    alt="Both errors against N over d squared. Dots for five dimensions lie on or just below one "
    "theoretical curve, which peaks at 1.",
    caption="The feature learner at five dimensions. Dots are means over seeds, and bars, mostly "
    "hidden by them, one standard error. No run is at the peak, where training is slowest.",
)

# %% [markdown]
# The five dimensions fall on one curve, with the smallest a little below it. To see how the gap
# closes we need a finer scale.
#
# ## How fast the gap closes
#
# For each run, take the relative gap to Result 2, and average it over both errors and over the
# three values of $N/d^2$ that every $d$ has. This leaves one number for each seed. Seeds are
# independent, so their scatter gives the standard error. The largest $d$ have too few seeds to show
# it, so we never let the scatter count as less than the noise of the test prompts alone.

# %%
shared = stored[stored.load.isin(large_d.PLAN[max(dimensions)][0])]
limit = result_2(shared.load.to_numpy())
gaps = (
    shared[ERRORS + ORDER]
    / np.transpose([getattr(limit, name) for name in ERRORS + ORDER])
    - 1
)
noise = shared[[f"{error}_se" for error in ERRORS]].to_numpy() / shared[ERRORS]

by_seed = gaps[ERRORS].mean(axis=1).groupby([shared.d, shared.seed]).mean().groupby("d")
test_noise = noise.mean(axis=1).groupby(shared.d).mean() / np.sqrt(
    2
)  # two independent tests
gap = by_seed.mean()
gap_se = np.fmax(by_seed.std(), test_noise) / np.sqrt(by_seed.count())

# %% [markdown]
# The errors carry the noise of the test, which does not shrink with $d$. The order parameters $m$,
# $q$, $\bar q$ and $r$ are read off the trained matrix, and have none. For them we ask more: how
# far is *one* run from Result 2? We take the root mean square of the relative gaps.

# %%
squares = (gaps[ORDER] ** 2).mean(axis=1).groupby([shared.d, shared.seed]).mean()
spread = np.sqrt(squares.groupby("d").mean())
# One estimate of the scatter between seeds serves all d, since the largest have few seeds.
relative = squares / squares.groupby("d").transform("mean") - 1
scatter = np.sqrt((relative**2).sum() / (len(relative) - len(dimensions)))
spread_se = spread * scatter / 2 / np.sqrt(by_seed.count())


def fit(law, values, se, start):
    """Weighted least squares in d: parameters, standard errors, and chi-squared per freedom."""
    best, covariance = curve_fit(law, dimensions, values, start, se, absolute_sigma=True)
    misfit = np.sum(((law(dimensions, *best) - values) / se) ** 2) / (len(se) - len(best))
    return (
        best,
        np.sqrt(np.diag(covariance) * max(misfit, 1)),
        misfit,
    )  # a poor fit widens them


def power_law(d, factor, power):
    return factor * d**-power


error_law, error_law_se, _ = fit(power_law, gap, gap_se, [-1, 1])
order_law, order_law_se, _ = fit(power_law, spread, spread_se, [1, 1])
line, line_se, misfit = fit(lambda d, end, slope: end + slope / d, gap, gap_se, [0, -1])

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.5))
inverse = np.linspace(0, 1.1 / dimensions[0], 2)
left.axhline(0, color="0.6", linewidth=0.8)
plot_theory(
    left, inverse, 100 * (line[0] + line[1] * inverse), "guide", label="straight line"
)
plot_trained(left, 1 / dimensions, 100 * gap, "feature", 100 * gap_se, label="trained")
left.set_xticks([0, *1 / dimensions[:3]], ["0", *(f"1/{d}" for d in dimensions[:3])])
left.set(xlabel="$1/d$", ylabel="gap to Result 2 (%)", title="errors: mean over seeds")
left.legend()
guide = spread.iloc[0] * dimensions[0] / dimensions
plot_theory(right, dimensions, 100 * guide, "guide", label="$1/d$")
slower = spread.iloc[0] * np.sqrt(dimensions[0] / dimensions)
plot_theory(
    right, dimensions, 100 * slower, "guide", linestyle=":", label=r"$1/\sqrt{d}$"
)
plot_trained(right, dimensions, 100 * spread, "feature", 100 * spread_se, label="trained")
right.set(xscale="log", yscale="log", xlabel="$d$", title="order parameters: one run")
right.set_ylabel("root mean square gap (%)")
plain_log_ticks(right)
right.set_xticks(dimensions, map(str, dimensions))
right.set_xticks([], minor=True)
right.legend()
show(
    fig,
    alt="Left: the errors' gap against 1 over d scatters about a line that ends near zero. Right: the "
    "order parameters' gap falls along a guide of slope minus one.",
    caption="The gap to Result 2, with bars of one standard error. The guides on the right pass "
    "through the first dot.",
)
table(
    [
        [
            d,
            by_seed.count()[d],
            100 * gap[d],
            100 * gap_se[d],
            100 * spread[d],
            100 * spread_se[d],
        ]
        for d in dimensions
    ],
    [
        "$d$",
        "seeds",
        "gap of the errors (%)",
        "±",
        "gap of the order parameters (%)",
        "±",
    ],
    ["d", "d", ".2f", ".2f", ".2f", ".2f"],
)

# %% [markdown]
# The extrapolation below is too coarse to reject a limit that is wrong by up to about 2.5%.

# %%
check_sampled(
    "The power of $1/d$ with which the order parameters' gap falls",
    order_law[1],
    1,
    order_law_se[1],
    wrong={"the power 1/2 of an average over $d$ terms": 0.5},
)
check_sampled(
    "The errors' gap, extrapolated to $1/d = 0$",
    line[0],
    0,
    line_se[0],
    eq=19,
    wrong={"a limit that is 3% too high": -0.03, "3% too low": 0.03},
)
resolved = dimensions[abs(gap) > 3 * gap_se]
check_that(
    "Wherever the errors' gap exceeds three standard errors, training beats Result 2",
    len(resolved) > 1 and all(gap[resolved] < 0),
    f"at $d$ = {', '.join(map(str, resolved))}",
)

# %% tags=["hide-input"]
Markdown(f"""
## What it means

- **One run's order parameters approach Result 2 like $1/d$.** The fitted power is
  {order_law[1]:.2f} ± {order_law_se[1]:.2f}, and at $d$ = {dimensions[-1]} a single run is
  {spread.iloc[-1]:.1%} away. This gap mixes a bias with the scatter between seeds.
- **The errors' gap closes, but these runs do not fix its rate.** It falls from
  {-gap.iloc[0]:.1%} at $d$ = {dimensions[0]}, with a fitted power of
  {error_law[1]:.1f} ± {error_law_se[1]:.1f}, which allows both $1/d$ and $1/\\sqrt d$. The straight
  line ends at {100 * line[0]:.1f}% ± {100 * line_se[0]:.1f}%.
- **That line fits poorly.** Its $\\chi^2$ per degree of freedom is {misfit:.1f}: the dot at $d = 64$ is
  lower, and that at 128 higher, than their bars allow. We have not found the cause, and have widened
  the fits' errors by the root of their misfit. More seeds would show whether it is chance.
- **Beyond $d$ = {resolved[-1]} these runs bound the errors' gap, and do not measure it.** There it is
  within three standard errors of zero.
""")

# %% [markdown]
# A rate of $1/d$ is what the [finite-size theory](finite_theory.ipynb) suggests, since the
# corrections that it restores are of relative size $1/d$ and $1/L$. One gap does not close with $d$
# at all. Result 2 assumes the ideal readout, and ours is trained on 8,192 prompts, which can only
# raise the training tasks' error. The end of the straight line includes that cost, so these runs
# cannot tell it from a small fault of Result 2. All of this is for one teacher and one set of
# ratios, away from the peak.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# From $w = U^{2/(d-2)}$ and the uniform angle, derive $\E[c^2 t^2]$. Write it as `mixed_moment(d)`.
# Independent coordinates would give $1/d^2$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# $c^2 t^2 = (1 - w)^2 \cos^2\varphi\, \sin^2\varphi$, and $\E\,U^k = 1/(1 + k)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mixed_moment_by_sampling(d):
    squared = on_sphere(np.random.default_rng([SEED, 2]), 200_000, d) ** 2 / d
    return np.mean(1 - np.sum(squared**2, axis=1)) / (
        d * (d - 1)
    )  # over all pairs of axes


def mark_1(answer, **options):
    check_answer(answer, mixed_moment_by_sampling, at=[3, 4, 9], rtol=0.005, **options)


# %% tags=["answer"]
def mixed_moment(d):
    return ...  # your answer


mark_1(mixed_moment)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The angle gives $\E[\cos^2\varphi\,\sin^2\varphi] = 1/8$. From the hint, $\E\,w = (d-2)/d$ and
# $\E\,w^2 = (d-2)/(d+2)$, so $\E(1-w)^2 = 8/(d(d+2))$. The product is $1/(d(d+2))$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d: 1 / (d * (d + 2)), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Take the linear teacher $y = \sqrt d\,c$, without noise. Use the recursion to find $\E\,S^2$ after
# $L$ demonstrations, as `mean_square_across(d, L)`. At $L = \alpha d$, how long is the part of $v$
# across the task, beside its part along it?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The sign of $t$ is independent of $S$ and $y$. You also need $\E\,c^4 = 3/(d(d+2))$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mean_square_by_sampling(d, L):
    points = on_sphere(np.random.default_rng([SEED, 3]), 100_000, L, d)
    across = np.einsum("nl,nld->nd", points[..., 0], points[..., 1:]) / np.sqrt(d)
    return np.mean(np.sum(across**2, axis=1))


def mark_2(answer, **options):
    check_answer(
        answer, mean_square_by_sampling, at=[(3, 4), (6, 5)], rtol=0.02, **options
    )


# %% tags=["answer"]
def mean_square_across(d, L):
    return ...  # your answer


mark_2(mean_square_across)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The cross term $2Syt$ has mean zero, so each step adds
# $\E[y^2(t^2 + w)] = d\,\E[c^2(1 - c^2)] = (d-1)/(d+2)$, and $\E\,S^2 = L\,(d-1)/(d+2)$. The part
# of $v$ across the task has squared length $d\,S^2/L^2 \to 1/\alpha$, while its part along the task
# tends to 1. That is the $1/\alpha$ of Result 2: a context's noise does not vanish at large $d$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda d, L: L * (d - 1) / (d + 2), solution=True)

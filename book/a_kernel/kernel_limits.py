# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\norm': '\lVert #1 \rVert'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Many prompts, many tasks
#
# Three things are finite: the number of prompts, the pool and the context. **Remove the first two
# in turn. What error is left, and how much data does it take to get there?** This page covers (96)
# to (120), and closes the chapter. It takes the state equations as given: a step marked exact adds
# no approximation to them.

# %% tags=["hide-input"]
from math import factorial

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.optimize import minimize, minimize_scalar

from iclnb import KernelLearner, Problem, Teacher, predict
from iclnb.book import check_answer, check_bound, check_close, check_exact, check_rate
from iclnb.book.by_hand.kernel import (
    feature_scales,
    fresh_task_error,
    iterate,
    label_power,
    n_features,
    ratios,
    solve_law,
    task_matrix,
    trace_form,
)
from iclnb.book.teachers import PAPER, RELU
from iclnb.harmonics import dimension
from iclnb.plotting import COLORS, plot_theory, show, use_style

use_style()

# %% tags=["settings"]
TEACHER = RELU
DIM = 8
N_TASKS = 20
CONTEXT = 86
TEST_CONTEXT = 50
NOISE = 0.2
RIDGES = (1, 0.1, 0.001)
SEED = 0

# %% [markdown] tags=["derives-101-102"]
# ## How many prompts are many?
#
# Recall from [the trained matrix](trained_matrix.ipynb) that $S$ is the pool's task matrix,
# $b = (1 + \Delta) D / L$ the noise of a context, and $\hat\chi$ the root of (100).
#
# **[exact]** Multiply that equation by $D N_0$, and it becomes
# a budget:
#
# $$
# N = \underbrace{D \Tr\big[(S + bI) A^{-1}\big]}_{\text{spent on fitting weights}}
# + \underbrace{D N_0 \hat\chi}_{\text{left over}}, \qquad A = S + \Big(b +
# \frac{\lambda}{\hat\chi}\Big) I.
# $$
#
# The first term counts the weights that the data really determine. The matrix in its trace has
# eigenvalues between 0 and 1, which is (101), so it lies between 0 and $D^2$. Hence
#
# $$
# \gamma - \frac1\kappa \le \hat\chi \le \gamma, \qquad \text{that is,} \qquad
# 1 - \frac{D^2}{N} \le \frac{\hat\chi}{\gamma} \le 1. \tag{102}
# $$
#
# We watch this on a sampled pool. `solve_law` is the cavity solver of that page.

# %% tags=["claim-A18"]
problem = Problem(
    d=DIM,
    n_tasks=N_TASKS,
    n_prompts=np.inf,
    context=CONTEXT,
    test_context=TEST_CONTEXT,
    noise=NOISE,
    ridge=RIDGES[0],
    teacher=TEACHER,
)
s, D = (
    np.linalg.eigvalsh(task_matrix(problem.tasks(SEED), TEACHER)).clip(0),
    n_features(DIM),
)
b = (1 + NOISE) * D / CONTEXT
load = np.union1d(np.geomspace(0.1, 1e4, 121), np.geomspace(0.7, 1.4, 41))  # N / D^2
laws = [
    [solve_law(s, problem.replace(n_prompts=n, ridge=ridge)) for n in load * D**2]
    for ridge in RIDGES
]
chi_hat = np.array([[law.chi_hat for law in row] for row in laws])  # a row for each ridge
left_over = chi_hat / (load * D / N_TASKS)

spent = (1 - left_over) * load  # the prompts spent on fitting, over D^2
check_bound(
    "Prompts spent, over $D^2$", spent, at_most=1, eq=[101, 102], wrong={"1/2": 1 / 2}
)
check_bound(
    "The same",
    spent,
    at_least=0,
    eq=[101, 102],
    wrong={"the upper bound as an equality": 1},
)

# %% [markdown] tags=["derives-103-107"]
# **[limit: $N / D^2 \to \infty$]** So nearly all prompts are left over, and the extra ridge
# $\delta = \lambda / \hat\chi$ is of order $D^2 / N$, as (103) says. In the law (99) of $W$, the
# mean tends to
#
# $$
# W_\infty = S (S + bI)^{-1}. \tag{104}
# $$
#
# For an eigenvalue $s$ of $S$, the bias $W_\infty - S A^{-1}$ has the eigenvalue
# $\frac{s}{s + b} - \frac{s}{s + b + \delta}$, which is below $\delta / b$. That is (105). Since
# $\E[Z^\top Z] = D I$, the random part has the mean square
#
# $$
# \frac1D \E \norm{W - S A^{-1}}_F^2 = \frac{D^2}{N} \thinspace \Xi \thinspace \frac{\Tr[(S +
# bI) A^{-2}]}{D}. \tag{106}
# $$
#
# The last factor is at most $1/b$, and $\Xi$ stays bounded, so this is of order $D^2 / N$ too,
# (107). For a second route to it we iterate the paper's equations (73), and take the mean's part
# out of their $\bar q$.

# %% tags=["claim-A18"]
means = np.array([[law.mean for law in row] for row in laws])
bias = np.abs(s / (s + b) - means).max(axis=2)
variance = np.array([[law.spread.mean() for law in row] for row in laws])

finite = problem.replace(n_prompts=3 * D**2)
state, Xi = iterate(trace_form, s, ratios(finite)), solve_law(s, finite).risk
A = s + b + finite.ridge / state.chi_hat
formula = D**2 / finite.n_prompts * Xi * np.mean((s + b) / A**2)
measured, wrong = state.q_bar - np.mean((s / A) ** 2), {r"no $\Xi$": formula / Xi}
check_exact("The random part", measured, formula, digits=8, eq=106, wrong=wrong)

many = load > 99
wrong = {
    r"no $\Delta$ in $W_\infty$": np.abs(s / (s + D / CONTEXT) - means[0, many]).max(
        axis=1
    )
}
check_rate(
    "The bias", load[many], bias[0, many], 1, within=0.02, eq=[103, 104, 105], wrong=wrong
)
wrong = {"its square root": np.sqrt(variance[0, many])}
check_rate(
    "The variance", load[many], variance[0, many], 1, within=0.02, eq=107, wrong=wrong
)

# %% tags=["hide-input"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
left.fill_between(
    load, np.maximum(0, 1 - 1 / load), 1, color="#eef1f5", label="allowed by (102)"
)
for row, ridge in enumerate(RIDGES):
    color = ["r", "m", "kernel"][row % 3]
    plot_theory(left, load, left_over[row], color, label=rf"$\lambda = {ridge:g}$")
    plot_theory(right, load, variance[row], color)
    plot_theory(right, load, bias[row], color, linestyle="--", linewidth=1.2)
plot_theory(right, [], [], "guide", label="variance, (106)")
plot_theory(right, [], [], "guide", linestyle="--", linewidth=1.2, label="bias, (105)")
left.set(
    xscale="log",
    xlim=(0.1, 300),
    xlabel="$N / D^2$",
    ylabel=r"share left over, $\hat\chi / \gamma$",
)
right.set(
    xscale="log", yscale="log", xlabel="$N / D^2$", ylabel=r"distance from $W_\infty$"
)
left.legend(loc="lower right")
right.legend(loc="lower left")
show(
    fig,
    alt="Left: the share of prompts left over stays inside its bounds, and for a small ridge is near "
    "zero until N reaches D squared. Right: bias and variance fall with slope minus one, the variance "
    "after a peak at N equal to D squared.",
    caption="**The scale of pretraining is $D^2$.** With a small ridge, every prompt is spent on fitting "
    "until $N = D^2$, where the variance peaks. Beyond that, bias and variance fall as $D^2 / N$.",
)

# %% [markdown] tags=["defines-108", "derives-109-113"]
# ## Infinitely many prompts
#
# **[exact]** Put $W_\infty$ into the error formula (95), and write $A_\infty = S + bI$, (108). For
# memorization this gives
#
# $$
# \begin{aligned}
# \mathcal E_M(\infty) = \nu_{\rm out} & + \nu_{\rm in} - \frac2D \Tr[S^2 A_\infty^{-1}] +
# \frac1D \Tr[S^3 A_\infty^{-2}] \cr
# &+ \frac{1}{\tilde\alpha D} \Tr[S^2 A_\infty^{-2}].
# \end{aligned} \tag{109}
# $$
#
# As $\nu_{\rm in} = \Tr S / D$, the three middle terms are a complete square,
# $\Tr[S (I - W_\infty)^2] / D$. And the part of a task that goes missing is
# $I - W_\infty = b A_\infty^{-1}$. That is (110). The same holds with $S_{\rm pop}$ for the first
# $S$, so
#
# $$
# \mathcal E_{\mathcal P}(\infty) = \nu_{\rm out} + \frac{b^2}{D} \Tr[S_{\mathcal P} A_\infty^{-2}]
# + \frac{1}{\tilde\alpha D} \Tr[S^2 A_\infty^{-2}]. \tag{111, 112}
# $$
#
# As before, $S_{\mathcal P}$ is $S$ for memorization and $S_{\rm pop}$ for generalization.
#
# **[limit: $N / D^2 \to \infty$]** The error is quadratic in $W$, and the random part has mean
# zero, so the errors at finite $N$ differ from these by $O(D^2 / N)$. That is (113).


# %% tags=["claim-A19"]
def with_all_prompts(problem, S):
    """Eqs. (111) and (112), for the task matrix S."""
    S_pop, D = np.diag(feature_scales(problem.d, problem.teacher) ** 2), len(S)
    b = (1 + problem.noise) * D / problem.context
    inv2 = np.linalg.matrix_power(S + b * np.eye(D), -2)
    shared = 1 - np.trace(S) / D + np.sum(S @ S * inv2) / problem.test_length
    return np.array([shared + b**2 * np.sum(T * inv2) / D for T in (S, S_pop)])


S, S_pop = (
    task_matrix(problem.tasks(SEED), TEACHER),
    np.diag(feature_scales(DIM, TEACHER) ** 2),
)
W = S @ np.linalg.inv(S + b * np.eye(D))
noise_term = np.sum(W**2) / TEST_CONTEXT
by_95 = [1 + np.trace(W @ T @ W.T - 2 * W @ T) / D + noise_term for T in (S, S_pop)]
wrong = {
    r"$L$ for $\tilde L$": with_all_prompts(problem.replace(test_context=CONTEXT), S),
    r"no $\Delta$": with_all_prompts(problem.replace(noise=0), S),
}
title = r"The errors of $W_\infty$"
check_exact(title, by_95, with_all_prompts(problem, S), eq=range(108, 113), wrong=wrong)

# %% [markdown]
# The rest of this section is about the paper's Figure 2. With the limiting spectrum we recover the
# paper's own numbers, and ten times the prompts leave a tenth of the excess.

# %% tags=["claim-A19", "claim-M6"]
paper = Problem(d=32, n_tasks=24, n_prompts=np.inf, context=1024)
limit, shorter = (
    predict(paper.replace(test_context=L), KernelLearner()) for L in (1024, 1000)
)
check_close(
    "The paper's two numbers",
    [0.02264, 0.67073],
    [limit.memorization, limit.generalization],
    atol=5e-6,
    why="its rounding",
    eq=[111, 112],
    wrong={r"$\tilde L = 1000$": [shorter.memorization, shorter.generalization]},
)
loads = np.array([1e2, 1e3, 1e4])
nearly = predict(
    paper.replace(n_prompts=loads * n_features(paper.d) ** 2), KernelLearner()
)
for error in ("memorization", "generalization"):
    excess, rival = (
        getattr(nearly, error) - getattr(each, error) for each in (limit, shorter)
    )
    check_rate(
        f"The excess in {error}",
        loads,
        excess,
        1,
        within=0.02,
        eq=113,
        wrong={"that limit": rival},
    )

# %% tags=["remove-input"]
one_pool = with_all_prompts(paper, task_matrix(paper.tasks(SEED)))
Markdown(rf"""One sampled pool gives $\mathcal E_M = {one_pool[0]:.4f}$ and
$\mathcal E_G = {one_pool[1]:.3f}$. Why are the two errors so far apart? $W_\infty$ is zero outside the
span of the pool, which is {paper.n_tasks} of the {n_features(paper.d)} directions. Whatever part of a
fresh task lies outside is lost, and no number of prompts brings it back.""")

# %% [markdown] tags=["derives-114-116"]
# ## Infinitely many tasks
#
# **[limit: $N_0 / D \to \infty$]** The matrix $S$ is a mean over $N_0$ independent tasks. As the
# pool grows it tends to its expectation, the diagonal matrix $S_{\rm pop}$, (114), and the two
# errors merge. Take $\Delta = 0$. Then (111) with $S = S_{\rm pop}$ is (115). On degree $k$,
# $S_{\rm pop}$ is $c_k^2 D / D_{k,d}$ and $b$ is $D / L$, so $W_\infty$ is a multiple $\eta_k$ of
# the identity there, and $b A_\infty^{-1}$ is $1 - \eta_k$. Each trace is a sum over degrees, of
# $D_{k,d}$ equal terms:
#
# $$
# \mathcal E = \nu_{\rm out} + \sum_{k \in \mathcal K} \Big[ c_k^2 (1 - \eta_k)^2 +
# \frac{D_{k,d}}{\tilde L} \eta_k^2 \Big],
# \qquad \eta_k = \frac{c_k^2 L}{c_k^2 L + D_{k,d}}. \tag{20, 116}
# $$
#
# This is the kernel half of Theorem 1. Each degree is an estimation problem of its own, with a
# signal $c_k^2$ against a noise $D_{k,d} / L$, and $\eta_k$ is the usual shrinkage for it.


# %% tags=["claim-A20"]
def with_all_tasks(teacher, d, L, L_test, degrees=(1, 2)):
    """Eq. (116)."""
    c2, sizes = np.transpose(
        [(teacher.hermite(k) ** 2, dimension(k, float(d))) for k in degrees]
    )
    eta = c2 * L / (c2 * L + sizes)
    return 1 - c2.sum() + np.sum(c2 * (1 - eta) ** 2 + sizes / L_test * eta**2)


clean, by_116 = (
    problem.replace(noise=0),
    with_all_tasks(TEACHER, DIM, CONTEXT, TEST_CONTEXT),
)
swapped = with_all_tasks(TEACHER, DIM, TEST_CONTEXT, CONTEXT)
wrong = {r"$L$ and $\tilde L$ swapped": swapped}
check_exact(
    "The traces", with_all_prompts(clean, S_pop), by_116, eq=[115, 116], wrong=wrong
)

sizes, found = [300, 3000, 30_000], []
for n_tasks in sizes:
    pools = [clean.replace(n_tasks=n_tasks).tasks(SEED + i) for i in range(4)]
    found.append([with_all_prompts(clean, task_matrix(pool, TEACHER)) for pool in pools])
gaps, rival = (
    np.abs(np.subtract(found, each)).mean(axis=(1, 2)) for each in (by_116, swapped)
)
wrong = {r"$L$ and $\tilde L$ swapped": rival}
check_rate("Growing pools", sizes, gaps, 1, eq=[114, 116], wrong=wrong)

# %% [markdown] tags=["derives-117", "defines-118", "derives-119-120"]
# ## One step for each degree
#
# **[limit: $d \to \infty$]** At $\tilde L = L$, the bracket in (116) simplifies to
# $c_k^2 (1 - \eta_k) = c_k^2 D_{k,d} / (c_k^2 L + D_{k,d})$. The number of harmonics is
# $D_{k,d} = (2k + d - 2)(d - 1) d \cdots (d + k - 3) / k!$. It has $k$ factors, each $d$ plus a
# constant, so $D_{k,d} = (d^k / k!)(1 + O(1/d))$, which is (117). Let the context grow as
# $L = C d^s$, (118). (The paper calls the constant $\alpha$ too, and here $s$ is no eigenvalue.)
# Then $L$ either swamps $D_{k,d}$, or is swamped by it, or ties:
#
# $$
# \frac{c_k^2 D_{k,d}}{c_k^2 L + D_{k,d}} \to
# \begin{cases} 0 & k < s, \cr c_k^2 / (1 + C \thinspace k! \thinspace c_k^2) & k = s, \cr
# c_k^2 & k > s. \end{cases} \tag{119}
# $$
#
# Summing over $\mathcal K$ and adding $\nu_{\rm out}$ gives (120). We test it at whole and
# half-whole $s$, on a teacher with three degrees. Half a power from a step, the gap should fall as
# $1 / \sqrt d$.

# %% tags=["claim-A20"]
variances = {1: 0.5, 2: 0.3, 3: 0.2}
cubic = Teacher.from_hermite({k: np.sqrt(c2) for k, c2 in variances.items()})


def staircase(s, C, factorial=factorial):
    """Eq. (120)."""
    tie = sum(c2 / (1 + C * factorial(k) * c2) for k, c2 in variances.items() if k == s)
    return tie + sum(c2 for k, c2 in variances.items() if k > s)


dims, powers, C = np.array([1e4, 1e6, 1e8]), np.arange(1, 8) / 2, 2
found = np.array(
    [
        [with_all_tasks(cubic, d, C * d**p, C * d**p, variances) for p in powers]
        for d in dims
    ]
)
gaps = np.abs(found - [staircase(p, C) for p in powers]).max(axis=1)
wrong = {
    "no $k!$": np.abs(found - [staircase(p, C, lambda k: 1) for p in powers]).max(axis=1)
}
check_rate("The steps", dims, gaps, 1 / 2, eq=[118, 119, 120], wrong=wrong)

counts = dimension(3, dims) / dims**3
wrong = {"$k$ for $k!$": counts * 3 - 1}
check_rate(
    "The count of degree 3", dims, counts * factorial(3) - 1, 1, eq=117, wrong=wrong
)

# %% tags=["hide-input"]
exponent = np.linspace(0, 4, 300)
fig, ax = plt.subplots()
for d, label, shade in [
    (16, "16", "#9cc3ea"),
    (1000, "10^3", "#5798dc"),
    (1e8, "10^8", "kernel"),
]:
    error = [with_all_tasks(cubic, d, L, L, variances) for L in d**exponent]
    plot_theory(ax, exponent, error, shade, label=f"$d = {label}$")
steps = [staircase(k + 0.5, 1) for k in range(5)]
ax.step(
    range(5), steps, where="post", color=COLORS["guide"], ls="--", lw=1, label="(120)"
)
ax.set(xlabel="$s$, for a context of $L = d^s$", ylabel="test error")
ax.legend()
show(
    fig,
    alt="The error falls smoothly for d equal to 16, and in three distinct steps for very large d.",
    caption=f"**The staircase**, for a teacher with the variances {list(variances.values())} in "
    f"degrees {list(variances)}. Degree $k$ is learned when the context reaches $d^k$. The steps "
    "are distinct only at very large $d$.",
)

# %% [markdown]
# ## Summary
#
# - Spherical harmonics make every single-index task linear in $D$ features, up to a residual that
#   acts as noise. Training is then ridge regression on $D^2$ weights.
# - The trained matrix is a filter $S A^{-1}$ plus Gaussian noise. Two numbers fix its law, and both
#   follow from leaving one prompt out.
# - Three resources have three scales. Prompts are plentiful when $N \gg D^2$, and tasks when
#   $N_0 \gg D$. Degree $k$ needs a context of $L \gg d^k$.
# - At the sizes one can train, the formulas are off by terms of order $1/d$ (X8) and $1/N_0$ (X7).
#   The limiting spectrum needs $N_0 \ll D_{2,d}$ (X6), and $\alpha$ in (40) means $L / D$ (X13).
#
# The [feature learner](../b_feature/appendix_b.ipynb) puts its nonlinearity after attention
# instead, and needs only $d^2$ weights.
#
# ## Exercises
#
# :::{admonition} Exercise 1: the height of the peak
# :class: exercise
# Take $\lambda = 0$ and $N > D^2$. Solve the state equations for $\Xi$ in closed form, and write
# its ratio to the value at $N = \infty$ as `risk_ratio(load)`, where the load is $N / D^2$. Why
# does the error diverge at $N = D^2$?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Without a ridge, $A = S + bI$. Put (K4) into (98), and collect the two terms that carry $\Xi$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def ratio_by_package(load):
    # Without noise and at equal lengths, Xi is the memorization error.
    sizes = np.array([load, np.inf]) * n_features(paper.d) ** 2
    errors = predict(
        paper.replace(noise=0, ridge=0, n_prompts=sizes), KernelLearner()
    ).memorization
    return errors[0] / errors[1]


def mark_1(answer, **options):
    check_answer(answer, ratio_by_package, at=[1.1, 2, 10], **options)


# %% tags=["answer"]
def risk_ratio(load):
    return ...  # your answer


mark_1(risk_ratio)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Here $\delta = 0$, so $A = S + bI$ and the mean of $W$ is $W_\infty$. Call its training risk
# $\Xi_\infty$. By (K4), the noise adds $\frac{D}{N} \Xi \Tr[(S + bI)^2 A^{-2}] = \Xi D^2 / N$ to
# (98), so
#
# $$
# \Xi = \frac{\Xi_\infty}{1 - D^2 / N},
# $$
#
# whatever the pool. The error makes the weights noisy, and the noise adds to the error, with a gain
# of $D^2 / N$ on each round. At $N = D^2$ the gain reaches 1. With $\Delta = 0$ and $\tilde L = L$,
# $\Xi$ is the memorization error.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda load: 1 / (1 - 1 / load), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: training on noisy labels
# :class: exercise
# Redo (116) with label noise $\Delta$ in training, and none in the test. For a test length
# $\tilde L$, which training length is best? Write it as `best_length(L_test, noise)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Noise changes only $b$, and so only $\eta_k$. Find the best $\eta_k$ for the test first.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def length_by_search(L_test, noise):
    def error(L):
        changed = paper.replace(
            n_tasks=np.inf, context=L, test_context=L_test, noise=noise
        )
        return predict(changed, KernelLearner()).generalization

    return minimize_scalar(error, bounds=(1, 10 * L_test)).x


def mark_2(answer, **options):
    check_answer(
        answer, length_by_search, at=[(100, 0.5), (700, 2)], rtol=1e-4, **options
    )


# %% tags=["answer"]
def best_length(L_test, noise):
    return ...  # your answer


mark_2(best_length)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Training gives $\eta_k = c_k^2 L / [c_k^2 L + (1 + \Delta) D_{k,d}]$. The bracket of (116) is
# least at $\eta_k = c_k^2 \tilde L / (c_k^2 \tilde L + D_{k,d})$. The two agree, in every degree at
# once, at $L = (1 + \Delta) \tilde L$: a training context should be as noisy as a test context, not
# as long.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda L_test, noise: (1 + noise) * L_test, solution=True)

# %% [markdown]
# :::{admonition} Exercise 3: Theorem 1 at finite $d$
# :class: exercise
# With unlimited prompts and tasks and no noise, training minimises the
# [exact error](regression.ipynb) (K2). Find the minimum for $\tilde L = L$. Write it as
# `least_error(c2, sizes, v, L)`, where the arrays `c2` and `sizes` hold each degree's $c_{k,d}^2$
# and $D_{k,d}$, and `v` is $v_d$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Show first that the best $W$ is a multiple of the identity on each degree.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def least_error_by_search(c2, sizes, v, L):
    scales = np.repeat(np.sqrt(c2 * sizes.sum() / sizes), sizes)

    def error(eta):
        return fresh_task_error(np.diag(np.repeat(eta, sizes)), scales, v, L)

    return minimize(error, np.zeros(len(sizes))).fun


def mark_3(answer, **options):
    c2 = np.array([PAPER.gegenbauer(k, 16) ** 2 for k in (1, 2)])
    sizes = np.array([dimension(k, 16) for k in (1, 2)])
    at = [(c2, sizes, label_power(PAPER, 16), L) for L in (16, 256)]
    check_answer(answer, least_error_by_search, at=at, **options)


# %% tags=["answer"]
def least_error(c2, sizes, v, L):
    return ...  # your answer


mark_3(least_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# All matrices in (K2) but $W$ are diagonal, so the best $W$ is a multiple $\eta_k$ of the identity
# on each degree. That degree contributes
# $-2 \eta_k c_{k,d}^2 + \eta_k^2 [(L - 1) c_{k,d}^2 + v_d D_{k,d}] / L$, which is least at
#
# $$
# \eta_k = \frac{L c_{k,d}^2}{(L - 1) c_{k,d}^2 + v_d D_{k,d}}, \qquad \text{so that} \qquad
# \mathcal E = v_d - \sum_{k \in \mathcal K} \eta_k c_{k,d}^2.
# $$
#
# This is the paper's (283). At small $d$ it lies well below (116), for the reason given in X8.
# :::

# %% tags=["solution"]
# The solution's code
mark_3(
    lambda c2, sizes, v, L: v - np.sum(L * c2**2 / ((L - 1) * c2 + v * sizes)),
    solution=True,
)

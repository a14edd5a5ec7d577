# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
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
# $\def\norm#1{\lVert #1 \rVert}$
#
# </details>

# %% [markdown]
# # Many prompts, many tasks
#
# Three things are finite: the number of prompts, the pool and the context. **Make the first two
# infinite, in turn. What error is left, and how much data does it take to get there?** This page
# covers (101) to (120), and closes the chapter. It takes the state equations as given: a step
# marked exact adds no approximation to them.
#
# As everywhere in this chapter, $\alpha = L/D$, $\tilde\alpha = \tilde L/D$, $\kappa = N_0/D$ and
# $\gamma = N/(D N_0)$ are ratios to $D$, which the paper marks with a subscript $K$.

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
DIM = 8  # d
N_TASKS = 20  # N_0
CONTEXT = 86  # L
TEST_CONTEXT = 50  # L~
NOISE = 0.2  # Delta
RIDGES = (1, 0.1, 0.001)  # three values of lambda
SEED = 0

# %% [markdown] tags=["derives-101-102"]
# ## How many prompts are many?
#
# Recall the law of [the trained matrix](trained_matrix.ipynb):
#
# $$
# W = S A^{-1} + \sqrt{\frac{D}{N} \Xi} \; Z \thinspace (S + bI)^{1/2} A^{-1}, \qquad
# A = S + (b + \delta) I.
# $$
#
# Here $S$ is the pool's task matrix, $b = (1 + \Delta) / \alpha$ the noise of a context, $\Xi$ the
# risk, and $Z$ a matrix of standard normals. The extra ridge is $\delta = \lambda / \hat\chi$,
# where $\hat\chi$ solves (100):
#
# $$
# \hat\chi + \frac{1}{\kappa D} \Tr\big[(S + bI) A^{-1}\big] = \gamma.
# $$
#
# **[exact]** For an eigenvalue $s$ of $S$, the matrix in this trace has the eigenvalue
# $(s + b) / (s + b + \delta)$. That is nearly 1 if $\delta$ is small beside $s + b$, and nearly 0
# if $\delta$ is large. It always lies between 0 and 1, which for the matrix is written
#
# $$
# 0 \preceq (S + bI) A^{-1} \preceq I. \tag{101}
# $$
#
# Each direction holds $D$ weights, one in each row of $W$. So $D \Tr[(S + bI) A^{-1}]$ counts the
# weights that are really fitted, and not just held near zero by the ridge. The trace lies between 0
# and $D$, and so the equation for $\hat\chi$ gives
#
# $$
# \gamma - \frac1\kappa \le \hat\chi \le \gamma. \tag{102}
# $$
#
# Divided by $\gamma$, this says that $\hat\chi / \gamma$ lies between $1 - D^2 / N$ and 1. So
# "many prompts" means $N \gg D^2$. We follow one sampled pool as $N$ grows, with `solve_law`, a
# copy of that page's cavity solver.

# %%
problem = Problem(
    d=DIM,
    n_tasks=N_TASKS,
    n_prompts=np.inf,
    context=CONTEXT,
    test_context=TEST_CONTEXT,
    noise=NOISE,
    teacher=TEACHER,
)
S = task_matrix(problem.tasks(SEED), TEACHER)
s, D = np.linalg.eigvalsh(S).clip(0), len(S)
b = (1 + NOISE) * D / CONTEXT

# %% tags=["check", "claim-A18"]
# Compare the root of (100) with both bounds, for three ridges and many N
load = np.union1d(np.geomspace(0.1, 1e4, 121), np.geomspace(0.7, 1.4, 41))  # N / D^2
laws = [
    [solve_law(s, problem.replace(n_prompts=n, ridge=ridge)) for n in load * D**2]
    for ridge in RIDGES
]
chi_hat = np.array([[law.chi_hat for law in row] for row in laws])  # a row for each ridge
relative = chi_hat / (load * D / N_TASKS)  # chi_hat / gamma

fitted = (1 - relative) * load  # kappa (gamma - chi_hat), which (102) puts in [0, 1]
credit = {"eq": 102, "partly": {101: "the mean of the eigenvalues"}}
wrong = {r"(102) with $1/(2\kappa)$": 1 / 2}
check_bound("The share of weights fitted", fitted, at_most=1, wrong=wrong, **credit)
wrong = {"(102) with its lower bound as an equality": 1}
check_bound("The same share", fitted, at_least=0, wrong=wrong, **credit)

# %% [markdown] tags=["derives-103-107"]
# **[limit: $N / D^2 \to \infty$]** Let $\gamma$ grow at fixed $\kappa$, so that
# $N = \gamma \kappa D^2$. The two bounds stay a fixed distance apart, and therefore
#
# $$
# \hat\chi = \gamma + O(1), \qquad
# \delta = O(\gamma^{-1}) = O\Big(\frac{D^2}{N}\Big). \tag{103}
# $$
#
# The extra ridge vanishes, and the mean $S A^{-1}$ of the trained matrix tends to
#
# $$
# W_\infty = S (S + bI)^{-1}. \tag{104}
# $$
#
# How fast? Along an eigenvector of $S$ the two differ by
#
# $$
# \frac{s}{s + b} - \frac{s}{s + b + \delta}
# = \frac{s}{s + b} \cdot \frac{\delta}{s + b + \delta} \le \frac{\delta}{b}.
# $$
#
# The largest of these differences is the operator norm of the **bias**, so
#
# $$
# \norm{S A^{-1} - W_\infty}_{\rm op} = O(\delta) = O\Big(\frac{D^2}{N}\Big). \tag{105}
# $$
#
# That leaves the random part of $W$. Square it, and use $\E[Z^\top Z] = D I$, to get the
# **variance**:
#
# $$
# \frac1D \E_Z \norm{W - S A^{-1}}_F^2
# = \frac{D}{N} \thinspace \Xi \Tr[(S + bI) A^{-2}]. \tag{106}
# $$
#
# Each of the $D$ eigenvalues in this trace is at most $1/b$, and the risk $\Xi$ stays bounded. So
#
# $$
# \frac1D \E_Z \norm{W - S A^{-1}}_F^2 = O\Big(\frac{D^2}{N}\Big). \tag{107}
# $$

# %%
limit_mean = s / (s + b)  # the eigenvalues of (104)


def variance_of_W(problem):
    """Eq. (106)."""
    law = solve_law(s, problem)
    A = s + b + problem.ridge / law.chi_hat
    return D / problem.n_prompts * law.risk * np.sum((s + b) / A**2)


# %% tags=["check", "claim-A18"]
# Compare (106) with the paper's state equations, and measure how bias and variance fall
# Their q_bar is the mean's part plus the variance.
measured, formula, no_risk = [], [], []
for ridge in RIDGES:
    finite = problem.replace(n_prompts=3 * D**2, ridge=ridge)
    state = iterate(trace_form, s, ratios(finite))
    measured.append(state.q_bar - np.mean((s / (s + b + ridge / state.chi_hat)) ** 2))
    formula.append(variance_of_W(finite))
    no_risk.append(formula[-1] / solve_law(s, finite).risk)
wrong = {r"no $\Xi$": no_risk}
check_exact("The variance", measured, formula, digits=8, eq=106, wrong=wrong)

means = np.array([[law.mean for law in row] for row in laws])
bias = np.abs(limit_mean - means).max(axis=2)
variance = np.array([[law.spread.mean() for law in row] for row in laws])
many = load > 99
no_noise = np.abs(s / (s + D / CONTEXT) - means[0, many]).max(axis=1)
check_rate(
    "The bias, as $N$ grows",
    load[many],
    bias[0, many],
    1,
    within=0.02,
    eq=104,
    partly={103: r"the power of $N$ in $\delta$", 105: "the power of $N$"},
    wrong={r"(104) without $\Delta$": no_noise},
)
check_rate(
    "The variance, as $N$ grows",
    load[many],
    variance[0, many],
    1,
    within=0.02,
    partly={107: "the power of $N$"},
    wrong={"its square root": np.sqrt(variance[0, many])},
)

# %% tags=["hide-input"]
# Draw chi_hat, the bias and the variance against N
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
left.fill_between(
    load, np.maximum(0, 1 - 1 / load), 1, color="#eef1f5", label="allowed by (102)"
)
for row, ridge in enumerate(RIDGES):
    color = ["r", "m", "kernel"][row % 3]
    plot_theory(left, load, relative[row], color, label=rf"$\lambda = {ridge:g}$")
    plot_theory(right, load, variance[row], color)
    plot_theory(right, load, bias[row], color, linestyle="--", linewidth=1.2)
plot_theory(right, [], [], "guide", label="variance, (106)")
plot_theory(right, [], [], "guide", linestyle="--", linewidth=1.2, label="bias, (105)")
left.set(
    xscale="log",
    xlim=(0.1, 300),
    xlabel="$N / D^2$",
    ylabel=r"$\hat\chi / \gamma$",
)
right.set(
    xscale="log", yscale="log", xlabel="$N / D^2$", ylabel=r"distance from $W_\infty$"
)
left.legend(loc="lower right")
right.legend(loc="lower left")
show(
    fig,
    alt="Left: chi hat over gamma stays inside its bounds, and for a small ridge is near zero "
    "until N reaches D squared. Right: bias and variance fall with slope minus one, the "
    "variance after a peak at N equal to D squared.",
    caption="**The scale of pretraining is $D^2$.** With a small ridge, "
    r"$\hat\chi$ stays near zero until $N = D^2$, where the variance peaks. Beyond that, "
    "bias and variance fall as $D^2 / N$.",
)

# %% [markdown] tags=["defines-108", "derives-109-113"]
# ## Infinitely many prompts
#
# **[exact]** With $\delta = 0$ the matrix $A$ becomes
#
# $$
# A_\infty = S + bI, \tag{108}
# $$
#
# and $W_\infty = S A_\infty^{-1}$. Recall the error formula (95), with its overlaps written as
# traces. In it, $S_{\mathcal P}$ is $S$ for memorization and $S_{\rm pop}$ for generalization:
#
# $$
# \mathcal E_{\mathcal P} = \nu_{\rm out} + \nu_{\rm in} - \frac2D \Tr(W S_{\mathcal P})
# + \frac1D \Tr(W S_{\mathcal P} W^\top) + \frac{\Tr(W W^\top)}{\tilde\alpha D}.
# $$
#
# For memorization, putting in $W_\infty$ gives the error at $N = \infty$:
#
# $$
# \begin{aligned}
# \mathcal E_M(\infty) = \nu_{\rm out} &+ \nu_{\rm in} - \frac2D \Tr[S^2 A_\infty^{-1}]
# + \frac1D \Tr[S^3 A_\infty^{-2}] \cr
# &+ \frac{1}{\tilde\alpha D} \Tr[S^2 A_\infty^{-2}].
# \end{aligned} \tag{109}
# $$
#
# As $\nu_{\rm in} = \Tr S / D$, the three middle terms are a complete square,
# $\Tr[S (I - W_\infty)^2] / D$. And $I - W_\infty = b A_\infty^{-1}$, so
#
# $$
# \nu_{\rm in} - \frac2D \Tr[S^2 A_\infty^{-1}] + \frac1D \Tr[S^3 A_\infty^{-2}]
# = \frac{b^2}{D} \Tr[S A_\infty^{-2}]. \tag{110}
# $$
#
# With $b = (1 + \Delta) / \alpha$ written out, the memorization error is
#
# $$
# \mathcal E_M(\infty) = \nu_{\rm out} + \frac{(1 + \Delta)^2}{\alpha^2 D} \Tr[S A_\infty^{-2}]
# + \frac{1}{\tilde\alpha D} \Tr[S^2 A_\infty^{-2}]. \tag{111}
# $$
#
# The middle term is the part of a task that $W_\infty$ shrinks away, and the last is the context
# noise that it lets through. Fresh tasks change only the middle term. Since $S_{\rm pop}$ has the
# same trace as $S$, the square is completed in the same way:
#
# $$
# \mathcal E_G(\infty) = \nu_{\rm out}
# + \frac{(1 + \Delta)^2}{\alpha^2 D} \Tr[S_{\rm pop} A_\infty^{-2}]
# + \frac{1}{\tilde\alpha D} \Tr[S^2 A_\infty^{-2}]. \tag{112}
# $$


# %%
def with_all_prompts(problem, S):
    """Eqs. (111) and (112), for the task matrix S."""
    S_pop, D = np.diag(feature_scales(problem.d, problem.teacher) ** 2), len(S)
    b, nu_out = (1 + problem.noise) * D / problem.context, 1 - np.trace(S) / D
    inverse_squared = np.linalg.matrix_power(S + b * np.eye(D), -2)
    shrunk = [b**2 / D * np.trace(each @ inverse_squared) for each in (S, S_pop)]
    context_noise = np.trace(S @ S @ inverse_squared) / problem.test_length
    return nu_out + np.array(shrunk) + context_noise


# %% tags=["check", "claim-A19"]
# Compare (109) to (112) with the error formula (95), evaluated at the matrix (104)
S_pop = np.diag(feature_scales(DIM, TEACHER) ** 2)
inverse = np.linalg.inv(S + b * np.eye(D))
W, nu_in = S @ inverse, np.trace(S) / D
noise_term = np.sum(W**2) / TEST_CONTEXT
by_95 = [1 + np.trace(W @ T @ W.T - 2 * W @ T) / D + noise_term for T in (S, S_pop)]

middle = nu_in - 2 * np.trace(S @ W) / D + np.trace(S @ W @ W) / D
by_109 = 1 - nu_in + middle + np.trace(S @ S @ inverse @ inverse) / TEST_CONTEXT
by_110 = b**2 / D * np.trace(S @ inverse @ inverse)
longer = noise_term * (TEST_CONTEXT / CONTEXT - 1)
wrong = {
    r"(109) with $\alpha$ for $\tilde\alpha$": [by_109 + longer, by_110],
    "(110) with $b$ for $b^2$": [by_109, by_110 / b],
}
measured, formula = [by_95[0], middle], [by_109, by_110]
check_exact("The complete square", measured, formula, eq=[109, 110], wrong=wrong)

formula = with_all_prompts(problem, S)
same_length = with_all_prompts(problem.replace(test_context=CONTEXT), S)
no_noise = with_all_prompts(problem.replace(noise=0), S)
wrong = {
    r"(111) with $\alpha$ for $\tilde\alpha$": [same_length[0], formula[1]],
    r"(112) without $\Delta$": [formula[0], no_noise[1]],
}
check_exact("Both errors", by_95, formula, eq=[111, 112], wrong=wrong)

# %% [markdown] tags=["derives-113"]
# **[limit: $N / D^2 \to \infty$]** At finite $N$, the bias changes these errors by a term of order
# $D^2 / N$. The random part of $W$ has mean zero, and the error is quadratic in $W$. So that part
# enters only through its variance, which is of the same order:
#
# $$
# \mathcal E_{\mathcal P} = \mathcal E_{\mathcal P}(\infty) + O\Big(\frac{D^2}{N}\Big), \qquad
# \mathcal P \in \lbrace M, G \rbrace. \tag{113}
# $$
#
# The paper quotes both limits for its Figure 2. With the limiting spectrum, `predict` recovers its
# numbers, and ten times the prompts leave a tenth of the excess over them.

# %% tags=["check", "claim-A19", "claim-M6"]
# Compare `predict` with the paper's two limits, and measure how fast it approaches them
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
    partly=dict.fromkeys([111, 112], "the value that the paper quotes"),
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
        partly={113: "the power of $N$"},
        wrong={r"the limit at $\tilde L = 1000$": rival},
    )

# %% tags=["remove-input"]
one_pool = with_all_prompts(paper, task_matrix(paper.tasks(SEED)))
Markdown(rf"""One sampled pool of that figure gives $\mathcal E_M = {one_pool[0]:.4f}$ and
$\mathcal E_G = {one_pool[1]:.3f}$. Why are the two errors so far apart? $W_\infty$ is zero
outside the span of the pool, which is {paper.n_tasks} of the {n_features(paper.d)} directions.
Whatever part of a fresh task lies outside is lost, and no number of prompts brings it back.""")

# %% [markdown] tags=["derives-114-116"]
# ## Infinitely many tasks
#
# **[limit: $N_0 / D \to \infty$]** Now let the pool grow too, and take $\Delta = 0$, so that
# $b = 1/\alpha$. The matrix $S$ is a mean over $N_0$ independent tasks, and tends to its
# expectation:
#
# $$
# S \to S_{\rm pop} = \bigoplus_{k \in \mathcal K} c_k^2 \frac{D}{D_{k,d}} \thinspace I_{D_{k,d}}.
# \tag{114}
# $$
#
# The pool is then no different from fresh tasks, and the two errors merge. With
# $A_\infty = S_{\rm pop} + I / \alpha$,
#
# $$
# \mathcal E_{\mathcal P} = \nu_{\rm out} + \frac{\Tr[S_{\rm pop} A_\infty^{-2}]}{\alpha^2 D}
# + \frac{\Tr[S_{\rm pop}^2 A_\infty^{-2}]}{\tilde\alpha D} + o(1). \tag{115}
# $$
#
# Every matrix here is diagonal. On degree $k$, $S_{\rm pop}$ has the entry $c_k^2 D / D_{k,d}$, and
# $1/\alpha$ is $D / L$. So on that degree $W_\infty$ multiplies by one number, its gain:
#
# $$
# \eta_k = \frac{c_k^2 L}{D_{k,d} + c_k^2 L}.
# $$
#
# The matrix $A_\infty^{-1} / \alpha = I - W_\infty$ multiplies by $1 - \eta_k$. Each trace has
# $D_{k,d}$ equal terms for degree $k$, and adding them up gives
#
# $$
# \begin{aligned}
# \mathcal E_{\mathcal P} = \nu_{\rm out} + \sum_{k \in \mathcal K} \Big[
# & c_k^2 \Big( \frac{D_{k,d}}{D_{k,d} + c_k^2 L} \Big)^2 \cr
# &+ \frac{D_{k,d}}{\tilde L} \Big( \frac{c_k^2 L}{D_{k,d} + c_k^2 L} \Big)^2 \Big] + o(1).
# \end{aligned} \tag{116}
# $$
#
# The two fractions are $1 - \eta_k$ and $\eta_k$. Written that way, this is (20), the kernel half
# of Theorem 1. Each degree is an estimation problem of its own, with a signal $c_k^2$ and a noise
# $D_{k,d} / L$. The gain $\eta_k$ is the signal over the sum of the two.


# %%
def with_all_tasks(teacher, d, L, L_test, degrees=(1, 2)):
    """Eq. (116)."""
    variances = np.array([teacher.hermite(k) ** 2 for k in degrees])
    sizes = np.array([dimension(k, float(d)) for k in degrees])
    eta = variances * L / (sizes + variances * L)
    nu_out = 1 - variances.sum()
    return nu_out + np.sum(variances * (1 - eta) ** 2 + sizes / L_test * eta**2)


# %% tags=["check", "claim-A20"]
# Compare (115) and (116) with the errors at S = S_pop, and with growing pools
clean, alpha = problem.replace(noise=0), CONTEXT / D
diagonal = np.diag(S_pop)
A = diagonal + 1 / alpha
shrunk, passed = np.mean(diagonal / A**2), np.sum(diagonal**2 / A**2) / TEST_CONTEXT
by_115 = 1 - nu_in + shrunk / alpha**2 + passed
by_116 = with_all_tasks(TEACHER, DIM, CONTEXT, TEST_CONTEXT)
swapped = with_all_tasks(TEACHER, DIM, TEST_CONTEXT, CONTEXT)
wrong = {
    r"(115) with $\alpha$ not squared": [1 - nu_in + shrunk / alpha + passed, by_116],
    r"(116) with $L$ and $\tilde L$ swapped": [by_115, swapped],
}
measured = with_all_prompts(clean, S_pop)
check_exact("The traces", measured, [by_115, by_116], eq=[115, 116], wrong=wrong)

sizes, found = [300, 3000, 30_000], []
for n_tasks in sizes:
    pools = [clean.replace(n_tasks=n_tasks).tasks(SEED + i) for i in range(4)]
    found.append([with_all_prompts(clean, task_matrix(pool, TEACHER)) for pool in pools])
gaps, rival = (
    np.abs(np.subtract(found, each)).mean(axis=(1, 2)) for each in (by_116, swapped)
)
wrong = {r"$L$ and $\tilde L$ swapped": rival}
partly = {114: "the errors that follow from it"}
check_rate("Growing pools", sizes, gaps, 1, partly=partly, wrong=wrong)

# %% [markdown] tags=["derives-117", "defines-118", "derives-119-120"]
# ## One step for each degree
#
# How long must a context be for degree $k$ to be learned? At $\tilde L = L$, the two terms of that
# degree add up to a single fraction:
#
# $$
# c_k^2 (1 - \eta_k)^2 + \frac{D_{k,d}}{L} \eta_k^2 = c_k^2 \frac{D_{k,d}}{c_k^2 L + D_{k,d}}.
# $$
#
# **[limit: $d \to \infty$]** So $L$ must be compared with the number of harmonics, which for
# $k \ge 2$ is $D_{k,d} = (2k + d - 2) \prod_{j=1}^{k-1} (d + j - 2) \,/\, k!$. The numerator has
# $k$ factors, each of them $d$ plus a constant, so
#
# $$
# D_{k,d} = \frac{d^k}{k!} \big( 1 + O(d^{-1}) \big). \tag{117}
# $$
#
# Let the context grow as a power of $d$ too. The paper calls the two constants $\alpha$ and $s$,
# which are taken here, so we write
#
# $$
# L = \tilde L = C d^p, \qquad C > 0, \quad p > 0. \tag{118}
# $$
#
# Then $L / D_{k,d}$ tends to infinity if $k < p$, to $C \thinspace k!$ if $k = p$, and to zero if
# $k > p$. The error of degree $k$ has three limits accordingly:
#
# $$
# c_k^2 \frac{D_{k,d}}{c_k^2 L + D_{k,d}} \to
# \begin{cases} 0 & k < p, \cr c_k^2 / (1 + C \thinspace k! \thinspace c_k^2) & k = p, \cr
# c_k^2 & k > p. \end{cases} \tag{119}
# $$
#
# Sum over the learner's degrees, and add the variance outside them. The factor
# $\mathbf 1_{\lbrace p \in \mathcal K \rbrace}$ is 1 if $p$ is one of those degrees, and 0
# otherwise:
#
# $$
# \mathcal E_{\mathcal P}(\infty) \to \nu_{\rm out} + \sum_{k \in \mathcal K, \; k > p} c_k^2
# + \mathbf 1_{\lbrace p \in \mathcal K \rbrace}
# \frac{c_p^2}{1 + C \thinspace p! \thinspace c_p^2}. \tag{120}
# $$
#
# As a function of $p$ this is a staircase, with one step down for each degree. It is approached
# slowly: halfway between two steps, the gap falls as $1 / \sqrt d$.


# %%
def error_of_degree(k, variance, p, C):
    """Eq. (119)."""
    if k == p:
        return variance / (1 + C * factorial(k) * variance)
    return variance if k > p else 0


def staircase(teacher, degrees, p, C):
    """Eq. (120)."""
    variances = {k: teacher.hermite(k) ** 2 for k in degrees}
    nu_out = 1 - sum(variances.values())
    return nu_out + sum(error_of_degree(k, variances[k], p, C) for k in degrees)


# %% tags=["check", "claim-A20"]
# Measure how fast (116) approaches the staircase, and D_{k,d} its leading term
# Whole and half-whole p, for a learner with all three degrees and one that lacks degree 2.
variances = {1: 0.5, 2: 0.3, 3: 0.2}
cubic = Teacher.from_hermite({k: np.sqrt(c2) for k, c2 in variances.items()})
dims, C = np.array([1e4, 1e6, 1e8]), 2
cases = [(degrees, p) for degrees in [(1, 2, 3), (1, 3)] for p in np.arange(1, 8) / 2]
found = np.array(
    [[with_all_tasks(cubic, d, C * d**p, C * d**p, K) for K, p in cases] for d in dims]
)
steps = np.array([staircase(cubic, K, p, C) for K, p in cases])
no_factorial = [staircase(cubic, K, p, C / factorial(int(p))) for K, p in cases]
outside = [variances[2] * (2 not in K) for K, _ in cases]
wrong = {
    "(119) without $k!$": np.abs(found - no_factorial).max(axis=1),
    r"(120) without $\nu_{\rm out}$": np.abs(found - steps + outside).max(axis=1),
}
gaps = np.abs(found - steps).max(axis=1)
check_rate("The steps", dims, gaps, 1 / 2, eq=[119, 120], wrong=wrong)

counts = {k: dimension(k, dims) / dims**k for k in (2, 3, 4)}
gaps = sum(abs(count * factorial(k) - 1) for k, count in counts.items())
wrong = {"$k$ for $k!$": sum(abs(count * k - 1) for k, count in counts.items())}
check_rate("The number of harmonics", dims, gaps, 1, eq=117, wrong=wrong)

# %% tags=["hide-input"]
# Draw the error against the exponent p, for three dimensions
exponent = np.linspace(0, 4, 300)
fig, ax = plt.subplots()
for d, label, shade in [
    (16, "16", "#9cc3ea"),
    (1000, "10^3", "#5798dc"),
    (1e8, "10^8", "kernel"),
]:
    error = [with_all_tasks(cubic, d, L, L, variances) for L in d**exponent]
    plot_theory(ax, exponent, error, shade, label=f"$d = {label}$")
steps = [staircase(cubic, variances, k + 0.5, 1) for k in range(5)]
ax.step(
    range(5), steps, where="post", color=COLORS["guide"], ls="--", lw=1, label="(120)"
)
ax.set(xlabel="$p$, for a context of $L = d^p$", ylabel="test error")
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
# - The trained matrix is $S A^{-1}$, which keeps the directions of the pool's tasks, plus Gaussian
#   noise. Two numbers fix its law, and both follow from leaving one prompt out.
# - Three resources have three scales. Prompts are plentiful when $N \gg D^2$, and tasks when
#   $N_0 \gg D$. Degree $k$ needs a context of $L \gg d^k$.
# - At the sizes one can train, the formulas are off by terms of order $1/d$ (X8) and $1/N_0$ (X7).
#   The limiting spectrum needs $N_0 \ll D_{2,d}$ (X6), and the $\alpha$ of the state equations is
#   $L / D$ (X13).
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
# Without a ridge, $A = S + bI$. Use the linear equation for $\Xi$ in step 4 of
# [the trained matrix](trained_matrix.ipynb).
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
# Here $\delta = 0$, so $A = S + bI$ and the mean of $W$ is $W_\infty$. Call its risk
# $\Xi_\infty$. The noise in $W$ adds $\frac{D}{N} \Xi \Tr[(S + bI)^2 A^{-2}] = \Xi D^2 / N$ to
# that, so
#
# $$
# \Xi = \frac{\Xi_\infty}{1 - D^2 / N},
# $$
#
# whatever the pool. Any risk makes the weights noisy, and that noise adds $D^2 / N$ times as much
# risk again. The formula sums this geometric series, which diverges at $N = D^2$. With $\Delta = 0$
# and $\tilde L = L$, $\Xi$ is the memorization error.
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
# Training gives $\eta_k = c_k^2 L / [c_k^2 L + (1 + \Delta) D_{k,d}]$. The test error of degree
# $k$, $c_k^2 (1 - \eta_k)^2 + D_{k,d} \eta_k^2 / \tilde L$, is least at
# $\eta_k = c_k^2 \tilde L / (c_k^2 \tilde L + D_{k,d})$. The two agree, in every degree at once, at
# $L = (1 + \Delta) \tilde L$: a training context should be as noisy as a test context, not as long.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda L_test, noise: (1 + noise) * L_test, solution=True)

# %% [markdown]
# :::{admonition} Exercise 3: Theorem 1 at finite $d$
# :class: exercise
# With unlimited prompts and tasks and no noise, training minimises the
# [exact error](regression.ipynb) (K2). Find the minimum for $\tilde L = L$. Write it as
# `least_error(c2, sizes, v_d, L)`, where the arrays `c2` and `sizes` hold each degree's $c_{k,d}^2$
# and $D_{k,d}$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Show first that the best $W$ is a multiple of the identity on each degree.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def least_error_by_search(c2, sizes, v_d, L):
    scales = np.repeat(np.sqrt(c2 * sizes.sum() / sizes), sizes)

    def error(eta):
        return fresh_task_error(np.diag(np.repeat(eta, sizes)), scales, v_d, L)

    return minimize(error, np.zeros(len(sizes))).fun


def mark_3(answer, **options):
    c2 = np.array([PAPER.gegenbauer(k, 16) ** 2 for k in (1, 2)])
    sizes = np.array([dimension(k, 16) for k in (1, 2)])
    at = [(c2, sizes, label_power(PAPER, 16), L) for L in (16, 256)]
    check_answer(answer, least_error_by_search, at=at, **options)


# %% tags=["answer"]
def least_error(c2, sizes, v_d, L):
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
# This is the paper's (283). At small $d$ it lies well below (116), as the teacher's variance on the
# sphere is below 1 (X8).
# :::

# %% tags=["solution"]
# The solution's code
mark_3(
    lambda c2, sizes, v_d, L: v_d - np.sum(L * c2**2 / ((L - 1) * c2 + v_d * sizes)),
    solution=True,
)

# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\EM': '\mathcal{E}_M'
#   '\EG': '\mathcal{E}_G'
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
# $\def\EM{\mathcal{E}_M}$
# $\def\EG{\mathcal{E}_G}$
#
# </details>

# %% [markdown]
# # C. Further experiments
#
# A theory can get an error right by luck, with two mistakes that cancel. **Does the replica theory
# also describe the matrix that training finds, and what does that matrix do as the task pool
# grows?** Appendix C of the paper answers in three steps, and so does this chapter.
#
# | Page | Question | In the paper |
# |---|---|---|
# | This one | Does the trained $W$ have the predicted order parameters? | C.1, Figure 5 |
# | [Task diversity](task_diversity.ipynb) | What does each learner gain and lose from more tasks? | C.2, Figure 6 |
# | [The crossover](crossover.ipynb) | Why do they trade places at $N_0 = 5d/3$? | C.3, (217)–(230) |

# %% tags=["hide-input"]
# Imports
import numpy as np
import pandas as pd

from iclnb import KernelLearner, LinearAttention, Problem, predict, sample, simulate
from iclnb.book import check_answer, check_close, check_exact, check_rate, check_that
from iclnb.book.by_hand.kernel import n_features, task_matrix
from iclnb.book.by_hand.spectra import kernel_theory
from iclnb.book.figures.paper import figure5, rough_pool
from iclnb.book.teachers import PAPER
from iclnb.harmonics import harmonics
from iclnb.plotting import (
    Choice,
    Curves,
    Explorer,
    Guide,
    Panel,
    Slider,
    show,
    table,
    use_style,
)
from iclnb.quadrature import gaussian_rule

use_style()
NAMES = {"m": "$m$", "q": "$q$", "q_bar": r"$\bar q$", "r": "$r$"}

# %% tags=["settings"]
TEACHER = PAPER  # these are for the live runs; Figure 5 keeps the paper's
DIM = 6
N_TASKS = 6
N_PROMPTS = 4000
CONTEXT = 96
SEED = 0

# %% [markdown]
# ## Four numbers that describe a matrix
#
# Attention receives a noisy estimate of the [task
# vector](../results/main_results.ipynb#Result-1:-the-kernel-learner) $\theta$, and multiplies it by
# $W$. A good $W$ passes the task and blocks the noise. Four traces, the *order parameters*, measure
# how well it does. Let $S$ be the pool's mean of $\theta\theta^\top$. On this page it is scaled to
# have the trace $D$, the number of features.
#
# | | Definition | What it measures |
# |---|---|---|
# | $m$ | $\Tr(WS)/D$ | how much of a known task comes through |
# | $q$ | $\Tr(WSW^\top)/D$ | the squared length of what comes out; $q - m^2$ is distortion |
# | $\bar q$ | $\Tr(WW^\top)/D$ | how much noise comes through |
# | $r$ | $\Tr(W)/D$ | how much of a random direction comes through |
#
# For the feature learner $D = d$. Its readout does not change $W$, so it shares all four with
# linear attention. For comparison, take the *projector* onto the span of the pool, the matrix that
# keeps every vector in that span and removes the rest. It has $m = q = 1$, and its $\bar q$ and $r$
# both equal the fraction of all directions that the pool spans.
#
# Let us measure the four once from scratch, on a kernel learner that is small enough to solve [its
# ridge regression](../setting.ipynb#Training-is-ridge-regression) (7) directly.

# %%
problem = Problem(
    d=DIM, n_tasks=N_TASKS, n_prompts=N_PROMPTS, context=CONTEXT, teacher=TEACHER
)
x, y = sample(problem, N_PROMPTS, seed=SEED)  # the query comes first in each prompt
h, D = harmonics(x), n_features(DIM)
summary = np.einsum("pl,pli->pi", y[:, 1:], h[:, 1:]) / CONTEXT
X = np.einsum("pi,pj->pij", h[:, 0], summary).reshape(N_PROMPTS, -1)  # a row per prompt
penalty = problem.ridge * N_TASKS * np.eye(D * D)
W = np.linalg.solve(X.T @ X + penalty, X.T @ y[:, 0]).reshape(D, D)

S = task_matrix(problem.tasks(SEED), TEACHER)
S = S * D / np.trace(S)
by_hand = [np.trace(product) / D for product in (W @ S, W @ S @ W.T, W @ W.T, W)]


# %% tags=["check"]
# Compare these with the traces that the package's training reports
def four(result):
    return np.array([getattr(result, name) for name in NAMES])


trained = four(simulate(problem, KernelLearner(), seed=SEED, n_test=2, progress=False))
wrong = {r"$W^\top S W$ in $q$": [by_hand[0], np.trace(W.T @ S @ W) / D, *by_hand[2:]]}
partly = dict.fromkeys([59, 85], "its traces for one trained matrix")
check_exact("`simulate`'s traces", trained, by_hand, digits=4, partly=partly, wrong=wrong)

# %% [markdown]
# ## What the theory predicts
#
# **[ansatz: Gaussian equivalence, replica symmetry]** Each learner's state equations, (40) and
# (121), return $m$, $q$ and $\bar q$. The paper plots $r$ as well, without a formula, but one
# follows from the law of $W$. For either learner, [that
# law](../results/main_results.ipynb#Result-1:-the-kernel-learner), (R7), has the form
#
# $$
# W = S\,(S + z I)^{-1} + \text{Gaussian noise of mean zero}.
# $$
#
# The number $z = b + \delta$ adds up the variance $b$ of a context's noise and the shrinkage
# $\delta$ from a finite training set, both scaled like $S$. The noise in $W$ drops out of a trace
# that is linear in $W$. So, with a sum over the eigenvalues $s$ of $S$,
#
# $$
# r = \frac1D \sum_s \frac{s}{s + z}. \tag{R11}
# $$
#
# :::{admonition} The same in the paper's symbols
# :class: detail dropdown
# The state equations already hold this trace. For the feature learner, (121) gives it as
# $r = \kappa_F\,\hat m\,\chi_Q$, where $\kappa_F = N_0/d$. For the kernel learner, the second
# identity of (75) gives $r = \kappa_K[1 - \zeta_K\, r_K(\zeta_K)]$, where $\kappa_K = N_0/D$. There
# $r_K$ is not our $r$, but the mean of $1/(g + \zeta_K)$ over the eigenvalues $g$ of the tasks'
# Gram matrix.
# :::
#
# The book's `kernel_theory` computes all four traces as such sums, independently of the package's
# `predict`. Even at this small size, they are close to what we just measured.

# %%
theory = kernel_theory(problem)

# %% tags=["remove-input"]
table(
    [("trained", *by_hand), ("theory", *four(theory))],
    ["kernel learner", *NAMES.values()],
    ".2f",
)

# %% tags=["check"]
# Compare the two solvers
found, wrong = (
    predict(problem, KernelLearner()),
    {r"$\bar q$ for $r$": four(theory)[[0, 1, 2, 2]]},
)
check_exact("`predict`'s traces", four(found), four(theory), wrong=wrong)

# %% [markdown]
# **[limit: $d \to \infty$]** The theory claims more than closeness: each *single* run should
# approach it as the sizes grow together. We train linear attention eight times at each of $d = 6$,
# 12 and 24, with $N_0 = 2d$, $L = 4d$ and $N = 8d^2$. The typical relative gap of one run falls
# like $1/d$.

# %% tags=["check"]
# Measure the root mean square of the relative gaps, at three sizes
dims, gaps = [6, 12, 24], []
for d in dims:
    scaled = problem.replace(d=d, n_tasks=2 * d, n_prompts=8 * d**2, context=4 * d)
    runs = [
        simulate(scaled, LinearAttention(), SEED + i, n_test=2, progress=False)
        for i in range(8)
    ]
    traces = np.array([four(run) for run in runs])
    theories = [
        kernel_theory(p, degrees=(1,)) for p in (scaled, scaled.replace(n_prompts=np.inf))
    ]
    gaps.append([np.sqrt(np.mean((traces / four(each) - 1) ** 2)) for each in theories])
gaps, unlimited = np.transpose(gaps)
wrong = {r"the theory at $N = \infty$": unlimited}
check_rate("Single runs against $d$", dims, gaps, 1, or_faster=True, wrong=wrong)

# %% [markdown]
# ## Figure 5, at the paper's size

# %% tags=["hide-input"]
# Draw Figure 5
fig, data = figure5()
show(
    fig,
    alt="Four panels of order parameters. Stars from training lie on or near the "
    "theory's lines, "
    "against the number of prompts above and the number of tasks below.",
    caption=r"**Figure 5. The trained matrices have the predicted order parameters.** "
    r"Lines are "
    r"the replica theory with limiting spectra, and stars are one stored run at each "
    r"size. A, B: "
    r"$d = 32$, $N_0 = 24$, the runs of Figure 2. C, D: $d = 24$, $N = 1.2 \times 10^6$, "
    r"the runs "
    r"of Figure 6. In all, $L = \tilde L = 32\,d$, $\Delta = 0.01$ and $\lambda = 10^{-3}$. "
    r"*Our choices, where the paper is silent:* the line for $r$ is (R11); the "
    r"kernel's $S$ uses the Hermite coefficients $c_k$, as in (35); A and B have "
    r"logarithmic axes, "
    r"our own grid of $N$, and dashed lines at $N = d^2$ and $D^2$; the seed is 0, and a "
    r"smaller "
    r"pool or training set is the start of a larger one. The stars have no error bars, "
    r"since each "
    r"is an exact trace of one matrix.",
)

# %% [markdown]
# **Panels A and B** show where double descent comes from. The traces $m$ and $r$, which are linear
# in $W$, rise smoothly with $N$. It is the size of the weights, $\bar q$ and to a lesser degree
# $q$, that peaks: at $N = d^2$ for the feature learner and at $N = D^2$ for the kernel learner.
# With enough prompts both matrices come close to the projector, with $m \approx q \approx 1$ and
# $\bar q \approx r$. The 24 tasks span three quarters of the feature learner's 32 directions, but
# only a small part of the kernel's 559.
#
# **Panels C and D** enlarge the pool. The feature learner's $W$ approaches a multiple of the
# identity, for which $r = m$ and $\bar q = q$. The kernel's $r$ is still climbing at $N_0 = 192$,
# and its $m$ falls: spread over more directions, each task stands out less from the noise.
#
# ## How close is close?
#
# A star can miss its line for two reasons.
#
# - **Chance.** It comes from one training set. The resulting scatter falls like $1/\sqrt N$.
# - **Finite size.** The line is a limit of large $d$, which leaves a bias of order $1/d$. The
#   book's [finite-size theory](../beyond/finite_theory.ipynb) removes that bias, so comparing with
#   it tells the two reasons apart.
#
# Both effects are amplified near a peak. So we first compare the runs that lie at least a factor of
# 2 in $N$ from their peak. The table then has all the runs.

# %% tags=["check", "claim-C1"]
# Compare the stars of panels A and B with both theories
# With few prompts the weights scale with the labels' mean square, whose relative standard
# error is sd(y^2) / sqrt(N). We allow four times that, and 4/d more for the paper's theory.
# The rate 1/d is the theory's, but its constant is read off these runs, so the comparison
# with the finite-size theory is the real test.
nodes, weights = gaussian_rule()
label_scatter = np.sqrt(weights @ PAPER(nodes) ** 4 - 1)


def compare(panels):
    """The stored runs, and their four traces over each theory's: a row for each run."""
    runs = data[(data.panels == panels) & (data.method == "simulation")]
    runs = runs.sort_values("learner")
    d, ratios, n_weights = int(runs.d.iloc[0]), {"asymptotic": [], "finite": []}, []
    for name, degrees in (("feature", (1,)), ("kernel", (1, 2))):
        own = runs[runs.learner == name]
        sizes = {key: own[key].to_numpy() for key in ("n_tasks", "n_prompts", "context")}
        for method, rows in ratios.items():
            result = predict(
                Problem(d=d, **sizes), KernelLearner(degrees), method, seed=0
            )
            rows.extend((four(own) / four(result)).T)
        n_weights += [n_features(d, degrees) ** 2] * len(own)
    runs = runs.assign(
        load=runs.n_prompts / n_weights, scatter=4 * label_scatter / runs.n_prompts**0.5
    )
    return runs, np.array(ratios["asymptotic"]), np.array(ratios["finite"])


by_prompts, to_paper, to_finite = compare("AB")
away = (abs(np.log2(by_prompts.load)) >= 1).to_numpy()
scatter = by_prompts.scatter.to_numpy()[away, None]
wrong = {"the paper's theory": (to_finite / to_paper)[away]}
title = "Stars over the finite-size theory"
check_close(title, to_finite[away], 1, atol=scatter, why="the scatter", wrong=wrong)

lines = (by_prompts[list(NAMES)].to_numpy() / to_paper)[away]
wrong = {"$q$ for $m$": lines[:, [1, 1, 2, 3]] / lines}
partly = {
    40: "the traces that it gives",
    121: "the traces that it gives for the identity",
}
check_close(
    "Stars over the paper's theory",
    to_paper[away],
    1,
    atol=scatter + 4 / 32,
    why="the scatter and $4/d$",
    partly=partly,
    wrong=wrong,
)

# %% tags=["remove-input"]
kinds = np.select(
    [by_prompts.load == 1, ~away, by_prompts.n_prompts < 10_000],
    ["at its peak", "beside its peak", "other, $N < 10^4$"],
    "other, $N > 10^4$",
)
largest = pd.DataFrame(
    {"paper": abs(to_paper - 1).max(axis=1), "finite": abs(to_finite - 1).max(axis=1)}
)
largest = largest.groupby([by_prompts.learner.to_numpy(), kinds]).max()
columns = ["largest gap to the paper's theory", "to the finite-size theory"]
table(
    [(*key, *row) for key, row in largest.iterrows()],
    ["panels A, B", "runs", *columns],
    ".0%",
)

# %% [markdown]
# At small $N$, which includes the feature learner's peak, the finite-size theory does no better
# than the paper's: these gaps are chance. The paper remarks on visible deviations near the
# kernel's peak. We see them too, at the peak and beside it, in $\bar q$. They are bias: the
# finite-size theory removes them.
#
# In panels C and D the prompts are so many that little but the bias is left. Part of it comes from
# the *limiting spectrum*: the lines use the eigenvalues that $S$ has in the limit of large $d$. So
# the next table also puts the eigenvalues of the real pool into the paper's equations.

# %% tags=["check", "claim-C2"]
# Compare the stars of panels C and D with three theories
# The tolerance 4/d would admit the limiting spectrum too, so the last check compares the two.
by_pool, pool_to_paper, pool_to_finite = compare("CD")
to_real_pool = []
for run in by_pool.itertuples():
    stored = Problem(
        d=24, n_tasks=run.n_tasks, n_prompts=run.n_prompts, context=run.context
    )
    degrees = (1, 2) if run.learner == "kernel" else (1,)
    to_real_pool.append(four(run) / four(kernel_theory(stored, 0, degrees)))

scatter = by_pool.scatter.to_numpy()[:, None]
wrong = {"the paper's theory": pool_to_finite / pool_to_paper}
title = "Stars over the finite-size theory"
check_close(title, pool_to_finite, 1, atol=scatter, why="the scatter", wrong=wrong)
title, why = "Stars over the theory on the real pool", "the scatter and $4/d$"
check_close(title, to_real_pool, 1, atol=scatter + 4 / 24, why=why)
limit, real = (abs(np.subtract(each, 1)).max() for each in (pool_to_paper, to_real_pool))
evidence = f"the largest gap falls from {limit:.0%} to {real:.0%}"
check_that("The real spectrum halves the miss", limit > 2 * real, evidence)

# %% tags=["remove-input"]
largest = [
    abs(np.array(each) - 1).max(axis=1)
    for each in (pool_to_paper, to_real_pool, pool_to_finite)
]
rows = sorted(zip(by_pool.learner, by_pool.n_tasks, *largest, strict=True))
columns = ["largest gap: limiting spectrum", "real pool", "finite size"]
table(rows, ["panels C, D", "$N_0$", *columns], ["", "g", *[".1%"] * 3])

# %% [markdown]
# The kernel learner's lines miss their stars most at the large pools. Its limiting spectrum (43)
# treats the tasks as orthogonal in degree 2, which needs far fewer tasks than features (X6).
#
# ## Explore
#
# **Try it.** Here are the lines of panels A and B at other settings. Raise the ridge until the peak
# in $\bar q$ is gone. What does that do to $m$? Then enlarge the pool: at what size does $r$ meet
# $m$?


# %% tags=["hide-input"]
# The explorer
def order_parameters(degrees, n_tasks, ridge):
    threshold = n_features(32, degrees) ** 2

    def traces(n):
        problem = Problem(d=32, n_tasks=n_tasks, n_prompts=n, context=1024, ridge=ridge)
        result = predict(problem, KernelLearner(degrees), check_domain=False)
        return dict(zip(NAMES, four(result), strict=True))

    rough = 2 in degrees and n_tasks > rough_pool(32)
    curves = Curves(traces, 100, 1e7, through=[threshold])
    return Panel(
        *(curves.line(name, label, name) for name, label in NAMES.items()),
        Guide(x=threshold, label="number of weights"),
        xlabel="training prompts $N$",
        ylabel="order parameter",
        title="rough: a large pool for the limiting spectrum" if rough else "",
        xscale="log",
        yscale="log",
    )


Explorer(
    order_parameters,
    degrees=Choice("Learner", {"feature learner": (1,), "kernel learner": (1, 2)}),
    n_tasks=Slider("Tasks $N_0$", [6, 12, 24, 48, 192], start=24),
    ridge=Slider(r"Ridge $\lambda$", [1e-4, 1e-3, 1e-2, 0.1, 1], start=1e-3),
)

# %% [markdown]
# The theory, then, is right about the matrix and not only about its errors. The
# [next page](task_diversity.ipynb) turns panels C and D into errors.
#
# ## Exercises
#
# :::{admonition} Exercise 1: $r$ from $m$
# :class: exercise
# The four traces are not independent. For $W = S (S + zI)^{-1}$ and $\Tr S = D$, express $r$
# through $m$ and $z$, and write it as `r_from_m(m, z)`. Does the noise in $W$ change the relation?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Take the trace of $W (S + zI)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    filters = {z: S @ np.linalg.inv(S + z * np.eye(D)) for z in (0.3, 2.0)}
    at = [(np.trace(W @ S) / D, z) for z, W in filters.items()]
    check_answer(answer, [np.trace(W) / D for W in filters.values()], at=at, **options)


# %% tags=["answer"]
def r_from_m(m, z):
    return ...  # your answer


mark_1(r_from_m)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# $W (S + zI) = S$, so $m + z r = 1$ and $r = (1 - m) / z$. Both traces are linear in $W$, so the
# noise drops out on average. Measuring $m$ and $r$ therefore measures $z$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda m, z: (1 - m) / z, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: could a rescaling help?
# :class: exercise
# Multiply a trained $W$ by a number $t$. Let $b = D/\tilde L$ be the variance of a test context's
# noise. By (15), with $\nu_{\rm in} = 1$, its memorization error was $1 - 2m + q + b\, \bar q$.
# Find the least error that any $t$ gives, and write it as `rescaled_error(m, q, q_bar, b)`. What is
# it at a peak of $\bar q$?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# One trace is linear in $W$, and two are quadratic.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    tried = [t * W for t in np.linspace(0, 2, 2001)]
    errors = [np.trace(S - 2 * V @ S + V @ S @ V.T + V @ V.T / 3) / D for V in tried]
    check_answer(answer, [min(errors)], at=[(*by_hand[:3], 1 / 3)], atol=1e-5, **options)


# %% tags=["answer"]
def rescaled_error(m, q, q_bar, b):
    return ...  # your answer


mark_2(rescaled_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The error is $1 - 2 t m + t^2 (q + b\, \bar q)$, and its least value is
# $1 - m^2 / (q + b\, \bar q)$. That never exceeds 1, however high $\bar q$ peaks. The
# feature learner's readout can rescale its score in just this way, which is why Stage II flattens
# the peak.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda m, q, q_bar, b: 1 - m**2 / (q + b * q_bar), solution=True)

# %% [markdown]
# ## Further reading
#
# - [Raventós et al. (2023)](https://arxiv.org/abs/2306.15063) vary the size of the pool for a full
#   Transformer on linear tasks, and find a threshold above which it solves new ones.
# - [Lu et al. (2025)](https://arxiv.org/abs/2405.11751) derive such a transition for linear
#   attention.
# - [Goddard et al. (2025)](https://arxiv.org/abs/2506.05574) measure diversity in another way than
#   by counting tasks, and map how the two measures interact.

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
# | [The crossover](crossover.ipynb) | Why do they trade places at $N_0 = 5d/3$? | C.3, (217)-(230) |

# %% tags=["hide-input"]
import numpy as np
import pandas as pd

from iclnb import KernelLearner, LinearAttention, Problem, predict, sample, simulate
from iclnb.book import check_answer, check_close, check_exact, check_rate, check_that
from iclnb.book.by_hand.kernel import n_features, task_matrix
from iclnb.book.by_hand.spectra import kernel_theory
from iclnb.book.figures.paper import figure5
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
# Attention receives a noisy estimate of the task vector and multiplies it by $W$. A good $W$ passes
# the task and blocks the noise. Four traces measure how well it does. With $S$ the second moment of
# the pool's task vectors, scaled to have trace $D$:
#
# | | Definition | What it measures |
# |---|---|---|
# | $m$ | $\Tr(WS)/D$ | how much of a known task comes through |
# | $q$ | $\Tr(WSW^\top)/D$ | the squared length of what comes out; $q - m^2$ is distortion |
# | $\bar q$ | $\Tr(WW^\top)/D$ | how much noise comes through |
# | $r$ | $\Tr(W)/D$ | how much of a random direction comes through |
#
# For the feature learner $D = d$. Its readout does not change $W$, so it shares all four with
# linear attention. As a yardstick, the projector onto the span of the pool has $m = q = 1$, and
# $\bar q = r$ equal to the fraction of all directions that the pool spans.
#
# Let us measure them once from scratch, on a kernel learner that is small enough to solve the ridge
# regression (7) directly.

# %%
problem = Problem(
    d=DIM, n_tasks=N_TASKS, n_prompts=N_PROMPTS, context=CONTEXT, teacher=TEACHER
)
x, y = sample(problem, N_PROMPTS, seed=SEED)  # the query comes first in each prompt
h, D = harmonics(x), n_features(DIM)
summary = np.einsum("pl,pli->pi", y[:, 1:], h[:, 1:]) / CONTEXT
H = np.einsum("pi,pj->pij", h[:, 0], summary).reshape(N_PROMPTS, -1)  # (6)
W = np.linalg.solve(
    H.T @ H + problem.ridge * N_TASKS * np.eye(D * D), H.T @ y[:, 0]
).reshape(D, D)

S = task_matrix(problem.tasks(SEED), TEACHER)  # (41)
S = S * D / np.trace(S)
by_hand = [np.trace(product) / D for product in (W @ S, W @ S @ W.T, W @ W.T, W)]


def four(result):
    return np.array([getattr(result, name) for name in NAMES])


trained = simulate(problem, KernelLearner(), seed=SEED, n_test=2, progress=False)
wrong = {r"$W^\top S W$ in $q$": [by_hand[0], np.trace(W.T @ S @ W) / D, *by_hand[2:]]}
check_exact(
    "`simulate`'s four traces", four(trained), by_hand, digits=4, eq=[59, 85], wrong=wrong
)

# %% [markdown]
# ## What the theory predicts
#
# **[ansatz: Gaussian equivalence, replica symmetry]** The state equations (40) and (121) return
# $m$, $q$ and $\bar q$. The paper plots $r$ as well, without a formula, but one follows from the
# law of $W$. By (99), and (181) for the feature learner,
#
# $$
# W = S\,(S + b\,I)^{-1} + \text{Gaussian noise of mean zero},
# $$
#
# where the number $b$ adds up the noise of a context and the effect of having finitely many
# prompts. The noise drops out of a trace that is linear in $W$, so $r$ is the average of
# $s/(s + b)$ over the eigenvalues $s$ of $S$. In the paper's symbols this is
# $r = \kappa_F\,\hat m\,\chi_Q$ for the feature learner, and
# $r = \kappa_K[1 - \zeta_K r_K(\zeta_K)]$ for the kernel learner, which is the second identity of
# (75).
#
# `kernel_theory` spells out these averages over the eigenvalues, independently of the package's
# theory. Even at this small size they are close to what we just measured.

# %%
theory = four(kernel_theory(problem))
wrong = {r"$\bar q$ for $r$": theory[[0, 1, 2, 2]]}
check_exact(
    "`predict`'s four traces",
    four(predict(problem, KernelLearner())),
    theory,
    wrong=wrong,
)

# %% tags=["remove-input"]
table(
    [("trained", *by_hand), ("theory", *theory)],
    ["kernel learner", *NAMES.values()],
    ".2f",
)

# %% [markdown]
# **[limit: $d \to \infty$]** The theory claims more than closeness: each *single* run should
# approach it as the sizes grow together. We train Stage I eight times at each of three sizes, with
# $N_0 = 2d$, $L = 4d$ and $N = 8d^2$, and take the root mean square of the relative gaps.

# %%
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
gaps, rival = np.transpose(gaps)
check_rate(
    "Single runs",
    dims,
    gaps,
    1,
    or_faster=True,
    wrong={r"the theory at $N = \infty$": rival},
)

# %% [markdown]
# ## Figure 5, at the paper's size

# %% tags=["hide-input"]
fig, data = figure5()
show(
    fig,
    alt="Four panels of order parameters. Stars from training lie on or near the theory's lines, "
    "against the number of prompts above and the number of tasks below.",
    caption=r"**Figure 5. The trained matrices have the predicted order parameters.** Lines are "
    r"the replica theory with limiting spectra, and stars are one stored run at each size. A, B: "
    r"$d = 32$, $N_0 = 24$, the runs of Figure 2. C, D: $d = 24$, $N = 1.2 \times 10^6$, the runs "
    r"of Figure 6. In all, $\alpha = \tilde\alpha = 32$, $\Delta = 0.01$ and $\lambda = 10^{-3}$. "
    r"*Our choices, where the paper is silent:* the line for $r$ is the formula above; the "
    r"kernel's $S$ uses the Hermite coefficients $c_k$, as in (35); A and B have logarithmic axes, "
    r"our own grid of $N$, and dashed lines at $N = d^2$ and $D^2$; the seed is 0, and a smaller "
    r"pool or training set is the start of a larger one. The stars have no error bars, since each "
    r"is an exact trace of one matrix.",
)

# %% [markdown]
# **Panels A and B** show where double descent comes from. The signal terms $m$ and $r$ pass through
# the interpolation threshold smoothly. It is the size of the weights, $\bar q$ and to a lesser
# degree $q$, that peaks there: at $N = d^2$ for the feature learner and at $N = D^2$ for the kernel
# learner. With enough prompts both matrices come close to the projector, with
# $m \approx q \approx 1$ and $\bar q \approx r$. The 24 tasks span three quarters of the feature
# learner's 32 directions, but only a sliver of the kernel's 559.
#
# **Panels C and D** enlarge the pool. The feature learner's $W$ approaches a multiple of the
# identity, for which $r = m$ and $\bar q = q$. The kernel's $r$ is still climbing at $N_0 = 192$,
# and its $m$ falls: spread over more directions, each task stands out less from the noise.
#
# ## How close is close?
#
# Two things part a star from its line. One is the luck of the training set. With few prompts the
# weights scale with the labels' mean square, whose relative standard error is
# $\operatorname{sd}(y^2)/\sqrt N$, and we take that as the scale of this scatter. The other is the
# finite dimension, a bias of order $1/d$, which the [finite-size
# theory](../beyond/finite_theory.ipynb) removes. So we allow four times the first when we compare
# with that theory, and $4/d$ more when we compare with the paper's. (The rate is the theory's, but
# its constant is read off these runs, so the first comparison is the real test.) Both effects are
# amplified near an interpolation peak, so we report the runs within a factor 2 of it but do not
# test them.

# %%
nodes, weights = gaussian_rule()
label_scatter = np.sqrt(weights @ PAPER(nodes) ** 4 - 1)


def compare(panels):
    """The stored runs, and each theory's four traces over theirs: a row for each run."""
    runs = data[(data.panels == panels) & (data.method == "simulation")].sort_values(
        "learner"
    )
    d, ratios, weights = int(runs.d.iloc[0]), {"asymptotic": [], "finite": []}, []
    for name, degrees in (("feature", (1,)), ("kernel", (1, 2))):
        own = runs[runs.learner == name]
        sizes = {
            field: own[field].to_numpy() for field in ("n_tasks", "n_prompts", "context")
        }
        for method, rows in ratios.items():
            theory = predict(
                Problem(d=d, **sizes), KernelLearner(degrees), method, seed=0
            )
            rows.extend((four(own) / four(theory)).T)
        weights += [n_features(d, degrees) ** 2] * len(own)
    runs = runs.assign(
        load=runs.n_prompts / weights, scatter=4 * label_scatter / runs.n_prompts**0.5
    )
    return runs, np.array(ratios["asymptotic"]), np.array(ratios["finite"])


# %% tags=["claim-C1"]
by_prompts, to_paper, to_finite = compare("AB")
away = (abs(np.log2(by_prompts.load)) >= 1).to_numpy()
scatter = by_prompts.scatter.to_numpy()[away, None]
wrong = {"the paper's theory": (to_finite / to_paper)[away]}
title = "Stars over the finite-size theory"
check_close(title, to_finite[away], 1, atol=scatter, why="the scatter", wrong=wrong)

traces = by_prompts[list(NAMES)].to_numpy()
wrong = {
    "$q$ for $m$": (traces / to_paper)[away][:, [1, 1, 2, 3]] / (traces / to_paper)[away]
}
title, why = "Stars over the paper's theory", "the scatter and $4/d$"
check_close(
    title, to_paper[away], 1, atol=scatter + 4 / 32, why=why, eq=[40, 121], wrong=wrong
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
# than the paper's: these gaps are scatter. The paper remarks on visible deviations near the
# kernel's peak. We see them too, at the peak and beside it, in $\bar q$. They are bias: the
# finite-size theory removes them.
#
# In panels C and D the prompts are so many that little but the bias is left. Here we also put the
# spectrum of the real pool into the paper's equations, and hold that version to $4/d$. That
# allowance is too wide to exclude the limiting spectrum, so we compare the two directly.

# %% tags=["claim-C2"]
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
# The kernel's lines miss their stars most at the large pools. The cause is the limiting
# spectrum (43), which needs a pool much smaller than $D$ (X6 in the
# [errata](../reference/errata.ipynb)).
#
# ## Explore
#
# Here are the lines of panels A and B at other settings. **Raise the ridge until the peak in
# $\bar q$ is gone. What does that cost in $m$? Then enlarge the pool: at what size does $r$ meet
# $m$?**


# %% tags=["hide-input"]
def order_parameters(degrees, n_tasks, ridge):
    threshold = n_features(32, degrees) ** 2

    def traces(n):
        problem = Problem(d=32, n_tasks=n_tasks, n_prompts=n, context=1024, ridge=ridge)
        result = predict(problem, KernelLearner(degrees), check_domain=False)
        return dict(zip(NAMES, four(result), strict=True))

    curves = Curves(traces, 100, 1e7, through=[threshold])
    return Panel(
        *(curves.line(name, label, name) for name, label in NAMES.items()),
        Guide(x=threshold, label="number of weights"),
        xlabel="training prompts $N$",
        ylabel="order parameter",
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
# The four traces are not independent. For $W = S (S + bI)^{-1}$ and $\Tr S = D$, express $r$
# through $m$ and $b$, and write it as `r_from_m(m, b)`. Does the noise in $W$ change the relation?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Take the trace of $W (S + bI)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    filters = {b: S @ np.linalg.inv(S + b * np.eye(D)) for b in (0.3, 2.0)}
    at = [(np.trace(W @ S) / D, b) for b, W in filters.items()]
    check_answer(answer, [np.trace(W) / D for W in filters.values()], at=at, **options)


# %% tags=["answer"]
def r_from_m(m, b):
    return ...  # your answer


mark_1(r_from_m)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# $W (S + bI) = S$, so $m + b r = 1$ and $r = (1 - m) / b$. Both traces are linear in $W$, so the
# noise drops out on average. Measuring $m$ and $r$ therefore measures $b$, the whole ridge that
# training felt.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda m, b: (1 - m) / b, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: could a rescaling help?
# :class: exercise
# Multiply a trained $W$ by a number $t$. By (15), with $\nu_{\rm in} = 1$, its memorization error
# was $1 - 2m + q + \bar q / \tilde\alpha$. Find the least error that any $t$ gives, and write it as
# `rescaled_error(m, q, q_bar, alpha)`. What is it at an interpolation peak?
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
    check_answer(answer, [min(errors)], at=[(*by_hand[:3], 3)], atol=1e-5, **options)


# %% tags=["answer"]
def rescaled_error(m, q, q_bar, alpha):
    return ...  # your answer


mark_2(rescaled_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The error is $1 - 2 t m + t^2 (q + \bar q / \tilde\alpha)$, and its least value is
# $1 - m^2 / (q + \bar q / \tilde\alpha)$. That never exceeds 1, however high $\bar q$ peaks. The
# feature learner's readout can rescale its score in just this way, which is why Stage II flattens
# the peak.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda m, q, q_bar, alpha: 1 - m**2 / (q + q_bar / alpha), solution=True)

# %% [markdown]
# ## Further reading
#
# - [Raventós et al. (2023)](https://arxiv.org/abs/2306.15063) vary the size of the pool for a full
#   Transformer on linear tasks, and find a threshold above which it solves new ones.
# - [Lu et al. (2025)](https://arxiv.org/abs/2405.11751) derive such a transition for linear
#   attention.
# - [Goddard et al. (2025)](https://arxiv.org/abs/2506.05574) measure diversity in another way than
#   by counting tasks, and map how the two measures interact.

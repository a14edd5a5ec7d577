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
# # Task diversity
#
# Keep the number of training prompts fixed, and spread them over more and more tasks. Fresh tasks
# should get easier, and known ones harder. **How does each learner make that trade?** This is
# Appendix C.2 of the paper, with Figure 6.
# As there, $\EM$ is the error on tasks of the pool, $\EG$ that on fresh tasks, $N_0$ the size of
# the pool and $\alpha = L / d$ the context length.

# %% tags=["hide-input"]
import numpy as np
from IPython.display import Markdown
from scipy.optimize import brentq

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, predict
from iclnb.book import check_answer, check_close, check_rate, check_sampled, check_that
from iclnb.book.by_hand.kernel import gram_blocks
from iclnb.book.by_hand.spectra import kernel_theory, marchenko_pastur
from iclnb.book.figures.paper import figure6
from iclnb.book.teachers import PAPER, mixture
from iclnb.harmonics import dimension
from iclnb.plotting import Curves, Explorer, Panel, Slider, show, table, use_style

use_style()

# %% tags=["settings"]
TEACHER = PAPER  # these are for the first section; the rest is about the paper's Figure 6
DIM = 24
POOLS = (24, 96, 192)
SEED = 0

# %% [markdown]
# ## What a pool does not span, attention cannot pass
#
# With many prompts and long contexts, $W$ is [close to the projector](appendix_c.ipynb) onto the
# span of the pool. A known task lies in that span and passes whole. A fresh task loses the part
# that lies outside. So $\EG$ is governed by how much of the space the pool covers, and there the
# two learners differ. The feature learner has $d$ directions to cover. The kernel learner has $D$.
#
# **[limit: $N \to \infty$, then $L \to \infty$]** We can put a number on this for the kernel
# learner. Its span has $N_0$ dimensions, which the degrees share. By (46), an eigenvector of the
# Gram matrix has eigenvalue $g = c_1^2 s + c_2^2$, and the fraction $c_1^2 s/g$ of it lies in
# degree 1. Let $n_k$ be the sum of these fractions for degree $k$, so that $n_1 + n_2 = N_0$. A
# fresh task spreads its variance $c_k^2$ evenly over the $D_{k,d}$ harmonics of degree $k$, and
# therefore
#
# $$
# \EG^{\rm kernel} \to \sum_k c_k^2\left(1 - \frac{n_k}{D_{k,d}}\right).
# $$
#
# This is (K5) of [the task spectrum](../a_kernel/spectrum.ipynb), with $F = 0$ in the span and
# $F = 1$ outside it. On a real pool $n_k = \Tr[G^{-1} G_k]$, where $G_k$ is the part of the Gram
# matrix $G$ in degree $k$. We check it against the full theory, as the context grows.

# %%
variances = np.array([TEACHER.hermite(k) ** 2 for k in (1, 2)])
sizes, alphas = np.array([DIM, dimension(2, DIM)]), np.array([320, 3200, 32_000])
coverage, gaps = [], []
for n_tasks in POOLS:
    problem = Problem(
        d=DIM, n_tasks=n_tasks, n_prompts=np.inf, context=DIM, teacher=TEACHER
    )
    blocks = gram_blocks(problem.tasks(SEED), TEACHER)  # (42)
    covered = (
        np.array([np.trace(np.linalg.pinv(sum(blocks)) @ G_k) for G_k in blocks]) / sizes
    )
    limit = 1 - variances @ covered
    rival = 1 - variances @ np.minimum(1, n_tasks / sizes)
    errors = [
        kernel_theory(problem.replace(context=DIM * a), SEED).generalization
        for a in alphas
    ]
    gaps.append(np.abs([np.subtract(errors, limit), np.subtract(errors, rival)]))
    coverage.append((n_tasks, *covered, limit))
gaps, rival = np.max(gaps, axis=0)
wrong = {"each degree covered by all the tasks": rival}
check_rate(r"The gap to this limit, in $\alpha$", alphas, gaps, 1, wrong=wrong)

# %% tags=["remove-input"]
names = ["$N_0$", "$n_1/d$", "$n_2/D_{2,d}$", r"limit of $\mathcal{E}_G$"]
Markdown(rf"""{table(coverage, names, ["g", ".0%", ".0%", ".3f"]).data}

Look at the first row. Its {POOLS[0]} tasks span {min(DIM, POOLS[0])} of the {DIM} input dimensions, yet
the kernel learner passes only {coverage[0][1]:.0%} of a fresh task's linear part. It has learned to
expect each linear part together with its own quadratic part, and a fresh task breaks that pairing.""")

# %% [markdown]
# ## Figure 6, at the paper's size

# %% tags=["hide-input"]
fig, data = figure6()
show(
    fig,
    alt="As the pool grows, the kernel's memorization error rises past the feature learner's, which "
    "stays nearly flat. All generalization errors fall, the feature learner's the furthest.",
    caption=r"**Figure 6. More tasks bring the two errors together.** $d = 24$, $D = 323$, "
    r"$N = 1.2 \times 10^6$, $L = \tilde L = 768$, $\Delta = 0.01$, $\lambda = 10^{-3}$. Lines are "
    r"the replica theory with limiting spectra. Dots are stored runs, in which the three learners "
    r"share their training prompts and 32,768 test prompts for each error. *Our choices, where the "
    r"paper is silent:* one run for each pool, with seed 0; each pool contains the smaller ones; "
    r"bars, mostly hidden by the dots, are one standard error from the test prompts alone; the "
    r"lines treat $N_0$ as continuous; the error axis is logarithmic and shared. The "
    r"[training protocol](../results/main_results.ipynb) is that of Figure 2.",
)

# %% [markdown]
# Linear attention cannot fit the teacher's quadratic part, so its errors stay near $c_2^2 = 1/4$ at
# best. Its dots lie below its line because that part is smaller on the sphere than under a Gaussian
# (X8 in the [errata](../reference/errata.ipynb)).
#
# The paper draws three conclusions: the gap between the errors narrows for both learners, the
# kernel learner pays for it in $\EM$, and the feature learner mainly gains in $\EG$. We test them
# on the lines and on the dots.

# %%
figure = Problem(d=24, n_tasks=24, n_prompts=1_200_000, context=768)
stored = data.set_index(["learner", "method", "n_tasks"]).sort_index()
pools = stored.loc["kernel", "simulation"].index.to_numpy()

# %% tags=["claim-C3"]
trades, narrowing = {}, []
for name in ("feature", "kernel"):
    for method, route in (("asymptotic", "theory"), ("simulation", "trained")):
        curve = (
            stored.loc[name, method]
            .loc[pools]
            .fillna({"memorization_se": 0, "generalization_se": 0})
        )
        known, fresh = curve.memorization.to_numpy(), curve.generalization.to_numpy()
        noise = 4 * np.hypot(curve.memorization_se, curve.generalization_se).to_numpy()
        narrowing.append(np.diff(fresh - known) < np.hypot(noise[1:], noise[:-1]))
        trades[name, route] = [
            *(fresh - known)[[0, -1]],
            known[-1] - known[0],
            fresh[0] - fresh[-1],
        ]

check_that(
    "The gap never widens",
    narrowing,
    f"in {np.size(narrowing)} steps, to 4 standard errors",
)
cost = {key: row[2] / row[3] for key, row in trades.items()}
for name, holds in [
    ("feature", lambda c: abs(c) < 0.2),
    ("kernel", lambda c: 0.2 < c < 1),
]:
    found = [cost[name, route] for route in ("theory", "trained")]
    evidence = "the rise in one error is {:z.0%} of the fall in the other, and {:z.0%} when trained"
    title = f"The {name} learner pays {'much' if name == 'kernel' else 'little'}"
    check_that(title, [holds(c) for c in found], evidence.format(*found))

# %% tags=["remove-input"]
columns = [
    rf"$\mathcal{{E}}_G - \mathcal{{E}}_M$ at $N_0 = {pools[0]:g}$",
    f"at {pools[-1]:g}",
    r"rise in $\mathcal{E}_M$",
    r"fall in $\mathcal{E}_G$",
]
table([(*key, *row) for key, row in trades.items()], ["learner", "", *columns])

# %% [markdown]
# The left panel also has a crossing, between the first two pools. The kernel learner memorizes 24
# tasks better than the feature learner does, and 48 tasks worse. The paper puts the crossing at
# $N_0 = 5d/3$, (218), and the [next page](crossover.ipynb) derives that. We locate it three ways:
# on the dots, by a straight line between those two pools; on the figure's lines; and on the lines
# without noise or ridge and with unlimited prompts, which is what (218) is about.


# %% tags=["claim-C3", "claim-C5"]
def crossing(problem):
    """The N_0 at which the theory's memorization errors are equal."""

    def advantage(n_tasks):
        feature, kernel = predict(
            problem.replace(n_tasks=n_tasks), [FeatureLearner(), KernelLearner()]
        )
        return feature.memorization - kernel.memorization

    return brentq(advantage, 24, 96)


feature, kernel = (
    stored.loc[name, "simulation"].loc[[24, 48]] for name in ("feature", "kernel")
)
ahead, behind = feature.memorization - kernel.memorization
se_ahead, se_behind = np.hypot(feature.memorization_se, kernel.memorization_se)
on_dots = 24 + 24 * ahead / (ahead - behind)
se = 24 * np.hypot(behind * se_ahead, ahead * se_behind) / (ahead - behind) ** 2

wrong = {"$N_0 = d$": 24, "$5d/3$": 40, "$2d$": 48}
allowance = {"bias": crossing(figure) / 24, "why": "a share $1/d$"}
check_sampled(
    "The dots against the lines", on_dots, crossing(figure), se, wrong=wrong, **allowance
)
ideal = crossing(figure.replace(n_prompts=np.inf, noise=0, ridge=0))
why, wrong = r"terms of order $1/\alpha$", {"$4d/3$": 32, "$3d/2$": 36, "$7d/4$": 42}
check_close(
    "The ideal lines", ideal, 5 * 24 / 3, rtol=1 / 32, why=why, eq=218, wrong=wrong
)

# %% [markdown]
# ## Why the kernel's dots leave their line
#
# The kernel's line uses the limiting spectrum (43), which treats the tasks as orthogonal in degree
# 2. But 192 tasks among 299 harmonics are far from orthogonal. They overlap, a set of overlapping
# tasks is cheaper to memorize, and so the line is too high (X6 in the
# [errata](../reference/errata.ipynb)). We can remove the approximations one at a time: first put
# the real pool's spectrum into the same equations, then keep the other corrections in $d$ too, with
# the [finite-size theory](../beyond/finite_theory.ipynb).

# %% tags=["claim-C2", "claim-C3"]
dots = stored.loc["kernel", "simulation"]
problems = [figure.replace(n_tasks=n) for n in pools]
limiting = np.array(
    [kernel_theory(p)[:2] for p in problems]
)  # both errors, for each pool
real_pool = np.array([kernel_theory(p, seed=0)[:2] for p in problems])
result = predict(figure.replace(n_tasks=pools), KernelLearner(), "finite", seed=0)
finite = np.transpose([result.memorization, result.generalization])

measured, se = (
    dots[["memorization", "generalization"]],
    dots[["memorization_se", "generalization_se"]],
)
wrong = {"the limiting spectrum": limiting, "the real pool alone": real_pool}
check_sampled(
    "The dots against the finite-size theory", measured, finite, se, wrong=wrong
)

# %% tags=["remove-input"]
theories = limiting[:, 0], real_pool[:, 0], finite[:, 0]
rows = zip(pools, *theories, dots.memorization, dots.memorization_se, strict=True)
columns = ["(43)", "real pool", "finite size", "trained", "standard error"]
table(rows, [r"kernel's $\mathcal{E}_M$ at $N_0$", *columns], ["g", *[".4f"] * 5])

# %% [markdown]
# At the large pools the real spectrum does much of the repair. With all corrections kept, the
# theory is within four standard errors of every dot, in $\EG$ as well.
#
# **[limit: $d \to \infty$]** The paper's spectrum is still the right limit. At a fixed $N_0/d$ the
# pool takes a share of only about $2N_0/d^2$ of the harmonics, so the gap closes, but slowly. Here
# it is for the last pool of Figure 6, $N_0 = 8d$, at $N = \infty$.

# %% tags=["claim-C2"]
dims, gaps = [24, 48, 96], []
for d in dims:
    n_tasks, L = 8 * d, 32 * d
    problem = Problem(d=d, n_tasks=n_tasks, n_prompts=np.inf, context=L, noise=0)
    g = np.linalg.eigvalsh(sum(gram_blocks(problem.tasks(SEED), PAPER)))
    sampled = np.sum(g / (g + n_tasks / L)) / L  # (225), derived on the next page
    limits = predict(problem, KernelLearner()).memorization, n_tasks / (L + n_tasks)
    gaps.append(np.divide(limits, sampled) - 1)
gaps, rival = np.transpose(gaps)
check_rate(
    "The relative gap",
    dims,
    gaps,
    1,
    eq=[43, 226],
    wrong={"wholly orthogonal tasks": rival},
)

# %% [markdown]
# ## Explore
#
# These are the lines of Figure 6 at other settings. **Lower the number of prompts. At what point
# does the kernel learner stop being the better memorizer at $N_0 = 24$? Does a longer context ever
# make it the better generalizer at $N_0 = 192$?**


# %% tags=["hide-input"]
def diversity(n_prompts, alpha):
    learners = [FeatureLearner(), LinearAttention(), KernelLearner()]
    errors = ("memorization", "generalization")

    def theory(n_tasks):
        problem = figure.replace(
            n_tasks=n_tasks, n_prompts=n_prompts, context=figure.d * alpha
        )
        results = zip(
            learners, predict(problem, learners, check_domain=False), strict=True
        )
        return {
            (each.name, e): getattr(result, e) for each, result in results for e in errors
        }

    curves = Curves(theory, 4, 256, through=[figure.d])
    return [
        Panel(
            *(curves.line((each.name, error), each.name, each.name) for each in learners),
            xlabel="tasks in the pool $N_0$",
            ylabel=f"{error} error",
            xscale="log",
            yscale="log",
        )
        for error in errors
    ]


prompts = [12_000, 40_000, 200_000, 400_000, 1_200_000, 12_000_000]
Explorer(
    diversity,
    n_prompts=Slider("Training prompts $N$", prompts, start=1_200_000),
    alpha=Slider(r"Context length $\alpha$", [2, 8, 32, 128, 512], start=32),
)

# %% [markdown]
# A few times $d$ tasks are enough for the feature learner: its $W$ is then nearly a multiple of the
# identity, and it can no longer tell known tasks from fresh ones. The kernel learner needs a pool
# of the order of $D$ to get there, and loses accuracy on known tasks all the way.
#
# ## Exercises
#
# :::{admonition} Exercise 1: linear attention's share
# :class: exercise
# Repeat the argument of the first section for linear attention, which has degree 1 only. Find its
# $\EG$ for unlimited prompts and context, and write it as `linear_limit(kappa, c1_squared)`, where
# $\kappa = N_0 / d$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# How many dimensions do $N_0$ tasks span in $\mathbb R^d$? Do not forget the degrees that it lacks.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def limit_by_package(kappa, c1_squared):
    sizes = {"n_tasks": kappa * figure.d, "n_prompts": np.inf, "context": 1e9}
    problem = figure.replace(**sizes, teacher=mixture(1 - c1_squared))
    return predict(problem, LinearAttention()).generalization


def mark_1(answer, **options):
    check_answer(
        answer, limit_by_package, at=[(0.5, 0.75), (3, 0.6)], rtol=1e-5, **options
    )


# %% tags=["answer"]
def linear_limit(kappa, c1_squared):
    return ...  # your answer


mark_1(linear_limit)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The span lies wholly in degree 1, so $n_1 = \min(N_0, d)$, and
# $\EG \to 1 - c_1^2 \min(1, \kappa)$. With $d$ tasks it passes all of the linear part, which the
# kernel learner, for all its features, does not.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda kappa, c1_squared: 1 - c1_squared * min(1, kappa), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: the kernel learner's share
# :class: exercise
# Find $n_1 / d$ in closed form for large $d$, as a function of $\kappa$ and $z = c_2^2 / c_1^2$.
# Write it as `linear_share(kappa, z)`, and compare $\kappa = 1$ with the first table.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The fraction of an eigenvector in degree 1 is $s / (s + z)$. [The task
# spectrum](../a_kernel/spectrum.ipynb) gives $M(z)$, the mean of $1 / (s + z)$, where its $\varrho$
# is our $\kappa$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def share_by_quadrature(kappa, z):
    s, weights = marchenko_pastur(1 / kappa)
    return kappa * weights @ (s / (s + z))


def mark_2(answer, **options):
    check_answer(
        answer, share_by_quadrature, at=[(1, 1 / 3), (4, 1 / 3), (0.5, 2)], **options
    )


# %% tags=["answer"]
def linear_share(kappa, z):
    return ...  # your answer


mark_2(linear_share)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# There are $N_0 = \kappa d$ eigenvectors, so
# $n_1 / d = \kappa [1 - z M(z)] = \frac12 \big[ 1 + \kappa + z - \sqrt{(z + 1 - \kappa)^2 + 4 \kappa z} \big]$.
# For the paper's teacher at $\kappa = 1$ that is $(7 - \sqrt{13}) / 6$, or 57%. It tends to 1 only
# as $\kappa \to \infty$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(
    lambda k, z: (1 + k + z - np.sqrt((z + 1 - k) ** 2 + 4 * k * z)) / 2, solution=True
)

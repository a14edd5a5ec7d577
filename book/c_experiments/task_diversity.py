# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\norm': '\lVert #1 \rVert'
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
# $\def\norm#1{\lVert #1 \rVert}$
# $\def\EM{\mathcal{E}_M}$
# $\def\EG{\mathcal{E}_G}$
#
# </details>

# %% [markdown]
# # Task diversity
#
# Keep the number of training prompts fixed, and spread them over more and more tasks. Fresh tasks
# should get easier, and known ones harder. **How does each learner make that trade?** This is
# Appendix C.2 of the paper, with Figure 6.
# As there, $\EM$ is the error on tasks of the pool, $\EG$ that on fresh tasks, $N_0$ the size of
# the pool and $\alpha = L / d$ the context length per dimension.

# %% tags=["hide-input"]
# Imports
import numpy as np
from IPython.display import Markdown
from scipy.optimize import brentq

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, predict
from iclnb.book import check_answer, check_close, check_rate, check_sampled, check_that
from iclnb.book.by_hand.kernel import gram_blocks
from iclnb.book.by_hand.spectra import kernel_theory, marchenko_pastur
from iclnb.book.figures.paper import LEARNERS, figure6, rough_pool
from iclnb.book.teachers import PAPER, mixture
from iclnb.harmonics import dimension
from iclnb.plotting import Curves, Explorer, Guide, Panel, Slider, show, table, use_style

use_style()

# %% tags=["settings"]
TEACHER = PAPER  # these are for the first section; the rest is about the paper's Figure 6
DIM = 24
POOLS = (24, 96, 192)
SEED = 0

# %% [markdown]
# ## What a pool does not span, attention cannot pass
#
# With many prompts and long contexts, $W$ is [close to the projector](appendix_c.ipynb) $P$ onto
# the span of the pool's task vectors. A known task lies in that span and passes whole. A fresh task
# loses the part that lies outside. So $\EG$ depends on how much of the space the pool spans, and
# there the two learners differ. The feature learner's space has $d$ dimensions, and the kernel
# learner's has $D$.
#
# **[limit: $N \to \infty$, then $L \to \infty$]** We can put a number on this for the kernel
# learner. The context now has no noise, so the learner explains the variance $\norm{P\theta}^2/D$
# of a task vector $\theta$. For a fresh task, the entries of $\theta/\sqrt D$ are uncorrelated.
# They spread the teacher's variance $c_k^2$ evenly over the $D_{k,d}$ harmonics of degree $k$. So
# only the diagonal of $P$ matters. With $n_k$ for the sum of that diagonal over the harmonics of
# degree $k$,
#
# $$
# \EG^{\rm kernel} \to 1 - \sum_k c_k^2\, \frac{n_k}{D_{k,d}}. \tag{R12}
# $$
#
# The $n_k$ add up to the dimension of the span, $N_0$. They say how the degrees share it.
#
# To compute them, put the task vectors in the columns of a matrix $\Theta$. Their *Gram matrix* is
# $G = \Theta^\top \Theta/D$, and the projector is $P = \Theta\, G^{-1} \Theta^\top/D$. The rows of
# $\Theta$ that belong to degree $k$ contribute a term $G_k$ to $G$. Summing the diagonal of $P$
# over those rows gives
#
# $$
# n_k = \Tr[G^{-1} G_k] .
# $$


# %%
def coverage(problem):
    """n_k / D_{k,d}, for degrees 1 and 2."""
    blocks = gram_blocks(problem.tasks(SEED), TEACHER)  # G_1 and G_2
    inverse = np.linalg.pinv(sum(blocks))
    return [np.trace(inverse @ blocks[k - 1]) / dimension(k, DIM) for k in (1, 2)]


def fresh_error(covered):  # (R12)
    return 1 - np.dot([TEACHER.hermite(k) ** 2 for k in (1, 2)], covered)


unlimited = Problem(d=DIM, n_tasks=1, n_prompts=np.inf, context=DIM, teacher=TEACHER)
shares = {n_tasks: coverage(unlimited.replace(n_tasks=n_tasks)) for n_tasks in POOLS}

# %% tags=["check"]
# Compare (R12) with the full theory on the same pools, as the context grows
alphas, gaps = np.array([320, 3200, 32_000]), []
for n_tasks, covered in shares.items():
    problems = [unlimited.replace(n_tasks=n_tasks, context=DIM * a) for a in alphas]
    errors = np.array([kernel_theory(p, SEED).generalization for p in problems])
    unshared = [min(1, n_tasks / dimension(k, DIM)) for k in (1, 2)]
    gaps.append([abs(errors - fresh_error(each)) for each in (covered, unshared)])
gaps, gaps_unshared = np.max(gaps, axis=0)
wrong = {"$n_k = N_0$ in each degree": gaps_unshared}
check_rate(
    r"The full theory's gap to (R12), against $\alpha$", alphas, gaps, 1, wrong=wrong
)

# %% tags=["remove-input"]
names = ["$N_0$", "$n_1/d$", "$n_2/D_{2,d}$", r"limit of $\mathcal{E}_G$"]
rows = [(n_tasks, *covered, fresh_error(covered)) for n_tasks, covered in shares.items()]
Markdown(rf"""{table(rows, names, ["g", ".0%", ".0%", ".3f"]).data}

Look at the first row. Its {POOLS[0]} tasks span {min(DIM, POOLS[0])} of the {DIM} input dimensions.
Yet the kernel learner passes only {rows[0][1]:.0%} of a fresh task's linear part. Its span holds
each known task's linear part only in combination with that task's quadratic part, and a fresh task
pairs the two differently.""")

# %% [markdown]
# ## Figure 6, at the paper's size

# %% tags=["hide-input"]
# Draw Figure 6
fig, data = figure6()
show(
    fig,
    alt="As the pool grows, the kernel's memorization error rises past the feature "
    "learner's, which "
    "stays nearly flat. All generalization errors fall, the feature learner's the furthest.",
    caption=r"**Figure 6. More tasks bring the two errors together.** $d = 24$, $D = 323$, "
    r"$N = 1.2 \times 10^6$, $L = \tilde L = 768$, $\Delta = 0.01$, $\lambda = 10^{-3}$. "
    r"Lines are "
    r"the replica theory with limiting spectra. Dots are stored runs, in which the three "
    r"learners "
    r"share their training prompts and 32,768 test prompts for each error. *Our choices, "
    r"where the "
    r"paper is silent:* one run for each pool, with seed 0; each pool contains the "
    r"smaller ones; "
    r"bars, mostly hidden by the dots, are one standard error from the test prompts alone; the "
    r"lines treat $N_0$ as continuous; the error axis is logarithmic and shared. The "
    r"[training protocol](../setting.ipynb#The-training-protocol) is that of Figure 2.",
)

# %% [markdown]
# Linear attention cannot fit the teacher's quadratic part, so its errors stay near $c_2^2 = 1/4$ at
# best. Its dots lie below its line because that part is smaller on the sphere than under a Gaussian
# (X8).
#
# The paper draws three conclusions. The gap between the two errors narrows for both learners. For
# the kernel learner, $\EG$ falls but $\EM$ rises. For the feature learner, $\EG$ falls and $\EM$
# hardly moves. All three hold, on the lines and on the dots.

# %%
stored = data.set_index(["learner", "method", "n_tasks"]).sort_index()  # Figure 6
pools = stored.loc["kernel", "simulation"].index.to_numpy()

# %% tags=["check", "claim-C3"]
# Compare the two errors from pool to pool, on the lines and on the dots
trades, narrowing = {}, []
for name in ("feature", "kernel"):
    for method, route in (("asymptotic", "theory"), ("simulation", "trained")):
        curve = stored.loc[name, method].loc[pools]
        curve = curve.fillna({"memorization_se": 0, "generalization_se": 0})
        known, fresh = curve.memorization.to_numpy(), curve.generalization.to_numpy()
        noise = 4 * np.hypot(curve.memorization_se, curve.generalization_se).to_numpy()
        narrowing.append(np.diff(fresh - known) < np.hypot(noise[1:], noise[:-1]))
        rise, fall = known[-1] - known[0], fresh[0] - fresh[-1]
        trades[name, route] = [*(fresh - known)[[0, -1]], rise, fall]

evidence = f"it widens by more than chance at none of {np.size(narrowing)} steps"
check_that("The gap between the errors", narrowing, evidence)
cost = {key: row[2] / row[3] for key, row in trades.items()}
for name, low, high in [("feature", -0.2, 0.2), ("kernel", 0.2, 1)]:
    found = [cost[name, route] for route in ("theory", "trained")]
    title = (
        rf"The {name} learner's rise in $\mathcal E_M$ over its fall in $\mathcal E_G$"
    )
    evidence = "{:z.0%} in theory, {:z.0%} trained".format(*found)
    check_that(title, [low < each < high for each in found], evidence)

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
# tasks better than the feature learner does, and 48 tasks worse. The paper predicts the crossing at
# $N_0 = 5d/3 = 40$, and the [next page](crossover.ipynb) derives that. Its prediction is for
# unlimited prompts, with no noise and no ridge, and there the theory does cross near 40. At the
# figure's own settings it crosses earlier (X11). So do the dots, if we join them by straight lines.

# %%
figure = Problem(d=24, n_tasks=24, n_prompts=1_200_000, context=768)


def crossing(problem):
    """The N_0 at which the theory's memorization errors are equal."""

    def advantage(n_tasks):
        sized = problem.replace(n_tasks=n_tasks)
        feature, kernel = predict(sized, [FeatureLearner(), KernelLearner()])
        return feature.memorization - kernel.memorization

    return brentq(advantage, 24, 96)


# %% tags=["check", "claim-C3", "claim-C5"]
# Compare the ideal crossing with 5d/3, and that of the lines with that of the dots
ideal = crossing(figure.replace(n_prompts=np.inf, noise=0, ridge=0))
wrong = {"$4d/3$": 32, "$3d/2$": 36, "$7d/4$": 42}
limit = {"rtol": 1 / 32, "why": r"terms of order $1/\alpha$"}
partly = {218: "the point at which the two errors are equal"}
what = "The crossing with unlimited prompts"
check_close(what, ideal, 5 * 24 / 3, **limit, partly=partly, wrong=wrong)

feature, kernel = (
    stored.loc[name, "simulation"].loc[[24, 48]] for name in ("feature", "kernel")
)
ahead, behind = feature.memorization - kernel.memorization
se_ahead, se_behind = np.hypot(feature.memorization_se, kernel.memorization_se)
on_dots, on_lines = 24 + 24 * ahead / (ahead - behind), crossing(figure)
se = 24 * np.hypot(behind * se_ahead, ahead * se_behind) / (ahead - behind) ** 2
wrong = {"$N_0 = d$": 24, "$5d/3$": 40, "$2d$": 48}
limit = {"bias": on_lines / 24, "why": "a share $1/d$"}
check_sampled("The crossing of the dots", on_dots, on_lines, se, **limit, wrong=wrong)

# %% [markdown]
# ## Why the kernel's dots leave their line
#
# The kernel learner's line uses the eigenvalues that the Gram matrix has in the limit of large $d$.
# That *limiting spectrum*, (43), treats the tasks as orthogonal in degree 2. But 192 tasks among
# 299 harmonics are far from orthogonal. Tasks that overlap share directions, so $W$ can pass them
# all while it lets in less noise. The line is therefore too high (X6).
#
# We can remove the approximations one at a time. First we put the real pool's eigenvalues into the
# same equations. Then we keep the other corrections in $d$ too, with the [finite-size
# theory](../beyond/finite_theory.ipynb).

# %%
sized = [figure.replace(n_tasks=n) for n in pools]
limiting = np.array([kernel_theory(p)[:2] for p in sized])  # both errors, for each pool
real_pool = np.array([kernel_theory(p, seed=0)[:2] for p in sized])
result = predict(figure.replace(n_tasks=pools), KernelLearner(), "finite", seed=0)
finite = np.transpose([result.memorization, result.generalization])
dots = stored.loc["kernel", "simulation"]

# %% tags=["remove-input"]
theories = limiting[:, 0], real_pool[:, 0], finite[:, 0]
rows = zip(pools, *theories, dots.memorization, dots.memorization_se, strict=True)
columns = ["limiting spectrum", "real pool", "finite size", "trained", "standard error"]
table(rows, [r"kernel's $\mathcal{E}_M$ at $N_0$", *columns], ["g", *[".4f"] * 5])

# %% [markdown]
# At the large pools the real eigenvalues close much of the gap. With all corrections kept, the
# theory agrees with every dot, in $\EG$ as well.

# %% tags=["check", "claim-C2", "claim-C3"]
# Compare both errors of each dot with the finite-size theory
measured = dots[["memorization", "generalization"]]
se = dots[["memorization_se", "generalization_se"]]
wrong = {"the limiting spectrum": limiting, "the real pool alone": real_pool}
check_sampled("The dots, by the finite-size theory", measured, finite, se, wrong=wrong)

# %% [markdown]
# **[limit: $d \to \infty$]** The paper's spectrum is still the right limit. There are about $d^2/2$
# harmonics of degree 2. At a fixed $N_0/d$, the number of tasks per harmonic therefore falls like
# $1/d$, and so should the gap. We follow it for the last pool of Figure 6, $N_0 = 8d$, with
# unlimited prompts.

# %% tags=["check", "claim-C2"]
# Compare E_M on the limiting spectrum with E_M on a real pool, as d grows
dims, gaps = [24, 48, 96], []
for d in dims:
    n_tasks, L = 8 * d, 32 * d
    problem = Problem(d=d, n_tasks=n_tasks, n_prompts=np.inf, context=L, noise=0)
    g = np.linalg.eigvalsh(sum(gram_blocks(problem.tasks(SEED), PAPER)))
    sampled = np.sum(g / (g + n_tasks / L)) / L  # (225), derived on the next page
    limits = predict(problem, KernelLearner()).memorization, n_tasks / (L + n_tasks)
    gaps.append(np.divide(limits, sampled) - 1)
gaps, orthogonal = np.transpose(gaps)
partly = dict.fromkeys([43, 226], "the memorization error that it gives")
wrong = {"wholly orthogonal tasks": orthogonal}
check_rate("The relative gap against $d$", dims, gaps, 1, partly=partly, wrong=wrong)

# %% [markdown]
# ## Explore
#
# **Try it.** These are the lines of Figure 6 at other settings. Lower the number of prompts. At
# what point does the kernel learner stop being the better memorizer at $N_0 = 24$? Does a longer
# context ever make it the better generalizer at $N_0 = 192$? To the right of the vertical line, the
# pool is over a quarter of the harmonics of degree 2, and the kernel learner's line is only rough.


# %% tags=["hide-input"]
# The explorer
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
            *(
                curves.line((name, error), label, name)
                for name, label in LEARNERS.items()
            ),
            Guide(x=rough_pool(figure.d), label="kernel's line: rough past here"),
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
# For large $d$, $G_2$ is $c_2^2 I$. So if $G_1$ has the eigenvalues $c_1^2 s$, then $n_1$ is the
# sum of $s / (s + z)$. [The task spectrum](../a_kernel/spectrum.ipynb) gives $M(z)$, the mean of
# $1 / (s + z)$, where its $\varrho$ is our $\kappa$.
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
# There are $N_0 = \kappa d$ eigenvalues, so
#
# $$
# \frac{n_1}{d} = \kappa [1 - z M(z)]
# = \frac{1 + \kappa + z - \sqrt{(z + 1 - \kappa)^2 + 4 \kappa z}}{2} .
# $$
#
# For the paper's teacher at $\kappa = 1$ that is $(7 - \sqrt{13}) / 6$, or 57%. It tends to 1 only
# as $\kappa \to \infty$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(
    lambda k, z: (1 + k + z - np.sqrt((z + 1 - k) ** 2 + 4 * k * z)) / 2, solution=True
)

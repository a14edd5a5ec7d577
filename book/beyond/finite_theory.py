# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # A theory for finite size
#
# :::{note}
# This chapter is the book's own work. It is not in the paper, and its equations are numbered
# (S1), (S2), and so on.
# :::
#
# The paper's formulas are limits of large dimension, but every experiment has a finite one.
# **Can we predict the errors at the size we actually run, on the task pool we actually drew, and
# still train nothing?** We can. For learners without a readout the typical gap to training is a
# percent or two. A trained readout adds an error of its own, which [the last
# page](paper_runs.ipynb) measures. Here is the kernel learner in a small dimension, far from any
# limit.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.optimize import brentq

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    predict,
    sample,
    sweep,
)
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_sampled,
    mean_and_se,
    teachers,
)
from iclnb.book.by_hand.feature import draw
from iclnb.book.by_hand.kernel import fit_ridge, n_features
from iclnb.book.runs.finite_size import ERRORS, errors
from iclnb.plotting import (
    Choice,
    Curves,
    Explorer,
    Guide,
    Line,
    Panel,
    Slider,
    plot_theory,
    plot_trained,
    show,
    use_style,
)
from iclnb.plotting.grammar import plain_log_ticks
from iclnb.quadrature import sphere_rule

use_style()

# %% tags=["settings"]
TEACHER = teachers.PAPER
D = 6  # the input dimension d
N_TASKS = 9
CONTEXT = 24
NOISE = 0.01
RIDGE = 0.01
POOLS = 6
SEED = 0

# %%
problem = Problem(
    d=D,
    n_tasks=N_TASKS,
    n_prompts=1,
    context=CONTEXT,
    teacher=TEACHER,
    noise=NOISE,
    ridge=RIDGE,
)
seeds, n_weights = range(SEED, SEED + POOLS), n_features(D) ** 2
sizes = [round(load * n_weights) for load in (0.075, 0.15, 0.3, 0.5, 2, 4, 15)]
runs = sweep(
    problem,
    KernelLearner(),
    {"n_prompts": sizes},
    seeds,
    methods=(),
    n_test=8192,
    progress=False,
)
trained = np.stack(
    [runs.pivot(index="seed", columns="n_prompts", values=e) for e in ERRORS], 1
)

# %%
between = np.array([0.1, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.35, 1.6, 2.7, 7])
grid = np.union1d(sizes, np.round(between * n_weights))
curve, at_dots = problem.replace(n_prompts=grid), np.isin(grid, sizes)
paper = errors(predict(curve, KernelLearner()))
finite = np.array(
    [errors(predict(curve, KernelLearner(), method="finite", seed=s)) for s in seeds]
)

# The theory knows each pool, so only the scatter around it is an error of the mean.
scatter = mean_and_se(trained - finite[..., at_dots])[1]
typical, paper_typical = (
    np.median(abs(theory[:, at_dots] / trained.mean(0) - 1))
    for theory in (finite.mean(0), paper)
)
check_sampled(
    "Trained errors, against the finite-size theory",
    trained.mean(0),
    finite.mean(0)[:, at_dots],
    scatter,
    bias=0.05 * trained.mean(0),
    why="5% for the two ansätze below",
    wrong={"the paper's limit": paper[:, at_dots]},
)
check_bound(
    "The median gap", typical, at_most=paper_typical / 2, why="half of the limit's"
)

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True)
for j, (ax, name) in enumerate(zip(axes, ERRORS, strict=True)):
    plot_theory(ax, grid, paper[j], "guide", linestyle="--", label="the paper's theory")
    plot_theory(ax, grid, finite[:, j].mean(axis=0), "kernel", label="finite-size theory")
    plot_trained(
        ax, sizes, trained[:, j].mean(axis=0), "kernel", scatter[j], label="trained"
    )
    ax.set(xscale="log", yscale="log", xlabel="training prompts $N$", title=name)
    plain_log_ticks(ax)
axes[0].set_ylabel("test error")
axes[1].legend(loc="lower center")
show(
    fig,
    alt="Two double-descent curves. The trained dots lie on the finite-size theory and beside the paper's.",
    caption=f"**Two theories against training**, at $d = {D}$ with {N_TASKS} tasks "
    f"and {CONTEXT} demonstrations, averaged over {POOLS} pools. A typical dot is "
    f"{paper_typical:.0%} off the paper's theory and {typical:.0%} off this chapter's.",
    tolerance=0.01,
)

# %% [markdown]
# The idea is to retrace [chapter A](../a_kernel/appendix_a.ipynb) and decline each simplification
# that we can afford to decline. Nothing is fitted.
#
# | The paper uses | We use | Step |
# |---|---|---|
# | Hermite coefficients $c_k$, labels of variance 1 | The coefficients $c_{k,d}$ and the power $v_d$ on the sphere | 1 |
# | The limiting spectrum (43) of the pool | The pool itself | 1 |
# | Context noise that is the same in all directions, (66) | Its exact covariance | 1 |
# | Prompts that all weigh the same | A weight for each prompt | 2 |
# | A Gaussian score, in the readout (18) | Its exact law, given the attention matrix | 3 |
#
# This page derives the theory. [The next](validation.ipynb) tests it and looks for its failures,
# and [the last](paper_runs.ipynb) applies it to the paper's own experiments.
#
# ## Step 1: three matrices hold the whole problem
#
# Without a readout, every learner predicts $h(x_0)^\top W v$, where
# $v = \frac1L \sum_\ell y_\ell h(x_\ell)$ sums up the context, and $h$ maps an input to its $D$
# features. For linear attention $h(x) = x$.
# Squared error sees only second moments, so let us name them. With noiseless labels $y$, and
# $t(a) = \E[y h \mid a]$ for what a task $a$ looks like in feature space,
#
# $$
# C = \E[h h^\top], \qquad M = \E_a[t t^\top], \qquad B = \E_a \E[y^2 h h^\top \mid a].
# $$
#
# The average $\E_a$ runs over the pool, or over the sphere for fresh tasks.
#
# **[exact]** Of the $L^2$ products in $v v^\top$, $L$ pair a demonstration with itself and have
# mean $B$. The others pair independent ones and have mean $M$. Label noise of variance $\Delta$
# adds only to the first kind:
#
# $$
# A = \E[v v^\top] = \Big(1 - \frac1L\Big) M + \frac{B + \Delta C}{L}. \tag{S1}
# $$
#
# The query is independent of the context, given the task. So the error of any fixed $W$ is
#
# $$
# \mathcal E(W) = v_d - 2 \Tr(W M) + \Tr(C W A W^\top), \tag{S2}
# $$
#
# where $v_d = \E[y^2]$, and $M$ and $A$ belong to the test: its tasks, its length, and no noise.
# With infinitely many prompts, training minimises the same expression for the training prompts,
# and finds $W = C^{-1} M A^{-1}$. The paper does this for an infinite pool, in (280) to (283). It
# works as well for a pool of three.
#
# For linear attention we can write everything down. Let $e = a / \sqrt d$ and $g = e^\top x$. Then
# $C = I$ and $t = c_{1,d} \thinspace e$, where $c_{1,d} = \E[yg]$. By symmetry
# $\E[y^2 x x^\top \mid a]$ has one eigenvalue along $e$, which is $\E[y^2 g^2]$, and another across
# it, fixed by the trace $d \thinspace v_d$.

# %%
small = problem.replace(n_tasks=3, n_prompts=np.inf, context=2 * D)
L, identity, pool = small.context, np.eye(D), small.tasks(SEED)
g, weights = sphere_rule(D, TEACHER.kinks)
c, v_d, along = (
    weights @ f for f in (TEACHER(g) * g, TEACHER(g) ** 2, (TEACHER(g) * g) ** 2)
)
across = (D * v_d - along) / (D - 1)


def moments(
    S, along=along, across=across
):  # M and the noiseless A, from the mean S of e e^T
    M, B = c**2 * S, across * identity + (along - across) * S
    return M, (1 - 1 / L) * M + B / L  # (S1)


def errors_of(
    W, gram, **change
):  # (S2) on the pool and on fresh tasks, with gram = W^T W
    tests = [
        moments(S, **change) for S in (pool.T @ pool / (D * len(pool)), identity / D)
    ]
    return np.array([v_d - 2 * np.trace(W @ M) + np.sum(gram * A) for M, A in tests])


M, A = moments(pool.T @ pool / (D * len(pool)))
best = M @ np.linalg.inv(A + NOISE / L * identity)
by_hand = errors_of(best, best.T @ best)
isotropic = {
    "the same noise in all directions": errors_of(
        best, best.T @ best, along=v_d, across=v_d
    )
}
package = errors(predict(small, LinearAttention(), method="finite", seed=SEED))
check_exact("Both errors, by `predict` and by (S2)", package, by_hand, wrong=isotropic)

# %% [markdown]
# As an independent check, apply this $W$ to real prompts.

# %%
losses = []
for split in ERRORS:
    x, y = sample(small.replace(n_prompts=1), 100_000, split, seed=SEED)
    v = np.einsum("nl,nld->nd", y[:, 1:], x[:, 1:]) / L
    losses.append((y[:, 0] - np.sum(x[:, 0] @ best * v, axis=1)) ** 2)
mean, se = mean_and_se(np.transpose(losses))
limit = {"the paper's limit": errors(predict(small, LinearAttention()))}
check_sampled("Both errors, on real prompts", mean, by_hand, se, wrong=isotropic | limit)

# %% tags=["remove-input"]
Markdown(
    rf"Two things moved the answer. On the sphere the labels have the power $v_d = {v_d:.2f}$, in place of 1. "
    rf"And a demonstration is {along / across:.1f} times as noisy along its task as across it, "
    "because the large labels come from inputs that point along the task. The paper's (66) "
    "averages that away."
)

# %% [markdown]
# For harmonics of higher degree, $C$ is still the identity and $t$ is (274). The matrix $B$ has a
# closed form too.
#
# :::{admonition} How $B$ is found for any degrees
# :class: dropdown
# **[exact]** If a complex vector $z$ has $z \cdot z = 0$, then $(z \cdot x)^k$ is a harmonic of
# degree $k$, and such powers span all of them. Take two such vectors and integrate by parts on the
# sphere. A factor $z \cdot x$ can pair with a factor $w \cdot x$ or act on $y^2$, but it cannot
# pair with its own kind. So
#
# $$
# \E\big[y^2 (z \cdot x)^k (w \cdot x)^j \mid a\big]
# = \sum_{c=0}^{\min(k, j)} \beta_{kjc} \thinspace (z \cdot w)^c (z \cdot e)^{k-c} (w \cdot
# e)^{j-c},
# $$
#
# where each $\beta_{kjc}$ is a one-dimensional integral of $\sigma_\star^2$. The package averages
# the right side over the pool, for a few more vectors than there are harmonics, and changes basis.
# Its tests compare the result with an exact cubature, up to degree 4.
# :::
#
# For your own `features` there is no formula, and the package estimates $C$, $M$ and $B$ from at
# least 65,536 points of the sphere.
#
# ## Step 2: finitely many prompts, each with its own influence
#
# Training is ridge regression on the $D^2$ features $\phi = h(x_0) v^\top$, with penalty
# $P = \lambda N_0$. Their covariance is the Kronecker product $C \otimes A$. So in the eigenbases
# of $C$ and $A$ the entries $\phi_{ij}$ are uncorrelated, and we never need a matrix larger than
# $D \times D$.
#
# **[exact]** As in [chapter A](../a_kernel/trained_matrix.ipynb), leave one prompt out. Let $R$ be
# the inverse of $\sum \phi \phi^\top + P I$ over the others. Putting the prompt back divides its
# residual by $1 + \omega$, where $\omega = \phi^\top R \phi$ is its *leverage*. A prompt with large
# features is cheap to fit: $W$ gives way to it, and little of its residual is left to push on the
# rest. So a prompt's *influence* in the fit is
#
# $$
# \pi = \frac{1}{1 + \omega} \Big/ \E\Big[\frac{1}{1 + \omega}\Big].
# $$
#
# The paper's theory sets $\pi = 1$, which is right when $\omega$ is the same for all prompts. But
# $\omega$ grows with $|v|^2$, and $|v|^2$ follows the mean squared label of the context. For a
# short context that varies a lot. We keep $\pi$ random.
#
# **[ansatz: $R$ is close to its mean, and diagonal]** Repeat the argument of chapter A with the
# influences inside the averages. It gives three equations, for a spectrum $s$, an extra ridge
# $\delta$ and the influences:
#
# $$
# s_{ij} = \E[\pi \phi_{ij}^2], \qquad
# N = \frac{P}{\delta} + \sum_{ij} \frac{s_{ij}}{s_{ij} + \delta}, \qquad
# \frac{N}{\pi} = \frac{P}{\delta} + \sum_{ij} \frac{\phi_{ij}^2}{s_{ij} + \delta}. \tag{S3}
# $$
#
# The middle one is the paper's (100). Each prompt then kicks $W$ by its residual times its
# influence, and the $N$ kicks add up to Gaussian entries:
#
# $$
# \E W_{ij} = \frac{\E[\pi y_0 \phi_{ij}]}{s_{ij} + \delta}, \qquad
# \operatorname{Var} W_{ij} = \frac{\E[\pi^2 r^2 \phi_{ij}^2]}{N (s_{ij} + \delta)^2}. \tag{S4}
# $$
#
# Here $r^2$ is the loss on a prompt that was left out: the loss of the mean $W$, plus
# $\sum_{ij} \phi_{ij}^2 \operatorname{Var} W_{ij}$. With $\pi = 1$ and one $r^2$ for all prompts,
# (S4) is the paper's (99). Averaging (S2) over this law gives both errors.
#
# For linear attention the solver is short. Every query has $|x_0|^2 = d$, so $s_{ij}$ is the same
# for all $i$, and a sum over $i$ is a factor $d$. We take the averages over many real summaries,
# and let the three equations of (S3) take turns.

# %%
rng = np.random.default_rng([SEED, 1])
tasks = rng.choice(pool, 100_000)
basis = np.linalg.eigh(A)[1]
summaries, axes_of_tasks = draw(small, tasks, rng).v @ basis, tasks / np.sqrt(D)


def predicted_errors(N, rounds):
    """With one round, all prompts have the same influence."""
    v2, P, update = summaries**2, RIDGE * len(pool), np.ones(len(summaries))
    for _ in range(rounds):  # (S3)
        pi = update / update.mean()
        s = pi @ v2 / len(pi)
        delta = brentq(lambda x, s=s: P / x + D * np.sum(s / (s + x)) - N, 1e-12, 1e6)
        update = N / (P / delta + D * v2 @ (1 / (s + delta)))

    W = (
        c * (axes_of_tasks.T * pi) @ summaries / len(pi) / (s + delta)
    )  # the mean, of (S4)
    image = summaries @ W.T
    loss = v_d + NOISE + np.sum(image * (image - 2 * c * axes_of_tasks), axis=1)
    kick = (pi**2 * v2.T) / (len(pi) * N * (s + delta)[:, None] ** 2)
    variance = np.linalg.solve(
        identity - D * kick @ v2, kick @ loss
    )  # r^2 is linear in it
    return errors_of(W @ basis.T, basis @ (W.T @ W + D * np.diag(variance)) @ basis.T)


# %% [markdown]
# Now train a thousand times, with only two prompts for each weight, and score each trained matrix
# by (S2).

# %%
N, rng = 2 * D**2, np.random.default_rng([SEED, 2])
prompts = draw(small, rng.choice(pool, 1000 * N), rng)
sets = zip(
    *(np.split(part, 1000) for part in (prompts.x0, prompts.v, prompts.y0)), strict=True
)
matrices = [fit_ridge(*each, penalty=RIDGE * len(pool)) for each in sets]
mean, se = mean_and_se([errors_of(W, W.T @ W) for W in matrices])
own, equal = (
    predicted_errors(N, rounds=30),
    {"equal influences": predicted_errors(N, rounds=1)},
)
why = "5% for the ansatz"
check_sampled(
    "Trained errors, against (S4)", mean, own, se, bias=0.05 * mean, why=why, wrong=equal
)

# %% [markdown]
# Real summaries cost $L$ demonstrations each. The package avoids that with a second ansatz.
#
# **[ansatz: a typical summary]** The averages in (S3) and (S4) need the law of $v$, beyond its
# second moment. We model it as
#
# $$
# v = \varphi \thinspace t(a) + \sqrt{p} \; \xi. \tag{S5}
# $$
#
# The context's strength $\varphi = v \cdot t / |t|^2$ and its mean squared label $p$ are averages
# of $L$ scalars, and we sample them from their true joint law. The rest, $\xi$, is Gaussian noise
# across $t$, scaled so that the variances are those of (S1). A few thousand such vectors settle
# the influences. They carry only the correction: with $\pi = 1$ we are back at the exact moments.

# %%
package = errors(
    predict(small.replace(n_prompts=N), LinearAttention(), method="finite", seed=SEED)
)
why = "5% for the ansatz"
check_close(
    "`predict`, with (S5), against real summaries",
    package,
    own,
    rtol=0.05,
    why=why,
    wrong=equal,
)

# %% [markdown]
# ## Step 3: the readout
#
# The feature learner passes the score $u = x_0^\top W v$ through the ideal readout
# $\E[y_0 \mid u]$. At finite $d$ the score is not Gaussian, so (18) does not apply.
#
# **[exact]** With $h(x) = x$, a summary is $v = v_\parallel e + v_\perp f$, where $f$ is a uniform
# direction orthogonal to the task. A context of any length therefore comes down to two numbers, and
# so does a query: its coordinates along $e$ and along the rest of $W v$.
#
# That makes scores cheap to sample. The package draws 40 matrices from (S4). For each it fits
# $\E[y_0 \mid u]$ with a spline, twice, on independent scores, and averages
# $(y_0 - \hat\sigma_1)(y_0 - \hat\sigma_2)$ over test scores. The errors of the two fits are
# independent, so they drop out of the product. The spline tests its own fit, and is refined if it
# fails. Beyond the scores that training can produce, the readout goes on as a straight line, as a
# ReLU network does.
#
# All the sampling is seeded, and its standard error comes with the result:

# %%
result = predict(
    problem.replace(n_prompts=1000), FeatureLearner(), method="finite", seed=SEED
)
print(
    f"generalization error {result.generalization:.3f} ± {result.generalization_se:.3f}"
)

# %% [markdown]
# That error bar covers the sampling alone. What the two ansätze cost is the subject of
# [the next page](validation.ipynb).
#
# ## When does finite size matter?
#
# *Start with $d$ tasks, and raise the dimension: how fast do the two theories meet? Then switch to
# $D$ tasks, one for each feature. Which gap stays wide, even at $d = 16$?*


# %% tags=["hide-input"]
LOADS = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 1, 1.35, 2, 4, 10, 30])


def both_theories(d, ratio, crowded):
    def at(load, **options):
        sizes = {"n_tasks": n_features(d) if crowded else d, "context": ratio * d}
        problem = Problem(d=d, n_prompts=load * n_features(d) ** 2, ridge=0.01, **sizes)
        return list(errors(predict(problem, KernelLearner(), **options)))

    # The finite-size theory costs far more, so it is computed only at the dots.
    paper = Curves(lambda load: at(load, check_domain=False), 0.03, 30, through=[1])
    finite, right = at(LOADS, method="finite"), at(LOADS[-1], check_domain=False)
    return [
        Panel(
            paper.line(j, "the paper's theory", "guide", "dashed"),
            Line(LOADS, finite[j], "finite-size theory", "kernel", "dots"),
            Guide(x=1),
            xlabel="prompts per weight, $N / D^2$",
            ylabel="the kernel learner's error",
            title=f"{name}: {right[j] / finite[j][-1] - 1:+.0%} at the right",
            xscale="log",
            yscale="log",
            ylim="fit",
        )
        for j, name in enumerate(ERRORS)
    ]


Explorer(
    both_theories,
    d=Slider("Dimension $d$", [4, 6, 8, 11, 16], start=6),
    ratio=Slider("Context length $L / d$", [1, 2, 4, 16, 64], start=4),
    crowded=Choice("Task pool", {"d tasks": False, "D tasks": True}),
)

# %% [markdown]
# With $d$ tasks the two draw together as $d$ grows. With $D$ tasks the memorization gap
# stays wide, most of all for long contexts. The limiting
# spectrum (43) takes the tasks to be orthogonal in degree 2, and there are fewer than $D$
# directions to be orthogonal in. This is X6, and the reason why
# `predict` refuses such pools unless you ask for `method="finite"` or turn its check off.
#
# ## Summary
#
# - Three matrices, $C$, $M$ and $B$, give the error of any attention matrix exactly, for any pool,
#   teacher and features. With infinitely many prompts that is the whole theory.
# - Finitely many prompts add a ridge and Gaussian noise to $W$, as in the paper. At small size the
#   prompts differ in leverage, and each must be given its own influence.
# - The feature learner's score is cheap to sample, so its ideal readout needs no Gaussian limit.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Take a linear teacher, a single task and no noise. Use (S1) and (S2) to find the memorization
# error of linear attention after infinitely many prompts, as `one_task_error(d, L)`. Why does it
# not grow with $d / L$?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Only the direction $e$ matters. On the sphere, $\E g^4 = 3d/(d + 2)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_package(d, L):
        one = Problem(
            d=d, n_tasks=1, n_prompts=np.inf, context=L, noise=0, teacher=teachers.LINEAR
        )
        return predict(one, LinearAttention(), method="finite").memorization

    check_answer(answer, by_package, at=[(10, 40), (4, 3)], **options)


# %% tags=["answer"]
def one_task_error(d, L):
    return ...  # your answer


mark_1(one_task_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Now $M = e e^\top$, so $W$ keeps only the direction $e$, and the noise in the other $d - 1$ never
# reaches the prediction. Along $e$, $A = 1 + \epsilon$ with $\epsilon = (\E g^4 - 1) / L$. Hence
# $W = e e^\top / (1 + \epsilon)$ and the error is $\epsilon / (1 + \epsilon)$: about $2 / L$, where
# isotropic noise would give $1 / L$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d, L: 1 - 1 / (1 + (3 * d / (d + 2) - 1) / L), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Multiply all the features by a number `scale`, and train with the ridge 1. Which ridge gives the
# same errors with the features as they were? Write it as `same_ridge(scale)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The features enter $\phi$ twice. See what keeps (S3) unchanged.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    rng = np.random.default_rng([SEED, 3])
    _, x0, v, y0 = draw(small, rng.choice(pool, 20), rng)

    def fitted(scale, ridge):
        W = fit_ridge(scale * x0, scale * v, y0, ridge)
        return y0 @ np.sum(scale * x0 @ W * scale * v, axis=1)

    def by_search(scale):
        return brentq(lambda ridge: fitted(1, ridge) - fitted(scale, 1), 1e-4, 1e4)

    check_answer(answer, by_search, at=[3, 0.7], **options)


# %% tags=["answer"]
def same_ridge(scale):
    return ...  # your answer


mark_2(same_ridge)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Call the scale $k$. Both $C$ and $A$ grow by $k^2$, so every $s_{ij}$ grows by $k^4$. Then (S3) is
# solved by $k^4 \delta$, with the same influences, provided that $P$ also grows by $k^4$. So
# scaling the features is the same as dividing the ridge by $k^4$, and without a ridge nothing
# changes. Scaling them *unequally* does matter below the peak, even at ridge 0: it changes which
# interpolant has the least norm.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda scale: scale**-4.0, solution=True)

# %% [markdown]
# ## Further reading
#
# - [Loureiro et al. (2021)](https://arxiv.org/abs/2102.08127) give learning curves for generic
#   fixed feature maps, through a Gaussian model of the features, and test them on realistic data.
# - [Rahnama Rad and Maleki (2018)](https://arxiv.org/abs/1801.10243) estimate the leave-one-out
#   error from a single fit, and bound the estimate's error at finite size.

# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Structured tasks and shift
#
# The paper draws every task uniformly from the sphere, in training and in the test. Real tasks
# favour some directions, and the test may favour others. **What does attention learn from such
# tasks, and what does it cost when the test differs?** This page extends the theory of linear
# attention and of the feature learner to any law of tasks. [The next](ranking_under_shift.ipynb)
# asks whether the paper's ranking of its two learners survives. The chapter goes past the paper.
#
# The intuition is short. Attention averages $y_\ell x_\ell$ over the context, which gives the task
# plus noise in all $d$ directions. Training teaches $W$ to keep the directions in which it has met
# tasks, and to discard the rest as noise. That is a prior. It pays while the test obeys it, and it
# blinds the learner to any task that does not.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq

from iclnb import (
    FeatureLearner,
    LinearAttention,
    Problem,
    TaskLaw,
    evaluate,
    predict,
    simulate,
)
from iclnb.book import check_answer, check_close, check_sampled, mean_and_se
from iclnb.book.teachers import LINEAR, PAPER
from iclnb.plotting import (
    Choice,
    Curves,
    Explorer,
    Panel,
    Slider,
    plot_theory,
    plot_trained,
    show,
    use_style,
)
from iclnb.quadrature import gaussian_panels

use_style()

# %% tags=["settings"]
TEACHER = PAPER
D = 48
RANK = 16  # of the subspace in the experiment
N_PROMPTS = 8000
CONTEXT = 96
NOISE = 0.1
SEED = 0

# %% [markdown]
# ## A law of tasks enters through one matrix
#
# Tasks $a$ still have norm $\sqrt d$, so that the labels keep their size. Write $C = \E[aa^\top]$
# for the second moment of the training law, and $\tilde C$ for that of the test law. Both have
# trace $d$, and the sphere has $C = I$. Test demonstrations may be noisy too, with variance
# $\tilde\Delta$; the query's label is not.
#
# **[limit: $d \to \infty$]** The score is $u = x_0^\top W v$, where $v$ is the context's mean of
# $y_\ell x_\ell$. One term of that mean has expectation $c_1 a/\sqrt d$, with $c_1$ the teacher's
# first Hermite coefficient, and variance $\E[y^2] = 1 + \tilde\Delta$ in each direction. So on test
# prompts of length $\tilde L$,
#
# $$
# \E[vv^\top] = \frac{c_1^2}{d}\,(\tilde C + \tilde\tau I), \qquad
# \E[y_0\, x_0 v^\top] = \frac{c_1^2}{d}\,\tilde C, \qquad
# \tilde\tau = \frac{(1 + \tilde\Delta)\, d}{c_1^2 \tilde L}.
# $$
#
# The query is independent of $v$, and $\E[x_0 x_0^\top] = I$. Expanding $\E (y_0 - u)^2$ gives the
# error of any matrix $W$:
#
# $$
# \begin{gathered}
# \mathcal E = 1 - c_1^2\,\bigl(2\tilde m - \tilde q - \tilde\tau \bar q\bigr), \cr
# \tilde m = \frac{\Tr(W \tilde C)}{d}, \quad \tilde q = \frac{\Tr(W \tilde C W^\top)}{d},
# \quad \bar q = \frac{\Tr(WW^\top)}{d}.
# \end{gathered} \tag{T1}
# $$
#
# These are the paper's order parameters, measured against $\tilde C$. Two things follow at once.
# Noise in the test acts exactly like a context shorter by the factor $1 + \tilde\Delta$. And
# nothing about the test law matters except $\tilde C$.
#
# ### The second moment is not the covariance
#
# **[exact]** `TaskLaw.covariance(c)` draws $g \sim \mathcal N(0, c)$ and scales it to
# $a = \sqrt d\, g / \lVert g \rVert$. For a diagonal $c$, write
# $1/\lVert g \rVert^2 = \int_0^\infty e^{-t \lVert g \rVert^2} dt$. The coordinates then separate
# into Gaussian integrals:
#
# $$
# C_{jj} = d \int_0^\infty \frac{c_j}{1 + 2tc_j} \prod_i (1 + 2tc_i)^{-1/2}\, dt. \tag{T2}
# $$
#
# A draw with a large first coordinate is also scaled down more, so $C$ is flatter than $c$.


# %%
def second_moment(c):
    def integrand(t, c_j):
        return c_j / (1 + 2 * t * c_j) / np.sqrt(np.prod(1 + 2 * t * c))

    return np.array([len(c) * quad(integrand, 0, np.inf, (c_j,))[0] for c_j in c])


decay = 1 / np.arange(1, D + 1)
law, C = TaskLaw.covariance(decay), second_moment(decay)

rng = np.random.default_rng([SEED, 0])
mean, se = mean_and_se(law.draw(20_000, D, rng)[:, :3] ** 2)
rivals = {"$c$ itself, scaled to trace $d$": D * decay[:3] / decay.sum()}
check_sampled("The three largest entries of $C$", mean, C[:3], se, wrong=rivals)

# %% [markdown]
# ## The trained matrix
#
# Training sees not $C$ but the pool's own second moment, $S = \frac{1}{N_0}\sum_k a^k (a^k)^\top$.
# With unlimited prompts it minimises (T1) with $S$ for $\tilde C$, and with
# $\tau = (1 + \Delta) d / (c_1^2 L)$ for $\tilde\tau$. That gives $W = S(S + \tau)^{-1}$: a
# direction is kept where the pool's power exceeds the context's noise.
#
# **[ansatz: Gaussian equivalence]** Finitely many prompts do two things, which
# [Appendix A](../a_kernel/trained_matrix.ipynb) derives for any $S$, as (98)-(100). They raise the
# ridge from $\tau$ to $z = \tau + \delta$, and they add noise to $W$. With the resolvent
# $G = (S + z)^{-1}$,
#
# $$
# \begin{gathered}
# \frac{c_1^2 \delta}{d}\,\Bigl(N - d \Tr\bigl[(S + \tau) G\bigr]\Bigr) = \lambda N_0, \qquad
# W = SG + \sqrt{\xi}\; Z\, (S + \tau)^{1/2} G, \cr
# \xi = \frac{R\, d / c_1^2}{N - d \Tr\bigl[(S + \tau)^2 G^2\bigr]}.
# \end{gathered} \tag{T3}
# $$
#
# Here $Z$ has standard normal entries, and $R$ is the training loss of the mean $SG$, which is
# $\Delta$ plus (T1). As $SG = I - zG$ and $(S + \tau) G = I - \delta G$, every trace that we need
# is one of $G$ or $G^2$, alone or against $\tilde C$. For the sphere the Marchenko-Pastur law (45)
# gives those. We need its successor.
#
# ## The resolvent of a structured pool
#
# **[limit: $d, N_0 \to \infty$]** Take one task $a$ out of the pool, and call the resolvent of the
# rest $G_-$. By the [Sherman-Morrison formula](../primer/resolvents.ipynb),
#
# $$
# G a = \frac{G_- a}{1 + a^\top G_- a / N_0}.
# $$
#
# Now $a$ is independent of $G_-$, so $a^\top G_- a$ is close to its mean $\Tr(C G_-)$, provided
# that the tasks spread over many directions. One task hardly changes a trace, so the denominator is
# the same number $1/k$ for every task. Multiply by $a^\top$ and average over the pool, to get
# $\E[GS] = k\, \E[G]\, C$. But also $GS = I - zG$. Together,
#
# $$
# \E G = (kC + z)^{-1}, \qquad \frac1k = 1 + \frac{1}{N_0} \Tr\bigl[C (kC + z)^{-1}\bigr]. \tag{T4}
# $$
#
# So a finite pool acts like the whole law, weakened by a factor $k$ between 0 and 1. The square is
# a derivative, $G^2 = -\partial_z G$, and differentiating both halves of (T4) gives
#
# $$
# \E G^2 = (k' C + 1)(kC + z)^{-2}, \qquad
# k' = \frac{\Tr[C (kC + z)^{-2}]}{N_0/k^2 - \Tr[C^2 (kC + z)^{-2}]}. \tag{T5}
# $$
#
# Both are diagonal where $C$ is, so the code keeps only diagonals. We check them on real pools, at
# both ends of the spectrum.


# %%
def resolvent(C, n_tasks, z):
    """The diagonals of E G and E G^2."""
    k = brentq(lambda k: k + np.sum(k * C / (k * C + z)) / n_tasks - 1, 0, 1, xtol=1e-15)
    G = 1 / (k * C + z)
    slope = np.sum(C * G**2) / (n_tasks / k**2 - np.sum((C * G) ** 2))
    return np.array([G, (slope * C + 1) * G**2])


# %%
rng = np.random.default_rng([SEED, 1])
pools = law.draw(200 * D, D, rng).reshape(200, D, D)  # of N_0 = d tasks each
G = np.linalg.inv(pools.mT @ pools / D + 0.2 * np.eye(D))
ends = np.transpose([np.arange(D) < D // 4, np.arange(D) >= 3 * D // 4]) / (D // 4)
mean, se = mean_and_se(np.stack([G, G @ G], axis=1).diagonal(0, 2, 3) @ ends)

G1, G2 = resolvent(C, D, 0.2) @ ends
rivals = {
    "$k = 1$": np.array([1 / (C + 0.2), 1 / (C + 0.2) ** 2]) @ ends,
    "no $k'$": [G1, resolvent(C, D, 0.2)[0] ** 2 @ ends],
}
order = {"bias": np.array([G1, G2]) / D, "why": "terms of relative order $1/d$"}
check_sampled("$G$ and $G^2$", mean, [G1, G2], se, wrong=rivals, **order)

# %% [markdown]
# ## The errors
#
# Put (T3) into (T1), and average over $Z$. For a diagonal matrix $A$, which is $\tilde C$ for
# $\tilde q$ and $I$ for $\bar q$,
#
# $$
# \E \Tr(W A W^\top) = \Tr\bigl[A\,(I - 2zG + z^2 G^2)\bigr] + d\,\xi \Tr\bigl[A\,(G - \delta
# G^2)\bigr]. \tag{T6}
# $$
#
# The pool's own $m$ and $q$ have $A = S$, which is not independent of $G$. There we first remove
# $S$, with $SG = I - zG$.


# %%
def overlaps(problem, C, C_test):
    """(m, q) on the pool, (m, q) on fresh tasks, and q_bar."""
    d, n, n_tasks = problem.d, problem.n_prompts, problem.n_tasks
    signal = problem.teacher.hermite(1) ** 2
    tau = (1 + problem.noise) * d / (signal * problem.context)

    def imbalance(delta):  # the first equation of (T3)
        fitted = d * np.sum(1 - delta * resolvent(C, n_tasks, tau + delta)[0])
        return signal * delta / d * (n - fitted) - problem.ridge * n_tasks

    delta = brentq(imbalance, 1e-14, 1e9, xtol=1e-15)
    z = tau + delta
    G, G2 = resolvent(C, n_tasks, z)
    kept, square, spread = 1 - z * G, 1 - 2 * z * G + z**2 * G2, G - delta * G2
    m = 1 - z * kept.mean()
    q = m - z * square.mean()

    loss = problem.noise + 1 - signal * (2 * m - q - tau * square.mean())
    xi = loss * d / signal / (n - d * np.sum(1 - 2 * delta * G + delta**2 * G2))
    norm = square + d * xi * spread
    q += d * xi * np.mean(1 - delta * G - z * spread)
    return (m, q), (np.mean(C_test * kept), np.mean(C_test * norm)), norm.mean()


# %% [markdown]
# Linear attention predicts its score, so its errors are (T1). The feature learner passes the score
# through a readout.
#
# **[limit: $d \to \infty$]** Let $g = a^\top x_0 / \sqrt d$ be the teacher's input. The score is
# Gaussian together with it, with covariance $c_1 \tilde m$ and variance
# $c_1^2 (\tilde q + \tilde\tau \bar q)$, as in (171). Stage II has fitted the readout (18) to the
# pool's values $m$, $q$ and $\tau$, and cannot know that the test has others. Its error is (19).
# This step takes one $\tilde m$ to serve for all tasks. It fails if some are learned far better
# than others, and `predict` then refuses.


# %%
def errors(problem, C, C_test):
    """Rows: linear attention and the feature learner. Columns: the pool and fresh tasks."""
    pool, fresh, q_bar = overlaps(problem, C, C_test)
    teacher, c1 = problem.teacher, problem.teacher.hermite(1)
    blur = (1 + problem.noise) * problem.d / problem.context * q_bar
    test_blur = (1 + problem.test_noise) * problem.d / problem.test_length * q_bar
    slope = c1 * pool[0] / (c1**2 * pool[1] + blur)  # E[g | u] = slope * u in training
    t, w = gaussian_panels(np.linspace(-9, 9, 37), 8)

    def smoothed(mean, variance):
        return teacher(mean[:, None] + np.sqrt(variance) * t) @ w

    found = []
    for m, q in (pool, fresh):
        variance = c1**2 * q + test_blur
        u, rho = np.sqrt(variance) * t, c1 * m / np.sqrt(variance)
        readout = smoothed(slope * u, 1 - slope * c1 * pool[0])
        label = smoothed(rho * t, 1 - rho**2)  # E[y_0 | u] in the test
        found.append(
            [1 - 2 * c1**2 * m + variance, 1 + w @ (readout * (readout - 2 * label))]
        )
    return np.transpose(found)


# %% [markdown]
# The package solves the same equations in another form, arranged so that no digits cancel. We
# compare where everything is shifted at once: the test favours the directions that training
# neglects, and its context is longer and noisier.

# %%
learners = [LinearAttention(), FeatureLearner()]
base = Problem(
    d=D, n_tasks=D, n_prompts=N_PROMPTS, context=CONTEXT, noise=NOISE, teacher=TEACHER
)
shifted = base.replace(
    ridge=0.5,
    task_law=law,
    test_task_law=TaskLaw.covariance(decay[::-1]),
    test_context=2 * CONTEXT,
    test_noise=0.5,
)
package = [(r.memorization, r.generalization) for r in predict(shifted, learners)]
rivals = {
    r"$C$ for $\tilde C$": errors(shifted, C, C),
    "no test noise": errors(shifted.replace(test_noise=0), C, C[::-1]),
}
why = "this page's quadrature, if the teacher has a kink"
check_close(
    "Both errors of both learners",
    package,
    errors(shifted, C, C[::-1]),
    rtol=1e-3,
    why=why,
    wrong=rivals,
)

# %% [markdown]
# For a linear teacher this theory is known. The package's tests compare it with outputs of the
# public code of Takanami et al. ([low-rank tasks](https://github.com/taka255/icl-replica-analysis))
# and of Letey et al. ([a shift of
# covariance](https://github.com/Pehlevan-Group/task_alignment_governs_icl_preprint)).
#
# ## Against training
#
# The simplest structure is a subspace: tasks lie in the first $r$ coordinates, so $C$ has $r$
# eigenvalues $d/r$ and the rest are 0. We train on pools of several sizes. Then `evaluate` tests
# each trained learner again, on tasks from the whole sphere.

# %%
low_rank = base.replace(task_law=TaskLaw.subspace(RANK))
pool_sizes = RANK * np.array([1, 2, 4, 16]) // 2
trained = []  # by pool size, learner and test: the error and its standard error
for n_tasks in pool_sizes:
    problem = low_rank.replace(n_tasks=n_tasks)
    on_sphere = problem.replace(test_task_law=TaskLaw.sphere())
    for run in simulate(problem, learners, seed=SEED, n_test=16_384, sampler="summaries"):
        outside = evaluate(run, on_sphere, seed=SEED, n_test=16_384)
        trained += [
            (run.memorization, run.memorization_se),
            (run.generalization, run.generalization_se),
            (outside.generalization, outside.generalization_se),
        ]
measured, measured_se = np.moveaxis(np.reshape(trained, (-1, 2, 3, 2)), -1, 0)


# %%
def three_tests(sizes, C):
    """The errors on the pool, on fresh tasks of its law, and on the sphere."""
    problems = [low_rank.replace(n_tasks=n) for n in sizes]
    return np.array(
        [np.c_[errors(p, C, C), errors(p, C, np.ones(D))[:, 1]] for p in problems]
    )


subspace = D / RANK * (np.arange(D) < RANK)
theory = three_tests(pool_sizes, subspace)
rivals = {"the paper's $C = I$": three_tests(pool_sizes, np.ones(D))}
order = {"bias": 2 * theory / RANK, "why": "terms of relative order $2/r$"}
check_sampled("Trained errors", measured, theory, measured_se, wrong=rivals, **order)

# %% tags=["hide-input"]
grid = np.geomspace(RANK / 4, 10 * RANK, 30)
lines = three_tests(grid, subspace)
tests = {
    "the pool": ("dotted", "s"),
    "the subspace": ("solid", "o"),
    "the sphere": ("dashed", "^"),
}
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.4), sharey=True)
for i, (color, title) in enumerate(
    {"linear": "linear attention", "feature": "feature learner"}.items()
):
    for j, (name, (style, marker)) in enumerate(tests.items()):
        plot_theory(
            axes[i],
            grid,
            lines[:, i, j],
            color,
            linestyle=style,
            label=f"tasks from {name}",
        )
        plot_trained(
            axes[i],
            pool_sizes,
            measured[:, i, j],
            color,
            measured_se[:, i, j],
            marker=marker,
        )
    axes[i].axvline(RANK, color="0.6", linewidth=0.8)
    axes[i].set(xscale="log", xlabel="tasks in the pool $N_0$", title=title)
axes[0].set(ylabel="test error", ylim=(0, None))
axes[0].legend(loc="lower right")
show(
    fig,
    alt="For both learners, the error on fresh tasks of the subspace falls to meet the error on the pool "
    "once the pool exceeds the rank. The error on tasks from the whole sphere stays high.",
    caption=rf"**A pool must fill its subspace, not the whole space.** Training tasks have rank $r = {RANK}$ "
    rf"(grey line), at $d = {D}$, $L = {CONTEXT}$ and $N = {N_PROMPTS}$. Lines are this page's theory. "
    "Each dot is one training run, with the standard error of its test; all runs share their test inputs.",
    tolerance=0.02,
)

# %% [markdown]
# ## What it means
#
# - **The rank takes the place of $d$.** Memorization turns into generalization at $N_0 \approx r$.
#   And as $W$ discards the noise in the other $d - r$ directions, a context needs $L \gg r$
#   demonstrations, not $L \gg d$.
# - **Except in the number of prompts.** $W$ still has $d^2$ entries to fit, so the peak in (T3)
#   stays at $N = d^2$.
# - **No pool repairs a missing direction.** A task from the sphere has the share $1 - r/d$ of its
#   power where the mean of $W$ is zero. By (T1), linear attention loses that share of $c_1^2$,
#   however many tasks, prompts and demonstrations it gets.
#
# A covariance that decays, $c_j = j^{-p}$, is gentler than a subspace: weak directions are
# discarded only while the context is too short to resolve them. In the explorer, test on the
# reversed covariance. How long must the context be before the shift stops mattering?


# %% tags=["hide-input"]
def decaying_tasks(p, alpha, test):
    c = np.arange(1.0, 129) ** -p
    laws = {
        "task_law": TaskLaw.covariance(c),
        "test_task_law": TaskLaw.covariance(test(c)),
    }

    def at(n_tasks):
        problem = base.replace(
            d=128, n_tasks=n_tasks, n_prompts=np.inf, context=128 * alpha, **laws
        )
        results = predict(problem, learners, check_domain=False)
        return [error for r in results for error in (r.memorization, r.generalization)]

    curves = Curves(at, 8, 4096, through=[128])
    return [
        Panel(
            curves.line(2 * i, "tasks from the pool", color, "dotted"),
            curves.line(2 * i + 1, "fresh tasks", color),
            xlabel="tasks in the pool $N_0$",
            ylabel="test error",
            title=f"{title}, $d = 128$",
            xscale="log",
            ylim=(0, 1.2),
        )
        for i, (color, title) in enumerate(
            [("linear", "linear attention"), ("feature", "feature learner")]
        )
    ]


Explorer(
    decaying_tasks,
    p=Slider("Decay $p$ of the training covariance", [0, 0.25, 0.5, 0.75, 1], start=1),
    alpha=Slider("Context length $L/d$", [1, 4, 16, 64, 256], start=4),
    test=Choice(
        "Test covariance",
        {"the same": np.copy, "the sphere": np.ones_like, "reversed": np.flip},
    ),
)

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Solve (T4) for tasks in a subspace of rank $r$. Write $k$ as `weakening(d, r, n_tasks, z)`. What
# does it tend to as $z \to 0$?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The trace has $r$ equal terms, so the equation is a quadratic in $k$. Take its positive root.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def from_resolvent(d, r, n_tasks, z):
        first = resolvent(d / r * (np.arange(d) < r), n_tasks, z)[0, 0]
        return (1 / first - z) * r / d

    check_answer(
        answer, from_resolvent, at=[(40, 10, 5, 0.3), (30, 12, 50, 2.0)], **options
    )


# %% tags=["answer"]
def weakening(d, r, n_tasks, z):
    return ...  # your answer


mark_1(weakening)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# With $s = zr/d$ and $\phi = r/N_0$, the equation reads $1 = k + \phi k/(k + s)$, or
# $k^2 + (s + \phi - 1) k - s = 0$. This is the Marchenko-Pastur equation in $r$ dimensions. As
# $z \to 0$, $k \to \max(1 - r/N_0, 0)$, which has its corner at $N_0 = r$.
# :::


# %% tags=["solution"]
# The solution's code
def weakening_solved(d, r, n_tasks, z):
    b = z * r / d + r / n_tasks - 1
    return (np.sqrt(b**2 + 4 * z * r / d) - b) / 2


mark_1(weakening_solved, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Take a linear teacher, no noise, and unlimited prompts and tasks from a subspace of rank $r$. A
# test task has the share $f$ of its power inside the subspace. Derive the error of linear attention
# as `error_inside(f, r, L)`. Below which $f$ would you do better to train on the sphere?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Here $S = C$, so $W$ is a multiple of the projection on the subspace. Find the multiple, and use
# (T1).
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def from_package(f, r, L):
        laws = {
            "task_law": TaskLaw.subspace(r),
            "test_task_law": TaskLaw.subspace(round(r / f)),
        }
        sizes = {"d": 500, "n_tasks": np.inf, "n_prompts": np.inf, "context": L}
        problem = Problem(**sizes, **laws, noise=0, teacher=LINEAR)
        return predict(problem, LinearAttention()).generalization

    check_answer(answer, from_package, at=[(1, 10, 30), (0.25, 40, 100)], **options)


# %% tags=["answer"]
def error_inside(f, r, L):
    return ...  # your answer


mark_2(error_inside)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The multiple is $w = (d/r)/(d/r + d/L) = L/(L + r)$. Then $\tilde m = fw$, $\tilde q = fw^2$ and
# $\tilde\tau \bar q = w^2 r/L = w(1 - w)$, so $\mathcal E = 1 - f w (2 - w) + w (1 - w)$. Training
# on the sphere gives $d/(L + d)$ for any task. The two are equal at
# $f = [L/(L + d) + w(1 - w)] / [w (2 - w)]$, which tends to 1 as $L$ grows: the longer the context,
# the less a prior is worth.
# :::


# %% tags=["solution"]
# The solution's code
def error_inside_solved(f, r, L):
    w = L / (L + r)
    return 1 - f * w * (2 - w) + w * (1 - w)


mark_2(error_inside_solved, solution=True)

# %% [markdown]
# ## Further reading
#
# - [Takanami et al. (2026)](https://arxiv.org/abs/2510.04548) treat linear tasks of low rank, and
#   find that finite training data act as a regulariser.
# - [Letey et al. (2026)](https://arxiv.org/abs/2509.26551) give the error on linear tasks for any
#   pair of training and test covariances, and show that more diverse tasks can do harm.
# - [Zhang et al. (2024)](https://arxiv.org/abs/2306.09927) shift the inputs too, which this chapter
#   does not. One layer of linear attention withstands several shifts, but not that one.
# - [Goddard et al. (2025)](https://arxiv.org/abs/2506.05574) ask by experiment when a Transformer
#   generalizes to tasks outside its training law.

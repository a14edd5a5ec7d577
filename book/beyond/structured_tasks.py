# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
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
#
# </details>

# %% [markdown]
# # Structured tasks and shift
#
# The paper draws every task uniformly from the sphere, in training and in the test. Real tasks
# favour some directions, and the test may favour others, which is called a *shift*. **What does
# attention learn from such tasks, and what does it cost when the test differs?** This page extends
# the theory of linear attention and of the feature learner to other laws of tasks. [The
# next](ranking_under_shift.ipynb) asks whether the paper's ranking of its two learners survives.
#
# :::{note}
# This chapter is the book's own work. It is not in the paper, and its equations are numbered
# (T1), (T2), and so on.
# :::
#
# The intuition is short. Attention averages $y_\ell x_\ell$ over the context, which gives the task
# plus noise in all $d$ directions. Training teaches $W$ to keep the directions in which it has met
# tasks, and to discard the rest as noise. That lowers the error on tasks like those of training.
# But if a test task lies in the discarded directions, its signal is discarded too.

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
DIMENSION = 48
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
# trace $d$, and the sphere has $C = I$. A test prompt has $\tilde L$ demonstrations, whose labels
# may now carry noise, of variance $\tilde\Delta$. The query's label has none.
#
# **[limit: $d \to \infty$]** The score is $u = x_0^\top W v$, where $v$ is the context's mean of
# $y_\ell x_\ell$. By Stein's lemma, one term of that mean has the expectation $c_1 a/\sqrt d$,
# where $c_1$ is the teacher's first Hermite coefficient. Its variance in each direction is
# $\E[y^2] = 1 + \tilde\Delta$. Averaging over $\tilde L$ terms, and then over the test's tasks,
#
# $$
# \E[vv^\top] = \frac{c_1^2}{d}\,(\tilde C + \tilde\tau I), \qquad
# \tilde\tau = \frac{(1 + \tilde\Delta)\, d}{c_1^2 \tilde L}.
# $$
#
# So $\tilde\tau$ is the context's noise, in the units of $\tilde C$. Given the task, the query is
# independent of $v$, with $\E[x_0 x_0^\top] = I$ and $\E[y_0 x_0] = c_1 a/\sqrt d$. Hence
#
# $$
# \E[y_0 u] = \frac{c_1^2}{d} \Tr(W \tilde C), \qquad
# \E[u^2] = \Tr\bigl(W\, \E[vv^\top]\, W^\top\bigr).
# $$
#
# Expanding $\E\, (y_0 - u)^2$ now gives the error of any matrix $W$:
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
# Noise in the test acts like a context shorter by the factor $1 + \tilde\Delta$. And nothing about
# the test law matters to this error except $\tilde C$.
#
# ### The second moment is not the covariance
#
# One way to make tasks with structure is `TaskLaw.covariance`. It draws a Gaussian vector $\zeta$
# whose coordinates have the variances $\Sigma_1, \dots, \Sigma_d$, and scales it to
# $a = \sqrt d\, \zeta / \lVert \zeta \rVert$.
#
# **[exact]** To average over the scaling, use $1/c = \int_0^\infty e^{-tc}\, dt$ with
# $c = \lVert \zeta \rVert^2$:
#
# $$
# C_{jj} = d\; \E\, \frac{\zeta_j^2}{\lVert \zeta \rVert^2}
# = d \int_0^\infty \E\bigl[\zeta_j^2\, e^{-t \lVert \zeta \rVert^2}\bigr]\, dt.
# $$
#
# The exponential is a product over coordinates, and each gives a Gaussian integral. Coordinate $i$
# gives $(1 + 2t\Sigma_i)^{-1/2}$. In coordinate $j$, the factor $\zeta_j^2$ multiplies that by
# $\Sigma_j/(1 + 2t\Sigma_j)$. So
#
# $$
# C_{jj} = d \int_0^\infty \frac{\Sigma_j}{1 + 2t\Sigma_j}
# \prod_i (1 + 2t\Sigma_i)^{-1/2}\, dt. \tag{T2}
# $$
#
# A draw with one large coordinate is also scaled down more, so the $C_{jj}$ are closer to each
# other than the $\Sigma_j$ are.


# %%
def second_moment(variances):  # (T2)
    def integrand(t, own):
        return own / (1 + 2 * t * own) / np.sqrt(np.prod(1 + 2 * t * variances))

    integrals = [quad(integrand, 0, np.inf, (own,))[0] for own in variances]
    return len(variances) * np.array(integrals)


decay = 1 / np.arange(1, DIMENSION + 1)
law, C = TaskLaw.covariance(decay), second_moment(decay)

# %% tags=["check"]
# Compare (T2) with the mean squares of sampled tasks
rng = np.random.default_rng([SEED, 0])
mean, se = mean_and_se(law.draw(20_000, DIMENSION, rng)[:, :3] ** 2)
wrong = {r"$\Sigma$ itself, scaled to trace $d$": DIMENSION * decay[:3] / decay.sum()}
check_sampled("The three largest entries of $C$", mean, C[:3], se, wrong=wrong)

# %% [markdown]
# ## The trained matrix
#
# Training sees not $C$ but the second moment of its pool of $N_0$ tasks, and the noise of its own
# contexts:
#
# $$
# S = \frac{1}{N_0}\sum_{a \in \text{pool}} a a^\top, \qquad
# \tau = \frac{(1 + \Delta)\, d}{c_1^2 L}.
# $$
#
# With unlimited prompts it minimises the error (T1), with $S$ for $\tilde C$ and $\tau$ for
# $\tilde\tau$. Setting the gradient to zero gives $W = S(S + \tau)^{-1}$, where a number added to a
# matrix stands for that multiple of $I$. So a direction is kept if its eigenvalue of $S$ is large
# beside the noise $\tau$, and discarded if it is small.
#
# **[ansatz: those of Appendix A]** Finitely many prompts change this in two ways.
# [Appendix A](../a_kernel/trained_matrix.ipynb) derives both for any $S$, as (98) to (100). Its
# $S$, $b$ and $\delta$ are $c_1^2$ times our $S$, $\tau$ and $\delta$.
#
# First, the ridge rises from $\tau$ to $z = \tau + \delta$. Second, $W$ gains Gaussian noise, of a
# strength $\xi$. Write $G = (S + z)^{-1}$ for the *resolvent*, and $Z$ for a matrix of standard
# normals. Then
#
# $$
# \begin{aligned}
# W &= SG + \sqrt{\xi}\; Z\, (S + \tau)^{1/2} G, \cr
# \lambda N_0 &= \frac{c_1^2 \delta}{d}\,\Bigl(N - d \Tr\bigl[(S + \tau) G\bigr]\Bigr), \cr
# \xi &= \frac{\Xi_0\, d / c_1^2}{N - d \Tr\bigl[(S + \tau)^2 G^2\bigr]}.
# \end{aligned} \tag{T3}
# $$
#
# The second line fixes $\delta$. In the third, $\Xi_0$ is the training loss of the mean matrix
# $SG$: its error (T1) on training prompts, plus the noise $\Delta$ of the query's label.
#
# The definition of $G$ lets us remove $S$ from any of these products:
#
# $$
# SG = I - zG, \qquad (S + \tau)\, G = I - \delta G.
# $$
#
# So all that we need are the averages of $G$ and $G^2$ over pools. For tasks from the sphere, the
# Marchenko–Pastur law (45) gives them. The next section finds them for any $C$.
#
# ## The resolvent of a structured pool
#
# **[limit: $d, N_0 \to \infty$]** Take one task $a$ out of the pool, and call the resolvent of the
# rest $G_-$. By the [Sherman–Morrison formula](../primer/resolvents.ipynb),
#
# $$
# G a = \frac{G_- a}{1 + a^\top G_- a / N_0}.
# $$
#
# Now $a$ is independent of $G_-$. So $a^\top G_- a$ is close to its mean $\Tr(C G_-)$, provided
# that the tasks spread over many directions. One task hardly changes a trace, so we may write $G$
# for $G_-$ there. The denominator is then the same for every task, and we call it $1/k$:
#
# $$
# G a = k\, G_- a, \qquad \frac1k = 1 + \frac{\Tr(C G)}{N_0}.
# $$
#
# Multiply the first equation by $a^\top$, and average over the pool. The left side becomes
# $GS = I - zG$. On the right, $aa^\top$ averages to $C$. So $I - z\, \E G = k\, \E[G]\, C$, and
# solving for $\E G$ gives
#
# $$
# \E G = (kC + z)^{-1}, \qquad \frac1k = 1 + \frac{1}{N_0} \Tr\bigl[C (kC + z)^{-1}\bigr]. \tag{T4}
# $$
#
# **A finite pool acts like the whole law, weakened by a factor $k$** between 0 and 1.
#
# The square of the resolvent is a derivative, $G^2 = -\partial G/\partial z$. The factor $k$
# depends on $z$ too, with the derivative $k'$. Differentiate both equations of (T4), and solve the
# second for $k'$:
#
# $$
# \begin{aligned}
# \E G^2 &= (k' C + 1)(kC + z)^{-2}, \cr
# k' &= \frac{\Tr[C (kC + z)^{-2}]}{N_0/k^2 - \Tr[C^2 (kC + z)^{-2}]}.
# \end{aligned} \tag{T5}
# $$
#
# Both averages are diagonal if $C$ is, so the code keeps only diagonals.


# %%
def resolvent(C, n_tasks, z):
    """The diagonals of E G and E G^2."""
    k = brentq(lambda k: k + np.sum(k * C / (k * C + z)) / n_tasks - 1, 0, 1, xtol=1e-15)
    G = 1 / (k * C + z)
    slope = np.sum(C * G**2) / (n_tasks / k**2 - np.sum((C * G) ** 2))
    return np.array([G, (slope * C + 1) * G**2])


# %% tags=["check"]
# Compare both with the resolvents of real pools, at the two ends of the spectrum
d, rng = DIMENSION, np.random.default_rng([SEED, 1])
pools = law.draw(200 * d, d, rng).reshape(200, d, d)  # of N_0 = d tasks each
G = np.linalg.inv(pools.mT @ pools / d + 0.2 * np.eye(d))
ends = np.transpose([np.arange(d) < d // 4, np.arange(d) >= 3 * d // 4]) / (d // 4)
mean, se = mean_and_se(np.stack([G, G @ G], axis=1).diagonal(0, 2, 3) @ ends)

G1, G2 = resolvent(C, d, 0.2) @ ends
wrong = {
    "$k = 1$": np.array([1 / (C + 0.2), 1 / (C + 0.2) ** 2]) @ ends,
    "no $k'$": [G1, resolvent(C, d, 0.2)[0] ** 2 @ ends],
}
order = {"bias": np.array([G1, G2]) / d, "why": "terms of relative order $1/d$"}
check_sampled("$G$ and $G^2$ of real pools", mean, [G1, G2], se, wrong=wrong, **order)

# %% [markdown]
# ## The errors
#
# The error (T1) needs three traces of the trained matrix (T3). The noise $Z$ has mean zero, so
# $\tilde m$ sees only the mean matrix:
#
# $$
# \tilde m = \frac1d \Tr\bigl[\tilde C\, (I - zG)\bigr].
# $$
#
# The other two have the form $\Tr(W A W^\top)$, with $A = \tilde C$ for $\tilde q$, and $A = I$ for
# $\bar q$. The mean matrix contributes $(SG)^2$ to $W^\top W$. Since $\E[Z^\top Z] = dI$, the noise
# contributes $d\, \xi\, (S + \tau) G^2$. Removing $S$ from both,
#
# $$
# \begin{aligned}
# \E \Tr(W A W^\top) = {} & \Tr\bigl[A\,(I - 2zG + z^2 G^2)\bigr] \cr
# & + d\,\xi \Tr\bigl[A\,(G - \delta G^2)\bigr].
# \end{aligned} \tag{T6}
# $$
#
# Now $G$ and $G^2$ can be replaced by their averages, because $A$ does not depend on the pool.
#
# For tasks of the pool, the order parameters $m$ and $q$ have $S$ in place of $\tilde C$, and $S$
# does depend on the pool. So we first remove that $S$ too, by $SG = I - zG$ and $\Tr S = d$:
#
# $$
# \begin{aligned}
# m &= 1 - \frac zd \Tr[I - zG], \cr
# q &= m - \frac zd \Tr\bigl[(I - zG)^2\bigr] + \xi \Tr\bigl[I - \delta G - z\,(G - \delta
# G^2)\bigr].
# \end{aligned}
# $$


# %%
def overlaps(problem, C, C_test):
    """(m, q) on the pool, (m, q) on fresh tasks, and q_bar."""
    d, n, n_tasks = problem.d, problem.n_prompts, problem.n_tasks
    signal = problem.teacher.hermite(1) ** 2
    tau = (1 + problem.noise) * d / (signal * problem.context)

    def imbalance(delta):  # the second line of (T3)
        fitted = d * np.sum(1 - delta * resolvent(C, n_tasks, tau + delta)[0])
        return signal * delta / d * (n - fitted) - problem.ridge * n_tasks

    delta = brentq(imbalance, 1e-14, 1e9, xtol=1e-15)
    z = tau + delta
    G, G2 = resolvent(C, n_tasks, z)
    kept, square, spread = 1 - z * G, 1 - 2 * z * G + z**2 * G2, G - delta * G2
    m = 1 - z * kept.mean()
    q = m - z * square.mean()  # of the mean matrix

    loss = problem.noise + 1 - signal * (2 * m - q - tau * square.mean())
    xi = loss * d / signal / (n - d * np.sum(1 - 2 * delta * G + delta**2 * G2))
    norm = square + d * xi * spread  # (T6)
    q += d * xi * np.mean(1 - delta * G - z * spread)
    return (m, q), (np.mean(C_test * kept), np.mean(C_test * norm)), norm.mean()


# %% [markdown]
# Linear attention predicts its score, so its errors are (T1). The feature learner passes the score
# through a readout, as in [Appendix B](../b_feature/readout.ipynb).
#
# **[limit: $d \to \infty$]** Let $g = a^\top x_0 / \sqrt d$ be the teacher's input. It is jointly
# Gaussian with the score. In the test, their covariance is $c_1 \tilde m$, and the score has the
# variance $c_1^2 (\tilde q + \tilde\tau \bar q)$. In training, the same holds without the tildes.
#
# Stage II fits the readout to training scores. Given such a score $u$, the input $g$ is Gaussian
# with mean $\beta u$ and variance $1 - \beta c_1 m$. So, with $\psi$ a standard normal, the readout
# (18) is
#
# $$
# \hat\sigma(u) = \E_\psi\, \sigma_\star\bigl(\beta u + \sqrt{1 - \beta c_1 m}\; \psi\bigr), \qquad
# \beta = \frac{m}{c_1 (q + \tau \bar q)}.
# $$
#
# The test feeds its own scores to this fixed readout. There the mean label $\E[y_0 \mid u]$ is the
# same formula, with tildes on $m$, $q$ and $\tau$. The label has variance 1, so the error is
#
# $$
# \mathcal E = 1 + \E\bigl[\hat\sigma(u)^2 - 2\, \hat\sigma(u)\, \E[y_0 \mid u]\bigr].
# $$
#
# This step takes one $\tilde m$ to serve for all tasks. It fails if some are learned far better
# than others, and `predict` then refuses.


# %%
def errors(problem, C, C_test):
    """Rows: linear attention, the feature learner. Columns: the pool, fresh tasks."""
    pool, fresh, q_bar = overlaps(problem, C, C_test)
    teacher, c1 = problem.teacher, problem.teacher.hermite(1)
    noise = (1 + problem.noise) * problem.d / problem.context * q_bar  # of the score
    test_noise = (1 + problem.test_noise) * problem.d / problem.test_length * q_bar
    beta = c1 * pool[0] / (c1**2 * pool[1] + noise)
    psi, weights = gaussian_panels(np.linspace(-9, 9, 37), 8)

    def smoothed(mean, variance):
        return teacher(mean[:, None] + np.sqrt(variance) * psi) @ weights

    found = []
    for m, q in (pool, fresh):
        variance = c1**2 * q + test_noise
        u, correlation = np.sqrt(variance) * psi, c1 * m / np.sqrt(variance)
        readout = smoothed(beta * u, 1 - beta * c1 * pool[0])
        label = smoothed(correlation * psi, 1 - correlation**2)  # E[y_0 | u] in the test
        linear = 1 - 2 * c1**2 * m + variance
        found.append([linear, 1 + weights @ (readout * (readout - 2 * label))])
    return np.transpose(found)


# %% [markdown]
# The package solves the same equations in another form, which loses no digits to cancellation. We
# compare the two where everything is shifted at once: the test favours the directions that training
# neglects, and its context is longer and noisier.

# %%
learners = [LinearAttention(), FeatureLearner()]
sizes = {"d": DIMENSION, "n_tasks": DIMENSION, "n_prompts": N_PROMPTS, "context": CONTEXT}
base = Problem(**sizes, noise=NOISE, teacher=TEACHER)
shifted = base.replace(
    ridge=0.5,
    task_law=law,
    test_task_law=TaskLaw.covariance(decay[::-1]),
    test_context=2 * CONTEXT,
    test_noise=0.5,
)

# %% tags=["check"]
# Compare the errors above with the package's
check_close(
    "Both errors of both learners",
    [(r.memorization, r.generalization) for r in predict(shifted, learners)],
    errors(shifted, C, C[::-1]),
    rtol=1e-3,
    why="this page's quadrature, if the teacher has a kink",
    wrong={
        r"$C$ for $\tilde C$": errors(shifted, C, C),
        "no test noise": errors(shifted.replace(test_noise=0), C, C[::-1]),
    },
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
subspace = DIMENSION / RANK * (np.arange(DIMENSION) < RANK)  # the diagonal of C
low_rank = base.replace(task_law=TaskLaw.subspace(RANK))
pool_sizes = [RANK // 2, RANK, 2 * RANK, 8 * RANK]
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


# %% tags=["check"]
# Compare the trained errors with this page's theory
def three_tests(sizes, C):
    """The errors on the pool, on fresh tasks of its law, and on the sphere."""
    problems, sphere = [low_rank.replace(n_tasks=n) for n in sizes], np.ones(DIMENSION)
    return np.array(
        [np.c_[errors(p, C, C), errors(p, C, sphere)[:, 1]] for p in problems]
    )


measured, measured_se = np.moveaxis(np.reshape(trained, (-1, 2, 3, 2)), -1, 0)
theory = three_tests(pool_sizes, subspace)
wrong = {"the paper's $C = I$": three_tests(pool_sizes, np.ones(DIMENSION))}
order = {"bias": 2 * theory / RANK, "why": "terms of relative order $2/r$"}
check_sampled("The trained errors", measured, theory, measured_se, wrong=wrong, **order)

# %% tags=["hide-input"]
# Draw the three tests against the size of the pool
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
    alt="For both learners, the error on fresh tasks of the subspace falls to meet the "
    "error on the pool once the pool exceeds the rank. The error on tasks from the whole "
    "sphere stays high.",
    caption="**A pool must fill its subspace, not the whole space.** Training tasks have "
    f"rank $r = {RANK}$ (grey line), at $d = {DIMENSION}$, $L = {CONTEXT}$ and "
    f"$N = {N_PROMPTS}$. Lines are this page's theory. Each dot is one training run, with "
    "the standard error of its test; all runs share their test inputs.",
    tolerance=0.02,
)

# %% [markdown]
# ## What it means
#
# - **The rank takes the place of $d$.** Memorization turns into generalization at $N_0 \approx r$.
#   And a direction is kept once its eigenvalue $d/r$ is large beside the noise $\tau$, which is of
#   the order of $d/L$. So a context needs $L \gg r$ demonstrations, not $L \gg d$.
# - **The number of prompts is the exception.** $W$ still has $d^2$ entries to fit. With a weak
#   ridge, the noise $\xi$ of (T3) still peaks at $N = d^2$.
# - **No pool makes up for a missing direction.** A task from the sphere has the share $1 - r/d$ of
#   its squared length outside the subspace, where the mean of $W$ is zero. So $\tilde m$ is at most
#   $r/d$. Linear attention loses that share of the linear part $c_1^2$, however many tasks, prompts
#   and demonstrations it gets.
#
# Variances that decay, $\Sigma_j = j^{-p}$, do less harm than a subspace. A weak direction is
# discarded only while its eigenvalue is below $\tau$, and $\tau$ falls as the context grows.
#
# **Try it.** Test on the reversed covariance. How long must the context be before the shift stops
# mattering?


# %% tags=["hide-input"]
# The explorer: both learners' errors, for variances that decay
def decaying_tasks(p, alpha, test):
    variances = np.arange(1.0, 129) ** -p
    laws = {
        "task_law": TaskLaw.covariance(variances),
        "test_task_law": TaskLaw.covariance(test(variances)),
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
# $k^2 + (s + \phi - 1) k - s = 0$. This is the Marchenko–Pastur equation in $r$ dimensions. As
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
# test task has the share $f$ of its squared length inside the subspace. Derive the error of linear
# attention as `error_inside(f, r, L)`. Below which $f$ would you do better to train on the sphere?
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
# the less there is to gain from knowing the subspace.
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

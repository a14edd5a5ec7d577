# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
# numbering:
#   equation: false
# ---
#
# <details><summary>Downloaded this page alone? Install iclnb 0.3.0 first (click here).</summary>
#
# In a new cell, run `%pip install "PATH[book]"`, where `PATH` is that release of the
# book's repository, as a folder or a zip file. On Colab, upload the zip file first.
# $\def\E{\mathbb{E}}$
#
# </details>

# %% [markdown]
# # Does the ranking survive?
#
# On fresh tasks, with enough tasks in the pool, the paper's feature learner beats its kernel
# learner. But its test prompts are drawn like its training prompts. **Does the ranking hold for
# low-rank tasks, and when the test brings other tasks, more noise or another teacher?**
#
# There is a reason for doubt. The feature learner needs fewer demonstrations because it estimates
# less from them. It reads only a direction from the context, and keeps the teacher's shape in its
# readout. The kernel learner reads the shape from the context too. If the teacher changes, a shape
# that is stored in the weights cannot change with it.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown

from iclnb import (
    FeatureLearner,
    KernelLearner,
    Problem,
    TaskLaw,
    Teacher,
    evaluate,
    predict,
    simulate,
)
from iclnb.book import check_answer, check_exact, check_sampled, check_that, mean_and_se
from iclnb.harmonics import dimension, gegenbauer
from iclnb.plotting import (
    Explorer,
    Guide,
    HeatMap,
    Panel,
    Slider,
    plot_theory,
    plot_trained,
    show,
    use_style,
)
from iclnb.quadrature import gaussian_panels

use_style()
NAMES = {"kernel": "kernel learner", "feature": "feature learner"}

# %% [markdown]
# The teachers of this page mix the first two Hermite polynomials, by an angle $\theta$:
#
# $$
# \sigma_\theta = c_1 H_1 + c_2 H_2, \qquad c_1 = \cos\theta, \quad c_2 = \sin\theta.
# $$
#
# The paper's teacher (24) has $\theta = 30°$. The kernel learner has degrees 1 and 2, so it can
# represent them all.

# %% tags=["settings"]
ANGLE = 30  # of the training teacher, in degrees
DIMENSION = 8
N_TASKS = 64
N_PROMPTS = 12_000
CONTEXT = 128
NOISE = 0.01
SEED = 0


# %%
def coefficients(angle):
    return np.cos(np.radians(angle)), np.sin(np.radians(angle))


def teacher_at(angle):
    c1, c2 = coefficients(angle)
    return Teacher.from_hermite({1: c1, 2: c2})


learners = [KernelLearner(), FeatureLearner(readout_prompts=4096)]
base = Problem(
    d=DIMENSION,
    n_tasks=N_TASKS,
    n_prompts=N_PROMPTS,
    context=CONTEXT,
    noise=NOISE,
    teacher=teacher_at(ANGLE),
)

# %% [markdown]
# ## Low-rank tasks, and tasks from elsewhere
#
# [The previous page](structured_tasks.ipynb) found that for tasks in a subspace, its rank $r$ takes
# the place of $d$. We expect the same of the kernel learner. The degree-2 harmonics of such tasks
# span only $r(r+1)/2$ directions, and $W$ can discard the noise in all others. So the feature
# learner should need a context of order $r$, and the kernel learner one of order $r^2$. The feature
# learner's lead should shrink as the rank falls, but not vanish.
#
# The limits of large $d$ do not cover the kernel learner here, but the [finite-size
# theory](finite_theory.ipynb) does. We train both learners at each rank, and test them on fresh
# tasks from their subspace and from the whole sphere.


# %%
def test(runs, problem):
    """Each trained learner's error on this problem's fresh tasks, and its standard error."""
    results = [evaluate(run, problem, seed=SEED, n_test=4096) for run in runs]
    return [(result.generalization, result.generalization_se) for result in results]


ranks = [1, 2, DIMENSION // 2, DIMENSION]
inside = [base.replace(task_law=TaskLaw.subspace(rank)) for rank in ranks]
outside = [problem.replace(test_task_law=TaskLaw.sphere()) for problem in inside]
runs = [simulate(problem, learners, seed=SEED, n_test=16) for problem in inside]
by_rank = np.array([list(map(test, runs, tests)) for tests in (inside, outside)])


# %% tags=["check"]
# Compare the trained errors with the finite-size theory, and the two learners in it
def finite(problem):
    return [
        r.generalization for r in predict(problem, learners, method="finite", seed=SEED)
    ]


theory = np.array([list(map(finite, tests)) for tests in (inside, outside)])
wrong = {
    "the rank ignored": theory[:, [-1] * len(ranks)],
    "the shift ignored": theory[[0, 0]],
}
order = {"bias": 0.06 * theory, "why": "the 6% that the finite-size theory is held to"}
check_sampled(
    "The trained errors", by_rank[..., 0], theory, by_rank[..., 1], wrong=wrong, **order
)
lead = theory[..., 0] / theory[..., 1]
check_that(
    "The feature learner leads inside every subspace",
    (lead[0] > 1).all() and lead[1, 0] < 1,
    f"by a factor of {lead[0, -1]:.1f} at full rank and {lead[0, 0]:.1f} at rank 1; "
    f"outside that one, {lead[1, 0]:.2f}",
)

# %% tags=["hide-input"]
# Draw both tests against the rank
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.1))
for i, title in enumerate(["test tasks from the subspace", "test tasks from the sphere"]):
    for j, (color, name) in enumerate(NAMES.items()):
        plot_theory(axes[i], ranks, theory[i, :, j], color, label=name)
        plot_trained(axes[i], ranks, by_rank[i, :, j, 0], color, by_rank[i, :, j, 1])
    axes[i].set(
        xlabel="rank $r$ of the training tasks", xticks=ranks, title=title, ylim=(0, None)
    )
axes[0].set_ylabel(r"error $\mathcal{E}_G$")
axes[0].legend()
show(
    fig,
    alt="Inside the subspace the feature learner has the lower error at every rank. On "
    "the sphere both errors near 1 as the rank falls, and at the lowest ranks the kernel "
    "learner's is slightly lower.",
    caption="**Low rank keeps the ranking, and tasks from outside a small subspace end "
    "it.** Lines join the finite-size theory at these ranks, and dots are single training "
    f"runs, at $d = {DIMENSION}$, $N_0 = {N_TASKS}$, $N = {N_PROMPTS}$ and "
    f"$L = {CONTEXT}$. The panels have different scales.",
    tolerance=0.02,
)

# %% [markdown]
# Outside a small subspace, both learners do about as badly as predicting zero. The kernel learner
# is slightly ahead there, for a simple reason. When attention finds no signal, its output is near
# zero, and that is the kernel learner's prediction. The feature learner has learned that a score of
# zero means that the teacher's input is near zero. So it predicts about $\sigma_\star(0)$, which is
# not the mean label. Exercise 1 finds what that costs.
#
# ## Another teacher, or more noise
#
# For these two shifts we return to the sphere, with unlimited tasks and prompts as in Theorem 1.
# The training teacher has the coefficients $c_1, c_2$, and the test teacher
# $\tilde c_1, \tilde c_2$. Both contexts have length $L = \alpha d$. Their labels carry noise of
# variance $\Delta$ in training, and $\tilde\Delta$ in the test.
#
# ### The kernel learner
#
# **[limit: $d \to \infty$]** On the $D_{k,d}$ harmonics of degree $k$, the context's summary
# estimates the teacher's part of that degree. In training, that part has the variance $c_k^2$, and
# each harmonic adds the noise $(1 + \Delta)/L$. The trained $W$ multiplies the estimate by the
# signal's share, $\eta_k$.
#
# In the test, the summary estimates the *test* teacher's part, and $W$ still multiplies it by
# $\eta_k$. So the share $1 - \eta_k$ of the signal is missed, and the share $\eta_k$ of the noise
# is let through. As in Theorem 1's (20), their squares add up:
#
# $$
# \begin{gathered}
# \mathcal E^{\rm kernel} = \sum_{k=1,2} \Bigl[\tilde c_k^2 (1 - \eta_k)^2
# + (1 + \tilde\Delta) \frac{D_{k,d}}{L}\, \eta_k^2\Bigr], \cr
# \eta_k = \frac{c_k^2}{c_k^2 + (1 + \Delta) D_{k,d}/L}.
# \end{gathered} \tag{T7}
# $$
#
# The training teacher only sets how much each degree is shrunk. The signs of the $\tilde c_k$ do
# not appear at all.
#
# ### The feature learner
#
# **[limit: $d \to \infty$]** The feature learner's $W$ is a multiple of $I$. The readout can undo
# any factor, so we take $W = I$. Write $g$ for the teacher's input, and $z$ for an independent
# standard normal. In training the score is
#
# $$
# u = c_1 g + \sqrt b\, z, \qquad b = (1 + \Delta)/\alpha.
# $$
#
# Given $u$, the input $g$ is Gaussian, with a mean $\hat g$ and a variance $1 - r_\alpha$, where
#
# $$
# \hat g = \frac{c_1 u}{c_1^2 + b}, \qquad r_\alpha = \frac{c_1^2}{c_1^2 + b}.
# $$
#
# The readout is the teacher's average over that law. Under it, the mean of $g^2 - 1$ is
# $\hat g^2 - r_\alpha$, so
#
# $$
# \hat\sigma = c_1 \hat g + c_2\, \frac{\hat g^2 - r_\alpha}{\sqrt 2}.
# $$
#
# In the test the score is $\tilde c_1 g + \sqrt{\tilde b}\, z$, with
# $\tilde b = (1 + \tilde\Delta)/\alpha$. The readout still computes $\hat g$ from it as before. So
# $\hat g$ now has the covariance $p$ with $g$, and the variance $s$:
#
# $$
# p = \frac{c_1 \tilde c_1}{c_1^2 + b}, \qquad
# s = \frac{c_1^2\, (\tilde c_1^2 + \tilde b)}{(c_1^2 + b)^2}.
# $$
#
# For Gaussians, odd moments vanish, $\E[\hat g^2 H_2(g)] = \sqrt 2\, p^2$, and
# $\E[\hat g^4] = 3s^2$. With the test label $y_0 = \tilde c_1 g + \tilde c_2 H_2(g)$, that gives
#
# $$
# \begin{aligned}
# \E[y_0 \hat\sigma] &= c_1 \tilde c_1\, p + c_2 \tilde c_2\, p^2, \cr
# \E[\hat\sigma^2] &= c_1^2 s + \tfrac12 c_2^2\, (3s^2 - 2 s\, r_\alpha + r_\alpha^2).
# \end{aligned}
# $$
#
# The label has variance 1. So the squared error is
#
# $$
# \begin{aligned}
# \mathcal E^{\rm feature} = {} & 1 - 2\,(c_1 \tilde c_1\, p + c_2 \tilde c_2\, p^2) \cr
# & + c_1^2 s + c_2^2 \Bigl(s^2 + \frac{(s - r_\alpha)^2}{2}\Bigr).
# \end{aligned} \tag{T8}
# $$
#
# With no shift, $p = s = r_\alpha$, and this is Theorem 1's
# $1 - c_1^2 r_\alpha - c_2^2 r_\alpha^2$. Unlike the kernel learner's error, it holds the product
# $c_2 \tilde c_2$, with its sign.


# %%
def shrinkage(k, d, L, angle):  # eta_k
    signal = coefficients(angle)[k - 1] ** 2
    return signal / (signal + (1 + NOISE) * dimension(k, d) / L)


def limit_errors(d, L, angle, test_angle, test_noise):
    """(T7) and (T8). The test teacher's coefficients are t1 and t2."""
    (c1, c2), (t1, t2) = coefficients(angle), coefficients(test_angle)
    kernel = 0
    for k, t in ((1, t1), (2, t2)):
        eta, noise = shrinkage(k, d, L, angle), (1 + test_noise) * dimension(k, d) / L
        kernel = kernel + t**2 * (1 - eta) ** 2 + noise * eta**2

    gain = c1 / (c1**2 + (1 + NOISE) * d / L)  # from the score to g-hat
    r_alpha, p, s = gain * c1, gain * t1, gain**2 * (t1**2 + (1 + test_noise) * d / L)
    square = c1**2 * s + c2**2 * (s**2 + (s - r_alpha) ** 2 / 2)
    return np.array([kernel, 1 - 2 * (c1 * t1 * p + c2 * t2 * p**2) + square])


# %% [markdown]
# For a shift of noise alone, `predict` must give the same errors. It knows only one teacher at a
# time, so we test a shift of teacher on sampled prompts, at $d = 64$. There $W$ is set to its
# limit, and the readout is fitted to training prompts.

# %% tags=["check"]
# Compare (T7) and (T8) with the package, and with prompts from another teacher
noises = np.array([0, 1, 10])
unlimited = base.replace(n_tasks=np.inf, n_prompts=np.inf, test_noise=noises)
check_exact(
    "With more noise",
    [result.generalization for result in predict(unlimited, learners)],
    limit_errors(DIMENSION, CONTEXT, ANGLE, ANGLE, noises),
    wrong={"no test noise": limit_errors(DIMENSION, CONTEXT, ANGLE, ANGLE, 0 * noises)},
)


# By the addition theorem (27), a demonstration enters only through its angles to the task
# and to the query. So two coordinates of each input are enough, and a large d is cheap.
def limit_scores(d, L, n, angle, noise, rng):
    """For n prompts: y_0, and the mean of y_l h_k(x_l).h_k(x_0) for k = 1 and 2."""
    x = rng.standard_normal((2, n, L + 1))  # along the task, and towards the query
    x *= np.sqrt(d / (x[0] ** 2 + x[1] ** 2 + rng.chisquare(d - 2, (n, L + 1))))
    y = teacher_at(angle)(x[0])
    cosine = x[0, :, :1] / np.sqrt(d)
    overlap = cosine * x[0, :, 1:] + np.sqrt(1 - cosine**2) * x[1, :, 1:]
    labels = y[:, 1:] + np.sqrt(noise) * rng.standard_normal((n, L))
    kernels = [np.sqrt(dimension(k, d)) * gegenbauer(k, d, overlap) for k in (1, 2)]
    return y[:, 0], *(np.mean(labels * kernel, axis=1) for kernel in kernels)


d, L, test_angle, rng = 64, 1024, -50, np.random.default_rng([SEED, 0])
y, u, _ = limit_scores(d, L, 3000, ANGLE, NOISE, rng)
readout = np.polynomial.Polynomial.fit(u, y, 2)

y, u, second = limit_scores(d, L, 5000, test_angle, 1.0, rng)
kernel = shrinkage(1, d, L, ANGLE) * u + shrinkage(2, d, L, ANGLE) * second
mean, se = mean_and_se(np.transpose([y - kernel, y - readout(u)]) ** 2)
limit = limit_errors(d, L, ANGLE, test_angle, 1.0)
check_sampled(
    "With another teacher",
    mean,
    limit,
    se,
    bias=3 * limit / d,
    why="$3/d$, by which the labels' power is lower on the sphere",
    wrong={
        r"the sign of $\tilde c_2$ ignored": limit_errors(d, L, ANGLE, -test_angle, 1.0),
        "the teacher's shift ignored": limit_errors(d, L, ANGLE, ANGLE, 1.0),
    },
)

# %% [markdown]
# ### The trained learners
#
# Now take the two learners that we trained above at full rank. `evaluate` gives them prompts from
# other teachers, and then prompts with more noise. The *mirrored* teacher has the angle $-\theta$:
# the same linear part, and the opposite quadratic part.

# %%
angles, test_noises = np.arange(-90, 91, 30) + ANGLE % 30, [0, 1, 2, 4]
by_angle = np.array([test(runs[-1], base.replace(teacher=teacher_at(a))) for a in angles])
by_noise = np.array([test(runs[-1], base.replace(test_noise=n)) for n in test_noises])

# %% tags=["hide-input"]
# Draw both shifts, over the limits (T7) and (T8)
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.1), sharey=True)
circle = np.linspace(angles[0], angles[-1], 91)
levels = np.linspace(0, test_noises[-1], 21)
along_angle = limit_errors(DIMENSION, CONTEXT, ANGLE, circle, 0)
along_noise = limit_errors(DIMENSION, CONTEXT, ANGLE, ANGLE, levels)
for j, (color, name) in enumerate(NAMES.items()):
    plot_theory(left, circle, along_angle[j], color)
    plot_trained(left, angles, by_angle[:, j, 0], color, by_angle[:, j, 1])
    plot_theory(right, levels, along_noise[j], color, label=name)
    plot_trained(right, test_noises, by_noise[:, j, 0], color, by_noise[:, j, 1])
left.axvline(ANGLE, color="0.6", linewidth=0.8)
left.set(
    xlabel=r"test teacher $\tilde\theta$ (degrees)",
    ylabel=r"error $\mathcal{E}_G$",
    xticks=angles,
)
right.set(xlabel=r"test noise $\tilde\Delta$", ylim=(0, None))
right.legend()
show(
    fig,
    alt="Against the test teacher, the feature learner has a narrow valley at its "
    "training teacher and is far worse elsewhere, while the kernel learner's error "
    "changes far less. Against noise, both errors rise and the feature learner's stays "
    "lower.",
    caption="**A new teacher reverses the ranking, and this much noise does not.** Dots "
    f"are the learners trained at $d = {DIMENSION}$ on the teacher at the grey line. "
    "Lines are the limits (T7) and (T8), which so small a $d$ follows in shape only.",
    tolerance=0.02,
)


# %% tags=["check"]
# Require each lead to exceed four standard errors
def standard_errors_ahead(measured):
    """By how many standard errors the feature learner is ahead."""
    return (measured[:, 0, 0] - measured[:, 1, 0]) / np.hypot(*measured[:, :, 1].T)


mirror = np.abs(angles + ANGLE).argmin()
check_that(
    "The feature learner leads at each noise, and loses on the mirrored teacher",
    (standard_errors_ahead(by_noise) > 4).all()
    and standard_errors_ahead(by_angle)[mirror] < -4,
    f"{by_angle[mirror, 1, 0]:.1f} against {by_angle[mirror, 0, 0]:.1f} there",
)

# %% [markdown]
# In the limit, enough noise reverses the ranking too. The kernel learner's error grows like
# $\tilde\Delta$. The feature learner's grows like $\tilde\Delta^2$, because its readout squares the
# noisy score.
#
# **Try it.** The map shows both shifts together. Lengthen the context: why does the feature
# learner's region shrink, when both learners only get better on their own teacher?


# %% tags=["hide-input"]
# The explorer: the ratio of (T7) to (T8), over both shifts
def who_wins(d, alpha, angle):
    circle, levels = np.linspace(-90, 90, 61), np.geomspace(0.01, 100, 25)
    kernel, feature = limit_errors(d, alpha * d, angle, circle, levels[:, None])
    ratio = np.log10(kernel / feature)
    return Panel(
        HeatMap(
            circle,
            levels,
            ratio,
            "log10 of kernel error over feature error",
            limit=1,
            below="kernel learner better",
            above="feature learner better",
        ),
        Guide(x=angle, label="training teacher"),
        xlabel="test teacher (degrees)",
        ylabel="test noise",
        yscale="log",
    )


Explorer(
    who_wins,
    d=Slider("Dimension $d$", [8, 16, 32, 128, 512], start=32),
    alpha=Slider("Context length $L/d$", [2, 8, 32, 128, 512], start=32),
    angle=Slider("Training teacher (degrees)", [10, 20, 30, 45, 60], start=30),
)

# %% [markdown]
# ## What it means

# %% tags=["remove-input"]
circle = np.arange(-90, 90.05, 0.1)
levels = np.arange(0, 1000, 0.1)
swamped = levels[np.less(*limit_errors(32, 1024, ANGLE, ANGLE, levels)).argmax()]
windows = []
for L in (1024, 16_384):
    kernel, feature = limit_errors(32, L, ANGLE, circle, 0)
    ahead = circle[feature < kernel]
    windows.append(
        f"from {ahead.min():.0f}° to {ahead.max():.0f}°" if ahead.size else "nowhere"
    )
Markdown(rf"""
| The change | The feature learner's lead |
|---|---|
| Low-rank tasks, in training and test | Lasts, but shrinks as the rank falls |
| Test tasks outside a small training subspace | Goes, as both learners fail |
| Noise in the test's demonstrations | Lasts until the noise is very large |
| Another teacher | Reverses, outside a window around the training teacher |

Take the paper's $d = 32$ and $L = 1024$, and train at {ANGLE}°. By the limits (T7) and (T8), that
window runs {windows[0]}. With 16 times the context it runs {windows[1]}: a long context lets the
kernel learner find any of these teachers, and does nothing for a wrong readout. At $L = 1024$,
noise alone needs the variance $\tilde\Delta = {swamped:.0f}$ to reverse the ranking, where the
teacher has variance 1.
""")

# %% [markdown]
# So the feature learner's lead rests on the teacher being the same in training and in the test, as
# it is in the paper. It is cheap to retrain, though. Its $W$ suits any teacher with
# $\tilde c_1 \ne 0$. Fitting Stage II again, a regression in one variable, restores the error of
# Theorem 1.
#
# These conclusions rest on teachers of degree 2, and on one pool and one training run for each
# rank.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# A feature learner was trained without noise on the paper's teacher, with unlimited tasks from a
# subspace of large rank $r$, and $L = \alpha r$. It is tested on a task orthogonal to
# the subspace. Derive its error as `blind_error(alpha)`. What is the limit for long contexts?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# In training the rank takes the place of $d$, so $b = 1/\alpha$. In the test, $W$ removes the
# signal from the score and leaves its noise. What are $p$ and $s$?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def from_package(alpha):  # in so many dimensions, a random task misses the subspace
        laws = {"task_law": TaskLaw.subspace(1000), "test_task_law": TaskLaw.sphere()}
        sizes = {
            "d": 1e12,
            "n_tasks": np.inf,
            "n_prompts": np.inf,
            "context": 1000 * alpha,
        }
        return predict(Problem(**sizes, **laws, noise=0), FeatureLearner()).generalization

    check_answer(answer, from_package, at=[0.5, 4, 100], **options)


# %% tags=["answer"]
def blind_error(alpha):
    return ...  # your answer


mark_1(blind_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The score is pure noise of variance $b$, so $p = 0$ and
# $s = c_1^2 b/(c_1^2 + b)^2 = r_\alpha(1 - r_\alpha)$. Then $s - r_\alpha = -r_\alpha^2$, and (T8)
# is $1 + c_1^2 s + c_2^2 (s^2 + r_\alpha^4/2)$. For long contexts $r_\alpha \to 1$, which leaves
# $1 + c_2^2/2 = 1 + \sigma_\star(0)^2 = 9/8$: worse than predicting zero.
# :::


# %% tags=["solution"]
# The solution's code
def blind_error_solved(alpha):
    r_alpha = 0.75 / (0.75 + 1 / alpha)
    s = r_alpha * (1 - r_alpha)
    return 1 + 0.75 * s + 0.25 * (s**2 + r_alpha**4 / 2)


mark_1(blind_error_solved, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Flip the sign of every test label, so that the test teacher is $-\sigma_\star$. By (T7) the kernel
# learner does not notice. Derive the feature learner's error for any teacher, as
# `flipped_error(c, r_alpha)`, where `c` lists $c_1, c_2, \dots$. For which teachers does the flip
# cost nothing?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# On the standardised training score $T$, the readout is $\sum_k c_k r_\alpha^{k/2} H_k(T)$, which
# is also the mean of the label given $T$. What does the flip do to the score, and to $H_k$?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_quadrature(c, r):
        teacher = Teacher.from_hermite(dict(enumerate(c, start=1)))
        t, w = gaussian_panels(np.linspace(-10, 10, 11))

        def labels(scores):
            return teacher(np.sqrt(r) * scores[:, None] + np.sqrt(1 - r) * t)

        return w @ (-labels(t) - (labels(-t) @ w)[:, None]) ** 2 @ w

    check_answer(
        answer, by_quadrature, at=[([0.8, 0.6], 0.7), ([0.5] * 4, 0.9)], **options
    )


# %% tags=["answer"]
def flipped_error(c, r_alpha):
    return ...  # your answer


mark_2(flipped_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The score becomes $-T$, so the prediction is $\sum_k (-1)^k c_k r_\alpha^{k/2} H_k(T)$, while the
# label has the mean $-\sum_k c_k r_\alpha^{k/2} H_k(T)$. Odd degrees still agree. Each even degree
# has the wrong sign, which adds $4 c_k^2 r_\alpha^k$ to Theorem 1's $1 - \sum_k c_k^2 r_\alpha^k$.
# Odd teachers lose nothing, as for them the flip is just the task $-a$.
# :::


# %% tags=["solution"]
# The solution's code
def flipped_error_solved(c, r_alpha):
    return 1 + sum(
        (-1 if k % 2 else 3) * c_k**2 * r_alpha**k for k, c_k in enumerate(c, start=1)
    )


mark_2(flipped_error_solved, solution=True)

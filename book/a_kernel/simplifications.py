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
# # Three simplifications
#
# So far we have taken limits but assumed nothing. To predict what training does, the paper now
# replaces real prompts by simpler ones, three times over. None of the replacements is true sample
# by sample. **Do they change the error, and does the change fade as the problem grows?** This page
# covers (39) and (66) to (70).

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy import stats

from iclnb import KernelLearner, Problem, predict
from iclnb.book import (
    check_answer,
    check_close,
    check_rate,
    check_sampled,
    check_that,
    mean_and_se,
    on_sphere,
)
from iclnb.book.by_hand.kernel import (
    draw_prompts,
    fit_ridge,
    fresh_task_error,
    label_power,
    n_features,
    pool_noise,
    task_matrix,
    task_vectors,
)
from iclnb.book.teachers import PAPER, mixture
from iclnb.harmonics import gegenbauer, harmonics
from iclnb.plotting import COLORS, plot_theory, plot_trained, show, table, use_style
from iclnb.quadrature import gaussian_rule, sphere_rule

use_style()

# %% tags=["settings"]
TEACHER = PAPER
NOISE = 0.5  # large, so that a formula which forgets it is caught
DIM = 12  # for the last section; the others vary d, or take the paper's
SEED = 0

# %% [markdown] tags=["quotes-39", "quotes-87"]
# ## The residual is noise
#
# **[ansatz: Gaussian equivalence]** The residual $r$ is uncorrelated with every feature, and to a
# linear method that is much what noise looks like. The paper replaces it by independent Gaussian
# noise of the same variance, in training, (39), and in testing, (87):
#
# $$
# y = \frac{\theta(a)^\top h(x)}{\sqrt D} + \tilde\epsilon, \qquad
# \tilde\epsilon \sim \mathcal N(0, \Delta + \nu_{\rm out}). \tag{16, 39}
# $$
#
# Take a hard case: a learner with degree 1 only. For the paper's teacher the residual is then
# $(g^2 - 1) / \sqrt 8$. It is strongly skewed, and far from independent: it is a function of the
# signal. We train on the same inputs with true labels, with the surrogate's, and, for comparison,
# with labels from which the residual is simply dropped.

# %%
c1 = TEACHER.hermite(1)
labels = {  # the function of g, and the variance of the noise that is added to it
    "true": (TEACHER, NOISE),
    "surrogate": (lambda g: c1 * g, NOISE + 1 - c1**2),
    "dropped": (lambda g: c1 * g, NOISE),
}


def error_after_training(d, kind, rng):
    n_tasks, L, N = 2 * d, 2 * d, 6 * d * d
    tasks = rng.choice(on_sphere(rng, n_tasks, d), N)
    function, variance = labels[kind]
    W = fit_ridge(*draw_prompts(rng, tasks, L, variance, function, [1]), 1e-3 * n_tasks)
    if kind == "true":
        return fresh_task_error(
            W, np.full(d, TEACHER.gegenbauer(1, d)), label_power(TEACHER, d), L
        )
    return fresh_task_error(W, np.full(d, c1), c1**2 + variance - NOISE, L)


# %% tags=["claim-A5"]
pools = {6: 128, 12: 32, 24: 6}  # dimension: number of pools
errors = {
    kind: [
        np.array(
            [
                error_after_training(d, kind, np.random.default_rng([SEED, 1, i]))
                for i in range(n)
            ]
        )
        for d, n in pools.items()
    ]
    for kind in labels
}
gaps = {
    kind: np.array(
        [np.mean(e - true) for e, true in zip(each, errors["true"], strict=True)]
    )
    for kind, each in errors.items()
}
wrong = {"dropping the residual": gaps["dropped"]}
shifted = np.add(
    list(pools), 2
)  # the sphere's moments differ from a Gaussian's by 1 / (d + 2)
check_rate(
    "The errors, in $d + 2$", shifted, gaps["surrogate"], 1, eq=[39, 50, 87], wrong=wrong
)

# %% tags=["hide-input"]
g = on_sphere(np.random.default_rng([SEED, 2]), 50_000, max(pools))[:, 0]
residual, width = TEACHER(g) - c1 * g, np.sqrt(1 - c1**2)
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
t = width * np.linspace(-3, 5, 200)
bins = np.arange(max(residual.min(), t[0]), t[-1], width / 6)
left.hist(residual, bins, density=True, color=COLORS["kernel"], label="true residual")
plot_theory(left, t, stats.norm.pdf(t, scale=width), "linear", label="surrogate")
left.set(xlabel="residual $r$", ylabel="density")
left.legend()
for kind, color in [("true", "kernel"), ("surrogate", "linear"), ("dropped", "guide")]:
    mean, se = np.transpose([mean_and_se(each) for each in errors[kind]])
    plot_trained(right, list(pools), mean, color, se, label=kind, linestyle=":")
right.set(xscale="log", xlabel="dimension $d$", ylabel=r"error $\mathcal{E}_G$")
right.set_xticks(list(pools), labels=list(pools))
right.minorticks_off()
right.legend(loc="center right")
show(
    fig,
    alt="Left: the residual's histogram is sharply skewed, unlike the Gaussian drawn over it. "
    "Right: the errors with true and surrogate labels approach each other as d grows, while the "
    "error without the residual stays far below.",
    caption=f"**Unlike labels, like errors.** Left: the residual, of skewness "
    f"{stats.skew(residual):.1f}, and its stand-in at $d = {max(pools)}$. Right: trained errors at "
    "$N_0 = L = 2d$ and $N = 6d^2$, with standard errors over task pools.",
)

# %% tags=["remove-input"]
multiples = gaps["surrogate"] / [1 - label_power(TEACHER, d) for d in pools]
Markdown(
    f"The gap is {multiples.min():.1f} to {multiples.max():.1f} times $1 - v_d$, the variance that "
    "the true labels lack on the sphere. So even this gap need not be blamed on the shape of the "
    "residual."
)

# %% [markdown] tags=["quotes-66"]
# ## The context noise has no direction
#
# The noise in $v$ has the second moment $B(a) = \E[y^2 h h^\top]$. It is not a multiple of the
# identity, however large $d$ is. Along the task's own direction $\theta(a)$, the feature *is* the
# label. For a noiseless teacher within the learner's degrees, $B(a)$ is therefore
# $\E[y^4] / \E[y^2]$ in that direction, several times its average eigenvalue.
#
# **[ansatz: self-averaging]** But training sees the average of $B(a)$ over the pool, and a
# direction that is special for one task is ordinary for the other $N_0 - 1$. The paper replaces the
# pool's average by the sphere's, (65), and drops the factor $(L-1)/L$:
#
# $$
# \E[H_{ij} H_{i'j'} \mid a] \simeq \frac{\delta_{ii'}}{D} \big[ \theta \theta^\top + b I
# \big]_{jj'},
# \qquad b = \frac{1 + \Delta}{\alpha}. \tag{66}
# $$
#
# Here $\alpha = L / D$, so $b$ is the noise of a context, in the units of $\theta \theta^\top$.
#
# We can isolate the cost of this step. With infinitely many prompts, training finds the matrix that
# minimises (K1) of the [previous page](regression.ipynb), as in its last exercise. We compute that
# matrix and its memorization error twice, with the pool's true $B$ and with an isotropic one. Both
# use the sphere's coefficients. This passage is about the paper's Figure 2, and keeps its settings.

# %%
figure2 = Problem(d=32, n_tasks=24, n_prompts=np.inf, context=1024)
v_32 = label_power(PAPER, figure2.d)


def best_memorization(S, B):
    """Eq. (K1) for the best matrix. B is noiseless, as in a test prompt."""
    signal, identity, L = S / len(S), np.eye(len(S)), figure2.context
    in_test = (1 - 1 / L) * signal + B / L
    W = np.linalg.solve(in_test + figure2.noise * identity / L, signal).T
    return v_32 - 2 * np.sum(W * signal) + np.sum(W @ in_test * W)


# %% tags=["claim-A11"]
x = on_sphere(np.random.default_rng([SEED, 3]), 60_000, figure2.d)
h = harmonics(x).astype(np.float32)
sizes, results = [6, 24, 96], []
for n_tasks in sizes:
    pool = figure2.replace(n_tasks=n_tasks).tasks(SEED)
    S, B = (
        task_matrix(pool, exact=True),
        pool_noise(pool, PAPER, x, h),
    )  # B from the inputs x
    isotropic = v_32 * np.eye(len(S))
    along_tasks = np.sum(B * S) / np.trace(S)
    results.append(
        [along_tasks, *(best_memorization(S, M) for M in (B, isotropic, isotropic / 2))]
    )
own, true, ansatz, halved = np.transpose(results)

finite = predict(figure2, KernelLearner(), "finite", seed=SEED).memorization
check_close(
    "With the true $B$ of 24 tasks, against the package",
    true[1],
    finite,
    rtol=0.02,
    why="the sampling of $B$",
    wrong={"an isotropic $B$": ansatz[1]},
)
wrong = {"$b/2$": true / halved - 1}
check_rate(
    "The cost of the ansatz, in $N_0$", sizes, true / ansatz - 1, 1, eq=66, wrong=wrong
)

# %% tags=["remove-input"]
result_1 = predict(
    figure2.replace(n_tasks=sizes), KernelLearner(), check_domain=False
).memorization
names = [
    "$N_0$",
    "$B$ along a task",
    r"$\mathcal E_M$, true $B$",
    "isotropic $B$",
    "ratio − 1",
]
rows = zip(sizes, own, true, ansatz, true / ansatz - 1, result_1, strict=True)
Markdown(rf"""{table(rows, [*names, "Result 1"], ("g", ".2f", ".4f", ".4f", ".0%", ".4f")).data}

The ansatz becomes right as the pool grows, but the paper's pool of 24 is small, and a learner that
has memorized it listens in just the directions where $B$ is too large. The true error is
{true[1] / ansatz[1] - 1:.0%} above the isotropic one. This is X7 in the errata. Result 1 gives
{result_1[1]:.4f} against the true {true[1]:.4f}, closer than it deserves: its other limits, such as
$v_d = 1$, err the other way. Do not expect a trained kernel learner to match
$\mathcal E_M$ more closely than this with so few tasks. The
[finite-size theory](../beyond/finite_theory.ipynb) keeps the true $B$.""")

# %% [markdown] tags=["defines-67-68"]
# ## Only second moments matter
#
# The standard theory of regression wants a response that is linear in the regressors. Ours is not:
# $y_0$ does not depend on the context at all. But since $v \approx \theta / \sqrt D$, the matrix
# $\theta \theta^\top / D$ very nearly turns $H$ into the label. The paper therefore uses the
# surrogate
#
# $$
# \bar y_0 = \Tr\big(W_{\rm teacher} H^\top\big) + \epsilon_0, \qquad
# W_{\rm teacher} = \frac{\theta(a) \theta(a)^\top}{D}, \tag{67, 68}
# $$
#
# here with $\nu_{\rm in} = 1$. This is a linear regression with many teachers, one for each task.
# The noise $\epsilon_0$ is that of the query's label, with variance $\Delta$.
#
# **[exact]** How near is "very nearly"? Write $f = \theta^\top h(x) / \sqrt D$ for the kept part of
# a label. Then $\Tr(W_{\rm teacher} H^\top) = f_0 \cdot \frac1L \sum_\ell y_\ell f_\ell$. The
# average has mean 1 and is independent of $f_0$, so the surrogate misses $f_0$ by a mean square of
# $\operatorname{Var}(y f) / L$. In code we keep the sphere's coefficients, and so divide by their
# $\nu_{\rm in}$, called `nu`.

# %% tags=["claim-A12"]
rng = np.random.default_rng([SEED, 4])
D = L = n_features(DIM)
task_pool = on_sphere(rng, D, DIM)
tasks = rng.choice(task_pool, 30_000)
h0, v, _ = draw_prompts(rng, tasks, L, NOISE, TEACHER)
theta = task_vectors(tasks, TEACHER, exact=True)
nu, power = np.mean(theta**2), label_power(TEACHER, DIM) + NOISE
surrogate = np.sum(theta * h0, axis=1) * np.sum(theta * v, axis=1) / (D * nu)

g, weights = sphere_rule(DIM, TEACHER.kinks)
f = sum(TEACHER.gegenbauer(k, DIM) * gegenbauer(k, DIM, g) for k in (1, 2))
mismatch = (weights @ ((TEACHER(g) ** 2 + NOISE) * f**2) - nu**2) / (nu * L)
measured, se = mean_and_se((surrogate - np.sum(theta * h0, axis=1) / np.sqrt(D)) ** 2)
wrong = {"an isotropic $B$": power / L}
check_sampled("The surrogate's miss", measured, mismatch, se, eq=[67, 68], wrong=wrong)

# %% [markdown] tags=["defines-69", "derives-70"]
# ### What the replicas need
#
# The paper now hands its problem to a replica calculation. That method averages over the data with
# several copies of the learner in place at once, the *replicas* $W^1, W^2, \dots$;
# [ridge regression by replicas](../primer/warm_up.ipynb) shows why. All that matters here is that
# a prompt enters the loss of replica $i$ through one number, its error, which is called a *field*:
#
# $$
# u^i = \bar y_0 - \Tr(W^i H^\top) = \Tr\big[(W_{\rm teacher} - W^i) H^\top\big] + \epsilon_0.
# \tag{69}
# $$
#
# **[ansatz: Gaussian equivalence]** If the fields are jointly Gaussian, their covariance is all
# that the calculation ever learns about the data. To find it, use (66): for any two matrices,
# $\E[\Tr(U H^\top) \Tr(V H^\top) \mid a] = \Tr[U (\theta \theta^\top + bI) V^\top] / D$. Take
# $U = W_{\rm teacher} - W^i$ and $V = W_{\rm teacher} - W^j$, and note that
# $W_{\rm teacher} \theta = \theta$.
#
# - The part with $\theta \theta^\top$ is $(\theta - W^i \theta)^\top (\theta - W^j \theta) / D$.
#   Over the pool it averages to $1 - m^i - m^j + Q^{ij}$, with the overlap $m$ of (59) and
#   $Q^{ij} = \Tr(W^i S W^{j\top}) / D$.
# - The part with $b$ is $b \Tr(U V^\top) / D$. As $W_{\rm teacher}$ has rank one, it adds only
#   $O(1/D)$ to this, which leaves $b \thinspace \bar Q^{ij}$, with
#   $\bar Q^{ij} = \Tr(W^i W^{j\top}) / D$.
# - The label noise is the same in both fields, and adds $\Delta$.
#
# $$
# \E[u^i u^j] = 1 + \Delta - m^i - m^j + Q^{ij} + b \thinspace \bar Q^{ij}. \tag{70}
# $$
#
# We measure it for two fixed matrices. What (70) drops is the miss that we have just computed,
# times a factor that is below 1 for these two.

# %% tags=["claim-A12"]
rng = np.random.default_rng([SEED, 5])
W = np.array(
    [w * np.eye(D) + 0.3 * rng.standard_normal((D, D)) / np.sqrt(D) for w in (0.2, 0.8)]
)
epsilon = np.sqrt(power - nu) * rng.standard_normal(len(h0))  # label noise and residual
u = np.array([surrogate + epsilon - np.sum(h0 @ each * v, axis=1) for each in W]).T
measured, se = mean_and_se(u[:, :, None] * u[:, None, :])

S = task_matrix(task_pool, TEACHER, exact=True)
m, Q = np.einsum("aij,ij->a", W, S) / D, np.einsum("aij,bij->ab", W @ S, W) / D
Q_bar, b = np.einsum("aij,bij->ab", W, W) / D, power * D / L
formula = power - m[:, None] - m + Q + b * Q_bar
wrong = {
    r"no $\Delta$ in $b$": formula - NOISE * D / L * Q_bar,
    "$m^j$ lost": formula + m,
}
dropped = {"bias": mismatch, "why": "terms of order $1/L$"}
check_sampled(
    "The fields' covariance", measured, formula, se, eq=[69, 70], wrong=wrong, **dropped
)

kurtosis, se = mean_and_se([stats.kurtosis(part) for part in np.split(u[:, 0], 10)])
evidence = (
    f"the excess kurtosis of $u^1$ is {kurtosis:.1f} ± {se:.1f}, and a Gaussian's is 0"
)
check_that("The fields are not Gaussian", abs(kurtosis) > 4 * se, evidence)

# %% [markdown]
# The covariance is right, but the fields are not Gaussian, and a larger $d$ will not help. A matrix
# that shrinks the task leaves a share of the label itself in the error, and the label is a
# nonlinear function of a Gaussian. Exercise 1 works this out.
#
# ## What it means
#
# The theory works all the same. The loss is quadratic and the model linear, so at large sizes the
# optimum depends on the data through second moments alone. Those are what the three simplifications
# get right, up to terms of order $1/d$ and $1/N_0$.
#
# From (70) the paper goes on by citation: this is the covariance of the linear model, so that
# model's replica calculation applies unchanged. The [next page](trained_matrix.ipynb) reaches the
# same equations by an argument that needs neither replicas nor Gaussian fields. It uses (70) once,
# at $i = j$, where it is the mean squared error of one matrix on a new training prompt. To see
# fields carried through a whole replica calculation, read [chapter
# B](../b_feature/gaussian_fields.ipynb).
#
# ## Exercises
#
# :::{admonition} Exercise 1: why the fields stay non-Gaussian
# :class: exercise
# Let $W = wI$, let the context be very long and $\Delta = 0$, and take $d \to \infty$. The teacher
# is $\sqrt{1 - p} \thinspace H_1 + \sqrt p \thinspace H_2$, and the learner has both degrees.
# Derive the third moment of the field, and write it as `third_moment(w, p)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The context noise vanishes, so $u = (1 - w) y_0$. For a standard normal, $\E[H_1^2 H_2] = \sqrt 2$
# and $\E[H_2^3] = 2 \sqrt 2$, and odd powers of $H_1$ average to zero.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def third_moment_by_quadrature(w, p):
    nodes, weights = gaussian_rule()
    return weights @ ((1 - w) * mixture(p)(nodes)) ** 3


def mark_1(answer, **options):
    check_answer(
        answer, third_moment_by_quadrature, at=[(0.2, 0.25), (0.7, 0.6)], **options
    )


# %% tags=["answer"]
def third_moment(w, p):
    return ...  # your answer


mark_1(third_moment)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Two terms of the cube survive: $3 (1 - p) \sqrt p \thinspace \E[H_1^2 H_2]$ and
# $p^{3/2} \E[H_2^3]$. So $\E u^3 = (1 - w)^3 \sqrt{2p} \thinspace (3 - p)$. A centred Gaussian has
# no third moment, and no size appears in this one.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda w, p: (1 - w) ** 3 * np.sqrt(2 * p) * (3 - p), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: what the off-diagonal entry means
# :class: exercise
# Two matrices have the covariance (70), given as a $2 \times 2$ array `M`. We predict with the
# blend $t W^1 + (1 - t) W^2$. Which $t$ has the least error on a new training prompt? Write it as
# `best_blend(M)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# A field is linear in its matrix, so the blend's field is $t u^1 + (1 - t) u^2$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    # Regressing u^2 on u^2 - u^1 finds the best blend from the measured fields themselves.
    fitted = np.linalg.lstsq((u[:, 1] - u[:, 0])[:, None], u[:, 1])[0][0]
    check_answer(answer, [fitted], at=[(u.T @ u / len(u),)], **options)


# %% tags=["answer"]
def best_blend(M):
    return ...  # your answer


mark_2(best_blend)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The error is $t^2 M_{11} + 2 t (1 - t) M_{12} + (1 - t)^2 M_{22}$, which is least at
# $t = (M_{22} - M_{12}) / (M_{11} + M_{22} - 2 M_{12})$. The denominator is the mean square by
# which the two matrices disagree on a prompt. Replicas trained on the same data approach the one
# minimiser of (7), so for them it tends to zero.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda M: (M[1, 1] - M[0, 1]) / (M[0, 0] + M[1, 1] - 2 * M[0, 1]), solution=True)

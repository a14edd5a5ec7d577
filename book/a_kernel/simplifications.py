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
# # Three simplifications
#
# The exact formulas of the previous page give the error of a *given* matrix. To predict which
# matrix training finds, the paper replaces real prompts by simpler ones, three times over. None of
# the replacements is true sample by sample. **Do they change the error, and does the change fade as
# the problem grows?** This page covers (39), (66) to (70) and (87).

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy import stats

from iclnb import KernelLearner, Problem, predict
from iclnb.book import (
    check_answer,
    check_close,
    check_exact,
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
NOISE = 0.5  # Delta, the variance of the noise on training labels
DIM = 12  # d in the last section; the others vary d, or take the paper's
SEED = 0

# %% [markdown] tags=["quotes-39", "quotes-87"]
# ## The residual is noise
#
# **[ansatz: Gaussian equivalence]** The residual $r$ is the part of a label outside the learner's
# degrees. It is uncorrelated with every feature, and a linear method can hardly tell that from
# noise. The paper replaces it by independent Gaussian noise of the same variance, $\nu_{\rm out}$.
# In training, this adds to the label noise:
#
# $$
# y = \frac{\theta(a)^\top h(x)}{\sqrt D} + \tilde\epsilon, \qquad
# \tilde\epsilon \sim \mathcal N(0, \Delta + \nu_{\rm out}). \tag{39}
# $$
#
# In a test it is the only noise:
#
# $$
# y = \frac{\theta(a)^\top h(x)}{\sqrt D} + \xi, \qquad
# \xi \sim \mathcal N(0, \nu_{\rm out}). \tag{87}
# $$
#
# Take a hard case: the paper's teacher, and a learner with degree 1 only. In terms of
# $g = a^\top x / \sqrt d$, the kept part is $c_1 g$ and the residual is $(g^2 - 1) / \sqrt 8$. That
# is strongly skewed, and far from independent: it is a function of the kept part. We train and test
# on the same inputs with three kinds of label: the true ones, the Gaussian ones above, and ones
# from which the residual is simply dropped.

# %%
c1 = TEACHER.hermite(1)
nu_out = 1 - c1**2


def kept_part(g):
    return c1 * g


labels = {  # the function of g, and the variance of the noise that training adds to it
    "true": (TEACHER, NOISE),
    "Gaussian": (kept_part, NOISE + nu_out),
    "dropped": (kept_part, NOISE),
}


# %% tags=["check", "claim-A5"]
# Measure how fast the error with Gaussian labels approaches that with true ones
def error_after_training(d, kind, seed):
    rng, n_tasks, L, N = np.random.default_rng([SEED, 1, seed]), 2 * d, 2 * d, 6 * d * d
    tasks = rng.choice(on_sphere(rng, n_tasks, d), N)
    function, variance = labels[kind]
    W = fit_ridge(*draw_prompts(rng, tasks, L, variance, function, [1]), 1e-3 * n_tasks)
    if kind == "true":
        slope, mean_square = TEACHER.gegenbauer(1, d), label_power(TEACHER, d)
    else:
        slope, mean_square = function(1), function(1) ** 2 + variance - NOISE
    return fresh_task_error(W, np.full(d, slope), mean_square, L)


pools = {6: 128, 12: 32, 24: 6}  # dimension: number of pools
errors = {
    kind: [[error_after_training(d, kind, i) for i in range(n)] for d, n in pools.items()]
    for kind in labels
}
means = {kind: np.array([np.mean(each) for each in errors[kind]]) for kind in labels}
gaps = means["Gaussian"] - means["true"]
wrong = {"dropping the residual": means["dropped"] - means["true"]}
# The sphere's moments differ from a Gaussian's by multiples of 1 / (d + 2).
shifted = np.add(list(pools), 2)
partly = dict.fromkeys([39, 50, 87], "the generalization error that it leads to")
check_rate("Gaussian against true labels", shifted, gaps, 1, partly=partly, wrong=wrong)

# %% tags=["hide-input"]
# Draw the residual's distribution, and the three errors against d
g = on_sphere(np.random.default_rng([SEED, 2]), 50_000, max(pools))[:, 0]
residual, width = TEACHER(g) - c1 * g, np.sqrt(1 - c1**2)
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
t = width * np.linspace(-3, 5, 200)
bins = np.arange(max(residual.min(), t[0]), t[-1], width / 6)
left.hist(residual, bins, density=True, color=COLORS["kernel"], label="true residual")
plot_theory(left, t, stats.norm.pdf(t, scale=width), "linear", label="Gaussian")
left.set(xlabel="residual $r$", ylabel="density")
left.legend()
for kind, color in [("true", "kernel"), ("Gaussian", "linear"), ("dropped", "guide")]:
    mean, se = np.transpose([mean_and_se(each) for each in errors[kind]])
    plot_trained(right, list(pools), mean, color, se, label=kind, linestyle=":")
right.set(xscale="log", xlabel="dimension $d$", ylabel=r"error $\mathcal{E}_G$")
right.set_xticks(list(pools), labels=list(pools))
right.minorticks_off()
right.legend(loc="center right")
show(
    fig,
    alt="Left: the residual's histogram is sharply skewed, unlike the Gaussian drawn over it. "
    "Right: the errors with true and Gaussian labels approach each other as d grows, while the "
    "error without the residual stays far below.",
    caption=f"**Different labels, similar errors.** Left: the residual, of skewness "
    f"{stats.skew(residual):.1f}, and the Gaussian that replaces it, at $d = {max(pools)}$. "
    "Right: trained errors at $N_0 = L = 2d$ and $N = 6d^2$, with standard errors over pools.",
)

# %% tags=["remove-input"]
multiples = gaps / [1 - label_power(TEACHER, d) for d in pools]
Markdown(
    "The error with Gaussian labels approaches the true one. The gap shrinks as $1/d$, and is "
    f"{multiples.min():.1f} to {multiples.max():.1f} times $1 - v_d$, the variance that the true "
    "labels lack on the sphere. So even this gap need not be blamed on the shape of the residual."
)

# %% [markdown] tags=["quotes-66"]
# ## The context noise has no direction
#
# The noise in a context's summary $v$ is set by the matrix $B(a) = \E[y^2 h h^\top \mid a]$. The
# theory would be simple if that were *isotropic*, a multiple of the identity. It is not, however
# large $d$ is. To see why, take a noiseless teacher within the learner's degrees. The component of
# $h(x)$ along the task vector $\theta(a)$ is then proportional to the label itself. So in that
# direction $B(a)$ is $\E[y^4] / \E[y^2]$, several times its mean eigenvalue $\E[y^2]$.
#
# **[ansatz: self-averaging]** But training sees the average of $B(a)$ over the pool, and a
# direction that is special for one task is ordinary for the other $N_0 - 1$. So in the exact second
# moment (62), the paper replaces $B(a)$ by its average over all tasks, $(1 + \Delta) I$. It also
# drops the factor $(L-1)/L$:
#
# $$
# \E[H_{ij} H_{i'j'} \mid a] \simeq \frac{\delta_{ii'}}{D}
# \Big( \theta_j \theta_{j'} + \frac{D (1 + \Delta)}{L} \thinspace \delta_{jj'} \Big). \tag{66}
# $$
#
# The whole noise of a context is now one number, which we will meet on every later page:
#
# $$
# b = \frac{1 + \Delta}{\alpha}, \qquad \alpha = \frac{L}{D}.
# $$
#
# As everywhere in this chapter, $\alpha$ is the paper's $\alpha_K$, a ratio to $D$ and not to $d$.
#
# What does this step cost? With infinitely many prompts we can isolate it. Training then finds the
# matrix with the least expected error on the pool, which is Exercise 2 of the
# [previous page](regression.ipynb):
#
# $$
# W = \frac{S}{D} \thinspace \big( \E[v v^\top] \big)^{-1}, \qquad
# \E[v v^\top] = \frac{L-1}{L D} S + \frac{B + \Delta I}{L}.
# $$
#
# Here $B$ is the pool's average of the noiseless $B(a)$. We compute this matrix and its exact
# memorization error (K1) twice, with the true $B$ and with the isotropic $v_d I$. The sizes are
# those of the paper's Figure 2, with three sizes of pool.


# %%
def best_memorization(S, B, v_d, L, noise):
    """The error (K1) of the matrix that infinitely many training prompts give."""
    D = len(S)
    in_test = (L - 1) / (L * D) * S + B / L  # E[v v^T], without label noise
    W = S / D @ np.linalg.inv(in_test + noise * np.eye(D) / L)
    return v_d - 2 * np.trace(W @ S) / D + np.trace(W @ in_test @ W.T)


# %% tags=["check", "claim-A11"]
# Compare that function with two other routes, and measure the cost of an isotropic B
# First, descent on a small problem with short, noisy contexts. S and B do not commute.
S, B = np.array([[2.0, 1, 0], [1, 1, 0], [0, 0, 0.5]]), np.diag([1.0, 3, 2])
W = np.zeros((3, 3))
for _ in range(2000):  # at D = 3 and L = 5
    W += 0.3 * (S / 3 - W @ (4 * S / 15 + (B + 0.7 * np.eye(3)) / 5))
by_descent = 0.9 - 2 * np.sum(W * S) / 3 + np.sum(W @ (4 * S / 15 + B / 5) * W)
wrong = {r"no $\Delta$": best_memorization(S, B, 0.9, 5, 0)}
formula = best_memorization(S, B, 0.9, 5, 0.7)
check_exact("Against gradient descent", by_descent, formula, wrong=wrong)

figure2 = Problem(d=32, n_tasks=24, n_prompts=np.inf, context=1024)
v_32 = label_power(PAPER, figure2.d)
x = on_sphere(np.random.default_rng([SEED, 3]), 60_000, figure2.d)  # to estimate B
h = harmonics(x).astype(np.float32)
sizes, results = [6, 24, 96], []
for n_tasks in sizes:
    pool = figure2.replace(n_tasks=n_tasks).tasks(SEED)
    S, B = task_matrix(pool, exact=True), pool_noise(pool, PAPER, x, h)
    isotropic = v_32 * np.eye(len(S))
    found = [
        best_memorization(S, each, v_32, figure2.context, figure2.noise)
        for each in (B, isotropic, isotropic / 2)
    ]
    results.append([np.sum(B * S) / np.trace(S), *found])
own, true, ansatz, halved = np.transpose(results)

finite = predict(figure2, KernelLearner(), "finite", seed=SEED).memorization
check_close(
    "Against the package",
    true[1],
    finite,
    rtol=0.02,
    why="the sampling of $B$",
    wrong={"an isotropic $B$": ansatz[1]},
)
check_rate(
    "The cost, as $N_0$ grows",
    sizes,
    true / ansatz - 1,
    1,
    partly={66: "the memorization error that an isotropic $B$ leads to"},
    wrong={"$b/2$": true / halved - 1},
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

The ansatz becomes right as the pool grows. But the paper's pool of 24 is small, and a matrix that
has memorized it has its largest gains in just the directions where $B$ is above its average. The
true error is {true[1] / ansatz[1] - 1:.0%} above the isotropic one. This is X7 in the errata.

Result 1 gives {result_1[1]:.4f} against the true {true[1]:.4f}. It is closer than the isotropic
value because its other approximations, such as $v_d = 1$, err the other way. With so few tasks, do
not expect a trained kernel learner to match it more closely than this. The
[finite-size theory](../beyond/finite_theory.ipynb) keeps the true $B$.""")

# %% [markdown] tags=["defines-67-68"]
# ## Only second moments matter
#
# In this section we work in the rescaled problem of the [previous page](regression.ipynb), and drop
# its primes, as the paper does. So $\nu_{\rm in} = 1$ and $\norm{\theta}^2 = D$, and $\Delta$
# includes the residual, in $b = (1 + \Delta)/\alpha$ too.
#
# The standard theory of regression wants a response that is linear in the regressors, plus noise.
# Ours is not: the regressors depend on the context, and the label $y_0$ does not. But one matrix
# very nearly turns the regressors into the label, the projection on the task:
#
# $$
# W_{\rm teacher}(a) = \frac{\theta(a) \theta(a)^\top}{D}. \tag{67}
# $$
#
# The paper therefore replaces the query's label by a **surrogate**, which keeps the label's noise
# $\epsilon_0$:
#
# $$
# \bar y_0 = \Tr\big(W_{\rm teacher}(a) H^\top\big) + \epsilon_0, \qquad
# \epsilon_0 \sim \mathcal N(0, \Delta). \tag{68}
# $$
#
# This is a linear regression with many teachers, one for each task.
#
# **[exact]** How near is "very nearly"? Write $f_\ell = \theta^\top h(x_\ell) / \sqrt D$ for the
# noiseless part of label $\ell$. Putting in $H = h(x_0) v^\top$ gives
#
# $$
# \Tr(W_{\rm teacher} H^\top) = f_0 \cdot \frac1L \sum_{\ell=1}^L y_\ell f_\ell.
# $$
#
# The second factor is an average of $L$ independent terms of mean 1, and it is independent of
# $f_0$, whose mean square is 1. So the surrogate misses the label by little:
#
# $$
# \E (\bar y_0 - y_0)^2 = \frac{\operatorname{Var}(y_1 f_1)}{L}.
# $$


# %%
def surrogate(theta, h0, v):
    """Tr(W_teacher H^T), for each prompt's task vector, query and summary."""
    D = theta.shape[1]
    return np.sum(theta * h0, axis=1) * np.sum(theta * v, axis=1) / D


# %% tags=["check", "claim-A12"]
# Compare the surrogate's mean squared miss on sampled prompts with that variance
rng = np.random.default_rng([SEED, 4])
D = L = n_features(DIM)
task_pool = on_sphere(rng, D, DIM)
tasks = rng.choice(task_pool, 30_000)
h0, v, _ = draw_prompts(rng, tasks, L, NOISE, TEACHER)
theta = task_vectors(tasks, TEACHER, exact=True)
nu = np.mean(theta**2)  # rescale by nu_in with the sphere's coefficients
theta, v = theta / np.sqrt(nu), v / np.sqrt(nu)
scaled_noise = (label_power(TEACHER, DIM) + NOISE) / nu - 1

g, weights = sphere_rule(DIM, TEACHER.kinks)
f = sum(TEACHER.gegenbauer(k, DIM) * gegenbauer(k, DIM, g) for k in (1, 2))
mismatch = (weights @ ((TEACHER(g) ** 2 + NOISE) * f**2) / nu**2 - 1) / L
miss = surrogate(theta, h0, v) - np.sum(theta * h0, axis=1) / np.sqrt(D)
measured, se = mean_and_se(miss**2)
wrong = {"an isotropic $B$": (1 + scaled_noise) / L}
partly = dict.fromkeys(
    [67, 68], "the mean square by which the surrogate misses the label"
)
check_sampled("The surrogate's miss", measured, mismatch, se, partly=partly, wrong=wrong)

# %% [markdown] tags=["defines-69", "derives-70"]
# ### What the replicas need
#
# The paper now hands its problem to a replica calculation. That method averages over the data with
# several copies of the learner in place at once, the *replicas* $W^1, W^2, \dots$;
# [ridge regression by replicas](../primer/warm_up.ipynb) shows why. All that matters here is that
# a prompt enters the loss of replica $s$ through one number, its error
# $\bar y_0 - \Tr(W^s H^\top)$. This number is called a *field*:
#
# $$
# u^s = \Tr\big[(W_{\rm teacher}(a) - W^s) H^\top\big] + \epsilon_0. \tag{69}
# $$
#
# **[ansatz: Gaussian equivalence]** The paper treats the fields as jointly Gaussian, with mean
# zero. Their covariance is then all that the calculation needs to know about the data. Write
# $U^s = W_{\rm teacher} - W^s$. The isotropic second moment (66) gives, for one task,
#
# $$
# \E[u^s u^t \mid a] = \frac{(U^s \theta)^\top (U^t \theta)}{D}
# + b \thinspace \frac{\Tr(U^s U^{t\top})}{D} + \Delta.
# $$
#
# Now average over the pool, and recall the overlaps (59):
#
# $$
# m^s = \frac{\Tr(W^s S)}{D}, \qquad Q^{st} = \frac{\Tr(W^s S W^{t\top})}{D}, \qquad
# \bar Q^{st} = \frac{\Tr(W^s W^{t\top})}{D}.
# $$
#
# - In the first term, $W_{\rm teacher}$ leaves $\theta$ unchanged, so
#   $U^s \theta = \theta - W^s \theta$. Multiplied out and averaged, the term is
#   $1 - m^s - m^t + Q^{st}$.
# - In the second term, $W_{\rm teacher}$ has rank one, so it changes the trace only by a number of
#   order 1. After the division by $D$ that is negligible, which leaves $b \thinspace \bar Q^{st}$.
#
# So the covariance, which the paper calls $\mathcal M^{st}$, is
#
# $$
# \E[u^s u^t] = Q^{st} - m^s - m^t + 1 + \Delta + \frac{1 + \Delta}{\alpha} \bar Q^{st},
# \qquad \alpha = \frac{L}{D}. \tag{70}
# $$
#
# We compare it with the fields of two fixed matrices on real prompts.


# %%
def field_covariance(matrices, S, noise, alpha):
    """Eq. (70), with a row and a column for each of the matrices."""
    D = len(S)
    m = np.array([np.trace(W @ S) for W in matrices]) / D
    Q = np.array([[np.trace(W @ S @ V.T) for V in matrices] for W in matrices]) / D
    Q_bar = np.array([[np.trace(W @ V.T) for V in matrices] for W in matrices]) / D
    return Q - m[:, None] - m + 1 + noise + (1 + noise) / alpha * Q_bar


# %% tags=["check", "claim-A12"]
# Compare (70) with the covariance for each task, averaged, and then with sampled fields
rng = np.random.default_rng([SEED, 5])
W = np.array(
    [w * np.eye(D) + 0.3 * rng.standard_normal((D, D)) / np.sqrt(D) for w in (0.2, 0.8)]
)
pool_vectors = task_vectors(task_pool, TEACHER, exact=True) / np.sqrt(nu)
S = pool_vectors.T @ pool_vectors / len(pool_vectors)
m, Q_bar = np.einsum("aij,ij->a", W, S) / D, np.einsum("aij,bij->ab", W, W) / D

# At alpha = 3, with the term of order 1/D that (70) drops put back.
b, by_task = (1 + scaled_noise) / 3, []
for each in pool_vectors:
    U = np.outer(each, each) / D - W
    by_task.append((U @ each @ (U @ each).T + b * np.einsum("aij,bij->ab", U, U)) / D)
averaged = np.mean(by_task, axis=0) + scaled_noise - b * (1 - m[:, None] - m) / D
wrong = {r"no $\alpha$": field_covariance(W, S, scaled_noise, 1)}
formula = field_covariance(W, S, scaled_noise, 3)
check_exact("The average over the pool", averaged, formula, eq=70, wrong=wrong)

epsilon = np.sqrt(scaled_noise) * rng.standard_normal(len(h0))
response = surrogate(theta, h0, v) + epsilon
u = np.transpose([response - np.sum(h0 @ each * v, axis=1) for each in W])
measured, se = mean_and_se(u[:, :, None] * u[:, None, :])
formula = field_covariance(W, S, scaled_noise, L / D)
wrong = {
    r"no $\Delta$ in $b$": formula - scaled_noise * D / L * Q_bar,
    "$m^t$ lost": formula + m,
}
# What (70) drops is the surrogate's miss, times a factor below 1 for these matrices.
dropped = {"bias": mismatch, "why": "terms of order $1/L$"}
check_sampled("Real prompts", measured, formula, se, eq=70, wrong=wrong, **dropped)

kurtosis, se = mean_and_se([stats.kurtosis(part) for part in np.split(u[:, 0], 10)])
evidence = f"excess kurtosis {kurtosis:.1f} ± {se:.1f}, where a Gaussian has 0"
check_that("The fields are not Gaussian", abs(kurtosis) > 4 * se, evidence)

# %% [markdown]
# The covariance is right, but the fields have heavier tails than a Gaussian, and a larger $d$ will
# not help. A matrix that shrinks the task leaves a share of the label itself in the error, and the
# label is a nonlinear function of a Gaussian. Exercise 1 works this out.
#
# ## What it means
#
# The theory works all the same. The loss is quadratic and the model linear, so at large sizes the
# optimum depends on the data through second moments alone. Those are what the three simplifications
# get right, up to terms of order $1/d$ and $1/N_0$.
#
# The paper's derivation ends here, with a citation. The fields have the same covariance as in the
# linear model, so that model's replica calculation applies unchanged. The
# [next page](trained_matrix.ipynb) reaches the same equations by an argument that needs neither
# replicas nor Gaussian fields. It uses the covariance only at $s = t$, where it is the mean squared
# error of one matrix on a new training prompt. To see fields carried through a whole replica
# calculation, read [chapter B](../b_feature/gaussian_fields.ipynb).
#
# ## Exercises
#
# :::{admonition} Exercise 1: why the fields stay non-Gaussian
# :class: exercise
# Let $W = \eta I$, let the context be very long and $\Delta = 0$, and take $d \to \infty$. The
# teacher is $\sqrt{1 - p} \thinspace g + \sqrt{p/2} \thinspace (g^2 - 1)$, and the learner has both
# degrees. Derive the third moment of the field, and write it as `third_moment(eta, p)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The context noise vanishes, so $u = (1 - \eta) y_0$. For a standard normal $g$,
# $\E[g^2 (g^2 - 1)] = 2$ and $\E[(g^2 - 1)^3] = 8$, and odd powers average to zero.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def third_moment_by_quadrature(eta, p):
    nodes, weights = gaussian_rule()
    return weights @ ((1 - eta) * mixture(p)(nodes)) ** 3


def mark_1(answer, **options):
    check_answer(
        answer, third_moment_by_quadrature, at=[(0.2, 0.25), (0.7, 0.6)], **options
    )


# %% tags=["answer"]
def third_moment(eta, p):
    return ...  # your answer


mark_1(third_moment)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Two terms of the cube survive: $3 (1 - p) \sqrt{p/2} \cdot 2$ and
# $(p/2)^{3/2} \cdot 8$. So $\E u^3 = (1 - \eta)^3 \sqrt{2p} \thinspace (3 - p)$. A centred Gaussian
# has no third moment, but this one does not vanish however large the sizes are.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda eta, p: (1 - eta) ** 3 * np.sqrt(2 * p) * (3 - p), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: what the off-diagonal entry means
# :class: exercise
# The fields of two matrices have the covariance $\mathcal M$, given as a $2 \times 2$ array `M`. We
# predict with the blend $z W^1 + (1 - z) W^2$. Which $z$ has the least error on a new training
# prompt? Write it as `best_blend(M)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# A field is linear in its matrix, so the blend's field is $z u^1 + (1 - z) u^2$.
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
# The error is $z^2 \mathcal M^{11} + 2 z (1 - z) \mathcal M^{12} + (1 - z)^2 \mathcal M^{22}$,
# which is least at
#
# $$
# z = \frac{\mathcal M^{22} - \mathcal M^{12}}{\mathcal M^{11} + \mathcal M^{22} - 2 \mathcal
# M^{12}}.
# $$
#
# The denominator is the mean square by
# which the two matrices disagree on a prompt. Replicas trained on the same data approach the one
# minimiser of the loss, so for them it tends to zero.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda M: (M[1, 1] - M[0, 1]) / (M[0, 0] + M[1, 1] - 2 * M[0, 1]), solution=True)

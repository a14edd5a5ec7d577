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
# # A regression in disguise
#
# Attention is bilinear in the query and the context, but it is linear in its weights. So training
# the kernel learner is ridge regression, with one data point for each prompt. **What do those data
# points look like, and what error does a given matrix $W$ make on them?** This page covers (50) to
# (65), (82) to (86) and (88) to (95). Almost all of it is exact at every size.
#
# From [the previous page](teacher.ipynb) we need the $D$ features $h(x)$, the task vector
# $\theta(a)$, and the shares $\nu_{\rm in}$ and $\nu_{\rm out}$ of the teacher's variance that the
# features do and do not capture.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize_scalar

from iclnb import Problem, sample
from iclnb.book import (
    check_answer,
    check_exact,
    check_rate,
    check_sampled,
    mean_and_se,
    on_sphere,
)
from iclnb.book.by_hand.kernel import (
    draw_prompts,
    feature_scales,
    fit_ridge,
    fresh_task_error,
    label_power,
    n_features,
    task_matrix,
    task_vectors,
)
from iclnb.book.teachers import RELU
from iclnb.harmonics import dimension, harmonics
from iclnb.plotting import plot_theory, plot_trained, show, use_style

use_style()

# %% tags=["settings"]
TEACHER = RELU
DEGREES = (1, 2)
DIM = 4  # small sizes, at which every finite-size factor shows
N_TASKS = 7  # N_0, the tasks in the pool
CONTEXT = 6  # L, the demonstrations in a training prompt
TEST_CONTEXT = 10  # L~, those in a test prompt
NOISE = 0.2  # Delta, the variance of the noise on training labels
RIDGE = 0.1  # lambda
SEED = 0

# %% [markdown]
# ## One prompt, one data point
#
# **[exact]** A prompt holds $L$ demonstrations $(x_\ell, y_\ell)$ and a query $x_0$. The prediction
# is an inner product of the $D \times D$ matrix $W$ with a matrix $H$ of rank one:
#
# $$
# \hat y = h(x_0)^\top W v = \Tr(W H^\top), \qquad H = h(x_0) \thinspace v^\top, \qquad
# v = \frac1L \sum_{\ell=1}^L y_\ell \thinspace h(x_\ell).
# $$
#
# In the language of regression, the $D^2$ entries of $H$ are the *regressors*, and the query's
# label $y_0$ is the *response*. The loss is the sum of $(y_0 - \hat y)^2$ over $N$ prompts, plus a
# penalty $\lambda N_0 \norm{W}_F^2$, where $\lambda$ is the ridge and $N_0$ the number of tasks in
# the pool. Here is the whole of training.

# %%
D = n_features(DIM, DEGREES)


def regressors(h, y):
    """H for each prompt, from its features h and labels y. The query comes first."""
    v = np.mean(y[:, 1:, None] * h[:, 1:], axis=1)
    return h[:, 0, :, None] * v[:, None, :]


def train(h, y, ridge):
    rows = regressors(h, y).reshape(len(y), D * D)
    penalty = ridge * N_TASKS * np.eye(D * D)
    return np.linalg.solve(rows.T @ rows + penalty, rows.T @ y[:, 0]).reshape(D, D)


problem = Problem(
    d=DIM, n_tasks=N_TASKS, n_prompts=200, context=CONTEXT, noise=NOISE, teacher=TEACHER
)
inputs, labels = sample(problem, problem.n_prompts, seed=SEED)
features, pool = harmonics(inputs, DEGREES), problem.tasks(SEED)
trained = train(features, labels, RIDGE)

# %% tags=["check"]
# Compare the trained matrix with that from the copy of `train` that later pages use
v = np.einsum("pl,plj->pj", labels[:, 1:], features[:, 1:]) / CONTEXT
shared = fit_ridge(features[:, 0], v, labels[:, 0], RIDGE * N_TASKS)
check_exact("The copy that later pages use", shared, trained)

# %% [markdown] tags=["quotes-50", "defines-51", "derives-52"]
# ## The same problem as for linear tasks
#
# In-context learning of *linear* tasks was solved before, by Takanami et al. (2026), and the
# paper's plan is to reuse that solution. It starts by counting the residual as one more Gaussian
# noise, beside the label noise of variance $\Delta$. (The [next page](simplifications.ipynb)
# examines this assumption.) A label is then
#
# $$
# y = \frac{\theta(a)^\top h(x)}{\sqrt D} + \tilde\epsilon, \qquad
# \tilde\epsilon \sim \mathcal N(0, \Delta + \nu_{\rm out}). \tag{50}
# $$
#
# The pool is summed up by its **task matrix** $S = \frac{1}{N_0} \sum_a \theta(a) \theta(a)^\top$.
# Two steps match this problem to the linear one.
#
# **[exact]** *First, rescale.* The linear model has a signal of variance 1, and ours has
# $\nu_{\rm in}$. So divide the labels by $\sqrt{\nu_{\rm in}}$, and mark the new problem with
# primes:
#
# $$
# \begin{gathered}
# \theta' = \frac{\theta}{\sqrt{\nu_{\rm in}}}, \qquad y' = \frac{y}{\sqrt{\nu_{\rm in}}}, \qquad
# \Delta' = \frac{\Delta + \nu_{\rm out}}{\nu_{\rm in}}, \cr
# S' = \frac{S}{\nu_{\rm in}}, \qquad \lambda' = \frac{\lambda}{\nu_{\rm in}}.
# \end{gathered} \tag{51}
# $$
#
# The matrix $H$ is linear in the labels, so $H' = H / \sqrt{\nu_{\rm in}}$, and each squared error
# is divided by $\nu_{\rm in}$. We have divided the ridge too. With $\mu$ numbering the prompts, the
# whole loss changes only by a factor:
#
# $$
# \begin{aligned}
# &\sum_{\mu=1}^N \big[ \Tr(W H_\mu^\top) - y_0^\mu \big]^2 + \lambda N_0 \norm{W}_F^2 \cr
# &\quad = \nu_{\rm in} \Big\lbrace \sum_{\mu=1}^N \big[ \Tr(W H_\mu'^\top) - (y_0^\mu)' \big]^2
# + \lambda' N_0 \norm{W}_F^2 \Big\rbrace.
# \end{aligned} \tag{52}
# $$
#
# So both problems have the same minimiser.

# %%
nu_in = sum(TEACHER.hermite(k) ** 2 for k in DEGREES)
scaled_labels, scaled_ridge = labels / np.sqrt(nu_in), RIDGE / nu_in


# %% tags=["check", "claim-A9"]
# Compare the loss, and its minimiser, before and after the rescaling
def loss(W, y, ridge):
    predictions = np.sum(W * regressors(features, y), axis=(1, 2))
    return np.sum((predictions - y[:, 0]) ** 2) + ridge * N_TASKS * np.sum(W**2)


original = loss(trained, labels, RIDGE)
rescaled = nu_in * loss(trained, scaled_labels, scaled_ridge)
wrong = {"the old ridge": nu_in * loss(trained, scaled_labels, RIDGE)}
check_exact("The loss", original, rescaled, eq=52, wrong=wrong)

minimiser = train(features, scaled_labels, scaled_ridge)
wrong = {"the old ridge": train(features, scaled_labels, RIDGE)}
partly = {51: "the labels and the ridge"}
check_exact("Its minimiser", trained, minimiser, partly=partly, wrong=wrong)

# %% [markdown] tags=["derives-53", "defines-54", "derives-55", "quotes-56", "derives-57-58"]
# **[exact]** *Second, rename.* Call $h(x) / \sqrt D$ the input and $\theta'$ the task. The inputs
# then have covariance $I/D$ and the tasks have squared length $D$, as in the linear model. A label
# is task times input plus noise, and the two models have the same regressors.
#
# :::{admonition} The match, equation by equation
# :class: detail dropdown
# At every point of the sphere $\norm{h_k(a)}^2 = D_{k,d}$, as the [previous page](teacher.ipynb)
# showed. So degree $k$ adds $c_k^2 D$ to $\norm{\theta}^2$, and the total is $\nu_{\rm in} D$.
# After the rescaling, with the residual counted as noise,
#
# $$
# \nu_{\rm in}' = 1, \qquad \nu_{\rm out}' = 0, \qquad \norm{\theta'(a)}^2 = D. \tag{53}
# $$
#
# The paper drops the primes from here on, and we keep them. It marks the linear model's input, task
# and noise variance with "Tak", after its first author:
#
# $$
# x^{\rm Tak} = \frac{h(x)}{\sqrt D}, \qquad w^{\rm Tak} = \theta'(a), \qquad
# \sigma_{\rm Tak}^2 = \Delta'. \tag{54}
# $$
#
# The harmonics are orthonormal, and orthogonal to the constant, so
#
# $$
# \E[x^{\rm Tak}] = 0, \qquad \E[x^{\rm Tak} (x^{\rm Tak})^\top] = \frac{I}{D}. \tag{55}
# $$
#
# In these names the rescaled label is that of a linear task:
#
# $$
# y' = (w^{\rm Tak})^\top x^{\rm Tak} + \epsilon, \qquad
# \epsilon \sim \mathcal N(0, \Delta'). \tag{56}
# $$
#
# The linear model puts a factor $D$ into its regressors, which the two factors $1/\sqrt D$ cancel:
#
# $$
# H^{\rm Tak} = \frac{D}{L} \thinspace x_0^{\rm Tak} \sum_{\ell=1}^L y'_\ell (x_\ell^{\rm Tak})^\top
# = \frac1L \thinspace h(x_0) \sum_{\ell=1}^L y'_\ell \thinspace h(x_\ell)^\top = H'. \tag{57}
# $$
#
# Last, the tasks are the same vectors, so the task matrices agree. Both sums run over the pool:
#
# $$
# S^{\rm Tak} = \frac{1}{N_0} \sum w^{\rm Tak} (w^{\rm Tak})^\top
# = \frac{1}{N_0} \sum \theta'(a) \theta'(a)^\top = S'. \tag{58}
# $$
# :::

# %% tags=["check", "claim-A9"]
# Compare the renamed inputs, tasks and regressors with those of the linear model
x = on_sphere(np.random.default_rng([SEED, 1]), 20_000, DIM)
x = harmonics(x, DEGREES) / np.sqrt(D)
i, j = np.triu_indices(D)
measured, se = mean_and_se(np.hstack([x, x[:, i] * x[:, j]]))
expected = np.append(np.zeros(D), (i == j) / D)  # the means, then the covariances
wrong = {"$I/d$": expected * D / DIM}
check_sampled("The inputs", measured, expected, se, eq=55, wrong=wrong)

scaled_tasks = task_vectors(pool, TEACHER, DEGREES) / np.sqrt(nu_in)
wrong, partly = {r"$\theta$ for $\theta'$": nu_in * D}, {53: "the squared length"}
check_exact("The tasks", np.sum(scaled_tasks**2, axis=1), D, partly=partly, wrong=wrong)

x = features / np.sqrt(D)
H = D / CONTEXT * np.einsum("pi,pl,plj->pij", x[:, 0], scaled_labels[:, 1:], x[:, 1:])
ours = regressors(features, scaled_labels)
check_exact("The regressors", ours, H, eq=57, wrong={"no $D$": H / D})

# %% [markdown] tags=["defines-59"]
# In both models, the error of a matrix will turn out to depend on a few traces, called **overlaps**
# or order parameters. The paper defines them for several matrices $W^s, W^t, \dots$ at once, which
# the next page needs:
#
# $$
# m^s = \frac{\Tr(W^s S')}{D}, \qquad Q^{st} = \frac{\Tr(W^s S' W^{t\top})}{D}, \qquad
# \bar Q^{st} = \frac{\Tr(W^s W^{t\top})}{D}. \tag{59}
# $$
#
# For a single matrix, $W^s = W^t = W$, we call the three numbers $m$, $q$ and $\bar q$. Think of
# $W$ as acting on a task $\theta$ of the pool. Then $m$ is the average of $\theta^\top W \theta$,
# and $q$ is the average of $\norm{W\theta}^2$, both divided by $\norm{\theta}^2$. The third,
# $\bar q$, is like $q$, but for a direction chosen at random, as that of noise is.


# %%
def overlaps(W, S):
    """m, q and q_bar of (59), for the task matrix S in the original units."""
    scaled_S = S / nu_in
    traces = np.trace(W @ scaled_S), np.trace(W @ scaled_S @ W.T), np.trace(W @ W.T)
    return np.array(traces) / len(W)


# %% tags=["check", "claim-A9"]
# Compare the traces with what the trained matrix does to each task, and to each axis
S, passed = task_matrix(pool, TEACHER, DEGREES), scaled_tasks @ trained.T
measured = [np.mean(passed * scaled_tasks), np.mean(passed**2)]
measured.append(np.mean(np.linalg.norm(trained, axis=0) ** 2))
wrong = {r"$W^\top S' W$ in $q$": overlaps(trained.T, S)}
partly = {58: "two of its traces", 59: "the overlaps of a single matrix"}
check_exact("The overlaps", measured, overlaps(trained, S), partly=partly, wrong=wrong)

# %% [markdown] tags=["derives-60-62", "defines-63", "derives-88", "defines-89", "derives-90", "defines-92", "derives-93"]
# The match is one of form only. The linear model's inputs are Gaussian, and harmonics are not: $D$
# of them are functions of just $d$ numbers. So we compute for ourselves what we need.
#
# ## The moments of a prompt
#
# A squared error involves only second moments. Fix the task, and go back to the original units. In
# the model (50), a label has signal $\nu_{\rm in}$ and noise $\Delta + \nu_{\rm out}$, so
#
# $$
# \E[y_0 \mid a] = 0, \qquad \E[y_0^2 \mid a] = 1 + \Delta. \tag{60}
# $$
#
# The formulas of this section do not depend on that model, though. **They are exact for real labels
# at every $d$, after two changes.** The task vector $\theta$ takes the sphere's coefficients
# $c_{k,d}$ in place of $c_k$. And a label has the mean $c_{0,d}$ and the mean square
# $v_d + \Delta$, where $v_d$, which tends to 1, is the teacher's mean square on the sphere. Our
# experiments use real labels, and make these changes.
#
# **[exact]** The features are orthonormal, and uncorrelated with the residual and the noise. So one
# demonstration has $\E[y \thinspace h(x) \mid a] = \theta / \sqrt D$. The summary $v$ averages $L$
# of them: **it is a noisy estimate of the task.** The query is independent of the context, so the
# mean of $y_0 H_{ij} = y_0 h_i(x_0) \cdot v_j$ is a product of two such means:
#
# $$
# \E[y_0 H_{ij} \mid a] = \E[y_0 h_i(x_0) \mid a] \; \E[y \thinspace h_j(x) \mid a]
# = \frac{\theta_i \theta_j}{D}. \tag{61}
# $$
#
# Next, the second moment of $v$. Multiplied out, $v v^\top$ has a term for each of the $L^2$ pairs
# of demonstrations. In $L(L-1)$ pairs the two are different, and so independent, and each of those
# gives $\theta \theta^\top / D$. The other $L$ pair a demonstration with itself, and each gives
#
# $$
# B(a) = \E_x[y^2 \thinspace h(x) h(x)^\top \mid a]. \tag{63}
# $$
#
# The query contributes $\E[h_i(x_0) h_{i'}(x_0)] = \delta_{ii'}$, which is 1 if $i = i'$ and 0
# otherwise. Multiply that by the sum over pairs, and divide by $L^2$:
#
# $$
# \E[H_{ij} H_{i'j'} \mid a] = \delta_{ii'} \Big[ \frac{L-1}{L D} \theta_j \theta_{j'}
# + \frac{B_{jj'}(a)}{L} \Big]. \tag{62}
# $$
#
# The bracket is $\E[v v^\top \mid a]$: a signal, plus a noise that falls as $1/L$. A test prompt
# obeys the same formulas, with $\tilde L$ for $L$ and $\Delta = 0$.
#
# :::{admonition} The same moments for a test prompt
# :class: detail dropdown
# A test label has no noise, so
#
# $$
# \E[y^2 \mid a] = 1, \qquad \E[y \thinspace h(x) \mid a] = \frac{\theta(a)}{\sqrt D}. \tag{88}
# $$
#
# A test prompt has $\tilde L$ demonstrations. Its regressors and its prediction are
#
# $$
# H^{\rm te} = \frac{1}{\tilde L} \thinspace h(x_0)
# \Big( \sum_{\ell=1}^{\tilde L} y_\ell \thinspace h(x_\ell) \Big)^\top, \qquad
# \hat y = \Tr(W H^{{\rm te}\top}). \tag{89}
# $$
#
# Neither the length nor the noise entered the covariance of label and regressors, so again
#
# $$
# \E[y_0 H^{\rm te}_{ij} \mid a] = \frac{\theta_i \theta_j}{D}. \tag{90}
# $$
#
# A demonstration that is paired with itself now gives, with a noiseless $y$,
#
# $$
# B^{\rm te}(a) = \E_x[y^2 \thinspace h(x) h(x)^\top \mid a], \tag{92}
# $$
#
# and counting the pairs as before,
#
# $$
# \E[H^{\rm te}_{ij} H^{\rm te}_{i'j'} \mid a] = \delta_{ii'}
# \Big[ \frac{\tilde L - 1}{\tilde L D} \theta_j \theta_{j'}
# + \frac{B^{\rm te}_{jj'}(a)}{\tilde L} \Big]. \tag{93}
# $$
# :::
#
# The prediction is $\hat y = \sum_{ij} W_{ij} H_{ij}$. So for any fixed $W$, these moments give
#
# $$
# \E[y_0 \hat y \mid a] = \frac{\Tr(W \theta \theta^\top)}{D}, \qquad
# \E[\hat y^2 \mid a] = \Tr\big(W \thinspace \E[v v^\top \mid a] \thinspace W^\top\big).
# $$


# %%
v_d = label_power(TEACHER, DIM)


def output_moments(W, S, B, L):
    """E[y_0 y_hat] and E[y_hat^2]. For a single task, S is theta theta^T."""
    second_moment_of_v = (L - 1) / (L * D) * S + B / L
    return np.array([np.trace(W @ S) / D, np.trace(W @ second_moment_of_v @ W.T)])


# %% tags=["check", "claim-A10"]
# Compare the moments of a label and a prediction with sampled prompts of one task
def sampled_moments(W, tasks, L, noise, rng):
    """The means of y_0, y_0^2, y_0 y_hat and y_hat^2, their standard errors, and B."""
    h0, v, y0 = draw_prompts(rng, tasks, L, noise, TEACHER, DEGREES)
    y_hat = np.sum(h0 @ W * v, axis=1)
    mean, se = mean_and_se(np.transpose([y0, y0**2, y0 * y_hat, y_hat**2]))
    # The queries also serve to estimate B, so the last error is that of a difference.
    se[3] = mean_and_se(y_hat**2 - y0**2 * np.sum((h0 @ W.T) ** 2, axis=1) / L)[1]
    return mean, se, (h0.T * y0**2) @ h0 / len(y0)


rng = np.random.default_rng([SEED, 2])
task = on_sphere(rng, 1, DIM)
theta = task_vectors(task, TEACHER, DEGREES, exact=True)[0]
S = np.outer(theta, theta)
W = S / D + 0.05 * rng.standard_normal((D, D))  # it leans to the task, where B is unusual

for name, L, noise, (label, cross, second, of_B) in [
    ("Training", CONTEXT, NOISE, [60, 61, 62, 63]),
    ("Test", TEST_CONTEXT, 0, [88, 90, 93, 92]),
]:
    rng = np.random.default_rng([SEED, 3])
    measured, se, B = sampled_moments(W, np.repeat(task, 300_000, axis=0), L, noise, rng)
    first = [TEACHER.gegenbauer(0, DIM), v_d + noise]
    formula = np.append(first, output_moments(W, S, B, L))
    isotropic = np.append(first, output_moments(W, S, (v_d + noise) * np.eye(D), L))
    one_pair = np.trace(W @ S @ W.T) / (D * L)
    wrong = {
        rf"({cross}) with $\sqrt D$ for $D$": formula * [1, 1, np.sqrt(D), 1],
        f"({second}) without $(L-1)/L$": formula + [0, 0, 0, one_pair],
        f"({of_B}) with $y^2$ averaged apart from $h$": isotropic,
        "$v_d = 1$": formula + [0, 1 - v_d, 0, 0],
    }
    credit = {"eq": [cross, second, of_B], "partly": {label: "its form at finite $d$"}}
    check_sampled(f"{name} prompts", measured, formula, se, wrong=wrong, **credit)

# %% [markdown] tags=["derives-64-65"]
# **[exact]** The noise matrix $B(a)$ has no simple formula, but two of its averages do. First, its
# trace is $\E[y^2 \norm{h(x)}^2]$, and $\norm{h(x)}^2 = D$ at every point of the sphere, as each
# degree has $\norm{h_k(x)}^2 = D_{k,d}$. So its mean eigenvalue is the mean square of a label:
#
# $$
# \frac1D \Tr B(a) = \E_x[y^2 \mid a] = 1 + \Delta. \tag{64}
# $$
#
# Second, average it over a uniform task, with $x$ held fixed. No $x$ is special, so $y^2$ becomes a
# constant, and what is left is $\E[h h^\top] = I$:
#
# $$
# \E_a B(a) = (1 + \Delta) \thinspace I. \tag{65}
# $$
#
# For real labels, read $v_d$ for 1 in both, as before.


# %% tags=["check", "claim-A10"]
# Compare both averages of B(a) with sampled labels and features
def diagonal_of_B(tasks, rng):
    """One sample of the diagonal of B(a) for each of these tasks."""
    h, _, y = draw_prompts(rng, tasks, 1, NOISE, TEACHER, DEGREES)
    return y[:, None] ** 2 * h**2


rng, formula = np.random.default_rng([SEED, 4]), v_d + NOISE
wrong = {r"no $\Delta$": v_d, "$v_d = 1$": 1 + NOISE}
samples = diagonal_of_B(np.repeat(task, 100_000, axis=0), rng)
measured, se = mean_and_se(samples.mean(axis=1))
partly = {64: "its form at finite $d$"}
check_sampled("The mean eigenvalue", measured, formula, se, partly=partly, wrong=wrong)
measured, se = mean_and_se(diagonal_of_B(on_sphere(rng, 100_000, DIM), rng))
partly = {65: "its diagonal, at finite $d$"}
check_sampled("The mean over tasks", measured, formula, se, partly=partly, wrong=wrong)

# %% [markdown] tags=["derives-82-83", "defines-84"]
# ## The error of a given matrix
#
# There are two tests. In memorization, $\mathcal P = M$, the task comes from the pool, and the
# average of $\theta \theta^\top$ is the task matrix $S$. In generalization, $\mathcal P = G$, the
# task is fresh, and we call that average $S_{\rm pop}$, for the whole population of tasks. One name
# covers both:
#
# $$
# S_M = S, \qquad S_G = S_{\rm pop}. \tag{84}
# $$
#
# **[exact]** A fresh task is uniform on the sphere, where its harmonics are orthonormal. So
# $S_{\rm pop}$ is diagonal, with one block for each degree in the learner's set $\mathcal K$:
#
# $$
# S_{\rm pop} = \E_a[\theta \theta^\top]
# = \bigoplus_{k \in \mathcal K} c_k^2 \frac{D}{D_{k,d}} \thinspace I_{D_{k,d}}. \tag{82}
# $$
#
# The block of degree $k$ has $D_{k,d}$ equal entries, which add up to $c_k^2 D$. Hence
#
# $$
# \frac1D \Tr S_{\rm pop} = \nu_{\rm in}. \tag{83}
# $$


# %%
def population_matrix(d, exact=False):
    """S_pop of (82). With `exact`, it has c_{k,d} for c_k."""
    diagonal = []
    for k in sorted(DEGREES):
        c = TEACHER.gegenbauer(k, d) if exact else TEACHER.hermite(k)
        size = dimension(k, d)
        diagonal.append(np.full(size, c**2 * n_features(d, DEGREES) / size))
    return np.diag(np.concatenate(diagonal))


# %% tags=["check", "claim-A16"]
# Compare S_pop, entry by entry, and its trace with sampled task vectors
fresh = on_sphere(np.random.default_rng([SEED, 5]), 50_000, DIM)
theta, (i, j) = task_vectors(fresh, TEACHER, DEGREES), np.triu_indices(D)
measured, se = mean_and_se(theta[:, i] * theta[:, j])
formula, wrong = population_matrix(DIM)[i, j], {"an even spread": nu_in * (i == j)}
check_sampled(r"$S_{\rm pop}$", measured, formula, se, eq=82, wrong=wrong)
check_exact("Its trace over $D$", np.mean(theta**2), nu_in, eq=83, wrong={"1": 1})

# %% [markdown]
# **[exact]** Now expand the squared error, $(y_0 - \hat y)^2 = y_0^2 - 2 y_0 \hat y + \hat y^2$. We
# have the mean of each term for one task. Averaging over the test's tasks turns
# $\theta \theta^\top$ into $S_{\mathcal P}$, and the noiseless $B(a)$ into its average
# $B_{\mathcal P}$. With $c_{k,d}$ in the task vectors, the test error at any size is
#
# $$
# \begin{aligned}
# \mathcal E_{\mathcal P} = v_d &- \frac{2}{D} \Tr(W S_{\mathcal P}) \cr
# &+ \frac{\tilde L - 1}{\tilde L D} \Tr(W S_{\mathcal P} W^\top)
# + \frac{1}{\tilde L} \Tr(W B_{\mathcal P} W^\top).
# \end{aligned} \tag{K1}
# $$
#
# For fresh tasks we know the average of $B(a)$: it is $v_d I$. So the generalization error of any
# matrix has a closed form:
#
# $$
# \begin{aligned}
# \mathcal E_G = v_d &- \frac{2}{D} \Tr(W S_{\rm pop}) \cr
# &+ \frac{\tilde L - 1}{\tilde L D} \Tr(W S_{\rm pop} W^\top)
# + \frac{v_d}{\tilde L} \Tr(W W^\top).
# \end{aligned} \tag{K2}
# $$


# %%
def exact_error(W, S, B):
    """Eq. (K1)."""
    cross, square = output_moments(W, S, B, TEST_CONTEXT)
    return v_d - 2 * cross + square


S_G, B_G = population_matrix(DIM, exact=True), v_d * np.eye(D)  # these make it (K2)

# %% tags=["check", "claim-A17"]
# Compare E[y_0 y_hat] and E[y_hat^2] with sampled prompts of both tests
rng = np.random.default_rng([SEED, 8])
tasks = rng.choice(pool, 100_000)
measured, se, B = sampled_moments(trained, tasks, TEST_CONTEXT, 0, rng)
S = task_matrix(pool, TEACHER, DEGREES, exact=True)
formula = output_moments(trained, S, B, TEST_CONTEXT)
wrong = {r"$S_{\rm pop}$ for $S$": output_moments(trained, S_G, B, TEST_CONTEXT)}
check_sampled("Tasks of the pool", measured[2:], formula, se[2:], eq=91, wrong=wrong)

rng = np.random.default_rng([SEED, 6])
W = 0.5 * np.eye(D) + 0.3 * rng.standard_normal((D, D)) / np.sqrt(D)
queries, summaries, targets = draw_prompts(
    rng, on_sphere(rng, 200_000, DIM), TEST_CONTEXT, 0, TEACHER, DEGREES
)
y_hat = np.sum(queries @ W * summaries, axis=1)
measured, se = mean_and_se(np.transpose([targets * y_hat, y_hat**2]))
formula = output_moments(W, S_G, B_G, TEST_CONTEXT)
wrong = {
    r"(91) without $\nu_{\rm in}$": formula / [nu_in, 1],
    r"$L$ for $\tilde L$": output_moments(W, S_G, B_G, CONTEXT),
    "no $v_d$": formula / v_d,
}
partly = {94: "its form at finite $d$, on fresh tasks"}
check_sampled("Fresh tasks", measured, formula, se, eq=91, partly=partly, wrong=wrong)

exact_scales = feature_scales(DIM, TEACHER, DEGREES, exact=True)
shared = fresh_task_error(W, exact_scales, v_d, TEST_CONTEXT)
check_exact("The copy of (K2) that later pages use", shared, exact_error(W, S_G, B_G))

# %% [markdown] tags=["defines-85-86", "derives-91", "derives-94-95"]
# ### The paper's formula
#
# The paper writes these traces as overlaps. Let $m_{\mathcal P}$ and $q_{\mathcal P}$ be $m$ and
# $q$ with $S_{\mathcal P}$ in place of $S$. For memorization nothing changes:
#
# $$
# m_M = m, \qquad q_M = q. \tag{86}
# $$
#
# The third overlap is the same in both tests. A trained $W$ is random, and then each overlap stands
# for its average, as in
#
# $$
# \bar q = \frac1D \thinspace \E \Tr(W W^\top). \tag{85}
# $$
#
# The first trace in (K1), divided by $D$, is then
#
# $$
# \E[y_0 \hat y] = \nu_{\rm in} \thinspace m_{\mathcal P}. \tag{91}
# $$
#
# **[limit: $d \to \infty$]** The other two traces make up $\E[\hat y^2]$. In the last, replace
# $B_{\mathcal P}$ by $I$. For fresh tasks this only uses $v_d \to 1$. For the pool it is an
# assumption, which the next page examines. Let the test context grow as
# $\tilde L = \tilde\alpha D$. (In this chapter $\tilde\alpha$ is a ratio to $D$, the paper's
# $\tilde\alpha_K$, and not to $d$.) With $o(1)$ for terms that vanish,
#
# $$
# \begin{aligned}
# \E[\hat y^2] &= \frac{\tilde L - 1}{\tilde L} \nu_{\rm in} q_{\mathcal P}
# + \frac{1}{\tilde L} \E \Tr(W W^\top) + o(1) \cr
# &= \nu_{\rm in} q_{\mathcal P} + \frac{\bar q}{\tilde\alpha} + o(1).
# \end{aligned} \tag{94}
# $$
#
# Add the three terms, with $\E[y_0^2] = 1 = \nu_{\rm in} + \nu_{\rm out}$. This is the error
# formula of Result 1:
#
# $$
# \begin{aligned}
# \mathcal E_{\mathcal P} &= \E[(y_0 - \hat y)^2]
# = 1 - 2 \nu_{\rm in} m_{\mathcal P} + \nu_{\rm in} q_{\mathcal P}
# + \frac{\bar q}{\tilde\alpha} + o(1) \cr
# &= \underbrace{\nu_{\rm out}}_{\text{missing degrees}}
# + \underbrace{\nu_{\rm in} (1 - 2 m_{\mathcal P} + q_{\mathcal P})}_{\text{distorted task}}
# + \underbrace{\bar q / \tilde\alpha}_{\text{context noise}} + o(1).
# \end{aligned} \tag{95}
# $$
#
# For generalization we can watch it approach the exact error (K2) as $d$ grows.


# %%
def limit_error(W, S, L_test):
    """Eq. (95), for the test whose task matrix is S."""
    m, q, q_bar = overlaps(W, S)
    nu_out, alpha_test = 1 - nu_in, L_test / len(W)
    return nu_out + nu_in * (1 - 2 * m + q) + q_bar / alpha_test


# %% tags=["check", "claim-A17"]
# Measure how fast (95) approaches (K2), for a random matrix and L~ = 2D
rng = np.random.default_rng([SEED, 7])
dims, gaps, noise_terms = [8, 16, 32], [], []
for d in dims:
    n = n_features(d, DEGREES)
    W = 0.5 * np.eye(n) + 0.3 * rng.standard_normal((n, n)) / np.sqrt(n)
    at_this_d = feature_scales(d, TEACHER, DEGREES, exact=True), label_power(TEACHER, d)
    exact = fresh_task_error(W, *at_this_d, 2 * n)
    gaps.append(limit_error(W, population_matrix(d), 2 * n) - exact)
    noise_terms.append(np.sum(W**2) / (2 * n))
wrong = {
    r"no $\nu_{\rm out}$": np.subtract(gaps, 1 - nu_in),
    r"$\bar q$ not divided by $\tilde\alpha$": np.add(gaps, noise_terms),
}
partly = dict.fromkeys([94, 95], "the case of fresh tasks")
check_rate("The limit", dims, gaps, 1, partly=partly, wrong=wrong)

# %% [markdown]
# ## What it means
#
# A matrix that distorts the task less also lets more noise through. To see it, take a multiple of
# the identity, $W = \eta I$, and call $\eta$ the *gain*. At $\eta = 1$ the task passes undistorted,
# with $m = q = 1$. But so does all the noise in $v$, which adds $D / \tilde L$ to the error. At
# $\eta = 0$ neither passes.

# %% tags=["hide-input"]
# Draw the error (K2) against the gain, with its two parts and with measurements
gains, tried = np.linspace(0, 1, 101), np.linspace(0, 1, 6)
exact = np.array([exact_error(gain * np.eye(D), S_G, B_G) for gain in gains])
passed_noise = gains**2 * (v_d * D - np.trace(S_G) / D) / TEST_CONTEXT
measured, se = mean_and_se(
    (targets[:, None] - np.outer(np.sum(queries * summaries, 1), tried)) ** 2
)
fig, ax = plt.subplots(figsize=(5.6, 3))
plot_theory(ax, gains, exact, "kernel", label="(K2)")
plot_trained(ax, tried, measured, "kernel", se, label="measured")
plot_theory(
    ax, gains, passed_noise, "r", linestyle="--", linewidth=1.2, label="context noise"
)
plot_theory(
    ax,
    gains,
    exact - passed_noise,
    "m",
    linestyle="--",
    linewidth=1.2,
    label="missed signal",
)
ax.set(xlabel=r"gain $\eta$, for $W = \eta I$", ylabel=r"error $\mathcal{E}_G$")
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
show(
    fig,
    alt="The context noise rises with the gain and the missed signal falls, so that their sum "
    "is least in between. Measured dots lie on it.",
    caption=f"**Signal against noise**, at $d = {DIM}$, with $D = {D}$ features and "
    f"{TEST_CONTEXT} demonstrations. Dots are measured on {len(targets):,} fresh prompts.",
)

# %% [markdown]
# A good $W$ does better than any multiple of the identity. Its gain is near 1 in the directions
# where tasks lie and near 0 in all others, and training has to find those directions from $N$
# prompts. To follow it there, the theory makes [three simplifications](simplifications.ipynb).
#
# ## Exercises
#
# :::{admonition} Exercise 1: the best gain
# :class: exercise
# Find the lowest point of the figure's curve, which is (K2) at $W = \eta I$. With
# $\nu = \sum_{k \in \mathcal K} c_{k,d}^2$, write the best $\eta$ as
# `best_gain(nu, v_d, D, L_test)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# With $W = \eta I$, the traces in (K2) are $\eta D \nu$, $\eta^2 D \nu$ and $\eta^2 D$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def gain_by_search(nu, v_d, D, L_test):
    scales = np.full(D, np.sqrt(nu))
    return minimize_scalar(
        lambda g: fresh_task_error(g * np.eye(D), scales, v_d, L_test)
    ).x


def mark_1(answer, **options):
    check_answer(
        answer, gain_by_search, at=[(0.8, 0.9, 13, 10), (0.5, 1.1, 4, 30)], **options
    )


# %% tags=["answer"]
def best_gain(nu, v_d, D, L_test):
    return ...  # your answer


mark_1(best_gain)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The error is $v_d - 2 \eta \nu + \eta^2 [(\tilde L - 1) \nu + v_d D] / \tilde L$, a parabola that
# is least at $\eta = \tilde L \nu / [(\tilde L - 1) \nu + v_d D]$. The gain is small while
# $\tilde L \ll D$, and near 1 once $\tilde L \gg D$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(
    lambda nu, v_d, D, L_test: L_test * nu / ((L_test - 1) * nu + v_d * D), solution=True
)

# %% [markdown]
# :::{admonition} Exercise 2: the best matrix
# :class: exercise
# Minimise (K1) over all matrices $W$, given $S_{\mathcal P}$ and $B_{\mathcal P}$. This is what
# training would find with unlimited noiseless prompts. Write it as `best_matrix(S, B, L_test)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# For symmetric $X$, the gradients of $\Tr(W X)$ and $\Tr(W X W^\top)$ in $W$ are $X$ and $2 W X$.
# The matrices $S$ and $B$ do not commute, so mind the order.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def matrix_by_descent(S, B, L):
    W = np.zeros_like(S)
    for _ in range(2000):
        W += 0.3 * (S / len(S) - (L - 1) / L * W @ S / len(S) - W @ B / L)
    return W


def mark_2(answer, **options):
    S, B = np.array([[2.0, 1, 0], [1, 1, 0], [0, 0, 0.5]]), np.diag([1.0, 3, 2])
    check_answer(answer, matrix_by_descent, at=[(S, B, 4), (S, B, 9)], **options)


# %% tags=["answer"]
def best_matrix(S, B, L_test):
    return ...  # your answer


mark_2(best_matrix)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Drop the subscript $\mathcal P$. The gradient of (K1) is
# $-2 S / D + 2 W [\frac{\tilde L - 1}{\tilde L D} S + B / \tilde L]$. It vanishes at
# $W = S \big[\frac{\tilde L - 1}{\tilde L} S + \frac{D}{\tilde L} B\big]^{-1}$: the signal, over
# the signal plus the noise.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda S, B, L: S @ np.linalg.inv((L - 1) / L * S + len(S) / L * B), solution=True)

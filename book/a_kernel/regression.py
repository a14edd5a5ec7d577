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
# # A regression in disguise
#
# Attention is bilinear in the query and the context, but it is linear in its weights. So training
# the kernel learner is ridge regression, with one data point for each prompt. **What do those data
# points look like, and what error does a given matrix $W$ make on them?** This page covers (50) to
# (65) and (82) to (95). Almost all of it is exact at every size.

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
from iclnb.harmonics import harmonics
from iclnb.plotting import plot_theory, plot_trained, show, use_style

use_style()

# %% tags=["settings"]
TEACHER = RELU
DEGREES = (1, 2)
DIM = 4  # small sizes, at which every finite-size factor shows
CONTEXT = 6  # L, the demonstrations in a training prompt
TEST_CONTEXT = 10  # L~, those in a test prompt
NOISE = 0.2  # Delta, the variance of the noise on training labels
SEED = 0

# %% [markdown]
# ## One prompt, one data point
#
# **[exact]** A prompt holds $L$ demonstrations $(x_\ell, y_\ell)$ and a query $x_0$. The prediction
# (6) is an inner product of the $D \times D$ matrix $W$ with a matrix of rank one,
#
# $$
# \hat y = h(x_0)^\top W v = \Tr(W H^\top), \qquad H = h(x_0) \thinspace v^\top, \qquad
# v = \frac1L \sum_{\ell=1}^L y_\ell \thinspace h(x_\ell).
# $$
#
# The $D^2$ entries of $H$ are the regressors, and the query's label $y_0$ is the response. The loss
# (7) is the sum of $(y_0 - \hat y)^2$ over $N$ prompts, plus a penalty $\lambda N_0 \norm{W}_F^2$,
# where $\lambda$ is the ridge and $N_0$ the number of tasks in the pool. Here is the whole of
# training.

# %%
problem = Problem(
    d=DIM,
    n_tasks=7,
    n_prompts=200,
    context=CONTEXT,
    noise=NOISE,
    ridge=0.1,
    teacher=TEACHER,
)
inputs, labels = sample(problem, problem.n_prompts, seed=SEED)  # the query comes first
features = harmonics(inputs, DEGREES)
D, penalty = features.shape[-1], problem.ridge * problem.n_tasks


def regressors(y):
    v = np.mean(y[:, 1:, None] * features[:, 1:], axis=1)
    return features[:, 0, :, None] * v[:, None, :], v


def train(y, penalty):
    H = regressors(y)[0].reshape(len(y), -1)
    return np.linalg.solve(H.T @ H + penalty * np.eye(D * D), H.T @ y[:, 0]).reshape(D, D)


trained = train(labels, penalty)
shared = fit_ridge(features[:, 0], regressors(labels)[1], labels[:, 0], penalty)
check_exact("The copy that later pages use", shared, trained)

# %% [markdown] tags=["quotes-50", "defines-51", "derives-52"]
# ## The same problem as for linear tasks
#
# In-context learning of *linear* tasks was solved before, and the paper's plan is to reuse that
# solution (Takanami et al., 2026). It takes two steps to match the two problems.
#
# **[exact]** First, the linear model has a signal of variance 1, and ours has $\nu_{\rm in}$.
# Divide all labels by $\sqrt{\nu_{\rm in}}$. This divides both $y_0$ and $H$, so the squared error
# is divided by $\nu_{\rm in}$. If the ridge is divided too, the whole loss is only rescaled, (52),
# and its minimiser stays where it was. Counting the residual as noise, as (50) does, the new
# problem has
#
# $$
# \theta' = \frac{\theta}{\sqrt{\nu_{\rm in}}}, \qquad S' = \frac{S}{\nu_{\rm in}}, \qquad
# \Delta' = \frac{\Delta + \nu_{\rm out}}{\nu_{\rm in}}, \qquad \lambda' =
# \frac{\lambda}{\nu_{\rm in}}. \tag{51}
# $$
#
# Here $S = \frac{1}{N_0} \sum_a \theta(a) \theta(a)^\top$ is the **task matrix** of the pool, and
# $\Delta$ is the variance of the label noise.


# %% tags=["claim-A9"]
def loss(W, y, penalty):
    predictions = np.sum(W * regressors(y)[0], axis=(1, 2))
    return np.sum((y[:, 0] - predictions) ** 2) + penalty * np.sum(W**2)


nu_in = sum(TEACHER.hermite(k) ** 2 for k in DEGREES)
scaled = labels / np.sqrt(nu_in)
original, rescaled = (
    loss(trained, labels, penalty),
    loss(trained, scaled, penalty / nu_in),
)
wrong = {"the old ridge": nu_in * loss(trained, scaled, penalty)}
check_exact("The loss", original, nu_in * rescaled, eq=[51, 52], wrong=wrong)
wrong = {"the old ridge": train(scaled, penalty)}
check_exact("Its minimiser", trained, train(scaled, penalty / nu_in), eq=51, wrong=wrong)

# %% [markdown] tags=["derives-53", "defines-54", "derives-55", "quotes-56", "derives-57-58"]
# **[exact]** Second, rename things, as (54) does. The label is then "task times input, plus noise",
# (56), as for a linear task.
#
# | Linear tasks | Kernel learner | What they share |
# |---|---|---|
# | input | $h(x) / \sqrt D$ | mean 0 and covariance $I / D$, as harmonics are orthonormal, (55) |
# | task | $\theta'(a)$ | squared length $D$, since $\norm{h_k(a)}^2 = D_{k,d}$, (53) |
# | regressors | $H$ | $\frac{D}{L} \times$ query $\times \sum$ label $\times$ input: the two $1/\sqrt D$ cancel the $D$, (57) |
# | task matrix | $S'$ | the mean of task $\times$ task, with trace $D$, (58) |

# %% tags=["claim-A9"]
x = harmonics(
    on_sphere(np.random.default_rng([SEED, 1]), 20_000, DIM), DEGREES
) / np.sqrt(D)
measured, se = mean_and_se(np.hstack([x, x * x, x * np.roll(x, 1, axis=1)]))
expected = np.repeat([0, 1 / D, 0], D)  # the means, the variances and some covariances
check_sampled(
    "The inputs", measured, expected, se, eq=55, wrong={"$I/d$": expected * D / DIM}
)

pool = problem.tasks(SEED)
tasks = task_vectors(pool, TEACHER, DEGREES) / np.sqrt(nu_in)
wrong = {r"$\theta$ for $\theta'$": nu_in * D}
check_exact("The tasks' squared lengths", np.sum(tasks**2, axis=1), D, eq=53, wrong=wrong)

x = features / np.sqrt(D)
H = D / CONTEXT * np.einsum("pi,pl,plj->pij", x[:, 0], labels[:, 1:], x[:, 1:])
check_exact(
    "The regressors", regressors(labels)[0], H, eq=[54, 57], wrong={"no $D$": H / D}
)

# %% [markdown] tags=["defines-59"]
# In both, what matters about $W$ is three **overlaps**, also called order parameters. In the
# original units they are
#
# $$
# m = \frac{\Tr(W S)}{D \nu_{\rm in}}, \qquad q = \frac{\Tr(W S W^\top)}{D \nu_{\rm in}}, \qquad
# \bar q = \frac{\Tr(W W^\top)}{D}. \tag{59}
# $$
#
# Think of $W$ as acting on a task of the pool. Then $m$ says how much of $W\theta$ points along
# $\theta$, and $q$ is the squared length of $W\theta$, both relative to $\norm{\theta}^2$. The
# third, $\bar q$, is the same squared gain for a random direction, such as noise.

# %% tags=["claim-A9"]
S, passed = task_matrix(pool, TEACHER, DEGREES), tasks @ trained.T
measured = [np.mean(passed * tasks), np.mean(passed**2)]
m, q = (
    np.trace(trained @ S) / (D * nu_in),
    np.trace(trained @ S @ trained.T) / (D * nu_in),
)
wrong = {r"$W^\top S W$ in $q$": [m, np.trace(trained.T @ S @ trained) / (D * nu_in)]}
check_exact("$m$ and $q$, task by task", measured, [m, q], eq=[58, 59], wrong=wrong)

# %% [markdown] tags=["derives-60-62", "defines-63", "derives-88", "defines-89", "derives-90", "defines-92", "derives-93"]
# The match is one of form only. Harmonics are not Gaussian: $D$ of them are functions of just $d$
# numbers. We have to see for ourselves what survives.
#
# ## The moments of a prompt
#
# A squared error involves only second moments, so we compute those. To keep the next formulas
# exact, we let $\theta$ carry the sphere's coefficients $c_{k,d}$, and a noisy label has mean
# square $v_d + \Delta$. The paper writes their limits, $c_k$ and $1 + \Delta$.
# That is (60), whose other half says that a label has mean zero. Its exact mean is $c_{0,d}$.
#
# **[exact]** Fix the task. By (32) the residual is orthogonal to the features, so one demonstration
# has $\E[y \thinspace h(x)] = \theta / \sqrt D$. The vector $v$ averages $L$ of them: **it is a
# noisy estimate of the task.** The query is independent of the context, so averages over the two
# factorise:
#
# $$
# \E[y_0 H \mid a] = \frac{\theta \theta^\top}{D}. \tag{61}
# $$
#
# In $v v^\top$, the $L(L-1)$ pairs of different demonstrations each give $\theta \theta^\top / D$.
# The $L$ terms that pair a demonstration with itself give something new, the matrix
# $B(a) = \E[y^2 \thinspace h h^\top \mid a]$ of (63). With $\E[h(x_0) h(x_0)^\top] = I$,
#
# $$
# \E[H_{ij} H_{i'j'} \mid a] = \delta_{ii'} \Big[ \frac{L-1}{L} \frac{\theta \theta^\top}{D} +
# \frac{B(a)}{L} \Big]_{jj'}. \tag{62}
# $$
#
# A test prompt, (89), differs in two ways only: it has $\tilde L$ demonstrations, and no noise. The
# same lines then give (88), (90) and (93), with the noiseless $B(a)$ of (92).
#
# We test both kinds of prompt through the score $\Tr(U H^\top)$ of a fixed matrix $U$. Its mean
# square, by (62), is $\frac{L-1}{L} \norm{U\theta}^2 / D + \Tr(U B U^\top) / L$. The contexts are
# short, so that the factor $(L-1)/L$ matters, and $U$ leans towards the task, where $B$ is unusual.

# %%
rng = np.random.default_rng([SEED, 2])
task, power = on_sphere(rng, 1, DIM), label_power(TEACHER, DIM)
signal = task_vectors(task, TEACHER, DEGREES, exact=True)[0] / np.sqrt(D)
U = np.outer(signal, signal) + 0.05 * rng.standard_normal((D, D))


def moments(L, noise, rng, n=300_000):
    """Four averages over prompts of one task, their standard errors, and Tr(U B U^T)."""
    h0, v, y0 = draw_prompts(rng, np.repeat(task, n, axis=0), L, noise, TEACHER, DEGREES)
    score = np.sum(h0 @ U * v, axis=1)
    B_term = y0**2 * np.sum(
        (h0 @ U.T) ** 2, axis=1
    )  # the queries also serve to estimate B(a)
    mean, se = mean_and_se(np.transpose([y0, y0**2, y0 * score, score**2]))
    se[3] = mean_and_se(score**2 - B_term / L)[1]
    return mean, se, B_term.mean()


# %% tags=["claim-A10"]
for name, L, noise, eq in [
    ("Training", CONTEXT, NOISE, [60, 61, 62, 63]),
    ("Test", TEST_CONTEXT, 0, [88, 90, 92, 93]),
]:
    measured, se, B_term = moments(L, noise, np.random.default_rng([SEED, 3]))
    first = [TEACHER.gegenbauer(0, DIM), power + noise, signal @ U @ signal]
    pairs = np.sum((U @ signal) ** 2)
    formula = [*first, (L - 1) / L * pairs + B_term / L]
    wrong = {
        "no $(L-1)/L$": [*first, pairs + B_term / L],
        "an isotropic $B$": [
            *first,
            (L - 1) / L * pairs + (power + noise) * np.sum(U**2) / L,
        ],
        "$v_d = 1$": np.add(formula, [0, 1 - power, 0, 0]),
    }
    check_sampled(f"{name} prompts", measured, formula, se, eq=eq, wrong=wrong)

# %% [markdown] tags=["derives-64-65"]
# **[exact]** The matrix $B(a)$ is the noise in the estimate $v$, and two things are known about it.
# Since $\norm{h(x)}^2 = D$ at every point (Exercise 2 of the [previous page](teacher.ipynb)), its
# average eigenvalue is the mean square of a label. And averaging over the task first turns $y^2$
# into a constant, which leaves the identity:
#
# $$
# \frac1D \Tr B(a) = v_d + \Delta, \qquad \E_a B(a) = (v_d + \Delta) \thinspace I. \tag{64, 65}
# $$


# %% tags=["claim-A10"]
def diagonal_of_B(tasks, rng):
    """One sample of the diagonal of B(a) for each of these tasks."""
    h, _, y = draw_prompts(rng, tasks, 1, NOISE, TEACHER, DEGREES)
    return y[:, None] ** 2 * h**2


rng = np.random.default_rng([SEED, 4])
wrong = {r"no $\Delta$": power, "$v_d = 1$": 1 + NOISE}
measured, se = mean_and_se(
    diagonal_of_B(np.repeat(task, 100_000, axis=0), rng).mean(axis=1)
)
check_sampled("Its trace, for one task", measured, power + NOISE, se, eq=64, wrong=wrong)
measured, se = mean_and_se(diagonal_of_B(on_sphere(rng, 100_000, DIM), rng))
check_sampled(
    "Its diagonal, over all tasks", measured, power + NOISE, se, eq=65, wrong=wrong
)

# %% [markdown] tags=["derives-82-83", "defines-84"]
# ## The error of a given matrix
#
# **[exact]** There are two tests. In memorization, $\mathcal P = M$, the task comes from the pool,
# and in generalization, $\mathcal P = G$, it is fresh. Let $S_{\mathcal P}$ and $B_{\mathcal P}$ be
# the averages of $\theta \theta^\top$ and $B(a)$ over the test's tasks, (84). Expand
# $(y_0 - \hat y)^2 = y_0^2 - 2 y_0 \hat y + \hat y^2$, and take the three averages from (88), (90)
# and (93), with $W$ in the place of $U$:
#
# $$
# \mathcal E_{\mathcal P} = v_d - \frac{2}{D} \Tr(W S_{\mathcal P})
# + \frac{\tilde L - 1}{\tilde L D} \Tr(W S_{\mathcal P} W^\top)
# + \frac{1}{\tilde L} \Tr(W B_{\mathcal P} W^\top). \tag{K1}
# $$
#
# For memorization, $S_M$ is the pool's matrix $S$. For generalization the task is uniform on the
# sphere, where harmonics are orthonormal, so $S_G$ is diagonal:
#
# $$
# S_{\rm pop} = \E_a[\theta \theta^\top] = \bigoplus_{k \in \mathcal K} c_k^2
# \frac{D}{D_{k,d}} \thinspace I_{D_{k,d}},
# \qquad \frac1D \Tr S_{\rm pop} = \nu_{\rm in}. \tag{82, 83}
# $$

# %% tags=["claim-A16"]
theta = task_vectors(
    on_sphere(np.random.default_rng([SEED, 5]), 50_000, DIM), TEACHER, DEGREES
)
scales = feature_scales(DIM, TEACHER, DEGREES)  # c_k sqrt(D / D_k), for each feature
measured, se = mean_and_se(np.hstack([theta**2, theta * np.roll(theta, 1, axis=1)]))
wrong = {"an even spread": np.repeat([nu_in, 0], D)}
formula = np.append(scales**2, np.zeros(D))
check_sampled(
    r"$S_{\rm pop}$, on and off its diagonal", measured, formula, se, eq=82, wrong=wrong
)
check_exact("Its trace over $D$", np.mean(theta**2), nu_in, eq=83, wrong={"1": 1})

# %% [markdown] tags=["derives-91", "derives-94"]
# **[exact]** By (65), $B_G = v_d I$. So the generalization error of any matrix has a closed form.
# With $c_{k,d}$ for $c_k$ in $S_{\rm pop}$, it holds at every size:
#
# $$
# \mathcal E_G = v_d - \frac{2}{D} \Tr(W S_{\rm pop})
# + \frac{\tilde L - 1}{\tilde L D} \Tr(W S_{\rm pop} W^\top) + \frac{v_d}{\tilde L} \Tr(W
# W^\top). \tag{K2}
# $$
#
# The second term is $-2 \E[y_0 \hat y]$, which is (91), and the last two are $\E[\hat y^2]$, which
# is (94). We measure each on fresh prompts, for a matrix with no special structure.


# %% tags=["claim-A17"]
def output_moments(W, L):
    """E[y_0 y_hat] and E[y_hat^2] on fresh tasks."""
    S_pop = np.diag(feature_scales(DIM, TEACHER, DEGREES, exact=True) ** 2)
    square = (L - 1) / (L * D) * np.trace(W @ S_pop @ W.T) + power / L * np.sum(W**2)
    return np.array([np.trace(W @ S_pop) / D, square])


rng = np.random.default_rng([SEED, 6])
W = 0.5 * np.eye(D) + 0.3 * rng.standard_normal((D, D)) / np.sqrt(D)
queries, summaries, targets = draw_prompts(
    rng, on_sphere(rng, 200_000, DIM), TEST_CONTEXT, 0, TEACHER, DEGREES
)
y_hat = np.sum(queries @ W * summaries, axis=1)
measured, se = mean_and_se(np.transpose([targets * y_hat, y_hat**2]))
formula = output_moments(W, TEST_CONTEXT)
wrong = {r"$L$ for $\tilde L$": output_moments(W, CONTEXT), "no $v_d$": formula / power}
check_sampled("Both terms", measured, formula, se, eq=[91, 94], wrong=wrong)

exact_scales = feature_scales(DIM, TEACHER, DEGREES, exact=True)
shared = fresh_task_error(W, exact_scales, power, TEST_CONTEXT)
check_exact(
    "The copy of (K2) that later pages use", shared, power - 2 * formula[0] + formula[1]
)

# %% [markdown] tags=["defines-85-86", "derives-95"]
# **[limit: $d \to \infty$]** Replace $c_{k,d}$ by $c_k$, $v_d$ by
# $1 = \nu_{\rm in} + \nu_{\rm out}$ and $\tilde L - 1$ by $\tilde L$. Name the traces as in (59),
# with $S_{\mathcal P}$ in place of $S$, which is (85) and (86), and put
# $\tilde\alpha = \tilde L / D$. This is the error formula (15) of Result 1:
#
# $$
# \mathcal E_{\mathcal P} = \underbrace{\nu_{\rm out}}_{\text{missing degrees}}
# + \underbrace{\nu_{\rm in} (1 - 2 m_{\mathcal P} + q_{\mathcal P})}_{\text{distorted task}}
# + \underbrace{\bar q / \tilde\alpha}_{\text{context noise}}. \tag{95}
# $$
#
# For memorization it also needs $B_M \approx I$, which the next page examines. For generalization
# we can watch it approach the exact (K2).

# %% tags=["claim-A17"]
rng = np.random.default_rng([SEED, 7])
dims, gaps, noise_terms = [8, 16, 32], [], []
for d in dims:
    n = n_features(d, DEGREES)
    W, alpha = 0.5 * np.eye(n) + 0.3 * rng.standard_normal((n, n)) / np.sqrt(n), 2
    S_pop = feature_scales(d, TEACHER, DEGREES) ** 2  # its diagonal
    m, q = np.diag(W) @ S_pop / (n * nu_in), np.sum(W**2 @ S_pop) / (n * nu_in)
    noise_terms.append(np.sum(W**2) / n / alpha)
    paper = 1 - nu_in + nu_in * (1 - 2 * m + q) + noise_terms[-1]
    on_sphere_d = feature_scales(d, TEACHER, DEGREES, exact=True), label_power(TEACHER, d)
    gaps.append(paper - fresh_task_error(W, *on_sphere_d, alpha * n))
wrong = {r"no $\nu_{\rm out}$": np.subtract(gaps, 1 - nu_in)}
wrong[r"$\bar q$ not divided by $\tilde\alpha$"] = np.add(gaps, noise_terms)
check_rate("The gap to (K2)", dims, gaps, 1, eq=[85, 95], wrong=wrong)

# %% [markdown]
# ## What it means
#
# The last two terms of (95) pull against each other. To see it, take $W = wI$. At $w = 1$ it passes
# the task undistorted, with $m = q = 1$, but it also passes all the noise in $v$, at a cost of
# $D / \tilde L$. At $w = 0$ it passes neither.

# %% tags=["hide-input"]
gains, tried = np.linspace(0, 1, 101), np.linspace(0, 1, 6)
exact = np.array(
    [fresh_task_error(w * np.eye(D), exact_scales, power, TEST_CONTEXT) for w in gains]
)
passed_noise = gains**2 * (power * D - signal @ signal) / TEST_CONTEXT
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
ax.set(xlabel="gain $w$, for $W = wI$", ylabel=r"error $\mathcal{E}_G$")
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
show(
    fig,
    alt="The context noise rises with the gain and the missed signal falls, so that their sum "
    "is least in between. Measured dots lie on it.",
    caption=f"**Signal against noise**, at $d = {DIM}$, with $D = {D}$ features and "
    f"{TEST_CONTEXT} demonstrations. Dots are measured on {len(targets):,} fresh prompts.",
)

# %% [markdown]
# A good $W$ does better than any multiple of the identity. It is open in the directions where tasks
# lie and closed in all others, and training has to find those directions from $N$ prompts. To
# follow it there, the theory makes [three simplifications](simplifications.ipynb).
#
# ## Exercises
#
# :::{admonition} Exercise 1: the best gain
# :class: exercise
# Find the lowest point of the figure's curve, which is (K2) at $W = wI$. Let `nu` be
# $\sum_{k \in \mathcal K} c_{k,d}^2$ and `v` be $v_d$, and write the best $w$ for $\tilde L$ = `L`
# demonstrations as `best_gain(nu, v, D, L)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# With $W = wI$, the traces in (K2) are $w D \nu$, $w^2 D \nu$ and $w^2 D$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def gain_by_search(nu, v, D, L):
    scales = np.full(D, np.sqrt(nu))
    return minimize_scalar(lambda w: fresh_task_error(w * np.eye(D), scales, v, L)).x


def mark_1(answer, **options):
    check_answer(
        answer, gain_by_search, at=[(0.8, 0.9, 13, 10), (0.5, 1.1, 4, 30)], **options
    )


# %% tags=["answer"]
def best_gain(nu, v, D, L):
    return ...  # your answer


mark_1(best_gain)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The error is $v_d - 2 w \nu + w^2 [(\tilde L - 1) \nu + v_d D] / \tilde L$, a parabola that is
# least at $w = \tilde L \nu / [(\tilde L - 1) \nu + v_d D]$. Attention trusts its context once
# $\tilde L$ exceeds $D$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda nu, v, D, L: L * nu / ((L - 1) * nu + v * D), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: the best matrix
# :class: exercise
# Minimise (K1) over all matrices $W$, given $S_{\mathcal P}$ and $B_{\mathcal P}$. This is what
# training would find with unlimited noiseless prompts. Write it as `best_matrix(S, B, L)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# For symmetric $M$, the gradients of $\Tr(W M)$ and $\Tr(W M W^\top)$ in $W$ are $M$ and $2 W M$.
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
def best_matrix(S, B, L):
    return ...  # your answer


mark_2(best_matrix)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The gradient of (K1) is $-2 S / D + 2 W [\frac{\tilde L - 1}{\tilde L D} S + B / \tilde L]$. It
# vanishes at $W = S \big[\frac{\tilde L - 1}{\tilde L} S + \frac{D}{\tilde L} B\big]^{-1}$: the
# signal, over the signal plus the noise.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda S, B, L: S @ np.linalg.inv((L - 1) / L * S + len(S) / L * B), solution=True)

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
# # The trained matrix
#
# We know the error of any fixed $W$. But the trained $W$ is random: it depends on $N$ random
# prompts, and when $N$ is comparable to the number of weights, $D^2$, it fits much of their noise.
# **What is its law?** This page derives the answer, (14), and the state equations (73). It covers
# (71) to (74) and (77) to (81).
#
# The paper quotes both from a replica calculation. We take a shorter road, known as the cavity
# method, which rests on one observation. The trained matrix depends on each prompt in a complicated
# way, but *a matrix trained without that prompt* is independent of it, and the two are simply
# related.
# The primer uses the [same method](../primer/cavity.ipynb) on plain ridge regression.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy import stats
from scipy.optimize import brentq

from iclnb import Problem, sample
from iclnb.book import (
    check_answer,
    check_exact,
    check_sampled,
    check_that,
    mean_and_se,
    on_sphere,
)
from iclnb.book.by_hand import kernel
from iclnb.book.by_hand.kernel import (
    State,
    draw_prompts,
    feature_scales,
    fit_ridge,
    fresh_task_error,
    iterate,
    label_power,
    n_features,
    pool_noise,
    ratios,
    task_matrix,
)
from iclnb.book.teachers import PAPER
from iclnb.harmonics import harmonics
from iclnb.plotting import COLORS, plot_theory, plot_trained, show, use_style

use_style()

# %% tags=["settings"]
TEACHER = PAPER
NOISE = 0.01  # Delta
RIDGE = 0.05  # lambda
KAPPA = 1  # N_0 / D, the tasks per feature
ALPHA = 2  # L / D, the demonstrations per feature
LOAD = 0.5  # N / D^2, the prompts per weight: a demanding case, with too few
SEED = 0

# %% [markdown]
# Result 1 holds these ratios fixed as the number $D$ of features grows, and so do our experiments.
# A further ratio, $\gamma = N / (D N_0)$, follows from them.


# %%
def scaled_problem(d, degrees):
    D = n_features(d, degrees)
    sizes = {"n_tasks": KAPPA * D, "context": ALPHA * D, "n_prompts": LOAD * D**2}
    sizes = {name: round(size) for name, size in sizes.items()}
    return Problem(d=d, **sizes, noise=NOISE, ridge=RIDGE, teacher=TEACHER)


# %% [markdown]
# ## Step 1: leave one prompt out
#
# **[exact]** Lay the rows of $W$ end to end to make a vector $w$. Do the same to the matrix
# $H = h(x_0) v^\top$ of prompt $\mu$ to make $\phi_\mu$, so that the prediction is
# $\phi_\mu^\top w$. Write $y_\mu$ for its query's label and $P = \lambda N_0$ for the penalty. At
# the minimum of the loss the gradient vanishes:
#
# $$
# P w = \sum_\mu \phi_\mu \thinspace (y_\mu - \phi_\mu^\top w).
# $$
#
# So $w = R \sum_\mu \phi_\mu y_\mu$, with $R = (\sum_\mu \phi_\mu \phi_\mu^\top + P I)^{-1}$. Mark
# with $\setminus \mu$ whatever is computed without prompt $\mu$. Putting the prompt back is an
# update of rank one, $R^{-1} = R_{\setminus\mu}^{-1} + \phi_\mu \phi_\mu^\top$, and the
# [Sherman–Morrison formula](../primer/resolvents.ipynb) inverts it:
#
# $$
# R = R_{\setminus\mu} - \frac{R_{\setminus\mu} \phi_\mu \phi_\mu^\top R_{\setminus\mu}}{1 +
# \omega_\mu},
# \qquad \omega_\mu = \phi_\mu^\top R_{\setminus\mu} \phi_\mu.
# $$
#
# We need it only on the vector $\phi_\mu$, where it takes one line to prove:
# $R^{-1} R_{\setminus\mu} \phi_\mu = \phi_\mu + \phi_\mu \omega_\mu$, and so
# $R \phi_\mu = R_{\setminus\mu} \phi_\mu / (1 + \omega_\mu)$.
#
# Now $R^{-1} w = R_{\setminus\mu}^{-1} w_{\setminus\mu} + \phi_\mu y_\mu$. Subtract
# $R^{-1} w_{\setminus\mu}$ from both sides, and the prompt's effect on the weights is
# $w - w_{\setminus\mu} = R \phi_\mu (y_\mu - \phi_\mu^\top w_{\setminus\mu})$. Multiply by
# $\phi_\mu^\top$: the prediction moves the share $\omega_\mu / (1 + \omega_\mu)$ of the way to the
# label. What is left is
#
# $$
# y_\mu - \phi_\mu^\top w = \frac{y_\mu - \phi_\mu^\top w_{\setminus\mu}}{1 + \omega_\mu}. \tag{K3}
# $$
#
# Training on a prompt divides the error on it by $1 + \omega_\mu$. The number $\omega_\mu$ measures
# how far the fit gives way to one more prompt. Let us see it happen.

# %%
small = scaled_problem(4, (1, 2))
x, y = sample(small, small.n_prompts, seed=SEED)
h, penalty = harmonics(x), RIDGE * small.n_tasks
h0, v, y0 = h[:, 0], np.mean(y[:, 1:, None] * h[:, 1:], axis=1), y[:, 0]
W, W_without = fit_ridge(h0, v, y0, penalty), fit_ridge(h0[1:], v[1:], y0[1:], penalty)

phi = np.array([np.kron(query, summary) for query, summary in zip(h0, v, strict=True)])
omega = phi[0] @ np.linalg.solve(phi[1:].T @ phi[1:] + penalty * np.eye(W.size), phi[0])
seen, unseen = (y0[0] - h0[0] @ each @ v[0] for each in (W, W_without))
wrong = {r"$(1 + \omega)^2$": unseen / (1 + omega) ** 2}
check_exact(
    "The error on a prompt trained on, (K3)", seen, unseen / (1 + omega), wrong=wrong
)

# %% [markdown] tags=["derives-74", "defines-96", "derives-100", "defines-77-78"]
# ## Step 2: every prompt is typical
#
# Since $\phi_\mu$ is independent of $R_{\setminus\mu}$, we can average over it, and need its second
# moment $\Sigma = \E[\phi \phi^\top]$. The entry of $\phi$ in row $i$ and column $j$ is
# $h_i(x_0) v_j$, which makes $\phi$ the *Kronecker product* $h(x_0) \otimes v$. The query is
# independent of the context, and its features are orthonormal, so
#
# $$
# \Sigma = I \otimes C = \begin{pmatrix} C & & \cr & \ddots & \cr & & C \end{pmatrix},
# \qquad C = \E[v v^\top] \approx \frac{S + bI}{D}.
# $$
#
# The last step is (66), averaged over the pool: $S$ is the pool's mean of $\theta \theta^\top$,
# (78), and $b = (1 + \Delta) / \alpha$. There is one $D \times D$ block for each row of $W$, and
# two rules follow:
#
# - $\Sigma w$, folded back into a matrix, is $W C$;
# - for any function $F$, $\Tr F(\Sigma) = D \Tr F(C)$.
#
# **[ansatz: concentration]** The quadratic form $\omega_\mu$ has very many terms. We assume that it
# is close to its mean, so that one number $\omega = \Tr(\Sigma R)$ serves for all prompts. This is
# a theorem for regressors with independent entries. Ours have rank one, so we shall test it.
#
# Now apply Sherman–Morrison to every term in the definition of $R$, and average:
#
# $$
# I = \sum_\mu R \phi_\mu \phi_\mu^\top + P R
# = \sum_\mu \frac{R_{\setminus\mu} \phi_\mu \phi_\mu^\top}{1 + \omega} + P R
# \approx R \Big( \frac{N \Sigma}{1 + \omega} + P I \Big).
# $$
#
# Inside traces, then, the random matrix $R$ behaves like the inverse of that bracket, its
# *deterministic equivalent*. The data count for $N / (1 + \omega)$ prompts instead of $N$. The
# bracket is $I \otimes (N_0 \hat\chi A)$, if we define
#
# $$
# \hat\chi = \frac{\gamma}{1 + \omega}, \qquad \delta = \frac{\lambda}{\hat\chi}, \qquad
# A = S + (b + \delta) I. \tag{74}
# $$
#
# Put this back into $\omega = \Tr(\Sigma R)$, and use the second rule. The $D$ blocks cancel the
# $1/D$ in $C$, which
# leaves $\omega = \Tr[(S + bI) A^{-1}] / (N_0 \hat\chi)$. As $\hat\chi (1 + \omega) = \gamma$ and
# $N_0 = \kappa D$, we have one equation for one unknown:
#
# $$
# \hat\chi + \frac{1}{\kappa D} \Tr\big[(S + bI) A^{-1}\big] = \gamma. \tag{100}
# $$
#
# Its left side grows with $\hat\chi$, so there is exactly one root.

# %% [markdown] tags=["derives-80-81", "defines-98", "derives-99"]
# ## Step 3: the weights are a sum of many small kicks
#
# Return to the vanishing gradient, and use (K3) in each term:
#
# $$
# (1 + \omega) P w = \sum_\mu \phi_\mu \thinspace (y_\mu - \phi_\mu^\top w_{\setminus\mu}).
# $$
#
# In each term a prompt now meets weights that have never seen it. So its mean is
# $\E[y \phi] - \Sigma w_{\setminus\mu}$, in which we may drop the $\setminus\mu$. If the size of
# the error hardly depends on any one entry of $\phi_\mu$, its covariance is
# $\Xi \thinspace \Sigma$, where $\Xi$, the *risk*, is the mean squared error on a *new* training
# prompt. That is (70), with the overlaps of the trained matrix and $\nu_{\rm in}$ restored:
#
# $$
# \Xi = 1 + \Delta - 2 \nu_{\rm in} m + \nu_{\rm in} q + b \thinspace \bar q. \tag{98}
# $$
#
# **[ansatz: central limit]** The $N$ terms are only weakly dependent, and we take their sum to be
# Gaussian, with $N$ times that mean and covariance. Fold it back into a matrix. By (61),
# $\E[y \phi]$ becomes $S / D$, and by the first rule $\Sigma w$ becomes $W C$. A Gaussian of
# covariance $I \otimes C$ has independent rows, each of covariance $C$, so it is $Z C^{1/2}$, with
# $Z$ a $D \times D$ matrix of standard normals. Hence
#
# $$
# (1 + \omega) P \thinspace W = \frac{N}{D} \big[ S - W (S + bI) \big] + \sqrt{\frac{N
# \Xi}{D}} \; Z (S + bI)^{1/2}.
# $$
#
# Multiply by $D/N$, which turns the left side into $\delta W$, and solve for $W$:
#
# $$
# W = S A^{-1} + \sqrt{\frac{D}{N} \Xi} \; Z \thinspace (S + bI)^{1/2} A^{-1}. \tag{14, 81, 99}
# $$
#
# ## Step 4: close the loop
#
# The noise in $W$ is set by the error $\Xi$, and the error is set by the overlaps of $W$. Insert
# the law into their definitions (59). Terms linear in $Z$ average to zero, and
# $\E[Z^\top Z] = D I$. We get
#
# $$
# \begin{aligned}
# \nu_{\rm in} m &= \tfrac1D \Tr[S^2 A^{-1}], \cr
# \nu_{\rm in} q &= \tfrac1D \Tr[S^3 A^{-2}] + \tfrac{D}{N} \Xi \Tr[S (S + bI) A^{-2}], \cr
# \bar q &= \tfrac1D \Tr[S^2 A^{-2}] + \tfrac{D}{N} \Xi \Tr[(S + bI) A^{-2}].
# \end{aligned} \tag{K4}
# $$
#
# Equation (100) fixes $\delta$. Then (98) and (K4) are linear in $\Xi$, and the problem is solved.
# Every matrix here is a function of $S$, so a trace divided by $D$ is a mean over the eigenvalues
# $s$ of $S$. In its eigenbasis, $W$ is a diagonal matrix plus independent noise, whose variance
# depends only on the column. This is the whole solver.


# %%
def cavity(s, problem):
    """omega, Xi, and for each eigenvalue s: the diagonal of E[W], and the noise of its column."""
    D, N = len(s), problem.n_prompts
    gamma, kappa = N / (D * problem.n_tasks), problem.n_tasks / D
    b = (1 + problem.noise) * D / problem.context

    def equation_100(chi_hat):
        return (
            chi_hat + np.mean((s + b) / (s + b + problem.ridge / chi_hat)) / kappa - gamma
        )

    chi_hat = brentq(equation_100, 1e-12, gamma, xtol=1e-14)
    A = s + b + problem.ridge / chi_hat
    mean, unit = s / A, D / N * (s + b) / A**2  # an entry's variance is Xi * unit
    Xi_of_mean = 1 + problem.noise + np.mean((s + b) * mean**2 - 2 * s * mean)
    Xi = Xi_of_mean / (1 - np.sum((s + b) * unit))  # (98) with (K4)
    return gamma / chi_hat - 1, Xi, mean, np.sqrt(Xi * unit)


def overlaps(s, mean, deviation):
    """m, q and q_bar by (K4). The mean eigenvalue is nu_in."""
    gain = mean**2 + len(s) * deviation**2  # the diagonal of E[W^T W]
    return np.array([s @ mean / s.sum(), s @ gain / s.sum(), gain.mean()])


# %% [markdown] tags=["derives-73", "derives-97"]
# ## The paper's form
#
# The replica method arrives at the same place with more names. It splits
# $\omega = \chi + b \bar\chi / \nu_{\rm in}$ into the parts that come from $S$ and from $bI$. It
# writes the size of the noise as $\hat q = \hat\chi^2 \Xi / (\gamma \nu_{\rm in})$, which is (97).
# And it has an $\hat m$, which equals $\hat\chi$. In these terms the state equations are (K4) and
#
# $$
# \begin{aligned}
# \hat\chi &= \frac{\gamma \nu_{\rm in}}{\nu_{\rm in} (1 + \chi) + b \bar\chi}, &
# \hat q &= \frac{\gamma \nu_{\rm in} \Xi}{[\nu_{\rm in} (1 + \chi) + b \bar\chi]^2}, \cr
# \chi &= \frac{\Tr[S A^{-1}]}{\kappa \hat\chi D}, &
# \bar\chi &= \frac{\nu_{\rm in} \Tr[A^{-1}]}{\kappa \hat\chi D}.
# \end{aligned} \tag{73}
# $$
#
# Here they are in code, as the paper states them. To solve them, `iterate` feeds the right-hand
# sides back in until nothing moves.


# %%
def trace_form(old, s, p):
    """The right-hand sides of (73), for the eigenvalues s and the ratios p."""
    nu, b = p.nu_in, (1 + p.noise) / p.alpha
    denominator = nu * (1 + old.chi) + b * old.chi_bar
    Xi = 1 + p.noise - 2 * nu * old.m + nu * old.q + b * old.q_bar
    A = s + b + p.ridge / old.chi_hat
    spread = old.q_hat / (p.kappa * old.chi_hat**2) * (s + b) / A**2
    return State(
        chi_hat=p.gamma * nu / denominator,
        q_hat=p.gamma * nu * Xi / denominator**2,
        chi=np.mean(s / A) / (p.kappa * old.chi_hat),
        chi_bar=nu * np.mean(1 / A) / (p.kappa * old.chi_hat),
        m=np.mean(s**2 / A) / nu,
        q=np.mean(s**3 / A**2 / nu + s * spread),
        q_bar=np.mean(s**2 / A**2 + nu * spread),
    )


# %% [markdown]
# **[exact]** Their solution must be the one we derived. We compare the two for a learner with
# degree 1 alone, whose $\nu_{\rm in}$ is not 1. We also give it more tasks and more noise, so that
# a misplaced $\nu_{\rm in}$, $\kappa$ or $\Delta$ would show.

# %% tags=["claim-A13", "claim-A18"]
linear = scaled_problem(48, (1,))
linear = linear.replace(n_tasks=3 * linear.n_tasks // 2, noise=NOISE + 0.2)
linear_ratios = ratios(linear, (1,))
spectrum = np.linalg.eigvalsh(task_matrix(linear.tasks(SEED), TEACHER, (1,)))
solved = iterate(trace_form, spectrum, linear_ratios)

omega, Xi, mean, deviation = cavity(spectrum, linear)
p = linear_ratios
chi_hat = p.gamma / (1 + omega)
derived = [
    chi_hat,
    chi_hat**2 * Xi / (p.gamma * p.nu_in),
    *overlaps(spectrum, mean, deviation),
]
found = [solved.chi_hat, solved.q_hat, solved.m, solved.q, solved.q_bar]
wrong = {r"(97) without $\nu_{\rm in}$": np.multiply(derived, [1, p.nu_in, 1, 1, 1])}
title = r"$\hat\chi$, $\hat q$, $m$, $q$ and $\bar q$"
check_exact(title, found, derived, eq=[73, 74, 96, 97, 98, 100], wrong=wrong)
check_exact(
    "The copy that later pages use", iterate(kernel.trace_form, spectrum, p), solved
)

# %% [markdown] tags=["defines-71", "derives-72", "defines-79"]
# **[exact]** The paper's own route starts from the equations for linear tasks, which are these with
# $\nu_{\rm in} = 1$ under other names, (71). It then undoes the rescaling (51), which it repeats as
# (72) and (79). That works because $1 + \Delta' = (1 + \Delta) / \nu_{\rm in}$. So $S$, $b$ and
# $\delta$ are all divided by $\nu_{\rm in}$, and $S A^{-1}$ does not notice. In the same way the
# linear model's law,
#
# $$
# W = \Big[ S' + \sqrt{\frac{\hat q}{N_0 \hat\chi^2}} \; Z (S' + b' I)^{1/2} \Big] A'^{-1}, \tag{80}
# $$
#
# becomes (81), in which a factor $\nu_{\rm in}$ appears under the root. By (97) that is our (99).

# %% tags=["claim-A13", "claim-A15"]
p, nu = linear_ratios, linear_ratios.nu_in
primed = p._replace(nu_in=1, noise=(p.noise + 1 - nu) / nu, ridge=RIDGE / nu)
state = iterate(trace_form, spectrum / nu, primed)
no_residual = iterate(trace_form, spectrum / nu, primed._replace(noise=p.noise / nu))
wrong = {r"$\Delta'$ without $\nu_{\rm out}$": no_residual}
check_exact("The rescaled problem", solved, state, eq=[51, 72, 79], wrong=wrong)

total = spectrum / nu + (1 + primed.noise) / p.alpha
by_80 = np.sqrt(state.q_hat / linear.n_tasks * total) / (
    state.chi_hat * total + primed.ridge
)
wrong = {r"(81) without $\nu_{\rm in}$": by_80 / np.sqrt(nu)}
deviation = cavity(spectrum, linear)[3]
check_exact("The noise in each column", deviation, by_80, eq=[80, 81, 99], wrong=wrong)

# %% [markdown]
# ## Is every prompt typical?
#
# So far we have compared algebra with algebra. Now the two assumptions meet real training. With
# fewer prompts than weights it is quickest to invert the $N \times N$ matrix
# $K_{\mu\nu} = \phi_\mu^\top \phi_\nu + P \delta_{\mu\nu}$. That one inverse gives the weights,
# every $\omega_\mu$ and every left-out error at once, as Exercise 1 shows.


# %%
def train(problem, degrees, seed):
    """The eigenvalues and eigenvectors of S, then W, each omega_mu and each left-out error."""
    rng, pool = np.random.default_rng([SEED, 1, seed]), problem.tasks(seed)
    tasks, P = rng.choice(pool, problem.n_prompts), problem.ridge * problem.n_tasks
    h0, v, y0 = draw_prompts(rng, tasks, problem.context, problem.noise, TEACHER, degrees)
    inverse = np.linalg.inv((h0 @ h0.T) * (v @ v.T) + P * np.eye(len(y0)))
    kicks, diagonal = inverse @ y0, np.diag(inverse)
    s, basis = np.linalg.eigh(task_matrix(pool, TEACHER, degrees))
    return s, basis, (h0.T * kicks) @ v, 1 / (P * diagonal) - 1, kicks / diagonal


def measure(s, basis, W, omegas, left_out):
    """omega, Xi, m, q and q_bar of one trained matrix."""
    W = basis.T @ W @ basis
    m, q = np.diag(W) @ s / s.sum(), np.sum(W**2 * s) / s.sum()
    return [omegas.mean(), np.mean(left_out**2), m, q, np.sum(W**2) / len(s)]


def theory(s, problem):
    omega, Xi, mean, deviation = cavity(s, problem)
    return [omega, Xi, *overlaps(s, mean, deviation)]


# %% [markdown]
# What the theory drops is of order $1/d$. A learner with degree 1 alone has only $D = d$ features,
# so with it we can afford a large $d$, and that makes the sharpest test. The order of the allowance
# is the theory's, and its constant is our choice.

# %% tags=["claim-A6", "claim-A15"]
runs = [train(linear, (1,), SEED + i) for i in range(12)]
measured, se = mean_and_se([measure(*run) for run in runs])
variants = {
    "the theory": linear,
    r"a ridge $\lambda$ for $\lambda N_0$": linear.replace(ridge=RIDGE / linear.n_tasks),
    r"no $\Delta$": linear.replace(noise=0),
}
wrong = {
    name: np.mean([theory(run[0], p) for run in runs], 0) for name, p in variants.items()
}
formula = wrong.pop("the theory")
check_sampled(
    r"$\omega$, $\Xi$, $m$, $q$ and $\bar q$ " + f"at $d = {linear.d}$",
    measured,
    formula,
    se,
    bias=2 / linear.d * formula,
    why="a share $2/d$",
    eq=[73, 74, 98, 100],
    wrong=wrong,
)

# %% tags=["remove-input"]
scatter = np.mean([run[3].std() / run[3].mean() for run in runs])
Markdown(
    rf"Single prompts are still far from typical: their $\omega_\mu$ scatter by {scatter:.0%} around "
    "the mean. That is a warning: with fewer features it will leave a mark."
)

# %% [markdown]
# ## Does the trained matrix have this law?
#
# Now the learner with degrees 1 and 2. If the law is right, then subtracting the predicted mean
# from a trained matrix and dividing by the predicted noise must leave standard normals. We allow
# for terms of order $1/d$ again.

# %% tags=["claim-A15", "claim-M6"]
example = scaled_problem(11, (1, 2))
eigenvalues, eigenvectors, trained, *_ = train(example, (1, 2), SEED)
eigenvectors = eigenvectors * np.sign(eigenvectors[0])  # eigh leaves each sign open
rotated = eigenvectors.T @ trained @ eigenvectors
omega, _, filter_, column_noise = cavity(eigenvalues, example)
Z = (rotated - np.diag(filter_)) / column_noise

measured, se = mean_and_se(np.transpose([np.diag(Z), np.mean(Z**2, axis=1)]))
no_delta = eigenvalues / (eigenvalues + (1 + NOISE) / ALPHA)
wrong = {
    r"a mean with $\delta = 0$": [np.mean((no_delta - filter_) / column_noise), 1],
    r"the training error for $\Xi$": [0, 1 / (1 + omega) ** 2],
}
title = "The mean of $Z$ on its diagonal, and its mean square"
allowance = {"bias": 2 / example.d, "why": "$2/d$"}
check_sampled(title, measured, [0, 1], se, eq=[14, 81, 99], wrong=wrong, **allowance)

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 3, figsize=(7.5, 2.8))
visible = eigenvalues > 1e-2
off_diagonal = rotated - np.diag(np.diag(rotated))
scatter = np.sqrt(np.sum(off_diagonal**2, axis=0) / (len(rotated) - 1))
for ax, measured, predicted, name in [
    (axes[0], np.diag(rotated), filter_, "diagonal entry"),
    (axes[1], scatter, column_noise, "noise in the column"),
]:
    s = eigenvalues[visible]
    plot_trained(ax, s, measured[visible], "kernel", markersize=4, label="trained")
    plot_theory(ax, s, predicted[visible], "black", linewidth=1.3, zorder=4, label="(14)")
    ax.set(xscale="log", xlabel="eigenvalue $s$ of $S$", ylabel=name)
axes[0].legend()
axes[1].set_ylim(0)
z = np.linspace(-4, 4, 41)
axes[2].hist(Z.ravel(), z, density=True, color=COLORS["kernel"])
plot_theory(axes[2], z, stats.norm.pdf(z), "black", linewidth=1.3)
axes[2].set(xlabel="entry of $Z$", ylabel="density")
show(
    fig,
    alt="The diagonal entries rise from zero towards one along the predicted curve, the noise in "
    "each column follows its curve, and the standardised entries fill a Gaussian bell.",
    caption=f"**One trained matrix against its law**, at $d = {example.d}$, with {Z.size:,} weights "
    f"and {example.n_prompts:,} prompts. Nothing is fitted. Eigenvalues below 0.01 are left out of "
    "the first two panels.",
    tolerance=0.01,
)

# %% [markdown]
# The left panel shows the filter: open where the pool has much variance, closed where it has
# little. The cluster at the top is degree 1, whose few directions carry most of the signal, and the
# rest is degree 2. The middle panel shows that the noise is least in the directions that the
# prompts probe most.
#
# ## Are the errors right?
#
# Finally we put the law into the generalization error (K2), and compare with the same error of
# trained matrices. At small $d$ they differ, and we can ask which
# step is to blame. So we solve the cavity equations three times, with better and better moments:
#
# 1. With the moments of Result 1.
# 2. With $c_{k,d}$ for $c_k$ and $v_d$ for 1, which removes erratum X8 but keeps the isotropic
#    noise (66).
# 3. With the exact $C$ of (62), which removes erratum X7, that isotropy, as well. Only the two
#    assumptions of this page are then left.
#
# Steps 2 to 4 of the derivation above never used the form of $C$. With $T = D C$ in the place of
# $S + bI$ they read as before, except that $T$ need not commute with $S$.


# %%
def generalization(problem, S, T, scales, power):
    """E_G by the cavity equations, for any T. The last two describe fresh tasks, as in (K2)."""
    D, N, L = len(S), problem.n_prompts, problem.context
    t, basis = np.linalg.eigh(T)
    omega = cavity(t - (1 + problem.noise) * D / L, problem)[0]  # it depends on T alone
    A = t + problem.ridge * problem.n_tasks * (1 + omega) * D / N
    mean, unit = S @ (basis / A) @ basis.T, D / N * t / A**2
    Xi = (power + problem.noise + np.sum(mean * (mean @ T - 2 * S)) / D) / (1 - t @ unit)
    noise = D * Xi * basis**2 @ unit  # the diagonal of its part of E[W^T W]
    in_test = (1 - 1 / L) * scales**2 / D + power / L
    return fresh_task_error(mean, scales, power, L) + noise @ in_test


# %%
def three_versions(problem, pool, x, h):
    """S, T, scales and power for each version. B is estimated on inputs x with features h."""
    d, L, D = problem.d, problem.context, h.shape[1]
    S, S_d = (task_matrix(pool, TEACHER, exact=exact) for exact in (False, True))
    scales, scales_d = (
        feature_scales(d, TEACHER, exact=exact) for exact in (False, True)
    )
    v_d, B, identity = label_power(TEACHER, d), pool_noise(pool, TEACHER, x, h), np.eye(D)
    return [
        (S, S + D / L * (1 + problem.noise) * identity, scales, 1),
        (S_d, S_d + D / L * (v_d + problem.noise) * identity, scales_d, v_d),
        (S_d, (1 - 1 / L) * S_d + D / L * (B + problem.noise * identity), scales_d, v_d),
    ]


def gaps_to_training(problem, seed, x, h):
    versions = three_versions(problem, problem.tasks(seed), x, h)
    error = fresh_task_error(
        train(problem, (1, 2), seed)[2], *versions[2][2:], problem.context
    )
    return (
        error / np.array([generalization(problem, *version) for version in versions]) - 1
    )


# %% [markdown]
# Before we rely on these, two checks. The first version must give back the law that we had. And the
# third $T$ must be the second moment of real prompts, here short and noisy ones of a small pool.

# %%
rng, short = (
    np.random.default_rng([SEED, 4]),
    small.replace(n_tasks=3, context=5, noise=0.3),
)
pool, x = short.tasks(SEED), on_sphere(rng, 200_000, short.d)
first, second, third = three_versions(short, pool, x, harmonics(x))

s, basis = np.linalg.eigh(first[0])
_, _, mean, deviation = cavity(s, short)
# (K2) is quadratic, so these two matrices stand for all draws of Z.
pair = [basis * (mean + sign * np.sqrt(len(s)) * deviation) @ basis.T for sign in (1, -1)]
by_law = np.mean([fresh_task_error(W, *first[2:], short.context) for W in pair])
wrong = {"version 2": generalization(short, *second)}
check_exact("Version 1", by_law, generalization(short, *first), wrong=wrong)

_, v, _ = draw_prompts(rng, rng.choice(pool, 40_000), short.context, short.noise, TEACHER)
measured, se = mean_and_se(len(s) * (v @ basis[:, -3:]) ** 2)
isotropic, exact = (
    np.diag(basis.T @ version[1] @ basis)[-3:] for version in (second, third)
)
check_sampled(
    "$T$ along the pool", measured, exact, se, eq=62, wrong={"version 2": isotropic}
)


# %% tags=["claim-M6", "claim-A6"]
pools, results = {4: 300, 6: 60, 9: 10}, []  # dimension: number of pools
for d, n in pools.items():
    problem, x = (
        scaled_problem(d, (1, 2)),
        on_sphere(np.random.default_rng([SEED, 3]), 5000, d),
    )
    h = harmonics(x)
    results.append(
        mean_and_se([gaps_to_training(problem, SEED + i, x, h) for i in range(n)])
    )
gap, gap_se = np.transpose(
    results, (1, 0, 2)
)  # a row for each d, a column for each theory

falls = abs(gap[0, 0]) - abs(gap[-1, 0]) > 4 * np.hypot(gap_se[0, 0], gap_se[-1, 0])
evidence = ", ".join(
    f"{each:.0%} at $d = {d}$" for d, each in zip(pools, gap[:, 0], strict=True)
)
check_that("The gap to Result 1 fades", falls, evidence)
cancel = gap[0, 2] - abs(gap[0, 1]) > 4 * gap_se[0, 2]
evidence = (
    f"the gap is {gap[0, 2]:z.1%} with exact moments, and {gap[0, 1]:z.1%} with (66)"
)
check_that("At $d = 4$ two errors cancel", cancel, evidence)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(6.4, 3))
names = {
    "kernel": "1. Result 1",
    "m": "2. with $c_{k,d}$ and $v_d$",
    "r": "3. with exact moments",
}
for column, (color, label) in enumerate(names.items()):
    mean, se = 100 * gap[:, column], 100 * gap_se[:, column]
    plot_trained(ax, list(pools), mean, color, se, label=label, linestyle=":")
ax.axhline(0, color=COLORS["guide"], linewidth=1)
ax.set(xscale="log", xlabel="dimension $d$", ylabel="trained / predicted − 1, in %")
ax.set_xticks(list(pools), labels=list(pools))
ax.minorticks_off()
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
show(
    fig,
    alt="Trained errors lie far below Result 1, by a gap that shrinks with d, and a little "
    "above the theory with exact moments. The theory with the sphere's coefficients alone lies in between.",
    caption=rf"**Errors that cancel.** The gap in $\mathcal{{E}}_G$ at $N_0 / D = {KAPPA:g}$, "
    f"$L / D = {ALPHA:g}$ and $N / D^2 = {LOAD:g}$. Bars are standard errors over pools.",
    tolerance=0.01,
)

# %% tags=["remove-input"]
Markdown(rf"""## What it means

Most of the gap to Result 1 is the variance that the teacher lacks on the sphere. Remove that, and at
$d = 4$ only {gap[0, 1]:+.1%} is left, as if the two assumptions were nearly exact with
{n_features(4)} features. They are not. Given exact moments, they leave training
{gap[0, 2]:.1%} ± {gap_se[0, 2]:.1%} above the theory, and (66) happens to take much of that back.
Agreement at one size can be two errors that cancel, which is why we remove approximations one at a
time. At $d = 9$ the assumptions still cost {gap[-1, 2]:.1%} ± {gap_se[-1, 2]:.1%}, so these runs
are too small to show how fast their error fades. The
[finite-size theory](../beyond/finite_theory.ipynb) keeps the exact moments, and also gives
each prompt its own $\omega_\mu$.""")

# %% [markdown]
# A random matrix with $D^2$ entries has come down to two numbers. Too few prompts act as an extra
# ridge $\delta$, which biases $W$ towards zero, and as a noise $\Xi$, which feeds on the very error
# it causes. The pool enters the state equations only through the eigenvalues of $S$, to which we
# [turn next](spectrum.ipynb).
#
# ## Exercises
#
# :::{admonition} Exercise 1: every prompt left out at once
# :class: exercise
# Let $K_{\mu\nu} = \phi_\mu^\top \phi_\nu + P \delta_{\mu\nu}$, as in `train`. Show that
# $(K^{-1})_{\mu\mu} = 1 / [P (1 + \omega_\mu)]$. Then write `training_error(K, y, P)`, the mean
# squared error on the training prompts, without forming $w$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Let $\Phi$ have the rows $\phi_\mu^\top$. Check that $P K^{-1} = I - \Phi R \Phi^\top$, by
# multiplying with $K = \Phi \Phi^\top + P I$ and using $R (\Phi^\top \Phi + P I) = I$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    rng = np.random.default_rng([SEED, 2])
    h0, v, y, P = (
        rng.normal(size=(7, 3)),
        rng.normal(size=(7, 3)),
        rng.normal(size=7),
        0.6,
    )
    error = np.mean((y - np.sum(h0 @ fit_ridge(h0, v, y, P) * v, axis=1)) ** 2)
    K = (h0 @ h0.T) * (v @ v.T) + P * np.eye(7)
    check_answer(answer, [error], at=[(K, y, P)], **options)


# %% tags=["answer"]
def training_error(K, y, P):
    return ...  # your answer


mark_1(training_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The diagonal of the hint's identity is $1 - \phi_\mu^\top R \phi_\mu = 1 / (1 + \omega_\mu)$.
# Applied to the labels it gives the training errors, $y - \Phi w = P K^{-1} y$. By (K3), the
# left-out errors are $1 + \omega_\mu$ times these, which is $(K^{-1} y)_\mu / (K^{-1})_{\mu\mu}$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda K, y, P: np.mean((P * np.linalg.solve(K, y)) ** 2), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: a pool without structure
# :class: exercise
# Suppose that all eigenvalues of $S$ are equal, and put $c = s + b$. Solve (100) for $\omega$ in
# closed form, as a function of the load $N / D^2$ and of $\rho = \lambda \kappa / c$. Write it as
# `give_way(load, rho)`. What happens at a load of 1 as the ridge vanishes?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Start from $\omega = \Tr[(S + bI) A^{-1}] / (N_0 \hat\chi)$ and
# $\hat\chi = \gamma / (1 + \omega)$. The load is $\gamma \kappa$. You should reach a quadratic.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def give_way_by_solver(load, rho):
    flat = Problem(d=10, n_tasks=20, n_prompts=100 * load, context=10, noise=0, ridge=rho)
    return cavity(np.ones(10), flat)[0]  # kappa = c = 2


def mark_2(answer, **options):
    check_answer(
        answer, give_way_by_solver, at=[(0.5, 0.1), (1, 0.01), (3, 0.5)], **options
    )


# %% tags=["answer"]
def give_way(load, rho):
    return ...  # your answer


mark_2(give_way)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# With $\ell$ for the load, $\omega = 1 / [\ell / (1 + \omega) + \rho]$, so
# $\rho \omega^2 + (\ell + \rho - 1) \omega - 1 = 0$, and $\omega$ is the positive root. At
# $\ell = 1$ it grows as $1 / \sqrt\rho$: with as many prompts as weights, the fit gives way to each
# prompt completely.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(
    lambda load, rho: (
        (np.sqrt((load + rho - 1) ** 2 + 4 * rho) - (load + rho - 1)) / (2 * rho)
    ),
    solution=True,
)

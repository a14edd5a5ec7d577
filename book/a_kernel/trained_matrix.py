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
# # The trained matrix
#
# We know the error of any fixed $W$. But the trained $W$ is random: it depends on $N$ random
# prompts, and when $N$ is comparable to the number of weights, $D^2$, it fits much of their noise.
# **What is its law, that is, its probability distribution?** This page derives the answer and the
# state equations that go with it. It covers (71) to (74), (77) to (81) and (96) to (100).
#
# The paper quotes both from a replica calculation. We use the shorter *cavity method*, which rests
# on one observation. The trained matrix depends on each prompt in a complicated way, but *a matrix
# trained without that prompt* is independent of it, and the two are simply related. The primer uses
# the [same method](../primer/cavity.ipynb) on plain ridge regression.
#
# Result 1 lets the number $D$ of features grow while three ratios stay fixed, and so do our
# experiments:
#
# $$
# \alpha = \frac{L}{D}, \qquad \kappa = \frac{N_0}{D}, \qquad \gamma = \frac{N}{D N_0}.
# $$
#
# These are the paper's $\alpha_K$, $\kappa_K$ and $\gamma_K$: in this chapter they are ratios to
# $D$, and not to $d$. The product $\gamma \kappa = N / D^2$ is the number of prompts per weight,
# which we call the *load*.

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


# %% tags=["hide-input"]
# The problem that has these ratios in dimension d
def scaled_problem(d, degrees):
    D = n_features(d, degrees)
    sizes = {"n_tasks": KAPPA * D, "context": ALPHA * D, "n_prompts": LOAD * D**2}
    sizes = {name: round(size) for name, size in sizes.items()}
    return Problem(d=d, **sizes, noise=NOISE, ridge=RIDGE, teacher=TEACHER)


# %% [markdown]
# ## Step 1: leave one prompt out
#
# **[exact]** Lay the rows of $W$ end to end to make a vector $w$. Do the same to the matrix
# $H = h(x_0) v^\top$ of prompt $\mu$ to make a vector $\phi_\mu$, so that the prediction is
# $\phi_\mu^\top w$. Write $y_\mu$ for the label of its query, and $P = \lambda N_0$ for the
# penalty. At the minimum of the loss the gradient vanishes:
#
# $$
# P w = \sum_\mu \phi_\mu \thinspace (y_\mu - \phi_\mu^\top w).
# $$
#
# Solving for $w$ gives
#
# $$
# w = R \sum_\mu \phi_\mu y_\mu, \qquad
# R = \Big( \sum_\mu \phi_\mu \phi_\mu^\top + P I \Big)^{-1}.
# $$
#
# Mark with $\setminus \mu$ whatever is computed without prompt $\mu$. Putting that prompt back adds
# $\phi_\mu \phi_\mu^\top$ to $R_{\setminus\mu}^{-1}$. The
# [Sherman–Morrison formula](../primer/resolvents.ipynb) says what such a term does to the inverse:
#
# $$
# R \phi_\mu = \frac{R_{\setminus\mu} \phi_\mu}{1 + \omega_\mu}, \qquad
# \omega_\mu = \phi_\mu^\top R_{\setminus\mu} \phi_\mu.
# $$
#
# How far does the prompt move the weights? Apply $R^{-1}$ to the weights with it and without it:
#
# $$
# \begin{aligned}
# R^{-1} w &= R_{\setminus\mu}^{-1} w_{\setminus\mu} + \phi_\mu y_\mu, \cr
# R^{-1} w_{\setminus\mu} &= R_{\setminus\mu}^{-1} w_{\setminus\mu}
# + \phi_\mu \phi_\mu^\top w_{\setminus\mu}.
# \end{aligned}
# $$
#
# Subtract the two lines, multiply by $R$, and use the formula for $R \phi_\mu$:
#
# $$
# w - w_{\setminus\mu} = \frac{R_{\setminus\mu} \phi_\mu}{1 + \omega_\mu}
# \thinspace (y_\mu - \phi_\mu^\top w_{\setminus\mu}).
# $$
#
# Multiplying by $\phi_\mu^\top$ shows that the prediction moves the share
# $\omega_\mu / (1 + \omega_\mu)$ of the way to the label. The error that is left is
#
# $$
# y_\mu - \phi_\mu^\top w = \frac{y_\mu - \phi_\mu^\top w_{\setminus\mu}}{1 + \omega_\mu}. \tag{K3}
# $$
#
# **Training on a prompt divides the error on it by $1 + \omega_\mu$.** A large $\omega_\mu$ means
# that the other prompts hardly constrain this prediction, so that the fit follows its label.


# %%
def error_when_trained_on(phi, y, P):
    """The right side of (K3) for the first prompt. Only the others are fitted."""
    others = phi[1:]
    R = np.linalg.inv(others.T @ others + P * np.eye(phi.shape[1]))
    w, omega = R @ others.T @ y[1:], phi[0] @ R @ phi[0]
    return (y[0] - phi[0] @ w) / (1 + omega)


# %% tags=["check"]
# Compare (K3) with the error of a matrix that was trained on all the prompts
small = scaled_problem(4, (1, 2))
x, y = sample(small, small.n_prompts, seed=SEED)
h, penalty = harmonics(x), RIDGE * small.n_tasks
h0, v, y0 = h[:, 0], np.mean(y[:, 1:, None] * h[:, 1:], axis=1), y[:, 0]
W, W_without = fit_ridge(h0, v, y0, penalty), fit_ridge(h0[1:], v[1:], y0[1:], penalty)
seen, unseen = (y0[0] - h0[0] @ each @ v[0] for each in (W, W_without))

phi = np.array([np.kron(query, summary) for query, summary in zip(h0, v, strict=True)])
formula = error_when_trained_on(phi, y0, penalty)
wrong = {r"$(1 + \omega)^2$": formula**2 / unseen}
check_exact("The error on a training prompt, (K3)", seen, formula, wrong=wrong)

# %% [markdown] tags=["defines-96", "derives-100"]
# ## Step 2: every prompt is typical
#
# The vector $\phi_\mu$ is independent of $R_{\setminus\mu}$, so we can average over it. For that we
# need its second moment $\Sigma = \E[\phi \phi^\top]$. The entry of $\phi$ that came from row $i$
# and column $j$ is $h_i(x_0) v_j$. The query's features are orthonormal and independent of the
# context, so different rows are uncorrelated, and each has the second moment of $v$:
#
# $$
# \Sigma = \frac1D \begin{pmatrix} T & & \cr & \ddots & \cr & & T \end{pmatrix},
# \qquad T = D \thinspace \E[v v^\top] \approx S + bI.
# $$
#
# The approximation is the isotropic noise of the [previous page](simplifications.ipynb), averaged
# over the pool: $S$ is the pool's mean of $\theta \theta^\top$, and $b$ is the noise of a context.
# We write $I \otimes T$ for a matrix with $D$ copies of $T$ on its diagonal, one for each row of
# $W$. It obeys two rules:
#
# - $(I \otimes T) \thinspace w$, folded back into a matrix, is $W T$;
# - $\Tr(I \otimes T) = D \Tr T$.
#
# **[ansatz: concentration]** The quadratic form $\omega_\mu$ is a sum of very many terms. We assume
# that it is close to its mean, so that one number serves for all prompts:
#
# $$
# \omega_\mu \approx \omega = \Tr(\Sigma R).
# $$
#
# This is a theorem for regressors with independent entries. Ours are products $h_i v_j$, so we
# shall test it.
#
# To find $R$, multiply it by its own inverse, and use the formula for $R \phi_\mu$ in every term:
#
# $$
# I = \sum_\mu R \phi_\mu \phi_\mu^\top + P R
# = \sum_\mu \frac{R_{\setminus\mu} \phi_\mu \phi_\mu^\top}{1 + \omega} + P R.
# $$
#
# Now average each $\phi_\mu \phi_\mu^\top$ to $\Sigma$. One prompt in $N$ hardly changes $R$, so we
# may also drop the $\setminus\mu$. Inside traces, then, the random matrix $R$ behaves like a fixed
# one:
#
# $$
# R \approx \Big( \frac{N \Sigma}{1 + \omega} + P I \Big)^{-1}.
# $$
#
# Put in $\Sigma = (I \otimes T) / D$, $N / D = \gamma N_0$ and $P = \lambda N_0$, and take out the
# factor in front of $T$:
#
# $$
# R \approx \frac{I \otimes A^{-1}}{N_0 \hat\chi}, \qquad \hat\chi = \frac{\gamma}{1 + \omega},
# \qquad A = T + \frac{\lambda}{\hat\chi} I.
# $$
#
# So $A$ is the task matrix with two ridges added, the context noise $b$ and a new one, $\delta$:
#
# $$
# b = \frac{1 + \Delta}{\alpha}, \qquad \delta = \frac{\lambda}{\hat\chi}, \qquad
# A = S + (b + \delta) I. \tag{96}
# $$
#
# We defined $\omega$ through $R$, and have now found $R$ in terms of $\omega$. The two must agree.
# By the rule for traces,
#
# $$
# \omega = \Tr(\Sigma R) = \frac{\Tr(T A^{-1})}{N_0 \hat\chi}.
# $$
#
# The definition of $\hat\chi$ says that $\hat\chi + \hat\chi \omega = \gamma$. Put in this
# $\omega$, with $N_0 = \kappa D$. The result is one equation for the one unknown $\hat\chi$:
#
# $$
# \hat\chi + \frac{1}{\kappa D} \Tr\big[(S + bI) A^{-1}\big] = \gamma. \tag{100}
# $$
#
# Its left side grows with $\hat\chi$, so there is exactly one root.


# %%
def solve_chi_hat(t, problem):
    """The root of (100), for the eigenvalues t of T = S + bI."""
    D, N_0 = len(t), problem.n_tasks
    gamma, kappa = problem.n_prompts / (D * N_0), N_0 / D

    def left_minus_right(chi_hat):
        return chi_hat + np.mean(t / (t + problem.ridge / chi_hat)) / kappa - gamma

    return brentq(left_minus_right, 1e-12, gamma, xtol=1e-14)


# %% [markdown] tags=["defines-98", "derives-99"]
# ## Step 3: the weights are a sum of many small terms
#
# Return to the vanishing gradient, and replace each training error by the left-out error, as (K3)
# allows:
#
# $$
# (1 + \omega) P w = \sum_\mu \phi_\mu \thinspace (y_\mu - \phi_\mu^\top w_{\setminus\mu}).
# $$
#
# In each term, the prompt is now independent of the weights. So we can find the term's mean and
# covariance.
#
# - Its mean is $\E[y \phi] - \Sigma w$, where we have dropped the $\setminus\mu$ again.
# - Its covariance is $\Xi \thinspace \Sigma$, provided that the size of the error hardly depends on
#   any one entry of $\phi_\mu$. Here $\Xi$ is the mean squared error on a *new* training prompt,
#   which we call the *risk*.
#
# The risk is the variance (70) of one field, in the original units. It is also the memorization
# error (95), with two changes for a training prompt: the query's label adds its noise $\Delta$, and
# the context noise is $b$ in place of $1/\tilde\alpha$. In terms of the overlaps of the trained
# matrix,
#
# $$
# \Xi = 1 + \Delta - 2 \nu_{\rm in} m + \nu_{\rm in} q + b \thinspace \bar q. \tag{98}
# $$
#
# **[ansatz: central limit]** The $N$ terms are only weakly dependent, and we take their sum to be
# Gaussian, with $N$ times that mean and covariance. Now fold each vector back into a matrix.
#
# - $\E[y \phi]$ becomes $\E[y_0 H]$. For one task that is $\theta \theta^\top / D$, so over the
#   pool it is $S / D$.
# - $\Sigma w$ becomes $W T / D$, by the first rule of step 2.
# - A Gaussian vector of covariance $I \otimes T$ becomes a matrix with independent rows, each of
#   covariance $T$. That is $Z T^{1/2}$, where $Z$ is a $D \times D$ matrix of standard normals.
#
# Hence
#
# $$
# (1 + \omega) P \thinspace W = \frac{N}{D} (S - W T)
# + \sqrt{\frac{N \Xi}{D}} \; Z \thinspace T^{1/2}.
# $$
#
# Multiply by $D/N$. The factor on the left becomes $(1 + \omega) \lambda / \gamma$, which is
# $\delta$. So the terms in $W$ add up to $W (T + \delta I) = W A$, and solving for $W$ gives the
# law. Here and below, the two sides of such an equation have the same distribution: $Z$ stands in
# for the randomness of the prompts.
#
# $$
# W = S A^{-1} + \sqrt{\frac{D}{N} \Xi} \; Z \thinspace (S + bI)^{1/2} A^{-1}. \tag{99}
# $$
#
# ## Step 4: make the risk agree with the law
#
# The noise in $W$ is set by the risk $\Xi$, and the risk is set by the overlaps of $W$. Recall that
# $\nu_{\rm in} m$, $\nu_{\rm in} q$ and $\bar q$ are the traces of $W S$, $W S W^\top$ and
# $W W^\top$, each divided by $D$. Insert the law. Terms linear in $Z$ average to zero, and
# $\E[Z^\top Z] = D I$, so
#
# $$
# \begin{aligned}
# \nu_{\rm in} m &= \tfrac1D \Tr[S^2 A^{-1}], \cr
# \nu_{\rm in} q &= \tfrac1D \Tr[S^3 A^{-2}] + \tfrac{D}{N} \Xi \Tr[S (S + bI) A^{-2}], \cr
# \bar q &= \tfrac1D \Tr[S^2 A^{-2}] + \tfrac{D}{N} \Xi \Tr[(S + bI) A^{-2}].
# \end{aligned} \tag{K4}
# $$
#
# Put these into the formula for the risk. The terms without $\Xi$ give $\Xi_0$, the risk of the
# mean matrix $S A^{-1}$, and the two others combine:
#
# $$
# \Xi = \Xi_0 + \Xi \cdot \frac{D}{N} \Tr[(S + bI)^2 A^{-2}].
# $$
#
# This is linear in $\Xi$, and the problem is solved. Every matrix here is a function of $S$, so a
# trace is a sum over the eigenvalues $s$ of $S$. In the eigenbasis of $S$, the trained $W$ is a
# diagonal matrix plus independent noise, whose variance depends only on the column.


# %%
def cavity(s, problem):
    """chi_hat and Xi; the diagonal of E[W], and the noise of each column of W."""
    D, N = len(s), problem.n_prompts
    b = (1 + problem.noise) * D / problem.context
    chi_hat = solve_chi_hat(s + b, problem)
    A = s + b + problem.ridge / chi_hat
    mean, unit = s / A, D / N * (s + b) / A**2  # an entry's variance is Xi * unit
    Xi_0 = 1 + problem.noise + np.mean((s + b) * mean**2 - 2 * s * mean)
    Xi = Xi_0 / (1 - np.sum((s + b) * unit))
    return chi_hat, Xi, mean, np.sqrt(Xi * unit)


def overlaps(s, mean, deviation):
    """m, q and q_bar by (K4). The sum of the eigenvalues is D nu_in."""
    square = mean**2 + len(s) * deviation**2  # the diagonal of E[W^T W]
    return np.array([s @ mean / s.sum(), s @ square / s.sum(), square.mean()])


# %% [markdown] tags=["derives-73-74", "derives-97"]
# ## The paper's form
#
# The replica method arrives at the same place with more unknowns. Each is a name for something that
# we have already met.
#
# - The *susceptibilities* $\chi$ and $\bar\chi$ are the parts of $\omega$ that come from $S$ and
#   from $bI$, scaled so that $\omega = \chi + b \bar\chi / \nu_{\rm in}$.
# - The number $\hat m$ multiplies the mean of $W$ by $\hat m / \hat\chi$. It turns out to equal
#   $\hat\chi$.
# - The number $\hat q$ sets the size of the noise in $W$. It is our risk in other units:
#
# $$
# \frac{\nu_{\rm in} \hat q}{N_0 \hat\chi^2} = \frac{D}{N} \thinspace \Xi. \tag{97}
# $$
#
# With $b$ and $\Xi$ as above, the paper's **state equations** are
#
# $$
# \begin{aligned}
# \hat m = \hat\chi &= \frac{\gamma \nu_{\rm in}}{\nu_{\rm in} (1 + \chi) + b \bar\chi}, \qquad
# \hat q = \frac{\gamma \nu_{\rm in} \Xi}{[\nu_{\rm in} (1 + \chi) + b \bar\chi]^2}, \cr
# \chi &= \frac{\Tr[S A^{-1}]}{\kappa \hat\chi D}, \qquad
# \bar\chi = \frac{\nu_{\rm in} \Tr[A^{-1}]}{\kappa \hat\chi D}, \qquad
# m = \frac{\hat m \Tr[S^2 A^{-1}]}{\nu_{\rm in} \hat\chi D}, \cr
# q &= \frac{\hat m^2 \Tr[S^3 A^{-2}]}{\nu_{\rm in} \hat\chi^2 D}
# + \frac{\hat q \Tr[S (S + bI) A^{-2}]}{\kappa \hat\chi^2 D}, \cr
# \bar q &= \frac{\hat m^2 \Tr[S^2 A^{-2}]}{\hat\chi^2 D}
# + \frac{\nu_{\rm in} \hat q \Tr[(S + bI) A^{-2}]}{\kappa \hat\chi^2 D},
# \end{aligned} \tag{73}
# $$
#
# where $A$ is the same matrix as ours:
#
# $$
# A = S + \Big( \frac{1 + \Delta}{\alpha} + \frac{\lambda}{\hat\chi} \Big) I. \tag{74}
# $$
#
# The first equation is $\hat\chi = \gamma / (1 + \omega)$, and the last three are (K4). Here they
# are in code, with $\hat m / \hat\chi = 1$. To solve them, `iterate` feeds the right-hand sides
# back in until nothing moves.


# %%
def trace_form(old, s, p):
    """The right-hand sides of (73), for the eigenvalues s. The ratios are in p."""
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
# **[exact]** Their solution must be the one that we derived. We compare the two for a learner with
# degree 1 alone, whose $\nu_{\rm in}$ is not 1.

# %% tags=["check", "claim-A13", "claim-A18"]
# Compare the solution of (73) with that of `cavity`: chi_hat, q_hat, m, q and q_bar
# More tasks and more noise than the settings', so that a misplaced kappa or Delta shows.
linear = scaled_problem(48, (1,))
linear = linear.replace(n_tasks=3 * linear.n_tasks // 2, noise=NOISE + 0.2)
linear_ratios = ratios(linear, (1,))
spectrum = np.linalg.eigvalsh(task_matrix(linear.tasks(SEED), TEACHER, (1,)))
solved = iterate(trace_form, spectrum, linear_ratios)

p = linear_ratios
chi_hat, Xi, mean, deviation = cavity(spectrum, linear)
q_hat = linear.d / linear.n_prompts * Xi * linear.n_tasks * chi_hat**2 / p.nu_in  # (97)
derived = np.array([chi_hat, q_hat, *overlaps(spectrum, mean, deviation)])


def five(state):
    return [state.chi_hat, state.q_hat, state.m, state.q, state.q_bar]


def chi_bar_without_nu(old, s, p):
    new = trace_form(old, s, p)
    return new._replace(chi_bar=new.chi_bar / p.nu_in)


t = spectrum + (1 + p.noise) / p.alpha
no_kappa = brentq(lambda c: c + np.mean(t / (t + RIDGE / c)) - p.gamma, 1e-12, p.gamma)
plain_ridge = overlaps(spectrum, spectrum / (t + RIDGE), deviation)
no_nu = five(iterate(chi_bar_without_nu, spectrum, p))
wrong = {
    r"(73) without $\nu_{\rm in}$ in $\bar\chi$": no_nu,
    r"(74) and (96) with $\delta = \lambda$": [chi_hat, q_hat, *plain_ridge],
    r"(97) without $\nu_{\rm in}$": derived * [1, p.nu_in, 1, 1, 1],
    r"(98) without its first $\Delta$": derived * [1, 1 - p.noise / Xi, 1, 1, 1],
    r"(100) without $\kappa$": [no_kappa, *derived[1:]],
}
eq = [73, 74, 96, 97, 98, 100]
check_exact("The two solutions", five(solved), derived, eq=eq, wrong=wrong)
shared = iterate(kernel.trace_form, spectrum, p)
check_exact("The copy that later pages use", shared, solved)

# %% [markdown] tags=["defines-71", "derives-72", "defines-77-79", "derives-80-81"]
# The paper itself gets these equations, and the law of $W$, from the known solution for linear
# tasks. It applies that solution to the rescaled problem, and then undoes the rescaling.
#
# :::{admonition} The paper's route, from the solution for linear tasks
# :class: detail dropdown
# **[exact]** The state equations for linear tasks are those above with $\nu_{\rm in} = 1$, under
# other names. In each pair, the name of Takanami et al. is on the left and the paper's on the
# right:
#
# $$
# \begin{gathered}
# M_0 \leftrightarrow N_0, \qquad M \leftrightarrow N, \qquad \alpha \leftrightarrow \alpha_K,
# \qquad \kappa \leftrightarrow \kappa_K, \cr
# \gamma \leftrightarrow \gamma_K, \qquad S \leftrightarrow S_K, \qquad
# \sigma^2 \leftrightarrow \Delta.
# \end{gathered} \tag{71}
# $$
#
# They describe our problem once its labels are [rescaled](regression.ipynb). So into them go the
# replacements
#
# $$
# S \mapsto \frac{S}{\nu_{\rm in}}, \qquad
# \Delta \mapsto \frac{\Delta + \nu_{\rm out}}{\nu_{\rm in}}, \qquad
# \lambda \mapsto \frac{\lambda}{\nu_{\rm in}}. \tag{72}
# $$
#
# Recall that the two shares of the teacher's variance add up to 1:
#
# $$
# \nu_{\rm in} = \sum_{k \in \mathcal K} c_k^2, \qquad
# \nu_{\rm out} = \sum_{k \notin \mathcal K} c_k^2, \qquad
# \nu_{\rm in} + \nu_{\rm out} = 1. \tag{77}
# $$
#
# So $1 + \Delta$ is replaced by $(1 + \Delta) / \nu_{\rm in}$. Then $S$, $b$, $\delta$ and $A$ are
# all divided by $\nu_{\rm in}$, and collecting those factors gives the state equations above.
#
# The law of $W$ is carried over in the same way. The task matrix of the pool $a^1, \dots, a^{N_0}$
# is
#
# $$
# S = \frac{1}{N_0} \sum_{i=1}^{N_0} \theta(a^i) \theta(a^i)^\top, \tag{78}
# $$
#
# and the rescaled problem has
#
# $$
# S' = \frac{S}{\nu_{\rm in}}, \qquad \Delta' = \frac{\Delta + \nu_{\rm out}}{\nu_{\rm in}},
# \qquad \lambda' = \frac{\lambda}{\nu_{\rm in}}. \tag{79}
# $$
#
# With $b' = (1 + \Delta') / \alpha$, the known law for linear tasks reads
#
# $$
# W = \frac{1}{\hat\chi} \Big[ \hat m S' + \sqrt{\frac{\hat q}{N_0}} \; Z (S' + b' I)^{1/2} \Big]
# \Big[ S' + \Big( b' + \frac{\lambda'}{\hat\chi} \Big) I \Big]^{-1}. \tag{80}
# $$
#
# Multiply both brackets by $\nu_{\rm in}$. The primes disappear. The matrix root needs only a
# factor $\sqrt{\nu_{\rm in}}$ for that, and the other such factor is left beside $\hat q$:
#
# $$
# W = \frac{1}{\hat\chi} \Big[ \hat m S
# + \sqrt{\frac{\nu_{\rm in} \hat q}{N_0}} \; Z (S + b I)^{1/2} \Big]
# \Big[ S + \Big( b + \frac{\lambda}{\hat\chi} \Big) I \Big]^{-1}. \tag{81}
# $$
#
# This is (14) of Result 1. With $\hat m = \hat\chi$, and $\hat q$ expressed through the risk by
# (97), it is our law (99).
# :::

# %% tags=["check", "claim-A13", "claim-A15"]
# Compare the rescaled problem's solution, and the paper's two forms of the law, with ours
p, nu = linear_ratios, linear_ratios.nu_in
primed = p._replace(nu_in=1, noise=(p.noise + 1 - nu) / nu, ridge=RIDGE / nu)
state = iterate(trace_form, spectrum / nu, primed)
no_residual = iterate(trace_form, spectrum / nu, primed._replace(noise=p.noise / nu))
wrong = {r"(72) and (79) without $\nu_{\rm out}$": no_residual}
check_exact("The rescaled problem", solved, state, eq=[72, 79], wrong=wrong)


def paper_law(s, p, state):
    """The mean and the noise of each column by (81), which at nu_in = 1 is (80)."""
    t = s + (1 + p.noise) / p.alpha
    noise = np.sqrt(p.nu_in * state.q_hat / linear.n_tasks * t) / state.chi_hat
    return np.array([s, noise]) / (t + p.ridge / state.chi_hat)


by_80, by_81 = paper_law(spectrum / nu, primed, state), paper_law(spectrum, p, solved)
old_ridge = paper_law(spectrum / nu, primed._replace(ridge=RIDGE), state)
wrong = {
    r"(80) with $\lambda$ for $\lambda'$": [old_ridge, by_81],
    r"(81) without $\nu_{\rm in}$": [by_80, by_81 / [[1], [np.sqrt(nu)]]],
}
partly = dict.fromkeys([80, 81, 99], "that its mean and variances agree with the others'")
by_99 = cavity(spectrum, linear)[2:]
check_exact("The law", by_99, [by_80, by_81], partly=partly, wrong=wrong)

# %% [markdown]
# ## Is every prompt typical?
#
# So far we have compared algebra with algebra. Now we test the two assumptions against real
# training. With fewer prompts than weights, it is quickest to invert an $N \times N$ matrix. Let
# $\Phi$ have the rows $\phi_\mu^\top$, let $y$ list the labels, and put $K = \Phi \Phi^\top + P I$.
# Exercise 1 shows that its inverse gives the weights, every $\omega_\mu$ and every left-out error:
#
# $$
# w = \Phi^\top K^{-1} y, \qquad 1 + \omega_\mu = \frac{1}{P \thinspace (K^{-1})_{\mu\mu}}, \qquad
# y_\mu - \phi_\mu^\top w_{\setminus\mu} = \frac{(K^{-1} y)_\mu}{(K^{-1})_{\mu\mu}}.
# $$


# %%
def train(h0, v, y, P):
    """W, each omega_mu and each left-out error, from the queries, summaries and labels."""
    K = (h0 @ h0.T) * (v @ v.T) + P * np.eye(len(y))
    inverse = np.linalg.inv(K)
    coefficients, diagonal = inverse @ y, np.diag(inverse)
    W = (h0.T * coefficients) @ v
    return W, 1 / (P * diagonal) - 1, coefficients / diagonal


# %% [markdown]
# What the theory drops is of order $1/d$. A learner with degree 1 alone has only $D = d$ features,
# so with it we can afford a large $d$. We train it on twelve pools, and compare the averages of
# $\omega$, $\Xi$, $m$, $q$ and $\bar q$ with the theory.


# %% tags=["check", "claim-A6", "claim-A15"]
# Compare omega, Xi, m, q and q_bar of trained matrices with the theory, at d = 48
def one_run(problem, degrees, seed):
    """The eigenvalues and eigenvectors of S, and what `train` returns."""
    rng, pool = np.random.default_rng([SEED, 1, seed]), problem.tasks(seed)
    tasks, P = rng.choice(pool, problem.n_prompts), problem.ridge * problem.n_tasks
    prompts = draw_prompts(rng, tasks, problem.context, problem.noise, TEACHER, degrees)
    return *np.linalg.eigh(task_matrix(pool, TEACHER, degrees)), *train(*prompts, P)


def measure(s, basis, W, omegas, left_out):
    W = basis.T @ W @ basis
    m, q = np.diag(W) @ s / s.sum(), np.sum(W**2 * s) / s.sum()
    return [omegas.mean(), np.mean(left_out**2), m, q, np.sum(W**2) / len(s)]


def theory(s, problem):
    chi_hat, Xi, mean, deviation = cavity(s, problem)
    gamma = problem.n_prompts / (len(s) * problem.n_tasks)
    return [gamma / chi_hat - 1, Xi, *overlaps(s, mean, deviation)]


runs = [one_run(linear, (1,), SEED + i) for i in range(12)]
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
# The theory gives the order 1/d of the bias. The constant 2 is our choice.
check_sampled(
    "Training against theory",
    measured,
    formula,
    se,
    bias=2 / linear.d * formula,
    why="a share $2/d$",
    partly={73: "its solution, up to terms of order $1/d$"},
    wrong=wrong,
)

# %% tags=["remove-input"]
scatter = np.mean([run[3].std() / run[3].mean() for run in runs])
Markdown(
    f"The averages agree at $d = {linear.d}$, but single prompts are still far from typical: "
    rf"their $\omega_\mu$ scatter by {scatter:.0%} around the mean. With fewer features, we "
    "should expect this assumption to cost some accuracy."
)

# %% [markdown]
# ## Does the trained matrix have this law?
#
# Now take the learner with degrees 1 and 2, and write one trained matrix in the eigenbasis of $S$.
# Subtract the predicted mean, and divide each column by its predicted noise. If the law is right,
# what is left is $Z$, a matrix of standard normals.

# %% tags=["check", "claim-A15", "claim-M6"]
# Compare the mean of Z's diagonal with 0, and the mean square of its entries with 1
example = scaled_problem(11, (1, 2))
eigenvalues, eigenvectors, trained, *_ = one_run(example, (1, 2), SEED)
eigenvectors = eigenvectors * np.sign(eigenvectors[0])  # eigh leaves each sign open
rotated = eigenvectors.T @ trained @ eigenvectors
_, _, filter_, column_noise = cavity(eigenvalues, example)
Z = (rotated - np.diag(filter_)) / column_noise

measured, se = mean_and_se(np.transpose([np.diag(Z), np.mean(Z**2, axis=1)]))
omega = theory(eigenvalues, example)[0]
no_delta = eigenvalues / (eigenvalues + (1 + NOISE) / ALPHA)
wrong = {
    r"a mean with $\delta = 0$": [np.mean((no_delta - filter_) / column_noise), 1],
    r"the training error for $\Xi$": [0, 1 / (1 + omega) ** 2],
}
bias = {"bias": 2 / example.d, "why": "$2/d$"}
partly = dict.fromkeys([14, 81, 99], "the diagonal's mean, and the size of the noise")
title = "Mean and mean square of $Z$"
check_sampled(title, measured, [0, 1], se, partly=partly, wrong=wrong, **bias)

# %% tags=["hide-input"]
# Draw the trained matrix's diagonal, the noise of its columns, and the entries of Z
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
    plot_theory(ax, s, predicted[visible], "black", linewidth=1.3, zorder=4, label="(99)")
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
# The left panel shows the mean, $s / (s + b + \delta)$. It is near 1 in the directions where the
# pool has much variance, and near 0 where it has little. The cluster at the top is degree 1, whose
# few directions carry most of the signal, and the rest is degree 2. The middle panel shows that the
# noise is least in the directions in which the summaries vary most.
#
# ## Are the errors right?
#
# Finally we compare the generalization error that the law predicts with that of trained matrices.
# At small $d$ they differ, and we can ask which step is to blame. So we solve the cavity equations
# in three versions, removing one approximation at a time:
#
# 1. **Result 1**, with the Hermite coefficients $c_k$ and with $T = S + bI$.
# 2. **The sphere's coefficients**: $c_{k,d}$ for $c_k$, and $v_d$ for 1. This allows for the
#    variance that the teacher lacks on the sphere (X8), but keeps the noise isotropic.
# 3. **Exact moments**: the true $T$ as well, whose noise is not isotropic (X7). Only the two
#    assumptions of this page are then left.
#
# The true $T$ comes from the exact second moment (62), with $B$ for the pool's average of the
# noiseless $B(a)$:
#
# $$
# T = \frac{L-1}{L} S + \frac{D}{L} (B + \Delta I).
# $$


# %%
def three_versions(problem, pool, B):
    """For each version: S, T, and the mean square of a noiseless label."""
    D, L, v_d = len(B), problem.context, label_power(TEACHER, problem.d)
    S, S_d = task_matrix(pool, TEACHER), task_matrix(pool, TEACHER, exact=True)

    def noise(B):
        return D / L * (B + problem.noise * np.eye(D))

    return [
        (S, S + noise(np.eye(D)), 1),
        (S_d, S_d + noise(v_d * np.eye(D)), v_d),
        (S_d, (L - 1) / L * S_d + noise(B), v_d),
    ]


# %% [markdown]
# Our derivation never used the form of $T$, so it serves all three. Only the order of the factors
# needs care, as $T$ need not commute with $S$. With $A = T + \delta I$, the law has
#
# $$
# \E[W] = S A^{-1}, \qquad
# \E[W^\top W] = \E[W]^\top \E[W] + \Xi \thinspace \frac{D^2}{N} \thinspace T A^{-2}.
# $$
#
# These two moments give the risk, as in step 4, and then the exact generalization error (K2) of
# [the regression page](regression.ipynb).


# %%
def generalization(problem, S, T, v_d, S_pop):
    """E_G by the cavity equations, for any T."""
    D, N, L_test = len(S), problem.n_prompts, problem.test_length
    delta = problem.ridge / solve_chi_hat(np.linalg.eigvalsh(T), problem)
    inverse = np.linalg.inv(T + delta * np.eye(D))
    mean, unit = S @ inverse, D**2 / N * T @ inverse @ inverse
    Xi_0 = v_d + problem.noise + np.trace(mean @ T @ mean.T - 2 * mean @ S) / D
    Xi = Xi_0 / (1 - np.trace(unit @ T) / D)
    square = mean.T @ mean + Xi * unit  # E[W^T W]
    in_test = (L_test - 1) / (L_test * D) * S_pop + v_d / L_test * np.eye(D)
    return v_d - 2 * np.trace(mean @ S_pop) / D + np.trace(square @ in_test)


# %% tags=["check"]
# Compare these functions with `cavity`, with all D^2 weights kept, and with real prompts
# The contexts are short and noisy and the pool is small, so that T is far from S + bI.
def with_fresh_tasks(problem, pool, x, h):
    """The three versions, each with its S_pop. B is estimated on x, with features h."""
    versions = three_versions(problem, pool, pool_noise(pool, TEACHER, x, h))
    limit, exact = (
        np.diag(feature_scales(problem.d, TEACHER, exact=each) ** 2)
        for each in (False, True)
    )
    return [(*versions[0], limit), (*versions[1], exact), (*versions[2], exact)]


def unfolded(problem, S, T, v_d, S_pop):
    """The error by steps 2 to 4 for the vector w, never folded into a matrix."""
    D, N, L_test = len(S), problem.n_prompts, problem.test_length
    Sigma, P = np.kron(np.eye(D), T) / D, problem.ridge * problem.n_tasks
    values = np.linalg.eigvalsh(Sigma)
    omega = brentq(
        lambda o: np.sum(values / (N * values / (1 + o) + P)) - o, 0, 1e12, xtol=1e-14
    )
    response = np.linalg.inv(N * Sigma + (1 + omega) * P * np.eye(D * D))
    w, unit = N * response @ S.ravel() / D, N * response @ Sigma @ response
    Xi_0 = v_d + problem.noise - 2 * w @ S.ravel() / D + w @ Sigma @ w
    second = np.outer(w, w) + unit * Xi_0 / (1 - np.sum(Sigma * unit))
    in_test = np.kron(np.eye(D), (L_test - 1) * S_pop / D + v_d * np.eye(D)) / L_test
    return v_d - 2 * w @ S_pop.ravel() / D + np.sum(in_test * second)


rng = np.random.default_rng([SEED, 4])
short = small.replace(n_tasks=3, context=5, test_context=7, noise=0.3)
pool, x = short.tasks(SEED), on_sphere(rng, 200_000, short.d)
first, second, third = with_fresh_tasks(short, pool, x, harmonics(x))

s, basis = np.linalg.eigh(first[0])
_, _, mean, deviation = cavity(s, short)
# (K2) is quadratic, so these two matrices stand for all draws of Z.
pair = [basis * (mean + sign * np.sqrt(len(s)) * deviation) @ basis.T for sign in (1, -1)]
scales = feature_scales(short.d, TEACHER)
by_law = np.mean([fresh_task_error(W, scales, 1, short.test_length) for W in pair])
others = [by_law, unfolded(short, *second), unfolded(short, *third)]
formula = [generalization(short, *version) for version in (first, second, third)]
wrong = {"version 2 throughout": formula[1]}
check_exact("Each version, by a second route", others, formula, wrong=wrong)

# Version 3 along three directions of the pool. Version 2 must have the right total noise.
_, v, _ = draw_prompts(rng, rng.choice(pool, 40_000), short.context, short.noise, TEACHER)
samples = np.column_stack([(v @ basis[:, -3:]) ** 2, np.sum(v**2, axis=1)])
measured, se = mean_and_se(len(s) * samples)
along = [np.diag(basis.T @ T @ basis)[-3:] for _, T, *_ in (second, third)]
total = [np.trace(T - S / short.context) for S, T, *_ in (first, second)]
wrong = {"an isotropic $B$": [*along[0], total[1]], "1 for $v_d$": [*along[1], total[0]]}
formula, partly = [*along[1], total[1]], {62: "its average over a pool"}
check_sampled("$T$ on real prompts", measured, formula, se, partly=partly, wrong=wrong)

# %% [markdown]
# Now we train on many pools at each of three sizes, and divide each trained matrix's error by the
# three predictions.


# %% tags=["check", "claim-M6", "claim-A6"]
# Compare the errors of trained matrices with the three versions, as d grows
def gaps_to_training(problem, seed, x, h):
    versions = with_fresh_tasks(problem, problem.tasks(seed), x, h)
    scales, v_d = np.sqrt(np.diag(versions[2][3])), versions[2][2]
    W = one_run(problem, (1, 2), seed)[2]
    predicted = np.array([generalization(problem, *version) for version in versions])
    return fresh_task_error(W, scales, v_d, problem.context) / predicted - 1


pools, results = {4: 300, 6: 60, 9: 10}, []  # dimension: number of pools
for d, n in pools.items():
    x = on_sphere(np.random.default_rng([SEED, 3]), 5000, d)
    problem, h = scaled_problem(d, (1, 2)), harmonics(x)
    found = [gaps_to_training(problem, SEED + i, x, h) for i in range(n)]
    results.append(mean_and_se(found))
# A row for each d, and a column for each version
gap, gap_se = np.transpose(results, (1, 0, 2))

falls = abs(gap[0, 0]) - abs(gap[-1, 0]) > 4 * np.hypot(gap_se[0, 0], gap_se[-1, 0])
evidence = ", ".join(
    f"{each:.0%} at $d = {d}$" for d, each in zip(pools, gap[:, 0], strict=True)
)
check_that("The gap to Result 1 fades", falls, evidence)
cancel = gap[0, 2] - abs(gap[0, 1]) > 4 * gap_se[0, 2]
evidence = f"{gap[0, 2]:z.1%} in version 3, but {gap[0, 1]:z.1%} in version 2"
check_that("At $d = 4$ two errors cancel", cancel, evidence)

# %% tags=["hide-input"]
# Draw the three gaps against d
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
    "above the theory with exact moments. The second version lies in between.",
    caption=rf"**Errors that cancel.** The gap in $\mathcal{{E}}_G$ at $N_0 / D = {KAPPA:g}$, "
    f"$L / D = {ALPHA:g}$ and $N / D^2 = {LOAD:g}$. Bars are standard errors over pools.",
    tolerance=0.01,
)

# %% [markdown]
# ## What it means

# %% tags=["remove-input"]
Markdown(rf"""Most of the gap to Result 1 is the variance that the teacher lacks on the sphere.
Allow for that, and at $d = 4$ only {gap[0, 1]:+.1%} is left, as if the two assumptions were
nearly exact with {n_features(4)} features. They are not. Given exact moments, they leave training
{gap[0, 2]:.1%} ± {gap_se[0, 2]:.1%} above the theory, and the isotropic noise happens to cancel
much of that. Agreement at one size can be two errors that cancel, which is why we remove
approximations one at a time.

At $d = 9$ the assumptions still cost {gap[-1, 2]:.1%} ± {gap_se[-1, 2]:.1%}, so these runs are
too small to show how fast their error fades. The
[finite-size theory](../beyond/finite_theory.ipynb) keeps the exact moments, and also gives each
prompt its own $\omega_\mu$.""")

# %% [markdown]
# The law of a random matrix with $D^2$ entries has come down to two numbers. Too few prompts act as
# an extra ridge $\delta$, which biases $W$ towards zero. They also add noise to $W$, in proportion
# to the risk $\Xi$, and that noise raises the risk in turn. The pool enters the state equations
# only through the eigenvalues of $S$, to which we [turn next](spectrum.ipynb).
#
# ## Exercises
#
# :::{admonition} Exercise 1: every prompt left out at once
# :class: exercise
# Let $K = \Phi \Phi^\top + P I$, as in `train`. Derive the three formulas that `train` uses. Then
# write `training_error(K, y, P)`, the mean squared error on the training prompts, without forming
# $w$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Start from $\Phi^\top K = R^{-1} \Phi^\top$, which you can check by multiplying out. Deduce that
# $R \Phi^\top = \Phi^\top K^{-1}$, and then that $P K^{-1} = I - \Phi R \Phi^\top$.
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
# The hint gives $w = R \Phi^\top y = \Phi^\top K^{-1} y$ at once. In its last identity, a diagonal
# entry of the right side is $1 - \phi_\mu^\top R \phi_\mu = 1 / (1 + \omega_\mu)$. Applying that
# identity to the labels gives the training errors, $y - \Phi w = P K^{-1} y$. By (K3), the left-out
# errors are $1 + \omega_\mu$ times these, which is $(K^{-1} y)_\mu / (K^{-1})_{\mu\mu}$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda K, y, P: np.mean((P * np.linalg.solve(K, y)) ** 2), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: a pool without structure
# :class: exercise
# Suppose that all eigenvalues of $S$ have the same value $s$. Find $\omega$ in
# closed form, as a function of the load $N / D^2$ and of $\rho = \lambda \kappa / (s + b)$. Write
# it as `flat_omega(load, rho)`. What happens at a load of 1 as the ridge vanishes?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Start from $\omega = \Tr[(S + bI) A^{-1}] / (N_0 \hat\chi)$ and
# $\hat\chi = \gamma / (1 + \omega)$. The load is $\gamma \kappa$. You should reach a quadratic.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def omega_by_solver(load, rho):
    flat = Problem(d=10, n_tasks=20, n_prompts=100 * load, context=10, noise=0, ridge=rho)
    return theory(np.ones(10), flat)[0]  # kappa = s + b = 2


def mark_2(answer, **options):
    check_answer(answer, omega_by_solver, at=[(0.5, 0.1), (1, 0.01), (3, 0.5)], **options)


# %% tags=["answer"]
def flat_omega(load, rho):
    return ...  # your answer


mark_2(flat_omega)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# With $\ell$ for the load, $\omega = 1 / [\ell / (1 + \omega) + \rho]$, so
# $\rho \omega^2 + (\ell + \rho - 1) \omega - 1 = 0$, and $\omega$ is the positive root. At
# $\ell = 1$ it grows as $1 / \sqrt\rho$: with as many prompts as weights, the fit passes through
# every label, and the other prompts hardly constrain the prediction for the one left out.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(
    lambda load, rho: (
        (np.sqrt((load + rho - 1) ** 2 + 4 * rho) - (load + rho - 1)) / (2 * rho)
    ),
    solution=True,
)

# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\err': '\mathcal{E}'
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
# $\def\err{\mathcal{E}}$
#
# </details>

# %% [markdown]
# # A warm-up: replicas for ridge regression
#
# We solve ridge regression once more. [The cavity method](cavity.ipynb) needed an idea; the replica
# method is a routine. As before, a teacher vector $w_\star \in \mathbb R^p$ with $|w_\star|^2 = p$
# labels $N = \gamma p$ standard normal inputs, by
# $y = w_\star^\top x/\sqrt p + \sqrt\Delta\,\varepsilon$ with a standard normal $\varepsilon$. With
# a ridge $\lambda > 0$, we minimise
#
# $$
# \mathcal L(w) = \frac12 \sum_{t=1}^N \Big(y^t - \frac{w^\top x^t}{\sqrt p}\Big)^2 +
# \frac\lambda2 |w|^2 .
# $$
#
# **What is the test error $\err = |w - w_\star|^2/p$ of the minimiser, when $p$ is large?** Expand
# the square:
#
# $$
# \err = 1 - 2m + q, \qquad m = \frac{w^\top w_\star}p, \qquad q = \frac{|w|^2}p .
# $$
#
# So we need only two numbers about $w$, its *overlaps* $m$ and $q$. The six steps below find them
# without ever finding $w$, and Appendix B repeats the same six.

# %% tags=["hide-input"]
from collections import namedtuple
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

from iclnb.book import (
    check_answer,
    check_exact,
    check_rate,
    check_sampled,
    check_symbolic,
    mean_and_se,
)
from iclnb.plotting import (
    Curves,
    Explorer,
    Guide,
    Panel,
    Slider,
    plot_theory,
    plot_trained,
    show,
    use_style,
)
from iclnb.quadrature import gaussian_rule

use_style()

# %% tags=["settings"]
GAMMA = 2
NOISE = 0.25
RIDGE = 0.01
SEED = 0

# %% [markdown]
# ## 1. Turn the minimum into an integral
#
# **[exact]** A minimum is hard to average over data; an integral is easier. Integrate
# $e^{-\beta \mathcal L(w)}$ over all $w$. As the *inverse temperature* $\beta$ grows, only the
# minimiser counts, by [Laplace's method](laplace.ipynb):
#
# $$
# Z = \int \mathrm dw\, e^{-\beta\mathcal L(w)}, \qquad
# f = -\lim_{\beta\to\infty} \frac{\log Z}{\beta p} = \frac{\min \mathcal L}{p}.
# $$
#
# The integral $Z$ is the *partition function*, and $f$ the *free energy*. We shall compute the
# average of $f$ over data sets. The overlaps of the minimiser turn up on the way.
#
# ## 2. Trade the logarithm for a power
#
# **[exact]** We cannot average $\log Z$ directly, but we can average powers of $Z$. For small $n$
# we have $Z^n = e^{n \log Z} \approx 1 + n\log Z$. Average this and take the logarithm, with
# $\log(1 + \text{small}) \approx \text{small}$:
#
# $$
# \E \log Z = \lim_{n\to0} \frac1n \log \E Z^n .
# $$
#
# For a whole number $n$, the power $Z^n$ is an integral over $n$ weight vectors $w^1, \dots, w^n$.
# These are the *replicas*: learners that all see the same data. We number them by $r$ or $s$. The
# examples are independent, so the average over the data is a product of $N$ equal factors $\phi$:
#
# $$
# \begin{aligned}
# \E Z^n &= \int \prod_r \mathrm dw^r\, e^{-\frac{\beta\lambda}2 \sum_r |w^r|^2}\, \phi^N, \cr
# \phi &= \E_{x,y} \exp\Big[-\frac\beta2 \sum_r \Big(y - \frac{w^{r\top} x}{\sqrt p}\Big)^2\Big].
# \end{aligned}
# $$
#
# **[ansatz: continuation in $n$]** We shall work this out for whole $n$, and then put $n \to 0$
# into the formula. That is the *replica trick*, and the reason the method is not a proof.
#
# The two identities are the paper's (124) and (125), for our model. We can test them where every
# data set can be listed: one weight, three examples, and four possible values of an example.

# %% tags=["check", "claim-B3"]
# Compare both identities with sums over all 64 data sets, at beta = lambda = 1
w, step = np.linspace(-8, 8, 321, retstep=True)
prior = np.exp(-(w**2) / 2) * step
examples = [(1, 1.2), (-1, -0.7), (2, 1.5), (0.5, -0.4)]
factors = np.array([np.exp(-((y - w * x) ** 2) / 2) for x, y in examples])
Z = np.array([prior @ (a * b * c) for a, b, c in product(factors, repeat=3)])

ns = np.array([0.1, 0.01, 0.001])
estimates = np.array([np.log(np.mean(Z**n)) / n for n in ns])
check_rate(
    r"The limit $n \to 0$",
    1 / ns,
    estimates - np.log(Z).mean(),
    1,
    eq=124,
    wrong={r"$\log \mathbb E Z$": estimates - np.log(Z.mean())},
)

phi = factors.T @ factors / 4  # phi[i, j] for two replicas at w[i] and w[j]
check_exact(
    "The average for two replicas",
    np.mean(Z**2),
    prior @ phi**3 @ prior,
    partly={125: "its product over examples, in a model with one weight"},
    wrong={"each replica with its own data": np.mean(Z) ** 2},
)

# %% [markdown]
# ## 3. Average over one example
#
# **[exact]** The input $x$ enters $\phi$ only through $n + 1$ projections, called *fields*. They
# are the teacher's noiseless label and each replica's prediction:
#
# $$
# g = \frac{w_\star^\top x}{\sqrt p}, \qquad u^r = \frac{w^{r\top} x}{\sqrt p} .
# $$
#
# Linear functions of a Gaussian vector are jointly Gaussian. So their law is fixed by their
# covariances, and as $\E[xx^\top] = I$ these are overlaps:
#
# $$
# \E\, g^2 = 1, \qquad \E[g u^r] = \frac{w^{r\top} w_\star}{p} =: m^r, \qquad
# \E[u^r u^s] = \frac{w^{r\top} w^s}{p} =: Q^{rs}.
# $$
#
# This is the main gain of the method. The factor $\phi$ was a function of $np$ weights, and is now
# a function of the few overlaps $m^r$ and $Q^{rs}$. They are also called *order parameters*.
#
# ## 4. Count the weights that have given overlaps
#
# **[exact]** We would like to integrate over the overlaps in place of the weights. This takes three
# moves, which we [have made before](laplace.ipynb#Counting-with-a-constraint) for a single overlap.
#
# *Fix the overlaps.* For each replica, multiply by
#
# $$
# 1 = p \int \mathrm dm^r\, \delta\big(p\, m^r - w^{r\top} w_\star\big),
# $$
#
# and likewise for each $Q^{rs}$ with $r \le s$. Now $\phi$ depends only on the new variables, and
# can be taken outside the integral over the weights. In the end we take $\frac1p \log$ of
# everything, so factors such as the $p$ in front do not matter, and we drop them.
#
# *Write each delta function as an exponential.* By [(P6)](gaussian_integrals.ipynb),
#
# $$
# \delta\big(p\, m^r - w^{r\top} w_\star\big) \propto
# \int \mathrm d\hat m^r\, e^{-\hat m^r (p\, m^r - w^{r\top} w_\star)},
# $$
#
# where the *conjugate* $\hat m^r$ runs along the imaginary axis. In the same way each $Q^{rs}$
# gains a conjugate $\hat Q^{rs} = \hat Q^{sr}$. For $r = s$ we call it $\hat Q^{rr}/2$, so that the
# sum over $r \le s$ is half the sum over all $r$ and $s$. Together the delta functions give
#
# $$
# \exp\Big[-\sum_r \hat m^r \big(p\, m^r - w^{r\top} w_\star\big)
# - \tfrac12 \sum_{r,s} \hat Q^{rs} \big(p\, Q^{rs} - w^{r\top} w^s\big)\Big] .
# $$
#
# *Separate the coordinates.* Rotate the axes so that $w_\star = (1, \dots, 1)$, which changes
# neither the overlaps nor the ridge term. Every term that still holds the weights, the ridge
# included, is a sum over the $p$ coordinates $j$. So the integral over the weights is $\Psi^p$,
# where $\Psi$ is the integral over one coordinate of each replica:
#
# $$
# \Psi = \int \prod_r \mathrm dw_j^r\, \exp\Big[\sum_r \Big(\hat m^r w_j^r -
# \frac{\beta\lambda}2 (w_j^r)^2\Big) + \frac12 \sum_{r,s} \hat Q^{rs} w_j^r w_j^s\Big].
# $$
#
# Every factor is now a $p$-th power, since $\phi^N = (\phi^\gamma)^p$. Collect them:
#
# $$
# \begin{aligned}
# \E Z^n &\propto \int \prod_r \mathrm dm^r \mathrm d\hat m^r
# \prod_{r \le s} \mathrm dQ^{rs} \mathrm d\hat Q^{rs}\; e^{p\Phi}, \cr
# \Phi &= \underbrace{\gamma \log\phi}_{\text{data}}
# \underbrace{{}- \sum_r \hat m^r m^r - \tfrac12 \sum_{r,s} \hat Q^{rs} Q^{rs}}_{\text{coupling}}
# + \underbrace{\log \Psi}_{\text{weights}} .
# \end{aligned}
# $$
#
# **[limit: $p \to \infty$]** The number of variables does not grow with $p$. So
# $\frac1p \log \E Z^n$ is the value of $\Phi$ at a saddle point, where all its derivatives vanish
# and the conjugates are real. Step 2 divides this by $n$, and step 1 by $-\beta$:
#
# $$
# f = \lim_{\beta \to \infty}\, \lim_{n \to 0}\, \frac{\Phi}{-n\beta}
# \quad\text{at the saddle point.}
# $$
#
# ## 5. Suppose that the replicas are alike
#
# **[ansatz: replica symmetry]** Renumbering the replicas does not change $\Phi$. We look for a
# saddle point that it does not change either, at which all replicas, and all pairs of them, have
# the same overlaps.
#
# At large $\beta$ each replica is the minimiser plus a small fluctuation of its own, with a
# variance of order $1/\beta$ in each coordinate. Call that variance $\chi/\beta$. It adds to a
# replica's overlap with itself, and not to its overlap with another. With $\delta_{rs}$ for 1 if
# $r = s$ and 0 otherwise, we put
#
# $$
# \begin{aligned}
# m^r &= m, & Q^{rs} &= q + \frac\chi\beta\, \delta_{rs}, \cr
# \hat m^r &= \beta\hat m, \quad & \hat Q^{rs} &= \beta^2 \hat q - \beta\hat\chi\, \delta_{rs}.
# \end{aligned}
# $$
#
# The flatter the minimum, the larger is $\chi$. It will turn out to be the *susceptibility* of the
# cavity method. The powers of $\beta$ on the conjugates are chosen so that each term below has a
# finite limit.
#
# Six numbers are left, and $n$ is merely a parameter that can be sent to zero. We divide each of
# the three terms of $\Phi$ by $-n\beta$, and call their limits $f_1$, $f_2$ and $f_3$.
#
# ### The data term
#
# Fields with the covariance $Q^{rs}$ can be [built from one shared
# Gaussian](gaussian_integrals.ipynb#Undo-a-square) $u_0$ and independent standard normals $\eta_r$,
# as in (P4):
#
# $$
# u^r = u_0 + \sqrt{\chi/\beta}\;\eta_r, \qquad \E\, u_0^2 = q, \qquad \E[g u_0] = m .
# $$
#
# Given $u_0$ and $y$, the replicas are independent, and each gives the same factor $J$. So
# $\phi = \E[J^n]$. The average over $\eta$ is a Gaussian integral, the first exercise of that page:
#
# $$
# J = \E_\eta\, e^{-\frac\beta2 (y - u_0 - \sqrt{\chi/\beta}\,\eta)^2}
# = \frac1{\sqrt{1 + \chi}} \exp\Big[-\frac{\beta\,(y - u_0)^2}{2(1 + \chi)}\Big] .
# $$
#
# For small $n$, the identity of step 2 gives $\log\phi \approx n\, \E \log J$. So
#
# $$
# \frac{\gamma \log\phi}{-n\beta} \;\to\;
# \frac{\gamma\, \E(y - u_0)^2}{2(1 + \chi)} + \frac{\gamma \log(1 + \chi)}{2\beta} .
# $$
#
# The last term vanishes as $\beta \to \infty$. In the first, put $y = g + \sqrt\Delta\,\varepsilon$
# and expand the square:
#
# $$
# f_1 = \frac{\gamma\,(1 + \Delta - 2m + q)}{2(1 + \chi)} .
# $$
#
# There is a second way, which works for any loss. Write $J$ as an integral over the field
# $v = u^r$. Its exponent is proportional to $\beta$, so Laplace's method replaces it by a minimum:
#
# $$
# f_1 = \gamma\, \E \min_v \Big[\frac{(y - v)^2}2 + \frac{(v - u_0)^2}{2\chi}\Big] .
# $$
#
# The cavity method tells us how to read this. Before training on an example, its prediction is
# $u_0$. Training moves that to the minimiser $v$, which weighs the example's own loss against what
# the move costs on all the others.
#
# ### The coupling term
#
# The single sum is $n\beta\, \hat m m$. The double sum has $n$ terms with $r = s$, and $n(n - 1)$
# others:
#
# $$
# \begin{aligned}
# \sum_{r,s} \hat Q^{rs} Q^{rs} &= n\,(\beta^2 \hat q - \beta\hat\chi)\Big(q +
# \frac\chi\beta\Big) + n(n - 1)\, \beta^2 \hat q q \cr
# &= n^2\beta^2\, \hat q q + n\beta\,(\hat q\chi - \hat\chi q) - n\, \hat\chi\chi .
# \end{aligned}
# $$
#
# Divided by $n\beta$, the first term vanishes as $n \to 0$, and then the last as
# $\beta \to \infty$. So
#
# $$
# f_2 = \hat m m - \tfrac12 \hat\chi q + \tfrac12 \hat q \chi .
# $$
#
# ### The term of the weights
#
# With our six numbers, the exponent in $\Psi$ is
#
# $$
# \beta \sum_r \Big[\hat m\, w_j^r - \frac{\lambda + \hat\chi}2 (w_j^r)^2\Big]
# + \frac{\beta^2\hat q}2 \Big(\sum_r w_j^r\Big)^2 .
# $$
#
# Only the last square links different replicas. We undo it by the Hubbard–Stratonovich
# transformation (P3), with a standard normal $z$ that they all share:
#
# $$
# \exp\Big[\frac{\beta^2\hat q}2 \Big(\sum_r w_j^r\Big)^2\Big] =
# \E_z \prod_r e^{\beta \sqrt{\hat q}\, z\, w_j^r} .
# $$
#
# Given $z$, each replica now gives the same integral $K$. So $\Psi = \E_z[K^n]$, with
#
# $$
# K = \int \mathrm dw_j\, \exp\Big(-\beta\Big[\frac{\lambda + \hat\chi}2 w_j^2 -
# (\hat m + \sqrt{\hat q}\, z)\, w_j\Big]\Big) .
# $$
#
# Again $\log \Psi \approx n\, \E_z \log K$ for small $n$. And by Laplace's method, $-\log K/\beta$
# tends to the minimum of the square bracket:
#
# $$
# f_3 = \E_z \min_{w_j} \Big[\frac{\lambda + \hat\chi}2 w_j^2 -
# (\hat m + \sqrt{\hat q}\, z)\, w_j\Big]
# = -\frac{\hat m^2 + \hat q}{2(\lambda + \hat\chi)}.
# $$
#
# The minimiser, $w_j = (\hat m + \sqrt{\hat q}\, z)/(\lambda + \hat\chi)$, is a prediction in
# itself. It is the law of a trained weight, which the cavity method found in (P24).


# %%
def free_energy(m, q, chi, m_hat, q_hat, chi_hat, ratio, noise, ridge):
    """f_1 + f_2 + f_3. `ratio` is gamma."""
    data = ratio * (1 + noise - 2 * m + q) / (2 * (1 + chi))
    coupling = m_hat * m - chi_hat * q / 2 + q_hat * chi / 2
    weights = -(m_hat**2 + q_hat) / (2 * (ridge + chi_hat))
    return data + coupling + weights


# %% [markdown]
# ## 6. Make the free energy stationary
#
# **[exact]** At the saddle point, the six derivatives of $f = f_1 + f_2 + f_3$ vanish. In $f_2$
# each variable is multiplied by one other, so its derivative gives an equation for that other. For
# instance, $\partial f/\partial m = -\gamma/(1 + \chi) + \hat m$. These are the *state equations*,
# each marked with the derivative that gives it:
#
# $$
# \begin{aligned}
# \partial_m&: & \hat m &= \frac\gamma{1 + \chi}, &
# \partial_{\hat m}&: & m &= \frac{\hat m}{\lambda + \hat\chi}, \cr
# \partial_q&: & \hat\chi &= \frac\gamma{1 + \chi}, &
# \partial_{\hat\chi}&: & q &= \frac{\hat m^2 + \hat q}{(\lambda + \hat\chi)^2}, \cr
# \partial_\chi&: & \hat q &= \frac{\gamma\,(1 + \Delta - 2m + q)}{(1 + \chi)^2}, \quad &
# \partial_{\hat q}&: & \chi &= \frac1{\lambda + \hat\chi} .
# \end{aligned}
# $$
#
# They are the equations of [the cavity method](cavity.ipynb#Remove-one-weight), term for term.
# There we saw what the conjugates are: $\hat\chi$ is the curvature that the data give one weight,
# and $\hat q$ the variance of the random force on it.
#
# We solve them in three steps. Put $\hat\chi$ into the equation for $\chi$, which gives a
# quadratic. Its positive root gives $m = \hat m\chi$. And $q = m^2 + \chi^2\hat q$ gives a linear
# equation for the error $\err = 1 - 2m + q$:
#
# $$
# \begin{aligned}
# 1 &= \lambda\chi^2 + (\lambda + \gamma - 1)\chi, \cr
# m &= \frac{\gamma\chi}{1 + \chi}, \cr
# \err &= (1 - m)^2 + \frac{m^2}\gamma\,(\err + \Delta) .
# \end{aligned}
# $$

# %%
Unknowns = namedtuple("Unknowns", "m q chi m_hat q_hat chi_hat")


def state(chi, ratio, noise):
    """The test error and all six unknowns, given chi."""
    m = ratio * chi / (1 + chi)
    error = ((1 - m) ** 2 + noise * m**2 / ratio) / (1 - m**2 / ratio)
    m_hat = chi_hat = ratio / (1 + chi)
    q_hat = ratio * (error + noise) / (1 + chi) ** 2
    return error, Unknowns(m, error + 2 * m - 1, chi, m_hat, q_hat, chi_hat)


def replica_theory(ratio, noise, ridge):
    linear = ridge + ratio - 1
    chi = (np.sqrt(linear**2 + 4 * ridge) - linear) / (2 * ridge)
    return state(chi, ratio, noise)


# %% tags=["check"]
# Differentiate f with SymPy, and put in the solution
def slopes(values):
    at_solution = list(zip(symbols, values, strict=True))
    return [sp.cancel(f.diff(x).subs(at_solution)) for x in symbols]


symbols = sp.symbols(Unknowns._fields)
gamma, Delta, chi_0 = sp.symbols("gamma Delta chi_0", positive=True)
its_ridge = 1 / chi_0 - gamma / (1 + chi_0)  # the lambda at which chi is chi_0
f = free_energy(*symbols, gamma, Delta, its_ridge)
check_symbolic(
    "The six derivatives of $f$ vanish",
    [0] * 6,
    slopes(state(chi_0, gamma, Delta)[1]),
    wrong={"the solution without noise": slopes(state(chi_0, gamma, 0)[1])},
)
root = replica_theory(GAMMA, NOISE, RIDGE)[1].chi
check_exact(
    r"The root $\chi$ gives back $\lambda$",
    1 / root - GAMMA / (1 + root),
    RIDGE,
    digits=6,
)

# %% [markdown]
# ## Does it work?
#
# Two steps were assumed, so we compare with real ridge regression. The theory predicts three things
# that we can measure: the test error, the least loss per weight $f$, and $\chi$, which is the mean
# diagonal entry of the resolvent.


# %%
def ridge_regression(p, ratio, rng, ridge=RIDGE):
    """The test error, f and chi for one data set, with all true weights equal to 1."""
    X = rng.standard_normal((round(ratio * p), p)) / np.sqrt(p)
    y = X.sum(axis=1) + np.sqrt(NOISE) * rng.standard_normal(len(X))
    resolvent = np.linalg.inv(X.T @ X + ridge * np.eye(p))
    w = resolvent @ (X.T @ y)
    loss = np.sum((y - X @ w) ** 2) / 2 + ridge * w @ w / 2
    return np.mean((w - 1) ** 2), loss / p, np.trace(resolvent) / p


# %% [markdown]
# The theory claims more than an average. The error of a *single* data set should approach it as $p$
# grows, with a typical gap of order $p^{-1/2}$.


# %% tags=["check"]
# Compare with forty data sets at each size, and at the largest with a strong ridge too
def predicted(noise, ridge):
    error, unknowns = replica_theory(GAMMA, noise, ridge)
    return np.array([error, free_energy(*unknowns, GAMMA, noise, ridge), unknowns.chi])


sizes, rng = [16, 64, 256], np.random.default_rng([SEED, 1])
runs = np.array([[ridge_regression(p, GAMMA, rng) for _ in range(40)] for p in sizes])
gaps = np.sqrt(np.mean((runs[..., 0] - predicted(NOISE, RIDGE)[0]) ** 2, axis=1))
check_rate("The error of a single data set", sizes, gaps, 1 / 2)

strong = [ridge_regression(sizes[-1], GAMMA, rng, ridge=0.5) for _ in range(40)]
for ridge, sample in [(RIDGE, runs[-1]), (0.5, strong)]:
    means, means_se = mean_and_se(sample)
    stated = predicted(NOISE, ridge)
    check_sampled(
        rf"The error, $f$ and $\chi$ at $\lambda = {ridge}$",
        means,
        stated,
        means_se,
        bias=stated / sizes[-1],
        why="a share of $1/p$, for finite size",
        wrong={"half the noise": [predicted(NOISE / 2, ridge)[0], *stated[1:]]},
    )

# %% tags=["hide-input"]
# Draw the learning curve, with real fits
curve, dots = np.geomspace(0.1, 10, 201), [0.25, 0.5, 0.8, 1, 1.25, 2, 3, 6]
rng = np.random.default_rng([SEED, 2])
errors, se = mean_and_se(
    [[ridge_regression(200, ratio, rng)[0] for ratio in dots] for _ in range(12)]
)
fig, ax = plt.subplots()
theory = replica_theory(curve, NOISE, RIDGE)[0]
plot_theory(ax, curve, theory, "linear", label="replica theory")
plot_trained(ax, dots, errors, "linear", se, label="ridge regression, $p = 200$")
ax.set(xscale="log", xlabel=r"examples per weight, $\gamma$", ylabel="test error")
ax.set_ylim(bottom=0)
ax.legend()
show(
    fig,
    alt="The test error against the examples per weight; the dots follow the line.",
    caption=rf"**The learning curve, predicted.** Here $\Delta = {NOISE}$ and "
    rf"$\lambda = {RIDGE}$. Each dot is the mean of twelve data sets.",
)

# %% [markdown]
# With a small ridge the error peaks at $\gamma = 1$ and then falls a second time, which is called
# *double descent*. At the peak the weights can only just fit all the labels, noise included. There
# $m^2/\gamma$ is close to 1, so the equation for $\err$ feeds almost all of the error back into
# itself. In Appendix B the same feedback decides
# [whether replica symmetry is
# stable](../b_feature/state_equations.ipynb#Is-replica-symmetry-stable?).
#
# **Try it.** Which ridge gives the lowest curve, and how does it depend on the noise?


# %% tags=["hide-input"]
# The explorer
def ridge_curves(ridge, noise):
    def both(ratio):
        return [replica_theory(ratio, noise, each)[0] for each in (ridge, noise)]

    curves = Curves(both, 0.1, 10, through=[1])
    return Panel(
        curves.line(0, "this ridge", "linear"),
        curves.line(1, "the best ridge", "guide", "dashed"),
        Guide(x=1),
        xlabel=r"examples per weight, $\gamma$",
        ylabel="test error",
        xscale="log",
        ylim="fit",
    )


Explorer(
    ridge_curves,
    ridge=Slider(
        r"Ridge $\lambda$", [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3], start=0.01
    ),
    noise=Slider(r"Label noise $\Delta$", [0.01, 0.03, 0.1, 0.3, 1], start=0.3),
)

# %% [markdown]
# ## What changes for attention
#
# | | Ridge regression | Feature learner |
# |---|---|---|
# | Weights | a vector of $p$ | a $d \times d$ matrix $W$ |
# | Teacher | one vector | a pool of $N_0$ tasks |
# | Fields | exactly Gaussian | Gaussian only by assumption |
# | Overlap of two replicas | one | two: along the tasks, and in all directions |
# | Loss on an example | $\frac12(y - v)^2$ | $\frac12(y - \sigma_0(v))^2$, with the readout $\sigma_0$ of Stage I |
# | Unknowns | 6 | 10 |
#
# [Appendix B](../b_feature/gaussian_fields.ipynb) takes these steps for the feature learner. But
# first [solve a model of your own](your_turn.ipynb).

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Let the teacher be nonlinear, $y = \sigma(g)$ without noise, where $\E\, \sigma(g)^2 = 1$ and
# $\E[g\, \sigma(g)] = \mu$. Redo the data term, and write it as `data_term(ratio, mu, m, q, chi)`.
# Which linear problem has the same free energy?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Only the mean of $(y - u_0)^2$ changes. Write $u_0 = mg + \sqrt{q - m^2}\, z$, with $z$
# independent of $g$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def for_a_sign(ratio, mu, m, q, chi):
        g, weights = gaussian_rule([0])
        z = np.array([-1, 1])  # two values are enough to average a square
        u_0 = m * g[:, None] + np.sqrt(q - m**2) * z
        y = np.sign(g)[:, None]
        v = (chi * y + u_0) / (1 + chi)
        return (
            ratio * weights @ ((y - v) ** 2 / 2 + (v - u_0) ** 2 / (2 * chi)).mean(axis=1)
        )

    cases = [(2, np.sqrt(2 / np.pi), *rest) for rest in [(0.5, 0.6, 1.5), (0.1, 2, 0.3)]]
    check_answer(answer, for_a_sign, at=cases, **options)


# %% tags=["answer"]
def data_term(ratio, mu, m, q, chi):
    return ...  # your answer


mark_1(data_term)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# By the hint, $\E[y\, u_0] = \mu m$. So
#
# $$
# f_1 = \frac{\gamma\,(1 - 2\mu m + q)}{2(1 + \chi)} .
# $$
#
# The linear teacher $y = \mu g + \sqrt\Delta\,\varepsilon$ with $\Delta = 1 - \mu^2$ gives the
# same. To a linear learner, the nonlinear part of a teacher is noise. The paper uses this often.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(
    lambda ratio, mu, m, q, chi: ratio * (1 - 2 * mu * m + q) / (2 + 2 * chi),
    solution=True,
)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# The free energy knows more than the overlaps. Find the mean square residual on the training set,
# $\frac1N \sum_t (y^t - w^\top x^t/\sqrt p)^2$, and write it as
# `training_error(ratio, noise, ridge)`. You may call `error, unknowns = replica_theory(...)`, and
# read `unknowns.chi`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# In the second form of $f_1$, the minimiser $v$ is the trained prediction for an example. Find
# $y - v$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def from_the_least_loss(ratio, noise, ridge):
        unknowns = replica_theory(ratio, noise, ridge)[1]
        least_loss = free_energy(*unknowns, ratio, noise, ridge)
        return (2 * least_loss - ridge * unknowns.q) / ratio

    check_answer(
        answer, from_the_least_loss, at=[(2, 0.3, 0.1), (0.5, 0.1, 1)], **options
    )


# %% tags=["answer"]
def training_error(ratio, noise, ridge):
    return ...  # your answer


mark_2(training_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The minimiser has $y - v = (y - u_0)/(1 + \chi)$. So the training error is
# $(\err + \Delta)/(1 + \chi)^2$, which is (P22) of the cavity method.
# :::


# %% tags=["solution"]
# The solution's code
def solution_2(ratio, noise, ridge):
    error, unknowns = replica_theory(ratio, noise, ridge)
    return (error + noise) / (1 + unknowns.chi) ** 2


mark_2(solution_2, solution=True)

# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # A warm-up: replicas for ridge regression
#
# We solve ridge regression once more. [The cavity method](cavity.ipynb) needed an idea; the replica
# method is a routine. A teacher vector $w_\star \in \mathbb R^p$ with $|w_\star|^2 = p$ labels
# $N = \gamma p$ Gaussian inputs, $y = w_\star^\top x/\sqrt p + \sqrt\Delta\,\varepsilon$, with
# $\varepsilon$ standard normal. With a ridge $\lambda > 0$, we minimise
#
# $$
# \mathcal L(w) = \frac12 \sum_{t=1}^N \Big(y^t - \frac{w^\top x^t}{\sqrt p}\Big)^2 +
# \frac\lambda2 |w|^2 .
# $$
#
# **What is the test error of the minimiser, when $p$ is large?** On a fresh, noiseless example it
# is $1 - 2m + q$, where $m = w^\top w_\star/p$ and $q = |w|^2/p$. So we need only two numbers about
# $w$, its *overlaps*. The six steps below find them without ever finding $w$, and Appendix B
# repeats the same six.

# %% tags=["hide-input"]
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
# **[exact]** A minimum is hard to average over data; an integral is easier. Give each $w$ the
# weight $e^{-\beta \mathcal L(w)}$. As the *inverse temperature* $\beta$ grows, all the weight
# gathers at the minimiser, by [Laplace's method](laplace.ipynb):
#
# $$
# Z = \int \mathrm dw\, e^{-\beta\mathcal L(w)}, \qquad
# f = -\lim_{\beta\to\infty} \frac{\log Z}{\beta p} = \frac{\min \mathcal L}{p}.
# $$
#
# We call $f$ the *free energy*. We want its average over data sets, for the sake of the overlaps
# that will turn up on the way.
#
# ## 2. Trade the logarithm for a power
#
# **[exact]** The logarithm stands between the average and the data. But
# $Z^n = 1 + n\log Z + O(n^2)$, so
#
# $$
# \E \log Z = \lim_{n\to0} \frac1n \log \E Z^n .
# $$
#
# For a whole number $n$, the power $Z^n$ is an integral over $n$ *replicas* $w^1, \dots, w^n$:
# learners that all see the same data. The examples are independent, so the average factorises into
# one number $\phi$ for each:
#
# $$
# \E Z^n = \int \prod_r \mathrm dw^r\, e^{-\frac{\beta\lambda}2 \sum_r |w^r|^2}\, \phi^N, \qquad
# \phi = \E_{x,y}\, e^{-\frac\beta2 \sum_r (y - w^{r\top} x/\sqrt p)^2}.
# $$
#
# **[ansatz: continuation in $n$]** We shall work this out for whole $n$, and then put $n \to 0$
# into the formula. That is the *replica trick*, and the reason the method is not a proof.
#
# Both identities, which are (124) and (125) of the paper, can be checked where everything can be
# listed: one weight, three examples, and four possible values of an example.

# %% tags=["claim-B3"]
w, step = np.linspace(-8, 8, 321, retstep=True)
prior = np.exp(-(w**2) / 2) * step  # with beta = lambda = 1
examples = [(1, 1.2), (-1, -0.7), (2, 1.5), (0.5, -0.4)]
factors = np.array([np.exp(-((y - w * x) ** 2) / 2) for x, y in examples])
# all 64 data sets
Z = np.array([prior @ (a * b * c) for a, b, c in product(factors, repeat=3)])

phi = factors.T @ factors / 4  # phi[i, j] for two replicas at w[i] and w[j]
check_exact(
    "Two replicas, summed over all data sets",
    np.mean(Z**2),
    prior @ phi**3 @ prior,
    eq=125,
    wrong={"each replica with its own data": np.mean(Z) ** 2},
)

ns = np.array([0.1, 0.01, 0.001])
estimates = np.array([np.log(np.mean(Z**n)) / n for n in ns])
check_rate(
    r"$\frac1n \log \E Z^n$ against $\E \log Z$, in $1/n$",
    1 / ns,
    estimates - np.log(Z).mean(),
    1,
    eq=124,
    wrong={r"$\log \E Z$": estimates - np.log(Z.mean())},
)

# %% [markdown]
# ## 3. Average over one example
#
# **[exact]** The input enters $\phi$ only through $n + 1$ projections, the *fields*
# $g = w_\star^\top x/\sqrt p$ and $u^r = w^{r\top} x/\sqrt p$. They are jointly Gaussian, with
#
# $$
# \E g^2 = 1, \qquad \E\, g u^r = \frac{w^{r\top} w_\star}{p} =: m^r, \qquad
# \E\, u^r u^s = \frac{w^{r\top} w^s}{p} =: Q^{rs}.
# $$
#
# This is the step that pays. A function of $np$ weights has become a function $\phi(m, Q)$ of a few
# overlaps, which are also called *order parameters*.
#
# ## 4. Count the weights that have given overlaps
#
# **[exact]** We would like to integrate over the overlaps in place of the weights. This takes three
# moves, each of which the [primer](laplace.ipynb) makes for a single overlap.
#
# *Name the overlaps.* For each replica, multiply by
# $1 = p \int \mathrm dm^r\, \delta(p\, m^r - w^{r\top} w_\star)$, and likewise for each $Q^{rs}$
# with $r \le s$. Now $\phi$ may be written as $\phi(m, Q)$, and taken outside the integral over the
# weights. Factors such as this $p$ grow too slowly to matter in $\frac1p \log$, and we drop them.
#
# *Write each delta as an exponential.* By [(P6)](gaussian_integrals.ipynb),
# $\delta(t) \propto \int \mathrm d\hat m\, e^{-\hat m t}$, where $\hat m$ runs along the imaginary
# axis. So each overlap gains a partner with a hat, its *conjugate*. We scale the $\hat Q^{rr}$ by
# one half, so that the sum over $r \le s$ becomes half the sum over all $r$ and $s$. The deltas are
# then
#
# $$
# \exp\Big[-\sum_r \hat m^r \big(p\, m^r - w^{r\top} w_\star\big) - \tfrac12 \sum_{r,s} \hat
# Q^{rs} \big(p\, Q^{rs} - w^{r\top} w^s\big)\Big] .
# $$
#
# *Separate the coordinates.* Rotate $w_\star$ to $(1, \dots, 1)$, which changes neither the
# overlaps nor the ridge term. Every term that still holds the weights, the ridge included, is a sum
# over the $p$ coordinates. So their integral is the $p$-th power of an integral $I$ over one
# coordinate of each replica. With $\phi^N = e^{p\gamma \log\phi}$,
#
# $$
# \begin{aligned}
# \E Z^n &\propto \int \mathrm dm\, \mathrm dQ\, \mathrm d\hat m\, \mathrm d\hat Q\;
# \exp p\Big[\underbrace{\gamma \log\phi}_{\text{data}}
# \underbrace{{}- \sum_r \hat m^r m^r - \tfrac12 \sum_{r,s} \hat Q^{rs} Q^{rs}}_{\text{coupling}}
# + \underbrace{\log I}_{\text{weights}}\Big], \cr
# I &= \int_{\mathbb R^n} \mathrm dw\, \exp\Big[\sum_r \big(\hat m^r w^r -
# \tfrac{\beta\lambda}2 (w^r)^2\big)
# + \tfrac12 \sum_{r,s} \hat Q^{rs} w^r w^s\Big].
# \end{aligned}
# $$
#
# **[limit: $p \to \infty$]** The exponent is $p$ times a function of finitely many variables. So
# $\frac1p \log \E Z^n$ is the value of that function at a saddle point, where all its derivatives
# vanish and the conjugates are real. By steps 1 and 2, the free energy $f$ is this value divided by
# $-n\beta$.
#
# ## 5. Suppose that the replicas are alike
#
# **[ansatz: replica symmetry]** Nothing tells one replica from another, so we look for a stationary
# point that does not either. At low temperature each replica is the minimiser plus its own small
# jitter, with variance of order $1/\beta$. The jitter adds to a replica's overlap with itself, and
# not to its overlap with another:
#
# $$
# m^r = m, \quad Q^{rs} = q + \frac\chi\beta \delta_{rs}, \qquad
# \hat m^r = \beta\hat m, \quad \hat Q^{rs} = \beta^2 \hat q - \beta\hat\chi\, \delta_{rs}.
# $$
#
# The *susceptibility* $\chi$ measures how flat the minimum is. The powers of $\beta$ on the
# conjugates are those that keep every term finite. Now $n$ is merely a parameter, and each of the
# three terms, divided by $-n\beta$, has a limit as $n \to 0$ and then $\beta \to \infty$.
#
# **Data.** By [(P4)](gaussian_integrals.ipynb), fields with this covariance can be written
# $u^r = u_0 + \sqrt{\chi/\beta}\,\eta_r$, with independent standard normals $\eta_r$. The shared
# part $u_0$ is normal too, with $\E u_0^2 = q$ and $\E\, g u_0 = m$. Given $u_0$ and $y$, the
# replicas are independent, and each gives the same factor. So $\phi = \E[J^n]$, with
#
# $$
# J = \E_\eta\, e^{-\frac\beta2 (y - u_0 - \sqrt{\chi/\beta}\,\eta)^2} = \frac1{\sqrt{1 +
# \chi}} \exp\Big[-\frac{\beta\,(y - u_0)^2}{2(1 + \chi)}\Big] ,
# $$
#
# by completing the square. For small $n$ we have $J^n \approx 1 + n \log J$, and hence
# $\log\phi \approx n\, \E \log J$. The square root adds only a term of order $1/\beta$ to $f$. And
# as $y = g + \sqrt\Delta\,\varepsilon$, the mean of $(y - u_0)^2$ is $1 + \Delta - 2m + q$:
#
# $$
# f_1 = \frac{\gamma\,(1 + \Delta - 2m + q)}{2(1 + \chi)} = \gamma\, \E \min_v \Big[\frac{(y -
# v)^2}2 + \frac{(v - u_0)^2}{2\chi}\Big] .
# $$
#
# The second form comes from doing $J$ by Laplace's method in $v = u^r$. It holds for any loss, and
# says that the loss drags a field away from $u_0$ against a spring of softness $\chi$.
#
# **Coupling.** The single sum is $n\beta\, \hat m m$. The double sum has $n$ diagonal terms and
# $n(n - 1)$ others:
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
# **Weights.** The exponent of $I$ is now
# $\sum_r \beta\big[\hat m w^r - \frac12 (\lambda + \hat\chi)(w^r)^2\big] + \frac12\beta^2\hat q\,(\sum_r w^r)^2$.
# The replicas touch only through the last square. The identity $e^{t^2/2} = \E\, e^{tz}$ replaces
# it by $\beta\sqrt{\hat q}\, z \sum_r w^r$, with a standard normal $z$ that they all share. Given
# $z$ they are independent, so $I = \E[K^n]$, with
#
# $$
# K = \int \mathrm dw\, \exp\Big(-\beta\Big[\frac{\lambda + \hat\chi}2 w^2 - (\hat m +
# \sqrt{\hat q}\, z)\, w\Big]\Big) .
# $$
#
# Again $\log I \approx n\, \E \log K$, and at large $\beta$ the integral is set by the minimum of
# the bracket:
#
# $$
# f_3 = \E \min_w \Big[\frac{\lambda + \hat\chi}2 w^2 - (\hat m + \sqrt{\hat q}\, z)\, w\Big]
# = -\frac{\hat m^2 + \hat q}{2(\lambda + \hat\chi)}.
# $$
#
# This last minimiser is a prediction in itself: each trained weight is distributed as
# $(\hat m + \sqrt{\hat q}\, z)/(\lambda + \hat\chi)$, the truth, shrunk, plus Gaussian noise.
#
# ## 6. Make the free energy stationary
#
# **[exact]** Set the six derivatives of $f = f_1 + f_2 + f_3$ to zero. The derivative in each
# variable gives an equation for its partner, since $f_2$ pairs them up. For instance,
# $\partial f/\partial m = -\gamma/(1 + \chi) + \hat m$. These are the *state equations*:
#
# $$
# \begin{aligned}
# \partial_m&: & \hat m &= \frac\gamma{1 + \chi}, & \partial_{\hat m}&: & m &= \frac{\hat
# m}{\lambda + \hat\chi}, \cr
# \partial_q&: & \hat\chi &= \frac\gamma{1 + \chi}, & \partial_{\hat\chi}&: & q &= \frac{\hat
# m^2 + \hat q}{(\lambda + \hat\chi)^2}, \cr
# \partial_\chi&: & \hat q &= \frac{\gamma\,(1 + \Delta - 2m + q)}{(1 + \chi)^2}, \quad &
# \partial_{\hat q}&: & \chi &= \frac1{\lambda + \hat\chi} .
# \end{aligned}
# $$
#
# They are (P24) of the cavity method, term for term. There we saw what the conjugates are:
# $\hat\chi$ is the curvature that the data give one weight, and $\hat q$ the variance of the random
# force on it.
#
# To solve them, put $\hat\chi$ into the last equation. That gives
# $\lambda\chi^2 + (\lambda + \gamma - 1)\chi = 1$. Next, $m = \hat m\chi = \gamma\chi/(1 + \chi)$.
# Last, $q = m^2 + \chi^2\hat q$, so the error $\mathcal E = 1 - 2m + q$ obeys
# $\mathcal E = (1 - m)^2 + (\mathcal E + \Delta)\, m^2/\gamma$, which is linear. SymPy confirms
# that this makes $f$ stationary.


# %%
def free_energy(m, q, chi, m_hat, q_hat, chi_hat, ratio, noise, ridge):
    data = ratio * (1 + noise - 2 * m + q) / (2 * (1 + chi))
    coupling = m_hat * m - chi_hat * q / 2 + q_hat * chi / 2
    weights = -(m_hat**2 + q_hat) / (2 * (ridge + chi_hat))
    return data + coupling + weights


def state(chi, ratio, noise):
    """The test error, and the six unknowns in the order above, given chi."""
    m, hat = ratio * chi / (1 + chi), ratio / (1 + chi)
    error = ((1 - m) ** 2 + noise * m**2 / ratio) / (1 - m**2 / ratio)
    return error, (m, error + 2 * m - 1, chi, hat, hat**2 * (error + noise) / ratio, hat)


def replica_theory(ratio, noise, ridge):
    shift = ridge + ratio - 1
    return state((np.sqrt(shift**2 + 4 * ridge) - shift) / (2 * ridge), ratio, noise)


# %%
unknowns = sp.symbols("m q chi m_hat q_hat chi_hat")
gamma, Delta, soft = sp.symbols("gamma Delta chi_0", positive=True)
f = free_energy(
    *unknowns, gamma, Delta, 1 / soft - gamma / (1 + soft)
)  # lambda, from chi


def slopes(values):
    return [
        sp.cancel(f.diff(x).subs(list(zip(unknowns, values, strict=True))))
        for x in unknowns
    ]


check_symbolic(
    "The six derivatives of $f$",
    [0] * 6,
    slopes(state(soft, gamma, Delta)[1]),
    wrong={"the solution without noise": slopes(state(soft, gamma, 0)[1])},
)

# %% [markdown]
# ## Does it work?
#
# Two steps were assumed, so we compare with real ridge regression. The theory claims more than an
# average: a *single* data set should come ever closer to it as $p$ grows. We test the error, the
# free energy as the least loss, and $\chi$ as the mean inverse curvature of the loss. The gap is
# the root mean square over forty data sets, and should fall like $p^{-1/2}$.


# %%
def ridge_regression(p, ratio, rng):
    x = rng.standard_normal((round(ratio * p), p)) / np.sqrt(p)
    y = x.sum(axis=1) + np.sqrt(NOISE) * rng.standard_normal(len(x))
    inverse = np.linalg.inv(x.T @ x + RIDGE * np.eye(p))
    w = inverse @ (x.T @ y)
    loss = np.sum((y - x @ w) ** 2) / 2 + RIDGE * w @ w / 2
    return np.mean((w - 1) ** 2), loss / p, np.trace(inverse) / p


test_error, solution = replica_theory(GAMMA, NOISE, RIDGE)
predicted = test_error, free_energy(*solution, GAMMA, NOISE, RIDGE), solution[2]
sizes, rng = [16, 64, 256], np.random.default_rng([SEED, 1])
runs = np.array([[ridge_regression(p, GAMMA, rng) for _ in range(40)] for p in sizes])
gaps = np.sqrt(np.mean((runs[..., 0] - test_error) ** 2, axis=1))
check_rate("The test error of a single data set", sizes, gaps, 1 / 2)

means, means_se = mean_and_se(runs[-1])
check_sampled(
    r"The mean test error, least loss and $\chi$ at the largest $p$",
    means,
    predicted,
    means_se,
    bias=np.divide(predicted, sizes[-1]),
    why="a share of $1/p$, for finite size",
    wrong={
        "half the noise": [replica_theory(GAMMA, NOISE / 2, RIDGE)[0], *predicted[1:]]
    },
)

# %% tags=["hide-input"]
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
# With a small ridge the error peaks at $\gamma = 1$ and then falls a second time, which is called *double
# descent*. The peak is where the minimum is flattest in the directions that the data touch. There
# the denominator $1 - m^2/\gamma$ of the error nearly vanishes: noise in the weights causes errors,
# and errors cause more noise in the weights. We shall meet this loop again, as the test of replica
# symmetry.
#
# **Try it.** Which ridge gives the lowest curve, and how does it depend on the noise?


# %% tags=["hide-input"]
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
# | Teacher | one vector | a pool of $N_0$ tasks, through $S$ |
# | Fields | exactly Gaussian | Gaussian only by assumption |
# | Overlap of two replicas | $Q$ | $Q$ along the tasks, $\bar Q$ in all directions |
# | Loss on an example | $\frac12(y - v)^2$ | $\frac12(y - \sigma_0(v))^2$, perhaps not convex |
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
        u_0 = m * g[:, None] + np.sqrt(q - m**2) * np.array(
            [-1, 1]
        )  # enough for a square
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
# $\E[y\, u_0] = \mu m$, so $f_1 = \gamma\,(1 - 2\mu m + q)/2(1 + \chi)$. A linear teacher
# $\mu\, w_\star$ with the noise $\Delta = 1 - \mu^2$ gives the same. To a linear student, the
# nonlinear part of a teacher is noise. The paper uses this at every turn.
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
# `training_error(ratio, noise, ridge)`. You may call `replica_theory`.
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
        values = replica_theory(ratio, noise, ridge)[1]
        return (2 * free_energy(*values, ratio, noise, ridge) - ridge * values[1]) / ratio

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
# $(\mathcal E + \Delta)/(1 + \chi)^2$, which is (P22) of the cavity method.
# :::


# %% tags=["solution"]
# The solution's code
def solution_2(ratio, noise, ridge):
    error, values = replica_theory(ratio, noise, ridge)
    return (error + noise) / (1 + values[2]) ** 2


mark_2(solution_2, solution=True)

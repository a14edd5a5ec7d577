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
# # The free energy
#
# [The previous page](gaussian_fields.ipynb#Where-we-stand) averaged over the prompts, and left
#
# $$
# \E Z_\beta^n \simeq \int \prod_r \mathrm dW^r\,
# e^{-\frac{\beta\lambda N_0}2 \sum_r \Tr W^r W^{r\top}}\, \phi(m, Q, \bar Q)^N.
# $$
#
# This is an integral over $nd^2$ weights, but one prompt's factor $\phi$ depends on them only
# through the overlaps $m^r$, $Q^{rs}$ and $\bar Q^{rs}$ of the replicas. **Which overlaps dominate
# it?** This page covers (143)–(167), which are steps 4 to 6 of [the
# warm-up](../primer/warm_up.ipynb). It ends by deriving the ten state equations.

# %% tags=["hide-input"]
import numpy as np
import sympy as sp
from scipy.linalg import sqrtm
from scipy.optimize import approx_fprime, minimize, minimize_scalar
from scipy.optimize.elementwise import find_minimum
from scipy.special import logsumexp

from iclnb.book import (
    check_answer,
    check_exact,
    check_rate,
    check_sampled,
    check_symbolic,
    mean_and_se,
    teachers,
)
from iclnb.book.by_hand.feature import Ratios, Unknowns, solve_identity, train
from iclnb.book.by_hand.gaussian import gaussian_grid

# %% tags=["settings"]
TEACHER = teachers.PAPER
ALPHA = 4
KAPPA = 2
GAMMA = 4
NOISE = 0.25
RIDGE = 0.1
DIMENSION = 3  # identities hold at any size, so a small one will do
BETA = 1.7
SEED = 0

# %% [markdown] tags=["derives-143-145"]
# ## Three terms
#
# **[exact]** We would like to integrate over the few overlaps in place of the many weights. So make
# each overlap a free variable, and tie it to its definition (139) by a delta function. Write each
# delta as a [Fourier integral](../primer/gaussian_integrals.ipynb) over a new variable with a hat,
# the overlap's *conjugate*:
#
# $$
# \begin{aligned}
# 1 &= \int \mathrm dm^r\,\delta\big(m^r - \tfrac1d\Tr W^rS\big) \cr
# &\propto \int \mathrm dm^r\, \mathrm d\hat m^r\,
# \exp\big[{-dN_0}\,\hat m^r \big(m^r - \tfrac1d\Tr W^r S\big)\big], \cr
# 1 &= \int \mathrm dQ^{rs}\,\delta\big(Q^{rs} - \tfrac1d\Tr W^rSW^{s\top}\big) \cr
# &\propto \int \mathrm dQ^{rs}\, \mathrm d\hat Q^{rs}\,
# \exp\big[{-\tfrac{dN_0}2}\hat Q^{rs} \big(Q^{rs} - \tfrac1d\Tr W^r SW^{s\top}\big)\big], \cr
# 1 &= \int \mathrm d\bar Q^{rs}\,\delta\big(\bar Q^{rs} - \tfrac1d\Tr W^rW^{s\top}\big) \cr
# &\propto \int \mathrm d\bar Q^{rs}\, \mathrm d\hat{\bar Q}^{rs}\,
# \exp\big[{-\tfrac{dN_0}2}\hat{\bar Q}^{rs}
# \big(\bar Q^{rs} - \tfrac1d\Tr W^rW^{s\top}\big)\big].
# \end{aligned} \tag{143}
# $$
#
# The conjugates run along the imaginary axis, which is why no imaginary unit shows. The factors
# $dN_0$ and $\frac12$ only rescale them, so that all terms of the exponent will have the same size.
#
# Multiply the integrand by these integrals, for all $r$ and $s$. Since $N = \gamma dN_0$, the
# factor $\phi^N$ is $e^{dN_0\gamma\log\phi}$. It now depends on the free overlaps alone, and comes
# out of the integral over weights. So do the terms of the new exponents that hold no trace, such as
# $\hat m^r m^r$. With $\Omega$ for the list of all overlaps and conjugates,
#
# $$
# \E Z_\beta^n \simeq \int \mathrm d\Omega\; e^{-n\beta dN_0\, f_{n,\beta}(\Omega)}. \tag{144}
# $$
#
# The function in the exponent has three terms. The last is what remains of the integral over
# weights: its exponent $G_n$ collects the traces of (143) and the ridge penalty.
#
# $$
# \begin{aligned}
# n\beta f_{n,\beta} = {} & -\gamma\log\phi && \text{data} \cr
# & + \sum_r \hat m^r m^r +
# \frac12\sum_{r,s}\big(\hat Q^{rs} Q^{rs} + \hat{\bar Q}^{rs}\bar Q^{rs}\big) &&
# \text{coupling} \cr
# & - \frac1{dN_0}\log\int\prod_r \mathrm dW^r e^{G_n}, && \text{weights} \cr
# G_n = {} & \frac{N_0}2 \sum_{r,s} \Tr W^r\big(\hat Q^{rs} S + \hat{\bar Q}^{rs} I\big)
# W^{s\top} \cr
# & + N_0 \sum_r \Big(\hat m^r \Tr W^r S - \frac{\beta\lambda}2\Tr W^rW^{r\top}\Big).
# \end{aligned} \tag{145}
# $$
#
# When the overlaps equal their definitions, the coupling term must cancel the conjugates in $G_n$
# and leave only the penalty. We try that on two random replicas.

# %%
ratios = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE)
pool = ratios.at(DIMENSION).tasks(SEED)
N0, S = len(pool), pool.T @ pool / len(pool)
replicas = np.random.default_rng([SEED, 1]).standard_normal((2, DIMENSION, DIMENSION))


def G_n(m_hat, Q_hat, Q_bar_hat):  # (145)
    total = 0
    for r, W_r in enumerate(replicas):
        total += m_hat[r] * np.trace(W_r @ S) - BETA * RIDGE / 2 * np.trace(W_r @ W_r.T)
        for s, W_s in enumerate(replicas):
            middle = Q_hat[r, s] * S + Q_bar_hat[r, s] * np.eye(DIMENSION)
            total += np.trace(W_r @ middle @ W_s.T) / 2
    return N0 * total


# %% tags=["check", "claim-B9"]
# Compare the penalty with G_n less the coupling term, for random conjugates
rng, d = np.random.default_rng([SEED, 2]), DIMENSION
m_hat, (Q_hat, Q_bar_hat) = rng.standard_normal(2), rng.standard_normal((2, 2, 2))
images = np.einsum("rij,kj->kri", replicas, pool)  # W^r a^k, for the means in (139)
Q = np.einsum("kri,ksi->rs", images, images) / (d * N0)
Q_bar = np.einsum("rij,sij->rs", replicas, replicas) / d
single = m_hat @ np.einsum("ki,kri->r", pool, images) / (d * N0)
double = np.sum(Q_hat * Q + Q_bar_hat * Q_bar)
exponent = G_n(m_hat, Q_hat, Q_bar_hat)
check_exact(
    "Only the penalty is left",
    -BETA * RIDGE * N0 * np.sum(replicas**2) / 2,
    exponent - d * N0 * (single + double / 2),
    partly={143: "where its exponents vanish", 145: "its coupling term and $G_n$"},
    wrong={r"no $\frac12$ in the coupling": exponent - d * N0 * (single + double)},
)

# %% [markdown] tags=["quotes-146-147", "defines-148-149"]
# ## Replica symmetry
#
# **[limit: $d \to \infty$]** The factor $dN_0$ in the exponent of (144) is huge, so a [saddle
# point](../primer/laplace.ipynb) of $f_{n,\beta}$ dominates the integral. It lies at real values of
# the conjugates.
#
# **[ansatz: replica symmetry]** The paper's Assumption 2 is that this point treats all replicas
# alike. Think of each replica as one common minimiser, plus its own fluctuation with a variance of
# order $1/\beta$. That fluctuation adds to a replica's overlap with itself, and not to its overlap
# with another:
#
# $$
# m^r = m, \qquad Q^{rs} = q + \frac{\chi_Q}\beta\,\delta_{rs}, \qquad
# \bar Q^{rs} = \bar q + \frac{\chi_{\bar Q}}\beta\,\delta_{rs}. \tag{146}
# $$
#
# So $m$, $q$ and $\bar q$ are the overlaps of the trained matrix. The *susceptibilities* $\chi_Q$
# and $\chi_{\bar Q}$ are large when its minimum is flat. The conjugates have the same pattern, with
# the powers of $\beta$ that will keep every term finite:
#
# $$
# \begin{aligned}
# \hat m^r = \beta\hat m, \qquad \hat Q^{rs} &= \beta^2\hat q_Q - \beta\hat\chi_Q\,\delta_{rs}, \cr
# \hat{\bar Q}^{rs} &= \beta^2\hat q_{\bar Q} - \beta\hat\chi_{\bar Q}\,\delta_{rs}.
# \end{aligned} \tag{147}
# $$
#
# The ansatz is natural if the loss has one minimum, as it does for the identity readout. With many
# competing minima, two replicas could sit in the same one or in different ones, and one number $q$
# would not describe both cases. [The next page](state_equations.ipynb) tests for that.
#
# Whatever $n$ is, ten unknowns remain, five *order parameters* and their five conjugates:
#
# $$
# x = (m,\, q,\, \bar q,\, \chi_Q,\, \chi_{\bar Q},\,
# \hat m,\, \hat q_Q,\, \hat q_{\bar Q},\, \hat\chi_Q,\, \hat\chi_{\bar Q}). \tag{148}
# $$
#
# In code they are the fields of `x`, such as `x.chi` for $\chi_Q$ and `x.q_bar_hat` for
# $\hat q_{\bar Q}$.
#
# The number $n$ is now only a parameter, and can be sent to zero. The free energy is the limit of
# $f_{n,\beta}$ at a replica-symmetric (RS) point, up to a constant:
#
# $$
# f(x) = \lim_{\beta \to \infty}\lim_{n \to 0} f_{n,\beta}\big|_{\rm RS} = f_1(x) + f_2(x) + f_3(x).
# \tag{149}
# $$
#
# The three parts come from the data term, the coupling term and the weight term. We take them in
# turn.

# %% [markdown] tags=["derives-152"]
# ## The data term
#
# **[exact]** Recall from (140) that $\phi$ averages over Gaussian fields with $\E[gu^r] = \mu_1m^r$
# and $\E[u^ru^s] = \mu_1^2Q^{rs} + b\bar Q^{rs}$. At a symmetric point the latter is
# $\mu_1^2q + b\bar q$, plus a term of order $1/\beta$ if $r = s$. We can build such fields from
# independent standard normals. One, $G$, is the teacher's input. A second, $Z$, supplies the rest
# of what the replicas share. And each replica has its own $\eta_r$:
#
# $$
# \begin{aligned}
# g &= G, \qquad u^r = \mu_1 m\, G + \sqrt V Z + \sqrt{d_\chi/\beta}\;\eta_r, \cr
# V &= \mu_1^2(q - m^2) + b\,\bar q, \qquad d_\chi = \mu_1^2\chi_Q + b\,\chi_{\bar Q}.
# \end{aligned} \tag{152}
# $$
#
# Call the shared part $u_0 = \mu_1mG + \sqrt VZ$. Despite its name, $d_\chi$ is no dimension: it is
# the susceptibility of a score.


# %%
def score_parameters(x, mu, b):
    """V and d_chi of (152)."""
    return mu**2 * (x.q - x.m**2) + b * x.q_bar, mu**2 * x.chi + b * x.chi_bar


# %% tags=["check", "claim-B12"]
# Compare the covariance of the fields (152) with (140), for three replicas
x, (mu, b, beta) = Unknowns(*sp.symbols(Unknowns._fields)), sp.symbols("mu b beta")
V, d_chi = score_parameters(x, mu, b)

# The rows are g, u^1, u^2, u^3; the columns are G, Z, eta_1, eta_2, eta_3.
fields = sp.Matrix([[1, 0]] + 3 * [[mu * x.m, sp.sqrt(V)]])
fields = fields.row_join(sp.zeros(1, 3).col_join(sp.sqrt(d_chi / beta) * sp.eye(3)))
Q = x.q * sp.ones(3) + x.chi / beta * sp.eye(3)
Q_bar = x.q_bar * sp.ones(3) + x.chi_bar / beta * sp.eye(3)
mixed = mu * x.m * sp.ones(1, 3)
check_symbolic(
    "The fields' covariance",
    sp.Matrix([[sp.ones(1), mixed], [mixed.T, mu**2 * Q + b * Q_bar]]),
    fields * fields.T,
    eq=152,
    wrong={"$V$ without $-m^2$": (fields * fields.T).subs(x.q, x.q + x.m**2)},
)

# %% [markdown] tags=["derives-153-156"]
# The label is $y = \sigma_\star(G) + \sqrt\Delta\,\varepsilon$, where $\varepsilon$ is one more
# standard normal. Given $y$ and $u_0$, the replicas are independent, and each contributes the same
# factor to $\phi$. With the loss $\ell(y, v) = \frac12(y - \sigma_0(v))^2$,
#
# $$
# \phi = \E_{G,Z,\varepsilon}\big[J^n\big], \qquad
# J = \int\frac{\mathrm d\eta}{\sqrt{2\pi}}\,
# e^{-\eta^2/2 - \beta\ell(y,\, u_0 + \sqrt{d_\chi/\beta}\,\eta)}. \tag{153}
# $$
#
# **[limit: $n \to 0$]** Since $J^n = 1 + n\log J + O(n^2)$,
#
# $$
# \lim_{n \to 0}\frac1n\log\phi = \E_{G,Z,\varepsilon}\log J. \tag{154}
# $$
#
# **[exact]** In $J$, change the variable from $\eta$ to the score
# $v = u_0 + \sqrt{d_\chi/\beta}\,\eta$. Both terms of the exponent are then proportional to
# $\beta$:
#
# $$
# J = \sqrt{\frac\beta{2\pi d_\chi}} \int \mathrm dv\, e^{-\beta\Phi(v)}, \qquad
# \Phi(v) = \ell(y, v) + \frac{(v - u_0)^2}{2d_\chi}. \tag{155}
# $$
#
# **[limit: $\beta \to \infty$]** By Laplace's method, $-\log J/\beta$ tends to the lowest value of
# $\Phi$. So the data term is a mean of minima over one variable:
#
# $$
# f_1 = -\lim_{\beta \to \infty}\lim_{n \to 0}\frac{\gamma\log\phi}{n\beta} =
# \gamma\, \E_{G,Z,\varepsilon} \min_v \Phi(v). \tag{156}
# $$
#
# The minimiser $v^\star$ is a compromise. The loss pulls the score towards the label, and the
# quadratic term holds it near $u_0$, like a spring of stiffness $1/d_\chi$.


# %%
def Phi(v, y, u0, d_chi, readout=np.tanh):
    return (y - readout(v)) ** 2 / 2 + (v - u0) ** 2 / (2 * d_chi)


def log_J(y, u0, d_chi, beta):  # (155), as a sum over a fine grid
    v, step = np.linspace(-12, 12, 24_001, retstep=True)
    prefactor = np.sqrt(beta / (2 * np.pi * d_chi))
    return logsumexp(-beta * Phi(v, y, u0, d_chi)) + np.log(step * prefactor)


# %% [markdown]
# It is the *global* minimum that an integral picks out. With $\sigma_0 = \tanh$, the function
# $\Phi$ can have two minima, and the lower can be the farther from $u_0$.

# %% tags=["check", "claim-B12"]
# Compare the two forms of J, and then take each limit numerically
eta, weights = gaussian_grid(120)
J = weights @ np.exp(-BETA * (1 - np.tanh(0.2 + np.sqrt(0.4 / BETA) * eta)) ** 2 / 2)
stated, too_wide = np.exp([log_J(1, 0.2, 0.4, BETA), log_J(1, 0.2, 0.4 * BETA, BETA)])
wrong = {r"$d_\chi$ for $d_\chi/\beta$": too_wide}
check_exact("The change of variable", J, stated, eq=155, wrong=wrong)

inputs, others, weights = gaussian_grid(8, 8)
logs = np.vectorize(log_J)(TEACHER(inputs), 0.8 * inputs + 0.5 * others, 0.4, BETA)
ns = np.array([1e-3, 1e-4, 1e-5])
replicated = np.log(np.exp(np.outer(ns, logs)) @ weights) / ns
check_rate(
    "The limit in $n$",
    1 / ns,
    replicated - weights @ logs,
    power=1,
    partly={154: "the case of labels without noise"},
    wrong={r"$\log\E J$": replicated - np.log(weights @ np.exp(logs))},
)

case, betas = (3, -3.5, 2), np.array([1e2, 1e3, 1e4])  # y, u0 and d_chi
free = np.array([-log_J(*case, beta) / beta for beta in betas])
nearer, lower = (
    minimize_scalar(Phi, bounds=ends, args=case).fun for ends in [(-5, -2), (-1, 3)]
)
check_rate(
    r"The limit in $\beta$",
    betas,
    free - lower,
    power=1,
    partly={156: "the minimum, for one $y$ and one $u_0$"},
    wrong={"the minimum nearer to $u_0$": free - nearer},
)

# %% [markdown] tags=["derives-157"]
# ## The coupling term
#
# At a symmetric point, $\sum_r \hat m^r m^r$ has $n$ equal terms. In
# $\sum_{r,s} \hat Q^{rs} Q^{rs}$, multiply out
# $(\beta^2\hat q_Q - \beta\hat\chi_Q\delta_{rs})(q + \chi_Q\delta_{rs}/\beta)$. The product with no
# $\delta_{rs}$ occurs $n^2$ times, and the other three occur $n$ times.
#
# **[limit: $n \to 0$, then $\beta \to \infty$]** Two of the four survive:
#
# $$
# \begin{aligned}
# \frac1{n\beta}\sum_r\hat m^rm^r &= \hat mm, \cr
# \frac1{2n\beta}\sum_{r,s}\hat Q^{rs}Q^{rs} &= \frac{n\beta}2\,\hat q_Qq +
# \frac12\hat q_Q\chi_Q - \frac12\hat\chi_Qq - \frac{\hat\chi_Q\chi_Q}{2\beta} \cr
# &\to \frac12\hat q_Q\chi_Q - \frac12\hat\chi_Qq.
# \end{aligned} \tag{157}
# $$
#
# The order of the limits matters: the term with $n\beta$ vanishes only if $n$ goes first. The sum
# over $\bar Q$ is the same with bars, and the three sums together are $f_2$.


# %%
def f2(x):
    plain = x.q_hat * x.chi - x.chi_hat * x.q
    barred = x.q_bar_hat * x.chi_bar - x.chi_bar_hat * x.q_bar
    return x.m_hat * x.m + (plain + barred) / 2


# %% tags=["check", "claim-B13"]
# Count the sums entry by entry, and take their limit
def double_sum(n, beta, q, chi, q_hat, chi_hat):
    diagonal = (beta**2 * q_hat - beta * chi_hat) * (q + chi / beta)
    return sp.expand((n * diagonal + n * (n - 1) * beta**2 * q_hat * q) / (2 * n * beta))


x, (n, beta) = Unknowns(*sp.symbols(Unknowns._fields)), sp.symbols("n beta")
plain = double_sum(n, beta, x.q, x.chi, x.q_hat, x.chi_hat)
barred = double_sum(n, beta, x.q_bar, x.chi_bar, x.q_bar_hat, x.chi_bar_hat)
total = n * (beta * x.m_hat) * x.m / (n * beta) + plain + barred
rest = (x.q_hat * x.chi - x.chi_hat * x.q) / 2 - x.chi_hat * x.chi / (2 * beta)
check_symbolic(
    "The sums and their limit",
    [plain, total.subs(n, 0).subs(beta, sp.oo)],
    [n * beta * x.q_hat * x.q / 2 + rest, f2(x)],
    eq=157,
    wrong={"$n - 1$ for $n$": [(n - 1) * beta * x.q_hat * x.q / 2 + rest, f2(x)]},
)

# %% [markdown] tags=["derives-158-159"]
# ## The weight term
#
# **[exact]** Put the symmetric conjugates (147) into $G_n$. The terms with $\delta_{rs}$ join the
# penalty in a matrix $A$. The others are the same for every pair of replicas, and hold a matrix
# $T$:
#
# $$
# A = (\lambda + \hat\chi_{\bar Q})\, I + \hat\chi_Q S, \qquad T = \hat q_Q S + \hat q_{\bar Q} I.
# $$
#
# We call $A$ the *curvature*, and $T$ will turn out to be a covariance of noise. Write
# $\Sigma = \sum_r W^r$ for the sum of the replicas. Then
#
# $$
# G_n = \frac{N_0\beta^2}2 \Tr \Sigma T \Sigma^\top -
# \beta N_0 \sum_r \Big[\frac12 \Tr W^r A W^{r\top} - \hat m \Tr W^r S\Big]. \tag{158}
# $$
#
# Only the first term ties the replicas together. It is half the sum of the squared entries of
# $\beta\sqrt{N_0}\,\Sigma T^{1/2}$. For each entry $t$, the Hubbard–Stratonovich identity
# [(P3)](../primer/gaussian_integrals.ipynb) writes $e^{t^2/2}$ as the mean of $e^{tz}$ over a
# standard normal $z$. Collect these normals in a $d \times d$ matrix $Z_W$:
#
# $$
# \exp\Big[\frac{N_0\beta^2}2 \Tr \Sigma T \Sigma^\top\Big] =
# \E_{Z_W} \exp\Big[\beta\sqrt{N_0}\, \sum_r\Tr W^r T^{1/2} Z_W^\top\Big]. \tag{159}
# $$


# %%
def curvature_and_noise(x, S):
    """The matrices A and T."""
    identity = np.eye(len(S))
    A = (RIDGE + x.chi_bar_hat) * identity + x.chi_hat * S
    return A, x.q_hat * S + x.q_bar_hat * identity


# Any positive values will do: these identities do not need a stationary point.
point = Unknowns(0.7, 0.9, 0.8, 0.2, 0.3, 2, 1.2, 0.4, 1.5, 0.6)
A, T = curvature_and_noise(point, S)

# %% tags=["check", "claim-B14"]
# Compare (158) with the general G_n, and (159) with an average over Z_W
Sigma = replicas.sum(axis=0)
square = N0 * BETA**2 / 2 * np.trace(Sigma @ T @ Sigma.T)
separate = sum(np.trace(W @ A @ W.T / 2 - point.m_hat * W @ S) for W in replicas)
Q_hat = BETA**2 * point.q_hat - BETA * point.chi_hat * np.eye(2)
Q_bar_hat = BETA**2 * point.q_bar_hat - BETA * point.chi_bar_hat * np.eye(2)
check_exact(
    "$G_n$ at a symmetric point",
    G_n([BETA * point.m_hat] * 2, Q_hat, Q_bar_hat),
    square - BETA * N0 * separate,
    eq=158,
    wrong={r"$\beta$ for $\beta^2$": square / BETA - BETA * N0 * separate},
)

normals = np.random.default_rng([SEED, 3]).standard_normal((100_000, *S.shape))
Sigma = Sigma / np.sqrt(4 * square)  # the left exponent is now 1/4, mild enough to sample
entries = BETA * np.sqrt(N0) * Sigma @ sqrtm(T)
mean, se = mean_and_se(np.exp(np.sum(entries * normals, axis=(1, 2))))
wrong = {r"no $\frac12$": np.exp(1 / 2)}
check_sampled("The average over $Z_W$", mean, np.exp(1 / 4), se, eq=159, wrong=wrong)

# %% [markdown] tags=["derives-160", "defines-161", "derives-162-165"]
# Given $Z_W$, the exponent is a sum of one term for each replica. So the integral over the replicas
# is the $n$-th power of one integral:
#
# $$
# \begin{aligned}
# \int\prod_r \mathrm dW^r e^{G_n} &=
# \E_{Z_W}\prod_r\int \mathrm dW^r e^{-\beta N_0\mathcal L_{\rm eff}(W^r)} \cr
# &= \E_{Z_W}\Big[\int \mathrm dW\, e^{-\beta N_0\mathcal L_{\rm eff}(W)}\Big]^n.
# \end{aligned} \tag{160}
# $$
#
# In it, all the training data have been replaced by an *effective loss*, a quadratic whose linear
# term is random:
#
# $$
# \mathcal L_{\rm eff}(W) = \frac12 \Tr WAW^\top - \Tr BW^\top, \qquad
# B = \hat m S + \frac{Z_W T^{1/2}}{\sqrt{N_0}}. \tag{161}
# $$
#
# The name $B$ is ours. Setting the gradient to zero gives the minimiser:
#
# $$
# 0 = WA - B \quad\Longrightarrow\quad
# \widehat W = \Big(\hat m S + \frac{Z_W T^{1/2}}{\sqrt{N_0}}\Big)A^{-1}. \tag{162}
# $$
#
# This is the law of the trained matrix in Result 2. Around it, each of the $d$ rows of $W$ gives a
# Gaussian integral in $d$ dimensions, with the same curvature $\beta N_0A$. So
#
# $$
# \int \mathrm dW\, e^{-\beta N_0\mathcal L_{\rm eff}(W)} =
# e^{-\beta N_0\mathcal L_{\rm eff}(\widehat W)}
# \Big(\frac{2\pi}{\beta N_0}\Big)^{d^2/2}(\det A)^{-d/2}. \tag{163}
# $$
#
# **[limit: $n \to 0$]** As in the data term, the mean of an $n$-th power leaves the mean of a
# logarithm. The logarithm of (163) has three terms:
#
# $$
# \begin{aligned}
# & -\lim_{n \to 0}\frac1{n\beta dN_0}\log\int\prod_r \mathrm dW^r e^{G_n} \cr
# &\qquad = -\frac1{\beta dN_0}\,\E_{Z_W}\log\int \mathrm dW\, e^{-\beta N_0\mathcal L_{\rm
# eff}(W)} \cr
# &\qquad = \frac1d\,\E_{Z_W}\min_W\mathcal L_{\rm eff} + \frac{\log\det A}{2\beta N_0} +
# \frac d{2\beta N_0}\log\frac{\beta N_0}{2\pi}.
# \end{aligned} \tag{164}
# $$
#
# **[limit: $\beta \to \infty$]** Only the first survives. The minimum is
# $-\frac12\Tr BA^{-1}B^\top$. Multiply out $B$: the cross terms are linear in $Z_W$, and have mean
# zero. For the term with two factors $Z_W$, use $\E\Tr Z_WMZ_W^\top = d\Tr M$, which holds for any
# fixed matrix $M$. With $d/N_0 = 1/\kappa$,
#
# $$
# \begin{aligned}
# f_3 &= \frac1d\,\E_{Z_W}\min_W\mathcal L_{\rm eff} = -\frac1{2d}\,\E_{Z_W}\Tr BA^{-1}B^\top \cr
# &= -\frac1{2d}\Big[\hat m^2 \Tr S^2 A^{-1} +
# \frac1{N_0}\,\E_{Z_W}\Tr Z_WT^{1/2}A^{-1}T^{1/2}Z_W^\top\Big] \cr
# &= -\frac1{2d}\Big[\hat m^2 \Tr S^2 A^{-1} + \frac1\kappa \Tr TA^{-1}\Big].
# \end{aligned} \tag{165}
# $$


# %%
def minimiser(Z_W):  # (162)
    return (point.m_hat * S + Z_W @ sqrtm(T) / np.sqrt(N0)) @ np.linalg.inv(A)


def f3(x, S, kappa):  # (165)
    (A, T), d = curvature_and_noise(x, S), len(S)
    return -np.trace((x.m_hat**2 * S @ S + T / kappa) @ np.linalg.inv(A)) / (2 * d)


# %% tags=["check", "claim-B14"]
# Minimise and integrate the effective loss numerically, and average its minimum
def effective_loss(W, Z_W):  # (161), for one matrix or a stack of them
    B = point.m_hat * S + Z_W @ sqrtm(T) / np.sqrt(N0)
    return np.sum((W @ A / 2 - B) * W, axis=(-2, -1))


def of_entries(entries):
    return effective_loss(entries.reshape(S.shape), normals[0])


d, best = DIMENSION, minimiser(normals[0])
found = minimize(of_entries, np.zeros(d * d), tol=1e-9).x.reshape(d, d)
wrong = {"$A^{-1}B$": np.linalg.solve(A, best @ A)}
check_exact("The minimiser", found, best, digits=5, eq=162, wrong=wrong)

units, log_det = np.eye(d * d), np.linalg.slogdet(A)[1]
hessian = [
    [of_entries(i + j) - of_entries(i) - of_entries(j) for i in units] for j in units
]
check_exact(
    "The log-determinant",
    np.linalg.slogdet(hessian)[1],
    d * log_det,
    partly={163: "its determinant"},
    wrong={"one row alone": log_det},
)

# Importance sampling, from a round Gaussian as wide as the integrand's widest axis.
width = (BETA * N0 * np.linalg.eigvalsh(A)[0]) ** -0.5
log_density = -np.sum(
    normals[1:] ** 2 / 2 + np.log(2 * np.pi * width**2) / 2, axis=(1, 2)
)
logs = -BETA * N0 * effective_loss(found + width * normals[1:], normals[0]) - log_density
mean, se = mean_and_se(np.exp(logs - logs.max()))
volume = d**2 / 2 * np.log(2 * np.pi / (BETA * N0))
stated = -BETA * N0 * of_entries(best) + volume - d / 2 * log_det
check_sampled(
    "The integral's logarithm",
    logs.max() + np.log(mean),
    stated,
    se / mean,
    eq=163,
    wrong={
        "$d/2$ for $d^2/2$": stated - volume + volume / d,
        r"$\det A$ to the power $-1/2$": stated + (d - 1) / 2 * log_det,
    },
)

mean, se = mean_and_se(effective_loss(minimiser(normals), normals) / d)
wrong = {r"no $1/\kappa$": f3(point, S, 1)}
check_sampled("The mean minimum", mean, f3(point, S, N0 / d), se, eq=165, wrong=wrong)

# %% [markdown] tags=["derives-150-151"]
# ## Ten derivatives
#
# We now have all three parts of the free energy:
#
# $$
# \begin{aligned}
# f_1 &= \gamma\,\E_{G,Z,\varepsilon}\min_v\Big[\ell(y, v) + \frac{(v - u_0)^2}{2d_\chi}\Big], \cr
# f_2 &= \hat mm + \tfrac12\big(\hat q_Q\chi_Q + \hat q_{\bar Q}\chi_{\bar Q} -
# \hat\chi_Qq - \hat\chi_{\bar Q}\bar q\big), \cr
# f_3 &= -\frac1{2d}\Big[\hat m^2 \Tr S^2 A^{-1} + \frac1\kappa \Tr TA^{-1}\Big].
# \end{aligned} \tag{150}
# $$
#
# At the saddle point, $f = f_1 + f_2 + f_3$ is stationary in each of the ten unknowns:
#
# $$
# \frac{\partial f}{\partial x_i} = 0, \qquad i = 1, \dots, 10. \tag{151}
# $$
#
# The five order parameters occur in $f_1$, and the five conjugates in $f_3$. The term $f_2$ pairs
# them up: $m$ with $\hat m$, each $q$ with a $\hat\chi$, and each $\chi$ with a $\hat q$. So *the
# derivative in one unknown is an equation for its partner*.
#
# In code, $f_1$ needs a minimisation at each node of a grid in $(G, Z, \varepsilon)$. The function
# `lowest` finds $v^\star$; the next page shows how such a search works.


# %% tags=["hide-input"]
# lowest(y, u0, d_chi, readout) gives the global minimiser of Phi, by a scan and a search
def lowest(y, u0, d_chi, readout):
    v = u0 + np.linspace(-30, 30, 301)[:, None]
    best = v[Phi(v, y, u0, d_chi, readout).argmin(axis=0), np.arange(len(y))]
    near = (best - 0.2, best, best + 0.2)
    return find_minimum(lambda *a: Phi(*a, d_chi, readout), near, args=(y, u0)).x


# %%
G, Z, eps, node_weights = gaussian_grid(24, 16, 3)


def one_prompt(x, readout):
    """v_star and then the other arguments of Phi, at each node."""
    V, d_chi = score_parameters(x, ratios.mu, ratios.b)
    y, u0 = TEACHER(G) + np.sqrt(NOISE) * eps, ratios.mu * x.m * G + np.sqrt(V) * Z
    return lowest(y, u0, d_chi, readout), y, u0, d_chi


def three_terms(x, readout, S):  # (150)
    f1 = GAMMA * node_weights @ Phi(*one_prompt(x, readout), readout)
    return np.array([f1, f2(x), f3(x, S, KAPPA)])


# %% [markdown] tags=["derives-166"]
# ### Derivatives in the order parameters
#
# **[exact]** These enter $\Phi$ through $u_0$ and $d_\chi$. When they change, the minimiser
# $v^\star$ moves too. But $\Phi$ is flat in $v$ there, so we may differentiate with $v$ held fixed.
# Define the *force* $F$ as the spring's extension times its stiffness. Then
#
# $$
# F = \frac{v^\star - u_0}{d_\chi}, \qquad \frac{\partial\min\Phi}{\partial u_0} = -F, \qquad
# \frac{\partial\min\Phi}{\partial d_\chi} = -\frac{F^2}2. \tag{F2}
# $$
#
# The rest is the chain rule. The rates come from $u_0 = \mu_1mG + \sqrt VZ$, with $V$ and $d_\chi$
# as in (152):
#
# | Unknown | It moves | At the rate | Its term in $f_2$ |
# |---|---|---|---|
# | $m$ | $u_0$ | $\mu_1G - \mu_1^2mZ/\sqrt V$ | $\hat m\,m$ |
# | $q$ | $u_0$ | $\mu_1^2Z/(2\sqrt V)$ | $-\hat\chi_Q\,q/2$ |
# | $\bar q$ | $u_0$ | $bZ/(2\sqrt V)$ | $-\hat\chi_{\bar Q}\,\bar q/2$ |
# | $\chi_Q$ | $d_\chi$ | $\mu_1^2$ | $\hat q_Q\,\chi_Q/2$ |
# | $\chi_{\bar Q}$ | $d_\chi$ | $b$ | $\hat q_{\bar Q}\,\chi_{\bar Q}/2$ |
#
# In the second row, for example, $f_1$ changes with $q$ at the rate
# $-\gamma\,\E[F\mu_1^2Z/(2\sqrt V)]$, and $f_2$ at the rate $-\hat\chi_Q/2$. The five rows give
#
# $$
# \begin{aligned}
# 0 = \partial_mf &= \hat m - \gamma\,\E\big[F\,(\mu_1 G - \mu_1^2 m Z/\sqrt V)\big], \cr
# 0 = 2\,\partial_qf &= -\hat\chi_Q - \gamma\mu_1^2\,\E[FZ]/\sqrt V, \cr
# 0 = 2\,\partial_{\bar q}f &= -\hat\chi_{\bar Q} - \gamma b\,\E[FZ]/\sqrt V, \cr
# 0 = 2\,\partial_{\chi_Q}f &= \hat q_Q - \gamma\mu_1^2\,\E[F^2], \cr
# 0 = 2\,\partial_{\chi_{\bar Q}}f &= \hat q_{\bar Q} - \gamma b\,\E[F^2].
# \end{aligned} \tag{166}
# $$


# %%
def prompt_equations(x, readout):
    """The right sides of (166)."""
    mu, b = ratios.mu, ratios.b
    (v_star, _, u0, d_chi), (V, _) = one_prompt(x, readout), score_parameters(x, mu, b)
    F = (v_star - u0) / d_chi
    FG, FZ, FF = GAMMA * np.array([F * G, F * Z / np.sqrt(V), F**2]) @ node_weights
    return [
        x.m_hat - (mu * FG - mu**2 * x.m * FZ),
        -x.chi_hat - mu**2 * FZ,
        -x.chi_bar_hat - b * FZ,
        x.q_hat - mu**2 * FF,
        x.q_bar_hat - b * FF,
    ]


# %% [markdown] tags=["derives-167"]
# ### Derivatives in the conjugates
#
# **[exact]** The matrices $S$, $A$ and $T$ commute, so inside a trace we may differentiate them
# like numbers. Raising $\hat\chi_Q$ changes $A$ at the rate $S$, and so $A^{-1}$ at the rate
# $-SA^{-2}$. Raising $\hat q_Q$ changes $T$ at the rate $S$. The two barred conjugates do the same
# with $I$ in place of $S$. Adding each one's term in $f_2$,
#
# $$
# \begin{aligned}
# 0 = \partial_{\hat m}f &= m - \frac{\hat m}d\Tr S^2A^{-1}, \cr
# 0 = -2\,\partial_{\hat\chi_Q}f &=
# q - \frac{\hat m^2}d\Tr S^3A^{-2} - \frac1{\kappa d}\Tr TSA^{-2}, \cr
# 0 = -2\,\partial_{\hat\chi_{\bar Q}}f &=
# \bar q - \frac{\hat m^2}d\Tr S^2A^{-2} - \frac1{\kappa d}\Tr TA^{-2}, \cr
# 0 = 2\,\partial_{\hat q_Q}f &= \chi_Q - \frac1{\kappa d}\Tr SA^{-1}, \cr
# 0 = 2\,\partial_{\hat q_{\bar Q}}f &= \chi_{\bar Q} - \frac1{\kappa d}\Tr A^{-1}.
# \end{aligned} \tag{167}
# $$


# %%
def matrix_equations(x, S, kappa):
    """The right sides of (167)."""
    (A, T), d = curvature_and_noise(x, S), len(S)
    A_inv = np.linalg.inv(A)
    square = (x.m_hat**2 * S @ S + T / kappa) @ A_inv @ A_inv
    return [
        x.m - x.m_hat * np.trace(S @ S @ A_inv) / d,
        x.q - np.trace(S @ square) / d,
        x.q_bar - np.trace(square) / d,
        x.chi - np.trace(S @ A_inv) / (kappa * d),
        x.chi_bar - np.trace(A_inv) / (kappa * d),
    ]


# %% [markdown]
# These ten are the paper's state equations (121). To check them, we differentiate $f$ numerically.
# We take $\sigma_0 = \tanh$ and a point that solves nothing, so that no derivative is zero.


# %% tags=["check", "claim-B15"]
# Compare (166) and (167) with central differences of (150)
def derivatives(x, readout, S, kappa=KAPPA):
    """In the order of the unknowns, with the factors of (166) and (167) divided out."""
    sides = prompt_equations(x, readout) + matrix_equations(x, S, kappa)
    factors, order = [1, 2, 2, 2, 2, 1, -2, -2, 2, 2], [0, 1, 2, 3, 4, 5, 8, 9, 6, 7]
    return np.divide(sides, factors)[order]


steps = 1e-5 * np.eye(10)
above, below = (
    np.array([three_terms(Unknowns(*(point + h)), np.tanh, S) for h in hs])
    for hs in (steps, -steps)
)
differences, stated = (above - below) / 2e-5, derivatives(point, np.tanh, S)
fixed_V = stated.copy()  # leaves out the term with Z in the first line of (166)
fixed_V[0] += point.m * (2 * stated[1] + point.chi_hat)
check_exact(
    "The ten derivatives",
    differences.sum(axis=1),
    stated,
    digits=5,
    eq=[150, 166, 167],
    wrong={
        r"(150) without $\gamma$": differences @ [1 / GAMMA, 1, 1],
        "(166) with an $m$ that does not move $V$": fixed_V,
        r"(167) without $1/\kappa$": derivatives(point, np.tanh, S, kappa=1),
    },
)

# %% [markdown]
# ## Is it the free energy of real training?
#
# Two predictions test the whole calculation, ansätze included. We try both with the identity
# readout, for which [a later page](feature_limits.ipynb#The-identity-readout) finds the stationary
# point.
#
# 1. At that point, $f$ should be the least training loss divided by $dN_0$.
# 2. The susceptibilities should describe how real replicas fluctuate. The loss is quadratic, with a
#    Hessian $\mathcal H$, so a replica is exactly Gaussian, with covariance
#    $\mathcal H^{-1}/\beta$. That makes $\chi_Q$ and $\chi_{\bar Q}$ traces of $\mathcal H^{-1}$.
#
# We train on twelve pools at each of $d = 6$, 12 and 24, and follow the typical gap between one run
# and the theory.


# %% tags=["check", "claim-B10", "claim-B11"]
# Compare the least loss and both susceptibilities of real training with the theory
def measured_and_predicted(d, seed):
    W, pool, prompts = train(ratios.at(d), seed)
    S, penalty = pool.T @ pool / len(pool), RIDGE * len(pool)
    least = (np.sum((prompts.scores(W) - prompts.y0) ** 2) + penalty * np.sum(W**2)) / 2
    H = np.einsum("ni,nj->nij", prompts.x0, prompts.v).reshape(-1, d * d)
    inverse = np.linalg.inv(H.T @ H + penalty * np.eye(d * d)).reshape(d, d, d, d)
    rows = np.einsum("ijik->jk", inverse) / d
    measured = least / (d * len(pool)), np.sum(rows * S), np.trace(rows)

    x, setup = solve_identity(ratios, pool), (lambda v: v, S)
    terms = three_terms(x, *setup)
    return *measured, terms.sum(), terms[0], x.chi, x.chi_bar, *derivatives(x, *setup)


def gap(measured, predicted):  # the root mean square over the pools
    return np.sqrt(np.mean((measured / predicted - 1) ** 2, axis=1))


sizes = [6, 12, 24]
runs = np.array([[measured_and_predicted(d, SEED + k) for k in range(12)] for d in sizes])
least, real_chi, real_chi_bar, f, f1, chi, chi_bar, *slopes = np.moveaxis(runs, 2, 0)
only = "the case of the identity readout"
largest = np.abs(slopes).max().round(5)
check_exact("The derivatives there", largest, 0, digits=4, partly={151: only})
for name, real, predicted, others, partly in [
    ("The least loss", least, f, {"$f_1$ alone": f1}, {149: only}),
    (r"$\chi_Q$", real_chi, chi, {r"$\chi_{\bar Q}$": chi_bar}, {146: only}),
    (r"$\chi_{\bar Q}$", real_chi_bar, chi_bar, {r"$\chi_Q$": chi}, {146: only}),
]:
    wrong = {key: gap(real, value) for key, value in others.items()}
    gaps = gap(real, predicted)
    check_rate(name, sizes, gaps, 1, or_faster=True, partly=partly, wrong=wrong)

# %% [markdown]
# Each gap falls about like $1/d$. The equations are right for the identity readout;
# [the next page](state_equations.ipynb) solves them for a nonlinear one.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Train with the absolute error, $\ell(y, v) = |y - v|$. Nothing on this page changes but the force.
# Find it, as `absolute_force(y, u0, d_chi)`. What does it say about labels that are far out?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Treat $v^\star = y$ and $v^\star \ne y$ apart. In the second case the loss has slope $\pm1$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_search(y, u0, d_chi):
        v = np.linspace(-5, 5, 100_001)
        return (v[np.argmin(abs(y - v) + (v - u0) ** 2 / (2 * d_chi))] - u0) / d_chi

    cases = [(3, 0.2, 0.5), (0.4, 0.2, 0.5), (-2, 1, 2), (-1, 0, 4)]
    check_answer(answer, by_search, at=cases, atol=1e-3, **options)


# %% tags=["answer"]
def absolute_force(y, u0, d_chi):
    return ...  # your answer


mark_1(absolute_force)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Away from $v = y$, the condition $\Phi'(v) = 0$ says $F = \pm1$, towards the label. That needs
# $|y - u_0| > d_\chi$. Otherwise the score sticks at the label, and $F = (y - u_0)/d_\chi$. So $F$
# is $(y - u_0)/d_\chi$, clipped to $[-1, 1]$. No label can pull harder than 1. The noise in $W$
# comes from $\E F^2$, so an outlier cannot add much to it.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda y, u0, d_chi: np.clip((y - u0) / d_chi, -1, 1), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# The least loss depends on the ridge, and so do all ten unknowns. Find
# $\mathrm df/\mathrm d\lambda$ at the stationary point, in terms of those unknowns. Write it as
# `ridge_slope(x)`, where `x` has the fields `m`, `q`, `q_bar`, `chi` and so on. Then find the same
# answer from the loss (122), with no replicas.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# At a stationary point only the explicit $\lambda$ counts. It enters $f_3$ through $A$, just
# as $\hat\chi_{\bar Q}$ does.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def least_loss(ridge):  # the fit, by the identity's force, plus the penalty
        x = solve_identity(ratios.replace(ridge=ridge[0]))
        return x.q_hat / ratios.mu**2 / 2 + ridge[0] * x.q_bar / 2

    slope = approx_fprime([RIDGE], least_loss, 1e-6)[0]
    check_answer(answer(solve_identity(ratios)), slope, rtol=1e-3, **options)


# %% tags=["answer"]
def ridge_slope(x):
    return ...  # your answer


mark_2(ridge_slope)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# It is $\partial f_3/\partial\hat\chi_{\bar Q}$, which the third line of (167) sets to $\bar q/2$.
# Directly: the least loss changes with $\lambda$ at the rate $N_0\Tr WW^\top/2$, and dividing by
# $dN_0$ gives $\bar q/2$ again. So the $\bar q$ of the saddle point really is the squared size of
# the trained matrix.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda x: x.q_bar / 2, solution=True)

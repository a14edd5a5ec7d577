# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # The free energy
#
# The average over prompts left (142): an integral over $nd^2$ weights, whose integrand depends on
# them only through the overlaps $m^r$, $Q^{rs}$ and $\bar Q^{rs}$. **Which overlaps dominate it?**
# This page covers (143)–(167), which are steps 4 to 6 of [the warm-up](../primer/warm_up.ipynb). It
# ends by deriving the ten state equations.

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
from iclnb.book.by_hand.spectra import marchenko_pastur

# %% tags=["settings"]
TEACHER = teachers.PAPER
ALPHA = 4
KAPPA = 2
GAMMA = 4
NOISE = 0.25
RIDGE = 0.1
D = 3  # identities hold at any size, so a small one will do
BETA = 1.7
SEED = 0

# %% [markdown] tags=["derives-143-145"]
# ## Three terms
#
# **[exact]** We would like to integrate over the few overlaps in place of the many weights. So make
# each overlap a free variable, and tie it to its definition (139) by a [delta function in Fourier
# form](../primer/gaussian_integrals.ipynb):
#
# $$
# 1 \propto \int \mathrm dm^r\, \mathrm d\hat m^r\, \exp\Big[-dN_0\,\hat m^r \Big(m^r -
# \frac{\Tr W^r S}d\Big)\Big]. \tag{143}
# $$
#
# The *conjugate* $\hat m^r$ runs along the imaginary axis. The factor $dN_0$ only rescales it, to
# match the size of the other terms. Do the same for $Q^{rs}$ and $\bar Q^{rs}$, with a further
# factor $\frac12$. Each new exponent has two halves, one with a matrix and one without. Collect the
# halves that hold a matrix, together with the penalty:
#
# $$
# G_n = N_0 \sum_r \hat m^r \Tr W^r S + \frac{N_0}2 \sum_{r,s} \Tr W^r\big(\hat Q^{rs} S +
# \hat{\bar Q}^{rs} I
# - \beta\lambda\,\delta_{rs} I\big) W^{s\top}.
# $$
#
# The factor $\phi^N = e^{dN_0\gamma\log\phi}$ no longer holds any matrix, and leaves the integral
# over weights. So $\E Z_\beta^n$ is an integral of $e^{-n\beta dN_0 f}$ over overlaps and
# conjugates, (144), where
#
# $$
# \begin{aligned}
# n\beta f = {} & -\gamma\log\phi && \text{data} \cr
# & + \sum_r \hat m^r m^r + \frac12\sum_{r,s}\big(\hat Q^{rs} Q^{rs} + \hat{\bar Q}^{rs}\bar
# Q^{rs}\big) && \text{coupling} \cr
# & - \frac1{dN_0}\log\int\prod_r \mathrm dW^r e^{G_n} && \text{weights.}
# \end{aligned} \tag{145}
# $$
#
# We have only added zero. When the overlaps equal their definitions, the conjugates must cancel and
# leave the penalty, whatever their values. Here are two random replicas.

# %%
ratios = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE)
pool = ratios.at(D).tasks(SEED)
N0, S, identity = len(pool), pool.T @ pool / len(pool), np.eye(D)
W = np.random.default_rng([SEED, 1]).standard_normal((2, D, D))


def G_n(m_hat, Q_hat, Q_bar_hat):
    total = sum(m_hat[r] * np.trace(W[r] @ S) for r in range(2))
    for r, s in np.ndindex(2, 2):
        middle = Q_hat[r, s] * S + (Q_bar_hat[r, s] - BETA * RIDGE * (r == s)) * identity
        total += np.trace(W[r] @ middle @ W[s].T) / 2
    return N0 * total


# %% tags=["claim-B9"]
rng = np.random.default_rng([SEED, 2])
m_hat, (Q_hat, Q_bar_hat) = rng.standard_normal(2), rng.standard_normal((2, 2, 2))
Q, Q_bar = (np.einsum("rij,sij->rs", W @ M, W) / D for M in (S, identity))
single = m_hat @ np.einsum("rij,ji->r", W, S) / D
double = np.sum(Q_hat * Q + Q_bar_hat * Q_bar)
exponent = G_n(m_hat, Q_hat, Q_bar_hat)
check_exact(
    "The penalty, against the exponent with its conjugates",
    -BETA * RIDGE * N0 * np.sum(W**2) / 2,
    exponent - D * N0 * (single + double / 2),
    eq=[143, 145],
    wrong={r"no $\frac12$ in the coupling": exponent - D * N0 * (single + double)},
)

# %% [markdown] tags=["quotes-146-147", "defines-148-149"]
# **[limit: $d \to \infty$]** The factor $dN_0$ in the exponent is huge, so a [saddle
# point](../primer/laplace.ipynb) of $f$ dominates. It lies at real values of the conjugates.
#
# **[ansatz: replica symmetry]** We look for it among points that treat all replicas alike. Each
# replica is one common minimiser, plus its own jitter of variance $1/\beta$. The jitter adds to a
# replica's overlap with itself, and not to its overlap with another:
#
# $$
# \begin{aligned}
# m^r &= m, & \hat m^r &= \beta\hat m, \cr
# Q^{rs} &= q + \chi_Q\,\delta_{rs}/\beta, & \hat Q^{rs} &= \beta^2\hat q_Q -
# \beta\hat\chi_Q\delta_{rs}, \cr
# \bar Q^{rs} &= \bar q + \chi_{\bar Q}\,\delta_{rs}/\beta, & \hat{\bar Q}^{rs} &= \beta^2\hat
# q_{\bar Q} - \beta\hat\chi_{\bar Q}\delta_{rs}.
# \end{aligned} \tag{146, 147}
# $$
#
# So $m$, $q$ and $\bar q$ are the overlaps of the trained matrix, and the *susceptibilities* $\chi$
# say how flat its minimum is. The powers of $\beta$ on the conjugates are those that keep every
# term below finite.
#
# The ansatz is natural if the loss has one minimum, as it does for the identity readout. With many
# rival minima, two replicas could sit in the same one or in different ones, and one number $q$
# would not describe both cases. [The next page](state_equations.ipynb) tests for that.
#
# Ten scalars remain, (148). We take the three terms of (145) in turn, with $n \to 0$ first and
# $\beta \to \infty$ second, and call their limits $f_1$, $f_2$ and $f_3$, (149).

# %% [markdown] tags=["derives-152"]
# ## The data term
#
# **[exact]** With (146), the covariance (140) of two scores is $\mu_1^2q + b\bar q$, plus
# $d_\chi/\beta$ if they are the same replica's. We can build such fields from independent standard
# normals. One, $G$, is the teacher's input. A second, $Z$, supplies the rest of what the replicas
# share. And each replica has its own $\eta_r$:
#
# $$
# \begin{aligned}
# g &= G, \qquad u^r = u_0 + \sqrt{d_\chi/\beta}\;\eta_r, \qquad u_0 = \mu_1 m\, G + \sqrt V Z, \cr
# V &= \mu_1^2(q - m^2) + b\,\bar q, \qquad d_\chi = \mu_1^2\chi_Q + b\,\chi_{\bar Q}.
# \end{aligned} \tag{152}
# $$

# %% tags=["claim-B12"]
m, q, q_bar, chi, chi_bar, mu, b, beta = sp.symbols("m q qbar chi chibar mu b beta")
V, d_chi = mu**2 * (q - m**2) + b * q_bar, mu**2 * chi + b * chi_bar

# The rows are g, u^1, u^2, u^3; the columns are G, Z, eta_1, eta_2, eta_3.
fields = sp.Matrix([[1, 0]] + 3 * [[mu * m, sp.sqrt(V)]])
fields = fields.row_join(sp.zeros(1, 3).col_join(sp.sqrt(d_chi / beta) * sp.eye(3)))
Q, Q_bar = (
    a * sp.ones(3) + c / beta * sp.eye(3) for a, c in ((q, chi), (q_bar, chi_bar))
)
mixed = mu * m * sp.ones(1, 3)
C = sp.Matrix([[sp.ones(1), mixed], [mixed.T, mu**2 * Q + b * Q_bar]])  # (140)
check_symbolic(
    "The covariance (140) of three symmetric replicas",
    C,
    fields * fields.T,
    eq=152,
    wrong={"$V$ without $-m^2$": (fields * fields.T).subs(q, q + m**2)},
)

# %% [markdown] tags=["derives-153-156"]
# Given $u_0$ and the label $y = \sigma_\star(G) + \sqrt\Delta\,\varepsilon$, where $\varepsilon$ is
# one more standard normal, the replicas are independent. Each contributes the same factor $J$ to
# (141), so $\phi = \E[J^n]$, (153). In $J$, change the variable from $\eta$ to the score
# $v = u_0 + \sqrt{d_\chi/\beta}\,\eta$. The Gaussian density becomes a spring that ties $v$ to
# $u_0$:
#
# $$
# \begin{aligned}
# J &= \E_\eta\, e^{-\beta\ell(y,\, u_0 + \sqrt{d_\chi/\beta}\,\eta)} = \sqrt{\frac\beta{2\pi
# d_\chi}} \int \mathrm dv\, e^{-\beta\Phi(v)}, \cr
# \Phi(v) &= \ell(y, v) + \frac{(v - u_0)^2}{2d_\chi}.
# \end{aligned} \tag{155}
# $$
#
# **[limit: $n \to 0$, then $\beta \to \infty$]** Since $J^n = 1 + n\log J + O(n^2)$, the first
# limit turns $\frac1n\log\E J^n$ into $\E\log J$, (154). The second, by Laplace's method, turns
# $-\log J/\beta$ into the lowest value of $\Phi$:
#
# $$
# f_1 = \gamma\, \E_{G,Z,\varepsilon} \min_v \Phi(v). \tag{156}
# $$


# %% tags=["claim-B12"]
def Phi(v, y, u0, d_chi, readout=np.tanh):
    return (y - readout(v)) ** 2 / 2 + (v - u0) ** 2 / (2 * d_chi)


def log_J(y, u0, d_chi, beta):
    v, step = np.linspace(-12, 12, 24_001, retstep=True)
    prefactor = np.sqrt(beta / (2 * np.pi * d_chi))
    return logsumexp(-beta * Phi(v, y, u0, d_chi)) + np.log(step * prefactor)


eta, weights = gaussian_grid(120)
J = weights @ np.exp(-BETA * (1 - np.tanh(0.2 + np.sqrt(0.4 / BETA) * eta)) ** 2 / 2)
stated, rival = np.exp([log_J(1, 0.2, 0.4, BETA), log_J(1, 0.2, 0.4 * BETA, BETA)])
check_exact(
    r"$J$ over $\eta$ and over $v$",
    J,
    stated,
    eq=155,
    wrong={r"a jitter without $1/\beta$": rival},
)

G, Z, weights = gaussian_grid(8, 8)
logs = np.vectorize(log_J)(TEACHER(G), 0.8 * G + 0.5 * Z, 0.4, BETA)
ns = np.array([1e-3, 1e-4, 1e-5])
replicated = np.log(np.exp(np.outer(ns, logs)) @ weights) / ns
check_rate(
    r"$\frac1n\log\E J^n$ against $\E\log J$, as $1/n$ grows",
    1 / ns,
    replicated - weights @ logs,
    power=1,
    eq=154,
    wrong={r"$\log\E J$": replicated - np.log(weights @ np.exp(logs))},
)

# %% [markdown]
# It is the *global* minimum that an integral picks out. With $\sigma_0 = \tanh$, the case below has
# two minima, and the lower is the farther from $u_0$.

# %% tags=["claim-B12"]
case, betas = (3, -3.5, 2), np.array([1e2, 1e3, 1e4])  # y, u0 and d_chi
free = np.array([-log_J(*case, beta) / beta for beta in betas])
nearer, lower = (
    minimize_scalar(Phi, bounds=b, args=case).fun for b in [(-5, -2), (-1, 3)]
)
check_rate(
    r"$-\log J/\beta$ against $\min\Phi$, as $\beta$ grows",
    betas,
    free - lower,
    power=1,
    eq=156,
    wrong={"the minimum nearer to $u_0$": free - nearer},
)

# %% [markdown] tags=["derives-157"]
# ## The coupling term
#
# **[exact]** The single sum is $n\beta\hat mm$. In a double sum, multiply out the two brackets of
# (146) and (147). A product with no $\delta_{rs}$ occurs $n^2$ times, and the three with a
# $\delta_{rs}$ occur $n$ times:
#
# $$
# \frac1{2n\beta}\sum_{r,s}\hat Q^{rs}Q^{rs}
# = \frac{n\beta}2\,\hat q_Qq + \frac12\hat q_Q\chi_Q - \frac12\hat\chi_Qq -
# \frac{\hat\chi_Q\chi_Q}{2\beta}. \tag{157}
# $$
#
# **[limit: $n \to 0$, then $\beta \to \infty$]** The first and last terms vanish. The order of the
# limits matters: the first term vanishes only if $n$ goes first. The sum over $\bar Q$ is the same
# with bars, so
#
# $$
# f_2 = \hat mm + \tfrac12\big(\hat q_Q\chi_Q + \hat q_{\bar Q}\chi_{\bar Q} - \hat\chi_Qq -
# \hat\chi_{\bar Q}\bar q\big).
# $$

# %% tags=["claim-B13"]
n, beta, q, chi, q_hat, chi_hat = sp.symbols("n beta q chi qhat chihat")
diagonal = (beta**2 * q_hat - beta * chi_hat) * (q + chi / beta)
double_sum = n * diagonal + n * (n - 1) * beta**2 * q_hat * q
survivors, last = (q_hat * chi - chi_hat * q) / 2, chi_hat * chi / (2 * beta)
check_symbolic(
    "The double sum, counted entry by entry",
    double_sum / (2 * n * beta),
    n * beta * q_hat * q / 2 + survivors - last,
    eq=157,
    wrong={"$n - 1$ for $n$": (n - 1) * beta * q_hat * q / 2 + survivors - last},
)

# %% [markdown] tags=["derives-158-159"]
# ## The weight term
#
# **[exact]** Put (147) into $G_n$. The terms with $\delta_{rs}$ join the penalty in a *curvature*
# $A = (\lambda + \hat\chi_{\bar Q}) I + \hat\chi_Q S$. The others are the same for every pair of
# replicas, and hold the matrix $T = \hat q_Q S + \hat q_{\bar Q} I$, which will turn out to be a
# covariance of noise. With $\Sigma = \sum_r W^r$,
#
# $$
# G_n = \frac{N_0\beta^2}2 \Tr \Sigma T \Sigma^\top
# - \beta N_0 \sum_r \Big[\frac12 \Tr W^r A W^{r\top} - \hat m \Tr W^r S\Big]. \tag{158}
# $$
#
# Only the first term ties the replicas together. It is half the sum of the squared entries of
# $\beta\sqrt{N_0}\,\Sigma T^{1/2}$. So $e^{t^2/2} = \E\, e^{tz}$, applied to each entry $t$, trades
# it for a matrix $Z$ of standard normals. This is the Hubbard–Stratonovich identity:
#
# $$
# \exp\Big[\frac{N_0\beta^2}2 \Tr \Sigma T \Sigma^\top\Big]
# = \E_Z \exp\Big[\beta\sqrt{N_0}\, \Tr \Sigma T^{1/2} Z^\top\Big]. \tag{159}
# $$

# %%
# Any positive values will do: the identities do not need a stationary point.
point = Unknowns(0.7, 0.9, 0.8, 0.2, 0.3, 2, 1.2, 0.4, 1.5, 0.6)
A = (RIDGE + point.chi_bar_hat) * identity + point.chi_hat * S
T = point.q_hat * S + point.q_bar_hat * identity
normals = np.random.default_rng([SEED, 3]).standard_normal((100_000, D, D))

# %% tags=["claim-B14"]
square = N0 * BETA**2 / 2 * np.trace(W.sum(0) @ T @ W.sum(0).T)
separate = sum(np.trace(w @ A @ w.T) / 2 - point.m_hat * np.trace(w @ S) for w in W)
Q_hat = BETA**2 * point.q_hat - BETA * point.chi_hat * np.eye(2)
Q_bar_hat = BETA**2 * point.q_bar_hat - BETA * point.chi_bar_hat * np.eye(2)
check_exact(
    "$G_n$ at a symmetric point",
    G_n([BETA * point.m_hat] * 2, Q_hat, Q_bar_hat),
    square - BETA * N0 * separate,
    eq=158,
    wrong={r"$\beta$ for $\beta^2$": square / BETA - BETA * N0 * separate},
)

Sigma = W.sum(0) / np.sqrt(
    4 * square
)  # the left exponent is then 1/4, mild enough to sample
tilt = BETA * np.sqrt(N0) * Sigma @ sqrtm(T)
mean, se = mean_and_se(np.exp(np.sum(tilt * normals, axis=(1, 2))))
rival = {r"no $\frac12$": np.exp(1 / 2)}
check_sampled("The average over $Z$", mean, np.exp(1 / 4), se, eq=159, wrong=rival)

# %% [markdown] tags=["derives-160", "defines-161", "derives-162-165"]
# Given $Z$, the replicas are independent, and the integral over them is the $n$-th power of one:
#
# $$
# \int\prod_r \mathrm dW^r e^{G_n} = \E_Z\Big[\int \mathrm dW\, e^{-\beta N_0\mathcal L_{\rm
# eff}(W)}\Big]^n, \tag{160}
# $$
#
# $$
# \mathcal L_{\rm eff}(W) = \frac12 \Tr WAW^\top - \Tr BW^\top, \qquad
# B = \hat m S + \frac{Z T^{1/2}}{\sqrt{N_0}}. \tag{161}
# $$
#
# All the training data have been replaced by a quadratic bowl with a random tilt $B$. Its gradient
# is $WA - B$, so its minimiser is
#
# $$
# W = BA^{-1}, \tag{162}
# $$
#
# the law (17) of the trained matrix, and its depth is $-\frac12\Tr BA^{-1}B^\top$. Each of the $d$
# rows of $W$ is a Gaussian integral with the same curvature $\beta N_0A$, so
#
# $$
# \int \mathrm dW\, e^{-\beta N_0\mathcal L_{\rm eff}} = e^{-\beta N_0\min\mathcal L_{\rm
# eff}}\Big(\frac{2\pi}{\beta N_0}\Big)^{d^2/2}(\det A)^{-d/2}. \tag{163}
# $$
#
# **[limit: $n \to 0$, then $\beta \to \infty$]** As before, the first limit leaves the mean of the
# logarithm. The last two factors of (163) add only $O(\log\beta/\beta)$ to $f$, (164). What stays
# is the depth, averaged over $Z$. Its cross terms vanish, and $\E\Tr ZMZ^\top = d\Tr M$ for any
# matrix $M$. With $d/N_0 = 1/\kappa$,
#
# $$
# f_3 = -\frac1{2d}\Big[\hat m^2 \Tr S^2 A^{-1} + \frac1\kappa \Tr TA^{-1}\Big]. \tag{165}
# $$

# %% tags=["claim-B14"]
B, A_inv = point.m_hat * S + normals @ sqrtm(T) / np.sqrt(N0), np.linalg.inv(A)


def bowl(flat):  # (161), for the first Z
    w = flat.reshape(D, D)
    return np.trace(w @ A @ w.T) / 2 - np.sum(B[0] * w)


found = minimize(bowl, np.zeros(D * D), tol=1e-9).x.reshape(D, D)
rival = {"$A^{-1}B$": A_inv @ B[0]}
check_exact(
    "The minimiser, by search", found, B[0] @ A_inv, digits=5, eq=162, wrong=rival
)

hessian = [
    [bowl(i + j) - bowl(i) - bowl(j) for i in np.eye(D * D)] for j in np.eye(D * D)
]
log_det, one_row = np.linalg.slogdet(hessian)[1], np.linalg.slogdet(A)[1]
rival = {"one row alone": one_row}
check_exact("The log-determinant of the bowl", log_det, D * one_row, eq=163, wrong=rival)

mean, se = mean_and_se(-np.sum(B @ A_inv * B, axis=(1, 2)) / (2 * D))
signal, noise = (-np.trace(M @ A_inv) / (2 * D) for M in (point.m_hat**2 * S @ S, T))
rival = {r"no $1/\kappa$": signal + noise}
check_sampled("The mean depth", mean, signal + D / N0 * noise, se, eq=165, wrong=rival)

# %% [markdown] tags=["derives-150-151", "derives-166-167"]
# ## Ten derivatives
#
# **[exact]** A trace of functions of $S$ is a sum over its eigenvalues $s$. Write
# $\langle\cdot\rangle$ for the mean over them, and from here on let
# $A = \lambda + \hat\chi_{\bar Q} + \hat\chi_Qs$ and $T = \hat q_Qs + \hat q_{\bar Q}$ be numbers.
# The free energy is
#
# $$
# \begin{aligned}
# f = {} & \gamma\,\E\min_v\Phi(v) - \frac12\Big\langle\frac{\hat m^2s^2 + T/\kappa}A\Big\rangle \cr
# & + \hat mm + \tfrac12\big(\hat q_Q\chi_Q + \hat q_{\bar Q}\chi_{\bar Q} - \hat\chi_Qq -
# \hat\chi_{\bar Q}\bar q\big).
# \end{aligned} \tag{150}
# $$
#
# At a saddle point its ten derivatives vanish, (151). The second line pairs the unknowns up: $m$
# with $\hat m$, each $q$ with a $\hat\chi$, and each $\chi$ with a $\hat q$. So *the derivative in
# one unknown is an equation for its partner*.
#
# ### The five order parameters
#
# Apart from the second line, they occur only in $\Phi$, through $u_0$ and $d_\chi$. When they
# change, the minimiser $v^\star$ moves too. But $\Phi$ is flat in $v$ there, so that costs nothing
# to first order, and we may differentiate with $v$ held fixed. Name the *force* with which a prompt
# stretches its spring, $F = (v^\star - u_0)/d_\chi$. Then
#
# $$
# \frac{\partial\min\Phi}{\partial u_0} = -F, \qquad \frac{\partial\min\Phi}{\partial d_\chi} = -\frac{F^2}2.
# $$
#
# The rest is the chain rule, through (152):
#
# | Unknown | It moves | At the rate | Its term in the second line |
# |---|---|---|---|
# | $m$ | $u_0$ | $\mu_1G - \mu_1^2mZ/\sqrt V$ | $\hat m\,m$ |
# | $q$ | $u_0$ | $\mu_1^2Z/(2\sqrt V)$ | $-\hat\chi_Q\,q/2$ |
# | $\bar q$ | $u_0$ | $bZ/(2\sqrt V)$ | $-\hat\chi_{\bar Q}\,\bar q/2$ |
# | $\chi_Q$ | $d_\chi$ | $\mu_1^2$ | $\hat q_Q\,\chi_Q/2$ |
# | $\chi_{\bar Q}$ | $d_\chi$ | $b$ | $\hat q_{\bar Q}\,\chi_{\bar Q}/2$ |
#
# The second row, for one, says that
# $0 = \partial f/\partial q = -\gamma\,\E[F\mu_1^2Z/(2\sqrt V)] - \hat\chi_Q/2$. All five read
#
# $$
# \begin{aligned}
# \hat m &= \gamma\,\E\big[F\,(\mu_1 G - \mu_1^2 m Z/\sqrt V)\big], \cr
# (\hat\chi_Q, \hat\chi_{\bar Q}) &= -(\mu_1^2, b)\,\gamma\,\E[FZ]/\sqrt V, \cr
# (\hat q_Q, \hat q_{\bar Q}) &= (\mu_1^2, b)\,\gamma\,\E[F^2].
# \end{aligned} \tag{166}
# $$
#
# ### The five conjugates
#
# Apart from the second line, these occur only in the mean over $s$. Call what stands there
# $\Psi = -(\hat m^2s^2 + T/\kappa)/(2A)$. It has three derivatives:
#
# $$
# \frac{\partial\Psi}{\partial\hat m} = -\frac{\hat ms^2}A, \qquad
# \frac{\partial\Psi}{\partial A} = \frac{\hat m^2s^2 + T/\kappa}{2A^2}, \qquad
# \frac{\partial\Psi}{\partial T} = -\frac1{2\kappa A}.
# $$
#
# The two $\hat\chi$'s move $A$ at the rates $s$ and 1, and the two $\hat q$'s move $T$ at the same
# rates. So $0 = \partial f/\partial\hat\chi_Q = \langle s\,\partial\Psi/\partial A\rangle - q/2$,
# and likewise for the others:
#
# $$
# \begin{aligned}
# m &= \big\langle \hat m s^2/A \big\rangle, \cr
# (q, \bar q) &= \big\langle (s, 1)\,(\hat m^2 s^2 + T/\kappa)/A^2 \big\rangle, \cr
# (\chi_Q, \chi_{\bar Q}) &= \big\langle (s, 1)/A \big\rangle/\kappa.
# \end{aligned} \tag{167}
# $$
#
# Together, (166) and (167) are the paper's state equations (121). To check all ten, write $f$ with
# a real minimisation inside, and beside it the ten derivatives that we have just found.

# %%
g, z, eps, prompt_weights = gaussian_grid(24, 16, 3)
labels = TEACHER(g) + np.sqrt(NOISE) * eps


def one_prompt(x, readout):
    """V, the force F and the least Phi, at each node of (G, Z, epsilon)."""
    V = ratios.mu**2 * (x.q - x.m**2) + ratios.b * x.q_bar
    d_chi = ratios.mu**2 * x.chi + ratios.b * x.chi_bar
    u0 = ratios.mu * x.m * g + np.sqrt(V) * z
    v = u0 + np.linspace(-30, 30, 301)[:, None]
    best = v[Phi(v, labels, u0, d_chi, readout).argmin(axis=0), np.arange(len(g))]
    near = (best - 0.2, best, best + 0.2)
    found = find_minimum(lambda *a: Phi(*a, d_chi, readout), near, args=(labels, u0))
    return V, (found.x - u0) / d_chi, found.f_x


def free_energy(x, readout, s, law):
    """The three terms of (150), for eigenvalues s with weights `law`."""
    A, T = RIDGE + x.chi_bar_hat + x.chi_hat * s, x.q_hat * s + x.q_bar_hat
    pairs = (
        x.q_hat * x.chi
        + x.q_bar_hat * x.chi_bar
        - x.chi_hat * x.q
        - x.chi_bar_hat * x.q_bar
    )
    f1 = GAMMA * prompt_weights @ one_prompt(x, readout)[2]
    return np.array(
        [f1, x.m_hat * x.m + pairs / 2, -law @ ((x.m_hat**2 * s**2 + T / KAPPA) / A) / 2]
    )


# %%
def derivatives(x, readout, s, law, kappa=KAPPA, m_moves_V=True):
    """Each is a partner, less the right side of its equation, times 1 or ±1/2."""
    (V, F, _), mu, mean = one_prompt(x, readout), ratios.mu, GAMMA * prompt_weights
    A, T = RIDGE + x.chi_bar_hat + x.chi_hat * s, x.q_hat * s + x.q_bar_hat
    rates, moments = np.array([mu**2, ratios.b]), np.array([s * law, law])
    power = (x.m_hat**2 * s**2 + T / kappa) / A**2
    return np.hstack([
        x.m_hat - mean @ (F * (mu * g - m_moves_V * mu**2 * x.m * z / np.sqrt(V))),
        -([x.chi_hat, x.chi_bar_hat] + rates * (mean @ (F * z)) / np.sqrt(V)) / 2,
        ([x.q_hat, x.q_bar_hat] - rates * (mean @ F**2)) / 2,
        x.m - law @ (x.m_hat * s**2 / A),
        ([x.chi, x.chi_bar] - moments @ (1 / A) / kappa) / 2,
        -([x.q, x.q_bar] - moments @ power) / 2,
    ])  # fmt: skip


# %% [markdown]
# We difference $f$ for $\sigma_0 = \tanh$, at a point that solves nothing, so that no derivative is
# zero. The eigenvalues are those of a large pool.

# %% tags=["claim-B15"]
setup, steps = (np.tanh, *marchenko_pastur(KAPPA, nodes=40)), 1e-5 * np.eye(10)
above, below = (
    np.array([free_energy(Unknowns(*(point + h)), *setup).sum() for h in hs])
    for hs in (steps, -steps)
)
check_exact(
    "The ten derivatives, by differences and by hand",
    (above - below) / 2e-5,
    derivatives(point, *setup),
    digits=5,
    eq=[166, 167],
    wrong={
        "$m$ that does not move $V$": derivatives(point, *setup, m_moves_V=False),
        r"no $1/\kappa$": derivatives(point, *setup, kappa=1),
    },
)

# %% [markdown]
# ## Is it the free energy of real training?
#
# Two predictions test the whole calculation, ansätze included. At its stationary point, $f$ should
# be the least training loss divided by $dN_0$. And the $\chi$'s should describe the jitter of real
# replicas. For the identity readout that jitter is exactly Gaussian, with covariance
# $\mathcal H^{-1}/\beta$, where $\mathcal H$ is the Hessian of the loss. So $\chi_Q$ and
# $\chi_{\bar Q}$ are traces of $\mathcal H^{-1}$.
#
# The stationary point comes from `solve_identity`, which [the last
# page](feature_limits.ipynb#the-identity-readout) explains. We follow the root-mean-square gap of a
# single run, over twelve pools.


# %%
def measured_and_predicted(d, seed):
    W, pool, prompts = train(ratios.at(d), seed)
    S, penalty = pool.T @ pool / len(pool), RIDGE * len(pool)
    least = (np.sum((prompts.scores(W) - prompts.y0) ** 2) + penalty * np.sum(W**2)) / 2
    H = np.einsum("ni,nj->nij", prompts.x0, prompts.v).reshape(-1, d * d)
    jitter = np.linalg.inv(H.T @ H + penalty * np.eye(d * d)).reshape(d, d, d, d)
    rows = np.einsum("ijik->jk", jitter) / d

    x, setup = (
        solve_identity(ratios, pool),
        (lambda v: v, np.linalg.eigvalsh(S), np.full(d, 1 / d)),
    )
    measured = least / (d * len(pool)), np.sum(rows * S), np.trace(rows)
    return np.hstack(
        [measured, x.chi, x.chi_bar, free_energy(x, *setup), derivatives(x, *setup)]
    )


sizes = [6, 12, 24]
runs = np.array([[measured_and_predicted(d, SEED + k) for k in range(12)] for d in sizes])

# %% tags=["claim-B10", "claim-B11"]
least, real_chi, real_chi_bar, chi, chi_bar, f1, f2, f3, *slopes = np.moveaxis(runs, 2, 0)


def gap(measured, predicted):
    return np.sqrt(np.mean((measured / predicted - 1) ** 2, axis=1))


check_exact("The ten derivatives there", np.abs(slopes).max().round(5), 0, digits=4)
for name, real, predicted, rival, eq in [
    ("The least loss", least, f1 + f2 + f3, {"$f_1$ alone": f1}, [149, 150, 151]),
    (r"$\chi_Q$", real_chi, chi, {r"$\chi_{\bar Q}$": chi_bar}, 146),
    (r"$\chi_{\bar Q}$", real_chi_bar, chi_bar, {r"$\chi_Q$": chi}, 146),
]:
    wrong = {key: gap(real, value) for key, value in rival.items()}
    check_rate(name, sizes, gap(real, predicted), 1, or_faster=True, eq=eq, wrong=wrong)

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
# is $(y - u_0)/d_\chi$, clipped to $[-1, 1]$. No label can pull harder than 1, and by (166) none
# can add much noise to $W$.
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
# answer from (122), with no replicas.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# At a stationary point only the explicit $\lambda$ counts. It enters (150) just as
# $\hat\chi_{\bar Q}$ enters $A$.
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
# It is $\langle\partial\Psi/\partial A\rangle$, which by (167) is $\bar q/2$. Directly: the minimum
# of (122) changes with $\lambda$ at the rate $N_0\Tr WW^\top/2$, and dividing by $dN_0$ gives
# $\bar q/2$ again. So the $\bar q$ of the saddle point really is the squared size of the trained
# matrix.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda x: x.q_bar / 2, solution=True)

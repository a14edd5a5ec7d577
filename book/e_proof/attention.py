# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\Var': '\operatorname{Var}'
#   '\norm': '\lVert #1 \rVert'
#   '\Lt': '\widetilde{L}'
#   '\at': '\widetilde{\alpha}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Attention solves a quadratic problem
#
# **What matrix does attention learn from unlimited prompts?** The loss is quadratic in the matrix
# $W$, so two moments decide it. This page computes them, proves the kernel half of Theorem 2, and
# reduces the feature learner to a problem about one scalar, (274)–(301).
#
# As in [the statement](../d_statement.ipynb), every prompt has a fresh task $a$, a query $x_0$, and
# labels $y$ without noise. The feature map $h$ lists the $D_{k,d}$ harmonics $h_k$ of each degree
# $k \in \mathcal K$. The teacher has second moment $v_d$ and coefficients $c_{k,d}$ [on the
# sphere](sphere.ipynb).

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import sympy as sp
from IPython.display import Markdown

from iclnb import FeatureLearner, KernelLearner, Teacher
from iclnb.book import (
    check_answer,
    check_bound,
    check_exact,
    check_rate,
    check_sampled,
    check_symbolic,
    mean_and_se,
)
from iclnb.book.by_hand.proof import (
    damping,
    exact_kernel_error,
    fit_readout,
    sphere_moments,
    theorem,
    whole_prompts,
    whole_scores,
)
from iclnb.book.teachers import LINEAR, PAPER
from iclnb.harmonics import dimension, harmonics
from iclnb.plotting import plot_theory, show, use_style

use_style()

# %% tags=["settings"]
TEACHER = PAPER
DEGREES = (1, 2)
D = 4  # the dimension d. Keep it small, as we draw whole prompts
L = 5
L_TEST = 2
SEED = 0

# %% [markdown] tags=["derives-274-275", "defines-276", "derives-277-279"]
# ## Two moments
#
# A context of length $n$ enters through its summary $V = \frac1n \sum_\ell y_\ell h(x_\ell)$ (276).
# This is a sample mean, and what it estimates is the task, written in harmonics.
#
# **[exact]** Expand the teacher, $y = \sum_k c_{k,d} P_{k,d}(a^\top x / \sqrt d)$. The addition
# theorem says that $P_{k,d}(a^\top x / \sqrt d) = h_k(a)^\top h_k(x) / \sqrt{D_{k,d}}$, and the
# harmonics are orthonormal, first in $x$ and then in $a$. With $\bigoplus$ for stacking the
# degrees,
#
# $$
# \begin{aligned}
# m(a) &= \E[y\, h(x) \mid a] = \bigoplus_{k \in \mathcal K} \frac{c_{k,d}}{\sqrt{D_{k,d}}}\,
# h_k(a), \cr
# M &= \E\, m m^\top = \bigoplus_{k \in \mathcal K} \frac{c_{k,d}^2}{D_{k,d}}\, I.
# \end{aligned} \tag{274, 275}
# $$
#
# The product $V V^\top$ has $n^2$ terms. The $n(n-1)$ that pair different demonstrations each give
# $M$, since demonstrations are independent given the task. The other $n$ give $\E[y^2 h h^\top]$.
# Average this over the *task* first: for any fixed $x$, the mean of $y^2$ is $v_d$, and what
# remains is $\E\, h h^\top = I$ (277). The query is one more independent demonstration. Hence
#
# $$
# \E\, V V^\top = \frac{n-1}{n} M + \frac{v_d}{n} I =: A_n, \qquad \E\, y_0 h(x_0) V^\top = M.
# \tag{278, 279}
# $$

# %%
tasks, inputs, labels = whole_prompts(
    np.random.default_rng([SEED, 1]), TEACHER, D, L, 150_000
)
features = harmonics(inputs, DEGREES)
query, y0 = features[:, 0], labels[:, 0]
V = np.einsum("pl,pli->pi", labels[:, 1:], features[:, 1:]) / L

mu_d, v_d = sphere_moments(TEACHER, D)
sizes = np.array([dimension(k, D) for k in DEGREES])
c = np.array([TEACHER.gegenbauer(k, D) for k in DEGREES])
M, eye = np.diag(np.repeat(c**2 / sizes, sizes)), np.eye(sizes.sum())


def A(n):
    return (n - 1) / n * M + v_d / n * eye


# %% [markdown]
# Among hundreds of sampled entries, one would be far out by chance. So we compare matrices through
# a few sums of their entries: the trace over each degree, and one sum with random weights.

# %% tags=["claim-E5"]
probes = [np.diag(np.repeat(DEGREES, sizes) == k) for k in DEGREES]
probes.append(np.random.default_rng([SEED, 7]).standard_normal(eye.shape) / len(eye))


def sampled(left, right):
    """The probes of the mean outer product of the rows, and their standard errors."""
    return mean_and_se(
        np.column_stack([np.sum(left @ P * right, axis=1) for P in probes])
    )


def probed(matrix):
    return [np.sum(P * matrix) for P in probes]


mean, se = sampled(V, harmonics(np.sqrt(D) * tasks, DEGREES))
right, no_root = (
    probed(np.diag(np.repeat(c / s, sizes))) for s in (np.sqrt(sizes), sizes)
)
check_sampled(
    r"The mean of $V h(a)^\top$", mean, right, se, eq=274, wrong={"no root": no_root}
)

# %% tags=["claim-E5"]
mean, se = sampled(y0[:, None] * query, y0[:, None] * query)
wrong = {"1 for $v_d$": probed(eye)}
check_sampled(
    r"The mean of $y^2 h h^\top$", mean, probed(v_d * eye), se, eq=277, wrong=wrong
)

mean, se = sampled(V, V)
wrong = {"$n$ for $n - 1$": probed(M + v_d / L * eye)}
check_sampled(
    r"The mean of $V V^\top$", mean, probed(A(L)), se, eq=[276, 278], wrong=wrong
)

mean, se = sampled(y0[:, None] * query, V)
wrong = {"a factor $(n - 1) / n$": probed((L - 1) / L * M)}
check_sampled(
    r"The mean of $y_0 h(x_0) V^\top$", mean, probed(M), se, eq=[275, 279], wrong=wrong
)

# %% [markdown] tags=["derives-280-283"]
# The order of averaging matters. For a *given* task, $\E[y^2 h h^\top \mid a]$ is not a multiple of
# the identity, and Appendix A has to assume that it is. A fresh task in every prompt makes the
# statement exact.
#
# ## The exact error
#
# **[exact]** The query's features are independent of $V$ and have covariance $I$. So the loss on
# contexts of length $n$ is
#
# $$
# \E \big( h(x_0)^\top W V - y_0 \big)^2 = v_d - 2 \Tr(W M) + \Tr(W A_n W^\top). \tag{280}
# $$
#
# Training sets $n = L$, and the gradient in $W$ is $2 (W A_L - M)$. As $A_L$ is positive definite,
# the one minimizer is $W = M A_L^{-1}$ (281): signal divided by signal plus noise. On degree $k$ it
# is the number $w_k = L c_{k,d}^2 / (v_d D_{k,d} + (L-1) c_{k,d}^2)$. Testing puts this $W$ back in
# (280) with the test length $n = \Lt$ (282). Degree $k$ has $D_{k,d}$ equal entries, which add
# $-2 w_k c_{k,d}^2 + w_k^2 \big( c_{k,d}^2 + (v_d D_{k,d} - c_{k,d}^2) / \Lt \big)$ to the loss.
# Completing the square,
#
# $$
# \mathcal E^{\rm kernel} = v_d - \sum_{k \in \mathcal K} c_{k,d}^2 + \sum_{k \in \mathcal K}
# \Big[ c_{k,d}^2 (1 - w_k)^2
# + \frac{v_d D_{k,d} - c_{k,d}^2}{\Lt}\, w_k^2 \Big]. \tag{283}
# $$


# %% tags=["claim-E6"]
def risk(W, n):
    return v_d - 2 * np.trace(W @ M) + np.trace(W @ A(n) @ W.T)


def weight(a, size, v, n):
    """w_k, where a is the squared coefficient and size is D_{k,d}."""
    return n * a / (v * size + (n - 1) * a)


def bracket(a, size, v, w, n_test):
    return a * (1 - w) ** 2 + (v * size - a) / n_test * w**2


W = eye / 2 + np.random.default_rng([SEED, 2]).standard_normal(eye.shape) / len(
    eye
)  # any matrix
mean, se = mean_and_se((np.sum(query @ W * V, axis=1) - y0) ** 2)
wrong = {"no factor 2": risk(W, L) + np.trace(W @ M), "the test length": risk(W, L_TEST)}
check_sampled("The loss of a random matrix", mean, risk(W, L), se, eq=280, wrong=wrong)

# %% tags=["claim-E6"]
trained, w_k = M @ np.linalg.inv(A(L)), weight(c**2, sizes, v_d, L)
check_exact(
    "The diagonal of $M A_L^{-1}$ against $w_k$",
    np.diag(trained),
    np.repeat(w_k, sizes),
    eq=281,
    wrong={"$L$ for $L - 1$": np.repeat(L * c**2 / (v_d * sizes + L * c**2), sizes)},
)
outside = v_d - np.sum(c**2)
check_exact(
    "The test error, as traces and as a sum over degrees",
    [risk(trained, L_TEST), exact_kernel_error(TEACHER, D, L, L_TEST, DEGREES)],
    outside + bracket(c**2, sizes, v_d, w_k, L_TEST).sum(),
    eq=[282, 283],
    wrong={
        "$L$ for the test length": outside + bracket(c**2, sizes, v_d, w_k, L).sum(),
        "no $-c_{k,d}^2$ in the variance": outside
        + np.sum(c**2 * (1 - w_k) ** 2 + v_d * sizes / L_TEST * w_k**2),
    },
)

# %% [markdown]
# The algebra holds, and agrees with `exact_kernel_error`, which other pages import. Here is the
# same formula against prompts at the size of the paper's Figure 4: its teacher, degrees 1 and 2,
# and $d = L = \Lt = 16$. By the addition theorem, $h_k(x_0)^\top h_k(x_\ell)$ is $D_{k,d}$ times
# the `damping` $Q_{k,d}$ (253) of the cosine between the two.

# %% tags=["claim-E6"]
d = n = 16
_, x, y = whole_prompts(np.random.default_rng([SEED, 3]), PAPER, d, n, 100_000)
cosines, guess = np.einsum("pi,pli->pl", x[:, 0], x[:, 1:]) / d, 0
for k in (1, 2):
    w = weight(
        PAPER.gegenbauer(k, d) ** 2, dimension(k, d), sphere_moments(PAPER, d)[1], n
    )
    guess += w * np.mean(y[:, 1:] * dimension(k, d) * damping(k, d, cosines), axis=1)
mean, se = mean_and_se((y[:, 0] - guess) ** 2)
check_sampled(
    "The kernel learner's error",
    mean,
    exact_kernel_error(PAPER, d, n, n),
    se,
    eq=283,
    wrong={"the limit (247)": theorem(KernelLearner(), PAPER, d, n, n)},
)

# %% [markdown] tags=["defines-284-285", "derives-286-287"]
# The check rejects the theorem's own formula. The difference is its $o(1)$, which is not small at
# these sizes (X8).
#
# ## The limit, for all lengths at once
#
# It is tempting to put $c_k$ for $c_{k,d}$ and 1 for $v_d$, and stop. But these numbers multiply
# $L$ and $D_{k,d}$, which grow at unrelated speeds, and a small error times a large number need not
# be small. The cure is a variable in which the sizes disappear.
#
# **[exact]** Fix a degree. Write $a_d = c_{k,d}^2$, $r = L / \Lt$, and let
# $x_d = L a_d / (v_d D_{k,d} - a_d)$ be the signal-to-noise ratio of the training context (284,
# 285). Then $w_k = x_d / (1 + x_d)$ and $1 - w_k = 1 / (1 + x_d)$, while
# $(v_d D_{k,d} - a_d) / \Lt = r\, a_d / x_d$. So the bracket of (283) is
#
# $$
# a_d \Big[ \underbrace{\frac{1}{(1 + x_d)^2}}_{\text{bias}} + r \underbrace{\frac{x_d}{(1 +
# x_d)^2}}_{\text{variance}} \Big]. \tag{286}
# $$
#
# The bracket of (247), with its weight $\eta_k = c_k^2 L / (D_{k,d} + c_k^2 L)$, is the same
# expression in $c_k^2$ and $x = L c_k^2 / D_{k,d}$ (287).


# %% tags=["claim-E7"]
def bias(x):
    return 1 / (1 + x) ** 2


def variance(x):
    return x / (1 + x) ** 2


a, size, v, n, r = sp.symbols(
    "a D v L r", positive=True
)  # n is L, so the test length is n / r
x_d, x, eta = n * a / (v * size - a), n * a / size, a * n / (size + a * n)
check_symbolic(
    "The brackets of (283) and (247), in the signal-to-noise ratio",
    [
        bracket(a, size, v, weight(a, size, v, n), n / r),
        a * (1 - eta) ** 2 + size / (n / r) * eta**2,
    ],
    [a * (bias(z) + r * variance(z)) for z in (x_d, x)],
    eq=[286, 287],
    wrong={"$1 / r$ for $r$": [a * (bias(z) + variance(z) / r) for z in (x_d, x)]},
)

# %% [markdown] tags=["derives-288"]
# **[limit: $d \to \infty$]** Suppose $c_k \ne 0$. By Lemma 1, $x_d = \lambda_d x$ with a factor
# $\lambda_d \to 1$ that does not involve $L$. On a logarithmic axis this is a small shift, and both
# curves have bounded slope there. So they move by little, wherever $x$ may be (288). We watch
# degree 2 of the paper's teacher.


# %% tags=["claim-E7"]
def shift(d):
    """lambda_d = x_d / x."""
    a_d, v = PAPER.gegenbauer(2, d) ** 2, sphere_moments(PAPER, d)[1]
    return a_d / PAPER.hermite(2) ** 2 / (v - a_d / dimension(2, d))


def largest_move(curve, factor):
    x = np.geomspace(1e-4, 1e4, 401)
    return np.abs(curve(factor * x) - curve(x)).max()


w = weight(PAPER.gegenbauer(2, 8) ** 2, dimension(2, 8), sphere_moments(PAPER, 8)[1], 100)
x_limit = 100 * PAPER.hermite(2) ** 2 / dimension(2, 8)
wrong = {"no shift": x_limit}
check_exact(
    r"$w / (1 - w)$ against $\lambda_d x$, at $d = 8$ and $L = 100$",
    w / (1 - w),
    shift(8) * x_limit,
    wrong=wrong,
)

dims = [2**i for i in range(3, 13)]
check_rate(
    "The largest move of the two curves, against $d$",
    dims,
    [largest_move(bias, shift(d)) + largest_move(variance, shift(d)) for d in dims],
    power=1,
    eq=288,
    wrong={
        "$d^2$ for $D_{2,d}$ in $x$": [
            largest_move(bias, shift(d) * d**2 / dimension(2, d)) for d in dims
        ]
    },
)

# %% tags=["hide-input"]
x = np.geomspace(1e-4, 1e4, 401)
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
for curve, color in {bias: "m", variance: "r"}.items():
    plot_theory(left, x, curve(x), color, label=curve.__name__)
    plot_theory(left, x, curve(shift(dims[0]) * x), color, linestyle=":")
    plot_theory(right, dims, [largest_move(curve, shift(d)) for d in dims], color)
left.set(xscale="log", xlabel="signal-to-noise ratio $x$", ylabel="term of (286)")
right.set(
    xscale="log", yscale="log", xlabel="dimension $d$", ylabel="largest gap over all $x$"
)
left.legend()
show(
    fig,
    alt="A falling curve and a bump, each with a slightly shifted copy. The largest gap falls as one over d.",
    caption=f"**A finite dimension only shifts the curves.** Degree 2 of the paper's teacher, in the limit (solid) and at $d = {dims[0]}$ (dotted).",
)

# %% [markdown] tags=["derives-289"]
# If $c_k = 0$, the ratio $\lambda_d$ makes no sense, and $c_{k,d}$ need not vanish. But the bias is
# at most 1 and the variance at most $1/4$, so the bracket is at most $a_d (1 + r/4) \to 0$ (289).
# The teacher $(H_1 + H_4)/\sqrt 2$ is such a case, in degree 2.

# %% tags=["claim-E7"]
gapped, lengths, r = (
    Teacher.from_hermite({1: 1, 4: 1}, normalize=True),
    np.geomspace(1, 1e14, 600),
    4,
)
largest, a_d = np.zeros((2, 3))
for i, d in enumerate((8, 64, 512)):
    a_d[i], size, v = (
        gapped.gegenbauer(2, d) ** 2,
        dimension(2, d),
        sphere_moments(gapped, d)[1],
    )
    largest[i] = bracket(
        a_d[i], size, v, weight(a_d[i], size, v, lengths), lengths / r
    ).max()
check_bound(
    f"The largest bracket over $L$, at $r = {r}$ and $d = 8, 64, 512$",
    largest,
    at_most=a_d * (1 + r / 4),
    eq=289,
    wrong={"no $r / 4$": a_d},
)

# %% [markdown] tags=["derives-290-291", "derives-247", "defines-292", "derives-293-298"]
# Both cases need $r$ to be bounded. There are finitely many degrees, and the first two terms of
# (283) tend to $\nu_{\rm out} = \sum_{k \notin \mathcal K} c_k^2$. **This proves the kernel half of
# Theorem 2** (290, 291). The page of the statement [measures its
# $o(1)$](../d_statement.ipynb#both-formulas-against-sampled-prompts).
#
# ## Stage I of the feature learner
#
# **[exact]** Stage I is the same problem with $h(x) = x$, which is degree 1 alone, so that
# $V = \frac1n \sum_\ell y_\ell x_\ell$ (292). Write $e = a / \sqrt d$ for the task's direction and
# $\mu_d = c_{1,d}$. Then (274) and (277)–(279) read
#
# $$
# \begin{aligned}
# \E[y x \mid a] &= \mu_d e, &\qquad \E\, y^2 x x^\top &= v_d I, \cr
# \E\, y_0 x_0 V^\top &= \frac{\mu_d^2}{d} I, &\qquad \E\, V V^\top &= \Big( \frac{L - 1}{L}
# \frac{\mu_d^2}{d} + \frac{v_d}{L} \Big) I.
# \end{aligned} \tag{293–296}
# $$
#
# The loss is (280) again (297), and its minimizer is the ratio of the last two:
#
# $$
# W = w I, \qquad w = \frac{L \mu_d^2}{d v_d + (L - 1) \mu_d^2} > 0. \tag{298}
# $$

# %% tags=["claim-E8"]
x0, identity = inputs[:, 0], np.eye(D)
one, V1 = y0[:, None] * x0, np.einsum("pl,pli->pi", labels[:, 1:], inputs[:, 1:]) / L
signal, spread = mu_d**2 / D, (L - 1) / L * mu_d**2 / D + v_d / L
pairs = [(one, tasks), (one, one), (one, V1), (V1, V1)]
mean, se = mean_and_se(np.column_stack([np.mean(u * w, axis=1) for u, w in pairs]))
check_sampled(
    "The mean diagonal entry of each of the four moments",
    mean,
    [mu_d / D, v_d, signal, spread],
    se,
    eq=range(293, 297),
    wrong={"$L$ for $L - 1$": [mu_d / D, v_d, signal, signal + v_d / L]},
)
W = (
    identity / 2 + np.random.default_rng([SEED, 4]).standard_normal((D, D)) / D
)  # any matrix
mean, se = mean_and_se((np.sum(x0 @ W * V1, axis=1) - y0) ** 2)
loss = v_d - 2 * signal * np.trace(W) + spread * np.sum(W**2)
wrong = {"no factor 2": loss + signal * np.trace(W)}
check_sampled("The loss of a random matrix", mean, loss, se, eq=297, wrong=wrong)
wrong = {"1 for $v_d$": weight(mu_d**2, D, 1, L)}
check_exact(
    "The weight $w$", signal / spread, weight(mu_d**2, D, v_d, L), eq=298, wrong=wrong
)

# %% [markdown] tags=["derives-299", "defines-300", "derives-301"]
# So on a context of any length the score is $w T$, with
#
# $$
# T = x_0^\top V. \tag{292, 299}
# $$
#
# The readout may be any function, and it absorbs the factor $w$ (300). So the value of $w$ is
# immaterial, as long as it is not zero. The feature learner is simply the regression of $y_0$ on
# the scalar $T$, fitted at $n = L$ and tested at $n = \Lt$ (301). We fit a piecewise linear readout
# by least squares, with the factor and without it.

# %% tags=["claim-E8"]
rng = np.random.default_rng([SEED, 5])
T, y_train = whole_scores(rng, TEACHER, D, L, 100_000)
T_test, y_test = whole_scores(rng, TEACHER, D, L_TEST, 100_000)


def stage_two_error(w_train, w_test):
    return np.mean((y_test - fit_readout(w_train * T, y_train)(w_test * T_test)) ** 2)


w, w_retrained = (weight(mu_d**2, D, v_d, n) for n in (L, L_TEST))
check_exact(
    "The test error from $w T$ and from $T$",
    stage_two_error(w, w),
    stage_two_error(1, 1),
    digits=6,
    eq=301,
    wrong={"a $w$ that follows the test length": stage_two_error(w, w_retrained)},
)

# %% tags=["remove-input"]
Markdown(
    rf"That is the error at $d = {D}$. As $d$ grows, with the lengths in proportion, the theorem says that it tends to {theorem(FeatureLearner(), TEACHER, D, L, L_TEST):.2f}. "
    "Two moments cannot tell us either number, since the best readout depends on the whole joint law of $T$ and $y_0$. To find that law we must [look at $V$ itself](concentration.ipynb)."
)

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Let every training label carry independent noise of variance $\Delta$. For the linear teacher,
# which has $\mu_d = v_d = 1$, derive the weight that replaces (298). Write it as
# `noisy_weight(d, n, noise)`, for the training length $n$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Go through (293)–(296). In which of them does the same label appear twice?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_least_squares(d, n, noise):
        rng = np.random.default_rng([SEED, 6])
        _, x, y = whole_prompts(rng, LINEAR, d, n, 300_000)
        y = y + np.sqrt(noise) * rng.standard_normal(y.shape)
        T = np.einsum("pi,pli,pl->p", x[:, 0], x[:, 1:], y[:, 1:]) / n
        return T @ y[:, 0] / (T @ T)

    check_answer(
        answer, by_least_squares, at=[(4, 3, 0.5), (3, 2, 2.0)], rtol=0.02, **options
    )


# %% tags=["answer"]
def noisy_weight(d, n, noise):
    return ...  # your answer


mark_1(noisy_weight)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The noise is centred, so it shows only where a label meets itself, in (294). There $v_d$ becomes
# $v_d + \Delta$, and $w = n / (d (1 + \Delta) + n - 1)$. The noise on the query's label adds a
# constant to the loss, and does not move the minimum.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d, n, noise: n / (d * (1 + noise) + n - 1), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# How much does it cost to train at the wrong length? For the linear teacher and
# $\mathcal K = \{1\}$, show that the test error exceeds that of a learner trained at the test
# length by a perfect square. Write the excess as `excess_error(d, n, n_test)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The bracket of (283) is a parabola in $w$. Find its leading coefficient and its lowest point.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_difference(d, n, n_test):
        wrong, right = (
            exact_kernel_error(LINEAR, d, m, n_test, [1]) for m in (n, n_test)
        )
        return wrong - right

    check_answer(answer, by_difference, at=[(8, 30, 5), (5, 4, 40)], **options)


# %% tags=["answer"]
def excess_error(d, n, n_test):
    return ...  # your answer


mark_2(excess_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The bracket is $(1 - w)^2 + w^2 (d - 1) / \Lt$. Its leading coefficient is $1 + (d - 1) / \Lt$,
# and it is least at $w_{\Lt}$, where $w_n = n / (n + d - 1)$. The leading coefficient is just
# $1 / w_{\Lt}$, so the excess is $(w_L - w_{\Lt})^2 / w_{\Lt}$. For a fixed test length, longer
# training contexts do harm.
# :::


# %% tags=["solution"]
# The solution's code
def excess(d, n, n_test):
    w, best = n / (n + d - 1), n_test / (n_test + d - 1)
    return (w - best) ** 2 / best


mark_2(excess, solution=True)

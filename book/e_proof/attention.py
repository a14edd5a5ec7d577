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
#
# <details><summary>Downloaded this page alone? Install iclnb 0.3.0 first (click here).</summary>
#
# In a new cell, run `%pip install "PATH[book]"`, where `PATH` is that release of the
# book's repository, as a folder or a zip file. On Colab, upload the zip file first.
# $\def\E{\mathbb{E}}$
# $\def\Tr{\operatorname{Tr}}$
# $\def\Var{\operatorname{Var}}$
# $\def\norm#1{\lVert #1 \rVert}$
# $\def\Lt{\widetilde{L}}$
# $\def\at{\widetilde{\alpha}}$
#
# </details>

# %% [markdown]
# # Attention solves a quadratic problem
#
# **What matrix does attention learn from unlimited prompts?** The loss is quadratic in the matrix
# $W$, so two moments decide it. This page computes them, proves the kernel half of Theorem 2, and
# reduces the feature learner to a problem about one scalar. It covers (274)–(301).
#
# Every prompt has a fresh task $a$, a query $x_0$, and labels $y$ without noise. The kernel
# learner's feature map $h$ stacks the $D_{k,d}$ harmonics $h_k$ of each degree $k$ in a finite set
# $\mathcal K$. They are orthonormal: $\E\, h(x) h(x)^\top = I$. The teacher has the second moment
# $v_d$ and the coefficients $c_{k,d}$ [on the sphere](sphere.ipynb). We leave out those of the
# paper's subscripts that only name the sizes.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import sympy as sp
from IPython.display import Markdown
from scipy.optimize import minimize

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
DIM = 4  # the dimension d. Keep it small, as we draw whole prompts
L = 5
L_TEST = 2
SEED = 0

# %% [markdown] tags=["derives-274-275", "defines-276", "derives-277-279"]
# ## Two moments
#
# A context enters the prediction through the mean of $y_\ell\, h(x_\ell)$ over its demonstrations.
# What does that sample mean estimate?
#
# **[exact]** Expand the teacher in Gegenbauer polynomials, and split each into task and input by
# the addition theorem (27):
#
# $$
# y = \sum_k c_{k,d}\, P_{k,d}\Big( \frac{a^\top x}{\sqrt d} \Big)
# = \sum_k \frac{c_{k,d}}{\sqrt{D_{k,d}}}\, h_k(a)^\top h_k(x).
# $$
#
# Multiply by $h(x)$ and average over $x$. Since the harmonics are orthonormal, this picks out their
# coefficients. With $\bigoplus$ for stacking the degrees,
#
# $$
# m(a) = \E[y\, h(x) \mid a]
# = \bigoplus_{k \in \mathcal K} \frac{c_{k,d}}{\sqrt{D_{k,d}}}\, h_k(a). \tag{274}
# $$
#
# So a context estimates the task, written in harmonics. The task is itself uniform on the sphere,
# so its harmonics are orthonormal too. The second moment of $m$ is therefore diagonal, with one
# value on each degree:
#
# $$
# M = \E[m(a)\, m(a)^\top]
# = \bigoplus_{k \in \mathcal K} \frac{c_{k,d}^2}{D_{k,d}}\, I_{D_{k,d}}. \tag{275}
# $$
#
# For a context of any length $n$, define its *summary* $V^{\rm K}$, and a matrix $A_n$ that will
# turn out to be the summary's second moment:
#
# $$
# V^{\rm K} = \frac1n \sum_{\ell = 1}^n y_\ell\, h(x_\ell), \qquad
# A_n = \frac{n - 1}{n}\, M + \frac{v_d}{n}\, I. \tag{276}
# $$
#
# The product $V^{\rm K} (V^{\rm K})^\top$ has $n^2$ terms. In $n$ of them a demonstration is paired
# with itself. Average such a term over the *task* first: for any fixed $x$, the mean of $y^2$ over
# tasks is $v_d$. So
#
# $$
# \E \big[ y^2\, h(x) h(x)^\top \big] = v_d\, \E \big[ h(x) h(x)^\top \big] = v_d\, I. \tag{277}
# $$
#
# The other $n (n - 1)$ terms pair different demonstrations. These are independent given the task,
# so each such term has the mean $\E[m\, m^\top] = M$. Adding up and dividing by $n^2$,
#
# $$
# \E \big[ V^{\rm K} (V^{\rm K})^\top \big] = \frac{n - 1}{n}\, M + \frac{v_d}{n}\, I = A_n.
# \tag{278}
# $$
#
# The query is one more input, independent of every demonstration given the task. So its cross
# moment with the summary is
#
# $$
# \E \big[ y_0\, h(x_0) (V^{\rm K})^\top \big] = \E[m(a)\, m(a)^\top] = M. \tag{279}
# $$

# %%
mu_d, v_d = sphere_moments(TEACHER, DIM)  # mu_d is c_{1,d}
sizes = np.array([dimension(k, DIM) for k in DEGREES])  # D_{k,d}
c = np.array([TEACHER.gegenbauer(k, DIM) for k in DEGREES])
M = np.diag(np.repeat(c**2 / sizes, sizes))  # (275)


def m(a):
    """(274)."""
    return np.repeat(c / np.sqrt(sizes), sizes) * harmonics(a, DEGREES)


def A(n):
    """(276)."""
    return (n - 1) / n * M + v_d / n * np.eye(len(M))


# %% tags=["check", "claim-E5"]
# The four moments against sampled prompts
directions, inputs, labels = whole_prompts(
    np.random.default_rng([SEED, 1]), TEACHER, DIM, L, 150_000
)
features = harmonics(inputs, DEGREES)
query, y0 = features[:, 0], labels[:, 0]
V_kernel = np.einsum("pl,pli->pi", labels[:, 1:], features[:, 1:]) / L

# Among hundreds of sampled entries, one would be far out by chance. So we compare
# matrices through the trace over each degree, and one sum with random weights.
eye = np.eye(len(M))
probes = [np.diag(np.repeat(DEGREES, sizes) == k) for k in DEGREES]
probes.append(np.random.default_rng([SEED, 7]).standard_normal(eye.shape) / len(eye))


def sampled(left, right, probes=probes):
    """The probes of the mean outer product of the rows, and their standard errors."""
    return mean_and_se(
        np.column_stack([np.sum(left @ P * right, axis=1) for P in probes])
    )


def probed(matrix, probes=probes):
    return [np.sum(P * matrix) for P in probes]


tasks = np.sqrt(DIM) * directions
h_of_task = harmonics(tasks, DEGREES)
mean, se = sampled(V_kernel, h_of_task)
check_sampled(
    "The summary's mean given the task",
    mean,
    sampled(m(tasks), h_of_task)[0],
    se,
    eq=274,
    wrong={"no root": probed(np.diag(np.repeat(c / sizes, sizes)))},
)
mean, se = sampled(y0[:, None] * query, y0[:, None] * query)
wrong = {"1 for $v_d$": probed(eye)}
check_sampled(
    r"The mean of $y^2 h h^\top$", mean, probed(v_d * eye), se, eq=277, wrong=wrong
)
mean, se = sampled(V_kernel, V_kernel)
wrong = {"(276) and (278) with $n$ for $n - 1$": probed(M + v_d / L * eye)}
check_sampled(
    "The summary's second moment", mean, probed(A(L)), se, eq=[276, 278], wrong=wrong
)
mean, se = sampled(y0[:, None] * query, V_kernel)
wrong = {
    "(275) without the square": probed(np.diag(np.repeat(c / sizes, sizes))),
    "(279) with a factor $(n - 1) / n$": probed((L - 1) / L * M),
}
check_sampled("The cross moment", mean, probed(M), se, eq=[275, 279], wrong=wrong)

# %% [markdown] tags=["derives-280-282"]
# The order of averaging mattered. For a *given* task, $\E[y^2 h h^\top \mid a]$ is not a multiple
# of the identity, and Appendix A has to assume that it is. A fresh task in every prompt makes the
# statement exact.
#
# ## The exact error
#
# **[exact]** The kernel learner predicts $h(x_0)^\top W V^{\rm K}$. Expand its squared error into
# three terms. The label's square has the mean $v_d$. The product of label and prediction has the
# mean $\Tr(W M)$, by the cross moment. In the prediction's square, $h(x_0)$ is independent of the
# summary and has covariance $I$, which leaves the mean of $\norm{W V^{\rm K}}^2$. So on training
# contexts, of length $L$, the loss is
#
# $$
# R_{\rm K}(W) = v_d - 2 \Tr(W M) + \Tr(W A_L W^\top). \tag{280}
# $$
#
# Its gradient is $2 (W A_L - M)$. The matrix $A_L$ is positive definite, so the loss is strictly
# convex, and its one minimizer is
#
# $$
# W^{\rm K} = M A_L^{-1}. \tag{281}
# $$
#
# The test error is the same loss, for this matrix and for contexts of length $\Lt$:
#
# $$
# \mathcal E^{\rm kernel} = v_d - 2 \Tr(W^{\rm K} M)
# + \Tr \big( W^{\rm K} A_{\Lt} (W^{\rm K})^\top \big). \tag{282}
# $$


# %%
def loss(W, n):
    """(280), on contexts of length n."""
    return v_d - 2 * np.trace(W @ M) + np.trace(W @ A(n) @ W.T)


trained = M @ np.linalg.inv(A(L))  # (281)
test_error = loss(trained, L_TEST)  # (282)

# %% tags=["check", "claim-E6"]
# The loss against sampled prompts, and its minimizer against a numerical search
rng = np.random.default_rng([SEED, 2])
matrices = [eye / 2 + rng.standard_normal(eye.shape) / len(eye)]
matrices.append(np.triu(rng.standard_normal(eye.shape)) / 3)  # far from symmetric
mean, se = mean_and_se(
    np.column_stack([np.sum(query @ W * V_kernel, axis=1) - y0 for W in matrices]) ** 2
)
check_sampled(
    "The loss of two random matrices",
    mean,
    [loss(W, L) for W in matrices],
    se,
    eq=280,
    wrong={
        "no factor 2": [loss(W, L) + np.trace(W @ M) for W in matrices],
        "the test length": [loss(W, L_TEST) for W in matrices],
        r"$W^\top A W$": [loss(W.T, L) for W in matrices],
    },
)


def search(function, size):
    """The square matrix at which a function is least."""
    found = minimize(
        lambda entries: function(entries.reshape(size, size)),
        np.zeros(size**2),
        jac="3-point",
        tol=1e-9,
    )
    return found.x.reshape(size, size)


check_exact(
    "The minimizer, by numerical search",
    search(lambda W: loss(W, L), len(M)),
    trained,
    digits=6,
    eq=281,
    wrong={"the test length": M @ np.linalg.inv(A(L_TEST)), "no inverse": M @ A(L)},
)

# %% [markdown] tags=["derives-283"]
# Both $M$ and $A_L$ are multiples of the identity on each degree, so $W^{\rm K}$ is too. On degree
# $k$ it is the ratio of their values,
#
# $$
# w_k = \frac{L\, c_{k,d}^2}{v_d D_{k,d} + (L - 1)\, c_{k,d}^2}. \tag{L4}
# $$
#
# Degree $k$ has $D_{k,d}$ equal diagonal entries. To the two traces in the test error they
# contribute
#
# $$
# -2 w_k\, c_{k,d}^2 + w_k^2 \Big( c_{k,d}^2 + \frac{v_d D_{k,d} - c_{k,d}^2}{\Lt} \Big).
# $$
#
# Add and subtract $c_{k,d}^2$ to complete the square, and sum over the degrees:
#
# $$
# \begin{aligned}
# \mathcal E^{\rm kernel} ={}& v_d - \sum_{k \in \mathcal K} c_{k,d}^2 \cr
# &+ \sum_{k \in \mathcal K} \Big[ c_{k,d}^2 (1 - w_k)^2
# + \frac{v_d D_{k,d} - c_{k,d}^2}{\Lt}\, w_k^2 \Big].
# \end{aligned} \tag{283}
# $$
#
# This holds at every size. The first line is the part of the teacher that lies outside the
# learner's degrees. In each bracket, the first term is a squared bias, from shrinking the estimate
# by $w_k$, and the second is the variance of that estimate.


# %%
def weight(c2, size, v, n):
    """w_k of (L4), where c2 is the squared coefficient and size is D_{k,d}."""
    return n * c2 / (v * size + (n - 1) * c2)


def bracket(c2, size, v, w, n_test):
    return c2 * (1 - w) ** 2 + (v * size - c2) / n_test * w**2


def kernel_error(c2, size, v, n, n_test):
    """(283), where c2 and size have one entry for each degree."""
    w = weight(c2, size, v, n)
    return v - np.sum(c2) + np.sum(bracket(c2, size, v, w, n_test))


# %% tags=["check", "claim-E6"]
# The sum over degrees against the traces, and against the function that other pages import
w_k = weight(c**2, sizes, v_d, L)
check_exact(
    "The diagonal of the trained matrix against $w_k$",
    np.diag(trained),
    np.repeat(w_k, sizes),
    wrong={"$L$ for $L - 1$": np.repeat(L * c**2 / (v_d * sizes + L * c**2), sizes)},
)
by_degree = kernel_error(c**2, sizes, v_d, L, L_TEST)
check_exact(
    "The test error, as traces and as a sum over degrees",
    [test_error, exact_kernel_error(TEACHER, DIM, L, L_TEST, DEGREES)],
    by_degree,
    eq=[282, 283],
    wrong={
        "(282) with $L$ for the test length": loss(trained, L),
        "(283) without $-c_{k,d}^2$ in the variance": by_degree
        + np.sum(c**2 * w_k**2) / L_TEST,
    },
)

# %% [markdown]
# Here is the same formula against sampled prompts at the size of the paper's Figure 4: its teacher,
# degrees 1 and 2, and $d = L = \Lt = 16$.

# %% tags=["check", "claim-E6"]
# The exact error against sampled prompts at d = 16
d = n = 16
_, x, y = whole_prompts(np.random.default_rng([SEED, 3]), PAPER, d, n, 100_000)
c2 = np.array([PAPER.gegenbauer(k, d) ** 2 for k in (1, 2)])
size, v = np.array([dimension(k, d) for k in (1, 2)]), sphere_moments(PAPER, d)[1]
# By the addition theorem, h_k(x_0).h_k(x_l) is D_{k,d} times the damping of their cosine.
cosines = np.einsum("pi,pli->pl", x[:, 0], x[:, 1:]) / d
scores = [np.mean(y[:, 1:] * damping(k, d, cosines), axis=1) for k in (1, 2)]
mean, se = mean_and_se((y[:, 0] - (weight(c2, size, v, n) * size) @ scores) ** 2)
limit_at_16 = theorem(KernelLearner(), PAPER, d, n, n)
check_sampled(
    "The kernel learner's error",
    mean,
    kernel_error(c2, size, v, n, n),
    se,
    eq=283,
    wrong={"the theorem's limit": limit_at_16},
)

# %% tags=["remove-input"]
Markdown(
    f"The theorem's formula gives {limit_at_16:.2f} here. The difference is its $o(1)$, "
    "which is not small at these sizes (X8)."
)

# %% [markdown] tags=["defines-284-285", "derives-286-287"]
# ## The limit, for all lengths at once
#
# By [Lemma 1](sphere.ipynb), $c_{k,d} \to c_k$ and $v_d \to 1$. It is tempting to put in these
# limits, and stop. But they multiply $L$ and $D_{k,d}$, which grow at unrelated speeds, and a small
# error times a large number need not be small. So we first rewrite a bracket in a variable that
# absorbs the sizes.
#
# **[exact]** Fix a degree $k$. Name its signal on the sphere, the limit of that signal, and its
# noise:
#
# $$
# s_d = c_{k,d}^2, \qquad s = c_k^2, \qquad b_d = v_d - \frac{s_d}{D_{k,d}}. \tag{284}
# $$
#
# Lemma 1 gives $s_d \to s$ and, as $D_{k,d} \to \infty$, also $b_d \to 1$. Next name the number of
# demonstrations per harmonic, the *signal-to-noise ratio* of a training context, its limiting form,
# and the ratio of the two lengths:
#
# $$
# t = \frac{L}{D_{k,d}}, \qquad z_d = \frac{t\, s_d}{b_d}, \qquad z = t\, s,
# \qquad r = \frac{L}{\Lt}. \tag{285}
# $$
#
# The paper writes $a$, $x$ and $n$ for our $s$, $z$ and $D_{k,d}$. In these terms the weight is
# $w_k = z_d / (1 + z_d)$, and the factor in front of $w_k^2$ in the bracket is $r s_d / z_d$. As
# $1 - w_k = 1 / (1 + z_d)$, the bracket of the exact error equals
#
# $$
# s_d\, \frac{1}{(1 + z_d)^2} + r\, s_d\, \frac{z_d}{(1 + z_d)^2}. \tag{286}
# $$
#
# We want to replace it by the same expression without the subscript $d$,
#
# $$
# s\, \frac{1}{(1 + z)^2} + r\, s\, \frac{z}{(1 + z)^2}. \tag{287}
# $$
#
# Call the two fractions $\operatorname{bias}(z)$ and $\operatorname{variance}(z)$. They are the
# paper's $p$ and $q$.


# %%
def bias(z):
    return 1 / (1 + z) ** 2


def variance(z):
    return z / (1 + z) ** 2


def rewritten(s, z, r):
    """(286), or (287)."""
    return s * bias(z) + r * s * variance(z)


# %% tags=["check", "claim-E7"]
# The brackets of the exact error and of the theorem, against (286) and (287)
s, size, v, n, r = sp.symbols("s D v L r", positive=True)  # the test length is n / r
z_d, z, eta = n / size * s / (v - s / size), n / size * s, s * n / (size + s * n)
check_symbolic(
    "The exact and the theorem's bracket, rewritten",
    [
        bracket(s, size, v, weight(s, size, v, n), n / r),
        s * (1 - eta) ** 2 + size / (n / r) * eta**2,
    ],
    [rewritten(s, z_d, r), rewritten(s, z, r)],
    eq=[286, 287],
    wrong={
        "(286) with $1 / r$ for $r$": [rewritten(s, z_d, 1 / r), rewritten(s, z, r)],
        "(287) with $1 / r$ for $r$": [rewritten(s, z_d, r), rewritten(s, z, 1 / r)],
    },
)

# %% [markdown] tags=["derives-288"]
# **[limit: $d \to \infty$]** Suppose first that the teacher has this degree, so that $s > 0$. Then
# the two ratios differ by a factor that does not involve the lengths:
#
# $$
# z_d = \lambda_d\, z, \qquad \lambda_d = \frac{s_d}{s\, b_d} \longrightarrow 1.
# $$
#
# On a logarithmic axis, this factor is a small shift by $\log \lambda_d$. The slope of a curve on
# that axis is $z$ times its derivative, which is bounded for both of our curves. So they move by at
# most a constant times $|\log \lambda_d|$, wherever $z$ may be:
#
# $$
# \begin{aligned}
# &\sup_{z \ge 0} \big| \operatorname{bias}(\lambda_d z) - \operatorname{bias}(z) \big| \cr
# &\quad + \sup_{z \ge 0}
# \big| \operatorname{variance}(\lambda_d z) - \operatorname{variance}(z) \big|
# \longrightarrow 0.
# \end{aligned} \tag{288}
# $$
#
# Also $s_d \to s$, and Assumption 4 keeps $r$ bounded. So the replacement costs $o(1)$, for all
# lengths at once. We watch this for degree 2 of the paper's teacher.


# %%
def shift(d):
    """lambda_d."""
    s_d, s = PAPER.gegenbauer(2, d) ** 2, PAPER.hermite(2) ** 2
    b_d = sphere_moments(PAPER, d)[1] - s_d / dimension(2, d)
    return s_d / (s * b_d)


# %% tags=["check", "claim-E7"]
# The shift against the exact weight, and the rate at which the curves stop moving
def largest_move(curve, factor):
    z = np.geomspace(1e-4, 1e4, 401)
    return np.abs(curve(factor * z) - curve(z)).max()


w = weight(PAPER.gegenbauer(2, 8) ** 2, dimension(2, 8), sphere_moments(PAPER, 8)[1], 100)
z = 100 * PAPER.hermite(2) ** 2 / dimension(2, 8)
check_exact(
    r"$z_d$ against $\lambda_d z$, at $d = 8$ and $L = 100$",
    w / (1 - w),
    shift(8) * z,
    wrong={"no shift": z},
)
dims = [2**i for i in range(3, 13)]
check_rate(
    "The largest move of the two curves, as $d$ grows",
    dims,
    [largest_move(bias, shift(d)) + largest_move(variance, shift(d)) for d in dims],
    power=1,
    partly={288: "one degree of one teacher"},
    wrong={
        "$d^2$ for $D_{2,d}$ in $z$": [
            largest_move(bias, shift(d) * d**2 / dimension(2, d)) for d in dims
        ]
    },
)

# %% tags=["hide-input"]
# Draw both curves with and without the shift
z = np.geomspace(1e-4, 1e4, 401)
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
for curve, color in {bias: "m", variance: "r"}.items():
    plot_theory(left, z, curve(z), color, label=curve.__name__)
    plot_theory(left, z, curve(shift(dims[0]) * z), color, linestyle=":")
    plot_theory(right, dims, [largest_move(curve, shift(d)) for d in dims], color)
left.set(xscale="log", xlabel="signal-to-noise ratio $z$", ylabel="value")
right.set(
    xscale="log", yscale="log", xlabel="dimension $d$", ylabel="largest gap over all $z$"
)
left.legend()
show(
    fig,
    alt="A falling curve and a bump, each with a slightly shifted copy. "
    "The largest gap falls as one over d.",
    caption="**A finite dimension only shifts the curves.** Degree 2 of the paper's "
    f"teacher, in the limit (solid) and at $d = {dims[0]}$ (dotted).",
)

# %% [markdown] tags=["derives-289"]
# Now suppose that the teacher lacks the degree, so that $s = 0$. The factor $\lambda_d$ then makes
# no sense, and on the sphere $s_d$ need not be zero. But the bias is at most 1 and the variance at
# most $1/4$. So the exact bracket vanishes, as the limiting one does:
#
# $$
# 0 \le s_d \operatorname{bias}(z_d) + r\, s_d \operatorname{variance}(z_d)
# \le s_d \Big( 1 + \frac r4 \Big) \longrightarrow 0. \tag{289}
# $$
#
# The teacher $(H_1 + H_4) / \sqrt 2$ is such a case, in degree 2.

# %% tags=["check", "claim-E7"]
# The exact bracket at its largest over L, against (289), at r = 4 and d = 8, 64, 512
gapped = Teacher.from_hermite({1: 1, 4: 1}, normalize=True)
lengths, r = np.geomspace(1, 1e14, 600), 4
largest, s_d = np.zeros((2, 3))
for i, d in enumerate((8, 64, 512)):
    s_d[i] = gapped.gegenbauer(2, d) ** 2
    degree = s_d[i], dimension(2, d), sphere_moments(gapped, d)[1]
    largest[i] = bracket(*degree, weight(*degree, lengths), lengths / r).max()
check_bound(
    "The largest bracket, at $d = 8, 64, 512$",
    largest,
    at_most=s_d * (1 + r / 4),
    partly={289: "its upper bound"},
    wrong={"no $r / 4$": s_d},
)

# %% [markdown] tags=["derives-290-291", "derives-247"]
# There are finitely many degrees, so we may replace all the brackets. Writing out
# $z = L c_k^2 / D_{k,d}$ in each,
#
# $$
# \begin{aligned}
# \mathcal E^{\rm kernel} ={}& v_d - \sum_{k \in \mathcal K} c_{k,d}^2 \cr
# &+ \sum_{k \in \mathcal K} \Big[ \frac{c_k^2}{(1 + L c_k^2 / D_{k,d})^2} \cr
# &\qquad\quad + \frac{L}{\Lt}\, c_k^2\, \frac{L c_k^2 / D_{k,d}}{(1 + L c_k^2 / D_{k,d})^2}
# \Big] + o(1).
# \end{aligned} \tag{290}
# $$
#
# By Lemma 1, the first line tends to $\nu_{\rm out} = 1 - \sum_{k \in \mathcal K} c_k^2$. In each
# bracket, bring in the theorem's weight $\eta_k = z / (1 + z)$. Then $1 / (1 + z) = 1 - \eta_k$ and
# $L c_k^2 = D_{k,d}\, z$, so
#
# $$
# \mathcal E^{\rm kernel} = \nu_{\rm out} + \sum_{k \in \mathcal K}
# \Big[ c_k^2 (1 - \eta_k)^2 + \frac{D_{k,d}}{\Lt}\, \eta_k^2 \Big] + o(1). \tag{291}
# $$
#
# **This proves the kernel half of Theorem 2.** The page of the statement [measures its
# $o(1)$](../d_statement.ipynb#Both-formulas-against-sampled-prompts).

# %% [markdown] tags=["defines-292", "derives-293-298"]
# ## Stage I of the feature learner
#
# The feature learner first trains its matrix with the identity as its readout. That is the problem
# we have just solved, with $h(x) = x$: degree 1 alone, which has $d$ harmonics. For a context of
# length $n$, name its summary, and the product of that with the query:
#
# $$
# V = \frac1n \sum_{\ell = 1}^n y_\ell\, x_\ell, \qquad T = x_0^\top V. \tag{292}
# $$
#
# **[exact]** Write $e = a / \sqrt d$ for the task's direction. In degree 1, the mean $m(a)$ of one
# term of $V$ is $c_{1,d}\, a / \sqrt d$. So it points along $e$, and we give its coefficient the
# name $\mu_d$:
#
# $$
# \E[y\, x \mid a] = \mu_d\, e, \qquad \mu_d = \E[\sigma_\star(G_d)\, G_d] = c_{1,d}. \tag{293}
# $$
#
# Since $\mu_d \to c_1 \ne 0$, we may assume from now on that $\mu_d \ne 0$. The matrix $M$ is now
# $(\mu_d^2 / d)\, I$, and $A_L = \frac{L - 1}{L} M + \frac{v_d}{L} I$ is a multiple of $I$ too.
#
# :::{admonition} The moments for degree 1
# :class: detail dropdown
# A demonstration paired with itself gives, when we average over the task first,
#
# $$
# \E[y^2\, x x^\top] = v_d\, I. \tag{294}
# $$
#
# The query and the demonstrations are independent given the task, and a uniform direction has
# $\E[e e^\top] = I / d$. So the cross moment is
#
# $$
# \begin{aligned}
# \E[y_0\, x_0 V^\top] &= \E \big[ \E[y_0\, x_0 \mid a]\; \E[V \mid a]^\top \big] \cr
# &= \mu_d^2\, \E[e e^\top] = \frac{\mu_d^2}{d}\, I.
# \end{aligned} \tag{295}
# $$
#
# In the second moment of a training summary, a share $1/L$ of the terms pair a demonstration with
# itself:
#
# $$
# \begin{aligned}
# \E[V V^\top] &= \frac{L - 1}{L}\, \E \big[ \E[y x \mid a]\; \E[y x \mid a]^\top \big]
# + \frac1L\, \E[y^2\, x x^\top] \cr
# &= \Big( \frac{L - 1}{L}\, \frac{\mu_d^2}{d} + \frac{v_d}{L} \Big) I.
# \end{aligned} \tag{296}
# $$
# :::
#
# With $\norm{W}_F^2$ for the sum of the squared entries of $W$, the loss
# $v_d - 2 \Tr(W M) + \Tr(W A_L W^\top)$ becomes
#
# $$
# \begin{aligned}
# R_{\rm F}(W) &= \E \big( x_0^\top W V - y_0 \big)^2 \cr
# &= v_d - \frac{2 \mu_d^2}{d} \Tr W
# + \Big( \frac{L - 1}{L}\, \frac{\mu_d^2}{d} + \frac{v_d}{L} \Big) \norm{W}_F^2.
# \end{aligned} \tag{297}
# $$
#
# Its one minimizer is a positive multiple of the identity:
#
# $$
# W^{\rm F} = w\, I, \qquad w = \frac{L \mu_d^2}{d v_d + (L - 1) \mu_d^2}. \tag{298}
# $$

# %%
cross = mu_d**2 / DIM  # the cross moment (295), as a multiple of the identity
second = (L - 1) / L * cross + v_d / L  # the second moment (296), likewise


def stage_one_loss(W):
    """(297)."""
    return v_d - 2 * cross * np.trace(W) + second * np.sum(W**2)


w_feature = weight(mu_d**2, DIM, v_d, L)  # (298)

# %% tags=["check", "claim-E8"]
# Stage I's moments and loss against the sampled prompts, and its minimizer
x0, identity = inputs[:, 0], np.eye(DIM)
one, V = y0[:, None] * x0, np.einsum("pl,pli->pi", labels[:, 1:], inputs[:, 1:]) / L
sums = [identity / DIM, np.random.default_rng([SEED, 8]).standard_normal((DIM, DIM))]
pairs = [(one, directions), (one, one), (one, V), (V, V)]
mean, se = np.stack([sampled(left, right, sums) for left, right in pairs], axis=1)
multiples = {
    "": [mu_d / DIM, v_d, cross, second],
    "(293) with $a$ for $e$": [mu_d / np.sqrt(DIM), v_d, cross, second],
    "(294) with 1 for $v_d$": [mu_d / DIM, 1, cross, second],
    "(295) without the square": [mu_d / DIM, v_d, mu_d / DIM, second],
    "(296) with $L$ for $L - 1$": [mu_d / DIM, v_d, cross, cross + v_d / L],
}
wrong = {name: np.outer(row, probed(identity, sums)) for name, row in multiples.items()}
check_sampled(
    "The four moments", mean, wrong.pop(""), se, eq=range(293, 297), wrong=wrong
)

W = identity / 2 + np.random.default_rng([SEED, 4]).standard_normal((DIM, DIM)) / DIM
mean, se = mean_and_se((np.sum(x0 @ W * V, axis=1) - y0) ** 2)
wrong = {"no factor 2": stage_one_loss(W) + cross * np.trace(W)}
check_sampled(
    "The loss of a random matrix", mean, stage_one_loss(W), se, eq=297, wrong=wrong
)
check_exact(
    "The minimizer, by numerical search",
    search(stage_one_loss, DIM),
    w_feature * identity,
    digits=6,
    eq=298,
    wrong={"1 for $v_d$": weight(mu_d**2, DIM, 1, L) * identity},
)
check_exact("$w$ as the ratio of the two moments", cross / second, w_feature)

# %% [markdown] tags=["derives-299", "defines-300", "derives-301"]
# ## Stage II is a regression on one number
#
# **[exact]** Write $T_n$ for the $T$ of a context of length $n$. The frozen matrix gives that
# context the score
#
# $$
# x_0^\top W^{\rm F} V = w\, T_n. \tag{299}
# $$
#
# Stage II now trains a readout $\widehat\sigma$ of this score. It may be any function, so it can
# absorb the factor $w$. Define
#
# $$
# f(T) = \widehat\sigma(w\, T). \tag{300}
# $$
#
# As $w$ is not zero, choosing the best $\widehat\sigma$ is the same as choosing the $f$ that
# minimizes $\E (y_0 - f(T_L))^2$. The factor $w$ is frozen with the matrix, so the test uses the
# same $f$:
#
# $$
# \mathcal E^{\rm feature} = \E \big( y_0 - f(T_{\Lt}) \big)^2. \tag{301}
# $$
#
# So the feature learner is simply the regression of $y_0$ on the scalar $T$, fitted at the length
# $L$ and tested at the length $\Lt$. To see it, we fit a piecewise linear readout by least squares,
# once with the factor $w$ and once without.

# %%
rng = np.random.default_rng([SEED, 5])
T, y_train = whole_scores(rng, TEACHER, DIM, L, 100_000)
T_test, y_test = whole_scores(rng, TEACHER, DIM, L_TEST, 100_000)

sigma_hat = fit_readout(w_feature * T, y_train)
f = fit_readout(T, y_train)


# %% tags=["check", "claim-E8"]
# The test errors of the two readouts
def squared_error(guesses):
    return np.mean((y_test - guesses) ** 2)


w_retrained = weight(mu_d**2, DIM, v_d, L_TEST)
check_exact(
    "The test error from $w T$ and from $T$",
    squared_error(sigma_hat(w_feature * T_test)),
    squared_error(f(T_test)),
    digits=6,
    partly={301: "that the factor $w$ drops out"},
    wrong={
        "a $w$ that follows the test length": squared_error(
            sigma_hat(w_retrained * T_test)
        )
    },
)

# %% tags=["remove-input"]
Markdown(
    f"That is the error at $d = {DIM}$. As $d$ grows, with the lengths in proportion, "
    "the theorem says that it tends to "
    f"{theorem(FeatureLearner(), TEACHER, DIM, L, L_TEST):.2f}. Two moments cannot tell "
    "us either number, since the best readout depends on the whole joint law of $T$ and "
    "$y_0$. To find that law we must [look at $V$ itself](concentration.ipynb)."
)

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Let every training label carry independent noise of variance $\Delta$. For the linear teacher,
# which has $\mu_d = v_d = 1$, derive Stage I's weight $w$ of (298) again. Write it as
# `noisy_weight(d, n, noise)`, for the training length $n$.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Go through the moments for degree 1. In which of them does the same label appear twice?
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
# The noise is centred, so it shows only where a label meets itself, in $\E[y^2 x x^\top]$. There
# $v_d$ becomes $v_d + \Delta$, and $w = n / (d (1 + \Delta) + n - 1)$. The noise on the query's
# label adds a constant to the loss, and does not move the minimum.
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
# The bracket of the exact error (283) is a parabola in $w$. Find its leading coefficient and its
# lowest point.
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
# $1 / w_{\Lt}$, so the excess is $(w_L - w_{\Lt})^2 / w_{\Lt}$. So training contexts that are
# longer than the test's do harm, as shorter ones do.
# :::


# %% tags=["solution"]
# The solution's code
def excess(d, n, n_test):
    w, best = n / (n + d - 1), n_test / (n_test + d - 1)
    return (w - best) ** 2 / best


mark_2(excess, solution=True)

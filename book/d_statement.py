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
# # D. What Theorem 2 claims, and when
#
# With unlimited prompts and a fresh task in each, the only thing a learner still lacks is
# demonstrations. **How large is the error that a finite context leaves?** Theorem 2, the formal
# version of the paper's Theorem 1, answers with one formula for each learner. It needs no replicas
# and no ansatz.
#
# This page states the theorem of Appendix D, (231)–(252), tests both formulas on sampled prompts,
# and breaks its hypotheses one at a time. The [next chapter](e_proof/appendix_e.ipynb) proves it.

# %% tags=["hide-input"]
# Imports
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from iclnb import FeatureLearner, KernelLearner, Teacher
from iclnb.book import (
    check_answer,
    check_bound,
    check_exact,
    check_rate,
    check_sampled,
    check_that,
    mean_and_se,
)
from iclnb.book.by_hand.proof import (
    TEACHERS,
    best_readout,
    channel_error,
    exact_kernel_error,
    extrapolate,
    feature_error,
    fit_readout,
    risks,
    sample_contexts,
    second_projection,
    smoothed,
    sphere_moments,
    theorem,
    whole_prompts,
)
from iclnb.book.by_hand.sampling import coordinate
from iclnb.book.teachers import EVEN, PAPER, RELU, SIGN, TANH
from iclnb.harmonics import dimension, harmonics, hermite
from iclnb.plotting import (
    Choice,
    Curves,
    Explorer,
    Line,
    Panel,
    Slider,
    plot_theory,
    plot_trained,
    show,
    table,
    use_style,
)
from iclnb.quadrature import gaussian_rule

use_style()

# %% tags=["settings"]
TEACHER = PAPER  # Eq. (24)
DIM = 4  # the dimension d at which we train whole matrices. Keep it small
CONTEXT = 8  # their training length
ALPHA = 2  # training demonstrations per dimension, where d grows
TEST_ALPHA = 1
SEED = 0

# %% [markdown] tags=["defines-231-234"]
# ## The population setting
#
# *Population* means that training minimizes an expected loss, as if there were unlimited prompts.
# Every prompt has its own task $a$. The task, the query $x_0$ and the $L$ demonstrations' inputs
# are independent, and uniform on the sphere of radius $\sqrt d$:
#
# $$
# a, x_0, x_1, \dots, x_L \overset{\rm i.i.d.}{\sim}
# \operatorname{Unif}\big(\mathbb S^{d-1}(\sqrt d)\big). \tag{231}
# $$
#
# The labels carry no noise. We number them by $i$, and keep the paper's $\ell$ for a degree:
#
# $$
# y_i = \sigma_\star\Big(\frac{a^\top x_i}{\sqrt d}\Big), \qquad i = 0, 1, \dots, L.
# \tag{232}
# $$
#
# There is no ridge, and no pool of tasks to memorize, so each learner has just one error.
#
# The teacher's input $G_d = a^\top x/\sqrt d$ has variance 1, but is not quite Gaussian. Its law
# has orthonormal polynomials of its own, the *Gegenbauer polynomials* $P_{k,d}$. The teacher's mean
# square under that law, and its coefficients in those polynomials, are
#
# $$
# v_d = \E\, \sigma_\star(G_d)^2, \qquad
# c_{k,d} = \E\big[\sigma_\star(G_d)\, P_{k,d}(G_d)\big]. \tag{233}
# $$
#
# As $d$ grows, $G_d$ tends to a standard Gaussian $G$. Then $v_d$ tends to 1, and $c_{k,d}$ to the
# coefficient of the [Hermite polynomial](primer/hermite.ipynb) $H_k$:
#
# $$
# c_k = \E\big[\sigma_\star(G)\, H_k(G)\big], \qquad G \sim \mathcal N(0, 1). \tag{234}
# $$

# %% [markdown] tags=["defines-238-246"]
# ### The two learners
#
# These are the learners of [the setting](setting.ipynb), with expectations in place of sums over
# prompts. Both are trained with $L$ demonstrations, frozen, and tested with $\Lt$. A superscript
# gives the length of a prompt. We drop the paper's subscripts $d$, $L$ and $\Lt$ on the matrices
# and the errors.
#
# **The kernel learner** has a fixed finite set $\mathcal K$ of degrees, each at least 1. It stacks
# the orthonormal spherical harmonics $h_k$, of which there are $D_{k,d}$ in degree $k$:
#
# $$
# h(x) = \bigoplus_{k \in \mathcal K} h_k(x) \in \mathbb R^D, \qquad
# D = \sum_{k \in \mathcal K} D_{k,d}. \tag{238}
# $$
#
# A prompt enters as the query's features times the context's *summary* $V$:
#
# $$
# H^{{\rm K}, L} = h(x_0)\, V^\top, \qquad V = \frac1L \sum_{i=1}^L y_i\, h(x_i). \tag{239}
# $$
#
# The prediction is $h(x_0)^\top W V$, which is the trace of $W (H^{{\rm K}, L})^\top$. Training
# minimizes its expected squared error:
#
# $$
# W^{\rm K} = \arg\min_{W \in \mathbb R^{D \times D}}
# \E\Big[\Big(\Tr\big(W (H^{{\rm K}, L})^\top\big) - y_0\Big)^2\Big]. \tag{240}
# $$
#
# The test error is the same average, at the test length:
#
# $$
# \mathcal E^{\rm kernel} =
# \E\Big[\Big(y_0 - \Tr\big(W^{\rm K} (H^{{\rm K}, \Lt})^\top\big)\Big)^2\Big]. \tag{241}
# $$
#
# **The feature learner** has $h(x) = x$. Its attention outputs a *score* $U$:
#
# $$
# H^{{\rm F}, L} = \frac1L\, x_0 \Big(\sum_{i=1}^L y_i\, x_i\Big)^{\!\top}, \qquad
# U_W^L = \Tr\big(W (H^{{\rm F}, L})^\top\big). \tag{242}
# $$
#
# Stage I fits the score itself to the label:
#
# $$
# W^{\rm F} = \arg\min_{W \in \mathbb R^{d \times d}} \E\big[(U_W^L - y_0)^2\big]. \tag{243}
# $$
#
# From here on, $U^L$ is the score under that matrix. Stage II picks the best of all scalar
# functions $\phi$ whose output has a finite mean square:
#
# $$
# \widehat\sigma \in \arg\min_\phi\, \E\big[(\phi(U^L) - y_0)^2\big]. \tag{244}
# $$
#
# The best guess of a label, in mean square, is its conditional mean. The paper takes that, with the
# value 0 at any score that cannot occur in training:
#
# $$
# \widehat\sigma(u) = \E[\, y_0 \mid U^L = u \,]. \tag{245}
# $$
#
# The test gives this readout the scores of contexts of another length:
#
# $$
# \mathcal E^{\rm feature} = \E\big[(y_0 - \widehat\sigma(U^{\Lt}))^2\big]. \tag{246}
# $$

# %% [markdown]
# ### What the matrices look like
#
# **[exact]** A fresh uniform task prefers no direction, so $W$ should be a multiple of the identity
# on each degree. [The proof](e_proof/attention.ipynb) finds that multiple to be
#
# $$
# w_k = \frac{L\, c_{k,d}^2}{v_d\, D_{k,d} + (L - 1)\, c_{k,d}^2}. \tag{R14}
# $$
#
# The feature learner's matrix is $w_1 I$. Plain least squares on many prompts should find the same.


# %%
def prompt_matrices(x, y, degrees):
    """H of (239) or (242), as one row for each prompt. Each query is first."""
    h = harmonics(x, degrees)
    V = np.einsum("pl,pli->pi", y[:, 1:], h[:, 1:]) / CONTEXT
    return np.einsum("pi,pj->pij", h[:, 0], V).reshape(len(V), -1)


def population_weight(k, d, L):  # (R14)
    variance, v_d = TEACHER.gegenbauer(k, d) ** 2, TEACHER.power(d)
    return L * variance / (v_d * dimension(k, d) + (L - 1) * variance)


# %% tags=["check", "claim-D2"]
# Fit each W to 60,000 prompts, and compare its entries with (R14) and with zero
def least_squares(rng, degrees):
    """The fitted W, and the standard error of each entry."""
    _, x, y = whole_prompts(rng, TEACHER, DIM, CONTEXT, 60_000)
    H = prompt_matrices(x, y, degrees)
    inverse = np.linalg.inv(H.T @ H)
    W = inverse @ (H.T @ y[:, 0])
    H *= (y[:, 0] - H @ W)[:, None]  # gradients, whose spread gives the error of W
    se = np.sqrt(np.diag(inverse @ (H.T @ H) @ inverse))
    return np.reshape([W, se], (2, round(len(W) ** 0.5), -1))


rng, trained, scatter = np.random.default_rng([SEED, 1]), {}, []
for name, degrees, number in [("feature", (1,), 298), ("kernel", (1, 2), 281)]:
    W, se = least_squares(rng, degrees)
    trained[name] = W
    scatter.extend((W / se)[~np.eye(len(W), dtype=bool)] ** 2)
    weights = [population_weight(k, DIM, CONTEXT) for k in degrees]
    diagonal = np.repeat(weights, [dimension(k, DIM) for k in degrees])
    check_sampled(
        f"The {name} learner's diagonal",
        np.diag(W),
        diagonal,
        np.diag(se),
        partly={number: "its diagonal"},
        wrong={"$L$ for $L - 1$": diagonal / (1 + diagonal / CONTEXT)},
    )
mean, se = mean_and_se(scatter)
check_sampled("The other entries are noise, in squared standard errors", mean, 1, se)

# %% tags=["hide-input"]
# Draw the two fitted matrices
fig, axes = plt.subplots(1, 2, figsize=(6.4, 2.9))
for ax, (name, W) in zip(axes, trained.items(), strict=True):
    image = ax.imshow(W, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.set(
        title=f"{name} learner",
        xticks=[],
        yticks=[],
        xlabel="summary $V$",
        ylabel="query",
    )
    ax.spines[:].set_visible(True)
fig.colorbar(image, ax=axes, label="entry of $W$")
w = [population_weight(k, DIM, CONTEXT) for k in (1, 2)]
show(
    fig,
    alt="Two diagonal matrices. The kernel learner's has one value for each degree.",
    caption=rf"**Trained matrices are diagonal**, here at $d = {DIM}$ and "
    rf"$L = {CONTEXT}$. The population "
    rf"values are $w_1 = {w[0]:.2f}$ and $w_2 = {w[-1]:.2f}$. The less a context says "
    rf"about a degree, the smaller its weight.",
)

# %% [markdown] tags=["defines-235-237", "quotes-247", "defines-248-249", "quotes-250"]
# ## The statement
#
# :::{admonition} Assumption 3 (the teacher)
# :class: theorem
# The teacher is a measurable function that does not depend on the sizes. It satisfies
#
# $$
# \E\, \sigma_\star(G) = 0, \qquad \E\, \sigma_\star(G)^2 = 1, \qquad
# c_1 = \E\, G \sigma_\star(G) \ne 0, \tag{235}
# $$
#
# and, for some finite constants $C$ and $p$,
#
# $$
# |\sigma_\star(t)| \le C\, (1 + |t|^p). \tag{236}
# $$
# :::
#
# :::{admonition} Assumption 4 (the sizes)
# :class: theorem
# The sizes $d$, $L$ and $\Lt$ tend to infinity in such a way that, for some positive constants
# $C_-$, $C_+$ and $\varepsilon$,
#
# $$
# C_- \le \frac L\Lt \le C_+, \qquad \min(L, \Lt) \ge d^{\,\varepsilon}. \tag{237}
# $$
# :::
#
# :::{admonition} Theorem 2
# :class: theorem
# Under these assumptions, the following hold, where $o(1)$ is a term that vanishes in the limit.
#
# **Kernel learner.** Let $\eta_k = c_k^2 L / (D_{k,d} + c_k^2 L)$ and
# $\nu_{\rm out} = \sum_{k \notin \mathcal K} c_k^2$. Then
#
# $$
# \mathcal E^{\rm kernel} = \nu_{\rm out} + \sum_{k \in \mathcal K} \Big[ c_k^2 (1 - \eta_k)^2
# + \frac{D_{k,d}}{\Lt}\, \eta_k^2 \Big] + o(1). \tag{247}
# $$
#
# **Feature learner.** Let $\alpha = L/d$ and $\at = \Lt/d$, and put
#
# $$
# \rho_\alpha = \frac{c_1}{\sqrt{c_1^2 + 1/\alpha}}, \qquad r_\alpha = \rho_\alpha^2, \qquad
# s = \frac{\rho_\alpha}{\rho_{\at}} .
# $$
#
# For $-1 \le \rho \le 1$, define the *smoothed teacher*
#
# $$
# \Phi_\rho(t) = \E_Z\, \sigma_\star\big(\rho t + \sqrt{1 - \rho^2}\, Z\big),
# \qquad Z \sim \mathcal N(0, 1), \tag{248}
# $$
#
# and for $\ell \ge 0$ the coefficients
#
# $$
# A_\ell = \E_T\big[\Phi_{\rho_\alpha}(sT)\, H_\ell(T)\big],
# \qquad T \sim \mathcal N(0, 1). \tag{249}
# $$
#
# Then, with $c_0 = 0$,
#
# $$
# \mathcal E^{\rm feature} = \underbrace{1 - \sum_{k \ge 1} c_k^2\, r_{\at}^k}_{\text{floor}}
# + \underbrace{\sum_{\ell \ge 0} \big( A_\ell - c_\ell\, \rho_{\at}^{\ell}
# \big)^2}_{\text{mismatch}} + o(1). \tag{250}
# $$
# :::
#
# **The kernel learner solves one estimation problem for each degree.** In degree $k$ the context
# must estimate $D_{k,d} \approx d^k / k!$ numbers. The learner multiplies its noisy estimate by
# $\eta_k$, which is what $w_k$ becomes for large $d$. The two terms in the bracket are the squared
# bias and the variance that result. Degrees outside $\mathcal K$ are simply lost.
#
# **The feature learner makes one noisy measurement.** Its score, divided by its standard deviation,
# has the correlation $\rho_\alpha$ with the teacher's input. Given that this standardized score is
# $t$, the input is $\rho_\alpha t$ plus Gaussian noise. So $\Phi_{\rho_\alpha}$ is the best
# readout. It recovers the share $r_\alpha^k$ of *every* degree $k$, from a context of length only
# $\alpha d$.
#
# In the test, the score's standard deviation is multiplied by the *stretch* $s$. So on a
# standardized test score $T$, the readout returns $\Phi_{\rho_\alpha}(sT)$, and the $A_\ell$ are
# the Hermite coefficients of that function. The best readout for the test would have the
# coefficients $c_\ell\, \rho_{\at}^\ell$. The *floor* is its error, and the *mismatch* is the
# squared distance between the two readouts.
#
# Here are the formulas as code.


# %%
def kernel_formula(teacher, d, L, L_test, degrees=(1, 2)):  # (247)
    error = 1 - sum(teacher.hermite(k) ** 2 for k in degrees)  # nu_out
    for k in degrees:
        variance, size = teacher.hermite(k) ** 2, dimension(k, d)
        eta = variance * L / (size + variance * L)
        error = error + variance * (1 - eta) ** 2 + size / L_test * eta**2
    return error


# %%
def rho_of(teacher, alpha):
    return teacher.hermite(1) / np.sqrt(teacher.hermite(1) ** 2 + 1 / alpha)


def Phi(teacher, rho, t):
    """(248) at one point t, by a quadrature rule that is split at the teacher's kinks."""
    width = np.sqrt(1 - rho**2)
    Z, weights = gaussian_rule([(kink - rho * t) / width for kink in teacher.kinks])
    return weights @ teacher(rho * t + width * Z)


def feature_formula(teacher, alpha, test_alpha, top=60):
    """The floor and the mismatch of (250). `smoothed` is Phi for many points at once."""
    rho, rho_test = rho_of(teacher, alpha), rho_of(teacher, test_alpha)
    (T, weights), degrees = gaussian_rule(), range(top)
    readout = smoothed(teacher, rho, rho / rho_test * T)
    A = np.array([weights @ (readout * hermite(ell, T)) for ell in degrees])  # (249)
    best = np.array([teacher.hermite(ell) * rho_test**ell for ell in degrees])
    return 1 - best @ best, np.sum((A - best) ** 2)


# %% [markdown]
# The package's `predict` reaches the same limits by other formulas. We compare them for the paper's
# teacher, a ReLU and the sign.

# %% tags=["check", "claim-D3", "claim-D4"]
# Compare Phi with `smoothed`, and both errors with those of `predict`
points = np.linspace(-2, 2, 5)
check_exact(
    "`smoothed`, for a ReLU",
    smoothed(RELU, 0.8, points),
    [Phi(RELU, 0.8, t) for t in points],
    eq=248,
    wrong={r"$\rho^2$ for $\rho$": [Phi(RELU, 0.64, t) for t in points]},
)

d, L, L_test, three = 50, 50 * ALPHA, 50 * TEST_ALPHA, TEACHERS.values()
check_exact(
    "The kernel learner's error",
    [theorem(KernelLearner(), f, d, L, L_test) for f in three],
    [kernel_formula(f, d, L, L_test) for f in three],
    eq=247,
    wrong={"$L$ for the test length": [kernel_formula(f, d, L, L) for f in three]},
)


def unstretched(f):  # the mismatch if A_l were taken at s = 1
    c = np.array([f.hermite(k) for k in range(60)])
    powers = rho_of(f, np.array([[ALPHA], [TEST_ALPHA]])) ** np.arange(60)
    return c**2 @ (powers[0] - powers[1]) ** 2


floors, mismatches = np.transpose([feature_formula(f, ALPHA, TEST_ALPHA) for f in three])
check_exact(
    "The feature learner's error",
    [theorem(FeatureLearner(), f, d, L, L_test) for f in three],
    floors + mismatches,
    digits=5,
    eq=[249, 250],
    wrong={
        "(249) without $s$": floors + [unstretched(f) for f in three],
        "(250) without the mismatch": floors,
    },
)

# %% [markdown]
# **Try it.** Train with $\alpha = 16$ and shorten the test context. Where on the score axis does
# the frozen readout go wrong, and why does the sign teacher suffer so much less than the paper's?
# Then train with $\alpha = 1$: do longer test contexts bring the error down to the floor?


# %% tags=["hide-input"]
# The explorer
@cache
def error_at(teacher, alpha, test_alpha):
    """(250) as one integral over T, which is quicker for so many settings."""
    rho, rho_test = rho_of(teacher, alpha), rho_of(teacher, test_alpha)
    return channel_error(teacher, rho, rho_test, rho / rho_test)


def mismatch(teacher, alpha, test_alpha):
    rho, rho_test = rho_of(teacher, alpha), rho_of(teacher, test_alpha)

    def error_and_floor(ratios):
        return np.transpose(
            [[error_at(teacher, a, r) for a in (alpha, r)] for r in ratios]
        )

    errors = Curves(error_and_floor, 0.25, 64)
    readouts = Curves(
        lambda t: [
            smoothed(teacher, rho, rho / rho_test * t),
            smoothed(teacher, rho_test, t),
        ],
        -3,
        3,
    )
    left = Panel(
        errors.line(0, "error (250)", "feature"),
        errors.line(1, "floor", "m", "dashed"),
        Line(
            [test_alpha],
            [error_at(teacher, alpha, test_alpha)],
            "your test",
            "linear",
            "star",
        ),
        xlabel="test demonstrations per dimension",
        ylabel="error",
        xscale="log",
        yscale="log",
        title=f"stretch of the test scores: $s$ = {rho / rho_test:.2f}",
    )
    right = Panel(
        readouts.line(0, "frozen readout", "feature"),
        readouts.line(1, "best readout", "m", "dashed"),
        xlabel="standardized test score $T$",
        ylabel="prediction",
        ylim="fit",
    )
    return [left, right]


Explorer(
    mismatch,
    teacher=Choice("Teacher", TEACHERS),
    alpha=Slider("Training demonstrations per dimension", [0.25, 1, 4, 16, 64], start=16),
    test_alpha=Slider(
        "Test demonstrations per dimension", [0.25, 0.5, 1, 2, 4, 16, 64], start=2
    ),
)

# %% [markdown]
# ## Both formulas against sampled prompts
#
# The theorem is a limit, so we need prompts in high dimension. Since $W$ is a multiple of the
# identity on each degree, a prompt matters only through its label and one score $h_k(x_0)^\top V_k$
# for each degree, where $V_k$ is that degree's block of the summary. Our function `draw` samples
# those at a cost per demonstration that does not grow with $d$.
#
# :::{admonition} How to draw the scores without the inputs
# :class: detail dropdown
# **[exact]** The dot product of the harmonics of two points depends only on the cosine $q$ of the
# angle between them. This is the *addition theorem*:
#
# $$
# h_k(x_0)^\top h_k(x_i) = D_{k,d}\, Q_{k,d}(q), \qquad q = x_0^\top x_i / d .
# $$
#
# Here $Q_{k,d}$ is the rescaled Gegenbauer polynomial (253). In the first two degrees it is $q$ and
# $(d q^2 - 1) / (d - 1)$. So a demonstration acts only through two numbers. Its projection on the
# task gives its label, and its projection on the query gives $q$. We draw just those two.
# :::


# %% tags=["hide-input"]
# The sampler `draw`
def draw(rng, teacher, d, L, thousands):
    """The scores of degrees 1 and 2, and the query's label, for thousands of prompts."""
    queries, parts = coordinate(rng, d, (thousands, 1000, 1)), []
    for query in queries:
        on_task = coordinate(rng, d, (1000, L))
        q = second_projection(rng, d, on_task, query / np.sqrt(d)) / np.sqrt(d)
        y, polynomials = teacher(on_task), {1: q, 2: (d * q**2 - 1) / (d - 1)}
        scores = [dimension(k, d) * (y * Q).mean(axis=1) for k, Q in polynomials.items()]
        parts.append(np.column_stack(scores))
    return np.concatenate(parts), teacher(queries.ravel())


# %% tags=["check"]
# Compare the moments of these scores with those of prompts drawn in full
def moments(U, y0):
    return mean_and_se(np.hstack([U**2, U**3, U * y0[:, None]]))


rng = np.random.default_rng([SEED, 2])
_, x, y = whole_prompts(rng, TEACHER, DIM, CONTEXT, 100_000)
V = np.einsum("pl,pli->pi", y[:, 1:], harmonics(x[:, 1:])) / CONTEXT
whole, se = moments(np.add.reduceat(harmonics(x[:, 0]) * V, [0, DIM], axis=1), y[:, 0])
quick, quick_se = moments(*draw(rng, TEACHER, DIM, CONTEXT, 100))
halved, _ = moments(*draw(rng, TEACHER, DIM, CONTEXT // 2, 100))
se, wrong = np.hypot(se, quick_se), {"half the demonstrations": halved}
check_sampled("The scores' moments, from whole prompts", whole, quick, se, wrong=wrong)

# %% [markdown]
# Now we train, using none of the theorem's formulas. The kernel learner fits one weight for each
# degree. The feature learner fits a piecewise linear readout to its score of degree 1. We test on
# fresh prompts, at the training length and at the other length of the settings.


# %%
def lengths(d):
    """The training length, which is also the first test length, and the second."""
    return round(ALPHA * d), round(TEST_ALPHA * d)


def train_and_test(rng, d):
    """The errors and their standard errors. Rows are test lengths, columns learners."""
    U, y0 = draw(rng, TEACHER, d, lengths(d)[0], 60)
    weights, readout = np.linalg.lstsq(U, y0)[0], fit_readout(U[:, 0], y0)
    tests = [draw(rng, TEACHER, d, L_test, 60) for L_test in lengths(d)]
    losses = [[(y0 - U @ weights) ** 2, (y0 - readout(U[:, 0])) ** 2] for U, y0 in tests]
    return mean_and_se(np.moveaxis(losses, -1, 0))


rng, small = np.random.default_rng([SEED, 3]), [4, 8, 16, 32]
measured, measured_se = np.stack([train_and_test(rng, d) for d in small], axis=1)

# %% [markdown]
# **[exact]** At such small $d$ the theorem is not yet accurate. But on its way to the limit, the
# proof finds both errors in every dimension. The kernel learner's is a closed formula, (283). The
# feature learner's, (353), is an average over contexts. Training should agree with both.
#
# **[limit: $d \to \infty$]** That average is much cheaper than training, so it reaches larger
# dimensions. We pass a parabola in $1/d$ through its values at $d = 64$, 256 and 1024. At
# $d = \infty$ the parabola should give the theorem's value.

# %% tags=["check", "claim-D3", "claim-D4"]
# Compare training with the errors at finite d, and the limit of those with (250)
exact, limit = (
    [[error(TEACHER, d, lengths(d)[0], n) for n in lengths(d)] for d in small]
    for error in (exact_kernel_error, kernel_formula)
)
check_sampled(
    "The trained kernel learner",
    measured[..., 0],
    exact,
    measured_se[..., 0],
    partly={283: "this page's teacher, with degrees 1 and 2"},
    wrong={"the limit (247)": limit},
)

rng, large = np.random.default_rng([SEED, 4]), [16, 32, 64, 256, 1024]
finite, finite_se = np.stack(
    [feature_error(rng, TEACHER, d, lengths(d)[0], lengths(d), 4000) for d in large],
    axis=1,
)
terms = np.array([feature_formula(TEACHER, ALPHA, a) for a in (ALPHA, TEST_ALPHA)])
formula = terms.sum(axis=1)
check_sampled(
    "The trained feature learner",
    measured[2:, :, 1],  # at d = 16 and 32
    finite[:2],
    np.hypot(measured_se[2:, :, 1], finite_se[:2]),
    partly={353: "the error that it gives for this page's teacher"},
    wrong={"the limit (250)": formula},
)
at_infinity, se = extrapolate(large[2:], finite[2:], finite_se[2:])
check_sampled(
    r"Its two errors at $d = \infty$",
    at_infinity,
    formula,
    se,
    partly=dict.fromkeys([250, 252], "this page's teacher and lengths"),
    wrong={"0.97 times the theorem": 0.97 * formula, "no mismatch": terms[:, 0]},
)

# %% tags=["hide-input"]
# Draw the errors against the dimension
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.4), sharey=True)
ticks = [4, 16, 64, 256, 1024]
dense = np.unique(np.geomspace(4, 1024, 40).round().astype(int)).tolist()
for i, (ax, ratio) in enumerate(zip(axes, (ALPHA, TEST_ALPHA), strict=True)):
    for error, style, label in [
        (kernel_formula, "-", "kernel learner"),
        (exact_kernel_error, ":", None),
    ]:
        curve = [error(TEACHER, d, ALPHA * d, ratio * d) for d in dense]
        plot_theory(ax, dense, curve, "kernel", linestyle=style, label=label)
    plot_theory(ax, [4, 1024], [formula[i]] * 2, "feature", label="feature learner")
    plot_theory(ax, large, finite[:, i], "feature", linestyle=":")
    for j, name in enumerate(["kernel", "feature"]):
        plot_trained(ax, small, measured[:, i, j], name, error=2 * measured_se[:, i, j])
    ax.set(
        xscale="log",
        xlabel="dimension $d$",
        title=rf"$\alpha = {ALPHA}$, $\tilde\alpha = {ratio}$",
    )
    ax.set_xticks(ticks, labels=ticks)
    ax.minorticks_off()
axes[0].set_ylabel("test error")
axes[0].legend(loc="upper left")
show(
    fig,
    alt="In both panels the measured errors follow the dotted lines, which approach the "
    "theorem's solid lines as the dimension grows.",
    caption="**The errors approach the theorem.** Solid lines are (247) and (250), "
    "dotted lines are the errors at finite $d$, and dots are trained, with bars of two "
    "standard errors.",
)

# %% tags=["remove-input"]
kernel_gap = kernel_formula(TEACHER, 16, 16 * ALPHA, 16 * ALPHA) - exact[2][0]
Markdown(
    rf"""At $d = 16$ and equal lengths, the theorem minus the true error is {kernel_gap:.2f} for the
kernel learner and {formula[0] - finite[0, 0]:.2f} for the feature learner. Part of that comes from
the teacher. It is normalized for a Gaussian, and on this sphere its mean square is
$v_d = {TEACHER.power(16):.3f}$ (X8)."""
)

# %% [markdown]
# The theorem says more than the figure shows. Its $o(1)$ holds along *every* allowed sequence of
# lengths, so the largest gap over all of them must vanish. For the kernel learner we can search for
# that largest gap, since its exact error is a closed formula. We try $\sqrt d \le L \le d^3$ and
# $1/4 \le L / \Lt \le 4$.


# %% tags=["check", "claim-D3"]
# Find the largest gap over the lengths, for the paper's teacher, a ReLU and the sign
def worst_gap(d, factor=1):
    L = np.geomspace(d**0.5, d**3, 200)[:, None]
    sizes = d, L, L / np.geomspace(1 / 4, 4, 9)
    gaps = [
        exact_kernel_error(f, *sizes) - factor * kernel_formula(f, *sizes) for f in three
    ]
    return np.abs(gaps).max()


huge = [16, 100, 1000, 10_000]
check_rate(
    "The largest gap against $d$",
    huge,
    [worst_gap(d) for d in huge],
    power=1,
    eq=[247, 291],  # the proof's conclusion is the same formula
    wrong={"0.97 times (247) and (291)": [worst_gap(d, 0.97) for d in huge]},
)

# %% [markdown]
# ## What each hypothesis is for
#
# The assumptions ask little of the teacher. It need not be smooth, or even continuous. The examples
# from here on are fixed cases, and do not read the settings. Here are five teachers, each scaled to
# mean 0 and variance 1.

# %% tags=["check", "claim-D1"]
# Compare five teachers with Assumption 3
G, gauss = gaussian_rule(kinks=[0])  # nodes and weights for a standard Gaussian
candidates = TEACHERS | {"tanh": TANH, "$H_2$": EVEN}
values = np.array([teacher(G) for teacher in candidates.values()])
found = [values @ gauss, values**2 @ gauss]
check_exact("Each has mean 0 and variance 1", found, [[0], [1]])
found = np.max(np.abs(values) / (1 + G**2))
check_bound(r"The largest $|\sigma_\star(t)| / (1 + t^2)$", found, at_most=2)
linear_parts = np.abs(values * G @ gauss).round(9)

# %% tags=["remove-input"]
table(
    zip(candidates, linear_parts, np.where(linear_parts > 0, "yes", "no"), strict=True),
    ["teacher, normalized", "$c_1$", "satisfies Assumption 3"],
)

# %% [markdown]
# ### Mean zero and variance one
#
# These two only fix units, but the formulas do rely on them. They have the number 1 where the
# label's mean square belongs, and 0 for its mean. Take a line, $\sigma_\star(t) = c_0 + c_1 t$. At
# equal lengths, (250) would give it the error $1 - c_1^2 r_\alpha + c_0^2$. But the readout learns
# the constant, so $c_0$ adds no such term. And the noise in the summary is proportional to the
# label's mean square, $c_0^2 + c_1^2$. So the true limit is
#
# $$
# \mathcal E^{\rm feature} = c_1^2\, (1 - \rho^2), \qquad
# \rho^2 = \frac{c_1^2}{c_1^2 + (c_0^2 + c_1^2) / \alpha} .
# $$
#
# We train on three lines, at $d = 32$ and $\alpha = 2$. The package's `Teacher` refuses the last
# two, unless you ask it to normalize them.


# %%
def line_error(c_0, c_1, alpha):
    return c_1**2 * (1 - c_1**2 / (c_1**2 + (c_0**2 + c_1**2) / alpha))


# %% tags=["check", "claim-D1"]
# Fit a readout to half of the prompts, and compare its error on the other half
rng, d, alpha, results = np.random.default_rng([SEED, 5]), 32, 2, []
for c_0, c_1 in [(0, 1), (0, 2), (0.6, 0.8)]:
    U, y0 = draw(rng, np.polynomial.Polynomial([c_0, c_1]), d, alpha * d, 40)
    error, se = mean_and_se((y0[1::2] - fit_readout(U[::2, 0], y0[::2])(U[1::2, 0])) ** 2)
    naive = 1 - c_1**4 / (c_1**2 + 1 / alpha) + c_0**2
    results.append([error, se, line_error(c_0, c_1, alpha), naive])
error, se, predicted, naive = np.transpose(results)
check_sampled(
    "The errors for $t$, $2t$ and $0.6 + 0.8 t$",
    error,
    predicted,
    se,
    bias=predicted / d,
    why="terms of relative order $1/d$",
    wrong={"(250) as it stands": naive},
)

# %% [markdown]
# ### A linear component, $c_1 \ne 0$
#
# The feature learner finds the task through the mean of its summary, which is
# $c_{1,d}\, a/\sqrt d$. For an even teacher such as $H_2$ this is exactly zero, Stage I returns
# $W = 0$, and nothing is learned. Then (250), with $\rho_\alpha = 0$, happens to give the right
# limit of 1.
#
# The teacher $H_3$ really breaks the formula. It too has $c_1 = 0$. But on the sphere the fourth
# moment of $G_d$ is $3d/(d + 2)$, so it keeps a faint linear part:
#
# $$
# c_{1,d} = \frac{\E\, G_d^4 - 3\, \E\, G_d^2}{\sqrt 6} = -\frac{\sqrt 6}{d + 2} .
# $$
#
# The summary's signal, $c_{1,d}^2$, exceeds its noise, $d/L$, once the context is much longer than
# $d^3$. Assumption 4 allows such contexts. At $L = \Lt = d^4$ the learner does well, where (250)
# still gives the error 1.

# %% tags=["check", "claim-D1"]
# Compare the linear part with its formula, and measure the error at L = d^4
rng, cubic = np.random.default_rng([SEED, 6]), Teacher.from_hermite({3: 1})
dims, shares = np.array([4, 7, 10]), []
for d in dims.tolist():
    _, _, _, A, q = sample_contexts(rng, cubic, d, [d**4], 200)[d**4]
    errors = risks(cubic, d, A, q, best_readout(cubic, d, A, q))
    shares.append(errors.mean() / sphere_moments(cubic, d)[1])
faint = [sphere_moments(cubic, d)[0] for d in dims]
wrong = {"$d$ for $d + 2$": -np.sqrt(6) / dims}
check_exact("$c_{1,d}$ for $H_3$", faint, -np.sqrt(6) / (dims + 2), wrong=wrong)
evidence = f"{shares[0]:.2f} at $d = {dims[0]}$, and {shares[-1]:.2f} at $d = {dims[-1]}$"
check_that(
    "The error over the label's variance", shares[-1] < shares[0] < 1 / 2, evidence
)

# %% [markdown]
# ### Polynomial growth
#
# A finite variance is not enough, because a short test context gives the readout scores that are
# more widely spread than those it was trained on. Take a teacher proportional to $t\, e^{t^2/5}$,
# which satisfies all of (235). At $\alpha = 8$ and $\at = 1$, the readout's output
# $\Phi_{\rho_\alpha}(sT)$ has an infinite mean square. So (250) is infinite, and says nothing about
# the true error, which is finite at every $d$. The table gives the integral for that mean square
# over growing ranges of $T$.

# %% tags=["check", "claim-D1"]
# Integrate the readout's square over three ranges, with and without a stretch
steep = Teacher(lambda t: t * np.exp(t**2 / 5), normalize=True)
rho, rho_test = rho_of(steep, 8), rho_of(steep, 1)
cuts, moment = (4, 8, 12), []
for s in (1, rho / rho_test):
    squares = gauss * smoothed(steep, rho, s * np.clip(G, -12, 12)) ** 2
    moment.append([squares[np.abs(G) < cut].sum() for cut in cuts])
check_that(
    "Only the shorter test makes it explode",
    moment[0][-1] < 1 and np.all(np.diff(np.log10(moment[1])) > 3),
    f"it reaches {moment[1][-1]:.0e}, against {moment[0][-1]:.2f} at equal lengths",
)

# %% tags=["remove-input"]
table(
    zip(cuts, *moment, strict=True),
    [r"range of $\lvert T \rvert$", "equal lengths", r"$\tilde\alpha = 1$"],
    ("g", ".2f", ".1e"),
)

# %% [markdown]
# ### Comparable lengths
#
# The kernel learner's variance term in (247) is $\eta_k^2 D_{k,d} / \Lt$. It differs from the true
# one by a *relative* amount of order $1/d$. While $L / \Lt$ is bounded, so is the term, and the
# absolute gap vanishes. Now take $L = d^3$ and $\Lt = \sqrt d$. For the paper's teacher the term is
# then of order $d^2 / \sqrt d$, so the gap should *grow* like $\sqrt d$. The line below reports how
# fast a gap falls, so this growth shows as the power $-1/2$.

# %% tags=["check", "claim-D1"]
# Compare (247) with the exact error, at lengths that Assumption 4 forbids
gaps = [
    kernel_formula(PAPER, d, d**3, d**0.5) - exact_kernel_error(PAPER, d, d**3, d**0.5)
    for d in huge
]
check_rate("The theorem's excess against $d$", huge, gaps, power=-1 / 2, within=0.1)

# %% [markdown]
# The other half of the condition, $L / \Lt \ge C_-$, keeps the stretch $s$ away from zero. At
# $s = 0$ all test scores would land on one point, and a readout that is optimal on average can take
# any value at one point. The proof [needs this half](e_proof/transfer.ipynb). We know no case in
# which the formula fails without it.
#
# ### Contexts that grow with $d$
#
# The proof rests on the score being nearly Gaussian. Keep $L$ fixed, and let $d \to \infty$. The
# products $x_0^\top x_i/\sqrt d$ then become independent standard Gaussians. The score adds them
# up with the labels as weights. So, standardized, it is a Gaussian times a random factor $R$, the
# root mean square of the $L$ labels. Its fourth moment is
#
# $$
# 3\, \E R^4 = 3 + \frac{3 \Var(y^2)}{L} ,
# $$
#
# where a Gaussian has 3. Only a longer context brings it closer.

# %% tags=["check", "claim-D1"]
# Compare that fourth moment with sampled contexts, for a ReLU at d = 10^6
rng, short = np.random.default_rng([SEED, 7]), np.array([1, 4, 16])
samples = sample_contexts(rng, RELU, 10**6, short.tolist(), 100_000).values()
kurtosis, se = mean_and_se(np.column_stack([3 * contexts.A**4 for contexts in samples]))
fourth = gauss @ RELU(G) ** 4
check_sampled(
    "The fourth moment for a ReLU, at $L = 1, 4, 16$",
    kurtosis,
    3 + 3 * (fourth - 1) / short,
    se,
    wrong={
        "a Gaussian": 3,
        "the mean of $y^4$ for the variance of $y^2$": 3 + 3 * fourth / short,
    },
)

# %% [markdown] tags=["derives-251-252"]
# So a fixed length breaks the argument. It does not discredit the answer: with so few
# demonstrations the score is almost useless, and at equal lengths both sides of (250) tend to 1.
# The proof asks for a power $d^{\,\varepsilon}$, and not just $L \to \infty$, so that the chance of
# an atypical context falls faster than any power of $d$.
#
# ## The series for $A_\ell$, and when not to use it
#
# The paper's main text has a series in place of the integral (249). To derive it, start from the
# fact that smoothing multiplies degree $k$ by $\rho^k$:
#
# $$
# \Phi_\rho = \sum_k c_k\, \rho^k H_k .
# $$
#
# So we need the Hermite coefficients of a stretched polynomial, $H_k(sT)$. They come from the
# *generating function*, which holds all the Hermite polynomials as a power series in a new variable
# $z$:
#
# $$
# \sum_k H_k(t)\, \frac{z^k}{\sqrt{k!}} = e^{z t - z^2/2} .
# $$
#
# Put $t = sT$, and split the exponent so that one factor is the generating function at $T$, with
# the variable $sz$. Then expand both factors:
#
# $$
# \begin{aligned}
# e^{z s T - z^2/2} &= e^{(sz) T - (sz)^2/2}\; e^{z^2 (s^2 - 1)/2} \cr
# &= \sum_\ell H_\ell(T)\, \frac{(sz)^\ell}{\sqrt{\ell!}}\;
# \sum_m \frac{z^{2m}}{m!} \Big( \frac{s^2 - 1}{2} \Big)^m .
# \end{aligned}
# $$
#
# The terms in $z^k$ must agree on both sides. So $H_k(sT)$ has a component along $H_\ell(T)$ when
# $k = \ell + 2m$, and we can read it off. **[exact, where it converges absolutely]** Weighting
# these components by $c_k\, \rho_\alpha^k$ gives
#
# $$
# A_\ell = \sum_{m \ge 0} c_{\ell + 2m}\, \rho_\alpha^{\ell + 2m}
# \sqrt{\frac{(\ell + 2m)!}{\ell!}}\,
# \frac{s^\ell}{m!} \Big( \frac{s^2 - 1}{2} \Big)^m. \tag{251}
# $$
#
# For a polynomial teacher the sum is finite. At equal lengths $s = 1$, and only $m = 0$ survives.
# Then $A_\ell = c_\ell\, \rho_\alpha^\ell$, the mismatch is zero, and the error is the floor:
#
# $$
# \mathcal E^{\rm feature} = 1 - \sum_{k \ge 1} c_k^2\, r_\alpha^k + o(1). \tag{252}
# $$


# %%
def series(c, rho, s):
    """All A_l of (251), for a teacher with the coefficients c."""
    A = np.zeros(len(c))
    for ell in range(len(c)):
        k = np.arange(ell, len(c), 2)
        m = (k - ell) // 2
        factorials = np.exp((gammaln(k + 1) - gammaln(ell + 1)) / 2 - gammaln(m + 1))
        A[ell] = np.sum(c[k] * rho**k * factorials * s**ell * ((s**2 - 1) / 2) ** m)
    return A


def floor(c, rho):  # (252)
    return 1 - c**2 @ (rho**2) ** np.arange(len(c))


# %% tags=["check", "claim-D5"]
# Compare the series with the integral (249), and the floor with `predict`
quartic, k = Teacher.from_hermite({1: 3, 2: -1, 3: 2, 4: 1}, normalize=True), np.arange(5)
c, rho = np.array([quartic.hermite(j) for j in k]), rho_of(quartic, 4)
stretches = 0.9, 1, 1.4
check_exact(
    r"$A_\ell$ of a quartic teacher",
    [
        [gauss @ (smoothed(quartic, rho, s * G) * hermite(ell, G)) for ell in k]
        for s in stretches
    ],
    [series(c, rho, s) for s in stretches],
    eq=251,
    wrong={
        "$m = 0$ alone": [c * (rho * s) ** k for s in stretches],
        "$1 / s$ for $s$": [series(c, rho, 1 / s) for s in stretches],
    },
)
check_exact(
    "Its error at equal lengths",
    theorem(FeatureLearner(), quartic, 100, 400, 400),
    floor(c, rho),
    eq=252,
    wrong={r"$\rho_\alpha$ for $r_\alpha$": floor(c, rho**0.5)},
)

# %% [markdown]
# For a teacher with a kink, the coefficients $c_k$ fall only as a power of $k$. A short test
# context can then make the series diverge, in two ways (X1).
#
# - The terms of (251) change roughly by the factor $r_\alpha (s^2 - 1)$ from one $m$ to the next.
#   So each $A_\ell$ converges only if that factor is below 1.
# - A program would cut the teacher at some degree, and put *all* the resulting $A_\ell$ into (250).
#   As the degree grows, that converges only under the stricter condition
#   $r_\alpha (2 s^2 - 1) < 1$.
#
# Here are three pairs of lengths for a ReLU, which lie on either side of these two thresholds.


# %% tags=["check", "claim-D5"]
# Compare the cut series with the integrals, as more degrees are kept
def series_gaps(alpha, test_alpha, top):
    """How far A_0 and the error (250) are from quadrature, for ReLU cut at degree `top`."""
    c = np.array([RELU.hermite(k) for k in range(top + 1)])
    rho, rho_test = rho_of(RELU, alpha), rho_of(RELU, test_alpha)
    A, best = series(c, rho, rho / rho_test), c * rho_test ** np.arange(top + 1)
    true_A0 = gauss @ smoothed(RELU, rho, rho / rho_test * G)
    true_error = theorem(FeatureLearner(), RELU, 100, 100 * alpha, 100 * test_alpha)
    error = 1 - best @ best + np.sum((A - best) ** 2)
    return np.abs([A[0] - true_A0, error - true_error])


cases, tops = [(2, 1.5), (4, 1), (32, 1)], [10, 20, 40, 60, 80]
distances = np.array([[series_gaps(*case, top) for top in tops] for case in cases])
rho, rho_test = rho_of(RELU, np.transpose(cases))
s = rho / rho_test
criteria = rho[:, None] ** 2 * np.column_stack([s**2 - 1, 2 * s**2 - 1])
check_that(
    "More terms help exactly where the condition holds",
    (distances[:, -1] < distances[:, 0]) == (criteria < 1),
    f"{np.sum(criteria < 1)} of the {criteria.size} series converge",
)

# %% tags=["hide-input"]
# Draw those distances
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.1))
for j, ax in enumerate(axes):
    for i, color in enumerate(["q_bar", "linear", "r"]):
        pair = rf"$\alpha = {cases[i][0]}$, $\tilde\alpha = {cases[i][1]}$"
        label = f"{pair}: {criteria[i, j]:.2f}"
        plot_theory(
            ax, tops, np.maximum(distances[i, :, j], 1e-9), color, marker="o", label=label
        )
    ax.set(
        yscale="log",
        xlabel="highest degree kept",
        title=["$A_0$ alone", "the error (250)"][j],
    )
axes[0].set(ylabel="distance from the integral", ylim=(3e-10, 1e7))
axes[0].legend(title=r"$r_\alpha (s^2 - 1)$", loc="upper left", fontsize=8)
axes[1].legend(title=r"$r_\alpha (2 s^2 - 1)$", loc="upper left", fontsize=8)
show(
    fig,
    alt="More terms help when the number in the legend is below one, and do harm when it "
    "is above.",
    caption="**More terms can make it worse.** In the orange case each coefficient "
    "converges, yet "
    "the error diverges. Distances below $10^{-9}$ are drawn at that level.",
)

# %% [markdown]
# The theorem is not affected, since it defines $A_\ell$ by the integral (249). `predict` uses
# an integral too.
#
# ## Summary
#
# - In the population limit both attention matrices are diagonal, and only the context limits the
#   error.
# - The kernel learner estimates each degree separately, and needs $L \gg d^k$ for degree $k$.
# - The feature learner makes one noisy measurement of the teacher's input, and needs $L \gg d$ for
#   all degrees at once. Changing the length at test time adds a mismatch.
# - The formulas are limits. At $d = 16$ they are visibly too high for the paper's teacher.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# For a fixed test length, which training length minimizes (247), and what is the error there? Write
# it as `least_error(d, L_test)` for the paper's teacher, which has $c_1^2 = 3/4$ and $c_2^2 = 1/4$.
# There are $d$ harmonics of degree 1, and $(d - 1)(d + 2)/2$ of degree 2.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Treat each $\eta_k$ as free, and minimize its bracket. Can one $L$ attain all these minima?
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_search(d, L_test):
        return minimize_scalar(
            lambda L: kernel_formula(PAPER, d, L, L_test), bounds=(1, 1e4)
        ).fun

    check_answer(answer, by_search, at=[(16, 200), (5, 12)], **options)


# %% tags=["answer"]
def least_error(d, L_test):
    return ...  # your answer


mark_1(least_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Each bracket is a parabola in $\eta_k$, least at $\eta_k = c_k^2 \Lt / (D_{k,d} + c_k^2 \Lt)$. The
# choice $L = \Lt$ attains this in every degree at once, and the bracket becomes
# $c_k^2 (1 - \eta_k) = c_k^2 D_{k,d} / (D_{k,d} + c_k^2 \Lt)$.
# :::


# %% tags=["solution"]
# The solution's code
def at_equal_lengths(d, L_test):
    variances, sizes = np.array([3 / 4, 1 / 4]), np.array([d, (d - 1) * (d + 2) / 2])
    return variances @ (sizes / (sizes + variances * L_test))


mark_1(at_equal_lengths, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Find the floor in closed form for the sign teacher, as `sign_floor(alpha)`. How fast does it fall
# as $\alpha \to \infty$, compared with the paper's teacher?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The sum $\sum_k c_k^2 r^k$ is $\E\, \sigma_\star(G) \sigma_\star(G')$ for two Gaussians with
# correlation $r$. Two Gaussians at an angle $\theta = \arccos r$ differ in sign with probability
# $\theta / \pi$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_quadrature(alpha):
        return theorem(FeatureLearner(), SIGN, 100, 100 * alpha, 100 * alpha)

    check_answer(answer, by_quadrature, at=[1, 100, 10_000], rtol=1e-5, **options)


# %% tags=["answer"]
def sign_floor(alpha):
    return ...  # your answer


mark_2(sign_floor)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The sum is $1 - 2 \theta / \pi$ with $r = \rho_\alpha^2$, so the floor is
# $\frac2\pi \arccos \rho_\alpha^2$. As $c_1^2 = 2/\pi$, we have
# $\rho_\alpha^2 = 1 / (1 + \pi / (2 \alpha))$, and the floor falls like $2 / \sqrt{\pi \alpha}$.
# The paper's teacher has a floor of order $1/\alpha$. A jump is costly: a query near it gets the
# wrong label entirely.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda alpha: 2 / np.pi * np.arccos(1 / (1 + np.pi / (2 * alpha))), solution=True)

# %% [markdown]
# ## Further reading
#
# - [Xiao et al. (2022)](https://arxiv.org/abs/2205.14846) give the error of kernel regression on
#   the sphere when the number of examples is in proportion to $d^k$: the scales of this theorem's
#   kernel half.
# - [Nishikawa et al. (2025)](https://proceedings.mlr.press/v267/nishikawa25a.html) prove that a
#   Transformer with softmax attention learns single-index tasks from shorter contexts than any
#   method with a fixed basis.
# - [Ben Arous et al. (2020)](https://arxiv.org/abs/2003.10409) define the information exponent,
#   which orders the teachers that the hypothesis $c_1 \ne 0$ leaves out.

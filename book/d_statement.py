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
D = 4  # the dimension d at which we train whole matrices. Keep it small
L = 8  # their training length
ALPHA = 2  # training demonstrations per dimension, where d grows
TEST_ALPHA = 1
SEED = 0

# %% [markdown] tags=["defines-231-234", "defines-238-246"]
# ## The population setting
#
# Every prompt has its own task $a$. The task and the inputs $x_0, \dots, x_L$ are independent and
# uniform on the sphere of radius $\sqrt d$, and the labels
# $y_\ell = \sigma_\star(a^\top x_\ell / \sqrt d)$ of the teacher $\sigma_\star$ carry no noise
# (231, 232). There is no ridge, and no pool of tasks to memorize, so each learner has just one
# error. The query is $x_0$, and the other $L$ inputs are the demonstrations.
#
# Both learners first minimize an expected squared loss over a matrix:
#
# $$
# W = \arg\min_W \E \big( h(x_0)^\top W V - y_0 \big)^2, \qquad
# V = \frac1L \sum_{\ell=1}^L y_\ell\, h(x_\ell). \tag{240, 243}
# $$
#
# For the kernel learner, $h$ lists the spherical harmonics of a fixed finite set of degrees
# $\mathcal K$, with $D_{k,d}$ of them at degree $k$ (238), and the score $h(x_0)^\top W V$ is the
# prediction. The paper writes it as $\Tr(W H^\top)$, with $H = h(x_0) V^\top$ (239, 242). For the
# feature learner $h(x) = x$, and the score $U$ then goes through the best of all scalar functions,
# $\widehat\sigma(u) = \E[y_0 \mid U = u]$ (244, 245). Both are trained with $L$ demonstrations,
# frozen, and tested with $\Lt$ (241, 246).
#
# **[exact]** What do these matrices look like? A fresh uniform task prefers no direction, so $W$
# should be a multiple of the identity on each degree. The proof finds the multiple to be
# $w_k = L c_{k,d}^2 / (v_d D_{k,d} + (L - 1) c_{k,d}^2)$. Here $v_d$ and $c_{k,d}$ are the
# teacher's second moment and expansion coefficients on the sphere (233), which tend to 1 and to the
# coefficients $c_k$ (234) in the [Hermite polynomials](primer/hermite.ipynb) $H_k$. Plain least
# squares on many prompts should find the same.


# %%
def least_squares(rng, degrees):
    """The fitted W, and the standard error of each entry."""
    _, x, y = whole_prompts(rng, TEACHER, D, L, 60_000)
    h = harmonics(x, degrees)
    V = np.einsum("pl,pli->pi", y[:, 1:], h[:, 1:]) / L
    H = np.einsum("pi,pj->pij", h[:, 0], V).reshape(len(V), -1)  # (239), (242)
    inverse = np.linalg.inv(H.T @ H)
    W = inverse @ (H.T @ y[:, 0])
    H *= (y[:, 0] - H @ W)[:, None]  # gradients, whose spread gives the error of W
    se = np.sqrt(np.diag(inverse @ (H.T @ H) @ inverse))
    return W.reshape(V.shape[1], -1), se.reshape(V.shape[1], -1)


def population_diagonal(degrees, pairs=L - 1):
    a = np.array([TEACHER.gegenbauer(k, D) ** 2 for k in degrees])
    sizes = np.array([dimension(k, D) for k in degrees])
    return np.repeat(L * a / (sphere_moments(TEACHER, D)[1] * sizes + pairs * a), sizes)


# %% tags=["claim-D2"]
rng, trained, scatter = np.random.default_rng([SEED, 1]), {}, []
for name, degrees, eq in [("feature", (1,), 298), ("kernel", (1, 2), 281)]:
    W, se = least_squares(rng, degrees)
    trained[name] = W
    scatter.extend((W / se)[~np.eye(len(W), dtype=bool)] ** 2)
    check_sampled(
        f"The diagonal of the {name} learner's $W$",
        np.diag(W),
        population_diagonal(degrees),
        np.diag(se),
        eq=eq,
        wrong={"$L$ for $L - 1$": population_diagonal(degrees, pairs=L)},
    )
mean, se = mean_and_se(scatter)
check_sampled("The other entries, as a mean square in standard errors", mean, 1, se)

# %% tags=["hide-input"]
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
w = population_diagonal((1, 2))
show(
    fig,
    alt="Two diagonal matrices. The kernel learner's has one value for each degree.",
    caption=rf"**Trained matrices are diagonal**, here at $d = {D}$ and $L = {L}$. The population "
    rf"values are $w_1 = {w[0]:.2f}$ and $w_2 = {w[-1]:.2f}$. The less a context says about a degree, the smaller its weight.",
)

# %% [markdown] tags=["defines-235-237", "quotes-247", "defines-248-249", "quotes-250"]
# ## The statement
#
# :::{admonition} Assumptions 3 and 4
# :class: theorem
# The teacher is a fixed measurable function. With $G \sim \mathcal N(0, 1)$, and for some constants
# $C$ and $p$,
#
# $$
# \begin{aligned}
# &\E\, \sigma_\star(G) = 0, \qquad \E\, \sigma_\star(G)^2 = 1, \cr
# &c_1 = \E\, G \sigma_\star(G) \ne 0, \qquad |\sigma_\star(x)| \le C (1 + |x|^p).
# \end{aligned} \tag{235, 236}
# $$
#
# The sizes $d, L, \Lt$ grow together, in such a way that for some constants
#
# $$
# 0 < c \le L / \Lt \le C, \qquad \min(L, \Lt) \ge d^{\,\varepsilon}, \quad \varepsilon > 0.
# \tag{237}
# $$
# :::
#
# :::{admonition} Theorem 2
# :class: theorem
# **Kernel learner.** Let $\eta_k = c_k^2 L / (D_{k,d} + c_k^2 L)$ and
# $\nu_{\rm out} = \sum_{k \notin \mathcal K} c_k^2$. Then
#
# $$
# \mathcal E^{\rm kernel} = \nu_{\rm out} + \sum_{k \in \mathcal K} \Big[ c_k^2 (1 - \eta_k)^2
# + \frac{D_{k,d}}{\Lt} \eta_k^2 \Big] + o(1). \tag{247}
# $$
#
# **Feature learner.** Let $\alpha = L/d$, $\at = \Lt/d$,
# $\rho_\alpha = c_1 / \sqrt{c_1^2 + 1/\alpha}$ and $s = \rho_\alpha / \rho_{\at}$. With $Z$ and $T$
# standard normal, put
#
# $$
# \begin{aligned}
# \Phi_\rho(x) &= \E\, \sigma_\star\big(\rho x + \sqrt{1 - \rho^2}\, Z\big), \cr
# A_\ell &= \E\, \Phi_{\rho_\alpha}(sT)\, H_\ell(T).
# \end{aligned} \tag{248, 249}
# $$
#
# Then
#
# $$
# \mathcal E^{\rm feature} = \underbrace{1 - \sum_{k \ge 1} c_k^2 \rho_{\at}^{2k}}_{\text{floor}}
# + \underbrace{\sum_{\ell \ge 0} \big( A_\ell - c_\ell \rho_{\at}^{\ell}
# \big)^2}_{\text{mismatch}} + o(1). \tag{250}
# $$
# :::
#
# Read (247) as a list of separate estimation problems. In degree $k$ the context must pin down
# $D_{k,d} \approx d^k / k!$ numbers. The learner shrinks its noisy estimate by $\eta_k$, and pays a
# squared bias and a variance. Degrees outside $\mathcal K$ are simply lost.
#
# Read (250) as one noisy measurement. The score, standardized, has correlation $\rho_\alpha$ with
# the teacher's input, and $\Phi_{\rho_\alpha}$ is the best guess of the label from such a
# measurement. It recovers *every* degree, each damped by $\rho^{2k}$, from a context of length only
# $\alpha d$. The floor is what the best readout for the test length would leave. The mismatch is
# the price of using the training length's readout, on scores whose spread has changed by the factor
# $s$.
#
# Here are the two formulas as code.


# %%
def kernel_formula(teacher, d, n, n_test, degrees=(1, 2)):
    """(247), for the training length n."""
    error = 1 - sum(teacher.hermite(k) ** 2 for k in degrees)  # nu_out
    for k in degrees:
        c2, size = teacher.hermite(k) ** 2, dimension(k, d)
        eta = c2 * n / (size + c2 * n)
        error = error + c2 * (1 - eta) ** 2 + size / n_test * eta**2
    return error


def rho_of(teacher, alpha):
    return teacher.hermite(1) / np.sqrt(teacher.hermite(1) ** 2 + 1 / alpha)


def Phi(teacher, rho, x):
    """(248) at one point x, by a quadrature rule that is split at the teacher's kinks."""
    width = np.sqrt(1 - rho**2)
    Z, weights = gaussian_rule([(kink - rho * x) / width for kink in teacher.kinks])
    return weights @ teacher(rho * x + width * Z)


def feature_formula(teacher, alpha, test_alpha, top=60):
    """The floor and the mismatch of (250). `smoothed` is Phi for many points at once."""
    rho, u = rho_of(teacher, alpha), rho_of(teacher, test_alpha)
    (T, weights), degrees = gaussian_rule(), range(top)
    readout = smoothed(teacher, rho, rho / u * T)
    A = np.array([weights @ (readout * hermite(ell, T)) for ell in degrees])
    best = np.array([teacher.hermite(ell) * u**ell for ell in degrees])
    return 1 - best @ best, np.sum((A - best) ** 2)


# %% [markdown]
# `theorem` asks the package's `predict` for the same limits, which it reaches by other formulas.

# %% tags=["claim-D3", "claim-D4"]
x = np.linspace(-2, 2, 5)
check_exact(
    "`smoothed` against `Phi`, for ReLU",
    smoothed(RELU, 0.8, x),
    [Phi(RELU, 0.8, t) for t in x],
    eq=248,
    wrong={r"$\rho^2$ for $\rho$": [Phi(RELU, 0.64, t) for t in x]},
)

d, n, n_test = 50, 50 * ALPHA, 50 * TEST_ALPHA
check_exact(
    "The kernel learner's error from `predict`, for three teachers",
    [theorem(KernelLearner(), f, d, n, n_test) for f in TEACHERS.values()],
    [kernel_formula(f, d, n, n_test) for f in TEACHERS.values()],
    eq=247,
    wrong={
        "$L$ for the test length": [kernel_formula(f, d, n, n) for f in TEACHERS.values()]
    },
)
floors, mismatches = np.transpose(
    [feature_formula(f, ALPHA, TEST_ALPHA) for f in TEACHERS.values()]
)
check_exact(
    "The feature learner's",
    [theorem(FeatureLearner(), f, d, n, n_test) for f in TEACHERS.values()],
    floors + mismatches,
    digits=5,
    eq=[249, 250],
    wrong={"no mismatch": floors},
)

# %% [markdown]
# **Try it.** Train with $\alpha = 16$ and shorten the test context. Where on the score axis does
# the frozen readout go wrong, and why does the sign teacher suffer so much less than the paper's?
# Then train with $\alpha = 1$: do longer test contexts bring the error down to the floor?


# %% tags=["hide-input"]
@cache
def error_at(teacher, alpha, test_alpha):
    """(250) as one integral over T, which is quicker for so many settings."""
    rho, u = rho_of(teacher, alpha), rho_of(teacher, test_alpha)
    return channel_error(teacher, rho, u, rho / u)


def mismatch(teacher, alpha, test_alpha):
    rho, u = rho_of(teacher, alpha), rho_of(teacher, test_alpha)

    def error_and_floor(ratios):
        return np.transpose(
            [[error_at(teacher, a, r) for a in (alpha, r)] for r in ratios]
        )

    errors = Curves(error_and_floor, 0.25, 64)
    readouts = Curves(
        lambda t: [smoothed(teacher, rho, rho / u * t), smoothed(teacher, u, t)], -3, 3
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
        title=f"spread of test scores: $s$ = {rho / u:.2f}",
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
# **[exact]** A prompt has $(L + 1) d$ input numbers, but few of them matter. By the addition
# theorem, $h_k(x_0)^\top h_k(x_\ell) = D_{k,d}\, Q_{k,d}(x_0^\top x_\ell / d)$ for a polynomial
# $Q_{k,d}$ (253): $Q_{1,d}(q) = q$ and $Q_{2,d}(q) = (d q^2 - 1) / (d - 1)$. With a diagonal $W$, a
# demonstration therefore acts only through its projections on the task and on the query. We draw
# just those two numbers, which makes the cost independent of $d$, and compare once with prompts
# drawn in full.


# %%
def scores(y, cosines, d):
    """The degree-1 and degree-2 scores h_k(x_0).V_k, from the cosines x_0.x_l / d."""
    polynomials = {1: cosines, 2: (d * cosines**2 - 1) / (d - 1)}
    return np.column_stack(
        [dimension(k, d) * (y * Q).mean(axis=1) for k, Q in polynomials.items()]
    )


def draw(rng, teacher, d, n, thousands):
    """Scores and query labels for some thousands of prompts of length n."""
    queries, parts = coordinate(rng, d, (thousands, 1000, 1)), []
    for query in queries:
        on_task = coordinate(rng, d, (1000, n))
        on_query = second_projection(rng, d, on_task, query / np.sqrt(d))
        parts.append(scores(teacher(on_task), on_query / np.sqrt(d), d))
    return np.concatenate(parts), teacher(queries.ravel())


def moments(U, y0):
    return mean_and_se(np.hstack([U**2, U**3, U * y0[:, None]]))


rng = np.random.default_rng([SEED, 2])
_, x, y = whole_prompts(rng, TEACHER, D, L, 100_000)
V = np.einsum("pl,pli->pi", y[:, 1:], harmonics(x[:, 1:])) / L
whole, se = moments(np.add.reduceat(harmonics(x[:, 0]) * V, [0, D], axis=1), y[:, 0])
quick, quick_se = moments(*draw(rng, TEACHER, D, L, 100))
wrong = {"half the demonstrations": moments(*draw(rng, TEACHER, D, L // 2, 100))[0]}
check_sampled(
    "Moments of the scores, from whole prompts",
    whole,
    quick,
    np.hypot(se, quick_se),
    wrong=wrong,
)

# %% [markdown]
# **[exact]** Now train, using none of the theorem's formulas. The kernel learner fits one
# weight for each degree. The feature learner fits a piecewise linear readout to its degree-1 score.
# We test on fresh prompts, at the training length and at the other length of the settings.
#
# The next chapter gives both errors at finite $d$. The kernel learner's is the closed formula
# (283). The feature learner's, (353), is computed by `feature_error`, which averages over the query
# exactly and so has far less noise. Training should agree with both.


# %% tags=["claim-D3", "claim-D4"]
def lengths(d):
    """The training length, which is also the first test length, and the second test length."""
    return round(ALPHA * d), round(TEST_ALPHA * d)


def train_and_test(rng, d):
    """The two learners' errors (columns) at the two test lengths (rows), with standard errors."""
    U, y0 = draw(rng, TEACHER, d, lengths(d)[0], 60)
    weights, readout = np.linalg.lstsq(U, y0)[0], fit_readout(U[:, 0], y0)
    tests = [draw(rng, TEACHER, d, n, 60) for n in lengths(d)]
    losses = [[(y0 - U @ weights) ** 2, (y0 - readout(U[:, 0])) ** 2] for U, y0 in tests]
    return mean_and_se(np.moveaxis(losses, -1, 0))


rng, small = np.random.default_rng([SEED, 3]), [4, 8, 16, 32]
measured, measured_se = np.stack([train_and_test(rng, d) for d in small], axis=1)
exact, limit = (
    [[error(TEACHER, d, lengths(d)[0], n) for n in lengths(d)] for d in small]
    for error in (exact_kernel_error, kernel_formula)
)
wrong = {"the limit (247)": limit}
check_sampled(
    "The trained kernel learner",
    measured[..., 0],
    exact,
    measured_se[..., 0],
    eq=283,
    wrong=wrong,
)

# %% [markdown]
# **[limit: $d \to \infty$]** The cheaper route reaches dimensions that training cannot. We pass a
# parabola in $1/d$ through its errors at $d = 64$, 256 and 1024, and compare its value at
# $d = \infty$ with the theorem.

# %% tags=["claim-D4"]
rng, large = np.random.default_rng([SEED, 4]), [16, 32, 64, 256, 1024]
finite, finite_se = np.stack(
    [feature_error(rng, TEACHER, d, lengths(d)[0], lengths(d), 4000) for d in large],
    axis=1,
)
formula = np.array([sum(feature_formula(TEACHER, ALPHA, a)) for a in (ALPHA, TEST_ALPHA)])
check_sampled(
    "The trained feature learner at $d = 16$ and 32",
    measured[2:, :, 1],
    finite[:2],
    np.hypot(measured_se[2:, :, 1], finite_se[:2]),
    eq=353,
    wrong={"the limit (250)": formula},
)
at_infinity, se = extrapolate(large[2:], finite[2:], finite_se[2:])
check_sampled(
    r"Its error at $d = \infty$, at the two test lengths",
    at_infinity,
    formula,
    se,
    eq=[250, 252],
    wrong={
        "0.97 times the theorem": 0.97 * formula,
        "no mismatch": [
            feature_formula(TEACHER, ALPHA, a)[0] for a in (ALPHA, TEST_ALPHA)
        ],
    },
)

# %% tags=["hide-input"]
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
    alt="In both panels the measured errors follow the dotted lines, which approach the theorem's solid lines as the dimension grows.",
    caption="**The errors approach the theorem.** Solid lines are (247) and (250), "
    "dotted lines are the errors at finite $d$, and dots are trained, with bars of two standard errors.",
)

# %% tags=["remove-input"]
gaps = (
    kernel_formula(TEACHER, 16, 16 * ALPHA, 16 * ALPHA) - exact[2][0],
    formula[0] - finite[0, 0],
)
Markdown(
    rf"At $d = 16$ and equal lengths, the theorem minus the true error is {gaps[0]:.2f} for the kernel learner and "
    rf"{gaps[1]:.2f} for the feature learner. Part of that "
    r"is the teacher's doing. It is normalized for a Gaussian, and on this sphere its second moment is "
    rf"$v_d = {sphere_moments(TEACHER, 16)[1]:.3f}$ (X8)."
)

# %% [markdown]
# The theorem says more than the figure shows: its $o(1)$ holds along *every* allowed sequence of
# lengths, so the worst case over them must vanish. For the kernel learner the exact error (283)
# lets us search for that worst case, over $\sqrt d \le L \le d^3$ and $1/4 \le L / \Lt \le 4$.


# %% tags=["claim-D3"]
def worst_gap(d, factor=1):
    """Over the lengths, and over the paper's teacher, ReLU and sign."""
    n = np.geomspace(d**0.5, d**3, 200)[:, None]
    sizes = d, n, n / np.geomspace(1 / 4, 4, 9)
    gaps = [
        exact_kernel_error(f, *sizes) - factor * kernel_formula(f, *sizes)
        for f in TEACHERS.values()
    ]
    return np.abs(gaps).max()


huge = [16, 100, 1000, 10_000]
check_rate(
    "The worst gap between (247) and the exact error, against $d$",
    huge,
    [worst_gap(d) for d in huge],
    power=1,
    eq=[247, 291],
    wrong={"0.97 times the theorem": [worst_gap(d, 0.97) for d in huge]},
)

# %% [markdown]
# ## What each hypothesis is for
#
# The assumptions ask little of the teacher. It need not be smooth, or even continuous. The examples
# from here on are fixed cases, and do not read the settings.

# %% tags=["claim-D1"]
G, gauss = gaussian_rule(kinks=[0])  # nodes and weights for a standard normal
candidates = TEACHERS | {"tanh": TANH, "$H_2$": EVEN}
values = np.array([teacher(G) for teacher in candidates.values()])
check_exact(
    "Each teacher's mean and variance", [values @ gauss, values**2 @ gauss], [[0], [1]]
)
check_bound(
    r"$|\sigma_\star(x)| / (1 + x^2)$", np.max(np.abs(values) / (1 + G**2)), at_most=2
)
linear_parts = np.abs(values * G @ gauss).round(9)

# %% tags=["remove-input"]
table(
    zip(candidates, linear_parts, np.where(linear_parts > 0, "yes", "no"), strict=True),
    ["teacher, normalized", "$c_1$", "satisfies Assumption 3"],
)

# %% [markdown]
# ### Mean zero and variance one
#
# These two only fix units, but the formulas do rely on them: they have the number 1 where the
# label's second moment belongs, and 0 for its mean. Take a line, $\sigma_\star(x) = c_0 + c_1 x$.
# At equal lengths (250) says $1 - c_1^2 \rho_\alpha^2 + c_0^2$. But the readout learns the
# constant, and the noise in the summary grows with $\E\, y^2 = c_0^2 + c_1^2$. So the error should
# be $c_1^2 (1 - \rho^2)$, with $\rho^2 = c_1^2 / (c_1^2 + \E\, y^2 / \alpha)$. We train at $d = 32$
# and $\alpha = 2$. `Teacher` refuses the last two lines unless you ask it to normalize them.

# %% tags=["claim-D1"]
rng, d, alpha, results = np.random.default_rng([SEED, 5]), 32, 2, []
for c0, c1 in [(0, 1), (0, 2), (0.6, 0.8)]:
    U, y0 = draw(rng, np.polynomial.Polynomial([c0, c1]), d, alpha * d, 40)
    error, se = mean_and_se((y0[1::2] - fit_readout(U[::2, 0], y0[::2])(U[1::2, 0])) ** 2)
    predicted = c1**2 * (1 - c1**2 / (c1**2 + (c0**2 + c1**2) / alpha))
    results.append([error, se, predicted, 1 - c1**4 / (c1**2 + 1 / alpha) + c0**2])
error, se, predicted, naive = np.transpose(results)
check_sampled(
    "The errors for $x$, $2x$ and $0.6 + 0.8 x$",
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
# The feature learner finds the task through $\E[y x \mid a] \propto c_{1,d}\, a$. For an even
# teacher such as $H_2$ this is exactly zero, Stage I returns $W = 0$, and nothing is learned. Then
# (250), with $\rho = 0$, happens to give the right limit of 1.
#
# The teacher $H_3$ really breaks the formula. It too has $c_1 = 0$, but on the sphere it keeps a
# faint linear part, $c_{1,d} = -\sqrt 6 / (d + 2)$. A context much longer than $d^3$ detects that,
# and Assumption 4 allows such contexts. Here is $L = \Lt = d^4$, where (250) still says 1.

# %% tags=["claim-D1"]
rng, cubic, dims, shares = (
    np.random.default_rng([SEED, 6]),
    Teacher.from_hermite({3: 1}),
    np.array([4, 7, 10]),
    [],
)
for d in dims.tolist():
    _, _, _, A, q = sample_contexts(rng, cubic, d, [d**4], 200)[d**4]
    errors = risks(cubic, d, A, q, best_readout(cubic, d, A, q))
    shares.append(errors.mean() / sphere_moments(cubic, d)[1])
faint = [sphere_moments(cubic, d)[0] for d in dims]
check_exact(
    "$c_{1,d}$ for $H_3$",
    faint,
    -np.sqrt(6) / (dims + 2),
    wrong={"$d$ for $d + 2$": -np.sqrt(6) / dims},
)
check_that(
    "The error is far from 1, and moves away from it",
    shares[-1] < shares[0] < 1 / 2,
    f"as a share of the label's variance, it is {shares[0]:.2f} at $d = {dims[0]}$ and {shares[-1]:.2f} at $d = {dims[-1]}$",
)

# %% [markdown]
# ### Polynomial growth
#
# A finite variance is not enough, because a short test context feeds the readout scores that are
# wider than any it was trained on. Take $\sigma_\star(x) \propto x\, e^{x^2/5}$, which satisfies
# all of (235). At $\alpha = 8$ and $\at = 1$ the readout $\Phi_{\rho_\alpha}(sT)$ has an infinite
# second moment, so (250) is infinite and predicts nothing about the true error, which is finite at
# every $d$. We watch the integral as its range grows.

# %% tags=["claim-D1"]
steep = Teacher(lambda x: x * np.exp(x**2 / 5), normalize=True)
rho, u = rho_of(steep, 8), rho_of(steep, 1)
cuts, moment = (4, 8, 12), []
for s in (1, rho / u):
    terms = gauss * smoothed(steep, rho, s * np.clip(G, -12, 12)) ** 2
    moment.append([terms[np.abs(G) < cut].sum() for cut in cuts])
check_that(
    "The readout's second moment settles at equal lengths, and explodes at the shorter one",
    moment[0][-1] < 1 and np.all(np.diff(np.log10(moment[1])) > 3),
    f"over the widest range it is {moment[0][-1]:.2f} and {moment[1][-1]:.0e}",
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
# The variance term of (247) is $\eta_k^2 D_{k,d} / \Lt$, and it is off by a *relative* amount of
# order $1/d$. While $L / \Lt$ is bounded, so is the term, and the absolute gap vanishes. With
# $L = d^3$ and $\Lt = \sqrt d$ it does not. For the paper's teacher the term is then of order
# $d^2 / \sqrt d$, so the gap should *grow* like $\sqrt d$.

# %% tags=["claim-D1"]
gaps = [
    kernel_formula(PAPER, d, d**3, d**0.5) - exact_kernel_error(PAPER, d, d**3, d**0.5)
    for d in huge
]
check_rate(
    "(247) minus the exact error, against $d$", huge, gaps, power=-1 / 2, within=0.1
)

# %% [markdown]
# The other half of the condition, $L / \Lt \ge c$, keeps $s$ away from zero. At $s = 0$ all test
# scores would land on one point, and a readout that is optimal on average can take any value at one
# point. The proof [needs this half](e_proof/transfer.ipynb). We know no case in which the formula
# fails without it.
#
# ### Contexts that grow with $d$
#
# The proof rests on the score being nearly Gaussian. With $n$ demonstrations and $d \to \infty$, it
# is instead a Gaussian times the root mean square of the $n$ labels. Call that factor $A$. The
# mixture has the fourth moment $3\, \E A^4 = 3 + 3 \Var(y^2) / n$, where a Gaussian has 3, and no
# dimension can cure that.

# %% tags=["claim-D1"]
rng, short = np.random.default_rng([SEED, 7]), np.array([1, 4, 16])
samples = sample_contexts(rng, RELU, 10**6, short.tolist(), 100_000).values()
kurtosis, se = mean_and_se(np.column_stack([3 * contexts.A**4 for contexts in samples]))
fourth = gauss @ RELU(G) ** 4
check_sampled(
    "The score's fourth moment for ReLU, at $d = 10^6$ and $n = 1, 4, 16$",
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
# Asking for a power $d^{\,\varepsilon}$, and not just $L \to \infty$, is what makes unusual
# contexts rarer than any power of $d$.
#
# ## The series for $A_\ell$, and when not to use it
#
# **[exact, where it converges absolutely]** Smoothing damps each degree,
# $\Phi_\rho = \sum_k c_k \rho^k H_k$, so we need the coefficients of a stretched $H_k(sT)$. They
# come from the generating function $\sum_k H_k(x) z^k / \sqrt{k!} = e^{z x - z^2/2}$. At $x = sT$
# it factors into $e^{(sz) T - (sz)^2/2}\, e^{z^2 (s^2 - 1)/2}$. The first factor gives
# $H_\ell(T) (sz)^\ell / \sqrt{\ell!}$, and the second gives
# $z^{2m} \big( \frac{s^2 - 1}{2} \big)^m / m!$. Matching the powers $k = \ell + 2m$ of $z$ turns
# (249) into
#
# $$
# A_\ell = \sum_{m \ge 0} c_{\ell + 2m}\, \rho_\alpha^{\ell + 2m} \sqrt{\frac{(\ell +
# 2m)!}{\ell!}}\,
# \frac{s^\ell}{m!} \Big( \frac{s^2 - 1}{2} \Big)^m. \tag{251}
# $$
#
# At equal lengths $s = 1$ and only $m = 0$ survives. Then $A_\ell = c_\ell \rho_\alpha^\ell$, the
# mismatch is zero, and the error is the floor (252). For a polynomial teacher the sum is finite.


# %% tags=["claim-D5"]
def series(c, rho, s):
    """All A_l of (251), for a teacher cut to the coefficients c."""
    A = np.zeros(len(c))
    for ell in range(len(c)):
        k = np.arange(ell, len(c), 2)
        m = (k - ell) // 2
        factorials = np.exp((gammaln(k + 1) - gammaln(ell + 1)) / 2 - gammaln(m + 1))
        A[ell] = np.sum(c[k] * rho**k * factorials * s**ell * ((s**2 - 1) / 2) ** m)
    return A


quartic, k = Teacher.from_hermite({1: 3, 2: -1, 3: 2, 4: 1}, normalize=True), np.arange(5)
c, rho, stretches = (
    np.array([quartic.hermite(j) for j in k]),
    rho_of(quartic, 4),
    (0.9, 1, 1.4),
)
check_exact(
    r"$A_\ell$ of a quartic teacher, by quadrature and by the series",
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
    "Its error at equal lengths, from `predict`",
    theorem(FeatureLearner(), quartic, 100, 400, 400),
    1 - c**2 @ rho ** (2 * k),
    eq=252,
    wrong={r"$\rho^k$ for $\rho^{2k}$": 1 - c**2 @ rho**k},
)

# %% [markdown]
# For a teacher with a kink, a short test context can make the series diverge, in two ways
# (X1). Each $A_\ell$ converges only if $\rho_\alpha^2 (s^2 - 1) < 1$. Cutting the teacher at a
# degree and summing *all* the $A_\ell$, as (21) invites, needs the stricter
# $\rho_\alpha^2 (2 s^2 - 1) < 1$. Three ReLU cases lie on either side of the two thresholds.


# %% tags=["claim-D5"]
def series_gaps(alpha, test_alpha, top):
    """How far A_0 and the error (250) are from quadrature, if ReLU is cut at the degree `top`."""
    c, rho, u = (
        np.array([RELU.hermite(k) for k in range(top + 1)]),
        rho_of(RELU, alpha),
        rho_of(RELU, test_alpha),
    )
    A, best = series(c, rho, rho / u), c * u ** np.arange(top + 1)
    true_A0 = gauss @ smoothed(RELU, rho, rho / u * G)
    true_error = theorem(FeatureLearner(), RELU, 100, 100 * alpha, 100 * test_alpha)
    return np.abs(
        [A[0] - true_A0, 1 - best @ best + np.sum((A - best) ** 2) - true_error]
    )


cases, tops = [(2, 1.5), (4, 1), (32, 1)], [10, 20, 40, 60, 80]
distances = np.array([[series_gaps(*case, top) for top in tops] for case in cases])
rho, u = rho_of(RELU, np.transpose(cases))
criteria = rho[:, None] ** 2 * np.column_stack(
    [(rho / u) ** 2 - 1, 2 * (rho / u) ** 2 - 1]
)
check_that(
    "More terms help exactly where the criterion is below 1",
    (distances[:, -1] < distances[:, 0]) == (criteria < 1),
    f"{np.sum(criteria < 1)} of the {criteria.size} series converge",
)

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.1))
for j, ax in enumerate(axes):
    for i, color in enumerate(["q_bar", "linear", "r"]):
        label = rf"$\alpha = {cases[i][0]}$, $\tilde\alpha = {cases[i][1]}$: {criteria[i, j]:.2f}"
        plot_theory(
            ax, tops, np.maximum(distances[i, :, j], 1e-9), color, marker="o", label=label
        )
    ax.set(
        yscale="log",
        xlabel="highest degree kept",
        title=["$A_0$ alone", "the error (250)"][j],
    )
axes[0].set(ylabel="distance from quadrature", ylim=(3e-10, 1e7))
axes[0].legend(title=r"$\rho^2 (s^2 - 1)$", loc="upper left", fontsize=8)
axes[1].legend(title=r"$\rho^2 (2 s^2 - 1)$", loc="upper left", fontsize=8)
show(
    fig,
    alt="More terms help when the number in the legend is below one, and do harm when it is above.",
    caption="**More terms can make it worse.** The orange case converges term by term, yet its "
    "error diverges. Distances below $10^{-9}$ are drawn at that level.",
)

# %% [markdown]
# The theorem is not affected, since it defines $A_\ell$ by the integral (249). `predict` uses
# quadrature too.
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
# it as `least_error(d, n_test)` for the paper's teacher, which has $c_1^2 = 3/4$ and $c_2^2 = 1/4$.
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
    def by_search(d, n_test):
        return minimize_scalar(
            lambda n: kernel_formula(PAPER, d, n, n_test), bounds=(1, 1e4)
        ).fun

    check_answer(answer, by_search, at=[(16, 200), (5, 12)], **options)


# %% tags=["answer"]
def least_error(d, n_test):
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
def at_equal_lengths(d, n_test):
    c2, sizes = np.array([3 / 4, 1 / 4]), np.array([d, (d - 1) * (d + 2) / 2])
    return c2 @ (sizes / (sizes + c2 * n_test))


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

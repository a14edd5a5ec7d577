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
# # The teacher in harmonics
#
# Linear attention can only learn labels that are linear in its inputs, and the label
# $\sigma_\star(a^\top x / \sqrt d)$ is not linear in $x$. **In what features is it linear, whatever
# the task $a$?** This page covers (25) to (38).
#
# The idea is that of a Fourier series. On a circle, any function of the angle between $a$ and $x$
# is a sum of terms $\cos k(\phi_a - \phi_x)$, and each of them splits into
# $\cos k\phi_a \cos k\phi_x + \sin k\phi_a \sin k\phi_x$: features of the task, times the same
# features of the input. On a sphere, Gegenbauer polynomials take the place of the cosine of the
# difference, and spherical harmonics that of the features.
#
# As in [the setting](../setting.ipynb), $\sigma_\star$ is the teacher, and the task $a$ and the
# input $x$ are vectors in $d$ dimensions.

# %% tags=["hide-input"]
from math import factorial

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.special import roots_jacobi

from iclnb.book import (
    check_answer,
    check_exact,
    check_rate,
    check_sampled,
    mean_and_se,
    on_sphere,
)
from iclnb.book.by_hand.kernel import label_power, task_vectors
from iclnb.book.teachers import PAPER, RELU, SIGN, TANH
from iclnb.harmonics import dimension, gegenbauer, harmonics, hermite
from iclnb.plotting import (
    Choice,
    Curves,
    Explorer,
    Line,
    Panel,
    Slider,
    plot_theory,
    show,
    use_style,
)
from iclnb.quadrature import sphere_rule

use_style()

# %% tags=["settings"]
TEACHER = RELU  # it has infinitely many degrees, so the learner must miss some
DEGREES = (1, 2)  # those that the learner keeps
DIM = 6  # the input dimension d
SEED = 0

# %% [markdown] tags=["defines-25-26"]
# ## The polynomials of the sphere
#
# **[exact]** The teacher sees one number,
#
# $$
# g = \frac{a^\top x}{\sqrt d}, \qquad a, x \text{ uniform on the sphere of radius } \sqrt d.
# \tag{25}
# $$
#
# Turn the sphere so that $a$ lies along an axis, and $g$ is one coordinate of $x$. To find its
# moments, write a standard Gaussian vector as $z = x R / \sqrt d$, where its length $R$ is
# independent of $x$. Then $\E z_1^{2n} = \E g^{2n} \cdot \E R^{2n} / d^n$. The left side is
# $1 \cdot 3 \cdots (2n-1)$, and $R^2$ is chi-squared, with
# $\E R^{2n} = d (d+2) \cdots (d + 2n - 2)$. Odd moments vanish, and
#
# $$
# \E g^2 = 1, \qquad \E g^4 = \frac{3d}{d+2}, \qquad \E g^6 = \frac{15 d^2}{(d+2)(d+4)}.
# $$

# %% tags=["claim-A1"]
a, x = on_sphere(np.random.default_rng([SEED, 1]), 2, 100_000, DIM)
g = np.sum(a * x, axis=1) / np.sqrt(DIM)
measured, se = mean_and_se(g[:, None] ** [2, 4, 6])
moments = [1, 3 * DIM / (DIM + 2), 15 * DIM**2 / ((DIM + 2) * (DIM + 4))]
check_sampled(
    "Moments of $g$", measured, moments, se, eq=25, wrong={"a Gaussian's": [1, 3, 15]}
)

# %% [markdown]
# So $g$ has variance 1 at every $d$, and tails a little lighter than a Gaussian's. Gram–Schmidt on
# $1, g, g^2, \dots$ now gives the **Gegenbauer polynomials** $P_{k,d}$, which satisfy
#
# $$
# \E[P_{j,d}(g) \thinspace P_{k,d}(g)] = \delta_{jk}, \tag{26}
# $$
#
# where $\delta_{jk}$ is 1 if $j = k$ and 0 otherwise. Odd and even powers are already orthogonal,
# so little has to be subtracted. From $g^2$ we take its mean, 1, and from $g^3$ its part along $g$,
# which is $g \thinspace \E g^4$. Then we divide by the norm of what is left:
#
# | $k$ | what is left | its mean square | $P_{k,d}$ as $d \to \infty$ |
# |---|---|---|---|
# | 0 | $1$ | $1$ | $1$ |
# | 1 | $g$ | $1$ | $g$ |
# | 2 | $g^2 - 1$ | $\E g^4 - 1 = \dfrac{2(d-1)}{d+2}$ | $\dfrac{g^2 - 1}{\sqrt 2}$ |
# | 3 | $g^3 - \dfrac{3d}{d+2} g$ | $\E g^6 - (\E g^4)^2 = \dfrac{6 d^2 (d-1)}{(d+2)^2 (d+4)}$ | $\dfrac{g^3 - 3g}{\sqrt 6}$ |
#
# **[limit: $d \to \infty$]** The moments of $g$ become Gaussian, so the polynomials become the
# orthonormal [Hermite polynomials](../primer/hermite.ipynb) $H_k$ of the last column.
#
# The package computes both families by a recurrence. We compare it with the table, and then test
# (26) with SciPy's quadrature for the density of $g$, which is proportional to
# $(1 - g^2/d)^{(d-3)/2}$.


# %% tags=["claim-A1"]
def first_polynomials(d, g):
    left = np.array([g**0, g, g**2 - 1, g**3 - 3 * d / (d + 2) * g])
    squares = [1, 1, 2 * (d - 1) / (d + 2), 6 * d**2 * (d - 1) / ((d + 2) ** 2 * (d + 4))]
    return left / np.sqrt(squares)[:, None]


nodes, weights = roots_jacobi(10, (DIM - 3) / 2, (DIM - 3) / 2)
nodes, weights = nodes * np.sqrt(DIM), weights / weights.sum()
P = np.array([gegenbauer(k, DIM, nodes) for k in range(7)])
H = np.array([hermite(k, nodes) for k in range(7)])
check_exact("The table", P[:4], first_polynomials(DIM, nodes), wrong={"$H_k$": H[:4]})
wrong = {"the same products of the $H_k$": H * weights @ H.T}
check_exact("Products up to degree 6", P * weights @ P.T, np.eye(7), eq=26, wrong=wrong)

# %% [markdown] tags=["derives-27"]
# ## Splitting the task from the input
#
# The **spherical harmonics** of degree $k$ are the polynomials of degree $k$ on the sphere that are
# orthogonal to all polynomials of lower degree. They are the same functions that the setting
# defined by a vanishing Laplacian. They form a space of dimension
# $D_{k,d} \approx d^k / k!$, and $h_k(x)$ lists an orthonormal basis of it. For degree 1 that is
# $x$ itself. For degree 2 it is the products $x_i x_j$ and the differences of squares, suitably
# scaled.
#
# **[exact]** A rotation maps one orthonormal basis to another, so $h_k(a)^\top h_k(x)$ does not
# change when $a$ and $x$ turn together. It is therefore a function of $g$ alone. It has degree $k$
# and is orthogonal to lower degrees, so it is a multiple of $P_{k,d}(g)$, and its mean square
# tells us which multiple: $a$ and $x$ are independent, so it is
# $\Tr[\E\, h_k(a) h_k(a)^\top \; \E\, h_k(x) h_k(x)^\top] = D_{k,d}$. This is the **addition
# theorem**:
#
# $$
# P_{k,d}\Big(\frac{a^\top x}{\sqrt d}\Big) = \frac{h_k(a)^\top h_k(x)}{\sqrt{D_{k,d}}}. \tag{27}
# $$
#
# Here is degree 2 by hand, followed by the package's harmonics up to degree 4.


# %% tags=["claim-A1"]
def h2(x):
    d = x.shape[1]
    i, j = np.triu_indices(d, 1)
    contrasts = np.linalg.svd(np.ones((1, d)))[2][
        1:
    ]  # orthonormal rows that each sum to zero
    return np.sqrt(1 + 2 / d) * np.hstack(
        [x[:, i] * x[:, j], x**2 @ contrasts.T / np.sqrt(2)]
    )


a, x = on_sphere(np.random.default_rng([SEED, 2]), 2, 100, DIM)
g = np.sum(a * x, axis=1) / np.sqrt(DIM)
cases = [(2, h2(a), h2(x))] + [
    (k, harmonics(a, [k]), harmonics(x, [k])) for k in (1, 2, 3, 4)
]
products = np.array([np.sum(h_a * h_x, axis=1) for _, h_a, h_x in cases])
roots = np.array([[np.sqrt(dimension(k, DIM))] for k, *_ in cases])
P = np.array([gegenbauer(k, DIM, g) for k, *_ in cases])
wrong = {
    "no square root": roots**2 * P,
    "$H_k$": roots * [hermite(k, g) for k, *_ in cases],
}
check_exact(r"$h_k(a)^\top h_k(x)$", products, roots * P, eq=27, wrong=wrong)

# %% [markdown] tags=["derives-28", "defines-29", "quotes-30"]
# ## Expanding the teacher
#
# **[exact]** Expand the teacher in these polynomials, with coefficients
# $c_{k,d} = \E[\sigma_\star(g) P_{k,d}(g)]$, and apply (27) to each term:
#
# $$
# \sigma_\star(g) = \sum_{k \ge 0} c_{k,d} P_{k,d}(g)
# = \sum_{k \ge 0} \frac{c_{k,d}}{\sqrt{D_{k,d}}} \thinspace h_k(a)^\top h_k(x). \tag{28}
# $$
#
# That answers our question: the label is linear in the harmonics of $x$.
#
# **[limit: $d \to \infty$]** The theory uses the simpler Hermite coefficients
# $c_k = \E[\sigma_\star(G) H_k(G)]$ of (29), with $G$ standard normal. For a teacher that does not
# grow too fast,
#
# $$
# c_{k,d} \to c_k, \qquad v_d := \E[\sigma_\star(g)^2] \to 1. \tag{30}
# $$
#
# The paper assumes this, and we test it below. For the teacher of its experiments, (24), we can
# see it directly. That teacher is $\frac{\sqrt3}{2} g + \frac{\sqrt2}{4} (g^2 - 1)$, so the table
# gives its coefficients, and their squares add up to $v_d$:
#
# $$
# c_{1,d} = \frac{\sqrt3}{2}, \qquad c_{2,d} = \frac12 \sqrt{\frac{d-1}{d+2}}, \qquad
# v_d = 1 - \frac{3}{4(d+2)}.
# $$


# %% tags=["claim-A2"]
def in_harmonics(coefficients, a, x):
    """The sum (28), for a dict of coefficients by degree."""
    return sum(
        c
        * np.sum(harmonics(a, [k]) * harmonics(x, [k]), -1)
        / np.sqrt(dimension(k, a.shape[-1]))
        for k, c in coefficients.items()
    )


a, x = on_sphere(np.random.default_rng([SEED, 3]), 2, 100, DIM)
labels = PAPER(np.sum(a * x, axis=1) / np.sqrt(DIM))
c_d = {1: np.sqrt(3) / 2, 2: np.sqrt((DIM - 1) / (DIM + 2)) / 2}
wrong = {"$c_k$ for $c_{k,d}$": in_harmonics({1: np.sqrt(3) / 2, 2: 1 / 2}, a, x)}
check_exact("The paper's teacher", labels, in_harmonics(c_d, a, x), eq=28, wrong=wrong)
check_exact("Its $v_d$", label_power(PAPER, DIM), 1 - 3 / (4 * (DIM + 2)), wrong={"1": 1})

# %% tags=["remove-input"]
Markdown(rf"""The teacher has variance 1 for Gaussian inputs, but **not on the sphere**: $v_d$ is
{label_power(PAPER, 8):.3f} at $d = 8$ and {label_power(PAPER, 16):.3f} at $d = 16$. The whole
deficit falls on degree 2, which has lost {1 - 4 * PAPER.gegenbauer(2, 16) ** 2:.0%} of its variance
at $d = 16$. The paper's formulas take $v_d = 1$. This is X8 in the errata, and one reason why
trained errors lie below the theory at small $d$.""")

# %% [markdown]
# Other teachers need quadrature, but approach their limits at the same rate, $1/d$. A teacher is
# centred for a Gaussian only, so on the sphere it may also have a small constant term $c_{0,d}$,
# which the kernel learner cannot represent.

# %% tags=["claim-A2"]
dims = [2**n for n in range(4, 11)]
c = np.array([TEACHER.hermite(k) for k in range(5)])
on_spheres = np.array([[TEACHER.gegenbauer(k, d) for k in range(5)] for d in dims])
coefficient_gaps = on_spheres - c
power_gaps = np.array([label_power(TEACHER, d) - 1 for d in dims])

total = np.abs(coefficient_gaps).sum(axis=1) + np.abs(power_gaps)
monic = c * np.sqrt([factorial(k) for k in range(5)])
wrong = {r"$H_k$ without its $1/\sqrt{k!}$": np.abs(on_spheres - monic).sum(axis=1)}
check_rate("$v_d$ and $c_{0,d}$ to $c_{4,d}$", dims, total, 1, eq=[29, 30], wrong=wrong)

# %% tags=["hide-input"]
fig, ax = plt.subplots(figsize=(5.6, 3))
lines = {f"$c_{{{k},d}} - c_{k}$": gap for k, gap in enumerate(coefficient_gaps.T)}
for label, gap in (lines | {"$v_d - 1$": power_gaps}).items():
    if np.all(np.abs(gap) > 1e-9):
        plot_theory(ax, dims, np.abs(gap), label=label)
plot_theory(
    ax, dims, 2 / np.array(dims), "guide", linestyle="--", linewidth=1, label="slope $-1$"
)
ax.set(xscale="log", yscale="log", xlabel="dimension $d$", ylabel="size of the gap")
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
show(
    fig,
    alt="The gaps fall along parallel lines of slope minus one on logarithmic axes.",
    caption="**From the sphere to the Gaussian**, for the teacher of this page's settings. Every "
    "gap falls as $1/d$. Those that vanish by symmetry are not drawn.",
)

# %% [markdown]
# **Try it.** Which teachers gain nothing from degree 2? How large must $d$ be before the dots sit
# on the bars? And how much of the sign function is still missing after seven degrees?

# %% tags=["hide-input"]
teachers = {"the paper's, Eq. (24)": PAPER, "ReLU": RELU, "tanh": TANH, "sign": SIGN}


def expansions(name, d, top):
    teacher, degrees = teachers[name], range(top + 1)
    c = np.array([teacher.hermite(k) for k in degrees])
    c_d = np.array([teacher.gegenbauer(k, d) for k in degrees])
    reach = min(3, np.sqrt(d))  # g never leaves [-sqrt(d), sqrt(d)]
    target = Curves(teacher, -3, 3, through=[0])
    gaussian = Curves(lambda g: sum(c[k] * hermite(k, g) for k in degrees), -3, 3)
    spherical = Curves(
        lambda g: sum(c_d[k] * gegenbauer(k, d, g) for k in degrees), -reach, reach
    )
    return [
        Panel(
            target.line(label="teacher", color="guide"),
            gaussian.line(label="Hermite", color="linear", style="dashed"),
            spherical.line(label="Gegenbauer", color="kernel"),
            xlabel="$g$",
            ylabel="label",
            ylim=(-3.5, 6),
            title=f"Up to degree {top}: {np.sum(c**2):.1%} of the variance",
        ),
        Panel(
            Line(degrees, c, "Hermite", "linear", "bars"),
            Line(degrees, c_d, "Gegenbauer", "kernel", "dots"),
            xlabel="degree $k$",
            ylabel="coefficient",
            title=f"Mean square on the sphere: {label_power(teacher, d):.3f}",
        ),
    ]


Explorer(
    expansions,
    name=Choice("Teacher", list(teachers), start="ReLU"),
    d=Slider("Dimension $d$", [3, 4, 8, 16, 32, 128], start=8),
    top=Slider("Highest degree kept", list(range(1, 8)), start=4),
)

# %% [markdown] tags=["defines-31", "derives-32-33"]
# ## What the learner cannot see
#
# **[exact]** The learner keeps a finite set of degrees $\mathcal K$, which makes
# $D = \sum_{k \in \mathcal K} D_{k,d}$ features $h(x)$. Split the sum (28) into the kept terms $f$
# and the residual $r$, as in (31). Different degrees are orthogonal, so for every task
#
# $$
# \E_x[r \thinspace h(x)] = 0, \qquad \E_x[r^2] = \sum_{k \notin \mathcal K} c_{k,d}^2. \tag{32, 33}
# $$
#
# No choice of the attention matrix can predict any part of $r$. We test this on one task.

# %% tags=["claim-A3"]
rng = np.random.default_rng([SEED, 4])
a, x = on_sphere(rng, 1, DIM), on_sphere(rng, 200_000, DIM)
kept = in_harmonics({k: TEACHER.gegenbauer(k, DIM) for k in DEGREES}, a, x)
residual = TEACHER(x @ a[0] / np.sqrt(DIM)) - kept

h = harmonics(x, DEGREES)
measured, se = mean_and_se(residual[:, None] * h)
shift = kept - in_harmonics({k: TEACHER.hermite(k) for k in DEGREES}, a, x)
wrong = {"$f$ built from the $c_k$": shift @ h / len(h)}
rounding = {
    "bias": 1e-12,
    "why": "rounding",
}  # all that is left if the learner misses nothing
check_sampled(r"$\mathbb E[r h]$", measured, 0, se, eq=[31, 32], wrong=wrong, **rounding)

squares = np.array(
    [(k not in DEGREES) * TEACHER.gegenbauer(k, DIM) ** 2 for k in range(60)]
)
measured, se = mean_and_se(residual**2)
tail = {"bias": 2 * squares[30:].sum() + 1e-12, "why": "the degrees beyond 59"}
wrong = {"no constant term": squares[1:].sum()}
check_sampled(
    r"$\mathbb E[r^2]$", measured, squares.sum(), se, eq=33, wrong=wrong, **tail
)

# %% [markdown] tags=["derives-34", "defines-38"]
# **[limit: $d \to \infty$]** All the squared coefficients add up to $v_d$, so the last sum is
# $v_d - \sum_{k \in \mathcal K} c_{k,d}^2$. Only finitely many terms are left, and (30) turns them
# into $\nu_{\rm out}$, the share of the variance outside the learner's degrees:
#
# $$
# \nu_{\rm in} = \sum_{k \in \mathcal K} c_k^2, \qquad \nu_{\rm out} = 1 - \nu_{\rm in}.
# \tag{34, 38}
# $$

# %% tags=["claim-A3"]
nu_out = 1 - sum(TEACHER.hermite(k) ** 2 for k in DEGREES)
leftover = np.array(
    [
        label_power(TEACHER, d) - sum(TEACHER.gegenbauer(k, d) ** 2 for k in DEGREES)
        for d in dims
    ]
)
wrong = {"$c_k$ not squared": leftover - 1 + sum(TEACHER.hermite(k) for k in DEGREES)}
gaps = np.abs(leftover - nu_out) + 1e-6 / np.array(
    dims
)  # a floor, for teachers that leave none
check_rate(r"$\mathbb E[r^2] \to \nu_{\rm out}$", dims, gaps, 1, eq=[34, 38], wrong=wrong)

# %% [markdown] tags=["defines-35", "derives-36-37"]
# For the kept part, collect everything that depends on the task in one **task vector**. The sign
# $\oplus$ stacks the degrees, as $h$ does:
#
# $$
# \theta(a) = \bigoplus_{k \in \mathcal K} c_k \sqrt{\frac{D}{D_{k,d}}} \; h_k(a). \tag{35}
# $$
#
# With $c_{k,d}$ in place of $c_k$, the kept part would be exactly $\theta(a)^\top h(x) / \sqrt D$;
# later pages call this version `exact=True`. As it stands, the difference is
# $\sum_{k \in \mathcal K} (c_{k,d} - c_k) P_{k,d}(g)$, by (27). So by (26) its mean square is
#
# $$
# \E \Big[ f - \frac{\theta(a)^\top h(x)}{\sqrt D} \Big]^2 = \sum_{k \in \mathcal K} (c_{k,d} -
# c_k)^2, \tag{36}
# $$
#
# which falls as $1/d^2$.


# %% tags=["claim-A4"]
def theta(a):
    sizes = {k: dimension(k, a.shape[-1]) for k in sorted(DEGREES)}
    D = sum(sizes.values())
    parts = [
        TEACHER.hermite(k) * np.sqrt(D / n) * harmonics(a, [k]) for k, n in sizes.items()
    ]
    return np.hstack(parts)


a, x = on_sphere(np.random.default_rng([SEED, 5]), 2, 50_000, DIM)
c_d = np.array([TEACHER.gegenbauer(k, DIM) for k in DEGREES])
c = np.array([TEACHER.hermite(k) for k in DEGREES])
kept, h = in_harmonics(dict(zip(DEGREES, c_d, strict=True)), a, x), harmonics(x, DEGREES)
measured, se = mean_and_se(
    (kept - np.sum(theta(a) * h, axis=1) / np.sqrt(h.shape[1])) ** 2
)
wrong = {"a difference of squares": abs(np.sum(c_d**2 - c**2))}
formula = np.sum((c_d - c) ** 2)
check_sampled(
    "The difference", measured, formula, se, eq=[35, 36], wrong=wrong, **rounding
)
check_exact("The copy that later pages use", task_vectors(a, TEACHER, DEGREES), theta(a))

# %% [markdown]
# ## What it means
#
# In the learner's features, a single-index task is a linear task with a residual:
#
# $$
# \sigma_\star\Big(\frac{a^\top x}{\sqrt d}\Big) \approx \frac{\theta(a)^\top h(x)}{\sqrt D} +
# r. \tag{37}
# $$
#
# But the tasks are not spread evenly over those $D$ dimensions. Degree $k$ shares out its variance
# $c_k^2$ among $D_{k,d} \approx d^k / k!$ features, so each feature of a high degree carries a very
# faint signal. Much of the kernel learner's behaviour follows from this. The
# [next page](regression.ipynb) looks at what attention makes of such a task.
#
# ## Exercises
#
# :::{admonition} Exercise 1: a cubic on the sphere
# :class: exercise
# The teacher $H_3(g) = (g^3 - 3g) / \sqrt 6$ has no linear part for Gaussian inputs. On the sphere
# it has one. Derive its $c_{1,d}$, and write it as `linear_part(d)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# $P_{1,d}(g) = g$, so you need only two of the moments at the top of the page.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def linear_part_by_quadrature(d):
    nodes, weights = sphere_rule(d)
    return weights @ (hermite(3, nodes) * nodes)


def mark_1(answer, **options):
    check_answer(answer, linear_part_by_quadrature, at=[3, 8, 50], **options)


# %% tags=["answer"]
def linear_part(d):
    return ...  # your answer


mark_1(linear_part)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# $c_{1,d} = (\E g^4 - 3 \E g^2) / \sqrt 6 = \big(\frac{3d}{d+2} - 3\big) / \sqrt 6 = -\sqrt 6 / (d + 2)$.
# It falls as $1/d$, like every gap in (30).
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda d: -np.sqrt(6) / (d + 2), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: counting harmonics
# :class: exercise
# Use the addition theorem to express $D_{k,d}$ through one value of $P_{k,d}$. Then find $D_{3,d}$
# from the table, and write it as `cubic_harmonics(d)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Put $x = a$ in (27). The left side does not depend on $a$, so you may average the right side.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    counts = [harmonics(np.ones((1, d)), [3]).size for d in (3, 5, 12)]
    check_answer(answer, counts, at=[3, 5, 12], **options)


# %% tags=["answer"]
def cubic_harmonics(d):
    return ...  # your answer


mark_2(cubic_harmonics)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# At $x = a$ we have $g = \sqrt d$, and (27) says that
# $\norm{h_k(a)}^2 = \sqrt{D_{k,d}} \thinspace P_{k,d}(\sqrt d)$ for every $a$. Its average is
# $D_{k,d}$, as each harmonic has mean square 1. So $\norm{h_k(a)}^2 = D_{k,d}$ at every point,
# which the next page needs, and $D_{k,d} = P_{k,d}(\sqrt d)^2$. For $k = 3$, what is left is
# $d^{3/2} (d-1)/(d+2)$ at $g = \sqrt d$. Its square over its mean square is $d (d-1)(d+4) / 6$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda d: d * (d - 1) * (d + 4) / 6, solution=True)

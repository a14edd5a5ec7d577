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
# # The teacher in harmonics
#
# Linear attention can only learn labels that are linear in its inputs, and the label
# $\sigma_\star(a^\top x / \sqrt d)$ is not linear in $x$. **In what features is it linear, whatever
# the task $a$?** This page covers (25) to (38).
#
# The idea is that of a Fourier series. On a circle, let $a$ and $x$ have the angles $\phi_a$ and
# $\phi_x$. Any function of $a^\top x$ is a sum of cosines of multiples of $\phi_a - \phi_x$, and
# each of them splits:
#
# $$
# \cos k(\phi_a - \phi_x) = \cos k\phi_a \cos k\phi_x + \sin k\phi_a \sin k\phi_x.
# $$
#
# The right side is two features of the task, times the same two features of the input. On a sphere,
# Gegenbauer polynomials take the place of the left side, and spherical harmonics that of the
# features.
#
# As in [the setting](../setting.ipynb), $\sigma_\star$ is the teacher, and the task $a$ and the
# input $x$ are vectors in $d$ dimensions.

# %% tags=["hide-input"]
from math import factorial

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.linalg import null_space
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

# %% [markdown] tags=["defines-25"]
# ## The polynomials of the sphere
#
# **[exact]** The teacher sees one number, which the paper calls $g_d$:
#
# $$
# g = \frac{a^\top x}{\sqrt d}, \qquad
# a, x \text{ independent and uniform on the sphere of radius } \sqrt d. \tag{25}
# $$
#
# Turn the sphere so that $a$ lies along the first axis. Then $g$ is the first coordinate of $x$,
# and its odd moments vanish by symmetry. For the even ones, write a standard Gaussian vector as
# $z = x R / \sqrt d$, where its length $R$ is independent of its direction $x$. Taking moments of
# the first coordinate gives
#
# $$
# \E z_1^{2n} = \E g^{2n} \cdot \frac{\E R^{2n}}{d^n}.
# $$
#
# The left side is a Gaussian moment, $1 \cdot 3 \cdots (2n-1)$. And $R^2$ is chi-squared with $d$
# degrees of freedom, so $\E R^{2n} = d (d+2) \cdots (d + 2n - 2)$. Solving for $\E g^{2n}$,
#
# $$
# \E g^2 = 1, \qquad \E g^4 = \frac{3d}{d+2}, \qquad \E g^6 = \frac{15 d^2}{(d+2)(d+4)}.
# $$

# %% tags=["check", "claim-A1"]
# Compare the three moments with those of sampled pairs
a, x = on_sphere(np.random.default_rng([SEED, 1]), 2, 100_000, DIM)
g = np.sum(a * x, axis=1) / np.sqrt(DIM)
measured, se = mean_and_se(g[:, None] ** [2, 4, 6])
moments = [1, 3 * DIM / (DIM + 2), 15 * DIM**2 / ((DIM + 2) * (DIM + 4))]
wrong, partly = {"a Gaussian's": [1, 3, 15]}, {25: "three moments of $g$"}
check_sampled("Moments of $g$", measured, moments, se, partly=partly, wrong=wrong)

# %% [markdown] tags=["defines-26"]
# So $g$ has variance 1 at every $d$, and tails a little lighter than a Gaussian's. Now make the
# powers $1, g, g^2, \dots$ orthonormal, one after another, by the Gram–Schmidt process. The results
# are the **Gegenbauer polynomials** $P_{k,d}$, which satisfy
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
# The package's `gegenbauer(k, d, g)` computes any degree by a recurrence. We compare it with the
# table, and test that its polynomials are orthonormal.


# %%
def first_polynomials(d, g):
    """P_{0,d} to P_{3,d}, from the table."""
    left = np.array([g**0, g, g**2 - 1, g**3 - 3 * d / (d + 2) * g])
    squares = [1, 1, 2 * (d - 1) / (d + 2), 6 * d**2 * (d - 1) / ((d + 2) ** 2 * (d + 4))]
    return left / np.sqrt(squares)[:, None]


# %% tags=["check", "claim-A1"]
# Compare the package's polynomials with the table, and their products with (26)
# SciPy's rule integrates over the density of g, proportional to (1 - g^2/d)^((d-3)/2).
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
# defined by a vanishing Laplacian. They form a space of dimension $D_{k,d} \approx d^k / k!$, and
# the vector $h_k(x)$ lists an orthonormal basis of it, so that $\E[h_k(x) h_k(x)^\top] = I$.
#
# **[exact]** What is the inner product $h_k(a)^\top h_k(x)$? Three observations fix it.
#
# 1. Turning $a$ and $x$ together replaces the basis by another orthonormal basis, which leaves the
#    inner product unchanged. So it depends only on the angle between them, that is, on $g$.
# 2. As a function of $x$ it has degree $k$, and is orthogonal to all lower degrees. So it is a
#    multiple of $P_{k,d}(g)$.
# 3. Its mean square says which multiple. For a fixed $a$, the average over $x$ is
#    $\norm{h_k(a)}^2$. By the first observation, that is the same for every $a$. Each basis
#    function has mean square 1, so $\norm{h_k(a)}^2 = D_{k,d}$.
#
# As $P_{k,d}$ has mean square 1, the multiple is $\sqrt{D_{k,d}}$. This is the **addition
# theorem**:
#
# $$
# P_{k,d}\Big(\frac{a^\top x}{\sqrt d}\Big) = \frac{h_k(a)^\top h_k(x)}{\sqrt{D_{k,d}}}. \tag{27}
# $$
#
# For degree 1, $h_1(x) = x$, and this says $g = g$. For degree 2, the basis holds the products
# $x_i x_j$ and differences of the squares $x_i^2$. We build that one by hand, and take the others
# from the package's `harmonics`.


# %%
def h2(x):
    """An orthonormal basis of degree 2, for each row of x."""
    d = x.shape[1]
    i, j = np.triu_indices(d, 1)
    differences = null_space(np.ones((1, d)))  # orthonormal columns that sum to zero
    products, squares = x[:, i] * x[:, j], x**2 @ differences / np.sqrt(2)
    return np.sqrt(1 + 2 / d) * np.hstack([products, squares])


def addition(h_a, h_x):
    """The right side of (27), from the harmonics of one degree."""
    return np.sum(h_a * h_x, axis=-1) / np.sqrt(h_a.shape[-1])


# %% tags=["check", "claim-A1"]
# Compare the two sides of (27), for our degree 2 and the package's degrees 1 to 4
a, x = on_sphere(np.random.default_rng([SEED, 2]), 2, 100, DIM)
g = np.sum(a * x, axis=1) / np.sqrt(DIM)
cases = [(2, h2(a), h2(x))]
cases += [(k, harmonics(a, [k]), harmonics(x, [k])) for k in (1, 2, 3, 4)]
right_sides = np.array([addition(h_a, h_x) for _, h_a, h_x in cases])
left_sides = np.array([gegenbauer(k, DIM, g) for k, *_ in cases])
roots = np.array([[np.sqrt(dimension(k, DIM))] for k, *_ in cases])
wrong = {
    "no square root": right_sides / roots,
    "$H_k$ for $P_{k,d}$": [hermite(k, g) for k, *_ in cases],
}
check_exact("The addition theorem", left_sides, right_sides, eq=27, wrong=wrong)

# %% [markdown] tags=["derives-28"]
# ## Expanding the teacher
#
# **[exact]** Expand the teacher in the Gegenbauer polynomials, with the coefficients
# $c_{k,d} = \E[\sigma_\star(g) P_{k,d}(g)]$. Then split each polynomial by the addition theorem:
#
# $$
# \sigma_\star(g) = \sum_{k \ge 0} c_{k,d} P_{k,d}(g)
# = \sum_{k \ge 0} \frac{c_{k,d}}{\sqrt{D_{k,d}}} \thinspace h_k(a)^\top h_k(x). \tag{28}
# $$
#
# That answers our question: whatever the task, the label is linear in the harmonics of $x$.
#
# Take the teacher of the paper's experiments, $\frac{\sqrt3}{2} g + \frac{\sqrt2}{4} (g^2 - 1)$.
# Its two terms are multiples of rows 1 and 2 of the table, which gives its coefficients. Their
# squares add up to the mean square of a label, $v_d = \E[\sigma_\star(g)^2]$:
#
# $$
# c_{1,d} = \frac{\sqrt3}{2}, \qquad c_{2,d} = \frac12 \sqrt{\frac{d-1}{d+2}}, \qquad
# v_d = 1 - \frac{3}{4(d+2)}.
# $$


# %%
def in_harmonics(coefficients, a, x):
    """The sum (28), for a dict of coefficients by degree."""
    return sum(
        c * addition(harmonics(a, [k]), harmonics(x, [k]))
        for k, c in coefficients.items()
    )


paper_coefficients = {1: np.sqrt(3) / 2, 2: np.sqrt((DIM - 1) / (DIM + 2)) / 2}

# %% tags=["check", "claim-A2"]
# Compare the sum (28) with the teacher itself, and v_d with quadrature
a, x = on_sphere(np.random.default_rng([SEED, 3]), 2, 100, DIM)
labels = PAPER(np.sum(a * x, axis=1) / np.sqrt(DIM))
wrong = {"$c_k$ for $c_{k,d}$": in_harmonics({1: np.sqrt(3) / 2, 2: 1 / 2}, a, x)}
formula = in_harmonics(paper_coefficients, a, x)
check_exact("The paper's teacher", labels, formula, eq=28, wrong=wrong)
check_exact("Its $v_d$", label_power(PAPER, DIM), 1 - 3 / (4 * (DIM + 2)), wrong={"1": 1})

# %% tags=["remove-input"]
Markdown(rf"""The teacher has variance 1 for Gaussian inputs, but **not on the sphere**: $v_d$ is
{label_power(PAPER, 8):.3f} at $d = 8$ and {label_power(PAPER, 16):.3f} at $d = 16$. The whole
deficit falls on degree 2, which has lost {1 - 4 * PAPER.gegenbauer(2, 16) ** 2:.0%} of its variance
at $d = 16$. The paper's formulas take $v_d = 1$. This is X8 in the errata, and one reason why
trained errors lie below the theory at small $d$.""")

# %% [markdown] tags=["defines-29", "quotes-30"]
# **[limit: $d \to \infty$]** The theory uses coefficients that do not depend on $d$. They are the
# Hermite coefficients, in which a standard normal $G$ takes the place of $g$:
#
# $$
# c_k = \E[\sigma_\star(G) H_k(G)]. \tag{29}
# $$
#
# The paper assumes that the teacher is regular enough for the sphere's quantities to approach the
# Gaussian ones:
#
# $$
# c_{k,d} \to c_k \text{ for each } k, \qquad
# v_d \to \E[\sigma_\star(G)^2] = 1. \tag{30}
# $$
#
# For the paper's teacher we have just seen this, with gaps of order $1/d$. The coefficients of this
# page's teacher, a ReLU, are found by quadrature, and show the same rate. The ReLU also has a small
# constant term $c_{0,d}$, since a teacher has mean zero only for Gaussian inputs. The kernel
# learner cannot represent that term.

# %% tags=["check", "claim-A2"]
# Measure how fast v_d and the first five coefficients approach their limits
dims = [2**n for n in range(4, 11)]
c = np.array([TEACHER.hermite(k) for k in range(5)])
on_spheres = np.array([[TEACHER.gegenbauer(k, d) for k in range(5)] for d in dims])
coefficient_gaps = on_spheres - c
power_gaps = np.array([label_power(TEACHER, d) - 1 for d in dims])

total = np.abs(coefficient_gaps).sum(axis=1) + np.abs(power_gaps)
monic = c * np.sqrt([factorial(k) for k in range(5)])
wrong = {r"$H_k$ without its $1/\sqrt{k!}$": np.abs(on_spheres - monic).sum(axis=1)}
check_rate("Sphere to Gaussian", dims, total, 1, eq=30, wrong=wrong)

# %% tags=["hide-input"]
# Draw each gap against d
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
# The explorer: a teacher and its two expansions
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

# %% [markdown] tags=["defines-31", "derives-32-34", "defines-38"]
# ## What the learner cannot see
#
# **[exact]** The learner keeps a finite set $\mathcal K$ of degrees. Its feature map $h(x)$ stacks
# their harmonics, $D = \sum_{k \in \mathcal K} D_{k,d}$ in all. Split the teacher's expansion into
# the kept part $f$ and the **residual** $r$:
#
# $$
# f = \sum_{k \in \mathcal K} \frac{c_{k,d}}{\sqrt{D_{k,d}}} \thinspace h_k(a)^\top h_k(x),
# \qquad r = \sigma_\star\Big(\frac{a^\top x}{\sqrt d}\Big) - f. \tag{31}
# $$
#
# The residual holds only the other degrees, and different degrees are orthogonal. So for every
# task, it is uncorrelated with every feature:
#
# $$
# \E_x[r \thinspace h_k(x)] = 0, \qquad k \in \mathcal K. \tag{32}
# $$
#
# The prediction is linear in the features of the query, so no attention matrix can predict any part
# of $r$. How large is it? It is a sum of orthonormal polynomials, so its mean square is the sum of
# their squared coefficients:
#
# $$
# \E_x[r^2] = \sum_{k \notin \mathcal K} c_{k,d}^2. \tag{33}
# $$
#
# **[limit: $d \to \infty$]** This sum has infinitely many terms, but the squares of *all* the
# coefficients add up to $v_d$. That leaves finitely many terms, and each can be replaced by its
# Gaussian limit:
#
# $$
# \sum_{k \notin \mathcal K} c_{k,d}^2 = v_d - \sum_{k \in \mathcal K} c_{k,d}^2
# \;\to\; 1 - \sum_{k \in \mathcal K} c_k^2 = \sum_{k \notin \mathcal K} c_k^2. \tag{34}
# $$
#
# So the teacher's variance falls into two shares, inside and outside the learner's degrees:
#
# $$
# \nu_{\rm in} = \sum_{k \in \mathcal K} c_k^2, \qquad
# \nu_{\rm out} = \sum_{k \notin \mathcal K} c_k^2 = 1 - \nu_{\rm in}. \tag{38}
# $$


# %%
def kept_part(a, x):
    """f of (31)."""
    return in_harmonics({k: TEACHER.gegenbauer(k, DIM) for k in DEGREES}, a, x)


def residual_power(d):
    """The mean square of r, by the equality in (34)."""
    return label_power(TEACHER, d) - sum(TEACHER.gegenbauer(k, d) ** 2 for k in DEGREES)


nu_out = 1 - sum(TEACHER.hermite(k) ** 2 for k in DEGREES)

# %% tags=["check", "claim-A3"]
# Compare (32) to (34) with the sampled residual of one task, and take d to its limit
rng = np.random.default_rng([SEED, 4])
a, x = on_sphere(rng, 1, DIM), on_sphere(rng, 200_000, DIM)
kept, h = kept_part(a, x), harmonics(x, DEGREES)
residual = TEACHER(x @ a[0] / np.sqrt(DIM)) - kept

measured, se = mean_and_se(residual[:, None] * h)
shift = kept - in_harmonics({k: TEACHER.hermite(k) for k in DEGREES}, a, x)
wrong = {"$c_k$ in (31), which leaves a remainder in (32)": shift @ h / len(h)}
# Rounding is all that is left if the learner misses nothing.
rounding = {"bias": 1e-12, "why": "rounding"}
check_sampled(r"$\mathbb E[r h]$", measured, 0, se, eq=[31, 32], wrong=wrong, **rounding)

squares = np.array(
    [(k not in DEGREES) * TEACHER.gegenbauer(k, DIM) ** 2 for k in range(60)]
)
measured, se = mean_and_se(residual**2)
formula = np.array([squares.sum(), residual_power(DIM)])
tail = {"bias": 2 * squares[30:].sum() + 1e-12, "why": "the degrees beyond 59"}
wrong = {
    "(33) without the constant term": formula - [squares[0], 0],
    "(34) with 1 for $v_d$": formula + [0, 1 - label_power(TEACHER, DIM)],
}
check_sampled(
    r"$\mathbb E[r^2]$", measured, formula, se, eq=[33, 34], wrong=wrong, **tail
)

leftover = np.array([residual_power(d) for d in dims])
unsquared = 1 - sum(TEACHER.hermite(k) for k in DEGREES)
wrong = {"(34) and (38) with $c_k$ not squared": leftover - unsquared}
# The second term keeps the gap above zero for a teacher that leaves no residual.
gaps = np.abs(leftover - nu_out) + 1e-6 / np.array(dims)
check_rate(r"Its limit $\nu_{\rm out}$", dims, gaps, 1, eq=[34, 38], wrong=wrong)

# %% [markdown] tags=["defines-35", "derives-36-37"]
# ## The task as a vector
#
# In the kept part, collect everything that depends on the task in one **task vector** with $D$
# entries. The sign $\oplus$ stacks the degrees, in the same order as $h$:
#
# $$
# \theta(a) = \bigoplus_{k \in \mathcal K} c_k \sqrt{\frac{D}{D_{k,d}}} \; h_k(a). \tag{35}
# $$
#
# **[exact]** If this had $c_{k,d}$ in place of $c_k$, then $\theta(a)^\top h(x) / \sqrt D$ would be
# $f$, term by term. (In the code of later pages, `exact=True` asks for that version.) As it stands,
# the two differ by $\sum_{k \in \mathcal K} (c_{k,d} - c_k) P_{k,d}(g)$. The polynomials are
# orthonormal, so the mean square of this difference is
#
# $$
# \E_{a,x} \Big[ f - \frac{\theta(a)^\top h(x)}{\sqrt D} \Big]^2
# = \sum_{k \in \mathcal K} (c_{k,d} - c_k)^2 \;\to\; 0. \tag{36}
# $$
#
# **[limit: $d \to \infty$]** It falls as $1/d^2$. Writing $o_{L^2}(1)$ for a term whose mean square
# tends to zero, we have
#
# $$
# f = \frac{\theta(a)^\top h(x)}{\sqrt D} + o_{L^2}(1). \tag{37}
# $$


# %%
def theta(a):
    """The task vector (35), for each row of a."""
    sizes = {k: dimension(k, a.shape[-1]) for k in sorted(DEGREES)}
    D = sum(sizes.values())
    return np.hstack(
        [TEACHER.hermite(k) * np.sqrt(D / sizes[k]) * harmonics(a, [k]) for k in sizes]
    )


# %% tags=["check", "claim-A4"]
# Compare (36) with the sampled difference, and theta with the copy that later pages use
a, x = on_sphere(np.random.default_rng([SEED, 5]), 2, 50_000, DIM)
c_d = np.array([TEACHER.gegenbauer(k, DIM) for k in DEGREES])
c = np.array([TEACHER.hermite(k) for k in DEGREES])
h = harmonics(x, DEGREES)
linear = np.sum(theta(a) * h, axis=1) / np.sqrt(h.shape[1])
measured, se = mean_and_se((kept_part(a, x) - linear) ** 2)
shares = np.array([dimension(k, DIM) for k in DEGREES]) / h.shape[1]
wrong = {
    "(35) without its root": np.sum((c_d - c * np.sqrt(shares)) ** 2),
    "(36) as a difference of squares": abs(np.sum(c_d**2 - c**2)),
}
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
# \sigma_\star\Big(\frac{a^\top x}{\sqrt d}\Big) \approx \frac{\theta(a)^\top h(x)}{\sqrt D} + r.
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
# The coefficient is $\E[H_3(g) \thinspace g]$, so
#
# $$
# c_{1,d} = \frac{\E g^4 - 3 \E g^2}{\sqrt 6} = \frac{1}{\sqrt 6} \Big( \frac{3d}{d+2} - 3 \Big)
# = -\frac{\sqrt 6}{d + 2}.
# $$
#
# It falls as $1/d$, like the gaps of the ReLU.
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
# Put $x = a$ in the addition theorem, and recall the length of $h_k(a)$.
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
# At $x = a$ we have $g = \sqrt d$, and the addition theorem says that
# $\norm{h_k(a)}^2 = \sqrt{D_{k,d}} \thinspace P_{k,d}(\sqrt d)$ for every $a$. The left side is
# $D_{k,d}$, so $D_{k,d} = P_{k,d}(\sqrt d)^2$. For $k = 3$, the table's polynomial
# $g^3 - \frac{3d}{d+2} g$ equals $d^{3/2} (d-1)/(d+2)$ at $g = \sqrt d$. Square that, and divide by
# the mean square in the table, to get $d (d-1)(d+4) / 6$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda d: d * (d - 1) * (d + 4) / 6, solution=True)

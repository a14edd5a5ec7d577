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
# # Laplace's method and saddle points
#
# A probability or a volume for $p$ weights is a product of $p$ factors, so it has the form
# $e^{p\Phi}$, with $\Phi$ of order 1. **What is the integral of such a function, when $p$ is
# large?** Only its peak matters. So in place of an integral we solve an equation, for the place of
# the peak.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import trapezoid
from scipy.special import gammaln, logsumexp
from scipy.stats import binom, chi2

from iclnb.book import check_answer, check_exact, check_rate
from iclnb.plotting import plot_theory, show, use_style

use_style()

# %% tags=["settings"]
SIZES = [10, 40, 160, 640]
OVERLAP = 1.6  # the value of q that is imposed below

# %% [markdown]
# ## A peak takes all
#
# **[limit: $p \to \infty$]** Let $\Phi(t)$ have a single highest point $t_\star$, with the
# curvature $a = -\Phi''(t_\star) > 0$. Near it, by Taylor's formula,
#
# $$
# p\,\Phi(t) \approx p\,\Phi(t_\star) - \frac{pa}2 (t - t_\star)^2 .
# $$
#
# So $e^{p\Phi}$ is a bell curve of width $1/\sqrt{pa}$, and everything farther off is exponentially
# smaller. Over that width the next term, $p\,(t - t_\star)^3$, is only of order $p^{-1/2}$. It is
# odd about the peak, so its effect on the area is smaller still. The
# [Gaussian integral](gaussian_integrals.ipynb) (P1) gives the area:
#
# $$
# \int \mathrm dt\, e^{p\Phi(t)} = e^{p\Phi(t_\star)} \sqrt{\frac{2\pi}{pa}}\;
# \big(1 + O(1/p)\big) . \tag{P7}
# $$
#
# This is *Laplace's method*. Mostly we want only $\frac1p \log$ of the integral. Then even the
# square root drops out, and the answer is $\max_t \Phi$.


# %%
def log_integral(p, peak, a):
    """The logarithm of (P7), from the height and the curvature of the peak."""
    return p * peak + np.log(2 * np.pi / (p * a)) / 2


# %% [markdown]
# Try $\Phi(t) = \log t - t$ on $t > 0$. It peaks at $t_\star = 1$, with the height $-1$ and
# $a = 1$. The exact integral is $p!/p^{p+1}$, so here (P7) is Stirling's formula for $p!$. The gap
# between the two logarithms should fall like $1/p$.

# %% tags=["check"]
# Compare (P7) with the exact integral, as p grows
sizes = np.array(SIZES)
exact = gammaln(sizes + 1) - (sizes + 1) * np.log(sizes)
gaps = exact - log_integral(sizes, peak=-1, a=1)
check_rate("Laplace's method", sizes, gaps, 1, wrong={"no width": exact + sizes})

# %% [markdown]
# ## Counting with a constraint
#
# Here is the question that the replica method asks. Draw $w \in \mathbb R^p$ with independent
# standard normal entries. An inner product divided by $p$ is called an *overlap*, and that of $w$
# with itself, $|w|^2/p$, is near 1. How unlikely is another value $q$? The probability density of
# $|w|^2$ at the point $pq$ is
#
# $$
# P(q) = \E\, \delta\big(|w|^2 - pq\big) .
# $$
#
# We find it in three steps.
#
# **[exact]** *Write the delta function as an integral of waves*, as in (P6). It is tidier to call
# the frequency $k/2$:
#
# $$
# P(q) = \int \frac{\mathrm dk}{4\pi}\, e^{-\mathrm ikpq/2}\; \E\, e^{\mathrm ik |w|^2/2} .
# $$
#
# **[exact]** *Separate the coordinates.* This is what the waves were for: $|w|^2$ is a sum, so its
# exponential is a product of $p$ independent factors. Each is a Gaussian integral (P1), with no
# field and the complex curvature $1 - \mathrm ik$:
#
# $$
# \E\, e^{\mathrm ik w_j^2/2} =
# \int \frac{\mathrm dw_j}{\sqrt{2\pi}}\, e^{-(1 - \mathrm ik) w_j^2/2} = (1 - \mathrm ik)^{-1/2} .
# $$
#
# Write $\hat q = \mathrm ik$, and collect the $p$ factors in the exponent:
#
# $$
# P(q) = \int \frac{\mathrm dk}{4\pi}\, e^{p\,\Phi(\hat q)}, \qquad
# \Phi(\hat q) = -\tfrac12 \hat q\, q - \tfrac12 \log(1 - \hat q) . \tag{P8}
# $$
#
# The variable $\hat q$ is the *conjugate* of $q$. It runs up the imaginary axis.
#
# **[limit: $p \to \infty$]** *Move the path.* On that axis $e^{p\Phi}$ oscillates, and its positive
# and negative parts nearly cancel, so Laplace's method does not apply yet. We borrow one fact from
# complex analysis, Cauchy's theorem: the path of an integral may be moved without changing its
# value, so long as it crosses no point where the integrand is singular. Ours is singular only on
# the real axis, from $\hat q = 1$ on. So slide the vertical path sideways, until it passes through
# the point where
#
# $$
# \Phi'(\hat q_\star) = -\frac q2 + \frac1{2(1 - \hat q_\star)} = 0, \qquad \text{that is}
# \qquad \hat q_\star = 1 - 1/q .
# $$
#
# The second derivative there is $q^2/2$. On the new path a step is $\mathrm ik$, whose square is
# negative:
#
# $$
# \Phi(\hat q_\star + \mathrm ik) \approx \Phi(\hat q_\star) - \frac{q^2}4\, k^2 .
# $$
#
# This is a real peak in $k$, with no oscillation. So Laplace's method (P7) applies, with the
# curvature $a = q^2/2$:
#
# $$
# P(q) \approx \frac{e^{p\,\Phi(\hat q_\star)}}{q \sqrt{4\pi p}}, \qquad
# \Phi(\hat q_\star) = \tfrac12 (1 - q + \log q) . \tag{P9}
# $$
#
# Along the real axis the same point is a minimum of $\Phi$, which is why it is called a
# *saddle point*.


# %%
def exponent(q_hat, q=OVERLAP):  # Phi of (P8)
    return -q_hat * q / 2 - np.log(1 - q_hat) / 2


def saddle_point(q=OVERLAP):
    return 1 - 1 / q


def log_density(p, q=OVERLAP):  # the logarithm of (P9)
    peak = exponent(saddle_point(q), q)
    return log_integral(p, peak, a=q**2 / 2) - np.log(4 * np.pi)


# %% [markdown]
# We can test all this, because the exact answer is known: $|w|^2$ has the chi-squared law. Both
# paths should give it exactly, and (P9) should approach it.

# %% tags=["check"]
# Compare (P8) on both paths, at p = 20, and (P9) with the chi-squared density
k = np.linspace(-12, 12, 4801)
paths = [np.exp(20 * exponent(shift + 1j * k)).real for shift in (0, saddle_point())]
density = chi2.pdf(20 * OVERLAP, df=20)
check_exact(
    "Both paths of (P8)",
    trapezoid(paths, k) / (4 * np.pi),
    density,
    digits=6,
    wrong={"$2\\pi$ for $4\\pi$": 2 * density},
)

gaps = chi2.logpdf(sizes * OVERLAP, df=sizes) - log_density(sizes)
moved = sizes * (exponent(saddle_point()) - exponent(0))
check_rate(
    "The saddle point (P9)",
    sizes,
    gaps,
    1,
    wrong={"the peak of the first path": gaps + moved},
)

# %% tags=["hide-input"]
# Draw the integrand on both paths, and the exponent near the saddle point
saddle = saddle_point()
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.1))
for shift, color, label in [
    (0, "guide", r"Re $\hat q = 0$"),
    (saddle, "feature", r"Re $\hat q = \hat q_\star$"),
]:
    steps = np.linspace(-0.8, 0.8, 321)
    values = np.exp(60 * exponent(shift + 1j * steps)).real
    plot_theory(left, steps, values / values.max(), color, label=label)
left.set(xlabel="$k$", ylabel="integrand over its peak, $p = 60$")
left.legend(loc="upper right", fontsize="small", handlelength=1)
steps = np.linspace(-0.7, 0.7, 101) / OVERLAP
plot_theory(right, steps, exponent(saddle + steps), "kernel", label="along the real axis")
plot_theory(
    right, steps, exponent(saddle + 1j * steps).real, "feature", label="along the path"
)
right.set(xlabel=r"distance from $\hat q_\star$", ylabel=r"Re $\Phi$")
right.legend()
show(
    fig,
    alt="Left: the integrand oscillates on the first path and is one bell on the second. "
    "Right: the exponent has a minimum along the real axis and a maximum along the path.",
    caption=f"**A saddle point**, for $q = {OVERLAP}$. On the path through it the integrand is a "
    "plain bell (left). The same point is a minimum along the real axis (right).",
)

# %% [markdown]
# ## The recipe
#
# 1. Fix each overlap by a delta function, and write that as an integral over a conjugate.
# 2. Integrate over each coordinate of $w$ separately. This gives $e^{p\Phi}$, where $\Phi$ depends
#    on a few numbers only.
# 3. Set all derivatives of $\Phi$ to zero.
#
# The conjugates start out imaginary, but are real at the saddle point, so from now on we treat them
# as real. The point is then a maximum in some directions and a minimum in others. So we look for a
# *stationary* point, and never simply maximise.
#
# The conjugate has a plain meaning too. Multiply the density of $w$ by $e^{\hat q_\star |w|^2/2}$.
# Each entry is then normal with the variance $1/(1 - \hat q_\star) = q$, so the rare overlap has
# become the typical one. The conjugate is the Lagrange multiplier of the constraint.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Let $w$ have $p$ entries $\pm 1$, each with probability one half. The chance that their mean is
# $m$ behaves like $e^{p\Phi}$. Find $\Phi$ by the recipe, and write it as `log_chance(m)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# With the conjugate $\hat m$, each entry gives $\E\, e^{\hat m w} = \cosh \hat m$. So the exponent
# is $-\hat m m + \log\cosh \hat m$. Make it stationary in $\hat m$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_counting(m, size=10**7):
        return binom.logpmf(round(size * (1 + m) / 2), size, 0.5) / size

    check_answer(answer, by_counting, at=[0.2, -0.9], rtol=1e-4, **options)


# %% tags=["answer"]
def log_chance(m):
    return ...  # your answer


mark_1(log_chance)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The derivative vanishes at $\tanh \hat m = m$, where $\cosh \hat m = (1 - m^2)^{-1/2}$. So
# $\Phi = -m \operatorname{artanh} m - \frac12 \log(1 - m^2)$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda m: -m * np.arctanh(m) - np.log(1 - m**2) / 2, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Laplace's method also turns a minimum into an integral. For the loss
# $\mathcal L(w) = \frac12 (y - w)^2 + \frac\lambda2 w^2$ of one weight $w$, find
#
# $$
# \lim_{\beta \to \infty} -\frac1\beta \log \int \mathrm dw\, e^{-\beta \mathcal L(w)} .
# $$
#
# Write it as `cold_limit(y, ridge)`, where `ridge` is $\lambda$. Physicists call $1/\beta$ the
# temperature, hence the name.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Here $\beta$ plays the part of $p$, and $-\mathcal L$ that of $\Phi$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_integrating(y, ridge, beta=1e6):
        w, step = np.linspace(-4, 4, 80_001, retstep=True)
        return -logsumexp(-beta * ((y - w) ** 2 + ridge * w**2) / 2, b=step) / beta

    check_answer(answer, by_integrating, at=[(2, 0.5), (-1, 3)], rtol=1e-4, **options)


# %% tags=["answer"]
def cold_limit(y, ridge):
    return ...  # your answer


mark_2(cold_limit)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The limit is $\min_w \mathcal L$. The minimiser is $y/(1 + \lambda)$, and the minimum is
# $\lambda y^2/(2 + 2\lambda)$. This is the first step of every replica calculation of training.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda y, ridge: ridge * y**2 / (2 * (1 + ridge)), solution=True)

# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\err': '\mathcal{E}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Laplace's method and saddle points
#
# With $p$ weights, probabilities and volumes behave like $e^{p \times \text{something}}$. **What is
# an integral of such a function, when $p$ is large?** It is its largest value, and little else
# matters. That turns integrals into equations.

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
# **[limit: $p \to \infty$]** Let $\Phi(t)$ have a single highest point $t_\star$. Near it,
# $\Phi(t) \approx \Phi(t_\star) - \frac12 a (t - t_\star)^2$, with $a = -\Phi''(t_\star)$. So
# $e^{p\Phi}$ is a bell of width $1/\sqrt{pa}$, over which the cubic term in $p\Phi$ is only of
# order $p^{-1/2}$. Everything farther off is exponentially smaller. By the [Gaussian
# integral](gaussian_integrals.ipynb) (P1),
#
# $$
# \int \mathrm dt\, e^{p\Phi(t)} = e^{p\Phi(t_\star)} \sqrt{\frac{2\pi}{pa}}\; \big(1 +
# O(1/p)\big) . \tag{P7}
# $$
#
# This is *Laplace's method*. Mostly we want only $\frac1p \log$ of the integral. Then even the
# square root drops out, and the answer is $\max_t \Phi$.
#
# Try $\Phi = \log t - t$, which has $t_\star = 1$ and $a = 1$. The exact integral over $t > 0$ is
# $p!/p^{p+1}$, so (P7) is Stirling's formula.

# %%
p = np.array(SIZES)
exact = gammaln(p + 1) - (p + 1) * np.log(p)  # the logarithm of the integral
laplace = -p + np.log(2 * np.pi / p) / 2
check_rate("Laplace's method", p, exact - laplace, 1, wrong={"no width": exact + p})

# %% [markdown]
# ## Counting with a constraint
#
# Here is the question that the replica method asks. Draw $w \in \mathbb R^p$ with independent
# standard normal entries. Its *overlap* with itself, $|w|^2/p$, is near 1. How unlikely is another
# value $q$? The density of $|w|^2$ at $pq$ is $P(q) = \E\, \delta(pq - |w|^2)$. We go in three
# steps.
#
# **[exact]** *Write the delta as waves*, by (P6). It is tidier to call the frequency $k/2$:
#
# $$
# P(q) = \int \frac{\mathrm dk}{4\pi}\, e^{-\mathrm ikpq/2}\; \E\, e^{\mathrm ik |w|^2/2} .
# $$
#
# **[exact]** *Separate the coordinates.* This is what the waves were for: $|w|^2$ is a sum, so its
# exponential is a product. By (P1) with no field and the complex curvature $a = 1 - \mathrm ik$,
# each coordinate gives $(1 - \mathrm ik)^{-1/2}$. With the name $\hat q = \mathrm ik$,
#
# $$
# P(q) = \int \frac{\mathrm dk}{4\pi}\, e^{p\,\Phi(\hat q)}, \qquad \Phi(\hat q) = -\tfrac12
# \hat q\, q - \tfrac12 \log(1 - \hat q) . \tag{P8}
# $$
#
# The variable $\hat q$ is the *conjugate* of $q$. It runs along the imaginary axis.
#
# **[limit: $p \to \infty$]** *Move the path.* On that axis $e^{p\Phi}$ oscillates, and its peak
# says nothing, as the oscillations cancel. But $\Phi$ is analytic for
# $\operatorname{Re} \hat q < 1$, so by Cauchy's theorem we may slide the vertical path sideways
# without changing the integral. Slide it through the point where
#
# $$
# \Phi'(\hat q) = 0, \qquad \text{that is} \qquad \hat q_\star = 1 - 1/q .
# $$
#
# There $\Phi(\hat q_\star + \mathrm ik) \approx \Phi(\hat q_\star) - \frac12 \Phi'' k^2$, with
# $\Phi'' = q^2/2$. The oscillation has stopped, we have a real peak, and (P7) applies:
#
# $$
# P(q) \approx \frac{e^{p\,\Phi(\hat q_\star)}}{q \sqrt{4\pi p}}, \qquad \Phi(\hat q_\star) =
# \tfrac12 (1 - q + \log q) . \tag{P9}
# $$


# %%
def exponent(q_hat):
    return -q_hat * OVERLAP / 2 - np.log(1 - q_hat) / 2


saddle = 1 - 1 / OVERLAP
k = np.linspace(-12, 12, 4801)
paths = [np.exp(20 * exponent(shift + 1j * k)).real for shift in (0, saddle)]
density = chi2.pdf(20 * OVERLAP, df=20)  # the known law of |w|^2, at p = 20
check_exact(
    "Both paths of (P8) give the density",
    trapezoid(paths, k) / (4 * np.pi),
    density,
    digits=6,
    wrong={"$2\\pi$ for $4\\pi$": 2 * density},
)

known, width = chi2.logpdf(p * OVERLAP, df=p), np.log(OVERLAP * np.sqrt(4 * np.pi * p))
check_rate(
    "The saddle point (P9)",
    p,
    known - (p * exponent(saddle) - width),
    1,
    wrong={"the peak of the first path": known - (p * exponent(0) - width)},
)

# %% tags=["hide-input"]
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
# 1. Fix each overlap by a delta function, and write that with a conjugate.
# 2. The coordinates separate, which gives $e^{p\Phi}$ with a function $\Phi$ of a few numbers.
# 3. Set all derivatives of $\Phi$ to zero.
#
# The conjugates start out imaginary and end up real, so from now on we treat them as real. One
# trace of the detour remains: the point is a maximum in some directions and a minimum in others. So
# we look for a *stationary* point, and never simply maximise. The conjugate has a plain meaning
# too. Weighting $w$ by $e^{\hat q_\star |w|^2/2}$ makes its variance $1/(1 - \hat q_\star) = q$: it
# is the force that makes the constraint typical, a Lagrange multiplier.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Let $w$ have $p$ entries $\pm 1$, each with probability one half. The chance that their mean is
# $m$ behaves like $e^{p\Phi}$. Find $\Phi$, and write it as `log_chance(m)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# With the conjugate $\hat m$, each entry gives $\E\, e^{\hat m w} = \cosh \hat m$. So the exponent
# is $-\hat m m + \log\cosh \hat m$.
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
# $\mathcal L(w) = \frac12 (y - w)^2 + \frac\lambda2 w^2$, find the limit of
# $-\frac1\beta \log \int \mathrm dw\, e^{-\beta \mathcal L(w)}$ as $\beta \to \infty$. Write it as
# `cold_limit(y, ridge)`, where `ridge` is $\lambda$.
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
# $\lambda y^2/2(1 + \lambda)$. This is the first step of every replica calculation of training.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda y, ridge: ridge * y**2 / (2 * (1 + ridge)), solution=True)

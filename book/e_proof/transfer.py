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
# # From training lengths to test lengths
#
# We know that [the trained readout](best_readout.ipynb) $g$ is close to the Gaussian readout
# $\Phi_\rho$, on average over *training* scores. But a test context has another length, and its
# scores fall in other places. **Is the readout still right on those?** Lemma 5 says that it is, and
# then the test error becomes a Gaussian integral. This page covers (388)–(412).
#
# Recall that a normalized score is $X = A S$: the summary's normalized length $A \approx 1$, times
# a coordinate $S$ of the query. In training, with $L$ demonstrations, the readout receives $X_L$.
# In the test, with $\Lt$, it receives $s X_{\Lt}$, where $s$ is the stretch. We write $\E_{\rm tr}$
# and $\E_{\rm te}$ for averages over these two laws of the score, which the paper calls $P_d$ and
# $Q_d$. The typical overlap with the task is $\rho$ in training and $u$ in the test.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from iclnb.book import (
    check_answer,
    check_exact,
    check_rate,
    check_sampled,
    check_that,
    mean_and_se,
)
from iclnb.book.by_hand.gaussian import gaussian_density
from iclnb.book.by_hand.proof import (
    best_readout,
    channel_error,
    extrapolate,
    feature_error,
    fit_readout,
    limit_correlation,
    query_rule,
    risks,
    sample_contexts,
    scale_and_correlation,
    smoothed,
    whole_scores,
)
from iclnb.book.by_hand.sampling import coordinate
from iclnb.book.teachers import LINEAR, PAPER, RELU
from iclnb.harmonics import hermite
from iclnb.plotting import COLORS, plot_theory, plot_trained, show, table, use_style
from iclnb.quadrature import gaussian_rule

use_style()

# %% tags=["settings"]
TEACHER = PAPER
ALPHA = 2  # training demonstrations per dimension, L / d
STRETCH = 1.5  # s in the Gaussian examples. They need s > 1
SEED = 0

# %% [markdown] tags=["derives-388"]
# ## What could go wrong
#
# The training score is close to $\mathcal N(0, 1)$, and the test score to $\mathcal N(0, s^2)$.
# With $\alpha = L / d$ and $b = \mu_d^2 / v_d$, we found that
# $s^2 = (\alpha b + L / \Lt) / (\alpha b + 1)$. This is a weighted average of 1 and $L / \Lt$. So
# [Assumption 4](appendix_e.ipynb#What-we-assume) gives two constants with
#
# $$
# 0 < s_- \le s \le s_+ < \infty. \tag{388}
# $$
#
# Let $f$ be the difference between two readouts. We would like to say: if $\E_{\rm tr} f^2 \to 0$,
# then $\E_{\rm te} f^2 \to 0$. That is false, even for exact Gaussians. If $s > 1$, large scores
# are far more common in the test than in training. Take for $f$ a step, zero up to a far point $t$,
# and beyond it just tall enough that $\E_{\rm te} f^2 = 1$. Here are its moments, for growing $t$.


# %%
def step_moment(t, m, spread):
    """The mean of f^m under N(0, spread^2). ndtr is the normal distribution function."""
    height = ndtr(-t / STRETCH) ** -0.5
    return height**m * ndtr(-t / spread)


# %% tags=["check", "claim-E18"]
# The step's second moment in the test, and two of its moments in training
starts, high = np.array([2, 4, 6, 8]) * STRETCH / 1.5, 2 * int(STRETCH**2 + 1)
check_exact("The mean square in the test", step_moment(starts, 2, STRETCH), 1)
second, higher = step_moment(starts, 2, 1), step_moment(starts, high, 1)
check_that(
    "In training the mean square falls, and a higher moment grows",
    np.all(np.diff(second) < 0) and higher[-1] > higher[0],
    f"they end at {second[-1]:.1e} and {higher[-1]:.1e}",
)

# %% tags=["remove-input"]
table(
    zip(starts, [1] * 4, second, higher, strict=True),
    [
        "$t$",
        r"$\mathbb E_{\rm te} f^2$",
        r"$\mathbb E_{\rm tr} f^2$",
        rf"$\mathbb E_{{\rm tr}} f^{{{high}}}$",
    ],
    (".3g", "g", ".1e", ".1e"),
)

# %% [markdown] tags=["derives-389-398"]
# The mean square in training vanishes, while that in the test stays 1. But look at the last column.
# The step has to be so tall that a higher moment grows without bound, even in training. Lemma 5
# says that this is in essence the only way to fail.
#
# :::{admonition} Lemma 5 (from training scores to test scores)
# :class: theorem
# Let the function $f$ depend on $d$, and suppose three things.
#
# 1. Its mean square vanishes in training: $\E_{\rm tr} f^2 \to 0$.
# 2. For every $m$, the moment $\E_{\rm tr} |f|^m$ stays bounded as $d$ grows.
# 3. For some fixed power $K$, we have $|f(x)| \le d^{\,K}$ wherever a training or test score can
#    fall.
#
# Then, under Assumptions 3 and 4,
#
# $$
# \E_{\rm te} f^2 \longrightarrow 0. \tag{389}
# $$
# :::
#
# ## The proof, in three cases
#
# **[limit: $d \to \infty$]** Fix two small exponents, $0 < \beta < \min(\varepsilon, 1) / 4$ and
# $0 < \tau < \min(1/4,\, \beta / 2)$. As before, a context is *good* if $|A - 1| \le d^{-\beta}$.
# At either length, and for every power $M$, [Lemma 2 gave](concentration.ipynb#Three-consequences)
#
# $$
# \mathbb P(\text{bad}) \le C_M\, d^{-M}. \tag{390}
# $$
#
# Call a score $x$ *moderate* if $|x| \le d^{\,\tau}$, and *huge* otherwise. A test prompt has a
# good context and a moderate score, or a good context and a huge score, or a bad context. In the
# first case we can compare the two laws. The other two are so rare that the crude bound $d^{\,K}$
# is enough.
#
# ### A good context and a moderate score
#
# Let $p_{\rm tr}$ and $p_{\rm te}$ be the densities of the two scores, given that the context is
# good; the paper writes $p_d^{\rm g}$ and $q_d^{\rm g}$. At a fixed length $A = a$, the score $a S$
# has the density $p_d(x / a) / a$. For good $a$ and moderate $x$, its logarithm differs from that
# of the Gaussian density $\varphi(x)$ by terms of order $x^4 / d \le d^{\,4\tau - 1}$ and
# $|a - 1|\, x^2 \le d^{\,2\tau - \beta}$, and by smaller ones. We chose $\tau$ so that these
# vanish. So the density is $\varphi(x)$ up to a factor $1 + o(1)$, which is (363), in [a fold of
# the previous page](best_readout.ipynb#Averages-over-the-score-are-Gaussian-averages).
#
# The same holds for its average over good $a$. The test score is in addition multiplied by $s$.
# Uniformly over moderate $x$,
#
# $$
# p_{\rm tr}(x) = \varphi(x)\, \big( 1 + o(1) \big), \qquad
# p_{\rm te}(x) = \frac{\varphi(x / s)}{s}\, \big( 1 + o(1) \big). \tag{391}
# $$
#
# Write the test average as a training average, by multiplying and dividing by $p_{\rm tr}$. All
# integrals in this case run over the moderate scores:
#
# $$
# \E_{\rm te} \big[ f^2\, \mathbf 1_{\rm moderate} \mid \text{good} \big]
# = \int f^2\, \frac{p_{\rm te}}{p_{\rm tr}}\, p_{\rm tr}\, \mathrm dx. \tag{396}
# $$
#
# If the ratio of the densities were bounded, we would be done. For $s > 1$ it is not, but a bounded
# moment of the ratio is enough. Separate it from $f^2$ by [Hölder's
# inequality](appendix_e.ipynb#Five-tools), with exponents $r > 1$ and $r' = r / (r - 1)$:
#
# $$
# \begin{aligned}
# \E_{\rm te} \big[ f^2\, \mathbf 1_{\rm moderate} \mid \text{good} \big] \le{}&
# \Big[ \int \Big( \frac{p_{\rm te}}{p_{\rm tr}} \Big)^r p_{\rm tr}\, \mathrm dx \Big]^{1/r} \cr
# &\times \Big[ \int |f|^{2r'}\, p_{\rm tr}\, \mathrm dx \Big]^{1/r'}.
# \end{aligned} \tag{397}
# $$
#
# **The first factor is bounded.** For the two Gaussian densities, its integrand is a constant times
# $\exp \big( -\frac{x^2}{2} (1 - r + r / s^2) \big)$. This is integrable exactly when
# $r (s^2 - 1) < s^2$, and then, over the whole line,
#
# $$
# \int \Big( \frac{\varphi(x/s)}{s\, \varphi(x)} \Big)^r \varphi(x)\, \mathrm dx
# = \frac{s^{1 - r}}{\sqrt{s^2 - r (s^2 - 1)}}. \tag{L7}
# $$
#
# However large $s_+$ is, some $r$ just above 1 meets the condition for all $s \le s_+$. The right
# side is then bounded, because $s \ge s_-$. Fix such an $r$. The factors $1 + o(1)$ do no harm, so
#
# $$
# \sup_d \int_{|x| \le d^{\,\tau}} \Big( \frac{p_{\rm te}}{p_{\rm tr}} \Big)^r
# p_{\rm tr}\, \mathrm dx < \infty. \tag{392}
# $$
#
# **The second factor vanishes.** An $r$ close to 1 makes $r'$ large, so this factor is a high
# moment of $f$. Choose a still higher order $m > 2r'$. Then $|f|^{2r'}$ is a product of powers of
# $f^2$ and of $|f|^m$, whose exponents add up to 1. Hölder's inequality separates the two:
#
# $$
# \E_{\rm tr} |f|^{2r'} \le \big( \E_{\rm tr} f^2 \big)^{\frac{m - 2r'}{m - 2}}\,
# \big( \E_{\rm tr} |f|^m \big)^{\frac{2r' - 2}{m - 2}}. \tag{393}
# $$
#
# On the right, the mean square vanishes and the $m$-th moment is bounded: these are the lemma's
# first two conditions. So
#
# $$
# \big( \E_{\rm tr} |f|^{2r'} \big)^{1 / (2r')} \longrightarrow 0. \tag{394}
# $$
#
# Nearly all contexts are good, so the same holds among good contexts alone:
#
# $$
# \E_{\rm tr} \big[ |f|^{2r'} \mid \text{good} \big]
# = \frac{\E_{\rm tr} \big[ |f|^{2r'}\, \mathbf 1_{\rm good} \big]}{\mathbb P(\text{good})}
# \le \frac{\E_{\rm tr} |f|^{2r'}}{\mathbb P(\text{good})} \longrightarrow 0. \tag{395}
# $$
#
# A bounded factor times a vanishing one settles this case:
#
# $$
# \E_{\rm te} \big[ f^2\, \mathbf 1_{\rm moderate} \mid \text{good} \big] \longrightarrow 0.
# \tag{398}
# $$


# %%
def ratio_moment(s, r):
    """(L7)."""
    return s ** (1 - r) / np.sqrt(s**2 - r * (s**2 - 1))


def interpolation(second, mth, m, r_prime):
    """The right side of (393), from the second and the m-th moment."""
    return second ** ((m - 2 * r_prime) / (m - 2)) * mth ** ((2 * r_prime - 2) / (m - 2))


# %% [markdown]
# To see that the exponents in the two inequalities are right, we try each where it should be an
# equality. For Hölder's inequality that is the function with
# $f^2 = (p_{\rm te} / p_{\rm tr})^{r-1}$, and for the bound on the high moment it is any step.


# %% tags=["check", "claim-E18"]
# (L7) against quadrature, and both inequalities at equality, for exact Gaussians
def by_quadrature(s, r, reach=150):
    """The left side of (L7), over |x| < reach."""
    x = np.linspace(-reach, reach, 4001)
    log_ratio = x**2 / 2 * (1 - 1 / s**2) - np.log(s)
    return np.trapezoid(np.exp(r * log_ratio - x**2 / 2), x) / np.sqrt(2 * np.pi)


s = STRETCH
critical = s**2 / (s**2 - 1)
r = 1 + 0.9 * (critical - 1)
check_exact(
    "The moment of the ratio of densities",
    by_quadrature(s, r),
    ratio_moment(s, r),
    partly={392: "its form for exact Gaussians"},
    wrong={"$s^{-r}$ in front": ratio_moment(s, r) / s},
)
wide, narrow = (by_quadrature(s, 1.1 * critical, reach) for reach in (40, 20))
growth = np.log10(wide / narrow)
check_that(
    "It diverges just past $r = s^2 / (s^2 - 1)$",
    growth > 6,
    f"doubling the range gains {growth:.0f} powers of ten",
)

r_prime, x = r / (r - 1), np.linspace(-30, 30, 6001)
p_tr, p_te = gaussian_density(x), gaussian_density(x, s**2)
of_ratio, of_f = by_quadrature(s, r, 30), by_quadrature(s, (r - 1) * r_prime, 30)
check_exact(
    "Both sides of Hölder's inequality",
    np.trapezoid((p_te / p_tr) ** (r - 1) * p_te, x),
    of_ratio ** (1 / r) * of_f ** (1 / r_prime),
    digits=6,
    partly={397: "a case of equality, for exact Gaussians"},
    wrong={"no root on the first factor": of_ratio * of_f ** (1 / r_prime)},
)
m = 2 * r_prime + 1
mth = step_moment(starts, m, 1)
check_exact(
    "The logarithm of the high moment, for the steps",
    np.log(step_moment(starts, 2 * r_prime, 1)),
    np.log(interpolation(second, mth, m, r_prime)),
    eq=393,
    wrong={"the exponents swapped": np.log(interpolation(mth, second, m, r_prime))},
)

# %% tags=["hide-input"]
# Draw the two densities, and the exponents for which (L7) is finite
x, s = np.linspace(-6, 6, 241), STRETCH
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
plot_theory(left, x, gaussian_density(x), "kernel", label="training")
plot_theory(left, x, gaussian_density(x, s**2), "feature", label="test")
left.set(xlabel="score $x$", ylabel="density", yscale="log", title=f"stretch $s = {s}$")
stretches = np.linspace(1.1, 3, 100)
critical = stretches**2 / (stretches**2 - 1)
plot_theory(right, stretches, critical, "m")
right.fill_between(
    [1, *stretches], 1, [6, *critical], color=COLORS["m"], alpha=0.15, linewidth=0
)
right.text(1.08, 1.25, "finite")
right.text(2, 2.5, "infinite")
right.set(
    xlabel="stretch $s$",
    ylabel="exponent $r$",
    xlim=(1, 3),
    ylim=(1, 4),
    title="the moment of the ratio",
)
left.legend(loc="lower center")
show(
    fig,
    alt="The test density has much heavier tails. The range of usable exponents "
    "narrows with the stretch but never closes.",
    caption="**Some exponent above 1 always works.** The ratio of the densities is "
    "unbounded, yet it has a finite moment of some order above 1. "
    r"Cauchy–Schwarz, with $r = 2$, would work only for $s < \sqrt 2$.",
)

# %% [markdown] tags=["derives-399-402"]
# ### A good context and a huge score
#
# On a good context, $s A$ is below a constant. So a huge score $s A S$ needs $|S|$ to exceed a
# constant times $d^{\,\tau}$. The density of $S$ is at most a multiple of the Gaussian one, by
# Lemma 1, so it has a Gaussian tail. For some $c > 0$,
#
# $$
# \mathbb P_{\rm te}(\text{huge} \mid \text{good}) \le C \exp \big( -c\, d^{\,2\tau} \big).
# \tag{399}
# $$
#
# This falls faster than any power of $d$, and by the lemma's third condition $f^2$ is at most
# $d^{\,2K}$. So
#
# $$
# \E_{\rm te} \big[ f^2\, \mathbf 1_{\rm huge} \mid \text{good} \big]
# \le d^{\,2K}\, \mathbb P_{\rm te}(\text{huge} \mid \text{good}) \longrightarrow 0. \tag{400}
# $$
#
# ### A bad context
#
# The same crude bound gives
#
# $$
# \E_{\rm te} \big[ f^2\, \mathbf 1_{\rm bad} \big] \le d^{\,2K}\, \mathbb P(\text{bad}). \tag{401}
# $$
#
# The probability is at most $C_M\, d^{-M}$, and we may choose $M > 2K$. So this case vanishes too.
# Adding the three cases **proves Lemma 5**:
#
# $$
# \E_{\rm te} f^2 \longrightarrow 0. \tag{402}
# $$

# %% [markdown] tags=["defines-403", "derives-404-405"]
# ## The readout meets the three conditions
#
# We apply the lemma to the readout's *defect*,
#
# $$
# f(x) = g(x) - \Phi_\rho(x). \tag{403}
# $$
#
# **The first condition** is the result of the previous page: the defect's mean square vanishes in
# training.
#
# **For the second,** bound the two readouts separately. The trained one is a conditional mean of
# the label $y_0$, so by Jensen's inequality
#
# $$
# \E_{\rm tr} |g|^m \le \E |y_0|^m \le C_m. \tag{404}
# $$
#
# The Gaussian one grows at most like a power, and the score $A S$ has bounded moments. So its
# moments are bounded too.
#
# **For the third,** a label is at most a power of $d$ on the sphere, and so is its average $g$. A
# score is an average of labels times inner products, divided by a typical length that stays away
# from zero. So it is at most a power of $d$ as well, and therefore so is $\Phi_\rho$ of a score.
#
# **[limit: $d \to \infty$]** Hence **the trained readout tends to the Gaussian one on test scores
# too:**
#
# $$
# \E \big( g(s X_{\Lt}) - \Phi_\rho(s X_{\Lt}) \big)^2 \longrightarrow 0. \tag{405}
# $$
#
# We measure this for test contexts half as long as the training contexts, as long, and twice as
# long.


# %%
def squared_defect(d, g, Phi, s, A):
    """The left side of (405), for test contexts with the normalized lengths A."""
    S, weights = query_rule(d)  # quadrature for the query's coordinate
    scores = s * np.outer(A, S)
    return np.mean((g(scores) - Phi(scores)) ** 2 @ weights)


# %% tags=["check", "claim-E18"]
# The squared defect against d, and against sampled queries at the smallest d
def train_and_test(rng, d, count):
    """g and rho, and for each test length its contexts, its overlap u and its stretch."""
    L = 2 * round(ALPHA * d / 2)
    train = sample_contexts(rng, TEACHER, d, [L], count)[L]
    (B, rho), tests = scale_and_correlation(TEACHER, d, L), []
    for n, sample in sample_contexts(rng, TEACHER, d, [L // 2, L, 2 * L], count).items():
        B_test, u = scale_and_correlation(TEACHER, d, n)
        tests.append((sample, u, B_test / B))
    return best_readout(TEACHER, d, train.A, train.q), rho, tests


def tabulated(rho):
    grid = np.linspace(-20, 20, 401)
    return CubicSpline(grid, smoothed(TEACHER, rho, grid))


rng, dims = np.random.default_rng([SEED, 1]), [8, 16, 32, 64, 128]
runs = {d: train_and_test(rng, d, 5000) for d in dims}
defects, retrained = np.zeros((len(dims), 3)), []
for row, (d, (g, rho, tests)) in zip(defects, runs.items(), strict=True):
    row[:] = [squared_defect(d, g, tabulated(rho), s, test.A) for test, _, s in tests]
    test, u, s = tests[0]
    retrained.append(squared_defect(d, g, tabulated(u), s, test.A))

g, rho, [(test, _, s), *_] = runs[dims[0]]
scores = s * test.A * coordinate(rng, dims[0], (100, len(test.A)))
mean, se = mean_and_se(np.mean((g(scores) - tabulated(rho)(scores)) ** 2, axis=1))
check_sampled(
    f"The squared defect at $d = {dims[0]}$, from sampled queries",
    mean,
    defects[0, 0],
    se,
    wrong={"no stretch": squared_defect(dims[0], g, tabulated(rho), 1, test.A)},
)
check_rate(
    "The same at the worst test length, as $d$ grows",
    dims,
    defects.max(axis=1),
    power=1,
    or_faster=True,
    eq=405,
    wrong={r"the test's overlap in $\Phi$": retrained},
)

# %% [markdown] tags=["derives-406-411"]
# ## The test error is a Gaussian integral
#
# ### First remove the trained readout
#
# Write $F(t) = \Phi_\rho(s t)$ for the Gaussian readout of a stretched score. We compare the errors
# of two predictions: the real one, $y_g = g(s X_{\Lt})$, and the explicit one, $y_F = F(X_{\Lt})$.
#
# **[limit: $d \to \infty$]** The difference of their squared errors factors into
# $(y_F - y_g)(2 y_0 - y_g - y_F)$. Apply the Cauchy–Schwarz inequality to this product, and the
# triangle inequality to its second factor. With $\norm{Y}_2$ for the root of $\E\, Y^2$,
#
# $$
# \begin{aligned}
# &\big| \mathcal E^{\rm feature} - \E (y_0 - y_F)^2 \big| \cr
# &\qquad \le \norm{y_g - y_F}_2\, \big( 2 \norm{y_0}_2 + \norm{y_g}_2 + \norm{y_F}_2 \big)
# = o(1).
# \end{aligned} \tag{406}
# $$
#
# The first factor vanishes, as we have just shown. The second is bounded, since $y_0$ and $y_F$
# have bounded moments and $y_g$ is close to $y_F$. So we no longer need the unknown function $g$.
#
# ### Then remove the sphere
#
# What remains is the error of an explicit readout. We computed such an error [for the upper
# bound](best_readout.ipynb#The-upper-bound:-the-Gaussian-readout), and the same steps apply, now to
# $F$ and to test contexts. Expand the square:
#
# $$
# \E (y_0 - y_F)^2 = v_d - 2\, \E[y_0\, F(X_{\Lt})] + \E\, F(X_{\Lt})^2.
# $$
#
# The first term tends to 1. Since $s \le s_+$, one polynomial bounds $F$ for all $d$. So Lemma 4
# applies to $F^2$, and with $Z$ standard normal,
#
# $$
# \E\, F(X_{\Lt})^2 = \E\, F(Z)^2 + o(1). \tag{407}
# $$
#
# For the cross term, let $A$ and $q$ be the normalized length and the overlap of a test summary,
# and put $J_{k,d}(a) = \E_S[P_{k,d}(S)\, F(a S)]$. The projection formula of Lemma 1 damps each
# degree of the label:
#
# $$
# \E[y_0\, F(X_{\Lt})] = \E \sum_{k \ge 0} c_{k,d}\, Q_{k,d}(q)\, J_{k,d}(A). \tag{408}
# $$
#
# For each fixed $k$, Lemma 4 says that in the mean,
#
# $$
# J_{k,d}(A) - \E[H_k(Z)\, F(Z)] \longrightarrow 0. \tag{409}
# $$
#
# By Lemmas 1 and 2, $c_{k,d} \to c_k$, and the damping $Q_{k,d}(q)$ is close to $u^k$, where $u$ is
# the *test* overlap. High degrees add little, exactly as before. So
#
# $$
# \E[y_0\, F(X_{\Lt})] = \sum_{k \ge 0} c_k\, u^k\, \E[H_k(Z)\, F(Z)] + o(1). \tag{410}
# $$
#
# **[exact]** This sum is itself a Gaussian average. Let $G$ be another standard normal, independent
# of $Z$. Then $T_u = u G + \sqrt{1 - u^2}\, Z$ is a standard normal too, and its correlation with
# $G$ is $u$. Expand $\sigma_\star(G)$ and $F(T_u)$ in Hermite polynomials. By [Mehler's
# formula](../primer/hermite.ipynb) only equal degrees survive, each with the factor $u^k$:
#
# $$
# \E[\sigma_\star(G)\, F(T_u)] = \sum_{k \ge 0} c_k\, u^k\, \E[H_k(Z)\, F(Z)]. \tag{411}
# $$


# %%
def mehler_sum(teacher, F, u):
    """The right side of (411)."""
    Z, weights = gaussian_rule(teacher.kinks)
    return sum(
        teacher.hermite(k) * u**k * (weights @ (hermite(k, Z) * F(Z))) for k in range(30)
    )


# %% tags=["check", "claim-E19"]
# The sum against a double integral over G and Z, for ReLU
rho, u, s = 0.85, 0.65, 1.3
G, weights = gaussian_rule(kinks=[0])
Z, Z_weights = np.polynomial.hermite_e.hermegauss(60)
grid = np.linspace(-40, 40, 4001)
F = CubicSpline(grid, smoothed(RELU, rho, s * grid))
T_u = u * G[:, None] + np.sqrt(1 - u**2) * Z
check_exact(
    r"$\mathbb E[\sigma_\star(G) F(T_u)]$ for ReLU",
    (weights * RELU(G)) @ F(T_u) @ Z_weights / Z_weights.sum(),
    mehler_sum(RELU, F, u),
    digits=6,
    eq=411,
    wrong={
        r"$\rho$ for $u$": mehler_sum(RELU, F, rho),
        "$u^{2k}$": mehler_sum(RELU, F, u**2),
    },
)

# %% [markdown] tags=["derives-412"]
# **[limit: $d \to \infty$]** Up to $o(1)$, the three terms of the error are thus
# $\E\, \sigma_\star(G)^2$, then $-2\, \E[\sigma_\star(G) F(T_u)]$, and $\E\, F(T_u)^2$. Put the
# square back together:
#
# $$
# \mathcal E^{\rm feature}
# = \E \big( \sigma_\star(G) - \Phi_\rho(s\, T_u) \big)^2 + o(1). \tag{412}
# $$
#
# The sphere, the context and the attention matrix have all disappeared. The function
# `channel_error` evaluates this integral. We compare it with the error of the trained readout at
# three test lengths, after extrapolating both in $1/d$.


# %%
def gaussian_error(d, L, L_test):
    """The right side of (412)."""
    B, rho = scale_and_correlation(TEACHER, d, L)
    B_test, u = scale_and_correlation(TEACHER, d, L_test)
    return channel_error(TEACHER, rho, u, s=B_test / B)


# %% tags=["check", "claim-E19"]
# The trained readout's error against the integral, both extrapolated to d = infinity
rng, far = np.random.default_rng([SEED, 2]), [16, 64, 256]
measured, channel, unstretched = [], [], []
for d in far:
    L = 2 * round(ALPHA * d / 2)
    lengths = [L // 2, L, 2 * L]
    measured.append(feature_error(rng, TEACHER, d, L, lengths, 10_000))
    channel.append([gaussian_error(d, L, n) for n in lengths])
    overlaps = scale_and_correlation(TEACHER, d, np.array(lengths))[1]
    unstretched.append([channel_error(TEACHER, overlaps[1], u, 1) for u in overlaps])
errors, errors_se = np.stack(measured, axis=1)
limit, se = extrapolate(far, errors, errors_se)
predicted = extrapolate(far, channel, errors_se)[0]
check_sampled(
    r"The test error at $d = \infty$, at three lengths",
    limit,
    predicted,
    se,
    eq=412,
    wrong={
        "no stretch": extrapolate(far, unstretched, errors_se)[0],
        "0.97 times as much": 0.97 * predicted,
    },
)

# %% tags=["hide-input"]
# Draw the defect, and the gap to the Gaussian integral
fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.2))
for i, (label, color) in enumerate(
    {"half as long": "r", "as long": "feature", "twice as long": "m"}.items()
):
    plot_trained(left, dims, defects[:, i], color, linestyle="-", label=label)
    plot_trained(
        right,
        far,
        (channel - errors)[:, i],
        color,
        error=2 * errors_se[:, i],
        linestyle="-",
    )
right.axhline(0, color=COLORS["guide"], linewidth=0.8)
left.set(yscale="log", ylabel="mean squared defect")
right.set(ylabel="Gaussian integral minus test error")
for ax, ticks in [(left, dims), (right, far)]:
    ax.set(xscale="log", xlabel="dimension $d$")
    ax.set_xticks(ticks, labels=ticks)
    ax.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
left.legend(title="test context", loc="lower left")
show(
    fig,
    alt="The defect of the readout and the gap to the Gaussian integral "
    "both fall with the dimension, for all three test lengths.",
    caption="**The convergence carries over**, though a short test context magnifies "
    rf"the defect. Training is at $\alpha = {ALPHA}$, and bars are two standard errors.",
)

# %% [markdown]
# All these errors came from sampled values of $A$ and $q$, with the readout found by Bayes' rule.
# To confirm that nothing was lost on the way, we also draw whole prompts, fit a readout to their
# raw scores by least squares, and test it at half the training length.

# %% tags=["check", "claim-E14", "claim-E19"]
# A readout fitted to whole prompts, against the test error in normalized scores
rng, d = np.random.default_rng([SEED, 3]), dims[0]
L = 2 * round(ALPHA * d / 2)
readout = fit_readout(*whole_scores(rng, TEACHER, d, L, 100_000))
raw, y0 = whole_scores(rng, TEACHER, d, L // 2, 100_000)
direct, direct_se = mean_and_se((y0 - readout(raw)) ** 2)

g, _, [(test, _, s), *_] = train_and_test(rng, d, 20_000)
rescaled, se = mean_and_se(risks(TEACHER, d, s * test.A, test.q, g))
check_sampled(
    f"The error at $d = {d}$, from whole prompts",
    direct,
    rescaled,
    np.hypot(direct_se, se),
    eq=353,
    wrong={
        "no stretch": risks(TEACHER, d, test.A, test.q, g).mean(),
        "$s^2$ for $s$": risks(TEACHER, d, s**2 * test.A, test.q, g).mean(),
    },
)

# %% [markdown]
# The three numbers $\rho$, $u$ and $s$ in the Gaussian integral are still those of the sphere. [The
# next page](channel.ipynb) replaces them by the theorem's.

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Return to the step at the top of the page. For a stretch $s > 1$, find the order $m$ above which
# $\E_{\rm tr} |f|^m$ grows without bound as the step's start $t \to \infty$. Write it as
# `critical_moment(s)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The Gaussian tail is $\mathbb P(Z > t) = e^{-t^2/2}$, up to a factor that is only a power of $t$.
# The step's squared height is $1 / \mathbb P(s Z > t)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_search(s, t=1e4):
        return brentq(lambda m: log_ndtr(-t) - m / 2 * log_ndtr(-t / s), 0, 1000)

    check_answer(answer, by_search, at=[1.2, 2, 3], rtol=1e-4, **options)


# %% tags=["answer"]
def critical_moment(s):
    return ...  # your answer


mark_1(critical_moment)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The logarithm of $\E_{\rm tr} |f|^m$ is about $\frac{m}{2} \frac{t^2}{2 s^2} - \frac{t^2}{2}$,
# which grows when $m > 2 s^2$. Hölder's argument needs exactly this much: $r < s^2 / (s^2 - 1)$
# means $2r' > 2 s^2$. So that step of the proof cannot be improved.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda s: 2 * s**2, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# How unequal may the lengths be if we want to use Cauchy–Schwarz, that is, $r = 2$? For the linear
# teacher in the limit, find the largest $L / \Lt$ as a function of $\alpha = L / d$. Write it as
# `largest_ratio(alpha)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The moment (L7) of the ratio of densities is finite at $r = 2$ if $s^2 < 2$. With $c_1 = 1$ and
# $\at = \Lt / d$, the stretch is $s^2 = (1 + 1 / \at) / (1 + 1 / \alpha)$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_search(alpha):
        rho = limit_correlation(LINEAR, alpha)
        return brentq(
            lambda ratio: rho / limit_correlation(LINEAR, alpha / ratio) - np.sqrt(2),
            1,
            1e4,
        )

    check_answer(answer, by_search, at=[0.5, 2, 32], **options)


# %% tags=["answer"]
def largest_ratio(alpha):
    return ...  # your answer


mark_2(largest_ratio)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Multiplying through by $\alpha$ gives $s^2 = (\alpha + L / \Lt) / (\alpha + 1)$, which is below 2
# when $L / \Lt < \alpha + 2$. Assumption 4 allows any fixed ratio at any $\alpha$, so the proof
# needs Hölder.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda alpha: alpha + 2, solution=True)

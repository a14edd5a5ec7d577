# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\EM': '\mathcal{E}_M'
#   '\EG': '\mathcal{E}_G'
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
# $\def\EM{\mathcal{E}_M}$
# $\def\EG{\mathcal{E}_G}$
#
# </details>

# %% [markdown]
# # The crossover at κ = 5/3
#
# With a small pool the kernel learner memorizes better, and with a large one the feature learner
# does. **Where do they trade places, and why there?** With unlimited prompts and long contexts the
# answer is a plain fraction: at $\kappa = N_0/d = 5/3$. This page derives it, following
# (217)–(230).
#
# Here $N_0$ is the size of the pool, $\EM$ the error on its tasks, and $\alpha = L/d$ the context
# length per dimension. The text is written for the paper's teacher (24), whose variance in degrees
# 1 and 2 is $c_1^2 = 3/4$ and $c_2^2 = 1/4$. The code follows any such split.

# %% tags=["hide-input"]
# Imports
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.optimize import brentq

from iclnb import FeatureLearner, KernelLearner, Problem, Teacher, predict
from iclnb.book import (
    check_answer,
    check_bound,
    check_close,
    check_exact,
    check_rate,
    on_sphere,
)
from iclnb.book.by_hand.kernel import n_features, task_vectors
from iclnb.book.by_hand.spectra import marchenko_pastur
from iclnb.book.teachers import mixture
from iclnb.plotting import (
    Curves,
    Explorer,
    Guide,
    Panel,
    Slider,
    plot_theory,
    show,
    use_style,
)

use_style()

# %% tags=["settings"]
QUADRATIC = 1 / 4  # c_2^2
ALPHA = 8  # for the steps that hold at every context length
DIM = 8  # for the check with explicit harmonics
SEED = 0

# %% [markdown] tags=["derives-217"]
# ## Count the noisy directions
#
# We can guess the answer first. The context's summary, the mean of $y_\ell\,h(x_\ell)$, is a copy
# of the task plus noise, of variance $1/L$ in every direction. To memorize, attention should keep
# the directions that the pool's tasks span and discard the rest. Each direction kept adds $1/L$ to
# the variance of the output, so the error is a count.
#
# - **The kernel learner** works in $D \gg N_0$ dimensions, where the tasks are linearly
#   independent. It keeps $N_0$ directions, and its error is $N_0/L = \kappa/\alpha$.
# - **The feature learner** works in $d$ dimensions, so it keeps $\min(N_0, d)$ directions. But two
#   factors enlarge their noise. Its score holds the teacher's input times $c_1$, and dividing by
#   $c_1$ multiplies the noise's variance by $4/3$. Then the readout multiplies a small error in its
#   input by the teacher's slope, whose mean square is $c_1^2 + 2c_2^2 = 5/4$. Its error is
#   $\frac43 \cdot \frac54 \cdot \min(N_0, d)/L$.
#
# The first error grows with the pool for ever. The second starts $5/3$ times higher, and stops
# growing at $N_0 = d$. That is the paper's claim, with $o(\alpha^{-1})$ for a term that vanishes
# faster than $1/\alpha$:
#
# $$
# \EM^{\rm feature} = \frac{5\min(1, \kappa)}{3\alpha} + o(\alpha^{-1}), \qquad
# \EM^{\rm kernel} = \frac{\kappa}{\alpha} + o(\alpha^{-1}). \tag{217}
# $$
#
# To derive it, we take no label noise, no ridge, the identity in Stage I, and
# $L = \tilde L = \alpha d$. We then take three limits in order: $N \to \infty$, then $d \to \infty$
# at fixed $\kappa$, then $\alpha \to \infty$. We start from the replica results for $N = \infty$,
# and drop the paper's marks $\infty$ that say so. "Exact" below means that nothing more is assumed.

# %%
var_1, var_2 = 1 - QUADRATIC, QUADRATIC  # c_1^2 and c_2^2
teacher = mixture(QUADRATIC)
learners = {"feature": FeatureLearner(), "kernel": KernelLearner()}
kappas = np.array([0.5, 1, 2])


def theory(kappa, alpha, learner, teacher=teacher):
    """The package's results after the first two limits, where E_M does not depend on d."""
    d = 1000
    sizes = {"d": d, "n_tasks": kappa * d, "n_prompts": np.inf, "context": alpha * d}
    problem = Problem(**sizes, noise=0, ridge=0, teacher=teacher)
    return predict(problem, learner, check_domain=False)


# %% [markdown] tags=["derives-219-220"]
# ## The feature learner
#
# Let $S_F$ be the pool's mean of $a a^\top$. Its eigenvalues $s$ follow the [Marchenko–Pastur
# law](../a_kernel/spectrum.ipynb) $\nu_\kappa$ of (45), and an integral with
# $\nu_\kappa(\mathrm ds)$ is an average over them. They average to 1, and the fraction
# $\min(1, \kappa)$ of them is not zero. With unlimited prompts the trained matrix is the filter
# (186), which multiplies an eigenvector of $S_F$ by
#
# $$
# w = \frac{s}{s + \tau}, \qquad \tau = \frac1{\alpha\, c_1^2} = \frac4{3\alpha} .
# $$
#
# The order parameters $m$, $q$ and $\bar q$ are the averages of $sw$, $sw^2$ and $w^2$. By [Result
# 2](../results/main_results.ipynb#Result-2:-the-feature-learner), the score on a task of the pool
# has the covariance $C = c_1 m$ with the teacher's input, and the variance
# $V = c_1^2\, q + \bar q / \alpha$. **[exact]** As $1/\alpha = c_1^2 \tau$, that variance is
# $c_1^2\,(q + \tau \bar q)$. Now $(s + \tau)\,w^2 = sw$, and averaging this gives
#
# $$
# \begin{aligned}
# q + \tau \bar q &= \int \frac{s^3 + \tau s^2}{(s + \tau)^2}\, \nu_\kappa(\mathrm ds)
# = \int \frac{s^2}{s + \tau}\, \nu_\kappa(\mathrm ds) = m, \cr
# V &= c_1^2\, q + \frac{\bar q}{\alpha} = c_1^2\, m, \qquad \frac{C^2}{V} = m.
# \end{aligned} \tag{219}
# $$
#
# So $m$ is the squared correlation between the score and the teacher's input $t$.
# Let $T$ be the score divided by its standard deviation. Then
# $t = \sqrt m \, T + \sqrt{1 - m} \, Z$, where $Z$ is an independent standard Gaussian. The best
# readout is the label's mean given $T$. Averaging over $Z$,
#
# $$
# \E[t \mid T] = \sqrt m \, T, \qquad \E[t^2 - 1 \mid T] = m T^2 + (1 - m) - 1 = m \, (T^2 - 1).
# $$
#
# The readout is therefore $c_1 \sqrt m \, H_1(T) + c_2\, m \, H_2(T)$, with the Hermite polynomials
# $H_k$. It explains the variance $c_1^2 m + c_2^2 m^2$. The test's scores have the same law as
# those that it was trained on, so the error is the rest:
#
# $$
# \EM^{\rm feature} = \tfrac34(1 - m) + \tfrac14(1 - m^2)
# = \tfrac54(1 - m) - \tfrac14(1 - m)^2. \tag{220}
# $$

# %%
tau = 1 / (ALPHA * var_1)


def order_parameters(kappa):
    s, weights = marchenko_pastur(kappa)  # weights @ f(s) is the average of f
    w = s / (s + tau)
    return weights @ (s * w), weights @ (s * w**2), weights @ w**2


def feature_error(m):  # (220)
    return (var_1 + 2 * var_2) * (1 - m) - var_2 * (1 - m) ** 2


# %% tags=["check", "claim-C6"]
# Compare the averages, the identities of (219) and the error with the package's
found = theory(kappas, ALPHA, FeatureLearner())
m, q, q_bar = np.transpose([order_parameters(kappa) for kappa in kappas])
check_exact(
    "The three averages", [found.m, found.q, found.q_bar], [m, q, q_bar], digits=7
)

V = var_1 * found.q + found.q_bar / ALPHA
three_ways = [found.q + tau * found.q_bar, V / var_1, var_1 * found.m**2 / V]
wrong = {r"$\tau = 1/\alpha$": found.q + found.q_bar / ALPHA}
check_exact("$m$, in three ways", found.m, three_ways, eq=219, wrong=wrong)

wrong = {"$m$ for $m^2$": 1 - m, "no square term": (var_1 + 2 * var_2) * (1 - m)}
check_exact(
    "The error", found.memorization, feature_error(m), digits=7, eq=220, wrong=wrong
)

# %% [markdown] tags=["derives-221-222"]
# **[limit: $\alpha \to \infty$]** It remains to find $1 - m$. The eigenvalues average to 1, so it
# is the average of $s - sw$, which equals $\tau w$. As $\tau \to 0$, the factor $w$ tends to 1 for
# every $s > 0$, and stays 0 at $s = 0$. It always lies between 0 and 1, so the limit may be taken
# inside the average:
#
# $$
# \begin{aligned}
# 1 - m &= \int \Big(s - \frac{s^2}{s + \tau}\Big)\,\nu_\kappa(\mathrm ds)
# = \tau \int \frac{s}{s + \tau}\,\nu_\kappa(\mathrm ds), \cr
# \lim_{\alpha \to \infty} \frac{1 - m}{\tau} &= \int \mathbf 1_{s > 0}\; \nu_\kappa(\mathrm ds)
# = \min(1, \kappa).
# \end{aligned} \tag{221}
# $$
#
# This is our count of the directions that the pool spans. In (220), the square of $1 - m$ is of a
# smaller order, so
#
# $$
# \EM^{\rm feature} = \frac54\, \tau \min(1, \kappa) + o(\tau)
# = \frac{5 \min(1, \kappa)}{3\alpha} + o(\alpha^{-1}). \tag{222}
# $$
#
# That is the first half of (217). To follow the limit in code, let $M(z)$ be the average of
# $1/(s + z)$. The average of $w$ is then $1 - \tau M(\tau)$. [The task
# spectrum](../a_kernel/spectrum.ipynb) derives a closed form, with $1/\kappa$ in place of its
# $\varrho$:
#
# $$
# M(z) = \frac{\kappa}{2z} \Big[ \sqrt{(z + 1 - 1/\kappa)^2 + 4z/\kappa} - (z + 1 - 1/\kappa) \Big].
# $$


# %%
def M(z, kappa):
    shift = z + 1 - 1 / kappa
    return kappa * (np.sqrt(shift**2 + 4 * z / kappa) - shift) / (2 * z)


def spanned(tau, kappa):
    """The average of w, which (221) says is (1 - m) / tau."""
    return 1 - tau * M(tau, kappa)


# %% tags=["check", "claim-C7"]
# Compare that average with the package's m, with real pools, and with its limit
formula, wrong = spanned(tau, kappas), {r"$\nu_{1/\kappa}$": spanned(tau, 1 / kappas)}
check_exact(r"$(1 - m)/\tau$", (1 - found.m) / tau, formula, eq=221, wrong=wrong)

d, rng = 400, np.random.default_rng([SEED, 1])
pools = [on_sphere(rng, int(kappa * d), d) for kappa in kappas]
spectra = [np.linalg.eigvalsh(a.T @ a / len(a)) for a in pools]
sampled, why = [np.mean(s / (s + tau)) for s in spectra], "fluctuations of order $1/d$"
check_close(
    f"Real pools at $d = {d}$", sampled, formula, atol=2 / d, why=why, wrong=wrong
)

taus = np.array([1e-2, 1e-4, 1e-6])
gaps, gaps_to_one = (
    abs(spanned(taus[:, None], kappas) - limit).max(axis=1)
    for limit in (np.minimum(1, kappas), 1)
)
wrong = {r"1 for $\min(1, \kappa)$": gaps_to_one}
check_rate(r"Its limit, against $1/\tau$", 1 / taus, gaps, 1 / 2, eq=221, wrong=wrong)

# %% [markdown] tags=["derives-223", "defines-224", "derives-225"]
# The approach is slowest at $\kappa = 1$, where the eigenvalues reach down to zero: see Exercise 2.
#
# ## The kernel learner
#
# Let $S_K$ be the pool's mean of $\theta\theta^\top$, for the [task
# vectors](../results/main_results.ipynb#Result-1:-the-kernel-learner) $\theta$ in $D$ dimensions.
# Let $b = D/L$ be the variance of the context's noise, in the units of $\theta$. The paper writes
# it as $1/\alpha_K$. Put $A = S_K + bI$. With unlimited prompts, the error (111) is the signal lost
# plus the noise let in:
#
# $$
# \EM^{\rm kernel} = \frac{b^2}{D} \Tr[S_K A^{-2}] + \frac bD \Tr[S_K^2 A^{-2}] .
# $$
#
# **[exact]** The two terms add up to $b/D$ times the trace of $S_K (b I + S_K) A^{-2}$, in which
# one factor $A$ cancels. As $b/D = 1/L$,
#
# $$
# \EM^{\rm kernel} = \frac{1}{L} \Tr\!\left[S_K (S_K + bI)^{-1}\right]. \tag{223}
# $$
#
# Most of the $D$ eigenvalues of $S_K$ are zero, and add nothing. The others are easier to find from
# the $N_0 \times N_0$ *Gram matrix* of the tasks $a^1, \dots, a^{N_0}$:
#
# $$
# G_K = \frac1D \Theta^\top \Theta, \qquad
# \Theta = \begin{bmatrix} \theta(a^1) & \cdots & \theta(a^{N_0}) \end{bmatrix}. \tag{224}
# $$
#
# The products $\Theta^\top\Theta$ and $\Theta\Theta^\top$ have the same nonzero eigenvalues, and
# $S_K = \Theta\Theta^\top/N_0$. So those of $G_K$ are $N_0/D$ times those of $S_K$. The same factor
# turns $b$ into $N_0/L$:
#
# $$
# \EM^{\rm kernel} = \frac{N_0}{L}\, \frac1{N_0}
# \Tr\!\left[G_K\Big(G_K + \frac{N_0}{L} I\Big)^{-1}\right]. \tag{225}
# $$
#
# This is our count again: $1/L$ for each eigenvalue well above $N_0/L$.


# %%
def by_task_matrix(Theta, L):  # (223)
    D, n_tasks = Theta.shape
    S = Theta @ Theta.T / n_tasks
    return np.trace(S @ np.linalg.inv(S + D / L * np.eye(D))) / L


def gram_matrix(Theta):  # (224)
    return Theta.T @ Theta / len(Theta)


def by_gram_matrix(G, L):  # (225)
    n_tasks = len(G)
    return np.trace(G @ np.linalg.inv(G + n_tasks / L * np.eye(n_tasks))) / L


# %% tags=["check", "claim-C8"]
# Compare both traces with (111), for pools on either side of D
D, L, rng = n_features(DIM), ALPHA * DIM, np.random.default_rng([SEED, 2])
b, results = D / L, []
for n_tasks in (D // 4, 2 * D):
    tasks = on_sphere(rng, n_tasks, DIM)
    Theta, cosine = task_vectors(tasks, teacher).T, tasks @ tasks.T / DIM
    s = np.linalg.eigvalsh(Theta @ Theta.T / n_tasks)
    # By (42), G_K also follows from the angles between the tasks, with no harmonics.
    by_angles = var_1 * cosine + var_2 * (DIM * cosine**2 - 1) / (DIM - 1)
    G, g = gram_matrix(Theta), np.linalg.eigvalsh(by_angles)
    results.append(
        [np.mean((b**2 * s + b * s**2) / (s + b) ** 2), by_task_matrix(Theta, L)]
        + [by_gram_matrix(each, L) for each in (G, by_angles, G * D / n_tasks)]
        + [np.sum(g / (g + b)) / L]
    )
by_111, by_223, *by_225, misscaled, with_b = np.transpose(results)
wrong = {"$1/D$ for $1/L$": by_223 * L / D}
check_exact(f"From $S_K$, at $D = {D}$", by_111, by_223, eq=223, wrong=wrong)
wrong = {"(224) with $N_0$ for $D$": misscaled, "(225) with $b$ for $N_0/L$": with_b}
check_exact("From $G_K$", by_111, by_225, eq=[224, 225], wrong=wrong)

# %% [markdown] tags=["derives-226-227", "defines-228", "derives-229-230"]
# **[limit: $d \to \infty$]** The Gram matrix has one term for each degree. In degree 2 there are
# far more harmonics than tasks, so the tasks become orthogonal, and that term is $c_2^2\, I$. In
# degree 1 it is $c_1^2$ times the matrix of the products $a^{i\top} a^j/d$. This has a
# Marchenko–Pastur law too, with the roles of $N_0$ and $d$ exchanged. So, as in (46), the
# eigenvalues of $G_K$ are distributed as
#
# $$
# g = \frac14 + \frac34\, s, \qquad s \sim \nu_{1/\kappa}. \tag{226}
# $$
#
# Call this law $\mu_\kappa$. The trace in (225), divided by $N_0$, is an average over it, and
# $N_0/L = \kappa/\alpha$. Since $g / (g + z) = 1 - z / (g + z)$,
#
# $$
# \EM^{\rm kernel} = \frac\kappa\alpha \int \frac{g}{g + \kappa/\alpha}\, \mu_\kappa(\mathrm dg)
# = \frac\kappa\alpha \Big[1 - \frac\kappa\alpha\,
# \mathcal R_\kappa\Big(\frac\kappa\alpha\Big)\Big], \tag{227}
# $$
#
# where
#
# $$
# \mathcal R_\kappa(z) = \int \frac{\mu_\kappa(\mathrm dg)}{g + z}. \tag{228}
# $$
#
# No eigenvalue $g$ is below $1/4$: the quadratic features keep the tasks apart, even when they are
# linearly dependent in $\mathbb R^d$. Hence
#
# $$
# 0 \le \mathcal R_\kappa(z) \le 4, \qquad z \ge 0. \tag{229}
# $$
#
# **[limit: $\alpha \to \infty$]** So the error falls short of $\kappa/\alpha$ by at most
# $4\kappa^2/\alpha^2$. That gives the second half of (217):
#
# $$
# \EM^{\rm kernel} = \frac\kappa\alpha + O(\alpha^{-2})
# = \frac\kappa\alpha + o(\alpha^{-1}). \tag{230}
# $$


# %%
def R(z, kappa):  # (228), with g of (226)
    return M((var_2 + z) / var_1, 1 / kappa) / var_1


def kernel_error(kappa, alpha):  # (227)
    return kappa / alpha * (1 - kappa / alpha * R(kappa / alpha, kappa))


# %% tags=["check", "claim-C9"]
# Compare the shortfall from kappa / alpha with the package's, in units of its square
kappa, alpha = np.meshgrid([0.5, 1, 2, 16], [1e1, 1e2, 1e4])
z, package = kappa / alpha, theory(kappa, alpha, KernelLearner()).memorization
recovered, formula = (
    (z - error) / z**2 for error in (package, kernel_error(kappa, alpha))
)
wrong = {
    r"(226) with $\nu_\kappa$": R(z, 1 / kappa),
    "(227) with a plus sign": -formula,
    "(228) without $z$": R(0, kappa),
}
title = r"$\mathcal R_\kappa$ from the package's errors"
check_exact(title, recovered, formula, digits=6, eq=[226, 227, 228], wrong=wrong)
partly, wrong = {229: "its upper bound"}, {"$1/c_1^2$ for $1/c_2^2$": 1 / var_1}
check_bound("Its largest value", recovered, at_most=1 / var_2, partly=partly, wrong=wrong)

# %% [markdown]
# ## Where the two meet
#
# Multiplied by $\alpha$, both errors should settle on the straight lines of (217).


# %%
def leading(name, kappa):
    """alpha times the error, by (217)."""
    if name == "kernel":
        return kappa
    return (var_1 + 2 * var_2) / var_1 * np.minimum(1, kappa)


# %% tags=["check", "claim-C4"]
# Compare with the package as alpha grows, away from the slow point kappa = 1
kappa, alpha = np.meshgrid([0.5, 2], [1e2, 1e3, 1e4])
mistakes = {
    "feature": {
        "(217) and (222) without $1/c_1^2$": var_1 * leading("feature", kappa),
        "(217) and (222) without the minimum": leading("feature", 1) * kappa,
    },
    "kernel": {r"(217) and (230) with $\min(1, \kappa)$": np.minimum(1, kappa)},
}
for name, eq in [("feature", [217, 222]), ("kernel", [217, 230])]:
    scaled = alpha * theory(kappa, alpha, learners[name]).memorization
    gaps = abs(scaled - leading(name, kappa)).max(axis=1)
    wrong = {key: abs(scaled - line).max(axis=1) for key, line in mistakes[name].items()}
    what = rf"The {name} learner against $\alpha$"
    check_rate(what, alpha[:, 0], gaps, 1, eq=eq, wrong=wrong)

# %% tags=["hide-input"]
# Draw the errors and their limits
meet = leading("feature", 1)
ratios = np.linspace(0.02, 1.8 * meet, 200)
fig, axes = plt.subplots(1, 3, figsize=(7.5, 2.9), sharey=True)
for ax, length in zip(axes, (4, 32, 1024), strict=True):
    for name, learner in learners.items():
        corners = np.array([0, 1, ratios[-1]])
        plot_theory(
            ax, corners, leading(name, corners), name, linestyle="--", linewidth=1
        )
        scaled = length * theory(ratios, length, learner).memorization
        plot_theory(ax, ratios, scaled, name, label=f"{name} learner")
    ax.set(title=rf"$\alpha={length}$", xlabel=r"task diversity $\kappa=N_0/d$")
    ax.set_xticks([0, 1, meet], ["0", "1", f"{meet:.3g}"])
axes[0].set_ylabel(r"$\alpha\,\mathcal{E}_M$")
axes[0].legend()
show(
    fig,
    alt="As the context grows, the kernel's scaled error tends to a rising line, and the "
    "feature "
    f"learner's to a line that levels off at kappa = 1. They cross at {meet:.3g}.",
    caption="**One error keeps growing and the other levels off.** Solid lines are (220) "
    "and (227); "
    "dashed lines are their limits (217).",
)

# %% [markdown] tags=["derives-218"]
# For $\kappa \le 1$ the kernel learner is better by the factor $5/3$. For $\kappa \ge 1$ we compare
# $\kappa$ with $5/3$. So, to leading order,
#
# $$
# \EM^{\rm kernel} < \EM^{\rm feature} \iff \kappa < \tfrac53. \tag{218}
# $$
#
# How long must the context be for this to hold? One more order in $1/\alpha$ puts the crossing at
#
# $$
# \kappa^\star = \frac53 + \frac{10 \sqrt{21} - 44}{9 \alpha} + O(\alpha^{-2}). \tag{R13}
# $$
#
# The coefficient of $1/\alpha$ is only about $0.2$, because the two learners fall short of (217) by
# nearly the same amount. So a short context is enough.
#
# :::{admonition} The next order in $1/\alpha$
# :class: detail dropdown
# For $\kappa > 1$ no eigenvalue of $S_F$ is near zero, and $M(0) = \kappa / (\kappa - 1)$. So (221)
# gives
#
# $$
# 1 - m = \tau - \frac{\kappa}{\kappa - 1}\, \tau^2 + O(\tau^3).
# $$
#
# Put this into the feature learner's error (220), and put $z = 0$ in the kernel learner's
# $\mathcal R_\kappa(z)$:
#
# $$
# \begin{aligned}
# \alpha\, \EM^{\rm feature} &= \frac53
# - \frac{16}{9\alpha} \Big[ \frac54\, \frac{\kappa}{\kappa - 1} + \frac14 \Big] +
# O(\alpha^{-2}), \cr
# \alpha\, \EM^{\rm kernel} &= \kappa
# - \frac{\kappa^2\, \mathcal R_\kappa(0)}{\alpha} + O(\alpha^{-2}).
# \end{aligned}
# $$
#
# In the terms of order $1/\alpha$ we may put $\kappa = 5/3$. They are then $6 / \alpha$ and
# $\frac{10}{9} (1 + \sqrt{21}) / \alpha$. Setting the two lines equal gives (R13).
# :::


# %%
def crossing(alpha, kernel=learners["kernel"], teacher=teacher):
    """The kappa at which the package's two errors are equal."""

    def gap(kappa):
        one, other = theory(kappa, alpha, [kernel, FeatureLearner()], teacher)
        return one.memorization - other.memorization

    return brentq(gap, 1, 50, xtol=1e-13)


k0 = leading("feature", 1)  # (R13) is k0 + k1 / alpha
k1 = k0**2 * R(0, k0) - ((var_1 + 2 * var_2) * k0 / (k0 - 1) + var_2) / var_1**2

# %% tags=["check", "claim-C5"]
# Compare the winner on either side of k0, and the crossing with both terms of (R13)
kappa = k0 * np.array([0.3, 0.6, 0.99, 1.01, 2])
first, second = theory(kappa, 1e4, [KernelLearner(), FeatureLearner()])
signs = np.sign(first.memorization - second.memorization)
wrong = {"$1/c_1^2$ for $5/3$": np.sign(kappa - 1 / var_1)}
what = "The sign of kernel minus feature error"
check_exact(what, signs, np.sign(kappa - k0), eq=218, wrong=wrong)

alphas = np.array([128, 512, 2048, 8192])
crossings = np.array([crossing(alpha) for alpha in alphas])
wrong = {"no correction": crossings - k0, "$1/c_1^2$ for $5/3$": crossings - 1 / var_1}
gaps = crossings - k0 - k1 / alphas
check_rate(r"The crossing less (R13), against $\alpha$", alphas, gaps, 2, wrong=wrong)

# %% tags=["remove-input"]
Markdown(
    rf"""At Figure 6's $d = 24$, the leading term is $N_0 = {24 * k0:.0f}$, and the exact crossing
at its $\alpha = 32$ is $N_0 = {24 * crossing(32):.1f}$. The curves of [Figure
6](task_diversity.ipynb) cross a little earlier, mainly because their $N$ is finite (X11)."""
)

# %% [markdown]
# ## Explore
#
# **Try it.** The fraction $5/3$ belongs to one teacher. Move more of its variance into degree 2.
# Which learner's long-context error changes, and which way does the crossing move?


# %% tags=["hide-input"]
# The explorer
def crossover_explorer(quadratic, alpha):
    mixed = mixture(quadratic)

    def scaled(kappa):
        results = theory(kappa, alpha, list(learners.values()), mixed)
        return {
            name: alpha * each.memorization
            for name, each in zip(learners, results, strict=True)
        }

    curves, limit = (
        Curves(scaled, 0.2, 10, through=[1]),
        (1 + quadratic) / (1 - quadratic),
    )
    return Panel(
        *(curves.line(name, f"{name} learner", name) for name in learners),
        Guide(x=limit, label=f"long-context crossing: {limit:.2f}"),
        xlabel=r"task diversity $\kappa$",
        ylabel=r"$\alpha$ × memorization error",
        xscale="log",
        yscale="log",
    )


Explorer(
    crossover_explorer,
    quadratic=Slider(
        "Variance in degree 2, $c_2^2$", [0.05, 0.15, 0.25, 0.4, 0.5, 0.6], start=0.25
    ),
    alpha=Slider(r"Context length $\alpha$", [2, 8, 32, 128, 1024], start=128),
)

# %% [markdown]
# ## Summary
#
# - The replica theory predicts the trained matrix itself, through [four traces](appendix_c.ipynb),
#   and not only its errors.
# - [A larger pool](task_diversity.ipynb) brings $\EM$ and $\EG$ together. The kernel learner's
#   $\EM$ rises on the way, and the feature learner's hardly at all.
# - The reason is a count. At long contexts each learner lets in noise $1/L$ per direction it keeps:
#   $N_0$ directions for the kernel learner, and at most $d$ for the feature learner, whose
#   error in each is $5/3$ times as large.
#
# ## Exercises
#
# :::{admonition} Exercise 1: any polynomial teacher
# :class: exercise
# Find the long-context crossover for any polynomial teacher, when the kernel learner has all of its
# degrees. Write it as `crossover(variances)`, for the list $[c_1^2, c_2^2, \dots]$. What happens if
# the kernel learner lacks one of the degrees?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The best readout recovers the fraction $m^k$ of degree $k$. Expand $1 - m^k$ near $m = 1$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def crossover_by_package(variances):
    coefficients = dict(enumerate(np.sqrt(variances), 1))
    return crossing(
        1e6, KernelLearner(tuple(coefficients)), Teacher.from_hermite(coefficients)
    )


def mark_1(answer, **options):
    at = [([0.5, 0.25, 0.25],), ([0.8, 0.2],)]
    check_answer(answer, crossover_by_package, at=at, rtol=1e-4, **options)


# %% tags=["answer"]
def crossover(variances):
    return ...  # your answer


mark_1(crossover)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The kernel's count is unchanged. The feature learner's error is $\sum_k c_k^2(1 - m^k)$, which
# is about $(1 - m)\sum_k k c_k^2$, and $1 - m \approx \min(1, \kappa)/(\alpha c_1^2)$. So
# $\kappa^\star = \sum_k k c_k^2/c_1^2 = \E[\sigma_\star'^2]/\E[\sigma_\star']^2$, which exceeds 1
# for every nonlinear teacher. If the kernel learner lacks a degree, there is no crossover. Its
# error never falls below that degree's variance, while the feature learner's still falls as
# $1/\alpha$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda v: sum(k * each for k, each in enumerate(v, 1)) / v[0], solution=True)

# %% [markdown]
# :::{admonition} Exercise 2: the slow point
# :class: exercise
# At $\kappa = 1$ the feature learner's $\alpha\,\EM$ approaches $5/3$ only as $\alpha^{-1/2}$. Show
# this from (221): find the leading term of $1 - (1 - m)/\tau$ for small $\tau$, and write it as
# `uncounted(tau)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# It is the mean of $\tau / (s + \tau)$, to which only small $s$ contribute. Near zero, the density
# (45) at $\kappa = 1$ is $1 / (\pi \sqrt s)$. Substitute $s = \tau u^2$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def uncounted_by_quadrature(tau):
    s, weights = marchenko_pastur(1, 100_000)
    return weights @ (tau / (s + tau))


def mark_2(answer, **options):
    check_answer(answer, uncounted_by_quadrature, at=[1e-5, 1e-7], rtol=0.01, **options)


# %% tags=["answer"]
def uncounted(tau):
    return ...  # your answer


mark_2(uncounted)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The substitution gives
#
# $$
# \int_0^\infty \frac{\tau}{s + \tau} \frac{\mathrm ds}{\pi \sqrt s}
# = \frac{2 \sqrt\tau}{\pi} \int_0^\infty \frac{\mathrm du}{1 + u^2} = \sqrt\tau .
# $$
#
# The eigenvalues below $\tau$ are not counted in full, and their share is of order $\sqrt\tau$. At
# any other $\kappa$ the nonzero eigenvalues keep away from zero, and the loss is of order $\tau$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(np.sqrt, solution=True)

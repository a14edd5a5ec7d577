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

# %% [markdown]
# # The crossover at κ = 5/3
#
# With a small pool the kernel learner memorizes better, and with a large one the feature learner
# does. **Where do they trade places, and why there?** With unlimited prompts and long contexts the
# answer is a plain fraction: at $\kappa = N_0/d = 5/3$. This page derives it, following
# (217)-(230).
#
# Here $N_0$ is the size of the pool, $\EM$ the error on its tasks, and $\alpha = L/d$ the context
# length. The text is written for the paper's teacher (24), whose variance in degrees 1 and 2 is
# $c_1^2 = 3/4$ and $c_2^2 = 1/4$. The code follows any such split.

# %% tags=["hide-input"]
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
from iclnb.book.by_hand.kernel import n_features, task_matrix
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
# We can guess the answer first. The context summary $\frac1L\sum_\ell y_\ell\,h(x_\ell)$ is the
# task vector plus noise, of variance $1/L$ in every direction. To memorize, attention should keep
# the directions that the pool's tasks span and discard the rest. Each direction kept lets in noise
# $1/L$, so the error is a count.
#
# - **The kernel learner** works in $D \gg N_0$ dimensions, where the tasks are linearly
#   independent. It keeps $N_0$ directions, and its error is $N_0/L = \kappa/\alpha$.
# - **The feature learner** works in $d$ dimensions, so it never keeps more than $d$. But it pays
#   twice for each. It finds the task from the teacher's linear part alone, which carries
#   $c_1^2 = 3/4$ of the signal, and its readout amplifies a small error in the score by
#   $\E[\sigma_\star'(G)^2] = 5/4$. Its error is $\frac43 \cdot \frac54 \cdot \min(N_0, d)/L$.
#
# The first cost grows with the pool for ever. The second starts $5/3$ times higher, and stops
# growing at $N_0 = d$. That is the paper's claim:
#
# $$
# \EM^{\rm feature} = \frac{5\min(1, \kappa)}{3\alpha} + o(\alpha^{-1}), \qquad
# \EM^{\rm kernel} = \frac{\kappa}{\alpha} + o(\alpha^{-1}). \tag{217}
# $$
#
# To derive it, we set $\Delta = \lambda = 0$ and $L = \tilde L = \alpha d$, and take three limits
# in order: $N \to \infty$, then $d \to \infty$ at fixed $\kappa$, then $\alpha \to \infty$. We
# start from the replica results after the first two, so "exact" below means that nothing more is
# assumed.


# %%
c1, c2 = 1 - QUADRATIC, QUADRATIC  # the squares c_1^2 and c_2^2
teacher = mixture(QUADRATIC)
learners = {"feature": FeatureLearner(), "kernel": KernelLearner()}
kappas = np.array([0.5, 1, 2])


def theory(kappa, alpha, learner, teacher=teacher):
    """The package's results. With N infinite and limiting spectra, E_M does not depend on d."""
    d = 1000
    sizes = {"d": d, "n_tasks": kappa * d, "n_prompts": np.inf, "context": alpha * d}
    problem = Problem(**sizes, noise=0, ridge=0, teacher=teacher)
    return predict(problem, learner, check_domain=False)


# %% [markdown] tags=["derives-219-220"]
# ## The feature learner
#
# **[exact]** Let $S_F$ be the pool's mean of $a a^\top$. By (186), $W$ multiplies an eigenvector of
# $S_F$ with eigenvalue $s$ by $w = s/(s + \tau)$, where $\tau = 1/(\alpha c_1^2) = 4/(3\alpha)$.
# The order parameters $m$, $q$ and $\bar q$ are the averages of $sw$, $sw^2$ and $w^2$ over the
# Marchenko-Pastur law $\nu_\kappa$ of (45). The *score* is what attention hands to the readout. By
# (196), its covariance with the teacher's input $G$ is $C_M = c_1 m$, and its variance is
# $V_M = c_1^2 q + \bar q / \alpha$. Since $(s + \tau)w^2 = sw$, the variance collapses:
#
# $$
# V_M = c_1^2\,(q + \tau\bar q) = c_1^2\,m, \qquad \frac{C_M^2}{V_M} = m. \tag{219}
# $$
#
# So $m$ is the squared correlation between the score and $G$. With $t$ for the standardised score,
# we may write $G = \sqrt m \, t + \sqrt{1 - m} \, Z$, where $Z$ is an independent standard normal.
# The best readout is the label's mean given $t$. Averaging over $Z$,
#
# $$
# \E[G \mid t] = \sqrt m \, t, \qquad \E[G^2 - 1 \mid t] = m t^2 + (1 - m) - 1 = m \, (t^2 - 1).
# $$
#
# The readout is therefore $c_1 \sqrt m \, H_1(t) + c_2 m \, H_2(t)$, with the Hermite polynomials
# $H_k$. It explains the variance $c_1^2 m + c_2^2 m^2$, and leaves
#
# $$
# \EM^{\rm feature} = \tfrac34(1 - m) + \tfrac14(1 - m^2) = \tfrac54(1 - m) - \tfrac14(1 -
# m)^2. \tag{220}
# $$

# %% tags=["claim-C6"]
tau, found = 1 / (ALPHA * c1), theory(kappas, ALPHA, FeatureLearner())
wrong = {r"$\tau = 1/\alpha$": found.q + found.q_bar / ALPHA}
check_exact("$m$", found.m, found.q + tau * found.q_bar, eq=219, wrong=wrong)

m = np.array(
    [weights @ (s**2 / (s + tau)) for s, weights in map(marchenko_pastur, kappas)]
)
formula = (c1 + 2 * c2) * (1 - m) - c2 * (1 - m) ** 2
wrong = {"$m$ for $m^2$": 1 - m, "no square term": (c1 + 2 * c2) * (1 - m)}
check_exact(
    "The package's error", found.memorization, formula, digits=7, eq=220, wrong=wrong
)

# %% [markdown] tags=["derives-221-222"]
# **[limit: $\alpha \to \infty$]** The eigenvalues average to 1, so
#
# $$
# 1 - m = \int (s - sw)\,\nu_\kappa(\mathrm ds) = \tau \int \frac{s}{s +
# \tau}\,\nu_\kappa(\mathrm ds). \tag{221}
# $$
#
# As $\tau \to 0$ the integrand becomes 1 for every $s > 0$, and stays 0 at $s = 0$. The integral
# counts the directions that the pool spans, a fraction $\min(1, \kappa)$ of all. Putting
# $1 - m \approx \tau\min(1, \kappa)$ into (220) gives (222), the first half of (217).
#
# The integral is $1 - \tau M(\tau)$, where $M(z)$ is the mean of $1 / (s + z)$.
# [The task spectrum](../a_kernel/spectrum.ipynb) derives its closed form, with $1 / \kappa$ for its
# $\varrho$. We compare that with the package and with real pools, and then take the limit.


# %% tags=["claim-C7"]
def resolvent(z, kappa):
    """The integral of 1 / (s + z) under the law (45), its atom at zero included."""
    shift = z + 1 - 1 / kappa
    return kappa * (np.sqrt(shift**2 + 4 * z / kappa) - shift) / (2 * z)


def spanned(tau, kappa):
    return 1 - tau * resolvent(tau, kappa)


wrong = {r"$\nu_{1/\kappa}$": spanned(tau, 1 / kappas)}
check_exact(
    r"$(1 - m)/\tau$", (1 - found.m) / tau, spanned(tau, kappas), eq=221, wrong=wrong
)

d, rng = 400, np.random.default_rng([SEED, 1])
pools = [on_sphere(rng, int(kappa * d), d) for kappa in kappas]
sampled = [
    np.mean(s / (s + tau)) for s in (np.linalg.eigvalsh(a.T @ a / len(a)) for a in pools)
]
why = "fluctuations of order $1/d$"
check_close(
    f"Pools at $d = {d}$", sampled, spanned(tau, kappas), atol=2 / d, why=why, wrong=wrong
)

taus = np.array([[1e-2], [1e-4], [1e-6]])
gaps, rival = (
    abs(spanned(taus, kappas) - each).max(axis=1) for each in (np.minimum(1, kappas), 1)
)
check_rate(
    r"Its limit, in $1/\tau$",
    1 / taus[:, 0],
    gaps,
    1 / 2,
    eq=221,
    wrong={"no atom": rival},
)

# %% [markdown] tags=["derives-223", "defines-224", "derives-225"]
# The approach is slowest at $\kappa = 1$, where the spectrum reaches down to zero: see Exercise 2.
#
# ## The kernel learner
#
# **[exact]** The error (111) is a bias plus a variance. With $b = 1/\alpha_K = D/L$, an eigenvalue
# $s$ of the kernel learner's task matrix $S_K$ contributes
# $b^2 s/(s + b)^2 + b s^2/(s + b)^2 = bs/(s + b)$ to a mean over its $D$ eigenvalues:
#
# $$
# \EM^{\rm kernel} = \frac{1}{L} \Tr\!\left[S_K (S_K + bI)^{-1}\right]. \tag{223}
# $$
#
# Next, let $\Theta$ have the task vectors for its columns. Then $S_K = \Theta\Theta^\top/N_0$ and
# the tasks' Gram matrix $G_K = \Theta^\top\Theta/D$ of (224) have the same nonzero eigenvalues, up
# to the factor $N_0 / D$. That factor turns $b$ into $N_0 / L$, and zero eigenvalues contribute
# nothing. So
#
# $$
# \EM^{\rm kernel} = \frac1L \Tr\!\left[G_K\left(G_K + \frac{N_0}{L} I\right)^{-1}\right]. \tag{225}
# $$
#
# This is our count again: $1/L$ for each eigenvalue well above $N_0/L$. To check it, we compute
# (111) from explicit harmonics, and (225) from the angles between the tasks alone, for pools on
# either side of $D$.

# %% tags=["claim-C8"]
D, L, rng = n_features(DIM), ALPHA * DIM, np.random.default_rng([SEED, 2])
b, results = D / L, []
for n_tasks in (D // 4, 2 * D):
    tasks = on_sphere(rng, n_tasks, DIM)
    s = np.linalg.eigvalsh(task_matrix(tasks, teacher))
    cosine = tasks @ tasks.T / DIM
    g = np.linalg.eigvalsh(
        c1 * cosine + c2 * (DIM * cosine**2 - 1) / (DIM - 1)
    )  # by (42)
    by_111 = np.mean((b**2 * s + b * s**2) / (s + b) ** 2)
    results.append(
        [
            by_111,
            *(np.sum(e / (e + z)) / L for e, z in [(s, b), (g, n_tasks / L), (g, b)]),
        ]
    )
by_111, by_223, by_225, unscaled = np.transpose(results)
check_exact(
    f"From $S_K$, at $D = {D}$", by_111, by_223, eq=223, wrong={"$1/D$": by_223 * L / D}
)
check_exact(
    "From $G_K$", by_111, by_225, eq=[224, 225], wrong={"$b$ for $N_0/L$": unscaled}
)

# %% [markdown] tags=["derives-226-227", "defines-228", "derives-229-230"]
# **[limit: $d \to \infty$]** In degree 2 the tasks become orthogonal, so by (46) the eigenvalues of
# $G_K$ are $g = \frac14 + \frac34 s$, with $s \sim \nu_{1/\kappa}$. That is (226). Write
# $\mathcal R_\kappa(z)$ for the average of $1/(g + z)$, (228), and use
# $g / (g + z) = 1 - z / (g + z)$ at $z = N_0 / L = \kappa / \alpha$:
#
# $$
# \EM^{\rm kernel} = \frac\kappa\alpha\left[1 - \frac\kappa\alpha\,\mathcal
# R_\kappa\!\left(\frac\kappa\alpha\right)\right]. \tag{227}
# $$
#
# **[limit: $\alpha \to \infty$]** No eigenvalue is below $1/4$: the quadratic features tell the
# tasks apart even when they are linearly dependent in $\mathbb R^d$. Hence
# $0 \le \mathcal R_\kappa \le 4$, which is (229), and the error is $\kappa/\alpha$ less at most
# $4\kappa^2/\alpha^2$. That is (230), the second half of (217). We recover $\mathcal R_\kappa$ from
# the package's errors, and compare it with the closed form.


# %% tags=["claim-C9"]
def gram_resolvent(z, kappa):
    return resolvent((c2 + z) / c1, 1 / kappa) / c1


kappa, alpha = np.meshgrid([0.5, 1, 2, 16], [1e1, 1e2, 1e4])
shortfall = kappa / alpha - theory(kappa, alpha, KernelLearner()).memorization
recovered, formula = (
    shortfall * (alpha / kappa) ** 2,
    gram_resolvent(kappa / alpha, kappa),
)
wrong = {r"$\nu_\kappa$": gram_resolvent(kappa / alpha, 1 / kappa)}
title = r"$\mathcal R_\kappa$"
check_exact(title, recovered, formula, digits=6, eq=[226, 227, 228], wrong=wrong)
check_bound(title, recovered, at_most=1 / c2, eq=[229, 230], wrong={"$1/c_1^2$": 1 / c1})

# %% [markdown]
# ## Where the two meet
#
# Multiplied by $\alpha$, both errors should settle on the straight lines of (217). For the feature
# learner we leave out the slow point $\kappa = 1$.


# %% tags=["claim-C4"]
def leading(name, kappa):
    """alpha times the error, by Eq. (217)."""
    return (c1 + 2 * c2) / c1 * np.minimum(1, kappa) if name == "feature" else kappa


kappa, alpha = np.meshgrid([0.5, 2], [1e2, 1e3, 1e4])
for name, eq, rivals in [
    (
        "feature",
        [217, 222],
        {
            "no $1/c_1^2$": c1 * leading("feature", kappa),
            "no minimum": leading("feature", 1) * kappa,
        },
    ),
    ("kernel", [217, 230], {r"$\min(1, \kappa)$": np.minimum(1, kappa)}),
]:
    scaled = alpha * theory(kappa, alpha, learners[name]).memorization
    gaps = abs(scaled - leading(name, kappa)).max(axis=1)
    wrong = {label: abs(scaled - rival).max(axis=1) for label, rival in rivals.items()}
    check_rate(f"The {name} learner", alpha[:, 0], gaps, 1, eq=eq, wrong=wrong)

# %% tags=["hide-input"]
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
        plot_theory(ax, ratios, scaled, name, label=name)
    ax.set(title=rf"$\alpha={length}$", xlabel=r"task diversity $\kappa=N_0/d$")
    ax.set_xticks([0, 1, meet], ["0", "1", f"{meet:.3g}"])
axes[0].set_ylabel(r"$\alpha\,\mathcal{E}_M$")
axes[0].legend()
show(
    fig,
    alt="As the context grows, the kernel's scaled error tends to a rising line, and the feature "
    f"learner's to a line that levels off at kappa = 1. They cross at {meet:.3g}.",
    caption="**One cost keeps growing and the other levels off.** Solid lines are (111) and (197); "
    "dashed lines are their limits (217).",
)

# %% [markdown] tags=["derives-218"]
# For $\kappa \le 1$ the kernel learner is better by the factor $5/3$. For $\kappa \ge 1$ we compare
# $\kappa$ with $5/3$, and so, to leading order,
#
# $$
# \EM^{\rm kernel} < \EM^{\rm feature} \iff \kappa < \tfrac53. \tag{218}
# $$
#
# How long must the context be for this to hold? Keep one more order in $1/\alpha$. For $\kappa > 1$
# no eigenvalue is near zero, and $M(0) = \kappa / (\kappa - 1)$. So (221) gives
# $1 - m = \tau - \tau^2 \kappa / (\kappa - 1) + \dots$, and (220) and (227) become
#
# $$
# \alpha \EM^{\rm feature} = \frac53 - \frac{16}{9\alpha} \Big[ \frac54 \frac{\kappa}{\kappa -
# 1} + \frac14 \Big] + \dots,
# \qquad \alpha \EM^{\rm kernel} = \kappa - \frac{\kappa^2 \mathcal R_\kappa(0)}{\alpha} + \dots
# $$
#
# In the corrections we may put $\kappa = 5/3$. They are then $6 / \alpha$ and
# $\frac{10}{9} (1 + \sqrt{21}) / \alpha$, so the two errors are equal at
#
# $$
# \kappa^\star = \frac53 + \frac{10 \sqrt{21} - 44}{9 \alpha} + O(\alpha^{-2}).
# $$
#
# The coefficient is only about $0.2$, because the two learners fall short of (217) by nearly the
# same amount. The package's own crossing confirms both terms: what they leave shrinks as
# $\alpha^{-2}$.


# %% tags=["claim-C5"]
def crossing(alpha, kernel=learners["kernel"], teacher=teacher):
    def gap(kappa):
        one, other = theory(kappa, alpha, [kernel, FeatureLearner()], teacher)
        return one.memorization - other.memorization

    return brentq(gap, 1, 50, xtol=1e-13)


k0 = leading("feature", 1)
k1 = k0**2 * gram_resolvent(0, k0) - ((c1 + 2 * c2) * k0 / (k0 - 1) + c2) / c1**2
alphas = np.array([128, 512, 2048, 8192])
crossings = np.array([crossing(alpha) for alpha in alphas])
wrong = {"no correction": crossings - k0, "the crossing at $1/c_1^2$": crossings - 1 / c1}
check_rate("The crossing", alphas, crossings - k0 - k1 / alphas, 2, eq=218, wrong=wrong)

# %% tags=["remove-input"]
Markdown(rf"""At Figure 6's $d = 24$, the leading term is $N_0 = {24 * k0:.0f}$, and the exact crossing
at its $\alpha = 32$ is $N_0 = {24 * crossing(32):.1f}$. The paper quotes $N_0 \simeq 40$ for its teacher.
The curves of [Figure 6](task_diversity.ipynb) cross a little earlier, mainly because their $N$ is
finite (X11).""")

# %% [markdown]
# ## Explore
#
# The fraction $5/3$ belongs to one teacher. Move more of its variance into degree 2. **Which
# learner's long-context error changes, and which way does the crossing move?**


# %% tags=["hide-input"]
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
        *(curves.line(name, name, name) for name in learners),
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
# - [A larger pool](task_diversity.ipynb) brings $\EM$ and $\EG$ together. The kernel learner pays
#   for that in $\EM$, and the feature learner hardly at all.
# - The reason is a count. At long contexts each learner lets in noise $1/L$ per direction it keeps:
#   $N_0$ directions for the kernel learner, and at most $d$, at $5/3$ times the price, for the
#   feature learner.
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
mark_1(lambda c2: sum(k * each for k, each in enumerate(c2, 1)) / c2[0], solution=True)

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
# $\int_0^\infty \frac{\tau}{s + \tau} \frac{\mathrm ds}{\pi \sqrt s} = \frac{2 \sqrt\tau}{\pi} \int_0^\infty \frac{\mathrm du}{1 + u^2} = \sqrt\tau$.
# The eigenvalues below $\tau$ are not counted in full, and their share is of order $\sqrt\tau$. At
# any other $\kappa$ the nonzero eigenvalues keep away from zero, and the loss is of order $\tau$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(np.sqrt, solution=True)

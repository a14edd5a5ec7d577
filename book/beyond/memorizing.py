# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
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
# $\def\err{\mathcal{E}}$
#
# </details>

# %% [markdown]
# # Memorizing or learning
#
# A model that is trained on a pool of $N_0$ tasks has two ideal ways to behave. It can *memorize*:
# recognise which task of the pool it is shown, and answer for that. Or it can *learn*: find the
# task from the demonstrations alone, as if there were no pool. On prompts from the pool nothing
# beats the first. So a model that generalizes from a small pool has not reached the least possible
# loss.
#
# **Where do the paper's learners, and a Transformer, stand between the two?**
#
# [Raventós, Paul, Chen and Ganguli (2023)](https://arxiv.org/abs/2306.15063) asked this for linear
# tasks, and found that a Transformer changes sides at a threshold in $N_0$. We ask it for the
# paper's teacher, in a dimension small enough to train one.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.special import softmax

from iclnb import (
    BayesOptimal,
    FeatureLearner,
    KernelLearner,
    PoolPosterior,
    Predictor,
    predict,
    simulate,
)
from iclnb.book import (
    check_answer,
    check_bound,
    check_exact,
    check_sampled,
    check_that,
    mean_and_se,
    on_sphere,
)
from iclnb.book.figures.open_questions import STYLES, hollow, legend_label
from iclnb.book.runs import depth as runs
from iclnb.plotting import (
    Curves,
    Explorer,
    Guide,
    Panel,
    Slider,
    plot_theory,
    plot_trained,
    show,
    table,
    use_style,
)

use_style()

# %% [markdown]
# The Transformer's runs are stored, at one fixed problem, and the comparison uses that. The
# settings are those of the small live run.

# %% tags=["settings"]
DIMENSION = 8
CONTEXT = 4
N_TASKS = 32
NOISE = 0.5
SEED = 0

# %% [markdown]
# ## The ideal memorizer
#
# **[exact]** Before any demonstration, each task $a^j$ of the pool is equally likely. Its *misfit*
# to the demonstrations is
#
# $$
# R_j = \sum_\ell \big(y_\ell - \sigma_\star(a^{j\top} x_\ell/\sqrt d)\big)^2.
# $$
#
# The label noise is Gaussian with variance $\Delta$, so Bayes' rule gives the task a probability
# $p_j$ proportional to $e^{-R_j/2\Delta}$. The prediction with the least squared error is the mean
# under these probabilities:
#
# $$
# \hat y = \sum_j p_j\, \sigma_\star\big(a^{j\top} x_0/\sqrt d\big), \qquad
# p_j = \frac{e^{-R_j/2\Delta}}{\sum_i e^{-R_i/2\Delta}} . \tag{U7}
# $$
#
# Any NumPy function of a prompt can be a learner, through `Predictor`. The package's
# `PoolPosterior` is the same formula, and also handles large pools and no noise.

# %%
stored_problem = runs.TRANSFORMER_PROBLEM
small = stored_problem.replace(
    d=DIMENSION, n_tasks=N_TASKS, context=CONTEXT, noise=NOISE, test_noise=NOISE
)


def memorizer(variance):
    def function(x, y):  # `labels` is indexed by prompt, input and task
        labels = small.teacher(x @ small.tasks(SEED).T / np.sqrt(DIMENSION))
        misfit = ((y[:, 1:, None] - labels[:, 1:]) ** 2).sum(axis=1)
        return (softmax(-misfit / (2 * variance), axis=1) * labels[:, 0]).sum(axis=1)

    return Predictor(function)


# %% tags=["check"]
# Compare (U7) with the package, and with memorizers that assume the wrong noise
learners = [PoolPosterior(), *(memorizer(NOISE * factor) for factor in (1, 1 / 2, 2))]
package, by_hand, half, twice = (
    run.memorization for run in simulate(small, learners, SEED, progress=False)
)
check_exact("The error of (U7)", by_hand, package, digits=6, wrong={"no 2": half})
check_bound("It beats assuming half or twice the noise", by_hand, at_most=[half, twice])

# %% [markdown]
# Telling $N_0$ tasks apart takes only of order $\log N_0$ demonstrations (Exercise 1). But on a
# fresh task the memorizer can only answer with the nearest task that it knows, and to cover a
# sphere takes exponentially many (Exercise 2).
#
# ## The ideal learner
#
# With the whole sphere as its prior, the posterior mean has [the Bayes error](bayes_limit.ipynb).
# That formula is a limit of large $d$, and the stored runs have $d = 8$. So we bound the true value
# from both sides.
#
# **[exact]** Any method gives an *upper* bound. We fit the task by least squares, from several
# random starts.
#
# For a *lower* bound, note that the true task is itself a draw from the posterior. Let $y_0$ be its
# label for the query, and $y_0'$ that of a second, independent draw. The Bayes error is the
# posterior variance of the label, so
#
# $$
# \err_{\rm Bayes} = \tfrac12\, \E\, (y_0 - y_0')^2.
# $$
#
# We get the second draw from a *Metropolis chain*, a random walk that leaves the posterior
# unchanged, started at the true task. If the chain is too short, its end is still correlated with
# its start, and the right side comes out too small. So it is a lower bound.


# %%
def labels_of(tasks, x):
    """For tasks (prompt, copy, d) and inputs (prompt, input, d)."""
    return stored_problem.teacher(tasks @ x.transpose(0, 2, 1) / np.sqrt(x.shape[-1]))


def misfits(tasks, x, y):
    return ((labels_of(tasks, x) - y[:, None]) ** 2).sum(axis=2)


def rescaled(tasks):
    return tasks / np.sqrt(np.mean(tasks**2, axis=-1, keepdims=True))


def metropolis(tasks, x, y, rng):
    for _ in range(600):
        proposed = rescaled(rng.normal(tasks, 0.035))
        log_odds = (misfits(tasks, x, y) - misfits(proposed, x, y)) / (2 * runs.NOISE)
        accepted = np.log(rng.random(log_odds.shape)) < log_odds
        tasks = np.where(accepted[..., None], proposed, tasks)
    return tasks


# %% tags=["check"]
# Compare the chain's lower bound with the error of least squares, by Gauss-Newton steps
def least_squares(x, y, rng, starts=8):
    n, _, d = x.shape
    tasks = on_sphere(rng, n, starts, d)
    for _ in range(20):
        z = tasks @ x.transpose(0, 2, 1) / np.sqrt(d)
        slope = (stored_problem.teacher(z + 1e-6) - stored_problem.teacher(z)) / 1e-6
        along_sphere = x[:, None] - z[..., None] * tasks[:, :, None] / np.sqrt(d)
        jacobian = slope[..., None] * along_sphere / np.sqrt(d)
        curvature = jacobian.swapaxes(2, 3) @ jacobian + 0.1 * np.eye(d)
        pull = jacobian.swapaxes(2, 3) @ (y[:, None] - labels_of(tasks, x))[..., None]
        tasks = rescaled(tasks + np.linalg.solve(curvature, pull)[..., 0])
    return tasks[np.arange(n), misfits(tasks, x, y).argmin(axis=1), None]


rng = np.random.default_rng([SEED, 1])
truth = on_sphere(rng, 1000, 1, stored_problem.d)
inputs, queries = on_sphere(rng, 2, 1000, stored_problem.context, stored_problem.d)
clean = labels_of(truth, inputs)[:, 0]
observed = clean + np.sqrt(runs.NOISE) * rng.standard_normal(clean.shape)

fitted = labels_of(least_squares(inputs, observed, rng), queries)
wandered = labels_of(metropolis(truth, inputs, observed, rng), queries)
above, above_se = mean_and_se(
    ((fitted - labels_of(truth, queries)) ** 2).mean(axis=(1, 2))
)
below, below_se = mean_and_se(
    ((wandered - labels_of(truth, queries)) ** 2).mean(axis=(1, 2)) / 2
)
limit = predict(stored_problem, BayesOptimal()).generalization
check_sampled(
    "The two bounds on the Bayes error meet",
    above,
    below,
    np.hypot(above_se, below_se),
    wrong={"no half": 2 * below},
)

# %% tags=["remove-input"]
Markdown(
    f"So the Bayes error is about {above:.4f}. The limit of large $d$ gives {limit:.4f}."
)

# %% [markdown]
# ## The learners between them
#
# The Transformer has two softmax layers and sees new prompts at every step, all from the pool; [the
# next page](learned_depth.ipynb) describes it. The paper's learners get as many prompts, and their
# errors come from the [finite-size theory](finite_theory.ipynb), for the same pools.

# %% tags=["hide-input"]
# Gather each learner's errors, for every pool and seed
pools = np.array(runs.POOLS)
trained = runs.stored_runs().query(
    f"learner == 'transformer' and depth == {runs.POOL_DEPTH} and steps == {runs.POOL_STEPS}"
)
transformer = runs.transformer(runs.POOL_DEPTH, runs.POOL_STEPS)
n_prompts = transformer.steps * transformer.batch_size


def both_errors(name, n_tasks, seed):
    problem = stored_problem.replace(n_tasks=n_tasks, n_prompts=n_prompts)
    if name == "Transformer":
        result = trained[(trained.n_tasks == n_tasks) & (trained.seed == seed)].squeeze()
    elif name == "pool posterior":
        result = simulate(problem, PoolPosterior(), seed, n_test=512, progress=False)
    else:
        learner = KernelLearner() if name == "kernel learner" else FeatureLearner()
        result = predict(problem, learner, "finite", seed)
    return result.memorization, result.generalization


def over_pools(name):
    """Both errors, by seed and pool."""
    return np.array([[both_errors(name, n, seed) for n in pools] for seed in runs.SEEDS])


names = ["kernel learner", "feature learner", "Transformer", "pool posterior"]
ideal = {names[3]: over_pools(names[3])}

# %% tags=["hide-input"]
# Draw the theory as lines, and what was measured as dots
errors = {name: over_pools(name) for name in names[:3]} | ideal
_, color, marker = STYLES["transformer"]
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3.8), sharey=True)
for k, ax in enumerate(axes):
    for name in ("kernel", "feature"):
        mean = errors[f"{name} learner"][..., k].mean(axis=0)
        plot_theory(ax, pools, mean, name, label=f"{name} learner, theory")
    mean, se = mean_and_se(errors["Transformer"][..., k])
    style = {"marker": marker, "label": legend_label("transformer"), **hollow(color)}
    plot_trained(ax, pools, mean, color, se, **style)
    ax.axhline(above, color="#6b7280", linestyle="--", label="Bayes, for fresh tasks")
    ax.set(xscale="log", yscale="log", xlabel="tasks in the pool, $N_0$")
    ax.set_title(["tasks of the pool", "fresh tasks"][k])
mean, se = mean_and_se(errors["pool posterior"][..., 1])
plot_trained(axes[1], pools, mean, "#c2458f", se, marker="s", label="ideal memorizer")
axes[0].set_ylabel("error")
fig.legend(*axes[1].get_legend_handles_labels(), loc="outside upper center", ncols=3)
show(
    fig,
    alt="On the pool, errors rise with the number of tasks; on fresh tasks they fall. The "
    "Transformer starts beside the ideal memorizer and ends far below it.",
    caption=f"**From memorizing to learning**, at $d = {stored_problem.d}$, "
    f"$L = {stored_problem.context}$ and label noise {runs.NOISE} in training and test. "
    "Solid lines join the finite-size theory at the same pools. Dots are measured, with "
    f"standard errors over {len(runs.SEEDS)} seeds. The Transformer's are hollow, as it "
    f"has not converged in its {runs.POOL_STEPS} steps. On the left the ideal memorizer "
    "is not drawn: its error is below "
    f"{max(errors['pool posterior'][..., 0].max(), 1e-6):.0e}.",
)

# %% [markdown]
# Say that a model *memorizes* while its error on fresh tasks is more than twice its error on the
# pool. The table gives that ratio, from the mean errors.

# %% tags=["hide-input"]
# The error on fresh tasks over the error on the pool
means = [errors[name].mean(axis=0) for name in names[:3]]
labels = [
    "kernel learner, theory",
    "feature learner, theory",
    legend_label("transformer"),
]
table(
    [(name, *(m[:, 1] / m[:, 0])) for name, m in zip(labels, means, strict=True)],
    ["tasks in the pool", *map(str, pools)],
    ".1f",
)


# %% tags=["check"]
# Find where each seed's ratio falls through 2, and place the Transformer between the ideals
def crossover(errors):  # interpolated on log axes
    ratio = np.log(errors[:, 1] / errors[:, 0] / 2)
    last = np.flatnonzero(ratio > 0)[-1]
    share = ratio[last] / (ratio[last] - ratio[last + 1])
    return pools[last] * (pools[last + 1] / pools[last]) ** share


crossovers = [[crossover(each) for each in errors[name]] for name in names[:3]]
in_d = np.array(crossovers) / stored_problem.d
check_that(
    "Memorizing ends at a pool of the order of $d$",
    (0.9 < in_d) & (in_d < 4),
    f"between {in_d.min():.1f} and {in_d.max():.1f} times $d$",
)
fresh = {name: errors[name][:, -1, 1] for name in names}
check_that(
    "With the largest pool, the Transformer lies between the ideals",
    above < fresh["Transformer"].min()
    and 2 * fresh["Transformer"].max() < fresh[names[3]].min(),
    f"{above:.3f} < {fresh['Transformer'].mean():.2f} < {fresh[names[3]].mean():.2f}",
)

# %% [markdown]
# ## What it means
#
# **The ideal memorizer never stops memorizing.** Its error on the pool is nil at every size. On
# fresh tasks it improves only as the pool slowly covers the sphere.
#
# **The other three stop once the pool is a few times $d$.** Our pools are a factor of 4 apart, too
# far to say in which order they stop. The paper's learners have no choice. A single matrix $W$ sees
# the pool only through second moments, and those look like the sphere's once $N_0$ is well above
# the dimension.
#
# The Transformer could in principle store tasks one by one. With two tasks it behaves as if it did,
# and is about as bad on fresh ones as the ideal memorizer. With many, it is far better than that
# memorizer on fresh tasks, and worse on the pool. But it is one small model, and [its runs have not
# converged](learned_depth.ipynb#Has-a-run-converged?). Since the memorizer has the least training
# loss, a wider or longer-trained Transformer may well memorize larger pools.

# %% [markdown]
# **Try it.** The paper's theory is cheap at any size. How does the crossover of the feature learner
# move with $d$ and with the context?


# %% tags=["hide-input"]
# The explorer: the feature learner's two errors against the pool
def crossing(d, alpha):
    def errors_at(n_tasks):
        problem = stored_problem.replace(d=d, n_tasks=n_tasks, context=alpha * d)
        result = predict(problem, FeatureLearner(), check_domain=False)
        best = predict(problem, BayesOptimal(), check_domain=False).generalization
        return [result.memorization, result.generalization, best]

    curves = Curves(errors_at, 2, 4096, through=[d])
    return Panel(
        curves.line(0, "feature learner, pool", "feature", "dotted"),
        curves.line(1, "feature learner, fresh tasks", "feature"),
        curves.line(2, "Bayes, fresh tasks", "guide", "dashed"),
        Guide(x=d, label="$N_0 = d$"),
        xlabel="tasks in the pool, $N_0$",
        ylabel="error",
        xscale="log",
        yscale="log",
    )


Explorer(
    crossing,
    d=Slider("Dimension $d$", [16, 32, 64, 128, 256]),
    alpha=Slider("Context $L/d$", [1, 2, 4, 8, 16]),
)

# %% [markdown]
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Take a linear teacher with Gaussian inputs, and another task whose cosine with the true one is
# $\rho$. By how much does one demonstration with noise $\Delta$ raise the log of
# $p_{\text{true}}/p_{\text{other}}$, on average? Write it as `evidence(rho, noise)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# The true task's misfit is the noise alone. The other's also holds the difference of the two
# projections, which is independent of the noise.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_sampling(rho, noise):
        z, other, epsilon = np.random.default_rng(0).standard_normal((3, 400_000))
        y, rival = z + np.sqrt(noise) * epsilon, rho * z + np.sqrt(1 - rho**2) * other
        return np.mean((y - rival) ** 2 - (y - z) ** 2) / (2 * noise)

    check_answer(answer, by_sampling, at=[(0, 0.5), (0.6, 0.1)], rtol=0.02, **options)


# %% tags=["answer"]
def evidence(rho, noise):
    return ...  # your answer


mark_1(evidence)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The difference of the projections has variance $2(1 - \rho)$, so the evidence is
# $(1 - \rho)/\Delta$ for each demonstration. Random tasks have $\rho \approx 0$, and the truth must
# outweigh $N_0$ others together. So the context that it needs grows like $\log N_0$, whatever $d$
# is.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda rho, noise: (1 - rho) / noise, solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# On a fresh task and a long context, the memorizer answers with the pool's nearest task, of cosine
# $\rho$. What is its error for the paper's teacher, at large $d$? Write it as `nearest_error(rho)`.
# How large must $\rho$ be to beat predicting zero?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# For standard normals with correlation $\rho$, $\E[H_j(z) H_k(z')] = \delta_{jk}\, \rho^k$. The
# teacher has $c_1^2 = 3/4$ and $c_2^2 = 1/4$.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_quadrature(rho):
        z, weights = np.polynomial.hermite_e.hermegauss(8)
        nearest = stored_problem.teacher(rho * z[:, None] + np.sqrt(1 - rho**2) * z)
        squares = (nearest - stored_problem.teacher(z)[:, None]) ** 2
        return weights @ squares @ weights / weights.sum() ** 2

    check_answer(answer, by_quadrature, at=[0.2, 0.9], **options)


# %% tags=["answer"]
def nearest_error(rho):
    return ...  # your answer


mark_2(nearest_error)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Both labels have variance 1, and their covariance is $\sum_k c_k^2 \rho^k$. So the error is
# $2 - \frac32 \rho - \frac12 \rho^2$, which is below 1 only for $\rho > 0.56$. The best of $N_0$
# random tasks has $\rho \approx \sqrt{2 \log N_0/d}$, so the pool must be exponentially large in
# $d$.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda rho: 2 - 1.5 * rho - 0.5 * rho**2, solution=True)

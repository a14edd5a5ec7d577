# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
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
#
# </details>

# %% [markdown]
# # Solving the state equations
#
# The paper's experiments train Stage I with the identity readout, but its equations allow any
# $\sigma_0$. **Do they predict training through a nonlinear readout, and when do they stop being
# valid?** We take $\sigma_0 = \tanh$, solve the equations, and compare with training. Then we test
# whether replica symmetry, on which they rest, is stable.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy.optimize import minimize
from scipy.stats import norm

from iclnb import FeatureLearner, predict, sample, simulate
from iclnb.book import (
    check_answer,
    check_close,
    check_exact,
    check_sampled,
    check_that,
    mean_and_se,
    on_sphere,
    teachers,
)
from iclnb.book.by_hand.feature import Prompts, Ratios, Unknowns, draw
from iclnb.book.by_hand.gaussian import gaussian_grid
from iclnb.book.by_hand.spectra import marchenko_pastur
from iclnb.plotting import COLORS, plot_theory, plot_trained, show, table, use_style

use_style()

# %% tags=["settings"]
TEACHER = teachers.PAPER
STAGE_ONE = np.tanh  # sigma_0: any smooth, elementwise function
ALPHA = 4
KAPPA = 2
GAMMA = 4
NOISE = 0.01
RIDGE = 0.1
SIZES = (10, 20, 40)  # each twice the last
RUNS = 6
SEED = 0

# %% [markdown] tags=["derives-121"]
# ## What the equations say
#
# Collect the ten equations of [the previous page](free_energy.ipynb#Ten-derivatives). As there,
# $G$, $Z$ and $\varepsilon$ are independent standard normals, and $b = (1 + \Delta)/\alpha$.
#
# **[limit: $d \to \infty$]** A trace divided by $d$ is a mean over the eigenvalues $s$ of $S$.
# Write it as $\langle\cdot\rangle$. The matrix $S$ is the second moment of $\kappa d$ random
# vectors in $d$ dimensions, so $s$ follows the [Marchenko–Pastur law](../primer/resolvents.ipynb)
# (45), with the density
#
# $$
# \frac{\kappa\sqrt{(s_+ - s)(s - s_-)}}{2\pi s}, \qquad s_\pm = \big(1 \pm 1/\sqrt\kappa\big)^2.
# $$
#
# If $\kappa < 1$, a share $1 - \kappa$ of the eigenvalues is zero. The more tasks there are, the
# narrower the law. The curvature and the noise covariance have the eigenvalues
#
# $$
# A = \lambda + \hat\chi_{\bar Q} + \hat\chi_Q s, \qquad T = \hat q_Q s + \hat q_{\bar Q}.
# $$
#
# With these abbreviations, and with $F = (v^\star - u_0)/d_\chi$ for the force, the *state
# equations* are
#
# $$
# \begin{aligned}
# V &= \mu_1^2(q - m^2) + b\,\bar q, \qquad d_\chi = \mu_1^2\chi_Q + b\,\chi_{\bar Q}, \cr
# u_0 &= \mu_1m\,G + \sqrt VZ, \cr
# v^\star &= \arg\min_v\Big[\frac12\big(\sigma_\star(G) + \sqrt\Delta\,\varepsilon -
# \sigma_0(v)\big)^2 +
# \frac{(v - u_0)^2}{2d_\chi}\Big], \cr
# \hat m &= \gamma\,\E\big[F\,(\mu_1 G - \mu_1^2 m Z/\sqrt V)\big], \cr
# \hat\chi_Q &= -\gamma\mu_1^2\,\E[FZ]/\sqrt V, \qquad
# \hat\chi_{\bar Q} = -\gamma b\,\E[FZ]/\sqrt V, \cr
# \hat q_Q &= \gamma\mu_1^2\,\E[F^2], \qquad \hat q_{\bar Q} = \gamma b\,\E[F^2], \cr
# m &= \hat m\,\Big\langle\frac{s^2}A\Big\rangle, \qquad
# \chi_Q = \frac1\kappa\Big\langle\frac sA\Big\rangle, \qquad
# \chi_{\bar Q} = \frac1\kappa\Big\langle\frac1A\Big\rangle, \cr
# q &= \Big\langle\frac{\hat m^2s^3 + sT/\kappa}{A^2}\Big\rangle, \qquad
# \bar q = \Big\langle\frac{\hat m^2s^2 + T/\kappa}{A^2}\Big\rangle.
# \end{aligned} \tag{121}
# $$
#
# They describe two small problems, each of which takes its parameters from the other.
#
# **One prompt** (the first three lines). Had a prompt been left out of training, its score would be
# the Gaussian $u_0$. Putting it back pulls the score towards its label
# $y = \sigma_\star(G) + \sqrt\Delta\,\varepsilon$. The other prompts resist like a spring, with the
# stiffness $1/d_\chi$. The score settles at the minimiser $v^\star$ of the bracket, which we call
# $\Phi(v)$. The next three lines average the force $F$ over prompts, and give the conjugates.
#
# **The matrix** (the last two lines). It minimises a quadratic loss with the curvature $A$. The
# conjugate $\hat m$ pulls it towards $S$, and noise with the covariance $T$ pushes it about. Its
# overlaps and susceptibilities are the order parameters.
#
# The plainest way to solve the equations is to alternate between the two problems until nothing
# changes. First, one prompt. Its $\Phi$ need not be convex, so we search for the global minimum.


# %%
def global_minimum(readout, y, u0, d_chi):
    """v_star for arrays y and u0, by search on ever finer grids."""
    # The minimum costs no more than v = u0 does, which bounds its distance from u0.
    best, radius = u0, np.sqrt(d_chi) * np.abs(y - readout(u0))
    for count in (33, *[9] * 8):
        v = best[:, None] + radius[:, None] * np.linspace(-1, 1, count)
        cost = (y[:, None] - readout(v)) ** 2 + (v - u0[:, None]) ** 2 / d_chi
        best, radius = v[np.arange(len(v)), cost.argmin(axis=1)], 2 * radius / (count - 1)
    return best


# %%
G, Z, eps, weights = gaussian_grid(40, 30, 3)


def score_parameters(x, ratios):
    """V and d_chi. Here x holds the ten unknowns."""
    mu, b = ratios.mu, ratios.b
    return mu**2 * (x.q - x.m**2) + b * x.q_bar, mu**2 * x.chi + b * x.chi_bar


def one_prompt(x, ratios, readout):
    """y, u0 and v_star, at each node of the grid."""
    V, d_chi = score_parameters(x, ratios)
    y = ratios.teacher(G) + np.sqrt(ratios.noise) * eps
    u0 = ratios.mu * x.m * G + np.sqrt(V) * Z
    return y, u0, global_minimum(readout, y, u0, d_chi)


def new_conjugates(x, ratios, readout):
    mu, b, (V, d_chi) = ratios.mu, ratios.b, score_parameters(x, ratios)
    _, u0, v_star = one_prompt(x, ratios, readout)
    F = (v_star - u0) / d_chi
    FG, FZ, FF = ratios.gamma * np.array([F * G, F * Z / np.sqrt(V), F**2]) @ weights
    return x._replace(
        m_hat=mu * FG - mu**2 * x.m * FZ,
        chi_hat=-(mu**2) * FZ,
        chi_bar_hat=-b * FZ,
        q_hat=mu**2 * FF,
        q_bar_hat=b * FF,
    )


# %% [markdown]
# Then the matrix, and the loop. A `spectrum` is a list of eigenvalues `s` with their probabilities
# `law`, so that `law @ f(s)` is $\langle f(s)\rangle$.


# %%
def new_order_parameters(x, ratios, spectrum):
    (s, law), kappa = spectrum, ratios.kappa
    A, T = ratios.ridge + x.chi_bar_hat + x.chi_hat * s, x.q_hat * s + x.q_bar_hat
    square = (x.m_hat**2 * s**2 + T / kappa) / A**2
    return x._replace(
        m=x.m_hat * law @ (s**2 / A),
        q=law @ (s * square),
        q_bar=law @ square,
        chi=law @ (s / A) / kappa,
        chi_bar=law @ (1 / A) / kappa,
    )


def solve_by_hand(ratios, readout, spectrum, start=(0.5, 0.5, 0.5, 0.2, 0.2)):
    x = Unknowns(*start, *np.zeros(5))
    for _ in range(80):
        before = x
        x = new_order_parameters(new_conjugates(x, ratios, readout), ratios, spectrum)
        if np.allclose(x[:5], before[:5], rtol=2e-6, atol=0):
            break
    return x


example = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE)
limit_law = marchenko_pastur(KAPPA)
solution = solve_by_hand(example, STAGE_ONE, limit_law)

# %% [markdown]
# The package solves the same equations by another route, with a root finder and a quadrature that
# refines itself. Pass $\sigma_0$ as `stage_one`. Its answer depends on $d$ only through the ratios.

# %%
learners = [FeatureLearner(stage_one=STAGE_ONE), FeatureLearner()]
predictions = predict(example.at(100), learners)

# %% tags=["check", "claim-B1"]
# Compare the package's m, q and q_bar with ours, for both readouts
theory, plain_theory = (
    np.array([r.m, r.q, r.q_bar, r.memorization, r.generalization]) for r in predictions
)
plain = solve_by_hand(example, lambda v: v, limit_law)
inverted = solve_by_hand(example, lambda v: v, marchenko_pastur(1 / KAPPA))
check_exact(
    "The overlaps, by both solvers",
    [theory[:3], plain_theory[:3]],
    [solution[:3], plain[:3]],
    digits=4,
    eq=121,
    wrong={r"the law of $1/\kappa$": [solution[:3], inverted[:3]]},
)
table(
    [("identity", *plain_theory), (STAGE_ONE.__name__, *theory)],
    [r"$\sigma_0$", "$m$", "$q$", r"$\bar q$", r"$\mathcal E_M$", r"$\mathcal E_G$"],
    ".4f",
)

# %% [markdown]
# The last two columns are the errors after Stage II, on tasks of the pool and on fresh ones. The
# weights come out larger with $\tanh$, which flattens what passes through it, and both errors are a
# little lower. A likely reason is that $\tanh$ is nearly flat at large scores, so the teacher's
# rare large labels pull less on $W$.
#
# ## Against training
#
# Stage I takes a few lines. A prompt with the label $y$ and the score $u$ pulls on that score with
# minus the slope of its loss, $(y - \sigma_0(u))\,\sigma_0'(u)$. At $v^\star$ this balances the
# spring, so it is the same force as above. With $F_t$ for the force of prompt $t$, the gradient of
# the training loss (122) is
#
# $$
# \nabla\mathcal L = \lambda N_0W - \sum_t F_t\, x_0^t\,\bar x^{t\top}.
# $$
#
# In code, the sum is `prompts.outer_sum(F)`, and the optimiser L-BFGS does the rest. Given the same
# prompts, it should find the same matrix as the package.


# %%
def force(readout, y, u, h=1e-5):
    return (y - readout(u)) * (readout(u + h) - readout(u - h)) / (2 * h)


def stage_one(prompts, penalty):
    """The trained matrix. The penalty is lambda N0."""
    d = prompts.x0.shape[1]

    def loss_and_gradient(w):
        u = prompts.scores(w.reshape(d, d))
        loss = np.sum((prompts.y0 - STAGE_ONE(u)) ** 2) + penalty * w @ w
        pull = prompts.outer_sum(force(STAGE_ONE, prompts.y0, u))
        return loss / 2, penalty * w - pull.ravel()

    start = np.zeros(d * d)
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-11)
    return found.x.reshape(d, d)


# %% tags=["check"]
# Compare this matrix with the one that `simulate` trains on the same prompts
problem = example.at(SIZES[0])
inputs, labels = sample(problem, problem.n_prompts, seed=SEED)
summary = np.einsum("nl,nld->nd", labels[:, 1:], inputs[:, 1:]) / problem.context
prompts = Prompts(None, inputs[:, 0], summary, labels[:, 0])
quick = FeatureLearner(stage_one=STAGE_ONE, readout_prompts=64)  # we want only Stage I
check_exact(
    "The trained matrix",
    simulate(problem, quick, seed=SEED, n_test=2, progress=False).weights,
    stage_one(prompts, RIDGE * problem.n_tasks),
    digits=3,
    eq=122,
    wrong={"a penalty without $N_0$": stage_one(prompts, RIDGE)},
)

# %% [markdown]
# Now train several times at each of three dimensions, and measure the three overlaps and both
# errors. Stage II fits a cubic to fresh prompts, with enough of them to keep its own error small.
#
# The theory drops terms of order $1/d$. We can remove those from the measurements too: if a value
# is its limit plus a constant over $d$, then twice the value at $d$, less the value at $d/2$, is
# the limit.


# %% tags=["check", "claim-B1", "claim-M7"]
# Train, measure, and compare with the theory
def train_once(d, run):
    problem, rng = example.at(d), np.random.default_rng([SEED, 1, d, run])
    pool = on_sphere(rng, problem.n_tasks, d)
    prompts = draw(problem, rng.choice(pool, problem.n_prompts), rng)
    return pool, stage_one(prompts, RIDGE * len(pool))


def measure(pool, W, rng, n=8192):
    """m, q, q_bar and both errors."""
    d, S, problem = len(W), pool.T @ pool / len(pool), example.at(len(W))
    fit = draw(problem, rng.choice(pool, n), rng)
    readout = np.polynomial.Polynomial.fit(fit.scores(W), fit.y0, deg=3)
    tests = [
        draw(problem, a, rng, test=True)
        for a in (rng.choice(pool, n), on_sphere(rng, n, d))
    ]
    errors = [np.mean((test.y0 - readout(test.scores(W))) ** 2) for test in tests]
    return *(np.trace(M) / d for M in (W @ S, W @ S @ W.T, W @ W.T)), *errors


rng = np.random.default_rng([SEED, 2])
measured = [[measure(*train_once(d, run), rng) for run in range(RUNS)] for d in SIZES]
trained, trained_se = mean_and_se(np.swapaxes(measured, 0, 1))
check_sampled(
    r"Overlaps and errors, extrapolated to $d = \infty$",
    2 * trained[2] - trained[1],
    theory,
    np.hypot(2 * trained_se[2], trained_se[1]),
    partly={121: "the overlaps and errors that it predicts"},
    wrong={"the theory of the identity readout": plain_theory},
)
check_close(
    f"Both errors at $d = {SIZES[-1]}$ itself",
    trained[-1, 3:],
    theory[3:],
    rtol=2 / SIZES[-1],
    why="a share $2/d$ for finite size",
    wrong={"the two tests swapped": theory[:2:-1]},
)

# %% tags=["hide-input"]
# Draw the gap between training and theory at each dimension
gaps = trained / theory - 1
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True)
names = ["$m$", "$q$", r"$\bar q$", r"$\mathcal{E}_M$", r"$\mathcal{E}_G$"]
colors = ["m", "q", "q_bar", "feature", "black"]
for i, nudge in enumerate([0.95, 1, 1.05, 0.97, 1.03]):
    ax, error = axes[int(i > 2)], trained_se[:, i] / theory[i]
    at = nudge * np.array(SIZES)
    plot_trained(ax, at, 100 * gaps[:, i], colors[i], 100 * error, label=names[i])
for ax, title in zip(axes, ("order parameters", "test errors"), strict=True):
    ax.axhspan(-5, 5, color=COLORS["guide"], alpha=0.12, linewidth=0)
    ax.axhline(0, color=COLORS["guide"], linewidth=1)
    ax.set(xscale="log", xlabel="dimension $d$", title=title)
    ax.set_xticks(SIZES, labels=SIZES)
    ax.set_xticks([], minor=True)
    ax.legend(ncols=3)
axes[0].set(ylabel="training minus theory (%)")
show(
    fig,
    alt="The gaps between training and theory shrink as the dimension doubles twice.",
    caption=f"**Training with {STAGE_ONE.__name__} approaches the theory.** Dots are "
    f"means of {RUNS} runs, with their standard errors. The grey band reaches 5% on each "
    f"side. At $d = {SIZES[-1]}$, $m$ is off by {gaps[-1, 0]:+.0%}. The overlaps $q$ and "
    r"$\bar q$ are quadratic in the weights, and miss by about twice as much: "
    f"{gaps[-1, 1]:+.0%} and {gaps[-1, 2]:+.0%}.",
    tolerance=0.03,
)

# %% [markdown]
# ## The scalar problem can have two minima
#
# With $\tanh$, the function $\Phi$ need not be convex. Take a large label, and a score $u_0$ far on
# the wrong side, where $\tanh$ is flat. One minimum lies near $u_0$: the spring is hardly
# stretched, and the loss is large. Another lies on the label's side, with a smaller loss and a
# stretched spring. The state equations need the lower of the two, but descent from $u_0$ finds the
# nearer (X10).

# %% tags=["hide-input"]
# Draw Phi for one prompt, and its minimiser as u0 varies
y, u0, d_chi = 3.0, -3.5, 2.0
v = np.linspace(-6, 2.5, 8501)
cost = (y - np.tanh(v)) ** 2 / 2 + (v - u0) ** 2 / (2 * d_chi)
nearer, lower = 1 + np.flatnonzero((cost[1:-1] < cost[:-2]) & (cost[1:-1] < cost[2:]))
starts = np.linspace(-6, 1, 701)
best = global_minimum(np.tanh, np.full_like(starts, y), starts, d_chi)

fig, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3))
plot_theory(left, v, cost, "feature")
plot_trained(
    left, v[nearer], cost[nearer], "guide", label="descent from $u_0$", markersize=8
)
plot_trained(left, v[lower], cost[lower], "black", label="global minimum", markersize=8)
left.set(xlabel="$v$", ylabel=r"$\Phi(v)$", ylim=(7, 9.6), title="$u_0 = -3.5$")
left.legend(loc="upper left")
stationary = v - d_chi * (y - np.tanh(v)) / np.cosh(v) ** 2
plot_theory(right, stationary, v, "guide", linestyle="dotted", label="stationary points")
broken = np.where(np.diff(best, append=best[-1]) > 1, np.nan, best)
plot_theory(right, starts, broken, "feature", label=r"$v^\star$")
right.set(xlabel="$u_0$", ylabel="$v$", xlim=(-6, 1), title="as $u_0$ varies")
right.legend(loc="lower right")
show(
    fig,
    alt="An objective with two minima, and a minimiser that jumps from one branch to the other.",
    caption=r"**Two minima, and a jump.** Here $\sigma_0 = \tanh$, $y = 3$ and $d_\chi = 2$.",
)

# %% [markdown]
# So $v^\star$ can *jump* as $u_0$ moves, and that has a consequence. It is tempting to integrate by
# parts, and write $\E[FZ]/\sqrt V$ in (121) as $\E[\partial F/\partial u_0]$. A derivative taken
# point by point misses the jumps, so keep the form $\E[FZ]/\sqrt V$.
#
# ## Is replica symmetry stable?
#
# Replica symmetry says that two replicas end at the same minimiser. To test it, move them slightly
# apart. Their scores then differ, so their forces differ, and the forces move the matrices again.
# Does that loop shrink the difference, or enlarge it? The paper leaves this test out (X10).
#
# **[ansatz: those of (121)]** First see how forces make noise in the matrix. The gradient above
# vanishes at the trained matrix, so
#
# $$
# \lambda W = \frac1{N_0}\sum_t F_t\,x_0^t\,\bar x^{t\top}.
# $$
#
# The mean of the sum pulls $W$ towards $S$ and adds to its curvature: it gives $\hat m$ and the two
# $\hat\chi$. Its fluctuation is a sum of $N$ independent terms, so each of its $d$ rows is
# Gaussian. By Proposition 1, averaged over the pool, a summary has the second moment $M/d$, where
# $M = \mu_1^2S + bI$. So a row has the covariance
#
# $$
# \frac N{N_0^2}\,\E[F^2]\,\frac Md = \frac{\gamma\,\E[F^2]}{N_0}\,M.
# $$
#
# By the equations for the two $\hat q$, we have $\gamma\,\E[F^2]\,M = T$. So this is the noise
# $T/N_0$ in the law (162) of the trained matrix. As there, it is multiplied by $A^{-1}$ on its way
# into $W$; here we read $A$ and $T$ as matrices again.


# %%
def summary_moment(S, ratios):
    """M, which is d times the second moment of a context's summary."""
    return ratios.mu**2 * S + ratios.b * np.eye(len(S))


# %% tags=["check"]
# Compare M with real summaries, along one task and across it
rng, d = np.random.default_rng([SEED, 30]), 64
task = np.sqrt(d) * np.eye(d)[:1]
drawn = draw(example.at(d), np.repeat(task, 3000, axis=0), rng).v
mean, se = mean_and_se(d * np.c_[drawn[:, 0] ** 2, (drawn[:, 1:] ** 2).mean(axis=1)])
stated = np.diag(summary_moment(task.T @ task, example))[:2]
check_sampled(
    "The summary's second moment",
    mean,
    stated,
    se,
    bias=4 * stated / d,
    why="a share of $4/d$, for labels on the sphere",
    wrong={r"$\mu_1$ for its square": stated + [d * (example.mu - example.mu**2), 0]},
)

# %% [markdown]
# Now go once around the loop, with two replicas.
#
# 1. **Matrices to scores.** Let the two matrices differ by a small, random $\delta W$. The two
#    left-out scores of a prompt then differ by a Gaussian $\delta u = x_0^\top\delta W\bar x$. Call
#    its variance $\omega^2 = \Tr(\delta W\,M\,\delta W^\top)/d$.
# 2. **Scores to forces.** The two forces differ by $\delta F = F'\,\delta u$, where
#    $F' = \partial F/\partial u_0$. So $\E[\delta F^2] = \E[F'^2]\,\omega^2$.
# 3. **Forces to matrices.** The two noises differ by the same sum over prompts as above, with
#    $\delta F$ in place of $F$. So each row of the new $\delta W$ has the covariance
#    $\gamma\,\E[\delta F^2]\,A^{-1}MA^{-1}/N_0$.
# 4. **And back to scores.** Put those $d$ rows into step 1. With $d/N_0 = 1/\kappa$, the new
#    $\omega^2$ is $(\gamma/\kappa)\,\E[\delta F^2]\,\Tr\big[(MA^{-1})^2\big]/d$.
#
# So one turn multiplies $\omega^2$ by
#
# $$
# \Lambda = K\; \E\big[F'^2\big], \qquad
# K = \frac\gamma\kappa \Big\langle\Big(\frac{\mu_1^2 s + b}A\Big)^2\Big\rangle. \tag{F3}
# $$
#
# If $\Lambda < 1$ the replicas come back together. If not, the symmetric solution is unstable, and
# the state equations do not describe training. This is the *replicon* test. With the identity
# readout it always passes, and $1/(1 - \Lambda)$ is the factor that makes the double-descent peak
# (Exercise 1).
#
# To find $F'$, write $\ell''$ for the second derivative of the prompt's loss at $v^\star$. Moving
# $u_0$ moves $v^\star = u_0 + d_\chi F$ at the rate $1 + d_\chi F'$. The force is minus the slope
# of the loss, so $F' = -\ell''(1 + d_\chi F')$, that is $F' = -\ell''/(1 + d_\chi\ell'')$.


# %%
def second_derivative(readout, y, v, h=1e-3):
    return (force(readout, y, v - h) - force(readout, y, v + h)) / (2 * h)


def gain(x, ratios, spectrum):
    """K of (F3)."""
    s, law = spectrum
    A = ratios.ridge + x.chi_bar_hat + x.chi_hat * s
    return ratios.gamma / ratios.kappa * law @ ((ratios.mu**2 * s + ratios.b) / A) ** 2


def force_slopes(x, ratios, readout):
    """F', at each node of the grid."""
    y, _, v_star = one_prompt(x, ratios, readout)
    second = second_derivative(readout, y, v_star)
    _, d_chi = score_parameters(x, ratios)
    return -second / (1 + d_chi * second)


def replicon(x, ratios, readout, spectrum):
    """Lambda of (F3)."""
    return gain(x, ratios, spectrum) * weights @ force_slopes(x, ratios, readout) ** 2


# %% [markdown]
# Training can measure $\Lambda$ too, with no replicas.
#
# :::{admonition} How training measures $\Lambda$
# :class: detail dropdown
# Add to the loss a small, random term that is linear in $W$. The trained matrix moves by some
# $\delta W$, which the inverse Hessian of the loss gives. Part of this is the direct response,
# through $A^{-1}$, and is the same for any training set. Each turn around the loop adds a further
# part, which depends on the prompts. Together the turns multiply the direct part's $\omega^2$ by
# $1 + \Lambda + \Lambda^2 + \dots = 1/(1 - \Lambda)$.
#
# Now take two independent training sets on the same pool. Their responses share only the direct
# part, so they have the correlation $1 - \Lambda$. We measure it at $d = 12$ and 24, and
# extrapolate as before.
# :::


# %% tags=["check"]
# Compare (F3) with the correlation between the responses of two trained learners
def response(problem, pool, rng):
    """The inverse Hessian of one trained learner."""
    prompts = draw(problem, rng.choice(pool, problem.n_prompts), rng)
    penalty = RIDGE * len(pool)
    u = prompts.scores(stage_one(prompts, penalty))
    second = second_derivative(STAGE_ONE, prompts.y0, u)
    H = np.einsum("ni,nj->nij", prompts.x0, prompts.v).reshape(len(u), -1)
    return np.linalg.inv((H.T * second) @ H + penalty * np.eye(H.shape[1]))


def measured_replicon(d, rng):
    pool = on_sphere(rng, example.at(d).n_tasks, d)
    M = summary_moment(pool.T @ pool / len(pool), example)
    pair = np.reshape([response(example.at(d), pool, rng) for _ in range(2)], (2, -1, d))
    overlaps = np.einsum("rni,sni->rs", pair @ M, pair)
    return 1 - overlaps[0, 1] / np.sqrt(overlaps[0, 0] * overlaps[1, 1])


rng = np.random.default_rng([SEED, 3])
(small, small_se), (large, large_se) = (
    mean_and_se([measured_replicon(d, rng) for _ in range(n)])
    for d, n in [(12, 24), (24, 6)]
)
stated = replicon(solution, example, STAGE_ONE, limit_law)
mean_slope = weights @ force_slopes(solution, example, STAGE_ONE)
check_sampled(
    r"$\Lambda$ from training, against (F3)",
    2 * large - small,
    stated,
    np.hypot(2 * large_se, small_se),
    bias=1 / 12**2,
    why="the $1/d^2$ that extrapolation leaves",
    wrong={
        r"$(\E F')^2$ for $\E F'^2$": gain(solution, example, limit_law) * mean_slope**2,
        r"no $1/\kappa$": KAPPA * stated,
    },
)

# %% [markdown]
# ### What jumps add
#
# Step 2 fails for a prompt whose two scores lie on opposite sides of a jump. If $v^\star$ jumps by
# $J$, its force changes by $J/d_\chi$, however small $\omega$ is. The chance of that is
# $\rho\,\E|\delta u|$, where $\rho$ is the density of $u_0$ at the jump. A Gaussian has
# $\E|\delta u| = \sqrt{2/\pi}\,\omega$. So $\E[\delta F^2]$ gains a term of order $\omega$, and one
# turn of the loop really gives
#
# $$
# \omega^2 \;\longmapsto\; \Lambda\,\omega^2 + c_J\,\omega, \qquad
# c_J = K\sqrt{2/\pi}\; \frac{\E\big[\rho\, J^2\big]}{d_\chi^2}. \tag{F4}
# $$
#
# Here $\Lambda$ uses the slope $F'$ between the jumps, and the mean in $c_J$ is over the labels.
#
# For the smallest $\omega$ the second term wins: *any* jump makes the solution unstable. But while
# $\Lambda < 1$ the growth stops at the map's fixed point, $\omega_\star = c_J/(1 - \Lambda)$. If
# jumps are rare this is far below the spread $\sqrt V$ of the scores, and the state equations
# should remain a good approximation. This is an estimate and not a theorem.
#
# To compute both coefficients, we move $u_0$ in small steps and see how far $v^\star$ rises in
# each.


# %%
def loop_coefficients(rise, chance, step, d_chi, K):
    """Lambda and c_J, from the rise of v_star in each step of u0, and its chance."""
    jump, slope, density = rise > 0.5, (rise / step - 1) / d_chi, chance / step
    Lambda = K * np.sum((chance * slope**2)[~jump])
    c_J = K * np.sqrt(2 / np.pi) * np.sum((density * rise**2)[jump]) / d_chi**2
    return Lambda, c_J


# %% [markdown]
# We apply this to one fixed case: the paper's teacher, $\sigma_0 = \tanh$, $\alpha = 4$,
# $\kappa = 2$, $\Delta = 0.01$ and a weak ridge, $\lambda = 0.001$. First we test (F4) itself, by
# shifting $u_0$ at random, with $V$ and $d_\chi$ made large so that jumps are common. Then we take
# prompts away.

# %%
weak = Ratios(teachers.PAPER, alpha=4, kappa=2, gamma=4, noise=0.01, ridge=0.001)


# %% tags=["check"]
# Compare (F4) with K E[dF^2], measured by shifting u0 by Gaussian amounts
def on_grid(signal, V, d_chi, step):
    """v_star on a grid of (y, u0), and the chance of each step in u0."""
    labels, u = np.arange(-1.2, 10, 0.1), np.arange(-7, 7, step)
    g = np.arange(-6, 6, 0.01)
    of_y = norm.pdf(labels[:, None], weak.teacher(g), np.sqrt(weak.noise)) * norm.pdf(g)
    density = of_y @ norm.pdf(u[1:] - step / 2, signal * g[:, None], np.sqrt(V))
    best = np.array([global_minimum(np.tanh, y + 0 * u, u, d_chi) for y in labels])
    return best, density / density.sum()


step, omega, d_chi, K = 0.02, 0.05, 4, 2
best, chance = on_grid(0.3, 4, d_chi, step)
shifts = np.arange(1, 13)  # in steps
squares = [
    np.sum(
        chance[:, k // 2 :][:, : best.shape[1] - k]
        * (best[:, k:] - best[:, :-k] - step * k) ** 2
    )
    for k in shifts
]
Lambda, c_J = loop_coefficients(np.diff(best), chance, step, d_chi, K)
check_close(
    "One turn of the loop, against (F4)",
    K * 2 * step * norm.pdf(step * shifts, scale=omega) @ squares / d_chi**2,
    Lambda * omega**2 + c_J * omega,
    rtol=2 * omega,
    why=r"the next order in $\omega$",
    wrong={
        "no jumps": Lambda * omega**2,
        r"no $\sqrt{2/\pi}$": Lambda * omega**2 + c_J * omega * np.sqrt(np.pi / 2),
    },
)

# %% tags=["check"]
# Solve at each gamma, and compare q_bar with the package, and Lambda with (F3)
rows, start, spectrum = [], (1, 1, 1, 0.5, 0.5), marchenko_pastur(weak.kappa)
squashed, by_package, by_slopes = FeatureLearner(stage_one=np.tanh), [], []
for gamma in (4, 3, 2.5, 2.2):
    ratios, step = weak.replace(gamma=gamma), 0.02
    x = solve_by_hand(ratios, np.tanh, spectrum, start)
    (V, d_chi), K, start = score_parameters(x, ratios), gain(x, ratios, spectrum), x[:5]
    best, chance = on_grid(ratios.mu * x.m, V, d_chi, step)
    Lambda, c_J = loop_coefficients(np.diff(best), chance, step, d_chi, K)
    rows.append((gamma, x.q_bar, d_chi, Lambda, c_J / (1 - Lambda) / np.sqrt(V)))
    by_package.append(predict(ratios.at(40), squashed).q_bar)
    by_slopes = by_slopes or [replicon(x, ratios, np.tanh, spectrum)]
thinning = np.array(rows)
check_close(
    r"$\bar q$, and the first $\Lambda$, by two routes",
    [*thinning[:, 1], thinning[0, 3]],
    by_package + by_slopes,
    rtol=0.02,
    why="a fixed quadrature that does not see the jumps",
)
headers = [r"$\gamma$", r"$\bar q$", r"$d_\chi$", r"$\Lambda$", r"$\omega_\star/\sqrt V$"]
table(rows, headers, (".1f", ".2f", ".2f", ".2f", ".0e"))

# %% [markdown]
# With fewer prompts the spring is softer, and both measures of instability rise. Jumps are
# negligible at $\gamma = 4$ and begin to count near $\gamma = 2.2$. A little further on, $\Lambda$
# passes 1. `predict` evaluates $\Lambda$ for every solution, and at $\gamma = 1.9$ it raises an
# error in place of an answer.

# %% tags=["check"]
# Check that both measures rise down the table, and that `predict` refuses gamma = 1.9
refusal = "none"
try:
    predict(weak.replace(gamma=1.9).at(40), squashed)
except ValueError as error:
    refusal = str(error)
rising = np.all(np.diff(thinning[:, 3:], axis=0) > 0) and thinning[-1, 3] < 1
check_that(
    r"Both measures rise, and $\gamma = 1.9$ is refused",
    rising and "unstable" in refusal,
    rf"$\Lambda$ goes from {thinning[0, 3]:.2f} to {thinning[-1, 3]:.2f}",
)
Markdown(f"> {refusal}")

# %% [markdown]
# :::{admonition} How `predict` allows for jumps
# :class: detail dropdown
# It does not compute $c_J$. To be safe, it adds to $\Lambda$ the part of the mean slope
# $\E\,\partial v^\star/\partial u_0$ that comes from the jumps, and asks that the sum be below 1.
# With far fewer prompts than in the unstable range, the sum can fall under 1 again, and `predict`
# answers. Where jumps remain, as they do at every $\gamma$ for a readout with a kink, that answer
# is an approximation.
# :::
#
# We now know the order parameters, and when to trust them. [The next page](readout.ipynb) turns
# them into test errors.
#
# ## Exercises
#
# :::{admonition} Exercise 1
# :class: exercise
# Take the identity readout, $\lambda = 0$ and $N > d^2$. Find $d_\chi$ and $\Lambda$, and return
# the pair from `ridgeless(gamma, kappa)`. Where does $\Lambda$ reach 1?
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Show that $F = (y - u_0)/(1 + d_\chi)$. Then $A$ is a multiple of $\mu_1^2s + b$, and no mean over
# $s$ is left to do.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_1(answer, **options):
    def by_iteration(gamma, kappa):
        ratios = example.replace(gamma=gamma, kappa=kappa, ridge=0)
        spectrum = marchenko_pastur(kappa)
        x = solve_by_hand(ratios, lambda v: v, spectrum)
        d_chi, K = score_parameters(x, ratios)[1], gain(x, ratios, spectrum)
        moved = global_minimum(lambda v: v, np.ones(2), np.array([0.0, 0.5]), d_chi)
        return d_chi, K * ((2 * (moved[1] - moved[0]) - 1) / d_chi) ** 2

    check_answer(answer, by_iteration, at=[(4, 2), (10, 0.5)], rtol=1e-3, **options)


# %% tags=["answer"]
def ridgeless(gamma, kappa):
    return ...  # your answer


mark_1(ridgeless)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# The force has the slope $F' = -1/(1 + d_\chi)$, so $A = (\mu_1^2 s + b)\,\gamma/(1 + d_\chi)$.
# The equations for the two susceptibilities give $d_\chi = \langle(\mu_1^2s + b)/A\rangle/\kappa$,
# which is $(1 + d_\chi)/(\gamma\kappa)$. Hence $d_\chi = 1/(\gamma\kappa - 1)$.
# And $K = (1 + d_\chi)^2/(\gamma\kappa)$, so $\Lambda = 1/(\gamma\kappa) = d^2/N$. It reaches 1 at
# the interpolation threshold, with as many prompts as weights. There the noise in the weights
# diverges like $\Lambda/(1 - \Lambda)$.
# :::

# %% tags=["solution"]
# The solution's code
mark_1(lambda gamma, kappa: (1 / (gamma * kappa - 1), 1 / (gamma * kappa)), solution=True)

# %% [markdown]
# :::{admonition} Exercise 2
# :class: exercise
# Take $\sigma_0(v) = \max(v, 0)$ and a label $y > 0$. For a very negative $u_0$ the
# minimiser stays at $v^\star = u_0$. At which $u_0$ does $v^\star$ jump to the positive side? Write
# it as `jump_at(y, d_chi)`.
# :::
#
# :::{admonition} Hint
# :class: hint dropdown
# Find the least $\Phi$ on each side of $v = 0$, and ask when the two are equal.
# :::


# %% tags=["hide-input"]
# How the answer is marked
def mark_2(answer, **options):
    def by_search(y, d_chi):
        u, v = np.linspace(-3, 0, 1501), np.linspace(-4, 4, 1601)[:, None]
        cost = (y - np.maximum(v, 0)) ** 2 + (v - u) ** 2 / d_chi
        return u[np.argmax(v[cost.argmin(axis=0), 0] > 0)]

    check_answer(answer, by_search, at=[(2, 0.5), (1, 3)], atol=0.005, **options)


# %% tags=["answer"]
def jump_at(y, d_chi):
    return ...  # your answer


mark_2(jump_at)

# %% [markdown]
# :::{admonition} Solution
# :class: solution dropdown
# Staying costs $y^2/2$. On the positive side the readout is the identity, and the least cost is
# $(y - u_0)^2/(2(1 + d_\chi))$. The two are equal at $u_0 = -y\,(\sqrt{1 + d_\chi} - 1)$. There is
# such a jump for every positive label and every $d_\chi$, which is why a ReLU is never strictly
# stable.
# :::

# %% tags=["solution"]
# The solution's code
mark_2(lambda y, d_chi: -y * (np.sqrt(1 + d_chi) - 1), solution=True)

# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Solving the state equations
#
# The paper's experiments train Stage I with the identity readout, but its equations allow any
# $\sigma_0$. **Do they predict training through a nonlinear readout, and when do they stop being
# valid?** We take $\sigma_0 = \tanh$, solve (121), train, and then look for trouble.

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
from iclnb.book.by_hand.feature import Prompts, Ratios, draw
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
# The ten equations of [the last page](free_energy.ipynb#ten-derivatives) are a conversation between
# one prompt and the matrix. As there, $G$ and $Z$ are independent standard normals, $y$ is the
# noisy label of $G$, and $b = (1 + \Delta)/\alpha$.
#
# **One prompt.** Had a prompt been left out of training, its score would be the Gaussian
# $u_0 = \mu_1 m\,G + \sqrt V Z$. Putting it back pulls the score towards its label $y$, against a
# spring that stands for all the other prompts. The score settles at $v^\star$, with the force $F$:
#
# $$
# v^\star = \arg\min_v \Phi(v), \quad \Phi(v) = \frac{(y - \sigma_0(v))^2}2 + \frac{(v -
# u_0)^2}{2d_\chi}, \qquad
# F = \frac{v^\star - u_0}{d_\chi}.
# $$
#
# Here $V = \mu_1^2(q - m^2) + b\,\bar q$, and the spring's softness is
# $d_\chi = \mu_1^2\chi_Q + b\,\chi_{\bar Q}$.
#
# **The matrix.** It feels three averages of these forces: a pull $\hat m$ towards the tasks, a
# stiffness $\hat\chi$, and a noise $\hat q$. Along an eigenvector of $S$ with eigenvalue $s$, it
# responds with the curvature $A = \lambda + \hat\chi_{\bar Q} + \hat\chi_Q s$, to noise of variance
# $T = \hat q_Q s + \hat q_{\bar Q}$. With $\langle\cdot\rangle$ for the mean over $s$,
#
# $$
# \begin{aligned}
# \hat m &= \gamma\,\E\big[F\,(\mu_1 G - \mu_1^2 m Z/\sqrt V)\big], \cr
# (\hat\chi_Q, \hat\chi_{\bar Q}) &= -(\mu_1^2, b)\,\gamma\,\E[FZ]/\sqrt V, \cr
# (\hat q_Q, \hat q_{\bar Q}) &= (\mu_1^2, b)\,\gamma\,\E[F^2], \cr
# m &= \big\langle \hat m s^2/A \big\rangle, \cr
# (\chi_Q, \chi_{\bar Q}) &= \big\langle (s, 1)/A \big\rangle/\kappa, \cr
# (q, \bar q) &= \big\langle (s, 1)\,(\hat m^2 s^2 + T/\kappa)/A^2 \big\rangle.
# \end{aligned} \tag{121}
# $$
#
# **[limit: $d \to \infty$]** The matrix $S$ is the second moment of $\kappa d$ random vectors in
# $d$ dimensions, so its eigenvalues follow the [Marchenko–Pastur law](../primer/resolvents.ipynb).
# Their density is
#
# $$
# \frac{\kappa\sqrt{(s_+ - s)(s - s_-)}}{2\pi s}, \qquad s_\pm = \big(1 \pm 1/\sqrt\kappa\big)^2,
# $$
#
# and if $\kappa < 1$ a share $1 - \kappa$ of them is zero. This is the paper's $\nu_\kappa$ of
# (45). Mind the ratio: the more tasks, the *narrower* the law. The tasks' $N_0 \times N_0$ Gram
# matrix, which [chapter A](../a_kernel/spectrum.ipynb) needs, has $1/\kappa$ in place of $\kappa$.
#
# The plainest way to solve the equations is to let the two sides take turns until they agree.
# First, one prompt.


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


# %% [markdown]
# Then the conversation. The combination $c = \mu_1^2s + b$ occurs in both $A$ and $T$.

# %%
G, Z, eps, weights = gaussian_grid(40, 30, 3)


def solve_by_hand(ratios, readout, state=(0.5, 0.5, 0.5, 0.2, 0.2), law_of=None):
    """(m, q, q_bar, chi_Q, chi_Qbar), and what the scalar problem and the matrix then see."""
    kappa, gamma, b, mu = ratios.kappa, ratios.gamma, ratios.b, ratios.mu
    y = ratios.teacher(G) + np.sqrt(ratios.noise) * eps
    s, law = marchenko_pastur(law_of or kappa)
    for _ in range(80):
        m, q, q_bar, chi, chi_bar = before = state
        V, d_chi = mu**2 * (q - m**2) + b * q_bar, mu**2 * chi + b * chi_bar
        u0 = mu * m * G + np.sqrt(V) * Z
        F = (global_minimum(readout, y, u0, d_chi) - u0) / d_chi

        m_hat = gamma * weights @ (F * (mu * G - mu**2 * m * Z / np.sqrt(V)))
        c = mu**2 * s + b
        A = ratios.ridge - c * gamma * (weights @ (F * Z)) / np.sqrt(V)
        T = c * gamma * (weights @ F**2)
        power, give = ((m_hat * s) ** 2 + T / kappa) / A**2, 1 / (kappa * A)
        state = np.array([m_hat * s**2 / A, s * power, power, s * give, give]) @ law
        if np.allclose(state, before, rtol=2e-6, atol=0):
            break
    K = gamma / kappa * law @ (c / A) ** 2  # for the test of stability, below
    return state, (mu * m, V, d_chi, K)


# %% [markdown]
# The package solves the same equations by another route, with a root finder and a quadrature that
# refines itself. Pass $\sigma_0$ as `stage_one`. Its answer depends on $d$ only through the ratios.

# %% tags=["claim-B1"]
example = Ratios(TEACHER, ALPHA, KAPPA, GAMMA, NOISE, RIDGE)
learner = FeatureLearner(stage_one=STAGE_ONE)
FIELDS = ("m", "q", "q_bar", "memorization", "generalization")
theory, plain_theory = (
    np.array([getattr(result, field) for field in FIELDS])
    for result in predict(example.at(100), [learner, FeatureLearner()])
)
solution, channel = solve_by_hand(example, STAGE_ONE)
plain = solve_by_hand(example, lambda v: v)[0]
inverted = solve_by_hand(example, lambda v: v, law_of=1 / KAPPA)[0]
check_exact(
    r"$m$, $q$ and $\bar q$ for both readouts, by the package and by hand",
    [theory[:3], plain_theory[:3]],
    [solution[:3], plain[:3]],
    digits=4,
    eq=121,
    wrong={r"the law of $1/\kappa$": [solution[:3], inverted[:3]]},
)

# %% tags=["hide-input"]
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
# Stage I takes a few lines. With the force $F_t = (y_0^t - \sigma_0(u^t))\,\sigma_0'(u^t)$ of
# prompt $t$, the gradient of the loss (122) is $\lambda N_0W - \sum_t F_t\, x_0^t\bar x^{t\top}$,
# and L-BFGS does the rest. On the package's own prompts we must find the package's own matrix.


# %%
def force(y, u, h=1e-5):
    return (y - STAGE_ONE(u)) * (STAGE_ONE(u + h) - STAGE_ONE(u - h)) / (2 * h)


def stage_one(prompts, penalty):
    d = prompts.x0.shape[1]

    def loss_and_gradient(w):
        u = prompts.scores(w.reshape(d, d))
        pull = prompts.x0.T @ (force(prompts.y0, u)[:, None] * prompts.v)
        loss = np.sum((prompts.y0 - STAGE_ONE(u)) ** 2) + penalty * w @ w
        return loss / 2, penalty * w - pull.ravel()

    found = minimize(
        loss_and_gradient, np.zeros(d * d), jac=True, method="L-BFGS-B", tol=1e-11
    )
    return found.x.reshape(d, d)


# %%
problem = example.at(SIZES[0])
x, y = sample(problem, problem.n_prompts, seed=SEED)
summary = np.einsum("nl,nld->nd", y[:, 1:], x[:, 1:]) / problem.context
prompts = Prompts(None, x[:, 0], summary, y[:, 0])
quick = FeatureLearner(stage_one=STAGE_ONE, readout_prompts=64)  # we want only Stage I
check_exact(
    "The trained matrix, by `simulate` and by hand",
    simulate(problem, quick, seed=SEED, n_test=2, progress=False).weights,
    stage_one(prompts, RIDGE * problem.n_tasks),
    digits=3,
    eq=122,
    wrong={"a penalty without $N_0$": stage_one(prompts, RIDGE)},
)

# %% [markdown]
# Now train several times at each of three dimensions. Stage II fits a cubic to fresh prompts, with
# enough of them to keep its own error small.


# %%
def trained(d, run):
    problem, rng = example.at(d), np.random.default_rng([SEED, 1, d, run])
    pool = on_sphere(rng, problem.n_tasks, d)
    prompts = draw(problem, rng.choice(pool, problem.n_prompts), rng)
    return pool, stage_one(prompts, RIDGE * len(pool))


learned = {d: [trained(d, run) for run in range(RUNS)] for d in SIZES}


# %%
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
measured = np.array([[measure(*run, rng) for run in learned[d]] for d in SIZES])
mean, se = mean_and_se(measured.swapaxes(0, 1))

# %% [markdown]
# The theory drops terms of order $1/d$. If the gaps are of that order, then twice the value at $d$,
# less the value at $d/2$, is rid of them.

# %% tags=["claim-B1", "claim-M7"]
check_sampled(
    r"$m$, $q$, $\bar q$ and both errors, extrapolated to $d = \infty$",
    2 * mean[2] - mean[1],
    theory,
    np.hypot(2 * se[2], se[1]),
    eq=121,
    wrong={"the theory of the identity readout": plain_theory},
)
gaps = mean / theory - 1
check_close(
    f"Both errors at $d = {SIZES[-1]}$ itself",
    mean[-1, 3:],
    theory[3:],
    rtol=2 / SIZES[-1],
    why="a share $2/d$ for finite size",
    wrong={"the two tests swapped": theory[:2:-1]},
)

# %% tags=["hide-input"]
fig, axes = plt.subplots(1, 2, figsize=(7.5, 3), sharey=True)
names = ["$m$", "$q$", r"$\bar q$", r"$\mathcal{E}_M$", r"$\mathcal{E}_G$"]
colors = ["m", "q", "q_bar", "feature", "black"]
for i, nudge in enumerate([0.95, 1, 1.05, 0.97, 1.03]):
    x, ax, error = nudge * np.array(SIZES), axes[int(i > 2)], se[:, i] / theory[i]
    plot_trained(ax, x, 100 * gaps[:, i], colors[i], 100 * error, label=names[i])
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
    caption=f"**Training with {STAGE_ONE.__name__} approaches the theory.** Dots are means of {RUNS} "
    f"runs, with their standard errors. The grey band reaches 5% on each side. At $d = {SIZES[-1]}$, "
    rf"$m$ is off by {gaps[-1, 0]:+.0%}. The overlaps $q$ and $\bar q$ are quadratic in the weights, "
    f"and miss by about twice as much: {gaps[-1, 1]:+.0%} and {gaps[-1, 2]:+.0%}.",
    tolerance=0.03,
)

# %% [markdown]
# ## The scalar problem can have two minima
#
# With $\tanh$, the function that $v^\star$ minimises need not be convex. Take a large label, and a
# score $u_0$ far on the wrong side, where $\tanh$ is flat. The prompt may give up and stay near
# $u_0$, or pay the spring and cross to the other side. The derivation requires the cheaper of the
# two, and descent from $u_0$ finds the nearer. The paper does not warn of this (X10).

# %% tags=["hide-input"]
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
# So $v^\star$ can *jump* as $u_0$ moves. This sets a second trap. It is tempting to integrate by
# parts, and write $\E[FZ]/\sqrt V$ in (121) as $\E[\partial F/\partial u_0]$. A derivative taken
# point by point misses the jumps, so keep the form that is printed.
#
# ## Is replica symmetry stable?
#
# Replica symmetry says that two replicas end at the same minimiser. To test it, push them slightly
# apart, and see whether the conversation brings them back together. The paper leaves this test out
# (X10 again).
#
# **[ansatz: those of (121)]** First read the matrix's side of (121) as a balance of forces. The
# trained matrix solves $\lambda W = \frac1{N_0}\sum_t F_t\,x_0^t\bar x^{t\top}$. By (127), a
# summary has the second moment $C/d$, where $C = \mu_1^2S + bI$. The mean of the sum gives the pull
# and the stiffness. Its fluctuation is a sum of $N$ independent terms, so each of its $d$ rows is
# Gaussian, with covariance
#
# $$
# \frac N{N_0^2}\,\E[F^2]\,\frac Cd = \frac{\gamma\,\E[F^2]\,C}{N_0} = \frac T{N_0}.
# $$
#
# That is the noise of (162), and the matrix answers it with $A^{-1}$. Now go once around the loop,
# with two replicas.
#
# 1. **Matrices to scores.** Let the two matrices differ by a small, random $\delta W$. The two
#    left-out scores of a prompt then differ by a Gaussian $\delta u = x_0^\top\delta W\bar x$, with
#    variance $\delta^2 = \Tr(\delta W\,C\,\delta W^\top)/d$.
# 2. **Scores to forces.** The two forces differ by $\delta F = F'\,\delta u$, where
#    $F' = \partial F/\partial u_0$. So $\E[\delta F^2] = \E[F'^2]\,\delta^2$.
# 3. **Forces to matrices.** The two noises differ by the same sum as above, with $\delta F$ in
#    place of $F$. So each row of the new $\delta W$ has the covariance
#    $\gamma\,\E[\delta F^2]\,A^{-1}CA^{-1}/N_0$.
# 4. **And back to scores.** Put those $d$ rows into step 1. With $d/N_0 = 1/\kappa$, the new
#    $\delta^2$ is $(\gamma/\kappa)\,\E[\delta F^2]\,\Tr(CA^{-1})^2/d$.
#
# So one turn multiplies $\delta^2$ by
#
# $$
# \Lambda = K\; \E\big[F'^2\big], \qquad
# K = \frac\gamma\kappa \Big\langle\Big(\frac{\mu_1^2 s + b}A\Big)^2\Big\rangle. \tag{R}
# $$
#
# If $\Lambda < 1$ the replicas fall back together. If not, the symmetric solution is unstable, and
# (121) does not describe training. This is the *replicon* test. With the identity readout it always
# passes, and $1/(1 - \Lambda)$ is the factor that makes the double-descent peak (Exercise 1).
#
# Training can measure $\Lambda$. Tilt the loss by a small random matrix, and the trained $W$ moves
# by $\mathcal H^{-1}$ times the tilt, where $\mathcal H$ is the Hessian. The direct response,
# through $A^{-1}$, is the same for any training set. The echoes around the loop multiply its
# $\delta^2$ by $1 + \Lambda + \Lambda^2 + \dots$, and they depend on the prompts. So the responses
# of two independent training sets, on the same pool, have the correlation $1 - \Lambda$.


# %%
def response(problem, pool, rng):
    """The inverse Hessian of one trained learner."""
    prompts, penalty = (
        draw(problem, rng.choice(pool, problem.n_prompts), rng),
        RIDGE * len(pool),
    )
    u = prompts.scores(stage_one(prompts, penalty))
    curvature = (force(prompts.y0, u - 1e-3) - force(prompts.y0, u + 1e-3)) / 2e-3
    H = np.einsum("ni,nj->nij", prompts.x0, prompts.v).reshape(len(u), -1)
    return np.linalg.inv((H.T * curvature) @ H + penalty * np.eye(H.shape[1]))


def summary_moment(pool):
    """C, which is d times the second moment of a context's summary."""
    return example.mu**2 * pool.T @ pool / len(pool) + example.b * np.eye(pool.shape[1])


def measured_replicon(d, rng):
    pool = on_sphere(rng, example.at(d).n_tasks, d)
    C = summary_moment(pool)
    pair = np.array([response(example.at(d), pool, rng) for _ in range(2)]).reshape(
        2, -1, d
    )
    overlaps = np.einsum("rni,sni->rs", pair @ C, pair)
    return 1 - overlaps[0, 1] / np.sqrt(overlaps[0, 0] * overlaps[1, 1])


rng = np.random.default_rng([SEED, 3])
replicons = [
    mean_and_se([measured_replicon(d, rng) for _ in range(n)])
    for d, n in [(12, 24), (24, 6)]
]

# %% [markdown]
# The replicon is a ratio, and hardly feels a mistake in $C$. So we test $C$ on its own, along a
# task and across it.

# %%
rng = np.random.default_rng([SEED, 30])
wide = 64
axis_task = np.sqrt(wide) * np.eye(wide)[:1]
drawn = draw(example.at(wide), np.repeat(axis_task, 3000, axis=0), rng).v
along_across = wide * np.c_[drawn[:, 0] ** 2, (drawn[:, 1:] ** 2).mean(axis=1)]
moments, moments_se = mean_and_se(along_across)
stated = np.diag(summary_moment(axis_task))[:2]
check_sampled(
    "The summary's second moment",
    moments,
    stated,
    moments_se,
    bias=4 * stated / wide,
    why="a share of $4/d$, for labels on the sphere",
    wrong={r"$\mu_1$ for its square": stated + [wide * (example.mu - example.mu**2), 0]},
)

# %%
signal, V, d_chi, K = channel
y, u0 = TEACHER(G) + np.sqrt(NOISE) * eps, signal * G + np.sqrt(V) * Z
v = global_minimum(STAGE_ONE, y, u0, d_chi)
curvature = (force(y, v - 1e-3) - force(y, v + 1e-3)) / 2e-3
slope = -curvature / (1 + d_chi * curvature)  # F', from F = force(y, u0 + d_chi F)

(small, small_se), (large, large_se) = replicons
check_sampled(
    r"$\Lambda$ from training at $d = 12$ and 24, extrapolated, against (R)",
    2 * large - small,
    K * weights @ slope**2,
    np.hypot(2 * large_se, small_se),
    bias=1 / 12**2,
    why="the $1/d^2$ that extrapolation leaves",
    wrong={
        r"$(\E F')^2$ for $\E F'^2$": K * (weights @ slope) ** 2,
        r"no $1/\kappa$": KAPPA * K * weights @ slope**2,
    },
)

# %% [markdown]
# **What jumps add.** Step 2 fails for a prompt whose two scores lie on opposite sides of a jump. If
# $v^\star$ jumps by $J$, its force changes by $J/d_\chi$, however small $\delta$ is. The chance of
# that is $\rho\,\E|\delta u|$, where $\rho$ is the density of $u_0$ at the jump, and a Gaussian has
# $\E|\delta u| = \sqrt{2/\pi}\,\delta$. So $\E[\delta F^2]$ gains a term of order $\delta$, and the
# loop is really
#
# $$
# \delta^2 \;\longmapsto\; \Lambda\,\delta^2 + c_J\,\delta, \qquad
# c_J = K\sqrt{2/\pi}\; \E\big[\rho\, J^2\big]/d_\chi^2,
# $$
#
# where $\Lambda$ is taken between the jumps, and the last mean is over the labels. For the
# smallest $\delta$ the second term wins: *any* jump makes the solution unstable. But while
# $\Lambda < 1$ the growth stops at the map's fixed point, $\delta_\star = c_J/(1 - \Lambda)$. If
# jumps are rare this is far below the spread $\sqrt V$ of the scores. This is an estimate and not a
# theorem.
#
# Here it is for one fixed case, as prompts are taken away: the paper's teacher, $\sigma_0 = \tanh$,
# $\alpha = 4$, $\kappa = 2$, $\Delta = 0.01$ and a weak ridge, $\lambda = 0.001$.

# %%
weak = Ratios(teachers.PAPER, alpha=4, kappa=2, gamma=4, noise=0.01, ridge=0.001)


def on_grid(signal, V, d_chi, step=0.02):
    """v_star on a grid of (y, u0), and the chance of each gap between neighbours in u0."""
    labels, u, g = (
        np.arange(-1.2, 10, 0.1),
        np.arange(-7, 7, step),
        np.arange(-6, 6, 0.01),
    )
    of_y = norm.pdf(labels[:, None], weak.teacher(g), np.sqrt(weak.noise)) * norm.pdf(g)
    density = of_y @ norm.pdf(u[1:] - step / 2, signal * g[:, None], np.sqrt(V))
    best = np.array([global_minimum(np.tanh, y + 0 * u, u, d_chi) for y in labels])
    return best, density / density.sum()


def stability(signal, V, d_chi, K, step=0.02):
    """Lambda, c_J and delta_star / sqrt(V)."""
    best, mass = on_grid(signal, V, d_chi, step)
    rise = np.diff(best)
    jump = rise > 0.5
    replicon = K * np.sum(mass * ~jump * (rise / step - 1) ** 2) / d_chi**2
    c = K * np.sqrt(2 / np.pi) * np.sum(mass / step * jump * rise**2) / d_chi**2
    return replicon, c, c / (1 - replicon) / np.sqrt(V)


# %% [markdown]
# First test the loop itself, in a channel chosen to make jumps common. Shift $u_0$ by Gaussian
# amounts, and measure $K\,\E[\delta F^2]$ directly.

# %%
jumpy, delta, shifts = (
    (0.3, 4, 4),
    0.05,
    np.arange(1, 13),
)  # the shifts are in steps of 0.02
best, mass = on_grid(*jumpy)
squares = [
    np.sum(
        mass[:, k // 2 :][:, : best.shape[1] - k]
        * (best[:, k:] - best[:, :-k] - 0.02 * k) ** 2
    )
    for k in shifts
]
replicon, c, _ = stability(*jumpy, K=1)
check_close(
    r"$\E[\delta F^2]$, by shifting and by the loop's formula",
    2 * 0.02 * norm.pdf(0.02 * shifts, scale=delta) @ squares / jumpy[2] ** 2,
    replicon * delta**2 + c * delta,
    rtol=2 * delta,
    why=r"the next order in $\delta$",
    wrong={
        "no jumps": replicon * delta**2,
        r"no $\sqrt{2/\pi}$": replicon * delta**2 + c * delta * np.sqrt(np.pi / 2),
    },
)

# %%
rows, state = [], (1, 1, 1, 0.5, 0.5)
for gamma in (4, 3, 2.5, 2.2):
    state, seen = solve_by_hand(weak.replace(gamma=gamma), np.tanh, state)
    replicon, _, spread = stability(*seen)
    rows.append((gamma, state[2], seen[2], replicon, spread))
thinning = np.array(rows)
headers = [r"$\gamma$", r"$\bar q$", r"$d_\chi$", r"$\Lambda$", r"$\delta_\star/\sqrt V$"]
table(rows, headers, (".1f", ".2f", ".2f", ".2f", ".0e"))

# %%
squashed, gammas = FeatureLearner(stage_one=np.tanh), thinning[:, 0]
check_close(
    r"$\bar q$ of the table, against the package",
    thinning[:, 1],
    [predict(weak.replace(gamma=gamma).at(40), squashed).q_bar for gamma in gammas],
    rtol=0.02,
    why="a fixed quadrature that does not see the jumps",
)

# %% [markdown]
# With fewer prompts the spring softens, and both measures rise. Jumps are negligible at
# $\gamma = 4$ and begin to count near $\gamma = 2.2$. A little further on, $\Lambda$ passes 1.
# `predict` evaluates $\Lambda$ for every solution, and gives no answer there:

# %%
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
# `predict` does not compute $c_J$. As a margin, it adds to $\Lambda$ the jumps' share of
# $\E\,\partial v^\star/\partial u_0$. Far below the unstable range the sum can fall under 1 again,
# and `predict` answers. Where jumps remain, as they do at every $\gamma$ for a readout with a kink,
# that answer is an approximation.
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
        _, _, d_chi, K = solve_by_hand(ratios, lambda v: v)[1]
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
# Then (121) gives $d_\chi = (1 + d_\chi)/(\gamma\kappa)$, that is $d_\chi = 1/(\gamma\kappa - 1)$.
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
# Take $\sigma_0(v) = \max(v, 0)$ and a label $y > 0$. A prompt with a very negative $u_0$ gives up,
# and stays there. At which $u_0$ does $v^\star$ jump to the positive side? Write it as
# `jump_at(y, d_chi)`.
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

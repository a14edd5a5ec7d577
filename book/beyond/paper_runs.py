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
# # Back to the paper's experiments
#
# The paper trains at $d = 16$ to 32, and its dots sit near its curves but not on them. **How much
# of that distance is finite size?** We draw the [finite-size theory](finite_theory.ipynb) through
# our own stored runs of Figures 2, 4 and 6. Then we take up one number that stands out: the paper's
# trained feature learner ends 30% above its limit. This page is the book's own work.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Markdown

from iclnb import predict
from iclnb.book import check_bound, check_that
from iclnb.book.runs import RUNS, stored_table
from iclnb.book.runs import figure2 as run2
from iclnb.book.runs import figure4 as run4
from iclnb.book.runs import figure6 as run6
from iclnb.book.runs.finite_size import ERRORS, LEARNERS, NAMES, errors
from iclnb.plotting import COLORS, plot_theory, plot_trained, show, table, use_style
from iclnb.plotting.grammar import plain_log_ticks

use_style()


def draw_figure(found, xlabel, alt, caption, shown=ERRORS, xticks=()):
    size = (7.5 if len(shown) > 1 else 5.5, 3.5)
    fig, axes = plt.subplots(1, len(shown), figsize=size, squeeze=False)
    for name, (x, limit, finite, at, runs) in found.items():
        for ax, error in zip(axes[0], shown, strict=True):
            j = ERRORS.index(error)
            plot_theory(ax, x, limit[j], name, linestyle=":", linewidth=1.2)
            plot_theory(ax, x, finite[j], name, linewidth=1.4, label=NAMES[name])
            plot_trained(ax, x[at], runs[error], name, runs[f"{error}_se"], markersize=5)
            ax.set(xscale="log", yscale="log", xlabel=xlabel, title=error)
            plain_log_ticks(ax)
            if xticks:
                ax.set_xticks(xticks, map(str, xticks))
                ax.set_xticks([], minor=True)
    axes[0, 0].set_ylabel("test error")
    fig.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3
    )
    key = " Solid lines are the finite-size theory and dotted lines the paper's."
    key += " Dots are trained."
    return show(fig, alt=alt, caption=caption + key, tolerance=0.01)


# %% [markdown]
# ## Three figures
#
# Each dot is one training run, on the pool of seed 0, and the finite-size theory is computed for
# that same pool. The experiments are stored, so this page has no settings to change.


# %%
def compare(folder, problem, field, name, paper=None):
    """Both theories along `field`, and where the learner's stored runs lie on it."""
    stored, x = stored_table(folder), np.asarray(getattr(problem, field))
    runs = stored[(stored.learner == name) & (stored.method == "simulation")]
    limit = errors(predict(paper or problem, LEARNERS[name]))
    finite = errors(predict(problem, LEARNERS[name], method="finite", seed=0))
    return x, limit, finite, np.searchsorted(x, runs[field]), runs


# %% [markdown]
# ### More prompts

# %% tags=["hide-input"]
# Both theories for Figure 2's feature learner, which takes the longest
near_peaks = [900, 1600, 200_000, 280_000, 350_000]  # for smoother lines
figure2 = run2.PROBLEM.replace(n_prompts=sorted(run2.N_PROMPTS + near_peaks))
feature2 = compare("figure2", figure2, "n_prompts", "feature")

# %% tags=["hide-input"]
# Add the other two learners, and draw
found2 = {"feature": feature2} | {
    name: compare("figure2", figure2, "n_prompts", name) for name in ("linear", "kernel")
}
draw_figure(
    found2,
    "training prompts $N$",
    alt="Double-descent curves of three learners. The two theories nearly coincide, and "
    "the dots follow them.",
    caption="**Figure 2 again**, at $d = 32$ with 24 tasks.",
)

# %% [markdown]
# ### Longer contexts

# %% tags=["hide-input"]
# Both theories for Figure 4
figure4 = run4.PROBLEM.replace(context=sorted(run4.CONTEXTS))
theorem = figure4.replace(n_tasks=np.inf, n_prompts=np.inf)
found4 = {
    name: compare("figure4", figure4, "context", name, theorem)
    for name in ("feature", "kernel")
}
draw_figure(
    found4,
    "context length $L$",
    shown=ERRORS[1:],
    alt="Both errors fall with the context length. The finite-size curves lie below the "
    "paper's.",
    caption="**Figure 4 again**, at $d = 16$ with 8192 tasks. Here the paper's curves "
    "are Theorem 1.",
)

# %% [markdown]
# Theorem 1 takes three sizes to infinity: the dimension, the pool and the number of prompts. Which
# of them makes the difference? We give them their real values one at a time, for the kernel learner
# at $L = 16$.

# %%
kernel, short = LEARNERS["kernel"], theorem.replace(context=16)
changes = {
    "finite $d$": {},
    "and a finite pool": {"n_tasks": 8192},
    "and finite $N$": {"n_tasks": 8192, "n_prompts": 1.2e6},
}
steps = {"Theorem 1": predict(short, kernel).generalization}
for step, sizes in changes.items():
    steps[step] = predict(short.replace(**sizes), kernel, "finite").generalization
table([list(steps.values())], list(steps), ".3f")

# %% tags=["check"]
# Find the largest of the three changes
moves = np.diff(list(steps.values()))
check_that(
    "The dimension moves the error most", np.argmax(abs(moves)) == 0, f"by {moves[0]:.3f}"
)

# %% [markdown]
# The finite dimension lowers the error, and the pool is as good as infinite. Finitely many prompts
# raise the error again, by about the share $D^2 / N$, where $D^2$ is the number of weights.
#
# ### More tasks

# %% tags=["hide-input"]
# Both theories for Figure 6
figure6 = run6.PROBLEM.replace(n_tasks=sorted([*run6.N_TASKS, 34]))
found6 = {name: compare("figure6", figure6, "n_tasks", name) for name in LEARNERS}
draw_figure(
    found6,
    "tasks in the pool $N_0$",
    xticks=[24, 48, 96, 192],
    alt="Memorization errors rise and generalization errors fall as the pool grows. The "
    "dots lie near the finite-size curves.",
    caption="**Figure 6 again**, at $d = 24$.",
)

# %% [markdown]
# ### The gaps
#
# Logarithmic axes hide a few percent. So here is each theory's distance from the dots, as a share
# of the trained error, over both test errors.

# %% tags=["check"]
# Compare the finite-size theory's gaps with the limit's, and with the noise of testing
gaps = {}  # by figure and learner: the gaps of the two theories, and the test's noise
for figure, found in {2: found2, 4: found4, 6: found6}.items():
    for name, (_, limit, finite, at, runs) in found.items():
        differences = (
            limit[:, at] - errors(runs),
            finite[:, at] - errors(runs),
            errors(runs, "_se"),
        )
        gaps[figure, name] = np.abs(differences / errors(runs)).reshape(3, -1)

paper, finite, _ = np.median(np.hstack(list(gaps.values())), axis=1)
check_bound("The median gap at finite size", finite, at_most=paper, why="the limit's")
plain = np.array(
    [np.median(gap, axis=1) for (_, name), gap in gaps.items() if name != "feature"]
)
why = "1.5 times the noise of testing"
check_bound(
    "Without a readout, each median gap", plain[:, 1], at_most=1.5 * plain[:, 2], why=why
)

# %% tags=["hide-input"]
# The gaps, as a table
rows = []
for (figure, name), (paper, finite, noise) in gaps.items():
    summary = [f"{np.median(gap):.1%} / {gap.max():.0%}" for gap in (paper, finite)]
    rows.append([figure, NAMES[name], *summary, f"{np.median(noise):.1%}"])
table(
    rows,
    [
        "figure",
        "learner",
        "the paper's gap: median / worst",
        "finite-size gap: median / worst",
        "test noise",
    ],
    formats=None,
)

# %% [markdown]
# The last column is the standard error from testing alone. For the two learners without a readout,
# the typical gap falls to that level. The worst gaps are around Figure 2's first peak, where $W$ is
# mostly noise and one run can be far from the mean.
#
# The feature learner of Figure 2 is the exception. There the finite-size theory is no closer than
# the paper's, and its typical gap is several times that of the other learners. We see two possible
# reasons, and have not tested either on these runs:
#
# - Both theories take the ideal readout, while the dots have a network trained on 1024 prompts. The
#   difference shows once the error is small.
# - Just past the peak, fresh tasks give far larger scores than the pool does. The error then
#   depends on how the readout goes on beyond the scores that it was trained on.
#
# ## Why 0.046?
#
# Section 4.1 of the paper gives the feature learner a memorization error of 0.046 at
# $N = 1.2$ million, and a limit of 0.03536. Four things separate that run from the limit: the
# dimension is finite, the pool is one draw, $N$ is finite, and the readout is a network trained on
# 1024 prompts. The script `book/_scripts/readout_gap.py` adds them one at a time, on 20 pools.
#
# The paper does not say when it stops training the network, or how the network starts as the
# identity. So the script fits it in three ways:
#
# - **Ours**, as in `simulate`. Two of the 64 units make the identity. The other 62 start with an
#   output weight of zero, and with their kinks at random places. Training is 200 steps of AdamW and
#   a few of L-BFGS.
# - **Much longer.** The same network, after 2000 more steps of AdamW and up to 2000 of L-BFGS.
# - **Copies.** The identity is $\operatorname{relu}(u) - \operatorname{relu}(-u)$, repeated 32
#   times and averaged. Each optimiser gets 200 steps.
#
# The script takes two shortcuts, and is not the paper's experiment. The networks read the exact
# attention matrix for $N = \infty$, not a trained one. And the summaries of prompts are drawn from
# their law, as in [step 3](finite_theory.ipynb#Step-3:-the-readout) of the theory.

# %% tags=["hide-input"]
# Read the stored errors, and draw one dot for each pool
stored = pd.read_csv(RUNS / "figure2" / "readout_gap.csv").fillna({"readout_prompts": 0})
by_seed = stored.pivot(
    index="seed",
    columns=["readout", "readout_prompts", "n_prompts"],
    values="memorization",
)
ideal = by_seed["ideal", 0, np.inf]
finite_n = by_seed["ideal", 0, 1.2e6] - ideal
stages = {
    "ideal readout, $N = \\infty$": ideal,
    "ideal readout, $N$ = 1.2M": ideal + finite_n,
    "our network, 8192 prompts": by_seed["ours", 8192, np.inf] + finite_n,
    "our network, 1024 prompts": by_seed["ours", 1024, np.inf] + finite_n,
    "the same, trained much longer": by_seed["longer", 1024, np.inf] + finite_n,
    "copies, 1024 prompts": by_seed["copies", 1024, np.inf] + finite_n,
}
unlimited = predict(figure2.replace(n_prompts=np.inf), LEARNERS["feature"]).memorization
QUOTED = 0.046  # Section 4.1 of the paper

fig, ax = plt.subplots(figsize=(7.5, 3.2))
for row, values in enumerate(stages.values()):
    heights = row + np.linspace(-0.2, 0.2, len(values))
    ax.scatter(values, heights, s=12, color=COLORS["feature"], linewidths=0)
for value, label in [(unlimited, "the paper's limit"), (QUOTED, "the paper's run")]:
    ax.axvline(value, color=COLORS["guide"], linestyle="--", linewidth=1)
    ax.text(value, 1.02, label, ha="center", transform=ax.get_xaxis_transform())
ax.set(yticks=range(len(stages)), yticklabels=list(stages), xlabel="memorization error")
ax.invert_yaxis()
show(
    fig,
    alt="The ideal readout and our network stay close to the limit. Longer training "
    "spreads the errors upwards, and the copies lie beyond the paper's run.",
    caption="**From the limit to a trained learner**, one dot for each pool. The first "
    "two rows are the finite-size theory. The others are trained networks, plus the "
    "small effect of finite $N$, taken from the second row.",
)

# %% tags=["check"]
# Compare each stage with the paper's quoted error
start, best, _, ours, longer, copies = stages.values()
share = (best.mean() - unlimited) / (QUOTED - unlimited)
check_bound("The share of the excess that is finite size", share, at_most=0.2)
check_that(
    "The fits fall on both sides of the paper's run",
    ours.max() < QUOTED < copies.min(),
    f"ours at most {ours.max():.4f}, the copies at least {copies.min():.4f}",
)

# %% tags=["remove-input"]
full = stored_table("figure2").set_index(["learner", "n_prompts"]).memorization
Markdown(rf"""
**Finite size explains little.** The real dimension moves the limit from {unlimited:.4f} to
{start.mean():.4f}, and finite $N$ to {best.mean():.4f}. Together that is {share:.0%} of the
excess. Pools differ by only {start.std():.4f}.

**Nor do the 1024 prompts alone explain it.** Our network reaches {ours.mean():.4f} on them, and at
worst {ours.max():.4f}. Our full run of Figure 2, with no shortcut, gives
{full["feature", 1_200_000]:.3f}.

**The way of fitting the network can give such an excess.** Trained much longer it overfits, but
typically only to {longer.median():.3f}. It passes the paper's value on {(longer > QUOTED).sum()} of
{len(longer)} pools. The copies underfit, at {copies.median():.3f}. Equal units get equal gradients
and stay equal, so that network has only two kinks with which to draw a parabola.

Of the causes that we tried, then, only the fit of the readout is large enough. The paper's other
quoted run points the same way. At $N = 36{{,}}864$ its feature learner has 0.061, against our
{full["feature", 36_864]:.3f}. Its kernel learner, which has no readout, has 0.088, against our
{full["kernel", 36_864]:.3f}.

This is an inference, not a finding. None of our three fits typically gives {QUOTED}. We have not
seen the paper's code, and cannot rule out a cause that we did not try, such as a Stage I that
stopped early.
""")

# %% [markdown]
# ## Summary
#
# - On our runs of the paper's experiments, the finite-size theory is typically closer to training
#   than the limit is. Without a readout, its typical gap is the noise of testing.
# - For the feature learner of Figure 2, whose readout is trained on 1024 prompts, it is no closer
#   than the limit.
# - Finite $d$, finite $N$ and the pool explain little of the paper's 0.046. Stage II could, as its
#   result depends on choices that the paper does not state.

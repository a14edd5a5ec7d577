# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
#   '\Tr': '\operatorname{Tr}'
#   '\err': '\mathcal{E}'
#   '\norm': '\lVert #1 \rVert'
# numbering:
#   equation: false
# ---

# %% [markdown]
# # Kernel or feature learner?
#
# An executable companion to the paper *In-context Learning of Single-index Targets: Comparing
# Kernel and Feature Learners*.
#
# A model sees a few examples of a new nonlinear function and must predict one more value. It has
# one layer of linear attention, and one nonlinearity. **Should the nonlinearity come before
# attention, fixed, or after it, learned?** The paper calls these the *kernel learner* and the *feature
# learner*, and finds:
#
# - The feature learner needs far fewer training prompts, and far shorter contexts: about $d$
#   examples in dimension $d$, where the kernel learner needs $d^k$ for a component of degree $k$.
# - The kernel learner, given enough prompts, is better at recalling a small set of tasks that it
#   was trained on.

# %% tags=["remove-input"]
import json
from importlib.resources import files

from IPython.display import Markdown

from iclnb.book.figures.paper import figure2
from iclnb.plotting import show, use_style

use_style()
show(
    figure2()[0],
    alt="Two errors against the number of training prompts for three learners. Each curve has a peak, and dots from training follow the lines from theory.",
    caption="""**The paper's Figure 2, recomputed at full size.** Error on tasks seen in training (left) and on new tasks (right). Lines are theory;
dots are models that this book's code trained, on up to 1.2 million prompts. [How to read it](results/main_results.ipynb).""",
)

# %% tags=["remove-input"]
counts = json.loads(
    (files("iclnb.book.checks") / "equation_counts.json").read_text("utf-8")
)
Markdown(
    "This book derives the paper's results, then checks them by a second route: algebra, quadrature, "
    f"Monte Carlo or training. Of the paper's {sum(counts.values())} equations, **{counts['checked']} are checked** "
    f"by a cell. Of the others, {counts['derived']} are derived, {counts['definition']} are definitions, "
    f"and {counts['quoted']} are only quoted. The checks run as tests, and the sliders work right on the page."
)

# %% [markdown]
# ## Where to start
#
# **To learn the subject,** read [the setting](setting.ipynb) and [the
# results](results/main_results.ipynb). The [primer](primer/primer.md) then teaches the methods from
# linear algebra and probability, up to a model that you solve alone, and prepares you for
# Appendices [A](a_kernel/appendix_a.ipynb) and [B](b_feature/appendix_b.ipynb).
#
# **To referee the paper,** open the [claim index](reference/claims.md). It has a row for every
# equation, with its status and a link to the very cell. The [errata](reference/errata.ipynb) list
# the paper's errors and where a literal reading misleads, and [Appendix
# E](e_proof/appendix_e.ipynb) walks through the proof.
#
# **To build on it,** see the [manual](package/manual.md) of the `iclnb` package. Four chapters go
# past the paper: a theory that is [right at finite size](beyond/finite_theory.ipynb), [structured
# tasks and shift](beyond/structured_tasks.ipynb), experiments on the paper's [open
# questions](beyond/open_questions.ipynb), and [the best that any learner can
# do](beyond/bayes_limit.ipynb).
#
# ## Run it yourself
#
# In a clone of the book's repository, `make lab` opens every page in JupyterLab. Or download one
# page, with the button at its top: it runs from any folder, once you have run
# `pip install ".[book]"` in a clone. JupyterLab shows the boxes and formulas best with the
# `jupyterlab-myst` extension.
#
# Run the page from the top. Its settings are named once, in the first visible cell: change one, and
# run the page again. After that any cell can be run again, in any order. A line that starts with ✓
# is a check. If your setting breaks one, it says what was compared and what to conclude.
#
# ## How to read a derivation
#
# Equations carry the paper's numbers, and the [notation](reference/notation.md) is the paper's.
# Each step is labelled, so that you know what a disagreement with experiment would mean.
#
# | Label | The step holds | A gap would mean |
# |---|---|---|
# | **[exact]** | at every size | a mistake |
# | **[limit]** | as some size grows | nothing, as long as it shrinks |
# | **[ansatz]** | by assumption | that the assumption fails |

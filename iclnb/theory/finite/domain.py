"""What the finite-size theory refuses, before any work starts."""

import math

import numpy as np
import psutil

from iclnb.learners import AttentionLearner, FeatureLearner
from iclnb.theory.sizes import Sizes

# Past this, the noise of a context is lost in the rounding of its signal.
_LONGEST_CONTEXT = 1e9
_ROWS = 30_000  # of D numbers each, in all the samples together


def check_learner(learner: AttentionLearner) -> None:
    if isinstance(learner, FeatureLearner) and learner.stage_one is not None:
        raise ValueError(
            "The finite-size theory needs the identity in Stage I, but the learner has a "
            "stage_one. Use method='asymptotic', or simulate."
        )


def check_sizes(sizes: Sizes, learner: AttentionLearner) -> None:
    h, finite_pool = learner.feature_map, np.isfinite(sizes.n_tasks)
    for name, array in (("d", sizes.d), ("n_tasks", sizes.n_tasks[finite_pool])):
        if (fractional := array[array % 1 != 0]).size:
            raise ValueError(
                f"method='finite' draws a task pool, so {name} must be whole, got "
                f"{fractional[0]:g}. Round it, or use method='asymptotic'."
            )
    with_matrices = sizes.take(finite_pool | (h.function is not None))
    if (too_long := with_matrices.context[with_matrices.context > _LONGEST_CONTEXT]).size:
        raise ValueError(
            f"context={too_long[0]:g} is beyond the {_LONGEST_CONTEXT:g} that method='finite' can "
            "resolve in float64. Shorten it, or use method='asymptotic'."
        )
    available = psutil.virtual_memory().available
    for d, n_tasks in set(zip(with_matrices.d, with_matrices.n_tasks, strict=True)):
        width, n_tasks = float(h.dimension(int(d))), n_tasks if math.isfinite(n_tasks) else 0
        matrices, per_task = (25, 2 * d) if h.function is None else (80, 2 * d + 12 * width)
        if (needed := 8 * (matrices * width**2 + _ROWS * width + per_task * n_tasks)) > available:
            raise ValueError(
                f"method='finite' needs about {needed / 1e9:.3g} GB for D={width:g} features and "
                f"n_tasks={n_tasks:g} at d={d:g}, but {available / 1e9:.3g} GB are available. "
                "Reduce d, the features or n_tasks, or use method='asymptotic'."
            )

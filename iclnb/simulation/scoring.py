"""Both errors of Eq. (2), for any model, on the test prompts that every learner gets."""

import math

import numpy as np

from iclnb.data.prompt_law import TEST_SPLITS
from iclnb.features import FeatureMap
from iclnb.results import ConvergenceError
from iclnb.simulation.model import Model
from iclnb.simulation.sampling.source import Source


def score(model: Model, source: Source, n_test: int, finite: bool = True) -> dict[str, float]:
    """The errors and their standard errors. With `finite`, NaN and inf are refused."""
    if math.isinf(n_test):
        return _score_exactly(model, source)
    scores = {}
    for split in TEST_SPLITS:
        errors = np.concatenate(list(model.errors(source, split, n_test)))
        with np.errstate(over="ignore", invalid="ignore"):
            losses = errors**2
            mean, spread = float(losses.mean()), float(losses.std(ddof=1))
        if finite and not math.isfinite(mean):
            raise ConvergenceError(
                f"The model predicts NaN or inf on {np.sum(~np.isfinite(losses))} of {n_test} "
                f"{split} prompts of {source.problem.test_length} demonstrations. Make it finite "
                "on every prompt."
            )
        scores[split], scores[f"{split}_se"] = mean, spread / math.sqrt(n_test)
    return scores | model.remarks()


def _score_exactly(model: Model, source: Source) -> dict[str, float]:
    scores = {}
    for split in TEST_SPLITS:
        errors = np.array(model.exact_errors(source, split))
        scores[split] = max(float(errors.mean()), 0.0)
        scores[f"{split}_se"] = float(errors.std()) / math.sqrt(max(len(errors) - 1, 1))
    return scores


def reserve(
    source: Source,
    feature_map: FeatureMap | None,
    n_test: int,
    counts: dict[str, int],
    needs: dict[str, int],
) -> None:
    """`Source.reserve` for what training takes, and for scoring a model of this feature map."""
    if math.isinf(n_test):
        width = feature_map.dimension(source.problem.d) if feature_map else 0
        return source.reserve(
            counts, needs | {"exact errors (reduce d or degrees)": 400 * width**2}
        )
    tests = {} if feature_map is None else dict.fromkeys(TEST_SPLITS, n_test)
    source.reserve(counts | tests, needs | {"the test losses (reduce n_test)": 32 * n_test})

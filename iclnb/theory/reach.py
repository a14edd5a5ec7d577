"""How far the scores reach on which Stage II is trained.

The ideal readout (12) is defined for every score. A trained one has seen a range of them, and goes
on straight beyond it. The *doubt* is the mean square by which that changes the test predictions.
"""

import numpy as np
from scipy.special import ndtri

# As a share of the error, and absolute. At this doubt, trained errors differ by a factor near 1.4.
_MOST_DOUBT, _NEGLIGIBLE = 0.03, 2e-3


def reach(readout_prompts: int) -> np.ndarray:
    """Two standard scores: where the last slope of a readout begins, and the last score seen."""
    return -ndtri(1 / max(readout_prompts, 8)) - np.array([0.7, 0.0])


def check_reach(doubt: np.ndarray, error: np.ndarray, readout_prompts: int) -> None:
    """Refuse errors that rest on the ideal readout's values beyond its training."""
    if (unfounded := error[~(doubt <= _MOST_DOUBT * error + _NEGLIGIBLE)]).size:
        raise ValueError(
            f"The feature learner's error {unfounded[0]:.2g} rests on the ideal readout at scores "
            f"that its {readout_prompts} readout_prompts do not reach, so training ends far from "
            "it. Use simulate, or check_domain=False for the ideal readout regardless."
        )

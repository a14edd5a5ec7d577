"""Where the limit of large d is too far from the problem's own d and L to be given.

The thresholds come from the algorithm itself, run for 15 teachers at d from 2 to 100. "Far" means
by over 0.05 and a factor of 1.5.
"""

from collections.abc import Callable

import numpy as np

from iclnb.data.teacher import Teacher
from iclnb.theory.sizes import Sizes

_SMALLEST_D = 4
_POWER_RATIO = 1.2
# A prompt's own L / d is in effect uncertain, by the factor exp(_SPREAD / sqrt(d)) but at most 2.
_SPREAD = 3.0
_LARGEST_BEND = 0.15
_NOTHING_LEARNED = 0.9  # an error


def check_sphere(teacher: Teacher, sizes: Sizes) -> None:
    """The limit takes the teacher's input to be Gaussian, but on the sphere it ends at sqrt(d)."""
    _refuse(sizes.d < _SMALLEST_D, sizes, f"it needs d of at least {_SMALLEST_D}")
    for d in np.unique(sizes.d):
        power = teacher.power(d)
        _refuse(
            (sizes.d == d) & (not 1 / _POWER_RATIO <= power <= _POWER_RATIO),
            sizes,
            f"the labels of {teacher!r} have the mean square {power:.2g}, and it assumes 1",
        )


def check_first_layer(gain: float, pushed: np.ndarray, sizes: Sizes) -> None:
    """Each later layer magnifies the first one's chance error, which is 1 / (gain sqrt(L)).

    `pushed` is the error from a start with a chance overlap. If that too learns nothing, the first
    layer does not matter.
    """
    _refuse(
        (sizes.test_context * gain**2 < 1) & (pushed < _NOTHING_LEARNED),
        sizes,
        f"the first layer needs {gain**-2:.2g} demonstrations to measure what it has learned",
    )


def check_no_jump(
    errors: np.ndarray, errors_at: Callable[[np.ndarray], np.ndarray], sizes: Sizes
) -> None:
    """A finite d blurs the curve of the error against L / d, which matters where that bends."""
    alpha, factor = sizes.test_context / sizes.d, np.minimum(np.exp(_SPREAD / sizes.d**0.5), 2)
    bend = abs((errors_at(alpha * factor) + errors_at(alpha / factor)) / 2 - errors)
    _refuse(
        bend > np.maximum(_LARGEST_BEND, errors / 2),
        sizes,
        "its error drops sharply at a context near this one, and a finite d blurs that drop",
    )


def _refuse(wrong: np.ndarray, sizes: Sizes, reason: str) -> None:
    if wrong.any():
        first = sizes.take(wrong.argmax())
        raise ValueError(
            f"At d={first.d:g} and a test context of {first.test_context:g}, the limit of large d "
            f"is far off: {reason}. Use simulate with MessagePassing, a larger d and context, or "
            "check_domain=False for the limit regardless."
        )

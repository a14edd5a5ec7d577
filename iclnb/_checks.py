"""Checks of user input, shared by the whole package."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]


class Final:
    """A class that only the package may extend. Theories and stores know each class by its fields,
    so they would take a user's subclass for its parent.
    """

    _instead_of_a_subclass: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if cls.__module__.partition(".")[0] != "iclnb":
            parent = next(base for base in cls.__bases__ if issubclass(base, Final))
            raise TypeError(
                f"{cls.__name__} cannot extend {parent.__name__}, as theory, training and stored "
                f"runs would not all see its changes. {parent._instead_of_a_subclass}"
            )


def is_number(value: object) -> bool:
    """Whether `value` is one real number. Booleans are not."""
    return isinstance(value, Real) and not isinstance(value, bool)


def whole(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int. Whole floats such as 1.2e6 are accepted."""
    if isinstance(value, np.ndarray):
        if value.ndim:
            raise ValueError(
                f"{name} must be a single whole number here, got an array of shape "
                f"{value.shape}. Pass one value, or use sweep for a grid."
            )
        value = value.item()
    if not is_number(value):
        raise TypeError(f"{name} must be a whole number, got {value!r}. Pass an int.")
    is_whole = isinstance(value, Integral) or (math.isfinite(value) and value == int(value))
    if not is_whole or value < minimum:
        raise ValueError(
            f"{name} must be a finite whole number of at least {minimum}, got {value!r}."
        )
    return int(value)


def count_of_tests(n_test: Any) -> Any:
    """`n_test` as an int, or as inf, which asks for exact errors."""
    return math.inf if is_number(n_test) and n_test == math.inf else whole("n_test", n_test, 2)


def real(name: str, value: Any, example: str, zero: bool = False) -> float:
    """Return `value` as a finite float that is positive, or with `zero` not negative."""
    if not is_number(value):
        raise TypeError(f"{name} must be a number, got {value!r}. Try {example}.")
    if not (0 < value < math.inf or (zero and value == 0)):
        wanted = "zero or positive, and finite" if zero else "positive and finite"
        raise ValueError(f"{name} must be {wanted}, got {value!r}. Try {example}.")
    return float(value)


def real_array(name: str, value: Any) -> np.ndarray:
    """Return `value` as a read-only float64 copy; require finite real entries."""
    try:
        array = np.asarray(value)
    except (ValueError, RuntimeError) as error:
        raise TypeError(f"{name} must be an array of numbers, but {error}") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be an array of real numbers, got {value!r:.80}.")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ValueError(f"{name} holds NaN or inf at {place}. Give finite numbers.")
    array = array.astype(np.float64, order="C")
    array.flags.writeable = False
    return array


def instance(name: str, value: object, kind: type, example: str) -> None:
    """Require `value` to be a `kind`; `example` shows how to make one."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, got {value!r}. Use {example}.")


def checked_call(name: str, function: Function, points: np.ndarray) -> np.ndarray:
    """Apply a user's elementwise function to a copy of `points`; require finite real values."""
    remedy = "Write it with NumPy operations, such as np.maximum or np.where."
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(function(points.copy()))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} is not vectorised: on an array, {error}. {remedy}") from error
    if values.shape != points.shape or values.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must return one real number per input, but turned shape {points.shape} "
            f"into {values.dtype} of shape {values.shape}. {remedy}"
        )
    if not np.isfinite(values).all():
        bad = np.flatnonzero(~np.isfinite(values))
        nearest = bad[np.abs(points.ravel()[bad]).argmin()]
        raise ValueError(
            f"{name} returned {values.flat[nearest]} at {points.flat[nearest]:.4g}. "
            "Make it finite on the whole real line."
        )
    return values.astype(np.float64, copy=False)


def elementwise(name: str, function: Function) -> None:
    """Require a vectorised function whose value at a point does not depend on the other points."""
    if not callable(function):
        raise TypeError(f"{name} must be a function such as np.tanh, got {function!r}.")
    points = np.linspace(-3.1, 4.3, 12)
    together = checked_call(name, function, points.reshape(3, 4)).ravel()
    if not np.allclose(checked_call(name, function, points[2:7]), together[2:7]):
        raise ValueError(
            f"{name} must act on each element alone, but its value at a point depends on the "
            "other points. Remove reductions such as mean() or std()."
        )

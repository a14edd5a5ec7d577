"""The controls of an explorer."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np


class Control:
    """A labelled list of values, each with the name that the reader sees."""

    def __init__(self, label: str, names: list[str], values: list[Any], start: int) -> None:
        if not label.strip():
            raise ValueError("label is empty; name the control in words.")
        if len(set(names)) < len(names):
            raise ValueError(f"The positions of {label!r} must all differ, got {names}.")
        self.label, self.names, self.values, self.start = label, names, values, start


class Slider(Control):
    """A slider over five or more numbers. It begins at `start`, or else in the middle."""

    def __init__(self, label: str, values: Iterable[float], start: float | None = None) -> None:
        numbers = [int(v) if isinstance(v, Integral) else float(v) for v in values]
        if len(numbers) < 5:
            raise ValueError(
                f"Slider {label!r} has {len(numbers)} values; give five or more, or use a Choice."
            )
        position = len(numbers) // 2
        if start is not None:
            matches = np.flatnonzero(np.isclose(numbers, start, rtol=1e-9, atol=1e-15))
            if not matches.size:
                raise ValueError(f"start must be one of {numbers}, got {start}.")
            position = int(matches[0])
        super().__init__(label, [_name(number) for number in numbers], numbers, position)


class Choice(Control):
    """A menu of names, or of a dict from names to values. `start` is a name."""

    def __init__(
        self, label: str, options: Iterable[Any] | Mapping[str, Any], start: str | None = None
    ) -> None:
        keys = list(options)
        names = [str(key) for key in keys]
        values = list(options.values()) if isinstance(options, Mapping) else keys
        if len(names) < 2:
            raise ValueError(f"Choice {label!r} needs two or more options, got {names}.")
        if start is not None and str(start) not in names:
            raise ValueError(f"start must be one of {names}, got {start!r}.")
        super().__init__(label, names, values, 0 if start is None else names.index(str(start)))


def _name(number: float) -> str:
    if np.isinf(number):
        return "∞" if number > 0 else "-∞"
    if 1000 <= abs(number) < 1e10:
        return f"{number:,.0f}"
    return f"{round(number, 14) + 0:.4g}"

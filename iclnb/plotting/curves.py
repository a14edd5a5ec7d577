"""Curves that are sampled where they bend."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from iclnb.plotting.panels import Line, Panel

# As fractions of an axis. A kink can hide a gap four times the estimate, so this stays below 1%.
TOLERANCE = 0.002
NARROWEST, WIDEST = 1 / 2000, 1 / 20
NARROWEST_AT_A_GAP = 1 / 200
FIRST_POINTS = 25
MAX_ROUNDS = 12


class Curves:
    """One or several functions of x between `start` and `stop`, for the panels of an explorer.

    `function` takes an array of x, and returns an array, or a dict or list of arrays. Each `Panel`
    that draws one of them adds points until straight segments follow it on that panel's axes.
    `through` lists places that must be among the points: a peak too narrow to be found, or a kink.
    With `integers`, x takes whole values only.
    """

    def __init__(
        self,
        function: Callable[[np.ndarray], Any],
        start: float,
        stop: float,
        *,
        through: Iterable[float] = (),
        integers: bool = False,
    ) -> None:
        if not -np.inf < start < stop < np.inf:
            raise TypeError(f"start and stop must be finite and in order, got {start}, {stop}.")
        self._function, self.integers = function, integers
        self._keys: dict[Line, Any] = {}
        spaced = np.geomspace if 0 < 10 * start < stop else np.linspace
        inside = [x for x in through if start < x < stop]
        self._x = self._allowed(np.append(spaced(start, stop, FIRST_POINTS), inside))
        self._y = self._evaluate(self._x)

    def line(
        self, key: Any = None, label: str = "", color: Any = None, style: str = "solid"
    ) -> Line:
        """The `Line` of the function's result `key`, which is left out if there is only one."""
        if key not in self._y:
            raise TypeError(f"key must be one of {list(self._y)}, got {key!r}.")
        line = Line(self._x, self._y[key], label, color, style)
        line.source, self._keys[line] = self, key
        return line

    def refine(self, panel: Panel) -> None:
        """Add points wherever one of the panel's lines needs them.

        :meta private:
        """
        lines = [line for line in panel.lines if line.source is self]
        for _ in range(MAX_ROUNDS):
            x_axis, y_axis = panel.view("x"), panel.view("y")
            x = x_axis.fractions(self._x)
            parts = np.max([_parts(x, y_axis.fractions(line.y)) for line in lines], axis=0)
            ends = x_axis.scaled(self._x)
            between = [
                ends[i] + (ends[i + 1] - ends[i]) * k / parts[i]
                for i in np.flatnonzero(parts > 1)
                for k in range(1, parts[i])
            ]
            new = np.setdiff1d(self._allowed(x_axis.unscaled(np.array(between))), self._x)
            if not new.size:
                return
            self._add(new)

    def point(self, line: Line, x: float) -> tuple[float, float]:
        """The exact point of one of these lines at x, or at the nearest whole x if need be.

        :meta private:
        """
        at = self._allowed(np.array([x]))
        return at.item(), self._evaluate(at)[self._keys[line]].item()

    def _allowed(self, x: np.ndarray) -> np.ndarray:
        """The nearest places at which the function may be called, in order."""
        return np.unique(np.rint(x).astype(int) if self.integers else x)

    def _add(self, x: np.ndarray) -> None:
        results = self._evaluate(x)
        self._x = np.append(self._x, x)
        order = np.argsort(self._x)
        self._x = self._x[order]
        self._y = {key: np.append(y, results[key])[order] for key, y in self._y.items()}
        for line, key in self._keys.items():
            line.x, line.y = self._x.astype(float), self._y[key]

    def _evaluate(self, x: np.ndarray) -> dict[Any, np.ndarray]:
        results = self._function(x)
        if isinstance(results, list | tuple) and np.ndim(results[0]) or _is_matrix(results):
            results = dict(enumerate(results))
        elif not isinstance(results, Mapping):
            results = {None: results}
        if wrong := [np.shape(y) for y in results.values() if np.shape(y) not in ((), x.shape)]:
            raise TypeError(
                f"The function must return one value for each x: {x.shape}, but got {wrong[0]}."
            )
        return {key: np.full(x.shape, y, dtype=float) for key, y in results.items()}


def _is_matrix(results: Any) -> bool:
    return isinstance(results, np.ndarray) and results.ndim == 2


def sag(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far the middle of each segment lies above the curve, judged from its neighbours.

    It is f'' h^2 / 8, with the larger of the second differences at the segment's two ends.
    """
    widths = np.diff(x)
    with np.errstate(all="ignore"):
        bend = 2 * np.diff(np.diff(y) / widths) / (widths[1:] + widths[:-1])
    bend = np.concatenate([[0], np.where(np.isfinite(bend), bend, 0), [0]])
    return np.where(abs(bend[:-1]) > abs(bend[1:]), bend[:-1], bend[1:]) * widths**2 / 8


def _parts(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Into how many parts to cut each segment. Both arrays are in fractions of their axis."""
    if x.size < 2:
        return np.empty(0, dtype=int)
    widths, error = abs(np.diff(x)), abs(sag(x, y))
    low, high = np.minimum(y[:-1], y[1:]), np.maximum(y[:-1], y[1:])
    in_sight = (low < 1 + 2 * error) & (high > -2 * error)
    parts = np.where(in_sight, np.minimum(np.sqrt(error / TOLERANCE), 4), 1)
    at_a_gap = np.isnan(y[:-1]) != np.isnan(y[1:])
    parts = np.where(at_a_gap & (widths > NARROWEST_AT_A_GAP), 4, parts)
    parts = np.minimum(np.maximum(parts, widths / WIDEST), widths / NARROWEST)
    on_the_page = (np.maximum(x[:-1], x[1:]) > 0) & (np.minimum(x[:-1], x[1:]) < 1)
    return np.where(on_the_page, np.ceil(parts), 1).astype(int)

"""How far an explorer's straight segments stray from the curves that they stand for.

The kernels of the tests and of a refresh run this file first, so that a page fails if one does.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from iclnb.plotting import Explorer
from iclnb.plotting.curves import sag
from iclnb.plotting.panels import Line, Panel

LIMIT = 0.01  # of the y axis
SLACK = (
    0.001  # of the x axis, under a pixel: no line can be drawn closer to a vertical jump
)
MAX_SETTINGS = 250


class Gap(NamedTuple):
    """A point of a curve, in fractions of the axes, and its distance from the drawn line."""

    size: float
    position: tuple[int, ...]  # of the controls
    panel: int
    line: int
    x: float
    is_estimate: bool

    def advice(self) -> str:
        remedy = (
            "Draw it with Curves, or say discrete=True if there are no values between its points."
            if self.is_estimate
            else "Name the place in `through`."
        )
        return (
            f"line {self.line} of panel {self.panel} is {self.size:.1%} of the axis away from its "
            f"curve, {self.x:.1%} of the way along. {remedy}"
        )


def check(explorer: Explorer) -> None:
    """Fail if a line strays too far, in the settings that the explorer has computed."""
    worst = worst_gap(explorer._frames)
    if worst and worst.size > LIMIT:
        controls = zip(explorer._controls.items(), worst.position, strict=True)
        setting = ", ".join(f"{name}={one.names[i]}" for (name, one), i in controls)
        raise AssertionError(f"{explorer._name} at {setting}: {worst.advice()}")


def check_every_explorer() -> None:
    """From now on, check each explorer that computes all its settings for the HTML."""
    create = Explorer.__init__

    def create_and_check(explorer: Explorer, /, *arguments: Any, **controls: Any) -> None:
        create(explorer, *arguments, **controls)
        if not explorer._is_live:
            check(explorer)

    Explorer.__init__ = create_and_check


def worst_gap(frames: Mapping[tuple[int, ...], list[Panel] | str]) -> Gap | None:
    """The largest gap in any setting, or in a random `MAX_SETTINGS` of them if there are more."""
    rng = np.random.default_rng(0)
    pictures = [(p, frame) for p, frame in frames.items() if not isinstance(frame, str)]
    gaps = []
    for chosen in rng.permutation(len(pictures))[:MAX_SETTINGS]:
        position, panels = pictures[chosen]
        for place, panel in enumerate(panels):
            for line, x, y in [*_true_points(panel, rng), *_estimated_points(panel)]:
                drawn = (
                    panel.axes["x"].fractions(line.x),
                    panel.axes["y"].fractions(line.y),
                )
                sizes = np.nan_to_num(distance(*drawn, x, y))
                if sizes.size:
                    k, number = sizes.argmax(), panel.lines.index(line)
                    gap = Gap(sizes[k], position, place, number, x[k], not line.source)
                    gaps.append(gap)
    return max(gaps, default=None)


def distance(
    line_x: np.ndarray, line_y: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """How far the points lie above or below the line, as far as the axes show either."""
    order = np.argsort(line_x)
    near = [
        np.interp(x + shift, line_x[order], line_y[order]) for shift in (-SLACK, 0, SLACK)
    ]
    heights, y = np.clip(near, 0, 1), np.clip(y, 0, 1)
    sizes = abs(y - np.clip(y, heights.min(axis=0), heights.max(axis=0)))
    # A spike narrower than the slack is drawn as well as it can be.
    after = np.clip(np.searchsorted(line_x[order], x), 1, len(line_x) - 1)
    is_wide = np.diff(line_x[order])[after - 1] > SLACK
    return np.where((0 <= x) & (x <= 1) & is_wide, sizes, 0)


def _true_points(
    panel: Panel, rng: np.random.Generator
) -> Iterator[tuple[Line, np.ndarray, np.ndarray]]:
    """The function of each `Curves`, at a new place within every segment."""
    x_axis, y_axis = panel.axes["x"], panel.axes["y"]
    for curves in dict.fromkeys(line.source for line in panel.lines if line.source):
        lines = [
            line for line in panel.lines if line.source is curves and not line.discrete
        ]
        if lines:
            ends = x_axis.scaled(lines[0].x)
            between = ends[:-1] + np.diff(ends) * rng.uniform(0.3, 0.7, len(ends) - 1)
            x = curves._allowed(x_axis.unscaled(between))
            heights = curves._evaluate(x)
            for line in lines:
                y = heights[curves._keys[line]]
                yield line, x_axis.fractions(x), y_axis.fractions(y)


def _estimated_points(panel: Panel) -> Iterator[tuple[Line, np.ndarray, np.ndarray]]:
    """For a line given by its points, where a smooth curve through them would pass."""
    for line in panel.lines:
        steps = np.diff(line.x)
        is_graph = steps.size > 1 and ((steps > 0).all() or (steps < 0).all())
        if is_graph and not line.source and not line.discrete:
            x, y = panel.axes["x"].fractions(line.x), panel.axes["y"].fractions(line.y)
            yield line, (x[:-1] + x[1:]) / 2, (y[:-1] + y[1:]) / 2 - sag(x, y)


if __name__ == "__main__":
    check_every_explorer()

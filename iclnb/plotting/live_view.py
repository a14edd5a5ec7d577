"""An explorer under a kernel: ipywidgets controls and a Matplotlib picture."""

import html
import math
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from iclnb.plotting.axes import minor_ticks, ticks
from iclnb.plotting.controls import Control, Slider
from iclnb.plotting.display import to_png
from iclnb.plotting.grammar import (
    COLORS,
    STYLE,
    phase_key,
    plot_phase_map,
    plot_theory,
    plot_trained,
)
from iclnb.plotting.live_readout import read_off
from iclnb.plotting.panels import JOINED_STYLES, Line, Panel, bar_width

KEY_LINE = 0.22  # inches


def widget(
    controls: Sequence[Control], frame_at: Callable[[tuple[int, ...]], list[Panel] | str]
) -> Any:
    """The controls above a picture that follows them, and below it boxes that read off values."""
    import ipywidgets

    look = {"style": {"description_width": "16em"}}
    inputs = [
        (ipywidgets.SelectionSlider if isinstance(control, Slider) else ipywidgets.Dropdown)(
            options=control.names,
            index=control.start,
            description=control.label,
            layout={"width": "40em", "max_width": "98%"},
            **look,
        )
        for control in controls
    ]
    picture = ipywidgets.Image(format="png", layout={"max_width": "100%"})
    x, y = (
        ipywidgets.Text(description=words, placeholder="a number", layout={"width": "25em"}, **look)
        for words in ("Read off values at horizontal", "and vertical")
    )
    message = ipywidgets.HTMLMath()

    def current() -> list[Panel] | str:
        return frame_at(tuple(one.index for one in inputs))

    def write(_: object = None) -> None:
        if isinstance(frame := current(), str):
            message.value = f"<p role='status'>{html.escape(frame)}</p>"
        else:
            message.value = read_off(frame, x.value, y.value)

    def redraw(_: object = None) -> None:
        if isinstance(frame := current(), str):
            picture.layout.display = "none"
        else:
            figure = draw(frame)
            picture.value, picture.width = to_png(figure, dpi=125), 100 * figure.get_figwidth()
            picture.layout.display = None
            y.layout.display = None if any(panel.maps for panel in frame) else "none"
        write()

    for one in inputs:
        one.observe(redraw, names="index")
    for box in (x, y):
        box.observe(write, names="value")
    redraw()
    return ipywidgets.VBox([*inputs, picture, x, y, message])


def draw(panels: Sequence[Panel]) -> Figure:
    """Draw the panels, two to a row."""
    columns, rows = min(len(panels), 2), math.ceil(len(panels) / 2)
    # A map fills its axes, so its key stands below them, one entry to a line.
    key = KEY_LINE * max(map(_entries_below, panels))
    width, height = (6.0 if columns == 1 else 4.3), 3.5 + key
    # Fixed margins, in inches: an automatic layout would double the time of a redraw.
    with matplotlib.style.context([STYLE, {"figure.constrained_layout.use": False}]):
        figure = Figure(figsize=(width * columns, height * rows))
        for place, panel in enumerate(panels):
            row, column = divmod(place, 2)
            left, bottom = column * width + 0.8, (rows - 1 - row) * height + 0.55 + key
            box = (left, bottom, width - (1.3 if panel.maps else 0.95), height - 0.9 - key)
            size = tuple(figure.get_size_inches()) * 2
            x, y, w, h = (inches / whole for inches, whole in zip(box, size, strict=True))
            _draw_panel(figure.add_axes((x, y, w, h)), panel)
    return figure


def _entries_below(panel: Panel) -> int:
    labels = [text for one in panel.maps for text in (one.below, one.above, one.hatched)]
    labels += [line.label for line in panel.lines] + [guide.label for guide in panel.guides]
    return sum(map(bool, labels)) if panel.maps else 0


def _draw_panel(ax: Axes, panel: Panel) -> None:
    x, y = panel.axes["x"], panel.axes["y"]
    ax.set(xscale=x.scale, yscale=y.scale, xlabel=x.label, ylabel=y.label, title=panel.title)
    for heat_map in panel.maps:
        mesh = plot_phase_map(
            ax, heat_map.x, heat_map.y, heat_map.z, heat_map.limit, heat_map.hatch
        )
        ax.figure.colorbar(mesh, ax=ax, label=heat_map.label)
    for line, color in zip(panel.lines, panel.colors, strict=True):
        if line.style == "bars":
            ax.bar(line.x, line.y, bar_width(line.x), color=color, alpha=0.45, label=line.label)
        elif line.style == "dots":
            plot_trained(ax, line.x, line.y, color, label=line.label)
        elif line.style == "star":
            plot_trained(ax, line.x, line.y, color, label=line.label, marker="*", ms=14, mec="k")
        else:
            plot_theory(ax, line.x, line.y, color, label=line.label, linestyle=line.style)
        if line.error is not None:
            ax.vlines(line.x, line.y - line.error, line.y + line.error, color=color, linewidth=1.1)
        _mark_exits(ax, panel, line, color)
    for index, guide in enumerate(panel.guides):
        dashes = ("dashed", "dotted", "dashdot")[index % 3]
        style: Any = {"color": COLORS["guide"], "lw": 1, "ls": dashes, "label": guide.label}
        if panel.maps:  # a white edge keeps it in sight on dark cells
            style |= {"color": "black", "path_effects": [withStroke(linewidth=3, foreground="w")]}
        if guide.x is not None:
            ax.axvline(guide.x, **style)
        elif guide.y is not None:
            ax.axhline(guide.y, **style)
    for drawn, axis in ((ax.xaxis, x), (ax.yaxis, y)):
        marks = ticks(axis)
        drawn.set_ticks([value for value, _ in marks], [label for _, label in marks])
        drawn.set_ticks(minor_ticks(axis), minor=True)
        drawn.set_minor_formatter("")
    ax.set(xlim=x.limits, ylim=y.limits)
    handles = ax.get_legend_handles_labels()[0]
    for one in panel.maps:
        handles += phase_key(one.below, one.above, one.hatched if one.hatch.any() else "")
    if handles and panel.maps:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(-0.03, -0.18), frameon=False)
    elif handles:
        ax.legend(handles=handles, loc="best")


def _mark_exits(ax: Axes, panel: Panel, line: Line, color: str) -> None:
    """Put a triangle on the edge wherever the line leaves the axes, pointing after it."""
    points = np.column_stack([panel.axes["x"].fractions(line.x), panel.axes["y"].fractions(line.y)])
    style: Any = {"color": color, "mec": "white", "ms": 8, "clip_on": False, "zorder": 4}
    for marker, places in exits(points, joined=line.style in JOINED_STYLES).items():
        ax.plot(*np.transpose(places), marker, transform=ax.transAxes, **style)


def exits(points: np.ndarray, joined: bool) -> dict[str, list[np.ndarray]]:
    """Where points, in fractions of the axes, cross each edge. The keys point out of the edges.

    Points outside that no line leads to are shown at the nearest place on the edge.
    """
    found = {}
    for marker, column, edge in [("<", 0, 0), (">", 0, 1), ("v", 1, 0), ("^", 1, 1)]:
        beyond = (points[:, column] - edge) * (1 if edge else -1)
        beyond[np.isnan(points).any(axis=1)] = np.nan
        outside = np.flatnonzero(beyond > 1e-3)
        places = []
        for run in (
            np.split(outside, np.flatnonzero(np.diff(outside) > 1) + 1) if outside.size else []
        ):
            crossings = [
                points[i] + (points[j] - points[i]) * beyond[i] / (beyond[i] - beyond[j])
                for i, j in [(run[0], run[0] - 1), (run[-1], run[-1] + 1)]
                if joined and 0 <= j < len(points) and not np.isnan(beyond[j])
            ]
            places += crossings or list(points[[run[len(run) // 2]] if joined else run])
        if places:
            found[marker] = list(np.clip(places, 0, 1))
    return found

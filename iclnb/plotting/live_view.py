"""An explorer under a kernel: ipywidgets controls and a Matplotlib picture."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from iclnb.plotting.controls import Control, Slider
from iclnb.plotting.display import to_png
from iclnb.plotting.grammar import COLORS, STYLE, plot_phase_map, plot_theory, plot_trained
from iclnb.plotting.panels import Panel, bar_width, ticks


def widget(controls: Sequence[Control], frames: Mapping[tuple[int, ...], list[Panel] | str]) -> Any:
    """The controls above a picture that follows them."""
    import ipywidgets

    inputs = [
        (ipywidgets.SelectionSlider if isinstance(control, Slider) else ipywidgets.Dropdown)(
            options=control.names,
            index=control.start,
            description=control.label,
            style={"description_width": "16em"},
            layout={"width": "40em", "max_width": "98%"},
        )
        for control in controls
    ]
    picture = ipywidgets.Image(format="png", layout={"max_width": "100%"})
    message = ipywidgets.HTML()

    def redraw(_: object = None) -> None:
        frame = frames[tuple(one.index for one in inputs)]
        if isinstance(frame, str):
            picture.layout.display = "none"
            message.value = f"<p role='status'>{html.escape(frame)}</p>"
        else:
            figure = draw(frame)
            picture.value, picture.width = to_png(figure, dpi=125), 100 * figure.get_figwidth()
            picture.layout.display, message.value = None, ""

    for one in inputs:
        one.observe(redraw, names="index")
    redraw()
    return ipywidgets.VBox([*inputs, picture, message])


def draw(panels: Sequence[Panel]) -> Figure:
    """Draw the panels, two to a row."""
    columns, rows = min(len(panels), 2), math.ceil(len(panels) / 2)
    width, height = (6.0 if columns == 1 else 4.3), 3.5
    # Fixed margins, in inches: an automatic layout would double the time of a redraw.
    with matplotlib.style.context([STYLE, {"figure.constrained_layout.use": False}]):
        figure = Figure(figsize=(width * columns, height * rows))
        for place, panel in enumerate(panels):
            row, column = divmod(place, 2)
            left, bottom = column * width + 0.8, (rows - 1 - row) * height + 0.55
            box = (left, bottom, width - (1.3 if panel.maps else 0.95), height - 0.9)
            size = tuple(figure.get_size_inches()) * 2
            x, y, w, h = (inches / whole for inches, whole in zip(box, size, strict=True))
            _draw_panel(figure.add_axes((x, y, w, h)), panel)
    return figure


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
    for index, guide in enumerate(panel.guides):
        dashes = ("dashed", "dotted", "dashdot")[index % 3]
        style: Any = {"color": COLORS["guide"], "lw": 1, "ls": dashes, "label": guide.label}
        if guide.x is not None:
            ax.axvline(guide.x, **style)
        elif guide.y is not None:
            ax.axhline(guide.y, **style)
    for drawn, axis in ((ax.xaxis, x), (ax.yaxis, y)):
        marks = ticks(axis)
        drawn.set_ticks([value for value, _ in marks], [label for _, label in marks])
    ax.minorticks_off()
    ax.set(xlim=x.limits, ylim=y.limits)
    if ax.get_legend_handles_labels()[1]:
        # Searching a map for the best place would take longer than drawing it.
        ax.legend(loc="lower right" if panel.maps else "best")

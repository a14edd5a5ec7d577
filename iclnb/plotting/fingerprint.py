"""Short summaries of plotted data, so that a test can tell when a stored picture is stale.

Pixels differ between machines, and rounded digits can flip. A fingerprint instead holds a few
averages of each plotted array, and how far they may move: a small fraction of the axis.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure

MIME_TYPE = "application/vnd.iclnb.fingerprint+json"

# {"text": [every label], "data": {name of an array: "allowance average average ..."}}
Fingerprint = dict[str, Any]


def summarize(values: np.ndarray, limits: Any, tolerance: float, blocks: int = 16) -> str:
    """The allowance, then the extremes and block averages of values drawn between two limits."""
    low, high = sorted(limits)
    span = high - low
    # What is off the page counts as just outside it, and what is missing as further below.
    values = np.clip(np.ravel(values), low - 0.1 * span, high + 0.1 * span)
    values = np.nan_to_num(values, nan=low - span)
    if values.size > blocks:
        averages = [block.mean() for block in np.array_split(values, blocks)]
        values = np.array([values.min(), values.max(), *averages])
    allowance = tolerance * span
    decimals = 2 - int(np.floor(np.log10(allowance))) if allowance > 0 else 12
    return " ".join(f"{round(float(value), decimals):.12g}" for value in (allowance, *values))


def differences(stored: Fingerprint, fresh: Fingerprint) -> list[str]:
    """Say in words how two fingerprints differ; an empty list means the same picture."""
    if stored["text"] != fresh["text"]:
        return [f"the labels changed from {stored['text']} to {fresh['text']}"]
    if stored["data"].keys() != fresh["data"].keys():
        return [f"added or removed: {sorted(stored['data'].keys() ^ fresh['data'].keys())}"]
    found = []
    for name in stored["data"]:
        old, new = (np.array(one["data"][name].split(), dtype=float) for one in (stored, fresh))
        if old.shape != new.shape:
            found.append(f"{name} has another number of points")
        elif (moved := np.abs(old[1:] - new[1:]).max(initial=0)) > new[0]:
            found.append(f"{name} moved by {moved:.3g}, where {new[0]:.3g} is allowed")
    return found


def of_figure(figure: Figure, tolerance: float) -> Fingerprint:
    """Summarise the lines, dots, bars, bands, maps and labels of a Matplotlib figure."""
    text = [label.get_text() for label in figure.texts]
    data = {}
    for number, ax in enumerate(figure.axes):
        text += [
            ax.get_title(),
            ax.get_xlabel(),
            ax.get_ylabel(),
            *ax.get_legend_handles_labels()[1],
        ]
        text += [label.get_text() for label in ax.texts]
        if ax.name == "3d":
            continue
        # Log axes are compared in decades, as the reader sees them.
        limits = ax.transScale.transform(np.column_stack([ax.get_xlim(), ax.get_ylim()]))
        for name, points in _points(ax):
            scaled = ax.transScale.transform(np.ma.filled(points, np.nan).reshape(-1, 2))
            for column, axis in enumerate("xy"):
                summary = summarize(scaled[:, column], limits[:, column], tolerance)
                data[f"axes {number}, {name}, {axis}"] = summary
        for index, artist in enumerate([*ax.images, *ax.collections]):
            values = artist.get_array()
            if values is not None and values.size and not isinstance(artist, ContourSet):
                values = np.ma.filled(values.astype(float), np.nan)
                low, high = artist.get_clim()
                summary = summarize(values, (low or 0, high or 0), tolerance, blocks=64)
                data[f"axes {number}, colours {index}"] = summary
    return {"text": [label for label in text if label], "data": data}


def _points(ax: Axes) -> Iterator[tuple[str, np.ndarray]]:
    """Every group of points drawn on the axes, in data coordinates."""

    def in_data(points: Any, transform: Any) -> np.ndarray:
        return (transform - ax.transData).transform(np.ma.asarray(points, dtype=float))

    for index, line in enumerate(ax.lines):
        yield f"line {index}", in_data(line.get_xydata(), line.get_transform())
    # Arrows are laid out in pixels, which depend on the fonts.
    shapes = [patch for patch in ax.patches if not hasattr(patch, "get_arrowstyle")]
    if shapes:
        corners = [in_data(shape.get_path().vertices, shape.get_transform()) for shape in shapes]
        yield "bars and shapes", np.concatenate(corners)
    for index, group in enumerate(ax.collections):
        if isinstance(group, QuadMesh):
            corners = [np.asarray(group.get_coordinates())[[0, -1], [0, -1]]]
        elif isinstance(group, PathCollection):
            corners = [np.ma.asarray(group.get_offsets(), dtype=float)]
        elif isinstance(group, LineCollection):
            corners = [np.reshape(segment, (-1, 2)) for segment in group.get_segments()]
        else:
            corners = [np.asarray(path.vertices) for path in group.get_paths()]
        if isinstance(group, ContourSet):
            # Rounding can change the number and order of a contour's points, but not its extent.
            corners = [np.array([c.min(axis=0), c.max(axis=0)]) for c in corners if len(c)]
        if corners:
            yield f"collection {index}", np.ma.concatenate(corners)

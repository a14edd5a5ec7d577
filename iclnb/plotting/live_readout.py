"""The values of a live explorer at a place that the reader types. None is interpolated."""

import html
from collections.abc import Iterator, Sequence

import numpy as np

from iclnb.plotting.panels import HeatMap, Line, Panel

Row = tuple[str, str]  # a label and a value, both as HTML


def read_off(panels: Sequence[Panel], x_text: str, y_text: str) -> str:
    """HTML that lists, for each panel, its lines at x and its map at (x, y)."""
    try:
        x, y = (float(text) if text.strip() else None for text in (x_text, y_text))
    except ValueError:
        return "<p role='status'>Type a number, such as 0.25, 1024 or 1e4.</p>"
    if x is None:
        return ""
    tables = []
    for panel in panels:
        title = html.escape(panel.title if panel.maps else panel.axes["y"].label)
        rows = f"<tr><th colspan='2' style='text-align: left'>{title}</th></tr>" + "".join(
            f"<tr><td>{label}&emsp;</td><td>{value}</td></tr>"
            for label, value in _rows(panel, x, y)
        )
        tables.append(f"<table style='display: inline-table; margin-right: 4em'>{rows}</table>")
    return f"<div role='status'>{''.join(tables)}</div>"


def _rows(panel: Panel, x: float, y: float | None) -> Iterator[Row]:
    place = {"x": x, "y": y} if panel.maps else {"x": x}
    for name, value in place.items():
        axis = panel.axes[name]
        low, high = sorted(axis.limits)
        if value is None or not low <= value <= high:
            yield html.escape(axis.label), f"type a value from {low:.4g} to {high:.4g}"
            return
    if panel.maps and y is not None:
        yield from _map_rows(panel, panel.maps[0], x, y)
        return
    yield html.escape(panel.axes["x"].label), f"{x:.10g}"
    for line, color in zip(panel.lines, panel.colors, strict=True):
        label = html.escape(line.label or line.style)
        yield f"<span style='color: {color}'>●</span> {label}", _height(panel, line, x)


def _height(panel: Panel, line: Line, x: float) -> str:
    """A curve's function at x. For other lines the nearest point, and where that is."""
    if not np.isfinite(line.x).any():
        return "none"
    if line.source and line.x[0] <= x <= line.x[-1]:
        at, y = line.source.point(line, x)
    else:
        i = _nearest(panel, "x", line.x, x)
        at, y = line.x[i], line.y[i]
    return _number(y) + ("" if np.isclose(at, x, rtol=1e-9, atol=0) else f" at {at:.6g}")


def _map_rows(panel: Panel, heat_map: HeatMap, x: float, y: float) -> Iterator[Row]:
    i, j = _nearest(panel, "x", heat_map.x, x), _nearest(panel, "y", heat_map.y, y)
    z = heat_map.z[j, i]
    yield html.escape(panel.axes["x"].label), f"{heat_map.x[i]:.6g} (the nearest computed)"
    yield html.escape(panel.axes["y"].label), f"{heat_map.y[j]:.6g}"
    meanings = [heat_map.below if z < 0 else "", heat_map.above if z > 0 else ""]
    meanings.append(heat_map.hatched if heat_map.hatch[j, i] else "")
    yield html.escape(heat_map.label), html.escape("; ".join(filter(None, [_number(z), *meanings])))


def _nearest(panel: Panel, name: str, values: np.ndarray, target: float) -> int:
    scaled = panel.axes[name].scaled
    return int(np.nanargmin(abs(scaled(values) - scaled(target))))


def _number(value: float) -> str:
    return "none" if np.isnan(value) else f"{value:.4g}"

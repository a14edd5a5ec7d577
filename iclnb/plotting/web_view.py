"""An explorer without a kernel: every setting is packed into HTML, and a script draws it.

Positions are whole numbers from 0 to `SPAN` along each axis, and the script turns them back into
values only to print them. That would blur 1024, so short values that were given are kept too.
"""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import contourpy
import numpy as np
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

from iclnb.plotting.axes import Axis, minor_ticks, ticks
from iclnb.plotting.controls import Control, Slider
from iclnb.plotting.grammar import PHASE_COLORMAP, cell_edges
from iclnb.plotting.panels import HeatMap, Panel, bar_width

SPAN = 4000
GAP = 999_999  # stands for NaN
SHADES = 65
ASSETS = "<!-- explorer assets -->"  # what follows it is the same for every explorer
SCRIPTS = ("drawing.js", "readout.js", "explorer.js")


def script() -> str:
    """The script that starts every explorer on a page."""
    parts = [files("iclnb.plotting").joinpath(name).read_text("utf-8") for name in SCRIPTS]
    return "(() => {\n" + "\n".join(parts) + "})();"


def style() -> str:
    """The style sheet of the explorers."""
    return files("iclnb.plotting").joinpath("explorer.css").read_text("utf-8")


def html(
    name: str, controls: Mapping[str, Control], frames: Sequence[list[Panel] | str], still: str
) -> str:
    """Self-contained HTML for the frames, which are in row-major order of the controls.

    `still` is shown wherever the script does not run.
    """
    packer = _Packer()
    data = {
        "name": name.strip("<>_"),
        "span": SPAN,
        "gap": GAP,
        "shades": [to_hex(PHASE_COLORMAP(level)) for level in np.linspace(0, 1, SHADES)],
        "controls": [
            {
                "key": key,
                "label": one.label,
                "names": one.names,
                "start": one.start,
                "slider": isinstance(one, Slider),
            }
            for key, one in controls.items()
        ],
        "frames": [
            frame if isinstance(frame, str) else [packer.panel(panel) for panel in frame]
            for frame in frames
        ],
        "axes": [_axis(Axis(*key)) for key in packer.axes],
        "values": list(packer.values),
        "arrays": [
            np.diff(np.frombuffer(one, np.int32), prepend=0).tolist() for one in packer.seen
        ],
    }
    text = json.dumps(data, separators=(",", ":")).encode()
    grid = base64.b64encode(zlib.compress(text)).decode()
    return (
        f'<div class="explorer" data-settings="{grid}">{still}</div>\n'
        f"{ASSETS}<style>{style()}</style>\n<script>{script()}</script>"
    )


def _position(axis: Axis, values: ArrayLike) -> np.ndarray:
    return np.nan_to_num(np.rint(SPAN * axis.fractions(values)), nan=GAP).astype(np.int32)


def _axis(axis: Axis) -> dict[str, Any]:
    return {
        "label": axis.label,
        "log": axis.scale == "log",
        "ends": axis.scaled(axis.limits).tolist(),
        "ticks": [(int(_position(axis, value)), label) for value, label in ticks(axis)],
        "minor": _position(axis, minor_ticks(axis)).tolist(),
    }


def _given_places(panel: Panel) -> tuple[list[float], list[float]]:
    """The x and the y that the author chose. Of `Curves`, those are only the ends."""
    xs = [line.x if line.source is None else line.x[[0, -1]] for line in panel.lines]
    xs += [heat_map.x for heat_map in panel.maps]
    ys = [heat_map.y for heat_map in panel.maps]
    return [float(v) for x in xs for v in x], [float(v) for y in ys for v in y]


class _Packer:
    """Turns panels into JSON, storing each distinct array or axis once, under a number."""

    def __init__(self) -> None:
        self.seen: dict[bytes, int] = {}
        self.values: dict[tuple[float, ...], int] = {}
        self.axes: dict[tuple[str, str, tuple[float, ...]], int] = {}

    def axis(self, axis: Axis) -> int:
        return self.axes.setdefault((axis.label, axis.scale, tuple(axis.limits)), len(self.axes))

    def array(self, values: np.ndarray) -> int:
        return self.seen.setdefault(values.astype(np.int32).tobytes(), len(self.seen))

    def exact(self, values: list[float]) -> int:
        """Those of the values that have few digits, such as 1024, to be printed as they are."""
        short = {float(f"{v:.6g}") for v in values if abs(float(f"{v:.6g}") - v) <= 1e-12 * abs(v)}
        return self.values.setdefault(tuple(sorted(short)), len(self.values))

    def along(self, axis: Axis, values: ArrayLike) -> int:
        return self.array(_position(axis, values))

    def panel(self, panel: Panel) -> dict[str, Any]:
        x, y = panel.axes["x"], panel.axes["y"]
        lines = []
        for line, color in zip(panel.lines, panel.colors, strict=True):
            packed: dict[str, Any] = {"label": line.label, "color": color, "style": line.style}
            packed |= {"x": self.along(x, line.x), "y": self.along(y, line.y)}
            if line.discrete:
                packed["discrete"] = True
            if line.error is not None:
                packed["low"] = self.along(y, line.y - line.error)
                packed["high"] = self.along(y, line.y + line.error)
            if line.style == "bars":
                packed |= {"width": bar_width(_position(x, line.x)), "base": int(_position(y, 0))}
            lines.append(packed)
        return {
            "title": panel.title,
            "x": self.axis(x),
            "y": self.axis(y),
            "maps": [self.heat_map(heat_map, x, y) for heat_map in panel.maps],
            "lines": lines,
            "exact": [self.exact(values) for values in _given_places(panel)],
            "guides": [
                {"label": guide.label, name: int(_position(axis, getattr(guide, name)))}
                for guide in panel.guides
                for name, axis in panel.axes.items()
                if getattr(guide, name) is not None
            ],
        }

    def heat_map(self, heat_map: HeatMap, x: Axis, y: Axis) -> dict[str, Any]:
        # Values are stored in steps of at most a hundredth of the colour bar's half.
        decimals = int(np.ceil(2 - np.log10(heat_map.limit)))
        steps = np.clip(np.rint(heat_map.z * 10.0**decimals), 1 - GAP, GAP - 1)
        contours: Any = contourpy.contour_generator(heat_map.x, heat_map.y, heat_map.z).lines(0)
        return {
            "label": heat_map.label,
            "limit": float(heat_map.limit),
            "key": [heat_map.below, heat_map.above, heat_map.hatched],
            "decimals": decimals,
            "centres": [self.along(x, heat_map.x), self.along(y, heat_map.y)],
            "x": self.along(x, cell_edges(heat_map.x, x.scale)),
            "y": self.along(y, cell_edges(heat_map.y, y.scale)),
            "z": self.array(np.nan_to_num(steps, nan=GAP)),
            "hatch": self.array(heat_map.hatch),
            "contours": [[self.along(x, c[:, 0]), self.along(y, c[:, 1])] for c in contours],
        }

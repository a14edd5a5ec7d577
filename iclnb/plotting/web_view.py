"""An explorer without a kernel: every setting is packed into HTML, and explorer.js draws it.

Positions are whole numbers from 0 to `SPAN` along each axis, so the script needs no mathematics.
"""

import base64
import functools
import hashlib
import json
import zlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import contourpy
import numpy as np
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

from iclnb.plotting.controls import Control, Slider
from iclnb.plotting.grammar import PHASE_COLORMAP, cell_edges
from iclnb.plotting.panels import Axis, HeatMap, Panel, bar_width, ticks

SPAN = 2000
GAP = 999_999  # stands for NaN
SHADES = 65


def html(controls: Sequence[Control], frames: Sequence[list[Panel] | str]) -> str:
    """Self-contained HTML for the frames, which are in row-major order of the controls."""
    packer = _Packer()
    data = {
        "span": SPAN,
        "gap": GAP,
        "shades": [to_hex(PHASE_COLORMAP(level)) for level in np.linspace(0, 1, SHADES)],
        "controls": [
            {"label": c.label, "names": c.names, "start": c.start, "slider": isinstance(c, Slider)}
            for c in controls
        ],
        "frames": [
            frame if isinstance(frame, str) else [packer.panel(panel) for panel in frame]
            for frame in frames
        ],
        "arrays": [
            np.diff(np.frombuffer(one, np.int32), prepend=0).tolist() for one in packer.seen
        ],
    }
    text = json.dumps(data, separators=(",", ":")).encode()
    name = "explorer-" + hashlib.sha256(text).hexdigest()[:12]
    grid = base64.b64encode(zlib.compress(text)).decode()
    assets = files("iclnb.plotting")
    return (
        f"<style>{assets.joinpath('explorer.css').read_text('utf-8')}</style>\n"
        f'<div class="explorer {name}" data-grid="{grid}">'
        "Run this cell to get its controls.</div>\n"
        f"<script>{{\n{assets.joinpath('explorer.js').read_text('utf-8')}\n"
        f'document.querySelectorAll(".{name}").forEach(startExplorer);\n}}</script>'
    )


def _position(axis: Axis, values: ArrayLike) -> np.ndarray:
    low, high = axis.scaled(axis.limits)
    fractions = np.clip((axis.scaled(values) - low) / (high - low), -20, 20)
    return np.nan_to_num(np.rint(SPAN * fractions), nan=GAP).astype(np.int32)


@functools.lru_cache(maxsize=64)
def _ticks(scale: str, low: float, high: float) -> list[tuple[int, str]]:
    axis = Axis("", scale, (low, high))
    return [(int(_position(axis, value)), label) for value, label in ticks(axis)]


class _Packer:
    """Turns panels into JSON, storing each distinct array once and referring to it by number."""

    def __init__(self) -> None:
        self.seen: dict[bytes, int] = {}

    def array(self, values: np.ndarray) -> int:
        return self.seen.setdefault(values.astype(np.int32).tobytes(), len(self.seen))

    def along(self, axis: Axis, values: ArrayLike) -> int:
        return self.array(_position(axis, values))

    def panel(self, panel: Panel) -> dict[str, Any]:
        x, y = panel.axes["x"], panel.axes["y"]
        lines = []
        for line, color in zip(panel.lines, panel.colors, strict=True):
            packed: dict[str, Any] = {"label": line.label, "color": color, "style": line.style}
            packed |= {"x": self.along(x, line.x), "y": self.along(y, line.y)}
            if line.error is not None:
                packed["low"] = self.along(y, line.y - line.error)
                packed["high"] = self.along(y, line.y + line.error)
            if line.style == "bars":
                packed |= {"width": bar_width(_position(x, line.x)), "base": int(_position(y, 0))}
            lines.append(packed)
        return {
            "title": panel.title,
            "x": {"label": x.label, "ticks": _ticks(x.scale, *x.limits)},
            "y": {"label": y.label, "ticks": _ticks(y.scale, *y.limits)},
            "maps": [self.heat_map(heat_map, x, y) for heat_map in panel.maps],
            "lines": lines,
            "guides": [
                {"label": guide.label, name: int(_position(axis, getattr(guide, name)))}
                for guide in panel.guides
                for name, axis in panel.axes.items()
                if getattr(guide, name) is not None
            ],
        }

    def heat_map(self, heat_map: HeatMap, x: Axis, y: Axis) -> dict[str, Any]:
        levels = np.rint((np.clip(heat_map.z / heat_map.limit, -1, 1) + 1) / 2 * (SHADES - 1))
        contours: Any = contourpy.contour_generator(heat_map.x, heat_map.y, heat_map.z).lines(0)
        return {
            "label": heat_map.label,
            "limit": f"{heat_map.limit:.3g}",
            "x": self.along(x, cell_edges(heat_map.x, x.scale)),
            "y": self.along(y, cell_edges(heat_map.y, y.scale)),
            "shade": self.array(np.nan_to_num(levels, nan=GAP)),
            "hatch": self.array(heat_map.hatch),
            "contours": [[self.along(x, c[:, 0]), self.along(y, c[:, 1])] for c in contours],
        }

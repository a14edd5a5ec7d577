"""One pure function, shown by widgets under a kernel and from a precomputed grid without one."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from iclnb.plotting import fingerprint, live_view, notebook, web_view
from iclnb.plotting.controls import Control
from iclnb.plotting.display import to_png
from iclnb.plotting.panels import Line, Panel, fitting_limits

TOLERANCE = 1e-3  # of an axis, before a stored explorer counts as stale


class Explorer:
    """A picture with controls. Make it the value of a notebook cell.

    `function` takes one keyword argument for each `Slider` or `Choice` in `controls`, and returns a
    `Panel` or a list of them. Where it raises ValueError, the reader sees the message in place of
    the picture. In JupyterLab it is called on each setting as the reader reaches it. Where nobody
    is there to move a slider, it is called at once on every combination of settings, so that the
    output works without a kernel.
    """

    def __init__(
        self, function: Callable[..., Panel | Sequence[Panel]], /, **controls: Control
    ) -> None:
        if not controls or not all(isinstance(one, Control) for one in controls.values()):
            raise TypeError(f"Give a Slider or a Choice for each argument, got {controls}.")
        self._function, self._controls = function, controls
        self._frames: dict[tuple[int, ...], list[Panel] | str] = {}
        self._start = tuple(one.start for one in controls.values())
        first = self._frames[self._start] = self._evaluate(self._start)
        if isinstance(first, str):
            raise ValueError(f"The starting setting has no picture; change `start`. {first}")
        self._is_live = notebook.is_live()
        if self._is_live:
            self._settle_limits()
        else:
            self._compute_grid()

    def _frame(self, position: tuple[int, ...]) -> list[Panel] | str:
        if position not in self._frames:
            self._frames[position] = self._evaluate(position)
            self._settle_limits()
        return self._frames[position]

    def _compute_grid(self) -> None:
        positions = itertools.product(*(range(len(c.values)) for c in self._controls.values()))
        known = self._frames
        self._frames = {p: known[p] if p in known else self._evaluate(p) for p in positions}
        self._settle_limits()

    @property
    def _name(self) -> str:
        return getattr(self._function, "__name__", "function")

    def _evaluate(self, position: tuple[int, ...]) -> list[Panel] | str:
        settings = {
            name: control.values[index]
            for (name, control), index in zip(self._controls.items(), position, strict=True)
        }
        try:
            result = self._function(**settings)
        except ValueError as error:
            return str(error)
        panels = list(result) if isinstance(result, Sequence) else [result]
        if not panels or not all(isinstance(panel, Panel) for panel in panels):
            raise TypeError(f"The function must return a Panel or a list of them, got {result!r}.")
        return panels

    def _panels(self) -> list[tuple[int, Panel]]:
        """The panels of all settings, each with its place in its picture."""
        pictures = [frame for frame in self._frames.values() if not isinstance(frame, str)]
        return [pair for picture in pictures for pair in enumerate(picture)]

    def _settle_limits(self) -> None:
        """Give alike axes one range, so that a slider moves the curves and not the ticks."""
        alike = defaultdict(list)
        for place, panel in self._panels():
            for name, axis in panel.axes.items():
                if axis.is_shared:
                    alike[name, place, axis.label, axis.scale].append(panel)
                elif isinstance(axis.limits, str):
                    axis.limits = fitting_limits([panel], name)
        for (name, *_), panels in alike.items():
            limits = fitting_limits(panels, name)
            for panel in panels:
                panel.axes[name].limits = limits

    def figure(self, **settings: Any) -> Figure:
        """Draw one setting as a Matplotlib figure. Controls left out stay at their start."""
        position = dict(zip(self._controls, self._start, strict=True))
        for name, value in settings.items():
            if name not in self._controls:
                raise TypeError(f"No control is named {name!r}; choose from {list(position)}.")
            control = self._controls[name]
            if value not in (known := control.names if isinstance(value, str) else control.values):
                raise ValueError(f"{name} must be one of {known}, got {value!r}.")
            position[name] = known.index(value)
        if self._is_live and any(a.is_shared for _, p in self._panels() for a in p.axes.values()):
            self._compute_grid()  # these limits hold all settings
        frame = self._frame(tuple(position.values()))
        if isinstance(frame, str):
            raise ValueError(frame)
        return live_view.draw(frame)

    def _fingerprint(self) -> fingerprint.Fingerprint:
        arrays = defaultdict(list)
        text = set()
        for place, panel in self._panels():
            for name, axis in panel.axes.items():
                text.add(axis.label)
                low, high = axis.scaled(axis.limits)
                marks = [*panel.maps, *panel.lines, *panel.guides]
                for index, mark in enumerate(marks):
                    if (values := getattr(mark, name)) is not None:
                        fractions = axis.fractions(values)
                        if isinstance(mark, Line) and mark.source:
                            # Rounding can change where a curve is sampled, so take fixed places.
                            x = panel.axes["x"].fractions(mark.x)
                            order = np.argsort(x)
                            fractions = np.interp(np.linspace(0, 1, 47), x[order], fractions[order])
                        arrays[f"panel {place}, mark {index}, {name}"].append(fractions)
                # Fractions of the axis would hide a change that the limits follow.
                arrays[f"panel {place}, {name} limits"].append(np.arcsinh([low, high]) / 20 + 0.5)
            for heat_map in panel.maps:
                arrays[f"panel {place}, colours"].append(0.5 + heat_map.z / heat_map.limit / 2)
        data = {
            name: fingerprint.summarize(np.concatenate(parts, axis=None), (0, 1), TOLERANCE, 32)
            for name, parts in arrays.items()
        }
        refusals = sum(isinstance(frame, str) for frame in self._frames.values())
        controls = [f"{one.label}: {', '.join(one.names)}" for one in self._controls.values()]
        return {"text": [*controls, *sorted(text), f"{refusals} refusals"], "data": data}

    def __repr__(self) -> str:
        count = math.prod(len(one.values) for one in self._controls.values())
        return f"Explorer({self._name}: {count} settings of {', '.join(self._controls)})"

    def _still(self) -> str:
        panels = self._frames[self._start]
        assert not isinstance(panels, str)
        alt = "; ".join(f"{p.axes['y'].label} against {p.axes['x'].label}" for p in panels)
        return notebook.still(to_png(live_view.draw(panels), dpi=100), alt.replace("$", ""))

    def _ipython_display_(self) -> None:
        if not self._is_live:
            raise NotImplementedError  # tells IPython to use `_repr_mimebundle_`
        widget = live_view.widget(list(self._controls.values()), self._frame)
        notebook.display_live(widget, self._repr_mimebundle_())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if self._is_live:
            return {"text/html": self._still(), "text/plain": repr(self)}
        frames = list(self._frames.values())
        return {
            "text/html": web_view.html(self._name, self._controls, frames, self._still()),
            "text/plain": repr(self),
            fingerprint.MIME_TYPE: self._fingerprint(),
        }

"""One pure function, shown by widgets under a kernel and from a precomputed grid without one."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from iclnb.plotting import fingerprint, live_view, web_view
from iclnb.plotting.controls import Control
from iclnb.plotting.display import WIDGET_MIME_TYPE, widget_view
from iclnb.plotting.panels import Panel, fitting_limits

TOLERANCE = 1e-3  # of an axis, before a stored explorer counts as stale


class Explorer:
    """A picture with controls. Make it the value of a notebook cell.

    `function` takes one keyword argument for each `Slider` or `Choice` in `controls`, and returns a
    `Panel` or a list of them. It is called at once on every combination of settings. Where it
    raises ValueError, the reader sees the message in place of the picture.
    """

    def __init__(
        self, function: Callable[..., Panel | Sequence[Panel]], /, **controls: Control
    ) -> None:
        if not controls or not all(isinstance(one, Control) for one in controls.values()):
            raise TypeError(f"Give a Slider or a Choice for each argument, got {controls}.")
        self._function, self._controls = function, controls
        positions = itertools.product(*(range(len(one.values)) for one in controls.values()))
        self._frames = {position: self._evaluate(position) for position in positions}
        self._start = tuple(one.start for one in controls.values())
        if isinstance(message := self._frames[self._start], str):
            raise ValueError(f"The starting setting has no picture; change `start`. {message}")
        self._settle_limits()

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
                if axis.limits is None:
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
        frame = self._frames[tuple(position.values())]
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
                        fractions = (axis.scaled(values) - low) / (high - low)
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
        name = getattr(self._function, "__name__", "function")
        return f"Explorer({name}: {len(self._frames)} settings of {', '.join(self._controls)})"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        controls = list(self._controls.values())
        return {
            WIDGET_MIME_TYPE: widget_view(live_view.widget(controls, self._frames)),
            "text/html": web_view.html(controls, list(self._frames.values())),
            "text/plain": repr(self),
            fingerprint.MIME_TYPE: self._fingerprint(),
        }

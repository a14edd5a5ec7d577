"""One look for all figures, and explorers that work with or without a kernel.

Needs the ``plot`` extra: ``pip install ".[plot]"`` in a clone.
"""

from iclnb.plotting.controls import Choice, Slider
from iclnb.plotting.display import show, show_live, table, to_png
from iclnb.plotting.explorer import Explorer
from iclnb.plotting.grammar import COLORS, plot_phase_map, plot_theory, plot_trained, use_style
from iclnb.plotting.panels import Guide, HeatMap, Line, Panel

__all__ = [
    "COLORS",
    "Choice",
    "Explorer",
    "Guide",
    "HeatMap",
    "Line",
    "Panel",
    "Slider",
    "plot_phase_map",
    "plot_theory",
    "plot_trained",
    "show",
    "show_live",
    "table",
    "to_png",
    "use_style",
]

"""Where a function has kinks or bends sharply, found from its values, for quadrature to split at.

A panel is halved until a polynomial follows the function on it. Halving soon ends where the
function is smooth, but goes on and on at a kink.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from iclnb._checks import Function

# Lopsided, so that no round number, where kinks tend to be, is ever the edge of a panel.
_SEARCHED = (-9 - np.pi / 100, 9 + np.e / 100)
_POINTS = (1 - np.cos(np.pi * np.arange(17) / 16)) / 2  # Chebyshev's, with both ends
_LAST_COEFFICIENTS = np.linalg.inv(chebvander(2 * _POINTS - 1, 16))[-3:].T
# Far above the spacing of floats, so that no point lands on a jump, where 0 / 0 may lurk.
_KINK_WIDTH, _NARROWEST = 1e-3, 1e-10
_MOST_PANELS, _MOST_EDGES = 4096, 128


class Shape(NamedTuple):
    """What a rule for Gaussian averages must know about a function."""

    kinks: tuple[float, ...]  # where it, or a derivative, jumps
    bends: tuple[float, ...]  # edges of panels, where it is smooth but varies on a scale below 1
    reach: float  # it has no variance to speak of beyond this


def find_kinks(function: Function, declared: tuple[float, ...]) -> tuple[float, ...]:
    """The `declared` kinks and all others, for a function of about unit size."""
    # Rounding to float32, or a table's interpolation, makes countless kinks too slight to matter.
    for tolerance in (1e-12, 1e-6, 1e-3):
        panels = _panels(function, np.linspace(*_SEARCHED, 1025), tolerance, _NARROWEST)
        if panels is None:
            continue
        widths = np.diff(panels)
        narrow = np.flatnonzero(widths < _KINK_WIDTH)
        runs = np.split(narrow, np.flatnonzero(np.diff(narrow) > 1) + 1) if narrow.size else []
        found = list(declared)
        for run in runs:
            if not any(panels[run[0]] <= kink <= panels[run[-1] + 1] for kink in declared):
                narrowest = run[widths[run] < 1.5 * widths[run].min()]
                found.append(float(panels[narrowest[0]] + panels[narrowest[-1] + 1]) / 2)
        if len(found) <= _MOST_EDGES:
            return tuple(sorted(found))
    return declared


def find_bends(function: Function, kinks: tuple[float, ...]) -> tuple[float, ...]:
    """The edges of the short panels that a function of about unit size needs between its kinks."""
    start = np.union1d(np.linspace(*_SEARCHED, 13), np.clip(kinks, *_SEARCHED))
    for tolerance in (1e-6, 1e-3):
        panels = _panels(function, start, tolerance, _KINK_WIDTH, inset=1e-4)
        if panels is not None and len(bends := np.setdiff1d(panels, start)) <= _MOST_EDGES:
            # A halved panel needs its own ends too.
            after = np.searchsorted(start, bends)
            ends = np.setdiff1d(np.concatenate([start[after - 1], start[after]]), kinks)
            return tuple(np.union1d(bends, ends).tolist())
    return ()


def _panels(
    function: Function, edges: np.ndarray, tolerance: float, narrowest: float, inset: float = 0.0
) -> np.ndarray | None:
    """Refine `edges` until the function is a polynomial on each panel; None if that has no end.

    A share `inset` is left out at both ends of a panel, where a known jump may sit.
    """
    left, right, added = edges[:-1], edges[1:], [edges]
    while len(left):
        if len(left) > _MOST_PANELS:
            return None
        points = left[:, None] + (right - left)[:, None] * (inset + (1 - 2 * inset) * _POINTS)
        values = function(points)
        misfit = np.abs(values @ _LAST_COEFFICIENTS).max(axis=1)
        # Far out, where the Gaussian has little weight, less is asked.
        size = np.abs(values).max(axis=1) + np.exp(np.abs(points).min(axis=1) ** 2 / 8)
        halved = (misfit > tolerance * size) & (right - left > narrowest)
        left, right = left[halved], right[halved]
        added.append(middle := (left + right) / 2)
        left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
    return np.unique(np.concatenate(added))

"""Integrate a user's link function under N(0, 1), and refuse one that quadrature cannot resolve."""

import numpy as np

from iclnb._checks import Function, checked_call
from iclnb.quadrature import EDGES, REACH, gaussian_panels, gaussian_rule


def gaussian_moments(function: Function, edges: tuple[float, ...]) -> tuple[float, float, float]:
    """The mean and the deviation under N(0, 1), and how far from zero the variance reaches."""
    nodes, weights = gaussian_rule(edges)
    values = checked_call("The teacher", function, nodes)
    mean = float(weights @ values)
    spread = np.sqrt(weights) * (values - mean)
    size = np.abs(spread).max() or 1.0  # taken out, so that no square overflows
    deviation = float(size * np.linalg.norm(spread / size))
    if deviation <= 1e-12 * abs(mean):
        raise ValueError("The teacher is constant. Give a function that varies with its input.")
    shares = (spread / deviation) ** 2
    if shares[np.abs(nodes) > REACH - 1].sum() > 1e-8:
        raise ValueError(
            f"The teacher's variance under N(0, 1) is infinite, or lies too far from zero for "
            f"quadrature, which reaches to {REACH:g}. Use a function that grows more slowly."
        )
    return mean, deviation, float(np.abs(nodes[shares > 1e-13]).max())


def standardised(function: Function, edges: tuple[float, ...]) -> Function:
    """The function over its deviation. Its mean stays, as that sets the size of its rounding."""
    # Short panels, in case a narrow spike is all that there is to see.
    _, deviation, _ = gaussian_moments(function, (*edges, *np.linspace(-9, 9, 1000)))
    return lambda t: checked_call("The teacher", function, t) / deviation


def resolving_edges(function: Function, kinks: tuple[float, ...]) -> tuple[float, ...]:
    """The kinks, and the extra panel edges that steep or undeclared features need.

    A panel is halved for as long as rules of two orders disagree on it.
    """
    extra = set(kinks)
    for _ in range(40):
        edges = np.union1d(EDGES, np.clip(list(extra), -REACH, REACH))
        rules = [gaussian_panels(edges, order) for order in (11, 16)]
        terms = [w * checked_call("The teacher", function, t) for t, w in rules]
        coarse, fine = (term.reshape(len(edges) - 1, -1).sum(axis=1) for term in terms)
        unresolved = np.abs(coarse - fine) > 1e-13 * np.abs(terms[1]).sum()
        # A function computed in float32 is rough everywhere, and no refinement would end.
        if not unresolved.any() or len(extra) > 2000:
            break
        extra.update(((edges[:-1] + edges[1:]) / 2)[unresolved].tolist())
    if (doubt := np.linalg.norm(coarse - fine) / (np.abs(terms[1]).sum() or 1)) > 1e-5:
        raise ValueError(
            f"The teacher is too rough for quadrature: averages of it may be off by {doubt:.0e} "
            "or more. Smooth it, or declare its kinks."
        )
    return tuple(sorted(extra))

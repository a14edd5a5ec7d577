"""The link function sigma_star of Eq. (1), and its expansions."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermeval
from numpy.typing import ArrayLike

from iclnb import harmonics
from iclnb._checks import Function, elementwise, evaluate, instance, is_number, whole
from iclnb.quadrature import EDGES, REACH, gaussian_panels, gaussian_rule, sphere_rule

# Where a user's function is sampled to recognise it again in a stored sweep.
PROBES = np.linspace(-6, 6, 49) + 0.0137


@dataclass(frozen=True)
class _HermiteSeries:
    """The polynomial sum_k c_k H_k, as an object that can be compared and pickled."""

    coefficients: tuple[float, ...]

    def __call__(self, t: np.ndarray) -> np.ndarray:
        unnormalised = [
            c * math.exp(-math.lgamma(k + 1) / 2) for k, c in enumerate(self.coefficients)
        ]
        return hermeval(t, unnormalised)

    def __repr__(self) -> str:
        return " + ".join(f"{c:.6g} H_{k}" for k, c in enumerate(self.coefficients) if c)


class Teacher:
    """A link function that is centred and has unit variance under N(0, 1), Eq. (235).

    Args:
        function: Any elementwise NumPy callable.
        kinks: The points where it, or a derivative, jumps. Quadrature splits there.
        normalize: Shift and scale the function to mean 0 and variance 1. Without this, a function
            that is off by more than 1e-6 is refused. It is never renormalised on the sphere.
    """

    def __init__(
        self, function: Function, kinks: Iterable[float] = (), normalize: bool = False
    ) -> None:
        elementwise("The teacher's function", function)
        instance("normalize", normalize, bool, "True or False")
        self._function = function
        self._kinks = _checked_kinks(kinks)
        self._edges = _resolving_edges(function, self._kinks)
        nodes, weights = gaussian_rule(self._edges)
        values = evaluate("The teacher", function, nodes)
        mean = float(weights @ values)
        deviation = float(np.linalg.norm(np.sqrt(weights) * (values - mean)))
        if deviation <= 1e-12 * abs(mean):
            raise ValueError("The teacher is constant. Give a function that varies with its input.")
        if not normalize and max(abs(mean), abs(deviation**2 - 1)) > 1e-6:
            raise ValueError(
                f"The teacher must have mean 0 and variance 1 under N(0, 1), but has mean "
                f"{mean:.7g} and variance {deviation**2:.7g}. Pass normalize=True."
            )
        self._shift, self._scale = (mean, deviation) if normalize else (0.0, 1.0)

    @classmethod
    def from_hermite(cls, coefficients: Mapping[int, float], normalize: bool = False) -> "Teacher":
        """The polynomial sum_k c_k H_k, from `{k: c_k}` in the orthonormal basis of Eq. (29)."""
        instance("coefficients", coefficients, Mapping, "{degree: coefficient}")
        if not coefficients or not all(_is_finite(c) for c in coefficients.values()):
            raise ValueError(
                f"coefficients must map degrees to finite numbers, got {coefficients!r}. "
                "Try {1: 0.6, 2: 0.8}."
            )
        known = {whole("each degree", k, minimum=0): float(c) for k, c in coefficients.items()}
        series = _HermiteSeries(tuple(known.get(k, 0.0) for k in range(max(known) + 1)))
        return cls(series, normalize=normalize)

    @property
    def kinks(self) -> tuple[float, ...]:
        """The declared kinks, in increasing order."""
        return self._kinks

    @property
    def degree(self) -> int | None:
        """The degree of a teacher made by `from_hermite`, otherwise None."""
        series = self._function
        return len(series.coefficients) - 1 if isinstance(series, _HermiteSeries) else None

    def __call__(self, t: ArrayLike) -> np.ndarray:
        """sigma_star(t), elementwise, in float64."""
        t = np.asarray(t, dtype=np.float64)
        values = evaluate("The teacher", self._function, np.atleast_1d(t))
        return ((values - self._shift) / self._scale).reshape(t.shape)[()]

    def hermite(self, k: int) -> float:
        """The Hermite coefficient c_k of Eq. (29)."""
        k = whole("k", k, minimum=0)
        if isinstance(self._function, _HermiteSeries):
            known = self._function.coefficients
            return known[k] / self._scale if 0 < k < len(known) else 0.0
        nodes, weights = gaussian_rule(self._edges)
        return _snap(weights @ (self(nodes) * harmonics.hermite(k, nodes)))

    def gegenbauer(self, k: int, d: float) -> float:
        """The Gegenbauer coefficient c_{k,d} of Eq. (233)."""
        if not (_is_finite(d) and d >= 2):
            raise ValueError(f"d must be one finite number of at least 2, got {d!r}.")
        nodes, weights = sphere_rule(d, self._edges)
        return _snap(weights @ (self(nodes) * harmonics.gegenbauer(k, d, nodes)))

    def fingerprint(self) -> dict[str, Any]:
        """Numbers by which a stored sweep recognises this teacher."""
        return {"values": self(PROBES).tolist()}

    def _key(self) -> tuple[Any, ...]:
        return self._function, self._kinks, self._shift, self._scale

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Teacher) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key()[1:])

    def __repr__(self) -> str:
        name = getattr(self._function, "__name__", repr(self._function))
        kinks = f", kinks={self._kinks}" if self._kinks else ""
        normalized = ", normalize=True" if (self._shift, self._scale) != (0, 1) else ""
        return f"Teacher({name}{kinks}{normalized})"


def _is_finite(value: Any) -> bool:
    return is_number(value) and math.isfinite(value)


def _snap(coefficient: float) -> float:
    """Make a coefficient that vanishes by symmetry exactly 0, not rounding error."""
    return 0.0 if abs(coefficient) < 1e-13 else float(coefficient)


def _checked_kinks(kinks: Iterable[float]) -> tuple[float, ...]:
    if isinstance(kinks, str) or not isinstance(kinks, Iterable):
        raise TypeError(f"kinks must be a sequence such as (0.0,), got {kinks!r}.")
    kinks = tuple(kinks)
    if not all(_is_finite(kink) for kink in kinks):
        raise ValueError(f"kinks must be finite numbers, got {kinks!r}.")
    return tuple(sorted({float(kink) for kink in kinks}))


def _resolving_edges(function: Function, kinks: tuple[float, ...]) -> tuple[float, ...]:
    """The kinks, and the extra panel edges that steep or undeclared features need.

    A panel is halved for as long as rules of two orders disagree on it.
    """
    extra = set(kinks)
    for _ in range(40):
        edges = np.union1d(EDGES, np.clip(list(extra), -REACH, REACH))
        rules = [gaussian_panels(edges, order) for order in (11, 16)]
        terms = [w * evaluate("The teacher", function, t) for t, w in rules]
        coarse, fine = (term.reshape(len(edges) - 1, -1).sum(axis=1) for term in terms)
        unresolved = np.abs(coarse - fine) > 1e-13 * np.abs(terms[1]).sum()
        # A function computed in float32 is rough everywhere, and no refinement would end.
        if not unresolved.any() or len(extra) > 2000:
            break
        extra.update(((edges[:-1] + edges[1:]) / 2)[unresolved].tolist())
    return tuple(sorted(extra))


PAPER_TEACHER = Teacher.from_hermite({1: math.sqrt(3) / 2, 2: 1 / 2})  # Eq. (24)

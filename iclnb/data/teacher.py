"""The link function sigma_star of Eq. (1), and its expansions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.polynomial.hermite_e import hermeval
from numpy.typing import ArrayLike

from iclnb import harmonics
from iclnb._checks import (
    Final,
    Function,
    checked_call,
    elementwise,
    instance,
    is_number,
    real_array,
    whole,
)
from iclnb.data.teacher_quadrature import gaussian_moments, resolving_edges, standardised
from iclnb.maths.kinks import Shape, find_bends, find_kinks
from iclnb.quadrature import EDGES, Rule, gaussian_rule, sphere_rule

# H_k has its variance within 2 sqrt(k) of zero, and the rules reach to 30.
HIGHEST_DEGREE = 180
# The rules' panels resolve the oscillation of H_k and P_{k,d} up to here.
_HIGHEST_COEFFICIENT = 1000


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


class Teacher(Final):
    """A link function that is centred and has unit variance under N(0, 1), Eq. (235).

    Args:
        function: Any elementwise NumPy callable.
        kinks: Points where it, or a derivative, jumps. Quadrature splits there. Those within 9 of
            zero are found without being named, unless there are over a hundred, or two
            within 0.01 of each other.
        normalize: Shift and scale the function to mean 0 and variance 1. Without this, a function
            that is off by more than 1e-6 is refused. It is never renormalised on the sphere.

    Attributes:
        shape: Internal. Where quadrature must split, with the kinks that were not declared.
    """

    family, kind = "Teacher", "single"
    _instead_of_a_subclass = "Give your function to Teacher(function, normalize=True)."

    def __init__(
        self, function: Function, kinks: Iterable[float] = (), normalize: bool = False
    ) -> None:
        elementwise("The teacher's function", function)
        instance("normalize", normalize, bool, "True or False")
        self._function = function
        self._kinks = _checked_kinks(kinks)
        kinks = self._kinks
        if self.degree is None:
            kinks = find_kinks(standardised(function, kinks), kinks)
        self._edges = resolving_edges(function, kinks)
        mean, deviation, reach = gaussian_moments(function, self._edges)
        bends = find_bends(standardised(function, kinks), kinks) if self.degree is None else ()
        self.shape = Shape(kinks, bends, reach)
        if not normalize and max(abs(mean), abs(deviation**2 - 1)) > 1e-6:
            raise ValueError(
                f"The teacher must have mean 0 and variance 1 under N(0, 1), but has mean "
                f"{mean:.7g} and variance {deviation**2:.7g}. Pass normalize=True."
            )
        self._shift, self._scale = (mean, deviation) if normalize else (0.0, 1.0)

    @classmethod
    def from_hermite(cls, coefficients: Mapping[int, float], normalize: bool = False) -> "Teacher":
        """The polynomial sum_k c_k H_k, from `{k: c_k}` in the orthonormal basis of Eq. (29).

        Its degree may be at most 180.
        """
        instance("coefficients", coefficients, Mapping, "{degree: coefficient}")
        if not coefficients or not all(_is_finite(c) for c in coefficients.values()):
            raise ValueError(
                f"coefficients must map degrees to finite numbers, got {coefficients!r}. "
                "Try {1: 0.6, 2: 0.8}."
            )
        known = {whole("each degree", k, minimum=0): float(c) for k, c in coefficients.items()}
        if max(known) > HIGHEST_DEGREE:
            raise ValueError(
                f"A teacher's degree may be at most {HIGHEST_DEGREE}, got {max(known)}: higher "
                "polynomials have their variance beyond the reach of quadrature. Drop those terms."
            )
        series = _HermiteSeries(tuple(known.get(k, 0.0) for k in range(max(known) + 1)))
        return cls(series, normalize=normalize)

    @staticmethod
    def mixture(teachers: Sequence["Teacher"], weights: ArrayLike | None = None) -> "Teacher":
        """A link for each task, drawn from `teachers` in proportion to `weights`, or evenly.

        Each task of the pool draws its link once, and a fresh task draws anew. A mixture is no
        single function, so it has no values and no coefficients.
        """
        instance("teachers", teachers, Sequence, "a list such as [relu, tanh]")
        if not teachers:
            raise ValueError("The mixture is empty. Give it at least one teacher.")
        for each in teachers:
            instance("Each of teachers", each, Teacher, "Teacher(function, normalize=True)")
        shares = real_array("weights", np.ones(len(teachers)) if weights is None else weights)
        if shares.shape != (len(teachers),) or shares.min() < 0 or not shares.any():
            raise ValueError(
                f"weights must be {len(teachers)} numbers, one for each teacher, none negative and "
                f"not all zero; got {weights!r:.60}."
            )
        shares = shares / shares.max()
        parts = tuple(
            (float(share / shares.sum() * inner), teacher)
            for share, each in zip(shares, teachers, strict=True)
            for inner, teacher in each.parts
            if share
        )
        return Mixture(parts) if len(parts) > 1 else parts[0][1]

    @property
    def parts(self) -> tuple[tuple[float, "Teacher"], ...]:
        """Each link that a task may have, after its probability. Only a mixture has several."""
        return ((1.0, self),)

    def choose_links(self, uniform: np.ndarray) -> np.ndarray:
        """Turn uniform numbers into places in `parts`."""
        return np.searchsorted(np.cumsum([p for p, _ in self.parts])[:-1], uniform, side="right")

    def labels(self, projections: np.ndarray, links: np.ndarray) -> np.ndarray:
        """The label of each projection under its link. `links` broadcasts to their shape."""
        return self(projections)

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
        values = checked_call("The teacher", self._function, np.atleast_1d(t))
        if (self._shift, self._scale) != (0, 1):  # two passes that the samplers would feel
            values = (values - self._shift) / self._scale
        return values.reshape(t.shape)[()]

    def hermite(self, k: int) -> float:
        """The Hermite coefficient c_k of Eq. (29)."""
        k = whole("k", k, minimum=0)
        if isinstance(self._function, _HermiteSeries):
            known = self._function.coefficients
            return known[k] / self._scale if 0 < k < len(known) else 0.0
        nodes, weights = gaussian_rule(self._edges)
        return _snap(weights @ (self(nodes) * harmonics.hermite(_resolvable(k), nodes)))

    def gegenbauer(self, k: int, d: float) -> float:
        """The Gegenbauer coefficient `c_{k,d}` of Eq. (233)."""
        if not (_is_finite(d) and d >= 2):
            raise ValueError(f"d must be one finite number of at least 2, got {d!r}.")
        nodes, weights = self.sphere_rule(d)
        return _snap(weights @ (self(nodes) * harmonics.gegenbauer(_resolvable(k), d, nodes)))

    def sphere_rule(self, d: float) -> Rule:
        """`quadrature.sphere_rule`, with the panels that this teacher needs."""
        return sphere_rule(d, self._edges)

    def gaussian_rule(self, scale: float) -> Rule:
        """`quadrature.gaussian_rule`, with the panels that `teacher(scale * G)` needs."""
        return gaussian_rule((np.union1d(EDGES, self._edges) / scale).tolist())

    def power(self, d: float) -> float:
        """v_d = E[sigma_star(G_d)^2], which is not 1 on the sphere."""
        nodes, weights = self.sphere_rule(d)
        return float(weights @ self(nodes) ** 2)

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


class Mixture(Teacher):
    kind = "mixture"

    def __init__(self, parts: tuple[tuple[float, Teacher], ...]) -> None:
        self._parts = parts

    @property
    def parts(self) -> tuple[tuple[float, Teacher], ...]:
        return self._parts

    def labels(self, projections: np.ndarray, links: np.ndarray) -> np.ndarray:
        y = np.empty(projections.shape)
        for link in np.unique(links):
            own = np.broadcast_to(links == link, y.shape)
            y[own] = self._parts[link][1](projections[own])
        return y

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("A mixture has a link for each task. Ask one of the teachers in its parts.")

    __call__ = hermite = gegenbauer = sphere_rule = gaussian_rule = _refuse
    kinks = degree = property(_refuse)

    def _key(self) -> tuple[Any, ...]:
        return self.kind, self._parts

    def __repr__(self) -> str:
        weights, teachers = zip(*self._parts, strict=True)
        return f"Teacher.mixture({list(teachers)}, {[round(weight, 6) for weight in weights]})"


def _is_finite(value: Any) -> bool:
    return is_number(value) and math.isfinite(value)


def _snap(coefficient: float) -> float:
    """Make a coefficient that vanishes by symmetry exactly 0, not rounding error."""
    return 0.0 if abs(coefficient) < 1e-13 else float(coefficient)


def _resolvable(k: int) -> int:
    if whole("k", k, minimum=0) > _HIGHEST_COEFFICIENT:
        raise ValueError(
            f"k may be at most {_HIGHEST_COEFFICIENT}, got {k}: quadrature does not resolve "
            "polynomials of higher degree."
        )
    return k


def _checked_kinks(kinks: Iterable[float]) -> tuple[float, ...]:
    if isinstance(kinks, str) or not isinstance(kinks, Iterable):
        raise TypeError(f"kinks must be a sequence such as (0.0,), got {kinks!r}.")
    kinks = tuple(kinks)
    if not all(_is_finite(kink) for kink in kinks):
        raise ValueError(f"kinks must be finite numbers, got {kinks!r}.")
    return tuple(sorted({float(kink) for kink in kinks}))


PAPER_TEACHER = Teacher.from_hermite({1: math.sqrt(3) / 2, 2: 1 / 2})  # Eq. (24)

"""The ten state equations (121) for any Stage-I readout, and the stability of their solution.

The scalar problem sees the order parameters only through mu_1 m, V and d_chi, and the five
conjugates are multiples of three averages over it. So the ten equations close on three unknowns.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import approx_fprime

from iclnb._checks import Function, checked_call
from iclnb.data.teacher import Teacher
from iclnb.results import ConvergenceError
from iclnb.theory.asymptotic.nonlinear_scalar import Labels, force_averages, label_rule
from iclnb.theory.asymptotic.spectrum import Band, Polynomial
from iclnb.theory.sizes import Sizes

GOAL, TOLERANCE, NEWTON_STEPS = 1e-10, 1e-6, 15  # the residual sought, and the largest accepted
# The quadrature is refined until a solution is this close to the one before. Kinks and jumps
# converge slowly, so the finest rule is held to less.
REFINEMENTS = {2: 3e-5, 4: 3e-4, 8: 3e-3}


class Solution(NamedTuple):
    """The order parameters, and the smooth part of the replicon: stable only below 1."""

    m: float
    q: float
    q_bar: float
    r: float
    residual: float
    replicon: float
    jumps: float  # their share of the response E[dv_star/du]


def solve_stage_one(teacher: Teacher, stage_one: Function, sizes: Sizes) -> dict[str, np.ndarray]:
    """The fields of `Solution`, for each point of `sizes`."""
    # Training does not depend on the test prompts, so a curve over them needs one solution.
    table = np.stack(sizes._replace(test_context=sizes.context, test_noise=sizes.noise), axis=1)
    distinct, position = np.unique(table, axis=0, return_inverse=True)
    solutions = np.array([solve_point(teacher, stage_one, Sizes(*row)) for row in distinct])
    return dict(zip(Solution._fields, solutions[position.ravel()].T, strict=True))


def solve_point(teacher: Teacher, stage_one: Function, point: Sizes) -> Solution:
    """Solve for one problem, whose sizes are scalars. The solution may be an unstable one."""
    if point.ridge == 0 and point.n_prompts <= point.d**2:
        raise ValueError(
            f"With a stage_one function, ridge=0 needs more prompts than the d^2 weights, but "
            f"{point.name()}. Use a small positive ridge, or stage_one=None for the identity."
        )

    def equations(fineness: int) -> _Equations:
        labels = label_rule(teacher, float(point.noise), fineness)
        return _Equations(stage_one, labels, teacher.hermite(1), point)

    rough = equations(1)
    state, solution = rough.solve(rough.first_guess(), rough, damped_steps=(8, 40, 150))
    for fineness, agreement in REFINEMENTS.items():
        previous = state
        state, solution = equations(fineness).solve(state, rough, damped_steps=(0, 15))
        # The last digits of a solution well inside the unstable region mean nothing.
        if np.abs(state - previous).max() < agreement or solution.replicon > 1.1:
            return solution
    if solution.replicon >= 1:
        return solution
    raise ConvergenceError(
        f"The averages in Eq. (121) do not settle as their quadrature is refined, at "
        f"{point.name()}. Use a smoother teacher or stage_one, or raise ridge."
    )


@dataclass(frozen=True)
class _Equations:
    """Eq. (121) as a map on the state (asinh(mu_1 m / sqrt V), log V, log(d_chi N / d^2))."""

    stage_one: Function
    labels: Labels
    mu: float
    point: Sizes

    def update(self, state: np.ndarray) -> tuple[np.ndarray, Solution]:
        """One pass through the ten equations. The conjugates are divided by gamma throughout."""
        d, n_tasks, n, context, _, noise, _, _ = (float(field) for field in self.point)
        load, mu = d**2 / n, self.mu
        tau = (1 + noise) * d / (context * mu**2)
        variance, d_chi = np.exp(state[1]), load * np.exp(state[2])
        signal = np.sinh(state[0]) * np.sqrt(variance)
        force = force_averages(self.stage_one, self.labels, signal, variance, d_chi)

        # Eq. (168) is W = [gain S + sqrt(spread / d) Z (S + tau)^(1/2)] (S + zeta)^-1.
        stiffness = max(force.stiffness, 1e-30)
        zeta = tau + float(self.point.penalty) * d / (n * stiffness * mu**2)
        gain = (signal + force.pull / stiffness) / mu
        spread = load * max(force.square, 0.0) / (stiffness * mu) ** 2

        def average(numerator: Polynomial, power: int) -> float:
            return _spectral_average(numerator, zeta, power, n_tasks / d)

        s, shifted = Polynomial(0.0, 1.0), Polynomial(tau, 1.0)
        m, r = gain * average(s * s, 1), gain * average(s, 1)
        q_bar, q = (average(p * (gain**2 * s * s + spread * shifted), 2) for p in (1.0, s))
        variance = max(mu**2 * (max(q - m**2, 0.0) + tau * q_bar), 1e-100)
        image = np.array(
            [
                np.arcsinh(mu * m / np.sqrt(variance)),
                np.log(variance),
                np.log(average(shifted, 1) / stiffness),
            ]
        )
        residual = float(np.abs(image - state).max()) if force.stiffness > 0 else np.inf
        replicon = load * force.slope_square / stiffness**2 * average(shifted * shifted, 2)
        jumps = d_chi * force.jumps / max(1 - d_chi * force.stiffness, 1e-30)
        return image, Solution(m, q, q_bar, r, residual, replicon, jumps)

    def solve(
        self, state: np.ndarray, rough: "_Equations", damped_steps: tuple[int, ...]
    ) -> tuple[np.ndarray, Solution]:
        """A fixed point. Each attempt is some damped iteration, then a quasi-Newton method."""
        for steps in damped_steps:
            velocity = np.zeros(3)
            for _ in range(steps):
                # Momentum carries the iteration through the slow stretches near an instability.
                step = np.clip(self.update(state)[0] - state, -2, 2) / 2
                velocity = step + (0.85 * velocity if step @ velocity > 0 else 0)
                state = np.clip(state + np.clip(velocity, -1, 1), -60, 60)
            found, solution = self._quasi_newton(state, rough)
            if solution.residual <= TOLERANCE:
                return found, solution
        raise ConvergenceError(
            f"Found no solution of Eq. (121) at {self.point.name()}. With this stage_one the "
            "training loss may have no finite, isolated minimum. Raise ridge or n_prompts."
        )

    def _quasi_newton(self, state: np.ndarray, rough: "_Equations") -> tuple[np.ndarray, Solution]:
        """Broyden's method. Its first Jacobian comes from the `rough` rule, which is cheap."""
        jacobian = approx_fprime(state, lambda x: rough.update(x)[0] - x, 1e-4)
        image, solution = self.update(state)
        start = solution.residual
        for _ in range(NEWTON_STEPS):
            if solution.residual < GOAL or not solution.residual < 10 * start:
                break
            imbalance = image - state
            step = np.linalg.lstsq(jacobian, -imbalance)[0]
            step /= max(1.0, np.abs(step).max())
            state = state + step
            image, solution = self.update(state)
            surprise = image - state - imbalance - jacobian @ step
            jacobian += np.outer(surprise, step) / (step @ step + 1e-300)
            if np.abs(imbalance).max() / 2 < solution.residual < TOLERANCE / 10:
                break  # only rounding is left
        return state, solution

    def first_guess(self) -> np.ndarray:
        """The multiple of a typical score, of either sign, that has the least loss."""
        blur = (1 + self.point.noise) * self.point.d / (self.point.context * self.mu**2)
        z = np.sqrt(blur / (1 + blur)) * np.array([-1.0, 1.0])
        scores = self.labels.g[:, None] / np.sqrt(1 + blur) + z
        scales = np.outer(2.0 ** np.arange(-12, 4), [1, -1]).ravel()
        outputs = checked_call("stage_one", self.stage_one, scales[:, None, None] * scores)
        losses = np.mean((outputs - self.labels.y[:, None]) ** 2, axis=2) @ self.labels.weights
        scale = scales[losses.argmin()]
        width = abs(scale) * z[1]
        return np.array([np.arcsinh(np.sign(scale) / np.sqrt(blur)), 2 * np.log(width), 0.0])


def _spectral_average(numerator: Polynomial, zeta: float, power: int, kappa: float) -> float:
    """The average of numerator(s) / (s + zeta)^power over the Marchenko-Pastur law (45)."""
    share = min(kappa, 1.0)
    bulk = Band(share, 0.0, scale=1 / share, ratio=min(kappa, 1 / kappa))
    # A band's own variable has mean 1, so here it is share * s.
    rescaled = Polynomial(*(c / share**j for j, c in enumerate(numerator.coefficients)))
    atom = (1 - share) * numerator.coefficients[0] / zeta**power
    return float(bulk.trace(rescaled, np.asarray(zeta), power) + atom)

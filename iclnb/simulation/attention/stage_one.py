"""Stage I with any readout sigma_0: Eq. (11), by full-batch L-BFGS.

The loss need not be convex, so the result is the local minimum reached from a scaled linear fit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from iclnb._checks import Function, checked_call
from iclnb.results import ConvergenceError
from iclnb.simulation.attention.design import Design, Fit
from iclnb.simulation.attention.preconditioners import KroneckerPreconditioner
from iclnb.simulation.parallel import progress_bar, single_blas_thread

HISTORY = 30  # the steps that L-BFGS remembers


class Coordinates(NamedTuple):
    """A linear map from the optimiser's variables to W, and its transpose."""

    to_weights: Callable[[np.ndarray], np.ndarray]
    transpose: Callable[[np.ndarray], np.ndarray]


@single_blas_thread()
def fit_stage_one(
    design: Design, y: np.ndarray, penalty: float, stage_one: Function, progress: bool = False
) -> Fit:
    """Minimise |stage_one(design.scores(W)) - y|^2 + penalty |W|^2, in float64."""
    if not (y.any() and design.v.any()):
        return Fit(np.zeros((design.width, design.width)), 0.0)
    settings = design.settings
    to_weights, transpose = _whitened_coordinates(design, penalty)

    # Start along the linear fit, not at W = 0, which is stationary for readouts such as v^3.
    direction = transpose(design.combine(y))
    weights = to_weights(direction)
    scores = design.scores(weights)
    scale = _best_scale(scores, y, penalty * np.sum(weights**2), stage_one)
    steepness = float(np.sqrt(np.mean(_slope(stage_one, scale * scores) ** 2)))
    if not steepness:
        raise ValueError(
            "stage_one is flat at the score of every prompt, so no gradient can train it. "
            "Use a function with a slope, such as np.tanh."
        )
    size = np.linalg.norm(direction)
    variables = torch.tensor(scale * direction / size, device=design.device, requires_grad=True)

    def current() -> np.ndarray:
        return to_weights(size * variables.detach().cpu().numpy())

    def loss_and_gradient() -> float:
        weights = current()
        scores = design.scores(weights)
        errors = checked_call("stage_one", stage_one, scores) - y
        gradient = design.combine(errors * _slope(stage_one, scores)) + penalty * weights
        variables.grad = torch.as_tensor(transpose(gradient) / size, device=design.device)
        return float(errors @ errors + penalty * np.sum(weights**2)) / (2 * size**2)

    optimizer = torch.optim.LBFGS(
        [variables],
        max_iter=settings.steps_per_round,
        max_eval=4 * settings.steps_per_round,
        history_size=HISTORY,
        tolerance_grad=0.0,
        tolerance_change=1e-15,
        line_search_fn="strong_wolfe",
    )
    weights = current()
    with progress_bar(progress, "training", "iterations") as bar:
        for _ in range(settings.rounds):
            optimizer.step(loss_and_gradient)
            loss_and_gradient()
            assert variables.grad is not None
            residual = float(variables.grad.norm()) / steepness
            previous, weights = weights, current()
            moved = np.linalg.norm(weights - previous) / np.linalg.norm(weights)
            bar.set_postfix_str(f"residual {residual:.1e}", refresh=False)
            bar.update(settings.steps_per_round)
            if not moved > settings.at_rest:
                break

    scores = design.scores(weights)
    bends = np.abs(_slope(stage_one, scores, shift=4) - _slope(stage_one, scores, shift=-4))
    on_kink = bends.max() > 0.05 * steepness
    tolerance = settings.kink_tolerance if on_kink else settings.gradient_tolerance
    if not (moved <= settings.at_rest and residual <= tolerance):
        raise ConvergenceError(
            f"Stage I did not converge (relative gradient {residual:.1e}). Raise ridge or "
            "n_prompts, or use a smoother stage_one."
        )
    sensitive = np.sum(np.abs(_slope(stage_one, scores)) > 1e-4 * steepness)
    if not penalty and sensitive < min(design.n, design.width**2):
        raise ConvergenceError(
            "At ridge=0 Stage I has no definite minimum here: stage_one is flat at so many "
            "prompts' scores that the rest do not fix the weights. Use a positive ridge."
        )
    return Fit(weights, residual)


def _slope(stage_one: Function, scores: np.ndarray, shift: float = 0.0) -> np.ndarray:
    """sigma_0' by central differences, `shift` steps to the right. Autograd cannot see NumPy."""
    step = 1e-5 * (np.abs(scores) + min(1.0, np.abs(scores).max() or 1.0))
    above, below = (
        checked_call("stage_one", stage_one, scores + (shift + side) * step) for side in (1, -1)
    )
    return (above - below) / (2 * step)


def _best_scale(scores: np.ndarray, y: np.ndarray, cost: float, stage_one: Function) -> float:
    """The factor on `scores` with the least loss plus cost * factor^2, among powers of 2."""
    scales = np.outer(2.0 ** np.arange(-12, 4), [1, -1]).ravel()
    losses = [np.sum((checked_call("stage_one", stage_one, s * scores) - y) ** 2) for s in scales]
    return float(scales[np.argmin(np.array(losses) + cost * scales**2)])


def _whitened_coordinates(design: Design, penalty: float) -> Coordinates:
    """Variables in which the loss of an identity readout is nearly round.

    With fewer prompts than weights they stay in the span of the prompts, as the minimiser does.
    Off that span only the penalty acts, and it is too weak for L-BFGS to notice.
    """
    if design.n <= min(design.settings.largest_gram, 2 * design.width**2):
        h, v = design.factors()
        values, vectors = np.linalg.eigh((h @ h.T) * (v @ v.T))
        kept = values > 1e-14 * design.n**0.5 * values[-1]
        basis = vectors[:, kept] / np.sqrt(values[kept] * (values[kept] + penalty))
        return Coordinates(lambda a: design.combine(basis @ a), lambda w: design.scores(w) @ basis)
    if design.n > design.width**2:
        kronecker = KroneckerPreconditioner(design, penalty)
        return Coordinates(lambda a: kronecker(a, power=0.5), lambda w: kronecker(w, power=0.5))
    stiffest = np.sqrt(np.linalg.eigvalsh(design.context_moment())[-1] + penalty)
    return Coordinates(lambda a: a / stiffest, lambda w: w / stiffest)

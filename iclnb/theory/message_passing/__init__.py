"""State evolution of message passing, and the Bayes error, as d grows with alpha = L~ / d fixed.

One layer maps the overlap q to q' with q' / (1 - q') = alpha J(q) / (1 - q), so the fixed points
are where alpha = q / J(q). `scalar` has the gain J. All is written in u = log(q / (1 - q)).
"""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import expit

from iclnb.data.problem import Problem
from iclnb.data.prompt_law import ANY_TASKS
from iclnb.data.tasks import SPHERE
from iclnb.learners import BayesOptimal, MessagePassing
from iclnb.results import Result
from iclnb.theory.message_passing.domain import check_first_layer, check_no_jump, check_sphere
from iclnb.theory.message_passing.scalar import Curve, error_curve, gain_curve
from iclnb.theory.sizes import Options, Sizes, flatten, groups, unflatten, zeros

_GRID = np.linspace(-30, 50, 16_001)


def layers(problem: Problem, learner: MessagePassing, options: Options) -> Result:
    """The error after `learner.depth` layers, or at the first fixed point."""
    return _solve(problem, options, learner.depth, best=False)


def bayes(problem: Problem, learner: BayesOptimal, options: Options) -> Result:
    """The error at the fixed point of the largest free entropy."""
    if problem.test_law != SPHERE:
        raise ValueError(
            "The Bayes error is known here for test tasks from the sphere only. Pass "
            "test_task_law=TaskLaw.sphere(), or simulate PoolPosterior for a pool."
        )
    return _solve(problem, options, depth=None, best=True)


def _solve(problem: Problem, options: Options, depth: int | None, best: bool) -> Result:
    # Nothing is trained, so any number of prompts will do, even with an infinite pool.
    unlimited = problem.replace(n_prompts=np.full(np.shape(problem.n_prompts), np.inf))
    sizes, shape = flatten(unlimited, ANY_TASKS, "State evolution")
    if options.check_domain:
        check_sphere(problem.teacher, sizes)
    values, error = zeros(sizes), error_curve(problem.teacher).confirmed()
    for (noise,), points in groups(sizes.test_noise):
        gain = gain_curve(problem.teacher, noise).confirmed()
        u = _log_odds(gain, (sizes.test_context / sizes.d)[points], depth, best)
        # An even teacher has no run to be far from: the algorithm never leaves its start.
        if options.check_domain and gain.start:
            _check_course(gain, error, u, sizes.take(points), depth, best)
        values["memorization"][points] = values["generalization"][points] = error(u)
        values["m"][points] = values["q"][points] = expit(u)
        values["residual"][points] = max(gain.residual, error.residual)
    values["q_bar"][:] = values["r"][:] = np.nan
    return unflatten(values, shape)


def _check_course(
    gain: Curve, error: Curve, u: np.ndarray, sizes: Sizes, depth: int | None, best: bool
) -> None:
    if depth is not None and depth > 1:
        pushed = _evolve(gain, sizes.test_context / sizes.d, depth, start=-np.log(sizes.d))
        check_first_layer(gain.start, error(pushed), sizes)
    blurred = np.isfinite(u) | (not best)  # exact labels that fix the task do so at any d
    check_no_jump(
        error(u[blurred]),
        lambda alpha: error(_log_odds(gain, alpha, depth, best)),
        sizes.take(blurred),
    )


def _log_odds(gain: Curve, alpha: np.ndarray, depth: int | None, best: bool) -> np.ndarray:
    if depth is None:
        return _fixed_points(gain, alpha, best)
    return _evolve(gain, alpha, depth, start=np.full(alpha.shape, -np.inf))


def _evolve(gain: Curve, alpha: np.ndarray, depth: int, start: np.ndarray) -> np.ndarray:
    u = start
    for _ in range(depth):
        with np.errstate(divide="ignore"):  # an even teacher stays at q = 0
            u = np.log(alpha * gain(u)) + np.logaddexp(0, u)
    return u


def _fixed_points(gain: Curve, alphas: np.ndarray, best: bool) -> np.ndarray:
    """For each alpha the first stable fixed point above q = 0, or with `best` the Bayes one."""
    q, gains = expit(_GRID), gain(_GRID)
    needed = np.log(q / gains)
    # The free entropy has the slope (alpha J - q) q / 2 in u.
    evidence, cost = cumulative_trapezoid([gains * q / 2, q**2 / 2], _GRID, initial=0)
    found = []
    for alpha in alphas:
        excess = np.log(alpha) - needed
        if excess[-1] > 0 and (best or excess.min() > 0):
            found.append(np.inf)  # perfect recovery, whose free entropy is unbounded
            continue
        stable = np.flatnonzero((excess[:-1] > 0) & (excess[1:] <= 0))
        share = excess[stable] / (excess[stable] - excess[stable + 1])
        points = _GRID[stable] + share * (_GRID[1] - _GRID[0])
        if excess[0] <= 0:
            points = np.r_[-np.inf, points]
        entropy = np.interp(points, _GRID, alpha * evidence - cost)
        found.append(points[entropy.argmax() if best else 0])
    return np.array(found)

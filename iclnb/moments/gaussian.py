"""The moments of a prompt for Gaussian inputs, exactly for each task.

Write x = root g for a standard normal g. A unit task e then sees s (f.g), where s f = root e and f
is a unit vector. For any function F of f.g, integration by parts gives

    E[F (z.g)^k (w.g)^j] = sum_ab C(k, a) C(j, b) E[F He_(a+b)] (z.f)^a (w.f)^b wick(k - a, j - b),

where He_m are Hermite's polynomials, and `wick` is the left side without F.
"""

import itertools
import math
from functools import partial

import numpy as np
from numpy.polynomial.hermite_e import hermevander

from iclnb.data.inputs import Gaussian
from iclnb.data.tasks import Pool, TaskLaw
from iclnb.data.teacher import Teacher
from iclnb.moments.forms import TaskMoments, in_harmonics
from iclnb.moments.task_averages import Rows, task_averages, wick

# E[F He_m] is smooth in log s for any teacher, so a spline of high order errs by about 1e-8.
_STEP, _ORDER = 0.04, 7


def feature_moment(degrees: tuple[int, ...], d: int, inputs: Gaussian) -> np.ndarray:
    """S = E[h h^T]."""
    return in_harmonics(
        degrees, d, lambda z, w, k, j: wick(inputs.points(z), inputs.points(w), k, j)
    )


def task_moments(
    teacher: Teacher, degrees: tuple[int, ...], d: int, law: TaskLaw, inputs: Gaussian
) -> TaskMoments:
    """For a pool of tasks, or for any known law of them if the inputs are isotropic."""
    if isinstance(law, Pool):
        seen = inputs.points(law.tasks)
        scales = np.linalg.norm(seen, axis=1) / math.sqrt(d)
        directions = seen / np.maximum(scales, 1e-300)[:, None]
    else:
        scales = np.array([inputs.size])
    of_label, of_square = _hermite_moments(teacher, scales, 2 * max(degrees))

    def over_tasks(weights: np.ndarray, z: np.ndarray, w: np.ndarray, a: int, b: int) -> np.ndarray:
        if isinstance(law, Pool):
            return Rows(directions, weights)(z, w, a, b)
        return weights * task_averages(law, d)(z, w, a, b)

    def form(z: np.ndarray, w: np.ndarray, k: int, j: int, one_input: bool) -> np.ndarray:
        """Of B, whose two factors h have one input, or else of M, where they have two."""
        z, w, total = inputs.points(z), inputs.points(w), np.zeros((len(z), len(w)))
        for a, b in itertools.product(range(k + 1), range(j + 1)):
            if one_input:
                weights, rest = of_square[a + b], wick(z, w, k - a, j - b)
            else:
                weights = of_label[a] * of_label[b]
                rest = wick(z, w[:1], k - a, 0) * wick(z[:1], w, 0, j - b)
            if rest.any():
                choices = math.comb(k, a) * math.comb(j, b)
                total = total + choices * rest * over_tasks(weights, z, w, a, b)
        return total

    signal, single = (in_harmonics(degrees, d, partial(form, one_input=i)) for i in (False, True))
    return TaskMoments(float(of_square[0].mean()), signal, single)


def _hermite_moments(teacher: Teacher, scales: np.ndarray, top: int) -> np.ndarray:
    """E[y He_m(G)] and E[y^2 He_m(G)] for y = teacher(s G), by m up to `top`, and by scale s."""
    from scipy.interpolate import make_interp_spline  # only now, as it is slow to import

    steps = np.log(np.maximum(scales, 1e-9 * (scales.max() or 1))) / _STEP
    grid, table = np.arange(math.floor(steps.min()) - 4, math.ceil(steps.max()) + 5), []
    for scale in np.exp(_STEP * grid):
        g, weights = teacher.gaussian_rule(scale)
        y = teacher(scale * g)
        table.append(np.stack([weights * y, weights * y * y]) @ hermevander(g, top))
    moments = make_interp_spline(grid, np.array(table), _ORDER)(steps).transpose(1, 2, 0)
    if not scales.all():  # the inputs never vary along such a task
        moments[:, 0, scales == 0] = teacher(0.0) ** np.array([[1], [2]])
    return moments

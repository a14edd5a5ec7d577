"""Drawn lines stay within 1% of the axis of their functions, judged on a far finer grid."""

import accuracy
import numpy as np
import pytest

from iclnb import FeatureLearner, Problem, predict
from iclnb.plotting import Curves, Explorer, Line, Panel, Slider, fingerprint

SIZE = Slider("Size", [1, 2, 3, 4, 5])
LOG = {"xscale": "log", "yscale": "log"}


def learning_curve(n):
    problem = Problem(d=32, n_tasks=8, n_prompts=n, context=32 * 128, ridge=1e-4)
    return predict(problem, FeatureLearner(), check_domain=False).generalization


CASES = {
    "double descent": (learning_curve, 50, 1e7, [1024], LOG | {"ylim": (0.003, 30)}),
    "pole": (lambda x: 1 / (abs(x - 1.3) + 1e-9), 0, 3, [], {"ylim": (0, 20)}),
    "kink": (lambda x: abs(x - 0.0371), -1, 1, [], {}),
    "jump": (lambda x: np.sign(x - 0.0371), -1, 1, [], {}),
    "waves": (lambda x: np.sin(25 * x), 0, 2, [], {"ylim": "fit"}),
    "narrow peak": (lambda x: np.exp(-(((x - 0.51) / 0.004) ** 2)), 0, 1, [0.51], {}),
    "linear axis, wide range": (np.sqrt, 1e-3, 100, [], {"xlim": (100, 0)}),
}


@pytest.mark.parametrize("name", CASES)
def test_few_points_follow_the_function(name):
    function, start, stop, through, axes = CASES[name]
    line = Curves(function, start, stop, through=through).line()
    panel = Panel(line, xlabel="x", ylabel="y", **axes)
    x, y = panel.view("x"), panel.view("y")
    fine = x.unscaled(np.linspace(*x.scaled([start, stop]), 3001))
    drawn = x.fractions(line.x), y.fractions(line.y)
    assert accuracy.distance(*drawn, x.fractions(fine), y.fractions(function(fine))).max() < 0.01
    assert len(line.x) < 350


def test_panels_share_their_points_and_integers_stay_whole():
    seen = []
    curves = Curves(lambda n: seen.extend(n) or [1 / n, np.log(n)], 1, 500, integers=True)
    first, second = (Panel(curves.line(key), xlabel="n", ylabel="y") for key in (0, 1))
    assert sorted(seen) == list(first.lines[0].x) == list(second.lines[0].x)
    assert all(isinstance(n, np.integer) for n in seen)
    np.testing.assert_allclose(first.lines[0].y, 1 / first.lines[0].x)


def test_a_curve_reaches_the_edge_of_its_domain():
    line = Curves(lambda x: np.where(x > 0.31, x, np.nan), 0, 1).line()
    Panel(line, xlabel="x", ylabel="y")
    assert np.nanmin(line.y) < 0.315


def explore(make_line):
    return Explorer(lambda size: Panel(make_line(size), xlabel="x", ylabel="y"), size=SIZE)


def test_a_coarse_line_and_a_missed_peak_are_reported():
    x = np.linspace(0, 1, 6)
    with pytest.raises(AssertionError, match="size=5.*Draw it with Curves"):
        accuracy.check(explore(lambda size: Line(x, np.sin(size * x))))
    accuracy.check(explore(lambda size: Line(x, np.sin(size * x), discrete=True)))
    peaked = explore(lambda size: Curves(lambda x: x + (abs(x - 0.52) < 0.01), 0, 1).line())
    with pytest.raises(AssertionError, match="through"):
        accuracy.check(peaked)


def test_fingerprint_sees_the_curve_and_not_its_points():
    def summary(power, through=()):
        explorer = explore(lambda n: Curves(lambda x: n * x**power, 0, 1, through=through).line())
        return explorer._fingerprint()

    assert fingerprint.differences(summary(2), summary(2, through=[0.1, 0.11, 0.12])) == []
    assert fingerprint.differences(summary(2), summary(2.1)) != []

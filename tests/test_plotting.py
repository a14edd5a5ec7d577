import base64
import json
import re
import zlib

import numpy as np
import pytest
from matplotlib.figure import Figure

from iclnb.plotting import (
    COLORS,
    Choice,
    Explorer,
    Guide,
    HeatMap,
    Line,
    Panel,
    Slider,
    fingerprint,
    live_view,
    plot_phase_map,
    plot_theory,
    plot_trained,
    table,
    web_view,
)
from iclnb.plotting.panels import Axis, ticks

X = np.geomspace(1, 100, 21)
SIZE = Slider("Size", [1, 2, 3, 4, 5])


def test_theory_is_a_line_and_training_is_dots_with_bars():
    ax = Figure().subplots()
    line = plot_theory(ax, [1, 2], [3, 4], "kernel")
    dots, _, (bars,) = plot_trained(ax, [1, 2], [3, 4], "feature", error=[0.5, 1], ms=9)
    assert (line.get_color(), line.get_linestyle()) == (COLORS["kernel"], "-")
    assert (dots.get_color(), dots.get_linestyle(), dots.get_ms()) == (COLORS["feature"], "None", 9)
    np.testing.assert_allclose(bars.get_segments(), [[[1, 2.5], [1, 3.5]], [[2, 3], [2, 5]]])


@pytest.mark.parametrize(
    "arguments, cells",
    [
        (([(8, -1e-9)], ["d", "gap"]), ["8", "0.000"]),
        (([{"d": 8, "gap": 0.25}], (), ".0%"), ["8", "25%"]),
        ((np.array([[8, 0.25]]), ["d", "gap"], ("g", ".1e")), ["8", "2.5e-01"]),
        (([("8", "1.50")], ["d", "gap"], None), ["8", "1.50"]),
    ],
)
def test_table_formats_floats_and_leaves_the_rest(arguments, cells):
    header, _, row = (line.replace("|", " ").split() for line in table(*arguments).data.split("\n"))
    assert (header, row) == (["d", "gap"], cells)


def test_phase_map_is_blue_below_its_contour_and_red_above():
    ax = Figure().subplots()
    ax.set(xscale="log", yscale="log")
    mesh = plot_phase_map(ax, X, X[:11], np.log(X[:11, None] / X))
    x, y = ax.collections[1].get_paths()[0].vertices.T
    np.testing.assert_allclose(x, y)
    (red, _, blue, _), (more_red, _, less_blue, _) = mesh.to_rgba(np.array([-2, 2]))
    assert blue > red and more_red > less_blue
    assert mesh.get_coordinates()[0, 1, 0] == pytest.approx(np.sqrt(X[0] * X[1]))
    with pytest.raises(ValueError, match="len\\(y\\), len\\(x\\)"):
        plot_phase_map(ax, X, X[:11], np.zeros((21, 11)))


DRAWINGS = {
    "line": lambda ax, y: ax.plot(X, y),
    "log line": lambda ax, y: ax.loglog(X, y),
    "dots": lambda ax, y: ax.scatter(X, y),
    "error bars": lambda ax, y: plot_trained(ax, X, X, error=y),
    "bars": lambda ax, y: ax.bar(X, y),
    "band": lambda ax, y: ax.fill_between(X, 0, y),
    "steps": lambda ax, y: ax.stairs(y),
    "guide": lambda ax, y: (ax.plot(X, X), ax.axhline(y[-3])),
    "image": lambda ax, y: ax.imshow(np.outer(y, y)),
    "map": lambda ax, y: plot_phase_map(ax, X, X, y[:, None] - 2 * X, hatch=X > 50),
    "contour": lambda ax, y: ax.contour(X, X, y[:, None] - 2 * X, levels=[0]),
}


@pytest.mark.parametrize("draw", DRAWINGS.values(), ids=DRAWINGS)
def test_fingerprint_sees_a_change_but_not_rounding(draw):
    def summary(factor):
        figure = Figure()
        draw(figure.subplots(), factor * X)
        return json.loads(json.dumps(fingerprint.of_figure(figure, 0.005), allow_nan=False))

    assert fingerprint.differences(summary(1), summary(1 + 1e-5)) == []
    assert fingerprint.differences(summary(1), summary(1.05)) != []


def test_fingerprint_sees_labels_scales_and_lost_points():
    def summary(y=X, **settings):
        figure = Figure()
        figure.subplots(subplot_kw=settings).plot(X, y)
        return fingerprint.of_figure(figure, 0.005)

    for other in summary(xlabel="N"), summary(yscale="log"), summary(np.where(X == 10, np.nan, X)):
        assert fingerprint.differences(summary(), other) != []


def power_law(size, power=1):
    if size == 5:
        raise ValueError("Too large; use at most 4.")
    line = Line(X, size * X**power, "law", "kernel")
    return Panel(line, Guide(x=10), xlabel="x", ylabel="y", xscale="log", yscale="log")


def unpack(explorer):
    grid = re.search(r'data-grid="([^"]+)"', explorer._repr_mimebundle_()["text/html"])[1]
    return json.loads(zlib.decompress(base64.b64decode(grid)))


def test_both_views_draw_the_function_at_the_same_place():
    explorer = Explorer(power_law, size=SIZE, power=Choice("Power", {"one": 1, "two": 2}))
    ax = explorer.figure(size=2, power="two").axes[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 2 * X**2)
    fractions = (ax.transScale + ax.transLimits).transform(ax.lines[0].get_xydata())

    data = unpack(explorer)
    line = data["frames"][1 * 2 + 1][0]["lines"][0]
    packed = np.cumsum([data["arrays"][line["x"]], data["arrays"][line["y"]]], axis=1).T
    np.testing.assert_allclose(packed, fractions * data["span"], atol=0.51)
    assert data["frames"][-1] == "Too large; use at most 4."


def test_limits_hold_all_settings_unless_they_are_told_to_fit():
    def limits(ylim):
        def ramp(size):
            return Panel(Line([0, 1], [0, size]), xlabel="x", ylabel="y", ylim=ylim)

        return Explorer(ramp, size=SIZE).figure(size=1).axes[0].get_ylim()

    assert limits(None) == pytest.approx((-0.25, 5.25))
    assert limits("fit") == pytest.approx((-0.05, 1.05))
    assert limits((0, 2)) == (0, 2)


def test_a_panel_that_every_setting_shares_can_be_reused():
    fixed = Panel(Line(X, X), xlabel="x", ylabel="y")
    explorer = Explorer(lambda size: [fixed, power_law(size)], size=SIZE)
    assert len(explorer.figure(size=4).axes) == 2


def test_live_widget_redraws_and_shows_a_refusal():
    explorer = Explorer(power_law, size=SIZE)
    slider, picture, message = live_view.widget([SIZE], explorer._frames).children
    before = bytes(picture.value)
    slider.index = 0
    assert bytes(picture.value) != before
    slider.index = 4
    assert "Too large" in message.value and picture.layout.display == "none"


def test_gaps_infinities_and_maps_are_packed():
    def picture(size):
        z = np.subtract.outer(X, X * size)
        z[0, 0] = np.nan
        line = Line([1, 2, 3], [np.nan, np.inf, 2])
        return Panel(HeatMap(X, X, z, "z"), line, xlabel="x", ylabel="y")

    data = unpack(Explorer(picture, size=SIZE))
    panel = data["frames"][1][0]
    gap, infinite, _ = np.cumsum(data["arrays"][panel["lines"][0]["y"]])
    assert gap == web_view.GAP and web_view.SPAN < infinite < web_view.GAP
    assert data["arrays"][panel["maps"][0]["shade"]][0] == web_view.GAP
    x, y = (np.cumsum(data["arrays"][number]) for number in panel["maps"][0]["contours"][0])
    np.testing.assert_allclose(y, 2 * x + web_view.SPAN / 99, atol=1.5)  # z = 0 where y = 2x


@pytest.mark.parametrize(
    ("scale", "limits", "labels"),
    [
        ("linear", (-0.45, 0.45), "−0.4 −0.2 0 0.2 0.4"),
        ("log", (0.015, 1), "0.02 0.05 0.1 0.2 0.5 1"),
        ("log", (288, 1.2e6), "10³ 10⁴ 10⁵ 10⁶"),
        ("log", (1e-20, 1e-15), "10⁻²⁰ 10⁻¹⁹ 10⁻¹⁸ 10⁻¹⁷ 10⁻¹⁶ 10⁻¹⁵"),
    ],
)
def test_tick_labels(scale, limits, labels):
    assert [label for _, label in ticks(Axis("", scale, limits))] == labels.split()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Slider("Size", [1, 2, 3]), "five or more"),
        (lambda: Slider("Size", [1, 2, 3, 4, 4]), "must all differ"),
        (lambda: Slider("Size", range(5), start=9), "start must be one of"),
        (lambda: Choice("Teacher", ["ReLU"]), "two or more"),
        (lambda: Line([1, 2, 3], [1, 2]), "equally long"),
        (lambda: Line(X, X, color="kernal"), "color must be"),
        (lambda: Guide(), "either x or y"),
        (lambda: Panel(xlabel="x", ylabel="y", yscale="log", ylim=(0, 1)), "ylim must be"),
        (lambda: Explorer(power_law, size=[1, 2]), "Slider or a Choice"),
        (lambda: Explorer(lambda size: X, size=SIZE), "must return a Panel"),
        (lambda: Explorer(power_law, size=Slider("Size", range(3, 8))), "change `start`"),
        (lambda: Explorer(power_law, size=SIZE).figure(size=7), "size must be one of"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()

import base64
import json
import re
import zlib

import numpy as np
import pytest

from iclnb.plotting import (
    Choice,
    Curves,
    Explorer,
    Guide,
    HeatMap,
    Line,
    Panel,
    Slider,
    live_view,
    web_view,
)
from iclnb.plotting.axes import Axis, minor_ticks, ticks

X = np.geomspace(1, 100, 21)
SIZE = Slider("Size", [1, 2, 3, 4, 5])


def power_law(size, power=1):
    if size == 5:
        raise ValueError("Too large; use at most 4.")
    line = Line(X, size * X**power, "law", "kernel")
    return Panel(line, Guide(x=10), xlabel="x", ylabel="y", xscale="log", yscale="log")


def unpack(explorer):
    grid = re.search(r'data-settings="([^"]+)"', explorer._repr_mimebundle_()["text/html"])[1]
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
    slider, picture, *_, message = live_view.widget([SIZE], explorer._frame).children
    before = bytes(picture.value)
    slider.index = 0
    assert bytes(picture.value) != before
    slider.index = 4
    assert "Too large" in message.value and picture.layout.display == "none"


def test_a_live_explorer_reads_off_exact_values_and_follows_the_slider():
    def picture(size):
        curve = Curves(lambda x: size / x, 1, 100).line(label="a < b")
        return Panel(curve, Line([2, 50], [7, 8], style="dots"), xlabel="x", ylabel="y")

    slider, _, x, _, message = live_view.widget(
        [SIZE], Explorer(picture, size=SIZE)._frame
    ).children
    assert message.value == ""
    x.value = "7"
    assert all(text in message.value for text in ("a &lt; b", ">0.4286<", ">7 at 2<"))
    slider.index = 0
    assert ">0.1429<" in message.value
    for x.value, advice in [("1e6", "type a value from"), ("nan", "from"), ("x", "Type a number")]:
        assert advice in message.value and "0.1429" not in message.value


def test_a_live_map_is_read_at_a_computed_cell_and_its_key_covers_nothing():
    def picture(size):
        z = np.subtract.outer([10, 20], [1, 30])
        heat_map = HeatMap([1, 30], [10, 20], z, "z", None, z < 0, "low", "high", "unsure")
        return Panel(heat_map, Guide(x=size, label="size"), xlabel="x", ylabel="y")

    explorer = Explorer(picture, size=SIZE)
    *_, x, y, message = live_view.widget([SIZE], explorer._frame).children
    x.value, y.value = "28", "11"
    assert ">30 (the nearest" in message.value and ">-20; low; unsure<" in message.value
    figure = explorer.figure()
    figure.draw_without_rendering()
    ax = figure.axes[0]
    key = ax.get_legend().get_window_extent()
    assert 0 <= key.y0 and key.y1 <= ax.xaxis.label.get_window_extent().y0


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
    assert data["arrays"][panel["maps"][0]["z"]][0] == web_view.GAP
    x, y = (np.cumsum(data["arrays"][number]) for number in panel["maps"][0]["contours"][0])
    np.testing.assert_allclose(y, 2 * x + web_view.SPAN / 99, atol=2)  # z = 0 where y = 2x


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
        (lambda: Curves(np.sin, 2, 1), "in order"),
        (lambda: Curves(lambda x: x[1:], 0, 1), "one value for each x"),
        (lambda: Curves(lambda x: {"a": x}, 0, 1).line("b"), "key must be one of"),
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


def test_only_log_axes_have_minor_ticks():
    assert minor_ticks(Axis("", "log", (0.75, 3))) == pytest.approx([0.8, 0.9, 1, 2, 3])
    assert minor_ticks(Axis("", "linear", (0.75, 3))) == []


def test_a_triangle_marks_each_place_where_a_line_leaves():
    points = np.array([[0, 0.5], [0.2, 1.5], [0.4, 0.5], [0.6, np.nan], [0.8, -1], [1, -2]])
    found = live_view.exits(points, joined=True)
    np.testing.assert_allclose(found.pop("^"), [[0.1, 1], [0.3, 1]])
    np.testing.assert_allclose(found.pop("v"), [[1, 0]])
    assert not found
    assert len(live_view.exits(points, joined=False)["v"]) == 2


def test_a_reader_waits_only_for_the_settings_visited(monkeypatch):
    monkeypatch.setenv("ICLNB_BUILD", "0")
    sizes = []
    explorer = Explorer(lambda size: sizes.append(size) or power_law(size), size=SIZE)
    slider, *_ = live_view.widget([SIZE], explorer._frame).children
    assert sizes == [3]
    slider.index, slider.index = 3, 2
    assert sizes == [3, 4]
    html = explorer._repr_mimebundle_()["text/html"]
    assert "data:image/png" in html and "Run All Cells" in html and "data-settings" not in html
    live = explorer.figure(size=1).axes[0].get_ylim()
    monkeypatch.setenv("ICLNB_BUILD", "1")
    assert live == Explorer(power_law, size=SIZE).figure(size=1).axes[0].get_ylim()

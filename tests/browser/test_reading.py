"""A small book, used as readers use it: by mouse, keyboard and finger, on paper and on a server."""

import functools
import http.server
import re
import threading

import numpy as np
import pytest
from browser_checks import PHONE, open_page
from playwright.sync_api import expect
from preview import build
from refresh import refresh

pytestmark = pytest.mark.browser
REPOSITORY = "https://github.com/OWNER/NAME"

PAGE = r"""
# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\E': '\mathbb{E}'
# ---

# %% [markdown]
# # Sample
#
# See (46), but not f(46).
#
# $$ \E x = WIDE \tag{45–47} $$

# %%
import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
from iclnb.plotting import *

figure, ax = plt.subplots(figsize=(7.5, 3))
show(figure, alt="Empty axes")
show_live(ipywidgets.Button(), otherwise="Only on the web.")
long_line = "WIDE"

# %%
def power(scale):
    line = Curves(lambda x: scale * x**2, 1, 100).line(None, "law")
    log = {"xscale": "log", "yscale": "log"}
    return Panel(line, xlabel="x", ylabel="y", xlim=(1, 100), ylim=(1, 1e3), **log)

Explorer(power, scale=Slider("Scale", [1, 2, 3, 4, 5000]))

# %%
def plane(tilt):
    x = np.arange(5.0)
    z = tilt * x - x[:, None]
    heat_map = HeatMap(x, x, z, "z", 1, x > 3, below="less", above="more", hatched="unsure")
    return Panel(heat_map, xlabel="x", ylabel="y")

Explorer(plane, tilt=Slider("Tilt", [1, 2, 3.25, 4, 5]))
""".replace("WIDE", " + ".join("abcdefghijklmnopqrstuvwxyz" * 2))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    source = tmp_path_factory.mktemp("book") / "sample.py"
    source.write_text(PAGE.lstrip(), "utf-8")
    refresh(source)
    (built,), warnings = build([source.with_suffix(".ipynb")], source.parent, REPOSITORY)
    assert warnings == []
    return built


@pytest.fixture
def page(browser, path):
    problems = []
    with open_page(browser, path, problems, dark=True) as page:
        yield page
    assert problems == []


def values(explorer):
    return explorer.locator(".explorer-readout b:visible").all_inner_texts()


def test_an_equation_number_previews_its_equation_and_leads_to_it(page):
    link, preview = page.locator("a.cites"), page.locator("#preview")
    expect(link).to_have_text(["(46)"])
    for point_at in (link.hover, link.focus):
        point_at()
        expect(preview).to_contain_text("Equation (46)")
        expect(preview.locator(".preview-maths mjx-container")).to_be_visible()
        page.keyboard.press("Escape")
        expect(preview).to_be_hidden()
    link.click()
    assert page.locator("div.math:target").count() == 1
    assert page.evaluate("checks.tex()") == []


def test_values_are_read_by_mouse_and_keyboard(page):
    curve, plane = page.locator("#explorer-power"), page.locator("#explorer-plane")
    area = curve.locator(".explorer-area")
    area.hover()
    x, y = (float(text.strip("≈ ").replace(",", "")) for text in values(curve))
    assert 5 < x < 15 and y == pytest.approx(3 * x**2, rel=0.015)
    area.press("End")
    assert values(curve) == ["100", "30,000"]  # far above the axes
    assert curve.locator(".explorer-exits path").count() == 1
    assert curve.locator(".explorer-minor path").get_attribute("d").count("M") > 40

    for key in ("End", "ArrowUp"):
        plane.locator(".explorer-area").press(key)
    assert values(plane)[:3] == ["4", "3", "10.00"]
    for part, words in [("readout", {"more", "unsure"}), ("legend", {"less", "more", "unsure"})]:
        text = plane.locator(f".explorer-{part}").inner_text()
        assert set(re.findall("less|more|unsure", text)) == words


def test_a_line_is_drawn_where_its_function_lies(page):
    axes = page.locator("#explorer-power .explorer-plot svg svg")
    size = axes.evaluate("(svg) => [svg.width.baseVal.value, svg.height.baseVal.value]")
    drawn = axes.locator(".explorer-line path").get_attribute("d")
    right, down = (np.array(re.findall(r"[ML](\S+) ([^ML]+)", drawn), dtype=float) / size).T
    # 3 x^2, on two decades of x and three of y.
    assert len(right) > 20 and right[[0, -1]] == pytest.approx([0, 1], abs=1e-3)
    assert 1 - down == pytest.approx(np.log10(3 * (100**right) ** 2) / 3, abs=2e-3)


def test_settings_survive_reload_and_back_and_can_be_shared(page, path):
    slider, shown = (page.locator(f"#explorer-power {part}") for part in ("input", "output"))
    slider.press("End")
    link = page.locator("#explorer-power a").get_attribute("href")
    assert link.endswith("sample.html?power.scale=5000#explorer-power")
    page.reload()
    expect(shown).to_have_text("5,000")
    page.goto("about:blank")
    page.go_back()
    expect(shown).to_have_text("5,000")
    page.locator("#explorer-power button").click()
    assert shown.inner_text() == "3" and page.url == path.as_uri()
    page.goto(link.replace("?", "?plane.tilt=nonsense&"))
    expect(page.locator(".explorer output")).to_have_text(["5,000", "3.25"])


def test_a_finger_drags_sliders_reads_values_and_enlarges_figures(browser, path):
    with browser.new_page(viewport=PHONE, has_touch=True, is_mobile=True, offline=True) as page:
        page.goto(path.as_uri())
        curve = page.locator("#explorer-power")
        curve.locator(".explorer-area").tap()
        assert len(values(curve)) == 2
        curve.locator("input").tap()
        box, touch = curve.locator("input").bounding_box(), page.context.new_cdp_session(page)
        assert box["height"] >= 40
        for kind, part in [("touchStart", 0.5), ("touchMove", 0.3), ("touchMove", 0.01)]:
            point = {"x": box["x"] + part * box["width"], "y": box["y"] + 20}
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        expect(curve.locator("output")).to_have_text("1")

        page.get_by_alt_text("Empty axes").tap()
        assert page.locator("dialog.enlarged img").bounding_box()["width"] >= 750
        page.locator("dialog.enlarged button").tap()
        expect(page.locator("dialog.enlarged")).to_have_count(0)


def test_print_is_light_and_cuts_nothing_off(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 673, "height": 1000})  # A4 within its margins
    assert page.locator("html").get_attribute("data-theme") == "light"
    too_wide = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth + 2).length"
    assert page.locator("html, article :is(pre, div.math)").evaluate_all(too_wide) == 0
    expect(page.locator("#explorer-power")).to_have_css("break-inside", "avoid")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("html").get_attribute("data-theme") == "dark"


def test_a_repository_brings_its_buttons(page):
    links = page.evaluate("[...document.links].map((link) => link.href)")
    assert f"{REPOSITORY}/blob/main/book/sample.ipynb?plain=1" in links
    assert (
        "https://colab.research.google.com/github/OWNER/NAME/blob/main/book/sample.ipynb" in links
    )
    assert "https://mybinder.org/v2/gh/OWNER/NAME/main?urlpath=lab/tree/book/sample.ipynb" in links
    text = page.locator("article").inner_text()
    assert "On Colab" in text and "Only on the web." in text and "Run All Cells" not in text


def test_the_book_works_under_a_sub_path(browser, path):
    site = path.parents[1]
    assert (site / ".nojekyll").exists()
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with browser.new_page() as page:
                answers = []
                page.on("response", lambda answer: answers.append(answer))
                home = f"http://127.0.0.1:{server.server_port}/{site.name}/"
                page.goto(f"{home}search.html?q=sample")
                page.locator("#search-results a").first.click()
                page.locator("#explorer-plane").wait_for()
                page.locator(".dropdown-download-buttons > button").click()
                with page.expect_download() as download:
                    page.locator("a.btn-download-source-button").click()
                assert download.value.suggested_filename == "sample.ipynb"
                served = [one for one in answers if one.url.startswith("http")]
                assert all(one.url.startswith(home) and one.status < 400 for one in served)
        finally:
            server.shutdown()

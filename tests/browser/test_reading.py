"""A small book, used as readers use it: by mouse, keyboard and finger, on paper and on a server."""

import functools
import http.server
import re
import threading
from decimal import Decimal

import numpy as np
import pytest
from browser_checks import DESKTOP, PHONE, open_page, resize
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
# $$ \E x = WIDE \tag{46} $$
#
# Our own (K5) is folded. PUNCTUATED
#
# :::{admonition} More on $x$
# :class: detail dropdown
# PUNCTUATED
#
# $$ \E y = 1 \tag{K5} $$
# :::

# %%
import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
from iclnb.plotting import *

figure, ax = plt.subplots(figsize=(7.5, 3))
show(figure, alt="Empty axes")
show_live(ipywidgets.Button(), otherwise="Only on the web.")
long_line = "WIDE"

# %% tags=["hide-input"]
folded = True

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

# %%
def shapes(height):
    curves = Curves(lambda x: [height * y for y in SHAPES], 1, 3000)
    return Panel(
        *(curves.line(k, f"shape {k}", f"C{k}") for k in range(3)),
        Line([16, 1024], [0.25, 0.6732], color="C0", style="dots"),
        xlabel="x", ylabel="y", xscale="log", ylim=(0, 1),
    )

Explorer(shapes, height=Slider("Height", [0.8, 0.9, 1, 1.1, 1.2]))
"""
# An S-curve, a peak and a kink.
SHAPES = "[x / (x + 40), 1 / (1 + 9 * np.log(x / 70) ** 2), abs(np.log(x / 23)) / 5]"
PAGE = (
    PAGE.replace("WIDE", " + ".join("abcdefghijklmnopqrstuvwxyz" * 2))
    .replace("PUNCTUATED", " ".join(f"Take ${'a' * (n % 7 + 1)}$, ($b$)." for n in range(60)))
    .replace("SHAPES", SHAPES)
)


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


def is_right(shown, value):
    """Whether the value, rounded to the last digit shown, is what is shown or in its range."""
    plain = shown.replace(" × 10", "e").translate(
        str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−", "0123456789--", ",")
    )
    ends = [Decimal(one) for one in plain.split(" to ")]
    return ends[0] <= Decimal(value).quantize(ends[0]) <= ends[-1]


@pytest.mark.parametrize("name", ["46", "K5"])
def test_an_equation_number_previews_its_equation_and_leads_to_it(page, in_sight, name):
    expect(page.locator("a.cites")).to_have_text(["(46)", "(K5)"])
    link, preview = page.locator(f"a.cites-{name}"), page.locator("#preview")
    for point_at in (link.hover, link.focus):
        point_at()
        expect(preview).to_contain_text(f"Equation ({name})")
        expect(preview.locator(".preview-maths mjx-container")).to_be_visible()
        page.keyboard.press("Escape")
        expect(preview).to_be_hidden()
    link.click()
    equation = page.locator(f"#eq-{name}")
    in_sight(equation)
    expect(equation).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
    if name == "46":  # too wide for its number to be seen
        assert "(46)" in equation.evaluate("(e) => getComputedStyle(e, '::before').content")
    assert page.evaluate("checks.tex()") == []


def test_a_keyboard_reader_keeps_their_place(page, in_sight):
    link = page.locator("a.cites-K5")
    link.press("Enter")
    expect(page.locator("#eq-K5")).to_be_focused()
    page.go_back()
    expect(link).to_be_focused()
    in_sight(link)
    page.keyboard.press("Tab")  # past 120 formulas
    expect(page.locator(".toggle-button")).to_be_focused()


def test_a_click_on_the_maths_in_its_title_opens_a_fold(page):
    maths = page.locator(".admonition-title .math")
    maths.scroll_into_view_if_needed()
    box = maths.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#eq-K5")).to_be_visible()


def test_punctuation_stays_on_the_line_of_its_formula(page):
    apart = """(paragraph) => [...paragraph.querySelectorAll("mjx-container")].filter((formula) => {
      const box = formula.getBoundingClientRect(), mark = new Range();
      mark.selectNode(formula.nextSibling ?? formula.parentElement.nextSibling);
      const { top, left } = mark.getClientRects()[0];
      return top >= box.bottom || left < box.left;
    }).length"""
    for size in (DESKTOP, {"width": 700, "height": 700}, PHONE):
        resize(page, size)
        assert page.locator("article p", has_text="Our own").evaluate(apart) == 0


def test_every_digit_of_a_read_out_is_right(page):
    shapes = page.locator("#explorer-shapes")
    readings = shapes.evaluate("""(root) => {
      const area = root.querySelector(".explorer-area"), box = area.getBoundingClientRect();
      return Array.from({ length: box.width }, (_, pixel) => {
        area.dispatchEvent(new PointerEvent("pointermove", { clientX: box.left + pixel }));
        return [...root.querySelectorAll(".explorer-readout b")].map((b) => b.textContent);
      });
    }""")
    shown = []
    for place, *heights, _ in readings:
        x = float(place.replace(",", ""))
        for text, value in zip(heights, eval(SHAPES, {"np": np, "x": x}), strict=True):
            assert not text or is_right(text, value), (x, text, value)
            shown.append(text)
    # Showing less would be right too, but of no use.
    assert np.mean([bool(re.match(r"\d\.\d\d", text)) for text in shown]) > 0.9
    assert {(row[0], row[-1]) for row in readings if row[-1]} == {
        ("16", "0.250"),
        ("1,024", "0.673"),
    }
    assert shapes.locator(".explorer-readout span").last.text_content().strip() == "shape 0 (dots)"


def test_values_are_read_by_mouse_and_keyboard(page):
    curve, plane = page.locator("#explorer-power"), page.locator("#explorer-plane")
    area = curve.locator(".explorer-area")
    area.hover()
    x, y = values(curve)
    assert 5 < float(x) < 15 and is_right(y, 3 * float(x) ** 2)
    area.press("End")
    assert values(curve) == ["100", "3.0 × 10⁴"]  # far above the axes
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
    expect(page.locator(".explorer output")).to_have_text(["5,000", "3.25", "1"])
    notice = page.locator(".explorer-notice:visible")
    expect(notice).to_contain_text("Tilt: the address asks for “nonsense”, which is not on offer.")
    page.locator("#explorer-plane input").press("End")
    expect(notice).to_have_count(0)


def test_a_finger_drags_sliders_reads_values_and_enlarges_figures(browser, path):
    with browser.new_page(viewport=PHONE, has_touch=True, is_mobile=True, offline=True) as page:
        page.goto(path.as_uri())
        curve = page.locator("#explorer-power")
        curve.locator(".explorer-area").tap()
        assert len(values(curve)) == 2
        plot, readout = (
            curve.locator(f".explorer-{n}").bounding_box() for n in ("plot", "readout")
        )
        assert readout["y"] >= plot["y"] + plot["height"]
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
    expect(page.locator("#eq-K5")).to_be_visible()
    expect(page.locator("article :is(.toggle-button, details.hide):visible")).to_have_count(0)
    expect(page.locator("#explorer-power")).to_have_css("break-inside", "avoid")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("html").get_attribute("data-theme") == "dark"


def test_the_notebook_button_saves_the_notebook(page, path):
    page.locator(".dropdown-download-buttons > button").click()
    with page.expect_download() as download:
        page.locator("a.btn-download-source-button").click()
    assert download.value.suggested_filename == "sample.ipynb"
    assert download.value.path().read_bytes() == (path.parents[4] / "sample.ipynb").read_bytes()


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

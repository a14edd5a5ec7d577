"""Every page of the built book works from file://, with no network."""

import re
import socket

import pytest
import yaml
from browser_checks import broken_links, check_page, open_page
from pages import ROOT, sources
from preview import build
from refresh import refresh

pytestmark = pytest.mark.browser
HTML = ROOT / "_build" / "html"
PAGES = [
    path.relative_to(ROOT).with_suffix(".html").as_posix()
    for path in sources(".ipynb") + sources(".md")
]


def problems_of(browser, path):
    assert path.is_file(), "run `make book` first"
    problems = []
    with open_page(browser, path, problems) as page:
        problems += broken_links(page) + page.evaluate("checks.misleading()")
        problems += check_page(page, path)
    return problems


@pytest.mark.parametrize("name", PAGES)
def test_page(browser, name):
    problems = problems_of(browser, HTML / name)
    assert not problems, "\n".join(problems)


def test_front_door_leads_to_the_book_in_the_dark_theme(browser):
    with browser.new_page(color_scheme="dark", offline=True) as page:
        page.goto((HTML / "index.html").as_uri(), wait_until="commit")
        page.locator("html[data-theme=dark] article").wait_for(timeout=120_000)
        assert page.url.endswith("/book/index.html")


def test_without_a_repository_no_button_leads_away():
    if yaml.safe_load((ROOT / "_config.yml").read_text("utf-8"))["repository"]["url"]:
        pytest.skip("_config.yml names a repository")
    text = (HTML / "book" / "setting.html").read_text("utf-8")
    assert "btn-download-source-button" in text
    assert not re.search(r"github\.com|mybinder|colab", text, re.IGNORECASE)


FAULTY_PAGE = r"""
# %% [markdown]
# # Faults
#
# $\frac{1}$ and $\unknown$ and <a href="#nowhere">a link</a>.
#
# <a class="cites cites-45" href="#faults">(45)</a> leads to no equation.
#
# <div class="math" id="eq-46">\[x \tag{47}\]</div>
# <p><span class="math">\(x\)</span>, a comma that is on its own.</p>
#
# <div style="width: 900px">Wide</div>
# <div style="overflow: hidden"><div style="width: 900px">Clipped</div></div>
# <div style="overflow: auto"><div style="width: 900px">Unsigned</div></div>
# <img src="http://127.0.0.1:PORT/picture" alt="Remote">
# <script>throw new Error("on purpose")</script>

# %%
from IPython.display import HTML
from iclnb.plotting import Explorer, Line, Panel, Slider

display(HTML(f"<!-- {'large' * 400_000} -->"))
Explorer(
    lambda used, idle: Panel(Line([0, 1], [0, used]), xlabel="x", ylabel="y", title=str(idle)),
    used=Slider("Used", range(5)),
    idle=Slider("Idle", range(5)),
)

# %%
def coarse(top):
    line = Line([0, 1, 2, 3], [0, 1, 4, top], discrete=True)
    return Panel(line, xlabel="x", ylabel="y", ylim=(0, 10))


Explorer(coarse, top=Slider("Top", [7, 8, 9, 10, 11]))
"""


def test_the_checks_find_each_kind_of_fault(browser, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = tmp_path / "faults.py"
        source.write_text(FAULTY_PAGE.replace("PORT", str(server.getsockname()[1])))
        refresh(source)
        (path,), _ = build([source.with_suffix(".ipynb")], tmp_path)
        script = path.parents[1] / "_static" / "explorer.js"
        script.write_text(
            script.read_text("utf-8").replace("${edges}", '<g class="explorer-exits"/>'), "utf-8"
        )
        found = "\n".join(problems_of(browser, path))
    for fault in [
        "TeX: Missing argument",
        r"undefined macro \unknown",
        "#nowhere",
        "the link to 45 leads elsewhere",
        "eq-46 does not show its number",
        "punctuation may wrap alone",
        "on a phone, too wide: <div> Wide",
        "on a desktop, cut off: <div> Clipped",
        "no sign that it scrolls: <div> Unsigned",
        "coarse at top=11: line 0 leaves by the top with no mark",
        "network request",
        "script error: on purpose",
        "MB",
        "'Idle' does not change",
    ]:
        assert fault in found
    assert "'Used'" not in found

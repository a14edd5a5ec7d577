"""Every page of the built book works from file://, with no network."""

import socket

import pytest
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
        problems += broken_links(page)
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


def test_search_finds_a_page(browser):
    problems = []
    with open_page(browser, HTML / "search.html", problems) as page:
        page.goto(f"{page.url}?q=claim")
        page.locator("#search-results a", has_text="Claim index").first.wait_for()
    assert problems == []


FAULTY_PAGE = r"""
# %% [markdown]
# # Faults
#
# $\frac{1}$ and $\unknown$ and <a href="#nowhere">a link</a>.
#
# <div style="width: 900px">Wide</div>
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
"""


def test_the_checks_find_each_kind_of_fault(browser, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = tmp_path / "faults.py"
        source.write_text(FAULTY_PAGE.replace("PORT", str(server.getsockname()[1])))
        refresh(source)
        (path,), _ = build([source.with_suffix(".ipynb")], tmp_path)
        found = "\n".join(problems_of(browser, path))
    for fault in [
        "TeX: Missing argument",
        r"undefined macro \unknown",
        "#nowhere",
        "too wide for a phone: <div> Wide",
        "network request",
        "script error: on purpose",
        "MB",
        "'Idle' does not change",
    ]:
        assert fault in found
    assert "'Used'" not in found

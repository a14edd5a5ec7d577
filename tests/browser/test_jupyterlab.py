"""The book in a real JupyterLab, started on loopback as `make lab` starts it, on a copy."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError
from pages import BOOK, ROOT
from playwright.sync_api import expect
from refresh import refresh

pytestmark = pytest.mark.browser
PATIENCE = 180  # seconds
NOTEBOOK = "window.jupyterapp.shell.currentWidget"

PAGE = """\
# %% [markdown] tags=["remove-cell"]
# ---
# math:
#   '\\E': '\\mathbb{E}'
# ---

# %% [markdown]
# The mean $\\E x$. See [a later heading](book/primer/warm_up.ipynb#HEADING).

# %% tags=["settings"]
SETTING = 1

# %%
from iclnb.book import check_answer, check_exact

print("the first", "draft")

# %% tags=["check"]
# Check the setting
check_exact("The setting $s$", SETTING, 1)

# %% tags=["answer"]
check_answer(40, 42)

# %% tags=["solution"]
# The solution's code
check_answer(6 * 7, 42, solution=True)

# %% tags=["hide-input"]
import numpy as np
from iclnb.plotting import Curves, Explorer, Panel, Slider


def wave(frequency):
    if frequency == 5:
        raise ValueError("Too fast to draw.")
    curve = Curves(lambda x: np.sin(frequency * x), 0, 6)
    return Panel(curve.line(label="wave"), xlabel="$x$", ylabel="height")


Explorer(wave, frequency=Slider("Frequency", [1, 2, 3, 4, 5]))
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    shutil.copytree(BOOK, root / "book")
    shutil.copy(ROOT / "pyproject.toml", root)
    return root


@pytest.fixture(scope="module")
def address(root, tmp_path_factory):
    home, token = tmp_path_factory.mktemp("jupyter"), secrets.token_hex(16)
    private = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        f"--config={BOOK / '_tools' / 'lab' / 'config.py'}",
        "--no-browser",
        "--allow-root",
        "--expose-app-in-browser",
        "--ip=127.0.0.1",
        "--port=0",
        f"--IdentityProvider.token={token}",
        # These three would contact the internet.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    environment = {k: v for k, v in os.environ.items() if k != "ICLNB_BUILD"} | private
    with subprocess.Popen(command, cwd=root, env=environment) as server:
        try:
            info = home / "RUNTIME" / f"jpserver-{server.pid}.json"
            deadline = time.monotonic() + PATIENCE
            while not (info.exists() and info.stat().st_size):
                assert server.poll() is None and time.monotonic() < deadline, "Lab did not start"
                time.sleep(0.2)
            yield f"{json.loads(info.read_text())['url']}lab/tree/{{}}?reset&token={token}"
        finally:
            server.terminate()


@pytest.fixture
def opened(browser, address):
    @contextmanager
    def opened(path):
        with browser.new_page(viewport={"width": 1280, "height": 1200}) as page:
            page.set_default_timeout(1000 * PATIENCE)
            page.goto(address.format(path))
            page.wait_for_function(f"window.jupyterapp && {NOTEBOOK}?.context?.path === '{path}'")
            if path.endswith(".ipynb"):
                status = f"{NOTEBOOK}.sessionContext.session?.kernel?.status"
                page.wait_for_function(f"{status} === 'idle'")
            yield page
            page.evaluate("window.jupyterapp.serviceManager.sessions.shutdownAll()")

    return opened


@pytest.fixture(scope="module")
def heading():
    """The last plain heading of a long page."""
    text = (BOOK / "primer" / "warm_up.py").read_text("utf-8")
    return re.findall(r"^# ## ([A-Za-z ]+)$", text, re.M)[-1]


@pytest.fixture(scope="module")
def original(tmp_path_factory, heading):
    script = tmp_path_factory.mktemp("page") / "wave.py"
    script.write_text(PAGE.replace("HEADING", heading.replace(" ", "-")))
    refresh(script)
    return script


@pytest.fixture
def wave(root, original):
    shutil.copy(original, root)
    return shutil.copy(original.with_suffix(".ipynb"), root / "wave.ipynb")


def run_all(page):
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
    page.locator("img.widget-image").wait_for()


def save(page):
    page.keyboard.press("Control+s")
    page.wait_for_function(f"!{NOTEBOOK}.context.model.dirty")


def visible(page):
    return page.locator(".jp-NotebookPanel").inner_text()


def outputs(notebook):
    return str([cell.get("outputs") for cell in nbformat.read(notebook, 4).cells])


def test_a_reader_changes_a_setting_runs_explores_saves_and_reopens(opened, wave):
    script = wave.with_suffix(".py")
    before = script.read_text()
    with opened(wave.name) as page:
        page.locator(".iclnb-still img").wait_for()
        page.get_by_text("The solution's code").wait_for()
        assert "6 * 7" not in visible(page) and "%pip" not in visible(page)
        page.locator(".jp-CodeCell .cm-content").first.click()
        page.keyboard.press("Control+End")
        page.keyboard.type(" + 1")
        run_all(page)

        failure = page.locator(".jp-OutputArea-output", has_text="✗ The setting")
        failure.locator(".katex").first.wait_for()
        assert "$" not in failure.inner_text() and "Traceback" not in visible(page)
        assert visible(page).count("Not yet") == 1 and "Right" not in visible(page)
        assert "6 * 7" not in visible(page)
        expect(page.locator(".iclnb-still")).to_be_hidden()

        picture, handle = page.locator("img.widget-image"), page.locator(".noUi-handle")
        first = picture.screenshot()
        page.get_by_label("Read off values").fill("0.5")
        page.get_by_role("cell", name="0.9975").wait_for()  # sin(3 x)
        handle.press("ArrowRight")
        page.get_by_role("cell", name="0.9093").wait_for()  # sin(4 x)
        assert picture.screenshot() != first
        handle.press("ArrowRight")
        page.locator(".widget-htmlmath", has_text="Too fast to draw.").wait_for()
        expect(picture).to_be_hidden()
        save(page)
    assert "✗ **The setting" in outputs(wave) and script.read_text() == before

    with opened(wave.name) as page:
        page.locator(".iclnb-still img").wait_for()
        page.get_by_text("✗ The setting").wait_for()
        expect(page.get_by_text("model not found")).to_be_hidden()
    # The edit is the one that a refresh runs, and there the check still fails.
    with pytest.raises(CellExecutionError, match="The setting"):
        refresh(wave)


def test_a_save_writes_new_outputs_and_never_another_file(opened, root, wave):
    own = [root / "analysis.py", root / "book" / "analysis.py"]
    for script in own:
        script.write_text("# %%\nprint('my own work')\n")
    wave.with_suffix(".py").write_text("# %%\nprint('a newer draft')\n")
    wave.write_text(wave.read_text("utf-8").replace("the first draft", "stale"), "utf-8")
    before = {path: path.read_bytes() for path in root.rglob("*.py")}
    with opened(wave.name) as page:
        run_all(page)
        save(page)
        assert "the first draft" in outputs(wave)
        for script in own:
            name = script.with_suffix(".ipynb").relative_to(root).as_posix()
            page.keyboard.press("Control+Shift+S")
            page.locator(".jp-Dialog input").fill(name)
            page.locator(".jp-Dialog .jp-mod-accept").click()
            page.wait_for_function(f"{NOTEBOOK}?.context?.path === '{name}'")
            assert "the first draft" in outputs(root / name)
    assert {path: path.read_bytes() for path in root.rglob("*.py")} == before


def test_a_link_lands_on_its_heading(opened, wave, heading):
    with opened(wave.name) as page:
        page.locator(".katex", has_text="E").last.wait_for()
        page.locator("a[href*='/files/']", has_text="a later heading").click()
        expect(page.get_by_role("heading", name=heading)).to_be_in_viewport()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("reference/claims", "checked"),
        ("package/api", "iclnb.predict"),
        ("package/performance", "benchmark"),
    ],
)
def test_reference_pages_can_be_read(opened, name, text):
    with opened(f"book/{name}.md") as page:
        view = page.locator(".jp-MarkdownViewer")
        view.get_by_text(text).first.wait_for()
        assert not re.search("eval-rst|autoclass|Unknown Directive", view.inner_text())


def test_the_claim_index_leads_to_a_cell(opened):
    with opened("book/reference/claims.md") as page:
        link = page.locator(".jp-MarkdownViewer a[href*='/files/']", has_text="checked").first
        cell = link.get_attribute("href").partition("#cell-id=")[2]
        link.click()
        page.wait_for_function(f"{NOTEBOOK}?.content.activeCell?.model.id === '{cell}'")
        expect(page.locator(".jp-Cell.jp-mod-active")).to_be_in_viewport()

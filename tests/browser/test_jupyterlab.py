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

import pytest
from pages import BOOK, ROOT
from playwright.sync_api import expect
from refresh import refresh

pytestmark = pytest.mark.browser
PATIENCE = 180  # seconds
NOTEBOOK = "window.jupyterapp.shell.currentWidget"

PAGE = """\
# %%
print("the first", "draft")

# %% tags=["solution"]
print("the", "secret")

# %% tags=["hide-input"]
import numpy as np
from iclnb.plotting import Explorer, Line, Panel, Slider


def wave(frequency):
    if frequency == 5:
        raise ValueError("Too fast to draw.")
    x = np.linspace(0, 6, 100)
    return Panel(Line(x, np.sin(frequency * x), "wave"), xlabel="$x$", ylabel="height")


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
                wait_until_idle(page)
            yield page

    return opened


@pytest.fixture
def wave(root, request):
    script = root / f"{request.node.name}.py"
    script.write_text(PAGE)
    refresh(script)
    return script.with_suffix(".ipynb")


def wait_until_idle(page):
    page.wait_for_function(f"{NOTEBOOK}.sessionContext.session?.kernel?.status === 'idle'")


def run_all(page):
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
    wait_until_idle(page)


def save(page):
    page.evaluate(f"{NOTEBOOK}.context.save()")


def both(notebook):
    return notebook.read_bytes(), notebook.with_suffix(".py").read_bytes()


def test_live_slider_redraws_its_picture(opened, wave):
    with opened(wave.name) as page:
        run_all(page)
        picture, handle = page.locator("img.widget-image"), page.locator(".noUi-handle")
        before = picture.screenshot()
        address = picture.get_attribute("src")

        handle.press("ArrowRight")
        expect(picture).not_to_have_attribute("src", address, timeout=1000 * PATIENCE)
        assert picture.screenshot() != before

        handle.press("ArrowRight")
        page.locator(".widget-html", has_text="Too fast to draw.").wait_for()
        expect(picture).to_be_hidden()


def test_edit_save_refresh_and_reopen(opened, wave):
    def still_picture_and_folded_solution(page):
        page.locator(".iclnb-still img").wait_for()
        expect(page.get_by_text("model not found")).to_be_hidden()
        expect(page.get_by_text("the secret")).to_be_hidden()

    with opened(wave.name) as page:
        still_picture_and_folded_solution(page)
        page.locator(".jp-CodeCell .cm-content").first.click()
        page.keyboard.press("Control+End")
        page.keyboard.type("; print(6 * 7)")
        run_all(page)
        page.locator("img.widget-image").wait_for()
        save(page)
        page.evaluate(f"{NOTEBOOK}.sessionContext.shutdown()")
    assert "print(6 * 7)" in wave.with_suffix(".py").read_text()
    with opened(wave.name) as page:
        still_picture_and_folded_solution(page)

    script = wave.with_suffix(".py")
    script.write_text(script.read_text().replace("first", "second"))
    refresh(wave)
    with opened(wave.name) as page:
        page.locator(".jp-OutputArea-output", has_text="the second draft\n42").wait_for()
        still_picture_and_folded_solution(page)


def test_reading_a_page_changes_neither_file(opened, root):
    path = "book/primer/warm_up.ipynb"
    before = both(root / path)
    with opened(path) as page:
        save(page)
    assert both(root / path) == before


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
        page.locator(".jp-MarkdownViewer a", has_text="checked").first.click()
        page.wait_for_function(f"{NOTEBOOK}.context.path.endsWith('.ipynb')")

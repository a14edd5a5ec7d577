"""An explorer answers its slider in a real JupyterLab, which the test starts on loopback."""

import json
import os
import secrets
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect
from refresh import METADATA

pytestmark = pytest.mark.browser
PATIENCE = 180  # seconds

CELL = """\
import numpy as np
from iclnb.plotting import Explorer, Line, Panel, Slider

def wave(frequency):
    if frequency == 5:
        raise ValueError("Too fast to draw.")
    x = np.linspace(0, 6, 100)
    return Panel(Line(x, np.sin(frequency * x), "wave"), xlabel="$x$", ylabel="height")

Explorer(wave, frequency=Slider("Frequency", [1, 2, 3, 4, 5]))
"""


@pytest.fixture
def notebook_url(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=METADATA)
    nbformat.write(notebook, tmp_path / "wave.ipynb")
    token = secrets.token_hex(16)
    private = {
        f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    options = [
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
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | private) as server:
        try:
            info = tmp_path / "RUNTIME" / f"jpserver-{server.pid}.json"
            deadline = time.monotonic() + PATIENCE
            while not (info.exists() and info.stat().st_size):
                assert server.poll() is None and time.monotonic() < deadline, "Lab did not start"
                time.sleep(0.2)
            yield f"{json.loads(info.read_text())['url']}lab/tree/wave.ipynb?token={token}"
        finally:
            server.terminate()


def test_live_slider_redraws_its_picture(browser, notebook_url):
    with browser.new_page() as page:
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(notebook_url)
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
        page.wait_for_function(f"{session}?.kernel?.status === 'idle'")
        page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        picture, handle = page.locator("img.widget-image"), page.locator(".noUi-handle")
        before = picture.screenshot()
        address = picture.get_attribute("src")

        handle.press("ArrowRight")
        expect(picture).not_to_have_attribute("src", address, timeout=1000 * PATIENCE)
        assert picture.screenshot() != before

        handle.press("ArrowRight")
        page.locator(".widget-html", has_text="Too fast to draw.").wait_for()
        expect(picture).to_be_hidden()

"""`pytest --nbval`, set up as for the book, fails on a real change and forgives rounding."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from nbclient.exceptions import CellExecutionError
from pages import BOOK, ROOT
from refresh import refresh

# Each cell after the first depends on a file, as a chapter depends on the package.
PAGE = """\
# %%
import os

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from iclnb.plotting import Explorer, Line, Panel, Slider, show

value = float(open(os.environ["VALUE_FILE"]).read())
x = np.linspace(0, 1, 50)


# %%
assert abs(value - 2) < 0.01

# %%
print(f"{value:.3f}, which is {2 - value:.3f} short")

# %%
Markdown(f"The value is {value:.3f}.")

# %%
fig, ax = plt.subplots()
ax.plot(x, x**value)
show(fig, alt="A parabola.", caption="It rises.")

# %%
Explorer(
    lambda height: Panel(Line(x, height * x**value), xlabel="x", ylabel="y"),
    height=Slider("Height", [1, 2, 3, 4, 5]),
)
"""
COARSE_PAGE = """\
# %%
import os

import numpy as np
from iclnb.plotting import Explorer, Line, Panel, Slider

x = np.linspace(0, 1, int(open(os.environ["VALUE_FILE"]).read()))
explorer = Explorer(
    lambda power: Panel(Line(x, x**power), xlabel="x", ylabel="y"),
    power=Slider("Power", [1, 2, 3, 4, 5]),
)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    shutil.copy(BOOK / "conftest.py", folder)
    for tool in ("kernels.py", "accuracy.py"):
        shutil.copy(BOOK / "_tools" / tool, folder)
    shutil.copy(ROOT / "pyproject.toml", folder)
    (folder / "page.py").write_text(PAGE)
    (folder / "value.txt").write_text("2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VALUE_FILE", str(folder / "value.txt"))
        refresh(folder / "page.py")
        yield folder


def run_nbval(folder, value, page="page.ipynb"):
    (folder / "value.txt").write_text(value)
    # -rN drops the closing summary, which repeats each message in full if $CI is set.
    command = [sys.executable, "-m", "pytest", "--nbval", "-v", "-rN", "--color=no", page]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return re.findall(r"Cell \d+ (PASSED|FAILED)", report), report


@pytest.mark.skipif(os.name != "posix", reason="only POSIX has socket files")
def test_refresh_and_nbval_use_no_port_that_could_be_taken(folder):
    cell = "assert get_ipython().kernel.parent.transport == 'ipc'"
    (folder / "sockets.py").write_text(f"# %%\n{cell}\n")
    refresh(folder / "sockets.py")
    outcomes, report = run_nbval(folder, "2", "sockets.ipynb")
    assert outcomes == ["PASSED"], report


def test_a_badly_sampled_curve_fails_in_a_refresh_and_under_nbval(folder):
    (folder / "coarse.py").write_text(COARSE_PAGE)
    (folder / "value.txt").write_text("50")
    refresh(folder / "coarse.py")
    outcomes, report = run_nbval(folder, "4", "coarse.ipynb")
    assert outcomes == ["FAILED"] and "of the axis away from its curve" in report, report
    with pytest.raises(CellExecutionError, match="of the axis away from its curve"):
        refresh(folder / "coarse.py")


def test_rounding_passes(folder):
    outcomes, report = run_nbval(folder, "2.00001")
    assert outcomes == ["PASSED"] * 6, report


def test_assert_number_prose_figure_and_explorer_each_fail(folder):
    outcomes, report = run_nbval(folder, "2.1")
    assert outcomes == ["PASSED"] + ["FAILED"] * 5, report
    assert report.count("Cell 4: A stored figure is stale") == 1
    assert report.count("Cell 5: A stored figure is stale") == 1


def test_refresh_repeats_itself_and_keeps_the_notebook_when_a_cell_fails(folder):
    stored = (folder / "page.ipynb").read_bytes()
    (folder / "value.txt").write_text("2")
    refresh(folder / "page.py")
    assert (folder / "page.ipynb").read_bytes() == stored
    (folder / "value.txt").write_text("3")
    with pytest.raises(CellExecutionError):
        refresh(folder / "page.py")
    assert (folder / "page.ipynb").read_bytes() == stored

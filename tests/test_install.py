"""The package works once installed, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# Dependencies and the build backend come from this environment, so no network is needed.
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]

USE = """
import sys
from iclnb import KernelLearner, Problem, predict

problem = Problem(d=4, n_tasks=3, n_prompts=2000, context=64)
theory = predict(problem, KernelLearner())
assert not {"torch", "sympy", "matplotlib"} & sys.modules.keys()

from iclnb import simulate

trained = simulate(problem, KernelLearner(), seed=0, n_test=1024, progress=False)
assert 0 < theory.memorization < 0.5 and 0 < trained.memorization < 0.5

from iclnb.plotting import Explorer, Line, Panel, Slider

explorer = Explorer(
    lambda a: Panel(Line([0, 1], [0, a]), xlabel="x", ylabel="y"), a=Slider("Slope", range(5))
)
assert "function startExplorer" in explorer._repr_mimebundle_()["text/html"]
for name, module in list(sys.modules.items()):
    assert name.split(".")[0] != "iclnb" or module.__file__.startswith(sys.argv[1]), module
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def package_files(folder):
    files = (path for path in (folder / "iclnb").rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_package_predicts_trains_and_draws(route, tmp_path):
    # Build from a copy, so that the checkout stays clean and need not be a git repository.
    source, target = tmp_path / "source", tmp_path / "target"
    shutil.copytree(ROOT / "iclnb", source / "iclnb", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ["pyproject.toml", "README.md", ".gitignore"]:
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip"]
    if route == "wheel":
        run(*pip, "wheel", *OFFLINE, "--wheel-dir", tmp_path, source)
        (requirement,) = tmp_path.glob("iclnb-*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]]:
            run(*git, *step)
        requirement = f"git+{source.as_uri()}"
    run(*pip, "install", *OFFLINE, "--target", target, requirement)

    assert package_files(target) == package_files(source)
    run(
        sys.executable,
        "-c",
        USE,
        target,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(target)},
    )

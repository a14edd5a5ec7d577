"""Folders of every released format open whole. Never make their fixtures again."""

import contextlib
import dataclasses
import itertools
import json
import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import version_1_recipe as recipe
import version_2_recipe
from pandas.testing import assert_frame_equal
from sweep_tools import contents

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    predict,
    read_sweep,
    sweep,
)
from iclnb.sweeps.folder import Folder

HERE = Path(__file__).parent
SCRIPTS = HERE.parents[1] / "book" / "_scripts"
PROBLEM = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
OVER = {"n_prompts": [20, 300]}


def copy(name, tmp_path):
    return shutil.copytree(HERE / name, tmp_path / "run")


def open_version_1(folder):
    """The calls that made `version_1`."""
    learners = [KernelLearner(), FeatureLearner(readout_prompts=64), LinearAttention()]
    custom = KernelLearner(features=np.tanh, name="custom")
    return (
        sweep(PROBLEM, learners, OVER, seeds=[0], out=folder, n_test=64),
        sweep(PROBLEM, custom, OVER, seeds=[0], methods=[], out=folder, n_test=64),
    )


def open_version_1_modules(folder):
    with pytest.warns(RuntimeWarning, match="'positional' .* not its forward"):
        return recipe.run(folder)


FIXTURES = {
    "version_1": (open_version_1, PROBLEM),
    "version_1_modules": (open_version_1_modules, recipe.PROBLEM),
    "version_2": (version_2_recipe.run, version_2_recipe.PROBLEM),
}


@pytest.mark.parametrize("name", FIXTURES)
def test_a_folder_opens_whole_and_unchanged_and_then_grows(name, tmp_path, computed):
    (reopen, problem), folder = FIXTURES[name], copy(name, tmp_path)
    before = contents(folder)
    tables = reopen(folder)
    stored = pd.read_csv(folder / "table.csv")
    assert sorted(pd.concat(tables).generalization) == sorted(stored.generalization)
    assert not computed and contents(folder) == before and not (folder / ".scratch").exists()

    rows = read_sweep(folder)
    sweep(problem, LinearAttention(name="zz"), {}, out=folder)
    assert_frame_equal(read_sweep(folder)[:-1], rows, check_exact=True, check_dtype=False)
    assert set(pd.read_csv(folder / "table.csv").format_version) == {2}
    assert all(map(pd.DataFrame.equals, reopen(folder), tables)) and len(computed) == 1


def test_version_1_holds_what_the_theory_gives(tmp_path):
    table, _ = open_version_1(copy("version_1", tmp_path))
    direct = predict(PROBLEM.replace(n_prompts=20), KernelLearner())
    assert table.generalization[0] == pytest.approx(direct.generalization)


@pytest.mark.parametrize("migrated", [False, True])
def test_version_1_still_refuses_namesakes(migrated, tmp_path):
    folder = copy("version_1_modules", tmp_path)
    if migrated:
        sweep(
            recipe.PROBLEM, LinearAttention(), {"teacher": {"paper": PROBLEM.teacher}}, out=folder
        )
    with pytest.raises(ValueError, match="another teacher"):
        sweep(PROBLEM, LinearAttention(), {}, out=folder)
    for change in ({"build": recipe.Attention}, {"weight_decay": 0}, {"steps": 7}):
        learner = dataclasses.replace(recipe.MODULES[0], **change)
        with pytest.raises(ValueError, match="other settings"):
            sweep(recipe.PROBLEM, learner, {}, [0], [], folder)


def test_a_users_column_is_kept_though_version_2_takes_its_name(tmp_path):
    path = copy("version_1", tmp_path) / "table.csv"
    pd.read_csv(path).assign(teacher="Eq. (24)").to_csv(path, index=False, sep=";")
    sweep(PROBLEM, LinearAttention(name="zz"), {}, out=path.parent)
    table = read_sweep(path.parent)
    assert set(table.teacher) == {"default"} and set(table["teacher (yours)"][:-1]) == {"Eq. (24)"}


def test_a_folder_that_version_1_put_under_a_tilde_opens(tmp_path, monkeypatch, computed):
    shutil.copytree(HERE / "version_1", tmp_path / "~" / "run")
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    open_version_1("~/run")
    assert not computed


def test_a_kill_at_any_step_of_the_migration_loses_nothing(tmp_path, monkeypatch):
    """A copy of the folder, taken round each change to it, is what a kill would leave."""
    folder, copies, numbers = copy("version_1", tmp_path), [], itertools.count()
    tables = open_version_1(folder)

    def watched(change):
        def with_copies(*args, **kwargs):
            copies.append(shutil.copytree(folder, tmp_path / str(next(numbers))))
            change(*args, **kwargs)

        return with_copies

    grow = (PROBLEM, KernelLearner(), {"d": [5]})
    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        sweep(*grow, out=folder)

    def state(left):
        version = json.loads((left / "sweep.json").read_text())["format_version"]
        return version, len(list(left.glob("unmerged*"))), len(pd.read_csv(left / "table.csv"))

    assert set(map(state, copies)) >= {(1, 0, 14), (2, 0, 14), (2, 1, 14), (2, 1, 15)}
    for left in copies:
        assert all(map(pd.DataFrame.equals, open_version_1(left), tables))
        sweep(*grow, out=left)
        assert contents(left) == contents(folder)


@pytest.mark.parametrize(
    "script",
    [
        "figure2",
        "figure2_seeds",
        "figure4",
        "figure6",
        "finite_size",
        "finite_size_misses",
        "large_d",
        "open_questions",
    ],
)
def test_the_books_stored_runs_are_not_computed_again(script, monkeypatch):
    reads, read = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda self: reads.append(self.path) or read(self))
    monkeypatch.setattr(Folder, "create", lambda self: pytest.fail(f"{self.path} lacks points"))
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.setattr("sys.argv", [script])
    with contextlib.suppress(SystemExit):
        runpy.run_path(str(SCRIPTS / f"{script}.py"), run_name="__main__")
    assert reads and all((path / "table.csv").exists() for path in reads)

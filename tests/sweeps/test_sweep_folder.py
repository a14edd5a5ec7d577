"""A sweep's folder: resuming, refusing foreign results, and surviving damage."""

import errno
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, Teacher, predict, sweep
from iclnb.sweeps import jobs

PROBLEM = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
KERNEL = KernelLearner()
OVER = {"n_prompts": [20, 300]}


@pytest.fixture
def computed(monkeypatch):
    """The points that are computed, as opposed to read, from here on."""
    points, attempt = [], jobs._attempt

    def recorded(solve, task):
        points.append(task.point)
        return attempt(solve, task)

    monkeypatch.setattr(jobs, "_attempt", recorded)
    return points


@pytest.fixture
def folder(tmp_path):
    sweep(PROBLEM, KERNEL, OVER, out=tmp_path / "run")
    return tmp_path / "run"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_second_run_reads_the_same_table_and_an_extension_adds_to_it(tmp_path, computed):
    first = sweep(PROBLEM, KERNEL, OVER, seeds=[0], out=tmp_path, n_test=64)
    assert len(computed) == 4
    again = sweep(PROBLEM, KERNEL, OVER, seeds=[0], out=tmp_path, n_test=64)
    assert len(computed) == 4
    assert_frame_equal(again, first, check_exact=True)

    extension = sweep(PROBLEM, KERNEL, {"n_prompts": [300, 50]}, [0], out=tmp_path, n_test=64)
    assert len(computed) == 6
    assert set(extension.n_prompts) == {50, 300}
    assert len(pd.read_csv(tmp_path / "table.csv")) == 6


def test_the_table_is_stored_at_full_precision_and_pandas_reads_it(tmp_path):
    learner = KernelLearner(name='degrees 1, 2 ("σ")')
    over = {"n_prompts": [20, np.inf], "noise": [0.1 + 0.2]}
    table = sweep(PROBLEM, learner, over, out=tmp_path)
    stored = pd.read_csv(tmp_path / "table.csv")
    assert list(stored) == [*table, "n_test", "format_version"]
    assert_frame_equal(stored[list(table)].astype({"seed": "Int64"}), table, rtol=1e-12, atol=0)
    assert_frame_equal(sweep(PROBLEM, learner, over, out=tmp_path), table, check_exact=True)


def test_infinite_and_undefined_results_are_stored(tmp_path, monkeypatch, computed):
    result = type("Result", (), dict.fromkeys(jobs.RESULTS, np.inf) | {"r": np.nan})
    monkeypatch.setattr(jobs, "predict", lambda *args, **kwargs: result)
    for _ in range(2):
        row = sweep(PROBLEM, KERNEL, {}, out=tmp_path).iloc[0]
        assert row.generalization == np.inf and np.isnan(row.r)
    assert len(computed) == 1


def test_the_files_do_not_depend_on_the_order_of_work(tmp_path):
    learners = [KERNEL, LinearAttention()]
    sweep(PROBLEM, learners, {"d": [4, 10], "n_prompts": [20, 300]}, out=tmp_path / "a")
    for learner in learners[::-1]:
        sweep(PROBLEM, learner, {"n_prompts": [300, 20], "d": [10, 4]}, out=tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_folder_is_fit_for_git(folder):
    assert set(os.listdir(folder)) == {"sweep.json", "table.csv", ".scratch"}
    assert (folder / ".scratch" / ".gitignore").read_text() == "*\n"
    assert not any(str(folder.parent).encode() in text for text in contents(folder).values())


def test_n_test_identifies_a_training_run_but_not_a_prediction(tmp_path, computed):
    for n_test in (64, 128, 64):
        sweep(PROBLEM, KERNEL, {}, seeds=[0], out=tmp_path, n_test=n_test)
    assert [point.n_test for point in computed] == [None, 64, 128]


def test_another_processors_rounding_makes_no_new_points(tmp_path, computed):
    for noise, slope in [(0.1, 1.0), (np.nextafter(0.1, 1), 1 + 1e-9)]:
        teacher = Teacher(lambda z, slope=slope: np.tanh(slope * z), normalize=True)
        sweep(PROBLEM.replace(teacher=teacher), KERNEL, {"noise": [noise]}, out=tmp_path)
    assert len(computed) == 1


def test_another_teacher_is_refused(tmp_path):
    first, second = (
        PROBLEM.replace(teacher=Teacher(lambda z, a=a: np.tanh(a * z), normalize=True))
        for a in (1.0, 1.01)
    )
    sweep(first, KERNEL, OVER, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="another teacher"):
        sweep(second, LinearAttention(), {"d": [5]}, out=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("d", [4, 5])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (KERNEL, KernelLearner(degrees=(1,))),
        (KERNEL, LinearAttention(name="kernel")),
        (KERNEL, KernelLearner(features=np.tanh)),
        (KernelLearner(features=lambda x: np.sin(x)), KernelLearner(features=lambda x: np.cos(x))),
        (FeatureLearner(readout_prompts=16), FeatureLearner(readout_prompts=17)),
        (FeatureLearner(readout_prompts=16), FeatureLearner(np.tanh, readout_prompts=16)),
    ],
)
def test_a_namesake_with_other_settings_is_refused(first, second, d, tmp_path):
    trained = isinstance(first, KernelLearner) and first.features is not None
    routes = {"seeds": [0], "methods": [], "n_test": 64} if trained else {}
    sweep(PROBLEM, first, {}, out=tmp_path, **routes)
    with pytest.raises(ValueError, match=f"named '{first.name}' with other settings"):
        sweep(PROBLEM, second, {"d": [d]}, out=tmp_path, **routes)


def test_a_namesake_that_arrives_during_the_run_is_refused(tmp_path, monkeypatch):
    def after_a_rival(*args, **kwargs):
        monkeypatch.undo()
        sweep(PROBLEM, KernelLearner(degrees=(1,)), {"n_prompts": [7]}, out=tmp_path)
        return predict(*args, **kwargs)

    monkeypatch.setattr(jobs, "predict", after_a_rival)
    with pytest.raises(ValueError, match="other settings"):
        sweep(PROBLEM, KERNEL, {}, out=tmp_path)
    assert list(pd.read_csv(tmp_path / "table.csv").n_prompts) == [7]


def test_a_point_that_another_run_stores_meanwhile_is_not_trained_again(tmp_path, monkeypatch):
    trained, attempt = [], jobs._attempt

    def with_a_rival(solve, task):
        trained.append(task.problem.n_prompts)
        if task.problem.n_prompts == 20:
            sweep(PROBLEM, KERNEL, {"n_prompts": [300]}, [0], [], tmp_path, n_test=64)
        return attempt(solve, task)

    monkeypatch.setattr(jobs, "_attempt", with_a_rival)
    assert len(sweep(PROBLEM, KERNEL, OVER, [0], [], tmp_path, n_test=64)) == 2
    assert trained == [20, 300]


def test_deleting_a_learners_rows_frees_its_name(folder):
    table = folder / "table.csv"
    table.write_text(table.read_text().splitlines(keepends=True)[0])
    sweep(PROBLEM, KernelLearner(degrees=(1,)), OVER, out=folder)
    with pytest.raises(ValueError, match="other settings"):
        sweep(PROBLEM, KERNEL, OVER, out=folder)


def test_a_full_disk_names_the_file_and_keeps_what_is_stored(folder, monkeypatch):
    before, fsync = contents(folder), os.fsync

    def room_for_small_files_only(descriptor):
        if os.fstat(descriptor).st_size > 100:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", room_for_small_files_only)
        with pytest.raises(OSError, match=r"No space left.*table\.csv") as raised:
            sweep(PROBLEM, KERNEL, {"n_prompts": [50]}, out=folder)
    assert raised.value.errno == errno.ENOSPC
    assert contents(folder) == before
    assert not list(folder.rglob("*.tmp"))
    sweep(PROBLEM, KERNEL, {"n_prompts": [50]}, out=folder)
    assert len(pd.read_csv(folder / "table.csv")) == 3


def test_ctrl_c_keeps_the_finished_points(tmp_path, monkeypatch):
    def interrupted_at_300(problem, *args, **kwargs):
        if problem.n_prompts == 300:
            raise KeyboardInterrupt
        return predict(problem, *args, **kwargs)

    monkeypatch.setattr(jobs, "predict", interrupted_at_300)
    with pytest.raises(KeyboardInterrupt):
        sweep(PROBLEM, KERNEL, OVER, out=tmp_path)
    assert list(pd.read_csv(tmp_path / "table.csv").n_prompts) == [20]


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[:-3],
    "zeroed": lambda data: data[:-40] + bytes(40),
    "not text": lambda data: b"\xff\xfe" + data,
    "merge conflict": lambda data: data + b"<<<<<<< HEAD\n",
    "another file": lambda data: b"[1, 2]\n",
    "garbled number": lambda data: data.replace(b"0.", b"0.x", 1),
}


@pytest.mark.parametrize("name", ["table.csv", "sweep.json"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_and_left_alone(folder, name, damage):
    path = folder / name
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    before = contents(folder)
    with pytest.raises(ValueError, match=re.escape(str(path)) + ".* damaged"):
        sweep(PROBLEM, KERNEL, {"n_prompts": [50]}, out=folder)
    assert contents(folder) == before


def test_rows_without_their_record_are_refused(folder):
    (folder / "sweep.json").unlink()
    with pytest.raises(ValueError, match=r"sweep\.json is missing"):
        sweep(PROBLEM, KERNEL, OVER, out=folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "sweep.json").write_text(json.dumps({"format_version": 2}))
    (folder / "table.csv").write_text("other,columns\n")
    with pytest.raises(ValueError, match=r"sweep\.json has format version 2.*Upgrade"):
        sweep(PROBLEM, KERNEL, OVER, out=folder)


def test_windows_line_endings_are_read(folder, computed):
    for name, text in contents(folder).items():
        (folder / name).write_bytes(text.replace(b"\n", b"\r\n"))
    assert len(sweep(PROBLEM, KERNEL, OVER, out=folder)) == 2
    assert not computed


def test_a_version_1_folder_opens_and_grows(tmp_path, computed):
    """The call below made `version_1`. Never regenerate it: users hold folders like it."""
    folder = shutil.copytree(Path(__file__).with_name("version_1"), tmp_path / "run")
    before = contents(folder)
    learners = [KERNEL, FeatureLearner(readout_prompts=64), LinearAttention()]
    custom = [KernelLearner(features=np.tanh, name="custom")]

    table = sweep(PROBLEM, learners, OVER, seeds=[0], out=folder, n_test=64)
    assert len(table) == 12
    assert len(sweep(PROBLEM, custom, OVER, seeds=[0], methods=[], out=folder, n_test=64)) == 2
    assert not computed
    assert contents(folder) == before and not (folder / ".scratch").exists()
    assert table.generalization[0] == pytest.approx(
        predict(PROBLEM.replace(n_prompts=20), KERNEL).generalization
    )

    sweep(PROBLEM, KERNEL, {"d": [5]}, out=folder)
    old, new = (set(files["table.csv"].splitlines()) for files in (before, contents(folder)))
    assert old < new and len(new) == len(old) + 1

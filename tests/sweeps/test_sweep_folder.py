"""A sweep's folder: resuming, refusing foreign results, and surviving damage."""

import errno
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from pandas.testing import assert_frame_equal
from sweep_tools import contents

import iclnb
from iclnb import KernelLearner, LinearAttention, Problem, Teacher, predict, read_sweep, sweep
from iclnb.simulation.attention.design import Design
from iclnb.sweeps import folder as storage
from iclnb.sweeps import jobs

PROBLEM = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
KERNEL = KernelLearner()
OVER = {"n_prompts": [20, 300]}


@pytest.fixture
def folder(tmp_path):
    sweep(PROBLEM, KERNEL, OVER, out=tmp_path / "run")
    return tmp_path / "run"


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
    assert list(stored)[: table.shape[1]] == list(table)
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
    assert [point.cells["n_test"] for point in computed] == [None, 64, 128]


def test_another_processors_rounding_makes_no_new_points(tmp_path, computed):
    for noise, slope in [(0.1, 1.0), (np.nextafter(0.1, 1), 1 + 1e-9)]:
        teacher = Teacher(lambda z, slope=slope: np.tanh(slope * z), normalize=True)
        sweep(PROBLEM.replace(teacher=teacher), KERNEL, {"noise": [noise]}, out=tmp_path)
    assert len(computed) == 1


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

    def with_a_rival(solve, point):
        trained.append(point.problem.n_prompts)
        if point.problem.n_prompts == 20:
            sweep(PROBLEM, KERNEL, {"n_prompts": [300]}, [0], [], tmp_path, n_test=64)
        return attempt(solve, point)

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
        with pytest.raises(OSError, match=r"No space left.*\.csv") as raised:
            sweep(PROBLEM, KERNEL, {"n_prompts": [50]}, out=folder)
    assert raised.value.errno == errno.ENOSPC
    assert contents(folder) == before
    assert not list(folder.rglob("*.partial"))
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
    (folder / "sweep.json").write_text(json.dumps({"format_version": 5}))
    (folder / "table.csv").write_text("other,columns\n")
    with pytest.raises(ValueError, match=r"sweep\.json has format version 5.*Upgrade"):
        sweep(PROBLEM, KERNEL, OVER, out=folder)


def test_a_home_folder_is_expanded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    sweep(PROBLEM, KERNEL, OVER, out="~/runs")
    assert os.listdir() == ["home"] and len(read_sweep(tmp_path / "home" / "runs")) == 2


def test_a_folder_records_what_wrote_it(tmp_path):
    sweep(PROBLEM, KERNEL, {}, methods=["finite"], out=tmp_path)
    assert list(read_sweep(tmp_path).written_by) == [f"iclnb {iclnb.__version__}"]
    assert json.loads((tmp_path / "sweep.json").read_text())["pools"]["numpy"] == np.__version__


def test_pools_from_another_stream_can_be_read_but_not_joined(tmp_path, monkeypatch):
    first = sweep(PROBLEM, KERNEL, {}, methods=["finite"], out=tmp_path)
    monkeypatch.setattr(np.random, "default_rng", lambda s: np.random.Generator(np.random.SFC64(s)))
    assert sweep(PROBLEM, KERNEL, {}, methods=["finite"], out=tmp_path).equals(first)
    with pytest.raises(ValueError, match="other task pools"):
        sweep(PROBLEM, KERNEL, {"context": [8]}, methods=["finite"], out=tmp_path)
    assert len(sweep(PROBLEM, KERNEL, {"context": [8]}, out=tmp_path)) == 1  # it needs no pool


def test_a_table_that_another_program_holds_open_costs_no_point(folder, monkeypatch, computed):
    replace = os.replace

    def denied(source, target):
        if Path(target).name == "table.csv":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        replace(source, target)

    arguments = (PROBLEM, KERNEL, {"n_prompts": [50, 60]}, [0], [], folder)
    with monkeypatch.context() as patch, pytest.warns(RuntimeWarning, match="close it"):
        patch.setattr(os, "replace", denied)
        table = sweep(*arguments, n_test=64)
    assert len(pd.read_csv(folder / "table.csv")) == 2 and len(read_sweep(folder)) == 4
    assert sweep(*arguments, n_test=64).equals(table) and len(computed) == 2
    assert len(pd.read_csv(folder / "table.csv")) == 4
    assert set(contents(folder)) == {"sweep.json", "table.csv"}


def test_a_held_lock_is_named_and_then_given_up_on(folder, monkeypatch, computed):
    monkeypatch.setattr("iclnb.storage.files.SECONDS_OF_SILENT_WAITING", 0.05)
    monkeypatch.setattr("iclnb.sweeps.store.SECONDS_FOR_THE_LOCK", 1.0)
    with FileLock(folder / ".scratch" / "lock"), ThreadPoolExecutor(1) as other:
        with (
            pytest.warns(RuntimeWarning, match="waiting"),
            pytest.raises(TimeoutError, match="lock"),
        ):
            other.submit(sweep, PROBLEM, KERNEL, {"n_prompts": [50]}, out=folder).result()
    assert not computed


def test_a_disk_without_locks_is_refused_and_gets_no_marker_file(folder, monkeypatch, computed):
    def missing(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", missing)
    with pytest.raises(OSError, match="has no file locks"):
        sweep(PROBLEM, KERNEL, {"n_prompts": [50]}, out=folder)
    assert not computed and len(sweep(PROBLEM, KERNEL, OVER, out=folder)) == 2


def test_storing_a_point_does_not_touch_the_stored_rows(folder, monkeypatch):
    """However many points a sweep stores, it parses the table once and writes it once."""
    header, first, _ = (folder / "table.csv").read_text().splitlines()
    lines = [re.sub(",k[0-9a-f]+,", f",k{n:016x},", first) for n in range(2000)]
    (folder / "table.csv").write_text("\n".join([header, *lines]))
    sizes, parse, to_bytes = [], storage.parse, storage.to_bytes
    monkeypatch.setattr(storage, "parse", lambda data: sizes.append(len(data)) or parse(data))
    monkeypatch.setattr(
        storage, "to_bytes", lambda t: sizes.append(len(to_bytes(t))) or to_bytes(t)
    )
    monkeypatch.setattr("iclnb.sweeps.store.MERGING_SHARE", 1e-9)
    sweep(PROBLEM, KERNEL, {"n_prompts": range(20, 30)}, [0], [], folder, n_test=8)
    assert sum(size > 1000 for size in sizes) == 2
    assert len(read_sweep(folder)) == 2010


def test_an_interrupted_solve_resumes_and_its_checkpoint_is_then_removed(tmp_path, monkeypatch):
    problem = Problem(d=24, n_tasks=48, n_prompts=8000, context=8)
    arguments = (problem, LinearAttention(), {"test_context": [4, 8]}, [0], [])
    products, normal = [], Design.normal

    def counted(*args, stop_at=None):
        products.append(None)
        if len(products) == stop_at:
            raise KeyboardInterrupt
        return normal(*args)

    monkeypatch.setattr("iclnb.storage.checkpoint.SHORTEST_PAUSE", 0)
    monkeypatch.setattr("iclnb.storage.checkpoint.SHARE_OF_TIME", 1e9)
    monkeypatch.setattr(Design, "normal", counted)
    whole = sweep(*arguments, n_test=8)
    needed = len(products)
    monkeypatch.setattr(
        Design, "normal", lambda *args: counted(*args, stop_at=needed + needed // 2)
    )
    with pytest.raises(KeyboardInterrupt):
        sweep(*arguments, tmp_path, n_test=8)
    assert len(list(tmp_path.rglob("checkpoint*"))) == 1
    assert sweep(*arguments, tmp_path, n_test=8).equals(whole)
    assert len(products) <= 2 * needed + 2
    assert not list(tmp_path.rglob("checkpoint*"))


def test_reading_a_folder_that_is_no_sweep_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no sweep"):
        read_sweep(tmp_path / "misspelled")

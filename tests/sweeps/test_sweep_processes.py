"""Sweeps across processes: executors, kills, and two runs on one folder."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from iclnb import (
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    Teacher,
    read_sweep,
    sweep,
)
from iclnb.sweeps import jobs
from iclnb.sweeps.store import Store

PROBLEM = Problem(
    d=4, n_tasks=3, n_prompts=40, context=16, teacher=Teacher(lambda z: np.tanh(z), normalize=True)
)
ARGUMENTS = {
    "problem": PROBLEM,
    "learners": [KernelLearner(), LinearAttention()],
    "over": {"n_prompts": [20, 300]},
    "seeds": [0, 1],
    "n_test": 64,
}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and SIGKILL")


@pytest.fixture(scope="module")
def serial():
    return sweep(**ARGUMENTS)


def check_executor(executor, serial, folder):
    table = sweep(**ARGUMENTS, executor=executor, out=folder)
    assert_frame_equal(table, serial, rtol=1e-5)
    assert len(pd.read_csv(folder / "table.csv")) == len(serial)
    assert_frame_equal(sweep(**ARGUMENTS, out=folder), table, check_exact=True)


def test_threads_give_the_serial_table(serial, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        check_executor(pool, serial, tmp_path)


def test_readouts_trained_side_by_side_equal_those_trained_in_turn():
    arguments = (PROBLEM, FeatureLearner(readout_prompts=32), {}, [0, 1], [])
    with ThreadPoolExecutor(2) as pool:
        table = sweep(*arguments, executor=pool, n_test=64)
    assert_frame_equal(table, sweep(*arguments, n_test=64), rtol=1e-5)


def test_a_process_pool_gives_the_serial_table(serial, tmp_path):
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        check_executor(pool, serial, tmp_path)


def test_a_dask_cluster_gives_the_serial_table(serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path / "dask"),
            **loopback,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        check_executor(client.get_executor(), serial, tmp_path / "run")
        assert len(client.run(os.getpid)) == 2
        with pytest.raises(TypeError, match=r"get_executor\(\)"):
            sweep(**ARGUMENTS, executor=client)


def test_workers_that_cannot_reach_the_folder_hand_their_points_back(serial, tmp_path, monkeypatch):
    writers, add = set(), Store.add

    def recorded(self, rows):
        writers.add(threading.current_thread())
        add(self, rows)

    monkeypatch.setattr(Store, "is_reachable", lambda self: False)
    monkeypatch.setattr(Store, "add", recorded)
    with ThreadPoolExecutor(2) as pool:
        check_executor(pool, serial, tmp_path)
    assert writers == {threading.current_thread()}


def test_a_teacher_that_cannot_be_sent_is_refused():
    lock = threading.Lock()
    problem = PROBLEM.replace(teacher=Teacher(lambda z: z + lock.locked()))
    with ThreadPoolExecutor(1) as pool, pytest.raises(TypeError, match="cannot be sent"):
        sweep(problem, LinearAttention(), {}, executor=pool)


def sweep_on_a_worker_that(misbehaves, monkeypatch, folder):
    """Fork one worker, which calls `misbehaves` in place of its second training run."""
    from iclnb.simulation.simulator import Simulator

    run = Simulator.run

    def sabotaged(self, problem, *rest):
        return misbehaves() if problem.n_prompts == 30 else run(self, problem, *rest)

    monkeypatch.setattr(Simulator, "run", sabotaged)
    with ProcessPoolExecutor(1, mp_context=get_context("fork")) as pool:
        over = {"n_prompts": [20, 30, 40]}
        return sweep(PROBLEM, LinearAttention(), over, [0], [], folder, pool, n_test=64)


@posix_only
def test_a_killed_worker_keeps_the_points_it_finished(monkeypatch, tmp_path):
    with pytest.warns(RuntimeWarning, match="(?s)2 of 3 .*BrokenProcessPool"):
        table = sweep_on_a_worker_that(
            lambda: os.kill(os.getpid(), signal.SIGKILL), monkeypatch, tmp_path
        )
    assert list(table.n_prompts) == [20]


@posix_only
def test_an_error_that_cannot_be_pickled_costs_one_point(monkeypatch, tmp_path):
    def fail():
        raise ArithmeticError("diverged", threading.Lock())

    with pytest.warns(RuntimeWarning, match="(?s)1 of 3 .*diverged"):
        table = sweep_on_a_worker_that(fail, monkeypatch, tmp_path)
    assert list(table.n_prompts) == [20, 40]


@posix_only
@pytest.mark.parametrize("stored", [False, True])
def test_ctrl_c_in_the_caller_alone_ends_the_jobs_and_spares_the_pool(
    request, stored, monkeypatch, tmp_path
):
    from iclnb.simulation.simulator import Simulator

    # A shell starts a background job with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    caller, started = os.getpid(), tmp_path / "started"

    def endless(*_):
        with open(started, "a") as log:
            log.write("job")
        os.kill(caller, signal.SIGINT)  # as Jupyter does
        for _ in range(12_000):
            time.sleep(0.01)

    monkeypatch.setattr(Simulator, "run", endless)
    out = tmp_path / "run" if stored else None
    with ProcessPoolExecutor(1, mp_context=get_context("fork")) as pool:
        with pytest.raises(KeyboardInterrupt):
            sweep(PROBLEM, LinearAttention(), {}, [0, 1, 2, 3], [], out, pool)
        assert pool.submit(abs, -1).result(timeout=60) == 1
    assert started.read_text() == "job"
    assert not list(tmp_path.rglob("stop-*"))


@posix_only
def test_a_pool_forked_after_threaded_training_does_not_hang():
    script = """
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
import torch
from iclnb import KernelLearner, Problem, sweep

def features(x):
    return x * torch.ones(2**18).mean().item()  # large enough for torch to use its threads

torch.set_num_threads(2)
problem = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
arguments = (problem, KernelLearner(features=features), {}, [0], [])
here = sweep(*arguments, n_test=64)
with ProcessPoolExecutor(1, mp_context=get_context("fork")) as pool:
    there = sweep(*arguments, n_test=64, executor=pool)
assert abs(there.generalization[0] / here.generalization[0] - 1) < 1e-5
"""
    process = subprocess.Popen([sys.executable, "-c", script], start_new_session=True)
    try:
        assert process.wait(timeout=180) == 0
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


# Writes after every point, so that most of its time is spent in the code under test.
WRITER = """
import sys
from iclnb import KernelLearner, Problem, sweep
from iclnb.sweeps import jobs

jobs.SECONDS_BETWEEN_WRITES = 0
folder, name, start, stop = sys.argv[1:]
problem = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
print("ready", flush=True)
sys.stdin.readline()
over = {"n_prompts": range(int(start), int(stop))}
sweep(problem, KernelLearner(name=name), over, out=folder, progress=False)
"""


def start_writers(folder, *grids):
    """Start a process per (name, start, stop), and release them at the same moment."""
    commands = [[sys.executable, "-c", WRITER, folder, *map(str, grid)] for grid in grids]
    writers = [subprocess.Popen(c, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for c in commands]
    for writer in writers:
        with writer.stdout:
            assert writer.stdout.readline().strip() == b"ready"
    for writer in writers:
        writer.stdin.close()
    return writers


def stored_sizes(folder):
    return list(read_sweep(folder).n_prompts) if (folder / "sweep.json").exists() else []


@posix_only
def test_kill_9_loses_only_the_point_in_flight(tmp_path, monkeypatch):
    for _ in range(2):
        target = len(stored_sizes(tmp_path)) + 5
        (writer,) = start_writers(tmp_path, ("kernel", 1, 2000))
        while (seen := len(stored_sizes(tmp_path))) < target and writer.poll() is None:
            time.sleep(0.01)
        writer.kill()
        assert writer.wait() == -signal.SIGKILL
        sizes = stored_sizes(tmp_path)
        assert len(sizes) >= seen and sizes == list(range(1, len(sizes) + 1))

    problem = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
    arguments = (problem, KernelLearner(), {"n_prompts": range(1, len(sizes) + 11)})
    uninterrupted = sweep(*arguments)
    calls, predict = [], jobs.predict
    monkeypatch.setattr(jobs, "predict", lambda *a, **k: calls.append(a) or predict(*a, **k))
    monkeypatch.setattr("iclnb.sweeps.folder.SECONDS_UNTIL_ABANDONED", 0)
    assert_frame_equal(sweep(*arguments, out=tmp_path), uninterrupted)
    assert len(calls) == 10
    assert list(pd.read_csv(tmp_path / "table.csv").n_prompts) == list(uninterrupted.n_prompts)
    assert not list(tmp_path.rglob("*.partial"))


def test_runs_at_once_on_one_folder_lose_and_repeat_nothing(tmp_path):
    writers = start_writers(tmp_path, ("a", 1, 61), ("a", 41, 101), ("b", 1, 61))
    assert [writer.wait(timeout=180) for writer in writers] == [0, 0, 0]
    assert stored_sizes(tmp_path) == [*range(1, 101), *range(1, 61)]

    problem = Problem(d=4, n_tasks=3, n_prompts=40, context=16)
    arguments = (problem, KernelLearner(name="a"), {"n_prompts": range(1, 101)})
    assert_frame_equal(sweep(*arguments, out=tmp_path), sweep(*arguments))

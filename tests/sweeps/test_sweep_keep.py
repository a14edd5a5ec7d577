"""`keep=True`: each row's model is the one that `simulate` gives for that row."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iclnb import (
    LinearAttention,
    ModuleLearner,
    PoolPosterior,
    Problem,
    load,
    read_sweep,
    simulate,
    sweep,
)
from iclnb.architectures import Transformer
from iclnb.simulation.networks.trainer import ModuleTrainer
from iclnb.sweeps.store import Store

PROBLEM = Problem(d=4, n_tasks=4, n_prompts=40, context=8)
MODULE = ModuleLearner(partial(Transformer, depth=1, width=4), steps=20, batch_size=8)
run = partial(sweep, PROBLEM, seeds=[0], methods=[], n_test=16)


def test_one_training_serves_every_test_with_that_tests_own_history(tmp_path, monkeypatch):
    trainings, train = [], ModuleTrainer._train
    monkeypatch.setattr(ModuleTrainer, "_train", lambda *a: trainings.append(1) or train(*a))
    table = run(MODULE, {"test_context": [2, 8, 5]}, out=tmp_path, keep=True)
    assert len(trainings) == 1
    for row in table.itertuples():
        kept = load(row.file, MODULE)
        direct = simulate(PROBLEM.replace(test_context=row.test_context), MODULE, n_test=16)
        assert kept.generalization == row.generalization == direct.generalization
        assert kept.history.equals(direct.history) and np.array_equal(kept.weights, direct.weights)


def test_only_trained_rows_have_files_and_a_second_call_reads_them(tmp_path, computed):
    learners = [LinearAttention(), PoolPosterior()]
    with ThreadPoolExecutor(1) as pool:
        table = run(learners, {}, methods=["finite"], out=tmp_path, keep=True, executor=pool)
    assert list(table.file.notna()) == [False, True, False]
    assert load(table.file[1], learners[0]).generalization == table.generalization[1]
    assert run(learners, {}, methods=["finite"], out=tmp_path, keep=True).equals(table)
    assert len(computed) == 3 and list(read_sweep(tmp_path).file.dropna()) == [table.file[1]]


def test_a_row_without_its_model_is_trained_again_and_must_come_out_the_same(tmp_path):
    bare = run(MODULE, {}, out=tmp_path)
    assert "file" not in bare and "file" not in read_sweep(tmp_path)
    kept = run(MODULE, {}, out=tmp_path, keep=True)
    assert kept.drop(columns="file").equals(bare) and len(read_sweep(tmp_path)) == 1

    Path(kept.file[0]).unlink()
    path = tmp_path / "table.csv"
    pd.read_csv(path).assign(generalization=7.0).to_csv(path, index=False)
    with pytest.raises(ValueError, match="not 7. Delete its line"):
        run(MODULE, {}, out=tmp_path, keep=True)
    assert not list(tmp_path.glob("models/*"))


def test_the_model_of_a_deleted_row_is_neither_served_nor_lost(tmp_path):
    old = Path(run(MODULE, {}, out=tmp_path, keep=True).file[0]).read_bytes()
    path, edited = tmp_path / "table.csv", ModuleLearner(MODULE.build, steps=3)
    pd.read_csv(path)[:0].to_csv(path, index=False)
    run(edited, {}, out=tmp_path)
    assert read_sweep(tmp_path).file.isna().all()
    assert len(load(run(edited, {}, out=tmp_path, keep=True).file[0], edited).history) == 3
    assert old in [file.read_bytes() for file in tmp_path.glob("models/*")]


def test_keep_needs_a_folder_that_the_workers_reach(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="Name one with out="):
        run(MODULE, {}, keep=True)
    monkeypatch.setattr(Store, "is_reachable", lambda self: False)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="shared disk"):
        run(MODULE, {}, out=tmp_path, keep=True, executor=pool)

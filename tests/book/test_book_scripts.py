"""Code of the book that running its pages does not reach."""

import importlib

import matplotlib
import numpy as np
import pandas as pd
import pytest
from pages import BOOK

from iclnb import Problem, simulate
from iclnb.book.figures import live_training
from iclnb.book.runs import stored_table


@pytest.fixture
def trained_sizes(monkeypatch):
    """Shortens the panel's run to three dots, and records the size of each training."""
    sizes = []

    def recording(problem, *arguments, **options):
        assert options["progress"] is False  # the dots are the only progress shown
        sizes.append(problem.n_prompts)
        return simulate(problem, *arguments, **options)

    monkeypatch.setattr(live_training, "DOTS", [20, 50, 150])
    monkeypatch.setattr(live_training, "simulate", recording)
    return sizes


def test_the_train_button_lands_each_dot_once(trained_sizes):
    *controls, button, image = live_training.training_panel().children
    pictures = [image.value]
    image.observe(lambda change: pictures.append(change.new), "value")

    button.click()
    button.click()  # the second half of a double click, which the kernel gets afterwards
    assert trained_sizes == [20, 50, 150] and button.disabled
    controls[-1].value = 32  # a new problem starts a new picture
    assert len(set(map(bytes, pictures))) == 1 + 3 + 1
    assert not any(control.disabled for control in [*controls, button])


def test_an_interrupted_panel_resumes(trained_sizes):
    *_, button, image = live_training.training_panel().children

    def interrupt(_):
        raise KeyboardInterrupt

    image.observe(interrupt, "value")
    with pytest.raises(KeyboardInterrupt):
        button.click()
    assert not button.disabled
    image.unobserve(interrupt, "value")
    button.click()
    assert trained_sizes == [20, 50, 150]


@pytest.mark.parametrize("name", live_training.LEARNERS)
def test_the_panels_dots_lie_on_its_solid_line_and_under_no_legend(name):
    problem, learner = (
        Problem(d=8, n_tasks=6, n_prompts=20_000, context=64),
        live_training.LEARNERS[name],
    )
    curves = live_training.theories(problem, learner)
    run = simulate(problem, learner, live_training.SEED, progress=False)
    # On fresh tasks the feature learner's theory is 6% low at this size, as the page says.
    error = "memorization" if name == "feature learner" else "generalization"
    finite, limit = (np.interp(20_000, n, getattr(result, error)) for n, result in curves)
    gap = abs(getattr(run, error) - finite)
    assert gap < 4 * getattr(run, f"{error}_se") and gap < abs(getattr(run, error) - limit)

    fig = live_training.picture(curves, learner.name, [])
    fig.draw_without_rendering()
    (legend,) = fig.legends
    assert not any(legend.get_window_extent().overlaps(ax.bbox) for ax in fig.axes)


def test_every_figure_is_exported_with_its_data(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(BOOK / "_scripts")
    with matplotlib.rc_context():
        importlib.import_module("export_figures").export(tmp_path)
    for number in range(1, 7):
        assert (tmp_path / f"figure{number}.pdf").read_bytes().startswith(b"%PDF")
    for number in (2, 4, 6):
        exported = pd.read_csv(tmp_path / f"figure{number}.csv")
        stored = stored_table(f"figure{number}")
        assert exported.method.value_counts()["simulation"] == len(stored)

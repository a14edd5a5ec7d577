"""Gaussian inputs and a link for each task, in the prompts and for every learner."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from iclnb import (
    BayesOptimal,
    FeatureLearner,
    InputLaw,
    KernelLearner,
    LinearAttention,
    MessagePassing,
    ModuleLearner,
    PoolPosterior,
    Predictor,
    Problem,
    TaskLaw,
    Teacher,
    evaluate,
    load,
    predict,
    sample,
    simulate,
    sweep,
)
from iclnb.architectures import Transformer
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.simulator import Simulator

LINEAR, EVEN = Teacher.from_hermite({1: 1}), Teacher.from_hermite({2: 1})
SIGN, RELU = Teacher(np.sign), Teacher(lambda t: np.maximum(t, 0), normalize=True)
ROOT = np.random.default_rng(0).standard_normal((3, 3))
FULL, FLAT = ROOT @ ROOT.T / 3, ROOT[:, :2] @ ROOT[:, :2].T / 2  # the second is singular
PROBLEM = Problem(d=3, n_tasks=5, n_prompts=300, context=9, test_context=7, test_noise=0.2)
CHANGES = {
    "gaussian": {"input_law": InputLaw.gaussian()},
    "shifted": {"test_input_law": InputLaw.gaussian(FULL)},
    "links": {"teacher": Teacher.mixture([SIGN, RELU], [1, 3])},
}
ALL = PROBLEM.replace(**CHANGES["gaussian"], **CHANGES["shifted"], **CHANGES["links"])
run = partial(simulate, n_test=64, progress=False)


@pytest.mark.parametrize("split", ["train", "readout", "memorization", "generalization"])
def test_inputs_have_their_splits_covariance_and_are_not_rescaled(split):
    laws = {"input_law": InputLaw.gaussian([4, 1, 0]), "test_input_law": InputLaw.gaussian(FULL)}
    x, y = sample(PROBLEM.replace(teacher=LINEAR, noise=0, test_noise=0, **laws), 4000, split)
    c, points = np.diag([4, 1, 0]) if split in ("train", "readout") else FULL, x.reshape(-1, 3)
    se = np.sqrt((np.outer(np.diag(c), np.diag(c)) + c**2) / len(points))
    assert (np.abs(points.T @ points / len(points) - c) <= 4 * se).all()
    assert stats.kstest(points[:, 0] / np.sqrt(c[0, 0]), "norm").pvalue > 1e-4
    if split != "generalization":  # each prompt's labels are a.x / sqrt(d) for a task of the pool
        misfit = np.abs(x @ PROBLEM.tasks().T / np.sqrt(3) - y[..., None]).max(axis=1)
        assert misfit.min(axis=1).max() < 1e-12


def test_the_defaults_are_the_sphere_and_the_test_follows_the_training():
    def same(one, other):
        pairs = [(sample(one, 9, s), sample(other, 9, s)) for s in ("train", "generalization")]
        return [all(map(np.array_equal, *pair)) for pair in pairs]

    sphere, gaussian = InputLaw.sphere(), PROBLEM.replace(input_law=InputLaw.gaussian())
    assert same(PROBLEM, PROBLEM.replace(input_law=sphere, test_input_law=sphere)) == [True, True]
    assert same(PROBLEM, gaussian.replace(test_input_law=sphere)) == [False, True]
    assert same(gaussian, PROBLEM.replace(test_input_law=InputLaw.gaussian())) == [False, True]
    assert Teacher.mixture([RELU, SIGN], [2, 0]) == RELU


def test_a_task_of_the_pool_keeps_its_link_and_a_fresh_task_draws_anew():
    teacher = Teacher.mixture([Teacher.mixture([LINEAR, EVEN]), SIGN], [3, 1])
    problem = PROBLEM.replace(teacher=teacher, n_tasks=40, noise=0, test_noise=0)
    links, pool = problem.links(2), problem.tasks(2)
    assert set(links) == {LINEAR, EVEN, SIGN} and links != problem.links(3)
    assert problem.replace(n_tasks=7).links(2) == links[:7]
    for split in ("train", "memorization"):
        x, y = sample(problem, 200, split, seed=2)
        labels = np.stack([f(x @ a / np.sqrt(3)) for f, a in zip(links, pool, strict=True)])
        assert np.abs(labels - y).max(axis=2).min(axis=0).max() < 1e-12

    one_task = problem.replace(test_task_law=TaskLaw.pool([[1, 0, 0]]))
    x, y = sample(one_task, 30_000, "generalization")  # of three chunks
    fits = np.array([np.isclose(f(x[..., 0]), y).all(axis=1) for f in (LINEAR, EVEN, SIGN)])
    assert (fits.sum(axis=0) == 1).all()
    assert stats.chisquare(fits.sum(axis=1), np.array([3, 3, 2]) / 8 * len(x)).pvalue > 1e-4


def test_the_new_random_streams_never_change():
    x, y = sample(ALL, 12_000, "generalization", seed=7)
    assert [x[0, 0, 0], x[-1, -1, -1], y[-9:].sum()] == pytest.approx(
        [0.08445, 0.41091, -23.2697], abs=1e-4
    )
    assert [i for i, link in enumerate(ALL.replace(n_tasks=20).links(7)) if link == SIGN] == [
        0,
        1,
        2,
        3,
        6,
        12,
        18,
        19,
    ]


@pytest.mark.parametrize(
    "learner",
    [
        LinearAttention(),
        KernelLearner(),
        KernelLearner(features=np.tanh),
        FeatureLearner(readout_prompts=64),
        FeatureLearner(np.tanh, readout_prompts=64),
        ModuleLearner(partial(Transformer, width=4), steps=3),
    ],
)
def test_every_trained_learner_takes_them(learner, tmp_path):
    problem = ALL.replace(ridge=1)
    result, (x, y) = run(problem, learner), sample(problem, 64, "generalization")
    error = np.mean((result.model(x, y) - y[:, 0]) ** 2)
    assert result.generalization == pytest.approx(error, rel=1e-5) and np.isnan(result.m)
    row = sweep(problem, learner, {}, [0], [], tmp_path, n_test=64, keep=True)
    again = evaluate(load(row.file[0], learner), problem, n_test=64)
    assert row.generalization[0] == again.generalization == result.generalization


@pytest.mark.parametrize("n_prompts", [20, 300])
@pytest.mark.parametrize("ridge", [0, 0.01])
@pytest.mark.parametrize("c", [FULL, FLAT, [1, 0.01, 1e-4]], ids=["full", "singular", "uneven"])
@pytest.mark.parametrize("dense", [True, False])
def test_the_solvers_do_not_take_harmonics_off_the_sphere_for_orthonormal(
    dense, c, ridge, n_prompts
):
    problem = PROBLEM.replace(input_law=InputLaw.gaussian(c), ridge=ridge, n_prompts=n_prompts)
    learner, (x, y) = KernelLearner((1, 2) if np.ndim(c) == 2 else (1,)), sample(problem, n_prompts)
    h = learner.feature_map(x.reshape(-1, 3)).reshape(n_prompts, 10, -1)
    v = (y[:, 1:, None] * h[:, 1:]).mean(axis=1)
    rows = (h[:, 0, :, None] * v[:, None]).reshape(n_prompts, -1)
    stacked = np.vstack([rows, np.sqrt(5 * ridge) * np.eye(rows.shape[1])])
    expected = np.linalg.lstsq(stacked, np.append(y[:, 0], np.zeros(rows.shape[1])), 1e-11)[0]
    settings = SolverSettings() if dense else SolverSettings(largest_dense=0)
    found = Simulator([learner], n_test=2, settings=settings).run(problem, learner).weights
    assert np.linalg.norm(found.ravel() - expected) < 1e-5 * np.linalg.norm(expected)


def test_the_pools_posterior_knows_each_tasks_link():
    problem = ALL.replace(teacher=Teacher.mixture([LINEAR, EVEN]), noise=0, test_noise=0)
    assert len(set(problem.links())) == 2 and run(problem, PoolPosterior()).memorization < 1e-20


@pytest.mark.parametrize("change", CHANGES)
def test_every_other_method_refuses(change):
    problem = PROBLEM.replace(**CHANGES[change])
    theories = [LinearAttention(), KernelLearner(), FeatureLearner(), MessagePassing(1)]
    for attempt in [
        *(partial(predict, problem, learner) for learner in [*theories, BayesOptimal()]),
        partial(predict, problem, FeatureLearner(), "finite"),
        partial(run, problem, MessagePassing(1)),
        partial(run, problem, LinearAttention(), sampler="summaries"),
    ]:
        with pytest.raises(ValueError, match="does not cover (input_law|teacher)="):
            attempt()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"n_tasks": np.inf, "ridge": 0, "task_law": TaskLaw.covariance(FULL)},
        {"test_task_law": TaskLaw.custom(lambda rng, n, d: 1 + rng.standard_normal((n, d)))},
        *CHANGES.values(),
        {"input_law": InputLaw.gaussian([0.5] * 3), "task_law": TaskLaw.subspace(2)},
        {"input_law": InputLaw.gaussian(FLAT), **CHANGES["links"]},
        {"test_input_law": InputLaw.gaussian([0, 1, 1]), "task_law": TaskLaw.subspace(1)},
    ],
    ids=lambda changes: " ".join(changes),
)
def test_exact_errors_are_the_mean_over_many_test_prompts(changes):
    problem = PROBLEM.replace(n_prompts=2000, **changes)
    for exact in run(problem, [LinearAttention(), KernelLearner()], n_test=np.inf):
        sampled = evaluate(exact, problem, n_test=100_000)
        assert evaluate(sampled, problem, n_test=np.inf).generalization == exact.generalization
        for name in ("memorization", "generalization"):
            se = np.hypot(*(getattr(each, f"{name}_se") for each in (exact, sampled)))
            assert abs(getattr(exact, name) - getattr(sampled, name)) <= 4 * se + 1e-12
        assert exact.memorization_se == 0
        assert exact.generalization_se <= sampled.generalization_se


@pytest.mark.parametrize("change", [{}, CHANGES["gaussian"], CHANGES["links"]])
def test_an_exact_error_has_no_standard_error(change):
    assert run(PROBLEM.replace(**change), KernelLearner(), n_test=np.inf).generalization_se == 0


@pytest.mark.parametrize(
    "learner",
    [KernelLearner(features=np.tanh), FeatureLearner(), ModuleLearner(print), Predictor(print)],
)
def test_a_learner_with_no_exact_form_is_refused_before_any_work(learner, monkeypatch):
    monkeypatch.delattr(Simulator, "run")
    with pytest.raises(ValueError, match="n_test=inf needs"):
        run(PROBLEM, [LinearAttention(), learner], n_test=np.inf)
    with pytest.raises(ValueError, match="n_test=inf needs"):
        sweep(PROBLEM, [LinearAttention(), learner], {}, [0], n_test=np.inf)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: PROBLEM.replace(input_law=InputLaw.gaussian([1, 1])), "in 2 dimensions, but d=3"),
        (lambda: PROBLEM.replace(test_input_law=InputLaw.gaussian(np.eye(4))), "test_input_law"),
        (lambda: PROBLEM.replace(input_law=TaskLaw.sphere()), "InputLaw.gaussian"),
        (lambda: PROBLEM.replace(task_law=InputLaw.sphere()), "must be a TaskLaw"),
        (lambda: InputLaw.gaussian([[1, 2], [2, 1]]), "not positive semidefinite"),
        (lambda: InputLaw.gaussian([[1, 0.5], [0, 1]]), "not symmetric"),
        (lambda: InputLaw.gaussian(2.0), r"\(d, d\) matrix or its diagonal"),
        (lambda: Teacher.mixture([]), "is empty"),
        (lambda: Teacher.mixture(RELU), "a list such as"),
        (lambda: Teacher.mixture([RELU, np.tanh]), "must be a Teacher"),
        (lambda: Teacher.mixture([RELU, SIGN], [1]), "weights must be 2 numbers"),
        (lambda: Teacher.mixture([RELU, SIGN], [1, -1]), "none negative"),
        (lambda: Teacher.mixture([RELU, SIGN], [0, 0]), "not all zero"),
        (lambda: Teacher.mixture([RELU, SIGN], [1, np.nan]), "NaN"),
        (lambda: ALL.teacher(0.0), "a link for each task"),
        (lambda: ALL.teacher.hermite(1), "a link for each task"),
        (
            lambda: evaluate(run(PROBLEM, KernelLearner(features=np.tanh)), PROBLEM, 0, np.inf),
            "n_test=inf needs",
        ),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises((TypeError, ValueError), match=message):
        attempt()

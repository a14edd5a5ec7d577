"""`simulate` against dense float64 solves on the prompts of `sample`."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from iclnb import (
    ConvergenceError,
    FeatureLearner,
    KernelLearner,
    LinearAttention,
    Problem,
    Teacher,
    predict,
    sample,
    simulate,
)
from iclnb.harmonics import harmonics
from iclnb.simulation import parallel
from iclnb.simulation.attention import LinearSelfAttention
from iclnb.simulation.attention.readout import train_readout
from iclnb.simulation.attention.settings import SolverSettings
from iclnb.simulation.sampling import summaries
from iclnb.simulation.sampling.stream import Stream
from iclnb.simulation.simulator import Simulator

SMALL = Problem(d=4, n_tasks=3, n_prompts=400, context=12)  # D = 13, so the threshold is 169
ALL = [KernelLearner(), LinearAttention(), FeatureLearner()]


def design_rows(prompts, learner):
    """The matrices H of Eq. (6), flattened, with h evaluated on every demonstration."""
    x, y = prompts
    if getattr(learner, "features", None):
        h = learner.features(x.reshape(-1, x.shape[-1])).reshape(*y.shape, -1)
    else:
        h = harmonics(x, getattr(learner, "degrees", (1,)))
    v = (y[:, 1:, None] * h[:, 1:]).mean(axis=1)
    return (h[:, 0, :, None] * v[:, None, :]).reshape(len(x), -1)


def dense_weights(problem, learner, seed=0):
    """Eq. (7) as one least-squares problem; at ridge 0, `lstsq` gives the minimum norm."""
    prompts = sample(problem, problem.n_prompts, seed=seed)
    rows = design_rows(prompts, learner)
    penalty = np.sqrt(problem.ridge * problem.n_tasks) * np.eye(rows.shape[1])
    target = np.concatenate([prompts.y[:, 0], np.zeros(len(penalty))])
    return np.linalg.lstsq(np.vstack([rows, penalty]), target, rcond=1e-12)[0]


def run(problem, learner, seed=0, n_test=2, device="cpu", **settings):
    simulator = Simulator(
        [learner], seed, n_test, device, False, settings=SolverSettings(**settings)
    )
    return simulator.run(problem, learner)


def distance_to_dense(problem, learner, seed=0, **options):
    found = run(problem, learner, seed, **options).weights.ravel()
    expected = dense_weights(problem, learner, seed)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.fixture
def direct():
    return {}


@pytest.fixture
def iterative():
    """Send small problems down the path of middling ones: conjugate gradients over many blocks."""
    return {"largest_dense": 0, "block_rows": 128}


@pytest.fixture
def large(iterative, monkeypatch):
    """Send them down the path of the paper's sizes: float32, and h recomputed on every pass."""
    monkeypatch.setattr(summaries, "FLOAT64_INPUTS", 0)
    return iterative | {"small_product": 0, "stored_feature_bytes": 0}


# The relative errors of W that the page on performance promises, for middling and large problems.
PROMISED_TIGHT, PROMISED = 1e-8, 1e-3

AROUND_THE_THRESHOLD = pytest.mark.parametrize(
    ("n_prompts", "ridge"), [(n, ridge) for n in (20, 135, 169, 200, 700) for ridge in (0, 1e-3, 3)]
)


@AROUND_THE_THRESHOLD
def test_direct_solver(n_prompts, ridge):
    assert distance_to_dense(SMALL.replace(n_prompts=n_prompts, ridge=ridge), ALL[0]) < 1e-9


@AROUND_THE_THRESHOLD
def test_iterative_solver(n_prompts, ridge, iterative):
    problem = SMALL.replace(n_prompts=n_prompts, ridge=ridge)
    assert distance_to_dense(problem, ALL[0], **iterative) < PROMISED_TIGHT


@AROUND_THE_THRESHOLD
def test_float32_solver(n_prompts, ridge, large):
    problem = SMALL.replace(n_prompts=n_prompts, ridge=ridge)
    assert distance_to_dense(problem, ALL[0], **large) < PROMISED


@pytest.mark.parametrize("n_prompts", [20, 135, 169, 200])
def test_a_small_residual_is_not_taken_for_an_answer(n_prompts, large):
    """Long contexts and no ridge: the data are fitted long before the weights are right."""
    problem = Problem(d=4, n_tasks=2, n_prompts=n_prompts, context=4096, ridge=0, noise=0)
    assert distance_to_dense(problem, ALL[0], **large) < PROMISED


def test_no_unconverged_number_is_returned(iterative):
    with pytest.raises(ConvergenceError, match="Raise ridge"):
        run(SMALL, ALL[0], max_iterations=3, **iterative)


def test_a_loose_tolerance_would_break_the_promise(large):
    assert distance_to_dense(SMALL, ALL[0], tolerance=0.1, **large) > PROMISED


@pytest.mark.parametrize(
    "change",
    [
        {"d": 2},
        {"n_prompts": 1},
        {"context": 1},
        {"n_tasks": 1},
        {"n_tasks": 4, "noise": 0},
        {"d": 2, "n_tasks": 1, "n_prompts": 1, "context": 1, "noise": 0, "ridge": 0},
        {"d": 3, "context": 65_536, "n_prompts": 9, "ridge": 0},
        {"teacher": Teacher(np.sign, kinks=[0])},
        *(
            {"d": 10, "n_prompts": n, "ridge": r}
            for n in (50, 99, 100, 200)
            for r in (0, 1e-9, 1e3)
        ),
    ],
    ids=str,
)
def test_extremes(change):
    problem = SMALL.replace(**change)
    for learner in ALL[problem.d > 4 : 2]:
        assert distance_to_dense(problem, learner) < 1e-7


def test_stage_two_survives_the_extremes():
    tiny = Problem(d=2, n_tasks=1, n_prompts=1, context=1, noise=0, ridge=0)
    for problem, prompts in [(tiny, 1), (SMALL.replace(ridge=1e12), 1024)]:
        result = simulate(problem, FeatureLearner(readout_prompts=prompts), n_test=4000)
        assert 0 <= result.memorization < np.inf
    # The readout rescales its input, so it still uses the tiny scores that a huge ridge leaves.
    assert result.memorization < 0.6 * np.var(sample(problem, 4000, "memorization").y[:, 0])


@pytest.mark.parametrize("degrees", [(2,), (3,), (1, 3), (1, 2, 3, 4)])
def test_other_degrees(degrees):
    assert distance_to_dense(SMALL.replace(d=3), KernelLearner(degrees)) < 1e-9


def dependent_features(x):
    """Seven features that span four dimensions, one of them always zero."""
    return np.column_stack([x[:, :3], np.abs(x[:, 3]), x[:, 0] - 2 * x[:, 1], x[:, 2], 0 * x[:, 0]])


@pytest.mark.parametrize("path", ["direct", "iterative", "large"])
@pytest.mark.parametrize("n_prompts", [10, 30, 200])
@pytest.mark.parametrize("ridge", [0, 1e-3])
def test_dependent_features_get_the_minimum_norm(path, n_prompts, ridge, request):
    settings = request.getfixturevalue(path)
    problem = SMALL.replace(n_prompts=n_prompts, ridge=ridge)
    distance = distance_to_dense(problem, KernelLearner(features=dependent_features), **settings)
    assert distance < (PROMISED if path == "large" else PROMISED_TIGHT)


@pytest.mark.parametrize("n_prompts", [100, 400])
def test_the_torch_device_path(n_prompts, iterative):
    """Any device name but "cpu" runs the products in torch, as "cuda" does."""
    problem = SMALL.replace(n_prompts=n_prompts)
    assert distance_to_dense(problem, ALL[0], device="cpu:0", **iterative) < PROMISED_TIGHT


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    st.builds(
        Problem,
        d=st.integers(2, 4),
        n_tasks=st.integers(1, 9),
        n_prompts=st.integers(1, 300),
        context=st.integers(1, 30),
        noise=st.sampled_from([0, 0.3]),
        ridge=st.sampled_from([0, 1e-6, 1]),
    ),
    st.integers(0, 2**70),
)
def test_the_solver_equals_a_dense_solve(problem, seed):
    assert distance_to_dense(problem, ALL[0], seed) < 1e-7
    kernel, linear = simulate(problem, [KernelLearner((1,)), ALL[1]], seed, n_test=2)
    assert np.array_equal(kernel.weights, linear.weights)


@pytest.mark.parametrize("learner", ALL[:2], ids=lambda learner: learner.name)
def test_lbfgs_on_the_full_layer_reaches_the_same_weights(learner):
    problem = SMALL.replace(d=3, ridge=0.1)
    x, y = sample(problem, problem.n_prompts)
    h, y = torch.tensor(harmonics(x, getattr(learner, "degrees", (1,)))), torch.tensor(y)
    layer, generator = LinearSelfAttention(h.shape[-1]), torch.Generator().manual_seed(0)
    layer.value_free.normal_(generator=generator)
    layer.key_query_free.normal_(generator=generator)
    optimizer = torch.optim.LBFGS(
        layer.parameters(), max_iter=300, tolerance_change=0, line_search_fn="strong_wolfe"
    )

    def loss():
        optimizer.zero_grad()
        value = ((layer(h, y) - y[:, 0]) ** 2).sum() + 0.1 * 3 * (layer.weights**2).sum()
        value.backward()
        return value

    optimizer.step(loss)
    expected = simulate(problem, learner, n_test=2).weights
    np.testing.assert_allclose(layer.weights.detach(), expected, atol=1e-6)


def test_errors_are_those_of_the_model_on_sampled_prompts():
    problem = SMALL.replace(test_context=30)
    for learner, result in zip(ALL, simulate(problem, ALL, seed=3, n_test=500), strict=True):
        for split in ("memorization", "generalization"):
            x, y = prompts = sample(problem, 500, split, seed=3)
            hidden = np.where(np.arange(31) == 0, np.nan, y)
            predictions = pickle.loads(pickle.dumps(result.model))(x, hidden)
            if learner.name != "feature":
                scores = design_rows(prompts, learner) @ result.weights.ravel()
                np.testing.assert_allclose(predictions, scores, atol=1e-12)
            losses = (y[:, 0] - predictions) ** 2
            assert getattr(result, split) == pytest.approx(losses.mean())
            assert getattr(result, f"{split}_se") == pytest.approx(losses.std(ddof=1) / 500**0.5)
    with pytest.raises(ValueError, match="shapes"):
        result.model(x[0], y[0])


def test_order_parameters_are_the_traces_of_the_paper():
    result = simulate(SMALL, ALL[0], seed=5, n_test=2)
    theta = harmonics(SMALL.tasks(5)) * np.sqrt(np.repeat([0.75 * 13 / 4, 0.25 * 13 / 9], [4, 9]))
    w, s = result.weights, theta.T @ theta / 3
    traces = [np.trace(matrix) / 13 for matrix in (w @ s, w @ s @ w.T, w @ w.T, w)]
    assert [result.m, result.q, result.q_bar, result.r] == pytest.approx(traces)


def test_a_result_does_not_depend_on_other_learners_or_on_threads(large, monkeypatch):
    problem = SMALL.replace(n_prompts=3000, context=200)  # several chunks for each thread
    monkeypatch.setattr(parallel.torch, "get_num_threads", lambda: 1)
    alone = [run(problem, learner, n_test=100, **large) for learner in ALL]
    monkeypatch.setattr(parallel.torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(Stream, "chunks_per_piece", 1)
    together = Simulator(ALL, n_test=100, settings=SolverSettings(**large))
    for one, learner in zip(alone, ALL, strict=True):
        other = together.run(problem, learner)
        assert np.array_equal(one.weights, other.weights)
        assert one.generalization == other.generalization


def test_stage_two_is_fitted_to_fresh_prompts():
    problem = SMALL.replace(test_context=5)
    feature, linear = simulate(problem, [FeatureLearner(readout_prompts=300), ALL[1]], n_test=2)
    x, y = sample(problem, 300, "readout")
    readout = train_readout(linear.model(x, y), y[:, 0], seed=0)
    np.testing.assert_allclose(feature.model(x, y), readout(linear.model(x, y)), atol=1e-6)


def test_the_readout_learns_a_known_function():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal(4096)
    readout = train_readout(scores, SMALL.teacher(scores) + 0.1 * rng.standard_normal(4096), seed=0)
    fresh = rng.standard_normal(4096)
    # The network has 193 parameters, each of which can absorb noise of variance 0.01 / 4096.
    assert np.mean((readout(fresh) - SMALL.teacher(fresh)) ** 2) < 193 * 0.01 / 4096


def test_training_agrees_with_theory():
    """The two routes share no formula. A linear teacher leaves a bias of order 1 / d."""
    problem = Problem(
        d=40,
        n_tasks=60,
        n_prompts=4000,
        context=80,
        test_context=40,
        noise=0.5,
        ridge=0.3,
        teacher=Teacher.from_hermite({1: 1}),
    )
    theory, trained = predict(problem, ALL[1]), simulate(problem, ALL[1], n_test=16_000)
    for split in ("memorization", "generalization"):
        allowed = 4 * getattr(trained, f"{split}_se") + getattr(theory, split) / problem.d
        assert getattr(trained, split) == pytest.approx(getattr(theory, split), abs=allowed)

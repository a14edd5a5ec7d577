"""`predict(..., method="finite")` against closed forms, the limit in d, and training."""

import subprocess
import sys

import numpy as np
import pytest

from iclnb import FeatureLearner, KernelLearner, LinearAttention, Problem, Teacher, predict
from iclnb.harmonics import dimension, harmonics
from iclnb.results import SCALAR_FIELDS

INF = np.inf
RELU = Teacher(lambda t: np.maximum(t, 0), kinks=(0,), normalize=True)
EVEN = Teacher.from_hermite({2: 1.0})
SMALL = Problem(d=5, n_tasks=7, n_prompts=120, context=12, test_context=20, teacher=RELU)
ERRORS = ("memorization", "generalization")


def finite(problem, learner, seed=0):
    return predict(problem, learner, method="finite", seed=seed)


def errors(result, suffix=""):
    return np.array([getattr(result, name + suffix) for name in ERRORS])


def prompts(problem, split, n, h, rng):
    """h(x0), v and y0 of real prompts, with no code shared with the theory."""
    d, training = problem.d, split == "train"

    def sphere(*shape):
        x = rng.standard_normal((*shape, d))
        return x * np.sqrt(d) / np.linalg.norm(x, axis=-1, keepdims=True)

    tasks = sphere(n) if split == "generalization" else rng.choice(problem.tasks(0), n)
    x = sphere(n, 1 + (problem.context if training else problem.test_length))
    y = problem.teacher(np.einsum("nld,nd->nl", x, tasks) / np.sqrt(d))
    y += training * np.sqrt(problem.noise) * rng.standard_normal(y.shape)
    features = h(x.reshape(-1, d)).reshape(*y.shape, -1)
    return features[:, 0], np.mean(y[:, 1:, None] * features[:, 1:], axis=1), y[:, 0]


def train(problem, h0, v, y0):
    z = (h0[:, :, None] * v[:, None]).reshape(len(y0), -1)
    penalty = problem.ridge * problem.n_tasks
    if len(z) < z.shape[1]:
        weights = z.T @ np.linalg.solve(z @ z.T + penalty * np.eye(len(z)), y0)
    else:
        weights = np.linalg.solve(z.T @ z + penalty * np.eye(z.shape[1]), z.T @ y0)
    return weights.reshape(h0.shape[1], -1)


def scores(weights, h0, v):
    return np.sum(h0 @ weights * v, axis=1)


def test_infinite_prompts_and_tasks_give_eq_283():
    d, length, test_length, degrees = 6, 10, 25, (1, 2, 4)
    x = np.sqrt(d) * np.cos(angles := (np.arange(10**5) + 0.5) * np.pi / 10**5)
    v_d = expected = np.average(RELU(x) ** 2, weights=np.sin(angles) ** (d - 2))
    for k in degrees:
        c2, size = RELU.gegenbauer(k, d) ** 2, dimension(k, d)
        w = length * c2 / (v_d * size + (length - 1) * c2)
        expected += c2 * (1 - w) ** 2 - c2 + (v_d * size - c2) / test_length * w**2
    problem = SMALL.replace(d=d, n_tasks=INF, n_prompts=INF, noise=0, context=10, test_context=25)
    np.testing.assert_allclose(errors(finite(problem, KernelLearner(degrees))), expected, rtol=1e-8)


def test_a_growing_pool_approaches_the_infinite_one():
    problem = SMALL.replace(n_tasks=[20_000, INF], n_prompts=INF)
    for result in finite(problem, [KernelLearner(), FeatureLearner()]):
        for name in (*ERRORS, "m", "q", "q_bar", "r"):
            assert np.divide(*getattr(result, name)) == pytest.approx(1, abs=0.01), name


def test_the_gap_to_the_asymptotic_theory_closes_as_d_grows():
    d = np.array([8, 32, 128])
    problem = Problem(d=d, n_tasks=2 * d, n_prompts=3 * d**2, context=4 * d, ridge=0.1)
    ours, limit = finite(problem, LinearAttention()), predict(problem, LinearAttention())
    for name in (*ERRORS, "q", "q_bar", "r"):
        gap = np.abs(getattr(ours, name) / getattr(limit, name) - 1)
        assert gap[2] < gap[0] / 4, name  # at least as fast as 1 / sqrt(d)


def test_theorem_1_is_reached_at_huge_d():
    problem = SMALL.replace(d=10**6, n_tasks=INF, n_prompts=INF, context=4e6, test_context=2e6)
    for learner in (KernelLearner(), FeatureLearner()):
        ours, limit = finite(problem, learner), predict(problem, learner)
        assert abs(ours.generalization - limit.generalization) < 1e-5 + 4 * ours.generalization_se


def skewed_features(x):
    """Neither centred, nor orthogonal, nor of one scale."""
    directions = np.random.default_rng(0).standard_normal((x.shape[1], 12))
    return np.maximum(x @ directions / np.sqrt(x.shape[1]) + 0.3, 0)


@pytest.mark.parametrize(
    ("learner", "h", "changes"),
    [
        (KernelLearner(), harmonics, {"n_prompts": 60, "ridge": 0}),  # the peak is at 361
        (KernelLearner(), harmonics, {"n_prompts": 180, "context": 6}),  # prompts differ widely
        (KernelLearner(), harmonics, {"n_prompts": 2000, "noise": 0.5}),
        (KernelLearner(), harmonics, {"n_prompts": 361, "ridge": 5, "teacher": EVEN}),
        (LinearAttention(), lambda x: x, {"n_prompts": 500, "n_tasks": 2}),
        (
            KernelLearner(features=skewed_features),
            skewed_features,
            {"n_prompts": 800, "ridge": 0.1},
        ),
    ],
)
def test_linear_learners_match_training(learner, h, changes):
    problem, rng, runs = SMALL.replace(**changes), np.random.default_rng(0), []
    for _ in range(16):
        weights = train(problem, *prompts(problem, "train", problem.n_prompts, h, rng))
        tests = [prompts(problem, split, 1500, h, rng) for split in ERRORS]
        losses = [np.mean((y0 - scores(weights, h0, v)) ** 2) for h0, v, y0 in tests]
        runs.append([*losses, np.sum(weights**2) / len(weights), np.trace(weights) / len(weights)])
    result = finite(problem, learner)
    gaps = np.mean(runs, axis=0) - [*errors(result), result.q_bar, result.r]
    assert np.all(np.abs(gaps) < 4 * np.std(runs, axis=0, ddof=1) / np.sqrt(len(runs)))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"d": 2, "context": 1, "test_context": 1},
        {"teacher": Teacher(np.sign, kinks=(0,)), "context": 30, "test_context": 10},
        {"teacher": EVEN, "d": 3, "context": 3, "test_context": 3},
    ],
)
def test_the_feature_learner_matches_training_with_a_binned_readout(changes):
    problem, rng, runs = SMALL.replace(n_prompts=400, **changes), np.random.default_rng(0), []
    splits = ("train", *ERRORS)
    for _ in range(12):
        weights = train(problem, *prompts(problem, "train", problem.n_prompts, np.array, rng))
        drawn = [prompts(problem, s, 8000 if s == "train" else 3000, np.array, rng) for s in splits]
        (u, y), *tests = [(scores(weights, h0, v), y0) for h0, v, y0 in drawn]
        bins = np.argsort(u).reshape(50, -1)
        curve = u[bins].mean(axis=1), y[bins].mean(axis=1)
        runs.append([np.mean((y0 - np.interp(u0, *curve)) ** 2) for u0, y0 in tests])
    result = finite(problem, FeatureLearner())
    spread = np.hypot(np.std(runs, axis=0, ddof=1) / np.sqrt(len(runs)), errors(result, "_se"))
    assert np.all(np.abs(np.mean(runs, axis=0) - errors(result)) < 4 * spread)


def test_standard_errors_match_the_spread_over_seeds():
    # With no pool to draw, the seed changes only the Monte Carlo samples.
    problem = SMALL.replace(n_tasks=INF, n_prompts=INF)
    for learner in (FeatureLearner(), KernelLearner(features=skewed_features)):
        results = [finite(problem, learner, seed) for seed in range(8)]
        spread = np.std([each.generalization for each in results], ddof=1)
        assert 0.35 < spread / np.mean([each.generalization_se for each in results]) < 2


def test_with_no_signal_the_readout_predicts_the_mean_label():
    absolute = Teacher(np.abs, kinks=(0,), normalize=True)
    problem = SMALL.replace(teacher=absolute, n_tasks=[7, INF], n_prompts=INF)
    feature, linear = finite(problem, [FeatureLearner(), LinearAttention()])
    assert absolute.gegenbauer(0, 5) > 0.05
    np.testing.assert_allclose(
        errors(feature), errors(linear) - absolute.gegenbauer(0, 5) ** 2, rtol=1e-3
    )


def test_degree_one_is_linear_attention():
    kernel, linear = finite(SMALL, [KernelLearner(degrees=(1,)), LinearAttention()])
    assert vars(kernel) == vars(linear)


def test_only_finitely_many_prompts_need_monte_carlo():
    result = finite(SMALL.replace(n_prompts=[120, INF]), KernelLearner())
    assert 0 < result.generalization_se[0] < 0.01 * result.generalization[0]
    assert result.generalization_se[1] == 0


def test_harmonics_given_as_custom_features():
    # Custom features are taken to span the teacher when prompts are modelled, so here they do.
    quadratic = Teacher.from_hermite({1: 0.8, 2: 0.6})
    problem = SMALL.replace(n_prompts=[120, 1000, INF], ridge=0.3, teacher=quadratic)
    exact, sampled = finite(problem, [KernelLearner(), KernelLearner(features=harmonics)])
    assert np.all(np.abs(errors(sampled) - errors(exact)) < 4 * errors(sampled, "_se"))
    assert np.all(errors(sampled, "_se") < 0.01 * errors(exact))
    assert np.isnan([sampled.m, sampled.q]).all()


def test_repeated_features_act_as_a_smaller_ridge():
    # Each weight is shared among four copies, which cuts its penalty by four.
    twice = KernelLearner(features=lambda x: np.hstack([x, x]))
    once = KernelLearner(features=lambda x: x)
    problem = SMALL.replace(n_prompts=[10, 60], ridge=np.array([[0], [4.0]]))
    expected = finite(problem.replace(ridge=problem.ridge / 4), once)
    np.testing.assert_allclose(errors(finite(problem, twice)), errors(expected), rtol=1e-8)


@pytest.mark.parametrize("learner", [KernelLearner(), FeatureLearner()])
def test_a_point_does_not_depend_on_the_array_it_is_in(learner):
    grid = SMALL.replace(n_tasks=np.array([[7], [3]]), n_prompts=[120, INF], context=[12, 2.5])
    together, alone = finite(grid, learner, seed=4), finite(SMALL, learner, seed=4)
    assert together.memorization.shape == (2, 2)
    for name in SCALAR_FIELDS:
        assert isinstance(getattr(alone, name), float)
        assert getattr(together, name)[0, 0] == pytest.approx(getattr(alone, name), rel=1e-12)
    assert finite(SMALL, learner, seed=5).generalization != alone.generalization


def test_ridge_zero_is_the_limit_of_small_ridges_and_the_peak_is_infinite():
    problem = SMALL.replace(n_prompts=[12, 24, 25, 50], ridge=np.array([[0], [1e-12]]))
    result = predict(problem, LinearAttention(), "finite", check_domain=False)
    np.testing.assert_allclose(*result.generalization[:, [0, 1, 3]], rtol=1e-6)
    assert result.generalization[0, 2] == INF
    assert 0.5 < finite(SMALL.replace(n_prompts=25, ridge=0), FeatureLearner()).memorization < 1


def test_extreme_sizes_give_finite_errors():
    axes = np.ix_([2, 4], [1, 4], [1, 1e12], [0.5, 1, 65_536], [0, 1e3], [0, 1])
    names = ("d", "n_tasks", "n_prompts", "context", "ridge", "noise")
    problem = Problem(**dict(zip(names, axes, strict=True)))
    result = predict(problem, KernelLearner(), "finite", check_domain=False)
    assert np.all((errors(result) > 0) & np.isfinite(errors(result)))
    # One prompt under a huge ridge teaches nothing, which leaves v_d.
    v_d = 3 / 4 + (axes[0] - 1) / (4 * (axes[0] + 2))
    np.testing.assert_allclose((result.generalization / v_d)[:, :, 0, :, 1], 1, atol=5e-3)
    assert result.residual.max() < 1e-8


def test_the_readout_keeps_up_with_very_long_contexts():
    # The error is the noise of the score times E[sigma'^2], and so falls as 1 / L.
    lengths = np.array([4096, 65_536])
    result = finite(Problem(d=8, n_tasks=INF, n_prompts=INF, context=lengths), FeatureLearner())
    assert np.divide(*(result.generalization * lengths)) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("changes", "learner", "message"),
    [
        ({}, FeatureLearner(stage_one=np.tanh), "stage_one.*asymptotic"),
        ({"d": [5, 5.5]}, LinearAttention(), "d must be whole, got 5.5"),
        ({"n_tasks": 2.5}, LinearAttention(), "n_tasks must be whole"),
        ({"n_tasks": INF}, KernelLearner(), "ridge=0 or n_prompts=inf"),
        ({"d": 10**4}, KernelLearner(), "GB.*reduce d"),
        ({"n_tasks": 10**13}, LinearAttention(), "GB.*n_tasks"),
        ({"context": 1e12}, LinearAttention(), "context=1e.12"),
        ({}, KernelLearner(features=np.zeros_like), "features is zero"),
    ],
)
def test_outside_its_domain_it_says_what_to_do(changes, learner, message):
    with pytest.raises(ValueError, match=message):
        finite(SMALL.replace(**changes), learner)


def test_it_loads_neither_training_nor_torch():
    script = (
        "import sys; from iclnb import FeatureLearner, Problem, predict;"
        "predict(Problem(d=2, n_tasks=2, n_prompts=9, context=2), FeatureLearner(), 'finite');"
        "assert not {'torch', 'iclnb.simulation'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

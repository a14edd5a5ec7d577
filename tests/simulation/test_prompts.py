import numpy as np
import pytest
from scipy import stats

from iclnb import Problem, Teacher, sample
from iclnb.simulation.sampling.stream import SPLITS, standard_normals

PROBLEM = Problem(d=5, n_tasks=3, n_prompts=1, context=40, test_context=25, noise=0.25)
LINEAR = PROBLEM.replace(teacher=Teacher.from_hermite({1: 1}))


def test_the_normals_are_independent_and_gaussian():
    n = 400_000
    z = standard_normals(np.random.SFC64(0), 2 * n).astype(float)
    assert stats.kstest(z, "norm").pvalue > 1e-4
    assert abs(np.mean(z**4) - 3) < 4 * np.sqrt(96 / (2 * n))
    for f in (np.positive, np.square):  # the two halves share their radii
        assert abs(np.corrcoef(f(z[:n]), f(z[n:]))[0, 1]) < 4 / np.sqrt(n)


@pytest.mark.parametrize("split", SPLITS)
def test_each_split_has_its_tasks_noise_and_length(split):
    training = split in ("train", "readout")
    x, y = sample(LINEAR, 1500, split, seed=4)
    assert x.shape == (1500, 41 if training else 26, 5) and y.shape == x.shape[:2]
    np.testing.assert_allclose(np.linalg.norm(x, axis=-1), np.sqrt(5), rtol=1e-14)

    # A linear teacher lets us read each prompt's task and noise off its labels.
    tasks = np.sqrt(5) * (np.linalg.pinv(x) @ y[..., None])[..., 0]
    if split == "generalization":
        np.testing.assert_allclose(np.linalg.norm(tasks, axis=1), np.sqrt(5))
        assert np.abs(tasks.T @ tasks / 1500 - np.eye(5)).max() < 4 * np.sqrt(2 / 1500)
        return
    pool = LINEAR.tasks(4)
    which = np.linalg.norm(tasks[:, None] - pool, axis=-1).argmin(axis=1)
    assert stats.chisquare(np.bincount(which, minlength=3)).pvalue > 1e-4
    noise = y - np.einsum("nld,nd->nl", x, pool[which]) / np.sqrt(5)
    variance = 0.25 if training else 0
    for part in (noise[:, 0], noise[:, 1:]):
        error = 4 * variance * np.sqrt(2 / part.size) + 1e-20
        assert np.mean(part**2) == pytest.approx(variance, abs=error)


def test_fewer_prompts_and_smaller_pools_are_prefixes():
    few, many = sample(PROBLEM, 7), sample(PROBLEM, 3000)
    assert np.array_equal(few.x, many.x[:7]) and np.array_equal(few.y, many.y[:7])
    assert len(np.unique(many.y[:, 0])) == 3000  # no chunk repeats
    assert np.array_equal(PROBLEM.replace(n_tasks=9).tasks(2)[:3], PROBLEM.tasks(2))


def test_splits_and_seeds_differ():
    firsts = {sample(PROBLEM, 1, split, seed).x[0, 0, 0] for split in SPLITS for seed in (0, 1)}
    assert len(firsts) == 8


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("train", [-0.756521, -0.75785, -1.31834, -0.148845]),
        ("memorization", [0.115049, -0.550492, 0.928732, 1.67496]),
        ("generalization", [0.743732, 1.629722, -0.46013, 0.718348]),
        ("readout", [0.305788, 1.855928, 1.144993, -1.175267]),
    ],
)
def test_the_random_streams_never_change(split, expected):
    """Stored runs took hours and depend on these streams. The last prompt is in a later chunk."""
    x, y = sample(PROBLEM, 2500, split, seed=7)
    assert [x[0, 0, 0], y[0, 1], x[-1, -1, -1], y[-1, 0]] == pytest.approx(expected, abs=1e-5)

"""The finite-size theory for Gaussian inputs and for a link for each task."""

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermegauss

from iclnb import (
    InputLaw,
    KernelLearner,
    LinearAttention,
    Problem,
    TaskLaw,
    Teacher,
    predict,
    sweep,
)
from iclnb.book.runs import other_data, stored_table
from iclnb.harmonics import harmonic_basis
from iclnb.moments import feature_moment, prompt_moments

LINEAR, RELU = Teacher.from_hermite({1: 1}), Teacher(lambda t: np.maximum(t, 0), normalize=True)
K = 1 / np.arange(1, 9) / np.mean(1 / np.arange(1, 9))
UNLIMITED = Problem(d=8, n_tasks=np.inf, n_prompts=np.inf, context=32, test_noise=0.01)


@pytest.mark.parametrize("learner", [LinearAttention(), KernelLearner(features=np.positive)])
@pytest.mark.parametrize(
    ("train", "test", "error"), [(K**0, K**0, 0.22103), (K**0, K, 1.06040), (K, K, 0.20650)]
)
def test_linear_tasks_under_a_shift_of_covariance(train, test, error, learner):
    def moments(s):
        """M and C for a diagonal covariance s, where B = S tr(S) / d + 2 M."""
        return s**2 / 8, s**2 / 8 + (s * s.sum() / 8 + s**2 / 8 + 0.01 * s) / 32

    (m, c), (test_m, test_c) = moments(train), moments(test)
    w = m / (train * c)
    by_hand = test.mean() - 2 * w @ test_m + w**2 @ (test * test_c)
    assert by_hand == pytest.approx(error, abs=5e-6)

    laws = {"input_law": InputLaw.gaussian(train), "test_input_law": InputLaw.gaussian(test)}
    result = predict(UNLIMITED.replace(teacher=LINEAR, **laws), learner, "finite")
    assert abs(result.generalization - by_hand) < 4 * result.generalization_se + 1e-7
    assert result.generalization_se < 1e-3 * error


def test_gaussian_moments_equal_a_product_rule():
    """Ten nodes on each axis are exact for the polynomials that occur."""
    root = np.random.default_rng(1).standard_normal((3, 3))
    teacher = Teacher.mixture([Teacher.from_hermite({1: 0.6, 3: 0.8}), UNLIMITED.teacher])
    laws = {"teacher": teacher, "input_law": InputLaw.gaussian(root @ root.T)}
    problem, degrees = UNLIMITED.replace(d=3, n_tasks=6, **laws), (1, 2, 3)
    nodes, weights = hermegauss(10)
    index = np.indices((10, 10, 10)).reshape(3, -1).T
    x, weights = nodes[index] @ root.T, (weights / weights.sum())[index].prod(axis=1)
    h, pairs = harmonic_basis(x, degrees), zip(problem.links(), problem.tasks(), strict=True)
    y = np.array([link(x @ task / np.sqrt(3)) for link, task in pairs])
    t, squares = y * weights @ h, weights * np.mean(y**2, axis=0)

    law = problem.prompt_law("train")
    (found,) = prompt_moments(law, degrees, 0)
    expected = squares.sum(), t.T @ t / 6, h.T * squares @ h, h.T * weights @ h
    for ours, theirs in zip((*found, feature_moment(law, degrees)), expected, strict=True):
        assert np.abs(ours - theirs).max() < 1e-6 * np.abs(theirs).max()


def test_a_mixture_of_one_link_is_that_link():
    problem = Problem(d=5, n_tasks=7, n_prompts=[1500, np.inf], context=20, teacher=RELU)
    twice = problem.replace(teacher=Teacher.mixture([RELU, RELU]))
    one, other = (predict(each, KernelLearner(), "finite") for each in (problem, twice))
    assert other.generalization[1] == pytest.approx(one.generalization[1], rel=1e-9)
    # The two model a typical prompt differently, and each is held to 2% of training.
    assert other.generalization[0] == pytest.approx(one.generalization[0], rel=0.04)


@pytest.mark.parametrize("c", [[2, 1, 0.5, 0.1], [2, 1, 0, 0]], ids=["skewed", "singular"])
def test_sampled_features_agree_with_exact_harmonics(c):
    problem = UNLIMITED.replace(
        d=4,
        n_tasks=9,
        teacher=Teacher.mixture([RELU, LINEAR]),
        input_law=InputLaw.gaussian(c),
        test_input_law=InputLaw.sphere(),
        test_task_law=TaskLaw.subspace(3),
    )
    by_sampling = KernelLearner(features=lambda x: harmonic_basis(x, (1, 2)))
    exact, sampled = predict(problem, [KernelLearner(), by_sampling], "finite")
    for name in ("memorization", "generalization"):
        assert abs(getattr(sampled, name) - getattr(exact, name)) < 4 * getattr(
            sampled, name + "_se"
        )


def test_what_training_cannot_see_or_float64_resolve_is_refused():
    problem = Problem(d=3, n_tasks=4, n_prompts=500, context=9, ridge=0)
    wild = {"teacher": Teacher(np.exp, normalize=True), "input_law": InputLaw.gaussian([9, 9, 9])}
    with pytest.raises(ValueError, match="inputs so rare"):
        predict(problem.replace(**wild), LinearAttention(), "finite")
    uneven = problem.replace(input_law=InputLaw.gaussian([1, 1, 1e-13]))
    with pytest.raises(ValueError, match="cannot resolve"):
        predict(uneven, LinearAttention(), "finite")


def test_the_stored_grid_is_todays_theory_and_has_the_gaps_that_the_manual_quotes():
    gaps = other_data.gaps().gap.abs()
    assert (len(gaps), (gaps > 0.06).sum()) == (120, 4)
    assert [gaps.median(), gaps.max()] == pytest.approx([0.012, 0.095], abs=5e-4)
    assert other_data.gaps("misses").gap.abs().max() < 0.02

    over, where = other_data.grids(8)[-1], "d == 8 and seed == 0 and method == 'finite'"
    today = sweep(other_data.problem_at(8), other_data.learners(8), over, methods=["finite"])
    point = ["learner", "n_prompts", "teacher", "input_law", "test_input_law"]
    both = today.merge(stored_table("other_data").query(where), on=point)
    assert len(both) == 6  # Rounding picks the axes of equal eigenvalues, hence not all digits.
    np.testing.assert_allclose(both.generalization_x, both.generalization_y, rtol=1e-3)


def test_high_harmonics_of_gaussian_inputs_are_refused_for_few_prompts():
    learner = KernelLearner(degrees=(1, 3))  # D = 20
    problem = Problem(d=4, n_tasks=8, n_prompts=1000, context=32, input_law=InputLaw.gaussian())
    with pytest.raises(ValueError, match="at least 4000 prompts"):
        predict(problem, learner, "finite")
    few = predict(problem, learner, "finite", check_domain=False)
    enough = predict(problem.replace(n_prompts=4000), learner, "finite")
    assert enough.generalization < few.generalization

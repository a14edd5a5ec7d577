import numpy as np
import pytest
from scipy import special

from iclnb.harmonics import degree_two_from_moments, dimension, gegenbauer, harmonics, hermite


def sphere_points(n, d, seed=0):
    x = np.random.default_rng(seed).standard_normal((n, d))
    return x * np.sqrt(d) / np.linalg.norm(x, axis=1, keepdims=True)


def test_dimensions():
    assert [dimension(1, d) + dimension(2, d) for d in (8, 16, 24, 32)] == [43, 151, 323, 559]
    assert [dimension(k, 3) for k in range(6)] == [1, 3, 5, 7, 9, 11]
    assert [dimension(k, 2) for k in range(5)] == [1, 2, 2, 2, 2]
    for k in range(6):  # the floating-point route, and an int64 that would overflow
        assert dimension(k, np.array([1e6]))[0] == pytest.approx(dimension(k, np.int64(10**6)))


@pytest.mark.parametrize("d", [2, 3, 4, 9])
@pytest.mark.parametrize("k", [1, 2, 3, 4, 6])
def test_addition_theorem(k, d):
    """With D features this identity also proves that they are orthonormal."""
    x = sphere_points(7, d)
    h = harmonics(x, [k])
    cosines = np.clip(x @ x.T / d, -1, 1)
    if d == 2:
        expected = special.eval_chebyt(k, cosines)
    else:
        expected = special.eval_gegenbauer(k, d / 2 - 1, cosines)
        expected /= special.eval_gegenbauer(k, d / 2 - 1, 1.0)
    assert h.shape == (7, dimension(k, d))
    np.testing.assert_allclose(h @ h.T / h.shape[1], expected, atol=1e-12)
    ours = gegenbauer(k, d, np.sqrt(d) * cosines) / np.sqrt(dimension(k, d))
    np.testing.assert_allclose(ours, expected, atol=1e-12)


def test_degrees_are_concatenated_in_order_and_leading_axes_kept():
    x = sphere_points(6, 5).reshape(2, 3, 5)
    parts = [x, harmonics(x, [3]), harmonics(x, [4])]
    np.testing.assert_allclose(harmonics(x, (4, 1, 3)), np.concatenate(parts, axis=-1))


@pytest.mark.parametrize("d", [2, 3, 16])
def test_degree_two_is_linear_in_the_second_moment(d):
    x = sphere_points(5, d)
    moments = x[:, :, None] * x[:, None, :]
    np.testing.assert_allclose(degree_two_from_moments(moments), harmonics(x, [2]), atol=1e-13)


def test_hermite_polynomials():
    t = np.linspace(-3, 3, 7)
    for k in range(9):
        expected = special.eval_hermitenorm(k, t) / np.sqrt(special.factorial(k))
        np.testing.assert_allclose(hermite(k, t), expected, atol=1e-12)


@pytest.mark.parametrize("x", [np.ones((2, 3)) * 1.01, np.zeros((1, 3)), np.full((1, 3), np.nan)])
def test_points_off_the_sphere_are_refused(x):
    with pytest.raises(ValueError, match="sphere"):
        harmonics(x)

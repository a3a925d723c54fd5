"""`Transform`, against its formulas and finite differences."""

import numpy as np
import pytest

from analysis_lib.preprocessing.transforms import TRANSFORM_NAMES, Transform

# These cover both the linear and the logarithmic range of "log" and "study".
VALUES = np.random.default_rng(0).uniform(-50, 200, size=100)


@pytest.mark.parametrize("name", TRANSFORM_NAMES)
def test_invert_undoes_apply(name):
    transform = Transform(name, shift=3, scale=20)
    np.testing.assert_allclose(transform.invert(transform.apply(VALUES)), VALUES, rtol=1e-10)


@pytest.mark.parametrize("name", TRANSFORM_NAMES)
def test_compute_derivative_matches_central_difference(name):
    transform = Transform(name, shift=3, scale=20)
    step = 1e-4
    expected = (transform.apply(VALUES + step) - transform.apply(VALUES - step)) / (2 * step)
    np.testing.assert_allclose(transform.compute_derivative(VALUES), expected, rtol=1e-6)


def test_default_transform_is_identity():
    np.testing.assert_array_equal(Transform().apply(VALUES), VALUES)


def test_arcsinh_matches_numpy():
    np.testing.assert_allclose(Transform("arcsinh", scale=5).apply(VALUES), np.arcsinh(VALUES / 5))


def test_log_matches_numpy_above_scale():
    values = VALUES[VALUES >= 23]
    np.testing.assert_allclose(
        Transform("log", shift=3, scale=20).apply(values), np.log(values - 3)
    )


def test_log_follows_tangent_below_scale():
    values = VALUES[VALUES < 20]
    expected = np.log(20) + (values - 20) / 20
    np.testing.assert_allclose(Transform("log", scale=20).apply(values), expected)

"""The detection of rounding and of point masses."""

import numpy as np
import pytest

from analysis_lib.preprocessing.quantization import (
    count_distinct,
    detect_quantization,
    estimate_lattice_step,
)

CONTINUOUS_VALUES = np.random.default_rng(0).normal(50, 5, size=2000)
ROUNDED_VALUES = CONTINUOUS_VALUES.round()


def detect_column_quantization(values):
    return detect_quantization(*count_distinct(values))


def test_count_distinct_sums_frequency_weights():
    values, counts = count_distinct(np.array([2.0, 1.0, 2.0]), weights=np.array([3, 4, 5]))
    assert values.tolist() == [1, 2]
    assert counts.tolist() == [4, 8]


@pytest.mark.parametrize("step", [0.01, 0.25, 3])
def test_estimate_lattice_step_recovers_rounding(step):
    values = np.unique(np.round(CONTINUOUS_VALUES / step) * step)
    assert estimate_lattice_step(values) == pytest.approx(step)


def test_estimate_lattice_step_ignores_imputed_mean():
    values = np.unique(np.append(ROUNDED_VALUES, 50.37))
    assert estimate_lattice_step(values) == pytest.approx(1)


def test_estimate_lattice_step_is_zero_for_continuous_values():
    assert estimate_lattice_step(np.unique(CONTINUOUS_VALUES)) == 0


def test_detect_quantization_is_exact_without_ties():
    assert detect_column_quantization(CONTINUOUS_VALUES).is_exact


def test_detect_quantization_is_discrete_for_few_tied_values():
    assert detect_column_quantization(np.repeat([0, 1, 3.7], 20)).is_discrete


def test_detect_quantization_centers_intervals_on_lattice():
    quantization = detect_column_quantization(ROUNDED_VALUES)
    np.testing.assert_allclose(quantization.lower, np.unique(ROUNDED_VALUES) - 0.5)
    np.testing.assert_allclose(quantization.upper, np.unique(ROUNDED_VALUES) + 0.5)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param(CONTINUOUS_VALUES, [], id="continuous"),
        pytest.param(ROUNDED_VALUES, [], id="rounded"),
        pytest.param(np.log(ROUNDED_VALUES), [], id="log of rounded"),
        pytest.param(CONTINUOUS_VALUES.clip(42, 58), [42, 58], id="clipped"),
        pytest.param(np.append(ROUNDED_VALUES, np.zeros(100)), [0], id="zero-inflated"),
    ],
)
def test_find_point_masses_returns_ties_unexplained_by_rounding(values, expected):
    quantization = detect_column_quantization(values)
    assert quantization.values[quantization.find_point_masses()].tolist() == expected


def test_align_edges_moves_edges_between_lattice_points():
    edges = detect_column_quantization(ROUNDED_VALUES).align_edges(
        np.array([40.2, 45.9, 46.1, 52.6])
    )
    np.testing.assert_allclose(edges, [40.5, 45.5, 46.5, 52.5])

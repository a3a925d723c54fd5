"""Rounding, scales and offsets must not create modes or tails."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import analysis_lib as al
from benchmarks import random_columns, simulation_studies, verdicts
from benchmarks.verdicts import quick_assess
from tests.columns import get_shares


def simulate_noisy_staining(seed, share):
    rng = np.random.default_rng(seed)
    is_positive = np.arange(10_000) < share * 10_000
    return rng.normal(0, 900, 10_000) + is_positive * rng.lognormal(10, 0.5, 10_000)


@pytest.mark.parametrize("seed", range(3))
def test_small_cofactor_makes_no_valley_at_zero(seed):
    values = simulate_noisy_staining(seed, 0.05)
    for result in (al.assess(np.arcsinh(values / 150)), al.assess(values, cofactor=150)):
        assert get_shares(result, "separate") == [approx(0.05, abs=0.002)]
        assert "the dip at zero is made by the scale" in result.sentence


@pytest.mark.parametrize("exponent", [0.5, 0.68])
def test_signed_root_of_noise_is_single(exponent):
    values = simulate_noisy_staining(0, 0)
    assert al.assess(np.sign(values) * np.abs(values) ** exponent).verdict == "single"


@pytest.mark.parametrize(("mean", "n"), [(2, 1000), (3, 200), (8, 200)])
def test_true_valley_at_zero_remains(mean, n):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        assert al.assess(rng.normal(rng.choice([-mean, mean], n))).n_groups == 2


@pytest.mark.parametrize(("digits", "n"), [(3, 30_000), (3, 1000), (2, 5000)])
def test_significant_digits_make_no_mode(digits, n):
    for seed in range(5):
        values = np.random.default_rng(seed).lognormal(4.6, 0.35, n)
        assert al.assess(random_columns.round_significant(values, digits)).verdict == "single"


@pytest.mark.parametrize("factor", [0.01, 7.3, 100])
def test_scaled_counts_are_single(factor):
    assert al.assess(factor * np.random.default_rng(0).poisson(3, 3000)).verdict == "single"


@pytest.mark.parametrize(("offset", "n"), [(100, 3000), (1000, 30_000)])
def test_background_offset_makes_no_tail(offset, n):
    for seed in range(10):
        values = np.random.default_rng(seed).lognormal(4.6, 0.6, n) + offset
        assert al.assess(values).verdict == "single"


def test_background_offset_hides_no_tail():
    values, _ = verdicts.lognormal_groups(np.random.default_rng(0), 10_000, 0.5, 3.5, 0.03)
    assert al.assess(100 * values + 100).verdict == "tail"


@pytest.mark.parametrize("bounds", [(0, 2), (-2, 0), (-1, 1)])
def test_truncated_gaussian_is_single(bounds):
    for seed in range(3):
        values = stats.truncnorm(*bounds, 100, 20).rvs(3000, random_state=seed)
        assert al.assess(values).verdict == "single"


def test_cofactor_sets_transform():
    values = np.random.default_rng(0).normal(300, 100, 500)
    assert quick_assess(values, cofactor=150).transform == al.Transform("arcsinh", 0, 150)


def test_transform_is_independent_of_positive_share():
    rng = np.random.default_rng(0)
    for noise in (rng.normal(50, 200, 5000), verdicts.counts(rng, 2, 1, 5000)):
        signal = rng.lognormal(8, 0.5, 5000).round()
        transforms = [
            al.choose_transform(noise + signal * (rng.random(5000) < share))
            for share in (0, 0.02, 0.6)
        ]
        assert {transform.name for transform in transforms} == {"arcsinh"}
        assert [t.scale for t in transforms] == [approx(transforms[0].scale, rel=0.1)] * 3


def test_assess_counts_modes_of_random_columns():
    results = [random_columns.check_mode_count(seed) for seed in range(100)]
    assert {expected for expected, _ in results} == set(range(1, 13))
    assert np.mean([actual == expected for expected, actual in results]) >= 0.98


def test_gates_of_irregular_columns_have_rows_on_both_sides():
    for seed in range(100):
        random_columns.check_irregular_column(seed)


def test_assess_gives_verdict_on_random_columns():
    simulation_studies.check_random_columns_get_verdicts(run_count=15)


@pytest.mark.parametrize("stray_share", [0.05, 0.2])
def test_double_rounding_makes_no_mode(stray_share):
    rng = np.random.default_rng(0)
    values = np.round(np.round(rng.normal(440, 70, 30_000) / 3.7) * 3.7)
    assert al.assess(values + rng.binomial(1, stray_share, 30_000)).verdict == "single"

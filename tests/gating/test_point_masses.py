"""Columns in which many rows share one value: zeros, dropouts and saturation."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import analysis_lib as al
from benchmarks import verdicts
from benchmarks.verdicts import quick_assess
from tests.columns import compute_positive_share, get_shares


@pytest.mark.parametrize("decimals", [0, 6])
def test_point_masses_and_outliers_are_reported(decimals):
    values = np.minimum(np.random.default_rng(0).lognormal(6, 0.5, 5000), 1200)
    result = quick_assess(np.concatenate([values, [0] * 20, [1e9, -999, np.nan]]).round(decimals))
    assert result.verdict == "single"
    assert result.cleaned.point_masses.keys() == {0, 1200}
    assert result.cleaned.point_masses[0] == 20
    assert (len(result.cleaned.outliers), result.n_dropped) == (2, 1)
    assert "does not mean that no rows are positive" in repr(result)


def test_point_mass_beyond_gap_is_mode():
    values = np.append(np.zeros(3500), np.random.default_rng(1).lognormal(4.5, 0.5, 1500))
    result = quick_assess(values)
    assert get_shares(result, "separate") == [approx(0.3)]
    assert al.plot_assessment(result).axes[1].containers[0][0].get_height() == 3500
    summary = al.summarise(pd.DataFrame({"CD3": values}), n_boot=19)
    assert sum(summary.columns[0]["histogram"]["counts"]) == 5000
    assert "70% are exactly 0" in al.show_columns(summary).markup


@pytest.mark.parametrize("seed", range(3))
def test_rare_positives_are_gated_above_zeros(seed):
    rng = np.random.default_rng(seed)
    values = np.append(np.zeros(15_940), rng.lognormal(1, 0.5, 60))
    assert np.sum(values > al.assess(values).gate) == 60


def test_find_groups_accepts_column_of_mostly_zeros():
    rng = np.random.default_rng(0)
    rare = np.append(np.zeros(3970), rng.lognormal(1, 0.5, 30))
    table = pd.DataFrame({"CD3": rng.lognormal(3 + 4 * (np.arange(4000) % 2), 0.3), "FoxP3": rare})
    assert al.find_groups(table).groups.n_groups >= 2


def test_dropouts_are_not_mode():
    values = np.append(np.random.default_rng(0).lognormal(4.6, 0.35, 1000), np.zeros(30))
    result = al.assess(values)
    assert (result.verdict, result.n_groups) == ("single", 1)
    assert "30 rows have no signal" in result.sentence


def test_dropouts_do_not_hide_tail():
    values = verdicts.lognormal_groups(np.random.default_rng(1), 10_000, 0.2, 3.5, 0.03)[0] * 500
    values[:200] = 0
    assert get_shares(quick_assess(values), "tail") == [approx(0.03, abs=0.012)]


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("seed", range(4))
def test_zero_counts_over_area_belong_to_background(seed, scale):
    rng = np.random.default_rng(seed)
    areas = rng.uniform(20, 120, 5000).round(seed % 2 * 6)
    is_positive = rng.random(5000) < 0.03
    values = scale * rng.poisson(areas * np.where(is_positive, 1.2, 0.03)) / areas
    assert get_shares(al.assess(values), "separate") == [approx(is_positive.mean(), abs=0.001)]


@pytest.mark.parametrize("offset", [0, -0.4])
def test_zero_inflated_column_gets_otsu_threshold(offset):
    rng = np.random.default_rng(0)
    spillover = rng.gamma(0.7, 0.6, 3000)
    values = np.r_[np.zeros(6000), spillover, rng.gamma(4, 0.6, 1000)] + offset
    candidates = np.linspace(0.1, 3, 300) + offset
    within_variances = [
        values[values > x].var() * np.mean(values > x)
        + values[values <= x].var() * np.mean(values <= x)
        for x in candidates
    ]
    result = al.assess(values)
    assert result.table["kind"].tolist() == ["otsu"]
    assert result.gate == approx(candidates[np.argmin(within_variances)], abs=0.1)


def test_sparse_signal_with_stray_rows_gets_gate():
    rng = np.random.default_rng(0)
    values = np.r_[np.zeros(16_000), rng.uniform(0, 2, 12), rng.gamma(6, 1.2, 70)]
    assert compute_positive_share(values) * len(values) == approx(68, abs=6)


@pytest.mark.parametrize("mean", [0.03, 0.2, 0.6])
@pytest.mark.parametrize("is_arcsinh", [False, True])
def test_blank_mass_cytometry_channel_gets_no_gate(mean, is_arcsinh):
    rng = np.random.default_rng(0)
    values = (verdicts.counts(rng, mean, 1, 10_000) - rng.random(10_000)).clip(0)
    assert al.assess(np.arcsinh(values / 5) if is_arcsinh else values).gate is None


def test_zeros_and_values_over_decades_get_arcsinh():
    values = np.append(np.zeros(3000), 10 ** np.random.default_rng(0).uniform(-4, 0.5, 7000))
    result = al.assess(values)
    assert result.transform.name == "arcsinh"
    assert 0.001 < result.gate < 0.3


def test_saturation_is_not_mode():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        values = np.append(rng.normal(12, 5, 3000), rng.normal(170, 45, 2000)).round().clip(0, 255)
        assert get_shares(quick_assess(values), "separate") == [approx(0.4, abs=0.005)]


def test_saturated_rows_beyond_gap_are_mode():
    values = np.append(np.random.default_rng(0).normal(40, 8, 3000), [255.0] * 60)
    assert np.sum(values > al.assess(values).gate) == 60


def test_repeated_missing_value_code_gets_no_gate():
    values = np.append(np.random.default_rng(0).lognormal(5, 0.4, 5000), [1e9] * 4)
    assert al.assess(values).gate is None


def test_zero_inflated_column_is_gated_above_its_counts():
    rng = np.random.default_rng(0)
    counts = (verdicts.counts(rng, 0.4, 1, 9500) - rng.random(9500)).clip(0)
    values = np.append(counts, rng.exponential(10, 500))
    assert al.assess(values).table["kind"].tolist() == ["otsu"]

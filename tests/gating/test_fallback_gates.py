"""Gates of simulated columns without a valley: tails, shoulders and a few extreme rows."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import gaussian_kde

import analysis_lib as al
from benchmarks import verdicts
from benchmarks.verdicts import quick_assess
from tests.columns import compute_positive_share, get_shares


def test_noise_neither_makes_nor_hides_tail():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=10_000)
    noise = rng.normal(0, 0.2, 10_000)
    assert quick_assess(np.exp(0.6 * scores) + noise).verdict == "single"
    scores[:300] += 3
    assert quick_assess(np.exp(0.6 * scores) + noise).verdict == "tail"


def test_rare_shoulder_gets_fallback_gate():
    values, _ = verdicts.lognormal_groups(np.random.default_rng(0), 10_000, 0.5, 3, 0.03)
    result = quick_assess(values)
    assert result.verdict == "tail"
    assert 2 < np.log(result.gates[0]) / 0.5 < 3.2
    assert "soft gate" in result.sentence


def test_shoulder_of_tenth_gets_its_share():
    rng = np.random.default_rng(1)
    values = np.append(rng.normal(1, 0.3, 4500), rng.normal(1.9, 0.3, 500))
    assert get_shares(quick_assess(values), "tail") == [approx(0.09, abs=0.02)]


@pytest.mark.parametrize("seed", range(10))
def test_elbow_is_not_on_peak(seed):
    rng = np.random.default_rng(seed)
    values = np.append(rng.normal(2, 0.5, 8500), rng.normal(3.4, 0.5, 1500))
    assert compute_positive_share(values) == approx(0.15, abs=0.025)


def test_shoulder_gate_is_not_on_flat_peak():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        logs = rng.normal(rng.integers(2, size=10_000) * 2.1)
        if gate := al.assess(1000 * np.exp(0.3 * logs)).gate:
            density = gaussian_kde(logs)
            assert density(np.log(gate / 1000) / 0.3)[0] < 0.9 * density(logs[::50]).max()


@pytest.mark.parametrize("seed", range(8))
def test_flat_shoulder_is_positive(seed):
    rng = np.random.default_rng(seed)
    plateau = np.exp(rng.uniform(np.log(1800), np.log(50_000), 1000))
    values = np.append(rng.normal(700, 550, 2500), plateau)
    assert compute_positive_share(values) == approx(0.28, abs=0.035)


@pytest.mark.parametrize("seed", range(8))
def test_minority_below_bright_peak_is_negative(seed):
    rng = np.random.default_rng(seed)
    values = np.append(rng.lognormal(10.5, 0.6, 3600), rng.uniform(-1000, 14_000, 400))
    assert compute_positive_share(values) == approx(0.9, abs=0.05)


@pytest.mark.parametrize("extreme_count", [7, 19])
def test_extreme_rows_are_gated_in_gap(extreme_count):
    rng = np.random.default_rng(1)
    (gate,) = quick_assess(np.append(rng.normal(size=5000), rng.normal(12, 1, extreme_count))).gates
    assert 3 < gate < 10


@pytest.mark.parametrize("extreme_count", [3, 5, 24])
def test_extreme_rows_take_precedence_over_shoulder(extreme_count):
    rng = np.random.default_rng(extreme_count)
    negatives = np.append(rng.normal(4700, 150, 7000), rng.normal(5300, 300, 3000))
    values = np.append(negatives, rng.normal(10_000, 500, extreme_count))
    (gate,) = al.assess(values).gates
    assert np.sum(values > gate) == extreme_count


def test_low_tail_is_gated_only_on_low_side():
    rng = np.random.default_rng(1)
    values = np.exp(5 + 0.3 * (rng.normal(size=10_000) - 3.2 * (rng.random(10_000) < 0.04)))
    high = quick_assess(values)
    assert high.gates == ()
    assert "only on the low side" in high.sentence
    low = quick_assess(values, side="low")
    assert get_shares(low, "tail") == [approx(0.96, abs=0.015)]
    assert "on the low side" in low.sentence
    assert "lie below a soft gate" in low.sentence


def test_share_interval_spans_gate_interval():
    values, _ = verdicts.lognormal_groups(np.random.default_rng(0), 50_000, 0.5, 3, 0.03)
    row = quick_assess(values).gate_table.iloc[0]
    assert row.share_low == approx(np.mean(values > row.gate_high))
    assert row.share_high == approx(np.mean(values > row.gate_low))
    assert row.share_low < 0.03 < row.share_high

"""Verdicts and valleys of one column, against the distributions that were simulated."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import analysis_lib as al
from analysis_lib.gating import assessment as assessment_module
from benchmarks import simulation_studies, verdicts
from benchmarks.verdicts import quick_assess
from tests.columns import compute_positive_share, get_shares, simulate_three_modes


@pytest.mark.parametrize("shape", verdicts.ONE_POPULATION)
def test_assess_calls_skewed_or_rounded_population_single(shape):
    simulate = verdicts.ONE_POPULATION[shape]
    samples = [simulate(np.random.default_rng(n), n) for n in (300, 10_000, 200_000)]
    samples += [verdicts.rounded(values) for values in samples]
    results = [quick_assess(values).verdict for values in samples]
    assert results.count("single") >= 5
    assert "separate" not in results


@pytest.mark.parametrize("shape", verdicts.OTHER_SHAPES)
def test_assess_finds_no_valley_in_unimodal_shape(shape):
    for n in (300, 20_000):
        values = verdicts.OTHER_SHAPES[shape](np.random.default_rng(n), n)
        assert quick_assess(values).verdict != "separate"


@pytest.mark.parametrize("shape", verdicts.OTHER_SHAPES)
def test_assess_calls_few_background_rows_positive(shape):
    for seed in range(3):
        result = quick_assess(verdicts.OTHER_SHAPES[shape](np.random.default_rng(seed), 10_000))
        assert (result.gate_table["share_above"] < 0.03).all()
        assert result.verdict == "single" or "plus noise" not in shape


@pytest.mark.parametrize("log_sd", [0.25, 1])
@pytest.mark.parametrize(("distance", "share", "n"), [(4, 0.3, 2000), (6, 0.02, 10_000)])
def test_valley_gate_is_near_bayes_gate(log_sd, distance, share, n):
    rng = np.random.default_rng(0)
    values, is_bright = verdicts.lognormal_groups(rng, n, log_sd, distance, share)
    result = quick_assess(values)
    assert (result.verdict, result.n_groups) == ("separate", 2)
    assert verdicts.shortfall(values, is_bright, result.gates[0], log_sd, distance, share) < 0.05
    row = result.gate_table.iloc[0]
    assert row.gate_low < row.gate < row.gate_high
    assert row.share_low < row.share_above == approx(np.mean(values > row.gate))


@pytest.mark.parametrize("form", verdicts.FORMS)
def test_assess_gates_separated_groups(form):
    simulation_studies.check_separated_groups_are_gated(form, run_count=4)


@pytest.mark.parametrize("transform", ["auto", "none"])
@pytest.mark.parametrize("form", verdicts.FORMS)
@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_assess_separates_modes_tenfold_apart(share, form, transform):
    medians = np.where(np.arange(3000) < share * 3000, 1000, 100)
    values = verdicts.FORMS[form](medians * np.random.default_rng(1).lognormal(0, 0.25, 3000))
    result = quick_assess(values, transform=transform)
    assert get_shares(result, "separate") == [approx(share, abs=0.002)]


def test_assess_separates_unequal_z_scored_modes():
    rng = np.random.default_rng(1)
    values = stats.zscore(np.append(rng.lognormal(5, 0.4, 4000), rng.lognormal(7, 0.6, 1000)))
    assert get_shares(quick_assess(values), "separate") == [approx(0.2, abs=0.015)]


def test_assess_counts_three_modes():
    rng = np.random.default_rng(0)
    assert quick_assess(np.exp(0.5 * rng.normal(5 * rng.integers(3, size=3000)))).n_groups == 3


@pytest.mark.parametrize("seed", range(3))
def test_assess_counts_eight_bead_peaks(seed):
    scores = np.random.default_rng(seed).normal(17 * np.repeat(np.arange(1, 9), 1000))
    assert al.assess(scores).n_groups == 8
    assert al.assess(np.exp(0.05 * scores)).n_groups == 8


@pytest.mark.parametrize("seed", range(3))
def test_assess_counts_eight_dye_generations(seed):
    rng = np.random.default_rng(seed)
    generations = rng.choice(8, 10_000, p=[0.05, 0.08, 0.12, 0.18, 0.22, 0.18, 0.11, 0.06])
    assert al.assess(50_000 / 2**generations * rng.lognormal(0, 0.13, 10_000)).n_groups == 8


@pytest.mark.parametrize(
    ("case", "run_count"), [*zip(simulation_studies.VALLEY_CASES, (80, 10, 10), strict=True)]
)
def test_valley_intervals_cover_true_values(case, run_count):
    simulation_studies.check_valley_interval_coverage(case, run_count)


def test_primary_gate_has_largest_between_class_variance():
    result = al.assess(simulate_three_modes())
    assert result.gate == result.gates[0]
    assert result.gate_table["share_above"].tolist() == approx([0.2, 0.03], abs=0.001)
    assert "20% of rows lie above the gate" in result.sentence
    summary = al.summarise(simulate_three_modes(), n_boot=19)
    assert summary.table["share_above"][0] == approx(0.2, abs=0.001)


def test_tail_above_positives_is_not_primary_gate():
    scores = np.random.default_rng(0).normal(np.repeat([0, 7, 10], [700, 8900, 400]))
    assert compute_positive_share(100 * np.exp(0.4 * scores)) == approx(0.93, abs=0.005)


def test_valley_gate_is_at_start_of_plateau():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(0, 1, 6000), rng.normal(14, 1, 4000), rng.uniform(0, 14, 5000)]
    assert 2 < al.assess(values, transform="none").gate < 5
    values = np.r_[rng.normal(0, 0.1, 3000), rng.uniform(0, 6, 3000), rng.normal(9, 1, 4000)]
    assert al.assess(values, transform="none").gate > 0.9
    values = np.r_[rng.normal(0, 1, 10_000), rng.normal(4, 1, 10_000)]
    assert al.assess(values, transform="none").gate == approx(2, abs=0.1)


@pytest.mark.parametrize(
    "values", [np.arange(12.0), np.repeat([0, 9999], 200), [1] * 99 + [2], [1, 2, 4]]
)
def test_insufficient_data_is_undetermined(values):
    result = al.assess(values)
    assert (result.verdict, result.gates) == ("undetermined", ())


def test_undetermined_sentence_counts_rows_outside_point_mass():
    result = al.assess(np.repeat([0.0, 1, 2, 3, 4], [1500, 200, 150, 100, 50]))
    assert result.verdict == "undetermined"
    assert "500 rows of 4 values" in result.sentence


def test_assess_recovers_simulated_synapse_verdicts():
    table, truth = al.simulate_synapses(20_000, seed=3)
    results = {name: quick_assess(table[name]).verdict for name in truth.columns.index}
    assert results == truth.columns["verdict"].to_dict()


def test_pvalue_is_that_of_deciding_test():
    rng = np.random.default_rng(0)
    counts = np.append(rng.poisson(0.3, 2000), rng.lognormal(4, 1, 3000).round()) - rng.random(5000)
    result = al.assess(counts)
    assert result.verdict == "separate"
    assert result.skew_test.pvalue > 0.05
    assert result.pvalue == result.valleys[0].pvalue < 0.01
    assert "Test of one skewed population" not in repr(result)
    summary = al.summarise(pd.DataFrame({"CD7": counts}), n_boot=19)
    assert summary.table["p_adjusted"][0] < 0.01
    assert "a valley at" in al.show_columns(summary).markup


def test_selection_is_computed_once_on_first_use(monkeypatch):
    calls = []
    run_tests = assessment_module.climb_tests
    monkeypatch.setattr(
        assessment_module, "climb_tests", lambda *args: calls.append(args) or run_tests(*args)
    )
    result = al.assess(simulate_three_modes(), n_boot=19, max_k=3)
    assert repr(result) and al.plot_assessment(result) and al.show_gates(result)
    assert len(al.shares(al.simulate_experiment(2, 300), within="CD4+").table)
    assert not calls
    assert result.selection.k == result.selection.k_bic == 3
    assert len(calls) == 1


def test_plateau_gate_is_mirrored_on_low_side():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(0, 1, 5000), rng.uniform(0, 20, 1500), rng.normal(20, 1, 3000)]
    high_gate = al.assess(values, transform="none").gate
    assert al.assess(-values, side="low", transform="none").gate == approx(-high_gate, abs=0.3)

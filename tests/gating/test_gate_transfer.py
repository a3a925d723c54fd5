"""Gates across simulated specimens, against the simulation's labels."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import analysis_lib as al
from benchmarks import simulation_studies
from benchmarks.simulated import simulate_stained_specimens
from tests.columns import simulate_staining, stack_specimens

STAINING = np.random.default_rng(1).normal(size=8)


def compute_max_share_error(table):
    shares = al.shares(table).table.set_index("specimen")["share"]
    return (shares - table.groupby("sample")["label"].mean()).abs().max()


@pytest.mark.parametrize(
    ("shares", "shifts", "distance"),
    [
        (0.3, STAINING, 5),
        (0.3, [0, 0, 0, 0, 5, 5, 5, 5], 5),
        ([0, 0, 1, 0.3, 0.2, 0.5, 0.1, 0.9], 0.6 * STAINING, 5),
        ([0, 0, 0.04, 0.04, 0.04, 0.04, 0.04, 0.04], 1.5 * STAINING, 4),
    ],
    ids=["staining", "batch shift", "none or all positive", "rare tails"],
)
def test_gates_follow_staining(shares, shifts, distance):
    assert compute_max_share_error(simulate_stained_specimens(shares, shifts, distance)) < 0.02


def test_positive_peak_is_not_attributed_to_staining():
    table = simulate_stained_specimens(np.repeat([0.03, 0.97], 4), 0.3 * STAINING, gap=4)
    assert compute_max_share_error(table) < 0.08


def test_gates_use_unaligned_values():
    table = simulate_stained_specimens(0.3, 0.6 * STAINING)
    table["x"] = (table["x"] / 25).round()
    experiment = al.find_specimens(table)
    assert experiment.pooled("x").equals(table["x"])
    assert al.pick_column(experiment, "x")[0].equals(table["x"])
    assert compute_max_share_error(table) < 0.02
    result = al.assess(table["x"], specimens=table["sample"])
    pd.testing.assert_frame_equal(result.table, experiment.assess("x").table)


@pytest.mark.parametrize("n", [30, 2000])
def test_staining_differences_make_no_gate(n):
    table = simulation_studies.check_no_gate_from_staining(seed=0, rows_per_specimen=n)
    with pytest.raises(al.InputError, match="x has no gate: give it one, or drop 'x\\+'"):
        al.shares(table, within="x+")
    parent = al.find_specimens(table, within="x+", gates={"x": 100}).parent
    assert parent.sum() == np.sum(table["x"] > 100)


def test_small_specimens_share_pooled_valley():
    table = simulate_stained_specimens(np.repeat([0.2, 0.6], 10), 0, gap=8, n=25)
    assert compute_max_share_error(table) < 0.05
    assert set(al.shares(table).gates["flag"]) == {"borrowed"}


def test_extra_mode_in_one_specimen_adds_no_population():
    rng = np.random.default_rng(0)
    samples = [simulate_staining(rng, 0.4) for _ in range(8)]
    samples[3][::2] *= np.where(samples[3][::2] > 550, 12, 1)
    table = al.shares(stack_specimens(samples)).table
    assert table["population"].unique().tolist() == ["x+"]
    assert table["share"].tolist() == approx([np.mean(values > 550) for values in samples], 0.005)


def test_valleys_are_matched_between_specimens():
    rng = np.random.default_rng(0)

    def compute_shares(*weights):
        medians = [rng.choice([3, 50, 600, 8000], 2000, p=p) for p in weights]
        table = al.shares(stack_specimens(medians * rng.lognormal(0, 0.3, np.shape(medians)))).table
        return table.pivot(index="specimen", columns="population", values="share")

    without_negatives = compute_shares(*[[0, 0.6, 0.3, 0.1]] * 4, [0, 0, 0.7, 0.3]).iloc[-1]
    expected = approx([1, 0.7, 0.3], abs=0.03)
    assert without_negatives[["x+", "x dim", "x bright"]].tolist() == expected
    # Either valley could be primary here, but it must be the same in all specimens.
    assert np.ptp(compute_shares(*[[0, 0.3, 0.39, 0.31]] * 8)["x+"]) < 0.06
    with_debris = [0.04, 0.96, 0, 0]
    assert compute_shares(*[[0, 0.7, 0.3, 0]] * 5, with_debris)["x+"].iloc[-1] < 0.01
    assert compute_shares(*[[0, 1, 0, 0]] * 7, with_debris).empty


def test_second_valley_defines_dim_and_bright():
    rng = np.random.default_rng(0)
    medians = rng.choice([60, 1200, 15_000], (4, 3000), p=[0.8, 0.17, 0.03])
    samples = medians * rng.lognormal(0, 0.3, medians.shape) * [[0.6], [1], [1], [1.7]]
    table = stack_specimens(samples, "CD56")
    masks = {
        "CD56-": medians == 60,
        "CD56+": medians > 60,
        "CD56 dim": medians == 1200,
        "CD56 bright": medians == 15_000,
    }
    for by in ("sample", "none"):
        for text, mask in masks.items():
            parent = al.find_specimens(table, by=by, within=text.lower()).parent
            assert np.mean(parent != mask.ravel()) < 0.003
    for name, rows in al.shares(table).table.groupby("population"):
        assert rows["share"].tolist() == approx(masks.pop(name).mean(axis=1), abs=0.002)
    assert list(masks) == ["CD56-"]
    with pytest.raises(al.InputError, match="no bright gate"):
        al.shares(table, within="CD56 dim", gates={"CD56": 300})


@pytest.mark.parametrize("seed", range(5))
def test_gates_follow_sequencing_depth(seed):
    rng = np.random.default_rng(seed)
    means = [np.where(rng.random(2000) < 0.4, *pair) for pair in ((300, 10), (20, 2), (12, 1))]
    table = stack_specimens(rng.negative_binomial(5, 5 / (5 + np.array(means))))
    assert al.shares(table).table["share"].tolist() == approx([0.4] * 3, abs=0.08)


def test_transferred_gate_on_peak_is_flagged():
    table = simulate_stained_specimens([0.3] * 7 + [0], [0] * 7 + [2.6])
    gates = al.shares(table).gates
    assert gates["flag"].tolist() == [""] * 7 + ["borrowed, and on its peak"]
    separate_gates = [al.assess(values).gate for _, values in table.groupby("sample")["x"]]
    assert gates["gate"][:7].tolist() == separate_gates[:7]


def simulate_irregular_specimen(rng):
    n = int(rng.choice([1, 5, 45, 200, 1500]))
    labels = rng.choice(3, n, p=rng.dirichlet([2, 0.6, 0.2]))
    values = np.exp(rng.normal(labels * rng.choice([3, 7]) + rng.normal(0, 2)) * 0.4)
    values[: int(n * rng.choice([0, 0, 0.03, 0.5, 1]))] = rng.choice([0, 1e4, np.nan])
    return (values + rng.normal(0, rng.choice([0, 0, 0.3]), n)).round(rng.choice([0, 1, 9]))


@pytest.mark.parametrize("seeds", [range(25), range(475, 500)])
def test_random_experiments_get_sorted_gates_with_exact_counts(seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        samples = [rng.lognormal(size=50)]
        samples += [simulate_irregular_specimen(rng) for _ in range(rng.integers(1, 9))]
        table = stack_specimens(samples)
        side = rng.choice(["high", "low"]).item()
        result = al.assess(table["x"], specimens=table["sample"], side=side, n_boot_skew=199)
        assert (result.verdict in ("separate", "tail")) == (result.gate is not None), seed
        assert repr(result) and al.show_gates(result), seed
        for name, rows in result.table.query("specimen != ''").groupby("specimen"):
            values = table["x"][table["sample"] == name]
            expected_counts = [np.sum(values > gate) for gate in rows["gate"]]
            assert rows["rows_above"].tolist() == expected_counts, seed
            assert rows["gate"].is_monotonic_increasing, seed
            assert np.isfinite(rows["gate"]).all(), seed


def test_one_shifted_specimen_makes_no_tail():
    assert al.shares(simulate_stained_specimens(0, [0] * 11 + [2.5])).table.empty


def test_one_responding_specimen_gives_gate_to_all():
    assert compute_max_share_error(simulate_stained_specimens([0] * 4 + [0.8], 0, gap=6)) < 0.02


def test_zero_inflated_specimens_get_gates():
    rng = np.random.default_rng(0)
    shares = [0.02, 0.02, 0.02, 0.45, 0.45, 0.45]
    table = stack_specimens(rng.gamma(0.6, 1.5, 4000) * (rng.random(4000) < p) for p in shares)
    positive_shares = al.shares(table).table["share"]
    assert positive_shares[:3].max() < 0.02 < positive_shares[3:].min()

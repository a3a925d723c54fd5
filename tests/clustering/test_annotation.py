"""The names of clusters."""

import re

import numpy as np
import pandas as pd

import analysis_lib as al
from tests.clustering.simulated_tables import simulate_blood_counts, simulate_tissue


def assert_signs_match_gates(grouping, markers, gates):
    """`gates` has, for each column, one gate or one for each row."""
    sign_count = 0
    for label, name in enumerate(grouping.table["name"], 1):
        terms = re.findall(r"(\S+?)([+-](?= |$)| high| low| ~)", name)
        assert len(dict(terms)) == len(terms), name
        for marker, sign in terms:
            if sign in "+-":
                assert gates[marker] is not None, name
                positive_rate = (markers[marker] > gates[marker])[grouping.labels == label].mean()
                assert (positive_rate > 0.5) == (sign == "+"), name
                sign_count += 1
    assert sign_count


def compute_gates(markers):
    return {name: al.assess(values, max_k=2, n_boot=19).gate for name, values in markers.items()}


def test_clusters_are_described_in_original_units():
    table, _ = simulate_blood_counts()
    grouping = al.find_groups(table)
    assert grouping.groups.table["name"].tolist() == ["CD3+ CD4+", "CD3+ CD8+", "CD19+ CD20+"]
    expected = table.groupby(grouping.labels).median()
    pd.testing.assert_frame_equal(
        grouping.medians, expected, check_names=False, check_index_type=False
    )
    assert (grouping.table["stability"] > 0.95).all()
    assert grouping.notes == ()
    for figure in (al.plot_tree(grouping), al.plot_profiles(grouping)):
        assert f"CD3+ CD4+: CD3 {grouping.medians['CD3'][1]:g}" in figure.alt
        heatmap = next(axes for axes in figure.axes if axes.collections).collections[0]
        assert np.ptp(heatmap.get_array(), axis=1).min() > 0.5


def test_names_follow_manual_gates():
    experiment = al.find_specimens(simulate_tissue(), gates={"CD4": 1e5, "CD20": []})
    names = al.find_groups(experiment).table["name"].tolist()
    assert "CD4 high" in names[0]
    assert "CD20 high" in names[2]
    assert not re.search(r"CD(4|20)[+-]", " ".join(names))


def test_equal_names_get_median_of_differing_marker():
    rng = np.random.default_rng(0)
    means = np.resize([20, 28, 50], 900)
    table = pd.DataFrame({"A": rng.normal(means), "B": rng.normal(30, 1, 900)})
    table["C"] = rng.normal(np.where(means == 50, 50, 20))
    names = al.find_groups(al.find_specimens(table, gates={"A": 40, "C": 40})).table["name"]
    assert "A+ C+" in set(names)
    medians = names.str.extract(r"^A- ~([\d.]+) C-$")[0].dropna().astype(float)
    np.testing.assert_allclose(sorted(medians), [20, 28], atol=0.3)


def test_names_of_many_clusters_are_short_and_distinct():
    rng = np.random.default_rng(0)
    levels = rng.integers(3, size=(6000, 3))
    names = al.find_groups(pd.DataFrame(rng.normal(20 + 9 * levels), columns=list("ABC"))).table[
        "name"
    ]
    assert len(names) == 27
    assert not names.str.contains(r"\(").any()
    assert names.str.len().max() <= len("A+ ~29.1 B+ ~29.1 C+ ~29.1")


def test_name_starts_with_elevated_markers():
    rng = np.random.default_rng(0)
    is_inhibitory = np.arange(1500) < 180
    logs = rng.normal(5, [0.7, 0.6, 0.25], (1500, 3))
    logs[is_inhibitory] += np.log([4, 3, 0.15])
    table = pd.DataFrame(np.exp(logs), columns=["GABA", "Gephyrin", "PSD"])
    assert al.find_groups(table).table["name"][1] == "GABA high Gephyrin high PSD-"


def test_names_use_gates_of_each_specimen():
    table = simulate_tissue().assign(sample=np.arange(3000) % 3)
    table["CD4"] *= 30.0 ** table["sample"]
    experiment = al.find_specimens(table.astype({"sample": str}), by="sample")
    grouping = al.find_groups(experiment)
    gates = al.shares(experiment, groups=False).gates
    gates = gates.pivot(index="specimen", columns="marker", values="gate")
    assert_signs_match_gates(grouping, table, gates.iloc[table["sample"]].reset_index(drop=True))
    assert grouping.table["name"][0].startswith("CD3+ CD4+")


def test_ungated_markers_are_named_high_or_low():
    X = np.random.default_rng(0).normal(10, 1, (2000, 30))
    X[:1000] += 1.2
    assert set(compute_gates(pd.DataFrame(X)).values()) == {None}
    high, low = sorted(al.find_groups(X).table["name"], key=lambda name: name.endswith("low"))
    assert high.endswith(" high")
    assert low.endswith(" low")


def test_names_of_real_tissue_match_gates(real_data):
    markers = al.load(real_data / "cycif.csv")
    grouping = al.find_groups(markers)
    assert_signs_match_gates(grouping, markers, compute_gates(markers))
    assert not grouping.table["name"].str.contains("DNA").any()
    assert (grouping.labels[markers["SMA"] == 0] == -1).all()

"""Specimens, parents and settings of an experiment."""

import json
from collections import Counter

import anndata
import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.gating import stage
from benchmarks import real_data_studies
from benchmarks.simulated import simulate_stained_specimens
from tests.columns import simulate_staining, stack_specimens


def test_specimen_column_is_inferred():
    table = simulate_stained_specimens(0.3, [0, 0, 0], n=50)
    assert "3 specimens, by sample (assumed" in al.find_specimens(table).sentence
    assert not al.find_specimens(table, by="none").has_specimens
    assert not al.find_specimens(table.assign(sample=table.index.map("p{}".format))).has_specimens


def test_specimen_constant_is_condition():
    table = simulate_stained_specimens(0.3, [0, 0, 0], n=50)
    experiment = al.find_specimens(table.assign(dose=np.repeat([0, 1, 5], 50)))
    assert list(experiment.markers) == ["x"]
    assert experiment.conditions["dose"].tolist() == [0, 1, 5]


def test_filter_is_not_evaluated_as_code():
    with pytest.raises(al.InputError, match="must be like CD4"):
        al.find_specimens(al.simulate_experiment(1, 50), within="__import__('os')")


def test_label_filter_may_look_like_gate():
    table = al.simulate_experiment(1, 150).markers.assign(label=["CD4+", "CD8+", "B"] * 100)
    parent = al.find_specimens(table, within="label=CD8+|CD4+").parent
    assert np.array_equal(parent, table["label"] != "B")


def test_gate_filter_may_follow_label_filter():
    table = al.simulate_experiment(1, 150).markers.assign(label=["T", "NK", "B"] * 100)
    parent = al.find_specimens(table, within="label=B|CD4+", gates={"CD4": 500}).parent
    assert np.array_equal(parent, (table["label"] == "B") | (table["CD4"] > 500))


@pytest.mark.parametrize("text", ["FL1=CD4+", "fl1=cd4 > 550"])
def test_marker_name_may_contain_equals_sign(text, tmp_path):
    values = simulate_staining(np.random.default_rng(0), 0.3, 500)
    pd.DataFrame({"FL1=CD4": values, "CD8": values[::-1]}).to_csv(tmp_path / "a.csv", index=False)
    settings = {"within": text, "columns": "CD8"}
    parent = al.find_specimens(tmp_path / "a.csv", settings=settings).parent
    assert np.array_equal(parent, values > 550)


def test_parent_on_flank_of_single_peak_is_refused():
    rng = np.random.default_rng(0)
    table = stack_specimens(2400 + 100 * rng.standard_t(4, (5, 5000)) - rng.exponential(60, 5000))
    assert al.find_specimens(table).assess("x").verdict == "tail"
    with pytest.raises(al.InputError, match="x has one peak.*give it a gate"):
        al.shares(table, within="x+")
    assert al.find_specimens(table, within="x-").parent.mean() > 0.9
    assert 0 < al.find_specimens(table, within="x+", gates={"x": 2800}).parent.mean() < 0.05


def test_shares_within_parent_match_pandas():
    table = al.simulate_experiment(3, 800)
    result = al.shares(table, within="cd4+")
    gates = result.gates.pivot(index="specimen", columns="marker")["gate"]
    specimens = table.others["sample"]
    is_above = table.markers > gates.loc[specimens].to_numpy()
    expected = is_above["CD69"][is_above["CD4"]].groupby(specimens).agg(["sum", "size"])
    assert result.table[["rows", "parent_rows"]].to_numpy().tolist() == expected.to_numpy().tolist()
    parent = al.find_specimens(table, within="label=Activated").parent
    assert np.array_equal(parent, table.others["label"] == "activated")


def test_shares_assesses_each_marker_once(monkeypatch):
    counts = Counter()
    assess_marker = stage.assess_marker

    def count_calls(gate_set, settings, marker):
        counts[marker] += 1
        return assess_marker(gate_set, settings, marker)

    monkeypatch.setattr(stage, "assess_marker", count_calls)
    mice = al.simulate_experiment(2, 300)
    table = mice.markers.assign(CD8=mice.markers["CD4"][::-1].array, sample=mice.column("sample"))
    result = al.shares(table, within="CD4+")
    assert result.membership and repr(result) and al.plot_specimens(result)
    assert counts == {"CD4": 1, "CD69": 1, "CD8": 1}


def test_settings_apply_in_every_call():
    table = al.simulate_experiment(2, 600)
    experiment = al.find_specimens(table, gates={"CD69": 5000}, cofactor=150)
    transform = al.Transform("arcsinh", 0, 150)
    options = {"n_boot": 19, "max_k": 2}
    record = al.summarise(experiment, **options).columns[1]
    assert record["gates"][0]["gate"] == 5000
    assert al.Transform(**record["transform"]) == transform
    for assessment in (experiment.assess("cd69"), al.assess(experiment.pooled("CD69"))):
        gates = al.gate_specimens(experiment, assessment)
        assert (gates.table["gate"] == 5000).all()
        assert gates.transform == transform
    assert set(al.find_groups(experiment).model.transforms.values()) == {transform}
    assert set(al.describe_columns(table, experiment.scales)["transform"]) == {str(transform)}
    for source in (experiment, table):
        summary = al.summarise(source, transform={"cd4": "none"}, cofactor=150, **options)
        assert summary.table["transform"].tolist() == ["none", "arcsinh"]
    with pytest.raises(al.InputError, match="Unknown column 'CD5'"):
        al.summarise(table, transform={"CD5": "none"})


def test_later_settings_are_used_or_refused():
    table = al.simulate_experiment(2, 600)
    settings = {"within": "CD4+", "gates": {"CD69": 700}, "groups": False}
    result = al.shares(al.find_specimens(table), **settings)
    pd.testing.assert_frame_equal(result.table, al.shares(table, **settings).table)
    experiment = result.experiment
    assert (al.shares(experiment, gates={"CD4": 1}, groups=False).table["parent_rows"] == 600).all()
    for conflict in ({"by": "condition"}, {"within": "CD4-"}):
        with pytest.raises(al.InputError, match="already"):
            al.shares(experiment, **conflict)
    of_all_rows = al.find_specimens(table).assess("CD69", gates=700)
    gates = al.gate_specimens(experiment, of_all_rows)
    pd.testing.assert_frame_equal(gates.table, result.columns["CD69"].table)
    with pytest.raises(al.InputError, match="by column"):
        al.shares(table, gates="gates.csv")
    with pytest.raises(al.InputError, match="Unknown option 'sides'"):
        experiment.assess("CD69", sides="low")


@pytest.mark.parametrize("name", ["transform", "control"])
@pytest.mark.parametrize("value", [al.transform, pd.DataFrame({"CD4": np.arange(100.0)})])
def test_notebook_variable_is_not_taken_as_setting(name, value):
    with pytest.raises(al.InputError, match=f"`{name}` in `settings`"):
        al.find_specimens(al.simulate_experiment(1, 50), settings={name: value})


@pytest.mark.parametrize("gates", [{"CD69": 5000}, {"CD4": 3000}, {"CD4": {"mouse 2": 3000}}])
def test_manual_gates_override_recorded_gates(gates, tmp_path):
    table = al.simulate_experiment(2, 400)
    summary = al.summarise(al.find_specimens(table, within="CD4+"), n_boot=19, max_k=2)
    (tmp_path / "results.json").write_text(json.dumps(summary.to_dict()))
    experiment = al.find_specimens(table, within="CD4+", gates=gates)
    recorded = al.recorded_shares(experiment, str(tmp_path / "results.json"))
    expected = al.shares(experiment, groups=False)
    pd.testing.assert_frame_equal(recorded.table, expected.table)
    pd.testing.assert_frame_equal(recorded.gates, expected.gates)


def test_results_have_dataframe_index():
    frame = al.simulate_experiment(1, 300).markers[50:]
    result = al.shares(frame, populations={"T": "CD4+"})
    assert result.labels.index.equals(frame.index)
    assert result.experiment.pooled("CD69").equals(frame["CD69"])
    is_t_cell = result.labels == "T"
    assert al.find_specimens(frame, within="CD4+").pooled("CD69").equals(frame["CD69"][is_t_cell])


def test_labels_have_anndata_obs_names():
    frame = al.simulate_experiment(1, 300).markers.rename("cell {}".format)
    adata = anndata.AnnData(frame)
    adata.obs["population"] = al.shares(adata, populations={"T": "CD4>500"}).labels
    assert (adata.obs["population"] == "T").equals(frame["CD4"] > 500)


def test_grouping_of_another_table_is_refused():
    grouping = al.find_groups(al.simulate_experiment(2, 200, seed=0))
    experiment = al.find_specimens(al.simulate_experiment(2, 200, seed=1))
    with pytest.raises(al.InputError, match="another table"):
        al.shares(experiment, groups=grouping)
    with pytest.raises(al.InputError, match="another table"):
        al.group_shares(experiment, grouping)
    assert al.shares(al.simulate_experiment(2, 200, seed=0), groups=grouping).membership


def test_large_specimen_does_not_hide_cluster():
    rng = np.random.default_rng(0)
    centers = 7 * np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0]])
    frames = []
    for index, n in enumerate([20_000, 600, 600, 600, 600, 600]):
        labels = rng.choice(3, n, p=[0.7, 0.3, 0] if index < 5 else [0.4, 0.3, 0.3])
        values = rng.normal(size=(n, 3)) + centers[labels] + index % 2 * np.array([4, 4, 0])
        frames.append(pd.DataFrame(values, columns=list("abc")).assign(**{"Sample ID": index}))
    result = al.shares(pd.concat(frames))
    assert len(result.membership.names) == 3
    assert "is almost only in 5" in repr(result)


def test_shares_finds_t_cell_dose_response(real_data):
    real_data_studies.check_t_cell_dose_response(groups=False)


def test_shares_finds_b_cell_response_with_control(real_data):
    table = al.read_table(real_data.parent / "labelled" / "bcrxl.csv.gz")
    result = al.shares(table, within="CD20+", control="condition=Ref", groups=False)
    first = result.compare("condition", paired="donor").found.iloc[0]
    assert first["population"] == "pS6+"
    assert first["effect"] > 0.2
    sentence = result.experiment.assess("CD20", gates=[30]).sentence
    assert "9.4% of rows lie above your gate" in sentence

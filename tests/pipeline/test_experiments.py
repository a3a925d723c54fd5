"""The command on a folder of simulated mice."""

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from tests.batches import MARGINAL, QUICK, SMALL_GRID, mixcount, read_csv, write_fcs


def test_a_folder_is_compared_and_one_specimens_gate_can_be_moved(tmp_path, without_figures):
    table, out = al.simulate_experiment(3, 250, treated=0.5), tmp_path / "out"
    (mice := tmp_path / "mice").mkdir()
    for name, own in table.markers.assign(CD8=table.markers["CD4"][::-1].array).groupby(
        table.others["sample"]
    ):
        own.to_csv(mice / f"{name}.csv", index=False)
    table.others[["sample", "condition"]].drop_duplicates().to_csv(mice / "sheet.csv", index=False)
    (mice / "cut short.fcs").write_bytes(b"FCS3.0")
    run = ["run", mice, "--out", out, *QUICK, "-p", "within", "CD4+", "-p", "compare", "condition"]
    run += ["-p", "conditions", mice / "sheet.csv", "-p", "pages", "marginal,multivariate"]
    run += SMALL_GRID

    def checked_shares():
        shares, labels = pd.read_csv(out / "shares.csv"), pd.read_csv(out / "labels.csv")
        own = shares.query("population == 'CD69+'").set_index("specimen")["share"]
        levels = labels.groupby("specimen")["CD69 level"].mean()
        assert own.tolist() == pytest.approx(levels.tolist())
        assert labels["CD69 level"].notna().equals(labels["CD4 level"] == 1)
        assert labels["group"].notna().equals(labels["CD4 level"] == 1)
        return own

    assert "Skipped: cut short.fcs" in mixcount(*run)
    before = checked_shares()
    assert al.Summary.load(out / "results.json").sentence.startswith("CD69+ differs with condition")
    assert not [page for page in out.glob("*.html") if str(tmp_path) in page.read_text()]

    gates = pd.read_csv(out / "gates.csv")
    gates.loc[(gates["column"] == "CD69") & (gates["specimen"] == "mouse 2"), "gate"] = 1e6
    gates.to_csv(out / "gates.csv", index=False)
    assert "CD69 1,000,000 in mouse 2." in mixcount(*run, *without_figures)
    after = checked_shares()
    assert after.pop("mouse 2") == 0 and after.equals(before.drop("mouse 2"))

    index = pd.read_csv(out / "summary.csv").set_index("column")["share_above"]
    assert index["CD69"] == pytest.approx(pd.read_csv(out / "labels.csv")["CD69 level"].mean())

    (out / "gates.csv").write_text("column,gate,specimen\nCD69,5,mouse 22\n")
    assert "Unknown specimen 'mouse 22'" in mixcount(*run, status=1)


def test_one_columns_specimen_is_not_anothers(tmp_path, without_figures):
    rows = al.simulate_experiment(2, 300).markers[["CD4"]]
    rows.assign(sample=rows.index // 300 + 1, mouse=rows.index // 600 + 1).to_csv(
        data := tmp_path / "cells.csv", index=False
    )
    run = ["run", data, "--out", tmp_path / "out", *MARGINAL, *without_figures]
    path = tmp_path / "out" / "gates.csv"
    mixcount(*run)
    edited = read_csv(path)
    edited.loc[edited["specimen"] == "2", "gate"] = "99999"
    for content in (edited.to_csv(index=False), "column,gate,specimen\nCD4,99999,2\n"):
        path.write_text(content)
        said = mixcount(*run, "-p", "by", "mouse", "-p", "columns", "CD4")
        assert "not applied: they are by sample" in said
        assert pd.read_csv(path).query("by == 'mouse'")["gate"].max() < 1000
    assert "CD4 99,999 in 2" in mixcount(*run)
    path.write_text("column,gate,Sample\nCD4,99999,2\n")
    assert "rename it `specimen`" in mixcount(*run, status=1)


def test_a_parent_with_no_gate_stops_the_rest_but_keeps_its_page(tmp_path, without_figures):
    table = al.simulate_experiment(2, 400)
    cells = table.markers.assign(sample=table.column("sample"))[table.markers["CD4"] < 400]
    cells.assign(CD4=np.random.default_rng(0).lognormal(5, 0.3, len(cells))).to_csv(
        data := tmp_path / "cells.csv", index=False
    )
    run = ["run", data, "--out", tmp_path / "out", *MARGINAL, "-p", "within", "CD4+"]
    run += without_figures
    assert "Failed, CD69: CD4 has no gate: give it one, or drop" in mixcount(*run, status=1)
    assert "Add a gate" in next(tmp_path.glob("out/column-CD4-*")).read_text()
    (tmp_path / "out" / "gates.csv").write_text("column,gate\nCD4,100\n")
    mixcount(*run)


def test_a_hierarchy_is_counted_compared_and_described(tmp_path):
    table, out = al.simulate_experiment(3, 400, treated=0.5), tmp_path / "out"
    cells = table.markers.assign(sample=table.column("sample"), Area=np.arange(2400) % 100)
    cells["dose"] = (table.column("condition") == "treated") * 2.5
    cells["pErk"] = np.random.default_rng(0).lognormal(3 + cells["dose"], 0.4)
    cells.to_csv(tmp_path / "cells.csv", index=False)
    text = "name,conditions\n=T,CD4+\n<b>on</b>,=T,CD69+,pErk>1\nrest,group=1|group=2\n"
    (tmp_path / "mine.csv").write_text(text)
    (tmp_path / "run.yaml").write_text("data: cells.csv\npopulations: mine.csv\nwithin: Area>=10")
    (tmp_path / "gates.csv").write_text("column,gate,specimen\nCD69,300,mouse 2\n")
    run = ["run", "--params", tmp_path / "run.yaml", "--out", out, *QUICK, "-p", "compare", "dose"]
    run += ["-p", "pages", "marginal,multivariate", *SMALL_GRID]
    mixcount(*run, "--gates", tmp_path / "gates.csv")
    shares, medians, labels = (
        pd.read_csv(out / f"{n}.csv") for n in ("shares", "medians", "labels")
    )
    on = labels["population"] == "<b>on</b>"
    assert on.equals((labels["CD4 level"] == 1) & (labels["CD69 level"] == 1))
    assert shares.query("population == '<b>on</b>'")["rows"].sum() == on.sum()
    names = pd.read_csv(out / "groups.csv").set_index("group")["name"]
    assert labels["group name"].equals(labels["group"].map(names))
    assert all(set(own["dose"]) == {0, 2.5} for own in (shares, medians, labels))
    assert (
        "'=T" in set(shares["population"]) and "<b>on" not in (out / "specimens.html").read_text()
    )
    summary = al.Summary.load(out / "results.json")
    assert "on</b> also differs" in summary.sentence and "pErk's median" in summary.sentence
    methods = repr(al.show_methods(summary))
    said = ["2,400 rows from 6 specimens", "Area>=10 (2,160 rows)", "CD69 (in mouse 2)", "Welch"]
    assert [words for words in said if words not in methods] == []
    assert [
        rule for rule in ("Otsu", "Zack", "control", "Piles", "paired") if rule in methods
    ] == []


def test_one_specimen_has_populations_and_its_methods_say_it_was_compensated(tmp_path):
    values, out = al.simulate_experiment(1, 200).markers.to_numpy(), tmp_path / "out"
    data = write_fcs(tmp_path / "a.fcs", values, ["CD4", "CD69"], SPILL="2,CD4,CD69,1,0.01,0,1")
    named = "{a: CD4+, b: [a, CD69>200]}"
    mixcount("run", data, "--out", out, *MARGINAL, "-p", "populations", named)
    labels = pd.read_csv(out / "labels.csv")
    assert labels["population"].notna().equals(labels["CD4 level"] == 1)
    assert pd.read_csv(out / "shares.csv")["rows"][0] == labels["population"].count()
    assert "Compensated" in (out / "index.html").read_text()
    said = mixcount("run", data, "--out", out, "-p", "populations", "{a: b, b: a}", status=1)
    assert "circular" in said and len(said.splitlines()) == 1


def test_a_lone_marker_with_no_gate_gets_a_sentence(tmp_path):
    table = al.simulate_experiment(3, 100)
    cells = table.others.assign(pErk=np.random.default_rng(0).lognormal(3, 0.4, 600))
    cells.join(table.markers).to_csv(data := tmp_path / "cells.csv", index=False)
    run = ["run", data, "--out", tmp_path / "out", *MARGINAL, "-p", "columns", "pErk"]
    mixcount(*run, "-p", "compare", "condition")
    assert "Of 1 median, none clearly differs" in (tmp_path / "out" / "index.html").read_text()

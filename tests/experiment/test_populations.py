"""Named populations, against counts made with pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import analysis_lib as al

HIERARCHY = {
    "cells": ["FSC-A>5e4"],
    "CD4 T": ["cells", "CD4+", "CD8-"],
    "CD8 T": ["cells", "CD8+", "CD4-"],
    "naive": ["CD4 T", "CCR7+"],
    "T": ["CD4 T|CD8 T"],
}


@pytest.fixture(scope="module")
def blood_cells():
    rng, n = np.random.default_rng(0), 6000
    labels = rng.choice(["CD4 T", "CD8 T", "other"], n, p=[0.5, 0.3, 0.2])
    positive = {"CD4": labels == "CD4 T", "CD8": labels == "CD8 T", "CCR7": rng.random(n) < 0.4}
    table = pd.DataFrame({m: rng.lognormal(4.6 + 4 * mask, 0.3) for m, mask in positive.items()})
    metadata = {"FSC-A": rng.uniform(3e4, 2e5, n), "label": labels, "sample": np.arange(n) // 1000}
    return table.assign(**metadata, dose=metadata["sample"] // 3 * 0.5)


def compute_expected_masks(table):
    cells, (cd4, cd8, ccr7) = table["FSC-A"] > 5e4, (table[m] > 700 for m in ("CD4", "CD8", "CCR7"))
    rows = {"all": cells | True, "cells": cells, "CD4 T": cells & cd4, "CD8 T": cells & cd8}
    return rows | {"naive": cells & cd4 & ccr7, "T": cells & (cd4 | cd8)}


@pytest.mark.parametrize("by", ["sample", "none"])
def test_hierarchy_counts_match_pandas(blood_cells, by):
    result, rows = (
        al.shares(blood_cells, by=by, populations=HIERARCHY),
        compute_expected_masks(blood_cells),
    )
    parents = dict(zip(result.table["population"], result.table["parent"], strict=True))
    assert parents == {
        "cells": "all",
        "CD4 T": "cells",
        "CD8 T": "cells",
        "naive": "CD4 T",
        "T": "all",
    }
    for row in result.table.itertuples():
        in_specimen = (blood_cells["sample"].astype(str) == row.specimen) | (by == "none")
        n, parent_count = (
            (rows[row.population] & in_specimen).sum(),
            (rows[row.parent] & in_specimen).sum(),
        )
        assert (row.rows, row.parent_rows, row.share_of_all) == (
            n,
            parent_count,
            n / in_specimen.sum(),
        )
        interval = binomtest(n, parent_count).proportion_ci(method="wilson")
        assert (row.share, row.low, row.high) == pytest.approx(
            (n / parent_count, *interval), abs=1e-5
        )
    names = ["naive", "CD4 T", "CD8 T", "cells"]
    expected = np.select([rows[name] for name in names], names, "")
    assert (result.labels.astype(object).fillna("") == expected).all()
    assert f"CCR7+ {rows['naive'].sum():,}" in " ".join(repr(result).split())
    assert ("dose" in result.table) == (by == "sample")


def test_medians_match_pandas(blood_cells):
    table = blood_cells.assign(CCR7=blood_cells["CCR7"].mask(blood_cells.index % 7 == 0))
    result = al.shares(table, populations={name: HIERARCHY[name] for name in ("cells", "CD4 T")})
    for name, records in result.medians.groupby("population"):
        expected = table[compute_expected_masks(blood_cells)[name]].groupby("sample")[
            ["CD4", "CD8", "CCR7"]
        ]
        assert records["median"].tolist() == pytest.approx(expected.median().to_numpy().ravel())
        assert records["rows"].tolist() == expected.count().to_numpy().ravel().tolist()


def test_plot_specimens_shows_quadrant_shares(blood_cells):
    (axes,) = al.plot_specimens(al.shares(blood_cells, populations=HIERARCHY)).axes
    rows = compute_expected_masks(blood_cells)
    cd4, cd8 = (rows[name].sum() / rows["cells"].sum() for name in ("CD4 T", "CD8 T"))
    expected = [f"{share:.0%}" for share in (1 - cd4 - cd8, cd4, cd8, 0)]
    assert [text.get_text() for text in axes.texts] == expected
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("CD4", "CD8")


@pytest.mark.parametrize(
    "text",
    [
        'name,conditions\ncells,FSC-A>50000\nCD4 T,"cells, CD4+, CD8-"\n',
        "name,conditions\ncells,FSC-A>50000\nCD4 T,cells,CD4+,CD8-\n",
        "name,conditions\ncells,FSC-A > 50000\nCD4 T,Cells;cd4+;CD8\u2212\n",
        "\ufeffMy gates\r\n\r\nName;Conditions;Note\r\n"
        "CD4 T;cells, CD4+, CD8-;x\r\n;;\r\ncells;FSC-A>=5e4;\r\n",
        "name,parent,conditions\ncells,all,FSC-A>50000\nCD4 T,cells,CD4+,CD8-\n",
        "conditions\tname\nFSC-A>50000\tcells\nCD4+, CD8-, cells\tCD4 T\n",
    ],
)
def test_population_file_accepts_typed_variants(blood_cells, tmp_path, text):
    (path := tmp_path / "mine.csv").write_bytes(text.encode())
    table = al.shares(blood_cells, by="none", populations=path).table
    assert table["rows"].tolist() == [
        compute_expected_masks(blood_cells)[name].sum() for name in ("cells", "CD4 T")
    ]
    assert table["parent"].tolist() == ["all", "cells"]


def test_label_column_defines_populations(blood_cells):
    result = al.shares(blood_cells, populations="LABEL")
    assert (result.labels == blood_cells["label"]).all()
    assert result.table.groupby("specimen")["share"].sum().tolist() == pytest.approx([1] * 6)
    coded = al.shares(blood_cells.assign(kind=blood_cells.index % 3 * 1.0), populations="kind")
    assert list(coded.populations) == ["0", "1", "2"] and "kind" not in set(coded.medians["marker"])
    either = al.shares(blood_cells, populations={"T": "label=CD4 T|CD8 T"})
    assert either.labels.notna().equals(blood_cells["label"] != "other")


def test_group_filter_selects_clusters_despite_condition_named_group(blood_cells):
    experiment = al.find_specimens(blood_cells.assign(group=blood_cells["sample"] // 3 + 1))
    grouping = al.find_groups(experiment)
    for groups in (None, grouping):
        result = al.shares(experiment, populations={"both": "group=2|group=3"}, groups=groups)
        assert (result.labels.notna() == np.isin(grouping.labels, [2, 3])).all()
        assert list(result.populations) == ["both"]


def test_unmeasured_marker_gives_no_share(blood_cells):
    table = blood_cells.assign(CCR7=blood_cells["CCR7"].mask(blood_cells["sample"] == 5))
    for populations, measured in (
        (HIERARCHY, {"cells", "CD4 T", "CD8 T", "T"}),
        (None, {"CD4+", "CD8+"}),
    ):
        result = al.shares(table, populations=populations)
        records = result.table.query("specimen == '5'")
        assert (
            set(records.dropna(subset="share")["population"])
            == measured
            < set(records["population"])
        )
        assert records["rows"].isna().equals(records["share"].isna())
    assert "and CCR7 (in 5)" in repr(result.compare("sample", of="medians"))


def test_marker_is_assessed_in_common_ancestor_rows():
    rng, n = np.random.default_rng(0), 4000
    is_t, is_high = np.arange(n) < 1000, rng.random(n) < 0.3
    x = np.where(is_t, rng.normal(4.4 + 1.2 * is_high, 0.2), rng.normal(4.9, 0.35, n))
    table = pd.DataFrame({"CD3": rng.lognormal(4 + 4 * is_t, 0.3), "CD25": np.exp(x)})
    named = {"T": "CD3+", "high": "T, CD25+", "low": "T, CD25-"}
    result = al.shares(table, populations=named)
    assert result.experiment.assess("CD25").denominator == "CD3+ rows"
    assert (result.labels == "high").sum() == al.find_specimens(
        table, within="CD3+,CD25+"
    ).parent.sum()
    assert result.table["share"][1:].tolist() == pytest.approx([0.3, 0.7], abs=0.03)
    moved = al.shares(table, populations=named, gates={"CD25": 1e9}).table
    assert moved["rows"].tolist() == [1000, 0, 1000]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"populations": {"a": ["b", "CD4+"], "b": ["a"]}}, "circular: a needs b needs a"),
        ({"populations": {"a": ["a"]}}, "circular"),
        ({"populations": {"cells": "CD4+", "b": "cell, CD8+"}}, "'b'.*Did you mean 'cells'"),
        ({"populations": {"a": "CD44+"}}, "Unknown column 'CD44'"),
        ({"populations": {"a": "label=B"}}, "No row has label = B"),
        ({"populations": {"a": "CD4 bright"}}, "CD4 has no bright gate"),
        ({"populations": {"a": "group=99"}}, "No group 99"),
        ({"populations": {"a": "group=1"}, "groups": False}, "No group 1"),
        ({"populations": {"a": "CD4+CD8-"}}, "with commas between"),
        ({"populations": {"a": "label!=other"}}, "single filters"),
        ({"populations": {"a": []}}, "requires filters"),
        ({"populations": {"all": "CD4+"}}, "other than 'all'"),
        ({"populations": ["CD4+"]}, "must be like"),
        ({"populations": "gone.csv"}, "No such file"),
        ({"populations": "CD4"}, "would give 6,000 populations"),
        ({"groups": "label"}, "`populations`"),
    ],
)
def test_invalid_population_gives_one_line_error(blood_cells, settings, message):
    with pytest.raises(al.InputError, match=message) as raised:
        al.shares(blood_cells, by="none", **settings)
    assert "\n" not in str(raised.value)


def test_finding_names_transferred_gates(blood_cells):
    table = blood_cells.copy()
    table.loc[table["dose"] == 0, "CCR7"] = np.random.default_rng(1).lognormal(4.6, 0.3, 3000)
    result = al.shares(table, by="sample", populations=HIERARCHY)
    assert "borrowed gates, so check those of CCR7." in result.compare("dose").sentence
    assert result.notes == ("Check CCR7's borrowed gate in 0, 1 and 2.",)
    either = al.shares(table, by="sample", populations=HIERARCHY | {"some": ["naive|CD8 T"]})
    assert either.compare("dose").borrowed["some"] == "CCR7"
    bimodal = al.shares(blood_cells, by="sample", populations=HIERARCHY)
    assert "borrowed" not in bimodal.compare("dose").sentence

"""Which rows are one specimen."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from tests.io.tables import simulate_cells


def simulate_crossed_design(**levels):
    """Return 30 cells for each combination of the `levels` of each column."""
    design = pd.DataFrame(product(*levels.values()), columns=list(levels))
    return simulate_cells(**design.to_dict("list"))


@pytest.mark.parametrize(
    "levels",
    [
        pytest.param({"donor": ["d1", "d2", "d3"], "well": ["A1", "A2", "B1"]}, id="wells"),
        pytest.param({"patient": range(6), "ROI": [1, 2, 3]}, id="regions"),
        pytest.param({"plate": ["p1", "p2"], "well": ["A1", "A2", "B1"]}, id="plates"),
    ],
)
def test_reused_names_give_one_specimen_per_combination(levels):
    experiment = al.find_specimens(simulate_crossed_design(**levels))
    assert experiment.by == tuple(levels)
    assert len(experiment.names) == np.prod([len(values) for values in levels.values()])


def test_unique_names_need_no_subject():
    cells = simulate_cells(sample=["s1", "s2", "s3", "s4"], donor=["a", "a", "b", "b"])
    assert al.find_specimens(cells).by == ("sample",)


def test_reused_wells_are_compared_by_donor():
    cells = simulate_crossed_design(donor=["d1", "d2", "d3"], well=["A1", "A2", "B1", "B2"])
    cells["treatment"] = np.where(cells["well"].str.startswith("A"), "control", "drug")
    design = al.shares(cells, populations={"high": "CD3>150"}).compare("treatment").design
    assert design.unit == "donor"
    assert design.paired == "donor"


def test_combinations_with_equal_text_stay_distinct():
    cells = simulate_cells(genotype=["WT", "WT 1"], tube=["1 2", "2"])
    experiment = al.find_specimens(cells, by=["genotype", "tube"])
    assert sorted(experiment.names) == ["WT / 1 2", "WT 1 / 2"]


@pytest.mark.parametrize("by", [(), "sample"], ids=["inferred", "explicit"])
def test_too_many_specimens_are_rejected(by):
    cells = simulate_cells(20, sample=range(2001))
    with pytest.raises(al.InputError, match="'sample' would give 2,001 specimens; the limit"):
        al.find_specimens(cells, by=by)

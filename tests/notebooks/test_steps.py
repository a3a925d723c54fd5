"""The steps of 02_marginal, as a reader runs and changes them."""

from itertools import takewhile

import nbformat
import numpy as np
import pandas as pd
import pytest

from analysis_lib.pipeline.settings import shipped


def run_steps(data, *changes):
    cells = nbformat.read(shipped("notebooks") / "02_marginal.ipynb", 4).cells
    steps = takewhile(lambda cell: "answer" not in cell.metadata.get("tags", ()), cells)
    code = "\n".join(cell.source for cell in steps if cell.cell_type == "code")
    for old, new in (('data = ""', "data = given"), *changes):
        assert old in code
        code = code.replace(old, new)
    exec(code, names := {"given": data, "display": print})
    return names


def test_the_dips_are_in_the_columns_units_though_specimens_differ_in_scale():
    rng = np.random.default_rng(0)
    cells = rng.normal(0, 100, 3000) + np.arange(3000) % 2 * rng.lognormal(6.7, 0.3, 3000)
    values = cells.reshape(3, -1) * [[1], [1.2], [3]]
    table = pd.DataFrame({"CD3": values.ravel(), "sample": np.repeat(list("abc"), 1000)})
    found = run_steps(table)
    assert found["cleaned"].transform != found["proposed"].transform
    (valley,) = found["proposed"].valleys
    assert found["dips"]["value"].tolist() == pytest.approx([valley.position], rel=0.05)


def test_a_changed_density_gives_a_changed_gate():
    table = pd.DataFrame({"CD3": np.random.default_rng(0).normal(np.arange(900) % 3 * 10 + 50)})
    density = ("density = cleaned.density", "density = al.fit(scaled, 3)")
    found = run_steps(table, density, ("# gates = [30_000]", "gates = dips['value'][:1].tolist()"))
    assert found["assessment"].gates == pytest.approx([55], abs=1)


@pytest.mark.parametrize("values", [[0.0, 1] * 50, [1.5, 2, 4], [0.0] * 500 + [3.0, 4, 9]])
def test_a_column_that_cannot_be_judged_still_runs(values):
    assert run_steps(pd.DataFrame({"CD3": values}))["assessment"].verdict == "undetermined"

"""A batch computes each gate once, and every page and file uses that gate."""

import shutil
from collections import Counter

import nbformat
import numpy as np
import pandas as pd
import pytest

import analysis_lib as al
from analysis_lib.gating import stage
from tests.batches import MARGINAL, QUICK, SMALL_GRID, mixcount, read_csv

# Pages run in other processes, so each appends the markers that it assesses to a file.
LOGGING_CODE = """
from analysis_lib.gating import stage

def log_call(name, *args, assess=stage.assess_specimens, **kwargs):
    with open("assessed.txt", "a") as file:
        print(name, file=file)
    return assess(name, *args, **kwargs)

stage.assess_specimens = log_call
"""


@pytest.fixture
def workspace(tmp_path, monkeypatch, without_figures):
    """A working directory with cells.csv and editable copies of the notebooks."""
    monkeypatch.chdir(tmp_path)
    mice = al.simulate_experiment(2, 300)
    table = mice.markers.assign(CD8=mice.markers["CD4"][::-1].array, sample=mice.column("sample"))
    table.to_csv("cells.csv", index=False)
    mixcount("init", ".")
    shutil.copytree(without_figures[-1], "notebooks", dirs_exist_ok=True)
    return tmp_path


def insert_code(path, cell_prefix, code):
    notebook = nbformat.read(path, 4)
    (cell,) = (cell for cell in notebook.cells if cell.source.startswith(cell_prefix))
    cell.source = f"{code}\n{cell.source}"
    nbformat.write(notebook, path)


@pytest.mark.parametrize(
    "options",
    [
        ["-p", "within", "CD4+", "--gates", "manual.csv"],
        ["-p", "marginal_columns", "CD69", "-p", "populations", "{T: [CD4+], a: [T, CD8-]}"],
    ],
    ids=["parent and manual gate", "markers without a page"],
)
def test_batch_assesses_each_marker_once(workspace, monkeypatch, options):
    (workspace / "manual.csv").write_text("column,gate\nCD69,700\n")
    for path in workspace.glob("notebooks/0[12356]*.ipynb"):
        insert_code(path, "import ", LOGGING_CODE)
    monkeypatch.setattr(stage, "assess_specimens", stage.assess_specimens)  # to restore it
    exec(LOGGING_CODE, {})
    pages = ["-p", "pages", "load,marginal,multivariate,specimens", "-p", "notebooks", "notebooks"]
    mixcount("run", "cells.csv", *QUICK, *SMALL_GRID, *pages, *options)
    counts = Counter((workspace / "assessed.txt").read_text().split())
    assert counts == {"CD4": 1, "CD69": 1, "CD8": 1}


def test_edited_notebook_sets_parent_gate_everywhere(workspace):
    code = "gates = [3000] if column == 'CD4' else None"
    insert_code("notebooks/02_marginal.ipynb", "# gates = ", code)
    pages = ["-p", "pages", "load,marginal,multivariate,specimens", "-p", "notebooks", "notebooks"]
    mixcount(
        "run", "cells.csv", *QUICK, *SMALL_GRID, *pages, "-p", "within", "CD4+", "--out", "out"
    )
    is_parent = pd.read_csv("cells.csv")["CD4"] > 3000
    labels = pd.read_csv("out/labels.csv")
    assert labels["CD69 level"].notna().equals(is_parent)
    assert labels["group"].notna().equals(is_parent)
    assert pd.read_csv("out/summary.csv").set_index("column")["n"]["CD69"] == is_parent.sum()
    shares = pd.read_csv("out/shares.csv").query("population == 'CD69+'")
    assert shares["parent_rows"].sum() == is_parent.sum()
    assert f"{is_parent.sum()} of 1,200 rows" in (workspace / "out/load.html").read_text()


def test_added_gate_leaves_specimen_gates_automatic(workspace):
    command = ["run", "cells.csv", *MARGINAL, "-p", "columns", "CD4", "--out", "out"]
    command += ["-p", "notebooks", "notebooks"]
    mixcount(*command)
    automatic = read_csv("out/gates.csv")
    with (workspace / "out/gates.csv").open("a") as file:
        file.write("CD4,-100\n")
    for _ in range(2):  # the second run reads the file that the first one wrote
        mixcount(*command)
        gates = read_csv("out/gates.csv")
        is_added = gates["gate"].astype(float) == -100
        assert np.array_equal(gates["set_by"] == "user", is_added & (gates["specimen"] == ""))
        assert set(gates["specimen"][is_added]) == set(automatic["specimen"])
        columns = ["specimen", "gate", "kind", "role"]
        assert np.array_equal(gates[~is_added][columns], automatic[columns])
    gates.loc[gates["set_by"] == "user", "gate"] = "-50"
    gates.to_csv("out/gates.csv", index=False)
    mixcount(*command)
    assert np.array_equal(read_csv("out/gates.csv")["gate"].astype(float) == -50, is_added)

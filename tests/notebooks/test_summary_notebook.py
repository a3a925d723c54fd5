"""The last cell of 05_summary, which nbval skips because it runs other notebooks at full size."""

import shutil
from pathlib import Path

import nbformat

from analysis_lib.pipeline.settings import shipped
from tests.batches import write_cells


def test_last_cell_runs_marginal_notebook_with_papermill(tmp_path, monkeypatch, without_figures):
    monkeypatch.chdir(tmp_path)
    write_cells("cells.csv", ["CD3"])
    shutil.copy(Path(without_figures[-1], "02_marginal.ipynb"), tmp_path)
    cells = nbformat.read(shipped("notebooks") / "05_summary.ipynb", 4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    exec(code.replace('data = ""', 'data = "cells.csv"'), {})
    assert "CD3: 2 separate groups" in Path("reports/papermill/column-1.ipynb").read_text()

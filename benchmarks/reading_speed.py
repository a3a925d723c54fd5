"""Seconds for `load` to read each file format, at a small and a large size."""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import anndata
import flowio
import numpy as np
import pandas as pd

import analysis_lib as al

from .common import print_table, timed

SHAPES = ((500, 4), (200_000, 20))
MAX_WORKBOOK_ROWS = 10_000
FILE_COUNT = 10


def simulate_cells(n_rows: int, n_markers: int) -> pd.DataFrame:
    """Return lognormal markers with an id and `FILE_COUNT` specimens."""
    values = np.random.default_rng(0).lognormal(5, 1, (n_rows, n_markers)).round(3)
    cells = pd.DataFrame(values, columns=[f"CD{index + 1}" for index in range(n_markers)])
    specimens = [f"s{index * FILE_COUNT // n_rows}" for index in range(n_rows)]
    return cells.assign(CellID=np.arange(n_rows), sample=specimens)


def write_inputs(cells: pd.DataFrame, directory: Path) -> None:
    """Write `cells` to `directory` in each format."""
    markers = cells.filter(like="CD")
    cells.to_csv(directory / "commas.csv", index=False)
    cells.to_csv(directory / "with-index.csv")
    cells.to_csv(directory / "decimal-commas.csv", index=False, sep=";", decimal=",")
    markers.astype(int).to_csv(directory / "counts.tsv", index=False, sep="\t")
    cells[:MAX_WORKBOOK_ROWS].to_excel(directory / "workbook.xlsx", index=False)
    cells.to_parquet(directory / "table.parquet")
    np.save(directory / "array.npy", markers.to_numpy().copy(order="C"))
    adata = anndata.AnnData(markers, obs=cells[["sample"]].rename(index=str))
    adata.write_h5ad(directory / "anndata.h5ad")
    with (directory / "events.fcs").open("wb") as file:
        flowio.create_fcs(file, markers.to_numpy().ravel().tolist(), list(markers))
    (directory / "directory").mkdir()
    for specimen, rows in markers.groupby(cells["sample"]):
        rows.to_csv(directory / "directory" / f"{specimen}.csv", index=False)


def iter_timings() -> Iterator[list[str]]:
    for n_rows, n_markers in SHAPES:
        with tempfile.TemporaryDirectory() as name:
            write_inputs(simulate_cells(n_rows, n_markers), Path(name))
            for path in sorted(Path(name).iterdir()):
                seconds, markers = timed(partial(al.load, path), repeats=7)
                yield [path.name, "{:,} by {}".format(*markers.shape), f"{seconds:.4f}"]


def main() -> None:
    with warnings.catch_warnings(action="ignore"):
        print_table("Reading simulated tables", ["Input", "Size", "Seconds"], iter_timings())

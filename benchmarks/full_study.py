"""The synapse study at its full size, on a simulated file of 1,119,299 rows by 144 columns."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import analysis_lib as al

from .common import BIN, measure, print_table
from .simulated import overlapping_groups

ROWS = 1_119_299


def reading_rows(path):
    python = (sys.executable, "-c")
    yield "`load`", *measure(*python, f"import analysis_lib as al; al.load({str(path)!r})")
    kept = "[c for c in range(144) if c % 6 < 4]"
    peer = f"import pandas as pd; pd.read_csv({str(path)!r}, header=None, usecols={kept})"
    yield "`pandas.read_csv` of the same columns", *measure(*python, peer)


def study_rows(path):
    run = (BIN / "mixcount", "run", path, "--out")
    yield "the whole study, to `index.html`", *measure(*run, path.parent / "whole", "-p", "k1", 17)
    for preset in ("study_a", "study_b"):
        yield f"the preset `{preset}`", *measure(*run, path.parent / preset, "--params", preset)


def growth_rows():
    """The table is read from a file, so that making it is not measured."""
    for d, k in ((96, 6), (4, 20)):
        for n in (ROWS // 10, ROWS):
            with tempfile.TemporaryDirectory() as name:
                np.save(path := f"{name}/rows.npy", overlapping_groups(n, d, seed=5)[0])
                code = f"al.bic_grid(np.load({path!r}), ks=range(1, {k + 1}))"
                measured = measure(
                    sys.executable, "-c", f"import analysis_lib as al, numpy as np; {code}"
                )
            yield f"{n:,} by {d}", k, *measured, f"{3 * n * d * 8 / 1e9 + 0.5:.2f}"


def main():
    with tempfile.TemporaryDirectory() as name:
        al.write_synapses(path := Path(name) / "synapses.txt", ROWS)
        header = ["Work", "Seconds", "Peak GB"]
        print_table(
            f"Reading {path.stat().st_size / 1e9:.2f} GB of text", header, reading_rows(path)
        )
        print_table("From that file", header, study_rows(path))
    print_table(
        "The grid on all rows",
        ["Table", "Largest k", *header[1:], "3 tables + 0.5 GB"],
        growth_rows(),
    )


if __name__ == "__main__":
    main()

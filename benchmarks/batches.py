"""The command: the demo, a repeat, its cost beside plain papermill, and many pages in a row."""

import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

import analysis_lib as al
from analysis_lib.pipeline.settings import shipped

from .common import BIN, print_table, timed


def seconds_of(program, *arguments, repeats=1):
    command = [BIN / program, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True), repeats)[0]


def plain_page(folder, column):
    executed = folder / f"{column}.ipynb"
    parameters = ["-p", "column", column, "-p", "n_boot", 199]
    seconds_of("papermill", shipped("notebooks") / "02_marginal.ipynb", executed, *parameters)
    seconds_of("jupyter", "nbconvert", "--to", "html", executed)


def rows(folder):
    yield "`mixcount --help`", seconds_of("mixcount", "--help", repeats=3)
    yield "`import analysis_lib`", seconds_of("python", "-c", "import analysis_lib", repeats=3)
    first_fit = "import analysis_lib as al; al.fit([1, 2, 4], 1)"
    yield (
        "the same and a first `fit`, kernels cached",
        seconds_of("python", "-c", first_fit, repeats=2),
    )
    demo = ["run", "--params", "demo", "--out"]
    yield "the demo", seconds_of("mixcount", *demo, folder / "demo")
    yield "the demo again, nothing changed", seconds_of("mixcount", *demo, folder / "demo")
    gates = pd.read_csv(folder / "demo" / "gates.csv")
    gates.loc[0, "gate"] = 30_000
    gates.to_csv(folder / "demo" / "gates.csv", index=False)
    yield "the demo again, one gate edited", seconds_of("mixcount", *demo, folder / "demo")
    yield (
        "its 24 column pages and the index",
        seconds_of("mixcount", *demo, folder / "columns", "-p", "pages", "marginal"),
    )
    columns = al.simulate_synapses(1).truth.columns.index
    with ThreadPoolExecutor(2) as pool:
        seconds, _ = timed(lambda: list(pool.map(partial(plain_page, folder), columns)))
    yield "those 24 by `papermill` and `jupyter nbconvert`, two at a time", seconds


def notebook_rows(folder):
    for n, d in ((500, 4), (20_000, 12), (1_000_000, 12)):
        path, out = folder / f"{n}.csv", folder / f"report-{n}"
        table = al.simulate_synapses(n, seed=11).table.iloc[:, 40 : 40 + d]
        table.to_csv(path, index=False)
        whole = seconds_of("mixcount", "run", path, "--out", out)
        row = [f"{n:,} by {d}"]
        for page in ("load", "column-*", "multivariate", "power", "index"):
            executed = [json.loads(p.read_bytes()) for p in out.glob(f"executed/{page}.ipynb")]
            row.append(f"{max(run['metadata']['papermill']['duration'] for run in executed):.1f}")
        yield *row, f"{whole:.1f}"


def endurance_rows(folder):
    light = {"pages": "marginal", "simulated_rows": 200, "n_boot": 19, "n_boot_skew": 99}
    light |= {"max_k": 2, "n_sim": 10, "column_sizes": 50}
    for seed in range(5):
        options = [word for pair in (light | {"seed": seed}).items() for word in ("-p", *pair)]
        seconds_of("mixcount", "run", "--out", folder / "many", *options)
        verdicts = pd.read_csv(folder / "many" / "summary.csv")["verdict"]
        yield seed, len(verdicts), (verdicts == "failed").sum()


def main():
    with tempfile.TemporaryDirectory() as name:
        print_table(
            "The command", ["Work", "Seconds"], ((work, f"{s:.2f}") for work, s in rows(Path(name)))
        )
        header = ["Table", "01_load", "02_marginal, slowest", "03_multivariate", "04_power"]
        header += ["05_summary", "The command"]
        print_table("Seconds in each notebook, at the defaults", header, notebook_rows(Path(name)))
        print_table(
            "96 columns, five times over", ["Seed", "Pages", "Failed"], endurance_rows(Path(name))
        )


if __name__ == "__main__":
    main()

"""Running the command as a user would."""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
from click.testing import CliRunner

from analysis_lib.pipeline.cli import main

BIN = Path(sys.executable).parent
QUICK = ["-p", "n_boot", "19", "-p", "n_boot_skew", "99", "-p", "n_sim", "10", "-p", "max_k", "3"]
QUICK += ["-p", "column_sizes", "50,100", "-p", "sizes", "20,40", "-p", "share", "0.3"]
MARGINAL = [*QUICK, "-p", "pages", "marginal"]
# For the multivariate page: a BIC grid of 2 fits, and the split test instead of the bootstrap.
SMALL_GRID = ["-p", "grid_max_k", "2", "-p", "covariances", "full", "-p", "test", "split"]


def start(*arguments, cwd=None):
    """The real command, in a process of its own."""
    command = [BIN / "mixcount", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=cwd
    )


def mixcount(*arguments, status=0, cwd=None):
    """Everything that it printed. It runs in this process, so that all runs share a fork server."""
    with chdir(cwd or "."):
        run = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert run.exit_code == status, run.output
    return run.output


def write_cells(path, names, n=400):
    """Simulated cells, the first third of them bright in every other column."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(n, len(names)))
    scores[: n // 3, ::2] += 6
    table = pd.DataFrame(np.exp(3 + scores / 2), columns=names)
    table.insert(0, "CellID", [f"=c{i}" for i in range(n)])
    table.to_csv(path, index=False)
    return table


def write_fcs(path, values, detectors, stains=None, **keywords):
    with Path(path).open("wb") as file:
        flowio.create_fcs(file, np.ravel(values).tolist(), detectors, stains, keywords)
    return path


def write_events(path, share=0.3, seed=0, n=300):
    """Simulated flow data: noise about zero, and this share bright in both CD3 and CD4."""
    rng = np.random.default_rng(seed)
    bright = (np.arange(n) < share * n)[:, None] * rng.lognormal(8.5, 0.3, (n, 2))
    return write_fcs(path, rng.normal(0, 100, (n, 2)) + bright, ["FITC-A", "PE-A"], ["CD3", "CD4"])


def read_csv(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)

"""R's mclust, the peer for the tests and models. Set RSCRIPT if Rscript is not on the PATH."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


def is_installed() -> bool:
    probe = [RSCRIPT or "", "-e", "library(mclust)"]
    found = bool(RSCRIPT) and subprocess.run(probe, capture_output=True).returncode == 0
    if not found:
        print("Skipped: R with mclust was not found (conda-forge has it as r-mclust).\n")
    return found


def run(code: str, data: np.ndarray, timeout: float | None = None) -> np.ndarray:
    """The numbers that the R code's last expression gives, with `data` as the matrix x."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "x.txt", data)
        script = (
            "suppressMessages(library(mclust)); set.seed(1); x <- as.matrix(read.table('x.txt'));"
            f"cat({{ {code} }})"
        )
        done = subprocess.run(
            [RSCRIPT, "-e", script],
            cwd=folder,
            capture_output=True,
            text=True,
            check=True,
            timeout=timeout,
        )
    return np.array(done.stdout.split(), dtype=float)


def grid(
    data: np.ndarray, repeats: int = 1, most: int = 9, timeout: float | None = None
) -> tuple[float, np.ndarray, np.ndarray]:
    """The least seconds inside `mclustBIC`; its log-likelihoods and parameter counts, (14, most).

    A model that it could not fit has NaN.
    """
    found = run(
        f"s <- Inf; for (i in 1:{repeats}) s <- min(s, system.time("
        f"b <- mclustBIC(x, G=(g <- 1:{most}), verbose=FALSE))[3]);"
        "p <- sapply(colnames(b), function(m) sapply(g, nMclustParams, modelName=m, d=ncol(x)));"
        "l <- (b[,] + p * log(nrow(x))) / 2; l[is.na(l)] <- NaN; c(s, l, p)",
        data,
        timeout,
    )
    return found[0], *found[1:].reshape(2, 14, most)


def ladder_seconds(data: np.ndarray, steps: int, n_boot: int) -> float:
    """Seconds inside `mclustBootstrapLRT` for 1 v 2 and so on, not counting R's start."""
    model = "V" if data.ndim == 1 else "VVV"
    call = f"mclustBootstrapLRT(x, '{model}', nboot={n_boot}, maxG={steps}, verbose=FALSE)"
    seconds, steps_run = run(f"c(system.time(r <- {call})[3], length(r$G))", data)
    assert steps_run == steps
    return seconds

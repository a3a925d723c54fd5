"""Small tables and files that several test modules read."""

import numpy as np
import pandas as pd

REFERENCE_TABLE = pd.DataFrame(
    np.random.default_rng(0).lognormal(5, 2, (40, 3)).round(2) * [1, -1, 1],
    columns=["CD3", "Ki-67", "Größe"],
)
REFERENCE_CSV = REFERENCE_TABLE.to_csv(index=False)


def write_file(directory, content, name="table.csv"):
    """Write `content`, as UTF-8 if it is text, without newline translation. Return the path."""
    path = directory / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def simulate_cells(n_rows=30, *, seed=0, **metadata):
    """Return the markers CD3 and CD4, with `n_rows` rows for each entry of `metadata`'s columns."""
    specimens = pd.DataFrame(metadata) if metadata else pd.DataFrame(index=[0])
    cells = specimens.loc[specimens.index.repeat(n_rows)]
    values = np.random.default_rng(seed).lognormal(5, 1, (len(cells), 2)).round(3)
    return cells.assign(CD3=values[:, 0], CD4=values[:, 1])


def write_specimen_files(directory, relative_paths):
    """Write 30 simulated cells to each of `relative_paths`, seeded by its index."""
    for seed, relative_path in enumerate(relative_paths):
        path = directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        simulate_cells(seed=seed).to_csv(path, index=False)


def write_unequal_panels(directory):
    """Write m0.csv, m1.csv and m2.csv. m1 lacks CD4, and reorders and respells the other two."""
    for index in range(3):
        values = np.arange(30).reshape(10, 3) ** 2 + 1000.5 * index
        frame = pd.DataFrame(values, columns=["CD3", "CD4", "NK1.1"])
        if index == 1:
            frame = frame[["NK1.1", "CD3"]].set_axis(["nk1_1", "cd3"], axis=1)
        frame.to_csv(directory / f"m{index}.csv", index=False)

"""A simulator of the synapse study's table, with known ground truth."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.special import ndtr

from ..io.synapse_layout import COLUMNS, FEATURES, MARKERS
from ..utils.arrays import FloatArray
from ..utils.validation import check_integer, check_seed


class SynapseType(NamedTuple):
    proportion: float
    shifts: dict[str, float]  # of the mean log intensity of each marker, in sds


SYNAPSE_TYPES = {
    "excitatory": SynapseType(0.66, {}),
    "inhibitory": SynapseType(0.20, {"GAD": 4.5, "VGAT": 4.5, "PV": 4.2}),
    "VGlut2": SynapseType(0.08, {"VGlut2": 5.5}),
    "TH": SynapseType(0.03, {"TH": 3.2, "5HT1A": 3.0}),
    "VACht": SynapseType(0.03, {"VACht": 3.2, "VGlut3": 3.0}),
}
# The loadings of four latent factors: excitatory, inhibitory, and two pairs of replicate stains
_FACTOR_LOADINGS = (
    {"Synap_1": 0.6, "Synap_2": 0.6, "VGlut1_1": 0.6, "VGlut1_2": 0.6, "VGlut2": 0.3, "PSD": 0.6}
    | {"Glur2": 0.5, "NDAR1": 0.5, "NR2B": 0.5, "NOS": 0.3, "Synapo": 0.4}
    | {"GAD": -0.45, "VGAT": -0.45},
    {"GAD": 0.5, "VGAT": 0.5, "PV": 0.5, "Gephyr": 0.5, "GABAR1": 0.5, "GABABR": 0.4},
    {"Synap_1": 0.67, "Synap_2": 0.67},
    {"VGlut1_1": 0.72, "VGlut1_2": 0.72},
)
_MEDIAN_INTENSITIES = {"Synap_1": 81_000, "Synap_2": 70_000, "PSD": 45_000, "DAPI": 3200}
_CHUNK_ROWS = 50_000
_DECIMALS = 6


class Truth(NamedTuple):
    kinds: pd.Series  # the synapse type of each row
    columns: pd.DataFrame  # for each Int_Bright column, its positive `share` and its `verdict`


class Simulation(NamedTuple):
    table: pd.DataFrame
    truth: Truth


class _Chunk(NamedTuple):
    rows: slice
    features: list[FloatArray]  # six arrays of shape (n_markers, n_rows)
    type_indices: np.ndarray  # (n_rows,), into `SYNAPSE_TYPES`


def simulate_synapses(n_rows: int, *, seed: int = 0) -> Simulation:
    """Return simulated synapses with the study's 96 columns, ranges, skewness and correlations.

    Parameters
    ----------
    n_rows : int
        The number of synapses.
    seed : int
        The random seed.

    Returns
    -------
    table, truth
        A DataFrame, and the ground truth: `.kinds` for each row and `.columns` for each marker.

    Examples
    --------
    >>> import analysis_lib as al
    >>> table, truth = al.simulate_synapses(100)
    >>> table.shape
    (100, 96)
    """
    check_integer("n_rows", n_rows, 1, 10**9)
    check_seed(seed)
    values = np.empty((len(MARKERS), len(FEATURES), n_rows))
    type_indices = np.empty(n_rows, np.int8)
    for chunk in _simulate_chunks(n_rows, seed):
        type_indices[chunk.rows] = chunk.type_indices
        for index in range(len(FEATURES)):
            np.round(chunk.features[index], _DECIMALS, out=values[:, index, chunk.rows])
    table = pd.DataFrame(values.reshape(len(COLUMNS), -1).T, columns=COLUMNS, copy=False)

    proportions = dict.fromkeys(MARKERS, 0.0)
    for synapse_type in SYNAPSE_TYPES.values():
        proportions |= dict.fromkeys(synapse_type.shifts, synapse_type.proportion)
    column_truth = pd.DataFrame({"share": proportions.values()}, COLUMNS[:: len(FEATURES)])
    column_truth["verdict"] = pd.cut(
        column_truth["share"], [-1, 0, 0.05, 1], labels=["single", "tail", "separate"]
    )
    kinds = pd.Series(pd.Categorical.from_codes(type_indices, list(SYNAPSE_TYPES)), name="kind")
    return Simulation(table, Truth(kinds, column_truth))


def write_synapses(path: str | Path, n_rows: int, *, seed: int = 0) -> None:
    """Write simulated synapses in the study's format: 144 comma-separated columns, no header.

    Parameters
    ----------
    path : path
        The file to create. It must not exist.
    n_rows : int
        The number of synapses.
    seed : int
        The random seed. `simulate_synapses` returns the same rows for the same seed.

    Examples
    --------
    >>> import analysis_lib as al
    >>> import tempfile
    >>> path = tempfile.mkdtemp() + "/synapses.txt"
    >>> al.write_synapses(path, 50)
    >>> al.load(path).shape
    (50, 96)
    """
    check_integer("n_rows", n_rows, 1, 10**9)
    check_seed(seed)
    with Path(path).open("xb") as file:
        for chunk in _simulate_chunks(n_rows, seed):
            columns = np.round(np.concatenate(np.stack(chunk.features, axis=1)), _DECIMALS)
            table = pa.table(list(columns), list(map(str, range(len(columns)))))
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))


def _simulate_chunks(n_rows: int, seed: int) -> Iterator[_Chunk]:
    """Yield `n_rows` synapses from a factor model, at most `_CHUNK_ROWS` at a time."""
    rng = np.random.default_rng(seed)
    types = SYNAPSE_TYPES.values()
    proportions = [synapse_type.proportion for synapse_type in types]
    loadings = np.array([[factor.get(name, 0) for factor in _FACTOR_LOADINGS] for name in MARKERS])
    unique_sds = np.sqrt(1 - (loadings**2).sum(axis=1))
    shifts = np.array([[kind.shifts.get(name, 0) for kind in types] for name in MARKERS])
    medians = np.array(
        [_MEDIAN_INTENSITIES.get(name, 9000 + 1100 * index) for index, name in enumerate(MARKERS)]
    )
    # A log-sd of 0.72 gives a skewness of 3. A marker with positives is skewed by those instead.
    log_sds = np.where(shifts.any(axis=1), 0.42, 0.72)
    for start in range(0, n_rows, _CHUNK_ROWS):
        chunk_size = min(_CHUNK_ROWS, n_rows - start)
        shape = (len(MARKERS), chunk_size)
        type_indices = rng.choice(len(types), chunk_size, p=proportions)
        scores = loadings @ rng.standard_normal((len(_FACTOR_LOADINGS), chunk_size))
        scores += unique_sds[:, None] * rng.standard_normal(shape)
        intensity = medians[:, None] * np.exp(log_sds[:, None] * (scores + shifts[:, type_indices]))
        # The two VGlut1 markers are gamma with a mode near 90,000 (Wilson-Hilferty approximation).
        intensity[2:4] = 150_000 * np.maximum(0.955 + 0.21 * scores[2:4], 0.01) ** 3
        local_intensity = np.round(intensity * (4 + 8 * ndtr(0.9 * rng.standard_normal(shape))))
        distance = 2.85 - 0.08 * scores + 0.25 * rng.standard_normal(shape)
        inertia = 13.8 + 5.6 * (distance - 2.85) + 0.55 * rng.standard_normal(shape)
        fifth_feature = np.round(intensity * rng.uniform(0.8, 3, shape), -1)
        sixth_feature = np.sqrt(np.maximum(rng.integers(-10, 26, shape), 0))
        features = [intensity, local_intensity, distance, inertia, fifth_feature, sixth_feature]
        yield _Chunk(slice(start, start + chunk_size), features, type_indices)

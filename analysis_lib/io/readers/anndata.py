"""The reader of AnnData, in memory or in a file. Only the selected columns are made dense."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...utils.diagnostics import Code, Diagnostic
from ...utils.validation import InputError, check_choice
from ..column_roles import Role
from .options import ReadOptions, check_size
from .source import Source, make_frame_source


class _Matrix(NamedTuple):
    data: Any  # an array, a sparse matrix, an HDF5 dataset or a DataFrame
    column_names: list[str]


def read_anndata(path: Path, options: ReadOptions) -> Source:
    """Return the source for a .zarr store, or an .h5ad file whose `X` is read on demand."""
    try:
        import anndata
    except ImportError:
        raise InputError("Reading it requires a package: run pip install anndata.") from None
    with warnings.catch_warnings(action="ignore"), ExitStack() as stack:  # of old encodings
        if path.suffix.lower() == ".zarr":
            adata = anndata.read_zarr(path)
        else:
            adata = anndata.read_h5ad(path, backed="r")
            stack.callback(adata.file.close)
        source = make_anndata_source(adata, options)
        return replace(source, close=stack.pop_all().close)


def make_anndata_source(adata: Any, options: ReadOptions) -> Source:
    """Return a source with the columns of `obs`, of DataFrames in `obsm`, and of one matrix."""
    matrices = _collect_matrices(adata)
    layer = options.layer or "X"
    if not options.layer and "X" not in matrices:
        candidates = [key for key in matrices if key in adata.layers] or list(matrices)
        if len(candidates) != 1:
            raise InputError(f"There is no X, so set `layer` to one of {list(matrices)}.")
        layer = candidates[0]
    check_choice("`layer`", layer, matrices)
    matrix, marker_names = matrices.pop(layer)
    diagnostics = [Diagnostic(Code.LAYER, {"layer": layer})]
    if matrices:
        diagnostics.append(Diagnostic(Code.OTHER_LAYERS, {"layers": list(matrices)}))

    obs = adata.obs.reset_index(names=adata.obs.index.name or "cell id", allow_duplicates=True)
    frames = [(key, data) for key, (data, _) in matrices.items() if isinstance(data, pd.DataFrame)]
    marker_keys = {name.casefold() for name in marker_names}
    annotation_names = []
    annotations = []
    for key, frame in [("obs", obs), *frames]:
        for name, column in frame.items():
            is_duplicate = str(name).casefold() in marker_keys
            annotation_names.append(f"{name} ({key})" if is_duplicate else name)
            annotations.append(column.reset_index(drop=True))
    offset = len(annotations)  # the index of the matrix's first column
    roles = dict.fromkeys(range(offset), Role.OPTIONAL)
    roles |= dict.fromkeys(range(obs.shape[1]), Role.ANNOTATION)

    def load_columns(indices: list[int]) -> Iterator[pd.Series]:
        matrix_indices = sorted(index - offset for index in indices if index >= offset)
        check_size(adata.n_obs, len(matrix_indices))
        block = getattr(matrix, "values", matrix)[:, matrix_indices]
        if hasattr(block, "toarray"):
            block = block.toarray()
        dense = pd.DataFrame(block, columns=matrix_indices, copy=False)
        for index in indices:
            yield annotations[index] if index < offset else dense[index - offset]

    names = [*annotation_names, *marker_names]
    empty_frame = pd.DataFrame(np.empty((0, len(names))), columns=names)
    source = make_frame_source(
        empty_frame, options, diagnostics=diagnostics, roles=roles, load_columns=load_columns
    )
    return replace(source, row_labels=adata.obs_names.astype(str))


def _collect_matrices(adata: Any) -> dict[str, _Matrix]:
    """Return `X`, the layers, `raw` and `obsm` by name. A clash in `obsm` gets that as a prefix."""
    has_x = "X" in adata.file if adata.isbacked else adata.X is not None
    layers = {"X": adata.X} if has_x else {}
    layers |= {key: adata.layers[key] for key in adata.layers if key is not None}  # None is X
    matrices = {key: _Matrix(data, list(adata.var_names)) for key, data in layers.items()}
    if adata.raw is not None:
        matrices.setdefault("raw", _Matrix(adata.raw.X, list(adata.raw.var_names)))
    for key, data in adata.obsm.items():
        default_names = [f"{key} {index + 1}" for index in range(data.shape[-1])]
        names = list(map(str, getattr(data, "columns", default_names)))
        matrices[f"obsm/{key}" if key in matrices else key] = _Matrix(data, names)
    return matrices

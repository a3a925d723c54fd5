"""AnnData, in memory and in .h5ad files."""

import contextlib
import sys
import tracemalloc

import anndata
import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse

import analysis_lib as al
from tests.io.tables import write_file

VALUES = np.random.default_rng(0).lognormal(5, 1, (300, 2))
OBS_NAMES = pd.RangeIndex(300).astype(str)
MARKERS = pd.DataFrame(VALUES, OBS_NAMES, ["CD3", "CD4"])


def make_anndata(X=None, *, var_names=("CD3", "CD4"), layers=None):
    """Return 300 cells, of which half are in sample "a" and half in sample "b"."""
    obs = pd.DataFrame({"sample": pd.Categorical(np.repeat(["a", "b"], 150))})
    obs.index = obs.index.astype(str).astype(object)
    var = pd.DataFrame(index=pd.Index(var_names, dtype=object))
    adata = anndata.AnnData(X, obs=obs, var=var)
    adata.layers.update(layers or {})
    return adata


@pytest.fixture(params=["in memory", "h5ad"])
def to_input(request, tmp_path):
    """A function that returns an AnnData unchanged, or else the path of a file that holds it."""

    def convert_anndata(adata):
        if request.param == "in memory":
            return adata
        adata.write_h5ad(tmp_path / "t.h5ad")
        return tmp_path / "t.h5ad"

    return convert_anndata


@pytest.fixture
def layered_input(to_input):
    """An input in which each matrix is a different multiple of `VALUES`."""
    adata = make_anndata(VALUES, layers={"counts": sparse.csr_matrix(2 * VALUES)})
    adata.raw = make_anndata(3 * VALUES)
    adata.obsm["protein"] = pd.DataFrame(4 * VALUES, index=adata.obs_names, columns=["CD3", "CD8"])
    adata.obsm["X_pca"] = 5 * VALUES
    return to_input(adata)


@pytest.mark.parametrize(
    ("layer", "factor"),
    [("", 1), ("counts", 2), ("raw", 3), ("protein", 4), ("X_pca", 5)],
    ids=["X", "sparse layer", "raw", "obsm frame", "obsm array"],
)
def test_layer_option_selects_matrix(layered_input, layer, factor):
    np.testing.assert_allclose(al.load(layered_input, layer=layer), factor * VALUES)


def test_columns_option_combines_x_and_obsm(layered_input):
    markers = al.load(layered_input, columns=["CD3", "CD8", "CD3 (protein)"])
    np.testing.assert_allclose(markers, VALUES[:, [0, 1, 0]] * [1, 4, 4])


def test_layer_option_suggests_closest_name(layered_input):
    with pytest.raises(al.InputError, match="Did you mean 'counts'"):
        al.load(layered_input, layer="count")


def test_layer_option_is_rejected_for_text(tmp_path):
    MARKERS.to_csv(tmp_path / "t.csv")
    with pytest.raises(al.InputError, match="Only AnnData"):
        al.load(tmp_path / "t.csv", layer="counts")


def test_load_without_x_reads_only_layer(to_input):
    data = to_input(make_anndata(layers={"counts": VALUES}))
    pd.testing.assert_frame_equal(al.load(data), MARKERS)


def test_load_without_x_rejects_several_layers():
    adata = make_anndata(layers={"a": VALUES, "b": VALUES})
    with pytest.raises(al.InputError, match="`layer`.*'a', 'b'"):
        al.load(adata)


def test_columns_option_prefers_marker_to_obs_column(tmp_path):
    adata = make_anndata(VALUES)
    adata.obs = pd.DataFrame({"CD3": 0.0}, index=adata.obs_names)
    adata.write_h5ad(tmp_path / "t.h5ad")
    np.testing.assert_allclose(al.load(tmp_path / "t.h5ad", columns=["CD3"])["CD3"], VALUES[:, 0])


@pytest.fixture
def wide_input(to_input):
    """A sparse matrix of 20,000 columns, of which the last two are `MARKERS`."""
    gene_names = [f"g{index}" for index in range(19_998)]
    X = sparse.hstack([sparse.csr_matrix((300, len(gene_names))), VALUES], format="csr")
    return to_input(make_anndata(X, var_names=[*gene_names, "CD3", "CD4"]))


def test_load_densifies_only_requested_columns(wide_input):
    tracemalloc.start()
    try:
        markers = al.load(wide_input, columns=["CD4", "CD3"])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    pd.testing.assert_frame_equal(markers, MARKERS[["CD4", "CD3"]])
    dense_bytes = 300 * 20_000 * 8
    assert peak_bytes < dense_bytes / 2


def test_load_rejects_too_many_variables(wide_input):
    with pytest.raises(al.InputError, match="limit"):
        al.load(wide_input)


@pytest.fixture
def sparse_adata():
    return make_anndata(sparse.csr_matrix(VALUES))


def test_shares_accepts_anndata(sparse_adata):
    result = al.shares(sparse_adata, populations={"T": "CD3>150"})
    assert result.table["specimen"].tolist() == ["a", "b"]


def test_fit_accepts_anndata(sparse_adata):
    assert al.fit(sparse_adata, k=2).loglik == al.fit(MARKERS, k=2).loglik


def test_find_groups_accepts_anndata(sparse_adata):
    expected = al.find_groups(MARKERS).labels
    np.testing.assert_array_equal(al.find_groups(sparse_adata).labels, expected)


def test_assess_accepts_anndata_view(sparse_adata):
    assert al.assess(sparse_adata[:, "CD4"]).sentence == al.assess(MARKERS["CD4"]).sentence


def test_load_without_anndata_gives_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(al.InputError, match="pip install"):
        al.load(write_file(tmp_path, "HDF", name="t.h5ad"))


def test_load_reads_public_h5ad(real_data):
    assert al.load(real_data / "cycif_phenotypes.h5ad").shape == (3029, 33)


def test_load_without_x_prefers_layer_to_embedding(to_input):
    adata = make_anndata(layers={"counts": VALUES})
    adata.obsm["X_umap"] = 2 * VALUES
    pd.testing.assert_frame_equal(al.load(to_input(adata)), MARKERS)


@pytest.mark.parametrize("layer", ["", "unknown"], ids=["read", "refused"])
def test_load_closes_h5ad(tmp_path, layer):
    adata = make_anndata(VALUES)
    adata.raw = make_anndata(3 * VALUES)
    adata.write_h5ad(tmp_path / "t.h5ad")
    with contextlib.suppress(al.InputError):
        al.load(tmp_path / "t.h5ad", layer=layer)
    open_paths = [file.path for file in psutil.Process().open_files()]
    assert str(tmp_path / "t.h5ad") not in open_paths


def test_load_reads_zarr_store(tmp_path):
    make_anndata(VALUES).write_zarr(tmp_path / "t.zarr")
    pd.testing.assert_frame_equal(al.load(tmp_path / "t.zarr"), MARKERS)

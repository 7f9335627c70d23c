"""h5ad and zarr, in memory and backed."""

import gzip

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

from brd_anndata.io import read

VALUES = np.arange(12.0).reshape(3, 4)


def write_store(path, container=np.array, compat="0.13"):
    obs = pd.DataFrame({"group": pd.Categorical(list("xyy"))}, list("abc"))
    adata = ad.AnnData(container(VALUES), obs, layers={"twice": container(2 * VALUES)}, uns={"note": "kept"})
    adata.raw = ad.AnnData(container(3 * VALUES), obs)
    (adata.write_zarr if path.suffix == ".zarr" else adata.write_h5ad)(path, compat=compat)
    return path


@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.parametrize(
    ("container", "compat"),
    [(np.array, "0.13"), (sparse.csc_matrix, "0.13"), (np.array, "0.14"), (sparse.csr_matrix, "0.14")],
)
@pytest.mark.parametrize("name", ["study.h5ad", "study.zarr"])
def test_round_trip(tmp_path, save_file, name, container, compat, backed):
    sheet = save_file("sample,arm\nc,r\na,p\nb,q\n")
    adata = read(write_store(tmp_path / name, container, compat), labels=sheet, backed=backed)
    assert adata.obs.to_dict("list") == {"group": list("xyy"), "arm": list("pqr")}
    assert adata.uns["note"] == "kept"
    assert set(adata.layers) - {None} == {"twice"}
    for factor, matrix in enumerate([adata.X, adata.layers["twice"], adata.raw.X], 1):
        assert (isinstance(matrix, np.ndarray) or sparse.issparse(matrix)) != backed
        np.testing.assert_array_equal(sparse.csr_array(matrix[:]).toarray(), factor * VALUES)


def test_gzip(tmp_path, save_file):
    path = save_file(gzip.compress(write_store(tmp_path / "study.h5ad").read_bytes()), "study.h5ad.gz")
    np.testing.assert_array_equal(read(path).X, VALUES)
    with pytest.raises(ValueError, match="Decompress"):
        read(path, backed=True)


@pytest.mark.parametrize("backed", [False, True])
def test_corrupt_stores(tmp_path, save_file, backed):
    truncated = save_file(write_store(tmp_path / "study.h5ad").read_bytes()[:5000], "truncated.h5ad")
    (empty := tmp_path / "empty.zarr").mkdir()
    for path in truncated, empty:
        with pytest.raises(ValueError, match="truncated, corrupt or in another format"):
            read(path, backed=backed)


@pytest.mark.parametrize("backed", [False, True])
def test_spatial_data_store(tmp_path, backed):
    root = zarr.open_group(
        path := tmp_path / "slide.zarr", attributes={"spatialdata_attrs": {"version": "0.2"}}
    )
    root.create_group("images")
    with pytest.raises(ValueError, match="tables of this SpatialData store are none"):
        read(path, backed=backed)
    ad.io.write_elem(root.create_group("tables"), "cells", ad.AnnData(VALUES))
    np.testing.assert_array_equal(read(path, backed=backed).X[:], VALUES)
    ad.io.write_elem(root["tables"], "spots", ad.AnnData(2 * VALUES))
    with pytest.raises(ValueError, match=r"'tables/cells', 'tables/spots'\. Pass the path of one"):
        read(path, backed=backed)
    np.testing.assert_array_equal(read(path / "tables/spots", backed=backed).X[:], 2 * VALUES)


def test_h5ad_with_extension_h5(tmp_path):
    np.testing.assert_array_equal(read(write_store(tmp_path / "study.h5")).X, VALUES)


def test_rds(rscript, tmp_path, save_file):
    pytest.importorskip("rpy2")
    code = "saveRDS(matrix(0:11, 4, dimnames=list(paste0('g', 1:4), c('a', 'b', 'c'))), args[1])"
    rscript(code, tmp_path / "study.rds")
    adata = read(tmp_path / "study.rds", labels=save_file("sample,arm\nc,r\na,p\nb,q\n"))
    np.testing.assert_array_equal(adata.X, VALUES)
    assert list(adata.obs["arm"]) == list("pqr")

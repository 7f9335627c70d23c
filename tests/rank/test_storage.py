"""Data beyond memory, threads, and calls that do not finish."""

import _thread
import os
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import zarr
from distributed import Client, LocalCluster
from scipy import sparse
from simulated import assert_tables_close, make_adata, simulate_counts, simulate_microarray

from brd_anndata._matrix import chunked as matrix

DESIGNS = [
    {"covariates": ["donor", "age"]},
    {"sample_key": "donor"},
    {"n_factors": 2, "transform": "log"},
    {"groupby": None, "design": "~ donor + label"},
]
LAYOUTS = [np.asarray, sparse.csr_matrix, sparse.csc_matrix]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(matrix, "BLOCK_VALUES", 5000)


def simulate_incomplete_counts():
    adata = simulate_counts()
    adata.X = adata.X.astype(float)
    adata.X[4, 40] = np.nan
    return adata


def compute_table(adata, **options):
    sc.tl.brd_rank(adata, **{"groupby": "label"} | options)
    return sc.get.brd_df(adata).set_index(["group", "names"]).sort_index()


@pytest.fixture(scope="module")
def expected():
    return [compute_table(simulate_incomplete_counts(), **options) for options in DESIGNS]


def keep_in_memory(adata, directory):
    return adata


def open_backed(adata, directory):
    adata.write_h5ad(directory / "a.h5ad")
    return ad.read_h5ad(directory / "a.h5ad", backed="r")


def open_zarr(adata, directory):
    adata.write_zarr(directory / "a.zarr", chunks=(40, 100))
    store = zarr.open(directory / "a.zarr")["X"]
    return ad.AnnData(
        store if isinstance(store, zarr.Array) else ad.io.sparse_dataset(store), adata.obs, adata.var
    )


def open_with_dask(adata, directory):
    adata.write_zarr(directory / "a.zarr")
    chunks = {"csr": (40, -1), "csc": (-1, 70), None: (40, 170)}[getattr(adata.X, "format", None)]
    lazy = ad.experimental.read_elem_lazy(zarr.open(directory / "a.zarr")["X"], chunks=chunks)
    return ad.AnnData(lazy, adata.obs, adata.var)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_logged", [False, True])
@pytest.mark.parametrize("storage", [keep_in_memory, open_backed, open_zarr, open_with_dask])
def test_storage_changes_nothing(storage, is_logged, layout, expected, tmp_path):
    adata = simulate_incomplete_counts()
    adata.X = layout(
        np.log1p(adata.X / np.nansum(adata.X, axis=1, keepdims=True) * 1e4) if is_logged else adata.X
    )
    adata = storage(adata, tmp_path)
    for options, table in zip(DESIGNS, expected, strict=True):
        if not (is_logged and "transform" in options):
            assert_tables_close(compute_table(adata, **options), table)


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def test_a_cluster_reduces_its_own_blocks_and_survives_a_worker_crash(client, expected, tmp_path):
    adata, parent_pid = simulate_incomplete_counts(), os.getpid()

    def read_block(values):
        assert os.getpid() != parent_pid
        if not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        return values

    meta = np.empty((0, 0))
    adata.X = da.from_array(adata.X, chunks=(50, -1)).map_blocks(read_block, meta=meta)
    assert_tables_close(compute_table(adata, **DESIGNS[0]), expected[0])
    assert (tmp_path / "crashed").exists()


@pytest.mark.usefixtures("small_blocks")
def test_threads_change_nothing():
    tables = [compute_table(simulate_counts(), n_jobs=n, covariates="age") for n in (1, 2, 5)]
    tables += [
        compute_table(simulate_counts(), n_jobs=n, groups="b", rng=np.random.default_rng(1)) for n in (1, 3)
    ]
    for first, second in ((0, 1), (0, 2), (3, 4)):
        pd.testing.assert_frame_equal(tables[first], tables[second], check_exact=True)


def test_two_threads_fit_at_once():
    with ThreadPoolExecutor(2) as pool:
        tables = list(pool.map(lambda seed: compute_table(simulate_counts(seed=seed)), range(4)))
    for seed, table in enumerate(tables):
        pd.testing.assert_frame_equal(table, compute_table(simulate_counts(seed=seed)), check_exact=True)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("sizes", [(10, 10), (10, 10, 10)])
def test_ctrl_c_raises_keyboard_interrupt(sizes, n_jobs):
    adata = simulate_microarray(sizes)
    before, var = compute_table(adata), adata.var.copy()
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        sc.tl.brd_rank(adata, "label", n_draws=10_000_000, n_jobs=n_jobs)
    pd.testing.assert_frame_equal(sc.get.brd_df(adata).set_index(["group", "names"]).sort_index(), before)
    pd.testing.assert_frame_equal(adata.var, var)


def test_sparse_data_is_never_made_dense():
    values = sparse.random_array((20_000, 5000), density=0.01, format="csr", rng=0)
    adata = make_adata(values, label=np.arange(20_000) % 2, age=np.arange(20_000) % 7)
    sc.tl.brd_rank(adata, "label", covariates="age")
    tracemalloc.start()
    sc.tl.brd_rank(adata, "label", covariates="age")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000 * 5000 / 5


def test_grouping_by_barcode_is_refused():
    adata = make_adata(sparse.csr_array((200_000, 60_000)))
    adata.obs["barcode"] = adata.obs_names
    with pytest.raises(ValueError, match="200,000 contrasts of 'barcode' x 60,000 genes would need"):
        sc.tl.brd_rank(adata, "barcode")


@pytest.mark.parametrize("storage", [open_backed, open_zarr])
def test_copying_a_backed_object_fails_before_the_fit(storage, tmp_path):
    adata = storage(simulate_microarray(), tmp_path)
    with pytest.raises(ValueError, match="adata is backed, so copy=True"):
        sc.tl.brd_rank(adata, "no such column", copy=True)

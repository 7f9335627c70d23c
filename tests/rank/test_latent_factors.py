import anndata as ad
import dask.array as da
import numpy as np
import pytest
import scanpy as sc
from scipy import sparse
from simulated import (
    SPIKED_COUNT,
    SPIKED_GENES,
    assert_tables_close,
    assert_top_genes,
    get_gene_table,
    make_adata,
    run_rank,
    simulate_microarray,
)

from brd_anndata._estimation import factor_scores
from brd_anndata._matrix import chunked


def simulate_confounded_arrays(n, seed=0):
    """Two strong hidden factors, the first of which is correlated with the groups."""
    adata, rng = simulate_microarray((n, n), 1000, seed), np.random.default_rng(seed)
    scores = rng.normal(size=(2 * n, 2))
    scores[n:, 0] += 1.5
    adata.X += scores @ rng.normal(0, 1, (2, 1000))
    return adata


@pytest.mark.parametrize(
    ("n", "n_factors", "missing"), [(10, 2, 0), (10, "auto", 0), (10, 2, 0.05), (200, "auto", 0)]
)
def test_factors_remove_a_hidden_confounder(n, n_factors, missing):
    adata = simulate_confounded_arrays(n)
    adata.X[np.random.default_rng(1).random(adata.shape) < missing] = np.nan
    assert run_rank(adata)["estimate"][SPIKED_COUNT:].std() > 1
    table = run_rank(adata, n_factors=n_factors)
    assert sc.get.brd_diagnostics(adata)["n_factors"].item() == 2
    assert_top_genes(sc.get.brd_genes(adata, min_rank=2), SPIKED_GENES)
    assert 0.9 < (table["estimate"] / table["se"])[SPIKED_COUNT:].std() < 1.15


def test_genomic_control_allows_for_the_factors_that_were_not_found():
    adata, rng = simulate_microarray((5, 5), 2000), np.random.default_rng(0)
    adata.X += np.outer(rng.normal(size=10), rng.normal(size=2000))
    adata.X[5:] += rng.normal(0, 0.3, 2000)  # confounded completely, so that no residual shows it
    table = run_rank(adata, n_factors=1, inference="map")[SPIKED_COUNT:]
    assert 0.4 < (table["pval"] < 0.5).mean() < 0.53


def test_auto_finds_no_factor_in_plain_noise():
    adata = simulate_microarray((15, 15), 2000)
    assert_tables_close(run_rank(adata, n_factors="auto", inference="map"), run_rank(adata, inference="map"))


def simulate_confounded_cells(group_size=300, gene_count=400):
    """Groups a, b and c of counts without a real difference. A hidden factor is higher in b."""
    rng = np.random.default_rng(0)
    labels = np.repeat(list("abc"), group_size)
    scores = rng.normal(size=len(labels)) + (labels == "b")
    rates = rng.gamma(2, 1, gene_count) * np.exp(np.outer(scores, rng.normal(0, 0.2, gene_count)))
    return make_adata(
        rng.poisson(rates).astype(float), label=labels, batch=rng.choice(["x", "y"], len(labels))
    )


def compute_t(table):
    return (table["estimate"] / table["se"]).to_numpy()


@pytest.fixture
def small_subsample(monkeypatch):
    monkeypatch.setattr(factor_scores, "_SAMPLED_ROWS", 320)
    monkeypatch.setattr(factor_scores, "_MIN_SAMPLED_ROWS", 320)


def test_auto_finds_no_factor_in_too_few_samples():
    adata = simulate_confounded_arrays(2)
    run_rank(adata, n_factors="auto", inference="map")
    assert sc.get.brd_diagnostics(adata)["n_factors"].item() == 0


def test_factors_need_enough_genes():
    with pytest.raises(ValueError, match="n_factors=3 needs 30 genes that vary, but there are 20"):
        run_rank(simulate_microarray(n_genes=20), n_factors=3)


def test_factors_remove_a_confounder_beside_dense_signal():
    adata = simulate_confounded_arrays(30)
    effects = np.random.default_rng(1).normal(size=adata.n_vars)
    adata.X[30:] += effects
    table = run_rank(adata, n_factors="auto", inference="map")[SPIKED_COUNT:]
    assert (table["estimate"] - effects[SPIKED_COUNT:]).std() < 0.25
    assert (table["pval_adj"] <= 0.05).mean() > 0.5


def test_factors_keep_dense_signal_that_resembles_the_loadings():
    adata, rng = simulate_microarray((30, 30), 1000), np.random.default_rng(1)
    loadings = rng.normal(0, 0.3, adata.n_vars)
    adata.X += np.outer(rng.normal(size=adata.n_obs), loadings)
    adata.X[30:] += 2 * loadings + rng.normal(0, 1.5, adata.n_vars)
    expected = run_rank(adata, inference="map")[["estimate", "se"]]
    assert_tables_close(run_rank(adata, n_factors=1, inference="map")[["estimate", "se"]], expected)


def test_each_level_has_its_own_factors():
    levels = {
        "confounded": simulate_confounded_arrays(10),
        "plain": simulate_microarray(n_genes=1000, seed=1),
    }
    adata = ad.concat(levels, label="level", index_unique="-")
    sc.tl.brd_rank(adata, "label", within="level", n_factors="auto", inference="map")
    assert sc.get.brd_diagnostics(adata)["n_factors"].tolist() == [2, 0]
    expected = run_rank(levels["confounded"], n_factors="auto", inference="map")
    assert_tables_close(
        get_gene_table(adata, "confounded: b")[["estimate", "se"]], expected[["estimate", "se"]]
    )


@pytest.mark.parametrize(
    "options",
    [
        {"groupby": "label", "reference": "a", "group": "b"},
        {"groupby": None, "design": "~ label", "contrasts": "label"},
    ],
    ids=["pair", "joint"],
)
def test_factors_remove_a_confounder_among_several_groups(options):
    adata, rng = simulate_microarray((8, 8, 8), 1000), np.random.default_rng(0)
    adata.X += np.outer(rng.normal(size=24) + 2 * (adata.obs["label"] == "b"), rng.normal(size=1000))
    assert (run_rank(adata, inference="map", **options)["pval"] < 0.05).mean() > 0.2
    pval = run_rank(adata, n_factors=1, inference="map", **options)["pval"]
    assert pval[:SPIKED_COUNT].max() < 1e-3
    assert 0.02 < (pval[SPIKED_COUNT:] < 0.05).mean() < 0.08


def test_a_large_offset_changes_nothing():
    adata, options = simulate_confounded_arrays(10), {"n_factors": 2, "transform": "none", "preset": "paper"}
    expected = run_rank(adata, inference="map", **options)[["estimate", "se"]]
    adata.X += 1e6
    assert_tables_close(run_rank(adata, inference="map", **options)[["estimate", "se"]], expected)


@pytest.mark.usefixtures("small_subsample")
@pytest.mark.parametrize("reference", ["rest", "a"])
def test_factors_remove_a_confounder_from_cells(reference):
    adata, options = simulate_confounded_cells(), {"group": "b", "reference": reference, "inference": "map"}
    assert compute_t(run_rank(adata, **options)).std() > 2.5
    assert 0.8 < compute_t(run_rank(adata, n_factors=1, **options)).std() < 1.2


@pytest.mark.usefixtures("small_subsample")
@pytest.mark.parametrize(
    "convert", [sparse.csr_matrix, sparse.csc_matrix, lambda values: da.from_array(values, (200, 150))]
)
def test_storage_and_threads_change_nothing_in_a_subsample(convert, monkeypatch):
    monkeypatch.setattr(chunked, "BLOCK_VALUES", 50_000)
    adata = simulate_confounded_cells()
    adata.X = np.log1p(adata.X)
    adata.X[::7, 5] = np.nan
    options = {"group": "x: b", "within": "batch", "reference": "a", "n_factors": 2, "transform": "none"}
    expected = run_rank(adata, inference="map", n_jobs=1, **options)
    adata.X = convert(adata.X)
    assert_tables_close(run_rank(adata, inference="map", n_jobs=2, **options), expected)


@pytest.mark.usefixtures("small_subsample")
@pytest.mark.parametrize("options", [{}, {"reference": "a"}, {"within": "batch"}])
def test_factors_add_three_passes(options, monkeypatch):
    map_blocks, passes = chunked.ChunkedMatrix.map_blocks, []

    def count_pass(matrix, *arguments, **keywords):
        passes.append(matrix)
        return map_blocks(matrix, *arguments, **keywords)

    monkeypatch.setattr(chunked.ChunkedMatrix, "map_blocks", count_pass)
    adata = simulate_confounded_cells()
    sc.tl.brd_rank(adata, "label", inference="map", **options)
    plain_count = len(passes)
    sc.tl.brd_rank(adata, "label", inference="map", n_factors=2, **options)
    assert len(passes) <= 2 * plain_count + 3

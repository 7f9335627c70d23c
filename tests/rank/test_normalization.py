"""Which matrix is ranked, and the normalisation that its owner chose."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from simulated import (
    SPIKED_COUNT,
    assert_tables_close,
    get_params,
    log_normalize,
    make_adata,
    run_rank,
    simulate_bulk,
    simulate_microarray,
    simulate_umi_counts,
)

MAP = {"inference": "map"}


def simulate_cells(factors):
    """400 cells in two batches. `factors` multiply the rates of group b."""
    rates = np.tile(np.random.default_rng(0).lognormal(-0.5, 1.3, 800), (400, 1))
    rates[:, :3] = 20
    rates[200:] *= factors
    batches = pd.Categorical(["x", "y"] * 200)
    return make_adata(
        simulate_umi_counts(rates).astype("f4"), label=np.repeat(["a", "b"], 200), batch=batches
    )


def correct_batches(adata):
    adata = ad.AnnData(log_normalize(adata.X), adata.obs)
    return sc.pp.combat(adata, "batch", inplace=False)


def integrate_batches(adata):
    """The reference batch keeps its values."""
    logs = log_normalize(adata.X)
    return logs + (adata.obs[["batch"]] == "y").to_numpy() * np.random.default_rng(0).normal(
        0, 0.1, logs.shape
    )


def denoise(adata):
    logs = log_normalize(adata.X)
    left, values, right = np.linalg.svd(logs, full_matrices=False)
    return np.maximum(left[:, :10] * values[:10] @ right[:10], 1e-4)


def compute_tf_idf(adata):
    inverse_frequencies = adata.n_obs / (1 + np.count_nonzero(adata.X, axis=0))
    return np.log1p(adata.X / adata.X.sum(axis=1, keepdims=True) * inverse_frequencies * 1e4)


CORRECTIONS = {
    "ComBat": correct_batches,
    "integrated": integrate_batches,
    "denoised": denoise,
    "TF-IDF": compute_tf_idf,
    "binarised": lambda adata: 1.0 * (adata.X > 0),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("correction", CORRECTIONS)
def test_counts_replace_a_corrected_matrix_unless_it_is_requested(correction):
    adata = simulate_cells(0.4)
    expected, counts = run_rank(adata, **MAP), adata.X
    adata.X = CORRECTIONS[correction](adata)
    adata.layers.update({"ambiguous": counts // 4, "corrected": adata.X, "umi_counts": counts})
    with pytest.warns(UserWarning, match="counts in 'umi_counts' are ranked instead.* covariates"):
        assert_tables_close(run_rank(adata, **MAP), expected)
    for options, label in (({"transform": "none"}, "X"), ({"layer": "corrected"}, "corrected")):
        sc.tl.brd_rank(adata, "label", **options, **MAP)
        assert get_params(adata)["matrix"] == label
    adata.uns["brd_chosen_matrix"] = True
    sc.tl.brd_rank(adata, "label", **MAP)
    assert get_params(adata)["matrix"] == "X"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("correction", ["ComBat", "integrated", "TF-IDF", "binarised"])
def test_without_counts_a_warning_names_depth(correction):
    adata = simulate_cells(0.4)
    adata.X = CORRECTIONS[correction](adata)
    with pytest.warns(UserWarning, match="difference in sequencing depth"):
        sc.tl.brd_rank(adata, "label", **MAP)


@pytest.mark.parametrize("minimum", [-np.inf, 0.001])
def test_a_warning_names_depth_for_few_denoised_cells(minimum):
    rates = np.outer(np.resize([1, 0.4], 200), np.random.default_rng(0).lognormal(-2, 1.5, 1000))
    logs = log_normalize(simulate_umi_counts(rates))
    left, values, right = np.linalg.svd(logs, full_matrices=False)
    denoised = np.maximum(left[:, :5] * values[:5] @ right[:5], minimum)
    with pytest.warns(UserWarning, match="difference in sequencing depth"):
        sc.tl.brd_rank(make_adata(denoised, label=np.resize(["a", "b"], 200)), "label", **MAP)


def test_counts_in_x_replace_only_a_default_raw():
    adata = simulate_bulk()
    adata.raw = ad.AnnData(np.log2(adata.X + 0.5), adata.obs, adata.var)
    with pytest.warns(UserWarning, match="counts in 'X' are ranked instead"):
        sc.tl.brd_rank(adata, "label", **MAP)
    sc.tl.brd_rank(adata, "label", use_raw=True, **MAP)
    assert get_params(adata)["matrix"] == "raw"


def test_counts_replace_fractional_values_that_only_resemble_counts():
    adata = simulate_bulk()
    expected, adata.layers["counts"] = run_rank(adata, **MAP), adata.X
    adata.X = adata.X * np.random.default_rng(0).lognormal(0, 0.1, adata.shape)
    with pytest.warns(UserWarning, match="counts in 'counts' are ranked instead.*transform='bulk'"):
        assert_tables_close(run_rank(adata, **MAP), expected)


def test_integers_beside_arrays_do_not_replace_them():
    adata = simulate_microarray()
    adata.layers["peptides"] = np.random.default_rng(0).poisson(8, adata.shape)
    sc.tl.brd_rank(adata, "label", **MAP)
    assert get_params(adata)["matrix"] == "X"


@pytest.mark.parametrize(
    "encode", [lambda counts: np.log2(counts + 1), lambda counts: log_normalize(counts, 1e6)]
)
def test_logs_of_libraries_give_the_table_of_their_counts(encode):
    adata = simulate_bulk()
    adata.X[0] = np.random.default_rng(0).binomial(adata.X[0], 0.2)
    expected = run_rank(adata, **MAP)
    adata.X = encode(adata.X)
    columns = ["estimate", "se", "mean_group", "relevant"]
    assert_tables_close(run_rank(adata, **MAP)[columns], expected[columns], atol=1e-3)
    assert sc.get.brd_samples(adata)["used"].all()


@pytest.mark.parametrize("sample_key", [None, "batch"])
@pytest.mark.parametrize("target_sum", [None, 1e4])
def test_exclude_highly_expressed_stands(target_sum, sample_key):
    adata = simulate_cells(np.where(np.arange(800) < 3, 30, 1))
    adata.obs["size"] = adata.X[:, 3:].sum(axis=1)
    expected = run_rank(adata, size_factors="size", sample_key=sample_key, **MAP)
    sc.pp.normalize_total(adata, target_sum=target_sum, exclude_highly_expressed=True, max_fraction=0.15)
    sc.pp.log1p(adata)
    table = run_rank(adata, sample_key=sample_key, **MAP)
    np.testing.assert_allclose(table["estimate"], expected["estimate"], atol=1e-4)
    assert abs(table["estimate"][3:].median()) < 0.03


@pytest.mark.parametrize("storage", ["logs", "uns", "both"])
@pytest.mark.parametrize("simulate", [lambda: simulate_cells(1), simulate_bulk])
def test_chosen_size_factors_are_not_corrected_for_composition(simulate, storage):
    adata = simulate()
    # As by spike-ins, every gene of group b is halved.
    sizes = adata.X[:, SPIKED_COUNT:].sum(axis=1) * np.where(adata.obs["label"] == "b", 2, 1)
    sizes = sizes * np.random.default_rng(0).lognormal(0, 0.02, adata.n_obs)
    adata.obs["size"] = sizes = sizes / sizes.mean()
    if storage != "uns":
        adata.X = np.log2(1 + adata.X / sizes[:, None])
    if storage != "logs":
        adata.uns["brd_size_factors"] = "size"
    table = run_rank(adata, **MAP)
    assert table["estimate"][table["mean_reference"] > 3].median() == pytest.approx(-1, abs=0.1)


@pytest.mark.parametrize("encode", [lambda counts: counts, log_normalize])
def test_an_importers_totals_are_not_a_chosen_normalization(encode):
    adata = simulate_bulk()
    expected = run_rank(adata, **MAP)
    adata.obs["size"], adata.uns["brd_size_factors"] = adata.X.sum(axis=1) / 1e6, "size"
    adata.X = encode(adata.X)
    assert_tables_close(run_rank(adata, **MAP), expected)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_gene_offsets_remove_a_change_of_isoform(layout):
    adata, offsets = simulate_bulk(), np.ones((12, 2000))
    gene = SPIKED_COUNT + adata.X[:, SPIKED_COUNT:].min(axis=0).argmax()
    expected = run_rank(adata, **MAP)["estimate"].iloc[gene]
    offsets[:, gene] = np.repeat([0.5, 2], 6)
    adata.X = adata.X * offsets
    assert run_rank(adata, **MAP)["estimate"].iloc[gene] == pytest.approx(expected + 2, abs=0.02)
    adata.layers["lengths"], adata.uns["brd_gene_offsets"] = layout(offsets), "lengths"
    assert run_rank(adata, **MAP)["estimate"].iloc[gene] == pytest.approx(expected, abs=0.02)
    adata.layers["lengths"] = layout(offsets - 1)
    with pytest.raises(ValueError, match="'lengths', which must contain a finite number > 0"):
        sc.tl.brd_rank(adata, "label")


def test_summed_cell_types_are_libraries_in_any_order(data_dir):
    cells = ad.read_h5ad(data_dir / "pbmc_facs.h5ad")
    groups = [np.flatnonzero(cells.obs["subpop"] == name)[:80] for name in ("B cell", "CD14+")]
    sums = [np.ravel(cells.X[rows].sum(axis=0)) for group in groups for rows in np.array_split(group, 4)]
    adata = make_adata(np.array(sums), label=list("aaaabbbb"))
    expected = run_rank(adata, **MAP)["estimate"]
    assert get_params(adata)["transform"] == "bulk"
    np.testing.assert_allclose(
        run_rank(adata[[0, 4, 1, 5, 2, 6, 3, 7]].copy(), **MAP)["estimate"], expected, atol=1e-8
    )


@pytest.mark.parametrize("sample_count", [200, 202, 300, 302])
def test_a_panel_gets_nearly_the_same_table_from_both_count_models(sample_count):
    rng, is_b = np.random.default_rng(0), np.arange(sample_count) % 2 == 1
    rates = rng.lognormal(3.5, 1, 200) * np.where(is_b[:, None] & (np.arange(200) < SPIKED_COUNT), 2, 1)
    adata = make_adata(simulate_umi_counts(rates), label=is_b)
    table = run_rank(adata, **MAP)
    assert get_params(adata)["transform"] == ("bulk" if sample_count <= 300 else "cells")
    other = run_rank(adata, transform="cells" if sample_count <= 300 else "bulk", **MAP)
    np.testing.assert_allclose(table["estimate"], other["estimate"], atol=0.1)
    assert ((table["pval_adj"] < 0.05) != (other["pval_adj"] < 0.05)).sum() <= 2

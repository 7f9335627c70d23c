"""The paper's studies and scanpy's example."""

import numpy as np
import pytest
import scanpy as sc
from scipy import stats
from simulated import get_gene_table, run_rank

import brd_anndata as brd
from brd_anndata._mixture import fit

PUBLISHED_GENES = {"TCL1A", "DNTT", "CD24", "TOP2B", "PSMA6"}


@pytest.fixture(params=["leukemia", "p53", "pbmc"])
def real_study(request):
    adata = request.getfixturevalue(request.param)
    if request.param == "pbmc":
        adata.obs["label"] = adata.obs["bulk_labels"]
    return adata


def compute_table(adata, **options):
    sc.tl.brd_rank(adata, "label", **options)
    return sc.get.brd_df(adata).set_index(["group", "names"]).sort_index()


def test_the_papers_five_genes_for_ten_seeds(leukemia):
    for seed in range(10):
        sc.tl.brd_rank(leukemia, "label", model="z", transform="none", preset="paper", rng=seed)
        assert set(leukemia.var_names[leukemia.var["brd_rank_mode"] > 1]) == PUBLISHED_GENES


def test_the_default_preset_finds_them_in_the_same_scores(leukemia):
    is_aml = (leukemia.obs["label"] == "AML").to_numpy()
    t = stats.ttest_ind(leukemia.X[is_aml], leukemia.X[~is_aml]).statistic
    assert set(leukemia.var_names[brd.fit_z(t).table["rank_mode"] > 1]) == PUBLISHED_GENES


def test_chains_converge_and_seeds_agree(real_study):
    first, second = (compute_table(real_study, inference="mcmc", rng=seed) for seed in (1, 2))
    diagnostics = sc.get.brd_diagnostics(real_study)
    assert (diagnostics["rhat"] <= 1.01).all()
    assert (diagnostics["ess"] >= 400).all()
    assert (first["v"] - second["v"]).abs().max() <= 0.05
    weak = first[(first["estimate"] / first["se"]).abs() < 0.5]
    assert (weak["rank_mode"] == 1).groupby("group").mean().min() >= 0.99


@pytest.mark.parametrize("model", ["full", "z"])
def test_binning_moves_no_v(real_study, model, monkeypatch):
    options = {
        "groups": real_study.obs["label"].iloc[0],
        "mask_var": np.arange(real_study.n_vars) < 1500,
        "model": model,
    }
    binned = compute_table(real_study, n_draws=20_000, **options)
    monkeypatch.setattr(fit, "MAX_UNBINNED_GENES", real_study.n_vars)
    assert (binned["v"] - compute_table(real_study, n_draws=12_000, **options)["v"]).abs().max() <= 0.02


def test_map_agrees_with_sampling(real_study):
    sampled, most_probable = (
        compute_table(real_study, inference=inference)["rank_mode"] for inference in ("mcmc", "map")
    )
    either = (sampled > 1) | (most_probable > 1)
    assert (sampled != most_probable).sum() <= 0.15 * either.sum()


def test_markers_come_first(pbmc):
    sc.tl.brd_rank(pbmc, "bulk_labels")
    assert {"CD79A", "CD79B", "MS4A1"} <= set(sc.get.brd_genes(pbmc, "CD19+ B")[:10])
    assert {"GNLY", "NKG7", "GZMB"} <= set(sc.get.brd_genes(pbmc, "CD56+ NK")[:10])


def test_the_p53_targets_rank_first(p53):
    sc.tl.brd_rank(p53, "label")
    top_genes = set(sc.get.brd_df(p53)["names"][:10])
    assert "BAX" in top_genes
    assert top_genes & {"CDKN1A", "DDB2", "MDM2"}


def test_untransformed_fold_changes_are_scanpys(pbmc):
    sc.tl.brd_rank(pbmc, "bulk_labels", transform="none", inference="map")
    sc.tl.rank_genes_groups(pbmc, "bulk_labels", method="t-test")
    actual, expected = (
        sc.get.rank_genes_groups_df(pbmc, None, key=key).set_index(["group", "names"])["logfoldchanges"]
        for key in ("brd", "rank_genes_groups")
    )
    np.testing.assert_allclose(actual[expected.index], expected, atol=1e-3)
    assert get_gene_table(pbmc, "CD34+")["estimate"].abs().max() > 1


def test_scaled_data_has_no_fold_changes(pbmc):
    del pbmc.layers["counts"]
    with pytest.warns(UserWarning, match="not fold changes"):
        assert run_rank(pbmc, "bulk_labels", "CD34+", use_raw=False, inference="map")["relevant"].any()
    assert sc.get.rank_genes_groups_df(pbmc, "CD34+", key="brd")["logfoldchanges"].isna().all()

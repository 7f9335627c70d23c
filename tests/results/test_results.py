"""Storing results, and reading them with the getters and with scanpy."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats
from simulated import (
    SPIKED_GENES,
    assert_tables_close,
    get_gene_table,
    run_rank,
    simulate_counts,
    simulate_microarray,
)

import brd_anndata as brd

VAR_COLUMNS = ["rank_mean", "rank_mode", "v", "effect", "svalue", "relevant", "group"]


def test_the_table_has_its_columns():
    adata = simulate_counts()
    sc.tl.brd_rank(adata, "label")
    table = sc.get.brd_df(adata)
    assert " ".join(table.columns) == (
        "group names rank_mean rank_mode v effect effect_sd lfsr svalue relevant estimate se pval pval_adj "
        "df mean_group mean_reference pct_group pct_reference listed"
    )
    assert list(sc.get.brd_df(adata, ["c", "a"])["group"].unique()) == ["c", "a"]


def test_var_shows_the_contrast_of_max_effect():
    adata = simulate_counts()
    sc.tl.brd_rank(adata, "label", key_added="x")
    table = sc.get.brd_df(adata, key="x")
    table["is_marker"] = table["relevant"] & (table["effect"] > 0)
    table = table.sort_values(["is_marker", "effect"], ascending=False, kind="stable")
    expected = table.drop_duplicates("names").set_index("names")
    assert list(adata.var.columns) == [f"x_{name}" for name in VAR_COLUMNS]
    for name in VAR_COLUMNS:
        assert adata.var[f"x_{name}"].tolist() == expected[name][adata.var_names].tolist()


def test_the_short_list_against_the_rest_has_the_genes_that_are_up():
    adata = simulate_microarray((30, 30, 30), 2000)
    adata.X[30:60, 10:15] -= 40
    adata.X[30:60, :10] -= 3
    sc.tl.brd_rank(adata, "label", transform="none")
    down = {f"g{i}" for i in range(10, 15)}
    assert set(sc.get.brd_genes(adata, "b")) == set(SPIKED_GENES)
    assert set(sc.get.brd_genes(adata, "b", direction="both")[:5]) == down
    with pytest.raises(ValueError, match="There are 3 contrasts"):
        sc.get.brd_background(adata)
    with pytest.raises(ValueError, match="Choose from 'a', 'b', 'c'"):
        sc.get.brd_genes(adata, "d")


def test_the_z_model_scores_with_normal_deviates():
    table = run_rank(simulate_microarray((4, 4)), model="z")
    np.testing.assert_allclose(
        table["effect"], np.sign(table["estimate"]) * stats.norm.isf(table["pval"] / 2)
    )
    assert table["relevant"].equals(table["rank_mode"] > 1)
    assert table[["effect_sd", "lfsr", "svalue"]].isna().all(axis=None)


def test_a_second_call_replaces_everything():
    adata = simulate_counts()
    sc.tl.brd_rank(adata, "label")
    sc.tl.brd_enrich(adata, {"spiked": SPIKED_GENES, "all": list(adata.var_names)})
    fresh = simulate_counts()
    for target in (adata, fresh):
        sc.tl.brd_rank(target, "donor", mask_var=np.arange(300) < 100)
    pd.testing.assert_frame_equal(adata.var, fresh.var)
    assert adata.uns["brd"].keys() == fresh.uns["brd"].keys()
    assert_tables_close(sc.get.brd_df(adata), sc.get.brd_df(fresh), atol=0)


def test_other_entries_are_never_overwritten():
    adata = simulate_microarray()
    adata.uns["brd"] = {"mine": 1}
    with pytest.raises(ValueError, match="Choose another key_added"):
        sc.tl.brd_rank(adata, "label")
    with pytest.raises(KeyError, match="brd_rank first"):
        sc.get.brd_df(adata)


def test_copy_does_not_modify_the_original():
    adata = simulate_microarray()
    fitted = sc.tl.brd_rank(adata, "label", copy=True)
    assert (len(adata.uns), len(adata.var.columns)) == (0, 0)
    assert set(fitted.var_names[fitted.var["brd_relevant"]]) == set(SPIKED_GENES)


def test_results_survive_a_subset_of_the_genes():
    adata = simulate_microarray()
    expected = run_rank(adata)
    assert_tables_close(get_gene_table(adata[:, 5:20].copy()), expected)


def save_and_load(adata, path):
    (adata.write_h5ad if path.suffix == ".h5ad" else adata.write_zarr)(path)
    return (ad.read_h5ad if path.suffix == ".h5ad" else ad.read_zarr)(path)


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groupby": "age", "continuous": True, "within": "label", "model": "z", "inference": "map"},
        {
            "covariates": ["age"],
            "mask_var": np.arange(300) > 9,
            "prior": brd.Prior((0, 2)),
            "reference": "é/ü",
        },
    ],
)
def test_results_survive_saving(tmp_path, name, options):
    adata = simulate_counts()
    adata.obs["label"] = adata.obs["label"].replace({"a": "é/ü"})
    sc.tl.brd_rank(adata, **{"groupby": "label"} | options)
    loaded = save_and_load(save_and_load(adata, tmp_path / name), tmp_path / f"again_{name}")
    for getter in (sc.get.brd_df, sc.get.brd_diagnostics, lambda data: data.var):
        pd.testing.assert_frame_equal(getter(loaded), getter(adata))


def test_a_later_format_is_rejected():
    adata = sc.tl.brd_rank(simulate_microarray(), "label", copy=True)
    adata.uns["brd"]["format_version"] += 1
    with pytest.raises(ValueError, match="Upgrade"):
        sc.get.brd_df(adata)


@pytest.mark.parametrize("name", [None, "a.h5ad", "a.zarr"])
def test_scanpy_reads_and_plots_them(pbmc, tmp_path, name):
    sc.tl.brd_rank(pbmc, "bulk_labels")
    adata = save_and_load(pbmc, tmp_path / name) if name else pbmc
    table = sc.get.rank_genes_groups_df(adata, "CD4+/CD25 T Reg", key="brd")
    expected = get_gene_table(adata, "CD4+/CD25 T Reg").loc[table["names"]]
    assert table["scores"].is_monotonic_decreasing
    scores = expected["effect"] * (1 - expected["pval_adj"])
    np.testing.assert_allclose(table["scores"], scores.fillna(0), atol=1e-6)
    np.testing.assert_array_equal(table["pvals_adj"], expected["pval_adj"])
    for plot in ("", "_dotplot", "_heatmap", "_matrixplot", "_violin")[: None if name != "a.zarr" else 1]:
        groups = {"groups": ["CD4+/CD25 T Reg"]} if plot in ("", "_violin") else {}
        getattr(sc.pl, f"rank_genes_groups{plot}")(adata, key="brd", n_genes=2, show=False, **groups)
        assert table["names"][0] in {text.get_text() for text in plt.gcf().findobj(plt.Text)}
        plt.close("all")


def test_scanpy_sees_both_directions_of_two_groups():
    adata = sc.tl.brd_rank(simulate_microarray(), "label", copy=True)
    first, second = (sc.get.rank_genes_groups_df(adata, group, key="brd") for group in "ab")
    assert set(second["names"][:10]) == set(first["names"][-10:]) == set(SPIKED_GENES)
    np.testing.assert_array_equal(first["logfoldchanges"][::-1], -second["logfoldchanges"])


def test_a_shift_of_all_genes_warns():
    adata = simulate_microarray()
    adata.X[10:, 10:] += 3
    with pytest.warns(UserWarning, match="Most genes differ in 'b', but none"):
        sc.tl.brd_rank(adata, "label")


@pytest.mark.filterwarnings("ignore:scanpy's record arrays")
@pytest.mark.parametrize(("n_groups", "for_scanpy"), [(60, True), (70, False)])
def test_results_near_the_hdf5_header_limit_are_saved(n_groups, for_scanpy, tmp_path):
    adata = simulate_microarray((70, 70), 20)
    adata.obs["label"] = [f"{i % n_groups:01000}" for i in range(140)]
    sc.tl.brd_rank(adata, "label", inference="map", rng=2**100)
    adata.write_h5ad(tmp_path / "a.h5ad")
    saved = ad.read_h5ad(tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(sc.get.brd_df(saved), sc.get.brd_df(adata))
    assert ("scores" in saved.uns["brd"]) == for_scanpy

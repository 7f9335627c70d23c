"""The columns of format 2, and results that were concatenated or opened lazily."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats
from simulated import SPIKED_GENES, get_gene_table, simulate_counts, simulate_microarray


@pytest.mark.parametrize(
    ("sizes", "reference"), [((60, 50, 40), "rest"), ((60, 50), "rest"), ((60, 50, 40), "a")]
)
def test_fractions_equal_scanpys_pts(sizes, reference):
    adata = simulate_counts(sizes)
    adata.X = np.log1p(adata.X)
    sc.tl.rank_genes_groups(adata, "label", reference=reference, pts=True, method="t-test")
    sc.tl.brd_rank(adata, "label", reference=reference, inference="map")
    expected, actual = adata.uns["rank_genes_groups"], adata.uns["brd"]
    assert ("pts_rest" in actual) == ("pts_rest" in expected)
    for name in expected.keys() & {"pts", "pts_rest"}:
        pd.testing.assert_frame_equal(actual[name], expected[name], check_like=True)
    table = get_gene_table(adata, "b")
    np.testing.assert_allclose(table["pct_group"], expected["pts"]["b"])
    np.testing.assert_allclose(
        table["pct_reference"], expected["pts_rest"]["b"] if reference == "rest" else expected["pts"]["a"]
    )


def test_a_reversed_contrast_swaps_the_expression_columns():
    adata = sc.tl.brd_rank(simulate_microarray(), "label", inference="map", copy=True)
    table = get_gene_table(adata, "a")
    np.testing.assert_allclose(table["mean_group"], adata.X[:10].mean(axis=0))
    np.testing.assert_allclose(table["mean_reference"], adata.X[10:].mean(axis=0))
    np.testing.assert_allclose(
        table["pval"], 2 * stats.t.sf(abs(table["estimate"] / table["se"]), table["df"]), rtol=1e-6
    )


def test_var_names_the_group_that_a_gene_marks():
    adata = simulate_microarray((10, 10, 10))
    adata.X[:10, 0] -= 12
    sc.tl.brd_rank(adata, "label", transform="none", inference="map")
    assert set(adata.var["brd_group"][SPIKED_GENES]) == {"b"}
    assert adata.var["brd_effect"]["g0"] == get_gene_table(adata, "b")["effect"]["g0"] > 0
    sc.tl.brd_rank(adata, "label", reference="c", transform="none", inference="map")
    assert adata.var["brd_group"]["g0"] == "a"


def test_samples_are_listed_with_their_depths():
    adata = simulate_counts()
    sc.tl.brd_rank(adata, "label", sample_key="donor", inference="map")
    table = sc.get.brd_samples(adata).set_index(["group", "sample"]).sort_index()
    expected = adata.obs.assign(depth=adata.X.sum(axis=1)).groupby(["label", "donor"])["depth"]
    assert table["n_cells"].tolist() == expected.size().tolist()
    np.testing.assert_allclose(table["depth"], expected.sum())
    sc.tl.brd_rank(adata, "label", inference="map")
    with pytest.raises(ValueError, match="sample_key"):
        sc.get.brd_samples(adata)


@pytest.mark.filterwarnings("ignore:The method rename_categories")
@pytest.mark.parametrize("uns_merge", ["same", "unique"])
def test_concatenated_fits_are_explained_and_replaced(uns_merge):
    fits = [
        sc.tl.brd_rank(simulate_microarray(seed=seed), "label", inference="map", copy=True) for seed in (0, 1)
    ]
    adata = ad.concat(fits, uns_merge=uns_merge, index_unique="-")
    for read in (sc.get.brd_df, sc.get.brd_genes, sc.get.brd_enrichment, sc.pl.brd_volcano):
        with pytest.raises(KeyError, match=r"incomplete BRD result, as after ad\.concat"):
            read(adata)
    adata.strings_to_categoricals()
    adata.rename_categories("label", ["x", "y"])
    sc.tl.brd_rank(adata, "label", inference="map")
    assert set(sc.get.brd_genes(adata, "y")) == set(SPIKED_GENES)


def test_scanpys_own_result_is_not_replaced():
    adata = simulate_microarray()
    sc.tl.rank_genes_groups(adata, "label", method="t-test")
    with pytest.raises(ValueError, match="Choose another key_added"):
        sc.tl.brd_rank(adata, "label", key_added="rank_genes_groups")


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
def test_getters_read_a_lazily_opened_result(tmp_path, name):
    adata, path = simulate_microarray(), tmp_path / name
    adata.var["symbol"] = adata.var_names.str.upper()
    sc.tl.brd_rank(adata, "label", inference="map")
    sc.tl.brd_enrich(adata, {"spiked": SPIKED_GENES}, annotated_only=False, clusters=False)
    adata.obs["label"] = adata.obs["label"].replace({"b": "treated"})
    (adata.write_h5ad if path.suffix == ".h5ad" else adata.write_zarr)(path)
    lazy = ad.experimental.read_lazy(path)
    for getter in (sc.get.brd_df, sc.get.brd_diagnostics, sc.get.brd_samples, sc.get.brd_enrichment):
        pd.testing.assert_frame_equal(getter(lazy), getter(adata))
    assert set(sc.get.brd_genes(lazy, "treated", gene_symbols="symbol")) == set(map(str.upper, SPIKED_GENES))
    assert sc.pl.brd_volcano(lazy, show=False).get_title() == "treated vs a"
    plt.close("all")

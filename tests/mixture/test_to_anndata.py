"""A fit from elsewhere works with everything that reads a stored result."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import brd_anndata as brd

GENES = [f"g{index}" for index in range(1000)]


@pytest.fixture(scope="module", params=["full", "z"])
def fit(request):
    estimate = pd.Series(np.random.default_rng(0).normal(size=1000), GENES)
    estimate[:20] = np.linspace(9, 20, 20) * np.resize([1, -1], 20)
    estimate["g999"] = np.nan
    return (
        brd.fit_effects(estimate, 1.0, 30)
        if request.param == "full"
        else brd.fit_z(estimate, inference="map")
    )


def test_getters_return_the_fit_after_saving(fit, tmp_path):
    fit.to_anndata("treated").write_h5ad(tmp_path / "fit.h5ad")
    adata = ad.read_h5ad(tmp_path / "fit.h5ad")
    table = sc.get.brd_df(adata, "treated").set_index("names")
    pd.testing.assert_frame_equal(table.loc[GENES, fit.table.columns], fit.table, check_names=False)
    genes = sc.get.brd_genes(adata, "treated")
    assert genes[:20] == GENES[19::-1]
    assert set(genes) == set(fit.table.query("relevant").index)
    assert sc.get.brd_diagnostics(adata).loc["treated", "n_relevant"] == len(genes)
    assert sc.get.rank_genes_groups_df(adata, "treated", key="brd")["names"][0] == "g18"
    assert adata.var["brd_relevant"].sum() == len(genes)


@pytest.mark.parametrize("plot", ["volcano", "genes", "ranks", "density"])
def test_plots_draw(fit, plot):
    axes = getattr(sc.pl, f"brd_{plot}")(fit.to_anndata(key_added="external"), key="external", show=False)
    assert np.ravel(axes)[0].has_data()
    plt.close("all")


def test_enrichment_finds_the_spiked_set(fit):
    adata = fit.to_anndata()
    sc.tl.brd_enrich(
        adata, {"spiked": GENES[:25]} | {f"null {index}": GENES[25 + index :: 40] for index in range(40)}
    )
    assert sc.get.brd_enrichment(adata)["Term"].iloc[0] == "spiked"


def test_report_lists_the_top_gene(fit, tmp_path):
    brd.io.write_report(fit.to_anndata("treated"), tmp_path / "report")
    assert any("g19" in path.read_text() for path in (tmp_path / "report").glob("*.html"))


def test_unlabelled_genes_are_numbered():
    assert brd.fit_z([0.5, -1, 2], inference="map").to_anndata().var_names.tolist() == ["0", "1", "2"]


@pytest.mark.parametrize("arguments", [{"name": ""}, {"name": "a/b"}, {"name": 1}, {"key_added": "a/b"}])
def test_names_that_cannot_be_saved_are_rejected(fit, arguments):
    with pytest.raises(ValueError, match="cannot be saved"):
        fit.to_anndata(**arguments)

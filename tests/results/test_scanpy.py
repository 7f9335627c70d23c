"""Accessors as arguments, and scanpy's dot plot of a result."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata.acc import A
from simulated import simulate_counts

import brd_anndata as brd


@pytest.fixture
def adata():
    adata = simulate_counts()
    adata.obs["site"] = np.arange(adata.n_obs) // 4 % 2
    adata.obs["depth"] = adata.X.sum(axis=1) + np.arange(adata.n_obs)
    adata.var["symbol"], adata.var["keep"] = adata.var_names.str.upper(), np.arange(adata.n_vars) < 200
    adata.layers["counts"] = adata.X[:, ::-1]
    yield adata
    plt.close("all")


def get_row_labels(axes):
    return [label.get_text() for label in axes["mainplot_ax"].get_yticklabels()]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make_ref", [lambda table, name: getattr(A, table)[name], "{}.{}".format])
@pytest.mark.parametrize(
    "columns", [{"within": "site", "covariates": "age", "size_factors": "depth"}, {"sample_key": "donor"}]
)
def test_accessors_equal_names(adata, make_ref, columns, tmp_path):
    expected = brd.tl.rank(
        adata, "label", layer="counts", mask_var="keep", inference="map", copy=True, **columns
    )
    refs = {parameter: make_ref("obs", name) for parameter, name in {"groupby": "label", **columns}.items()}
    brd.tl.rank(
        adata, layer=make_ref("layers", "counts"), mask_var=make_ref("var", "keep"), inference="map", **refs
    )
    table = sc.get.brd_df(adata, gene_symbols=make_ref("var", "symbol"))
    pd.testing.assert_frame_equal(table, sc.get.brd_df(expected, gene_symbols="symbol"))
    assert table["names"].str.startswith("G").all()
    assert adata.uns["brd"]["params"] == expected.uns["brd"]["params"]
    adata.write_h5ad(tmp_path / "a.h5ad")


@pytest.mark.parametrize("layer", [A.X, "X"])
def test_the_accessor_of_x_overrides_raw(adata, layer):
    adata.raw = adata[:, :50].copy()
    brd.tl.rank(adata, "label", layer=layer, inference="map")
    assert len(sc.get.brd_df(adata, "b")) == adata.n_vars


def test_a_column_name_takes_precedence_over_an_accessor_string(adata):
    adata.obs["obs.label"] = adata.obs["donor"]
    brd.tl.rank(adata, "obs.label", inference="map")
    assert list(sc.get.brd_diagnostics(adata).index) == ["d0", "d1", "d2", "d3"]


@pytest.mark.parametrize(
    "options",
    [
        {"within": [A.var["keep"]]},
        {"sample_key": A.obs.index},
        {"mask_var": A.obs["site"]},
        {"layer": A.obsm["x"]},
    ],
)
def test_an_accessor_of_another_kind_raises_value_error(adata, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}=.* must point to a"):
        brd.tl.rank(adata, "label", **options)


def test_the_dot_plot_works_with_an_unused_category(adata):
    adata.obs["label"] = pd.Categorical(adata.obs["label"], list("azbc"))
    adata.uns["label_colors"] = ["red", "black", "green", "blue"]
    brd.tl.rank(adata, "label", inference="map")
    axes = sc.pl.rank_genes_groups_dotplot(adata, key="brd", n_genes=2, dendrogram=False, show=False)
    assert get_row_labels(axes) == ["a", "b", "c"]
    assert list(adata.uns["label_colors"]) == ["red", "green", "blue"]


def test_the_dot_plot_does_not_merge_the_levels_of_within(adata):
    adata.obs["site"] = adata.obs["site"].astype(str)
    brd.tl.rank(adata, "label", within="site", inference="map")
    options = {"key": "brd", "n_genes": 2, "dendrogram": False, "show": False}
    with pytest.raises(ValueError, match="label within site"):
        sc.pl.rank_genes_groups_dotplot(adata, **options)
    axes = sc.pl.rank_genes_groups_dotplot(adata, groupby=["site", "label"], **options)
    assert get_row_labels(axes) == [f"{site}_{label}" for site in "01" for label in "abc"]

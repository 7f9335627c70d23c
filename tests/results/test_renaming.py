"""Results follow renamed categories while the groups have the same observations."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from simulated import make_adata

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:The method rename_categories")
GENE_SETS = {f"set{k}": [f"g{5 * k + j}" for j in range(5)] for k in range(20)}


def get_markers(cluster):
    return set(GENE_SETS[f"set{cluster}"])


def get_top_genes(adata, group):
    return set(sc.get.brd_genes(adata, group, n_genes=5, direction="up"))


def simulate_clusters():
    """Four clusters of equal size, "0" to "3", with five markers each."""
    clusters = np.arange(80) % 4
    counts = np.random.default_rng(0).poisson(1 + 12 * (np.arange(200) // 5 == clusters[:, None]))
    sites = pd.Categorical(np.repeat(["x", "y"], 40))
    return make_adata(counts, cluster=pd.Categorical(clusters.astype(str)), site=sites, day="d1")


@pytest.fixture(scope="module")
def fitted():
    return sc.tl.brd_rank(simulate_clusters(), "cluster", inference="map", copy=True)


@given(st.permutations(range(5)), st.booleans())
def test_results_follow_any_relabelling(fitted, numbers, is_shuffled):
    adata = fitted[:: -1 if is_shuffled else 1].copy()
    adata.obs["cluster"] = [numbers[int(label)] for label in adata.obs["cluster"]]
    assert list(sc.get.brd_diagnostics(adata).index) == list(map(str, numbers[:4]))
    for cluster in range(4):
        assert get_top_genes(adata, numbers[cluster]) == get_markers(cluster)


@pytest.mark.parametrize("options", [{}, {"reference": "0"}, {"groups": ["1", "2"]}])
@pytest.mark.parametrize("new_name", ["T", "T/NK"])
def test_scanpy_agrees_after_rename_categories(options, new_name, tmp_path):
    original = sc.tl.brd_rank(simulate_clusters(), "cluster", inference="map", copy=True, **options)
    adata = original.copy()
    adata.rename_categories("cluster", ["B", "2", new_name, "1"])
    adata.write_zarr(tmp_path / "a.zarr")
    for renamed in (adata, ad.read_zarr(tmp_path / "a.zarr")):
        for name, cluster in (("2", 1), (new_name, 2)):
            table = sc.get.rank_genes_groups_df(renamed, name, key="brd")
            assert set(table["names"][:5]) == get_top_genes(renamed, name) == get_markers(cluster)
            assert renamed.var["brd_group"][f"g{5 * cluster}"] == name
            assert ("pct_nz_group" in table) == (new_name == "T")
    assert set(sc.get.rank_genes_groups_df(original, "2", key="brd")["names"][:5]) == get_markers(2)


def test_changed_groups_keep_their_stored_names(fitted):
    adata = fitted.copy()
    adata.obs["cluster"] = adata.obs["cluster"].map({"0": "T", "1": "T", "2": "B", "3": "NK"})
    assert list(sc.get.brd_genes(adata)) == ["0", "1", "B", "NK"]
    adata.obs["cluster"] = np.repeat(list("abcd"), 20)
    assert list(sc.get.brd_genes(adata)) == ["0", "1", "2", "3"]
    del adata.obs["cluster"]
    assert get_top_genes(adata, "1") == get_markers(1)


@pytest.mark.filterwarnings("error")
def test_a_relabelled_subset_warns(fitted):
    adata = fitted[fitted.obs["site"] == "x"].copy()
    assert get_top_genes(adata, "1") == get_markers(1)
    adata.obs["cluster"] = adata.obs["cluster"].cat.rename_categories(list("1234"))
    with pytest.warns(UserWarning, match="'1', '2', '3' name the groups as fitted"):
        assert get_top_genes(adata, "1") == get_markers(1)


def test_a_dropped_group_yields_its_name_to_a_renamed_one(fitted):
    adata = fitted[fitted.obs["cluster"] != "1"].copy()
    adata.obs["cluster"] = adata.obs["cluster"].cat.rename_categories(["1", "2", "3"])
    assert list(sc.get.brd_genes(adata)) == ["1", "1 (as fitted)", "2", "3"]
    assert get_top_genes(adata, "1") == get_markers(0)


@pytest.mark.parametrize(("within", "level"), [("site", "skin"), (["site", "day"], "skin, d1")])
def test_levels_and_references_follow_too(within, level):
    adata = simulate_clusters()
    sc.tl.brd_rank(adata, "cluster", groups="1", reference="0", within=within, inference="map")
    expected = sc.get.brd_df(adata).drop(columns="group")
    adata.obs["site"] = adata.obs["site"].cat.rename_categories(["skin", "blood"])
    adata.obs["cluster"] = adata.obs["cluster"].cat.rename_categories(list("ABCD"))
    pd.testing.assert_frame_equal(sc.get.brd_df(adata).drop(columns="group"), expected)
    assert set(sc.get.brd_genes(adata, f"{level}: A", direction="up", n_genes=5)) == get_markers(0)
    assert sc.pl.brd_expression(adata, f"{level}: B", show=False).get_title() == f"{level}: B vs A"


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        (
            {"design": "~ cluster", "contrasts": {"drug": "cluster[T.1]", "any: x": "cluster"}},
            ["drug", "any: x"],
        ),
        ({"groupby": "dose", "continuous": True}, ["dose"]),
    ],
)
def test_a_renamed_level_keeps_the_names_of_other_kinds_of_contrast(options, terms):
    adata = simulate_clusters()
    adata.obs["dose"] = np.arange(80) % 7
    sc.tl.brd_rank(adata, within="site", inference="map", **options)
    adata.obs["site"] = adata.obs["site"].cat.rename_categories({"x": "skin"})
    assert list(sc.get.brd_diagnostics(adata).index) == [
        f"{site}: {term}" for site in ("skin", "y") for term in terms
    ]


def test_a_pooled_reference_follows():
    adata = simulate_clusters()
    sc.tl.brd_rank(adata, "cluster", groups="2", reference=["0", "1"], inference="map")
    adata.obs["cluster"] = adata.obs["cluster"].cat.rename_categories(list("ABCD"))
    assert sc.pl.brd_expression(adata, show=False).get_title() == "C vs A + B"


@pytest.mark.parametrize("is_enriched_first", [True, False])
def test_enrichment_follows(fitted, is_enriched_first):
    adata = fitted.copy()
    if is_enriched_first:
        sc.tl.brd_enrich(adata, GENE_SETS)
    adata.obs["cluster"] = adata.obs["cluster"].cat.rename_categories(list("1234"))
    if not is_enriched_first:
        sc.tl.brd_enrich(adata, GENE_SETS)
    assert sc.get.brd_enrichment(adata, "2")["Term"].tolist() == ["set1"]


def test_gene_sets_follow(fitted):
    adata = fitted.copy()
    sc.tl.brd_gene_sets(adata, GENE_SETS, min_size=5)
    adata.obs["cluster"] = adata.obs["cluster"].cat.rename_categories(list("1234"))
    assert sc.get.brd_gene_sets(adata, "2")["term"].iloc[0] == "set1"

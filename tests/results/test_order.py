"""The order of genes, and the short list."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulated import simulate_counts, simulate_microarray

import brd_anndata as brd
from brd_anndata._results import argsort_descending, argsort_genes

GENES = st.tuples(st.integers(1, 3), st.sampled_from([-2, -0.5, 0, 0.5, 1, 3]), st.sampled_from([0, 0.5, 1]))


def simulate_three_ranks():
    """In b, g0 and g1 are higher by 60, g2 to g9 by 4, and g10 to g29 by 3."""
    adata = simulate_microarray(n_genes=1000)
    adata.X[10:, :2] += 56
    adata.X[10:, 10:30] += 3
    return adata


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=60))
def test_argsort_descending_equals_lexsort(pairs):
    primary, secondary = np.array(pairs, float).reshape(-1, 2).T
    np.testing.assert_array_equal(argsort_descending(primary, secondary), np.lexsort((-secondary, -primary)))


@pytest.mark.parametrize("rule", ["effect", "rank_mode"])
@given(st.lists(GENES | st.just((1, np.nan, np.nan)), min_size=1, max_size=60))
def test_genes_are_ordered_by_weighted_effect_with_inestimable_ones_last(rule, genes):
    table = pd.DataFrame(genes, columns=["rank_mode", "effect", "pval_adj"]).astype({"effect": float})
    table["weighted"] = table["effect"].abs() * (1 - table["pval_adj"])
    table["tie_breaker"] = table["effect"].abs() * (table["weighted"] == 0)
    keys = ["rank_mode"] * (rule == "rank_mode") + ["weighted", "tie_breaker"]
    expected = table.sort_values(keys, ascending=False, kind="stable").index
    assert list(argsort_genes({name: table[name].to_numpy() for name in table}, rule)) == list(expected)


@pytest.mark.parametrize(
    ("options", "sort_keys"),
    [
        ({}, ["weighted"]),
        ({"model": "z"}, ["rank_mode", "weighted"]),
        ({"preset": "paper"}, ["rank_mean", "size"]),
    ],
)
def test_table_lists_and_scanpy_share_one_order(options, sort_keys):
    adata = simulate_counts()
    sc.tl.brd_rank(adata, "label", inference="map", **options)
    table = sc.get.brd_df(adata, "b")
    keys = table.assign(size=table["effect"].abs(), weighted=table["effect"].abs() * (1 - table["pval_adj"]))
    assert keys.sort_values(sort_keys, ascending=False, kind="stable").index.is_monotonic_increasing
    assert sc.get.brd_genes(adata, "b", min_rank=1) == list(table.query("relevant and effect > 0")["names"])
    assert sc.get.brd_genes(adata, "b") == list(table.query("listed")["names"])
    scanpy_table = sc.get.rank_genes_groups_df(adata, "b", key="brd")
    up, down = (list(table.query(query)["names"]) for query in ("effect > 0", "effect < 0"))
    assert list(scanpy_table["names"][: len(up)]) == up
    assert list(scanpy_table["names"][-len(down) :]) == down[::-1]
    assert scanpy_table["scores"].is_monotonic_decreasing


def test_inestimable_genes_are_last_and_have_score_0():
    adata = simulate_microarray()
    adata.X[2:, 20] = np.nan
    adata.X[:2, 20] = 8, 9
    sc.tl.brd_rank(adata, "label", transform="none", inference="map")
    assert sc.get.brd_df(adata)["names"].iloc[-1] == "g20"
    for group in "ab":
        scores = sc.get.rank_genes_groups_df(adata, group, key="brd").set_index("names")["scores"]
        assert scores.is_monotonic_decreasing
        assert scores["g20"] == 0


@pytest.mark.parametrize(
    ("large_count", "small_count", "length"), [(3, 4, 7), (3, 30, 10), (20, 30, 20), (70, 30, 50)]
)
def test_the_short_list_has_as_many_significant_genes_as_are_relevant_but_10_to_50(
    large_count, small_count, length
):
    """That is the number of genes that are up. Twelve more genes are down."""
    estimate = stats.norm.ppf(np.linspace(0.05, 0.95, 2000))
    up_count = large_count + small_count
    estimate[: up_count + 12] = np.r_[
        np.linspace(300, 200, large_count), np.linspace(9, 8, small_count), [-400] * 12
    ]
    adata = brd.fit_effects(estimate, 1.0, inference="map").to_anndata()
    names = list(adata.var_names)
    up, down = names[:up_count], names[up_count : up_count + 12]
    assert sc.get.brd_genes(adata, direction="up") == up[:length]
    assert sc.get.brd_genes(adata, direction="down") == down
    assert sc.get.brd_genes(adata) == [*down, *up[:large_count]][:50]
    assert sc.get.brd_genes(adata, direction="up", min_rank=1) == up[:large_count]
    for n_genes in (1, 15, 500):
        assert sc.get.brd_genes(adata, direction="up", n_genes=n_genes) == up[:n_genes]
    with pytest.raises(ValueError, match="n_genes=0"):
        sc.get.brd_genes(adata, n_genes=0)


def test_the_reversed_contrast_swaps_the_lists_and_min_rank_filters_the_relevant_genes():
    adata = simulate_three_ranks()
    adata.X[10:, 30] -= 20
    sc.tl.brd_rank(adata, "label", transform="none", inference="map")
    assert sc.get.brd_genes(adata, "a", direction="up", min_rank=1) == ["g30"]
    assert sc.get.brd_genes(adata, "a", direction="up")[0] == "g30"
    assert sc.get.brd_genes(adata, "a", direction="down") == sc.get.brd_genes(adata, "b", direction="up")
    table = sc.get.brd_df(adata)
    for rank in range(1, 5):
        assert sc.get.brd_genes(adata, min_rank=rank) == list(
            table.query("relevant and rank_mode >= @rank")["names"]
        )


def test_the_z_model_fills_a_small_top_rank_to_ten():
    z = np.r_[500, 400, np.linspace(12, 8, 28), stats.norm.ppf(np.linspace(0.01, 0.99, 1000))]
    adata = brd.fit_z(z, inference="map").to_anndata()
    names = list(adata.var_names)
    assert sc.get.brd_genes(adata, min_rank=3) == names[:2]
    assert sc.get.brd_genes(adata) == names[:10]
    assert sc.get.brd_genes(adata, n_genes=500) == names[:30]


@pytest.mark.parametrize(
    "fit", [brd.fit_z, lambda z: brd.fit_effects(z, 1.0), lambda z: brd.fit_effects(z, 1.0, min_effect=2)]
)
def test_the_rnk_file_of_a_null_study_has_no_ties(fit, tmp_path):
    """There, `pval_adj` is the same for most genes, and often 1."""
    z = np.random.default_rng(0).normal(0, 0.9, 3000)
    brd.io.write_rnk(fit(z).to_anndata(), tmp_path / "a.rnk")
    genes, scores = np.loadtxt(tmp_path / "a.rnk").T
    assert genes.tolist() == np.argsort(-z).tolist()
    assert (np.diff(scores) < 0).all()


def test_the_paper_preset_lists_only_the_top_rank():
    adata = simulate_three_ranks()
    sc.tl.brd_rank(adata, "label", transform="none", inference="map", preset="paper")
    assert set(sc.get.brd_genes(adata)) == {"g0", "g1"}


@pytest.mark.filterwarnings("ignore:The list of")
def test_several_contrasts_give_a_dict_for_dotplot():
    adata = simulate_counts()
    adata.obs["label"] = adata.obs["label"].astype("category")
    adata.var["symbol"] = adata.var_names.str.upper()
    sc.tl.brd_rank(adata, "label", inference="map")
    lists = sc.get.brd_genes(adata, n_genes=3)
    assert lists == {group: sc.get.brd_genes(adata, group)[:3] for group in "abc"}
    assert len(lists["b"]) == 3
    assert sc.get.brd_genes(adata, ["b"], n_genes=3, gene_symbols="symbol") == {
        "b": [*map(str.upper, lists["b"])]
    }
    axes = sc.pl.dotplot(adata, lists, "label", show=False)
    assert [label.get_text() for label in axes["mainplot_ax"].get_xticklabels()] == [
        *lists["a"],
        *lists["b"],
        *lists["c"],
    ]


def test_an_empty_list_is_explained_when_the_relevant_genes_have_the_other_sign():
    adata = brd.fit_effects(np.r_[[-9] * 30, np.linspace(-1, 1, 500)], 1.0, inference="map").to_anndata()
    with pytest.warns(UserWarning, match=r"is empty. 30 genes .* are down, and none is up"):
        assert sc.get.brd_genes(adata, direction="up") == []


def test_an_empty_list_is_explained_when_there_is_one_rank():
    adata = simulate_microarray()
    adata.X[10:, :10] -= 4
    adata.X[10:] += np.random.default_rng(0).normal(size=adata.n_vars)
    sc.tl.brd_rank(adata, "label", transform="none", inference="map", model="z")
    with pytest.warns(UserWarning, match="genes have pval_adj <= 0.05, but all have rank 1"):
        assert sc.get.brd_genes(adata) == []


@pytest.mark.filterwarnings("error")
def test_an_empty_list_of_a_null_result_needs_no_explanation():
    adata = simulate_microarray()[:, 10:].copy()
    sc.tl.brd_rank(adata, "label", inference="map")
    assert sc.get.brd_genes(adata) == []

"""The order of genes, and the short list."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from simulated import simulate_counts, simulate_microarray

from brd_anndata._results import argsort_descending, argsort_genes
from brd_anndata._results.ordering import argsort_magnitudes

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


@given(st.lists(st.floats(0) | st.sampled_from([np.nan, 0.0, 1.0, 1 + 2e-16, 1 + 5e-16]), max_size=70))
def test_argsort_magnitudes_equals_a_stable_sort(values):
    values = np.array(values, float)
    np.testing.assert_array_equal(argsort_magnitudes(values), np.argsort(-values, stable=True))


@given(st.lists(GENES | st.just((1, np.nan, np.nan)), min_size=1, max_size=60))
def test_genes_are_ordered_by_rank_and_weighted_effect_with_inestimable_ones_last(genes):
    table = pd.DataFrame(genes, columns=["rank_mode", "effect", "pval_adj"]).astype({"effect": float})
    table["weighted"] = table["effect"].abs() * (1 - table["pval_adj"])
    table["tie_breaker"] = table["effect"].abs() * (table["weighted"] == 0)
    expected = table.sort_values(["rank_mode", "weighted", "tie_breaker"], ascending=False, kind="stable")
    assert list(argsort_genes({name: table[name].to_numpy() for name in table}, "default")) == list(
        expected.index
    )


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_table_lists_and_scanpy_share_one_order(preset):
    adata = simulate_counts()
    sc.tl.brd_rank(adata, "label", preset=preset, inference="map")
    table = sc.get.brd_df(adata, "b")
    keys = table.assign(size=table["effect"].abs(), weighted=table["effect"].abs() * (1 - table["pval_adj"]))
    by = ["rank_mean", "size"] if preset == "paper" else ["rank_mode", "weighted"]
    assert keys.sort_values(by, ascending=False, kind="stable").index.is_monotonic_increasing
    assert sc.get.brd_genes(adata, "b", min_rank=2) == list(table.query("relevant and effect > 0")["names"])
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


def test_a_small_top_rank_is_filled_to_ten():
    adata = simulate_three_ranks()
    sc.tl.brd_rank(adata, "label", transform="none", inference="map")
    relevant = list(sc.get.brd_df(adata).query("relevant")["names"])
    assert set(sc.get.brd_genes(adata, min_rank=3)) == {"g0", "g1"}
    assert sc.get.brd_genes(adata) == relevant[:10]
    assert list(sc.get.brd_background(adata).query("listed").index) == relevant[:10]
    for n_genes in (1, 15, 500):
        assert sc.get.brd_genes(adata, n_genes=n_genes) == relevant[:n_genes]
    with pytest.raises(ValueError, match="n_genes=0"):
        sc.get.brd_genes(adata, n_genes=0)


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
    assert (len(lists["a"]), len(lists["b"])) == (0, 3)
    assert sc.get.brd_genes(adata, ["b"], n_genes=3, gene_symbols="symbol") == {
        "b": [*map(str.upper, lists["b"])]
    }
    axes = sc.pl.dotplot(adata, lists, "label", show=False)
    assert [label.get_text() for label in axes["mainplot_ax"].get_xticklabels()] == [*lists["b"], *lists["c"]]


def test_an_empty_list_is_explained_when_the_relevant_genes_have_the_other_sign():
    adata = sc.tl.brd_rank(simulate_three_ranks(), "label", transform="none", inference="map", copy=True)
    with pytest.warns(UserWarning, match=r"'a' is empty. 3\d genes .* are down, and none is up"):
        assert sc.get.brd_genes(adata, "a", direction="up") == []


def test_an_empty_list_is_explained_when_there_is_one_rank():
    adata = simulate_microarray()
    adata.X[10:, :10] -= 4
    adata.X[10:] += np.random.default_rng(0).normal(size=adata.n_vars)
    sc.tl.brd_rank(adata, "label", transform="none", inference="map")
    with pytest.warns(UserWarning, match="genes have pval_adj <= 0.05, but all have rank 1"):
        assert sc.get.brd_genes(adata) == []


@pytest.mark.filterwarnings("error")
def test_an_empty_list_of_a_null_result_needs_no_explanation():
    adata = simulate_microarray()[:, 10:].copy()
    sc.tl.brd_rank(adata, "label", inference="map")
    assert sc.get.brd_genes(adata) == []

"""Groups and labels as people bring them."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats
from simulated import SPIKED_GENES, assert_tables_close, get_gene_table, run_rank, simulate_microarray


@pytest.mark.parametrize(
    ("labels", "spellings"),
    [
        ((2, 10), [2, "2", 2.0, np.int8(2)]),
        ((1.0, 2.0), [1, "1", "1.0"]),
        ((np.float32(0.1), np.float32(0.3)), ["0.1", 0.1]),
        (("rest", "active"), ["rest"]),
        ((False, True), [False, "False"]),
        (("day 2", "day 10"), ["day 2"]),
        (("CD4+/CD25 T", "CD8+/CD45 T"), ["CD4+/CD25 T"]),
    ],
)
def test_labels_match_as_typed_or_as_text(labels, spellings):
    expected = run_rank(simulate_microarray()).assign(group=str(labels[1]))
    adata = simulate_microarray()
    adata.obs["label"] = np.repeat(labels, 10)
    assert_tables_close(run_rank(adata), expected)
    for spelling in spellings:
        assert_tables_close(run_rank(adata, reference=spelling), expected)
        np.testing.assert_array_equal(
            get_gene_table(adata, spelling)["effect"], -get_gene_table(adata)["effect"]
        )


def test_category_order_decides_and_unused_ones_are_ignored():
    adata = simulate_microarray()
    adata.obs["label"] = pd.Categorical(adata.obs["label"], ["unused", "b", "none", "a"])
    table = run_rank(adata)
    assert set(table["group"]) == {"a"}
    assert (table["effect"][SPIKED_GENES] < -3).all()


@pytest.mark.parametrize("missing", [None, ""])
def test_missing_labels_are_excluded_and_counted(missing):
    adata = simulate_microarray()
    expected = run_rank(adata[2:].copy())
    adata.obs.loc[["s0", "s1"], "label"] = missing
    with pytest.warns(UserWarning, match="Excluded 2 of 20 observations.*'s0', 's1'"):
        assert_tables_close(run_rank(adata), expected)


@pytest.mark.parametrize("reference", ["rest", "a"])
def test_each_contrast_is_a_pooled_t_test(reference):
    adata = simulate_microarray((7, 9, 5))
    sc.tl.brd_rank(adata, "label", reference=reference, preset="paper", inference="map")
    assert list(sc.get.brd_diagnostics(adata).index) == list("abc" if reference == "rest" else "bc")
    labels = adata.obs["label"].to_numpy()
    for group in "bc":
        others = labels != group if reference == "rest" else labels == reference
        expected, table = (
            stats.ttest_ind(adata.X[labels == group], adata.X[others]),
            get_gene_table(adata, group),
        )
        np.testing.assert_allclose(table["estimate"] / table["se"], expected.statistic, atol=1e-8)
        np.testing.assert_allclose(table["pval"], expected.pvalue, rtol=1e-7)


def test_groups_picks_contrasts_and_keeps_the_rest():
    adata = simulate_microarray((7, 9, 5))
    expected = run_rank(adata, group="b", inference="map")
    assert_tables_close(run_rank(adata, groups=["b"], inference="map"), expected)


def test_naming_the_first_of_two_groups_turns_the_contrast():
    adata = simulate_microarray()
    assert_tables_close(run_rank(adata, groups="a"), run_rank(adata, group="a"))


def test_a_group_of_one_is_skipped_by_name():
    adata = simulate_microarray((10, 10, 1))
    with pytest.warns(UserWarning, match="Skipped 'c': fewer than two observations"):
        sc.tl.brd_rank(adata, "label")
    assert list(sc.get.brd_diagnostics(adata).index) == ["a", "b"]


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((10, 1), {}, "No contrast.*'b': fewer than two"),
        ((10,), {}, "only the group 'a'"),
        ((5, 5), {"groupby": "lable"}, "'lable' is not a column of obs. Choose from 'label'"),
        ((5, 5), {"groups": ["z"]}, "'z' is not a group of 'label'. Choose from 'a', 'b'"),
        ((5, 5), {"reference": "z"}, "'z' is not a group"),
        ((5, 5), {"groups": "a", "reference": "a"}, "no group but the reference"),
        ((5, 5), {"layer": "counts"}, "layer='counts' is unknown"),
        ((5, 5), {"use_raw": True}, "raw is not set"),
        ((5, 5), {"mask_var": "hvg"}, "not a column of var"),
        ((5, 5), {"mask_var": [1, 2]}, "True or False for each of the 400"),
        ((5, 5), {"mask_var": np.zeros(400, bool)}, "False for every gene"),
        ((5, 5), {"transform": "sqrt"}, "Choose from 'auto'"),
        ((5, 5), {"model": "t"}, "Choose from 'full', 'z'"),
        ((5, 5), {"key_added": "a/b"}, "cannot be saved"),
    ],
)
def test_bad_requests_are_explained_and_change_nothing(sizes, options, message):
    adata = simulate_microarray(sizes)
    with pytest.raises(ValueError, match=message):
        sc.tl.brd_rank(adata, **{"groupby": "label"} | options)
    assert (len(adata.uns), len(adata.var.columns)) == (0, 0)


def test_a_group_called_rest():
    adata = simulate_microarray()
    adata.obs["label"] = np.repeat(["stim", "rest"], 10)
    sc.tl.brd_rank(adata, "label")
    assert set(sc.get.brd_genes(adata)) == set(SPIKED_GENES)  # which go down
    adata.obs.loc[["s0", "s1"], "label"] = "other"
    with pytest.warns(UserWarning, match="means all other groups"):
        sc.tl.brd_rank(adata, "label")

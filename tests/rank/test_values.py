"""Matrices as people bring them."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from simulated import (
    SPIKED_GENES,
    assert_tables_close,
    get_gene_table,
    make_adata,
    run_rank,
    simulate_counts,
    simulate_microarray,
)

LAYOUTS = [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csr_array, sparse.csc_array]


@pytest.mark.parametrize(
    ("layout", "dtype"),
    [
        *((layout, "f8") for layout in LAYOUTS),
        *((np.asarray, dtype) for dtype in ("f2", "f4", "i1", ">i2")),
        (sparse.csr_array, "u1"),
    ],
)
def test_layout_and_type_change_nothing(layout, dtype):
    adata = simulate_counts()
    expected = run_rank(adata, group="b")
    adata.X = layout(adata.X.astype(dtype))
    before = adata.X.copy()
    assert_tables_close(run_rank(adata, group="b"), expected)
    assert (before != adata.X).sum() == 0


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
def test_entries_stored_in_parts_are_added_up(layout):
    adata = simulate_counts()
    expected, canonical_matrix = run_rank(adata, group="b"), layout(adata.X.astype(float))
    adata.X = layout(
        (
            np.repeat(canonical_matrix.data / 2, 2),
            np.repeat(canonical_matrix.indices, 2),
            canonical_matrix.indptr * 2,
        ),
        canonical_matrix.shape,
    )
    assert_tables_close(run_rank(adata, group="b"), expected)


@given(st.integers(0, 10**6), st.floats(-8, 8))
def test_gene_order_and_unit_change_nothing(seed, log_unit):
    adata = simulate_microarray(seed=seed)
    expected = run_rank(adata, transform="none")
    shuffled = adata[:, np.random.default_rng(seed).permutation(adata.n_vars)].copy()
    shuffled.X *= 10**log_unit
    table = run_rank(shuffled, transform="none").loc[expected.index]
    np.testing.assert_allclose(table["v"], expected["v"], atol=0.05)
    np.testing.assert_allclose(table["effect"] / 10**log_unit, expected["effect"], atol=0.05)


@pytest.mark.parametrize(
    "options", [{}, {"preset": "paper"}, {"model": "z"}, {"model": "z", "preset": "paper"}]
)
@pytest.mark.parametrize("size", [4, 40])
def test_constant_genes(options, size):
    adata = simulate_microarray((size, size))
    adata.X[:, -3:] = 0, 7.3, 0
    adata.X[size:, -1] = 12.1
    table = run_rank(adata, n_draws=2000, **options)
    assert table[["rank_mode", "rank_mean", "v", "effect"]][-3:-1].to_numpy().tolist() == [[1, 1, 0, 0]] * 2
    assert np.isfinite(table[["rank_mean", "effect", "se", "pval"]]).all(axis=None)
    assert table["rank_mode"].iloc[-1] == table["rank_mode"].max() > 1
    assert table["relevant"].iloc[-1]


def test_a_matrix_without_any_variation():
    adata = make_adata(np.zeros((6, 5)), label=list("aaabbb"))
    assert (run_rank(adata)["v"] == 0).all()
    assert sc.get.brd_genes(adata) == []


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_a_large_offset_costs_no_digits(layout):
    adata = simulate_microarray()
    expected = run_rank(adata, transform="none")
    adata.X = layout(adata.X + 1e6)
    expected[["mean_group", "mean_reference"]] += 1e6
    assert_tables_close(run_rank(adata, transform="none"), expected)


def test_a_gene_with_missing_values_uses_those_it_has():
    adata = simulate_microarray()
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.1] = np.nan
    adata.X[:10, -1] = adata.X[:, -2] = np.nan
    table = run_rank(adata, preset="paper", n_draws=1000)
    expected = stats.ttest_ind(adata.X[10:, :-2], adata.X[:10, :-2], nan_policy="omit")
    np.testing.assert_allclose(table["pval"][:-2], expected.pvalue, rtol=1e-7)
    table = run_rank(adata)
    assert table[["rank_mode", "v"]][-2:].to_numpy().tolist() == [[1, 0]] * 2
    assert set(sc.get.brd_genes(adata)) == set(SPIKED_GENES)


def test_unequal_variances_widen_the_error_of_large_studies():
    adata = simulate_microarray((200, 10))
    adata.X[200:, -1] *= np.linspace(0.2, 1.8, 10)
    welch = stats.ttest_ind(adata.X[200:, -1], adata.X[:200, -1], equal_var=False).statistic
    gene = run_rank(adata).iloc[-1]
    assert gene["estimate"] / gene["se"] == pytest.approx(welch)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("make", [simulate_microarray, simulate_counts])
def test_infinite_values_are_named(make, layout):
    adata = make()
    values = adata.X.astype(float)
    values[3, 17] = -np.inf
    adata.X = layout(values)
    with pytest.raises(ValueError, match="infinite values, in 'g17'"):
        sc.tl.brd_rank(adata, "label")
    assert "g17" not in run_rank(adata, group="b", mask_var=adata.var_names != "g17").index


@pytest.mark.parametrize("part", [np.s_[:0], np.s_[:, :0]])
def test_an_empty_matrix_is_refused(part):
    with pytest.raises(ValueError, match="empty"):
        sc.tl.brd_rank(simulate_microarray()[part], "label")


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_duplicate_names_keep_their_own_results():
    adata = simulate_microarray()
    expected = run_rank(adata)["v"].to_numpy()
    adata.var_names = ["same"] * adata.n_vars
    adata.raw = adata
    sc.tl.brd_rank(adata, "label")
    np.testing.assert_array_equal(adata.var["brd_v"], expected)


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_a_view_is_fitted_and_its_parent_untouched():
    parent = simulate_microarray((10, 10, 5))
    view = parent[:20, :300]
    assert_tables_close(run_rank(view), run_rank(parent[:20, :300].copy()))
    assert "brd_v" in view.var
    assert (len(parent.uns), len(parent.var.columns)) == (0, 0)


def test_raw_is_fitted_completely_and_var_is_aligned():
    adata = simulate_microarray()
    expected = run_rank(adata.copy())
    adata.raw = adata
    adata = adata[:, [300, 2, 50]].copy()
    adata.X *= 0
    assert_tables_close(run_rank(adata), expected)
    np.testing.assert_array_equal(adata.var["brd_v"], expected["v"][adata.var_names])
    assert list(run_rank(adata, mask_var=[True, True, False]).index) == ["g2", "g300"]
    assert adata.var["brd_v"].isna().tolist() == [False, False, True]
    assert (run_rank(adata, use_raw=False)["effect"] == 0).all()


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_a_name_that_is_ambiguous_in_raw_gets_no_result():
    adata = simulate_microarray()
    adata.var_names = ["twice", *adata.var_names[1:-1], "twice"]
    adata.raw = adata
    subset = adata[:, -2:].copy()
    with pytest.warns(UserWarning, match="match no single gene of raw, such as 'twice'"):
        sc.tl.brd_rank(subset, "label")
    assert subset.var["brd_v"].isna().tolist() == [False, True]
    adata.var_names_make_unique()
    sc.tl.brd_rank(adata, "label")
    assert adata.var["brd_relevant"][["twice", "twice-1"]].tolist() == [True, False]


def test_a_layer_goes_before_raw():
    adata = simulate_microarray()
    other = ad.AnnData(np.zeros(adata.shape), obs=adata.obs, var=adata.var, layers={"logs": adata.X})
    other.raw = other
    sc.tl.brd_rank(other, "label", layer="logs")
    assert_tables_close(get_gene_table(other), run_rank(adata))
    assert other.uns["brd"]["params"]["matrix"] == "logs"


def test_a_mask_that_names_its_genes_is_matched_by_name():
    adata = simulate_microarray()
    mask = adata.var_names.to_series().isin(SPIKED_GENES)
    assert list(run_rank(adata, mask_var=mask[::-1]).index) == SPIKED_GENES
    with pytest.raises(ValueError, match="does not contain each gene once"):
        sc.tl.brd_rank(adata, "label", mask_var=mask.rename(str.upper))

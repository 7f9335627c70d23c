"""Shared and specific effects: `brd_sharing` and `brd_scatter`."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from simulated import make_adata, simulate_microarray, simulate_umi_counts

from brd_anndata.get._sharing import EffectTable, classify_sharing

# The effects of the first genes in the sites u, v and w.
EFFECTS = np.array([[6, 5, 5], [0, -7, 0], [5, 6, 0], [8, -4, 1], [-5, -5, -6]])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fitted():
    rows = np.arange(48)
    values = np.random.default_rng(0).normal(10, 0.3, (48, 300))
    values[1::2, : len(EFFECTS)] += EFFECTS.T.repeat(8, axis=0)
    adata = make_adata(values, label=np.array(["a", "b"])[rows % 2], site=np.repeat(list("uvw"), 16))
    sc.tl.brd_rank(adata, "label", within="site", inference="map")
    return adata


def test_contrasts_of_one_coefficient_are_not_grouped_without_within(fitted):
    adata, contrasts = fitted.copy(), ["label", "b - a", "v - u"]
    sc.tl.brd_rank(adata, design="~ label + site", contrasts=contrasts, inference="map")
    assert list(sc.get.brd_sharing(adata)) == ["pattern", "top_group", "n_similar", "n_smaller", *contrasts]


def test_patterns_need_only_the_stored_result(fitted):
    table = sc.get.brd_sharing(ad.AnnData(uns=fitted.uns))
    assert list(table) == ["pattern", "top_group", "n_similar", "n_smaller", "u: b", "v: b", "w: b"]
    assert table.index[:2].tolist() == ["g3", "g1"]
    assert table.sort_index().iloc[:, :4].to_numpy().tolist() == [
        ["shared", "u: b", 2, 0],
        ["specific", "v: b", 0, 2],
        ["partial", "v: b", 1, 1],
        ["specific", "u: b", 0, 2],
        ["shared", "w: b", 2, 0],
    ]
    np.testing.assert_allclose(table.sort_index().iloc[:, 4:], EFFECTS, atol=0.6)


def test_named_and_reversed_contrasts(fitted):
    table = sc.get.brd_sharing(fitted, ["u: a", "v: a"], direction="down")
    assert table["pattern"].to_dict() == {"g3": "specific", "g0": "shared", "g2": "shared"}


@given(st.floats(-12, 12), st.sampled_from([0, 0.1, 1, 5, np.nan]), st.sampled_from([-1, 1]))
def test_pattern_follows_the_two_z_tests(estimate, se, sign):
    estimates = sign * np.array([[12.5], [estimate]])
    effects = EffectTable(estimates, estimates, np.array([[2], [se]]), np.array([[True], [False]]))
    expected = "undecided"
    if se > 0 and (estimate - 6.25) / np.sqrt(se**2 + 1) < -1.96:
        expected = "specific"
    elif se > 0 and estimate / se > 1.96:
        expected = "shared"
    assert classify_sharing(effects)["pattern"].tolist() == [expected]


def test_markers_are_compared_within_each_group():
    adata = simulate_microarray((16, 16, 16))
    adata.obs["condition"] = ["ctrl", "stim"] * 24
    adata.X[33::2, 20] += 5
    sc.tl.brd_rank(adata, "label", within="condition", inference="map")
    table = sc.get.brd_sharing(adata)
    assert list(table) == ["group", "pattern", "top_group", "n_similar", "n_smaller", "ctrl", "stim"]
    assert table.query("group == 'b'")["pattern"].to_dict() == {f"g{i}": "shared" for i in range(10)}
    assert table.loc[["g20"]].iloc[:, :3].to_numpy().tolist() == [["c", "specific", "stim: c"]]


def test_joint_or_single_contrast_raises_value_error(fitted):
    with pytest.raises(ValueError, match="two or more contrasts"):
        sc.get.brd_sharing(fitted, "u: b")
    adata = sc.tl.brd_rank(
        fitted, design="~ site + label", contrasts=["site", "b - a"], inference="map", copy=True
    )
    with pytest.raises(ValueError, match=r"no sign.*'site'"):
        sc.get.brd_sharing(adata)
    with pytest.raises(ValueError, match=r"no sign.*'site'"):
        sc.pl.brd_scatter(adata, "b - a", "site")


def check_unequal_parts(adata, planted_genes):
    """Parts of 70, 20 and 10%. In the second, the planted genes keep 5% of their stimulated counts."""
    rng = np.random.default_rng(0)
    adata.obs["part"] = rng.choice(list("xyz"), adata.n_obs, p=[0.7, 0.2, 0.1])
    index = np.ix_((adata.obs["part"] == "y") & (adata.obs["condition"] == "stim"), planted_genes)
    adata.X[index] = rng.binomial(adata.X[index].astype(int), 0.05)
    sc.tl.brd_rank(adata, "condition", within="part", inference="map")
    table = sc.get.brd_sharing(adata)
    is_planted = table.index.isin(adata.var_names[planted_genes])
    assert (table["pattern"][~is_planted] == "specific").mean() <= 0.01
    assert table[is_planted].iloc[:, :2].to_numpy().tolist() == [["specific", "y: stim"]] * len(planted_genes)


def test_unequal_parts_differ_only_in_a_planted_response():
    rates = np.tile(np.random.default_rng(1).lognormal(-1, 1, 1000), (1000, 1))
    rates[:, :3] = 5
    rates[1::2, 10:110] *= np.geomspace(2, 10, 100)
    check_unequal_parts(make_adata(simulate_umi_counts(rates), condition=["ctrl", "stim"] * 500), [0, 1, 2])


def test_interferon_response(data_dir):
    adata = ad.read_h5ad(data_dir / "kang_8donors.h5ad")
    cell_types = ["CD14+ Monocytes", "CD4 T cells", "B cells"]
    adata = adata[adata.obs["cell_type"].isin(cell_types)].copy()
    for sample_key in (None, "donor"):
        sc.tl.brd_rank(adata, "condition", within="cell_type", sample_key=sample_key, inference="map")
        assert set(sc.get.brd_sharing(adata).loc[["ISG15", "IFI6", "MX1"], "pattern"]) == {"shared"}
    adata = adata[adata.obs["cell_type"] == "CD4 T cells"].copy()
    adata.X = adata.X.toarray()
    check_unequal_parts(adata, adata.var_names.get_indexer(["MALAT1", "TMSB4X"]))


def get_points(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_scatter_names_the_genes_that_differ_most(fitted):
    ax = sc.pl.brd_scatter(fitted, "u: b", "v: b", n_genes=2, show=False)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == ["g3", "g1"]
    np.testing.assert_allclose(get_points(ax)["specific (2)"], EFFECTS[[1, 3], :2], atol=0.6)
    np.testing.assert_allclose(get_points(ax)["shared (3)"], EFFECTS[[0, 2, 4], :2], atol=0.6)


def test_scatter_matches_the_genes_of_a_second_study(fitted):
    other = fitted[fitted.obs["site"] == "v", :0:-1].copy()
    other.var["symbol"], other.var_names = other.var_names.str.upper(), "probe " + other.var_names
    sc.tl.brd_rank(other, "label", inference="map")
    ax = sc.pl.brd_scatter(fitted, "u: b", other=other, gene_symbols="symbol", genes="g2", show=False)
    assert [text.get_text() for text in ax.texts] == ["g2"]
    np.testing.assert_allclose(get_points(ax)["specific (2)"], EFFECTS[[3, 1], :2], atol=0.6)
    with pytest.raises(ValueError, match="no tested gene in common"):
        sc.pl.brd_scatter(fitted, "u: b", other=other)
    with pytest.raises(ValueError, match="Pass a contrast as y"):
        sc.pl.brd_scatter(fitted, "u: b")

"""The heat map, and the plots of the live matrix."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from simulated import make_adata, simulate_counts

from brd_anndata.pl._pca import compute_sample_pca, find_misclassified_samples


def get_tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def get_circled_points(pca_ax):
    return [point for line in pca_ax.lines if line.get_markersize() > 10 for point in line.get_xydata()]


def simulate_libraries(pair_sd=0.0):
    """Counts of six patients, before and after a treatment that changes 200 genes."""
    rng = np.random.default_rng(0)
    is_treated, patients = np.arange(12) % 2, np.arange(12) // 2
    log_means = (
        rng.normal(6, 1, 1000) + rng.normal(0, pair_sd, (6, 1000))[patients] + rng.normal(0, 0.1, (12, 1000))
    )
    log_means[:, :200] += np.outer(is_treated, rng.normal(size=200))
    labels = np.array(["before", "treated"])[is_treated]
    return make_adata(rng.poisson(np.exp(log_means)), label=labels, patient=[f"p{p}" for p in patients])


def test_heatmap_shows_effects_and_marks_ranks():
    adata = sc.tl.brd_rank(simulate_counts(), "label", inference="map", copy=True)
    ax = sc.pl.brd_heatmap(adata, n_genes=4, show=False)
    genes, table = get_tick_labels(ax.yaxis), sc.get.brd_df(adata).set_index(["names", "group"])
    assert get_tick_labels(ax.xaxis) == list("abc")
    assert set(sc.get.brd_genes(adata, "b", n_genes=4)) <= set(genes)
    np.testing.assert_allclose(ax.collections[0].get_array(), table["effect"].unstack().loc[genes])
    marks = {
        (genes[row], "abc"[column]): line.get_marker()
        for line in ax.lines
        for column, row in zip(*line.get_data(), strict=True)
    }
    assert marks == {
        index: f"${rank}$" for index, rank in table.loc[genes].query("relevant")["rank_mode"].items()
    }


def test_samples_shows_the_principal_components_and_the_depths():
    adata = simulate_libraries()
    sc.tl.brd_rank(adata, "label", inference="map")
    pca_ax, depth_ax = sc.pl.brd_samples(adata, show=False).child_axes
    x = np.concatenate([line.get_xdata() for line in pca_ax.lines[:2]])
    order = np.argsort(adata.obs["label"].to_numpy(), stable=True)
    expected = sc.pp.pca(np.log2(adata.X + 1.0), n_comps=2)[order, 0]
    assert abs(np.corrcoef(x, expected)[0, 1]) > 0.999
    assert not get_circled_points(pca_ax)
    depths = [segment[1, 0] for segment in depth_ax.collections[0].get_segments()]
    np.testing.assert_allclose(depths, adata.X.sum(axis=1)[order])


@pytest.mark.parametrize(("pair_sd", "covariates"), [(0, None), (2, "patient")])
def test_samples_circles_two_swapped_labels(pair_sd, covariates):
    adata = simulate_libraries(pair_sd)
    adata.obs.loc[["s4", "s5"], "label"] = ["treated", "before"]
    sc.tl.brd_rank(adata, "label", covariates=covariates, inference="map")
    pca_ax = sc.pl.brd_samples(adata, show=False).child_axes[0]
    positions = {text.get_text(): text.get_position() for text in pca_ax.texts}
    np.testing.assert_allclose(get_circled_points(pca_ax), [positions["s4"], positions["s5"]])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_samples_names_a_dropped_sample():
    adata = simulate_libraries()
    adata.X[3] //= 1000
    sc.tl.brd_rank(adata, "label", inference="map")
    (reason,) = sc.get.brd_samples(adata).query("not used")["reason"]
    pca_ax = sc.pl.brd_samples(adata, show=False).child_axes[0]
    assert sum(len(line.get_xdata()) for line in pca_ax.lines[:2]) == 11
    assert pca_ax.texts[-1].get_text().startswith(f"Dropped 1:\ns3: {reason[:20]}")


@pytest.mark.parametrize(("group", "first_row"), [("b", 0), ("a", 1)])
def test_expression_shows_each_sample_and_joins_pairs(make_study, group, first_row):
    adata = make_study()
    adata.obs["patient"] = [f"p{index // 2}" for index in range(adata.n_obs)]
    sc.tl.brd_rank(adata, "group", covariates="patient", inference="map")
    ax = sc.pl.brd_expression(adata, group, genes=["g7", "g3"], show=False)
    assert get_tick_labels(ax.xaxis) == ["g7", "g3"]
    references, groups = (adata.X[row::2][:, [7, 3]].ravel() for row in (first_row, 1 - first_row))
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], [references, groups])
    segments = np.array(ax.collections[0].get_segments())[..., 1]
    np.testing.assert_allclose(sorted(segments.tolist()), sorted(np.c_[references, groups].tolist()))


def test_expression_of_cells_has_violins_with_their_means():
    adata = sc.tl.brd_rank(simulate_counts(), "label", inference="map", copy=True)
    ax = sc.pl.brd_expression(adata, "b", n_genes=3, show=False)
    assert [len(violins.get_paths()) for violins in ax.collections] == [3, 3]
    rest_means, group_means = (line.get_ydata() for line in ax.lines if len(line.get_ydata()))
    assert (group_means > rest_means + 1).all()
    with pytest.raises(ValueError, match="sample_key"):
        sc.pl.brd_samples(adata)


@pytest.mark.parametrize("plot", [sc.pl.brd_samples, sc.pl.brd_expression])
def test_plots_of_values_need_the_matrix(fitted, plot):
    with pytest.raises(ValueError, match="matrix"):
        plot(ad.AnnData(var=fitted.var, uns=fitted.uns))


def relabel(adata, labels):
    adata.obs["label"] = labels
    return adata


@pytest.mark.parametrize("plot", [sc.pl.brd_samples, sc.pl.brd_expression])
@pytest.mark.parametrize("options", [{"groupby": "label"}, {"design": "~ label", "contrasts": "label"}])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda adata: adata[:8], "observations"),
        (lambda adata: relabel(adata, adata.obs["label"].to_numpy()[[1, 0, *range(2, 12)]]), "their groups"),
        (lambda adata: adata[:, sc.get.brd_genes(adata, direction="up", min_rank=2)], "size factors"),
        (lambda adata: sc.pp.scale(adata, copy=True), "values of the matrix"),
    ],
)
def test_plots_of_values_reject_changed_data(plot, options, change, message):
    adata = sc.tl.brd_rank(simulate_libraries(), inference="map", copy=True, **options)
    with pytest.raises(ValueError, match=f"{message}.* changed since the fit"):
        plot(change(adata))


@pytest.mark.parametrize("change", [lambda adata: adata[::-1], lambda adata: adata[:, 100:]])
def test_plots_of_values_accept_a_change_that_keeps_the_values(change):
    adata = sc.tl.brd_rank(simulate_libraries(), "label", inference="map", copy=True)
    expected, observed = (
        np.sort([line.get_ydata() for line in sc.pl.brd_expression(data, genes="g150", show=False).lines])
        for data in (adata, change(adata))
    )
    np.testing.assert_allclose(observed, expected, atol=0.05)


def test_expression_rejects_merged_clusters():
    adata = sc.tl.brd_rank(simulate_counts(), "label", inference="map", copy=True)
    with pytest.raises(ValueError, match="their groups have changed"):
        sc.pl.brd_expression(relabel(adata, np.where(adata.obs["label"] == "c", "c", "ab")), "a")


@pytest.mark.parametrize("seed", range(5))
def test_samples_of_coinciding_groups_are_not_misclassified(seed):
    rng, group_indices = np.random.default_rng(seed), np.arange(36) // 3
    values = rng.normal(size=(36, 1000)) + rng.normal(size=(6, 1000))[group_indices // 2]
    pca = compute_sample_pca(values, pd.DataFrame({"within": "", "pair": ""}, range(36)))
    assert not find_misclassified_samples(pca, group_indices).any()

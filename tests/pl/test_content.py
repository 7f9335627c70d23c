"""Each plot shows the numbers that it claims to."""

from itertools import combinations

import numpy as np
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb
from matplotlib.transforms import Bbox
from scipy import stats
from scipy.spatial.distance import pdist

import brd_anndata as brd
from brd_anndata.pl._placement import LabelLayoutInput, place_labels_greedily, place_labels_in_row
from brd_anndata.pl._style import get_rank_style


def find_line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def get_row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_ranks_counts_the_genes(fitted):
    heights = [bar.get_height() for bar in sc.pl.brd_ranks(fitted, show=False).patches]
    assert heights == list(fitted.var["brd_rank_mode"].value_counts().sort_index()) == [380, 20]


@pytest.mark.parametrize(("group", "sign"), [("b", 1), ("a", -1)])
def test_volcano_shows_differences_of_means_and_t_tests(make_study, group, sign):
    adata = make_study()
    sc.tl.brd_rank(adata, "group", preset="paper", n_draws=400)
    x, y = find_line(sc.pl.brd_volcano(adata, group, show=False), "rank 2").get_data()
    a, b = adata.X[::2, :20], adata.X[1::2, :20]
    np.testing.assert_allclose(x, sign * (b.mean(axis=0) - a.mean(axis=0)))
    np.testing.assert_allclose(y, -np.log10(stats.ttest_ind(a, b).pvalue))


def test_volcano_marks_the_threshold_and_the_cutoff_of_significance(fitted):
    threshold = sc.get.brd_diagnostics(fitted)["effect_threshold"].item()
    right, left, bottom = (
        line for line in sc.pl.brd_volcano(fitted, show=False).lines if line.get_linestyle() == "--"
    )
    assert (left.get_xdata()[0], right.get_xdata()[0]) == (-threshold, threshold)
    assert f"{threshold:.3g}" in right.get_label()
    cutoff, table = 10 ** -bottom.get_ydata()[0], sc.get.brd_df(fitted)
    assert (table["pval"] <= cutoff).equals(table["pval_adj"] <= 0.05)
    assert cutoff == pytest.approx(0.05 * (table["pval_adj"] <= 0.05).mean())


def test_volcano_keeps_genes_whose_p_value_underflows(make_study):
    adata = make_study(n_samples=2000)
    sc.tl.brd_rank(adata, "group")
    ax = sc.pl.brd_volcano(adata, show=False)
    assert list(find_line(ax, "rank 2").get_ydata()) == [300] * 20
    assert "at most 300" in ax.get_ylabel()


@pytest.mark.parametrize("plot", [brd.pl.volcano, brd.pl.density])
def test_the_top_genes_are_named_and_never_collide_at_any_size(fitted, plot):
    ax = plot(fitted, n_genes=8, show=False)
    for size, dpi in [((4.8, 3.8), 100), ((3.5, 3), 200), ((9, 4), 72)]:
        ax.figure.set(size_inches=size, dpi=dpi)
        ax.figure.canvas.draw()
        shown = [text for text in ax.texts if text.get_visible()]
        assert [text.get_text() for text in shown] == sc.get.brd_genes(fitted)[:8]
        assert not any(a.overlaps(b) for a, b in combinations([t.get_window_extent() for t in shown], 2))


@pytest.mark.parametrize("place_labels", [place_labels_greedily, place_labels_in_row])
@given(st.lists(st.tuples(st.floats(0, 200), st.floats(0, 150), st.floats(8, 60)), min_size=1, max_size=30))
def test_labels_are_disjoint_and_within_bounds(place_labels, names):
    anchors, lengths = np.array(names)[:, :2], np.array(names)[:, 2]
    sizes = np.c_[lengths, np.full(len(names), 10)][:, :: 1 if place_labels is place_labels_greedily else -1]
    boxes = place_labels(LabelLayoutInput(np.array([[0, 0], [200, 150]]), anchors, sizes, anchors))
    placed = boxes[~np.isnan(boxes).any(axis=(1, 2))]
    assert len(placed)
    assert (placed > -1e-9).all()
    assert (placed < np.array([200, 150]) + 1e-9).all()
    assert not any(a.overlaps(b) for a, b in combinations([Bbox(box).padded(-1e-6) for box in placed], 2))


@pytest.mark.parametrize("options", [{}, {"model": "z"}, {"inference": "map"}])
def test_the_curve_predicts_the_histogram_of_the_unchanged_genes(make_study, options):
    adata = make_study(n_genes=20_000, shift=0)
    adata.X[1::2, :2000] += 4
    sc.tl.brd_rank(adata, "group", **options)
    ax = sc.pl.brd_density(adata, show=False)
    counts, edges, _ = ax.patches[0].get_data()
    unchanged = sc.get.brd_df(adata).set_index("names").loc[adata.var_names[2000:]]
    observed = np.histogram(unchanged["effect" if "model" in options else "estimate"], edges)[0]
    predicted = np.interp((edges[1:] + edges[:-1]) / 2, *find_line(ax, "rank 1, predicted").get_data())
    assert counts.sum() == 20_000
    assert np.abs(predicted - observed).sum() < 0.08 * observed.sum()


def test_the_curve_has_the_tails_of_a_t_distribution_with_few_samples(make_study):
    adata = make_study(n_samples=6, shift=0)
    # Equal standard errors leave only the uncertainty of the variance to widen the tails.
    for half in (adata.X[::2], adata.X[1::2]):
        half[:] = half.mean(axis=0) + np.array([[-1], [0], [1]])
    sc.tl.brd_rank(adata, "group", preset="paper", prior=brd.Prior((-20, 0.1), (-10, 0)), n_draws=100)
    ax = sc.pl.brd_density(adata, show=False)
    x, y = find_line(ax, "rank 1, predicted").get_data()
    width = np.diff(ax.patches[0].get_data().edges)[0]
    np.testing.assert_allclose(y, 400 * width * stats.t.pdf(x, 4, scale=np.sqrt(2 / 3)), rtol=0.03)


def test_genes_shows_effects_with_intervals(fitted):
    ax, best = sc.pl.brd_genes(fitted, n_genes=7, show=False), sc.get.brd_df(fitted).head(7)
    assert get_row_labels(ax) == list(best["names"])
    ends = np.array(ax.collections[0].get_segments())[..., 0].T
    np.testing.assert_allclose(ends, stats.norm.interval(0.95, best["effect"], best["effect_sd"]), atol=1e-4)


def test_genes_follows_direction_and_symbols(fitted):
    fitted.var["symbol"] = [None, *fitted.var_names[1:].str.upper()]
    ax = sc.pl.brd_genes(fitted, direction="up", gene_symbols="symbol", show=False)
    assert set(get_row_labels(ax)) == {"g0", *(f"G{i}" for i in range(1, 10))}


def test_against_the_rest_only_markers_are_named(make_study):
    adata = make_study()
    adata.obs.loc[(adata.obs["group"] == "a") & (adata.obs["three"] == "x"), "group"] = "c"
    sc.tl.brd_rank(adata, "group")
    assert set(get_row_labels(sc.pl.brd_genes(adata, "b", show=False))) == {f"g{i}" for i in range(10)}


def test_a_null_result_passes_no_gene_off_as_relevant(make_study):
    adata = make_study(shift=0)
    sc.tl.brd_rank(adata, "group")
    assert not sc.pl.brd_volcano(adata, show=False).texts
    mesh = sc.pl.brd_heatmap(adata, show=False).collections[0]
    assert np.abs(mesh.get_array()).max() < 0.3 * mesh.get_clim()[1]
    assert len(find_line(sc.pl.brd_genes(adata, show=False), "not\nrelevant").get_xdata()) == 15


def test_trace_has_four_chains_that_find_two_clusters(fitted):
    sc.tl.brd_rank(fitted, "group", inference="mcmc")
    above, below = sc.pl.brd_trace(fitted, show=False).child_axes
    assert len({chain.get_linestyle() for chain in above.lines}) == 4
    assert [np.median(chain.get_ydata()).round() for chain in below.lines] == [2] * 4


def test_enrichment_takes_a_plain_chart(gene_sets):
    listed, background = [f"g{i}" for i in (*range(15), *range(20, 25))], [f"g{i}" for i in range(400)]
    chart = brd.enrich(listed, gene_sets, background=background, max_ease=1)
    ax = sc.pl.brd_enrichment(chart, show=False)
    assert get_row_labels(ax) == ["set0", "set1"]
    expected = -np.log10(stats.hypergeom.sf([13, 3], 400, 20, 19))
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], expected)
    assert [bar.get_facecolor() == (1, 1, 1, 1) for bar in ax.patches] == list(chart["Benjamini"] > 0.05)


def test_ranks_differ_in_lightness_colour_and_shape():
    max_rank = 8
    styles = [get_rank_style(rank) for rank in range(1, max_rank + 1)]
    lightness = [np.dot(to_rgb(style.color), [0.3, 0.59, 0.11]) for style in styles]
    assert (np.diff(lightness) < -0.02).all()
    assert pdist([to_rgb(style.color) for style in styles[:6]]).min() > 0.45
    assert len({style.marker for style in styles}) == max_rank


def test_the_curve_predicts_the_histogram_of_a_joint_contrast(make_study):
    adata = make_study(n_genes=10_000, shift=0)
    sc.tl.brd_rank(adata, design="~ three", contrasts="three", inference="map")
    ax = sc.pl.brd_density(adata, show=False)
    counts, edges, _ = ax.patches[0].get_data()
    predicted = np.interp((edges[1:] + edges[:-1]) / 2, *find_line(ax, "rank 1, predicted").get_data())
    assert edges[0] == 0
    assert np.abs(predicted - counts).sum() < 0.1 * counts.sum()
    with pytest.raises(ValueError, match="joint contrast has no sign"):
        sc.get.brd_genes(adata, direction="up")

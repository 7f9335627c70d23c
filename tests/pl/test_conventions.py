"""Behaviour that all plots share."""

import io
import warnings
from xml.etree import ElementTree

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import brd_anndata as brd

PLOTS = {name: getattr(brd.pl, name) for name in brd.pl.__all__ if name not in ("samples", "scatter")}
PANEL_PLOTS = [plot for name, plot in PLOTS.items() if name not in ("heatmap", "gene_sets")]
STORED_PLOTS = [plot for name, plot in PLOTS.items() if name != "expression"]
FITS = {
    "z": ({"groupby": "group", "model": "z"}, 1),
    "paper": ({"groupby": "group", "preset": "paper", "n_draws": 200}, 1),
    "map": ({"groupby": "group", "inference": "map"}, 1),
    "slope": ({"groupby": "dose", "continuous": True}, 1),
    "within": ({"groupby": "group", "within": "three"}, 3),
    "joint": ({"design": "~ group + three", "contrasts": ["three", "group"], "inference": "map"}, 2),
    "null": ({"groupby": "three", "groups": ["x", "y"]}, 2),
}


def render_pixels(axes):
    figure = np.ravel(axes)[0].figure
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())


def get_figure_text(ax):
    """The text of the figure as it is finally drawn."""
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.BytesIO(), format="svg")
    return {text.text for text in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")}


def enrich_quietly(adata, gene_sets):
    with warnings.catch_warnings(action="ignore"):
        sc.tl.brd_enrich(adata, gene_sets)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("options", "n_panels"), FITS.values(), ids=FITS)
def test_every_kind_of_fit_gets_a_panel_for_each_contrast(make_study, gene_sets, options, n_panels):
    adata = make_study()
    sc.tl.brd_rank(adata, **options)
    enrich_quietly(adata, gene_sets)
    for plot in (sc.pl.brd_heatmap, sc.pl.brd_samples):
        plot(adata, show=False).figure.draw_without_rendering()
    for plot in PANEL_PLOTS:
        axes = np.ravel(plot(adata, show=False))
        axes[0].figure.draw_without_rendering()
        assert len(axes) == n_panels
        for ax, name in zip(axes, sc.get.brd_diagnostics(adata).index, strict=True):
            assert ax.get_title().startswith(name)


@pytest.mark.parametrize("model", ["full", "z"])
def test_a_contrast_without_information_shows_a_message(make_study, model):
    adata = make_study()
    adata.X[:] = 0.5
    sc.tl.brd_rank(adata, "group", model=model)
    for plot in (sc.pl.brd_volcano, sc.pl.brd_density, sc.pl.brd_trace):
        assert "No gene varies" in get_figure_text(plot(adata, show=False))
    assert "No gene to show" in get_figure_text(sc.pl.brd_genes(adata, show=False))
    assert "400" in get_figure_text(sc.pl.brd_ranks(adata, show=False))


@pytest.mark.filterwarnings("ignore:.*zarr")
def test_a_saved_result_gives_the_same_picture_without_its_data(fitted, gene_sets, tmp_path):
    sc.tl.brd_gene_sets(fitted, gene_sets)
    adata_without_matrix = ad.AnnData(var=fitted.var, uns=fitted.uns)
    adata_without_matrix.write_h5ad(tmp_path / "a.h5ad")
    adata_without_matrix.write_zarr(tmp_path / "a.zarr")
    loaded = ad.read_h5ad(tmp_path / "a.h5ad"), ad.read_zarr(tmp_path / "a.zarr")
    for plot in STORED_PLOTS:
        expected = render_pixels(plot(fitted, show=False))
        assert all(np.array_equal(render_pixels(plot(adata, show=False)), expected) for adata in loaded)
        plt.close("all")


def test_names_stay_text(make_study):
    adata, names = make_study(n_samples=12), ["$x_1$", r"$\nonsense$", "<b>", "=A1", "_hidden"]
    adata.obs_names = [*names, *adata.obs_names[5:]]
    adata.var_names = [*names, *adata.var_names[5:]]
    adata.obs["group"] = adata.obs["group"].map({"a": "$a$", "b": r"$\b$"})
    sc.tl.brd_rank(adata, "group", reference="$a$")
    sc.tl.brd_enrich(adata, {r"$\term$": names}, annotated_only=False)
    for plot in (sc.pl.brd_volcano, sc.pl.brd_density, sc.pl.brd_genes, sc.pl.brd_expression):
        assert {*names, r"$\b$ vs $a$"} <= get_figure_text(plot(adata, genes=names, show=False))
    assert {*names, r"$\b$"} <= get_figure_text(sc.pl.brd_heatmap(adata, genes=names, show=False))
    assert {*names, "$a$", r"$\b$"} <= get_figure_text(sc.pl.brd_samples(adata, show=False))
    assert {r"$\term$", r"$\b$"} <= get_figure_text(sc.pl.brd_enrichment(adata, show=False))


def test_ax_show_and_autosave(fitted, monkeypatch, tmp_path):
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(True))
    ax = plt.subplots()[1]
    assert sc.pl.brd_ranks(fitted, ax=ax, show=False) is ax
    assert (len(plt.get_fignums()), shown) == (1, [])
    assert sc.pl.brd_ranks(fitted) is None
    assert shown == [True]
    monkeypatch.setattr(sc.settings, "figdir", tmp_path / "figures")
    monkeypatch.setattr(sc.settings, "autosave", True)
    sc.pl.brd_ranks(fitted)
    assert (tmp_path / "figures" / "brd_ranks.pdf").read_bytes().startswith(b"%PDF")
    assert shown == [True]


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        ("volcano", {"group": "c"}, "'c' is not a group"),
        ("volcano", {"group": []}, "group is empty"),
        ("volcano", {"n_genes": -1}, "n_genes=-1"),
        ("density", {"direction": "left"}, "direction='left'"),
        ("genes", {"genes": ["g1", "TP53"]}, "no gene 'TP53'"),
        ("genes", {"gene_symbols": "symbol"}, "not among the columns"),
        ("ranks", {"key": "other"}, "contains no BRD result"),
        ("trace", {"group": ["a", "b"], "ax": plt.Figure().add_subplot()}, "`ax` is 1"),
        ("enrichment", {"group": "a"}, "no enrichment for 'a'"),
    ],
)
def test_bad_input_is_named_and_leaves_no_figure(fitted, plot, options, message):
    with pytest.raises((ValueError, KeyError), match=message):
        getattr(brd.pl, plot)(fitted, **options)
    assert not plt.get_fignums()


def test_too_many_panels_are_rejected(make_study):
    adata = make_study(n_samples=122, n_genes=30)
    adata.obs["many"] = [str(index % 61) for index in range(122)]
    sc.tl.brd_rank(adata, "many", inference="map")
    with pytest.raises(ValueError, match="61 contrasts, and the limit for a figure is 60"):
        sc.pl.brd_ranks(adata)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", ["full", "z"])
def test_a_fit_from_elsewhere_works_in_every_getter_and_plot(gene_sets, model):
    estimates = pd.Series(np.random.default_rng(0).normal(size=400), [f"g{i}" for i in range(400)])
    estimates[:20] += 15
    estimates["g399"] = np.nan
    fit = (
        brd.fit_z(estimates, inference="map")
        if model == "z"
        else brd.fit_effects(estimates, np.ones(400), inference="map")
    )
    adata = fit.to_anndata("treated")
    assert set(sc.get.brd_genes(adata)[:20]) == set(gene_sets["set0"])
    assert sc.get.brd_df(adata)["names"].iloc[-1] == "g399"
    assert len(sc.get.brd_background(adata)) == 399
    assert list(sc.get.brd_diagnostics(adata).index) == ["treated"]
    enrich_quietly(adata, gene_sets)
    for plot in set(STORED_PLOTS) - {brd.pl.gene_sets}:
        assert "treated" in get_figure_text(plot(adata, show=False))
    for function in (sc.get.brd_samples, sc.pl.brd_samples, sc.pl.brd_expression):
        with pytest.raises(ValueError, match="brd_rank"):
            function(adata)

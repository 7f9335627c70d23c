"""The numbers in report.html, and what it reveals of the samples."""

import json
import re
from base64 import b64decode
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from simulated import make_adata, simulate_bulk, simulate_counts, simulate_microarray

import brd_anndata as brd
from brd_anndata._pipeline import samples
from brd_anndata._report import format_digits, gene_table

STORED_RESULTS = Path(__file__).parents[1] / "results"


@pytest.fixture(autouse=True)
def _skip_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("brd_anndata._report.figures._save_plots", lambda *_: {})


def write_report(adata, **options):
    return brd.io.write_report(adata, "out", overwrite=True, **options).read_text(encoding="utf-8")


def read_json(html, element_id):
    return json.loads(re.search(f'id="{element_id}">(.*?)</script>', html)[1])


def decode_floats(text):
    return np.frombuffer(b64decode(text), "<f4")


def read_embedded_genes(html):
    data = read_json(html, "gene-data")
    indices = [decode_floats(contrast["columns"]["gene"]).astype(int) for contrast in data["contrasts"]]
    return [[data["genes"][index] for index in contrast_indices] for contrast_indices in indices]


@pytest.mark.parametrize(("reference", "direction"), [("a", "▲ up"), ("b", "▼ down")])
def test_short_list_has_direction_fold_change_interval_means_and_p(parse_page, reference, direction):
    adata = simulate_bulk()
    sc.tl.brd_rank(adata, "label", reference=reference, inference="map")
    write_report(adata)
    table = sc.get.brd_df(adata)
    gene = table[(table["effect"] > 0) == (reference == "a")].iloc[0]
    size, low, high = (
        format_digits(2 ** (abs(gene["effect"]) + z * gene["effect_sd"])) for z in (0, -1.959964, 1.959964)
    )
    means = f"{format_digits(gene['mean_group'])} {format_digits(gene['mean_reference'])}"
    assert (
        f"{gene['names']} {direction} {size}× ({low} to {high}) {means} {gene['pval_adj']:.2g}"
        in parse_page().text
    )


def test_z_model_shows_the_estimate_and_not_the_score(parse_page):
    adata = simulate_microarray()
    sc.tl.brd_rank(adata, "label", model="z", inference="map")
    write_report(adata)
    gene = sc.get.brd_df(adata).iloc[0]
    assert f"{gene['names']} ▲ up {format_digits(gene['estimate'])} (" in parse_page().text


@pytest.mark.parametrize(
    ("value", "expected"),
    [(0, "0"), (2, "2.00"), (-0.01234, "-0.0123"), (123.4, "123"), (999.7, "1,000"), (20456, "20,500")],
)
def test_format_digits(value, expected):
    assert format_digits(value) == expected


def test_sample_values_are_those_of_the_listed_genes_and_compared_samples():
    adata = simulate_microarray((5, 5, 5))
    sc.tl.brd_rank(adata, "label", groups="b", reference="a", inference="map")
    (points,) = read_json(write_report(adata), "sample-data")
    assert adata.var_names[points["genes"]].tolist() == sc.get.brd_genes(adata)
    assert points["names"] == adata.obs_names[:10].tolist()
    np.testing.assert_allclose(
        decode_floats(points["values"]), adata.X[:10, points["genes"]].T.ravel(), rtol=1e-6
    )
    assert read_json(write_report(adata, max_figures=0), "sample-data") == [None]


def test_empty_list_reveals_no_sample_values(monkeypatch):
    adata = simulate_microarray()[:, 20:].copy()
    sc.tl.brd_rank(adata, "label", inference="map")
    plot_names = []
    monkeypatch.setattr(
        "brd_anndata._report.figures._save_plots", lambda plots, *_: plot_names.extend(plots) or {}
    )
    assert read_json(write_report(adata), "sample-data") == [None]
    assert "volcano" in plot_names
    assert "expression" not in plot_names


def test_many_cells_are_subsampled_in_each_group():
    adata = simulate_counts((600, 40, 500))
    sc.tl.brd_rank(adata, "label", groups="b", inference="map")
    (points,) = read_json(write_report(adata), "sample-data")
    assert (np.bincount(points["codes"]).tolist(), points["totalCount"]) == ([150, 40], 1140)
    assert (adata.obs["label"][points["names"]] == "b").tolist() == [code == 1 for code in points["codes"]]


def test_matrix_is_preprocessed_once(monkeypatch):
    adata, calls, prepare_data = simulate_microarray((5, 5, 5)), [], samples.prepare_data
    sc.tl.brd_rank(adata, "label", inference="map")
    monkeypatch.setattr(samples, "prepare_data", lambda *args: calls.append(args) or prepare_data(*args))
    write_report(adata)
    assert len(calls) == 1


def test_table_has_tested_genes_up_to_the_limit_and_then_significant_ones(monkeypatch, parse_page):
    adata = simulate_microarray()
    adata.X[:, 10:100] += np.outer(adata.obs["label"] == "b", np.full(90, 1.5))
    adata.X[:, -1] = 1
    sc.tl.brd_rank(adata, "label", inference="map")
    table = sc.get.brd_df(adata).query("se > 0")
    significant = table["names"][table["pval_adj"] <= 0.05].tolist()
    assert len(table) == 399 > len(significant) > 60
    for limit, expected in ((399, table["names"].tolist()), (398, significant), (60, significant[:60])):
        monkeypatch.setattr(gene_table, "MAX_TABLE_ROWS", limit)
        assert read_embedded_genes(write_report(adata, max_figures=0)) == [expected]
        assert ("only the significant genes" in parse_page().text) == (limit < 399)
    assert "at most 60 of each contrast" in parse_page().text


@pytest.mark.parametrize("groups", [["b"], ["b", "c"]])
def test_within_reports_sharing_and_its_counts(parse_page, groups):
    labels, sites = np.tile(np.repeat(["a", "b", "c"], 5), 2), np.repeat(["pattern", "south"], 15)
    values = np.random.default_rng(0).normal(8, 0.3, (30, 400))
    values[labels != "a", :7] += 5
    values[(labels == "b") & (sites == "south"), 7:10] += 5
    adata = make_adata(values, label=labels, site=sites)
    sc.tl.brd_rank(adata, "label", groups=groups, reference="a", within="site", inference="map")
    write_report(adata, max_figures=0)
    text = parse_page().text.replace(" ", "")
    assert "Undecidedb7300" + "c7000" * (len(groups) > 1) in text
    assert re.search(r"specificeffects.*?g[789]south:b", text)
    assert (
        pd.read_csv("out/sharing.tsv", sep="\t")["gene"].tolist() == sc.get.brd_sharing(adata).index.tolist()
    )


@pytest.mark.parametrize(
    ("enriched", "expected_group"), [(["north: a"], "b"), (["north: a", "south: a"], "a")]
)
def test_sharing_compares_all_levels_in_one_orientation(enriched, expected_group):
    labels, sites = np.tile(np.repeat(["a", "b"], 5), 2), np.repeat(["north", "south"], 10)
    values = np.random.default_rng(0).normal(8, 0.3, (20, 400))
    values[labels == "b", :7] += 5
    adata = make_adata(values, label=labels, site=sites)
    sc.tl.brd_rank(adata, "label", within="site", inference="map")
    sc.tl.brd_enrich(adata, {"set": adata.var_names[:10].tolist()}, groups=enriched, annotated_only=False)
    write_report(adata, max_figures=0)
    table = pd.read_csv("out/sharing.tsv", sep="\t")
    assert list(table)[-2:] == [f"north: {expected_group}", f"south: {expected_group}"]
    assert table["pattern"].tolist() == ["shared"] * 7


def test_methods_state_the_threshold_or_min_effect(parse_page):
    adata = simulate_microarray()
    sc.tl.brd_rank(adata, "label", inference="map")
    write_report(adata, max_figures=0)
    threshold = sc.get.brd_diagnostics(adata)["effect_threshold"].item()
    assert f"a threshold of {threshold:#.3g}: three times the root mean square" in parse_page().text
    assert "log-linear" not in parse_page().text
    sc.tl.brd_rank(adata, "label", min_effect=1.5, inference="map")
    write_report(adata, max_figures=0)
    assert "an absolute effect above 1.5" in parse_page().text
    assert "three times" not in parse_page().text


@pytest.mark.parametrize(
    ("simulate", "options", "expected"),
    [
        (simulate_bulk, {}, ["negative binomial"]),
        (simulate_counts, {}, ["quasi-Poisson"]),
        (simulate_counts, {"sample_key": "donor"}, ["negative binomial", "exceed that of the cells"]),
    ],
)
def test_methods_name_the_count_model(parse_page, simulate, options, expected):
    adata = simulate()
    sc.tl.brd_rank(adata, "label", inference="map", **options)
    write_report(adata, max_figures=0)
    phrases = ["negative binomial", "quasi-Poisson", "exceed that of the cells"]
    assert [phrase for phrase in phrases if phrase in parse_page().text] == expected


@pytest.mark.parametrize("name", ["format_1", "format_1_designs", "format_2"])
def test_methods_of_stored_results_keep_their_release_rules(parse_page, name):
    adata = ad.read_h5ad(STORED_RESULTS / f"{name}.h5ad")
    for key in brd._results.find_result_keys(adata):
        write_report(adata, key=key, max_figures=0)
        text = parse_page().text
        assert "a most probable rank above 1" in text
        assert not re.search(r"log-linear|threshold|\bnan\b|None", text)


@pytest.mark.parametrize(("inference", "expected"), [("map", "Not sampled"), ("mcmc", "Sampled: R-hat")])
def test_diagnostics_say_whether_the_contrast_was_sampled(parse_page, inference, expected):
    adata = simulate_microarray()
    sc.tl.brd_rank(adata, "label", inference=inference)
    write_report(adata, max_figures=0)
    assert expected in parse_page().text
    assert ("Markov chain" in parse_page().text) == (inference == "mcmc")

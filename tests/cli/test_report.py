"""The content of the summary and the report, from the command line and from Python."""

import re
from pathlib import Path

import anndata as ad
import h5py
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from simulated import make_adata, simulate_counts, simulate_microarray

import brd_anndata as brd
from brd_anndata._report import Provenance, format_probability

CONTRAST_PLOTS = {"volcano", "genes", "ranks", "density"}
FORMAT_1_FILE = next(Path(__file__).parents[1].rglob("format_1.h5ad"))


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_files(directory):
    paths = filter(Path.is_file, Path(directory).rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def test_python_writes_the_files_of_the_command(run_brd, parse_page, monkeypatch):
    adata = simulate_microarray((6, 6, 6))
    adata.write_h5ad("x.h5ad")
    run_brd("rank x.h5ad --groupby label --inference map --max-figures 1 --min-rank 2 --out out")
    sc.tl.brd_rank(adata, "label", inference="map")
    with mpl.rc_context({"font.size": 20}), sc.settings.override(autosave=True):
        path = brd.io.write_report(adata, "python", title="x.h5ad", min_rank=2, max_figures=1)

    assert path == Path("python/report.html")
    assert {path.name for path in Path().iterdir()} == {"x.h5ad", "out", "python"}
    actual, expected = read_files("python"), read_files("out")
    assert actual.keys() == expected.keys()
    assert {name for name in expected if actual[name] != expected[name]} <= {"result.h5ad"}
    assert set(parse_page().plots) == CONTRAST_PLOTS | {"samples", "heatmap", "expression"}


def test_result_file_has_no_sample_values_and_still_reports(parse_page):
    adata = simulate_microarray((6, 6))
    sc.tl.brd_rank(adata, "label", inference="map")
    brd.io.write_report(adata, "first", title="My study", max_figures=0)
    arrays = []
    with h5py.File("first/result.h5ad") as file:
        file.visititems(lambda _, item: arrays.append(item[()]) if isinstance(item, h5py.Dataset) else None)
    numbers = np.concatenate([np.ravel(array) for array in arrays if np.asarray(array).dtype.kind == "f"])
    assert np.isin(adata.X.astype("f4"), numbers.astype("f4")).mean() < 0.01

    brd.io.write_report(ad.read_h5ad("first/result.h5ad"), "out")
    page = parse_page()
    assert set(page.plots) == CONTRAST_PLOTS
    assert "My study" in page.text
    assert "the fitted matrix was not available" in page.text
    assert Path("out/genes.tsv").read_bytes() == Path("first/genes.tsv").read_bytes()


def test_gene_annotations_of_any_type_are_saved():
    adata = simulate_microarray()
    symbols = [None, *adata.var_names[1:].str.upper()]
    adata.var["symbol"] = pd.Series(symbols, adata.var_names, object)
    adata.var["mixed"], adata.var["date"] = [1, "X"] * 200, pd.Timestamp("2020-01-01")
    sc.tl.brd_rank(adata, "label", inference="map")
    brd.io.write_report(adata, "out", gene_symbols="symbol", max_figures=0)
    saved = ad.read_h5ad("out/result.h5ad")
    assert list(saved.var["mixed"][:2]) == ["1", "X"]
    assert set(sc.get.brd_genes(saved, gene_symbols="symbol")) >= {"g0", *symbols[1:10]}


@pytest.mark.filterwarnings("ignore:.*zarr")
def test_lazily_read_result_is_reported():
    adata = simulate_microarray()
    sc.tl.brd_rank(adata, "label", inference="map")
    adata.write_zarr("x.zarr")
    brd.io.write_report(adata, "memory", max_figures=0)
    brd.io.write_report(ad.experimental.read_lazy("x.zarr"), "lazy", max_figures=0)
    assert read_files("lazy")["report.html"] == read_files("memory")["report.html"]


def test_format_1_result_is_reported(parse_page):
    adata = ad.read_h5ad(FORMAT_1_FILE)
    adata.uns["brd_origin"] = {"source": "old.csv", "notes": ["An old warning."]}
    brd.io.write_report(adata, "out", max_figures=1)
    page = parse_page()
    assert set(page.plots) >= CONTRAST_PLOTS
    assert all(text in page.text for text in ("old.csv", "An old warning.", "brd-anndata 0.1.0"))
    assert not re.search(r"\bnan\b|cells which express|total of ten", page.text)
    pd.testing.assert_frame_equal(sc.get.brd_df(ad.read_h5ad("out/result.h5ad")), sc.get.brd_df(adata))


def test_write_report_replaces_files_only_with_overwrite():
    adata = simulate_microarray()
    sc.tl.brd_rank(adata, "label", inference="map")
    brd.io.write_report(adata, "out", title="first", max_figures=0)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        brd.io.write_report(adata, "out", title="second", max_figures=0)
    assert "<h1>first" in Path("out/report.html").read_text(encoding="utf-8")
    brd.io.write_report(adata, "out", title="second", max_figures=0, overwrite=True)
    assert "<h1>second" in Path("out/report.html").read_text(encoding="utf-8")
    assert Provenance.read(adata, "unchanged").source == "unchanged"


def test_stored_warnings_are_in_every_summary_and_report(run_brd, study, parse_page):
    study.obs.loc["s3", "age"] = np.nan
    study.write_h5ad("x.h5ad")
    with pytest.warns(UserWarning, match="missing") as caught:
        sc.tl.brd_rank(study, "group", covariates="age", inference="map")
    brd.io.write_report(study, "python", max_figures=0)
    assert parse_page("python/report.html").text.count(str(caught[0].message)) == 1

    result = run_brd("rank x.h5ad --groupby group --covariates age --inference map --out out --max-figures 0")
    (warning,) = (
        line.removeprefix("warning: ") for line in result.stderr.splitlines() if "warning: " in line
    )
    later = run_brd("enrich out --gene-sets sets.gmt --out later --max-figures 0")
    for summary, path in ((result, "out/report.html"), (later, "later/report.html")):
        assert summary.stdout.splitlines().count(f"Note: {warning}") == 1
        assert parse_page(path).text.count(warning) == 1


@pytest.mark.parametrize(
    ("options", "reason"),
    [("--direction down", "are up, and none is down"), ("--min-rank 9", "relevant genes are below rank 9")],
)
def test_empty_selection_has_a_reason(run_rank, parse_page, options, reason):
    assert reason in run_rank(f"--out out {options}").stdout
    assert reason in parse_page().text


def test_empty_list_with_significant_genes_has_a_reason(run_brd, parse_page):
    rng = np.random.default_rng(0)
    values = rng.normal(8, 0.4, (20, 400))
    values[10:] += rng.normal(0, 0.3, 400)
    make_adata(values, label=np.repeat(["a", "b"], 10)).write_h5ad("x.h5ad")
    result = run_brd("rank x.h5ad --preset paper --inference map --out out --max-figures 0")
    table = pd.read_csv("out/genes.tsv", sep="\t")
    assert not table["relevant"].any()
    reason = f"{(table['pval_adj'] <= 0.05).sum()} genes have pval_adj <= 0.05, but all have rank 1"
    assert reason in result.stdout
    assert reason in parse_page().text


def test_report_uses_the_list_of_the_stored_enrichment(study, parse_page):
    sc.tl.brd_rank(study, "group", inference="map")
    with pytest.warns(UserWarning, match="no genes"):
        sc.tl.brd_enrich(study, "sets.gmt", direction="down")
    brd.io.write_report(study, "out", max_figures=0)
    assert Path("out/david/treated.txt").read_text() == ""
    assert "Enrichment of the relevant genes" in parse_page().text
    brd.io.write_report(study, "out", direction="up", max_figures=0, overwrite=True)
    assert "Enrichment of another selection" in parse_page().text


def test_methods_paragraph_states_design_scale_version_and_citation(study, parse_page):
    study.obs["patient"] = study.obs["patient"].astype("category")
    sc.tl.brd_rank(study, "group", covariates=["patient", "age"], inference="map")
    sc.tl.brd_enrich(study, "sets.gmt", min_size=5, max_size=100)
    brd.io.write_report(study, "out", max_figures=0)
    methods = parse_page().text.partition("Genes were ranked by")[2].partition("How to read")[0]
    expected_phrases = [
        f"brd-anndata {brd.__version__}",
        "300 genes in 12 samples, compared by group, adjusted for patient and age (as a number).",
        study.uns["brd"]["params"]["scale"],
        "posterior mode",
        "Gene sets with 5 to 100 tested genes",
        "Shahbaba B, Johnson WO",
    ]
    assert [phrase for phrase in expected_phrases if phrase not in methods] == []


@pytest.mark.parametrize("options", ["", "--sample-key donor"])
def test_summary_of_cells_counts_genes_and_mentions_no_bulk_libraries(run_brd, parse_page, options):
    simulate_counts().write_h5ad("x.h5ad")
    result = run_brd(
        f"rank x.h5ad --groupby label --groups b --inference map --out out --max-figures 0 {options}"
    )
    assert not re.search(r"\bbulk|[Cc]luster", result.stdout + parse_page().text)
    (row,) = (line for line in result.stdout.splitlines() if line.startswith("b vs rest"))
    table, diagnostics = (pd.read_csv(f"out/{name}.tsv", sep="\t") for name in ("genes", "diagnostics"))
    significant_count, threshold = (table["pval_adj"] <= 0.05).sum(), diagnostics["effect_threshold"].item()
    expected = [significant_count, table["relevant"].sum(), threshold, table["listed"].sum()]
    assert list(map(float, row.split()[3:7])) == pytest.approx(expected, rel=0.005)


def test_underflowed_pvalue_is_printed_as_a_bound(parse_page):
    adata = simulate_microarray((400, 400), n_genes=100)
    sc.tl.brd_rank(adata, "label", inference="map")
    assert sc.get.brd_df(adata)["pval_adj"].min() == 0
    brd.io.write_report(adata, "out", max_figures=0)
    assert "<1e-300" in parse_page().text
    assert "<td>0</td>" not in Path("out/report.html").read_text(encoding="utf-8")
    assert list(map(format_probability, (0.0123, 1e-299, np.nan))) == ["0.012", "1e-299", "–"]

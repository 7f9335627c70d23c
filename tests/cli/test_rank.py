import csv
import re
import subprocess
import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from simulated import SPIKED_GENES, simulate_counts

from brd_anndata import Prior, tl


def read_list(path="out/david/treated.txt"):
    return set(Path(path).read_text(encoding="utf-8").splitlines())


def test_demo_prints_known_markers_and_writes_nothing(run_brd):
    lines = {
        line.split(" vs rest")[0]: line for line in run_brd("demo").stdout.splitlines() if " vs rest" in line
    }
    assert len(lines) == 10
    assert "CD79A" in lines["CD19+ B"]
    assert "GNLY" in lines["CD56+ NK"]
    assert not list(Path().iterdir())


def test_demo_writes_the_report(run_brd, parse_page):
    run_brd("demo --out out --max-figures 1")
    page = parse_page()
    assert page.text.count("Of 765 genes tested") == 10
    assert set(page.plots) - {"trace"} == {"heatmap", "expression", "volcano", "genes", "ranks", "density"}
    assert "Only the 1 of 10" in page.text


def test_the_leukemia_study_gives_the_complete_report(run_brd, data_dir, parse_page):
    files = [data_dir / name for name in ("Leukemia_collapsed_symbols.gct", "Leukemia.cls", "c2.symbols.gmt")]
    result = run_brd("rank", files[0], "--labels", files[1], "--gene-sets", files[2], "--out", "out")
    page = parse_page()
    assert "AML vs ALL" in result.stdout
    assert page.tags.count("img") == len(list(Path("out/figures").glob("*.png"))) >= 8
    assert all(link.startswith(("data:image/png", "#")) for link in page.links)
    assert "TCL1A" in page.text
    assert "SIG_BCR_Signaling_Pathway" in page.text
    assert "gene names into dates" in page.text
    assert str(data_dir) not in page.text
    assert {"TCL1A", "DNTT", "CD24"} <= read_list("out/david/AML.txt")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--inference mcmc", {"inference": "mcmc"}),
        ("--reference treated --model z --seed 3", {"reference": "treated", "model": "z", "rng": 3}),
        (
            "--groups control --preset paper --inference mcmc --n-draws 100",
            {"groups": "control", "preset": "paper", "inference": "mcmc", "n_draws": 100},
        ),
        (
            "--covariates age --n-factors 1 --transform log",
            {"covariates": "age", "n_factors": 1, "transform": "log"},
        ),
        ("--log-variance -2 3 --log-concentration -4 0", {"prior": Prior((-2, 3), (-4, 0))}),
        (
            "--groupby age --continuous",
            {"groupby": "age", "continuous": True},
        ),
    ],
)
def test_genes_tsv_equals_brd_df(run_rank, study, flags, options):
    run_rank(f"--out out {flags}")
    sc.tl.brd_rank(study, **{"groupby": "group", "inference": "map"} | options)
    expected = sc.get.brd_df(study)
    pd.testing.assert_frame_equal(pd.read_csv("out/genes.tsv", sep="\t"), expected)
    pd.testing.assert_frame_equal(sc.get.brd_df(ad.read_h5ad("out/result.h5ad")), expected)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--sample-key donor", {"sample_key": "donor"}),
        ("--layer reversed", {"layer": "reversed"}),
        ("--no-use-raw", {"use_raw": False}),
        ("--mask-var selected", {"mask_var": "selected"}),
    ],
)
def test_matrix_options_change_the_table_as_in_python(run_brd, flags, options):
    adata = simulate_counts((60, 60))
    adata.var["selected"] = np.arange(adata.n_vars) < 200
    adata.layers["reversed"] = adata.X[::-1].copy()
    adata.raw = adata.copy()
    adata = adata[:, 5:].copy()
    adata.write_h5ad("x.h5ad")
    run_brd(f"rank x.h5ad --groupby label --inference map --out out --max-figures 0 {flags}")
    default, expected = (
        sc.get.brd_df(sc.tl.brd_rank(adata, "label", inference="map", copy=True, **arguments))
        for arguments in ({}, options)
    )
    assert not expected.equals(default)
    pd.testing.assert_frame_equal(pd.read_csv("out/genes.tsv", sep="\t"), expected)


def test_workbook_sheet_and_encoding(run_brd, study):
    with pd.ExcelWriter("x.xlsx") as workbook:
        study.to_df().T.iloc[::-1].set_axis(study.var_names).to_excel(workbook, sheet_name="reversed")
        study.to_df().T.to_excel(workbook, sheet_name="values")
    study.obs["group"].replace("treated", "traité").to_csv("s.csv", index_label="sample", encoding="cp1252")
    command = "rank x.xlsx --labels s.csv --sheet values --inference map --out out --max-figures 0"
    run_brd(command, error="--encoding")
    run_brd(f"{command} --encoding cp1252")
    assert read_list("out/david/traité.txt") == set(SPIKED_GENES)


def test_directory_of_counts_that_also_contains_the_output(run_brd, study):
    Path("counts").mkdir()
    for sample, values in (2 ** study.to_df()).astype(int).iterrows():
        values.to_csv(f"counts/{sample}.txt", sep="\t", header=False)
    command = "rank counts --labels s.csv --groupby group --inference map --max-figures 0 --out counts/out"
    for options in ("", "--overwrite"):
        run_brd(f"{command} {options}")
        assert read_list("counts/out/david/treated.txt") == set(SPIKED_GENES)


def test_column_types_can_be_overridden(run_rank, study):
    study.obs.assign(batch=study.obs["patient"] + 0.5).to_csv("s.csv", index_label="sample")
    assert "adjusted for patient." in run_rank("--covariates patient").stdout
    assert "patient (as a number)" in run_rank("--covariates patient --numeric patient").stdout
    assert "batch (as a number)" in run_rank("--covariates batch").stdout
    assert "adjusted for batch." in run_rank("--covariates batch --categorical batch").stdout
    run_rank("--numeric group", error="--numeric 'group' contains a value that is not a number")


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("store", ["h5ad", "zarr"])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_stores_are_backed(run_brd, study, monkeypatch, store, layout):
    study.X = layout(study.X)
    study.var["symbol"] = study.var_names.str.upper()
    study.raw = study
    getattr(study[:, 5:].copy(), f"write_{store}")(f"x.{store}")
    matrices, fit = [], tl.rank
    monkeypatch.setattr(
        tl, "rank", lambda adata, *a, **k: (matrices.append(adata.raw.X), fit(adata, *a, **k))
    )
    run_brd(f"rank x.{store} --groupby group --gene-symbols symbol --out out --max-figures 0")
    assert not isinstance(matrices[0], np.ndarray | sparse.spmatrix | sparse.sparray)
    assert read_list() == set(map(str.upper, SPIKED_GENES))
    assert "set0" in run_brd("enrich out --gene-sets sets.gmt --gene-symbols symbol").stdout


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("store", ["h5ad", "zarr"])
def test_stores_in_the_layout_of_anndata_0_14(run_brd, study, store):
    study.layers["log/2"] = study.X
    study.X = study.X[:, ::-1].copy()
    getattr(study, f"write_{store}")(f"x.{store}", compat="0.14")
    run_brd(f"rank x.{store} --groupby group --layer log/2 --inference map --out out --max-figures 0")
    assert read_list() == set(SPIKED_GENES)


def test_names_stay_text_everywhere(run_brd, study, parse_page):
    names = ["<b>", "=A1", "$x_1$", "../a", "@SUM(1)", "<script>alert(1)</script>", "{{ 7 * 7 }}"]
    study.var_names = [*names, *study.var_names[7:]]
    table = study.to_df().T.assign(**{"Gene/Title": "text"})
    table.to_csv("<i>.csv", index_label="ID/Probe")
    study.obs["group"].map({"control": "=1+1", "treated": "../<b>$x$"}).to_csv("s.csv", index_label="sample")
    Path("sets.gmt").write_text("\t".join(["=<b>term", "", *names]))
    before = set(Path().iterdir())
    run_brd("rank <i>.csv --labels s.csv --reference =1+1 --gene-sets sets.gmt --no-annotated-only --out out")

    assert set(Path().iterdir()) - before == {Path("out")}
    page = parse_page()
    assert not {"b", "i"} & set(page.tags)
    assert all(name in page.text for name in [*names, "../<b>$x$ vs =1+1", "=<b>term", "<i>.csv"])
    assert set(names) <= read_list("out/david/b_x.txt")
    assert Path("out/figures/b_x.expression.png").exists()
    fields = {
        field
        for path in Path("out").glob("*.tsv")
        for row in csv.reader(path.open(), delimiter="\t")
        for field in row
    }
    assert {"'=A1", "'@SUM(1)", "'=<b>term"} <= fields
    assert not any(field.startswith(("=", "@")) for field in fields)


@pytest.mark.parametrize("constant", [False, True])
def test_a_null_result_is_reported(run_brd, study, constant, parse_page):
    (study.to_df().T[10:] * (not constant)).to_csv("x.csv")
    result = run_brd("rank x.csv --labels s.csv --groupby group --out out")
    assert re.search(r"control +0 +0 +\S+ +0  none", result.stdout)
    assert "No gene is listed" in parse_page().text


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("rank", "FILE"),
        ("rnak", "No such command"),
        ("rank absent.csv", "does not exist"),
        ("rank x.csv", "--labels"),
        ("rank x.csv --labels s.csv", "--groupby. Choose from 'group', 'patient', 'age'"),
        ("rank x.csv --labels s.csv --groupby n_draws", "'n_draws' is not a column"),
        (
            "rank x.csv --labels s.csv --groupby age",
            "--categorical 'age'",
        ),
        ("rank x.csv --labels s.csv --groupby group --n-factors many", "'many'"),
        ("rank x.csv --labels s.csv --groupby group --model t", "--model"),
        ("rank x.csv --labels s.csv --groupby group --gene-sets s.csv --out out", "no gene set"),
        ("rank x.csv --labels s.csv --groupby group --gene-symbols symbol", "--gene-symbols 'symbol'"),
        ("rank x.csv --labels s.csv --groupby group --log-variance 1 -1", "--log-variance 1.0 -1.0 must"),
        ("rank x.csv --labels s.csv --groupby group --layer n_jobs=3", "--layer 'n_jobs=3' is unknown"),
        ("rank x.csv --labels s.csv --groupby group --model z --min-effect 1", "--min-effect"),
        ("rank x.csv --labels s.csv --groupby group --gene-sets absent.gmt", "absent.gmt"),
        ("rank x.csv --stringency kappa", "kappa=0.35"),
        ("rank x.csv --out s.csv/out", "is a file"),
    ],
)
def test_errors_are_one_line(run_brd, study, command, error):
    before = set(Path().iterdir())
    run_brd(command, error=error)
    assert set(Path().iterdir()) == before


def test_the_installed_command_prints_its_help():
    result = subprocess.run(
        [Path(sys.executable).with_name("brd")], capture_output=True, text=True, check=True
    )
    assert all(command in result.stdout for command in ("rank", "enrich", "demo"))

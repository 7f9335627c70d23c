import re
from pathlib import Path

import pandas as pd
import pytest
import scanpy as sc
from scipy.stats import hypergeom

from brd_anndata.cli._gene_list import read_gene_list

ENRICH = "enrich --gene-sets sets.gmt --max-figures 0"


def assert_finds_set0(directory):
    chart = pd.read_csv(f"{directory}/enrichment.tsv", sep="\t")
    assert list(chart["Term"]) == ["set0"]
    assert chart["PValue"][0] == pytest.approx(hypergeom.sf(8, 300, 15, 9), rel=1e-9, abs=0)
    assert "set0" in Path(directory, "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "source",
    [
        "out",
        "out/genes.tsv",
        "out/result.h5ad",
        "out/david/treated.txt --background out/david/background.txt",
    ],
)
def test_every_output_of_rank_can_be_enriched(run_brd, run_rank, source):
    run_rank("--out out --key-added mine")
    assert "set0" in run_brd(f"{ENRICH} {source} --out terms").stdout
    assert_finds_set0("terms")


def test_gene_sets_runs_both_tests_and_the_report_leads_with_whole_sets(run_rank, study, parse_page):
    result = run_rank("--gene-sets sets.gmt --out out")
    sc.tl.brd_rank(study, "group", inference="map")
    sc.tl.brd_gene_sets(study, "sets.gmt")
    expected = sc.get.brd_gene_sets(study)
    actual = pd.read_csv("out/gene_sets.tsv", sep="\t")
    pd.testing.assert_frame_equal(actual[["term", "t", "pval_adj"]], expected[["term", "t", "pval_adj"]])
    assert_finds_set0("out")
    for text in (result.stdout, parse_page().text):
        assert re.search(r"set0 +(▲ )?up +15 ", text).start() < text.index("EASE")


def test_gene_sets_takes_the_name_of_a_collection(run_rank):
    Path("data").mkdir()
    Path("sets.gmt").rename("data/h.all.v2025.1.Hs.symbols.gmt")
    with sc.settings.override(datasetdir=Path("data")):
        run_rank("--gene-sets hallmark --out out")
    assert set(pd.read_csv("out/gene_sets.tsv", sep="\t")["category"]) == {"hallmark"}


def test_sets_too_small_to_score_are_still_enriched(run_rank):
    Path("small.gmt").write_text("small\t\tg0\tg1\tg2\tg3\n")
    result = run_rank("--gene-sets small.gmt --no-annotated-only --out out")
    assert "Only the relevant genes were tested" in result.stderr
    assert "--min-size 10" in result.stderr
    assert pd.read_csv("out/enrichment.tsv", sep="\t")["Term"].tolist() == ["small"]


@pytest.mark.parametrize("column", ["symbol", "gene/symbol"])
def test_enrich_remembers_the_gene_symbols_of_the_run(run_brd, study, column):
    table = study.to_df().T.rename_axis(column).reset_index().rename(index="probe{}".format)
    table.to_csv("x.csv", index_label="probe")
    run_brd(f"rank x.csv --labels s.csv --groupby group --gene-symbols {column} --out out --max-figures 0")
    run_brd(f"{ENRICH} out --out terms")
    assert_finds_set0("terms")
    assert "symbol" in pd.read_csv("terms/genes.tsv", sep="\t")


def test_an_output_directory_can_be_updated_in_place(run_brd, run_rank):
    with Path("s.csv").open("a") as sheet:
        sheet.write("unmatched,control,1,50\n")
    run_rank("--out out")
    genes = Path("out/genes.tsv").read_bytes()
    run_brd(f"{ENRICH} out --out out", error="--overwrite")
    run_brd(f"{ENRICH} out --out out --overwrite")
    assert_finds_set0("out")
    assert Path("out/genes.tsv").read_bytes() == genes
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<h1>x.csv</h1>" in page
    assert "'unmatched'".replace("'", "&#39;") in page


def test_enriching_one_contrast_keeps_the_others(run_brd, study):
    study.obs["site"] = ["north"] * 6 + ["south"] * 6
    study.write_h5ad("x.h5ad")
    run_brd("rank x.h5ad --groupby group --within site --out out --max-figures 0")
    run_brd(f"{ENRICH} out --out out --overwrite --groups", "south: treated")
    assert set(pd.read_csv("out/genes.tsv", sep="\t")["group"]) == {"north: treated", "south: treated"}
    assert list(pd.read_csv("out/enrichment.tsv", sep="\t")["group"]) == ["south: treated"]


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("store", ["h5ad", "zarr"])
def test_a_result_from_python(run_brd, study, store):
    sc.tl.brd_rank(study, "group")
    getattr(study, f"write_{store}")(f"x.{store}")
    result = run_brd(
        f"{ENRICH} x.{store} --groups control --direction down --stringency overlap=2 --out terms"
    )
    assert "control vs treated" in result.stdout
    assert_finds_set0("terms")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("list.txt", "--background"),
        ("list.txt --background list.txt --min-rank 2", "is a list"),
        ("x.h5ad --background list.txt", "Omit --background"),
        ("x.h5ad", "Run brd rank first"),
        (".", "has no result.h5ad"),
    ],
)
def test_errors(run_brd, study, options, error):
    Path("list.txt").write_text("g1\ng2\n")
    study.write_h5ad("x.h5ad")
    run_brd(f"{ENRICH} {options}", error=error)


def test_sheet_and_encoding_apply_to_lists_and_gene_sets(run_brd, study):
    with pd.ExcelWriter("list.xlsx") as workbook:
        for name, genes in (("first", study.var_names[100:110]), ("second", study.var_names[:10])):
            pd.DataFrame({"gene": genes}).to_excel(workbook, sheet_name=name, index=False)
    Path("all.txt").write_text("\n".join(study.var_names), encoding="utf-16")
    Path("sets.gmt").write_text(Path("sets.gmt").read_text(), encoding="utf-16")
    command = f"{ENRICH} list.xlsx --background all.txt --sheet second --out terms"
    run_brd(command, error="--encoding")
    run_brd(f"{command} --encoding utf-99", error="--encoding 'utf-99' is unknown")
    run_brd(f"{command} --encoding utf-16")
    assert_finds_set0("terms")


@pytest.mark.parametrize(
    "text",
    [
        "TP53\nMYC\nA /// B,C\n",
        "\ufeff# my list\r\n\r\n TP53 \r\nMYC\r\nA /// B,C",
        "Top genes\n\nGene Symbol\nTP53\nMYC\nA /// B,C",
        'score;gene\n1,5;TP53\n2,5;MYC\n3;"A /// B,C"',
        '"","x"\n"1","TP53"\n"2","MYC"\n"3","A /// B,C"',
        '"x"\n"1" "TP53"\n"2" "MYC"\n"3" "A /// B,C"',
        "gene\tscore\n1\tTP53\t5\n2\tMYC\t4\n3\tA /// B,C\t3",
        "TP53\t\nMYC\t\nA /// B,C\t",
        "TP53; MYC; A /// B,C",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert read_gene_list(tmp_path / "list.txt") == ["TP53", "MYC", "A /// B,C"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("TP53,1\nMYC,2", "line 1: several columns"), ("id,symbol\n1,TP53", "could name the genes")],
)
def test_an_ambiguous_list_raises(tmp_path, text, message):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_gene_list(tmp_path / "list.txt")

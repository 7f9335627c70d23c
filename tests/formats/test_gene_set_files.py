"""GMT files and DAVID reports."""

import numpy as np
import pandas as pd
import pytest

from brd_anndata import enrich
from brd_anndata.io import read_david, read_gmt, write_gmt

SETS = {'5\' end, "α"': ["A", "NA-1", "ENSG01.5"], '"open': ["=B"], "a/b": ["A", "C"]}


def test_gmt_round_trip(tmp_path):
    write_gmt(SETS, tmp_path / "sets.gmt")
    assert read_gmt(tmp_path / "sets.gmt") == SETS
    assert (tmp_path / "sets.gmt").read_bytes().endswith(b"a/b\tgene_sets\tA\tC\n")


def test_table_with_categories_and_missing_genes_is_written(tmp_path):
    table = pd.DataFrame(
        {"category": list("xxyyy"), "term": list("aabbb"), "gene": ["A", "B", None, "C", "A"]}
    )
    write_gmt(table, tmp_path / "sets.gmt")
    assert (tmp_path / "sets.gmt").read_text() == "a\tx\tA\tB\nb\ty\tC\tA\n"


def test_real_gmt(data_dir):
    sets = read_gmt(data_dir / "c2.symbols.gmt")
    assert len(sets) == len((data_dir / "c2.symbols.gmt").read_text().splitlines())
    assert sets["acetaminophenPathway"] == ["CYP3A", "PTGS2", "CYP1A2", "PTGS1", "NR1I3", "CYP2E1"]


def test_gmt_saved_by_spreadsheet(tmp_path):
    text = '\ufeffMy sets\t\t\r\n\r\n"a, b"\t\tX\t Y \t\t\r\nc\tna\tZ\r\nc\tna\tX\tZ'
    (tmp_path / "sets.gmt").write_bytes(text.encode())
    with pytest.warns(UserWarning, match="line 1"):
        assert read_gmt(tmp_path / "sets.gmt") == {"a, b": ["X", "Y"], "c": ["Z", "X"]}


@pytest.mark.parametrize(
    ("content", "message"), [(b"a,na,X,Y\n", "separated by tabs"), (b"\xe9\tna\tX", "UTF-8")]
)
def test_invalid_gmt(tmp_path, content, message):
    (tmp_path / "sets.gmt").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_gmt(tmp_path / "sets.gmt")


@pytest.mark.parametrize(
    ("sets", "message"),
    [({"a\tb": ["X"]}, "tab"), ({"x": {"a": ["X"]}, "y": {"a": ["Y"]}}, "Two categories")],
)
def test_unrepresentable_gene_sets_raise(tmp_path, sets, message):
    with pytest.raises(ValueError, match=message):
        write_gmt(sets, tmp_path / "sets.gmt")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def chart():
    genes = [f"g{i}" for i in range(1500)]
    sets = {f"GO:{i}~5'-end, step {i}": genes[i : 1500 if i == 11 else 30 + i] for i in range(12)}
    return enrich(genes[:9], sets, background=genes)


@pytest.mark.parametrize("style", [{"sep": "\t"}, {"sep": ","}, {"sep": ";", "decimal": ","}])
def test_chart_in_any_csv_dialect(chart, tmp_path, style):
    saved = chart.iloc[:, ::-1].rename(columns={"PValue": "P-Value"}).rename(columns=str.upper)
    (tmp_path / "chart").write_text(f"My chart\n\n{saved.to_csv(index=False, **style)}\n\n")
    assert len(chart) > 3
    pd.testing.assert_frame_equal(read_david(tmp_path / "chart"), chart)


@pytest.mark.parametrize(
    ("corrupt_text", "message"),
    [
        (lambda text: text.replace("\t1500\t", "\t1.500\t"), "line 2: '1.500' in column 'Pop Total'"),
        (lambda text: text.replace("FDR", "x"), "FDR"),
        (lambda text: text[:-90], "fields"),
        (lambda text: "gene,score", "not a DAVID report"),
        (lambda text: f"Annotation Cluster 1\tEnrichment Score: 2.5\n{text}", "clusters=True"),
    ],
)
def test_invalid_chart(chart, tmp_path, corrupt_text, message):
    (tmp_path / "chart").write_text(corrupt_text(chart.to_csv(sep="\t", index=False)))
    with pytest.raises(ValueError, match=message):
        read_david(tmp_path / "chart")


@pytest.mark.parametrize(
    "genes",
    [
        [["TP53", "MYC"], ["C1orf12", "HLA-A", "BAX"], ["EGFR"]],
        [["Trp53", "Myc"], ["Bax", "Egfr"]],
        [["7157", "4609"], ["581", "1956"]],
        [["ENSG01", "ENSG02"], ["ENSG03", "ENSG04"]],
        [["a", "b"], ["b", "a", "c"]],
        [["TP53", "MYC"], ["TP53", "BAX"], ["EGFR", "BAX"]],
        [["TP53", "MYC", "BAX"]],
    ],
)
def test_gmt_without_descriptions(save_file, genes):
    expected = {f"set {i}": names for i, names in enumerate(genes)}
    path = save_file("".join("\t".join([term, *names]) + "\n" for term, names in expected.items()), "a.gmt")
    with pytest.warns(UserWarning, match="has no descriptions"):
        assert read_gmt(path) == expected


@pytest.mark.parametrize(
    "descriptions",
    [
        "NA,NA",
        ",",
        "KEGG,KEGG",
        "WP12,WP34",
        "GO:01,GO:02",
        "R-HSA-1,R-HSA-2",
        "1,2",
        "Apoptosis,Repair",
        "A,B",
    ],
)
def test_gmt_descriptions_are_not_genes(save_file, descriptions):
    text = "A\t{}\tTP53\tMYC\nB\t{}\tBAX\n".format(*descriptions.split(","))
    assert read_gmt(save_file(text, "a.gmt")) == {"A": ["TP53", "MYC"], "B": ["BAX"]}


def test_gmt_weights_are_dropped(save_file):
    text = "a\t\tTP53,1.0\tMYC,-0.5\t\nb\t\tBAX,1\nc\t\t1,2-diol\n"
    assert read_gmt(save_file(text, "a.gmt")) == {"a": ["TP53", "MYC"], "b": ["BAX"], "c": ["1,2-diol"]}


def convert_to_current_chart(chart):
    """The columns of DAVID's current download, in its order."""
    table = chart.rename(columns={"PValue": "P-Value", "Term": "Full Term", "Genes": "User Ids"})
    table = table.assign(Term=chart["Term"].str.split("~").str[1], Genes=chart["%"].map("{:.2f}%".format))
    names = [
        "Category",
        "Term",
        "Genes",
        "Count",
        "List Total",
        "Pop Hits",
        "Pop Total",
        "P-Value",
        "Benjamini",
    ]
    return table[[*names, "Fold Enrichment", "Bonferroni", "FDR", "User Ids", "Full Term"]]


def test_current_chart(chart, tmp_path):
    table = convert_to_current_chart(chart)
    table.to_csv(tmp_path / "chart.csv", index=False)
    # A workbook stores a percentage as a fraction.
    table.assign(Genes=chart["%"] / 100).to_excel(tmp_path / "chart.xlsx", index=False, startrow=1)
    for name in "chart.csv", "chart.xlsx":
        pd.testing.assert_frame_equal(read_david(tmp_path / name), chart, rtol=1e-3)


def test_current_chart_with_default_columns(chart, save_file):
    actual = read_david(save_file(convert_to_current_chart(chart).iloc[:, :9].to_csv(index=False)))
    expected = chart.assign(Term=chart["Term"].str.split("~").str[1], Genes="", Bonferroni=np.nan, FDR=np.nan)
    pd.testing.assert_frame_equal(actual, expected.astype(chart.dtypes), rtol=1e-3)


def test_chart_without_rows(chart, save_file):
    pd.testing.assert_frame_equal(read_david(save_file(chart[:0].to_csv(index=False))), chart[:0])

"""The two text formats that declare their own layout."""

import numpy as np
import pandas as pd
import pytest

from brd_anndata.io import read

GCT2 = "#1.2\n2\t3\nName\tDescription\ta\tb\tc\nTP53\tna\t1.5\t\t3\nNA\t5' end, long\t4\t5\t6\n"
GCT3 = (
    "#1.3\n2\t3\t1\t2\nid\tlength\ta\tb\tc\ngroup\tna\tx\ty\ty\ndose\tna\t1\t-666\t2.5\n"
    "TP53\t100\t1.5\tNA\t3\nNA\t200\t4\t5\t6\n"
)
GEO = """!Series_title\t"A study; of, things"

!Sample_title\t"one"\t"two"\t"three"
!Sample_geo_accession\t"a"\t"b"\t"c"
!Sample_characteristics_ch1\t"group: x"\t"group: y"\t"dose mg/kg: 2.5"
!Sample_characteristics_ch1\t"dose mg/kg: 1"\t""\t"group: y"
!Sample_data_row_count\t"2"\t"2"\t"2"
!series_matrix_table_begin
"ID_REF"\t"a"\t"b"\t"c"
"TP53"\t1.5\tnull\t3
"NA"\t4\t5\t6
!series_matrix_table_end
"""
VARIANTS = {
    "clean": lambda text: text,
    "CRLF and BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "empty rows": lambda text: text.replace("\n", "\n\t\t\n"),
    "padded by a spreadsheet": lambda text: text.replace("\n", "\t\t\n"),
    "decimal comma": lambda text: text.replace("1.5", "1,5"),
    "semicolons": lambda text: text.replace("\t", ";"),
    "title": lambda text: "My study\n" + text,
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("text", [GCT2, GCT3, GEO], ids=["GCT 1.2", "GCT 1.3", "GEO"])
def test_variant_equals_clean_file(save_file, text, variant):
    expected = pd.DataFrame({"TP53": [1.5, np.nan, 3], "NA": [4.0, 5, 6]}, list("abc"))
    pd.testing.assert_frame_equal(read(save_file(VARIANTS[variant](text), "study.txt")).to_df(), expected)


@pytest.mark.parametrize(("text", "dose"), [(GCT3, "dose"), (GEO, "dose mg_kg")])
def test_sample_annotations_round_trip_through_h5ad(save_file, tmp_path, text, dose):
    read(save_file(text)).write_h5ad(tmp_path / "study.h5ad")
    obs = read(tmp_path / "study.h5ad").obs
    assert list(obs["group"]) == ["x", "y", "y"]
    np.testing.assert_array_equal(obs[dose], [1, np.nan, 2.5])


def test_sheet_matches_geo_titles(save_file):
    adata = read(save_file(GEO), labels=save_file("sample,arm\nthree,r\none,p\ntwo,q\n", "sheet.csv"))
    assert list(adata.obs["arm"]) == ["p", "q", "r"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GCT2.replace("2\t3\n", "3\t3\n"), "line 2: declares 3 genes, but 2 follow.*truncated"),
        (GCT2.replace("2\t3\n", "2\t4\n"), "line 2: declares 4 samples, but line 3 lists 3"),
        (GCT2.replace("\tc\n", "\n"), "line 2: declares 3 samples, but line 3 lists 2"),
        (GCT2.removeprefix("#1.2\n"), "line 1: a GCT file starts with"),
        (GEO.replace('"NA"\t4\t5\t6\n', ""), "line 7: declares 2 rows, but the table has 1"),
        (GEO.replace('REF"\t"a"\t"b"', 'REF"\t"b"\t"a"'), "line 4: 'a' is described where the table has 'b'"),
        (GEO.replace('"TP53"\t1.5\tnull\t3\n"NA"\t4\t5\t6\n', ""), "no expression values"),
    ],
)
def test_error_states_cause_and_line(save_file, text, message):
    with pytest.raises(ValueError, match=message):
        read(save_file(text, "study.gct"))


@pytest.mark.parametrize("text", [GCT2, GCT3, GEO], ids=["GCT 1.2", "GCT 1.3", "GEO"])
def test_truncation_before_last_field_raises(save_file, text):
    for length in range(len(text) - 2):
        with pytest.raises(ValueError, match=r"study\.gct"):
            read(save_file(text[:length], "study.gct"))


def test_real_series(data_dir):
    path = data_dir / "GSE19161_series_matrix.txt.gz"
    table = pd.read_csv(path, sep="\t", comment="!", index_col=0).rename_axis(None)
    adata = read(path)
    pd.testing.assert_frame_equal(adata.to_df(), table.T, rtol=1e-14)
    assert set(adata.obs["event indicator"]) == {"censored", "event"}
    assert adata.obs["survival in months"].dtype == int


def test_gct_missing_value_in_gene_annotations(save_file):
    adata = read(save_file(GCT3.replace("\t200\t", "\t-666\t")))
    assert adata.var["length"].isna().tolist() == [False, True]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (b"first\rsecond", "first second"),
        (b"first\r", "first"),
        (b'a 5" dish', 'a 5" dish'),
        (b'the "old" line', 'the "old" line'),
        (b'ends with 5"', 'ends with 5"'),
        (b"37 \xb0C, 5 \xc2\xb5M", "37 °C, 5 µM"),
    ],
)
def test_geo_free_text(save_file, field, expected, newline):
    text = GEO.encode().replace(b"\n", newline).replace(b'"two"', b'"' + field + b'"')
    adata = read(save_file(text))
    assert list(adata.obs["title"]) == ["one", expected, "three"]
    assert list(adata.obs["group"]) == ["x", "y", "y"]


@pytest.mark.parametrize("header", ["c,a,b", "three,one,two", "L3,L1,L2", "bam/c.bam,bam/a.bam,bam/b.bam"])
def test_series_matrix_as_labels(save_file, header):
    libraries = '!Sample_description\t"Library name: L1"\t"Library name: L2"\t"Library name: L3"\n'
    text = GEO.replace('"TP53"\t1.5\tnull\t3\n"NA"\t4\t5\t6\n', "").replace(
        "!Sample_data", libraries + "!Sample_data"
    )
    obs = read(save_file(f"gene,{header}\nA,1,2,3\n"), labels=save_file(text, "series.txt")).obs
    assert list(obs["group"]) == ["y", "x", "y"]
    assert list(obs["geo_accession"]) == ["c", "a", "b"]
    assert list(obs["title"]) == ["three", "one", "two"]

"""CSV, TSV and xlsx tables, as people save them."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brd_anndata._formats import files, values
from brd_anndata.io import read

pytestmark = pytest.mark.filterwarnings("error")

VALID_CSV = "gene,a,b,c\nTP53,1.5,-2,300\nNA,4,5.25,6\nnull,7,8,9.125\nMYC,0,1,2\n"
TABLE = pd.DataFrame(
    [[1.5, -2, 300], [4, 5.25, 6], [7, 8, 9.125], [0, 1, 2]], ["TP53", "NA", "null", "MYC"], ["a", "b", "c"]
)
ROWS = VALID_CSV.splitlines()


def assert_equals_table(adata, table=TABLE):
    assert list(adata.obs_names) == list(table.columns)
    assert list(adata.var_names) == list(table.index)
    np.testing.assert_array_equal(adata.X, table.to_numpy().T)


VARIANTS = {
    "clean": VALID_CSV,
    "tabs": VALID_CSV.replace(",", "\t"),
    "semicolons": VALID_CSV.replace(",", ";"),
    "bars": VALID_CSV.replace(",", "|"),
    "aligned": VALID_CSV.replace(",", "   "),
    "padded": VALID_CSV.replace(",", " , "),
    "decimal commas": VALID_CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": TABLE.to_csv(decimal=","),
    "all quoted": TABLE.to_csv(quoting=csv.QUOTE_ALL),
    "exponents": TABLE.to_csv(float_format="%.4E"),
    "minus sign": VALID_CSV.replace("-", "−"),
    "CRLF": VALID_CSV.replace("\n", "\r\n"),
    "CR": VALID_CSV.replace("\n", "\r"),
    "LF after a CR header": VALID_CSV.replace("\n", "\r", 1),
    "no final newline": VALID_CSV.strip(),
    "BOM": "\ufeff" + VALID_CSV,
    "title": "Expression, May\n\n" + VALID_CSV,
    "padded title": "Expression,,,\n,,,\n" + VALID_CSV,
    "groups above the header": ",control,treated,treated\n" + VALID_CSV,
    "empty rows": VALID_CSV.replace("\n", "\n,,,\n\n"),
    "placeholder row": VALID_CSV.replace("c\n", "c\n,-,-,-\n"),
    "trailing delimiter": VALID_CSV.replace("\n", ",\n"),
    "short header": VALID_CSV.removeprefix("gene,"),
    "row numbers": TABLE.reset_index(names="gene").to_csv(),
    "names last": TABLE.assign(gene=TABLE.index).to_csv(index=False),
    "annotations": TABLE.assign(Length=9, entrez_id=7157, note='a "b",\nc').to_csv(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_equals_clean_table(save_file, variant):
    assert_equals_table(read(save_file(VARIANTS[variant])))


INVALID_INPUTS = {
    "truncated": (VALID_CSV[:-5], "line 5: 2 fields.*truncated"),
    "long row": (VALID_CSV.replace("NA,", "NA,x,"), "line 3: 5 fields"),
    "error value": (VALID_CSV.replace("5.25", "#DIV/0!"), "line 3: '#DIV/0!' in column 'b'"),
    "boolean": ("gene,a,b\nA,1,TRUE\nB,2,3\n", "line 2: 'TRUE' in column 'b'"),
    "bare exponent": (VALID_CSV.replace("5.25", "5e"), "line 3: '5e'"),
    "two marks": (VALID_CSV.replace("5.25", '"5,25"'), "line 3: '5,25'.*one decimal mark"),
    "thousands": ("gene;a;b\nA;1.500;20\nB;3;4\n", "line 2: '1.500'.*thousands"),
    "thousands throughout": ("gene\ta\tb\nA\t1,500\t2,000\n", "line 2: '1,500'.*thousands"),
    "thousands with points": ("gene,a,b\nA,12,980\nB,1.200,4\n", "line 3: '1.200'.*thousands"),
    "open quote": (VALID_CSV.replace("NA,", '"NA,'), "line 3: a quote is not closed"),
    "no header": ("\n".join(ROWS[1:]), "line 1: found numbers where the header"),
    "missing name": (VALID_CSV.replace(",c\n", "\n"), "line 1: the header has one field fewer"),
    "no names": (TABLE.to_csv(index=False), "'a', contains numbers where names"),
    "second header": (VALID_CSV.replace("c\n", "c\ngroup,x,y,y\n"), "line 2.*second header row"),
    "total row": (VALID_CSV + "Total,1,2,3\n", "line 6: the row 'Total'"),
    "mean column": (TABLE.assign(Mean=1).to_csv(), "the column 'Mean'"),
    "same sample twice": (VALID_CSV.replace("b,c", "b,b"), "several samples are named 'b'"),
    "header only": (ROWS[0], "at least one row"),
    "empty": ("", "is empty"),
    "Latin-1": (VALID_CSV.replace("MYC", "Mÿc").encode("latin-1"), "line 5: .*not UTF-8.*encoding='cp1252'"),
    "NUL": (VALID_CSV.replace("5.25", "5\0"), "line 3: found a NUL"),
    "oversized field": (VALID_CSV.replace("MYC", f'"{"M" * 200_000}"'), "line 5"),
}


@pytest.mark.parametrize("case", INVALID_INPUTS)
def test_error_states_cause_and_line(save_file, case):
    text, message = INVALID_INPUTS[case]
    with pytest.raises(ValueError, match=message):
        read(save_file(text))


@pytest.mark.parametrize("field", ["", "NA", "NaN", "null", "#N/A", '""'])
def test_missing_values(save_file, field):
    assert_equals_table(read(save_file(VALID_CSV.replace("5.25", field))), TABLE.replace(5.25, np.nan))


def test_decimal_option_resolves_ambiguity(save_file):
    assert read(save_file("gene\ta\tb\nA\t1,500\t20\n"), decimal=",").X.tolist() == [[1.5], [20]]


def test_duplicate_genes_are_all_kept(save_file):
    with pytest.warns(UserWarning, match="not unique"):
        assert_equals_table(read(save_file(VALID_CSV.replace("MYC", "NA"))), TABLE.rename({"MYC": "NA"}))


@pytest.mark.parametrize(
    "names",
    [
        ["__no_feature", "N_unmapped"],
        ["no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"],
    ],
)
def test_unassigned_read_counters_are_dropped(save_file, names):
    table = pd.concat([TABLE, pd.DataFrame(9, names, TABLE.columns)])
    for text in table.to_csv(), table.T.to_csv(index_label="sample"):
        with pytest.warns(UserWarning, match=", ".join(map(repr, names))):
            assert_equals_table(read(save_file(text)))


def test_dates_as_gene_names_warn(save_file):
    with pytest.warns(UserWarning, match="dates: '2-Sep'"):
        read(save_file(VALID_CSV.replace("MYC", "2-Sep")))


def test_short_sample_names_are_not_annotations(save_file):
    assert list(read(save_file(VALID_CSV.replace("a,b,c", "S,X,GC"))).obs_names) == ["S", "X", "GC"]


def test_annotations_are_stored_in_var(save_file):
    adata = read(save_file(TABLE.assign(kind=list("wxyz"), score=[1, 2, 3, 4]).to_csv()), annotations="score")
    assert_equals_table(adata)
    assert adata.var.to_dict("list") == {"kind": list("wxyz"), "score": list("1234")}


def test_samples_in_rows(save_file):
    wide = TABLE.T.assign(group=["x", "y", "y"])
    for adata in (
        read(save_file(wide.to_csv(index_label="sample"))),
        read(save_file(wide.to_csv()), samples="rows"),
    ):
        assert_equals_table(adata)
        assert list(adata.obs["group"]) == ["x", "y", "y"]


def test_ambiguous_orientation_raises(save_file):
    with pytest.raises(ValueError, match="cannot determine"):
        read(save_file(VALID_CSV.replace("gene", "sample")))


def test_gzip(save_file):
    compressed = gzip.compress(VALID_CSV.encode())
    assert_equals_table(read(save_file(compressed, "table.CSV.GZ")))
    with pytest.raises(ValueError, match="truncated"):
        read(save_file(compressed[:-12], "table.csv.gz"))


def test_the_size_limit_counts_uncompressed_bytes(save_file, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="limited to"):
        read(save_file(gzip.compress(VALID_CSV.encode() * 100), "table.csv.gz"))


def test_xlsx(tmp_path, save_file):
    TABLE.to_excel(tmp_path / "book.xlsx", startrow=2, startcol=1, index_label="gene")
    assert_equals_table(read(tmp_path / "book.xlsx"))
    with pytest.raises(ValueError, match="truncated"):
        read(save_file((tmp_path / "book.xlsx").read_bytes()[:900], "cut.xlsx"))


def test_tables_written_by_r(rscript, save_file, tmp_path):
    code = """
        x <- as.matrix(read.csv(args[1], row.names=1, na.strings=""))
        write.table(x, file.path(args[2], "r1.txt"))
        write.table(x, file.path(args[2], "r2.txt"), sep="\\t", quote=FALSE)
        write.csv2(x, file.path(args[2], "r3.txt"))
    """
    rscript(code, save_file(VALID_CSV), tmp_path)
    for number in 1, 2, 3:
        assert_equals_table(read(tmp_path / f"r{number}.txt"))


def test_blocks_keep_their_order_and_line_numbers(save_file, monkeypatch):
    monkeypatch.setattr(values, "FIELDS_PER_BLOCK", 30)
    table = pd.DataFrame(np.arange(600.0).reshape(200, 3), [f"g{i}" for i in range(200)], list("abc"))
    assert_equals_table(read(save_file(table.to_csv())), table)
    with pytest.raises(ValueError, match="line 152: 'x' in column 'b'"):
        read(save_file(table.to_csv().replace("451.0", "x")))


@given(
    st.lists(st.floats(allow_subnormal=False, min_value=-1e308, max_value=1e308), min_size=1, max_size=50),
    st.sampled_from(["{!r}", "{:.3f}", "{:.25f}", "{:+.6g}", "{:.20E}"]),
)
def test_numbers_agree_with_float(tmp_path_factory, numbers, template):
    fields = [template.format(number) for number in numbers]
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    path.write_text("gene,a\n" + "".join(f"g{i},{field}\n" for i, field in enumerate(fields)))
    np.testing.assert_allclose(read(path).X[0], [float(field) for field in fields], rtol=5e-16)


@given(
    st.lists(st.text("aZ1é<=$/.,;|\t \"'#", max_size=8), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_arbitrary_names_round_trip(tmp_path_factory, parts, delimiter, quoting):
    names = [f"g{part}{i}" for i, part in enumerate(parts)]
    table = pd.DataFrame(np.arange(3 * len(names)).reshape(-1, 3) / 4, names, list("abc"))
    path = tmp_path_factory.getbasetemp() / "names.csv"
    table.to_csv(path, sep=delimiter, quoting=quoting, index_label="gene")
    assert_equals_table(read(path), table)


@pytest.mark.parametrize(
    ("field", "expected"), [("1.200", None), ("1.25", 1.25), ("1,25", 1.25), ("1,200", None)]
)
def test_one_marked_number_among_many_counts(save_file, field, expected):
    """The field is outside the rows that are sampled."""
    rows = [f"g{i}\t{field if i == 1 else 980}" + "\t7" * 999 for i in range(100)]
    path = save_file("\n".join(["gene\t" + "\t".join(f"s{i}" for i in range(1000)), *rows]))
    if expected is None:
        with pytest.raises(ValueError, match=f"line 3: '{field}'.*thousands separator"):
            read(path)
    else:
        assert read(path).X[0, :3].tolist() == [980, expected, 980]


@pytest.mark.parametrize("fields", ["8.125,7.500,0", "1.200,980.000,0.000", "1.200,980,4500"])
def test_three_decimals_are_not_thousands(save_file, fields):
    assert read(save_file(f"gene,a,b,c\nA,{fields}\n")).X.ravel().tolist() == list(
        map(float, fields.split(","))
    )


def test_genes_with_annotation_names_in_columns(save_file):
    table = TABLE.set_axis(["IDS", "Ids", "Gc", "rin"])
    assert_equals_table(read(save_file(table.T.to_csv(index_label="sample"))), table)


@pytest.mark.parametrize("name", ["age", "Age (years)", "age_at_diagnosis", "batch", "patient_id", "RIN"])
def test_sample_annotation_is_not_a_gene(save_file, name):
    with pytest.warns(UserWarning, match="are read as annotations, not genes"):
        adata = read(save_file(TABLE.T.assign(**{name: [30, "NA", 52]}).to_csv(index_label="sample")))
    assert_equals_table(adata)
    np.testing.assert_array_equal(adata.obs[name], [30, np.nan, 52])


def test_numeric_column_separated_from_genes_is_an_annotation(save_file):
    with pytest.warns(UserWarning, match="'tumor_volume' are read as annotations"):
        adata = read(save_file(TABLE.T.assign(arm=list("xyy"), tumor_volume=1).to_csv(index_label="sample")))
    assert_equals_table(adata)


def test_row_numbers_before_numbered_samples(save_file):
    table = TABLE.set_axis(["3", "1", "2"], axis=1)
    assert_equals_table(read(save_file(table.T.reset_index(names="sample").to_csv())), table)


@pytest.mark.parametrize(
    "header",
    [
        "a,Detection Pval,b,Detection Pval,c,Detection Pval",
        "a,Detection.Pval,b,Detection.Pval.1,c,Detection.Pval.2",
        "a.AVG_Signal,a.Detection Pval,b.AVG_Signal,b.BEAD_STDERR,c.AVG_Signal,Array_Address",
        "AVG_Signal-a,Detection-a,AVG_Signal-b,Detection-b,AVG_Signal-c,Detection-c",
    ],
)
def test_illumina_quality_columns_are_not_samples(save_file, header):
    rows = "".join(f"{gene},{a},0.01,{b},0.5,{c},0\n" for gene, a, b, c in TABLE.itertuples())
    with pytest.warns(UserWarning, match="Detection.*quality measures"):
        assert_equals_table(read(save_file(f"ID_REF,{header}\n{rows}")))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac-roman"])
def test_encoding_option(save_file, encoding):
    sheet = save_file("sample,dose\na,1 µM\nb,2 µM\nc,2 µM\n".encode(encoding), "sheet.csv")
    path = save_file(VALID_CSV.replace("MYC", "Mÿc").encode(encoding))
    adata = read(path, labels=sheet, encoding=encoding)
    assert_equals_table(adata, TABLE.rename({"MYC": "Mÿc"}))
    assert list(adata.obs["dose"]) == ["1 µM", "2 µM", "2 µM"]
    with pytest.raises(ValueError, match=r"not UTF-8.*encoding="):
        read(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "ansi-7"}, "encoding='ansi-7' is unknown"),
        ({"encoding": "utf-16"}, "not UTF-16"),
        ({"sheet": "a"}, "sheet='a' applies only to xlsx"),
        ({"assay": "RNA"}, "assay='RNA' applies only to rds"),
        ({"samples": "both"}, "samples='both' is unknown"),
    ],
)
def test_invalid_options(save_file, options, message):
    with pytest.raises(ValueError, match=message):
        read(save_file(VALID_CSV), **options)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.parquet", b"PAR1\x15\x00\xff", r"the \.parquet format is not supported"),
        ("a.h5mu", b"\x89HDF\r\n\x1a\n", r"the \.h5mu format is not supported"),
        ("a.tar.gz", b"", r"the \.tar format is not supported"),
        ("a.csv", gzip.compress(VALID_CSV.encode(), mtime=0), "in gzip format. Check its extension"),
        ("GSE1_family.soft.gz", b"", r"the \.soft format is not supported"),
        ("GSE1_family.txt", b"^DATABASE = GeoMiame\n!Series_title = a\n", "SOFT format is not supported"),
    ],
)
def test_unsupported_format_is_named(save_file, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(save_file(content, name))


def test_sheet_option(tmp_path, save_file):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        (2 * TABLE).to_excel(writer, sheet_name="doubled")
        TABLE.to_excel(writer, sheet_name="counts")
        pd.DataFrame({"arm": list("xyy")}, list("abc")).to_excel(writer, sheet_name="samples")
    assert_equals_table(read(path, sheet="counts"))
    assert list(read(save_file(VALID_CSV), labels=path, sheet="samples").obs["arm"]) == list("xyy")
    with pytest.warns(UserWarning, match=r"'doubled', 'counts', 'samples'. Only the first is read; sheet"):
        assert_equals_table(read(path), 2 * TABLE)
    with pytest.raises(ValueError, match=r"sheet='x' is unknown. Choose from 'doubled'"):
        read(path, sheet="x")

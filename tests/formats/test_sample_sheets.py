"""CLS files, sample sheets and DataFrames, matched to the samples."""

import numpy as np
import pandas as pd
import pytest

from brd_anndata.io import read

pytestmark = pytest.mark.filterwarnings("error")

TABLE = ",s-1,s-2,s-3\nA,1,2,3\nB,4,5,6\n"
SHEET = "sample,label\ns-3,patient\ns-1,null\ns-2,patient\n"
CLS = "3 2 1\n# null patient\nnull patient patient\n"
LABELS = ["null", "patient", "patient"]

VARIANTS = {
    "sheet": SHEET,
    "semicolons, CRLF, BOM": "\ufeff" + SHEET.replace(",", ";").replace("\n", "\r\n"),
    "title": "Study 1\n\n" + SHEET.replace("sample", "library"),
    "title with a comma": "Study 1, May\n" + SHEET,
    "unnamed first column": SHEET.removeprefix("sample"),
    "short header": SHEET.removeprefix("sample,"),
    "names last": "label,file\npatient,s-3\nnull,s-1\npatient,s-2\n",
    "upper case": SHEET.replace("s-", "S-"),
    "R's names": SHEET.replace("s-", "s."),
    "CLS": CLS,
    "CLS with numbers": CLS.replace("null patient patient", "0 1 1"),
    "CLS from 1": CLS.replace("null patient patient", "1 2 2"),
    "CLS with tabs": CLS.replace(" ", "\t"),
    "CLS in another case": CLS.replace("null patient patient", "NULL Patient patient"),
    "CLS classes in another order": CLS.replace("# null patient", "#patient null"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_gives_same_labels(save_file, variant):
    adata = read(save_file(TABLE), labels=save_file(VARIANTS[variant], "labels.txt"))
    assert adata.obs.to_dict("list") == {"label": LABELS}


INVALID_INPUTS = {
    "unmatched": (SHEET.replace("s-2", "s-9"), r"no row for 's-2'.*'s-9' \(line 4\)"),
    "duplicate": (SHEET + "s-1,patient\n", r"'s-1' more than once \(line 3, line 5\)"),
    "CLS truncated": (CLS[:-9], "line 1: declares 3 samples, but line 3 has 2"),
    "CLS classes": (CLS.replace("3 2", "3 3"), "declares 3 classes"),
    "CLS typo": (CLS[:-3], "line 3: the labels 'patie'"),
    "CLS order": (CLS.replace("null patient patient", "1 0 0"), "programs disagree"),
    "CLS of another study": ("4 2 1\n# x y\nx x y y\n", "labels 4 samples, but the data have"),
}


@pytest.mark.parametrize("case", INVALID_INPUTS)
def test_error_states_cause_and_line(save_file, case):
    text, message = INVALID_INPUTS[case]
    with pytest.raises(ValueError, match=message):
        read(save_file(TABLE), labels=save_file(text, "labels.txt"))


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (SHEET + "s-4,null\n", r"no sample 's-4' \(line 5\)"),
        (SHEET.replace("3,patient", "3,Patient."), "'Patient.', 'patient'.*differ only in case"),
        ("sample,dose\ns-1,1.5\ns-2,about 2\ns-3,3\n", "'dose' is read as text, since 'about 2'"),
    ],
)
def test_suspicious_sheet_warns(save_file, sheet, message):
    with pytest.warns(UserWarning, match=message):
        read(save_file(TABLE), labels=save_file(sheet, "sheet.csv"))


@pytest.mark.parametrize("labels", [SHEET, CLS])
def test_labels_determine_orientation(save_file, labels):
    adata = read(save_file(",A,B\ns-1,1,4\ns-2,2,5\ns-3,3,6\n"), labels=save_file(labels, "labels.txt"))
    assert adata.to_df().equals(read(save_file(TABLE)).to_df())
    assert list(adata.obs["label"]) == LABELS


def test_column_types(save_file):
    sheet = save_file("id;dose;age;plate\ns-1;0,5;30;01\ns-2;NA;41;02\ns-3;2;52;01\n", "sheet.csv")
    columns = {"dose": [0.5, None, 2], "age": [30, 41, 52], "plate": pd.Categorical(["01", "02", "01"])}
    expected = pd.DataFrame(columns, ["s-1", "s-2", "s-3"])
    pd.testing.assert_frame_equal(read(save_file(TABLE), labels=sheet).obs, expected)


def test_dataframes_and_workbooks(save_file, tmp_path):
    frame = pd.DataFrame({"sample": ["s-3", "s-1", "s-2"], "label": ["patient", "null", "patient"]})
    frame.to_excel(tmp_path / "sheet.xlsx", index=False)
    for labels in frame, frame.set_index("sample"), pd.DataFrame({"label": LABELS}), tmp_path / "sheet.xlsx":
        assert read(save_file(TABLE), labels=labels).obs.to_dict("list") == {"label": LABELS}


def test_continuous_cls(save_file):
    adata = read(save_file(TABLE), labels=save_file("#numeric\n#dose\n0.5 1 2\n", "dose.cls"))
    assert list(adata.obs["label"]) == [0.5, 1, 2]


NUMBERED_TABLE = "gene,1,2,3\nTP53,1,2,3\nMYC,4,5,6\n"


def make_numbered_sheet(first_name, second_name, names=(3, 1, 2)):
    """The first column numbers the rows, and the second contains the sample names."""
    return f"{first_name},{second_name},label\n" + "".join(
        map("{},{},{}\n".format, (1, 2, 3), names, "cab", strict=True)
    )


@pytest.mark.parametrize(
    "names",
    [("", "sample"), ("id", "Sample No."), ("run_order", "mouse"), ("array", "sample_id"), ("", "patient")],
)
def test_numbered_samples_ignore_row_numbers(save_file, names):
    path = save_file(make_numbered_sheet(*names), "sheet.csv")
    for labels in path, pd.read_csv(path), pd.read_csv(path, index_col=0), pd.read_csv(path, index_col=1):
        assert list(read(save_file(NUMBERED_TABLE), labels=labels).obs["label"]) == list("abc")


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (
            make_numbered_sheet("id", "mouse"),
            "'id', 'mouse' all contain the sample names, in different orders",
        ),
        (make_numbered_sheet("", "mouse"), "in different orders"),
        (make_numbered_sheet("id", "sample", (3, 1, 22)), "no row for '2'"),
        (make_numbered_sheet("", "sample", ("S3", "S1", "S2")), "no row for '1', '2', '3'"),
    ],
)
def test_ambiguous_numbered_samples_raise(save_file, sheet, message):
    with pytest.raises(ValueError, match=message):
        read(save_file(NUMBERED_TABLE), labels=save_file(sheet, "sheet.csv"))


def test_numbered_samples_with_descriptive_sample_column(save_file):
    sheet = save_file(make_numbered_sheet("id", "sample", ("liver", "lung", "skin")), "sheet.csv")
    assert list(read(save_file(NUMBERED_TABLE), labels=sheet).obs["label"]) == list("cab")


@pytest.mark.parametrize(
    "template",
    ["bam/{}.sorted.bam", "{}Aligned.sortedByCoord.out.bam", "/star/{}/Aligned.out.bam", "bam.{}.sorted.bam"],
)
def test_file_names_match_sample_names(save_file, template):
    names = "\t".join(map(template.format, ["S1", "S10", "S1_b"]))
    text = f"# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\t{names}\n"
    text += "A\t1;1\t5;50\t9;70\t+;+\t26\t1\t2\t3\nB\t2\t5\t9\t-\t5\t4\t5\t6\n"
    adata = read(save_file(text), labels=save_file("sample,label\nS1_b,c\nS1,a\nS10,b\n", "sheet.csv"))
    assert list(adata.obs["label"]) == list("abc")
    assert adata.X.tolist() == [[1, 4], [2, 5], [3, 6]]


def test_two_files_of_one_sample_do_not_match(save_file):
    with pytest.raises(ValueError, match=r"no row for 'S1_L1\.bam', 'S1_L2\.bam'"):
        read(
            save_file("gene,S1_L1.bam,S1_L2.bam,S2.bam\nA,1,2,3\n"),
            labels=save_file("id,x\nS1,a\nS2,b\n", "s.csv"),
        )


@pytest.mark.parametrize("placeholder", ["unknown", "Unknown", "n.d.", "?", "[Not Available]", "None"])
def test_placeholder_in_numeric_column_is_missing(save_file, placeholder):
    sheet = f"sample,age,sex\ns-1,30,{placeholder}\ns-2,{placeholder},f\ns-3,30,m\n"
    with pytest.warns(UserWarning, match="'age' is numeric, so .* is read as missing"):
        obs = read(save_file(TABLE), labels=save_file(sheet, "sheet.csv")).obs
    np.testing.assert_array_equal(obs["age"], [30, np.nan, 30])
    assert list(obs["sex"]) == [placeholder, "f", "m"]


@pytest.mark.parametrize(
    "labels",
    [
        "untrt,trt",
        "untreated,treated",
        "WT,KO",
        "wild-type,mutant",
        "Vehicle,Dex,Untreated",
        "control,case,positive control",
        "siCtrl,siBRCA1",
        "WT_DMSO,KO_DMSO,WT_Dex",
        "wt,non-wt",
        "non-treated,IFN",
        "normal,abnormal",
        "pre,post",
        "ctrl,Ctrl + drug",
        "mature B,pre-B",
        "ALL,AML,controller",
    ],
)
def test_control_is_first_category(save_file, labels):
    expected, *others = labels.split(",")
    sheet = pd.DataFrame({"label": [others[0], expected, others[-1]]}, ["s-1", "s-2", "s-3"])
    for source in sheet, save_file(sheet.to_csv(), "sheet.csv"):
        column = read(save_file(TABLE), labels=source).obs["label"]
        assert list(column) == list(sheet["label"])
        assert list(pd.Categorical(column).categories) == [expected, *sorted(others)]


def test_explicit_category_order_is_kept(save_file):
    frame = pd.DataFrame({"label": pd.Categorical(["MUT", "WT", "WT"])})
    for labels in frame, save_file("3 2 1\n# MUT WT\nMUT WT WT\n", "labels.cls"):
        assert list(read(save_file(TABLE), labels=labels).obs["label"].cat.categories) == ["MUT", "WT"]

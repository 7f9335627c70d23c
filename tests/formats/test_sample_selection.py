"""Sheets that select samples or list lanes, and the wide tables of proteomics."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brd_anndata.io import read

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*selects", "ignore:.*contaminant rows")

VALUES = pd.DataFrame({"WT_1": [1.5e6, np.nan], "KO_1": [3e5, 42.5], "KO_11": [7e4, 8e4]}, ["P1;P2", "P3"])
SHEET = pd.DataFrame({"sample": ["KO_11", "WT_1", "KO_1"], "age": [3, 1, 2]})


def assert_equals_values(adata):
    np.testing.assert_array_equal(adata.X, VALUES.T)
    assert list(adata.var_names) == list(VALUES.index)


def test_sheet_selects_columns_before_they_are_parsed(save_file):
    path = save_file(VALUES.assign(Mean=1, padj=["<0.1", "0.5"]).to_csv())
    with pytest.warns(UserWarning, match="3 of 5 samples: 'WT_1', 'KO_1', 'KO_11'.*'Mean', 'padj'"):
        assert_equals_values(read(path, labels=SHEET))


@given(st.lists(st.integers(0, 11), min_size=1), st.booleans(), st.sampled_from(["S{}", "/x/S1/S{}.bam"]))
def test_each_listed_sample_keeps_its_values_and_label(tmp_path_factory, numbers, is_transposed, template):
    table = pd.DataFrame([range(12)] * 2, ["A", "B"], [template.format(i) for i in range(12)])
    path = tmp_path_factory.getbasetemp() / "selection.csv"
    (table.T if is_transposed else table).to_csv(path)
    adata = read(path, labels=pd.DataFrame({"sample": [f"S{i}" for i in numbers], "number": numbers}))
    assert list(adata.X[:, 0]) == list(adata.obs["number"]) == sorted(set(numbers))


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("sample,age\n1,5\n22,6\n", "'22' .line 3. match no sample"),
        ("mouse,replicate\nm1,1\nm2,2\nm3,1\n", "no row for '3', '4'"),
        ("tumour,normal\n1,2\n3,4\n", "'tumour', 'normal' all contain"),
    ],
)
def test_doubtful_match_selects_nothing(save_file, sheet, message):
    with pytest.raises(ValueError, match=message):
        read(save_file("gene,1,2,3,4\nA,5,6,7,8\n"), labels=save_file(sheet, "sheet.csv"))


LANES = "sample,fastq_1,reads,group\nKO_1,a,5,ko\nWT_1,b,6,wt\nKO_1,c,7,ko\nKO_11,d,8,ko\nWT_1,e,9,\n"


def test_lanes_are_merged(save_file):
    path = save_file(LANES, "sheet.csv")
    for labels in path, pd.read_csv(path):
        with pytest.warns(UserWarning, match="dropped 'fastq_1', 'reads'"):
            adata = read(save_file(VALUES.to_csv()), labels=labels)
        assert adata.obs.to_dict("list") == {"group": ["wt", "ko", "ko"]}
        assert list(adata.obs["group"].cat.categories) == ["wt", "ko"]


@pytest.mark.parametrize(
    ("sheet", "name"), [(LANES.replace("7,ko", "7,wt"), "group"), (LANES.replace("fastq_1", "cage"), "cage")]
)
def test_rows_that_disagree_raise(save_file, sheet, name):
    with pytest.raises(ValueError, match=rf"'KO_1' more than once \(line 2, line 4\).*values in '{name}'"):
        read(save_file(VALUES.to_csv()), labels=save_file(sheet, "sheet.csv"))


@pytest.mark.parametrize("template", [r"D:\WT_1 vs KO\{}.raw", r"\\server\runs\2024_{}_DIA.d", "{}.mzML"])
def test_dia_nn_protein_groups(save_file, template):
    annotations = {"Protein.Names": "X_HUMAN", "Genes": ["A;B", ""], "First.Protein.Description": ""}
    annotations |= {"N.Sequences": [12, 3], "N.Proteotypic.Sequences": [0, 3]}
    table = pd.DataFrame(annotations, VALUES.index).join(VALUES.rename(columns=template.format))
    path = save_file(table.to_csv(sep="\t", index_label="Protein.Group"), "report.pg_matrix.tsv")
    assert_equals_values(read(path))
    assert_equals_values(adata := read(path, labels=SHEET))
    assert list(adata.obs["age"]) == [1, 2, 3]
    assert list(adata.var["Genes"]) == ["A;B", ""]


def make_protein_groups():
    values = VALUES.reindex(["CON__P9", *VALUES.index, "REV__P8"]).fillna(0)
    columns = {"Majority protein IDs": values.index, "Gene names": ["", "A;B", "C", ""], "Score": 3.5}
    table = pd.DataFrame(columns | {"Fasta headers": "", "Intensity": 9, "iBAQ peptides": 4}, values.index)
    for prefix, factor in (
        ("Peptides", 0),
        ("Intensity", 2),
        ("iBAQ", 3),
        ("LFQ intensity", 1),
        ("MS/MS count", 0),
    ):
        table = table.join((factor * values).add_prefix(f"{prefix} "))
    flags = {"Reverse": ["", "", "", "+"], "Potential contaminant": ["+", "", "", ""]}
    return table.assign(**flags, id=range(4), **{"Evidence IDs": "12345;" * 30_000}).rename_axis(
        "Protein IDs"
    )


def test_maxquant_protein_groups(save_file):
    table = make_protein_groups()
    path = save_file(table.to_csv(sep="\t"), "proteinGroups.txt")
    with pytest.warns(UserWarning, match="read 'LFQ intensity WT_1', .*dropped 2 reverse"):
        assert_equals_values(adata := read(path))
    assert list(adata.obs_names) == list(VALUES)
    assert list(adata.var["Gene names"]) == ["A;B", "C"]
    for prefix, factor in ("", 1), ("LFQ.intensity.", 1), ("iBAQ ", 3):
        adata = read(path, labels=SHEET.assign(sample=prefix + SHEET["sample"]))
        np.testing.assert_array_equal(adata.X, factor * VALUES.T)
        assert list(adata.obs["age"]) == [1, 2, 3]
    with pytest.warns(UserWarning, match="selects 2 of 3 samples"):
        assert list(read(path, labels=SHEET[:2]).obs_names) == ["WT_1", "KO_11"]
    without_lfq = save_file(table.drop(columns=table.filter(like="LFQ").columns).to_csv(sep="\t"))
    np.testing.assert_array_equal(read(without_lfq).X, 2 * VALUES.T)

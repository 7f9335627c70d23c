"""Formulas, error values and text in the fields of a workbook."""

import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from brd_anndata.io import read

pytestmark = pytest.mark.filterwarnings("error")


def write_workbook(path, value, xml=None):
    """`xml` replaces the content of a formula's element, as a spreadsheet program would write it."""
    workbook = openpyxl.Workbook()
    for row in ["gene", "a", "b"], ["A", 1.125, 980], ["B", value, 4]:
        workbook.active.append(row)
    workbook.save(path)
    if xml:
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, re.sub(rb"><f>.*?</c>", xml + b"</c>", content))
    return path


@pytest.mark.parametrize(
    ("value", "xml", "expected"),
    [
        ("=1+2", b"><f>1+2</f><v>3</v>", 3),
        ("=T(1)", b' t="str"><f>T(1)</f><v></v>', np.nan),
        ("#N/A", None, np.nan),
        ("2,5", None, 2.5),
    ],
)
def test_worksheet_values(tmp_path, value, xml, expected):
    adata = read(write_workbook(tmp_path / "book.xlsx", value, xml))
    np.testing.assert_array_equal(adata.X, [[1.125, expected], [980, 4]])


@pytest.mark.parametrize(
    ("value", "message"),
    [("=1+2", "formula in B3 has no cached value"), ("#DIV/0!", "'#DIV/0!' in column 'a'"), (True, "'True'")],
)
def test_invalid_worksheet_values(tmp_path, value, message):
    with pytest.raises(ValueError, match=f"line 3: .*{message}"):
        read(write_workbook(tmp_path / "book.xlsx", value))


def test_cover_worksheet_error_mentions_sheet_option(tmp_path):
    pd.DataFrame({"Notes": ["Counted in May"]}).to_excel(tmp_path / "book.xlsx", index=False)
    with pytest.raises(ValueError, match="another worksheet, pass sheet"):
        read(tmp_path / "book.xlsx")

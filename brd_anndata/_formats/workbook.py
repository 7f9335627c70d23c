"""The values in one worksheet of an xlsx workbook."""

import zipfile
from pathlib import Path
from typing import Any

from .._runtime import logging
from .._validation import Parameter, format_names
from .files import check_size, make_parse_error, open_file

type FieldValue = str | float


def read_worksheet(path: Path, sheet: str | None) -> dict[int, list[FieldValue]]:
    """Return the non-empty rows by row number, padded to the same length.

    This calls openpyxl directly, because `pandas.read_excel` converts errors such as #DIV/0! to NaN.
    """
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    rows = {}
    blank_coordinates: set[tuple[int, int]] = set()
    with open_file(path) as file:
        check_size(path, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        worksheet = _select_worksheet(path, load_workbook(file, read_only=True, data_only=True), sheet)
        column_count = 0
        for number, row in enumerate(worksheet.rows, 1):
            if not row:
                continue
            rows[number] = [_convert_value(field.value) for field in row]
            check_size(path, 8 * (column_count := max(column_count, len(row))) * len(rows))
            # A formula whose cached value is the empty string has the type "str".
            blanks = (f for f in row if f.value is None and f is not EMPTY_CELL and f.data_type != "str")
            blank_coordinates.update((field.row, field.column) for field in blanks)
        if blank_coordinates:
            formulas = _select_worksheet(path, load_workbook(file, read_only=True), worksheet.title)
            _check_formulas(path, formulas, blank_coordinates)
    return {number: row + [""] * (column_count - len(row)) for number, row in rows.items()}


def _select_worksheet(path: Path, workbook: Any, sheet: str | None) -> Any:
    names = [worksheet.title for worksheet in workbook.worksheets]
    if sheet is None:
        sheet, *others = [name for name in names if workbook[name].sheet_state == "visible"] or names
        if others:
            logging.warn(
                t"{path} has the worksheets {format_names([sheet, *others])}. Only the first is read; "
                t"{Parameter('sheet')} selects a worksheet of the expression file."
            )
    elif sheet not in names:
        raise make_parse_error(
            path, t"{Parameter('sheet', sheet)} is unknown. Choose from {format_names(names)}."
        )
    workbook[sheet].reset_dimensions()  # some programs record incorrect dimensions
    return workbook[sheet]


def _check_formulas(path: Path, worksheet: Any, blank_coordinates: set[tuple[int, int]]) -> None:
    """Programs other than spreadsheets write formulas without evaluating them."""
    for row in worksheet.rows:
        for field in row:
            if field.data_type == "f" and (field.row, field.column) in blank_coordinates:
                message = (
                    f"the formula in {field.coordinate} has no cached value. "
                    "Open the workbook in a spreadsheet program and save it."
                )
                raise make_parse_error(path, message, field.row)


def _convert_value(value: object) -> FieldValue:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    return "" if value is None else str(value).strip()

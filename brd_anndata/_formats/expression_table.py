"""A plain expression table, with its samples in columns or in rows."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._runtime import logging
from .._validation import Parameter
from .annotations import parse_annotations
from .assembly import AGGREGATE_NAME, build_anndata, check_last_row
from .delimited import DelimitedTable, split_table
from .fields import ROW_NUMBER_COLUMN, format_fields, is_number_like, is_row_numbering
from .lines import Line
from .maxquant import is_protein_groups, read_protein_groups
from .sample_metadata import SampleMetadata
from .sample_sheet import SAMPLE_COLUMN
from .table_columns import GENE_ID_COLUMN, ILLUMINA_SIGNAL, classify_columns, is_id_column
from .values import parse_matrix, read_text_columns

type SampleAxis = Literal["columns", "rows"]

MAX_ASSUMED_SAMPLE_COUNT = 1_000


def read_expression_table(
    path: Path,
    lines: list[Line],
    metadata: SampleMetadata | None,
    *,
    samples: SampleAxis | None,
    annotations: Collection[str],
    decimal: str | None,
) -> AnnData:
    table = split_table(path, lines, has_preamble=True)
    if samples != "rows" and is_protein_groups(table.column_names):
        return read_protein_groups(table, metadata, annotations, decimal)
    roles, header = classify_columns(table, annotations), table.column_names
    # Read as text every column that is an annotation in either orientation.
    non_text_indices = set(roles.sample_indices).intersection(roles.gene_indices).union(roles.ignored_indices)
    text_columns = read_text_columns(table, [i for i in range(len(header)) if i not in non_text_indices])
    name_index = _skip_row_numbers(header, roles.id_index, text_columns, roles.sample_indices)
    row_names = text_columns[name_index]
    check_last_row(path, row_names[-1], table.rows[-1].number)
    sample_names = [ILLUMINA_SIGNAL.sub("", header[i]) for i in roles.sample_indices if i != name_index]
    column_count = max(len(sample_names), len(roles.gene_indices))
    axis = samples or _infer_sample_axis(
        table, header[name_index], sample_names, row_names, column_count, metadata
    )
    value_indices = [
        i for i in (roles.gene_indices if axis == "rows" else roles.sample_indices) if i != name_index
    ]
    if not value_indices:
        raise table.make_error(
            f"every numeric column has the name of an annotation: {format_fields(header)}."
        )
    for index in (roles.id_index, name_index, *value_indices):
        text_columns.pop(index, None)
    if metadata and axis == "columns":  # before parsing, since other columns need not be valid
        selected = metadata.select_samples(sample_names)
        value_indices, sample_names = (
            [value_indices[i] for i in selected],
            [sample_names[i] for i in selected],
        )
    if aggregates := [header[i] for i in value_indices if AGGREGATE_NAME.fullmatch(header[i])]:
        raise table.make_error(
            t"the column {aggregates[0]!r} aggregates the others. "
            t"Remove it, or list it in {Parameter('annotations')}."
        )
    matrix = parse_matrix(table, value_indices, decimal)
    matrix, rows = _drop_empty_rows(matrix, pd.DataFrame(_name_annotations(table, text_columns), row_names))
    if ignored_names := [header[i] for i in roles.ignored_indices]:
        logging.warn(
            f"{path}: dropped the columns {format_fields(ignored_names)}, which are quality measures."
        )
    if len(rows.columns):
        logging.info(f"{path}: read as annotations, not as values: {format_fields(rows.columns, 20)}")
    if axis == "columns":
        return build_anndata(path, matrix, pd.DataFrame(index=sample_names), rows)
    if names := [header[i] for i in roles.numeric_indices if i in text_columns and header[i]]:
        logging.warn(
            f"{path}: the numeric columns {format_fields(names, 20)} are read as annotations, not genes."
        )
    obs = parse_annotations(path, rows.to_dict("list"), table.delimiter, rows.index)
    var = pd.DataFrame(index=[header[i] for i in value_indices])
    return build_anndata(path, np.ascontiguousarray(matrix.T), obs, var)


def _skip_row_numbers(
    header: list[str], id_index: int, text_columns: dict[int, list[str]], sample_indices: list[int]
) -> int:
    """Return the index of the row names. R and pandas write row numbers before them by default."""
    next_index = id_index + 1
    has_names = next_index in text_columns and (
        next_index not in sample_indices or is_id_column(header[next_index])
    )
    is_numbering = ROW_NUMBER_COLUMN.fullmatch(header[id_index]) and is_row_numbering(text_columns[id_index])
    return next_index if is_numbering and has_names else id_index


def _name_annotations(table: DelimitedTable, text_columns: dict[int, list[str]]) -> dict[str, list[str]]:
    annotations: dict[str, list[str]] = {}
    for index, fields in text_columns.items():
        name = table.column_names[index]
        if not name and any(map(is_number_like, fields)):
            raise table.make_error(f"column {index + 1} contains numbers but has no name. Add one.")
        if name or any(fields):
            annotations[name if name and name not in annotations else f"column {index + 1}"] = fields
    return annotations


def _drop_empty_rows(matrix: np.ndarray, rows: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Drop the rows with neither a name nor a value. `matrix` has a column for each row."""
    is_empty = rows.index == ""
    is_empty[is_empty] = np.isnan(matrix[:, is_empty]).all(axis=0)
    return (matrix.compress(~is_empty, axis=1), rows[~is_empty]) if is_empty.any() else (matrix, rows)


def _infer_sample_axis(
    table: DelimitedTable,
    index_name: str,
    column_names: list[str],
    row_names: list[str],
    column_count: int,
    metadata: SampleMetadata | None,
) -> SampleAxis:
    """Use the axis that matches `metadata` better, or else the index name and the table's shape."""
    row_count = len(row_names)
    is_gene_index, is_sample_index = GENE_ID_COLUMN.fullmatch(index_name), SAMPLE_COLUMN.fullmatch(index_name)
    has_gene_rows = index_name and is_gene_index and not is_sample_index
    if metadata:
        column_matches, row_matches = metadata.count_matches(column_names), metadata.count_matches(row_names)
        if column_matches != row_matches:
            return "columns" if column_matches > row_matches else "rows"
        if not column_matches:  # neither axis matches, which the join reports
            return "columns" if has_gene_rows or column_count <= row_count else "rows"
    if has_gene_rows:
        return "columns"
    has_sample_rows = is_sample_index and not is_gene_index
    if has_sample_rows and column_count > row_count:
        return "rows"
    if has_sample_rows or column_count > max(row_count, MAX_ASSUMED_SAMPLE_COUNT):
        raise table.make_error(
            t"cannot determine whether the {column_count} columns or the {row_count} rows are the samples. "
            t"Pass {Parameter('labels')}, {Parameter('samples', 'columns')} or "
            t"{Parameter('samples', 'rows')}."
        )
    return "columns"

"""GEO series matrix files."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from anndata import AnnData

from .._validation import Parameter
from .annotations import parse_annotations
from .assembly import build_anndata
from .delimited import DelimitedTable, detect_delimiter, split_table
from .fields import unquote_field
from .files import make_parse_error
from .lines import Line
from .sample_metadata import SampleMetadata
from .values import parse_matrix, read_text_columns

TABLE_BEGIN, TABLE_END = "!series_matrix_table_begin", "!series_matrix_table_end"
OBS_ATTRIBUTES = {"title", "source_name_ch1", "source_name_ch2", "description", "organism_ch1", "platform_id"}
SOFT_ENTITY = re.compile(r"\^(database|series|sample|platform|dataset) *=", re.IGNORECASE)


class SampleAttribute(NamedTuple):
    line_number: int
    name: str
    values: list[str]


def is_series_matrix(path: Path, lines: list[Line]) -> bool:
    """Raise an error for GEO's SOFT format, which has the same tags."""
    if SOFT_ENTITY.match(lines[0].text):
        raise make_parse_error(path, "GEO's SOFT format is not supported. Download the series matrix file.")
    return any(_has_prefix(line, "!series_") or _has_prefix(line, "!sample_") for line in lines[:10])


def read_series_matrix(path: Path, lines: list[Line], decimal: str | None) -> AnnData:
    begin, end = _find_table(path, lines)
    if end - begin < 3:
        message = (
            t"the series has no expression values. For sequencing, read its supplementary file of counts, "
            t"and pass this file as {Parameter('labels')}."
        )
        raise make_parse_error(path, message, lines[begin].number)
    table = split_table(path, lines[begin + 1 : end])
    names = _parse_sample_names(table.header, table.delimiter)
    attributes = _parse_attributes(path, lines[:begin], table.delimiter, names)
    _check_row_count(table, attributes)
    matrix = parse_matrix(table, list(range(1, len(names) + 1)), decimal)
    var = pd.DataFrame(index=read_text_columns(table, [0])[0])
    return build_anndata(path, matrix, _build_obs(path, attributes, names), var)


def read_series_metadata(path: Path, lines: list[Line]) -> SampleMetadata:
    """Read the sample annotations, for expression values that are in another file."""
    begin, _ = _find_table(path, lines)
    header = next(
        (line for line in lines[:begin] if _has_prefix(line, "!sample_geo_accession")), lines[begin + 1]
    )
    delimiter = detect_delimiter([header])
    accessions = _parse_sample_names(header, delimiter)
    attributes = _parse_attributes(path, lines[:begin], delimiter, accessions)
    key_columns: dict[object, list[str]] = {"accession": accessions}
    for line_number, name, values in attributes:
        if name in {"title", "description", "source_name_ch1"}:
            key_columns[f"{name} (line {line_number})"] = [v.removeprefix("Library name: ") for v in values]
    table = _build_obs(path, attributes, accessions).assign(geo_accession=accessions)
    return SampleMetadata(str(path), table, key_columns, accessions)


def _has_prefix(line: Line, prefix: str) -> bool:
    return line.text[:40].lstrip(' "').lower().startswith(prefix)


def _find_table(path: Path, lines: list[Line]) -> tuple[int, int]:
    """Return the indices of the lines that enclose the table."""
    begins, ends = ([i for i, x in enumerate(lines) if _has_prefix(x, m)] for m in (TABLE_BEGIN, TABLE_END))
    if not (begins and ends and begins[0] < ends[0]):
        message = (
            f"the file is truncated: {TABLE_END if begins else TABLE_BEGIN} is missing. Download it again."
        )
        raise make_parse_error(path, message, lines[-1].number)
    if len(begins) > 1:
        message = "a second series starts here. Save each series in a separate file."
        raise make_parse_error(path, message, lines[begins[1]].number)
    return begins[0], ends[0]


def _parse_sample_names(header: Line, delimiter: str) -> list[str]:
    names = header.split(delimiter)[1:]
    while names and not names[-1]:
        names.pop()
    return names


def _parse_attributes(
    path: Path, lines: list[Line], delimiter: str, names: list[str]
) -> list[SampleAttribute]:
    attributes = []
    for line in lines:
        if not _has_prefix(line, "!sample_"):
            continue
        # GEO does not escape the quotes and carriage returns in submitters' text.
        tag, *values = (
            [unquote_field(field.strip()).replace("\r", " ").strip() for field in line.text.split("\t")]
            if delimiter == "\t"
            else line.split(delimiter)
        )
        if len(values) < len(names) or any(values[len(names) :]):
            message = f"{len(values)} fields, but the series has {len(names)} samples. Write one for each."
            raise make_parse_error(path, message, line.number)
        attribute = SampleAttribute(line.number, tag.lower().removeprefix("!sample_"), values[: len(names)])
        for accession, name in zip(values, names, strict=False):
            if attribute.name == "geo_accession" and accession.upper() != name.upper():
                message = f"{accession!r} is described where the table has {name!r}. Use one sample order."
                raise make_parse_error(path, message, line.number)
        attributes.append(attribute)
    return attributes


def _check_row_count(table: DelimitedTable, attributes: list[SampleAttribute]) -> None:
    for line_number, name, values in attributes:
        if name != "data_row_count" or not all(map(str.isdecimal, values)):
            continue
        if len(table.rows) < (expected_count := min(map(int, values))):
            message = (
                f"declares {expected_count} rows, but the table has {len(table.rows)}. "
                "Download the file again, or remove this line if rows were deleted deliberately."
            )
            raise make_parse_error(table.path, message, line_number)


def _build_obs(path: Path, attributes: list[SampleAttribute], names: list[str]) -> pd.DataFrame:
    """Characteristics are grouped by their keys, since a line can have a different key for each sample."""
    columns: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in names])
    for _, attribute, fields in attributes:
        is_characteristic = attribute.startswith("characteristics")
        if not is_characteristic and attribute not in OBS_ATTRIBUTES:
            continue
        for sample_index, field in enumerate(fields):
            name, value = attribute.removesuffix("_ch1"), field
            key, colon, remainder = field.partition(":")
            if is_characteristic and colon and key:
                # h5ad cannot store a column whose name contains a slash.
                name = key.strip().replace("/", "_") + ("_ch2" if attribute.endswith("_ch2") else "")
                name, value = f"characteristics_{name}" if name in OBS_ATTRIBUTES else name, remainder.strip()
            if value:
                columns[name][sample_index].append(value)
    joined = {name: ["; ".join(values) for values in column] for name, column in columns.items()}
    return parse_annotations(path, joined, "\t", names)

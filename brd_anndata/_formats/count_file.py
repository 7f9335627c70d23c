"""The counts of one sample, from HTSeq, STAR, GDC, salmon, RSEM or featureCounts."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .delimited import detect_delimiter
from .fields import detect_decimal_mark, format_fields, is_number_like, is_text
from .files import convert_read_errors, make_parse_error, open_file
from .lines import Line
from .name_matching import FILE_NAME
from .table_columns import is_gene_annotation, is_id_column

# The output of these programs is recognized by name, among their logs and alignments.
STANDARD_NAME = re.compile(
    r"[._-]?(ReadsPerGene.*|(quant\.)?genes\.sf|genes\.results|rna_seq\.\w*star_gene_counts\.tsv)(\.gz)?$"
)
TRANSCRIPT_NAME = re.compile(r"(quant\.sf|abundance\.h5)(\.gz)?$")
KALLISTO_COLUMNS = {"eff_length", "est_counts"}
TRANSCRIPT_MESSAGE = (
    "this file lists transcripts, not genes. Sum them with tximport, or pass a directory with salmon's "
    "quant.genes.sf (from --geneMap) or RSEM's genes.results for every sample."
)
COUNT_COLUMN = re.compile(r"numreads|expected_count|unstranded|(raw|read)?[\W_]?counts?", re.IGNORECASE)
LENGTH_COLUMN = re.compile(r"effective_?length", re.IGNORECASE)
ANNOTATION_COLUMN = re.compile(r"gene_(name|symbol|type|biotype)")
ONE_SAMPLE_COLUMNS = (
    {"EffectiveLength", "NumReads"},
    {"effective_length", "expected_count"},
    {"unstranded", "stranded_first"},
)
STAR_COLUMNS = ["unstranded", "forward", "reverse"]
HEAD_SIZE = 4096


class FileLayout(NamedTuple):
    delimiter: str
    skipped_line_count: int
    column_names: list[str]  # empty strings without a header
    count_indices: list[int]


class CountFile(NamedTuple):
    var: pd.DataFrame
    counts: np.ndarray  # genes x strands
    lengths: np.ndarray | None


def check_multiple_samples(path: Path, lines: list[Line]) -> None:
    """Reject a program's file for one sample, whose lengths and TPM would be read as further samples."""
    names = {name for line in lines[:2] for name in re.findall(r"\w+", line.text[:HEAD_SIZE])}
    if TRANSCRIPT_NAME.search(path.name) or names >= KALLISTO_COLUMNS:
        raise make_parse_error(path, TRANSCRIPT_MESSAGE)
    if STANDARD_NAME.search(path.name) or any(map(names.issuperset, ONE_SAMPLE_COLUMNS)):
        raise make_parse_error(
            path, "this file has one sample. Pass the directory that contains all samples."
        )


def detect_layout(path: Path, encoding: str) -> FileLayout | None:
    """Inspect the first lines. Return None unless they have gene names and exactly one sample."""
    with (
        convert_read_errors(path, "file"),
        open_file(path, "rt", encoding=encoding, errors="replace") as file,
    ):
        head = file.readline(100 * HEAD_SIZE) + file.read(HEAD_SIZE) + file.readline(HEAD_SIZE)
    texts = enumerate(head.removeprefix("\ufeff").split("\n"), 1)
    lines = [Line(number, text) for number, text in texts if text.strip(" \t,;") and text[0] != "#"]
    if len(lines) < 2 or "\0" in head:
        return None
    delimiter = detect_delimiter(lines)
    first_row, second_row = (line.split(delimiter) for line in lines[:2])
    if KALLISTO_COLUMNS.issubset(first_row):
        raise make_parse_error(path, TRANSCRIPT_MESSAGE)
    has_header = is_id_column(first_row[0]) or not any(map(is_number_like, first_row[1:]))
    row = second_row if has_header else first_row
    names = first_row if has_header else [""] * len(row)
    indices = [i for i, field in enumerate(row) if i and is_number_like(field)]
    if has_header:
        names = [""] * (len(row) - len(names)) + names  # R omits the field above the row names
        if not (is_id_column(names[0]) or is_text(row[0])) and any(map(is_id_column, filter(None, names))):
            return None  # the gene names are not in the first column
        indices = [i for i in indices if not (names[i] and is_gene_annotation(names[i]))]
        # featureCounts names the column after the alignments, and may write numeric attributes before it.
        indices = [i for i in indices if FILE_NAME.fullmatch(names[i])] or indices
        indices = [i for i, name in enumerate(names) if i and COUNT_COLUMN.fullmatch(name)] or indices
    is_star = first_row[0] == "N_unmapped" and len(indices) == len(STAR_COLUMNS)
    is_valid = is_star or len(indices) == 1
    return FileLayout(delimiter, lines[has_header].number - 1, names, indices) if is_valid else None


def read_count_file(path: Path, layout: FileLayout, encoding: str) -> CountFile:
    with convert_read_errors(path, "file of counts"):
        fields = pd.read_csv(
            path,
            sep=layout.delimiter,
            skiprows=layout.skipped_line_count,
            names=range(len(layout.column_names)),
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            encoding=encoding,
        )
    fields = fields[(fields[0] != "") | (fields[layout.count_indices] != "").any(axis=1)]
    fields.index = pd.Index(fields.pop(0).astype(str).str.strip().array)
    columns = {name: fields[i] for i, name in enumerate(layout.column_names) if i}
    var = pd.DataFrame(
        {name: columns[name] for name in filter(ANNOTATION_COLUMN.fullmatch, columns)}, fields.index
    )
    length_name = next(filter(LENGTH_COLUMN.fullmatch, columns), None)
    lengths = pd.to_numeric(columns[length_name], errors="coerce").to_numpy(float) if length_name else None
    return CountFile(var, _parse_counts(path, fields[layout.count_indices], layout.delimiter), lengths)


def _parse_counts(path: Path, fields: pd.DataFrame, delimiter: str) -> np.ndarray:
    codes, distinct_fields = pd.factorize(fields.to_numpy().ravel())
    numbers = pd.to_numeric(distinct_fields, errors="coerce").astype(float)
    is_invalid = np.isnan(numbers)
    if not detect_decimal_mark(distinct_fields, delimiter):
        is_invalid = np.array([not field.strip().isdecimal() for field in distinct_fields])
    if is_invalid.any():
        index = int(np.argmax(is_invalid))
        gene = fields.index[np.argmax(codes == index) // fields.shape[1]]
        message = (
            f"expected a count like 1234 for {format_fields([gene])}, but found "
            f"{format_fields([distinct_fields[index]])}. The file is truncated or was edited."
        )
        raise make_parse_error(path, message)
    return numbers[codes].reshape(fields.shape)

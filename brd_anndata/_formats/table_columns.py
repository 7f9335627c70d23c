"""Classify the columns of an expression table as names, annotations or values."""

import re
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from .._validation import Parameter
from .delimited import DelimitedTable
from .fields import format_fields, is_number_like, is_text
from .sample_sheet import SAMPLE_COLUMN
from .values import sample_columns

GENE_ID_COLUMN = re.compile(
    r"((ensembl|entrez|ncbi|hgnc)?[\W_]?((gene|probe|probe[\W_]?set|feature|transcript|protein|target)s?)?"
    r"[\W_]?((id|name|symbol)s?)?|id[\W_]ref|x|row[\W_]?names|unnamed: 0|index)",
    re.IGNORECASE,
)
# Annotations whose fields can be numeric or empty, like expression values.
GENE_ANNOTATION_COLUMN = re.compile(
    r"(gene|transcript|exon|eff|effective)?[\W_]?(length|width|start|end|stop|strand|description|title|"
    r"chr|chrom|chromosome|seqnames|gc|notes?|comments?)([\W_]?(position|name|content))?|"
    r"(gene|transcript|exon)[\W_](version|number)|level|"  # of a GTF file
    r"first.protein.description|n.(proteotypic.)?sequences|proteotypic|precursor.charge",  # DIA-NN's
    re.IGNORECASE,
)
# Unlike the patterns for genes, this one must not match gene symbols such as IDS, Gc, rin, rep or age-1.
SAMPLE_ANNOTATION_COLUMN = re.compile(
    r"(age|sex|gender|weight|height|bmi|dose|time|timepoint|days?|hours?|weeks?|months?|years?|batch|plate|"
    r"lane|replicate|group|class|label|condition|treatment|status|stage|grade|survival|purity|depth|donor|"
    r"patient|subject|sample|library|n_(genes|counts)|total_counts|notes?|comments?|description|title|name)"
    r"([\W_]?(id|name|number|size|point|status|time|group|(year|yr|month|week|day|hour)s?)|"
    r"[\W_](h|min|[km]?g|[cnu]m)|[\W_](at|in|of|to|since)[\W_].*| ?\(.*\))?|"
    r"(?-i:RIN|PMI)|id|index|unnamed: 0|",
    re.IGNORECASE,
)
MAX_ANNOTATION_RUN_LENGTH = 50
# Illumina's GenomeStudio writes these beside each sample's AVG_Signal.
ILLUMINA_SIGNAL = re.compile(r"[\W_]?avg[\W_]signal[\W_]?", re.IGNORECASE)
ILLUMINA_STATISTIC = re.compile(
    r"(^|[\W_])(detection|bead_stde(v|rr)|avg_nbeads|narrays|array_stdev|m(in|ax)_signal)([\W_]|$|p.?val)",
    re.IGNORECASE,
)


class ColumnRoles(NamedTuple):
    id_index: int
    # The value columns depend on the orientation, since samples and genes have different annotations.
    sample_indices: list[int]
    gene_indices: list[int]
    numeric_indices: list[int]
    ignored_indices: list[int]


def classify_columns(table: DelimitedTable, annotations: Collection[str]) -> ColumnRoles:
    names, columns = table.column_names, sample_columns(table)
    if missing := [name for name in annotations if name not in names]:
        raise table.make_error(t"the header lacks {format_fields(missing)}, from {Parameter('annotations')}.")
    id_index = _find_id_column(table, columns)
    candidates = [i for i, name in enumerate(names) if i != id_index and name not in annotations]
    ignored = {i for i in candidates if ILLUMINA_STATISTIC.search(names[i])}
    is_numeric = [i != id_index and _is_mostly_numeric(fields) for i, fields in enumerate(columns)]
    numeric = [i for i in candidates if is_numeric[i] and i not in ignored]
    signals = [i for i in numeric if ILLUMINA_SIGNAL.search(names[i])]
    samples = signals or [i for i in numeric if not is_gene_annotation(names[i])]
    separated = _find_separated_columns(is_numeric)
    genes = [i for i in numeric if i not in separated and not SAMPLE_ANNOTATION_COLUMN.fullmatch(names[i])]
    _check_header(table, id_index, [names[i] for i in samples or genes])
    _check_header_alignment(table, columns)
    return ColumnRoles(id_index, samples, genes, numeric, sorted(ignored))


def is_id_column(name: str) -> bool:
    return bool(GENE_ID_COLUMN.fullmatch(name) or SAMPLE_COLUMN.fullmatch(name))


def is_gene_annotation(name: str) -> bool:
    # "X" and "GC" are more often samples than annotations.
    is_match = GENE_ID_COLUMN.fullmatch(name) or GENE_ANNOTATION_COLUMN.fullmatch(name)
    return bool(is_match) and name not in {"X", "x", "GC"}


def _find_separated_columns(is_numeric: list[bool]) -> set[int]:
    """Return the short runs of numeric columns that a text column separates from a much longer run."""
    runs = [list(run) for numeric, run in groupby(range(len(is_numeric)), is_numeric.__getitem__) if numeric]
    max_length = min(max(map(len, runs), default=0) // 4, MAX_ANNOTATION_RUN_LENGTH)
    return {index for run in runs if len(run) <= max_length for index in run}


def _is_mostly_numeric(fields: Sequence[str]) -> bool:
    """A repeated string such as "n.d." counts once, so that it does not make a sample an annotation."""
    texts = set(filter(is_text, set(fields)))
    return not texts or sum(map(is_number_like, fields)) >= len(texts)


def _find_id_column(table: DelimitedTable, columns: list[tuple[str, ...]]) -> int:
    names = table.column_names
    non_empty_indices = [i for i, fields in enumerate(columns) if names[i] or any(fields)]
    first, last = non_empty_indices[0], non_empty_indices[-1]
    if not any(columns[first]):
        raise table.make_error("the first column, which must contain the row names, is empty.")
    if is_id_column(names[first]) or not _is_mostly_numeric(columns[first]):
        return first
    id_indices = [i for i in non_empty_indices if names[i] and is_id_column(names[i])]
    if id_indices and not _is_mostly_numeric(columns[last]):
        return id_indices[-1]
    raise table.make_error(
        f"the first column, {names[first]!r}, contains numbers where names are expected. "
        "Move the gene names to the first column, or name the column 'ID' if these are IDs."
    )


def _check_header(table: DelimitedTable, id_index: int, names: list[str]) -> None:
    """`names` are those of the value columns."""
    if not names:
        raise table.make_error(
            f"no column is numeric (the header is {format_fields(table.column_names)}). "
            "Expected one header row, followed by rows of values."
        )
    if not is_id_column(table.column_names[id_index]) and not any(map(is_text, names)):
        raise table.make_error(
            "found numbers where the header is expected. "
            "Add a header or, if the column names are numbers, name the first column 'ID'."
        )


def _check_header_alignment(table: DelimitedTable, columns: list[tuple[str, ...]]) -> None:
    """A header with a missing name resembles R's, and would shift every sample name by one column."""
    first_field = table.header.split(table.delimiter)[0]
    is_shifted = first_field and not table.column_names[0] and first_field.lower() != "x"
    has_one_name_column = _is_mostly_numeric(columns[1]) and not _is_mostly_numeric(columns[0])
    if is_shifted and is_id_column(first_field) and has_one_name_column:
        raise table.make_error(
            f"the header has one field fewer than the rows, and starts with {first_field!r}. "
            "Name every column."
        )

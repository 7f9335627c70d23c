"""DAVID's functional annotation chart and term clustering report."""

import re
from os import PathLike
from pathlib import Path

import pandas as pd

from .._enrichment.chart import CHART_COLUMNS, CLUSTER_COLUMNS
from .._validation import Parameter, format_names
from .delimited import detect_delimiter
from .files import make_parse_error
from .lines import Line, read_lines

REQUIRED_COLUMNS = ["Category", "Term", "Count", "PValue", "List Total", "Pop Hits", "Pop Total", "Benjamini"]
HEADER_LINE = re.compile(r"pop.?hits", re.IGNORECASE)
CLUSTER_TITLE = re.compile(
    r"Annotation Cluster (\d+)\W+Enrichment Score: *(\d+(?:[.,]\d+)?(?:E-?\d+)?)", re.IGNORECASE
)


def read_david(path: str | PathLike, *, clusters: bool = False, encoding: str = "utf-8") -> pd.DataFrame:
    """Read DAVID's functional annotation chart into the table that `brd.enrich` returns.

    With `clusters=True`, read its term clustering report; `Cluster` and `Enrichment Score` come first.
    The current site's download can lack columns, which are then NaN, or empty in the case of `Genes`.

    Examples
    --------
    >>> chart = brd.io.read_david("chart.txt")  # doctest: +SKIP
    >>> sc.pl.brd_enrichment(chart)  # doctest: +SKIP
    """
    path = Path(path).expanduser()
    header: list[str] = []
    delimiter, cluster, rows = "", None, {}
    for line in read_lines(path, encoding=encoding):
        if match := CLUSTER_TITLE.search(line.text):
            cluster = match.groups()
        elif HEADER_LINE.search(line.text):
            delimiter = detect_delimiter([line])
            header = _parse_header(path, line, delimiter)
        elif header and sum(map(bool, fields := line.split(delimiter))) > 1:
            if len(fields) < len(header) or any(fields[len(header) :]):
                message = f"{len(fields)} fields, but the header has {len(header)}. Download the file again."
                raise make_parse_error(path, message, line.number)
            record = dict(zip(header, fields, strict=False))
            if "Percentage" in record:
                # In a worksheet, 29.87% is the number 0.2987 with a percent format.
                percentage = line.values[header.index("Percentage")] if line.values else record["Percentage"]
                record["%"] = (
                    percentage.rstrip("% ") if isinstance(percentage, str) else f"{100 * percentage:g}"
                )
            rows[line.number] = record | dict(zip(CLUSTER_COLUMNS, cluster or (), strict=False))
    if not header:
        message = f"this is not a DAVID report: no line has the columns {format_names(CHART_COLUMNS)}."
        raise make_parse_error(path, message)
    if rows and clusters != bool(cluster):
        kind = "a term clustering report" if cluster else "a chart without clusters"
        raise make_parse_error(path, t"this is {kind}. Pass {Parameter('clusters', bool(cluster))}.")
    table = pd.DataFrame(rows.values(), index=list(rows), dtype=object)
    dtypes = CLUSTER_COLUMNS if clusters else CHART_COLUMNS
    columns = {
        name: _parse_column(path, table[name], dtype) for name, dtype in dtypes.items() if name in table
    }
    chart = pd.DataFrame(columns).reindex(columns=list(dtypes)).astype(dtypes).fillna({"Genes": ""})
    fold_enrichment = chart["Count"] / chart["List Total"] / (chart["Pop Hits"] / chart["Pop Total"])
    return chart.fillna({"Fold Enrichment": fold_enrichment}).reset_index(drop=True)


def _parse_header(path: Path, line: Line, delimiter: str) -> list[str]:
    """Translate the column names to those of the classic chart."""
    keys = [_normalize_column_name(name) for name in line.split(delimiter)]
    name_by_key = {_normalize_column_name(name): name for name in CHART_COLUMNS}
    is_classic = "%" in keys and "fullterm" not in keys
    if not is_classic:
        # The current site lets users select columns. Its `Genes` is a percentage, and its `Term` has no ID.
        name_by_key |= {"genes": "Percentage", "userids": "Genes"}
        name_by_key |= {"term": "", "fullterm": "Term"} if "fullterm" in keys else {}
    header = [name_by_key.get(key, "") for key in keys]
    required = CHART_COLUMNS if is_classic else REQUIRED_COLUMNS
    if invalid := [name for name in CHART_COLUMNS if not (name in required) <= header.count(name) <= 1]:
        message = f"expected exactly one of each of the columns {format_names(invalid)}."
        raise make_parse_error(path, message, line.number)
    return header


def _normalize_column_name(name: str) -> str:
    return re.sub(r"[^a-z%]", "", name.lower())


def _parse_column(path: Path, column: pd.Series, dtype: type) -> pd.Series:
    """`column` is indexed by line number."""
    if dtype is str:
        return column
    # Only counts can exceed 1,000, so a comma in any other column is a decimal mark.
    pattern = r"\d+([.,]\d*)?([eE][-+]?\d+)?" if dtype is float else r"\d{1,9}([.,]0{1,2})?"
    for line_number, field in column.items():
        if not re.fullmatch(pattern, field or ""):
            message = (
                f"{field!r} in column {column.name!r} is not a number. "
                "Write it without a thousands separator or unit."
            )
            raise make_parse_error(path, message, line_number)
    return column.map(lambda field: float(field.replace(",", ".")))

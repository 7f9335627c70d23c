"""The summary that a command prints on standard output."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from .._report import PAGE_FILE, Report, describe_fit, format_probability
from ..pl._style import shorten_text
from ._console import print_line

_TERM_COUNT = 5


def format_result_summary(report: Report) -> list[str]:
    rows = [("contrast", "ranks", "relevant", "listed", "top genes")]
    for section in report.contrasts:
        rows.append(
            (
                shorten_text(section.contrast.title, 48),
                str(section.rank_count),
                f"{section.diagnostics['n_relevant']:,}",
                f"{len(section.short_list):,}",
                section.format_top_genes(),
            )
        )
    lines = [f"{report.provenance.source}: {describe_fit(report.result)}", "", *_align_columns(rows, "<>>><")]
    if notes := [*report.fit_warnings, *filter(None, (s.empty_list_reason for s in report.contrasts))]:
        lines += ["", *(f"Note: {note}" for note in notes)]
    for section in report.contrasts:
        if section.chart is not None:
            lines += ["", *format_chart_summary(section.contrast.title, section.chart)]
    return lines


def format_chart_summary(title: str, chart: pd.DataFrame) -> list[str]:
    if chart.empty:
        return [f"{title}: no enriched term"]
    rows = [(f"{title}: top terms of {len(chart):,}", "genes", "EASE", "Benjamini")]
    for term in chart.nsmallest(_TERM_COUNT, "PValue").itertuples():
        pvalue, adjusted_pvalue = format_probability(term.PValue), format_probability(term.Benjamini)
        rows.append((shorten_text(term.Term, 60), str(term.Count), pvalue, adjusted_pvalue))
    return _align_columns(rows, "<>>>")


def print_summary(lines: Iterable[str], output_directory: Path | None) -> None:
    hint = (
        f"Open {output_directory / PAGE_FILE} in a browser."
        if output_directory
        else "Add --out DIR for the tables, figures and report."
    )
    for line in (*lines, "", hint):
        print_line(line)


def _align_columns(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    format_specs = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=True)]
    return ["  ".join(map(format, row, format_specs, strict=True)).rstrip() for row in rows]

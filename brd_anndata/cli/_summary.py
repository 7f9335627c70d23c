"""The summary that a command prints on standard output."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from .._report import PAGE_FILE, ContrastReport, Report, describe_fit, format_digits, format_probability
from ..pl._style import shorten_text
from ._console import print_line

_TERM_COUNT = 5


def format_result_summary(report: Report) -> list[str]:
    rows = [("contrast", "significant", "relevant", "threshold", "listed", "top genes")]
    for section in report.contrasts:
        rows.append(
            (
                shorten_text(section.contrast.title, 48),
                f"{section.significant_count:,}",
                f"{section.diagnostics['n_relevant']:,}",
                format_digits(section.contrast.effect_threshold),
                f"{len(section.short_list):,}",
                section.format_top_genes(),
            )
        )
    lines = [
        f"{report.provenance.source}: {describe_fit(report.result)}",
        "",
        *_align_columns(rows, "<>>>><"),
    ]
    if notes := [*report.fit_warnings, *filter(None, (s.empty_list_reason for s in report.contrasts))]:
        lines += ["", *(f"Note: {note}" for note in notes)]
    for section in report.contrasts:
        if section.gene_sets is not None:
            lines += ["", *_format_gene_set_summary(section)]
        if section.chart is not None:
            lines += ["", *format_chart_summary(section.contrast.title, section.chart)]
    return lines


def _format_gene_set_summary(section: ContrastReport) -> list[str]:
    heading = f"{section.contrast.title}: {section.significant_set_count:,} significant gene sets"
    rows = [(heading, "direction", "genes", "adjusted p")]
    for term in section.select_top_sets(_TERM_COUNT).itertuples():
        direction = "" if section.contrast.kind == "joint" else "down" if term.t < 0 else "up"
        rows.append(
            (shorten_text(term.term, 60), direction, str(term.n_genes), format_probability(term.pval_adj))
        )
    return _align_columns(rows, "<<>>")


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

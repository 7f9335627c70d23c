"""The files of an output directory."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._formats.stores import write_h5ad
from .._formats.tsv import write_tsv
from .._results.lazy import load_lazy_values
from ..get._enrichment import get_backgrounds
from .content import Report
from .david_lists import write_david_lists
from .figures import save_chart_figure, save_result_figures
from .gene_table import MAX_TABLE_ROWS, build_list_rows, build_table_data
from .methods import CITATION, build_methods_paragraph, describe_fit, describe_relevance, describe_short_list
from .page import write_page
from .sample_values import read_sample_values
from .scripts import load_page_scripts
from .sharing import summarize_sharing

RESULT_FILE = "result.h5ad"
DEFAULT_MAX_FIGURES = 24


def write_result_files(report: Report, directory: Path, warnings: Collection[str], max_figures: int) -> None:
    adata, key, result = report.adata, report.key, report.result
    write_tsv(report.build_gene_table(), directory / "genes.tsv")
    write_tsv(get.diagnostics(adata, key=key).reset_index(), directory / "diagnostics.tsv")
    write_david_lists(get_backgrounds(adata, report.names, key, **vars(report.options)), directory / "david")
    write_h5ad(_drop_observations(report), directory / RESULT_FILE)
    if report.chart is not None:
        clusters = result.read_enrichment(clusters=True) if result.has_term_clusters else None
        _write_enrichment_tables(report.chart, clusters, directory)
    if report.gene_sets is not None:
        write_tsv(report.gene_sets, directory / "gene_sets.tsv")
    if sharing := summarize_sharing(report):
        write_tsv(sharing.table.reset_index(allow_duplicates=True), directory / "sharing.tsv")
    plotted = report.select_top_contrasts(max_figures)
    sample_values = read_sample_values(report, plotted)
    write_page(
        directory,
        "result.html",
        title=report.provenance.source,
        warnings=dict.fromkeys([*report.provenance.warnings.values(), *report.fit_warnings, *warnings]),
        report=report,
        description=describe_fit(result),
        list_rows=[build_list_rows(report, section) for section in report.contrasts],
        table_data=build_table_data(report),
        max_table_rows=MAX_TABLE_ROWS,
        sample_values=sample_values,
        points=[sample_values and sample_values.points.get(name) for name in report.names],
        sharing=sharing,
        figures=save_result_figures(report, plotted, sample_values, directory / "figures"),
        methods=build_methods_paragraph(report),
        relevance_rule=describe_relevance(report),
        list_rule=describe_short_list(report),
        citation=CITATION,
        scripts=load_page_scripts(),
    )


def write_chart_files(
    title: str, chart: pd.DataFrame, clusters: pd.DataFrame | None, directory: Path, warnings: Collection[str]
) -> None:
    """Write the enrichment of a plain gene list."""
    _write_enrichment_tables(chart, clusters, directory)
    figure = save_chart_figure(chart, directory / "figures")
    write_page(directory, "list.html", title=title, warnings=warnings, chart=chart, figure=figure)


def _write_enrichment_tables(chart: pd.DataFrame, clusters: pd.DataFrame | None, directory: Path) -> None:
    write_tsv(chart, directory / "enrichment.tsv")
    if clusters is not None:
        write_tsv(clusters, directory / "enrichment_clusters.tsv")


def _drop_observations(report: Report) -> AnnData:
    """An AnnData with only what the getters, the plots of a fit and `brd enrich` read."""

    def extract_genes(adata_or_raw: AnnData) -> dict[str, object]:
        var = _make_storable(load_lazy_values(adata_or_raw.var))
        return {"X": np.zeros((0, len(var)), np.float32), "var": var}

    adata, symbols = report.adata, report.result.gene_symbols
    provenance = replace(report.provenance, gene_symbols=symbols and _make_column_name(symbols))
    uns = {report.key: report.result.exported_entry, **provenance.to_uns()}
    return AnnData(
        **extract_genes(adata), raw=None if adata.raw is None else extract_genes(adata.raw), uns=uns
    )


def _make_column_name(name: object) -> str:
    """h5ad supports no slash in a column name."""
    return str(name).replace("/", "_")


def _make_storable(var: pd.DataFrame) -> pd.DataFrame:
    """h5ad supports neither dates nor arbitrary objects as values."""
    columns = {
        _make_column_name(name): (
            column if column.dtype.kind in "biuf" else column.astype(str).astype("category")
        ).array
        for name, column in var.items()
    }
    return pd.DataFrame(columns, index=var.index.rename(None))

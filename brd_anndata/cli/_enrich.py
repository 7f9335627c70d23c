"""`brd enrich`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from anndata import AnnData

from .. import io
from .._enrichment.chart import DEFAULT_MAX_SIZE
from .._formats.files import is_gzipped, is_workbook
from .._formats.stores import is_store
from .._report import (
    DEFAULT_MAX_FIGURES,
    RESULT_FILE,
    ListOptions,
    Provenance,
    Report,
    find_gene_symbols,
    write_chart_files,
    write_result_files,
)
from .._results import find_result_keys
from .._standalone.enrich import enrich as enrich_list
from .._standalone.enrich import read_gmt_files
from .._validation import check_choice
from . import _options as shared
from ._console import record_warnings
from ._gene_list import read_gene_list
from ._options import declare_file_option, declare_option, stage_output
from ._pathways import build_enrich_options, run_pathway_tests
from ._summary import format_chart_summary, format_result_summary, print_summary

_SOURCE = typer.Argument(
    exists=True,
    metavar="SOURCE",
    help="The directory that brd rank wrote, an h5ad file or zarr store with a result, or a list of genes.",
)


def enrich(
    source: Annotated[Path, _SOURCE],
    gene_sets: Annotated[list[str], shared.GENE_SETS_OPTION],
    background: Annotated[
        Path | None, declare_file_option("For a list: all the genes that were tested.")
    ] = None,
    out: shared.Out = None,
    overwrite: shared.Overwrite = False,
    groups: shared.Groups = None,
    min_rank: shared.MinRank = None,
    direction: shared.ListDirection = None,
    gene_symbols: shared.GeneSymbols = None,
    key: Annotated[
        str | None, declare_option("The result's key, if the file contains several.", "KEY")
    ] = None,
    sheet: shared.Sheet = None,
    encoding: shared.Encoding = "utf-8",
    min_count: shared.MinCount = 2,
    max_ease: shared.MaxEase = 0.1,
    min_size: shared.MinSize = None,
    max_size: shared.MaxSize = DEFAULT_MAX_SIZE,
    annotated_only: shared.AnnotatedOnly = True,
    clusters: shared.Clusters = True,
    stringency: shared.Stringency = None,
    max_figures: shared.MaxFigures = DEFAULT_MAX_FIGURES,
) -> None:
    """Test gene sets in a result, or in a list of genes. The test of whole sets needs the fitted matrix."""
    enrich_options = build_enrich_options(min_count, max_ease, min_size, max_size, annotated_only, stringency)
    list_options, result_path = ListOptions(min_rank, direction, gene_symbols), _find_result_path(source)
    if result_path and background:
        raise ValueError(f"{source} is a result, which includes its tested genes. Omit --background.")
    if not result_path and (groups or key or list_options != ListOptions()):
        raise ValueError(
            f"{source} is a list, and --groups, --min-rank, --direction, --gene-symbols and --key apply "
            "only to a result. Omit them."
        )
    if sheet is not None and not is_workbook(source):
        raise ValueError(f"--sheet {sheet!r} applies only to a list in an xlsx file. Omit it.")
    input_paths = [*filter(Path.exists, map(Path, gene_sets)), *filter(None, [background])]
    # An earlier run's output directory may be updated in place; any other source must not be replaced.
    if result_path in (None, source):
        input_paths.append(source)
    with (
        record_warnings(input_paths) as warnings,
        stage_output(out, overwrite=overwrite, input_paths=input_paths) as directory,
    ):
        sets = read_gmt_files(gene_sets, encoding)
        if result_path:
            adata = io.read(result_path, backed=result_path == source and not is_gzipped(source))
            key = _select_key(adata, key, source)
            shared.check_gene_symbols(adata, gene_symbols)
            list_options = replace(list_options, gene_symbols=gene_symbols or find_gene_symbols(adata, key))
            run_pathway_tests(
                adata, sets, key, list_options, enrich_options, clusters=clusters, groups=groups or "all"
            )
            report = Report(adata, key, list_options, Provenance.read(adata, source.resolve().name))
            if directory:
                write_result_files(report, directory, warnings.values(), max_figures)
            summary = format_result_summary(report)
        else:
            if background is None:
                raise ValueError(f"{source} is a list of genes. Pass all tested genes as --background.")
            genes = read_gene_list(source, encoding, sheet)
            enrich_options["background"] = read_gene_list(background, encoding)
            chart = enrich_list(genes, sets, **enrich_options)
            if directory:
                table = enrich_list(genes, sets, clusters=True, **enrich_options) if clusters else None
                write_chart_files(source.name, chart, table, directory, warnings.values())
            summary = format_chart_summary(source.name, chart)
    print_summary(summary, out)


def _find_result_path(source: Path) -> Path | None:
    """The file or store that contains the result, or None if `source` is a plain list."""
    result_path = source.with_name(RESULT_FILE) if source.name == "genes.tsv" else source / RESULT_FILE
    if result_path.is_file():
        return result_path
    if source.is_dir() and not is_store(source):
        raise ValueError(
            f"{source} has no {RESULT_FILE} and is not a zarr store. Pass the --out of brd rank."
        )
    return source if is_store(source) else None


def _select_key(adata: AnnData, requested_key: str | None, source: Path) -> str:
    if not (keys := find_result_keys(adata)):
        raise ValueError(f"{source} contains no BRD result. Run brd rank first.")
    key = requested_key or (keys[0] if len(keys) == 1 else "brd")
    check_choice("key", key, keys)
    return key

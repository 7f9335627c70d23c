"""`brd rank`."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from anndata import AnnData

from .. import io, tl
from .._design.estimability import FactorCount
from .._enrichment.chart import DEFAULT_MAX_SIZE
from .._formats.expression_table import SampleAxis
from .._formats.fields import DecimalMark
from .._formats.files import is_gzipped
from .._mixture import Inference, Model, PresetName, Prior
from .._preprocessing.data_type import Transform
from .._report import DEFAULT_MAX_FIGURES, ListOptions, Provenance, Report, write_result_files
from .._standalone.enrich import read_gmt_files
from .._validation import format_names
from . import _options as shared
from ._console import record_warnings
from ._options import declare_file_option, declare_option, stage_output
from ._pathways import build_enrich_options, run_pathway_tests
from ._summary import format_result_summary, print_summary

_FILE = typer.Argument(
    exists=True,
    metavar="FILE",
    help="A GCT, GEO series matrix, CSV, TSV, xlsx, h5ad, loom, 10x or rds file, a zarr store, "
    "or a directory with a 10x matrix or one file of counts for each sample.",
)


def rank(
    file: Annotated[Path, _FILE],
    labels: Annotated[
        Path | None, declare_file_option("A CLS file, a sample sheet or a GEO series matrix.")
    ] = None,
    groupby: Annotated[
        str | None,
        declare_option("The column with the groups or the outcome. A CLS file needs none.", "COLUMN"),
    ] = None,
    design: Annotated[
        str | None,
        declare_option("A formula in place of --groupby, such as '~ strain * C(minute)'.", "FORMULA"),
    ] = None,
    contrasts: Annotated[
        list[str] | None,
        declare_option(
            "A term of --design, an expression in coefficients, or weights as in 0,1,-1. Repeat for more.",
            "CONTRAST",
            "--contrast",
        ),
    ] = None,
    contrast_names: Annotated[
        list[str] | None, declare_option("A name for each --contrast, in order.", "NAME", "--contrast-name")
    ] = None,
    out: shared.Out = None,
    overwrite: shared.Overwrite = False,
    groups: shared.Groups = None,
    reference: Annotated[
        list[str] | None,
        declare_option("The group to compare with; by default the rest. Repeat to combine groups.", "GROUP"),
    ] = None,
    covariates: Annotated[
        list[str] | None, declare_option("A column to adjust for. Repeat for more.", "COLUMN")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        declare_option("A column whose numbers are categories, such as patients 1, 2 and 3.", "COLUMN"),
    ] = None,
    numeric: Annotated[
        list[str] | None, declare_option("A column whose integers are measurements, not codes.", "COLUMN")
    ] = None,
    sample_key: Annotated[
        str | None, declare_option("Aggregate the cells of each sample in this column.", "COLUMN")
    ] = None,
    within: Annotated[
        list[str] | None,
        declare_option("Compare within each value of this column. Repeat for more.", "COLUMN"),
    ] = None,
    continuous: Annotated[
        bool, declare_option("Fit a slope on a numeric --groupby.", None, "--continuous")
    ] = False,
    n_factors: Annotated[str, declare_option("Hidden sources of variation to adjust for.", "N|auto")] = "0",
    size_factors: Annotated[str | None, declare_option("The column with the size factors.", "COLUMN")] = None,
    layer: Annotated[str | None, declare_option("Fit this layer.", "NAME")] = None,
    use_raw: Annotated[
        bool | None, declare_option("Fit raw or X. By default raw, if the file has it.")
    ] = None,
    mask_var: Annotated[
        str | None, declare_option("A boolean annotation of the genes to fit.", "COLUMN")
    ] = None,
    transform: Annotated[Transform, declare_option("How to put the values on a log scale.")] = "auto",
    min_effect: Annotated[
        float | None,
        declare_option("Test for effects above this size, in log2 for counts; 1 is twofold.", "X"),
    ] = None,
    model: Annotated[Model, declare_option("Model effects, or only test statistics.")] = "full",
    preset: Annotated[PresetName, declare_option("paper is the published model.")] = "default",
    log_variance: Annotated[
        tuple[float, float] | None, declare_option("The prior on log variance.", "MEAN SD")
    ] = None,
    log_concentration: Annotated[
        tuple[float, float] | None, declare_option("The prior on log concentration.", "MEAN SD")
    ] = None,
    inference: Annotated[
        Inference, declare_option("auto samples only where the posterior modes are not accurate.")
    ] = "auto",
    n_draws: Annotated[
        int | None, declare_option("Draws over all chains; by default until they converge.", "N")
    ] = None,
    n_jobs: Annotated[int | None, declare_option("Threads; by default all cores.", "N")] = None,
    rng: Annotated[int, declare_option("The seed.", "N", "--rng", "--seed", min=0)] = 0,
    key_added: Annotated[str, declare_option("The result's key in result.h5ad.", "KEY")] = "brd",
    samples: Annotated[SampleAxis | None, declare_option("The axis of a table's samples.")] = None,
    annotations: Annotated[
        list[str] | None,
        declare_option("A table's column of numbers that are not expression values.", "COLUMN"),
    ] = None,
    decimal: Annotated[DecimalMark | None, declare_option("The decimal mark, if it is ambiguous.")] = None,
    assay: Annotated[
        str | None, declare_option("The assay of a Seurat object in an rds file.", "NAME")
    ] = None,
    sheet: shared.Sheet = None,
    encoding: shared.Encoding = "utf-8",
    min_rank: shared.MinRank = None,
    direction: shared.ListDirection = None,
    gene_symbols: shared.GeneSymbols = None,
    gene_sets: Annotated[list[str] | None, shared.GENE_SETS_OPTION] = None,
    min_count: shared.MinCount = 2,
    max_ease: shared.MaxEase = 0.1,
    min_size: shared.MinSize = None,
    max_size: shared.MaxSize = DEFAULT_MAX_SIZE,
    annotated_only: shared.AnnotatedOnly = True,
    clusters: shared.Clusters = True,
    stringency: shared.Stringency = None,
    max_figures: shared.MaxFigures = DEFAULT_MAX_FIGURES,
) -> None:
    """Rank the genes of an expression file, and write a report."""
    enrich_options = build_enrich_options(min_count, max_ease, min_size, max_size, annotated_only, stringency)
    prior, list_options = (
        Prior(log_variance, log_concentration),
        ListOptions(min_rank, direction, gene_symbols),
    )
    input_paths = [path for path in (file, labels, *map(Path, gene_sets or ())) if path and path.exists()]
    with (
        record_warnings(input_paths) as warnings,
        stage_output(out, overwrite=overwrite, input_paths=input_paths) as directory,
    ):
        sets = read_gmt_files(gene_sets or [], encoding)
        adata = io.read(
            file,
            labels=labels,
            backed=not is_gzipped(file),
            samples=samples,
            annotations=annotations or (),
            decimal=decimal,
            assay=assay,
            sheet=sheet,
            encoding=encoding,
        )
        shared.check_gene_symbols(adata, gene_symbols)
        _convert_columns(adata.obs, categorical or [], numeric or [])
        if groupby is None and design is None:
            groupby = _infer_groupby(adata, has_labels=labels is not None)
        tl.rank(
            adata,
            groupby,
            design=design,
            contrasts=_parse_contrasts(contrasts, contrast_names),
            groups=groups or "all",
            reference=_unwrap_single(reference) if reference else "rest",
            covariates=covariates,
            sample_key=sample_key,
            within=_unwrap_single(within) if within else None,
            size_factors=size_factors,
            continuous=continuous,
            n_factors=_parse_factor_count(n_factors),
            layer=layer,
            use_raw=use_raw,
            mask_var=mask_var,
            transform=transform,
            min_effect=min_effect,
            model=model,
            preset=preset,
            prior=prior,
            inference=inference,
            n_draws=n_draws,
            n_jobs=n_jobs,
            rng=rng,
            key_added=key_added,
        )
        provenance = Provenance(file.resolve().name, dict(warnings))
        if gene_sets:
            run_pathway_tests(adata, sets, key_added, list_options, enrich_options, clusters=clusters)
        report = Report(adata, key_added, list_options, provenance)
        if directory:
            write_result_files(report, directory, warnings.values(), max_figures)
    print_summary(format_result_summary(report), out)


def _unwrap_single(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values


def _parse_factor_count(text: str) -> FactorCount:
    if text == "auto":
        return "auto"
    if not text.isdecimal():
        raise ValueError(f"--n-factors {text!r} must be an integer >= 0, or auto.")
    return int(text)


def _parse_contrasts(texts: list[str] | None, names: list[str] | None) -> list[Any] | dict[str, Any] | None:
    contrasts = [_parse_weights(text) or text for text in texts or ()]
    if not names:
        return contrasts or None
    if not len(contrasts) == len(names) == len(set(names)):
        raise ValueError(
            f"Each of the {len(contrasts)} --contrast options needs its own --contrast-name, but the names "
            f"are {format_names(names)}."
        )
    return dict(zip(names, contrasts, strict=True))


def _parse_weights(text: str) -> list[float] | None:
    try:
        return [float(weight) for weight in text.split(",")] if "," in text else None
    except ValueError:
        return None


def _convert_columns(obs: pd.DataFrame, categorical: list[str], numeric: list[str]) -> None:
    for column in categorical:
        shared.check_column("--categorical", column, obs.columns)
        obs[column] = obs[column].astype("category")
    for column in numeric:
        shared.check_column("--numeric", column, obs.columns)
        if column in categorical:
            raise ValueError(f"{column!r} is passed to both --categorical and --numeric. Omit one.")
        try:
            obs[column] = obs[column].astype(object).astype("Float64").astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"--numeric {column!r} contains a value that is not a number ({error})."
            ) from None


def _infer_groupby(adata: AnnData, *, has_labels: bool) -> str:
    columns = adata.obs.columns
    if has_labels and "label" in columns:
        return "label"
    if len(columns) == 1:
        return columns[0]
    if columns.empty:
        raise ValueError("The samples have no labels. Pass a CLS file or a sample sheet as --labels.")
    raise ValueError(f"Specify the column with the groups as --groupby. Choose from {format_names(columns)}.")

"""Gene set enrichment for any list of genes."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._enrichment.chart import DEFAULT_MAX_SIZE, ChartOptions, ScoredTerms, score_terms
from .._enrichment.gene_sets import Annotation, SizeLimits, build_annotation
from .._enrichment.identifiers import deduplicate_genes
from .._enrichment.term_clusters import parse_stringency
from .._formats.download import COLLECTIONS
from .._formats.gmt import read_gmt
from .._runtime import logging
from .._validation import Parameter, ParameterError, format_names

type GeneSets = str | PathLike | Sequence[str | PathLike] | Mapping[str, Any] | pd.DataFrame
MIN_DATABASE_TERMS = 10


def enrich(
    genes: Collection,
    gene_sets: GeneSets,
    *,
    background: Collection,
    min_count: int = 2,
    max_ease: float = 0.1,
    min_size: int = 1,
    max_size: int | None = DEFAULT_MAX_SIZE,
    annotated_only: bool = True,
    clusters: bool = False,
    stringency: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """Return DAVID's functional annotation chart for a list of genes, best term first.

    Names match without regard to case or Ensembl version, and a gene that is named twice counts once.

    Parameters
    ----------
    genes
        The list to test.
    gene_sets
        A GMT file, a name of `brd.datasets.gene_sets`, `{term: genes}`, or a table with the columns `term`,
        `gene` and optionally `category`. Several categories are passed as a list of files and names, or as
        `{category: any of these}`.
    background
        All the genes that could have been on the list.
    min_count, max_ease
        The chart keeps terms with at least this `Count` and at most this `PValue`.
    min_size, max_size
        Test only the terms with this many background genes (`Pop Hits`); `max_size=None` sets no limit.
        No `PValue` depends on them, but the corrections count only the terms that are tested.
    annotated_only
        Count in `List Total` and `Pop Total` only the genes that the category annotates, as DAVID does.
        Pass `False` for a few signatures, to count the whole background.
    clusters
        Return DAVID's term clustering report instead: one row for each cluster and term, with
        `Cluster` and `Enrichment Score` in front. It ignores `max_ease`.
    stringency
        Changes to the clustering's `kappa` (0.5), `overlap` (3), `initial_size` (3), `final_size` (3)
        and `linkage` (0.5).

    Returns
    -------
    The table. Its `attrs["match_rate"]` is the fraction of `genes` that the gene sets annotate.

    Examples
    --------
    >>> tested = [f"g{index}" for index in range(100)]
    >>> chart = brd.enrich(tested[:5], {"first ten": tested[:10]}, background=tested, annotated_only=False)
    >>> chart["Count"].tolist()
    [5]
    """
    options = ChartOptions(min_count, max_ease, min_size, max_size, annotated_only)
    thresholds = parse_stringency(stringency)
    annotation = load_annotation(gene_sets, background, options.size_limits, annotated_only=annotated_only)
    terms, match_rate = score_gene_list(genes, annotation, options, "The list")
    table = terms.build_clusters(thresholds) if clusters else terms.build_chart(max_ease)
    table.attrs["match_rate"] = match_rate
    return table


def load_annotation(
    gene_sets: GeneSets, background: Collection, limits: SizeLimits, *, annotated_only: bool = False
) -> Annotation:
    _check_gene_names(background, "background")
    annotation = build_annotation(read_gmt_files(gene_sets), background)
    is_annotated = annotation.is_annotated
    logging.info(f"The gene sets annotate {is_annotated.sum():,} of {len(is_annotated):,} tested genes.")
    for category, terms in annotation.terms.items():
        sizes = np.diff(annotation.members[category].indptr)
        is_excluded = (sizes > 0) & ~limits.mask_term_sizes(sizes)
        # A database is expected to have terms of any size, but each of a few signatures was chosen.
        if is_excluded.any() and (len(terms) < MIN_DATABASE_TERMS or is_excluded[sizes > 0].all()):
            logging.warn(
                t"Terms of {category!r} are excluded by {Parameter('min_size', limits.min_size)} or "
                t"{Parameter('max_size', limits.max_size)}: {format_names(terms[is_excluded], 5)}, with "
                t"{format_names(sizes[is_excluded].tolist(), 5)} tested genes."
            )
        if annotated_only and len(terms) < MIN_DATABASE_TERMS:
            logging.warn(
                t"{category!r} has only {len(terms)} term(s), and DAVID compares a term with the other genes "
                t"of its category. To compare with all tested genes, pass "
                t"{Parameter('annotated_only', False)}."
            )
    return annotation


def score_gene_list(
    genes: Collection, annotation: Annotation, options: ChartOptions, label: str
) -> tuple[ScoredTerms, float]:
    """Test one list, which messages call `label`. Return its terms and match rate."""
    _check_gene_names(genes, "genes")
    unique_genes = deduplicate_genes(genes)
    names = np.array(list(unique_genes.values()), object)
    indices = annotation.find_genes(names)
    is_tested = indices >= 0
    if len(unmatched_genes := names[~is_tested]):
        message = (
            f"{len(unmatched_genes)} of {len(names)} listed genes are not in the background: "
            f"{format_names(unmatched_genes, 5)}"
        )
        if is_tested.mean() < 0.5:
            raise ParameterError(
                t"{message}. The background has identifiers such as "
                t"{format_names(annotation.names[:5])}. "
                t"Pass all tested genes as {Parameter('background')}, with the list's identifier type."
            )
        logging.warn(f"{message}. They are excluded.")
    match_count = int(annotation.is_annotated[indices[is_tested]].sum())
    match_rate = match_count / len(names) if unique_genes else np.nan
    if not unique_genes:
        logging.warn(f"{label} contains no genes, so its chart is empty.")
    else:
        log = logging.info if match_count else logging.warn
        log(f"{label}: the gene sets annotate {match_count:,} of {len(names):,} genes ({match_rate:.0%}).")
    return score_terms(indices[is_tested], names[is_tested], annotation, options), match_rate


def _check_gene_names(names: object, parameter_name: str) -> None:
    if isinstance(names, str | pd.DataFrame) or not isinstance(names, Collection):
        raise TypeError(f"{parameter_name} must be a list of gene names, not {type(names).__name__}.")


def read_gmt_files(gene_sets: Any, encoding: str = "utf-8") -> Any:
    """Replace each GMT path by the file's content. The default category is the file's stem."""
    if isinstance(gene_sets, str | PathLike):
        gene_sets = [gene_sets]
    if isinstance(gene_sets, list | tuple):
        if not all(isinstance(path, str | PathLike) for path in gene_sets):
            raise TypeError(
                "A list in gene_sets must contain GMT files. Pass other types as {category: gene sets}."
            )
        paths = {Path(str(path).removesuffix(".gz")).stem: path for path in gene_sets}
        if len(paths) < len(gene_sets):
            raise ParameterError(
                t"Two GMT files in {Parameter('gene_sets')} have the same name, which is their category: "
                t"{format_names(map(str, gene_sets))}. Rename one."
            )
        return {category: read_gmt(path, encoding=encoding) for category, path in paths.items()}
    if isinstance(gene_sets, Mapping):
        return {
            name: read_gmt(sets, encoding=encoding) if _is_path(sets) else sets
            for name, sets in gene_sets.items()
        }
    return gene_sets


def _is_path(value: object) -> bool:
    # A single gene name has no suffix, and gets the TypeError that asks for a list.
    return isinstance(value, PathLike) or (
        isinstance(value, str) and (value in COLLECTIONS or bool(Path(value).suffix))
    )

"""The content of a report, shared by the HTML page and the command line's summary."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._mixture import MAX_PVAL_ADJ
from .._results import (
    ColumnRef,
    Direction,
    ResultData,
    StoredContrast,
    StoredResult,
    get_gene_set_params,
    read_gene_sets,
)
from ..pl._gene_sets import select_distinct_terms
from .page import format_digits
from .provenance import Provenance

_SUMMARY_GENE_COUNT = 6


def is_pseudobulk(result: ResultData) -> bool:
    """Whether `sample_key` aggregated cells, and did not just name the subjects of samples."""
    has_cells = result.samples is None or result.samples["n_cells"].notna().any()
    return bool(result.params["sample_key"] and has_cells)


@dataclass(frozen=True)
class ListOptions:
    """The arguments of `sc.get.brd_genes` that select and name each contrast's genes."""

    min_rank: int | None = None
    direction: Direction | None = None
    gene_symbols: ColumnRef | None = None


@dataclass(frozen=True)
class ContrastReport:
    result: StoredResult
    contrast: StoredContrast
    options: ListOptions

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        return self.contrast.diagnostics

    @property
    def rank_count(self) -> int:
        """The number of ranks in the plots. It is below `n_clusters` if a cluster is no gene's mode."""
        return int(self.contrast["rank_mode"].max())

    @cached_property
    def significant_count(self) -> int:
        return int(np.count_nonzero(self.contrast.is_significant))

    @cached_property
    def short_list(self) -> np.ndarray:
        """Gene indices."""
        return self.contrast.select_short_list(self.options.min_rank, self.options.direction)

    @cached_property
    def is_listed(self) -> np.ndarray:
        return np.bincount(self.short_list, minlength=len(self.result.genes)) > 0

    @cached_property
    def has_fold_changes(self) -> bool:
        """Whether the effect is a log2 ratio of two groups."""
        is_two_groups = self.contrast.kind == "groups" or self.diagnostics["n_reference"] > 0
        return is_two_groups and self.result.params["effect_unit"] == "log2"

    @property
    def effect_name(self) -> str:
        quantity = self.contrast.quantity
        return "log2 fold change" if self.has_fold_changes else quantity[0].upper() + quantity[1:]

    @cached_property
    def side_names(self) -> dict[str, str]:
        """The name of "group" and of "reference", each if the result has its mean expression."""
        contrast = self.contrast
        sides = [side for side in ("group", "reference") if np.isfinite(contrast[f"mean_{side}"]).any()]
        if len(sides) < 2:
            return dict.fromkeys(sides, "all")
        return {side: contrast.get_field(side) or side for side in sides}

    @cached_property
    def chart(self) -> pd.DataFrame | None:
        result, name = self.result, self.contrast.name
        return result.read_enrichment(name) if name in result.enriched_names else None

    @cached_property
    def gene_sets(self) -> pd.DataFrame | None:
        return read_gene_sets(self.result, [self.contrast]) if get_gene_set_params(self.result) else None

    @property
    def significant_set_count(self) -> int:
        return 0 if self.gene_sets is None else int((self.gene_sets["pval_adj"] <= MAX_PVAL_ADJ).sum())

    def select_top_sets(self, count: int) -> pd.DataFrame:
        assert self.gene_sets is not None
        return select_distinct_terms(self.gene_sets, count)

    @cached_property
    def has_detection_rates(self) -> bool:
        """Only for cells, single or aggregated: bulk samples detect nearly every gene."""
        result = self.result
        is_cells = result.samples is None or is_pseudobulk(result)
        return is_cells and bool(np.isfinite(self.contrast["pct_reference"]).any())

    @cached_property
    def empty_list_reason(self) -> str:
        """Why the list is empty although genes are relevant or many are significant; otherwise ""."""
        if len(self.short_list):
            return ""
        if relevant_count := len(self.contrast.select_relevant_genes(self.options.direction)):
            return (
                f"The list of {self.contrast.name!r} is empty, because its {relevant_count:,} relevant genes "
                f"are below rank {self.options.min_rank}."
            )
        return self.contrast.explain_empty_list(self.options.direction)

    def format_counts(self) -> str:
        counts, has_samples = self.diagnostics, self.result.samples is not None
        text = f"Of {np.count_nonzero(self.contrast.is_tested):,} genes tested"
        if sizes := " vs ".join(f"{counts[name]:,}" for name in ("n_group", "n_reference") if counts[name]):
            text += (
                f" in {sizes} {'samples' if has_samples or is_pseudobulk(self.result) else 'observations'}"
            )
        text += f", {self.significant_count:,} are significant and {counts['n_relevant']:,} relevant."
        if np.isnan(threshold := self.contrast.effect_threshold):
            return text
        if self.has_fold_changes:
            return f"{text} The threshold is a fold change of {format_digits(np.exp2(threshold))}."
        return f"{text} The threshold is an effect of {format_digits(threshold)}."

    def format_top_genes(self) -> str:
        indices = self.short_list[:_SUMMARY_GENE_COUNT]
        labels, is_up = self.result.labels[indices], self.contrast["effect"][indices] > 0
        is_signed = self.contrast.kind != "joint"
        labels_by_prefix = {"up: ": labels[is_up], "down: ": labels[~is_up]} if is_signed else {"": labels}
        parts = [
            prefix + ", ".join(map(str, names)) for prefix, names in labels_by_prefix.items() if len(names)
        ]
        return "; ".join(parts) or "none"


def find_gene_symbols(adata: AnnData, key: str) -> str | None:
    """The column of `var` that named the genes in the stored pathway tests, or in the last report."""
    result = StoredResult(adata, key)
    columns = [
        result.enrichment_params.get("gene_symbols"),
        get_gene_set_params(result).get("gene_symbols"),
        Provenance.read(adata, "").gene_symbols,
    ]
    available = {*adata.var.columns, *(() if adata.raw is None else adata.raw.var.columns)}
    return next((column for column in columns if column in available), None)


class Report:
    def __init__(self, adata: AnnData, key: str, options: ListOptions, provenance: Provenance) -> None:
        """Each of `options` that is None takes the value that the stored enrichment used."""
        enrichment_params = StoredResult(adata, key).enrichment_params
        values = {
            name: enrichment_params.get(name) if value is None else value
            for name, value in vars(options).items()
        }
        if options.gene_symbols is None:
            values["gene_symbols"] = find_gene_symbols(adata, key)
        self.adata, self.key, self.provenance = adata, key, provenance
        self.options = options = ListOptions(**values)
        self.is_list_enriched = not enrichment_params.get("custom_lists") and all(
            enrichment_params.get(name) == values[name] for name in ("min_rank", "direction")
        )
        self.result = result = StoredResult(adata, key, options.gene_symbols)
        # A contrast of two groups is reported in the orientation in which it was enriched.
        names = dict(enumerate(result.names))
        names |= {result.find_contrast(name).index: name for name in result.enriched_names}
        contrasts = result.select_contrasts([*names.values(), *result.enriched_names])
        self.contrasts = [ContrastReport(result, contrast, options) for contrast in contrasts]
        self.names = [contrast.name for contrast in contrasts]
        self.chart = result.read_enrichment() if result.enriched_names else None
        self.gene_sets = read_gene_sets(result, contrasts) if get_gene_set_params(result) else None
        self.has_pathways = self.chart is not None or self.gene_sets is not None
        self.kinds = sorted({contrast.kind for contrast in contrasts})
        self.fit_warnings = [provenance.warnings.get(warning, warning) for warning in result.warnings]

    def select_top_contrasts(self, count: int) -> list[ContrastReport]:
        """Those with most relevant genes."""
        return sorted(self.contrasts, key=lambda section: -section.diagnostics["n_relevant"])[:count]

    def format_settings(self) -> dict[str, str]:
        """The arguments of the fit and of the enrichment that have a value."""
        settings = dict(self.result.params)
        if isinstance(mask := settings.get("mask_var"), list):
            settings["mask_var"] = f"{sum(mask):,} of {len(mask):,} genes"
        if self.chart is not None:
            settings |= {"gene_sets": list(self.chart["Category"].unique()), **self.result.enrichment_params}
        texts = {
            name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            for name, value in sorted(settings.items())
            if value is not None
        }
        return {name: text for name, text in texts.items() if text}

    def build_gene_table(self) -> pd.DataFrame:
        table = get.df(self.adata, self.names, key=self.key)
        if self.options.gene_symbols is not None:
            labels = dict(zip(self.result.genes, self.result.labels, strict=True))
            table.insert(2, "symbol", table["names"].map(labels))
        return table

"""The content of a report, shared by the HTML page and the command line's summary."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._results import TABLE_COLUMNS, Direction, StoredContrast, StoredResult
from .provenance import Provenance

_SUMMARY_GENE_COUNT = 6


@dataclass(frozen=True)
class ListOptions:
    """The arguments of `sc.get.brd_genes` that select and name each contrast's genes."""

    min_rank: int | None = None
    direction: Direction | None = None
    gene_symbols: str | None = None


@dataclass(frozen=True)
class ContrastReport:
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
    def short_list(self) -> list[str]:
        indices = self.contrast.select_short_list(self.options.min_rank, self.options.direction)
        return list(map(str, self.contrast.result.labels[indices]))

    @cached_property
    def chart(self) -> pd.DataFrame | None:
        result, name = self.contrast.result, self.contrast.name
        return result.read_enrichment(name) if name in result.enriched_names else None

    @cached_property
    def has_detection_rates(self) -> bool:
        """Only for cells, single or aggregated: bulk samples detect nearly every gene."""
        result = self.contrast.result
        is_cells = result.samples is None or result.params["sample_key"] is not None
        return is_cells and bool(np.isfinite(self.contrast["pct_reference"]).any())

    @cached_property
    def empty_list_reason(self) -> str:
        """Why the list is empty although genes are relevant or many are significant; otherwise ""."""
        if self.short_list:
            return ""
        if relevant_count := len(self.contrast.select_relevant_genes(self.options.direction)):
            return (
                f"The list of {self.contrast.name!r} is empty, because its {relevant_count:,} relevant genes "
                f"are below rank {self.options.min_rank}."
            )
        return self.contrast.explain_empty_list(self.options.direction)

    def format_top_genes(self) -> str:
        indices = self.contrast.select_relevant_genes(self.options.direction)[:_SUMMARY_GENE_COUNT]
        labels, is_up = self.contrast.result.labels[indices], self.contrast["effect"][indices] > 0
        is_signed = self.contrast.kind != "joint"
        labels_by_prefix = {"up: ": labels[is_up], "down: ": labels[~is_up]} if is_signed else {"": labels}
        parts = [
            prefix + ", ".join(map(str, names)) for prefix, names in labels_by_prefix.items() if len(names)
        ]
        return "; ".join(parts) or "none"

    def build_top_rows(self, row_count: int) -> list[dict[str, Any]]:
        """The first relevant genes or, if none is relevant, the first tested genes."""
        indices = self.contrast.select_top_genes(row_count, self.options.direction)
        columns = {name: self.contrast[name][indices] for name in TABLE_COLUMNS}
        return pd.DataFrame({"gene": self.contrast.result.labels[indices], **columns}).to_dict("records")


class Report:
    def __init__(self, adata: AnnData, key: str, options: ListOptions, provenance: Provenance) -> None:
        """Each of `options` that is None takes the value that the stored enrichment used."""
        enrichment_params = StoredResult(adata, key).enrichment_params
        values = {
            name: enrichment_params.get(name) if value is None else value
            for name, value in vars(options).items()
        }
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
        self.contrasts = [ContrastReport(contrast, options) for contrast in contrasts]
        self.names = [contrast.name for contrast in contrasts]
        self.chart = result.read_enrichment() if result.enriched_names else None
        self.kinds = sorted({contrast.kind for contrast in contrasts})
        self.fit_warnings = [provenance.warnings.get(warning, warning) for warning in result.warnings]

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

"""Test one gene list against every term, and format the result as DAVID does."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from .._validation import Parameter, ParameterError, check_integer
from .gene_sets import Annotation, SizeLimits
from .statistics import compute_chart_columns, compute_enrichment_score
from .term_clusters import Stringency, cluster_terms

CHART_COLUMNS = {
    "Category": str,
    "Term": str,
    "Count": np.int64,
    "%": float,
    "PValue": float,
    "Genes": str,
    "List Total": np.int64,
    "Pop Hits": np.int64,
    "Pop Total": np.int64,
    "Fold Enrichment": float,
    "Bonferroni": float,
    "Benjamini": float,
    "FDR": float,
}
CLUSTER_COLUMNS = {"Cluster": np.int64, "Enrichment Score": float, **CHART_COLUMNS}
DEFAULT_MAX_SIZE = 500


@dataclass(frozen=True)
class ChartOptions:
    """The validated arguments of `brd.enrich` that select terms and define the population."""

    min_count: int
    max_ease: float
    min_size: int
    max_size: int | None
    annotated_only: bool

    def __post_init__(self) -> None:
        check_integer("min_count", self.min_count, 1)
        SizeLimits(self.min_size, self.max_size)
        if not 0 <= self.max_ease <= 1:
            raise ParameterError(t"{Parameter('max_ease', self.max_ease)} must be a number from 0 to 1.")

    @property
    def size_limits(self) -> SizeLimits:
        return SizeLimits(self.min_size, self.max_size)


@dataclass(frozen=True)
class ScoredTerms:
    """The terms that pass the filters, by ascending `PValue`, and the selected genes in each."""

    table: pd.DataFrame
    hits: sparse.csr_array
    names: np.ndarray

    def build_chart(self, max_ease: float) -> pd.DataFrame:
        return self._select_rows(np.flatnonzero(self.table["PValue"] <= max_ease))

    def build_clusters(self, stringency: Stringency) -> pd.DataFrame:
        groups = cluster_terms(self.hits, stringency)
        pvalues = self.table["PValue"].to_numpy()
        scores = np.array([compute_enrichment_score(pvalues[group]) for group in groups])
        order = np.argsort(-scores, kind="stable")
        sizes = [len(groups[i]) for i in order]
        table = self._select_rows(np.concatenate([np.empty(0, int), *(groups[i] for i in order)]))
        table.insert(0, "Cluster", np.repeat(np.arange(len(groups)) + 1, sizes))
        table.insert(1, "Enrichment Score", np.repeat(scores[order], sizes))
        return table

    def _select_rows(self, rows: np.ndarray) -> pd.DataFrame:
        hits = self.hits[rows].sorted_indices()
        names = self.names[hits.indices].tolist()
        genes = [", ".join(names[start:stop]) for start, stop in pairwise(hits.indptr.tolist())]
        table = self.table.iloc[rows].assign(Genes=genes).reset_index(drop=True)
        return table[list(CHART_COLUMNS)].astype(CHART_COLUMNS)


def score_terms(
    selected_indices: np.ndarray, names: np.ndarray, annotation: Annotation, options: ChartOptions
) -> ScoredTerms:
    """Test the genes at `selected_indices` of the background, separately for each category."""
    tables, hit_matrices = [], []
    for category, members in annotation.members.items():
        is_in_population = np.full(members.shape[1], not options.annotated_only)
        is_in_population[members.indices] = True
        hits = members[:, selected_indices]
        count = np.diff(hits.indptr).astype(np.int64)
        sizes = np.diff(members.indptr).astype(np.int64)
        # Terms of every size define the population, so the size filter changes no PValue.
        rows = np.flatnonzero((count > 0) & options.size_limits.mask_term_sizes(sizes))
        columns = compute_chart_columns(
            count[rows],
            is_in_population[selected_indices].sum(),
            sizes[rows],
            is_in_population.sum(),
            len(selected_indices),
        )
        table = pd.DataFrame({"Category": category, "Term": annotation.terms[category][rows], **columns})
        mask = count[rows] >= options.min_count
        tables.append(table[mask])
        hit_matrices.append(hits[rows[mask]])
    # Ties go by name, so that the order of the gene sets changes neither the chart nor the clusters.
    table = pd.concat(tables, ignore_index=True).sort_values(["PValue", "Category", "Term"])
    return ScoredTerms(table, sparse.vstack(hit_matrices, format="csr")[table.index.to_numpy()], names)

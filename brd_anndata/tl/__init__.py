"""Tools that add results to an AnnData."""

from ._compare import compare
from ._enrich import enrich
from ._gene_sets import gene_sets
from ._rank import rank

__all__ = ["compare", "enrich", "gene_sets", "rank"]

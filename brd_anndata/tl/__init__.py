"""Tools that add results to an AnnData."""

from ._compare import compare
from ._enrich import enrich
from ._rank import rank

__all__ = ["compare", "enrich", "rank"]

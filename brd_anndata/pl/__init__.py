"""Plots of a stored result. None of them refits."""

from ._density import density
from ._enrichment import enrichment
from ._expression import expression
from ._gene_sets import gene_sets
from ._genes import genes
from ._heatmap import heatmap
from ._ranks import ranks
from ._samples import samples
from ._scatter import scatter
from ._trace import trace
from ._volcano import volcano

__all__ = [
    "density",
    "enrichment",
    "expression",
    "gene_sets",
    "genes",
    "heatmap",
    "ranks",
    "samples",
    "scatter",
    "trace",
    "volcano",
]

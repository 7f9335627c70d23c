"""Stored results as tables and lists."""

from ._df import df
from ._diagnostics import diagnostics
from ._enrichment import background, enrichment
from ._gene_sets import gene_sets
from ._genes import genes
from ._samples import samples
from ._sharing import sharing

__all__ = ["background", "df", "diagnostics", "enrichment", "gene_sets", "genes", "samples", "sharing"]

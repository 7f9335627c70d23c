"""Convert between AnnData and Bioconductor's objects. R starts at the first call, not on import."""

from brd_anndata._formats.rds import from_r, read_rds
from brd_anndata._r.fdrtool import fdrtool

from ._annotation import go_sets, map_ids
from ._enrichment import gene_list, goana
from ._export import to_eset, to_sce, write_rds

__all__ = [
    "fdrtool",
    "from_r",
    "gene_list",
    "go_sets",
    "goana",
    "map_ids",
    "read_rds",
    "to_eset",
    "to_sce",
    "write_rds",
]

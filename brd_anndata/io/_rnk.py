"""A ranked list for GSEA's preranked mode."""

from os import PathLike

from anndata import AnnData

from .. import get
from .._formats.rnk import write_scores
from .._results import ColumnRef


def write_rnk(
    adata: AnnData,
    path: str | PathLike,
    group: str | None = None,
    *,
    gene_symbols: ColumnRef | None = None,
    key: str = "brd",
) -> None:
    """Write every gene that one contrast tested and its posterior `effect`, in descending order.

    A gene with several probes gets the effect of its best-ranked probe.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> brd.io.write_rnk(adata, "b_cells.rnk", "CD19+ B")
    """
    write_scores(get.background(adata, group, gene_symbols=gene_symbols, key=key)["effect"], path)

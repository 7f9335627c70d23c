"""The short list."""

from collections.abc import Iterable

from anndata import AnnData

from .._results import ColumnRef, Direction, StoredContrast, StoredResult
from .._runtime import logging
from .._validation import Parameter, format_names


def genes(
    adata: AnnData,
    group: object = None,
    *,
    n_genes: int | None = None,
    min_rank: int | None = None,
    direction: Direction | None = None,
    gene_symbols: ColumnRef | None = None,
    key: str = "brd",
) -> list[str] | dict[str, list[str]]:
    """Return a contrast's short list, in the order of `sc.get.brd_df`.

    That is the first significant genes in `direction`: as many as are relevant in it, but 10 to 50. With
    `preset="paper"` or `model="z"` it is the relevant genes of the highest rank.

    Parameters
    ----------
    group
        A contrast, or a list of them; by default all.
    n_genes
        Return the first `n_genes` significant genes instead, or fewer if fewer are significant.
    min_rank
        Return the relevant genes with at least this `rank_mode` instead; 1 selects them all.
    direction
        "up", "down" or "both". The default is "up" for a group against the rest, where markers are
        expected, and otherwise "both".
    gene_symbols
        The column of `adata.var` with the names to return. A gene without a symbol keeps its `var_name`.
    key
        The `key_added` of `sc.tl.brd_rank`.

    Returns
    -------
    A list, if `group` is one name or the result has one contrast. Otherwise a dict of lists by contrast,
    as `sc.pl.dotplot` takes it.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels")
    >>> markers = sc.get.brd_genes(adata, "CD19+ B")
    >>> sc.pl.dotplot(adata, sc.get.brd_genes(adata, n_genes=3), "bulk_labels")
    """
    result = StoredResult(adata, key, gene_symbols)
    contrasts = result.select_contrasts(group)
    lists = {
        contrast.name: result.labels[contrast.select_short_list(min_rank, direction, n_genes)].tolist()
        for contrast in contrasts
    }
    _warn_if_empty([contrast for contrast in contrasts if not lists[contrast.name]], direction)
    is_collection = isinstance(group, Iterable) and not isinstance(group, str)
    return lists if is_collection or len(lists) > 1 else lists[contrasts[0].name]


def _warn_if_empty(contrasts: list[StoredContrast], direction: Direction | None) -> None:
    if explained := [contrast for contrast in contrasts if contrast.explain_empty_list(direction)]:
        first, *others = explained
        hint = t"sc.get.brd_df orders all genes."
        if first["relevant"].any():
            hint = t"Pass {Parameter('direction', 'both')} to list them."
        also = f" Also empty: {format_names((other.name for other in others), 5)}." if others else ""
        logging.warn(t"{first.explain_empty_list(direction)} {hint}{also}")

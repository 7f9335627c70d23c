"""Which effects several contrasts share, and which are specific to one."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from .._results import ColumnRef, Direction, StoredContrast, StoredResult
from .._validation import Parameter, ParameterError, format_names

PATTERNS = ("shared", "specific", "partial", "undecided")
CRITICAL_Z = 1.96


class EffectTable(NamedTuple):
    """Each array is contrasts x genes."""

    effect: np.ndarray
    estimate: np.ndarray
    se: np.ndarray
    relevant: np.ndarray

    @classmethod
    def from_contrasts(cls, contrasts: Sequence[StoredContrast], genes: Sequence[np.ndarray]) -> Self:
        """`genes` has the indices of the same genes in each contrast."""
        pairs = list(zip(contrasts, genes, strict=True))
        return cls(
            *(np.stack([contrast[name][indices] for contrast, indices in pairs]) for name in cls._fields)
        )


def sharing(
    adata: AnnData,
    groups: object = None,
    *,
    direction: Direction | None = None,
    gene_symbols: ColumnRef | None = None,
    key: str = "brd",
) -> pd.DataFrame:
    """Return, for each gene that is relevant in some contrast, whether the other contrasts share its effect.

    The contrast with the largest relevant effect is the gene's `top_group`. Another contrast is smaller if
    its estimate is significantly below half of that one's, and otherwise similar if it is significant in
    the same direction. The `pattern` is "shared" if all others are similar, "specific" if all are smaller,
    "partial" if some are smaller, and otherwise "undecided".

    Parameters
    ----------
    groups
        The contrasts to compare; by default all.
    direction
        Of the relevant effects, as in `sc.get.brd_genes`.
    gene_symbols
        The column of `adata.var` that names the genes, if `var_names` do not.
    key
        The `key_added` of `sc.tl.brd_rank`.

    Returns
    -------
    A table indexed by gene, largest effect first: `pattern`, `top_group`, `n_similar`, `n_smaller`, and the
    `effect` in each contrast. If several groups were fitted in the levels of `within`, each group is compared
    between the levels: the table then starts with a column `group`, and has an effect for each level.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels", within="phase", groups=["CD19+ B", "Dendritic"])
    >>> conserved_markers = sc.get.brd_sharing(adata).query("pattern == 'shared'")
    """
    contrasts = StoredResult(adata, key, gene_symbols).select_contrasts(groups, "groups")
    check_signed(contrasts, "groups")
    if len(contrasts) < 2:
        raise ParameterError(
            t"Sharing compares two or more contrasts, but got only {contrasts[0].name!r}. Name more in "
            t"{Parameter('groups')}, or fit several, for example with {Parameter('within')}."
        )
    by_group: dict[str, list[StoredContrast]] = {}
    for contrast in contrasts:
        by_group.setdefault(contrast.get_field("group"), []).append(contrast)
    if len(by_group) in (1, len(contrasts)) or not contrasts[0].get_field("within"):
        return _tabulate_sharing(contrasts, [contrast.name for contrast in contrasts], direction)
    tables = {
        group: _tabulate_sharing(members, [member.get_field("within") for member in members], direction)
        for group, members in by_group.items()
    }
    return pd.concat(tables, names=["group"]).reset_index("group", allow_duplicates=True)


def check_signed(contrasts: Sequence[StoredContrast], parameter_name: str) -> None:
    if joint_names := [contrast.name for contrast in contrasts if contrast.kind == "joint"]:
        raise ParameterError(
            t"Joint contrasts have no sign, and cannot be compared: {format_names(joint_names, 5)}. "
            t"Select contrasts of one coefficient with {Parameter(parameter_name)}."
        )


def _tabulate_sharing(
    contrasts: list[StoredContrast], column_names: list[str], direction: Direction | None
) -> pd.DataFrame:
    is_relevant = np.stack(
        [contrast["relevant"] & contrast.mask_direction(direction) for contrast in contrasts]
    )
    genes = np.flatnonzero(is_relevant.any(axis=0))
    effects = EffectTable.from_contrasts(contrasts, [genes] * len(contrasts))
    patterns = classify_sharing(effects._replace(relevant=is_relevant[:, genes]))
    top_indices = patterns["top_group"].to_numpy()
    patterns["top_group"] = pd.array([contrast.name for contrast in contrasts], str).take(top_indices)
    table = pd.concat([patterns, pd.DataFrame(effects.effect.T, columns=column_names)], axis=1)
    table.index = pd.Index(contrasts[0].result.labels[genes], dtype=str, name="gene")
    return table.iloc[np.argsort(-np.abs(effects.effect[top_indices, np.arange(len(genes))]), stable=True)]


def classify_sharing(effects: EffectTable) -> pd.DataFrame:
    """A row for each gene, which must be relevant in some contrast. `top_group` is a contrast's index."""
    contrast_count, gene_count = effects.effect.shape
    top = np.where(effects.relevant, np.abs(effects.effect), -1).argmax(axis=0), np.arange(gene_count)
    estimate, se = effects.estimate * np.sign(effects.effect[top]), effects.se
    is_compared = se > 0
    is_compared[top] = False
    is_smaller = is_compared & (estimate[top] / 2 - estimate > CRITICAL_Z * np.hypot(se, se[top] / 2))
    is_similar = is_compared & ~is_smaller & (estimate > CRITICAL_Z * se)
    similar_count, smaller_count = is_similar.sum(axis=0), is_smaller.sum(axis=0)
    other_count = max(contrast_count - 1, 1)  # a group that occurs in one level only is undecided
    codes = np.select(
        [similar_count == other_count, smaller_count == other_count, smaller_count > 0], range(3), 3
    )
    return pd.DataFrame(
        {
            "pattern": pd.Categorical.from_codes(codes, pd.Index(PATTERNS)),
            "top_group": top[0],
            "n_similar": similar_count,
            "n_smaller": smaller_count,
        }
    )

"""One contrast of a stored result, for getters, plots, reports and exports."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from .._design.contrast import ContrastKind
from .._validation import Parameter, ParameterError, check_choice, check_integer
from .ordering import ORDER_COLUMNS, argsort_genes
from .schema import DIAGNOSTIC_COLUMNS

if TYPE_CHECKING:
    from .read import StoredResult

type Direction = Literal["up", "down", "both"]

_MIN_LIST_LENGTH = 10
_MAX_PVAL_ADJ, _MIN_SIGNIFICANT_COUNT = 0.05, 10  # for explaining an empty list
_SIGNED_COLUMNS = ("effect", "estimate")
_SWAPPED_NAMES = {
    f"{prefix}{side}": f"{prefix}{other_side}"
    for prefix in ("", "n_", "mean_", "pct_")
    for side, other_side in (("group", "reference"), ("reference", "group"))
}
_QUANTITIES = {"groups": "difference", "slope": "slope", "linear": "contrast", "joint": "RMS effect"}


@dataclass(frozen=True)
class StoredContrast:
    """A contrast as it was fitted (`sign` is 1), or reversed (-1)."""

    result: StoredResult
    name: str
    index: int
    sign: int

    def __getitem__(self, column: str) -> np.ndarray:
        """A column of `brd_df`, in the order of `result.genes`. Treat it as read-only."""
        values = self.result.entry["table"][self._orient_name(column)][self.index]
        return 0 - values if self.sign < 0 and column in _SIGNED_COLUMNS else values

    def _orient_name(self, name: str) -> str:
        return _SWAPPED_NAMES.get(name, name) if self.sign < 0 else name

    def get_field(self, name: str) -> Any:
        """A value of the contrast's row in the stored table `contrasts`."""
        return self.result.contrasts[self._orient_name(name)].iloc[self.index]

    @cached_property
    def reference(self) -> str:
        """A group, "rest", or "" if the contrast does not compare groups."""
        return self.get_field("reference")

    @cached_property
    def kind(self) -> ContrastKind:
        return self.get_field("kind")

    @property
    def is_against_rest(self) -> bool:
        return self.reference == "rest" and not self.get_field("mirror")  # one of two groups may be "rest"

    @property
    def title(self) -> str:
        suffixes = {"groups": f" vs {self.reference}", "slope": " (slope)", "joint": " (joint)", "linear": ""}
        return self.name + suffixes[self.kind]

    @property
    def quantity(self) -> str:
        """What `estimate` measures, with its unit."""
        unit = self.result.params.get("effect_unit")
        return _QUANTITIES[self.kind] + (f" ({unit})" if unit else "")

    @property
    def diagnostics(self) -> dict[str, Any]:
        """The row of `brd_diagnostics`."""
        return {name: self.get_field(name) for name in DIAGNOSTIC_COLUMNS}

    @property
    def is_z_model(self) -> bool:
        return self.result.params["model"] == "z"

    @property
    def is_tested(self) -> np.ndarray:
        return (self["se"] > 0) & np.isfinite(self["estimate"])

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """The clusters of the thinned draws: `chain`, `draw`, `rank`, `weight` and `log_variance`."""
        clusters = self.result.entry["clusters"]
        start, stop = clusters["contrast"].searchsorted([self.index, self.index + 1])
        return clusters.iloc[start:stop].drop(columns="contrast")

    def sort_genes(self, mask: np.ndarray | None = None) -> np.ndarray:
        """Indices of all genes, or of those in `mask`, in the order of `brd_df`."""
        indices = np.arange(len(self.result.genes)) if mask is None else np.flatnonzero(mask)
        columns = {name: self[name] if mask is None else self[name][indices] for name in ORDER_COLUMNS}
        return indices[argsort_genes(columns, self.result.order_preset)]

    def mask_direction(self, direction: Direction | None) -> np.ndarray:
        """By default the genes that are up against the rest, and otherwise all genes."""
        if direction is None:
            direction = "up" if self.is_against_rest else "both"
        check_choice("direction", direction, Direction)
        if direction == "both":
            return np.ones(len(self.result.genes), bool)
        if self.kind == "joint":
            raise ParameterError(
                t"{Parameter('direction', direction)} does not apply to {self.name!r}, because a joint "
                t"contrast has no sign. Omit {Parameter('direction')}, or select another contrast."
            )
        return self["effect"] > 0 if direction == "up" else self["effect"] < 0

    def select_relevant_genes(self, direction: Direction | None = None) -> np.ndarray:
        """Indices of the relevant genes in `direction`, in the order of `brd_df`."""
        return self.sort_genes(self["relevant"] & self.mask_direction(direction))

    def select_top_genes(self, count: int, direction: Direction | None = None) -> np.ndarray:
        """Indices of the first `count` relevant genes or, if none is relevant, tested genes."""
        if len(relevant := self.select_relevant_genes(direction)):
            return relevant[:count]
        return self.sort_genes(self.is_tested & self.mask_direction(direction))[:count]

    def select_short_list(
        self, min_rank: int | None = None, direction: Direction | None = None, n_genes: int | None = None
    ) -> np.ndarray:
        """Indices of the genes of `brd_genes`."""
        check_integer("min_rank", min_rank, 1, allowed_values=[None])
        check_integer("n_genes", n_genes, 1, allowed_values=[None])
        relevant = self.select_relevant_genes(direction)
        ranks = self["rank_mode"][relevant]
        if min_rank or n_genes:
            return relevant[ranks >= (min_rank or 1)][:n_genes]
        is_listed = ranks == ranks.max(initial=1)
        if self.result.order_preset != "paper":
            # A top rank of one or two genes is not reproducible between subsamples.
            is_listed[:_MIN_LIST_LENGTH] = True
        return relevant[is_listed]

    def explain_empty_list(self, direction: Direction | None = None) -> str:
        """Why no gene is relevant in `direction` although many are significant; "" in any other case."""
        in_direction, is_significant = self.mask_direction(direction), self["pval_adj"] <= _MAX_PVAL_ADJ
        significant_count = np.count_nonzero(is_significant)
        if significant_count < _MIN_SIGNIFICANT_COUNT or self["relevant"][in_direction].any():
            return ""
        if len(opposite_effects := self["effect"][self["relevant"]]):
            found, missing = ("up", "down") if opposite_effects[0] > 0 else ("down", "up")
            reason = f"all relevant genes ({len(opposite_effects):,}) are {found}, and none is {missing}"
        elif self["rank_mode"].max() > 1:
            reason = "the genes above rank 1 are not among them, or have an uncertain sign"
        else:
            reason = "all have rank 1: no effect is distinctly larger than those of the other genes"
        return (
            f"The list of {self.name!r} is empty. {significant_count:,} genes have pval_adj <= "
            f"{_MAX_PVAL_ADJ}, but {reason}."
        )

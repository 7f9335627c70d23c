"""One contrast of a stored result, for getters, plots, reports and exports."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._design.contrast import ContrastKind
from .._mixture import MAX_PVAL_ADJ, mask_tested
from .._validation import Parameter, ParameterError, check_choice, check_integer
from .data import ResultData
from .ordering import invert_permutation, mask_candidates
from .schema import DIAGNOSTIC_COLUMNS

type Direction = Literal["up", "down", "both"]

_MIN_SIGNIFICANT_COUNT = 10  # for explaining an empty list
_SIGNED_COLUMNS = ("effect", "estimate")
_SWAPPED_NAMES = {
    f"{prefix}{side}": f"{prefix}{other_side}"
    for prefix in ("", "n_", "mean_", "pct_")
    for side, other_side in (("group", "reference"), ("reference", "group"))
} | {"listed_up": "listed_down", "listed_down": "listed_up"}
_QUANTITIES = {"groups": "difference", "slope": "slope", "linear": "contrast", "joint": "RMS effect"}


@dataclass(frozen=True)
class StoredContrast:
    """A contrast as it was fitted (`sign` is 1), or reversed (-1)."""

    result: ResultData
    name: str
    index: int
    sign: int

    def __getitem__(self, column: str) -> np.ndarray:
        """A column of `brd_df`, in the order of `result.genes`. Treat it as read-only."""
        if column == "listed":
            return self.mask_listed()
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
        if self.kind == "linear":  # a term's name does not tell its direction, but its coefficient's does
            coefficient = self.get_field("group")
            return self.name if self.name.endswith(coefficient) else f"{self.name} ({coefficient})"
        return (
            self.name
            + {"groups": f" vs {self.reference}", "slope": " (slope)", "joint": " (joint)"}[self.kind]
        )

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
    def effect_threshold(self) -> float:
        """NaN if relevance depends on the ranks, or if no gene was tested."""
        return float(self.get_field("effect_threshold"))

    @property
    def is_z_model(self) -> bool:
        return self.result.params["model"] == "z"

    @property
    def is_tested(self) -> np.ndarray:
        return mask_tested(self["estimate"], self["se"])

    @property
    def is_significant(self) -> np.ndarray:
        return self["pval_adj"] <= MAX_PVAL_ADJ

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """The clusters of the thinned draws: `chain`, `draw`, `rank`, `weight` and `log_variance`."""
        clusters = self.result.entry["clusters"]
        start, stop = clusters["contrast"].searchsorted([self.index, self.index + 1])
        return clusters.iloc[start:stop].drop(columns="contrast")

    def sort_genes(self, mask: np.ndarray | None = None) -> np.ndarray:
        """Indices of all genes, or of those in `mask`, in the order of `brd_df`."""
        if mask is None:
            return invert_permutation(self["position"])
        indices = np.flatnonzero(mask)
        return indices[np.argsort(self["position"][indices])]

    def resolve_direction(self, direction: Direction | None) -> Direction:
        """By default "up" against the rest, where markers are expected, and otherwise "both"."""
        if direction is None:
            return "up" if self.is_against_rest else "both"
        check_choice("direction", direction, Direction)
        if self.kind == "joint" and direction != "both":
            raise ParameterError(
                t"{Parameter('direction', direction)} does not apply to {self.name!r}, because a joint "
                t"contrast has no sign. Omit {Parameter('direction')}, or select another contrast."
            )
        return direction

    def mask_direction(self, direction: Direction | None) -> np.ndarray:
        if (direction := self.resolve_direction(direction)) == "both":
            return np.ones(len(self.result.genes), bool)
        return self["effect"] > 0 if direction == "up" else self["effect"] < 0

    def mask_listed(self, direction: Direction | None = None) -> np.ndarray:
        return self[f"listed_{self.resolve_direction(direction)}"]

    def select_relevant_genes(
        self, direction: Direction | None = None, min_rank: int | None = None
    ) -> np.ndarray:
        """Indices of the relevant genes in `direction`, from `min_rank` up, in the order of `brd_df`."""
        check_integer("min_rank", min_rank, 1, allowed_values=[None])
        has_min_rank = self["rank_mode"] >= (min_rank or 1)
        return self.sort_genes(self["relevant"] & has_min_rank & self.mask_direction(direction))

    def select_candidates(self, direction: Direction | None = None) -> np.ndarray:
        """Indices of the significant genes or, under the rules that use ranks, of the relevant ones."""
        columns = {name: self[name] for name in ("pval_adj", "relevant")}
        is_candidate = mask_candidates(columns, self.result.relevance_rule)
        return self.sort_genes(is_candidate & self.mask_direction(direction))

    def select_top_genes(self, count: int, direction: Direction | None = None) -> np.ndarray:
        """Indices of the first `count` candidates or, if there is none, tested genes."""
        if len(candidates := self.select_candidates(direction)):
            return candidates[:count]
        return self.sort_genes(self.is_tested & self.mask_direction(direction))[:count]

    def select_short_list(
        self, min_rank: int | None = None, direction: Direction | None = None, n_genes: int | None = None
    ) -> np.ndarray:
        """Indices of the genes of `brd_genes`."""
        check_integer("n_genes", n_genes, 1, allowed_values=[None])
        if min_rank is not None:
            return self.select_relevant_genes(direction, min_rank)[:n_genes]
        if n_genes is not None:
            return self.select_candidates(direction)[:n_genes]
        return self.sort_genes(self.mask_listed(direction))

    def explain_empty_list(self, direction: Direction | None = None) -> str:
        """Why the short list in `direction` is empty although many genes are significant; otherwise empty."""
        significant_count = np.count_nonzero(self.is_significant)
        if self.mask_listed(direction).any() or significant_count < _MIN_SIGNIFICANT_COUNT:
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
            f"{MAX_PVAL_ADJ}, but {reason}."
        )

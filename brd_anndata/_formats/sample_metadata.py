"""Join sample annotations to an AnnData, by name or by position."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import pandas as pd
from anndata import AnnData

from .._runtime import logging
from .._validation import Message, Parameter, ParameterError
from .controls import move_control_first
from .fields import format_fields
from .name_matching import match_names, normalize_name


@dataclass(frozen=True)
class SampleMetadata:
    source: Message  # how messages refer to it
    table: pd.DataFrame
    # The columns that may contain sample names. Without any, rows match by position.
    key_columns: dict[object, list[str]]
    row_locations: list[str]
    priorities: dict[object, int] = field(default_factory=dict)  # of the key columns
    ordered_columns: Collection[object] = ()  # the user has specified the order of their categories

    def count_matches(self, names: Sequence[str]) -> int:
        """Count the names that have a row."""
        if not self.key_columns:
            return len(names) if len(names) == len(self.table) else 0
        return max(len(set(match_names(names, keys)) - {None}) for keys in self.key_columns.values())

    def add_to_obs(self, adata: AnnData) -> None:
        table = self._align_rows(adata) if self.key_columns else self.table
        if len(table) != adata.n_obs:
            raise ParameterError(
                t"{self.source} labels {len(table)} samples, but the data have {adata.n_obs} "
                t"({format_fields(adata.obs_names)}). It needs one label for each, in the same order."
            )
        for name, column in table.items():
            adata.obs[name] = (column if name in self.ordered_columns else move_control_first(column)).array
            if isinstance(column.dtype, pd.CategoricalDtype):
                self._warn_about_similar_labels(name, column.cat.categories)

    def _align_rows(self, adata: AnnData) -> pd.DataFrame:
        # A sheet may identify samples by their GEO titles, or by the names of their files.
        aliases = [adata.obs_names, *(adata.obs[name] for name in ("title", "file") if name in adata.obs)]
        names = max(([str(name) for name in alias] for alias in aliases), key=self.count_matches)
        matches = {column: match_names(names, keys) for column, keys in self.key_columns.items()}
        key_column = self._select_key_column(matches)
        self._check_matches(adata, names, self.key_columns[key_column], matches[key_column])
        table = self.table.iloc[matches[key_column]].drop(columns=[key_column], errors="ignore")
        return table.apply(lambda c: c.cat.remove_unused_categories() if c.dtype == "category" else c)

    def _select_key_column(self, matches: dict[object, list[int | None]]) -> object:
        """Select by match count and then by priority. Raise an error if the best columns disagree."""
        scores = {c: (len(set(rows) - {None}), self.priorities.get(c, 0)) for c, rows in matches.items()}
        best_score = max(scores.values())
        best, *tied = [column for column, score in scores.items() if score == best_score]
        if None not in matches[best] and any(matches[column] != matches[best] for column in tied):
            names = format_fields("the index" if column is None else column for column in (best, *tied))
            raise ParameterError(
                t"{self.source}: the columns {names} all contain the sample names, in different orders. "
                t"Name the correct column 'sample'."
            )
        return best

    def _check_matches(
        self, adata: AnnData, names: list[str], keys: list[str], row_indices: list[int | None]
    ) -> None:
        unused_rows = self._format_rows(keys, sorted(set(range(len(keys))).difference(row_indices)))
        if unmatched := [name for name, index in zip(names, row_indices, strict=True) if index is None]:
            hint = f" Its rows for {unused_rows} match no sample." if unused_rows else ""
            raise ParameterError(
                t"{self.source} has no row for {format_fields(unmatched)}.{hint} Add a row for every sample, "
                t"with its name in the data; list columns that are not samples in {Parameter('annotations')}."
            )
        key_counts = Counter(keys)
        if duplicates := [keys[i] for i in row_indices if i is not None and key_counts[keys[i]] > 1]:
            locations = [self.row_locations[i] for i, key in enumerate(keys) if key == duplicates[0]]
            raise ParameterError(
                t"{self.source} lists {duplicates[0]!r} more than once ({', '.join(locations[:5])}). "
                t"Keep one row."
            )
        if annotation_names := [key for key in keys if key in adata.var.columns and key not in names]:
            raise ParameterError(
                t"{self.source} lists {format_fields(annotation_names)}, but that column of the data was "
                t"read as a gene annotation. A sample needs numeric values, and a different name."
            )
        if unused_rows:
            logging.warn(t"{self.source}: the data have no sample {unused_rows}.")

    def _format_rows(self, keys: list[str], indices: list[int]) -> str:
        descriptions = ", ".join(f"{keys[i]!r} ({self.row_locations[i]})" for i in indices[:5])
        return descriptions + (f" and {len(indices) - 5} more" if len(indices) > 5 else "")

    def _warn_about_similar_labels(self, column_name: object, categories: pd.Index) -> None:
        """They are not merged, because "Aa" and "aa" are different genotypes."""
        keys = [normalize_name(str(category)).rstrip(".") for category in categories]
        key_counts = Counter(keys)
        if similar := [label for label, key in zip(categories, keys, strict=True) if key_counts[key] > 1]:
            logging.warn(
                t"{self.source}: {format_fields(similar)} in column {column_name!r} differ only in case or "
                t"punctuation, and remain separate categories."
            )

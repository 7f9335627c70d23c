"""Join sample annotations to an AnnData, by name or by position."""

import re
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

LANE_COLUMN = re.compile(r"(?<![a-z])(lane|run|file|fastq|fq|flow.?cell)(s|id|name)?(?![a-z])", re.IGNORECASE)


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

    def select_samples(self, names: Sequence[str]) -> list[int]:
        """Return the indices of the names that have a row, or all if the rows are no subset of the names."""
        indices = list(range(len(names)))
        if not self.key_columns:
            return indices
        key_column, row_indices = self._match_rows(names)
        keys, matched_rows = self.key_columns[key_column], set(row_indices) - {None}
        # Numbers match by coincidence, as those of replicates do in a table of numbered samples.
        is_coincidence = all(map(str.isdecimal, keys)) and self.priorities.get(key_column, 0) <= 0
        if None not in row_indices or len(matched_rows) < len(set(keys)) or is_coincidence:
            return indices
        selected = [i for i in indices if row_indices[i] is not None]
        logging.warn(
            t"{self.source} selects {len(selected):,} of {len(names):,} samples: "
            t"{format_fields(names[i] for i in selected)}. It has no row for "
            t"{format_fields(names[i] for i in indices if row_indices[i] is None)}, which are excluded."
        )
        return selected

    def subset_anndata(self, adata: AnnData) -> AnnData:
        selected = self.select_samples(self._select_names(adata))
        return adata if len(selected) == adata.n_obs else adata[selected].copy()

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

    def _select_names(self, adata: AnnData) -> list[str]:
        """A sheet may identify samples by their GEO titles, or by the names of their files."""
        aliases = [adata.obs_names, *(adata.obs[name] for name in ("title", "file") if name in adata.obs)]
        names = [list(map(str, alias.tolist())) for alias in aliases]
        return max(names, key=self.count_matches) if len(names) > 1 else names[0]

    def _align_rows(self, adata: AnnData) -> pd.DataFrame:
        names = self._select_names(adata)
        key_column, row_indices = self._match_rows(names)
        keys = self.key_columns[key_column]
        self._check_matches(adata, names, keys, row_indices)
        table = self.table.drop(columns=[key_column], errors="ignore").set_axis(keys)
        sample_keys = [keys[i] for i in row_indices if i is not None]
        table = self._merge_lanes(table[table.index.isin(sample_keys)], keys).loc[sample_keys]
        return table.apply(lambda c: c.cat.remove_unused_categories() if c.dtype == "category" else c)

    def _merge_lanes(self, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        """Merge the rows of each key in the index. They may differ only in what describes a lane."""
        if table.index.is_unique:
            return table
        has_conflict = table.groupby(level=0).nunique() > 1
        lane_names = [name for name in table if LANE_COLUMN.search(str(name))]
        if lane_names:
            lane_names += [name for name in table if table[name].is_unique]  # such as numbers of reads
        dropped_names = [name for name in table if has_conflict[name].any()]
        for name in dropped_names:
            if name not in lane_names:
                key = has_conflict[name].idxmax()
                locations = [self.row_locations[i] for i, other in enumerate(keys) if other == key]
                raise ParameterError(
                    t"{self.source} lists {key!r} more than once ({', '.join(locations[:5])}), with "
                    t"different values in {name!r}. Correct the rows, or remove that column."
                )
        if dropped_names:
            logging.warn(
                t"{self.source}: merged the rows of each sample, and dropped {format_fields(dropped_names)}, "
                t"which differ between them."
            )
        return table.drop(columns=dropped_names).groupby(level=0).first()

    def _match_rows(self, names: Sequence[str]) -> tuple[object, list[int | None]]:
        """Return the key column, by match count and then by priority, and the row of each name."""
        matches = {column: match_names(names, keys) for column, keys in self.key_columns.items()}
        scores = {c: (len(set(rows) - {None}), self.priorities.get(c, 0)) for c, rows in matches.items()}
        best_score = max(scores.values())
        best, *tied = [column for column, score in scores.items() if score == best_score]
        is_complete = None not in matches[best] or best_score[0] == len(set(self.key_columns[best]))
        if is_complete and any(matches[column] != matches[best] for column in tied):
            names = format_fields("the index" if column is None else column for column in (best, *tied))
            raise ParameterError(
                t"{self.source}: the columns {names} all contain the sample names, in different orders. "
                t"Name the correct column 'sample'."
            )
        return best, matches[best]

    def _check_matches(
        self, adata: AnnData, names: list[str], keys: list[str], row_indices: list[int | None]
    ) -> None:
        used_keys = {keys[i] for i in row_indices if i is not None}
        unused_rows = self._format_rows(keys, [i for i, key in enumerate(keys) if key not in used_keys])
        if unmatched := [name for name, index in zip(names, row_indices, strict=True) if index is None]:
            hint = f" Its rows for {unused_rows} match no sample." if unused_rows else ""
            raise ParameterError(
                t"{self.source} has no row for {format_fields(unmatched)}.{hint} Add a row for every sample, "
                t"with its name in the data; list columns that are not samples in {Parameter('annotations')}."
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

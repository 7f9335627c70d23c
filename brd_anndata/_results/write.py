"""Assemble the contrasts' results into the entry for `uns[key]`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._design.contrast import Contrast
from .._estimation.base import EXPRESSION_COLUMNS
from .._mixture import Posterior, RelevanceRule, tabulate_clusters
from .._validation import Message, format_message
from .ordering import argsort_genes, invert_permutation, mask_short_lists
from .scanpy_layout import RecordBuilder, build_fraction_tables, list_fields
from .schema import FORMAT_VERSION, LIST_DTYPES, POSTERIOR_COLUMNS, VALUE_COLUMNS, Entry

_DTYPES = dict.fromkeys(VALUE_COLUMNS, float) | {"rank_mode": np.int64, "relevant": bool} | LIST_DTYPES


class ResultCollector:
    """Contrasts may be added from several threads, in any order."""

    def __init__(
        self,
        contrasts: Sequence[Contrast],
        genes: pd.Index,
        *,
        include_reversed: bool,
        rule: RelevanceRule,
    ) -> None:
        self._contrasts, self._genes, self._rule = contrasts, genes.to_numpy(object, copy=True), rule
        self._table = {name: np.empty((len(contrasts), len(genes)), dtype) for name, dtype in _DTYPES.items()}
        self._fields = list_fields(
            [contrast.name for contrast in contrasts],
            [contrast.reversed_name for contrast in contrasts],
            include_reversed=include_reversed,
        )
        self._records = RecordBuilder(list(self._fields), self._genes, rule)
        self._rows: list[dict[str, Any]] = [{}] * len(contrasts)
        self._clusters: list[dict[str, np.ndarray]] = [{}] * len(contrasts)

    def add(
        self,
        contrast_index: int,
        posterior: Posterior,
        log_fold_changes: np.ndarray,
        factor_count: int,
        expression: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        contrast, columns = self._contrasts[contrast_index], posterior.columns
        for name in POSTERIOR_COLUMNS:
            self._table[name][contrast_index] = columns[name]
        for name in EXPRESSION_COLUMNS:
            self._table[name][contrast_index] = (expression or {}).get(name, np.nan)
        order = argsort_genes(columns, self._rule)
        self._table["position"][contrast_index] = invert_permutation(order)
        for name, is_listed in mask_short_lists(columns, self._rule).items():
            self._table[name][contrast_index] = is_listed
        for field, sign in ((contrast.name, 1), (contrast.reversed_name, -1)):
            if self._fields.get(field) == (contrast_index, sign):
                self._records.add_field(field, sign, columns, order, log_fold_changes)
        self._rows[contrast_index] = {
            **{"mirror" if name == "reversed_name" else name: v for name, v in contrast._asdict().items()},
            "dimension": posterior.dimension,
            **posterior.diagnostics._asdict(),
            "n_clusters": posterior.n_clusters_probs.argmax() + 1,
            "n_relevant": np.count_nonzero(columns["relevant"]),
            "n_factors": factor_count,
            "effect_threshold": posterior.effect_threshold,
        }
        clusters = tabulate_clusters(posterior)
        self._clusters[contrast_index] = {
            "contrast": np.full(len(clusters["rank"]), contrast_index),
            **clusters,
        }

    def build_entry(
        self, params: dict[str, Any], samples: pd.DataFrame | None = None, warnings: Sequence[Message] = ()
    ) -> Entry:
        clusters = {
            name: np.concatenate([table[name] for table in self._clusters]) for name in self._clusters[0]
        }
        entry = {
            "format_version": FORMAT_VERSION,
            "params": params,
            "genes": self._genes,
            "contrasts": pd.DataFrame(self._rows),
            "table": self._table,
            "clusters": pd.DataFrame(clusters, copy=False),
            "warnings": [format_message(warning) for warning in warnings],
            **({} if samples is None else {"samples": samples.reset_index(drop=True)}),
            **self._records.build_records(),
        }
        return entry | build_fraction_tables(entry)

"""Shared and specific effects between the levels of `within`."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import get
from .._validation import ensure_list
from .content import ContrastReport, Report

_ROWS_PER_PATTERN, _MAX_EFFECT_COLUMNS = 10, 20


class SharingSummary(NamedTuple):
    table: pd.DataFrame  # of `sc.get.brd_sharing`
    level_name: str
    patterns: list[str]
    counts: dict[str, list[int]]  # for each compared group, in the order of `patterns`
    top_rows: dict[str, list[tuple[str, str, np.ndarray]]]  # by pattern: gene, top_group and effects
    effect_names: list[str]
    effect_name: str


def summarize_sharing(report: Report) -> SharingSummary | None:
    """None unless a contrast with a sign was fitted in several levels of `within`."""
    result = report.result
    # The report reverses the contrasts that were enriched in reverse, but all levels need one orientation.
    names = report.names if set(report.names).isdisjoint(result.names) else result.names
    signed = [contrast for contrast in result.select_contrasts(names) if contrast.kind != "joint"]
    level_counts = Counter(contrast.get_field("group") for contrast in signed)
    groups = [group for group, count in level_counts.items() if count > 1]
    if not groups or not result.params["within"]:
        return None
    contrasts = [contrast for contrast in signed if level_counts[contrast.get_field("group")] > 1]
    table = get.sharing(
        report.adata,
        [contrast.name for contrast in contrasts],
        direction=report.options.direction,
        gene_symbols=result.gene_symbols,
        key=report.key,
    )
    # By position, since a level may have the name of another column.
    first_column = int(len(groups) > 1)
    patterns, top_groups = (table.iloc[:, first_column + offset].array for offset in (0, 1))
    effects = table.iloc[:, first_column + 4 :]
    compared = table.iloc[:, 0].to_numpy() if first_column else np.full(len(table), groups[0])
    order = np.argsort(-effects.abs().max(axis=1).to_numpy(), stable=True)
    effects = effects.iloc[:, :_MAX_EFFECT_COLUMNS]
    return SharingSummary(
        table,
        level_name=" and ".join(ensure_list(result.params["within"])),
        patterns=list(patterns.categories),
        counts={name: patterns[compared == name].value_counts().tolist() for name in groups},
        top_rows={
            pattern: [
                (table.index[row], top_groups[row], effects.iloc[row].to_numpy())
                for row in order[patterns[order] == pattern][:_ROWS_PER_PATTERN]
            ]
            for pattern in ("shared", "specific")
        },
        effect_names=list(effects.columns),
        effect_name=ContrastReport(result, contrasts[0], report.options).effect_name,
    )

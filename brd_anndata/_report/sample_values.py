"""All that a report takes from the fitted matrix, which is preprocessed once."""

from typing import Any, NamedTuple

import numpy as np

from .._pipeline.samples import FittedMatrix, open_fitted_matrix
from .._runtime import logging
from ..pl._expression import build_expression_panels
from ..pl._panels import Panel
from ..pl._sample_layout import build_sample_layout
from ..pl._samples import build_samples_panel
from .content import ContrastReport, Report
from .gene_table import encode_floats, select_shown_genes

_PLOTTED_GENE_COUNT = 6
_MAX_POINTS = 300  # for one gene in one contrast


class SampleValues(NamedTuple):
    """The dicts are by contrast name, and contain listed genes only."""

    samples_panel: Panel | None
    expression_panels: dict[str, Panel]
    points: dict[str, dict[str, Any]]  # for explorer.js


def read_sample_values(report: Report, sections: list[ContrastReport]) -> SampleValues | None:
    """None if the fitted matrix is unavailable."""
    if not sections:
        return None
    try:
        with open_fitted_matrix(report.adata, report.result) as fitted:
            samples_panel = None if fitted.data.is_cells else build_samples_panel(fitted)
            if not (listed := [section for section in sections if len(section.short_list)]):
                return SampleValues(samples_panel, {}, {})
            contrasts = [section.contrast for section in listed]
            selections = [section.short_list[:_PLOTTED_GENE_COUNT] for section in listed]
            panels = build_expression_panels(fitted, contrasts, selections)
            panels_by_name = {c.name: panel for c, panel in zip(contrasts, panels, strict=True)}
            return SampleValues(samples_panel, panels_by_name, _encode_points(report, listed, fitted))
    except ValueError as error:
        logging.info(f"The report omits the samples' values and their plots: {error}")
        return None


def _encode_points(
    report: Report, sections: list[ContrastReport], fitted: FittedMatrix
) -> dict[str, dict[str, Any]]:
    layouts = [build_sample_layout(section.contrast, fitted) for section in sections]
    gene_selections = [select_shown_genes(report, section) for section in sections]
    row_selections = [_select_rows(layout.codes) for layout in layouts]
    all_genes, all_rows = (np.unique(np.concatenate(parts)) for parts in (gene_selections, row_selections))
    values, points = fitted.read_values(all_genes, all_rows), {}
    for section, layout, genes, rows in zip(sections, layouts, gene_selections, row_selections, strict=True):
        codes, levels, trend = layout
        points[section.contrast.name] = {
            "genes": genes.tolist(),
            "values": encode_floats(
                values[np.ix_(all_rows.searchsorted(rows), all_genes.searchsorted(genes))].T
            ),
            "names": fitted.data.row_names[rows].astype(str).tolist(),
            "levels": levels,
            "codes": codes[rows].tolist(),
            "variableName": trend and trend.variable_name,
            "x": trend and trend.x[rows].tolist(),
            "valueName": fitted.value_name,
            "unit": "cells" if fitted.data.is_cells else "samples",
            "totalCount": int(np.count_nonzero(codes >= 0)),
        }
    return points


def _select_rows(codes: np.ndarray) -> np.ndarray:
    """All rows with a level or, beyond `_MAX_POINTS`, a reproducible random sample of each level."""
    rows = np.flatnonzero(codes >= 0)
    if len(rows) <= _MAX_POINTS:
        return rows
    rng, levels = np.random.default_rng(0), np.unique(codes[rows])
    count = max(1, _MAX_POINTS // len(levels))
    return np.sort(np.concatenate([rng.permutation(rows[codes[rows] == level])[:count] for level in levels]))

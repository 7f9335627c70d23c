"""The value that passes from preprocessing to estimation."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from .._design.design import Design
from .._matrix.chunked import ChunkedMatrix
from .._matrix.transform import ElementwiseTransform
from .._validation import Message, format_names
from .aggregation import CellSums
from .data_type import Scale


@dataclass(frozen=True)
class PreparedData:
    """`design` and the arrays have an entry for each row of `matrix`."""

    matrix: ChunkedMatrix
    transform: ElementwiseTransform  # to a log scale
    design: Design
    scale: Scale
    row_names: pd.Index
    gene_names: pd.Index
    gene_mask: np.ndarray
    is_cells: bool = False
    depths: np.ndarray | None = None
    size_factors: np.ndarray | None = None
    has_chosen_size_factors: bool = False  # by the user, so that no correction for composition applies
    gene_offsets: np.ndarray | None = None  # rows x genes, which multiply the size factors of libraries
    drop_reasons: dict[str, np.ndarray] = field(default_factory=dict)  # the mask of the rows for each
    warnings: list[Message] = field(default_factory=list)
    # The sums behind pseudobulk samples, or those of the strata of `stratum_design` for cells.
    cell_sums: CellSums | None = None
    stratum_design: Design | None = None
    stratum_size_factors: list[np.ndarray] = field(default_factory=list)  # of each stratum's cells
    library_counts: np.ndarray | None = None  # rows x genes, for libraries and pseudobulk samples

    def drop_rows(self, mask: np.ndarray, reason: str) -> PreparedData:
        if not (mask := mask & self.design.is_used).any():
            return self
        design = replace(self.design, is_used=self.design.is_used & ~mask)
        unit = "pseudobulk samples" if self.cell_sums else "samples"
        warning = f"Dropped {mask.sum()} {unit} with {reason}: {format_names(self.row_names[mask], 10)}."
        return replace(
            self,
            design=design,
            drop_reasons=self.drop_reasons | {reason: mask},
            warnings=[*self.warnings, warning],
        )

    def describe_scale(self) -> str:
        decoder = self.scale.decoder
        origin = {
            "stored": "",
            "minimum": " (recovered from normalised values)",
            "mean": " (approximated by back-transformed values)",
        }
        match self.scale.data_type:
            case "cells":
                return f"counts of cells{origin[decoder.unit]}, compared as rates"
            case "bulk":
                unit, suffix = ("cells", ", summed by sample") if self.cell_sums else ("samples", "")
                return f"counts of {unit}{origin[decoder.unit]}{suffix}, in a negative binomial model"
            case "log":
                return "intensities, normalised by median ratio and log-transformed"
        return (
            "values scaled by gene, used as they are"
            if self.scale.is_standardized
            else "values used as they are"
        )

"""Contrasts on the columns of the design matrix: a slope, or those of a formula."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .contrast import Contrast, ContrastKind
from .design import Design, SubsetDesign


class Hypothesis(NamedTuple):
    """That the coefficients of `tested_columns` are 0 in a model that also has `nuisance_columns`."""

    name: str
    kind: ContrastKind
    nuisance_columns: np.ndarray
    tested_columns: np.ndarray
    is_two_groups: bool = False  # whether the tested column is the main effect of a variable with two values


@dataclass(frozen=True)
class LinearComparison:
    hypotheses: list[Hypothesis]

    @property
    def contrast_count(self) -> int:
        return len(self.hypotheses)

    def build_subsets(self, design: Design, level: str, rows: np.ndarray) -> Iterator[SubsetDesign]:
        counts = design.observation_counts[rows]
        for name, kind, nuisance, tested, is_two_groups in self.hypotheses:
            total = int(counts.sum())
            size = round((counts @ design.matrix[rows][:, tested])[0]) if is_two_groups else total
            description = name if kind == "joint" else design.column_names[tested[0]]
            contrast = Contrast(
                f"{level}: {name}" if level else name, "", description, "", level, size, total - size, kind
            )
            nuisance = design.select_nuisance_columns(rows, nuisance)
            yield SubsetDesign(
                design, rows, nuisance, tested, np.append(nuisance, tested), [contrast], is_two_groups
            )

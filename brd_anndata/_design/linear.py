"""Contrasts on the columns of the design matrix: a slope, or those of a formula."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .contrast import Contrast, ContrastKind
from .design import Design, SubsetDesign
from .projection import Projection


class Hypothesis(NamedTuple):
    """That the coefficients of `tested_columns` are 0 in a model that also has `nuisance_columns`."""

    name: str
    kind: ContrastKind
    nuisance_columns: np.ndarray
    tested_columns: np.ndarray
    compared_groups: np.ndarray | None = None  # a mask over the codes of `Design.group`; None for all
    # If it compares two sides, the tested column indicates the first, and this one the second.
    reference_column: int | None = None
    averaged_columns: tuple[int, ...] = ()  # nuisance columns of interactions that the contrast averages over


@dataclass(frozen=True)
class LinearComparison:
    hypotheses: list[Hypothesis]

    @property
    def contrast_count(self) -> int:
        return len(self.hypotheses)

    def build_subsets(self, design: Design, level: str, rows: np.ndarray) -> Iterator[SubsetDesign]:
        for hypothesis in self.hypotheses:
            subset = _build_subset(design, level, rows, hypothesis)
            compared = subset.select_compared_rows()
            if _is_between_subjects(compared, hypothesis):
                # These vanish in the mean of a complete subject, so only incomplete ones would fit them.
                nuisance = np.setdiff1d(hypothesis.nuisance_columns, hypothesis.averaged_columns)
                comparison = LinearComparison([hypothesis._replace(nuisance_columns=nuisance)])
                subjects = replace(design.merge_subjects(compared.rows), comparison=comparison)
                yield from subjects.build_subsets()
            else:
                yield subset if design.pools_rows else _build_subset(design, level, compared.rows, hypothesis)


def _build_subset(design: Design, level: str, rows: np.ndarray, hypothesis: Hypothesis) -> SubsetDesign:
    name, kind, nuisance, tested, compared_groups, reference, _ = hypothesis
    counts = design.observation_counts[rows]
    sizes = (counts.sum(), 0) if reference is None else counts @ design.matrix[rows][:, [*tested, reference]]
    description = name if kind == "joint" else design.column_names[tested[0]]
    contrast = Contrast(
        f"{level}: {name}" if level else name,
        "",
        description,
        "",
        level,
        round(sizes[0]),
        round(sizes[1]),
        kind,
    )
    nuisance = design.select_nuisance_columns(rows, nuisance)
    return SubsetDesign(
        design,
        rows,
        nuisance,
        tested,
        np.append(nuisance, tested),
        [contrast],
        tests_indicators=reference is not None,
        reference_column=reference if sum(sizes) < counts.sum() else None,
        is_compared=None if compared_groups is None else compared_groups[design.group.codes[rows]],
    )


def _is_between_subjects(subset: SubsetDesign, hypothesis: Hypothesis) -> bool:
    """Whether a term for each subject would absorb the contrast, in a design that repeats subjects."""
    design = subset.design
    if (
        design.sample is None
        or design.parent_codes is not None
        or np.bincount(design.sample.codes[design.is_used]).max() < 2
    ):
        return False
    columns = np.append(
        hypothesis.nuisance_columns, np.flatnonzero(design.column_sources == design.sample.name)
    )
    return bool(
        Projection(subset.get_columns(columns), subset.tested, is_joint=subset.is_joint).is_confounded[0]
    )

"""The design matrix, and the regressions on subsets of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from .._validation import format_names
from .contrast import Contrast
from .projection import MAX_CROSSED_COLUMNS, Projection, split_columns
from .variables import CategoricalVariable, combine_codes, find_first_rows, make_indicators

MAX_NUISANCE_COLUMNS = 5000
INTERCEPT = "Intercept"


class Comparison(Protocol):
    """What is tested on a design."""

    @property
    def contrast_count(self) -> int:
        """In each level of `within`."""

    def build_subsets(self, design: Design, level: str, rows: np.ndarray) -> Iterator[SubsetDesign]:
        """The regressions of one level, whose `rows` are sorted by group."""


@dataclass(frozen=True)
class Design:
    """Each array has an entry for each row: an observation, or an aggregate of observations."""

    is_used: np.ndarray
    group: CategoricalVariable
    level: CategoricalVariable  # of `within`
    sample: CategoricalVariable | None
    conditions: np.ndarray  # codes that pseudobulk aggregates separately within a sample
    matrix: sparse.csr_array  # column 0 is the intercept
    column_names: np.ndarray
    column_sources: np.ndarray  # the column of obs, or the term, behind each column of `matrix`
    comparison: Comparison
    covariate_codes: np.ndarray  # of the combinations of categorical covariates
    measurements: np.ndarray  # rows x the numeric variables behind `matrix`
    measurement_names: list[str]
    observation_counts: np.ndarray  # that a row represents in the degrees of freedom
    pools_rows: bool = (
        True  # whether a formula's contrast is fitted also to the groups that it does not compare
    )
    parent_codes: np.ndarray | None = None  # after `merge_subjects`: the row of each original row, or -1

    @cached_property
    def strata(self) -> np.ndarray:
        """Codes of level x group, and -1 for an unused row."""
        return combine_codes(
            [np.where(self.is_used, self.level.codes, -1), self.group.codes], len(self.is_used)
        )

    def aggregate_rows(self, codes: np.ndarray, weights: np.ndarray) -> Self:
        """A row for each code, with the weighted mean of its rows of `matrix`."""
        first_rows, is_member = find_first_rows(codes), codes >= 0
        members = make_indicators(codes, len(first_rows))
        members.data = weights[is_member].astype(float)
        total_weights = np.bincount(codes[is_member], members.data)
        # Averaging the differences from the first row keeps a constant column exact.
        matrix = self.matrix[first_rows]
        differences = members.T.tocsr() @ (self.matrix - matrix[codes])
        differences.data /= np.repeat(total_weights, np.diff(differences.indptr))
        return replace(
            self,
            is_used=total_weights > 0,
            group=self.group.take(first_rows),
            level=self.level.take(first_rows),
            sample=self.sample and self.sample.take(first_rows),
            conditions=self.conditions[first_rows],
            matrix=matrix + differences,
            covariate_codes=self.covariate_codes[first_rows],
            measurements=self.measurements[first_rows],
            observation_counts=np.bincount(codes[is_member], members.data > 0).astype(np.int64),
        )

    def aggregate_by_sample(self) -> tuple[np.ndarray, Self]:
        """Each row's pseudobulk sample or -1, and their design, in which indicators pair a sample's rows."""
        assert self.sample is not None
        levels, row_count = np.where(self.is_used, self.level.codes, -1), len(self.is_used)
        codes = combine_codes([levels, self.conditions, self.sample.codes], row_count)
        design = self.aggregate_rows(codes, np.ones(row_count))
        indicators = make_indicators(self.sample.codes[find_first_rows(codes)], len(self.sample.labels))
        return codes, replace(
            design,
            matrix=sparse.hstack([design.matrix, indicators], "csr"),
            column_names=np.append(self.column_names, self.sample.get_column_names()),
            column_sources=np.append(self.column_sources, [self.sample.name] * indicators.shape[1]),
            observation_counts=np.ones(len(design.is_used), np.int64),
        )

    def merge_subjects(self, rows: np.ndarray) -> Self:
        """A row for each sample among `rows`: the level of a split plot at which subjects are compared."""
        assert self.sample is not None
        codes = np.full(len(self.is_used), -1)
        codes[rows] = np.unique(self.sample.codes[rows], return_inverse=True)[1]
        design = self.aggregate_rows(codes, np.ones(len(codes)))
        # The rounding errors of a column that averages to 0 would count as a term.
        design.matrix.data *= (
            np.abs(design.matrix.data) > 1e-9 * abs(self.matrix).max(axis=0).toarray()[design.matrix.indices]
        )
        design.matrix.eliminate_zeros()
        return replace(design, observation_counts=np.ones(len(design.is_used), np.int64), parent_codes=codes)

    def build_subsets(self) -> Iterator[SubsetDesign]:
        order = np.argsort(self.strata, stable=True)[np.count_nonzero(self.strata < 0) :]
        for rows in np.split(order, np.flatnonzero(np.diff(self.level.codes[order])) + 1):
            yield from self.comparison.build_subsets(self, self.level.labels[self.level.codes[rows[0]]], rows)

    def check_size(self) -> None:
        """Raise the first comparison's errors of too many columns, before the matrix is read."""
        if self.matrix.shape[1] + len(self.sample.labels if self.sample else ()) > MAX_CROSSED_COLUMNS:
            design = self.aggregate_by_sample()[1] if self.sample else self
            split_columns(next(design.build_subsets()).nuisance)

    def select_nuisance_columns(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Those of `columns` that are not empty in `rows`, and the indicators of the paired samples."""
        if len(columns) == 1 and self.sample is None:
            return columns
        row_counts = np.bincount(self.matrix[rows].indices, minlength=self.matrix.shape[1])
        columns = columns[row_counts[columns] > 0]
        if self.sample is not None:
            is_sample = self.column_sources == self.sample.name
            is_paired, is_unpaired = is_sample & (row_counts > 1), is_sample & (row_counts == 1)
            # Its own indicator removes an unpaired sample from the fit, which is too costly for a majority.
            is_selected = is_paired | (is_unpaired & (is_unpaired.sum() <= is_paired.sum()))
            columns = np.append(columns, np.flatnonzero(is_selected))
        if len(columns) > MAX_NUISANCE_COLUMNS + 1:
            raise ValueError(
                f"{format_names(dict.fromkeys(self.column_sources[columns[1:]]))} have {len(columns) - 1:,} "
                f"levels; the limit is {MAX_NUISANCE_COLUMNS:,}. Drop the covariate with the most levels, or "
                "convert it to float."
            )
        return columns


@dataclass(frozen=True)
class SubsetDesign:
    """Rows on which each contrast is the regression y ~ nuisance columns + its own tested column."""

    design: Design
    rows: np.ndarray
    nuisance_columns: np.ndarray
    tested_columns: np.ndarray
    model_columns: np.ndarray  # of the full model, in which each group has its own mean
    contrasts: list[Contrast]
    tests_indicators: bool  # whether each tested column is 1 in one group and 0 in its reference
    reference_column: int | None = None  # indicates the reference, if that is not all other rows
    is_compared: np.ndarray | None = None  # for each row; None for all

    @property
    def is_joint(self) -> bool:
        """Whether the only contrast tests all of `tested_columns` jointly."""
        return self.contrasts[0].kind == "joint"

    def get_tested_columns(self, index: int) -> np.ndarray:
        return self.tested_columns if self.is_joint else self.tested_columns[[index]]

    def compute_sides(self, index: int) -> np.ndarray | None:
        """Masks of the rows of the contrast's group and of its reference; None unless it compares groups."""
        if not self.tests_indicators:
            return None
        if (contrast := self.contrasts[index]).kind == "groups":  # quicker than slicing the matrix
            is_group = self.design.group.codes[self.rows] == self.design.group.labels.index(contrast.group)
        else:
            is_group = self.tested.toarray()[:, 0] > 0
        return np.array([is_group, ~is_group & (True if self.is_compared is None else self.is_compared)])

    def get_columns(self, columns: np.ndarray) -> sparse.csr_array:
        return self.design.matrix[self.rows][:, columns]

    @cached_property
    def nuisance(self) -> sparse.csr_array:
        return self.get_columns(self.nuisance_columns)

    @cached_property
    def tested(self) -> sparse.csr_array:
        return self.get_columns(self.tested_columns)

    @cached_property
    def projection(self) -> Projection:
        return Projection(self.nuisance, self.tested, is_joint=self.is_joint)

    @property
    def is_two_sample(self) -> bool:
        """Whether groups are compared without covariates, which needs no projection."""
        return self.tests_indicators and len(self.nuisance_columns) == 1

    @cached_property
    def residual_df(self) -> int:
        rank = 2 if self.is_two_sample else self.projection.nuisance_space.rank + self.projection.dimension
        return int(self.design.observation_counts[self.rows].sum()) - rank

    @cached_property
    def tested_variance(self) -> float:
        """The variance that rescales a numeric column's coefficient to a difference between groups."""
        if self.tests_indicators or self.is_joint or np.isin(self.tested.data, (0, 1)).all():
            return 1.0
        return float(
            np.cov(self.tested.toarray()[:, 0], aweights=self.design.observation_counts[self.rows], ddof=0)
        )

    def select_compared_rows(self) -> Self:
        """All rows stay if only other groups connect the compared ones, as a control in each batch does."""
        if self.is_compared is None or not self.is_compared.any():
            return self
        compared = replace(self, rows=self.rows[self.is_compared], reference_column=None, is_compared=None)
        return (
            self
            if compared.projection.is_confounded[0] and not self.projection.is_confounded[0]
            else compared
        )

    def select_contrasts(self, indices: list[int]) -> Self:
        tested = np.concatenate([self.get_tested_columns(index) for index in indices])
        return replace(self, tested_columns=tested, contrasts=[self.contrasts[index] for index in indices])

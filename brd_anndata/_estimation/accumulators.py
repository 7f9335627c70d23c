"""Which sums one pass collects for the linear models, and how each subset reads its own."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._design.design import Design, SubsetDesign
from .._design.variables import find_first_rows, make_indicators
from .._matrix.sufficient_statistics import Features, SufficientStatistics, compute_sufficient_statistics
from .._preprocessing.prepared import PreparedData
from .robust_variance import GroupMoments, Moments, RobustSums, SandwichSums, compute_standardized_powers


def compute_subset_sums(
    data: PreparedData, subsets: list[SubsetDesign], scores: np.ndarray | None = None
) -> list[SubsetSums]:
    """One pass serves all `subsets`. The columns of `scores` follow those of the design."""
    design = data.design
    if scores is not None:
        design = replace(design, matrix=sparse.hstack([design.matrix, sparse.csr_array(scores)], "csr"))
    index = _AccumulatorIndex(design, subsets)
    statistics = compute_sufficient_statistics(data.matrix, data.transform, index.strata, index.features)
    if not data.gene_mask.all():
        statistics = SufficientStatistics._make(sums[:, data.gene_mask] for sums in statistics)
    return [SubsetSums(index, statistics, subset) for subset in subsets]


class _AccumulatorIndex:
    """A column that is constant in each stratum needs only the strata's sums. Any other one is a feature."""

    def __init__(self, design: Design, subsets: list[SubsetDesign]) -> None:
        is_fitted = np.zeros(len(design.is_used), bool)
        for subset in subsets:
            is_fitted[subset.rows] = True
        rows = np.flatnonzero(is_fitted)
        self.strata = np.full(len(is_fitted), -1)
        self.strata[rows] = np.unique(design.strata[rows], return_inverse=True)[1]
        stratum_rows = design.matrix[find_first_rows(self.strata)]
        differences = design.matrix[rows] - stratum_rows[self.strata[rows]]
        self.is_varying = np.bincount(differences.indices, minlength=design.matrix.shape[1]) > 0
        self.stratum_values = (stratum_rows * ~self.is_varying).tocsc()
        self.stratum_values.eliminate_zeros()

        # Features are summed by level, or by stratum if a subset is only a part of its level.
        level_sizes = np.bincount(design.level.codes[rows])
        is_split = any(len(s.rows) < level_sizes[design.level.codes[s.rows[0]]] for s in subsets)
        self.partition_codes = self.strata if is_split else design.level.codes
        entries = design.matrix.tocoo()
        mask = is_fitted[entries.row] & self.is_varying[entries.col]
        keys = self.partition_codes[entries.row[mask]] * len(self.is_varying) + entries.col[mask]
        feature_keys, feature_indices = np.unique(keys, return_inverse=True)
        self.feature_partitions, self.feature_columns = np.divmod(feature_keys, len(self.is_varying))
        shape = len(is_fitted), len(feature_keys)
        blocks = [sparse.csr_array((entries.data[mask], (entries.row[mask], feature_indices)), shape)]

        self.sandwich_offsets: dict[int, int] = {}
        is_squared = [False] * len(feature_keys)
        for subset in subsets:
            if not subset.tests_indicators and not subset.is_joint:
                self.sandwich_offsets[id(subset)] = len(is_squared)
                powers = sparse.csr_array(compute_standardized_powers(subset.tested)[:, [0, 1, 2, 1]])
                blocks.append(make_indicators(subset.rows, len(is_fitted)).T @ powers)
                is_squared += [False, False, False, True]
        self.features = Features(sparse.hstack(blocks, "csr"), np.array(is_squared, bool))

    def get_subset_strata(self, subset: SubsetDesign) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.strata[subset.rows]))


class SubsetSums:
    """The sums of one subset."""

    def __init__(
        self, index: _AccumulatorIndex, statistics: SufficientStatistics, subset: SubsetDesign
    ) -> None:
        self._index, self._statistics, self._subset = index, statistics, subset
        self._strata = index.get_subset_strata(subset)
        self._partitions = np.flatnonzero(np.bincount(index.partition_codes[subset.rows]))
        self.moments = self._compute_moments(np.zeros(1, np.int64), len(subset.rows))

    def _get_stratum_weights(self, columns: np.ndarray) -> sparse.csr_array:
        weights = self._index.stratum_values[:, columns].T
        weights.data *= np.isin(weights.indices, self._strata)
        weights.eliminate_zeros()  # a stratum outside the subset may contain NaN
        return weights

    def _compute_moments(self, column: np.ndarray, count: int) -> Moments:
        weights = self._get_stratum_weights(column)
        return Moments(count, *((weights @ sums)[0] for sums in self._statistics[:3]))

    def compute_cross_products(self, columns: np.ndarray) -> np.ndarray:
        """Columns x genes: Σ column * y."""
        index = self._index
        products = self._get_stratum_weights(columns) @ self._statistics.totals
        if index.is_varying[columns].any():
            targets = np.full(len(index.is_varying), -1)
            targets[columns] = np.arange(len(columns))
            is_inside = np.isin(index.feature_partitions, self._partitions)
            selector = make_indicators(np.where(is_inside, targets[index.feature_columns], -1), len(columns))
            products += selector.T.tocsr() @ self._statistics.cross_products[: len(is_inside)]
        return products

    def compute_robust_sums(self, contrast_index: int) -> RobustSums:
        subset = self._subset
        if subset.tests_indicators:
            contrast, column = subset.contrasts[contrast_index], subset.reference_column
            return GroupMoments(
                self._compute_moments(subset.tested_columns[[contrast_index]], contrast.n_group),
                None if column is None else self._compute_moments(np.array([column]), contrast.n_reference),
            )
        if subset.is_joint:
            return RobustSums()
        sums = self._statistics.cross_products[self._index.sandwich_offsets[id(subset)] :]
        return SandwichSums(compute_standardized_powers(subset.tested).sum(axis=0), sums[:3], sums[3])

"""What the interactions of a formula imply for a contrast: the groups that it compares, or averages over."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .formula import ModelMatrix
from .projection import ColumnSpace

_TOLERANCE = 1e-7  # relative to the largest residual


@dataclass(frozen=True)
class TermStructure:
    """Columns are those of the model matrix."""

    model: ModelMatrix
    groups: np.ndarray  # each row's combination of the categorical variables
    is_between: Mapping[str, bool]  # whether a variable is constant in each subject

    def find_linked_columns(self, columns: np.ndarray) -> np.ndarray:
        """Those of all terms that interactions connect to the terms of `columns`."""
        terms = {term for term, indices in self.model.term_columns.items() if np.isin(indices, columns).any()}
        term_variables = self.model.term_variables
        for _ in term_variables:
            variables = set().union(*(term_variables[term] for term in terms))
            terms = {term for term, names in term_variables.items() if names & variables}
        return self._list_columns(terms)

    def average_interactions(self, term: str) -> tuple[np.ndarray, sparse.csr_array]:
        """Columns, and their replacements, with which `term` is an average over the split plot's other level.

        A term between subjects is averaged over the variables within them, and the other way round.
        """
        variables, matrix = self.model.term_variables[term], self.model.matrix
        is_between = all(self.is_between[name] for name in variables)
        averaged = self._list_columns(
            {
                other
                for other, names in self.model.term_variables.items()
                if names > variables
                and all(self.is_between[name] != is_between for name in names - variables)
            }
        )
        if not len(averaged):
            return averaged, matrix[:, averaged]
        # Each distinct combination of the variables weighs the same, whatever its number of rows.
        own = np.array(self.model.term_columns[term])
        others = np.setdiff1d(self.find_linked_columns(own), [*own, *averaged])
        distinct = np.unique(matrix[:, [*own, *others, *averaged]].toarray(), axis=0)
        space = ColumnSpace(sparse.csr_array(np.c_[distinct[:, : -len(averaged)], np.ones(len(distinct))]))
        slopes = space.regress(distinct[:, -len(averaged) :])[: len(own)]
        return averaged, matrix[:, averaged] - matrix[:, own] @ sparse.csr_array(slopes.round(12))

    def find_compared_groups(
        self, linked: sparse.csr_array, tested: sparse.csr_array
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """A mask of the groups that the contrast weighs, or None for all; and the rows of its sides, if two.

        `linked` has the intercept, and the nuisance columns that interactions connect to `tested`.
        """
        space, is_joint = ColumnSpace(linked), tested.shape[1] > 1
        weights = np.sqrt(np.pi + np.arange(tested.shape[1])) if is_joint else np.ones(1)
        residuals = space.compute_residuals(tested @ weights[:, None])[:, 0]
        tolerance = _TOLERANCE * np.abs(residuals).max()
        is_compared = np.bincount(self.groups, np.abs(residuals) > tolerance) > 0
        is_compared |= space.rank == 1 or not is_compared.any()  # a slope weighs also rows at the mean
        is_group = np.bincount(self.groups, residuals)[self.groups] > tolerance
        sides = np.array([is_group, ~is_group & is_compared[self.groups]])
        difference = space.compute_residuals(is_group[:, None].astype(float))[:, 0] - residuals
        has_sides = not is_joint and sides.any(axis=1).all() and np.abs(difference).max() < tolerance
        return None if is_compared.all() else is_compared, sides if has_sides else None

    def _list_columns(self, terms: set[str]) -> np.ndarray:
        return np.array(sorted(index for term in terms for index in self.model.term_columns[term]), np.int64)

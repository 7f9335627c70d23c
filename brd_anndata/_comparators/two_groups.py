"""The input of the paper's samplers: z scores, or the sufficient statistics of two groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr


def _check_group_sizes(n_controls: int, n_cases: int) -> None:
    if min(n_controls, n_cases) < 1 or n_controls + n_cases < 3:
        raise ValueError(
            f"The comparison requires at least 1 control, 1 case and 3 samples in total, but {n_controls=} "
            f"and {n_cases=}."
        )


def to_finite_vector(values: ArrayLike, name: str) -> np.ndarray:
    vector = np.array(values, dtype=float)
    if vector.ndim != 1 or not vector.size:
        raise ValueError(
            f"{name} must be a 1-D array with one value for each gene, but has shape {vector.shape}. "
            "For a matrix of samples by genes, pass TwoGroups.from_matrix(matrix, is_case)."
        )
    if nonfinite_count := np.count_nonzero(~np.isfinite(vector)):
        raise ValueError(f"{nonfinite_count} values of {name} are NaN or infinite. Exclude those genes.")
    return vector


@dataclass
class TwoGroups:
    """Cases and controls, centred on the controls' mean: the input of every full-data model.

    `difference` is each gene's mean in the cases minus that in the controls, and `squares` its sum of squared
    deviations from the groups' means.

    Examples
    --------
    >>> paper.TwoGroups.from_matrix(adata.X, adata.obs["label"] == "AML").t
    """

    difference: np.ndarray
    squares: np.ndarray
    n_controls: int
    n_cases: int

    def __post_init__(self) -> None:
        self.difference = to_finite_vector(self.difference, "difference")
        self.squares = to_finite_vector(self.squares, "squares")
        if self.difference.size != self.squares.size:
            raise ValueError(
                f"difference has {self.difference.size} values and squares has {self.squares.size}. "
                "Both must have one value for each gene."
            )
        _check_group_sizes(self.n_controls, self.n_cases)
        if constant_count := np.count_nonzero(self.squares <= 0):
            raise ValueError(
                f"{constant_count} genes have no within-group variance (squares <= 0). Exclude them."
            )

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, is_case: ArrayLike) -> Self:
        """Summarise a dense matrix of samples by genes. `is_case` is a boolean mask of its rows."""
        matrix, is_case = np.asarray(matrix, dtype=float), np.asarray(is_case)
        if matrix.ndim != 2 or is_case.dtype != bool or is_case.shape != matrix.shape[:1]:
            raise ValueError(
                f"matrix must be 2-D (samples x genes) and is_case a boolean array with one value for each "
                f"row, but matrix has shape {matrix.shape} and is_case has shape {is_case.shape} and "
                f"dtype {is_case.dtype}."
            )
        cases, controls = matrix[is_case], matrix[~is_case]
        _check_group_sizes(len(controls), len(cases))
        # Without the shift, rounding gives a constant gene a tiny variance.
        squares = np.add(*(len(group) * (group - group[0]).var(axis=0) for group in (cases, controls)))
        return cls(cases.mean(axis=0) - controls.mean(axis=0), squares, len(controls), len(cases))

    @property
    def pooled_variance(self) -> np.ndarray:
        return self.squares / (self.n_controls + self.n_cases - 2)

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(self.pooled_variance * (1 / self.n_controls + 1 / self.n_cases))

    @property
    def t(self) -> np.ndarray:
        """The pooled t statistics, which the paper calls z scores."""
        return self.difference / self.se

    @property
    def pvalues(self) -> np.ndarray:
        """Two-sided, of the pooled t statistics."""
        return 2 * stdtr(self.n_controls + self.n_cases - 2, -np.abs(self.t))

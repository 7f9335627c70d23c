"""How much larger the se² is if the residual variance depends on the tested column."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

_MIN_RELATIVE_VARIANCE = 1e-5  # below this fraction of Σy², centring by sums loses too many digits


class Moments(NamedTuple):
    """Of each gene over some rows."""

    n: np.ndarray | float
    total: np.ndarray
    squares: np.ndarray
    nonzero_count: np.ndarray

    @property
    def centered_sum_of_squares(self) -> np.ndarray:
        return self.squares - self.total * self.total / self.n

    @property
    def is_well_conditioned(self) -> np.ndarray:
        """False also for a gene with missing values."""
        return self.centered_sum_of_squares >= _MIN_RELATIVE_VARIANCE * self.squares


class RobustSums:
    """For a joint contrast, which has neither two groups nor a robust variance."""

    def split_moments(self, overall: Moments) -> tuple[Moments, Moments]:
        """Those of the group and of the reference."""
        return overall, overall._replace(n=np.nan)

    def compute_variance_ratio(self, overall: Moments) -> np.ndarray:
        return np.ones(len(overall.total))


@dataclass(frozen=True)
class GroupMoments(RobustSums):
    """For a tested column that indicates a group."""

    group: Moments
    reference: Moments | None  # None for all other rows

    def split_moments(self, overall: Moments) -> tuple[Moments, Moments]:
        return self.group, self.reference or Moments._make(map(np.subtract, overall, self.group, strict=True))

    def compute_variance_ratio(self, overall: Moments) -> np.ndarray:
        """Welch's se² over the pooled one."""
        group, rest = self.split_moments(overall)
        group_ss, rest_ss = group.centered_sum_of_squares, rest.centered_sum_of_squares
        welch = group_ss / (group.n * (group.n - 1)) + rest_ss / (rest.n * (rest.n - 1))
        return welch / ((group_ss + rest_ss) * ((1 / group.n + 1 / rest.n) / (group.n + rest.n - 2)))


@dataclass(frozen=True)
class SandwichSums(RobustSums):
    """For any other tested column, standardised to u."""

    covariate_moments: np.ndarray  # Σu, Σu², Σu³, Σu⁴
    products: np.ndarray  # Σuy, Σu²y, Σu³y
    squares: np.ndarray  # Σu²y²

    def compute_variance_ratio(self, overall: Moments) -> np.ndarray:
        """White's se² of a simple regression over the usual one."""
        (u1, u2, u3, u4), (uy, u2y, u3y) = self.covariate_moments, self.products
        slope = (uy - u1 * overall.total / overall.n) / (u2 - u1 * u1 / overall.n)
        intercept = (overall.total - slope * u1) / overall.n
        fitted = intercept * intercept * u2 + 2 * intercept * slope * u3 + slope * slope * u4
        weighted_rss = self.squares - 2 * (intercept * u2y + slope * u3y) + fitted
        weighted_rss /= 1 - u4 / (u2 * u2)  # the residuals of outlying rows shrink by their mean leverage
        return weighted_rss * overall.n / (u2 * (overall.squares - intercept * overall.total - slope * uy))


def compute_standardized_powers(column: sparse.csr_array) -> np.ndarray:
    """Rows x (u, u², u³, u⁴), where u is the standardised column."""
    values = column.toarray()
    return ((values - values.mean()) / values.std()) ** np.arange(1, 5)

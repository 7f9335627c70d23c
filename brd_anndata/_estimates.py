"""The value that passes from estimation to the mixture."""

from typing import NamedTuple

import numpy as np

MAX_T = 1e6  # keeps a gene without any residual finite


class EffectEstimates(NamedTuple):
    """One contrast, with an entry for each gene. A constant gene has se = 0, and an inestimable one NaN."""

    estimate: np.ndarray
    se: np.ndarray
    df: np.ndarray
    unit_variance: float  # the typical residual variance in the estimate's squared unit, which scales G0
    dimension: int = 1  # above 1, `estimate` is the root mean square of that many independent components

    @property
    def t(self) -> np.ndarray:
        return self.estimate / np.where(self.se == 0, 1.0, self.se)

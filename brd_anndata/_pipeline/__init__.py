"""The stages in order: select_matrix, build_design, preprocess, estimate, fit_mixture."""

from .estimate import EstimatedContrasts, estimate_contrasts
from .params import RankParams
from .rank import rank_contrasts
from .samples import FittedValues, load_fitted_values

__all__ = [
    "EstimatedContrasts",
    "FittedValues",
    "RankParams",
    "estimate_contrasts",
    "load_fitted_values",
    "rank_contrasts",
]

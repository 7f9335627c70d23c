"""The stages in order: select_matrix, build_design, preprocess, estimate, fit_mixture."""

from .estimate import EstimatedContrasts, estimate_contrasts
from .params import RankParams
from .rank import rank_contrasts

__all__ = [
    "EstimatedContrasts",
    "RankParams",
    "estimate_contrasts",
    "rank_contrasts",
]

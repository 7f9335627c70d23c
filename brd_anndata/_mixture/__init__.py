"""The Dirichlet-process mixture over effect variances. Other packages import only these names."""

from .clusters import tabulate_clusters
from .mcmc.chains import Diagnostics
from .options import Inference, MixtureOptions, Model, PresetName, RelevanceRule
from .prior import Prior
from .relevance import MAX_PVAL_ADJ, MAX_SVALUE, mask_tested
from .result_columns import COLUMNS, Posterior, fit_mixture
from .significance import adjust_benjamini_hochberg
from .sorting import argsort_non_negative

__all__ = [
    "COLUMNS",
    "MAX_PVAL_ADJ",
    "MAX_SVALUE",
    "Diagnostics",
    "Inference",
    "MixtureOptions",
    "Model",
    "Posterior",
    "PresetName",
    "Prior",
    "RelevanceRule",
    "adjust_benjamini_hochberg",
    "argsort_non_negative",
    "fit_mixture",
    "mask_tested",
    "tabulate_clusters",
]

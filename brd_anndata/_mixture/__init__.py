"""The Dirichlet-process mixture over effect variances. Other packages import only these names."""

from .clusters import tabulate_clusters
from .mcmc.chains import Diagnostics
from .options import Inference, MixtureOptions, Model, PresetName
from .prior import Prior
from .result_columns import COLUMNS, MAX_SVALUE, Posterior, fit_mixture
from .significance import adjust_benjamini_hochberg

__all__ = [
    "COLUMNS",
    "MAX_SVALUE",
    "Diagnostics",
    "Inference",
    "MixtureOptions",
    "Model",
    "Posterior",
    "PresetName",
    "Prior",
    "adjust_benjamini_hochberg",
    "fit_mixture",
    "tabulate_clusters",
]

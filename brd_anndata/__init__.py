"""Bayesian Relevance Determination for scanpy. Importing it adds `brd_*` to `sc.tl`, `sc.pl` and `sc.get`."""

from importlib.metadata import version

import scanpy as sc

from . import datasets, get, io, pl, tl
from ._mixture import Prior
from ._results import extend_rename_categories
from ._standalone.enrich import enrich
from ._standalone.fit import Fit, fit_effects, fit_z

__all__ = ["Fit", "Prior", "datasets", "enrich", "fit_effects", "fit_z", "get", "io", "pl", "tl"]
__version__ = version("brd-anndata")

# scanpy has no hook for plugins.
for _plugin_module, _scanpy_module in ((tl, sc.tl), (pl, sc.pl), (get, sc.get)):
    for _name in _plugin_module.__all__:
        setattr(_scanpy_module, f"brd_{_name}", getattr(_plugin_module, _name))
extend_rename_categories()

"""Bayesian Relevance Determination for scanpy. Importing it adds `brd_*` to `sc.tl`, `sc.pl` and `sc.get`."""

from importlib import import_module
from importlib.metadata import version
from types import ModuleType
from typing import TYPE_CHECKING

from wrapt import when_imported

from . import get, tl
from ._mixture import Prior
from ._results import extend_rename_categories
from ._standalone.enrich import enrich
from ._standalone.fit import Fit, fit_effects, fit_z

if TYPE_CHECKING:
    from . import datasets, io, pl

__all__ = ["Fit", "Prior", "datasets", "enrich", "fit_effects", "fit_z", "get", "io", "pl", "tl"]
__version__ = version("brd-anndata")


def __getattr__(name: str) -> ModuleType:
    """Import the modules that need matplotlib on first use."""
    if name not in {"datasets", "io", "pl"}:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f".{name}", __name__)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# scanpy has no hook for plugins, and importing it would double the start-up time of the command. This runs
# now or after scanpy's import, so no module that `pl` imports may import scanpy at module level.
@when_imported("scanpy")
def _register_functions(scanpy: ModuleType) -> None:
    for module_name in ("tl", "pl", "get"):
        module = import_module(f".{module_name}", __name__)
        for name in module.__all__:
            setattr(getattr(scanpy, module_name), f"brd_{name}", getattr(module, name))


extend_rename_categories()

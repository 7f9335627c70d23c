"""BRD and enrichment on plain arrays and lists, without an AnnData."""

from .fit import warn_if_unconverged

__all__ = ["warn_if_unconverged"]

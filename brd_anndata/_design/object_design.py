"""Apply the design that an imported object brought along, as r_bridge/brd/R/design.R describes it."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._validation import Parameter, ParameterError, ensure_list, format_names

DESIGN_KEY = "brd_design"  # in uns


def apply_object_design(
    uns: Mapping[str, Any],
    groupby: str | None,
    design: str | None,
    covariates: str | Iterable[str] | None,
    within: str | Iterable[str] | None,
) -> tuple[str | None, str | Iterable[str] | None]:
    """Return `design` and `covariates`. If both are None, the object's design supplies one of them."""
    if (stored := uns.get(DESIGN_KEY)) is None or design is not None or covariates is not None:
        return design, covariates
    if groupby is None:
        return stored["formula"], None
    # A variable of `within` is constant in each comparison.
    pairs = stored["columns"][~stored["columns"]["variable"].isin(ensure_list(within))]
    is_tested = pairs["column"].isin(pairs["column"][pairs["variable"] == groupby])
    if partners := sorted(set(pairs["variable"][is_tested]) - {groupby}):
        raise ParameterError(
            t"In the object's design, {stored['formula']}, the effect of {groupby!r} depends on "
            t"{format_names(partners)}. Pass {Parameter('contrasts')} instead of {Parameter('groupby')} to "
            t"select an effect, or {Parameter('within', partners)} for the effect at each level."
        )
    # A design without `groupby` describes another comparison, and may be confounded with this one.
    return None, ensure_list(pairs["column"][~is_tested]) if is_tested.any() else None

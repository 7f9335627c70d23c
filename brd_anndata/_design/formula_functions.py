"""R's functions for formulas, which formulaic lacks or defines differently."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms

from .._validation import find_label_index


def find_levels(requested: Sequence[object], values: pd.Series) -> list[Any]:
    """The values that `requested` names, with their own type."""
    levels = values.dropna().unique().tolist()
    labels = [str(level) for level in levels]
    return [levels[find_label_index(label, labels, repr(values.name))] for label in requested]


def _make_categorical(values: pd.Series, levels: Sequence[object] | None = None) -> pd.Series:
    categorical = pd.Series(values).astype("category")
    # Unlike set_categories, this raises for a value that is not in `levels`.
    return categorical if levels is None else categorical.cat.reorder_categories(find_levels(levels, values))


def _set_contrasts(
    values: pd.Series, contrasts: Any = None, *, levels: Sequence[object] | None = None
) -> Any:
    return transforms.C(_make_categorical(values, levels), contrasts)


def _set_reference(values: pd.Series, ref: object) -> pd.Series:
    categorical = _make_categorical(values)
    levels = dict.fromkeys([*find_levels([ref], categorical), *categorical.cat.categories])
    return categorical.cat.reorder_categories(list(levels))


def _build_natural_spline(
    values: pd.Series, df: int = 1, *, knots: Sequence[float] | None = None
) -> dict[int, np.ndarray]:
    """Cubic B-splines without the intercept, constrained to zero curvature at both bounds."""
    x = np.asarray(values, float)
    bounds = [x.min(), x.max()]
    if knots is None:
        probabilities = np.linspace(0, 1, df + 1)[1:-1]
        # Ties can put a quantile on a bound, where it is no interior knot.
        is_tied = np.isin(np.quantile(x, probabilities), bounds).any()
        knots = np.quantile(np.unique(x) if is_tied else x, probabilities).tolist()
    from scipy.interpolate import BSpline  # takes 0.3 s

    splines = BSpline(np.sort([*bounds * 4, *knots]), np.eye(len(knots) + 4)[:, 1:], 3)
    null_space = np.linalg.qr(splines(bounds, nu=2).T, "complete").Q[:, 2:]
    return dict(enumerate((splines(x) @ null_space).T, start=1))


CATEGORICAL_FUNCTIONS = {"C": _set_contrasts, "factor": _make_categorical, "relevel": _set_reference}
R_FUNCTIONS = {**CATEGORICAL_FUNCTIONS, "ns": _build_natural_spline, "c": lambda *values: list(values)}

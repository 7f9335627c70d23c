"""The x coordinates of a contrast's rows: in levels side by side, or along a numeric variable."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._design.variables import CategoricalVariable
from .._pipeline.params import RankParams
from .._pipeline.samples import FittedMatrix
from .._results import StoredContrast
from .._validation import ensure_list


class Trend(NamedTuple):
    """The regression of a contrast that tests a numeric variable."""

    variable_name: str
    x: np.ndarray  # for each fitted row
    rows: np.ndarray
    model: sparse.csr_array  # `rows` x the columns of the full model
    is_curve_column: np.ndarray  # whether `x` is the column's only numeric variable

    def fit_curve(self, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """One gene's least-squares fit, with all other terms at their mean in each level of `codes`."""
        y, curve = values[self.rows], np.full(len(values), np.nan)
        observed = self.model[is_finite := np.isfinite(y)]
        gram = (observed.T @ observed).toarray()
        norms = np.sqrt(np.diag(gram)).clip(min=1e-100)  # a variable's unit must not affect the matrix_rank
        scaled = np.linalg.lstsq(gram / np.outer(norms, norms), observed.T @ y[is_finite] / norms, 1e-10)[0]
        coefficients = scaled / norms
        other_terms = pd.Series(self.model @ (coefficients * ~self.is_curve_column))
        offsets = other_terms.groupby(codes[self.rows]).transform("mean").to_numpy()
        curve[self.rows] = self.model @ (coefficients * self.is_curve_column) + offsets
        return curve


class SampleLayout(NamedTuple):
    codes: np.ndarray  # each fitted row's index in `levels`, or -1 if it is not in the contrast
    levels: list[str]
    trend: Trend | None = None


def build_sample_layout(contrast: StoredContrast, fitted: FittedMatrix) -> SampleLayout:
    observations, groups = fitted.observations, fitted.observations["group"]
    is_shown = (observations["used"] & (observations["within"] == contrast.get_field("within"))).to_numpy()
    if contrast.kind == "groups":
        sides = [contrast.reference, contrast.get_field("group")]
        # The reference of the fit may be a list of groups.
        merged = {
            contrast.result.contrasts["reference"].iloc[contrast.index]: contrast.result.params["reference"]
        }
        is_reference, is_group = (
            groups.isin([side, *map(str, ensure_list(merged.get(side)))]).to_numpy() for side in sides
        )
        is_shown = is_shown & (is_group | is_reference | contrast.is_against_rest)
        return SampleLayout(np.where(is_shown, is_group, -1), sides)
    trend, has_interaction = _find_trend(contrast, fitted, np.flatnonzero(is_shown))
    if trend and not has_interaction:
        return SampleLayout(np.where(is_shown, 0, -1), [""], trend)
    variable = CategoricalVariable.from_column(groups.where(is_shown))
    return SampleLayout(variable.codes, variable.labels, trend)


def _find_trend(
    contrast: StoredContrast, fitted: FittedMatrix, rows: np.ndarray
) -> tuple[Trend | None, bool]:
    """The trend, if one numeric variable is tested; and whether it interacts with a categorical variable."""
    design, formula = fitted.data.design, RankParams.deserialize(contrast.result.params).design.formula
    if not (numeric_names := set(design.measurement_names)):
        return None, False
    term_variables: dict[str, set[str]] = {}
    if formula:
        for term in formula.formula:
            names = (formula.factor_variables.get(factor.expr, ()) for factor in term.factors)
            term_variables[str(term)] = set().union(*names)
    variables = [term_variables.get(source, {source}) for source in design.column_sources]
    subset = next(s for s in design.build_subsets() if s.contrasts[0].name == contrast.name)
    tested_names = numeric_names & set().union(*(variables[column] for column in subset.tested_columns))
    if len(tested_names) != 1:
        return None, False
    (name,) = tested_names
    is_curve_column = np.array([names & numeric_names == tested_names for names in variables])
    columns = subset.model_columns
    x = design.measurements[:, design.measurement_names.index(name)]
    trend = Trend(name, x, rows, design.matrix[rows][:, columns], is_curve_column[columns])
    return trend, any(len(variables[column]) > 1 for column in columns[trend.is_curve_column])

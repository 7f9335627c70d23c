"""Translate a `DesignSpec` and `obs` into a `Design`."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._validation import format_names
from .design import INTERCEPT, Comparison, Design
from .formula import evaluate_formula
from .formula_functions import find_levels
from .groups import GroupComparison, resolve_groups
from .hypotheses import HypothesisBuilder, name_contrasts
from .linear import Hypothesis, LinearComparison
from .spec import DesignSpec
from .terms import TermStructure
from .variables import (
    CategoricalVariable,
    Variable,
    check_categorical,
    combine_codes,
    convert_to_float,
    encode_variable,
    find_first_rows,
    get_column,
    is_numeric_column,
    is_present,
    make_indicators,
)

_MAX_NUMERIC_CONDITIONS = 20  # so many doses or times of one sample stay apart, and any more are averaged


class _ModelColumns(NamedTuple):
    """The parts of a `Design` in which `groupby` and a formula differ."""

    blocks: list[sparse.csr_array]  # the columns after the intercept
    names: list[str]
    sources: list[str]
    comparison: Comparison
    group: CategoricalVariable
    conditions: np.ndarray


def build_design(obs: pd.DataFrame, spec: DesignSpec, integer_codes: Collection[str] = ()) -> Design:
    """The columns that `integer_codes` names are categorical."""
    row_count, blocking = len(obs), [*spec.within, *([] if spec.sample_key is None else [spec.sample_key])]
    columns = {name: get_column(obs, name) for name in [*spec.model_variables, *blocking]}
    if (
        len(set(roles := [*blocking, *(spec.model_variables if spec.formula else [spec.groupby])]))
        < len(roles)
        or spec.groupby in spec.covariates
    ):
        repeated = next((name for name in roles if roles.count(name) > 1), spec.groupby)
        raise ValueError(f"{repeated!r} has two roles, which are then confounded. Pass it only once.")

    categorical = {*integer_codes, *(spec.formula.categorical_variables if spec.formula else ())}
    if spec.groupby is not None and not spec.continuous:
        check_categorical(columns[spec.groupby])
        categorical.add(spec.groupby)
    variables = {
        name: convert_to_float(columns[name])
        if spec.continuous and name == spec.groupby
        else encode_variable(columns[name], is_code=name in categorical)
        for name in spec.model_variables
    }
    is_listed = [
        columns[name].isin(find_levels(levels, columns[name])).to_numpy()
        for name, levels in (spec.formula.levels if spec.formula else {}).items()
    ]
    level = CategoricalVariable.combine(
        [CategoricalVariable.from_column(columns[name]) for name in spec.within], row_count
    )
    sample = None if spec.sample_key is None else CategoricalVariable.from_column(columns[spec.sample_key])
    is_used = np.logical_and.reduce(
        [*is_listed, *map(is_present, (level, sample or level, *variables.values()))]
    )
    if not is_used.any():
        raise ValueError(
            f"No observation has a value in each of {format_names(columns)}. Fill in or drop a column."
        )

    model = (
        _encode_formula(spec, columns, variables, sample, is_used)
        if spec.formula
        else _encode_groupby(spec, variables, is_used)
    )
    covariates = [
        v.codes
        for name, v in variables.items()
        if isinstance(v, CategoricalVariable) and name != spec.groupby
    ]
    measurements = {name: v for name, v in variables.items() if isinstance(v, np.ndarray)}
    return Design(
        is_used=is_used,
        group=model.group,
        level=level,
        sample=sample,
        conditions=model.conditions,
        matrix=sparse.hstack([make_indicators(np.zeros(row_count, np.int64), 1), *model.blocks], "csr"),
        column_names=np.array(model.names, object),
        column_sources=np.array(model.sources, object),
        comparison=model.comparison,
        covariate_codes=combine_codes(covariates, row_count),
        measurements=np.reshape(list(measurements.values()), (len(measurements), row_count)).T,
        measurement_names=list(measurements),
        observation_counts=np.ones(row_count, np.int64),
    )


def _encode_groupby(spec: DesignSpec, variables: dict[str, Variable], is_used: np.ndarray) -> _ModelColumns:
    """The tested variable comes last."""
    blocks, names, sources = [], [INTERCEPT], [INTERCEPT]
    for name, variable in variables.items():
        if isinstance(variable, CategoricalVariable):
            blocks.append(make_indicators(variable.codes, len(variable.labels)))
            names += variable.get_column_names()
        else:
            blocks.append(_center_columns(sparse.csr_array(np.where(is_used, variable, 0)[:, None]), is_used))
            names.append(str(name))
        sources += [name] * blocks[-1].shape[1]
    first_column = len(names) - blocks[-1].shape[1]
    if isinstance(variable, CategoricalVariable):
        comparison = GroupComparison(
            *resolve_groups(variable, is_used, spec.groups, spec.references), first_column
        )
        return _ModelColumns(blocks, names, sources, comparison, variable, variable.codes)
    slope = Hypothesis(str(name), "slope", np.arange(first_column), np.array([first_column]))
    group = CategoricalVariable(slope.name, np.zeros(len(is_used), np.int64), [slope.name])
    return _ModelColumns(
        blocks, names, sources, LinearComparison([slope]), group, pd.factorize(variable, sort=True)[0]
    )


def _encode_formula(
    spec: DesignSpec,
    columns: dict[str, pd.Series],
    variables: dict[str, Variable],
    sample: CategoricalVariable | None,
    is_used: np.ndarray,
) -> _ModelColumns:
    assert spec.formula is not None
    categorical = {name: v for name, v in variables.items() if isinstance(v, CategoricalVariable)}
    group = CategoricalVariable.combine(list(categorical.values()), len(is_used))
    # formulaic is slow on many rows, so it gets one of each combination if no variable is numeric.
    is_numeric = len(categorical) < len(variables) or bool(spec.formula.transformed_variables)
    codes = combine_codes(
        [np.where(is_used, np.arange(len(is_used)) if is_numeric else group.codes, -1)], len(is_used)
    )
    rows = find_first_rows(codes)
    values = {name: _take_values(columns[name], variable, rows) for name, variable in variables.items()}
    # C() makes a numeric column categorical in its own term only.
    values |= {
        name: np.asarray(values[name])
        for name in spec.formula.categorical_variables
        if is_numeric_column(columns[name])
    }
    model = evaluate_formula(spec.formula, values)
    if not model.term_columns:
        raise ValueError(
            f"Each of {format_names(variables)} has only one value. Specify a column with two or more."
        )
    label_rows = {
        name: {
            v.labels[code]: row
            for code, row in zip(*np.unique(v.codes[rows], return_index=True), strict=True)
        }
        for name, v in categorical.items()
    }
    is_between = {name: _count_values_in_samples(v, sample, is_used) == 1 for name, v in variables.items()}
    builder = HypothesisBuilder(model, label_rows, TermStructure(model, group.codes[rows], is_between))
    contrasts = name_contrasts(list(model.term_columns)[-1] if spec.contrasts is None else spec.contrasts)
    comparison = LinearComparison(
        [builder.add_contrast(name, contrast) for name, contrast in contrasts.items()]
    )
    block = make_indicators(codes, len(rows)) @ builder.build_columns()
    numeric = [pd.factorize(v, sort=True)[0] for v in variables.values() if isinstance(v, np.ndarray)]
    conditions = combine_codes(
        [
            group.codes,
            *(c for c in numeric if _count_values_in_samples(c, sample, is_used) <= _MAX_NUMERIC_CONDITIONS),
        ],
        len(is_used),
    )
    block = _center_columns(block, is_used) if is_numeric else block
    return _ModelColumns([block], builder.column_names, builder.column_sources, comparison, group, conditions)


def _count_values_in_samples(
    variable: Variable, sample: CategoricalVariable | None, is_used: np.ndarray
) -> float:
    """The largest number of distinct values in one sample; infinite without samples."""
    if sample is None:
        return np.inf
    values = pd.Series((variable if isinstance(variable, np.ndarray) else variable.codes)[is_used])
    return values.groupby(sample.codes[is_used]).nunique().max()


def _take_values(column: pd.Series, variable: Variable, rows: np.ndarray) -> Any:
    """Categories keep their type, so that a formula can name a reference level as it is typed."""
    if isinstance(variable, np.ndarray):
        return variable[rows]
    present, codes = np.unique(variable.codes[rows], return_inverse=True)
    return pd.Categorical.from_codes(codes, column.iloc[find_first_rows(variable.codes)[present]].tolist())


def _center_columns(block: sparse.csr_array, is_used: np.ndarray) -> sparse.csr_array:
    """A large offset would make a column collinear with the intercept. A column with zeros has none."""
    block = block.tocsc()
    for column in np.flatnonzero(np.diff(block.indptr) == is_used.sum()):
        values = block.data[block.indptr[column] : block.indptr[column + 1]]
        values -= np.median(values)
    return block.tocsr()

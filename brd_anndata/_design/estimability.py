"""Which contrasts of a design can be estimated, and why the others cannot."""

from dataclasses import replace
from string.templatelib import Template
from typing import Literal

import numpy as np

from .._validation import Parameter, ParameterError, format_message, format_names
from .design import Design, SubsetDesign

type FactorCount = int | Literal["auto"]

MIN_RESIDUAL_DF = 2  # that latent factors must leave


def select_estimable_subsets(
    design: Design, n_factors: FactorCount
) -> tuple[list[SubsetDesign], list[Template]]:
    """The subsets with their estimable contrasts, and a warning for each reason to skip the others."""
    subsets, skipped = [], dict[str, tuple[Template, list[str]]]()
    for subset in design.build_subsets():
        reasons = [_check_estimability(subset, index, n_factors) for index in range(len(subset.contrasts))]
        for contrast, reason in zip(subset.contrasts, reasons, strict=True):
            if reason is not None:
                skipped.setdefault(format_message(reason), (reason, []))[1].append(contrast.name)
        if indices := [index for index, reason in enumerate(reasons) if reason is None]:
            subsets.append(subset.select_contrasts(indices) if len(indices) < len(reasons) else subset)
    messages = [t"{format_names(names, 10)}: {reason}" for reason, names in skipped.values()]
    if not subsets:
        raise ParameterError(sum((t" {message}" for message in messages), t"No contrast can be fitted."))
    warnings = [t"Skipped {message}" for message in messages]
    if names := [subset.contrasts[0].name for subset in subsets if _has_part_between_subjects(subset)]:
        warnings.append(
            t"{format_names(names, 10)}: only the differences within subjects are tested jointly. Pass each "
            t"difference between subjects in {Parameter('contrasts')}, as an expression such as 'A - B'."
        )
    return subsets, warnings


def _has_part_between_subjects(subset: SubsetDesign) -> bool:
    if not subset.is_joint or subset.design.sample is None:
        return False
    is_subject = subset.design.column_sources[subset.nuisance_columns] == subset.design.sample.name
    return (
        replace(subset, nuisance_columns=subset.nuisance_columns[~is_subject]).projection.dimension
        > subset.projection.dimension
    )


def _check_estimability(subset: SubsetDesign, index: int, n_factors: FactorCount) -> Template | None:
    design, contrast = subset.design, subset.contrasts[index]
    source = design.column_sources[subset.get_tested_columns(index)[0]]
    tested = repr(source)
    unit = "observations" if design.sample is None else f"samples of {design.sample.name!r}"
    min_count = 2 if subset.reference_column is None else 1  # other groups supply the variance
    if contrast.n_group < min_count or (subset.tests_indicators and contrast.n_reference < min_count):
        return t"fewer than two {unit} in a group of {tested}. Merge groups, or add replicates."
    if not subset.is_two_sample and subset.projection.is_confounded[index]:
        if not (confounders := _find_confounders(subset.select_contrasts([index]))):
            return t"{tested} has only one value in these {unit}. Add {unit} with another value."
        return t"{tested} is confounded with {format_names(confounders)}. {_describe_aliasing(subset, index)}"
    terms = format_names(dict.fromkeys([source, *design.column_sources[subset.nuisance_columns[1:]]]))
    if subset.residual_df < 1:
        return t"{terms} leave no residual degrees of freedom. Drop a covariate, or add {unit}."
    other_group_count = max(len(subset.model_columns) - len(subset.nuisance_columns) - 2, 0)
    max_count = subset.residual_df - other_group_count - MIN_RESIDUAL_DF
    if n_factors != "auto" and n_factors > max(max_count, 0):
        return (
            t"{Parameter('n_factors', n_factors)} needs more {unit} beside {terms}. "
            t"Use {Parameter('n_factors', max(max_count, 0))}{' or fewer' * (max_count > 0)}."
        )
    return None


def _describe_aliasing(subset: SubsetDesign, index: int) -> str:
    """Name the columns of which the tested one is a linear combination."""
    projection, names = subset.projection, subset.design.column_names
    coefficients = projection.compute_nuisance_coefficients(slice(None) if subset.is_joint else [index])
    aliased = subset.nuisance_columns[np.abs(coefficients).max(axis=1) > 1e-6 * np.abs(coefficients).max()]
    return (
        f"The column {format_names(names[subset.get_tested_columns(index)], 5)} is aliased with "
        f"{format_names(names[aliased], 10)}. Remove one of these terms from the design."
    )


def _find_confounders(subset: SubsetDesign) -> list[str]:
    """The terms that each explain the subset's one contrast alone, or else all of them."""
    sources = subset.design.column_sources[subset.nuisance_columns[1:]]

    def is_confounded(mask: np.ndarray) -> bool:
        reduced = replace(subset, nuisance_columns=subset.nuisance_columns[np.append(True, mask)])
        return reduced.projection.is_confounded[0]

    if is_confounded(np.zeros(len(sources), bool)):
        return []
    names = list(dict.fromkeys(sources))
    return [name for name in names if is_confounded(sources == name)] or names


def count_estimable_contrasts(design: Design) -> int:
    return sum(
        _check_estimability(subset, index, 0) is None
        for subset in design.build_subsets()
        for index in range(len(subset.contrasts))
    )

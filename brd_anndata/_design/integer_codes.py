"""Decide which integer covariates number categories, such as patients or batches."""

import pandas as pd

from .build import build_design
from .estimability import count_estimable_contrasts
from .spec import DesignSpec
from .variables import get_column, is_integer_coded


def find_integer_codes(obs: pd.DataFrame, spec: DesignSpec) -> list[str]:
    """The columns that look like codes and, as categories, leave as many contrasts estimable."""
    formula = spec.formula
    excluded = formula.categorical_variables | formula.transformed_variables if formula else {spec.groupby}
    candidates = [
        name
        for name in spec.model_variables
        if name not in excluded and is_integer_coded(get_column(obs, name))
    ]

    def count_contrasts(integer_codes: list[str]) -> int:
        try:
            design = build_design(obs, spec, integer_codes)
            return count_estimable_contrasts(
                design if design.sample is None else design.aggregate_by_sample()[1]
            )
        except ValueError:  # a coefficient may exist under one reading only; other errors recur in the caller
            return -1

    codes: list[str] = []
    best_count = count_contrasts([]) if candidates else 0
    for name in candidates:
        if (count := count_contrasts([*codes, name])) >= best_count:
            codes, best_count = [*codes, name], count
    return codes

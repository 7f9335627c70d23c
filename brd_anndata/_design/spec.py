"""The arguments of `sc.tl.brd_rank` that define the design."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .._validation import Parameter, ParameterError, ensure_list
from .formula import ParsedFormula, parse_formula
from .groups import REST
from .hypotheses import Contrasts


@dataclass(frozen=True)
class DesignSpec:
    groupby: str | None
    groups: Sequence[object] | None = None  # None for all
    reference: object = REST
    covariates: Sequence[str] = ()
    sample_key: str | None = None
    within: Sequence[str] = ()
    continuous: bool = False
    design: str | None = None
    contrasts: Contrasts | None = None

    def __post_init__(self) -> None:
        groupby, design = Parameter("groupby"), Parameter("design")
        if (self.groupby is None) == (self.design is None):
            raise ParameterError(t"Pass either {groupby}, a column of obs, or {design}, a formula.")
        if self.design is None and self.contrasts is not None:
            raise ParameterError(
                t"{Parameter('contrasts')} needs a formula. Pass {design} instead of {groupby}."
            )
        has_groups = self.groups is not None or self.references
        if self.design is not None and (has_groups or self.covariates or self.continuous):
            raise ParameterError(
                t"{design} replaces {Parameter('groups')}, {Parameter('reference')}, "
                t"{Parameter('covariates')} and {Parameter('continuous')}. Omit them, and use the formula "
                t"and {Parameter('contrasts')}."
            )
        if self.continuous and has_groups:
            raise ParameterError(
                t"A continuous outcome has no groups. Omit {Parameter('groups')} and "
                t"{Parameter('reference')}."
            )

    @property
    def references(self) -> list[object]:
        """Empty for the rest."""
        if isinstance(self.reference, str) and self.reference == REST:
            return []
        if not (references := ensure_list(self.reference)):
            raise ParameterError(
                t"{Parameter('reference', self.reference)} is empty. Pass a group, or 'rest'."
            )
        return references

    @cached_property
    def formula(self) -> ParsedFormula | None:
        """Without a term for `sample_key`, which has its own indicators."""
        return None if self.design is None else parse_formula(self.design).drop_main_effect(self.sample_key)

    @property
    def model_variables(self) -> list[str]:
        """The columns of obs behind the design matrix. `sample_key` has its own indicators."""
        if self.formula:
            return self.formula.variables
        assert self.groupby is not None
        return [*(name for name in self.covariates if name != self.sample_key), self.groupby]

"""Parse a formula, check what it can reach, and evaluate it with formulaic."""

import ast
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term
from formulaic.utils.code import sanitize_variable_names
from scipy import sparse

from .._validation import Parameter, ParameterError, format_names
from .design import MAX_NUISANCE_COLUMNS
from .formula_functions import CATEGORICAL_FUNCTIONS, R_FUNCTIONS

_ELEMENTWISE = ("log", "log2", "log10", "exp")
_FUNCTIONS = (
    *(*R_FUNCTIONS, "I", "bs", "cr", "cc", "poly", "center", "scale", *_ELEMENTWISE),
    *(f"np.{name}" for name in (*_ELEMENTWISE, "log1p", "sqrt")),
    *("Treatment", "Sum", "contr.treatment", "contr.sum"),
)
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
_MAX_BASIS_SIZE = 100  # of a spline or polynomial
_MAX_FORMULA_LENGTH, _MAX_PRODUCTS = 10_000, 10
_R_PREFIX = re.compile(r"\bsplines::|\bas\.(?=factor\()")
_RANDOM_EFFECT = re.compile(r"\+?\s*\([^()|]*\|+\s*`?([^()|/:`]+?)`?\s*(?:[/:][^()]*)?\)\s*")


class ParsedFormula(NamedTuple):
    text: str
    formula: SimpleFormula
    factor_variables: dict[str, list[str]]  # the columns of obs in each factor of a term
    categorical_factors: dict[str, str]  # the column in each C(), factor() or relevel()
    transformed_variables: set[str]  # the columns inside any other expression
    levels: dict[str, list[object]]  # where `levels` lists them; rows with another value are excluded

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.factor_variables.values() for name in names))

    @property
    def categorical_variables(self) -> set[str]:
        return set(self.categorical_factors.values())

    def get_term_variables(self, term: Term) -> set[str]:
        return {name for factor in term.factors for name in self.factor_variables.get(factor.expr, ())}

    def drop_main_effect(self, name: str | None) -> ParsedFormula:
        """Unchanged if the variable is the only one, or also in an interaction."""
        terms = [term for term in self.formula if self.get_term_variables(term) != {name}]
        factor_variables = {
            factor: names for factor, names in self.factor_variables.items() if names != [name]
        }
        if not factor_variables or any(name in self.get_term_variables(term) for term in terms):
            return self
        return self._replace(
            formula=SimpleFormula(terms),
            factor_variables=factor_variables,
            categorical_factors={
                key: value for key, value in self.categorical_factors.items() if value != name
            },
        )


class ModelMatrix(NamedTuple):
    matrix: sparse.csr_array
    coefficient_names: list[str]
    term_columns: dict[str, list[int]]
    term_factors: dict[str, list[str]]
    term_variables: dict[str, set[str]]


def parse_formula(text: str) -> ParsedFormula:
    parameter = Parameter("design", text)
    if not isinstance(text, str) or len(text) > _MAX_FORMULA_LENGTH:
        raise ParameterError(
            t'{Parameter("design")} must be a formula such as "~ batch + treatment", of at most '
            t"{_MAX_FORMULA_LENGTH:,} characters."
        )
    if text.count("*") > _MAX_PRODUCTS or re.search(
        r"(\*\*|\^)\s*(?:[4-9]|\d\d)", re.sub(r"\w\([^()]*\)", "", text)
    ):
        raise ParameterError(
            t"{parameter} expands to too many interactions; the limits are {_MAX_PRODUCTS} '*' and a "
            t"power of 3. List the interactions that you need with ':'."
        )
    try:
        formula = Formula(_R_PREFIX.sub("", text))
    except (FormulaicError, SyntaxError) as error:
        _reject_random_effects(text)
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ParameterError(
            t"{parameter} cannot be parsed: {cause}. Write a name with spaces in backticks."
        ) from None
    if not isinstance(formula, SimpleFormula):
        _reject_random_effects(text)
        raise ParameterError(
            t'{parameter} must have nothing before "~" and no "|", as in "~ batch + treatment".'
        )
    parsed = ParsedFormula(text, formula, {}, {}, set(), {})
    for factor in dict.fromkeys(factor for term in formula for factor in term.factors):
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            parsed.factor_variables[factor.expr] = [factor.expr]
        elif factor.eval_method is Factor.EvalMethod.PYTHON:
            aliases: dict[str, str] = {}
            tree = ast.parse(sanitize_variable_names(factor.expr, {}, aliases).strip(), mode="eval").body
            names = [aliases.get(name, name) for name in _collect_variables(tree, parameter)]
            parsed.factor_variables[factor.expr] = names
            argument, levels = _unwrap_categorical(tree)
            if isinstance(argument, ast.Name) and names:
                parsed.categorical_factors[factor.expr] = names[0]
                parsed.levels.update({names[0]: levels} if levels else {})
            else:
                parsed.transformed_variables.update(names)
    if not parsed.variables:
        raise ParameterError(t'{parameter} uses no column of obs. Add a term, as in "~ treatment".')
    return parsed


def _reject_random_effects(text: str) -> None:
    if not (names := _RANDOM_EFFECT.findall(text)):
        return
    # `sample_key` is one column, so any others become fixed terms. The last term is the default contrast.
    fixed = [
        name if name.isidentifier() else f"`{name}`" for name in dict.fromkeys(names) if name != names[0]
    ]
    terms = _RANDOM_EFFECT.sub("", text).rpartition("~")[2].strip(" +") or "treatment"
    design = "~ " + " + ".join([*fixed, terms])
    raise ParameterError(
        t"{Parameter('design', text)} has a random effect. To make {names[0]!r} the unit of replication, "
        t"pass {Parameter('design', design)}, {Parameter('sample_key', names[0])}."
    ) from None


def _unwrap_categorical(node: ast.expr) -> tuple[ast.expr, list[object]]:
    """The argument inside any calls of C(), factor() and relevel(), and the `levels` that they list."""
    levels: list[object] = []
    while isinstance(node, ast.Call) and node.args and ast.unparse(node.func) in CATEGORICAL_FUNCTIONS:
        positional = node.args[1:] if ast.unparse(node.func) == "factor" else []
        for value in [*positional, *(keyword.value for keyword in node.keywords if keyword.arg == "levels")]:
            with suppress(ValueError):  # evaluation reports what is no literal
                levels = [
                    ast.literal_eval(item) for item in getattr(value, "elts", getattr(value, "args", []))
                ]
        node = node.args[0]
    return node, levels


def _collect_variables(node: ast.expr, parameter: Parameter) -> list[str]:
    """The names in an expression, which is rejected unless all its syntax is on the allow-list."""

    def collect_child_variables(*children: ast.expr) -> list[str]:
        return [name for child in children for name in _collect_variables(child, parameter)]

    match node:
        case ast.Name(id="Sum" | "Treatment"):
            return []
        case ast.Name(id=name):
            return [name]
        case ast.Constant(value=str() | int() | float() | None):
            return []
        case ast.List(elts=elements):
            return collect_child_variables(*elements)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return collect_child_variables(operand)
        case ast.Compare(left=left, comparators=[right]):
            return collect_child_variables(left, right)
        # Arithmetic on constants, strings or lists could exhaust the memory.
        case ast.BinOp(left=left, op=op, right=right) if isinstance(op, _OPERATORS):
            if not any(map(_is_sequence_literal, (left, right))) and (
                names := collect_child_variables(left, right)
            ):
                return names
        case ast.Call(func=function, args=arguments, keywords=keywords) if (
            ast.unparse(function) in _FUNCTIONS
        ):
            if ast.unparse(function) in ("bs", "ns", "cr", "cc", "poly"):
                sizes = [keyword.value for keyword in keywords if keyword.arg in ("df", "degree")]
                if not all(map(_is_small_constant, [*arguments[1:], *sizes])):
                    raise ParameterError(
                        t"{parameter} contains {ast.unparse(node)!r}, but df and degree must be integers "
                        t"from 0 to {_MAX_BASIS_SIZE}. Most curves need 3 to 6."
                    )
            if all(keyword.arg and not keyword.arg.startswith("_") for keyword in keywords):
                return collect_child_variables(*arguments, *(keyword.value for keyword in keywords))
        case ast.Attribute() if ast.unparse(node) in _FUNCTIONS:
            return []
    raise ParameterError(
        t"{parameter} contains {ast.unparse(node)!r}, which a formula may not use. It may use columns of obs "
        t"(in backticks, if a name has dots or spaces), arithmetic on them, and "
        t"{format_names(_FUNCTIONS, 30)}."
    )


def _is_sequence_literal(node: ast.expr) -> bool:
    return isinstance(node, ast.List) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _is_small_constant(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value <= _MAX_BASIS_SIZE


def evaluate_formula(parsed: ParsedFormula, columns: Mapping[str, Any]) -> ModelMatrix:
    parameter = Parameter("design", parsed.text)
    data = pd.DataFrame(columns)
    level_counts = {name: len(getattr(values, "categories", [0])) for name, values in columns.items()}
    level_counts |= {factor: data[name].nunique() for factor, name in parsed.categorical_factors.items()}
    for term in parsed.formula:
        if (count := math.prod(level_counts.get(f.expr, 1) for f in term.factors)) > MAX_NUISANCE_COLUMNS:
            raise ParameterError(
                t"The term {str(term)!r} of {parameter} has {count:,} levels; the limit is "
                t"{MAX_NUISANCE_COLUMNS:,}. Drop it, or convert it to float."
            )
    margins = _find_implied_margins(parsed)
    try:
        with np.errstate(all="ignore"):
            result = SimpleFormula([*parsed.formula, *margins]).get_model_matrix(
                data, output="sparse", na_action="ignore", context=R_FUNCTIONS
            )
    except (FormulaicError, TypeError, ValueError) as error:
        raise ParameterError(t"{parameter} cannot be evaluated: {error}") from error
    spec = result.model_spec
    terms = {term: indices for term, indices in spec.term_indices.items() if term not in margins}
    kept = [index for indices in terms.values() for index in indices]
    matrix, names = (
        sparse.csr_array(result.__wrapped__[:, kept], dtype=float),
        [spec.column_names[i] for i in kept],
    )
    if not np.isfinite(matrix.data).all():
        name = names[matrix.indices[~np.isfinite(matrix.data)][0]]
        raise ParameterError(
            t"{parameter} has infinite or undefined values in {name!r}. Shift the variable, as in log(x + 1)."
        )
    matrix.eliminate_zeros()
    terms = {term: indices for term, indices in terms.items() if term.degree and indices}
    return ModelMatrix(
        matrix,
        names,
        {str(term): np.searchsorted(kept, indices).tolist() for term, indices in terms.items()},
        {str(term): [factor.expr for factor in term.factors] for term in terms},
        {str(term): parsed.get_term_variables(term) for term in terms},
    )


def _find_implied_margins(parsed: ParsedFormula) -> list[Term]:
    """Main effects that a categorical one spans, as C(hour) spans `hour` and log(hour).

    Without them, `treatment:hour` would be coded as a slope for each treatment, which C(hour) aliases.
    """
    main_effects = {term.factors[0].expr for term in parsed.formula if len(term.factors) == 1}
    spanned = [{name} for factor, name in parsed.categorical_factors.items() if factor in main_effects]
    return [
        Term([factor])
        for factor in dict.fromkeys(factor for term in parsed.formula for factor in term.factors)
        if factor.expr not in main_effects and set(parsed.factor_variables.get(factor.expr, ())) in spanned
    ]

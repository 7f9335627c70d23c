"""Parse a formula, check what it can reach, and evaluate it with formulaic."""

import ast
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor
from formulaic.utils.code import sanitize_variable_names
from scipy import sparse

from .._validation import Parameter, ParameterError, format_names
from .design import MAX_NUISANCE_COLUMNS

_ELEMENTWISE = ("log", "log2", "log10", "exp")
_FUNCTIONS = (
    *("C", "I", "bs", "cr", "cc", "poly", "center", "scale", *_ELEMENTWISE),
    *(f"np.{name}" for name in (*_ELEMENTWISE, "log1p", "sqrt")),
    *("Treatment", "Sum", "contr.treatment", "contr.sum"),
)
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
_MAX_BASIS_SIZE = 100  # of a spline or polynomial
_MAX_FORMULA_LENGTH, _MAX_PRODUCTS = 10_000, 10


class ParsedFormula(NamedTuple):
    text: str
    formula: SimpleFormula
    variables: list[str]
    categorical_variables: set[str]  # those inside C()
    transformed_variables: set[str]  # those inside any other expression


class ModelMatrix(NamedTuple):
    matrix: sparse.csr_array
    coefficient_names: list[str]
    term_columns: dict[str, list[int]]
    term_factors: dict[str, list[str]]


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
        formula = Formula(text)
    except (FormulaicError, SyntaxError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ParameterError(
            t"{parameter} cannot be parsed: {cause}. Write a name with spaces in backticks; for a random "
            t"effect such as (1 | donor), pass {Parameter('sample_key')} instead."
        ) from None
    if not isinstance(formula, SimpleFormula):
        raise ParameterError(
            t'{parameter} must have nothing before "~" and no "|", as in "~ batch + treatment".'
        )
    parsed = ParsedFormula(text, formula, [], set(), set())
    for factor in dict.fromkeys(factor for term in formula for factor in term.factors):
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            parsed.variables.append(factor.expr)
        elif factor.eval_method is Factor.EvalMethod.PYTHON:
            aliases: dict[str, str] = {}
            tree = ast.parse(sanitize_variable_names(factor.expr, {}, aliases).strip(), mode="eval").body
            names = [aliases.get(name, name) for name in _collect_variables(tree, parameter)]
            is_categorical = (
                isinstance(tree, ast.Call)
                and ast.unparse(tree.func) == "C"
                and tree.args
                and isinstance(tree.args[0], ast.Name)
            )
            (parsed.categorical_variables if is_categorical else parsed.transformed_variables).update(names)
            parsed.variables.extend(names)
    if not parsed.variables:
        raise ParameterError(t'{parameter} uses no column of obs. Add a term, as in "~ treatment".')
    return parsed._replace(variables=list(dict.fromkeys(parsed.variables)))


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
            sizes = [
                *arguments[1:],
                *(keyword.value for keyword in keywords if keyword.arg in ("df", "degree")),
            ]
            is_bounded = all(_is_small_constant(size) for size in sizes) or ast.unparse(function) == "C"
            if is_bounded and all(keyword.arg and not keyword.arg.startswith("_") for keyword in keywords):
                return collect_child_variables(*arguments, *(keyword.value for keyword in keywords))
        case ast.Attribute() if ast.unparse(node) in _FUNCTIONS:
            return []
    raise ParameterError(
        t"{parameter} contains {ast.unparse(node)!r}, which a formula may not use. It may use columns of obs "
        t"(in backticks, if a name has dots or spaces), arithmetic on them, and "
        t"{format_names(_FUNCTIONS, 30)}, with at most {_MAX_BASIS_SIZE} degrees of freedom."
    )


def _is_sequence_literal(node: ast.expr) -> bool:
    return isinstance(node, ast.List) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _is_small_constant(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value <= _MAX_BASIS_SIZE


def evaluate_formula(parsed: ParsedFormula, columns: Mapping[str, Any]) -> ModelMatrix:
    parameter = Parameter("design", parsed.text)
    level_counts = {name: len(getattr(values, "categories", [0])) for name, values in columns.items()}
    for term in parsed.formula:
        if (
            count := math.prod(
                level_counts.get(str(name), 1) for name in SimpleFormula([term]).required_variables
            )
        ) > MAX_NUISANCE_COLUMNS:
            raise ParameterError(
                t"The term {str(term)!r} of {parameter} has {count:,} levels; the limit is "
                t"{MAX_NUISANCE_COLUMNS:,}. Drop it, or convert it to float."
            )
    try:
        with np.errstate(all="ignore"):
            result = parsed.formula.get_model_matrix(
                pd.DataFrame(columns), output="sparse", na_action="ignore", context={}
            )
    except (FormulaicError, TypeError, ValueError) as error:
        raise ParameterError(t"{parameter} cannot be evaluated: {error}") from error
    matrix, spec = sparse.csr_array(result.__wrapped__, dtype=float), result.model_spec
    if not np.isfinite(matrix.data).all():
        name = spec.column_names[matrix.indices[~np.isfinite(matrix.data)][0]]
        raise ParameterError(
            t"{parameter} has infinite or undefined values in {name!r}. Shift the variable, as in log(x + 1)."
        )
    matrix.eliminate_zeros()
    terms = {term: indices for term, indices in spec.term_indices.items() if term.degree and indices}
    return ModelMatrix(
        matrix,
        list(spec.column_names),
        {str(term): indices for term, indices in terms.items()},
        {str(term): [factor.expr for factor in term.factors] for term in terms},
    )

"""Translate `contrasts` into hypotheses on a formula's coefficients."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Real

import numpy as np
from formulaic.errors import FormulaicError
from formulaic.utils.constraints import LinearConstraints
from numpy.typing import ArrayLike
from scipy import sparse

from .._validation import Parameter, ParameterError, format_names
from .design import INTERCEPT
from .formula import ModelMatrix
from .formula_functions import CATEGORICAL_FUNCTIONS
from .linear import Hypothesis

type ContrastSpec = str | ArrayLike
type Contrasts = ContrastSpec | Sequence[ContrastSpec] | Mapping[str, ContrastSpec]

_CATEGORICAL_CALL = re.compile(rf"^(?:(?:{'|'.join(CATEGORICAL_FUNCTIONS)})\()+([^,]*).*")


def name_contrasts(contrasts: Contrasts) -> dict[str, ContrastSpec]:
    """A string is its own name, and a vector is named after its values."""
    if isinstance(contrasts, Mapping):
        named = {str(name): spec for name, spec in contrasts.items()}
    else:
        items: list = (
            [contrasts] if isinstance(contrasts, str) or not np.iterable(contrasts) else list(contrasts)
        )
        specs = [items] if items and all(isinstance(item, Real) for item in items) else items
        named = {
            spec if isinstance(spec, str) else ", ".join(map(str, np.ravel(spec))): spec for spec in specs
        }
    if not named or not all(name.strip() for name in named):
        raise ParameterError(
            t"{Parameter('contrasts', contrasts)} is empty or has an empty name. Pass a term's name."
        )
    return named


class HypothesisBuilder:
    """The design's columns are the intercept, the coefficients, and then any reparametrised ones."""

    def __init__(self, model: ModelMatrix, label_rows: Mapping[str, Mapping[str, int]]) -> None:
        """`label_rows` has a row of the model matrix for each label of each categorical variable."""
        self._model, self._label_rows = model, label_rows
        self._indices = np.flatnonzero(np.array(model.coefficient_names) != INTERCEPT)
        self._columns = np.zeros(len(model.coefficient_names), np.int64)
        self._columns[self._indices] = 1 + np.arange(len(self._indices))
        self._blocks = [model.matrix[:, self._indices]]
        terms = {index: term for term, indices in model.term_columns.items() for index in indices}
        self.column_names = [INTERCEPT, *(model.coefficient_names[index] for index in self._indices)]
        self.column_sources = [INTERCEPT, *(terms[index] for index in self._indices.tolist())]

    def build_columns(self) -> sparse.csr_array:
        """All columns but the intercept."""
        return sparse.hstack(self._blocks, "csr")

    def add_contrast(self, name: str, spec: ContrastSpec) -> Hypothesis:
        if isinstance(spec, str) and (term := self._find_term(spec)):
            indices = self._model.term_columns[term]
            if len(indices) > 1:
                return Hypothesis(name, "joint", self._list_other_columns(indices), self._columns[indices])
            weights = np.eye(len(self._columns))[indices[0]]
        else:
            weights = self._parse_expression(spec) if isinstance(spec, str) else self._check_vector(spec)
        support = np.flatnonzero(weights)
        if not len(support) or 0 in self._columns[support]:
            raise ParameterError(
                t"The contrast {name!r} is zero or includes the intercept, so it is no difference in "
                t"expression. {self._describe_choices()}"
            )
        nuisance = self._list_other_columns(support)
        is_two_groups = self._is_binary_main_effect(self._columns[support])
        if len(support) == 1 and weights[support[0]] == 1 and not is_two_groups:
            return Hypothesis(name, "linear", nuisance, self._columns[support])
        # X β = X N γ + x (c'β), where N spans the null space of c, and x = X c / c'c.
        c, basis = weights[support], np.zeros((len(weights), len(support)))
        basis[support, 0] = c / (c @ c)
        basis[support[:-1], 1:] += np.diag(1 / c[:-1])
        basis[support[1:], 1:] -= np.diag(1 / c[1:])
        columns = len(self.column_names) + np.arange(len(support))
        block = self._model.matrix @ sparse.csr_array(basis)
        # However the difference of two groups is written, it becomes the indicator of the first.
        tested = block[:, [0]].toarray()
        if is_two_groups := is_two_groups and bool(np.isclose(np.ptp(tested), 1)):
            block = sparse.hstack([sparse.csr_array((tested > tested.min()).astype(float)), block[:, 1:]])
        self._blocks.append(block)
        names = [self._model.coefficient_names[index] for index in support]
        self.column_names += [names[0] if list(c) == [1] else name, *map(" and ".join, pairwise(names))]
        sources = [self.column_sources[column] for column in self._columns[support]]
        self.column_sources += [sources[0] if len(set(sources)) == 1 else name, *sources[1:]]
        return Hypothesis(name, "linear", np.append(nuisance, columns[1:]), columns[:1], is_two_groups)

    def _list_other_columns(self, indices: Sequence[int] | np.ndarray) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self._indices) + 1), self._columns[indices])

    def _find_term(self, name: str) -> str | None:
        """Spaces, backticks, the order of factors and C(), factor() or relevel() do not matter."""

        def normalize_factors(factors: Sequence[str]) -> list[str]:
            return sorted(_CATEGORICAL_CALL.sub(r"\1", re.sub(r"[\s`]", "", f)).rstrip(")") for f in factors)

        if name in self._model.term_columns:
            return name
        matches = (
            term
            for term, factors in self._model.term_factors.items()
            if normalize_factors(factors) == normalize_factors(name.split(":"))
        )
        return next(matches, None)

    def _is_binary_main_effect(self, columns: np.ndarray) -> bool:
        terms = {self._find_term(variable) for variable, rows in self._label_rows.items() if len(rows) == 2}
        return len(sources := {self.column_sources[column] for column in columns}) == 1 and sources <= terms

    def _map_names_to_vectors(self) -> dict[str, np.ndarray]:
        """Coefficients, and the unique labels of main effects, which stand for their rows of the coding."""
        identity, names = np.eye(len(self._columns)), self._model.coefficient_names
        vectors: list[tuple[str, np.ndarray]] = []
        for variable, rows in self._label_rows.items():
            if term := self._find_term(variable):
                is_in_term = np.isin(np.arange(len(names)), self._model.term_columns[term])
                vectors += zip(
                    rows, self._model.matrix[list(rows.values())].toarray() * is_in_term, strict=True
                )
        counts = Counter(label for label, _ in vectors)
        unique = {
            label: vector
            for label, vector in vectors
            if counts[label] == 1 and not re.fullmatch(r"[\d.]+", label)
        }
        return unique | dict(zip(names, identity, strict=True))

    def _parse_expression(self, expression: str) -> np.ndarray:
        vectors = self._map_names_to_vectors()
        placeholders = {name: f"_{index}_" for index, name in enumerate(vectors)}
        pattern = "|".join(map(re.escape, sorted(vectors, key=len, reverse=True)))
        text = re.sub(
            rf"(?<![\w.])`?({pattern})`?(?![\w.])", lambda match: placeholders[match[1]], expression
        )
        try:
            parsed = LinearConstraints.from_spec(text.replace("−", "-"), list(placeholders.values()))
            if len(parsed.constraint_matrix) == 1 and not parsed.constraint_values.any():
                return np.round(parsed.constraint_matrix[0] @ np.array(list(vectors.values())), 14)
        except FormulaicError, KeyError, RuntimeError, ValueError, ZeroDivisionError:
            pass
        raise ParameterError(
            t"{Parameter('contrasts', expression)} is neither a term nor a linear expression in the "
            t"coefficients. {self._describe_choices()}"
        )

    def _check_vector(self, spec: ArrayLike) -> np.ndarray:
        vector = np.asarray(spec)
        if (
            vector.dtype.kind not in "iuf"
            or vector.shape != self._columns.shape
            or not np.isfinite(vector).all()
        ):
            raise ParameterError(
                t"{Parameter('contrasts', spec)} must have one finite number for each of the "
                t"{len(self._columns)} coefficients. {self._describe_choices()}"
            )
        return vector.astype(float)

    def _describe_choices(self) -> str:
        return (
            f"The terms are {format_names(self._model.term_columns, 50)}. "
            f"The coefficients are {format_names(self._model.coefficient_names, 50)}."
        )

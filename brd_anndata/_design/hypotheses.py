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
from .contrast import ContrastKind
from .design import INTERCEPT
from .formula import ModelMatrix
from .formula_functions import CATEGORICAL_FUNCTIONS
from .linear import Hypothesis
from .terms import TermStructure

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

    def __init__(
        self, model: ModelMatrix, label_rows: Mapping[str, Mapping[str, int]], terms: TermStructure
    ) -> None:
        """`label_rows` has a row of the model matrix for each label of each categorical variable."""
        self._model, self._label_rows, self._terms = model, label_rows, terms
        self._indices = np.flatnonzero(np.array(model.coefficient_names) != INTERCEPT)
        self._columns = np.zeros(len(model.coefficient_names), np.int64)
        self._columns[self._indices] = 1 + np.arange(len(self._indices))
        self._blocks = [model.matrix[:, self._indices]]
        sources = {index: term for term, indices in model.term_columns.items() for index in indices}
        self.column_names = [INTERCEPT, *(model.coefficient_names[index] for index in self._indices)]
        self.column_sources = [INTERCEPT, *(sources[index] for index in self._indices.tolist())]

    def build_columns(self) -> sparse.csr_array:
        """All columns but the intercept."""
        return sparse.hstack(self._blocks, "csr")

    def add_contrast(self, name: str, spec: ContrastSpec) -> Hypothesis:
        if isinstance(spec, str) and (term := self._find_term(spec)):
            support = np.array(self._model.term_columns[term])
            tested = self._columns[support]
            averaged, block = self._terms.average_interactions(term)
            sources = [self.column_sources[column] for column in self._columns[averaged]]
            replaced = self._add_columns(block, [self._model.coefficient_names[i] for i in averaged], sources)
            support, averaged_columns = np.append(support, averaged), tuple(replaced.tolist())
        else:
            weights = self._parse_expression(spec) if isinstance(spec, str) else self._check_vector(spec)
            support = np.flatnonzero(weights)
            if not len(support) or 0 in self._columns[support]:
                raise ParameterError(
                    t"The contrast {name!r} is zero or includes the intercept, so it is no difference in "
                    t"expression. {self._describe_choices()}"
                )
            tested, replaced = np.split(self._reparametrize(name, weights[support], support), [1])
            averaged_columns = ()

        matrix = sparse.hstack([np.ones((self._model.matrix.shape[0], 1)), *self._blocks], "csr")
        linked = np.setdiff1d(self._columns[self._terms.find_linked_columns(support)], self._columns[support])
        compared_groups, sides = self._terms.find_compared_groups(
            matrix[:, np.unique([0, *linked, *replaced])], matrix[:, tested]
        )
        reference_column = None
        if sides is not None:  # however the difference of two sides is written, it gets the same columns
            label, source = self.column_names[tested[0]], self.column_sources[tested[0]]
            columns = self._add_columns(sparse.csr_array(sides.T.astype(float)), [label] * 2, [source] * 2)
            tested, reference_column = columns[:1], int(columns[1])
        nuisance = np.append(self._list_other_columns(support), replaced)
        kind: ContrastKind = "joint" if len(tested) > 1 else "linear"
        return Hypothesis(name, kind, nuisance, tested, compared_groups, reference_column, averaged_columns)

    def _add_columns(self, block: sparse.csr_array, names: list[str], sources: list[str]) -> np.ndarray:
        self._blocks.append(block)
        self.column_names += names
        self.column_sources += sources
        return np.arange(len(self.column_names) - len(names), len(self.column_names))

    def _reparametrize(self, name: str, c: np.ndarray, support: np.ndarray) -> np.ndarray:
        """Columns that replace those of `support`. The first has the coefficient c'β."""
        if list(c) == [1]:
            return self._columns[support]
        # X β = X N γ + x (c'β), where N spans the null space of c, and x = X c / c'c.
        basis = np.zeros((len(self._columns), len(support)))
        basis[support, 0] = c / (c @ c)
        basis[support[:-1], 1:] += np.diag(1 / c[:-1])
        basis[support[1:], 1:] -= np.diag(1 / c[1:])
        names = [self._model.coefficient_names[index] for index in support]
        sources = [self.column_sources[column] for column in self._columns[support]]
        return self._add_columns(
            self._model.matrix @ sparse.csr_array(basis),
            [name, *map(" and ".join, pairwise(names))],
            [sources[0] if len(set(sources)) == 1 else name, *sources[1:]],
        )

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

    def _map_names_to_vectors(self) -> dict[str, np.ndarray]:
        """Coefficients, and the unique labels of main effects, which stand for their rows of the coding."""
        identity, names = np.eye(len(self._columns)), self._model.coefficient_names
        vectors: list[tuple[str, np.ndarray]] = []
        for variable, rows in self._label_rows.items():
            if term := self._find_term(variable):
                is_in_term = np.isin(np.arange(len(names)), self._model.term_columns[term])
                codings = self._model.matrix[list(rows.values())].toarray() * is_in_term
                for label, coding in zip(rows, codings, strict=True):
                    vectors += [(label, coding), (f"{variable}[{label}]", coding)]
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

"""Groups against a reference, or each against the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._validation import Parameter, ParameterError, find_label_index, format_names
from .contrast import Contrast
from .design import Design, SubsetDesign
from .variables import CategoricalVariable

REST = "rest"


@dataclass(frozen=True)
class GroupComparison:
    """The design's columns before `first_column` are covariates, and the next ones indicate the groups."""

    groups: list[int]
    references: list[int]  # empty for the rest
    first_column: int

    @property
    def contrast_count(self) -> int:
        return len(self.groups)

    def build_subsets(self, design: Design, level: str, rows: np.ndarray) -> Iterator[SubsetDesign]:
        codes, labels = design.group.codes[rows], design.group.labels
        sizes = np.bincount(codes, design.observation_counts[rows], len(labels)).astype(np.int64)
        prefix, reference = (
            level and f"{level}: ",
            " + ".join(labels[code] for code in self.references) or REST,
        )
        reversed_name = prefix + reference if len(self.references) == len(self.groups) == 1 else ""

        def build_subset(rows: np.ndarray, groups: list[int], members: np.ndarray) -> SubsetDesign:
            total = int(sizes[members].sum())
            contrasts = [
                Contrast(
                    prefix + labels[code], reversed_name, labels[code], reference, level, size, total - size
                )
                for code, size in zip(groups, sizes[groups].tolist(), strict=True)
            ]
            nuisance = design.select_nuisance_columns(rows, np.arange(self.first_column))
            tested, model = (
                self.first_column + np.array(groups),
                np.append(nuisance, self.first_column + members),
            )
            return SubsetDesign(design, rows, nuisance, tested, model, contrasts, tests_indicators=True)

        if not self.references:
            yield build_subset(rows, self.groups, np.flatnonzero(sizes))
            return
        group_rows = np.split(rows, np.bincount(codes, minlength=len(labels)).cumsum())
        for group in self.groups:
            members = np.array([*self.references, group])
            yield build_subset(np.concatenate([group_rows[code] for code in members]), [group], members)


def resolve_groups(
    variable: CategoricalVariable,
    is_used: np.ndarray,
    groups: Sequence[object] | None,
    references: Sequence[object],
) -> tuple[list[int], list[int]]:
    """The codes of the tested groups and of the references. `groups` is None for all."""
    labels, location = variable.labels, repr(variable.name)
    present = np.flatnonzero(np.bincount(variable.codes[is_used])).tolist()
    if len(present) < 2:
        raise ValueError(
            f"{location} has only the group {labels[present[0]]!r}. Specify a column with two or more."
        )
    reference_codes = list(dict.fromkeys(find_label_index(label, labels, location) for label in references))
    requested = present if groups is None else [find_label_index(group, labels, location) for group in groups]
    if len(present) == 2 and not reference_codes:
        # A group that is itself called "rest" is the reference under either reading of the word.
        first, second = sorted(present, key=lambda code: labels[code] != REST)
        reference_codes = [second if set(requested) == {first} else first]
    if not (codes := [code for code in dict.fromkeys(requested) if code not in reference_codes]):
        raise ParameterError(
            t"{Parameter('groups')} contains no group but the reference. Choose from {format_names(labels)}."
        )
    return codes, reference_codes

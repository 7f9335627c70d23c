"""Choose the matrix that is ranked, from those that the AnnData contains."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from .._validation import Message, Parameter
from .data_type import Scale, is_near_detection_limit, is_single_cell
from .selection import MatrixSelection
from .value_sample import ValueSample

# Keys of uns that an importer sets.
SIZE_FACTORS_KEY = "brd_size_factors"  # the column of obs with the owner's size factors
GENE_OFFSETS_KEY = "brd_gene_offsets"  # the layer of relative factors that multiply them
CHOSEN_MATRIX_KEY = "brd_chosen_matrix"  # True if the user named X, so that no counts replace it
_COUNT_LABELS = ("counts", "count", "raw_counts", "X", "spliced")


class Source(NamedTuple):
    selection: MatrixSelection
    sample: ValueSample
    scale: Scale

    @property
    def is_cells(self) -> bool:
        return is_single_cell(self.sample, self.scale)


type SourceInspector = Callable[[MatrixSelection], Source]


def prefer_counts(
    source: Source, alternatives: Iterable[MatrixSelection], inspect: SourceInspector
) -> tuple[Source, list[Message]]:
    """Replace a `source` without counts by an alternative that has them. Also returns the warnings."""
    label, scale = source.selection.label, source.scale
    for other in map(inspect, sorted(alternatives, key=_order_by_label)):
        # Beside the values of samples, integers may be something else, such as peptides or coverage.
        is_expression = other.selection.label in _COUNT_LABELS or other.is_cells or scale.is_standardized
        if other.scale.has_counts and is_expression:
            return other, [
                t"{label} does not contain counts, so the counts in {other.selection.label!r} are ranked "
                t"instead. If {label} was corrected for a batch, pass its column in {Parameter('covariates')}"
                t". To rank the values of {label}, pass {Parameter('transform', scale.data_type)}."
            ]
    problems = []
    if scale.is_standardized:
        problems.append("is scaled by gene, so differences are not fold changes and logfoldchanges is NaN")
    if source.is_cells or is_near_detection_limit(source.sample):
        problems.append("has no counts, so a difference in sequencing depth can appear as one in many genes")
    remedy = t"Keep the counts in a {Parameter('layer')} to rank on them."
    return source, [t"{label} {problem}. {remedy}" for problem in problems]


def _order_by_label(selection: MatrixSelection) -> tuple[int, bool, str]:
    label = selection.label
    return (*_COUNT_LABELS, label).index(label), "count" not in label.lower(), label

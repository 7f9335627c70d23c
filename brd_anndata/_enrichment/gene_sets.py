"""Convert gene sets of any accepted type to a sparse membership matrix of terms x background genes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._validation import Parameter, ParameterError, check_integer, format_names
from .identifiers import deduplicate_genes, make_gene_keys

# The column names of clusterProfiler, decoupler, msigdbr and OmniPath.
TERM_GENE_COLUMNS = [
    ("term", "gene"),
    ("source", "target"),
    ("gs_name", "gene_symbol"),
    ("geneset", "genesymbol"),
]
CATEGORY_COLUMNS = ["category", "collection", "gs_collection", "gs_cat"]
DEFAULT_CATEGORY = "gene_sets"
MIN_MATCH_RATE = 0.05


@dataclass(frozen=True)
class SizeLimits:
    """On the number of a term's genes that were tested."""

    min_size: int
    max_size: int | None

    def __post_init__(self) -> None:
        check_integer("min_size", self.min_size, 1)
        check_integer("max_size", self.max_size, self.min_size, allowed_values=[None])

    def mask_term_sizes(self, sizes: np.ndarray) -> np.ndarray:
        return (sizes >= self.min_size) & (sizes <= (self.max_size or np.inf))


@dataclass(frozen=True)
class TermGenePairs:
    """One category: `terms[term_codes[i]]` contains `genes[gene_codes[i]]`. Code -1 is a missing value."""

    category: str
    term_codes: np.ndarray
    terms: np.ndarray
    gene_codes: np.ndarray
    genes: np.ndarray


@dataclass(frozen=True)
class Annotation:
    """`members[category]` is a boolean matrix of terms x background, with the rows `terms[category]`."""

    background: pd.Index  # of the genes' keys
    names: pd.Index  # as the data spells them
    terms: dict[str, np.ndarray]
    members: dict[str, sparse.csr_array]
    is_annotated: np.ndarray

    def find_genes(self, names: Iterable[object]) -> np.ndarray:
        """Return each name's index in the background, or -1."""
        return self.background.get_indexer(pd.Index(make_gene_keys(names), dtype=object))

    def restrict_background(self, genes: Collection) -> Self:
        """Return the annotation of the background genes that are in `genes`."""
        mask = self.background.isin(make_gene_keys(genes))
        if mask.all():
            return self
        members = {category: matrix[:, mask] for category, matrix in self.members.items()}
        return replace(
            self,
            background=self.background[mask],
            names=self.names[mask],
            members=members,
            is_annotated=self.is_annotated[mask],
        )


def iter_categories(gene_sets: Any, name: str = DEFAULT_CATEGORY) -> Iterator[TermGenePairs]:
    if isinstance(gene_sets, pd.DataFrame):
        yield from _convert_table(gene_sets, name)
    elif not isinstance(gene_sets, Mapping):
        raise TypeError(
            f"gene_sets must be a GMT file, a dict or a long DataFrame, not {type(gene_sets).__name__}."
        )
    elif gene_sets and all(isinstance(sets, Mapping | pd.DataFrame) for sets in gene_sets.values()):
        for category, sets in gene_sets.items():
            yield from iter_categories(sets, str(category))
    else:
        yield _convert_dict(gene_sets, name)


def _convert_dict(sets: Mapping, category: str) -> TermGenePairs:
    for term, members in sets.items():
        if isinstance(members, str | Mapping | pd.DataFrame) or not isinstance(members, Collection):
            raise TypeError(
                f"Gene set {term!r} must be a list of genes, not {type(members).__name__}. "
                "Pass either {term: genes} or {category: gene sets} throughout."
            )
    sizes = np.fromiter(map(len, sets.values()), np.intp, len(sets))
    genes = np.fromiter(chain.from_iterable(sets.values()), object, sizes.sum())
    terms = np.array([str(term) for term in sets], object)
    return TermGenePairs(category, np.repeat(np.arange(len(sets)), sizes), terms, *pd.factorize(genes))


def _convert_table(table: pd.DataFrame, name: str) -> Iterator[TermGenePairs]:
    columns = {str(label).strip().lower(): column for label, column in table.items()}
    column_names = next((pair for pair in TERM_GENE_COLUMNS if set(pair) <= set(columns)), None)
    if column_names is None:
        raise ValueError(
            "A DataFrame in gene_sets requires one row per term and gene, in the columns 'term' and 'gene' "
            f"(and 'category', if there are several). Rename two of {format_names(table.columns, 10)}."
        )
    (term_codes, terms), (gene_codes, genes) = (pd.factorize(columns[label]) for label in column_names)
    terms, genes = np.array([str(term) for term in terms], object), np.asarray(genes, object)
    category = next((columns[label] for label in CATEGORY_COLUMNS if label in columns), None)
    if category is None:
        yield TermGenePairs(name, term_codes, terms, gene_codes, genes)
        return
    category_codes, labels = pd.factorize(category, use_na_sentinel=False)
    for label, rows in zip(labels, group_indices_by_code(category_codes, len(labels)), strict=True):
        codes, used_codes = pd.factorize(term_codes[rows])
        codes[term_codes[rows] < 0] = -1
        # Only the category's own genes, so that the time does not grow with categories x genes.
        own_gene_codes, used_gene_codes = pd.factorize(gene_codes[rows])
        own_gene_codes[gene_codes[rows] < 0] = -1
        category_name = name if pd.isna(label) else str(label)
        yield TermGenePairs(category_name, codes, terms[used_codes], own_gene_codes, genes[used_gene_codes])


def group_indices_by_code(codes: np.ndarray, code_count: int) -> list[np.ndarray]:
    """Return the ascending indices of each code in `range(code_count)`. Code -1 is omitted."""
    ends = np.cumsum(np.bincount(codes + 1, minlength=code_count + 1))
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])[1:]


def build_annotation(gene_sets: Any, background: Collection) -> Annotation:
    """Match gene sets to the background. Raises `ValueError` if their identifier types differ."""
    background_genes = deduplicate_genes(background)
    if not background_genes:
        raise ParameterError(t"{Parameter('background')} contains no gene names. Pass all tested genes.")
    index = pd.Index(list(background_genes), dtype=object)
    terms, members = {}, {}
    gene_set_genes: dict[str | None, object] = {}
    is_annotated = np.zeros(len(index), bool)
    for pairs in iter_categories(gene_sets):
        if pairs.category in terms:
            raise ValueError(f"Two categories of gene sets are named {pairs.category!r}. Rename one.")
        gene_keys = make_gene_keys(pairs.genes)
        gene_set_genes.update(zip(gene_keys, pairs.genes, strict=True))
        columns = np.append(index.get_indexer(pd.Index(gene_keys, dtype=object)), -1)[pairs.gene_codes]
        is_matched = (columns >= 0) & (pairs.term_codes >= 0)
        rows, columns = pairs.term_codes[is_matched], columns[is_matched]
        # Duplicate boolean entries sum to True, so a gene that a term lists twice counts once.
        matrix = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (len(pairs.terms), len(index)))
        terms[pairs.category], members[pairs.category] = pairs.terms, matrix
        is_annotated[columns] = True
    gene_set_genes.pop(None, None)
    if not gene_set_genes:
        raise ParameterError(t"{Parameter('gene_sets')} contains no genes.")
    # A small panel covers little of GO, and a few sets cover little of a genome, so divide by the minimum.
    if is_annotated.sum() < MIN_MATCH_RATE * min(len(index), len(gene_set_genes)):
        data_examples = (background_genes[key] for key in index[~is_annotated])
        gene_set_examples = (str(name) for key, name in gene_set_genes.items() if key not in background_genes)
        raise ParameterError(
            t"Only {is_annotated.sum():,} of {len(index):,} genes occur in the gene sets. The data has "
            t"identifiers such as {format_names(data_examples, 5)}, the gene sets such as "
            t"{format_names(gene_set_examples, 5)}. Use one identifier type: {Parameter('gene_symbols')} "
            t"selects another column of the gene annotations."
        )
    return Annotation(
        index, pd.Index(list(background_genes.values()), dtype=object), terms, members, is_annotated
    )

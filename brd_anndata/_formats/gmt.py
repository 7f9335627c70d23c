"""Gene sets in the Broad Institute's GMT format: a name, a description and the genes, delimited by tabs."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from .._enrichment.gene_sets import group_indices_by_code, iter_categories
from .._enrichment.identifiers import normalize_gene_id
from .._runtime import logging
from .._validation import format_names
from .atomic_write import write_atomically
from .download import COLLECTIONS, download_collection
from .fields import unquote_field
from .files import make_parse_error
from .lines import read_lines
from .tsv import encode_tab_separated

GENE_WEIGHT = re.compile(r", ?[-+]?\d+(\.\d*)?([eE][-+]?\d+)?$")  # Enrichr writes "TP53,1.0"
GENE_SYMBOLS = [
    re.compile(r"[A-Z]([A-Z0-9.@-]|orf){1,14}"),
    re.compile(r"[A-Z][a-z0-9.-]{1,9}|\d+[A-Z]\d+Rik"),
]


def read_gmt(path: str | PathLike, *, encoding: str = "utf-8") -> dict[str, list[str]]:
    """Read a GMT file as `{term: genes}`. A term that occurs on several lines gets the union of their genes.

    Descriptions may be absent, and weights such as `TP53,1.0` are dropped. `path` may also name a collection
    of `brd.datasets.gene_sets`, such as "hallmark" or "hallmark_mouse".

    Examples
    --------
    >>> brd.io.write_gmt({"apoptosis": ["BAX", "CASP3"]}, "sets.gmt")
    >>> brd.io.read_gmt("sets.gmt")
    {'apoptosis': ['BAX', 'CASP3']}
    """
    path = Path(path).expanduser()
    if str(path) in COLLECTIONS and not path.is_file():
        return read_collection(str(path))
    if not path.suffix and not path.exists():
        raise FileNotFoundError(f"{path} is neither a file nor one of {format_names(COLLECTIONS)}.")
    rows = {line.number: _split_line(line.text) for line in read_lines(path, encoding=encoding)}
    start = 1 if _lacks_descriptions([row for row in rows.values() if any(row[1:])]) else 2
    gene_sets: dict[str, list[str]] = {}
    skipped_lines = []
    for line_number, fields in rows.items():
        genes = list(filter(None, fields[start:]))
        if genes and fields[0]:
            gene_sets.setdefault(fields[0], []).extend(genes)
        else:
            skipped_lines.append(line_number)
    layout = "a name, a description and at least one gene, separated by tabs"
    if not gene_sets:
        raise make_parse_error(path, f"found no gene set. Each line of a GMT file needs {layout}.")
    if start == 1:
        logging.warn(f"{path} has no descriptions: the second field of each line is read as a gene.")
    if skipped_lines:
        logging.warn(
            f"{path}: skipped {len(skipped_lines)} line(s), first line {skipped_lines[0]}. "
            f"A gene set needs {layout}."
        )
    return {term: list(dict.fromkeys(genes)) for term, genes in gene_sets.items()}


def read_collection(name: str) -> dict[str, list[str]]:
    return read_gmt(download_collection(name, read_gmt))


def _split_line(text: str) -> list[str]:
    fields = [field.strip() for field in text.split("\t")]
    if '"' in text:
        fields = list(map(unquote_field, fields))
    if any("," in field for field in fields[2:3]) or not any(fields[2:]):
        fields[1:] = [GENE_WEIGHT.sub("", field) for field in fields[1:]]
    return fields


def _lacks_descriptions(rows: list[list[str]]) -> bool:
    """Return whether the second fields are genes: they are genes of other sets, or have the same form."""
    values = {row[1] for row in rows}
    if any(not value or " " in value or value.lower() == "na" for value in values) or any(
        row[0] == row[1] for row in rows
    ):
        return False
    genes = set().union(*(row[2:] for row in rows)) - {""}
    if 2 * len(values & genes) > len(values):
        return True
    # A category repeats, and the IDs of a database, such as WP123, share a prefix that the genes lack.
    gene_prefixes = {_get_id_prefix(gene) for gene in genes}
    prefixes = {_get_id_prefix(value) for value in values}
    if 2 * len(values) <= len(rows) or not genes:
        return False
    if len(prefixes) == 1 and (len(values) > 1 or prefixes <= gene_prefixes):
        return prefixes <= gene_prefixes
    return any(
        all(map(symbol.fullmatch, values)) and 2 * sum(map(bool, map(symbol.fullmatch, genes))) > len(genes)
        for symbol in GENE_SYMBOLS
    )


def _get_id_prefix(identifier: str) -> str:
    return identifier.rstrip("0123456789.")


def write_gmt(gene_sets: Mapping | pd.DataFrame, path: str | PathLike) -> None:
    """Write a dict or long table of gene sets, with each term's category as its description.

    Examples
    --------
    >>> brd.io.write_gmt({"apoptosis": ["BAX", "CASP3"]}, "sets.gmt")
    """
    rows: dict[str, list[str]] = {}
    for pairs in iter_categories(gene_sets):
        names = np.array(
            [*(normalize_gene_id(gene, keep_version=True) for gene in pairs.genes), None], object
        )
        pair_indices = group_indices_by_code(pairs.term_codes, len(pairs.terms))
        for term, indices in zip(pairs.terms, pair_indices, strict=True):
            genes = list(filter(None, dict.fromkeys(names[pairs.gene_codes[indices]].tolist())))
            if not genes:
                continue
            if term in rows:
                raise ValueError(f"Two categories contain the term {term!r}. Write each to a separate file.")
            rows[term] = [term, pairs.category, *genes]
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_tab_separated(rows.values()))

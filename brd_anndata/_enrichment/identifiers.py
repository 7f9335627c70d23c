"""Normalize gene identifiers, so that different spellings of one gene compare equal."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*\d+)\.\d+(?:_PAR_Y)?$", re.IGNORECASE)
# Placeholders in array annotations for a probe without a gene.
MISSING_GENE_IDS = {"", "---", "NA"}


def normalize_gene_id(name: object, *, keep_version: bool = False) -> str | None:
    """Strip whitespace and the Ensembl version. Return None for a missing identifier."""
    if isinstance(name, str):
        text = name.strip()
        if "." in text and not keep_version:
            text = ENSEMBL_VERSION.sub(r"\1", text)
        return None if text in MISSING_GENE_IDS else text
    if pd.isna(name):
        return None
    # A column of Entrez IDs has dtype float if any value is missing.
    return str(int(name)) if isinstance(name, float | np.floating) and name.is_integer() else str(name)


def normalize_gene_ids(names: Iterable[object]) -> list[str | None]:
    """`normalize_gene_id` of each name. Most are plain or missing, and need no call."""
    values = np.fromiter(names.tolist() if isinstance(names, pd.Index | pd.Series) else names, object)
    values[pd.isna(values)] = None
    return [
        name
        if name is None or (type(name) is str and name.isalnum() and name != "NA")
        else normalize_gene_id(name)
        for name in values.tolist()
    ]


def deduplicate_genes(names: Iterable[object]) -> dict[str, str]:
    """Map each gene's case-folded key to its first spelling, in input order."""
    genes: dict[str, str] = {}
    for name in normalize_gene_ids(names):
        if name is not None:
            genes.setdefault(name.casefold(), name)
    return genes


def make_gene_keys(names: Iterable[object]) -> list[str | None]:
    """Return each name's key in `deduplicate_genes`."""
    return [name and name.casefold() for name in normalize_gene_ids(names)]

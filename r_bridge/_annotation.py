"""Gene IDs and GO terms from an installed annotation package."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals
from scipy import sparse

from brd_anndata._r.convert import to_python
from brd_anndata._validation import check_choice, ensure_list, format_names

from ._scripts import call_r

type Ontology = Literal["BP", "CC", "MF"]

# The version of an Ensembl ID, or the ".0" of an Entrez ID from a column of floats.
_ID_WITH_SUFFIX = r"(?i)^(ENS[A-Z]*\d+|\d+(?=\.0$))\.\w+$"
# Fewer IDs can all be unknown although their type is correct.
_MIN_IDS_FOR_TYPE_CHECK = 20


def find_organism_package(org: str) -> str:
    """Return the `org.*.eg.db` package that `org` is, or that the chip package `org` is based on."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9.]*\.db", org):
        package = to_python(call_r("get_organism_package", org, packages=[org]))[0]
        if re.fullmatch(r"org\.\w+\.eg\.db", package):
            return package
    raise ValueError(
        f"org={org!r} must be an organism package with Entrez IDs, such as 'org.Mm.eg.db', or a chip package "
        "based on one, such as 'hgu95av2.db'."
    )


@lru_cache(maxsize=8)
def _load_id_map(org: str, source: str, target: str) -> pd.Series:
    """Map every ID of type `source` to its first ID of type `target`."""
    find_organism_package(org)
    pairs = to_python(call_r("select_id_pairs", org, source, target, packages=[org]))
    return pairs.drop_duplicates("source").set_index("source")["target"]


def map_ids(
    ids: Collection, *, source: str = "SYMBOL", target: str = "ENTREZID", org: str = "org.Hs.eg.db"
) -> pd.Series:
    """Translate gene IDs between AnnotationDbi's key types, such as SYMBOL, ALIAS, ENSEMBL and ENTREZID.

    Returns a Series indexed by `ids`, in their order, with NaN for unknown IDs. Ensembl versions are
    ignored, and so is case if there is no exact match. Of several matches the first is returned:
    an official symbol takes precedence over an alias, and then a gene with GO terms over one without.
    With a chip package as `org`, "PROBEID" is a key type too.

    Examples
    --------
    >>> r_bridge.map_ids(["TP53", "CD19"], source="SYMBOL", target="ENTREZID").tolist()
    ['7157', '930']
    """
    if isinstance(ids, str):
        raise TypeError(f"ids must be a list. For one gene, pass [{ids!r}].")
    id_map = _load_id_map(org, source, target)
    input_ids = pd.Series(list(ids), dtype=object)
    names = input_ids.astype("string").str.strip().str.replace(_ID_WITH_SUFFIX, r"\1", regex=True)
    uppercase_map = id_map.set_axis(id_map.index.str.upper())
    uppercase_map = uppercase_map[~uppercase_map.index.duplicated()]
    exact_matches, caseless_matches = names.map(id_map), names.str.upper().map(uppercase_map)
    if len(input_ids) >= _MIN_IDS_FOR_TYPE_CHECK and caseless_matches.isna().all():
        raise ValueError(
            f"No ID matches source={source!r} in org={org!r}. The input has {format_names(input_ids, 3)}, "
            f"and the package has {format_names(id_map.index, 3)}. Specify another source or org."
        )
    matches = exact_matches.where(exact_matches.notna(), caseless_matches)
    return pd.Series(matches.to_numpy(), index=pd.Index(input_ids.to_numpy()), name=target)


def go_sets(
    org: str = "org.Hs.eg.db",
    *,
    ontology: Ontology | Collection[Ontology] = ("BP", "CC", "MF"),
    keytype: str = "SYMBOL",
) -> pd.DataFrame:
    """Return the Gene Ontology as gene sets for `sc.tl.brd_enrich`: a table of `category`, `term` and `gene`.

    A term contains the genes of all its descendants, and is named as in DAVID's `GOTERM_BP_ALL`,
    `GOTERM_CC_ALL` and `GOTERM_MF_ALL`. `keytype` is the type of ID in `gene`.

    Examples
    --------
    >>> sc.tl.brd_enrich(adata, r_bridge.go_sets("org.Mm.eg.db", ontology="BP"))
    """
    ontologies = ensure_list(ontology)
    for name in ontologies or [ontology]:
        check_choice("ontology", name, Ontology)
    entrez_ids = _load_id_map(org, keytype, "ENTREZID")
    terms, genes = zip(*(_load_go_members(org, name, entrez_ids) for name in ontologies), strict=True)
    codes = np.repeat(np.arange(len(ontologies)), list(map(len, terms)))
    return pd.DataFrame(
        {
            "category": pd.Categorical.from_codes(codes, [f"GOTERM_{name}_ALL" for name in ontologies]),
            "term": union_categoricals(terms),
            "gene": pd.Categorical.from_codes(
                np.concatenate(genes), entrez_ids.index.rename(None)
            ).remove_unused_categories(),
        }
    )


def _load_go_members(org: str, ontology: str, entrez_ids: pd.Series) -> tuple[pd.Categorical, np.ndarray]:
    """Return each pair of a term and an index into `entrez_ids` once, regardless of its evidence codes."""
    go = to_python(call_r("select_go_members", find_organism_package(org), ontology, packages=["GO.db"]))
    shape = (
        len(go["terms"]),
        len(go["genes"]) + 1,
    )  # The last column is empty, for an unknown ID's index -1.
    members = sparse.csr_array((np.ones(len(go["term"]), bool), (go["term"], go["gene"])), shape)
    pairs = members[:, pd.Index(go["genes"]).get_indexer(entrez_ids)].tocoo()
    return pd.Categorical.from_codes(pairs.row, go["terms"]), pairs.col

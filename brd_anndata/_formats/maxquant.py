"""MaxQuant's proteinGroups.txt, which has several quantities for each sample, and flags false proteins."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from anndata import AnnData

from .._runtime import logging
from .assembly import build_anndata
from .delimited import DelimitedTable
from .fields import format_fields
from .sample_metadata import SampleMetadata
from .values import parse_matrix, read_text_columns

# In order of preference. A "." matches a space, or what R and other programs replace it with.
QUANTITIES = ("LFQ.intensity.", "Reporter.intensity.corrected.", "Intensity.", "iBAQ.(?!peptides)")
ID_COLUMN = re.compile(r"(majority.)?protein.ids", re.IGNORECASE)
ANNOTATION_COLUMN = re.compile(r"(gene|protein).names|fasta.headers|only.identified.by.site", re.IGNORECASE)
FLAG_COLUMN = re.compile(r"reverse|decoy|(potential.)?contaminant", re.IGNORECASE)


def is_protein_groups(header: list[str]) -> bool:
    return any(map(ID_COLUMN.fullmatch, header)) and bool(_list_sample_columns(header))


def read_protein_groups(
    table: DelimitedTable, metadata: SampleMetadata | None, annotations: Collection[str], decimal: str | None
) -> AnnData:
    header = table.column_names
    samples = max(
        _list_sample_columns(header),
        key=lambda names: metadata.count_matches(list(names.values())) if metadata else 0,
    )
    patterns = (ID_COLUMN, ANNOTATION_COLUMN, FLAG_COLUMN)
    indices = [
        i for i, name in enumerate(header) if name in annotations or any(p.fullmatch(name) for p in patterns)
    ]
    var = pd.DataFrame({header[i]: fields for i, fields in read_text_columns(table, indices).items()})
    var = var.set_index(next(filter(ID_COLUMN.fullmatch, header))).rename_axis(None)
    flag_names = list(filter(FLAG_COLUMN.fullmatch, header))
    is_kept = (var[flag_names] != "+").all(axis=1).to_numpy()
    logging.warn(
        f"{table.path}: read {format_fields(header[i] for i in samples)} as the samples, and dropped "
        f"{np.count_nonzero(~is_kept):,} reverse and contaminant rows."
    )
    matrix = parse_matrix(table, list(samples), decimal).compress(is_kept, axis=1)
    matrix[matrix == 0] = np.nan  # not quantified
    obs = pd.DataFrame(index=list(samples.values()))
    return build_anndata(table.path, matrix, obs, var[is_kept].drop(columns=flag_names))


def _list_sample_columns(header: list[str]) -> list[dict[int, str]]:
    """The columns of each quantity: named by sample, and then in full, as a sheet may name them too."""
    choices = []
    for prefix in QUANTITIES:
        matches = {
            i: match
            for i, name in enumerate(header)
            if (match := re.fullmatch(f"{prefix}(.+)", name, re.IGNORECASE))
        }
        choices += [{i: match[group] for i, match in matches.items()} for group in (1, 0) if matches]
    return choices

"""Build an AnnData from a parsed matrix, and validate its sample and gene names."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .._preprocessing.source import GENE_OFFSETS_KEY
from .._runtime import logging
from .controls import move_control_first
from .fields import format_fields
from .files import make_parse_error

GENE_OFFSETS_LAYER = "gene_offsets"
AGGREGATE_NAME = re.compile(r"(grand )?totals?:?|sum|mean|average|median", re.IGNORECASE)
SPREADSHEET_DATE = re.compile(r"\d\d?-(Mar|Sep|Oct|Dec)|\d{4}-\d\d-\d\d 00:00:00")
# HTSeq and STAR list these among the genes. Older HTSeq writes no prefix, and R prepends an X.
UNASSIGNED_READ_COUNTER = re.compile(
    r"(X?__|N_)?(no_?feature|ambiguous|unmapped|multimapping|too_low_aQual|not_aligned|alignment_not_unique)",
    re.IGNORECASE,
)


def check_last_row(path: Path, name: str, line_number: int | None = None) -> None:
    if AGGREGATE_NAME.fullmatch(name):
        raise make_parse_error(path, f"the row {name!r} aggregates the others. Remove it.", line_number)


def set_gene_offsets(adata: AnnData, offsets: np.ndarray) -> None:
    adata.layers[GENE_OFFSETS_LAYER] = offsets
    adata.uns[GENE_OFFSETS_KEY] = GENE_OFFSETS_LAYER


def build_anndata(path: Path, matrix: np.ndarray, obs: pd.DataFrame, var: pd.DataFrame) -> AnnData:
    if len(var):
        check_last_row(path, var.index[-1])
    if "" in obs.index:
        raise make_parse_error(path, f"sample number {list(obs.index).index('') + 1} has no name. Add one.")
    if obs.index.has_duplicates:
        duplicates = format_fields(obs.index[obs.index.duplicated()].unique())
        raise make_parse_error(path, f"several samples are named {duplicates}. Make the names unique.")
    if unnamed_count := (var.index == "").sum():
        logging.warn(f"{path}: {unnamed_count} genes have no name.")
    if dates := list(filter(SPREADSHEET_DATE.fullmatch, var.index.tolist())):
        logging.warn(
            f"{path}: a spreadsheet has probably converted gene names into dates: {format_fields(dates)}."
        )
    is_gene = np.array([not UNASSIGNED_READ_COUNTER.fullmatch(name) for name in var.index.tolist()])
    if not is_gene.all():
        logging.warn(f"{path}: dropped {format_fields(var.index[~is_gene])}, which count unassigned reads.")
        matrix, var = matrix.compress(is_gene, axis=1), var[is_gene]
    return AnnData(matrix, obs=obs.apply(move_control_first), var=var)

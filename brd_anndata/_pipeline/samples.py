"""The fitted samples and their values, for tables and plots."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from .._matrix.extraction import extract_dense
from .._preprocessing.prepared import PreparedData
from .._results import ResultData
from .._runtime.thread_pool import OrderedThreadPool
from .params import RankParams
from .prepare import prepare_data

_MAX_VALUES = 2**25  # of all genes' values; beyond this, evenly spaced genes represent them
_SIZE_FACTOR_TOLERANCE = 0.03  # relative; invisible on a log scale


@dataclass(frozen=True)
class FittedMatrix:
    """The rows that a result was fitted to: samples, pseudobulk samples or cells."""

    data: PreparedData
    result: ResultData

    @cached_property
    def observations(self) -> pd.DataFrame:
        """`group`, `within` and `used`; for samples, all columns of `tabulate_samples` and `pair`."""
        design = self.data.design
        if not self.data.is_cells:
            return tabulate_samples(self.data).assign(pair=_find_pairs(self.data))
        variables = {"group": design.group, "within": design.level}
        columns = {name: pd.Categorical.from_codes(v.codes, v.labels) for name, v in variables.items()}
        return pd.DataFrame(columns).assign(used=design.is_used)

    @property
    def value_name(self) -> str:
        return "expression" if self.data.scale.data_type == "none" else "expression (log scale)"

    def read_values(
        self, gene_indices: np.ndarray | None = None, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Rows x genes, on a log scale. `gene_indices` refer to `result.genes`; None is all."""
        data = self.data
        columns = _find_columns(data.gene_names, self.result.genes)
        if gene_indices is None:
            columns = columns[columns >= 0]
            columns = columns[:: 1 + len(columns) * len(data.row_names) // _MAX_VALUES]
        else:
            columns = columns[gene_indices]
        if (columns < 0).any() or (gene_indices is None and not len(columns)):
            raise ValueError("The matrix lacks genes of the fit. Use the AnnData that was fitted.")
        distinct, inverse = np.unique(columns, return_inverse=True)
        transform = data.transform if rows is None else data.transform.take(rows)
        return transform.apply(extract_dense(data.matrix, distinct, rows))[:, inverse]


def tabulate_samples(data: PreparedData) -> pd.DataFrame:
    design, missing = data.design, np.full(len(data.row_names), np.nan)
    reasons = np.where(design.is_used, "", "a missing label or covariate").astype(object)
    for reason, mask in data.drop_reasons.items():
        reasons[mask] = reason
    is_pseudobulk = design.sample is not None and data.cell_sums is not None
    return pd.DataFrame(
        {
            "name": data.row_names.astype(str),
            "group": design.group.get_row_labels(),
            "within": design.level.get_row_labels(),
            "sample": design.sample.get_row_labels() if design.sample else data.row_names.astype(str),
            "n_cells": data.cell_sums.cell_counts.max(axis=1)
            if data.cell_sums and is_pseudobulk
            else missing,
            "depth": missing if data.depths is None else data.depths,
            "size_factor": missing if data.size_factors is None else data.size_factors,
            "used": design.is_used,
            "reason": reasons,
        }
    )


def load_fitted_data(adata: AnnData, result: ResultData, thread_pool: OrderedThreadPool) -> PreparedData:
    """Preprocess the live matrix as the fit did."""
    if result.params.get("matrix") is None:
        raise ValueError("This result was not fitted to a matrix, so it has no values. Run sc.tl.brd_rank.")
    if adata.raw is None and not any(array is not None for array in adata.layers.values()):
        raise ValueError("This AnnData has no matrix, so it has no values. Use the one that was fitted.")
    if not result.has_fitted_groups(adata):
        raise _make_changed_data_error("observations or their groups")
    params = RankParams.deserialize(result.params)
    data = prepare_data(adata, params, thread_pool).data
    _check_data_is_unchanged(data, result)
    return data


@contextmanager
def open_fitted_matrix(adata: AnnData, result: ResultData) -> Iterator[FittedMatrix]:
    with OrderedThreadPool() as thread_pool:
        yield FittedMatrix(load_fitted_data(adata, result, thread_pool), result)


def compute_size_factor_quantiles(data: PreparedData) -> np.ndarray:
    """Stored with a result, to detect a later change of the normalisation, as by a subset of genes."""
    factors = np.ones(1) if data.size_factors is None else data.size_factors[data.design.is_used]
    return np.quantile(factors, np.linspace(0.05, 0.95, 10))


def _check_data_is_unchanged(data: PreparedData, result: ResultData) -> None:
    if result.samples is not None:
        stored, current = (
            set(table[["sample", "group", "within"]].itertuples(index=False))
            for table in (result.samples, tabulate_samples(data))
        )
        if stored != current:
            raise _make_changed_data_error("observations or their groups")
    if result.format_version < 3:  # those releases described the scale and computed size factors differently
        return
    if data.describe_scale() != result.params["scale"]:
        raise _make_changed_data_error("values of the matrix")
    quantiles = result.size_factor_quantiles
    if quantiles is not None and not np.allclose(
        compute_size_factor_quantiles(data), quantiles, rtol=_SIZE_FACTOR_TOLERANCE
    ):
        raise _make_changed_data_error("size factors, which depend on all genes,")


def _make_changed_data_error(subject: str) -> ValueError:
    return ValueError(
        f"The {subject} have changed since the fit. Use the AnnData that was fitted, or run "
        "sc.tl.brd_rank again."
    )


def _find_columns(names: pd.Index, genes: np.ndarray) -> np.ndarray:
    if names.equals(pd.Index(genes)):
        return np.arange(len(names))
    indices = pd.Series(np.arange(len(names)), names)
    return indices[~names.duplicated(keep=False)].reindex(genes, fill_value=-1).to_numpy()


def _find_pairs(data: PreparedData) -> np.ndarray:
    """The sample or block of each row, where it contains each of its groups once; otherwise ""."""
    design = data.design
    blocks = pd.Series(
        design.sample.get_row_labels() if design.sample else design.covariate_codes.astype(str)
    )
    groups = blocks.groupby([blocks, design.strata]).transform("size")
    is_paired = (groups[design.is_used] == 1).all() & (
        blocks.groupby([blocks, design.level.codes]).transform("size") > 1
    )
    return np.where(is_paired, blocks, "")

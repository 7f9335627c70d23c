"""One interface to BRD and the baselines, for the accuracy benchmarks. Baselines' results are cached."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
import typer
from scipy import sparse

import brd_anndata as brd

from .cache import cache_on_disk
from .r_baselines import RMethod, RResult, run_r_method

InferenceOption = Annotated[Literal["auto", "mcmc", "map"], typer.Option(help="BRD's inference.")]
MethodsOption = Annotated[list[str] | None, typer.Option("--method", help="Repeatable; by default all.")]

COUNT_METHODS = ("voom", "voom-filtered", "edgeR", "DESeq2")
FACTOR_COUNTS = {"BRD": 0, "BRD-factors": "auto"}


class TwoGroupData(NamedTuple):
    """Samples x genes on a log scale. `counts` is set for bulk RNA-seq, where methods start from those."""

    log_values: np.ndarray | sparse.csr_matrix
    is_case: np.ndarray
    counts: np.ndarray | None = None
    cells: np.ndarray | None = None  # for pseudobulk, each sample's matrix of cells, which BRD starts from


class Ranking(NamedTuple):
    """A method's result, in the order of the input's genes. A higher `score` is nearer the top."""

    score: np.ndarray
    effect: np.ndarray
    is_called: np.ndarray | None = None
    is_in_short_list: np.ndarray | None = None

    def get_top_indices(self, count: int) -> np.ndarray:
        return np.lexsort((-np.abs(self.effect), -self.score))[:count]


def select_names(requested: Sequence[str] | None, available: Sequence[str]) -> list[str]:
    if unknown := set(requested or ()) - set(available):
        raise typer.BadParameter(f"{sorted(unknown)} is unknown. Choose from {list(available)}.")
    return [name for name in available if not requested or name in requested]


def run_method(method: str, data_sets: Sequence[TwoGroupData], inference: str) -> list[Ranking]:
    """All `data_sets` have the same shape and `is_case`, so that one R process can fit them."""
    match method:
        case "BRD" | "BRD-factors":
            return [run_brd(data, inference=inference, n_factors=FACTOR_COUNTS[method]) for data in data_sets]
        case "t-test" | "wilcoxon":
            with np.errstate(invalid="ignore"):  # scanpy's unused fold changes of negative means
                return [Ranking(*run_scanpy(method, data.log_values, data.is_case)) for data in data_sets]
        case "fold-change":
            differences = [compute_difference(data.log_values, data.is_case)[0] for data in data_sets]
            return [Ranking(np.abs(difference), difference) for difference in differences]
        case "limma":
            result = _run_r_baseline("limma-trend" if data_sets[0].counts is None else "voom", data_sets)
        case "ashr-effect":
            result = _run_r_baseline("ashr", data_sets)
            result = result._replace(score=np.abs(result.effect))
        case _:
            result = _run_r_baseline(method, data_sets)
    is_scored = ~np.isnan(result.score)  # R's NA is a signalling NaN, which np.nanmin may return
    scores = np.where(is_scored, result.score, result.score[is_scored].min() - 1)
    return list(map(Ranking, scores, np.nan_to_num(result.effect), strict=True))


def compute_difference(values: np.ndarray, is_case: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The difference of the groups' means, and its standard error from the pooled variance."""
    cases, controls = values[is_case], values[~is_case]
    variance = (len(cases) * cases.var(axis=0) + len(controls) * controls.var(axis=0)) / (len(values) - 2)
    return cases.mean(axis=0) - controls.mean(axis=0), np.sqrt(
        variance * (1 / len(cases) + 1 / len(controls))
    )


def make_adata(values: np.ndarray | sparse.csr_matrix, is_case: np.ndarray) -> ad.AnnData:
    adata = ad.AnnData(values)
    adata.obs["group"] = pd.Categorical.from_codes(is_case.astype(int), ["control", "case"])
    return adata


def run_brd(data: TwoGroupData, **options: object) -> Ranking:
    """The score is the row order of `sc.get.brd_df`, which is what a user reads."""
    adata = make_adata(data.log_values if data.counts is None else data.counts, data.is_case)
    if data.cells is not None:
        samples = np.arange(len(data.cells)).repeat([cells.shape[0] for cells in data.cells])
        adata = make_adata(sparse.vstack(data.cells, "csr"), data.is_case[samples])
        adata.obs["sample"], options["sample_key"] = pd.Categorical(samples), "sample"
    brd.tl.rank(adata, "group", reference="control", **options)
    table = brd.get.df(adata)
    table = table.assign(score=-np.arange(len(table))).set_index("names").loc[adata.var_names]
    return Ranking(
        table["score"].to_numpy(),
        table["effect"].fillna(0).to_numpy(),
        table["relevant"].to_numpy(),
        adata.var_names.isin(brd.get.genes(adata)),
    )


@cache_on_disk
def run_scanpy(method: str, values: np.ndarray | sparse.csr_matrix, is_case: np.ndarray) -> tuple:
    adata = make_adata(values, is_case)
    sc.tl.rank_genes_groups(adata, "group", groups=["case"], reference="control", method=method)
    table = sc.get.rank_genes_groups_df(adata, "case").set_index("names").loc[adata.var_names]
    score = table["scores"].fillna(0).to_numpy()
    return np.abs(score), np.sign(score), table["pvals_adj"].to_numpy() <= 0.05


def _run_r_baseline(method: RMethod, data_sets: Sequence[TwoGroupData]) -> RResult:
    if method == "ashr":  # on limma's moderated standard errors, which suit small samples
        limma = _run_r_baseline("limma-trend", data_sets)
        return _run_r_method_cached(method, np.stack([limma.effect, limma.se], axis=1), np.eye(2))
    matrices = [data.counts if method in COUNT_METHODS else data.log_values for data in data_sets]
    is_case = data_sets[0].is_case
    design = np.column_stack([np.ones(len(is_case)), is_case])
    return _run_r_method_cached(method, np.ascontiguousarray(matrices, float), design)


_run_r_method_cached = cache_on_disk(run_r_method)

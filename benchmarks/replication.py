"""Fit 3 or 6 samples a group of a real contrast, and score the result on the held-out samples.

With b and s a gene's held-out estimate and standard error:
size is the mean of sign(effect) · b over the top 100 genes, relative to that of ordering by fold change;
confirmed is the fraction of those genes with sign(effect) · b / s > 2;
error is the mean of (effect − b)² − s² over all genes, relative to that of the unshrunk estimate.
"""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from .data import load_all_arrays, load_study
from .markdown import print_header, print_row
from .methods import (
    COUNT_METHODS,
    InferenceOption,
    MethodsOption,
    Ranking,
    TwoGroupData,
    compute_difference,
    run_method,
    select_names,
)

DRAW_COUNT, GROUP_SIZES, TOP_COUNT = 10, (3, 6), 100
METHODS = ("fold-change", "limma", "edgeR", "DESeq2", "ashr", "ashr-effect", "BRD", "BRD-factors")
METRICS = ["size", "confirmed", "error"]


def load_bcr_abl() -> TwoGroupData:
    values, labels = load_all_arrays()
    mask = np.isin(labels, ["B BCR/ABL", "B NEG"])
    return TwoGroupData(values[mask], labels[mask] == "B BCR/ABL")


def load_b_against_t() -> TwoGroupData:
    values, labels = load_all_arrays()
    return TwoGroupData(values, labels != "T")


def load_leukemia() -> TwoGroupData:
    """The intensities can be negative, so the log is an arcsinh that is linear within their noise."""
    adata = load_study("leukemia")
    values = np.asarray(adata.X, float)
    log_values = np.arcsinh(values / -values[values < 0].mean()) / np.log(2)
    return TwoGroupData(log_values, (adata.obs["label"] == "AML").to_numpy())


def make_count_study(counts: np.ndarray, is_case: np.ndarray, cells: list | None = None) -> TwoGroupData:
    """Without the genes under 10 reads a sample. The logs have median-ratio size factors."""
    is_expressed = counts.mean(axis=0) >= 10
    counts = counts[:, is_expressed]
    logs = np.log(counts[:, counts.all(axis=0)])
    size_factors = np.exp(np.median(logs - logs.mean(axis=0), axis=1))
    matrices = cells and np.fromiter((matrix[:, is_expressed] for matrix in cells), object)
    return TwoGroupData(np.log2(counts / size_factors[:, None] + 2), is_case, counts, matrices)


def load_libraries(name: str, is_case: str, is_used: str = "index == index") -> TwoGroupData:
    """The last two arguments are expressions in `obs`."""
    adata = load_study(name)
    adata = adata[adata.obs.eval(is_used)]
    return make_count_study(adata.to_df().to_numpy(), adata.obs.eval(is_case).to_numpy())


def load_monocytes() -> TwoGroupData:
    adata = load_study("kang_8donors")
    adata = adata[adata.obs["cell_type"] == "CD14+ Monocytes"]
    samples = adata.obs.groupby(["condition", "donor"]).indices
    cells = [adata.X[rows] for rows in samples.values()]
    counts = np.vstack([np.ravel(matrix.sum(axis=0)) for matrix in cells])
    return make_count_study(counts, np.array([condition == "stim" for condition, _ in samples]), cells)


STUDIES = {
    "BCR-ABL": load_bcr_abl,
    "B-T": load_b_against_t,
    "leukemia": load_leukemia,
    "yeast": partial(load_libraries, "yeast_snf2", "genotype == 'Snf2'", "~bad"),
    "tb_india": partial(load_libraries, "tb_india", "group == 'TB'"),
    "macrophage": partial(load_libraries, "macrophage", "ifng == 'yes'"),
    "kang_8donors": load_monocytes,
}


def split_study(study: TwoGroupData, group_size: int, rng: np.random.Generator) -> tuple[TwoGroupData, ...]:
    """Return the training samples, controls first, and the held-out samples."""
    groups = np.flatnonzero(~study.is_case), np.flatnonzero(study.is_case)
    training = np.concatenate([rng.choice(group, group_size, replace=False) for group in groups])
    held_out = np.setdiff1d(np.arange(len(study.is_case)), training)
    return tuple(
        TwoGroupData(*(None if array is None else array[indices] for array in study))
        for indices in (training, held_out)
    )


def compute_metrics(ranking: Ranking, estimate: np.ndarray, se: np.ndarray) -> tuple[float, float, float]:
    top = ranking.get_top_indices(TOP_COUNT)
    signed_estimate = np.sign(ranking.effect[top]) * estimate[top]
    error = np.mean((ranking.effect - estimate) ** 2 - se**2)
    return signed_estimate.mean(), np.mean(signed_estimate > 2 * se[top]), error


def score_study(study: TwoGroupData, group_size: int, methods: list[str], inference: str) -> Iterator[tuple]:
    rngs = np.random.default_rng(group_size).spawn(DRAW_COUNT)
    training_sets, held_out_sets = zip(*(split_study(study, group_size, rng) for rng in rngs), strict=True)
    held_out = [compute_difference(data.log_values, data.is_case) for data in held_out_sets]

    def compute_mean_metrics(method: str) -> np.ndarray:
        pairs = zip(run_method(method, training_sets, inference), held_out, strict=True)
        return np.mean([compute_metrics(ranking, *estimates) for ranking, estimates in pairs], axis=0)

    unshrunk_size, _, unshrunk_error = compute_mean_metrics("fold-change")
    for method in methods:
        if method not in COUNT_METHODS or study.counts is not None:
            yield method, *compute_mean_metrics(method) / (unshrunk_size, 1, unshrunk_error)


def main(
    inference: InferenceOption = "auto",
    methods: MethodsOption = None,
    studies: Annotated[list[str] | None, typer.Option("--study", help="Repeatable; by default all.")] = None,
) -> None:
    methods = select_names(methods, METHODS)
    print_header(f"{' / '.join(METRICS)}; samples a group", *methods)
    tables = []
    for name in select_names(studies, list(STUDIES)):
        study = STUDIES[name]()
        for group_size in GROUP_SIZES:
            rows = score_study(study, group_size, methods, inference)
            table = pd.DataFrame(rows, columns=["method", *METRICS]).set_index("method").reindex(methods)
            print_row(f"{name}, {group_size}", *map(format_metrics, table.to_numpy()))
            tables.append(table)
    print_row("mean", *map(format_metrics, np.mean(tables, axis=0)))


def format_metrics(metrics: np.ndarray) -> str:
    return "" if np.isnan(metrics).any() else " / ".join(map("{:.3f}".format, metrics))


if __name__ == "__main__":
    typer.run(main)

"""Accuracy on the sorted blood cells of Zheng et al. (2017). Every method gets log-normalised counts."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Annotated

import anndata as ad
import numpy as np
import typer
from scipy import sparse
from sklearn.metrics import roc_auc_score

from .data import load_study, log_normalize
from .markdown import print_header, print_row
from .methods import (
    InferenceOption,
    MethodsOption,
    Ranking,
    TwoGroupData,
    run_method,
    select_names,
)
from .spike_in import spike_counts

DRAW_COUNT, NULL_SPLIT_COUNT = 10, 40
METHODS = ("t-test", "wilcoxon", "BRD")
CONTRASTS = {
    "memory against naive CD4 T": ("CD4+/CD45RO+ Memory", "CD4+/CD45RA+/CD25- Naive T"),
    "NK against cytotoxic T": ("CD56+ NK", "CD8+ Cytotoxic T"),
    "B against NK": ("CD19+ B", "CD56+ NK"),
}
MARKERS = {"B cell": "CD79A", "CD14+": "S100A9", "NK cell": "GNLY", "T cell": "CD3D", "CD34+": "SPINK2"}
HOUSEKEEPING_PATTERN = r"RP[LS](\d+[AXYL]?\d?|P\d|A)$|EEF[12]|MT-"  # ribosome, elongation, mitochondrion
PSEUDOCOUNT = 0.1

# A row's label, its data sets, and the function that formats one method's rankings of those.
type Row = tuple[str, list[TwoGroupData], Callable[[list[Ranking]], str]]


@cache
def load_cells() -> ad.AnnData:
    return load_study("pbmc_facs")


def get_counts(column: str, label: str) -> sparse.csr_matrix:
    adata = load_cells()
    return adata.X[(adata.obs[column] == label).to_numpy()].astype(int)


def make_data(controls: sparse.csr_matrix, cases: sparse.csr_matrix) -> TwoGroupData:
    is_case = np.repeat([False, True], [controls.shape[0], cases.shape[0]])
    return TwoGroupData(log_normalize(sparse.vstack([controls, cases]), target_sum=1e4).X, is_case)


def split_cells(
    counts: sparse.csr_matrix, count: int, rng: np.random.Generator
) -> tuple[sparse.csr_matrix, ...]:
    """Return `count` random cells, and the others."""
    order = rng.permutation(counts.shape[0])
    return counts[order[:count]], counts[order[count:]]


def generate_auc_rows() -> Iterator[Row]:
    """5% of the genes are thinned by 2^±U(0.5, 2). Genes detected in over 5% of the cells are scored."""
    counts = get_counts("subpop", "NK cell").toarray()
    is_scored = (counts > 0).mean(axis=0) > 0.05

    def format_auc(masks: list[np.ndarray], rankings: list[Ranking]) -> str:
        pairs = zip(masks, rankings, strict=True)
        return f"{100 * np.mean([roc_auc_score(m[is_scored], r.score[is_scored]) for m, r in pairs]):.1f}"

    for group_size in 30, 100, 300:
        rngs = np.random.default_rng(group_size).spawn(DRAW_COUNT)
        pairs = [spike_counts(counts, group_size, rng, (0.5, 2)) for rng in rngs]
        data_sets = [data._replace(log_values=sparse.csr_matrix(data.log_values)) for data, _ in pairs]
        yield f"AUC, {group_size} NK cells a group", data_sets, partial(format_auc, [m for _, m in pairs])


def generate_held_out_rows() -> Iterator[Row]:
    """The effect is the log2 ratio of the held-out cells' mean counts at the median depth, plus 0.1."""

    def format_effect(effects: list[np.ndarray], rankings: list[Ranking]) -> str:
        pairs = zip(effects, rankings, strict=True)
        return f"{np.mean([(np.sign(r.effect) * effect)[r.get_top_indices(50)] for effect, r in pairs]):.2f}"

    for name, labels in CONTRASTS.items():
        groups = [get_counts("celltype", label) for label in reversed(labels)]
        median_depth = np.median(sparse.vstack(groups).sum(axis=1).A1)
        data_sets, effects = [], []
        for rng in np.random.default_rng(0).spawn(DRAW_COUNT):
            training, held_out = zip(*(split_cells(counts, 60, rng) for counts in groups), strict=True)
            means = [counts.sum(axis=0).A1 / counts.sum() * median_depth + PSEUDOCOUNT for counts in held_out]
            data_sets.append(make_data(*training))
            effects.append(np.log2(means[1] / means[0]))
        yield f"held-out effect of the top 50, {name}", data_sets, partial(format_effect, effects)


def generate_depth_rows() -> Iterator[Row]:
    counts, rng = get_counts("subpop", "T cell"), np.random.default_rng(0)
    for depth_ratio in 0.67, 0.5, 0.25:
        thinned, controls = split_cells(counts, counts.shape[0] // 2, rng)
        thinned.data = rng.binomial(thinned.data, depth_ratio)
        thinned.eliminate_zeros()
        label = f"false calls, half of the T cells at {depth_ratio:.0%} of the depth"
        yield label, [make_data(controls, thinned)], lambda rankings: f"{rankings[0].is_called.sum():,}"


def generate_marker_rows() -> Iterator[Row]:
    """Each population against the rest. Only up-regulated genes count, as in a marker list."""
    adata = load_cells()
    log_values = log_normalize(adata.X, target_sum=1e4).X
    housekeeping_genes = adata.var_names[adata.var_names.str.match(HOUSEKEEPING_PATTERN)]

    def get_marker_list(ranking: Ranking) -> list[str]:
        order = ranking.get_top_indices(adata.n_vars)
        return list(adata.var_names[order[ranking.effect[order] > 0]])

    def format_position(gene: str, rankings: list[Ranking]) -> str:
        return f"{get_marker_list(rankings[0]).index(gene) + 1:,}"

    def format_housekeeping_count(rankings: list[Ranking]) -> str:
        return str(housekeeping_genes.isin(get_marker_list(rankings[0])[:100]).sum())

    def format_short_list(rankings: list[Ranking]) -> str:
        if (mask := rankings[0].is_in_short_list) is None:
            return ""
        return f"{housekeeping_genes.isin(adata.var_names[mask]).sum()} of {mask.sum()}"

    data_sets = {
        name: [TwoGroupData(log_values, (adata.obs["subpop"] == name).to_numpy())] for name in MARKERS
    }
    for name, gene in [*MARKERS.items(), ("CD34+", "CD34")]:
        yield f"position of {gene} among the {name} markers", data_sets[name], partial(format_position, gene)
    label = "ribosomal and similar genes among the top 100 CD34+ markers"
    yield label, data_sets["CD34+"], format_housekeeping_count
    yield "the same in BRD's CD34+ short list", data_sets["CD34+"], format_short_list


def generate_null_rows() -> Iterator[Row]:
    counts = get_counts("subpop", "NK cell")
    for case_count, control_count in (5, 5), (5, 300), (20, 20), (20, 300), (100, 100), (300, 300):
        rngs = np.random.default_rng([case_count, control_count]).spawn(NULL_SPLIT_COUNT)
        splits = (split_cells(counts, case_count, rng) for rng in rngs)
        yield (
            f"null splits with a call, of {NULL_SPLIT_COUNT}: {case_count} against {control_count} NK cells",
            [make_data(others[:control_count], cases) for cases, others in splits],
            lambda rankings: str(sum(ranking.is_called.any() for ranking in rankings)),
        )


MEASURES = {
    "auc": generate_auc_rows,
    "held-out": generate_held_out_rows,
    "depth": generate_depth_rows,
    "markers": generate_marker_rows,
    "null": generate_null_rows,
}


def main(
    inference: InferenceOption = "auto",
    methods: MethodsOption = None,
    measures: Annotated[
        list[str] | None, typer.Option("--measure", help="Repeatable; by default all.")
    ] = None,
) -> None:
    """A call is a `relevant` gene for BRD, and an adjusted p-value of at most 0.05 for scanpy."""
    methods = select_names(methods, METHODS)
    print_header("`pbmc_facs`", *methods)
    for measure in select_names(measures, list(MEASURES)):
        for label, data_sets, format_result in MEASURES[measure]():
            print_row(label, *(format_result(run_method(method, data_sets, inference)) for method in methods))


if __name__ == "__main__":
    typer.run(main)

"""The time of a fit against that of its baselines, with default settings unless a row names others."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated

import anndata as ad
import dask.array
import illico
import numpy as np
import scanpy as sc
import typer
from formulaic import model_matrix
from scipy import sparse

import brd_anndata as brd

from .data import load_study, log_normalize
from .disk import time_backed_fit, time_first_calls
from .markdown import print_row
from .methods import select_names
from .r_baselines import run_r_method
from .simulation import simulate_atlas, simulate_screen
from .timing import Workload, compare_timings, measure_medians, print_timing, print_timing_header

T_TEST = "scanpy's t-test"


def make_workloads(adata: ad.AnnData, groupby: str, **options: str) -> dict[str, Workload]:
    run_scanpy = partial(sc.tl.rank_genes_groups, adata, groupby, **options)
    run_brd = partial(brd.tl.rank, adata, groupby, **options)
    return {
        "mcmc": run_brd,
        "map": partial(run_brd, inference="map"),
        T_TEST: partial(run_scanpy, method="t-test"),
        "scanpy's Wilcoxon": partial(run_scanpy, method="wilcoxon"),
        "illico": partial(
            illico.asymptotic_wilcoxon, adata, is_log1p=True, group_keys=groupby, n_threads=2, **options
        ),
    }


def time_cells(adata: ad.AnnData, baselines: list[str], repeats: int, **options: str) -> None:
    """Time both inferences. The warm-up uses three groups, since a baseline's full run can take minutes."""
    names = ["mcmc", "map", *baselines]
    groups = adata.obs["group"].cat.categories
    subset = adata[adata.obs["group"].isin(groups[:3])][:2000].copy()
    for name in names:
        make_workloads(subset, "group", **options)[name]()
    workloads = make_workloads(adata, "group", **options)
    medians = measure_medians({name: workloads[name] for name in names}, repeats, warm_up=False)
    baseline_seconds = {name: medians[name] for name in baselines}
    label = f"{adata.n_obs:,} x {adata.n_vars:,}, {len(groups):,} groups"
    print_timing(label + (" against one control" if options else ""), medians["mcmc"], baseline_seconds)
    print_timing('the same, `"map"`', medians["map"], baseline_seconds)


def time_pbmc() -> None:
    counts = load_study("pbmc_facs")
    adata = log_normalize(counts.X)
    adata.obs["group"] = counts.obs["celltype"].array
    time_cells(adata, [T_TEST, "scanpy's Wilcoxon"], repeats=3)


def measure_fit(adata: ad.AnnData, **options: object) -> float:
    return measure_medians({"fit": partial(brd.tl.rank, adata, **options)}, repeats=9)["fit"]


def time_leukemia() -> None:
    """The baselines start from finished estimates or logs, whereas BRD starts from the intensities."""
    adata = load_study("leukemia")
    seconds = measure_fit(adata, groupby="label")
    estimates = brd.get.df(adata)[["estimate", "se"]].dropna().to_numpy().T
    print_timing(
        "leukemia", seconds, {"ashr": median(run_r_method("ashr", [estimates] * 5, np.eye(2)).seconds)}
    )
    limma = run_r_method("limma-trend", [np.arcsinh(adata.X)] * 9, model_matrix("label", adata.obs))
    seconds = measure_fit(adata, groupby="label", inference="map")
    print_timing('leukemia, `"map"`', seconds, {"limma-trend": median(limma.seconds)})


def load_counts(name: str) -> ad.AnnData:
    """Every method gets the genes with at least 10 reads in 3 samples, and no replicate marked as bad."""
    adata = load_study(name)
    is_good = ~adata.obs["bad"] if "bad" in adata.obs else slice(None)
    return adata[is_good, (adata.X >= 10).sum(axis=0) >= 3].copy()


def time_counts(name: str, formula: str, **options: object) -> None:
    adata = load_counts(name)
    design = model_matrix(formula, adata.obs)
    baselines = {
        "voom with TMM": median(run_r_method("voom", [adata.X] * 3, design).seconds),
        "DESeq2": min(run_r_method("DESeq2", [adata.X] * 2, design).seconds),
    }
    label = f"{name}, `~ {formula}`, {adata.n_obs} x {adata.n_vars:,}"
    print_timing(label, measure_fit(adata, **options), baselines)


def time_bulk() -> None:
    time_counts("airway", "cell + dex", groupby="dex", covariates=["cell"])
    time_counts("yeast_snf2", "genotype", groupby="genotype")
    formula = "strain * C(minute)"
    time_counts("fission", formula, design=f"~ {formula}", contrasts="strain:C(minute)")


def time_formulas(cells: ad.AnnData) -> None:
    for name, adata, groupby, covariate in (
        ("airway", load_counts("airway"), "dex", "cell"),
        (f"{cells.n_obs:,} x {cells.n_vars:,}", cells, "condition", "batch"),
    ):
        formula = f"~ {covariate} + {groupby}"
        compare_timings(
            f"{name}, `{formula}`",
            partial(brd.tl.rank, adata, design=formula, contrasts=groupby),
            {"the equal `groupby` call": partial(brd.tl.rank, adata, groupby, covariates=[covariate])},
        )


def count_passes(adata: ad.AnnData, **options: object) -> float:
    """Fit a dask view of the matrix that counts the rows that are read."""
    row_counts = []

    def read_block(block_info: dict) -> sparse.csr_matrix:
        start, stop = block_info[None]["array-location"][0]
        row_counts.append(stop - start)
        return adata.X[start:stop]

    chunks = dask.array.core.normalize_chunks((5000, -1), adata.shape)
    matrix = dask.array.map_blocks(read_block, chunks=chunks, dtype=adata.X.dtype, meta=adata.X[:0, :0])
    brd.tl.rank(ad.AnnData(matrix, obs=adata.obs, var=adata.var[[]]), "group", inference="map", **options)
    return sum(row_counts) / adata.n_obs


def time_factors(adata: ad.AnnData) -> None:
    fit = partial(brd.tl.rank, adata, "group")
    brd.tl.rank(adata[:2000].copy(), "group", n_factors=5)
    name = f"{adata.n_obs:,} x {adata.n_vars:,}, five hidden factors"
    compare_timings(name, partial(fit, n_factors=5), {"no factors": fit}, repeats=2, warm_up=False)
    for label, options in {
        "": {},
        ", `reference`": {"reference": "0"},
        ", `within`": {"within": "batch"},
    }.items():
        print_row(f"the same{label}", f"{count_passes(adata, n_factors=5, **options):.1f} passes", "", "")


def main(
    rows: Annotated[list[str] | None, typer.Argument(help="By default all but cold-disk.")] = None,
    other_checkout: Annotated[Path | None, typer.Option(help="The baseline of first-call.")] = None,
    shrink: Annotated[int, typer.Option(min=1, help="Divide the simulated sizes, for a smoke test.")] = 1,
) -> None:
    cell_count, gene_count = 100_000 // shrink, 20_000 // shrink
    load_atlas = partial(simulate_atlas, cell_count, gene_count, 20)
    benchmarks: dict[str, Callable[[], None]] = {
        "atlas": lambda: time_cells(load_atlas(), [T_TEST], repeats=3),
        "pbmc": time_pbmc,
        "groups": lambda: time_cells(
            simulate_atlas(30_000 // shrink, 17_000 // shrink, 200 // shrink), [T_TEST], 3
        ),
        "screen": lambda: time_cells(
            simulate_screen(2000 // shrink, 8000 // shrink), [T_TEST, "illico"], 1, reference="0"
        ),
        "leukemia": time_leukemia,
        "bulk": time_bulk,
        "formula": lambda: time_formulas(load_atlas()),
        "factors": lambda: time_factors(load_atlas()),
        "disk": partial(time_backed_fit, 10 * cell_count, gene_count, in_page_cache=True),
        "first-call": partial(time_first_calls, other_checkout),
        "cold-disk": partial(time_backed_fit, 10 * cell_count, gene_count, in_page_cache=False),
    }
    print_timing_header()
    for name in select_names(rows or list(benchmarks)[:-1], list(benchmarks)):
        benchmarks[name]()


if __name__ == "__main__":
    typer.run(main)

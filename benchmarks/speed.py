"""The time of a fit with default settings, against that of its peers. Cells are log-normalised counts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import anndata as ad
import illico
import scanpy as sc
import typer
from formulaic import model_matrix

import brd_anndata as brd

from .data import load_study, log_normalize
from .methods import select_names
from .r_baselines import run_r_method
from .simulation import EVEN_LOG_RATES, simulate_atlas, simulate_screen
from .timing import CHECKOUT, Workload, measure_medians, measure_process, print_timing, print_timing_header

T_TEST = "scanpy's t-test"


def describe_fit(name: str, adata: ad.AnnData) -> str:
    draw_counts = brd.get.diagnostics(adata)["n_draws"]
    sampled = f"{(draw_counts > 0).sum():,} of {len(draw_counts):,} contrasts sampled"
    return f"{name}, {adata.n_obs:,} x {adata.n_vars:,}; {sampled}"


def make_workloads(adata: ad.AnnData, baseline: str, **options: str) -> dict[str, Workload]:
    baselines = {
        T_TEST: partial(sc.tl.rank_genes_groups, adata, "group", method="t-test", **options),
        "illico": partial(
            illico.asymptotic_wilcoxon, adata, is_log1p=True, group_keys="group", n_threads=2, **options
        ),
    }
    return {"BRD": partial(brd.tl.rank, adata, "group", **options), baseline: baselines[baseline]}


def time_cells(name: str, adata: ad.AnnData, baseline: str, repeats: int, **options: str) -> None:
    """The warm-up uses three groups, and also loads the sampler."""
    subset = adata[adata.obs["group"].isin(adata.obs["group"].cat.categories[:3])][:6000].copy()
    for workload in make_workloads(subset, baseline, **options).values():
        workload()
    brd.tl.rank(subset, "group", n_draws=100, **options)
    medians = measure_medians(make_workloads(adata, baseline, **options), repeats, warm_up=False)
    print_timing(describe_fit(name, adata), medians.pop("BRD"), medians)


def load_cells(name: str, groupby: str) -> ad.AnnData:
    counts = load_study(name)
    adata = log_normalize(counts.X)
    adata.obs["group"] = counts.obs[groupby].array
    return adata


def time_bulk(name: str, groupby: str, *covariates: str) -> None:
    """Both methods get the genes with at least 10 reads in 3 samples, and no replicate marked as bad."""
    adata = load_study(name)
    is_good = ~adata.obs["bad"] if "bad" in adata.obs else slice(None)
    adata = adata[is_good, (adata.X >= 10).sum(axis=0) >= 3].copy()
    design = model_matrix(" + ".join([*covariates, groupby]), adata.obs)
    baseline_seconds = median(run_r_method("edgeR", [adata.X] * 3, design).seconds)
    seconds = measure_medians({"BRD": partial(brd.tl.rank, adata, groupby, covariates=covariates)}, 9)["BRD"]
    print_timing(describe_fit(name, adata), seconds, {"edgeR's quasi-likelihood test": baseline_seconds})


def time_numeric_covariate(adata: ad.AnnData) -> None:
    fit = partial(brd.tl.rank, adata, "group", covariates=["age"])
    seconds = measure_medians({"BRD": fit}, repeats=3)["BRD"]
    print_timing(describe_fit("a numeric covariate", adata), seconds)


def time_first_fit(other_checkout: Path | None) -> None:
    """The import of this package and one fit, in a new process with an empty numba cache."""
    adata = load_cells("pbmc_facs", "celltype")
    checkouts = {"BRD": CHECKOUT} | ({other_checkout.name: other_checkout} if other_checkout else {})
    with TemporaryDirectory() as directory:
        adata.write_h5ad(path := Path(directory, "cells.h5ad"))
        setup = f"import anndata; adata = anndata.read_h5ad({str(path)!r})"
        statement = "import brd_anndata; sc.tl.brd_rank(adata, 'group')"
        rounds = [
            [
                measure_process(setup, statement, checkout, NUMBA_CACHE_DIR=f"{directory}/{name}{index}")[0]
                for name, checkout in checkouts.items()
            ]
            for index in range(3)
        ]
    medians = dict(zip(checkouts, map(median, zip(*rounds, strict=True)), strict=True))
    brd.tl.rank(adata, "group")
    print_timing(
        describe_fit("the first fit after installing: pbmc_facs", adata), medians.pop("BRD"), medians
    )


def main(
    rows: Annotated[list[str] | None, typer.Argument(help="By default all.")] = None,
    other_checkout: Annotated[Path | None, typer.Option(help="The baseline of first-fit.")] = None,
    shrink: Annotated[int, typer.Option(min=1, help="Divide the simulated cell counts.")] = 1,
) -> None:
    benchmarks: dict[str, Callable[[], None]] = {
        "atlas": lambda: time_cells(
            "atlas", simulate_atlas(100_000 // shrink, 20_000, 20, log_rates=EVEN_LOG_RATES), T_TEST, 3
        ),
        "pbmc": lambda: time_cells("pbmc_facs", load_cells("pbmc_facs", "celltype"), T_TEST, 9),
        "kang": lambda: time_cells("kang_8donors", load_cells("kang_8donors", "cell_type"), T_TEST, 9),
        "groups": lambda: time_cells(
            "many groups", simulate_atlas(30_000 // shrink, 17_000, 200 // shrink), T_TEST, 3
        ),
        "screen": lambda: time_cells(
            "against one control", simulate_screen(2000 // shrink, 8000), "illico", 1, reference="0"
        ),
        "airway": partial(time_bulk, "airway", "dex", "cell"),
        "yeast": partial(time_bulk, "yeast_snf2", "genotype"),
        "tb": partial(time_bulk, "tb_india", "group"),
        "first-fit": partial(time_first_fit, other_checkout),
        "covariate": lambda: time_numeric_covariate(simulate_atlas(20_000 // shrink, 20_000, 4)),
    }
    print_timing_header()
    for name in select_names(rows, list(benchmarks)):
        benchmarks[name]()


if __name__ == "__main__":
    typer.run(main)

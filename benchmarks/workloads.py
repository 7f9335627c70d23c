"""A call of every public function, the command line and the R package, on one simulated atlas."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np

import brd_anndata as brd
import r_bridge
from brd_anndata import paper

from .data import load_study
from .timing import Workload

type Command = list[str | Path]

BRD_COMMAND = Path(sys.executable).with_name("brd")
R_PROGRAM = """
args <- commandArgs(TRUE)
library(brd, lib.loc = args[1])
options(brd.command = args[2])
x <- brd_rank(readRDS(args[3]), "group")
invisible(list(brd_table(x), brd_genes(x)))
"""
SHORT_CHAIN = {"n_iter": 200, "burn_in": 50}


def make_workloads(adata: ad.AnnData, directory: Path) -> dict[str, Workload | Command]:
    """Return the workloads by name, after writing their input files to `directory`."""
    symbols = list(r_bridge.go_sets()["gene"].cat.categories[: adata.n_vars])
    adata.var_names = [*symbols, *adata.var_names[len(symbols) :]]
    rng = np.random.default_rng(0)
    gene_sets = {
        f"set {index}": list(rng.choice(adata.var_names, adata.n_vars // 20)) for index in range(300)
    }
    adata.write_h5ad(directory / "atlas.h5ad")
    r_bridge.write_rds(adata, directory / "atlas.rds")
    brd.io.write_gmt(gene_sets, directory / "sets.gmt")
    fitted = brd.tl.rank(adata, "group", copy=True)
    brd.tl.enrich(fitted, gene_sets, max_ease=1, max_size=None)
    brd.tl.gene_sets(fitted, gene_sets, max_size=None)
    fitted[:0].copy().write_h5ad(directory / "result.h5ad")
    brd.get.enrichment(fitted, "0").to_csv(directory / "chart.txt", sep="\t", index=False)
    return {
        **make_fit_workloads(adata),
        **make_result_workloads(fitted, gene_sets, directory),
        **make_array_workloads(fitted, gene_sets),
        **make_r_workloads(fitted, directory),
        **make_commands(directory),
    }


def make_fit_workloads(adata: ad.AnnData) -> dict[str, Workload]:
    fit = partial(brd.tl.rank, adata)
    return {
        "tl.rank": partial(fit, "group"),
        "tl.rank with mcmc": partial(fit, "group", inference="mcmc"),
        "tl.rank with covariates": partial(fit, "group", covariates=["donor", "batch", "age"]),
        "tl.rank with sample_key": partial(fit, "group", sample_key="donor"),
        "tl.rank with five factors": partial(fit, "group", n_factors=5),
        "tl.rank with a joint contrast": partial(fit, design="~ group + batch", contrasts="group"),
        "tl.compare": partial(brd.tl.compare, adata, "group", group="0", methods="bdp", n_iter=200),
    }


def save_plot(plot: Callable[..., object], *arguments: object) -> None:
    plot(*arguments, show=False)
    plt.gcf().savefig(BytesIO(), format="png", dpi=100)
    plt.close()


def make_result_workloads(fitted: ad.AnnData, gene_sets: dict, directory: Path) -> dict[str, Workload]:
    pseudobulk = brd.tl.rank(fitted, "group", sample_key="donor", inference="map", copy=True)
    sampled = brd.tl.rank(fitted, "group", n_draws=1000, copy=True)
    arguments = {
        "samples": [pseudobulk],
        "background": [fitted, "0"],
        "expression": [fitted, "0"],
        "scatter": [fitted, "0", "1"],
        "trace": [sampled],
    }
    return {
        "tl.enrich": partial(brd.tl.enrich, fitted, gene_sets, max_ease=1, max_size=None),
        "tl.gene_sets": partial(brd.tl.gene_sets, fitted, gene_sets, max_size=None),
        **{
            f"get.{name}": partial(getattr(brd.get, name), *arguments.get(name, [fitted]))
            for name in brd.get.__all__
        },
        **{
            f"pl.{name}": partial(save_plot, getattr(brd.pl, name), *arguments.get(name, [fitted]))
            for name in brd.pl.__all__
        },
        "io.read": partial(brd.io.read, directory / "atlas.h5ad"),
        "io.read_david": partial(brd.io.read_david, directory / "chart.txt"),
        "io.read_gmt": partial(brd.io.read_gmt, directory / "sets.gmt"),
        "io.write_gmt": partial(brd.io.write_gmt, gene_sets, directory / "copy.gmt"),
        "io.write_david": partial(brd.io.write_david, fitted, directory / "david"),
        "io.write_rnk": partial(brd.io.write_rnk, fitted, directory / "genes.rnk", "0"),
        "io.write_report": partial(brd.io.write_report, fitted, directory / "report", overwrite=True),
        "datasets.leukemia": partial(load_study, "leukemia"),
        "datasets.p53": partial(load_study, "p53"),
    }


def make_array_workloads(fitted: ad.AnnData, gene_sets: dict) -> dict[str, Workload]:
    """These grow with the gene count alone. The fits get 50 values for each gene of the atlas."""
    rng, count = np.random.default_rng(0), 50 * fitted.n_vars
    z, se = rng.normal(0, np.where(rng.random(count) < 0.01, 4, 1)), rng.lognormal(0, 0.5, count)
    groups = paper.TwoGroups(z[: fitted.n_vars], rng.chisquare(6, fitted.n_vars), 4, 4)
    genes, p53 = list(fitted.var_names), load_study("p53")
    return {
        "fit_z": partial(brd.fit_z, z),
        "fit_effects": partial(brd.fit_effects, z * se, se, 20),
        "Fit.to_anndata": brd.fit_effects(z * se, se, 20, inference="map").to_anndata,
        "enrich": partial(brd.enrich, genes[::20], gene_sets, background=genes, max_size=None),
        **{
            f"paper.{f.__name__}": partial(f, groups, **SHORT_CHAIN)
            for f in (paper.gibbs, paper.bdp, paper.bodp)
        },
        **{
            f"paper.simulation_{index}": partial(getattr(paper, f"simulation_{index}"), *[p53] * (index > 2))
            for index in range(1, 7)
        },
        "r_bridge.fdrtool": partial(r_bridge.fdrtool, z),
    }


def make_r_workloads(fitted: ad.AnnData, directory: Path) -> dict[str, Workload]:
    return {
        "r_bridge.to_sce": partial(r_bridge.to_sce, fitted),
        "r_bridge.to_eset": partial(r_bridge.to_eset, fitted[: fitted.n_obs // 100].copy()),
        "r_bridge.from_r": partial(r_bridge.from_r, r_bridge.to_sce(fitted)),
        "r_bridge.write_rds": partial(r_bridge.write_rds, fitted, directory / "copy.rds"),
        "r_bridge.read_rds": partial(r_bridge.read_rds, directory / "atlas.rds"),
        "r_bridge.go_sets": r_bridge.go_sets,
        "r_bridge.map_ids": partial(
            r_bridge.map_ids, list(fitted.var_names), source="SYMBOL", target="ENTREZID"
        ),
        "r_bridge.gene_list": partial(r_bridge.gene_list, fitted, "0"),
        "r_bridge.goana": partial(r_bridge.goana, fitted, "0"),
    }


def make_commands(directory: Path) -> dict[str, Command]:
    package = Path(r_bridge.__file__).with_name("brd")
    subprocess.run(["R", "CMD", "INSTALL", "-l", directory, package], check=True, capture_output=True)
    (directory / "rank.R").write_text(R_PROGRAM)
    rank = [BRD_COMMAND, "rank", directory / "atlas.h5ad", "--groupby", "group"]
    return {
        "brd rank": rank,
        "brd rank --out": [*rank, "--out", directory / "output", "--overwrite"],
        "brd enrich": [
            BRD_COMMAND,
            "enrich",
            directory / "result.h5ad",
            "--gene-sets",
            directory / "sets.gmt",
            "--max-size=0",
        ],
        "R: brd_rank, brd_table, brd_genes": [
            "Rscript",
            directory / "rank.R",
            directory,
            BRD_COMMAND,
            directory / "atlas.rds",
        ],
    }

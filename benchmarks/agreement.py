"""On real contrasts: the largest difference of a gene's v from that of a long chain with another seed."""

import anndata as ad
import pandas as pd
import scanpy as sc

import brd_anndata as brd

from .data import load_study
from .markdown import print_header, print_row

LONG_DRAW_COUNT = 20_000
DESIGNS = [
    ("leukemia", {"groupby": "label"}),
    ("p53", {"groupby": "label"}),
    ("golden_spike", {"groupby": "group"}),
    ("ups1_ratio2", {"groupby": "group"}),
    ("tcga_kirp_paired", {"groupby": "tissue"}),
    ("airway", {"groupby": "dex", "covariates": "cell"}),
    ("yeast_snf2", {"groupby": "genotype"}),
    ("tb_india", {"groupby": "group"}),
    ("lcl_pickrell", {"groupby": "sex"}),
    ("fission", {"groupby": "strain", "within": "minute"}),
    ("pbmc68k", {"groupby": "bulk_labels"}),
    ("pbmc_facs", {"groupby": "celltype"}),
    ("pancreas_endocrinogenesis", {"groupby": "subtype"}),
    ("li_cell_lines", {"groupby": "cell_type"}),
    ("kang_8donors", {"groupby": "cell_type"}),
    ("kang_8donors", {"groupby": "donor"}),
    ("kang_8donors", {"groupby": "condition", "within": "cell_type", "sample_key": "donor"}),
    ("kang_muscat", {"groupby": "group_id", "within": "cluster_id"}),
]


def compute_v(adata: ad.AnnData, **options: object) -> pd.Series:
    brd.tl.rank(adata, **options)
    return brd.get.df(adata).set_index(["group", "names"])["v"].sort_index()


def compare_inferences(adata: ad.AnnData, design: dict[str, str]) -> pd.DataFrame:
    """For each contrast, the errors of "map" and "auto", and whether "auto" sampled it."""
    expected = compute_v(adata, n_draws=LONG_DRAW_COUNT, rng=1, **design)
    errors = {
        inference: (compute_v(adata, inference=inference, **design) - expected).abs().groupby("group").max()
        for inference in ("map", "auto")
    }
    return pd.DataFrame(errors).assign(is_sampled=brd.get.diagnostics(adata)["n_draws"] > 0)


def print_errors(name: str, table: pd.DataFrame) -> None:
    errors = table["auto"][~table["is_sampled"]], table["auto"][table["is_sampled"]], table["map"]
    maxima = (f"{values.max():.3f}" if len(values) else "" for values in errors)
    print_row(name, len(table), table["is_sampled"].sum(), *maxima)


def main() -> None:
    print_header("study", "contrasts", "sampled", "error if not sampled", "if sampled", 'under `"map"`')
    tables = []
    for name, design in DESIGNS:
        adata = sc.datasets.pbmc68k_reduced() if name == "pbmc68k" else load_study(name)
        tables.append(compare_inferences(adata, design))
        print_errors(f"{name}, `{design['groupby']}`", tables[-1])
    print_errors("all", pd.concat(tables, ignore_index=True))


if __name__ == "__main__":
    main()

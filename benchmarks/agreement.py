"""On real studies: convergence, and how much the result depends on the seed and on `inference`."""

import anndata as ad
import pandas as pd
import scanpy as sc

import brd_anndata as brd

from .data import load_study
from .markdown import print_header, print_row


def compute_table(adata: ad.AnnData, **options: object) -> pd.DataFrame:
    brd.tl.rank(adata, **options)
    return brd.get.df(adata).set_index(["group", "names"]).sort_index()


def main() -> None:
    studies = {
        "leukemia": (load_study("leukemia"), {"groupby": "label"}),
        "p53": (load_study("p53"), {"groupby": "label"}),
        "pbmc68k, 10 groups": (sc.datasets.pbmc68k_reduced(), {"groupby": "bulk_labels"}),
        "pbmc_facs, 10 groups": (load_study("pbmc_facs"), {"groupby": "celltype"}),
        "glioblastoma, pseudobulk": (
            load_study("glioblastoma"),
            {"groupby": "condition", "sample_key": "patient_id"},
        ),
    }
    print_header(
        "study",
        "`pval_adj` ≤ 0.05",
        "`relevant`",
        "short list",
        "R-hat",
        "ESS",
        "v between two seeds",
        'same rank by `"map"`',
    )
    for name, (adata, design) in studies.items():
        map_table, reseeded_table = (
            compute_table(adata, inference="map", **design),
            compute_table(adata, rng=1, **design),
        )
        table, diagnostics = compute_table(adata, **design), brd.get.diagnostics(adata)
        is_above_rank_1 = (table["rank_mode"] > 1) | (map_table["rank_mode"] > 1)
        is_same = (table["rank_mode"] == map_table["rank_mode"])[is_above_rank_1]
        fields = [
            f"{(table['pval_adj'] <= 0.05).sum():,}",
            f"{table['relevant'].sum():,}",
            f"{sum(len(brd.get.genes(adata, group)) for group in diagnostics.index):,}",
            f"{diagnostics['rhat'].max():.3f}",
            f"{diagnostics['ess'].min():.0f}",
            f"{(table['v'] - reseeded_table['v']).abs().max():.3f}",
            f"{is_same.sum():,} of {len(is_same):,}",
        ]
        print_row(name, *fields)


if __name__ == "__main__":
    main()

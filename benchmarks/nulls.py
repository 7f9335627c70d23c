"""Random splits of libraries of one condition, and how many of them have a gene with `pval_adj` ≤ 0.05."""

import numpy as np

from .data import load_study
from .markdown import print_header, print_row
from .methods import TwoGroupData, run_method

SPLIT_COUNT, GROUP_SIZES = 10, (2, 3, 8)
CONDITIONS = [
    ("yeast_snf2", "~bad and genotype == 'WT'"),
    ("yeast_snf2", "~bad and genotype == 'Snf2'"),
    ("tb_india", "group == 'TB'"),
    ("tb_dendritic_paired", "treatment == 'noninf'"),
    ("lcl_pickrell", "sex == sex.mode()[0]"),
]


def main() -> None:
    """A contrast has a relevant gene if it has a significant one. voom gets the genes of `filterByExpr`."""
    print_header(f"splits with a call, of {SPLIT_COUNT * len(CONDITIONS)}", "voom", "BRD")
    for size in GROUP_SIZES:
        rng, is_case, call_counts = np.random.default_rng(size), np.arange(2 * size) >= size, np.zeros(2, int)
        for name, condition in CONDITIONS:
            adata = load_study(name)
            counts = adata[adata.obs.eval(condition)].to_df().to_numpy()
            splits = [rng.choice(counts, 2 * size, replace=False) for _ in range(SPLIT_COUNT)]
            data_sets = [TwoGroupData(values, is_case, values) for values in splits]
            call_counts += (
                sum(
                    ranking.score.max() >= 0.95 for ranking in run_method("voom-filtered", data_sets, "auto")
                ),
                sum(ranking.is_called.any() for ranking in run_method("BRD", data_sets, "auto")),
            )
        print_row(f"{size} libraries a group", *map(str, call_counts))

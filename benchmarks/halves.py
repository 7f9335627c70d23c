"""Fit disjoint halves of real studies, and compare the two halves' lists.

unstable is the fraction of the pairs of halves whose lists differ over twofold in length;
confirmed is the fraction of a list that has a t above 2, with the same sign, in the other half;
Jaccard is the two lists' intersection over their union. An empty list has no `confirmed`, and two no Jaccard.
"""

import warnings
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import typer

import brd_anndata as brd

from .data import load_study
from .markdown import print_header, print_row

LISTS = {
    "pval_adj <= 0.05": "pval_adj <= 0.05",
    "and abs(log2 fold change) > 1": "pval_adj <= 0.05 and abs(estimate) > 1",
    "relevant": "relevant",
    "short list": "listed",
}


class Study(NamedTuple):
    dataset: str
    groupby: str
    query: str = ""  # selects the observations
    donor: str | None = None  # each donor has both groups, and is in one half
    options: dict[str, Any] = {}  # noqa: RUF012


def make_paired_study(dataset: str, groupby: str, donor: str, query: str = "", **options: str) -> Study:
    return Study(dataset, groupby, query, donor, options or {"covariates": donor})


MONOCYTES, T_CELLS = "cell_type == 'CD14+ Monocytes'", "cell_type == 'CD4 T cells'"
STUDIES = {
    "leukemia": Study("leukemia", "label"),
    "yeast": Study("yeast_snf2", "genotype", "not bad"),
    "tuberculosis": Study("tb_india", "group"),
    "sex": Study("lcl_pickrell", "sex"),
    "fission": Study("fission", "minute", "minute in (0, 30)"),
    "airway": make_paired_study("airway", "dex", "cell"),
    "macrophages": make_paired_study("macrophage", "ifng", "donor", "salmonella == 'no'"),
    "dendritic cells": make_paired_study("tb_dendritic_paired", "treatment", "donor"),
    "kidney tumours": make_paired_study("tcga_kirp_paired", "tissue", "patient"),
    "cells: B, NK": Study("pbmc_facs", "subpop", "subpop in ('B cell', 'NK cell')"),
    "cells: alpha, beta": Study("pancreas_endocrinogenesis", "subtype", "subtype in ('Alpha', 'Beta')"),
    "cells: A549, K562": Study("li_cell_lines", "cell_type", "cell_type in ('A549', 'K562')"),
    "cells: monocytes": Study("kang_8donors", "condition", MONOCYTES, "donor"),
    "pseudobulk: monocytes": make_paired_study(
        "kang_8donors", "condition", "donor", MONOCYTES, sample_key="donor"
    ),
    "pseudobulk: T cells": make_paired_study(
        "kang_8donors", "condition", "donor", T_CELLS, sample_key="donor"
    ),
}


def split_observations(obs: pd.DataFrame, study: Study, rng: np.random.Generator) -> np.ndarray:
    """A mask of half of the donors, or else of half of each group."""
    if study.donor:
        return obs[study.donor].isin(rng.permutation(obs[study.donor].unique().tolist())[::2]).to_numpy()
    shuffled = obs.sample(frac=1, random_state=rng)
    return (shuffled.groupby(study.groupby).cumcount() % 2 == 0)[obs.index].to_numpy()


def fit_halves(study: Study, split_count: int) -> Iterator[list[pd.DataFrame]]:
    adata = load_study(study.dataset)
    adata = adata[adata.obs.eval(study.query)].copy() if study.query else adata
    for rng in np.random.default_rng(0).spawn(split_count):
        is_first = split_observations(adata.obs, study, rng)
        halves = [adata[mask].copy() for mask in (is_first, ~is_first)]
        for half in halves:
            brd.tl.rank(half, study.groupby, inference="map", n_jobs=1, **study.options)
        yield [brd.get.df(half).set_index("names") for half in halves]


def compare_lists(tables: list[pd.DataFrame], query: str) -> dict[str, float]:
    first, second = lists = [table.query(query) for table in tables]
    confirmed = [
        (np.sign(genes["estimate"]) * other.eval("estimate / se")[genes.index] > 2).mean()
        for genes, other in zip(lists, tables[::-1], strict=True)
    ]
    shortest, longest = sorted(map(len, lists))
    union_size = len(first.index.union(second.index))
    return {
        "length": (shortest + longest) / 2,
        "longest": longest,
        "unstable": longest > 2 * shortest,
        "confirmed": pd.Series(confirmed).mean(),
        "jaccard": len(first.index.intersection(second.index)) / union_size if union_size else np.nan,
    }


def print_summary(label: str, pairs: pd.DataFrame) -> None:
    means = pairs[["unstable", "confirmed", "jaccard"]].mean()
    print_row(
        label, f"{pairs['length'].median():,.0f}; {pairs['longest'].max():,}", *map("{:.3f}".format, means)
    )


def main(split_count: Annotated[int, typer.Option("--splits", help="For each study.")] = 6) -> None:
    warnings.simplefilter("ignore", UserWarning)
    metric_names = "median; longest", "unstable", "confirmed", "Jaccard"
    print_header("relevant genes", *metric_names)
    tables = []
    for name, study in STUDIES.items():
        rows = [
            {"list": label, **compare_lists(halves, query)}
            for halves in fit_halves(study, split_count)
            for label, query in LISTS.items()
        ]
        tables.append(pd.DataFrame(rows).set_index("list"))
        print_summary(name, tables[-1].loc[["relevant"]])
    print_header(f"{len(STUDIES) * split_count} pairs of halves", *metric_names)
    for label in LISTS:
        print_summary(label, pd.concat(tables).loc[label])


if __name__ == "__main__":
    typer.run(main)

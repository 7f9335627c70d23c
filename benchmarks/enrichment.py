"""The chart over all GO terms beside gseapy and decoupler, and term clustering. GO comes from R."""

from functools import partial

import decoupler
import gseapy
import numpy as np
import pandas as pd

import r_bridge
from brd_anndata import enrich

from .timing import compare_timings


def simulate_gene_list(sets: dict[str, list[str]], background: list[str], size: int) -> list[str]:
    """Draw half of a list from a few terms and half at random, so that some terms are enriched."""
    rng = np.random.default_rng(size)
    candidate_terms = [genes for genes in sets.values() if size // 4 <= len(genes) <= size]
    term_genes = sorted({gene for i in rng.choice(len(candidate_terms), 5) for gene in candidate_terms[i]})
    genes = [*rng.choice(term_genes, size // 2, replace=False), *rng.permutation(background)]
    return list(dict.fromkeys(map(str, genes)))[:size]


def main() -> None:
    go = r_bridge.go_sets()
    sets = {term: list(genes) for term, genes in go.groupby("term", observed=True)["gene"]}
    net = pd.DataFrame({"source": go["term"].astype(str), "target": go["gene"].astype(str)})
    background = list(go["gene"].cat.categories)
    for size in (30, 1000):
        genes = simulate_gene_list(sets, background, size)
        scores = pd.DataFrame([np.isin(background, genes).astype(float)], columns=background)
        compare_timings(
            f"Chart, {size:,} genes x {len(sets):,} GO terms",
            partial(enrich, genes, sets, background=background, max_size=None),
            {
                "gseapy.enrich": partial(gseapy.enrich, genes, sets, background=background, no_plot=True),
                "decoupler ORA": partial(decoupler.mt.ora, scores, net, tmin=1, n_up=size, empty=False),
            },
            repeats=3,
        )

    for size in (100, 1000, 3000):
        genes = simulate_gene_list(sets, background, size)
        chart = enrich(genes, sets, background=background, min_count=3, max_ease=1, max_size=None)
        for terms in (chart["Term"][:2000], chart["Term"]) if len(chart) > 2000 else (chart["Term"],):
            selected_sets = {term: sets[term] for term in terms}
            compare_timings(
                f"Chart and clustering, {size:,} genes x {len(selected_sets):,} terms",
                partial(enrich, genes, selected_sets, background=background, clusters=True, max_size=None),
                repeats=3,
            )

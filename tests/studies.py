"""One simulated experiment, for each kind of data and each kind of contrast."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from simulated import get_gene_table, make_adata

import brd_anndata as brd

KINDS = ("libraries", "pseudobulk", "umi cells", "read cells", "panel", "logs")
_PAIR = {"groupby": "group", "groups": "b", "reference": "a"}
# The options of each contrast, and the rows' multiple of a planted effect.
CONTRASTS = {
    "groups": (_PAIR, "group == 'b'"),
    "rest": ({"groupby": "group", "groups": "b"}, "group == 'b'"),
    "covariates": (_PAIR | {"covariates": ["batch", "score"]}, "group == 'b'"),
    "pairs": (_PAIR | {"covariates": "donor"}, "group == 'b'"),
    "slope": ({"groupby": "dose", "continuous": True}, "dose"),
    "expression": ({"design": "~ 0 + group", "contrasts": "b - (a + c)/2"}, "group == 'b'"),
    "interaction": (
        {"design": "~ group * drug", "contrasts": "group[T.b]:drug[T.y]"},
        "(group == 'b') & (drug == 'y')",
    ),
    "joint": ({"design": "~ drug + group"}, "group == 'b'"),
}
OBVIOUS_GENE = "g0"
CHANGED_GENES = [f"g{index}" for index in range(1, 5)]
CHANGE = 2.0  # log2, in CHANGED_GENES


def simulate_obs(kind, rng, size):
    """Each donor has each group and drug. Among cells, c is rare and the donors' numbers differ."""
    donor_count = 6 * size if kind in ("libraries", "logs") else 12
    obs = pd.MultiIndex.from_product(
        [[f"d{index}" for index in range(donor_count)], list("abc"), list("xy")],
        names=["donor", "group", "drug"],
    ).to_frame(index=False)
    obs = obs.assign(
        dose=rng.permutation(np.arange(len(obs)) % 3 / 2),
        batch=rng.choice(["p", "q"], len(obs)),
        score=rng.normal(size=len(obs)),
    )
    if kind in ("libraries", "logs"):
        return obs
    counts = np.where(obs["group"] == "c", 2, 10) * size * rng.lognormal(0, 0.5, len(obs))
    return obs.loc[obs.index.repeat(1 + rng.poisson(counts))]


@cache
def simulate_study(kind, contrast=None, seed=0, size=1):
    """Without `contrast`, no gene differs. Copy the result before you modify it."""
    rng, gene_count = np.random.default_rng(seed), 30 if kind == "panel" else 400
    obs = simulate_obs(kind, rng, size)
    level = {"libraries": 80, "logs": 500, "panel": 20}.get(kind, 0.6)
    means = level * np.random.default_rng(0).lognormal(0, 1.2, gene_count)
    means[1:5] = 3 * level
    means = np.tile(means, (len(obs), 1))
    if kind == "pseudobulk":  # donors differ, and so do their samples
        means *= rng.lognormal(0, 0.3, (12, gene_count))[pd.factorize(obs["donor"])[0]]
        means *= rng.lognormal(0, 0.1, (obs.index.max() + 1, gene_count))[obs.index]
    if contrast:
        multiples = obs.eval(CONTRASTS[contrast][1]).to_numpy(float)
        means[:, 0] = level / 30 * 1000**multiples
        if contrast == "interaction":  # a fold change from no reads to no reads would be unknown
            means[obs["group"] != "b", 0] = level
        means[:, 1:5] *= 2 ** (CHANGE * np.outer(multiples, [1, 1, -1, -1]))
    shapes = (25 if kind in ("libraries", "logs") else 4) / rng.lognormal(0, 0.5, gene_count)
    means *= rng.gamma(shapes, 1 / shapes, means.shape)
    if kind == "logs":
        return make_adata(np.log2(means), **obs.to_dict("list"))
    counts = rng.poisson(means * rng.lognormal(0, 0.5, (len(obs), 1)))
    if kind != "libraries":  # outlying cells
        counts[rng.choice(len(obs), 3), rng.integers(10, gene_count, 3)] += 500
    if kind == "read cells":
        counts = rng.poisson(rng.gamma(counts + 1e-12, 60))
    return make_adata(counts, **obs.to_dict("list"))


def fit_study(adata, kind, options):
    """The table of the one contrast, in the order of the genes, with each gene's `position`."""
    adata = adata.copy()
    kind_options = {
        "libraries": {"transform": "bulk"},
        "logs": {"transform": "none"},
        "pseudobulk": {"transform": "cells", "sample_key": "donor"},
    }.get(kind, {"transform": "cells"})
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        brd.tl.rank(adata, inference="map", **kind_options | options)
    positions = pd.Series(np.arange(adata.n_vars), brd.get.df(adata)["names"])
    return get_gene_table(adata).assign(position=positions, t=lambda table: table["estimate"] / table["se"])

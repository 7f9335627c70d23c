"""Small studies with known answers."""

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc

import brd_anndata as brd

SPIKED_COUNT = 10
SPIKED_GENES = [f"g{i}" for i in range(SPIKED_COUNT)]


def make_adata(values, **obs):
    n_obs, n_genes = values.shape
    return ad.AnnData(
        values,
        obs=pd.DataFrame(obs, index=[f"s{i}" for i in range(n_obs)]),
        var=pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]),
    )


def simulate_microarray(sizes=(10, 10), n_genes=400, seed=0):
    """Log intensities in groups a, b, ... The first SPIKED_COUNT genes are higher by 4 in b."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(list("abcdefgh"[: len(sizes)]), sizes)
    sds = rng.uniform(0.3, 0.8, n_genes)
    values = rng.uniform(5, 10, n_genes) + sds * rng.normal(size=(len(labels), n_genes))
    values[labels == "b", :SPIKED_COUNT] += 4
    return make_adata(values, label=labels)


def simulate_counts(sizes=(60, 50, 40), n_genes=300, seed=0):
    """Shallow counts of uneven depth, from four donors. The first SPIKED_COUNT genes are markers of b."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(list("abcdefgh"[: len(sizes)]), sizes)
    rates = rng.gamma(1, 0.5, n_genes) * rng.uniform(0.5, 2, (len(labels), 1))
    rates[labels == "b", :SPIKED_COUNT] += 6
    donors = [f"d{i % 4}" for i in range(len(labels))]
    return make_adata(rng.poisson(rates), label=labels, donor=donors, age=rng.normal(50, 10, len(labels)))


def get_gene_table(adata, group=None, key="brd"):
    """One contrast's table, in the order of the genes."""
    names = adata.uns[key]["genes"]
    return brd.get.df(adata, group, key=key).set_index("names").loc[names]


def run_rank(adata, groupby="label", group=None, **options):
    brd.tl.rank(adata, groupby, **options)
    return get_gene_table(adata, group)


def assert_tables_close(first, second, atol=1e-6):
    pd.testing.assert_frame_equal(first, second, check_exact=False, rtol=1e-6, atol=atol)


def assert_top_genes(genes, spiked_genes):
    """All spiked-in genes come first. An s-value of 0.05 allows one more."""
    assert set(genes[: len(spiked_genes)]) == set(spiked_genes)
    assert len(genes) <= len(spiked_genes) + 1


def simulate_bulk(size=6, n_genes=2000, seed=0):
    """Deep libraries of uneven size. In b, the spiked-in genes are eight times higher and take most reads."""
    rng = np.random.default_rng(seed)
    means = np.tile(np.exp(rng.normal(3, 2.5, n_genes)), (2 * size, 1))
    means[:, :SPIKED_COUNT] = 20_000
    means[size:, :SPIKED_COUNT] *= 8
    shapes = 50 / rng.lognormal(0, 0.7, n_genes)
    means *= rng.uniform(0.3, 3, (2 * size, 1)) * rng.gamma(shapes, 1 / shapes, means.shape)
    return make_adata(rng.poisson(means), label=np.repeat(["a", "b"], size))


def simulate_umi_counts(rates, seed=0):
    """Overdispersed counts around cells x genes `rates`, with a random depth for each cell."""
    rng = np.random.default_rng(seed)
    return rng.poisson(rates * rng.lognormal(0, 0.3, (len(rates), 1)) * rng.gamma(4, 1 / 4, rates.shape))


def log_normalize(counts, target_sum=1e4, base=np.e):
    totals = counts.sum(axis=1, keepdims=True)
    return np.log1p(counts / np.maximum(totals, 1e-9) * (target_sum or np.median(totals))) / np.log(base)


def get_params(adata):
    return adata.uns["brd"]["params"]


def get_fold_changes(adata, group="b"):
    table = sc.get.rank_genes_groups_df(adata, group, key="brd")
    return table.set_index("names")["logfoldchanges"][adata.var_names]

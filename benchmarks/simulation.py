"""Simulated UMI counts: skewed gene abundances, log-normal depths, overdispersion and marker genes."""

import anndata as ad
import numba
import numpy as np
import pandas as pd
from scipy import sparse

from .cache import cache_on_disk
from .data import log_normalize

DISPERSION = 0.2
MIN_DISPERSED_RATE = 0.5  # below it, the negative binomial is close to the Poisson
LOOKUP_SIZE = 2**18
# The mean and sd of the genes' log rates. Both make about 5% of the values non-zero. Even rates put more
# genes near the limit of detection, which leaves the number of clusters less certain.
SKEWED_LOG_RATES, EVEN_LOG_RATES = (-4.5, 1.9), (-3.3, 0.8)


def simulate_atlas(
    cell_count: int,
    gene_count: int,
    group_count: int,
    *,
    log: bool = True,
    log_rates: tuple[float, float] = SKEWED_LOG_RATES,
) -> ad.AnnData:
    """A group has 1% of the genes as markers, raised 2 to 32 times, and all other genes vary by 10%."""
    group_sizes = np.bincount(np.arange(cell_count) % group_count)
    return _simulate_cells(
        group_sizes, gene_count, log_rates, marker_fraction=0.01, background_sd=0.1, log=log
    )


def simulate_screen(perturbation_count: int, gene_count: int) -> ad.AnnData:
    """50 cells a perturbation, which changes 0.2% of the genes. Group "0" is a control of 5% of the cells."""
    group_sizes = np.array([perturbation_count * 50 // 19, *[50] * perturbation_count])
    return _simulate_cells(
        group_sizes, gene_count, SKEWED_LOG_RATES, marker_fraction=0.002, background_sd=0, log=True
    )


@cache_on_disk
def _simulate_cells(
    group_sizes: np.ndarray,
    gene_count: int,
    log_rates: tuple[float, float],
    marker_fraction: float,
    background_sd: float,
    log: bool,
) -> ad.AnnData:
    rng = np.random.default_rng(0)
    base_rates = rng.lognormal(*log_rates, gene_count)
    blocks = []
    for group_size in group_sizes:
        is_marker = rng.random(gene_count) < marker_fraction
        fold_changes = np.exp2(is_marker * rng.uniform(1, 5, gene_count))
        rates = base_rates * fold_changes * rng.lognormal(0, background_sd, gene_count)
        blocks.append(_sample_counts(rates, rng.lognormal(-0.1, 0.45, group_size), rng))
    order = rng.permutation(cell_count := group_sizes.sum())
    counts = sparse.vstack(blocks, "csr")[order]
    adata = log_normalize(counts) if log else ad.AnnData(counts)
    groups = np.repeat(np.arange(len(group_sizes)), group_sizes)[order]
    columns = {
        "group": groups,
        "condition": groups % 2,
        "donor": rng.integers(10, size=cell_count),
        "batch": rng.integers(4, size=cell_count),
    }
    for name, codes in columns.items():
        adata.obs[name] = pd.Categorical(codes).rename_categories(str)
    adata.obs["age"] = rng.normal(50, 10, cell_count)
    adata.var_names = [f"g{index}" for index in range(gene_count)]
    return adata


def _sample_counts(rates: np.ndarray, depths: np.ndarray, rng: np.random.Generator) -> sparse.csr_matrix:
    """The many rare genes are sampled molecule by molecule, from a lookup table of their quantiles."""
    is_abundant = rates >= MIN_DISPERSED_RATE
    cumulative_rates = np.cumsum(rates * ~is_abundant)
    boundaries = np.round(cumulative_rates * LOOKUP_SIZE / cumulative_rates[-1]).astype(int)
    lookup = np.repeat(np.arange(len(rates), dtype=np.int32), np.diff(boundaries, prepend=0))
    molecule_counts = rng.poisson(depths * cumulative_rates[-1])
    arrays = _sample_rows(rates, np.flatnonzero(is_abundant), lookup, depths, molecule_counts, rng)
    return sparse.csr_matrix(arrays, (len(depths), len(rates)))


@numba.njit(cache=True)
def _sample_rows(rates, abundant_genes, lookup, depths, molecule_counts, rng):
    capacity = molecule_counts.sum() + len(depths) * len(abundant_genes) + 1
    data, indices = np.empty(capacity, np.float32), np.empty(capacity, np.int32)
    indptr, row, end = np.zeros(len(depths) + 1, np.int32), np.zeros(len(rates), np.float32), 0
    for cell, depth in enumerate(depths):
        for gene in abundant_genes:
            row[gene] = rng.poisson(depth * rates[gene] * rng.gamma(1 / DISPERSION, DISPERSION))
        for _ in range(molecule_counts[cell]):
            row[lookup[int(rng.random() * len(lookup))]] += 1
        for gene in range(len(rates)):
            data[end], indices[end] = row[gene], gene
            end += row[gene] > 0
        row[:] = 0
        indptr[cell + 1] = end
    return data[:end].copy(), indices[:end].copy(), indptr

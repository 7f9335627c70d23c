import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import brd_anndata  # noqa: F401


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def make_study():
    """Group b is higher in g0 to g9, and lower in g10 to g19."""

    def make(n_samples=24, n_genes=400, shift=3.0):
        rng = np.random.default_rng(0)
        x = rng.normal(size=(n_samples, n_genes)) * rng.uniform(0.3, 1, n_genes)
        indices = np.arange(n_samples)
        x[:, :20] += np.outer(indices % 2, np.repeat([shift, -shift], 10) * rng.uniform(0.8, 1.5, 20))
        obs = {"group": np.array(["a", "b"])[indices % 2], "three": np.array(["x", "y", "z"])[indices % 3]}
        obs["dose"] = indices % 2 + rng.normal(0, 0.1, n_samples)
        var = pd.DataFrame(index=[f"g{i}" for i in range(n_genes)])
        return ad.AnnData(x, obs=pd.DataFrame(obs).rename(index=str), var=var)

    return make


@pytest.fixture(scope="session")
def gene_sets():
    return {f"set{i}": [f"g{j}" for j in range(20 * i, 20 * i + 20)] for i in range(20)}


@pytest.fixture
def fitted(make_study, gene_sets):
    adata = make_study()
    sc.tl.brd_rank(adata, "group")
    sc.tl.brd_enrich(adata, gene_sets)
    return adata

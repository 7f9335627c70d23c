"""AnnData to a SingleCellExperiment and back, compared with anndata2ri."""

from functools import partial

import anndata2ri
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import r_bridge

from .timing import compare_timings

CELL_COUNT, GENE_COUNT = 20_000, 10_000


def simulate_cells() -> AnnData:
    rng = np.random.default_rng(0)
    matrix = sparse.random(CELL_COUNT, GENE_COUNT, density=0.05, format="csr", dtype=np.float32, rng=rng)
    obs = pd.DataFrame(
        {
            "cell_type": pd.Categorical(rng.choice(list("ABCDEFGH"), CELL_COUNT)),
            "depth": rng.random(CELL_COUNT),
        },
        index=[f"cell{i}" for i in range(CELL_COUNT)],
    )
    var = pd.DataFrame(index=[f"gene{i}" for i in range(GENE_COUNT)])
    return AnnData(matrix, obs=obs, var=var, obsm={"X_pca": rng.random((CELL_COUNT, 50))})


def main() -> None:
    adata = simulate_cells()
    sce = r_bridge.to_sce(adata)
    size = f"{CELL_COUNT:,} cells, {adata.X.nnz:,} non-zeros"
    with anndata2ri.converter.context() as baseline:
        compare_timings(
            f"to_sce, {size}",
            partial(r_bridge.to_sce, adata),
            {"anndata2ri": partial(baseline.py2rpy, adata)},
        )
        compare_timings(
            f"from_r, {size}", partial(r_bridge.from_r, sce), {"anndata2ri": partial(baseline.rpy2py, sce)}
        )

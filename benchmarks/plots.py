"""Draw each plot at 60,000 genes and at a million cells, and save it as a PNG."""

from collections.abc import Callable
from functools import partial
from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import brd_anndata as brd

from .timing import compare_timings

N_GENES, N_SAMPLES = 60_000, 100
N_CELLS, N_CELL_GENES, NONZEROS_PER_CELL = 1_000_000, 2000, 100


def simulate_result(n_groups: int) -> AnnData:
    rng = np.random.default_rng(0)
    groups = np.arange(N_SAMPLES) % n_groups
    effects = rng.normal(size=(n_groups, N_GENES)) * rng.choice([0, 0.5, 3], N_GENES, p=[0.8, 0.19, 0.01])
    adata = AnnData(
        rng.normal(size=(N_SAMPLES, N_GENES)) + effects[groups],
        obs=pd.DataFrame({"group": pd.Categorical(groups)}).rename(index=str),
    )
    brd.tl.rank(adata, "group")
    sets = {f"set {i}": list(rng.choice(N_GENES, 300).astype(str)) for i in range(1000)}
    brd.tl.enrich(adata, sets, clusters=False)
    return adata


def simulate_cells() -> AnnData:
    """Ten cell types in eight samples. Each cell expresses one of every 20 consecutive genes."""
    rng, stride = np.random.default_rng(0), N_CELL_GENES // NONZEROS_PER_CELL
    shape = N_CELLS, NONZEROS_PER_CELL
    indices = rng.integers(stride, size=shape, dtype=np.int32) + np.arange(0, N_CELL_GENES, stride, np.int32)
    counts, cell_types = rng.integers(1, 4, shape, np.int8).astype(np.float32), rng.integers(10, size=N_CELLS)
    counts[np.arange(N_CELLS), cell_types] *= 10
    row_starts = np.arange(0, counts.size + 1, NONZEROS_PER_CELL, np.int32)
    obs = pd.DataFrame({"type": cell_types, "sample": rng.integers(8, size=N_CELLS)}, dtype="category")
    return AnnData(sparse.csr_array((counts.ravel(), indices.ravel(), row_starts)), obs=obs.rename(index=str))


def save_png(plot: Callable[..., object], adata: AnnData) -> None:
    plot(adata, show=False)
    plt.gcf().savefig(BytesIO(), format="png", dpi=100)
    plt.close()


def main() -> None:
    plt.switch_backend("Agg")
    for n_groups, description in ((2, "1 contrast"), (10, "10 contrasts")):
        adata = simulate_result(n_groups)
        for name in brd.pl.__all__:
            function = partial(save_png, getattr(brd.pl, name), adata)
            compare_timings(f"`brd_{name}` to PNG, {N_GENES:,} genes, {description}", function, repeats=3)
    adata = simulate_cells()
    brd.tl.rank(adata, "type")
    brd.tl.rank(adata, "type", sample_key="sample", key_added="pseudobulk")
    plots = {
        "`brd_heatmap`": brd.pl.heatmap,
        "`brd_expression`": partial(brd.pl.expression, group="0"),
        "`brd_expression` of pseudobulk": partial(brd.pl.expression, group="0", key="pseudobulk"),
        "`brd_samples` of pseudobulk": partial(brd.pl.samples, key="pseudobulk"),
    }
    for name, plot in plots.items():
        compare_timings(f"{name} to PNG, {N_CELLS:,} cells", partial(save_png, plot, adata), repeats=3)


if __name__ == "__main__":
    main()

"""The cost of reading the matrix: a million cells in a backed file, and the passes for hidden factors."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import anndata as ad
import dask.array
import h5py
import numpy as np
import pandas as pd
import typer
from scipy import sparse

import brd_anndata as brd

from .cache import CACHE_DIRECTORY
from .markdown import print_row
from .methods import select_names
from .simulation import simulate_atlas
from .timing import compare_timings, measure_process, print_timing, print_timing_header

COPY_COUNT = 10
READ_STATEMENTS = {
    "reading with anndata": "for row in range(0, adata.n_obs, 4000): adata.X[row : row + 4000]",
    "reading the bytes": "f, block = open(path, 'rb', 0), bytearray(2**24)\nwhile f.readinto(block): pass",
}


def write_atlas(cell_count: int, gene_count: int) -> Path:
    """The file repeats one simulated block, and stays in the cache directory."""
    path = CACHE_DIRECTORY.resolve() / f"atlas-{cell_count}x{gene_count}.h5ad"
    if not path.exists():
        block = simulate_atlas(cell_count // COPY_COUNT, gene_count, 20)
        block.X.indptr = block.X.indptr.astype(np.int64)
        block.write_h5ad(temporary_path := path.with_suffix(".partial.h5ad"))
        with h5py.File(temporary_path, "a") as file:
            for _ in range(COPY_COUNT - 1):
                ad.io.sparse_dataset(file["X"]).append(block.X)
            obs = pd.concat([block.obs[["group"]]] * COPY_COUNT, ignore_index=True)
            ad.io.write_elem(file, "obs", obs.rename(index=str))
        temporary_path.replace(path)
    return path


def evict_from_page_cache(path: Path) -> None:
    with path.open() as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_backed_fit(cell_count: int, gene_count: int, *, in_page_cache: bool) -> None:
    path = write_atlas(cell_count, gene_count)
    setup = f"import anndata, brd_anndata; path = {str(path)!r}; adata = anndata.read_h5ad(path, backed='r')"
    # Compile the kernels, and fill the page cache.
    warm_up = "sc.tl.brd_rank(adata[:2000].to_memory(), 'group')\n" + READ_STATEMENTS["reading the bytes"]
    measure_process(setup, warm_up)

    def measure_statement(statement: str) -> tuple[float, float]:
        if not in_page_cache:
            evict_from_page_cache(path)
        return measure_process(setup, statement)

    baselines = {name: measure_statement(statement)[0] for name, statement in READ_STATEMENTS.items()}
    seconds, memory = measure_statement("sc.tl.brd_rank(adata, 'group')")
    location = "in the page cache" if in_page_cache else "on disk"
    print_timing(f"{cell_count:,} x {gene_count:,} {location}; peak {memory:.2f} GiB", seconds, baselines)


def count_passes(adata: ad.AnnData, **options: object) -> float:
    """Fit a dask view of the matrix that counts the rows that are read."""
    row_counts = []

    def read_block(block_info: dict) -> sparse.csr_matrix:
        start, stop = block_info[None]["array-location"][0]
        row_counts.append(stop - start)
        return adata.X[start:stop]

    chunks = dask.array.core.normalize_chunks((5000, -1), adata.shape)
    matrix = dask.array.map_blocks(read_block, chunks=chunks, dtype=adata.X.dtype, meta=adata.X[:0, :0])
    brd.tl.rank(ad.AnnData(matrix, obs=adata.obs, var=adata.var[[]]), "group", inference="map", **options)
    return sum(row_counts) / adata.n_obs


def time_factors(adata: ad.AnnData) -> None:
    fit = partial(brd.tl.rank, adata, "group")
    brd.tl.rank(adata[:2000].copy(), "group", n_factors=5)
    name = f"{adata.n_obs:,} x {adata.n_vars:,}, five hidden factors"
    compare_timings(name, partial(fit, n_factors=5), {"no factors": fit}, repeats=2, warm_up=False)
    for label, options in {
        "": {},
        ", `reference`": {"reference": "0"},
        ", `within`": {"within": "batch"},
    }.items():
        print_row(f"the same{label}", f"{count_passes(adata, n_factors=5, **options):.1f} passes", "", "")


def main(
    rows: Annotated[list[str] | None, typer.Argument(help="By default all but cold-disk.")] = None,
    shrink: Annotated[int, typer.Option(min=1, help="Divide the simulated sizes, for a smoke test.")] = 1,
) -> None:
    cell_count, gene_count = 100_000 // shrink, 20_000 // shrink
    benchmarks: dict[str, Callable[[], None]] = {
        "factors": lambda: time_factors(simulate_atlas(cell_count, gene_count, 20)),
        "disk": partial(time_backed_fit, 10 * cell_count, gene_count, in_page_cache=True),
        "cold-disk": partial(time_backed_fit, 10 * cell_count, gene_count, in_page_cache=False),
    }
    for name in select_names(rows or list(benchmarks)[:-1], list(benchmarks)):
        benchmarks[name]()


if __name__ == "__main__":
    print_timing_header()
    typer.run(main)

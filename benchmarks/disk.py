"""Timings that need a new process: a million cells in a backed file, and the first call."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import anndata as ad
import h5py
import numpy as np
import pandas as pd

from .cache import CACHE_DIRECTORY
from .simulation import simulate_atlas
from .timing import print_timing

CHECKOUT = Path(__file__).parents[1]
COPY_COUNT = 10
SCRIPT = """
import time
import scanpy as sc
{setup}
start = time.perf_counter()
{statement}
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
READ_STATEMENTS = {
    "reading with anndata": "for row in range(0, adata.n_obs, 4000): adata.X[row : row + 4000]",
    "reading the bytes": "f, block = open(path, 'rb', 0), bytearray(2**24)\nwhile f.readinto(block): pass",
}


def measure_process(
    setup: str, statement: str, checkout: Path = CHECKOUT, **environment: str
) -> tuple[float, float]:
    """Return the seconds of `statement`, and the peak memory of its process in GiB."""
    command = [sys.executable, "-c", SCRIPT.format(setup=setup, statement=statement)]
    seconds, kibibytes = subprocess.check_output(command, cwd=checkout, env=os.environ | environment).split()
    return float(seconds), int(kibibytes) / 2**20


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


def measure_first_calls(checkout: Path) -> tuple[float, float]:
    """Return the seconds of the import and first fit: with an empty numba cache, and in later processes."""
    setup = "adata = sc.datasets.pbmc68k_reduced()"
    statement = "import brd_anndata; sc.tl.brd_rank(adata, 'bulk_labels')"
    with TemporaryDirectory() as directory:
        first, *later = (
            measure_process(setup, statement, checkout, NUMBA_CACHE_DIR=directory)[0] for _ in range(4)
        )
    return first, median(later)


def time_first_calls(other_checkout: Path | None) -> None:
    baselines = [None, None]
    if other_checkout:
        baselines = [{other_checkout.name: seconds} for seconds in measure_first_calls(other_checkout)]
    names = "pbmc68k, first call after installing", "pbmc68k, first call of a later process"
    for row in zip(names, measure_first_calls(CHECKOUT), baselines, strict=True):
        print_timing(*row)

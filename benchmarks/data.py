"""The public studies, and their normalisation."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

import brd_anndata as brd

from .cache import cache_on_disk

DATA_DIRECTORY = Path(os.environ.get("BRD_DATA", Path(__file__).parents[2] / "shared" / "data"))


def load_study(name: str) -> ad.AnnData:
    """Load a study of `brd.datasets`, or else an h5ad file of the data directory."""
    if name in ("leukemia", "p53"):
        sc.settings.datasetdir = DATA_DIRECTORY
        return getattr(brd.datasets, name)()
    return ad.read_h5ad(DATA_DIRECTORY / f"{name}.h5ad")


@cache_on_disk
def load_all_arrays() -> tuple[np.ndarray, np.ndarray]:
    """Bioconductor's ALL data: log2 samples x probes, and labels such as "T", "B NEG" and "B BCR/ABL"."""
    with TemporaryDirectory() as directory:
        subprocess.run(["Rscript", Path(__file__).with_name("export_all.R"), directory], check=True)
        values = pd.read_csv(Path(directory, "values.csv"), index_col=0)
        samples = pd.read_csv(Path(directory, "samples.csv"), index_col=0)
    return values.to_numpy().T, np.where(samples["BT"].str[0] == "T", "T", "B " + samples["mol.biol"])


def log_normalize(counts: np.ndarray | sparse.csr_matrix, target_sum: float | None = None) -> ad.AnnData:
    """Preprocess cells as scanpy's tutorials do."""
    adata = ad.AnnData(counts.astype(np.float32))
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata)
    return adata

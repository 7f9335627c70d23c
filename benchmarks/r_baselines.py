"""Baselines in R. Set BRD_ASHR_RSCRIPT if ashr is installed in another R than the others."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

type RMethod = Literal["limma-trend", "limma-sva", "voom", "voom-filtered", "edgeR", "DESeq2", "ashr"]


class RResult(NamedTuple):
    """`seconds` has a value for each matrix; the others are matrices x genes."""

    seconds: np.ndarray
    effect: np.ndarray
    se: np.ndarray
    score: np.ndarray


def run_r_method(method: RMethod, matrices: ArrayLike, design: ArrayLike) -> RResult:
    """`matrices` is matrices x samples x genes. The last column of `design` is tested."""
    values = np.asarray(matrices, float)
    matrix_count, sample_count, gene_count = values.shape
    rscript = os.environ.get("BRD_ASHR_RSCRIPT", "Rscript") if method == "ashr" else "Rscript"
    with TemporaryDirectory() as directory:
        values.tofile(Path(directory, "values"))
        np.asarray(design, float).tofile(Path(directory, "design"))
        script = Path(__file__).with_suffix(".R")
        subprocess.run([rscript, script, method, directory, str(gene_count), str(sample_count)], check=True)
        output = np.fromfile(Path(directory, "output")).reshape(matrix_count, -1)
    return RResult(output[:, 0], *np.hsplit(output[:, 1:], 3))

"""R objects and RDS files as AnnData."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from .._r.convert import call_function, to_python
from .._r.session import start_r
from .._r.values import encode_value
from .r_parts import build_adata

# The R package must contain its own sources, so the code that both share is there.
_R_PACKAGE_SCRIPTS = Path(__file__).parents[2] / "r_bridge" / "brd" / "R"


def from_r(container: Any, *, assay: str | None = None, samples: Any = None) -> AnnData:
    """Convert an rpy2 object to an AnnData.

    Parameters
    ----------
    container
        An ExpressionSet, a SummarizedExperiment or a subclass (SingleCellExperiment, DESeqDataSet), a
        DGEList, an EList, a Seurat object, a matrix of genes x samples, or a list of a matrix and a data
        frame of samples.
    assay
        The assay that becomes `X`; by default `X`, `exprs`, `logcounts` or `counts`, or else the first. The
        other assays become layers, and sparse ones stay sparse. For a Seurat object, an assay or a layer;
        by default the active assay, or the uncorrected one after IntegrateData or SCTransform.
    samples
        An R data frame or a DataFrame, whose columns are added to `obs`.

    Returns
    -------
    An AnnData. `sc.tl.brd_rank` uses the object's size factors (`obs["sizeFactor"]`), offsets and design.

    Examples
    --------
    >>> from rpy2 import robjects
    >>> study = r_bridge.from_r(robjects.r("library(ALL); data(ALL); ALL"))
    """
    if not isinstance(container, start_r().Sexp):
        raise TypeError(
            f"container must be an R object, not {type(container).__name__}. For a file, use read_rds."
        )
    if isinstance(samples, pd.DataFrame):
        index, samples = samples.index, encode_value(samples)
        if index.dtype.kind not in "iu":
            samples.attributes["row.names"] = encode_value(index.astype(str))
    packages = to_python(call_function(_R_PACKAGE_SCRIPTS, "get_class_package", container))
    parts = call_function(_R_PACKAGE_SCRIPTS, "unpack_all", container, assay, samples, packages=packages)
    return build_adata(to_python(parts))


def read_rds(path: str | PathLike, *, assay: str | None = None, samples: Any = None) -> AnnData:
    """Read a file that R's `saveRDS` wrote, and convert it as `from_r` does.

    Examples
    --------
    >>> adata = r_bridge.read_rds("dds.rds")
    """
    resolved_path = Path(path).expanduser().resolve(strict=True)
    container = call_function(_R_PACKAGE_SCRIPTS, "read_rds_file", str(resolved_path))
    return from_r(container, assay=assay, samples=samples)

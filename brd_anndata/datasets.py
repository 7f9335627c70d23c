"""The two microarray studies of the paper, as the Broad Institute's GSEA site distributes them."""

import warnings

from anndata import AnnData

from ._formats.download import download_file
from ._formats.read import read

__all__ = ["leukemia", "p53"]


def leukemia() -> AnnData:
    """The leukemia study of Armstrong et al. (2002): 48 samples x 10,056 genes, unlogged.

    `obs["label"]` is "ALL" or "AML", 24 samples each. The files (3 MB) are downloaded once, to
    `scanpy.settings.datasetdir`.

    Examples
    --------
    >>> adata = brd.datasets.leukemia()
    >>> sc.tl.brd_rank(adata, "label")
    """
    return _load_study("Leukemia")


def p53() -> AnnData:
    """The p53 study of Subramanian et al. (2005): 50 cancer cell lines x 10,100 genes, unlogged.

    `obs["label"]` is "MUT" (33 lines) or "WT" (17). The files (3 MB) are downloaded once, to
    `scanpy.settings.datasetdir`.

    Examples
    --------
    >>> adata = brd.datasets.p53()
    >>> sc.tl.brd_rank(adata, "label", reference="MUT")
    """
    return _load_study("P53")


def _load_study(name: str) -> AnnData:
    gct_path, cls_path = download_file(f"{name}_collapsed_symbols.gct"), download_file(f"{name}.cls")
    with warnings.catch_warnings():
        # A few gene names in the published files are dates, which the caller cannot fix.
        warnings.filterwarnings("ignore", ".*gene names into dates")
        return read(gct_path, labels=cls_path)

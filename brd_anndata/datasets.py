"""The paper's two microarray studies and MSigDB's gene sets, as the Broad Institute distributes them."""

import warnings
from typing import Literal

from anndata import AnnData

from ._formats.download import download_file
from ._formats.gmt import read_collection
from ._formats.read import read
from ._validation import check_choice

__all__ = ["gene_sets", "leukemia", "p53"]

type CollectionName = Literal["hallmark", "reactome", "go_bp"]
type Organism = Literal["human", "mouse"]


def gene_sets(name: CollectionName, *, organism: Organism = "human") -> dict[str, list[str]]:
    """A collection of MSigDB 2025.1 as `{term: gene symbols}`: its hallmarks, Reactome or GO's processes.

    The file is downloaded once, to `scanpy.settings.datasetdir`. The name also works wherever the path of a
    GMT file does; for the mouse, append "_mouse". MSigDB's license terms apply.

    Examples
    --------
    >>> hallmarks = brd.datasets.gene_sets("hallmark", organism="mouse")  # doctest: +SKIP
    """
    check_choice("name", name, CollectionName)
    check_choice("organism", organism, Organism)
    return read_collection(name if organism == "human" else f"{name}_{organism}")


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

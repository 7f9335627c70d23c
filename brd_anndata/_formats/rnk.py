"""RNK files, the input of GSEA's preranked mode."""

from os import PathLike

import pandas as pd

from .atomic_write import write_atomically
from .tsv import encode_tab_separated


def write_scores(scores: pd.Series, path: str | PathLike) -> None:
    """Write each gene and its score, in descending order and without a header."""
    sorted_scores = scores.sort_values(ascending=False, kind="stable")
    content = encode_tab_separated((str(gene), repr(score)) for gene, score in sorted_scores.items())
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)

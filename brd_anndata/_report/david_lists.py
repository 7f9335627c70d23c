"""Gene lists and their background in DAVID's upload format: one identifier per line, without header."""

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path

import pandas as pd
from anndata import AnnData

from .._enrichment.identifiers import deduplicate_genes
from .._formats.atomic_write import write_files_atomically
from .._formats.file_names import make_file_names
from .._formats.tsv import encode_tab_separated
from .._results import Direction
from .._runtime import logging
from .._validation import Parameter
from ..get._enrichment import get_backgrounds

MAX_CLUSTERED_GENES = 3000


def write_david(
    adata: AnnData,
    folder: str | PathLike,
    *,
    groups: str | Collection[str] = "all",
    min_rank: int | None = None,
    direction: Direction | None = None,
    gene_symbols: str | None = None,
    key: str = "brd",
) -> dict[str, tuple[Path, Path]]:
    """Write each contrast's relevant genes as `<contrast>.txt`, and the tested genes as `background.txt`.

    If the contrasts tested different genes, each gets a `<contrast>.background.txt` instead.
    The options are those of `sc.tl.brd_enrich`. Returns `{contrast: (list file, background file)}`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> sc.tl.brd_rank(adata, "bulk_labels", groups="CD19+ B", inference="map")
    >>> list_file, background_file = brd.io.write_david(adata, "david")["CD19+ B"]
    """
    tables = get_backgrounds(
        adata, groups, key, min_rank=min_rank, direction=direction, gene_symbols=gene_symbols
    )
    for group, table in tables.items():
        if not table["listed"].any():
            logging.warn(f"The list of {group!r} contains no genes, so its file is empty.")
    return write_david_lists(tables, Path(folder).expanduser())


def write_david_lists(tables: Mapping[str, pd.DataFrame], directory: Path) -> dict[str, tuple[Path, Path]]:
    """`tables` maps each contrast to its table of `sc.get.brd_background`."""
    is_shared = len({frozenset(table.index.str.casefold()) for table in tables.values()}) == 1
    paths = {}
    contents: dict[Path, list[str]] = {}
    for group, stem in make_file_names(tables, reserved=["background"]).items():
        table = tables[group]
        list_path = directory / f"{stem}.txt"
        background_path = directory / ("background.txt" if is_shared else f"{stem}.background.txt")
        paths[group] = list_path, background_path
        contents[list_path] = _split_gene_ids(table.index[table["listed"]])
        if background_path not in contents:
            contents[background_path] = sorted(_split_gene_ids(table.index))
        if (gene_count := len(contents[list_path])) > MAX_CLUSTERED_GENES:
            logging.warn(
                t"The list of {group!r} has {gene_count:,} genes, and DAVID clusters at most "
                t"{MAX_CLUSTERED_GENES:,}. Increase {Parameter('min_rank')}, or specify "
                t"{Parameter('direction')}."
            )
    with write_files_atomically(directory) as staging_directory:
        for path, genes in contents.items():
            (staging_directory / path.name).write_bytes(encode_tab_separated([gene] for gene in genes))
    return paths


def _split_gene_ids(names: pd.Index) -> list[str]:
    """Array annotations name a probe of several genes "A /// B"."""
    return list(deduplicate_genes(gene for name in names.tolist() for gene in name.split("///")).values())

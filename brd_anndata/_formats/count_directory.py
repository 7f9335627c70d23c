"""A directory with one file of counts for each sample."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .._runtime import logging
from .assembly import UNASSIGNED_READ_COUNTER, build_anndata, set_gene_offsets
from .count_file import (
    STANDARD_NAME,
    STAR_COLUMNS,
    TRANSCRIPT_MESSAGE,
    TRANSCRIPT_NAME,
    CountFile,
    FileLayout,
    detect_layout,
    read_count_file,
)
from .fields import format_fields
from .files import check_size, get_extension, make_parse_error

MIN_STRANDED_FRACTION = 0.8


def read_count_files(directory: Path, labels_path: Path | None, encoding: str) -> AnnData:
    layouts = _find_count_files(directory, labels_path, encoding)
    first_path, *other_paths = layouts
    first = read_count_file(first_path, layouts[first_path], encoding)
    check_size(directory, first.counts.nbytes * len(layouts))
    samples = [first]
    for path in other_paths:
        samples.append(_align_genes(path, read_count_file(path, layouts[path], encoding), first_path, first))
    counts = np.stack([sample.counts for sample in samples])
    column_index = _select_strand(directory, counts, first.var.index) if counts.shape[2] > 1 else 0
    files = [path.relative_to(directory).as_posix() for path in layouts]
    obs = pd.DataFrame({"file": files}, _make_sample_names(files))
    adata = build_anndata(directory, counts[..., column_index].copy(), obs, first.var)
    lengths = [sample.lengths for sample in samples if sample.lengths is not None]
    if len(lengths) == len(samples):
        offsets = _compute_gene_offsets(np.stack(lengths), counts[..., 0])
        set_gene_offsets(adata, offsets[:, first.var.index.isin(adata.var_names)])
    return adata


def _compute_gene_offsets(lengths: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Lengths over each gene's geometric mean, which replaces a length without reads, as in tximport."""
    logs = np.ma.log(np.ma.masked_where(~(lengths > 0) | (counts == 0), lengths))
    return np.exp((logs - logs.mean(axis=0)).filled(0))


def _find_count_files(directory: Path, labels_path: Path | None, encoding: str) -> dict[Path, FileLayout]:
    paths = [
        path
        for path in sorted([*directory.glob("[!.]*"), *directory.glob("[!.]*/[!.]*")])
        if path.is_file() and not (labels_path and path.samefile(labels_path))
    ]
    standard_paths = [path for path in paths if STANDARD_NAME.search(path.name)]
    transcript_paths = [path for path in paths if TRANSCRIPT_NAME.search(path.name)]
    if len(standard_paths) < len(transcript_paths):
        directories = {path.parent for path in standard_paths}
        raise make_parse_error(
            min(transcript_paths, key=lambda p: p.parent in directories), TRANSCRIPT_MESSAGE
        )
    candidates = standard_paths or [path for path in paths if get_extension(path) != ".summary"]
    layouts = {path: layout for path in candidates if (layout := detect_layout(path, encoding))}
    skipped_paths = [path for path in candidates if path not in layouts]
    if standard_paths and skipped_paths:
        raise make_parse_error(skipped_paths[0], "the file is empty or corrupt: it has no column of counts.")
    if len(layouts) < 2:
        message = (
            "this directory is not a zarr store or a 10x matrix, and has fewer than 2 files with the counts "
            "of one sample each. Pass the path of an expression file."
        )
        raise make_parse_error(directory, message)
    if skipped_paths:
        names = format_fields(path.relative_to(directory) for path in skipped_paths)
        logging.warn(f"{directory}: skipped {names}, which do not contain the counts of one sample.")
    return layouts


def _align_genes(path: Path, sample: CountFile, first_path: Path, first: CountFile) -> CountFile:
    genes, expected_genes = sample.var.index, first.var.index
    if sample.counts.shape == first.counts.shape:
        if genes.equals(expected_genes):
            return sample._replace(var=first.var)
        if genes.is_unique and genes.isin(expected_genes).all():
            order = genes.get_indexer(expected_genes)
            return CountFile(
                first.var, sample.counts[order], None if sample.lengths is None else sample.lengths[order]
            )
    message = (
        f"its {len(genes):,} rows do not match the {len(expected_genes):,} of {first_path} (only one "
        f"file has {format_fields(genes.symmetric_difference(expected_genes))}). A file is truncated, or "
        "comes from another program or annotation."
    )
    raise make_parse_error(path, message)


def _select_strand(directory: Path, counts: np.ndarray, genes: pd.Index) -> int:
    """STAR counts each gene in three ways. In a stranded library, one strand has nearly all reads."""
    is_gene = [not UNASSIGNED_READ_COUNTER.fullmatch(gene) for gene in genes.tolist()]
    strand_totals = counts[:, is_gene, 1:].sum(axis=1)
    is_dominant = strand_totals > MIN_STRANDED_FRACTION * strand_totals.sum(axis=1, keepdims=True)
    indices = set((is_dominant @ [1, 2])[strand_totals.any(axis=1)].tolist())
    if len(indices) > 1:
        logging.warn(
            f"{directory}: the libraries differ in strandedness, so STAR's unstranded counts are read."
        )
    index = indices.pop() if len(indices) == 1 else 0
    logging.info(f"{directory}: read STAR's {STAR_COLUMNS[index]} counts.")
    return index


def _make_sample_names(files: list[str]) -> list[str]:
    """Remove the standard file name, or else the suffix that all files share."""
    if STANDARD_NAME.search(files[0]):
        return [STANDARD_NAME.sub("", file).rstrip("/") for file in files]
    names = [file.removesuffix(".gz") for file in files]
    # A suffix starts at a separator, so that S11.txt and S21.txt keep their last digit.
    suffixes = [names[0][match.start() :] for match in re.finditer(r"[._/-]", names[0])]
    suffix = next((suffix for suffix in suffixes if all(name.endswith(suffix) for name in names)), "")
    return [name.removesuffix(suffix) for name in names]

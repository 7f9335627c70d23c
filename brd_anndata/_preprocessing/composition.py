"""Normalisation for composition: a few abundant genes must not move all the others."""

import numpy as np

_MIN_READS = 10.0  # below this, rounding and zeros bias a gene's ratio
_MIN_GENES = 200
_MAX_LIBRARY_GENES = 2048  # the most abundant ones, which size a library


def select_reference_genes(totals: np.ndarray, fraction: float) -> np.ndarray:
    """A mask of the genes that expect `_MIN_READS` in `fraction` of their totals; empty if they are few."""
    mask = (totals * fraction >= _MIN_READS) & (totals < np.inf)
    return mask & (np.count_nonzero(mask) >= min(_MIN_GENES, len(totals) / 2))


def estimate_library_sizes(counts: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Each library's depth, times its median ratio to the summed libraries if it has enough reads for one."""
    # A gene's total, as if it had no missing value.
    totals = np.nansum(counts, axis=0) * depths.sum() / np.maximum(depths @ ~np.isnan(counts), 1e-300)
    is_abundant = totals >= np.sort(totals)[-min(len(totals), _MAX_LIBRARY_GENES)]
    totals, fractions = totals[is_abundant], depths / depths.sum()
    ratios, medians = counts[:, is_abundant] / np.maximum(totals, 1e-300), np.zeros(len(counts))
    for index, (row, fraction) in enumerate(zip(ratios, fractions, strict=True)):
        if len(values := row[select_reference_genes(totals, fraction) & ~np.isnan(row)]):
            medians[index] = np.median(values) / fraction
    if not (is_corrected := medians > 0).any():
        return depths
    # Medians lie below means, so the corrected libraries keep their geometric mean beside the others.
    return depths * np.where(is_corrected, medians / np.exp(np.log(medians[is_corrected]).mean()), 1)

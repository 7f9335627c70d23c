"""The compiled loop that turns rows of the matrix into scores of gene sets."""

import math

import numpy as np

from .._matrix.vectors import get_max_length, get_minor_index, invert_log1p, load_vector, transform_in_place
from .._runtime.jit import jit_cached

CONTROL_COUNT = 3  # a constant of the compiled code, so that its loop is unrolled


@jit_cached
def score_rows(
    data: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    rows: np.ndarray,
    transform: tuple[float, np.ndarray, int],
    levels: np.ndarray,
    gene_sets: tuple[np.ndarray, np.ndarray],
    weights: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Fill `out`, rows x sets of zeros. `gene_sets` is a CSR pattern of genes x sets; see `ScoreWeights`."""
    log_of_base, scales, function_code = transform
    set_indices, set_indptr = gene_sets
    means, gene_weights, control_weights, inverse_sizes, control_loadings = weights
    buffer, last_seen = np.empty(get_max_length(indptr, rows)), np.empty(means.shape[1], np.int64)
    controls = np.empty(CONTROL_COUNT)
    for i in range(len(rows)):
        if levels[i] < 0:
            continue
        level, start, stop = np.uint64(levels[i]), indptr[rows[i]], indptr[rows[i] + 1]
        values, scores = buffer[: stop - start], out[i]
        load_vector(data[start:stop], indices, start, last_seen, values)
        invert_log1p(values, log_of_base)
        transform_in_place(values, scales[i], function_code)
        controls[:] = 0
        # A separate loop has no unpredictable branch, so that its cache misses overlap.
        for k in range(len(values)):
            gene = get_minor_index(indices, start, k)
            x = values[k] if abs(values[k]) < math.inf else means[level, gene]
            for c in range(CONTROL_COUNT):
                controls[c] += x * control_weights[level, gene, c]
            values[k] = x * gene_weights[level, gene]
        for k in range(len(values)):
            gene, x = get_minor_index(indices, start, k), values[k]
            for m in range(set_indptr[gene], set_indptr[gene + np.uint64(1)]):
                scores[set_indices[m]] += x
        for s in range(len(scores)):
            scores[s] *= inverse_sizes[level, s]
        for c in range(CONTROL_COUNT):
            control, loadings = controls[c], control_loadings[level, c]
            for s in range(len(scores)):
                scores[s] -= control * loadings[s]

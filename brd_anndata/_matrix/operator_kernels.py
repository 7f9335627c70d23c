"""The loop that multiplies the matrix by thin matrices."""

import math

import numpy as np

from .._runtime.jit import jit_cached
from .vectors import get_max_length, get_minor_index, invert_log1p, load_vector, transform_in_place


@jit_cached
def accumulate_row_products(
    data: np.ndarray,
    indices: np.ndarray | None,
    indptr: np.ndarray,
    major_indices: np.ndarray,
    is_csc: bool,
    transform: tuple[float, np.ndarray, int],
    codes: np.ndarray,
    weights: np.ndarray,
    fill_values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each row's products with `weights[code]`, which is columns x genes, to its row of `out`."""
    log_of_base, scales, function_code = transform
    buffer = np.empty(get_max_length(indptr, major_indices))
    last_seen = np.empty(len(codes) if is_csc else weights.shape[2], np.int64)
    for i in range(len(major_indices)):
        if not is_csc and codes[i] < 0:
            continue
        start, stop = indptr[major_indices[i]], indptr[major_indices[i] + 1]
        values = buffer[: stop - start]
        load_vector(data[start:stop], indices, start, last_seen, values)
        invert_log1p(values, log_of_base)
        if is_csc:
            for k in range(len(values)):
                values[k] *= scales[get_minor_index(indices, start, k)]
            transform_in_place(values, 1.0, function_code)
            for k in range(len(values)):
                row = get_minor_index(indices, start, k)
                code = codes[row]
                if code >= 0:
                    x = values[k] if abs(values[k]) < math.inf else fill_values[code, i]
                    for j in range(out.shape[1]):
                        out[row, j] += x * weights[code, j, i]
            continue
        transform_in_place(values, scales[i], function_code)
        for k in range(len(values)):
            if not abs(values[k]) < math.inf:
                values[k] = fill_values[codes[i], get_minor_index(indices, start, k)]
        for j in range(out.shape[1]):
            column, total = weights[codes[i], j], 0.0
            for k in range(len(values)):
                total += values[k] * column[get_minor_index(indices, start, k)]
            out[i, j] += total

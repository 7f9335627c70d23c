"""A fast argsort of p-values, effects and other non-negative floats."""

import numpy as np


def argsort_non_negative(values: np.ndarray, *, descending: bool = False) -> np.ndarray:
    """A stable argsort, with NaN last.

    Non-negative floats order as their bit patterns do. So the indices replace the lowest bits, and a plain
    sort, which is several times faster, gives nearly the order. Timsort then corrects it in linear time.
    """
    keys = np.fmax(values, -1, dtype=float) if descending else np.abs(values, dtype=float)
    index_mask = (1 << len(values).bit_length()) - 1
    order = (~keys.view(np.int64) if descending else keys.view(np.int64)) & ~index_mask
    order |= np.arange(len(keys))
    order.sort()
    order &= index_mask
    return order[(-keys[order] if descending else keys[order]).argsort(stable=True)]

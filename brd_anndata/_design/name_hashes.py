"""Hashes of `obs_names`, which identify rows whatever their order."""

import weakref

import numpy as np
import pandas as pd

_name_hashes: dict[int, np.ndarray] = {}  # by the id of an index, which is immutable


def hash_names(names: pd.Index) -> np.ndarray:
    """Cached, because a million names take a quarter of a second and every getter needs them."""
    if id(names) not in _name_hashes:
        _name_hashes[id(names)] = pd.util.hash_array(names.to_numpy(object), categorize=False).view(np.int64)
        weakref.finalize(names, _name_hashes.pop, id(names), None)
    return _name_hashes[id(names)]

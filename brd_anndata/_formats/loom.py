"""Loom files. scanpy's reader raises an error since anndata 0.14, so this one uses h5py."""

import html
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .files import convert_read_errors

# The attributes in which loompy, anndata and scvelo store names.
OBS_NAME_ATTRIBUTES = ("CellID", "obs_names", "cell_names")
VAR_NAME_ATTRIBUTES = ("Gene", "var_names", "gene_names", "Accession")
VALUES_PER_BLOCK = 10_000_000
XML_ESCAPE = re.compile(r"&#?\w+;")  # loom 2 stores ASCII, and escapes other characters


def read_loom(path: Path) -> AnnData:
    with convert_read_errors(path, "loom file"), h5py.File(path, "r") as file:
        obs, obsm = _read_attributes(file["col_attrs"], OBS_NAME_ATTRIBUTES, file["matrix"].shape[1])
        var, varm = _read_attributes(file["row_attrs"], VAR_NAME_ATTRIBUTES, file["matrix"].shape[0])
        layers = {name: _read_matrix(dataset) for name, dataset in file.get("layers", {}).items()}
        return AnnData(_read_matrix(file["matrix"]), obs, var, obsm=obsm, varm=varm, layers=layers)


def _read_matrix(dataset: h5py.Dataset) -> sparse.csr_array:
    """The file has dense genes x cells, which may not fit in memory."""
    gene_count, cell_count = dataset.shape
    step = max(1, VALUES_PER_BLOCK // max(1, gene_count))
    return sparse.vstack([sparse.csr_array(dataset[:, i : i + step].T) for i in range(0, cell_count, step)])


def _read_array(dataset: h5py.Dataset) -> np.ndarray:
    if not h5py.check_string_dtype(dataset.dtype):
        return dataset[:]
    unescape = np.frompyfunc(lambda text: XML_ESCAPE.sub(lambda match: html.unescape(match[0]), text), 1, 1)
    return unescape(dataset.asstr("utf-8")[:])


def _read_attributes(
    group: h5py.Group, name_attributes: tuple[str, ...], length: int
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return the 1-D attributes as a table, and the others as arrays."""
    arrays = {name: _read_array(dataset) for name, dataset in group.items()}
    names = next((arrays.pop(name) for name in name_attributes if name in arrays), range(length))
    columns = {name: array for name, array in arrays.items() if array.ndim == 1 and not array.dtype.names}
    table = pd.DataFrame(columns, index=[str(name) for name in names])
    return table, {name: array for name, array in arrays.items() if array.ndim > 1}

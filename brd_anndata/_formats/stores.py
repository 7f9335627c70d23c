"""h5ad files and zarr stores, in memory or backed."""

import io
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import zarr
from anndata.experimental import read_dispatched

from .._validation import Parameter
from .atomic_write import write_atomically
from .fields import format_fields
from .files import convert_read_errors, get_extension, is_gzipped, make_parse_error, open_file

IN_MEMORY_ELEMENTS = ("obs", "var", "uns", "obsm", "varm", "obsp", "varp")
SPATIAL_DATA_ELEMENTS = ("tables", "table", "images", "labels", "points", "shapes")


def is_store(path: Path) -> bool:
    if path.is_dir():
        return path.suffix.lower() == ".zarr" or any(
            (path / name).exists() for name in ("zarr.json", ".zgroup")
        )
    if path.suffix.lower() in {".h5", ".hdf5"}:
        with convert_read_errors(path, "HDF5 file"), h5py.File(path, "r") as file:
            return "obs" in file
    return get_extension(path) == ".h5ad"


def read_store(path: Path, *, backed: bool) -> ad.AnnData:
    if backed and is_gzipped(path):
        raise make_parse_error(
            path, t"{Parameter('backed', True)} does not support gzipped files. Decompress the file first."
        )
    with convert_read_errors(path, "zarr store" if path.is_dir() else "h5ad file"):
        if path.is_dir():
            path = _find_table(path)
            return _read_backed(zarr.open_group(path, mode="r")) if backed else ad.read_zarr(path)
        if is_gzipped(path):
            with open_file(path) as file:
                return ad.read_h5ad(io.BytesIO(file.read()))
        return _read_backed(h5py.File(path, "r")) if backed else ad.read_h5ad(path)


def _find_table(store: Path) -> Path:
    """A SpatialData store contains its AnnData objects as tables."""
    if (store / "obs").exists() or not any((store / name).is_dir() for name in SPATIAL_DATA_ELEMENTS):
        return store
    tables = sorted(obs.parent for obs in store.glob("table*/*/obs"))
    if len(tables) != 1:
        names = format_fields(table.relative_to(store).as_posix() for table in tables)
        raise make_parse_error(
            store, f"the tables of this SpatialData store are {names}. Pass the path of one."
        )
    return tables[0]


def write_h5ad(adata: ad.AnnData, path: str | PathLike) -> None:
    """Write an AnnData that fits in memory twice, atomically. A full disk raises one `OSError`."""
    # HDF5 cannot close a file after a failed write, and may crash at exit, so it never sees the disk.
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        ad.io.write_elem(file, "/", adata)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.getvalue())


def _read_backed(store: Any) -> ad.AnnData:
    """anndata's own backed mode loads the layers, and does not support zarr."""
    if isinstance(store, h5py.File) and "encoding-type" not in store.attrs:
        return ad.read_h5ad(store.filename, backed="r")  # written before anndata 0.8
    if "obs" not in store:
        raise KeyError("obs")
    elements = _read_elements(store)
    if "raw" in store and store["raw"].attrs.get("encoding-type") == "raw":
        elements["raw"] = _read_elements(store["raw"])
    return ad.AnnData(**elements)


def _read_elements(group: Any) -> dict[str, Any]:
    elements = {name: ad.io.read_elem(group[name]) for name in IN_MEMORY_ELEMENTS if name in group}
    # Through anndata's readers, because newer stores do not use the layers' names as keys.
    matrices = {name: read_dispatched(group[name], _open_matrix) for name in ("X", "layers") if name in group}
    return elements | matrices


def _open_matrix(read_element: Callable[[Any], Any], name: str, element: Any, *, iospec: Any) -> Any:
    if iospec.encoding_type in {"csr_matrix", "csc_matrix"}:
        return ad.io.sparse_dataset(element)
    return element if iospec.encoding_type == "array" and element.ndim == 2 else read_element(element)

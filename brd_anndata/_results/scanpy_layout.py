"""The entries that scanpy's `rank_genes_groups` getters and plots read."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided

from .._mixture import RelevanceRule
from .._runtime import logging
from .._validation import Parameter
from .ordering import Columns, compute_scores
from .schema import Entry

_NUMERIC_DTYPES = {"scores": "f4", "logfoldchanges": "f4", "pvals": "f8", "pvals_adj": "f8"}
_FRACTION_COLUMNS = {1: "pct_group", -1: "pct_reference"}
_RESERVED_KEYS = (".", "..", "_index", "zarr.json")
_HEADER_BYTES_PER_FIELD, _MAX_HEADER_BYTES = 68, 65_000


def list_fields(
    names: Iterable[str], reversed_names: Iterable[str], *, include_reversed: bool
) -> dict[str, tuple[int, int]]:
    """The record fields in order, each with the index and the sign of its contrast."""
    fields = {}
    for index, (name, reversed_name) in enumerate(zip(names, reversed_names, strict=True)):
        if include_reversed and reversed_name:
            fields[reversed_name] = index, -1
        fields[name] = index, 1
    return fields


class RecordBuilder:
    """Collects each field in a contiguous row, since writing to a record array's field misses the cache."""

    def __init__(self, fields: Sequence[str], genes: np.ndarray, rule: RelevanceRule) -> None:
        self._genes, self._rule = genes, rule
        self._row_indices = (
            {field: index for index, field in enumerate(fields)} if _fits_hdf5_header(fields) else {}
        )
        shape = len(self._row_indices), len(genes)
        self._orders = np.empty(shape, np.int32)
        self._rows = {name: np.empty(shape, dtype) for name, dtype in _NUMERIC_DTYPES.items()}

    def add_field(
        self, field: str, sign: int, columns: Columns, order: np.ndarray, log_fold_changes: np.ndarray
    ) -> None:
        """The field runs from the top gene that is up, over the scores of 0, to the top gene that is down."""
        if (index := self._row_indices.get(field)) is None:
            return
        effects = sign * columns["effect"][order]
        is_up, is_down = effects > 0, effects < 0
        order = np.concatenate([order[is_up], order[~(is_up | is_down)], order[is_down][::-1]])
        self._orders[index] = order
        # Adding 0 turns -0.0 into 0.0.
        signed = (sign * values + 0 for values in (compute_scores(columns, self._rule), log_fold_changes))
        for rows, values in zip(
            self._rows.values(), (*signed, columns["pval"], columns["pval_adj"]), strict=True
        ):
            rows[index] = values[order]

    def build_records(self) -> dict[str, np.recarray]:
        if not (fields := list(self._row_indices)):
            return {}
        names = np.zeros(len(self._genes), [(field, object) for field in fields])
        # `view` rejects arrays of objects.
        matrix = as_strided(names[fields[0]], self._orders.T.shape, (names.itemsize, self._genes.itemsize))
        self._genes.take(self._orders.T, out=matrix, mode="clip")
        records = {
            name: np.ascontiguousarray(rows.T).view([(field, rows.dtype) for field in fields]).ravel()
            for name, rows in self._rows.items()
        }
        return {name: array.view(np.recarray) for name, array in ({"names": names} | records).items()}


def _fits_hdf5_header(fields: Sequence[str]) -> bool:
    """HDF5 limits the description of a record array's fields to 64 KiB; beyond it `write_h5ad` fails."""
    fits = sum(_HEADER_BYTES_PER_FIELD + len(field.encode()) // 8 * 8 for field in fields) < _MAX_HEADER_BYTES
    if not fits:
        logging.warn(
            t"scanpy's record arrays are omitted, because {len(fields):,} groups exceed the h5ad format's "
            t"limit. sc.get.brd_* and sc.pl.brd_* work; for scanpy's plots, pass fewer {Parameter('groups')}."
        )
    return fits


def build_fraction_tables(entry: Entry) -> dict[str, pd.DataFrame]:
    """`pts` and `pts_rest`, unless they would break saving (a label is a key there) or scanpy's merge."""
    contrasts, table, genes = entry["contrasts"], entry["table"], pd.Index(entry["genes"])
    fields = dict(zip(get_field_names(entry), _list_stored_fields(entry).values(), strict=True))
    if not fields or (contrasts["kind"] != "groups").any() or np.isnan(table["pct_group"][0]).all():
        return {}
    is_against_rest = str(entry["params"].get("reference")) == "rest"
    if not is_against_rest and not contrasts["within"].any():
        fields.setdefault(contrasts["reference"].iloc[0], (0, -1))
    if not genes.is_unique or not _are_valid_keys(fields):
        logging.info('scanpy\'s pts are omitted: they need unique gene names, and labels without "/".')
        return {}
    tables = {}
    for name, side in {"pts": 1, "pts_rest": -1}.items() if is_against_rest else [("pts", 1)]:
        fractions = table[_FRACTION_COLUMNS[side]]  # shared with `table`, unless some fields are reversed
        if len(fields) > len(contrasts):
            fractions = np.stack([table[_FRACTION_COLUMNS[sign * side]][i] for i, sign in fields.values()])
        tables[name] = pd.DataFrame(fractions.T, index=genes, columns=list(fields), copy=False)
    return tables


def get_field_names(entry: Entry) -> tuple[str, ...]:
    return entry["scores"].dtype.names if "scores" in entry else ()


def rename_fields(entry: Entry, field_names: Sequence[str] | None = None) -> Entry:
    """Name the record fields and the columns of `pts` after the contrasts, or by `field_names`."""
    if "scores" not in entry:
        return entry
    field_names = list(field_names or _list_stored_fields(entry))
    renamed = {}
    for name in entry.keys() & {"names", *_NUMERIC_DTYPES}:
        # A record array of objects can be viewed only with an equal dtype, so the view is renamed in place.
        renamed[name] = entry[name].view(np.dtype(entry[name].dtype.descr))
        renamed[name].dtype.names = field_names
    other_entries = {name: value for name, value in entry.items() if name not in ("pts", "pts_rest")}
    return (entry := other_entries | renamed) | build_fraction_tables(entry)


def _are_valid_keys(labels: Iterable[str]) -> bool:
    return not any("/" in label or "\\" in label or label in _RESERVED_KEYS for label in labels)


def _list_stored_fields(entry: Entry) -> dict[str, tuple[int, int]]:
    if "scores" not in entry:
        return {}
    contrasts = entry["contrasts"]
    include_reversed = len(get_field_names(entry)) > len(contrasts)
    return list_fields(contrasts["name"], contrasts["mirror"], include_reversed=include_reversed)

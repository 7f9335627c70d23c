"""Atomic writes, file names and TSV output."""

import csv
import errno
import resource
from contextlib import contextmanager
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brd_anndata._formats.atomic_write import write_atomically, write_files_atomically
from brd_anndata._formats.file_names import make_file_names
from brd_anndata._formats.stores import write_h5ad
from brd_anndata._formats.tsv import write_tsv


def read_directory(directory):
    return {path.name: path.is_file() and path.read_text() for path in directory.iterdir()}


def test_interrupted_write_keeps_existing_file(tmp_path):
    def write_and_interrupt():
        with write_atomically(tmp_path / "a") as temporary_path:
            temporary_path.write_text("new")
            raise KeyboardInterrupt

    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_and_interrupt()
    assert read_directory(tmp_path) == {"a": "old"}


@pytest.mark.parametrize("interrupted_rename", range(4))
def test_files_are_replaced_all_or_none(tmp_path, monkeypatch, interrupted_rename):
    def write_files():
        with write_files_atomically(tmp_path, [tmp_path / "obsolete"]) as directory:
            (directory / "a").write_text("new")
            (directory / "b").write_text("new")

    def replace_and_interrupt(source, destination):
        replace(source, destination)
        if next(rename_indices) == interrupted_rename:
            raise KeyboardInterrupt

    existing_files = {"a": "old", "obsolete": "old", "other": "old"}
    for name, text in existing_files.items():
        (tmp_path / name).write_text(text)
    replace, rename_indices = Path.replace, iter(range(100))
    monkeypatch.setattr(Path, "replace", replace_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files()
    assert read_directory(tmp_path) == existing_files
    write_files()
    assert read_directory(tmp_path) == {"a": "new", "b": "new", "other": "old"}


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("byte_count", [0, 3_000, 100_000])
def test_h5ad_on_full_disk_raises_one_error(tmp_path, capfd, byte_count):
    var = pd.DataFrame({"symbol": ["a", None] * 10_000}).rename(index=str)
    adata = ad.AnnData(np.ones((2, len(var))), var=var, uns={"params": {"layer": None}})
    write_h5ad(adata, path := tmp_path / "result.h5ad")
    with pytest.raises(OSError, match="File too large") as error, limit_file_size(byte_count):
        write_h5ad(adata[:1].copy(), path)
    assert (error.value.errno, error.value.__context__) == (errno.EFBIG, None)
    assert capfd.readouterr().err == ""
    assert list(tmp_path.iterdir()) == [path]
    stored = ad.read_h5ad(path)
    assert (stored.shape, stored.uns) == (adata.shape, adata.uns)
    pd.testing.assert_frame_equal(stored.var, var)


@given(st.lists(st.text(max_size=300)))
def test_file_names_are_safe_and_distinct(labels):
    labels += ["a/b", "A b", "..", "", "NUL", "background", "-x", "é" * 300]
    names = make_file_names(labels, reserved=["background"])
    assert len({name.casefold() for name in names.values()} - {"background", "nul", ""}) == len(set(labels))
    for name in names.values():
        assert not set(name) & set('/\\:*?"<>|.\0\n')
        assert len(name.encode()) < 120
        assert name[0] != "-"


def test_tsv_escapes_formulas(tmp_path):
    text = ["=1+1", " @x", "a\r=b", "CD4"]
    table = pd.DataFrame({"=h": text, "group": pd.Categorical(["+a", "-b", None, "c"]), "x": [-1.5, 0, 1, 2]})
    write_tsv(table, tmp_path / "t.tsv")
    with open(tmp_path / "t.tsv", newline="") as file:
        assert list(csv.reader(file, delimiter="\t")) == [
            ["'=h", "group", "x"],
            ["'=1+1", "'+a", "-1.5"],
            ["' @x", "'-b", "0.0"],
            ["a\r=b", "", "1.0"],
            ["CD4", "c", "2.0"],
        ]

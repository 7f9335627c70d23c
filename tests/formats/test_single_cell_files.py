"""10x and loom files, written according to their specifications."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from brd_anndata._formats import loom
from brd_anndata.io import read

COUNTS = pd.DataFrame([[1, 0, 2], [0, 5, 0]], ["AAAC-1", "AAAG-1"], ["TP53", "NA", "MYC"])
IDS = ["ENSG1", "ENSG2", "ENSG3"]


def assert_equals_counts(adata):
    pd.testing.assert_frame_equal(adata.to_df(), COUNTS, check_dtype=False)


def write_10x_matrix(
    directory, prefix="", suffix=".gz", gene_file="features", feature_type="\tGene Expression"
):
    texts = {
        "matrix.mtx": "%%MatrixMarket matrix coordinate integer general\n3 2 3\n1 1 1\n3 1 2\n2 2 5\n",
        "barcodes.tsv": "".join(f"{barcode}\n" for barcode in COUNTS.index),
        f"{gene_file}.tsv": "".join(
            f"{i}\t{name}{feature_type}\n" for i, name in zip(IDS, COUNTS, strict=True)
        ),
    }
    for name, text in texts.items():
        (directory / f"{prefix}{name}{suffix}").write_bytes(
            (gzip.compress if suffix else bytes)(text.encode())
        )
    return directory / f"{prefix}matrix.mtx{suffix}"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"suffix": ""},
        {"prefix": "GSM1_"},
        {"suffix": "", "gene_file": "genes", "feature_type": ""},
        {"prefix": "GSM1_", "gene_file": "genes", "feature_type": ""},
        {"feature_type": ""},
    ],
)
def test_10x_directory(tmp_path, options):
    for path in write_10x_matrix(tmp_path, **options), tmp_path:
        assert_equals_counts(read(path))


def test_10x_files_are_compressed_independently_and_antibodies_are_dropped(tmp_path):
    write_10x_matrix(tmp_path)
    (tmp_path / "features.tsv.gz").unlink()
    with pytest.raises(ValueError, match=r"needs one of 'features\.tsv', "):
        read(tmp_path)
    (tmp_path / "features.tsv").write_text(
        "1\tA\tGene Expression\n2\tB\tAntibody Capture\n3\tA\tGene Expression\n"
    )
    with pytest.warns(UserWarning, match="'Antibody Capture'. Those of type 'Gene Expression' are read"):
        adata = read(tmp_path)
    assert adata.var["gene_ids"].to_dict() == {"A": "1", "A-1": "3"}
    np.testing.assert_array_equal(adata.X.toarray(), COUNTS[["TP53", "MYC"]])


def test_invalid_10x_directory(tmp_path):
    path = write_10x_matrix(tmp_path, "a_")
    write_10x_matrix(tmp_path, "b_")
    with pytest.raises(ValueError, match=r"several 10x matrices: 'a_matrix\.mtx\.gz', 'b_"):
        read(tmp_path)
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-6]))
    with pytest.raises(ValueError, match="10x matrix is truncated"):
        read(path)


def write_10x_h5(tmp_path, feature_types):
    matrix = sparse.csc_array(COUNTS.T)
    arrays = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": matrix.shape}
    features = {
        "id": IDS,
        "name": COUNTS.columns,
        "feature_type": feature_types,
        "genome": ["a"] * 3,
    }
    strings = {"barcodes": COUNTS.index} | {f"features/{name}": values for name, values in features.items()}
    with h5py.File(path := tmp_path / "filtered_feature_bc_matrix.h5", "w") as file:
        file.create_group("matrix").update(arrays | {k: np.array(list(v), "S") for k, v in strings.items()})
    return path


def test_10x_h5(tmp_path):
    assert_equals_counts(read(write_10x_h5(tmp_path, ["Gene Expression"] * 3)))
    with pytest.warns(UserWarning, match="'Gene Expression' are read"):
        assert list(read(write_10x_h5(tmp_path, ["Peaks", "Gene Expression", "Peaks"])).var_names) == ["NA"]
    with pytest.warns(UserWarning, match="Those of type 'Peaks' are read"):
        assert_equals_counts(read(write_10x_h5(tmp_path, ["Peaks"] * 3)))


@pytest.mark.parametrize("string_dtype", ["S", h5py.string_dtype()], ids=["version 2", "version 3"])
def test_loom(tmp_path, monkeypatch, string_dtype):
    monkeypatch.setattr(loom, "VALUES_PER_BLOCK", 3)
    strings = {
        "row_attrs/Gene": COUNTS.columns,
        "col_attrs/CellID": COUNTS.index,
        "col_attrs/type": ["na&#239;ve &#947;&#948; T", "B&notT &amp; NK"],
    }
    with h5py.File(path := tmp_path / "study.loom", "w") as file:
        file.update({name: np.array(list(values), string_dtype) for name, values in strings.items()})
        file.update({"matrix": COUNTS.T, "layers/spliced": 2 * COUNTS.T, "col_attrs/tsne": np.eye(2)})
    assert_equals_counts(adata := read(path))
    assert adata.obs.to_dict("list") == {"type": ["naïve γδ T", "B&notT & NK"]}
    np.testing.assert_array_equal(adata.layers["spliced"].toarray(), 2 * COUNTS)
    np.testing.assert_array_equal(adata.obsm["tsne"], np.eye(2))


@pytest.mark.parametrize("name", ["other.h5", "other.loom"])
def test_other_hdf5_file(tmp_path, name):
    with h5py.File(tmp_path / name, "w") as file:
        file["values"] = [1, 2]
    with pytest.raises(ValueError, match="in another format"):
        read(tmp_path / name)

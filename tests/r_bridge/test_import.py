import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import r_bridge
from brd_anndata._r.convert import to_python, to_r


@pytest.fixture(scope="module", autouse=True)
def _require_packages(require_r):
    require_r("SingleCellExperiment")


@given(st.lists(st.none() | st.text(st.characters(codec="utf-8", exclude_characters="\0"))))
def test_strings_round_trip(texts):
    assert list(to_python(to_r(texts))) == texts


def test_summarized_experiment_with_every_column_type(evaluate_r, tmp_path):
    experiment = evaluate_r("""local({
        samples <- S4Vectors::DataFrame(
            dose = factor(c("low", NA, "high"), c("low", "mid", "high"), ordered = TRUE),
            na_level = addNA(factor(c("a", NA, "a"))), n = c(1L, NA, 3L), ok = c(TRUE, NA, FALSE),
            note = c("NA", NA, iconv("\\u00e9", "UTF-8", "latin1")), day = as.Date("2020-01-02") + 0:2,
            blank = NA_character_, run = S4Vectors::Rle(7, 3), tags = I(list(c("x", "y"), "z", NULL)),
            qc = I(cbind(a = 1:3, b = 4:6)))
        counts <- matrix(c(1:5, NA), 2, dimnames = list(c("g1", "g2"), NULL))
        sparse <- Matrix::sparseMatrix(2, 3, x = 5, dims = 2:3, dimnames = dimnames(counts), repr = "T")
        SummarizedExperiment::SummarizedExperiment(list(sparse = sparse, counts = counts), colData = samples)
    })""")
    adata = r_bridge.from_r(experiment)
    np.testing.assert_array_equal(adata.X, [[1, 2], [3, 4], [5, np.nan]])
    assert sparse.issparse(adata.layers["sparse"])
    assert adata.layers["sparse"][2, 1] == 5
    assert list(adata.var_names) == ["g1", "g2"]
    expected = {
        "dose": pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True),
        "na_level": pd.Categorical(["a", None, "a"]),
        "n": pd.array([1, None, 3], "Int32"),
        "ok": pd.array([True, None, False]),
        "note": ["NA", None, "é"],
        "day": ["2020-01-02", "2020-01-03", "2020-01-04"],
        "blank": pd.array([None] * 3, str),
        "run": 7.0,
        "tags": ["x, y", "z", ""],
        "qc.a": np.int32([1, 2, 3]),
        "qc.b": np.int32([4, 5, 6]),
    }
    pd.testing.assert_frame_equal(adata.obs, pd.DataFrame(expected, index=["0", "1", "2"]))
    adata.copy().write_zarr(tmp_path / "a.zarr")
    adata.write_h5ad(tmp_path / "a.h5ad")

    assert r_bridge.from_r(experiment, assay="sparse").X.nnz == 1
    with pytest.raises(ValueError, match=r'no assay "tpm".*sparse'):
        r_bridge.from_r(experiment, assay="tpm")


def test_unsorted_sparse_input_and_large_integers():
    matrix = sparse.csr_matrix(([1, 2, 3], [2, 0, 2], [0, 3, 3]), (2, 3))
    obs = pd.DataFrame({"reads": [2**40, 1], "barcode": [2**60 + 1, 1]}, index=["a", "b"])
    adata = ad.AnnData(matrix, obs=obs)
    restored = r_bridge.from_r(r_bridge.to_sce(adata))
    np.testing.assert_array_equal(restored.X.toarray(), [[2, 0, 4], [0, 0, 0]])
    assert list(adata.X.indices) == [2, 0, 2]
    assert restored.obs.loc["a"].tolist() == [2**40, str(2**60 + 1)]


@pytest.mark.filterwarnings("error:R")
def test_data_frame_in_obsm_round_trips():
    adata = ad.AnnData(np.ones((3, 2)))
    adata.obsm["spots"] = pd.DataFrame({"slide": list("abc"), "x": [0.5, 1, 2]}, index=adata.obs_names)
    restored = r_bridge.from_r(r_bridge.to_sce(adata))
    pd.testing.assert_frame_equal(restored.obsm["spots"], adata.obsm["spots"])


def test_unsupported_input(evaluate_r, tmp_path):
    with pytest.raises(ValueError, match=r"but got a data\.frame"):
        r_bridge.from_r(evaluate_r("iris"))
    with pytest.raises(TypeError, match="read_rds"):
        r_bridge.from_r("study.rds")
    with pytest.raises(FileNotFoundError):
        r_bridge.read_rds(tmp_path / "a.rds")
    (tmp_path / "a.rds").write_text("gene,value")
    with pytest.raises(ValueError, match="saveRDS"):
        r_bridge.read_rds(tmp_path / "a.rds")


def test_failed_export_preserves_existing_file(tmp_path):
    path = tmp_path / "a.rds"
    path.write_text("old")
    adata = ad.AnnData(np.ones((2, 2)))
    adata.write_h5ad(tmp_path / "a.h5ad")
    with pytest.raises(ValueError, match="to_memory"):
        r_bridge.write_rds(ad.read_h5ad(tmp_path / "a.h5ad", backed="r"), path)
    adata.var_names = ["a", "a"]
    with pytest.raises(ValueError, match="var_names_make_unique"):
        r_bridge.write_rds(adata, path, kind="eset")
    adata.obs["label"] = ["a\0b", "c"]
    with pytest.raises(ValueError, match="NUL"):
        r_bridge.write_rds(adata, path)
    assert path.read_text() == "old"


def test_non_numeric_assays_are_omitted_with_a_warning(evaluate_r):
    experiment = evaluate_r("""SummarizedExperiment::SummarizedExperiment(list(
        calls = matrix("P", 2, 3), draws = array(0, c(2, 3, 4)), signal = matrix(1:6, 2)))""")
    with pytest.warns(UserWarning, match='"calls", "draws"'):
        adata = r_bridge.from_r(experiment)
    np.testing.assert_array_equal(adata.X, [[1, 2], [3, 4], [5, 6]])
    with pytest.raises(ValueError, match=r'no assay "calls" that is a numeric matrix.*"signal"'):
        r_bridge.from_r(experiment, assay="calls")


def test_column_pairs_without_numeric_values(evaluate_r):
    adata = r_bridge.from_r(
        evaluate_r("""x <- SingleCellExperiment::SingleCellExperiment(list(counts = matrix(1:6, 2)))
        SingleCellExperiment::colPair(x, "bare") <- S4Vectors::SelfHits(1:2, 2:3, nnode = 3)
        SingleCellExperiment::colPair(x, "typed") <- S4Vectors::SelfHits(1, 3, 3, kind = "a", weight = 7)
        x""")
    )
    np.testing.assert_array_equal(adata.obsp["bare"].toarray(), [[0, 1, 0], [0, 0, 1], [0, 0, 0]])
    np.testing.assert_array_equal(adata.obsp["typed"].toarray(), [[0, 0, 7], [0, 0, 0], [0, 0, 0]])


def test_round_trip_preserves_assay_names(evaluate_r):
    get_assay_names = evaluate_r("SummarizedExperiment::assayNames")
    experiment = evaluate_r(
        "SingleCellExperiment::SingleCellExperiment(list(counts = counts, logcounts = log2(counts + 1)))"
    )
    adata = r_bridge.from_r(experiment)
    assert list(get_assay_names(r_bridge.to_sce(adata))) == ["logcounts", "counts"]
    adata = r_bridge.from_r(experiment, assay="counts")
    assert list(get_assay_names(r_bridge.to_sce(adata))) == ["counts", "logcounts"]
    sc.pp.log1p(adata)
    assert list(get_assay_names(r_bridge.to_sce(adata))) == ["X", "logcounts"]

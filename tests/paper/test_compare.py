import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData, read_h5ad
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from simulated import SPIKED_GENES, simulate_counts

from brd_anndata import paper

SHIFTED = {f"g{i}" for i in range(6)}
SAMPLERS = ["bdp", "bodp", "gibbs"]


@pytest.fixture
def adata():
    matrix = np.random.default_rng(0).normal(size=(16, 300))
    matrix[10:, :6] += [6, -6, 7, -7, 8, 9]
    obs = pd.DataFrame({"arm": ["control"] * 10 + ["treated"] * 6}, index=[f"s{i}" for i in range(16)])
    return AnnData(matrix, obs=obs, var=pd.DataFrame(index=[f"g{i}" for i in range(300)]))


def run_compare(adata, **options):
    return sc.tl.brd_compare(adata, "arm", **{"methods": SAMPLERS, "n_iter": 200} | options)


@pytest.mark.parametrize(("model", "methods"), [("full", SAMPLERS), ("z", ["bdp", "gibbs"])])
def test_every_method_lists_the_shifted_genes(adata, model, methods):
    result = run_compare(adata, model=model, methods=methods, n_top=6)
    assert result.contrast == "treated vs control"
    assert {method: set(genes) for method, genes in result.top.items()} == dict.fromkeys(
        ["brd", *methods], SHIFTED
    )
    assert (result.overlap.to_numpy() == 6).all()
    assert not adata.uns
    assert adata.var.empty


@pytest.mark.parametrize("options", [{}, {"model": "z", "preset": "paper"}])
def test_brd_scores_are_those_of_brd_rank(adata, options):
    result = run_compare(adata, methods=[], rng=4, **options)
    sc.tl.brd_rank(adata, "arm", rng=4, **options)
    expected = sc.get.brd_df(adata)
    assert result.scores.index.tolist() == expected["names"].tolist()
    np.testing.assert_array_equal(result.scores["brd_v"], expected["v"])
    assert result.top["brd"].tolist() == sc.get.brd_genes(adata)


def test_brd_scores_of_cells_are_those_of_brd_rank():
    adata = simulate_counts()
    result = sc.tl.brd_compare(adata, "label", group="b", methods="bdp", n_iter=200, n_top=5)
    sc.tl.brd_rank(adata, "label", groups="b")
    assert result.scores.index.tolist() == sc.get.brd_df(adata)["names"].tolist()
    assert {*result.top["brd"], *result.top["bdp"]} <= set(SPIKED_GENES)


def test_samplers_receive_the_selected_contrast_after_the_transform():
    counts = np.random.default_rng(1).poisson(np.geomspace(2, 50, 40), (60, 40)).astype(float)
    counts[:15, 10:20] += np.arange(10)
    arm = np.repeat(list("abc"), [15, 20, 25])
    adata = AnnData(sparse.csr_array(counts), obs={"arm": arm})
    scores = run_compare(
        adata, group="a", reference="c", transform="cells", methods="bodp", n_iter=8000
    ).scores
    sc.pp.normalize_total(adata)
    data = paper.TwoGroups.from_matrix(np.log2(1 + adata.X.toarray())[arm != "b"], arm[arm != "b"] == "a")
    expected = paper.bodp(data, n_iter=8000).table["r"]
    assert expected.between(0.1, 0.9).any()
    np.testing.assert_allclose(scores.loc[adata.var_names, "bodp_r"], expected, atol=0.04)


def test_locfdr_matches_r(adata, rscript, tmp_path):
    pytest.importorskip("rpy2")
    np.savetxt(tmp_path / "p", stats.ttest_ind(adata.X[10:], adata.X[:10]).pvalue)
    code = "cat(fdrtool::fdrtool(scan(args[1]), 'pvalue', plot=FALSE, verbose=FALSE)$qval)"
    expected = np.array(rscript(code, tmp_path / "p", required_packages=["fdrtool"]).split(), float)
    result = run_compare(adata, methods=None)
    assert result.top.columns.tolist() == ["brd", "bdp", "bodp", "locfdr"]
    assert set(result.top["locfdr"][:6]) == SHIFTED
    np.testing.assert_allclose(result.scores.loc[adata.var_names, "locfdr_qval"], expected, rtol=1e-5)


def test_without_r_locfdr_is_omitted_unless_requested(adata, monkeypatch):
    def raise_import_error(*_, **__):
        raise ImportError("Install R.")

    monkeypatch.setattr("brd_anndata._comparators.methods.fdrtool", raise_import_error)
    with pytest.warns(UserWarning, match="locFDR is omitted. Install R"):
        assert run_compare(adata, methods=None, model="z").top.columns.tolist() == ["brd", "bdp"]
    with pytest.raises(ImportError, match="Install R"):
        run_compare(adata, methods="locfdr")


@settings(max_examples=8)
@given(seed=st.integers(0, 999), n_genes=st.integers(1, 40), n_top=st.integers(1, 50))
def test_overlap_counts_the_shared_genes(seed, n_genes, n_top):
    adata = AnnData(np.random.default_rng(seed).normal(size=(6, n_genes)), obs={"arm": list("aabbbb")})
    result = run_compare(adata, n_top=n_top, transform="none")
    assert len(result.top) == min(n_top, n_genes)
    for (a, b), count in result.overlap.stack().items():
        assert count == len(set(result.top[a]) & set(result.top[b]))


def test_a_method_does_not_depend_on_the_others(adata):
    gibbs_only = run_compare(adata, methods="gibbs", n_jobs=1).scores
    pd.testing.assert_frame_equal(gibbs_only, run_compare(adata).scores[gibbs_only.columns])


def test_backed_data_give_the_same_scores(adata, tmp_path):
    adata.write_h5ad(tmp_path / "study.h5ad")
    backed = read_h5ad(tmp_path / "study.h5ad", backed="r")
    pd.testing.assert_frame_equal(
        run_compare(backed).scores.sort_index(), run_compare(adata).scores.sort_index()
    )


def test_constant_incomplete_masked_and_repeated_genes(adata):
    adata.X[:, 10], adata.X[3, 11] = 0, np.nan
    with warnings.catch_warnings(action="ignore"):
        adata.var_names = ["g0", "g0", *adata.var_names[2:]]
    with pytest.warns(UserWarning, match="Only BRD scores 1 genes.*'g11'"):
        result = run_compare(adata, mask_var=np.arange(300) != 5)
    assert set(result.scores.index[result.scores["bdp_v"].isna()]) == {"g10", "g11"}
    assert result.scores["brd_v"].count() == 299
    assert sorted(result.top["bdp"]) == ["g0", "g0", "g2", "g3", "g4"]
    assert result.overlap.loc["brd", "bdp"] == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["limma"]}, "'limma' is unknown. Choose from 'bdp'"),
        ({"model": "z"}, "BODP has no model for z scores"),
        ({"n_top": 0}, "n_top=0"),
        ({"n_iter": 0.5}, "n_iter=0.5"),
        ({"group": "placebo"}, "'placebo' is not a group"),
    ],
)
def test_invalid_options_raise(adata, options, message):
    with pytest.raises(ValueError, match=message):
        run_compare(adata, **options)


@pytest.mark.parametrize(
    ("matrix", "arms", "message"),
    [
        (np.eye(6), "aabbcc", "3 contrasts. Specify one as group: 'a', 'b', 'c'"),
        (np.zeros((4, 3)), "aabb", "No gene has complete values"),
        (sparse.csr_array((4, 100_001)), "aabb", "at most 100,000 genes"),
    ],
)
def test_invalid_data_raise(matrix, arms, message):
    with pytest.raises(ValueError, match=message):
        run_compare(AnnData(matrix, obs={"arm": list(arms)}))


def test_importing_the_package_loads_neither_the_paper_nor_r():
    code = "import sys, brd_anndata; print({'brd_anndata.paper', 'r_bridge', 'rpy2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

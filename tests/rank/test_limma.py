"""Against limma, in a separate R process."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from simulated import make_adata, run_rank, simulate_bulk


@pytest.fixture(scope="module")
def all_data(rscript, tmp_path_factory):
    directory = tmp_path_factory.mktemp("ALL")
    code = """data(ALL, package = "ALL")
        write.csv(t(Biobase::exprs(ALL)), file.path(args[1], "x.csv"))
        write.csv(Biobase::pData(ALL), file.path(args[1], "obs.csv"))"""
    rscript(code, directory, required_packages=["ALL"])
    values, obs = (pd.read_csv(directory / name, index_col=0) for name in ("x.csv", "obs.csv"))
    return ad.AnnData(values, obs=obs.assign(lineage=obs["BT"].str[0]).set_axis(values.index))


@pytest.fixture
def limma(rscript, tmp_path):
    """The last coefficient of a formula: its estimate, raw standard error and limma-trend's t."""

    def run(adata, formula, prepare="y"):
        adata.to_df().T.to_csv(tmp_path / "y.csv", float_format="%.17g")
        adata.obs.to_csv(tmp_path / "obs.csv")
        code = f"""y <- as.matrix(read.csv(file.path(args[1], "y.csv"), row.names = 1))
            design <- model.matrix(~ {formula}, read.csv(file.path(args[1], "obs.csv")))
            fit <- limma::eBayes(limma::lmFit({prepare}, design), trend = TRUE)
            k <- ncol(design)
            se <- fit$stdev.unscaled[, k] * fit$sigma
            write.csv(cbind(estimate = fit$coef[, k], se, t = fit$t[, k]), file.path(args[1], "fit.csv"))"""
        rscript(code, tmp_path, required_packages=["limma", "edgeR"])
        return pd.read_csv(tmp_path / "fit.csv", index_col=0)

    return run


def test_moderated_t(all_data, limma):
    adata = all_data[:12].copy()
    adata.obs["label"] = list("ab" * 6)
    table, expected = run_rank(adata), limma(adata, "label")
    assert np.corrcoef(table["estimate"] / table["se"], expected["t"])[0, 1] >= 0.999
    np.testing.assert_allclose(table["estimate"] / table["se"], expected["t"], rtol=0.01, atol=1e-9)


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize(
    ("formula", "groupby", "options"),
    [
        ("batch + age + label", "label", {"covariates": ["batch", "age"]}),
        ("pair + label", "label", {"covariates": "pair"}),
        ("batch + label + age", "age", {"covariates": ["batch", "label"], "continuous": True}),
    ],
)
def test_least_squares(all_data, limma, formula, groupby, options, missing):
    rng = np.random.default_rng(0)
    adata = make_adata(
        all_data.X[:24, :400].copy(),
        label=list("ab" * 12),
        pair=[f"p{i // 2}" for i in range(24)],
        batch=rng.choice(list("xyz"), 24),
        age=rng.normal(50, 15, 24),
    )
    if missing:
        adata.X[rng.random(adata.shape) < 0.04] = np.nan
    expected = limma(adata, formula)
    for layout in (np.asarray, sparse.csr_array, sparse.csc_array):
        table = run_rank(
            ad.AnnData(layout(adata.X), obs=adata.obs), groupby, preset="paper", inference="map", **options
        )
        np.testing.assert_allclose(table[["estimate", "se"]], expected[["estimate", "se"]], rtol=0, atol=1e-8)


def test_pseudobulk_against_paired_edger(data_dir, run_r):
    adata = ad.read_h5ad(data_dir / "glioblastoma.h5ad")
    table = run_rank(adata, "condition", sample_key="patient_id")
    summed = sc.get.aggregate(adata, ["patient_id", "condition"], "sum")
    summed.X = summed.layers["sum"]
    code = """design <- model.matrix(~ patient_id + condition, obs)
        fit <- glmQLFit(estimateDisp(calcNormFactors(DGEList(y)), design), design, prior.count = 2)
        cbind(estimate = glmQLFTest(fit)$table$logFC)"""
    expected = run_r(summed, code)
    assert np.corrcoef(table["estimate"], expected["estimate"])[0, 1] >= 0.99
    assert set(adata.var["symbol"][sc.get.brd_genes(adata)]) >= {"NEAT1", "MT1X", "MT2A"}


@pytest.mark.parametrize("n_factors", [0, 5, "auto"])
def test_factors_keep_the_markers_of_b_and_t_cells(all_data, n_factors):
    markers = {
        "CD3D": "38319_at",
        "LCK": "2059_s_at",
        "CD19": "1096_g_at",
        "CD74": "35016_at",
        "BLNK": "38242_at",
    }
    adata = sc.tl.brd_rank(all_data, "lineage", n_factors=n_factors, copy=True)
    assert set(markers.values()) <= set(sc.get.brd_genes(adata))


@pytest.fixture
def run_r(rscript, tmp_path):
    """Run R code on the matrix `y` and the table `obs`. It must end with a table of genes."""

    def run(adata, code, required_packages=("limma", "edgeR")):
        np.asarray(adata.X, float).tofile(tmp_path / "y")
        adata.obs.to_csv(tmp_path / "obs.csv")
        prologue = f"""suppressMessages(for (name in args[-1]) library(name, character.only = TRUE))
            y <- matrix(readBin(file.path(args[1], "y"), "double", {adata.X.size}), {adata.n_vars})
            obs <- read.csv(file.path(args[1], "obs.csv"), stringsAsFactors = TRUE)"""
        rscript(
            f"""{prologue}\nwrite.csv({{ {code} }}, file.path(args[1], "out.csv"))""",
            tmp_path,
            *required_packages,
            required_packages=required_packages,
        )
        return pd.read_csv(tmp_path / "out.csv", index_col=0)

    return run


@pytest.mark.parametrize(
    ("design", "contrast", "r_design", "r_contrast"),
    [
        ("~ strain * drug", "strain:drug", "~ strain * drug", "c(0, 0, 0, 1)"),
        ("~ 0 + site + hour", "(A + B)/2 - C", "~ 0 + site + hour", "c(0.5, 0.5, -1, 0)"),
        (
            "~ drug + bs(hour, df=4)",
            "bs(hour, df=4)[2]",
            "~ drug + splines::bs(hour, df = 4)",
            "c(0, 0, 0, 1, 0, 0)",
        ),
    ],
)
def test_contrasts_fit(all_data, run_r, design, contrast, r_design, r_contrast):
    rng = np.random.default_rng(0)
    obs = {
        "strain": list("ab" * 12),
        "drug": list("xxyy" * 6),
        "site": list("ABC" * 8),
        "hour": rng.uniform(0, 9, 24),
    }
    adata = make_adata(all_data.X[:24, :400].copy(), **obs)
    code = f"""fit <- contrasts.fit(lmFit(y, model.matrix({r_design}, obs)), {r_contrast})
        cbind(fit$coefficients, fit$stdev.unscaled * fit$sigma)"""
    table = run_rank(adata, None, design=design, contrasts=contrast, preset="paper", inference="map")
    np.testing.assert_allclose(table[["estimate", "se"]], run_r(adata, code), rtol=0, atol=1e-8)


def test_a_joint_test_follows_the_moderated_f(all_data, run_r):
    adata = make_adata(all_data.X[80:104].copy(), hour=np.arange(24.0))
    code = "cbind(F = eBayes(lmFit(y, model.matrix(~ splines::bs(hour, df = 4), obs))[, -1], trend = TRUE)$F)"
    expected = run_r(adata, code)["F"].set_axis(adata.var_names)
    table = run_rank(adata, None, design="~ bs(hour, df=4)", inference="map")
    np.testing.assert_allclose((table["estimate"] / table["se"]) ** 2, expected, rtol=0.01)
    assert len(set(sc.get.brd_df(adata)["names"][:50]) & set(expected.nlargest(200).index)) >= 45


VOOM = """function(y, design) eBayes(lmFit(voom(calcNormFactors(DGEList(y)), design), design))"""


def read_clean_yeast(data_dir):
    adata = ad.read_h5ad(data_dir / "yeast_snf2.h5ad")
    return adata[~adata.obs["bad"]].copy()


@pytest.mark.parametrize(
    ("study", "size"), [("simulated", 2), ("simulated", 6), ("yeast", 2), ("yeast", 3), ("airway", 4)]
)
def test_standard_errors_follow_vooms(request, run_r, study, size):
    if study == "simulated":
        adata = simulate_bulk(size)
    elif study == "yeast":
        adata = read_clean_yeast(request.getfixturevalue("data_dir"))
        adata = make_adata(adata.X[np.r_[:size, -size:0]], label=np.repeat(["a", "b"], size))
    else:
        adata = ad.read_h5ad(request.getfixturevalue("data_dir") / "airway.h5ad")
        adata.obs["label"] = adata.obs["dex"]
    covariates = ["cell"] * (study == "airway")
    is_expressed = adata.X.min(axis=0) >= 20
    code = f"""design <- model.matrix(~ {"+".join(["label", *covariates])}, obs)
        fit <- ({VOOM})(y[rowSums(y >= 10) >= {size}, ], design)
        cbind(se = fit$stdev.unscaled[, 2] * sqrt(fit$s2.post))"""
    expected = run_r(adata, code)["se"].to_numpy()[is_expressed[(adata.X >= 10).sum(axis=0) >= size]]
    ratios = run_rank(adata, covariates=covariates, inference="map")["se"][is_expressed] / expected
    assert 0.9 < ratios.median() < 1.1
    assert ratios.between(2 / 3, 3 / 2).mean() > 0.97


@pytest.mark.parametrize("study", ["simulated", "airway"])
def test_estimates_follow_edgers_quasi_likelihood_fit(request, run_r, study):
    if study == "simulated":
        adata = simulate_bulk(4)
        adata.obs["cell"] = list("wxyz" * 2)
    else:
        adata = ad.read_h5ad(request.getfixturevalue("data_dir") / "airway.h5ad")
        adata.obs["label"] = adata.obs["dex"].astype(str)
    adata = adata[:, adata.X.min(axis=0) >= 50][:, :3000].copy()
    code = """design <- model.matrix(~ cell + label, obs)
        table <- glmQLFTest(glmQLFit(estimateDisp(calcNormFactors(DGEList(y)), design), design))$table
        cbind(estimate = table$logFC, t = sign(table$logFC) * sqrt(table$F))"""
    expected, table = run_r(adata, code), run_rank(adata, covariates="cell", inference="map")
    np.testing.assert_allclose(table["estimate"], expected["estimate"], atol=0.05, rtol=0.03)
    slope, _ = np.polyfit(expected["t"], t := table["estimate"] / table["se"], 1)
    assert 0.9 < slope < 1.1
    assert np.corrcoef(t, expected["t"])[0, 1] > 0.98


def test_null_splits_of_yeast_call_genes_no_more_often_than_voom(data_dir, run_r):
    adata, rng = read_clean_yeast(data_dir), np.random.default_rng(0)
    splits = [
        rng.choice(np.flatnonzero(adata.obs["genotype"] == name), 4, replace=False)
        for name in ["WT", "Snf2"] * 12
    ]
    code = f"""design <- cbind(1, c(0, 0, 1, 1))
        cbind(calls = sapply(seq(0, ncol(y) - 4, 4), function(start) {{
            counts <- y[, start + 1:4]
            any(p.adjust(({VOOM})(counts[filterByExpr(counts, design), ], design)$p.value[, 2], "BH") < 0.05)
        }}))"""
    expected = run_r(make_adata(adata.X[np.concatenate(splits)]), code)["calls"].sum()
    tables = [run_rank(make_adata(adata.X[rows], label=list("aabb")), inference="map") for rows in splits]
    assert sum(table["relevant"].any() for table in tables) <= expected


def test_the_fission_interaction_agrees_with_edger_and_deseq2(data_dir, run_r):
    adata = ad.read_h5ad(data_dir / "fission.h5ad")
    adata = adata[:, (adata.X >= 10).sum(axis=0) >= 3].copy()
    code = """obs$minute <- factor(obs$minute)
        design <- model.matrix(~ strain * minute, obs)
        fit <- glmQLFit(estimateDisp(calcNormFactors(DGEList(y)), design), design)
        dds <- DESeqDataSetFromMatrix(y, obs, ~ strain * minute)
        dds <- DESeq(dds, "LRT", reduced = ~ strain + minute, quiet = TRUE)
        cbind(edger = glmQLFTest(fit, 8:12)$table$PValue, deseq2 = results(dds)$pvalue)"""
    expected = run_r(adata, code, ["limma", "edgeR", "DESeq2"]).set_axis(adata.var_names)
    table = run_rank(adata, None, design="~ strain * C(minute)")
    top_genes = sc.get.brd_df(adata)["names"]
    assert adata.var["symbol"][top_genes[0]] == "atf21"
    for _, pvalues in expected.items():
        assert len(set(top_genes[:20]) & set(pvalues.nsmallest(20).index)) >= 10
        assert table["pval"].corr(pvalues, "spearman") > 0.85

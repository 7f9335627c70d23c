"""The count-scale estimator for cells."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import optimize, sparse
from simulated import (
    SPIKED_COUNT,
    SPIKED_GENES,
    assert_tables_close,
    get_fold_changes,
    get_params,
    log_normalize,
    make_adata,
    run_rank,
    simulate_counts,
    simulate_umi_counts,
)

MAP = {"inference": "map"}


def simulate_depth_study(depth_ratio, fold_change=1, cell_count=1200):
    """Group b has `depth_ratio` of the depth, and `fold_change` times the spiked-in genes."""
    rates = np.tile(np.random.default_rng(0).lognormal(-1, 1.5, 1500), (cell_count, 1))
    rates[:, :SPIKED_COUNT] = 2
    is_b = np.arange(cell_count) % 2 == 1
    rates[is_b] *= depth_ratio * np.where(np.arange(1500) < SPIKED_COUNT, fold_change, 1)
    donors = [f"d{i // 2 % 4}" for i in range(cell_count)]
    return make_adata(simulate_umi_counts(rates), label=np.where(is_b, "b", "a"), donor=donors)


def remove_ambient_counts(counts):
    return counts * np.random.default_rng(0).uniform(0.6, 1, counts.shape)


def subtract_ambient_profile(counts):
    return np.maximum(counts - 0.05 * np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum(), 0)


def normalize_each_group(counts):
    """The groups alternate, and each has its own median depth as the target."""
    logs = np.empty(counts.shape)
    logs[::2], logs[1::2] = log_normalize(counts[::2], None), log_normalize(counts[1::2], None)
    return logs


ENCODINGS = {
    "ambient profile subtracted": subtract_ambient_profile,
    "log with a target for each group": normalize_each_group,
    "centred log ratio": lambda counts: np.log1p(
        counts / np.exp(np.log1p(counts).mean(axis=1, keepdims=True))
    ),
    "counts": lambda counts: counts,
    "log": log_normalize,
    "log of the median depth": lambda counts: log_normalize(counts, None),
    "log2 of CPM": lambda counts: log_normalize(counts, 1e6, 2),
    "log without normalisation": np.log1p,
    "fractional counts": remove_ambient_counts,
    "log of fractional counts": lambda counts: log_normalize(remove_ambient_counts(counts)),
    "log of fractional counts, gene subset": lambda counts: log_normalize(remove_ambient_counts(counts))[
        :, :700
    ],
}


@pytest.mark.parametrize("sample_key", [None, "donor"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_depth_makes_no_gene_relevant_and_hides_none(encoding, sample_key):
    for depth_ratio, fold_change in [(0.5, 1), (0.25, 1), (0.25, 2)]:
        study = simulate_depth_study(depth_ratio, fold_change)
        adata = make_adata(
            sparse.csr_array(ENCODINGS[encoding](study.X).astype("f4")), **study.obs.to_dict("list")
        )
        is_relevant = run_rank(adata, sample_key=sample_key, **MAP)["relevant"]
        assert is_relevant[SPIKED_COUNT:].sum() <= 3
        assert is_relevant[:SPIKED_COUNT].sum() == (SPIKED_COUNT if fold_change > 1 else 0)


@pytest.mark.parametrize("options", [{}, {"covariates": ["donor", "age"]}, {"sample_key": "donor"}])
@pytest.mark.parametrize(("target_sum", "base"), [(1e4, np.e), (None, 2), (1e6, 10), (500, 3)])
def test_counts_and_their_logs_give_the_same_table(target_sum, base, options):
    adata = simulate_counts()
    expected = run_rank(adata, group="b", **options)
    adata.X = sparse.csr_array(log_normalize(adata.X, target_sum, base).astype("f4"))
    if base == 3:  # the usual bases need no record
        adata.uns["log1p"] = {"base": base}
    assert_tables_close(run_rank(adata, group="b", **options), expected)
    np.testing.assert_allclose(get_fold_changes(adata), expected["estimate"], atol=1e-6)


def test_the_estimate_is_the_damped_ratio_of_rates():
    adata = simulate_counts()
    adata.obs["total"], is_b = adata.X.sum(axis=1), (adata.obs["label"] == "b").to_numpy()
    table = run_rank(adata, group="b", size_factors="total", **MAP)
    size_factors = adata.X.sum(axis=1) / np.median(adata.X.sum(axis=1))
    group, rest = (adata.X[rows].sum(axis=0) / size_factors[rows].sum() for rows in (is_b, ~is_b))
    np.testing.assert_allclose(table[["mean_group", "mean_reference"]].T, [group, rest])
    np.testing.assert_allclose(table["estimate"], np.log2((group + 0.1) / (rest + 0.1)), atol=1e-6)


def test_adjusted_z_is_the_signed_root_of_the_poisson_deviance():
    rng = np.random.default_rng(0)
    is_b = rng.random(3000) < 0.5
    batch = (rng.random(3000) < np.where(is_b, 0.8, 0.3)).astype(int) + (rng.random(3000) < 0.3)
    # Binomial counts are underdispersed, so the dispersion is at its lower bound of 1.
    counts = rng.binomial(2, 0.1 * 1.6 ** batch[:, None] * rng.uniform(0.8, 1.3, 20) ** is_b[:, None])
    adata = make_adata(counts, label=np.where(is_b, "b", "a"), batch=batch.astype(str), size=1.0)
    table = run_rank(adata, covariates="batch", size_factors="size", **MAP)

    def compute_deviance(matrix, y):
        def compute_loss(beta):
            means = np.exp(matrix @ beta)
            return means.sum() - y @ (matrix @ beta), matrix.T @ (means - y)

        return 2 * optimize.minimize(compute_loss, np.zeros(matrix.shape[1]), jac=True, method="BFGS").fun

    null = np.eye(3)[batch]
    expected = [
        compute_deviance(null, y) - compute_deviance(np.column_stack([null, is_b]), y) for y in counts.T
    ]
    np.testing.assert_allclose((table["estimate"] / table["se"]) ** 2, expected, atol=1e-3)


@pytest.mark.parametrize("covariate", ["batch", "score"])
def test_a_confounding_covariate_is_removed(covariate):
    rng = np.random.default_rng(0)
    labels = rng.choice(list("abc"), 1500)
    score = rng.normal(size=1500) + (labels == "b")
    values = {"score": score, "batch": score > 0.5}[covariate]
    rates = rng.lognormal(-1, 1, 800) * np.exp(
        np.outer(values, rng.normal(0, 0.6, 800) * (rng.random(800) < 0.1))
    )
    rates[:, :SPIKED_COUNT] = np.where(labels == "b", 3, 1)[:, None]
    adata = make_adata(simulate_umi_counts(rates), label=labels, size=1.0, **{covariate: values})
    options = {"group": "b", "groups": "b", "size_factors": "size", **MAP}
    assert (run_rank(adata, **options)["pval_adj"][SPIKED_COUNT:] <= 0.05).sum() > 20
    table = run_rank(adata, covariates=covariate, **options)
    assert (table["pval_adj"][SPIKED_COUNT:] <= 0.05).sum() <= 1
    np.testing.assert_allclose(table["estimate"][SPIKED_GENES], np.log2(3.1 / 1.1), atol=0.25)


def test_a_slope_is_a_log2_fold_change_per_unit():
    dose = np.random.default_rng(0).uniform(0, 20, 2000)
    rates = np.ones((2000, 300))
    rates[:, :SPIKED_COUNT] = 3 * 2 ** (0.1 * dose[:, None])
    adata = make_adata(simulate_umi_counts(rates), dose=dose, size=1.0)
    table = run_rank(adata, "dose", continuous=True, size_factors="size", **MAP)
    np.testing.assert_allclose(table["estimate"][SPIKED_GENES], 0.1, atol=0.01)
    assert set(table.index[table["relevant"]]) == set(SPIKED_GENES)


@pytest.mark.parametrize("sizes", [(5, 5), (5, 200), (30, 30)])
def test_null_splits_rarely_call_a_gene(sizes):
    rates = np.tile(np.random.default_rng(0).lognormal(-1.5, 1.8, 2000), (sum(sizes), 1))
    studies = (
        make_adata(simulate_umi_counts(rates, seed), label=np.repeat(["a", "b"], sizes)) for seed in range(20)
    )
    assert sum(run_rank(adata, **MAP)["relevant"].any() for adata in studies) <= 1


@pytest.mark.parametrize("encoding", ["counts", "log2 of CPM"])
@pytest.mark.parametrize("cell_count", [20, 400])
def test_amplified_reads_are_cells_and_safe_from_depth(cell_count, encoding):
    adata, rng = simulate_depth_study(0.5, 1, cell_count), np.random.default_rng(0)
    adata.X = ENCODINGS[encoding](rng.poisson(rng.gamma(adata.X + 1e-12, 100)))
    assert run_rank(adata, **MAP)["relevant"].sum() <= 3
    assert get_params(adata)["transform"] == "cells"


def test_corrected_logs_of_cells_lose_no_cell():
    adata = simulate_depth_study(1, 4, 400)
    adata.obs["donor"] = pd.Categorical(adata.obs["donor"])
    adata.X[:30, 100:700] *= 20  # a rare cell type
    adata.X = log_normalize(adata.X)
    sc.pp.combat(adata, "donor")
    adata.uns["log1p"] = {"base": None}
    assert run_rank(adata, **MAP)["relevant"][SPIKED_GENES].all()
    assert get_params(adata)["transform"] == "none"
    assert sc.get.brd_diagnostics(adata)[["n_group", "n_reference"]].sum(axis=None) == 400


@pytest.mark.parametrize("sample_key", [None, "donor"])
@pytest.mark.parametrize("outlier_count", [100, 2000, 20_000])
def test_one_cell_makes_no_hit(sample_key, outlier_count):
    adata = simulate_depth_study(1, 4, 400)
    adata.X[:, -1] = 0
    adata.X[1, -1] = outlier_count
    table = run_rank(adata, sample_key=sample_key, **MAP)
    assert table["relevant"][SPIKED_GENES].all()
    assert not table["relevant"].iloc[-1]
    assert table["pval"].iloc[-1] > 0.01


@pytest.mark.parametrize("source", ["X", "raw", "log-normalised raw", "obs", "logs alone"])
def test_size_factors_survive_a_gene_subset(source):
    adata = simulate_depth_study(1, 30, 300)
    counts, subset = adata.X, adata.var_names[:200]
    adata.obs["total"] = counts.sum(axis=1)
    expected = run_rank(adata, size_factors="total" if source == "obs" else None, **MAP)["estimate"][subset]

    adata = ad.AnnData(
        log_normalize(counts),
        adata.obs,
        adata.var[[]],
        layers={"counts": counts},
    )
    if source.endswith("raw"):
        adata.raw = ad.AnnData(counts if source == "raw" else adata.X, adata.obs, adata.var)
    adata = adata[:, subset].copy()
    if source not in ("X", "logs alone"):
        sc.pp.scale(adata)
    options = {"obs": {"layer": "counts", "size_factors": "total"}, "logs alone": {}}.get(
        source, {"layer": "counts"}
    )
    np.testing.assert_allclose(run_rank(adata, **options, **MAP)["estimate"], expected, atol=0.01)


def test_a_stale_raw_lends_no_size_factors():
    adata = simulate_depth_study(1, 1, 400)
    adata.raw = adata.copy()
    adata.X[1::2] = np.random.default_rng(0).binomial(adata.X[1::2], 0.3)
    assert abs(run_rank(adata, use_raw=False, **MAP)["estimate"].median()) < 0.05


def compute_pearson_residuals(counts):
    means = np.outer(counts.sum(axis=1), counts.sum(axis=0) + 1e-9) / counts.sum()
    return (counts - means) / np.sqrt(means + means**2 / 100)


@pytest.mark.parametrize(
    "standardize",
    [
        compute_pearson_residuals,
        lambda counts: sc.pp.scale(log_normalize(counts), max_value=10),
        lambda counts: sc.pp.scale(log_normalize(counts), zero_center=False),
    ],
)
def test_scaled_values_defer_to_counts_and_pose_as_no_fold_changes(standardize):
    adata = simulate_depth_study(1, 4, 300)
    expected, counts = run_rank(adata, **MAP), adata.X
    adata.X = standardize(counts)
    with pytest.warns(UserWarning, match="not fold changes"):
        assert run_rank(adata, **MAP)["relevant"][SPIKED_GENES].all()
    assert get_params(adata)["transform"] == "none"
    assert get_fold_changes(adata).isna().all()
    adata.layers["umi"] = counts
    with pytest.warns(UserWarning, match="the counts in 'umi' are ranked instead"):
        assert_tables_close(run_rank(adata, **MAP), expected)
    assert get_params(adata)["layer"] == "umi"


@pytest.mark.parametrize(
    ("values", "message"),
    [(-1.0, "finite numbers >= 0, but has -1.0 for 's0'"), ("high", "but has high"), (np.nan, "but has nan")],
)
def test_invalid_size_factors_are_named(values, message):
    adata = simulate_counts()
    adata.obs["size"] = values
    with pytest.raises(ValueError, match=message):
        sc.tl.brd_rank(adata, "label", size_factors="size")


@pytest.mark.parametrize(
    "options", [{}, {"covariates": "age"}, {"sample_key": "donor"}, {"transform": "none"}]
)
def test_fractions_equal_scanpys(options):
    adata = simulate_counts((120, 100, 80))
    adata.X = sparse.csr_array(log_normalize(adata.X))
    adata.obs["label"] = pd.Categorical(adata.obs["label"])
    table = run_rank(adata, group="b", **options, **MAP)
    sc.tl.rank_genes_groups(adata, "label", method="t-test", pts=True)
    expected = [adata.uns["rank_genes_groups"][key]["b"] for key in ("pts", "pts_rest")]
    np.testing.assert_allclose(table[["pct_group", "pct_reference"]].T, expected)


def test_transform_none_keeps_scanpys_fold_changes():
    adata = simulate_counts()
    adata.X = adata.X.astype(float)
    sc.pp.log1p(adata, base=2)
    sc.tl.brd_rank(adata, "label", transform="none", **MAP)
    sc.tl.rank_genes_groups(adata, "label", method="t-test")
    expected = sc.get.rank_genes_groups_df(adata, "b").set_index("names")["logfoldchanges"]
    np.testing.assert_allclose(get_fold_changes(adata), expected[adata.var_names], atol=1e-4)


@pytest.fixture
def pbmc_facs(data_dir):
    return ad.read_h5ad(data_dir / "pbmc_facs.h5ad")


@pytest.mark.parametrize("inference", ["mcmc", "map"])
def test_known_markers_rank_first(pbmc_facs, inference):
    sc.pp.normalize_total(pbmc_facs, target_sum=1e4)
    sc.pp.log1p(pbmc_facs)
    sc.tl.brd_rank(pbmc_facs, "subpop", inference=inference)
    markers = {"B cell": "CD79A", "CD14+": "S100A9", "NK cell": "GNLY", "T cell": "CD3D", "CD34+": "SPINK2"}
    for group, marker in markers.items():
        assert marker in sc.get.brd_genes(pbmc_facs, group)[:5]


@pytest.mark.parametrize("sample_key", [None, "donor"])
@pytest.mark.parametrize("encoding", ["counts", "log", "log of fractional counts"])
def test_thinned_t_cells(pbmc_facs, encoding, sample_key):
    counts = pbmc_facs[pbmc_facs.obs["subpop"] == "T cell"].X[:1600]
    counts = counts[:, np.asarray((counts > 0).sum(axis=0))[0] > 20].toarray().astype(int)
    rng = np.random.default_rng(0)
    is_b, doubled = rng.random(len(counts)) < 0.5, np.argsort(-counts.sum(axis=0))[200:210]
    probabilities = np.where(np.isin(np.arange(counts.shape[1]), doubled), 0.5, 0.25)
    counts[is_b] = rng.binomial(counts[is_b], probabilities)
    adata = make_adata(
        sparse.csr_array(ENCODINGS[encoding](counts)), label=is_b, donor=rng.choice(list("wxyz"), len(counts))
    )
    is_relevant = run_rank(adata, sample_key=sample_key, **MAP)["relevant"].to_numpy()
    assert is_relevant[doubled].all()
    assert is_relevant.sum() <= 10 + 3


def test_one_red_cell_does_not_lead_the_cd8_list(data_dir):
    adata = ad.read_h5ad(data_dir / "kang_muscat.h5ad")
    table = run_rank(adata, "group_id", "CD8 T cells: stim", sample_key="donor", within="cluster_id", **MAP)
    assert not table["relevant"]["HBB"]
    assert "ISG15" in sc.get.brd_genes(adata, "CD8 T cells: stim")[:5]

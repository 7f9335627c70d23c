import numpy as np
import pytest
import scanpy as sc
from scipy import sparse, stats
from simulated import (
    SPIKED_GENES,
    assert_tables_close,
    get_gene_table,
    make_adata,
    run_rank,
    simulate_counts,
    simulate_microarray,
)

UNMODERATED = {"preset": "paper", "inference": "map"}  # unmoderated, and free of Monte Carlo error


@pytest.mark.parametrize("reference", ["rest", "a"])
def test_covariates_with_many_groups(reference):
    adata = simulate_counts()
    adata.X = sparse.csr_array(np.log1p(adata.X))
    sc.tl.brd_rank(
        adata, "label", covariates=["donor", "age"], reference=reference, transform="none", **UNMODERATED
    )
    for group in "bc":
        subset = adata if reference == "rest" else adata[adata.obs["label"].isin([group, reference])]
        obs = subset.obs
        design = np.column_stack(
            [obs["label"] == group, obs["age"], *(obs["donor"] == f"d{i}" for i in range(4))]
        )
        coefficients, rss, *_ = np.linalg.lstsq(design, subset.X.toarray())
        se = np.sqrt(rss / (len(obs) - 6) * np.linalg.inv(design.T @ design)[0, 0])
        np.testing.assert_allclose(
            get_gene_table(adata, group)[["estimate", "se"]].T, [coefficients[0], se], atol=1e-10
        )


def test_a_missing_covariate_leaves_its_observation_out():
    adata = simulate_microarray()
    adata.obs["age"], adata.obs["batch"] = np.arange(20.0) % 7, list("xy" * 10)
    expected = run_rank(adata[2:].copy(), covariates=["age", "batch"])
    adata.obs.loc["s0", "age"], adata.obs.loc["s1", "batch"] = np.nan, None
    assert_tables_close(run_rank(adata, covariates=["age", "batch"]), expected)


def test_a_slope_and_its_ranks_in_any_unit():
    adata = simulate_microarray()
    adata.obs["dose"] = np.linspace(1, 2, 20) ** 2
    expected = [stats.linregress(adata.obs["dose"], column) for column in adata.X.T]
    table = run_rank(adata, "dose", continuous=True, **UNMODERATED)
    np.testing.assert_allclose(table[["estimate", "se"]], [(fit.slope, fit.stderr) for fit in expected])
    first = run_rank(adata, "dose", continuous=True)
    assert set(sc.get.brd_genes(adata)) == set(SPIKED_GENES)
    adata.obs["dose"] = 1e9 + 1e4 * adata.obs["dose"]
    np.testing.assert_allclose(run_rank(adata, "dose", continuous=True)["v"], first["v"], atol=0.05)


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array, lambda values: values + 1e6])
def test_a_slope_allows_for_noise_that_grows_with_the_outcome(layout):
    rng = np.random.default_rng(0)
    dose = rng.lognormal(size=2000)
    values = rng.normal(size=(2000, 40)) * dose[:, None] + dose[:, None] * (np.arange(40) < 5)
    centred = dose - dose.mean()
    residuals = values - np.polyval(np.polyfit(dose, values, 1), dose[:, None])
    leverage = centred**2 / (centred @ centred)
    white = np.sqrt(leverage @ residuals**2 / (centred @ centred) / (1 - leverage @ leverage) * 2000 / 1998)
    table = run_rank(make_adata(layout(values), dose=dose), "dose", continuous=True, transform="none")
    np.testing.assert_allclose(table["se"], white, rtol=1e-6)


def test_a_skewed_outcome_makes_no_sparse_gene_relevant():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(-4, 1.5, 3000)), (1000, 3000))
    adata = make_adata(sparse.csr_array(counts), dose=rng.lognormal(0, 1.5, 1000))
    assert not run_rank(adata, "dose", continuous=True)["relevant"].any()


def test_many_cluster_numbers_are_groups():
    adata = simulate_microarray((100, 100))
    adata.obs["cluster"] = np.arange(200) % 25
    sc.tl.brd_rank(adata, "cluster", inference="map")
    assert list(sc.get.brd_diagnostics(adata).index) == [str(i) for i in range(25)]


def test_within_repeats_the_comparison_in_each_level():
    adata = simulate_microarray((20, 20))
    adata.obs["type"] = ["B cells", "T/NK"] * 20
    sc.tl.brd_rank(adata, "label", within="type", inference="map")
    for level in ("B cells", "T/NK"):
        expected = run_rank(adata[adata.obs["type"] == level].copy(), inference="map")
        assert_tables_close(get_gene_table(adata, f"{level}: b"), expected.assign(group=f"{level}: b"))
    assert set(sc.get.brd_genes(adata, "T/NK: a", direction="down")) == set(SPIKED_GENES)


def test_a_level_that_lacks_a_group_is_skipped():
    adata = simulate_microarray()
    adata.obs["type"] = ["rare"] * 3 + ["common"] * 17
    with pytest.warns(UserWarning, match="Skipped 'rare: b'"):
        assert set(run_rank(adata, within="type")["group"]) == {"common: b"}


@pytest.mark.parametrize("paired", [True, False])
def test_pseudobulk_of_logs_is_the_fit_of_the_samples_means(paired):
    adata = simulate_counts((120, 100))
    adata.X = sparse.csr_array(np.log1p(adata.X))
    if not paired:
        adata.obs["donor"] += adata.obs["label"]
    aggregated = sc.get.aggregate(adata, ["label", "donor"], "mean")
    aggregated.X = aggregated.layers["mean"]
    expected = run_rank(aggregated, covariates=["donor"] * paired, transform="none")
    table = run_rank(adata, sample_key="donor", transform="none")
    assert_tables_close(table.loc[:, :"mean_reference"], expected.loc[:, :"mean_reference"])
    assert sc.get.brd_diagnostics(adata).loc["b", ["n_group", "n_reference"]].tolist() == [4, 4]


def test_pseudobulk_within_levels_normalises_each_on_its_own():
    adata = simulate_counts((240, 200))
    adata.obs["type"] = np.where(np.arange(440) % 8 < 4, "B", "T")
    options = {"sample_key": "donor", "inference": "map"}
    expected = run_rank(adata[adata.obs["type"] == "T"].copy(), **options).assign(group="T: b")
    assert_tables_close(run_rank(adata, group="T: b", within="type", **options), expected)


def test_pseudobulk_averages_the_values_that_a_gene_has():
    adata = simulate_counts((120, 100))
    adata.X = np.log1p(adata.X)
    adata.X[::7, 3] = np.nan
    means = adata.to_df()["g3"].groupby([adata.obs["label"], adata.obs["donor"]]).mean()
    assert run_rank(adata, sample_key="donor", transform="none")["estimate"]["g3"] == pytest.approx(
        (means["b"] - means["a"]).mean()
    )


def test_one_pair_does_not_silence_the_unpaired_donors():
    adata = simulate_counts((120, 100))
    adata.obs["donor"] = (adata.obs["donor"] + adata.obs["label"]).replace({"d0b": "d0a"})
    assert (run_rank(adata, sample_key="donor")["pval_adj"][SPIKED_GENES] <= 0.05).all()


def test_a_pseudobulk_sample_almost_without_reads_is_dropped_and_named():
    adata = simulate_counts((120, 100))
    expected = run_rank(adata[1:].copy(), sample_key="donor")
    adata.obs.loc["s0", "donor"], adata.X[0, 100:] = "few", 0
    with pytest.warns(UserWarning, match="Dropped 1 pseudobulk samples.*'a / few'"):
        assert_tables_close(run_rank(adata, sample_key="donor"), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["age", "site"]}, "'label' is confounded with 'site'\\."),
        ({"covariates": ["label"]}, "'label' has two roles"),
        (
            {"covariates": ["pair", "age", "weight"]},
            "'label', 'pair', 'age', 'weight' leave no residual degrees",
        ),
        ({"covariates": ["height"]}, "'height' is not a column"),
        ({"covariates": ["blank"]}, "No observation has a value in each of 'blank', 'label'"),
        ({"sample_key": "site"}, "fewer than two samples of 'site' in a group of 'label'"),
        ({"n_factors": 3}, "n_factors=3 needs more observations beside 'label'. Use n_factors=2 or fewer"),
        ({"n_factors": 1, "covariates": "pair"}, "n_factors=1 needs more.*'pair'"),
        ({"n_factors": -1}, "must be an integer"),
        ({"groupby": "weight"}, "'weight' contains 6 distinct numbers. Pass continuous=True"),
        ({"continuous": True}, "needs numbers, but 'label' contains"),
        ({"groupby": "age", "continuous": True, "reference": 3}, "no groups"),
        ({"groupby": "one", "continuous": True}, "'one' has only one value"),
    ],
)
def test_impossible_designs_name_their_columns(options, message):
    obs = {
        "label": list("aaabbb"),
        "site": list("xxxyyy"),
        "pair": list("pqrpqr"),
        "blank": np.nan,
        "one": 1.0,
    }
    adata = make_adata(
        simulate_microarray((3, 3)).X, age=[3, 1, 4, 1, 5, 9], weight=[2.7, 1.8, 2.8, 1.7, 4.5, 9], **obs
    )
    with pytest.raises(ValueError, match=message):
        sc.tl.brd_rank(adata, **{"groupby": "label"} | options)

"""The scale that `transform="auto"` infers, and the fits that follow from it."""

import io

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from scipy import special
from simulated import (
    SPIKED_COUNT,
    SPIKED_GENES,
    assert_top_genes,
    get_fold_changes,
    get_params,
    make_adata,
    run_rank,
    simulate_bulk,
    simulate_counts,
    simulate_microarray,
)

MAP = {"inference": "map"}


def add_fractions(counts, rng):
    return counts * rng.uniform(0.9, 1, counts.shape)


@pytest.mark.parametrize("value", [51, 999])
def test_a_stray_value_changes_only_its_gene(value):
    adata = simulate_microarray()
    expected = run_rank(adata, **MAP)["estimate"][:-1]
    adata.X[0, -1] = value
    np.testing.assert_allclose(run_rank(adata, **MAP)["estimate"][:-1], expected)


@pytest.mark.parametrize("unit", [1, 1e-4, 1e4])
def test_intensities_are_logged_in_any_unit(unit):
    adata = simulate_microarray()
    expected = run_rank(adata, **MAP)["estimate"]
    adata.X = 2**adata.X * unit
    sc.tl.brd_rank(adata, "label", **MAP)
    assert get_params(adata)["transform"] == "log"
    np.testing.assert_allclose(get_fold_changes(adata), expected, atol=0.01)


def test_intensities_are_normalised_for_loading():
    adata = simulate_microarray()
    expected = run_rank(adata, **MAP)["estimate"]
    adata.X = 2**adata.X * np.linspace(1, 3, 20)[:, None]
    np.testing.assert_allclose(run_rank(adata, **MAP)["estimate"], expected, atol=0.15)


@pytest.mark.parametrize(
    "simulate", [lambda rng: 2 ** rng.normal(8, 2, 6000), lambda rng: rng.lognormal(4, 2, 6000).round()]
)
def test_the_order_of_samples_and_genes_changes_nothing(simulate):
    rng = np.random.default_rng(0)
    means = simulate(rng) * rng.lognormal(0, 0.3, (40, 1)) * rng.lognormal(0, 0.2, (40, 6000))
    values = means + rng.normal(0, 30, means.shape) if means.min() > 0 else rng.poisson(means)
    adata = make_adata(values, label=["a", "b"] * 20)
    expected = run_rank(adata, **MAP)[["estimate", "se"]]
    table = run_rank(adata[rng.permutation(40), rng.permutation(6000)].copy(), **MAP)
    np.testing.assert_allclose(table.loc[expected.index, ["estimate", "se"]], expected, atol=1e-8)


def test_percentages_are_not_normalised():
    rng = np.random.default_rng(0)
    values = (100 * special.expit(rng.normal(0, 2, 1000) + rng.normal(0, 0.3, (12, 1000)))).round()
    adata = make_adata(values, label=np.repeat(["a", "b"], 6))
    np.testing.assert_allclose(
        run_rank(adata, **MAP)["estimate"], values[6:].mean(axis=0) - values[:6].mean(axis=0), atol=1e-9
    )


def test_negative_intensities_stay_finite():
    adata = simulate_microarray()
    adata.X = 2**adata.X + np.random.default_rng(0).normal(0, 30, adata.shape)
    sc.tl.brd_rank(adata, "label")
    assert adata.X.min() < 0
    assert get_params(adata)["transform"] == "log"
    assert np.isfinite(get_fold_changes(adata)).all()
    assert set(sc.get.brd_genes(adata)) == set(SPIKED_GENES)
    with pytest.raises(ValueError, match="negative values"):
        sc.tl.brd_rank(adata, "label", transform="counts")


@pytest.mark.parametrize("every_gene_has_a_zero", [False, True])
def test_bulk_counts_are_normalised_for_composition(every_gene_has_a_zero):
    adata = simulate_bulk()
    if every_gene_has_a_zero:
        adata = make_adata(np.vstack([adata.X, adata.X[:4]]), label=[*adata.obs["label"], *"cccc"])
        adata.X[12 + np.arange(adata.n_vars) % 4, np.arange(adata.n_vars)] = 0
    table = run_rank(adata, groups="b", reference="a")
    assert get_params(adata)["transform"] == "bulk"
    assert abs(table["estimate"][SPIKED_COUNT:].median()) < 0.03
    np.testing.assert_allclose(get_fold_changes(adata)[SPIKED_GENES], 3, atol=0.4)
    assert_top_genes(sc.get.brd_genes(adata, min_rank=2), SPIKED_GENES)


def test_given_size_factors_replace_the_estimated_ones():
    adata = simulate_bulk()
    expected = run_rank(adata, **MAP)["estimate"][SPIKED_GENES]
    adata.obs["size"] = sc.get.brd_samples(adata)["size_factor"].to_numpy() * np.repeat([1, 2], 6)
    np.testing.assert_allclose(
        run_rank(adata, size_factors="size", **MAP)["estimate"][SPIKED_GENES], expected - 1, atol=0.02
    )
    adata.X = np.log2(adata.X + 0.5)
    with pytest.raises(ValueError, match="size_factors='size' needs counts or intensities"):
        sc.tl.brd_rank(adata, "label", size_factors="size")


def test_stray_reads_in_a_deeper_group_are_not_relevant():
    rng = np.random.default_rng(0)
    means = np.exp(rng.normal(1, 3, 5000)) * np.repeat([1, 10], 6)[:, None]
    adata = make_adata(rng.poisson(means * rng.gamma(50, 1 / 50, means.shape)), label=list("aaaaaabbbbbb"))
    assert not run_rank(adata)["relevant"].any()


def test_a_small_count_study_keeps_each_genes_own_variance():
    rng = np.random.default_rng(0)
    means, dispersions = rng.lognormal(3, 3, 10_000), np.where(np.arange(10_000) % 10, 0.01, 0.3)
    adata = make_adata(
        rng.poisson(rng.gamma(1 / dispersions, means * dispersions, (6, 10_000))), label=list("aaabbb")
    )
    table, is_deep = run_rank(adata, **MAP), means > 500
    assert table["df"].max() < 30
    assert (
        table["se"][is_deep & (dispersions > 0.1)].median()
        > 2.5 * table["se"][is_deep & (dispersions < 0.1)].median()
    )


def test_the_choice_is_logged_at_verbosity_info():
    for verbosity in ("warning", "info"):
        with sc.settings.override(verbosity=verbosity, logfile=(log := io.StringIO())):
            sc.tl.brd_rank(simulate_counts(), "label", **MAP)
        assert ("on X: counts of cells" in log.getvalue()) == (verbosity == "info")


@pytest.mark.parametrize("form", ["estimated", "filtered", "TPM", "FPKM"])
def test_fractional_bulk_values_give_the_fold_changes_of_counts(form):
    adata, rng = simulate_bulk(), np.random.default_rng(0)
    adata = adata[:, (adata.X >= 10).sum(axis=0) >= 6].copy() if form == "filtered" else adata
    adata.X = add_fractions(adata.X, rng)
    if form in ("TPM", "FPKM"):
        adata.X *= (
            1e4 / adata.X.sum(axis=1, keepdims=True) / rng.lognormal(0, 0.7 * (form == "FPKM"), adata.n_vars)
        )
    table = run_rank(adata, **MAP)
    assert get_params(adata)["transform"] == ("log" if form in ("TPM", "FPKM") else "bulk")
    assert abs(table["estimate"][SPIKED_COUNT:].median()) < 0.03
    np.testing.assert_allclose(table["estimate"][SPIKED_GENES], 3, atol=0.4)
    assert_top_genes(sc.get.brd_genes(adata, min_rank=2), SPIKED_GENES)


def test_missing_values_do_not_pass_for_the_zeros_of_log1p():
    adata = simulate_microarray()
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.05] = np.nan
    np.testing.assert_allclose(run_rank(adata)["estimate"], get_fold_changes(adata), atol=1e-6)


def test_airway_as_estimated_counts(data_dir):
    adata = ad.read_h5ad(data_dir / "airway.h5ad")
    adata = adata[:, (adata.X >= 10).sum(axis=0) >= 4].copy()
    expected = (run_rank(adata, "dex", covariates="cell", **MAP)["pval_adj"] < 0.05).sum()
    counts, one_fraction = adata.X, adata.X.astype(float)
    one_fraction[0, 0] += 0.5
    for values in (one_fraction, counts * np.random.default_rng(0).uniform(0.99, 1, adata.shape)):
        adata.X = values
        assert (run_rank(adata, "dex", covariates="cell", **MAP)["pval_adj"] < 0.05).sum() == pytest.approx(
            expected, rel=0.02
        )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("noise_sd", "unit"), [(0, 1), (0, 1.37), (0.2, 1), (0.2, 1.37)])
def test_a_panel_with_a_narrow_range_is_normalised_and_logged(noise_sd, unit, seed):
    rng, is_deep = np.random.default_rng(seed), np.arange(12) >= 6
    means = np.outer(1 + is_deep, rng.uniform(50, 500, 200)) * rng.lognormal(0, noise_sd, (12, 200))
    means[is_deep, :5] *= 4
    adata = make_adata(unit * rng.poisson(means), label=np.where(is_deep, "b", "a"))
    sc.tl.brd_rank(adata, "label", **MAP)
    table = sc.get.brd_df(adata)
    assert set(table["names"][:5]) == set(adata.var_names[:5])
    np.testing.assert_allclose(table["estimate"], np.repeat([2, 0], [5, 195]), atol=0.7)

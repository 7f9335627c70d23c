"""The parts of the count model, each against a known answer."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from simulated import SPIKED_COUNT, SPIKED_GENES, make_adata, run_rank, simulate_bulk, simulate_umi_counts

from brd_anndata._design.projection import ColumnSpace
from brd_anndata._estimation.elimination import WeightedRegression
from brd_anndata._estimation.log_linear import LogLinearModel

MAP = {"inference": "map"}


def count_significant_genes(table):
    return int((table["pval_adj"] <= 0.05).sum())


def simulate_design(rng, row_count=30):
    """An intercept, two crossed variables with all their indicators, a numeric and an empty column."""
    blocks = [np.eye(count)[rng.integers(0, count, row_count)] for count in (7, 3)]
    return np.column_stack([np.ones(row_count), *blocks, rng.normal(size=row_count), np.zeros(row_count)])


@given(st.integers(0, 1000))
def test_absorbed_columns_give_the_least_squares_fit(seed):
    rng = np.random.default_rng(seed)
    matrix, y = simulate_design(rng), rng.normal(size=(30, 70))
    weights = rng.gamma(1, 1, y.shape) * (rng.random(y.shape) < 0.8)
    space = ColumnSpace(sparse.csr_array(matrix))
    assert space.rank == np.linalg.matrix_rank(matrix)
    np.testing.assert_allclose(
        space.compute_residuals(y), y - matrix @ np.linalg.lstsq(matrix, y)[0], atol=1e-9
    )
    result = WeightedRegression(sparse.csr_array(matrix)).solve(weights, weights * y)
    for gene in 0, 69:
        roots = np.sqrt(weights[:, gene])
        coefficients, _, rank, _ = np.linalg.lstsq(matrix * roots[:, None], y[:, gene] * roots)
        assert result.rank[gene] == rank
        np.testing.assert_allclose(roots * result.fitted[:, gene], roots * (matrix @ coefficients), atol=1e-7)


@given(st.integers(0, 1000), st.sampled_from([0.01, 0.3, 2.0]))
def test_the_negative_binomial_fit_has_the_maximum_likelihood(seed, alpha):
    rng = np.random.default_rng(seed)
    matrix, exposures = simulate_design(rng), rng.lognormal(0, 1, (30, 1))
    counts = 1e-6 + rng.poisson(exposures * rng.lognormal(2, 2, (30, 1)))

    def compute_loss(log_rates):
        means = exposures[:, 0] * np.exp(log_rates)
        return ((counts[:, 0] + 1 / alpha) * np.log1p(alpha * means) - counts[:, 0] * log_rates).sum()

    expected = optimize.minimize(lambda beta: compute_loss(matrix @ beta), np.zeros(matrix.shape[1])).fun
    model = LogLinearModel(sparse.csr_array(matrix), np.linalg.matrix_rank(matrix))
    assert compute_loss(model.fit_log_rates(counts, exposures, alpha)[:, 0]) < expected + 1e-3


def simulate_two_groups(cell_count=1000, gene_count=1000, level=0.0):
    rates = np.tile(np.random.default_rng(0).lognormal(level, 1, gene_count), (cell_count, 1))
    return rates, np.arange(cell_count) % 2 == 1


@pytest.mark.parametrize("options", [{}, {"covariates": "donor"}, {"sample_key": "donor"}])
@pytest.mark.parametrize("fraction", [0.25, 0.5])
def test_three_abundant_genes_move_no_other(fraction, options):
    rates, is_b = simulate_two_groups()
    rates[is_b, :3] = rates[0].sum() * fraction / (1 - fraction) / 3
    adata = make_adata(simulate_umi_counts(rates), label=is_b, donor=(np.arange(1000) // 200).astype(str))
    table = run_rank(adata, **options, **MAP)
    assert table["relevant"][:3].all()
    assert count_significant_genes(table[3:]) <= 2
    assert abs(table["estimate"].median()) < 0.02


def test_three_raised_antibodies_lower_no_other():
    rates, is_b = simulate_two_groups(gene_count=30, level=3)
    rates[is_b, :3] *= 10
    table = run_rank(make_adata(simulate_umi_counts(rates), label=is_b), transform="cells", **MAP)
    assert list(table.index[table["pval_adj"] <= 0.05]) == ["g0", "g1", "g2"]


def test_chosen_size_factors_are_not_aligned():
    rates, is_b = simulate_two_groups(400, 400)
    adata = make_adata(simulate_umi_counts(rates * (1 + is_b[:, None])), label=is_b, size=1.0)
    assert run_rank(adata, size_factors="size", **MAP)["estimate"].median() == pytest.approx(0.9, abs=0.1)


def test_a_joint_test_of_many_random_groups_finds_no_gene():
    rates, _ = simulate_two_groups(3000, level=-2.5)
    adata = make_adata(simulate_umi_counts(rates), label=(np.arange(3000) % 100).astype(str))
    assert count_significant_genes(run_rank(adata, None, design="~ label", **MAP)) <= 1


@pytest.mark.parametrize("design", ["~ time", "~ bs(time, df=5)"])
def test_a_hormone_of_late_cells_is_significant(design):
    rng, (rates, _) = np.random.default_rng(0), simulate_two_groups(level=-1)
    time = np.linspace(0, 1, 1000)
    rates[:, 0] = np.where((time > 0.8) & (rng.random(1000) < 0.3), 300, 0.002)
    adata = make_adata(simulate_umi_counts(rates), time=time)
    assert run_rank(adata, None, design=design, **MAP)["pval_adj"]["g0"] < 1e-4
    assert sc.get.brd_genes(adata)[0] == "g0"


def test_a_small_noisy_group_has_its_own_dispersion():
    rng, (rates, _) = np.random.default_rng(0), simulate_two_groups(3000, 300, level=1)
    rates[:100] *= rng.gamma(0.5, 2, (100, 300))
    table = run_rank(make_adata(rng.poisson(rates), label=np.arange(3000) < 100), transform="cells", **MAP)
    assert (table["estimate"] / table["se"]).std() < 1.25


def test_amplified_reads_have_the_statistics_of_their_molecules():
    rates, is_b = simulate_two_groups(40, 2000, level=-2)
    rates[is_b, :SPIKED_COUNT] += 2
    counts = simulate_umi_counts(rates)
    molecules, reads = (
        run_rank(make_adata(counts * factor, label=is_b), transform="cells", **MAP) for factor in (1, 100)
    )
    np.testing.assert_allclose(reads["estimate"][SPIKED_GENES], molecules["estimate"][SPIKED_GENES], rtol=0.3)
    assert count_significant_genes(reads[SPIKED_COUNT:]) <= 3
    assert (reads["estimate"] / reads["se"])[SPIKED_COUNT:].std() < 1.15


def test_paired_effects_are_found_among_donors_of_unequal_baseline_and_size():
    rng, donors = np.random.default_rng(0), np.arange(6).repeat(330)
    is_b = rng.random(len(donors)) < np.where(donors < 3, 0.1, 0.9)
    rates = rng.lognormal(0, 1, 400) * rng.lognormal(0, 0.5, (6, 400))[donors]
    # The donors with many cells in b have the low baselines, which hides the effect without the pairs.
    rates[:, :SPIKED_COUNT] = (np.where(donors < 3, 6, 2.3) * (1 + is_b))[:, None]
    adata = make_adata(simulate_umi_counts(rates), label=is_b, donor=donors.astype(str))
    table = run_rank(adata, sample_key="donor", **MAP)
    assert set(table.index[table["relevant"]]) == set(SPIKED_GENES)
    np.testing.assert_allclose(table["estimate"][SPIKED_GENES], 1, atol=0.3)


def test_an_outlier_in_a_small_group_of_libraries_makes_no_hit():
    rng = np.random.default_rng(0)
    means = rng.lognormal(5, 1, 1000) * rng.gamma(20, 1 / 20, (60, 1000))
    means[0, :100] *= 5
    assert (
        count_significant_genes(run_rank(make_adata(rng.poisson(means), label=np.arange(60) < 3), **MAP)) <= 1
    )


@pytest.mark.parametrize("sample_key", [None, "donor"])
def test_a_control_in_each_batch_connects_two_groups_of_cells(sample_key):
    rates, _ = simulate_two_groups(800, 300)
    labels, batches = np.resize(["a", "control", "b", "control"], 800), np.resize(list("xxyy"), 800)
    rates[batches == "y", :20] *= 3
    rates[labels == "b", :SPIKED_COUNT] *= 4
    adata = make_adata(simulate_umi_counts(rates), label=labels, batch=batches, donor=np.arange(800) // 200)
    table = run_rank(adata, None, design="~ batch + label", contrasts="b - a", sample_key=sample_key, **MAP)
    assert set(table.index[table["relevant"]]) == set(SPIKED_GENES)


@pytest.mark.parametrize("design", ["~ group", "~ kind * drug"])
def test_a_group_of_two_cells_shifts_no_gene(design):
    rates, is_b = simulate_two_groups(2000, level=-2)
    indices = np.arange(2000)
    obs = {
        "group": np.where(indices < 2, "rare", is_b),
        "kind": indices < 1000,
        "drug": (indices < 2) | (is_b & (indices >= 1000)),
    }
    assert (
        count_significant_genes(
            run_rank(make_adata(simulate_umi_counts(rates), **obs), None, design=design, **MAP)
        )
        <= 1
    )


@pytest.mark.parametrize("transform", ["cells", "bulk"])
def test_a_response_of_one_kind_only_is_a_large_interaction(transform):
    rng, row_count = np.random.default_rng(0), 800 if transform == "cells" else 24
    is_t, is_treated = np.divmod(np.arange(row_count) % 4, 2)
    rates = rng.lognormal(-1, 1, 500) * np.ones((row_count, 1))
    rates[:, :SPIKED_COUNT] = np.where(is_t & is_treated, 60, 0.06)[:, None]
    shape, depth = (1, 1) if transform == "cells" else (30, 40)
    adata = make_adata(
        rng.poisson(depth * rates * rng.gamma(shape, 1 / shape, rates.shape)), t=is_t > 0, drug=is_treated > 0
    )
    table = run_rank(adata, None, design="~ t * drug", transform=transform, **MAP)
    assert table["relevant"][SPIKED_GENES].all()
    assert table["estimate"][SPIKED_GENES].min() > 7


def test_reads_in_one_donor_have_few_degrees_of_freedom():
    adata = simulate_bulk(12)
    adata.obs["donor"] = np.tile(np.arange(12), 2).astype(str)
    adata.X[:, -1] = 0
    adata.X[12, -1] = 40
    assert run_rank(adata, covariates="donor", **MAP)["pval"].iloc[-1] > 1e-5


def test_a_slope_of_cells_keeps_its_power_beside_many_numeric_covariates():
    rng, (rates, _) = np.random.default_rng(0), simulate_two_groups(gene_count=300)
    obs = {f"x{index}": rng.normal(size=1000) for index in range(16)}
    rates[:, :SPIKED_COUNT] = 2 * np.exp2(0.5 * obs["x15"])[:, None]
    adata = make_adata(simulate_umi_counts(rates), **obs)
    table = run_rank(adata, "x15", continuous=True, covariates=list(obs)[:-1], **MAP)
    assert (table["pval_adj"][SPIKED_GENES] <= 0.05).all()


def test_a_rare_cell_type_keeps_all_its_donors():
    rates, is_b = simulate_two_groups(48, 400)
    rates[:, :SPIKED_COUNT] = np.where(is_b, 20, 0.2)[:, None]
    adata = make_adata(simulate_umi_counts(rates), label=is_b, donor=(np.arange(48) // 6).astype(str))
    assert run_rank(adata, sample_key="donor", transform="cells", **MAP)["relevant"][SPIKED_GENES].all()
    assert sc.get.brd_samples(adata)["used"].all()


def test_equal_fold_changes_of_libraries_at_different_baselines_are_no_interaction():
    rng, (is_t, is_treated) = np.random.default_rng(0), np.divmod(np.arange(16) % 4, 2)
    means = rng.lognormal(4, 1, 2000) * np.ones((16, 1))
    means[:, :200] = np.where(is_t, 1000, 0.7)[:, None] * np.where(is_treated, 8, 1)[:, None]
    adata = make_adata(
        rng.poisson(means * rng.gamma(50, 1 / 50, means.shape)), t=is_t > 0, drug=is_treated > 0
    )
    table = run_rank(adata, None, design="~ t * drug", transform="bulk", **MAP)
    assert count_significant_genes(table) <= 1
    assert abs(table["estimate"][:200].median()) < 0.2


def test_an_outlying_library_makes_no_hit_among_uniform_genes():
    rng = np.random.default_rng(0)
    means = rng.lognormal(5, 1, 3000) * rng.uniform(0.5, 1.5, (4, 3000))
    means[0, :SPIKED_COUNT] *= 100
    assert not count_significant_genes(run_rank(make_adata(rng.poisson(means), label=list("aabb")), **MAP))


@pytest.mark.parametrize("transform", ["bulk", "cells"])
def test_a_gene_with_missing_counts_uses_the_others(transform):
    adata = simulate_bulk()
    adata.X = adata.X.astype(float)
    adata.X[[0, 7], 0] = adata.X[:6, 1] = np.nan
    table = run_rank(adata, transform=transform, **MAP)
    assert table["estimate"]["g0"] == pytest.approx(3, abs=0.5)
    assert table.loc["g1", ["estimate", "se", "pval"]].isna().all()


def test_a_thousand_pairs_equal_the_fit_of_their_differences():
    rng, is_b = np.random.default_rng(0), np.arange(2000) % 2 == 1
    means = 500 * rng.lognormal(0, 1, (1000, 40)).repeat(2, axis=0) * rng.gamma(50, 1 / 50, (2000, 40))
    means[is_b, :3] *= 1.1
    donors = pd.Categorical(np.arange(2000) // 2)
    adata = make_adata(rng.poisson(means), label=is_b, donor=donors, size=1.0)
    table = run_rank(adata, covariates="donor", size_factors="size", transform="bulk", **MAP)
    differences = np.log2(adata.X[is_b] / adata.X[~is_b])
    np.testing.assert_allclose(table["estimate"], differences.mean(axis=0), atol=0.005)
    np.testing.assert_allclose(table["se"], differences.std(axis=0) / 1000**0.5, rtol=0.1)


def test_two_variables_with_too_many_levels_raise_value_error():
    rng = np.random.default_rng(0)
    obs = {name: rng.integers(0, 600, 6000).astype(str) for name in ("donor", "plate")}
    adata = make_adata(rng.poisson(2, (6000, 5)), label=np.arange(6000) % 2 == 1, **obs)
    with pytest.raises(ValueError, match="the limit is 500"):
        sc.tl.brd_rank(adata, "label", covariates=list(obs))

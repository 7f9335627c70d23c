"""Formulas with `sample_key`, in which some terms vary between subjects and others within them."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats
from simulated import SPIKED_COUNT, SPIKED_GENES, assert_tables_close, get_gene_table, make_adata, run_rank

TERMS = ["status", "treatment", "status:treatment"]
SPLIT_PLOT = {"design": "~ status * treatment", "sample_key": "donor", "inference": "map"}


def simulate_subjects(kind, status_count=2, treatment_count=2, donor_count=12, seed=0):
    """Donors differ much more than their samples. The spiked-in genes are higher in the last status."""
    rng = np.random.default_rng(seed)
    donor, treatment = np.divmod(np.arange(donor_count * treatment_count), treatment_count)
    status = donor % status_count
    logs = rng.normal(0, 0.5, (donor_count, 300))[donor] + rng.normal(0, 0.1, (len(donor), 300))
    logs += rng.choice([-1.5, 1.5], 300) * treatment[:, None] * (np.arange(300) >= 270) + rng.normal(
        0, 1, 300
    )
    logs[status == status_count - 1, :SPIKED_COUNT] += 4
    obs = pd.DataFrame({"donor": donor, "status": status, "treatment": treatment}).map("l{}".format)
    if kind == "logs":
        return make_adata(logs + 8, **obs.to_dict("list"))
    rows = np.arange(len(obs)).repeat(1 if kind == "libraries" else 25)
    means = (200 if kind == "libraries" else 0.7) * 2 ** logs[rows] * rng.lognormal(0, 0.5, (len(rows), 1))
    return make_adata(rng.poisson(means), **obs.iloc[rows].to_dict("list"))


@pytest.mark.parametrize("shape", [(2, 2), (3, 2), (2, 3)])
def test_balanced_logs_give_the_split_plot_analysis_of_variance(shape):
    adata, (a, b) = simulate_subjects("logs", *shape), shape
    sc.tl.brd_rank(adata, contrasts=TERMS, preset="paper", **SPLIT_PLOT)
    y = adata.X.reshape(-1, a, b, adata.n_vars)  # subject within status x status x treatment x gene
    y = y - y.mean(axis=(0, 1, 2))
    status, treatment = y.mean(axis=(0, 2), keepdims=True), y.mean(axis=(0, 1), keepdims=True)
    subject = y.mean(axis=2, keepdims=True) - status
    interaction = y.mean(axis=0, keepdims=True) - status - treatment
    residual, subject_df = y - status - subject - treatment - interaction, a * (len(y) - 1)

    def compute_mean_square(values, df):
        return (np.broadcast_to(values, y.shape) ** 2).sum(axis=(0, 1, 2)) / df

    for term, effect, df, error, error_df in [
        ("status", status, a - 1, subject, subject_df),
        ("treatment", treatment, b - 1, residual, subject_df * (b - 1)),
        ("status:treatment", interaction, (a - 1) * (b - 1), residual, subject_df * (b - 1)),
    ]:
        f = compute_mean_square(effect, df) / compute_mean_square(error, error_df)
        np.testing.assert_allclose(
            get_gene_table(adata, term)["pval"], stats.f.sf(f, df, error_df), rtol=1e-5
        )


@pytest.mark.parametrize("is_balanced", [True, False])
@pytest.mark.parametrize("kind", ["logs", "libraries", "cells"])
def test_a_term_between_subjects_is_tested_between_them(kind, is_balanced):
    adata = simulate_subjects(kind)
    if not is_balanced:
        adata = adata[~adata.obs.eval("donor in ['l1', 'l3'] and treatment == 'l0'")].copy()
    sc.tl.brd_rank(adata, contrasts=TERMS, **SPLIT_PLOT)
    status, treatment, interaction = (get_gene_table(adata, term) for term in TERMS)
    assert status["relevant"][SPIKED_GENES].all()
    assert status["estimate"][SPIKED_GENES].median() == pytest.approx(4, abs=0.5)
    assert (status["pval"][SPIKED_COUNT:] < 0.05).mean() < 0.09
    assert (interaction["pval_adj"] <= 0.05).sum() <= 1
    assert (treatment["pval_adj"][270:] <= 0.05).mean() > 0.6
    assert sc.get.brd_diagnostics(adata).loc["status", ["n_group", "n_reference"]].tolist() == [6, 6]
    assert status.loc[SPIKED_GENES, "pct_group"].min() > 0.5


def test_a_coefficient_between_subjects_is_the_difference_at_the_reference_level():
    adata = simulate_subjects("logs")
    table = run_rank(adata, None, contrasts="status[T.l1]", **SPLIT_PLOT)
    expected = run_rank(adata[adata.obs["treatment"] == "l0"].copy(), "status", inference="map")
    assert_tables_close(table[["estimate", "se"]], expected[["estimate", "se"]])


@pytest.mark.parametrize("kind", ["logs", "cells"])
def test_hidden_factors_work_between_subjects(kind):
    table = run_rank(simulate_subjects(kind), None, contrasts="status", n_factors=1, **SPLIT_PLOT)
    assert table["relevant"][SPIKED_GENES].all()


def test_a_term_for_the_sample_changes_nothing():
    adata = simulate_subjects("cells")
    adata.obs["type"] = np.resize(["B", "T"], adata.n_obs)
    designs = "~ donor + type * treatment", "~ type * treatment"
    assert_tables_close(*(run_rank(adata, None, **SPLIT_PLOT | {"design": design}) for design in designs))


def test_messages_about_libraries_mention_no_cells():
    adata = simulate_subjects("libraries")
    adata.X[0] //= 1000
    with pytest.warns(UserWarning, match="Dropped 1 samples"):
        sc.tl.brd_rank(adata, **SPLIT_PLOT)
    assert "cells" not in adata.uns["brd"]["params"]["scale"]
    assert sc.get.brd_samples(adata)["n_cells"].isna().all()


@pytest.mark.parametrize("kind", ["logs", "libraries", "cells"])
def test_visits_on_different_days_are_compared_within_subjects(kind):
    adata = simulate_subjects(kind, treatment_count=3)
    visits = adata.obs.groupby(["treatment", "donor"]).ngroup()
    adata.obs["day"] = visits.astype(float)
    expected = run_rank(adata, "day", continuous=True, sample_key="donor", inference="map")
    table = run_rank(adata, None, **SPLIT_PLOT | {"design": "~ day"})
    assert_tables_close(table[["estimate", "se"]], expected[["estimate", "se"]], atol=1e-4)


def test_a_numeric_term_between_subjects_survives_a_missing_sample():
    adata = simulate_subjects("logs")[1:].copy()
    adata.obs["age"] = 40 + 10 * (adata.obs["status"] == "l1") + adata.obs["donor"].str[1:].astype(float) / 10
    table = run_rank(adata, None, contrasts="age", **SPLIT_PLOT | {"design": "~ age * treatment"})
    np.testing.assert_allclose(table["estimate"][SPIKED_GENES], 0.4, atol=0.1)


@pytest.mark.parametrize("options", [{"groupby": "status"}, {"design": "~ treatment + status"}])
@pytest.mark.parametrize("kind", ["logs", "libraries"])
def test_a_missing_value_does_not_remove_its_subject(kind, options):
    adata = simulate_subjects(kind, treatment_count=4)
    adata.X = np.where(np.random.default_rng(0).random(adata.shape) < 0.2, np.nan, adata.X)
    table = run_rank(adata, **{"groupby": None} | options, sample_key="donor", inference="map")
    assert table["estimate"].notna().all()
    assert table["relevant"][SPIKED_GENES].all()


def test_a_joint_contrast_names_what_it_cannot_test_within_subjects():
    adata = simulate_subjects("logs")
    adata.obs["group"] = adata.obs["treatment"].where(adata.obs["status"] == "l1", "healthy")
    with pytest.warns(UserWarning, match="'group': only the differences within subjects"):
        sc.tl.brd_rank(adata, **SPLIT_PLOT | {"design": "~ group"})


def test_single_cells_without_counts_are_no_pseudobulk_samples():
    adata = simulate_subjects("cells")
    adata = adata[(adata.obs["treatment"] == "l0") | (np.arange(adata.n_obs) % 25 == 0)].copy()
    adata.X = np.log1p(adata.X)
    with (
        pytest.warns(UserWarning, match="fewer than 7 cells"),
        pytest.raises(ValueError, match="No contrast"),
    ):
        sc.tl.brd_rank(adata, "treatment", sample_key="donor", transform="none")


def test_a_sample_whose_cells_have_no_size_factor_is_dropped():
    adata = simulate_subjects("cells")
    adata.obs["size"] = np.where(np.arange(adata.n_obs) < 25, 0.0, adata.X.sum(axis=1))
    with pytest.warns(UserWarning, match="Dropped 1 pseudobulk samples with a size factor of 0"):
        table = run_rank(adata, "treatment", sample_key="donor", size_factors="size", inference="map")
    assert table["se"].notna().all()

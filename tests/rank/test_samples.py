"""Failed samples, values below the detection limit, and numbered patients."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from simulated import (
    SPIKED_GENES,
    assert_tables_close,
    assert_top_genes,
    make_adata,
    run_rank,
    simulate_bulk,
    simulate_counts,
    simulate_microarray,
)

from brd_anndata._validation import ParameterWarning

MAP = {"inference": "map"}
FAILURES = {
    "zeros": lambda values: 0 * values,
    "missing": lambda values: np.nan * values,
    "unlogged": lambda values: 2**values,
    "natural log": lambda values: values * np.log(2),
    "shuffled": lambda values: np.random.default_rng(0).permutation(values),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_array_is_dropped_and_named(failure):
    adata = simulate_microarray()
    adata.X += np.linspace(0, 6, adata.n_vars)
    expected = run_rank(adata[1:].copy(), **MAP)
    adata.X[0] = FAILURES[failure](adata.X[0])
    with pytest.warns(UserWarning, match="Dropped 1 samples.*'s0'"):
        assert_tables_close(run_rank(adata, **MAP), expected)
    assert sc.get.brd_samples(adata).query("not used")["name"].tolist() == ["s0"]
    assert "'s0'" in adata.uns["brd"]["warnings"][0]


@pytest.mark.parametrize("failure", [lambda values: 0 * values, np.log2])
def test_a_failed_sample_among_intensities_is_dropped(failure):
    adata = simulate_microarray()
    adata.X = 2 ** (adata.X + np.linspace(0, 6, adata.n_vars))
    adata.X[0] = failure(adata.X[0])
    with pytest.warns(UserWarning, match="Dropped 1 samples.*'s0'"):
        sc.tl.brd_rank(adata, "label", **MAP)
    assert_top_genes(sc.get.brd_genes(adata, min_rank=2), SPIKED_GENES)


@pytest.mark.parametrize("rows", [slice(1), slice(20, None)])
def test_an_outlier_or_a_distant_group_stays(rows):
    adata = simulate_microarray((10, 10, 3))
    adata.X[rows] += np.random.default_rng(1).normal(0, 0.8 if rows.start is None else 4, adata.n_vars)
    sc.tl.brd_rank(adata, "label", **MAP)
    assert sc.get.brd_samples(adata)["used"].all()


def test_real_arrays_lose_no_sample(leukemia, p53):
    sc.tl.brd_rank(p53, "label", **MAP)
    assert not len(p53.uns["brd"]["warnings"])
    # Its rank correlation with the median profile is 0.16, and that of every other array above 0.8.
    with pytest.warns(UserWarning, match="Kept 1 samples.*'AML_24'"):
        sc.tl.brd_rank(leukemia, "label", **MAP)
    assert sc.get.brd_samples(leukemia)["used"].all()


@pytest.mark.parametrize("share", [0, 1e-4])
@pytest.mark.parametrize("sample_key", [None, "donor"])
def test_a_failed_library_is_dropped_and_named(share, sample_key):
    adata = simulate_bulk()
    adata.obs["donor"] = adata.obs_names
    expected = run_rank(adata[1:].copy(), sample_key=sample_key)
    adata.X[0] = np.random.default_rng(0).binomial(adata.X[0], share)
    with pytest.warns(UserWarning, match="Dropped 1 .*median depth.*s0'"):
        table = run_rank(adata, sample_key=sample_key)
    np.testing.assert_allclose(table["estimate"][SPIKED_GENES], expected["estimate"][SPIKED_GENES], atol=0.02)
    assert_top_genes(sc.get.brd_genes(adata, min_rank=2), SPIKED_GENES)


def simulate_proteins(*, follows_intensity):
    """The spiked-in proteins are abundant in b and missing throughout a. The last one is never detected."""
    rng = np.random.default_rng(0)
    logs = rng.normal(24, 2, 800) + rng.normal(0, 0.25, (6, 800))
    logs[:, :10] = 28 + rng.normal(0, 0.25, (6, 10))
    logs[
        logs + rng.normal(0, 0.7, logs.shape) < 21.5 if follows_intensity else rng.random(logs.shape) < 0.05
    ] = np.nan
    logs[:3, :10] = logs[:, -1] = np.nan
    return make_adata(logs, label=list("aaabbb"))


@pytest.mark.parametrize(
    "encode", [lambda logs: logs, np.exp2, lambda logs: np.nan_to_num(2**logs), np.nan_to_num]
)
def test_a_gene_that_one_group_lacks_is_ranked_by_the_detection_limit(encode):
    adata = simulate_proteins(follows_intensity=True)
    adata.X = encode(adata.X)
    table = run_rank(adata, **MAP)
    assert set(sc.get.brd_genes(adata)[:10]) == set(SPIKED_GENES)
    np.testing.assert_allclose(table["estimate"][SPIKED_GENES], 28 - 21.5, atol=0.8)
    assert table[["pct_group", "pct_reference"]].iloc[0].tolist() == [1, 0]
    assert table["df"].max() - table["df"].iloc[0] == pytest.approx(2)  # the imputed values add none
    assert table[["effect", "effect_sd"]].iloc[-1].isna().all()


@pytest.mark.parametrize(
    "options",
    [
        {"covariates": "pair"},
        {"n_factors": 1},
        {"design": "~ label", "contrasts": "a - b"},
        {"design": "~ 0 + label", "contrasts": "b - a"},
        {"design": "~ stage"},
    ],
)
def test_the_detection_limit_applies_in_any_design(options):
    adata = simulate_proteins(follows_intensity=True)
    adata.obs["pair"], adata.obs["stage"] = list("xyzxyz"), list("ppqqrr")
    if options.get("design") == "~ stage":
        adata.X[3, :10] = np.nan
    table = run_rank(adata, None if "design" in options else "label", **options, **MAP)
    assert set(table["effect"].abs().nlargest(10).index) == set(SPIKED_GENES)


def test_an_unlogged_sample_in_a_small_panel_is_dropped():
    adata = simulate_microarray(n_genes=30)
    adata.X[0] = 2 ** adata.X[0]
    with pytest.warns(UserWarning, match="Dropped 1 samples.*'s0'"):
        assert (run_rank(adata, **MAP)["pval_adj"][SPIKED_GENES] < 0.05).all()


def test_random_missingness_gives_no_bound():
    table = run_rank(simulate_proteins(follows_intensity=False), **MAP)
    assert table["effect"][SPIKED_GENES].isna().all()
    assert not table["relevant"].any()


@pytest.mark.parametrize("missing", [np.nan, 0])
@pytest.mark.parametrize("amounts", [(25000, 2500), (50000, 500)])
def test_ups1_spikes(data_dir, amounts, missing):
    adata = ad.read_h5ad(data_dir / "ups1_ramus.h5ad")
    adata = adata[adata.obs["amol"].isin(amounts)].copy()
    adata.X = np.nan_to_num(adata.X, nan=missing)
    assert (run_rank(adata, "amol", **MAP)["pval_adj"][adata.var["truth"]] <= 0.05).sum() >= 46


@pytest.mark.parametrize(
    "options", [{"covariates": "patient"}, {"groupby": None, "design": "~ patient + label"}]
)
@pytest.mark.parametrize("numbers", [np.arange(1, 13), np.arange(12) * 7 + 1001])
def test_numbered_patients_are_categories(numbers, options):
    adata = simulate_microarray((12, 12))
    adata.X += np.tile(np.random.default_rng(1).normal(0, 1, (12, adata.n_vars)), (2, 1))
    adata.obs["patient"] = np.tile(numbers, 2).astype(str)
    expected = run_rank(adata, **options, **MAP)
    adata.obs["patient"] = np.tile(numbers, 2)
    with pytest.warns(UserWarning, match=r"'patient' .* fitted as a category.*astype\(float\)"):
        assert_tables_close(run_rank(adata, **options, **MAP), expected)


def test_the_warning_on_integer_codes_does_not_guess_their_meaning():
    adata = simulate_microarray((12, 12))
    adata.obs["minute"] = np.tile([0, 15, 30, 60], 6)
    with pytest.warns(
        UserWarning, match="'minute' has 4 replicated integer values, and is fitted as a category"
    ):
        sc.tl.brd_rank(adata, "label", covariates="minute", **MAP)


@pytest.mark.filterwarnings("error", category=ParameterWarning)
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n_genes", np.random.default_rng(0).integers(200, 230, 150)),
        ("age", np.arange(150) % 5 + 30),
        ("weight", np.random.default_rng(0).integers(50, 90, 150)),
        ("batch", np.arange(150) % 4 * 1.0),
        ("nested", np.repeat([1, 2, 3, 4, 5, 6], [30, 30, 25, 25, 20, 20])),
    ],
)
def test_measurements_floats_and_confounded_codes_stay_numbers(name, values):
    adata = simulate_counts()
    adata.obs[name] = values.astype(float)
    expected = run_rank(adata, group="b", covariates=name, **MAP)
    adata.obs[name] = values
    assert_tables_close(run_rank(adata, group="b", covariates=name, **MAP), expected)


def test_airway_with_numbered_cell_lines(data_dir):
    adata = ad.read_h5ad(data_dir / "airway.h5ad")
    expected = run_rank(adata, "dex", covariates="cell", **MAP)
    adata.obs["cell"] = adata.obs["cell"].cat.codes + 1
    with pytest.warns(UserWarning, match="fitted as a category"):
        assert_tables_close(run_rank(adata, "dex", covariates="cell", **MAP), expected)

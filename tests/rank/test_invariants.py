"""Properties that hold for every kind of data and every kind of contrast."""

import numpy as np
import pandas as pd
import pytest
from simulated import make_adata
from studies import CHANGE, CHANGED_GENES, CONTRASTS, KINDS, OBVIOUS_GENE, fit_study, simulate_study

CELL_KINDS = ("umi cells", "read cells", "panel")
STATISTICS = ["estimate", "se", "pval_adj", "effect"]
every_kind = pytest.mark.parametrize("kind", KINDS)
every_contrast = pytest.mark.parametrize("contrast", CONTRASTS)


def assert_statistics_close(first, second):
    pd.testing.assert_frame_equal(first[STATISTICS], second[STATISTICS], rtol=1e-3, atol=1e-4)


@every_kind
@every_contrast
def test_the_order_of_rows_and_genes_changes_nothing(kind, contrast):
    adata, rng = simulate_study(kind, contrast), np.random.default_rng(0)
    shuffled = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)]
    expected, actual = (fit_study(study, kind, CONTRASTS[contrast][0]) for study in (adata, shuffled))
    assert_statistics_close(actual.loc[expected.index], expected)


PAIR = CONTRASTS["groups"][0]
EQUIVALENT_CALLS = {
    "expression": (PAIR, {"design": "~ 0 + group", "contrasts": "b - a"}),
    "coefficient": (PAIR, {"design": "~ group", "contrasts": "group[T.b]"}),
    "adjusted": (PAIR | {"covariates": "batch"}, {"design": "~ batch + group", "contrasts": "b - a"}),
    "paired": (PAIR | {"covariates": "donor"}, {"design": "~ donor + group", "contrasts": "b - a"}),
    "slope": (CONTRASTS["slope"][0], {"design": "~ dose"}),
    "merged reference": (CONTRASTS["rest"][0], PAIR | {"reference": ["a", "c"]}),
}


@every_kind
@pytest.mark.parametrize("calls", EQUIVALENT_CALLS)
def test_equivalent_calls_give_the_same_table(kind, calls):
    adata = simulate_study(kind, "slope" if calls == "slope" else "groups")
    if kind not in CELL_KINDS and calls not in ("slope", "merged reference"):
        adata = adata[adata.obs["group"] != "c"]  # a formula pools the variance of all samples
    if kind == "pseudobulk" and calls == "adjusted":  # a formula would split a donor's cells by batch
        adata = make_adata(adata.X, **adata.obs.assign(batch=adata.obs["donor"] < "d3").to_dict("list"))
    assert_statistics_close(*(fit_study(adata, kind, options) for options in EQUIVALENT_CALLS[calls]))


@pytest.mark.parametrize("kind", CELL_KINDS)
@pytest.mark.parametrize("calls", ["expression", "paired"])
def test_a_third_group_of_cells_changes_nothing(kind, calls):
    adata = simulate_study(kind, "groups").copy()
    is_third = (adata.obs["group"] == "c").to_numpy()
    adata.X[is_third, :15] *= 100
    for options in EQUIVALENT_CALLS[calls]:
        actual, expected = (fit_study(study, kind, options) for study in (adata, adata[~is_third]))
        assert_statistics_close(actual, expected)
        np.testing.assert_allclose(
            *(table.loc[:, "mean_group":"pct_reference"] for table in (actual, expected))
        )


def test_a_condition_in_one_cell_type_is_the_same_by_within_and_by_formula():
    adata = simulate_study("umi cells", "interaction")
    expected = fit_study(adata[adata.obs["group"] == "b"], "umi cells", {"groupby": "drug"})
    formula = {"design": "~ group * drug", "contrasts": "drug[T.y] + group[T.b]:drug[T.y]"}
    assert_statistics_close(fit_study(adata, "umi cells", formula), expected)


@pytest.mark.parametrize("is_paired", [True, False])
def test_pseudobulk_is_the_fit_of_its_sums_but_never_more_certain_than_its_cells(is_paired):
    adata = simulate_study("pseudobulk", "groups")
    adata = adata[adata.obs["group"] != "c"].copy()
    if not is_paired:
        adata.obs["donor"] += adata.obs["group"]
    sums = adata.to_df().groupby([adata.obs["donor"], adata.obs["group"]]).sum()
    libraries = make_adata(sums.to_numpy(), **sums.index.to_frame().to_dict("list"))
    options = PAIR | {"covariates": ["donor"] * is_paired}
    table, of_sums, of_cells = (
        fit_study(study, kind, options)
        for study, kind in [(adata, "pseudobulk"), (libraries, "libraries"), (adata, "umi cells")]
    )
    np.testing.assert_allclose(table["estimate"], of_sums["estimate"], atol=1e-9)
    expected = np.minimum(of_sums["t"].abs(), of_cells["t"].abs())
    np.testing.assert_allclose(table["t"].abs()[expected > 0.1], expected[expected > 0.1], rtol=1e-3)


@every_kind
def test_random_labels_rarely_call_a_gene(kind):
    calls = pd.DataFrame(
        {
            contrast: [
                (fit_study(simulate_study(kind, seed=seed), kind, options)["pval_adj"] <= 0.05).any()
                for seed in range(10)
            ]
            for contrast, (options, _) in CONTRASTS.items()
        }
    )
    assert calls.mean(axis=None) <= 0.1
    assert calls.sum().max() <= 2


@every_kind
@every_contrast
def test_an_obvious_gene_is_relevant_and_first(kind, contrast):
    table = fit_study(simulate_study(kind, contrast), kind, CONTRASTS[contrast][0])
    assert table.loc[OBVIOUS_GENE, ["relevant", "position"]].tolist() == [True, 0]
    assert (table["pval_adj"][CHANGED_GENES] <= 0.05).all()
    assert (table["pval_adj"][5:] <= 0.05).sum() <= 2


@every_kind
@every_contrast
def test_less_data_widens_the_interval_and_keeps_the_effect(kind, contrast):
    large, small = (
        fit_study(simulate_study(kind, contrast, size=size), kind, CONTRASTS[contrast][0]).loc[CHANGED_GENES]
        for size in (5, 1)
    )
    assert small["effect_sd"].mean() > 1.2 * large["effect_sd"].mean()
    assert abs(small["effect"].abs().mean() - large["effect"].abs().mean()) < 0.15 * CHANGE
    if contrast != "joint":
        np.testing.assert_allclose(large["effect"], np.array([1, 1, -1, -1]) * CHANGE, atol=0.25 * CHANGE)


@every_kind
@every_contrast
def test_relevant_genes_replicate_in_the_other_half(kind, contrast):
    adata = simulate_study(kind, contrast, size=2)
    is_first = (adata.obs["donor"].str[1:].astype(int) % 2 == 0).to_numpy()
    first, second = (fit_study(adata[mask], kind, CONTRASTS[contrast][0]) for mask in (is_first, ~is_first))
    held_out_t = (np.sign(first["effect"]) * second["t"])[first["relevant"]]
    assert len(held_out_t) >= 1
    assert (held_out_t <= 2).sum() <= 1

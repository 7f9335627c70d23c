"""`inference="auto"` samples only where the modes are inaccurate."""

import numpy as np
import pandas as pd
import pytest

import brd_anndata as brd


def simulate_estimates(gene_count, signal_fraction, signal_sd, seed=0):
    rng = np.random.default_rng(seed)
    se = 0.2 * np.exp(rng.normal(0, 0.3, gene_count))
    tau = np.where(np.arange(gene_count) < signal_fraction * gene_count, signal_sd, 0.1)
    return rng.normal(size=gene_count) * np.hypot(se, tau), se


STRONG, WEAK, UNBINNED = (10_000, 0.05, 3.0), (1000, 0.03, 0.7), (256, 0.2, 3.0)


@pytest.mark.parametrize(
    ("case", "options", "expected_inference"),
    [
        (STRONG, {}, "map"),
        (WEAK, {}, "mcmc"),
        (UNBINNED, {}, "mcmc"),
        (STRONG, {"n_draws": 400}, "mcmc"),
        (STRONG, {"preset": "paper"}, "mcmc"),
    ],
)
def test_auto_equals_the_inference_that_it_selects(case, options, expected_inference):
    data = simulate_estimates(*case)
    fit, expected = (
        brd.fit_effects(*data, **options, inference=name) for name in ("auto", expected_inference)
    )
    pd.testing.assert_frame_equal(fit.table, expected.table, check_exact=True)
    assert (fit.diagnostics.n_draws > 0) == (expected_inference == "mcmc")
    assert np.isnan(fit.diagnostics.rhat) == (expected_inference == "map")


def test_v_matches_a_long_chain_where_the_modes_alone_do_not():
    errors, draw_counts = {"auto": [], "map": []}, []
    for seed, case in enumerate([STRONG, (5000, 0.02, 1.5), (5000, 0.002, 3.0), WEAK, WEAK, (600, 0.1, 0.5)]):
        data = simulate_estimates(*case, seed)
        expected = brd.fit_effects(*data, n_draws=8000, rng=1).table["v"]
        fits = {inference: brd.fit_effects(*data, inference=inference) for inference in errors}
        for inference, fit in fits.items():
            errors[inference].append((fit.table["v"] - expected).abs().max())
        draw_counts.append(fits["auto"].diagnostics.n_draws)
    assert max(errors["auto"]) < 0.05 < max(errors["map"])
    assert draw_counts.count(0) >= 2

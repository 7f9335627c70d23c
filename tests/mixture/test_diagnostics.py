import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

import brd_anndata as brd
from brd_anndata._mixture.mcmc import chains
from brd_anndata._mixture.mcmc.diagnostics import compute_diagnostics


@pytest.mark.parametrize(
    ("autocorrelation", "offset", "rounded"), [(0, 0, 0), (0.8, 0, 0), (0.5, 0.4, 0), (0.6, 0, 1)]
)
def test_agree_with_arviz(autocorrelation, offset, rounded):
    draws = lfilter([1], [1, -autocorrelation], np.random.default_rng(0).normal(size=(4, 1000)))
    draws[0] += offset
    draws = draws.round() if rounded else draws
    rhat, ess, error = (value[0] for value in compute_diagnostics(draws[None]))
    axes = {"chain_axis": 0, "draw_axis": 1}
    assert rhat == pytest.approx(array_stats.rhat(draws, **axes), abs=1e-3)
    assert ess == pytest.approx(array_stats.ess(draws, method="bulk", **axes), rel=0.05)
    assert error == pytest.approx(array_stats.mcse(draws, method="mean", **axes), rel=0.05)


def test_chains_that_reach_the_cap_warn(monkeypatch):
    monkeypatch.setattr(chains, "MAX_DRAWS", 1000)
    with pytest.warns(UserWarning, match="did not converge.*n_draws"):
        brd.fit_effects([0.05, -0.2, 0.3, -1.5, 4], [0.1, 0.15, 0.4, 0.3, 0.5], 6, preset="paper")


def test_n_draws_fixes_the_total():
    fit = brd.fit_z(np.random.default_rng(0).normal(size=500), n_draws=120)
    assert fit.diagnostics.n_draws == len(fit.draws) == 120

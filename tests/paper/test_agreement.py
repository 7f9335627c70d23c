"""The two samplers share no likelihood code, so their agreement on real genes checks both."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import brd_anndata as brd
from brd_anndata import paper

N_GENES, N_SEEDS, BINNING_ERROR = 300, 8, 0.005


def summarize_fits(fit):
    """For each seed, every gene's v and mean rank, and the probabilities of one to three clusters."""
    fits = [fit(rng=seed) for seed in range(N_SEEDS)]
    return np.array([[*f.table["v"], *f.table["rank_mean"], *f.n_clusters_probs[:3]] for f in fits])


def assert_samplers_agree(data, fit):
    gibbs_summaries = summarize_fits(partial(paper.gibbs, data, n_iter=8000))
    brd_summaries = summarize_fits(partial(fit, preset="paper", n_draws=4000))
    error = np.hypot(stats.sem(gibbs_summaries), stats.sem(brd_summaries))
    assert np.ptp(brd_summaries.mean(axis=0)[:N_GENES]) > 0.4, (
        "v must vary across genes, or the comparison is vacuous"
    )
    assert error[:N_GENES].max() < 0.025
    assert (
        np.abs(gibbs_summaries.mean(axis=0) - brd_summaries.mean(axis=0)) < 4.5 * error + BINNING_ERROR
    ).all()


@pytest.fixture
def genes(leukemia):
    """Random genes, and the three strongest, so that there is a signal to agree on."""
    others = np.random.default_rng(0).choice(leukemia.var_names, N_GENES - 3, replace=False)
    return leukemia[:, ["TCL1A", "CD24", "DNTT", *others]].X, (leukemia.obs["label"] == "ALL").to_numpy()


def test_z_model(genes):
    z = paper.TwoGroups.from_matrix(*genes).t
    assert_samplers_agree(z, partial(brd.fit_z, z))


def test_full_model(genes):
    matrix, is_case = genes
    data = paper.TwoGroups.from_matrix(np.arcsinh(matrix), is_case)
    assert_samplers_agree(data, partial(brd.fit_effects, data.difference, data.se, 46))

"""The command in its small version, and the claims that it depends on."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread
from scipy import stats
from typer.testing import CliRunner

import brd_anndata as brd
from brd_anndata import paper
from brd_anndata.paper import _figures, _tables
from brd_anndata.paper.__main__ import app
from brd_anndata.paper._scoring import TABLE_ORDER, SimulationConfig, compute_auc


@pytest.fixture
def run_command(data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(sc.settings, "datasetdir", sc.settings.datasetdir)  # restored afterwards
    return partial(CliRunner().invoke, app, ["--out", str(tmp_path), "--data", str(data_dir), "--small"])


def test_small_version_rebuilds_every_table_and_figure(run_command, rscript, tmp_path):
    pytest.importorskip("rpy2")
    rscript("", required_packages=["fdrtool"])
    result = run_command(catch_exceptions=False)
    assert result.exit_code == 0
    text = (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert text == result.stdout
    assert "nan" not in text
    for method in "BRD paper", "BRD default":
        (row,) = (line for line in text.splitlines() if line.startswith(f"| {method} | 5 |"))
        assert set(row.split(" | ")[2].strip(" |").split(", ")) == {"TCL1A", "DNTT", "CD24", "TOP2B", "PSMA6"}
    assert "TOP2B, TCL1A, PSMA6, CD24" in text.split("locFDR, Welch p-values")[1].splitlines()[0]

    aucs = pd.read_csv(tmp_path / "auc.csv").pivot_table("auc", "simulation", "method")
    assert aucs.index.tolist() == ["1", "2", "3", "4", "5", "5 on z", "6", "6 on z"]
    assert aucs.loc[["5", "6"]].notna().all(axis=None)
    assert (aucs.loc[["3", "4"], "size of z or t"] == 100).all()
    for preset in "paper", "default":
        gap = aucs[f"BRD {preset}, rank_mean"] - aucs["size of z or t"]
        assert gap[:"4"].abs().max() < 1
    assert (aucs[TABLE_ORDER] - aucs["size of z or t"])[:"4"].abs().max() < 1
    noise = pd.read_csv(tmp_path / "noise.csv").pivot_table("auc", "sigma", "method")
    assert (noise.loc[0.25] > noise.loc[2.5] + 20).all()
    for name in "leukemia", "noise", "null":
        assert imread(tmp_path / f"paper-{name}.png").std() > 0.05


def test_a_failed_run_leaves_the_old_results(run_command, tmp_path, monkeypatch):
    (tmp_path / "tables.md").write_text("old")
    monkeypatch.setattr(
        "brd_anndata.paper.__main__.SMALL_CONFIG", SimulationConfig(2, 2, n_iter=8, n_draws=16)
    )
    monkeypatch.setattr(_figures, "plot_null_clusters", lambda _: 1 / 0)
    assert isinstance(run_command().exception, ZeroDivisionError)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"tables.md": "old"}


def test_null_scores_form_one_cluster_at_low_concentration():
    def compute_posteriors(a):
        prior = brd.Prior(log_concentration=(a, 2))
        sets = np.random.default_rng(0).standard_normal((12, 500))
        return [brd.fit_z(z, preset="paper", prior=prior, n_draws=1000).n_clusters_probs for z in sets]

    low_concentration, high_concentration = compute_posteriors(-3), compute_posteriors(2)
    assert np.mean([probs.argmax() + 1 for probs in low_concentration]) <= 1.1
    assert all(low[0] > high[0] for low, high in zip(low_concentration, high_concentration, strict=True))


@given(st.lists(st.integers(0, 5), min_size=4, max_size=40), st.integers(1, 3))
def test_auc_is_the_fraction_of_concordant_pairs(scores, n_relevant):
    relevant = np.arange(len(scores)) < n_relevant
    pairs = np.sign(np.subtract.outer(scores[:n_relevant], scores[n_relevant:]))
    assert compute_auc(scores, relevant) == pytest.approx(50 + 50 * pairs.mean())


def test_paired_table_pairs_by_data_set():
    reference_aucs, bdp_aucs = np.array([70, 80, 90, 60.0]), np.array([69, 77, 91, 55.0])
    rows = [
        (simulation, index, method, value)
        for simulation in _tables.PUBLISHED.columns
        for method, values in ((TABLE_ORDER, reference_aucs), ("BDP", bdp_aucs))
        for index, value in enumerate(values)
    ]
    aucs = pd.DataFrame(rows, columns=["simulation", "data_set", "method", "auc"]).sample(
        frac=1, random_state=0
    )
    assert (
        f"| BDP | +2.00 (1.29), p = {stats.ttest_rel(reference_aucs, bdp_aucs).pvalue:.2g} |"
        in _tables.format_paired_table(aucs)
    )


@pytest.mark.parametrize("method", [paper.gibbs, paper.bdp, paper.bodp])
def test_ctrl_c_stops_a_chain(method, monkeypatch):
    """The chain starts only after the interrupt, so any random draw shows that it was not stopped."""
    submit = ThreadPoolExecutor.submit

    def run_after_interrupt(run_chain, stop_flag, *arguments):
        deadline = time.monotonic() + 10
        while not stop_flag[0] and time.monotonic() < deadline:
            time.sleep(0.001)
        return run_chain(stop_flag, *arguments)

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    data, rng = paper.TwoGroups(np.ones(50), np.ones(50), 3, 3), np.random.default_rng(0)
    initial_state = rng.bit_generator.state
    with monkeypatch.context() as patch:
        patch.setattr(
            ThreadPoolExecutor, "submit", lambda self, *call: submit(self, run_after_interrupt, *call)
        )
        patch.setattr(Future, "result", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            method(data, n_iter=10, burn_in=0, rng=rng)
    assert rng.bit_generator.state == initial_state
    method(data, n_iter=10, burn_in=0, rng=rng)
    assert rng.bit_generator.state != initial_state

"""Formulas, joint contrasts and external fits in the summary, the report and the enrichment."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from simulated import SPIKED_COUNT, SPIKED_GENES, make_adata

import brd_anndata as brd

RANK = "rank factorial.h5ad --inference map --out out"


@pytest.fixture
def factorial(study, tmp_path):
    """SPIKED_GENES rise at the last time, in the mutant only."""
    strain, time = np.repeat(["control", "mutant"], 12), np.tile(["t0", "t1", "t2"], 8)
    values = np.random.default_rng(0).normal(8, 0.4, (24, 300))
    values[(strain == "mutant") & (time == "t2"), :SPIKED_COUNT] += 5
    adata = make_adata(values, strain=strain, time=time, site=np.tile(np.repeat(["x", "y"], 6), 2))
    adata.write_h5ad(tmp_path / "factorial.h5ad")
    return adata


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (
            "--design ~strain*time --contrast strain:time",
            {"design": "~strain*time", "contrasts": "strain:time"},
        ),
        (
            "--design ~time --contrast 0,1,-1 --contrast time[T.t2]/2 --contrast-name a --contrast-name b",
            {"design": "~time", "contrasts": {"a": [0, 1, -1], "b": "time[T.t2]/2"}},
        ),
        (
            "--groupby time --reference t0 --reference t1 --within strain --within site",
            {"groupby": "time", "reference": ["t0", "t1"], "within": ["strain", "site"]},
        ),
    ],
)
def test_genes_tsv_equals_brd_df(run_brd, factorial, flags, options):
    run_brd(f"{RANK} --max-figures 0 {flags}")
    sc.tl.brd_rank(factorial, inference="map", **options)
    pd.testing.assert_frame_equal(pd.read_csv("out/genes.tsv", sep="\t"), sc.get.brd_df(factorial))


def test_joint_contrast_is_reported_without_a_sign(run_brd, factorial, parse_page):
    result = run_brd(f"{RANK} --design ~strain*time --contrast strain:time --gene-sets sets.gmt")
    page = parse_page()
    assert set(Path("out/david/strain_time.txt").read_text().split()) == set(SPIKED_GENES)
    assert {"samples", "volcano", "expression", "enrichment"} <= set(page.plots)
    for text in (result.stdout, page.text):
        assert all(phrase in text for phrase in ("strain:time (joint)", "~strain*time", "set0"))
        assert not any(phrase in text for phrase in ("up:", "down:", "s-value", "positive effect", " nan"))


def test_linear_contrast_is_reported_with_a_sign(run_brd, factorial, parse_page):
    result = run_brd(
        f"{RANK} --max-figures 0 --design ~strain*time --contrast 0,0,0,0,0,-1 --contrast-name =<b>"
    )
    page = parse_page()
    assert "down: g" in result.stdout
    assert "up:" not in result.stdout
    assert "=<b>" in page.text
    assert "b" not in page.tags
    assert "12 vs" not in page.text


def test_external_fit_is_enriched_and_reported(run_brd, study, parse_page):
    estimates = pd.Series(np.random.default_rng(0).normal(0, 0.2, 300), study.var_names)
    estimates[SPIKED_GENES] += 4
    fit = brd.fit_effects(estimates, pd.Series(0.2, study.var_names), inference="map")
    fit.to_anndata().write_h5ad("fit.h5ad")
    result = run_brd("enrich fit.h5ad --gene-sets sets.gmt --out out")
    page = parse_page()
    assert set(page.plots) == {"volcano", "genes", "ranks", "density", "enrichment"}
    for text in (result.stdout, page.text):
        assert all(phrase in text for phrase in ("external model", "set0", " up"))
        assert "None" not in text


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--design ~time --contrast tiem", "'time'"),
        ("--design ~time --groupby time", "--design"),
        ("--groupby time --contrast time", "--contrast"),
        ("--design ~time --contrast time --contrast-name a --contrast-name b", "its own --contrast-name"),
        ("--design ~time --contrast time --direction up", "--direction 'up'"),
        ("--groupby time --size-factors absent", "--size-factors"),
    ],
)
def test_errors_name_the_option(run_brd, factorial, flags, error):
    run_brd(f"{RANK} {flags}", error=error)
    assert not Path("out").exists()
